"""Drives pypdf over a sample of a file's pages, quietly and within a budget. Imported on first use.

pypdf limits each stream and each font, but not their sum, nor how often it goes through the same one. Every
object that it looks up passes through `MeteredReader`, and is charged before pypdf works on it. A step is
about a microsecond of that work: one read from the file, or one byte of drawing commands.
"""

import logging
import pkgutil
import re
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import fields
from typing import Any, TypeAlias

import pypdf
from pypdf import PdfReader
from pypdf.generic import ArrayObject, DictionaryObject, IndirectObject, PdfObject, StreamObject

from tokenport.counting.media.budget import Budget, MeteredFile, OverBudget

# --- Charging for pypdf's work ---

MAX_STREAM_BYTES = 8_000_000
_MAX_DRAWING_BYTES = 1_500_000
_MAX_OBJECTS = 500_000
_UNPACKED_BYTES_PER_STEP = 16
_STEPS_PER_LOOKUP = 5
_STEPS_PER_FONT = 300
_STEPS_PER_CHARACTER = 2
_FONT_PROGRAMS = ("/Type1C", "/CIDFontType0C", "/OpenType")
_INLINE_IMAGE = rb"BI\s*+/(?:W|H|CS|BPC|IM|F)"


class HeavyDrawingError(ValueError):
    """A page is skipped for its drawing, which leaves the budget to the other pages' text."""


class MeteredReader(PdfReader):
    def __init__(self, file: MeteredFile) -> None:
        self.budget = file.budget
        self.saw_image = False
        self._costs: dict[tuple[int, int], int] = {}
        super().__init__(
            file, xref_stream_maximum_entries=_MAX_OBJECTS, xref_rebuild_maximum_entries=_MAX_OBJECTS
        )

    def get_object(self, indirect_reference: int | IndirectObject) -> PdfObject | None:
        if isinstance(indirect_reference, int):
            indirect_reference = IndirectObject(indirect_reference, 0, self)
        self.budget.spend(_STEPS_PER_LOOKUP)
        found = super().get_object(indirect_reference)
        if _is_image(found):
            self.saw_image = True  # pypdf looks an image up when a page draws it, and never unpacks it
            return found
        if type(found) is DictionaryObject and found.get("/Type") in ("/Page", "/Pages"):
            return found  # all are looked up to count them, but only a sampled page's fonts are built
        key = (indirect_reference.idnum, indirect_reference.generation)
        if key not in self._costs:
            self._costs[key] = self._stream_cost(found) + _structure_cost(found)
        self.budget.spend(self._costs[key])
        return found

    def _stream_cost(self, found: PdfObject | None) -> int:
        if not isinstance(found, StreamObject):
            return 0
        try:
            content = found.get_data()
        except Exception:
            self.budget.spend(MAX_STREAM_BYTES // _UNPACKED_BYTES_PER_STEP)
            raise
        self.budget.spend(len(content) // _UNPACKED_BYTES_PER_STEP)
        if _is_font_program(found):
            return 0  # only its header is read
        if re.search(_INLINE_IMAGE, content):
            self.saw_image = True
        if len(content) > _MAX_DRAWING_BYTES and found.get("/Type") != "/ObjStm":
            raise HeavyDrawingError
        return len(content) + _STEPS_PER_CHARACTER * _mapped_characters(content)


def _structure_cost(found: Any) -> int:
    """What it takes to go through an object and those written inside it."""
    if isinstance(found, ArrayObject):
        return len(found) // 4 + sum(map(_structure_cost, found))
    if not isinstance(found, DictionaryObject):
        return 0
    cost = len(found) + sum(map(_structure_cost, found.values()))
    if "/BaseFont" in found or found.get("/Type") == "/Font":
        cost += _STEPS_PER_FONT
    if "/W" in found and isinstance(widths := found["/W"], ArrayObject):
        cost += _STEPS_PER_CHARACTER * _characters_with_widths(widths)
    for key in found.keys() & {"/Contents", "/ToUnicode"}:
        parsed = found[key]
        for stream in [item.get_object() for item in parsed] if isinstance(parsed, ArrayObject) else [parsed]:
            if _is_image(stream) or _is_font_program(stream):
                raise ValueError("pypdf would parse this mislabelled stream at no charge")
    return cost


def _is_image(found: PdfObject | None) -> bool:
    return isinstance(found, StreamObject) and found.get("/Subtype") == "/Image"


def _is_font_program(found: PdfObject | None) -> bool:
    if not isinstance(found, StreamObject) or found.keys() & {"/Resources", "/Parent"}:  # those make a form
        return False
    return "/Length1" in found or found.get("/Subtype") in _FONT_PROGRAMS


def _mapped_characters(content: bytes) -> int:
    """A few bytes of a font's character map can stand for 65,536 entries, and pypdf makes them all."""
    if b"beginbf" not in content:
        return 0
    if re.search(rb"<[0-9a-fA-F\s]{129}", content):
        raise ValueError("a character that stands for a whole line multiplies the text")
    sections = b" ".join(each.partition(b"endbfrange")[0] for each in content.split(b"beginbfrange")[1:])
    ranges = re.findall(rb"<([0-9a-fA-F]{1,8})>\s*+<([0-9a-fA-F]{1,8})>\s*+<[0-9a-fA-F]*+>", sections)
    return sum(min(max(int(last, 16) - int(first, 16), 0), 0x10000) for first, last in ranges)


def _characters_with_widths(widths: ArrayObject) -> int:
    """Likewise for widths, whose entries are `first [width ...]` or `first last width`."""
    characters = 0
    numbers: list[float] = []
    for item in widths:
        numbers = [*numbers, item] if isinstance(item, int | float) else []
        if len(numbers) == 3:
            characters += min(max(int(numbers[1] - numbers[0]), 0), 0x10000)
            numbers = []
    return characters


# --- Choosing pages and reading them ---

_SAMPLED_PAGES = 48
# Light pages are quick to read, and a few full ones among them would escape a small sample. So a sample
# grows until reading it has taken this many steps, each page being charged `_STEPS_PER_PAGE` on top.
_STEPS_FOR_MORE_PAGES = 600_000
_STEPS_PER_PAGE = 300
_GOLDEN_RATIO = 1.618033988749895
_LETTER = (612.0, 792.0)
_LONGEST_SIDE = 14_400  # the most that the PDF standard allows
_MAX_PAGE_CHARACTERS = 200_000
_LINES_AND_CURVES = frozenset((b"l", b"c", b"v", b"y"))

_STEPS_TO_OPEN = 6_000_000
_STEPS_FOR_TEXT = 5_000_000
_STEPS_FOR_ALL_TEXT = 100_000_000
_MAX_PAGES = 50_000
_MAX_INDEX_BYTES = 128_000_000

Page: TypeAlias = tuple[tuple[float, float], str, bool, bool]
"""Its size, its text, whether it has an image, and whether it has a drawing."""

# pypdf's complaints about a file that is being counted are dropped. What it logs for the application stays.
# A logger's filters do not apply to its children, so each module's needs its own.
_silenced: ContextVar[bool] = ContextVar("tokenport_pypdf_silenced", default=False)
for _module in pkgutil.walk_packages(pypdf.__path__, "pypdf."):
    logging.getLogger(_module.name).addFilter(lambda _record: not _silenced.get())


def sample_pages(data: bytes, *, every_page: bool = False) -> tuple[int, list[Page]]:
    """The number of pages, and at least one of them. Raises on a file that cannot be opened."""
    if b"%%EOF" not in data[-1024:]:  # pypdf rebuilds a broken index, but only once it has found an ending
        data += b"\nstartxref\n0\n%%EOF"
    # While pypdf opens or repairs a file, it unpacks these streams where the budget cannot see it.
    index_streams = 1 + data.count(b"/ObjStm") + data.count(b"/XRef")
    index_limits = _limits(min(MAX_STREAM_BYTES, _MAX_INDEX_BYTES // index_streams + 1))
    was_silenced = _silenced.set(True)
    try:
        # A reader is a reference cycle, so only closing it lets go of the file at once.
        with MeteredFile(data, Budget(_STEPS_TO_OPEN)) as file:
            with pypdf.apply_configuration(index_limits):
                reader = MeteredReader(file)
            with reader, pypdf.apply_configuration(_limits(MAX_STREAM_BYTES)):
                return len(reader.pages), _read_pages(reader, every_page)
    finally:
        _silenced.reset(was_silenced)


def _read_pages(reader: MeteredReader, every_page: bool) -> list[Page]:
    if not reader.pages:
        raise ValueError("no pages")
    count, steps = len(reader.pages), _STEPS_FOR_ALL_TEXT if every_page else _STEPS_FOR_TEXT
    reader.budget.left = steps
    sampled: dict[int, Page] = {}
    with suppress(OverBudget):
        for number in range(count) if every_page else _spread(count):
            sampled[number] = _read_page(reader, number)
        for number in _scattered(count):
            if steps - reader.budget.left + _STEPS_PER_PAGE * len(sampled) > _STEPS_FOR_MORE_PAGES:
                break
            if number not in sampled:
                sampled[number] = _read_page(reader, number)
    return [sampled[number] for number in sorted(sampled)] or [(_LETTER, "", False, False)]


def _limits(stream_bytes: int) -> pypdf.Configuration:
    # Each way to unpack a stream has a limit of its own, such as `zlib_maximum_output_length`.
    outputs = [each.name for each in fields(pypdf.Configuration) if each.name.endswith("_output_length")]
    return pypdf.Configuration().with_overwrites(
        **dict.fromkeys(outputs, stream_bytes),
        zlib_maximum_recovery_input_length=100_000,
        stream_decoding_work_maximum_length=2 * stream_bytes,
        page_tree_maximum_entries=_MAX_PAGES,
        jbig2dec_binary=None,  # never start a program
        disable_legacy_handling=True,
    )


def _spread(count: int) -> list[int]:
    """A page from each of some equal stretches, in an order that covers the file wherever the budget ends.

    The place within a stretch varies, so that the sample never keeps step with, say, blank backs of pages.
    """
    wanted = min(count, _SAMPLED_PAGES)
    pages = []
    for slot in _scattered(wanted):
        start, end = slot * count // wanted, (slot + 1) * count // wanted
        pages.append(start + int((slot + 1) * 2**0.5 % 1 * (end - start)))
    return pages


def _scattered(count: int) -> list[int]:
    """The numbers below `count`, in an order of which every start is evenly spread."""
    return sorted(range(count), key=lambda number: (number + 1) * _GOLDEN_RATIO % 1)


def _read_page(reader: MeteredReader, number: int) -> Page:
    page = reader.pages[number]
    reader.saw_image = False
    operators: set[bytes] = set()
    try:
        reader.budget.spend(_structure_cost(page))
        text = page.extract_text(visitor_operand_before=lambda operator, *_: operators.add(operator))
    except HeavyDrawingError:
        text, operators = "", set(_LINES_AND_CURVES)
    except Exception:  # one bad page still leaves a count of pages, and the others' text
        text = ""
    reader.budget.spend(len(text))
    # A broken font can yield half of a surrogate pair, which no tokenizer takes.
    text = text[:_MAX_PAGE_CHARACTERS].encode("utf-8", "replace").decode()
    return _size(page), text, reader.saw_image, bool(operators & _LINES_AND_CURVES)


def _size(page: pypdf.PageObject) -> tuple[float, float]:
    with suppress(Exception):
        width, height = (abs(float(side)) for side in (page.cropbox.width, page.cropbox.height))
        if 1 <= width <= _LONGEST_SIDE and 1 <= height <= _LONGEST_SIDE:
            return (height, width) if page.rotation % 180 else (width, height)
    return _LETTER
