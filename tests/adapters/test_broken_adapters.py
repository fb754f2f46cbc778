"""Every check of the conformance suite can fail. Each adapter here is Anthropic's, with one fault."""

import hashlib
import inspect
import json
import logging
import os
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

from tokenport import (
    ContextOverflowError,
    Document,
    Image,
    InputError,
    InvalidRequestError,
    Message,
    Model,
    RateLimitError,
    TextDelta,
    ToolCallDelta,
    UnavailableError,
)
from tokenport.adapter import ANTHROPIC_MESSAGES, Format
from tokenport.messages.serialize import encode
from tokenport.testing import AdapterConformance
from tokenport.testing.conformance import prompts
from tokenport.testing.conformance.harness import CAPABILITIES, Harness
from tokenport_anthropic import AnthropicModel as Sound

FAULTS = []
CHECKS = {name for name in vars(AdapterConformance) if name.startswith("test_")}


def fault(name, check, complaint, *, declares=CAPABILITIES, **changes):
    FAULTS.append(pytest.param(changes, f"test_{check}", complaint, declares, id=name))


def without(field, hook):
    return lambda self, body: hook(self, {key: value for key, value in body.items() if key != field})


def blanking(kind, field, blank, hook):
    """The hook, given a body in which that field of each block of this kind is blank."""

    def blanked(value):
        if isinstance(value, list):
            return list(map(blanked, value))
        if not isinstance(value, dict):
            return value
        inner = {key: blanked(each) for key, each in value.items()}
        return inner | {field: blank} if value.get("type") == kind else inner

    return lambda self, body: hook(self, blanked(body))


def amending(**fields):
    return lambda self, body: {**Sound.send(self, body), **fields}


def mistaking(kind, wrong):
    def translate_error(self, error):
        right = Sound.translate_error(self, error)
        return wrong if isinstance(right, kind) else right

    return translate_error


def after_init(step):
    def __init__(self, model_id, **options):
        Sound.__init__(self, model_id, **options)
        step(self)

    return __init__


def swallowing(hook, answer):
    def swallow(self, *arguments):
        try:
            return hook(self, *arguments)
        except Exception:
            return answer

    return swallow


def quoting(text, model, request):
    try:
        return Sound.generate(model, request)
    except Exception as error:
        raise type(error)(f"{error} {text}") from None


def dropping_deltas(kind):
    return lambda self, request: (each for each in Sound.stream(self, request) if not isinstance(each, kind))


class ForgetsSystem(Format):
    name = ANTHROPIC_MESSAGES.name
    write_request = ANTHROPIC_MESSAGES.write_request

    def prepare(self, request, target):
        return replace(request, system=()), ()


class Forgets(Format):
    """It changes a request in `write_request`, where nothing can be noted."""

    name = ANTHROPIC_MESSAGES.name
    prepare = ANTHROPIC_MESSAGES.prepare

    def __init__(self, change):
        self.change = change

    def write_request(self, request, target):
        return ANTHROPIC_MESSAGES.write_request(self.change(request), target)


def without_blocks(kind):
    def kept(message):
        return Message(message.role, [block for block in message.content if not isinstance(block, kind)])

    return lambda request: replace(request, messages=list(map(kept, request.messages)))


def stream_without_usage(self, body):
    for event in Sound.send_stream(self, body):
        event.get("message", event).pop("usage", None)
        yield event


def stream_that_ends_its_turn(self, request):
    *deltas, reply = Sound.stream(self, request)
    return [*deltas, replace(reply, stop_reason="end_turn")]


def stream_that_hides_its_end(self, request):
    with suppress(UnavailableError):
        yield from Sound.stream(self, request)


def client_without_timeout(self):
    return Sound.create_client(self).with_options(timeout=600)


check = "capabilities_match_the_hooks"
fault("declared but missing", check, "implement send,", send=Model.send)
fault("present but undeclared", check, "add 'stream' to", declares={"native_count", "generate"})
fault("no format", check, "needs a format", format=None)

check = "options_reach_the_base_class"
fault("drops options", check, "=1234 was lost", __init__=lambda self, name, **_: Sound.__init__(self, name))

check = "offline_it_knows_its_window_and_makes_no_request"
unknown = after_init(lambda self: setattr(self, "model_id", "mystery"))
fault("unknown window", check, "add it to the adapter's catalog", declares={"generate"}, __init__=unknown)
fault(
    "calls when built", check, "only in the hooks", __init__=after_init(swallowing(Sound.fetch_limits, None))
)

fault("format drops a part", "every_part_raises_the_offline_count", "system_prompt", format=ForgetsSystem())

check = "every_part_is_sent_or_noted"
for part, change in {
    "pdf": without_blocks(Document),
    "image": without_blocks(Image),
    "tool_choice": partial(replace, tool_choice=None),
    "response_schema": partial(replace, response_schema=None),
    "thinking": partial(replace, thinking=None),
}.items():
    fault(f"format drops {part}", check, f"format drops {part}.*no note", format=Forgets(change))
fault("send drops a part", check, "^generate drops tool_choice", send=without("tool_choice", Sound.send))
undocumented = blanking("document", "source", {}, Sound.asend_stream)
fault(
    "async stream drops a part", check, "^astream drops pdf", declares={"stream"}, asend_stream=undocumented
)
blind = blanking("document", "source", {}, Sound.count_native)
fault("counter drops a part", check, "^count_tokens drops pdf", declares={"native_count"}, count_native=blind)

check = "it_can_be_pickled_after_use"
locking = after_init(lambda self: setattr(self, "lock", threading.Lock()))
fault("keeps a lock", check, "cannot be pickled", __init__=locking)
forgetful = lambda self: Sound.__getstate__(self) | {"counting": ("heuristic",)}  # noqa: E731
fault("pickles in part", check, "counts differently", __getstate__=forgetful)

check, counter = "every_part_raises_the_native_count", Sound.count_native
fault("constant count", check, "from 42 to 42", count_native=lambda self, body: 42)
fault("count is text", check, "not native", count_native=lambda self, body: str(counter(self, body)))
fault("omits system", check, "in system_prompt", count_native=without("system", counter))
fault("omits tools", check, "in tools took", count_native=without("tools", counter))
fault("omits calls", check, "in tool_call", count_native=blanking("tool_use", "input", {}, counter))
fault("omits results", check, "in tool_result", count_native=blanking("tool_result", "content", "", counter))

check = "the_async_count_is_the_same"
fault(
    "async count differs", check, "send the same body", acount_native=without("system", Sound.acount_native)
)

check = "the_count_agrees_with_the_usage"
fault("own count", check, "provider's own count", count_native=lambda self, body: len(str(body)) // 5)

fault("no limits", "limits_come_from_the_provider", "source is 'catalog'", fetch_limits=lambda self: None)

check = "replies_have_text_and_usage"
fault("no usage", check, "^generate reported the usage None", send=amending(usage=None))
fault("no text", check, "gave the text ''", send=amending(content=[]))
fault("odd stop reason", check, "stop reason 'other'", send=amending(stop_reason="finished"))
fault("no usage in streams", check, "^stream reported the usage None", send_stream=stream_without_usage)
fault("no deltas", check, "^stream yielded ''", stream=dropping_deltas(TextDelta))
fault("no last reply", check, "ended with TextDelta", stream=lambda self, request: [TextDelta("Hi")])
fault("async send differs", check, "different input tokens", asend=without("system", Sound.asend))
fault("async stream differs", check, "different input", asend_stream=without("system", Sound.asend_stream))

fault(
    "hides a cut stream",
    "a_stream_that_is_cut_short_is_an_error",
    "unless the closing",
    stream=stream_that_hides_its_end,
)

check = "a_tool_is_called_and_answered"
fault("sends no tools", check, "not a call to get_weather", send=without("tools", Sound.send))
fault("call ends the turn", check, "make it 'tool_use'", stream=stream_that_ends_its_turn)
fault("no call deltas", check, "yielded the arguments ''", stream=dropping_deltas(ToolCallDelta))
unanswered = blanking("tool_result", "content", "", Sound.send_stream)
fault("sends no results", check, "send both to", send_stream=unanswered)

check, untranslated = "a_failed_count_falls_back_with_a_note", lambda self, error: None
fault("count untranslated", check, "native_failed.*'native_rejected'", translate_error=untranslated)
fault("count hides failure", check, "Let count_native raise", count_native=swallowing(counter, 0))
fault("count asks no one", check, "No request reached", count_native=lambda self, body: 42)
throttled_as_down = mistaking(RateLimitError, UnavailableError("down"))
fault("count mislabelled", check, "After HTTP 429", translate_error=throttled_as_down)

check = "a_failed_generation_raises_the_right_error"
fault("untranslated", check, "not InvalidRequestError", translate_error=untranslated)
fault(
    "no retry-after", check, "Retry-After", translate_error=mistaking(RateLimitError, RateLimitError("slow"))
)
unknown_overflow = mistaking(ContextOverflowError, InvalidRequestError("bad"))
fault("no overflow", check, "Set overflow_message", translate_error=unknown_overflow)

fault("no timeout", "the_timeout_holds", "Give the client self.timeout", create_client=client_without_timeout)

check = "failed_limits_raise_the_right_error"
fault(
    "limits hide failure",
    check,
    "refresh_limits gave Limits",
    fetch_limits=swallowing(Sound.fetch_limits, None),
)

check, key = "the_key_is_never_shown", lambda: os.environ["ANTHROPIC_API_KEY"]
# `Model` takes the key out of what a hook raises, so this one adds it later.
fault("key in errors", check, "as key=", generate=lambda self, request: quoting(key(), self, request))
fault("key in repr", check, "repr shows the key", __repr__=lambda self: key())
fault(
    "key in log",
    check,
    "was logged",
    __init__=after_init(lambda _: logging.getLogger("tokenport").debug(key())),
)


class Faulty(Sound):
    """Pickle finds a class by name, so faults are patched onto this one."""


@pytest.mark.slow
@pytest.mark.usefixtures("server")
class TestFaults(Harness):
    key_variable = "ANTHROPIC_API_KEY"
    cassettes = False

    def make_model(self, **options):
        return Faulty("claude-haiku-4-5", **options)

    def point_at(self, url, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)

    @pytest.fixture
    def run_check(self, request, monkeypatch):
        def run(check, changes):
            monkeypatch.setattr("tokenport.testing.conformance.harness.PATIENCE_SECONDS", 0.1)
            for name, value in changes.items():
                monkeypatch.setattr(Faulty, name, value)
            suite = AdapterConformance()
            suite.capabilities, suite.waived = self.capabilities, self.waived
            suite.make_model, suite.key_variable = self.make_model, self.key_variable
            test = getattr(suite, check)
            test(*map(request.getfixturevalue, inspect.signature(test).parameters))

        return run

    @pytest.mark.parametrize(("changes", "check", "complaint", "declares"), FAULTS)
    def test_the_check_fails_with_advice(self, run_check, changes, check, complaint, declares):
        self.capabilities = declares

        with pytest.raises(pytest.fail.Exception, match=complaint):
            run_check(check, changes)

    @pytest.mark.parametrize(
        ("name", "assertion"),
        [
            ("no retry-after", "retry_after"),
            ("no overflow", "overflow"),
            ("no usage in streams", "stream_usage"),
            ("no call deltas", "call_deltas"),
            ("format drops pdf", "pdf text_document"),
        ],
    )
    def test_a_failure_names_what_to_waive_and_that_is_enough(self, run_check, name, assertion):
        changes, check, *_ = next(case.values for case in FAULTS if case.id == name)
        self.capabilities, self.waived = CAPABILITIES, {}

        for each in assertion.split():
            with pytest.raises(pytest.fail.Exception, match=f"waived = {{'{each}'"):
                run_check(check, changes)
            self.waived[each] = "it cannot hold"
        run_check(check, changes)

    def test_the_rest_of_a_test_runs_beside_a_waived_assertion(self, run_check):
        self.capabilities, self.waived = CAPABILITIES, {"retry_after": "the SDK hides it"}

        with pytest.raises(pytest.fail.Exception, match="Set overflow_message"):
            run_check(
                "test_a_failed_generation_raises_the_right_error", {"translate_error": unknown_overflow}
            )


def test_the_suites_requests_never_change():
    """Authors' cassettes hold them. To ask something else, add a check under a new capability."""
    pairs = prompts.growing_requests(tools=True, images=True).values()
    requests = [
        prompts.QUESTION,
        prompts.weighty_request(tools=True),
        *(each for pair in pairs for each in pair),
    ]
    text = json.dumps([prompts.REPORT, *map(encode, requests)], sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "8fa34c2e77bda66a"


def test_every_check_has_a_fault():
    assert {case.values[1] for case in FAULTS} == CHECKS


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [
        ({"test_the_timeout_holds": lambda self: None}, "test_the_timeout_holds is overridden"),
        ({"test_the_timeout_holds": None}, "test_the_timeout_holds is overridden"),
        ({"waived": {"test_timeout": "slow"}}, "there is no check 'test_timeout'"),
        ({"waived": {"retry-after": "none"}}, "there is no check 'retry-after'; .* retry_after,"),
        ({"waived": {"test_the_timeout_holds": ""}}, "give a reason"),
        ({"capabilities": {"streaming"}}, "expected a set of native_count, .*; got 'streaming'"),
        ({"capabilities": "stream"}, "expected a set of .*; got 'stream'"),
    ],
)
@pytest.mark.parametrize("through_mixin", [False, True])
def test_a_subclass_cannot_lose_a_check_unnoticed(attributes, complaint, through_mixin):
    bases, own = ((type("Mixin", (), attributes),), {}) if through_mixin else ((), attributes)
    with pytest.raises(InputError, match=complaint):
        type("TestMine", (*bases, AdapterConformance), own)


class TestAModelWithNoHooks(AdapterConformance):
    """It needs no `point_at`. Its one fault is waived, or this would fail."""

    waived = {"test_offline_it_knows_its_window_and_makes_no_request": "no catalog"}  # noqa: RUF012

    def make_model(self, **options):
        return Model("mystery", **options)
