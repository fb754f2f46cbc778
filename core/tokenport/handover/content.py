"""Repairs one message on its own, whatever stands around it: its blocks, its files and its extras.

A block that the target cannot take is sent as text where that keeps its meaning, and is left out otherwise.
"""

import math
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

from tokenport.catalog import FileRules, built_in_formats
from tokenport.errors import InputError
from tokenport.files import decode_text
from tokenport.handover.base import Handover, Holder, P, changed
from tokenport.handover.cache_points import repair_cache_point
from tokenport.json_values import dict_or_empty, parse_json, value_at, walk, without
from tokenport.messages import Block, Document, Json, Media, Opaque, Reasoning, Text, ToolCall, ToolResult
from tokenport.messages.blocks import MEDIA_TYPES, arguments_text, extension_of, text_of, without_empty_text
from tokenport.messages.request import Message, Role, own, spelling

Content: TypeAlias = Text | Media | Opaque

_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")
_NO_TYPE = (None, "application/octet-stream", "application/zip")
_OFFICE_MEMBERS = {"docx": b"word/document.xml", "pptx": b"ppt/presentation.xml", "xlsx": b"xl/workbook.xml"}


def repair_message(message: Message, handover: Handover) -> Message | None:
    """The message as the target takes it, or `None` if nothing of it is left."""
    role, basis, given = message.role, message.basis, message.content
    is_bound = handover.rules.reasoning_bound_to_platform
    if is_bound and basis and basis.model == handover.model_id and basis.platform != handover.target.platform:
        given = without_reasoning(given, handover, "that was signed on another platform was left out")
    blocks: list[Block] = [each for block in given for each in _repair_block(block, role, handover)]
    blocks = without_blanks(blocks, handover)
    if role == "assistant" and (when := handover.rules.empty_assistant_text) != "always":
        is_taken = when == "beside_calls" and any(isinstance(block, ToolCall) for block in blocks)
        if not is_taken and len(kept := without_empty_text(blocks)) < len(blocks):
            handover.note("blank_dropped", "blank text was left out")
            blocks = kept
    while blocks and isinstance(blocks[-1], Reasoning) and not handover.rules.may_end_with_reasoning:
        handover.note("reasoning_dropped", "reasoning that led to no answer was left out")
        blocks = without_blanks(blocks[:-1], handover)  # white space may not be left on its own
    if not blocks and not handover.keeps_empty(message):
        if not message.content:
            handover.note("blank_dropped", "an empty message was left out")
        return None
    blocks = [repair_cache_point(without_foreign_extras(b, handover), role, handover) for b in blocks]
    content = handover.repair_blocks(with_calls_last(blocks, handover), message)
    if blocks and not content:  # the format's own repair left nothing
        return None
    return without_foreign_extras(changed(message, content=content), handover)


def without_reasoning(blocks: Sequence[Block], handover: Handover, why: str) -> tuple[Block, ...]:
    """The other blocks. `why` goes on from the word "reasoning" in the note on a loss."""
    if len(kept := tuple(block for block in blocks if not isinstance(block, Reasoning))) < len(blocks):
        handover.note("reasoning_dropped", f"reasoning {why}")
    return kept


def _repair_block(block: Block, role: Role, handover: Handover) -> Iterator[Block]:
    place = f"in a {role} message" if handover.rules.tools else "for a model without tools"
    match block:
        case Text() | Media() | Opaque():
            if repaired := repair_content(block, role, handover):
                yield repaired
        case Reasoning() if role == "assistant" and _takes_back(block, handover):
            yield block
        case Reasoning():
            handover.note("reasoning_dropped", f"{handover.model_id} cannot take back some reasoning")
        case ToolCall() if role == "assistant" and handover.rules.tools:
            yield _repair_call(block, handover)
        case ToolResult() if role == "user" and handover.rules.tools:
            yield from _repair_result(block, handover)
        case ToolCall():
            handover.note("block_as_text", f"a tool call {place} was sent as text")
            yield Text(f"[Call of the tool {block.name}: {arguments_text(block)}]")
        case ToolResult():
            handover.note("block_as_text", f"a tool result {place} was sent as text")
            yield from result_as_content(block, role, handover)


def _takes_back(reasoning: Reasoning, handover: Handover) -> bool:
    """Reasoning goes back only to its own model. If it was read from a body, only its format is known."""
    is_own = handover.speaks(reasoning.format)
    if reasoning.model is not None:
        is_own |= reasoning.format in (None, *handover.rules.shares_reasoning_with)
        is_own &= handover.model_id in (reasoning.model, handover.target.resolve(reasoning.model))
    return is_own and handover.takes_reasoning(reasoning)


def repair_content(block: Content, role: Role, handover: Handover) -> Content | None:
    """A block that may stand in a message, a result or the system prompt, or `None` if it is left out."""
    if isinstance(block, Media):
        return _repair_media(block, role, handover)
    if isinstance(block, Text) or block.format == handover.format:
        return block
    texts = (value for key, value in walk(block.data) if key in ("text", "content"))
    if text := "\n".join(each for each in texts if isinstance(each, str) and each.strip()):
        handover.note("block_as_text", f"only the text of {describe(block)} was sent")
        return Text(text, cache=block.cache)
    handover.note("block_dropped", f"{describe(block)} was left out")
    return None


def describe(opaque: Opaque) -> str:
    kind = opaque.data.get("type") or next(iter(opaque.data), "")
    return f"the {opaque.format} item {str(kind)[:64]!r}"


def _repair_media(media: Media, role: Role, handover: Handover) -> Text | Media:
    """The file as the target takes it, or else its text, or else a placeholder."""
    media = _in_utf8(_with_document_type(media), handover)
    if role in handover.rules.file_roles and (kind := _rules_for(media, handover)):
        labelled = changed(media, **{label: None for label in ("name", "detail") if label not in kind.labels})
        if repaired := handover.repair_media(labelled, kind.formats):
            return repaired
    what = f"{media.kind} ({media.media_type or 'type unknown'})"
    if media.data is not None and is_text(media):
        handover.note("block_as_text", f"a {what} was sent as text")
        heading = f"[Document: {media.name}]" if media.name else "[Document]"
        return Text(f"{heading}\n{media.data.decode(errors='replace')}", cache=media.cache)
    source = f"in a {role} message"
    if media.url or media.file_id:
        source = "given by address" if media.url else "given by file id"
    handover.note("media_dropped", f"{handover.model_id} takes no such {what} {source}, so it was left out")
    label = media.url or media.name or media.media_type or "unknown"
    return Text(f"[{media.kind.title()} omitted: {label}]", cache=media.cache)


def _with_document_type(media: Media) -> Media:
    """Office files all start alike, so their type is told by their name, or by what the archive lists."""
    if not isinstance(media, Document) or not media.data or media.media_type not in _NO_TYPE:
        return media
    named = (media.name or "").rpartition(".")[2].lower()
    if media.data.startswith(b"PK") and named not in _OFFICE_MEMBERS:
        named = next((kind for kind, member in _OFFICE_MEMBERS.items() if media.data.rfind(member) > 0), "")
    is_office = named in (*_OFFICE_MEMBERS, "doc", "xls") and media.data.startswith((b"PK", b"\xd0\xcf"))
    # Excel saves a CSV file in the system's encoding, and then it does not look like text.
    is_other_text = MEDIA_TYPES.get(named, "").startswith(_TEXT_TYPES) and not is_text(media)
    is_other_text &= b"\0" not in media.data[:4096] or media.data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return changed(media, media_type=MEDIA_TYPES[named]) if is_office or is_other_text else media


def _in_utf8(media: Media, handover: Handover) -> Media:
    """Providers read a text file as UTF-8, so one in another encoding would lose letters such as `°`."""
    if not (media.data and media.media_type and is_text(media)):
        return media
    media_type, _, charset = media.media_type.partition(";")
    try:
        text = decode_text(media.data, charset.partition("charset=")[2].strip('" ') or None)
    except InputError:  # it is no text after all
        return media
    if (data := text.encode()) == media.data.removeprefix(BOM_UTF8):
        return media
    handover.note("text_converted", "a text file was converted to UTF-8, from its likeliest encoding")
    return changed(media, data=data, media_type=media_type)


def _rules_for(media: Media, handover: Handover) -> FileRules | None:
    """What the format asks of such a file, or `None` if the model does not take it or cannot reach it."""
    rules, extension = handover.rules, extension_of(media)
    for name, other in built_in_formats().items():  # an upload serves one provider only
        is_upload = (media.url or "").startswith(other.upload_urls) or spelling(media, name, "uploaded")
        if is_upload and not (handover.speaks(name) or name in rules.shares_files_with):
            return None
    kind = rules.of_file(media)
    if kind is None or not isinstance(media, rules.media) or extension in rules.unread_formats:
        return None
    formats = getattr(rules, f"{media.kind}_formats", None)
    if media.data is not None:
        return kind if formats is None or extension in formats else None
    if media.url:
        is_reached = "url" in rules.file_sources and bool(re.match(kind.urls, media.url))
    else:
        is_reached = "file_id" in rules.file_sources and kind.file_ids
    return kind if is_reached and formats != () else None


def is_text(media: Media) -> bool:
    """Whether this is a document whose bytes are text."""
    if not isinstance(media, Document) or media.data is None:
        return False
    if media.media_type is not None:
        return media.media_type.startswith(_TEXT_TYPES)
    sample = media.data[:4096].decode(errors="replace")[:-1]  # the cut may split the last character
    return "\0" not in sample and "\ufffd" not in sample


def _repair_call(call: ToolCall, handover: Handover) -> ToolCall:
    name, text = tool_name(call.name, handover), call.raw_arguments
    is_object = text is None or bool(call.arguments) or parse_json(text) == {}
    is_sent = handover.rules.arguments_are_text and (is_object or handover.rules.any_arguments)
    if text and text.strip() and not (is_object or is_sent):
        handover.note("arguments_dropped", f"arguments for {name!r} that are not a JSON object were left out")
    if not handover.rules.arguments_are_text:
        _note_non_finite(call.arguments, handover)
    return handover.repair_call(changed(call, name=name, raw_arguments=text if is_sent else None))


def _note_non_finite(value: Any, handover: Handover) -> None:
    """JSON has no NaN or infinity, so a body holds null in their place. In a text they stay as they are."""
    if any(isinstance(item, float) and not math.isfinite(item) for _, item in walk(value)):
        handover.note("number_dropped", "NaN or infinity in a call or a result was sent as null")


def tool_name(name: str, handover: Handover) -> str:
    if (allowed := handover.rules.tool_names.spell(name)) != name:
        handover.note("tool_renamed", f"the tool {name[:200]!r} was sent as {allowed!r}")
    return allowed


def _repair_result(result: ToolResult, handover: Handover) -> Iterator[Block]:
    """The result, and after it each of its files that the target does not take inside a result."""
    parts: list[Content | Json] = []
    moved: list[Block] = []
    holds_files = handover.rules.media_in_results and (handover.rules.media_in_errors or not result.is_error)
    for given in result.content:
        part = given if isinstance(given, Json) else repair_content(given, "user", handover)
        if isinstance(part, Media) and not (holds_files and handover.takes_in_result(part)):
            handover.note("media_moved", "a file in a tool result was sent after the result")
            parts.append(Text(f"[{part.kind.title()} attached below]"))
            moved.append(part)
        elif part:
            parts.append(without_foreign_extras(part, handover))
    cache = result.cache or next((part.cache for part in parts if part.cache), None)
    parts = [changed(part, cache=None) for part in without_blanks(parts, handover, noted=False)]
    name = result.name and handover.rules.tool_names.spell(result.name)
    result = handover.repair_result(changed(result, content=parts, name=name, cache=cache))
    if handover.rules.json_in_results:
        _note_non_finite([part.value for part in result.content if isinstance(part, Json)], handover)
    yield result
    if moved:
        yield Text(f"[Attached to the result of {name or 'a tool'}:]")
        yield from moved


def with_error_as_text(result: ToolResult, handover: Handover) -> ToolResult:
    """For a target that cannot mark a result as failed."""
    if not result.is_error:
        return result
    first, *others = result.content or [Text("Error")]
    if not isinstance(first, Text | Json):
        first, others = Text("Error"), [first, *others]
    elif "error" not in text_of(first)[:40].lower():
        handover.note("error_as_text", "the format cannot mark a result as failed, so its text says so")
        first = Text(f"Error: {text_of(first)}")
    return changed(result, content=(first, *others), is_error=False)


def result_as_content(result: ToolResult, role: Role, handover: Handover) -> Iterator[Block]:
    """A result that cannot be sent as one, as ordinary content."""
    heading = f"[{'Error from' if result.is_error else 'Result of'} {result.name or 'a tool'}]"
    texts = [_unwrapped(part) for part in result.content if isinstance(part, Text | Json)]
    yield Text("\n".join([heading, *texts]), cache=result.cache)
    others = (part for part in result.content if isinstance(part, Media | Opaque))
    yield from filter(None, (repair_content(part, role, handover) for part in others))


def _unwrapped(part: Text | Json) -> str:
    """A result's text, without the object that Gemini's format wraps it in."""
    match part:
        case Json(value={"output": str(text)} | {"error": str(text)}) if len(part.value) == 1:
            return text
    return text_of(part)


def as_user(message: Message, handover: Handover) -> Message:
    """A system message as the user's text."""
    handover.note("system_as_text", "a system message was sent as user text")
    text = "\n\n".join(block.text for block in message.content if isinstance(block, Text))
    if not all(isinstance(block, Text) for block in message.content):
        handover.note("block_dropped", "what was not text in a system message was left out")
    wrapped = Text(f"<system>\n{text}\n</system>", cache=message.content[-1].cache)
    return changed(message, role="user", content=[wrapped], extras={})


def without_blanks(parts: list[P], handover: Handover, *, noted: bool = True) -> list[P]:
    """The parts without the blank texts that the target refuses. Their cache points move back a part."""
    if (taken := handover.rules.blank_text) == "any" or not any(map(_is_blank, parts)):
        return parts
    is_beside_more = not all(map(_is_blank, parts))
    kept: list[P] = []
    for index, part in enumerate(parts):
        follows_reasoning = kept and isinstance(kept[-1], Reasoning)
        if not (isinstance(part, Text) and _is_blank(part)):
            kept.append(part)
        elif handover.spelling(part, "blank") and (taken == "own" or (part.text and is_beside_more)):
            kept.append(part)  # it was read from this format: see `Rules.blank_text`
        elif handover.rules.reasoning_stays_apart and follows_reasoning and _precedes_reasoning(parts, index):
            kept.append(changed(part, text=part.text or " "))
        else:
            if noted:
                handover.note("blank_dropped", "blank text was left out")
            if kept and part.cache:
                kept[-1] = changed(kept[-1], cache=part.cache)
    return kept


def _precedes_reasoning(parts: list[P], index: int) -> bool:
    """Whether reasoning that leads to an answer comes next after the blank text at this index."""
    later = [isinstance(part, Reasoning) for part in parts[index:] if not _is_blank(part)]
    return not all(later) and later[0]


def _is_blank(part: object) -> bool:
    return isinstance(part, Text) and (not part.text or part.text.isspace())


def with_calls_last(blocks: list[Block], handover: Handover) -> list[Block]:
    """Text that follows a call, moved before the calls, if nothing else is among them."""
    if not handover.rules.calls_come_last or len(blocks) < 2 or not isinstance(blocks[-1], Text):
        return blocks
    first = next((index for index, block in enumerate(blocks) if isinstance(block, ToolCall)), len(blocks))
    if not all(isinstance(block, Text | ToolCall) for block in blocks[first:]):
        return blocks
    return sorted(blocks, key=lambda block: isinstance(block, ToolCall))


def without_foreign_extras(holder: Holder, handover: Handover) -> Holder:
    """The holder without the fields that belong to other built-in formats."""
    if not holder.extras:
        return holder
    if (taken := handover.rules.message_fields) is not None and isinstance(holder, Message | Text | ToolCall):
        # This host refuses any field that it does not know, such as another host's of the same format.
        for key in handover.own(holder):
            if key not in taken and not key.startswith("$"):
                handover.note("field_dropped", f"the host refuses the field {key[:64]} on a message")
                holder = handover.with_own(holder, {}, key)
    # A count reads a file's settings in the older format's spelling.
    kept = handover.format, handover.rules.extends if isinstance(holder, Media) else None
    foreign = [name for name in holder.extras if name not in kept and name in built_in_formats()]
    # Most fields are bookkeeping, and go without a note. All those of a text or a result are.
    lost = () if isinstance(holder, Text | ToolResult) else foreign
    for name in lost:
        extras, source = own(holder, name), built_in_formats()[name]
        for key in chain(extras, *(dict_or_empty(value_at(extras, path)) for path in source.field_groups)):
            if key in source.notable_fields:
                handover.note("field_dropped", f"{key.lstrip('$')}, a field of {name}, was left out")
    return changed(holder, extras=without(holder.extras, *foreign)) if foreign else holder
