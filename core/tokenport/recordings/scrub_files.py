"""Find and remove the secrets in a file of recorded traffic: `tokenport cassettes check`.

The file may be any recorder's, so the search does not rely on its layout. It visits every value and knows
where each stands in the text. A repair can then replace a secret in its place, and leave every other byte.
"""

import json
import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from tokenport import secrets
from tokenport.errors import InputError
from tokenport.files import decode_text, write_atomically
from tokenport.json_values import as_list, to_base64
from tokenport.recordings import cassettes
from tokenport.recordings.cassettes import errors_at
from tokenport.recordings.http import Exchange, decompress, decompress_har, from_base64, recompress
from tokenport.recordings.scrub import Change, change_reply, change_text, scrub_request
from tokenport.recordings.sources import LINES_SUFFIXES, MEGABYTE, Source, check_values
from tokenport.secrets import SecretPattern, replace_secrets

_PLACEHOLDER = re.compile(secrets.PIECES["placeholder"], re.VERBOSE | re.IGNORECASE)
_ROUTING_COOKIE = re.compile(secrets.PIECES["routing_cookie"])
_CREDENTIAL_FIELD = re.compile(secrets.CREDENTIAL_FIELD)
# In a parsed file, a field's name is not beside its value, so these match a value alone.
_FIELD_VALUE = SecretPattern("credential", r"(?i)\A(?:(?:bearer|basic|token) +)?+(\S{8,})\Z")
_FORM_FIELD = SecretPattern("credential", rf"\A{secrets.CREDENTIAL_PARAMETER}=([^\s&]{{8,}})")
_HAR_COOKIE = SecretPattern("cookie", r"(.+)", severity="medium")
_HAR_COOKIE_FIELDS = ("comment", "domain", "expires", "httponly", "name", "path", "samesite", "secure")
_SHORTEST = 8  # no pattern finds a secret in fewer characters, outside a header
_COMMENT_OR_LONG_KEY = re.compile(r"#[^\r\n]*|[\w.-]{20,}")

_Span = tuple[int, int]


@dataclass(frozen=True, order=True)
class FoundSecret:
    line: int
    """From 1. For a secret in a compressed body or an attachment, the line on which that starts."""
    kind: str
    excerpt: str
    """The first few characters and a mask: safe to print in a public log."""
    severity: str = "high"
    header: str | None = None


def find_secrets(path: str | os.PathLike[str], allow: Iterable[str] = ()) -> list[FoundSecret]:
    """Keys, tokens, cookies and account ids, in order. A file that cannot be read whole raises `InputError`.

    `allow` holds values, kinds and headers' names that are no secret. Each may hold `*`.
    """
    source, allow = Source(os.fspath(path), Path(path)), tuple(allow)
    with source.open() as opened:
        if source.suffix not in LINES_SUFFIXES or len(opened.start) <= MEGABYTE:
            return _findings(opened.whole("a cassette"), source.name, allow)
        # As for `audit`, the limits then hold for each line, and the file may have any length.
        return [
            replace(finding, line=number)
            for number, line in enumerate(opened.lines(), 1)
            for finding in _findings(line.encode(), f"{source.name}:{number}", allow)
        ]


def _findings(data: bytes, name: str, allow: Sequence[str]) -> list[FoundSecret]:
    with errors_at(name):
        data = cassettes.unpack_file(data, name)
        is_trace = data.startswith(cassettes.HTTPRR_MARK)  # raw HTTP, which has no values to visit
        search = _Search(data.decode("latin-1") if is_trace else decode_text(data), allow)
        for value in () if is_trace else _read_values(search.text):
            search.visit(value)
    # No single value shows a secret that is split over a list of chunks, so each body is searched once more,
    # as `audit` reads it. The values of a file that is damaged, or no cassette, have all been searched.
    search.skips_known = not is_trace
    with nullcontext() if is_trace else suppress(InputError):
        for document in cassettes.load_documents(data, name):
            for exchange in filter(None, cassettes.exchanges_in(document, name)):
                search.visit_exchange(exchange)
    return sorted(search.found.values())


def remove_secrets(path: Path, allow: Iterable[str] = ()) -> bool:
    """Replace each finding with a placeholder, and say whether that changed a request's URL or body.

    The new file is read back first. Unless it answers the same requests, this raises `InputError` and leaves
    the old one as it is. So it does for a file that is no cassette, whose keys someone may need.
    """
    allow, original = tuple(allow), cassettes.read_file(path)
    with errors_at(f"{path} was not changed"):
        plain = cassettes.unpack_file(original, path.name)
        if plain.startswith(cassettes.HTTPRR_MARK):
            raise InputError("httprr matches requests byte for byte; record it again, with a scrubber")
        text = decode_text(plain, guess=False)
        fixed = _encoded_like(plain, text, _without_secrets(text, allow))
        before, after = _summary(plain, path.name), _summary(fixed, path.name)
        if [replay for replay, _ in after] != [replay for replay, _ in before]:
            raise InputError("it would no longer replay; record it again, or allow what is no secret")
        if left := _findings(fixed, path.name, allow):
            raise InputError(f"line {left[0].line}: the {left[0].kind} could not be removed")
        write_atomically(path.resolve(), fixed if plain is original else recompress(fixed, original))
    return after != before


# The values of a file, each with its place

_JSON_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\w.+-]+')
_YAML_LINE_BREAK = r"\r\n|[\n\r\x85\u2028\u2029]"
_BINARY_TAGS = ("tag:yaml.org,2002:binary", "!binary")  # the second is Ruby's
_BASE64_LABELS = {"text": "encoding", "value": "kind"}
"""For a field that may hold base64, the field beside it that says so: HAR's, and seinfeld's."""
_HAR_PAIRS = (("headers",), ("cookies",), ("params",))  # lists of `name` and `value`


class _Value(NamedTuple):
    """A scalar of YAML or JSON, with what its surroundings say about it."""

    span: _Span
    """Where it stands in the file's text."""
    text: str
    packing: str | None = None
    """`base64` or `hex`."""
    keys: tuple[str, ...] = ()
    """The keys that lead to it, in lower case."""
    headers: Sequence["_Value"] = ()
    """Those of the request or the response that holds it."""
    quoting: str | None = None
    """`json` or `yaml`. A comment or a key, which is searched as it stands in the text, has `None`."""

    def header(self, *names: str) -> list["_Value"]:
        return [each for each in self.headers if each.keys[-1] in names]

    def unpack(self) -> bytes:
        if self.packing:
            return (from_base64 if self.packing == "base64" else bytes.fromhex)(self.text)
        return self.text.encode(errors="surrogatepass")

    def pack(self, data: bytes) -> str:
        if self.packing:
            return to_base64(data) if self.packing == "base64" else data.hex()
        return data.decode(errors="surrogatepass")


_Tree: TypeAlias = "_Value | list[tuple[str, _Tree]]"
"""A scalar, or a collection's keys and items. A list's items have an empty key."""


def _read_values(text: str) -> list[_Value]:
    """The scalars in the order of the text, and then its comments and the keys long enough to be a secret."""
    if text.lstrip().startswith(("{", "[")):
        check_values(text)
    documents, is_json = cassettes.parse_documents(text, with_layout=True)
    if is_json:
        trees = map(partial(_json_tree, scalars=_JSON_SCALAR.finditer(text)), documents)
    else:
        trees = map(partial(_yaml_tree, starts=_line_starts(text, _YAML_LINE_BREAK)), documents)
    by_place: dict[_Span, _Value] = {}
    for value in (value for tree in trees for value in _walk(tree)):
        by_place.setdefault(value.span, value)  # YAML's aliases lead to it more than once
    spans = sorted(by_place)
    gaps = ((end, start) for (_, end), (start, _) in pairwise([(0, 0), *spans, (len(text), 0)]))
    others = (match for gap in gaps for match in _COMMENT_OR_LONG_KEY.finditer(text, *gap))
    return [by_place[span] for span in spans] + [_Value(match.span(), match[0]) for match in others]


def _json_tree(data: Any, scalars: Iterator[re.Match[str]]) -> _Tree:
    """The parser keeps no places, but it keeps the order, so each key and value is the text's next scalar."""
    if isinstance(data, tuple):  # an object's pairs. `next` passes over each key, and is always true
        return [(key.lower(), _json_tree(item, scalars)) for key, item in data if next(scalars)]
    if isinstance(data, list):
        return [("", _json_tree(item, scalars)) for item in data]
    found = next(scalars)
    return _Value(found.span(), data if isinstance(data, str) else found[0], quoting="json")


def _yaml_tree(node: Any, starts: list[int]) -> _Tree:
    if isinstance(node.value, str):
        start, end = (starts[mark.line] + mark.column for mark in (node.start_mark, node.end_mark))
        packing = "base64" if node.tag in _BINARY_TAGS else None
        return _Value((start, end), node.value, packing, quoting="yaml")
    pairs = ((str(each[0].value), each[1]) if isinstance(each, tuple) else ("", each) for each in node.value)
    # A pickled request has `_headers` for `headers`.
    return [(key.lower().lstrip("_"), _yaml_tree(item, starts)) for key, item in pairs]


def _walk(tree: _Tree, keys: tuple[str, ...] = (), headers: Sequence[_Value] = ()) -> Iterator[_Value]:
    """Each scalar, with its surroundings filled in."""
    if isinstance(tree, _Value):
        yield _Value(tree.span, tree.text, _packing(tree, keys), keys, headers, tree.quoting)
        return
    texts = {key: item.text for key, item in tree if isinstance(item, _Value)}
    if "headers" not in keys and "headers" in dict(tree):
        fields = [each for each in tree if each[0] in ("headers", "content_length")]  # the second is go-vcr's
        headers = list(_walk(fields, ("headers",)))
    for key, item in tree:
        if isinstance(item, _Value) and texts.get(_BASE64_LABELS.get(key, "?")) == "base64":
            item = item._replace(packing="base64")
        if key == "value" and "name" in texts and keys[-1:] in _HAR_PAIRS:
            key = texts["name"].lower()
        yield from _walk(item, (*keys, key) if key else keys, headers)


def _packing(value: _Value, keys: tuple[str, ...]) -> str | None:
    is_labelled = value.packing or keys[-1:] in (("base64_string",), ("b64",))
    # An editor may have decoded a body and left its label, so the text has the last word.
    if is_labelled and re.fullmatch(r"[A-Za-z0-9+/\s]++[=\s]*+", value.text) and from_base64(value.text):
        return "base64"
    is_hex = keys[-2:] == ("body", "content") and re.fullmatch(r"(?:[0-9a-f]{2})++", value.text)
    return "hex" if is_hex else None  # cassetter's binary


def _line_starts(text: str, line_break: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer(line_break, text)), len(text) + 1]


# The search


class _Search:
    """Scrubs the values of a file's text, and notes what it took out: to find a secret is to remove it."""

    def __init__(self, text: str, allow: Sequence[str]) -> None:
        self.text, self.allow, self.lines = text, allow, _line_starts(text, r"\r\n?|\n")
        self.patterns = [*secrets.PATTERNS, _FORM_FIELD, *secrets.environment_patterns()]
        self.found: dict[tuple[int, str], FoundSecret] = {}
        """By line and secret."""
        self.swaps: dict[str, str] = {}
        """The placeholder for each secret of the value that was last visited."""
        self.skips_known = False

    def visit(self, value: _Value) -> bytes | None:
        """What the value would hold without its secrets, or `None` if it has none."""
        key, is_har = value.keys[-1] if value.keys else "", value.keys[:2] == ("log", "entries")
        by_name = [_FIELD_VALUE] if _CREDENTIAL_FIELD.fullmatch(key) else []  # secret whatever its shape
        if "headers" in value.keys and secrets.header_kind(key) and value.text.lower() != key:
            by_name = secrets.header_value_patterns(key)
            scrub = self._scrubber(value.span, by_name, key)
        elif is_har and value.keys[-2] == "cookies" and key not in _HAR_COOKIE_FIELDS:
            by_name = [_HAR_COOKIE]
            scrub = self._scrubber(value.span, by_name, key)
        elif len(value.text) >= _SHORTEST:
            scrub = self._scrubber(value.span, self.patterns + by_name)
        else:
            return None
        encodings = value.header("content-encoding") if value.packing and "headers" not in value.keys else []
        wire, encoding = value.unpack(), encodings[0].text if encodings else ""
        try:
            plain = (decompress_har if is_har else decompress)(wire, encoding)
            new = (change_text if by_name else change_reply)(plain, scrub)
        except ValueError as error:
            raise InputError(f"line {bisect(self.lines, value.span[0])}: {error}") from None
        if new == plain:
            return None
        return new if plain is wire else recompress(new, wire, encoding)

    def visit_exchange(self, exchange: Exchange) -> None:
        """Search the bodies, and the URL and the headers too if they were not visited as values."""
        anywhere = (0, len(self.text))
        for body in (exchange.request_body, exchange.response_body):
            change_reply(body, self._scrubber(anywhere, self.patterns))
        texts = [("", exchange.url), *exchange.request_headers.items(), *exchange.response_headers.items()]
        for name, text in () if self.skips_known else texts:
            by_name = secrets.header_value_patterns(name)
            self._scrubber(anywhere, by_name or self.patterns, name if by_name else None)(text)

    def _scrubber(self, span: _Span, patterns: list[SecretPattern], header: str | None = None) -> Change:
        """A function that replaces these patterns in a text from within `span`, and notes each finding."""
        self.swaps = {}

        def note(pattern: SecretPattern, match: re.Match[str]) -> bool:
            if self._is_harmless(secret := match[1].strip(), [pattern.kind, *as_list(header)]):
                return False
            # A value's own escapes may differ from the body's, so a secret is known again by its start.
            if self.skips_known and any(known[:20] == secret[:20] for _, known in self.found):
                return True
            is_routing = _ROUTING_COOKIE.match(match[0]) or _ROUTING_COOKIE.match(f"{header}=")
            line = bisect(self.lines, max(span[0], self.text.find(secret[:24], *span)))
            excerpt = re.sub(r"[^ -~]", "?", secret[: min(7, len(secret) // 4)]) + "*" * 8
            severity = "low" if is_routing and pattern.kind == "cookie" else pattern.severity
            self.found.setdefault((line, secret), FoundSecret(line, pattern.kind, excerpt, severity, header))
            self.swaps[match[1]] = pattern.placeholder
            return True

        return lambda text: replace_secrets(text, patterns, note)

    def _is_harmless(self, secret: str, names: list[str]) -> bool:
        """Whether it is a placeholder, or is allowed by its value or by one of these names."""
        by_name = any(fnmatchcase(name.lower(), each.lower()) for each in self.allow for name in names)
        by_value = any(each == secret or fnmatchcase(secret, each) for each in self.allow)
        return by_name or by_value or _PLACEHOLDER.search(unquote(secret)) is not None


# The repair

_ANCHOR_AND_TAG = re.compile(r"\A(?:[&!]\S*\s+)*")


def _summary(data: bytes, name: str) -> list[tuple[object, object]]:
    """For each exchange, what a replay depends on, and the request as it is stored."""

    def replay(exchange: Exchange) -> object:
        request = scrub_request(exchange)
        reply = exchange.status, type(exchange.response_json()), len(exchange.response_events() or ())
        return request.method, unquote(request.url), request.request_json() or request.request_body, reply

    return [(replay(each), (each.url, each.request_body)) for each in cassettes.load_exchanges(data, name)]


def _without_secrets(text: str, allow: Sequence[str]) -> str:
    values, search = _read_values(text), _Search(text, allow)
    for value in values:
        search.visit(value)
    # A credential of no known shape is found where it travelled, and an error may repeat it elsewhere.
    known = [(each.kind, secret) for (_, secret), each in search.found.items() if each.severity == "high"]
    search.patterns += secrets.literal_patterns(known)
    wanted, edits = {value.span: value.text for value in values if value.quoting}, {}

    def change(value: _Value, data: bytes, swaps: Mapping[str, str]) -> None:
        edits[value.span] = _respelled(text[slice(*value.span)], value, new := value.pack(data), swaps)
        if value.quoting:
            wanted[value.span] = new

    for value in values:
        if (data := search.visit(value)) is None:
            continue
        change(value, data, search.swaps)
        # urllib3 refuses a body that is shorter than its header says.
        for length in value.header("content-length", "content_length"):
            if {"body", "content"} & set(value.keys) and length.unpack() == b"%d" % len(value.unpack()):
                change(length, b"%d" % len(data), {length.text: str(len(data))})
    fixed = secrets.spliced(text, edits)
    with suppress(InputError):
        if [value.text for value in _read_values(fixed) if value.quoting] == list(wanted.values()):
            return fixed
    raise InputError("its layout could not be kept")


def _respelled(source: str, value: _Value, new: str, swaps: Mapping[str, str]) -> str:
    """What to write for `new`, in the place of the `source` that spelled `value`.

    Each secret is swapped where it stands, for a small diff. That fails if one is packed, escaped or folded
    over two lines, and then the whole value is written anew. Its anchor, tag and closing line breaks stay.
    """
    secret = re.compile("|".join(map(re.escape, sorted(swaps, key=len, reverse=True))))
    swap = partial(secret.sub, lambda match: swaps[match[0]])
    # A quote at a secret's edge may be half of an escape, and a placeholder cannot stand for a JSON number.
    is_literal = secret.findall(source) == [each.strip("'\"\\") for each in secret.findall(value.text)]
    keeps_type = value.quoting != "json" or source.startswith('"') or new.isdecimal()
    if is_literal and keeps_type and swap(value.text) == new:
        return swap(source)
    if value.quoting != "yaml":
        return json.dumps(new, ensure_ascii=source.isascii()) if value.quoting else new
    prefix = source[: len(source) - len(_ANCHOR_AND_TAG.sub("", source))]
    return prefix + cassettes.to_yaml(new, style='"').rstrip() + source[len(source.rstrip()) :]


def _encoded_like(data: bytes, text: str, new_text: str) -> bytes:
    """`new_text`, in the encoding and with the byte order mark that made `data` of `text`."""
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        for mark in ("", "\ufeff"):
            if (mark + text).encode(encoding) == data:
                return (mark + new_text).encode(encoding)
    raise InputError("its encoding could not be kept; save it as UTF-8")
