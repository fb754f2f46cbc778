"""OpenAI's Responses API.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokenport import messages as neutral
from tokenport.errors import UnavailableError
from tokenport.formats import openai as shared
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.failures import raise_if_failure
from tokenport.formats.fields import ROLES, CallNames, Fields, lift_system, read_messages
from tokenport.formats.openai.repairs import ResponsesHandover
from tokenport.formats.replies import Answer, Collector, Wire
from tokenport.formats.shapes import MessageShape
from tokenport.json_values import merged, present
from tokenport.messages import RESPONSES, own, spelling, with_extras
from tokenport.messages.blocks import JsonObject, arguments_text, data_url, text_of

_TEXT = {"type": "input_text"}
_PART = {RESPONSES: {"$part": True}}


def read_request(source: JsonObject) -> neutral.Request:
    if isinstance(source.get("input"), str):
        source = {**source, "input": [{"role": "user", "content": source["input"]}]}
    body = Fields(source)
    body.discard("model", "stream", "stream_options")
    parsed_as = shared.read_response_schema(body, "text_format")
    request = neutral.Request(
        read_messages(body.each("input"), side_of, _read_message, partial(_read_items, names={})),
        system=body.take("instructions", str),
        tools=[t.function_tool(RESPONSES, strict_unset="strict" not in t) for t in body.each("tools")],
        tool_choice=shared.read_tool_choice(body, nested=False),
        parallel_tool_calls=body.take("parallel_tool_calls", bool),
        response_schema=parsed_as or shared.read_response_schema(body.child("text"), "format"),
        thinking=shared.read_effort(body.child("reasoning").take("effort", str)),
        max_output_tokens=body.count("max_output_tokens"),
        extras=body.extras(RESPONSES),
    )
    return lift_system(request, RESPONSES, always_spelled=True)  # or it would go back out as `instructions`


def side_of(item: JsonObject) -> neutral.Role | None:
    """Whose run of items this one belongs to, or `None` if it is a message of its own.

    The model's reasoning, text and calls in a row are one assistant message, and outputs one user message.
    """
    kind, role = item.get("type"), item.get("role")
    is_reference = kind is None and present(**item).keys() == {"id"}
    if role is not None or (kind in ("message", None) and not is_reference):
        return "assistant" if ROLES.get(str(role).strip().lower()) == "assistant" else None
    return "user" if str(kind).endswith(("_output", "_response")) else "assistant"


def _read_message(item: Fields) -> neutral.Message:
    role = item.role()
    if item.take_any("type") not in ("message", None):
        return neutral.Message(role, item.opaque(RESPONSES))
    item.check_content()
    blocks = [read_part(part) for part in item.each("content", _TEXT)]
    return neutral.Message(role, blocks, extras=shared.message_extras(item, RESPONSES))


def _read_items(items: Iterable[Fields], names: CallNames) -> list[neutral.Block]:
    blocks: list[neutral.Block] = []
    for item in items:
        match item.take("type", str):
            case "function_call":
                item.discard("parsed_arguments")
                call = item.call("call_id", "arguments", names)
                blocks.append(neutral.ToolCall(**call, extras=item.extras(RESPONSES)))
            case "function_call_output":
                call_id, output = item.text("call_id"), shared.read_output(item, "output", _TEXT, read_part)
                name, extras = names.get(call_id), item.extras(RESPONSES)
                blocks.append(neutral.ToolResult(call_id, output, name=name, extras=extras))
            case "reasoning":
                blocks.append(_read_reasoning(item))
            case "message" | None if "role" in item:
                blocks += _read_model_message(item, after_part=bool(blocks) and is_part(blocks[-1]))
            case _:
                blocks.append(item.opaque(RESPONSES))
    return blocks


def _read_model_message(item: Fields, *, after_part: bool) -> Sequence[neutral.Block]:
    """The blocks of an assistant's message item.

    Several items may go into one `Message`. So the first block of each keeps the item's own fields, such as
    its id, under `$item`, which also tells the writer where to start a new item.
    """
    item.check_content()
    item.discard("role")
    parts = [read_part(part) for part in item.each("content", _TEXT)]
    if parts and ((fields := item.rest()) or after_part or len(parts) > 1):
        parts[0] = replace(parts[0], extras={RESPONSES: {**own(parts[0], RESPONSES), "$item": fields}})
    return parts


def _read_reasoning(item: Fields) -> neutral.Reasoning:
    copy = Fields(item.source, item.place)
    summary, content = ([part.text("text") for part in copy.each(key)] for key in ("summary", "content"))
    if len(summary) <= 1 and not content and all(summary):  # the summary can be rebuilt from the text
        item.discard("summary", "content")
    text, signature = "\n\n".join(content or summary), item.take("encrypted_content", str) or None
    return neutral.Reasoning(text, signature=signature, format=RESPONSES, extras=item.extras(RESPONSES))


def read_part(part: Fields) -> neutral.Text | neutral.Media | neutral.Opaque:
    match kind := part.need("type", str):
        case "input_text" | "output_text" | "text" | "refusal":
            part.discard("logprobs", "parsed")
            if part.peek("annotations") == []:
                part.discard("annotations")
            text = part.need("refusal" if kind == "refusal" else "text", str)
            return neutral.Text(text, **shared.leftovers(part, RESPONSES))
        case "input_image":
            labels = part.strings("file_id", "detail", url="image_url")
            leftovers = shared.leftovers(part, RESPONSES, uploaded=labels["file_id"] is not None)
            return part.media(neutral.Image, **labels, **leftovers)
        case "input_audio" if "audio_url" in part or "file_id" in part:
            uploaded, labels = "file_id" in part, part.strings("file_id", url="audio_url")
            return part.media(neutral.Audio, **labels, extras=part.extras(RESPONSES, uploaded=uploaded))
        case "input_file":
            return shared.read_file(part, part, RESPONSES)
    return part.opaque(RESPONSES, _PART)


def is_part(block: neutral.Block) -> bool:
    """Whether a block goes inside a message item, rather than being an item of its own."""
    is_marked = isinstance(block, neutral.Opaque) and bool(spelling(block, RESPONSES, "part"))
    return is_marked or isinstance(block, neutral.Text | neutral.Media)


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    items = [item for message in request.messages for item in _write_items(message)]
    instructions = None
    if request.system and (system_item := spelling(request, RESPONSES, "system")):
        content = shared.string_or_parts([_write_part(block) for block in request.system])
        items.insert(0, {"type": "message", "content": content, **system_item})
    elif request.system:
        instructions = "\n\n".join(block.text for block in request.system if isinstance(block, neutral.Text))
    form = shared.write_response_schema(request.response_schema, nested=False)
    effort = shared.write_effort(request.thinking)
    return present(
        model=target.model_id,
        instructions=instructions,
        input=items,
        tools=[shared.write_tool(tool, RESPONSES, nested=False) for tool in request.tools] or None,
        tool_choice=shared.write_tool_choice(request.tool_choice, nested=False),
        parallel_tool_calls=request.parallel_tool_calls,
        text=form and {"format": form},
        reasoning=effort and {"effort": effort},
        max_output_tokens=request.max_output_tokens,
    )


def _write_items(message: neutral.Message) -> Iterator[JsonObject]:
    parts: list[neutral.ResultBlock] = []
    for block in message.content:
        if parts and (not is_part(block) or spelling(block, RESPONSES, "item") is not None):
            yield _write_message(message, parts)
            parts = []
        if isinstance(block, neutral.ToolCall | neutral.ToolResult | neutral.Reasoning):
            yield with_extras(_write_item(block), block, RESPONSES)
        elif isinstance(block, neutral.Opaque) and not is_part(block):
            yield block.data
        else:
            parts.append(block)
    if parts:
        yield _write_message(message, parts)


def _write_message(message: neutral.Message, blocks: list[neutral.ResultBlock]) -> dict[str, Any]:
    parts = [_write_part(block) for block in blocks]
    content = shared.string_or_parts(parts)
    fields = spelling(blocks[0], RESPONSES, "item") or {}
    if message.role == "assistant" and ("id" in fields or not isinstance(content, str)):
        content = [
            {"annotations": [], **part, "type": "output_text"} if part["type"] == "input_text" else part
            for part in parts
        ]
    item = {"type": "message", "role": message.role, "content": content}
    return with_extras(merged(item, fields), message, RESPONSES)


def _write_item(block: neutral.ToolCall | neutral.ToolResult | neutral.Reasoning) -> dict[str, Any]:
    match block:
        case neutral.ToolCall():
            text = arguments_text(block)
            return present(type="function_call", call_id=block.id, name=block.name, arguments=text)
        case neutral.ToolResult():
            output = shared.write_output(block, _write_part)
            return {"type": "function_call_output", "call_id": block.call_id, "output": output}
        case neutral.Reasoning():
            summarized = block.text and "content" not in own(block, RESPONSES)
            summary = [{"type": "summary_text", "text": block.text}] if summarized else []
            return present(type="reasoning", summary=summary, encrypted_content=block.signature)


def _write_part(block: neutral.ResultBlock) -> dict[str, Any]:
    written: JsonObject
    match block:
        case neutral.Text() | neutral.Json():
            written = {"type": "input_text", "text": text_of(block)}
        case neutral.Image():
            url, detail = block.url or data_url(block), block.detail or "auto"
            written = present(type="input_image", image_url=url, file_id=block.file_id, detail=detail)
        case neutral.Audio():
            written = present(type="input_audio", audio_url=data_url(block), file_id=block.file_id)
        case neutral.Media():
            source = present(file_data=data_url(block), file_url=block.url, file_id=block.file_id)
            written = present(type="input_file", filename=block.name, **source, detail=block.detail)
        case neutral.Opaque():
            written = block.data
    return shared.write_part(written, block, RESPONSES)


# Replies, streams and usage


_SERVER_SIDE_TOOLS = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
_SERVER_SIDE_CALLS = [f"{tool}_call" for tool in _SERVER_SIDE_TOOLS]
"""Items that hold their own result. The server's other tools follow a call with an item for its output."""


def read_answer(source: JsonObject) -> Answer:
    body = Fields(source).having("output")
    if body.peek("status") == "failed":
        raise UnavailableError("the provider reports that the response failed, and gives no reason")
    items = list(Fields(source).each("output"))
    messages = [item for item in items if item.peek("type") == "message"]
    refused = any(part.peek("type") == "refusal" for item in messages for part in item.each("content", {}))
    reason = body.child("incomplete_details").text("reason") or body.text("status")
    word = "tool_use" if reason == "completed" and _waits_for_caller(items) else reason
    word = "refusal" if refused else word
    blocks = _read_items(body.each("output"), {})
    return Answer(blocks, word, {"reason": reason}, body.peek("id"), body.peek("model"))


def _waits_for_caller(items: list[Fields]) -> bool:
    """Whether the response ends in a call that the caller must run or approve, such as a shell command."""
    answered = []
    for item in reversed(items):
        kind, call_id = str(item.peek("type")), item.peek("call_id")
        if kind == "message":  # xAI reports its own searches as custom calls, before the answer
            break
        if kind.endswith("_output"):
            answered.append(call_id)
        is_callers = kind not in _SERVER_SIDE_CALLS and item.peek("execution") != "server"
        is_waiting = kind.endswith("_call") and is_callers and call_id not in answered
        if is_waiting or kind == "mcp_approval_request":
            return True
    return False


def read_usage(source: JsonObject) -> neutral.Usage | None:
    usage = shared.read_token_usage(source, "input_tokens", "output_tokens")
    kinds = (str(item.peek("type")) for item in Fields(source).each("output"))
    ran_tools = any(kind in _SERVER_SIDE_CALLS or kind.endswith("_output") for kind in kinds)
    # Only a search is billed, not the opening of a page that it found.
    calls = (item for item in Fields(source).each("output") if item.peek("type") == "web_search_call")
    searches = sum(call.child("action").peek("type") in ("search", None) for call in calls)
    return replace(usage, summed=True, web_searches=searches or None) if usage and ran_tools else usage


class StreamCollector(Collector):
    """The last event holds the whole reply. `parts` are the items as each was when it was done."""

    _call: object = None
    """The key of the latest call, for llama.cpp, whose events have no index."""

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        index = event.peek("output_index")
        call = self._call if index is None else str(index)
        match event.text("type").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                yield neutral.TextDelta(event.text("delta"))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield neutral.ReasoningDelta(event.text("delta"))
            case "reasoning_summary_part.added" if event.count("summary_index"):
                yield neutral.ReasoningDelta("\n\n")
            case "output_item.added" if (item := event.child("item")).peek("type") == "function_call":
                call_id = item.text("call_id")
                self._call = call_id if index is None else call
                yield self.start_call(self._call, call_id, item.text("name"), item.text("arguments"))
            case "function_call_arguments.delta":
                yield from self.continue_call(call, event.text("delta"))
            case "output_item.done":
                self.parts[len(self.parts)] = (item := event.child("item")).source
                # Some servers give the arguments only with the finished item.
                began_empty = call in self.calls and not self.calls[call].arguments
                if began_empty and self.arguments(call) is None and item.peek("type") == "function_call":
                    yield from self.continue_call(call, item.text("arguments"))
            case "completed" | "incomplete" | "failed":
                raise_if_failure(response := event.child("response").source)
                self.reply = {"output": [], **response}

    def body(self) -> JsonObject | None:
        # OpenAI asks that encrypted reasoning be taken from `output_item.done`. An item cut short has none.
        done = {item["id"]: item for item in self.parts.values() if isinstance(item.get("id"), str)}
        output = [done.get(str(item.peek("id")), item.source) for item in Fields(self.reply).each("output")]
        return {**self.reply, "output": output or list(self.parts.values())} if self.reply else None


# How the format is known, and where its messages keep things

# Gemini's Interactions API has steps of these types too, and one with few fields could be either's.
_ALSO_GEMINIS = ("file_search_call", "tool_search_call")


class _ResponsesShape(MessageShape):
    results = ("output",)
    arguments = ("arguments",)

    def merged_role(self, item: Any) -> neutral.Role | None:
        return side_of(item) if isinstance(item, dict) else None

    def new_text(self, text: str, like: Any = None) -> Any:
        return {"type": "input_text", "text": text}


OPENAI_RESPONSES = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    ResponsesHandover,
    _ResponsesShape(),
    # The Responses API ignores Chat's `function` field in an item that also has a `name`.
    borrows=lambda item: ("function" in item and "name" in item) or item.get("type") in _ALSO_GEMINIS,
    owns_message=lambda item: item.get("role") is None and item.get("type") not in (None, "message"),
    owns_tool=shared.is_typed_tool,
    **described("openai-responses"),
)
"""The `openai-responses` format."""
