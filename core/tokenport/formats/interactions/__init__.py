"""Gemini's Interactions API. A history is a flat list of typed steps, as google-genai 3.12 shapes them.

From top to bottom: reading a request, writing one, replies, and how the format is known.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from tokenport import messages as neutral
from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.failures import provider_error
from tokenport.formats.fields import ROLES, Fields, lift_system, read_messages, write_function
from tokenport.formats.gemini import read_tool_choice, usage_of, write_tool_choice
from tokenport.formats.interactions.repairs import NAME, InteractionsHandover, settings_for_gemini
from tokenport.formats.openai import is_typed_tool
from tokenport.formats.openai.responses import OPENAI_RESPONSES
from tokenport.formats.replies import Answer, Collector, Wire, merge
from tokenport.formats.shapes import MessageShape
from tokenport.json_values import as_list, compact_json, present, to_base64, value_at, without
from tokenport.messages import GEMINI, JsonObject, Role, media_class, own, spelling, with_extras

_TURNS: dict[str, Role] = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
"""The steps that hold a list of content, and whose they are."""
_STEP_OF = {role: kind for kind, role in _TURNS.items()}
_CONTENT = ("text", "image", "audio", "video", "document")
"""The types of content. It may also stand among the steps, as the user's."""

_TEXT = {"type": "text"}


def read_request(source: JsonObject) -> neutral.Request:
    body = Fields(source)
    body.discard("model", "stream", "api_version", "automatic_continuation")  # the last two are the SDK's
    config = body.child("generation_config")
    choice = config.peek("tool_choice")
    allowed = config.child("tool_choice").child("allowed_tools") if isinstance(choice, dict) else None
    calling = allowed or Fields(present(mode=config.take("tool_choice", str)), config.at("tool_choice"))
    validated = calling.source.get("mode") == "validated"
    schema, other_formats = _read_response_formats(body)
    level = config.take("thinking_level", str)
    request = neutral.Request(
        read_messages(body.each("input", _TEXT), side_of, _read_turn, _read_steps),
        system=body.take("system_instruction", str),
        tools=[tool.function_tool(NAME) for tool in body.each("tools")],
        tool_choice=read_tool_choice(calling, "tools"),
        response_schema=schema,
        thinking=neutral.Thinking(effort=level.lower()) if level else None,
        max_output_tokens=config.count("max_output_tokens"),
        extras=body.extras(NAME, validated=validated, other_formats=other_formats or None),
    )
    return lift_system(request, NAME)


def side_of(step: JsonObject) -> Role | None:
    """Whose run of steps this one belongs to, or `None` if it is a message of its own."""
    kind = step.get("type")
    if step.get("role") is not None or kind in (None, "user_input", "system_input"):
        return None
    return "user" if kind in ("function_result", *_CONTENT) else "assistant"


def _read_turn(step: Fields) -> neutral.Message:
    # Until May 2026 a turn had a role in place of a type.
    role = step.choice("role", ROLES) if "role" in step else step.choice("type", _TURNS)
    blocks = [step.opaque(NAME)] if "added_tools" in step or "removed_tools" in step else _read_content(step)
    is_system_step = step.source.get("type") == "system_input"
    return neutral.Message(role, blocks, extras={NAME: {"$step": True}} if is_system_step else {})


def _read_content(holder: Fields, key: str = "content") -> list[Any]:
    if "error" not in holder:  # the model's output may have failed before it had any
        holder.check_content(key)
    return _read_steps(holder.each(key, _TEXT), are_parts=True)


def _read_steps(steps: Iterable[Fields], *, are_parts: bool = False) -> list[neutral.Block]:
    return [block for step in steps for block in _read_step(step, is_part=are_parts)]


def _read_step(step: Fields, *, is_part: bool) -> list[neutral.Block]:
    """The blocks of a step, or of one piece of content."""
    match kind := step.need("type", str):
        case "model_output":
            return _read_content(step)
        case "text":
            return [step.text_block(NAME)]
        case "image" | "audio" | "video" | "document":
            data, url, media_type = step.take_any("data"), step.take("uri", str), step.take("mime_type", str)
            extras = step.extras(NAME)
            if settings := settings_for_gemini(kind, extras.get(NAME, {})):
                extras = {**extras, GEMINI: settings}
            return [step.media(media_class(kind), data, url=url, media_type=media_type, extras=extras)]
        case "thought":
            # As in generateContent, the summary and the signature are two blocks.
            texts = [part.text("text") for part in Fields(step.source, step.place).each("summary", _TEXT)]
            if len(texts) < 2 and all(texts):  # the summary can be rebuilt from the text
                step.discard("summary")
            summary = [neutral.Reasoning("\n\n".join(texts), format=NAME)] if any(texts) else []
            signature = step.data("signature") or None
            return [*summary, neutral.Reasoning(signature=signature, format=NAME, extras=step.extras(NAME))]
        case "function_call":
            return [neutral.ToolCall(**step.call("id", "arguments"), extras=step.extras(NAME))]
        case "function_result":
            given = step.peek("result")
            is_content = isinstance(given, str | None) or (
                isinstance(given, list) and all(value_at(p, "type") in (*_CONTENT, "function") for p in given)
            )
            content = _read_content(step, "result") if is_content else [neutral.Json(step.data("result"))]
            call_id, name, failed = step.text("call_id"), step.take("name", str), step.take("is_error", bool)
            extras = step.extras(NAME)
            return [neutral.ToolResult(call_id, content, name=name, is_error=bool(failed), extras=extras)]
    return [step.opaque(NAME, {NAME: {"$part": True}} if is_part else {})]


def _read_response_formats(body: Fields) -> tuple[Any, list[dict[str, Any]]]:
    """The schema of a reply in JSON, and the formats that are asked for beside it, such as an image's."""
    schema, others = None, []
    for form in body.each("response_format"):
        if form.peek("mime_type") == "application/json":  # the SDK's own name for the field is `schema_`
            schema = form.schema("schema") or form.schema("schema_") or {"type": "json_object"}
        elif form.peek("type") in _CONTENT:
            others.append(form.rest())
        else:  # until May 2026 it was a bare JSON Schema
            schema = form.rest()
            body.discard("response_mime_type")
    return schema, others


def write_request(request: neutral.Request, target: neutral.Target) -> dict[str, Any]:
    forms = list(spelling(request, NAME, "other_formats") or ())
    if (form := request.response_schema) is not None:
        forms.insert(0, present(type="text", mime_type="application/json", schema=form.schema))
    system = "".join(part.text for part in request.system if isinstance(part, neutral.Text))
    config = present(
        max_output_tokens=request.max_output_tokens,
        thinking_level=request.thinking and request.thinking.effort,
        tool_choice=_write_tool_choice(request),
    )
    return present(
        model=None if "agent" in own(request, NAME) else target.model_id,  # it is for one or the other
        system_instruction=system or None,
        input=[step for message in request.messages for step in _write_steps(message)],
        tools=list(map(_write, request.tools)) or None,
        response_format=forms[0] if len(forms) == 1 else forms or None,
        generation_config=config or None,
    )


def _write_tool_choice(request: neutral.Request) -> Any:
    if (choice := request.tool_choice) is None:
        return None
    mode = write_tool_choice(request, choice, NAME)["mode"].lower()
    return {"allowed_tools": {"mode": mode, "tools": choice.names}} if choice.names else mode


def _write_steps(message: neutral.Message) -> Iterator[JsonObject]:
    def is_content(block: neutral.Block) -> bool:
        return isinstance(block, neutral.Text | neutral.Media) or bool(spelling(block, NAME, "part"))

    summary: list[JsonObject] = []
    for are_content, blocks in groupby(message.content, is_content):
        if are_content:
            yield {"type": _STEP_OF[message.role], "content": list(map(_write, blocks))}
            continue
        for block in blocks:
            if not isinstance(block, neutral.Reasoning):
                yield _write(block)
                continue
            summary += [{**_TEXT, "text": block.text}] if block.text else []
            if block.signature:
                thought = present(type="thought", signature=block.signature, summary=summary or None)
                yield with_extras(thought, block, NAME)
                summary = []


def _write(part: Any) -> dict[str, Any]:
    """A tool, or any block but reasoning."""
    match part:
        case neutral.Text():
            written = {**_TEXT, "text": part.text}
        case neutral.Media():
            data, uri = part.data and to_base64(part.data), part.url or part.file_id
            written = present(type=part.kind, mime_type=part.media_type, data=data, uri=uri)
        case neutral.ToolCall():
            written = present(type="function_call", id=part.id, name=part.name, arguments=part.arguments)
        case neutral.ToolResult():
            result = _write_result(part)
            written = present(type="function_result", call_id=part.call_id, name=part.name, result=result)
            written |= present(is_error=part.is_error or None)
        case neutral.Tool():
            written = {"type": "function", **without(write_function(part), "strict")}
        case _:
            written = part.data
    return with_extras(written, part, NAME)


def _write_result(result: neutral.ToolResult) -> Any:
    match result.content:
        case [neutral.Json(value=only)] | [neutral.Text(text=only)]:
            return only
    return list(map(_write, result.content)) or ""


# Replies, streams and usage


def read_answer(source: JsonObject) -> Answer:
    body = Fields(source).having("steps", "outputs", "status")
    steps = list(body.each("steps" if "steps" in body else "outputs"))  # the second until May 2026
    errors = [*as_list(body.peek("errors")), *(step.peek("error") for step in steps if "error" in step)]
    if (status := body.text("status")) == "failed":
        raise provider_error("" if errors else "the interaction failed", body={"errors": errors})
    # A stored interaction is returned with its input, which is no part of the answer.
    start = max((i + 1 for i, step in enumerate(steps) if side_of(step.source) is None), default=0)
    details = {"reason": status, "errors": errors or None} | body.strings("continuation_token")
    return Answer(_read_steps(steps[start:]), status, details, body.peek("id"), body.peek("model"))


def read_usage(source: JsonObject) -> neutral.Usage | None:
    usage = Fields(source).within("usage")
    kinds = ("input", "output", "thought", "cached", "tool_use")
    figures = [usage.count(f"total_{kind}_tokens") for kind in kinds]
    is_continued = usage.count("initial_input_tokens") not in (None, figures[0])
    return usage_of(*figures, is_continued=is_continued)


class StreamCollector(Collector):
    """A reply that is resumed starts its indices again, so `parts` are keyed by their place in the whole."""

    _is_complete = False
    _places: Mapping[int | None, int] = {}
    """The place of the latest step with each index."""

    def take(self, event: Fields) -> Iterator[neutral.Delta]:
        kind, index = event.text("event_type"), event.count("index")
        usage = event.peek("usage") or value_at(event.source, "metadata.total_usage")
        self.reply |= present(usage=usage) | present(**event.child("interaction").source)
        self._is_complete |= kind == "interaction.completed"
        if kind == "step.start":
            step, place = event.child("step"), len(self.parts)
            self._places = {**self._places, index: place}
            self.parts[place] = without(step.source, "content", "summary")
            if step.peek("type") == "function_call":
                arguments = compact_json(given) if (given := step.data("arguments")) else ""
                yield self.start_call(place, step.text("id"), step.text("name"), arguments)
            for key in ("content", "summary"):
                yield from (_add_content(self.parts[place], key, part) for part in step.each(key))
        elif kind == "step.delta":
            if index not in self._places:
                raise provider_error("the stream continues a step that it never started")
            yield from self._add(self._places[index], event.child("delta"))

    def _add(self, place: int, delta: Fields) -> Iterator[neutral.Delta]:
        step = self.parts[place]
        match kind := delta.text("type"):
            case "arguments_delta":
                yield from self.continue_call(place, delta.text("arguments"))
            case "thought_summary" if "content" in delta:
                yield _add_content(step, "summary", delta.child("content"))
            case _ if kind in _CONTENT:
                yield _add_content(step, "content", delta)
            case _ if "annotations" in delta:
                for part in step.get("content", ())[-1:]:
                    merge(part, {"annotations": delta.need("annotations", list)}, "annotations")
            case _ if kind in ("thought_signature", step.get("type")):  # the rest of the step's own fields
                step |= delta.rest()

    def body(self) -> JsonObject | None:
        steps = [step | present(arguments=self.arguments(place)) for place, step in self.parts.items()]
        return self.reply | present(steps=steps or None) if self._is_complete else None


def _add_content(step: dict[str, Any], key: str, part: Fields) -> neutral.Delta:
    parts, text = step.setdefault(key, []), part.text("text")
    if parts and "text" in parts[-1] and "text" in part.source:
        merge(parts[-1], {"text": text}, "text")
    else:
        parts.append(present(**part.source))
    return (neutral.TextDelta if key == "content" else neutral.ReasoningDelta)(text)


# How the format is known, and where its messages keep things


# How the types of its calls start.
_TOOLS = r"function|code_execution|url_context|google_|mcp_server|(file|tool)_search|processing|retrieval"


class _Shape(MessageShape):
    results = ("result",)
    arguments = ("arguments",)

    def merged_role(self, item: Any) -> Role | None:
        return side_of(item) if isinstance(item, dict) else None

    def is_prompt(self, item: Any) -> bool:
        return value_at(item, "type") == "user_input" or super().is_prompt(item)

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        if value_at(like, "role") is not None:
            return super().new_message(role, text, like)
        if value_at(like, "type") in _CONTENT:  # the SDK takes a list of content or of steps, not a mix
            return self.new_text(text)
        return {"type": _STEP_OF[role], "content": [self.new_text(text)]}


def _is_step(item: JsonObject) -> bool:
    """Whether an item is a step or content of this API's, and so no item of the Responses API."""
    kind = str(item.get("type"))
    if kind.endswith("_call"):  # both APIs have these, but only OpenAI's have such fields
        is_openais = any(item.get(key) is not None for key in ("call_id", "queries", "action", "execution"))
        is_openais |= isinstance(item.get("arguments"), str)
        return bool(re.match(_TOOLS, kind)) and "id" in item and not is_openais
    is_result = kind.endswith("_result") and "call_id" in item
    return is_result or kind in (*_TURNS, *_CONTENT, "thought")


def _may_be_new_step(item: JsonObject) -> bool:
    """Whether an item could be a step of a kind that is newer than this module."""
    is_openais = re.fullmatch(OPENAI_RESPONSES.keywords.item_types, str(item.get("type")))
    return item.get("role") is None and "type" in item and not is_openais


GEMINI_INTERACTIONS = BuiltinFormat(
    Wire(read_request, write_request, read_answer, read_usage, StreamCollector),
    InteractionsHandover,
    _Shape(),
    claims_item=_is_step,
    owns_message=_may_be_new_step,
    owns_tool=is_typed_tool,
    borrows=lambda block: block.get("type") in _CONTENT and ("data" in block or "uri" in block),
    **described(NAME),
)
"""The `gemini-interactions` format."""
