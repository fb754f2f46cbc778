"""Finds the manager for each of an agent's calls, from what the framework's own model object says of itself.

An integration describes the model that it is about to call as a `CalledModel`. `Managers` places that in
the catalog, and keeps a `ContextManager` for it. A model made here is given the agent's own SDK client, or
else counts offline, so no prompt or key goes anywhere that the agent's would not.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict

from tokenport import ContextManager, Limits, Model, Offload, Store, get_model
from tokenport.catalog.ids import host_at, is_self_hosted
from tokenport.catalog.rulebook import load
from tokenport.errors import InputError, InputTypeError, UnknownModelWarning, check_optional
from tokenport.json_values import present, value_at, without
from tokenport.messages.caches import BoundedCache
from tokenport.model.counter import Rung, is_offline
from tokenport.model.listings import DEFAULT_LIMITS, served_limits
from tokenport.model.outcomes import Observer
from tokenport.model.threads import call_model
from tokenport.registry import own_spelling, split_name

_MODELS_KEPT = 64
_OLLAMA_PORT = ":11434"


class ManagerOptions(TypedDict, total=False):
    """What an integration takes in place of a manager: options of `ContextManager`, and of `Model`."""

    strategies: Iterable[Offload] | str | None
    summarizer: Model | None
    store: Store | None
    context_window_limit: int | None
    base_model: str | None
    counting: Iterable[Rung]
    on_event: Observer | None


@dataclass(frozen=True)
class CalledModel:
    """The model that a framework is about to call."""

    model_id: str
    """The id that it sends or, if it shows none, the name of its class."""
    api: str | None = None
    """The adapter that speaks its API: `openai`, `openai-chat`, `anthropic`, `bedrock` or `gemini`."""
    provider: str | None = None
    """The framework's name for who serves it, such as `google_vertexai`. The URL wins, if it shows a host."""
    url: str = ""
    """Where it is called, unless that is left to the environment."""
    clients: tuple[Any, ...] = field(default=(), compare=False)
    """The agent's own clients of that API's SDK, sync or async. Any may be `None`."""
    window: int | None = None
    """A window that the user set on it, which wins over the catalog's."""
    listed_window: int | None = None
    """The window in the framework's own tables, for a model that the catalog lacks."""


class Managers:
    """The user's manager, or else one for each model that an agent calls. Those share one store.

    Args:
        framework: The name of the framework's section in frameworks.toml.
        manager: The user's manager, if any.
        options: Or else the options from which managers are made.
    """

    def __init__(self, framework: str, manager: ContextManager | None, options: ManagerOptions) -> None:
        if unknown := options.keys() - ManagerOptions.__optional_keys__:
            known = ", ".join(ManagerOptions.__annotations__)
            raise InputTypeError(f"unknown option {min(unknown)!r}: give a manager, or any of {known}")
        self.given = check_optional(manager, ContextManager, "manager")
        if manager and options:
            raise InputError(f"{min(options)}: a manager has options of its own, so give one or the other")
        self.facts = load("frameworks.toml", "tokenport.integrations")[framework]
        # Each is used again for every model, so an iterator is read now.
        chosen = {name: tuple(each) if isinstance(each, Iterator) else each for name, each in options.items()}
        self._for_model = without(present(**chosen), "strategies", "summarizer", "store")
        self._for_manager = without(present(**chosen), *self._for_model)
        self.is_window_chosen = bool(manager or "context_window_limit" in self._for_model)
        assumed: dict[str, Any] = {"context_window_limit": DEFAULT_LIMITS.input, **self._for_model}
        self.base = manager or ContextManager(Model("unknown", **assumed), **self._for_manager)
        """Serves where no model is at hand. Making it also checks the options, before the first run."""
        self._latest = self.base
        self._for_manager["store"] = self.base.store
        # A manager is kept for what it has learned: the server's window, and the limit that a refusal named.
        # With a new one for each call, a fit of 200 messages also takes 5 times as long.
        self._placed: BoundedCache[object, tuple[CalledModel, ContextManager]] = BoundedCache(_MODELS_KEPT)
        self._warned: set[str] = set()
        self.without_tools: set[CalledModel | None] = set()
        """The models that have refused the retrieval tool, as they take no tools at all."""

    def describe(self, model: object, model_id: object, url: object = None, **known: Any) -> CalledModel:
        """Describe a model by the nearest of its classes. Names spare importing each provider's package.

        `known` holds the other fields of `CalledModel`. Any that is not `None` wins over the class's.
        """
        entries = (self.facts["classes"].get(kind.__name__) for kind in type(model).__mro__)
        entry: dict[str, Any] = next(filter(None, entries), {})
        clients = tuple(value_at(model, attribute) for attribute in entry.get("clients", ()))
        found: dict[str, Any] = {"clients": clients, "url": str(url or first_set(clients, "base_url") or "")}
        return CalledModel(str(model_id or type(model).__name__), **entry | found | present(**known))

    def manager_for(self, called: CalledModel | None) -> ContextManager:
        """The manager for this model or, with `None`, the latest. It may ask a server, so it may block."""
        if self.given or called is None:
            return self._latest
        key = called, *map(id, called.clients)  # the entry keeps the clients alive, so no id is used again
        placed = self._placed.get(key) or self._placed.put(key, (called, self._new_manager(called)))
        self._latest = placed[1]
        return placed[1]

    def _new_manager(self, called: CalledModel) -> ContextManager:
        model = _place(called, {"context_window_limit": called.window, **self._for_model})
        # A server of one's own may run a known model with far less than its window.
        source = model.limits.source
        is_unsure = source == "default" or (source == "catalog" and is_self_hosted(model.platform))
        may_tell = model.platform not in ("openai", "anthropic") and not is_offline()
        if is_unsure and may_tell and (served := _served_window(model, called.url)):
            model.context_window_limit = served.input
        elif source == "default":
            model.context_window_limit = called.listed_window or model.limits.input
            if not called.listed_window and called.model_id not in self._warned:
                self._warned.add(called.model_id)
                message = (
                    f"tokenport cannot place the agent's model {called.model_id!r}, and assumes a window of "
                    f"{model.limits.input:,} tokens. Pass the integration context_window_limit=, or "
                    "base_model= with an id from `tokenport models`, or a ContextManager for the model."
                )
                warnings.warn(message, UnknownModelWarning, stacklevel=2)
        return ContextManager(model, **self._for_manager)


def first_set(holders: Iterable[object], *paths: str) -> Any:
    """The first value that is set in these dicts or objects, at any of these paths."""
    return next(filter(None, (value_at(holder, path) for holder in holders for path in paths)), None)


def _place(called: CalledModel, options: dict[str, Any]) -> Model:
    """Our model for the framework's: by its API if that is known, or else by its provider or its id."""
    clients = {_client_option(client): client for client in called.clients if client is not None}
    # Ollama cuts a prompt that is too long in silence, so it must be known even behind a client for OpenAI.
    shown = host_at(called.url) or ("ollama" if _OLLAMA_PORT in called.url else None)
    name = own_spelling(f"{shown or called.provider}:{called.model_id}")
    host = shown or split_name(name)[0]
    offline: dict[str, Any] = {**options, "counting": ("local", "heuristic")}
    if host == "ollama":  # only our adapter for it can ask for the window
        with suppress(InputError):
            return get_model(name, base_url=called.url or None, **offline)
    if called.api:
        model = get_model(f"{called.api}:{called.model_id}", **(options | clients if clients else offline))
        # The adapter knows its maker's address and the clouds' clients, but not who is behind a proxy.
        # So a host that the catalog knows is set here, unless that adapter serves it anyway.
        if host and is_self_hosted(host) is not None and host not in (called.api.partition("-")[0], "azure"):
            model.platform = host
        elif called.url and not (host_at(called.url) or clients) and model.platform == "openai":
            model.platform = "other"
        return model
    for spelling in (name, called.model_id):
        with suppress(InputError):
            return get_model(spelling, **offline)
    # Most other providers speak Chat Completions, and the id may still show the model's family.
    model = get_model(f"openai-chat:{called.model_id}", **offline)
    model.platform = host or "other"
    return model


def _client_option(client: object) -> str:
    is_async = any(kind.__name__.startswith("Async") for kind in type(client).__mro__)
    return "async_client" if is_async else "client"


def _served_window(model: Model, url: str) -> Limits | None:
    """Ask a server such as llama.cpp, vLLM or Ollama for its window. It is sent no prompt."""
    with suppress(Exception):  # any server may be there, and its answer only spares a warning
        if model.given_client is not None:
            return served_limits(model.model_id, partial(_get, model.given_client, model.count_timeout))
        if model.platform == "ollama" or (url and hasattr(model, "base_url")):
            # With none of the agent's clients to ask through, ours goes to the same address without a key.
            # Ollama's has that address already, and needs the long timeout, as it first loads the model.
            if model.platform != "ollama":
                vars(model).update(base_url=url, timeout=model.count_timeout)
            vars(model).update(api_key_variable=None, max_retries=0)
            with model:
                return limits if (limits := model.refresh_limits()).source == "provider" else None
    return None


def _get(client: Any, timeout: float, path: str) -> Any:
    options = {"timeout": timeout, "max_retries": 0, "follow_redirects": False}
    get = partial(client.get, str(client.base_url.join(path)), cast_to=object, options=options)
    return call_model(get, get) if _client_option(client) == "async_client" else get()
