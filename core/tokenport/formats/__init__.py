"""Translates between neutral data and each wire format. A new one is a folder, and an entry in `_IN_ORDER`.

Start with `base.py`. Working out which format some input is in is the job of `tokenport.reading`.
"""

from collections.abc import Mapping
from typing import Any

from tokenport.catalog import Alphabet, FormatRules
from tokenport.errors import InputError
from tokenport.formats.anthropic import ANTHROPIC_MESSAGES
from tokenport.formats.base import BuiltinFormat, Format, Rendered, dialect
from tokenport.formats.bedrock import BEDROCK_CONVERSE
from tokenport.formats.gemini import GENERATE_CONTENT as GEMINI
from tokenport.formats.interactions import GEMINI_INTERACTIONS
from tokenport.formats.openai.chat import OPENAI_CHAT
from tokenport.formats.openai.responses import OPENAI_RESPONSES
from tokenport.formats.replies import StreamReader
from tokenport.json_values import sendable
from tokenport.messages import Request, Target

_IN_ORDER = (OPENAI_CHAT, ANTHROPIC_MESSAGES, OPENAI_RESPONSES, BEDROCK_CONVERSE, GEMINI, GEMINI_INTERACTIONS)

FORMATS: Mapping[str, BuiltinFormat] = {each.name: each for each in _IN_ORDER}
"""By name. Input that suits several is read as the first of them."""


def format_named(name: str | Format) -> Format:
    if isinstance(name, Format):
        return name
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"format: expected one of {', '.join(sorted(FORMATS))}, got {name!r}")
    return FORMATS[name]


def render(format: Format, request: Request, target: Target) -> Rendered:
    """Make a request valid for its target, and spell it for the wire."""
    prepared, notes = format.prepare(request, target)
    body = format.write_request(prepared, target)
    return Rendered(body if isinstance(format, BuiltinFormat) else sendable(body), notes)
