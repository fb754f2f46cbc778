"""The marker that stands in for offloaded content, and how a later fit finds the cuts of an earlier one.

A marker is a text such as

    [offloaded (truncate): 2000 lines, reference 3f2a...]
    a preview, a recap or a summary

A caller who goes on from the fitted history hands the markers back. Dicts and frameworks' messages have no
`offloaded` field to say that a text is one. So each marker has an entry in the store, under the hash of its
whole text, and `recognize` takes only a text that has one for a marker.

A caller who keeps the full history hands none back. So a fit also stores a checkpoint, which lists its steps,
each with a recipe for writing its marker again. It holds none of the conversation's text.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tokenport.context.retrieval import transcript
from tokenport.context.selection import Content, as_ordinary, parts_of, prompts, with_marker
from tokenport.context.shortening import GAP, OMISSION
from tokenport.context.stores import Store, key_for, log_failure, parse_entry, read, read_entry
from tokenport.errors import StoreError
from tokenport.json_values import compact_json, present
from tokenport.messages import Block, Document, Image, Json, Message, Offloaded, Reasoning, Text, serialize
from tokenport.messages.blocks import JsonObject, Opaque, ToolCall, ToolResult
from tokenport.messages.caches import BoundedCache, Memo

Holder = TypeVar("Holder", Message, ToolResult)
Entry: TypeAlias = tuple[str, str]
"""A key, and the record that the store must hold under it for a text to be known as a marker."""

MARKER_TOKENS = 30
"""The room for a header."""

_START = "[offloaded ("
_REFERENCE = re.compile(r"\[offloaded \(.*?\): \d+ lines, reference ([0-9a-f]{20})\]")
_MARKER_FORMAT, _CHECKPOINT_FORMAT = "tokenport-marker", "tokenport-cuts"
_LONGEST_KEPT_ARGUMENT = 200


# Writing a marker


def marker_text(offloaded: Offloaded, lines: int, shown: str) -> str:
    """A header, and under it what is shown of the content, such as a preview or a summary."""
    return f"{_START}{offloaded.method}): {lines} lines, reference {offloaded.reference}]\n{shown}".rstrip()


def in_place_of(block: Block | Json, text: str, offloaded: Offloaded, keeps_images: bool) -> Any:
    """The block that stands in for this one. Calls and results keep their ids, so that they still pair."""
    if isinstance(block, ToolResult):
        images = (part for part in block.content if keeps_images and isinstance(part, Image))
        return replace(block, content=(Text(text), *images), offloaded=offloaded)
    if isinstance(block, Opaque):
        return replace(with_marker(block, text, keeps_images), offloaded=offloaded)
    if isinstance(block, ToolCall):
        return replace(block, arguments=_arguments(block, text), raw_arguments=None, offloaded=offloaded)
    extras = _kept_extras(block) if isinstance(block, Text) else {}
    return Text(text, cache=block.cache, extras=extras, offloaded=offloaded)


def _arguments(call: ToolCall, text: str) -> JsonObject:
    """The marker takes the place of an earlier one, or of the largest value. Small values stay."""
    given = call.arguments
    sizes = {name: len(compact_json(value)) for name, value in given.items()}
    holder = max(sizes, key=lambda name: (_looks_like_marker(given[name]), sizes[name]), default="input")
    large = {name: "[offloaded]" for name, size in sizes.items() if size > _LONGEST_KEPT_ARGUMENT}
    return {**given, **large, holder: text}


def _kept_extras(block: Text) -> JsonObject:
    """A shrunk text keeps the extras that say how its item is spelled, whose keys start with `$`.

    OpenAI refuses reasoning without the id of the item that followed it. Other extras, such as citations,
    describe the text that has gone.
    """
    extras = {}
    for name, fields in block.extras.items():
        if kept := {key: value for key, value in fields.items() if key.startswith("$")}:
            extras[name] = kept
    return extras


def replaced_at(holder: Holder, path: Sequence[int], block: Block) -> Holder:
    """A message or a result, with another block at this path."""
    content: list[Any] = list(holder.content)
    content[path[0]] = replaced_at(content[path[0]], path[1:], block) if path[1:] else block
    return replace(holder, content=tuple(content))


def without_reasoning(message: Message) -> Message:
    return replace(message, content=tuple(b for b in message.content if not isinstance(b, Reasoning)))


def entry_for(text: str, offloaded: Offloaded, holder: Block | None, *, with_text: bool) -> Entry:
    """`holder` is the block that the marker is in. `with_text` keeps a text that cannot be made again."""
    fields = present(offloaded=serialize.encode(offloaded), text=text if with_text else None)
    return _key(text, holder), serialize.dump(_MARKER_FORMAT, 1, fields)


def _read_marker(store: Store, key: str) -> tuple[Offloaded | None, Any]:
    """What the marker stands for, and its text if the entry holds that. A damaged entry gives neither."""
    entry = read_entry(store, key, _MARKER_FORMAT)
    with suppress(ValueError):
        if isinstance(offloaded := serialize.decode(entry.get("offloaded"), key), Offloaded):
            return offloaded, entry.get("text")
    return None, None


def _key(text: str, holder: Block | Json | None) -> str:
    """A call's id is part of the key, so a copy of a marker in another tool's output is not one."""
    holder = holder and as_ordinary(holder)
    call_id = holder.call_id if isinstance(holder, ToolResult) else getattr(holder, "id", None)
    return key_for(compact_json([_MARKER_FORMAT, call_id, text]))


# Recognizing the markers in a fitted history


class _Lookalike(NamedTuple):
    """A text in a message that starts as a marker does."""

    position: int
    part: int
    text: str
    key: str
    """Of its entry, if it is a marker."""


# A fit of 1,000 messages that has nothing new to cut takes nearly twice as long without either. The second
# makes equal pieces of a message the same objects at each fit, so that they are not counted again.
_lookalikes: Memo[list[_Lookalike]] = Memo()
_pieces: Memo[list[Message]] = Memo()


def references_named(messages: Sequence[Message]) -> list[str]:
    """The references that the model can read in these messages. It asks no store, so it trusts any header."""
    texts = (each.text for each in chain.from_iterable(_lookalikes.map(_lookalikes_in, messages)))
    return [found[1] for found in map(_REFERENCE.match, texts) if found]


def keys_in(parts: Content) -> list[str]:
    """The key that each text among these would have if it is a marker."""
    return [each.key for part in parts for each in _lookalikes_in(part)]


def recognize(messages: Sequence[Message], store: Store) -> tuple[tuple[Message, ...], Sequence[int]]:
    """The messages with `offloaded` set on their markers, and the index that each came from.

    A marker of whole messages that was joined to its neighbour becomes a message of its own again.
    """
    found, sources = _lookalikes.map(_lookalikes_in, messages), range(len(messages))
    if not any(found):
        return tuple(messages), sources
    pieces = [_recognized(m, each, store) if each else [m] for m, each in zip(messages, found, strict=True)]
    return tuple(chain.from_iterable(pieces)), [index for index in sources for _ in pieces[index]]


def _recognized(message: Message, lookalikes: list[_Lookalike], store: Store) -> list[Message]:
    blocks = list(message.content)
    for position, at, text, key in lookalikes:
        block, given = blocks[position], message.content[position]
        part = parts_of(given)[at]
        if not (given.offloaded or part.offloaded) and (mark := _read_marker(store, key)[0]):
            # Offloaded media marks its own part of a result. Anything else stands for the whole block.
            is_part = isinstance(block, ToolResult) and mark.kind == "media"
            if isinstance(block, ToolResult):
                marker = Text(text, cache=part.cache, offloaded=mark if is_part else None)
                block = replaced_at(block, [at], marker)
            blocks[position] = block if is_part else replace(block, offloaded=mark)
    is_joined = any(map(_stands_for_messages, blocks)) and (len(blocks) > 1 or message.role != "user")
    if tuple(blocks) == message.content and not is_joined:
        return [message]
    pieces: list[Message] = []
    for are_markers, group in groupby(blocks, _stands_for_messages):
        run = tuple(group)
        pieces += [Message("user", b) for b in run] if are_markers else [replace(message, content=run)]
    known = _pieces.get(message)
    return known if known == pieces else _pieces.put(message, pieces)


def _lookalikes_in(holder: Message | Block | Json) -> list[_Lookalike]:
    return [
        _Lookalike(position, at, text, _key(text, block))
        for position, block in enumerate(holder.content if isinstance(holder, Message) else [holder])
        for at, part in enumerate(parts_of(block))
        if (text := next(filter(_looks_like_marker, _values_in(part)), None))
    ]


def _values_in(part: Block | Json) -> Iterable[Any]:
    """Where a marker may stand. Gemini's format wraps a result's text in an object of one field."""
    if isinstance(part, Json) and isinstance(part.value, dict) and len(part.value) == 1:
        return part.value.values()
    if isinstance(part, ToolCall):
        return part.arguments.values()
    return [part.text] if isinstance(part, Text) else []


def _looks_like_marker(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_START)


def _stands_for_messages(block: Block) -> bool:
    return bool(block.offloaded and block.offloaded.messages)


# A fit's steps, and the recipes for their markers. Recipes are stored as JSON lists, so the order of their
# fields is part of the format.


@dataclass(frozen=True, kw_only=True)
class Action:
    """One thing that a fit took out of the history."""

    method: str
    """`truncate`, `summarize`, `drop`, a custom strategy's own, or `remove_reasoning`."""
    scope: str
    """`block` or `messages`."""
    messages: tuple[int, ...]
    """Where, as indices into the messages that the fit was given, as a `Request` holds them."""
    tokens_saved: int
    """By the offline count, less the size of the marker."""
    reference: str
    """What `ContextManager.original` and the retrieval tool know the content by."""
    remembered: bool = field(default=False, compare=False)
    """An earlier fit of this history made the cut, and this one repeated it."""


class Preview(NamedTuple):
    """A marker that shows parts of its block. The history holds that text, so their places are enough."""

    lines: int
    head: int
    tail: int | None
    """The lengths of the two ends that release 0.2 showed. `tail` is `None` if it showed only one piece."""
    pieces: Sequence[Sequence[int] | str] = ()
    """Where each passage starts and stops, and the notes between them."""


class BlockRecipe(NamedTuple):
    """How to put a marker in place of a block again."""

    path: Sequence[int]
    """The block's position in its message and, for a part of a tool result, its position in that."""
    kind: str | None
    keeps_images: bool
    text: Preview | str
    """The marker's text or, where the history cannot give it, the key of the entry that holds it."""


class Step(NamedTuple):
    """An action, with what a later fit needs to repeat it."""

    action: Action
    recipe: BlockRecipe | str | None = None
    """A marker of whole messages is given by the key of its entry. Removed reasoning leaves no marker."""
    entry: Entry | None = None


def live_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps that still show. Those on messages that were later cut whole are folded into that cut."""
    merged: list[Step] = []
    for step in steps:
        action = step.action
        if action.scope == "messages" and merged:
            gone = set(action.messages)
            taken = [each.action for each in merged if each.action.messages[0] in gone]
            merged = [each for each in merged if each.action.messages[0] not in gone]
            first = action.messages[0]
            rest = gone.union(*(each.messages for each in taken)) - {first}
            saved = action.tokens_saved + sum(each.tokens_saved for each in taken)
            action = replace(action, messages=(first, *sorted(rest)), tokens_saved=saved)
        merged.append(step._replace(action=action))
    return merged


def keys_of_texts(steps: Iterable[Step]) -> list[str]:
    """The entries that hold these steps' markers in full, such as their summaries."""
    texts = (recipe.text if isinstance(recipe, BlockRecipe) else recipe for _, recipe, _ in steps)
    return [text for text in texts if isinstance(text, str)]


def recipe_for(block: Block, offloaded: Offloaded, lines: int, text: str) -> Preview | None:
    """How to make a marker's text from its block again, if it is a mere preview."""
    if not (shown := text.partition("\n")[2]):
        return Preview(lines, 0, None)
    if any(isinstance(part, Document) for part in getattr(block, "content", [block])):
        return None  # its text is slow to extract
    pieces: list[Sequence[int] | str] = []
    source, stop = _previewed(block), 0
    for position, piece in enumerate(OMISSION.split(shown)):
        if position % 2:
            pieces.append(piece)
        elif (start := source.find(piece, stop)) >= 0:
            pieces.append((start, stop := start + len(piece)))
    preview = Preview(lines, 0, None, pieces)
    return preview if _preview_again(block, offloaded, preview) == text else None


def _preview_again(block: Block | Json, offloaded: Offloaded, preview: Preview) -> str:
    source = _previewed(block) if preview.head or preview.tail or preview.pieces else ""
    pieces = "".join(each if isinstance(each, str) else source[each[0] : each[1]] for each in preview.pieces)
    tail = "" if preview.tail is None else GAP + source.rstrip()[-preview.tail :]
    return marker_text(offloaded, preview.lines, source[: preview.head] + pieces + tail)


def _previewed(block: Block | Json) -> str:
    """The text that a preview is cut from. If the block was shortened before, that is the old preview."""
    if not block.offloaded:
        return transcript([block])
    return transcript(block.content[:1] if isinstance(block, ToolResult) else [block]).partition("\n")[2]


# Checkpoints, by which a fit of the full history resumes

_SPANS = (256, 16, 1)
_FINGERPRINT_BYTES = 25
_READ_ATTEMPTS = 2

# Without either, a fit of 1,000 messages that has nothing new to cut takes several times as long.
_fingerprints: Memo[bytes] = Memo()
_rewritten: Memo[tuple[object, Message]] = Memo()


@dataclass(frozen=True)
class Checkpoint:
    """What one fit cut."""

    key: str
    length: int
    """Of the history that was fitted."""
    origins: list[int]
    """For each message that was left, its index in that history."""
    steps: list[Step]

    @cached_property
    def live(self) -> list[Step]:
        return live_steps(self.steps)


Recent: TypeAlias = BoundedCache[str, str]


class Cuts(NamedTuple):
    """A history with a checkpoint's cuts made again."""

    messages: list[Message]
    origins: list[int]
    steps: list[Step]


class Checkpoints:
    """The checkpoints of one history and its beginnings, each under a digest of that and of the settings.

    A later fit does not know at which length the history was last cut, and must not ask the store about each
    one. So every checkpoint comes with three signposts, which say "there is a checkpoint in these 256
    positions", "in these 16" and "at this one". The last also names the checkpoint, under a key that leaves
    out the history's last message: many callers add a reminder to that message, and keep it without.

    `recent` has copies of what lately passed through `get` and `put`, for when the store is down.
    """

    def __init__(self, store: Store, recent: Recent, settings: str, messages: Sequence[Message]) -> None:
        self._store, self._recent, self._messages = store, recent, messages
        self._fingerprints = _fingerprints.map(_fingerprint, messages)
        self._hashes = [hashlib.sha256(settings.encode(errors="backslashreplace"))]
        """Running hashes of the settings and the history, kept at every 256th message as keys need them."""
        self._failed_reads = 0
        self.failure: StoreError | None = None
        """Why the store cannot be read, once that has been tried enough."""

    def put(self, reference: str, record: str) -> None:
        self._store.put(reference, record)
        self._recent.put(reference, record)

    def get(self, reference: str) -> str | None:
        record = self._recent.get(reference) if self.failure else self._store.get(reference)
        return self._recent.put(reference, record) if isinstance(record, str) else record

    def earlier(self) -> Cuts | None:
        """The cuts of the latest fit of a shorter history."""
        last = len(self._messages) - 1
        return self._resume(lambda: next(filter(self._spares_prompts, self._ending_before(last)), None))

    def same(self) -> Cuts | None:
        """The cuts of an earlier fit of this very history."""
        return self._resume(lambda: self._read(len(self._messages)))

    def stored(self) -> Iterator[Checkpoint]:
        """The checkpoints of this history and its beginnings, latest first."""
        return self._ending_before(len(self._messages))

    def keys(self) -> list[str]:
        """Where `save` writes: the checkpoint, and then its signposts."""
        last = len(self._messages) - 1
        return [self._key(last + 1), *(self._signpost_key(last // span * span, span) for span in _SPANS)]

    def save(self, origins: Sequence[int], steps: Sequence[Step], holds_without_last: bool) -> None:
        """`holds_without_last` lets a history that has another last message resume from these cuts too."""
        live = {id(step.recipe) for step in live_steps(steps)}
        rows = []
        for action, recipe, _ in steps:
            row = [action.method, action.scope, _runs(action.messages), action.tokens_saved, action.reference]
            rows.append([*row, recipe if id(recipe) in live else None])  # a marker that has gone needs none
        keys, checkpoint = self.keys(), {"origins": _runs(origins), "steps": rows}
        entries: list[Any] = [checkpoint, {}, {}, {"checkpoint": keys[0]} if holds_without_last else {}]
        for key, entry in zip(keys, entries, strict=True):
            self.put(key, serialize.dump(_CHECKPOINT_FORMAT, 1, entry))

    def _resume(self, find: Callable[[], Checkpoint | None]) -> Cuts | None:
        """The cuts of the checkpoint that `find` gives, or `None` if they cannot be repeated.

        A fresh fit breaks the prompt cache and summarizes everything again, so a failed read is tried twice,
        and then answered from this process's copies.
        """
        while True:
            try:
                checkpoint = find()
                return self._repeat(checkpoint) if checkpoint else None
            except StoreError as error:
                log_failure("earlier cuts could not be read", error)
                self._failed_reads += 1
                if self._failed_reads == _READ_ATTEMPTS:
                    self.failure = StoreError(f"the store failed: {error}")
                    self.failure.__cause__ = error
            except (LookupError, TypeError, ValueError) as error:
                log_failure("earlier cuts have expired or are damaged", error)
                return None

    def _repeat(self, checkpoint: Checkpoint) -> Cuts:
        by_origin: dict[int, list[Step]] = {}
        for step in checkpoint.live:
            by_origin.setdefault(step.action.messages[0], []).append(step)
        # Content expires oldest first. If it has gone, a fresh fit stores it again.
        oldest = {step.action.scope: step.action.reference for step in reversed(checkpoint.live)}
        if not (self.failure or all(read(self._store, reference) for reference in oldest.values())):
            raise LookupError("offloaded content has expired or was deleted")

        given = self._messages
        origins = [*checkpoint.origins, *range(checkpoint.length, len(given))]
        messages = [self._rewrite(given[i], by_origin[i]) if i in by_origin else given[i] for i in origins]
        # A longer history takes the steps folded, which keeps its own checkpoint small.
        steps = checkpoint.steps if checkpoint.length == len(given) else checkpoint.live
        return Cuts(messages, origins, list(steps))

    def _rewrite(self, source: Message, steps: list[Step]) -> Message:
        """Repeat the steps on one message. Equal steps give the same object again, so it is not recounted."""
        entries = {key: _read_marker(self, key) for key in keys_of_texts(steps)}
        if not all(isinstance(text, str) for _, text in entries.values()):
            raise LookupError("a marker's text has expired or was deleted")
        inputs = [(step.action.method, step.action.reference, step.recipe) for step in steps], entries
        if (known := _rewritten.get(source)) and known[0] == inputs:
            return known[1]
        message = source
        for action, recipe, _ in steps:
            if recipe is None:
                message = without_reasoning(message)
            elif isinstance(recipe, str):
                offloaded, text = entries[recipe]
                message = Message("user", Text(text, offloaded=offloaded))
            else:
                path, kind, keeps_images, shown = recipe
                block = parts_of(message.content[path[0]])[path[1]] if path[1:] else message.content[path[0]]
                mark = Offloaded(reference=action.reference, method=action.method, kind=kind)
                text = entries[shown][1] if isinstance(shown, str) else _preview_again(block, mark, shown)
                message = replaced_at(message, path, in_place_of(block, text, mark, keeps_images))
        return _rewritten.put(source, (inputs, message))[1]

    def _read(self, length: int, key: str | None = None) -> Checkpoint | None:
        key = key or self._key(length)
        return _parse(key, length, record) if (record := read(self, key)) else None

    def _ending_before(self, stop: int, low: int = 0, level: int = 0) -> Iterator[Checkpoint]:
        """The checkpoints whose last message is in `range(low, stop)`, latest first."""
        span = _SPANS[level]
        for start in reversed(range(low, stop, span)):
            signpost = read_entry(self, self._signpost_key(start, span), _CHECKPOINT_FORMAT)
            if signpost and span > 1:
                yield from self._ending_before(min(stop, start + span), start, level + 1)
            elif signpost and (same := self._read(start + 1)):
                yield same
            elif key := signpost.get("checkpoint"):
                # That history had another last message, so only the cuts before that one apply.
                other = self._read(start + 1, key)
                if other and (steps := [step for step in other.steps if start not in step.action.messages]):
                    yield replace(other, steps=steps)

    def _spares_prompts(self, checkpoint: Checkpoint) -> bool:
        """Whether the checkpoint leaves this history's prompts in place.

        One that was made with a reminder as the last message took that for the current prompt, and may have
        cut the user's real one. Now that the reminder has gone, the real prompt must stay.
        """
        cuts = (step.action.messages for step in checkpoint.steps if step.action.scope == "messages")
        is_own = checkpoint.key == self._key(checkpoint.length)
        return is_own or prompts(self._messages).isdisjoint(chain.from_iterable(cuts))

    def _signpost_key(self, start: int, span: int) -> str:
        """Covers the messages before the span, and at least one, or all conversations would share it."""
        return self._key(max(1, start), f"{start}+{span}")

    def _key(self, length: int, suffix: str = "") -> str:
        """A digest of the settings and the first messages.

        A deletion asks for thousands of these. So that its time stays linear, each goes on from `_hashes`.
        """
        span = _SPANS[0]
        for done in range(len(self._hashes) - 1, length // span):
            self._hashes.append(self._hashes[-1].copy())
            self._hashes[-1].update(b"".join(self._fingerprints[done * span : (done + 1) * span]))
        digest = self._hashes[length // span].copy()
        digest.update(b"".join(self._fingerprints[length - length % span : length]) + suffix.encode())
        return digest.hexdigest()[:20]


@lru_cache(maxsize=16)  # every fit reads the latest checkpoint again, which would add an eighth to its time
def _parse(key: str, length: int, record: str) -> Checkpoint | None:
    if not (entry := parse_entry(record, _CHECKPOINT_FORMAT)):
        return None
    steps = []
    for method, scope, runs, saved, reference, recipe in entry["steps"]:
        where = {"scope": scope, "messages": tuple(_indices(runs, length))}
        action = Action(method=method, tokens_saved=saved, reference=reference, remembered=True, **where)
        if isinstance(recipe, list):
            path, kind, keeps_images, text = recipe
            recipe = BlockRecipe(path, kind, keeps_images, text if isinstance(text, str) else Preview(*text))
        steps.append(Step(action, recipe))
    return Checkpoint(key, length, list(_indices(entry["origins"], length)), steps)


def _runs(indices: Sequence[int]) -> list[list[int]]:
    """Consecutive indices as `[start, stop]`."""
    groups = (list(group) for _, group in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]))
    return [[group[0][1], group[-1][1] + 1] for group in groups]


def _indices(runs: list[list[int]], length: int) -> Iterator[int]:
    return chain.from_iterable(range(length)[start:stop] for start, stop in runs)


def _fingerprint(message: Message) -> bytes:
    if message.role == "system":  # it is never cut, and a date in it should not undo the cuts
        return bytes(_FINGERPRINT_BYTES)
    return f"{serialize.unordered_digest(message)}{message.pinned:d}".encode()


def prefix_digests(messages: Sequence[Message]) -> list[str]:
    """A digest for each beginning of a history, whatever the settings, the system messages and the pins."""
    digest, digests = hashlib.sha256(), []
    for each in _fingerprints.map(_fingerprint, messages):
        digest.update(each[:-1].strip(b"\0"))  # the last byte is the pin, and a system message is all zeros
        digests.append(digest.hexdigest()[:20])
    return digests
