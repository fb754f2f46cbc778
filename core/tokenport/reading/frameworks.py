"""Agent frameworks' messages and saved states. They are known by their shape, and never imported.

LangChain and Pydantic AI have messages of their own, so each has a `Framework` in a module of its own. The
OpenAI Agents SDK keeps Responses items, and Strands keeps Converse messages with a few additions.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokenport.formats.fields import Fields
from tokenport.formats.shapes import Framework, put
from tokenport.json_values import as_list, present, value_at, without
from tokenport.messages import Image, Json, Message, Reasoning, ToolResult
from tokenport.messages.request import ANTHROPIC, BEDROCK, CHAT, RESPONSES, own
from tokenport.reading.langchain import LangChain
from tokenport.reading.pydantic_ai import PydanticAI
from tokenport.reading.usage import USAGE_KEY, with_usage

_FRAMEWORKS = (LangChain(), PydanticAI())


def framework_of(item: Any) -> Framework | None:
    return next((each for each in _FRAMEWORKS if each.is_message(item)), None)


def is_message(item: Any) -> bool:
    """Whether this is a framework's message that no wire format would read as it stands."""
    if framework_of(item):
        return True
    return isinstance(item, dict) and ("tracking_id" in item or to_converse(item) is not item)


def _envelope(item: Any) -> str | None:
    return (_strands_envelope(item) or LangChain.envelope(item)) if isinstance(item, dict) else None


def unwrap(item: Any) -> Any:
    """The message itself, where a framework has saved it inside a record."""
    return item[key] if (key := _envelope(item)) else item


def with_message(item: Any, message: Any) -> Any:
    """A changed message, in the record that the item's own was saved in, if any."""
    if not (key := _envelope(item)):
        return message
    return item if message is item[key] else put(item, key, message)


def to_body(document: dict[str, Any]) -> dict[str, Any]:
    """The request body that a framework's saved state stands for. Any other document stays as it is."""
    match document:
        case {"scope": "agent", "schema_version": _, "data": {"messages": messages} as data}:  # Strands
            return present(messages=messages, system=data.get("system_prompt"))
        case {"values": {"messages": messages}} | {"channel_values": {"messages": messages}}:
            return {"messages": messages}  # LangGraph's snapshot of a thread, or its checkpoint
        case {"$schemaVersion": _, "original_input": given, "generated_items": _}:  # the OpenAI Agents SDK
            items = [{"role": "user", "content": given}] if isinstance(given, str) else as_list(given)
            made = Fields(document).each("generated_items")
            # An approval repeats a call, and is not sent.
            sent = [item.need("raw_item", dict) for item in made if item.peek("type") != "tool_approval_item"]
            return {"input": [*items, *sent, *as_list(document.get("pending_input"))]}
    return document


# What Strands adds to Converse: blocks of its own, and the way that its sessions save a message.


# The model reads the text of these.
_TEXT_BLOCKS = ("summary", "injected")
# To these, Strands sends a result's JSON as the text of `json.dumps`, whose spaces can add a third.
_SPACED = {name: {"$spaced": True} for name in (ANTHROPIC, CHAT, RESPONSES)}


def _strands_envelope(item: dict[str, Any]) -> str | None:
    """The key under which a session's record holds its message. A guardrail's redaction comes first."""
    keys = ("redact_message", "message") if "message_id" in item else ()
    return next((key for key in keys if isinstance(item.get(key), dict)), None)


def to_converse(item: dict[str, Any]) -> dict[str, Any]:
    """A message without the additions, or the item itself if it has none."""
    message: dict[str, Any] = item[key] if (key := _strands_envelope(item)) else item
    if message.get("role") == "tool" or not isinstance(content := message.get("content"), list):
        return message
    blocks = list(map(_to_block, content))
    return message if blocks == content else {**message, "content": blocks}


def _to_block(block: Any) -> Any:
    if not isinstance(block, dict) or "type" in block:
        return block
    for key in _TEXT_BLOCKS:
        if len(block) == 1 and isinstance(text := value_at(block, f"{key}.text"), str):
            return {"text": text}
    if isinstance(result := block.get("toolResult"), dict) and result.get("content"):
        content = list(map(_to_block, as_list(result["content"])))
        return {**block, "toolResult": {**result, "content": content}}
    return block if "toolUse" in block or "json" in block else _with_sources(without(block, "offloaded"))


def _with_sources(value: Any) -> Any:
    """Spell each file's source as Converse does."""
    match value:
        # A session saves bytes as their base64, which Converse's reader takes.
        case {"__bytes_encoded__": True}:
            return value.get("data")
        case {"source": {"location": {"type": kind} as location}}:
            return {**value, "source": {"s3Location": {"uri": location.get("uri", f"{kind}://")}}}
        case dict():
            return {key: _with_sources(item) for key, item in value.items()}
    return value


def with_strands_fields(message: Message, item: Any) -> Message:
    """Give a message that was read as Converse what that has no place for: pins, usage and settings."""
    blocks = as_list(value_at(item, "content"))
    signed = (value_at(block, "reasoningContent.providerData") for block in blocks)
    signers, is_strands = filter(None, signed), value_at(item, "tracking_id") is not None
    content = tuple(_with_settings(block, signers, is_strands) for block in message.content)
    custom = value_at(item, "metadata.custom")
    if (pinned := value_at(custom, "pinned") is True) or content != message.content:
        message = replace(message, content=content, pinned=pinned)
    return with_usage(message, value_at(custom, USAGE_KEY))


def _with_settings(block: Any, signers: Iterator[Any], is_strands: bool) -> Any:
    match block:
        case Image() if isinstance(detail := own(block, BEDROCK).get("detail"), str):
            return replace(block, detail=detail, extras={})
        case Json() if is_strands:
            return replace(block, extras=_SPACED)
        case ToolResult() if any(isinstance(part, Image | Json) for part in block.content):
            parts = tuple(_with_settings(part, signers, is_strands) for part in block.content)
            return replace(block, content=parts)
        # Strands keeps every provider's reasoning as Converse's, and says apart which model takes it back.
        case Reasoning() if isinstance(model := value_at(signer := next(signers, None), "modelId"), str):
            item = value_at(signer, "data") or {}
            extras = {RESPONSES: without(item, "encrypted_content")} if item else {}
            signature = item.get("encrypted_content", block.signature)
            return replace(block, signature=signature, model=model, format=None, extras=extras)
    return block
