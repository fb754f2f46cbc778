"""`tokenport calibrate`, on a made-up model: GPT-4o with a longer frame, and a prompt for its tools."""

import io
import json
from pathlib import Path

import pytest

from tests.core.cli import tapes
from tokenport import AuthenticationError, InvalidRequestError, Request, UnsupportedError, get_model
from tokenport.counting import regression as search
from tokenport.recordings.calibrating import probe_requests
from tokenport_openai import OpenAIChatModel

NAME, OUTPUT = "openai-chat:house-model", "house.json"
CALIBRATE = ("calibrate", "-m", NAME, "-o", OUTPUT)
GPT = get_model("openai-chat:gpt-4o")
PROBES = probe_requests()
PLAIN = [Request("A secret plan, step " + "one more " * number) for number in range(5)]


def size(request):
    request = GPT._own_counter.read(request)
    return int(GPT.count_tokens(request)) + 17 + 120 * bool(request.tools)


def body(request, model="house-model"):
    return GPT.render(request).body | {"model": model}


def rows(requests, model="house-model", **fields):
    return [
        {
            "api": "openai-chat",
            "model": model,
            "request": body(each, model),
            "input_tokens": size(each),
            **fields,
        }
        for each in requests
    ]


def written():
    return json.loads(Path(OUTPUT).read_text())


@pytest.fixture(autouse=True)
def few_candidates(request, monkeypatch):
    """Loading every vocabulary takes seconds, so only the slow tests search among them all."""
    if not request.node.get_closest_marker("slow"):
        only = {"gpt-4o": search.FRAMINGS["gpt-4o"]}
        monkeypatch.setattr(search, "FRAMINGS", only)
        monkeypatch.setattr(search, "VOCABULARIES", ["o200k"])


@pytest.mark.parametrize("kind", ["rows", "cassette", "har"])
def test_any_recording_gives_a_file_that_counts_as_the_model_does(cli, save, kind):
    url = "https://llm.example.com/v1/chat/completions"
    calls = [tapes.interaction(url, body(each), {"usage": {"prompt_tokens": size(each)}}) for each in PLAIN]
    name, *contents = {
        "rows": ("rows.jsonl", *rows(PLAIN + PLAIN)),
        "cassette": ("tape.yaml", tapes.cassette(*calls)),
        "har": ("session.har", tapes.har(*calls)),
    }[kind]
    run = cli(*CALIBRATE, save(name, *contents))
    assert run.code == 0
    assert "Learned from 5 different requests" in run.out
    assert "a note: a system prompt, earlier replies, a started reply, tools," in run.out
    assert "20 varied requests are advised" in run.err
    assert ("5: the same as an earlier request" in run.err) == (kind == "rows")
    assert "not close" not in run.err
    assert "secret" not in Path(OUTPUT).read_text()
    counted = cli("count", save("a.txt", "Something else"), "-m", NAME, "--calibration", OUTPUT, "--json")
    assert counted.tokens == [size("Something else")]


def test_the_error_and_the_range_come_from_rows_that_were_left_out(cli, save):
    (odd,) = rows([Request("Hello", system="Be brief.")])
    odd["input_tokens"] *= 2  # a fit that saw this row would explain it by its system prompt
    (noisy,) = rows([Request("Goodbye")])
    noisy["input_tokens"] += 5
    run = cli(*CALIBRATE, save("rows.jsonl", odd, *rows(PLAIN), noisy))
    assert "worst 50.0%" in run.out
    count = get_model(NAME, calibration=OUTPUT).count_tokens("Goodbye")
    assert count == size("Goodbye")
    assert count.high >= noisy["input_tokens"]


def test_only_the_named_model_on_its_own_host_is_taken(cli, save):
    others = rows(PLAIN, "other-model", input_tokens=900) + rows(PLAIN, host="groq", input_tokens=700)
    run = cli("calibrate", save("rows.jsonl", *others, *rows(PLAIN)), "-m", "house-model", "-o", OUTPUT)
    assert "5: sent to another model" in run.err
    assert "5: sent through another API or host" in run.err
    assert written()["constants"]["request"] == size("a")


def test_two_models_behind_one_id_are_named_and_either_can_be_chosen(cli, save):
    old, new = rows(PLAIN, served_model="old", input_tokens=900), rows(PLAIN, served_model="new")
    run = cli(*CALIBRATE, save("rows.jsonl", *old, *new))
    assert "several models: old (5), new (5)" in run.err
    assert "the calibration is not close" in run.err
    run = cli("calibrate", "rows.jsonl", "-m", "openai-chat:new", "-o", OUTPUT)
    assert "several models" not in run.err
    assert written()["constants"]["request"] == size("a")


@pytest.mark.parametrize(
    ("lines", "arguments", "message"),
    [
        (rows(PLAIN[:2]), (), "too few different requests to calibrate from (2)"),
        (rows(PLAIN, "a") + rows(PLAIN, "b"), (), "recorded models: a (5), b (5)"),
        (rows(PLAIN, host="groq") + rows(PLAIN, host="xai"), (), "went to groq and xai"),
        (rows(PLAIN), ("-m", "anthropic:house-model"), "try -m openai-chat:house-model"),
        (rows(PLAIN, input_tokens=10**9), (), "the reported sizes cannot be those of these requests"),
        ([*rows(PLAIN), "{broken"], (), "rows.jsonl: line 6"),
        (rows(PLAIN), ("-o", "rows.jsonl"), "would be both read"),
        (rows(PLAIN), ("-o", "missing/house.json"), "not a folder that can be written to"),
    ],
)
def test_bad_input_writes_nothing(cli, save, tmp_path, lines, arguments, message):
    before = Path(save("rows.jsonl", *lines)).read_bytes()
    assert message in cli(*CALIBRATE, "rows.jsonl", *arguments).error
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"rows.jsonl": before}


def test_it_needs_something_to_calibrate_from(cli):
    assert "or --probe" in cli(*CALIBRATE).error


@pytest.fixture
def sent(monkeypatch):
    """The bodies that the model was sent. It refuses images."""
    bodies = []

    def send(model, body):
        bodies.append(body)
        if "image_url" in json.dumps(body):
            raise InvalidRequestError("no images")
        choice = {"message": {"role": "assistant", "content": "a"}, "finish_reason": "length"}
        return {"choices": [choice], "usage": {"prompt_tokens": size(body), "completion_tokens": 1}}

    monkeypatch.delenv("TOKENPORT_OFFLINE", raising=False)
    monkeypatch.setattr(OpenAIChatModel, "create_client", lambda model: None)
    monkeypatch.setattr(OpenAIChatModel, "send", send)
    return bodies


def typed(monkeypatch, answer, *, terminal=True):
    monkeypatch.setattr("sys.stdin", stdin := io.StringIO(answer))
    stdin.isatty = lambda: terminal


@pytest.mark.parametrize(
    ("answer", "terminal", "message"),
    [("y\n", False, "add --yes"), ("\n", True, "nothing was sent"), ("", True, "nothing was sent")],
)
def test_a_probe_says_how_many_and_sends_none_unless_agreed(
    cli, sent, monkeypatch, answer, terminal, message
):
    typed(monkeypatch, answer, terminal=terminal)
    run = cli(*CALIBRATE, "--probe")
    assert (run.code, sent) == (2, [])
    assert f"{len(PROBES)} requests" in run.err
    assert message in run.err


def test_a_probe_obeys_the_offline_switch(cli, sent, monkeypatch):
    monkeypatch.setenv("TOKENPORT_OFFLINE", "1")
    assert "TOKENPORT_OFFLINE" in cli(*CALIBRATE, "--probe", "--yes").error
    assert not sent


def test_a_probe_stops_at_a_wrong_key(cli, sent, monkeypatch):
    def refuse(model, body):
        sent.append(body)
        raise AuthenticationError("wrong key")

    monkeypatch.setattr(OpenAIChatModel, "send", refuse)
    assert "wrong key" in cli(*CALIBRATE, "--probe", "--yes").err
    assert len(sent) == 1


def test_a_probe_prefers_the_counter(cli, sent, monkeypatch):
    monkeypatch.setattr(OpenAIChatModel, "count_native", lambda model, body: size(body))
    assert cli(*CALIBRATE, "--probe", "--yes").code == 0
    assert (sent, written()["about"]["requests"]) == ([], len(PROBES))


@pytest.mark.slow
def test_replies_stand_in_for_a_missing_counter_and_the_search_finds_the_model(cli, sent, monkeypatch):
    def no_counter(model, body):
        raise UnsupportedError("no such endpoint")

    monkeypatch.setattr(OpenAIChatModel, "count_native", no_counter)
    typed(monkeypatch, "y\n")
    run = cli(*CALIBRATE, "--probe")
    assert "skipped: a small image: no images" in run.err
    assert {body.get("max_completion_tokens") or body["max_tokens"] for body in sent} == {1}
    assert (written()["framing"], written()["vocabulary"]) == ("gpt-4o", "o200k")
    request = json.loads((Path(__file__).parents[3] / "examples" / "agent_request.json").read_text("utf-8"))
    request = Request("What broke?", tools=GPT._own_counter.read(request).tools)
    assert get_model(NAME, calibration=OUTPUT, counting=["local"]).count_tokens(request) == size(request)
