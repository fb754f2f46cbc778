"""Logs written for the tests, in the shapes that the agents write. Real ones are read in place."""

import json
import statistics
from datetime import UTC, datetime

import pytest

from tests.recordings import FOLDER
from tokenport import InputError, get_model
from tokenport.cli import main
from tokenport.recordings import Listener, audit, compare, read_calls

USAGE = {"input_tokens": 5, "cache_read_input_tokens": 9_000, "output_tokens": 40}


def line(kind, uuid, parent, **fields):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", **fields}


def user(uuid, parent, content=None, **fields):
    return line("user", uuid, parent, message={"role": "user", "content": content or uuid}, **fields)


def assistant(uuid, parent, block=None, id=None, usage=USAGE, **fields):
    content = [block or {"type": "text", "text": uuid}]
    message = {"id": id or uuid, "model": "claude-haiku-4-5", "content": content, "usage": usage}
    return line("assistant", uuid, parent, message=message, **fields)


def use(id):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {}}


def result(id):
    return [{"type": "tool_result", "tool_use_id": id, "content": "done"}]


@pytest.fixture
def read(tmp_path):
    def read(*lines, end=b"", name="log.jsonl", whole_folder=False):
        text = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in lines)
        (tmp_path / name).write_bytes(text.encode() + end)
        listener = Listener()
        return list(
            read_calls(tmp_path if whole_folder else tmp_path / name, listener=listener)
        ), listener.skipped

    return read


def texts(call):
    return [message.text for message in call.request.messages]


def test_a_reply_on_several_lines_is_one_call_and_its_results_are_one_message(read):
    (first, second), skipped = read(
        user("ask", None, timestamp="2026-01-02T03:04:05Z"),
        assistant("a", "ask", use("x"), id="m", usage=USAGE | {"output_tokens": 1}),
        assistant("b", "a", use("y"), id="m"),
        user("y", "b", result("y")),
        user("x", "a", result("x")),  # parallel results hang from their own calls
        line("attachment", "note", "x", attachment={"type": "queued_command", "prompt": "Also this."}),
        assistant("end", "note", usage=USAGE | {"input_tokens": 99}),
    )
    asked, reply, results = second.request.messages
    assert (first.usage.output_tokens, first.time, skipped) == (40, datetime(2026, 1, 2, 3, 4, 5, 0, UTC), {})
    assert asked is first.request.messages[0]
    assert reply is first.reply
    assert ([each.call_id for each in results.tool_results], results.text) == (["x", "y"], "Also this.")
    assert first.unlogged_tokens == second.unlogged_tokens == 9_005 - first.count


def test_a_branch_and_a_sub_agent_have_their_own_histories(read):
    calls, _ = read(
        user("u1", None),
        assistant("a1", "u1"),
        user("task", None, isSidechain=True),
        user("u2", "a1"),
        assistant("sub", "task", isSidechain=True),
        assistant("a2", "u2"),
        user("again", "a1"),
        assistant("a3", "again"),
    )
    assert list(map(texts, calls)) == [["u1"], ["task"], ["u1", "a1", "u2"], ["u1", "a1", "again"]]
    assert [call.conversation == calls[0].conversation for call in calls] == [True, False, True, True]


@pytest.mark.parametrize(
    ("kept", "expected"),
    [({}, ["summarynext"]), ({"headUuid": "a2", "tailUuid": "a2"}, ["summary", "a2", "next"])],
)
def test_a_compaction_starts_the_history_again(read, kept, expected):
    metadata = {"preservedSegment": kept | {"anchorUuid": "summary"}} if kept else {}
    start = [user("u1", None), assistant("a1", "u1"), user("u2", "a1"), assistant("a2", "u2")]
    calls, skipped = read(
        *start,
        *start,  # which some versions write again
        line("system", "cut", None, subtype="compact_boundary", compactMetadata=metadata),
        user("summary", "cut", isCompactSummary=True),
        user("next", "summary"),
        assistant("a3", "next"),
    )
    assert (len(calls), texts(calls[-1]), skipped) == (3, expected, {})
    assert calls[-1].conversation == calls[0].conversation


def test_a_resumed_sessions_copy_of_earlier_calls_is_history_and_no_new_call(read):
    start = [user("u1", None), assistant("a1", "u1")]
    read(*start, name="1.jsonl")
    calls, skipped = read(*start, user("u2", "a1"), assistant("a2", "u2"), name="2.jsonl", whole_folder=True)
    assert (list(map(texts, calls)), skipped) == ([["u1"], ["u1", "a1", "u2"]], {"repeated": 1})


def test_a_reminder_is_taken_as_it_was_rendered(read):
    attachment, rendered = {"type": "queued_command", "prompt": "Go."}, [{"content": "<note>Go.</note>"}]
    (call,), _ = read(
        line("attachment", "u", None, attachment=attachment, rendered=rendered), assistant("a", "u")
    )
    assert texts(call) == ["<note>Go.</note>"]


def test_results_that_were_cleared_are_no_longer_sent(read):
    cleared = {"subtype": "microcompact_boundary", "microcompactMetadata": {"compactedToolIds": ["x"]}}
    zeroed = dict.fromkeys(USAGE, 0) | {"iterations": [USAGE]}
    (_, before, after), _ = read(
        user("u", None),
        assistant("a", "u", use("x")),
        user("x", "a", result("x")),
        assistant("b", "x"),
        line("system", "cut", "b", **cleared),
        user("next", "cut"),
        assistant("c", "next", usage=zeroed),
    )
    sent = [call.request.messages[2].tool_results[0].content[0].text for call in (before, after)]
    assert (sent, after.usage.input_tokens) == (["done", "[Old tool result content cleared]"], 9_005)


def test_unknown_lines_are_counted_and_a_log_may_end_within_a_character(read):
    synthetic = line("assistant", "oops", "new", message={"model": "<synthetic>", "content": "API Error"})
    (call,), skipped = read(
        {"type": "of-a-later-version"},
        user("u1", None, "Grüße"),
        line("hologram", "new", "u1"),
        [1],
        synthetic,
        assistant("a1", "oops"),
        end='{"type": "user", "text": "€'.encode()[:-1],
    )
    assert (texts(call), skipped) == (["Grüße"], {"unknown_line": 4})


def test_a_reply_that_cannot_be_read_is_still_billed(read):
    (call,), skipped = read(user("u", None), assistant("a", "u", {"type": "tool_use"}))
    assert (call.usage.output_tokens, skipped) == (40, {"unknown_line": 1})


def test_the_recorded_models_range_holds_what_the_log_lacks_later_on(read, tmp_path):
    grown = USAGE | {"input_tokens": 5_000}
    read(user("u", None), assistant("a", "u"), user("v", "a"), assistant("b", "v", usage=grown))
    found = compare(tmp_path, ["claude-haiku-4-5"])
    assert found.models[0].input_tokens < found.recorded.input_tokens <= found.models[0].input_high


def test_a_log_may_be_saved_as_one_list(read):
    (call,), skipped = read([user("u", None), assistant("a", "u")], name="log.json")
    assert (texts(call), skipped) == (["u"], {})


def test_a_file_of_another_kind_gets_one_error(read):
    with pytest.raises(InputError, match=r"log.jsonl:1: .*nor can the next 49 lines"):
        read(*[{"event": "click"}] * 50)


def test_a_log_cannot_judge_a_count(read, tmp_path):
    read(user("u1", None), assistant("a1", "u1"))
    assert audit(tmp_path).skipped == {"unlogged": 1}


def codex(kind, **payload):
    return {"timestamp": "2026-01-02T03:04:05Z", "type": kind, "payload": payload}


def said(role, text):
    content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
    return codex("response_item", type="message", role=role, content=content)


def billed(total):
    usage = {"input_tokens": 5_000, "cached_input_tokens": 4_096, "output_tokens": 9}
    info = {"last_token_usage": usage, "total_token_usage": {"total_tokens": total}}
    return codex("event_msg", type="token_count", info=info)


def turn(number):
    started = codex("event_msg", type="task_started")
    return (
        started,
        said("user", f"u{number}"),
        said("assistant", f"a{number}"),
        billed(number),
        billed(number),
    )


META = codex("session_meta", id="s", base_instructions={"text": "Be good."})
START = META, codex("turn_context", model="gpt-5.4")
CALL = codex("response_item", type="function_call", name="run", arguments="{}", call_id="c")
OUTPUT = codex("response_item", type="function_call_output", call_id="c", output="x" * 90_000)
STEP = CALL, codex("response_item", type="function_call_output", output="Done.")


@pytest.mark.parametrize(
    "step",
    [(CALL, billed(1), OUTPUT), (CALL, OUTPUT, billed(1)), (billed(1), CALL, OUTPUT, START[1], billed(1))],
)
def test_codexs_usage_finds_its_reply_wherever_a_version_puts_it(read, step):
    (first, second), skipped = read(*START, said("user", "u1"), *step, said("assistant", "a"), billed(2))
    _, reply, output = second.request.messages
    assert (texts(first), first.reply.tool_calls[0].name, reply, skipped) == (["u1"], "run", first.reply, {})
    assert (first.request.system[0].text, first.usage.cache_read_tokens) == ("Be good.", 4_096)
    assert len(output.tool_results[0].content[0].text) == 48_001


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (codex("event_msg", type="thread_rolled_back", num_turns=1), ["u1", "a1", "u3"]),
        (codex("compacted", message="summary"), ["u1", "u2", "summary", "u3"]),
        (codex("compacted", replacement_history=[said("user", "kept")["payload"]]), ["kept", "u3"]),
    ],
)
def test_codex_rolls_back_and_compacts(read, event, expected):
    calls, _ = read(*START, *turn(1), *turn(2), event, *turn(3))
    assert (len(calls), texts(calls[-1])) == (3, expected)


def test_a_codex_sub_agents_copy_of_its_parents_log_is_not_billed_again(read):
    read(*START, *turn(1), name="1.jsonl")
    child = codex("session_meta", id="child", forked_from_id="s")
    calls, skipped = read(child, *START, *turn(1), *turn(2), name="2.jsonl", whole_folder=True)
    assert ([call.conversation for call in calls], skipped) == (["s", "child"], {"repeated": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "number"),
    [("claude-code-1", 24), ("claude-code-2-long", 91), ("codex-short", 9), ("codex-compacted", 266)],
)
def test_a_real_logs_requests_grow_as_its_usage_does(name, number):
    if not (path := FOLDER.parent / "long-runs" / "logs" / f"{name}.jsonl").exists():
        pytest.skip("the real logs are not here")
    calls = list(read_calls(path))
    errors = [abs((call.count + call.unlogged_tokens) / call.usage.input_tokens - 1) for call in calls]
    assert len(calls) == number
    assert statistics.median(errors) < 0.05


def test_codexs_unknown_lines_and_items_are_counted(read):
    others = codex("hologram"), codex("response_item", type="hologram"), said("developer", "Mind.")
    (call,), skipped = read(*START, *others, *turn(1))
    assert (texts(call), skipped) == (["Mind.", "u1"], {"unknown_line": 2})


def test_codexs_patches_are_calls_that_any_model_can_take(read):
    patch = codex(
        "response_item", type="custom_tool_call", call_id="p", name="apply_patch", input="*** Begin"
    )
    done = codex("response_item", type="custom_tool_call_output", call_id="p", output="Done.")
    (_, call), _ = read(*START, said("user", "u"), patch, billed(1), done, said("assistant", "a"), billed(2))
    body = json.dumps(get_model("gemini-3.8-flash").render(call.request).body)
    assert ("*** Begin" in body, "Done." in body) == (True, True)


def test_a_copy_is_known_by_any_line_of_descent_and_a_like_session_is_no_copy(read):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "s"}}}
    read(*START, *turn(1), name="1.jsonl")
    read(codex("session_meta", id="child", source=source), START[1], *turn(1), *turn(2), name="2.jsonl")
    fork = codex("session_meta", id="grandchild", forked_from_id="child")
    read(fork, START[1], *turn(1), *turn(2), *turn(3), name="3.jsonl")
    other = codex("session_meta", id="other")
    calls, skipped = read(other, START[1], *turn(1), name="4.jsonl", whole_folder=True)
    assert [call.conversation for call in calls] == ["s", "child", "grandchild", "other"]
    assert skipped == {"repeated": 3}


def recorded(tokens):
    usage = {"input_tokens": tokens, "cached_input_tokens": 4_096, "output_tokens": 9}
    return codex("token_usage_record", response_id=f"resp_{tokens}", usage=usage)


@pytest.mark.parametrize(
    "usage",
    [
        (recorded(5_000), billed(1)),
        (billed(1), recorded(5_000)),
        (recorded(5_000),),
        (recorded(5_000), START[1], billed(1)),
    ],
)
def test_codexs_two_lines_of_usage_are_one_call_and_a_compaction_is_billed(read, usage):
    task = codex("response_item", type="agent_message", content=[{"type": "input_text", "text": "task"}])
    step = CALL, *usage, OUTPUT, said("assistant", "a"), recorded(6_000)
    calls, skipped = read(*START, task, *step, recorded(7_000), codex("compacted", message="summary"))
    assert ([call.usage.input_tokens for call in calls], skipped) == ([5_000, 6_000, 7_000], {})
    assert list(map(texts, calls)) == [["task"], ["task", "", ""], ["task", "", "", "a"]]


def test_count_folds_a_long_log_and_finds_what_whole_requests_give(read, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tokenport.recordings.windows._MOST_COUNTED", 8)
    monkeypatch.setattr("tokenport.recordings.windows._LEFT_UNFOLDED", 4)
    thought = codex("response_item", type="reasoning", summary=[], encrypted_content="x" * 2_000)
    lines = [said("user", "u")]
    for number in range(1, 25):
        call, output = ({**each, "payload": each["payload"] | {"call_id": str(number)}} for each in STEP)
        lines += [thought, call, billed(number), output, *[said("user", "More.")] * (number % 10 == 0)]
    calls, _ = read(*START, *lines)

    assert main(["count", str(tmp_path / "log.jsonl"), "--json"]) == 0

    counted = [json.loads(each)["input_tokens"] for each in capsys.readouterr().out.splitlines()]
    assert counted == pytest.approx([call.count + call.unlogged_tokens for call in calls], abs=5)


def test_codexs_figures_may_be_written_with_a_point(read):
    info = {"last_token_usage": {"input_tokens": 5_000.0, "output_tokens": 9.0}}
    bill = codex("event_msg", type="token_count", info=info)
    (call,), skipped = read(*START, said("user", "u"), said("assistant", "a"), bill)
    assert (call.input_tokens, call.usage.output_tokens, skipped) == (5_000, 9, {})
