"""Which of a provider's caps on bytes, pixels, pages, files and texts a request is over.

The figures are in `catalog/data/caps.toml`. The two tables at the end of this file say what each measures.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from tokenport.catalog import caps_of
from tokenport.counting.media import image_size, read_pdf
from tokenport.messages import Document, Image, Media, Message, Note, Request, Target, Text, ToolResult, Video
from tokenport.messages.blocks import Part, extension_of
from tokenport.messages.caches import Memo

Placed: TypeAlias = tuple[int, Part]
"""A file or a long text, after the index of the message that holds it."""
Measure: TypeAlias = tuple[type[Part], Callable[[Any], int], str]
"""The kind of part that a cap is on, the size of one such part, and the unit in words."""

_BYTES_AROUND_A_PART = 150  # its keys, type and ids
_LONG_TEXT = 100_000  # shorter texts fill a window long before they reach a cap
_PATCH = 32

# Every count checks the caps. These save 0.8 ms on 1,000 messages, and 1.4 ms on 50 images.
_large_parts: Memo[tuple[Part, ...]] = Memo()
_sizes: Memo[tuple[int, int]] = Memo()
# `read_pdf` remembers only a few files, so a request with more would have them all read again at each count.
_page_counts: Memo[int] = Memo()


class Breach(NamedTuple):
    cap: str
    """Its name in `caps.toml`."""
    limit: int
    found: int
    excess: tuple[Placed, ...]
    """The parts whose removal mends it: those too large on their own, and then the oldest."""

    @property
    def is_on_all(self) -> bool:
        """Whether the cap is on the request's files together, so that any of them may go."""
        return self.cap in _ON_ALL

    @property
    def note(self) -> Note:
        unit = _MEASURES[self.cap][2]
        text = f"the provider takes at most {self.limit:,} {unit}, and there are {self.found:,}"
        return Note("over_provider_cap", text)


def large_parts_by_message(request: Request) -> list[tuple[Part, ...]]:
    """Each message's files and long texts."""
    return _large_parts.map(lambda message: tuple(filter(_is_large, _parts([message]))), request.messages)


def breaches(request: Request, target: Target) -> tuple[Breach, ...]:
    """A file that is given by URL or id is never fetched, so it counts as one item of no size."""
    if not any(held := large_parts_by_message(request)):
        return ()
    parts, caps = [(index, part) for index, each in enumerate(held) for part in each], caps_of(target)
    found = (_breach(cap, caps, parts, request) for cap in _MEASURES if cap in caps)
    return tuple(filter(None, found))


def _breach(cap: str, caps: dict[str, Any], parts: list[Placed], request: Request) -> Breach | None:
    (kind, size, _), limit = _MEASURES[cap], caps[cap]
    capped = [each for each in parts if isinstance(each[1], kind)]
    if cap == "document_bytes":
        exempt = caps.get("large_document_formats", ())
        capped = [(at, d) for at, d in capped if isinstance(d, Media) and extension_of(d) not in exempt]
    if cap == "many_images":
        # Either the large images go, or as many of the oldest as it takes to be few again.
        few, side = limit
        large = _each(cap, side, capped) if len(capped) > few else None
        return large and large._replace(excess=min(tuple(capped[:-few]), large.excess, key=len))
    if cap != "request_bytes":
        return _each(cap, limit, capped) if cap in _ON_EACH else _together(cap, limit, capped)
    # Measuring all the text takes time, and only matters once the large parts come near the cap.
    if 2 * sum(len(part.text) if isinstance(part, Text) else size(part) for _, part in parts) <= limit:
        return None
    everything = (*request.system, *request.tools, *_parts(request.messages))
    return _together(cap, limit, capped, rest=sum(map(_bytes_beside_data, everything)))


def _each(cap: str, limit: int, parts: list[Placed]) -> Breach | None:
    """For a cap on the size of any one part."""
    sizes = [_MEASURES[cap][1](part) for _, part in parts]
    over = tuple(each for each, size in zip(parts, sizes, strict=True) if size > limit)
    return Breach(cap, limit, max(sizes), over) if over else None


def _together(cap: str, limit: int, parts: list[Placed], rest: int = 0) -> Breach | None:
    """For a cap on the sum of the parts' sizes and the `rest`, which cannot be removed."""
    sizes = [_MEASURES[cap][1](part) for _, part in parts]
    if (found := rest + sum(sizes)) <= limit:
        return None
    excess, left = [], found
    # The parts that are too large even alone sort first. The sort is stable, so the oldest follow.
    for part, size in sorted(zip(parts, sizes, strict=True), key=lambda each: rest + each[1] <= limit):
        if left > limit and size:
            excess.append(part)
            left -= size
    return Breach(cap, limit, found, tuple(excess) if left <= limit else ())


def _is_large(part: Part) -> bool:
    return len(part.text) > _LONG_TEXT if isinstance(part, Text) else isinstance(part, Media)


def _parts(messages: Iterable[Message]) -> Iterator[Part]:
    for message in messages:
        for block in message.content:
            yield from block.content if isinstance(block, ToolResult) else (block,)


def _bytes_beside_data(part: Part) -> int:
    """About what a part takes in a body, apart from a file's own bytes."""
    values = [] if isinstance(part, Media) else list(vars(part).values())
    return _BYTES_AROUND_A_PART + len(json.dumps(values, default=lambda _: None))


def _bytes(media: Media) -> int:
    return len(media.data or b"")


def _size(image: Image) -> tuple[int, int]:
    return _sizes.get(image) or _sizes.put(image, image_size(image.data or b"") or (0, 0))


def _patches(image: Image) -> int:
    """At a low or high `detail` the provider shrinks the image itself."""
    return 0 if image.detail in ("low", "high") else math.prod(-(-side // _PATCH) for side in _size(image))


def _pages(media: Media) -> int:
    """An image is one page, as is a PDF that cannot be read. Other files have none."""
    if (pages := _page_counts.get(media)) is None:
        pdf = read_pdf(media.data or b"") if isinstance(media, Document) else None
        is_page = isinstance(media, Image) or extension_of(media) == "pdf"
        pages = _page_counts.put(media, pdf.pages if pdf else int(is_page))
    return pages


_ON_EACH: dict[str, Measure] = {
    "image_bytes": (Image, _bytes, "bytes in one image"),
    "image_side": (Image, lambda image: max(_size(image)), "pixels in a side of an image"),
    "image_pixels": (Image, lambda image: math.prod(_size(image)), "pixels in one image"),
    "image_patches": (Image, _patches, f"patches of {_PATCH} pixels in one image"),
    "document_bytes": (Document, _bytes, "bytes in one document"),
    "pages": (Document, _pages, "pages in one PDF"),
    "text_length": (Text, lambda text: len(text.text), "characters in one text"),
}
_ON_ALL: dict[str, Measure] = {
    "images": (Image, lambda _: 1, "images"),
    "videos": (Video, lambda _: 1, "videos"),
    "inline_documents": (Document, lambda document: document.data is not None, "documents"),
    "media_items": (Media, _pages, "images and PDF pages"),
    "all_document_bytes": (Document, _bytes, "bytes of documents"),
    "request_bytes": (Media, lambda media: -(-_bytes(media) // 3) * 4, "bytes in the request"),
    "many_images": (Image, lambda image: max(_size(image)), "pixels in a side of one of so many images"),
}
_MEASURES = _ON_EACH | _ON_ALL
