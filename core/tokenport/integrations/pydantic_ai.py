"""Keeps a Pydantic AI agent inside its model's window. Needs the extra `pydantic-ai`."""

# ruff: noqa: E402

import copy
import math
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Unpack, cast

import tokenport
from tokenport import Audio, ContextManager, Image, Media, Opaque, ResponseSchema, Video
from tokenport.errors import require
from tokenport.formats.shapes import put
from tokenport.integrations._calls import ModelCall, retrieval_tool
from tokenport.integrations._managers import CalledModel, ManagerOptions, Managers
from tokenport.json_values import value_at
from tokenport.messages.request import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES
from tokenport.reading.usage import USAGE_KEY

require("pydantic_ai", install="pydantic-ai-slim", extra="pydantic-ai")

from pydantic_ai import FunctionToolset, ModelResponse, RetryModelRequest, RunContext, Tool, messages
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ModelContextWindowExceededError, ToolFailed
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

__all__ = ["ContextCapability"]

_URLS: dict[type[Media], Any] = {Image: messages.ImageUrl, Audio: messages.AudioUrl, Video: messages.VideoUrl}
_FORMATS = {"openai": RESPONSES, "anthropic": ANTHROPIC, "bedrock": BEDROCK, "gemini": GEMINI}


@dataclass(init=False)
class ContextCapability(AbstractCapability[Any]):
    """Fits each request of an agent for the model that serves it: `capabilities=[ContextCapability()]`.

    The run keeps the whole history, and the agent gets the retrieval tool. A run's `conversation_id` is the
    id of its conversation. The methods are Pydantic AI's hooks.
    """

    manager: ContextManager | None = None
    """The manager that was given, if any."""
    _managers: Managers = field(init=False, repr=False)
    _attempt: "_Attempt | None" = field(default=None, init=False, repr=False, compare=False)

    def __init__(self, manager: ContextManager | None = None, **options: Unpack[ManagerOptions]) -> None:
        """Set up the capability, which may serve many agents and runs.

        Args:
            manager: A manager to use for every model, in place of `options`.
            **options: Options of `ContextManager` and of `Model`, such as `store` and `on_event`.
        """
        inherited = [each.name for each in fields(AbstractCapability) if each.name in options]
        super().__init__(**{name: options.pop(name) for name in inherited})  # type: ignore[misc]
        self.manager, self._managers = manager, Managers("pydantic_ai", manager, options)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        """A manager cannot be written in an agent's spec."""
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Run last, to see what other capabilities add to a request."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "ContextCapability":
        """Give each run a copy, which holds the attempt that the run has under way."""
        return copy.copy(self)

    def get_toolset(self) -> FunctionToolset[Any]:
        """Offer the retrieval tool."""
        retrieve = Tool.from_schema(self._retrieve, *retrieval_tool(), takes_ctx=True)
        return FunctionToolset([retrieve], id="tokenport")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Send the fitted messages in place of the history."""
        model, attempt = request_context.model, self._attempt
        # A durable run can call only the model objects that it has registered.
        if isinstance(_unwrapped(model), FallbackModel) and not ctx.in_durable_context:
            self._attempt, begin = None, partial(self._begin, ctx, request_context)
            return replace(request_context, model=_fitting_each(model, begin))
        if not (attempt and attempt.is_refused and attempt.model is model and request_context.attempt > 1):
            attempt = self._begin(ctx, request_context)
            await attempt.refit()
        attempt.is_refused = False
        return replace(request_context, messages=attempt.fitted, model_request_parameters=attempt.parameters)

    def _begin(self, ctx: RunContext[Any], request: ModelRequestContext, **changes: Any) -> "_Attempt":
        self._attempt = _Attempt(self._managers, ctx.conversation_id, replace(request, **changes))
        return self._attempt

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Note in the response's metadata which request its usage answered."""
        if self._attempt and (record := self._attempt.record([response], response.usage)):
            return replace(response, metadata={**(response.metadata or {}), USAGE_KEY: record})
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        """Fit harder and try again if the provider reports overflow."""
        if self._attempt is None or isinstance(_unwrapped(request_context.model), FallbackModel):
            raise error  # each of a `FallbackModel`'s own has had its tries
        with self._attempt.retrying(ModelContextWindowExceededError):
            raise error  # which passes on, unless a harder fit may mend it
        await self._attempt.refit()
        self._attempt.is_refused = True
        raise RetryModelRequest

    async def _retrieve(self, ctx: RunContext[Any], /, **arguments: Any) -> Any:
        call = self._attempt or ModelCall(self._managers, ctx.conversation_id, ctx.messages)
        text, files, is_error = await call.aretrieve(arguments)
        if is_error:
            raise ToolFailed(text)
        return [text, *map(_file, files)] if files else text


class _Attempt(ModelCall):
    """A request to one model, as that model will send it."""

    def __init__(self, managers: Managers, conversation_id: object, request: ModelRequestContext) -> None:
        self.model, self.fitted, self.is_refused = request.model, request.messages, False
        settings, parameters = request.model_settings, request.model_request_parameters
        self._parameters, real, history = parameters, _unwrapped(request.model), request.messages
        with suppress(Exception):  # the model raises it again itself, where its fallbacks can see it
            settings, parameters = request.model.prepare_request(settings, parameters)
        if getattr(real, "_honors_compaction_boundaries", False):  # it sends nothing from before the latest
            history = real._trim_before_compaction(history)
        called, choice = _called(managers, real), value_at(settings, "tool_choice")
        output = parameters.output_object if parameters.output_mode == "native" else None
        super().__init__(
            managers,
            conversation_id,
            history,
            called,
            value_at(settings, "extra_body"),
            settings,
            system=messages.InstructionPart.join(parameters.instruction_parts or []) or "",
            tools=_tools(parameters, _FORMATS.get(called.api or "", CHAT)),
            tool_choice=choice if choice in ("none", "required") else None,
            response_schema=ResponseSchema(output.json_schema, name=output.name) if output else None,
        )
        # `TestModel` calls every tool that it is offered, so ours would change the outcome of users' tests.
        self.omits_tool = called.provider == "test"

    @property
    def parameters(self) -> ModelRequestParameters:
        """The request's own, but without the retrieval tool if the model takes no function."""
        return replace(self._parameters, function_tools=self.offered(self._parameters.function_tools))

    async def refit(self) -> None:
        """Set `fitted`, which stays the very history that was given if nothing is cut."""
        if list(map(id, fitted := await self.afit())) != list(map(id, self._history)):
            self.fitted = fitted


def _unwrapped(model: Model) -> Model:
    return _unwrapped(model.wrapped) if isinstance(model, WrapperModel) else model


def _called(managers: Managers, model: Model) -> CalledModel:
    while isinstance(model, FallbackModel):  # only in a durable run, where one fit must serve them all
        model = _unwrapped(min(model.models, key=lambda each: each.context_window or math.inf))
    known = {"provider": model.system, "listed_window": model.context_window}
    return managers.describe(model, model.model_name, model.base_url, **known)


def _tools(parameters: ModelRequestParameters, format: str) -> Iterator[tokenport.Tool | Opaque]:
    for tool in parameters.tool_defs.values():
        if (visibility := parameters.visibility_of(tool.name)) == "withheld":
            continue
        extras: dict[str, Any] = {}
        if tool.return_schema:  # for a model other than Gemini, it is in the description by now
            extras[GEMINI] = {"responseJsonSchema": tool.return_schema}
        if visibility == "deferred" and tool.name not in parameters.revealed_tool_names:
            extras[format] = {"defer_loading": True}
        schema = tool.parameters_json_schema
        yield tokenport.Tool(tool.name, tool.description, schema, strict=tool.strict, extras=extras)
    # A provider expands its own tools out of sight, so they get a guess with a wide range.
    yield from (Opaque(format, {"type": tool.kind}) for tool in parameters.native_tools)


def _fitting_each(model: Model, begin: Callable[..., _Attempt]) -> Model:
    """A copy of a `FallbackModel` whose models each fit for themselves, as no hook runs between them."""
    if not isinstance(_unwrapped(model), FallbackModel):
        return _FittedModel(model, begin)
    if isinstance(model, FallbackModel):
        return cast(Model, put(model, "models", [_fitting_each(each, begin) for each in model.models]))
    return cast(Model, put(model, "wrapped", _fitting_each(value_at(model, "wrapped"), begin)))


class _FittedModel(WrapperModel):
    """One model of a `FallbackModel`. It fits each request, and tries again after an overflow."""

    def __init__(self, wrapped: Model, begin: Callable[..., _Attempt]) -> None:
        super().__init__(wrapped)
        self._begin = begin

    def prepare_request(self, model_settings: Any, model_request_parameters: Any) -> Any:
        """Left to the model's own request, whose refusal of our tool can be mended."""
        return model_settings, model_request_parameters

    def prepare_messages(self, messages: list[Any], model_request_parameters: Any = None) -> list[Any]:
        """Put off until the messages are fitted."""
        return messages

    async def _send(self, send: Callable[..., Any], history: Any, settings: Any, parameters: Any) -> Any:
        request = {"messages": history, "model_settings": settings, "model_request_parameters": parameters}
        attempt = self._begin(model=self.wrapped, **request)
        while True:
            await attempt.refit()
            with attempt.retrying(ModelContextWindowExceededError):
                prepared = self.wrapped.prepare_messages(attempt.fitted, attempt.parameters)
                return await send(prepared, settings, attempt.parameters)

    async def request(self, messages: Any, model_settings: Any, model_request_parameters: Any) -> Any:
        return await self._send(self.wrapped.request, messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self, messages: Any, model_settings: Any, model_request_parameters: Any, run_context: Any = None
    ) -> AsyncGenerator[Any, None]:
        async def send(*request: Any) -> Any:
            return await stack.enter_async_context(wrapped.request_stream(*request, run_context))

        wrapped: Any = self.wrapped
        async with AsyncExitStack() as stack:
            yield await self._send(send, messages, model_settings, model_request_parameters)


def _file(file: Media) -> Any:
    if file.data is not None:
        return messages.BinaryContent(file.data, media_type=file.media_type or "application/octet-stream")
    if file.url is not None:
        return _URLS.get(type(file), messages.DocumentUrl)(file.url, media_type=file.media_type)
    return f"[the uploaded file {file.file_id}]"
