"""The offline count: a family lists each part of a request on a `Tally`, and the `Estimator` prices it.

The parts are the system prompt, the tools, the framing, and then each message. A message's part is
remembered, so counting a history again tokenizes only what is new. Where a family has a slow, precise
tokenizer beside its fast one, as Claude has, samples of a long request correct the fast count.
"""

import json
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from itertools import accumulate, chain, compress, count, takewhile
from operator import add, attrgetter, not_
from typing import Any, NamedTuple

from tokenport.counting.family import Family, Profile
from tokenport.counting.tally import Tally, Uncertainty, to_bounds
from tokenport.counting.text import Counted, count_texts
from tokenport.counting.text.tokenizer import Tokenizer, before_any_fork
from tokenport.messages import Block, Json, Limits, Message, Note, Request, Target, Tool
from tokenport.messages.blocks import EMPTY
from tokenport.messages.caches import BoundedCache, Memo

PRECISE_BYTES = 32_000
"""A family's slow, precise tokenizer counts the parts that end within this many bytes of a request.
It also counts samples of the rest, and all of a request that is near the limit. It counts nothing where the
fast count settles whether the request fits: past the limit, or in a long request that is far from it."""
_LONG_BYTES = 100_000
"""A request with less than this after its precise start always gets samples, which take at most 0.2 s."""
_WIDEST_TRUSTED_ERROR = 0.15
"""Claude's table allows up to 13% for real agents' histories, and is within 1% of ctok on long ones.
For logs and other machine text it allows more, and is often 5% off."""
_NEAR_THE_LIMIT = 0.85


class Cost(NamedTuple):
    """A priced tally: the tokens of one part of a request, and how far they may be off."""

    content: float = 0
    framing: float = 0
    uncertainty: Uncertainty = Uncertainty()
    notes: tuple[Note, ...] = ()
    constants: Mapping[str, float] = EMPTY
    """How often each constant was used, from which constants are learned. Sums leave it out."""

    @property
    def tokens(self) -> float:
        return self.content + self.framing


def _sum(*costs: Cost) -> Cost:
    """Column by column, so that a long history takes no step in Python for each message."""
    content, framing, uncertainties, notes, _ = zip(Cost(), *costs, strict=True)
    add_up = partial(reduce, add)  # from Python 3.12 `sum` rounds in another way, which could change a count
    uncertainty = Uncertainty(*map(add_up, zip(*uncertainties, strict=True)))
    distinct_notes = tuple(dict.fromkeys(chain.from_iterable(notes)))
    return Cost(add_up(content), add_up(framing), uncertainty, distinct_notes)


@dataclass(frozen=True)
class Estimate:
    """The offline count of a whole request, before it is rounded."""

    costs: Sequence[Cost]
    """Of the system prompt, the tools, the framing, and then each message."""
    tokens: float
    uncertainty: Uncertainty
    breakdown: Mapping[str, float]
    notes: tuple[Note, ...]
    is_sampled: bool = False
    """The precise tokenizer has seen only samples of some of its text."""


@dataclass(slots=True)
class _Tallied:
    """A tally, with what has been worked out about it so far."""

    tally: Tally
    text_bytes: int
    fast: Cost | None = None
    precise: Cost | None = None
    windows: dict[tuple[int, int], int] = field(default_factory=dict)
    """What `_difference` found in each range of its bytes."""


class Estimator:
    """One family's offline count for one model. A given `tokenizer` replaces the family's own."""

    @before_any_fork()  # a profile may import its tokenizer
    def __init__(
        self, family: Family, target: Target, tokenizer: Tokenizer | None = None, limits: Limits | None = None
    ) -> None:
        self.family, self.target, self._limits = family, target, limits
        self.is_quick = False
        """Leave out the precise tokenizer, for traffic too large for it. Counts then have a wider range."""
        profile = family.profile(target)
        self.profile = replace(profile, tokenizer=tokenizer) if tokenizer else profile
        # Without this cache, a family that leaves constants out takes twice as long on short messages.
        self._notes_on_spelling = cache(partial(_notes_on_spelling, family, profile))
        self._lone_setting = family.setting(Request(), target)
        """For a part that is sized outside any request."""
        self._latest_tools: tuple[Hashable, Request, _Tallied] | None = None
        self._latest_sum: tuple[list[Cost], Cost] = [], Cost()
        self._memos: BoundedCache[Hashable, Memo[_Tallied]] = BoundedCache(64)

    def estimate(self, request: Request) -> Estimate:
        """Count a request that its format has prepared."""
        has_precise = self.profile.tokenizer.precise and not self.is_quick
        estimate = self._estimate(request, PRECISE_BYTES if has_precise else -1)
        if estimate.is_sampled and (limits := self._limits):
            _, low, high = estimate.uncertainty.around(estimate.tokens)
            if low <= limits.input and high >= _near(limits):
                return self._estimate(request, sys.maxsize)  # an error of sampling could hide an overflow
        return estimate

    def _estimate(self, request: Request, room: int) -> Estimate:
        """The precise tokenizer counts the parts that end within `room` bytes: none, if it is negative."""
        if skipped := self.family.first_read(request.messages):
            request = replace(request, messages=request.messages[skipped:])
        setting = self.family.setting(request, self.target)
        parts = self._parts_of(request, setting)

        ends = accumulate(map(attrgetter("text_bytes"), parts))
        leading = len(list(takewhile(lambda end: end <= room, ends)))
        rest = self._costs(parts[leading:], precise=False)
        precise = room >= 0 and not self._is_settled(parts, leading, rest)
        system, tools, framing, *messages = self._costs(parts[:leading], precise) + rest
        history, is_sampled = self._sum_history(messages), precise and bool(rest)
        correction = _correction(self.profile.tokenizer, parts, rest) if is_sampled else Cost()
        total = _sum(history, system, tools, framing, correction)

        tally = Tally(self.target, setting)
        if self.family.tally_request(tally, request):
            (whole,) = self._price([tally], precise and tally.text_bytes <= room)
            # In the breakdown, each part keeps its own size. The rest of the whole prompt counts as framing.
            beyond = whole.tokens - total.tokens
            framing = framing._replace(framing=framing.framing + beyond)
            total = whole._replace(content=total.content, framing=total.framing + beyond)
        elif tally.notes or tally.below or tally.above:
            remarks = Cost(uncertainty=Uncertainty(tally.below, tally.above), notes=tuple(tally.notes))
            total = _sum(total, remarks)
        unmeasured = total.tokens * self.profile.doubt
        return Estimate(
            costs=[system, tools, framing, *[Cost()] * skipped, *messages],
            tokens=total.tokens,
            uncertainty=total.uncertainty.plus(Uncertainty(below=unmeasured, above=unmeasured)),
            breakdown={
                "system": system.content,
                "tools": tools.content,
                "messages": max(0, history.content + correction.content),
                "framing": max(0, total.framing + framing.content),
            },
            notes=(*self.profile.notes, *total.notes),
            is_sampled=is_sampled,
        )

    def _is_settled(self, parts: Sequence[_Tallied], leading: int, rest: Sequence[Cost]) -> bool:
        """Whether the fast tokenizer leaves no doubt about the limit. `rest` is its price after `leading`."""
        if self._limits is None:
            return False
        if (tokens := sum(map(attrgetter("content"), rest))) > self._limits.input:
            doubt = sum(each.below + each.text_bias for each in map(attrgetter("uncertainty"), rest))
            return bool(tokens - doubt > self._limits.input)  # no precision would bring it back
        if sum(map(attrgetter("text_bytes"), parts[leading:])) <= _LONG_BYTES:
            return False
        whole = _sum(*self._costs(parts[:leading]), *rest)
        # A fast tokenizer that states no error has no range to go by.
        is_trusted = 0 < whole.uncertainty.text_error <= _WIDEST_TRUSTED_ERROR * whole.tokens
        return is_trusted and whole.uncertainty.around(whole.tokens)[2] < _near(self._limits)

    def size(self, part: Message | Block | Json | Tool) -> float:
        """The tokens that a part takes wherever it stands: the same on every Python version."""
        if isinstance(part, Message):
            return self._costs(self._message_parts([part], self._lone_setting, is_current=True))[0].tokens
        write = self.family.tally_tool if isinstance(part, Tool) else self.family.tally_block
        return self._price([self._tally(write, part, self._lone_setting)])[0].content

    def estimate_text(self, text: str) -> Cost:
        """A bare text, without framing. A long one is corrected from samples, as a request is."""
        tokenizer = self.profile.tokenizer
        parts = self._new_parts([self._tally(self.family.tally_text, text, self._lone_setting)])
        if tokenizer.precise and parts[0].text_bytes > PRECISE_BYTES:
            costs = self._costs(parts)
            return _sum(*costs, _correction(tokenizer, parts, costs))
        return self._costs(parts, precise=bool(tokenizer.precise))[0]

    # --- Listing the parts ---

    def _tally(self, write: Callable[..., None], what: Any, setting: Any, is_current: bool = True) -> Tally:
        """What `write`, one of the family's methods, lists for a part of a request."""
        write(tally := Tally(self.target, setting, is_current), what)
        if others := self.family.other_settings(setting):
            tally._alternatives = [self._tally(write, what, other, is_current) for other in others]
        return tally

    def _parts_of(self, request: Request, setting: Hashable) -> list[_Tallied]:
        writers, messages = (self.family.tally_system, self.family.tally_framing), request.messages
        system, framing = self._new_parts([self._tally(write, request, setting) for write in writers])
        start = (self.profile.turn_start or self.family.turn_start)(messages)
        earlier = self._message_parts(messages[:start], setting, is_current=False)
        current = self._message_parts(messages[start:], setting, is_current=True)
        return [system, self._tools_part(request, setting), framing, *earlier, *current]

    def _tools_part(self, request: Request, setting: Hashable) -> _Tallied:
        """An agent sends the same tools every turn. Counting 40 takes 0.4 ms if kept, and 4.5 ms if not."""
        request, latest = replace(request, messages=()), self._latest_tools
        if not (latest and latest[:2] == (setting, request) and _spelled_alike(latest[1], request)):
            (part,) = self._new_parts([self._tally(self.family.tally_tools, request, setting)])
            latest = self._latest_tools = setting, request, part
        return latest[2]

    def _message_parts(
        self, messages: Sequence[Message], setting: Hashable, is_current: bool
    ) -> list[_Tallied]:
        """Each message's part is remembered: counting 1,000 again takes 2 ms with this, and 30 ms without."""
        memo = self._memos.get((setting, is_current)) or self._memos.put((setting, is_current), Memo())
        parts: list[Any] = memo.get_each(messages)
        if not all(parts):
            new, write = list(compress(count(), map(not_, parts))), self.family.tally_message
            tallies = [self._tally(write, messages[index], setting, is_current) for index in new]
            for index, part in zip(new, self._new_parts(tallies), strict=True):
                parts[index] = memo.put(messages[index], part)
        return parts

    def _new_parts(self, tallies: Sequence[Tally]) -> list[_Tallied]:
        if self.profile.tokenizer.precise:
            return [_Tallied(tally, tally.text_bytes) for tally in tallies]
        # With one tokenizer a part has one price, so its texts, which may be long copies, are not kept.
        blank = Tally(self.target)
        return [_Tallied(blank, 0, fast=cost) for cost in self._price(tallies)]

    # --- Pricing them ---

    def _costs(self, parts: Sequence[_Tallied], precise: bool = False) -> list[Cost]:
        """What the parts cost by one of the tokenizers. Only those new to it take a step in Python."""
        kind = "precise" if precise else "fast"
        if all(costs := list(map(attrgetter(kind), parts))):
            return costs
        new = list(compress(parts, map(not_, costs)))
        for part, cost in zip(new, self._price([part.tally for part in new], precise), strict=True):
            setattr(part, kind, cost)
        return list(map(attrgetter(kind), parts))

    def _sum_history(self, costs: list[Cost]) -> Cost:
        """Go on from the latest sum if it was of the first of these costs. It saves 30% of a long recount."""
        # The last few are left out of what is kept, since a new prompt ends their turn and prices them again.
        settled, latest = costs[:-8], costs[-8:]
        summed, total = self._latest_sum
        total = _sum(total, *settled[len(summed) :]) if settled[: len(summed)] == summed else _sum(*settled)
        self._latest_sum = settled, total
        return _sum(total, *latest)

    def _price(self, tallies: Sequence[Tally], precise: bool = False) -> list[Cost]:
        """The texts of all the tallies go to the tokenizer in one batch."""
        fast = self.profile.tokenizer
        texts = [text for tally in tallies for text, _ in tally._texts]
        counted = count_texts((precise and fast.precise) or fast, texts)
        return [self._cost(tally, counted) for tally in tallies]

    def _cost(self, tally: Tally, counted: Mapping[str, Counted]) -> Cost:
        """Add up a tally: its known figures, its texts, and each constant at the profile's value."""
        values, spreads = self.profile.constants, self.profile.spreads
        content, bias, variance = tally.known_tokens, 0.0, 0.0
        used = dict(tally._content_constants)
        for text, scale in tally._texts:
            tokens, text_bias, text_variance = counted[text]
            content += tokens
            bias += text_bias
            variance += text_variance
            if scale:
                used[scale] = used.get(scale, 0) + tokens
        content += sum(values.get(name, 0) * times for name, times in used.items())
        framing = tally._known_framing
        for name, times in tally._framing_constants.items():
            framing += values.get(name, 0) * times
            used[name] = used.get(name, 0) + times
        spread = sum(spreads.get(name, 0) * abs(times) for name, times in used.items())
        uncertainty = Uncertainty(tally.below, tally.above, bias, variance, spread)
        if not used.keys().isdisjoint(self.profile.bounds):
            uncertainty = uncertainty.plus(to_bounds(used, values, self.profile.bounds))
        for other in self._price(tally._alternatives) if tally._alternatives else ():
            uncertainty = uncertainty.covering(other.uncertainty, other.tokens - (content + framing))
        notes = (*tally.notes, *chain.from_iterable(map(self._notes_on_spelling, used)))
        return Cost(content, framing, uncertainty, notes, used)


def _near(limits: Limits) -> float:
    """The size from which a request is near the limit, if it asks for the longest reply."""
    return _NEAR_THE_LIMIT * limits.room_for_input(limits.output or 0)


def _spelled_alike(first: Request, second: Request) -> bool:
    """JSON that compares equal may still be written differently: keys in another order, or 1.0 for 1."""
    parts = [(*request.tools, request.response_schema, request.extras) for request in (first, second)]
    spelling = partial(json.dumps, default=vars)
    return all(one is other or spelling(one) == spelling(other) for one, other in zip(*parts, strict=True))


# --- Correcting a long request from samples ---
#
# The request's texts are taken as one stream of bytes, cut into stretches that grow with their offset. Each
# stretch starts with a window that both tokenizers count, and their difference for each byte is applied to
# the whole stretch. Offsets alone decide where the windows lie, so a new message changes no earlier window.

_WINDOW_BYTES = 320
_SHORTEST_STRETCH = 800
_GROWTH = 0.03
"""A stretch is this share of its offset, so 4 MB take about 150 windows."""
_STANDARD_ERRORS = 2.5
_SAMPLING_BIAS = 0.006
"""The share by which a corrected count may be off however long it is, as from the windows' cut edges."""
_MOST_WINDOWS = 1_000


def _correction(tokenizer: Tokenizer, parts: Sequence[_Tallied], rest: Sequence[Cost]) -> Cost:
    """What samples add to `rest`, the fast costs of the last parts. Their error replaces the fast one's."""
    offsets = list(accumulate(map(attrgetter("text_bytes"), parts), initial=0))
    start = offsets[len(parts) - len(rest)]
    tokens = variance = last_rate = 0.0
    while start < offsets[-1]:
        end = min(start + max(_SHORTEST_STRETCH, int(start * _GROWTH)), offsets[-1])
        window_end = min(start + _WINDOW_BYTES, end)
        touched = range(bisect_right(offsets, start) - 1, bisect_left(offsets, window_end))
        found = [_difference(tokenizer, parts[i], offsets[i], start, window_end) for i in touched]
        rate = sum(found) / (window_end - start)
        tokens += rate * (end - start)
        # The error is how far a window is from the rest of its stretch. That is unknown, so the
        # difference between neighbouring windows stands in for it.
        variance += ((rate - last_rate) * (end - window_end)) ** 2 / 2
        start, last_rate = end, rate
    inexact = (cost for cost in rest if cost.uncertainty.text_bias)
    bias = sum(_SAMPLING_BIAS * cost.content - cost.uncertainty.text_bias for cost in inexact)
    return Cost(tokens, uncertainty=Uncertainty(text_bias=bias, text_variance=_STANDARD_ERRORS**2 * variance))


def _difference(tokenizer: Tokenizer, part: _Tallied, offset: int, start: int, end: int) -> int:
    """How many more tokens the precise tokenizer finds in the bytes of a window that lie in one part.

    The part begins at `offset` in the stream. Remembering the answers nearly halves a recount of 1,000
    short messages.
    """
    span = max(0, start - offset), min(end - offset, part.text_bytes)
    if (known := part.windows.get(span)) is not None:
        return known
    if len(part.windows) > _MOST_WINDOWS:  # each new offset of a message adds other windows
        part.windows.clear()
    texts, window = [text for text, _ in part.tally._texts], []
    first, last = (round(edge / max(1, part.text_bytes) * sum(map(len, texts))) for edge in span)
    for text in texts:
        if first < len(text) and last > 0:
            window.append(text[max(0, first) : last])
        first, last = first - len(text), last - len(text)
    fast, precise = (count_texts(each, window) for each in (tokenizer, tokenizer.precise or tokenizer))
    return part.windows.setdefault(span, sum(precise[text][0] - fast[text][0] for text in window))


# --- Misspelt constants ---

_STANDARD = frozenset({"request", "system", "message", "tools", "tool", "tool_call", "tool_result"})


def _notes_on_spelling(family: Family, profile: Profile, name: str) -> tuple[Note, ...]:
    """A note if a tally lists `name`, and the profile gives a figure under nearly that name instead.

    It cannot be an error: leaving a constant out is a way to make it 0, and two names may well be alike.
    """
    if family._has_learned_constants:
        return ()
    keys = {*profile.constants, *profile.spreads, *profile.bounds}
    # `tool` and `tools` are both standard, and two constants that both have values are both meant.
    meant = {name, *(profile.constants if name in profile.constants else ())}
    if not (suspects := keys - meant - (_STANDARD if name in _STANDARD else set())):
        return ()
    from difflib import get_close_matches

    message = f"{family!r} uses the constant {name!r}, but has a figure for"
    near = get_close_matches(name, suspects, n=1, cutoff=0.8)
    return tuple(Note("unknown_constant", f"{message} {each!r}") for each in near)
