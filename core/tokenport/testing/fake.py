"""`FakeModel`: a scripted model for unit tests. Its own small format takes it through all of `Model`."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from tokenport.adapter import Body, Family, Format, JsonObject, Profile, StreamReader, Target, Tokenizer
from tokenport.errors import ContextOverflowError
from tokenport.json_values import compact_json
from tokenport.messages import Block, Delta, Message, Reasoning, Reply, Request, Text, ToolCall
from tokenport.messages.request import ReasoningDelta, StopReason, TextDelta, ToolCallDelta, Usage
from tokenport.messages.serialize import decode, encode
from tokenport.model import Model

Answer: TypeAlias = str | Block | Iterable[str | Block] | Message | Reply | Exception
Responder: TypeAlias = Callable[[Request], Answer]


class _FourCharacters(Family):
    name = "fake"

    def profile(self, target: Target) -> Profile:
        return Profile(tokenizer=Tokenizer("fake", lambda text: math.ceil(len(text) / 4)))


class _NeutralFormat(Format):
    name = "fake"

    def write_request(self, request: Request, target: Target) -> Body:
        return {"request": encode(request)}

    def read_reply(self, body: JsonObject, target: Target, request: Request) -> Reply:
        return _decode_reply(body)

    def read_stream(self, target: Target, request: Request) -> StreamReader:
        return _OneEventStream()


class _OneEventStream(StreamReader):
    def feed(self, event: JsonObject) -> Iterator[Delta]:
        self._reply = _decode_reply(event)
        calls = 0
        for block in self._reply.message.content:
            match block:
                case Text():
                    yield from (TextDelta(block.text[at : at + 4]) for at in range(0, len(block.text), 4))
                case Reasoning():
                    yield ReasoningDelta(block.text)
                case ToolCall():
                    yield ToolCallDelta(calls, block.id, block.name, compact_json(block.arguments))
                    calls += 1

    def finish(self) -> Reply:
        return self._reply


class FakeModel(Model):
    """Answers from a script, counts exactly four characters a token, enforces its window and reports usage.

    Args:
        replies: A list with one answer for each call, or a function from the request to its answer. An answer
            is a text, blocks, a `Message`, a whole `Reply` to give as it is, or an exception to raise.
        model_id: The model's name.
        context_window_limit: The window, beyond which a request raises `ContextOverflowError`.
        **options: As for `Model`.

    Example:
        >>> from tokenport.testing import FakeModel
        >>> model = FakeModel(["Hello."])
        >>> model.generate("Hi").text
        'Hello.'
        >>> model.requests[0].messages[0].text
        'Hi'
    """

    format = _NeutralFormat()
    family = _FourCharacters()
    platform = "fake"

    def __init__(
        self,
        replies: Answer | Iterable[Answer] | Responder = (),
        *,
        model_id: str = "fake",
        context_window_limit: int = 200_000,
        **options: Any,
    ) -> None:
        options.setdefault("counting", ("local",))
        super().__init__(model_id, context_window_limit=context_window_limit, **options)
        self.requests: list[Request] = []
        """Every request that was sent, refused ones too."""
        if isinstance(replies, str) or not (callable(replies) or isinstance(replies, Iterable)):
            replies = [replies]
        self._script = replies if callable(replies) else iter(replies)

    def send(self, body: Body) -> JsonObject:
        request: Request = decode(body["request"], "request")
        self.requests.append(request)
        input_tokens = int(self._own_counter.count_offline(request))
        if input_tokens > (room := self.limits.room_for_input(request.max_output_tokens or 0)):
            message = f"prompt is too long: {input_tokens} tokens > {room} maximum"
            raise ContextOverflowError(message, input_tokens=input_tokens, limit=self.limits.input)

        answer = self._script(request) if callable(self._script) else next(self._script, None)
        if answer is None:
            problem = "'s function returned no answer" if callable(self._script) else " has no reply left"
            raise AssertionError(f"FakeModel{problem} for call {len(self.requests)}")
        if isinstance(answer, Exception):
            raise answer
        reply = answer if isinstance(answer, Reply) else self._reply(answer, request, input_tokens)
        return {name: encode(getattr(reply, name)) for name in ("message", "usage", "stop_reason")}

    def send_stream(self, body: Body) -> Iterator[JsonObject]:
        yield self.send(body)

    def _reply(self, answer: Any, request: Request, input_tokens: int) -> Reply:
        message = answer if isinstance(answer, Message) else Message("assistant", answer)
        stop_reason: StopReason = "tool_use" if message.tool_calls else "end_turn"
        if (limit := request.max_output_tokens) is not None and self.count_part(message) > limit:
            message, stop_reason = replace(message, content=(Text(message.text[: 4 * limit]),)), "max_tokens"
        usage = Usage(input_tokens=input_tokens, output_tokens=self.count_part(message))
        return Reply(message=message, usage=usage, stop_reason=stop_reason)


def _decode_reply(body: JsonObject) -> Reply:
    return Reply(**{name: decode(value, name) for name, value in body.items()})
