"""OpenAI's Chat Completions API. Most other hosts speak it too, and their additions are read here as well.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from tokenport import messages as neutral
from tokenport.catalog import Rules, rules_of
from tokenport.errors import UnavailableError
from tokenport.formats import openai as shared
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.failures import provider_error, raise_if_failure
from tokenport.formats.fields import CallNames, Fields, is_plain_message, lift_system, read_messages
from tokenport.formats.openai.repairs import ChatHandover, will_think
from tokenport.formats.replies import Answer, Collector, Wire, merge
from tokenport.formats.shapes import MessageShape
from tokenport.json_values import as_list, compact_json, merged, present, to_base64, with_base64, without
from tokenport.messages import CHAT, JsonObject, split_results, text_of, with_extras, without_empty_text
from tokenport.messages.blocks import arguments_text, data_url, extension_of, media_type_for, parse_frozen
from tokenport.messages.request import spelling

_TEXT = {"type": "text"}


def read_request(source: JsonObject) -> neutral.Request:
    body = Fields(source)
    body.discard("model", "stream", "stream_options")
    old_limit = "max_tokens" in body and "max_completion_tokens" not in body
    if not old_limit:
        body.discard("max_tokens")
    names: CallNames = {}
    readers = partial(_read_message, names=names), partial(_read_results, names=names)
    tools = chain(body.each("tools"), body.each("functions"))
    request = neutral.Request(
        read_messages(body.each("messages"), side_of, *readers),
        tools=[tool.function_tool(CHAT, "function") for tool in tools],
        tool_choice=shared.read_tool_choice(body, nested=True) or _read_function_choice(body),
        parallel_tool_calls=body.take("parallel_tool_calls", bool),
        response_schema=shared.read_response_schema(body, "response_format"),
        thinking=shared.read_effort(body.take("reasoning_effort", str)),
        max_output_tokens=body.count("max_tokens" if old_limit else "max_completion_tokens"),
        extras=body.extras(CHAT, max_tokens=old_limit),
    )
    return lift_system(request, CHAT)


def side_of(message: JsonObject) -> neutral.Role | None:
    """Each result is a message of its own here, and those in a row are read as one of the user's."""
    return "user" if str(message.get("role")).strip().lower() in ("tool", "function") else None


def _read_message(message: Fields, names: CallNames) -> neutral.Message:
    if is_plain_message(message.source):
        return neutral.Message(message.source["role"], neutral.Text(message.source["content"]))
    role = message.role()
    blocks: list[neutral.Block] = list(_read_reasoning(message))
    blocks += [
        _read_thinking_part(part) if isinstance(part.peek("thinking"), list) else _read_part(part)
        for part in message.each("content", _TEXT)
    ]
    if refusal := message.text("refusal"):
        blocks.append(neutral.Text(refusal))
    blocks += read_calls(message, names)
    if not blocks:
        message.check_content()
    # These come from replies and training files, and requests refuse them.
    message.discard("annotations", "parsed", "weight")
    if "audio" in message:
        message.child("audio").discard("data", "expires_at", "transcript")
    return neutral.Message(role, blocks, extras=shared.message_extras(message, CHAT))


def read_calls(message: Fields, names: CallNames) -> Iterator[neutral.ToolCall]:
    for call in message.each("tool_calls"):
        call.discard("type", "index")
        call_id, is_custom = call.text("id"), "custom" in call
        details = call.child("custom" if is_custom else "function")
        details.discard("parsed_arguments")
        name = details.need("name", str)
        names |= {call_id: name} if call_id else {}
        if is_custom:  # it takes free text
            given: dict[str, Any] = {"arguments": {"input": details.text("input")}}
        else:
            given = details.arguments("arguments")
        yield neutral.ToolCall(call_id, name, **given, extras=call.extras(CHAT, custom=is_custom))
    for function in message.each("function_call"):
        yield neutral.ToolCall("", function.need("name", str), **function.arguments("arguments"))


def _read_results(messages: Iterable[Fields], names: CallNames) -> Iterator[neutral.ToolResult]:
    for message in messages:
        message.check_content()
        message.discard("role")
        call_id = message.text("tool_call_id")
        # The old `function` role has no id, and names the function instead.
        given = message.peek("name") if call_id else message.take("name", str)
        name = names.get(call_id) or (given if isinstance(given, str) else None)
        content = shared.read_output(message, "content", _TEXT, _read_part)
        yield neutral.ToolResult(call_id, content, name=name, extras=message.extras(CHAT))


def _read_part(part: Fields) -> neutral.Text | neutral.Media | neutral.Opaque:
    match kind := part.need("type", str):
        case "text" | "refusal":
            return neutral.Text(part.need(kind, str), **shared.leftovers(part, CHAT))
        case "image_url":
            image = part if isinstance(part.peek("image_url"), str) else part.child("image_url")
            url, detail = image.need("image_url" if image is part else "url", str), image.take("detail", str)
            return part.media(neutral.Image, url=url, detail=detail, **shared.leftovers(part, CHAT))
        case "input_audio" if isinstance(part.peek("input_audio"), str):  # Mistral's, with no format
            return part.media(neutral.Audio, part.take_any("input_audio"), extras=part.extras(CHAT))
        case "input_audio":
            audio = part.child("input_audio")
            data, media_type = audio.take_any("data"), media_type_for("audio", audio.take("format", str))
            return audio.media(neutral.Audio, data, media_type=media_type, **shared.leftovers(part, CHAT))
        case "file":
            return shared.read_file(part, part.child("file"), CHAT)
    return part.opaque(CHAT)


def _read_function_choice(body: Fields) -> neutral.ToolChoice | None:
    if isinstance(body.peek("function_call"), dict):
        return neutral.ToolChoice("required", (body.child("function_call").need("name", str),))
    if "function_call" not in body:
        return None
    return body.choice("function_call", {mode: neutral.ToolChoice(mode) for mode in ("auto", "none")})


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    rules = rules_of(target, CHAT)
    messages = [written for message in request.messages for written in _write_message(message, rules)]
    if request.system:
        system = {"role": "system", "content": shared.string_or_parts(list(map(_write_part, request.system)))}
        messages.insert(0, merged(system, spelling(request, CHAT, "system") or {}))
    needs_reasoning = rules.reasoning_on_calls and will_think(request, rules)
    for message in messages:
        if needs_reasoning and "tool_calls" in message:
            message.setdefault(_REASONING_KEYS[0], "")
        elif message["role"] == "developer" and not rules.developer_role:
            message["role"] = "system"
    return present(
        model=target.model_id,
        messages=messages,
        tools=[shared.write_tool(tool, CHAT, nested=True) for tool in request.tools] or None,
        tool_choice=shared.write_tool_choice(request.tool_choice, nested=True),
        parallel_tool_calls=request.parallel_tool_calls,
        response_format=shared.write_response_schema(request.response_schema, nested=True),
        **_write_thinking(request.thinking, rules),
        **{_output_limit_key(request, target, rules): request.max_output_tokens},
    )


def _output_limit_key(request: neutral.Request, target: neutral.Target, rules: Rules) -> str:
    """OpenAI's reasoning models refuse the old name, and servers such as Ollama ignore the new one."""
    keeps_old = rules.lenient or spelling(request, CHAT, "max_tokens")
    takes_new = target.platform in ("openai", "azure") and not keeps_old
    return "max_completion_tokens" if takes_new or rules.max_completion_tokens else "max_tokens"


def _write_message(message: neutral.Message, rules: Rules) -> Iterator[dict[str, Any]]:
    results, blocks = split_results(message.content)
    for result in results:
        content = shared.write_output(result, _write_part)
        yield with_extras({"role": "tool", "tool_call_id": result.call_id, "content": content}, result, CHAT)
    if results and not blocks:
        return
    parts: list[dict[str, Any]] = []
    written: dict[str, Any] = {"role": message.role, "content": None}
    for block in blocks:
        if isinstance(block, neutral.ToolCall):
            written.setdefault("tool_calls", []).append(_write_call(block))
        elif isinstance(block, neutral.Reasoning):
            parts += filter(None, [_write_reasoning(block, written, rules)])
        elif isinstance(block, neutral.Audio) and rules.bare_audio:
            parts.append({"type": "input_audio", "input_audio": to_base64(block.data or b"")})
        elif not isinstance(block, neutral.ToolResult):
            parts.append(_write_part(block))
    if parts:
        written["content"] = shared.string_or_parts(parts)
    yield with_extras(written, message, CHAT)


def _write_call(call: neutral.ToolCall) -> dict[str, Any]:
    if spelling(call, CHAT, "custom"):
        kind, details = "custom", {"name": call.name, "input": call.arguments.get("input", "")}
    else:
        kind, details = "function", {"name": call.name, "arguments": arguments_text(call)}
    return with_extras({"id": call.id, "type": kind, kind: details}, call, CHAT)


def _write_part(block: neutral.ResultBlock) -> dict[str, Any]:
    written: JsonObject
    match block:
        case neutral.Text() | neutral.Json():
            written = {"type": "text", "text": text_of(block)}
        case neutral.Image():
            image = present(url=block.url or data_url(block), detail=block.detail)
            written = {"type": "image_url", "image_url": image}
        case neutral.Audio():
            audio = {"data": to_base64(block.data or b""), "format": extension_of(block)}
            written = {"type": "input_audio", "input_audio": audio}
        case neutral.Media():
            file = present(filename=block.name, file_data=data_url(block), file_id=block.file_id)
            written = {"type": "file", "file": file}
        case neutral.Opaque():
            written = block.data
    return shared.write_part(written, block, CHAT)


# Reasoning. OpenAI returns none in this format, and each compatible server has a place of its own for it.


_REASONING_KEYS = ("reasoning_content", "reasoning")


def _read_reasoning(message: Fields) -> Iterator[neutral.Reasoning]:
    """One block for a message's text of reasoning and for OpenRouter's signed details of the same."""
    keys = [key for key in _REASONING_KEYS if isinstance(message.peek(key), str)]
    texts = {key: text for key in keys if (text := message.text(key))}
    details = [detail for detail in as_list(message.data("reasoning_details")) if isinstance(detail, dict)]
    if not texts and not details:
        return
    written = "".join(str(detail.get("text") or detail.get("summary") or "") for detail in details)
    signatures = [str(sealed) for each in details if (sealed := each.get("signature") or each.get("data"))]
    first, second = [*texts, None, None][:2]  # the keys that held it: some servers fill both
    spelled = {"$key": first, "$second_key": second, "$details": details or None}
    text, signature = next(iter(texts.values()), written), signatures[-1] if signatures else None
    yield neutral.Reasoning(text, signature=signature, format=CHAT, extras={CHAT: present(**spelled)})


def _read_thinking_part(part: Fields) -> neutral.Reasoning:
    """Mistral's part of a message's content, which holds a list of texts."""
    part.discard("type")
    pieces = [piece.text("text") for piece in part.each("thinking", {"type": "text"})]
    signature = part.take("signature", str)
    extras = part.extras(CHAT, key="content", pieces=pieces if len(pieces) > 1 else None)
    return neutral.Reasoning("".join(pieces), signature=signature, format=CHAT, extras=extras)


def _write_reasoning(
    block: neutral.Reasoning, message: dict[str, Any], rules: Rules
) -> dict[str, Any] | None:
    """Put reasoning in its field of `message`. For Mistral, return it as a part of the content instead."""
    key, details = rules.reasoning_field or spelling(block, CHAT, "key"), spelling(block, CHAT, "details")
    if key == "content":
        pieces = spelling(block, CHAT, "pieces") or [block.text]
        thinking = [{"type": "text", "text": piece} for piece in pieces]
        rest = with_extras({}, block, CHAT)
        signature = None if details else block.signature
        return present(type="thinking", thinking=thinking, signature=signature, **rest)
    keys = [key or (None if details else _REASONING_KEYS[0])]
    if not rules.reasoning_field:
        keys.append(spelling(block, CHAT, "second_key"))
        if details:
            message["reasoning_details"] = [*message.get("reasoning_details", ()), *details]
    for each in filter(None, keys):
        message[each] = message.get(each, "") + block.text
    return None


def _write_thinking(thinking: neutral.Thinking | None, rules: Rules) -> dict[str, Any]:
    if thinking and rules.thinking_field == "enable_thinking":
        return present(enable_thinking=thinking.enabled, reasoning_effort=thinking.effort)
    if thinking and not thinking.enabled and rules.thinking_field == "thinking":
        return {"thinking": {"type": "disabled"}}
    return present(reasoning_effort=shared.write_effort(thinking))


# Replies, streams and usage


# The finish reasons that report a failure, in turn those of OpenRouter and Mistral, Z.ai, DeepSeek and vLLM.
_FAILURES = ("error", "network_error", "insufficient_system_resource", "abort")
_STOP_DETAILS = ("native_finish_reason", "stop_reason", "matched_stop")
# A delta's other fields, such as Groq's `channel`, describe one piece, and a request would refuse them.
_MESSAGE_FIELDS = ("annotations", "images", "extra_content", "thought_signature")
_ARGUMENT_KEYS = {"function": "arguments", "custom": "input"}


def read_answer(source: JsonObject) -> Answer:
    body = Fields(source).having("choices")
    choice = _first_choice(body)
    if not choice.source:
        raise UnavailableError("the provider's reply holds no choice, and gives no reason")
    given, reason = choice.child("message"), choice.text("finish_reason")
    if reason in _FAILURES:
        raise provider_error(f"the provider stopped the reply with the reason {reason!r}")
    message = _read_message(Fields({**given.source, "role": "assistant"}, given.place), {})
    blocks: list[neutral.Block] = list(message.content)
    if "data" in (audio := given.child("audio")):
        blocks += [neutral.Text(audio.text("transcript")), audio.media(neutral.Audio, audio.take_any("data"))]
    details = {"reason": reason, **{key: choice.peek(key) for key in _STOP_DETAILS}}
    word = reason.lower() or ("tool_use" if message.tool_calls else "")
    word = "refusal" if given.peek("refusal") else word
    return Answer(without_empty_text(blocks), word, details, body.peek("id"), body.peek("model"))


def _first_choice(body: Fields) -> Fields:
    choice = next((choice for choice in body.each("choices") if not choice.count("index")), Fields({}))
    raise_if_failure(choice.source)
    return choice


def read_usage(source: JsonObject) -> neutral.Usage | None:
    usage = shared.read_token_usage(source, "prompt_tokens", "completion_tokens")
    # The second is some gateways' spelling.
    return usage or shared.read_token_usage(source, "input_tokens", "output_tokens")


class StreamCollector(Collector):
    """`parts` are the tool calls, in the order in which they began."""

    def __init__(self) -> None:
        super().__init__()
        self._choice: dict[str, Any] = {}
        self._message: dict[str, Any] = {"role": "assistant"}
        self._content: list[dict[str, Any]] = []
        self._details: list[dict[str, Any]] = []
        self._positions: dict[int | None, int] = {}
        """For each index that the server gave, which call it now stands for."""
        self._ends_in_usage = False

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        raise_if_failure((groq := event.child("x_groq")).source)
        choice = _first_choice(event)
        holders = (event, groq, choice)  # Moonshot puts usage in the choice
        usage: JsonObject = next(filter(None, (holder.take("usage", dict) for holder in holders)), {})
        self.add_usage(usage, "prompt_tokens")
        if usage and not usage.get("prompt_tokens"):  # then no total agrees with the figures
            self.usage = without(self.usage, "total_tokens")
        self._ends_in_usage = "total_tokens" in usage and bool(self._choice) and not event.peek("choices")
        self.reply |= {key: value for key, value in event.source.items() if value}
        self._choice |= {key: value for key, value in choice.source.items() if value not in (None, "")}
        # A server that cannot stream may send its whole reply as the only event.
        is_piece = "delta" in choice or self._content or self.parts
        yield from self._add(choice.child("delta" if is_piece else "message"))

    def _add(self, delta: Fields) -> Iterator[neutral.Delta]:
        shown = next(filter(delta.peek, _REASONING_KEYS), "")
        texts = {key: delta.text(key) for key in filter(delta.peek, (shown, "refusal"))}
        others = {key: delta.peek(key) for key in filter(delta.peek, _MESSAGE_FIELDS)}
        merge(self._message, texts | others, *texts, "annotations", "images")
        detailed = "".join(map(self._add_detail, delta.each("reasoning_details")))
        if shown or detailed:
            yield neutral.ReasoningDelta(texts.get(shown, detailed))
        for part in delta.each("content", _TEXT):
            yield from self._add_content(part)
        if "refusal" in texts:
            yield neutral.TextDelta(texts["refusal"])
        if (audio := delta.child("audio")).source:
            sound: JsonObject = {"data": audio.binary("data"), "transcript": audio.text("transcript")}
            merge(self._message, {"audio": sound}, *sound)
            yield neutral.TextDelta(sound["transcript"])
        for call in delta.each("tool_calls"):
            yield from self._add_to_call(call)
        if "function_call" in delta:
            yield from self._add_to_call(Fields({"index": 0, "function": delta.peek("function_call")}))

    def _add_detail(self, fragment: Fields) -> str:
        """Add a fragment of OpenRouter's reasoning, whose signature comes last, and return its text."""
        last = self._details[-1] if self._details else {}
        is_same = last and all(last.get(key) == fragment.peek(key) for key in ("type", "index"))
        text = fragment.text("text") + fragment.text("summary")
        if not is_same or "data" in fragment or (last.get("signature") and text):
            self._details.append({})
        merge(self._details[-1], fragment.source, "text", "summary")
        return text

    def _add_content(self, part: Fields) -> Iterator[neutral.Delta]:
        """Mistral streams a list of parts, in which thinking is a list of texts. It is kept as one text."""
        if (kind := part.peek("type")) not in ("text", "thinking"):
            self._content.append(part.source)
            return
        pieces = part.each("thinking", _TEXT) if kind == "thinking" else [part]
        text = "".join(piece.text("text") for piece in pieces)
        if self._content and self._content[-1].get("type") == kind:
            merge(self._content[-1], present(**part.source) | {kind: text}, kind)
        elif text:
            self._content.append(present(**part.source) | {kind: text})
        yield neutral.ReasoningDelta(text) if kind == "thinking" else neutral.TextDelta(text)

    def _add_to_call(self, piece: Fields) -> Iterator[neutral.Delta]:
        kind = "custom" if "custom" in piece else "function"
        call_id, name = piece.text("id"), piece.child(kind).text("name")
        position = self._position_of(piece.take("index", int), call_id, name)
        call = self.parts.setdefault(position, {"kind": kind, "id": "", "name": ""})
        if not isinstance(text := piece.child(kind).data(_ARGUMENT_KEYS[kind]), str):
            text = "" if text is None else compact_json(text)
        # Some servers repeat the name, and some send it late or in pieces.
        is_first_named = bool(name) and not call["name"]
        name = "" if name == call["name"] else name
        fields = present(**without(piece.source, kind, "index"))
        call |= {"id": call["id"] or call_id, "fields": merged(call.get("fields", {}), fields)}
        merge(call, {"name": name, "text": text}, "name", "text")

        # Arguments that came before the name have not been shown yet. A custom tool's are no JSON to show.
        unshown = call["text"] if is_first_named else text
        shown = unshown if kind == "function" else ""
        if name:
            yield self.start_call(position, call["id"], call["name"], shown)
        else:
            yield from self.continue_call(position, shown)

    def _position_of(self, index: int | None, call_id: str, name: str) -> int:
        """Which call a piece belongs to. Some servers number every call 0, and some number none."""
        known = self.parts.get(self._positions.get(index))
        is_another = call_id != known["id"] if known and call_id else index is None
        if known is None or (name and is_another):
            self._positions[index] = len(self.parts)
        return self._positions[index]

    def body(self) -> JsonObject | None:
        # Some hosts behind Hugging Face give no finish reason. Their closing usage marks the end.
        if "finish_reason" not in self._choice and not self._ends_in_usage:
            return None
        parts = [_whole_part(part) for part in self._content]
        content = parts[0]["text"] if [part.get("type") for part in parts] == ["text"] else parts or None
        calls = [_whole_call(**call) for call in self.parts.values()]
        lists = present(reasoning_details=self._details or None, tool_calls=calls or None)
        message = with_base64(self._message) | {"content": content} | lists
        choice = {"finish_reason": "stop", **without(self._choice, "delta", "logprobs", "text")}
        whole = {"object": "chat.completion", "choices": [choice | {"message": message}]}
        return {**self.reply, **whole, "usage": self.usage or None}


def _whole_part(part: JsonObject) -> JsonObject:
    is_thinking = part.get("type") == "thinking"
    return {**part, "thinking": [{**_TEXT, "text": part["thinking"]}]} if is_thinking else part


def _whole_call(kind: str, id: str, name: str, text: str, fields: JsonObject) -> JsonObject:
    # A gateway may pass on the empty object with which Claude starts a call (envoyproxy/ai-gateway#1465).
    if kind == "function" and isinstance(parse_frozen(rest := text.removeprefix("{}")), dict):
        text = rest
    return {"type": kind, **fields, "id": id, kind: {"name": name, _ARGUMENT_KEYS[kind]: text}}


# How the format is known, and where its messages keep things


class _ChatShape(MessageShape):
    parts = ("content", "refusal", "tool_calls", "function_call")
    arguments = ("function.arguments", "custom.input", "arguments")
    reasoning = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")

    def merged_role(self, item: Any) -> neutral.Role | None:
        return side_of(item) if isinstance(item, dict) else None

    def new_arguments(self, old: Any, arguments: JsonObject, path: str) -> Any:
        if path == "custom.input" and isinstance(text := arguments.get("input"), str):
            return text
        return super().new_arguments(old, arguments, path)


OPENAI_CHAT = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    ChatHandover,
    _ChatShape(),
    # Mistral's thinking is a list, and xAI takes a choice of Anthropic's type.
    borrows=lambda item: isinstance(item.get("thinking"), list) or item.get("type") == "tool",
    owns_tool=shared.is_typed_tool,
    **described("openai-chat"),
)
"""The `openai-chat` format, which most other hosts speak too."""
