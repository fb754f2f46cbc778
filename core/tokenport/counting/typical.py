"""Figures for content that no rule of a family covers. Each comes with a wide range and a note."""

import math
from typing import Any

from tokenport.counting import media as probes
from tokenport.counting.media.documents import unpacked_size
from tokenport.counting.tally import Tally
from tokenport.counting.text.vocabularies import O200K
from tokenport.json_values import compact_json
from tokenport.messages import Audio, Document, Image, Media, Opaque, Video

# Tokens as (typical, low, high). The ends are the cheapest and the costliest documented rules.
_PDF_PAGE = (800, 0, 2_400)
_PDF_PAGE_AS_TEXT = (20, 0, 2_400)  # Converse gives a model only the text, unless citations are on
_AUDIO_SECOND = (25, 10, 32)
_VIDEO_SECOND = (263, 70, 320)
_UNSEEN = {
    Image: (1_100, 85, 4_800),
    Document: (5_000, 250, 50_000),
    Audio: (1_500, 30, 20_000),
    Video: (10_000, 250, 100_000),
}
_LEAST_BYTES_PER_TOKEN = 4
_PIXELS_PER_TOKEN = 750
_BUILT_IN_TOOL_HIGH = 5_000
_LONGEST_WORD = 256


def media(tally: Tally, block: Media) -> str | None:
    """Price a file by its dimensions, pages or duration. Return any text of it that is left to count."""
    data, kind = block.data, type(block).__name__.lower()
    text = None
    if data is None:
        unseen(tally, block)
    elif isinstance(block, Image) and (size := probes.image_size(data)):
        tokens = min(max(math.ceil(size[0] * size[1] / _PIXELS_PER_TOKEN), 85), 1_600)
        tally.tokens(tokens, low=min(tokens // 20, 85), high=max(3 * tokens, 1_200))
        estimated(tally, kind, "dimensions")
    elif isinstance(block, Audio | Video) and (seconds := probes.duration(data)):
        _add(tally, _AUDIO_SECOND if isinstance(block, Audio) else _VIDEO_SECOND, math.ceil(seconds))
        estimated(tally, kind, "duration")
    elif isinstance(block, Document) and (pdf := probes.read_pdf(data)):
        _add(tally, _PDF_PAGE_AS_TEXT if tally.target.format == "bedrock-converse" else _PDF_PAGE, pdf.pages)
        text_tokens = math.ceil(sum(map(len, pdf.page_texts)) * pdf.scale / 4)
        tally.tokens(text_tokens, low=0, high=(2 + pdf.sampling_error) * text_tokens)
        estimated(tally, "PDF", "pages and text")
    elif not isinstance(block, Document) or (text := probes.document_text(data, block.media_type)) is None:
        unseen(tally, block)
    return text


def estimated(tally: Tally, kind: str, measure: str) -> None:
    tally.note("media_estimated", f"the cost of each {kind} is estimated from its {measure}")


def unseen(tally: Tally, block: Media, figures: tuple[float, float, float] | None = None) -> None:
    """Price a remote or unreadable file, by the family's own (typical, low, high) if it has one."""
    kind = next((kind for kind in _UNSEEN if isinstance(block, kind)), Document)
    if kind is Document and block.data:
        if sample := probes.document_sample(block.data):
            tokens = O200K.count(sample[0]) / sample[1]
            tally.tokens(tokens, low=tokens / 3, high=3 * tokens)
            estimated(tally, "document that is too large to read", "start")
            return
        # A tiny file cannot hold the usual document, and a huge one may hold far more.
        (usual, low, high), size = _UNSEEN[Document], len(block.data)
        most = unpacked_size(block.data) // _LEAST_BYTES_PER_TOKEN
        figures = min(usual, size), min(low, size // 20), max(high, most)
    _add(tally, figures or _UNSEEN[kind])
    name = kind.__name__.lower()
    if block.data is None:
        tally.note("media_remote", f"a remote {name} is never fetched, so it got a typical figure")
    else:
        tally.note("media_unreadable", f"an unreadable {name} got a typical figure")


def hidden_reasoning(tally: Tally, signature: str) -> None:
    """Encrypted reasoning grows with the thinking that it hides: about six base64 characters a token."""
    tokens = math.ceil(len(signature) / 6)
    tally.tokens(tokens, low=0, high=2 * tokens)
    reasoning_estimated(tally)


def reasoning_estimated(tally: Tally) -> None:
    tally.note("reasoning_estimated", "hidden reasoning came without its usage, so its size is estimated")


def opaque(tally: Tally, part: Opaque) -> None:
    """Price a block or built-in tool by its JSON, though the provider may expand it into much more."""
    tokens = math.ceil(len(compact_json(_without_blobs(part.data))) / 3)
    tally.tokens(tokens, low=0, high=2 * tokens + _BUILT_IN_TOOL_HIGH)
    kind = part.data.get("type") or next(iter(part.data), "empty")
    tally.note("unknown_content", f"{str(kind)[:60]!r} is not modelled, so it is estimated from its JSON")


def _add(tally: Tally, figures: tuple[float, float, float], times: int = 1) -> None:
    tokens, low, high = figures
    tally.tokens(tokens * times, low=low * times, high=high * times)


def _without_blobs(value: Any) -> Any:
    """Shorten base64 and the like, which no model reads as text."""
    if isinstance(value, dict):
        return {key: _without_blobs(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_blobs(item) for item in value]
    return value[:_LONGEST_WORD] if isinstance(value, str) and value.isascii() and " " not in value else value
