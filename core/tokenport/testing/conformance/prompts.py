"""The requests that the conformance suite makes.

Authors' cassettes hold those of the first half, so a change there makes them all record again.
"""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from tokenport.messages.blocks import Audio, Block, Document, Image, Media, Text, ToolCall, ToolResult, Video
from tokenport.messages.request import Message, Request, Thinking, Tool, ToolChoice

_ROOM_TO_THINK = 1_024
BLACK_SQUARE = (
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQAAAACCEkxzAAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
_QUESTION = "What is the capital of France? Answer in one word."
_MORE = " The trains run on time in spring, and the old harbour is quiet in the early morning." * 2


def _schema(key: str) -> dict[str, Any]:
    return {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}


WEATHER = Tool("get_weather", "Look up today's weather in a city.", _schema("city"))
_TWO_TOOLS = (WEATHER, replace(WEATHER, name="get_forecast"))
REPORT = "It is sunny and warm." + _MORE * 4

QUESTION = Request(_QUESTION, system="Be brief.", max_output_tokens=_ROOM_TO_THINK)


def weather_request(city: str = "Oslo", report: str = "Rain.") -> Request:
    """A question for the tool, after one use of it: a small model calls it only from an example."""
    messages = [
        Message("user", "What is the weather in Oslo?"),
        Message("assistant", ToolCall("call1oslo", WEATHER.name, {"city": city})),
        Message("user", ToolResult("call1oslo", report)),
        Message("assistant", "It is raining in Oslo."),
        Message("user", "What is the weather in Paris?"),
    ]
    return Request(messages, tools=[WEATHER], max_output_tokens=_ROOM_TO_THINK)


def growing_requests(*, tools: bool, images: bool) -> dict[str, tuple[Request, Request]]:
    """For each part of a request: a request, and the same with more of that part."""

    def chat(question: str = _QUESTION, answer: str = "Paris.", *shown: Block) -> Request:
        last = Message("user", [*shown, "And of Peru?"])
        return Request([Message("user", question), Message("assistant", answer), last])

    pairs = {
        "system_prompt": (chat(), replace(chat(), system=(Text(_MORE.strip()),))),
        "user_text": (chat(), chat(question=_QUESTION + _MORE)),
        "assistant_text": (chat(), chat(answer="Paris." + _MORE)),
    }
    if tools:
        plain = weather_request()
        pairs["tools"] = plain, replace(plain, tools=_TWO_TOOLS)
        pairs["tool_call"] = plain, weather_request(city="Oslo" + _MORE)
        pairs["tool_result"] = plain, weather_request(report="Rain." + _MORE)
    if images:
        pairs["image"] = chat(), chat(_QUESTION, "Paris.", Image(BLACK_SQUARE))
    return pairs


def weighty_request(*, tools: bool) -> Request:
    """Each part is well over a tenth of the whole."""
    request = Request(_MORE.strip() + " " + _QUESTION, system=_MORE.strip(), max_output_tokens=_ROOM_TO_THINK)
    return replace(request, tools=(WEATHER,)) if tools else request


# Each part of a request, as two requests that differ in nothing else. No cassette holds these.


REPLY_SETTINGS = frozenset({"parallel_tool_calls", "thinking", "max_output_tokens"})
"""An adapter that only counts may ignore these."""
SETTINGS = REPLY_SETTINGS | {"tool_choice", "response_schema"}

PLAIN = Request("What is the weather in Oslo?")
_WITH_TOOLS = replace(PLAIN, tools=_TWO_TOOLS)


class Contrast(NamedTuple):
    one: Request
    other: Request
    within: str | None = None
    """The part that holds it. If that is not sent, there is no more to check."""

    @property
    def fields(self) -> set[str]:
        """The fields of `Request` in which the two differ."""
        return {name for name, value in vars(self.one).items() if value != getattr(self.other, name)}


def _worded(build: Callable[[str], Request], within: str | None = None) -> Contrast:
    return Contrast(build("north"), build("south"), within)


def _setting(base: Request, **field: Any) -> Contrast:
    return Contrast(replace(base, **field), base, "tools" if base.tools else None)


def _asking(block: Block) -> Request:
    return Request([Message("user", [block, "What is this?"])])


def _file(kind: type[Media], media_type: str, start: bytes) -> Contrast:
    return _worded(lambda word: _asking(kind(start + word.encode(), media_type=media_type)))


def _chat(answer: str = "Yes.", *then: Message) -> Request:
    return PLAIN.append(Message("assistant", answer), Message("user", "And in Lima?"), *then)


def _round(city: str = "Oslo", result: Any = "Rain.", *, is_error: bool = False) -> Request:
    call = Message("assistant", ToolCall("call1oslo", WEATHER.name, {"city": city}))
    return _WITH_TOOLS.append(call, Message("user", ToolResult("call1oslo", result, is_error=is_error)))


def _offering(**changes: Any) -> Request:
    return replace(PLAIN, tools=(replace(WEATHER, **changes),))


_PNG = b64decode(BLACK_SQUARE)
# The hand-over turns a choice that a model refuses into `auto`, which an adapter need not send.
_FREE = replace(_WITH_TOOLS, tool_choice=ToolChoice("auto"))
_FORCED = replace(_WITH_TOOLS, tool_choice=ToolChoice("required"))
_NAMED = replace(_WITH_TOOLS, tool_choice=ToolChoice("required", (WEATHER.name,)))

PARTS = {
    "user_text": _worded(Request),
    "assistant_text": _worded(_chat),
    "system_prompt": _worded(lambda word: Request(PLAIN.messages, system=word)),
    "system_message": _worded(lambda word: _chat("Yes.", Message("system", word))),
    "image": _file(Image, "image/png", _PNG),
    "image_url": _worded(lambda word: _asking(Image(url=f"https://example.com/{word}.png")), "image"),
    "pdf": _file(Document, "application/pdf", b"%PDF-1.4\n"),
    "text_document": _file(Document, "text/plain", b""),
    "audio": _file(Audio, "audio/wav", b"RIFF\0\0\0\0WAVEfmt "),
    "video": _file(Video, "video/mp4", b"\0\0\0\x18ftypmp42"),
    "tools": _worded(lambda word: _offering(name=word)),
    "tool_description": _worded(lambda word: _offering(description=word), "tools"),
    "tool_parameters": _worded(lambda word: _offering(parameters=_schema(word)), "tools"),
    "tool_call": _worded(_round),
    "tool_result": _worded(lambda word: _round(result=word)),
    "json_result": _worded(lambda word: _round(result={"wind": word}), "tool_result"),
    "image_result": _worded(lambda word: _round(result=Image(_PNG + word.encode())), "image"),
    "failed_result": Contrast(_round(is_error=True), _round(), "tool_result"),
    "tool_choice": _setting(_FREE, tool_choice="required"),
    "named_tool_choice": Contrast(_NAMED, _FORCED, "tool_choice"),
    "no_tool_choice": _setting(_FREE, tool_choice="none"),
    "parallel_tool_calls": _setting(_WITH_TOOLS, parallel_tool_calls=False),
    "response_schema": _worded(lambda word: Request(PLAIN.messages, response_schema=_schema(word))),
    "thinking": _setting(PLAIN, thinking=Thinking(effort="high")),
    "max_output_tokens": _setting(PLAIN, max_output_tokens=100),
}
"""A part comes after the one that it lies within."""
