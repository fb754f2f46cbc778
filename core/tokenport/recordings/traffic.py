"""The calls in HTTP traffic: the exchanges of a cassette or a HAR file, and rows of counts.

An exchange's address says who was called and in which format, and that format reads the request and the
reply. `Traffic` reads a whole file, as a call may go on from an earlier one that the server held.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, dropwhile
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from tokenport.catalog import lookup
from tokenport.catalog.ids import host_at, is_self_hosted
from tokenport.errors import InputError, ProviderError, UnsupportedError
from tokenport.formats import FORMATS, Format
from tokenport.handover.base import changed
from tokenport.json_values import as_list, dict_or_empty, parse_json, present, value_at, without
from tokenport.messages import ANTHROPIC, CHAT, GEMINI, RESPONSES, Target, Usage, own
from tokenport.reading.detection import formats_by
from tokenport.reading.usage import read_usage
from tokenport.recordings import calls
from tokenport.recordings.calls import LOCAL_HOST, RecordedCall, Transcript, parse_time, plugins
from tokenport.recordings.cassettes import exchanges_in, interactions_in
from tokenport.recordings.http import Exchange, from_base64, is_local
from tokenport.recordings.sources import LINES_SUFFIXES, Source, Value, check_values

# Two APIs that are no formats. Ollama's own is read as Chat Completions.
_OLLAMA, _EMBEDDINGS = "ollama-chat", "embeddings"
_APIS = {path: name for name, format in FORMATS.items() for path in format.routes} | {
    "^/api/chat": _OLLAMA,
    "(?:/embeddings|/models/(?P<model>[^/]+):(?:embedContent|batchEmbedContents))": _EMBEDDINGS,
}
"""By the end of the path. The first that matches wins."""


class Embedding(NamedTuple):
    """A recorded request for embeddings, which `count` takes and the others pass over."""

    position: str
    body: Value


class _Skip(Exception):
    """An exchange is no call to a model. The argument is one of `calls.REASONS`."""


class UnreadableCall(InputError):
    """An exchange is a call to a model, but its request cannot be read."""


_NO_CASSETTE = "not a cassette: it has no list of interactions"
_Outcome = RecordedCall | Embedding | InputError


def is_traffic(data: Any) -> bool:
    return interactions_in(data) is not None or any(map(calls.is_row, as_list(data)))


@dataclass
class Traffic(calls.Recording):
    """Says what each exchange and each row of a file is. Raises `InputError` for a damaged cassette."""

    _numbers: Iterator[int] = field(default_factory=lambda: count(1))
    """Exchanges are numbered through all of the file's documents."""
    _stored: dict[str, Transcript] = field(default_factory=dict)
    """What the provider holds under each reply's id."""

    def calls(self, values: Iterable[Value]) -> Iterator[_Outcome]:
        source = self.file.source
        # In a file that the user did not name, what comes before the traffic is taken for a heading.
        for value in dropwhile(lambda value: source.in_folder and not is_traffic(value.data), values):
            if interactions_in(value.data) is not None:
                yield from self._read_cassette(value.data)
            elif is_traffic(value.data):
                for index, row in enumerate(rows := as_list(value.data)):
                    yield self._read_row(row, f":{value.line}" + (f"[{index}]" if len(rows) > 1 else ""))
            elif source.suffix in LINES_SUFFIXES:  # reading it as a row says what one needs
                yield value.error or self._read_row(value.data, f":{value.line}")
            else:
                yield value.error or InputError(f"{source.name}: {_NO_CASSETTE}")

    def _read_row(self, row: Any, position: str) -> RecordedCall | InputError:
        try:
            call = calls.read_row(row, source=self.file.source, position=position)
        except (InputError, UnsupportedError) as error:
            return InputError(f"{self.file.source.name}{position}: {error}")
        with suppress(InputError):  # the field is optional, and may be the user's own
            call.usage = read_usage(row.get("usage"))
        if call.input_tokens and not call.usage:
            call.usage = Usage(input_tokens=call.input_tokens)
        call.flaw = calls.unseen_prompt(call) if call.input_tokens else "no_usage"
        call.time = parse_time(row.get("time"))
        return self._joined(call)

    def _read_cassette(self, document: Any) -> Iterator[_Outcome]:
        source, label = self.file.source, str(document.get("recorded_against") or "provider")
        for exchange, number in zip(exchanges_in(document, source.name), self._numbers, strict=False):
            try:
                found = _read_exchange(exchange, source, f"#{number}")
            except _Skip as reason:
                self.file.skip(str(reason))
            except (InputError, UnsupportedError) as error:
                yield UnreadableCall(f"{source.name}#{number}: {error}")
            else:
                yield found if isinstance(found, Embedding) else self._joined(_as_labelled(found, label))

    def _joined(self, call: RecordedCall) -> RecordedCall:
        """Give a call the history that the server held for it, and keep its own for a later call."""
        request, fields = call.request, own(call.request, call.format)
        held = self._stored.get(str(fields.get(call.chain_key)))
        history = (held or Transcript([])).then(request.messages)
        if held:
            extras = {**request.extras, call.format: without(fields, call.chain_key)}
            call.request = changed(replace(request, extras=extras), messages=history.messages)
            call.flaw = call.flaw or "server_state"  # it cannot judge a count
        is_whole = call.chain_key and not FORMATS[call.format].stored_state(call.request)
        if is_whole and call.reply_id and call.reply and call.reply.content:
            self._stored[call.reply_id] = history.then([call.reply])
        return call


def _as_labelled(call: RecordedCall, label: str) -> RecordedCall:
    """Our cassettes say what answered. Behind a proxy, anything may answer at a provider's address."""
    if not label.startswith("local-server"):
        return call if label.startswith("provider") else replace(call, flaw="not_provider")
    known = is_self_hosted(call.platform)
    return call if known or (known is None and call.host in plugins()) else call.with_fields(host=LOCAL_HOST)


# The request


def _read_exchange(exchange: Exchange | None, source: Source, position: str) -> RecordedCall | Embedding:
    """Raises `_Skip` for what is no call to a model, and `InputError` for a request that cannot be read."""
    if exchange is None or "application/grpc" in exchange.request_headers.get("content-type", ""):
        raise _Skip("other_protocol")
    if exchange.method != "POST":
        raise _Skip("other_call")
    domain, api, model_id = _route(exchange.url)
    try:
        check_values(exchange.request_body.decode("latin-1"))
    except InputError as error:
        raise error if api else _Skip("other_call") from None  # such as a page's telemetry
    body = exchange.request_json()
    if api == _EMBEDDINGS and isinstance(body, dict):
        return Embedding(position, Value(present(model=model_id) | body, size=len(exchange.request_body)))
    platform = host_at(exchange.url) or _plugin_at(domain, body)
    format, body = _request_in(body, api, platform, model_id)
    replies, is_stream = _replies(exchange, api)
    # Ollama is known by its replies. llama.cpp could be too, but it answers to any model's name.
    is_own_api = api == _OLLAMA and value_at(replies[0], "usage.prompt_tokens")
    if not platform and (is_own_api or _first(replies, ["system_fingerprint"]) == "fp_ollama"):
        platform = "ollama"
    platform = platform or (LOCAL_HOST if is_local(domain) else calls.UNKNOWN_HOST)
    served, counted = _first(replies, formats_by("model_paths")), _counted(replies)
    row = {
        "api": format.name,
        **present(host=calls.host_of_row(platform, format.name), upstream=_first(replies, ["provider"])),
        "backend": ("vertex" if platform == "vertex" else "developer") if format.name == GEMINI else None,
        "model": model_id or _first([body], ["model"]) or served or "unnamed",
        "served_model": served,
        "request": body,
        "betas": exchange.request_headers.get("anthropic-beta", "").replace(" ", "") or None,
        "input_tokens": counted,
        "truth": "count_endpoint" if counted else "usage",
        "caveats": _caveats(exchange),
    }
    try:
        call = calls.read_row(row, source=source, position=position, exchange=exchange)
    except Exception as error:
        if format.name not in FORMATS:  # an outsider's format is given every call to its host
            raise _Skip("no_reader" if isinstance(error, UnsupportedError) else "other_call") from error
        raise
    tokens, flaw = (counted, None) if 200 <= exchange.status < 300 else (0, "error")
    if not (tokens or flaw):
        try:
            _add_reply(call, format, replies, is_stream=is_stream)
            tokens, flaw = calls.reported_size(call.usage)
        except (InputError, ProviderError):
            flaw = "error"
    call.input_tokens = row["input_tokens"] = tokens
    call.flaw = flaw or calls.unseen_prompt(call)
    created = _values_at(replies[:1], formats_by("time_paths"))
    times = map(parse_time, [exchange.recorded_at, *created, exchange.response_headers.get("date")])
    call.time = next(filter(None, times), None)
    call.raw_usage, call.reply_id = _raw_usage(replies), _first(replies, formats_by("id_paths"))
    return call


def _route(url: str) -> tuple[str, str | None, str | None]:
    """An address's domain, then the API and the model that its path names, if it does."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise _Skip("other_call") from None
    for pattern, api in _APIS.items():
        if found := re.search(f"{pattern}/?$", unquote(parts.path)):
            return parts.hostname or "", api, found.groupdict().get("model")
    return parts.hostname or "", None, None


def _plugin_at(domain: str, body: Any) -> str | None:
    """An adapter declares no address, so it is known by its name in the domain, or by its models."""
    asked, words = value_at(body, "model"), domain.split(".")
    for name, adapter in plugins().items():
        if name in words or (isinstance(asked, str) and asked in adapter.catalog):
            return name
    return None


def _request_in(body: Any, api: str | None, platform: str | None, model_id: str | None) -> tuple[Format, Any]:
    """The format to read a body in, and the body as that format spells it."""
    its = plugins()[platform].format if platform in plugins() else None
    if its and its.name not in FORMATS and isinstance(body, dict):
        return its, body
    # A survey has /responses too, a texting service /v1/messages, and many an application an /api/chat.
    is_in_doubt = api in (ANTHROPIC, RESPONSES) and not (platform or model_id or value_at(body, "model"))
    match body:
        case {"messages": list(), "model": str()} if api == _OLLAMA:
            return FORMATS[CHAT], _ollama_request(body)
        case _ if is_in_doubt or api not in FORMATS:
            raise _Skip("other_call")
        case {"input": {"invokeModel": {"body": str(encoded)}}}:  # Bedrock's counter, given a native body
            api, body = ANTHROPIC, parse_json(from_base64(encoded))
    if not isinstance(body, dict):
        raise InputError("the request's body was not recorded, or is not a JSON object")
    if api == ANTHROPIC and model_id and platform != "vertex" and "anthropic_version" not in body:
        raise _Skip("other_call")  # Bedrock's InvokeModel takes each vendor's own format
    return FORMATS[str(api)], body


def _caveats(exchange: Exchange) -> list[str]:
    """Whether the recorded body is known to be the one that was sent."""
    length = exchange.request_headers.get("content-length")
    return [] if length == str(len(exchange.request_body)) else ["reserialised" if length else "unverified"]


# The reply. `replies` are the events of a stream, or else the one document, if there is one


def _replies(exchange: Exchange, api: str | None) -> tuple[list[Any], bool]:
    """With them, whether they are a stream."""
    if api == _OLLAMA:
        return [_ollama_reply(exchange.response_body)], False
    if (events := exchange.response_events()) is None:
        return [exchange.response_json()] if exchange.response_body else [], False
    # Bedrock's InvokeModel streams the model's own events, each in base64.
    for index, event in enumerate(events):
        if isinstance(chunk := value_at(event, "chunk.bytes"), str):
            events[index] = parse_json(from_base64(chunk))
    return events, True


def _counted(replies: list[Any]) -> int:
    """A counter's answer, or 0 if the reply is not one."""
    match replies:
        case [{"input_tokens": int(tokens)} | {"inputTokens": int(tokens)} | {"totalTokens": int(tokens)}]:
            return max(tokens, 0)
    return 0


def _add_reply(call: RecordedCall, format: Format, replies: list[Any], *, is_stream: bool) -> None:
    """Give a call its reply and its usage. Raises `ProviderError` if it failed or was cut short."""
    asked, reply = call.model_id, None
    target = Target(model_id=asked, info=lookup(asked), format=format.name, platform=call.platform)
    if replies and is_stream:
        with suppress(UnsupportedError):  # an outsider's format need not read every kind of reply
            reader = format.read_stream(target, call.request)
            for event in replies:
                list(reader.feed(event))  # which may be a generator
            reply = reader.finish()
    elif replies:
        if not isinstance(replies[0], dict) or replies[0].get("error"):
            raise ProviderError("the reply is an error")
        with suppress(UnsupportedError):
            call.usage = format.read_usage(replies[0])
        # A recorder may have kept only the usage, and an outsider's reader may raise anything for that.
        with suppress(Exception):
            reply = format.read_reply(replies[0], target, call.request)
    if reply:
        call.reply, call.usage = reply.message, call.usage or reply.usage


def _raw_usage(replies: list[Any]) -> dict[str, Any] | None:
    """A stream may give its usage in parts, of which the later win."""
    parts = map(dict_or_empty, _values_at(replies, formats_by("usage_paths")))
    return {name: value for part in parts for name, value in part.items() if value is not None} or None


def _first(documents: list[Any], paths: Iterable[str]) -> str | None:
    """The first text that is not blank."""
    texts = (value.strip() for value in _values_at(documents, paths) if isinstance(value, str))
    return next(filter(None, texts), None)


def _values_at(documents: list[Any], paths: Iterable[str]) -> Iterator[Any]:
    """Most of a stream's many events have none of the paths, which their first keys show at little cost."""
    starts = {path: path.partition(".")[0] for path in paths}
    for document in map(dict_or_empty, documents):
        yield from (value_at(document, path) for path in starts if starts[path] in document)


# Ollama's own API, respelled as Chat Completions, which is the format that its models are counted in


def _ollama_request(body: dict[str, Any]) -> dict[str, Any]:
    """Only the parts that reach the prompt are kept."""
    think = body.get("think")
    level = think if isinstance(think, str) else None
    effort = "none" if think is False else level
    messages = list(map(_ollama_message, body["messages"]))
    return present(model=body["model"], messages=messages, tools=body.get("tools"), reasoning_effort=effort)


def _ollama_reply(reply: bytes) -> dict[str, Any]:
    """Only the usage is kept. A stream is JSON Lines, whose last line has it."""
    last = parse_json(reply) or parse_json(reply.rstrip().rpartition(b"\n")[2])
    read, written = value_at(last, "prompt_eval_count"), value_at(last, "eval_count")
    return {"usage": present(prompt_tokens=read, completion_tokens=written)}


def _ollama_message(message: Any) -> Any:
    match message:
        case {"images": [_, *_] as images}:
            parts = [{"type": "image_url", "image_url": {"url": f"data:;base64,{each}"}} for each in images]
            return {"role": "user", "content": [{"type": "text", "text": message.get("content", "")}, *parts]}
        case {"role": "tool"}:
            call_id = message.get("tool_call_id") or message.get("tool_name") or "call"
            return {"role": "tool", "content": message.get("content"), "tool_call_id": call_id}
        case {"role": "assistant"}:
            calls = list(map(_ollama_tool_call, as_list(message.get("tool_calls")))) or None
            text, reasoning = message.get("content"), message.get("thinking")
            return present(role="assistant", content=text, reasoning=reasoning, tool_calls=calls)
    return message


def _ollama_tool_call(call: Any) -> dict[str, Any]:
    name = value_at(call, "function.name")
    function = {"name": name, "arguments": json.dumps(value_at(call, "function.arguments") or {})}
    return {"id": value_at(call, "id") or name, "type": "function", "function": function}
