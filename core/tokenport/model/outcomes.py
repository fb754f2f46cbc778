"""What comes of a model's call, and who hears of it.

The events are what the user's `on_event` is told: each count, reply and failure. A manager adds `FitEvent`.
`Outgoing` renders a body and makes a `Reply` of the answer. `translated_errors` turns what an adapter raises
into one of our exceptions, without any key in its text.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from inspect import iscoroutinefunction
from itertools import takewhile
from typing import Any, Literal, TypeAlias

from tokenport.errors import InputTypeError, TokenportError, UnavailableError, causes
from tokenport.formats import StreamReader
from tokenport.messages import JsonObject, Note, Reply, Request, TokenCount
from tokenport.messages.serialize import request_digest
from tokenport.model.counter import Counter
from tokenport.model.projection import attach_usage
from tokenport.model.threads import Clients, leave_to_caller
from tokenport.secrets import header_kind, hide_credentials

_FALLBACK_CODES = ("native_", "no_native_counter", "no_local_counter", "offline")


# Events


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that a model has finished: a `CountEvent`, `ReplyEvent`, `FitEvent` or `FailureEvent`."""

    model: Any
    """The `Model` that did it."""
    seconds: float
    """How long it took."""


@dataclass(frozen=True, kw_only=True)
class CountEvent(Event):
    """A request was counted or projected."""

    count: TokenCount
    """The count, as the caller received it."""

    @property
    def fallback(self) -> Note | None:
        """Why a better method in the model's `counting` was passed over, or `None` if none was."""
        return next((note for note in self.count.notes if note.code.startswith(_FALLBACK_CODES)), None)


@dataclass(frozen=True, kw_only=True)
class ReplyEvent(Event):
    """A reply arrived whole, streamed or not."""

    reply: Reply
    """The reply, with its usage."""
    estimate: TokenCount | None
    """The model's latest count of the request, to set against `reply.usage`. `None` if it made none."""


Operation: TypeAlias = Literal["count", "generate", "fit"]


@dataclass(frozen=True, kw_only=True)
class FailureEvent(Event):
    """A count, a reply or a fit failed. A manager or a `FallbackModel` may still recover from it."""

    operation: Operation
    """`"count"`, `"fit"`, or `"generate"` for a reply, streamed or not."""
    error: Exception
    """What was raised."""


Observer: TypeAlias = Callable[[Event], object]


def check_observer(observer: Observer | None) -> Observer | None:
    if observer is not None and (not callable(observer) or iscoroutinefunction(observer)):
        raise InputTypeError("on_event: expected a function that takes an event, and is not async")
    return observer


def notify(model: Any, kind: type[Event], started: float, to: Observer | None = None, **fields: Any) -> None:
    """Send an event that began at that `time.perf_counter()`, by default to the `Model`'s own observer."""
    if observer := to or model._event_observer or model._innermost._event_observer:
        event = kind(model=model, seconds=time.perf_counter() - started, **fields)
        leave_to_caller(partial(_tell, observer, event))


def _tell(observer: Observer, event: Event) -> None:
    try:
        observer(event)
    except Exception:  # an observer's own fault fails no call
        import logging

        logging.getLogger("tokenport").exception("on_event failed on a %s", type(event).__name__)


@contextmanager
def reporting_failure(model: Any, operation: Operation, known: BaseException | None = None) -> Iterator[None]:
    """Send a `FailureEvent` for what is raised, unless that is `known`: an earlier failure, raised again."""
    started = time.perf_counter()
    try:
        yield
    except Exception as error:
        if error is not known:
            notify(model, FailureEvent, started, operation=operation, error=error)
        raise


# Replies


class Outgoing:
    """One request on its way from a `Model` to the provider, and its answer on the way back."""

    def __init__(self, model: Any, request: Request, options: JsonObject | None) -> None:
        counter: Counter = model._own_counter
        self._model, self._counter, self._request = model, counter, request
        self._started, self._format = time.perf_counter(), counter.named_format()
        rendered = counter.render(request, options)
        self.body, self._losses = rendered.body, rendered.notes

    def reader(self) -> StreamReader:
        return self._format.read_stream(self._counter.target, self._request)

    def reply(self, answer: JsonObject) -> Reply:
        return self.complete(self._format.read_reply(answer, self._counter.target, self._request))

    def complete(self, reply: Reply) -> Reply:
        """Give a reply its usage and the notes on the request."""
        message = attach_usage(self._counter, reply.message, reply.usage, self._request)
        self._reply = replace(reply, message=message, notes=(*self._losses, *reply.notes))
        return self._reply

    def report(self) -> None:
        """Tell the observer of the completed reply. An async call does this back on its event loop."""
        counts = self._counter.recent_counts
        estimate = counts.get(request_digest(self._request)) if counts else None
        notify(self._model, ReplyEvent, self._started, reply=self._reply, estimate=estimate)


# Errors


@contextmanager
def translated_errors(translate: Callable[[Exception], Exception | None], clients: Clients) -> Iterator[None]:
    """Raise what a hook raises as one of our exceptions, where there is one, and without any key."""
    callers = sys.exception()  # one that the caller is handling becomes the last cause, and is not ours
    try:
        yield
    except Exception as error:
        ours = None if isinstance(error, TokenportError) else translate(error) or _as_outage(error)
        chain = [*([ours] if ours else []), *takewhile(lambda each: each is not callers, causes(error))]
        is_clean = _hide_keys(chain, clients.current)
        if ours is None:
            raise
        raise ours from (error if is_clean else None)


def _as_outage(error: Exception) -> UnavailableError | None:
    """The standard library's errors that mean the same whichever SDK let them through."""
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return UnavailableError("the answer is not JSON; is the base URL right?")
    if isinstance(error, ConnectionError):
        return UnavailableError(f"the connection failed ({type(error).__name__})")
    return None


def _hide_keys(chain: list[BaseException], client: Any) -> bool:
    """Take credentials out of the text of these exceptions, which a traceback prints.

    Some servers repeat the key that they refuse. It may look like anything, so beside the known shapes this
    looks for the key that was sent: in the failed request's headers, and on the client.

    Returns:
        Whether that worked. An exception may make its text from something other than its `args`.
    """
    keys = [getattr(client, name, None) for name in ("api_key", "auth_token")]
    for holder in (*chain, *(getattr(each, "response", None) for each in chain)):
        with suppress(AttributeError, RuntimeError):  # httpx raises the latter if no request was made
            headers = holder.request.headers  # type: ignore[union-attr]
            keys += [str(value).rpartition(" ")[2] for name, value in headers.items() if header_kind(name)]
    known = {key for key in keys if isinstance(key, str)}
    shown = [reduce(hide_credentials, known or [None], str(each)) for each in chain]
    for each, text in zip(chain, shown, strict=True):
        if text != str(each):
            each.args = (text,)
    return shown == list(map(str, chain))


def again_if_dropped(ask: Callable[[float], int], seconds: float) -> int:
    """Ask for a count within so many seconds, a second time if the server hung up without an answer.

    Counts are not retried, as they have a fallback. But a server may close an idle connection just as the
    client uses it again. That is no outage, and a new connection works at once.
    """
    started = time.perf_counter()
    try:
        return ask(seconds)
    except Exception as error:
        said = "Server disconnected"  # by httpx and aiohttp
        if not any(isinstance(each, ConnectionResetError) or said in str(each) for each in causes(error)):
            raise
    return ask(round(seconds - (time.perf_counter() - started), 2))
