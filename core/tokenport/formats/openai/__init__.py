"""What OpenAI's two formats, `chat.py` and `responses.py`, spell alike.

Chat nests one level deeper, as in `{"type": "function", "function": {"name": ...}}`. `nested` asks for that.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tokenport.formats.fields import Fields, write_function
from tokenport.formats.replies import usage_from
from tokenport.json_values import as_list, present, value_at
from tokenport.messages import Opaque, ToolResult, with_extras
from tokenport.messages.blocks import MEDIA_TYPES, Document, Json, JsonObject, Media, Part, ResultBlock
from tokenport.messages.request import ResponseSchema, Thinking, Tool, ToolChoice, ToolMode, Usage

_MODES: dict[str, ToolMode] = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_READ_KEYS = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cache_read_input_tokens")
_PART_TYPES = ("text", "image_url", "file", "input_text", "output_text", "input_image", "input_file")


def message_extras(message: Fields, format_name: str) -> JsonObject:
    """The fields that were not taken, and the role if it was `developer`, which is read as `system`."""
    is_developer = message.source["role"].strip().lower() == "developer"
    rest = {"role": "developer", **message.rest()} if is_developer else message.rest()
    return {format_name: rest} if rest else {}


def leftovers(part: Fields, format_name: str, **spelling: Any) -> dict[str, Any]:
    """The `cache` and `extras` of a part, once its own fields have been taken."""
    cache = part.cache_point("prompt_cache_breakpoint", "mode")
    return {"cache": cache, "extras": part.extras(format_name, **spelling)}


def write_part(written: JsonObject, part: Part, format_name: str) -> dict[str, Any]:
    if part.cache is not None:
        written = {**written, "prompt_cache_breakpoint": present(mode="explicit", ttl=part.cache.ttl)}
    return with_extras(written, part, format_name)


def write_output(result: ToolResult, write: Callable[[ResultBlock], dict[str, Any]]) -> str | list[Any]:
    """A tool's output. Its cache point goes on its last part."""
    parts = list(result.content)
    if parts and result.cache:
        parts[-1] = replace(parts[-1], cache=result.cache)
    return string_or_parts([write(part) for part in parts])


def read_file(part: Fields, file: Fields, format_name: str) -> Media:
    data = file.take_any("file_data")
    labels = file.strings("file_id", "detail", name="filename", url="file_url")
    declared = isinstance(data, str) and data.startswith("data:")
    media_type = None if declared else MEDIA_TYPES.get((labels["name"] or "").rpartition(".")[2].lower())
    rest = leftovers(part, format_name, uploaded=labels["file_id"] is not None)
    return file.media(Document, data, media_type=media_type, **labels, **rest)


def read_output(
    result: Fields, key: str, text_part: Mapping[str, str], read_part: Callable[[Fields], ResultBlock]
) -> list[ResultBlock]:
    """A tool's output. Data that was never turned into text, a common slip, is read as JSON."""
    parts = as_list(result.peek(key))
    kinds = ["text" if isinstance(part, str) else value_at(part, "type") for part in parts]
    if not parts or (None not in kinds and any(kind in _PART_TYPES for kind in kinds)):
        return [read_part(part) for part in result.each(key, text_part)]
    return [Json(result.data(key))]


def write_tool(tool: Tool | Opaque, format_name: str, *, nested: bool) -> JsonObject:
    if isinstance(tool, Opaque):
        return tool.data
    required = {} if nested else {"parameters": None, "strict": None}  # Responses wants both, even if null
    return with_extras(_typed("function", required | write_function(tool), nested), tool, format_name)


def read_tool_choice(body: Fields, *, nested: bool) -> ToolChoice | None:
    """The request's `tool_choice`. One that names a built-in tool is left among the extras, as it came."""
    given = body.peek("tool_choice")
    if given is None:
        return None
    if isinstance(given, str):
        return ToolChoice(body.choice("tool_choice", _MODES))
    choice = Fields(given, body.at("tool_choice"))
    mode: ToolMode = "required"
    options = [choice]
    if choice.peek("type") == "allowed_tools":
        allowed = choice.child("allowed_tools") if nested else choice
        mode, options = allowed.choice("mode", _MODES), list(allowed.each("tools"))
    # Some hosts take a function with no type, and xAI takes Anthropic's spelling.
    if not all(option.peek("type") in ("function", "tool") or "function" in option for option in options):
        return None
    body.discard("tool_choice")
    named = [option.within("function") for option in options]
    return ToolChoice(mode, tuple(function.need("name", str) for function in named))


def write_tool_choice(choice: ToolChoice | None, *, nested: bool) -> str | dict[str, Any] | None:
    if choice is None or not choice.names:
        return None if choice is None else choice.mode
    options = [_typed("function", {"name": name}, nested) for name in choice.names]
    if choice.mode == "required" and len(options) == 1:
        return options[0]
    return _typed("allowed_tools", {"mode": choice.mode, "tools": options}, nested)


def read_response_schema(holder: Fields, key: str) -> ResponseSchema | None:
    if isinstance(model := holder.peek(key), type):  # as given to the SDK's `parse`
        return ResponseSchema(holder.schema(key), name=model.__name__, strict=True)
    if (wrapped := value_at(holder.peek(key), "json_schema")) and value_at(wrapped, "properties"):
        return None  # a bare schema, which some hosts take in place of OpenAI's wrapper: it stays an extra
    form = holder.child(key)
    kind = form.peek("type")
    if kind in ("text", "json_object", "json_schema"):
        form.discard("type")
    if kind != "json_schema":
        return ResponseSchema() if kind == "json_object" else None
    spec = form.within("json_schema")
    labels = spec.strings("name", "description")
    return ResponseSchema(spec.schema("schema"), **labels, strict=spec.take("strict", bool))


def write_response_schema(form: ResponseSchema | None, *, nested: bool) -> dict[str, Any] | None:
    if form is None or form.schema is None:
        return None if form is None else {"type": "json_object"}
    spec = present(name=form.name, description=form.description, schema=form.schema, strict=form.strict)
    return _typed("json_schema", spec, nested)


def read_effort(effort: str | None) -> Thinking | None:
    if effort is None:
        return None
    return Thinking(enabled=False) if effort == "none" else Thinking(effort=effort)


def write_effort(thinking: Thinking | None) -> str | None:
    if thinking is None:
        return None
    return thinking.effort if thinking.enabled else "none"


def read_token_usage(source: JsonObject, input_key: str, output_key: str) -> Usage | None:
    """Usage as OpenAI reports it, and in the other places where compatible servers put the same figures."""
    body = Fields(source)
    holder = body if body.peek("usage") or "x_groq" not in body else body.child("x_groq")
    usage = holder.within("usage")
    prompt, output, total = map(usage.count, (input_key, output_key, "total_tokens"))
    read = usage.figure(f"{input_key}_details.cached_tokens", *_READ_KEYS)
    # This field marks xAI's usage, whose prompt always holds its cached part. On Azure the cached figure
    # also takes in a hidden prompt, so it can be the larger one.
    if "num_sources_used" in usage and prompt and read:
        read = min(read, prompt)
    written = usage.figure(f"{input_key}_details.cache_write_tokens", "cache_creation_input_tokens")
    thought = usage.figure(f"{output_key}_details.reasoning_tokens", "reasoning_tokens")
    return usage_from(prompt, output, read=read, written=written, reasoning=thought, total=total)


def _typed(kind: str, fields: JsonObject, nested: bool) -> dict[str, Any]:
    return {"type": kind, kind: fields} if nested else {"type": kind, **fields}


def string_or_parts(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    """Content in its short form, where it is one text and nothing more."""
    if len(parts) == 1 and parts[0].keys() == {"type", "text"} and parts[0]["type"].endswith("text"):
        return str(parts[0]["text"])
    return parts or ""


def is_typed_tool(tool: JsonObject) -> bool:
    """A tool with a type, unless that is dated, as Anthropic's `web_search_20250305` is."""
    return isinstance(tool.get("type"), str) and not tool["type"][-8:].isdigit()
