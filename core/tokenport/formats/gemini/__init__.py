"""Google's `generateContent` API, on the Developer API and on Vertex.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from tokenport import messages as neutral
from tokenport.catalog import format_tables
from tokenport.errors import InputError, InputTypeError
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.fields import ROLES, Fields, lift_system, read_messages
from tokenport.formats.gemini.repairs import GeminiHandover, is_bare_signature
from tokenport.formats.replies import Answer, Collector, Wire
from tokenport.formats.shapes import MessageShape, put, remove
from tokenport.json_values import as_list, camel_case, compact_json, present, to_base64, value_at, without
from tokenport.messages import GEMINI, ToolMode, spelling, with_extras
from tokenport.messages.blocks import EMPTY, JsonObject, media_class, sniff_media_type, text_of

_TABLES = format_tables("wire.toml")[GEMINI]["tables"]
_PART_KEYS = frozenset(_TABLES["part_keys"])

_ROLES: dict[str, neutral.Role] = {"model": "assistant", **ROLES, "function": "user", "tool": "user"}
_MODES: dict[str, ToolMode] = {"auto": "auto", "any": "required", "none": "none"}
_MODES |= {"validated": "auto", "mode_unspecified": "auto"}


class _CamelFields(Fields):
    """Fields that may be written in snake_case too, as Google's APIs allow."""

    __slots__ = ()

    def __init__(self, source: Any, place: str = "") -> None:
        if isinstance(source, dict):
            source = {camel_case(key): value for key, value in source.items() if value is not None}
        super().__init__(source, place)


def read_request(source: JsonObject) -> neutral.Request:
    body = _CamelFields(_from_sdk_arguments(source))
    body.discard("model", "stream")
    config = body.child("generationConfig")
    calling = body.child("toolConfig").child("functionCallingConfig")
    validated = str(calling.peek("mode")).lower() == "validated"
    openapi_schema = "responseSchema" in config and not isinstance(config.peek("responseSchema"), type)
    request = neutral.Request(
        read_messages(body.each("contents", {}), side_of, _read_message, _read_parts),
        system=_read_system(body),
        tools=[tool for group in body.each("tools") for tool in _read_tools(group)],
        tool_choice=read_tool_choice(calling, "allowedFunctionNames"),
        response_schema=_read_response_schema(config),
        thinking=_read_thinking(config.child("thinkingConfig")),
        max_output_tokens=config.count("maxOutputTokens"),
        extras=body.extras(GEMINI, validated=validated, openapi_schema=openapi_schema),
    )
    return lift_system(request, GEMINI)


def _from_sdk_arguments(source: JsonObject) -> JsonObject:
    """Spread the SDK's one `config` argument over the places that its fields have on the wire."""
    if source.get("config") is None:
        return source
    config = _CamelFields(source["config"], "config").source
    outside = {key: value for key, value in config.items() if key in _TABLES["beside_config"]}
    inside = without(config, *outside, *_TABLES["for_the_sdk"])
    return {**source, "config": None, **outside, "generationConfig": inside}


def side_of(item: JsonObject) -> neutral.Role | None:
    """The SDK takes bare parts, strings and its `File` among the contents too, and gives them a role."""
    keys = {camel_case(key) for key, value in item.items() if value is not None}
    if not keys.isdisjoint({"role", "parts", "content"}) or keys.isdisjoint({*_PART_KEYS, "uri"}):
        return None
    return "assistant" if "functionCall" in keys else "user"


def _read_message(content: Fields) -> neutral.Message:
    role = content.choice("role", _ROLES, default="user")
    content.check_content("parts")
    return neutral.Message(role, _read_parts(content.each("parts", {})), extras=content.extras(GEMINI))


def _read_parts(parts: Iterable[Fields]) -> list[neutral.Block]:
    blocks: list[neutral.Block] = []
    for part in parts:
        signature = part.data("thoughtSignature")
        if not isinstance(signature, str | None):
            raise InputTypeError(f"{part.at('thoughtSignature')}: expected base64 or bytes")
        if part.peek("thought") is False:
            part.discard("thought")
        if part.peek("thought") is True and "inlineData" not in part:
            part.discard("thought")
            text = part.text("text")
            extras = part.extras(GEMINI, thought=not text)
            blocks.append(neutral.Reasoning(text, signature=signature, format=GEMINI, extras=extras))
            continue
        if signature:
            blocks.append(neutral.Reasoning(signature=signature, format=GEMINI))
        if part.source.keys() - {"thoughtSignature"} or not signature:
            blocks.append(_read_part(part))
    return blocks


def _read_part(part: Fields) -> neutral.Block:
    if "functionCall" in part:
        return neutral.ToolCall(**part.child("functionCall").call("id", "args"), extras=part.extras(GEMINI))
    if "functionResponse" not in part:
        return _read_content(part)
    result = part.child("functionResponse")
    response = result.data("response")
    data = neutral.Text(response) if isinstance(response, str) else neutral.Json(response)
    content = [*([] if response is None else [data]), *map(_read_content, result.each("parts"))]
    call_id, name = result.text("id"), result.take("name", str)
    failed = isinstance(response, dict) and bool(response.get("error"))
    return neutral.ToolResult(call_id, content, is_error=failed, name=name, extras=part.extras(GEMINI))


def _read_content(part: Fields) -> neutral.Text | neutral.Media | neutral.Opaque:
    if "inlineData" in part or "fileData" in part:
        file = part.child("inlineData" if "inlineData" in part else "fileData")
        data, media_type = file.take_any("data"), file.take("mimeType", str)
        kind = media_class(media_type or (sniff_media_type(data) if isinstance(data, bytes) else None))
        url = file.take("fileUri", str)
        return file.media(kind, data, media_type=media_type, url=url, extras=part.extras(GEMINI))
    if "uri" in part:  # the SDK's `File`, whose other fields are the store's bookkeeping
        media_type = part.take("mimeType", str)
        return part.media(media_class(media_type), media_type=media_type, url=part.take("uri", str))
    # Other libraries call a message's blocks `parts` too, and name each one's kind in a field.
    # Their plain text is the one kind that cannot be misread.
    if part.source.get("type") == "text" and len(key := part.source.keys() & {"text", "content"}) == 1:
        return neutral.Text(part.need(key.pop(), str))
    if foreign := next((key for key in ("type", "partKind", "kind", "content") if key in part), None):
        raise InputError(f"{part.at(foreign)}: Gemini's parts have no such field, so this is another format")
    if "text" in part:
        return part.text_block(GEMINI)
    if not part.source:
        raise InputError(f"{part.place}: the part is empty")
    return Fields(without(part.source, "thoughtSignature"), part.place).opaque(GEMINI)


def _read_system(body: Fields) -> list[neutral.Text | neutral.Opaque]:
    parts: list[Fields] = []
    for item in body.each("systemInstruction", {}):
        parts.extend(item.each("parts", {}) if "parts" in item or "role" in item else [item])
    return [part.text_block(GEMINI) if "text" in part else part.opaque(GEMINI) for part in parts]


def _read_tools(group: Fields) -> Iterator[neutral.Tool | neutral.Opaque]:
    for declaration in [group] if "name" in group else group.each("functionDeclarations"):
        is_openapi = "parameters" in declaration
        name, description = declaration.need("name", str), declaration.take("description", str)
        schema = declaration.schema("parameters" if is_openapi else "parametersJsonSchema")
        extras = declaration.extras(GEMINI, openapi_schema=is_openapi)
        yield neutral.Tool(name, description, schema, extras=extras)
    if "name" not in group.source and (built_in := group.rest()):
        yield neutral.Opaque(GEMINI, built_in)


def read_tool_choice(calling: Fields, names_key: str) -> neutral.ToolChoice | None:
    if not calling.source:
        return None
    names = as_list(calling.take_any(names_key))
    if not all(isinstance(name, str) for name in names):
        raise InputTypeError(f"{calling.at(names_key)}: expected a list of str")
    return neutral.ToolChoice(calling.choice("mode", _MODES, default="auto"), tuple(names))


def _read_response_schema(config: Fields) -> neutral.ResponseSchema | None:
    if config.peek("responseMimeType") != "application/json":
        return None
    config.discard("responseMimeType")
    key = "responseSchema" if "responseSchema" in config else "responseJsonSchema"
    return neutral.ResponseSchema(config.schema(key))


def _read_thinking(config: Fields) -> neutral.Thinking | None:
    if config.peek("thinkingBudget") == -1:
        config.discard("thinkingBudget")
        return neutral.Thinking()
    budget, level = config.count("thinkingBudget"), config.text("thinkingLevel").lower()
    if budget == 0:
        return neutral.Thinking(enabled=False)
    return neutral.Thinking(budget_tokens=budget, effort=level or None) if budget or level else None


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    thinking, choice = request.thinking and _write_thinking(request.thinking), request.tool_choice
    config = present(maxOutputTokens=request.max_output_tokens, thinkingConfig=thinking)
    if request.response_schema:
        key = "responseSchema" if spelling(request, GEMINI, "openapi_schema") else "responseJsonSchema"
        config |= present(responseMimeType="application/json", **{key: request.response_schema.schema})
    return present(
        systemInstruction={"parts": _write_parts(request.system)} if request.system else None,
        contents=[_write_message(message) for message in request.messages],
        tools=_write_tools(request.tools) or None,
        toolConfig=choice and {"functionCallingConfig": write_tool_choice(request, choice, GEMINI)},
        generationConfig=config or None,
    )


def _write_message(message: neutral.Message) -> dict[str, Any]:
    role = "model" if message.role == "assistant" else "user"
    return with_extras({"role": role, "parts": _write_parts(message.content)}, message, GEMINI)


def _write_parts(blocks: Iterable[neutral.Block]) -> list[dict[str, Any]]:
    """A bare signature goes on the next part. It stays alone if that is a thought, or there is none."""
    parts: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, neutral.Reasoning) and is_bare_signature(block):
            parts += [{"thoughtSignature": block.signature}] if block.signature else []
        elif parts and parts[-1].keys() == {"thoughtSignature"} and not isinstance(block, neutral.Reasoning):
            parts[-1] = _write_part(block) | parts[-1]
        else:
            parts.append(_write_part(block))
    return parts


def _write_part(block: neutral.Block | neutral.Json) -> dict[str, Any]:
    written: JsonObject
    match block:
        case neutral.Text() | neutral.Json():
            written = {"text": text_of(block)}
        case neutral.Media(data=bytes(data)):
            written = {"inlineData": present(mimeType=block.media_type, data=to_base64(data))}
        case neutral.Media():
            written = {"fileData": present(mimeType=block.media_type, fileUri=block.url or block.file_id)}
        case neutral.ToolCall():
            written = {"functionCall": present(id=block.id or None, name=block.name, args=block.arguments)}
        case neutral.ToolResult():
            response: Any = next((part.value for part in block.content if isinstance(part, neutral.Json)), {})
            parts = [_write_part(part) for part in block.content if not isinstance(part, neutral.Json)]
            result = present(id=block.call_id or None, name=block.name, response=response)
            written = {"functionResponse": result | present(parts=parts or None)}
        case neutral.Reasoning():
            written = present(text=block.text or None, thought=True, thoughtSignature=block.signature)
        case neutral.Opaque():
            written = block.data
    return with_extras(written, block, GEMINI)


def _write_tools(tools: Sequence[neutral.Tool | neutral.Opaque]) -> list[JsonObject]:
    declarations = [_write_declaration(tool) for tool in tools if isinstance(tool, neutral.Tool)]
    built_in = [tool.data for tool in tools if isinstance(tool, neutral.Opaque)]
    return [{"functionDeclarations": declarations}, *built_in] if declarations else built_in


def _write_declaration(tool: neutral.Tool) -> dict[str, Any]:
    key = "parameters" if spelling(tool, GEMINI, "openapi_schema") else "parametersJsonSchema"
    written = present(name=tool.name, description=tool.description, **{key: tool.parameters})
    return with_extras(written, tool, GEMINI)


def write_tool_choice(request: neutral.Request, choice: neutral.ToolChoice, format: str) -> dict[str, Any]:
    automatic = "VALIDATED" if choice.names or spelling(request, format, "validated") else "AUTO"
    mode = {"auto": automatic, "required": "ANY", "none": "NONE"}[choice.mode]
    return present(mode=mode, allowedFunctionNames=choice.names or None)


def _write_thinking(thinking: neutral.Thinking) -> dict[str, Any]:
    if not thinking.enabled:
        return {"thinkingBudget": 0}
    if thinking.effort:
        return {"thinkingLevel": thinking.effort.upper()}
    return {"thinkingBudget": -1 if thinking.budget_tokens is None else thinking.budget_tokens}


# Replies, streams and usage

_FIGURES = ("prompt", "candidates", "thoughts", "cachedContent", "toolUsePrompt")


def read_answer(source: JsonObject) -> Answer:
    body = _CamelFields(source).having("candidates", "promptFeedback", "usageMetadata")
    candidate = _first_candidate(body)
    parts = _joined(candidate.child("content").each("parts"))
    reason, feedback = candidate.text("finishReason"), body.child("promptFeedback")
    details = {key: candidate.peek(key) for key in ("finishMessage", "continuationToken")}
    blocked = {"reason": feedback.peek("blockReason") or reason, **feedback.strings("blockReasonMessage")}
    blocks = _read_parts(_CamelFields(part, f"parts[{index}]") for index, part in enumerate(parts))
    word = "refusal" if "blockReason" in feedback else reason
    return Answer(blocks, word, blocked | details, body.peek("responseId"), body.peek("modelVersion"))


def _first_candidate(body: Fields) -> Fields:
    return next((each for each in body.each("candidates") if not each.count("index")), _CamelFields({}))


def _joined(parts: Iterable[Fields]) -> list[JsonObject]:
    """Join up text that came in pieces. In a stream, its signature comes last, on an empty piece."""
    runs: list[tuple[dict[str, Any], list[str]]] = []
    for part in parts:
        if not part.source.keys() <= {"text", "thought", "thoughtSignature"}:
            runs.append((part.source, []))
            continue
        text, thought = part.text("text"), bool(part.peek("thought"))
        signature = part.peek("thoughtSignature")
        last, texts = runs[-1] if runs else ({}, [])
        if texts and last["thought"] == thought and not (signature and last["thoughtSignature"]):
            last["thoughtSignature"] = last["thoughtSignature"] or signature
            texts.append(text)
        elif text or signature:
            runs.append(({"thought": thought, "thoughtSignature": signature}, [text]))
    return [{**part, "text": "".join(texts)} if texts else part for part, texts in runs]


def read_usage(source: JsonObject) -> neutral.Usage | None:
    usage = _CamelFields(source).within("usageMetadata")
    figures = [usage.count(f"{kind}TokenCount") for kind in _FIGURES]
    return usage_of(*figures, is_continued="initialPromptTokenCount" in usage)


def usage_of(*figures: int | None, is_continued: bool) -> neutral.Usage | None:
    """Gemini's `_FIGURES`, in order. Its prompt leaves out what tools added, and its answer the thoughts."""
    prompt, answer, thoughts, cached, from_tools = figures
    if prompt is None and answer is None and thoughts is None:
        return None
    return neutral.Usage(
        input_tokens=None if prompt is None else prompt + (from_tools or 0),
        output_tokens=answer if thoughts is None else (answer or 0) + thoughts,
        cache_read_tokens=cached,
        reasoning_tokens=thoughts,
        summed=bool(from_tools) or is_continued,
    )


class StreamCollector(Collector):
    """Each event is a small reply of its own. `read_answer` joins up their texts."""

    _candidate: JsonObject = EMPTY

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        chunk = _CamelFields(event.source, event.place)
        self.reply |= without(chunk.source, "usageMetadata")
        if read_usage(usage := chunk.child("usageMetadata").source):  # some chunks hold it with no figures
            self.usage = present(promptTokenCount=self.usage.get("promptTokenCount"))
            self.add_usage(usage, "promptTokenCount")
        candidate = _first_candidate(chunk)
        self._candidate = {**self._candidate, **candidate.source}
        for part in candidate.child("content").each("parts"):
            self.parts[key := len(self.parts)] = part.source
            if "functionCall" in part:
                call = part.child("functionCall")
                arguments = compact_json(call.data("args") or {})
                yield self.start_call(key, call.text("id"), call.text("name"), arguments)
            else:
                text = part.text("text")
                yield neutral.ReasoningDelta(text) if part.peek("thought") else neutral.TextDelta(text)

    def body(self) -> JsonObject | None:
        is_blocked = "blockReason" in _CamelFields(self.reply).child("promptFeedback")
        candidate = {**self._candidate, "content": {"role": "model", "parts": list(self.parts.values())}}
        whole = self.reply | present(candidates=[candidate], usageMetadata=self.usage or None)
        return whole if is_blocked or candidate.get("finishReason") else None


# How the format is known, and where its messages keep things


class _GeminiShape(MessageShape):
    parts = ("parts",)
    results = ("functionResponse", "function_response")
    arguments = ("functionCall.args", "function_call.args")
    reasoning = ("thoughtSignature", "thought_signature")

    def merged_role(self, item: Any) -> neutral.Role | None:
        return side_of({"text": item} if isinstance(item, str) else item)

    def is_prompt(self, item: Any) -> bool:
        return value_at(item, "parts") is not None and value_at(item, "role") != "model"

    def new_message(self, role: neutral.Role, text: str, like: Any) -> Any:
        fields = {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
        return type(like)(**fields) if hasattr(like, "parts") else fields

    def new_text(self, text: str, like: Any = None) -> Any:
        return type(like)(text=text) if hasattr(like, "text") else {"text": text}

    def result_parts(self, content: Any) -> list[Any]:
        response = value_at(content, "response")
        return ([] if response is None else [response]) + as_list(value_at(content, "parts"))

    def new_result(self, old: Any, result: neutral.ToolResult, parts: list[Any]) -> Any:
        """A response is one object, so text goes under the key that Google suggests for it."""
        has_data = any(isinstance(block, neutral.Json) for block in result.content)
        data = value_at(old, "response") if has_data else {}
        if text := "\n".join(block.text for block in result.content if isinstance(block, neutral.Text)):
            usual_key = "error" if result.is_error else "output"
            data = {**data, "offloaded" if data else usual_key: text}
        read_as = zip(parts, result.content, strict=True)
        files = [part for part, block in read_as if not isinstance(block, neutral.Text | neutral.Json)]
        return put(put(old, "parts", files) if files else remove(old, "parts"), "response", data)

    def with_tool(self, tools: list[Any], written: JsonObject) -> list[Any]:
        """Functions stay in one list."""
        for index, key in product(range(len(tools)), ("function_declarations", "functionDeclarations")):
            if listed := value_at(tools[index], key):
                added = type(listed[0])(**written["functionDeclarations"][0])
                return [*tools[:index], put(tools[index], key, [*listed, added]), *tools[index + 1 :]]
        return [*tools, written]


def _owns_tool(tool: JsonObject) -> bool:
    """Only Gemini's schemas have types in capitals, and only its built-in tools have no type or name."""
    is_built_in = "name" not in tool and any(isinstance(value, dict) for value in tool.values())
    return tool.get("type") is None and (is_built_in or value_at(tool, "parameters.type") == "OBJECT")


GENERATE_CONTENT = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    GeminiHandover,
    _GeminiShape(),
    owns_message=lambda item: item.get("type") in (None, "message") and bool(side_of(item)),
    owns_block=lambda block: not _PART_KEYS.isdisjoint(map(camel_case, block)),
    owns_tool=_owns_tool,
    **described("gemini"),
)
"""The `gemini` format."""
