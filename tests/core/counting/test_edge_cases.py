"""Requests that real traffic showed to be miscounted, and constructs that it never showed."""

import io
import json
import zipfile

import pytest
import yaml
from PIL import Image as Picture

from tests import recordings
from tests.media import archive, pdf, pdf_of_objects, pdf_stream
from tokenport import Document, Message, Model, Tool, ToolCall, ToolResult
from tokenport.counting.media import documents, pdf_page_texts
from tokenport.formats import FORMATS

CHAT, RESPONSES, MESSAGES = "openai-chat", "openai-responses", "anthropic-messages"
SHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HI = [{"role": "user", "content": "Hi"}]
CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Which city"}}}
FUNCTIONS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


def count(model_id, format_name, request, platform=None, **fields):
    model = Model(model_id, base_model=model_id, counting=["local"])
    model.format, model.platform = FORMATS[format_name], platform or format_name.partition("-")[0]
    return model.count_tokens(request, **fields)


def count_file(model_id, format_name, data, media_type="application/pdf"):
    return count(model_id, format_name, [Message("user", Document(data, media_type=media_type, name="file"))])


def page(commands):
    tree = [b"<< /Type /Catalog /Pages 2 0 R >>", b"<< /Type /Pages /Kids [3 0 R] >>"]
    leaf = b"<< /Type /Page /Resources << /ProcSet [/PDF] >> /Contents 4 0 R >>"
    return pdf_of_objects([*tree, leaf, pdf_stream(commands)])


@pytest.mark.parametrize(
    "data", [pdf([""]), pdf([""]).replace(b"%%EOF", b"%EOF")], ids=["whole", "bad ending"]
)
def test_a_blank_page_has_no_picture(data):
    assert count_file("gpt-4o-mini", CHAT, data) == pytest.approx(230, abs=10)
    assert count_file("gpt-4o-mini", RESPONSES, data) < 20


@pytest.mark.parametrize("model_id", ["gpt-4o-mini", "gpt-4.1-nano", "gpt-5.4"])
def test_a_drawing_adds_a_picture_in_chat_at_one_price_for_all_models(model_id):
    drawn, plain = page(b"0 0 m 90 90 l S"), page(b"0 0 612 792 re f")
    assert count_file(model_id, CHAT, drawn) - count_file(model_id, CHAT, plain) == pytest.approx(780, abs=2)
    assert count_file(model_id, RESPONSES, drawn) == count_file(model_id, RESPONSES, plain)


def test_a_scan_is_a_picture_whose_range_reaches_the_models_own_price():
    file = io.BytesIO()
    Picture.new("RGB", (612, 792)).save(file, "pdf")
    counted = count_file("gpt-4o-mini", RESPONSES, file.getvalue())
    assert 700 < counted < 900 < 25_000 < counted.high


@pytest.mark.parametrize("period", [2, 3])
def test_a_sample_does_not_keep_step_with_the_pages(period):
    texts = ["" if number % period else "many words here " * 8 for number in range(48 * period)]
    alternating, ordered = (count_file("gpt-5", RESPONSES, pdf(each)) for each in (texts, sorted(texts)))
    assert alternating.low <= ordered <= alternating.high
    assert alternating == pytest.approx(ordered, rel=0.25)


@pytest.mark.parametrize("full", [(3, 77, 140), (5, 79, 143)])
def test_a_few_full_pages_among_blank_ones_are_found(full):
    text = "many words here " * 100
    sparse = count_file("gpt-5", RESPONSES, pdf([text * (number in full) for number in range(200)]))
    assert sparse == pytest.approx(count_file("gpt-5", RESPONSES, pdf([text] * 3)), rel=0.02)


def test_a_drawing_that_is_too_heavy_to_read_is_still_a_drawing():
    line = b"0 0 m 90 90 l S\n"
    assert count_file("gpt-4o", CHAT, page(line * 100_000)) == count_file("gpt-4o", CHAT, page(line))


def test_every_page_can_be_read_in_order():
    texts = tuple(f"page {number}" for number in range(60))
    assert pdf_page_texts(pdf(texts)) == texts
    assert pdf_page_texts(b"no PDF") == ()


@pytest.fixture
def large_sheet(monkeypatch):
    """A workbook of 3,000 rows, under limits that are scaled down to half of that."""
    monkeypatch.setattr(documents, "_MAX_TAGS_AND_ATTRIBUTES", 20_000)
    monkeypatch.setattr(documents, "_SAMPLE_BYTES", 70_000)

    def sheet(rows):
        cells = (f'<row><c t="s"><v>{n}</v></c><c><v>{n * 7919}</v></c></row>' for n in range(rows))
        strings = (f"<si><t>customer {n}</t></si>" for n in range(rows))
        parts = {"xl/worksheets/sheet1.xml": cells, "xl/sharedStrings.xml": strings}
        return archive({name: f"<x>{''.join(items)}</x>" for name, items in parts.items()})

    return sheet


def test_a_spreadsheet_that_is_too_large_to_read_is_extrapolated(large_sheet):
    read, large = (
        count_file("amazon.nova-pro-v1:0", "bedrock-converse", large_sheet(n), SHEET) for n in (1000, 3000)
    )
    assert large.low < 3 * read < large.high
    assert large > 1.5 * read
    assert any("too large to read" in note.message for note in large.notes)


@pytest.mark.parametrize("strings", [1, 3000], ids=["one string in every cell", "long strings"])
def test_a_spreadsheet_whose_bulk_is_in_its_shared_strings_is_extrapolated(strings, monkeypatch):
    monkeypatch.setattr(documents, "_MAX_CHARACTERS", 1_000_000)
    monkeypatch.setattr(documents, "_SAMPLE_BYTES", 200_000)
    cells = "".join(f'<row><c t="s"><v>{n % strings}</v></c></row>' for n in range(3000))
    shared = f"<si><t>{'word ' * 200}</t></si>" * strings
    sheet = archive(
        {"xl/worksheets/sheet1.xml": f"<x>{cells}</x>", "xl/sharedStrings.xml": f"<x>{shared}</x>"}
    )
    counted = count_file("amazon.nova-pro-v1:0", "bedrock-converse", sheet, SHEET)
    assert counted == pytest.approx(3000 * 200, rel=0.1)


def test_the_range_of_an_unreadable_archive_goes_by_its_unpacked_size():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("content.xml", f"<text:p>{'a word ' * 300_000}</text:p>")
    counted = count_file("gpt-5", RESPONSES, file.getvalue(), "application/vnd.oasis.opendocument.text")
    assert counted.high > 500_000


def test_openai_reads_only_the_start_of_such_a_spreadsheet(large_sheet):
    read, large = (count_file("gpt-5", RESPONSES, large_sheet(rows), SHEET) for rows in (1000, 3000))
    assert large == read


@recordings.needs_more_recordings
@pytest.mark.parametrize(("name", "reported"), [("plain", 552), ("nullable", 656)])
def test_nullable_types_in_recorded_tools(name, reported):
    cassette = yaml.safe_load(
        (recordings.MORE / "cassettes" / f"{name}-types.yaml").read_text(encoding="utf-8")
    )
    assert count("gpt-4o", CHAT, json.loads(cassette["interactions"][0]["request"]["body"])) == reported


def test_each_member_of_a_list_of_types_repeats_the_description():
    def tool(kinds, **options):
        field = {"type": kinds, "description": "one two three four five six"}
        schema = {
            "type": "object",
            "properties": {"a": field},
            "required": ["a"],
            "additionalProperties": False,
        }
        return count("gpt-4o", CHAT, HI, tools=[Tool("f", None, schema, **options)])

    assert tool(["string", "null"]) - tool("string") >= 2 * 6
    assert tool(["string", "null"], strict=True) - tool("string") == 2


@pytest.mark.parametrize(("model_id", "format_name"), [("gpt-5", RESPONSES), ("gemini-3.5-flash", "gemini")])
def test_a_keyword_that_was_never_recorded_widens_the_range(model_id, format_name):
    rare = {**CITY, "patternProperties": {"^x-": {"type": "string", "description": "A header's value " * 20}}}
    usual, unusual = (
        count(model_id, format_name, HI, tools=[Tool("f", None, each)]) for each in (CITY, rare)
    )
    assert unusual.high - usual.high >= 80


@pytest.mark.parametrize(
    "rare",
    [
        {"not": {"const": "a"}},
        {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]},
        {"type": ["string", "integer"]},
        {"enum": [{"a": 1}, [1, 2]]},
        {"$ref": "https://example.com/city.json"},
    ],
    ids=["not", "tuple", "union", "objects in an enum", "outside reference"],
)
@pytest.mark.parametrize(
    ("model_id", "format_name", "place"),
    [
        ("gpt-5", RESPONSES, "tools"),
        ("gpt-5", RESPONSES, "response_schema"),
        ("gemini-3.5-flash", "gemini", "tools"),
        ("claude-haiku-4-5", MESSAGES, "tools"),
    ],
)
def test_a_construct_that_was_never_recorded_widens_the_range(rare, model_id, format_name, place):
    def width(field):
        schema = {"type": "object", "properties": {"city": field}}
        fields = {place: [Tool("f", None, schema)] if place == "tools" else schema}
        counted = count(model_id, format_name, HI, **fields)
        return counted.high - counted.low

    assert width(rare) >= width({"type": "string"}) + 10


def test_a_constant_that_a_generation_was_never_recorded_using_widens_the_range():
    def width(model_id, is_error):
        call, result = ToolCall("a", "weather"), ToolResult("a", "down", is_error=is_error)
        messages = [Message("user", "Hi"), Message("assistant", call), Message("user", result)]
        counted = count(model_id, MESSAGES, messages, tools=[Tool("weather", None, CITY)])
        return counted.high - counted.low

    assert width("claude-haiku-4-5", True) == width("claude-haiku-4-5", False)
    assert width("claude-opus-5-5", True) > width("claude-opus-5-5", False)


def test_the_interleaved_thinking_beta_adds_its_prompt():
    body = {
        "messages": HI,
        "tools": [{"name": "weather", "input_schema": CITY}],
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "max_tokens": 2000,
    }
    plain = count("claude-haiku-4-5", MESSAGES, body)
    beta = count("claude-haiku-4-5", MESSAGES, {**body, "betas": ["interleaved-thinking-2025-05-14"]})
    assert beta - plain == pytest.approx(148, abs=2)
    assert plain.high >= beta  # a client may send the header unseen


def compacted(summary):
    reply = [{"type": "compaction", "content": summary}, {"type": "text", "text": "Done."}]
    return [{"role": "user", "content": "word " * 3_000}, {"role": "assistant", "content": reply}, *HI]


def test_what_comes_before_a_compaction_is_not_counted():
    counted = count("claude-opus-4-6", MESSAGES, compacted("The user said one word many times."))
    assert counted < 50
    assert [note.code for note in counted.notes] == ["compacted"]
    assert count("claude-opus-4-6", MESSAGES, compacted(None)) > 3_000


def test_a_system_message_that_was_cleared_is_not_counted():
    reminder = {"role": "system", "content": "word " * 500, "clear_at": "next_user_message"}
    assert count("claude-opus-5-5", MESSAGES, {"messages": [*HI, reminder], "max_tokens": 9}) > 500
    later = [*HI, reminder, {"role": "assistant", "content": "Hello"}, *HI]
    assert count("claude-opus-5-5", MESSAGES, {"messages": later, "max_tokens": 9}) < 50


def test_gemini_counts_only_the_pages_that_are_asked_for():
    def pages(total, **metadata):
        document = Document(pdf(["text"] * total), extras={"gemini": {"documentMetadata": metadata}})
        return count("gemini-3.5-flash", "gemini", [Message("user", document)])

    assert pages(9, startPage=3, endPage=4) == pages(9, start_page=8, end_page=99) == pages(2)


def test_gemini_crops_a_page_only_if_it_is_the_only_file():
    def files(number):
        messages = [Message("user", [Document(pdf(["text"]))] * number)]
        return count("gemini-2.5-flash", "gemini", messages, "vertex")

    assert files(1) == pytest.approx(5 * 258, abs=10)
    assert files(2) == 2 * 258
    assert files(2).high >= 2 * files(1)


def test_gemini_3_on_openrouter_is_taken_to_reach_the_developer_api():
    body = {"messages": HI, "tools": FUNCTIONS}
    assert count("gemini-3.5-flash", CHAT, body, "openrouter") == count("gemini-3.5-flash", "gemini", body)


def test_nova_takes_digits_one_by_one():
    digits = [count("amazon.nova-lite-v1:0", "bedrock-converse", f"id {'7' * size}") for size in (1, 301)]
    assert digits[1] - digits[0] == 300


def test_openrouter_reaches_reasoning_models_through_responses():
    body = {"messages": HI, "tools": FUNCTIONS}
    routed = count("gpt-5", CHAT, body, "openrouter")
    assert routed == count("gpt-5", RESPONSES, body) < count("gpt-5", CHAT, body) - 70
    assert count("gpt-4o", CHAT, body, "openrouter") == count("gpt-4o", CHAT, body)


@pytest.mark.parametrize("field", [{"reasoning_effort": "low"}, {"reasoning": {"max_tokens": 2000}}])
def test_a_gateway_turns_on_claudes_thinking_with_a_budget(field):
    direct = {"messages": HI, "thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 2000}
    routed = count("claude-haiku-4-5", CHAT, {"messages": HI, **field}, "openrouter")
    assert routed == count("claude-haiku-4-5", MESSAGES, direct)


def test_gemini_on_openrouter_ranges_over_both_of_googles_platforms_unless_one_is_named():
    def routed(**provider):
        return count(
            "gemini-2.5-flash", CHAT, {"messages": HI, "tools": FUNCTIONS, "provider": provider}, "openrouter"
        )

    either, vertex, studio = routed(), routed(only=["google-vertex/global"]), routed(ignore=["google-vertex"])
    assert either == vertex
    assert vertex.high < studio <= either.high
    assert studio == count("gemini-2.5-flash", "gemini", {"messages": HI, "tools": FUNCTIONS})
