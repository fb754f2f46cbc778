"""Describes Google's `generateContent` API, on the Developer API and on Vertex."""

from itertools import product
from typing import Any

from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.gemini import gemini_repairs, generate_content
from tokenport.formats.shapes import MessageShape, put, remove
from tokenport.json_values import as_list, camel_case, value_at
from tokenport.messages import Json, JsonObject, Role, Text, ToolResult


class _GeminiShape(MessageShape):
    parts = ("parts",)
    results = ("functionResponse", "function_response")
    arguments = ("functionCall.args", "function_call.args")
    reasoning = ("thoughtSignature", "thought_signature")

    def merged_role(self, item: Any) -> Role | None:
        return generate_content.side_of({"text": item} if isinstance(item, str) else item)

    def is_prompt(self, item: Any) -> bool:
        return value_at(item, "parts") is not None and value_at(item, "role") != "model"

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        fields = {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
        return type(like)(**fields) if hasattr(like, "parts") else fields

    def new_text(self, text: str, like: Any = None) -> Any:
        return type(like)(text=text) if hasattr(like, "text") else {"text": text}

    def result_parts(self, content: Any) -> list[Any]:
        response = value_at(content, "response")
        return ([] if response is None else [response]) + as_list(value_at(content, "parts"))

    def new_result(self, old: Any, result: ToolResult, parts: list[Any]) -> Any:
        """A response is one object, so text goes under the key that Google suggests for it."""
        data = value_at(old, "response") if any(isinstance(block, Json) for block in result.content) else {}
        if text := "\n".join(block.text for block in result.content if isinstance(block, Text)):
            key = "offloaded" if data else "error" if result.is_error else "output"
            data = {**data, key: text}
        read_as = zip(parts, result.content, strict=True)
        files = [part for part, block in read_as if not isinstance(block, Text | Json)]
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


GEMINI = BuiltinFormat(
    generate_content,
    gemini_repairs.GeminiHandover,
    _GeminiShape(),
    owns_message=lambda item: item.get("type") in (None, "message") and bool(generate_content.side_of(item)),
    owns_block=lambda block: not generate_content.PART_KEYS.isdisjoint(map(camel_case, block)),
    owns_tool=_owns_tool,
    **described("gemini"),
)
"""The `gemini` format."""
