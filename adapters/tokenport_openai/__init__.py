"""OpenAI's Responses and Chat Completions APIs, at OpenAI, on Azure or on a compatible server.

`SdkModel` makes the calls. The hosts in `tokenport_hosts` are subclasses of `OpenAIChatModel`.
"""

import os
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar
from urllib.parse import urlsplit

from tokenport import AuthenticationError, ContextOverflowError, InvalidRequestError, Limits, adapter
from tokenport.adapter import Body, Format, SdkModel, host_at, read_key, served_limits

__all__ = ["OpenAIChatModel", "OpenAIModel"]

_OPENAI_DOMAINS = (".openai.com", ".azure.com", ".azure.us", ".azure.cn", ".cognitive.microsoft.com")
_OLLAMAS_LEAST_WINDOW = 2_048  # unless its user chose a smaller one
_LEAST_SHARE_READ = 0.9  # its own templates differ a little from those that we count by


class _OpenAISdkModel(SdkModel):
    """What the two APIs share. They differ in their format and their path."""

    base_url: str | None = None
    """In a subclass: another provider's URL. None of OpenAI's keys or headers is sent there."""
    api_key_variable: str | None = None
    """In a subclass: the environment variable that holds the key. A local server may need none."""

    asks_for_usage = False
    """Whether a stream must ask for its usage, with `stream_options`."""

    sdk_name = "openai"
    client_class = "OpenAI"
    _path: ClassVar[str]

    @cached_property
    def platform(self) -> str:  # type: ignore[override]
        """Who serves the model, as the client's class or base URL shows."""
        if self.given_client is None:
            url = self.base_url or os.environ.get("OPENAI_BASE_URL")
        elif any("AzureOpenAI" in each.__name__ for each in type(self.given_client).__mro__):
            return "openai"
        else:
            url = str(self.given_client.base_url)
        if not url or (urlsplit(url).hostname or "").endswith(_OPENAI_DOMAINS):
            return "openai"
        return host_at(url) or "other"

    @property
    def request_options(self) -> dict[str, Any]:
        """`security` is as in the SDK's methods. Without it, a client with only an admin key sends that."""
        return super().request_options | {"security": {"bearer_auth": True}}

    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return the key from the environment and, for another provider, its address."""
        variable = self.api_key_variable or ("OPENAI_API_KEY" if self.base_url is None else None)
        key = read_key(variable) if variable else "none"  # the SDK wants a key even where the server does not
        if not key and find_spec("openai"):
            raise AuthenticationError(f"no key: set {variable}, or give client=")
        if self.base_url is None:
            return {"api_key": key}
        # The SDK takes these headers from OPENAI_ variables, and they are for OpenAI alone.
        names = ["OpenAI-Organization", "OpenAI-Project", *self.without_custom_headers()]
        headers = {name: self.sdk.omit for name in names if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {key}"
        return {"api_key": key, "base_url": self.base_url, "default_headers": headers}

    def generation_request(self, body: Body, *, stream: bool) -> tuple[str, Body, dict[str, Any]]:
        """Return this API's path, and the body with `stream_options` only where they belong."""
        wire = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
        usual = {"include_usage": True} if self.asks_for_usage else None
        if stream and (chosen := body.get("stream_options", usual)) is not None:
            wire["stream_options"] = chosen
        return self._path, wire, {}

    def fetch_limits(self) -> Limits | None:
        """OpenAI and Azure publish no limits, so only other servers are asked."""
        return None if self.platform == "openai" else served_limits(self.model_id, self.get_if_found)


class OpenAIChatModel(_OpenAISdkModel):
    """The Chat Completions API, which has no counter. Subclass it for an OpenAI-compatible provider.

    It takes the options of `Model`. `client` is an `openai.OpenAI` or an `openai.AzureOpenAI`.
    """

    format: Format = adapter.OPENAI_CHAT
    _path = "/chat/completions"
    asks_for_usage = True

    def checked(self, body: Body, answer: Any) -> Any:
        """Raise for a prompt that Ollama cut to its window, which it answers as if nothing had happened."""
        match answer:
            case {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": int(read)}}:
                count = self.count_tokens(body)
                if read < _LEAST_SHARE_READ * count.low and count.low > _OLLAMAS_LEAST_WINDOW:
                    raise ContextOverflowError(
                        f"Ollama read only {read:,} of about {int(count):,} tokens, and dropped the rest; "
                        f"use get_model('ollama:{self.model_id}', num_ctx=...), which knows its window",
                        input_tokens=int(count),
                    )
        return answer


class OpenAIModel(_OpenAISdkModel):
    """The Responses API.

    It takes the options of `Model`. `client` is an `openai.OpenAI` or an `openai.AzureOpenAI`.
    """

    format = adapter.OPENAI_RESPONSES
    _path = "/responses"

    def count_native(self, body: Body) -> int:
        """Return the count from `/responses/input_tokens`, which is asked without retries."""
        return self.read_count(self._count_call(self.client, body))

    async def acount_native(self, body: Body) -> int:
        """As `count_native`, through the async client."""
        return self.read_count(await self._count_call(self.async_client, body))

    def _count_call(self, client: Any, body: Body) -> Any:
        from openai.types.responses import InputTokenCountParams

        if body.get("prompt"):
            raise InvalidRequestError("OpenAI's counter does not take a stored prompt")
        # The counter takes fewer fields than a generation does, and each release of the SDK lists them.
        counted = {key: value for key, value in body.items() if key in InputTokenCountParams.__annotations__}
        options = {"timeout": self.count_timeout, "max_retries": 0}
        return self.sdk_post(client, "/responses/input_tokens", counted, options)
