"""What a secret looks like: the one list of patterns.

Error messages, cassettes, exports and `tokenport cassettes check` all use it. A secret is known by its shape
(secrets.toml), or by where its value was seen: in a header, a URL's query or an environment variable.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, quote_plus

from tokenport.json_values import escaped_in_json

SCRUBBED = "SCRUBBED"
PROJECT = "scrubbed-project"
SEVERITIES = ("high", "medium", "low")
"""A credential; a cookie that may hold a session; and what only tells whose account it is."""

_SHORTEST_VALUE = 12  # shorter ones, such as "test", also occur in ordinary text
_SHORTEST_KEY = 8  # a local server's placeholder, such as "none", may be a word of an error message
# The end of a word. An escape, such as `%20`, ends in a letter or a digit too, but is no part of a word.
_WORD_END = re.compile(r"(?<!\\[nrt])(?<!%[0-9A-Fa-f]{2})(?<!\\u[0-9A-Fa-f]{4})(?<=[\w-])", re.ASCII)


class SecretPattern(NamedTuple):
    kind: str
    """What a report calls it."""
    regex: str
    """Its first group is the secret. It is compiled on first use, since most programs never need it."""
    placeholder: str = SCRUBBED
    severity: str = "high"
    """One of `SEVERITIES`."""
    starts_word: bool = False
    """Skip a match inside a longer word, such as base64. A look-behind would make the search slow."""

    def find(self, text: str) -> Iterator[re.Match[str]]:
        regex, position = re.compile(self.regex), 0
        while match := regex.search(text, position):
            if self.starts_word and _WORD_END.match(text, match.start()):
                position = match.start() + 1
                continue
            position = match.end()
            if match[1] != self.placeholder:
                yield match


_RULES = tomllib.loads((files("tokenport") / "secrets.toml").read_text(encoding="utf-8"))
PIECES: Mapping[str, str] = _RULES["pieces"]
"""Regular expressions by name, each explained in secrets.toml."""


def _with_pieces(regex: str) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda name: _with_pieces(PIECES[name[1]]), regex)


def _pattern(kind: str, word: str = "", regex: str = "", header: str = "", **fields: str) -> SecretPattern:
    """An entry of secrets.toml."""
    return SecretPattern(kind, _with_pieces(regex or f"(?a)({word})"), starts_word=bool(word), **fields)


CREDENTIAL_FIELD, CREDENTIAL_PARAMETER = _with_pieces("${field}"), _with_pieces("${parameter}")
SAVED_HEADERS: Mapping[str, list[str]] = _RULES["saved_headers"]
PATTERNS = tuple(_pattern(**each) for each in _RULES["strict"])
_LOOSE_PATTERNS = tuple(_pattern(**each) for each in _RULES["loose"])
_HEADER_PATTERNS = {re.compile(_with_pieces(each["header"])): _pattern(**each) for each in _RULES["headers"]}


def replace_secrets(
    text: str,
    patterns: Iterable[SecretPattern],
    is_secret: Callable[[SecretPattern, re.Match[str]], bool] = lambda pattern, match: True,
) -> str:
    """The text with a placeholder for each match that `is_secret` confirms."""
    for pattern in patterns:
        if found := [match.span(1) for match in pattern.find(text) if is_secret(pattern, match)]:
            text = spliced(text, dict.fromkeys(found, pattern.placeholder))
    return text


def spliced(text: str, edits: Mapping[tuple[int, int], str]) -> str:
    """The text with each span, given by its start and its end, replaced. Spans may overlap."""
    pieces, position = [], 0
    for (start, end), new in sorted(edits.items()):
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def hide_credentials(message: str, key: str | None = None) -> str:
    """An error message without `key`, and without anything else like a credential.

    Example:
        >>> hide_credentials("Incorrect API key provided: hunter2.")
        'Incorrect API key provided: [redacted].'
    """
    if key and len(key) >= _SHORTEST_KEY:
        for spelling in _longest_first(_spellings(key)):
            message = message.replace(spelling, "[redacted]")
    patterns = (each for each in (*PATTERNS, *_LOOSE_PATTERNS) if each.severity == "high")
    return replace_secrets(message, (each._replace(placeholder="[redacted]") for each in patterns))


def header_kind(name: str) -> str | None:
    """What the header gives away, if anything."""
    return next((pattern.kind for pattern in header_value_patterns(name)), None)


def header_value_patterns(name: str) -> list[SecretPattern]:
    """The pattern for the secret parts of a header's value, if it has any."""
    return [pattern for names, pattern in _HEADER_PATTERNS.items() if names.fullmatch(name.lower())][:1]


def environment_patterns() -> list[SecretPattern]:
    """Patterns for the values of key-like environment variables, which may look like anything."""
    names = re.compile(PIECES["variable"])
    keys = ((name, value) for name, value in os.environ.copy().items() if names.search(name.upper()))
    return literal_patterns((f"value of ${name}", key) for name, key in keys if not os.path.isabs(key))  # noqa: PTH117


def carried_patterns(headers: Mapping[str, str], query: str = "") -> list[SecretPattern]:
    """Patterns for the credentials in a message's headers and its URL's query, which an error may repeat."""
    values = [value.rpartition(" ")[2] for name, value in headers.items() if header_kind(name)]
    values += [value for name, value in parse_qsl(query) if re.fullmatch(CREDENTIAL_PARAMETER, name)]
    return literal_patterns(("credential", value) for value in values)


def literal_patterns(secrets: Iterable[tuple[str, str]]) -> list[SecretPattern]:
    """Patterns for known values, given as pairs of kind and value. Longest first: one may hold another."""
    # Digits alone may also be a number in JSON.
    long = (each for each in secrets if len(each[1].strip()) >= _SHORTEST_VALUE and not each[1].isdigit())
    kinds = {spelling: kind for kind, value in long for spelling in _spellings(value.strip())}
    return [SecretPattern(kinds[text], f"({re.escape(text)})") for text in _longest_first(kinds)]


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=len, reverse=True)


def _spellings(value: str) -> set[str]:
    """The value as it is, and as a URL or JSON escapes it."""
    in_url = (encode(value, safe="", errors="replace") for encode in (quote, quote_plus))
    return {value, *in_url, *escaped_in_json(value)}
