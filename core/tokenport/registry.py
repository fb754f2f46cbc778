"""Finds the adapter for a model's name, and the names that match a query.

Adapters are entry points, each imported only when asked for.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from inspect import getfullargspec
from typing import TYPE_CHECKING, Any

from tokenport.catalog import adapter_for, hosted_models, known_models, lookup, suggest
from tokenport.catalog.ids import through_gateway
from tokenport.catalog.rulebook import load
from tokenport.errors import InputError, InputTypeError, PluginError, check_optional, check_type
from tokenport.messages import Limits, ModelInfo
from tokenport.model import Model, counter_of

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "tokenport.adapters"


def get_model(name: str, **options: Any) -> Model:
    """Return the model for `adapter:model-id`, or for a bare id that the catalog can place.

    Args:
        name: Such as `anthropic:claude-opus-5-5` or `claude-opus-5-5`. It may be spelled as for LiteLLM,
            LangChain, Pydantic AI or the OpenAI Agents SDK: `anthropic/...`, `google_genai:...`.
        **options: For the adapter: those of `Model`, and any of its own.

    Returns:
        A new model. Nothing is contacted, and no SDK is imported.

    Raises:
        InputError: No adapter serves the name, or an option is unknown or wrong.
        PluginError: The adapter is installed twice, or fails to load.

    Example:
        >>> get_model("anthropic:claude-haiku-4-5").context_window_limit
        200000
    """
    name = own_spelling(check_type(name, str, "model").strip())
    prefix, model_id = split_name(name)
    if not (adapter := prefix or adapter_for(name)):
        raise InputError(_no_adapter(name))
    if base_model := check_optional(options.get("base_model"), str, "base_model"):
        options["base_model"] = base_model = _without_prefix(base_model)
    kind = load_adapter(adapter, base_model or model_id)
    try:
        return kind(model_id, **options)
    except TypeError as error:
        unknown = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if not (unknown and unknown[1] in options):
            raise
        constructors = (vars(each)["__init__"] for each in kind.__mro__[:-1] if "__init__" in vars(each))
        known = dict.fromkeys(name for each in constructors for name in getfullargspec(each).kwonlyargs)
        raise InputTypeError(
            f"unknown option {unknown[1]!r}: {adapter} takes {', '.join(known)}. "
            "Keys, URLs and regions go in the environment, or in client="
        ) from None


def adapter_names() -> list[str]:
    """The providers and plug-ins, and then the hosts."""
    names = (name for name in _entry_points() if not _variant_of(name))
    return sorted(names, key=lambda name: (not is_taken(name), name))


def is_taken(name: str) -> bool:
    """Whether a new plug-in of this name would clash with an installed adapter. It may replace a host's."""
    return not all(map(_is_builtin_host, _entry_points().get(name, ())))


def load_adapter(name: str, model_id: str | None = None) -> type[Model]:
    """The adapter's class. Its package may register another for one family of models, as `vertex.claude`."""
    entries = _entry_points()[name]
    # A plug-in for a host such as Groq takes the place of our generic adapter. Any other clash is an error.
    entry, *rivals = [each for each in entries if not _is_builtin_host(each)] or entries
    if rivals:
        owners = " and ".join(sorted(_owner(each) for each in (entry, *rivals)))
        raise PluginError(f"the adapter {name!r} is registered by {owners}; uninstall all but one")
    if model_id and any(_variant_of(each) == name for each in _entry_points()):
        variants = _entry_points().get(f"{name}.{lookup(model_id, name).family}", ())
        entry = next((each for each in variants if _distribution(each) == _distribution(entry)), entry)
    try:
        adapter = entry.load()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise PluginError(f"the adapter {name!r} from {_owner(entry)} failed to load: {cause}") from error
    if not (isinstance(adapter, type) and issubclass(adapter, Model)):
        raise PluginError(f"the adapter {name!r} from {_owner(entry)} is not a subclass of tokenport.Model")
    return adapter


@cache  # installed packages' metadata is read once, like a data file
def _entry_points() -> dict[str, list["EntryPoint"]]:
    from importlib.metadata import entry_points

    by_name: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        by_name.setdefault(entry.name.lower(), []).append(entry)
    return by_name


def split_name(name: str) -> tuple[str | None, str]:
    """The adapter and the id. Ids hold colons too (`...-v1:0`, ARNs), so a prefix is a registered name."""
    prefix, colon, model_id = name.partition(":")
    adapter = prefix.strip().lower()
    return (adapter, model_id.strip()) if colon and adapter in _entry_points() else (None, name)


def own_spelling(name: str) -> str:
    """A framework's name for a model as `adapter:model-id`. Any other name comes back as it is.

    This is for a name that a user chose. In a request's body, `anthropic/...` is a gateway's own id.
    """
    if split_name(name)[0]:  # a plug-in's name wins over a framework's
        return name
    for pattern, replacement in load("framework_ids.toml", "tokenport")["rewrites"]:
        name = re.sub(f"^(?:{pattern})", replacement, name, flags=re.IGNORECASE)
    return name


def _without_prefix(base_model: str) -> str:
    """Ollama's `mistral:7b` is one name, though it starts with an adapter's."""
    model_id = split_name(own_spelling(base_model))[1]
    is_tag = model_id != base_model and re.fullmatch(r"latest|instruct|text|v?\d[^/]*", model_id)
    return base_model if is_tag else model_id


def _is_builtin_host(entry: "EntryPoint") -> bool:
    return entry.module.partition(".")[0] == "tokenport_hosts"


def _variant_of(name: str) -> str | None:
    adapter, dot, _ = name.partition(".")
    return adapter if dot and adapter in _entry_points() else None


def _distribution(entry: "EntryPoint") -> str | None:
    return entry.dist.name if entry.dist else None


def _owner(entry: "EntryPoint") -> str:
    return f"{entry.dist.name} ({entry.value})" if entry.dist else entry.value


def _no_adapter(name: str) -> str:
    from difflib import get_close_matches

    prefix, colon, model_id = name.partition(":")
    names = adapter_names()
    if through_gateway(name):  # as OpenRouter spells it, or as hosts name open weights
        problem = f"{name!r} does not say which host serves it"
        nearest = f"openrouter:{name}" if lookup(name, "openrouter").limits and name.count("/") == 1 else None
    elif colon:
        problem = f"unknown adapter {prefix!r}"
        nearest = next((f"{each}:{model_id}" for each in get_close_matches(prefix.lower(), names)), None)
    else:
        problem, nearest = f"unknown model {name!r}", suggest(name)
    advice = f"did you mean {nearest!r}? Otherwise write" if nearest else "write"
    return f"{problem}: {advice} ADAPTER:MODEL, where ADAPTER is one of {', '.join(names)}"


# Looking for models

Listed = dict[str, tuple[ModelInfo, Limits]]
"""By the name to give to `get_model`."""


def model_named(query: str) -> Listed:
    """The model that the query names in full, in whatever spelling, if there is one."""
    ids = query, lookup(query).id  # the second is for a gateway's spelling
    with_adapters = (f"{adapter}:{each}" for each in ids if (adapter := adapter_for(each)))
    name = query if split_name(query)[0] else next(with_adapters, "")
    if not name.partition(":")[2].strip() or (model := get_model(name)).limits.source == "default":
        return {}
    return {name: (counter_of(model).target.info, model.limits)}


def models_matching(query: str, warn: Callable[[str], None]) -> Listed:
    """The matching models of the catalog and of the installed adapters' own, which win."""
    own, found = {}, {}
    for adapter in adapter_names():
        try:
            own[adapter] = load_adapter(adapter).catalog
        except PluginError as error:
            warn(str(error))
    taken = set(filter(is_taken, own))  # a plug-in that replaces a host's adapter has its own ids and limits
    names = [(adapter, info.id) for adapter, info in known_models()]
    names += [(host, model_id) for host, model_id in hosted_models() if host not in taken]
    names += [(adapter, model_id) for adapter in own for model_id in own[adapter]]
    for adapter, model_id in names:
        if adapter in own and _matches(query, name := f"{adapter}:{model_id}"):
            platform = adapter.removesuffix("-chat")
            known = own[adapter].get(model_id) or lookup(model_id, platform, reroute=True)
            info = known if isinstance(known, ModelInfo) else replace(lookup(model_id), limits=known)
            if info.limits:
                found[name] = info, info.limits
    return found


def _matches(query: str, name: str) -> bool:
    """Every word is in the name. `4.5` finds `4-5`, as providers write versions both ways."""
    name = re.sub(r"[._]", "-", name.lower())
    return all(word in name for word in re.sub(r"[._]", "-", query.lower()).split())
