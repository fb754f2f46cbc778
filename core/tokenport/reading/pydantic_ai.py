"""Reads Pydantic AI's messages. One of its requests may hold a system prompt, results and prompts at once."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from tokenport.errors import InputError
from tokenport.formats.fields import Fields
from tokenport.formats.shapes import PIN_KEY, UNCLASSIFIED, Framework, put
from tokenport.json_values import as_list, camel_case, compact_json, present, value_at, without
from tokenport.messages import Block, CachePoint, Json, JsonObject, Media, Opaque, Reasoning, ResultBlock
from tokenport.messages.blocks import Text, ToolCall, ToolResult, Video, media_class
from tokenport.messages.request import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, Message, Role
from tokenport.reading.usage import USAGE_KEY, with_usage

_MODULE = "pydantic_ai.messages"
_URLS = ("image-url", "audio-url", "video-url", "document-url")
# Records of the agent's own state, which the model does not read.
_BOOKKEEPING = (
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "instruction-baseline",
)
_PROMPTS = ("user-prompt", "retry-prompt", "retry-feedback", "compaction", "capability", "speech")
# By the first word of the provider's name. Any other provider speaks one of OpenAI's formats.
_FORMATS = {"anthropic": ANTHROPIC, "bedrock": BEDROCK, "google": GEMINI}
# What Pydantic AI Harness's `pin` puts in a text's metadata, bare or as its `origin`.
_HARNESS_PIN = "pydantic-ai-harness.compaction.pin.v1"
# How it marks its plan: as the result of any of its plan tools, or as a reminder.
_HARNESS_PLANS = ("pydantic-ai-harness.planning.plan_reminder.v1", "planning.plan_reminder")
# Gemini takes these on the part. The rest of a video's `vendor_metadata` is its clip and frame rate.
_GEMINI_SETTINGS = {"media_resolution": "mediaResolution", "media_processing": "mediaProcessing"}
_SIGNATURE = "provider_details.thought_signature"


class PydanticAI(Framework):
    parts = ("parts", "content", "transcript")
    arguments = ("args",)
    reasoning = (_SIGNATURE,)

    def is_message(self, item: Any) -> bool:
        return value_at(item, "kind") in ("request", "response") and value_at(item, "parts") is not None

    def to_data(self, item: Any) -> JsonObject:
        if isinstance(item, dict):
            return item
        # Tools return any object, and only Pydantic AI knows how it sends each.
        adapter = sys.modules[_MODULE].ModelMessagesTypeAdapter
        saved: JsonObject = adapter.dump_python([item], mode="json", fallback=str, warnings=False)[0]
        return saved

    def read(self, data: JsonObject, place: str) -> Iterator[tuple[Message | None, slice | None]]:
        message = Fields(data, place)
        parts = list(message.each("parts"))
        if data["kind"] == "response":
            blocks = [block for part in parts for block in _read_reply_part(part, message)]
            reply = Message("assistant", blocks, pinned=_is_pinned(data))
            yield with_usage(reply, value_at(data, f"metadata.{USAGE_KEY}")), None
            return
        if not parts:
            yield None, None
        for _, run in groupby(enumerate(parts), lambda pair: _group(*pair)):
            indices, members = zip(*run, strict=True)
            is_whole = len(members) == len(parts)
            read = _read_request_parts(members)
            if read and (_is_pinned(data) or _is_pinned(members[0].source)):
                read = replace(read, pinned=True)
            yield read, None if is_whole else slice(indices[0], indices[-1] + 1)

    def instructions(self, items: Iterable[Any]) -> str | None:
        return next((text for item in items if isinstance(text := value_at(item, "instructions"), str)), None)

    def is_prompt(self, item: Any) -> bool:
        return [value_at(part, "part_kind") for part in _parts_of(item)[-1:]] == ["user-prompt"]

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        if isinstance(like, dict):
            kind, part_kind = ("response", "text") if role == "assistant" else ("request", "user-prompt")
            return {"parts": [{"content": text, "part_kind": part_kind}], "kind": kind}
        classes = sys.modules[_MODULE]
        if role == "assistant":
            return classes.ModelResponse([classes.TextPart(text)])
        return classes.ModelRequest([classes.UserPromptPart(text)])

    def new_text(self, text: str, like: Any = None) -> Any:
        if value_at(like, "part_kind") is None:  # an item of a prompt's or a result's content
            return text
        role: Role = "assistant" if value_at(like, "part_kind") == "file" else "user"
        return _parts_of(self.new_message(role, text, like))[0]

    def new_result(self, old: Any, result: ToolResult, parts: list[Any]) -> Any:
        new = super().new_result(old, result, parts)
        # Pydantic AI reads a loaded skill as an object, and would fail on a text.
        return {"instructions": new} if result.name == "load_capability" and isinstance(old, dict) else new

    def with_texts(self, prompt: Any, texts: list[str]) -> Any:
        *others, last = _parts_of(prompt)
        content = [*as_list(value_at(last, "content")), *texts]
        return put(prompt, "parts", [*others, put(last, "content", content)])


def _parts_of(item: Any) -> list[Any]:
    return as_list(value_at(item, "parts"))


def _is_result(part: Fields) -> bool:
    kind = part.peek("part_kind")
    return kind == "tool-return" or (kind == "retry-prompt" and "tool_name" in part)


def _is_pinned(holder: Any) -> bool:
    """Whether the metadata of a message, of a part or of one of a prompt's texts pins it."""
    if _HARNESS_PIN in (value_at(holder, "metadata"), value_at(holder, "metadata.origin")):
        return True
    if value_at(holder, "part_kind") == "user-prompt":
        return any(map(_is_pinned, as_list(holder.get("content"))))
    # Pydantic AI offers the model only those deferred tools that the history shows it to have found.
    return value_at(holder, f"metadata.{PIN_KEY}") is True or value_at(holder, "tool_kind") == "tool-search"


def _live(part: Fields) -> JsonObject:
    """The `extras` of a part that holds a plan or some state. A fit keeps the latest on each subject."""
    data = part.source
    if (value_at(data, "metadata.origin") or data.get("kind")) in _HARNESS_PLANS:
        subject = "plan"
    elif data.get("base_kind") == "pydantic_ai.state":
        subject = f"state {data.get('key')}"
    elif (keys := value_at(data, "compaction_survival.keep_latest_by")) is not None:
        subject = compact_json([data.get("kind"), *(value_at(data, str(key)) for key in as_list(keys))])
    else:
        return {}
    return {"live": {"subject": subject}}


def _group(index: int, part: Fields) -> object:
    """Results in a row are one message, as are system prompts. Any other part is one of its own."""
    if _is_result(part):
        return "results", _is_pinned(part.source)  # a pin on one result does not hold those beside it
    return "system" if part.peek("part_kind") == "system-prompt" else index


def _read_request_parts(parts: tuple[Fields, ...]) -> Message | None:
    first = parts[0]
    if _is_result(first):
        return Message("user", map(_read_result, parts))
    if (kind := first.need("part_kind", str)) in _BOOKKEEPING:
        return None
    is_instruction = value_at(first.source, "rendering.voice") == "instruction"
    if is_instruction or kind in ("system-prompt", "instruction-delta"):
        return Message("system", [block for part in parts for block in _read_prompt(part)])
    if kind not in _PROMPTS:
        return Message("user", [_unclassified(first, kind)])
    blocks, live = _read_prompt(first), _live(first)
    return Message("user", [replace(each, extras=live) for each in blocks] if live else blocks)


def _read_prompt(part: Fields) -> list[Block]:
    if part.source.get("part_kind") == "speech":
        return [Text(part.text("transcript"))]
    content = part.source.get("content")
    if part.source.get("part_kind") == "capability" and not all(map(_is_content, as_list(content) or [None])):
        return [_unclassified(part, "capability")]  # its own class says how it is rendered
    blocks: list[Block] = []
    for item in part.having("content").each("content", {"kind": "text-content"}):
        if "kind" not in item and "msg" in item:  # an error of validation, which is sent as JSON
            blocks.append(Text(compact_json(item.rest())))
        elif (kind := item.need("kind", str)) in ("text-content", "structured-content"):
            blocks.append(Text(item.text("text" if "text" in item else "content")))
        elif kind == "cache-point":
            blocks[-1:] = [replace(last, cache=CachePoint(item.take("ttl", str))) for last in blocks[-1:]]
        elif _is_file(item.source):
            blocks.append(_read_file(item))
        else:
            blocks.append(_unclassified(item, kind))
    return blocks


def _is_content(item: Any) -> bool:
    return isinstance(item, str) or isinstance(value_at(item, "kind"), str)


def _is_file(item: Any) -> bool:
    match item:
        case {"kind": "binary", "data": _, "media_type": _} | {"kind": "uploaded-file", "file_id": _}:
            return True
        case {"kind": str(kind), "url": _}:
            return kind in _URLS
    return False


def _read_file(file: Fields) -> Media:
    media_type = file.take("media_type", str)
    kind = media_class(tag.removesuffix("-url") if (tag := file.source["kind"]) in _URLS else media_type)
    vendor = file.take("vendor_metadata", dict) or {}
    settings = {name: vendor[key] for key, name in _GEMINI_SETTINGS.items() if key in vendor}
    if kind is Video and (clip := without(vendor, *_GEMINI_SETTINGS)):
        settings["videoMetadata"] = {camel_case(key): value for key, value in clip.items()}
    return file.media(
        kind,
        file.take_any("data"),
        media_type=media_type,
        **file.strings("url", "file_id"),
        detail=file.child("vendor_metadata").take("detail", str),
        extras={GEMINI: settings} if settings else {},
    )


def _read_result(part: Fields) -> ToolResult:
    content, place = part.having("content").data("content"), part.at("content")
    # A list is one JSON value, unless it holds a file.
    is_one_value = content is not None and not any(map(_is_file, as_list(content)))
    items = [content] if is_one_value else as_list(content)
    blocks = [_read_output(item, place) for item in items]
    failed = part.peek("outcome") in ("failed", "retried") or part.peek("part_kind") == "retry-prompt"
    name = part.take("tool_name", str)
    return ToolResult(part.text("tool_call_id"), blocks, is_error=failed, name=name, extras=_live(part))


def _read_output(item: Any, place: str) -> ResultBlock:
    if _is_file(item):
        return _read_file(Fields(item, place))
    return Text(item) if isinstance(item, str) else Json(item)


def _read_reply_part(part: Fields, reply: Fields) -> Iterator[Block]:
    provider = str(part.peek("provider_name") or reply.peek("provider_name")).partition("-")[0]
    item_id, model = part.take("id", str), reply.peek("model_name")
    is_item = provider not in _FORMATS and item_id not in (None, "content", "reasoning", "reasoning_content")
    format = _FORMATS.get(provider, RESPONSES if is_item else CHAT)
    extras = {RESPONSES: {"id": item_id}} if is_item else {}
    if isinstance(signature := value_at(part.source, _SIGNATURE), str):
        yield Reasoning(signature=signature, format=GEMINI, model=model)
    match kind := part.need("part_kind", str):
        case "text":
            item = {RESPONSES: {"$item": {"id": item_id}}} if is_item else {}
            yield Text(part.need("content", str), extras=item)
        case "speech":
            yield Text(part.text("transcript"))
        case "tool-call":
            call_id, name = part.text("tool_call_id"), part.need("tool_name", str)
            yield ToolCall(call_id, name, **part.arguments("args"), extras=extras)
        case "thinking":
            yield Reasoning(
                part.text("content"),
                signature=part.take("signature", str),
                redacted=item_id in ("redacted_thinking", "redacted_content"),
                format=format,
                model=model,
                extras=extras,
            )
        case "file":
            if not _is_file(part.peek("content")):
                raise InputError(f"{part.at('content')}: expected a file")
            yield _read_file(part.child("content"))
        case "builtin-tool-call" | "builtin-tool-return" | "compaction":
            # Another provider is sent a native tool's parts as an ordinary call, and no compaction.
            held = {key: part.data(key) for key in ("tool_name", "args", "content", "encrypted_content")}
            marks = {} if kind == "compaction" else UNCLASSIFIED
            yield Opaque(format, present(type=kind, **held), extras=marks)
        case _:
            yield _unclassified(part, kind)


def _unclassified(part: Fields, kind: str) -> Opaque:
    """A kind that is newer than this reader is estimated from its JSON, and widens the count's range."""
    return Opaque(CHAT, {**part.source, "type": kind}, extras=UNCLASSIFIED)
