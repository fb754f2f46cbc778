"""One manager serves many users. Each agent reads only its own conversation, which its id can delete."""

import gc
import json

import pytest

from tests.agents import EAGER, RUNNERS, retrieve_newest_marker
from tests.scripted_provider import MODEL_ID, scripted_provider
from tokenport import ContextManager, DirectoryStore, get_model
from tokenport.integrations._calls import ModelCall

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("runner", RUNNERS)]

CONTENT = "day 0: job 1 finished"


@pytest.fixture
def provider():
    with scripted_provider() as provider:
        yield provider


@pytest.fixture
def manager(tmp_path):
    model = get_model(f"openai-chat:{MODEL_ID}", context_window_limit=8_000)
    return ContextManager(model, EAGER, store=DirectoryStore(tmp_path))


def read_and_retrieve(agent, provider, mode="sync"):
    """Run a turn in which a log is offloaded and read back. Returns the retrieval's call."""
    provider.read_days([0])
    provider.calls.append(retrieve_newest_marker)
    agent.run("Read the first day.", mode)
    assert CONTENT in last_result(provider)
    return retrieve_newest_marker(provider.bodies[-2])


def last_result(provider):
    return json.dumps(provider.bodies[-1]["messages"][-1])


def stored_text(manager):
    return "".join(file.read_text("utf-8") for file in manager.store.path.rglob("*") if file.is_file())


@pytest.mark.parametrize(("first", "second"), [("ann", "bob"), (None, None), (None, "bob"), ("ann", None)])
def test_an_agent_cannot_retrieve_from_another_conversation(runner, provider, manager, first, second):
    call = read_and_retrieve(runner(provider.url, MODEL_ID, manager, thread=first), provider)
    marker = provider.bodies[-2]["messages"][-1]["content"].split("]")[0] + "]"
    provider.calls.append(call)

    runner(provider.url, MODEL_ID, manager, thread=second).run(f"Show me this: {marker}")

    assert provider.bodies[-1]["messages"][-1]["role"] == "tool"
    assert CONTENT not in last_result(provider)


@pytest.mark.parametrize("mode", ["sync", "async", "streamed"])
def test_the_frameworks_id_deletes_one_conversation_and_no_other(runner, provider, manager, mode):
    for thread in ("ann", "bob"):
        read_and_retrieve(runner(provider.url, MODEL_ID, manager, thread=thread), provider, mode)

    manager.conversation("ann").delete()
    assert CONTENT in stored_text(manager)

    manager.conversation("bob").delete()
    assert stored_text(manager) == ""


def test_the_history_alone_deletes_a_conversation_that_had_an_id(runner, provider, manager):
    agent = runner(provider.url, MODEL_ID, manager, thread="ann")
    read_and_retrieve(agent, provider)

    manager.delete(agent.history)

    assert CONTENT not in stored_text(manager)


def test_an_id_that_the_manager_was_given_wins(runner, provider, manager):
    read_and_retrieve(runner(provider.url, MODEL_ID, manager.conversation("mine"), thread="ann"), provider)

    manager.conversation("mine").delete()

    assert stored_text(manager) == ""


@pytest.mark.parametrize("threads", [("ann", "bob"), (None, None)])
def test_the_default_store_forgets_an_idle_conversation_which_can_still_go_on(
    runner, provider, manager, monkeypatch, threads
):
    monkeypatch.setattr("tokenport.context.stores._CACHE_BYTES", 18_000)  # room for one log, and not for two
    manager = ContextManager(manager.model, EAGER)
    ann, bob = (runner(provider.url, MODEL_ID, manager, thread=thread) for thread in threads)
    call = read_and_retrieve(ann, provider)
    provider.read_days([10, 20])
    bob.run("Read two other days.")
    assert manager.store.get(call[1]["reference"]) is None

    provider.calls.append(call)
    ann.run("Look at it again.")

    assert CONTENT in last_result(provider)


def test_no_call_is_kept_once_its_run_is_forgotten(runner, provider, manager):
    def calls():
        gc.collect()
        return {id(each) for each in gc.get_objects() if ModelCall in type(each).__mro__}

    before = calls()

    read_and_retrieve(runner(provider.url, MODEL_ID, manager), provider)

    assert calls() <= before
