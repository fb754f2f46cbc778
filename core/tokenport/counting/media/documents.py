"""What a document holds: a PDF's pages, or the text of a text file or of a Word, Excel or PowerPoint file."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from tokenport.counting.media.budget import UNREADABLE, Budget, OverBudget
from tokenport.counting.text.tokenizer import before_any_fork
from tokenport.files import decode_text
from tokenport.messages.blocks import sniff_media_type
from tokenport.messages.caches import BoundedCache

# --- PDFs, which pdf_reader.py reads ---


@dataclass(frozen=True)
class Pdf:
    """A long or heavy file is sampled evenly. There is always at least one sampled page."""

    pages: int
    page_sizes: tuple[tuple[float, float], ...]
    """Width and height of each sampled page as it is shown, in points."""
    page_texts: tuple[str, ...]
    """The text of each sampled page. It is empty for a scan, and for a page that could not be read."""
    page_has_image: tuple[bool, ...]
    """Whether each sampled page draws a raster image."""
    page_has_drawing: tuple[bool, ...]
    """Whether each sampled page has lines or curves."""

    @property
    def scale(self) -> float:
        """Multiply a sum over the sampled pages by this to get the whole file's."""
        return self.pages / len(self.page_texts)

    @property
    def sampling_error(self) -> float:
        """The share by which the file's text may differ from the scaled sample's: two standard errors."""
        sizes = [len(text) for text in self.page_texts]
        mean = sum(sizes) / len(sizes)
        variance = sum((size - mean) ** 2 for size in sizes) / len(sizes)
        return 2 * math.sqrt(variance / len(sizes) * (1 - 1 / self.scale)) / mean if mean else 0


# Each model, cap and fit asks about the same file. Reading 20 plain pages takes 45 ms.
_remembered: BoundedCache[tuple[int, int, bool], tuple[Pdf | None]] = BoundedCache(32)


def read_pdf(data: bytes, *, every_page: bool = False) -> Pdf | None:
    """`None` for what is not a PDF, is damaged past repair or needs a password."""
    if b"%PDF-" not in data[:1024]:
        return None
    key = (len(data), hash(data), every_page)  # bytes keep their hash, so they are not read again for it
    return (_remembered.get(key) or _remembered.put(key, (_read_pdf(data, every_page),)))[0]


def pdf_page_texts(data: bytes) -> tuple[str, ...]:
    """The text of the pages in order from the first, as far as a budget allows. Empty if it is unreadable."""
    return pdf.page_texts if (pdf := read_pdf(data, every_page=True)) else ()


def _read_pdf(data: bytes, every_page: bool) -> Pdf | None:
    with before_any_fork():
        from tokenport.counting.media.pdf_reader import sample_pages

    with suppress(*UNREADABLE):
        count, pages = sample_pages(data, every_page=every_page)
        return Pdf(count, *zip(*pages, strict=True))
    return None


# --- Other documents ---

_ZIP = b"PK\x03\x04"


def document_text(data: bytes, media_type: str | None = None) -> str | None:
    """A text file as it is, markup included, or the words in a DOCX, XLSX or PPTX file."""
    with suppress(*UNREADABLE):
        if data.startswith(_ZIP):
            return _office_text(data)[0]
        if sniff_media_type(data) != "application/pdf":  # which can be all ASCII
            label = re.search(r'charset="?([\w-]+)', media_type or "", re.IGNORECASE)
            return decode_text(data, label[1] if label else None)
    return None


def document_sample(data: bytes) -> tuple[str, float] | None:
    """The start of an Office file that is too large to read whole, and its share of the file."""
    # Many cells can show one long string, so that a little XML is a lot of text. A second try reads far less.
    for times_smaller in (1, 200):
        with suppress(*UNREADABLE):
            text, share = _office_text(data, times_smaller)
            return (text, share) if text and share < 1 else None
    return None


def unpacked_size(data: bytes) -> int:
    """The most bytes of text that an unreadable file may hold.

    That is its own size, or the stated size of the markup in an archive such as OpenDocument or EPUB.
    """
    with suppress(*UNREADABLE), _archive(data) as archive:
        markup = sum(each.file_size for each in archive.infolist() if each.filename.endswith(_MARKUP_FILES))
        return max(len(data), markup)
    return len(data)


# --- Office files, which are ZIP archives of XML ---

# Each is above what a document of a million tokens needs.
_MAX_PARTS = 20_000
_MAX_XML_BYTES = 64_000_000
_MAX_TAGS_AND_ATTRIBUTES = 4_000_000
_MAX_CHARACTERS = 16_000_000
_SAMPLE_BYTES = 4_000_000
_MAX_DEPTH = 200
_MAX_ATTRIBUTES = 1_000

_MARKUP_FILES = (".xml", "html", ".htm")
_SHARED_STRINGS = "xl/sharedStrings.xml"
_TEXT_PARTS = (
    r"word/(?:document|footnotes|endnotes|header|footer)\d*\.xml"
    r"|xl/worksheets/sheet\d*\.xml"
    r"|ppt/(?:slides/slide|notesSlides/notesSlide)\d*\.xml"
)
# What follows an element: a paragraph, a line break or a row ends a line, and a sheet's cell ends in a tab.
_ENDINGS = {"p": "\n", "br": "\n", "row": "\n", "c": "\t", "tab": "\t"}
# A second copy of a drawing for old readers, a reading aid for kanji, and the positions of tab stops.
_NOT_TEXT = {"Fallback", "rPh", "tabs", "tabLst"}


def _archive(data: bytes) -> ZipFile:
    if not data.startswith(_ZIP) or data.count(b"PK\x01\x02") > _MAX_PARTS:
        raise ValueError("not an archive, or one of too many files")
    return ZipFile(BytesIO(data))


def _office_text(data: bytes, sample: int | None = None) -> tuple[str, float]:
    """The text, and the share of the file that it stands for. A `sample` of n is 1/n of the usual sample.

    Raises on another kind of archive, on a damaged one, and on an enormous one that is read whole.
    """
    with _archive(data) as archive:
        names = set(archive.namelist())
        # Shorter names first puts slide2 before slide10, and a Word file's body before its notes.
        parts = sorted((name for name in names if re.fullmatch(_TEXT_PARTS, name)), key=lambda n: (len(n), n))
        if not parts:
            raise ValueError("not an Office file")
        strings = list(names & {_SHARED_STRINGS})
        size = max(sum(archive.getinfo(part).file_size for part in group) for group in (strings, parts))
        share = _SAMPLE_BYTES / max(size, _SAMPLE_BYTES) / sample if sample else 1
        texts = list(map(_OfficeReader(archive, share).read, strings + parts))
        return "\n".join(filter(None, texts[len(strings) :])), share


class _OfficeReader:
    """Reads a `share` of each part. The three formats name their text elements alike, so it serves all."""

    def __init__(self, archive: ZipFile, share: float) -> None:
        self._archive, self._share = archive, share
        self._xml_bytes = Budget(_MAX_XML_BYTES)
        self._markup = Budget(_MAX_TAGS_AND_ATTRIBUTES)
        self._characters = Budget(_MAX_CHARACTERS)
        self._shared_strings: list[str] = []
        self._pieces: list[str] = []
        self._cell_is_shared = False

    def read(self, part: str) -> str:
        self._open = ["root"]  # the open elements' names, but "" for those within what is not text
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = _refuse_entities
        parser.Parse(self._unpack(part), self._share == 1)
        return self._take().strip()

    def _unpack(self, part: str) -> bytes:
        entry = self._archive.getinfo(part)
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("zipfile cannot bound the output of other methods, and Office uses none")
        size = math.ceil(entry.file_size * self._share)
        if part == _SHARED_STRINGS:  # enough for a whole cell, which has at most 32,767 characters
            size = max(size, min(entry.file_size, _SAMPLE_BYTES // 16))
        self._xml_bytes.spend(size)
        with self._archive.open(entry) as file:
            xml = file.read(size)  # the stated size may be a lie, so a bare read() could unpack a bomb
        self._markup.spend(xml.count(b"<") + xml.count(b"="))
        if re.search(rb"<[^<=]*+(?:=[^<=]*+){%d}" % _MAX_ATTRIBUTES, xml):
            raise OverBudget
        return xml

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _MAX_DEPTH:
            raise OverBudget
        name = tag.rpartition(":")[2]
        self._open.append(name if self._open[-1] and name not in _NOT_TEXT else "")
        if name == "c":
            self._cell_is_shared = attributes.get("t") == "s"

    def _text(self, text: str) -> None:
        if self._open[-1] == "v" and self._cell_is_shared:
            # If the file was only sampled, the later shared strings are unread, and the earlier stand in.
            index = int(text) if self._share == 1 else int(text) % len(self._shared_strings)
            self._add(self._shared_strings[index])
        elif self._open[-1] in ("t", "v"):
            self._add(text)

    def _end(self, _tag: str) -> None:
        if (name := self._open.pop()) == "si":
            self._shared_strings.append(self._take())
        elif name in _ENDINGS:
            while name == "row" and self._pieces[-1:] == ["\t"]:  # empty cells at a row's end
                self._pieces.pop()
            self._add(_ENDINGS[name])

    def _add(self, text: str) -> None:
        self._characters.spend(len(text))
        self._pieces.append(text)

    def _take(self) -> str:
        text, self._pieces = "".join(self._pieces), []
        return text


def _refuse_entities(*_declaration: object) -> None:
    raise ValueError("Office files have no DTD, and its entities could expand without end")
