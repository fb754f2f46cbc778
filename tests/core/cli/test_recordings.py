import base64
import gzip
import json

import pytest

from tests.core.cli.tapes import BODY, CHAT, cassette, har, history, interaction, turns
from tokenport.recordings import reader, sources

RESPONSES = "https://api.openai.com/v1/responses"
PAGE = interaction("https://example.com/app.js", method="GET")


def places(run):
    return [(line["conversation"], line["turn"]) for line in run.lines]


@pytest.mark.parametrize("write", [har, cassette])
@pytest.mark.parametrize(
    "saver",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_each_call_to_a_model_is_counted_beside_what_was_reported(cli, save, write, saver):
    run = cli("count", "--json", save("in", saver(write(PAGE, *turns(2), interaction(status=429)))))
    assert [
        (line["input"], line["model"], line["input_tokens"], line["reported_tokens"]) for line in run.lines
    ] == [
        ("in#2", "openai-chat:gpt-4o", 100, 100),
        ("in#3", "openai-chat:gpt-4o", 300, 300),
        ("in#4", "openai-chat:gpt-4o", 100, None),
    ]
    assert run.err == "skipped: in: 1 exchange other than calls to a model\n"


def test_a_call_is_counted_for_its_host_and_another_model_has_no_reported_size(cli, save):
    groq = "https://api.groq.com/openai/v1/chat/completions"
    save("in.har", har(interaction(groq, BODY | {"model": "llama-3.3-70b-versatile"})))
    (own,) = cli("count", "in.har", "--json").lines
    (other,) = cli("count", "in.har", "--json", "--offline", "-m", "claude-haiku-4-5").lines
    assert (own["model"], own["reported_tokens"]) == ("groq:llama-3.3-70b-versatile", 37)
    assert (other["context_window_limit"], other["reported_tokens"]) == (200_000, None)


def test_interleaved_conversations_are_told_apart(cli, save):
    (a1, a2), (b1, b2) = turns(2), turns(2, " thing")
    run = cli("count", "--json", save("in.har", har(a1, b1, b2, a2, a2, a1)))
    assert places(run) == [(1, 1), (2, 1), (2, 2), (1, 2), (1, 3), (3, 1)]


def test_a_conversation_goes_on_after_its_history_is_trimmed_or_stored(cli, save):
    trimmed = interaction(body=BODY | {"messages": history(4)[4:]})
    stored = [
        interaction(RESPONSES, {"model": "gpt-4o", "input": "Hi"}, {"id": "resp_1"}),
        interaction(RESPONSES, {"model": "gpt-4o", "input": "And?", "previous_response_id": "resp_1"}),
    ]
    run = cli("count", "--json", save("in.har", har(*turns(3), trimmed, *stored)))
    assert places(run) == [(1, 1), (1, 2), (1, 3), (1, 4), (2, 1), (2, 2)]


@pytest.mark.parametrize("columns", [40, 60, 120])
def test_growth_is_drawn_turn_by_turn_against_the_window(cli, save, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    save("in.har", har(*turns(3), interaction(body=BODY | {"messages": history(1, " thing")}, status=500)))
    out = cli("count", "in.har", "--context-window-limit", 1_000).out
    assert max(map(len, out.splitlines())) <= columns
    drawn = " ".join(out.split()).partition("3 turns on openai-chat:gpt-4o, whose window is 1,000")[2]
    assert [word for word in drawn.split() if word.endswith("%")] == ["10.0%", "30.0%", "50.0%", "10.0%"]
    assert "At 200 tokens a turn, there is room for 2 more turns. in.har: other calls" in drawn


def test_a_bad_call_is_named_and_the_rest_are_counted(cli, save):
    run = cli("count", "--json", save("in.har", har(interaction(body={"messages": 3}), interaction())))
    assert (run.code, run.tokens) == (2, [100])
    assert run.err.startswith("error: in.har#1: ")


def test_a_recording_without_calls_says_so(cli, save):
    assert "records no call to a model" in cli("count", save("in.har", har(PAGE))).error


@pytest.mark.slow
@pytest.mark.parametrize("write", [har, cassette])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps(BODY | {"user": "x" * 9_000}), "more than"),
        (json.dumps(BODY | {"stop": [1] * 200}), "JSON values"),
        (
            json.dumps(BODY)[:-1] + ', "metadata": ' + '{"a":' * 20 + "[" * 120 + "]" * 120 + "}" * 21,
            "nested more than",
        ),
    ],
    ids=["text", "values", "depth"],
)
def test_the_limits_hold_for_a_recorded_request(cli, save, monkeypatch, write, body, cause):
    monkeypatch.setattr(reader, "MAX_TEXT_BYTES", 5_000)
    monkeypatch.setattr(sources, "MAX_VALUES", 190)
    recorded = interaction() | {"request": {"method": "POST", "uri": CHAT, "body": body}}
    assert cause in cli("count", save("in", write(recorded))).error


def download(data, encoding=None):
    """An entry as a browser writes it: the body is decoded, and the header is kept."""
    return {
        "request": {"method": "GET", "url": "https://example.com/file"},
        "response": {
            "status": 200,
            "headers": [{"name": "content-encoding", "value": encoding or "identity"}],
            "content": {"text": base64.b64encode(data).decode(), "encoding": "base64"},
        },
    }


def posted(url, body):
    return json.loads(har(interaction(url, body)))["log"]["entries"][0]


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(download(b"\0asm\xff" * 9, "br"), id="decoded from Brotli"),
        pytest.param(download(b"\0asm\xff" * 9, "deflate"), id="decoded from deflate"),
        pytest.param(download(gzip.compress(bytes(range(256)))[:40]), id="a part of an archive"),
        pytest.param({"request": {"method": "GET", "url": "https://example.com"}}, id="no response"),
        pytest.param(posted("https://example.com/forms/1/responses", {"answers": []}), id="a survey"),
        pytest.param(posted("https://example.com/v1/messages", {"messages": [{"to": 1}]}), id="texting"),
    ],
)
def test_a_page_s_other_traffic_does_not_spoil_a_har_file(cli, save, entry):
    save("in.har", {"log": {"entries": [entry, posted(CHAT, BODY)]}})
    run = cli("count", "in.har", "--json")
    assert (run.code, run.tokens) == (0, [100])
    assert json.loads(cli("audit", "in.har", "--json").out)["skipped"] == {"other_call": 1}
    assert cli("cassettes", "check", "in.har").code == 0


def test_only_a_call_to_a_model_is_held_to_the_limit_on_values(cli, save, monkeypatch):
    monkeypatch.setattr(sources, "MAX_VALUES", 200)
    many = BODY | {"events": [0] * 300}
    tape = har(interaction("https://example.com/collect", many), interaction(body=many), interaction())
    run = cli("count", save("in.har", tape), "--json")
    assert run.tokens == [100]
    assert [line[:26] for line in run.err.splitlines() if "error" in line] == ["error: in.har#2: more than"]


def test_recorded_requests_for_embeddings_are_counted(cli, save):
    gemini = "https://generativelanguage.googleapis.com/v1beta/models/gemini-embedding-001:embedContent"
    texts = {"model": "text-embedding-3-small", "input": [" word" * 30, " word" * 20]}
    tape = har(
        interaction("https://api.openai.com/v1/embeddings", texts),
        interaction(gemini, {"content": {"parts": [{"text": " word" * 7}]}}),
        interaction("https://example.com/embeddings", {"page": 2}),
    )
    run = cli("count", save("in.har", tape), "--json")
    assert [(line["input"], line["model"]) for line in run.lines] == [
        ("in.har#1", "text-embedding-3-small"),
        ("in.har#2", "gemini-embedding-001"),
    ]
    assert (run.code, run.tokens[0]) == (0, 50)


def test_a_conversation_that_the_server_holds_is_as_large_as_was_reported(cli, save):
    def turn(number, tokens, **fields):
        reply = {"id": f"resp_{number}", "usage": {"input_tokens": tokens}}
        return interaction(RESPONSES, {"model": "gpt-4o", "input": " word" * 93 * number, **fields}, reply)

    save("in.har", har(turn(1, 100), turn(2, 100_000, previous_response_id="resp_1")))
    run = cli("count", "in.har", "--json", "--max-utilization", "50%")
    assert (run.code, run.tokens) == (1, [100, 100_000])
    assert [note["code"] for note in run.lines[1]["notes"]] == ["as_reported"]
    assert "room for 0 more turns" in cli("count", "in.har").out
    # For another model only the new messages can be counted, and they say nothing of the room that is left.
    assert "more turn" not in cli("count", "in.har", "--offline", "-m", "gpt-5.4-mini").out


@pytest.mark.parametrize(
    "text", [har(interaction()) * 2, "---\n".join([cassette(interaction())] * 2)], ids=range(2)
)
def test_every_recording_in_a_file_is_counted(cli, save, text):
    assert [line["input"] for line in cli("count", save("in", text), "--json").lines] == ["in#1", "in#2"]
