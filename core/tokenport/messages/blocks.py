"""The pieces that a message is made of: text, media, tool calls and their results, and reasoning.

All are frozen, and so is the JSON inside them. A message therefore never shares mutable data with its
caller, and what was computed for it once stays true for as long as it lives.

The module has three parts: what freezes and checks data, the blocks, and small functions on blocks.
"""

import base64
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cache
from pathlib import Path
from types import UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    NoReturn,
    TypeAlias,
    Union,
    get_args,
    get_origin,
)
from urllib.parse import unquote_to_bytes

from tokenport.errors import InputError, InputTypeError, check_choice, check_count, check_items, check_type
from tokenport.json_values import compact_json, parse_json, spaced_json, to_base64

JsonObject: TypeAlias = Mapping[str, Any]
"""A parsed JSON object."""

MAX_DEPTH = 128
"""Far above any real schema, and low enough that code may recurse over frozen JSON."""


def _refuse(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError("tokenport's data is frozen: make a changed copy with dataclasses.replace()")


class FrozenDict(dict[str, Any]):
    """A real `dict`, so that `json` and `==` treat it as one, which refuses changes."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


class FrozenList(list[Any]):
    """A real `list` that refuses changes."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


EMPTY = FrozenDict()


def freeze(value: Any, place: str, _depth: int = 0) -> Any:
    """Return a deep, immutable copy of a JSON value. `place` names it in errors."""
    if value is None or isinstance(value, str | int | float | FrozenDict | FrozenList):
        return value
    if _depth >= MAX_DEPTH:
        raise InputError(f"{place}: JSON is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if isinstance(value, Mapping):
        return FrozenDict({str(key): freeze(item, place, _depth + 1) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return FrozenList([freeze(item, place, _depth + 1) for item in value])
    raise InputTypeError(f"{place}: expected JSON data, got {type(value).__name__}")


def freeze_object(value: Any, place: str) -> JsonObject:
    if not isinstance(value, Mapping):
        raise InputTypeError(f"{place}: expected a JSON object, got {type(value).__name__}")
    frozen: JsonObject = freeze(value, place) if value else EMPTY
    return frozen


def thaw(value: Any) -> Any:
    """Return a deep copy made of plain dicts and lists."""
    if isinstance(value, Mapping):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [thaw(item) for item in value]
    return value


def set_fields(frozen: object, **fields: object) -> None:
    """Fill in a frozen dataclass from its own constructor."""
    frozen.__dict__.update(fields)


class Checked:
    # The base of frozen dataclasses whose fields are checked, and frozen, as their annotations say. An error
    # names the field, as in `Text.text: expected str, got bytes`. See `_check_for`.

    def __post_init__(self) -> None:
        self._fill(self.__dict__)

    def _fill(self, arguments: dict[str, Any]) -> None:
        """Set the fields. A constructor that takes more types than its fields have passes its `locals()`."""
        own = self.__dict__
        for name, ready, check, place in _checks(type(self)):  # type: ignore[arg-type]  # a class is hashable
            if name in arguments:  # a user's subclass may keep its fields in slots
                value = arguments[name]
                own[name] = value if type(value) in ready else check(value, place)

    def __repr__(self) -> str:
        """Without the unset fields, and without megabytes of media."""
        shown = [
            f"{name}=<{len(value)} bytes>" if isinstance(value, bytes) else f"{name}={value!r}"
            for name, value in vars(self).items()
            if not (name.startswith("_") or value is None or value is False or value is EMPTY or value == ())
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


_Check: TypeAlias = Callable[[Any, str], Any]
"""Takes a value and its place, for errors. Returns the value as it is to be kept."""


@cache  # it reads annotations, which takes 19 times as long as to build a block
def _checks(kind: type) -> list[tuple[str, set[Any], _Check, str]]:
    """For each field: its name, the types of value that need no check, the check for any other, its place."""
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("tokenport."))
    checks = []
    for each in fields(ours):  # those that a user's subclass adds are its own affair
        hints = _alternatives(each.type)
        ready = {FrozenDict if hint == JsonObject else hint for hint in hints if hint is not int}
        checks.append((each.name, ready, _check_for(hints[0]), f"{kind.__name__}.{each.name}"))
    return checks


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (UnionType, Union) else (hint,)


def _check_for(hint: Any) -> _Check:
    """`Any` is any JSON, an `int` is a count, and `Annotated[type, check]` brings a check of its own."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return lambda value, place: check_choice(value, arguments, place)
    if origin is tuple:
        kinds = _alternatives(arguments[0])
        check_all = _as_blocks if Text in kinds else check_items
        return lambda value, place: check_all(value, kinds, place)
    known: dict[Any, _Check] = {Any: freeze, JsonObject: freeze_object, int: check_count}
    check = arguments[1] if origin is Annotated else known.get(hint)
    return check or (lambda value, place: check_type(value, hint, place))


def _as_blocks(values: Any, kinds: tuple[type, ...], place: str) -> tuple[Any, ...]:
    if isinstance(values, str):
        return (Text(values),)
    items = check_items(values, (str, *kinds), place)
    return tuple([Text(item) if isinstance(item, str) else item for item in items])


def _as_flag(value: Any, place: str) -> bool:
    return bool(value) if value in (None, 0, 1) else check_type(value, bool, place)


Flag: TypeAlias = Annotated[bool, _as_flag]
"""A `bool`, which may also be given as a database's 0 or 1, as NumPy's, or as a missing key's `None`."""


# The blocks


@dataclass(frozen=True)
class CachePoint(Checked):
    """Asks the provider to cache the prompt up to and including the part that carries it."""

    ttl: str | None = None
    """As the providers spell it: `5m` or `1h`."""


class Measurement(NamedTuple):
    """The size of a fitted request, as usage showed it. `subject` names the model and the request."""

    subject: str
    low: int
    tokens: int
    high: int


def _check_kinds(groups: Any, place: str) -> tuple[tuple[tuple[str, ...], int], ...]:
    if not all(isinstance(each, tuple) and len(each) == 2 for each in check_type(groups, tuple, place)):
        raise InputTypeError(f"{place}: expected pairs of kinds and a number, got {repr(groups)[:40]}")
    return tuple((check_items(kinds, (str,), place), check_count(held, place)) for kinds, held in groups)


@dataclass(frozen=True, kw_only=True)
class Offloaded(Checked):
    """Marks a block that stands in for content now held in a store."""

    reference: str
    """The content's key in the store, for `ContextManager.original`."""
    method: str
    """The strategy that took it out, such as `truncate`."""
    kind: str | None = None
    """Internal. If it stands for a block: what that was, such as `media`."""
    messages: Annotated[tuple[tuple[tuple[str, ...], int], ...], _check_kinds] = ()
    """Internal. If it stands for whole messages: each set of kinds that they held, and how many held it."""
    measured: Measurement | None = field(default=None, compare=False, repr=False)
    """Internal. The size of the fitted request, kept for later fits if usage showed more than a recount."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Part(Checked):
    """What blocks and tools have in common."""

    cache: CachePoint | None = None
    """A cache point at the end of this part."""
    extras: JsonObject = EMPTY
    """Fields that tokenport does not model, by format name. They go back out to that format only."""
    offloaded: Offloaded | None = None
    """Set if this part stands in for content in a store."""


@dataclass(frozen=True, repr=False)
class Text(Part):
    """Plain text."""

    text: str
    """The text."""


@dataclass(frozen=True, repr=False)
class Json(Part):
    """Structured data in a tool result."""

    value: Any
    """Any JSON value, kept as a frozen copy."""


@dataclass(frozen=True, init=False, repr=False)
class Media(Part):
    """A file: given whole as `data`, or named by `url` or a provider's `file_id`, and then never fetched.

    Raises:
        InputError: Not exactly one of those three was given, or `data` cannot be decoded.
    """

    kind: ClassVar[str] = "media"
    """`image`, `document`, `audio` or `video`, in your own subclass of one of those too."""
    data: bytes | None
    """The file's bytes."""
    _: KW_ONLY
    media_type: str | None
    """Its type, such as `image/png`."""
    url: str | None
    """Where the provider can fetch it."""
    file_id: str | None
    """Its id in the provider's file store."""
    name: str | None
    """Its file name or title."""
    detail: str | None
    """The resolution to read it at, such as `low` or `high`."""

    def __init__(
        self,
        data: bytes | str | None = None,
        *,
        media_type: str | None = None,
        url: str | None = None,
        file_id: str | None = None,
        name: str | None = None,
        detail: str | None = None,
        cache: CachePoint | None = None,
        extras: JsonObject = EMPTY,
        offloaded: Offloaded | None = None,
    ) -> None:
        """`data` is bytes, base64 or a data URL. Without `media_type`, the type is read from the bytes."""
        place = type(self).__name__
        if data is None and isinstance(url, str) and url.startswith("data:"):
            data, url = url, None
        if [data, url, file_id].count(None) != 2:
            raise InputError(f"{place}: give exactly one of data, url and file_id")
        if data is not None:
            data, declared_type = _decode(data, f"{place}.data")
            media_type = media_type or declared_type or sniff_media_type(data)
        self._fill(locals())


class Image(Media):
    """A picture."""

    kind = "image"


class Document(Media):
    """A PDF, or any other file that the model reads as a document."""

    kind = "document"


class Audio(Media):
    """A sound recording."""

    kind = "audio"


class Video(Media):
    """A video."""

    kind = "video"


@dataclass(frozen=True, repr=False)
class ToolCall(Part):
    """A model's call to a tool, in an assistant message."""

    id: str
    """Empty if the provider gave none. Rendering then makes one up."""
    name: str
    """The tool's name."""
    arguments: JsonObject = EMPTY
    """The parsed arguments."""
    raw_arguments: str | None = field(default=None, kw_only=True)
    """The arguments as the model wrote them, kept only if that is not the compact JSON of `arguments`."""


@dataclass(frozen=True, repr=False)
class Opaque(Part):
    """A block or tool that only one format knows, kept as it came."""

    format: str
    """The name of the format that it belongs to."""
    data: JsonObject
    """Its JSON."""


ResultBlock: TypeAlias = Text | Json | Media | Opaque


@dataclass(frozen=True, init=False, repr=False)
class ToolResult(Part):
    """What a tool returned, in a user message."""

    call_id: str
    """The `id` of the call that it answers."""
    content: tuple[ResultBlock, ...]
    """The blocks that the tool returned."""
    _: KW_ONLY
    is_error: bool
    """Whether the tool failed."""
    name: str | None
    """The tool's name. Where a format needs it and it is missing, it is taken from the call."""

    def __init__(
        self,
        call_id: str,
        content: str | JsonObject | ResultBlock | Iterable[str | ResultBlock] = (),
        *,
        is_error: bool = False,
        name: str | None = None,
        cache: CachePoint | None = None,
        extras: JsonObject = EMPTY,
        offloaded: Offloaded | None = None,
    ) -> None:
        """A string becomes `Text`, and a dict `Json`."""
        content = Json(content) if isinstance(content, dict) else content
        self._fill(locals())


@dataclass(frozen=True, repr=False)
class Reasoning(Part):
    """A model's thinking. It is only ever sent back to the model that made it.

    Gemini puts a signature on a call or a text. That is read as a `Reasoning` without text, just before it.
    """

    text: str = ""
    """The thinking or its summary, as far as the provider shows it."""
    _: KW_ONLY
    signature: str | None = None
    """The provider's signature or encrypted content."""
    redacted: Flag = False
    """Whether the provider withheld the text, and gave only `signature`."""
    model: str | None = None
    """The model that made it, if known."""
    format: str | None = None
    """The format that it came in."""
    tokens: int | None = None
    """The reasoning tokens that the provider reported for it."""


Block: TypeAlias = Text | Media | ToolCall | ToolResult | Reasoning | Opaque
"""Anything that a message can hold."""


# What a block holds, as formats and families need it: its file's type and extension, or its text.

_FILES = tomllib.loads(Path(__file__).with_name("media_types.toml").read_text("utf-8"))
MEDIA_TYPES: dict[str, str] = _FILES["extensions"]
"""By file extension."""

_EXTENSIONS: dict[str, str] = {kind: name for name, kind in reversed(MEDIA_TYPES.items())} | _FILES["aliases"]
_SIGNATURES = {kind: re.compile(start.encode(), re.DOTALL) for kind, start in _FILES["signatures"].items()}
_PLAYABLE = frozenset({"wav", "aac", "flac", "ogg", "opus", "m4a", "mp4", "webm", "mpeg", "mpg"})


def media_class(media_type: str | None) -> type[Media]:
    """The kind of block that holds a file of this type."""
    kinds: dict[str, type[Media]] = {"image": Image, "audio": Audio, "video": Video}
    return kinds.get((media_type or "").partition("/")[0].lower(), Document)


def sniff_media_type(data: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(data)), None)


def _decode(data: object, place: str) -> tuple[bytes, str | None]:
    """Return a file's bytes, and the media type that a data URL declares."""
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data), None
    if not isinstance(data, str):
        raise InputTypeError(f"{place}: expected bytes, base64 or a data URL, got {type(data).__name__}")
    header, _, text = data.partition(",") if data.startswith("data:") else (";base64", "", data)
    declared_type = header.removeprefix("data:").partition(";")[0] or None
    if not header.endswith(";base64"):
        return unquote_to_bytes(text), declared_type
    # SDKs differ on the alphabet and the padding, and shell tools wrap lines.
    bare = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True), declared_type
    except ValueError:
        advice = "give a file's bytes, or an address as url="
        raise InputError(f"{place}: not valid base64 (it starts {text[:24]!r}); {advice}") from None


def media_type_for(kind: str, extension: str | None) -> str | None:
    return MEDIA_TYPES.get(extension.lower(), f"{kind}/{extension.lower()}") if extension else None


def kind_of(media: Media) -> str:
    """`image`, `audio`, `video` or, for any other file, `document`."""
    return Document.kind if media.kind == Media.kind else media.kind


def media_type_of(media: Media) -> str | None:
    """The declared type, or else the one that a well-known extension in the file's address stands for."""
    if media.media_type or not media.url:
        return media.media_type
    extension = media.url.partition("#")[0].partition("?")[0].rpartition(".")[2].lower()
    if isinstance(media, Audio | Video) and extension in _PLAYABLE:
        return media_type_for(media.kind, extension)
    return MEDIA_TYPES.get(extension)


def extension_of(media: Media) -> str:
    media_type = (media_type_of(media) or "").partition(";")[0].strip().lower()
    return _EXTENSIONS.get(media_type, media_type.partition("/")[2])


def data_url(media: Media) -> str | None:
    if media.data is None:
        return None
    return f"data:{media.media_type or 'application/octet-stream'};base64,{to_base64(media.data)}"


def text_of(block: Text | Json) -> str:
    if isinstance(block, Text):
        return block.text
    # A reader marks JSON that its framework writes with Python's spaces, under each format where it does.
    is_spaced = any("$spaced" in spelled for spelled in block.extras.values())
    return spaced_json(block.value) if is_spaced else compact_json(block.value)


def arguments_text(call: ToolCall) -> str:
    return compact_json(call.arguments) if call.raw_arguments is None else call.raw_arguments


def split_results(blocks: Sequence[Block]) -> tuple[list[ToolResult], list[Block]]:
    results = [block for block in blocks if isinstance(block, ToolResult)]
    return results, [block for block in blocks if not isinstance(block, ToolResult)]


def parse_frozen(text: str) -> Any:
    """The value that a text spells, or `None` if it is not JSON that a block could hold and send on."""
    try:
        return freeze(parse_json(text, allow_nan=False), "")
    except InputError:  # nested too deeply
        return None


def without_empty_text(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not (isinstance(block, Text) and not block.text)]
