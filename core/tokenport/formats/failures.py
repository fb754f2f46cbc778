"""The one place where a provider's error becomes one of ours. Names and wordings are in failures.toml."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from tokenport import errors
from tokenport.catalog.rulebook import load
from tokenport.errors import ContextOverflowError, InvalidRequestError, ProviderError, RateLimitError
from tokenport.json_values import as_list
from tokenport.messages import JsonObject, parse_frozen
from tokenport.secrets import hide_credentials

_MAX_MESSAGE_LENGTH = 2000
_MAX_READ = 20_000  # an error may quote the whole prompt
_MAX_DEPTH = _MAX_LISTED = 8

# A rounded figure, such as 128K or 1.5M, is not read, since its digits alone would pass for a tiny limit.
_NUMBER = r"(\d(?:,?\d){0,15})(?!,?\d|(?:\.\d+)? ?(?:k|m|thousand|million)\b)"
_STATUS_KEYS = ("code", "status", "status_code")
_NAME_KEYS = ("code", "type", "status", "reason", "error_type")
_MESSAGE_KEYS = ("message", "error", "detail", "msg", "status_msg", "raw")
_WRAPPER_KEYS = ("error", "errors", "message", "detail", "details", "metadata", "raw", "innererror")
# Some gateways give an error with no wrapper. A reply has other keys than these.
_BARE_ERROR_KEYS = frozenset({*_STATUS_KEYS, *_MESSAGE_KEYS, "request_id", "data", "body"})
_REQUESTS_FAULT = (400, 413, 422, 429)
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
# One term of a duration. Go writes "1h2m3.5s", and prose "2 days, 3 hours and 5 minutes".
_TERM = r"(\d{1,9}(?:\.\d+)?) ?(ms|mil|s|m|h|d)(?:lisecond|ec|econd|in|inute|r|our|ay)?s?(?![a-z])"
_DURATION = rf"(?:{_TERM},? ?(?:and )?)+"
_EARLIEST_UNIX_TIME = 1e9  # in 2001. No one asks for a wait of so many seconds


class _MediaLimitError(errors.RequestTooLargeError, InvalidRequestError):
    """Too many or too large images or documents. The request is invalid, and less media mends it."""


def provider_error(
    message: str,
    *,
    status: int | None = None,
    code: str | None = None,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    key: str | None = None,
) -> ProviderError:
    """Classify a provider's error.

    Args:
        message: What the provider said. The messages in `body` are added to it, so it may be empty.
        status: The HTTP status. Leave it out for an error in mid-stream.
        code: The provider's name for the error, where `body` does not hold it.
        body: The error's JSON, parsed or as text. An error that a gateway wraps in it is read too.
        headers: The response's headers, which may say how long to wait.
        key: The credential that was sent. It is removed from the message, with anything else like a key.

    Returns:
        The exception to raise, with an overflow's figures or a rate limit's wait where they are given.
    """
    if status is not None and 300 <= status < 400:
        advice = "which was not followed, as the key would go with it; set the base URL to its target"
        return errors.UnavailableError(f"the server answered {status}, a redirect, {advice}", status=status)
    layers = list(_layers(body)) or list(_layers(message))
    codes = map(str, _values(layers, *_STATUS_KEYS))
    stated = [int(each) for each in codes if re.fullmatch(r"[45]\d\d", each)]
    if status is None or status < 400:
        status = next(iter(stated), None)
    # A gateway may answer 500 for a refusal that is the request's own fault.
    wrapped = next((each for each in stated if each in _REQUESTS_FAULT and (status or 0) >= 500), None)
    names = " ".join(name for name in (code, *_values(layers, *_NAME_KEYS)) if isinstance(name, str))
    text = _all_messages(message, layers)
    detailed = _first_match("error_codes", str(_values(layers, "error_code")))
    kind = detailed or _classify(text, wrapped or status, names)
    shown = " ".join(hide_credentials(text, key).split())[:_MAX_MESSAGE_LENGTH]
    shown = shown or hide_credentials(f"the provider gave no reason ({names or status or 'no status'})", key)
    if kind is ContextOverflowError:
        size = _figure(_values(layers, "n_prompt_tokens"), "input_tokens", text)
        limit = _figure(_values(layers, "n_ctx"), "limit", text)
        return ContextOverflowError(shown, status=status, input_tokens=size, limit=limit)
    error = kind(shown, status=status)
    if isinstance(error, RateLimitError | errors.UnavailableError):
        error.retry_after = _retry_after(headers or {}, layers, text)
    return error


def raise_if_failure(body: JsonObject) -> None:
    """Raise the error that a reply, a choice or a stream's event holds, although its status is 200."""
    match body:
        case {"error": error} if error:
            raise provider_error("", body=body if isinstance(error, str) else error)
        case {"type": "error"} | {"object": "error"} | {"success": False}:
            raise provider_error("", body=body)
        case {"base_resp": {"status_code": int(code)} as outcome} if code:  # MiniMax
            raise provider_error("", body=outcome)
        case {"message": str()} | {"msg": str()} | {"detail": _} if body.keys() <= _BARE_ERROR_KEYS:
            raise provider_error("", body=body)


def as_counter_error(error: Exception) -> Exception:
    """Tell a counter that will never count for this model from one that refused a request."""
    if not isinstance(error, ProviderError):
        return error
    names_model = re.search("model|deployment", str(error), re.IGNORECASE)
    if error.status in (405, 501) or (isinstance(error, errors.ModelNotFoundError) and not names_model):
        unsupported = errors.UnsupportedError(f"the server has no counting endpoint: {error}")
    elif "support counting tokens" in str(error):  # Bedrock's 400, through either SDK
        unsupported = errors.UnsupportedError(str(error))
    else:
        return error
    unsupported.__cause__ = error.__cause__
    return unsupported


def _rules() -> dict[str, Any]:
    return load("failures.toml", "tokenport.formats")


def _layers(value: Any, depth: int = 0) -> Iterator[JsonObject]:
    """An error's objects, from the outermost in. A gateway nests its upstream's error, often as JSON text."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        value = parse_frozen(value) if value.lstrip().startswith(("{", "[")) else None
    for layer in as_list(value)[:_MAX_LISTED]:
        if isinstance(layer, Mapping) and depth < _MAX_DEPTH:
            yield layer
            for inner in _values([layer], *_WRAPPER_KEYS):
                yield from _layers(inner, depth + 1)


def _values(layers: Iterable[JsonObject], *keys: str) -> list[Any]:
    return [layer[key] for layer in layers for key in keys if layer.get(key) is not None]


def _all_messages(message: str, layers: list[JsonObject]) -> str:
    """Each layer's message once. A text that is itself a layer is left out, since its own message follows."""
    found = _values(layers, *_MESSAGE_KEYS)
    found += [each for each in _values(layers, "param") if " " in str(each)]  # Xiaomi gives its reason there
    found += [f"at {'.'.join(map(str, as_list(place)))}" for place in _values(layers, "loc")[:1]]
    texts = [each for each in (message, *found) if isinstance(each, str) and not any(_layers(each))]
    whole = ""
    for text in texts or [message]:
        if text not in whole:
            whole += f": {text}" if whole else text
    return whole


def _classify(text: str, status: int | None, names: str) -> type[ProviderError]:
    """An error's kind, from its wording, its names and its status, which often disagree."""
    named, worded = _first_match("names", names), _first_match("wordings", text)
    by_status = getattr(errors, _rules()["statuses"].get(str(status), ""), None)
    if status in (403, 404) and _first_match("about_one_request", text):
        return InvalidRequestError
    # Throttling often speaks of too many tokens, and shortening the history would not help.
    if RateLimitError in (by_status, named):
        return RateLimitError
    if named is ContextOverflowError:
        return named
    if worded is RateLimitError or (worded is ContextOverflowError and status not in (401, 403)):
        return worded
    if status in (401, 403, 413):
        named = worded = None
    elif status is not None and (status >= 500 or named is InvalidRequestError):
        named = None  # the status says more than the name
    usual = errors.UnavailableError if status is None or status >= 500 else InvalidRequestError
    return worded or named or by_status or usual


def _first_match(table: str, text: str) -> type[ProviderError] | None:
    """The first exception in a table of failures.toml that has a pattern for the text."""
    text = text[:_MAX_READ]
    found = (name for name, each in _rules()[table].items() if re.search("|".join(each), text, re.IGNORECASE))
    name = next(found, "")
    return _MediaLimitError if name == "MediaLimitError" else getattr(errors, name, None)


def _figure(stated: list[Any], name: str, text: str) -> int | None:
    """An overflow's size or limit: the one `stated` in a field, or else the first that the message gives."""
    patterns = (pattern.replace("#", _NUMBER) for pattern in _rules()["figures"][name])
    found = (re.search(pattern, text[:_MAX_READ], re.IGNORECASE) for pattern in patterns)
    figures = (*stated, *(int(match[1].replace(",", "")) for match in found if match))
    return next((figure for figure in figures if isinstance(figure, int)), None)


def _retry_after(headers: Mapping[str, str], layers: list[JsonObject], text: str) -> float | None:
    """The seconds to wait: as a header, a field or the message asks, or else until the spent limits reset."""
    waits = _rules()["waits"]
    # OpenRouter repeats the headers in the error's body.
    sent = (each for each in (*_values(layers, "headers"), headers) if hasattr(each, "items"))
    found = {name.lower(): str(value) for each in sent for name, value in each.items()}
    phrase = rf"(?:{'|'.join(waits['phrases'])}) ({_DURATION})"
    asked = [
        *(_seconds(found[name] + unit) for name, unit in waits["headers"].items() if name in found),
        *(_seconds(str(each)) for each in _values(layers, *waits["fields"])),
        *(_seconds(match[1]) for match in re.finditer(phrase, text[:_MAX_READ].lower())),
    ]
    # Each limit has a pair of headers, such as `x-ratelimit-remaining-tokens` and `x-ratelimit-reset-tokens`.
    spent = (name for name, value in found.items() if re.search("ratelimit.*remain", name) and value == "0")
    resets = (_seconds(found.get(name.replace("remaining", "reset"), "")) for name in spent)
    asked.append(max(filter(None, resets), default=None))
    return next((seconds for seconds in asked if seconds is not None), None)


def _seconds(wait: str) -> float | None:
    """A number of seconds, a duration such as `1m2.5s`, or the time left until a Unix time or a date."""
    from email.utils import parsedate_to_datetime

    if re.fullmatch(_DURATION, wait := wait.strip()):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, wait))
    if re.fullmatch(r"\d{1,13}(\.\d+)?", wait):
        seconds = float(wait) / (1000 if float(wait) > 1000 * _EARLIEST_UNIX_TIME else 1)
        return seconds if seconds < _EARLIEST_UNIX_TIME else max(0.0, seconds - time.time())
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return max(0.0, parse(wait).timestamp() - time.time())
    return None
