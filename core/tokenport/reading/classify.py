"""Says what a JSON value is: a request, an envelope around one, a list of tools, or other data.

Files hold all of these, and plenty of JSON that only resembles them: a table of translations has `messages`,
and a data set has `input`. `classify` is the one place that tells them apart. A method's argument needs less
doubt, since the caller has said what it is for, so `inputs.py` asks only the narrower questions here, such as
`is_whole_request`. Nothing here reads or checks a request, and its format is for `detection.py` to say.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from tokenport.errors import InputError
from tokenport.formats import FORMATS
from tokenport.json_values import as_list, value_at
from tokenport.messages import JsonObject
from tokenport.reading import frameworks
from tokenport.reading.detection import MESSAGES_KEYS, formats_by

CONVERSATION = "tokenport-conversation"
CONVERSATION_VERSION = 1

TOOL_LISTS = ("tools", "result.tools")
"""Where the tools are in Bedrock's toolConfig, and in an MCP server's reply, bare or in its envelope."""

_Readable: TypeAlias = Literal["request", "conversation", "message", "saved"]
Kind: TypeAlias = _Readable | Literal["batch", "tools", "embedding", "reply", "lookalike", "other"]

_BODY_KEYS = (*MESSAGES_KEYS, "instructions")
# Beside `content`, these make an object a message. Editors' documents and data sets have other types.
_MESSAGE_TYPES = ("message", "reasoning", "system", "user", "human", "assistant", "ai", "tool", "tool_result")
_EMBEDDING_FIELDS = ("dimensions", "encoding_format", "input_type", "taskType", "task_type")
_CLAUDE_BATCH_ON_VERTEX = "custom_id", "request"
_BATCH_KEYS = (*(each.batch_keys for each in FORMATS.values() if each.batch_keys), _CLAUDE_BATCH_ON_VERTEX)
_CURSORS = ("result.nextCursor", "nextCursor", "next_cursor")


class Found(NamedTuple):
    """What a JSON value is.

    | Kind | Is | `content` |
    |---|---|---|
    | `request` | A request's body, bare or in an envelope | The body |
    | `conversation` | A list of messages | The value |
    | `message` | One message, as on a line of a transcript | The value |
    | `saved` | A saved conversation or state, or a call to InvokeModel | What `read_request` takes |
    | `batch` | Several requests | The list of them, each to be classified |
    | `tools` | Tools alone | The list of them, which is empty if an MCP server failed or has none |
    | `embedding` | A request for embeddings, bare or in a batch line | The body |
    | `reply` | A model's reply, which would pass for a conversation | The value |
    | `lookalike` | So like a request that to count it as text would hide a mistake | The value |
    | `other` | Any other data | The value |
    """

    kind: Kind
    content: Any
    batch_keys: tuple[str, str] | None = None
    """If the value is a line of a batch file: the keys of its id and of its body."""
    format: str | None = None
    """For embeddings: the format whose adapter would send the request."""
    has_more_tools: bool = False
    """An MCP server's last page of tools says that another follows."""


def classify(value: Any) -> Found:
    """Say what a parsed JSON value is.

    Example:
        >>> from tokenport.reading.classify import classify
        >>> line = classify({"custom_id": "1", "body": {"model": "gpt-5", "input": "Hello"}})
        >>> line.kind, line.content, line.batch_keys
        ('request', {'model': 'gpt-5', 'input': 'Hello'}, ('custom_id', 'body'))
        >>> classify({"messages": {"greeting": "Hello"}}).kind
        'other'
    """
    match value:
        case [{"messages": list()} as state, list(), {"configurable": dict()}, *_]:
            return Found("saved", state)  # LangGraph's snapshot of a thread, which is a named tuple
        case {"requests": [*items]} if any(map(_is_request, items)):  # the body that creates a batch
            return Found("batch", items)
    if tools := _as_tools(value):
        return tools
    if _is_conversation(value):
        is_reply = all(isinstance(item, dict) and "stop_reason" in item for item in value)
        return Found("reply" if is_reply else "conversation", value)
    if isinstance(value, list) and any(map(_is_request, value)):
        return Found("batch", value)
    if isinstance(value, dict) and (found := _as_request(value)):
        return found
    return Found("lookalike" if _is_lookalike(value) else "other", value)


def is_whole_request(argument: Any) -> bool:
    """Whether a method's argument is a body, as opposed to one message or a list of them."""
    if not isinstance(argument, Mapping) or frameworks.is_message(argument):
        return False
    return not any(key in argument for key in ("role", "parts", "type"))


def _as_request(value: dict[str, Any]) -> Found | None:
    keys = _batch_keys(value)
    body = value[keys[1]] if keys else value
    if key := _embedded_key(body, value.get("url"), is_in_batch=keys is not None):
        return Found("embedding", body, keys, min(formats_by("embedding_keys")[key]))
    if _is_saved(value):
        return Found("saved", value, keys)
    if _is_message(value):
        return Found("message", value)
    body = out_of_envelope(value)
    return Found("request", body, keys) if keys or _is_body(body) else None


def _is_request(value: Any) -> bool:
    found = _as_request(value) if isinstance(value, dict) else None
    return _is_conversation(value) or (found is not None and found.kind != "message")


def _is_body(value: JsonObject) -> bool:
    for key in ("messages", "contents"):
        if isinstance(value.get(key), str | list) or _is_message(value.get(key)):
            return True
    # `input` and `instructions` are common words in data sets. Beside unknown keys, they prove nothing.
    is_bare = value.keys() <= formats_by("bare_body_keys").keys()
    is_sure = "model" in value or is_bare or _is_conversation(value.get("input"))
    return is_sure and any(isinstance(value.get(key), str | list) for key in _BODY_KEYS)


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if not value.keys().isdisjoint(_BODY_KEYS):  # a request of Pydantic AI's has `instructions` too
        return "kind" in value and frameworks.is_message(value)
    match value:
        case {"role": _}:
            return not value.keys().isdisjoint({"content", "parts", "tool_calls", "function_call"})
        case {"parts": parts} if len(value) == 1 or any(value_at(part, "text") for part in as_list(parts)):
            return True
        case {"type": kind} if "call_id" in value or ("content" in value and kind in _MESSAGE_TYPES):
            return True
        case {"type": str(kind), "content": list()} if kind in formats_by("turn_types"):
            return True
    return frameworks.is_message(value)


def _is_saved(value: dict[str, Any]) -> bool:
    match value:
        case {"format": name} if name == CONVERSATION:
            return True
        case {"modelId": _, "body": _} | {"input": {"invokeModel": _}}:
            return True
    try:
        return frameworks.to_body(value) is not value
    except InputError:  # it is a framework's state, and reading it will say what is wrong
        return True


def _is_lookalike(value: Any) -> bool:
    match value:
        case str() if value.lstrip().startswith(("{", "[")):  # encoded twice
            return any(f'"{key}"' in value for key in ("role", *_BODY_KEYS))
        case {"model": str(), "prompt": _}:  # for a legacy completions endpoint
            return True
    return _holds_message(value, depth=5)


def _holds_message(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and (("role" in value and _is_message(value)) or frameworks.is_message(value)):
        return True
    if depth == 0 or not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return any(_holds_message(each, depth - 1) for each in inner if isinstance(each, dict | list))


def _embedded_key(body: JsonObject, url: Any, *, is_in_batch: bool) -> str | None:
    """If this asks for embeddings: the key of its text, which tells whose API it is for."""
    is_named = any(isinstance(text, str) and "embed" in text for text in (body.get("model"), url))
    says_so = is_named or any(key in body for key in _EMBEDDING_FIELDS)
    match body:
        case {"input": str() | list()} | {"texts": list()} if says_so:  # the second is Cohere's
            return "input"
        case {"input": [str() | int() | list(), *_]} if is_in_batch or "model" in body:
            return "input"
        case {"content": {"parts": list()}} if says_so or is_in_batch:
            return "content"
        case {"inputText": str()} if "textGenerationConfig" not in body:  # Titan
            return "inputText"
    return None


# Tools


def is_json_rpc(value: Any) -> bool:
    """Whether it is one of the messages between an MCP server and its client."""
    return isinstance(value, dict) and "jsonrpc" in value


def _as_tools(value: Any) -> Found | None:
    """An MCP server lists its tools in pages, and a session's log has other messages between them."""
    replies = list(filter(is_json_rpc, as_list(value)))
    pages = [page for page in replies or [value] if _tools_in(page)]
    has_answered = any("error" in each or value_at(each, "result.tools") is not None for each in replies)
    if not pages and not has_answered:
        return None
    has_more = any(value_at(page, path) for page in pages[-1:] for path in _CURSORS)
    return Found("tools", [tool for page in pages for tool in _tools_in(page)], has_more_tools=has_more)


def _tools_in(page: Any) -> list[Any]:
    tools = listed_tools(page)
    has_tools = isinstance(tools, list) and any(map(_is_tool, tools))
    return tools if has_tools and not (isinstance(page, dict) and _is_body(page)) else []


def listed_tools(value: Any) -> Any:
    """What is at one of `TOOL_LISTS`, or else the value itself."""
    return next((inner for path in TOOL_LISTS if (inner := value_at(value, path)) is not None), value)


def is_mcp_tool(spec: Any) -> bool:
    """Converse's tools have an `inputSchema` too, but they wrap it in an object."""
    return isinstance(schema := value_at(spec, "inputSchema"), dict) and "json" not in schema


def _is_tool(value: Any) -> bool:
    match value:
        case {"name": str(), "inputSchema": dict()} | {"name": str(), "input_schema": dict()}:
            return True
        case {"function": {"name": str()}} | {"name": str(), "parameters": _}:
            return bool(value.get("type") == "function")
    return False


# Envelopes


def _batch_keys(line: JsonObject) -> tuple[str, str] | None:
    for id_key, body_key in _BATCH_KEYS:
        if id_key in line and isinstance(line.get(body_key), dict):
            return id_key, body_key
    for path, formats in formats_by("bare_batch_paths").items():
        if isinstance(line.get(path.partition(".")[0]), dict) and value_at(line, path) is not None:
            return FORMATS[min(formats)].batch_keys
    return None


def out_of_envelope(value: JsonObject) -> JsonObject:
    """The body inside a line of a batch file or of a log, or inside the body of a count endpoint."""
    if any(value.get(key) and not isinstance(value[key], dict) for key in MESSAGES_KEYS):
        return value
    inside = (value_at(value, path) for path in formats_by("envelopes"))
    return next((each for each in inside if isinstance(each, dict) and each.keys() & _BODY_KEYS), value)
