"""Reads LangChain's messages, live or saved with `model_dump`, `messages_to_dict` or `dumpd`.

A message's content may hold LangChain's standard blocks, or any provider's own. Each is read as what
LangChain's class for that provider sends for it, which tests/integrations/test_langchain_sends.py holds.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokenport.errors import InputError
from tokenport.formats import FORMATS
from tokenport.formats.fields import ROLES, Fields
from tokenport.formats.openai.chat import read_calls
from tokenport.formats.shapes import PIN_KEY, UNCLASSIFIED, Framework
from tokenport.json_values import camel_case, present, value_at
from tokenport.messages import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, JsonObject, Message, Role, blocks
from tokenport.messages.blocks import Block, Json, Media, Opaque, Reasoning, Text, ToolCall, ToolResult
from tokenport.reading import detection
from tokenport.reading.usage import USAGE_KEY, with_usage

_MEDIA = ("image", "audio", "video", "file")
_TYPES = ("human", "ai", "system", "tool")
_FIELDS = ("role", "content", "name", "tool_calls", "invalid_tool_calls", "tool_call_id", "status")
# Older versions kept calls among the additional arguments, in OpenAI's spelling.
_OLDER_CALLS = ("tool_calls", "function_call")
_STANDARD_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call")
_CALLS = (*_STANDARD_CALLS, "tool_use", "function_call", "custom_tool_call")
_CUSTOM_OUTPUT = "custom_tool_call_output"
# A reply's `model_provider`, and the format in which that provider takes back its own blocks.
_FORMATS = {
    "anthropic": ANTHROPIC,
    "bedrock_converse": BEDROCK,
    "google_genai": GEMINI,
    "google_vertexai": GEMINI,
    "openai": RESPONSES,
}


class LangChain(Framework):
    parts = ("content", "tool_calls", "invalid_tool_calls", *(f"additional_kwargs.{k}" for k in _OLDER_CALLS))
    arguments = ("args", "input", "function.arguments", "arguments")
    reasoning = ("additional_kwargs.reasoning_content",)

    @staticmethod
    def envelope(item: JsonObject) -> str | None:
        """The key under which `messages_to_dict` or `dumpd` has put a message's fields."""
        if _class_of(item):
            return "kwargs"
        return next((key for key in ("data", "kwargs") if _are_fields(item.get(key))), None)

    def is_message(self, item: Any) -> bool:
        if not isinstance(item, dict):
            # LlamaIndex's messages have both as well, but their `content` is only a view of their blocks.
            return hasattr(item, "additional_kwargs") and "content" in getattr(item, "__dict__", ())
        return _are_fields(item) or self.envelope(item) is not None

    def to_data(self, item: Any) -> JsonObject:
        saved = item.get(self.envelope(item), item) if isinstance(item, dict) else vars(item)
        extra, kind = saved.get("additional_kwargs"), saved.get("type") or _class_of(item)
        metadata = saved.get("response_metadata")
        return {
            **{key: saved.get(key) for key in _FIELDS},
            "type": str(kind).lower().removesuffix("chunk").removesuffix("message"),
            "additional_kwargs": {key: value_at(extra, key) for key in (*_OLDER_CALLS, "reasoning_content")},
            "provider": value_at(metadata, "model_provider"),
            "pinned": True in (value_at(extra, PIN_KEY), value_at(metadata, PIN_KEY)),
            USAGE_KEY: value_at(metadata, USAGE_KEY),
        }

    def read(self, data: JsonObject, place: str) -> Iterator[tuple[Message, None]]:
        message = with_usage(_read_message(Fields(data, place)), data.get(USAGE_KEY))
        yield replace(message, pinned=True) if data.get("pinned") else message, None

    def new_result(self, old: Any, result: ToolResult, parts: list[Any]) -> Any:
        match old:
            case [{"type": kind} as output] if kind == _CUSTOM_OUTPUT:  # OpenAI wants it of the call's kind
                text = "\n".join(part.text for part in result.content if isinstance(part, Text))
                return [{**output, "output": text}]
        return super().new_result(old, result, parts)

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        kind, name = ("ai", "AIMessage") if role == "assistant" else ("human", "HumanMessage")
        fields = {"type": kind, "content": text, "additional_kwargs": {}}
        if not isinstance(like, dict):
            classes = sys.modules.get("langchain_core.messages")
            return getattr(classes, name)(text) if classes else fields
        match self.envelope(like):
            case "data":
                return {"type": kind, "data": fields}
            case "kwargs":
                return {**like, "id": ["langchain", "schema", "messages", name], "kwargs": fields}
        return fields


def _class_of(item: Any) -> str | None:
    """The class of a message that `dumpd` saved. LangChain.js leaves the `type` out of its fields."""
    match item:
        case {"lc": 1, "id": [*_, "messages", str(name)], "kwargs": {"content": _}}:
            return name
    return None


def _are_fields(saved: Any) -> bool:
    if not isinstance(saved, dict) or "content" not in saved or saved.get("blocks"):
        return False
    return "additional_kwargs" in saved or ("role" not in saved and saved.get("type") in _TYPES)


def _read_message(message: Fields) -> Message:
    kind = message.peek("type")
    if kind in ("tool", "function"):
        content = [part for part in _read_content(message) if isinstance(part, Text | Json | Media | Opaque)]
        failed, name = message.peek("status") == "error", message.take("name", str)
        return Message("user", ToolResult(message.text("tool_call_id"), content, is_error=failed, name=name))
    role = message.choice("role" if "role" in message else "type", ROLES)
    calls = [
        ToolCall(call.text("id"), call.text("name"), **call.arguments("args"))
        for key in ("tool_calls", "invalid_tool_calls")
        for call in message.each(key)
    ]
    calls = calls or list(read_calls(Fields(message.peek("additional_kwargs"), message.place), {}))
    # The content may list the calls again in the provider's spelling. Beside calls, an empty text is no text.
    read = _read_content(message, skip=_CALLS if calls else ())
    parts = [Text(blocks.text_of(part)) if isinstance(part, Json) else part for part in read]
    parts = [*blocks.without_empty_text(parts), *calls] if calls else parts
    if isinstance(thought := value_at(message.peek("additional_kwargs"), "reasoning_content"), str):
        parts.insert(0, Reasoning(thought, format=CHAT))
    return Message(role, parts)


def _read_content(message: Fields, skip: tuple[str, ...] = ()) -> Iterator[Block | Json]:
    format = _FORMATS.get(str(message.peek("provider")))
    item_ids: set[str | None] = {None}
    for given in message.each("content", {"type": "text"}):
        given.discard("index")
        block = given.child("value") if given.peek("type") == "non_standard" else given
        kind = block.peek("type")
        if kind in skip:
            continue
        if kind == "text" and "cache_control" not in block:
            yield Text(block.need("text", str))
        elif kind == _CUSTOM_OUTPUT and isinstance(block.peek("output"), str):
            yield Text(block.text("output"))
        elif kind in ("text-plain", "file") and "text" in block:
            text = block.text("text").encode(errors="replace")
            yield blocks.Document(text, media_type="text/plain", name=_setting(block, "title"))
        elif (kind == "reasoning" and "summary" not in block) or (kind == "thinking" and format == GEMINI):
            # Each paragraph of OpenAI's summary is a block with the item's id. The first stands for the item.
            is_item = format == RESPONSES and block.peek("id") not in item_ids
            item_ids.add(block.take("id", str))
            yield Reasoning(
                block.text(kind),
                signature=_setting(block, "signature") or _setting(block, "encrypted_content"),
                format=format,
                extras={RESPONSES: {"id": block.source["id"]}} if is_item else {},
            )
        elif kind == "reasoning_content":
            thought = block.child(kind)
            yield Reasoning(thought.text("text"), signature=thought.take("signature", str), format=BEDROCK)
        elif kind == "json":
            yield Json(block.data("json"))
        elif kind in ("media", "text-plain"):
            yield _read_media(block, str(block.peek("mime_type")))
        elif kind == "tool_call":
            yield ToolCall(**block.call("id", "args"))
        elif kind in _MEDIA and "source" not in block and kind not in block:
            yield _read_media(block, kind)
        elif kind is None and not list(detection.content_clues(block.source, "")):
            yield Json(block.rest())
        else:
            yield from _read_provider_block(block, format)


def _setting(block: Fields, name: str, kind: type = str) -> Any:
    """A provider's setting, which may stand on a block, in its `extras` or in its older `metadata`."""
    found = (value_at(block.source, path) for path in (name, f"extras.{name}", f"metadata.{name}"))
    return next((value for value in found if isinstance(value, kind)), None)


def _read_media(block: Fields, kind: str) -> Media:
    """`kind` is such as `image`, or a media type."""
    clip, level = _setting(block, "video_metadata", dict), _setting(block, "media_resolution")
    for_gemini = present(
        videoMetadata=clip and {camel_case(key): value for key, value in clip.items()},
        mediaResolution=level and {"level": level},
    )
    return block.media(
        blocks.media_class(kind),
        block.take_any("base64" if "base64" in block else "data"),
        media_type=block.take("mime_type", str),
        url=block.take("url", str) or block.take("file_uri", str),
        file_id=block.take("id" if block.peek("source_type") == "id" else "file_id", str),
        name=_setting(block, "filename"),
        detail=value_at(block.source, "extras.detail"),  # LangChain sends it from nowhere else
        extras={GEMINI: for_gemini} if for_gemini else {},
    )


def _read_provider_block(block: Fields, replied_in: str | None) -> tuple[Block, ...]:
    """LangChain passes each provider's own blocks through, so one message may hold several formats."""
    data = _as_anthropics(block.rest()) if replied_in == ANTHROPIC else block.rest()
    kind = str(data.get("type"))
    # In Responses, these stand beside messages.
    is_item = kind in ("reasoning", "function_call") or (
        replied_in == RESPONSES and detection.ITEM_TYPES.fullmatch(kind) and kind != "server_tool_call"
    )
    clues = (detection.message_clues if is_item else detection.content_clues)(data, block.place)
    format = FORMATS[detection.choose(detection.narrow(clues), RESPONSES if is_item else ANTHROPIC)]
    item = data if is_item else {"role": "user", format.keywords.message_keys[0]: [data]}
    try:
        read = format.wire.read_request({format.keywords.messages_key: [item]}).messages[0].content
    except InputError as error:
        raise type(error)(f"{block.place}: {str(error).partition(': ')[2]}") from None
    if format.name != ANTHROPIC or replied_in == ANTHROPIC or kind in detection.formats_by("block_types"):
        return read
    # Anthropic's was only a guess, and LangChain may pass the block on to any provider.
    return tuple(replace(each, extras=UNCLASSIFIED) if isinstance(each, Opaque) else each for each in read)


def _as_anthropics(block: dict[str, Any]) -> dict[str, Any]:
    """The use of a server's tool as it goes back to Anthropic, whose encrypted results have a price."""
    match block:
        case {"type": "server_tool_call", "id": id, "name": name}:
            return {"type": "server_tool_use", "id": id, "name": name, "input": block.get("args", {})}
        case {"type": "server_tool_result", "tool_call_id": id, "extras": {"block_type": kind}}:
            return {"type": kind, "tool_use_id": id, "content": block.get("output", [])}
    return block
