"""What families need to know about reasoning: whether a request asks for it, and what a signature holds.

A signature is the thinking itself, encrypted and wrapped in a protocol buffer. Only lengths are read from it.
"""

import base64
import re
from typing import NamedTuple

from tokenport.json_values import dict_or_empty
from tokenport.messages import Request


def asks_to_think(request: Request) -> bool | None:
    """`None` if the request leaves it to the model."""
    for extras in map(dict_or_empty, request.extras.values()):
        for fields in (dict_or_empty(extras.get("chat_template_kwargs")), extras):
            for switch in map(fields.get, ("enable_thinking", "thinking", "think", "reasoning")):
                match switch:
                    case bool(on) | {"enabled": bool(on)}:
                        return on
                    case str(level) | {"type": level} | {"effort": level}:
                        return level not in ("disabled", "none")
        if extras.get("disable_reasoning"):
            return False
    return request.thinking.enabled if request.thinking else None


def asks_to_keep_reasoning(request: Request) -> bool:
    """Whether earlier turns' reasoning is to stay in the prompt, as GLM and Qwen can be told."""
    return any(
        fields.get("clear_thinking") is False or fields.get("preserve_thinking") is True
        for extras in map(dict_or_empty, request.extras.values())
        for fields in map(dict_or_empty, (extras, extras.get("thinking"), extras.get("chat_template_kwargs")))
    )


# --- Claude's signatures ---

_CIPHER_TAG_BYTES = 16


def sealed_bytes(signature: str) -> int | None:
    """The size of the thinking that Claude's signature holds, or `None` if it is not laid out as expected.

    The thinking is field 5 of field 2.
    """
    try:
        envelope = dict(_byte_fields(base64.b64decode(signature, validate=True)))[2]
        return max(0, len(dict(_byte_fields(envelope))[5]) - _CIPHER_TAG_BYTES)
    except (ValueError, LookupError):
        return None


# --- Gemini's signatures ---

# A ciphertext starts with its format's version, and holds a key id, a nonce and a tag beside the text.
_CIPHERTEXT_START, _CIPHERTEXT_OVERHEAD = b"\x01", 33
# The field of a ciphertext, and that of the envelope which newer models put around it.
_PIECE, _ENVELOPE = 1, 2
_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")


class ThoughtSignature(NamedTuple):
    text_bytes: int
    pieces: int = 0
    """A streamed reply is encrypted piece by piece. 0 if the signature is not a list of pieces."""


def read_thought_signature(signature: str) -> ThoughtSignature:
    try:
        data = base64.b64decode(signature + "==", altchars=b"-_")
    except ValueError:
        return ThoughtSignature(len(signature) * 3 // 4)
    if data in _PLACEHOLDERS or signature.encode() in _PLACEHOLDERS:
        return ThoughtSignature(0)
    envelopes = _repeated_field(data, _ENVELOPE)
    pieces = _repeated_field(b"".join(envelopes) or data, _PIECE)
    if not all(piece.startswith(_CIPHERTEXT_START) for piece in pieces):
        pieces = []
    text_bytes = sum(max(0, len(piece) - _CIPHERTEXT_OVERHEAD) for piece in pieces or [data])
    return ThoughtSignature(text_bytes, 0 if envelopes else len(pieces))


def _repeated_field(message: bytes, number: int) -> list[bytes]:
    """The values in a message that only repeats one field. Empty for any other bytes."""
    fields = _byte_fields(message)
    return [value for _, value in fields] if all(found == number for found, _ in fields) else []


# --- Just enough of protocol buffers to measure those fields ---

# A field opens with two varints: its key, then its value or its length. A varint has seven bits in each
# byte, the lowest first, and the eighth bit says that more follow.
_FIELD_HEAD = re.compile(rb"([\x80-\xff]{0,9}[\0-\x7f])" * 2)
_VARINT, _LENGTH_DELIMITED = 0, 2


def _byte_fields(message: bytes) -> list[tuple[int, bytes]]:
    """Each field that holds bytes, with its number. Empty unless all the others hold whole numbers."""
    fields, position = [], 0
    while position < len(message) and (head := _FIELD_HEAD.match(message, position)):
        key, value = (sum((byte & 0x7F) << 7 * i for i, byte in enumerate(each)) for each in head.groups())
        (number, kind), position = divmod(key, 8), head.end()
        if kind == _LENGTH_DELIMITED:
            fields.append((number, message[position : position + value]))
            position += value
        elif kind != _VARINT or not number:
            return []
    return fields if position == len(message) else []
