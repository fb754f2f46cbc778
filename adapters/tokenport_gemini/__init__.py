"""Gemini through Google's SDK: on the Developer API or Vertex, by `generateContent` or by Interactions.

The two backends differ in their credentials and their counters, and the two APIs in how a long reply is
resumed. This module decides what to send, and `wire.py` sends it through the SDK.
"""

import math
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from functools import cached_property
from importlib.util import find_spec
from typing import Any, cast

from tokenport import AuthenticationError, InvalidRequestError, Limits, Model, TokenportError
from tokenport.adapter import GEMINI, GEMINI_INTERACTIONS, Body, JsonObject, read_key
from tokenport_gemini import wire

__all__ = ["GeminiInteractionsModel", "GeminiModel", "VertexModel", "google_credentials"]

_COUNTED_ON_VERTEX = ("contents", "systemInstruction", "tools", "generationConfig")
_LOSSES = ("block_dropped", "block_as_text", "media_dropped", "tool_dropped")
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_PING_SECONDS = 1.0


# A long reply may pause with a token, from which another request resumes it.


class _Continuation:
    """Follows one reply over its requests: give `read` each answer or event of the `responses()`.

    Answers are changed in place, so that the format's reader sees one reply that never paused.
    """

    token_key = "continuationToken"
    # The prompt's size in a usage, and where Google's SDK keeps the first request's. That second field tells
    # our reader of usage that the figures are sums over several requests.
    size_key, first_size_key = "promptTokenCount", "initialPromptTokenCount"

    def __init__(self, client: Any, model_id: str, body: Body) -> None:
        self._client, self._resource = client, wire.resource_of(client, model_id)
        self._next: Body | None = body
        self._token: object = body.get(self.token_key)
        self._sent_tokens: list[object] = []
        self._usage: JsonObject = {}

    def post(self, body: Body, *, stream: bool) -> Any:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return wire.call(self._client, f"{self._resource}:{method}", body, stream=stream)

    def responses(self, *, stream: bool = False) -> Iterator[Any]:
        """Send the request, and one more for as long as the reply is paused. Async ones must be awaited."""
        while self._next is not None:
            self._body, self._next, self._earlier_usage = self._next, None, self._usage
            self._sent_tokens.append(self._body.get(self.token_key))
            yield self.post(self._body, stream=stream)

    def read(self, answer: Any) -> Any:
        """The answer with the usage of all requests so far, and no finish reason if another will follow."""
        match answer:
            case {"candidates": [dict(candidate), *_]}:
                # In a stream, the token and the finish reason may come in different events.
                self._token = candidate.get(self.token_key) or self._token
                is_pause = candidate.get("finishReason") == "CONTINUATION"
                if is_pause or self._next:
                    self._resume_from(self._token)
                if is_pause and self._next:
                    del candidate["finishReason"]
                if self._next or not is_pause:
                    candidate.pop(self.token_key, None)
        match answer:
            case {"usageMetadata": {"promptTokenCount": int()} as usage}:
                self._add_earlier(usage)
        return answer

    def whole(self, replies: list[Any]) -> Any:
        return self.joined(replies) if len(replies) > 1 else replies[0]

    def joined(self, replies: list[Any]) -> Any:
        """The last reply, with the parts of them all."""
        candidates = [(reply.get("candidates") or [{}])[0] for reply in replies]
        parts = [part for candidate in candidates for part in candidate.get("content", {}).get("parts", ())]
        content = {"role": "model", "parts": parts}
        return {**replies[-1], "candidates": [{**candidates[-1], "content": content}]}

    def _resume_from(self, token: object) -> Body | None:
        """Plan the next request. A token that was sent before would fetch the same piece without end."""
        if token not in self._sent_tokens:
            self._next = {**self._body, self.token_key: token}
        return self._next

    def _add_earlier(self, usage: Any) -> None:
        if earlier := self._earlier_usage:
            counts = [key for key in earlier if key.startswith("total_") or key.endswith("TokenCount")]
            sums = {key: earlier[key] + (usage.get(key) or 0) for key in counts if earlier[key]}
            usage |= {self.first_size_key: earlier[self.size_key], **earlier, **usage, **sums}
        self._usage = usage


class _InteractionsContinuation(_Continuation):
    """The same for the Interactions API, as google-genai 3.12 does it in `_interactions_continuation.py`."""

    token_key = "continuation_token"
    size_key, first_size_key = "total_input_tokens", "initial_input_tokens"

    def post(self, body: Body, *, stream: bool) -> Any:
        sent = {**body, "stream": True} if stream else body
        return wire.call(self._client, "interactions", sent, stream=stream)

    def read(self, answer: Any) -> Any:
        """The answer with the usage of all requests so far. A stream's last event is held back until then."""
        match answer:
            case {"event_type": "interaction.completed", "interaction": dict(interaction)}:
                self.read(interaction)
                return {} if self._next else answer
            case {"status": "requires_continuation", "continuation_token": token, "id": reply_id}:
                if (request := self._resume_from(token)) and request.get("store") is not False:
                    request.pop("input", None)  # the server has it
                    request["previous_interaction_id"] = reply_id
        match answer:
            case {"usage": {"total_input_tokens": int()} as usage} if "event_type" not in answer:
                self._add_earlier(usage)
        return answer

    def joined(self, replies: list[Any]) -> Any:
        """The last reply, with the steps of them all."""
        steps = (step for reply in replies for step in reply.get("steps", ()))
        return {**replies[-1], "steps": [step for step in steps if step.get("type") != "user_input"]}


class GeminiModel(Model):
    """Gemini on the Developer API.

    It takes the options of `Model`. `client` is a `genai.Client`, which then decides the backend.
    """

    format = GEMINI
    _is_vertex = False
    _continuation = _Continuation

    @cached_property
    def platform(self) -> str:  # type: ignore[override]
        """`gemini` or `vertex`: the backend of the given client, or else of this class."""
        given = self.given_client
        is_vertex = self._is_vertex if given is None else wire.transport_of(given).vertexai
        return "vertex" if is_vertex else "gemini"

    @cached_property
    def native_omits(self) -> tuple[str, ...]:  # type: ignore[override]
        """The fields that the backend's counter ignores."""
        return ("tool_choice",) if self.platform == "vertex" else ()

    def create_client(self) -> Any:
        """Return a `genai.Client` for this backend, with the credentials from the environment."""
        return wire.new_client(self, vertexai=self._is_vertex, **_find_account(is_vertex=self._is_vertex))

    def create_async_client(self) -> Any:
        """Return the async half of a new client."""
        # Looking for Google's credentials a second time would block the event loop.
        account = wire.google_account(self.client) if self._is_vertex else _find_account(is_vertex=False)
        return wire.new_client(self, vertexai=self._is_vertex, **account).aio

    def count_native(self, body: Body) -> int:
        """Return the count from `countTokens`, which is asked without retries."""
        return _tokens(self._count_call(self.client, body))

    async def acount_native(self, body: Body) -> int:
        """As `count_native`, through the async client."""
        return _tokens(await self._count_call(self.async_client, body))

    def fetch_limits(self) -> Limits | None:
        """Return the limits that the Developer API gives, or `None`."""
        if self.platform == "gemini":  # Vertex describes a model without its limits
            response = wire.call(self.client, wire.resource_of(self.client, self.model_id))
            match said := wire.answer_of(response):
                case {"inputTokenLimit": int(limit)} if limit > 0:
                    return Limits(limit, output=said.get("outputTokenLimit") or None)
        return None

    def send(self, body: Body) -> Any:
        """Post the body, and resume until the reply is whole."""
        reply = self._continuation(self.client, self.model_id, body)
        return reply.whole([reply.read(wire.answer_of(each)) for each in reply.responses()])

    async def asend(self, body: Body) -> Any:
        """As `send`, through the async client."""
        reply = self._continuation(self.async_client, self.model_id, body)
        return reply.whole([reply.read(wire.answer_of(await each)) for each in reply.responses()])

    def send_stream(self, body: Body) -> Iterator[JsonObject]:
        """Yield the events of a streamed reply."""
        reply = self._continuation(self.client, self.model_id, body)
        for response in reply.responses(stream=True):
            with closing(wire.events_of(response)) as events:
                yield from map(reply.read, events)

    async def asend_stream(self, body: Body) -> AsyncIterator[JsonObject]:
        """As `send_stream`, through the async client."""
        reply = self._continuation(self.async_client, self.model_id, body)
        for response in reply.responses(stream=True):
            async with aclosing(wire.aevents_of(await response)) as events:
                async for event in events:
                    yield reply.read(event)

    def translate_error(self, error: Exception) -> TokenportError | None:
        """Return our exception for one of the SDK's, or `None` for any other."""
        return wire.translate(error, self)

    def _count_call(self, client: Any, body: Body) -> Any:
        resource = wire.resource_of(client, self.model_id)
        options: Body = {"timeout": math.ceil(self.count_timeout * 1000), "retry_options": {"attempts": 1}}
        if self.platform == "gemini":
            options["api_version"] = "v1beta"  # v1 counts no system prompt and no tools
            if body.keys() != {"contents"}:
                body = {"generateContentRequest": {**body, "model": resource}}
        elif body.get("cachedContent"):
            raise InvalidRequestError("Vertex's counter does not take cachedContent")
        else:
            body = {key: value for key, value in body.items() if key in _COUNTED_ON_VERTEX}
        return wire.call(client, f"{resource}:countTokens", body, **options)


class VertexModel(GeminiModel):
    """Gemini on Vertex, with Google's default credentials. It takes the options of `GeminiModel`."""

    _is_vertex = True


class GeminiInteractionsModel(GeminiModel):
    """Gemini through the Interactions API. It takes the options of `GeminiModel`."""

    format = GEMINI_INTERACTIONS
    _continuation = _InteractionsContinuation

    def _count_call(self, client: Any, body: Body) -> Any:
        """The API has no counter. Google's guide says to use `countTokens`, which takes an older body."""
        older = GeminiModel(self.model_id, base_model=self.base_model)
        older.platform = self.platform
        rendered = older.render(request := self.format.read_request(body))
        if self.format.stored_state(request) or any(note.code in _LOSSES for note in rendered.notes):
            raise InvalidRequestError("countTokens takes no stored state, and no built-in tool of this API")
        return super()._count_call(client, rendered.body)


def _tokens(response: Any) -> int:
    answer = wire.answer_of(response)
    # `Model` refuses an answer that is no count.
    return cast(int, answer.get("totalTokens") if isinstance(answer, dict) else None)


# Credentials. Their absence is found before the SDK's slow import.


def _find_account(*, is_vertex: bool) -> dict[str, Any]:
    """The client's options for its credentials. The SDK reads a key itself, so a key needs none."""
    if not (find_spec("google") and find_spec("google.genai")):
        wire.sdk()  # raises the error that says what to install
    project, location = os.environ.get("GOOGLE_CLOUD_PROJECT"), os.environ.get("GOOGLE_CLOUD_LOCATION")
    # On Vertex, a key with no project means express mode.
    if read_key("GOOGLE_API_KEY", "GEMINI_API_KEY") and not (is_vertex and (project or location)):
        return {}
    if not is_vertex:
        raise AuthenticationError("no Gemini key: set GEMINI_API_KEY, or give client=")
    credentials, default_project = google_credentials()
    if not (project := project or default_project):
        raise AuthenticationError("no Google Cloud project: set GOOGLE_CLOUD_PROJECT, or give client=")
    return {"credentials": credentials, "project": project, "location": location or "global"}


def google_credentials() -> tuple[Any, str | None]:
    """Find Google's Application Default Credentials, giving the metadata server one short try.

    Returns:
        The credentials, and their project if they name one.

    Raises:
        AuthenticationError: There are none.
    """
    import google.auth
    from google.auth.exceptions import DefaultCredentialsError, TransportError
    from google.auth.transport.requests import Request

    def ask_once(url: str, **options: Any) -> Any:
        """Away from Google's cloud, the library would try the metadata server for over ten seconds."""
        try:
            return Request()(url, **{**options, "timeout": _PING_SECONDS})
        except TransportError as error:
            raise DefaultCredentialsError("no metadata server") from error  # type: ignore[no-untyped-call]

    try:
        return google.auth.default(scopes=_SCOPES, request=ask_once)  # type: ignore[arg-type]
    except DefaultCredentialsError as error:
        raise AuthenticationError(
            "no usable Google credentials: run `gcloud auth application-default login`, "
            "set GOOGLE_APPLICATION_CREDENTIALS, or give client="
        ) from error
