"""Other hosts' ids and limits, from LiteLLM's table and that of genai-prices."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from scripts.catalog.limits import TEXT_MODES, Row, has_limits, limits_of
from tokenport.catalog.ids import family_and_version, home_of, parse
from tokenport.catalog.models import table

_SAME_NAME = ("azure", "baseten", "cerebras", "dashscope", "databricks", "deepseek", "groq", "mistral")
LITELLM_HOSTS = {name: name for name in (*_SAME_NAME, "moonshot", "ollama", "openrouter", "xai", "zai")} | {
    "azure_ai": "azure",
    "fireworks_ai": "fireworks",
    "together_ai": "together",
    "xiaomi_mimo": "xiaomi",
}
PRICES_HOSTS = {name: name for name in (*_SAME_NAME, "fireworks", "openrouter", "together", "zai")} | {
    "moonshotai": "moonshot",
    "x-ai": "xai",
}
# A request's output limit is lowered to the catalog's, and for the other hosts LiteLLM's is often a filler.
_TRUSTED_OUTPUT = {"azure", "cerebras", "dashscope", "deepseek", "groq", "moonshot", "xai", "zai"}
_NOT_TEXT = r"whisper|orpheus|transcribe|-tts|-ocr|flux|rerank|voice"

Listing = Iterator[tuple[str, str, Row]]
"""Hosts, their own ids and the limits there."""


def host_and_id(key: str, listed: dict[str, Any]) -> tuple[str, str] | None:
    """The host of a row in LiteLLM's table, and the id that it takes."""
    provider = listed.get("litellm_provider") or ""
    if provider.startswith("vertex_ai"):
        return "vertex", key.rpartition("/")[2]
    host, model_id = LITELLM_HOSTS.get(provider), key.removeprefix(f"{provider}/")
    is_own_id = {
        "azure": "/" not in model_id,  # the others are prices by region
        "fireworks": model_id.startswith("accounts/"),
        "ollama": model_id.endswith("cloud"),  # on one's own server, the window is a setting
        "together": "/" in model_id,
    }
    return (host, model_id) if host and is_own_id.get(host, True) else None


def from_litellm(source: dict[str, Any], *, is_current: bool) -> Listing:
    for key, listed in source.items():
        if has_limits(listed) and listed.get("mode") in TEXT_MODES and (found := host_and_id(key, listed)):
            host, model_id = found
            row = limits_of("", parse(model_id).name, listed)
            if not (is_current and host in _TRUSTED_OUTPUT and row.get("output", 0) < row["input"]):
                row.pop("output", None)
            yield host, model_id, row


def from_prices(providers: Iterable[Any]) -> Listing:
    routed: dict[str, int] = {}
    for provider in providers:
        host, _, upstream = provider.id.partition("_")
        for model in provider.models:
            if not (window := model.context_window):
                continue
            if host == "huggingface":
                yield host, f"{model.id}:{upstream}", {"input": window, "total": window}
                routed[model.id] = min(window, routed.get(model.id, window))
            elif host in PRICES_HOSTS:
                clauses = getattr(model.match, "or_", [model.match])
                names = [model.id] * model.is_match(model.id) + [
                    c.equals for c in clauses if hasattr(c, "equals")
                ]
                row = {"input": window} if "embed" in model.id else {"input": window, "total": window}
                yield from ((PRICES_HOSTS[host], name, row) for name in names)
    # Without a provider's name, Hugging Face's router may choose any of them.
    yield from (("huggingface", name, {"input": least, "total": least}) for name, least in routed.items())


def merge(*listings: Iterable[tuple[str, str, Row]]) -> dict[str, dict[str, Row]]:
    """The first listing that has an id gives its limits."""
    hosts: dict[str, dict[str, tuple[str, Row]]] = defaultdict(dict)
    for listing in listings:
        for host, model_id, row in listing:
            if not re.search(_NOT_TEXT, model_id.lower()) and (
                corrected := _within_maker_s(host, model_id, row)
            ):
                hosts[host].setdefault(model_id.lower(), (model_id, corrected))
    return {host: dict(hosts[host][key] for key in sorted(hosts[host])) for host in sorted(hosts)}


def _within_maker_s(host: str, model_id: str, row: Row) -> Row | None:
    """A host may give a closed model less room than its maker, but a larger figure is not an input cap."""
    spelling = parse(model_id)
    family = family_and_version(spelling.name)[0]
    if (home := home_of(family)) is None or family == "gpt-oss":
        return row
    if host == "vertex":
        return None  # limits.json has these
    if not (snapshots := table(home).get(spelling.name)):
        return row
    own = snapshots.get(spelling.snapshot, snapshots[""]).limits
    figures = {key: value for key in ("input", "total", "output") if (value := getattr(own, key))}
    return figures if row["input"] >= own.input else figures | row
