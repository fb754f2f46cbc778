"""Gives a fitted history back in the caller's form, by editing copies of the items that it was read from.

To change a message, each of its parts is read on its own, to find which blocks it stands for. Only the parts
whose blocks changed are copied, so ids, metadata, bytes and unknown fields stay as they are.
"""

import marshal
import operator
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, TypeAlias

from tokenport import messages as neutral
from tokenport.errors import InputError
from tokenport.formats.base import BuiltinFormat
from tokenport.formats.shapes import Framework, MessageShape, put, remove
from tokenport.json_values import as_list, compact_json, value_at
from tokenport.messages.caches import Memo
from tokenport.messages.serialize import essence
from tokenport.reading import frameworks
from tokenport.reading.lists import MessageSource, read_items, to_data

Reader: TypeAlias = Callable[[Any], Sequence[neutral.Block]]
"""Gives the blocks that one of the caller's items, or a part of one, stands for."""

_Form: TypeAlias = BuiltinFormat | Framework

_CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")
# These repeat or describe the text or the arguments that a change takes away.
_DERIVED_KEYS = ("citations", "parsed", "parsed_output", "parsed_arguments", "function.parsed_arguments")
_REMOVED: Any = object()

_edits: Memo[tuple[weakref.ref[neutral.Message], list[int | bytes]]] = Memo()
"""By fitted message: its original, and each item as its index among the given ones, or else as bytes.

Every fit repeats the earlier cuts. To fit 600 dicts again, most of them cut, takes 18 ms with this
and 40 ms without.
"""


@dataclass(frozen=True)
class SourcedRequest:
    """A request, with the caller's own items that its messages were read from."""

    request: neutral.Request
    items: Sequence[Any] = ()
    """The caller's own messages."""
    sources: Sequence[MessageSource] = ()
    """What was read from them, in order. There are none if the caller gave tokenport's own types."""
    is_lifted: bool = False
    """Whether the first message became the request's system prompt."""
    live_tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A framework's tools that load a skill or hold a plan, with the arguments that tell one from another.

    A fit keeps the latest call for each whole, with its result: `{"todos": (), "skills": ("name",)}`.
    """

    def write(self, fitted: Sequence[neutral.Message], origins: Sequence[int | None]) -> list[Any]:
        """Return fitted messages in the caller's form. An unchanged one is the very object that was given.

        `origins` has the index in `request.messages` that each came from, or `None` for a new one of text.
        """
        if not self.sources:
            return list(fitted)
        written: list[Any] = []
        for index, group in groupby(self._pieces(fitted, origins), operator.itemgetter(0)):
            pieces = [piece for _, piece in group]
            written += pieces if index is None else [_rejoined(self.items[index], pieces)]
        return written

    def _pieces(
        self, fitted: Sequence[neutral.Message], origins: Sequence[int | None]
    ) -> Iterator[tuple[int | None, Any]]:
        """The new items. One that holds only some parts of a caller's item comes with that item's index."""
        sources = self.sources
        # For each of the request's messages, where it is in `sources`. A lifted first one is not among them.
        positions = [i for i, source in enumerate(sources) if source.message is not None][self.is_lifted :]
        # What the fit never saw stays where it is: the system prompt, and a framework's own records.
        unseen = sorted(set(range(len(sources))).difference(positions), reverse=True)
        positions.append(len(sources))  # for a new message that comes after all the others
        following = 0  # a new message stands before this one of the request's
        for message, origin in zip(fitted, origins, strict=True):
            position = positions[following if origin is None else origin]
            while unseen and unseen[-1] < position:
                yield from self._rewritten(sources[unseen.pop()])
            if origin is None:
                form, start, *_ = sources[min(position, len(sources) - 1)]  # it is written like its neighbour
                like = self.items[start]
                yield None, _shape_of(form).new_message(message.role, message.text, like) if form else message
            else:
                yield from self._rewritten(sources[position], self.request.messages[origin], message)
                following = origin + 1
        for position in reversed(unseen):
            yield from self._rewritten(sources[position])

    def _rewritten(
        self, source: MessageSource, old: neutral.Message | None = None, new: neutral.Message | None = None
    ) -> Iterator[tuple[int | None, Any]]:
        """The pieces for one source: its items as they are, or edited if the fit made `new` of `old`."""
        items = self.items[source.start : source.stop]
        if source.parts:
            items = [put(items[0], "parts", as_list(value_at(items[0], "parts"))[source.parts])]
        if old and new and old is not new:
            items = _edited_again(items, old, new, source.form) if source.form else [new]
        for position, item in enumerate(items):
            yield source.start if source.parts and position == 0 else None, item


def blocks_of(request: neutral.Request) -> list[neutral.Block]:
    return [*request.system, *(block for message in request.messages for block in message.content)]


def _shape_of(form: _Form) -> MessageShape:
    return form if isinstance(form, Framework) else form.shape


def _blocks(form: _Form, item: Any) -> list[neutral.Block]:
    data = to_data(item, "message")
    if isinstance(form, Framework):
        return [block for message, _ in form.read(data, "message") if message for block in message.content]
    return blocks_of(read_items(form, [data]))


def _rejoined(item: Any, pieces: list[Any]) -> Any:
    """Put back together an item that was read as several messages, as a request of Pydantic AI's may be."""
    old = as_list(value_at(item, "parts"))
    parts = [part for piece in pieces for part in value_at(piece, "parts")]
    is_unchanged = len(parts) == len(old) and all(map(operator.is_, parts, old))
    return item if is_unchanged else put(item, "parts", parts)


def _edited_again(items: Sequence[Any], old: neutral.Message, new: neutral.Message, form: _Form) -> list[Any]:
    """An edit of plain data is kept in `_edits`. Each caller gets a copy."""
    if (known := _edits.get(new)) and known[0]() is old:
        return [items[each] if isinstance(each, int) else marshal.loads(each) for each in known[1]]
    edited = _edited(items, old, new, form)
    untouched = {id(item): index for index, item in enumerate(items)}
    with suppress(ValueError):  # raised for any type that is not built in
        kept = [untouched[id(item)] if id(item) in untouched else marshal.dumps(item) for item in edited]
        _edits.put(new, (weakref.ref(old), kept))
    return edited


def _edited(items: Sequence[Any], old: neutral.Message, new: neutral.Message, form: _Form) -> list[Any]:
    """Return the items that were read as `old`, changed so that they are read as `new`."""
    editor = _Editor(old, new, shape := _shape_of(form))
    has_edits = editor.changed or editor.removes_reasoning
    edited = [editor.edit_item(item, partial(_blocks, form)) for item in items] if has_edits else items
    if editor.pending:
        problem = f"a shortened {old.role} message cannot be written as a {type(items[0]).__name__}"
        raise InputError(f"{problem}; send `request` instead")
    kept = [item for item in edited if item is not _REMOVED]
    if editor.added and kept and shape.is_prompt(last := frameworks.unwrap(kept[-1])):
        return [*kept[:-1], frameworks.with_message(kept[-1], shape.with_texts(last, editor.added))]
    return [*kept, *(shape.new_message(new.role, text, items[-1]) for text in editor.added)]


def _key(block: neutral.Block | neutral.Json) -> Hashable:
    """What tells a block from the others of its message, whether it is read with them or alone."""
    match block:
        case neutral.Text():
            return block.text
        case neutral.Media():
            return "media", block.data, block.url, block.file_id
        case neutral.ToolCall():
            return "call", block.id, block.name
        case neutral.ToolResult():
            return "result", block.call_id
    return "data", compact_json(essence(block))


def _visible(blocks: Sequence[neutral.Block]) -> list[neutral.Block]:
    return [block for block in blocks if not isinstance(block, neutral.Reasoning)]


class _Editor:
    """Applies the differences between a message and its fitted version to the items that it was read from.

    A fit replaces blocks in place, removes reasoning, and adds texts at the end. It never reorders blocks.
    """

    def __init__(self, old: neutral.Message, new: neutral.Message, shape: MessageShape) -> None:
        self.shape = shape
        before, after = _visible(old.content), _visible(new.content)
        self.removes_reasoning = len(old.content) > len(before) and len(new.content) == len(after)
        self.added = [block.text for block in after[len(before) :] if isinstance(block, neutral.Text)]
        # Blocks with one key, such as calls without ids, take their replacements in turn.
        self.replacements: dict[Hashable, deque[neutral.Block | None]] = defaultdict(deque)
        for block, replacement in zip(before, after, strict=False):
            is_same = replacement is block or essence(replacement) == essence(block)
            self.replacements[_key(block)].append(None if is_same else replacement)
        self.changed = frozenset(key for key, each in self.replacements.items() if any(each))
        self.pending = set(self.changed)
        """The changed blocks that have not yet been found in an item."""

    def edit_item(self, item: Any, read: Reader) -> Any:
        if isinstance(item, tuple):  # a role and its content
            role, content = item
            edited = self._edit({"role": role, "content": content}, read, is_item=True)
            return item if edited["content"] is content else (role, edited["content"])
        # A saved message is read in its record, which may be all that says whose it is.
        in_record = partial(frameworks.with_message, item)
        edited = self._edit(frameworks.unwrap(item), lambda node: read(in_record(node)), is_item=True)
        return edited if edited is _REMOVED else in_record(edited)

    def _edit(self, node: Any, read: Reader, *, is_item: bool = False) -> Any:
        """A changed copy of an item or a part, the node itself if it has no changes, or `_REMOVED`."""
        blocks = read(node)
        visible = _visible(blocks)
        if self.removes_reasoning and len(visible) < len(blocks):
            if not visible:
                return _REMOVED
            node = remove(node, *self.shape.reasoning)
        elif self.changed.isdisjoint(map(_key, visible)):
            return node
        # If the node is the block itself, and not a message that holds only it, the change is made here.
        is_part = value_at(node, "role") is None
        match visible:
            case [neutral.ToolCall() as call] if paths := _filled(node, self.shape.arguments):
                return self._with_arguments(node, paths[0], call)
            case [neutral.ToolResult() as result] if not self.shape.is_prompt(node) and (
                paths := _filled(node, self.shape.results)
            ):
                return self._with_result(node, paths[0], result)
            case [neutral.Opaque(data=data) as block] if is_part and (not data or _filled(node, [*data][:1])):
                return self._with_fields(node, block)
        paths = _filled(node, self.shape.parts, object if is_item else (str, list, tuple))
        if not paths:
            return self._as_text(node, visible[0]) if is_part and len(visible) == 1 else node
        # A part cannot be read without its message, so each is read as the only part of an emptied copy.
        emptied = node
        for path in paths:
            emptied = put(emptied, path, None)
        for path in paths:
            node = self._edit_parts(node, path, emptied, read)
        return node

    def _edit_parts(self, node: Any, path: str, emptied: Any, read: Reader) -> Any:
        """Edit the part, or each of the parts, at a path. `emptied` is the node without any of its parts."""
        old = value_at(node, path)
        if not isinstance(old, list | tuple):
            new = self._edit(old, lambda part: read(put(emptied, path, part)))
            return node if new is old else put(node, path, None if new is _REMOVED else new)
        parts = [self._edit(part, lambda part: read(put(emptied, path, [part]))) for part in old]
        if all(new is part for new, part in zip(parts, old, strict=True)):
            return node
        return put(node, path, [part for part in parts if part is not _REMOVED])

    def _replacement(self, block: neutral.Block) -> neutral.Block | None:
        # A used replacement goes to the back of its queue, as LangChain may list a call twice in a message.
        if (key := _key(block)) not in self.changed:
            return None
        self.pending.discard(key)
        self.replacements[key].rotate(-1)
        return self.replacements[key][-1]

    def _with_arguments(self, node: Any, path: str, call: neutral.ToolCall) -> Any:
        if not isinstance(new := self._replacement(call), neutral.ToolCall):
            return node
        arguments = self.shape.new_arguments(value_at(node, path), neutral.thaw(new.arguments), path)
        return put(remove(node, *_DERIVED_KEYS), path, arguments)

    def _with_result(self, node: Any, path: str, result: neutral.ToolResult) -> Any:
        if not isinstance(new := self._replacement(result), neutral.ToolResult):
            return node
        old = value_at(node, path)
        old_parts = self.shape.result_parts(old)
        # What the fit left in the result keeps the caller's own part. Anything new is a text.
        kept = dict(zip(map(_key, result.content), old_parts, strict=False))
        parts = [
            self.shape.new_text(part.text)
            if isinstance(part, neutral.Text) and not isinstance(kept.get(_key(part)), dict)
            else kept[_key(part)]
            for part in new.content
        ]
        if parts and old_parts and isinstance(new.content[-1], neutral.Text):
            parts[-1] = _with_cache_point(parts[-1], old_parts[-1])
        return put(node, path, self.shape.new_result(old, new, parts))

    def _with_fields(self, node: Any, block: neutral.Opaque) -> Any:
        """The call or the output of a provider's own tool is kept as it came, field for field."""
        if isinstance(new := self._replacement(block), neutral.Opaque):
            for name, value in new.data.items():
                node = node if value == block.data.get(name) else put(node, name, neutral.thaw(value))
        return node

    def _as_text(self, part: Any, block: neutral.Block) -> Any:
        if not isinstance(new := self._replacement(block), neutral.Text):
            return part
        if isinstance(part, str):
            return new.text
        if not isinstance(block, neutral.Text) or value_at(part, "text") is None:
            return _with_cache_point(self.shape.new_text(new.text, part), part)
        if value_at(part, "annotations"):  # Responses requires the field
            part = put(part, "annotations", [])
        return put(remove(part, *_DERIVED_KEYS), "text", new.text)


def _filled(node: Any, paths: Sequence[str], kinds: type | tuple[type, ...] = object) -> list[str]:
    """Those of the paths at which the node holds a value of such a kind."""
    values = {path: value_at(node, path) for path in paths}
    return [path for path, value in values.items() if value is not None and isinstance(value, kinds)]


def _with_cache_point(new: Any, old: Any) -> Any:
    marks = {key: mark for key in _CACHE_KEYS if (mark := value_at(old, key))}
    return {**new, **marks} if marks and isinstance(new, dict) else new
