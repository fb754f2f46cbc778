import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokenport
from scripts.stand_in import Answer, serve
from tokenport import ContextOverflowError, Model, RateLimitError, UnsupportedError, get_model
from tokenport.adapter import OPENAI_CHAT, provider_error
from tokenport.model import counter as native
from tokenport.model import counter_of


class Provider(Model):
    """Answers each native count with the next outcome, and then with 77."""

    format = OPENAI_CHAT

    def __init__(self, *outcomes, model_id="gpt-4o", **options):
        super().__init__(model_id, **options)
        self.outcomes, self.calls = list(outcomes), 0

    def create_client(self):
        return threading.Lock()  # unpicklable, as SDK clients are

    def count_native(self, body):
        self.calls += 1
        outcome = self.outcomes.pop(0) if self.outcomes else 77
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome() if callable(outcome) else outcome


@pytest.fixture(params=["sync", "async"])
def count(request):
    if request.param == "sync":
        return lambda model, prompt: model.count_tokens(prompt)
    return lambda model, prompt: asyncio.run(model.acount_tokens(prompt))


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(native, "time", clock := Clock())
    return clock


def codes(count):
    return [note.code for note in count.notes]


def test_a_native_count_is_exact_and_its_breakdown_is_apportioned():
    counted = Provider(1_000).count_tokens("word " * 300, system="word " * 100)
    assert (counted, counted.method, counted.low, counted.high, counted.notes) == (
        1_000,
        "native",
        1_000,
        1_000,
        (),
    )
    assert sum(counted.breakdown.values()) == 1_000
    assert counted.breakdown["system"] == pytest.approx(250, abs=15)


def test_an_identical_request_is_answered_from_a_bounded_cache(count, monkeypatch):
    monkeypatch.setattr(native, "_CACHE_ENTRIES", 4)
    model = Provider()
    for prompt in "aabab":
        count(model, prompt)
    assert model.calls == 2
    for prompt in "cdefa":
        count(model, prompt)
    assert model.calls == 7


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (tokenport.MissingDependencyError("install it"), "native_sdk_missing"),
        (tokenport.AuthenticationError("denied"), "native_denied"),
        (tokenport.UnsupportedError("no counter"), "native_unsupported"),
        (tokenport.ModelNotFoundError("no model"), "native_unsupported"),
    ],
)
def test_a_lasting_failure_is_remembered_and_logged_once(count, clock, caplog, error, code):
    model = Provider(error)
    first = count(model, "a")
    clock.now += 10**6
    second = count(model, "b")
    assert model.calls == 1
    assert (first.method, second.method) == ("local", "local")
    assert codes(first) == codes(second) == [code]
    assert str(error) in second.notes[0].message
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


@pytest.mark.parametrize(
    ("error", "pause"),
    [
        (RateLimitError("slow"), 10),
        (RateLimitError("slow", retry_after=2), 2),
        (RateLimitError("slow", retry_after=9_000), 60),
        (tokenport.UnavailableError("down"), 10),
        (ConnectionRefusedError(), 10),
    ],
)
def test_throttling_and_outages_pause_the_counter(count, clock, error, pause):
    model = Provider(5, error)
    count(model, "cached")
    count(model, "a")
    clock.now = pause - 0.1
    assert count(model, "b").method == "local"
    assert count(model, "cached").method == "native"
    clock.now = pause
    assert count(model, "b").method == "native"


@pytest.mark.parametrize(
    ("error", "code"),
    [(tokenport.InvalidRequestError("bad"), "native_rejected"), (KeyError("sk-secret"), "native_failed")],
)
def test_a_failure_about_one_request_affects_only_that_one(count, error, code):
    model = Provider(error)
    failed = count(model, "a")
    assert codes(failed) == [code]
    assert "sk-secret" not in failed.notes[0].message
    assert count(model, "b").method == "native"


def test_too_long_is_a_lower_bound_judged_against_the_real_window(count):
    model = Provider(
        ContextOverflowError("too long", input_tokens=250_000, limit=200_000), model_id="gpt-4.1"
    )
    counted = count(model, "a")
    assert (counted, counted.low, counted.method) == (250_000, 250_000, "local")
    assert codes(counted) == ["native_too_long"]
    assert model.fits(counted)


def test_a_counter_that_hangs_is_given_up_on(count):
    release = threading.Event()
    counted = count(Provider(release.wait, count_timeout=0.05), "a")
    release.set()
    assert codes(counted) == ["native_unavailable"]


def test_native_alone_raises_where_the_default_falls_back(count):
    with pytest.raises(RateLimitError):
        count(Provider(RateLimitError("slow"), counting=("native",)), "a")
    with pytest.raises(UnsupportedError, match="no native counter"):
        count(Model("custom", counting=("native",)), "a")
    with pytest.raises(UnsupportedError, match="no local counter"):
        count(Provider(model_id="custom", counting=("local",)), "a")


def test_rungs_are_tried_in_the_order_given():
    assert Provider(counting=("local", "native")).count_tokens("a").method == "local"
    assert Provider(model_id="custom", counting=("local", "native")).count_tokens("a").method == "native"
    assert (
        Provider(RateLimitError("slow"), counting=("native", "heuristic")).count_tokens("a").method
        == "heuristic"
    )


def test_offline_turns_the_native_counter_off(count, monkeypatch):
    monkeypatch.setenv("TOKENPORT_OFFLINE", "1")
    model = Provider()
    assert codes(count(model, "a")) == ["offline"]
    assert model.calls == 0


def test_a_model_of_no_known_family_gets_the_heuristic_labelled():
    counted = Provider(model_id="custom", counting=("local", "heuristic")).count_tokens("a")
    assert (counted.method, codes(counted)) == ("heuristic", ["no_local_counter"])


def test_what_the_native_counter_omits_is_estimated_and_labelled():
    class Partial(Provider):
        native_omits = ("response_schema",)

    counted = Partial().count_tokens("a", response_schema={"type": "object", "description": "word " * 50})
    assert counted > 77 + 45
    assert codes(counted) == ["partly_estimated"]


def test_plain_vcrpys_miss_is_never_a_reason_to_fall_back(count):
    from vcr.errors import CannotOverwriteExistingCassetteException as Miss

    disguised = tokenport.UnavailableError("connection error")
    disguised.__cause__ = Miss.__new__(Miss)
    with pytest.raises(tokenport.UnavailableError):
        count(Provider(disguised), "a")


def test_threads_share_a_model():
    model = Provider(counting=("local",))
    prompts = [tokenport.Request("word " * n) for n in range(1, 40)] * 5
    expected = [Provider(counting=("local",)).count_tokens("word " * n) for n in range(1, 40)] * 5
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(model.count_tokens, prompts)) == expected
        assert len(set(pool.map(lambda _: id(model.client), range(20)))) == 1


def test_a_retry_after_of_zero_is_no_pause(count, clock):
    model = Provider(RateLimitError("slow", retry_after=0))
    assert [count(model, prompt).method for prompt in "ab"] == ["local", "native"]


def test_a_late_failure_neither_shortens_a_pause_nor_goes_unlogged_if_it_lasts(clock, caplog):
    memory = native.NativeMemory("m")
    memory.record_failure(RateLimitError("slow", retry_after=60))
    memory.record_failure(tokenport.UnavailableError("down"))
    clock.now = 59
    assert memory.outage().code == "native_throttled"
    for _ in range(2):
        memory.record_failure(tokenport.AuthenticationError("denied"))
    assert ["denied" in record.message for record in caplog.records] == [False, True]


def test_threads_that_fail_together_warn_of_the_outage_once(clock, caplog):
    def slow_clock():  # lets the other threads run, as the interpreter may at any call
        time.sleep(0.01)
        return 0

    clock.monotonic = slow_clock
    together = threading.Barrier(8)

    def fail():
        together.wait(30)
        raise tokenport.UnavailableError("down")

    model = Provider(*[fail] * 8, counting=["native", "heuristic"], count_timeout=60)
    with ThreadPoolExecutor(8) as pool:
        assert {count.method for count in pool.map(model.count_tokens, "abcdefgh")} == {"heuristic"}
    assert len(caplog.records) == 1


def test_forgetting_empties_the_cache_and_ends_an_outage():
    model = Provider(5, tokenport.AuthenticationError("denied"))
    assert [model.count_tokens(prompt).method for prompt in "ab"] == ["native", "local"]
    counter_of(model).memory.forget()
    assert model.count_tokens("a") == 77


def test_an_adapters_bug_is_warned_of_once(caplog):
    model = Provider(KeyError(), KeyError(), TypeError())
    assert [codes(model.count_tokens(prompt)) for prompt in "abc"] == [["native_failed"]] * 3
    assert ["KeyError" in record.message for record in caplog.records] == [True, False]


@pytest.mark.parametrize(
    ("answer", "code"), [(0, "native_failed"), (True, "native_unsupported"), (-1, "native_unsupported")]
)
def test_an_impossible_count_is_not_believed(count, answer, code):
    counted = count(Provider(answer), "word " * 100)
    assert (counted.method, codes(counted)) == ("local", [code])


def test_an_omitted_field_that_is_empty_needs_no_note():
    class Partial(Provider):
        native_omits = ("tools", "system")

    assert codes(Partial().count_tokens("a")) == []


def test_a_key_that_only_the_errors_body_holds_is_left_out():
    error = provider_error(
        "", status=401, body={"error": {"message": "bad: hunter2hunter2"}}, key="hunter2hunter2"
    )
    assert str(error) == "bad: [redacted]"


@pytest.mark.parametrize("status", [403, 404])
def test_a_counter_that_has_worked_is_only_paused_by_a_refusal(count, clock, status):
    model = Provider(5, provider_error("<html>Gateway</html>", status=status))
    assert [count(model, prompt).method for prompt in "abc"] == ["native", "local", "local"]
    clock.now += 11
    assert count(model, "c").method == "native"


def test_one_requests_500_pauses_nothing_but_a_run_of_them_does(count, clock):
    crash = provider_error("Failed to parse tool call arguments as JSON", status=500)
    model = Provider(*[crash] * 4, 5, *[crash] * 3)
    assert [count(model, prompt).method for prompt in "aaaab"] == ["local"] * 4 + ["native"]
    assert [codes(count(model, prompt))[0] for prompt in "cdef"] == ["native_unavailable"] * 4
    assert model.calls == 8


def test_new_limits_keep_the_cached_counts_and_the_pause(count, clock):
    model = Provider(5, tokenport.UnavailableError("down"))
    assert [count(model, prompt).method for prompt in "ab"] == ["native", "local"]
    model.context_window_limit = 1_000
    assert ([count(model, prompt).method for prompt in "ab"], model.calls) == (["native", "local"], 2)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("drops", "method"), [(1, "native"), (2, "local")])
@pytest.mark.parametrize("name", ["claude-haiku-4-5", "gemini-2.5-pro", "anthropic.claude-sonnet-4-6"])
def test_a_count_whose_connection_was_closed_is_tried_once_more(monkeypatch, name, drops, method, is_async):
    with serve() as server:
        for variable, value in server.environment().items():
            monkeypatch.setenv(variable, value)
        server.script(*[Answer(then="drop")] * drops)
        model = get_model(name, count_timeout=60)
        count = asyncio.run(model.acount_tokens("Hi")) if is_async else model.count_tokens("Hi")
    assert (count.method, len(server.requests)) == (method, 2)
