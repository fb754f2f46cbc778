"""The repairs that both of OpenAI's formats need, and those of Chat Completions alone.

Each names its source, as read up to 2026-12-29.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tokenport.catalog import Alphabet, Rules
from tokenport.handover import schemas, tools
from tokenport.handover.base import Handover, P, RepairedHistory, changed
from tokenport.handover.content import with_error_as_text
from tokenport.handover.settings import as_effort
from tokenport.json_values import merged, value_at
from tokenport.messages import Audio, Block, Document, Image, Json, JsonObject, Media, Opaque, Reasoning, Text
from tokenport.messages.blocks import Part, ToolResult, extension_of, text_of
from tokenport.messages.request import CHAT, Message, Request, ResponseSchema, Role, Thinking, Tool, own

_SCHEMA_NAMES = Alphabet("a-zA-Z0-9_-", 64)
_SIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class OpenAIHandover(Handover):
    """What holds on Chat Completions and on Responses."""

    def takes_cache_point(self, part: Part, role: Role | None) -> bool:
        on_content = isinstance(part, Text | Media) or (isinstance(part, ToolResult) and bool(part.content))
        return self.rules.cache_breakpoints and on_content and role != "assistant"

    def repair_media(self, media: Media, role: Role) -> Media | None:
        if role != "user" or (media.url and not media.url.startswith(("http://", "https://"))):
            return None
        if isinstance(media, Image):
            return changed(media, name=None)
        if isinstance(media, Document) and media.data is None:
            return media
        if not isinstance(media, Document) or media.media_type is None:
            return None
        name = media.name or "document"
        return changed(media, name=name if "." in name else f"{name}.{extension_of(media)}")

    def repair_result(self, result: ToolResult) -> ToolResult:
        return with_error_as_text(result, self)

    def repair_tool(self, tool: Tool) -> Tool:
        if not tool.parameters:
            return tool
        parameters = schemas.rewrite(schemas.as_object(tool.parameters), schemas.with_items)
        return changed(tool, parameters=parameters)

    def repair_response_schema(self, settings: Request) -> Request:
        if (form := settings.response_schema) is None or form.schema is None:
            return settings
        if not self.rules.enforces_schemas:  # it has JSON mode at least
            return tools.ask_for_json(changed(settings, response_schema=ResponseSchema()), form.schema, self)
        if form.strict:
            schema = tools.enforceable(form.schema, "the reply", self)
            form = replace(form, strict=False) if schema is None else replace(form, schema=schema)
        name = _SCHEMA_NAMES.spell(form.name or "response")
        return changed(settings, response_schema=replace(form, name=name))

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        if not thinking.enabled:
            return thinking
        repaired = as_effort(thinking, self.rules)
        return repaired if repaired.effort or self.rules.thinking_field == "enable_thinking" else None

    def repair_settings(self, settings: Request, history: RepairedHistory) -> Request:
        if settings.response_schema is None or settings.response_schema.schema is not None:
            return settings
        # JSON mode is refused unless the prompt has the word (pydantic-ai 2.84, models/openai).
        if mentions_json(history.messages, settings.system):
            return settings
        return tools.ask_for_json(settings, None, self)

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterator[str]:
        # A choice among the extras names a built-in tool, which may since have been taken away.
        has_built_in = "prompt" in extras or any(isinstance(tool, Opaque) for tool in settings.tools)
        if settings.tool_choice is not None or not has_built_in:
            yield "tool_choice"
        if self.rules.thinking == "none":
            yield "reasoning"
        if settings.response_schema is not None and value_at(extras, "response_format.type"):
            yield "response_format"
        if settings.thinking and not settings.thinking.enabled and self.rules.thinking_field:
            yield self.rules.thinking_field


def mentions_json(messages: list[Message], system: Sequence[Part] = ()) -> bool:
    blocks = (block for message in messages for block in message.content)
    return any("json" in part.text.lower() for part in (*system, *blocks) if isinstance(part, Text))


def will_think(request: Request, rules: Rules) -> bool:
    """Whether the model will think, by the request's setting or by a host's own switch among its extras."""
    extras = own(request, CHAT)
    if request.thinking and not request.thinking.enabled:
        return False
    if (switch := value_at(extras, "thinking.type")) is not None:
        return bool(switch != "disabled")
    return bool(extras.get("enable_thinking", request.thinking or rules.thinks_by_default))


class ChatHandover(OpenAIHandover):
    format = CHAT

    def thinks(self, settings: Request) -> bool:
        return will_think(settings, self.rules)

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        return super().nearest_thinking(settings, thinking) if self.rules.takes_effort else None

    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        # OpenRouter's details carry any maker's reasoning, but only back to a gateway.
        is_gateway = not self.rules.reasoning_field and self.target.platform not in ("openai", "azure")
        has_details = is_gateway and bool(self.spelling(reasoning, "details"))
        return has_details or (bool(reasoning.text) and self.rules.unsigned_reasoning)

    def repair_result(self, result: ToolResult) -> ToolResult:
        result = super().repair_result(result)
        return changed(result, content=self._as_one_text(result.content))

    def repair_blocks(self, blocks: list[Block], original: Message) -> list[Block]:
        return blocks if original.role == "user" else list(self._as_one_text(blocks))

    def repair_settings(self, settings: Request, history: RepairedHistory) -> Request:
        settings = super().repair_settings(settings, history)
        return changed(settings, system=self._as_one_text(settings.system))

    def _as_one_text(self, parts: Sequence[P]) -> Sequence[P | Text]:
        """For a host that takes a list of parts only from the user."""
        if self.rules.text_parts:
            return parts
        texts = [part for part in parts if isinstance(part, Text | Json)]
        if len(texts) < 2:
            return parts
        start, whole = parts.index(texts[0]), Text("\n\n".join(map(text_of, texts)))
        return [*parts[:start], whole, *(part for part in parts[start:] if not isinstance(part, Text | Json))]

    def with_signed_calls(self, message: Message) -> Message:
        calls = message.tool_calls
        if not (calls and self.rules.signs_chat_calls) or "extra_content" in self.own(calls[0]):
            return message
        signed = self.with_own(calls[0], merged(self.own(calls[0]), _SIGNED))
        return changed(message, content=[signed if block is calls[0] else block for block in message.content])

    def as_last(self, message: Message) -> Message:
        if self.rules.prefill != "prefix":
            return message
        return self.with_own(message, {**self.own(message), "prefix": True})

    def repair_media(self, media: Media, role: Role) -> Media | None:
        if isinstance(media, Audio) and role == "user" and media.data is not None:
            return changed(media, name=None, detail=None) if media.media_type else None
        if isinstance(media, Image):
            return None if media.file_id else super().repair_media(media, role)
        if media.url or (media.data is not None and extension_of(media) != "pdf"):
            return None
        return super().repair_media(changed(media, detail=None), role)

    def keeps_empty(self, message: Message) -> bool:
        return "audio" in self.own(message)  # it refers to an earlier spoken reply

    def system_prompt_is_message(self, request: Request) -> bool:
        return True
