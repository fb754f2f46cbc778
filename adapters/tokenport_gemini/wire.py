"""Google's SDK: its clients, its errors, and JSON to and from the API through its transport and retries.

The SDK's public methods cannot carry that JSON. They refuse a system prompt or tools in a Developer API
count, drop the fields of a stream that they do not know, and give no way to close an async stream. So this
module, and no other, uses the client's private transport. A test names each member that it relies on.
"""

import json
import math
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from functools import partial
from types import SimpleNamespace
from typing import Any

from tokenport import InputError, Model, TokenportError, UnavailableError
from tokenport.adapter import Body, JsonObject, asked_wait, provider_error, require, same_host_hooks

_HTTP_LIBRARIES = ("aiohttp", "httpx", "httpx2", "requests")  # the SDK lets their errors through
# What a stream holds besides JSON. The SDK's reader passes it on, as if it were an event.
_NOT_DATA = ("event:", "id:", "retry:", ":", "[DONE]")
# In seconds. The Developer API refuses a shorter one with a 400 (https://github.com/livekit/agents/issues/3723).
_LEAST_DEADLINE = 10


def sdk() -> Any:
    return require("google.genai", install="google-genai", extra="tokenport[gemini]")


# Clients


def new_client(model: Model, **account: Any) -> Any:
    """A `genai.Client` with the model's timeout and retries, whose key stays with its host."""
    retries = {"attempts": model.max_retries + 1, "initial_delay": 0.5, "max_delay": 8.0, "jitter": 0.25}
    options: dict[str, Any] = {"timeout": math.ceil(model.timeout * 1000), "retry_options": retries}
    # An account's token is in `Authorization`, which no HTTP library takes to another host. `client_args`
    # would cost such a client the SDK's transport for mutual TLS.
    if not account.get("credentials"):
        options["client_args"] = {"event_hooks": same_host_hooks()}
        # The SDK prefers aiohttp where that is installed, which can only be told to follow no redirect.
        hooks = same_host_hooks(is_async=True)
        options["async_client_args"] = {"event_hooks": hooks, "allow_redirects": False}
    client = sdk().Client(http_options=options, **account)
    # The SDK retries with tenacity, and ignores a refusal's `retryDelay` or `retry-after`.
    for retrying in (transport_of(client)._retry, transport_of(client)._async_retry):
        retrying.wait = partial(_longer_wait, retrying.wait)
        retrying.stop |= lambda attempt: _asked_wait(attempt) is None
    return client


def _longer_wait(backoff: Any, attempt: Any) -> Any:
    return max(backoff(attempt), _asked_wait(attempt) or 0)


def _asked_wait(attempt: Any) -> float | None:
    error = attempt.outcome.exception()
    is_refusal = isinstance(error, sdk().errors.APIError)
    return asked_wait(getattr(error.response, "headers", {}), error.details) if is_refusal else 0


def transport_of(client: Any) -> Any:
    """The SDK's private half of a client, sync or async, which holds its backend and its credentials."""
    return client._api_client


def google_account(client: Any) -> dict[str, Any]:
    """The options that give a second Vertex client the credentials that this one has found."""
    api = transport_of(client)
    return {"credentials": api._credentials, "project": api.project, "location": api.location}


def _keeping_its_key(api: Any) -> Any:
    """A user's client would take its key to any host on a redirect. Return a view of it that follows none.

    The SDK has no such option for one request, and the client is not ours to change.
    """
    has_our_hooks = (api._http_options.client_args or {}).get("event_hooks") == same_host_hooks()
    if has_our_hooks or (api.project and not api.api_key):
        return api

    def direct(http: Any) -> property:
        sending = {name: partial(getattr(http, name), follow_redirects=False) for name in ("send", "request")}
        return property(lambda _: SimpleNamespace(build_request=http.build_request, **sending))

    members = {name: direct(getattr(api, name)) for name in ("_httpx_client", "_async_httpx_client")}
    members["_async_client_session_request_args"] = property(  # aiohttp's, which the SDK also assigns to
        lambda _: api._async_client_session_request_args | {"allow_redirects": False}, lambda *_: None
    )
    # The SDK's `__del__` would close the connections that the two share.
    view: Any = object.__new__(type("View", (type(api),), {**members, "__del__": lambda _: None}))
    view.__dict__ = vars(api)
    return view


# Requests and answers


def resource_of(client: Any, model_id: str) -> str:
    """The model's path on the client's backend, such as `models/gemini-3.8-flash`."""
    from google.genai._transformers import t_model

    try:
        return t_model(transport_of(client), model_id)
    except ValueError as error:
        raise InputError(f"model_id: {model_id!r} is not the name of a Gemini model") from error


def call(client: Any, path: str, body: Body | None = None, *, stream: bool = False, **options: Any) -> Any:
    """Post a body, or with none get a page. Return the response or, from an async client, its awaitable.

    `options` are the SDK's `HttpOptions`, for this request alone. Their `timeout` is in milliseconds.
    """
    api = _keeping_its_key(transport_of(client))
    if not api.vertexai and api.is_default_api_version:
        options.setdefault("api_version", "v1beta")  # v1 lacks the `-latest` aliases and newer fields
    # The SDK also sends its timeout to the server as a deadline, unless this header is already there.
    if 0 < (options.get("timeout") or api._http_options.timeout or 0) < _LEAST_DEADLINE * 1000:
        options["headers"] = {"X-Server-Timeout": str(_LEAST_DEADLINE)}
    request = api._build_request("get" if body is None else "post", path, body or {}, options)
    send = api._async_request if isinstance(client, sdk().client.AsyncClient) else api._request
    return send(request, options, stream=stream)


def answer_of(response: Any) -> Any:
    """The JSON of a response that is not streamed."""
    return json.loads(response.response_stream[0])


def events_of(response: Any) -> Generator[JsonObject, None, None]:
    """The events of a streamed response. Closing the generator closes the connection."""
    with closing(response.response_stream):
        for data in response._iter_response_stream():
            if not data.startswith(_NOT_DATA):
                yield _event(data, response)


async def aevents_of(response: Any) -> AsyncGenerator[JsonObject, None]:
    """As `events_of`. The SDK's async reader closes the connection itself, with httpx or with aiohttp."""
    async with aclosing(response._aiter_response_stream()) as stream:
        async for data in stream:
            if not data.startswith(_NOT_DATA):
                yield _event(data, response)


def _event(data: str, response: Any) -> Any:
    match event := json.loads(data):
        case {"error": {"code": code}}:  # Interactions gives a name, and not a status
            sdk().errors.APIError.raise_error(code if isinstance(code, int) else 0, event, response)
    return event


def translate(error: Exception, model: Model) -> TokenportError | None:
    errors = sdk().errors
    from google.auth.exceptions import GoogleAuthError, TransportError

    if isinstance(error, errors.APIError):
        api = transport_of(model.given_client or model.client)
        return provider_error(
            error.message or str(error),
            status=error.code if isinstance(error.code, int) else None,
            body=error.details,
            headers=getattr(error.response, "headers", None),
            key=api.api_key or getattr(api._credentials, "token", None),
        )
    from_http_library = type(error).__module__.partition(".")[0] in _HTTP_LIBRARIES
    if from_http_library or isinstance(error, TransportError | TimeoutError):
        return UnavailableError(f"the connection failed ({type(error).__name__})")
    if isinstance(error, GoogleAuthError):
        return provider_error(str(error), code="unavailable" if error.retryable else "authentication")
    if isinstance(error, ValueError | RuntimeError) and str(error).startswith("Could not resolve"):
        return provider_error(str(error), code="authentication")
    return None
