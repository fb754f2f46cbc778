import json

import pytest

from tokenport import Request, Tool, get_model
from tokenport.recordings.calls import OFFLINE

MODEL = "claude-haiku-4-5"
SCHEMA = {"type": "object", "properties": {"messages": {"type": "array"}, "input": {"type": "string"}}}
TOOLS = [{"name": f"tool_{n}", "description": "Does it. " * n, "inputSchema": SCHEMA} for n in range(1, 9)]


def reply(tools, **fields):
    return {"jsonrpc": "2.0", "id": 1, "result": {"tools": tools, **fields}}


def expected(prompt):
    tools = [Tool(each["name"], each["description"], SCHEMA) for each in TOOLS]
    return get_model(MODEL, counting=OFFLINE).count_tokens(Request(prompt, tools=tools))


@pytest.fixture
def count(cli):
    return lambda *arguments: cli("count", "--offline", "-m", MODEL, *arguments)


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([TOOLS], id="a list"),
        pytest.param([{"tools": TOOLS}], id="bare"),
        pytest.param([reply(TOOLS)], id="JSON-RPC"),
        pytest.param([f"event: message\r\nid: 7\r\ndata: {json.dumps(reply(TOOLS))}\r\n\r\n"], id="events"),
        pytest.param(
            [{"jsonrpc": "2.0", "id": 0, "result": {}}, reply(TOOLS[:3], nextCursor="3"), reply(TOOLS[3:])],
            id="a session in pages",
        ),
    ],
)
def test_a_server_s_tools_are_counted_however_they_were_saved(count, save, lines):
    (line,) = count(save("in", *lines), "--json").lines
    assert (line["input_tokens"], line["breakdown"]) == (expected("."), expected(".").breakdown)


def test_each_tool_is_drawn_on_each_model_unasked(count, save):
    out = count(save("in", reply(TOOLS)), "-m", "gpt-5.4-mini").out
    rows = [line.split() for line in out.splitlines() if line.startswith("  tool_")]
    assert [row[0] for row in rows] == [f"tool_{n}" for n in range(8, 0, -1)]
    assert all(sum(word.isdecimal() for word in row) == 2 for row in rows)


def test_a_server_s_tools_may_stand_in_a_body(cli, save):
    body = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "tools": TOOLS}
    assert cli("count", save("in", body), "--json", "--offline").tokens == [expected("Hi")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (reply([]), "lists no tools"),
        ({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "No session"}}, "answered: No session"),
        (reply([*TOOLS, 7]), "tools[8]"),
        (
            reply([{"name": "a", "inputSchema": json.loads('{"a":' * 140 + "1" + "}" * 140)}]),
            "nested more than",
        ),
    ],
    ids=range(4),
)
def test_a_reply_without_usable_tools_is_an_error(count, save, value, cause):
    assert cause in count(save("in", value)).error


def test_a_list_that_lacks_its_last_page_says_so(count, save):
    def codes(*pages):
        return [note["code"] for note in count(save("in", *pages), "--json").lines[0]["notes"]]

    first = reply(TOOLS[:4], nextCursor="2")
    assert codes(first) == codes(first["result"]) == ["more_tools", "tools_alone"]
    assert codes(first, reply(TOOLS[4:])) == ["tools_alone"]


def test_a_request_after_an_mcp_server_s_reply_is_not_ignored(cli, save):
    reply = {
        "jsonrpc": "2.0",
        "id": 1,
        "result": {"tools": [{"name": "a", "inputSchema": {"type": "object"}}]},
    }
    request = {"messages": [{"role": "user", "content": "Hi"}]}
    assert "files of their own" in cli("count", save("in", reply, request), "-m", "gpt-4o", "--offline").error
