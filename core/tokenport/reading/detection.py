"""Says which wire format a body, a message or a tool is written in.

Each format lists its `Keywords`. A keyword in the input is a clue: `tool_use` as a block's type leaves only
Anthropic's format, and `tool_calls` only Chat. Clues that leave none are an error that names both places.
If several formats are left, the choice goes by what is usual, and then by the order of `FORMATS`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeAlias

from tokenport.errors import InputError
from tokenport.formats import FORMATS
from tokenport.formats.fields import is_plain_message
from tokenport.json_values import as_list, holds_prose, value_at
from tokenport.messages import JsonObject

Clue: TypeAlias = tuple[str, frozenset[str]]
"""A place, and the formats that could have written what is there."""

ANY_FORMAT = frozenset(FORMATS)
MESSAGES_KEYS = {each.keywords.messages_key: each for each in FORMATS.values()}
ITEM_TYPES = re.compile("|".join(each.keywords.item_types for each in FORMATS.values()))

# Other libraries and data sets keep part of a prompt under these keys, which no format here reads.
_FOREIGN_BODY_KEYS = frozenset(
    {"instruction", "system_prompt", "systemPrompt", "system_message", "preamble", "chat_history", "history"}
)
_FOREIGN_MESSAGE_KEYS = frozenset(
    {"blocks", "contents", "items", "toolInvocations", "experimental_attachments", "attachments", "files"}
)
# These may repeat a message's content, so they are refused only where that is empty.
_TEXT_KEYS = frozenset({"text", "message", "value", "body", "prompt"})


@cache
def formats_by(field_name: str) -> dict[str, frozenset[str]]:
    """Each word in one field of `Keywords`, and the formats that list it.

    Without the cache, a history of tool calls takes half as long again to read.
    """
    words = {name: getattr(each.keywords, field_name) for name, each in FORMATS.items()}
    return {word: frozenset(n for n in words if word in words[n]) for each in words.values() for word in each}


def _owners(test: str, item: JsonObject) -> list[str]:
    """The formats for which one of the tests of a `BuiltinFormat`, such as `owns_tool`, holds."""
    return [name for name, each in FORMATS.items() if (owns := getattr(each, test)) and owns(item)]


def _with_borrowers(formats: frozenset[str], item: JsonObject) -> frozenset[str]:
    return formats.union(_owners("borrows", item))


def _key_clues(field_name: str, item: JsonObject, prefix: str) -> list[Clue]:
    table = formats_by(field_name)
    return [(prefix + key, table[key]) for key in item if key in table and item[key] is not None]


def detect(body: JsonObject, prefer: str | None = None) -> str:
    """The name of a request body's format. `prefer` settles a tie, unless the body names its model."""
    _check_is_request(body)
    if "model" not in body:  # a body that names its model is for a real server, which may know these fields
        _refuse_foreign_keys(body, _FOREIGN_BODY_KEYS, "")
    possible = narrow(_body_clues(body))
    for key in body:
        possible = (possible & formats_by("usual_body_keys").get(key, possible)) or possible
    if "model" not in body:
        return choose(possible, leaning(as_list(body.get("messages")), prefer))
    usual = (f.name for f in FORMATS.values() if str(body["model"]).startswith(f.keywords.usual_models))
    return choose(possible, next(usual, None))


def _check_is_request(body: JsonObject) -> None:
    if all(value_at(body, path) is None for path in (*MESSAGES_KEYS, *formats_by("stored_paths"))):
        found = ", ".join(repr(key[:30]) for key in list(body)[:6]) or "no keys"
        expected = "messages, contents or input"
        raise InputError(f"not a request in a known format: expected {expected}, found {found}")


def confirm(body: JsonObject, name: str) -> None:
    """Refuse a body that is written in another format than the one named: reading it would lose content."""
    _check_is_request(body)
    for place, formats in _body_clues(body, is_named=True):
        if name not in formats:
            raise InputError(f"{place}: this belongs to {either(formats)}, but the body is read as {name}")


def leaning(messages: Iterable[Any], prefer: str | None) -> str | None:
    """The format to prefer for these messages, if they suit several."""
    blocks = (block for item in messages if isinstance(item, dict) for block in as_list(item.get("content")))
    usual = formats_by("usual_block_keys")
    keys = (key for block in blocks if isinstance(block, dict) for key in usual if key in block)
    return next((choose(usual[key], prefer) for key in keys), prefer)


def choose(possible: frozenset[str], prefer: str | None) -> str:
    """The preferred format if it is among these, or else the first of them in `FORMATS`."""
    return next(name for name in (prefer, *FORMATS) if name is not None and name in possible)


def narrow(clues: Iterable[Clue]) -> frozenset[str]:
    """The formats that every clue allows."""
    possible, decided_at = ANY_FORMAT, ""
    for place, formats in clues:
        if not possible & formats:
            raise InputError(
                f"{place}: mixed formats: this belongs to {either(formats)}, "
                f"but {decided_at} belongs to {either(possible)}"
            )
        if not possible <= formats:
            possible, decided_at = possible & formats, place
    return possible


def _body_clues(body: JsonObject, is_named: bool = False) -> Iterator[Clue]:
    """Every clue in a body.

    Fields that belong to other libraries are refused, since their text would go uncounted. With `is_named`
    they are not: the caller has named the format, whose servers ignore those fields too.
    """
    yield from _key_clues("body_keys", body, "")
    for key in MESSAGES_KEYS:
        for index, message in enumerate(as_list(body.get(key))):
            yield from message_clues(message, f"{key}[{index}]", is_named)
    yield from content_clues(body.get("system"), "system")
    for index, tool in enumerate(as_list(body.get("tools"))):
        yield from tool_clues(tool, f"tools[{index}]")
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and (formats := formats_by("tool_choice_types").get(str(choice.get("type")))):
        yield "tool_choice", _with_borrowers(formats, choice)


def message_clues(message: Any, place: str, is_named: bool = False) -> Iterator[Clue]:
    if not isinstance(message, dict):
        return
    if is_plain_message(message):
        yield f"{place}.content", formats_by("message_keys")["content"]
        return
    role, kind = message.get("role"), message.get("type")
    # A body may hold bare content where a format allows that. Among messages it is a mistake.
    is_misplaced = place.startswith("messages") and str(kind) in formats_by("block_types")
    if role is None and not is_misplaced and (claimants := _owners("claims_item", message)):
        yield place, _with_borrowers(frozenset(claimants), message)
        return
    _refuse_lookalike(message, place, is_named)
    if role is not None and kind is not None:
        typed = (f.name for f in FORMATS.values() if re.fullmatch(f.keywords.message_types, str(kind), re.S))
        yield f"{place}.type", frozenset(typed)
    if owners := _owners("owns_message", message):
        yield place, frozenset(owners)
        if role is None:  # an item or a part, whose keys are not a message's
            return
    yield from _key_clues("message_keys", message, f"{place}.")
    if formats := formats_by("roles").get(str(role).lower()):
        yield f"{place}.role", formats
    elif not isinstance(message.get("content"), str):
        yield from content_clues(message.get("content"), f"{place}.content")


def _refuse_lookalike(message: JsonObject, place: str, is_named: bool) -> None:
    """Refuse other libraries' messages. Read in a known format, they would lose content."""
    role, kind = message.get("role"), message.get("type")
    if role is None and isinstance(kind, str) and kind in formats_by("block_types"):
        raise InputError(f"{place}: this is a block, not a message: put it in a message's content")
    if role == "user" and message.get("images") and not is_named:
        raise InputError(f"{place}.images: Ollama's own format is not read: give each as an image_url part")
    if not is_named:
        keys = _FOREIGN_MESSAGE_KEYS
        if "content" in message and not message["content"]:
            # Beside empty content, any of the user's prose is the message. A reply's may be its reasoning.
            prose = (key for key in message if role == "user" and holds_prose(message[key]))
            keys = keys.union(_TEXT_KEYS, prose) - {"metadata"}
        _refuse_foreign_keys(message, keys, f"{place}.")
        for index, block in enumerate(as_list(message.get("content"))):
            if isinstance(block, dict) and block.get("type") in ("tool-call", "tool-result"):
                raise InputError(f"{place}.content[{index}]: the Vercel AI SDK's own format is not read")


def _refuse_foreign_keys(item: JsonObject, keys: frozenset[str], prefix: str) -> None:
    if found := [key for key in keys.intersection(item) if item[key] and isinstance(item[key], str | list)]:
        raise InputError(
            f"{prefix}{min(found)}: no known format has this field, so its text would be left out: "
            "move it into the system prompt or a message's content"
        )


def refuse_foreign_list(items: Iterable[Any], place: str) -> None:
    """Any object with a `type` could be a new kind of item, but a list of nothing else is other data."""
    first = None
    for item in items:
        if not isinstance(item, dict) or item.get("role") is not None or _owners("claims_item", item):
            return
        if not isinstance(kind := item.get("type"), str) or ITEM_TYPES.fullmatch(kind):
            return
        first = first or kind
    if first:
        raise InputError(
            f"{place}[0]: not a message in a known format: it has no role, and the type {first[:40]!r}"
        )


def content_clues(content: Any, place: str) -> Iterator[Clue]:
    types = formats_by("block_types")
    for index, block in enumerate(as_list(content)):
        if not isinstance(block, dict):
            continue
        if isinstance(kind := block.get("type"), str):
            yield f"{place}[{index}]", _with_borrowers(types.get(kind, types["text"]), block)
        elif owners := _owners("owns_block", block):
            yield f"{place}[{index}]", frozenset(owners[:1])


def tool_clues(tool: Any, place: str) -> Iterator[Clue]:
    if not isinstance(tool, dict):
        return
    if known := _key_clues("tool_keys", tool, f"{place}."):
        yield from ((where, _with_borrowers(formats, tool)) for where, formats in known)
    elif owners := _owners("owns_tool", tool):
        yield place, frozenset(owners)


def either(formats: Iterable[str]) -> str:
    return " or ".join(sorted(formats))
