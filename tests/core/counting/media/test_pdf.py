import io
import sys
import zlib

import pypdf
import pytest
from PIL import Image

from tests.media import pdf, pdf_of_objects, pdf_stream
from tokenport.counting.media import pdf_reader, read_pdf

DRAW_TEXT = b"BT /F 12 Tf (words) Tj ET "
PLAIN_FONT = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"


def with_pages(contents, *, resources=b"/Font << /F %s >>" % PLAIN_FONT, entries=b"", shared=b"null"):
    """A page for each content stream. Object 3 is `shared`."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(contents)))
    objects = [b"<< /Type /Catalog /Pages 2 0 R >>", b"<< /Type /Pages /Kids [%s] >>" % kids, shared]
    for content in contents:
        page = b"<< /Type /Page /Resources << %s >> /Contents %d 0 R %s >>"
        objects += [page % (resources, len(objects) + 2, entries), content]
    return pdf_of_objects(objects)


def deflated(content):
    return pdf_stream(zlib.compress(content, 1), b"/Filter /FlateDecode")


def test_a_short_file_is_read_whole_whatever_its_bytes():
    found = read_pdf(pdf(["one\ntwo", "café", ""], padding=4_000_000))
    assert (found.pages, found.scale, any(found.page_has_image)) == (3, 1, False)
    assert found.page_texts == ("one\ntwo", "café", "")
    assert found.page_sizes == ((612, 792),) * 3


def test_a_long_file_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(pdf_reader, "_STEPS_FOR_MORE_PAGES", 150_000)
    texts = ["x" * number for number in range(400)]
    found = read_pdf(pdf(texts))
    assert found.pages == 400
    assert len(found.page_texts) < 100
    assert sum(map(len, found.page_texts)) * found.scale == pytest.approx(sum(map(len, texts)), rel=0.02)


@pytest.mark.parametrize(
    ("entries", "size"),
    [
        (b"/MediaBox [0 0 200 100] /Rotate 90", (100, 200)),
        (b"/MediaBox [0 0 200 100] /CropBox [10 10 60 40]", (50, 30)),
        (b"/MediaBox [0 0 99999999 0]", (612, 792)),
        (b"", (612, 792)),
    ],
)
def test_page_size_is_as_shown_or_else_letter(entries, size):
    assert read_pdf(with_pages([pdf_stream(b"")], entries=entries)).page_sizes == (size,)


def test_a_scan_has_images_and_no_text():
    file = io.BytesIO()
    Image.new("RGB", (30, 20)).save(file, "pdf")
    found = read_pdf(file.getvalue())
    assert (found.page_texts, found.page_has_image) == (("",), (True,))


def test_an_inline_image_counts_as_an_image():
    assert read_pdf(with_pages([pdf_stream(b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI")])).page_has_image == (True,)


def encrypted(password):
    writer, file = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(["secret"]))), io.BytesIO()
    writer.encrypt(password, "owner")
    writer.write(file)
    return file.getvalue()


def test_an_encrypted_file_is_read_only_if_it_needs_no_password():
    assert read_pdf(encrypted("")).page_texts == ("secret",)
    assert read_pdf(encrypted("password")) is None


def test_repair_is_silent_and_the_application_still_hears_pypdf(caplog):
    damaged = pdf(["repaired"]).replace(b"startxref\n", b"startxref\n1")
    assert read_pdf(damaged).page_texts == ("repaired",)
    assert not caplog.records
    pypdf.PdfReader(io.BytesIO(damaged))
    assert caplog.records


def test_pages_are_counted_not_believed():
    assert read_pdf(pdf(["a"]).replace(b"/Count 1", b"/Count 9")).pages == 1
    assert read_pdf(pdf([])) is None


@pytest.mark.slow
def test_a_page_tree_that_multiplies_itself_is_unreadable():
    levels = [b"<< /Type /Pages /Kids [%s] >>" % (b"%d 0 R " % number * 100) for number in range(3, 9)]
    assert (
        read_pdf(pdf_of_objects([b"<< /Type /Catalog /Pages 2 0 R >>", *levels, b"<< /Type /Page >>"]))
        is None
    )


@pytest.mark.parametrize("megabytes", [2, 20])
def test_a_page_that_unpacks_to_too_much_is_skipped(megabytes):
    bomb = deflated(DRAW_TEXT + b" " * megabytes * 10**6)
    assert read_pdf(with_pages([bomb, pdf_stream(DRAW_TEXT)])).page_texts == ("", "words")


def test_a_form_drawn_over_and_over_runs_out_of_budget(monkeypatch):
    monkeypatch.setattr(pdf_reader, "_STEPS_FOR_TEXT", 500_000)
    entries = b"/Subtype /Form /Resources << /Font << /F %s >> >>" % PLAIN_FONT
    form = pdf_stream(DRAW_TEXT + b"%" + b"x" * 50_000, entries)
    found = read_pdf(
        with_pages([pdf_stream(b"/X Do " * 100)], resources=b"/XObject << /X 3 0 R >>", shared=form)
    )
    assert (found.pages, found.page_texts) == (1, ("",))


def test_fonts_that_expand_to_millions_of_entries_run_out_of_budget():
    font = b"<< /Subtype /Type0 /DescendantFonts [<< /Subtype /CIDFontType2 /W [0 65000 500] >>] >>"
    fonts = b" ".join(b"/F%d %s" % (number, font) for number in range(200))
    found = read_pdf(
        with_pages([pdf_stream(DRAW_TEXT)], resources=b"/Font << /F %s %s >>" % (PLAIN_FONT, fonts))
    )
    assert (found.pages, found.page_texts) == (1, ("",))


@pytest.mark.parametrize("label", [b"/Length1 1", b"/Subtype /Image"])
def test_a_page_cannot_escape_the_budget_under_another_label(label):
    assert read_pdf(with_pages([pdf_stream(DRAW_TEXT, label)])).page_texts == ("",)


@pytest.mark.parametrize(("length", "text"), [(2, "ffords"), (200, "")])
def test_a_character_may_stand_for_a_ligature_but_not_for_a_paragraph(length, text):
    mapping = pdf_stream(b"1 beginbfchar\n<77> <%s>\nendbfchar" % (b"0066" * length))
    font = b"/Font << /F << /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 3 0 R >> >>"
    assert read_pdf(with_pages([pdf_stream(DRAW_TEXT)], resources=font, shared=mapping)).page_texts == (text,)


def test_an_answer_is_remembered_without_the_file_and_not_for_ever():
    data = pdf(["remembered"])
    references = sys.getrefcount(data)
    first = read_pdf(data)
    assert sys.getrefcount(data) == references
    assert read_pdf(bytes(bytearray(data))) is first
    for number in range(40):
        read_pdf(pdf([f"other {number}"]))
    assert read_pdf(data) is not first
    assert read_pdf(data) == first
