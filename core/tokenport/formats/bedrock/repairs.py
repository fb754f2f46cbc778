"""The repairs that Bedrock's Converse API needs, beyond those that it shares with Claude's own API.

The rules for a document's name and its text are those of the service model in botocore 1.45. The other
rules name their sources. All were read up to 2026-12-29.
"""

import re
from collections.abc import Iterable
from typing import Any

from tokenport.formats.anthropic.repairs import ClaudeHandover, with_true_type
from tokenport.handover import P, as_effort, changed, content, tools, with_points_moved
from tokenport.json_values import keys_in
from tokenport.messages import Message, Request, Role, Text, Thinking, Tool, ToolCall, ToolResult
from tokenport.messages.blocks import Document, Json, Media, Part, extension_of, text_of

_MAX_NAME_LENGTH = 200
_RENAMED = "document names that were repeated or not allowed were replaced"


class ConverseHandover(ClaudeHandover):
    def takes_cache_point(self, part: Part, role: Role | None) -> bool:
        if isinstance(part, Tool) and not self.rules.cache_points_on_tools:
            return False
        return self.rules.cache_points or self.rules.is_unknown

    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        if extension_of(media := with_true_type(media)) not in formats:
            if not content.is_text(media):
                return None
            media = changed(media, media_type="text/plain")
        if not isinstance(media, Document):
            return media
        words = re.sub(r"[^a-zA-Z0-9()\[\]-]", " ", media.name or "").split()
        name = " ".join(words)[:_MAX_NAME_LENGTH].strip() or "document"
        if media.name and name != media.name:
            self.note("document_renamed", _RENAMED)
        return changed(media, name=name)

    def takes_in_result(self, media: Media) -> bool:
        return (self.rules.media_in_tool_results or self.rules.is_unknown) and super().takes_in_result(media)

    def repair_call(self, call: ToolCall) -> ToolCall:
        if not _has_blank_key(call.arguments):
            return call
        self.note("arguments_dropped", f"arguments for {call.name!r} that have a blank name were left out")
        return changed(call, arguments=_without_blank_keys(call.arguments))

    def repair_result(self, result: ToolResult) -> ToolResult:
        parts = [Text(text_of(p)) if isinstance(p, Json) and _is_refused(p) else p for p in result.content]
        if not (parts or result.is_error or self.rules.empty_results):
            self.note("text_added", "an empty result was sent with a word that says so")
            parts = [Text("(empty)")]
        result = changed(result, content=parts)
        if not self.rules.result_status:
            result = content.with_error_as_text(self.with_own(result, {}, "status"), self)
        return super().repair_result(result)

    def repair_in_history(self, message: Message) -> Message:
        if all(isinstance(block, Text) for block in message.content):  # most are, and need nothing
            return message
        for call in message.tool_calls:
            self.history.add("tools", call.name)
        blocks = list(map(self._with_unique_names, message.content))
        if any(isinstance(b, Document) for b in blocks) and not any(isinstance(b, Text) for b in blocks):
            self.note("text_added", "a line of text was added beside a document, which may not stand alone")
            blocks.append(Text("See the attached document."))
        return changed(message, content=with_points_moved(blocks, self))

    def _with_unique_names(self, part: P) -> P:
        """No two documents of a request may share a name (github.com/maximhq/bifrost/issues/7003)."""
        if isinstance(part, ToolResult):
            return changed(part, content=[self._with_unique_names(inner) for inner in part.content])
        if not isinstance(part, Document):
            return part
        name = given = part.name or ""
        while number := self.history.claim("names", name):
            name = f"{given[: _MAX_NAME_LENGTH - 12].strip()} ({number})"
        if given not in (name, "document"):
            self.note("document_renamed", _RENAMED)
        return changed(part, name=name)

    def repair_tool(self, tool: Tool) -> Tool:
        if tool.strict and not self.rules.enforces_schemas:  # such a model refuses the field even when false
            tool = tools.without_strict(tool, self)
        # An empty description is refused (github.com/anomalyco/opencode/pull/48582).
        tool = changed(tool, description=tool.description or None, strict=tool.strict or None)
        return super().repair_tool(tool)

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        field = self.rules.thinking_field
        asked_by_level = self.spelling(settings, "thinking") in ("reasoning_effort", "reasoning_config")
        is_level_none = asked_by_level and settings.thinking == Thinking(effort="none")
        if is_level_none and not (thinking.enabled or field):
            return settings.thinking  # we know no other way to turn this model's thinking off
        if field == "thinking" or (self.rules.is_unknown and not field):
            return super().nearest_thinking(settings, thinking)
        has_levels = self.rules.thinking == "effort" or field == "reasoning"
        if not has_levels and not (asked_by_level and thinking.effort):
            return None
        effort = as_effort(thinking, self.rules).effort or "medium"
        return Thinking(effort=effort) if thinking.enabled else thinking

    def repair_settings(self, settings: Request) -> Request:
        called = self.history.seen["tools"]
        can_forbid = self.rules.forbids_tools and called
        if settings.tool_choice and settings.tool_choice.mode == "none" and not can_forbid:
            outcome = "the history needs them, so the model may call them" if called else "they were left out"
            self.note("tool_choice_changed", f"Converse cannot forbid calls to tools; {outcome}")
            settings = changed(settings, tool_choice=None, tools=settings.tools if called else ())
        if not settings.tools:  # users report that a history with calls needs a tool, and any will do
            settings = tools.with_stubs(settings, self)
        return super().repair_settings(settings)


def _has_blank_key(value: Any) -> bool:
    """Converse refuses a blank key at any depth of a call's arguments or a result's JSON.

    Source: strands-agents 1.70, models/bedrock.py.
    """
    return not all(map(str.strip, keys_in(value)))


def _is_refused(part: Json) -> bool:
    return not isinstance(part.value, dict) or _has_blank_key(part.value)


def _without_blank_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blank_keys(item) for key, item in value.items() if key.strip()}
    return list(map(_without_blank_keys, value)) if isinstance(value, list) else value
