"""What the author of an adapter needs, beside the names in `tokenport`. See docs/writing-an-adapter.md.

Most of it is defined in the layers below. What is defined here is shared by adapters' clients: reading a key,
keeping it with its host, and waiting when asked to. OpenAI's and Anthropic's SDKs come from one generator and
work alike, so `SdkModel` makes the calls for both.
"""

# Of what the star brings in, only the names in `__all__` are public.
# ruff: noqa: F403, F405

import json
import os
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from tokenport.catalog.ids import host_at
from tokenport.counting.families import register_family
from tokenport.counting.family import Family, Profile
from tokenport.counting.tally import Tally
from tokenport.counting.text.model_files import gguf_tokenizer
from tokenport.counting.text.tokenizer import Tokenizer
from tokenport.errors import AuthenticationError, TokenportError, UnavailableError, UnsupportedError, require
from tokenport.formats import *
from tokenport.formats.failures import provider_error
from tokenport.messages import JsonObject, ModelInfo, Retirement, Target, Traits
from tokenport.model import Model
from tokenport.model.counter import Body
from tokenport.model.listings import served_limits

__all__ = [
    "ANTHROPIC_MESSAGES",
    "BEDROCK_CONVERSE",
    "GEMINI",
    "GEMINI_INTERACTIONS",
    "OPENAI_CHAT",
    "OPENAI_RESPONSES",
    "Alphabet",
    "Body",
    "Family",
    "Format",
    "FormatRules",
    "JsonObject",
    "ModelInfo",
    "Profile",
    "Retirement",
    "SdkModel",
    "StreamReader",
    "Tally",
    "Target",
    "Tokenizer",
    "Traits",
    "asked_wait",
    "dialect",
    "gguf_tokenizer",
    "host_at",
    "provider_error",
    "read_key",
    "register_family",
    "require",
    "same_host_hooks",
    "served_limits",
]

# As in OpenAI's SDK. The caller is better off with the error, which holds the wait, than with a longer sleep.
_LONGEST_WAIT_SECONDS = 120.0


def read_key(*variables: str) -> str:
    """Read a key from the environment, without the white space around it.

    Args:
        *variables: The variables that may hold it. The first that is set wins.

    Returns:
        The key, or `""` if none of them is set.

    Raises:
        AuthenticationError: The key cannot go in a header. An HTTP library's own error would quote it.
    """
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise AuthenticationError(f"{variable} holds a line break or a character that no key has")
            return key
    return ""


def asked_wait(headers: Mapping[str, str], body: Any) -> float | None:
    """Tell how long a refusal asks a client to wait, for an SDK whose retries do not look.

    Args:
        headers: The refusal's headers.
        body: Its JSON, which may name the wait in a field or in the message.

    Returns:
        The seconds to wait before a retry, or 0 if it does not say. `None` if that is over two minutes, in
        which case the error should be raised at once.
    """
    # Only a rate limit has `retry_after`, yet a 503 asks for a wait in the same ways.
    seconds = getattr(provider_error("", status=429, body=body, headers=headers), "retry_after", None) or 0.0
    return seconds if seconds <= _LONGEST_WAIT_SECONDS else None


def same_host_hooks(*, is_async: bool = False) -> dict[str, list[Any]]:
    """Make the `event_hooks` with which an httpx client follows a redirect only within one host and port.

    By itself, httpx withholds only `Authorization` from another host. It would pass on the prompt, and a key
    in a header such as `x-api-key`. The hooks also mark a refusal that asks for a wait of over two minutes
    with `x-should-retry: false`. Anthropic's SDK obeys that, and would otherwise sleep even for days.

    Args:
        is_async: Whether they are for an `AsyncClient`.

    Returns:
        The hooks. Any other redirect comes back to the caller as the response.
    """
    return {"response": [_aguard if is_async else _guard]}


def _guard(response: Any) -> None:
    if response.has_redirect_location:
        here = response.request.url
        there = here.join(response.headers["location"])
        if there.netloc != here.netloc or there.scheme not in (here.scheme, "https"):
            del response.headers["location"]
    asked = {name: value for name, value in response.headers.items() if "retry-after" in name.lower()}
    if response.is_error and asked_wait(asked, None) is None:
        response.headers["x-should-retry"] = "false"


async def _aguard(response: Any) -> None:
    _guard(response)


class SdkModel(Model):
    """A model that is called through OpenAI's or Anthropic's SDK. It takes the options of `Model`.

    Requests go through the client's `post`, which sends a body as it is, with the client's credentials and
    retries. A subclass says how to make the client, and where each request goes. `options` are always the
    SDK's for one request, such as `timeout` and `headers`. A `url` is whole, or relative to the client's.
    """

    sdk_name: ClassVar[str]
    """The SDK's module, which is also the name of the package and of tokenport's extra."""
    client_class: ClassVar[str]
    """The name of the sync client's class. The async one has `Async` before it."""

    @abstractmethod
    def client_options(self, *, is_async: bool) -> dict[str, Any]:
        """Return the client's arguments for its key and address. This runs before the SDK's slow import."""

    @abstractmethod
    def generation_request(self, body: Body, *, stream: bool) -> tuple[str, Body, dict[str, Any]]:
        """Return the URL, the body and the options of the request that generates a reply."""

    def checked(self, body: Body, answer: Any) -> Any:
        """Return the answer to a body, or one event of it. A subclass raises for a failure that it hides."""
        return answer

    # The hooks of `Model`

    def create_client(self) -> Any:
        """Return the SDK's client, with credentials from the environment."""
        options = self.client_options(is_async=False)
        # The SDK closes only an HTTP client of its own. Copies from `with_options` share this one, so it
        # closes itself when the last of them has gone.
        closing = type("HttpClient", (self.sdk.DefaultHttpxClient,), {"__del__": _close_quietly})
        return self._new_client(self.client_class, closing(event_hooks=same_host_hooks()), options)

    def create_async_client(self) -> Any:
        """Return the SDK's async client, set up as the sync one is."""
        options = self.client_options(is_async=True)
        http_client = self.sdk.DefaultAsyncHttpxClient(event_hooks=same_host_hooks(is_async=True))
        return self._new_client(f"Async{self.client_class}", http_client, options)

    def _new_client(self, class_name: str, http_client: Any, options: dict[str, Any]) -> Any:
        kind = getattr(self.sdk, class_name)
        return kind(**options, timeout=self.timeout, max_retries=self.max_retries, http_client=http_client)

    def send(self, body: Body) -> Any:
        """Post the body, and return the reply's JSON."""
        answer = self.sdk_post(self.client, *self.generation_request(body, stream=False))
        return self.checked(body, json.loads(answer))

    async def asend(self, body: Body) -> Any:
        """As `send`, through the async client."""
        answer = await self.sdk_post(self.async_client, *self.generation_request(body, stream=False))
        return self.checked(body, json.loads(answer))

    def send_stream(self, body: Body) -> Iterator[JsonObject]:
        """Yield the events of a streamed reply."""
        with self.sdk_stream(self.client, self.sdk.Stream, body) as events:
            whole = _whole_answer(events.response.read()) if _is_json(events.response) else []
            for event in whole or events:
                yield self.checked(body, event)

    async def asend_stream(self, body: Body) -> AsyncIterator[JsonObject]:
        """As `send_stream`, through the async client."""
        async with await self.sdk_stream(self.async_client, self.sdk.AsyncStream, body) as events:
            whole = _whole_answer(await events.response.aread()) if _is_json(events.response) else []
            if whole:
                yield self.checked(body, whole[0])
                return
            async for event in events:
                yield self.checked(body, event)

    def translate_error(self, error: Exception) -> TokenportError | None:
        """Return our exception for one of the SDK's, or `None` for any other."""
        if isinstance(error, self.sdk.APITimeoutError):
            return UnavailableError("the request timed out")
        # httpx2's own errors come from a stream that is read without the SDK.
        if isinstance(error, self.sdk.APIConnectionError) or type(error).__module__ == "httpx2":
            return UnavailableError(f"the connection failed ({type(error.__cause__ or error).__name__})")
        if isinstance(error, self.sdk.APIError):
            return _refusal(error)
        # The SDK's other errors are all about credentials. It reports missing ones with built-in classes.
        is_from_sdk = any(kind.__module__.partition(".")[0] == self.sdk_name for kind in type(error).__mro__)
        if is_from_sdk or str(error).lstrip('"').startswith("Could not resolve"):
            return provider_error(str(error), code="authentication")
        return None

    # For a subclass's own requests

    @property
    def sdk(self) -> Any:
        """The SDK, which is imported on first use."""
        return require(self.sdk_name, install=self.sdk_name, extra=f"tokenport[{self.sdk_name}]")

    @property
    def request_options(self) -> dict[str, Any]:
        """The options that every request has.

        A user's client would take the prompt, and a key in a header such as `api-key`, to any host on a
        redirect. It is not ours to give hooks to, so it follows none.
        """
        return {} if self.given_client is None else {"follow_redirects": False}

    def sdk_post(self, client: Any, url: str, body: Body, options: dict[str, Any], **how: Any) -> Any:
        """Post a body. Return the answer's text or, from an async client, an awaitable of it.

        `how` is for the client's `post`, and asks for another kind of answer than text.
        """
        return client.post(url, body=body, options=self.request_options | options, **how or {"cast_to": str})

    def sdk_stream(self, client: Any, kind: Any, body: Body) -> Any:
        """Ask for a streamed reply, as the SDK's `Stream` or as an awaitable of its `AsyncStream`."""
        url, wire, options = self.generation_request(body, stream=True)
        how = {"cast_to": object, "stream": True, "stream_cls": kind[object]}
        return self.sdk_post(client, url, wire | {"stream": True}, options, **how)

    def sdk_get(self, url: str, cast_to: type = object, **options: Any) -> Any:
        """Get a page. Return its JSON or, with `cast_to=str`, its text."""
        return self.client.get(url, cast_to=cast_to, options=self.request_options | options)

    def get_if_found(self, url: str) -> Any:
        """Get a page's JSON, or `None` if there is no such page. The URL may begin with `../`."""
        with suppress(self.sdk.NotFoundError):
            return self.sdk_get(str(self.client.base_url.join(url)))

    def without_custom_headers(self) -> dict[str, Any]:
        """Return `default_headers` that cancel those of the SDK's variable, such as OPENAI_CUSTOM_HEADERS.

        They may hold a key for the provider's gateway, and the SDK would send them to any other host too.
        """
        lines = os.environ.get(f"{self.sdk_name.upper()}_CUSTOM_HEADERS", "").split("\n")
        return {line.partition(":")[0].strip(): self.sdk.omit for line in lines if ":" in line}

    @staticmethod
    def read_count(answer: str) -> int:
        """Return the count in a counter's answer, or raise `UnsupportedError` if it holds none."""
        match json.loads(answer):
            case {"input_tokens": int(tokens)} | {"inputTokens": int(tokens)}:  # the second is Bedrock's
                return tokens
        raise UnsupportedError("the counter's answer holds no count")


def _refusal(error: Any) -> TokenportError:
    """Classify the SDK's `APIError` by its body. Its own message only quotes that, or is a stock phrase."""
    body, sent = error.body, error.request.headers
    message = body if isinstance(body, str) else json.dumps(body) if body else error.message
    key = sent.get("x-api-key") or sent.get("api-key") or sent.get("authorization", "").rpartition(" ")[2]
    response = getattr(error, "response", None)  # an error in mid-stream may have none
    status, headers = (response.status_code, response.headers) if response else (None, None)
    return provider_error(message, status=status, body=body, headers=headers, key=key)


def _close_quietly(http_client: Any) -> None:
    with suppress(Exception):  # it may be half built, or the interpreter may be ending
        http_client.close()


def _is_json(response: Any) -> bool:
    return str(response.headers.get("content-type")).startswith("application/json")


def _whole_answer(content: bytes) -> list[JsonObject]:
    """A gateway may answer a request for a stream with one JSON body, in which the SDK would see no event."""
    return [json.loads(content)] if content.lstrip().startswith(b"{") else []
