"""What lets one model serve many threads, event loops and processes.

Counts and fits are written once, as blocking code. For an async caller, `run_blocking` runs that code on a
`Worker` thread, and what it asks of a provider goes back to the caller's event loop through `on_loop`.
`within` puts a deadline on a call, and `Clients` gives each loop and each process SDK clients of its own.

`asyncio` and `concurrent.futures` are imported late, since a program that only counts offline needs neither.
"""

import os
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable, Mapping
from contextlib import nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

from tokenport.errors import InputError, InputTypeError, UnavailableError
from tokenport.json_values import present

P = ParamSpec("P")
T = TypeVar("T")
Pending: TypeAlias = Coroutine[Any, Any, T]

_IDLE_SECONDS = 0.25
_idle: "list[Worker]" = []
if hasattr(os, "register_at_fork"):  # a child process has none of its parent's threads
    os.register_at_fork(after_in_child=_idle.clear)


class Worker:
    """A daemon thread that runs calls in order, and between users waits a moment to be taken again.

    Unlike a thread of the standard pool, one that hangs holds up neither other calls nor the process's exit.
    With a new thread for each call, async counts, fits and replies take a quarter to a half more CPU.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        threading.Thread(target=self._work, name="tokenport", daemon=True).start()

    @staticmethod
    def take() -> "Worker":
        with suppress(IndexError):
            return _idle.pop()
        return Worker()

    def submit(self, call: Callable[[], Any], *, last: bool = True) -> Any:
        """Queue a call, and return its `Future`. After the `last` one, the worker is free again."""
        from concurrent.futures import Future

        future, context = Future[Any](), copy_context()
        future.set_running_or_notify_cancel()

        def job() -> None:
            try:
                settle = partial(future.set_result, context.run(call))
            except StopIteration as error:  # asyncio cannot pass this on, and would wait for ever
                settle = partial(future.set_exception, RuntimeError(f"a call on a thread raised {error!r}"))
            except BaseException as error:
                settle = partial(future.set_exception, error)
            if last:  # before the caller wakes, so that its next call finds this worker
                _idle.append(self)
            settle()

        self._jobs.put(job)
        return future

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                with suppress(ValueError):  # raised if someone has taken this worker, and will send more
                    return _idle.remove(self)


async def in_thread(call: Callable[[], T]) -> T:
    import asyncio

    result: T = await asyncio.wrap_future(Worker.take().submit(call))
    return result


async def iterate_in_thread(open_items: Callable[[], Iterable[T]]) -> AsyncGenerator[T, None]:
    """Yield a blocking iterator's items from one thread, and close it there when the consumer stops."""
    import asyncio

    def read() -> Generator[T, None, None]:
        items = open_items()
        try:
            yield from items
        finally:
            close(items)

    worker, items, context, end = Worker.take(), read(), copy_context(), object()
    read_next = partial(context.run, next, items, end)
    try:
        while (item := await asyncio.wrap_future(worker.submit(read_next, last=False))) is not end:
            yield item
    finally:
        worker.submit(partial(context.run, items.close))


class PerLoop(Generic[T]):
    """One value for each event loop, for what cannot serve two. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._by_thread = threading.local()

    def get(self, create: Callable[[], T]) -> T:
        import asyncio

        loop, own = asyncio.get_running_loop(), self._by_thread
        if getattr(own, "loop", None) is not loop:
            own.value, own.loop = create(), loop
        value: T = own.value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class Limiter(PerLoop[Any]):
    """A semaphore for each event loop, which lets only so many `run_blocking` calls hold a thread at once.

    There are two kinds, which cannot be one: fits wait for counts, so a count must never wait behind fits.

    - Each model has one for its counts, with the default size. Of 1,000 gathered counts, a provider that
      hangs then gets 16, and 600 without it. More at once would also time out in the client's own queue.
    - All fits share `_FITS`. 1,000 gathered ones that wait on a summary or a store take 256 threads, and 890
      without it.
    """

    def __init__(self, slots: int = 16) -> None:
        super().__init__()
        self.slots = slots


class _Caller:
    """The task that awaits `run_blocking`, as the thread that works for it sees it."""

    def __init__(self) -> None:
        import asyncio
        from concurrent.futures import Future

        self.loop = asyncio.get_running_loop()
        self.left = Future[None]()
        """Done once the task has stopped waiting, which it does early if it is cancelled."""
        self.errands: deque[Callable[[], None]] = deque()

    def run_errands(self) -> None:
        while self.errands:
            self.errands.popleft()()


_FITS = Limiter(256)
_held: ContextVar[tuple[Limiter, ...]] = ContextVar("held", default=())
_this_thread = threading.local()
"""Under `run_blocking`, it has a `caller`."""


async def run_blocking(work: Callable[[], T], limiter: Limiter = _FITS) -> T:
    """Run blocking work on a thread, where its tokenizing and its disk writes hold up no one.

    What it asks through `call_model` or `on_loop` comes back to this event loop, and so goes through the
    async clients. Cancelling this cancels those calls.
    """
    import asyncio

    caller = _Caller()

    def work_for_caller() -> T:
        _held.set((*_held.get(), limiter))
        _this_thread.caller = caller
        try:
            return work()
        finally:
            _this_thread.caller = None

    # Work that is begun from inside a slot shares it, since waiting there could deadlock.
    semaphore = limiter.get(lambda: asyncio.Semaphore(limiter.slots))
    async with nullcontext() if limiter in _held.get() else semaphore:
        try:
            return await in_thread(work_for_caller)
        finally:
            caller.left.set_result(None)
            caller.run_errands()


def has_async_caller() -> bool:
    """Whether this thread works for `run_blocking`."""
    return getattr(_this_thread, "caller", None) is not None


def leave_to_caller(errand: Callable[[], None]) -> None:
    """Call a function now or, under `run_blocking`, when the work next goes back to the event loop.

    It is for the user's callbacks, which may fill an `asyncio.Queue` or set a context variable.
    """
    if has_async_caller():
        _this_thread.caller.errands.append(errand)
    else:
        errand()


def on_loop(coroutine: Pending[T], seconds: float | None = None) -> T:
    """From under `run_blocking`, run a coroutine on the caller's event loop, and wait for it."""
    import asyncio
    from concurrent.futures import CancelledError

    caller: _Caller = _this_thread.caller
    if caller.left.done():
        coroutine.close()
        raise asyncio.CancelledError  # which is no `Exception`, so it is not mistaken for a failed summary
    if caller.errands:  # they come before any that the coroutine leaves
        caller.loop.call_soon_threadsafe(caller.run_errands)
    call = asyncio.run_coroutine_threadsafe(coroutine, caller.loop)
    caller.left.add_done_callback(lambda _: call.cancel())
    try:
        return call.result(seconds)
    except CancelledError:
        raise asyncio.CancelledError from None
    finally:
        call.cancel()


def call_model(
    blocking: Callable[P, T], twin: Callable[P, Pending[T]], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Call a model's method, or its async twin when under `run_blocking`."""
    return on_loop(twin(*args, **kwargs)) if has_async_caller() else blocking(*args, **kwargs)


def within(seconds: float, call: Callable[[], T] | Pending[T]) -> T:
    """Wait only so long for a blocking call, or for a coroutine as in `on_loop`. A late result is dropped."""
    try:
        return Worker.take().submit(call).result(seconds) if callable(call) else on_loop(call, seconds)
    except TimeoutError as error:
        raise UnavailableError(f"no answer within {seconds:g} s") from error


class Clients:
    """A model's SDK clients: those that the user gave, and those that are made on first use.

    A deep copy shares the user's. A copy or a forked process makes the others anew.
    """

    def __init__(self, client: Any = None, async_client: Any = None) -> None:
        self.given = present(client=client, async_client=async_client)
        """The user's, by the name of the option."""
        for place, given in self.given.items():
            kind = type(given).__name__
            if isinstance(given, str | bytes | Mapping | type):  # a key, options, or the client's class
                raise InputTypeError(f"{place}: expected an SDK's client object, got {kind}")
            is_sync, is_async = hasattr(given, "__enter__"), hasattr(given, "__aenter__")
            if place == "client" and is_async and not is_sync:
                raise InputTypeError(f"client: {kind} is async; give it as async_client")
            if place == "async_client" and is_sync and not is_async:
                raise InputTypeError(f"async_client: {kind} is not async; give it as client")
        # Forked workers that shared their parent's connections would read one another's answers.
        self._by_process: dict[int, SimpleNamespace] = {}

    @property
    def _made(self) -> SimpleNamespace:
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(
            os.getpid(), SimpleNamespace(client=None, lock=threading.Lock(), by_loop=PerLoop())
        )

    @property
    def current(self) -> Any:
        """The user's client, or else the sync one that was made. `None` if there is none yet."""
        return next(iter(self.given.values()), self._made.client)

    def shared(self, create: Callable[[], Any]) -> Any:
        """The sync client."""
        if "client" in self.given:
            return self.given["client"]
        if "async_client" in self.given:
            # A default client could send the prompt to another host than the user chose.
            raise InputError("only async_client was given: call the async methods, or give client too")
        with (made := self._made).lock:
            if made.client is None:
                made.client = create()
            return made.client

    def for_running_loop(self, create: Callable[[], Any]) -> Any:
        if "async_client" in self.given:
            return self.given["async_client"]
        return self._made.by_loop.get(lambda: _closed_with_loop(create()))[0]

    def close(self) -> None:
        """Close the sync client. Each async one is closed by its own loop, once it has been let go."""
        if made := self._by_process.pop(os.getpid(), None):
            close(made.client)

    async def close_for_running_loop(self) -> None:
        by_loop, self._made.by_loop = self._made.by_loop, PerLoop()
        await aclose(by_loop.get(lambda: (None, None))[1])

    def __deepcopy__(self, memo: object) -> "Clients":
        return Clients(**self.given)

    def __reduce__(self) -> tuple[Any, ...]:
        # Few clients can be pickled, and those that can would take their key along.
        for place, given in self.given.items():
            advice = "let the model make its own client, or build the model in the worker"
            raise InputTypeError(f"{place}: {type(given).__name__} cannot be pickled; {advice}")
        return Clients, ()


def _closed_with_loop(client: Any) -> tuple[Any, object]:
    """The client, and what closes it when the running loop shuts down, or sooner if that is dropped.

    No other loop can close it, and the one shutdown hook that asyncio has is for async generators.
    """

    async def hold() -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            if hasattr(client, "__aexit__"):
                await client.__aexit__(None, None, None)

    holder = hold()
    next(anext(holder).__await__(), None)  # runs it as far as its `yield`
    return client, holder


def close(resource: object) -> None:
    if hasattr(resource, "close"):
        resource.close()


async def aclose(resource: object) -> None:
    if hasattr(resource, "aclose"):
        await resource.aclose()
