"""A format from outside the package, with and without the hand-over."""

from dataclasses import replace

from tests.core.formats.helpers import CHAT, PDF, PNG, codes, target_for
from tokenport import (
    Document,
    Image,
    Message,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    read_request,
)
from tokenport.formats import OPENAI_CHAT, Alphabet, Format, FormatRules, render


class Plain(Format):
    name = "acme"

    def __init__(self, rules=None):
        self.rules = rules

    def write_request(self, request, target):
        return {
            "turns": [[m.role, *(type(block).__name__ for block in m.content)] for m in request.messages],
            "tools": [tool.name for tool in request.tools],
            **request.extras.get("acme", {}),
        }


def sent(request, rules):
    return render(Plain(rules), request, replace(target_for(CHAT, "acme-1"), format="acme"))


HISTORY = Request(
    [
        Message("assistant", ToolCall("a:1", "look up")),
        Message("user", ToolResult("a:1", Image(PNG))),
        Message("user", Document(PDF)),
    ],
    tools=[Tool("look up")],
)


def test_without_rules_nothing_is_repaired():
    assert Plain().prepare(HISTORY, target_for(CHAT, "acme-1")) == (HISTORY, ())


def test_the_default_rules_still_answer_every_call():
    result = sent(Request(HISTORY.messages[:1], tools=HISTORY.tools), FormatRules())

    assert result.body == {"turns": [["assistant", "ToolCall"], ["user", "ToolResult"]], "tools": ["look up"]}
    assert codes(result.notes) == {"call_unanswered"}


def test_each_rule_is_kept_with_a_note():
    word = Alphabet("a-z0-9_", 20)
    rules = FormatRules(
        tool_names=word,
        call_ids=word,
        media=(Image,),
        media_in_results=False,
        roles_alternate=True,
        user_comes_first=True,
    )
    result = sent(HISTORY, rules)

    assert result.body["turns"] == [
        ["user", "Text"],
        ["assistant", "ToolCall"],
        ["user", "ToolResult", "Text", "Image", "Text"],
    ]
    assert codes(result.notes) == {
        "text_added",
        "tool_renamed",
        "call_id_changed",
        "media_moved",
        "media_dropped",
    }
    assert Plain(rules).original_name(result.body["tools"][0], HISTORY) == "look up"


def test_a_format_without_tools_gets_calls_and_results_as_text():
    prepared, notes = Plain(FormatRules(tools=False)).prepare(HISTORY, target_for(CHAT, "acme-1"))

    assert prepared.tools == ()
    assert prepared.messages[0].content == (Text("[Call of the tool look up: {}]"),)
    assert prepared.messages[1].content == (Text("[Result of a tool]"), Image(PNG))
    assert codes(notes) == {"block_as_text", "tool_dropped"}


def test_sampling_settings_go_where_the_format_keeps_them():
    request = read_request({"messages": [{"role": "user", "content": "Hi"}], "temperature": 0.2, "stop": "x"})
    result = sent(request, FormatRules(temperature="options.heat"))

    assert result.body["options"] == {"heat": 0.2}
    assert [note.message for note in result.notes] == ["stop, a field of openai-chat, was left out"]


def test_a_format_that_extends_a_built_in_one_keeps_its_rules_for_the_model():
    request = read_request({"messages": [{"role": "user", "content": "Hi"}], "temperature": 0.2}, CHAT)
    _, notes = OPENAI_CHAT.prepare(request, replace(target_for(CHAT, "gpt-5"), format="acme"))

    assert codes(notes) == {"field_dropped"}
