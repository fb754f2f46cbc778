import gc
import json
import pickle
import re
import weakref
from pathlib import Path

import pytest

import tokenport
from tests.core.formats.helpers import (
    CHAT,
    GEMINI,
    rendered,
    target_for,
)
from tests.core.handover.sending import LOOKUP, assistant, every_format, send, tool_turn, user
from tokenport.formats import FORMATS
from tokenport.messages import (
    Request,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)


@every_format
def test_a_lone_surrogate_does_not_reach_the_wire(name):
    request = Request(
        [user("a\ud83d"), assistant(ToolCall("c", "f", {"\ud83d": 1})), user(ToolResult("c", "\ude00"))]
    )

    assert send(request, name)[1].messages[0].text == "a\ufffd"


def test_a_number_that_json_lacks_is_sent_as_null():
    _, back, _ = send(Request([user("go"), *tool_turn("c", {"mean": float("nan")})]), GEMINI)

    assert back.messages[2].tool_results[0].content[0].value == {"mean": None}


@every_format
@pytest.mark.parametrize("place", ["arguments", "result"])
def test_a_number_is_noted_only_where_it_is_lost(name, place):
    values = {"arguments": {"a": 1}, "result": {"a": 1}, place: {"a": [float("inf")]}}
    call, result = ToolCall("c", "f", values["arguments"]), ToolResult("c", values["result"])

    sent = rendered(Request([user("go"), assistant(call), user(result)]), name)

    is_kept = "Infinity" in json.dumps(sent.body, allow_nan=False)
    assert ("number_dropped" in {note.code for note in sent.notes}) != is_kept


@every_format
def test_the_body_shares_nothing_with_the_request(name):
    def empty(value):
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                empty(item)
            value.clear()

    request = Request(
        [user("go"), *tool_turn("c", {"a": [1]})], tools=[LOOKUP], extras={name: {"stream": True}}
    )
    before = json.dumps(rendered(request, name).body)
    empty(rendered(request, name).body)

    assert json.dumps(rendered(request, name).body) == before
    assert "stream" not in before


@every_format
@pytest.mark.parametrize("call_id", ["call_{}", "lookup:0", ""])
def test_a_growing_history_is_prepared_as_the_same_objects(name, call_id):
    def prepared(messages):
        request = Request(messages, tools=tools, system=system)
        return FORMATS[name].prepare(request, target_for(name))[0]

    tools, system = [LOOKUP, Tool("needs renaming")], [Text("Be brief.")]
    history = [user("go"), *(message for index in range(10) for message in tool_turn(call_id.format(index)))]
    first = prepared(history)

    for later in (history, [*history, assistant("done")], history[:5]):
        again = prepared(later)
        assert all(new is old for new, old in zip(again.messages, first.messages, strict=False))
        assert all(new is old for new, old in zip(again.tools, first.tools, strict=True))
    assert first.messages[0] is history[0]
    assert first.system[0] is system[0]


@pytest.mark.slow
def test_what_is_remembered_is_freed_with_the_history():
    request = Request(
        [user("go"), *(m for index in range(10) for m in tool_turn("same"))], tools=[Tool("a b")]
    )
    prepared, _ = FORMATS[CHAT].prepare(request, target_for(CHAT))
    watched = [weakref.ref(each) for each in (*prepared.messages, *prepared.tools, *request.messages)]

    del request, prepared
    gc.collect()
    assert not any(reference() for reference in watched)


@every_format
def test_a_format_stays_itself_when_pickled(name):
    assert pickle.loads(pickle.dumps(FORMATS[name])) is FORMATS[name]


def test_every_note_is_documented():
    page = (Path(__file__).parents[3] / "docs" / "swapping.md").read_text(encoding="utf-8")

    package = Path(tokenport.__file__).parent
    sources = [*package.glob("handover/*.py"), *package.glob("formats/*/repairs.py")]
    noted = {code for path in sources for code in re.findall(r'\.note\(\s*"(\w+)"', path.read_text("utf-8"))}

    assert noted == set(re.findall(r"^\| `(\w+)` \|", page.partition("## Notes")[2], re.MULTILINE))
