"""A search finds words in any order, in all of one conversation and in no other."""

import re

import pytest

from tests.core.context.histories import words
from tokenport import ContextManager, Message, Offload, ToolCall, ToolResult
from tokenport.context import retrieval
from tokenport.testing import FakeModel

FACTS = [
    "def refund(order):\n    rate = lookup(order)\nKeyError: 'currency'",
    "const maxRetryDelay = 30;",
    "see src/billing/tax_rules.py and tests/test_vat.py",
    "支付服务的数据库连接超时了",
    'say "NEAR" AND (col:x) -- 100%',
    "order A-48213 was shipped",
]


def conversation(facts=FACTS):
    history = [Message("user", "Find the fault.")]
    for number, fact in enumerate(facts):
        call = ToolCall(f"c{number}", "read", {"path": f"f{number}.txt"})
        text = f"{words(150, 'refund')}\nbefore\n{fact}\nafter\n{words(150)}"
        history += [Message("assistant", call), Message("user", ToolResult(call.id, text))]
    return history


def manager_of(**when):
    strategy = Offload.drop().when(**when) if when else Offload.drop("tool_results").when(threshold=100)
    return ContextManager(FakeModel(), [strategy])


def ask(manager, history=None, **arguments):
    return manager.retrieve(ToolCall("r", "retrieve_offloaded", arguments), history).content[0].text


@pytest.fixture(scope="module")
def thread():
    thread = manager_of().conversation("ann")
    thread.fit(conversation())
    return thread


@pytest.mark.parametrize(
    ("query", "number"),
    [
        ("refund KeyError", 0),
        ("keyerror refund", 0),
        ("why did the lookups of a currency fail", 0),
        ("delay retry", 1),
        ("RetryDel", 1),
        ("billing/tax_rules.py", 2),
        ("rules tax", 2),
        ("test_*.py", 2),
        ("超时 数据库", 3),
        ("数据库超时", 3),
        ('"NEAR" AND (col:', 4),
        ('col:x NEAR "say', 4),
        ("[INFO] shipped", 5),
        ("line || shipped order", 5),
        (r"A-\d{5}", 5),
        ("A-[0-9]+", 5),
        ("^order.*shipped$", 5),
        (r"cancelled\|shipped", 5),
    ],
)
def test_the_best_hit_comes_first_and_names_its_call(thread, query, number):
    _, first, *_ = ask(thread, search=query).split("[reference ")
    assert f"result of read(path=f{number}.txt), id c{number}]" in first
    assert FACTS[number].splitlines()[-1] in first


@pytest.mark.parametrize("when", [{}, {"utilization": 0}], ids=["results", "turns"])
def test_a_hit_shows_the_lines_around_it_by_the_numbers_that_page(when):
    manager, history = manager_of(**when), conversation()
    for given in history, manager.fit(history).messages:
        found = ask(manager, given, search="delay retry")
        reference = re.match(r"\[reference (\w+): result of read\(path=f1.txt\)", found)[1]
        line = int(re.search(r"- before\n(\d+): const maxRetryDelay = 30;\n\d+- after", found)[1])
        assert ask(manager, reference=reference, start_line=line, end_line=line).endswith(f"]\n{FACTS[1]}\n")


def test_a_search_reaches_no_other_conversation():
    manager = manager_of()
    ann, bob = conversation(["ann's password"]), conversation(["bob's password"])
    for name, history in ("ann", ann), ("bob", bob):
        manager.conversation(name).fit(history)
        manager.fit(history)

    for found in ask(manager.conversation("ann"), search="password"), ask(manager, ann, search="password"):
        assert "ann's password" in found
        assert "bob" not in found
    assert "no line" in ask(manager.conversation("eve"), search="password")
    assert "'s password" not in ask(manager.conversation("eve"), bob, search="password")
    assert ask(manager, search="password").startswith("give the reference")


@pytest.mark.parametrize(
    "query", ["*", "(", "[", '"', "\\", "\0", "\ud800", "(?R)|", "((a{99}){99}){99}|b", 7]
)
def test_any_query_gets_an_answer(thread, query):
    assert ask(thread, search=query).startswith("[")


def test_a_pattern_that_would_never_finish_is_stopped(monkeypatch):
    monkeypatch.setattr(retrieval, "_PATTERN_SECONDS", 0.02)
    manager, history = manager_of(), conversation(["a" * 150 + "!"])
    manager.fit(history)
    assert "takes too long" in ask(manager, history, search="(a|aa)+$")


@pytest.mark.parametrize(("window", "is_whole"), [(200_000, True), (8_000, False)])
def test_a_page_holds_an_ordinary_file_where_the_window_allows(window, is_whole):
    manager = ContextManager(FakeModel(context_window_limit=window), [Offload.drop().when(threshold=100)])
    message = manager.fit_message(Message("user", ToolResult("a", words(6_000))))
    page = ask(manager, reference=message.content[0].offloaded.reference)
    assert page.endswith(words(6_000)) == is_whole
