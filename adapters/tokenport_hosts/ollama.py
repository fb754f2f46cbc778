"""Ollama, through its own `/api/chat`. Its OpenAI-compatible API cuts an over-long prompt and answers 200.

To the rest of tokenport it is a Chat Completions model: this module respells each request and each reply.
"""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import tokenport
from tokenport import ContextOverflowError, InputError, InvalidRequestError, Limits, UnsupportedError
from tokenport.adapter import OPENAI_CHAT, Body, JsonObject, Tokenizer, dialect, gguf_tokenizer, host_at
from tokenport_hosts.model import SelfHostedModel

_PORT = 11434
_ASSUMED_WINDOW = 200_000  # what `Model` gives a model of which it knows no smaller window
_CHAT = "api/chat"
# Chat Completions' fields that Ollama takes under `options`, with its names for them.
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
_OPTIONS = {name: name for name in (*_SAMPLING, "stop")}
_OPTIONS |= {"max_tokens": "num_predict", "max_completion_tokens": "num_predict"}
_TRANSLATED = frozenset({*_OPTIONS, "messages", "tool_choice", "response_format", "reasoning_effort"})
# The efforts that `think` lacks. It has taken "max" since https://github.com/ollama/ollama/pull/15787.
_LEVELS = {"none": False, "minimal": "low", "xhigh": "high"}


class OllamaModel(SelfHostedModel):
    """A model on Ollama. A prompt that does not fit raises `ContextOverflowError`, and is never cut.

    Args:
        model_id: The model's name, such as `qwen3:8b`.
        num_ctx: The window to load the model with. Left out, the server chooses, often only 4,096 tokens.
        **options: Those of `HostedModel`.

    Raises:
        InputError: `num_ctx` is no positive number, or the address cannot be used.
    """

    platform = "ollama"
    format = dialect(OPENAI_CHAT, omits=("parallel_tool_calls",))
    # The loaded model's digest and tokenizer. A count takes 7 ms of CPU with it, and 320 ms without.
    _vocabulary: tuple[object, Tokenizer | None] | None = None

    def __init__(self, model_id: str, *, num_ctx: int | None = None, **options: Any) -> None:
        super().__init__(model_id, **options)
        if num_ctx is not None and (type(num_ctx) is not int or num_ctx < 1):
            raise InputError(f"num_ctx: expected a positive number of tokens, got {num_ctx!r}")
        self._num_ctx = num_ctx
        if num_ctx:
            # This holds until the server is asked. Ollama lowers a `num_ctx` to the model's own window.
            known = self.limits
            is_unknown = known.source == "default" and known.input == _ASSUMED_WINDOW
            window = num_ctx if is_unknown else min(num_ctx, known.input)
            limits = Limits(window, total=window, output=known.output)
            self.catalog = {**self.catalog, self.base_model or model_id: limits}

    def count_prompt(self, body: Body) -> int:
        """Return the tokens of the prompt that Ollama renders, by the vocabulary that it gives."""
        if self._is_remote:
            raise UnsupportedError("Ollama's cloud cannot count a prompt without billing for it")
        request = write_request(body, self._num_ctx)
        request["options"]["num_predict"] = 1
        # Giving up on a request would stop the model's loading, so only the caller's own wait is short.
        answer = self.ask(_CHAT, {**request, "_debug_render_only": True}, timeout=self.timeout)
        match answer:
            case {"_debug_info": {"rendered_template": str(prompt)} as rendered}:
                if not rendered.get("image_count") and (tokenizer := self._tokenizer()):
                    return tokenizer.count(prompt)
                # A real call is just as exact but slower, as the model has to read the whole prompt.
                answer = self.ask(_CHAT, request, timeout=self.timeout)
        match answer:
            case {"prompt_eval_count": int(tokens)}:
                return tokens
        raise UnsupportedError("the server's answer holds no count; is it Ollama?")

    def fetch_limits(self) -> Limits | None:
        """Return the window that the model runs with, which Ollama tells only after loading the model."""
        if self._is_remote:
            return None
        load = write_request({"model": self.model_id, "messages": []}, self._num_ctx)
        self.ask(_CHAT, load, timeout=self.timeout)
        match self._running():
            case {"context_length": int(window)} if window > 0:
                return Limits(window, total=window)
        return None

    def generation_request(self, body: Body, *, stream: bool) -> tuple[str, Body, dict[str, Any]]:
        """Return the URL of `/api/chat`, and the body in Ollama's spelling."""
        return self.beside_api(_CHAT), write_request(body, self._num_ctx), {}

    def checked(self, body: Body, answer: Any) -> Any:
        """Return a whole reply as Chat Completions spells it. This API cuts no prompt, so none is checked."""
        return _ReplyWriter(body).write(answer, "message")

    def send_stream(self, body: Body) -> Iterator[JsonObject]:
        """Yield the events of a streamed reply, as Chat Completions spells them."""
        writer = _ReplyWriter(body)
        with self.sdk_stream(self.client, self.sdk.Stream, body) as stream:
            for chunk in stream.response.iter_bytes():
                yield from writer.events(chunk)
        yield from writer.events(b"\n")

    async def asend_stream(self, body: Body) -> AsyncIterator[JsonObject]:
        """As `send_stream`, through the async client."""
        writer = _ReplyWriter(body)
        async with await self.sdk_stream(self.async_client, self.sdk.AsyncStream, body) as stream:
            async for chunk in stream.response.aiter_bytes():
                for event in writer.events(chunk):
                    yield event
        for event in writer.events(b"\n"):
            yield event

    def translate_error(self, error: Exception) -> tokenport.TokenportError | None:
        """Return our exception for one of the SDK's. An overflow gets the window, if that is known."""
        translated = super().translate_error(error)
        if isinstance(translated, ContextOverflowError) and self.limits.source == "provider":
            translated.limit = translated.limit or self.limits.input
        return translated

    @property
    def _is_remote(self) -> bool:
        """Whether the model runs in Ollama's cloud, reached directly or through a local server."""
        return self.model_id.endswith((":cloud", "-cloud")) or host_at(self.beside_api("")) is not None

    def _running(self) -> JsonObject:
        """What the server says of this model while it is loaded, or `{}`."""
        names = {self.model_id.lower(), f"{self.model_id.lower()}:latest"}
        match self.ask("api/ps"):
            case {"models": [*models]}:
                return next((each for each in models if str(each.get("name")).lower() in names), {})
        return {}

    def _tokenizer(self) -> Tokenizer | None:
        """`None` if the vocabulary is of an unknown kind, or needs a package that is not installed."""
        digest = self._running().get("digest")  # a name may be given to another model
        if not (known := self._vocabulary) or known[0] != digest:
            shown = self.ask("api/show", {"model": self.model_id, "verbose": True}, timeout=self.timeout)
            known = digest, None
            with suppress(InputError, ImportError):
                known = digest, gguf_tokenizer(shown.get("model_info") or {})
            self._vocabulary = known
        return known[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_vocabulary": None}

    def _api_url(self, url: str, place: str | None) -> str:
        if place == "OLLAMA_HOST":  # the server's own setting, which needs no scheme or port
            if "://" not in url:
                url = f"http://{url}" if re.search(r":\d+(/|$)", url) else f"http://{url.rstrip('/')}:{_PORT}"
            # A server that listens on every address is reached on this machine's own.
            url = re.sub(r"//(0\.0\.0\.0|\[::\])?:", "//127.0.0.1:", url, count=1)
        return super()._api_url(url.rstrip("/").removesuffix("/api"), place)


# Between Chat Completions and `/api/chat`


def write_request(body: Body, num_ctx: int | None) -> Body:
    """Respell a Chat Completions body. Fields in Ollama's spelling, such as `keep_alive`, pass and win."""
    names: dict[str, str] = {}
    messages = [_message(each, names) for each in body["messages"]]
    request = {"messages": messages, "truncate": False, "shift": False}
    match body.get("response_format"):
        case {"json_schema": {"schema": schema}}:
            request["format"] = schema
        case {"type": "json_object"}:
            request["format"] = "json"
    if effort := body.get("reasoning_effort"):
        request["think"] = _LEVELS.get(effort, effort)
    request |= {key: value for key, value in body.items() if key not in _TRANSLATED}
    if body.get("tool_choice") == "none":  # Ollama has no tool choice
        request.pop("tools", None)
    return request | {"options": ({"num_ctx": num_ctx} if num_ctx else {}) | _options(body), "stream": False}


def _options(body: Body) -> Body:
    options = {_OPTIONS[key]: value for key, value in body.items() if key in _OPTIONS and value is not None}
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]
    return options | (body.get("options") or {})


def _message(message: JsonObject, names: dict[str, str]) -> JsonObject:
    """Respell a message. Ollama wants a result to name its tool, so `names` gathers those by call id."""
    content = message.get("content") or []
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls = [_call(call) for call in message.get("tool_calls") or ()]
    names |= {call["id"]: call["function"]["name"] for call in calls}
    optional = {
        "images": [_media(part) for part in parts if part["type"] != "text"],
        "thinking": message.get("reasoning") or message.get("reasoning_content"),
        "tool_calls": calls,
        "tool_call_id": message.get("tool_call_id"),
        "tool_name": names.get(message.get("tool_call_id", "")),
    }
    return {
        "role": "system" if message["role"] == "developer" else message["role"],
        "content": "\n\n".join(part["text"] for part in parts if part["type"] == "text"),
        **{key: value for key, value in optional.items() if value},
    }


def _call(call: JsonObject) -> JsonObject:
    function = call.get("function") or {"name": call["custom"]["name"], "arguments": call["custom"]["input"]}
    arguments = {"input": function["arguments"]}  # Ollama takes only an object
    with suppress(ValueError):
        if isinstance(parsed := json.loads(function["arguments"] or "{}"), dict):
            arguments = parsed
    return {"id": call["id"], "function": {"name": function["name"], "arguments": arguments}}


def _media(part: JsonObject) -> str:
    match part:
        case {"image_url": {"url": str(url)}} if url.startswith("data:"):
            return url.partition(",")[2]
        case {"input_audio": {"data": str(data)}}:
            return data
    raise InvalidRequestError(f"Ollama takes images and audio as bytes, and no other {part['type']} part")


class _ReplyWriter:
    """Spells the answer to one request, or each event of its stream, as Chat Completions does."""

    def __init__(self, body: Body) -> None:
        self._output_limit = _options(body).get("num_predict") or -1
        self._indices = count()  # of the tool calls, which a stream may spread over several events
        self._unfinished_line = b""

    def events(self, chunk: bytes) -> list[JsonObject]:
        """The events that the next bytes of a stream complete. Each is one line.

        httpx2's `iter_lines` will not do: it also splits at characters such as U+0085, which JSON may hold.
        """
        *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        return [self.write(json.loads(line), "delta") for line in lines if line.strip()]

    def write(self, answer: Any, key: str) -> Any:
        """`key` is `message` for a whole reply, and `delta` for an event."""
        if not (isinstance(answer, dict) and isinstance(message := answer.get("message"), dict)):
            return answer  # an error, which the format's reader raises
        written = {"role": "assistant", "content": message.get("content")}
        written["reasoning"] = message.get("thinking")
        if calls := message.get("tool_calls"):
            written["tool_calls"] = list(map(self._call, calls))
        reply = {name: value for name, value in answer.items() if name != "message"}
        if not answer.get("done"):
            return reply | {"choices": [{"index": 0, key: written}]}
        output = answer.get("eval_count")
        usage = {"prompt_tokens": answer.get("prompt_eval_count"), "completion_tokens": output}
        reason = answer.get("done_reason") or "stop"
        # Ollama says "length" both at the output limit and at the end of the window.
        if reason == "length" and not 0 <= self._output_limit <= (output or 0):
            reason = "model_context_window_exceeded"
        return reply | {"choices": [{"index": 0, key: written, "finish_reason": reason}], "usage": usage}

    def _call(self, call: JsonObject) -> JsonObject:
        name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
        function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        return {"index": next(self._indices), "id": call.get("id"), "type": "function", "function": function}
