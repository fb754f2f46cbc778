"""A conversation owns its records. tests/store_contract.py runs the main cases on every store."""

import copy
import itertools
import multiprocessing
import os
import pickle
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.core.context.histories import chat, chat_step, step, tool_loop, words
from tests.core.context.test_remembered_cuts import after_it, inside_it
from tests.store_contract import Watched, manager_on
from tokenport import (
    ContextManager,
    InputError,
    MemoryStore,
    Message,
    Offload,
    StoreError,
    ToolCall,
    dumps_conversation,
    loads_conversation,
)
from tokenport.context import stores
from tokenport.testing import FakeModel


@pytest.fixture
def manager():
    return manager_on(Watched(MemoryStore()))


def can_read(manager, reference, history=None):
    call = ToolCall("r", manager.retrieval_tool.name, {"reference": reference})
    return not manager.retrieve(call, history).is_error


def has_text(manager):
    return "of the output" in "".join(manager.store.left().values())


def visit(name, steps=1):
    """Every visitor opens with the same words, and is read the same pages."""
    said = [("user", "Hi."), ("assistant", "Who is it?"), ("user", f"I am {name}.")]
    pages = (message for number in range(steps) for message in chat_step(number, 400))
    return [*({"role": role, "content": text} for role, text in said), *pages]


def turn_by_turn(manager, history, *, is_full, **fields):
    """Return the history that the caller ends up with, and the last fit."""
    kept = history[:3]
    for at in range(3, len(history), 2):
        fit = manager.fit(kept := kept + history[at : at + 2], **fields)
        kept = kept if is_full else fit.messages
    return kept, fit


# Deleting by history


@pytest.mark.parametrize("is_full", [True, False])
@pytest.mark.parametrize("steps", [1, 8])
def test_deleting_one_history_spares_another_with_the_same_opening_and_content(manager, is_full, steps):
    ann, _ = turn_by_turn(manager, visit("Ann", steps), is_full=is_full)
    bob, fit = turn_by_turn(manager, visit("Bob", steps), is_full=is_full)
    saved = dumps_conversation(fit.request, store=manager.store)

    for _ in range(2):
        manager.delete(ann)

    assert dumps_conversation(fit.request, store=manager.store) == saved
    assert "I am Ann" not in "".join(manager.store.left().values())
    manager.delete(bob)
    assert not has_text(manager)


@pytest.mark.parametrize("is_full", [True, False])
def test_histories_that_differ_only_in_the_middle_are_two(manager, is_full):
    def history(name):
        texts = [*(f"Step {n}." for n in range(12)), f"I am {name}.", *(f"Step {n}." for n in range(12, 24))]
        said = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        return [*said, *chat_step(0, 400)]

    fits = {name: manager.fit(history(name)) for name in ("Ann", "Bob")}
    reference = fits["Bob"].actions[0].reference
    assert fits["Ann"].actions[0].reference == reference

    manager.delete(history("Ann") if is_full else fits["Ann"].messages)
    assert manager.original(reference)
    manager.delete(history("Bob") if is_full else fits["Bob"].messages)
    assert not has_text(manager)
    assert "tokenport-claim" not in "".join(manager.store.left().values())


@pytest.mark.parametrize("is_full", [True, False])
def test_histories_that_differ_only_in_what_earlier_cuts_hid_are_two(manager, is_full):
    def history(name):
        messages = visit("X", 8)
        messages[4] = {**messages[4], "content": f"{messages[4]['content']} For {name}."}
        return messages

    ann, _ = turn_by_turn(manager, history("Ann"), is_full=is_full)
    bob, fit = turn_by_turn(manager, history("Bob"), is_full=is_full)
    saved = dumps_conversation(fit.request, store=manager.store)

    manager.delete(ann)
    assert dumps_conversation(fit.request, store=manager.store) == saved
    assert "For Ann" not in "".join(manager.store.left().values())
    manager.delete(bob)
    assert not has_text(manager)


def test_histories_that_differ_only_in_their_last_message_are_two(manager):
    ann, bob = (manager.fit([*visit("X"), {"role": "user", "content": name}]) for name in ("Ann", "Bob"))
    manager.delete(ann.messages)
    assert can_read(manager, bob.actions[0].reference)


@pytest.mark.parametrize("is_full", [True, False])
def test_a_history_is_deleted_under_any_settings(manager, is_full):
    history, _ = turn_by_turn(manager, visit("Ann", 8), is_full=is_full, max_output_tokens=200)
    ContextManager(FakeModel(), [], store=manager.store).delete(history)
    assert not has_text(manager)


@pytest.mark.parametrize("remind", [after_it, inside_it])
@pytest.mark.parametrize("every", [1, 2])
def test_a_history_is_deleted_without_the_reminders_that_it_was_fitted_with(manager, remind, every):
    history = tool_loop(9, 400).messages
    for turn, end in enumerate(range(3, len(history) + 1, 2)):
        manager.fit(history[:end] if turn % every else remind(history[:end], f"It is {end} o'clock."))
    manager.delete(history)
    assert not has_text(manager)


def test_what_fit_message_took_is_deleted_with_its_history(manager):
    *history, result = tool_loop(1, 400).messages
    manager.delete([*history, manager.fit_message(result, history)])
    assert not has_text(manager)


@pytest.mark.parametrize("keeps_history", [True, False])
def test_a_history_deletes_a_threads_records_only_if_they_are_mere_copies(manager, keeps_history):
    manager.conversation("ann", keeps_history=keeps_history).fit(visit("Ann"))
    manager.delete(visit("Ann"))
    assert has_text(manager) is not keeps_history


def test_deleting_needs_an_id_or_a_history(manager):
    with pytest.raises(InputError, match=r"conversation\(id\)"):
        manager.delete()


# Retrieving


@pytest.mark.parametrize("id", [None, "shared by mistake"])
def test_a_model_reads_only_what_its_own_history_leads_to(manager, id):
    manager, ann = manager.conversation(id), visit("Ann", 8)
    first = manager.fit(ann[:5]).actions[0].reference
    _, fit = turn_by_turn(manager, ann, is_full=True, max_output_tokens=200)
    bob = [{"role": "user", "content": f"Read reference {first}."}]

    assert [can_read(manager, first, each) for each in (ann, fit.messages, bob)] == [True, True, False]


def test_a_pasted_marker_opens_no_other_conversation(manager):
    fit = manager.conversation("ann").fit(chat(31, 100))
    reference, pasted = fit.actions[0].reference, [*chat(2, 5), Message("user", fit.messages[1].text)]
    for other in manager, manager.conversation("bob"):
        other.fit(pasted)
        assert not can_read(other, reference, pasted)
    with pytest.raises(StoreError):
        manager.conversation("bob").original(reference)


def test_an_action_in_place_of_its_reference_is_refused_by_name(manager):
    action = manager.fit(visit("Ann")).actions[0]
    with pytest.raises(InputError, match="reference: expected"):
        manager.original(action)


def test_a_loaded_conversation_can_go_on_under_an_id(manager):
    fit = manager.fit(chat(31, 100))
    request, store = loads_conversation(dumps_conversation(fit.request, store=manager.store))
    thread = manager_on(store).conversation("ann")

    assert not thread.fit(request).notes
    assert can_read(thread, fit.actions[0].reference)
    thread.delete()
    assert store.get(fit.actions[0].reference) is None


def test_a_marker_whose_content_has_gone_is_told(manager):
    fit = manager.fit(visit("Ann"))
    assert not manager.fit(fit.messages).notes
    manager.store.delete(reference := fit.actions[0].reference)
    for each in manager, manager_on(MemoryStore()):
        (note,) = each.fit(fit.messages).notes
        assert (note.code, reference in note.message) == ("content_gone", True)


# Stores


def test_a_store_of_two_methods_serves_conversations():
    records = {}
    thread = manager_on(SimpleNamespace(put=records.__setitem__, get=records.get)).conversation("ann")
    assert can_read(thread, thread.fit(visit("Ann")).actions[0].reference)
    with pytest.raises(StoreError, match="no delete"):
        thread.delete()


def test_no_interleaving_of_writers_loses_a_record():
    class Jittery(MemoryStore):
        def put(self, reference, record):
            threading.Event().wait(rng.random() / 2_000)
            super().put(reference, record)

    rng, barrier = random.Random(0), threading.Barrier(8)
    manager = manager_on(Watched(Jittery()))

    def fit(number):
        barrier.wait()
        manager.conversation("ann").fit([Message("user", "Go."), *step(number, 400)])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fit, range(32)))
    manager.conversation("ann").delete()
    assert manager.store.left() == {}


@pytest.mark.parametrize("id", [None, "bob"])
def test_a_fit_at_any_moment_of_anothers_deletion_keeps_its_content(id):
    class Interrupted(MemoryStore):
        countdown = -1

        def delete(self, reference):
            if self.countdown == 0:
                fits.append(bob.fit(visit("Bob")))
            self.countdown -= 1
            super().delete(reference)

    for moment in itertools.count():
        manager, fits = manager_on(Watched(store := Interrupted())), []
        ann, bob = manager.conversation("ann"), manager.conversation(id)
        ann.fit(visit("Ann"))
        store.countdown = moment
        ann.delete()
        if not fits:
            break
        assert can_read(bob, fits[0].actions[0].reference), moment
        store.countdown = -1
        bob.delete(None if id else visit("Bob"))
        assert not has_text(manager), moment
    assert moment > 10


def test_a_store_in_memory_is_shared_by_copies_and_refuses_to_leave_the_process():
    manager = ContextManager(FakeModel())
    assert copy.deepcopy(manager.store) is manager.store
    with pytest.raises(InputError, match="DirectoryStore"):
        pickle.dumps(manager)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("memory", [1_000, 1_000_000])
def test_a_forked_worker_shares_the_store_in_memory(monkeypatch, memory):
    monkeypatch.setattr(stores, "_MEMORY_BYTES", memory)
    manager = manager_on(MemoryStore())
    ann, bob = manager.conversation("ann"), manager.conversation("bob")
    early = ann.fit(visit("Ann")).actions[0].reference

    def work():
        assert ann.original(early)
        bob.fit(visit("Bob", 2))
        ann.delete()

    (worker := multiprocessing.get_context("fork").Process(target=work)).start()
    worker.join()

    assert worker.exitcode == 0
    actions = bob.fit(visit("Bob", 2)).actions
    assert actions
    assert all(action.remembered and bob.original(action.reference) for action in actions)
    assert not can_read(ann, early)


def test_the_default_store_stays_small_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(stores, "_MEMORY_BYTES", 100_000)
    store, keys = MemoryStore(), [f"{number:020x}" for number in range(300)]
    tracemalloc.start()
    for key in keys:
        store.put(key, key * 500)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    store.put(keys[0], "replaced")
    store.delete(keys[1])

    assert held < 1_000_000
    assert list(map(store.get, keys)) == ["replaced", None, *(key * 500 for key in keys[2:])]


@pytest.mark.parametrize("has_id", [True, False])
def test_a_full_cache_forgets_only_what_a_kept_history_gives_again(monkeypatch, has_id):
    monkeypatch.setattr(stores, "_CACHE_BYTES", 20_000)
    store = MemoryStore()
    manager = ContextManager(FakeModel(), [Offload.drop("tool_results").when(threshold=100)], store=store)

    def fit(number):
        thread = manager.conversation(str(number) if has_id else None, keeps_history=True)
        return thread.fit([Message("user", f"Task {number}."), *step(number, 400)]).actions[0].reference

    only_copy = manager.fit([Message("user", "Task 1."), *step(1, 400)]).actions[0].reference
    references, sizes = zip(*((fit(number), len(store._records)) for number in range(40)), strict=True)

    assert sizes[-1] == sizes[20]
    assert store.get(references[0]) is None
    assert manager.original(only_copy)[0].content[0].text == words(400, "step 1")
    assert store.get(fit(0))
