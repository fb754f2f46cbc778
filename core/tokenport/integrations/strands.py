"""Gives a Strands agent tokenport's counts, window and context manager. Needs the extra `strands`."""

# ruff: noqa: E402

from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Unpack

from tokenport import ContextManager, Media, Model
from tokenport.errors import check_type, require
from tokenport.integrations._calls import CALLS, ModelCall, retrieval_tool
from tokenport.integrations._managers import CalledModel, ManagerOptions, Managers, first_set
from tokenport.json_values import value_at
from tokenport.messages.blocks import extension_of, kind_of
from tokenport.messages.request import GEMINI
from tokenport.reading.usage import USAGE_KEY

require("strands", install="strands-agents", extra="strands")

from strands import Agent, models
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.hooks import AfterModelCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
from strands.plugins import Plugin
from strands.tools import PythonAgentTool
from strands.types.exceptions import ContextWindowOverflowException

__all__ = ["ContextPlugin", "use_counts"]

M = TypeVar("M", bound=models.Model)


def use_counts(strands_model: M, model: Model) -> M:
    """Make a Strands model count with tokenport, and give it tokenport's window.

    `ContextPlugin(manager)` does this itself. Call it alone to keep Strands' own context management.

    Args:
        strands_model: The Strands model to change.
        model: tokenport's model of the same name.

    Returns:
        `strands_model`.
    """
    strands_model.update_config(context_window_limit=check_type(model, Model, "model").context_window_limit)
    _replace_method(strands_model, "count_tokens", partial(_count_tokens, model))
    return strands_model


def _replace_method(owner: object, name: str, function: Any) -> None:
    """Override a method on one of Strands' objects, where Strands has no hook. A test names each one."""
    vars(owner)[name] = function


def _session_id(agent: Any) -> str | None:
    """An agent without a session has a random id, under which no later agent would find the same cuts."""
    return agent.session_id if agent._session_manager else None


async def _count_tokens(
    model: Model,
    messages: list[Any],
    tool_specs: list[Any] | None = None,
    system_prompt: str | None = None,
    system_prompt_content: list[Any] | None = None,
) -> int:
    system = system_prompt_content or system_prompt
    if tool_specs is None and system is None:  # Strands is sizing a few messages, which need not be a request
        return model.count_part(messages)
    return await model.acount_tokens(messages, system=system, tools=tool_specs)


class ContextPlugin(Plugin):
    """Fits each request of an agent: `Agent(model, plugins=[ContextPlugin()])`.

    `agent.messages` keeps the whole history, so the plugin lifts Strands' default limit of 40 messages. The
    agent gets the retrieval tool. The id of its session is that of its conversation.
    """

    name = "tokenport:context"
    """The name under which Strands registers the plugin."""

    def __init__(self, manager: ContextManager | None = None, **options: Unpack[ManagerOptions]) -> None:
        """Make the plugin, which may serve several agents.

        Args:
            manager: A manager for every call. Left out, each call gets one for the model that it goes to.
            **options: For those: `strategies`, `summarizer` and `store`, and the model's
                `context_window_limit`, `base_model`, `counting` and `on_event`.
        """
        super().__init__()
        self._managers = Managers("strands", manager, options)

    def init_agent(self, agent: Agent) -> None:
        """Strands' hook: attach the plugin to an agent."""
        if self._managers.given:
            use_counts(agent.model, self._managers.given.model)
        if isinstance(trimmer := agent.conversation_manager, SlidingWindowConversationManager):
            # This default trims the history itself. It stays in place, since saved sessions name its class.
            _replace_method(trimmer, "reduce_context", NullConversationManager().reduce_context)
        name, description, schema = retrieval_tool()
        spec: Any = {"name": name, "description": description, "inputSchema": {"json": schema}}
        agent.tool_registry.process_tools([PythonAgentTool(name, spec, self._retrieve)])
        agent.add_middleware(InvokeModelStage, self._invoke_model)
        agent.add_hook(_keep_usage_record, AfterModelCallEvent)

    async def _invoke_model(self, context: InvokeModelContext, next_fn: Any) -> AsyncGenerator[Any, None]:
        config = context.model.get_config()
        # Strands applies `pin_first` when it trims, which it now never does.
        first = value_at(context.agent, "conversation_manager.pin_first") or 0
        called = _called(self._managers, context.model, config)
        call = ModelCall(
            self._managers,
            _session_id(context.agent),
            context.messages,
            called,
            config,
            value_at(config, "params"),
            is_held=context.model.stateful,
            body=_body(context, config, called.api) if called.api else None,
            pinned=range(first),
            system=context.system_prompt,
            tools=context.tool_specs,
            response_schema=context.structured_output_model,
        )
        CALLS.put(context.agent, call)
        while True:
            fitted = context.replace(messages=await call.afit(), tool_specs=call.offered(context.tool_specs))
            with call.retrying(ContextWindowOverflowException):
                async for event in next_fn(fitted):
                    if isinstance(event, ModelStopReason):
                        event.message[USAGE_KEY] = call.record([event.message], event.usage)  # type: ignore[literal-required]
                    call.has_output |= "delta" in event
                    yield event
                return

    async def _retrieve(self, tool_use: Any, *, agent: Agent, **_: Any) -> Any:
        call = CALLS.get(agent) or ModelCall(self._managers, _session_id(agent), agent.messages)
        text, files, is_error = await call.aretrieve(tool_use["input"])
        status, content = "error" if is_error else "success", [{"text": text}, *map(_file_block, files)]
        return {"toolUseId": tool_use["toolUseId"], "status": status, "content": content}


def _called(managers: Managers, model: models.Model, config: Any) -> CalledModel:
    """Each class keeps its address and its window in a place of its own."""
    url = first_set([model], "client_args.base_url", "client_args.api_base", "host")
    windows = "context_window_limit", "model_info.limits.context_window", "options.num_ctx"
    known = {"window": first_set([config], *windows), "listed_window": model.context_window_limit}
    if first_set([model], "client_args.vertexai", "_custom_client.vertexai"):
        known["provider"] = "vertex"
    elif value_at(model, "_bedrock_mantle_config") is not None:
        known["provider"] = "bedrock"
    called = managers.describe(model, value_at(config, "model_id"), url, **known)
    is_llamacpp = called.provider == "llamacpp"
    return replace(called, url=f"{value_at(model, 'base_url')}/v1") if is_llamacpp else called


def _body(context: InvokeModelContext, config: Any, api: str) -> dict[str, Any]:
    """Have the model render this call's tools and settings. It is empty for a class that has no way to."""
    model: Any = context.model
    arguments = {"system_prompt": None, "params": value_at(config, "params")} if api == GEMINI else {}
    with suppress(Exception):  # the second method is private, and a subclass may have changed either
        render = getattr(model, "format_request", None) or model._format_request
        hello = [{"role": "user", "content": [{"text": "Hello"}]}]
        return dict(render(hello, context.tool_specs, tool_choice=context.tool_choice, **arguments))
    return {}


def _keep_usage_record(event: AfterModelCallEvent) -> None:
    """Strands replaces a reply's metadata after the middleware has run, so the record moves there now."""
    reply: Any = event.stop_response.message if event.stop_response else {}
    if record := reply.pop(USAGE_KEY, None):
        reply.setdefault("metadata", {}).setdefault("custom", {})[USAGE_KEY] = record


def _file_block(file: Media) -> Any:
    if file.data is None:
        return {"text": f"[the file {file.url or file.file_id}]"}
    block = {"format": extension_of(file), "source": {"bytes": file.data}}
    if kind_of(file) == "document":
        return {"document": {**block, "name": file.name or "retrieved"}}
    return {file.kind: block}
