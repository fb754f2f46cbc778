"""What `tokenport count` finds: each request's count on each model, and how it stands against the window.

`Targets` picks the models for an input, a `Result` counts it on one, and `WindowCheck` holds the results
against the user's limits. `compare` shares the last part: the `Meter` that counts a growing conversation, and
the way to size what a log lacks.
"""

import itertools
import operator
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from tokenport.catalog import adapter_for
from tokenport.catalog.rulebook import load
from tokenport.counting.family import turn_start
from tokenport.errors import InputError, MissingDependencyError, UnsupportedError
from tokenport.formats import FORMATS, OPENAI_CHAT, OPENAI_RESPONSES
from tokenport.handover import changed, stored_state
from tokenport.json_values import as_list, present, value_at
from tokenport.messages import Limits, Media, Message, Note, Opaque, Request, Text, TokenCount, Tool, Usage
from tokenport.messages.caches import BoundedCache, shared_length
from tokenport.model import Model, counter_of
from tokenport.model.counter import has_unseen_part, is_offline
from tokenport.model.listings import default_limit_advice
from tokenport.recordings.calls import ADAPTERS, OFFLINE, Input, RecordedCall
from tokenport.recordings.report import percent
from tokenport.recordings.sources import Listener, Source, plural, some_of
from tokenport.registry import get_model, own_spelling, split_name

_COUNTING: dict[bool, dict[str, Any]] = {True: {}, False: {"counting": OFFLINE}}
"""A model's options, by whether it may send requests to its provider's counter."""
_OTHER_TOKENIZER = 0.2
"""How far off the size of a text may be, when all that is known is its size on another model."""
_MOST_COUNTED, _LEFT_UNFOLDED = 80, 8
"""Messages: see `Meter`."""
_PRECISE_TOKENS, _PRECISE_TOKENS_A_CALL = 200_000, 20_000
"""Claude's precise tokenizer takes seconds for this many new tokens, so later ones get the quick estimate.
Of a long text it reads only samples, so one call uses up no more than the second figure."""


class NoModelError(InputError):
    """Neither the user nor the request names a model."""


class Targets:
    """The models to count for: those that the user named, or else the one that each request names."""

    def __init__(self, names: Iterable[str], native: bool | None, **options: Any) -> None:
        """`native` says whether requests go to the providers' counters. With `None`, `may_send` decides.

        `options` go to each adapter, unless they are `None`.
        """
        self._native = False if is_offline() else native
        self._options = present(**options)
        # A small count takes a quarter longer if its model is made anew.
        self._open = lru_cache(maxsize=256)(partial(get_model, **self._options))
        self.named = {name: self._with_adapter(own_spelling(name)) for name in names}
        """The full name of each model that the user named."""
        if len(self.named) > 1 and self._options.keys() & {"base_model", "calibration", "tokenizer"}:
            flags = "--base-model, --calibration and --tokenizer"
            raise InputError(f"{flags} describe one model: give -m only once")
        for name in self.named.values():  # so that a wrong name is refused before any file is read
            self._open(name, **_COUNTING[bool(self._native)])

    def for_input(self, found: Input) -> dict[str, Model]:
        """Each model, under the name to show for it."""
        sends = may_send(found) if self._native is None else self._native
        if self.named:
            return {name: self._open(full_name, **_COUNTING[sends]) for name, full_name in self.named.items()}
        if (model_id := found.model_id) is None:
            raise NoModelError("it names no model; give one with -m, such as -m claude-sonnet-5-5")
        name = f"{found.adapter}:{model_id}" if found.adapter else self._with_adapter(model_id, found)
        # Many hosts borrow a provider's format. What was meant for one of them never goes to that provider.
        if found.host or not (self._native or adapter_for(model_id) or has_adapter(model_id)):
            sends = False
        if isinstance(found, RecordedCall) and not sends:
            return {name: found.model(**self._options)}
        return {name: self._open(name, **_COUNTING[sends])}

    def _with_adapter(self, name: str, found: Input | None = None) -> str:
        """Put an adapter before an id where the base model or the body's format says more than the id."""
        if has_adapter(name):
            return name
        own = adapter_for(name)
        adapter = own or adapter_for(self._options.get("base_model", ""))
        by_format = ADAPTERS.get(found.format or "") if found else None
        if adapter is None or {adapter, by_format} == {"openai", "openai-chat"}:
            adapter = by_format
        return name if adapter in (own, None) else f"{adapter}:{name}"


def has_adapter(name: str) -> bool:
    return split_name(name)[0] is not None


def may_send(found: Input) -> bool:
    """Whether an input goes to a provider's counter when the user has not said.

    Only what the user picked out does. A folder may hold anything, and recorded traffic holds other people's
    prompts. A shell's `*` names `deploy.pem` along with the rest, so text with a secret in it stays here too.
    """
    if found.source.in_folder or found.is_recorded:
        return False
    from tokenport.recordings.scrub import scrub_json  # which an offline count need not load

    text = found.request.messages[0].text if found.kind == "content" else ""
    return bool(scrub_json(text) == text)


class Result:
    """One input, counted on one model. It does not keep the request.

    Attributes:
        longest: What must fit the window: the whole `count`, or that of the longest text to embed.
        cost: In US dollars, if the price is known.
        reported: The input tokens that this model reported for a recorded call.
        failure: How the request passes the limit that the user set on the window, if it does.
    """

    def __init__(self, found: Input, name: str, model: Model, check: "WindowCheck") -> None:
        self.name, self.model, self.limits = name, model, model.limits
        call = found if isinstance(found, RecordedCall) else None
        self.reported = (call.input_tokens or None) if call and not check.targets.named else None
        # Such a file holds each message once, so counting each call whole would take the square of its size.
        if call and call.flaw in ("unlogged", "server_state") and not counter_of(model).tries_native:
            self.count = self.longest = check.meter(model).count(call.request, (call.source, call.turn[0]))
        else:
            self.count, self.longest = _measure(found, model)
        if call:
            self.count = self.longest = _with_unseen(self.count, call, model, self.reported)
        asked = output_asked(found.request, self.limits)
        self.output_tokens = asked if check.output_tokens is None else check.output_tokens
        self.utilization = model.estimate_utilization(self.longest)
        self.fits = model.fits(self.longest, self.output_tokens)
        price = cost_of(model, self.count)
        self.cost = cost_of(model, self.count, batch=True) if found.batch_line and price else price
        self.notes = tuple(self._notes(found, price))
        self.failure = self._failure(check.max_utilization)

    def misfit(self) -> str:
        """Why it does not fit."""
        room = max(0, self.limits.room_for_input(self.output_tokens))
        beside = f" beside {self.output_tokens:,} of output" if room < self.limits.input else ""
        if self.longest > room:
            return f"does not fit: {self.longest:,} tokens, with room for {room:,}{beside}"
        return f"may not fit: up to {self.longest.high:,} tokens, with room for {room:,}{beside}"

    def _failure(self, most: float | None) -> str | None:
        if most is None:  # then a window that the user set is the limit
            return self.misfit() if self.limits.source == "override" and not self.fits else None
        size = f"{self.longest:,} tokens are {percent(self.utilization)} of {self.limits.input:,}"
        return f"{size}, above --max-utilization {most * 100:g}%" if self.utilization > most else None

    def _notes(self, found: Input, full_price: float | None) -> Iterator[Note]:
        name, model = self.name, self.model
        if self.limits.source == "default":
            yield Note("default_window", _limit_advice(model.base_model or model.model_id, model.platform))
        yield from (*found.notes, *self.count.notes)
        if found.batch_line and full_price:
            no_rate = f"no batch rate is known for {model.model_id}, so its full price is shown"
            at_rate = Note("batch_rate", "a batch is priced at batch rates")
            yield Note("no_batch_rate", no_rate) if self.cost == full_price else at_rate
        if (found.format, model.format) == (OPENAI_CHAT.name, OPENAI_RESPONSES) and not has_adapter(name):
            advice = f"for Chat Completions, write openai-chat:{name}"
            yield Note("other_api", f"{name} is counted for the Responses API; {advice}")


Counted = Iterator[tuple[Input, list[Result]]]
"""Each input, with a result for each model."""

# It searches the catalog. A batch for an unknown model takes six times as long without the cache.
_limit_advice = lru_cache(maxsize=256)(default_limit_advice)


def _measure(found: Input, model: Model) -> tuple[TokenCount, TokenCount]:
    """The whole count, and that of the longest part which must fit the window alone."""
    texts, request = found.texts, found.request
    if texts is None and _embeds(model.base_model or model.model_id):  # such a model adds no framing
        match [block for message in request.messages for block in message.content]:
            case [Text(text)] if not request.system and not request.tools:
                texts = (text,)
    if texts is None:
        return (count := model.count_tokens(request)), count
    counts = [model.count_text(t) if isinstance(t, str) else TokenCount(t, method="local") for t in texts]
    is_guess = any(each.method == "heuristic" for each in counts)
    total = TokenCount(0, method="heuristic" if is_guess else "local")
    for each in reversed(counts):  # notes are put in front
        total = _plus(total, {"messages": each}, each.low, each.high, each.notes)
    return total, max(counts, key=lambda count: count.high)


def _embeds(model_id: str) -> bool:
    return re.search(load("families.toml")["embedding"], model_id) is not None


def _with_unseen(count: TokenCount, call: RecordedCall, model: Model, reported: int | None) -> TokenCount:
    """Add what the recorded model was sent and the recording lacks. Only its size on that model is known."""
    if reported and not call.flaw and has_unseen_part(count.notes):
        note = Note("as_reported", "where the server held a part of the prompt, its own figure is shown")
        notes = (note, *(each for each in count.notes if each.code != "server_state"))
        breakdown = Counter(count.breakdown) + Counter(messages=max(0, reported - count))
        return TokenCount(reported, method="native", breakdown=breakdown, notes=notes)
    tokens, part = call.unlogged_tokens, "system"
    lacked = "what the log lacks, such as the system prompt and tools"
    note = Note("unlogged", f"{lacked}, is sized by the first call's usage")
    if (
        FORMATS.get(call.format)
        and stored_state(call.request, call.format)
        and not has_unseen_part(count.notes)
    ):
        tokens, part = max(0, call.input_tokens - call.count), "messages"
        size = "which is sized by the recorded usage" if call.input_tokens else "whose size is unknown"
        note = Note("server_state", f"the server held a part of the prompt, {size}")
        if not call.input_tokens:  # so it may be anything up to a window
            return _plus(count, {}, 0, model.limits.input, [note])
    elif not tokens:
        return count
    tokens, doubt = converted(tokens, call.model(), model)
    return _plus(count, {part: tokens}, tokens - doubt, tokens + doubt, [note])


# The limits that the user set


class GrowthLimit:
    """The sizes in an earlier `count --json`, which an input may outgrow only by some share."""

    def __init__(self, path: str, max_growth: float) -> None:
        self._max_growth, self._has_matched = max_growth, False
        self._sizes: dict[tuple[str, str], list[Any]] = {}
        self._new: dict[str, None] = {}
        """The inputs that have no size here."""
        keys = "input", "model", "input_tokens", "breakdown.system", "breakdown.tools"
        with Source(path, Path(path)).open() as file:
            for value in file.values():
                if value.error:
                    raise value.error
                for line in as_list(value.data):
                    place, model, *sizes = fields = [value_at(line, key) for key in keys]
                    if list(map(type, fields)) != [str, str, int, int, int]:
                        raise InputError(f"{path}:{value.line}: not a line that count --json wrote")
                    self._sizes[_portable(place), model] = sizes

    def failure(self, place: str, result: Result) -> str | None:
        """What has grown too much, if anything. A long history must not hide a list of tools that doubled."""
        if (before := self._sizes.get((_portable(place), result.name))) is None:
            self._new[place] = None
            return None
        self._has_matched, grown = True, []
        now = result.count, result.count.breakdown["system"], result.count.breakdown["tools"]
        for part, old, new in zip(("the prompt", "its system prompt", "its tools"), before, now, strict=True):
            if new - old > old * self._max_growth:
                share = f" (+{new / old - 1:.1%})" if old else ""
                grown.append(f"{part} grew from {old:,} to {new:,} tokens{share}")
        return f"{', '.join(grown)}, above --max-growth {self._max_growth * 100:g}%" if grown else None

    def finish(self, listener: Listener) -> None:
        if self._new:
            listener.tell("note", f"not in the baseline: {some_of(list(self._new))}")
        if self._new and not self._has_matched:  # such a gate could never close
            advice = "make it with the same command"
            raise InputError(f"--baseline has none of these inputs on these models; {advice}")


def _portable(place: str) -> str:
    """A baseline may have been made on another system, or from `./prompts` for `prompts`."""
    return PureWindowsPath(place).as_posix()


class WindowCheck:
    """Counts inputs. It reports those that are bad, and tells of each that passes a limit as `failed`."""

    def __init__(
        self, targets: Targets, listener: Listener, output_tokens: int | None, max_utilization: float | None
    ) -> None:
        self.targets, self._listener, self.meter = targets, listener, cache(Meter)
        self.output_tokens, self.max_utilization = output_tokens, max_utilization
        self._counted = self._embeddings = 0
        self._without_model: set[Source | bool] = set()

    def count(self, inputs: Iterable[Input], baseline: GrowthLimit | None) -> Counted:
        for found in inputs:
            try:
                models = self.targets.for_input(found)
                named = (model.model_info() for model in models.values() if self.targets.named)
                if found.kind == "embedding" and any(info.limits and not _embeds(info.id) for info in named):
                    self._embeddings += 1
                    continue
                results = [Result(found, name, model, self) for name, model in models.items()]
            except InputError as error:
                self._report(found, error)
                continue
            self._counted += 1
            yield found, results
            for result in results:
                growth = baseline and baseline.failure(found.place, result)
                for failure in filter(None, (growth, result.failure)):
                    self._listener.tell("failed", f"{found.place}: {result.name}: {failure}")

    def _report(self, found: Input, error: InputError) -> None:
        """A missing model is reported once, not for every line of a file or file of a folder."""
        if isinstance(error, NoModelError):
            if (place := found.source.in_folder or found.source) in self._without_model:
                self._listener.errors += 1
                return
            self._without_model.add(place)
        self._listener.report(InputError(f"{found.place}: {error}"))

    def finish(self) -> None:
        if self._embeddings:
            requests = plural(self._embeddings, "request")
            self._listener.tell("skipped", f"{requests} for embeddings, as -m names a model for chat")
        if not (self._counted or self._listener.errors):
            raise InputError("nothing to count: every file was skipped")


# What a request is made of


class SizedPart(NamedTuple):
    """A tool or a message, with its size."""

    number: int
    """Its place among the request's tools or messages, from 1."""
    label: str
    tokens: tuple[int, ...]
    """On each model."""


def parts_by_size(request: Request, results: Sequence[Result]) -> dict[str, list[SizedPart]]:
    """The tools and the messages, without framing, the largest on the first model first."""

    def ranked(labels: Iterable[str], contents: Iterable[Sequence[Any]]) -> list[SizedPart]:
        sizes = (tuple(sum(map(each.model.count_part, content)) for each in results) for content in contents)
        return sorted(map(SizedPart, itertools.count(1), labels, sizes), key=lambda part: -part.tokens[0])

    return {
        "tools": ranked(map(tool_label, request.tools), ([tool] for tool in request.tools)),
        "messages": ranked(message_labels(request.messages), (each.content for each in request.messages)),
    }


def tool_label(tool: Tool | Opaque) -> str:
    if isinstance(tool, Tool):
        return tool.name
    return str(tool.data.get("name") or tool.data.get("type") or next(iter(tool.data), "tool"))


def message_labels(messages: Iterable[Message]) -> list[str]:
    """Such as `call: search`, `result: search` and `user: image + What is this?`."""
    labels, called = [], dict[str, str]()
    for message in messages:
        called |= {call.id: call.name for call in message.tool_calls}
        if results := [each.name or called.get(each.call_id, each.call_id) for each in message.tool_results]:
            labels.append(f"result: {_names(results)}")
        elif message.tool_calls:
            labels.append(f"call: {_names(call.name for call in message.tool_calls)}")
        else:
            media = _names(each.kind for each in message.content if isinstance(each, Media))
            words = " ".join(message.text[:200].split())[:60]
            labels.append(f"{message.role}: {' + '.join(filter(None, (media, words)))}".removesuffix(": "))
    return labels


def _names(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


# What `compare` shares


class _Fold(NamedTuple):
    """The messages before `end`, but for the first, which are left out of a count and then added to it."""

    end: int = 0
    first: tuple[Message, ...] = ()
    """A copy of the first message. The hand-over remembers a history by that one, and would otherwise forget
    the whole history, which a context manager counts, each time that it saw the shortened one."""
    counts: tuple[TokenCount, ...] = ()
    """Of one request, with those messages and without them."""


class Meter:
    """Counts the calls of conversations offline, each in a time that does not grow with its length.

    A short request is counted whole. In a long one, older messages are folded into a sum, and only the rest
    is counted. A fold is undone if one of its messages changes.
    """

    def __init__(self, model: Model) -> None:
        self._counter = counter_of(model).changed()  # its own, since it may turn quick
        self._tokenized = 0
        self._latest: BoundedCache[Hashable, tuple[tuple[Any, ...], int, list[_Fold]]] = BoundedCache(64)
        """Of each conversation: its last call's messages, their size, and its folds."""

    def count(self, request: Request, conversation: Hashable) -> TokenCount:
        before, size_before, folds = self._latest.get(conversation) or ((), 0, [_Fold()])
        messages, kept = request.messages, max(1, shared_messages(before, request.messages))
        if turn_start(messages[kept - 1 :]) or turn_start(before[kept - 1 :]):
            kept = min(kept, turn_start(before[:kept]))  # a new turn may drop the last one's thinking
        while folds[-1].end > kept:
            folds.pop()
        self._counter.estimator.is_quick = self._tokenized > _PRECISE_TOKENS
        count = self._count(request, folds[-1])
        self._tokenized += min(max(0, count.breakdown["messages"] - size_before), _PRECISE_TOKENS_A_CALL)
        self._latest.put(conversation, (messages, count.breakdown["messages"], folds))
        if len(messages) - folds[-1].end > _MOST_COUNTED:
            first = folds[-1].first or (replace(messages[0]),)
            for end in range(len(messages) - _LEFT_UNFOLDED, folds[-1].end + 1, -1):
                if messages[end].role == "assistant" != messages[end - 1].role:  # no call loses its result
                    rest = self._count(request, _Fold(end, first))
                    folds.append(_Fold(end, first, (count, rest)))
                    break
        return count

    def _count(self, request: Request, fold: _Fold) -> TokenCount:
        messages = fold.first + request.messages[fold.end :]
        count = self._counter.count_offline(changed(request, messages=messages))
        whole, rest = fold.counts or (count, count)
        if whole == rest or any(note.code == "compacted" for note in count.notes):
            return count  # after its own compaction, a provider skips the folded messages
        framing = whole.breakdown["framing"] - rest.breakdown["framing"]
        parts = {"messages": whole - rest - framing, "framing": framing}
        return _plus(count, parts, whole.low - rest.low, whole.high - rest.high, whole.notes)


def _plus(count: TokenCount, parts: dict[str, int], low: int, high: int, notes: Iterable[Note]) -> TokenCount:
    """A count with more tokens in some parts of its breakdown. `low` and `high` are their range."""
    tokens, low, high = count + sum(parts.values()), count.low + low, count.high + high
    breakdown = {part: size + parts.get(part, 0) for part, size in count.breakdown.items()}
    notes = (*notes, *count.notes)
    return TokenCount(tokens, method=count.method, low=low, high=high, breakdown=breakdown, notes=notes)


def shared_messages(old: tuple[Any, ...], new: tuple[Any, ...]) -> int:
    """How many messages two histories start with."""
    # Messages have no order, so `min` works only if one history starts the other, which is the usual case.
    # Comparing with a slice would copy the history, and take a tenth of the time for 10,000 calls.
    with suppress(TypeError):
        return len(min(old, new))
    return shared_length(old, new, operator.eq)


def converted(tokens: int, recorded: Model, model: Model) -> tuple[int, int]:
    """The size on `model` of a text that took this many tokens on `recorded`, and how far that may be off."""
    if not tokens or model.model_info().id == recorded.model_info().id:
        return tokens, 0
    tokens = round(tokens * _typical_size(model) / _typical_size(recorded))
    return tokens, round(tokens * _OTHER_TOKENIZER)


@lru_cache(maxsize=256)  # comparing an agent's log takes a quarter longer without this
def _typical_size(model: Model) -> int:
    """Of calibration's probes, whose mix of prose and schemas tokenizes much as an agent's prompt does."""
    return model.count_text(Path(__file__).with_name("probes.jsonl").read_text("utf-8"))


def output_asked(request: Request, limits: Limits) -> int:
    """The room for a reply. The request's limit may have been written for a model that writes more."""
    asked = request.max_output_tokens or 0
    return min(asked, limits.output or asked)


def cost_of(model: Model, tokens: int | Usage, *, batch: bool = False) -> float | None:
    """The list price in US dollars. `None` without the `prices` extra or a known price."""
    with suppress(MissingDependencyError, UnsupportedError):
        return model.estimate_cost(tokens, batch=batch)
    return None
