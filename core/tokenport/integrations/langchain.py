"""Keeps a LangChain agent inside its model's window. Needs the extra `langchain`."""

# ruff: noqa: E402

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from tokenport import ContextManager, Media, ResponseSchema
from tokenport.errors import require
from tokenport.integrations._calls import CALLS, ModelCall, as_refusal, is_retrieval, retrieval_tool
from tokenport.integrations._managers import CalledModel, ManagerOptions, Managers, first_set
from tokenport.json_values import camel_case, present, to_base64, value_at
from tokenport.messages.blocks import kind_of
from tokenport.reading.usage import USAGE_KEY

require("langchain", install="langchain", extra="langchain")

from langchain.agents import factory
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import OutputToolBinding, ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp

__all__ = ["ContextMiddleware"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_CONVERSE_SETTINGS = ("tools", "tool_choice", "max_tokens", "additional_model_request_fields")


class ContextMiddleware(AgentMiddleware[Any, Any, Any]):
    """Fits each request of an agent: `create_agent(model, tools, middleware=[ContextMiddleware()])`.

    The agent's state keeps the whole history. List this last, so that it sees at once what other middleware
    adds, and the model that a fallback or a router chose. A run's `thread_id` is the id of its
    conversation.

    Attributes:
        tools: The retrieval tool, which LangChain adds to the agent's own.
    """

    def __init__(self, manager: ContextManager | None = None, **options: Unpack[ManagerOptions]) -> None:
        """Make the middleware, which may serve several agents.

        Args:
            manager: A manager for every call. Left out, each call gets one for the model that it goes to.
            **options: For those: `strategies`, `summarizer` and `store`, and the model's
                `context_window_limit`, `base_model`, `counting` and `on_event`.
        """
        self._managers = Managers("langchain", manager, options)
        self.tools = [_retrieval_tool(self._managers)]

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], _Response]) -> _Response:
        """LangChain's hook: send the fitted messages, and fit harder if the provider reports overflow."""
        step = _AgentStep(self._managers, request)
        while True:
            with step.changing_model():
                fitted = step.request_with(step.call.fit())
                with step.retrying():
                    return _recorded(handler(fitted), step.call)

    async def awrap_model_call(self, request: _Request, handler: Callable[[_Request], Any]) -> _Response:
        """The async form of `wrap_model_call`."""
        step = _AgentStep(self._managers, request)
        while True:
            with step.changing_model():
                fitted = step.request_with(await step.call.afit())
                with step.retrying():
                    return _recorded(await handler(fitted), step.call)


class _AgentStep:
    """One step of an agent, whose model LangChain may change after the fit. `call` fits for the latest.

    `with_fallbacks` changes it inside the model's own call, so its models are tried one by one here. A later
    middleware changes it with `override`, and the request is fitted for that model once it has refused one.
    """

    def __init__(self, managers: Managers, request: _Request) -> None:
        model: Any = request.model
        is_split = isinstance(model, RunnableWithFallbacks) and not managers.given
        self._models: list[Any] = list(model.runnables) if is_split else [model]
        self._handled = model.exceptions_to_handle if is_split else ()
        self._managers, self._request = managers, request
        self._errors: list[Exception] = []
        self._fit_for(self._models[0])

    def _fit_for(self, model: Any) -> None:
        self._fitted_for = self._sent_to = model
        self.call = _call(self._managers, self._request.override(model=model))

    def request_with(self, messages: list[Any]) -> _Request:
        tools = self.call.offered(self._request.tools)
        return self._override(self._request, model=self._models[0], messages=messages, tools=tools)

    def _override(self, request: _Request, **changes: Any) -> _Request:
        """LangChain's `override`, which notes the model, as it will when a later middleware calls it."""
        changed = type(request).override(request, **changes)
        vars(changed)["override"] = partial(self._override, changed)
        self._sent_to = changed.model
        return changed

    @contextmanager
    def retrying(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A router may make a new model for each request, so only its first change is followed.
            is_first_change = self._fitted_for is self._models[0] and self._sent_to is not self._fitted_for
            if is_first_change and not self._managers.given and as_refusal(error, ContextOverflowError):
                return self._fit_for(self._sent_to)
            with self.call.retrying(ContextOverflowError):
                raise

    @contextmanager
    def changing_model(self) -> Iterator[None]:
        """Go on to the next model of `with_fallbacks`. As it does, raise the first error if all fail."""
        try:
            yield
        except GraphBubbleUp:  # a later middleware's interrupt
            raise
        except self._handled as error:
            self._errors.append(error)
            if len(self._models) == 1:
                raise self._errors[0] from self._errors[0].__cause__
            self._models.pop(0)
            self._fit_for(self._models[0])


def _call(managers: Managers, request: _Request) -> ModelCall:
    """The call to the chat model that is inside any wrappers, with the settings that those bind."""
    model: Any = request.model
    settings = dict(request.model_settings)
    # `init_chat_model` may return a proxy, which makes a new model from each run's configuration.
    model = model._model() if (is_made_anew := hasattr(type(model), "_model_params")) else model
    while isinstance(model, RunnableBinding):
        model, settings = model.bound, {**model.kwargs, **settings}
    tools, schema, forced = _tools_and_schema(request)
    body = _body(model, tools, {"tool_choice": forced or request.tool_choice, **settings})
    called = _called(managers, model, settings, api="openai" if "input" in body else None)
    places = (settings, model, value_at(model, "model_kwargs"))
    has_id = first_set(request.messages, "response_metadata.id")
    return ModelCall(
        managers,
        _thread_id(),
        request.messages,
        # Clients that are new at each call would get a new manager each time, with none of its counts cached.
        replace(called, clients=()) if is_made_anew else called,
        *places,
        is_held=bool(has_id and first_set(places, *managers.facts["chained_by"])),
        body=body,
        system=request.system_message,
        tools=(convert_to_openai_tool(tool) if isinstance(tool, BaseTool) else tool for tool in tools),
        response_schema=schema,
    )


def _called(managers: Managers, model: Any, settings: dict[str, Any], api: str | None) -> CalledModel:
    """What a chat model says of itself. Every one names its provider and its id, for tracing."""
    names, own_profile = {}, None
    with suppress(Exception):  # these are private, and a subclass may have changed any
        names = model._get_ls_params(**settings)
        own_profile = model._resolve_model_profile()
    listed = value_at(model, "profile.max_input_tokens")
    is_users = listed != value_at(own_profile, "max_input_tokens")
    window = value_at(model, "num_ctx") or (listed if is_users else None)
    provider = "google_vertexai" if value_at(model, "client.vertexai") else names.get("ls_provider")
    known = {"api": api, "provider": provider, "window": window, "listed_window": listed}
    called = managers.describe(model, names.get("ls_model_name"), **known)
    url = first_set([model], "_client._client.base_url", "base_url")  # the first is Ollama's
    return called if called.api else replace(called, url=str(url or ""))


def _tools_and_schema(request: _Request) -> tuple[list[Any], ResponseSchema | None, str | None]:
    """The tools, the schema and any tool choice that `create_agent` will bind for the response's format."""
    form: Any = request.response_format
    if form is not None and not isinstance(form, ProviderStrategy | ToolStrategy):  # left to LangChain
        # Its rule is private. Without that, a tool is the larger of the two ways.
        rule = getattr(factory, "_supports_provider_strategy", None)
        is_native = rule and rule(request.model, tools=request.tools)
        form = (ProviderStrategy if is_native else ToolStrategy)(getattr(form, "schema", form))
    if not isinstance(form, ToolStrategy):
        return list(request.tools), form and ResponseSchema(form.schema_spec.json_schema), None
    outputs = [OutputToolBinding.from_schema_spec(spec).tool for spec in form.schema_specs]
    return [*request.tools, *outputs], None, "any"


def _body(model: Any, tools: list[Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Have the model render this call's tools and settings. It is empty for a class that has no way to."""
    hello = [HumanMessage("Hello")]
    # Bedrock's class edits the dicts that it is given.
    tools = [deepcopy(tool) if isinstance(tool, dict) else tool for tool in tools]
    with suppress(Exception):  # these methods are private, and a subclass may have changed any
        if render := getattr(model, "_get_request_payload", None) or getattr(model, "_prepare_request", None):
            return dict(render(hello, **model.bind_tools(tools, **settings).kwargs))
        render, bound = model._converse_params, model.bind_tools(tools, **settings).kwargs
        arguments = {camel_case(name): bound.get(name) for name in _CONVERSE_SETTINGS}
        system = [{"text": part} if isinstance(part, str) else part for part in model.system or ()]
        messages = [{"role": "user", "content": [{"text": "Hello"}]}]
        return {"messages": messages, "system": system, **render(**arguments)}
    return {}


def _thread_id() -> object:
    return ensure_config()["configurable"].get("thread_id")


def _recorded(response: _Response, call: ModelCall) -> _Response:
    """The response, with the record of usage in its reply's metadata."""
    match response.result:
        case [AIMessage() as reply, *others]:
            if record := call.record([reply], reply.usage_metadata):
                metadata = {**reply.response_metadata, USAGE_KEY: record}
                reply = reply.model_copy(update={"response_metadata": metadata})
            if any(map(is_retrieval, reply.tool_calls)):
                CALLS.put(reply, call)
            return replace(response, result=[reply, *others])
    return response


def _retrieval_tool(managers: Managers) -> StructuredTool:
    # LangGraph passes `runtime` to a tool that asks for it by this name and type. An async run calls this on
    # a thread.
    def retrieve(runtime: ToolRuntime, **arguments: Any) -> Any:
        history = runtime.state["messages"]
        reply = next((message for message in reversed(history) if isinstance(message, AIMessage)), None)
        call = CALLS.get(reply) or ModelCall(managers, _thread_id(), history)
        text, files, is_error = call.retrieve(arguments)
        if is_error:
            raise ToolException(text)
        return [{"type": "text", "text": text}, *map(_file_block, files)] if files else text

    name, description, schema = retrieval_tool()
    return StructuredTool(
        name=name, description=description, args_schema=schema, func=retrieve, handle_tool_error=True
    )


def _file_block(file: Media) -> dict[str, Any]:
    kind = "file" if kind_of(file) == "document" else file.kind
    data = None if file.data is None else to_base64(file.data)
    source = {"base64": data, "url": file.url, "file_id": file.file_id}
    return present(type=kind, **source, mime_type=file.media_type, filename=file.name)
