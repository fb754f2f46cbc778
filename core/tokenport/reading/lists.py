"""Reads a list of messages in any mix of forms, and records which items each message came from.

An agent passes the same history again on every turn, so the start that a list shares with an earlier one is
not read again. It is compared by value, which finds a dict that was changed in place. For 1,000 messages of
tool calls and results, that takes 1.3 ms where reading them takes 66.

`read_list` goes in four steps: fingerprint each item, find each new item's kind (a framework, or the formats
that it suits), settle on one form for each, and read the runs of one form from where the list differs.
"""

import marshal
import operator
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby, repeat
from typing import Any, NamedTuple, TypeAlias

from tokenport.errors import InputError
from tokenport.formats import FORMATS
from tokenport.formats.base import BuiltinFormat
from tokenport.formats.fields import Fields, is_plain_message, plain
from tokenport.formats.shapes import Framework
from tokenport.json_values import value_at
from tokenport.messages import BEDROCK, EMPTY, JsonObject, Message, Part, Request, ToolCall, ToolResult
from tokenport.messages.caches import BoundedCache, shared_length
from tokenport.reading import detection, frameworks

Form: TypeAlias = BuiltinFormat | Framework | None
"""What an item is written in. `None` is tokenport's own `Message`."""
Detect: TypeAlias = Callable[[list[Any]], str]
"""Names the format of some items, or raises if they have none."""


class MessageSource(NamedTuple):
    """A message, and the items that it was read from. Without a message, they hold nothing for the model."""

    form: Form
    start: int
    stop: int
    message: Message | None
    parts: slice | None = None
    """Which of the item's parts, where one item holds several messages."""


class _Clues(NamedTuple):
    """The formats that an item suits, and the one that it leans to."""

    formats: frozenset[str]
    leaning: str | None


class _Reading(NamedTuple):
    """What is kept of a list that was read. `sizes` has the bytes that it keeps alive for each item."""

    fingerprints: list[bytes]
    kinds: list[_Clues | Framework | None]
    forms: list[Form]
    sources: list[MessageSource]
    sizes: list[int]


_SHORTEST_CACHED = 8
_BYTES_PER_MESSAGE = 1_000
_CACHED_BYTES = 60_000_000  # with the counts that other caches keep for these messages, about 64 MB
# Later versions of marshal's format depend on reference counts, and so differ between equal values.
_MARSHAL_VERSION = 2
_readings = BoundedCache[tuple[object, ...], _Reading](_CACHED_BYTES, lambda each: sum(each.sizes))
_NOTHING = _Reading([], [], [], [], [])


def read_list(
    items: Sequence[Any], prefer: str | None, place: str, detect: Detect | None, *, is_named: bool
) -> list[MessageSource]:
    """Read messages. With `detect`, they must all be in the one format that it names.

    `is_named` says that the caller named the format, so a field that its servers ignore is no mistake.
    """
    # Each step needs the items as plain data, and to dump an SDK's or a framework's object is the slow part.
    data = cache(lambda index: to_data(items[index], f"{place}[{index}]"))
    fingerprints = _fingerprints(items, data)
    # Conversations are told apart by their first items. Shorter lists are as quick to read again.
    key = (is_named, place, *fingerprints[:_SHORTEST_CACHED])
    earlier = (len(items) >= _SHORTEST_CACHED and _readings.get(key)) or _NOTHING
    shared = shared_length(fingerprints, earlier.fingerprints, operator.eq)

    new = range(shared, len(items))
    kinds = earlier.kinds[:shared] + [_kind(data(i), f"{place}[{i}]", is_named) for i in new]
    is_wire = all(isinstance(kind, _Clues) for kind in set(kinds))
    if is_wire and not is_named and place == "messages":
        detection.refuse_foreign_list(map(data, range(len(items))), place)
    forms = _one_format(detect, kinds, data) if detect and kinds and is_wire else _forms(kinds, prefer)
    # A new item can settle the format of older ones, which must then be read again.
    unchanged = min(shared, shared_length(forms, earlier.forms, operator.is_))
    sources = _resume(earlier.sources, unchanged, partial(_read_from, forms, data, place))
    if len(items) >= _SHORTEST_CACHED:
        sizes = [_BYTES_PER_MESSAGE + len(fingerprints[i]) + _bytes_in(data(i)) for i in new]
        _readings.put(key, _Reading(fingerprints, kinds, forms, sources, earlier.sizes[:shared] + sizes))
    return sources


def to_data(item: Any, place: str) -> Any:
    """An item as plain data for a format or a framework to read, unless it is a `Message` or a string."""
    if is_plain_message(item) or isinstance(item, Message | str):
        return item
    if framework := frameworks.framework_of(item):
        return plain(framework.to_data(item), place)
    if is_pair(item):
        item = {"role": item[0], "content": item[1]}
    return frameworks.to_converse(Fields(plain(item, place), place).source)


def is_pair(item: Any) -> bool:
    """Whether this is `(role, content)`, as LangChain takes a message."""
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def _fingerprints(items: Sequence[Any], data: Callable[[int], Any]) -> list[bytes]:
    """Each item's value as bytes. Unlike `==`, they tell `1` from `True`, and notice the order of keys."""
    with suppress(ValueError):  # raised for any type that is not built in
        return list(map(marshal.dumps, items, repeat(_MARSHAL_VERSION)))
    return [_fingerprint(item, partial(data, index)) for index, item in enumerate(items)]


def _fingerprint(item: Any, data: Callable[[], Any]) -> bytes:
    if isinstance(item, Message):  # it is frozen, and the cached reading holds it, so its id is not reused
        return b"message %d" % id(item)
    with suppress(ValueError):
        return marshal.dumps(item, _MARSHAL_VERSION)
    converted = data()
    with suppress(ValueError):
        return marshal.dumps(converted, _MARSHAL_VERSION)
    return os.urandom(16)  # like no other, so the item is read afresh


def _bytes_in(value: Any) -> int:
    """The memory that an item's texts and files take. Its message keeps the same ones alive."""
    if isinstance(value, str | bytes):
        return sys.getsizeof(value)  # one emoji makes Python keep four bytes for every character
    if isinstance(value, dict):
        return sum(map(_bytes_in, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(_bytes_in, value))
    return _bytes_in(vars(value)) if isinstance(value, Message | Part) else 0


def _kind(data: Any, place: str, is_named: bool) -> _Clues | Framework | None:
    if isinstance(data, Message):
        return None
    if not is_plain_message(data) and (framework := frameworks.framework_of(data)):
        return framework
    formats = detection.narrow(detection.message_clues(data, place, is_named))
    return _Clues(formats, detection.leaning([data], None))


def _one_format(detect: Detect, kinds: Sequence[object], data: Callable[[int], Any]) -> list[Form]:
    """Detect the format from one item of each kind. On failure use all, for an error with the right place."""
    try:
        name = detect([data(kinds.index(kind)) for kind in dict.fromkeys(kinds)])
    except InputError:
        name = None
    return [FORMATS[name or detect(list(map(data, range(len(kinds)))))]] * len(kinds)


def _forms(kinds: Sequence[_Clues | Framework | None], prefer: str | None) -> list[Form]:
    """Each item's form. A history may have been through several providers, so a format holds for as many
    items in a row as it suits.
    """
    # Most lists are in one form, which one item of each kind shows. That saves a step for each item.
    distinct = list(dict.fromkeys(kinds))
    if len(distinct) < len(kinds) and len(only := set(_forms(distinct, prefer))) == 1:
        return [*only] * len(kinds)
    forms: list[Form] = []
    possible, leaning = detection.ANY_FORMAT, None
    for index, kind in enumerate([*kinds, None]):  # the last ends the run that is still open
        if index > len(forms) and (not isinstance(kind, _Clues) or possible.isdisjoint(kind.formats)):
            forms += repeat(FORMATS[detection.choose(possible, leaning or prefer)], index - len(forms))
            possible, leaning = detection.ANY_FORMAT, None
        if isinstance(kind, _Clues):
            possible, leaning = possible & kind.formats, leaning or kind.leaning
        else:
            forms.append(kind)
    return forms[:-1]


def _resume(
    earlier: list[MessageSource], shared: int, read_from: Callable[[int], Iterator[MessageSource]]
) -> list[MessageSource]:
    """Read again from the last reply among the shared items, whose calls give the results their names."""
    replies = (
        i for i in reversed(range(len(earlier))) if value_at(earlier[i].message, "role") == "assistant"
    )
    kept = next((index for index in replies if earlier[index].start < shared), 0)
    fresh = list(read_from(earlier[kept].start if kept else 0))
    if kept and _answers_earlier_calls(fresh):
        kept, fresh = 0, list(read_from(0))
    # Counts are remembered by the message's identity, so one that has not changed stays the same object.
    same = shared_length(earlier[kept:], fresh, lambda old, new: old.stop == new.stop <= shared)
    return earlier[: kept + same] + fresh[same:]


def _answers_earlier_calls(sources: list[MessageSource]) -> bool:
    """Whether a result's call comes before these messages. Only a reading from the start can name it."""
    called = {""}
    for block in (block for source in sources if source.message for block in source.message.content):
        if isinstance(block, ToolCall):
            called.add(block.id)
        elif isinstance(block, ToolResult) and block.call_id not in called:
            return True
    return False


def _read_from(
    forms: list[Form], data: Callable[[int], Any], place: str, start: int
) -> Iterator[MessageSource]:
    for form, run in groupby(range(start, len(forms)), forms.__getitem__):
        if isinstance(form, BuiltinFormat):
            indices = list(run)
            yield from _read_run(form, list(map(data, indices)), place, indices[0])
            continue
        for index in run:
            read = form.read(data(index), f"{place}[{index}]") if form else [(data(index), None)]
            yield from (MessageSource(form, index, index + 1, message, parts) for message, parts in read)


def _read_run(form: BuiltinFormat, items: list[Any], place: str, first: int) -> Iterator[MessageSource]:
    """A wire format reads a run at once, since it may make one message of several items."""
    try:
        request = read_items(form, items)
    except InputError as error:
        raise relocated(error, form.keywords.messages_key, place, first) from None
    messages = [*([Message("system", request.system)] if request.system else []), *request.messages]
    roles = list(map(form.shape.merged_role, items))
    starts = [i for i, role in enumerate(roles) if not (i and role and role == roles[i - 1])]
    for start, stop, message in zip(starts, [*starts[1:], len(items)], messages, strict=True):
        if form.name == BEDROCK:
            message = frameworks.with_strands_fields(message, items[start])
        yield MessageSource(form, first + start, first + stop, message)


def read_items(format: BuiltinFormat, items: list[Any], settings: JsonObject = EMPTY) -> Request:
    """Read plain items as the messages of a body in one format, whose other fields are `settings`."""
    if takes_content(format):  # any other format reads bare strings in its own way
        items = [{"role": "user", "content": item} if isinstance(item, str) else item for item in items]
    return format.wire.read_request({**settings, format.keywords.messages_key: items})


def takes_content(format: BuiltinFormat) -> bool:
    """Whether `{"role": "user", "content": "Hi"}` is a message in this format."""
    return "content" in format.keywords.message_keys


def relocated(error: InputError, key: str, place: str, start: int) -> InputError:
    """The same error about an item of a list, placed in the list that the caller gave."""
    index, bracket, rest = str(error).removeprefix(f"{key}[").partition("]")
    return type(error)(f"{place}[{int(index) + start}]{rest}") if bracket and index.isdigit() else error
