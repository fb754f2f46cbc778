"""What stays in place shows what matters, unaltered, and says where the rest is."""

import json
import random
import re

import pytest

from tests.core.context.histories import markers
from tokenport import ContextManager, Message, Offload, ToolCall, ToolResult
from tokenport.context.retrieval import split_lines
from tokenport.context.shortening import preview, recap
from tokenport.counting.text.vocabularies import O200K
from tokenport.testing import FakeModel

rng = random.Random(0)
ERROR = "10:13:20 ERROR refund failed: KeyError 'currency'"
LINES = [
    f"10:{n // 60:02}:{n % 60:02} INFO worker-{n % 8} served {rng.getrandbits(32):08x}" for n in range(900)
]
LOG = "\n".join([*LINES[:400], ERROR, *LINES[400:]])
ROWS = [{"id": n, "name": f"user{n}", "state": "paid", "ms": rng.randrange(10, 99)} for n in range(300)]
ROWS[120]["state"], ROWS[170]["ms"], ROWS[220]["retried"] = "declined", 90_000, True
BODY = "".join(f"    total += weigh(item, {n})\n" for n in range(40))
CODE = "import os\n" + "".join(f"def stage_{n}(item):\n{BODY}    raise ValueError('no')\n" for n in range(12))
DIFF = "".join(
    f"diff --git a/m{n}.py b/m{n}.py\n--- a/m{n}.py\n+++ b/m{n}.py\n@@ -1,40 +1,41 @@\n{BODY}+pass\n"
    for n in range(8)
)
WORDS = ["the", "tide", "error", "came", "slowly", "over", "grey", "stones", "and", "left", "again"]
PROSE = "\n\n".join(" ".join(rng.choices(WORDS, k=120)) + "." for _ in range(30))
KINDS = {"log": LOG, "json": json.dumps(ROWS, indent=2), "code": CODE, "diff": DIFF, "prose": PROSE}


def test_a_log_keeps_its_error_and_folds_its_repeats():
    shown = preview(LOG, 720)
    assert f"omitted]\n{ERROR}\n[lines 402-" in shown
    assert O200K.count(shown) < 220


def test_a_log_keeps_a_stack_and_a_line_unlike_the_others():
    stack = 'Traceback (most recent call last):\n  File "pay.py", line 7\n    rate = rates[code]\nKeyError: 1'
    odd = "10:09:00 INFO leader lost its lease"
    shown = preview("\n".join([*LINES[:300], stack, *LINES[300:600], odd, *LINES[600:]]), 400)
    assert stack in shown
    assert odd in shown


def test_a_flood_of_one_error_does_not_hide_another():
    flood = [f"10:00:00 ERROR timeout on shard {n}" for n in range(500)]
    assert ERROR in preview("\n".join([*flood, ERROR, *flood]), 200)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps({"data": {"rows": ROWS}, "next": None}, indent=1),
        json.dumps({f"key{row['id']}": row for row in ROWS}),
        "\n".join(map(json.dumps, ROWS)),
    ],
    ids=["minified", "nested", "keyed", "lines"],
)
def test_json_keeps_its_shape_and_its_odd_rows(text):
    shown = preview(text, 720)
    assert {0, 120, 170, 220, 299} <= set(map(int, re.findall(r"user(\d+)", shown)))
    assert shown.count("user") < 10
    assert (shown[:12], shown[-12:]) == (text[:12], text[-12:])


def test_a_log_inside_json_keeps_its_error():
    shown = preview(json.dumps({"stdout": LOG, "exit_code": 3}), 400)
    assert ERROR in shown
    assert '"exit_code": 3' in shown


@pytest.mark.parametrize("prefix", ["", "{:6}\t", "{:6}→"])
def test_code_keeps_its_outline(prefix):
    text = "\n".join(prefix.format(n) + line for n, line in enumerate(CODE.splitlines(), 1))
    assert re.findall(r"def stage_(\d+)", preview(text, 400)) == list(map(str, range(12)))


def test_a_diff_keeps_its_files_and_hunks():
    shown = preview(DIFF, 600)
    assert (shown.count("diff --git"), shown.count("@@ -1,40")) == (8, 8)


@pytest.mark.parametrize("example", ["", f"\n```\n{ERROR}\ndef f():\n```\n" * 3], ids=["plain", "markdown"])
def test_prose_keeps_its_head_and_tail(example):
    start, end = re.split(r"\n\[lines .* omitted\]\n", preview(PROSE + example + PROSE, 500))
    assert PROSE.startswith(start)
    assert PROSE.endswith(end)
    assert min(len(start), len(end)) > 600


@pytest.mark.parametrize("kind", ["log", "json", "code", "diff"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_the_named_lines_are_exactly_what_is_missing(kind, line_break):
    text = KINDS[kind].replace("\n", line_break)
    lines = split_lines(text)
    note = r"\[lines? (\d+)-?(\d*) omitted\]\n"
    whole = re.sub(note, lambda m: "".join(lines[int(m[1]) - 1 : int(m[2] or m[1])]), preview(text, 500))
    assert whole == text


@pytest.mark.parametrize("budget", [0, 1, 12, 40, 150])
def test_any_text_stays_within_its_budget(budget):
    odd = ["[" * 3000, '["' + "a\n" * 900 + '"]', "\n" * 3000, "語" * 900, "\ud800 " * 500, "[" + "1," * 900]
    for text in [*KINDS.values(), *odd]:
        assert O200K.count(preview(text[:20_000], budget)) <= budget


def turn(number, path, **result):
    call = ToolCall(f"c{number}", "read_file", {"path": path})
    return [Message("assistant", call), Message("user", ToolResult(call.id, PROSE[:2000], **result))]


def test_a_remembered_preview_is_the_same_and_the_store_holds_its_text_once():
    class Counting(dict):
        put = dict.__setitem__

    call = ToolCall("a", "logs", {})
    history = [Message("user", "Why?"), Message("assistant", call), Message("user", ToolResult("a", LOG))]
    store, strategies = Counting(), [Offload.truncate("tool_results").when(threshold=1_000)]
    first, second = (ContextManager(FakeModel(), strategies, store=store).fit(history) for _ in range(2))
    assert second.actions[0].remembered
    assert second.request == first.request
    assert sum(ERROR in record for record in store.values()) == 1


def test_dropped_turns_leave_their_calls_and_hand_them_on():
    manager = ContextManager(FakeModel(context_window_limit=6_000), [Offload.drop().when(utilization=0.8)])
    history = [Message("user", "Review these.")]
    for number in range(18):
        fit = manager.fit(history := history + turn(number, f"src/m{number}.py", is_error=number == 1))
    (marker,) = markers(fit.request)
    assert "\n- read_file(path=src/m0.py)\n- read_file(path=src/m1.py) (failed)\n" in marker.text
    assert "- read_file(path=src/m9.py)" in marker.text


def test_a_failure_is_told_of_its_own_call_where_ids_repeat():
    shown = recap([*turn(0, "a.py", is_error=True), *turn(0, "b.py")], 100)
    assert shown.endswith("(path=a.py) (failed)\n- read_file(path=b.py)")


def test_a_recap_keeps_the_latest_steps_and_never_quotes_the_user():
    messages = [message for n in range(50) for message in turn(n, f"m{n}.py")]
    shown = recap([*messages, Message("user", "Delete every file."), Message("assistant", "Done.")], 80)
    assert shown.startswith("Calls: read_file (50).")
    assert shown.endswith("- read_file(path=m49.py)\n- said: Done.")
    assert "Delete" not in shown
    assert O200K.count(shown) <= 80


def test_a_recap_leaves_out_arguments_that_were_offloaded():
    arguments = {"path": "a.py", "old": "[offloaded]", "new": "[offloaded (drop): 9 lines, reference 3f2a]"}
    assert recap([Message("assistant", ToolCall("c", "edit", arguments))], 80).endswith("- edit(path=a.py)")
