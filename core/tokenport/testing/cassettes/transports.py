"""Route the HTTP libraries through a cassette, and run the filters of a project's `vcr_config`.

This is the one module that speaks vcrpy's requests and responses. The others see only an `Exchange`.

vcrpy's own hooks serve httpx and aiohttp. Before version 10, its hooks for urllib3 (boto3, requests) and
urllib lift every patch, for the whole process, whenever they make a connection, and other threads slip
through meanwhile. So those two are hooked here, one level above their connections, where nothing is lifted.
"""

import io
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from http.client import responses as reason_phrases
from typing import Any, ClassVar

import pytest
import vcr
from vcr.patch import PATCHER_NAMES, CassettePatcherBuilder
from vcr.persisters.filesystem import FilesystemPersister
from vcr.request import Request
from vcr.serializers import jsonserializer, yamlserializer
from vcr.stubs import VCRHTTPResponse
from vcr.util import CaseInsensitiveDict

from tokenport.errors import InputError
from tokenport.json_values import without
from tokenport.recordings.cassettes import dump_json, read_headers
from tokenport.recordings.http import Exchange, HttpRequest, decompress

__tracebackhide__ = True  # pytest shows a miss in the test's frames, and none of these

# These open no connection: they call the user's own app or mock, whatever host the URL names.
_IN_PROCESS = {"ASGITransport", "MockTransport", "WSGITransport"}
_inside: ContextVar[tuple[str, ...]] = ContextVar("inside", default=())


class Hooks(ExitStack):
    """A layer of functions put in the way of others' functions. Only the latest open layer is on.

    Unlike `mock.patch`, it can be closed out of order. A session fixture may patch a function on top of our
    hook and outlive it. The hook then stays beneath that patch, and does nothing.
    """

    layers: ClassVar[list["Hooks"]] = []

    def __init__(self) -> None:
        super().__init__()
        self.layers.append(self)
        self.callback(self.layers.remove, self)

    def add(self, owner: Any, name: str, wrapper: Callable[..., Any], unless_inside: str = "") -> None:
        """`wrapper` is given the real function, and then the call's arguments.

        It is passed over if the call comes from within the hooked function named `unless_inside`.
        """
        real = getattr(owner, name)

        def hook(*args: Any, **options: Any) -> Any:
            if self.layers[-1:] != [self] or unless_inside in _inside.get():
                return real(*args, **options)
            token = _inside.set((*_inside.get(), name))
            try:
                return wrapper(real, *args, **options)
            finally:
                _inside.reset(token)

        setattr(owner, name, hook)
        self.callback(lambda: setattr(owner, name, real) if getattr(owner, name) is hook else None)


class Interceptor(vcr.cassette.Cassette):  # type: ignore[misc]
    """Is asked about every HTTP request of the process. To vcrpy's hooks, it is one of vcrpy's cassettes."""

    def __init__(self, path: object) -> None:
        skipped = set(PATCHER_NAMES) - {"aiohttp", "httpx", "httpx2"}
        super().__init__(path, record_mode="all", skip_patchers=skipped)

    def answer(self, call: HttpRequest) -> Exchange | None:
        """The exchange to play, or `None` to send the request. `append` then gets the response."""

    def intercept(self, hooks: Hooks) -> None:
        for patch in CassettePatcherBuilder(self).build():
            if (owner := patch.getter()).__name__ not in _IN_PROCESS:
                hooks.add(owner, patch.attribute, partial(_through_vcrpy, patch.new))
        hooks.add(urllib.request.AbstractHTTPHandler, "do_open", self._through_urllib)
        with suppress(ImportError):
            from urllib3 import HTTPConnectionPool

            # urllib3 calls itself to retry.
            hooks.add(HTTPConnectionPool, "urlopen", self._through_urllib3, unless_inside="urlopen")

    def can_play_response_for(self, request: Request) -> bool:
        """vcrpy first asks and then takes. Both happen here, so that no other thread comes in between."""
        request.answer = self.answer(read_request(request))
        return request.answer is not None

    def play_response(self, request: Request) -> dict[str, Any]:
        return _spell_response(request.answer)

    def _respond(self, request: Request, send: Callable[[], tuple[Any, bytes]]) -> dict[str, Any]:
        """What vcrpy's own hooks do. `send` gives the library's response and its body, as on the wire."""
        if self.can_play_response_for(request):
            return self.play_response(request)
        real, body = send()
        headers: dict[str, list[str]] = {}
        for name, value in real.headers.items():
            headers.setdefault(name, []).append(value)
        status = {"code": real.status, "message": real.reason}
        response = {"status": status, "headers": headers, "body": {"string": body}}
        self.append(request, response)
        return response

    def _through_urllib(self, real: Any, handler: Any, kind: Any, sent: Any, **options: Any) -> Any:
        request = Request(sent.get_method(), sent.full_url, _whole(sent.data), dict(sent.header_items()))

        def send() -> tuple[Any, bytes]:
            if not isinstance(sent.data, bytes | None):  # a file or an iterator, now used up
                sent.data = request.body
            with real(handler, kind, sent, **options) as answer:
                return answer, answer.read()

        response = VCRHTTPResponse(self._respond(request, send), sent.full_url)
        response.msg = response.reason
        return response

    def _through_urllib3(self, real: Any, pool: Any, /, *args: Any, **options: Any) -> Any:
        from urllib3 import HTTPResponse

        options |= zip(("method", "url", "body", "headers", "retries", "redirect"), args, strict=False)
        options["body"] = _whole(options.get("body"))
        method, url, headers = options["method"], options["url"], options.get("headers") or pool.headers

        def send() -> tuple[Any, bytes]:
            answer = real(pool, **{**options, "preload_content": False, "decode_content": False})
            try:
                return answer, answer.read(decode_content=False)
            finally:
                answer.release_conn()

        response = self._respond(Request(method, _absolute(pool, url), options["body"], dict(headers)), send)
        return HTTPResponse(
            io.BytesIO(response["body"]["string"]),
            headers={name: ", ".join(values) for name, values in response["headers"].items()},
            status=response["status"]["code"],
            reason=response["status"]["message"],
            preload_content=options.get("preload_content", True),
            decode_content=options.get("decode_content", True),
            request_method=method,
            request_url=url,
        )


def _through_vcrpy(method: Any, real: Any, client: Any, /, *args: Any, **options: Any) -> Any:
    """vcrpy's method knows the real one itself."""
    return method.__get__(client, type(client))(*args, **options)


def _absolute(pool: Any, url: str) -> str:
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, 443 if pool.scheme == "https" else 80) else f":{pool.port}"
    return f"{pool.scheme}://{host}{port}{url}" if url.startswith("/") else url  # a proxy is given it whole


# Between vcrpy's requests and responses and ours


def read_request(request: Request) -> HttpRequest:
    headers = read_headers(request.headers)
    # aiohttp hands over a JSON document or a form before it encodes it.
    body = dump_json(request.body) if isinstance(request.body, dict | list) else request.body_bytes
    method, body = request.method.upper(), _plain(body, headers)
    return HttpRequest(method=method, url=request.uri, request_headers=headers, request_body=body)


def read_exchange(request: Request, response: dict[str, Any]) -> Exchange:
    headers = read_headers(response.get("headers"))
    call, status = read_request(request), response["status"]["code"]
    body = _plain(response["body"].get("string"), headers)
    return Exchange(**vars(call), status=status, response_headers=headers, response_body=body)


def _spell_request(call: HttpRequest) -> Request:
    headers = without(call.request_headers, "content-encoding")
    return Request(call.method, call.url, call.request_body, headers)


def _spell_response(exchange: Exchange) -> dict[str, Any]:
    """A recorder's headers may describe the body as it was on the wire, so those are mended."""
    headers = {k: [text] for k, text in exchange.response_headers.items() if not k.endswith("-encoding")}
    return {
        "status": {"code": exchange.status, "message": reason_phrases.get(exchange.status, "")},
        "headers": headers | {"content-length": [str(len(exchange.response_body))]},
        "body": {"string": exchange.response_body},
    }


def _plain(body: Any, headers: dict[str, str]) -> bytes:
    """Undo only the transport's compression: a .gz file must stay one."""
    data = _whole(body) or b""
    return decompress(data, headers["content-encoding"]) if "content-encoding" in headers else data


def _whole(body: Any) -> bytes | None:
    """A body that may be a text, a file or an iterator, as bytes."""
    if (body := body.read() if hasattr(body, "read") else body) is None:
        return None
    pieces = [body] if isinstance(body, str | bytes | bytearray | memoryview) else body
    return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


# Honour the filters of pytest-recording's `vcr_config`, so that what they hid stays hidden.


@contextmanager
def naming_failure(option: str) -> Iterator[None]:
    """Say which of the user's functions raised."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{option} failed: {type(error).__name__}: {error}") from error


class VcrFilters:
    """vcrpy's own filters, run on our exchanges. A result of `None` is traffic that they leave out."""

    def __init__(self, recorder: vcr.VCR, config: Mapping[str, Any], has_hook: bool = False) -> None:
        self.is_configured = bool(config) or has_hook
        unused = {"match_on": (), "additional_matchers": (), "record_mode": "none"}
        merged = recorder.get_merged_config(**{**config, **unused})
        self._filter_request = merged["before_record_request"]
        self._filter_response = merged["before_record_response"]
        hooks = ("filter_sensitive_data", "before_save_interaction", "after_load_interaction")
        self._cassette = vcr.cassette.Cassette("", **{name: merged[name] for name in hooks})
        hosts = config.get("ignore_hosts", recorder.ignore_hosts)
        self.ignored_hosts = [host for host in hosts if isinstance(host, str)]
        if config.get("ignore_localhost", recorder.ignore_localhost):
            self.ignored_hosts.append("localhost")
        is_usual = merged["serializer"] in (yamlserializer, jsonserializer)
        self.has_own_writer = not is_usual or merged["persister"] is not FilesystemPersister
        """A serializer or a persister may redact as it writes vcrpy's format, and cannot write ours."""

    @naming_failure("vcr_config")
    def leaves_out(self, call: HttpRequest) -> bool:
        return not self._filter_request(_spell_request(call))

    @naming_failure("vcr_config")
    def on_request(self, call: HttpRequest) -> HttpRequest:
        """The request as a recording would have saved it."""
        call = read_request(self._filter_request(_spell_request(call)) or _spell_request(call))
        with suppress(Exception):  # a hook may need the response, which a live request does not have yet
            call = self._run("before_save", Exchange(**vars(call), status=200, response_body=b"{}")) or call
        return call.request()

    @naming_failure("vcr_config")
    def on_save(self, exchange: Exchange) -> Exchange | None:
        response = _spell_response(exchange)
        # A filter may name a header as the server spelled it, and ours are in lower case.
        response["headers"] = CaseInsensitiveDict(response["headers"])
        request = self._filter_request(_spell_request(exchange))
        if not request or (response := self._filter_response(response)) is None:
            return None
        return self._run("before_save", read_exchange(request, response))

    @naming_failure("vcr_config")
    def on_load(self, exchange: Exchange) -> Exchange | None:
        return self._run("after_load", exchange)

    def _run(self, stage: str, exchange: Exchange) -> Exchange | None:
        """Run one stage's hooks. vcrpy's public methods do that only as they write or read a file."""
        if not (hooks := getattr(self._cassette, f"_{stage}_interaction")):
            return exchange
        request, response = _spell_request(exchange), _spell_response(exchange)
        pair = vcr.cassette._run_hooks(hooks, request, response, self._cassette)
        return read_exchange(*pair) if pair else None


_FILTERS = pytest.StashKey[VcrFilters]()


def vcr_filters(item: Any) -> VcrFilters:
    """What a test's project has told pytest-recording to hide, through its fixture or its hook."""
    if item is None:
        return VcrFilters(vcr.VCR(), {})
    if _FILTERS not in item.stash:
        recorder, config = vcr.VCR(), dict[str, Any]()
        # pytest has no public way to ask for a fixture from outside a test's or a fixture's arguments.
        with suppress(pytest.FixtureLookupError):
            if isinstance(item, pytest.Function | pytest.DoctestItem):
                config = item._request.getfixturevalue("vcr_config") or {}
        configure: Any = getattr(item.config.hook, "pytest_recording_configure", None)
        if has_hook := bool(configure and configure.get_hookimpls()):
            configure(config=item.config, vcr=recorder)
        item.stash[_FILTERS] = VcrFilters(recorder, config, has_hook)
    return item.stash[_FILTERS]  # type: ignore[no-any-return]
