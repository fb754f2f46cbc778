"""One fit from start to end: resume from earlier cuts, measure, cut, store, and write back.

`Fit.run` is the whole story. Each step's own work is in a module of its own: `checkpoints` resumes,
`measuring` measures, `cutting` and `evicting` cut, and `conversations` stores.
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
from typing import Any, TypeAlias

from tokenport import errors
from tokenport.catalog import rules_of
from tokenport.context import cutting, evicting, markers, measuring, retrieval, selection
from tokenport.context.checkpoints import Action, Checkpoints, Cuts, Recalling
from tokenport.context.conversations import Records
from tokenport.context.cutting import Draft
from tokenport.context.measuring import FitCounter
from tokenport.context.strategies import Pipeline
from tokenport.counting.caps import breaches
from tokenport.errors import ContextOverflowError, ProviderError, RequestTooLargeError, StoreError
from tokenport.messages import Block, JsonObject, Note, Opaque, Text, TokenCount
from tokenport.messages.request import BEDROCK, Message, Reply, Request, Tool, Usage
from tokenport.model import Model, counter_of, limits_of, notify
from tokenport.model.counter import Counter
from tokenport.model.outcomes import Event
from tokenport.reading import SourcedRequest

_MAX_ROUNDS = 4
MAX_RETRIES = 3
_SHARE_AFTER_REFUSAL = 0.8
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
    actions: tuple[Action, ...] = ()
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


@dataclass
class Setup:
    """What all of a manager's fits go by."""

    model: Model
    pipeline: Pipeline
    records: Records
    learned_limits: dict[str, int]
    """By model id, the limit that a refusal named, where that was below the one that we knew."""
    sizes: type[FitCounter] = FitCounter

    def checkpoints(self, request: Request, room: int, strategies: str = "") -> Checkpoints:
        """An earlier fit's cuts apply only under the same model, room, strategies and conversation.

        The system prompt and the tools are left out: a date in the prompt should not undo the cuts.
        Stores hold keys made from this text, so its spelling must never change.
        """
        target, window = counter_of(self.model).target, limits_of(self.model).input
        if target.format == BEDROCK and request.max_output_tokens is None and not request.thinking:
            room = window  # as release 0.2 spelled it, which sent Converse no output limit
        strategies = strategies or self.pipeline.description
        settings = f"{target.info.id} {target.format} {window} {room} {strategies}"
        store = Recalling(self.records.store, self.records.recent)
        return Checkpoints(store, settings + self.records.scope(request.messages), request.messages)


class Fit:
    """Fits a history, and fits it further each time that the provider refuses it."""

    def __init__(
        self,
        setup: Setup,
        history: SourcedRequest,
        options: JsonObject | None = None,
        *,
        dry_run: bool = False,
        sends: bool = False,
        tools: Any = None,
        own_tools: tuple[Tool | Opaque, ...] | None = None,
    ) -> None:
        """`tools` become `FitResult.tools`. If they gained the retrieval tool, `own_tools` are the rest."""
        self._tools, self._own_tools = tools, own_tools
        self._setup, self._history, self._sends = setup, history, sends
        self._model, self._records, self._pipeline = setup.model, setup.records, setup.pipeline
        self._started, request = time.perf_counter(), history.request
        measuring.learn_window(self._model, request)
        self._nominal_room, self._output = measuring.room_for(self._model, request, options)
        # A caller who gives no tools has no loop that would answer a call.
        offers_retrieval = sends and any(isinstance(tool, Tool) for tool in request.tools)
        if offers_retrieval and _cannot_read_back(request):
            request = replace(request, tools=(*request.tools, retrieval.RETRIEVAL_TOOL))
        store, sizes = self._records.store, self._counter_for(request)
        self._start = Draft(request, self._model, store, sizes, dry_run, offers_retrieval, history.live_tools)
        self._draft = self._start
        self._sources: Sequence[int] = self._start.origins
        """For each message of `_start`, its index in the history. Splitting off a marker shifts them."""
        self._retries = 0
        self.is_tentative = False
        """A refusal may not have been an overflow, so the latest cuts are remembered only if they help."""

    @property
    def _room(self) -> int:
        """The most input. A learned limit lowers it, and the cuts made before that was known still apply."""
        limit = self._setup.learned_limits.get(self._model.model_id, math.inf)
        return int(min(self._nominal_room, max(limit - self._output, limit / 2)))

    def _counter_for(self, uncut: Request) -> FitCounter:
        return self._setup.sizes(self._model, uncut, self._pipeline.lowest_trigger, self._room)

    def run(self, after: ProviderError | None = None) -> "Fit":
        """Fit the history. `after` is the provider's refusal of the latest fit of the same history."""
        start = self._start
        if not start.dry_run:
            self._records.trim_cache(start.messages)
        # A history that was last sent whole, and still needs no cut, takes no call to the store.
        if not after and measuring.is_sent_as_is(start.request):
            self._before = self._after = start.sizes.measure(start.request)
            if not self._is_due():
                return self._report()
        try:
            self._recognize()
        except StoreError as error:
            self._before = self._after = start.sizes.measure(start.request)
            self._settle(start, self._after, error)
        else:
            self._resume()
            self._cut(self._draft.branch(), self._room)
        if after:
            self._fit_harder(after)
        return self._report()

    def recover(self, error: ProviderError) -> None:
        """Fit further after a refusal, or raise it if that cannot help."""
        if self._retries == MAX_RETRIES or (self.is_tentative and not _is_about_size(error)):
            raise error
        self._started, self._retries = time.perf_counter(), self._retries + 1
        self.is_tentative = not _is_about_size(error)
        self._fit_harder(error)
        self._report()

    def finish(self, reply: Reply) -> FittedReply:
        if self.is_tentative:
            self._remember()
        return FittedReply(**vars(reply), fit=self.result)

    # Resuming from earlier cuts

    def _recognize(self) -> None:
        """Find the markers that earlier fits left in the caller's own messages."""
        request = self._start.request
        messages, self._sources = markers.recognize(request.messages, self._records.store)
        if not isinstance(self._sources, range):
            self._draft = self._start = replace(self._start, request=replace(request, messages=messages))

    def _resume(self) -> None:
        start = self._start
        # The latest usage shows whether this history was last sent whole. If it was not, that usage measured
        # the request that an earlier fit left, so this fit starts from that one's cuts.
        is_whole = measuring.is_sent_as_is(start.request)
        earlier = None if is_whole else self._with(self._checkpoints.earlier())
        same = self._with(self._checkpoints.same())
        full = measuring.apart(start.request) if earlier or (same and not is_whole) else start.request
        uncut = earlier.request if earlier else full
        sizes = start.sizes if start.sizes.uncut is uncut else self._counter_for(uncut)
        # A full history that is not sent is not worth a native count.
        self._before = start.counter.count_offline(full) if earlier else sizes.measure(uncut)
        self._draft = same or earlier or start
        self._draft.sizes, self._after = sizes, sizes.measure(self._draft.request)

    def _with(self, cuts: Cuts | None) -> Draft | None:
        if cuts is None:
            return None
        draft = self._start.branch()
        draft.set_messages(cuts.messages)
        draft.origins, draft.steps = cuts.origins, cuts.steps
        return draft

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return self._setup.checkpoints(self._start.request, self._nominal_room)

    # Cutting

    def _passes(self, draft: Draft, room: int) -> Iterator[cutting.Pass]:
        """Each strategy's pass, made once the one before has run."""
        ceiling = math.inf
        for strategy in self._pipeline.strategies:
            when = strategy._conditions
            if when.utilization is None:
                yield (cutting.PaybackPass if when.payback else cutting.BlockPass)(draft, strategy)
            elif when.scope == "block":
                blocks = cutting.WindowPass(draft, strategy, room)
                ceiling = min(ceiling, blocks.deep_enough()) if blocks.is_due() else ceiling
                yield blocks
            else:
                yield evicting.MessagePass(draft, strategy, room, ceiling)
                ceiling = math.inf  # a cut is carried on once, so that what goes last is not swept along

    def _is_due(self) -> bool:
        draft = self._draft
        is_over = self._after.high > self._room or breaches(draft.request, draft.counter.target)
        return bool(is_over) or any(each.is_due() for each in self._passes(draft, self._room))

    def _cut(self, draft: Draft, aim: int) -> None:
        """Run the strategies on a draft, and store what they took if it then fits.

        `aim` is the room that they go by. After a refusal, it is less than the refused request took.
        """
        final = self._pipeline.last_resort
        try:
            if self._checkpoints.failure and not draft.dry_run:  # so that no summary is paid for in vain
                raise self._checkpoints.failure
            count = self._run_strategies(draft, aim)
            # After a refusal, the strategies' own cuts are tried on the provider before the last resort.
            room = self._room if len(draft.steps) > len(self._draft.steps) else aim
            for _ in range(_MAX_ROUNDS):
                if not final or draft.sizes.narrow(draft.request, count, room)[1].high <= room:
                    break
                if not evicting.make_room(draft, final, room):
                    break
                draft.sizes.measure(draft.request)
                count = self._run_strategies(draft, aim)
            draft.request, count = draft.sizes.narrow(draft.request, count, self._room)
            new = draft.steps[len(self._draft.steps) :]
            if new and count.high <= self._room and not draft.dry_run:
                self._records.store_cuts(draft, self._start.messages, new, self._checkpoints.keys())
        except StoreError as error:
            self._settle(self._draft, self._after, error)
        else:
            self._settle(draft, count)

    def _run_strategies(self, draft: Draft, room: int) -> TokenCount:
        """Repeat the strategies until they change nothing, so that a second fit would find nothing to do."""
        for _ in range(_MAX_ROUNDS):
            start = draft.request
            draft.notes = [note for note in draft.notes if note.code != "trigger_unreachable"]
            for each in self._passes(draft, room):
                each.run()
            cutting.meet_caps(draft)
            if draft.request is start:
                break
            draft.sizes.measure(draft.request)
        return draft.estimate()

    def _settle(self, draft: Draft, count: TokenCount, failure: StoreError | None = None) -> None:
        """Take a draft as the result, or raise if it does not fit."""
        if failure:
            draft.warn("store_failed", str(failure), failure)
        if count.high > self._room:
            raise self._overflow(draft, count)
        is_changed = len(draft.steps) > len(self._draft.steps)
        self._draft, self._after = draft, count
        if is_changed and not self.is_tentative:
            self._remember()

    # Storing

    def _remember(self) -> None:
        draft = self._draft
        if draft.dry_run:
            return
        # A last message that is large, or was cut, may be the cause of the cuts. They then hold only with it.
        last = draft.messages[-1]
        is_kept = draft.origins[-1] == len(self._start.messages) - 1 and not selection.stands_for(last)
        is_small = draft.size_of(last) <= self._room * _SMALL_SHARE
        is_incidental = is_kept and is_small and last.role != "assistant"
        save = partial(self._checkpoints.save, draft.origins, draft.steps, holds_without_last=is_incidental)
        self._records.store_markers(draft, save)

    # After a refusal

    def _fit_harder(self, error: ProviderError) -> None:
        """Fit into less room than the refused request took, by the provider's figures if it gave them."""
        refused, draft = self._draft, self._draft.branch()
        if isinstance(error, RequestTooLargeError):
            cutting.halve_media(draft)
        has_lost_media = draft.request is not refused.request
        if not (has_lost_media or isinstance(error, ContextOverflowError) or self._may_be_overflow(error)):
            raise error

        draft.sizes = self._setup.sizes(self._model, refused.request)
        size, share = draft.sizes.measure(refused.request).high, _SHARE_AFTER_REFUSAL
        if isinstance(error, ContextOverflowError) and (limit := error.limit):
            share = min(share, (limit - self._output) / error.input_tokens) if error.input_tokens else share
            learned, name = self._setup.learned_limits, self._model.model_id
            # An overflow that a fit raised itself names the room, which teaches nothing.
            if (
                not draft.dry_run
                and limit != self._room
                and 0 < limit < learned.get(name, draft.sizes.window)
            ):
                learned[name] = limit
        draft.notes.append(Note("provider_overflow", f"refitted after: {error}"))
        self._cut(draft, self._room if has_lost_media else max(1, min(self._room, int(size * share))))
        if len(self._draft.steps) == len(refused.steps):
            raise error

    def _may_be_overflow(self, error: ProviderError) -> bool:
        is_refusal = isinstance(error, _REFUSALS) or type(error) is ProviderError
        is_near = self._after.high >= self._room * _NEAR_THE_WINDOW
        return is_refusal and is_near and not _ABOUT_THE_OUTPUT_LIMIT.search(str(error))

    # Reporting

    def _report(self) -> "Fit":
        """Make the `result`, and tell the log and the model's observer of it."""
        draft, sources = self._draft, self._sources
        has_store_failed = any(note.code in ("store_failed", "cuts_not_remembered") for note in draft.notes)
        if not (draft.dry_run or has_store_failed):
            draft.notes += self._records.look_after(self._start.messages, draft.messages)
        actions = [step.action for step in draft.steps]
        for at, action in enumerate(() if isinstance(sources, range) else actions):
            actions[at] = replace(action, messages=tuple(dict.fromkeys(sources[i] for i in action.messages)))
        if self._sends and _cannot_read_back(draft.request):
            draft.notes.append(_NOT_RETRIEVABLE)
        sent, usages = self._start if draft.dry_run else draft, draft.summary_usages
        usage = replace(sum(filter(None, usages), Usage()), summed=len(usages) > 1) if usages else None
        request = self._history.request if draft.dry_run else draft.request
        if self._own_tools is not None:  # only a caller who sends `tools` expects calls of the retrieval tool
            request = replace(request, tools=self._own_tools)
        self.result = FitResult(
            request=request,
            before=self._before,
            after=self._after,
            actions=tuple(actions),
            notes=tuple(dict.fromkeys(draft.notes)),
            summarizer_usage=usage,
        )
        if self._tools is not None:
            vars(self.result)["tools"] = self._tools
        trace = self._start.messages, sources, sent.messages, sent.origins
        vars(self.result)["_write_messages"] = partial(write_back, self._history, *trace, draft.counter)
        made = sum(not action.remembered for action in actions)
        logging.getLogger("tokenport").log(
            logging.INFO if made else logging.DEBUG,
            "fit for %s: %d to %d tokens, in %d new and %d remembered actions",
            *(self._model.model_id, self._before, self._after, made, len(actions) - made),
        )
        notify(self._model, FitEvent, self._started, result=self.result)
        return self

    def _overflow(self, draft: Draft, count: TokenCount) -> ContextOverflowError:
        by_size = sorted(zip(map(draft.size_of, draft.messages), draft.origins, strict=True))[::-1]
        largest = ", ".join(f"messages[{self._sources[index]}] {size:,}" for size, index in by_size[:3])
        output = f" beside {self._output:,} of output" if self._output else ""
        failures = "".join(f"; {note}" for note in draft.notes if note.code.endswith("_failed"))
        return ContextOverflowError(
            f"the request takes up to {count.high:,} tokens after offloading, and {self._model.model_id} has "
            f"room for {self._room:,}{output}: {measuring.describe(count)}"
            f"{f' (largest: {largest})' if largest else ''}{failures}",
            input_tokens=int(count),
            limit=self._room,
        )


def _cannot_read_back(request: Request) -> bool:
    return not retrieval.is_offered(request) and bool(markers.references_named(request.messages))


def _is_about_size(error: ProviderError) -> bool:
    return isinstance(error, ContextOverflowError | RequestTooLargeError)


# Writing back

Traced: TypeAlias = tuple[Message, int | None]
"""A message, and its index in the caller's history. That is `None` for a message that the fit made."""

_LEFT_OUT = "[messages offloaded]"


def write_back(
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
    """
    traced: list[Traced] = []
    for source, group in groupby(zip(origins, fitted, strict=True), lambda pair: sources[pair[0]]):
        given, kept = history.request.messages[source], dict(group)
        if next(iter(kept.values())) is given:  # the usual case
            traced.append((given, source))
            continue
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
