"""The one path by which a model, its projections and its fits count.

`Counter.count` asks the provider or counts offline. `NativeMemory` keeps the provider's recent counts, and
knows when it is not worth asking.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, get_args

from tokenport import errors
from tokenport.catalog import rules_of
from tokenport.counting.caps import breaches
from tokenport.counting.estimator import Estimate, Estimator
from tokenport.counting.families.fallbacks import HEURISTIC
from tokenport.counting.family import Family
from tokenport.counting.tally import Uncertainty
from tokenport.counting.text.tokenizer import Tokenizer
from tokenport.errors import InputError, InputTypeError, UnsupportedError, check_choice, check_items
from tokenport.formats import BuiltinFormat, Format, Rendered, render
from tokenport.formats.failures import as_counter_error
from tokenport.formats.shapes import as_passed_on
from tokenport.handover.cache_points import with_points_placed
from tokenport.json_values import holds_prose, value_at
from tokenport.messages import JsonObject, Limits, Method, Note, Target, TokenCount
from tokenport.messages.caches import BoundedCache, Memo
from tokenport.messages.request import Message, Request, ResponseSchema, Thinking, ToolChoice, ToolMode
from tokenport.reading import as_request

if TYPE_CHECKING:
    from tokenport.counting.calibration import Calibration

Body: TypeAlias = dict[str, Any]
"""A request as the JSON object that goes on the wire."""

Rung: TypeAlias = Literal["native", "local", "heuristic"]
"""One method in a model's `counting` option, which is a ladder: a count steps down when a rung fails."""
DEFAULT_RUNGS: tuple[Rung, ...] = get_args(Rung)

Caching: TypeAlias = bool | Literal["5m", "1h"] | None
"""A model's `cache` option."""

Messages: TypeAlias = str | Message | Request | JsonObject | Iterable[Any]
"""A prompt, a `Request`, a request body, or a list of `Message`, dicts or SDK objects in any format."""

_OFFLINE = Note("offline", "native counting is turned off by TOKENPORT_OFFLINE")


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


def check_caching(cache: Caching) -> Caching:
    if not isinstance(cache, bool | None) and cache not in ("5m", "1h"):
        raise InputError(f"cache: expected True, False, '5m' or '1h', got {cache!r}")
    return cache


def is_offline() -> bool:
    return os.environ.get("TOKENPORT_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")


def family_and_tokenizer(
    family: Family | None,
    tokenizer: str | os.PathLike[str] | None,
    calibration: "Calibration | None",
    format: Format | None,
) -> tuple[Family | None, Tokenizer | None]:
    """What to count offline with, once `tokenizer=` or a calibration is applied to the model's own family."""
    if tokenizer is not None:
        from tokenport.counting.templates import load_counter

        return load_counter(tokenizer, family, offline=is_offline())
    if calibration:
        from tokenport.counting.calibration import CalibratedFamily

        return CalibratedFamily(calibration, format.name if format else calibration.api), None
    return family, None


def read_optional_calibration(path: str | os.PathLike[str] | None) -> "Calibration | None":
    if path is None:
        return None
    from tokenport.counting.calibration import read_calibration

    return read_calibration(path)


@dataclass(kw_only=True, eq=False)
class Counter:
    """Counts for one model, by the first of its `rungs` that works: the methods in its `counting` option.

    It does no I/O of its own: `count` is given the one call that differs between sync and async.
    """

    rungs: tuple[Rung, ...]
    target: Target
    format: Format | None
    family: Family | None
    tokenizer: Tokenizer | None
    has_native: bool
    native_omits: Sequence[str]
    limits: Limits
    cache: Caching = None
    model_notes: tuple[Note, ...] = ()
    """What every count says about the model, such as that it is retired."""

    def __post_init__(self) -> None:
        self.baselines: Memo[Any] = Memo()
        """What each reply's usage showed: see `projection.Baseline`. Projecting 1,000 messages again takes
        0.8 ms with it, and 6.6 ms without.
        """
        self.recent_counts: BoundedCache[str, TokenCount] = BoundedCache(256)
        """By the request's digest, for `ReplyEvent.estimate`. It is filled only if there is an observer."""
        unknown = f"{self.target.model_id} is of no known family; set base_model= or tokenizer="
        lacks_family = "local" in self.rungs and not self.family
        self._no_local_counter = Note("no_local_counter", unknown) if lacks_family else None
        usable = [rung for rung in self.rungs if rung != "local" or self.family]
        self.fallback = next((rung for rung in usable if rung != "native"), None)
        self.tries_native = usable[:1] == ["native"]

    @cached_property
    def memory(self) -> "NativeMemory":
        # Threads that race here must end up with one memory, or some would not hear of an outage.
        memory: NativeMemory = vars(self).setdefault("memory", NativeMemory(self.target.model_id))
        return memory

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
                self._no_local_counter = Note("no_local_counter", str(error))
        return Estimator(HEURISTIC, self.target)

    def with_limits(self, limits: Limits) -> "Counter":
        """A counter for another window, since offline counts take more care near it. It keeps the memory."""
        if limits == self.limits:
            return self
        changed = replace(self, limits=limits)
        changed.memory, changed.recent_counts = self.memory, self.recent_counts
        return changed

    def changed(self, **attributes: Any) -> "Counter":
        """A copy with an estimator of its own, and with other values for these attributes."""
        return replace(self, **attributes)

    @property
    def is_local(self) -> bool:
        """Whether offline counts come from a family, and not from the heuristic."""
        return self.estimator.family is not HEURISTIC

    def may_call_native(self) -> bool:
        return self.tries_native and self.has_native and not is_offline()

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

    def render(self, format: Format, request: Request, options: JsonObject | None = None) -> Rendered:
        """The body, without its `options`."""
        return render(format, self.with_cache_points(request, self.cache, options), self.target)

    def with_cache_points(
        self, request: Request, cache: Caching, options: JsonObject | None = None
    ) -> Request:
        # Anthropic refuses a point in the options whose lifetime differs from the last block's.
        if not cache or not isinstance(self.format, BuiltinFormat) or value_at(options, "cache_control"):
            return request
        handover = self.format.handover(self.target, self.format.name, self.format.rules)
        return with_points_placed(request, "1h" if cache == "1h" else None, handover)

    def estimate(self, request: Request) -> Estimate:
        return self.estimator.estimate(self.prepare(request)[0])

    def notes_on(self, prepared: Request) -> tuple[Note, ...]:
        """What a count says whatever its method."""
        return *(breach.note for breach in breaches(prepared, self.target)), *self.model_notes

    def stored_state(self, request: Request) -> tuple[str, ...]:
        return self.format.stored_state(request) if self.format else ()

    def with_held_part(self, request: Request, count: TokenCount) -> TokenCount:
        """Widen a count that could not see what the provider holds, which may be up to a whole window."""
        if not (_has_unseen_part(count) and self.stored_state(request)):
            return count
        return changed_count(count, high=self.without_held_part(count).high + self.limits.input)

    def without_held_part(self, count: TokenCount) -> TokenCount:
        """The range of only what the caller sends, which is all that a fit can cut."""
        is_widened = _has_unseen_part(count) and count.high - count >= self.limits.input
        return changed_count(count, high=count.high - self.limits.input) if is_widened else count

    def count_text(self, text: str) -> TokenCount:
        cost, profile = self.estimator.estimate_text(text), self.estimator.profile
        unmeasured = cost.tokens * profile.doubt
        tokens, low, high = cost.uncertainty.plus(Uncertainty(unmeasured, unmeasured)).around(cost.tokens)
        method, notes = self._offline_method()
        return TokenCount(
            tokens, method=method, low=low, high=high, breakdown={"messages": 1}, notes=(*notes, *cost.notes)
        )

    def count_offline(self, request: Request, notes: Iterable[Note] = (), at_least: int = 0) -> TokenCount:
        prepared, losses = self.prepare(request)
        estimate = self.estimator.estimate(prepared)
        method, why = self._offline_method()
        notes = (*notes, *why, *losses, *estimate.notes)
        if all(note.code != "server_state" for note in notes):
            notes += _unseen(self.stored_state(prepared))
        notes += _unread(request)
        tokens, low, high = estimate.uncertainty.around(estimate.tokens)
        count = TokenCount(
            max(tokens, at_least),
            method=method,
            low=max(low, at_least),
            high=high + max(0, at_least - tokens),
            breakdown=estimate.breakdown,
            notes=(*notes, *self.notes_on(prepared)),
        )
        return count if at_least else self.with_format_doubt(count)

    def with_format_doubt(self, count: TokenCount) -> TokenCount:
        """Widen a count in a format whose prompts have never been measured, however it was made."""
        if not (share := (rules := rules_of(self.target)).unmeasured):
            return count
        note = Note("nearest_format", f"this API is not yet measured, so it is counted like {rules.extends}")
        margin = ceil(share * count)
        return changed_count(
            count, low=count.low - margin, high=count.high + margin, notes=(*count.notes, note)
        )

    def count(self, request: Request, ask: Callable[[Body], int]) -> TokenCount:
        """Count by the first rung that works. `ask` has the provider count a body."""
        if not self.tries_native:
            if not self.fallback:
                raise UnsupportedError(
                    f"{self.target.model_id} has no local counter: set base_model= or tokenizer=, "
                    "or add 'heuristic' to counting"
                )
            return self.count_offline(request)
        if not self.has_native or self.format is None:
            lack = "names no format for its" if self.has_native else "has no"
            return self._skip_native(
                request, Note("no_native_counter", f"this adapter {lack} native counter")
            )
        if is_offline():
            return self._skip_native(request, _OFFLINE)
        if self.fallback and self.memory.is_off_for_good() and (outage := self.memory.outage()):
            return self.count_offline(request, [outage])

        body = self.render(self.format, request).body
        key = cache_key(body)
        # What the provider holds can change while the body stays the same.
        if not self.stored_state(request) and (tokens := self.memory.counts.get(key)) is not None:
            return self._native_count(request, tokens)
        if self.fallback and (outage := self.memory.outage()):
            return self.count_offline(request, [outage])
        try:
            tokens = _checked_answer(ask(body))
        except Exception as error:
            return self._fall_back(request, as_counter_error(error), key)
        self.memory.record_success(key, tokens)
        return self._native_count(request, tokens)

    def _native_count(self, request: Request, tokens: int) -> TokenCount:
        """The provider's figure, with a breakdown, and with an estimate of what its counter leaves out."""
        prepared, losses = self.prepare(request)
        estimate = self.estimator.estimate(prepared)
        unseen = _unseen(name for name in self.stored_state(prepared) if name in self.native_omits)
        notes = (*losses, *unseen, *self.notes_on(prepared))
        omitted: dict[str, Any] = {
            name: None for name in self.native_omits if getattr(request, name, None) not in (None, ())
        }
        low = high = tokens
        if omitted:
            counted = self.estimate(replace(request, **omitted))
            share = estimate.tokens - counted.tokens
            tokens, low, high = estimate.uncertainty.beyond(counted.uncertainty).around(tokens + share)
            reason = f"the native counter takes no {' and '.join(omitted)}: {share:+.0f} is estimated"
            notes = (Note("partly_estimated", reason), *notes)
        return self.with_format_doubt(
            TokenCount(tokens, method="native", low=low, high=high, breakdown=estimate.breakdown, notes=notes)
        )

    def _fall_back(self, request: Request, error: Exception, key: bytes) -> TokenCount:
        if not self.fallback or _is_replay_miss(error):
            raise error
        at_least = error.input_tokens if isinstance(error, errors.ContextOverflowError) else None
        return self.count_offline(request, [self.memory.record_failure(error, key)], at_least or 0)

    def _offline_method(self) -> tuple[Method, tuple[Note, ...]]:
        if self.is_local:
            return "local", ()
        return "heuristic", (self._no_local_counter,) if self._no_local_counter else ()

    def _skip_native(self, request: Request, reason: Note) -> TokenCount:
        if not self.fallback:
            raise UnsupportedError(
                f"{self.target.model_id}: {reason}; add 'local' or 'heuristic' to counting"
            )
        return self.count_offline(request, [reason])


def _checked_answer(tokens: object) -> int:
    if isinstance(tokens, bool) or not isinstance(tokens, int) or tokens < 0:
        raise UnsupportedError(f"the counter answered {tokens!r} in place of a count")
    if tokens == 0:  # a gateway that cannot count may say so, and then everything would fit
        raise errors.ProviderError("the counter answered 0")
    return tokens


def changed_count(count: TokenCount, **changes: Any) -> TokenCount:
    return TokenCount(count, **{**vars(count), **changes})


def _has_unseen_part(count: TokenCount) -> bool:
    return any(note.code == "server_state" for note in count.notes)


def _unseen(fields: Iterable[str]) -> tuple[Note, ...]:
    return tuple(
        Note("server_state", f"what {name} stands for is held by the server, and is not counted")
        for name in fields
    )


def _unread(request: Request) -> tuple[Note, ...]:
    """Note unknown fields that hold prose. A server may put one in its prompt, like vLLM's `documents`."""
    return tuple(
        Note("unread_field", f"the field {name[:40]!r} holds text that is not counted")
        for fields in request.extras.values()
        for name, value in fields.items()
        if not name.startswith("$") and holds_prose(value)
    )


def _is_replay_miss(error: BaseException) -> bool:
    """Whether vcrpy stopped the request, which SDKs report as a connection error.

    That is a user's failing test and no outage, so a fallback must not hide it.
    """
    return any(type(each).__module__.partition(".")[0] == "vcr" for each in errors.causes(error))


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

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # or a worker could inherit it locked by a thread that it lacks
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class NativeMemory:
    """What a model remembers of its native counter: recent counts, and whether it is worth calling."""

    def __init__(self, model_id: str) -> None:
        self._model_id = model_id
        self.forget()

    def forget(self) -> None:
        """Start as if the counter had never been called."""
        self.counts: BoundedCache[bytes, int] = BoundedCache(_CACHE_ENTRIES)
        self._outage: tuple[Note, float] | None = None
        self._logged: set[type] = set()
        self._has_worked = False
        self._crashed_on: set[bytes] = set()

    def outage(self) -> Note | None:
        """Why the counter should not be called now, if there is a reason."""
        outage = self._outage
        return outage[0] if outage and time.monotonic() < outage[1] else None

    def is_off_for_good(self) -> bool:
        outage = self._outage
        return outage is not None and outage[1] == inf

    def record_success(self, key: bytes, tokens: int) -> None:
        self.counts.put(key, tokens)
        self._has_worked = True
        self._crashed_on = set()

    def record_failure(self, error: Exception, key: bytes = b"") -> Note:
        """Pause the counter for as long as this kind of failure calls for, and return the count's note."""
        import logging

        code, seconds = next((code, seconds) for kind, code, seconds in _FAILURES if isinstance(error, kind))
        if isinstance(error, errors.RateLimitError) and error.retry_after is not None:
            seconds = min(error.retry_after, _LONGEST_PAUSE_SECONDS)
        elif seconds == inf and self._has_worked:  # a gateway's passing 403 or 404, or a token being renewed
            seconds = _PAUSE_SECONDS
        elif isinstance(error, errors.UnavailableError) and error.status == 500:
            self._crashed_on = {key, *list(self._crashed_on)[:_CRASHES_IN_AN_OUTAGE]}
            seconds = seconds if len(self._crashed_on) >= _CRASHES_IN_AN_OUTAGE else 0
        # Another library's exception has not been scrubbed of keys, so only its type is shown.
        cause = str(error) if isinstance(error, errors.TokenportError) else type(error).__name__
        note = Note(code, f"native counting failed: {cause}")
        with _lock:
            level = self._log_level(code, type(error), seconds)
            # Calls that were already under way must not cut a longer pause short.
            until = time.monotonic() + seconds
            if seconds and (self._outage is None or until > self._outage[1]):
                self._outage = note, until
        if level:
            logging.getLogger("tokenport").log(level, "%s: %s; counting offline", self._model_id, note)
        return note

    def _log_level(self, code: str, kind: type, seconds: float) -> int | None:
        """A warning for each outage, and for the first unexplained failure of each kind."""
        import logging

        if seconds:
            is_news = not self.is_off_for_good() if seconds == inf else self.outage() is None
            return logging.WARNING if is_news else None
        if code != "native_failed" or kind in self._logged:
            return logging.INFO
        self._logged.add(kind)
        return logging.WARNING


def cache_key(body: JsonObject) -> bytes:
    import hashlib

    return hashlib.sha256(json.dumps(body, default=repr).encode()).digest()
