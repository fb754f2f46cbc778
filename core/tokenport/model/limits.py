"""Where a model's limits come from: the user, its server, the catalog or a default."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tokenport.catalog import lookup, makers_window, suggest
from tokenport.errors import UnknownModelWarning
from tokenport.messages import Limits, ModelInfo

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
    aliases = entry.get("aliases")
    return [entry.get("canonical_slug"), *(aliases if isinstance(aliases, list) else ())]


def _first_positive(*values: object) -> int | None:
    return next((value for value in values if type(value) is int and value > 0), None)
