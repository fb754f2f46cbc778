"""`Model`: one model at one provider, which knows its window, counts requests and sends them.

The class reads in the order of use: limits, counting, bare text, prices and sending, which users call; then
the hooks, which an adapter overrides; the clients that those use; and last the private steps between a
user's call and a hook.
"""

import os
import time
from abc import ABC
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, Self, Unpack, get_args

from tokenport import errors
from tokenport.counting.family import Family
from tokenport.errors import InputError, InputTypeError, UnsupportedError, check_count, check_type
from tokenport.formats import Format, Rendered
from tokenport.messages import Block, Json, JsonObject, Limits, ModelInfo, TokenCount
from tokenport.messages.request import Message, Reply, Request, StreamEvent, Tool, Usage
from tokenport.messages.serialize import request_digest
from tokenport.model import counter, outcomes, projection, threads
from tokenport.model.counter import DEFAULT_RUNGS, Body, Caching, Counter, Messages, RequestFields, Rung
from tokenport.model.listings import list_price, overridden, warn_of_default
from tokenport.model.text import Keep, split, truncate

_CONNECT_SECONDS = 15.0

_projecting: "ContextVar[Model | None]" = ContextVar("projecting", default=None)
"""The model, inside any wrappers, whose projection is now calling an override of `count_tokens`."""


class Model(ABC):  # noqa: B024 - every hook is optional
    """One model at one provider. It is safe to share between threads. Alone, it counts by the heuristic.

    A method that takes `messages` takes a prompt, a `Request`, a request body, or a list of `Message`
    objects, dicts or SDK objects in any format. Its `**fields` are `system`, `tools`, `tool_choice`,
    `parallel_tool_calls`, `response_schema`, `thinking` and `max_output_tokens`. A bad argument or option
    raises `InputError`. `with` and `async with` close the clients that the model made.

    Args:
        model_id: The id that the provider is sent.
        context_window_limit: The window in tokens, in place of the catalog's.
        base_model: A catalog id to count and render as, where `model_id` is a deployment or an alias.
        counting: The methods to try, in order, out of `"native"`, `"local"` and `"heuristic"`.
        tokenizer: A Hugging Face folder, a GGUF file or `"hf:ORG/NAME"`, whose chat template and vocabulary
            give the offline count. A bare tokenizer file counts the text alone.
        calibration: A file from `tokenport calibrate`, whose figures give the offline count.
        cache: `True` or `"1h"` places cache points, where the provider needs them. Left out, only a
            `ContextManager` places them, once a conversation has a reply. `False` stops that too.
        client: Your own SDK client.
        async_client: Your own async SDK client.
        count_timeout: Seconds to wait for a native count, whoever made the client.
        timeout: Seconds to wait for a reply, on a client that the model makes. Left out, it is 600, or more
            where an adapter must wait for a long reply in one piece.
        max_retries: How often a client that the model makes retries a request.
        on_event: A function to call with each `CountEvent`, `ReplyEvent`, `FitEvent` and `FailureEvent`.
    """

    # What an adapter declares. Its methods are under "Hooks".

    format: Format | None = None
    """How requests are spelled. Counting natively and generating need one."""
    family: Family | str | None = None
    """How models turn a request into tokens: a family, or its name. Left out, it comes from the catalog."""
    platform: str = "other"
    """Who serves the models, where that changes a count: see `Target.platform`."""
    catalog: Mapping[str, Limits | ModelInfo] = MappingProxyType({})
    """The adapter's own models by id, looked up before the built-in catalog."""
    calibrations: Mapping[str, str | os.PathLike[str]] = MappingProxyType({})
    """Files from `tokenport calibrate` that the adapter ships, by model id. An id may hold `*`.

    The first that matches replaces the family, unless the user gives `calibration=` or `tokenizer=`.
    """
    native_omits: tuple[str, ...] = ()
    """Fields of `Request` that the native counter ignores. Their share is estimated, and labelled.

    It may also name a field of `Format.stored_state` that the counter cannot follow.
    """
    confirms_window: Literal["never", "always"] = "never"
    """With `always`, a fit first counts natively: for a `count_native` that calls `refresh_limits`."""

    _event_observer: outcomes.Observer | None = None
    _limit_override: int | None = None
    _provider_info: tuple[ModelInfo | None, ModelInfo | None] = None, None
    """The catalog's entry, and what the provider reported in its place."""
    _built: Counter | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Left to hide the property, a subclass's figure would never reach `limits` or `fits`.
        if "context_window_limit" in vars(cls):
            cls._limit_override = check_count(cls.context_window_limit, "context_window_limit", minimum=1)
            delattr(cls, "context_window_limit")

    def __init__(
        self,
        model_id: str,
        *,
        context_window_limit: int | None = None,
        base_model: str | None = None,
        counting: Iterable[Rung] = DEFAULT_RUNGS,
        tokenizer: str | os.PathLike[str] | None = None,
        calibration: str | os.PathLike[str] | None = None,
        cache: Caching = None,
        client: Any = None,
        async_client: Any = None,
        count_timeout: float = 5.0,
        timeout: float | None = None,
        max_retries: int = 2,
        on_event: outcomes.Observer | None = None,
    ) -> None:
        self._clients = threads.Clients(client, async_client)
        self._count_slots = threads.Limiter()
        if not check_type(model_id, str, "model_id").strip():
            raise InputError("model_id: must not be empty")
        if context_window_limit is not None:
            self.context_window_limit = context_window_limit
        self.model_id = model_id
        self.base_model = errors.check_optional(base_model, str, "base_model")
        self.counting = counter.check_rungs(counting)
        if not isinstance(cache, bool | None) and cache not in ("5m", "1h"):
            raise InputError(f"cache: expected True, False, '5m' or '1h', got {cache!r}")
        self._caching, self._tokenizer_path = cache, tokenizer
        self.count_timeout = errors.check_seconds(count_timeout, "count_timeout")
        self.timeout = 600.0 if timeout is None else errors.check_seconds(timeout, "timeout")
        self.timeout_is_default = timeout is None
        """Whether the user left `timeout` out, so that an adapter may wait longer for a long reply."""
        self.max_retries = check_count(max_retries, "max_retries")
        self._provider_limits: dict[str, Limits] = {}
        self._event_observer = outcomes.check_observer(on_event)
        if tokenizer is not None and calibration is not None:
            raise InputError("calibration: it has its own vocabulary, so give it or tokenizer=, not both")
        self._calibration = None if calibration is None else counter.read_calibration(calibration)
        if tokenizer is not None:  # so that a wrong path fails here, not at the first count
            counter.load_tokenizer(tokenizer, None)

    # Limits

    @property
    def limits(self) -> Limits:
        """The model's limits on input and output, and where they come from."""
        return overridden((self._inner() or self._own_counter).limits, self._limit_override)

    @property
    def context_window_limit(self) -> int:
        """The most input that the model takes, in tokens. Assign to it to override the catalog."""
        return self.limits.input

    @context_window_limit.setter
    def context_window_limit(self, limit: int) -> None:
        self._limit_override = check_count(limit, "context_window_limit", minimum=1)

    def refresh_limits(self) -> Limits:
        """Ask the provider for the limits, and return those that now hold. A limit that you set still wins.

        Where the provider also reports the model's capabilities and retirement, those replace the catalog's.

        Raises:
            ProviderError: The provider refused or did not answer.
        """
        with outcomes.translated_errors(self.translate_error, self._clients):
            reported = self.fetch_limits()
        if isinstance(reported, ModelInfo):
            reported = self._adopt(reported)
        if limits := errors.check_optional(reported, Limits, "fetch_limits()"):
            self._provider_limits = {self.model_id: limits}
        return self.limits

    def _adopt(self, reported: ModelInfo) -> Limits | None:
        """Put the provider's account in place of the catalog's entry. Return its limits, if they are news."""
        listed = self._own_counter.listed
        # A request to a model of a known family is kept within the output limit that is reported.
        limits = reported.limits if reported.family and reported.limits else listed.limits
        info = replace(reported, limits=limits)
        self._provider_info = (None, None) if info == listed else (listed, info)
        return None if reported.limits == listed.limits else reported.limits

    def model_info(self) -> ModelInfo:
        """Return what is known of the model that serves this id: its family, traits and retirement."""
        return self._innermost._own_counter.target.info

    def estimate_utilization(self, input_tokens: int) -> float:
        """Return the share of the window that so many `input_tokens` take. Above 1 is overflow.

        Example:
            >>> from tokenport import get_model
            >>> get_model("gpt-4o").estimate_utilization(32_000)
            0.25
        """
        return check_count(input_tokens, "input_tokens") / self._warned_limits().input

    def fits(self, count: int, output_tokens: int = 0) -> bool:
        """Tell whether the window has room for a request and its reply, and the model can write that much.

        Args:
            count: A count of the input. A `TokenCount` is taken at the top of its range, so one that could
                not see a prompt held by the server never fits.
            output_tokens: The room to leave for the reply.

        Example:
            >>> from tokenport import get_model
            >>> model = get_model("gpt-4o")
            >>> model.fits(120_000), model.fits(120_000, output_tokens=16_000)
            (True, False)
        """
        tokens = count.high if isinstance(count, TokenCount) else check_count(count, "count")
        limits, output = self._warned_limits(), check_count(output_tokens, "output_tokens")
        return tokens <= limits.room_for_input(output) and output <= (limits.output or output)

    # Counting

    def count_tokens(self, messages: Messages, **fields: Unpack[RequestFields]) -> TokenCount:
        """Count the input tokens of what would really be sent, by the first method of `counting` that works.

        `messages` is the request in any form, and `fields` are such as `system` and `tools`. The count comes
        with its method, range, breakdown and notes.

        Raises:
            ProviderError: The native counter failed, and `counting` names nothing to fall back on.
            UnsupportedError: The model has none of the methods in `counting`.

        Example:
            >>> from tokenport import get_model
            >>> model = get_model("gpt-4o", counting=["local"])
            >>> model.count_tokens("Hello there", system="Be brief.")
            TokenCount(16, method='local', low=16, high=16)
        """
        return self._reported(self._count, messages, fields)

    async def acount_tokens(self, messages: Messages, **fields: Unpack[RequestFields]) -> TokenCount:
        """`count_tokens`, without blocking the event loop."""
        # A subclass that overrides both has its say in this one, and must not have it twice.
        count = partial(Model.count_tokens, self) if self._replaces("acount_tokens") else self.count_tokens
        return await threads.run_blocking(lambda: count(messages, **fields), self._count_slots)

    def count_part(self, part: Message | Block | Json | Tool | list[Any]) -> int:
        """Count the tokens in part of a request offline, without the request around it.

        Args:
            part: A block, a tool or a message. A list of messages, in any form, gives their sum, and need
                not be a valid conversation.

        Raises:
            InputTypeError: `part` is none of those.
        """
        if isinstance(part, list | tuple):
            request = self._own_counter.read(part)
            return sum(map(self.count_part, (*request.system, *request.messages)))
        if not isinstance(part, Message | Block | Json | Tool):
            expected = "a Message, a list of messages, a block or a Tool"
            raise InputTypeError(f"part: expected {expected}, got {type(part).__name__}")
        return max(0, round(self._own_counter.estimator.size(part)))

    def attach_usage(self, message: Message, usage: Usage | None, request: Messages) -> Message:
        """Return a copy of a reply with its usage and a digest of its request, for `project_tokens`.

        Args:
            message: The assistant's reply.
            usage: What the provider reported for it. `None` removes an earlier usage.
            request: The request that it answered.

        Raises:
            InputError: The message is not the assistant's.
        """
        return projection.attach_usage(self._own_counter, message, usage, self._own_counter.read(request))

    def project_tokens(self, messages: Messages, **fields: Unpack[RequestFields]) -> TokenCount:
        """Count `messages` and `fields` as the last reported usage plus what has changed since.

        The count's method is `"projected"`. Without usable usage, it is what `count_tokens` gives.

        Example:
            >>> from tokenport import Message
            >>> from tokenport.testing import FakeModel
            >>> model = FakeModel("Seven.")
            >>> history = [Message("user", "Name a prime.")]
            >>> history += [model.generate(history).message, Message("user", "Another?")]
            >>> model.project_tokens(history).method
            'projected'
        """
        return self._reported(self._project, messages, fields)

    async def aproject_tokens(self, messages: Messages, **fields: Unpack[RequestFields]) -> TokenCount:
        """`project_tokens`, without blocking the event loop."""
        project = partial(self._reported, self._project, messages, fields)
        return await threads.run_blocking(project, self._count_slots)

    # Bare text

    def count_text(self, text: str) -> TokenCount:
        """Count a text offline, with its method and range, and without the framing of a message."""
        return self._innermost._own_counter.count_text(check_type(text, str, "text"))

    def truncate_text(self, text: str, max_tokens: int, keep: Keep = "head") -> str:
        """Return as much of a text as fits in so many tokens, without cutting a character in two.

        Args:
            text: Any text.
            max_tokens: The most that the result may take.
            keep: `"head"`, `"tail"`, or `"ends"` for both with a line of `[…]` between them.

        Example:
            >>> from tokenport import get_model
            >>> get_model("gpt-4o").truncate_text("one two three four", 2)
            'one two'
        """
        text, keep = check_type(text, str, "text"), errors.check_choice(keep, get_args(Keep), "keep")
        return truncate(text, check_count(max_tokens, "max_tokens"), keep, self._most_tokens)

    def split_text(self, text: str, max_tokens: int, overlap: int = 0) -> list[str]:
        """Split a text into pieces, after paragraphs where it can, or else lines, sentences or words.

        Args:
            text: Any text.
            max_tokens: The most that a piece may take, its overlap included.
            overlap: The most tokens that a piece repeats from the end of the one before.

        Returns:
            The pieces. Without overlap, they join to exactly the text.

        Raises:
            InputError: `overlap` is not below `max_tokens`, or one character alone takes more than that.

        Example:
            >>> from tokenport import get_model
            >>> get_model("gpt-4o").split_text("It rained.\\n\\nWe stayed in.", 5)
            ['It rained.\\n\\n', 'We stayed in.']
        """
        max_tokens = check_count(max_tokens, "max_tokens", minimum=1)
        if (overlap := check_count(overlap, "overlap")) >= max_tokens:
            raise InputError(f"overlap: must be less than max_tokens, which is {max_tokens}")
        return list(split(check_type(text, str, "text"), max_tokens, overlap, self._most_tokens))

    def _most_tokens(self, text: str) -> int:
        """Cuts go by the top of the range, so that they fit even where the count is an estimate."""
        return self.count_text(text).high if text else 0

    # Prices

    def estimate_cost(self, tokens: int | Usage, output_tokens: int = 0, *, batch: bool = False) -> float:
        """Price a call in US dollars, at list prices. It needs the `prices` extra, and contacts no one.

        Args:
            tokens: A count of the input, priced as uncached, or a `Usage`, with its cache rates.
            output_tokens: The size of the reply, to go with a count.
            batch: Use the provider's batch rates, where the table has them.

        Raises:
            UnsupportedError: The table has no price for this model on this platform.
            MissingDependencyError: genai-prices is not installed.
        """
        if not isinstance(tokens, Usage):
            tokens = Usage(input_tokens=check_count(tokens, "tokens"), output_tokens=output_tokens)
        elif output_tokens:
            raise InputError("output_tokens: a Usage has its own")
        model, info = self._innermost, self.model_info()
        ids = [info.id] if info.rerouted_from else [model.base_model or model.model_id, info.id]
        if (cost := list_price(tokens, ids, model.platform, batch=batch)) is None:
            raise UnsupportedError(f"no price is known for {ids[0]} on the platform {model.platform!r}")
        return cost

    # Sending

    def render(self, messages: Messages, **fields: Unpack[RequestFields]) -> Rendered:
        """Write `messages` and `fields` as the body that this model is sent, with notes on what changed.

        Raises:
            UnsupportedError: The adapter names no format.

        Example:
            >>> from tokenport import get_model
            >>> get_model("openai-chat:gpt-4o").render("Hi").body["messages"]
            [{'role': 'user', 'content': 'Hi'}]
        """
        return self._own_counter.render(self._own_counter.read(messages, **fields))

    def generate(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> Reply:
        """Send a request, and wait for the whole reply, whose message carries its usage.

        Args:
            messages: The request, in any form.
            options: Fields to merge into the body, in the provider's own spelling.
            **fields: The request's other fields, such as `system` and `tools`.

        Raises:
            ProviderError: The provider refused or did not answer. The subclass says why.
            UnsupportedError: The adapter does not generate.

        Example:
            >>> from tokenport.testing import FakeModel
            >>> reply = FakeModel("Seven.").generate("Name a prime.")
            >>> reply.text, reply.usage.input_tokens
            ('Seven.', 4)
        """
        with self._sending(messages, options, fields) as sent:
            return sent.reply(self.send(sent.body))

    async def agenerate(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> Reply:
        """`generate`, without blocking the event loop."""
        with self._sending(messages, options, fields) as sent:
            if await self._ready_for_async("asend"):
                answer = await self.asend(sent.body)
            else:
                answer = await threads.in_thread(lambda: self.send(sent.body))
            return await threads.in_thread(lambda: sent.reply(answer))

    def stream(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> Generator[StreamEvent, None, None]:
        """Send `messages`, `options` and `fields` as `generate` does, and follow the reply.

        Closing or dropping the stream closes its connection.

        Yields:
            Deltas of text, reasoning and tool calls, and last the whole `Reply`.

        Raises:
            ProviderError: The provider refused or broke off. The subclass says why.
            UnsupportedError: The adapter does not stream.
        """
        with self._sending(messages, options, fields) as sent:
            reader, stream = sent.reader(), self.send_stream(sent.body)
            try:
                for event in stream:
                    yield from reader.feed(event)
            finally:
                threads.close(stream)
            reply = sent.complete(reader.finish())
        yield reply

    async def astream(
        self, messages: Messages, *, options: JsonObject | None = None, **fields: Unpack[RequestFields]
    ) -> AsyncGenerator[StreamEvent, None]:
        """`stream`, without blocking the event loop."""
        with self._sending(messages, options, fields) as sent:
            reader = sent.reader()
            if await self._ready_for_async("asend_stream"):
                stream = self.asend_stream(sent.body)
            else:
                stream = threads.iterate_in_thread(lambda: self.send_stream(sent.body))
            try:
                async for event in stream:
                    for delta in reader.feed(event):
                        yield delta
            finally:
                await threads.aclose(stream)
            reply = await threads.in_thread(lambda: sent.complete(reader.finish()))
        yield reply

    # Hooks. An adapter overrides them as far as its provider has them. An async one that it leaves out runs
    # the sync one on a thread. Bodies, replies and events are the wire's JSON. A hook lets its SDK's
    # exceptions pass, for `translate_error`.

    def create_client(self) -> Any:
        """Import the SDK and build a client. Called on first use, unless the user gave one."""
        return None

    def create_async_client(self) -> Any:
        """Build an async client. Called once for each event loop, unless the user gave one."""
        return None

    def count_native(self, body: Body) -> int:
        """Return the provider's count of the input tokens in a `body`, which is as it would be sent.

        Raise `UnsupportedError` if it has no counter for this model, and it is not asked again.
        """
        if self._replaces("acount_native"):  # not `UnsupportedError`, which would turn that off too
            raise InputError(f"{type(self).__name__} counts natively only in the async methods")
        raise self._lacks("count natively")

    async def acount_native(self, body: Body) -> int:
        """`count_native`, through the async client."""
        raise self._lacks("count natively")

    def fetch_limits(self) -> Limits | ModelInfo | None:
        """Ask the provider about the model.

        Returns:
            Its limits; or, to report traits or a retirement too, a changed copy of `model_info()`; or `None`
            if the provider cannot say.
        """
        return None

    def send(self, body: Body) -> JsonObject:
        """Send a request's `body`, in the adapter's format, and return the body of the answer."""
        raise self._lacks("generate")

    async def asend(self, body: Body) -> JsonObject:
        """`send`, through the async client."""
        raise self._lacks("generate")

    def send_stream(self, body: Body) -> Iterator[JsonObject]:
        """Send a `body` and yield the answer's events, from inside a `with` that closes the connection."""
        raise self._lacks("stream")

    def asend_stream(self, body: Body) -> AsyncIterator[JsonObject]:
        """`send_stream`, through the async client."""
        raise self._lacks("stream")

    def translate_error(self, error: Exception) -> errors.TokenportError | None:
        """Return tokenport's exception for an `error` that a hook raised, or `None` to let it pass."""
        return None

    # Clients

    @property
    def given_client(self) -> Any:
        """The user's client, sync or async, or `None`. Reading it makes no client and imports nothing."""
        return next(iter(self._clients.given.values()), None)

    @property
    def client(self) -> Any:
        """The SDK client: the user's, or one made on first use."""
        return self._clients.shared(self.create_client)

    @property
    def async_client(self) -> Any:
        """The async SDK client: the user's, or one for the running event loop, to which it is bound."""
        return self._clients.for_running_loop(self.create_async_client)

    def close(self) -> None:
        """Close the client that the model made. Yours stay open, and a later call makes a new one."""
        self._clients.close()

    async def aclose(self) -> None:
        """Close the clients that the model made, the running event loop's async one included."""
        await self._clients.close_for_running_loop()
        await threads.in_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # Inside: which model counts, and with what

    def _inner(self) -> "Model | None":
        """The model that this one wraps, whose counter and limits then serve for both.

        `WrapperModel` says so outright. Any other subclass that replaces `count_part` and `fits`, and keeps
        a model of its own id in an attribute, delegates to that. Other models, such as a summarizer, are
        only its helpers.
        """
        if not (self._replaces("count_part") and self._replaces("fits")):
            return None
        held = (value for value in vars(self).values() if isinstance(value, Model) and value is not self)
        return next((model for model in held if model.model_id == self.model_id), None)

    @property
    def _innermost(self) -> "Model":
        return inner._innermost if (inner := self._inner()) else self

    @property
    def _own_counter(self) -> Counter:
        """The counter for the attributes as they are now. It is made late, as a subclass may yet set some."""
        built = self._built
        made = built.updated(self) if built else Counter(self)
        if self._built is built:  # threads that race here must end up with one counter
            self._built = made
        return self._built or made

    def _warned_limits(self) -> Limits:
        if (limits := self.limits).source == "default":
            warn_of_default(self.base_model or self.model_id, self.platform)
        return limits

    def _replaces(self, method: str) -> bool:
        """Whether a subclass, or an assignment to this object, has overridden a public method or a hook."""
        return method in vars(self) or getattr(type(self), method) is not getattr(Model, method)

    # Inside: from a request to a hook, and back

    def _reported(self, way: Callable[[Request], TokenCount], messages: Messages, fields: Any) -> TokenCount:
        """Count or project, and tell the observer, unless this is only a step of a projection."""
        started, request = time.perf_counter(), self._own_counter.read(messages, **fields)
        count, current = way(request), self._own_counter  # counting may have refreshed the limits
        count = current.with_held_part(request, count)
        if self._event_observer and _projecting.get() is not self._innermost:
            current.recent_counts.put(request_digest(request), count)
            outcomes.notify(self, outcomes.CountEvent, started, count=count)
        return count

    def _count(self, request: Request) -> TokenCount:
        with outcomes.reporting_failure(self, "count"):
            return self._own_counter.count(request, self._ask_native)

    def _project(self, request: Request) -> TokenCount:
        def by_override(part: Request) -> int:
            return threads.call_model(self.count_tokens, self.acount_tokens, part)

        # An override of `count_tokens` may itself project. That inner projection must not call it back.
        is_overridden = self._replaces("count_tokens") or self._replaces("acount_tokens")
        count = by_override if is_overridden and _projecting.get() is not self._innermost else self._count
        can_refine = self._own_counter.may_call_native() or self._replaces("count_tokens")
        token = _projecting.set(self._innermost)
        try:
            return projection.project(self._own_counter, request, count, can_refine)
        finally:
            _projecting.reset(token)

    def _ask_native(self, body: Body) -> int:
        async def ask_async() -> int:
            return await self.acount_native(body)

        def ask(seconds: float) -> int:
            is_async = threads.has_async_caller() and self._uses_async("acount_native")
            return threads.within(seconds, ask_async() if is_async else lambda: self.count_native(body))

        with outcomes.translated_errors(self.translate_error, self._clients):
            if self._clients.current is None:  # importing the SDK and finding credentials is slow
                threads.within(_CONNECT_SECONDS, lambda: self.client)
            return outcomes.again_if_dropped(ask, self.count_timeout)

    @contextmanager
    def _sending(self, messages: Messages, options: Any, fields: Any) -> Iterator[outcomes.Outgoing]:
        with outcomes.reporting_failure(self, "generate"):
            sent = outcomes.Outgoing(self, self._own_counter.read(messages, **fields), options)
            with outcomes.translated_errors(self.translate_error, self._clients):
                yield sent
        sent.report()

    def _uses_async(self, hook: str) -> bool:
        """Whether to call an async hook. If the user gave only a sync client, async calls use that one."""
        return self._replaces(hook) and self._clients.given.keys() != {"client"}

    async def _ready_for_async(self, hook: str) -> bool:
        """Whether to use this async hook. If so, the SDK is first imported away from the event loop."""
        if self._uses_async(hook) and self._clients.current is None:
            await threads.run_blocking(lambda: self.client, self._count_slots)
        return self._uses_async(hook)

    def _lacks(self, ability: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not {ability}")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model_id!r})"
