"""The repairs that the Interactions API needs. Those of `generateContent` hold, unless replaced here."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from tokenport.catalog import format_tables
from tokenport.formats.gemini.repairs import PLACEHOLDER, GeminiHandover
from tokenport.handover import changed, content, stored_state
from tokenport.json_values import camel_case, keys_in, merged, nested, present, value_at, without
from tokenport.messages import GEMINI, Message, Request, ToolResult, Video, own
from tokenport.messages.blocks import Block, Json, JsonObject, Media, Reasoning, Text, ToolCall, text_of

NAME = "gemini-interactions"

_PROCESSING = format_tables("wire.toml")[NAME]["tables"]["processing"]
_YOUTUBE = r"https?://(www\.|m\.)?(youtube\.com|youtu\.be)/"


class InteractionsHandover(GeminiHandover):
    def repair_media(self, media: Media, formats: Iterable[str]) -> Media | None:
        # The SDK lists only PDF and CSV as documents. Other text goes as text.
        if content.is_text(media) and media.media_type != "text/csv":
            return None
        # generateContent lets a video's address come with no type, and then it was read as a document.
        is_video = "videoMetadata" in own(media, GEMINI) or re.match(_YOUTUBE, media.url or "")
        if is_video and media.url and not media.media_type:
            media = Video(url=media.url, extras=media.extras)
        if (repaired := super().repair_media(media, formats)) is None or not (given := own(media, GEMINI)):
            return repaired
        kind = media.kind
        fields = {**_settings_from_gemini(kind, given), **self.own(media)}
        counted = settings_for_gemini(kind, fields)
        for key in sorted({camel_case(key) for key in keys_in(given)} - keys_in(counted)):
            self.note("field_dropped", f"{key}, a field of {GEMINI}, was left out")
        return changed(repaired, extras={**media.extras, GEMINI: counted, self.format: fields})

    def repair_result(self, result: ToolResult) -> ToolResult:
        """A result is one JSON object, or else text and files."""
        match result.content:
            case [Json(value=dict()) as only] if not self._would_refer(only, ()):
                return result
        parts = [Text(text_of(part)) if isinstance(part, Json) else part for part in result.content]
        return changed(result, content=parts)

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

    def repair_in_history(self, message: Message) -> Message:
        """Few models take a `system_input` step (langchain-google-genai), so only a caller's own is sent."""
        is_foreign = message.role == "system" and message.content and not self.spelling(message, "step")
        return content.as_user(message, self) if is_foreign else message

    def with_signed_calls(self, message: Message) -> Message:
        """Any signed thought before the calls will do, as in langchain-google-genai."""
        first = next((b for b in message.content if isinstance(b, ToolCall) or _is_signed(b)), None)
        is_unsigned = isinstance(first, ToolCall)
        return changed(message, content=(PLACEHOLDER, *message.content)) if is_unsigned else message

    def repair_settings(self, settings: Request) -> Request:
        if len(settings.system) > 1:  # `system_instruction` is one string
            texts = [part.text for part in settings.system if isinstance(part, Text)]
            settings = changed(settings, system=[Text("\n\n".join(texts))])
        # Vertex refuses to store a history in which text precedes a call (langchain-google-genai).
        is_unsaid = "store" not in self.own(settings) and not stored_state(settings, self.format)
        messages = self.history.messages if is_unsaid and self.target.platform == "vertex" else ()
        if any(message.text and message.tool_calls for message in messages):
            return self.with_own(settings, {"store": False})
        return settings


def _is_signed(block: Block | None) -> bool:
    return isinstance(block, Reasoning) and bool(block.signature)


def _settings_from_gemini(kind: str, given: JsonObject) -> dict[str, Any]:
    """The reverse of `settings_for_gemini`."""
    level = str(value_at(given, "mediaResolution.level") or "").lower().removeprefix("media_resolution_")
    processing = str(given.get("mediaProcessing", "")).lower()
    fields = present(resolution=level or None, processing=processing or None)
    for key, path in _PROCESSING.get(kind, {}).items():
        group = _respelled(given.get(key), lambda name: re.sub("([A-Z])", r"_\1", name).lower(), str.lower)
        if group:
            fields = merged(merged(fields, {"processing": {"type": "static"}}), nested(path, group))
    return fields


def settings_for_gemini(kind: str, fields: JsonObject) -> dict[str, Any]:
    """A file's resolution and processing as `generateContent` spells them, which is what a count reads."""
    level, processing = fields.get("resolution"), fields.get("processing")
    groups = {key: value_at(fields, path) for key, path in _PROCESSING.get(kind, {}).items()}
    return present(
        mediaResolution={"level": f"MEDIA_RESOLUTION_{level}".upper()} if level else None,
        mediaProcessing=processing.upper() if isinstance(processing, str) else None,
        **{key: _respelled(group, camel_case, str.upper) or None for key, group in groups.items()},
    )


def _respelled(group: Any, key_case: Callable[[str], str], word_case: Callable[[str], str]) -> dict[str, Any]:
    """A group of a file's settings in the other API's letter case. Its only lists are of enums."""
    return {
        key_case(key): [word_case(str(word)) for word in value] if isinstance(value, list) else value
        for key, value in (without(group, "type") if isinstance(group, dict) else {}).items()
    }
