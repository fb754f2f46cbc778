import base64
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests import recordings
from tests.core.cli.tapes import BODY, CHAT, MESSAGES, cassette, har, interaction, sse, turns
from tests.recordings import FORMATS, exchanges, needs_exchanges, needs_more_recordings
from tokenport import Limits, Message, Model, Request, Usage, formats, get_model
from tokenport.adapter import OPENAI_CHAT, Format
from tokenport.recordings import calls
from tokenport.recordings.calls import OFFLINE
from tokenport.recordings.http import Frame, encode_frames
from tokenport_hosts.ollama import write_request

RESPONSES = "https://api.openai.com/v1/responses"
GATEWAY = "https://gateway.example.com/v1/chat/completions"
GROQ = "https://api.groq.com/openai/v1/chat/completions"
BEDROCK = (
    "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0"
)
VERTEX = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers"
CLAUDE = {"anthropic_version": "1", "max_tokens": 9, "messages": MESSAGES}
USAGE = {"input_tokens": 30, "cache_read_input_tokens": 7, "output_tokens": 1}
EVENTS = [
    {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": USAGE}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]


def row(tokens, **fields):
    return {"api": "openai-chat", "model": "gpt-4o", "request": BODY, "input_tokens": tokens} | fields


def packed(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


def chunks(events):
    payloads = [json.dumps({"bytes": packed(event)}).encode() for event in events]
    return encode_frames(Frame({":event-type": "chunk"}, payload) for payload in payloads)


@pytest.fixture
def audit(cli):
    def audit(*arguments):
        run = cli("audit", "--json", *arguments)
        assert run.code == 0
        assert run.err.startswith("exported: ") if "--export" in arguments else not run.err
        return json.loads(run.out)

    return audit


def test_errors_are_measured_against_the_recorded_counts(audit, save):
    report = audit(save("rows.jsonl", row(100), row(80), row(125.0), row(100)))
    figures = {"mean_error": 0.1125, "median_error": 0.1, "p95_error": 0.25, "bias": 0.0125, "in_range": 0.5}
    assert report["overall"] == pytest.approx({"requests": 4, **figures})
    for key, group in (("by_format", "openai-chat"), ("by_model", "gpt-4o"), ("by_content", "text")):
        assert report[key] == {group: report["overall"]}
    assert [(each["place"], each["error"]) for each in report["worst"]] == [
        ("rows.jsonl:2", 0.25),
        ("rows.jsonl:3", -0.2),
    ]


@pytest.mark.parametrize("columns", ["40", "120"])
def test_the_report_ends_with_the_result(cli, save, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    out = cli("audit", save("rows.jsonl", row(80), row(0), row(9, model="mine"))).out
    assert max(map(len, out.splitlines())) <= int(columns)
    for part in ("By model", "By format", "By content", "Heuristic", "rows.jsonl:1", "+25.0%", "Skipped"):
        assert part in out
    assert " ".join(out.split()).endswith("1 request: mean error 25.00%, median 25.00%, 0.0% in range")


@pytest.mark.parametrize(("limit", "code"), [("12.5", 0), ("13%", 0), ("12%", 1), ("0.2", 1)])
def test_max_error_gates_on_the_mean_without_heuristic_rows(cli, save, limit, code):
    run = cli("audit", save("rows.jsonl", row(100), row(80), row(1, model="mine")), "--max-error", limit)
    assert run.code == code
    assert ("the mean error is 12.50%" in run.err) == bool(code)


def test_heuristic_rows_alone_cannot_pass_a_gate(cli, audit, save):
    report = audit(save("rows.jsonl", row(100, model="mine")))
    assert (report["overall"], list(report["heuristic"])) == (None, ["mine"])
    assert cli("audit", "rows.jsonl", "--max-error", "99").code == 2


def test_a_bad_row_is_reported_and_the_rest_are_judged(cli, save):
    run = cli("audit", "--json", save("rows.jsonl", row(100), row(None), row(100, api="soap"), "{"))
    assert (run.code, json.loads(run.out)["overall"]["requests"]) == (2, 1)
    assert [line.split(": ")[1] for line in run.err.splitlines()] == [
        "rows.jsonl:2",
        "rows.jsonl:3",
        "rows.jsonl",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recorded", "format_name", "model"),
    [
        (interaction(reply=gzip.compress(b'{"usage": {"prompt_tokens": 37}}')), "openai-chat", "gpt-4o"),
        (
            interaction("https://x.openai.azure.com/openai/deployments/prod/chat/completions?api-version=1"),
            "openai-chat",
            "gpt-4o",
        ),
        (
            interaction(f"{BEDROCK}/invoke", CLAUDE, {"usage": USAGE}),
            "anthropic-messages",
            "claude-haiku-4-5",
        ),
        (
            interaction(f"{BEDROCK}/invoke-with-response-stream", CLAUDE, chunks(EVENTS)),
            "anthropic-messages",
            "claude-haiku-4-5",
        ),
        (
            interaction(
                f"{BEDROCK}/count-tokens",
                {"input": {"invokeModel": {"body": packed(CLAUDE)}}},
                {"inputTokens": 37},
            ),
            "anthropic-messages",
            "claude-haiku-4-5",
        ),
        (
            interaction(f"{VERTEX}/anthropic/models/claude-haiku-4-5:streamRawPredict", CLAUDE, sse(EVENTS)),
            "anthropic-messages",
            "claude-haiku-4-5",
        ),
        (
            interaction(
                f"{VERTEX}/google/models/gemini-2.5-pro:countTokens", {"contents": "Hi"}, {"totalTokens": 37}
            ),
            "gemini",
            "gemini-2.5-pro",
        ),
    ],
)
def test_format_model_and_count_are_worked_out_from_the_exchange(audit, save, recorded, format_name, model):
    (judged,) = audit(save("tape.yaml.gz", gzip.compress(cassette(recorded).encode())))["worst"]
    assert (judged["format"], judged["model"], judged["recorded"]) == (format_name, model, 37)


def test_the_host_decides_the_platform_and_an_id_is_not_rerouted(audit, save):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = [{"functionDeclarations": [{"name": "weather", "description": "Get it.", "parameters": schema}]}]
    body = {"contents": "Hi", "tools": tools}
    hosts = {"gemini": "https://generativelanguage.googleapis.com/v1beta", "vertex": f"{VERTEX}/google"}
    counted = {}
    for adapter, host in hosts.items():
        tape = cassette(interaction(f"{host}/models/gemini-2.5-pro:countTokens", body, {"totalTokens": 1}))
        counted[adapter] = audit(save("tape.yaml", tape))["worst"][0]["counted"]
        then = get_model(f"{adapter}:gemini-2.5-pro", base_model="gemini-2.5-pro", counting=OFFLINE)
        assert counted[adapter] == then.count_tokens(body)
    assert counted["gemini"] != counted["vertex"]


def responses(**fields):
    reply = {"output": [], "usage": {"input_tokens": 9, "output_tokens": 1}}
    return interaction(RESPONSES, {"model": "gpt-5", "input": "Hi"} | fields, reply)


REMOTE_IMAGE = {"type": "input_image", "image_url": "https://example.com/a.png"}


@pytest.mark.parametrize(
    ("tape", "reason"),
    [
        (cassette(interaction(status=429)), "error"),
        (
            cassette(interaction(f"{BEDROCK}/invoke-with-response-stream", CLAUDE, chunks(EVENTS[:1]))),
            "error",
        ),
        (cassette(interaction(reply={"choices": []})), "no_usage"),
        (cassette(interaction("http://127.0.0.1:8080/v1/chat/completions")), "not_provider"),
        (cassette(interaction(), recorded_against="stand-in: behind a proxy"), "not_provider"),
        (cassette(interaction("https://gateway.example.com/v1/chat/completions")), "other_host"),
        (cassette(interaction("https://api.openai.com/v1/embeddings")), "embedding"),
        (cassette(interaction(f"{BEDROCK}/invoke", {"prompt": "Hi"})), "other_call"),
        (cassette(interaction(body={"model": "gpt-4o", "messages": 3})), "unreadable"),
        (cassette(responses(tools=[{"type": "web_search"}])), "server_tools"),
        (cassette(responses(previous_response_id="resp_1")), "server_state"),
        (cassette(responses(input=[{"role": "user", "content": [REMOTE_IMAGE]}])), "remote_file"),
        ("name: a workflow", "other_file"),
        ("name: {{ a template }}: [", "other_file"),
        ("on: pull_request", "other_file"),
        ("interactions: [{request: {method: /a.B/Get}, response: {code: OK}}]", "other_protocol"),
        ("interactions: [{request: {raw: AA==}, response: {raw: AA==}}]", "other_protocol"),
        ("interactions: [{direction: sent, data: {type: session.update}}]", "other_protocol"),
        ("{version: 1, interactions: [], ws_interactions: [{uri: 'wss://a.example'}]}", "other_protocol"),
        (har(interaction("wss://api.openai.com/v1/realtime", status=101, method="GET")), "other_protocol"),
        (har(interaction(reply="", status=0)), "error"),
        (har(interaction(reply="")), "no_usage"),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_what_cannot_be_judged_is_skipped_with_its_reason_and_is_no_pass(cli, audit, save, tape, reason):
    save("tapes/skipped.yaml", tape)
    assert cli("audit", "tapes").error.startswith("nothing to judge: 1 skipped: ")
    save("tapes/good.yaml", cassette(interaction(), recorded_against="provider"))
    report = audit("tapes")
    assert (report["overall"]["requests"], report["skipped"]) == (1, {reason: 1})


def test_a_named_file_must_be_a_cassette_or_rows(cli, save):
    assert "not a cassette" in cli("audit", save("other.yaml", "name: a workflow")).error
    assert "not a row of counts" in cli("audit", save("batch.jsonl", BODY)).error


def test_a_har_file_is_read_without_the_testing_extra(audit, save, monkeypatch):
    save("session.har", har(interaction("https://example.com/app.js", method="GET"), interaction()))
    monkeypatch.setitem(sys.modules, "yaml", None)
    report = audit("session.har")
    assert (report["worst"][0]["place"], report["skipped"]) == ("session.har#2", {"other_call": 1})


@pytest.mark.slow
def test_a_known_host_s_call_is_counted_as_on_that_host(audit, save):
    body = BODY | {"model": "llama-3.3-70b-versatile"}
    (judged,) = audit(save("tape.yaml", cassette(interaction(GROQ, body, {"usage": {"prompt_tokens": 37}}))))[
        "worst"
    ]
    on_groq = get_model("groq:llama-3.3-70b-versatile", counting=OFFLINE)
    assert (judged["host"], judged["counted"]) == ("groq", on_groq.count_tokens(body))


@pytest.mark.slow
def test_a_call_to_ollama_s_own_api_is_judged_wherever_it_runs(audit, save):
    called = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"at": "sky"}'}}
    messages = [
        *MESSAGES,
        {"role": "assistant", "content": "", "tool_calls": [called]},
        {"role": "tool", "tool_call_id": "c1", "content": "Blue"},
    ]
    body = write_request({"model": "qwen3", "messages": messages}, num_ctx=4096)
    lines = '{"message": {"content": "Hi"}}\n{"done": true, "prompt_eval_count": 37}\n'
    tape = cassette(
        interaction("http://localhost:11434/api/chat", body, lines), recorded_against="local-server"
    )
    (judged,) = audit(save("tape.yaml", tape))["worst"]
    counted = get_model("ollama:qwen3", counting=OFFLINE).count_tokens(messages)
    assert (judged["host"], judged["recorded"], judged["counted"]) == ("ollama", 37, counted)


def test_the_named_model_stands_for_the_rest_but_never_for_a_stand_in(audit, save):
    house, reply = BODY | {"model": "house"}, {"usage": {"prompt_tokens": 37}}
    local = "http://127.0.0.1:8080/v1/chat/completions"
    rest = [interaction(url, house, reply) for url in (GATEWAY, local, CHAT)]
    save("tapes/a.yaml", cassette(interaction(), *rest))
    save("tapes/b.yaml", cassette(interaction(local, house, reply), recorded_against="stand-in"))
    report = audit("tapes", "-m", "gpt-4.1")
    assert {name: each["requests"] for name, each in report["by_model"].items()} == {
        "gpt-4.1": 3,
        "gpt-4o": 1,
    }
    assert report["skipped"] == {"not_provider": 1}


def test_an_adapter_s_name_alone_keeps_each_call_s_own_model(audit, save):
    report = audit(save("tape.yaml", cassette(interaction(GATEWAY))), "-m", "azure")
    assert (list(report["by_model"]), list(report["by_host"])) == (["gpt-4o"], ["azure"])


class Lines(Format):
    name = "acme-lines"

    def read_request(self, body):
        return Request([Message("user", line) for line in body["lines"]])

    def write_request(self, request, target):
        return {"lines": [message.text for message in request.messages]}

    def read_usage(self, body):
        return Usage(input_tokens=body["read"])


@pytest.mark.parametrize(
    ("format", "recorded"),
    [
        (OPENAI_CHAT, interaction(GATEWAY, BODY | {"model": "a1"}, {"usage": {"prompt_tokens": 37}})),
        (Lines(), interaction("https://api.acme.com/go", {"model": "a1", "lines": ["Hi"]}, {"read": 37})),
    ],
    ids=["known by its model", "known by its name"],
)
def test_calls_to_an_installed_adapter_are_judged_by_it(audit, save, monkeypatch, format, recorded):
    acme = type("Acme", (Model,), {"format": format, "family": "generic", "catalog": {"a1": Limits(9_000)}})
    monkeypatch.setitem(calls.plugins(), "acme", acme)
    monkeypatch.setattr(calls, "get_model", lambda name, **options: acme(name.partition(":")[2], **options))
    report = audit(save("tape.yaml", cassette(recorded)), "--export", "rows.jsonl")
    assert list(report["heuristic"] | report["by_model"]) == ["a1"]
    assert json.loads(Path("rows.jsonl").read_text())["host"] == "acme"
    assert audit("rows.jsonl")["heuristic"] == report["heuristic"]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_an_export_is_a_folder_of_recordings_that_gives_the_same_figures(audit, save):
    hosted = interaction(f"{BEDROCK}/invoke-with-response-stream", CLAUDE, chunks(EVENTS))
    save("app/tests/tape.yaml", cassette(*turns(2), hosted, interaction(status=429)))
    for command in ("init -q", "remote add origin https://me:secret@example.com/ada/app.git"):
        subprocess.run(["git", *command.split()], cwd="app", check=True)
    report = audit("app", "--export", "out")
    assert sorted(path.stem for path in Path("out/counts").iterdir()) == sorted([*formats.FORMATS, "hosted"])
    first, second = lines_of("out/counts/openai-chat.jsonl")
    assert second.pop("export_digest")
    assert second == {
        "id": second["id"],
        "api": "openai-chat",
        "backend": None,
        "model": "gpt-4o",
        "served_model": "gpt-4o-2024-08-06",
        "request": json.loads(turns(2)[1]["request"]["body"]),
        "betas": None,
        "input_tokens": 300,
        "truth": "usage",
        "tags": ["multi_turn", "text"],
        "caveats": ["unverified"],
        "source": {"repo": "ada/app", "commit": None, "path": "tests/tape.yaml", "index": 1},
    }
    assert [(each["host"], each["input_tokens"]) for each in lines_of("out/counts/hosted.jsonl")] == [
        ("bedrock-invoke", 37)
    ]
    (conversation,) = lines_of("out/conversations.jsonl")
    assert [(call["id"], call["usage"]["prompt_tokens"]) for call in conversation["calls"]] == [
        (first["id"], 100),
        (second["id"], 300),
    ]
    assert audit("out")["by_model"] == report["by_model"]


def test_a_call_that_was_recorded_twice_is_exported_once(audit, save):
    audit(save("tape.yaml", cassette(interaction(), interaction())), "--export", "rows.jsonl")
    assert len(lines_of("rows.jsonl")) == 1


@pytest.mark.parametrize(("read", "written"), [("old", "old"), ("old/counts/a.jsonl",) * 2, (".", "old")])
def test_an_export_never_replaces_what_it_reads(cli, save, read, written):
    save("old/counts/a.jsonl", row(100), row(0))
    assert "both read" in cli("audit", read, "--export", written).error
    assert len(lines_of("old/counts/a.jsonl")) == 2


def tape_of(recorded):
    return cassette(
        *(
            interaction(
                each["url"],
                each["request_body"],
                each.get("response_body") or base64.b64decode(each.get("response_body_base64") or ""),
                each["status"],
                each["method"],
            )
            for each in recorded
        )
    )


@pytest.mark.slow
@needs_exchanges
@pytest.mark.parametrize("format_name", FORMATS)
def test_real_exchanges_are_judged_or_rightly_skipped(audit, save, format_name):
    recorded = [each for each in exchanges(format_name) if each["kind"] != "model_list"]
    report = audit(save("tape.yaml", tape_of(recorded)))
    assert report["skipped"].keys() <= {"error", "other_call", "server_tools", "server_state", "remote_file"}
    failures = sum(each["status"] != 200 and each["method"] == "POST" for each in recorded)
    assert report["skipped"]["error"] == failures
    assert report["overall"]["requests"] > len(recorded) / 2
    assert report["overall"]["median_error"] < 0.05


@pytest.mark.slow
@needs_more_recordings
@needs_exchanges
def test_real_calls_to_other_hosts_are_judged_and_exported_under_their_host(audit, save):
    recorded = lines_of(recordings.MORE / "exchanges" / "hosted.jsonl")
    report = audit(save("tape.yaml", tape_of(recorded)), "--export", "rows.jsonl")
    assert "other_host" not in report["skipped"]
    assert report["overall"]["requests"] > 0.8 * sum(each["status"] == 200 for each in recorded)
    for exported in lines_of("rows.jsonl"):
        assert exported["host"] == recorded[exported["source"]["index"]]["host"].removesuffix("-cloud")


def test_a_trace_of_go_s_httprr_is_read_by_its_lengths(cli, audit, save):
    reply = json.dumps({"usage": {"prompt_tokens": 37}})
    asked = f"POST {CHAT} HTTP/1.1\r\nHost: api.openai.com\r\n\r\n{json.dumps(BODY)}"
    whole = f"HTTP/2.0 200 OK\r\nContent-Length: 1\r\n\r\n{reply}"
    chunked = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{len(reply):x}\r\n{reply}\r\n0\r\n\r\n"
    trace = "httprr trace v1\n" + "".join(
        f"{len(asked)} {len(each)}\n{asked}{each}" for each in (whole, chunked)
    )
    save("go/call.httprr", trace)
    assert [(each["counted"], each["recorded"]) for each in audit("go")["worst"]] == [(100, 37)] * 2
    assert "cut short" in cli("audit", save("cut.httprr", trace[:-9])).error
    for command in ("audit", "count"):
        assert "line ends were changed" in cli(command, save("dos.httprr", trace.replace("\n", "\r\n"))).error
