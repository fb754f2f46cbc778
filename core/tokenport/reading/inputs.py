"""Turns whatever a model's methods accept into a `Request`: a string, messages, a whole body, and tools.

A body's messages go through `lists.py`, which can resume, and its settings through its format's own reader.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from tokenport.errors import InputError, InputTypeError, UnsupportedError, check_type
from tokenport.formats import FORMATS, OPENAI_CHAT, format_named
from tokenport.formats.base import BuiltinFormat, Format
from tokenport.formats.fields import ROLES, Fields, lift_system, plain
from tokenport.formats.shapes import Framework
from tokenport.json_values import as_list, merged, nested, value_at, without
from tokenport.messages import Message, Request, Tool, serialize
from tokenport.messages.blocks import EMPTY, CachePoint, JsonObject, Opaque, Text, parse_frozen
from tokenport.reading import classify, detection, frameworks, lists
from tokenport.reading.editing import SourcedRequest, blocks_of
from tokenport.reading.lists import MessageSource

# Arguments for the client, which are no part of a body. LiteLLM takes `api_key` beside the messages, and as
# an extra field it would be sent to whichever host the request goes to next.
_SDK_OPTIONS = ("extra_body", "extra_headers", "extra_query", "timeout", "api_key")

# The attributes that hold a tool's schema, name, description and strictness.
_TOOL_OBJECTS = (
    ("parameters_json_schema", "name", "description", "strict"),  # Pydantic AI's definition
    ("params_json_schema", "name", "description", "strict_json_schema"),  # the OpenAI Agents SDK's tool
    ("input_json_schema", "tool_name", "tool_description", "strict_json_schema"),  # and its handoff
)


def read_request(body: Any, format: str | Format | None = None) -> Request:
    """Read a request that is written in one format.

    Args:
        body: A request body, or a bare list of messages. A line of a batch or fine-tuning file, and the
            body of a count endpoint, are read as the request in them. So is a saved conversation,
            tokenport's or an agent framework's.
        format: The format or its name. It is detected if it is left out.

    Returns:
        The request, which shares no mutable data with `body`.

    Raises:
        InputError: The body is in no known format, in two at once, or in another than the one named.

    Example:
        >>> from tokenport import Request, read_request
        >>> read_request({"contents": [{"parts": [{"text": "Hello"}]}]}) == Request("Hello")
        True
    """
    given = None if format is None else format_named(format)
    if given is not None and not isinstance(given, BuiltinFormat):
        return given.read_request(body)
    if isinstance(body, list | tuple):
        return _read_bare_list(body, given).request
    return _read_body(body, given, None).request


def as_request(
    messages: Any, *, system: Any = None, tools: Any = None, prefer: Format | None = None
) -> Request:
    """Build a request from whatever a model's methods accept.

    Args:
        messages: A string, messages in any mix of forms, a whole body or a `Request`.
        system: Takes the place of a body's or a request's system prompt, or goes before a list's.
        tools: Tools in any form. They take the place of the request's own.
        prefer: The format to assume where the input suits several.

    Returns:
        The request.

    Raises:
        InputError: The input would be misread. The message names the place.
    """
    return read_history(messages, system=system, tools=tools, prefer=prefer).request


def read_history(
    messages: Any, *, system: Any = None, tools: Any = None, prefer: Format | None = None
) -> SourcedRequest:
    """Like `as_request`, but the result can also write fitted messages back in the caller's form."""
    preferred = None if prefer is None else prefer.name
    own_format = None if isinstance(prefer, BuiltinFormat) else prefer
    is_body = classify.is_whole_request(messages)
    read = _read_custom(messages, own_format) if is_body and own_format else _read(messages, preferred)
    request, is_lifted = read.request, read.is_lifted
    if system is not None:
        if is_lifted and not is_body:  # the list's own system prompt goes back to being its first message
            first = next(source.message for source in read.sources if source.message)
            request, is_lifted = replace(request, messages=(first, *request.messages)), False
        request = replace(request, system=_read_system(system, preferred))
    if tools is not None:
        request = replace(request, tools=_read_tools(tools, preferred))
    return read if request is read.request else replace(read, request=request, is_lifted=is_lifted)


def _read(messages: Any, prefer: str | None) -> SourcedRequest:
    if isinstance(messages, SourcedRequest):
        return messages
    if isinstance(messages, Request):
        return SourcedRequest(messages)
    if isinstance(messages, str):
        request = Request(messages)
        return SourcedRequest(request, [messages], [MessageSource(OPENAI_CHAT, 0, 1, request.messages[0])])
    if classify.is_whole_request(messages):
        return _read_body(messages, None, prefer)
    if hasattr(messages, "to_messages"):  # a LangChain prompt value
        messages = messages.to_messages()
    elif (lists.is_pair(messages) and messages[0] in ROLES) or frameworks.is_message(messages):
        messages = [messages]
    return _read_messages(as_items(messages, "messages", "a string, a list of messages or a Request"), prefer)


def _read_custom(body: JsonObject, own: Format) -> SourcedRequest:
    """A custom format reads the bodies that it recognizes, and those that no built-in format can read."""
    if own.recognizes(body):
        return SourcedRequest(own.read_request(body))
    try:
        return _read_body(body, None, None)
    except InputError:
        with suppress(UnsupportedError):
            return SourcedRequest(own.read_request(body))
        raise


def _read_system(system: Any, prefer: str | None) -> tuple[Text | Opaque, ...]:
    if isinstance(system, str):
        return (Text(system),) if system else ()
    blocks: list[Any] = []
    for index, item in enumerate(as_items(system, "system", "a string or a list of text blocks")):
        if isinstance(item, str | Text | Opaque):
            blocks.append(Text(item) if isinstance(item, str) else item)
            continue
        place = f"system[{index}]"
        if not isinstance(item, Message) and not frameworks.is_message(item):
            item = Fields(plain(item, place), place).source
            if "cachePoint" in item and blocks:  # Converse makes it an item of its own
                blocks[-1] = replace(blocks[-1], cache=Fields(item).cache_point("cachePoint") or CachePoint())
                continue
            is_message = "parts" in item or "content" in item
            item = {**item, "role": "system"} if is_message else {"role": "system", "content": item}
        try:
            blocks += blocks_of(_read_messages([item], prefer).request)
        except InputError as error:
            raise lists.relocated(error, "messages", "system", index) from None
        if not all(isinstance(block, Text | Opaque) for block in blocks):
            raise InputError(f"{place}: a system prompt holds only text")
    return tuple(blocks)


# Bodies and lists of messages


def _read_messages(
    items: Sequence[Any], prefer: str | None, detect: lists.Detect | None = None
) -> SourcedRequest:
    """Read a list of messages. They may mix forms, unless `detect` is given to name their one format."""
    with suppress(InputTypeError):  # raised unless all are tokenport's own, which need no reading
        return SourcedRequest(Request(items))
    sources = lists.read_list(items, prefer, "messages", detect, is_named=bool(detect and prefer))
    return _joined(items, sources)


def _read_bare_list(items: Sequence[Any], given: BuiltinFormat | None) -> SourcedRequest:
    def detect(messages: list[Any]) -> str:
        if given:
            detection.confirm({given.keywords.messages_key: messages}, given.name)
            return given.name
        clues = (detection.message_clues(item, f"messages[{index}]") for index, item in enumerate(messages))
        return detection.choose(detection.narrow(chain(*clues)), detection.leaning(messages, None))

    return _read_messages(items, None if given is None else given.name, detect)


def _read_body(source: Any, given: BuiltinFormat | None, prefer: str | None) -> SourcedRequest:
    """Read a body in the `given` format, or in the one that is detected."""
    body = dict(source) if isinstance(source, Mapping) else plain(source, "body")
    if not isinstance(body, dict):
        raise InputTypeError(f"body: expected an object or a list of messages, got {type(body).__name__}")
    if body.get("format") == classify.CONVERSATION:
        return SourcedRequest(_read_conversation(body))
    body = _out_of_invoke_model(classify.out_of_envelope(frameworks.to_body(body)))
    key, items = _messages_in(body, given, prefer)
    settings = plain({**body, key: []} if items else body, "body")
    # An MCP server's tools are in no format's spelling, so they may stand in a body of any.
    has_mcp_tools = any(map(classify.is_mcp_tool, as_list(settings.get("tools"))))
    tools = settings.pop("tools") if has_mcp_tools else None

    def detect(messages: list[Any]) -> str:
        whole = {**settings, key: messages} if messages else settings
        if given is None:
            return detection.detect(whole, prefer)
        detection.confirm(whole, given.name)
        return given.name

    sources = lists.read_list(items, prefer, key, detect, is_named=given is not None)
    arguments = merged(without(settings, *_SDK_OPTIONS), Fields(settings).take("extra_body", dict) or {})
    form, *others = {source.form for source in sources} or {None}
    if isinstance(form, BuiltinFormat) and not others:
        read = _joined(items, sources, arguments)
        request = read.request
    else:  # no messages, or a framework's, as in the state of a LangGraph agent
        form = FORMATS[detect([])]
        outer, inner = form.wire.read_request(arguments), (read := _read_messages(items, prefer)).request
        request = replace(outer, system=(*outer.system, *inner.system)).append(*inner.messages)
    if tools is not None:
        request = replace(request, tools=(*request.tools, *_read_tools(tools, form.name)))
    return replace(read, request=request)


def _read_conversation(document: JsonObject) -> Request:
    """The request that `save_conversation` wrote. What it had offloaded is not sent, so it is left out."""
    if (version := Fields(document).count("version")) is None or version > classify.CONVERSATION_VERSION:
        raise InputError(f"version: {version!r} is not known to this release; upgrade tokenport")
    return check_type(serialize.decode(document.get("request"), "request"), Request, "request")


def _out_of_invoke_model(body: JsonObject) -> JsonObject:
    """Bedrock's InvokeModel holds a model's body as JSON text, in boto3's arguments or a count's input."""
    if value_at(body, "input.invokeModel") is not None:
        call = Fields(body).child("input").child("invokeModel")
    elif ("modelId" in body or "contentType" in body) and isinstance(body.get("body"), str | bytes):
        call = Fields(body)
    else:
        return body
    text = call.peek("body")
    if not (isinstance(text, str) and text.lstrip().startswith("{")):  # it is bytes, or their base64
        text = call.binary("body").decode(errors="replace")
    return Fields(parse_frozen(text), call.at("body")).source


def _messages_in(
    body: JsonObject, given: BuiltinFormat | None, prefer: str | None
) -> tuple[str, tuple[Any, ...]]:
    """The key of a body's messages, and the messages. What is wrong is left for the format to refuse."""
    key = next((key for key in detection.MESSAGES_KEYS if body.get(key)), "messages")
    value = value_at(body.get("extra_body"), key) or body.get(key) or ()
    if not lists.takes_content(detection.MESSAGES_KEYS[key]):
        return key, tuple(as_list(value))
    if isinstance(value, str):  # one prompt, unless it may be a list that was encoded twice
        if key == "messages" and value.lstrip().startswith(("[", "{")):
            return key, ()
        format = given or FORMATS[detection.detect(plain(body, "body"), prefer)]
        return key, (format.shape.new_message("user", value, None),)
    items = tuple(as_list(value))
    return key, () if str in set(map(type, items)) else items


def _joined(
    items: Sequence[Any], sources: list[MessageSource], settings: JsonObject = EMPTY
) -> SourcedRequest:
    """Make a request of the messages that were read, and of the other fields of the body that held them.

    A leading system message may become the system prompt. A wire format decides that for itself, so it reads
    that one item again with the settings.
    """
    messages = [source.message for source in sources if source.message is not None]
    opening = [message for message in messages[:1] if message.role == "system"]
    first, last = next((source for source in sources if source.message), sources[0]), sources[-1]
    if isinstance(first.form, BuiltinFormat) and (opening or settings):
        given = [lists.to_data(items[first.start], "messages[0]")] if opening else []
        head = lists.read_items(first.form, given, settings)
    else:
        head = lift_system(Request(opening), "") if first.form else Request(opening)
    # A framework may keep a system prompt on its latest messages, as Pydantic AI does.
    if isinstance(last.form, Framework) and (text := last.form.instructions(reversed(items))):
        head = replace(head, system=(*head.system, Text(text)))
    is_lifted = bool(opening) and not head.messages
    return SourcedRequest(head.append(*messages[len(opening) :]), tuple(items), sources, is_lifted)


# Tools


def _read_tools(tools: Any, prefer: str | None) -> tuple[Tool | Opaque, ...]:
    read: list[Tool | Opaque] = []
    for index, tool in enumerate(as_items(classify.listed_tools(tools), "tools", "a list of tools")):
        place = f"tools[{index}]"
        if own := tool_object(tool, place):
            read.append(own)
            continue
        spec = Fields(plain(getattr(tool, "tool_spec", tool), place), place)  # Strands' tools have a spec
        if "cachePoint" in spec and read:
            read[-1] = replace(read[-1], cache=spec.cache_point("cachePoint"))
        elif classify.is_mcp_tool(spec.source):
            read.append(Tool(**spec.function("inputSchema")))
        else:
            read += _read_tool(spec.source, index, prefer)
    return tuple(read)


def tool_object(tool: Any, place: str) -> Tool | Opaque | None:
    """The tool that a class, a framework's object or one of our own stands for. `None` for plain data."""
    if isinstance(tool, Tool | Opaque):
        return tool
    if isinstance(tool, type):
        schema = dict(Fields({place: tool}).schema(place) or {})
        return Tool(tool.__name__, schema.pop("description", None), schema)
    if hasattr(tool, "tool_call_schema"):  # LangChain's
        given = tool.tool_call_schema
        schema = given if isinstance(given, dict) else given.model_json_schema()
        return Tool(tool.name, tool.description, without(schema, "title", "description"))
    tool = getattr(tool, "tool_def", tool)  # Pydantic AI's tool holds its definition
    for attributes in _TOOL_OBJECTS:
        if all(hasattr(tool, attribute) for attribute in attributes):
            parameters, name, description, strict = (getattr(tool, attribute) for attribute in attributes)
            return Tool(name, description, parameters, strict=strict)
    return None


def format_of_tool(spec: JsonObject, index: int, prefer: str | None) -> BuiltinFormat:
    possible = detection.narrow(detection.tool_clues(spec, f"tools[{index}]"))
    if possible == detection.ANY_FORMAT:  # a bare name, description and parameters, in no format's spelling
        prefer = None
    elif prefer not in possible:
        usual = detection.formats_by("usual_tool_keys")
        prefer = next((min(usual[key]) for key in spec if key in usual), None)
    return FORMATS[detection.choose(possible, prefer)]


def _read_tool(spec: JsonObject, index: int, prefer: str | None) -> tuple[Tool | Opaque, ...]:
    format = format_of_tool(spec, index, prefer)
    try:
        return format.wire.read_request(nested(format.keywords.tools_path, [spec])).tools
    except InputError as error:
        raise lists.relocated(error, format.keywords.tools_path, "tools", index) from None


def as_items(value: Any, place: str, expected: str) -> tuple[Any, ...]:
    if isinstance(value, list | tuple):
        return tuple(value)
    if isinstance(value, Mapping | Message | Tool | Opaque | Text | type) or hasattr(value, "model_dump"):
        return (value,)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise InputTypeError(f"{place}: expected {expected}, got {type(value).__name__}")
    return tuple(value)
