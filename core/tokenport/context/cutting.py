"""The draft that a fit cuts, and the passes that shrink its blocks where they stand.

A block is shrunk for one of four reasons: it is large (`BlockPass`), the window is filling (`WindowPass`), it
costs more to keep than to clear (`PaybackPass`), or the provider caps such files (`meet_caps`). All leave the
turns in place, so the model still sees what it did and in which order. `evicting` takes whole messages.
"""

import copy
import math
import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Self

from tokenport.catalog import lookup, rules_of
from tokenport.catalog.prompt_caches import PromptCache, prompt_cache_of
from tokenport.context import checkpoints, markers, retrieval, selection, shortening
from tokenport.context.checkpoints import Action, Step, block_at
from tokenport.context.measuring import FitCounter
from tokenport.context.retrieval import RETRIEVAL_TOOL
from tokenport.context.selection import as_ordinary
from tokenport.context.stores import Store, log_failure
from tokenport.context.strategies import USERS_SHARE, Offload, Summarize
from tokenport.counting.caps import Breach, breaches
from tokenport.counting.family import turn_start
from tokenport.errors import check_type
from tokenport.messages import Message, Note, Request, TokenCount, Usage
from tokenport.messages.blocks import (
    Block,
    Image,
    Json,
    Media,
    Offloaded,
    Reasoning,
    Text,
    ToolResult,
)
from tokenport.messages.caches import Memo, PrefixCache
from tokenport.model import Model, counter_of

_block_sizes: Memo[Memo[list[int]]] = Memo()
"""By counter and message, each block's size. Without it, a fit of 1,000 messages takes 2-5 times as long."""


@dataclass(eq=False)
class Draft:
    """The request as the strategies have left it so far, with what they took out and what went wrong.

    Nothing reaches the store from here. What was taken out is `pending` until the whole fit has worked.
    """

    request: Request
    model: Model
    store: Store
    sizes: FitCounter
    dry_run: bool = False
    offers_retrieval: bool = False
    """Whether to add the retrieval tool to the request along with its first marker."""
    live_tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A framework's tools that load a skill or hold a plan. See `selection.live_blocks`."""
    steps: list[Step] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    failed: set[Offload] = field(default_factory=set)
    """Strategies that have raised. They are not tried again in this fit."""
    summary_usages: list[Usage | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.origins: Sequence[int] = range(len(self.request.messages))
        """For each message, its index at the start. A marker has that of the first message that it took."""
        self.uncut = self.request
        """The request before this fit's own cuts, whose start the provider may have cached."""
        self.counter, self.size_of = counter_of(self.model), self.model.count_part
        self.pending: dict[str, tuple[markers.Content, str]] = {}

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.request.messages

    @property
    def first_read(self) -> int:
        """The message with the provider's latest compaction, before which it reads nothing. Otherwise 0."""
        return self.counter.estimator.family.first_read(self.messages)

    def estimate(self) -> TokenCount:
        return self.sizes.estimate(self.request)

    def size_of_messages(self, indices: Iterable[int]) -> int:
        return sum(self.size_of(self.messages[index]) for index in indices)

    def block_sizes(self, messages: Sequence[Message]) -> list[list[int]]:
        """For each message, its blocks' sizes, or one 0 if it has none. Known messages are not counted."""
        known = _block_sizes.get(self.counter) or _block_sizes.put(self.counter, Memo())
        return known.map(lambda message: list(map(self.size_of, message.content)) or [0], messages)

    def branch(self) -> Self:
        """A copy whose cuts can be abandoned. It shares `summary_usages`, which were paid for either way."""
        branch = copy.copy(self)
        branch.uncut = self.request
        branch.steps, branch.notes = list(self.steps), list(self.notes)
        branch.failed, branch.pending = set(), dict(self.pending)
        return branch

    def hold(self, content: markers.Content, call: str = "") -> str:
        """Set content aside for the store, and return its reference. `call` is what a result answered."""
        reference, record = markers.to_record(content, call)
        self.pending[reference] = content, record
        return reference

    def original(self, reference: str) -> markers.Content | None:
        held = self.pending.get(reference) or markers.read_record(self.store, reference)
        return held[0] if held else None

    def shorten(self, strategy: Offload, content: markers.Content, budget: int) -> str | None:
        """What the strategy leaves of the content, or `None` if it failed."""
        messages = [part for part in content if isinstance(part, Message)]
        if budget > 0 and messages and not strategy._max_tokens:
            return shortening.recap(messages, budget)
        if budget <= 0 or not (text := retrieval.transcript(map(_without_header, content))).strip():
            return ""
        try:
            if not isinstance(strategy, Summarize):
                return check_type(strategy.shorten(text, budget), str, f"{type(strategy).__name__}.shorten")
            # A dry run must cost nothing, and a summary of the bare label of an image would be made up.
            if self.dry_run or all(file for _, file in retrieval.passages(content)):
                return shortening.ends(text, budget)
            model = strategy.model or self.model
            summarizer = shortening.Summarizer(model, budget, strategy.instructions, self.summary_usages)
            if messages and counter_of(model).target == self.counter.target:
                return summarizer.of_conversation(self.uncut, text)
            return summarizer.of_excerpt(text)
        except Exception as error:
            self.failed.add(strategy)
            self.warn("strategy_failed", f"{strategy!r} failed, so its content stays: {error}", error)
            return None

    def set_messages(self, messages: Iterable[Message]) -> None:
        """Take messages that hold a marker."""
        needs_tool = self.offers_retrieval and not retrieval.is_offered(self.request)
        tools = (*self.request.tools, RETRIEVAL_TOOL) if needs_tool else self.request.tools
        self.request = replace(self.request, messages=tuple(messages), tools=tools)

    def rewrite(self, messages: Sequence[Message], first_change: int) -> None:
        """Take a changed history. Some models refuse reasoning that follows a change, so that is removed."""
        self.set_messages(messages)
        later = range(first_change, len(messages))
        self.remove_reasoning([i for i in later if any(map(self.is_bound, messages[i].content))])

    def remove_reasoning(self, indices: Iterable[int]) -> None:
        messages = list(self.messages)
        for index in indices:
            if found := tuple(block for block in messages[index].content if isinstance(block, Reasoning)):
                messages[index] = checkpoints.without_reasoning(messages[index])
                saved = sum(map(self.size_of, found))
                self.record("remove_reasoning", "block", [index], saved, self.hold(found))
        self.set_messages(messages)

    def record(
        self, method: str, scope: str, indices: Sequence[int], saved: int, reference: str, *redo: Any
    ) -> None:
        """Add a step. `redo` is its recipe and its entry, if it left a marker."""
        origins = tuple(self.origins[index] for index in indices)
        action = Action(method=method, scope=scope, messages=origins, tokens_saved=saved, reference=reference)
        self.steps.append(Step(action, *redo))

    def warn(self, code: str, message: str, error: Exception) -> None:
        self.notes.append(Note(code, message))
        log_failure(code, error)

    def is_bound(self, block: Block) -> bool:
        """Whether this is reasoning that its model refuses once anything before it has changed."""
        if not isinstance(block, Reasoning):
            return False
        own = self.counter.target
        is_own = block.model is None or own.resolve(block.model) == own.info.id
        return (own.info if is_own else lookup(block.model or "")).traits.reasoning_bound_to_prefix


def _without_header(part: Message | Block | Json) -> Message | Block | Json:
    """Blank an earlier marker's header, or headers would pile up in each later preview. No line moves."""
    if isinstance(part, Message) and selection.stands_for(part):
        # The lines that it says are omitted are another reference's.
        shown = re.sub(r"(?m)^\[lines? [\d-]+ omitted\]$", "[...]", part.text.partition("\n")[2])
        return Message("user", f"\n{shown}")
    return part


class Pass(ABC):
    """One strategy at work on a draft. `room` is the most input that leaves room for the output."""

    def __init__(self, draft: Draft, strategy: Offload, room: int = 0) -> None:
        self.draft, self.strategy, self.room = draft, strategy, room
        self.selector, self.when = strategy._selector, strategy._conditions
        self.threshold, self.trigger = self.when.threshold or 0, self.when.utilization or 0

    @abstractmethod
    def is_due(self) -> bool:
        """Whether `run` has anything to do. This changes nothing, and calls no store or model."""

    @abstractmethod
    def run(self) -> None:
        """Cut the draft."""

    def pressure(self, count: TokenCount | None = None, extra: float = 0) -> float:
        """The figure to hold against the trigger: the utilization, or more if the room is what runs out.

        With a large output limit, a request may not fit though the window is half empty. It is then above any
        trigger up to 1.
        """
        count = self.draft.estimate() if count is None else count
        utilization = (count + extra) / self.draft.sizes.window
        return max(utilization, min(self.trigger, 1) * (count.high + extra) / self.room)


# Large blocks

_RETRIEVED = (f"result:{RETRIEVAL_TOOL.name}", f"failed:{RETRIEVAL_TOOL.name}")


class Place(NamedTuple):
    """Where a block is."""

    index: int  # type: ignore[assignment]
    """Of the message."""
    path: tuple[int, ...]
    """The block's position in the message and, for a part of a tool result, its position in that."""
    kind: str


class BlockPass(Pass):
    """A strategy with only a threshold: it shrinks each large block."""

    def is_due(self) -> bool:
        return any(map(self.is_large, self.places()))

    def run(self) -> None:
        self.shrink(self.places())

    def places(self, *, with_retrieved: bool = False) -> Iterator[Place]:
        """The blocks that the strategy may take, oldest first, from the messages that have a large one."""
        messages, selector = self.draft.messages, self.selector
        sizes = self.draft.block_sizes(messages)
        if max(chain.from_iterable(sizes), default=0) <= self.threshold:  # the usual case, so it is quick
            return
        large = [i for i, each in enumerate(sizes) if max(each) > self.threshold]
        if not (large := [i for i in large if selector.matches_message(messages, i)]):
            return
        spared = self._spared().union(range(self.draft.first_read))
        prompts = selection.prompts(messages) if selector.what != "user_text" else set()
        if selector.takes_arguments:  # the caller has yet to run these
            spared.update(selection.awaiting_results(messages, selection.reply_start(messages)))
        live = selection.live_blocks(messages, self.draft.live_tools)
        for index in large:
            message = messages[index]
            if index in spared or selection.is_fixed(message) or selection.stands_for(message):
                continue
            for position, given in enumerate(message.content):
                block, kind = as_ordinary(given), selector.kind_of(given, messages, index)
                # Results that share a message with a prompt are not the prompt.
                is_prompt = index in prompts and not isinstance(block, ToolResult)
                is_kept = (index, position) in live or (kind in _RETRIEVED and not with_retrieved)
                if is_prompt or is_kept or selector.excludes(kind):
                    continue
                if isinstance(block, ToolResult) and selector.what == "media":
                    parts = [at for at, part in enumerate(block.content) if selection.is_media(part)]
                    if given is block:
                        yield from (Place(index, (position, at), "media") for at in parts)
                    elif parts:  # the output of a provider's own tool has no parts to replace one by one
                        yield Place(index, (position,), kind)
                elif kind.startswith("arguments:") and selector.matches(kind):
                    yield Place(index, (position,), "other")
                elif isinstance(block, Text | Media | ToolResult) and selector.matches(kind):
                    yield Place(index, (position,), kind)

    def _spared(self) -> set[int]:
        """The messages that this kind of pass leaves alone."""
        return selection.preserved(self.draft.messages, self.selector, self.when.preserve_recent)

    def shrink(self, places: Iterable[Place], *, enough: float = math.inf, must_go: bool = False) -> None:
        """Shrink these blocks until `enough` tokens are saved. With `must_go`, their size does not matter."""
        messages, changed = list(self.draft.messages), []
        for place in places:
            if enough <= 0 or self.strategy in self.draft.failed:
                break
            message = messages[place.index]
            if (must_go or self.is_large(place)) and (shrunk := self._shrunk(message, place, must_go)):
                messages[place.index] = shrunk
                changed.append(place.index)
                enough -= self.draft.steps[-1].action.tokens_saved
        if changed:
            self.draft.rewrite(messages, min(changed))

    def block_at(self, place: Place) -> Any:
        return block_at(self.draft.messages[place.index], place.path)

    def size_at(self, place: Place) -> int:
        if len(place.path) == 1:
            return self.draft.block_sizes([self.draft.messages[place.index]])[0][place.path[0]]
        return self.draft.size_of(self.block_at(place))

    def is_large(self, place: Place) -> bool:
        return self.size_at(place) > self._limit(self.block_at(place))

    def _limit(self, block: Block | Json) -> int:
        block = as_ordinary(block)
        parts = block.content if isinstance(block, ToolResult) and self._keeps_images else ()
        return self.threshold + sum(self.draft.size_of(part) for part in parts if isinstance(part, Image))

    @property
    def _keeps_images(self) -> bool:
        """Only a drop takes a result's images: no preview shows them, and the model may not have looked."""
        return bool(self.strategy._max_tokens)

    def _shrunk(self, message: Message, place: Place, must_go: bool) -> Message | None:
        draft, strategy, block = self.draft, self.strategy, block_at(message, place.path)
        # A block that is shrunk a second time keeps its reference, which leads straight to the original.
        stored = block.offloaded and draft.original(block.offloaded.reference)
        call = retrieval.call_answered(message.content[place.path[0]], draft.messages, place.index)
        reference = block.offloaded.reference if stored else draft.hold((block,), call)
        offloaded = Offloaded(reference=reference, method=strategy.method, kind=place.kind)
        budget = min(strategy._max_tokens, self.threshold) - markers.MARKER_TOKENS
        content = stored or (block,)
        if (shortened := draft.shorten(strategy, content, budget)) is None:
            return None
        limit, lines = self._limit(block), retrieval.count_lines(content)
        while True:  # the budget is in o200k tokens, and the model may count more
            text = markers.marker_text(offloaded, lines, shortening.ends(shortened, max(0, budget)))
            shrunk = markers.in_place_of(block, text, offloaded, self._keeps_images)
            if draft.size_of(shrunk) < limit or budget <= 0:
                break
            budget = budget * 4 // 5
            if strategy.method == "truncate":  # cutting a preview to its ends would lose what it picked
                shortened = draft.shorten(strategy, content, budget) or ""
        if (saved := draft.size_of(block) - draft.size_of(shrunk)) <= 0 and not must_go:
            return None
        redo = checkpoints.recipe_for(message, place.path, offloaded, lines, text, self._keeps_images)
        draft.record(strategy.method, "block", [place.index], saved, reference, *redo)
        return checkpoints.replaced_at(message, place.path, shrunk)

    def _spent_reasoning(self) -> Counter[int]:
        """By message, the size of finished turns' reasoning that takes room and that the model can spare.

        The replies hold its conclusions, so a strategy that aims at all tool use takes it with the results.
        """
        draft, target, spent = self.draft, self.draft.counter.target, Counter[int]()
        may_go = rules_of(target).past_reasoning_optional and target.info.traits.reasoning_kept == "all_turns"
        if not may_go or self.selector != selection.Selector("tool_use"):
            return spent
        finished = draft.messages[: turn_start(draft.messages)]
        for index, (message, sizes) in enumerate(zip(finished, draft.block_sizes(finished), strict=True)):
            found = [at for at, block in enumerate(message.content) if isinstance(block, Reasoning)]
            if 0 < len(found) < len(message.content) and not message.pinned:
                spent[index] = sum(sizes[at] for at in found)
        return spent


# Old blocks. Each change to the history makes the provider write its prompt cache again from there on, so
# these passes take many blocks at once.

# What cannot fit is cut to this share of the room that is left for it, so that the model can read on.
_SHARE_OF_WHAT_IS_LEFT = 0.5
_SMALLEST_PREVIEW = 150


class WindowPass(BlockPass):
    """A strategy with a utilization and `scope="block"`: it shrinks old blocks, down to the target."""

    def is_due(self) -> bool:
        return self.pressure() > self.trigger

    def run(self) -> None:
        draft, target = self.draft, self.when.target
        if self.is_due() and self.selector.matches("result:"):
            self._shorten_what_cannot_fit()
        if not self.is_due():
            return
        spared = selection.settled(draft.messages)
        if self.selector.what == "user_text":  # any other aim spares the prompts itself
            spared |= selection.prompts(draft.messages)
        if (share := self.when.preserve_prompts) is not None:
            spared |= selection.prompts_within(draft.messages, draft.size_of, share * self.room)
        before: Request | None = None
        # The blocks' sizes only approximate what the request loses, so it is measured again.
        while draft.request is not before and (pressure := self.pressure()) > target:
            before, spent = draft.request, self._spent_reasoning()
            excess = draft.counter.estimate(before).tokens * (1 - target / pressure)
            places = (place for place in self.places(with_retrieved=True) if place.index not in spared)
            self.shrink(sorted(places, key=self._burden, reverse=True), enough=max(1, excess - spent.total()))
            if draft.request is not before:
                draft.remove_reasoning(spent)

    def deep_enough(self) -> float:
        """The utilization above which whole messages must follow this cut: halfway to the target.

        A cut that ended just below the trigger would break the prompt cache again a few turns on. The newest
        exchange is allowed on top, since one large result is no reason to give up whole turns.
        """
        newest = self.draft.size_of_messages(selection.newest_exchange(self.draft.messages))
        return (self.trigger + self.when.target) / 2 + newest / self.room

    def _burden(self, place: Place) -> int:
        """Size times age. One large result frees as much as many small ones, and hides less."""
        return self.size_at(place) * (len(self.draft.messages) - place.index)

    def _shorten_what_cannot_fit(self) -> None:
        """Shorten the newest results first if they could never fit, or all else would go for them in vain."""
        draft, messages = self.draft, self.draft.messages
        if (size := draft.estimate().high) <= self.room:
            return
        live = selection.live_blocks(messages, draft.live_tools)
        turns = selection.prompts_within(messages, draft.size_of, USERS_SHARE * self.room)
        staying = selection.settled(messages) | selection.prompts(messages)
        staying.update((i for i in turns if messages[i].role == "user"), (index for index, _ in live))
        scale = size / max(1, draft.counter.estimate(draft.request).tokens)
        excess = (size - self.room) / scale - draft.size_of_messages(set(range(len(messages))) - staying)
        found = {
            Place(index, (position,), selection.kind_of(block, messages, index)): draft.size_of(block)
            for index in selection.newest_exchange(messages)
            if not selection.is_fixed(messages[index])
            for position, block in enumerate(messages[index].content)
            if isinstance(as_ordinary(block), ToolResult)
            or (isinstance(block, Text) and selection.is_observation(messages, index))
        }
        places = [p for p in found if (p.index, *p.path) not in live and not self.selector.excludes(p.kind)]
        if excess > 0 and places:
            left = (sum(found.values()) - excess) * _SHARE_OF_WHAT_IS_LEFT
            share = max(_SMALLEST_PREVIEW, int(left / len(places)))
            blocks = BlockPass(draft, Offload.truncate(preview_tokens=share).when(threshold=share))
            blocks.shrink(sorted(places, key=lambda place: -found[place]), enough=excess + left / 2)


# If the run ends straight after a cut, writing the cache again was for nothing. So a cut may add at most this
# share to what the messages that it concerns have cost so far.
_MOST_AT_RISK = 0.09
# A model that the catalog lacks may well have a cache, which a cut on every turn would defeat.
_ASSUMED_CACHE = PromptCache(read=0.1, write=1.25)
# About what it costs, in tokens of plain input, if the model has to ask for a block again.
_READING_BACK = 2_000

_idle: PrefixCache[object] = PrefixCache()
"""For the latest history in which nothing was due, under which settings. It saves a fifth of such a fit."""


class PaybackPass(BlockPass):
    """A strategy with a `payback`: it shrinks all old blocks at once, when keeping them has cost enough.

    This is the choice between renting and buying. An old block's rent is the cache read that each call pays
    for it. The price of being rid of it is one cache write of all that follows it.
    """

    def is_due(self) -> bool:
        return bool(self._due())

    def run(self) -> None:
        due = self._due()
        self.shrink(place for place in due if place.path)
        if reasoning := [place.index for place in due if not place.path]:
            self.draft.remove_reasoning(reasoning)

    def _spared(self) -> set[int]:
        """None, since what is recent differs from call to call. `_ageing` sees to that."""
        return set()

    def _due(self) -> list[Place]:
        """The blocks to clear. A place with no path stands for its message's reasoning."""
        draft, messages = self.draft, self.draft.messages
        settings = len(messages), self.strategy, draft.counter, draft.live_tools
        if _idle.resume(messages) == (len(messages), settings):
            return []
        places = filter(self.is_large, self.places(with_retrieved=True))
        whole = {place: self.size_at(place) for place in places if not _is_cleared_call(self.block_at(place))}
        for index, size in self._spent_reasoning().items() if whole else ():
            if not any(map(draft.is_bound, messages[index].content)):
                whole[Place(index, (), "other")] = size
        if not (due := self._replay(whole) if whole else []):
            _idle.put(messages, settings)
        return due

    def _replay(self, whole: dict[Place, int]) -> list[Place]:
        """Go through the calls that this history has seen, and return what any of them cleared.

        A decision reads only the messages from the oldest block that is still whole, and counts nothing for
        what was cleared. So a history gives the same cuts whether it is fitted once, or at every turn.
        """
        messages, target, start = self.draft.messages, self.draft.counter.target, min(whole).index
        cache = prompt_cache_of(target) if target.info.limits else _ASSUMED_CACHE
        sizes = [0] * start + list(map(self._size, messages[start:]))
        calls = selection.calls_since(messages, start)
        ageing = self._ageing(whole, calls, cache.read)
        left = max(self.strategy._max_tokens, markers.MARKER_TOKENS)

        cleared: list[Place] = []
        old: list[Place] = []
        freed, rent, oldest = 0, 0.0, len(messages)
        for call, (previous, end) in enumerate(pairwise([start, *calls])):
            for place in ageing[call]:
                old.append(place)
                freed += max(0, whole[place] - (left if place.path else 0))
                oldest = min(oldest, place.index)
            rent += cache.read * freed
            price = (cache.write - cache.read) * (sum(sizes[oldest:previous]) - freed)
            if rent < (self.when.payback or 0) * price or not any(place.path for place in old):
                continue
            after = [0, *accumulate(sizes[oldest:end])]
            reads = sum(after[each - oldest] for each in calls[bisect_right(calls, oldest) : call])
            if price - cache.read * freed <= _MOST_AT_RISK * (cache.write * after[-1] + cache.read * reads):
                for place in old:
                    sizes[place.index] -= whole[place]
                cleared += old
                old, freed, rent, oldest = [], 0, 0.0, len(messages)
        return cleared

    def _ageing(self, whole: dict[Place, int], calls: list[int], price: float) -> dict[int, list[Place]]:
        """By the number of a call, what is old from then on.

        A block is old once it is no longer recent, and has cost as much to keep as it would to read back. So
        a small one stays for longer than a large one. Reasoning is old once the next turn has begun.
        """
        messages, selector = self.draft.messages, self.selector
        later = range(min(whole).index, len(messages))
        matching = [i for i in later if selector.matches_message(messages, i)]
        turns = [i for i in later if i and turn_start(messages[i - 1 : i + 1])]
        ageing = defaultdict(list)
        for place, size in whole.items():
            newer = bisect_left(matching, place.index) + int(self.when.preserve_recent)
            if not place.path:
                ageing[bisect_right(calls, turns[bisect_right(turns, place.index)])].append(place)
            elif newer < len(matching):
                paid = bisect_right(calls, place.index) + math.ceil(_READING_BACK / max(price * size, 1))
                ageing[max(paid, bisect_right(calls, matching[newer]))].append(place)
        return ageing

    def _size(self, message: Message) -> int:
        """Of the blocks, but for what any cut removes, such as bound reasoning, and for what it leaves."""
        return sum(
            size
            for block, size in zip(message.content, self.draft.block_sizes([message])[0], strict=False)
            if not (self.draft.is_bound(block) or _is_cleared_call(block))
            and (size > self.threshold or not block.offloaded)
        )


def _is_cleared_call(block: Block) -> bool:
    """A call keeps its small arguments, so it may still be large once it has been cleared."""
    return bool(block.offloaded and block.offloaded.kind == "other")


# Caps on bytes, images, pages and documents

# A cap on a whole request would be reached again with the next file, so at least this share goes at once.
_MEDIA_SHARE = 0.25


def meet_caps(draft: Draft) -> None:
    """Offload the oldest media until the request is within the provider's caps, as far as pins allow."""
    while found := breaches(draft.request, draft.counter.target):
        # `breaches` picks the earliest files for removal. Move the prompts and the messages that must stay to
        # the end, so that it picks their files last.
        messages, prompts = draft.messages, selection.prompts(draft.messages)
        order = sorted(range(len(messages)), key=lambda i: (selection.is_fixed(messages[i]), i in prompts))
        reordered = replace(draft.request, messages=tuple(messages[index] for index in order))
        excesses = (_excess(draft, breach, order) for breach in breaches(reordered, draft.counter.target))
        if not (places := next(filter(None, excesses), None)):
            draft.notes += [breach.note for breach in found]
            return
        _offload_media(draft, places)


def halve_media(draft: Draft) -> None:
    """After a refusal that gave no figures, offload the oldest files that hold half of the bytes."""
    files = _files(draft)
    before = [0, *accumulate(len(media.data or b"") + 1 for media in files.values())]
    _offload_media(draft, list(files)[: bisect_left(before, before[-1] / 2)])


def _files(draft: Draft) -> dict[Place, Media]:
    """The media that may go, in the order that it should: oldest first, and that of the two prompts last."""
    files, prompts = {}, selection.prompts(draft.messages)
    for index, message in sorted(enumerate(draft.messages), key=lambda pair: pair[0] in prompts):
        for position, block in enumerate(() if selection.is_fixed(message) else message.content):
            if isinstance(block, Media):
                files[Place(index, (position,), "media")] = block
            for at, part in enumerate(block.content if isinstance(block, ToolResult) else ()):
                if isinstance(part, Media):
                    files[Place(index, (position, at), "media")] = part
    return files


def _excess(draft: Draft, breach: Breach, order: Sequence[int]) -> list[Place]:
    """Where the files are that mend a breach, which was found with the messages in that order."""
    # One object may stand in a message several times.
    wanted = Counter((order[index], id(media)) for index, media in breach.excess)
    files, chosen = _files(draft), []
    for place, media in files.items():
        if wanted[place.index, id(media)]:
            wanted[place.index, id(media)] -= 1
            chosen.append(place)
    if chosen and breach.is_on_all:
        alike = [place for place, media in files.items() if type(media) is type(files[chosen[0]])]
        newest = {*selection.prompts(draft.messages), len(order) - 1}
        chosen += [place for place in alike[: int(len(alike) * _MEDIA_SHARE)] if place.index not in newest]
    return chosen


def _offload_media(draft: Draft, places: Iterable[Place]) -> None:
    BlockPass(draft, Offload.drop("media")).shrink(sorted(set(places)), must_go=True)
