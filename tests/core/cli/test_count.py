import json
import math
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.core.cli import tapes
from tests.recordings import FORMATS, counts, needs_recordings
from tokenport import get_model
from tokenport.model import listings
from tokenport.recordings.calls import OFFLINE, adapter_of_row, read_row
from tokenport_anthropic import AnthropicModel

DEMO = Path(__file__).parents[3] / "examples" / "agent_request.json"
MODELS = ("claude-sonnet-4-5", "us.amazon.nova-2-lite-v1:0", "gpt-5", "gemini-2.5-pro")
EACH_MODEL = [part for name in MODELS for part in ("-m", name)]


def body(words, model="gpt-4", **fields):
    return {"model": model, "messages": [{"role": "user", "content": " word" * words}], **fields}


def table(out):
    return out.partition("\n\nNotes")[0].splitlines()


@pytest.fixture
def count(cli):
    return lambda *arguments: cli("count", "--offline", *arguments)


def test_json_has_a_line_for_each_model_with_the_library_s_figures(count):
    run = count(DEMO, "--json", *EACH_MODEL)
    assert (run.code, run.err) == (0, "")
    for name, line in zip(MODELS, run.lines, strict=True):
        model = get_model(name, counting=OFFLINE)
        tokens = model.count_tokens(json.loads(DEMO.read_text()))
        figures = {
            "model": name,
            "input_tokens": tokens,
            "method": "local",
            "low": tokens.low,
            "high": tokens.high,
            "context_window_limit": model.context_window_limit,
            "limit_source": "catalog",
            "utilization": tokens / model.context_window_limit,
            "fits": True,
            "breakdown": tokens.breakdown,
            "notes": [{"code": note.code, "message": note.message} for note in tokens.notes],
        }
        assert figures.items() <= line.items()


def test_the_table_shows_count_method_window_and_use(count, save):
    out = count(save("in", body(4_089))).out
    header, row = table(out)
    assert "gpt-4 was retired" in out
    assert {"Model", "Tokens", "Method", "Window", "Used"} <= set(header.split())
    assert {"openai-chat:gpt-4", "4,096", "local", "8,192", "━━━━━─────", "50.0%"} <= set(row.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_body", "name"),
    [
        (body(1, "gpt-4o"), "openai-chat:gpt-4o"),
        ({"model": "gpt-4o", "input": "Hi"}, "gpt-4o"),
        (body(1, "claude-sonnet-4-5"), "claude-sonnet-4-5"),
        (body(1, "llama3"), "openai-chat:llama3"),
        ({"custom_id": "1", "params": body(1, "claude-haiku-4-5")}, "claude-haiku-4-5"),
        ({"modelId": "mine", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}, "bedrock:mine"),
        ({"api": "gemini", "backend": "vertex", "model": "x", "request": {"contents": "Hi"}}, "vertex:x"),
    ],
)
def test_without_a_model_the_request_names_its_own(count, save, request_body, name):
    assert [line["model"] for line in count(save("in", request_body), "--json").lines] == [name]


def test_a_file_that_names_no_model_says_so_once(count, save):
    lines = [{"messages": [{"role": "user", "content": "Hi"}]}] * 3
    assert "give one with -m" in count(save("in", *lines)).error


def test_a_first_line_that_names_no_model_does_not_stop_the_rest(count, save):
    run = count(save("in.jsonl", body(93, model=None), body(193)), "--json")
    assert (run.code, run.tokens) == (2, [200])
    assert run.err.startswith("error: in.jsonl:1: it names no model")


def test_a_chat_body_counted_for_the_responses_api_says_so(count, save):
    assert "write openai-chat:gpt-4o" in count(save("in", body(1)), "-m", "gpt-4o").out
    assert "Notes" not in count("in", "-m", "openai:gpt-4o").out


def test_an_assumed_window_is_said_once_with_the_flag_and_a_suggestion(count, save):
    run = count(save("in", body(1), body(2)), "-m", "anthropic:claude-sonet-4-5")
    assert (run.code, run.err) == (0, "")
    assert "200,000 assumed" in run.out
    assert run.out.count("set --context-window-limit or --base-model (did you mean 'claude-sonnet-4-5") == 1


def test_a_base_model_places_an_opaque_id(count, save):
    (line,) = count(save("in", "Hi"), "-m", "my-deployment", "--base-model", "gpt-4o", "--json").lines
    assert (line["method"], line["context_window_limit"]) == ("local", 128_000)


def test_a_tokenizer_file_counts_an_unknown_model(count, save):
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    (line,) = count(save("in", body(50, "mine")), "--tokenizer", "tokenizer.json", "--json").lines
    assert (line["method"], line["breakdown"]["messages"]) == ("local", 50)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--max-utilization", "0.5"], 0),
        (["--max-utilization", "49%"], 1),
        (["--context-window-limit", "5000"], 0),
        (["--context-window-limit", "4000"], 1),
        (["--context-window-limit", "4000", "--max-utilization", "1.1"], 0),
        (["--output-tokens", "5000"], 0),
    ],
)
def test_only_a_limit_that_the_user_set_fails_the_run(count, save, flags, code):
    run = count(save("in", body(4_089)), "--json", *flags)
    assert (run.code, run.tokens) == (code, [4_096])
    assert run.err.startswith("failed: in: ") if code else not run.err


def test_room_is_left_for_the_output_that_the_request_or_the_user_asks_for(count, save):
    save("in", body(5_000, max_tokens=4_000))
    assert "does not fit: 5,007 tokens, with room for 4,192 beside 4,000 of output" in count("in").out
    assert [count("in", "--json", "--output-tokens", n).lines[0]["fits"] for n in (3_000, 3_500)] == [
        True,
        False,
    ]


def test_json_lines_get_a_total_and_the_lines_that_do_not_fit(count, save):
    run = count(save("in.jsonl", body(93), body(8_993), "{", body(193)))
    misfit, _, _, total, *notes = run.out.splitlines()
    assert misfit == "in.jsonl:2: openai-chat:gpt-4: does not fit: 9,000 tokens, with room for 8,192"
    assert total.split()[1:3] == ["3", "9,300"]
    assert "109.9%" in total
    assert run.code == 2
    assert "The figures leave out 1 bad input." in notes


def test_several_files_get_a_total_for_each_model(count, save):
    run = count(
        save("a", body(93)), save("b", body(193)), "-m", "openai-chat:gpt-4", "-m", "openai-chat:gpt-4o"
    )
    assert [line.split()[:2] for line in table(run.out)[-3:]] == [
        ["Total"],
        ["openai-chat:gpt-4", "300"],
        ["openai-chat:gpt-4o", "300"],
    ]
    rows = [line.split()[:2] for line in table(count("a", "b").out)]
    assert rows == [["openai-chat:gpt-4", "Tokens"], ["a", "100"], ["b", "200"], ["Total", "300"]]


def test_the_breakdown_names_the_largest_tools_and_messages(count):
    (line,) = count(DEMO, "--breakdown", "--json", "-m", "gpt-5").lines
    assert (line["largest_messages"][0]["number"], line["largest_tools"][0]["label"]) == (5, "search_logs")
    rows = count(DEMO, "--breakdown", "-m", "gpt-5").out.splitlines()
    (messages,) = [index for index, row in enumerate(rows) if row.startswith("messages")]
    assert f"{line['breakdown']['messages']:,} █" in rows[messages]
    assert rows[messages + 1].split()[:4] == [
        *("#5", "result:", "search_logs"),
        f"{line['largest_messages'][0]['tokens']:,}",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("columns", [30, 40, 50, 120])
def test_paragraphs_and_wide_tables_have_every_figure(count, monkeypatch, columns):
    lines = count(DEMO, "--json", *EACH_MODEL).lines
    monkeypatch.setenv("COLUMNS", str(columns))
    out = count(DEMO, "--breakdown", *EACH_MODEL).out
    assert max(map(len, out.splitlines())) <= columns
    for line in lines:
        figures = [line[key] for key in ("input_tokens", "low", "context_window_limit")]
        assert all(f"{figure:,}" in out for figure in (*figures, *line["breakdown"].values()))


@pytest.mark.slow
@pytest.mark.parametrize("columns", [60, 70, 80])
def test_four_models_are_a_table_in_an_ordinary_terminal(count, monkeypatch, columns):
    names = ["anthropic:claude-sonnet-4-5", f"bedrock:{MODELS[1]}", "openai:gpt-5", "gemini:gemini-2.5-pro"]
    flags = [part for name in names for part in ("-m", name)]
    monkeypatch.setenv("COLUMNS", str(columns))
    header, *rows = count(DEMO, *flags).out.split("\n\n")[0].splitlines()
    assert {"Model", "Tokens", "Method", "Window", "Used"} <= set(header.split())
    for row, line in zip(rows, count(DEMO, "--json", *flags).lines, strict=True):
        assert {f"{line['input_tokens']:,}", "local", "╸────", f"{line['utilization']:.1%}"} <= set(
            row.split()
        )
        assert len(row) <= columns


def test_a_tight_table_abbreviates_and_rounds_the_range_up(count, save, monkeypatch):
    monkeypatch.setenv("COLUMNS", "54")
    (line,) = count(save("in", body(500, "mine")), "--json").lines
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    listings._listed_rates.cache_clear()  # as in a process that never had the table
    uncertainty = max(line["high"] / line["input_tokens"] - 1, 1 - line["low"] / line["input_tokens"])
    row = count("in").out.splitlines()[1].split()
    assert (row[0], row[2], row[4]) == ("mine", f"±{math.ceil(uncertainty * 100)}%", "200k?")


def test_a_long_file_name_folds_and_leaves_the_table_whole(count, save, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    _, *rows, short, total = table(count(save("x" * 90, body(93)), save("b", body(193))).out)
    assert "".join(row.split()[0] for row in rows) == "x" * 90
    assert [row.split()[1] for row in (rows[0], short, total)] == ["100", "200", "300"]


def test_the_cost_comes_from_the_optional_price_table(count, save, monkeypatch):
    pytest.importorskip("genai_prices")
    save("in", body(993))
    assert count("in", "--json").lines[0]["input_cost_usd"] == pytest.approx(0.03)  # $30 a million
    assert count("in", "--json", "-m", "openai-chat:mine").lines[0]["input_cost_usd"] is None
    assert "$0.0300" in count("in").out
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    listings._listed_rates.cache_clear()  # as in a process that never had the table
    assert "Cost" not in count("in").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-m", "antropic:claude-sonnet-4-5"], "did you mean 'anthropic:claude-sonnet-4-5'"),
        (["--context-window-limit", "0"], "--context-window-limit"),
        (["--output-tokens", "many"], "--output-tokens"),
        (["--max-utilization", "80"], "write 0.8 or 80%"),
        (["--max-utilization", "nan"], "expected a number"),
        (["--tokenizer", "absent.json", "-m", "gpt-4"], "absent.json"),
        (["--base-model", "gpt-4", "-m", "a", "-m", "b"], "give -m only once"),
        (["--brakedown"], "--breakdown"),
    ],
)
def test_a_bad_flag_is_one_line(count, save, flags, cause):
    assert cause in count(save("in", body(1)), *flags).error


@pytest.fixture
def counter(monkeypatch):
    """A loopback stand-in for Anthropic's counter, which gives each answer in `answers` once."""
    pytest.importorskip("anthropic")
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            status, answer = answers.pop(0)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        yield answers
        server.shutdown()


@pytest.mark.slow
def test_the_provider_counts_unless_offline_and_its_errors_show_literally(cli, save, counter):
    save("in", body(1, "claude-sonnet-4-5"))
    error = {"type": "error", "error": {"type": "permission_error", "message": "[red]no[/red]\x1b[2J"}}
    counter += [(200, {"input_tokens": 1234}), (403, error)]
    assert cli("count", "in", "--json", "--offline").lines[0]["method"] == "local"
    assert cli("count", "in", "--json").tokens == [1234]
    run = cli("count", "in")
    assert (run.code, run.err, counter) == (0, "", [])
    assert "[red]no[/red]" in run.out
    assert "\x1b" not in run.out


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("format_name", FORMATS)
def test_recorded_requests_count_as_in_the_library(count, save, format_name):
    rows = counts(format_name)[::60]
    samples = map(read_row, rows)
    library = [
        get_model(f"{adapter_of_row(s.row)}:{s.model_id}", counting=OFFLINE).count_tokens(s.request)
        for s in samples
    ]
    assert count(save("rows.jsonl", *rows), "--json").tokens == library


CLAUDE = "claude-sonnet-4-5"
PRIVATE_KEY = (
    "-----BEGIN " + f"PRIVATE KEY-----\n{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}\n-----END PRIVATE KEY-----"
)
ROW = {"api": "anthropic-messages", "model": CLAUDE, "request": body(1, CLAUDE), "input_tokens": 9}


@pytest.fixture
def sent(monkeypatch):
    """What reaches Anthropic's counter."""
    bodies = []
    monkeypatch.delenv("TOKENPORT_OFFLINE", raising=False)
    monkeypatch.setattr(AnthropicModel, "create_client", lambda model: None)
    monkeypatch.setattr(AnthropicModel, "count_native", lambda model, body: bodies.append(body) or 1234)
    return bodies


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("folder/notes.md", "Hi"),
        ("in.har", tapes.har(tapes.interaction())),
        ("in.yaml", tapes.cassette(tapes.interaction())),
        ("rows.jsonl", ROW),
        ("log.jsonl", body(1, "gpt-4o")),
        ("deploy.pem", PRIVATE_KEY),
    ],
    ids=["folder", "har", "cassette", "rows", "bodies", "secret"],
)
def test_what_the_user_did_not_pick_out_is_sent_only_with_native(cli, save, sent, name, content):
    arguments = "count", save(name, content).partition("/")[0], "-m", CLAUDE, "--json"
    assert (cli(*arguments).lines[0]["method"], sent) == ("local", [])
    assert cli(*arguments, "--native").tokens == [1234]


def test_a_named_file_is_sent_though_a_folder_beside_it_is_not(cli, save, sent):
    save("folder/a.md", "Private")
    run = cli("count", "folder", save("b.md", "Hi"), "-m", CLAUDE, "--json")
    assert ([line["method"] for line in run.lines], len(sent)) == (["local", "native"], 1)


def test_another_host_s_request_is_not_sent_to_the_provider_whose_format_it_has(cli, save, sent):
    borrowed = {"model": "house-model", "max_tokens": 9, "system": "Be brief.", "messages": tapes.MESSAGES}
    assert cli("count", save("in.json", borrowed)).code == 0
    assert cli("count", save("rows.jsonl", ROW | {"host": "openrouter"}), "--native").code == 0
    assert sent == []
    assert cli("count", save("own.jsonl", ROW), "--native", "--json").tokens == [1234]


def test_native_and_offline_contradict_each_other(cli, save):
    assert "contradict" in cli("count", save("in", "Hi"), "-m", CLAUDE, "--native", "--offline").error
