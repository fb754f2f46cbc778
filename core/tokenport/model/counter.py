"""The one path by which a model, its projections and its fits count.

`Counter.count` asks the provider or counts offline. `NativeMemory` keeps the provider's recent counts, and
knows when it is not worth asking.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Set
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from math import ceil, inf
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from tokenport import errors
from tokenport.catalog import life_notes, rules_of
from tokenport.counting.caps import breaches
from tokenport.counting.estimator import Estimate, Estimator
from tokenport.counting.families import HEURISTIC, family_of, find_family
from tokenport.counting.family import Family
from tokenport.counting.tally import Uncertainty
from tokenport.counting.text.tokenizer import Tokenizer
from tokenport.errors import InputError, InputTypeError, UnsupportedError, check_choice, check_items
from tokenport.formats import BuiltinFormat, Format, Rendered, render
from tokenport.formats.failures import as_counter_error
from tokenport.formats.shapes import as_passed_on
from tokenport.handover.cache_points import with_points_placed
from tokenport.json_values import holds_prose, merged, sendable, value_at, without
from tokenport.messages import JsonObject, Limits, Method, ModelInfo, Note, Target, TokenCount, freeze_object
from tokenport.messages.caches import BoundedCache, Memo
from tokenport.messages.request import Message, Request, ResponseSchema, Thinking, ToolChoice, ToolMode
from tokenport.messages.serialize import hash_of
from tokenport.model.listings import known_limits, look_up, overridden
from tokenport.reading import as_request

Body: TypeAlias = dict[str, Any]
"""A request as the JSON object that goes on the wire."""

Rung: TypeAlias = Literal["native", "local", "heuristic"]
"""One method in a model's `counting` option, which is a ladder: a count steps down when a rung fails."""
DEFAULT_RUNGS: tuple[Rung, ...] = get_args(Rung)

Caching: TypeAlias = bool | Literal["5m", "1h"] | None
"""A model's `cache` option."""

Messages: TypeAlias = str | Message | Request | JsonObject | Iterable[Any]
"""A prompt, a `Request`, a request body, or a list of `Message`, dicts or SDK objects in any format."""

# The attributes of a `Model` that its counter is made from. The last two bear only on its limits.
_INPUTS = (
    *("model_id", "base_model", "counting", "format", "family", "platform", "catalog", "native_omits"),
    *("calibrations", "_provider_info", "_provider_limits", "_limit_override"),
)


class RequestFields(TypedDict, total=False):
    """Fields of `Request` that may be given beside the messages."""

    system: Any
    tools: Iterable[Any] | None
    tool_choice: ToolChoice | ToolMode | None
    parallel_tool_calls: bool | None
    response_schema: ResponseSchema | JsonObject | type | None
    thinking: Thinking | None
    max_output_tokens: int | None


def check_rungs(counting: Iterable[Rung]) -> tuple[Rung, ...]:
    if isinstance(counting, Set):
        raise InputTypeError("counting: rungs are tried in order, so give a tuple or a list, not a set")
    rungs = check_items(counting, (str,), "counting")
    if not rungs:
        raise InputError(f"counting: name at least one of {', '.join(DEFAULT_RUNGS)}")
    return tuple(check_choice(rung, DEFAULT_RUNGS, "counting") for rung in rungs)


def is_offline() -> bool:
    return os.environ.get("TOKENPORT_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")


def read_calibration(path: str | os.PathLike[str]) -> Any:
    from tokenport.counting import calibration

    return calibration.read_calibration(path)


def load_tokenizer(source: str | os.PathLike[str], family: Family | None) -> tuple[Family, Tokenizer]:
    from tokenport.counting.templates import load_counter

    return load_counter(source, family, offline=is_offline())


def _family_and_tokenizer(model: Any, info: ModelInfo) -> tuple[Family | None, Tokenizer | None]:
    """What a model counts offline with: its `tokenizer=`, or else a calibration, or else its own family."""
    # A family's framing depends on the format, so a model without one has none from the catalog.
    family = model.family or (family_of(info) if model.format else None)
    if isinstance(family, str) and not (family := find_family(family)):
        raise InputError(f"family: none is registered as {model.family!r}")
    if model._tokenizer_path is not None:
        return load_tokenizer(model._tokenizer_path, family)
    name = model.base_model or model.model_id
    shipped = (read_calibration(path) for ids, path in model.calibrations.items() if fnmatchcase(name, ids))
    if calibration := model._calibration or next(shipped, None):
        from tokenport.counting.calibration import CalibratedFamily

        family = CalibratedFamily(calibration, model.format.name if model.format else calibration.api)
    return family, None


class Counter:
    """Counts for one `Model`, by the first of its `rungs` that works: the methods in its `counting` option.

    It is made from the model's attributes as they are now, and keeps no reference to the model. It does no
    I/O of its own: `count` is given the call that asks the provider.
    """

    def __init__(self, model: Any) -> None:
        model_id, catalog, platform = model.model_id, model.catalog, model.platform
        self._inputs, self._adapter = tuple(map(vars(model).get, _INPUTS)), type(model).__name__
        # `base_model` names the model itself, whatever its id reaches today.
        self.listed = look_up(catalog, model.base_model or model_id, platform, reroute=not model.base_model)
        """The catalog's entry. `target.info` differs if the provider has reported otherwise."""
        listed_then, reported = model._provider_info
        info = reported if listed_then == self.listed else self.listed

        def resolve(other: str) -> str:
            return (info if other == model_id else look_up(catalog, other, None, reroute=False)).id

        self.format: Format | None = model.format
        name = self.format.name if self.format else ""
        self.target = Target(model_id=model_id, info=info, format=name, platform=platform, resolve=resolve)
        self.limits = self._limits_of(model)
        self.family, self.tokenizer = _family_and_tokenizer(model, info)
        self.cache: Caching = model._caching
        self._model_notes = () if model.base_model else life_notes(info, model_id)

        self.rungs = check_rungs(model.counting)
        usable = [rung for rung in self.rungs if rung != "local" or self.family]
        self.fallback = next((rung for rung in usable if rung != "native"), None)
        self.tries_native = usable[:1] == ["native"]
        self.has_native: bool = model._replaces("count_native") or model._replaces("acount_native")
        self._native_omits, self._memory = model.native_omits, NativeMemory(model_id)
        unknown = Note("no_local_counter", f"{model_id} is of no known family; set base_model= or tokenizer=")
        self._why_not_local = (unknown,) if "local" in self.rungs and not self.family else ()

        self.baselines: Memo[Any] = Memo()
        """By reply. Projecting 1,000 messages again takes 0.8 ms with it, and 6.6 ms without."""
        self.recent_counts: BoundedCache[str, TokenCount] = BoundedCache(256)
        """By the request's digest, for `ReplyEvent.estimate`. It is filled only if there is an observer."""

    def updated(self, model: Any) -> "Counter":
        """This counter, or a new one if one of the model's attributes has been assigned to since."""
        if (inputs := tuple(map(vars(model).get, _INPUTS))) == self._inputs:
            return self
        if inputs[:-2] != self._inputs[:-2]:  # more than the limits has changed
            return Counter(model)
        return self.changed(_inputs=inputs, limits=self._limits_of(model))

    def changed(self, **attributes: Any) -> "Counter":
        """A copy with these attributes, and an estimator of its own. It shares the `memory`."""
        twin = copy(self)
        vars(twin).update(attributes, baselines=Memo())
        vars(twin).pop("estimator", None)
        return twin

    def _limits_of(self, model: Any) -> Limits:
        known = known_limits(model._provider_limits.get(model.model_id), self.target.info, model.platform)
        return overridden(known, model._limit_override)

    @property
    def memory(self) -> "NativeMemory":
        """A cassette replaces this property, so that no test hears of another's counts."""
        return self._memory

    @cached_property
    def estimator(self) -> Estimator:
        """What counts offline. A model that only counts natively needs one too, for the breakdown."""
        if self.family and self.fallback == "local":
            try:
                estimator = Estimator(self.family, self.target, self.tokenizer, self.limits)
                if not type(self.family).__module__.startswith("tokenport."):
                    estimator.estimate_text("a")  # a plug-in's tokenizer may import its package only now
                return estimator
            except ImportError as error:
                if "heuristic" not in self.rungs:
                    raise
                self._why_not_local = (Note("no_local_counter", str(error)),)
        return Estimator(HEURISTIC, self.target)

    @property
    def is_local(self) -> bool:
        """Whether offline counts come from a family, and not from the heuristic."""
        return self.estimator.family is not HEURISTIC

    def may_call_native(self) -> bool:
        return self.tries_native and self.has_native and not is_offline()

    # From a caller's arguments to what is sent

    def read(self, messages: Messages, **fields: Any) -> Request:
        """The request that a caller's arguments stand for."""
        if unknown := fields.keys() - RequestFields.__optional_keys__:
            known = ", ".join(RequestFields.__annotations__)
            raise InputTypeError(f"unknown argument {min(unknown)!r}: a request takes {known}")
        system, tools = fields.pop("system", None), fields.pop("tools", None)
        request = as_request(messages, system=system, tools=tools, prefer=self.format)
        return replace(request, **fields) if fields else request

    def prepare(self, request: Request) -> tuple[Request, tuple[Note, ...]]:
        """The request as it would be sent, and notes on the changes that bear on its count."""
        request = self.with_cache_points(request, self.cache)
        prepared, notes = self.format.prepare(request, self.target) if self.format else (request, ())
        if self.format and any(note.code in ("block_dropped", "block_as_text") for note in notes):
            # A framework may send what we would leave out, so it is counted, with a wide range.
            prepared, notes = self.format.prepare(as_passed_on(request, self.format.name), self.target)
        return prepared, tuple(note for note in notes if note.code != "output_limit_added")

    def named_format(self) -> Format:
        if self.format is None:
            raise UnsupportedError(f"{self._adapter} does not name a format, so it cannot render a request")
        return self.format

    def render(self, request: Request, options: JsonObject | None = None) -> Rendered:
        """Options merge key by key, so that one in `generationConfig` leaves the others be."""
        made = render(self.named_format(), self.with_cache_points(request, self.cache, options), self.target)
        if options is None:
            return made
        return replace(made, body=merged(made.body, sendable(freeze_object(options, "options"))))

    def with_cache_points(
        self, request: Request, cache: Caching, options: JsonObject | None = None
    ) -> Request:
        # Anthropic refuses a point in the options whose lifetime differs from the last block's.
        if not cache or not isinstance(self.format, BuiltinFormat) or value_at(options, "cache_control"):
            return request
        handover = self.format.handover(self.target, self.format.name, self.format.rules)
        return with_points_placed(request, "1h" if cache == "1h" else None, handover)

    def stored_state(self, request: Request) -> tuple[str, ...]:
        """The request's fields that stand for something which the provider holds."""
        return self.format.stored_state(request) if self.format else ()

    # Counts

    def count(self, request: Request, ask: Callable[[Body], int]) -> TokenCount:
        """Count by the first rung that works. `ask` has the provider count a body."""
        if not self.tries_native:
            problem = "has no local counter: set base_model= or tokenizer=, or add 'heuristic' to counting"
            return self._step_down(request, f"{self.target.model_id} {problem}")
        if reason := self._why_not_native():
            problem = f"{self.target.model_id}: {reason}; add 'local' or 'heuristic' to counting"
            return self._step_down(request, problem, reason)
        outage = self.memory.outage() if self.fallback else None
        if outage and self.memory.paused_until == inf:  # which saves rendering the body
            return self.count_offline(request, [outage])

        body = self.render(request).body
        key = hash_of(json.dumps(body, default=repr).encode())
        # What the provider holds can change while the body stays the same.
        tokens = None if self.stored_state(request) else self.memory.counts.get(key)
        if tokens is None and outage:
            return self.count_offline(request, [outage])
        if tokens is None:
            try:
                tokens = _checked_answer(ask(body))
            except Exception as error:
                return self._fall_back(request, as_counter_error(error), key)
            self.memory.record_success(key, tokens)
        return self._native_count(request, tokens)

    def _why_not_native(self) -> Note | None:
        if not self.has_native or self.format is None:
            lack = "names no format for its" if self.has_native else "has no"
            return Note("no_native_counter", f"this adapter {lack} native counter")
        return Note("offline", "native counting is turned off by TOKENPORT_OFFLINE") if is_offline() else None

    def _step_down(self, request: Request, problem: str, *notes: Note) -> TokenCount:
        """Count offline, or raise the `problem` if no rung allows that."""
        if not self.fallback:
            raise UnsupportedError(problem)
        return self.count_offline(request, notes)

    def _fall_back(self, request: Request, error: Exception, key: str) -> TokenCount:
        # If vcrpy stopped the request, which SDKs report as a connection error, a user's test must fail.
        is_replay_miss = any(type(each).__module__.split(".")[0] == "vcr" for each in errors.causes(error))
        if not self.fallback or is_replay_miss:
            raise error
        at_least = error.input_tokens if isinstance(error, errors.ContextOverflowError) else None
        return self.count_offline(request, [self.memory.record_failure(error, key)], at_least or 0)

    def _native_count(self, request: Request, tokens: float) -> TokenCount:
        """The provider's figure, with a breakdown, and with an estimate of what its counter leaves out."""
        prepared, losses = self.prepare(request)
        estimate, doubt = self.estimator.estimate(prepared), Uncertainty()
        unseen = _unseen(name for name in self.stored_state(prepared) if name in self._native_omits)
        notes = (*losses, *unseen, *self.notes_on(prepared))
        if omitted := [name for name in self._native_omits if getattr(request, name, None) not in (None, ())]:
            counted = self.estimate(Request(**without(vars(request), *omitted)))
            share, doubt = estimate.tokens - counted.tokens, estimate.uncertainty.beyond(counted.uncertainty)
            reason = f"the native counter takes no {' and '.join(omitted)}: {share:+.0f} is estimated"
            tokens, notes = tokens + share, (Note("partly_estimated", reason), *notes)
        return self._with_format_doubt(ranged(tokens, doubt, "native", estimate.breakdown, notes))

    def count_offline(self, request: Request, notes: Iterable[Note] = (), at_least: int = 0) -> TokenCount:
        """`at_least` is a size that the provider named in refusing the request."""
        prepared, losses = self.prepare(request)
        estimate = self.estimator.estimate(prepared)
        notes = (*notes, *self._why_not_local, *losses, *estimate.notes)
        notes += () if has_unseen_part(notes) else _unseen(self.stored_state(prepared))
        notes += (*_unread(request), *self.notes_on(prepared))
        count = ranged(estimate.tokens, estimate.uncertainty, self._offline_method, estimate.breakdown, notes)
        if not at_least:
            return self._with_format_doubt(count)
        tokens, low = max(count, at_least), max(count.low, at_least)
        high, breakdown = count.high + tokens - count, estimate.breakdown
        return TokenCount(tokens, method=count.method, low=low, high=high, breakdown=breakdown, notes=notes)

    def count_text(self, text: str) -> TokenCount:
        cost = self.estimator.estimate_text(text)
        unmeasured = cost.tokens * self.estimator.profile.doubt
        doubt, notes = cost.uncertainty.plus(Uncertainty(unmeasured, unmeasured)), self._why_not_local
        return ranged(cost.tokens, doubt, self._offline_method, {"messages": 1}, (*notes, *cost.notes))

    @property
    def _offline_method(self) -> Method:
        return "local" if self.is_local else "heuristic"

    def estimate(self, request: Request) -> Estimate:
        return self.estimator.estimate(self.prepare(request)[0])

    def notes_on(self, prepared: Request) -> tuple[Note, ...]:
        """What a count says whatever its method, such as that a cap is passed or the model is retired."""
        return *(breach.note for breach in breaches(prepared, self.target)), *self._model_notes

    # What widens a count, however it was made

    def _with_format_doubt(self, count: TokenCount) -> TokenCount:
        """Widen a count in a format whose prompts have never been measured."""
        if not (share := (rules := rules_of(self.target)).unmeasured):
            return count
        note = Note("nearest_format", f"this API is not yet measured, so it is counted like {rules.extends}")
        margin = ceil(share * count)
        return changed_count(count, note, low=count.low - margin, high=count.high + margin)

    def with_held_part(self, request: Request, count: TokenCount) -> TokenCount:
        """Widen a count that could not see what the provider holds, which may be up to a whole window."""
        if not (has_unseen_part(count.notes) and self.stored_state(request)):
            return count
        return changed_count(count, high=self.without_held_part(count).high + self.limits.input)

    def without_held_part(self, count: TokenCount) -> TokenCount:
        """The range of only what the caller sends, which is all that a fit can cut."""
        is_widened = has_unseen_part(count.notes) and count.high - count >= self.limits.input
        return changed_count(count, high=count.high - self.limits.input) if is_widened else count


def ranged(
    size: float, doubt: Uncertainty, method: Method, parts: Mapping[str, float], notes: Iterable[Note] = ()
) -> TokenCount:
    """The count that an estimate rounds to, with its range."""
    tokens, low, high = doubt.around(size)
    return TokenCount(tokens, method=method, low=low, high=high, breakdown=parts, notes=notes)


def changed_count(count: TokenCount, *more_notes: Note, **changes: Any) -> TokenCount:
    return TokenCount(count, **{**vars(count), "notes": (*count.notes, *more_notes), **changes})


def _checked_answer(tokens: object) -> int:
    if isinstance(tokens, bool) or not isinstance(tokens, int) or tokens < 0:
        raise UnsupportedError(f"the counter answered {tokens!r} in place of a count")
    if tokens == 0:  # a gateway that cannot count may say so, and then everything would fit
        raise errors.ProviderError("the counter answered 0")
    return tokens


def has_unseen_part(notes: Iterable[Note]) -> bool:
    """Whether the server holds a part of the prompt, as it does after a `previous_response_id`."""
    return any(note.code == "server_state" for note in notes)


def _unseen(fields: Iterable[str]) -> tuple[Note, ...]:
    held = "is held by the server, and is not counted"
    return tuple(Note("server_state", f"what {name} stands for {held}") for name in fields)


def _unread(request: Request) -> tuple[Note, ...]:
    """Note unknown fields that hold prose. A server may put one in its prompt, like vLLM's `documents`."""
    return tuple(
        Note("unread_field", f"the field {name[:40]!r} holds text that is not counted")
        for fields in request.extras.values()
        for name, value in fields.items()
        if not name.startswith("$") and holds_prose(value)
    )


_CACHE_ENTRIES = 1_024  # each saves a round trip to the provider, and a share of its rate limit
_PAUSE_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 60.0
# Servers answer 500 to a request that they cannot parse, so it takes this many in a row to show an outage.
_CRASHES_IN_AN_OUTAGE = 3

# What each failure is called, and for how many seconds it turns the counter off.
_FAILURES: tuple[tuple[type[Exception], str, float], ...] = (
    (errors.MissingDependencyError, "native_sdk_missing", inf),
    (errors.AuthenticationError, "native_denied", inf),
    (errors.UnsupportedError, "native_unsupported", inf),
    (errors.ModelNotFoundError, "native_unsupported", inf),
    (errors.RateLimitError, "native_throttled", _PAUSE_SECONDS),
    (errors.UnavailableError, "native_unavailable", _PAUSE_SECONDS),
    (errors.ContextOverflowError, "native_too_long", 0),
    (errors.InvalidRequestError, "native_rejected", 0),
    (errors.RequestTooLargeError, "native_rejected", 0),
    (Exception, "native_failed", 0),
)


# One for all models, which only a failure takes. A forked process must not inherit it locked.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class NativeMemory:
    """What a model remembers of its native counter: recent counts, and whether it is worth calling."""

    def __init__(self, model_id: str) -> None:
        self._model_id = model_id
        self.forget()

    def forget(self) -> None:
        """Start as if the counter had never been called."""
        self.counts: BoundedCache[str, int] = BoundedCache(_CACHE_ENTRIES)
        self._reason: Note | None = None
        self.paused_until = -inf
        self._logged: set[type] = set()
        self._has_worked = False
        self._crashed_on: set[str] = set()

    def outage(self) -> Note | None:
        """Why the counter should not be called now, if there is a reason."""
        return self._reason if time.monotonic() < self.paused_until else None

    def record_success(self, key: str, tokens: int) -> None:
        self.counts.put(key, tokens)
        self._has_worked, self._crashed_on = True, set()

    def record_failure(self, error: Exception, key: str = "") -> Note:
        """Pause the counter for as long as this kind of failure calls for, and return the count's note."""
        import logging

        code, seconds = next((code, seconds) for kind, code, seconds in _FAILURES if isinstance(error, kind))
        # Another library's exception has not been scrubbed of keys, so only its type is shown.
        cause = str(error) if isinstance(error, errors.TokenportError) else type(error).__name__
        note = Note(code, f"native counting failed: {cause}")
        with _lock:  # calls that are under way tend to fail together
            seconds = self._pause_after(error, key, seconds)
            # Each outage gets one warning, and so does the first unexplained failure of each type.
            if seconds:
                is_news = self.paused_until < inf if seconds == inf else self.outage() is None
            else:
                is_news = code == "native_failed" and type(error) not in self._logged
            self._logged.add(type(error))
            until = time.monotonic() + seconds
            if seconds and until > self.paused_until:  # a late failure must not cut a longer pause short
                self._reason, self.paused_until = note, until
        if is_news or not seconds:
            level = logging.WARNING if is_news else logging.INFO
            logging.getLogger("tokenport").log(level, "%s: %s; counting offline", self._model_id, note)
        return note

    def _pause_after(self, error: Exception, key: str, usual: float) -> float:
        """The `usual` pause for this kind of failure, unless the error or the counter's past says better."""
        if isinstance(error, errors.RateLimitError) and error.retry_after is not None:
            return min(error.retry_after, _LONGEST_PAUSE_SECONDS)
        if usual == inf and self._has_worked:  # a gateway's passing 403 or 404, or a token being renewed
            return _PAUSE_SECONDS
        if isinstance(error, errors.UnavailableError) and error.status == 500:
            self._crashed_on = {key, *list(self._crashed_on)[:_CRASHES_IN_AN_OUTAGE]}
            return usual if len(self._crashed_on) >= _CRASHES_IN_AN_OUTAGE else 0
        return usual
