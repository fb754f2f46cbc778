"""The repairs that Gemini's API needs. Each names its source, as read up to 2026-12-29."""

from collections.abc import Iterable, Sequence
from typing import Any

from tokenport.handover import Handover, changed, content, schemas, stored_state, tools
from tokenport.handover.settings import as_budget, as_effort, least_thinking
from tokenport.json_values import keys_in, to_base64
from tokenport.messages import Document, Json, JsonObject, Media, Opaque, Reasoning, Text
from tokenport.messages.blocks import Part, ToolCall, ToolResult, media_type_of, text_of
from tokenport.messages.request import GEMINI, Message, Request, ResponseSchema, Thinking, Tool, spelling

PLACEHOLDER = Reasoning(signature=to_base64(b"skip_thought_signature_validator"), format=GEMINI)
"""What Google documents for a call that another model made (as in pydantic-ai 2.84, models/google.py)."""

_USUAL_TYPES = {
    "image": "image/jpeg",
    "audio": "audio/mpeg",
    "video": "video/mp4",
    "document": "application/pdf",
}


class GeminiHandover(Handover):
    def takes_reasoning(self, reasoning: Reasoning) -> bool:
        return bool(reasoning.text or reasoning.signature)

    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        if media.media_type == "image/jpg":  # a common slip, which Gemini refuses
            return changed(media, media_type="image/jpeg")
        if media.media_type is not None or (media.data is None and self.target.platform != "vertex"):
            return media
        if content.is_text(media):
            return changed(media, media_type="text/plain")
        # One of no known type is declared as a PDF, whose mark may come anywhere in its first kilobyte.
        if isinstance(media, Document) and media.data is not None and b"%PDF" not in media.data[:1024]:
            return None
        return changed(media, media_type=media_type_of(media) or _USUAL_TYPES.get(media.kind))

    def repair_result(self, result: ToolResult) -> ToolResult:
        """A result is one JSON object, and then its files (google-genai 3.12, FunctionResponse)."""
        data = [part for part in result.content if isinstance(part, Text | Json)]
        files = [part for part in result.content if not isinstance(part, Text | Json)]
        match data:
            case [Json() as only] if self._would_refer(only, files):
                self.note("block_as_text", "a JSON result with a $ref key was sent as text")
                value: Any = text_of(only)
            case [Json(value=dict(response)) as only] if not result.is_error or response.get("error"):
                return changed(result, content=[only, *files])
            case [Json(value=value)]:
                pass
            case _:
                value = "\n".join(map(text_of, data))
        wrapped = {"error": value or "Error"} if result.is_error else {"output": value}
        return changed(result, content=(Json(wrapped), *files))

    def _would_refer(self, part: Json, files: Sequence[Part]) -> bool:
        """A model that takes files in a result reads `$ref` as the name of one, and refuses any other.

        Source: pydantic-ai 2.84, models/google.py.
        """
        has_named_file = any("displayName" in keys_in(self.own(file)) for file in files)
        takes_files = self.rules.media_in_tool_results or self.rules.is_unknown
        return takes_files and not has_named_file and "$ref" in keys_in(part.value)

    def with_signed_calls(self, message: Message) -> Message:
        blocks = message.content
        first = next((index for index, block in enumerate(blocks) if isinstance(block, ToolCall)), None)
        if first is None or (first and is_bare_signature(blocks[first - 1])):
            return message
        return changed(message, content=(*blocks[:first], PLACEHOLDER, *blocks[first:]))

    def repair_tool(self, tool: Tool) -> Tool:
        tool = tools.without_strict(tool, self)
        if not self.spelling(tool, "openapi_schema") or schemas.is_openapi(tool.parameters):
            return tool
        # What the older dialect cannot say is sent under the key that takes all of JSON Schema.
        parameters = schemas.rewrite(tool.parameters, schemas.from_openapi)
        return changed(self.with_own(tool, {}, "$openapi_schema"), parameters=parameters)

    def repair_response_schema(self, settings: Request, form: ResponseSchema) -> Request:
        schema = form.schema
        if self.spelling(settings, "openapi_schema"):
            if schemas.is_openapi(schema):
                return settings
            settings = self.with_own(settings, {}, "$openapi_schema")
            schema = schemas.rewrite(schema, schemas.from_openapi)
        schema = schemas.rewrite(schema, schemas.for_gemini_reply)
        return changed(settings, response_schema=changed(form, schema=schema))

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        if not thinking.enabled or thinking.budget_tokens == 0:
            return least_thinking(self.rules)
        if not self.rules.takes_budget:
            return repaired if (repaired := as_effort(thinking, self.rules)).effort else None
        if self.rules.thinking != "budget":
            return Thinking(effort=thinking.effort) if thinking.effort else thinking
        return thinking if thinking == Thinking() else as_budget(thinking, self.rules)

    def repair_settings(self, settings: Request) -> Request:
        # Both refusals, of these beside a cache and of a choice without functions, are quoted in
        # pydantic-ai 2.84, models/google.py.
        if stored_state(settings, GEMINI) and (settings.system or settings.tools):
            self.note("not_repaired", "with cachedContent, the system prompt and tools belong in the cache")
        built_in = [key for tool in settings.tools if isinstance(tool, Opaque) for key in tool.data]
        has_functions = any(isinstance(tool, Tool) for tool in settings.tools)
        if built_in and has_functions and self.rules.mixed_tools_flag:
            return self.with_own(settings, {"toolConfig": {"includeServerSideToolInvocations": True}})
        if settings.tool_choice and not has_functions and "computerUse" not in built_in:
            self.note("tool_choice_changed", "a tool choice governs only functions, and there are none")
            return changed(settings, tool_choice=None)
        return settings

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterable[str]:
        keys = ("responseMimeType", "responseSchema", "responseJsonSchema")
        return [f"generationConfig.{key}" for key in keys] if settings.response_schema else ()


def is_bare_signature(block: Part) -> bool:
    """Whether a block is only a signature, which is sent as a field of the next part."""
    return isinstance(block, Reasoning) and not block.text and not spelling(block, GEMINI, "thought")
