"""When shrinking blocks is not enough: old messages go whole, and then comes the last resort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TypeVar

from tokenport.catalog import rules_of
from tokenport.context import markers, retrieval, selection, shortening
from tokenport.context.cutting import BlockPass, Draft, Pass
from tokenport.context.measuring import describe
from tokenport.context.strategies import LastResort, Offload
from tokenport.counting.family import turn_start
from tokenport.messages import Block, Json, Message, Note, Offloaded, Reasoning, Text, ToolResult

T = TypeVar("T")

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

    def _marker_index(self, chosen: Sequence[int]) -> int:
        return chosen[0] if self._thinking_step is None else min(chosen[0], self._thinking_step)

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
            rest = _splice(messages, chosen, marker, self._marker_index(chosen))
            count = draft.sizes.estimate(replace(draft.request, messages=rest))
        return chosen

    def _candidates(self) -> list[range]:
        """The units that hold something which the strategy aims at, and nothing that must stay."""
        draft, messages = self.draft, self.draft.messages
        fixed = {index for index, message in enumerate(messages) if selection.is_fixed(message)}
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
            spared.update(
                [answer for index, answer in selection.answers(messages).items() if index in spared]
            )
            spared.update(selection.prompts_within(messages, draft.size_of, share * self.room))
        for index in range(len(messages)) if self.selector.exclude_tools else ():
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
        blocks: list[Block | Json] = list(map(selection.as_ordinary, messages[index].content))
        if selector.what == "media":
            blocks += [part for block in blocks if isinstance(block, ToolResult) for part in block.content]
        aimed = (block for block in blocks if selector.matches(selector.kind_of(block, messages, index)))
        return any(self.draft.size_of(block) > self.threshold for block in aimed)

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
        return is_crowded and draft.size_of_messages(chosen) < min(
            count - trigger, window * _WORTHWHILE_SHARE
        )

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
        draft.record(self.strategy.method, "messages", chosen, saved, reference, entry.key, entry)
        at = self._marker_index(chosen)
        draft.origins = _splice(draft.origins, chosen, draft.origins[chosen[0]], at)
        draft.rewrite(_splice(messages, chosen, marker, at), at)


def _splice(items: Sequence[T], chosen: Sequence[int], marker: T, at: int) -> tuple[T, ...]:
    """`items` without the chosen ones, and with the marker at `at`, which is not after the first of them."""
    gone = set(chosen)
    return (*items[:at], marker, *(items[index] for index in range(at, len(items)) if index not in gone))


def make_room(draft: Draft, last_resort: LastResort, room: int) -> bool:
    """Go through the last resort's stages, oldest content first, until the request fits. Say if any cut.

    A live skill or plan is spared the first time through.
    """
    reached: dict[str, None] = {}
    for live_tools, (name, strategy) in product((draft.live_tools, {}), last_resort.stages()):
        # How much to take is only a guess where the count's range is wide, so a stage may have to run again.
        while (count := draft.sizes.narrow(draft.request, draft.estimate(), room)[1]).high > room:
            before, draft.live_tools = draft.request, live_tools
            if strategy._conditions.utilization:
                MessagePass(draft, strategy, room, 1, is_last_resort=True).run()
            else:
                blocks = BlockPass(draft, strategy)
                places = blocks.places(with_retrieved=True)
                if name == "previews":  # only what was shortened before
                    places = (place for place in places if blocks.block_at(place).offloaded)
                share = 1 - last_resort.TARGET * room / count.high
                blocks.shrink(places, enough=draft.counter.estimate(before).tokens * share)
            if draft.request is before:
                break
            reached[name] = None
    if reached:
        draft.notes.append(Note("last_resort", f"to fit, these were cut: {', '.join(reached)}"))
    return bool(reached)
