"""Describes OpenAI's Chat Completions and Responses APIs."""

import re
from typing import Any

from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.openai import chat, chat_repairs, responses
from tokenport.formats.openai.responses_repairs import ResponsesHandover
from tokenport.formats.shapes import MessageShape
from tokenport.messages import JsonObject, Role

# How the items of the Responses API are named, in version 3 of OpenAI's SDK.
ITEM_TYPES = re.compile(
    r"message|reasoning|program|item_reference|compaction\w*"
    r"|\w+_(call|output|request|response|tools|update|deadline|reminder)"
)
# Gemini's Interactions API has steps of these types too, and one with few fields could be either's.
_ALSO_GEMINIS = ("file_search_call", "tool_search_call")


class _ChatShape(MessageShape):
    parts = ("content", "refusal", "tool_calls", "function_call")
    arguments = ("function.arguments", "custom.input", "arguments")
    reasoning = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")

    def merged_role(self, item: Any) -> Role | None:
        return "user" if isinstance(item, dict) and chat.is_result(item) else None

    def new_arguments(self, old: Any, arguments: JsonObject, path: str) -> Any:
        if path == "custom.input" and isinstance(text := arguments.get("input"), str):
            return text
        return super().new_arguments(old, arguments, path)


class _ResponsesShape(MessageShape):
    results = ("output",)
    arguments = ("arguments",)

    def merged_role(self, item: Any) -> Role | None:
        return responses.side_of(item) if isinstance(item, dict) else None

    def new_text(self, text: str, like: Any = None) -> Any:
        return {"type": "input_text", "text": text}


def is_typed_tool(tool: JsonObject) -> bool:
    """A tool with a type, unless that is dated, as Anthropic's `web_search_20250305` is."""
    return isinstance(tool.get("type"), str) and not tool["type"][-8:].isdigit()


OPENAI_CHAT = BuiltinFormat(
    chat,
    chat_repairs.ChatHandover,
    _ChatShape(),
    # Mistral's thinking is a list, and xAI takes a choice of Anthropic's type.
    borrows=lambda item: isinstance(item.get("thinking"), list) or item.get("type") == "tool",
    owns_tool=is_typed_tool,
    **described("openai-chat"),
)
"""The `openai-chat` format, which most other hosts speak too."""

OPENAI_RESPONSES = BuiltinFormat(
    responses,
    ResponsesHandover,
    _ResponsesShape(),
    # The Responses API ignores Chat's `function` field in an item that also has a `name`.
    borrows=lambda item: ("function" in item and "name" in item) or item.get("type") in _ALSO_GEMINIS,
    owns_message=lambda item: item.get("role") is None and item.get("type") not in (None, "message"),
    owns_tool=is_typed_tool,
    **described("openai-responses"),
)
"""The `openai-responses` format."""
