"""Offloaded content as a store holds it, and the marker that stands in for it in a history.

Content is versioned JSON, stored under its own hash: its reference. Its marker is a text such as

    [offloaded (truncate): 2000 lines, reference 3f2a...]
    a preview, a recap or a summary

Dicts and frameworks' messages have no `offloaded` field to say that a text is a marker. So each marker has an
entry in the store, under the hash of its whole text, and only a text that has one is a marker.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeAlias

from tokenport.context.selection import as_ordinary, with_marker
from tokenport.context.stores import Store, key_for, read, read_entry
from tokenport.errors import InputError, StoreError
from tokenport.json_values import compact_json, present
from tokenport.messages import JsonObject, Message, serialize
from tokenport.messages.blocks import (
    Block,
    Image,
    Json,
    Measurement,
    Offloaded,
    Opaque,
    Text,
    ToolCall,
    ToolResult,
)
from tokenport.messages.caches import Memo

Content: TypeAlias = tuple[Message | Block | Json, ...]
"""One block, or whole messages."""

GAP = "\n[...]\n"
"""What stands between the two ends of a text that is cut to a size."""
OMISSION = re.compile(r"(\n?\[lines? [\d-]+ omitted\]\n|\n\[\.\.\.\]\n)")
"""Matches `GAP`, and the notes between a preview's passages."""
MARKER_TOKENS = 30
"""The room for a header."""

_START = "[offloaded ("
_REFERENCE = re.compile(r"\[offloaded \(.*?\): \d+ lines, reference ([0-9a-f]{20})\]")
_CONTENT_FORMAT = "tokenport-offload"
_FORMAT = "tokenport-marker"
_LONGEST_KEPT_ARGUMENT = 200

# Each saves about a fifth of a fit of 1,000 messages that has nothing new to cut.
_has_candidates: Memo[bool] = Memo()
_named: Memo[list[str]] = Memo()
# Equal pieces of a message are the same objects at each fit, so they are not counted again. That halves its
# time.
_pieces: Memo[list[Message]] = Memo()


# Content in the store


class Record(NamedTuple):
    """Offloaded content, read back."""

    content: Content
    call: str
    """For a tool's result, the call that it answered, in words. Empty in what releases 0.1 and 0.2 stored."""


def to_record(content: Content, call: str = "") -> tuple[str, str]:
    """Return the reference and the record."""
    fields = present(content=serialize.encode(with_measurement(content, None)), call=call or None)
    record = serialize.dump(_CONTENT_FORMAT, 1, fields)
    return key_for(record), record


def read_record(store: Store, reference: str) -> Record | None:
    """Return what a reference stands for, or `None` if the store does not hold it."""
    if (record := read(store, reference)) is None:
        return None
    if key_for(record) != reference:
        raise StoreError(f"the record {reference} is damaged: it does not match its hash")
    try:
        document = serialize.load(_CONTENT_FORMAT, 1, record, reference)
        return Record(serialize.decode(document.get("content"), reference), document.get("call", ""))
    except InputError as error:
        raise StoreError(str(error)) from error


def original(store: Store, reference: str) -> Record:
    if (record := read_record(store, reference)) is None:
        raise not_stored(reference)
    return record


def not_stored(reference: str) -> StoreError:
    """Another conversation's content gets the same words, which so give nothing away."""
    return StoreError(
        f"nothing of this conversation is stored under {reference[:40]!r}: the content has expired or was "
        "deleted, or the reference was not copied exactly from its marker"
    )


def marks_in(parts: Iterable[Message | Block | Json]) -> Iterator[Offloaded]:
    for part in parts:
        if not isinstance(part, Message) and part.offloaded:
            yield part.offloaded
        if isinstance(part, Message | ToolResult):
            yield from marks_in(part.content)


def references_in(parts: Iterable[Message | Block | Json]) -> Iterator[str]:
    return (mark.reference for mark in marks_in(parts))


def with_measurement(parts: Iterable[Any], measured: Measurement | None) -> tuple[Any, ...]:
    """These messages or blocks, with `Offloaded.measured` set on each marker among them."""

    def noted(part: Any) -> Any:
        if all(mark.measured == measured for mark in marks_in([part])):
            return part
        if isinstance(part, Message) or not part.offloaded:
            return replace(part, content=with_measurement(part.content, measured))
        return replace(part, offloaded=replace(part.offloaded, measured=measured))

    return tuple(map(noted, parts))


def walk(
    store: Store, references: Iterable[str], *, skip_unreadable: bool = False
) -> dict[str, Record | None]:
    """These records and, since offloaded messages may hold markers, all that they refer to.

    A record is `None` where it is missing or, with `skip_unreadable`, cannot be read.
    """
    found: dict[str, Record | None] = {}
    for reference in (queue := list(references)):
        if reference not in found:
            found[reference] = None
            with suppress(StoreError) if skip_unreadable else nullcontext():
                found[reference] = record = read_record(store, reference)
                queue += references_in(record.content if record else ())
    return found


# A marker's text


def marker_text(offloaded: Offloaded, lines: int, shown: str) -> str:
    """A header, and under it what is shown of the content, such as a preview or a summary."""
    return f"{_START}{offloaded.method}): {lines} lines, reference {offloaded.reference}]\n{shown}".rstrip()


def references_named(messages: Sequence[Message]) -> list[str]:
    """The references that the model can read in these messages. It asks no store, so it trusts any header."""
    return list(chain.from_iterable(_named.map(_references_named, messages)))


def _references_named(message: Message) -> list[str]:
    texts = filter(None, (_candidate(part) for block in message.content for part in _places(block)))
    return [found[1] for found in map(_REFERENCE.match, texts) if found]


def in_place_of(block: Block | Json, text: str, offloaded: Offloaded, keeps_images: bool) -> Any:
    """The block that stands in for this one. Calls and results keep their ids, so that they still pair."""
    if isinstance(block, ToolResult):
        images = (part for part in block.content if keeps_images and isinstance(part, Image))
        return replace(block, content=(Text(text), *images), offloaded=offloaded)
    if isinstance(block, Opaque):
        return replace(with_marker(block, text, keeps_images), offloaded=offloaded)
    if isinstance(block, ToolCall):
        return replace(block, arguments=_arguments(block, text), raw_arguments=None, offloaded=offloaded)
    return Text(text, cache=block.cache, extras=_kept_extras(block), offloaded=offloaded)


def _arguments(call: ToolCall, text: str) -> JsonObject:
    """The marker takes the place of the largest value. Small ones, such as a file's path, stay."""
    sizes = {name: len(compact_json(value)) for name, value in call.arguments.items()}
    holder = max(sizes, key=lambda name: (_is_candidate(call.arguments[name]), sizes[name]), default="input")
    large = {name: "[offloaded]" for name, size in sizes.items() if size > _LONGEST_KEPT_ARGUMENT}
    return {**call.arguments, **large, holder: text}


def _kept_extras(block: Block | Json) -> JsonObject:
    """A shrunk text keeps the extras that say how its item is spelled, whose keys start with `$`.

    OpenAI refuses reasoning without the id of the item that followed it. Other extras, such as citations,
    describe the text that has gone.
    """
    if not isinstance(block, Text):
        return {}
    kept = {
        name: {key: value for key, value in fields.items() if key.startswith("$")}
        for name, fields in block.extras.items()
    }
    return {name: fields for name, fields in kept.items() if fields}


# A marker's entry in the store


class MarkerRecord(NamedTuple):
    """What the store must hold for a text to be known as a marker."""

    key: str
    record: str


def entry_for(text: str, offloaded: Offloaded, holder: Block | None, *, with_text: bool) -> MarkerRecord:
    """`holder` is the block that the marker is in. `with_text` keeps a text that cannot be made again."""
    fields = {"offloaded": serialize.encode(offloaded), **({"text": text} if with_text else {})}
    return MarkerRecord(_key(text, holder), serialize.dump(_FORMAT, 1, fields))


def read_marker(store: Store, key: str) -> tuple[Offloaded, str | None] | None:
    if (entry := read_entry(store, key, _FORMAT)) is None:
        return None
    try:
        offloaded = serialize.decode(entry.get("offloaded"), key)
    except ValueError:
        return None
    return (offloaded, entry.get("text")) if isinstance(offloaded, Offloaded) else None


def keys_in(parts: Sequence[Message | Block | Json]) -> Iterator[str]:
    """The key that each text among these would have if it is a marker."""
    for part in parts:
        for block in part.content if isinstance(part, Message) else [part]:
            yield from (_key(text, block) for text in map(_candidate, _places(block)) if text)


def _key(text: str, holder: Block | Json | None) -> str:
    """A call's id is part of the key, so a copy of a marker in another tool's output is not one."""
    holder = holder and as_ordinary(holder)
    call_id = holder.call_id if isinstance(holder, ToolResult) else getattr(holder, "id", None)
    return key_for(compact_json([_FORMAT, call_id, text]))


# Recognizing


def recognize(messages: Sequence[Message], store: Store) -> tuple[tuple[Message, ...], Sequence[int]]:
    """The messages with `offloaded` set on their markers, and the index that each came from.

    A marker of whole messages that was joined to its neighbour becomes a message of its own again.
    """
    flags = _has_candidates.map(_may_hold_marker, messages)
    if not any(flags):
        return tuple(messages), range(len(messages))
    pieces = [
        (piece, index)
        for index, message in enumerate(messages)
        for piece in (_recognized(message, store) if flags[index] else [message])
    ]
    return tuple(piece for piece, _ in pieces), [index for _, index in pieces]


def _may_hold_marker(message: Message) -> bool:
    """Whether a text looks like a marker and lacks the metadata, or a marker shares the message."""
    blocks = message.content
    is_joined = any(map(_stands_for_messages, blocks)) and (len(blocks) > 1 or message.role != "user")
    unmarked = (part for block in blocks if not block.offloaded for part in _places(block))
    return is_joined or any(_candidate(part) and not part.offloaded for part in unmarked)


def _recognized(message: Message, store: Store) -> list[Message]:
    blocks = tuple(_marked(block, store) for block in message.content)
    if blocks == message.content and not any(map(_stands_for_messages, blocks)):
        return [message]
    pieces: list[Message] = []
    for are_markers, group in groupby(blocks, _stands_for_messages):
        run = tuple(group)
        pieces += [Message("user", b) for b in run] if are_markers else [replace(message, content=run)]
    return known if (known := _pieces.get(message)) and known == pieces else _pieces.put(message, pieces)


def _marked(block: Block, store: Store) -> Block:
    if block.offloaded:
        return block
    for position, part in enumerate(_places(block)):
        text = None if part.offloaded else _candidate(part)
        if not (text and (entry := read_marker(store, _key(text, block)))):
            continue
        offloaded = entry[0]
        if isinstance(block, ToolResult):
            is_part = offloaded.kind == "media"
            parts = list(block.content)
            parts[position] = Text(text, cache=part.cache, offloaded=offloaded if is_part else None)
            block = replace(block, content=tuple(parts), offloaded=block.offloaded if is_part else offloaded)
        else:
            block = replace(block, offloaded=offloaded)
    return block


def _places(block: Block | Json) -> Sequence[Block | Json]:
    block = as_ordinary(block)
    return block.content if isinstance(block, ToolResult) else [block]


def _candidate(part: Block | Json) -> str | None:
    """The text in a block that looks like a marker. Gemini's format wraps a result's text in an object."""
    if isinstance(part, Text):
        return part.text if _is_candidate(part.text) else None
    fields = part.arguments if isinstance(part, ToolCall) else part.value if isinstance(part, Json) else None
    if not isinstance(fields, dict) or (isinstance(part, Json) and len(fields) > 1):
        return None
    return next(filter(_is_candidate, fields.values()), None)


def _is_candidate(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_START)


def _stands_for_messages(block: Block) -> bool:
    return bool(block.offloaded and block.offloaded.messages)
