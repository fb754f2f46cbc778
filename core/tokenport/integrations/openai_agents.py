"""Keeps an agent of the OpenAI Agents SDK inside its model's window. Needs the extra `openai-agents`.

The SDK has no hook between choosing a model and calling it. Its input filter belongs to a run, and sees
neither tools, usage nor errors. Wrapping `agent.model` would miss a `RunConfig` that names another model, and
would pass over the run's own provider. So the first `with_context` wraps the runner's `get_model`. That
changes nothing for an agent that `with_context` did not return.
"""

# ruff: noqa: E402

import copy
import inspect
import sys
import weakref
from collections.abc import AsyncIterator, Callable, MutableSequence, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial, partialmethod
from typing import Any, TypeVar, Unpack, cast

from tokenport import ContextManager, Image, Media, ResponseSchema
from tokenport.errors import check_type, require
from tokenport.formats.shapes import PIN_KEY
from tokenport.integrations._calls import CALLS, ModelCall, is_retrieval, retrieval_tool
from tokenport.integrations._managers import CalledModel, ManagerOptions, Managers, first_set
from tokenport.json_values import parse_json, value_at, without
from tokenport.messages.blocks import data_url

require("agents", install="openai-agents", extra="openai-agents")

import agents
from agents import Agent, FunctionTool, Handoff, Model, ModelProvider, ToolsToFinalOutputResult
from agents.models.openai_responses import Converter
from agents.run_internal import run_loop

__all__ = ["with_context"]

A = TypeVar("A", bound=Agent[Any])

_, *_ARGUMENTS = inspect.signature(Model.get_response).parameters
_RUNNER = "agents.run_internal"

_session_id: ContextVar[str | None] = ContextVar("tokenport_session_id", default=None)
"""The session of the turn that is under way."""


def with_context(
    agent: A,
    manager: ContextManager | None = None,
    *,
    provider: ModelProvider | None = None,
    **options: Unpack[ManagerOptions],
) -> A:
    """Return a copy of an agent whose every request is fitted, and which has the retrieval tool.

    Each request is fitted for the model that the run calls. So are those of the agents that it hands off to,
    now or once they are wired up, unless they came from `with_context` themselves. Results and sessions keep
    the whole history, and a session's id is that of its conversation.

    Args:
        agent: The agent, which is left as it is.
        manager: A manager to use for every model, in place of `options`.
        provider: Finds a model that an agent gives by name, in place of the run's `model_provider`.
        **options: Options of `ContextManager` and of `Model`, such as `store` and `on_event`.

    Returns:
        The agent to run.
    """
    check_type(agent, Agent, "agent")
    fitting = _Fitting(Managers("openai_agents", manager, options), provider)
    _wrap_runner()
    return fitting.fitted_copy(agent, agent.clone(tools=list(agent.tools)))


class _Fitting:
    """What one call of `with_context` set up, which an agent shares with those that it hands off to."""

    def __init__(self, managers: Managers, provider: ModelProvider | None) -> None:
        self.managers, self.provider = managers, provider
        # Strict mode would make every optional argument required.
        self._tool = FunctionTool(*retrieval_tool(), partial(_retrieve, managers), strict_json_schema=False)
        # Handoffs may lead round in a circle. Each entry keeps its original alive, so no id is used again.
        self._copies: dict[int, tuple[Agent[Any], Agent[Any]]] = {}

    def fitted_copy(self, agent: A, source: Agent[Any]) -> A:
        """A fitted agent for `agent`. It shares the fields of `source`, so it follows later changes."""
        # The mark is on a subclass, as `clone` keeps an agent's class and fields, and nothing else.
        members = {"_tokenport": self, "__getattribute__": lambda fitted, name: self._field(fitted, name)}
        fitted: Any = object.__new__(type(type(agent).__name__, (type(agent),), members))
        fitted.__dict__ = vars(source)
        self._copies[id(agent)] = agent, fitted
        return cast(A, fitted)

    def _field(self, fitted: Agent[Any], name: str) -> Any:
        """An attribute of a fitted agent: the user's, but for `tools`, `handoffs` and `tool_use_behavior`."""
        value = object.__getattribute__(fitted, name)
        value = value.own if isinstance(value, _ListView) else value  # `clone` stores what it was shown
        if name == "tools":
            return _ListView(value, [*(tool for tool in value if not is_retrieval(tool)), self._tool])
        if name == "handoffs":
            return _ListView(value, [self._target(handoff) for handoff in value])
        if name == "tool_use_behavior" and (callable(value) or value == "stop_on_first_tool"):
            return _without_retrievals(value)
        return value

    def _target(self, target: Any) -> Any:
        """A handoff, or an agent to hand off to, that leads to a fitted agent."""
        if id(target) in self._copies:
            return self._copies[id(target)][1]
        if not isinstance(target, Handoff):
            is_plain = isinstance(target, Agent) and not hasattr(target, "_tokenport")
            return self.fitted_copy(target, target) if is_plain else target

        async def invoke(*arguments: Any) -> Any:
            agent = await target.on_invoke_handoff(*arguments)
            # A custom handoff may make a new agent every time, and its fitted copy must not be kept for ever.
            fitting = self if id(agent) in self._copies else _Fitting(self.managers, self.provider)
            return fitting._target(agent)

        handoff = copy.copy(target)
        handoff.on_invoke_handoff = invoke
        if known := target._agent_ref and target._agent_ref():  # a saved run finds its agents by this
            handoff._agent_ref = weakref.ref(self._target(known))
        return handoff


class _ListView(list[Any]):
    """The list that the runner sees in place of the user's own. What is added or taken out changes theirs."""

    def __init__(self, own: list[Any], shown: list[Any]) -> None:
        super().__init__(shown)
        self.own = own

    def __reduce_ex__(self, protocol: object) -> Any:
        """A copy is a plain list. The usual way would fill it through `append`, and so grow the user's."""
        return list, (self.own,)

    def _change_own(self, method: str, *arguments: Any) -> Any:
        return getattr(self.own, method)(*arguments)


# Each method that changes a list: `append`, `pop`, `__iadd__`, `__setitem__` and the rest.
for _method in set(dir(MutableSequence)) - set(dir(Sequence)):
    setattr(_ListView, _method, partialmethod(_ListView._change_own, _method))


def _without_retrievals(behavior: Any) -> Callable[..., Any]:
    """A `tool_use_behavior` that judges only the agent's own tools. A retrieval is no run's final output."""

    def decide(context: Any, results: list[Any]) -> Any:
        if not (own := [result for result in results if not is_retrieval(result.tool)]):
            return ToolsToFinalOutputResult(is_final_output=False)
        return behavior(context, own) if callable(behavior) else ToolsToFinalOutputResult(True, own[0].output)

    return decide


@cache
def _wrap_runner() -> None:
    """Once, have the runner's choice of model fit its requests, if the agent is one of ours."""
    runners_choice = run_loop.get_model

    def get_model(agent: Agent[Any], run_config: agents.RunConfig) -> Model:
        fitting: _Fitting | None = getattr(agent, "_tokenport", None)
        if fitting and fitting.provider and run_config.model is None and not isinstance(agent.model, Model):
            model = fitting.provider.get_model(agent.model)
        else:
            model = runners_choice(agent, run_config)
        return cast(Model, _FittedModel(model, fitting.managers)) if fitting else model

    run_loop.get_model = get_model


class _FittedModel:
    """Stands in for a model, and fits each request. All else goes to the real one, even `isinstance`."""

    def __init__(self, model: Model, managers: Managers) -> None:
        self._model, self._managers = model, managers

    async def get_response(self, *args: Any, **kwargs: Any) -> Any:
        call, request = self._call(args, kwargs)
        while True:
            fitted = request | {"input": await call.afit(), "tools": call.offered(request["tools"])}
            with call.retrying():
                response = await _send(self._model.get_response, fitted, len(args))
                _record(response, call)
                return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call, request = self._call(args, kwargs)
        while True:
            fitted = request | {"input": await call.afit(), "tools": call.offered(request["tools"])}
            with call.retrying():
                events = _send(self._model.stream_response, fitted, len(args))
                try:
                    async for event in events:
                        if event.type == "response.completed":
                            _record(event.response, call)
                        call.has_output |= event.type not in ("response.created", "response.in_progress")
                        yield event
                finally:  # a run that is cancelled closes its connection at once
                    if close := getattr(events, "aclose", None):
                        await close()
                return

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[ModelCall, dict[str, Any]]:
        """The call, and its arguments by name. The runner gives them by place for a stream, else by name."""
        request = dict(zip(_ARGUMENTS, args, strict=False)) | kwargs
        tools, handoffs, settings = request["tools"], request["handoffs"], request["model_settings"]
        extras = settings.extra_body, settings.extra_args
        # The SDK's own models hold a client. Those for LiteLLM and any-llm have a `provider/id` and a URL.
        if isinstance(name := value_at(self._model, "model"), str):
            called = self._managers.describe(self._model, name, value_at(self._model, "base_url"))
        else:  # all that we know is that it takes Responses items
            called = CalledModel(type(self._model).__name__, "openai")
        # Any model takes functions. Only Responses has the rest, with namespaces and deferred tools.
        definitions: list[Any] = [*(tool for tool in tools if isinstance(tool, FunctionTool)), *handoffs]
        if called.api != "openai-chat":
            with suppress(Exception):  # the model raises it again itself, if it minds
                definitions = Converter.convert_tools(
                    tools, handoffs, allow_opaque_tool_search_surface=True, model=called.model_id
                ).tools
        output, items = request["output_schema"], request["input"]
        has_schema = output and not output.is_plain_text()
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        # An item has no place for metadata, so its pin must come off before it is sent.
        marked = {index for index, item in enumerate(items) if isinstance(item, dict) and PIN_KEY in item}
        call = ModelCall(
            self._managers,
            _session_id.get(),
            [without(item, PIN_KEY) if index in marked else item for index, item in enumerate(items)],
            called,
            kwargs,
            *extras,
            settings,
            pinned={index for index in marked if items[index][PIN_KEY] is True},
            system=request["system_instructions"],
            tools=first_set(extras, "tools") or definitions,
            response_schema=ResponseSchema(output.json_schema(), name="final_output") if has_schema else None,
        )
        return call, request

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._model.__class__

    def _reports_dispatch(self, *, stream: bool) -> bool:
        """The real model would report under its own identity, which the runner does not know."""
        return False

    @property
    def get_retry_advice(self) -> Any:
        """The real model's. The runner reads this just before each request, which shows us its session."""
        _session_id.set(_runners_session_id())
        return self._model.get_retry_advice


def _send(method: Callable[..., Any], arguments: dict[str, Any], positional: int) -> Any:
    """Pass the arguments as the runner did, since a model of the user's may have other names for them."""
    return method(*list(arguments.values())[:positional], **dict(list(arguments.items())[positional:]))


def _runners_session_id() -> str | None:
    """The SDK tells neither models, tools nor hooks of a run's session, so look in the runner's own frame.

    If a new version moves it, conversations lose their id and a test fails. Retrieval does not depend on it.
    """
    frame: Any = sys._getframe()
    while frame and not (frame.f_globals.get("__package__") == _RUNNER and "session" in frame.f_locals):
        frame = frame.f_back
    return getattr(frame and frame.f_locals["session"], "session_id", None)


def _record(response: Any, call: ModelCall) -> None:
    call.record(response.output, response.usage)
    for item in filter(is_retrieval, response.output):
        CALLS.put(item, call)


async def _retrieve(managers: Managers, context: Any, arguments: str) -> Any:
    call = CALLS.get(context.tool_call) or ModelCall(managers, _session_id.get(), context.turn_input)
    text, files, _ = await call.aretrieve(parse_json(arguments))
    return [agents.ToolOutputText(text=text), *map(_file, files)] if files else text


def _file(file: Media) -> agents.ToolOutputImage | agents.ToolOutputFileContent:
    if isinstance(file, Image):
        return agents.ToolOutputImage(image_url=file.url or data_url(file), file_id=file.file_id)
    if file.data is None:
        return agents.ToolOutputFileContent(file_url=file.url, file_id=file.file_id)
    return agents.ToolOutputFileContent(file_data=data_url(file), filename=file.name or "retrieved")
