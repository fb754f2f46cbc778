"""One HTTP request with its response, and the ways in which a body is packed.

A body may be compressed, and a streamed one is a series of events. Everything that reads, scrubs or replays
recorded traffic works on the `Exchange` here, whichever recorder's file it came from.
"""

import base64
import codecs
import io
import ipaddress
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from importlib import import_module
from itertools import groupby
from typing import Any

from tokenport.errors import InputError
from tokenport.json_values import parse_json

_FORM = re.compile(rb"(?:[\w.%\[\]-]++=[!-%'-~]*+(?:&|\Z))++")
_LOCAL_DOMAINS = frozenset({"example", "home", "internal", "invalid", "lan", "local", "localhost", "test"})


@dataclass(frozen=True)
class Frame:
    """One event of AWS's binary event stream."""

    headers: dict[str, str | bytes]
    """A value that is not a string is kept in its wire form, type byte included."""
    payload: bytes


@dataclass(frozen=True, kw_only=True)
class HttpRequest:
    """A request. Header names are in lower case, and no body is compressed."""

    method: str
    url: str
    request_headers: dict[str, str] = field(default_factory=dict, repr=False)
    request_body: bytes = field(default=b"", repr=False)

    def request_json(self) -> Any:
        """The request's JSON document, or `None` if its body is not one."""
        return parse_json(self.request_body)

    @property
    def is_form(self) -> bool:
        """Whether the body is URL-encoded fields. The header does not tell: urllib says so of any body."""
        return _FORM.fullmatch(self.request_body) is not None

    def request(self) -> "HttpRequest":
        """The request alone, without a response."""
        return HttpRequest(**{each.name: getattr(self, each.name) for each in fields(HttpRequest)})


@dataclass(frozen=True, kw_only=True)
class Exchange(HttpRequest):
    """A request with its response."""

    status: int
    response_headers: dict[str, str] = field(default_factory=dict, repr=False)
    response_body: bytes = field(default=b"", repr=False)
    recorded_at: str | None = field(default=None, compare=False)
    """The time as the recorder wrote it, if it did."""

    def response_json(self) -> Any:
        """The response's JSON document, or `None` if its body is not one."""
        return parse_json(self.response_body)

    def response_events(self) -> list[Any] | None:
        """The JSON events of a streamed response, or `None` if it is not a stream.

        A stream is server-sent events, a JSON array (Gemini), or AWS's binary event stream, whose
        events come as `{event type: payload}`. Events that hold no JSON, such as `[DONE]`, are left out.
        """
        if frames := decode_frames(self.response_body):
            return [event for frame in frames if (event := _frame_event(frame))]
        if (document := self.response_json()) is not None:
            return document if isinstance(document, list) else None
        payloads = [parse_json(b"\n".join(lines)) for lines in _sse_data(self.response_body) if lines]
        return [event for event in payloads if event is not None] if payloads else None


def _frame_event(frame: Frame) -> dict[str, Any] | None:
    name = frame.headers.get(":event-type") or frame.headers.get(":exception-type")
    payload = parse_json(frame.payload)
    return {name: payload} if isinstance(name, str) and payload is not None else None


def _sse_data(body: bytes) -> Iterator[list[bytes]]:
    """The `data:` lines of each server-sent event. Blank lines part the events."""
    for _, lines in groupby(body.removeprefix(codecs.BOM_UTF8).splitlines(), bool):
        yield [line.removeprefix(b"data:") for line in lines if line.startswith(b"data:")]


def from_base64(encoded: str) -> bytes:
    """The bytes in base64, or none if it is not valid."""
    try:
        return base64.b64decode(encoded)
    except ValueError:
        return b""


def is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def is_local(host: str) -> bool:
    """Whether the host is this machine or one of a private network."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        name, _, domain = host.rstrip(".").rpartition(".")
        return not name or domain in _LOCAL_DOMAINS or domain.isdigit()


# AWS's binary event stream, in which Bedrock streams a reply.
#
# botocore only decodes it, and may not be installed. A scrubbed frame needs new lengths and checksums.
# A frame is its own length, its headers' length and a checksum of those two; then the headers, the payload
# and a checksum of it all. Each of the four numbers takes 4 bytes.


_BYTES, _STRING = 6, 7  # the types of header whose value starts with its length
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def decode_frames(data: bytes) -> list[Frame] | None:
    """The frames of `data`, or `None` if it is not a whole, valid event stream."""
    frames, start = [], 0
    with suppress(struct.error, LookupError, UnicodeDecodeError):
        while start < len(data) and data.startswith(_checksummed(data[start : start + 8]), start):
            size, headers_size = struct.unpack_from(">II", data, start)
            content = data[start + 12 : start + size - 4]
            frames.append(Frame(_decode_headers(content[:headers_size]), content[headers_size:]))
            if _encode_frame(frames[-1]) != data[start : start + size]:  # checks the lengths and checksums
                return None
            start += size
    return frames if frames and start == len(data) else None


def encode_frames(frames: Iterable[Frame]) -> bytes:
    return b"".join(map(_encode_frame, frames))


def _decode_headers(data: bytes) -> dict[str, str | bytes]:
    headers: dict[str, str | bytes] = {}
    while data:
        name, data = data[1 : 1 + data[0]].decode(), data[1 + data[0] :]
        end = 3 + int.from_bytes(data[1:3]) if data[0] in (_BYTES, _STRING) else 1 + _FIXED_SIZES[data[0]]
        headers[name] = data[3:end].decode() if data[0] == _STRING else data[:end]
        data = data[end:]
    return headers


def _encode_frame(frame: Frame) -> bytes:
    headers = b""
    for name, value in frame.headers.items():
        headers += _sized(name, 1)
        headers += bytes([_STRING]) + _sized(value, 2) if isinstance(value, str) else value
    lengths = struct.pack(">II", len(headers) + len(frame.payload) + 16, len(headers))
    return _checksummed(_checksummed(lengths) + headers + frame.payload)


def _sized(text: str, width: int) -> bytes:
    return len(text.encode()).to_bytes(width) + text.encode()


def _checksummed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)


# The compression of a body or a file


MAX_BYTES = 200_000_000
"""For one file or one body, once it is unpacked."""
GZIP_MARK, _ZSTD_MARK = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BROTLI_STEP = 32  # bytes, each of which can unpack to over a megabyte
_MODULES = {
    "gzip": ("gzip",),
    "deflate": ("zlib",),
    "zstd": ("compression.zstd", "backports.zstd", "zstandard"),
    "br": ("brotlicffi", "brotli"),
}


def decompress(data: bytes, encoding: str = "") -> bytes:
    """`data` as it was before compression, or the very same object if it had none."""
    if (name := _compression(data, encoding)) is None:
        return data
    plain = bytearray()
    try:
        for piece in _unpacked_pieces(name, data):
            plain += piece
            if len(plain) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES // 10**6} MB")
    except Exception as error:  # each codec has exceptions of its own
        raise InputError(f"cannot decode {name} data: {error}") from error
    return bytes(plain)


def decompress_har(data: bytes, encoding: str = "") -> bytes:
    """The same for a body in a HAR file, which is taken as it stands if it does not unpack.

    A browser saves each body decoded, an image or a font too, beside the Content-Encoding that it came with.
    """
    with suppress(InputError):
        return decompress(data, encoding)
    return data


def recompress(plain: bytes, like: bytes, encoding: str = "") -> bytes:
    """`plain`, compressed in the way that `decompress` undid for `like`."""
    name = _compression(like, encoding) or "deflate"
    return bytes(_codec(name).compress(plain, **({"mtime": 0} if name == "gzip" else {})))


def _compression(data: bytes, encoding: str) -> str | None:
    """Recorders often decode a body and keep its Content-Encoding, so the bytes have the last word."""
    if data.startswith((GZIP_MARK, _ZSTD_MARK)):
        return "gzip" if data.startswith(GZIP_MARK) else "zstd"
    name = encoding.strip().lower()
    return name if name in ("deflate", "br") and not is_text(data) else None


def _unpacked_pieces(name: str, data: bytes) -> Iterator[bytes]:
    """A little at a time, as a few kilobytes can unpack to gigabytes."""
    if name == "br":
        decoder = _codec(name).Decompressor()
        for start in range(0, len(data), _BROTLI_STEP):
            yield decoder.process(data[start : start + _BROTLI_STEP])
    elif name == "deflate":
        has_header = data[0] % 16 == 8 and int.from_bytes(data[:2]) % 31 == 0  # RFC 1950; some omit it
        decoder = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        yield decoder.decompress(data, MAX_BYTES + 1)
        if decoder.unused_data:  # no search would see it, and a repair would drop it
            raise ValueError("more data follows its end")
    else:
        with _codec(name).open(io.BytesIO(data), "rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def _codec(name: str) -> Any:
    """The first of its modules that is installed."""
    for module in _MODULES[name]:
        with suppress(ImportError):
            return import_module(module)
    raise ImportError(f"install the {_MODULES[name][-1]} package")
