"""Remembers a fit's cuts in the store, so that a later fit of the same, longer history resumes from them.

A checkpoint is stored under a digest of the manager's settings and of the history that was fitted. It lists
the fit's steps, each with a recipe for writing its marker again. It holds none of the conversation's text.

A later fit does not know at which length the history was last cut, and must not ask the store about each one.
So every checkpoint comes with three signposts, which say "there is a checkpoint in these 256 positions", "in
these 16" and "at this one". The last also names the checkpoint, under a key that leaves out the history's
last message: many callers add a reminder to that message, and then keep the message without it.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeVar

from tokenport.context import markers, selection
from tokenport.context.retrieval import transcript
from tokenport.context.stores import Store, log_failure, read, read_entry
from tokenport.errors import InputError, StoreError
from tokenport.messages import Block, Document, Message, Offloaded, Reasoning, Text, ToolResult, serialize
from tokenport.messages.caches import BoundedCache, Memo
from tokenport.messages.serialize import unordered_digest

Holder = TypeVar("Holder", Message, ToolResult)

_FORMAT = "tokenport-cuts"
_SPANS = (256, 16, 1)
_FINGERPRINT_BYTES = 25
_READ_ATTEMPTS = 2

# Without either, a fit of 1,000 messages that has nothing new to cut takes several times as long.
_fingerprints: Memo[bytes] = Memo()
_rewritten: Memo[tuple[object, Message]] = Memo()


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


# Recipes are stored as JSON lists, so the order of their fields is part of the format.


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
    entry: markers.MarkerRecord | None = None


class Checkpoint(NamedTuple):
    key: str
    length: int
    """Of the history that was fitted."""
    origins: list[int]
    """For each message that was left, its index in that history."""
    steps: list[Step]


class Cuts(NamedTuple):
    """A history with a checkpoint's cuts made again."""

    messages: tuple[Message, ...]
    origins: list[int]
    steps: list[Step]


@dataclass
class Recalling:
    """A store, and copies of the checkpoints that lately passed through it, for when it is down."""

    store: Store
    recent: BoundedCache[str, str]
    is_down: bool = False

    def put(self, reference: str, record: str) -> None:
        self.store.put(reference, record)
        self.recent.put(reference, record)

    def get(self, reference: str) -> str | None:
        if self.is_down:
            return self.recent.get(reference)
        record = self.store.get(reference)
        return self.recent.put(reference, record) if isinstance(record, str) else record


class Checkpoints:
    """The checkpoints of one history and its beginnings, under one manager's settings."""

    def __init__(self, store: Recalling, settings: str, messages: Sequence[Message]) -> None:
        self._store, self._messages = store, messages
        self._history = b"".join(_fingerprints.map(fingerprint, messages))
        self._hashes = [hashlib.sha256(settings.encode(errors="backslashreplace"))]
        self._failed_reads = 0
        self.failure: StoreError | None = None
        """Why the store cannot be read, once that has been tried enough."""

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

    def save(self, origins: Sequence[int], steps: Sequence[Step], *, holds_without_last: bool) -> None:
        """`holds_without_last` lets a history that has another last message resume from these cuts too."""
        live = set(map(id, live_steps(steps)))
        rows = [_row(step.action, step.recipe if id(step) in live else None) for step in steps]
        keys, checkpoint = self.keys(), {"origins": _runs(origins), "steps": rows}
        entries: list[Any] = [checkpoint, {}, {}, {"checkpoint": keys[0]} if holds_without_last else {}]
        for key, entry in zip(keys, entries, strict=True):
            self._store.put(key, serialize.dump(_FORMAT, 1, entry))

    def _resume(self, find: Callable[[], Checkpoint | None]) -> Cuts | None:
        """The cuts of the checkpoint that `find` gives, or `None` if they cannot be repeated.

        A fresh fit breaks the prompt cache and summarizes everything again, so a failed read is tried twice,
        and then answered from this process's copies.
        """
        while True:
            try:
                checkpoint = find()
                return checkpoint and self._repeat(checkpoint)
            except StoreError as error:
                log_failure("earlier cuts could not be read", error)
                self._failed_reads += 1
                if self._failed_reads == _READ_ATTEMPTS:
                    self.failure, self._store.is_down = StoreError(f"the store failed: {error}"), True
                    self.failure.__cause__ = error
            except (LookupError, TypeError, ValueError) as error:
                log_failure("earlier cuts have expired or are damaged", error)
                return None

    def _repeat(self, checkpoint: Checkpoint) -> Cuts:
        by_origin: dict[int, list[Step]] = {}
        for step in (live := live_steps(checkpoint.steps)):
            by_origin.setdefault(step.action.messages[0], []).append(step)
        # Content expires oldest first. If it has gone, a fresh fit stores it again.
        oldest = {step.action.scope: step.action.reference for step in reversed(live)}
        if not (self._store.is_down or all(read(self._store.store, each) for each in oldest.values())):
            raise LookupError("offloaded content has expired or was deleted")

        given = self._messages
        origins = [*checkpoint.origins, *range(checkpoint.length, len(given))]
        messages = (self._rewrite(given[i], by_origin[i]) if i in by_origin else given[i] for i in origins)
        is_same = checkpoint.length == len(given)
        return Cuts(tuple(messages), origins, [*checkpoint.steps] if is_same else _merged(checkpoint.steps))

    def _rewrite(self, source: Message, steps: list[Step]) -> Message:
        """Repeat the steps on one message. Equal steps give the same object again, so it is not recounted."""
        entries = {key: self._entry(key) for key in keys_of_texts(steps)}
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
                message = _with_marker(message, action, recipe, entries)
        return _rewritten.put(source, (inputs, message))[1]

    def _entry(self, key: str) -> tuple[Offloaded, str]:
        match markers.read_marker(self._store, key):
            case offloaded, str() as text:
                return offloaded, text
        raise LookupError(f"the marker {key} has expired or was deleted")

    def _read(self, length: int, key: str | None = None) -> Checkpoint | None:
        key = key or self._key(length)
        return _parse(key, length, record) if (record := read(self._store, key)) else None

    def _ending_before(self, stop: int, low: int = 0, level: int = 0) -> Iterator[Checkpoint]:
        """The checkpoints whose last message is in `range(low, stop)`, latest first."""
        span = _SPANS[level]
        for start in reversed(range(low, stop, span)):
            signpost = read_entry(self._store, self._signpost_key(start, span), _FORMAT)
            if signpost and span > 1:
                yield from self._ending_before(min(stop, start + span), start, level + 1)
            elif signpost:
                found = self._read(start + 1) or self._with_another_last(start, signpost.get("checkpoint"))
                yield from filter(None, [found])

    def _with_another_last(self, last: int, key: str | None) -> Checkpoint | None:
        """The cuts before `last`, from a fit of a history that had another message there."""
        if not key or not (checkpoint := self._read(last + 1, key)):
            return None
        steps = [step for step in checkpoint.steps if last not in step.action.messages]
        return checkpoint._replace(steps=steps) if steps else None

    def _spares_prompts(self, checkpoint: Checkpoint) -> bool:
        """Whether the checkpoint leaves this history's prompts in place.

        One that was made with a reminder as the last message took that for the current prompt, and may have
        cut the user's real one. Now that the reminder has gone, the real prompt must stay.
        """
        if checkpoint.key == self._key(checkpoint.length):
            return True
        prompts = selection.prompts(self._messages)
        cuts = (step.action.messages for step in checkpoint.steps if step.action.scope == "messages")
        return all(map(prompts.isdisjoint, cuts))

    def _signpost_key(self, start: int, span: int) -> str:
        """Covers the messages before the span, and at least one, or all conversations would share it."""
        return self._key(max(1, start), f"{start}+{span}")

    def _key(self, length: int, suffix: str = "") -> str:
        """A digest of the settings and the first messages.

        A deletion asks for thousands of these. So that its time stays linear, each goes on from the hash of
        the last whole 256 messages.
        """
        chunk = _SPANS[0] * _FINGERPRINT_BYTES
        whole_chunks = length // _SPANS[0]
        for done in range(len(self._hashes) - 1, whole_chunks):
            self._hashes.append(self._hashes[-1].copy())
            self._hashes[-1].update(self._history[done * chunk : (done + 1) * chunk])
        digest = self._hashes[whole_chunks].copy()
        digest.update(self._history[whole_chunks * chunk : length * _FINGERPRINT_BYTES] + suffix.encode())
        return digest.hexdigest()[:20]


@lru_cache(maxsize=16)  # every fit reads the latest checkpoint again, which would add an eighth to its time
def _parse(key: str, length: int, record: str) -> Checkpoint | None:
    try:
        entry = serialize.load(_FORMAT, 1, record, key)
    except InputError:
        return None
    steps = []
    for method, scope, runs, saved, reference, recipe in entry["steps"]:
        where = {"scope": scope, "messages": tuple(_indices(runs, length))}
        action = Action(method=method, tokens_saved=saved, reference=reference, remembered=True, **where)
        steps.append(Step(action, _block_recipe(*recipe) if isinstance(recipe, list) else recipe))
    return Checkpoint(key, length, list(_indices(entry["origins"], length)), steps)


def fingerprint(message: Message) -> bytes:
    if message.role == "system":  # it is never cut, and a date in it should not undo the cuts
        return bytes(_FINGERPRINT_BYTES)
    return f"{unordered_digest(message)}{message.pinned:d}".encode()


def prefix_digests(messages: Sequence[Message]) -> Iterator[str]:
    """A digest for each beginning of a history, whatever the settings, the system messages and the pins."""
    digest = hashlib.sha256()
    for each in _fingerprints.map(fingerprint, messages):
        digest.update(each[:-1].strip(b"\0"))
        yield digest.hexdigest()


# Steps


def live_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps whose messages no later step took out."""
    live, gone = [], set[int]()
    for position in reversed(range(len(steps))):
        action = steps[position].action
        if action.messages[0] not in gone:
            live.append(steps[position])
        if action.scope == "messages" and position:
            gone.update(action.messages)
    return live[::-1]


def _merged(steps: Sequence[Step]) -> list[Step]:
    """Fold the steps on messages that were later cut whole into that cut, which keeps checkpoints small."""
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


def keys_of_texts(steps: Iterable[Step]) -> Iterator[str]:
    """The entries that hold these steps' markers in full, such as their summaries."""
    for _, recipe, _ in steps:
        if isinstance(text := recipe.text if isinstance(recipe, BlockRecipe) else recipe, str):
            yield text


def _row(action: Action, recipe: BlockRecipe | str | None) -> list[Any]:
    where = _runs(action.messages)
    return [action.method, action.scope, where, action.tokens_saved, action.reference, recipe]


def _block_recipe(path: list[int], kind: str | None, keeps_images: bool, text: Any) -> BlockRecipe:
    return BlockRecipe(path, kind, keeps_images, text if isinstance(text, str) else Preview(*text))


def _runs(indices: Sequence[int]) -> list[list[int]]:
    """Consecutive indices as `[start, stop]`."""
    groups = (list(group) for _, group in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]))
    return [[group[0][1], group[-1][1] + 1] for group in groups]


def _indices(runs: list[list[int]], length: int) -> Iterator[int]:
    return chain.from_iterable(range(length)[start:stop] for start, stop in runs)


# Recipes for blocks


def recipe_for(
    message: Message, path: Sequence[int], offloaded: Offloaded, lines: int, text: str, keeps_images: bool
) -> tuple[BlockRecipe, markers.MarkerRecord]:
    """How to write this marker again, and its entry, which holds the text unless that is a mere preview."""
    block, shown = block_at(message, path), text.partition("\n")[2]
    # A document's text is slow to extract.
    has_documents = any(isinstance(part, Document) for part in getattr(block, "content", [block]))
    source, stop = _previewed(block) if shown and not has_documents else "", 0
    pieces: list[Sequence[int] | str] = []
    for position, piece in enumerate(markers.OMISSION.split(shown) if shown else ()):
        if position % 2:
            pieces.append(piece)
        elif (start := source.find(piece, stop)) >= 0:
            pieces.append((start, stop := start + len(piece)))
    preview = Preview(lines, 0, None, pieces)
    is_preview = not (shown and has_documents) and _preview_again(block, offloaded, preview) == text
    entry = markers.entry_for(text, offloaded, message.content[path[0]], with_text=not is_preview)
    return BlockRecipe(path, offloaded.kind, keeps_images, preview if is_preview else entry.key), entry


def _with_marker(
    message: Message, action: Action, recipe: BlockRecipe, entries: dict[str, tuple[Offloaded, str]]
) -> Message:
    path, kind, keeps_images, source = recipe
    block = block_at(message, path)
    offloaded = Offloaded(reference=action.reference, method=action.method, kind=kind)
    text = entries[source][1] if isinstance(source, str) else _preview_again(block, offloaded, source)
    return replaced_at(message, path, markers.in_place_of(block, text, offloaded, keeps_images))


def _preview_again(block: Block, offloaded: Offloaded, preview: Preview) -> str:
    source = _previewed(block) if preview.head or preview.tail or preview.pieces else ""
    pieces = "".join(each if isinstance(each, str) else source[each[0] : each[1]] for each in preview.pieces)
    tail = "" if preview.tail is None else markers.GAP + source.rstrip()[-preview.tail :]
    return markers.marker_text(offloaded, preview.lines, source[: preview.head] + pieces + tail)


def _previewed(block: Block) -> str:
    """The text that a preview is cut from. If the block was shortened before, that is the old preview."""
    if not block.offloaded:
        return transcript([block])
    return transcript(block.content[:1] if isinstance(block, ToolResult) else [block]).partition("\n")[2]


def without_reasoning(message: Message) -> Message:
    return replace(message, content=tuple(b for b in message.content if not isinstance(b, Reasoning)))


def block_at(holder: Any, path: Sequence[int]) -> Any:
    return block_at(holder.content[path[0]], path[1:]) if path else holder


def replaced_at(holder: Holder, path: Sequence[int], block: Block) -> Holder:
    content: list[Any] = list(holder.content)
    content[path[0]] = replaced_at(content[path[0]], path[1:], block) if path[1:] else block
    return replace(holder, content=tuple(content))
