"""Prompt caches on paper: what a provider's would read for a call, and why a recorded call read less.

A cache matches a prefix. So a `Prompt` lays a request out as pieces, in the order that caches see them, and
knows how many of them the call before had too. The calls of an agent share nearly all of their pieces, and
each step here takes time only for those that changed. A `Visit` adds what the recorded cache did with the
prompt, and a `SimulatedCache` says what another model's would. Their rules are in `catalog.prompt_caches`.
"""

import copy
import json
import operator
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

from tokenport.catalog.prompt_caches import PromptCache, prompt_cache_of
from tokenport.counting.family import turn_start
from tokenport.json_values import value_at
from tokenport.messages import CachePoint, Reasoning, Request, Text, ToolCall, ToolResult, Usage
from tokenport.messages.caches import shared_length
from tokenport.messages.serialize import essence
from tokenport.model import Model, counter_of
from tokenport.recordings.calls import RecordedCall
from tokenport.recordings.windows import shared_messages, tool_label

# An automatic cache matches part of a text too. Pieces end with a line, so that after a change of length,
# such as a longer date, the later pieces are the same again.
_PIECE_OF_TEXT = re.compile(r".{1,300}[^\n]{0,700}\n?", re.DOTALL)
# A change of one of these voids the cached messages: see Anthropic's guide to caching, and OpenAI's reasons
# for a miss in its SDK.
_SETTINGS = ("tool_choice", "thinking", "response_schema")
_OWN_SETTINGS = ("speed", "service_tier", "prompt_cache_key", "verbosity", "text.verbosity")
_SEARCHED_PIECES = 64
"""How far before the first change an entry is looked for, besides in the tools and the system prompt."""
_SMALL_TOKENS, _SMALL_SHARE = 256, 0.2
"""A call that read no more than either of these below what it could have did not miss."""


class Piece(NamedTuple):
    """A tool, a setting, a block or a stretch of a long text."""

    digest: int
    tokens: float
    """On the recorded model, without framing."""
    kind: str
    """`unlogged`, `tool`, `system`, `setting`, `reasoning`, `call`, `result` or `message`."""
    name: str = ""
    """Of the tool or the setting, or else the role."""
    text: str = ""
    """The stretch of text, a setting's value, or the arguments of the call behind a result."""
    message: int = 0
    """The number of its message, from 1. It is 0 for what comes before the messages."""
    ends_block: bool = True
    point: CachePoint | None = None


class Prompt:
    """The latest request of a conversation as pieces, and how it differs from the one before."""

    def __init__(self) -> None:
        self.request = Request()
        self.pieces: list[Piece] = []
        self.prefixes = [0]
        """The digest of the first n pieces."""
        self.ends = [0.0]
        """The tokens of the first n pieces."""
        self._thoughts = [0.0]
        """Those of them that are reasoning."""
        self.points: dict[int, CachePoint] = {}
        """The request's cache points, by the number of pieces before each."""
        self.sizes: Counter[tuple[str, str]] = Counter()
        """The tokens of each kind and name."""
        self.head = 0
        """How many pieces come before the messages."""
        self.shared = 0
        """How many leading pieces the request before had too."""
        self.replaced: list[Piece] = []
        """The pieces which that request had after those."""
        self.stale_reasoning: int | None = None
        """If a turn has just begun: how many pieces come before the first reasoning of the last one."""
        self._turn = 0
        self.unlogged: Piece | None = None
        """What stands for the start of the request, if the log lacks it."""
        self._opening: object = None
        """All that the pieces before the messages were made from."""
        self._calls: dict[str, ToolCall] = {}

    def copy(self) -> Self:
        """A prompt for another conversation, whose first request will be held against this one."""
        other = copy.copy(self)
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()}, _calls={})
        return other

    def advance(self, request: Request, model: Model, unlogged: Piece | None = None) -> None:
        """Move on to the next request. Only the messages that changed, and any new opening, are sized."""
        before, kept = self.request, shared_messages(self.request.messages, request.messages)
        start, fresh = self._start_of(kept), []
        # Equal schemas may list their keys in another order, which a cache takes for a change.
        schemas = [json.dumps(essence(tool)) for tool in request.tools]
        opening = unlogged, request.system, request.tools, schemas, _settings(request)
        if opening != self._opening:
            head = [*filter(None, [unlogged]), *self._head(request, model)]
            fresh, start, self.head = head + self.pieces[self.head : start], 0, len(head)
        for number, message in enumerate(request.messages[kept:], kept + 1):
            for block in message.content:
                fresh += self._pieces(block, "message", message.role, number, model)
        self._replace_from(start, fresh)

        # Find where the user's latest turn begins. If the last one's start was kept, only new messages can
        # hold a later one. Some models then drop the last turn's reasoning, which voids the cache from there.
        last_turn, scanned = self._turn, max(0, kept - 1) if self._turn < kept else 0
        if (found := turn_start(request.messages[scanned:])) or not scanned:
            self._turn = scanned + found
        ended = range(self._start_of(last_turn), self.shared) if self._turn > last_turn else ()
        self.stale_reasoning = next((n for n in ended if self.pieces[n].kind == "reasoning"), None)
        # Counts are remembered by identity, so the messages that were read anew give way to the equal ones.
        if kept and before.messages[kept - 1] is not request.messages[kept - 1]:
            request = replace(request, messages=before.messages[:kept] + request.messages[kept:])
        self.request, self.unlogged, self._opening = request, unlogged, opening

    def asked_points(self) -> dict[int, CachePoint]:
        """With the one that the provider is asked to put at the end."""
        return ({len(self.pieces): self.request.cache} if self.request.cache else {}) | self.points

    def usual_points(self, lifetime: str | None) -> dict[int, CachePoint]:
        """After the system prompt and at the end, which is where `cache=True` and most agents put them."""
        return dict.fromkeys([self.head, len(self.pieces)], CachePoint(lifetime))

    def reasoning_tokens(self, kept: str) -> int:
        """The size of the reasoning that a model with this `Traits.reasoning_kept` would still read."""
        start = {"all_turns": 0, "current_turn": self._start_of(self._turn)}.get(kept, -1)
        return round(self._thoughts[-1] - self._thoughts[start])

    def reaches(self, point: int, entry: int, rules: PromptCache) -> bool:
        """Whether the provider looks back from a point as far as an entry. Both are numbers of pieces."""
        if rules.look_back is None or point - entry <= rules.look_back:
            return point >= entry
        kinds = [piece.kind for piece in self.pieces[entry:point] if piece.ends_block]
        in_runs = sum(a == b in ("call", "result") for a, b in pairwise(kinds))
        return len(kinds) - in_runs * rules.joins_runs <= rules.look_back

    def _start_of(self, messages: int) -> int:
        return bisect_left(self.pieces, messages + 1, key=operator.attrgetter("message"))

    def _replace_from(self, start: int, fresh: list[Piece]) -> None:
        stale = self.pieces[start:]
        same = shared_length(stale, fresh, lambda old, new: old.digest == new.digest)
        self.shared, self.replaced = start + same, stale[same:]
        del self.pieces[start:]
        for sums in (self.prefixes, self.ends, self._thoughts):
            del sums[start + 1 :]
        self.points = {end: point for end, point in self.points.items() if end <= start}
        for piece in stale:
            self.sizes[piece.kind, piece.name] -= round(piece.tokens)
        for piece in fresh:
            self.pieces.append(piece)
            self.prefixes.append(hash((self.prefixes[-1], piece.digest)))
            self.ends.append(self.ends[-1] + piece.tokens)
            self._thoughts.append(self._thoughts[-1] + piece.tokens * (piece.kind == "reasoning"))
            self.sizes[piece.kind, piece.name] += round(piece.tokens)
            if piece.point:
                self.points[len(self.pieces)] = piece.point

    def _head(self, request: Request, model: Model) -> Iterator[Piece]:
        for tool in request.tools:
            yield from self._pieces(tool, "tool", tool_label(tool), 0, model)
        for block in request.system:
            yield from self._pieces(block, "system", "", 0, model)
        for name, value in _settings(request).items():
            yield Piece(hash((name, value)), 0, "setting", name, value, ends_block=False)

    def _pieces(self, part: Any, kind: str, name: str, message: int, model: Model) -> Iterator[Piece]:
        tokens, text = model.count_part(part), ""
        match part:
            case Text():
                for found in _PIECE_OF_TEXT.finditer(part.text):
                    is_last, text = found.end() == len(part.text), found[0]
                    share, point = tokens * len(text) / len(part.text), part.cache if is_last else None
                    yield Piece(hash((name, text)), share, kind, name, text, message, is_last, point)
                return
            case Reasoning():
                kind = "reasoning"
            case ToolCall():
                kind, name, self._calls[part.id] = "call", part.name, part
            case ToolResult():
                call = self._calls.get(part.call_id) or ToolCall("", part.name or "unknown tool")
                kind, name, text = "result", call.name, " ".join(map(str, call.arguments.values()))[:500]
        yield Piece(hash(json.dumps(essence(part))), tokens, kind, name, text, message, point=part.cache)


def _settings(request: Request) -> dict[str, str]:
    given = {name: getattr(request, name) for name in _SETTINGS}
    given |= {path: value_at(fields, path) for fields in request.extras.values() for path in _OWN_SETTINGS}
    return {name: repr(value) for name, value in given.items() if value is not None}


# What the recorded cache did


class Visit:
    """A recorded call, as its provider's cache saw it.

    Attributes:
        prompt: Its conversation's, which goes on to advance with the later calls.
        read: The tokens that it read from the cache.
        time: In seconds, if the log has times.
        previous_time: That of the call which `Prompt.shared` goes by.
        lifetime: That of the cache points which the conversation's log does not show.
        shows_points: Its cache points, or their lack, were the caller's choice and are in the log.
        repeated: How much of the earlier prompt it sent again, wherever that now stands, in the tokens that
            were reported then. Of those, it could have read the `reusable`.
        is_unknown: The server held or added a part of the prompt.
        warm_share: The share of the prompt that was in the cache, though nothing in the log put it there.
    """

    def __init__(self, call: RecordedCall, usage: Usage, prompt: Prompt, earlier: "Visit | None") -> None:
        """`prompt` has just advanced to the call from that of `earlier`."""
        self.prompt, self.model = prompt, call.model()
        self.rules = prompt_cache_of((counter := counter_of(self.model)).target)
        self.tokens, self.read = usage.input_tokens or 0, usage.cache_read_tokens or 0
        self.time: float | None = call.time.timestamp() if call.time else None
        self.previous_time = earlier.time if earlier else None
        before = earlier if earlier and earlier.prompt is prompt else None  # in the same conversation
        self.lifetime: str | None = before.lifetime if before else None
        if usage.cache_write_tokens:
            self.lifetime = "1h" if usage.cache_write_1h_tokens else None

        # A log may leave out the points of a request, and still show by its usage that there were some.
        asked, used_cache = prompt.asked_points(), self.read or usage.cache_write_tokens
        hides_points = not asked and (prompt.unlogged or (self.rules.opt_in and used_cache))
        self.points = prompt.usual_points(self.lifetime) if hides_points else asked
        self.shows_points = self.rules.kind == "points" and not hides_points

        # The pieces are sized offline, so they give only the share of the earlier call's reported tokens.
        sent_again = {piece.digest for piece in prompt.pieces[prompt.shared :]}
        moved = sum(piece.tokens for piece in prompt.replaced if piece.digest in sent_again)
        same, replaced = prompt.ends[prompt.shared], sum(piece.tokens for piece in prompt.replaced)
        self.repeated: int = round(earlier.tokens * (same + moved) / (same + replaced or 1)) if earlier else 0
        self.reusable = min(self.tokens, self.repeated)

        self.is_unknown = call.flaw == "server_tools" or bool(counter.stored_state(prompt.request))
        is_warm = self.is_unknown or (before is None and is_much_less(self.reusable, self.read))
        self.warm_share = self.read / (self.tokens or 1) * is_warm

    def cause_of_miss(self, earlier: "Visit") -> tuple[str, str]:
        """The first cause, as a code and in words. The words may quote the prompt."""
        prompt, rules, repeated = self.prompt, self.rules, self.repeated
        if self.is_unknown:
            return "unknown", "the server held or added a part of the prompt"
        if (info := self.model.model_info()).id != (before := earlier.model.model_info().id):
            return "setting", f"the model changed from {before}"
        if repeated < (least := rules.minimum):
            return "below_minimum", f"{repeated:,} tokens repeat, and {info.id} caches {least:,} or more"
        if rules.opt_in and not (self.points and earlier.points):
            lacking = "the call before" if self.points else "the request"
            return "no_cache_point", f"{lacking} has no cache point"
        lifetime = _lifetime_of(earlier.points.get(max(earlier.points, default=0)), rules) / 60
        lapse = (self.time - earlier.time) / 60 if self.time and earlier.time else None
        if lapse and lapse > lifetime and not (prompt.replaced and self.read):
            return "expired", f"{lapse:,.1f} minutes passed, and an entry is only sure to last {lifetime:g}"
        # Another conversation has other messages, which is no fault unless they come before something shared.
        shared = prompt.ends[prompt.shared]
        may_differ = earlier.prompt is not prompt and not is_much_less(2 * shared, repeated)
        if prompt.replaced and not (may_differ and prompt.replaced[0].message):
            return _change(prompt)
        if info.traits.reasoning_kept == "current_turn" and prompt.stale_reasoning is not None:
            number = prompt.pieces[prompt.stale_reasoning].message
            return "message", f"a new turn dropped the model's thinking, from message {number} on"
        if rules.kind == "points":
            entry = max((end for end in earlier.points if end <= prompt.shared), default=0)
            if is_much_less(prompt.ends[entry], shared) and (rules.opt_in or prompt.replaced):
                return "no_cache_point", "no cache point marks the end of what repeats"
            if rules.opt_in and not any(prompt.reaches(end, entry, rules) for end in self.points):
                return "no_cache_point", f"no point is within {rules.look_back} blocks after the last call's"
        if prompt.unlogged:
            return "unknown", "the log lacks the system prompt or the tools, which may have changed"
        return "unknown", "the log has no times" if lapse is None else "the prefix was the same, and recent"


def is_much_less(tokens: float, than: float) -> bool:
    return than - tokens > max(_SMALL_TOKENS, _SMALL_SHARE * than)


def _lifetime_of(point: CachePoint | None, rules: PromptCache) -> float:
    return rules.long_seconds if point and point.ttl and point.ttl == rules.long_ttl else rules.seconds


def _change(prompt: Prompt) -> tuple[str, str]:
    """Name the first piece that differs from the earlier prompt's."""
    old, later = prompt.replaced[0], prompt.pieces[prompt.shared :]
    new = later[0] if later else old
    # Where something was added or removed, the piece that stands earlier in a prompt is the one to blame.
    order = ["unlogged", "tool", "system", "setting", new.kind, old.kind]
    piece = min(new, old, key=lambda each: order.index(each.kind))
    if piece.kind in ("tool", "setting"):
        was = {each.name for each in prompt.replaced if each.kind == piece.kind}
        now = {each.name for each in later if each.kind == piece.kind}
        if old.name == new.name:
            return piece.kind, f"the {piece.kind} {piece.name} changed"
        if old.kind == piece.kind and old.name not in now:
            return piece.kind, f"the {piece.kind} {old.name} was removed"
        return piece.kind, f"the {piece.kind} {piece.name} {'moved' if piece.name in was else 'was added'}"
    quoted = ""
    if piece.kind in ("system", "message") and piece.text:
        line = piece.text.rfind("\n", 0, shared_length(old.text, new.text, operator.eq)) + 1
        quoted = f" at: {piece.text[line:].strip().partition(chr(10))[0]}"
    if piece.kind == "system":
        return "system", f"the system prompt changed{quoted}"
    if piece.kind == "unlogged":
        return "unknown", "a part that the log lacks changed"
    what = f"a {old.kind} of {old.name}" if old.kind in ("call", "result") else old.name
    return "message", f"message {old.message} ({what}) changed or was removed{quoted}"


# What another model's cache would do


class _Entry(NamedTuple):
    """A cached prefix."""

    used: float | None
    """When it was last written or read, in seconds. `None` if the log has no times."""
    lifetime: float
    tokens: int


class SimulatedCache:
    """One model's cache, which follows its provider's documented rules and never loses an entry early."""

    def __init__(self, model: Model) -> None:
        self.rules, traits = prompt_cache_of(counter_of(model).target), model.model_info().traits
        self._drops_reasoning = traits.thinking != "none" and traits.reasoning_kept == "current_turn"
        self._entries: dict[int, _Entry] = {}
        """By the digest of the prefix."""

    def use(self, prompt: Prompt, tokens: int, points: dict[int, CachePoint], visit: Visit) -> dict[str, Any]:
        """What is read and written of this much input, as fields of a `Usage`.

        `points` are the cache points, by the number of pieces before each.
        """
        rules, entries, prefixes, last = self.rules, self._entries, prompt.prefixes, len(prompt.pieces)

        def tokens_in(end: int) -> int:
            return round(tokens * prompt.ends[end] / (prompt.ends[-1] or 1))

        def is_cached(end: int) -> bool:
            # Files are read one after another, so a call may come before the one that wrote the entry.
            if (entry := entries.get(prefixes[end])) is None:
                return False
            return visit.time is None or entry.used is None or abs(visit.time - entry.used) <= entry.lifetime

        # Where an entry may end, and which of this call's points are long enough to write one.
        stale = prompt.stale_reasoning if self._drops_reasoning else None
        shared, valid = (prompt.shared, last) if stale is None else (stale, stale)
        nearby = range(valid, max(prompt.head, shared - _SEARCHED_PIECES), -1)
        places = [*nearby, *range(prompt.head, 0, -1)]  # the longest prefix first
        if rules.kind == "automatic":  # as if every place were a point
            points = dict.fromkeys([last, *places], CachePoint())
            if not is_cached(shared):
                entries[prefixes[shared]] = _Entry(visit.previous_time, rules.seconds, tokens_in(shared))
        else:
            points = points if rules.opt_in else {last: CachePoint()} | points
            points = dict(sorted(points.items())[-rules.most_points :]) if rules.kind == "points" else {}
        lives = {end: _lifetime_of(points[end], rules) for end in points if tokens_in(end) >= rules.minimum}

        # The longest entry that a point reaches is read, which renews it. Then each point writes its own.
        read = round(tokens * visit.warm_share) if lives else 0
        for end in filter(is_cached, places):
            if any(prompt.reaches(point, end, rules) for point in lives):
                entry = entries[prefixes[end]] = entries[prefixes[end]]._replace(used=visit.time)
                read = max(read, min(entry.tokens, tokens))
                break
        read = read // rules.step * rules.step if read >= rules.minimum else 0
        entries |= {prefixes[end]: _Entry(visit.time, lives[end], tokens_in(end)) for end in lives}

        # A write is billed from the end of the read to the last point. Those of longer life come first.
        last_long = max((end for end in lives if lives[end] > rules.seconds), default=0)
        written, long = (max(0, tokens_in(end) - read) for end in (max(lives, default=0), last_long))
        billed = {"cache_read_tokens": read, "cache_write_tokens": written * (rules.kind == "points")}
        if rules.long_ttl in ("1h", "12h"):  # which are billed apart
            billed[f"cache_write_{rules.long_ttl}_tokens"] = long
        return billed
