import codecs
import gzip
import io
import json
import random
import sys
import zipfile
from pathlib import Path

import PIL.Image
import pypdf
import pytest

from tokenport import Document, Image, Message, Model, Request, get_model, read_request, save_conversation
from tokenport.adapter import Format
from tokenport.recordings import calls, reader, sources

MODEL = "openai-chat:gpt-4o"
MESSAGES = [
    {"role": "system", "content": "You answer briefly."},
    {"role": "user", "content": "What does a café crème cost in Zürich? It’s for a friend."},
]
BODY = {"model": "gpt-4o", "messages": MESSAGES}
LANGCHAIN = [
    {"type": kind, "data": {"type": kind, "content": message["content"], "additional_kwargs": {}}}
    for kind, message in zip(("system", "human"), MESSAGES, strict=True)
]
SYSTEM, ASKED = (message["content"] for message in MESSAGES)
PYDANTIC_AI = [
    {
        "kind": "request",
        "parts": [
            {"part_kind": "system-prompt", "content": SYSTEM},
            {"part_kind": "user-prompt", "content": ASKED},
        ],
    }
]
STRANDS = {
    "scope": "agent",
    "schema_version": "1.0",
    "data": {"system_prompt": SYSTEM, "messages": [{"role": "user", "content": [{"text": ASKED}]}]},
}
AGENTS_SDK = {"$schemaVersion": "1.0", "original_input": MESSAGES, "generated_items": []}
LINE = json.dumps(BODY, ensure_ascii=False)
PRETTY = json.dumps(BODY, ensure_ascii=False, indent=2)
PROSE = "Crème brûlée costs 9 francs.\n\nIt’s good.\n"

SAVERS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "dos end mark": lambda text: text.encode() + b"\x1a",
    "gzip": lambda text: gzip.compress(text.encode()),
}


def expected(messages):
    return get_model(MODEL).count_tokens(messages)


@pytest.fixture
def count(cli):
    return lambda *arguments: cli("count", "--offline", "--json", "-m", MODEL, *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("saver", SAVERS.values(), ids=SAVERS)
def test_the_way_a_file_was_saved_does_not_change_its_count(count, save, saver):
    files = [save("a", saver(PRETTY)), save("b", saver(f"\n{LINE}\n\n  \n{LINE}\n")), save("c", saver(PROSE))]
    run = count(*files)
    assert (run.code, run.tokens) == (0, [expected(BODY)] * 3 + [expected(PROSE)])
    assert [line["input"] for line in run.lines] == ["a", "b:2", "b:5", "c"]


@pytest.mark.parametrize(
    ("lines", "requests"),
    [
        pytest.param([MESSAGES], 1, id="bare messages"),
        pytest.param(MESSAGES, 1, id="a message on each line"),
        pytest.param([{"custom_id": "1", "url": "/v1/chat/completions", "body": BODY}] * 2, 2, id="batch"),
        pytest.param([{"custom_id": "1", "params": BODY}], 1, id="anthropic batch"),
        pytest.param([{"messages": MESSAGES}] * 3, 3, id="fine-tuning"),
        pytest.param([{"api": "openai-chat", "model": "gpt-4o", "request": BODY}], 1, id="row"),
        pytest.param([[BODY, BODY]], 2, id="a list of requests"),
        pytest.param([{"requests": [{"custom_id": "1", "params": BODY}] * 2}], 2, id="a batch's own body"),
        pytest.param([[MESSAGES, MESSAGES]], 2, id="a list of conversations"),
        pytest.param([LANGCHAIN], 1, id="saved by LangChain"),
        pytest.param([{"messages": LANGCHAIN}], 1, id="LangGraph's state"),
        pytest.param([PYDANTIC_AI], 1, id="saved by Pydantic AI"),
        pytest.param([STRANDS], 1, id="a Strands snapshot"),
        pytest.param([AGENTS_SDK], 1, id="the Agents SDK's run state"),
        pytest.param([{"modelId": "m", "body": LINE}], 1, id="boto3's arguments"),
        pytest.param([PRETTY, PRETTY], 2, id="jq output"),
        pytest.param(["\ufeff" + LINE] * 2, 2, id="files joined by cat"),
    ],
)
def test_requests_are_found_in_each_layout(count, save, lines, requests):
    run = count(save("in", *lines))
    assert (run.code, run.tokens) == (0, [expected(BODY)] * requests)


def test_a_saved_conversation_is_a_request(count):
    save_conversation(read_request(BODY), "saved.json")
    assert count("saved.json").tokens == [expected(BODY)]


def test_standard_input_is_read_when_no_file_is_named(count, monkeypatch):
    long = [{"role": "user", "content": "word " * 30_000}]  # more than is read to tell the kind of file
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(long).encode())))
    assert [(line["input"], line["input_tokens"]) for line in count().lines] == [("<stdin>", expected(long))]


@pytest.mark.parametrize(
    "text",
    [
        "[Menu](https://example.com) for today",
        "[![build](badge.svg)](ci)",
        '["Quoted" title](link)',
        "[2026-05-12 14:02:40] started\n[2026-05-12 14:02:41] stopped",
        "[1] A footnote",
        "[ ] a task",
        "[section]\nkey = 1",
        "{name}, welcome!",
        "{{ greeting }} friend",
        "{% if user %}Hi{% endif %}",
        "// a comment\nint main() {}",
        "/* licence */\nbody { margin: 0 }",
        '"{name}" is quoted',
        "42",
        pytest.param(": " * 300, id="colons"),
        "GIF89a is a format",
        "The ftyp box comes first",
    ],
)
def test_text_that_starts_like_something_else_is_text(count, save, text):
    assert count(save("in", text)).tokens == [expected(text)]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"messages": [\n  {"role": "user", "content": "Hi"},\n]}', "line 3, column 1"),
        ('{"messages": [\n{"role": "user", "content": "Hi"}\n], oops}', "line 3, column 4"),
        ('\n\n{"messages": [\n', "line 3, column 15"),
        ("[{'role': 'user', 'content': 'Hi'}]", "line 1, column 3"),
        ('{messages: [{"role": "user"}]}', "line 1, column 2"),
        ("{“messages”: []}", "line 1, column 2"),
        (f"// exported\n{PRETTY}", "line 1, column 1"),
        (f"/* exported */\n{PRETTY}", "line 1, column 1"),
        (f"{LINE} 1", f"line 1, column {len(LINE) + 2}"),
        (PRETTY + "}", "line 13, column 2"),
    ],
)
def test_broken_json_is_an_error_with_its_place(count, save, text, place):
    if sys.version_info >= (3, 13) and "},\n]" in text:
        place = "line 2, column 36"  # it points at the trailing comma itself
    assert count(save("in", text)).error.startswith(f"in: {place}: not valid JSON")


@pytest.mark.parametrize(
    "value",
    [
        {"name": "app", "version": "1.0"},
        {"instruction": "Translate", "input": "Hello", "output": "Bonjour"},
        {"title": "Scones", "instructions": "Bake for ten minutes."},
        [{"name": "Ada", "role": "admin"}],
        ["a", "b"],
        [1, 2.5],
        {"messages": {"greeting": "Hello"}},
        {"name": "app", "rollup": {"input": "src/index.js"}},
        {"tools": ["eslint"]},
        [],
        {},
    ],
    ids=str,
)
def test_json_that_is_no_request_is_counted_as_text_with_a_note(count, cli, save, value):
    (line,) = count(save("in", json.dumps(value))).lines
    assert (line["input_tokens"], line["notes"][0]["code"]) == (expected(json.dumps(value)), "json_as_text")
    assert cli("convert", "in", "--to", MODEL).error.startswith("in: ")


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(PRETTY, id="encoded twice"),
        pytest.param({"mesages": MESSAGES}, id="misspelt"),
        pytest.param({"choices": [{"message": MESSAGES[1]}]}, id="a reply"),
        pytest.param({"model": "gpt-4o", "prompt": "Hi"}, id="a completion"),
    ],
)
def test_json_that_is_nearly_a_request_is_refused_and_can_be_counted_as_text(count, save, value):
    error = count(save("in", json.dumps(value))).error
    assert "not a request" in error
    assert "--text" in error
    assert count("in", "--text").tokens == [expected(json.dumps(value))]


@pytest.mark.slow
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_data_set_in_a_pipe_is_counted_whole_as_text(count, monkeypatch, pack):
    text = (json.dumps({"review": "Très bon. " * 90}, ensure_ascii=False) + "\n") * 150
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(text.encode()))))
    assert count().tokens == [expected(text)]


@pytest.mark.parametrize("start", ['<svg width="9" height="9">', "GIF89a is a format. "])
def test_text_is_text_wherever_its_first_block_ends(count, save, start):
    text = start.ljust(65_535) + "語" * 9
    assert count(save("in", text)).tokens == [expected(text)]


def test_bare_counts_any_text_without_framing(count, save):
    PIL.Image.new("RGB", (9, 9)).save("picture.png")
    run = count(save("a.txt", PROSE), save("b.json", LINE), "picture.png", "--bare")
    assert run.tokens == [get_model(MODEL).count_text(text) for text in (PROSE, LINE)]
    assert run.tokens[0] < expected(PROSE)
    assert run.err == "error: picture.png: it is not text, and --bare counts only text\n"


@pytest.mark.parametrize(
    "bad", ['{"messages": [', "not json", '{"messages": [{"role": "x"}]}', b"\x80\x01\x02"]
)
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_bad_line_is_reported_and_the_rest_are_counted(count, save, bad, number):
    lines = [LINE, LINE]
    lines.insert(number - 1, bad)
    run = count(save("in.jsonl", *lines))
    assert (run.code, run.tokens) == (2, [expected(BODY)] * 2)
    assert run.err.startswith((f"error: in.jsonl: line {number}", f"error: in.jsonl:{number}:"))
    assert run.err.count("\n") == 1


def test_many_bad_lines_at_the_start_do_not_stop_the_rest(count, save):
    run = count(save("in.jsonl", *["{oops"] * 20, LINE))
    assert (run.code, run.tokens, run.err.count("\n")) == (2, [expected(BODY)], 20)


def test_a_bad_first_item_does_not_stop_a_list_of_requests(count, save):
    run = count(save("in", [{"oops": 1}, BODY]))
    assert (run.code, run.tokens) == (2, [expected(BODY)])
    assert run.err.startswith("error: in[0]: ")


def test_prose_that_starts_like_json_names_the_way_out(count, save):
    assert count(save("in.txt", '["yes", "no"] are the answers')).error.endswith("give --text")


@pytest.mark.parametrize(
    ("value", "field"),
    [
        (BODY | {"system_prompt": "Be brief."}, "system_prompt"),
        (BODY | {"sytem": "Be brief. " * 20}, "sytem"),
        ({"system": "Be brief.", "request": BODY}, "system"),
        ({"custom_id": "1", "body": BODY | {"user": "ada", "seed": 1}}, None),
    ],
)
def test_a_part_of_the_prompt_under_a_wrong_name_gets_a_note(count, save, value, field):
    (line,) = count(save("in", value)).lines
    named = [note["message"].split("'")[1] for note in line["notes"] if note["code"] == "field_not_counted"]
    assert (line["input_tokens"], named) == (expected(BODY), [field] if field else [])


def test_text_under_a_picture_s_name_is_refused(count, save):
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    assert "it holds text" in count(save("photo.png", pointer)).error
    assert count("photo.png", "--text").tokens == [expected(pointer)]


def test_no_prompt_in_a_folder_is_passed_over_in_silence(count, save):
    save("elsewhere/a.md", "Hi")
    save("prompts/russian.txt", "Почему небо голубое?".encode("cp1251"))
    Path("prompts/linked").symlink_to("../elsewhere")
    Path("prompts/a.md").symlink_to("../elsewhere/a.md")
    Path("prompts/broken").symlink_to("absent")
    run = count("prompts")
    assert (run.code, run.tokens) == (2, [expected("Hi"), expected("Почему небо голубое?")])
    assert [line.split(": ")[:2] for line in run.err.splitlines()] == [
        ["skipped", "prompts/linked"],
        ["error", "prompts/broken"],
    ]


def test_json_lines_are_read_as_they_are_counted(save, tmp_path):
    path = tmp_path / save("in.jsonl", *[LINE] * 1_000)
    read, listener = [], sources.Listener()
    listener.advance = read.append
    found = reader.Reader(None, as_text=False).read(sources.Source("in", path), listener)
    assert next(found).place == "in:1"
    assert sum(read) < path.stat().st_size / 20
    found.close()


def test_a_named_format_is_held_to(count, save):
    assert "read as gemini" in count(save("in", BODY), "--format", "gemini").error
    assert count("in", "--format", "gpt").error.startswith("--format: expected one of")


def test_images_and_pdfs_are_media_whatever_their_names(count, tmp_path):
    PIL.Image.new("RGB", (1000, 1000)).save("picture", "PNG")
    writer = pypdf.PdfWriter()
    writer.add_blank_page(612, 792)
    writer.write("paper.pdf")
    image = Image((tmp_path / "picture").read_bytes())
    paper = Document((tmp_path / "paper.pdf").read_bytes(), name="paper.pdf")
    assert count("picture", "paper.pdf").tokens == [
        expected(Message("user", each)) for each in (image, paper)
    ]


def test_an_office_document_is_counted_by_its_text(count):
    with zipfile.ZipFile("memo.docx", "w") as archive:
        archive.writestr("word/document.xml", "<document><p><t>Water the roses.</t></p></document>")
    (line,) = count("memo.docx").lines
    assert (line["input_tokens"], line["notes"][0]["code"]) == (expected("Water the roses."), "office_text")


def test_a_folder_is_walked_in_order_and_says_what_it_skips(count, save):
    for name, content in {
        "b.md": "Hi",
        "a/c.json": BODY,
        ".git/HEAD": "x",
        "d.bin": bytes(99),
        "e": "",
    }.items():
        save(f"prompts/{name}", content)
    run = count("prompts")
    assert (run.code, [line["input"] for line in run.lines]) == (0, ["prompts/b.md", "prompts/a/c.json"])
    assert [line.split(": ")[:2] for line in run.err.splitlines()] == [
        ["skipped", "prompts/d.bin"],
        ["skipped", "prompts/e"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"Hello")[:-6], "Compressed file ended"),
        ('{"messages": []}', "the request is empty"),
        ('{"messages": ' + "[" * 200 + "]" * 200 + "}", "nested more than 128 levels"),
        ('{"messages": ' + "[" * 200_000, "nested more than 128 levels"),
        ('{"messages": ' + "9" * 5_000 + "}", "too many digits"),
        ({"role": "assistant", "content": "Hi", "stop_reason": "end_turn"}, "a model's reply"),
        ({"model": "text-embedding-3-small", "input": []}, "nothing to embed"),
    ],
    ids=range(9),
)
def test_an_unusable_file_is_one_line_that_names_it(count, save, content, cause):
    error = count(save("in", content)).error
    assert error.startswith("in: ")
    assert cause in error


def test_shift_jis_counts_as_the_same_text(count, save):
    text = "これは日本語の文章です。"
    assert count(save("in", text.encode("shift_jis"))).tokens == [expected(text)]


def test_a_missing_file_does_not_stop_the_others(count, save):
    run = count("absent", save("in", BODY))
    assert (run.code, len(run.lines), run.err) == (2, 1, "error: absent: No such file or directory\n")


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (sources, "MAX_BYTES", LINE),
        (sources, "MAX_BYTES", PRETTY),
        (sources, "MAX_VALUES", json.dumps({"messages": MESSAGES * 20})),
        (sources, "MAX_VALUES", "{}" * 50),
        (reader, "MAX_TEXT_BYTES", LINE),
    ],
    ids=range(5),
)
def test_input_past_a_limit_is_refused(count, save, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 40)
    assert "more than" in count(save("in.json", content)).error


def test_commas_in_text_and_bytes_of_media_do_not_count_against_the_limits(count, save, monkeypatch):
    monkeypatch.setattr(sources, "MAX_VALUES", 40)
    monkeypatch.setattr(reader, "MAX_TEXT_BYTES", 2_000)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "AAAA" * 5_000}}
    body = [{"role": "user", "content": [{"type": "text", "text": 'a,"[' * 100}, image]}]
    assert count(save("in", body)).tokens == [expected(body)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_gives_a_count_or_an_error(cli, save, seed):
    chance = random.Random(seed)
    row = json.dumps({"api": "openai-chat", "model": "gpt-4o", "request": BODY, "input_tokens": 30})
    scraps = [b"", b"null", b"[]", b"{}", b'""', b"-1", b"\\ud83d", b"\n", b"\xff", b"\x00", b"\x1b[2J"]
    for _ in range(15):
        data = bytearray(chance.choice(list(SAVERS.values()))(chance.choice([PRETTY, f"{row}\n{row}"])))
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(data))
            data[start : start + chance.randint(0, 12)] = chance.choice(scraps)
        command = chance.choice(
            [("count", "--offline", "--breakdown"), ("convert", "--to", MODEL), ("audit",)]
        )
        run = cli(*command, save(chance.choice(["in", "in.jsonl"]), bytes(data)))
        assert (run.code == 0 and run.out) or (run.code == 2 and "error: " in run.err)
        assert "\x1b" not in run.out + run.err


def test_the_format_of_an_installed_adapter_can_be_named(count, save, monkeypatch):
    class Lines(Format):
        name = "acme-lines"

        def read_request(self, body):
            return Request([Message("user", line) for line in body["lines"]])

        def write_request(self, request, target):
            return {"lines": [message.text for message in request.messages]}

    monkeypatch.setitem(calls.plugins(), "acme", type("Acme", (Model,), {"format": Lines()}))
    assert count(save("in.json", {"lines": ["Hi"]}), "--format", "acme-lines").tokens == [expected("Hi")]


PROSE = " word" * 50
PYDANTIC_AI_TURNS = [
    {
        "kind": "request",
        "instructions": "Be brief.",
        "parts": [{"part_kind": "user-prompt", "content": PROSE}],
    },
    {"kind": "response", "parts": [{"part_kind": "text", "content": PROSE}]},
]
AFTER_REASONING = [
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"role": "assistant", "content": PROSE},
]


def count_json(cli, name):
    (line,) = cli("count", name, "--offline", "--json", "-m", MODEL).lines
    return line["input_tokens"], [note["code"] for note in line["notes"]]


@pytest.mark.parametrize("messages", [PYDANTIC_AI_TURNS, PYDANTIC_AI_TURNS[:1], AFTER_REASONING])
def test_a_history_with_an_item_on_each_line_is_one_request(cli, save, messages):
    expected = get_model(MODEL).count_tokens(read_request(messages))
    assert count_json(cli, save("in.jsonl", *messages))[0] == expected > 30


def test_langgraph_s_snapshot_is_read_when_it_is_saved_as_a_tuple(cli, save):
    snapshot = [{"messages": LANGCHAIN}, [], {"configurable": {"thread_id": "1"}}, {"step": 1}, None]
    assert count_json(cli, save("state.json", snapshot)) == count_json(cli, save("list.json", LANGCHAIN))


@pytest.mark.parametrize(
    "data",
    [
        [{"role": "user", "content": "Hi", "context": [{"extracted_content": PROSE}]}],
        {"input": {"messages": MESSAGES}, "preferred_output": [{"role": "assistant", "content": PROSE}]},
    ],
)
def test_prose_that_is_left_out_of_the_count_is_noted(cli, save, data):
    assert count_json(cli, save("in.json", data))[1] == ["field_not_counted"]


@pytest.mark.parametrize(
    "data", [{"name": "kit", "parts": [{"sku": "a"}]}, {"type": "doc", "content": [{"type": "paragraph"}]}]
)
def test_json_that_only_shares_a_key_with_messages_is_text(cli, save, data):
    assert count_json(cli, save("in.json", data))[1] == ["json_as_text"]
