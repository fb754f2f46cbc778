"""How much room a request has, and how much each draft of it takes, with at most two native counts."""

import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from tokenport.context.markers import marks_in, with_measurement
from tokenport.context.selection import reply_start
from tokenport.errors import ContextOverflowError, InputError, TokenportError, UnsupportedError
from tokenport.formats import render
from tokenport.handover import reply_room
from tokenport.json_values import merged
from tokenport.messages import JsonObject, Message, Note, Request, TokenCount
from tokenport.messages.blocks import Measurement
from tokenport.messages.caches import Memo
from tokenport.messages.serialize import request_digest
from tokenport.model import Model, counter_of, limits_of, projection, threads
from tokenport.model.counter import Counter

_NATIVE_CALLS = 2
_BEGINNING_SHARE = 0.7
# A model of no known family may count this many times as much as the heuristic does.
_WORST_HEURISTIC = 2
# The heuristic errs differently on prose, code, markers and a template's own text. Against Ollama's counts of
# SmolLM2, drafts that were scaled from another draft's count took up to 16% more.
_SCALED_HEURISTIC_MARGIN = 0.2
_SCALED = Note("scaled_to_native", "counted offline, and scaled by a native count of an earlier draft")
_RAISED = Note("scaled_to_usage", "counted offline, and raised by what the last usage showed")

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


class FitCounter:
    """Counts a request before and after its cuts.

    After a cut, the last reported usage no longer describes the request. It still shows how far the offline
    count was off, as a native count does, so later offline counts are corrected by it.
    """

    def __init__(self, model: Model, uncut: Request, trigger: float = 0, room: int = 0) -> None:
        """A request below the lowest `trigger`, and inside the `room`, is not worth a native count."""
        self.window, self._trigger, self._room = limits_of(model).input, trigger, room
        self._model, self._counter, self.uncut = model, counter_of(model), uncut
        self._calls_left = _NATIVE_CALLS
        self._latest: tuple[Request, TokenCount] | None = None
        self._measured: tuple[Request, TokenCount] | None = None
        self._native: tuple[Request, TokenCount] | None = None

    def measure(self, request: Request) -> TokenCount:
        """The model's own best count, which may call the provider. After two of those, an estimate."""
        if self._measured and self._measured[0] is request:
            return self._measured[1]
        if not self._calls_left or self._is_clear_without_native(request):
            return self.estimate(request)
        self._calls_left -= 1
        count = threads.call_model(self._model.project_tokens, self._model.aproject_tokens, request)
        count = self._counter.without_held_part(count)  # no cut can shrink history that the server holds
        if count.method == "native" or self._is_from_override(count, request):
            self._native = request, count
        elif count.method != "projected" and request is not self.uncut:
            count = max(count, self.estimate(request))
        self._latest = self._measured = request, count
        return count

    def estimate(self, request: Request) -> TokenCount:
        """A figure that needs no call."""
        if self._latest and self._latest[0] is request:
            return self._latest[1]
        count = projection.project_offline(self._counter, request)
        if count.method != "projected":
            count = self._scaled(count, *self._native) if self._native else self._raised(count, request)
        self._latest = request, count
        return count

    def narrow(self, request: Request, count: TokenCount, room: int) -> tuple[Request, TokenCount]:
        """For a cut request whose range is too wide to fit, find the narrower one that the usage supports.

        A caller may fit the result again. That fit no longer has the uncut request, so it cannot use the
        usage, and would refuse what this one accepts. So the figures are noted on the request's markers.
        """
        if count.high <= room or self._native or count.method == "projected":
            return request, count
        target = self._counter.target
        subject = f"{target.platform}/{target.format}/{target.info.id}/{request_digest(request)}"
        if by_usage := projection.project_cut(self._counter, self.uncut, request):
            measured = Measurement(subject, by_usage.low, int(by_usage), by_usage.high)
            return replace(request, messages=with_measurement(request.messages, measured)), by_usage
        for mark in marks_in(request.messages):
            if mark.measured and mark.measured.subject == subject:
                _, low, tokens, high = mark.measured
                count = TokenCount(tokens, method="projected", low=low, high=high, breakdown=count.breakdown)
        return request, count

    def _is_clear_without_native(self, request: Request) -> bool:
        """Whether a native count would cost a round trip and change nothing, since no cut is in reach."""
        if not self._counter.may_call_native() or self._model._replaces("count_tokens"):
            return False
        count = self.estimate(request)
        if count.method == "heuristic":
            # Nothing is known of the tokenizer, and after a cut, markers and prose do not scale alike.
            return not self._native and count * _WORST_HEURISTIC <= self._trigger * self._room
        is_below_trigger = count <= self._trigger * self.window
        if is_below_trigger and count.high > self._room and count.method == "local" and not self._native:
            count = self._by_beginning(request)
        return count.high <= self._room and count <= self._trigger * self.window

    def _by_beginning(self, request: Request) -> TokenCount:
        """Narrow an offline count by a native count of the history's beginning.

        Without usage, the top of the range is over the room for many turns before a cut is due. The beginning
        stays the same in all of them, and the model remembers its native counts, so they share one call.
        """
        messages, part = request.messages, self._room * _BEGINNING_SHARE
        size = self._counter.estimate(replace(request, messages=messages[:1])).tokens
        end = bisect_right(list(accumulate(map(self._model.count_part, messages[1:]), initial=size)), part)
        if (reply := reply_start(messages[: end + 1])) and self._calls_left == _NATIVE_CALLS:
            self._calls_left -= 1
            beginning = replace(request, messages=messages[:reply])
            count = threads.call_model(self._model.count_tokens, self._model.acount_tokens, beginning)
            if count.method == "native":
                self._native, self._latest = (beginning, self._counter.without_held_part(count)), None
        return self.estimate(request)

    def _is_from_override(self, count: TokenCount, request: Request) -> bool:
        """A subclass may count in its own way, which then corrects offline counts as a native count does."""
        if count.method == "projected" or any(note.code.startswith("native_") for note in count.notes):
            return False
        return count != self._counter.count_offline(request)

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


class HopefulCounter(FitCounter):
    """Goes by the likeliest figure, for a request whose range no cut can bring inside the window."""

    def measure(self, request: Request) -> TokenCount:
        return _without_top(super().measure(request))

    def estimate(self, request: Request) -> TokenCount:
        return _without_top(super().estimate(request))


def _without_top(count: TokenCount) -> TokenCount:
    return TokenCount(count, **{**vars(count), "high": int(count)})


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
