"""For a caller who uses a provider's own SDK: adds to their tools, answers a call, reads an exception."""

from dataclasses import replace
from typing import Any, cast

from tokenport.errors import InputTypeError, ProviderError
from tokenport.formats import FORMATS, BuiltinFormat, render
from tokenport.formats.failures import provider_error
from tokenport.formats.fields import plain
from tokenport.formats.shapes import put
from tokenport.json_values import dict_or_empty, present, value_at
from tokenport.messages import Media, Message, Request, Target, Text, Tool, ToolCall, ToolResult
from tokenport.reading.classify import TOOL_LISTS, is_mcp_tool
from tokenport.reading.editing import SourcedRequest
from tokenport.reading.inputs import as_items, format_of_tool, tool_object
from tokenport.reading.lists import read_items

_NO_FILE = Text("[a file, which this model cannot be shown in a tool's result]")


def with_tool(tools: Any, tool: Tool, history: SourcedRequest, target: Target) -> Any:
    """The caller's tools and one more, spelled alike. `None` unless they and the history are an SDK's."""
    forms = [source.form for source in history.sources]
    if not forms or not all(isinstance(form, BuiltinFormat) for form in forms):
        return None
    for path in TOOL_LISTS:
        if (inner := value_at(tools, path)) is not None:
            extended = with_tool(inner, tool, history, target)
            return extended and put(tools, path, extended)
    own = as_items(tools, "tools", "a list of tools")
    if any(hasattr(each, "tool_spec") or tool_object(each, "") for each in own):
        return None
    spec = plain(own[0], "tools[0]") if own else {}
    if "name" in spec and "type" not in spec and "input_schema" not in spec:
        # A bare declaration, or an MCP server's, which the caller goes on to wrap.
        schema = {"inputSchema" if is_mcp_tool(spec) else "parameters": plain(tool.parameters, "tool")}
        return [*own, {"name": tool.name, "description": tool.description, **schema}]
    format = cast(BuiltinFormat, forms[-1])
    if own:  # messages that suit any format are read as the first, which says nothing of the tools
        format = format_of_tool(spec, 0, None if format.name == next(iter(FORMATS)) else format.name)
    body = render(format, Request("Hi", tools=[tool]), replace(target, format=format.name)).body
    return format.shape.with_tool(list(own), value_at(body, format.keywords.tools_path)[0])


def read_call(call: Any) -> tuple[ToolCall, BuiltinFormat]:
    """Read a tool call that is an SDK's object or a dict, in the format that it shares most keys with."""
    data = plain(call, "call")
    keys = present(**dict_or_empty(data)).keys()
    forms = [(each, form) for each in FORMATS.values() for form in each.calls if form["keys"][0] in keys]
    if forms and data.get("type") != "tool_call":  # LangChain's, which would pass for Gemini's
        format, form = max(forms, key=lambda found: len(keys & found[1]["keys"]))
        holder, _, wrapper = form["at"].partition(".")
        item = {"role": "assistant", holder: [{wrapper: data} if wrapper else data]} if holder else data
        for message in read_items(format, [item]).messages:
            if message.tool_calls:
                return message.tool_calls[0], format
    expected = "a ToolCall, or one tool call of an SDK's reply"
    raise InputTypeError(f"call: expected {expected}, got {type(call).__name__}")


def write_result(result: ToolResult, call: ToolCall, format: BuiltinFormat, target: Target) -> dict[str, Any]:
    """A result as the counterpart of its call: a block or a part, or for OpenAI a whole message or item."""
    target = replace(target, format=format.name)
    handover = format.handover(target, format.name, format.rules)
    takes_files = format.rules.media_in_results
    content = (
        _NO_FILE if isinstance(part, Media) and not (takes_files and handover.takes_in_result(part)) else part
        for part in result.content
    )
    result = replace(result, content=tuple(content))
    # The hand-over repairs a result only after its call. It may respell the id, which must stay.
    exchange = Request("Hi").append(Message("assistant", call), Message("user", result))
    repaired = next(each for m in format.prepare(exchange, target)[0].messages for each in m.tool_results)
    alone = Request([Message("user", replace(repaired, call_id=result.call_id))])
    written: dict[str, Any] = format.write_request(alone, target)[format.keywords.messages_key][-1]
    return written if format.rules.results_stand_alone else format.shape.only_part(written)


def read_error(error: Exception) -> ProviderError:
    """Classify the exception of OpenAI's, Anthropic's or Google's SDK, of boto3 or of LiteLLM."""
    if isinstance(error, ProviderError):
        return error

    def first(kind: Any, *paths: str) -> Any:
        return next((found for path in paths if isinstance(found := value_at(error, path), kind)), None)

    return provider_error(
        first(str, "response.Error.Message", "message") or str(error),
        status=first(int, "status_code", "code", "response.ResponseMetadata.HTTPStatusCode"),
        code=first(str, "response.Error.Code"),
        body=first(dict | list, "body", "details"),
    )
