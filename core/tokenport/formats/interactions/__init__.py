"""Describes Gemini's Interactions API: how to know it, where it keeps things, and the repairs that it needs.

It reaches the same models as `generateContent`, whose rules and repairs hold unless they are replaced here.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.gemini.gemini_repairs import PLACEHOLDER, GeminiHandover
from tokenport.formats.interactions import steps
from tokenport.formats.openai import ITEM_TYPES, is_typed_tool
from tokenport.formats.shapes import MessageShape
from tokenport.handover.base import RepairedHistory, changed, stored_state
from tokenport.handover.content import is_text
from tokenport.handover.history import as_user
from tokenport.handover.settings import as_effort, with_fields
from tokenport.json_values import camel_case, keys_in, merged, nested, present, value_at
from tokenport.messages import Block, Json
from tokenport.messages.blocks import JsonObject, Media, Reasoning, Text, ToolCall, ToolResult, Video, text_of
from tokenport.messages.request import GEMINI, Message, Request, Role, Thinking, own

# How the types of its calls start.
_TOOLS = r"function|code_execution|url_context|google_|mcp_server|(file|tool)_search|processing|retrieval"
_YOUTUBE = r"https?://(www\.|m\.)?(youtube\.com|youtu\.be)/"


class InteractionsHandover(GeminiHandover):
    format = steps.NAME

    def repair_media(self, media: Media, role: Role) -> Media | None:
        # The SDK lists only PDF and CSV as documents. Other text goes as text.
        if is_text(media) and media.media_type != "text/csv":
            return None
        # generateContent lets a video's address come with no type, and then it was read as a document.
        is_video = "videoMetadata" in own(media, GEMINI) or re.match(_YOUTUBE, media.url or "")
        if is_video and media.url and not media.media_type:
            media = Video(url=media.url, extras=media.extras)
        if (repaired := super().repair_media(media, role)) is None or not (given := own(media, GEMINI)):
            return repaired
        kind = type(media).__name__.lower()
        fields = {**_settings_from_gemini(kind, given), **self.own(media)}
        counted = steps.settings_for_gemini(kind, fields)
        for key in sorted({camel_case(key) for key in keys_in(given)} - set(keys_in(counted))):
            self.note("field_dropped", f"{key}, a field of {GEMINI}, was left out")
        return changed(repaired, extras={**media.extras, GEMINI: counted, self.format: fields})

    def repair_result(self, result: ToolResult) -> ToolResult:
        """A result is one JSON object, or else text and files."""
        match result.content:
            case [Json(value=dict()) as only] if not self._would_refer(only, ()):
                return result
        content = [Text(text_of(part)) if isinstance(part, Json) else part for part in result.content]
        return changed(result, content=content)

    def repair_blocks(self, blocks: list[Block], original: Message) -> list[Block]:
        """A thought with no signature is refused (github.com/googleapis/js-genai/issues/1735)."""
        kept = [
            block
            for block, following in pairwise([*blocks, None])
            if block and (not isinstance(block, Reasoning) or _is_signed(block) or _is_signed(following))
        ]
        if len(kept) < len(blocks):
            self.note("reasoning_dropped", "a thought with no signature was left out")
        return kept

    def repair_in_history(self, message: Message, history: RepairedHistory) -> Message:
        """Few models take a `system_input` step (langchain-google-genai), so only a caller's own is sent."""
        is_foreign = message.role == "system" and message.content and not self.spelling(message, "step")
        return as_user(message, self) if is_foreign else message

    def with_signed_calls(self, message: Message) -> Message:
        """Any signed thought before the calls will do, as in langchain-google-genai."""
        first = next((b for b in message.content if isinstance(b, ToolCall) or _is_signed(b)), None)
        is_unsigned = isinstance(first, ToolCall)
        return changed(message, content=(PLACEHOLDER, *message.content)) if is_unsigned else message

    def nearest_thinking(self, settings: Request, thinking: Thinking) -> Thinking | None:
        """The API has levels only: no budget, and no switch."""
        if not thinking.enabled or thinking.budget_tokens == 0:
            return Thinking(effort=self.rules.efforts[0])
        return level if (level := as_effort(thinking, self.rules)).effort else None

    def repair_settings(self, settings: Request, history: RepairedHistory) -> Request:
        if len(settings.system) > 1:  # `system_instruction` is one string
            texts = [part.text for part in settings.system if isinstance(part, Text)]
            settings = changed(settings, system=[Text("\n\n".join(texts))])
        # Vertex refuses to store a history in which text precedes a call (langchain-google-genai).
        replays_call = self.target.platform == "vertex" and any(
            m.text and m.tool_calls for m in history.messages
        )
        if replays_call and "store" not in self.own(settings) and not stored_state(settings, self.format):
            return with_fields(settings, self, {"store": False})
        return settings

    def refused_fields(self, settings: Request, extras: JsonObject) -> Iterator[str]:
        if self.rules.thinking == "none":
            yield "generation_config.thinking_summaries"


def _is_signed(block: Block | None) -> bool:
    return isinstance(block, Reasoning) and bool(block.signature)


def _settings_from_gemini(kind: str, given: JsonObject) -> dict[str, Any]:
    """The reverse of `steps.settings_for_gemini`."""
    level = str(value_at(given, "mediaResolution.level") or "").lower().removeprefix("media_resolution_")
    fields = present(
        resolution=level or None, processing=str(given.get("mediaProcessing", "")).lower() or None
    )
    for key, path in steps.PROCESSING.get(kind, {}).items():
        group = steps.respelled(
            given.get(key), lambda name: re.sub("([A-Z])", r"_\1", name).lower(), str.lower
        )
        if group:
            fields = merged(merged(fields, {"processing": {"type": "static"}}), nested(path, group))
    return fields


class _Shape(MessageShape):
    results = ("result",)
    arguments = ("arguments",)

    def merged_role(self, item: Any) -> Role | None:
        return steps.side_of(item) if isinstance(item, dict) else None

    def is_prompt(self, item: Any) -> bool:
        return value_at(item, "type") == "user_input" or super().is_prompt(item)

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        if value_at(like, "role") is not None:
            return super().new_message(role, text, like)
        if value_at(like, "type") in steps.CONTENT:  # the SDK takes a list of content or of steps, not a mix
            return self.new_text(text)
        return {"type": steps.STEP_OF[role], "content": [self.new_text(text)]}


def _is_step(item: JsonObject) -> bool:
    """Whether an item is a step or content of this API's, and so no item of the Responses API."""
    kind = str(item.get("type"))
    if kind.endswith("_call"):  # both APIs have these, but only OpenAI's have such fields
        is_openais = any(item.get(key) is not None for key in ("call_id", "queries", "action", "execution"))
        is_openais |= isinstance(item.get("arguments"), str)
        return bool(re.match(_TOOLS, kind)) and "id" in item and not is_openais
    is_result = kind.endswith("_result") and "call_id" in item
    return is_result or kind in (*steps.TURNS, *steps.CONTENT, "thought")


GEMINI_INTERACTIONS = BuiltinFormat(
    steps,
    InteractionsHandover,
    _Shape(),
    claims_item=_is_step,
    # A step of a kind that is newer than this module.
    owns_message=lambda item: (
        item.get("role") is None and "type" in item and not ITEM_TYPES.fullmatch(str(item["type"]))
    ),
    owns_tool=is_typed_tool,
    borrows=lambda block: block.get("type") in steps.CONTENT and ("data" in block or "uri" in block),
    **described(steps.NAME),
)
"""The `gemini-interactions` format."""
