"""Messages as they are stored: as JSON, with nothing lost, and as digests of what a model reads in them.

Saved conversations and stores are made of both, and must open in every later release. Never rename a tag or
a field, or change what goes into a digest, without a migration.
"""

import json
import re
from dataclasses import fields
from typing import Any, assert_never

from tokenport import messages
from tokenport.errors import InputError, check_count
from tokenport.json_values import to_base64
from tokenport.messages import blocks
from tokenport.messages.blocks import EMPTY, MAX_DEPTH, thaw
from tokenport.messages.caches import Memo
from tokenport.messages.request import Message, Request, Tool

# What may be stored. A tag is the name of its class, as `tool_call` is `ToolCall`.
_STORED_TAGS = (
    "request message tool tool_choice response_schema thinking usage usage_basis cache_point offloaded "
    "text json media image document audio video tool_call tool_result reasoning opaque"
)
_CLASSES = {tag: getattr(messages, tag.title().replace("_", "")) for tag in _STORED_TAGS.split()}
_TAGS = {kind: tag for tag, kind in _CLASSES.items()}

# These hold the user's own JSON, in which a "type" key means nothing to us.
_PLAIN_FIELDS = {"extras", "value", "arguments", "data", "parameters", "schema"}


def encode(value: Any) -> Any:
    if isinstance(value, blocks.Measurement):
        return " ".join(map(str, value))
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    if isinstance(value, bytes):
        return to_base64(value)
    kind = next((kind for kind in type(value).__mro__ if kind in _TAGS), None)
    if kind is None:
        return thaw(value)
    encoded = {"type": _TAGS[kind]}
    for field in fields(kind):
        item = getattr(value, field.name)
        is_unset = item is None or (field.name == "extras" and item == EMPTY)
        if not is_unset or field.name == "value":
            encoded[field.name] = encode(item)
    return encoded


def decode(value: Any, place: str, _depth: int = 0) -> Any:
    if _depth > MAX_DEPTH:
        raise InputError(f"{place[:200]}: nested too deeply")
    if isinstance(value, list):
        return tuple(decode(item, f"{place}[{index}]", _depth + 1) for index, item in enumerate(value))
    if not isinstance(value, dict):
        return value
    kind = _CLASSES.get(str(value.get("type")))
    if kind is None:
        raise InputError(f"{place}: unknown type {value.get('type')!r}")
    arguments = {
        name: item if name in _PLAIN_FIELDS else decode(item, f"{place}.{name}", _depth + 1)
        for name, item in value.items()
        if name != "type"
    }
    if isinstance(measured := arguments.get("measured"), str):
        found = re.fullmatch(r"(.*) (\d{1,18}) (\d{1,18}) (\d{1,18})", measured)
        arguments["measured"] = found and blocks.Measurement(found[1], *map(int, found.groups()[1:]))
    try:
        return kind(**arguments)  # which checks each field's type
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: {error}") from None


def dump(name: str, version: int, content: dict[str, Any], *, indent: int | None = None) -> str:
    text = json.dumps({"format": name, "version": version, **content}, ensure_ascii=False, indent=indent)
    # A lone surrogate becomes its JSON escape, so that the text is valid UTF-8.
    return text.encode(errors="backslashreplace").decode()


def load(name: str, version: int, text: str | bytes, place: str) -> dict[str, Any]:
    """Parse what `dump` wrote, at this version or an earlier one."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not readable as JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f"{place}: not a {name} file")
    if check_count(found := document.get("version"), f"{place}: version", minimum=1) > version:
        raise InputError(f"{place}: format version {found!r} is not known to this release; upgrade tokenport")
    return document


# Digests are the same in every process and release. They leave out what takes no room in the context: cache
# points, pins, usage and the output limit.

_DIGESTS: Memo[str] = Memo()  # projecting 1,000 messages again takes 0.8 ms with it, and 14 ms without
_LENGTH = 24


def message_digest(message: Message) -> str:
    return _DIGESTS.get(message) or _DIGESTS.put(message, _digest(message, sort_keys=False))


def unordered_digest(message: Message) -> str:
    """A digest that stays the same when a database, such as PostgreSQL's `jsonb`, reorders JSON's keys."""
    return _digest(message, sort_keys=True)


def _digest(message: Message, *, sort_keys: bool) -> str:
    return hash_of(json.dumps([message.role, *map(essence, message.content)], sort_keys=sort_keys).encode())


def request_digest(request: Request, end: int | None = None) -> str:
    """Of the request with only its messages before `end`."""
    settings = request.tool_choice, request.response_schema, request.thinking
    head = [
        [essence(part) for part in (*request.system, *request.tools)],
        [setting and vars(setting) for setting in settings],
        request.parallel_tool_calls,
        request.extras,
    ]
    joined = "".join(_DIGESTS.map(message_digest, request.messages[:end]))
    # The same text as `json.dumps([*head, joined])`, but faster, since hex digits need no escaping.
    return hash_of(f'{json.dumps(head)[:-1]}, "{joined}"]'.encode())


def essence(part: blocks.Block | blocks.Json | Tool) -> object:
    """What a model reads in a part, as data that JSON can hold."""
    match part:
        case blocks.Text():
            return part.text
        case blocks.Json():
            return "json", part.value
        case blocks.Media():
            data = None if part.data is None else hash_of(part.data)
            return "media", data, part.url, part.file_id, part.name, part.detail
        case blocks.ToolCall():
            return "call", part.id, part.name, part.arguments, part.raw_arguments
        case blocks.ToolResult():
            return "result", part.call_id, part.is_error, *map(essence, part.content)
        case blocks.Reasoning():
            return "reasoning", part.text, part.signature
        case blocks.Opaque():
            return "opaque", part.data
        case Tool():
            return "tool", part.name, part.description, part.parameters, part.strict, part.extras
        case _:
            assert_never(part)


def hash_of(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()[:_LENGTH]
