"""The passes that cut a draft, one for each way in which a strategy can be set to act.

A block is shrunk where it stands because it is large (`BlockPass`), the window is filling (`WindowPass`), it
costs more to keep than to clear (`PaybackPass`), or the provider caps such files (`CapsPass`). The model
then still sees what it did, and in which order. When that is not enough, old messages go whole
(`MessagePass`), and then comes the last resort (`make_room`).
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise, product
from typing import Any, TypeVar

from tokenport.catalog import rules_of
from tokenport.catalog.prompt_caches import PromptCache, prompt_cache_of
from tokenport.context import markers, retrieval, selection, shortening
from tokenport.context.drafts import Draft, describe
from tokenport.context.selection import as_ordinary, parts_of
from tokenport.context.strategies import USERS_SHARE, LastResort, Offload
from tokenport.counting.caps import Breach, breaches
from tokenport.counting.family import turn_start
from tokenport.messages import Message, Note, TokenCount
from tokenport.messages.blocks import Block, Image, Json, Media, Offloaded, Reasoning, Text, ToolResult
from tokenport.messages.caches import PrefixCache

T = TypeVar("T")

_RETRIEVED = (f"result:{retrieval.RETRIEVAL_TOOL.name}", f"failed:{retrieval.RETRIEVAL_TOOL.name}")


class Pass:
    """One strategy at work on a draft. `room` is the most input that leaves room for the output.

    Each kind of pass can `run`, and says whether it `is_due`, which calls no store and no model.
    """

    def __init__(self, draft: Draft, strategy: Offload, room: int = 0) -> None:
        self.draft, self.strategy, self.room = draft, strategy, room
        self.selector, self.when = strategy._selector, strategy._conditions
        self.threshold, self.trigger = self.when.threshold or 0, self.when.utilization or 0

    def pressure(self, count: TokenCount | None = None, extra: float = 0) -> float:
        """The figure to hold against the trigger: the utilization, or more if the room is what runs out.

        With a large output limit, a request may not fit though the window is half empty. It is then above any
        trigger up to 1.
        """
        count = self.draft.estimate() if count is None else count
        utilization = (count + extra) / self.draft.sizes.window
        return max(utilization, min(self.trigger, 1) * (count.high + extra) / self.room)


# Large blocks


@dataclass(frozen=True, order=True)
class Place:
    """A block, and where it is."""

    index: int
    """Of the message."""
    path: tuple[int, ...]
    """The block's position in the message and, for a part of a tool result, its position in that."""
    kind: str
    block: Any = field(compare=False)
    size: int = field(compare=False)


class BlockPass(Pass):
    """A strategy with only a threshold: it shrinks each large block."""

    def is_due(self) -> bool:
        return any(self.places())

    def run(self) -> None:
        self.shrink(self.places())

    def places(self, *, with_retrieved: bool = False) -> Iterator[Place]:
        """The large blocks that the strategy may take, oldest first."""
        messages, selector = self.draft.messages, self.selector
        sizes = self.draft.block_sizes(messages)
        if max(chain.from_iterable(sizes), default=0) <= self.threshold:  # the usual case, so it is quick
            return
        large = [i for i, each in enumerate(sizes) if max(each) > self.threshold]
        if not (large := [i for i in large if selector.matches_message(messages, i)]):
            return
        spared = set(range(self.draft.first_read))
        if not self.when.payback:  # a `PaybackPass` works out what was recent at each call
            spared |= selection.preserved(messages, selector, self.when.preserve_recent)
        if selector.what in ("tool_use", "tool_arguments"):  # the caller has yet to run these
            spared.update(selection.awaiting_results(messages, selection.newest_exchange(messages).start))
        prompts = selection.prompts(messages) if selector.what != "user_text" else set()
        live = selection.live_blocks(messages, self.draft.live_tools)
        for index in large:
            if (
                index in spared
                or selection.is_fixed(messages[index])
                or selection.stands_for(messages[index])
            ):
                continue
            for place in self.blocks_in(index):
                # Results that share a message with a prompt are not the prompt.
                is_prompt = index in prompts and not isinstance(as_ordinary(place.block), ToolResult)
                is_kept = (index, *place.path) in live or (place.kind in _RETRIEVED and not with_retrieved)
                if not (is_prompt or is_kept or selector.excludes(place.kind)):
                    yield from filter(self.is_large, self._aimed_at(place))

    def blocks_in(self, index: int) -> Iterator[Place]:
        messages = self.draft.messages
        sizes = self.draft.block_sizes([messages[index]])[0]
        for at, block in enumerate(messages[index].content):
            yield Place(index, (at,), self.selector.kind_of(block, messages, index), block, sizes[at])

    def _aimed_at(self, place: Place) -> list[Place]:
        """The block, the media in it, or nothing, as the strategy aims."""
        block, is_aimed = as_ordinary(place.block), self.selector.matches(place.kind)
        if isinstance(block, ToolResult) and self.selector.what == "media":
            index, size_of = place.index, self.draft.size_of
            media = ((at, part) for at, part in enumerate(block.content) if selection.is_media(part))
            parts = [Place(index, (*place.path, at), "media", part, size_of(part)) for at, part in media]
            # The output of a provider's own tool has no parts to replace one by one.
            return [place] if parts and block is not place.block else parts
        if is_aimed and place.kind.startswith("arguments:"):
            return [replace(place, kind="other")]  # as a marker stores it
        return [place] if is_aimed and isinstance(block, Text | Media | ToolResult) else []

    def is_large(self, place: Place) -> bool:
        return place.size > self._limit(place)

    def _limit(self, place: Place) -> int:
        """The threshold, plus the size of the images that will stay in the block.

        Only a drop takes a result's images: no preview shows them, and the model may not have looked.
        """
        keeps_images = self.strategy._max_tokens and isinstance(as_ordinary(place.block), ToolResult)
        parts = parts_of(place.block) if keeps_images else ()
        return self.threshold + sum(self.draft.size_of(part) for part in parts if isinstance(part, Image))

    def shrink(self, places: Iterable[Place], *, enough: float = math.inf, must_go: bool = False) -> None:
        """Shrink these blocks until `enough` tokens are saved. With `must_go`, even if that saves none."""
        messages, changed = list(self.draft.messages), []
        for place in places:
            if enough <= 0 or self.strategy in self.draft.failed:
                break
            if shrunk := self._shrunk(messages[place.index], place, must_go):
                messages[place.index] = shrunk
                changed.append(place.index)
                enough -= self.draft.steps[-1].action.tokens_saved
        if changed:
            self.draft.rewrite(messages, min(changed))

    def _shrunk(self, message: Message, place: Place, must_go: bool) -> Message | None:
        """The message with a marker at this place, or `None` if the strategy failed or would save nothing."""
        draft, strategy, block = self.draft, self.strategy, place.block
        holder = message.content[place.path[0]]
        # A block that is shrunk a second time keeps its reference, which leads straight to the original.
        stored = block.offloaded and draft.original(block.offloaded.reference)
        call = retrieval.call_answered(holder, draft.messages, place.index)
        reference = block.offloaded.reference if stored else draft.hold((block,), call)
        offloaded = Offloaded(reference=reference, method=strategy.method, kind=place.kind)
        budget = min(strategy._max_tokens, self.threshold) - markers.MARKER_TOKENS
        content = stored or (block,)
        if (shortened := draft.shorten(strategy, content, budget)) is None:
            return None
        lines, keeps_images = retrieval.count_lines(content), bool(strategy._max_tokens)
        while True:  # the budget is in o200k tokens, and the model may count more
            text = markers.marker_text(offloaded, lines, shortening.ends(shortened, max(0, budget)))
            shrunk = markers.in_place_of(block, text, offloaded, keeps_images)
            if (size := draft.size_of(shrunk)) < self._limit(place) or budget <= 0:
                break
            budget = budget * 4 // 5
            if strategy.method == "truncate":  # cutting a preview to its ends would lose what it picked
                shortened = draft.shorten(strategy, content, budget) or ""
        if size >= place.size and not must_go:
            return None
        preview = markers.recipe_for(block, offloaded, lines, text)
        entry = markers.entry_for(text, offloaded, holder, with_text=not preview)
        action = draft.action(strategy.method, "block", [place.index], place.size - size, reference)
        recipe = markers.BlockRecipe(place.path, place.kind, keeps_images, preview or entry[0])
        draft.steps.append(markers.Step(action, recipe, entry))
        return markers.replaced_at(message, place.path, shrunk)

    def _spent_reasoning(self) -> Iterator[Place]:
        """Finished turns' reasoning that takes room and that the model can spare. Its places have no path.

        The replies hold its conclusions, so a strategy that aims at all tool use takes it with the results.
        """
        draft, target = self.draft, self.draft.counter.target
        may_go = rules_of(target).past_reasoning_optional and target.info.traits.reasoning_kept == "all_turns"
        if may_go and self.selector == selection.Selector("tool_use"):
            finished = draft.messages[: turn_start(draft.messages)]
            for index, (message, sizes) in enumerate(zip(finished, draft.block_sizes(finished), strict=True)):
                found = [sizes[at] for at, b in enumerate(message.content) if isinstance(b, Reasoning)]
                if 0 < len(found) < len(message.content) and not message.pinned:
                    yield Place(index, (), "other", None, sum(found))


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
        before = None
        # The blocks' sizes only approximate what the request loses, so it is measured again.
        while draft.request is not before and (pressure := self.pressure()) > target:
            before, spent = draft.request, {place.index: place.size for place in self._spent_reasoning()}
            excess = draft.counter.estimate(before).tokens * (1 - target / pressure) - sum(spent.values())
            places = (place for place in self.places(with_retrieved=True) if place.index not in spared)
            self.shrink(sorted(places, key=self._burden, reverse=True), enough=max(1, excess))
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
        return place.size * (len(self.draft.messages) - place.index)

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
        found = [
            place
            for index in selection.newest_exchange(messages)
            if not selection.is_fixed(messages[index])
            for place in self.blocks_in(index)
            if isinstance(as_ordinary(place.block), ToolResult)
            or (isinstance(place.block, Text) and selection.is_observation(messages, index))
        ]
        places = [p for p in found if (p.index, *p.path) not in live and not self.selector.excludes(p.kind)]
        if excess > 0 and places:
            left = (sum(place.size for place in found) - excess) * _SHARE_OF_WHAT_IS_LEFT
            share = max(_SMALLEST_PREVIEW, int(left / len(places)))
            blocks = BlockPass(draft, Offload.truncate(preview_tokens=share).when(threshold=share))
            places = sorted(filter(blocks.is_large, places), key=lambda place: -place.size)
            blocks.shrink(places, enough=excess + left / 2)


# If the run ends straight after a cut, writing the cache again was for nothing. So a cut may add at most this
# share to what the messages that it concerns have cost so far.
_MOST_AT_RISK = 0.09
# A model that the catalog lacks may well have a cache, which a cut on every turn would defeat.
_ASSUMED_CACHE = PromptCache(read=0.1, write=1.25)
# About what it costs, in tokens of plain input, if the model has to ask for a block again.
_READING_BACK = 2_000

_idle: PrefixCache[object] = PrefixCache()
"""The latest history that needed no cut, and the settings of that fit. It saves a fifth of the next one."""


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

    def _due(self) -> list[Place]:
        """The blocks to clear. A place with no path stands for its message's reasoning."""
        draft, messages = self.draft, self.draft.messages
        settings = len(messages), self.strategy, draft.counter, draft.live_tools
        if _idle.resume(messages) == (len(messages), settings):
            return []
        whole = [place for place in self.places(with_retrieved=True) if not _is_cleared_call(place.block)]
        spent = self._spent_reasoning() if whole else ()
        whole += [place for place in spent if not any(map(draft.is_bound, messages[place.index].content))]
        if not (due := self._replay(whole) if whole else []):
            _idle.put(messages, settings)
        return due

    def _replay(self, whole: list[Place]) -> list[Place]:
        """Go through the calls that this history has seen, and return what any of them cleared.

        A decision reads only the messages from the oldest block that is still whole, and counts nothing for
        what was cleared. So a history gives the same cuts whether it is fitted once, or at every turn.
        """
        messages, target, start = self.draft.messages, self.draft.counter.target, min(whole).index
        cache = prompt_cache_of(target) if target.info.limits else _ASSUMED_CACHE
        sizes = [0] * start + list(map(self._size, messages[start:]))
        # The lengths at which the history was sent to the model, or is about to be.
        is_reply = [message.role == "assistant" for message in messages] + [True]
        calls = [at for at in range(start + 1, len(is_reply)) if is_reply[at] and not is_reply[at - 1]]
        ageing = self._ageing(whole, calls, cache.read)
        left = max(self.strategy._max_tokens, markers.MARKER_TOKENS)

        cleared: list[Place] = []
        old: list[Place] = []
        freed, rent, oldest = 0, 0.0, len(messages)
        for call, (previous, end) in enumerate(pairwise([start, *calls])):
            for place in ageing[call]:
                old.append(place)
                freed += max(0, place.size - (left if place.path else 0))
                oldest = min(oldest, place.index)
            # `rent` is what the old blocks have cost since they became old. `price` is what it would cost to
            # write the cache again without them, over reading it.
            rent += cache.read * freed
            price = (cache.write - cache.read) * (sum(sizes[oldest:previous]) - freed)
            if rent < (self.when.payback or 0) * price or not any(place.path for place in old):
                continue
            # The messages from the oldest block on have been written once, and read at each call since.
            after = [0, *accumulate(sizes[oldest:end])]
            reads = sum(after[each - oldest] for each in calls[bisect_right(calls, oldest) : call])
            if price - cache.read * freed <= _MOST_AT_RISK * (cache.write * after[-1] + cache.read * reads):
                for place in old:
                    sizes[place.index] -= place.size
                cleared += old
                old, freed, rent, oldest = [], 0, 0.0, len(messages)
        return cleared

    def _ageing(self, whole: list[Place], calls: list[int], rate: float) -> dict[int, list[Place]]:
        """For the index of each call to the model, the blocks that are old from that call on.

        A block is old once it is no longer recent, and has cost as much to keep as it would to read back. So
        a small one stays for longer than a large one. Reasoning is old once the next turn has begun.
        """
        messages, selector = self.draft.messages, self.selector
        later = range(min(whole).index, len(messages))
        matching = [i for i in later if selector.matches_message(messages, i)]
        turns = [i for i in later if i and turn_start(messages[i - 1 : i + 1])]
        ageing = defaultdict(list)
        for place in whole:
            newer = bisect_left(matching, place.index) + int(self.when.preserve_recent)
            if not place.path:
                ageing[bisect_right(calls, turns[bisect_right(turns, place.index)])].append(place)
            elif newer < len(matching):
                paid = math.ceil(_READING_BACK / max(rate * place.size, 1)) + bisect_right(calls, place.index)
                ageing[max(paid, bisect_right(calls, matching[newer]))].append(place)
        return ageing

    def _size(self, message: Message) -> int:
        """The tokens of its blocks, less bound reasoning, which any cut removes, and what cuts have left."""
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


class CapsPass(BlockPass):
    """Offloads the oldest media where the provider caps it, whatever the strategies."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft, Offload.drop("media"))

    def is_due(self) -> bool:
        return bool(breaches(self.draft.request, self.draft.counter.target))

    def run(self) -> None:
        """Go on until the request is within the caps, as far as pins allow."""
        draft, target = self.draft, self.draft.counter.target
        while found := breaches(draft.request, target):
            # `breaches` picks the earliest files for removal, so it is shown the messages in our order.
            order = self._order()
            reordered = replace(draft.request, messages=tuple(draft.messages[index] for index in order))
            excesses = (self._excess(breach, order) for breach in breaches(reordered, target))
            if not (places := next(filter(None, excesses), None)):
                draft.notes += [breach.note for breach in found]
                return
            self.shrink(sorted(set(places)), must_go=True)

    def halve(self) -> None:
        """After a refusal that gave no figures, offload the oldest files that hold half of the bytes."""
        files = self._files()
        before = [0, *accumulate(len(place.block.data or b"") + 1 for place in files)]
        self.shrink(sorted(files[: bisect_left(before, before[-1] / 2)]), must_go=True)

    def _order(self) -> list[int]:
        """The messages as their files should go: oldest first, then the prompts, and last what must stay."""
        messages, prompts = self.draft.messages, selection.prompts(self.draft.messages)
        return sorted(range(len(messages)), key=lambda i: (selection.is_fixed(messages[i]), i in prompts))

    def _files(self) -> list[Place]:
        free = (index for index in self._order() if not selection.is_fixed(self.draft.messages[index]))
        places = (each for index in free for place in self.blocks_in(index) for each in self._aimed_at(place))
        return [place for place in places if isinstance(place.block, Media)]

    def _excess(self, breach: Breach, order: Sequence[int]) -> list[Place]:
        """Where the files are that mend a breach, which was found with the messages in that order."""
        # One object may stand in a message several times.
        wanted = Counter((order[index], id(media)) for index, media in breach.excess)
        files, chosen = self._files(), []
        for place in files:
            if wanted[place.index, id(place.block)]:
                wanted[place.index, id(place.block)] -= 1
                chosen.append(place)
        if chosen and breach.is_on_all:
            alike = [place for place in files if type(place.block) is type(chosen[0].block)]
            newest = {*selection.prompts(self.draft.messages), len(order) - 1}
            chosen += [each for each in alike[: int(len(alike) * _MEDIA_SHARE)] if each.index not in newest]
        return chosen


# Whole messages

# A preview or summary takes at most this share of the window, however large its own limit.
_MARKER_SHARE = 0.1
# Budgets are in o200k tokens, which other vocabularies exceed by up to this factor.
_VOCABULARY_RATIO = 1.5
# Where no cut can get below the trigger, a further one must free this share of the window to be worth it.
_WORTHWHILE_SHARE = 0.1
# `selection.possible_tasks` only guesses. A message that it names stays if it takes at most this share of the
# room: a larger one is more likely a pasted document or an observation than a task.
_TASK_SHARE = 0.25


class MessagePass(Pass):
    """A strategy with a utilization: it replaces the oldest messages with one marker.

    Args:
        ceiling: A utilization at which it starts even below its trigger, as an earlier pass has begun a cut.
        is_last_resort: Cut even if that only strips earlier markers of their previews.
    """

    def __init__(
        self, draft: Draft, strategy: Offload, room: int, ceiling: float, *, is_last_resort: bool = False
    ) -> None:
        super().__init__(draft, strategy, room)
        self._ceiling, self._is_last_resort = ceiling, is_last_resort
        # A drop leaves a recap, unless the last resort needs even that room.
        recap = 0 if is_last_resort else min(shortening.RECAP_TOKENS, int(room * _MARKER_SHARE / 2))
        self._budget = min(strategy._max_tokens or recap, int(room * _MARKER_SHARE)) - markers.MARKER_TOKENS

    def is_due(self) -> bool:
        return self.pressure() > min(self.trigger, self._ceiling)

    def run(self) -> None:
        draft = self.draft
        if not self.is_due() or self.strategy in draft.failed:
            return
        chosen = self._choose()
        has_more_than_markers = not all(selection.stands_for(draft.messages[index]) for index in chosen)
        if chosen and (self._is_last_resort or (has_more_than_markers and not self._is_churn(chosen))):
            self._offload(chosen)
        if self.pressure() > self.trigger and self.strategy not in draft.failed:
            message = f"{self.strategy!r} cannot get below {self.trigger:.0%}: {describe(draft.estimate())}"
            draft.notes.append(Note("trigger_unreachable", message))

    @cached_property
    def _thinking_step(self) -> int | None:
        """The current turn's first reply, if the model needs it to go on thinking.

        With a thinking budget, Claude thinks only in a turn's first reply, and turns thinking off for a turn
        that does not start with such a reply. A marker is a user message, so it must go before that reply.
        """
        messages = self.draft.messages
        if not rules_of(self.draft.counter.target).thinks_once_per_turn:
            return None
        thinking = self.draft.counter.prepare(self.draft.request)[0].thinking
        steps = [i for i in range(turn_start(messages), len(messages)) if messages[i].role == "assistant"]
        thought = [any(isinstance(block, Reasoning) for block in messages[i].content) for i in steps]
        return steps[0] if thinking and thinking.budget_tokens and not all(thought) else None

    def _goes_last(self, unit: range) -> bool:
        """The model is about to answer the newest unit, and needs the thinking step to go on thinking."""
        return unit.stop == len(self.draft.messages) or unit.start == self._thinking_step

    def _choose(self) -> list[int]:
        """The messages to cut, by index. Take units by their sizes, measure, and take more if need be."""
        draft, messages, count = self.draft, self.draft.messages, self.draft.estimate()
        # How many tokens, as corrected, each token of a message's offline size stands for.
        scale = max(1, count) / max(1, draft.counter.estimate(draft.request).tokens)
        # A recap costs nothing to write, so it is measured below. Room is reserved for any other text.
        is_recap = not self.strategy._max_tokens
        reserve = 0 if is_recap else max(0, self._budget) * _VOCABULARY_RATIO
        candidates = sorted(self._candidates(), key=self._goes_last)[::-1]
        chosen: list[int] = []
        while candidates and (pressure := self.pressure(count, reserve)) > self.when.target:
            if self._goes_last(candidates[-1]) and pressure <= self.trigger:
                break
            excess = (count + reserve) * (1 - self.when.target / pressure) / scale
            while True:
                chosen += (unit := candidates.pop())
                excess -= draft.size_of_messages(unit)
                if excess <= 0 or not candidates or self._goes_last(candidates[-1]):
                    break
            chosen.sort()
            recap = shortening.recap([messages[index] for index in chosen], self._budget) if is_recap else ""
            marker = Message("user", "offloaded " * markers.MARKER_TOKENS + recap)
            rest = self._spliced(messages, chosen, marker)
            count = draft.sizes.estimate(replace(draft.request, messages=rest))
        return chosen

    def _spliced(self, items: Sequence[T], chosen: Sequence[int], marker: T) -> tuple[T, ...]:
        """The messages, or their origins, with the marker in place of the chosen ones."""
        at, gone = self._marker_index(chosen), set(chosen)
        return (*items[:at], marker, *(items[index] for index in range(at, len(items)) if index not in gone))

    def _marker_index(self, chosen: Sequence[int]) -> int:
        return chosen[0] if self._thinking_step is None else min(chosen[0], self._thinking_step)

    def _candidates(self) -> list[range]:
        """The units that hold something which the strategy aims at, and nothing that must stay."""
        draft, messages = self.draft, self.draft.messages
        fixed = (index for index, message in enumerate(messages) if selection.is_fixed(message))
        spared = selection.preserved(messages, self.selector, self.when.preserve_recent)
        spared.update(fixed, selection.prompts(messages), selection.awaiting_results(messages))
        spared.update(index for index, _ in selection.live_blocks(messages, draft.live_tools))
        if not self._is_last_resort:
            # What precedes the provider's own compaction costs nothing, and a marker there would not be read.
            # The compaction is all that the model has of those messages, and no summarizer can read OpenAI's.
            spared.update(range(draft.first_read), selection.latest_compaction(messages))
            tasks, largest = selection.possible_tasks(messages), self.room * _TASK_SHARE
            spared.update(index for index in tasks if draft.size_of(messages[index]) <= largest)
        if (share := self.when.preserve_prompts) is not None:
            answers = selection.answers(messages)
            spared.update([answers[index] for index in spared if index in answers])
            spared.update(selection.prompts_within(messages, draft.size_of, share * self.room))
        if self.selector.exclude_tools:
            for index in range(len(messages)):
                if any(map(self.selector.excludes, self.selector.kinds_in(messages, index))):
                    spared.add(index)
        units = selection.units(messages)
        return [unit for unit in units if spared.isdisjoint(unit) and any(map(self._is_wanted, unit))]

    def _is_wanted(self, index: int) -> bool:
        messages, selector = self.draft.messages, self.selector
        if selection.stands_for(messages[index]) and (mark := messages[index].content[0].offloaded):
            # Folding the last marker into the next keeps markers from piling up.
            return selector.matches("other") or mark.method == self.strategy.method
        if self.when.threshold is None:
            return selector.matches_message(messages, index)
        blocks: list[Block | Json] = list(messages[index].content)
        if selector.what == "media":
            blocks += [part for block in blocks for part in parts_of(block)]
        aimed = (block for block in blocks if selector.matches(selector.kind_of(block, messages, index)))
        return any(self.draft.size_of(as_ordinary(block)) > self.threshold for block in aimed)

    def _is_churn(self, chosen: Sequence[int]) -> bool:
        """Whether a cut is too small to be worth breaking the prompt cache for.

        If the content that must stay holds a request above the trigger, each turn would otherwise cut again.
        """
        draft, messages, count = self.draft, self.draft.messages, self.draft.estimate()
        if count.high > self.room or not any(map(selection.stands_for, messages)):
            return False
        prompts, window = selection.prompts(messages), draft.sizes.window
        trigger, head = self.trigger * window, count.breakdown["system"] + count.breakdown["tools"]
        fixed = sum(draft.size_of(m) for i, m in enumerate(messages) if i in prompts or selection.is_fixed(m))
        # With a low trigger and room to spare, a cut on every turn is what was asked for.
        is_crowded = trigger > 0 and (head > trigger or head + fixed > window / 2)
        worthwhile = min(count - trigger, window * _WORTHWHILE_SHARE)
        return is_crowded and draft.size_of_messages(chosen) < worthwhile

    def _offload(self, chosen: Sequence[int]) -> None:
        draft, messages = self.draft, self.draft.messages
        content, size = tuple(messages[index] for index in chosen), draft.size_of_messages(chosen)
        reference = draft.hold(content)
        budget = min(self._budget, size // 2 - markers.MARKER_TOKENS)
        if (shortened := draft.shorten(self.strategy, content, budget)) is None:
            return
        kinds = tuple(sorted(selection.count_kinds(messages, chosen).items()))
        offloaded = Offloaded(reference=reference, method=self.strategy.method, messages=kinds)
        lines, shown = retrieval.count_lines(content), shortening.ends(shortened, max(0, budget))
        marker = Message("user", Text(markers.marker_text(offloaded, lines, shown), offloaded=offloaded))
        if (saved := size - draft.size_of(marker)) <= 0:
            return
        entry = markers.entry_for(marker.text, offloaded, None, with_text=True)
        action = draft.action(self.strategy.method, "messages", chosen, saved, reference)
        draft.steps.append(markers.Step(action, entry[0], entry))
        draft.origins = self._spliced(draft.origins, chosen, draft.origins[chosen[0]])
        draft.rewrite(self._spliced(messages, chosen, marker), self._marker_index(chosen))


def make_room(draft: Draft, last_resort: LastResort, room: int) -> bool:
    """Go through the last resort's stages, oldest content first, until the request fits. Say if any cut.

    A live skill or plan is spared the first time through.
    """
    if draft.narrowed(room)[1].high <= room:
        return False
    reached: dict[str, None] = {}
    for live_tools, (name, strategy) in product((draft.live_tools, {}), last_resort.stages()):
        # How much to take is only a guess where the count's range is wide, so a stage may have to run again.
        while (count := draft.narrowed(room)[1]).high > room:
            before, draft.live_tools = draft.request, live_tools
            if strategy._conditions.utilization:
                MessagePass(draft, strategy, room, 1, is_last_resort=True).run()
            else:
                blocks = BlockPass(draft, strategy)
                places = blocks.places(with_retrieved=True)
                if name == "previews":  # only what was shortened before
                    places = (place for place in places if place.block.offloaded)
                share = 1 - last_resort.TARGET * room / count.high
                blocks.shrink(places, enough=draft.counter.estimate(before).tokens * share)
            if draft.request is before:
                break
            reached[name] = None
    if reached:
        draft.notes.append(Note("last_resort", f"to fit, these were cut: {', '.join(reached)}"))
    return bool(reached)
