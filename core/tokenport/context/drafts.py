"""The draft that a fit cuts, and how it is measured.

`room_for` says how much input the model has room for. A `FitCounter` says how much each draft takes, with at
most two native counts. A `Draft` is the request as cut so far, with what was taken out of it.
"""

import copy
import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

from tokenport.catalog import lookup
from tokenport.context import retrieval, selection, shortening, stores
from tokenport.context.markers import Action, Cuts, Step, without_reasoning
from tokenport.context.selection import Content
from tokenport.context.strategies import Offload, Summarize
from tokenport.errors import ContextOverflowError, InputError, TokenportError, UnsupportedError, check_type
from tokenport.formats import render
from tokenport.handover import reply_room
from tokenport.json_values import merged
from tokenport.messages import Message, Note, Request, TokenCount, Usage
from tokenport.messages.blocks import Block, Json, JsonObject, Measurement, Reasoning
from tokenport.messages.caches import Memo
from tokenport.messages.serialize import request_digest
from tokenport.model import Model, counter_of, limits_of, projection, threads
from tokenport.model.counter import Counter, changed_count
from tokenport.model.wrappers import WrapperModel

# The room


def learn_window(model: Model, request: Request) -> None:
    """A server of one's own may run a model with far less than its window, and says so with a count."""
    is_known = model.limits.source in ("override", "provider")
    if model.confirms_window != "never" and not is_known and counter_of(model).may_call_native():
        count = threads.call_model(model.count_tokens, model.acount_tokens, request)
        if model.limits.source != "provider" and any(note.code == "native_rejected" for note in count.notes):
            with suppress(TokenportError):  # llama.cpp counts no image, but still says what its window is
                model.refresh_limits()


def room_for(model: Model, request: Request, options: JsonObject | None) -> tuple[int, int]:
    """The most input, and the output that this leaves room for."""
    counter, limits = counter_of(model), limits_of(model)
    # With no limit given, the body carries the model's own, of which only a usual reply's room is kept free.
    output = usual = reply_room(request, counter.target)
    if options or request.extras:
        sent = _output_limit(counter, request, options)
        output = usual if sent == _output_limit(counter, replace(request, extras={}), None) else sent

    room = limits.room_for_input(output)
    is_default = request.max_output_tokens is None and output == usual
    if is_default and limits.source == "override":
        real = counter.target.info.limits
        if real and real.input > limits.input:  # the user's figure is a budget within a larger window
            room = min(limits.input, real.room_for_input(output))
    if is_default and room < limits.input / 2:  # no server with so small a window can insist on the default
        room = limits.input
    if room < 1:
        message = f"max_output_tokens={output} takes the whole window of {limits.total}"
        raise ContextOverflowError(message, limit=limits.input)
    return room, 0 if is_default and room == limits.input else output


def _output_limit(counter: Counter, request: Request, options: JsonObject | None) -> int:
    """Read the limit back from a body, since options and extras may set it in the provider's own spelling."""
    asked = request.max_output_tokens or 0
    if counter.format is None:
        return asked
    settings = replace(request, messages=(Message("user", "Hello"),), system=(), tools=(), tool_choice=None)
    try:
        body = render(counter.format, settings, counter.target).body
        return counter.format.read_request(merged(body, options or {})).max_output_tokens or asked
    except (UnsupportedError, InputError):  # a format need not read bodies, and sending reports a bad option
        return asked


# The size

_NATIVE_CALLS = 2
_BEGINNING_SHARE = 0.7
# A model of no known family may count this many times as much as the heuristic does.
_WORST_HEURISTIC = 2
# The heuristic errs differently on prose, code, markers and a template's own text. Against Ollama's counts of
# SmolLM2, drafts that were scaled from another draft's count took up to 16% more.
_SCALED_HEURISTIC_MARGIN = 0.2
_SCALED = Note("scaled_to_native", "counted offline, and scaled by a native count of an earlier draft")
_RAISED = Note("scaled_to_usage", "counted offline, and raised by what the last usage showed")
_COUNTING_METHODS = ("count_tokens", "acount_tokens", "project_tokens", "aproject_tokens")

_Counted = tuple[Request, TokenCount]
_first_message_copies: Memo[Message] = Memo()


def describe(count: TokenCount) -> str:
    return ", ".join(f"{part} {tokens:,}" for part, tokens in count.breakdown.items())


def is_sent_as_is(request: Request) -> bool:
    """Whether the last reply's usage shows that it answered this very history, with nothing cut from it."""
    index = projection.last_reply(request)
    basis = None if index is None else request.messages[index].basis
    return basis is not None and basis.prompt_digest == request_digest(request, index)


def apart(request: Request) -> Request:
    """An equal request, to count a full history beside its fit.

    The caches that resume a count tell conversations apart by the object that is their first message. The
    full and the fitted history share it, and would push each other out at every turn. A copy parts them,
    which halves the time of a fit.
    """
    first = request.messages[0]
    copy = _first_message_copies.get(first) or _first_message_copies.put(first, replace(first))
    return replace(request, messages=(copy, *request.messages[1:]))


@dataclass(eq=False)
class FitCounter:
    """Counts a request before and after its cuts.

    After a cut, the last reported usage no longer describes the request. It still shows how far the offline
    count was off, as a native count does, so later offline counts are corrected by it.
    """

    model: Model
    uncut: Request
    is_hopeful: bool = False
    """Whether to go by the likeliest figure, for a request whose range no cut can bring inside the window."""
    trigger: float = 0
    room: int = 0
    """A request below the lowest `trigger`, and inside the `room`, is not worth a native count."""
    native: _Counted | None = None
    """The latest request that had a native count, by which offline counts are scaled."""
    _latest: _Counted | None = None
    _measured: _Counted | None = None

    def __post_init__(self) -> None:
        self.window, self._counter = limits_of(self.model).input, counter_of(self.model)
        self._calls_left = _NATIVE_CALLS

    def measure(self, request: Request) -> TokenCount:
        """The model's own best count, which may call the provider. After two of those, an estimate."""
        if self._measured and self._measured[0] is request:
            return self._measured[1]
        if not self._calls_left or self._is_clear_without_native(request):
            return self.estimate(request)
        self._calls_left -= 1
        count = threads.call_model(self.model.project_tokens, self.model.aproject_tokens, request)
        count = self._counter.without_held_part(count)  # no cut can shrink history that the server holds
        if count.method == "native" or self._is_from_override(count, request):
            self.native = request, count
        elif count.method != "projected" and request is not self.uncut:
            count = max(count, self.estimate(request))
        self._measured = request, self._keep(request, count)
        return self._measured[1]

    def estimate(self, request: Request) -> TokenCount:
        """A figure that needs no call."""
        if self._latest and self._latest[0] is request:
            return self._latest[1]
        count = projection.project_offline(self._counter, request)
        if count.method != "projected":
            count = self._scaled(count, *self.native) if self.native else self._raised(count, request)
        return self._keep(request, count)

    def _keep(self, request: Request, count: TokenCount) -> TokenCount:
        self._latest = request, changed_count(count, high=int(count)) if self.is_hopeful else count
        return self._latest[1]

    def _is_clear_without_native(self, request: Request) -> bool:
        """Whether a native count would cost a round trip and change nothing, since no cut is in reach."""
        if not self._counter.may_call_native() or self.model._replaces("count_tokens"):
            return False
        count = self.estimate(request)
        if count.method == "heuristic":
            # Nothing is known of the tokenizer, and after a cut, markers and prose do not scale alike.
            return not self.native and count * _WORST_HEURISTIC <= self.trigger * self.room
        is_below_trigger = count <= self.trigger * self.window
        if is_below_trigger and count.high > self.room and count.method == "local" and not self.native:
            count = self._by_beginning(request)
        return count.high <= self.room and count <= self.trigger * self.window

    def _by_beginning(self, request: Request) -> TokenCount:
        """Narrow an offline count by a native count of the history's beginning.

        Without usage, the top of the range is over the room for many turns before a cut is due. The beginning
        stays the same in all of them, and the model remembers its native counts, so they share one call.
        """
        messages, part = request.messages, self.room * _BEGINNING_SHARE
        size = self._counter.estimate(replace(request, messages=messages[:1])).tokens
        end = bisect_right(list(accumulate(map(self.model.count_part, messages[1:]), initial=size)), part)
        reply = selection.newest_exchange(messages[: end + 1]).start
        if reply and self._calls_left == _NATIVE_CALLS:
            self._calls_left -= 1
            beginning = replace(request, messages=messages[:reply])
            count = threads.call_model(self.model.count_tokens, self.model.acount_tokens, beginning)
            if count.method == "native":
                self.native, self._latest = (beginning, self._counter.without_held_part(count)), None
        return self.estimate(request)

    def _is_from_override(self, count: TokenCount, request: Request) -> bool:
        """A subclass may count in its own way, which then corrects offline counts as a native count does."""
        if count.method == "projected" or any(note.code.startswith("native_") for note in count.notes):
            return False
        # Any other model has just given the offline count, and to repeat it would slow each idle fit.
        may_differ = isinstance(self.model, WrapperModel) or any(map(self.model._replaces, _COUNTING_METHODS))
        return may_differ and count != self._counter.count_offline(request)

    def _scaled(self, count: TokenCount, counted: Request, native: TokenCount) -> TokenCount:
        tokens = round(count * native / max(1, self._counter.count_offline(counted)))
        margin = math.ceil(min(tokens, abs(native - tokens)) * projection.SCALING_MARGIN)
        low, high = tokens - margin, tokens + margin
        if count.method == "heuristic":
            low, high = min(low, count.low), math.ceil(tokens * (1 + _SCALED_HEURISTIC_MARGIN))
        return TokenCount(tokens, **{**vars(count), "low": low, "high": high, "notes": [_SCALED]})

    def _raised(self, count: TokenCount, request: Request) -> TokenCount:
        """Correct a count by the usage, but only upwards.

        A fit of the result has only the offline count. If that were the higher one, it would cut again.
        """
        by_usage = projection.project_cut(self._counter, self.uncut, request)
        if by_usage is None or by_usage <= count:
            return count
        high, notes = max(by_usage.high, count.high), (*count.notes, _RAISED)
        return TokenCount(by_usage, **{**vars(count), "high": high, "notes": notes})


# The draft

_block_sizes: Memo[Memo[list[int]]] = Memo()
"""By counter and message, each block's size. Without it, a fit of 1,000 messages takes 2-5 times as long."""


@dataclass(eq=False)
class Draft:
    """The request as the strategies have left it so far, with what they took out and what went wrong.

    Nothing reaches the store from here. What was taken out is `pending` until the whole fit has worked.
    """

    request: Request
    sizes: FitCounter
    store: stores.Store
    dry_run: bool = False
    offers_retrieval: bool = False
    """Whether to add the retrieval tool to the request along with its first marker."""
    live_tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A framework's tools that load a skill or hold a plan. See `selection.live_blocks`."""

    def __post_init__(self) -> None:
        self.steps: list[Step] = []
        self.notes: list[Note] = []
        self.failed: set[Offload] = set()
        """Strategies that have raised. They are not tried again in this fit."""
        self.summary_usages: list[Usage | None] = []
        self.origins: Sequence[int] = range(len(self.request.messages))
        """For each message, its index at the start. A marker has that of the first message that it took."""
        self.uncut = self.request
        """The request before this fit's own cuts, whose start the provider may have cached."""
        self.counter, self.size_of = counter_of(self.sizes.model), self.sizes.model.count_part
        self.pending: dict[str, tuple[Content, str]] = {}
        """By reference, the content that was taken out, and its record for the store."""

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.request.messages

    @property
    def first_read(self) -> int:
        """The message with the provider's latest compaction, before which it reads nothing. Otherwise 0."""
        return self.counter.estimator.family.first_read(self.messages)

    def estimate(self) -> TokenCount:
        return self.sizes.estimate(self.request)

    def narrowed(self, room: int) -> tuple[Request, TokenCount]:
        """The request and its size. If its range is too wide to fit, usage may support a narrower one.

        A caller may fit the result again. That fit no longer has the uncut request, so it cannot use the
        usage, and would refuse what this one accepts. So the figures are noted on the request's markers.
        """
        request, count, target = self.request, self.estimate(), self.counter.target
        if count.high <= room or self.sizes.native or count.method == "projected":
            return request, count
        subject = f"{target.platform}/{target.format}/{target.info.id}/{request_digest(request)}"
        if by_usage := projection.project_cut(self.counter, self.sizes.uncut, request):
            measured = Measurement(subject, by_usage.low, int(by_usage), by_usage.high)
            return replace(request, messages=selection.with_measurement(self.messages, measured)), by_usage
        for mark in selection.marks_in(self.messages):
            if mark.measured and mark.measured.subject == subject:
                _, low, tokens, high = mark.measured
                count = TokenCount(tokens, method="projected", low=low, high=high, breakdown=count.breakdown)
        return request, count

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

    def resumed(self, cuts: Cuts) -> Self:
        """A copy that has the cuts of an earlier fit."""
        draft = self.branch()
        draft.set_messages(cuts.messages)
        draft.origins, draft.steps = cuts.origins, cuts.steps
        return draft

    def hold(self, content: Content, call: str = "") -> str:
        """Set content aside for the store, and return its reference. `call` is what a result answered."""
        reference, record = stores.to_record(content, call)
        self.pending[reference] = content, record
        return reference

    def original(self, reference: str) -> Content | None:
        held = self.pending.get(reference) or stores.read_record(self.store, reference)
        return held[0] if held else None

    def shorten(self, strategy: Offload, content: Content, budget: int) -> str | None:
        """What the strategy leaves of the content, or `None` if it failed."""
        messages = [part for part in content if isinstance(part, Message)]
        if budget > 0 and messages and not strategy._max_tokens:
            return shortening.recap(messages, budget)
        if budget <= 0 or not (text := retrieval.transcript([*map(_without_header, content)])).strip():
            return ""
        try:
            if not isinstance(strategy, Summarize):
                return check_type(strategy.shorten(text, budget), str, f"{type(strategy).__name__}.shorten")
            # A dry run must cost nothing, and a summary of the bare label of an image would be made up.
            if self.dry_run or all(file for _, file in retrieval.passages(content)):
                return shortening.ends(text, budget)
            model = strategy.model or self.sizes.model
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
        tools = (*self.request.tools, retrieval.RETRIEVAL_TOOL) if needs_tool else self.request.tools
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
                messages[index] = without_reasoning(messages[index])
                saved, reference = sum(map(self.size_of, found)), self.hold(found)
                self.steps.append(Step(self.action("remove_reasoning", "block", [index], saved, reference)))
        self.set_messages(messages)

    def action(self, method: str, scope: str, indices: Sequence[int], saved: int, reference: str) -> Action:
        origins = tuple(self.origins[index] for index in indices)
        return Action(method=method, scope=scope, messages=origins, tokens_saved=saved, reference=reference)

    def warn(self, code: str, message: str, error: Exception) -> None:
        self.notes.append(Note(code, message))
        stores.log_failure(code, error)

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
        # Its numbers of omitted lines refer to the earlier offload, and would mislead under a new reference.
        shown = re.sub(r"(?m)^\[lines? [\d-]+ omitted\]$", "[...]", part.text.partition("\n")[2])
        return Message("user", f"\n{shown}")
    return part
