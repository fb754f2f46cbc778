"""What the conformance suite's checks run on: a server that fails, and the fixtures.

An author declares an adapter's capabilities on a subclass. `Harness` turns that into skips and cassettes.
"""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import pytest

from tokenport.catalog.rulebook import load
from tokenport.errors import InputError
from tokenport.messages import JsonObject
from tokenport.model import Model
from tokenport.testing.conformance.prompts import PARTS

_CHECKS = load("checks.toml", "tokenport.testing.conformance")

# The server: on loopback, it fails every request, in the way that it is told to.

KEY = "conformance0key0that0opens0nothing"
"""Of no provider's shape, so that only an adapter that knows its key can remove it from a message."""
RETRY_AFTER = 7
PATIENCE_SECONDS = 10.0


class Failure(NamedTuple):
    name: str
    error: str
    """The name of the exception that a call must raise."""
    notes: list[str]
    """The codes that may label a count which fell back."""
    status: int | None = None
    message: str = ""
    """Empty for an overflow, which is told in the author's words."""
    advice: str = "error"
    """The assertion whose advice is given for a wrong exception."""


FAILURES = {waiver: Failure(**fields) for waiver, fields in _CHECKS["failures"].items()}
QUICK_FAILURES = [name for name in FAILURES if name != "silence"]
"""Those that a client notices without waiting."""


class Server(ThreadingHTTPServer):
    def __init__(self, suite: "Harness") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.suite, self.failure = suite, "http_400"
        self.requests: list[bytes] = []
        """The path and the body of each."""

    def outcome(self, failure: str, call: Callable[..., object], *arguments: object) -> object:
        """What a call returns or raises when the server fails in this way. It must reach the server."""
        self.failure, self.requests = failure, []
        outcome = outcome_of(call, *arguments)
        # On a busy machine, a short timeout may pass before the request is sent.
        if not self.requests and failure != "silence":
            self.suite._fail("reached", f"No request reached the suite's server. The call gave {outcome!r}.")
        return outcome


def outcome_of(call: Callable[..., object], *arguments: object) -> object:
    try:
        return call(*arguments)
    except Exception as error:
        return error


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        name = self.server.failure
        with suppress(ConnectionError):
            self.server.requests.append(self.path.encode() + self._read_body())
            if name == "silence":
                self._wait_for_client_to_leave()
            elif name == "web_page":
                self._answer(200, "text/html", "<html>Sign in to this network.</html>")
            elif status := FAILURES[name].status:
                self._refuse(status, FAILURES[name].message or self.server.suite.overflow_message)

    do_GET = do_PUT = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is printed."""

    def _read_body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if "chunked" in self.headers.get("transfer-encoding", ""):
            while size := int(self.rfile.readline().strip() or "0", 16):
                body += self.rfile.read(size + len("\r\n"))[:size]
            self.rfile.readline()
        return body

    def _wait_for_client_to_leave(self) -> None:
        self.connection.settimeout(PATIENCE_SECONDS)
        try:
            self.rfile.read(1)
        except TimeoutError:
            self._refuse(400, f"The client was still waiting after {PATIENCE_SECONDS:g} s.")

    def _refuse(self, status: int, message: str) -> None:
        if KEY in f"{self.path} {self.headers}":  # as some providers and gateways do
            message += f" You sent {KEY}."
        self._answer(status, "application/json", json.dumps(self.server.suite.error_body(status, message)))

    def _answer(self, status: int, content_type: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("connection", "close")
        if status == 429:
            self.send_header("retry-after", str(RETRY_AFTER))
        self.end_headers()
        self.wfile.write(text.encode())


# What an author declares, and how that becomes fixtures, skips and cassettes.

HOOKS = {
    "native_count": "count_native",
    "generate": "send",
    "stream": "send_stream",
    "limits": "fetch_limits",
}
CAPABILITIES = (*HOOKS, "tools", "images")
OPTIONS = {"context_window_limit": 1_234, "counting": ("heuristic",), "timeout": 12, "max_retries": 5}
"""Some of the options that every model takes."""
_WAIVABLE = sorted({*_CHECKS["waivable"], *OPTIONS, *PARTS, *FAILURES})

Run: TypeAlias = Callable[[Coroutine[Any, Any, Any]], Any]
Test = TypeVar("Test", bound=Callable[..., None])


def needs(*capabilities: str) -> Callable[[Test], Test]:
    """Skip a check unless the adapter has all of these. `a or b` is either."""

    def mark(test: Test) -> Test:
        vars(test)["needs"] = capabilities
        return test

    return mark


class Harness:
    capabilities: ClassVar[Collection[str]] = ()
    """Any of `native_count`, `limits`, `generate`, `stream`, `tools` and `images`."""
    key_variable: ClassVar[str | None] = None
    """The environment variable that holds the key. It gets a dummy value wherever no real one is needed."""
    cassettes: ClassVar[str | bool] = True
    """A name for the cassettes' folder, or `False` if a fixture of yours serves the good answers."""
    recorded_against: ClassVar[str | None] = None
    """As for `pytest.mark.cassette`."""
    overflow_message: ClassVar[str] = "The prompt is too long."
    """The provider's words for a prompt that is too long."""
    waived: ClassVar[Mapping[str, str]] = MappingProxyType({})
    """Tests or single assertions to skip, each with its reason. A failure gives its assertion's name."""

    def make_model(self, **options: Any) -> Model:
        """Return a new model, built with these options."""
        pytest.fail("Define make_model(self, **options), to return your model.", pytrace=False)

    def point_at(self, url: str, monkeypatch: pytest.MonkeyPatch) -> None:
        """Make the models that `make_model` returns from now on call `url` in place of the provider."""
        pytest.fail("Define point_at(self, url, monkeypatch), to send your model to url.", pytrace=False)

    def error_body(self, status: int, message: str) -> JsonObject:
        """The JSON of an error. This one has its message wherever the common SDKs look."""
        return {"message": message, "error": {"message": message}}

    def __init_subclass__(cls) -> None:
        """Refuse a declaration that would lose a check unnoticed. A test of that could be overridden too."""
        # The class that extends this one directly is `AdapterConformance`, which holds the checks.
        suite, owner = cls.__mro__[cls.__mro__.index(Harness) - 1], cls.__name__
        checks = {name: check for name, check in vars(suite).items() if name.startswith("test_")}
        for name, check in checks.items():
            if getattr(cls, name) is not check:
                raise InputError(f"{owner}: {name} is overridden; to skip it, {_how_to_waive(name)}")
        for name, reason in cls.waived.items():
            if name not in checks and name not in _WAIVABLE:
                known = f"name a test, or one of {', '.join(_WAIVABLE)}"
                raise InputError(f"{owner}: waived: there is no check {name!r}; {known}")
            if not reason:
                raise InputError(f"{owner}: waived: give a reason for {name}")
        if unknown := sorted(set(cls.capabilities) - set(CAPABILITIES)):
            given = cls.capabilities if isinstance(cls.capabilities, str) else unknown[0]
            known = ", ".join(CAPABILITIES)
            raise InputError(f"{owner}: capabilities: expected a set of {known}; got {given!r}")

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Internal. Marks depend on the subclass, and only a parameter can add them to inherited tests."""
        name = metafunc.function.__name__
        if lacking := [need for need in getattr(metafunc.function, "needs", ()) if not self._has(need)]:
            mark = pytest.mark.skip(reason=f"{lacking[0]} is not declared")
        elif name in self.waived:
            mark = pytest.mark.skip(reason=f"waived: {self.waived[name]}")
        elif self.cassettes and "answering_model" in metafunc.fixturenames:
            path = [] if self.cassettes is True else [f"{self.cassettes}/{name.removeprefix('test_')}"]
            mark = pytest.mark.cassette(*path, recorded_against=self.recorded_against)
        else:
            return
        marked = pytest.param(None, marks=mark, id=pytest.HIDDEN_PARAM)
        metafunc.parametrize("_conformance_environment", [marked], indirect=True)

    @pytest.fixture(autouse=True)
    def _conformance_environment(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.delenv("TOKENPORT_OFFLINE", raising=False)
        if self.key_variable and not os.environ.get(self.key_variable):
            monkeypatch.setenv(self.key_variable, KEY)

    @pytest.fixture
    def answering_model(self) -> Iterator[Model]:
        """Internal. The model, with its provider or a cassette behind it."""
        with closing(self.make_model(count_timeout=60)) as model:  # or its idle connection warns later
            yield model

    @pytest.fixture
    def failing_server(self, request: Any, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
        """Internal. The server that models made from now on call."""
        if request.node.get_closest_marker("cassette"):
            self._fail("unmarked", "This class or its module has a cassette marker.")
        with Server(self) as server:
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            if self.key_variable:
                monkeypatch.setenv(self.key_variable, KEY)
            if any(map(self._has, HOOKS)):
                self.point_at(f"http://127.0.0.1:{server.server_port}", monkeypatch)
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            yield server
            server.shutdown()

    @pytest.fixture
    def run_async(self) -> Iterator[Run]:
        """Internal. Runs coroutines on one loop, so that they share the model's async client."""
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            yield runner.run

    def _has(self, need: str) -> bool:
        return any(capability in self.capabilities for capability in need.split(" or "))

    def _fail(self, assertion: str, seen: str, case: str | None = None) -> None:
        """Fail the test with what was seen and the assertion's advice in checks.toml, unless it is waived.

        `case` is the option, the part or the failure that the assertion was made for, and waives it.
        """
        waiver = assertion if assertion in _CHECKS["waivable"] else case
        if waiver not in self.waived:
            advice = (_CHECKS["waivable"] | _CHECKS["other"])[assertion]
            way_out = f"\nIf this cannot hold, {_how_to_waive(waiver)}" if waiver else ""
            pytest.fail(f"{seen} {advice}{way_out}", pytrace=False)


def _how_to_waive(name: str) -> str:
    return f"say why: waived = {{{name!r}: 'the reason'}}"
