"""One model in many tasks, event loops and processes."""

import asyncio
import copy
import os
import pickle
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from tokenport import InputError, Model, UnavailableError
from tokenport.adapter import OPENAI_CHAT
from tokenport.model import threads


class Provider(Model):
    format = OPENAI_CHAT
    running = most_running = calls = 0
    is_down = False

    def create_client(self):
        return threading.Lock()  # unpicklable, as SDK clients are

    def count_native(self, body):
        return 77

    async def acount_native(self, body):
        self.calls += 1
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await asyncio.sleep(0.02)
        self.running -= 1
        if self.is_down:
            raise UnavailableError("down")
        return 77


def gather(count, prompts):
    async def run():
        return await asyncio.gather(*map(count, prompts))

    return asyncio.run(run())


@pytest.mark.parametrize("method", ["acount_tokens", "aproject_tokens"])
def test_gathered_counts_take_turns_on_each_new_loop(method):
    model = Provider("custom")
    for loop in "ab":
        assert gather(getattr(model, method), [f"{loop}{n}" for n in range(40)]) == [77] * 40
    assert 1 < model.most_running <= 16


def test_counts_that_wait_their_turn_spare_a_counter_that_is_down():
    model = Provider("custom")
    model.is_down = True
    assert {count.method for count in gather(model.acount_tokens, map(str, range(60)))} == {"heuristic"}
    assert model.calls <= 16


def test_counts_do_not_wait_for_the_threads_of_fits_that_wait_for_them(monkeypatch):
    monkeypatch.setattr(threads._FITS, "slots", 2)
    model = Provider("custom")

    async def run():
        fits = [threads.run_blocking(lambda: threads.on_loop(model.acount_tokens("fit"))) for _ in range(4)]
        return await asyncio.wait_for(
            asyncio.gather(*fits, *map(model.acount_tokens, map(str, range(40)))), 30
        )

    assert asyncio.run(run()) == [77] * 44


@pytest.mark.parametrize("method", ["acount_tokens", "aproject_tokens"])
def test_cancelling_a_count_cancels_its_call_to_the_provider(method):
    async def run():
        begun, cancelled = asyncio.Event(), asyncio.Event()

        class Hanging(Provider):
            async def acount_native(self, body):
                begun.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    cancelled.set()

        task = asyncio.create_task(getattr(Hanging("custom", count_timeout=600), method)("Hi"))
        await begun.wait()
        task.cancel()
        return await asyncio.wait_for(cancelled.wait(), 30)

    assert asyncio.run(run())


def test_async_code_that_a_fit_calls_may_count_synchronously():
    model = Provider("custom")

    async def on_the_loop():
        return model.count_tokens("Hi")

    assert asyncio.run(threads.run_blocking(lambda: threads.on_loop(on_the_loop(), 30))) == 77
    assert model.calls == 0


def test_a_used_model_pickles_without_its_client():
    model = Provider("custom", context_window_limit=500)
    gather(model.acount_tokens, "a")
    twin = pickle.loads(pickle.dumps(model))
    assert (gather(twin.acount_tokens, "b"), twin.context_window_limit) == ([77], 500)
    assert twin.client is not model.client


def test_a_users_client_is_shared_by_a_copy_and_named_by_a_failed_pickle():
    model = Provider("custom", client=threading.Lock())
    assert copy.deepcopy(model).client is model.client
    with pytest.raises(InputError, match="client: lock cannot be pickled; let the model make its own"):
        pickle.dumps(model)
    with pytest.raises(InputError, match="cannot be pickled"):  # it could be, but so would its key
        pickle.dumps(Provider("custom", client=SimpleNamespace(api_key="secret")))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_does_not_use_its_parents_client():
    program = """
import os
from tokenport import Model
from tokenport.adapter import OPENAI_CHAT

class Provider(Model):
    format = OPENAI_CHAT
    def create_client(self):
        return os.getpid()
    def count_native(self, body):
        return self.client

model = Provider("custom")
model.count_tokens("before")
if child := os.fork():
    os.waitpid(child, 0)
print(model.count_tokens("after") == os.getpid(), flush=True)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True
    )
    assert done.stdout.split() == ["True", "True"]


def test_a_blocking_hook_that_runs_out_of_answers_fails_the_async_call():
    class Scripted(Provider):
        def send(self, body):
            return next(iter([]))

    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(asyncio.wait_for(Scripted("custom").agenerate("Hi"), 10))
