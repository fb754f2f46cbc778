"""Reads the usage that a provider or a framework reported, and saves it in a framework's message."""

from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any

from tokenport.catalog.rulebook import load
from tokenport.errors import InputError
from tokenport.formats import FORMATS, Format, format_named
from tokenport.formats.fields import Fields, plain
from tokenport.formats.replies import USAGE_KEYS, usage_from, with_billed_apart
from tokenport.json_values import dict_or_empty, present, whole_number
from tokenport.messages import JsonObject, Message, Reasoning, Usage, UsageBasis, serialize
from tokenport.reading.detection import either, formats_by

USAGE_KEY = "tokenport"
"""The key, in the metadata of a framework's reply, under which an integration keeps `usage_record`."""
_USAGE_VERSION = 1
_FRAMEWORK_KEYS = frozenset(
    {"input_token_details", "output_token_details", "cache_read_tokens", "cache_write_tokens", "requests"}
)


def read_usage(raw: Any, format: str | Format | None = None) -> Usage | None:
    """Read the usage that a provider reported.

    Args:
        raw: A whole reply, a stream's event or a usage object, as a dict or as the SDK's own object.
            The usage of LangChain, Strands, Pydantic AI and the OpenAI Agents SDK is read too.
        format: A format or its name. It is detected if it is left out.

    Returns:
        The usage, or `None` if the provider reported none.

    Raises:
        InputError: `raw` is none of these, or is in another format than the one named.

    Example:
        >>> from tokenport import read_usage
        >>> usage = read_usage({"input_tokens": 10, "cache_read_input_tokens": 900, "output_tokens": 5})
        >>> usage.input_tokens, usage.cache_read_tokens
        (910, 900)
    """
    named = None if format is None else format_named(format)
    if raw is None:
        return None
    if named is not None and FORMATS.get(named.name) is not named:
        return named.read_usage(raw)
    body = Fields(plain(vars(raw) if is_dataclass(raw) else raw, "usage"), "usage").source
    for path in formats_by("usage_paths"):  # a stream's event may wrap the reply in one more object
        wrapper, _, key = path.rpartition(".")
        if not body.get("usage") and key in dict_or_empty(body.get(wrapper)):
            body = present(service_tier=body.get("service_tier")) | body[wrapper]  # Groq's tier is outside
    holder = next((key for key in USAGE_KEYS if key in body), None)
    figures = Fields(body if holder is None else body[holder] or {}, "usage").source
    if not _FRAMEWORK_KEYS.isdisjoint(figures):
        return _read_framework_usage(Fields(figures, "usage"))
    possible = _formats_of(figures)
    usual = [formats_by("usual_reply_keys").get(key, frozenset()) for key in (*body, *figures)]
    if not possible:
        if holder is None and body and not any(usual) and "type" not in body:
            raise InputError("usage: expected a provider's reply or its usage object, and found neither")
        return None
    if named is not None and named.name not in possible:
        raise InputError(f"usage: this belongs to {either(possible)}, but it is read as {named.name}")
    format = named or FORMATS[max(possible, key=lambda name: sum(name in each for each in usual))]
    return format.read_usage(body)


def _read_framework_usage(figures: Fields) -> Usage | None:
    """The usage of LangChain, Pydantic AI or the OpenAI Agents SDK. In all three the input is the whole."""
    paths = load("usage.toml", "tokenport.formats")["frameworks"]
    counts = {name: figures.figure(*paths[name]) for name in paths}
    # LangChain puts zero for Claude's cache writes where it has them by lifetime.
    lifetimes = (f"input_token_details.ephemeral_{ttl}_input_tokens" for ttl in ("5m", "1h"))
    counts["written"] = sum(figures.figure(path) or 0 for path in lifetimes) or counts["written"]
    usage = with_billed_apart(usage_from(**counts), figures.source)
    return replace(usage, summed=True) if usage and (figures.count("requests") or 0) > 1 else usage


def _formats_of(figures: JsonObject) -> list[str]:
    """The formats that these figures could be in. Gateways mix keys, so the key that fewest have decides."""
    found = [formats for key, formats in formats_by("usage_keys").items() if figures.get(key) is not None]
    return [name for name in FORMATS if name in min(found, key=len, default=())]


def usage_record(reply: Message) -> dict[str, Any]:
    """What `Model.attach_usage` added to a reply, as JSON to save with a framework's own message."""
    return {
        "version": _USAGE_VERSION,
        "usage": serialize.encode(reply.usage),
        "basis": serialize.encode(reply.basis),
        "reasoning_tokens": [block.tokens for block in reply.content if isinstance(block, Reasoning)],
    }


def with_usage(reply: Message, record: Any) -> Message:
    """Give a reply its recorded usage. A record that cannot be read only means that it is counted afresh."""
    match record:
        case {"version": 1, "usage": usage, "basis": basis, "reasoning_tokens": [*sizes]}:
            with suppress(InputError):
                usage, basis = serialize.decode([usage, basis], USAGE_KEY)
            if reply.role == "assistant" and isinstance(usage, Usage) and isinstance(basis, UsageBasis):
                tokens = map(whole_number, sizes)
                content = (
                    replace(block, tokens=next(tokens, None)) if isinstance(block, Reasoning) else block
                    for block in reply.content
                )
                return replace(reply, content=tuple(content), usage=usage, basis=basis)
    return reply
