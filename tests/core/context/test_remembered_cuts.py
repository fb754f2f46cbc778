"""A manager that is given the full history each time makes the cuts that it made before."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.core.context.histories import chat, chat_step, cutting_early, markers, step, tool_loop, words
from tests.core.context.test_invariants import MODELS, random_history, random_pipeline
from tokenport import (
    ContextManager,
    ContextOverflowError,
    Json,
    MemoryStore,
    Message,
    Offload,
    Request,
    StoreError,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    get_model,
)
from tokenport.testing import FakeModel


class Shelf(MemoryStore):
    """A store that can be looked into."""

    def __init__(self):
        super().__init__()
        self.held, self.reads = {}, 0

    def put(self, reference, record):
        self.held[reference] = record

    def get(self, reference):
        self.reads += 1
        return self.held.get(reference)

    def delete(self, reference):
        self.held.pop(reference, None)


def summarizing(window=4_000, store=None):
    """A manager, and its summarizer, which never writes the same summary twice."""
    summarizer = FakeModel(lambda request: f"Summary {len(summarizer.requests)}.")
    model = FakeModel(context_window_limit=window)
    return ContextManager(model, cutting_early(summarizer), store=store or Shelf()), summarizer


def grow(manager, turns, sizes=(100, 400, 2_000)):
    """Fit the full history at each turn. Return it, and each fit."""
    history, fits = Request("Find the fault."), []
    for number in range(turns):
        history = history.append(*step(number, sizes[number % len(sizes)]))
        fits.append(manager.fit(history))
    return history, fits


@pytest.mark.slow
def test_the_full_history_costs_what_going_on_from_the_result_does():
    (full, full_summarizer), (other, summarizer) = summarizing(), summarizing()
    history, fits = grow(full, 200)

    request = Request(history.messages[:1])
    for turn, fit in enumerate(fits):
        request = other.fit(request.append(*history.messages[2 * turn + 1 : 2 * turn + 3])).request
        assert fit.request == request
    assert len(full_summarizer.requests) == len(summarizer.requests) > 10
    stored = [sum(map(len, manager.store.held.values())) for manager in (full, other)]
    assert stored[0] < 1.2 * stored[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_any_pipeline_repeats_its_cuts(name):
    for seed in range(10):
        rng = random.Random(f"{name} {seed}")
        model = get_model(name, counting=["local"], context_window_limit=4_000)
        whole, (strategies, *_) = random_history(rng, model), random_pipeline(rng)
        strategies += [Offload.last_resort()]
        full, other = (ContextManager(model, strategies, summarizer=FakeModel(lambda _: "Hm.")) for _ in "ab")
        request, start = replace(whole, messages=()), 0
        replies = [i for i, message in enumerate(whole.messages) if message.role == "assistant"]
        for end in [*replies, len(whole.messages)]:
            request, start = other.fit(request.append(*whole.messages[start:end])).request, end
            assert full.fit(replace(whole, messages=whole.messages[:end])).request == request, seed


def test_remembered_actions_account_for_all_that_is_missing():
    manager, _ = summarizing()
    history, fits = grow(manager, 30)
    fit = manager.fit(history.append(Message("assistant", "Done.")))
    assert all(action.remembered for action in fit.actions)
    assert sum(action.tokens_saved for action in fit.actions) == fit.before - fit.after
    untouched = [i for i, message in enumerate(history.messages) if message in fit.request.messages]
    assert sorted([*untouched, *(i for action in fit.actions for i in action.messages)]) == list(range(61))
    assert not any(action.remembered for action in fits[2].actions)


def test_the_same_history_gets_an_equal_result_and_no_second_summary():
    manager, summarizer = summarizing()
    first, second = (manager.fit(tool_loop(8, 2_000)) for _ in range(2))
    assert first == second
    assert (len(summarizer.requests), second.summarizer_usage) == (1, None)


def test_usage_of_the_fitted_request_is_fresh_in_the_full_history():
    manager, _ = summarizing()
    history, fits = grow(manager, 30)
    usage = Usage(input_tokens=fits[-1].after + 50)
    reply = manager.model.attach_usage(Message("assistant", "Done."), usage, fits[-1].request)
    after = manager.fit(history.append(reply)).after
    assert (after, after.method) == (usage.input_tokens + 2, "projected")


IN_ANOTHER_PROCESS = """
import json, sys
from tokenport import *
from tokenport.testing import FakeModel
history, fitted = json.load(sys.stdin), []
summarizer = FakeModel(lambda request: f"A summary of {len(request.messages[0].text)} characters.")
for end in range(int(sys.argv[2]), len(history) + 1, 2):
    model, store = FakeModel(context_window_limit=16_000), DirectoryStore(sys.argv[1])
    fitted.append(ContextManager(model, summarizer=summarizer, store=store).fit(history[:end]).messages)
print(json.dumps([len(summarizer.requests), fitted]))
"""


@pytest.mark.slow
def test_processes_that_take_turns_with_the_full_history_cost_what_going_on_does(tmp_path):
    turns = [chat_step(number, (100, 400, 2_000)[number % 3]) for number in range(200)]
    history = [{"role": "user", "content": "Find the fault."}, *(each for turn in turns for each in turn)]
    calls, sent = 0, []
    for start in range(1, 401, 100):
        command = [sys.executable, "-c", IN_ANOTHER_PROCESS, tmp_path, str(start + 2)]
        made, fitted = json.loads(
            subprocess.check_output(command, input=json.dumps(history[: start + 100]), text=True)
        )
        calls, sent = calls + made, sent + fitted

    summarizer = FakeModel(lambda request: f"A summary of {len(request.messages[0].text)} characters.")
    manager = ContextManager(FakeModel(context_window_limit=16_000), summarizer=summarizer, store=Shelf())
    messages = history[:1]
    for turn, expected in zip(turns, sent, strict=True):
        messages = manager.fit(messages + turn).messages
        assert messages == expected
    assert calls == len(summarizer.requests) > 3
    stored = sum(file.stat().st_size for file in tmp_path.iterdir())
    assert stored < 1.2 * sum(map(len, manager.store.held.values()))


@pytest.mark.parametrize("edit", [{"content": "Edited."}, {"pinned": True}])
def test_an_edited_history_is_fitted_afresh_from_the_edit_on(edit):
    manager, summarizer = summarizing()
    messages = chat(121, 100)
    fits = {end: manager.fit(messages[:end]) for end in range(1, 122, 2)}
    calls = len(summarizer.requests)

    messages[90] = replace(messages[90], **edit)
    fit = manager.fit(messages)

    (action,) = [action for action in fit.actions if not action.remembered]
    taken = manager.original(action.reference)
    assert taken[0] == fits[89].request.messages[1]
    assert messages[90] in (fit.request.messages if "pinned" in edit else taken)
    assert len(summarizer.requests) == calls + 1


def test_a_rewound_history_gets_the_cuts_that_it_had():
    manager, _ = summarizing()
    history, fits = grow(manager, 30)
    assert manager.fit(history.messages[:31]).request == fits[14].request


def test_a_new_system_prompt_keeps_the_cuts():
    manager, _ = summarizing()
    history, fits = grow(manager, 20)
    assert manager.fit(history, system="It is noon.").request.messages == fits[-1].request.messages


def test_a_new_system_message_keeps_the_cuts():
    manager, summarizer = summarizing()
    first, second = (manager.fit([Message("system", f"It is {hour}."), *chat(41, 100)]) for hour in (1, 2))
    assert second.messages == [Message("system", "It is 2."), *first.messages[1:]]
    assert len(summarizer.requests) == 1


def after_it(messages, reminder):
    return [*messages, Message("user", reminder)]


def inside_it(messages, reminder):
    return [*messages[:-1], replace(messages[-1], content=(*messages[-1].content, Text(reminder)))]


@pytest.mark.parametrize("remind", [after_it, inside_it])
def test_a_reminder_that_the_history_does_not_keep_costs_no_summaries(remind):
    (plain, plain_summarizer), (manager, summarizer) = summarizing(), summarizing()
    history, _ = grow(plain, 24)
    for end in range(3, 50, 2):
        fit = manager.fit(remind(history.messages[:end], f"Reminder {end}."))
        texts = [message.text for message in fit.messages if "Reminder" in message.text]
        assert texts == [f"Reminder {end}."]
        assert fit.messages[0] == history.messages[0]
    assert len(summarizer.requests) == len(plain_summarizer.requests) > 1

    manager.delete(remind(history.messages, "Reminder 49."))
    assert " of the output" not in "".join(manager.store.held.values())


def test_cuts_that_a_large_last_message_forced_go_when_it_is_edited():
    manager, _ = summarizing()
    assert manager.fit([*chat(20, 100), Message("user", words(2_000))]).actions
    assert not manager.fit(chat(21, 100)).actions
    assert not manager.fit(chat(23, 100)).actions


def test_a_prompt_that_a_reminder_displaced_is_back_without_it():
    manager, _ = summarizing()
    steps = [message for number in range(13) for message in step(number, 300)]
    history = [*chat(2, 100), Message("user", words(1_100)), *steps]
    assert history[2] not in manager.fit(after_it(history[:-2], "Reminder.")).messages
    assert history[2] in manager.fit(history).messages


def test_managers_with_other_settings_do_not_share_cuts():
    class Keep(Offload):
        def __init__(self, word):
            super().__init__()
            self.word = word

        def shorten(self, text, max_tokens):
            return self.word

    store, request = Shelf(), tool_loop(2, 500)
    for word in ("one", "two"):
        manager = ContextManager(FakeModel(), [Keep(word).when(threshold=100)], store=store)
        assert markers(manager.fit(request).request)[0].content[0].text.endswith(word)


@pytest.mark.parametrize("damage", [None, "{", '{"format": "tokenport-cuts", "version": 1, "steps": [[1]]}'])
def test_whatever_is_missing_or_damaged_the_full_history_is_fitted(damage):
    manager, _ = summarizing()
    history, _ = grow(manager, 12)
    intact = dict(manager.store.held)
    for key, record in intact.items():
        if damage and "tokenport-offload" in record[:40]:
            continue
        manager.store.held = {**intact, key: damage}
        fit = manager.fit(history)
        assert manager.model.fits(fit.after)
        assert manager.original(fit.request.messages[1].content[0].offloaded.reference)


def test_a_store_that_takes_only_content_still_serves():
    class Strict(Shelf):
        def put(self, reference, record):
            json.loads(record)["content"]
            super().put(reference, record)

    manager = ContextManager(FakeModel(), cutting_early(), store=Strict())
    fit = manager.fit(tool_loop(1, 2_000))
    assert manager.original(fit.actions[0].reference)
    assert [note.code for note in fit.notes] == ["cuts_not_remembered"]


def test_a_store_that_fails_later_leaves_the_earlier_cuts():
    manager, _ = summarizing(window=10_000)
    history, fits = grow(manager, 3)
    manager.store.put = None
    fit = manager.fit(history.append(*step(3, 2_000)))
    assert fit.request == fits[-1].request.append(*step(3, 2_000))
    assert [note.code for note in fit.notes] == ["store_failed"]


def test_a_history_that_was_never_cut_needs_two_reads_of_the_store():
    manager, _ = summarizing()
    grow(manager, 3)
    manager.store.reads = 0
    manager.fit(chat(101, 5))
    assert manager.store.reads == 2


@pytest.mark.slow
def test_a_long_history_needs_few_reads_of_the_store():
    manager, _ = summarizing()
    manager.fit(chat(1_001, 5))
    manager.store.reads = 0
    assert manager.fit(chat(2_001, 5)).actions[0].remembered
    assert manager.store.reads < 50


def test_a_cut_that_the_provider_forced_is_remembered():
    manager = ContextManager(FakeModel(context_window_limit=10_000), cutting_early())
    history = chat(41, 100)
    sizes = [len(manager.fit(history).messages)]
    for _ in range(2):
        sizes.append(len(manager.fit(history, after=ContextOverflowError("too long")).messages))
    assert sizes[0] > sizes[1] > sizes[2] == len(manager.fit(history + chat(2, 5, start=41)).messages) - 2


@pytest.mark.parametrize("is_full", [True, False])
def test_deleting_a_conversation_leaves_none_of_its_text(is_full):
    manager, _ = summarizing()
    other = manager.fit([Message("user", "Other."), *step(99, 2_000)]).actions[0].reference
    history, fits = grow(manager, 30)

    manager.delete(history if is_full else fits[-1].request)

    left = "".join(record for key, record in manager.store.held.items() if key != other)
    assert ("Summary" in left, words(5, "step 2") in left, " of the output" in left) == (False, False, False)
    assert manager.original(other)
    with pytest.raises(StoreError, match="expired or was deleted"):
        manager.original(fits[-1].actions[0].reference)


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "gemini-3.8-flash"])
def test_a_database_that_reorders_keys_keeps_the_cuts(name):
    model = get_model(name, counting=["local"], context_window_limit=4_000)
    manager, history = ContextManager(model), [Message("user", "Find the fault.")]
    for number in range(12):
        call = ToolCall(f"call_{number}", "search", {"where": "logs", "n": number})
        rows = Json({"rows": words(2_000 if number % 2 else 300), "count": number})
        history += [Message("assistant", call), Message("user", ToolResult(call.id, rows))]
    body = model.render(history, max_output_tokens=100).body
    first = manager.fit(body)

    again = manager.fit(json.loads(json.dumps(body, sort_keys=True)))

    assert again.actions == first.actions != ()
    assert all(action.remembered for action in again.actions)


@pytest.mark.parametrize(
    ("length", "key"),
    [(255, "384c82624d6e2af9ca81"), (256, "aa0ffd35314e90fa9d6a"), (600, "09a6633d3d658cc125c3")],
)
def test_a_long_history_keeps_the_key_that_stores_hold_its_checkpoint_under(length, key):
    history = [Message(("user", "assistant")[n % 2], f"Turn {n}.") for n in range(length)]
    ContextManager(FakeModel(), [Offload.drop().when(utilization=0)], store=(store := Shelf())).fit(history)
    assert json.loads(store.held[key])["format"] == "tokenport-cuts"
