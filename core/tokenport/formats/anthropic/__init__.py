"""Describes Anthropic's Messages API."""

from tokenport.formats.anthropic import messages, messages_repairs
from tokenport.formats.base import BuiltinFormat, described

ANTHROPIC_MESSAGES = BuiltinFormat(
    messages,
    messages_repairs.AnthropicHandover,
    # A whole reply, put into the history as it came.
    owns_message=lambda m: bool(m.get("role") and m.get("type")) and ("stop_reason" in m or "usage" in m),
    owns_tool=lambda tool: isinstance(tool.get("type"), str) and tool["type"] != "function",
    **described("anthropic-messages"),
)
"""The `anthropic-messages` format: Claude at Anthropic, and on Bedrock, Vertex and Foundry."""
