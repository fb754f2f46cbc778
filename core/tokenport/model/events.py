"""What a model tells the user's `on_event`: each count, reply and failure. A manager adds `FitEvent`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any, Literal, TypeAlias

from tokenport.errors import InputTypeError
from tokenport.messages import Note, Reply, TokenCount

_FALLBACK_CODES = ("native_", "no_native_counter", "no_local_counter", "offline")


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


def tell(observer: Observer, event: Event) -> None:
    """An observer's own fault is logged, and fails no call."""
    try:
        observer(event)
    except Exception:
        import logging

        logging.getLogger("tokenport").exception("on_event failed on a %s", type(event).__name__)


def notify(model: Any, kind: type[Event], started: float, **fields: Any) -> None:
    """Send a `Model`'s observer, if it has one, an event that began at that `time.perf_counter()`."""
    if observer := model._event_observer or model._innermost._event_observer:
        tell(observer, kind(model=model, seconds=time.perf_counter() - started, **fields))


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
