"""Bedrock's Converse API.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from tokenport import messages as neutral
from tokenport.catalog import Rules, format_tables, rules_of
from tokenport.errors import InputError
from tokenport.formats.anthropic import read_thinking, usage_with_cache_apart, write_thinking
from tokenport.formats.anthropic.repairs import MODEL_FIELDS
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.bedrock.repairs import ConverseHandover
from tokenport.formats.failures import provider_error
from tokenport.formats.fields import CallNames, Fields, lift_system
from tokenport.formats.openai import read_effort, write_effort
from tokenport.formats.replies import Answer, Collector, Wire, merge
from tokenport.formats.shapes import MessageShape
from tokenport.json_values import as_list, compact_json, merged, nested, present, to_base64, value_at, without
from tokenport.messages import BEDROCK, JsonObject, spelling, with_extras
from tokenport.messages.blocks import extension_of, media_class, media_type_for, without_empty_text

_MEDIA = {key: media_class(key) for key in ("image", "document", "audio", "video")}
_BLOCK_KEYS = {*_MEDIA, "text", "toolUse", "toolResult", "reasoningContent", "cachePoint", "guardContent"}
_BLOCK_KEYS |= {"citationsContent", "searchResult", "toolAddition", "toolRemoval"}
_NO_CALLS = {"type": "none"}
"""Claude's own tool choice, which Converse lacks."""
_NOVA_SETTINGS = format_tables("wire.toml")[BEDROCK]["tables"]["nova_settings"]


def read_request(source: JsonObject) -> neutral.Request:
    body = Fields(_from_nova(source))
    body.discard("modelId", "model", "stream", "schemaVersion")  # the last is in Nova's InvokeModel body
    names: CallNames = {}
    tool_config = body.child("toolConfig")
    model_fields = body.child(MODEL_FIELDS)
    thinking, thinking_key = _read_thinking(model_fields)
    forbidden = model_fields.peek("tool_choice") == _NO_CALLS and model_fields.take_any("tool_choice")
    request = neutral.Request(
        [_read_message(message, names) for message in body.each("messages")],
        system=_with_cache_points(body.each("system", {}), _read_system),
        tools=_with_cache_points(tool_config.each("tools"), _read_tool),
        tool_choice="none" if forbidden else _read_tool_choice(tool_config.child("toolChoice")),
        response_schema=_read_response_schema(body.child("outputConfig").child("textFormat")),
        thinking=thinking,
        max_output_tokens=body.child("inferenceConfig").count("maxTokens"),
        extras=body.extras(BEDROCK, thinking=thinking_key),
    )
    return lift_system(request, BEDROCK)


def _from_nova(source: JsonObject) -> JsonObject:
    """Nova's InvokeModel body is Converse's, but for how its settings are spelled and where they are."""
    config = source.get("inferenceConfig")
    if not isinstance(config, dict) or config.keys().isdisjoint(_NOVA_SETTINGS):
        return source
    moved = without(source, "inferenceConfig")
    for key, value in config.items():
        moved = merged(moved, nested(_NOVA_SETTINGS.get(key, f"inferenceConfig.{key}"), value))
    return moved


def _read_message(message: Fields, names: CallNames) -> neutral.Message:
    message.check_content()
    # Converse takes no other field, so any other is a framework's bookkeeping, as in Strands.
    return neutral.Message(message.role(), _read_blocks(message, names))


def _read_blocks(message: Fields, names: CallNames) -> list[neutral.Block]:
    by_model = message.source.get("role") == "assistant"
    return _with_cache_points(message.each("content", {}), lambda block: _read_block(block, names, by_model))


def _with_cache_points(items: Iterable[Fields], read: Callable[[Fields], Any]) -> list[Any]:
    """Read a list in which a cache point is an item of its own, and hang each on the item before it."""
    parts: list[Any] = []
    for item in items:
        if "cachePoint" in item and parts and parts[-1].cache is None:
            parts[-1] = replace(parts[-1], cache=item.cache_point("cachePoint"))
        else:
            parts.append(read(item))
    return parts


def _read_block(block: Fields, names: CallNames, by_model: bool) -> neutral.Block:
    if "toolUse" in block:
        use = block.child("toolUse")
        if use.take("type", str) == "server_tool_use":
            return block.opaque(BEDROCK)
        use.discard("reasoningSignature")
        return neutral.ToolCall(**use.call("toolUseId", "input", names), extras=use.extras(BEDROCK))
    if "toolResult" in block and not by_model:  # in a reply, it is the result of a server-side tool
        result = block.child("toolResult")
        call_id, content = result.text("toolUseId"), list(map(_read_result_part, result.each("content", {})))
        failed = result.peek("status") == "error" and bool(result.take_any("status"))
        name, extras = names.get(call_id), result.extras(BEDROCK)
        return neutral.ToolResult(call_id, content, is_error=failed, name=name, extras=extras)
    if "reasoningContent" in block:
        return _read_reasoning(block.child("reasoningContent"))
    if "citationsContent" in block:
        cited = block.child("citationsContent")
        text = "".join(part.text("text") for part in cited.each("content"))
        return neutral.Text(text, extras=block.extras(BEDROCK, citations=cited.data("citations") or []))
    return _read_content(block)


def _read_reasoning(reasoning: Fields) -> neutral.Reasoning:
    if "redactedContent" in reasoning:
        # Anthropic's API gives these same bytes as a string, so the reasoning can be sent to either API.
        sealed = reasoning.binary("redactedContent").decode("latin-1")
        return neutral.Reasoning(signature=sealed, redacted=True, format=BEDROCK)
    text = reasoning.child("reasoningText")
    return neutral.Reasoning(text.text("text"), signature=text.take("signature", str) or None, format=BEDROCK)


def _read_result_part(part: Fields) -> neutral.ResultBlock:
    return neutral.Json(part.data("json")) if "json" in part.source else _read_content(part)


def _read_content(block: Fields) -> neutral.Text | neutral.Media | neutral.Opaque:
    if "text" in block:
        return block.text_block(BEDROCK)
    for key in _MEDIA:
        if key in block and "content" not in block.child(key).child("source"):
            return _read_media(block.child(key), key)
    if not any(value is not None for value in block.source.values()):
        raise InputError(f"{block.place}: the block is empty")
    # Converse may gain kinds of block, but each holds an object or a list.
    if not any(isinstance(value, dict | list) for value in block.source.values()):
        raise InputError(f"{block.place}: not a Converse block: it has only {', '.join(block.source)[:80]}")
    return block.opaque(BEDROCK)


def _read_media(media: Fields, key: str) -> neutral.Media:
    source = media.child("source")
    text = source.take("text", str)
    data = source.take_any("bytes") if text is None else text.encode(errors="replace")
    media_type = media_type_for(key, media.text("format") or (None if text is None else "txt"))
    labels = source.child("s3Location").strings(url="uri") | media.strings("name")
    extras = media.extras(BEDROCK, text_source=text is not None)
    return media.media(_MEDIA[key], data, media_type=media_type, **labels, extras=extras)


def _read_system(part: Fields) -> neutral.Text | neutral.Opaque:
    return part.text_block(BEDROCK) if "text" in part else part.opaque(BEDROCK)


def _read_tool(tool: Fields) -> neutral.Tool | neutral.Opaque:
    if "toolSpec" not in tool and "inputSchema" not in tool:
        return tool.opaque(BEDROCK)
    spec = tool.within("toolSpec")  # Strands and MCP give the bare spec
    spec.discard("outputSchema", "annotations", "title", "icons", "_meta")
    schema = spec.peek("inputSchema")
    wrapped = isinstance(schema, dict) and "json" in schema
    function = spec.function("json", spec.child("inputSchema")) if wrapped else spec.function("inputSchema")
    return neutral.Tool(**function, extras=spec.extras(BEDROCK))


def _read_tool_choice(choice: Fields) -> neutral.ToolChoice | None:
    if "tool" in choice:
        return neutral.ToolChoice("required", (choice.child("tool").need("name", str),))
    if choice.take_any("any") is not None:
        return neutral.ToolChoice("required")
    return None if choice.take_any("auto") is None else neutral.ToolChoice("auto")


def _read_response_schema(form: Fields) -> neutral.ResponseSchema | None:
    if form.take("type", str) is None:
        return None
    spec = form.child("structure").child("jsonSchema")
    return neutral.ResponseSchema(spec.schema("schema"), **spec.strings("name", "description"))


def _read_thinking(fields: Fields) -> tuple[neutral.Thinking | None, str | None]:
    """The settings, and the key that held them: each maker of models has its own."""
    if "reasoningConfig" in fields:
        config = fields.child("reasoningConfig")
        enabled, effort = config.take("type", str) != "disabled", config.take("maxReasoningEffort", str)
        return neutral.Thinking(enabled=enabled, effort=effort), "reasoningConfig"
    if "effort" in fields.child("reasoning"):
        return read_effort(fields.child("reasoning").take("effort", str)), "reasoning"
    for key in ("thinking", "reasoning_config", "reasoning_effort"):
        if isinstance(fields.peek(key), str):
            return neutral.Thinking(effort=fields.take(key, str)), key
        if key in fields:
            return read_thinking(fields, key), key
    return None, None


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    limit, choice, form = request.max_output_tokens, request.tool_choice, request.response_schema
    model_fields = _write_thinking(request, rules_of(target, BEDROCK))
    tool_config = present(tools=_write_parts(request.tools) or None)
    if choice and choice.mode == "none":
        model_fields["tool_choice"] = _NO_CALLS
    elif choice and choice.names:
        tool_config["toolChoice"] = {"tool": {"name": choice.names[0]}}
    elif choice:
        tool_config["toolChoice"] = {"any" if choice.mode == "required" else "auto": {}}
    return present(
        system=_write_parts(request.system) or None,
        messages=[_write_message(message) for message in request.messages],
        toolConfig=tool_config or None,
        inferenceConfig=None if limit is None else {"maxTokens": limit},
        outputConfig=form and _write_response_schema(form),
        additionalModelRequestFields=model_fields or None,
    )


def _write_message(message: neutral.Message) -> dict[str, Any]:
    return with_extras({"role": message.role, "content": _write_parts(message.content)}, message, BEDROCK)


def _write_parts(parts: Iterable[neutral.Block | neutral.Json | neutral.Tool]) -> list[JsonObject]:
    written = []
    for part in parts:
        written.append(_write_part(part))
        if part.cache is not None:
            written.append({"cachePoint": present(type="default", ttl=part.cache.ttl)})
    return written


def _write_part(part: neutral.Block | neutral.Json | neutral.Tool) -> JsonObject:
    match part:
        case neutral.Text() if (citations := spelling(part, BEDROCK, "citations")) is not None:
            return {"citationsContent": {"content": [{"text": part.text}], "citations": citations}}
        case neutral.Text():
            return with_extras({"text": part.text}, part, BEDROCK)
        case neutral.Json():
            return {"json": part.value}
        case neutral.Opaque():
            return part.data
        case neutral.Reasoning(redacted=True):
            sealed = (part.signature or "").encode("latin-1", "replace")
            return {"reasoningContent": {"redactedContent": to_base64(sealed)}}
        case neutral.Reasoning():
            return {"reasoningContent": {"reasoningText": present(text=part.text, signature=part.signature)}}
        case neutral.Media():
            key = next((key for key, kind in _MEDIA.items() if isinstance(part, kind)), "document")
            name = part.name if key == "document" else None
            inner = present(format=extension_of(part), name=name, source=_write_source(part))
        case neutral.ToolCall():
            key, inner = "toolUse", {"toolUseId": part.id, "name": part.name, "input": part.arguments}
        case neutral.ToolResult():
            status = "error" if part.is_error else None
            content = _write_parts(part.content)
            key, inner = "toolResult", present(toolUseId=part.call_id, content=content, status=status)
        case neutral.Tool():
            spec = present(name=part.name, description=part.description, strict=part.strict)
            key, inner = "toolSpec", {**spec, "inputSchema": {"json": part.parameters}}
    return {key: with_extras(inner, part, BEDROCK)}


def _write_source(media: neutral.Media) -> dict[str, Any]:
    if media.data is None:
        return {"s3Location": {"uri": media.url}}
    if spelling(media, BEDROCK, "text_source"):
        return {"text": media.data.decode(errors="replace")}
    return {"bytes": to_base64(media.data)}


def _write_response_schema(form: neutral.ResponseSchema) -> dict[str, Any]:
    spec = present(schema=compact_json(form.schema), name=form.name, description=form.description)
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": spec}}}


def _write_thinking(request: neutral.Request, rules: Rules) -> dict[str, Any]:
    if (thinking := request.thinking) is None:
        return {}
    usual, key = rules.thinking_field, spelling(request, BEDROCK, "thinking")
    if usual and (usual, key) != ("thinking", "reasoning_config"):  # Claude takes either
        key = usual
    if key == "reasoningConfig":
        kind = "enabled" if thinking.enabled else "disabled"
        return {key: present(type=kind, maxReasoningEffort=thinking.effort)}
    if key == "reasoning":
        return {key: present(effort=write_effort(thinking))}
    if "thinking" in (usual, key) or thinking.effort is None:
        return write_thinking(thinking, rules, key if key == "reasoning_config" else "thinking")
    return {key or "reasoning_effort": thinking.effort}


# Replies, streams and usage


_INPUT_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


def read_answer(source: JsonObject) -> Answer:
    body = Fields(source).having("output")
    blocks = without_empty_text(_read_blocks(body.child("output").child("message"), {}))
    reason, trace = body.text("stopReason"), body.child("trace")
    more = body.peek("additionalModelResponseFields")
    details = dict(more if isinstance(more, dict) else {}, reason=reason, guardrail=trace.peek("guardrail"))
    return Answer(blocks, reason, details, model=trace.child("promptRouter").peek("invokedModelId"))


def read_usage(source: JsonObject) -> neutral.Usage | None:
    body = Fields(source)
    usage = body.within("usage")
    read = usage_with_cache_apart(usage, *_INPUT_KEYS, "outputTokens")
    ran_tools = any("toolResult" in block for block in body.child("output").child("message").each("content"))
    return read and replace(read, summed=ran_tools or any(usage.child("serverToolUsage").source.values()))


class StreamCollector(Collector):
    """Each of `parts` holds a block's `start`, if it has one, and its pieces by their kind."""

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        for name in event.source:
            if name.endswith("Exception"):
                raise provider_error(event.child(name).text("message"), code=name)
        if (opening := event.child("contentBlockStart")).source:
            index, start = opening.count("contentBlockIndex"), opening.child("start")
            self.parts.setdefault(index, {})["start"] = {key: start.child(key).source for key in start.source}
            if (use := start.child("toolUse")).source and use.peek("type") != "server_tool_use":
                yield self.start_call(index, use.text("toolUseId"), use.text("name"))
        if (change := event.child("contentBlockDelta")).source:
            yield from self._add(change.count("contentBlockIndex"), change.child("delta"))
        self.reply |= event.child("messageStop").source | event.child("metadata").source
        self.add_usage(event.child("metadata").child("usage").source, *_INPUT_KEYS)

    def _add(self, index: int | None, delta: Fields) -> Iterator[neutral.Delta]:
        piece: dict[str, Any] = {"text": delta.text("text")}
        if (reasoning := delta.child("reasoningContent")).source:
            piece["thought"] = {key: reasoning.text(key) for key in ("text", "signature")}
            piece["redacted"] = reasoning.binary("redactedContent")
            yield neutral.ReasoningDelta(piece["thought"]["text"])
        if "image" in delta:
            piece["image"] = delta.child("image").child("source").binary("bytes")
        for key in delta.source.keys() & {"citation", "toolResult"}:
            piece[key] = [each.source for each in delta.each(key)]
        merge(self.parts.setdefault(index, {}), piece, *piece, "signature")
        yield neutral.TextDelta(piece["text"])
        yield from self.continue_call(index, delta.child("toolUse").text("input"))

    def _block(self, index: object) -> JsonObject:
        part = self.parts[index]
        start, text = part.get("start", {}), {"text": part.get("text", "")}
        if "toolUse" in start:
            return {"toolUse": start["toolUse"] | {"input": {}} | present(input=self.arguments(index))}
        if "toolResult" in start:
            return {"toolResult": start["toolResult"] | {"content": part.get("toolResult", [])}}
        if "image" in start:
            return {"image": start["image"] | {"source": {"bytes": to_base64(part.get("image", b""))}}}
        if part.get("redacted"):
            return {"reasoningContent": {"redactedContent": to_base64(part["redacted"])}}
        if part.get("thought"):
            return {"reasoningContent": {"reasoningText": part["thought"]}}
        cited = part.get("citation")
        return {"citationsContent": {"content": [text], "citations": cited}} if cited else text

    def body(self) -> JsonObject | None:
        output = {"message": {"role": "assistant", "content": list(map(self._block, self.parts))}}
        return {**self.reply, "output": output, "usage": self.usage} if self.reply.get("stopReason") else None


# How the format is known, and where its messages keep things


class _BedrockShape(MessageShape):
    results = ("toolResult.content",)
    arguments = ("toolUse.input",)

    def new_message(self, role: neutral.Role, text: str, like: Any) -> Any:
        if _is_plain(like):
            return MessageShape().new_message(role, text, like)
        return {"role": role, "content": [self.new_text(text)]}

    def new_text(self, text: str, like: Any = None) -> Any:
        return {"text": text}

    def new_result(self, old: Any, result: neutral.ToolResult, parts: list[Any]) -> Any:
        return parts

    def with_texts(self, prompt: Any, texts: list[str]) -> Any:
        return MessageShape.with_texts(MessageShape() if _is_plain(prompt) else self, prompt, texts)

    def only_part(self, message: JsonObject) -> Any:
        """boto3 takes a file's bytes, and not base64."""
        for part in as_list(value_at(block := super().only_part(message), "toolResult.content")):
            for file in part.values():
                if data := value_at(file, "source.bytes"):
                    file["source"]["bytes"] = b64decode(data)
        return block


def _is_plain(item: Any) -> bool:
    """Converse itself takes no string as content, so such a history was only read as Converse by default."""
    return not isinstance(value_at(item, "content"), list)


BEDROCK_CONVERSE = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    ConverseHandover,
    _BedrockShape(),
    owns_block=lambda block: not _BLOCK_KEYS.isdisjoint(block),
    **described("bedrock-converse"),
)
"""The `bedrock-converse` format."""
