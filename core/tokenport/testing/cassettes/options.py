"""A cassette's options, from a call, a marker or the project's settings, checked and parsed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import pytest

from tokenport.errors import InputError, InputTypeError
from tokenport.json_values import present
from tokenport.testing.plugin import shared_folder

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1", "0.0.0.0"})
_ORIGINS = ("provider", "local-server", "stand-in")
_STEP = re.compile(r"""\[(?:(\d+|\*)|"([^"]+)"|'([^']+)')\]|(?:^|\.)([^.\[\]\s,]+)""")

JsonPath = tuple[str, ...]
"""The steps of `metadata.user_id`, `messages[*].id` or `**.id`."""


class Address(NamedTuple):
    """`host[:port][/path]`. In an option, the host and the path may hold `*`, and the path is a prefix."""

    host: str
    port: int | None = None
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if "::" in text and "[" not in text:  # a bare IPv6 address
            return cls(text.lower())
        parts = urlsplit(text if "://" in text else f"//{text}")
        if not parts.hostname or parts.query or re.search(r"[\s,]", text):
            raise ValueError("expected a host, such as 'db.internal' or 'localhost:5432'")
        return cls(parts.hostname, parts.port, parts.path.rstrip("/"))

    @classmethod
    def of_url(cls, url: str) -> Self:
        parts = urlsplit(url)
        return cls(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80), parts.path)

    def covers(self, other: "Address") -> bool:
        """`other` is where a request or a connection goes. A look-up of a name has no port."""
        same_host = fnmatchcase(other.host.lower(), self.host) or {other.host, self.host} <= LOOPBACK
        same_port = self.port is None or other.port in (None, self.port)
        return same_host and same_port and fnmatchcase(other.path, f"{self.path}*")


def _parse_ignored(text: str) -> str | JsonPath:
    if re.fullmatch(r"\?[^=&\s]+", text):
        return text[1:]
    text = re.sub(r"^\$(?=[.\[])", "", text)
    if not text or text.startswith("?") or _STEP.sub("", text):
        raise ValueError("expected a JSON path, such as 'metadata.user_id', or a parameter, such as '?beta'")
    return tuple("".join(groups) for groups in _STEP.findall(text))


def _parse_host(text: str) -> Address:
    if (address := Address.parse(text)).path:
        raise ValueError("expected a host and perhaps a port, with no path")
    return address


def _parse_header(text: str) -> str:
    if not re.fullmatch(r"[\w.*-]+", text):
        raise ValueError("expected a header's name, such as 'request-id' or 'x-ratelimit-*'")
    return text.lower()


_LISTS: dict[str, Callable[[Any], Any]] = {
    "ignore": _parse_ignored,
    "mask": re.compile,
    "passthrough": _parse_host,
    "shared": Address.parse,
    "keep_headers": _parse_header,
}
OPTION_NAMES = (*_LISTS, "redact", "strict", "recorded_against")


@dataclass(frozen=True)
class Options:
    """The options of `use_cassette`, parsed."""

    ignore: tuple[str | JsonPath, ...] = ()
    """Names of query parameters, and JSON paths."""
    mask: tuple[re.Pattern[str], ...] = ()
    passthrough: tuple[Address, ...] = ()
    shared: tuple[Address, ...] = ()
    keep_headers: tuple[str, ...] = ()
    redact: tuple[Callable[[str], str], ...] = ()
    strict: bool = False
    recorded_against: str | None = None
    shared_folder: Path | None = None
    """`None` for a folder beside the cassette."""
    keeps_shared: bool = False
    """A recording plays the shared requests that exist, and does not record them again."""

    def adding(self, prefix: str = "", /, **given: Any) -> Self:
        """Lists and `redact` add to what is here, and the others replace it. `None` changes nothing.

        An error names the option with `prefix` before it, as the user's settings spell it.
        """
        changes = present(**given)
        for name, value in changes.items():
            if name in _LISTS:
                is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes)
                parsed = map(partial(_parse, prefix + name, _LISTS[name]), value if is_list else [value])
                changes[name] = (*getattr(self, name), *parsed)
            elif name == "redact":
                if not callable(value):
                    raise InputTypeError(f"{prefix}redact must be a function of a text, not {value!r}")
                changes[name] = (*self.redact, value)
            elif name == "strict" and not isinstance(value, bool):
                raise InputTypeError(f"strict must be True or False, not {value!r}")
            elif name == "recorded_against" and str(value).partition(":")[0] not in _ORIGINS:
                raise InputError(f"{name} must be one of {_ORIGINS}, not {value!r}; details follow a colon")
        return replace(self, **changes)


def _parse(name: str, parse: Callable[[Any], Any], value: object) -> Any:
    text = value.pattern if isinstance(value, re.Pattern) and parse is re.compile else value
    if not isinstance(text, str):
        raise InputTypeError(f"{name} must be a list of strings, and holds {value!r}")
    try:
        return parse(value)
    except (ValueError, re.error) as error:
        raise InputError(f"{name}: {text!r}: {error}") from None


def project_options(config: pytest.Config) -> Options:
    """What pytest's settings give to every cassette."""
    prefix = "tokenport_cassette_"
    given = {name: config.getini(prefix + name) for name in _LISTS}
    if function := config.getini(f"{prefix}redact"):
        try:
            given["redact"] = resolve_name(function)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"{prefix}redact: cannot import {function!r}: {error}") from None
    folder = shared_folder(config) if given["shared"] else None
    return Options(strict=config.getoption("strict_cassettes"), shared_folder=folder).adding(prefix, **given)
