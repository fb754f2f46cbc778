"""Anthropic's Messages API.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokenport import messages as neutral
from tokenport.catalog import Rules, rules_of
from tokenport.errors import InputError
from tokenport.formats.anthropic.repairs import AnthropicHandover
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.fields import CallNames, Fields, is_plain_message, lift_system, write_function
from tokenport.formats.replies import Answer, Collector, Wire, merge, usage_from, with_billed_apart
from tokenport.json_values import merged, present, to_base64, without
from tokenport.messages import ANTHROPIC, ToolMode, own, spelling, with_extras
from tokenport.messages.blocks import JsonObject, media_class, text_of

_TEXT = {"type": "text"}
_MODES: dict[str, ToolMode] = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
_CHOICE_TYPES = {"auto": "auto", "none": "none", "required": "any"}


def read_request(source: JsonObject) -> neutral.Request:
    body = Fields(source)
    body.discard("model", "stream")
    # Only a cloud's version, such as `bedrock-2023-05-31`, is kept. The SDK chooses any other.
    version = str(body.take_any("anthropic_version"))
    names: CallNames = {}
    tool_choice, parallel = _read_tool_choice(body)
    request = neutral.Request(
        [_read_message(message, names) for message in body.each("messages")],
        system=None if body.peek("system") == "" else [_read_system(p) for p in body.each("system", _TEXT)],
        tools=[_read_tool(tool) for tool in body.each("tools")],
        tool_choice=tool_choice,
        parallel_tool_calls=parallel,
        response_schema=_read_response_schema(body),
        thinking=read_thinking(body),
        max_output_tokens=body.count("max_tokens"),
        cache=body.cache_point("cache_control"),
        extras=body.extras(ANTHROPIC, version=version.startswith(("bedrock-", "vertex-")) and version),
    )
    return lift_system(request, ANTHROPIC)


def _read_message(message: Fields, names: CallNames) -> neutral.Message:
    if is_plain_message(message.source):
        return neutral.Message(message.source["role"], neutral.Text(message.source["content"]))
    if message.peek("type") == "message":  # a whole reply, put into the history as it came
        message = Fields({key: message.peek(key) for key in ("role", "content")}, message.place)
    role = message.role()
    if "output_config" not in message:  # a system message may set the effort and say nothing
        message.check_content()
    blocks = [_read_block(block, names) for block in message.each("content", _TEXT)]
    return neutral.Message(role, blocks, extras=message.extras(ANTHROPIC))


def _read_block(block: Fields, names: CallNames) -> neutral.Block:
    kind = block.peek("type")
    if kind not in ("tool_use", "tool_result", "thinking", "redacted_thinking"):
        return _read_content(block)
    block.discard("type")
    cache = block.cache_point("cache_control")
    if kind == "tool_use":
        if block.peek("caller") == {"type": "direct"}:
            block.discard("caller")
        call = block.call("id", "input", names)
        return neutral.ToolCall(**call, cache=cache, extras=block.extras(ANTHROPIC))
    if kind == "tool_result":
        call_id, content = block.text("tool_use_id"), _read_result_content(block)
        failed = bool(block.take("is_error", bool)) or block.peek("status") == "failed"
        name, extras = names.get(call_id), block.extras(ANTHROPIC)
        return neutral.ToolResult(call_id, content, is_error=failed, name=name, cache=cache, extras=extras)
    text, redacted = block.text("thinking"), kind == "redacted_thinking"
    signature, extras = block.text("data" if redacted else "signature") or None, block.extras(ANTHROPIC)
    return neutral.Reasoning(text, signature=signature, redacted=redacted, format=ANTHROPIC, extras=extras)


def _read_result_content(result: Fields) -> list[neutral.ResultBlock]:
    content = result.peek("content")
    if isinstance(content, dict) and "type" not in content:
        return [neutral.Json(result.data("content"))]
    if content == "":
        result.discard("content")
    return [_read_content(part) for part in result.each("content", _TEXT)]


def _read_content(block: Fields) -> neutral.Text | neutral.Media | neutral.Opaque:
    kind, cache = block.need("type", str), block.cache_point("cache_control")
    if kind == "text":
        block.discard("parsed_output")
        return block.text_block(ANTHROPIC, cache=cache)
    source = block.child("source") if kind in ("image", "document") else None
    if source is None or (form := source.need("type", str)) not in ("base64", "text", "url", "file"):
        return _read_opaque(block, cache)
    data = source.need("data", str).encode(errors="replace") if form == "text" else source.take_any("data")
    media_type = source.text("media_type") or ("text/plain" if form == "text" else None)
    labels = source.strings("url", "file_id") | block.strings(name="title")
    extras = block.extras(ANTHROPIC, uploaded=form == "file")
    return block.media(media_class(kind), data, media_type=media_type, **labels, cache=cache, extras=extras)


def _read_opaque(fields: Fields, cache: neutral.CachePoint | None) -> neutral.Opaque:
    return neutral.Opaque(ANTHROPIC, without(fields.opaque(ANTHROPIC).data, "cache_control"), cache=cache)


def _read_system(part: Fields) -> neutral.Text | neutral.Opaque:
    block = _read_content(part)
    if isinstance(block, neutral.Media):
        raise InputError(f"{part.place}: a system prompt holds only text")
    return block


def _read_tool(tool: Fields) -> neutral.Tool | neutral.Opaque:
    cache = tool.cache_point("cache_control")
    if tool.take("type", str) not in (None, "custom"):
        return _read_opaque(tool, cache)
    function = tool.function("input_schema" if "input_schema" in tool else "parameters")
    return neutral.Tool(**function, cache=cache, extras=tool.extras(ANTHROPIC))


def _read_tool_choice(body: Fields) -> tuple[neutral.ToolChoice | None, bool | None]:
    if isinstance(body.peek("tool_choice"), str):
        return neutral.ToolChoice(body.choice("tool_choice", _MODES)), None
    if "tool_choice" not in body:
        return None, None
    choice = body.child("tool_choice")
    names = (choice.need("name", str),) if choice.peek("type") == "tool" else ()
    serial = choice.take("disable_parallel_tool_use", bool)
    return neutral.ToolChoice(choice.choice("type", _MODES), names), None if serial is None else not serial


def _read_response_schema(body: Fields) -> neutral.ResponseSchema | None:
    if isinstance(body.peek("output_format"), type):
        return neutral.ResponseSchema(body.schema("output_format"))
    # `output_format` is the spelling of the beta.
    is_beta = "output_format" in body
    form = body.child("output_format") if is_beta else body.child("output_config").child("format")
    return neutral.ResponseSchema(form.schema("schema")) if form.take("type", str) else None


def read_thinking(body: Fields, key: str = "thinking") -> neutral.Thinking | None:
    """Claude's settings. An effort without adaptive thinking governs the whole reply: it stays an extra."""
    thinking = body.child(key)
    kind = thinking.peek("type")
    if kind not in ("enabled", "adaptive", "disabled", "between_tools"):
        return None
    thinking.discard("type")
    return neutral.Thinking(
        enabled=kind in ("enabled", "adaptive"),
        budget_tokens=thinking.count("budget_tokens"),
        effort=body.child("output_config").take("effort", str) if kind == "adaptive" else None,
    )


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    rules, choice = rules_of(target, ANTHROPIC), request.tool_choice
    body = present(
        model=target.model_id,
        max_tokens=request.max_output_tokens,
        system=[_write_part(block) for block in request.system] or None,
        messages=[_write_message(message) for message in request.messages],
        tools=[_write_part(tool) for tool in request.tools] or None,
        tool_choice=choice and _write_tool_choice(choice, request.parallel_tool_calls),
        cache_control=_write_cache(request.cache),
        **write_thinking(request.thinking, rules),
    )
    given = str(spelling(request, ANTHROPIC, "version"))
    if version := given if given.startswith(f"{target.platform}-") else rules.api_version:
        body["anthropic_version"] = version
    if request.response_schema:
        form = {"type": "json_schema", "schema": request.response_schema.schema}
        body = merged(body, {"output_config": {"format": form}})
    return body


def write_thinking(thinking: neutral.Thinking | None, rules: Rules, key: str = "thinking") -> dict[str, Any]:
    if thinking is None:
        return {}
    if not thinking.enabled:
        return {key: {"type": "between_tools" if rules.thinking_off == "between_tools" else "disabled"}}
    if thinking.budget_tokens is not None:
        return {key: {"type": "enabled", "budget_tokens": thinking.budget_tokens}}
    effort = {"output_config": {"effort": thinking.effort}} if thinking.effort else {}
    return {key: {"type": "adaptive"}, **effort}


def _write_message(message: neutral.Message) -> dict[str, Any]:
    content = [_write_part(block) for block in message.content]
    return with_extras({"role": message.role, "content": content}, message, ANTHROPIC)


def _write_part(block: neutral.Block | neutral.Json | neutral.Tool) -> dict[str, Any]:
    written: JsonObject
    match block:
        case neutral.Text() | neutral.Json():
            written = {"type": "text", "text": text_of(block)}
        case neutral.Image():
            written = {"type": "image", "source": _write_source(block)}
        case neutral.Media():
            written = present(type="document", source=_write_source(block), title=block.name)
        case neutral.ToolCall():
            written = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        case neutral.ToolResult():
            content = [_write_part(part) for part in block.content] or None
            failed = (block.is_error and "status" not in own(block, ANTHROPIC)) or None
            written = present(type="tool_result", tool_use_id=block.call_id, content=content, is_error=failed)
        case neutral.Reasoning(redacted=True):
            written = {"type": "redacted_thinking", "data": block.signature}
        case neutral.Reasoning():
            written = {"type": "thinking", "thinking": block.text, "signature": block.signature or ""}
        case neutral.Tool():
            written = write_function(block, "input_schema")
        case neutral.Opaque():
            written = block.data
    return with_extras({**written, **present(cache_control=_write_cache(block.cache))}, block, ANTHROPIC)


def _write_source(media: neutral.Media) -> dict[str, Any]:
    if media.data is None:
        return present(type="url" if media.url else "file", url=media.url, file_id=media.file_id)
    if media.media_type == "text/plain":
        return {"type": "text", "media_type": "text/plain", "data": media.data.decode(errors="replace")}
    return {"type": "base64", "media_type": media.media_type, "data": to_base64(media.data)}


def _write_cache(cache: neutral.CachePoint | None) -> dict[str, Any] | None:
    return None if cache is None else present(type="ephemeral", ttl=cache.ttl)


def _write_tool_choice(choice: neutral.ToolChoice, parallel: bool | None) -> dict[str, Any]:
    kind = "tool" if choice.names else _CHOICE_TYPES[choice.mode]
    serial = None if parallel is None else not parallel
    return present(type=kind, name=next(iter(choice.names), None), disable_parallel_tool_use=serial)


# Replies, streams and usage


_INPUT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read_answer(source: JsonObject) -> Answer:
    body = Fields(source).having("content")
    blocks = [_read_block(block, {}) for block in body.each("content")]
    if (reason := body.text("stop_reason")) == "schema_enforcement_failed":  # its calls must not be run
        blocks = [block for block in blocks if not isinstance(block, neutral.ToolCall)]
    details = dict(body.child("stop_details").source, reason=reason, stop_sequence=body.peek("stop_sequence"))
    return Answer(blocks, reason, details, body.peek("id"), body.peek("model"))


def read_usage(source: JsonObject) -> neutral.Usage | None:
    body = Fields(source)
    usage = body.within("usage")
    steps = [step.source for step in usage.each("iterations")]
    if len(steps) > 1 and (whole := _sum_of_steps(steps, usage.source)):
        return whole
    # Each round of a server-side tool reads the prompt again, and the figures add all the rounds up.
    ran_tools = any(str(block.peek("type")).endswith("_tool_result") for block in body.each("content"))
    summed = ran_tools or len(steps) > 1 or any(usage.child("server_tool_use").source.values())
    read = usage_with_cache_apart(usage, *_INPUT_KEYS, "output_tokens")
    thought = usage.figure("output_tokens_details.thinking_tokens")
    return read and replace(read, reasoning_tokens=thought, summed=summed)


def usage_with_cache_apart(usage: Fields, *keys: str) -> neutral.Usage | None:
    """Read Claude's figures, in the order of `keys`: uncached input, cache reads, cache writes and output."""
    prompt, read, written, output = map(usage.count, keys)
    cached, total = (read or 0) + (written or 0), usage.peek("totalTokens") or usage.peek("total_tokens")
    # Strands and gateways copy OpenAI's figures here. Then the total shows that the input has the cache's.
    if prompt is not None and (cached > prompt or total != prompt + (output or 0)):
        prompt += cached
    return usage_from(prompt, output, read=read, written=written)


def _sum_of_steps(steps: list[dict[str, Any]], overall: JsonObject) -> neutral.Usage | None:
    """A compaction or an advisor's turn is billed, but the overall figures leave it out."""
    shared = {key: overall.get(key) for key in ("service_tier", "speed", "inference_geo")}
    once = {key: overall.get(key) for key in ("server_tool_use", "output_tokens_details")}
    total = neutral.Usage()
    for step in (shared | each for each in (*steps[:-1], once | steps[-1])):
        if (usage := with_billed_apart(read_usage(step), step)) is None:
            return None
        total += replace(usage, model=Fields(step).take("model", str), summed=False)
    return total


class StreamCollector(Collector):
    """Each of `parts` holds a block as it was at its `start`, and what was `added` to it."""

    _has_stopped = False

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        index = event.count("index")
        match event.take("type", str):
            case "message_start":
                self.reply |= event.child("message").source
                self.usage = event.child("message").child("usage").source
            case "content_block_start":
                start = event.child("content_block")
                self.parts[index] = {"start": start.source, "added": {}}
                if start.peek("type") == "tool_use":
                    yield self.start_call(index, start.text("id"), start.text("name"))
                elif start.peek("type") == "fallback":  # another model takes over
                    self.reply |= present(model=start.child("to").peek("model"))
                yield from self._add(index, start.strings("text", "thinking"))
            case "content_block_delta" if index in self.parts:
                if (citation := event.child("delta").take("citation", dict)) is not None:
                    merge(self.parts[index]["start"], {"citations": [citation]}, "citations")
                yield from self._add(index, event.child("delta").source)
            case "content_block_stop" if event.peek("incomplete"):  # half a call must not be run
                self.drop(index)
            case "message_delta":
                self.add_usage(event.child("usage").source, *_INPUT_KEYS)
                self._has_stopped |= bool(event.child("delta").text("stop_reason"))
                self.reply |= present(**without(event.source, "type", "delta") | event.child("delta").source)

    def _add(self, index: int | None, pieces: JsonObject) -> Iterator[neutral.Delta]:
        for key, piece in pieces.items():
            if key == "partial_json" and isinstance(piece, str):
                yield from self.continue_call(index, piece)
            elif key != "type" and isinstance(piece, str):
                merge(self.parts[index]["added"], {key: piece}, key)
                if key in ("text", "thinking"):
                    yield neutral.TextDelta(piece) if key == "text" else neutral.ReasoningDelta(piece)

    def body(self) -> JsonObject | None:
        parts = self.parts.items()
        blocks = [part["start"] | part["added"] | present(input=self.arguments(key)) for key, part in parts]
        return {**self.reply, "content": blocks, "usage": self.usage} if self._has_stopped else None


# How the format is known, and where its messages keep things


ANTHROPIC_MESSAGES = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    AnthropicHandover,
    # A whole reply, put into the history as it came.
    owns_message=lambda m: bool(m.get("role") and m.get("type")) and ("stop_reason" in m or "usage" in m),
    owns_tool=lambda tool: isinstance(tool.get("type"), str) and tool["type"] != "function",
    **described("anthropic-messages"),
)
"""The `anthropic-messages` format: Claude at Anthropic, and on Bedrock, Vertex and Foundry."""
