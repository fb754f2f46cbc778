"""Assumed figures for what no rule can work out, such as a file that is given by its address.

Each comes with a wide range, and most with a note. The figures are in `allowances.toml`.
"""

import math
from typing import Any

from tokenport.catalog.rulebook import load
from tokenport.counting.media import document_text, duration, image_size, read_pdf
from tokenport.counting.media.documents import document_sample, unpacked_size
from tokenport.counting.tally import Tally
from tokenport.counting.text.vocabularies import O200K
from tokenport.json_values import compact_json
from tokenport.messages import Audio, Document, Image, Media, Opaque, Video
from tokenport.messages.blocks import kind_of
from tokenport.messages.request import BEDROCK

_PIXELS_PER_TOKEN = 750
_LEAST_BYTES_PER_TOKEN = 4
_LONGEST_WORD = 256


def allow(tally: Tally, name: str, times: float = 1, **details: str) -> None:
    """List a figure of `allowances.toml`, with its range and any note, whose message `details` fill in."""
    tokens, low, high, *note = load("allowances.toml", "tokenport.counting")[name]
    tally.tokens(tokens * times, low=low * times, high=high * times)
    if note:
        tally.note(note[0], note[1].format_map(details))


def note_estimate(tally: Tally, kind: str, measure: str) -> None:
    tally.note("media_estimated", f"the cost of each {kind} is estimated from its {measure}")


def allow_for_file(tally: Tally, media: Media) -> str | None:
    """Price a file by its dimensions, pages or duration. Return any text of it that is left to count."""
    if (data := media.data) is None:
        allow_for_unseen(tally, media)
    elif isinstance(media, Image) and (size := image_size(data)):
        tokens = min(max(math.ceil(math.prod(size) / _PIXELS_PER_TOKEN), 85), 1_600)
        tally.tokens(tokens, low=min(tokens // 20, 85), high=max(3 * tokens, 1_200))
        note_estimate(tally, "image", "dimensions")
    elif isinstance(media, Audio | Video) and (seconds := duration(data)):
        allow(tally, "audio_second" if isinstance(media, Audio) else "video_second", math.ceil(seconds))
    elif isinstance(media, Document) and (pdf := read_pdf(data)):
        allow(tally, "page_as_text" if tally.target.format == BEDROCK else "page", pdf.pages)
        text_tokens = math.ceil(sum(map(len, pdf.page_texts)) * pdf.scale / 4)
        tally.tokens(text_tokens, low=0, high=(2 + pdf.sampling_error) * text_tokens)
    elif isinstance(media, Document) and (text := document_text(data, media.media_type)) is not None:
        return text
    else:
        allow_for_unseen(tally, media)
    return None


def allow_for_unseen(tally: Tally, media: Media, figures: tuple[float, float, float] | None = None) -> None:
    """Price a remote or unreadable file, by the family's own (typical, low, high) if it has them."""
    kind = kind_of(media)
    tokens, low, high = figures or load("allowances.toml", "tokenport.counting")["unseen"][kind]
    if kind == "document" and media.data:
        if sample := document_sample(media.data):
            start, share = sample
            allow(tally, "sampled_document_token", O200K.count(start) / share)
            return
        # A tiny file cannot hold the usual document, and a huge one may hold far more.
        tokens, low = min(tokens, len(media.data)), min(low, len(media.data) // 20)
        high = max(high, unpacked_size(media.data) // _LEAST_BYTES_PER_TOKEN)
    tally.tokens(tokens, low=low, high=high)
    allow(tally, "remote_file" if media.data is None else "unreadable_file", kind=kind)


def allow_for_signature(tally: Tally, signature: str) -> None:
    """Encrypted reasoning grows with the thinking that it hides: about six base64 characters a token."""
    allow(tally, "encrypted_reasoning_token", math.ceil(len(signature) / 6))


def allow_for_opaque(tally: Tally, part: Opaque) -> None:
    """Price a block or built-in tool by its JSON, though the provider may expand it into much more."""
    kind = part.data.get("type") or next(iter(part.data), "empty")
    allow(tally, "opaque_part", kind=str(kind)[:60])
    allow(tally, "opaque_token", math.ceil(len(compact_json(_without_blobs(part.data))) / 3))


def _without_blobs(value: Any) -> Any:
    """Shorten base64 and the like, which no model reads as text."""
    if isinstance(value, dict):
        return {key: _without_blobs(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_blobs(item) for item in value]
    return value[:_LONGEST_WORD] if isinstance(value, str) and value.isascii() and " " not in value else value
