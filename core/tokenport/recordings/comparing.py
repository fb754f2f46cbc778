"""What recorded traffic would cost on other models. Nothing is sent.

`compare` reads each call once. `_AsRecorded` adds up what was really spent, and describes the call in no
model's terms, as a `_BilledCall`. Each `_Trial` then replays it on its own model: it counts the request as
the hand-over would send it, counts the reply again, and asks a simulated cache what would be read.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from tokenport.context.manager import ContextManager
from tokenport.errors import ContextOverflowError, InputError
from tokenport.formats.failures import provider_error
from tokenport.handover import changed
from tokenport.messages import GEMINI, Message, Reasoning, Text, TokenCount, Tool, Usage
from tokenport.messages.caches import BoundedCache
from tokenport.model import Model, counter_of
from tokenport.recordings import report
from tokenport.recordings.caching import Piece, Prompt, SimulatedCache, Visit, is_much_less
from tokenport.recordings.calls import OFFLINE, REASONS, Conversations, RecordedCall
from tokenport.recordings.reader import read_calls
from tokenport.recordings.report import WORDS, Comparison, Finding, Miss, Totals, label
from tokenport.recordings.sources import Listener, Paths, Source, reporting, some_of
from tokenport.recordings.windows import Meter, converted, cost_of, output_asked
from tokenport.registry import get_model

_LARGEST_RESULTS = 10
_FEWEST_CALLS = 3
"""Of a conversation whose growth is kept."""
_FEW_TOKENS = 5
_UNLOGGED_TOOLS = Tool("unlogged_tools", None, {"type": "object", "properties": {}})
"""For the tools that a log lacks. Without any, some models would be sent the calls as text."""


def compare(
    paths: Paths, models: Iterable[str | Model], *, fit: bool | str = False, listener: Listener | None = None
) -> Comparison:
    """Work out what recorded calls would cost on other models, and why they missed the cache.

    Args:
        paths: Anything that `read_calls` reads.
        models: Their names, or models that count offline.
        fit: Also give the figures after a `ContextManager`: `True` for its defaults, or a preset's name.
        listener: Hears of bad input. Without one, the first raises.

    Returns:
        The figures, which can be written as Markdown or HTML.

    Raises:
        InputError: A file is bad, none holds a call, or a model would count natively.

    Example:
        >>> import json, pathlib
        >>> from tokenport.recordings import compare
        >>> body = {"messages": [{"role": "user", "content": "word " * 150_000}]}
        >>> row = {"api": "openai-chat", "model": "gpt-5", "request": body, "input_tokens": 150_007}
        >>> _ = pathlib.Path("log.jsonl").write_text(json.dumps(row))
        >>> [(each.model, each.overflows) for each in compare("log.jsonl", ["gpt-4o", "gpt-4.1"]).models]
        [('gpt-4o', 1), ('gpt-4.1', 0)]
    """
    listener = listener or Listener()
    return compare_calls(read_calls(paths, listener=listener), models, fit, listener)


def compare_calls(
    calls: Iterable[RecordedCall], models: Iterable[str | Model], fit: bool | str, listener: Listener
) -> Comparison:
    """`compare`, for calls that are read already."""
    preset: Any = "default" if fit is True else fit  # the manager refuses one that it does not know
    found, trials = Comparison(recorded=Totals("as recorded"), models=[]), []
    for given in dict.fromkeys([models] if isinstance(models, str | Model) else models):
        model = given if isinstance(given, Model) else get_model(given, counting=OFFLINE)
        name = given if isinstance(given, str) else model.model_id
        if counter_of(model).tries_native:
            raise InputError(f"models: {name} would send the prompts; make it with counting={OFFLINE}")
        found.models.append(totals := Totals(name))
        trials.append(_Trial(totals, model, None))
        if fit:
            totals.fitted = Totals(name)
            trials.append(_Trial(totals.fitted, model, ContextManager(model, preset)))
    recording = _AsRecorded(found)
    for call in calls:
        with reporting(listener, call.place):
            if step := recording.add(call):
                for trial in trials:
                    trial.replay(step)
    recording.finish(listener.skipped)
    for trial in trials:
        trial.finish(found.recorded.cost_usd)
    return found


class _RecordedThread:
    """What is kept of a conversation while its file is read."""

    def __init__(self, call: RecordedCall, like: "_RecordedThread | None") -> None:
        """The first call is held against the latest of `like`, whose start it might find in the cache."""
        self.growth = report.ConversationSizes(call.place, call.model_id, call.model().limits.input)
        self.prompt: Prompt = like.prompt.copy() if like else Prompt()
        self.latest: Visit | None = like.latest if like else None
        self.fits: dict[_Trial, tuple[Prompt, int]] = {}
        """Each manager's last fit, and how many of the recorded messages it stands for."""


class _BilledCall:
    """A billed call, as every trial needs it. Tokens are the recorded model's.

    Attributes:
        unseen: The input that the request does not show: it was not logged, or the server held or added it.
        answer: The reply without its reasoning, which takes `answer_size`.
        output: All that the model wrote, of which `thinking` is its reasoning.
    """

    def __init__(self, call: RecordedCall, conversation: _RecordedThread) -> None:
        """Move the conversation on to this call."""
        model, request, usage = call.model(), call.request, call.usage or Usage()
        tokens = usage.input_tokens or call.input_tokens or int(call.count)
        self.conversation = conversation
        # A copy of a usage forgets its steps, such as an advisor's turn, which have prices of their own.
        self.usage = usage if usage.input_tokens else replace(usage, input_tokens=tokens)
        unseen = call.unlogged_tokens
        unlogged = Piece(hash(conversation.growth.place), unseen, "unlogged") if unseen else None
        if unseen and not request.tools:
            request = changed(request, tools=(_UNLOGGED_TOOLS,))
            unseen -= _size_of_unlogged_tools(model)
        conversation.prompt.advance(request, model, unlogged)
        self.earlier = conversation.latest
        self.visit = conversation.latest = Visit(call, self.usage, conversation.prompt, self.earlier)
        self.unseen = max(0, tokens - call.count if self.visit.is_unknown else unseen)

        blocks = call.reply.content if call.reply else ()
        visible = [block for block in blocks if not isinstance(block, Reasoning)]
        self.answer = Message("assistant", visible) if visible else None
        self.answer_size = _size_of_answer(self.answer, model) if self.answer else 0
        self.output = self.answer_size if usage.output_tokens is None else usage.output_tokens
        thinking = usage.reasoning_tokens
        if thinking is None and len(visible) < len(blocks):  # Claude shows a summary, and bills the whole
            thinking = self.output - self.answer_size
        self.thinking = min(max(0, thinking or 0), usage.output_tokens or 0)


class _AsRecorded:
    """Fills in the traffic as it was: its cost, its cache misses, and what fills its conversations."""

    def __init__(self, found: Comparison) -> None:
        self._found, self._priced = found, 0.0
        self._skipped, self._assumed, self._models, self._unpriced = (Counter[str]() for _ in range(4))
        self._results: dict[int, report.LargeResult] = {}
        self._offered: dict[str, report.UnusedTool] = {}
        self._called = {_UNLOGGED_TOOLS.name}  # no tool of the user's, so it is never listed as unused
        self._file: Source | None = None
        self._numbering, self._known = Conversations(), dict[int, _RecordedThread]()
        """The conversations of that file, which is the one being read."""
        self._latest: BoundedCache[Hashable, _RecordedThread] = BoundedCache(256)
        """The last conversation of each model and each program, in any file."""

    def add(self, call: RecordedCall) -> _BilledCall | None:
        """Take in a call. One that was not billed gives no step."""
        if call.flaw == "error" or (call.exchange and call.row.get("truth") == "count_endpoint"):
            self._skipped["error" if call.flaw == "error" else "counted"] += 1
            if call.exchange and (status := call.exchange.status) in (400, 413):
                refusal = provider_error(call.exchange.response_body.decode(errors="replace"), status=status)
                self._found.recorded.overflows += isinstance(refusal, ContextOverflowError)
            return None
        step = _BilledCall(call, self._conversation_of(call))
        visit, usage = step.visit, step.usage
        self._add_cost(call, step)
        self._add_contents(call, step)
        knows_reads = usage.cache_read_tokens is not None or (call.format == GEMINI and call.exchange)
        has_cache = visit.rules.kind != "none"
        if step.earlier and knows_reads and has_cache and is_much_less(visit.read, visit.reusable):
            cause, detail = visit.cause_of_miss(step.earlier)
            paid, with_hit = (
                cost_of(visit.model, _with_read(usage, n)) for n in (visit.read, visit.reusable)
            )
            extra = None if paid is None or with_hit is None else paid - with_hit
            miss = Miss(call.place, cause, label(detail, 110), visit.read, visit.reusable, extra)
            self._found.cache_misses.append(miss)
            self._assumed["unexplained"] += cause == "unknown"
        assumed = {
            "stand_in": call.flaw == "not_provider",
            "no_usage": not call.input_tokens,
            "no_output": usage.output_tokens is None,
            "no_reply": step.output and not step.answer,
            "short_output": step.output < step.answer_size / 2 - _FEW_TOKENS,
            "thinking": step.thinking,
            "unlogged": call.unlogged_tokens,
            "server_state": visit.is_unknown,
            "no_time": visit.time is None,
            "no_cache_usage": has_cache and not knows_reads,
            "points": not visit.shows_points,
            "warm": visit.warm_share,
            "fitted": any(each.fitted for each in self._found.models),
        }
        self._assumed.update(code for code, applies in assumed.items() if applies)
        return step

    def _conversation_of(self, call: RecordedCall) -> _RecordedThread:
        if self._file != call.source:  # so that the last file's messages are freed
            self._file, self._numbering, self._known = call.source, Conversations(), {}
        # `call.turn` would not do: it also follows the calls that were not billed, which lead nowhere.
        (key, _), known, request = self._numbering.place(call), self._known, call.request
        # A new conversation may find the start of another in the cache: at best one of the same program.
        opening = "".join(block.text[:40] for block in request.system[:1] if isinstance(block, Text))
        program = call.model_id, len(request.tools), opening
        signs = [] if call.unlogged_tokens else [program, call.model_id]
        if key not in known:
            known[key] = _RecordedThread(call, next(filter(None, map(self._latest.get, signs)), None))
        for sign in signs:
            self._latest.put(sign, known[key])
        return known[key]

    def _add_cost(self, call: RecordedCall, step: _BilledCall) -> None:
        model, tokens, output = step.visit.model, step.visit.tokens, step.usage.output_tokens or 0
        cost, totals = cost_of(model, step.usage), self._found.recorded
        uncached = cost_of(model, sum(map(_without_cache, step.usage.parts), Usage()))
        totals._add((tokens,) * 3, (output,) * 3, step.visit.read, cost, cost, uncached)
        if not step.usage.summed:  # a sum of several prompts says nothing of the window
            totals.fullest = max(totals.fullest, tokens / model.limits.input)
        self._models[call.model_id] += 1
        if cost is None:
            self._unpriced[f"{call.model_id} on {call.platform}"] += 1
        self._priced += cost or 0

    def _add_contents(self, call: RecordedCall, step: _BilledCall) -> None:
        prompt, growth = step.conversation.prompt, step.conversation.growth
        parts: dict[str, float] = defaultdict(float, unseen=step.unseen * step.visit.is_unknown)
        for (kind, name), size in prompt.sizes.items():
            if name != _UNLOGGED_TOOLS.name:
                parts[f"result:{name}" if kind == "result" else kind] += size
            if kind == "tool" and size:
                tool = self._offered.setdefault(name, report.UnusedTool(name))
                tool.calls, tool.tokens = tool.calls + 1, tool.tokens + size
            elif kind == "call":
                self._called.add(name)
        self._called.update(each.name for each in (call.reply.tool_calls if call.reply else ()))
        growth.add(step.visit.tokens, parts)
        if len(growth.input_tokens) == _FEWEST_CALLS:
            self._found.conversations.append(growth)
        for piece in (each for each in prompt.pieces[prompt.shared :] if each.kind == "result"):
            result = report.LargeResult(piece.name, piece.text, round(piece.tokens), call.place)
            self._results.setdefault(piece.digest, result)
        ranked = sorted(self._results.items(), key=lambda each: -each[1].tokens)
        self._results = dict(ranked[:_LARGEST_RESULTS])

    def finish(self, skipped: Counter[str]) -> None:
        """`skipped` is what the reader passed over."""
        found, words = self._found, WORDS["assumptions"]
        for code, number in (skipped + self._skipped).most_common():
            found.skipped.append(Finding(code, number, (REASONS | WORDS["skipped"]).get(code, code)))
        if not found.recorded.calls:
            why = "; ".join(f"{each.calls:,} skipped: {each.message}" for each in found.skipped)
            raise InputError(f"nothing to compare: {why or 'no call to a model is recorded there'}")
        if self._unpriced:
            names, rest = some_of(list(self._unpriced)), report.dollars(self._priced)
            message = WORDS["unpriced"]["some" if self._priced else "all"].format(names=names, rest=rest)
            found.assumptions.append(Finding("no_price", self._unpriced.total(), message))
        found.assumptions += [Finding(code, n, words[code]) for code in words if (n := self._assumed[code])]
        found.recorded_models = dict(self._models.most_common())
        found.conversations.sort(key=lambda growth: -sum(growth.input_tokens))
        found.largest_results = [replace(each, call=label(each.call)) for each in self._results.values()]
        unused = (tool for name, tool in self._offered.items() if name not in self._called)
        found.unused_tools = sorted(unused, key=lambda tool: -tool.tokens)


def _with_read(usage: Usage, read: int) -> Usage:
    """The usage as it would have been with a hit of this size, which need not have been written again."""
    written = max(0, (usage.cache_write_tokens or 0) - (read - (usage.cache_read_tokens or 0)))
    long = min(written, usage.cache_write_1h_tokens or 0)
    return replace(usage, cache_read_tokens=read, cache_write_tokens=written, cache_write_1h_tokens=long)


def _without_cache(usage: Usage) -> Usage:
    return Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, model=usage.model)


# The same calls on another model


class _Trial:
    """Fills in the totals of one model: of the traffic as it was sent, or after a manager's fits."""

    def __init__(self, totals: Totals, model: Model, manager: ContextManager | None) -> None:
        self._totals, self._model, self._manager, self._meter = totals, model, manager, Meter(model)
        self._as_sent, self._with_points = SimulatedCache(model), SimulatedCache(model)
        self._noted: Counter[str] = Counter()
        self._wordings: dict[str, dict[str, None]] = defaultdict(dict)

    def replay(self, step: _BilledCall) -> None:
        model, totals, visit, growth = self._model, self._totals, step.visit, step.conversation.growth
        info, limits = model.model_info(), model.limits
        is_same, thinks = info.id == visit.model.model_info().id, info.traits.thinking != "none"

        # The input: what the request shows is counted, and the rest is converted from its recorded size.
        unseen, doubt = converted(step.unseen, visit.model, model)
        prompt = self._fit(self._manager, step, unseen) if self._manager else visit.prompt
        count = self._meter.count(prompt.request, growth.place)
        tokens, low, high = count + unseen, count.low + unseen - doubt, count.high + unseen + doubt
        if thinks and any(note.code == "reasoning_dropped" for note in count.notes):
            # It cannot read the recorded model's reasoning, but would have had as much of its own to read.
            own_thoughts = prompt.reasoning_tokens(info.traits.reasoning_kept)
            tokens, high = tokens + own_thoughts, high + own_thoughts
        if not self._manager:
            growth.fullest[totals.model] = max(growth.fullest.get(totals.model, 0), tokens / limits.input)
            if is_same:  # a log may lack more than its first usage showed, such as reminders
                low, high = min(low, visit.tokens), max(high, visit.tokens)
        output = (step.output,) * 3 if is_same else self._output(step, count, thinks)

        # The cost: as the call was sent, with the cache points that its sender left out, and with no cache.
        usual, asked = prompt.usual_points(visit.lifetime), prompt.asked_points()
        sent = self._as_sent.use(prompt, tokens, asked if visit.shows_points else usual, visit)
        usage = partial(Usage, input_tokens=tokens, output_tokens=output[0])
        cost = with_points = cost_of(model, usage(**sent))
        if self._as_sent.rules.kind == "points" and visit.shows_points and not asked:
            with_points = cost_of(model, usage(**self._with_points.use(prompt, tokens, usual, visit)))
        uncached = cost_of(model, usage())
        totals._add((tokens, low, high), output, sent["cache_read_tokens"], cost, with_points, uncached)

        totals.overflows += high > limits.room_for_input(output_asked(prompt.request, limits))
        totals.unknown_calls += visit.is_unknown
        totals.fullest = max(totals.fullest, tokens / limits.input)
        self._noted.update(list(dict.fromkeys(note.code for note in count.notes)))
        for note in count.notes:
            self._wordings[note.code][note.message] = None

    def _fit(self, manager: ContextManager, step: _BilledCall, unseen: int) -> Prompt:
        """Go on from the last fit, as an agent would. A request that cannot be fitted stays as it is."""
        conversation, prompt = step.conversation, step.conversation.prompt
        request, (fitted, given) = prompt.request, conversation.fits.get(self) or (Prompt(), 0)
        if given and not prompt.replaced:
            request = changed(request, messages=fitted.request.messages + request.messages[given:])
        # The manager must leave room for what the log lacks, so it is shown a text of that size.
        words = round(unseen * 1000 / self._model.count_text(" the" * 1000))
        filler = [Text(" the" * words)] if unseen else []
        with suppress(ContextOverflowError):
            thread = manager.conversation(conversation.growth.place, keeps_history=True)
            fit = thread.fit(changed(request, system=(*request.system, *filler)))
            request = changed(fit.request, system=request.system)
        conversation.fits[self] = fitted, len(prompt.request.messages)
        fitted.advance(request, step.visit.model, prompt.unlogged)
        return fitted

    def _output(self, step: _BilledCall, count: TokenCount, thinks: bool) -> tuple[int, int, int]:
        """The same answer, after as much thinking. In truth a model may think half as much, or twice."""
        thinking = step.thinking * thinks
        if step.answer:
            answer = _size_of_answer(step.answer, self._model)
            error = round(answer * (count - count.low) / (count or 1))
        else:
            answer, error = converted(step.output - step.thinking, step.visit.model, self._model)
        return answer + thinking, answer - error + thinking // 2, answer + error + thinking * 2

    def finish(self, spent: float | None) -> None:
        totals, limits, cache = self._totals, self._model.limits, self._as_sent.rules.kind
        if spent and totals.cost_usd is not None:
            totals.change = totals.cost_usd / spent - 1
        del self._noted["server_state"]  # which is among the assumptions
        for code, calls in self._noted.most_common():
            first, *others = self._wordings[code]
            message = label(first, 160) + (f" (and {len(others):,} like it)" if others else "")
            (totals.losses if code in WORDS["losses"] else totals.notes).append(Finding(code, calls, message))
        caveats = {"no_price": totals.cost_usd is None, "default_window": limits.source == "default"}
        caveats |= {"no_cache": cache == "none", "best_case": cache == "automatic"}
        for code in filter(caveats.get, caveats):
            message = WORDS["caveats"][code].format(window=limits.input)
            totals.notes.append(Finding(code, totals.calls, message))


def _size_of_answer(answer: Message, model: Model) -> int:
    """With the framing of its tool calls, which a model writes, and without that of the message."""
    framing = model.count_part(Message("assistant", "a")) - 1
    return max(1, model.count_part(answer) - framing)


@lru_cache(maxsize=256)  # comparing an agent's log takes 30% longer without this
def _size_of_unlogged_tools(model: Model) -> int:
    return model.count_tokens("Hi", tools=[_UNLOGGED_TOOLS]) - model.count_tokens("Hi")
