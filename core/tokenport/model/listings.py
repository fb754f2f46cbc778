"""What is listed for a model: its limits and its prices.

Limits come from the user, the model's server, the catalog or a default, in that order.

Prices come from the table of genai-prices, whose updater is never started. A price that the table lacks is
`None`. It is never taken to be zero, or to be some other service's.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from tokenport.catalog import first_rerouted, lookup, makers_window, suggest
from tokenport.catalog.prompt_caches import prompt_cache_for
from tokenport.catalog.rulebook import load
from tokenport.errors import UnknownModelWarning, UnsupportedError, require
from tokenport.json_values import list_or_empty, present, whole_number
from tokenport.messages import Limits, ModelInfo, Usage

# Limits

DEFAULT_LIMITS = Limits(200_000, total=200_000, source="default")

_MOST_WARNED_IDS = 10_000
_warned: dict[str, object] = {}


def look_up(
    own_catalog: Mapping[str, Limits | ModelInfo], model_id: str, platform: str | None, reroute: bool
) -> ModelInfo:
    """What an adapter's own catalog says of a model, or else the built-in one."""
    if isinstance(own := own_catalog.get(model_id), ModelInfo):
        return own
    if isinstance(own, Limits):
        return replace(lookup(model_id, platform), limits=own)
    return lookup(model_id, platform, reroute=reroute)


def default_limits(name: str, platform: str | None) -> Limits:
    """The default, or less for an open model whose own window is smaller. `name` is its `ModelInfo.id`."""
    window = min(makers_window(name, platform) or DEFAULT_LIMITS.input, DEFAULT_LIMITS.input)
    return replace(DEFAULT_LIMITS, input=window, total=window)


def known_limits(from_provider: Limits | None, info: ModelInfo, platform: str) -> Limits:
    """The provider's limits, or else the catalog's or the default."""
    known = info.limits or default_limits(info.id, platform)
    if not from_provider:
        return known
    # A provider may name only the input cap of a model whose output shares the window.
    shared = max(known.total, from_provider.input) if info.limits and known.total else None
    total, output = from_provider.total or shared, from_provider.output or known.output
    return replace(from_provider, total=total, output=output, source="provider")


def overridden(known: Limits, window: int | None) -> Limits:
    """Put in the user's figure. It cannot say whether output shares the window, and to assume so is safe."""
    return Limits(window, total=window, output=known.output, source="override") if window else known


def default_limit_advice(model_id: str, platform: str | None = None) -> str:
    nearest, assumed = suggest(model_id, platform), default_limits(lookup(model_id, platform).id, platform)
    return (
        f"the context window of {model_id!r} is unknown, so {assumed.input:,} tokens are assumed; "
        f"set context_window_limit= or base_model={f' (did you mean {nearest!r}?)' if nearest else ''}"
    )


def warn_of_default(model_id: str, platform: str | None = None) -> None:
    """Warn that the default window is in use, once for each id."""
    if len(_warned) >= _MOST_WARNED_IDS:
        _warned.clear()
    token = object()  # setdefault is atomic, so of several threads only one gets its own token back
    if _warned.setdefault(model_id, token) is token:
        warnings.warn(default_limit_advice(model_id, platform), UnknownModelWarning, stacklevel=4)


# vLLM; OpenRouter and Together; Groq; Mistral.
_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")


def served_limits(model_id: str, get: Callable[[str], Any]) -> Limits | None:
    """Ask llama.cpp or vLLM for the window that it was started with, or a host for the one that it lists.

    Args:
        model_id: The model, as the server names it.
        get: Returns the JSON at a URL relative to the server's `/v1/`, or `None` if there is no such page.

    Returns:
        The window, or `None` if the server does not say.
    """
    match get("models"):
        case {"data": [{"owned_by": "llamacpp", "meta": {"n_ctx": int(window)}}]} if window > 0:
            return Limits(window, total=window)  # with one model, it answers to any name
        case {"data": [{"owned_by": "llamacpp"}, *_]}:  # an older build, or a router of several models
            match get(f"../props?model={quote(model_id, safe='')}"):
                case {"default_generation_settings": {"n_ctx": int(window)}} if window > 0:
                    return Limits(window, total=window)
        case {"data": [*entries]} | [*entries]:
            return _listed_limits(model_id, [entry for entry in entries if isinstance(entry, dict)])
    return None


def _listed_limits(model_id: str, entries: list[dict[str, Any]]) -> Limits | None:
    # OpenRouter lists a variant such as `:free` where it differs, and not one such as `:nitro`.
    names = [model_id, model_id.partition(":")[0]] if "/" in model_id else [model_id]
    by_id = (entry for name in names for entry in entries if entry.get("id") == name)
    by_alias = (entry for name in names for entry in entries if name in _aliases(entry))
    entry = next(by_id, None) or next(by_alias, {})
    # vLLM lists a LoRA adapter without a window, and names the model that it runs on.
    parent = next((each for each in entries if each.get("id", "") == entry.get("parent")), {})
    if not (window := _first_positive(*map(entry.get, _WINDOW_KEYS), parent.get("max_model_len"))):
        return None
    usual = entry["top_provider"] if isinstance(entry.get("top_provider"), dict) else entry
    return Limits(window, total=window, output=_first_positive(usual.get("max_completion_tokens")))


def _aliases(entry: dict[str, Any]) -> list[Any]:
    return [entry.get("canonical_slug"), *list_or_empty(entry.get("aliases"))]


def _first_positive(*values: object) -> int | None:
    return next(filter(None, map(whole_number, values)), None)


# Prices

_FACTS = "prices.toml", "tokenport.model"


def list_price(usage: Usage, model_ids: Iterable[str], platform: str, *, batch: bool) -> float | None:
    """In US dollars, for the first of these ids that the table has on this platform.

    Each part of a sum is priced by itself, because a long prompt's rate goes by the size of one prompt.
    """
    model_ids, total = list(model_ids), 0.0
    for part in usage.parts:
        ids = [part.model, lookup(part.model).id] if part.model else model_ids
        prices = (_price(part, model_id, platform, batch) for model_id in ids)
        if (price := next((each for each in prices if each is not None), None)) is None:
            return None
        total += price
    return total


def _price(usage: Usage, model_id: str, platform: str, batch: bool) -> float | None:
    tier, minute = "batch" if batch else usage.service_tier, int(datetime.now(UTC).timestamp() // 60)
    listed = _listed_rates(model_id, platform, tier, usage.speed, minute)
    factor = 1 if usage.inference_geo is None else load(*_FACTS)["inference_geo"].get(usage.inference_geo)
    if listed is None or factor is None:
        return None
    prompt = max(usage.input_tokens or 0, (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0))
    rates = {}
    for name, rate in listed.items():
        passed = [tier.price for tier in getattr(rate, "tiers", ()) if prompt > tier.start]
        if passed and usage.summed:
            raise UnsupportedError(
                f"{model_id} costs more for a long prompt, and this sum does not say how long each prompt "
                "was; price each call's usage"
            )
        rates[name] = float(passed[-1] if passed else getattr(rate, "base", rate))

    # All tokens are priced as plain input or output. Each part then adds what it costs beyond that.
    millionths = prompt * rates["input"] + (usage.output_tokens or 0) * rates.setdefault("output", 0)
    for part, whole in load(*_FACTS)["part_of"].items():
        tokens = getattr(usage, f"{part}_tokens") or 0
        if tokens and whole == "cache_write" and part not in rates:  # the catalog has it as a multiple
            cache = prompt_cache_for(lookup(model_id, platform), platform)
            if part != f"cache_write_{cache.long_ttl}":
                return None
            rates[part] = rates["input"] * cache.long_write
        millionths += tokens * (rates.setdefault(part, rates[whole]) - rates[whole])
    # Sound from the cache was taken above both as sound and as a cache read.
    taken = rates["input_audio"] + rates["cache_read"] - rates["input"]
    millionths += (usage.cache_audio_read_tokens or 0) * (rates.get("cache_audio_read", taken) - taken)
    if usage.web_searches and "web_searches" not in rates:
        return None
    thousandths = (usage.web_searches or 0) * rates.get("web_searches", 0) + rates.get("requests", 0)
    return millionths / 1e6 * factor + thousandths / 1e3


@lru_cache(maxsize=256)  # the table's own pricing takes 0.4 ms a call, and a comparison makes many
def _listed_rates(
    model_id: str, platform: str, tier: str | None, speed: str | None, minute: int
) -> dict[str, Any] | None:
    """For a million tokens, or a thousand searches. Some change by date or hour, hence the `minute`."""
    table = require("genai_prices", install="genai-prices", extra="tokenport[prices]")
    service = present(service_tier=None if tier == "batch" else tier, speed=speed)
    context = service | present(processing="batch" if tier == "batch" else None)
    provider, name = _listing(model_id, platform)
    # The table has one entry for both of Google's platforms, which takes the new model's rates at a reroute.
    # Where the old model still serves, as on Vertex, its own are the rates of the day before.
    when = {}
    if provider == "google" and (since := first_rerouted(lookup(model_id, platform).id)):
        when["genai_request_timestamp"] = datetime.combine(since - timedelta(days=1), time(), UTC)
    try:
        found = table.calc_price(table.Usage(), name, provider_id=provider, price_context=context, **when)
    except LookupError:
        return None
    rates = {key.rpartition("_")[0]: rate for key, rate in present(**vars(found.model_price)).items()}
    offered = [term for variant in found.model.price_variants or () for term in variant.when.items()]
    if "input" not in rates or any(term not in offered for term in service.items()):
        return {"input": 0} if name.endswith(":free") else None
    return rates


def _listing(model_id: str, platform: str) -> tuple[str, str]:
    """The provider and the id under which the table lists a model."""
    name, _, suffix = model_id.rpartition(":")
    if platform == "huggingface":  # whose price is that of the provider in the suffix, and unknown without
        return f"huggingface_{suffix if name else 'any'}", name
    is_routed = platform == "openrouter" and suffix in load(*_FACTS)["routing_suffixes"]
    return load(*_FACTS)["providers"].get(platform, platform), name if is_routed else model_id
