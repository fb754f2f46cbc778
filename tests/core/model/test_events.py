"""Observing a model, and closing it."""

import asyncio
import threading
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import version

import pytest

import tokenport
from tokenport import CountEvent, InputTypeError, Model, ReplyEvent, Request, UnavailableError
from tokenport.adapter import OPENAI_CHAT
from tokenport.testing import FakeModel


async def drain(stream):
    return [event async for event in stream]


@pytest.mark.parametrize("method", ["count_tokens", "acount_tokens", "project_tokens", "aproject_tokens"])
def test_a_count_is_reported_once_with_why_it_fell_back(method):
    class Down(Model):
        format = OPENAI_CHAT

        def count_native(self, body):
            raise UnavailableError("down")

    seen = []
    model = Down("gpt-4o", on_event=seen.append)
    count = getattr(model, method)("hello")
    count = asyncio.run(count) if method.startswith("a") else count
    (event,) = seen
    assert isinstance(event, CountEvent)
    assert (event.model, event.count, event.count.method) == (model, count, "local")
    assert event.fallback.code == "native_unavailable"


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.generate("hello"),
        lambda model: asyncio.run(model.agenerate("hello")),
        lambda model: list(model.stream("hello"))[-1],
        lambda model: asyncio.run(drain(model.astream("hello")))[-1],
    ],
)
def test_a_reply_is_reported_with_the_count_of_its_own_request(ask):
    seen = []
    model = FakeModel(lambda _: "hi", on_event=seen.append)
    model.count_tokens("another request")
    ask(model)
    assert seen[-1].estimate is None
    count = model.count_tokens([{"role": "user", "content": "hello"}])
    assert seen[-1].fallback is None
    reply = ask(model)
    assert [type(event) for event in seen] == [CountEvent, ReplyEvent] * 2
    assert (seen[-1].reply, seen[-1].estimate) == (reply, count)


def test_an_observer_that_raises_is_logged_and_breaks_nothing(caplog):
    model = FakeModel("hi", on_event=lambda event: 1 / 0)
    assert model.count_tokens(Request("four")) == 1
    assert model.generate("four").text == "hi"
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 2


@pytest.mark.parametrize("observer", [[], drain])
def test_an_observer_that_could_never_run_is_refused(observer):
    with pytest.raises(InputTypeError, match="on_event"):
        Model("m", on_event=observer)


class Client:
    is_closed = False

    def close(self):
        self.is_closed = True

    def __enter__(self): ...

    async def __aexit__(self, *_):
        self.close()


class Connected(Model):
    def create_client(self):
        return Client()

    create_async_client = create_client


def test_closing_closes_the_clients_that_the_model_made_and_leaves_it_usable():
    with Connected("m") as model:
        first = model.client
    assert first.is_closed
    assert not model.client.is_closed

    async def use():
        async with model:
            clients = model.client, model.async_client
        return [client.is_closed for client in (*clients, model.async_client)]

    assert asyncio.run(use()) == [True, True, False]


def test_the_users_client_stays_open():
    with Connected("m", client=(mine := Client())) as model:
        asyncio.run(model.aclose())
    assert not mine.is_closed


def test_a_blocking_stream_is_read_and_closed_on_one_thread():
    threads = set()

    class Chatty(Model):
        format = OPENAI_CHAT

        def send_stream(self, body):
            for index in range(501):
                threads.add(threading.current_thread())
                yield {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop" * (index == 500)}]}

    assert asyncio.run(drain(Chatty("m").astream("hi")))[-1].text == "a" * 501
    assert len(threads) == 1


def test_gathered_counts_share_a_few_threads(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    model = FakeModel()

    async def gather():
        return await asyncio.gather(*(model.acount_tokens("four") for _ in range(300)))

    assert asyncio.run(gather()) == [1] * 300
    assert len(started) < 60


def test_the_version_is_the_installed_one():
    assert tokenport.__version__ == version("tokenport")


@pytest.mark.parametrize(
    ("operation", "call"),
    [
        ("generate", lambda model: model.generate("hello")),
        ("generate", lambda model: asyncio.run(model.agenerate("hello"))),
        ("generate", lambda model: list(model.stream("hello"))),
        ("generate", lambda model: asyncio.run(drain(model.astream("hello")))),
        ("generate", lambda model: tokenport.ContextManager(model).generate("hello")),
        ("fit", lambda model: tokenport.ContextManager(model).fit("hello", system="word " * 500)),
        ("fit", lambda model: tokenport.ContextManager(model).generate("hello", system="word " * 500)),
    ],
)
def test_a_failure_is_reported_once_with_its_error(operation, call):
    seen = []
    model = FakeModel(UnavailableError("down"), context_window_limit=100, on_event=seen.append)
    with pytest.raises(tokenport.ProviderError) as raised:
        call(model)
    failures = [event for event in seen if isinstance(event, tokenport.FailureEvent)]
    assert [(each.model, each.operation, each.error) for each in failures] == [
        (model, operation, raised.value)
    ]


def test_leaving_a_stream_early_is_no_failure():
    seen = []
    stream = FakeModel("A long reply.", on_event=seen.append).stream("hello")
    next(stream)
    stream.close()
    assert seen == []


@pytest.mark.parametrize("outcome", ["hi", UnavailableError("down")], ids=["answers", "fails"])
@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.acount_tokens("hello"),
        lambda model: model.aproject_tokens("hello"),
        lambda model: model.agenerate("hello"),
        lambda model: drain(model.astream("hello")),
        lambda model: tokenport.ContextManager(model).afit("hello"),
    ],
    ids=["count", "project", "generate", "stream", "fit"],
)
def test_an_async_call_reports_on_its_loop_and_in_its_callers_context(call, outcome):
    seen, threads, latest = [], set(), ContextVar("latest", default=None)

    def observe(event):
        seen.append(event)
        threads.add(threading.current_thread())
        latest.set(event)

    async def run():
        with suppress(UnavailableError):
            await call(FakeModel(outcome, on_event=observe))
        return latest.get()

    assert asyncio.run(run()) is seen[-1]
    assert threads == {threading.current_thread()}


def test_an_async_call_reports_in_the_order_of_a_blocking_one():
    def events(send):
        seen = []
        small = FakeModel(context_window_limit=100, on_event=seen.append)
        models = tokenport.FallbackModel([small, FakeModel("hi", model_id="large", on_event=seen.append)])
        send(tokenport.ContextManager(models), system="word " * 500)
        return [(type(event), event.model.model_id) for event in seen]

    blocking = events(lambda manager, **fields: manager.generate("hello", **fields))
    assert (tokenport.FailureEvent, "fake") in blocking
    assert events(lambda manager, **fields: asyncio.run(manager.agenerate("hello", **fields))) == blocking
