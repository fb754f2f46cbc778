"""The spans are made by each framework's own tracing. The stand-in that answers counts with tokenport."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tokenport.recordings import Listener, audit, compare, read_calls

LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental,gen_ai_tool_definitions"}


@pytest.fixture
def trace(tmp_path):
    for module in ("opentelemetry.exporter.otlp.json.common", "pydantic_ai", "strands", "anthropic"):
        pytest.importorskip(module)

    def trace(name, **variables):
        command = [sys.executable, "-m", "tests.core.recordings.traced_agents", name]
        root, environment = Path(__file__).parents[3], os.environ | variables
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True)
        (path := tmp_path / "spans.json").write_bytes(done.stdout.splitlines()[-1])
        return path

    return trace


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "variables", "is_whole"),
    [("pydantic-ai", {}, True), ("strands", LATEST, True), ("strands", {}, False)],
)
def test_an_agents_spans_give_the_requests_that_it_sent(trace, tmp_path, name, variables, is_whole):
    calls = list(read_calls(path := trace(name, **variables)))
    assert [len(call.request.messages) for call in calls] == [1, 3, 5]
    assert calls[0].request.messages[0] is calls[2].request.messages[0]
    assert (calls[0].reply.tool_calls[0].arguments, calls[2].reply.text) == ({"day": 1}, "All is well.")
    for call in calls:
        assert (call.flaw, call.unlogged_tokens > 0) == (None if is_whole else "unlogged", not is_whole)
        assert call.count + call.unlogged_tokens == pytest.approx(call.usage.input_tokens, rel=0.01)
    found = compare(path, [calls[0].model(), "claude-haiku-4-5"])
    assert found.recorded.input_tokens == sum(call.usage.input_tokens for call in calls)
    assert found.models[0].input_tokens == pytest.approx(found.recorded.input_tokens, rel=0.02)
    assert (found.models[1].calls, found.models[1].losses, len(found.conversations)) == (3, [], 1)
    if is_whole:
        assert audit(path, export=tmp_path / "rows.jsonl").overall == audit(tmp_path / "rows.jsonl").overall


@pytest.mark.slow
def test_spans_without_content_still_give_each_calls_size(trace):
    calls = list(read_calls(path := trace("pydantic-ai-private")))
    sizes = [call.usage.input_tokens for call in calls]
    assert [call.count + call.unlogged_tokens for call in calls] == sizes
    assert compare(path, ["openai-chat:gpt-4o"]).models[0].input_tokens == pytest.approx(sum(sizes), rel=0.03)


@pytest.mark.slow
def test_a_call_that_a_framework_and_its_sdk_both_trace_is_one_call(trace):
    (call,) = read_calls(trace("pydantic-ai-on-anthropic"))
    assert (call.format, call.request.system[0].text) == ("anthropic-messages", "Be brief.")


@pytest.mark.slow
def test_anthropics_own_spans_lack_the_tools(trace):
    (call,) = read_calls(trace("anthropic", ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE="content"))
    assert (call.flaw, call.request.messages[2].tool_results[0].content[0].text) == (
        "unlogged",
        "Done.",
    )


def test_embeddings_failures_and_a_last_line_that_is_cut_short(tmp_path):
    def span(operation, **fields):
        attributes = {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-4o"}
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        spans = [{"traceId": "t", "spanId": operation, "attributes": pairs, **fields}]
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})

    path, listener = tmp_path / "spans.jsonl", Listener()
    path.write_text("\n".join([span("embeddings"), span("chat", status={"code": 2}), span("chat")[:50]]))
    assert [call.flaw for call in read_calls(path, listener=listener)] == ["error"]
    assert listener.skipped == {"embedding": 1, "unknown_line": 1}
