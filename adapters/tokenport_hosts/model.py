"""Models on hosts that speak Chat Completions. Each host's address and key are data, in `endpoints.toml`.

`HostedModel` needs nothing more than that data. `SelfHostedModel` adds what the servers that users run have
in common: they count prompts, and tell their window. vLLM is here, Ollama in `ollama.py`, and llama.cpp in
`tokenport_llamacpp`.
"""

import json
import os
import tomllib
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import urlsplit

import tokenport
from tokenport import AuthenticationError, InputError, InvalidRequestError, Limits, UnsupportedError
from tokenport.adapter import Body, host_at
from tokenport_openai import OpenAIChatModel

ENDPOINTS = tomllib.loads((files("tokenport_hosts") / "endpoints.toml").read_text("utf-8"))
"""Where each host's API is, and which key it takes. The file explains its fields."""

# From TokenizeChatRequest, in vLLM's entrypoints/serve/tokenize/protocol.py.
_COUNTED_BY_VLLM = frozenset(
    {"model", "messages", "tools", "chat_template", "chat_template_kwargs", "mm_processor_kwargs"}
    | {"add_generation_prompt", "continue_final_message", "add_special_tokens", "media_io_kwargs"}
)


class HostedModel(OpenAIChatModel):
    """A model on the host that a subclass names as its `platform`. Only that host's key is sent.

    Args:
        model_id: The model, as the host names it.
        base_url: Another address for the host, such as a region's or a proxy's.
        **options: Those of `Model`. `client` is an `openai.OpenAI` for the host.

    Raises:
        InputError: The address is no URL, belongs to another host, or is given beside a client.
    """

    platform = ""
    _is_self_hosted = False

    def __init__(self, model_id: str, *, base_url: str | None = None, **options: Any) -> None:
        super().__init__(model_id, **options)
        if base_url is not None and self.given_client is not None:
            raise InputError("base_url: a client has a URL of its own, so give one or the other")
        if (host := ENDPOINTS.get(self.platform)) is None:
            raise InputError(f"{type(self).__name__}: set `platform` to a host's name, or use get_model")
        place: str | None = "base_url"
        if base_url is None:
            place = _first_set(host["url_variables"])
            base_url = os.environ[place] if place else host.get("origin")
        self.base_url = None if base_url is None else self._api_url(str(base_url).strip(), place)
        needed = None if self._is_self_hosted else host["key_variables"][0]
        self.api_key_variable = _first_set(host["key_variables"]) or needed
        self.asks_for_usage = host.get("takes_stream_options", True)

    def fetch_limits(self) -> Limits | None:
        """Return the window in the host's list of models, or `None` if it gives none."""
        listed = super().fetch_limits() if ENDPOINTS[self.platform].get("lists_limits") else None
        known = self.model_info().limits
        if listed and known and known.total == listed.total:  # GPT takes less input than its listed window
            return replace(listed, input=known.input)
        return listed

    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return the host's key and address."""
        if self.base_url is None:  # the SDK would take OpenAI's
            variable = ENDPOINTS[self.platform]["url_variables"][0]
            raise AuthenticationError(f"no address: set {variable}, or give base_url=")
        return super().client_options(is_async=is_async)

    def _api_url(self, url: str, place: str | None) -> str:
        """The API's base URL, from an address that `place` (an argument or a variable) gave."""
        host, is_usable = ENDPOINTS[self.platform], False
        with suppress(ValueError):
            parts = urlsplit(url)
            is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        if not is_usable:  # not quoted, since it may hold a password
            raise InputError(f"{place}: expected a URL such as {host.get('origin') or host['example']}")
        owner, url, path = host_at(url), url.rstrip("/"), host.get("path", "/v1")
        if owner and owner != self.platform:
            raise InputError(
                f"{place}: that is an address of {owner}, which must not be sent a key for {self.platform}; "
                f"use the adapter for {owner}, or give client="
            )
        # The host's own address may come without the API's path, as its SDK takes it. A proxy's stays as is.
        is_bare = not parts.path.strip("/") and (owner or "origin" not in host)
        return url.removesuffix(path) + path if is_bare or self._is_self_hosted else url


class SelfHostedModel(HostedModel):
    """A model on a server that counts prompts, and whose window is chosen when it starts."""

    confirms_window: Literal["never", "always"] = "always"
    _is_self_hosted = True

    def count_native(self, body: Body) -> int:
        """Return the server's count, and read its window again."""
        # A restart may have changed the window. Reading it at every count also means that each count makes
        # the same requests, whatever came before, so that a cassette can replay it.
        tokens = self.count_prompt(body)
        if self.limits.source != "override":
            with suppress(tokenport.TokenportError):
                self.refresh_limits()
        return tokens

    @abstractmethod
    def count_prompt(self, body: Body) -> int:
        """Return the tokens of the prompt that the server makes of a Chat Completions body."""

    def ask(self, path: str, body: Body | None = None, *, timeout: float | None = None) -> Any:
        """Call one of the server's own endpoints, which lie beside `/v1`, without retries.

        Args:
            path: Such as `tokenize`.
            body: The JSON to post. Left out, the request is a GET.
            timeout: Seconds to wait, in place of `count_timeout`.

        Returns:
            The answer's JSON.
        """
        url = self.beside_api(path)
        options = {"timeout": timeout or self.count_timeout, "max_retries": 0}
        if body is None:
            return json.loads(self.sdk_get(url, str, **options))
        return json.loads(self.sdk_post(self.client, url, body, options))

    def beside_api(self, path: str) -> str:
        """Return the URL of one of the server's own endpoints: `http://host/tokenize` for `http://host/v1`."""
        api = self.base_url if self.given_client is None else self.given_client.base_url
        return f"{str(api).rstrip('/').removesuffix('/v1')}/{path}"


class VllmModel(SelfHostedModel):
    """A model on vLLM. It takes the options of `HostedModel`."""

    platform = "vllm"

    def count_prompt(self, body: Body) -> int:
        """Return the count from `/tokenize`."""
        if self.model_info().family == "gpt-oss":
            # vLLM generates for it with OpenAI's Harmony library, while `/tokenize` uses the chat template.
            self.refresh_limits()  # the offline count must still meet the server's window
            raise InvalidRequestError("vLLM's counter does not build gpt-oss's prompt as its replies do")
        counted = {key: value for key, value in body.items() if key in _COUNTED_BY_VLLM}
        # vLLM passes these fields to the template when it generates. `/tokenize` needs them spelled out.
        settings = {key: body[key] for key in ("reasoning_effort", "documents") if body.get(key)}
        if effort := body.get("reasoning_effort"):
            settings["enable_thinking"] = effort != "none"
        if settings:
            counted["chat_template_kwargs"] = settings | (body.get("chat_template_kwargs") or {})
        match self.ask("tokenize", counted):
            case {"count": int(tokens)}:
                return tokens
        raise UnsupportedError("the server's answer holds no count; is it vLLM?")


def _first_set(variables: Iterable[str]) -> str | None:
    return next((name for name in variables if os.environ.get(name, "").strip()), None)
