"""What a manager adds when it sends, and what it learns from a refusal."""

import pytest

from tests.core.context.histories import chat, step, tool_loop
from tokenport import ContextManager, ContextOverflowError, Offload, Tool, get_model
from tokenport.testing import FakeModel

TRUNCATE = [Offload.truncate("tool_results").when(threshold=100)]
SEARCH = Tool("search", "Searches.", {"type": "object"})


def test_the_retrieval_tool_is_sent_and_counted_once_something_is_cut():
    model = FakeModel(lambda request: "Done.")
    manager, history = ContextManager(model, TRUNCATE), tool_loop(1, 500, tools=[SEARCH])

    manager.generate(tool_loop(1, 10, tools=[SEARCH]))
    first = manager.generate(history)
    manager.generate(history.append(first.message, *chat(1, 5)))
    manager.generate([*first.conversation.messages, *chat(1, 5)], tools=[SEARCH])
    list(manager.stream(first.conversation.append(*chat(1, 5))))

    assert [request.tools for request in model.requests] == [
        (SEARCH,),
        *[(SEARCH, manager.retrieval_tool)] * 4,
    ]
    assert first.fit.after == model.count_tokens(model.requests[1])


def test_a_caller_without_tools_is_told_that_the_model_cannot_read_back():
    model = FakeModel(["Done."])
    reply = ContextManager(model, TRUNCATE).generate(tool_loop(1, 500))
    assert (model.requests[0].tools, [note.code for note in reply.fit.notes]) == ((), ["not_retrievable"])


def test_a_limit_that_a_refusal_named_holds_for_later_fits_of_any_conversation():
    manager = ContextManager(FakeModel(context_window_limit=100_000))
    refusal = ContextOverflowError("too long", input_tokens=8_100, limit=4_000)
    manager.conversation("ann").fit(chat(81, 100), after=refusal)

    assert manager.fit(chat(91, 100, start=100)).after.high <= 4_000
    assert manager.conversation("ann").fit(chat(83, 100)).actions[0].remembered


def test_a_limit_that_no_cut_can_meet_does_not_stop_later_requests():
    manager = ContextManager(FakeModel(context_window_limit=100_000))
    with pytest.raises(ContextOverflowError):
        manager.fit(chat(81, 100), system="rule " * 3_000, after=ContextOverflowError("no", limit=2_000))
    assert not manager.fit(chat(91, 100, start=100)).actions


@pytest.mark.parametrize("error", [ContextOverflowError("no"), ContextOverflowError("no", limit=100_000)])
def test_a_refusal_without_a_lower_limit_teaches_nothing(error):
    manager = ContextManager(FakeModel(context_window_limit=100_000))
    manager.fit(chat(81, 100), after=error)
    assert not manager.fit(chat(91, 100, start=100)).actions


def test_a_fit_does_not_keep_the_models_whole_output_limit_free():
    model = get_model("claude-haiku-4-5", counting=["heuristic"])
    history = [*tool_loop(0, 0).messages, *step(0, 10)]
    room = 200_000 - model.render(history).body["max_tokens"]
    text = "word " * 1_000
    system = text * (int(room * 1.02) // model.count_tokens(history, system=text).high + 8)
    assert room < ContextManager(model, []).fit(history, system=system).after.high


def test_a_strategy_says_which_of_its_attributes_are_settings():
    class Counting(Offload):
        calls = 0

        def shorten(self, text, max_tokens):
            self.calls += 1
            return "Short."

        def settings(self):
            return {}

    strategy = Counting().when(threshold=100)
    first = ContextManager(FakeModel(), [strategy])
    first.fit(tool_loop(1, 500))
    assert (
        ContextManager(FakeModel(), [strategy], store=first.store)
        .fit(tool_loop(1, 500))
        .actions[0]
        .remembered
    )
