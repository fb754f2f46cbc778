"""Models that are built around others, and the way to the model inside.

`WrapperModel` passes every call on, so that a subclass can step in on a few. `FallbackModel` goes on to the
next of several models when one is down, throttled or too small. `Attempts` is one call's way down that list:
a `ContextManager` takes the same way, and fits for each model.
"""

import time
from bisect import bisect_left
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from contextlib import aclosing, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast

from tokenport import errors
from tokenport.errors import FallbackError, InputError, ProviderError, check_items, check_seconds, check_type
from tokenport.messages import JsonObject, Limits, Note, Reply, Request, StreamEvent
from tokenport.messages.caches import Memo
from tokenport.model import outcomes
from tokenport.model.base import Model
from tokenport.model.counter import Counter, Messages, RequestFields
from tokenport.model.outcomes import Event, FailureEvent, Observer, Operation, ReplyEvent, notify

_OUTAGES = (errors.UnavailableError, errors.RateLimitError)
# Another model may take a request that was too large for this one, but not one that is wrong.
_WORTH_ANOTHER = (*_OUTAGES, errors.ContextOverflowError, errors.RequestTooLargeError, FallbackError)

_fitted_for: Memo[Model] = Memo()
"""The one model that a manager fitted a request for. This reaches a `FallbackModel` through any wrappers."""


def _layers(model: Model | None) -> Iterator[Model]:
    """The model, the one that it wraps, and so on."""
    while model is not None:
        yield model
        model = model._inner()


def counter_of(model: Model) -> Counter:
    """The counter behind a model's counts. A wrapper's is that of the model inside it."""
    return model._innermost._own_counter


def limits_of(model: Model) -> Limits:
    """The limits that a fit must keep to, with a warning if they are a guess."""
    if any(each._replaces("fits") for each in _layers(model)):
        # A subclass judges for itself, or asks a model that we cannot see. Its `fits` is all there is.
        window = model.limits.input
        if not model.fits(window) or model.fits(window + 1):
            window = max(1, bisect_left(range(2**31), True, key=lambda tokens: not model.fits(tokens)) - 1)
            return Limits(window, total=window, output=model.limits.output, source="override")
    return model._warned_limits()


class WrapperModel(Model):
    """A model that passes every call on to another. Subclass it, and override the calls that you want.

    A `ContextManager` fits a history for it exactly as for the model inside. An override of `count_tokens`
    also serves `acount_tokens` and projections. `generate`, `agenerate`, `stream` and `astream` are each
    passed on alone, so override those that you call. Attributes, such as `model_id` and `client`, are read
    from the model inside, so change them there.

    Args:
        wrapped: The model to pass calls on to.

    Example:
        >>> from tokenport import WrapperModel
        >>> from tokenport.testing import FakeModel
        >>> class Logged(WrapperModel):
        ...     def generate(self, messages, **fields):
        ...         reply = super().generate(messages, **fields)
        ...         print(self.model_id, "wrote", reply.usage.output_tokens, "tokens")
        ...         return reply
        >>> Logged(FakeModel("Hello there.")).generate("Hi").text
        fake wrote 3 tokens
        'Hello there.'
    """

    def __init__(self, wrapped: Model) -> None:
        # `Model.__init__` is not called: the options, clients and counter are all the wrapped model's.
        self.wrapped = check_type(wrapped, Model, "wrapped")
        """The model inside."""

    def fits(self, count: int, output_tokens: int = 0) -> bool:
        """Ask the model inside, unless this wrapper has limits of its own."""
        if self.limits == self.wrapped.limits:
            return self.wrapped.fits(count, output_tokens)
        return super().fits(count, output_tokens)

    def _inner(self) -> Model:
        return self.wrapped

    def _replaces(self, method: str) -> bool:
        return method in vars(self) or getattr(type(self), method) is not getattr(WrapperModel, method)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.wrapped!r})"

    if not TYPE_CHECKING:  # or type checkers would accept any misspelled attribute

        def __getattr__(self, name):
            if name == "wrapped" or name.startswith("__"):  # a copy asks for these before it is filled in
                raise AttributeError(name)
            return getattr(self.wrapped, name)


class _PassedOn:
    """A member of `WrapperModel` that is the wrapped model's, unless the wrapper has one of `overrides`.

    In that case it is `Model`'s own code, which calls the override.
    """

    def __init__(self, name: str, overrides: tuple[str, ...] = ()) -> None:
        self._name, self._overrides = name, overrides

    def __get__(self, wrapper: WrapperModel | None, owner: type) -> Any:
        if wrapper is None:
            return self
        if any(map(wrapper._replaces, self._overrides)):
            return getattr(super(WrapperModel, wrapper), self._name)
        return getattr(wrapper.wrapped, self._name)


# The wrapper answers these itself: they follow from `limits` and `count_text`.
_DERIVED = {"limits", "context_window_limit", "estimate_utilization", "fits", "truncate_text", "split_text"}
_FOLLOW_OVERRIDES = {
    "acount_tokens": ("count_tokens",),
    "project_tokens": ("count_tokens", "acount_tokens"),
    "aproject_tokens": ("count_tokens", "acount_tokens"),
}
# Every other public member is passed on, so one that `Model` gains later is too.
_PUBLIC = {name for name in dir(Model) if not name.startswith("_")}
for _name in _PUBLIC - _DERIVED | {"_own_counter", "_count", "_event_observer"}:
    setattr(WrapperModel, _name, _PassedOn(_name, _FOLLOW_OVERRIDES.get(_name, ())))


class _SendFields(RequestFields, total=False):
    options: JsonObject | None


class FallbackModel(WrapperModel):
    """Tries each model in turn after an outage, throttling or an overflow, and never after a wrong request.

    The request is rendered afresh for each model, and a `ContextManager`'s `generate` and `stream` also fit
    it afresh. A stream goes on to the next model only before its first delta. Counts, limits, prices and a
    manager's `fit` are those of the first model. If all fail, a call raises `FallbackError`.

    Args:
        models: The models, the most wanted first.
        rest_seconds: How long a model that is down or throttled is tried last, if it names no wait itself.
        on_event: A function to call with the events of each reply, fit and failure, whichever model's it is.

    Example:
        >>> from tokenport import FallbackModel, UnavailableError
        >>> from tokenport.testing import FakeModel
        >>> down = FakeModel(UnavailableError("overloaded"), model_id="first")
        >>> reply = FallbackModel([down, FakeModel("Hello.", model_id="second")]).generate("Hi")
        >>> reply.model, reply.notes[0].message
        ('second', 'first on fake failed: overloaded')
    """

    def __init__(
        self, models: Iterable[Model], *, rest_seconds: float = 30.0, on_event: Observer | None = None
    ) -> None:
        given = check_items(models, (Model,), "models")
        self.models: tuple[Model, ...] = tuple(
            each for model in given for each in (model.models if type(model) is FallbackModel else [model])
        )
        """The models, the most wanted first."""
        if not self.models:
            raise InputError("models: give at least one")
        super().__init__(self.models[0])
        self.rest_seconds = check_seconds(rest_seconds, "rest_seconds")
        self._event_observer = outcomes.check_observer(on_event)
        self._rests_until = [0.0] * len(self.models)

    def generate(self, messages: Messages, **fields: Unpack[_SendFields]) -> Reply:
        """Return the reply of the first model that answers. Its notes name those that did not."""
        return cast(Reply, self._attempts(messages, **fields).generate())

    async def agenerate(self, messages: Messages, **fields: Unpack[_SendFields]) -> Reply:
        """`generate`, without blocking the event loop."""
        return cast(Reply, await self._attempts(messages, **fields).agenerate())

    def stream(self, messages: Messages, **fields: Unpack[_SendFields]) -> Generator[StreamEvent, None, None]:
        """Yield the stream of the first model that begins one."""
        return self._attempts(messages, **fields).stream()

    def astream(self, messages: Messages, **fields: Unpack[_SendFields]) -> AsyncGenerator[StreamEvent, None]:
        """`stream`, without blocking the event loop."""
        return self._attempts(messages, **fields).astream()

    def _attempts(self, messages: Messages, options: JsonObject | None = None, **fields: Any) -> "Attempts":
        return Attempts(self, counter_of(self).read(messages, **fields), options)

    def close(self) -> None:
        """Close the clients that the models made."""
        for model in self.models:
            model.close()

    async def aclose(self) -> None:
        """`close`, the running event loop's async clients included."""
        for model in self.models:
            await model.aclose()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.models)!r})"


def fallback_in(model: Model) -> FallbackModel | None:
    """The model itself or one inside its wrappers, if that is a `FallbackModel`."""
    return next((each for each in _layers(model) if isinstance(each, FallbackModel)), None)


def candidates(model: Model) -> tuple[Model, ...]:
    """Every model that may answer for this one."""
    return fallback.models if (fallback := fallback_in(model)) else (model,)


class Attempts:
    """One call's way down a `FallbackModel`'s list. For any other model, the list is that model alone.

    `generate`, `stream` and their async twins are the same loop, in three steps that a subclass may
    override: `next_call`, and then `finish` after a reply or `recover` after an error.
    """

    def __init__(self, model: Model, request: Request, options: JsonObject | None = None) -> None:
        self.request, self.options = request, options
        self._fallback, self._models = fallback_in(model), candidates(model)
        self._order = list(range(len(self._models)))
        """The places of the models that are still to try. It is the first one's turn."""
        self._errors: dict[int, ProviderError] = {}
        self._started = time.perf_counter()
        self.has_begun = False
        """Whether the caller has had some of a reply, after which no other model can take over."""
        if (chosen := _fitted_for.get(request)) in self._models:  # the manager goes down the list itself
            self._fallback, self._order = None, [self._models.index(chosen)]
        elif fallback := self._fallback:
            # Another provider would answer without the turns that the first one holds.
            if counter_of(model).stored_state(request):
                homes = [(each.platform, counter_of(each).format) for each in self._models]
                self._order = [index for index in self._order if homes[index] == homes[0]]
            # A model that rests is still tried before the call is given up.
            self._order.sort(key=lambda index: fallback._rests_until[index] > time.monotonic())

    def generate(self) -> Any:
        while True:
            model, request = self.next_call()
            try:
                return self.finish(model.generate(request, options=self.options))
            except ProviderError as error:
                self.recover(error)

    async def agenerate(self) -> Any:
        while True:
            model, request = await self.run_step(self.next_call)
            try:
                return await self.run_step(self.finish, await model.agenerate(request, options=self.options))
            except ProviderError as error:
                await self.run_step(self.recover, error)

    def stream(self) -> Generator[Any, None, None]:
        while True:
            model, request = self.next_call()
            try:
                with closing(model.stream(request, options=self.options)) as events:
                    for event in events:
                        self.has_begun = True
                        yield self.finish(event) if isinstance(event, Reply) else event
                return
            except ProviderError as error:
                self.recover(error)

    async def astream(self) -> AsyncGenerator[Any, None]:
        while True:
            model, request = await self.run_step(self.next_call)
            try:
                async with aclosing(model.astream(request, options=self.options)) as events:
                    async for event in events:
                        self.has_begun = True
                        yield await self.run_step(self.finish, event) if isinstance(event, Reply) else event
                return
            except ProviderError as error:
                await self.run_step(self.recover, error)

    async def run_step(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """How the async loops take a step. A subclass whose steps may block takes them on a thread."""
        return step(*arguments)

    def next_call(self) -> tuple[Model, Request]:
        """Whom to call now, and with what."""
        return self.model, self.request

    def finish(self, reply: Reply) -> Reply:
        """The reply, with notes on who answered and who did not."""
        self.has_begun = True
        if not self._fallback:
            return reply
        self._fallback._rests_until[self.index] = 0
        resting = [self._name(index) for index in self._order if index < self.index]
        notes = [Note("model_failed", failure) for failure in self._failures()]
        notes += [Note("model_resting", f"{name} rests after a failure") for name in resting]
        notes += [Note("fallback_answered", f"{self._name(self.index)} answered")] if notes else []
        reply = replace(reply, model=reply.model or self.model.model_id, notes=(*notes, *reply.notes))
        self.report(ReplyEvent, reply=reply, estimate=None)
        return reply

    def recover(self, error: ProviderError) -> None:
        """Get ready for another call, or raise."""
        self.failed(error)

    @property
    def index(self) -> int:
        """The place in the list of the model whose turn it is."""
        return self._order[0]

    @property
    def model(self) -> Model:
        return self._models[self.index]

    def addressed(self, request: Request) -> Request:
        """A copy that the `FallbackModel` will send to this turn's model alone."""
        if self._fallback:
            _fitted_for.put(request := replace(request), self.model)
        return request

    def failed(self, error: ProviderError, operation: Operation = "generate") -> None:
        """Go on to the next model, or raise if that cannot help."""
        if not self._fallback:
            raise error
        self.report(FailureEvent, operation=operation, error=error)
        if isinstance(error, _OUTAGES):
            seconds = self._fallback.rest_seconds if error.retry_after is None else error.retry_after
            self._fallback._rests_until[self.index] = time.monotonic() + seconds
        if self.has_begun or not isinstance(error, _WORTH_ANOTHER):
            for failure in self._failures():
                error.add_note(f"Before this, {failure}")
            raise error
        self._errors[self._order.pop(0)], self._started = error, time.perf_counter()
        if not self._order:
            message = f"no model answered: {'; '.join(self._failures())}"
            raise FallbackError(message, errors=self._errors.values()) from error

    def report(self, kind: type[Event], **fields: Any) -> None:
        """Tell the `FallbackModel`'s observer, unless it has heard already as the model's own."""
        observer = self._fallback and self._fallback._event_observer
        if observer and observer != self.model._event_observer:
            notify(self.model, kind, self._started, to=observer, **fields)

    def _failures(self) -> list[str]:
        return [f"{self._name(index)} failed: {error}" for index, error in self._errors.items()]

    def _name(self, index: int) -> str:
        return f"{self._models[index].model_id} on {self._models[index].platform}"
