"""Record HTTP traffic once, and replay it without keys or a network.

This module puts a cassette in use, with the dummy credentials and the closed network of a replay. It does so
for a block, with `use_cassette`, and `marker` has it done for a test and for each of its fixtures. A request
then passes through these modules:

    transports  catches it in the HTTP library
    playback    answers it, or records it
    matching    says which recorded request it is, or how it differs

`options` parses what the user gave. The files themselves, and their scrubbing, belong to
`tokenport.recordings`.
"""

import inspect
import operator
import os
import re
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

from tokenport.catalog.rulebook import load
from tokenport.errors import InputError, InputTypeError
from tokenport.model import threads
from tokenport.model.counter import Counter, NativeMemory
from tokenport.secrets import PROJECT
from tokenport.testing.cassettes.options import LOOPBACK, Options, project_options
from tokenport.testing.cassettes.playback import Player, Recorder
from tokenport.testing.cassettes.transports import Hooks
from tokenport.testing.plugin import Run

__tracebackhide__ = True  # pytest shows a miss in the test's frames, and none of these

# On a busy machine, importing an SDK can outlast a count's deadline, and the count would then fall back.
_PATIENCE = 600.0  # seconds

_process = threading.Lock()


@contextmanager
def use_cassette(
    path: str | os.PathLike[str],
    *,
    record: bool = False,
    recorded_against: str | None = None,
    ignore: Iterable[str] = (),
    mask: Iterable[str | re.Pattern[str]] = (),
    passthrough: Iterable[str] = (),
    shared: Iterable[str] = (),
    redact: Callable[[str], str] | None = None,
    keep_headers: Iterable[str] = (),
    strict: bool | None = None,
) -> Iterator[None]:
    """Answer every HTTP request in the block, from any thread, from the cassette at `path`.

    A replay needs no credentials and opens no connection. A request that was not recorded raises
    `CassetteMiss`, and raises it again at the end of the block if it was caught. Under pytest, the options
    add to the project's settings, and a `vcr_config` fixture's filters apply. `@pytest.mark.cassette` takes
    the same options, but for `record`.

    Args:
        path: The cassette's file.
        record: Really send the requests, and replace the cassette if the block ends without an error.
        recorded_against: What runs on a local host that is recorded: `"local-server"` or `"stand-in"`,
            with any details after a colon. Public hosts are labelled `"provider"`.
        ignore: JSON paths, such as `"metadata.user_id"`, and query parameters, such as `"?beta"`, to leave
            out of matching.
        mask: Regular expressions for text to leave out of matching.
        passthrough: Hosts, such as `"localhost:5432"`, that are really reached and never recorded.
        shared: Hosts or URLs that a library fetches once per process. Each such request is saved apart, and
            plays in any test, any number of times.
        redact: Is given each text of a request and its response, and returns the text to save.
        keep_headers: More response headers to save. A name may hold `*`.
        strict: Fail if a recorded request was never played. Left out, `--strict-cassettes` decides.

    Raises:
        CassetteMiss: A request was not in the cassette, or, with `strict`, a recorded one was not made.
        InputError: An option is wrong, the file cannot be read or written, or another cassette is in use.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path must be a string or a path, not {type(path).__name__}")
    if not isinstance(record, bool):  # "none" and "0" are true
        raise InputTypeError(f"record must be True or False, not {record!r}")
    run = Run.current
    options = project_options(run.config) if run else Options()
    options = options.adding(ignore=ignore, mask=mask, passthrough=passthrough, shared=shared, redact=redact)
    options = options.adding(keep_headers=keep_headers, strict=strict, recorded_against=recorded_against)
    cassette = (Recorder if record else Player)(Path(path).absolute(), options, run.item if run else None)
    with alone(cassette), in_use(cassette), cassette.failing_on_a_miss():
        yield
    unplayed = cassette.finish()
    if run and cassette.path.is_relative_to(run.config.rootpath):  # a temporary file is not worth a report
        run.unplayed.update((str(cassette.path), request) for request in unplayed)


@contextmanager
def alone(cassette: Player | Recorder) -> Iterator[None]:
    """Claim the process for a test or a block. A fixture's cassette makes no claim, and gives way to one."""
    if not _process.acquire(blocking=False):
        raise InputError(f"{cassette.path}: another cassette is in use, and covers the whole process")
    try:
        # A wrong `vcr_config` or a damaged file is an error now, and not in the midst of a request.
        # Both are cached properties, so looking at one loads it.
        _ = cassette.recorded if isinstance(cassette, Player) else cassette.filters
        yield
    finally:
        _process.release()


@contextmanager
def in_use(cassette: Player | Recorder, *, autouse: bool = False) -> Iterator[Hooks]:
    """Send the process's requests to the cassette, over whatever is patched so far.

    Uses may nest, and the innermost gets the requests. `autouse` says that it serves such fixtures.
    """
    if Run.current:
        Run.current.opened.add(str(cassette.path.resolve()))
    with Hooks() as hooks:
        cassette.intercept(hooks)
        _count_afresh(cassette, hooks)
        if isinstance(cassette, Recorder):
            hooks.add(socket.socket, "connect", partial(_note_peer, cassette))
        else:
            hooks.add(threads, "within", lambda real, seconds, call: real(max(seconds, _PATIENCE), call))
            _close_network(cassette, hooks)
            _lend_credentials(hooks, export=not autouse)
        yield hooks


def _count_afresh(cassette: Player | Recorder, hooks: Hooks) -> None:
    """Give every model an empty memory of native counts and outages, so that no test affects another."""

    def memory(counter: Counter) -> Any:
        return cassette.memories.setdefault(counter.target, NativeMemory(counter.target.model_id))

    def record_failure(real: Any, memory: NativeMemory, error: Exception, *args: Any, **options: Any) -> Any:
        cassette.count_failed(error)
        return real(memory, error, *args, **options)

    hooks.enter_context(mock.patch.object(Counter, "memory", property(memory, lambda *_: None)))
    hooks.add(NativeMemory, "record_failure", record_failure)


# The network

_INTERNET = (socket.AF_INET, socket.AF_INET6)


def _note_peer(recorder: Recorder, real: Any, sock: socket.socket, address: Any) -> None:
    if sock.family in _INTERNET:
        recorder.peers.add((address[0], address[1]))
    real(sock, address)


def _close_network(player: Player, hooks: Hooks) -> None:
    """Make a miss of any IP connection or look-up of a name, unless its host passes through."""

    def refuse(host: str, port: object) -> NoReturn:
        address = f"[{host}]" if ":" in host else host
        address += f":{port}" if isinstance(port, int) and port else ""
        player.miss(
            f"A connection to {host!r} was blocked: a replay opens none. A cassette holds only "
            "HTTP requests made through httpx, aiohttp, urllib3 (boto3, requests) or urllib.",
            f'To let it through, add passthrough=["{address}"]',
        )

    def connect(real: Any, sock: socket.socket, address: Any) -> Any:
        if sock.family in _INTERNET and not player.open_to(host := os.fsdecode(address[0]), address[1]):
            sock.close()  # callers clean up after an OSError only
            refuse(host, address[1])
        return real(sock, address)

    def getaddrinfo(real: Any, /, host: Any, port: Any, *args: Any, **options: Any) -> Any:
        name = os.fsdecode(host or "")
        if name and name not in LOOPBACK and not player.open_to(name):  # a test may still listen
            refuse(name, port)
        found = real(host, port, *args, **options)
        for address in player.open_to(name):  # the socket will be given an IP address, and not the name
            player.open_hosts.update(address._replace(host=each[-1][0]) for each in found)
        return found

    # On Windows, the pair of sockets that wakes asyncio up is a loopback connection.
    hooks.add(socket, "socketpair", operator.call)
    hooks.add(socket.socket, "connect", connect, unless_inside="socketpair")
    hooks.add(socket.socket, "connect_ex", connect)
    hooks.add(socket, "getaddrinfo", getaddrinfo)


# Dummy credentials

_VARIABLES: dict[str, str] = load("replay.toml", __name__)["environment"]


def _lend_credentials(hooks: Hooks, *, export: bool) -> None:
    """Fill in what each SDK needs to build a request. Any value of the suite's own wins.

    A dummy gives way to `setdefault`, `load_dotenv` and the default in `os.getenv(name, default)`. Autouse
    fixtures are where a suite sets its environment, in any number of ways that keep what is there. So for
    them nothing is exported, and only a library that asks for a missing variable is given its dummy.
    """
    before = os.environ.copy()
    wanted = {"AWS_EC2_METADATA_DISABLED": "true", **(_VARIABLES if export else {})}
    # CI leaves a secret empty on a fork, so an empty variable counts as missing.
    exported = {name: dummy for name, dummy in wanted.items() if not before.get(name)}
    os.environ.update(exported)

    @hooks.callback
    def restore() -> None:
        # One that has changed was set by the test, which will undo that itself.
        for name, _ in exported.items() & os.environ.items():
            del os.environ[name]
            if name in before:
                os.environ[name] = before[name]

    def is_dummy(name: str) -> bool:
        return name in _VARIABLES and name in exported and (name, exported[name]) in os.environ.items()

    def get(real: Any, /, key: str, default: Any = None) -> Any:
        if default and is_dummy(key):
            return default
        is_lent = not export and key in _VARIABLES and _is_library_asking()
        return (real(key, default) or _VARIABLES[key]) if is_lent else real(key, default)

    def setdefault(real: Any, /, key: str, value: str) -> Any:
        if is_dummy(key):
            del os.environ[key]
        return real(key, value)

    def load_dotenv(real: Any, /, *args: Any) -> Any:
        dummies = {name: os.environ.pop(name) for name in exported if is_dummy(name)}
        try:
            return real(*args)
        finally:
            os.environ.update({name: dummy for name, dummy in dummies.items() if name not in os.environ})

    with suppress(ImportError, AttributeError):  # it keeps whatever is set, so it must not see a dummy
        hooks.add(import_module("dotenv.main").DotEnv, "set_as_environment_variables", load_dotenv)
    hooks.add(os.environ, "get", get)
    hooks.add(os.environ, "setdefault", setdefault)
    with suppress(ImportError):
        hooks.add(import_module("google.auth"), "default", _google_credentials)
    if getattr(sys.modules.get("boto3"), "DEFAULT_SESSION", None) is None:
        hooks.callback(_drop_boto3_session)


def _is_library_asking() -> bool:
    """Whether an installed package reads the environment, and not the project's own code."""
    stack = traceback.walk_stack(inspect.currentframe())
    callers = ((frame.f_globals.get("__name__", ""), frame.f_code.co_filename) for frame, _ in stack)
    module, file = next(each for each in callers if not re.match(r"os$|tokenport\.testing", each[0]))
    return "-packages" in file or module.startswith("tokenport")


def _google_credentials(*args: Any, **options: Any) -> tuple[Any, str]:
    from google.oauth2.credentials import Credentials

    credentials: Any = Credentials(token=_VARIABLES["GEMINI_API_KEY"])  # type: ignore[no-untyped-call]
    credentials.refresh = lambda request: None  # Anthropic's Vertex client refreshes even a valid token
    return credentials, PROJECT


def _drop_boto3_session() -> None:
    """`boto3.client` keeps its first credentials for good, and later tests must not get ours."""
    if boto3 := sys.modules.get("boto3"):
        boto3.DEFAULT_SESSION = None  # type: ignore[attr-defined]
