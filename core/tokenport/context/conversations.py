"""Which records in a store are a conversation's: storing, finding, renewing, deleting and saving them.

Content is stored under its own hash, so two conversations that offload the same page share one record. Who
needs it is told by claims. Before a fit stores anything, it adds a claim to an index under each of:

- the reference of each thing that it cut, which lists that content and its marker's entry;
- a digest of the history as far as the cuts reach, which lists the checkpoint and leads to the references;
- the conversation's id, if it has one, which leads to that history.

So an id, a full history or a fitted one each lead to all the rest, under any settings. Deleting follows the
conversation's own claims, and removes each record that no other claim lists.

Without an id, only the history tells two conversations apart. So a fit's claims point to one record with
digests of what was said in it, and a history takes a claim for its own if it says all of that too.
"""

import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tokenport.context import markers, stores
from tokenport.context.drafts import Draft
from tokenport.context.markers import Checkpoint, Checkpoints, Entry, Step, prefix_digests, references_named
from tokenport.context.retrieval import call_answered
from tokenport.context.selection import Content, references_in
from tokenport.context.stores import Found, MemoryStore, Store, key_for, read, read_entry, walk
from tokenport.errors import InputError, InputTypeError, StoreError, check_type
from tokenport.files import write_atomically
from tokenport.messages import BEDROCK, Message, Note, Reasoning, Request, Text, ToolResult, serialize
from tokenport.messages.caches import BoundedCache
from tokenport.model import Model, counter_of, limits_of
from tokenport.reading.classify import CONVERSATION, CONVERSATION_VERSION

_FORMAT, _RENEWAL_FORMAT = "tokenport-claim", "tokenport-renewal"
_NOT_REMEMBERED = "a later fit will start afresh"
_SHARE_OF_EXPIRY = 0.1
# About what the claims, the marker's entry and the checkpoint add to the size of a cut.
_BYTES_BESIDE_CONTENT = 2_000


class Claim(NamedTuple):
    """Says that a conversation needs some records."""

    owner: str | None = None
    """A digest of the conversation's id."""
    cache: str | None = None
    """If the caller keeps the history, the name under which a full `MemoryStore` may forget the records."""
    said: str = ""
    """The key of its `_Said`. A loaded conversation has neither this nor an owner."""
    keys: Sequence[str] = ()
    """The records."""
    leads: Sequence[str] = ()
    """The names of other indexes in which the conversation has claims."""


class _Said(NamedTuple):
    """What was said in a history that was fitted. Any later form of that history says it all too.

    It has digests of the texts that the model was shown. What earlier cuts hid is in the store already, so
    their references stand for it. The record thus grows with the window, and not with the history.
    """

    shown: Sequence[str] = ()
    hidden: Sequence[str] = ()
    last: Sequence[str] = ()
    """The last message's texts are set apart, as it may be a reminder that the caller does not keep."""
    before: str = ""
    """One digest of all the texts before those."""


Stored = TypeVar("Stored", Claim, _Said)
Choose = Callable[[list[Claim]], list[Claim]]
"""Picks one conversation's claims from those in an index."""


class Trail(NamedTuple):
    """Where a conversation's claims lead."""

    names: list[str]
    """Of the indexes."""
    keys: list[str]
    """Of the records that its claims list."""
    slots: list[str]
    """The keys of its claims themselves, and of the rest of those indexes."""
    spared: set[str]
    """The keys that other conversations' claims in those indexes need."""


@dataclass(frozen=True)
class Index:
    """A list of claims that any number of processes can add to, with only a store's `get` and `put`.

    Rewriting one record would lose a claim when two writers race. So each claim has a numbered slot, and a
    writer wins a slot by Lamport's splitter ("A fast mutual exclusion algorithm", 1987): it signs, finds the
    slot not taken, marks it taken, and finds its signature still there. At most one writer can pass all four
    steps. The others try the next slot.
    """

    store: Store
    name: str

    def add(self, claim: Claim) -> None:
        signature = os.urandom(8).hex()
        for slot in count(self._get(0, "latest").get("slot", 0)):
            self._put(slot, "signed", by=signature)
            if self._get(slot, "taken"):
                continue
            self._put(slot, "taken")
            if self._get(slot, "signed").get("by", signature) == signature:  # a store may keep nothing
                break
        self._put(slot, "claim", **claim._asdict())
        if slot:  # where the next writer starts looking. A race may set it back, which costs only time
            self._put(0, "latest", slot=slot)

    def read(self) -> tuple[dict[str, Claim], list[str]]:
        """The claims by their keys, and the keys of the index's other records."""
        claims, keys, latest = {}, [], self._get(0, "latest").get("slot", 0)
        for slot in count():
            if not self._get(slot, "taken") and slot >= latest:  # an earlier slot may merely have expired
                break
            keys += [self._key(slot, "taken"), self._key(slot, "signed")]
            if entry := self._get(slot, "claim"):
                claims[self._key(slot, "claim")] = _read_as(Claim, entry)
        return claims, [self._key(0, "latest"), *keys] if keys else []

    def _key(self, slot: int, part: str) -> str:
        return key_for(f"{_FORMAT} {self.name} {slot} {part}")

    def _get(self, at: int, part: str) -> dict[str, Any]:
        return read_entry(self.store, self._key(at, part), _FORMAT)

    def _put(self, at: int, part: str, **fields: object) -> None:
        self.store.put(self._key(at, part), serialize.dump(_FORMAT, 1, fields))


@dataclass
class Records:
    """One conversation's view of a store. Conversations without an id share one view."""

    store: Store
    id: str | None = None
    keeps_history: bool = False
    recent: markers.Recent = field(default_factory=lambda: BoundedCache(0))
    """The manager's copies of checkpoints and markers, for when the store is down."""

    def __post_init__(self) -> None:
        self._owner = None if self.id is None else key_for(f"conversation {self.id!a}")
        self._own_index = [self._owner] if self._owner else []

    def checkpoints(self, model: Model, request: Request, room: int, strategies: str) -> Checkpoints:
        """An earlier fit's cuts apply only under the same model, room, strategies and conversation.

        The system prompt and the tools are left out: a date in the prompt should not undo the cuts.
        Stores hold keys made from this text, so its spelling must never change.
        """
        target, window = counter_of(model).target, limits_of(model).input
        if target.format == BEDROCK and request.max_output_tokens is None and not request.thinking:
            room = window  # as release 0.2 spelled it, which sent Converse no output limit
        # No fit may resume from cuts that another conversation can delete, or have forgotten.
        scope = f"{self._owner or ''}{self._memory_cache(request.messages) or ''}"
        settings = f"{target.info.id} {target.format} {window} {room} {strategies}{scope}"
        return Checkpoints(self.store, self.recent, settings, request.messages)

    def _cache(self, messages: Sequence[Message]) -> str | None:
        """Without an id, conversations that open with the same message are forgotten together."""
        if not self.keeps_history:
            return None
        opening = [message for message in messages if message.role != "system"][:1]
        return self._owner or key_for(f"opening {prefix_digests(opening)}")

    def _memory_cache(self, messages: Sequence[Message]) -> str | None:
        return self._cache(messages) if isinstance(self.store, MemoryStore) else None

    # Reading

    def get(self, reference: str) -> str | None:
        """The store's record, unless it is another conversation's."""
        if not (record := read(self.store, reference)):
            return None
        if owners := {claim.owner for claim in self._claims(reference)}:
            return record if self._owner in owners else None
        # Release 0.2 stored it, or another's deletion cleared its index just as this conversation claimed it.
        return record if not self._owner or reference in self.owned() else None

    def put(self, reference: str, record: str) -> None:
        self.store.put(reference, record)

    def _claims(self, name: str) -> Iterable[Claim]:
        return Index(self.store, name).read()[0].values()

    def led_to(self, messages: Sequence[Message], saved: Iterable[Checkpoint]) -> Iterator[str]:
        """The references that a history, full or fitted, leads to. The quickest to find come first."""
        messages = markers.recognize(messages, self.store)[0]
        steps = (step for checkpoint in saved for step in checkpoint.steps)
        claims = (claim for name in prefix_digests(messages)[::-1] for claim in self._claims(name))
        leads = (reference for claim in claims for reference in claim.leads)
        seen: set[str] = set()
        for found in (references_in(messages), (step.action.reference for step in steps), leads):
            yield from (new := [reference for reference in found if reference not in seen])
            seen.update(nested := walk(self.store, new, seen, skip=True))
            yield from nested

    def owned(self) -> Iterator[str]:
        """The references that this conversation's id leads to, without a history."""
        # The other names are of histories, which have an index but no record.
        trail = self._follow(self._own_index, self._by_id)
        yield from (name for name in trail.names if read(self.store, name))

    def removed_reasoning(self, messages: Sequence[Message], found: Found) -> list[str]:
        """Reasoning leaves no marker. Its reference is among the claims of the cut that spoiled it."""
        names = self._follow(found, self._by_what_was_said(messages, found, lambda claim: True)).names
        records = ((name, stores.read_record(self.store, name)) for name in names if name not in found)
        return [name for name, record in records if record and isinstance(record.content[0], Reasoning)]

    # Storing

    def store_cuts(self, draft: Draft, given: Sequence[Message], new: list[Step], keys: list[str]) -> None:
        """Claim and store what the `new` steps took from the `given` history, or raise a `StoreError`.

        `keys` are those of the checkpoint to come, and of its signposts. The claims go first, so that a
        crash leaves nothing that a deletion cannot find.
        """
        try:
            try:
                self._claim_cuts(draft, given, new, keys)
            except Exception as error:
                if self._owner:  # it could neither read nor delete content that it has no claim to
                    raise
                draft.warn("cuts_not_remembered", f"{_NOT_REMEMBERED}: {error}", error)
            for step in new:
                if held := draft.pending.pop(step.action.reference, None):
                    self.store.put(step.action.reference, held[1])
        except Exception as error:
            raise StoreError(f"the store failed, so nothing was offloaded: {error}") from error

    def _claim_cuts(self, draft: Draft, given: Sequence[Message], new: list[Step], keys: list[str]) -> None:
        # A history that has markers is not a full one, whatever the caller promised.
        cache = None if references_named(given) else self._cache(given)
        sent, before = draft.uncut.messages[:-1], key_for("".join(_texts(given[:-1])))
        fields = _Said(_digests(sent), list(references_in(sent)), _digests(given[-1:]), before)._asdict()
        # With its owner in it, the record has a key of its own, and goes with no other conversation.
        said = serialize.dump(_FORMAT, 1, {"of": [self._owner, cache], **fields})
        claim = Claim(self._owner, cache, key_for(said))
        history = prefix_digests(given)[max(max(step.action.messages) for step in draft.steps)]
        if name := self._owner or (cache and self._memory_cache(given)):
            Index(self.store, name).add(claim._replace(keys=keys, leads=[history]))
        self.store.put(claim.said, said)
        references = [step.action.reference for step in draft.steps]
        entries = [(step.action.reference, step.entry) for step in new]
        self.file(claim._replace(keys=keys[:1], leads=references), history, entries)
        if cache and isinstance(self.store, MemoryStore):
            size = sum(len(record) + _BYTES_BESIDE_CONTENT for _, record in draft.pending.values())
            self.store._use_as_cache(cache, size + len(said))

    def file(self, claim: Claim, history: str, entries: Iterable[tuple[str, Entry | None]]) -> None:
        """Add a claim under a history, and one under each reference, for it and its marker's entry."""
        Index(self.store, history).add(claim)
        for reference, entry in entries:
            keys = [reference, entry[0]] if entry else [reference]
            Index(self.store, reference).add(claim._replace(keys=keys, leads=[history]))

    def store_markers(self, draft: Draft, and_then: Callable[[], None] = lambda: None) -> None:
        """Store what later fits know the markers by. The content is safe by now, so a failure is a note."""
        try:
            for key, entry in filter(None, (step.entry for step in markers.live_steps(draft.steps))):
                self.store.put(key, entry)
                self.recent.put(key, entry)
            and_then()
        except Exception as error:
            draft.warn("cuts_not_remembered", f"{_NOT_REMEMBERED}: {error}", error)

    # Keeping

    def look_after(self, given: Sequence[Message], fitted: Sequence[Message]) -> list[Note]:
        """After a fit, see to the content that its markers stand for, and tell of any that has gone."""
        try:
            store = self if self._owner else self.store
            lacking = [each for each in references_named(given) if not store.get(each)]
            if lacking and self._owner:
                self._adopt(given, self._owner)
                lacking = [each for each in lacking if not self.get(each)]
            self._renew(fitted)
        except Exception as error:  # the fit itself is sound, and a later one tries again
            stores.log_failure("older offloads were not checked or renewed", error)
            return []
        message = f"this conversation's store lacks what markers stand for: {', '.join(lacking[:5])}"
        return [Note("content_gone", message)] if lacking else []

    def _adopt(self, given: Sequence[Message], owner: str) -> None:
        """Claim what a history had offloaded before it got this id, unless another id owns that."""
        found = walk(self.store, references_in(markers.recognize(given, self.store)[0]))
        unowned = (each for each in found if not any(claim.owner for claim in self._claims(each)))
        if free := [(each, None) for each in unowned if found[each]]:
            history, entries = prefix_digests(given)[-1], markers.keys_in(_with_content(given, found))
            Index(self.store, owner).add(Claim(owner, leads=[history]))
            self.file(Claim(owner, keys=entries, leads=list(found)), history, free)

    def _renew(self, messages: Sequence[Message]) -> None:
        """In a store where reading a record renews it, read all of this conversation's.

        That is too much for every fit, so the store holds the time at which it was last done.
        """
        expiry = getattr(self.store, "expiry", None)
        if not (expiry and isinstance(expiry, int | float) and (named := references_named(messages))):
            return
        key, now = self._renewal_key(f"{prefix_digests(messages[:2])} {named[0]}"), time.time()
        last = read_entry(self.store, key, _RENEWAL_FORMAT).get("time")
        if isinstance(last, float) and abs(now - last) < expiry * _SHARE_OF_EXPIRY:
            return
        self.store.put(key, serialize.dump(_RENEWAL_FORMAT, 1, {"time": now}))
        found = walk(self.store, named)
        trail = self._follow([*self._own_index, *found], self._choose(messages, found))
        for key in set(trail.keys).difference(found):
            read(self.store, key)

    def _renewal_key(self, without_id: str = "") -> str:
        return key_for(f"{_RENEWAL_FORMAT} {self._owner or without_id}")

    # Deleting

    def delete(self, messages: Sequence[Message], saved: Iterable[Checkpoint]) -> None:
        """Delete the records that the id, the history and its checkpoints lead to."""
        if not hasattr(self.store, "delete"):
            raise StoreError(f"{type(self.store).__name__} has no delete(reference), so nothing was deleted")
        messages, stored = markers.recognize(messages, self.store)[0], list(saved)
        steps = [step for checkpoint in stored for step in checkpoint.steps]
        found = walk(self.store, [*references_in(messages), *(step.action.reference for step in steps)])
        # Release 0.2 filed no claims. What the history leads to goes too, unless someone else claims it.
        entries = markers.keys_in(_with_content(messages, found))
        unclaimed = [*(each.key for each in stored), *markers.keys_of_texts(steps), *found, *entries]
        # If the last message was fitted with a reminder in it, no digest of this history leads to its cuts.
        blocks, last = messages[-1].content if messages else (), len(messages) - 1
        latest = [stores.to_record((block,), call_answered(block, messages, last))[0] for block in blocks]
        names = [*self._own_index, *prefix_digests(messages), *found, *latest]
        self._release(names, self._choose(messages, found), [*unclaimed, self._renewal_key()])

    def trim_cache(self, messages: Sequence[Message]) -> None:
        """If a `MemoryStore` caches too much, forget whole conversations. Their next fit starts afresh."""
        if isinstance(self.store, MemoryStore) and (cache := self._cache(messages)):
            self.store._use_as_cache(cache)
            while stale := self.store._take_stale():
                self._release([stale], lambda claims: [each for each in claims if each.cache == stale], [])

    def _release(self, start: list[str], choose: Choose, unclaimed: list[str]) -> None:
        """Delete the records first and the claims last, so that a call that fails halfway can be repeated."""
        try:
            trail = self._follow(start, choose)
            keys = [key for key in dict.fromkeys([*unclaimed, *trail.keys]) if key not in trail.spared]
            deleted = _held(self.store, reversed(keys))
            self._delete_each(deleted)
            # Another conversation may have claimed some of the same content meanwhile.
            trail = self._follow(trail.names, choose)
            for key in trail.spared.intersection(deleted):
                self.store.put(key, deleted[key])
            self._delete_each(key for key in reversed(trail.slots) if key not in trail.spared)
        except Exception as error:
            raise StoreError(f"the store failed, so some records are left: {error}") from error

    def _delete_each(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.store.delete(key)  # type: ignore[attr-defined]
            if self.recent.get(key):
                self.recent.put(key, "")

    # Following claims

    def _follow(self, start: Iterable[str], choose: Choose) -> Trail:
        """Go through these indexes, and those that the chosen claims in them lead to."""
        trail = Trail(list(dict.fromkeys(start)), [], [], set())
        seen = set(trail.names)
        for name in trail.names:
            claims, slots = Index(self.store, name).read()
            chosen = choose(list(claims.values()))
            trail.slots.extend(slots)
            for key, claim in claims.items():
                if claim in chosen:
                    trail.slots.append(key)
                    # A lead that is a reference names a record as well as an index.
                    trail.keys.extend([*claim.keys, *claim.leads, claim.said])
                    trail.names.extend(each for each in claim.leads if each not in seen)
                    seen.update(claim.leads)
                else:
                    trail.spared.update(slots, claim.keys, [claim.said])
        return trail

    def _by_id(self, claims: list[Claim]) -> list[Claim]:
        """A loaded conversation's claims only keep its records from being forgotten with a cache."""
        return [claim for claim in claims if claim.owner == self._owner or not (claim.owner or claim.said)]

    def _choose(self, messages: Sequence[Message], found: Found) -> Choose:
        if self._owner:
            return self._by_id
        # A history may also delete what was only cached under a thread's id. That loses nothing, since the
        # thread's owner keeps the full history.
        return self._by_what_was_said(messages, found, lambda claim: bool(claim.cache or not claim.owner))

    def _by_what_was_said(self, messages: Content, found: Found, may_be: Callable[[Claim], bool]) -> Choose:
        """Choose the claims whose texts are all in these messages, or in the content that they led to."""
        said, own = set(_digests(_with_content(messages, found))), set(found)

        @functools.cache  # a deletion asks again when the records have gone
        def if_ours(key: str) -> _Said | None:
            """The record under this key, if this history holds all its texts, its last message aside."""
            record = _read_as(_Said, read_entry(self.store, key, _FORMAT))
            if not said.issuperset(record.shown):
                return None
            hidden = walk(self.store, record.hidden, known=own)
            if not said.issuperset(_digests(_with_content((), hidden))):
                return None
            own.update(hidden)
            return record

        def choose(claims: list[Claim]) -> list[Claim]:
            alike = [(claim, record) for claim in filter(may_be, claims) if (record := if_ours(claim.said))]
            # A claim may end on a message that this history lacks. That was a passing reminder of ours,
            # unless another claim has our own message at that place: it is then another conversation's.
            taken = {record.before for _, record in alike if said.issuperset(record.last)}
            return [c for c, record in alike if said.issuperset(record.last) or record.before not in taken]

        return choose


def _read_as(kind: type[Stored], entry: dict[str, Any]) -> Stored:
    return kind(**{name: entry[name] for name in kind._fields if name in entry})


def _with_content(messages: Content, found: Found) -> Content:
    return tuple(chain(messages, *(record.content for record in found.values() if record)))


def _texts(parts: Iterable[object]) -> Iterator[str]:
    """What users, the model and tools wrote. Markers and system messages differ from fit to fit."""
    for part in parts:
        match part:
            case Text(offloaded=None):
                yield part.text
            case Message(role="user" | "assistant") | ToolResult(offloaded=None):
                yield from _texts(part.content)


def _digests(parts: Content) -> list[str]:
    return [key_for(text)[:8] for text in _texts(parts)]


# Saving


class Conversation(NamedTuple):
    """A saved conversation, opened."""

    request: Request
    """The request, as it was saved."""
    store: MemoryStore
    """The offloaded content that was saved with it. Give it to the `ContextManager` that goes on."""


def save_conversation(request: Request, path: str | os.PathLike[str], *, store: Store | None = None) -> None:
    """Write a request whole, with usage and signatures. A failure leaves an earlier file as it was.

    Only its owner can read the file.

    Args:
        request: The conversation.
        path: The file to write.
        store: The manager's store, needed once something is offloaded. All that the request refers to is
            saved with it.

    Raises:
        InputError: Offloaded content would be lost, because `store` is missing or lacks it.
    """
    write_atomically(Path(path).resolve(), _dump(request, store, indent=1) + "\n", private=True)


def dumps_conversation(request: Request, *, store: Store | None = None) -> str:
    """Turn a request into the JSON that `save_conversation` writes, such as for a database's column.

    Args:
        request: The conversation.
        store: The manager's store, as for `save_conversation`.

    Returns:
        JSON on one line.

    Raises:
        InputError: Offloaded content would be lost, because `store` is missing or lacks it.
    """
    return _dump(request, store, indent=None)


def load_conversation(path: str | os.PathLike[str]) -> Conversation:
    """Open a file that `save_conversation` wrote, in this release or an earlier one.

    Args:
        path: The file.

    Returns:
        The request, and a store with the offloaded content that was saved beside it.

    Raises:
        InputError: The file is damaged, is of another kind, or comes from a later release.
    """
    return _parse(Path(path).read_bytes(), os.fspath(path))


def loads_conversation(text: str | bytes) -> Conversation:
    """Open what `dumps_conversation` returned, or a file's text, from this release or an earlier one.

    Args:
        text: The JSON.

    Returns:
        The request, and a store with the offloaded content that was saved beside it.

    Raises:
        InputError: The text is damaged, is of another kind, or comes from a later release.
    """
    if not isinstance(text, str | bytes):
        raise InputTypeError(f"text: expected a conversation's JSON as a string, got {type(text).__name__}")
    return _parse(text, "text")


def _parse(text: str | bytes, place: str) -> Conversation:
    document = serialize.load(CONVERSATION, CONVERSATION_VERSION, text, place)
    request = serialize.decode(document.get("request"), f"{place}: request")
    store = MemoryStore()
    for key, entry in check_type(document.get("markers", {}), dict, f"{place}: markers").items():
        if not (stores.is_reference(key) and isinstance(entry, str)):
            raise InputError(f"{place}: the marker's entry {key[:40]!r} is damaged")
        store.put(key, entry)
    offloaded = check_type(document.get("offloaded", {}), dict, f"{place}: offloaded")
    for reference, record in offloaded.items():
        if not isinstance(record, str) or key_for(record) != reference:
            raise InputError(f"{place}: the offloaded record {reference[:40]!r} does not match its hash")
        store.put(reference, record)
    Records(store).file(Claim(leads=list(offloaded)), key_for(_FORMAT), ((each, None) for each in offloaded))
    return Conversation(check_type(request, Request, f"{place}: request"), store)


def _dump(request: Request, store: Store | None, indent: int | None) -> str:
    messages = check_type(request, Request, "request").messages
    document = {"request": serialize.encode(request), "offloaded": {}}
    if references := [*references_named(messages), *references_in(messages)]:
        if store is None:
            raise InputError("store: some content is offloaded; give store=manager.store to keep it")
        found = walk(stores.check_store(store), references)
        if missing := [reference for reference, record in found.items() if record is None]:
            raise InputError(f"store: it lacks {missing[0]}; give the store that this conversation used")
        reasoning = Records(store).removed_reasoning(messages, found)
        document["offloaded"] = _held(store, [*found, *reasoning])
        if entries := _held(store, markers.keys_in(messages)):
            document["markers"] = entries
    return serialize.dump(CONVERSATION, CONVERSATION_VERSION, document, indent=indent)


def _held(store: Store, keys: Iterable[str]) -> dict[str, str]:
    return {key: record for key in keys if (record := read(store, key))}
