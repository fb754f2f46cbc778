"""One fit from start to end: resume from earlier cuts, measure, cut, store, and write back.

`Fit.run` is the whole story, with a method for each step. The details are elsewhere: `markers` resumes,
`drafts` measures, `cutting` cuts, and `conversations` stores. Writing back ends this file.
"""

import logging
import math
import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

from tokenport import errors
from tokenport.catalog import rules_of
from tokenport.context import cutting, drafts, markers, selection
from tokenport.context.conversations import Records
from tokenport.context.drafts import Draft, FitCounter
from tokenport.context.retrieval import RETRIEVAL_TOOL, is_offered
from tokenport.context.strategies import Pipeline
from tokenport.errors import ContextOverflowError, ProviderError, RequestTooLargeError, StoreError
from tokenport.messages import Block, JsonObject, Message, Note, Reply, Request, Text, TokenCount, Tool, Usage
from tokenport.model import Model, counter_of, notify
from tokenport.model.counter import Counter
from tokenport.model.outcomes import Event
from tokenport.reading import SourcedRequest, sdks

_MAX_ROUNDS = 4
MAX_RETRIES = 3
# After a refusal, the next request takes at most this share of the refused one's size.
_SHARE_AFTER_REFUSAL = 0.8
# A last message that takes more than this share of the room may be the cause of a fit's cuts.
_SMALL_SHARE = 0.25
_NOT_RETRIEVABLE = Note("not_retrievable", "without retrieval_tool, the model cannot read back what was cut")
# A refusal in unknown words is taken for an overflow if the request may fill this share of the room.
_NEAR_THE_WINDOW = 0.75
_REFUSALS = (errors.InvalidRequestError, RequestTooLargeError)
_ABOUT_THE_OUTPUT_LIMIT = re.compile(r"max_?(output_?|completion_?|new_?)?tokens", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """A fitted request, and what it took to fit it."""

    request: Request
    """The fitted request, ready to send."""
    before: TokenCount
    """The size of the request that was given."""
    after: TokenCount
    """The size of the fitted request."""
    actions: tuple[markers.Action, ...] = ()
    """What was taken out, in order."""
    notes: tuple[Note, ...] = ()
    """What failed, or could not be reached."""
    summarizer_usage: Usage | None = field(default=None, compare=False)
    """What this fit's calls to summarizers used, failed summaries included. `None` if it made none."""

    @cached_property
    def messages(self) -> list[Any]:
        """The fitted history, in the form that it was given. An untouched message is the very same object."""
        # A fit attaches the writer outside the fields, where `asdict` and `replace` do not see it.
        write = vars(self).get("_write_messages")
        return write() if write else list(self.request.messages)

    @cached_property
    def tools(self) -> Any:
        """The tools to send with `messages`, in the form given. An SDK's also hold the retrieval tool."""
        return list(self.request.tools)  # unless the fit has put the caller's own here

    def __getstate__(self) -> dict[str, Any]:
        """A copy takes the written messages, since their writer holds the model's counter."""
        state = {**vars(self), "messages": self.messages}
        state.pop("_write_messages", None)
        return state


@dataclass(frozen=True, kw_only=True)
class FitEvent(Event):
    """A `ContextManager` fitted a request to this model."""

    result: FitResult
    """The fit, as the caller received it."""


@dataclass(frozen=True, kw_only=True)
class FittedReply(Reply):
    """A reply to a request that a `ContextManager` fitted and sent."""

    fit: FitResult = field(compare=False, repr=False)
    """The fit of the request that was answered."""

    @property
    def conversation(self) -> Request:
        """The request that was sent, with this reply at its end: what the next turn adds to."""
        return self.fit.request.append(self.message)


@dataclass(eq=False)
class Fit:
    """Fits a history, and fits it further each time that the provider refuses it."""

    model: Model
    history: SourcedRequest
    pipeline: Pipeline
    records: Records
    learned_limits: dict[str, int]
    """By model id, the limit that a refusal named, where that was below the one that we knew."""
    is_hopeful: bool
    """See `FitCounter.is_hopeful`."""
    options: JsonObject | None = None
    dry_run: bool = False
    sends: bool = False
    """Whether the manager sends the request itself, as in `generate`."""
    tools: Any = None
    """The tools as the caller spelled them, for `FitResult.tools`."""

    def __post_init__(self) -> None:
        model, request, counter = self.model, self.history.request, counter_of(self.model)
        self._started, self._retries = time.perf_counter(), 0
        self._is_tentative = False
        """A refusal may not have been an overflow, so the latest cuts are remembered only if they help."""
        # The retrieval tool joins those of a caller's own SDK from the first call on, since a change of tools
        # voids the provider's whole cache.
        lacks_tool = self.tools is not None and not is_offered(request)
        if lacks_tool and (tools := sdks.with_tool(self.tools, RETRIEVAL_TOOL, self.history, counter.target)):
            self.tools, request = tools, counter.read(request, tools=tools)
        drafts.learn_window(model, request)
        self._nominal_room, self._output = drafts.room_for(model, request, self.options)
        # A caller who gives no tools has no loop that would answer a call.
        offers_retrieval = self.sends and any(isinstance(tool, Tool) for tool in request.tools)
        if offers_retrieval and _cannot_read_back(request):
            request = replace(request, tools=(*request.tools, RETRIEVAL_TOOL))
        sizes, live_tools = self._counter_for(request), self.history.live_tools
        self._start = Draft(request, sizes, self.records.store, self.dry_run, offers_retrieval, live_tools)
        """The history with no cut of this fit's, or of any that it resumes from."""
        self._draft = self._start
        """The latest draft whose cuts are safe in the store. `_after` is its size."""
        self._sources: Sequence[int] = self._start.origins
        """For each message of `_start`, its index in the history. Splitting off a marker shifts them."""

    @property
    def _room(self) -> int:
        """The most input. A learned limit lowers it, and the cuts made before that was known still apply."""
        limit = self.learned_limits.get(self.model.model_id, math.inf)
        return int(min(self._nominal_room, max(limit - self._output, limit / 2)))

    def _counter_for(self, uncut: Request) -> FitCounter:
        return FitCounter(self.model, uncut, self.is_hopeful, self.pipeline.lowest_trigger, self._room)

    def run(self, after: ProviderError | None = None) -> "Fit":
        """Fit the history. `after` is the provider's refusal of the latest fit of the same history."""
        if not self.dry_run:
            self.records.trim_cache(self._start.messages)
        if not after and self._needs_nothing():
            return self._report()
        try:
            earlier, same = self._resume()
        except StoreError as error:
            self._measure(None, None)
            self._go_without_store(error)
        else:
            self._measure(earlier, same)
            self._cut_and_store(self._draft.branch(), self._room)
        if after:
            self._fit_harder(after)
        return self._report()

    def recover(self, error: ProviderError) -> None:
        """Fit further after a refusal, or raise it if that cannot help."""
        if self._retries == MAX_RETRIES or (self._is_tentative and not _is_about_size(error)):
            raise error
        self._started, self._retries = time.perf_counter(), self._retries + 1
        self._is_tentative = not _is_about_size(error)
        self._fit_harder(error)
        self._report()

    def finish(self, reply: Reply) -> FittedReply:
        """The provider has answered, so the latest cuts did help."""
        if self._is_tentative:
            self._remember(self._draft)
        return FittedReply(**vars(reply), fit=self.result)

    def _needs_nothing(self) -> bool:
        """Whether the history was last sent whole, and still needs no cut. This asks no store."""
        if not drafts.is_sent_as_is(self._start.request):
            return False
        self._measure(None, None)
        passes = self._passes(self._start, self._room)
        return self._after.high <= self._room and not any(each.is_due() for each in passes)

    def _cut_and_store(self, draft: Draft, aim: int) -> None:
        """Take a draft as the result, once it fits and the store has accepted what was cut from it."""
        try:
            count = self._cut(draft, aim)
            self._check_fits(draft, count)
            self._store(draft)
        except StoreError as error:
            self._go_without_store(error)
        else:
            self._draft, self._after = draft, count

    def _go_without_store(self, error: StoreError) -> None:
        """Make no new cuts, and raise only if the request has outgrown the earlier ones."""
        self._draft.warn("store_failed", str(error), error)
        self._check_fits(self._draft, self._after)

    # 1. Resume

    def _resume(self) -> tuple[Draft | None, Draft | None]:
        """The history with the cuts of the latest fit of a shorter one, and with those of a fit of itself."""
        start = self._start
        # A caller who goes on from a fitted history has the earlier cuts in their own messages.
        messages, self._sources = markers.recognize(start.messages, self.records.store)
        if messages != start.messages:
            start = self._draft = self._start = replace(
                start, request=replace(start.request, messages=messages)
            )
        # The latest usage shows whether this history was last sent whole. If it was not, that usage measured
        # the request that an earlier fit left, so this fit starts from that one's cuts.
        earlier = None if drafts.is_sent_as_is(start.request) else self._checkpoints.earlier()
        same = self._checkpoints.same()
        return earlier and start.resumed(earlier), same and start.resumed(same)

    @cached_property
    def _checkpoints(self) -> markers.Checkpoints:
        request, strategies = self._start.request, self.pipeline.description
        return self.records.checkpoints(self.model, request, self._nominal_room, strategies)

    # 2. Measure

    def _measure(self, earlier: Draft | None, same: Draft | None) -> None:
        """Size the history as it was given, and the draft that the cuts go on from."""
        start, full = self._start, self._start.request
        if earlier or (same and not drafts.is_sent_as_is(full)):
            full = drafts.apart(full)
        uncut = earlier.request if earlier else full
        sizes = start.sizes if start.sizes.uncut is uncut else self._counter_for(uncut)
        # A full history that is not sent is not worth a native count.
        self._before = start.counter.count_offline(full) if earlier else sizes.measure(uncut)
        self._draft = same or earlier or start
        self._draft.sizes, self._after = sizes, sizes.measure(self._draft.request)

    # 3. Cut

    def _cut(self, draft: Draft, aim: int) -> TokenCount:
        """Run the strategies on a draft, and then the last resort if it does not fit. Return its size.

        `aim` is the room that they go by. After a refusal, it is less than the refused request took.
        """
        if self._checkpoints.failure and not self.dry_run:  # so that no summary is paid for in vain
            raise self._checkpoints.failure
        self._run_strategies(draft, aim)
        # After a refusal, the strategies' own cuts are tried on the provider before the last resort.
        room = self._room if self._new_steps(draft) else aim
        last_resort = self.pipeline.last_resort
        for _ in range(_MAX_ROUNDS):
            if not (last_resort and cutting.make_room(draft, last_resort, room)):
                break
            draft.sizes.measure(draft.request)
            self._run_strategies(draft, aim)
        draft.request, count = draft.narrowed(self._room)
        return count

    def _run_strategies(self, draft: Draft, room: int) -> None:
        """Repeat the strategies until they change nothing, so that a second fit would find nothing to do."""
        for _ in range(_MAX_ROUNDS):
            start = draft.request
            draft.notes = [note for note in draft.notes if note.code != "trigger_unreachable"]
            for each in self._passes(draft, room):
                each.run()
            if draft.request is start:
                break
            draft.sizes.measure(draft.request)

    def _passes(self, draft: Draft, room: int) -> Iterator[cutting.BlockPass | cutting.MessagePass]:
        """Each strategy's pass, made once the one before has run."""
        ceiling = math.inf
        for strategy in self.pipeline.strategies:
            when = strategy._conditions
            if when.utilization is None:
                yield (cutting.PaybackPass if when.payback else cutting.BlockPass)(draft, strategy)
            elif when.scope == "block":
                blocks = cutting.WindowPass(draft, strategy, room)
                ceiling = min(ceiling, blocks.deep_enough()) if blocks.is_due() else ceiling
                yield blocks
            else:
                yield cutting.MessagePass(draft, strategy, room, ceiling)
                ceiling = math.inf  # a cut is carried on once, so that what goes last is not swept along
        yield cutting.CapsPass(draft)

    def _new_steps(self, draft: Draft) -> list[markers.Step]:
        return draft.steps[len(self._draft.steps) :]

    def _check_fits(self, draft: Draft, count: TokenCount) -> None:
        """Raise an error that says what takes the room, if there is too little."""
        if count.high <= self._room:
            return
        by_size = sorted(zip(map(draft.size_of, draft.messages), draft.origins, strict=True), reverse=True)
        largest = ", ".join(f"messages[{self._sources[index]}] {size:,}" for size, index in by_size[:3])
        output = f" beside {self._output:,} of output" if self._output else ""
        failures = "".join(f"; {note}" for note in draft.notes if note.code.endswith("_failed"))
        raise ContextOverflowError(
            f"the request takes up to {count.high:,} tokens after offloading, and {self.model.model_id} has "
            f"room for {self._room:,}{output}: {drafts.describe(count)}"
            f"{f' (largest: {largest})' if largest else ''}{failures}",
            input_tokens=int(count),
            limit=self._room,
        )

    # 4. Store

    def _store(self, draft: Draft) -> None:
        """Store what was cut, or raise. Then store what lets later fits resume, whose failure is a note."""
        if (new := self._new_steps(draft)) and not self.dry_run:
            self.records.store_cuts(draft, self._start.messages, new, self._checkpoints.keys())
            if not self._is_tentative:
                self._remember(draft)

    def _remember(self, draft: Draft) -> None:
        # A last message that is large, or was cut, may be the cause of the cuts. They then hold only with it.
        last = draft.messages[-1]
        is_kept = draft.origins[-1] == len(self._start.messages) - 1 and not selection.stands_for(last)
        is_small = draft.size_of(last) <= self._room * _SMALL_SHARE
        holds_without_last = is_kept and is_small and last.role != "assistant"
        save = partial(self._checkpoints.save, draft.origins, draft.steps, holds_without_last)
        self.records.store_markers(draft, save)

    # 5. Write back

    def _report(self) -> "Fit":
        """Make the `result`, and tell the log and the model's observer of it."""
        draft, given = self._draft, self.history.request
        has_store_failed = any(note.code in ("store_failed", "cuts_not_remembered") for note in draft.notes)
        if not (self.dry_run or has_store_failed):
            draft.notes += self.records.look_after(self._start.messages, draft.messages)
        if self.sends and _cannot_read_back(draft.request):
            draft.notes.append(_NOT_RETRIEVABLE)

        actions, sources = [step.action for step in draft.steps], self._sources
        if len(sources) > len(given.messages):  # markers were split off, which moved the later messages
            for at, action in enumerate(actions):
                actions[at] = replace(
                    action, messages=tuple(dict.fromkeys(sources[i] for i in action.messages))
                )
        request = given if self.dry_run else draft.request
        if request.tools is not given.tools and not self.sends:
            # Only a caller who sends `FitResult.tools` expects calls of the retrieval tool.
            request = replace(request, tools=given.tools)
        usages = draft.summary_usages
        usage = replace(sum(filter(None, usages), Usage()), summed=len(usages) > 1) if usages else None
        self.result = FitResult(
            request=request,
            before=self._before,
            after=self._after,
            actions=tuple(actions),
            notes=tuple(dict.fromkeys(draft.notes)),
            summarizer_usage=usage,
        )
        if self.tools is not None:
            vars(self.result)["tools"] = self.tools
        sent = self._start if self.dry_run else draft
        trace = self._start.messages, sources, sent.messages, sent.origins
        vars(self.result)["_write_messages"] = partial(_write_back, self.history, *trace, draft.counter)

        made = sum(not action.remembered for action in actions)
        logging.getLogger("tokenport").log(
            logging.INFO if made else logging.DEBUG,
            "fit for %s: %d to %d tokens, in %d new and %d remembered actions",
            *(self.model.model_id, self._before, self._after, made, len(actions) - made),
        )
        notify(self.model, FitEvent, self._started, result=self.result)
        return self

    # After a refusal

    def _fit_harder(self, error: ProviderError) -> None:
        """Fit into less room than the refused request took, by the provider's figures if it gave them."""
        refused, draft = self._draft, self._draft.branch()
        if isinstance(error, RequestTooLargeError):
            cutting.CapsPass(draft).halve()
        has_lost_media = draft.request is not refused.request
        if not (has_lost_media or isinstance(error, ContextOverflowError) or self._may_be_overflow(error)):
            raise error

        draft.sizes = FitCounter(self.model, refused.request, self.is_hopeful)
        size, share = draft.sizes.measure(refused.request).high, _SHARE_AFTER_REFUSAL
        known = self.learned_limits.get(self.model.model_id, draft.sizes.window)
        is_learned = False
        if isinstance(error, ContextOverflowError) and (limit := error.limit):
            share = min(share, (limit - self._output) / error.input_tokens) if error.input_tokens else share
            # An overflow that a fit raised itself names the room, which teaches nothing.
            if is_learned := not self.dry_run and limit != self._room and 0 < limit < known:
                self.learned_limits[self.model.model_id] = limit
        draft.notes.append(Note("provider_overflow", f"refitted after: {error}"))
        aim = self._room if has_lost_media else max(1, min(self._room, int(size * share)))
        try:
            self._cut_and_store(draft, aim)
        except ContextOverflowError:
            # A limit that no cut can meet may be misread, and must not stop other requests being tried.
            if is_learned:
                self.learned_limits[self.model.model_id] = known
            raise
        if len(self._draft.steps) == len(refused.steps):
            raise error

    def _may_be_overflow(self, error: ProviderError) -> bool:
        is_refusal = isinstance(error, _REFUSALS) or type(error) is ProviderError
        is_near = self._after.high >= self._room * _NEAR_THE_WINDOW
        return is_refusal and is_near and not _ABOUT_THE_OUTPUT_LIMIT.search(str(error))


def _cannot_read_back(request: Request) -> bool:
    return not is_offered(request) and bool(markers.references_named(request.messages))


def _is_about_size(error: ProviderError) -> bool:
    return isinstance(error, ContextOverflowError | RequestTooLargeError)


# Writing back the caller's own messages

Traced: TypeAlias = tuple[Message, int | None]
"""A message, and its index in the caller's history. That is `None` for a message that the fit made."""

_LEFT_OUT = "[messages offloaded]"


def _write_back(
    history: SourcedRequest,
    recognized: Sequence[Message],
    sources: Sequence[int],
    fitted: Sequence[Message],
    origins: Sequence[int],
    counter: Counter,
) -> list[Any]:
    """The fitted messages in the caller's own form, for `FitResult.messages`.

    The fit began by splitting joined markers off the history's messages, which gave `recognized`. For each of
    those, `sources` has its index in the history. For each of `fitted`, `origins` has its index among those.

    A result holds these arguments for as long as it lives. So they are not drafts, which hold the store.
    """
    traced: list[Traced] = []
    rows = zip(map(sources.__getitem__, origins), origins, fitted, strict=True)
    for source, group in groupby(rows, itemgetter(0)):
        first, *others = group
        given = history.request.messages[source]
        if first[-1] is given:  # the usual case
            traced.append((given, source))
            continue
        kept = {origin: message for _, origin, message in (first, *others)}
        places = range(bisect_left(sources, source), bisect_right(sources, source))
        pieces = {index: recognized[index] for index in places}
        if kept == pieces:
            traced.append((given, source))
        elif len(pieces) > 1 and (content := _rejoined(pieces, kept)):
            traced.append((replace(given, content=content), source))
        else:
            is_split = len(pieces) > 1
            traced += [(m, None if is_split or selection.stands_for(m) else source) for m in kept.values()]
    rules = counter.format.rules if counter.format else None
    is_formats_rule = bool(rules and rules.roles_alternate)
    # tokenport's own messages are mended when they are rendered.
    if rules_of(counter.target).roles_alternate and (history.sources or not is_formats_rule):
        traced = _alternating(traced, results_are_turns=is_formats_rule)
    return history.write([message for message, _ in traced], [source for _, source in traced])


def _rejoined(pieces: dict[int, Message], kept: dict[int, Message]) -> tuple[Block, ...]:
    """A message that was split at its markers, whole again. A caller's message must keep its number of parts.

    Empty if only markers are left of it, or if calls or results have gone, which no text can stand in for.
    """
    gone = [piece for at, piece in pieces.items() if at not in kept or selection.stands_for(kept[at])]
    if len(gone) == len(pieces) or any(piece.tool_calls or piece.tool_results for piece in gone):
        return ()
    content: list[Block] = []
    for origin, piece in pieces.items():
        left = kept[origin].content if origin in kept else ()
        content += [*left, *[Text(_LEFT_OUT)] * (len(piece.content) - len(left) if piece in gone else 0)]
    return tuple(content)


def _alternating(traced: list[Traced], *, results_are_turns: bool) -> list[Traced]:
    """Mend the order of roles where a cut has broken it, for APIs and templates that refuse anything else.

    Converse takes tool results as the user's turn. Chat templates give them a role of their own.
    """
    mended: list[Traced] = []
    for position, (message, source) in enumerate(traced):
        previous, previous_source = mended[-1] if mended else (None, None)
        follows_results = previous and previous.tool_results and not results_are_turns
        if previous is None or previous.role == "system" or follows_results or message.tool_results:
            mended.append((message, source))
            continue
        opposite: Any = "user" if previous.role == "assistant" else "assistant"
        if source is None and selection.stands_for(message):
            following = traced[position + 1][0].role if position + 1 < len(traced) else "assistant"
            if following == previous.role:
                mended.append((replace(message, role=opposite), None))
            elif previous.role == "assistant":  # a filler follows, since only a user's message can be joined
                mended.append((message, None))
            else:
                mended[-1] = replace(previous, content=previous.content + message.content), previous_source
            continue
        were_neighbours = previous_source is not None and source == previous_source + 1
        if message.role == previous.role and not were_neighbours:
            mended.append((Message(opposite, _LEFT_OUT), None))
        mended.append((message, source))
    return mended
