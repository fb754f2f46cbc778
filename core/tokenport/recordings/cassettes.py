"""Cassette files: reading any recorder's, and writing our own.

`load_documents` turns a file's bytes into plain data, and `exchanges_in` turns that into exchanges. Anyone
may have written the file, so no YAML tag ever builds an object, and its size and depth are limited. Only YAML
needs PyYAML, which is imported on first use.
"""

import base64
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tokenport.errors import InputError, require
from tokenport.files import decode_text, write_atomically
from tokenport.json_values import as_list, compact_json, dict_or_empty, parse_json, value_at, well_formed
from tokenport.recordings import http
from tokenport.recordings.http import Exchange, Frame, decode_frames, decompress, encode_frames, is_text
from tokenport.recordings.sources import LINES_SUFFIXES, skip_blank

SUFFIXES = (".yaml", ".yml", ".json", ".har", ".zz", ".httprr", *LINES_SUFFIXES)
"""Of the files in a folder that may hold recorded traffic. Each may have `.gz` after it."""
VERSION_KEY, VERSION = "tokenport_cassette", 1
HTTPRR_MARK = b"httprr trace v1"
_MAX_DEPTH = 200

_Fields = Mapping[Any, Any]

# From bytes to documents


def load_documents(data: bytes, name: str, *, guess: bool = True) -> list[Any]:
    """Every document in a file of YAML, JSON, JSON Lines or httprr records, which may be compressed.

    Raises `InputError`, which starts with `name`. `guess` is as for `decode_text`.
    """
    with errors_at(name):
        if (data := unpack_file(data, name)).startswith(HTTPRR_MARK):
            return [{"interactions": list(_httprr_records(data))}]
        return parse_documents(decode_text(data, guess=guess))[0]


def read_file(path: Path) -> bytes:
    """A file's bytes, or as many as show `unpack_file` that it is too large."""
    with errors_at(path), path.open("rb") as file:
        return file.read(http.MAX_BYTES + 1)


def unpack_file(data: bytes, name: str) -> bytes:
    """Undo a file's compression. Gzip shows in the first bytes; Ruby's VCR deflates, under either name."""
    if len(data) > http.MAX_BYTES:
        raise InputError(f"more than {http.MAX_BYTES // 10**6} MB, which is the limit for a cassette")
    return decompress(data, "deflate" if name.endswith((".gz", ".zz")) and data.startswith(b"x") else "")


def parse_documents(text: str, *, with_layout: bool = False) -> tuple[list[Any], bool]:
    """The documents in a text, and whether they are JSON.

    `with_layout` is for a caller that must find each value in the text again. It gets PyYAML's nodes, or
    JSON with a tuple of pairs for each object, in which a repeated key is not lost.
    """
    try:
        if re.match(r"\s*[{\[]", text):
            return list(_json_documents(text, tuple if with_layout else None)), True
    except json.JSONDecodeError as error:
        with suppress(InputError):  # YAML may start with a bracket too
            return _yaml_documents(text, with_layout), False
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg.removesuffix(' at')}") from None
    return _yaml_documents(text, with_layout), False


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Turn a fault in a file into a one-line `InputError` that starts with `place`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from error
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: {' '.join(str(error).split())}") from error


def _json_documents(text: str, make_object: Any) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(object_pairs_hook=make_object), 0
    while (position := skip_blank(text, position)) < len(text):
        document, position = decoder.raw_decode(text, position)
        yield document


def _yaml_documents(text: str, as_nodes: bool) -> list[Any]:
    yaml, text = _yaml(), text.removesuffix("\x1a")
    try:
        _check_size(text)
        documents = (yaml.compose_all if as_nodes else yaml.load_all)(text, _loader())
        return [document for document in documents if document is not None]
    except yaml.YAMLError as error:
        line = f"line {mark.line + 1}: " if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{line}not valid YAML or JSON: {getattr(error, 'problem', error)}") from None
    except LookupError:  # PyYAML's answer to `!!bool maybe`
        raise InputError("a value does not suit its YAML tag") from None


def _yaml() -> Any:
    return require("yaml", install="pyyaml", extra="tokenport[testing]")


@cache
def _loader() -> Any:
    """A loader that reads a value with a Python or Ruby tag as the plain data under the tag."""
    yaml = _yaml()

    def untagged(loader: Any, node: Any) -> Any:
        return getattr(loader, f"construct_{node.id}")(node)  # a scalar, a sequence or a mapping

    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor(None, untagged)
    loader.add_constructor("tag:yaml.org,2002:timestamp", untagged)
    loader.add_constructor("!binary", loader.construct_yaml_binary)
    return loader


def _check_size(text: str) -> None:
    """Refuse nesting that would overflow libyaml's stack, and aliases that would fill the memory."""
    yaml, size, limit = _yaml(), 0, 2**20 + 50 * len(text)
    sizes: dict[str | None, int] = {}  # of what each anchor stands for
    opened: list[tuple[str | None, int]] = []  # for each unfinished node: its anchor, and the size before it
    for event in yaml.parse(text, _loader()):
        if isinstance(event, yaml.AliasEvent):
            if (size := size + sizes.get(event.anchor, limit)) > limit:
                raise InputError("its aliases are undefined or circular, or expand beyond reason")
        elif isinstance(event, yaml.NodeEvent):
            opened.append((event.anchor, size))
            size += len(getattr(event, "value", "")) + 8
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if len(opened) > _MAX_DEPTH:
            raise InputError(f"nested more than {_MAX_DEPTH} levels deep")


# From documents to exchanges


def read_exchanges(path: str | os.PathLike[str]) -> Iterator[Exchange]:
    """The HTTP exchanges of a cassette file, with their bodies decompressed.

    Raises `InputError` for a file that cannot be read, naming the place.
    """
    return load_exchanges(read_file(Path(path)), os.fspath(path))


def load_exchanges(data: bytes, name: str) -> Iterator[Exchange]:
    """The same for a file's bytes. They are replayed or rewritten, so their encoding is never guessed."""
    for document in load_documents(data, name, guess=False) or [None]:  # an empty file is no cassette
        yield from filter(None, exchanges_in(document, name))


def exchanges_in(document: Any, place: str) -> Iterator[Exchange | None]:
    """The exchanges of one document, with `None` for each that is gRPC's or a WebSocket's."""
    read_body = _har_body if isinstance(value_at(document, "log.entries"), list) else _recorders_body
    if isinstance(document, dict) and VERSION_KEY in document:
        if (version := document[VERSION_KEY]) != VERSION:
            raise InputError(f"{place}: it has format version {version!r}, not {VERSION}; upgrade tokenport")
        read_body = _own_body
    if (interactions := interactions_in(document)) is None:
        raise InputError(f"{place}: not a cassette: it has no list of interactions")
    for number, each in enumerate(interactions, 1):
        with errors_at(f"{place}: interaction {number}"):
            yield None if each is _NOT_HTTP else _read_interaction(_mapping(each, "it"), read_body)


def read_headers(headers: Any) -> dict[str, str]:
    """Lower-case names, each with its values joined, from any recorder's spelling."""
    if isinstance(headers, list) and any(isinstance(each, dict) for each in headers):  # HAR's
        headers = {each.get("name"): each.get("value") for each in headers if isinstance(each, dict)}
    pairs = _mapping(headers or {}, "headers").items()
    return {_text(name).lower(): ", ".join(map(_text, as_list(values))) for name, values in pairs}


def _read_interaction(interaction: _Fields, read_body: Callable[[_Fields, str], bytes]) -> Exchange:
    """`read_body` is given the request or the response, and its Content-Encoding."""
    # Some projects let YAML pickle vcrpy's Request, whose attributes start with an underscore.
    request = {str(k).lstrip("_"): v for k, v in _mapping(interaction["request"], "the request").items()}
    response = _mapping(interaction["response"], "the response")
    sent, received = read_headers(request.get("headers")), read_headers(response.get("headers"))
    return Exchange(
        method=_text(request["method"]).upper(),
        url=_text(request["url"] if "url" in request else request["uri"]),
        request_headers=sent,
        request_body=read_body(request, sent.get("content-encoding", "")),
        status=_status(response),
        response_headers=received,
        response_body=read_body(response, received.get("content-encoding", "")),
        recorded_at=interaction.get("startedDateTime") or interaction.get("recorded_at"),
    )


def _status(response: _Fields) -> int:
    match response:
        case {"status": {"code": code}} | {"status_code": code} | {"code": code} | {"status": code}:
            if (digits := str(code).removesuffix(".0")).isdecimal():
                return int(digits)
    raise InputError("the response has no status code")


def _own_body(message: _Fields, encoding: str) -> bytes:
    return _read_body(message.get("body"))


def _har_body(message: _Fields, encoding: str) -> bytes:
    content: Any = message.get("postData") or message.get("content")
    body: str | bytes = text if isinstance(text := value_at(content, "text"), str) else ""
    match content:
        case {"text": str(), "encoding": "base64"} | {"text": str(), "_isBinary": True}:
            decode = base64.b64decode if "encoding" in content else bytes.fromhex
            # Polly.js writes a JSON list of chunks. An editor may have decoded a body, and left the label.
            with suppress(TypeError, ValueError):
                body = b"".join(map(decode, json.loads(text) if text.startswith("[") else [text]))
    return http.decompress_har(_bytes(body), encoding)


def _recorders_body(message: _Fields, encoding: str) -> bytes:
    if message.get("parsed_body") is not None:
        return dump_json(message["parsed_body"])
    return decompress(_bytes(message.get("body", message.get("content"))), encoding)


def _bytes(body: Any) -> bytes:
    """A body in the spelling of any other recorder: vcrpy, Ruby's VCR, cassetter, seinfeld or req_llm."""
    match body:
        case None | {"type": "none"} | {"kind": "empty" | "binary"}:  # the last is in a file of its own
            return b""
        case bytes():
            return body
        case str():
            return body.encode(errors="backslashreplace")
        case {"base64_string": str(text)} | {"b64": str(text)} | {"kind": "base64", "value": str(text)}:
            return base64.b64decode(text)
        case {"type": "json", "content": document} | {"kind": "json", "value": document}:
            return dump_json(document)
        case {"type": "binary", "content": str(digits)}:
            return bytes.fromhex(digits)
        case {"type": "text", "content": content} | {"kind": "text", "value": content}:
            return _bytes(content)
        case {"kind": "sse", "chunks": list(events)}:
            return _bytes("".join(f"{event}\n\n" for event in events))
        case {"string": content} | {"state": [content, *_]} | {"args": [content]}:  # or a BytesIO or iterator
            return _bytes(content)
        case list() if all(isinstance(one, str | bytes) or value_at(one, "b64") is not None for one in body):
            return b"".join(map(_bytes, body))
    return dump_json(body)


def _mapping(value: Any, what: str) -> _Fields:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be a mapping, not {type(value).__name__}")
    return value


def _text(value: Any) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip()


# The list of interactions in each recorder's file, as pairs of `request` and `response`.


_NOT_HTTP = object()
"""Stands for an interaction over gRPC or a WebSocket."""
_OTHER_PROTOCOLS = ("grpc_interactions", "ws_interactions")  # cassetter's


def interactions_in(document: Any) -> Iterable[Any] | None:
    """The interactions in a parsed file, or `None` if it is no recording."""
    match document:
        case {"log": {"entries": list(entries)}}:
            return map(_from_har, entries)
        case {"requests": list(requests), "responses": list(responses)} if len(requests) == len(responses):
            return [{"request": q, "response": r} for q, r in zip(requests, responses, strict=True)]
        case {"request": {"canonical_json": _}, "response": dict(response), "chunks": list(chunks)}:
            return [{**document, "response": {**response, "body": chunks}}]  # req_llm's stream
        case {"request": {"canonical_json": _}, "response": _}:  # req_llm has a file for each call
            return [document]
        case {"entries": [{"request": _, "response": _}, *_] as listed}:  # Braintrust's seinfeld
            pass
        case {"interactions": list(listed)} | {"http_interactions": list(listed)}:
            pass
        case dict() if any(key in document for key in _OTHER_PROTOCOLS):
            listed = []
        case _:
            return None
    others = [_NOT_HTTP for key in _OTHER_PROTOCOLS for _ in as_list(document.get(key))]
    return [each if _is_http(each) else _NOT_HTTP for each in listed] + others


def _is_http(interaction: Any) -> bool:
    """What is merely damaged passes for HTTP, so that reading it names the fault."""
    match interaction:
        case {"request": {"method": str(method)}}:
            return "/" not in method  # gRPC's is /package.Service/Method
        case {"request": {"raw": _}} | {"request_type": _} | {"request_raw": _}:  # a protocol buffer
            return False
        case {"request": _} | {"response": _}:
            return True
    return not (isinstance(interaction, Mapping) and interaction)  # such as a WebSocket's frame


def _from_har(entry: Any) -> Any:
    match entry:
        case {"request": {"url": str(url)}} if url.startswith(("ws:", "wss:")):
            return _NOT_HTTP
        # Browsers write -1, null or nothing for a request that got no answer.
        case {"request": dict()} if value_at(entry, "response.status") in (-1, None, ""):
            return entry | {"response": dict_or_empty(entry.get("response")) | {"status": 0}}
    return entry


def _httprr_records(data: bytes) -> Iterator[dict[str, Any]]:
    """Go's httprr writes a line with two lengths before each request and its response."""
    from http.client import HTTPException

    if not data.startswith(HTTPRR_MARK + b"\n"):
        raise InputError("the httprr trace's line ends were changed, as git may do, so its lengths are wrong")
    position, lengths = len(HTTPRR_MARK) + 1, re.compile(rb"(\d{1,10}) (\d{1,10})\n")
    while position < len(data):
        found = lengths.match(data, position)
        if not found or found.end() + int(found[1]) + int(found[2]) > len(data):
            raise InputError(f"byte {position}: the httprr trace is damaged or cut short")
        middle = found.end() + int(found[1])
        end = middle + int(found[2])
        try:
            (method, url, *_), request = _wire_message(data[found.end() : middle])
            (_, status, *_), response = _wire_message(data[middle:end])
        except (HTTPException, ValueError):
            raise InputError(f"byte {position}: the httprr record is not HTTP") from None
        if url.startswith("/"):
            url = f"https://{request['headers'].get('host', '')}{url}"
        request |= {"method": method, "url": url}
        yield {"request": request, "response": response | {"status": status}}
        position = end


def _wire_message(wire: bytes) -> tuple[list[str], dict[str, Any]]:
    """The words of an HTTP message's first line, and its headers and body."""
    from http.client import HTTPResponse

    first, _, rest = wire.partition(b"\n")
    # The standard library parses only responses, and only of HTTP/1. After the first line all are alike.
    socket: Any = SimpleNamespace(makefile=lambda _: io.BytesIO(b"HTTP/1.1 200 OK\r\n" + rest))
    message = HTTPResponse(socket)
    message.begin()
    message.length = None  # scrubbing may have changed it
    headers = {name.lower(): value for name, value in message.getheaders()}
    return first.decode("latin-1").split(), {"headers": headers, "body": message.read()}


# Our own cassette format: vcrpy's list of interactions, with readable bodies and a heading.


_OTHER_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def to_yaml(data: Any, style: str | None = None) -> str:
    """Not libyaml's spelling, which escapes emoji: a cassette is written alike on every machine."""

    def represent_str(dumper: Any, text: str) -> Any:
        usual = "|" if "\n" in text else None
        if _OTHER_LINE_BREAKS.search(text):  # YAML folds these into "\n" unless they are escaped
            usual = '"'
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style or usual)

    dumper: Any = type("Dumper", (_yaml().SafeDumper,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, represent_str)
    return str(_yaml().dump(data, None, dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize))


def write_cassette(path: Path, exchanges: Sequence[Exchange], recorded_against: str) -> None:
    """Replace the file in one step, so that a reader sees the old cassette or the new one."""
    heading = {VERSION_KEY: VERSION, "recorded_against": recorded_against, "recorded_with": _release()}
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, to_yaml({**heading, "interactions": list(map(_spell_exchange, exchanges))}))


def other_release(path: Path) -> str | None:
    """The release that recorded a cassette, unless it is this one."""
    found = re.search(rb"\nrecorded_with: (tokenport [\w.+]+)", read_file(path))
    return found[1].decode() if found and found[1].decode() != _release() else None


def _release() -> str:
    from importlib.metadata import version

    return f"tokenport {version('tokenport')}"


def _spell_exchange(exchange: Exchange) -> dict[str, Any]:
    request = {"method": exchange.method, "uri": exchange.url, "headers": exchange.request_headers}
    response = {"status": exchange.status, "headers": exchange.response_headers}
    return {
        "request": {**request, "body": _spell_body(exchange.request_body)},
        "response": {**response, "body": _spell_body(exchange.response_body)},
    }


# How our cassettes spell a body, so that it reads well in a diff.
#
# A body is a mapping with one of these keys:
#
#     json     the parsed document
#     sse      server-sent events, one an item; with `crlf: true` if lines end in CR LF
#     frames   AWS's binary event stream: each frame's headers and payload
#     text     any other text
#     binary   anything else


_MAX_JSON_DEPTH = 60  # PyYAML's writer recurses; deeper documents are kept as text


def _spell_body(body: bytes) -> dict[str, Any] | None:
    if not body:
        return None
    if frames := decode_frames(body):
        return {"frames": [{"headers": frame.headers, **_spell_bytes(frame.payload)} for frame in frames]}
    if not is_text(body):
        return _spell_bytes(body)
    if isinstance(document := parse_json(body), dict | list) and _suits_yaml(document):
        return {"json": document}
    text = body.decode()
    if text.startswith(("data:", "event:", "id:", ":")):
        crlf = text.count("\r\n") == text.count("\n")
        events = text.replace("\r\n", "\n") if crlf else text
        if events.endswith("\n\n"):
            return {**({"crlf": True} if crlf else {}), "sse": events.removesuffix("\n\n").split("\n\n")}
    return {"text": text}


def _read_body(spelled: Any) -> bytes:
    match spelled:
        case None:
            return b""
        case {"json": document}:
            return dump_json(document)
        case {"sse": [*events]}:
            text = "".join(f"{event}\n\n" for event in events)
            return (text.replace("\n", "\r\n") if spelled.get("crlf") else text).encode()
        case {"frames": [*frames]}:
            return encode_frames(map(_read_frame, frames))
        case {"text": str(text)}:
            return text.encode()
        case {"binary": bytes(data)}:
            return data
    raise InputError("a body must hold one of json, sse, frames, text or binary")


def dump_json(document: Any) -> bytes:
    try:
        text = compact_json(document)
    except TypeError as error:
        raise InputError(f"a parsed body is not JSON: {error}") from None
    return text.encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape


def _spell_bytes(data: bytes) -> dict[str, Any]:
    return {"text": data.decode()} if is_text(data) else {"binary": data}


def _read_frame(spelled: Any) -> Frame:
    headers = dict(_mapping(value_at(spelled, "headers"), "a frame's headers"))
    if not all(isinstance(name, str) and isinstance(value, str | bytes) for name, value in headers.items()):
        raise InputError("a frame's headers must map names to text")
    return Frame(headers, _read_body(spelled))


def _suits_yaml(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str):
        return well_formed(value) == value  # YAML cannot hold a lone surrogate
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return depth < _MAX_JSON_DEPTH and all(_suits_yaml(item, depth + 1) for item in value)
    return True
