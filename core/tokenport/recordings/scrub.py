"""Make traffic safe to commit, by replacing its secrets with placeholders.

`tokenport.secrets` says what a secret looks like. This module reaches the text, however it is wrapped: in a
URL, in JSON, in AWS's frames, in an attachment's base64, or split over a stream's events. A live request is
scrubbed in the same way before it is matched, so a cassette replays for any account.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import Any, TypeVar
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from tokenport import secrets
from tokenport.errors import InputTypeError
from tokenport.json_values import parse_json, to_base64
from tokenport.recordings import http
from tokenport.recordings.http import Exchange, Frame, HttpRequest, decode_frames, encode_frames, from_base64
from tokenport.secrets import CREDENTIAL_PARAMETER, SAVED_HEADERS, SecretPattern, replace_secrets

_FRAMING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")  # untrue of a stored body

_CREDENTIAL_PARAMETER = re.compile(rf"(^|&)({CREDENTIAL_PARAMETER})=[^&]*")
_PROJECT_IN_PATH = re.compile(r"/projects/([^/]+)/locations/")
_BOUNDARY = re.compile(r'boundary="?([^";\s]+)')

Change = Callable[[str], str]
_Traffic = TypeVar("_Traffic", bound=HttpRequest)


def scrub_request(request: HttpRequest, original: HttpRequest | None = None) -> HttpRequest:
    """The request as a cassette saves it.

    `original` is the request before the user's own filters. They may have removed a header whose value is
    also in the body.
    """
    scrub = _scrubber(original or request)
    headers, body = _allowed(request.request_headers, SAVED_HEADERS["request"], scrub), request.request_body
    content_type = request.request_headers.get("content-type", "")
    if content_type.startswith("application/x-www-form-urlencoded"):  # an OAuth token exchange, say
        body = change_text(body, partial(_CREDENTIAL_PARAMETER.sub, rf"\1\2={secrets.SCRUBBED}"))
    elif boundary := _BOUNDARY.search(content_type):  # random, so it could never match
        body = body.replace(b"--" + boundary[1].encode(), b"--boundary")
        headers["content-type"] = content_type.replace(boundary[1], "boundary")
    url, body = scrub(_bare_url(request.url)), change_body(body, scrub)
    return HttpRequest(method=request.method, url=url, request_headers=headers, request_body=body)


def scrub_exchange(
    exchange: Exchange, original: Exchange | None = None, keep_headers: Sequence[str] = ()
) -> Exchange:
    """The same for a request with its response. `keep_headers` names more response headers to save."""
    original = original or exchange
    in_errors = []  # an error names the account or the project in prose. In a reply, the word is the model's
    if original.status >= 400:
        in_errors = secrets.carried_patterns(original.response_headers)
        if project := _PROJECT_IN_PATH.search(original.url):
            name = rf"(?<![\w-])({re.escape(project[1])})(?![\w-])"
            in_errors.append(SecretPattern("Google project", name, secrets.PROJECT))
    scrub = _scrubber(original, *in_errors)
    headers = _allowed(exchange.response_headers, [*SAVED_HEADERS["response"], *keep_headers], scrub)
    request, body = scrub_request(exchange, original), change_reply(exchange.response_body, scrub)
    return Exchange(**vars(request), status=exchange.status, response_headers=headers, response_body=body)


def redact(traffic: _Traffic, function: Change) -> _Traffic:
    """Apply the user's function to every text of a request, and of its response if it has one."""

    def change(text: str) -> str:
        if not isinstance(changed := function(text), str):
            raise InputTypeError(f"it must return a string, not {type(changed).__name__}")
        return changed

    if traffic.is_form:
        body = change_body(traffic.request_body, partial(_change_form, change=change))
    else:
        body = _change_strings(traffic.request_body, change)
    traffic = replace(traffic, url=change(_change_url(traffic.url, change)), request_body=body)
    if not isinstance(traffic, Exchange):
        return traffic
    body = _change_streamed_text(traffic.response_body, partial(_in_strings, change=change))
    headers = {name: change(value) for name, value in traffic.response_headers.items()}
    return replace(traffic, response_headers=headers, response_body=_change_strings(body, change))


def scrub_json(value: Any, request: HttpRequest | None = None) -> Any:
    """A copy of some JSON, scrubbed as a cassette would be. The credentials that `request` carried go too."""
    scrub = _scrubber(request or HttpRequest(method="", url=""))
    return json.loads(change_body(json.dumps(value).encode(), scrub))


def _scrubber(request: HttpRequest, *more: SecretPattern) -> Change:
    """Replaces all that looks like a secret, and the values that the environment or `request` shows to be."""
    carried = secrets.carried_patterns(request.request_headers, urlsplit(request.url).query)
    # The shapes go first, so that a value gets the same placeholder whether or not it is in a variable.
    patterns = [*secrets.PATTERNS, *secrets.environment_patterns(), *carried, *more]
    return partial(replace_secrets, patterns=patterns)


def _allowed(headers: Mapping[str, str], names: Sequence[str], scrub: Change) -> dict[str, str]:
    return {
        name: replace_secrets(scrub(value), secrets.header_value_patterns(name))
        for name, value in sorted(headers.items())
        if name not in _FRAMING_HEADERS and any(fnmatchcase(name, wanted) for wanted in names)
    }


def _bare_url(url: str) -> str:
    """The URL without a user name, a password or a parameter that holds a credential."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if http.is_local(parts.hostname or ""):  # its port changes from one recording to the next
        host = re.sub(r":\d+$", "", host)
    query = _CREDENTIAL_PARAMETER.sub("", parts.query).lstrip("&")
    return parts._replace(netloc=host, query=query).geturl()


# Change the text in a body or a URL, however it is wrapped. What does not change keeps its bytes.


# Bedrock's InvokeModel wraps each event of a stream in base64.
_WRAPPED_JSON = re.compile(r'("bytes": ?")(ey[A-Za-z0-9+/]+=*)(?=")')
# An attachment is base64 in a data URL, in a field with one of these names, or alone. Some encoders of JSON
# escape its slashes, plus signs and padding.
_ATTACHMENT = re.compile(
    r"""(\A | ;base64, | "(?:data|bytes|body|blob|file_?data|b64_json|(?:\w{1,20}_)?base64)\\*":[ ]?\\*")
        ((?=[^"]{16}) (?:[\w+/-]++|\\++/|\\++u002b)++ (?:=|\\++u003d)*+) (?=[\\"')]|\Z)""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
# No text holds these bytes, and any image or sound does.
_is_binary = re.compile(rb"[\0-\x06\x0e-\x19]").search
# A PDF, an Office file, or text in UTF-16 with or without its byte order mark.
_is_document = re.compile(rb"%PDF-|PK\x03\x04|\xff\xfe|\xfe\xff|\0?(?:[\t-~]\0){4}").match
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_EVENT = re.compile(r"^(data: ?)?(\{[^\r\n]*\})(?=\r?$)", re.MULTILINE)
_IS_DELTA = re.compile(r'"(?:delta|candidates)":|"done": ?false')
_BLOCK_INDEX = re.compile(r'"(?:\w+_index|index|contentBlockIndex)": ?(\d+)')
_DELTA_TEXT = re.compile(
    rf'"(text|content|delta|thinking|reasoning|reasoning_content|partial_json|arguments|input)": ?({_STRING})'
)


def change_text(data: bytes, change: Change) -> bytes:
    return _encode(change(_decode(data)))


def change_reply(body: bytes, change: Change) -> bytes:
    """`change_body` for a body that may be a stream."""
    return change_body(_change_streamed_text(body, change), change)


def change_body(body: bytes, change: Change) -> bytes:
    """Apply `change` to the body as text, also inside AWS's frames and in attachments.

    A PDF or an Office file cannot be edited in place. If its text changes, that text takes its place.
    """
    if frames := decode_frames(body):
        return encode_frames(_change_frame(frame, change) for frame in frames)

    def change_attachment(match: re.Match[str]) -> str:
        plain = _as_text(_attachment(match))
        if not plain or (changed := change_body(plain, change)) == plain:
            return match[0]
        alphabet = b"-_" if re.search("[-_]", match[2]) else None
        return match[1] + base64.b64encode(changed, alphabet).decode()

    return _encode(change(_ATTACHMENT.sub(change_attachment, _decode(body))))


def _change_frame(frame: Frame, change: Change) -> Frame:
    headers = {name: change(text) if isinstance(text, str) else text for name, text in frame.headers.items()}
    return Frame(headers, change_body(frame.payload, change))


def _as_text(attachment: bytes) -> bytes:
    """A text file, or the text in a document. An image or a sound has none: a match there would be chance."""
    if not _is_document(attachment):
        return b"" if _is_binary(attachment) else attachment
    from tokenport.counting.media import document_text, pdf_page_texts

    text = document_text(attachment) or "\n".join(pdf_page_texts(attachment))
    return text.encode(errors="replace")


def _attachment(match: re.Match[str]) -> bytes:
    """Google's SDK uses base64's other alphabet, and padding may be missing."""
    encoded = re.sub(r"(?i)\\+u002b", "+", match[2]) if "\\" in match[2] else match[2]
    return from_base64(re.sub(r"(?i)\\+u003d", "", encoded).replace("-", "+").replace("_", "/") + "==")


def _change_strings(body: bytes, change: Change) -> bytes:
    """The same, but JSON is given to `change` one unescaped string at a time, so it stays valid."""

    def change_each(text: str) -> str:
        if _is_json(text) or not _EVENT.search(text):
            return _in_strings(text, change)
        pieces = _EVENT.split(text)  # what lies between two events, "data: " or None, an event, and so on
        return "".join(_in_strings(piece, change) for piece in pieces if piece)

    return change_body(body, change_each)


def _in_strings(text: str, change: Change) -> str:
    """`change(text)`, or for JSON, such as a tool call's arguments, the same for each string in it."""
    if not _is_json(text):
        return change(text)
    return re.sub(_STRING, lambda match: _respell(match[0], _in_strings(json.loads(match[0]), change)), text)


def _change_streamed_text(body: bytes, change: Change) -> bytes:
    """Apply `change` to the text that a stream spells out, since a value is seldom whole in one event."""
    if frames := decode_frames(body):
        events = _change_deltas([_event_text(frame) for frame in frames], change)
        return encode_frames(map(_with_event, frames, events))
    pieces = _EVENT.split(_decode(body))
    pieces[2::3] = _change_deltas(pieces[2::3], change)
    return _encode("".join(filter(None, pieces)))


def _change_url(url: str, change: Change) -> str:
    """Apply `change` to the path and to each parameter, without their percent escapes."""
    parts = urlsplit(url)
    path = change(unquote(parts.path))
    path = parts.path if path == unquote(parts.path) else quote(path, safe="/:")
    return parts._replace(path=path, query=_change_form(parts.query, change)).geturl()


def _change_form(form: str, change: Change) -> str:
    def change_value(match: re.Match[str]) -> str:
        changed = _in_strings(value := unquote_plus(match[1]), change)
        return match[0] if changed == value else f"={quote(changed, safe='')}"

    return re.sub(r"=([^&]+)", change_value, form)


def _event_text(frame: Frame) -> str:
    wrapped = _WRAPPED_JSON.search(payload := _decode(frame.payload))
    return _decode(from_base64(wrapped[2])) if wrapped else payload


def _with_event(frame: Frame, event: str) -> Frame:
    if event == _event_text(frame):
        return frame
    encoded = to_base64(_encode(event))
    payload, is_wrapped = _WRAPPED_JSON.subn(rf"\g<1>{encoded}", _decode(frame.payload), count=1)
    return Frame(frame.headers, _encode(payload if is_wrapped else event))


def _change_deltas(events: list[str], change: Change) -> list[str]:
    """Join the pieces of each block of the reply, change that text, and put it back into the same events."""
    blocks: defaultdict[tuple[str, ...], list[tuple[int, re.Match[str]]]] = defaultdict(list)
    for number, event in enumerate(events):
        if _IS_DELTA.search(event) and _is_json(event):
            for match in _DELTA_TEXT.finditer(event):
                blocks[match[1], *_BLOCK_INDEX.findall(event)].append((number, match))
    edits: list[dict[tuple[int, int], str]] = [{} for _ in events]
    for block in (block for block in blocks.values() if len(block) > 1):
        texts = _change_joined([json.loads(match[2]) for _, match in block], change)
        for (number, match), text in zip(block, texts, strict=True):
            edits[number][match.span(2)] = _respell(match[2], text)
    return list(map(secrets.spliced, events, edits))


def _change_joined(pieces: list[str], change: Change) -> list[str]:
    """As many pieces as before. All that changed goes into the piece where the change starts."""
    old = "".join(pieces)
    if (new := change(old)) == old:
        return pieces
    start = _same_words(old, new)
    tail = _same_words(old[start:][::-1], new[start:][::-1])
    joints = accumulate(map(len, pieces[:-1]))
    moved = [joint if joint <= start else len(new) - min(tail, len(old) - joint) for joint in joints]
    return [new[first:last] for first, last in pairwise([0, *moved, len(new)])]


def _same_words(one: str, other: str) -> int:
    """The length of the words that both start with. Half a placeholder might be replaced again."""
    same = commonprefix([one, other])  # noqa: RUF071 (any text)
    return max(same.rfind(" "), same.rfind("\n")) + 1


def _respell(literal: str, text: str) -> str:
    """A JSON string for `text`. If `literal` says the same, it stays, with its own escapes."""
    return literal if json.loads(literal) == text else json.dumps(text, ensure_ascii=literal.isascii())


def _is_json(text: str) -> bool:
    return text.lstrip()[:1] in ("{", "[") and parse_json(text.encode(errors="replace")) is not None


def _decode(data: bytes) -> str:
    """Any bytes survive the way to text and back, so nothing is guessed."""
    return data.decode(errors="surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
