import copy
import gc
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenport import ContextManager, Message, Request, Tool, ToolCall, ToolResult, get_model
from tokenport.messages.caches import BoundedCache, Memo, PrefixCache

MODELS = ("anthropic:claude-haiku-4-5", "gemini:gemini-3-flash-preview", "openai-chat:gpt-4o", "openai:gpt-5")
TOOLS = [Tool("read", "Reads a file.", {"type": "object", "properties": {"n": {"type": "number"}}})]


def offline(name):
    return get_model(name, counting=("local",))


def history(steps):
    messages = [Message("user", "Start.")]
    for step in range(steps):
        messages += [
            Message("assistant", [ToolCall(f"call.{step}", "read", {"n": step})]),
            Message("user", [ToolResult(f"call.{step}", f"line {step} " * 20)]),
        ]
    return messages


def test_a_memo_forgets_an_object_that_was_freed():
    memo, message, value = Memo(), Message("user", "a"), Message("user", "b")
    memo.put(message, value)
    assert memo.get_each([message, Message("user", "a")]) == [value, None]
    freed = weakref.ref(value)
    del message, value
    assert freed() is None


def test_a_prefix_is_shared_up_to_the_first_other_message():
    cache, messages = PrefixCache(), history(6)
    cache.put(messages, "whole")
    assert cache.resume([*messages, Message("user", "More.")]) == (13, "whole")
    assert cache.resume([*messages[:5], copy.copy(messages[5]), *messages[6:]]) == (5, "whole")
    assert cache.resume(messages[1:]) == (0, None)


def test_a_bounded_cache_keeps_what_is_in_use():
    cache = BoundedCache(8)
    cache.put("used", 0)
    for number in range(100):
        cache.put(number, number)
        assert cache.get("used") == 0
        assert len(cache) <= 8
    assert (cache.get(0), cache.get(99)) == (None, 99)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 120))))
def test_a_bounded_cache_never_holds_more_than_its_size(puts):
    cache = BoundedCache(100, weigh=lambda value: value)
    for key, weight in puts:
        cache.put(key, weight)
        assert cache.get(key) == (weight if weight <= 100 else None)
        assert sum(copy.deepcopy(cache).get(each) or 0 for each in range(10)) <= 100


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kept", [0, -1])
def test_one_message_that_is_kept_keeps_no_other_alive(name, kept):
    model, messages = offline(name), history(10)
    manager = ContextManager(model)
    manager.fit(messages, tools=TOOLS)
    model.project_tokens(messages, tools=TOOLS)
    survivor = messages.pop(kept)
    others = [weakref.ref(part) for message in messages for part in (message, *message.content)]
    del messages
    gc.collect()
    assert [other() for other in others if other()] == []
    assert model.count_tokens([survivor]) > 0


@pytest.mark.parametrize("name", MODELS)
def test_a_history_keeps_nothing_of_a_deleted_model(name):
    def estimators():
        gc.collect()
        return sum(type(each).__name__ in ("Estimator", "Target") for each in gc.get_objects())

    before, messages = estimators(), history(10)
    ContextManager(offline(name)).fit(messages, tools=TOOLS)
    assert estimators() <= before


# Calls and results that pair up or do not, and JSON that is equal but spelled differently.
POOL = [
    *history(4),
    Message("user", "Go on."),
    Message("assistant", "Done."),
    Message("system", "Be brief."),
    *(Message("assistant", [ToolCall("call.9", "read", {"n": n})]) for n in (1, 1.0, True)),
    Message("user", [ToolResult("call.9", "nine")]),
]
EDITS = st.lists(st.tuples(st.integers(0, 6), st.lists(st.sampled_from(POOL), max_size=6)), max_size=5)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=20)
@given(edits=EDITS)
def test_equal_requests_give_equal_results_warm_or_cold(name, edits):
    def results(model, request):
        count, rendered = model.count_tokens(request), model.render(request)
        return count, count.low, count.high, count.breakdown, count.notes, repr(rendered.body), rendered.notes

    warm, messages = offline(name), POOL[:9]
    for removed, added in edits:
        messages = [*messages[: max(1, len(messages) - removed)], *added]
        request = Request(messages=messages, tools=TOOLS)
        assert results(warm, request) == results(offline(name), copy.deepcopy(request))
