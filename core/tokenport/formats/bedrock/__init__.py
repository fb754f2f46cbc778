"""Describes Bedrock's Converse API."""

from base64 import b64decode
from typing import Any

from tokenport.formats.base import BuiltinFormat, described
from tokenport.formats.bedrock import converse, converse_repairs
from tokenport.formats.shapes import MessageShape
from tokenport.json_values import as_list, value_at
from tokenport.messages import JsonObject, Role, ToolResult


class _BedrockShape(MessageShape):
    results = ("toolResult.content",)
    arguments = ("toolUse.input",)

    def new_message(self, role: Role, text: str, like: Any) -> Any:
        if _is_plain(like):
            return MessageShape().new_message(role, text, like)
        return {"role": role, "content": [self.new_text(text)]}

    def new_text(self, text: str, like: Any = None) -> Any:
        return {"text": text}

    def new_result(self, old: Any, result: ToolResult, parts: list[Any]) -> Any:
        return parts

    def with_texts(self, prompt: Any, texts: list[str]) -> Any:
        return MessageShape.with_texts(MessageShape() if _is_plain(prompt) else self, prompt, texts)

    def only_part(self, message: JsonObject) -> Any:
        """boto3 takes a file's bytes, and not base64."""
        for part in as_list(value_at(block := super().only_part(message), "toolResult.content")):
            for file in part.values():
                if data := value_at(file, "source.bytes"):
                    file["source"]["bytes"] = b64decode(data)
        return block


def _is_plain(item: Any) -> bool:
    """Converse itself takes no string as content, so such a history was only read as Converse by default."""
    return not isinstance(value_at(item, "content"), list)


BEDROCK_CONVERSE = BuiltinFormat(
    converse,
    converse_repairs.ConverseHandover,
    _BedrockShape(),
    owns_block=lambda block: not converse.BLOCK_KEYS.isdisjoint(block),
    **described("bedrock-converse"),
)
"""The `bedrock-converse` format."""
