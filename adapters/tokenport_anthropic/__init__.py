"""Claude through Anthropic's SDK: at Anthropic, on a cloud, or on a server that speaks the Messages API.

`SdkModel` makes the calls. Unlike `messages.create`, it sends a large `max_tokens` without a stream.
"""

import os
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import tokenport
from tokenport import AuthenticationError, InputError, InvalidRequestError, Limits, UnsupportedError, adapter
from tokenport.adapter import Body, JsonObject, ModelInfo, Retirement, SdkModel, Traits, host_at, read_key
from tokenport_gemini import google_credentials

__all__ = ["AnthropicModel", "FoundryClaudeModel", "VertexClaudeModel"]

# A request with one of these goes to the beta endpoint.
_BETA_FIELDS = frozenset(
    {"billing_policy", "compaction", "context_management", "mcp_servers", "resumption", "thread"}
    | {"fallbacks", "fallback_credit_token", "server_timeout_minutes"}
)
_HEADER_FIELDS = {"user_profile_id": "anthropic-user-profile-id", "workspace_id": "anthropic-workspace-id"}
# The SDK lists `mcp_servers` too, but the counter answers it with a 400 (Pydantic AI, checked on 2026-10-27).
_COUNTED_FIELDS = frozenset(
    {"model", "messages", "system", "tools", "tool_choice"}
    | {"thinking", "output_config", "cache_control", "speed"}
    | {"billing_policy", "compaction", "context_management", "resumption"}
    | {"betas", "anthropic_beta", "anthropic_version", *_HEADER_FIELDS}
)
_SERVER_TOOLS = ("web_search_", "web_fetch_", "code_execution_", "tool_search_tool_")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_THINKING = {"adaptive": "adaptive", "enabled": "budget"}  # our name for each type, the preferred one first
_OWN_HOST = "api.anthropic.com"
_SECONDS_PER_OUTPUT_TOKEN = 3_600 / 128_000  # the slowest rate that the SDK expects
_CLOUD_CLIENTS = {"AnthropicBedrock": "bedrock", "AnthropicFoundry": "azure", "AnthropicVertex": "vertex"}


class AnthropicModel(SdkModel):
    """Claude on the Messages API, or any model on a server that speaks it.

    It takes the options of `Model`. `client` is an `anthropic.Anthropic`, or the SDK's client for a cloud.
    """

    format = adapter.ANTHROPIC_MESSAGES
    native_omits = ("mcp_servers", "thread")
    sdk_name = "anthropic"
    client_class = "Anthropic"

    @cached_property
    def platform(self) -> str:  # type: ignore[override]
        """Who serves the model, as the client's class or base URL shows."""
        classes = " ".join(each.__name__ for each in type(self.given_client).__mro__)
        if cloud := next((cloud for name, cloud in _CLOUD_CLIENTS.items() if name in classes), None):
            return cloud
        url = getattr(self.given_client, "base_url", None) or os.environ.get("ANTHROPIC_BASE_URL", "")
        return host_at(str(url)) or "anthropic"

    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return nothing, as the SDK finds the credentials itself. Only check that there may be some."""
        read_key("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")  # refuses one that was badly pasted
        if not _may_have_credentials() and find_spec("anthropic"):
            raise AuthenticationError("no Anthropic credentials: set ANTHROPIC_API_KEY, or give client=")
        return {}

    def generation_request(self, body: Body, *, stream: bool) -> tuple[str, Body, dict[str, Any]]:
        """Return the request to `/v1/messages`.

        An unstreamed reply comes only when it is whole, so a default timeout grows with `max_tokens`.
        Otherwise a long reply would time out, and be written and billed again at each retry.
        """
        seconds = _SECONDS_PER_OUTPUT_TOKEN * limit if isinstance(limit := body.get("max_tokens"), int) else 0
        given = self.given_client
        is_default = given.timeout is self.sdk.DEFAULT_TIMEOUT if given else self.timeout_is_default
        options = {"timeout": seconds} if is_default and not stream and seconds > self.timeout else {}
        return self._request("/v1/messages", body, **options)

    def count_native(self, body: Body) -> int:
        """Return the count from `/v1/messages/count_tokens`, which is asked without retries."""
        return self.read_count(self._count_call(self.client, body))

    async def acount_native(self, body: Body) -> int:
        """As `count_native`, through the async client."""
        return self.read_count(await self._count_call(self.async_client, body))

    def fetch_limits(self) -> Limits | ModelInfo | None:
        """Return the Models API's limits, capabilities and lifecycle, or a local server's window."""
        # The clouds have no Models API.
        if self.platform in _CLOUD_CLIENTS.values() or self.client.models is None:
            return None
        path = f"v1/models/{quote(self.model_id, safe='')}"
        if self.client.base_url.host == _OWN_HOST:
            return _described(self.model_info(), self.sdk_get(path))
        # A gateway relays Anthropic's answer. llama.cpp and vLLM give their window in their own way.
        relayed = _described(self.model_info(), self.get_if_found(path))
        return relayed or adapter.served_limits(self.model_id, lambda page: self.get_if_found(f"v1/{page}"))

    def translate_error(self, error: Exception) -> tokenport.TokenportError | None:
        """Return our exception for one of the SDK's, or of a cloud's library under it."""
        if isinstance(error, ImportError) or type(error).__name__ == "MissingDependencyError":
            advice = f"this client needs another package: install 'anthropic[{self.platform}]'"
            return tokenport.MissingDependencyError(advice)
        from_cloud_library = type(error).__module__ in ("botocore.exceptions", "google.auth.exceptions")
        if from_cloud_library or str(error).startswith("No project"):
            return adapter.provider_error(str(error), code="authentication")
        return super().translate_error(error)

    def _count_call(self, client: Any, body: Body) -> Any:
        counted = {key: value for key, value in body.items() if key in _COUNTED_FIELDS}
        if body.get("mcp_servers") and "tools" in counted:
            # The counter is not sent `mcp_servers`, and refuses a toolset that names a missing server.
            counted["tools"] = [tool for tool in counted["tools"] if tool.get("type") != "mcp_toolset"]
        _check_countable(counted, takes_server_tools=client.base_url.host == _OWN_HOST)
        if self.platform == "bedrock":
            counted["model"] = self._bare_bedrock_id()
        options = {"timeout": self.count_timeout, "max_retries": 0}
        return self.sdk_post(client, *self._request("/v1/messages/count_tokens", counted, **options))

    def _request(self, path: str, body: Body, **options: Any) -> tuple[str, Body, dict[str, Any]]:
        """Move the fields that are really headers out of the body, and choose the beta endpoint if needed."""
        wire = {key: value for key, value in body.items() if key not in ("betas", "stream", *_HEADER_FIELDS)}
        headers = {name: body[key] for key, name in _HEADER_FIELDS.items() if body.get(key)}
        # Bedrock's Mantle takes the version as a header, as Anthropic does.
        if "Mantle" in type(self.given_client).__name__:
            wire.pop("anthropic_version", None)
        if betas := body.get("betas"):
            usual = (self.given_client or self.client).default_headers  # the given one may be async
            own = [value for name, value in usual.items() if name.lower() == "anthropic-beta"]
            names = [*own, *([betas] if isinstance(betas, str) else betas)]
            headers["anthropic-beta"] = ",".join(name for name in names if isinstance(name, str))
        is_beta = betas or _BETA_FIELDS & wire.keys()
        return f"{path}?beta=true" if is_beta else path, wire, options | {"headers": headers}

    def _bare_bedrock_id(self) -> str:
        """Bedrock's counter refuses inference profiles and ARNs."""
        for spelling in (self.model_id, self.base_model or ""):
            if bare := re.search(r"anthropic\.[^/]+$", spelling):
                return bare[0]
        raise UnsupportedError("Bedrock counts by a model's own id: set base_model='anthropic.claude-...'")


def _may_have_credentials() -> bool:
    """The SDK finds credentials only in ANTHROPIC_ variables, and in the profiles in its folder."""
    variables = {name for name, value in os.environ.items() if name.startswith("ANTHROPIC_") and value}
    usual = f"{os.environ.get('APPDATA')}/Anthropic" if os.name == "nt" else "~/.config/anthropic"
    folder = os.environ.get("ANTHROPIC_CONFIG_DIR") or os.path.expanduser(usual)  # noqa: PTH111 - never raises
    return bool(variables - {"ANTHROPIC_BASE_URL", "ANTHROPIC_CONFIG_DIR"}) or Path(folder).is_dir()


def _check_countable(body: Body, *, takes_server_tools: bool) -> None:
    """Refuse here what the counter would refuse, so that the prompt is not uploaded for a 400.

    Anthropic documents that it takes no server tool but the advisor, and no file by its address or id
    (https://platform.claude.com/docs/en/build-with-claude/token-counting). Its own host has since begun to
    count server tools (Pydantic AI, checked on 2026-10-27), which is not confirmed for any other.
    """
    for tool in () if takes_server_tools else body.get("tools") or ():
        if str(tool.get("type")).startswith(_SERVER_TOOLS):
            raise InvalidRequestError(f"the counter does not take the server tool {tool['type']}")
    if _refers_to_a_file(body["messages"]):
        raise InvalidRequestError("the counter does not take a file by its address or id")


def _refers_to_a_file(content: Any) -> bool:
    """Looks through messages and their blocks, into tools' results and documents too."""
    match content:
        case {"source": {"type": "url" | "file"}} | {"type": "container_upload"}:
            return True
        case {"content": inner} | {"source": {"content": inner}}:
            return _refers_to_a_file(inner)
    return isinstance(content, list) and any(map(_refers_to_a_file, content))


# Claude on Vertex and Foundry


class VertexClaudeModel(AnthropicModel):
    """Claude on Vertex, with Google's default credentials. It takes the options of `Model`."""

    platform = "vertex"
    client_class = "AnthropicVertex"

    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return Google's credentials, with their project and the region."""
        adapter.require("google.auth", install="'anthropic[vertex]'")
        # Looking for them a second time would block the event loop.
        found = (self.client.credentials, self.client.project_id) if is_async else None
        credentials, project = found or google_credentials()
        if not (project := _variable("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT") or project):
            raise AuthenticationError("no Google Cloud project: set GOOGLE_CLOUD_PROJECT, or give client=")
        region = _variable("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION") or "global"
        account = {"region": region, "project_id": project, "credentials": credentials}
        return account | {"default_headers": self.without_custom_headers()}


class FoundryClaudeModel(AnthropicModel):
    """Claude on Microsoft Foundry.

    Args:
        model_id: The deployment's name. If that is not the model's, give `base_model` too.
        base_url: The resource's address, in place of the one in the environment.
        **options: Those of `Model`.

    Raises:
        InputError: The address is given beside a client.
    """

    platform = "azure"
    client_class = "AnthropicFoundry"

    def __init__(self, model_id: str, *, base_url: str | None = None, **options: Any) -> None:
        super().__init__(model_id, **options)
        if base_url is not None and self.given_client is not None:
            raise InputError("base_url: a client has a URL of its own, so give one or the other")
        self._base_url = None if base_url is None else _foundry_url(str(base_url), "base_url")

    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return what the SDK's own variables say, or else Azure OpenAI's. A key keeps to its own address."""
        if key := read_key("ANTHROPIC_FOUNDRY_API_KEY"):
            resource, place = _variable("ANTHROPIC_FOUNDRY_RESOURCE"), "ANTHROPIC_FOUNDRY_BASE_URL"
            url = _variable(place) or (resource and f"https://{resource}.services.ai.azure.com")
        elif key := read_key("AZURE_OPENAI_API_KEY"):
            url = _variable(place := "AZURE_OPENAI_ENDPOINT")
        else:
            raise AuthenticationError(
                "no key: set ANTHROPIC_FOUNDRY_API_KEY or AZURE_OPENAI_API_KEY, or give client="
            )
        if not (self._base_url or url):
            raise AuthenticationError(f"no address: set {place}, or give base_url=")
        url = self._base_url or _foundry_url(url, place)
        return {"api_key": key, "base_url": url, "default_headers": self.without_custom_headers()}


def _foundry_url(url: str, place: str) -> str:
    """Claude's API lies beside OpenAI's, so the resource's address for either will do."""
    url = url.strip().rstrip("/")
    if not url.startswith(("https://", "http://")) or host_at(url) not in (None, "azure"):
        raise InputError(f"{place}: expected a URL on Azure, such as https://example.services.ai.azure.com")
    root = url.removesuffix("/v1").removesuffix("/openai")
    return root if urlsplit(root).path else f"{root}/anthropic"


def _variable(*names: str) -> str:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), "")


# What the Models API says of a model: its limits, capabilities and lifecycle


def _described(known: ModelInfo, description: Any) -> ModelInfo | None:
    """The catalog's entry, updated from the API's answer. `None` if that tells nothing of use."""
    said: JsonObject = description if isinstance(description, dict) else {}
    changes: dict[str, Any] = {}
    if isinstance(window := said.get("max_input_tokens"), int) and window > 0:
        output = said.get("max_tokens") or None
        changes["limits"] = Limits(window, total=window, output=output, source="provider")
    if isinstance(capabilities := said.get("capabilities"), dict):
        changes["traits"] = _traits(known.traits, capabilities)
    if lifecycle := said.get("lifecycle"):
        date, replacement = None, known.retirement.replacement if known.retirement else None
        with suppress(TypeError, ValueError):  # no date may be set yet
            date = datetime.fromisoformat(said.get("retires_at") or "").date()
        # A date that has passed does not retire a model: only the lifecycle does.
        retirement = Retirement(date, retired=lifecycle == "retired", replacement=replacement)
        changes["retirement"] = None if lifecycle == "active" else retirement
    return replace(replace(known, limits=None), **changes) if changes else None


def _traits(traits: Traits, capabilities: JsonObject) -> Traits:
    match capabilities:
        case {"thinking": {"types": dict(types)}}:
            # The oldest answers do not list `disabled`, which every model then took.
            taken = (*_supported(types), *(() if "disabled" in types else ("disabled",)))
            thinking: Any = next((ours for name, ours in _THINKING.items() if name in taken), "none")
            traits = replace(traits, thinking_types=taken, thinking=thinking)
    if isinstance(effort := capabilities.get("effort"), dict):
        levels = _supported(effort) if "effort" in _supported(capabilities) else []
        traits = replace(traits, efforts=tuple(level for level in _EFFORTS if level in levels))
    if isinstance(capabilities.get("structured_outputs"), dict):
        traits = replace(traits, enforces_schemas="structured_outputs" in _supported(capabilities))
    return traits


def _supported(features: JsonObject) -> list[str]:
    """The names of the features that read `{"supported": true}`."""
    return [key for key, each in features.items() if isinstance(each, dict) and each.get("supported") is True]
