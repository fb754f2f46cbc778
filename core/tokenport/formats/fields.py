"""What every format uses to read a request: `Fields`, and the parts that the formats spell alike.

A reader takes the fields that it knows from a `Fields`, one by one. So an error can name its place, such as
`messages[2].content[0].text`, and what was never taken is left over for `extras` and is not lost.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from itertools import groupby
from typing import Any, Self, TypeAlias, TypeVar

from tokenport.errors import InputError, InputTypeError, check_count
from tokenport.json_values import as_list, compact_json, merged, present, value_at, whole_number, with_base64
from tokenport.messages import Media, Message, Opaque, Request, Role, Text, Tool, own
from tokenport.messages.blocks import EMPTY, MAX_DEPTH, Block, CachePoint, JsonObject, freeze, parse_frozen

T = TypeVar("T")

CallNames: TypeAlias = dict[str, str]
"""The name of the latest call with each id. A result takes its name from here."""

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_KIND_NAMES: dict[type, str] = {dict: "an object", list: "a list"}

_SYNONYMS: dict[str, Role] = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}
ROLES: Mapping[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", **_SYNONYMS}
# A message without content may still have these, since none of them could be its text under another name.
_BESIDE_CONTENT = ("role", "type", "id", "name", "status", "tool_call_id", "audio", "metadata")


def plain(value: Any, place: str, _depth: int = 0) -> Any:
    """Copy a value with every SDK object, enum and tuple in it turned into plain data. Bytes stay bytes."""
    if type(value) in _SCALARS or isinstance(value, type):
        return value
    if _depth >= MAX_DEPTH:
        raise InputError(f"{place}: JSON is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if isinstance(value, dict | Mapping):
        return {
            str(key): item if type(item) in _SCALARS else plain(item, place, _depth + 1)
            for key, item in value.items()
            if type(item).__name__ not in ("NotGiven", "Omit")  # the SDKs' marks for an unset argument
        }
    if isinstance(value, list | tuple):
        return [plain(item, place, _depth + 1) for item in value]
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(by_alias=True, exclude_none=True, warnings=False), place, _depth + 1)
    return value


class Fields:
    """One JSON object being read. A null counts as absent, and what is never taken stays in `rest()`.

    Example:
        >>> from tokenport.formats.fields import Fields
        >>> body = Fields({"config": {"limit": 10, "seed": 7}, "user": None})
        >>> body.child("config").count("limit"), body.rest()
        (10, {'config': {'seed': 7}})
    """

    __slots__ = ("_children", "_left", "place", "source")

    def __init__(self, source: Any, place: str = "") -> None:
        if not isinstance(source, dict):
            raise InputTypeError(f"{place or 'body'}: expected an object, got {type(source).__name__}")
        self.source: dict[str, Any] = source
        self.place = place
        self._left = {key: value for key, value in source.items() if value is not None}
        self._children: dict[str, Self] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._left

    def having(self, *keys: str) -> Self:
        """The object itself, which must have at least one of these keys."""
        if not any(key in self.source for key in keys):
            raise InputError(f"{self.at(keys[0])}: missing")
        return self

    def at(self, key: str) -> str:
        """The place of one of its fields, for an error's message."""
        return f"{self.place}.{key}" if self.place else key

    def peek(self, key: str) -> Any:
        """A field's value, which is not taken and so stays in `rest()`."""
        return self._left.get(key)

    def take_any(self, key: str) -> Any:
        return self._left.pop(key, None)

    def discard(self, *keys: str) -> None:
        for key in keys:
            self._left.pop(key, None)

    def take(self, key: str, kind: type[T]) -> T | None:
        """Take a field that may be absent, and must otherwise be of this type."""
        value = self._left.pop(key, None)
        if value is None or isinstance(value, kind):
            return value
        expected = _KIND_NAMES.get(kind, kind.__name__)
        raise InputTypeError(f"{self.at(key)}: expected {expected}, got {type(value).__name__}")

    def need(self, key: str, kind: type[T]) -> T:
        """Take a field that must be there."""
        value = self.take(key, kind)
        if value is None:
            raise InputError(f"{self.at(key)}: missing")
        return value

    def text(self, key: str) -> str:
        return self.take(key, str) or ""

    def count(self, key: str) -> int | None:
        """Take a whole number that is not negative. Some servers write 12 as 12.0."""
        value = self.take_any(key)
        if (number := whole_number(value)) is not None:
            return number
        return None if value is None else check_count(value, self.at(key))

    def figure(self, *paths: str) -> int | None:
        """A count that servers put in various places: the first that is above zero, or else any zero."""
        counts = [Fields({path: value_at(self.source, path)}, self.place).count(path) for path in paths]
        return next(filter(None, counts), 0 if 0 in counts else None)

    def strings(self, *keys: str, **renamed: str) -> dict[str, Any]:
        """Take optional strings, as keyword arguments: `strings("detail", url="image_url")`."""
        return {name: self.take(renamed.get(name, name), str) for name in (*keys, *renamed)}

    def binary(self, key: str) -> bytearray:
        """Take bytes, which may be written in base64."""
        return bytearray(self.media(Media, self.take_any(key)).data or b"") if key in self else bytearray()

    def choice(self, key: str, choices: Mapping[str, T], default: str | None = None) -> T:
        """What a word stands for, in whatever letter case it is written."""
        word = self.need(key, str) if default is None else self.text(key) or default
        if (folded := word.strip().lower()) not in choices:
            raise InputError(f"{self.at(key)}: expected one of {', '.join(choices)}, got {word[:40]!r}")
        return choices[folded]

    def data(self, key: str) -> Any:
        """Take free-form JSON, such as a call's arguments."""
        return freeze(with_base64(self.take_any(key)), self.at(key))

    def schema(self, key: str) -> JsonObject | None:
        """Take a JSON Schema: an object, its JSON text, or a Pydantic model as SDKs accept one."""
        value = self.take_any(key)
        if isinstance(value, type) and hasattr(value, "model_json_schema"):
            value = value.model_json_schema()
        elif isinstance(value, str) and (parsed := parse_frozen(value)) is not None:
            value = parsed
        if not isinstance(value, dict | None):
            raise InputTypeError(f"{self.at(key)}: expected a JSON Schema, got {type(value).__name__}")
        schema: JsonObject | None = freeze(value, self.at(key))
        return schema

    def child(self, key: str) -> Self:
        """Open a nested object, which may be absent. What is left of it stays in this object's rest."""
        if key not in self._children:
            self._children[key] = type(self)(self._left.pop(key, {}), self.at(key))
        return self._children[key]

    def each(self, key: str, string_as: Mapping[str, str] | None = None) -> Iterator[Self]:
        """Open each object of a list. A lone object is read as a list of one.

        A string is read as the object `{**string_as, "text": string}`, and refused without `string_as`.
        """
        if (value := self.take_any(key)) is None:
            return
        place = self.at(key)
        if not (isinstance(value, str) and string_as is not None) and not isinstance(value, list | dict):
            raise InputTypeError(f"{place}: expected a list, got {type(value).__name__}")
        for index, item in enumerate(as_list(value)):
            if isinstance(item, str) and string_as is not None:
                item = {**string_as, "text": item}
            yield type(self)(item, f"{place}[{index}]")

    def media(self, kind: type[Media], data: Any = None, **labels: Any) -> Media:
        """Build a file's block, so that an error in it, such as broken base64, names this place."""
        try:
            return kind(data, **labels)
        except InputError as error:
            raise type(error)(f"{self.place}: {str(error).partition(': ')[2]}") from None

    def role(self) -> Role:
        return self.choice("role", ROLES)

    def check_content(self, key: str = "content") -> None:
        """Refuse a message that keeps its text under some other key, rather than read it as empty."""
        if key in self.source:
            return
        for other, value in self.source.items():
            if other not in _BESIDE_CONTENT and value and not isinstance(value, bool | int | float):
                raise InputError(f"{self.at(key)}: missing, and {other[:40]!r} is not a known field")

    def text_block(self, format_name: str, cache: CachePoint | None = None) -> Text:
        """The object as a `Text`. A blank one is marked, as the format that it came in may take it back."""
        text = self.need("text", str)
        return Text(text, cache=cache, extras=self.extras(format_name, blank=not text or text.isspace()))

    def arguments(self, key: str) -> dict[str, Any]:
        """A call's `arguments` and `raw_arguments`, from an object or from JSON text that may be cut off."""
        given = self.data(key)
        if isinstance(given, dict | None):
            return {"arguments": given or EMPTY}
        if not isinstance(given, str):
            kind = type(given).__name__
            raise InputTypeError(f"{self.at(key)}: expected an object or JSON text, got {kind}")
        parsed = parse_frozen(given)
        arguments = parsed if isinstance(parsed, dict) else EMPTY
        return {"arguments": arguments, "raw_arguments": None if given == compact_json(arguments) else given}

    def call(self, id_key: str, arguments_key: str, names: CallNames | None = None) -> dict[str, Any]:
        """The fields of a `ToolCall`. With `names`, its name is kept there for its result."""
        call_id, name = self.text(id_key), self.need("name", str)
        if call_id and names is not None:
            names[call_id] = name
        return {"id": call_id, "name": name, **self.arguments(arguments_key)}

    def function(self, schema_key: str = "parameters", holder: Self | None = None) -> dict[str, Any]:
        """The fields of a `Tool`. Its schema is here, or else in `holder`."""
        named = {"name": self.need("name", str), **self.strings("description")}
        return dict(named, parameters=(holder or self).schema(schema_key), strict=self.take("strict", bool))

    def function_tool(self, format_name: str, wrapper: str = "", **spelling: Any) -> Tool | Opaque:
        """A tool, in a format where any `type` but `function` is one of the provider's own."""
        if self.take("type", str) not in ("function", None):
            return self.opaque(format_name)
        return Tool(**self.within(wrapper).function(), extras=self.extras(format_name, **spelling))

    def within(self, key: str) -> Self:
        """The nested object if there is one, or else this one, for fields that may come wrapped or bare."""
        return self.child(key) if key in self else self

    def cache_point(self, key: str, kind_key: str = "type") -> CachePoint | None:
        """Take a cache point. Each format has only one kind, so the field that names the kind is dropped."""
        if key not in self:
            return None
        self.child(key).discard(kind_key)
        return CachePoint(self.child(key).take("ttl", str))

    def opaque(self, format_name: str, extras: JsonObject = EMPTY) -> Opaque:
        """The whole object, as it came."""
        return Opaque(format_name, freeze(with_base64(present(**self.source)), self.place), extras=extras)

    def rest(self) -> dict[str, Any]:
        """The fields that were not taken, here and in the nested objects opened with `child`."""
        if not self._left and not self._children:
            return {}
        rest = {key: freeze(with_base64(value), self.at(key)) for key, value in self._left.items()}
        return rest | {key: left for key, child in self._children.items() if (left := child.rest())}

    def extras(self, format_name: str, **spelling: Any) -> JsonObject:
        """The fields not taken, and under keys that start with `$`, how those taken were spelled."""
        rest = self.rest()
        for name, value in spelling.items():
            if value is not None and value is not False:
                rest[f"${name}"] = value
        return {format_name: rest} if rest else EMPTY


def is_plain_message(item: Any) -> bool:
    """Whether this is a role and some text, and no more.

    Most messages are, so they skip detection and `Fields`. That reads 1,000 of them in 13 ms, not 40.
    """
    if type(item) is not dict or len(item) != 2 or type(role := item.get("role")) is not str:
        return False
    text = item.get("content")
    return role in ("user", "assistant") and type(text) is str and bool(text) and not text.isspace()


def read_messages(
    items: Iterable[Fields],
    side_of: Callable[[JsonObject], Role | None],
    read_message: Callable[[Fields], Message],
    read_blocks: Callable[[Iterable[Fields]], Iterable[Block]],
) -> list[Message]:
    """Read a list in which some items are whole messages, and others are only blocks, such as a result.

    `side_of` gives `None` for the first kind, and a role for the second. A run of one role is one message.
    """
    messages: list[Message] = []
    for side, run in groupby(items, lambda item: side_of(item.source)):
        messages += [Message(side, read_blocks(run))] if side else map(read_message, run)  # noqa: B031
    return messages


def write_function(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    """The reverse of `Fields.function`."""
    schema = {schema_key: tool.parameters}
    return present(name=tool.name, description=tool.description, **schema, strict=tool.strict)


def lift_system(request: Request, format_name: str, *, always_spelled: bool = False) -> Request:
    """Make a leading system message the system prompt. Its own fields are kept under `$system`.

    `always_spelled` sets `$system` even with no such fields, for a writer that must know it was a message.
    """
    first = request.messages[0] if request.messages else None
    if request.system or first is None or first.role != "system":
        return request
    texts = tuple(block for block in first.content if isinstance(block, Text))
    if not texts or len(texts) < len(first.content):
        return request
    extras = request.extras
    if own(first, format_name) or always_spelled:
        extras = merged(extras, {format_name: {"$system": {"role": "system", **own(first, format_name)}}})
    return replace(request, messages=request.messages[1:], system=texts, extras=extras)
