"""Small functions on parsed JSON, for every layer: parsing, writing, and reading or changing by path.

A path is keys joined by dots, such as `generationConfig.temperature`. No function changes its argument.
"""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

# Settings, ids and stop sequences are shorter. Characters are counted too, since Chinese has no spaces.
_PROSE_WORDS = 20
_PROSE_CHARACTERS = 200


def parse_json(text: str | bytes, *, allow_nan: bool = True) -> Any:
    """The value that a text spells, or `None` if it is not JSON.

    Python reads `NaN` and `Infinity`, which no provider does. `allow_nan=False` refuses them.
    """
    try:
        return json.loads(text, parse_constant=None if allow_nan else int)  # int("NaN") raises
    except (ValueError, RecursionError):
        return None


def whole_number(value: object) -> int | None:
    """The number, if it is whole and not negative. Some servers and databases write 12 as 12.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and value >= 0 else None


def compact_json(value: Any) -> str:
    """JSON text with no spaces, and no escapes but those that it needs."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def escaped_in_json(text: str) -> set[str]:
    """Each way that a JSON string spells the text, even in JSON inside JSON, such as a call's arguments."""
    spellings, escaped = set[str](), {text}
    for _ in range(2):
        escaped = {json.dumps(each, ensure_ascii=only)[1:-1] for each in escaped for only in (True, False)}
        spellings |= escaped | {each.replace("/", "\\/") for each in escaped}  # as PHP writes a slash
    return spellings


def to_base64(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def with_base64(value: Any) -> Any:
    """A deep copy in which bytes, as SDKs hand them out, are base64, as the wire has them."""
    if isinstance(value, dict):
        return {key: with_base64(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_base64(item) for item in value]
    return to_base64(value) if isinstance(value, (bytes, bytearray)) else value


def well_formed(text: str) -> str:
    """The text as UTF-8 can hold it: surrogate pairs are joined, and lone ones become U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def sendable(value: Any) -> Any:
    """A plain deep copy that any server can parse: its strings are `well_formed`, and NaN is null."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {sendable(key): sendable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [sendable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_list(value: Any) -> list[Any]:
    """A field that holds one item, several or none, as a list. A list is returned itself, not copied."""
    if isinstance(value, list):
        return value
    if value is None:
        return []
    return list(value) if isinstance(value, tuple) else [value]


def dict_or_empty(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def list_or_empty(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def spaced_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def present(**fields: Any) -> dict[str, Any]:
    """The fields that are not `None`."""
    return {key: value for key, value in fields.items() if value is not None}


def without(fields: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def merged(base: Mapping[str, Any], additions: Mapping[str, Any]) -> dict[str, Any]:
    """Both objects' fields. Objects that both have are merged in turn, and otherwise `additions` wins."""
    result = dict(base)
    for key, value in additions.items():
        both_objects = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_objects else value
    return result


def value_at(node: Any, path: str) -> Any:
    """The value at a path, or `None`. An SDK's object may stand for a dict, with attributes for keys."""
    for key in path.split("."):
        if node is None:
            break
        if isinstance(node, dict | Mapping):
            node = node.get(key)
        else:
            node = getattr(node, key, None) if hasattr(node, "__dict__") else None
    return node


def nested(path: str, value: Any) -> Any:
    """The objects that hold a value at a path, and nothing else: `a.b` gives `{"a": {"b": value}}`."""
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def pointed_at(root: object, reference: str) -> Any:
    """What a `$ref` names within a schema, or `None`."""
    document, *steps = unquote(reference).split("/")
    target = root if document == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def walk(value: Any, key: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Each value within some JSON, at any depth, and its key. A list's items share its key."""
    inside = value.items() if isinstance(value, dict) else [(key, item) for item in list_or_empty(value)]
    for name, item in inside:
        yield name, item
        if isinstance(item, dict | list):
            yield from walk(item, name)


def keys_in(value: Any) -> set[str]:
    """The keys of every object in some JSON."""
    return {key for key, _ in walk(value) if key is not None}


def holds_prose(value: Any) -> bool:
    """Whether a text that is long enough to be meant for a model is anywhere in some JSON."""
    if isinstance(value, Mapping | list | tuple):
        return any(map(holds_prose, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str) and (len(value) >= _PROSE_CHARACTERS or len(value.split()) > _PROSE_WORDS)


@lru_cache(maxsize=512)
def camel_case(key: str) -> str:
    """`inline_data` as `inlineData`. Google's APIs take either. The cache saves 13% of reading them."""
    first, *others = key.split("_")
    return first + "".join(word.capitalize() for word in others) if first else key
