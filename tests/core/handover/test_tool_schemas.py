"""Tool schemas as MCP servers and generators write them, and as each provider takes them."""

import json

import pytest
from jsonschema import Draft202012Validator

from tests.core.formats.helpers import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, rendered, target_for
from tests.core.handover.sending import assistant, send, user
from tokenport import Request, Tool, ToolCall, ToolCallDelta, ToolResult, read_request
from tokenport.formats import FORMATS

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def an_object(required=None, **properties):
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def sent(schema, name, model_id=None, strict=None):
    _, back, noted = send(Request("Hi", tools=[Tool("f", "Does it.", schema, strict=strict)]), name, model_id)
    return back.tools[0], noted


EITHER = {
    "anyOf": [
        an_object(["kind", "id"], kind={"const": "id"}, id=NUMBER),
        {"$ref": "#/$defs/ByName"},
    ],
    "allOf": [an_object(["project"], project=TEXT)],
    "$defs": {"ByName": an_object(["kind", "name"], kind={"const": "name"}, name=TEXT)},
}


@pytest.mark.parametrize("name", [ANTHROPIC, BEDROCK, CHAT, RESPONSES])
def test_alternatives_at_the_root_become_one_object_that_allows_each(name):
    tool, noted = sent(EITHER, name)
    allows = Draft202012Validator(json.loads(json.dumps(tool.parameters))).is_valid

    assert tool.parameters.keys().isdisjoint({"anyOf", "oneOf", "allOf"})
    assert allows({"project": "p", "kind": "id", "id": 1})
    assert allows({"project": "p", "kind": "name", "name": "n"})
    assert not allows({"kind": "id", "id": 1})
    assert not allows({"project": "p", "kind": "other"})
    assert '[["kind","id"],["kind","name"]]' in tool.parameters["description"]
    assert noted == {"schema_changed"}


def test_a_model_that_takes_alternatives_gets_them():
    assert sent(EITHER, GEMINI) == (Tool("f", "Does it.", EITHER), set())


def test_parameters_that_are_no_object_get_a_note():
    notes = rendered(Request("Hi", tools=[Tool("f", None, {"type": "array"})]), ANTHROPIC).notes

    assert [note.code for note in notes] == ["not_repaired"]


def test_claude_gets_the_current_draft():
    old = an_object(
        pair={"type": "array", "items": [NUMBER, TEXT], "additionalItems": False},
        size={"type": "INTEGER", "minimum": 0, "exclusiveMinimum": True, "exclusiveMaximum": False},
        name={"type": "string", "required": True, "description": None, "default": None},
    )
    tool, noted = sent(old, ANTHROPIC)

    Draft202012Validator.check_schema(json.loads(json.dumps(tool.parameters)))
    assert tool.parameters == an_object(
        ["name"],
        pair={"type": "array", "prefixItems": [NUMBER, TEXT], "items": False},
        size={"type": "integer", "exclusiveMinimum": 0},
        name={"type": "string", "default": None},
    )
    assert noted == {"schema_changed"}


def test_gpt_gets_properties_at_the_root_and_items_on_a_tuple():
    pair = {"type": "array", "prefixItems": [NUMBER, NUMBER]}
    tree = {"$ref": "#/$defs/Node", "$defs": {"Node": an_object(next={"$ref": "#/$defs/Node"})}}

    assert sent({"type": "object"}, CHAT)[0].parameters == an_object()
    assert sent(an_object(at=pair), CHAT)[0].parameters == an_object(at={**pair, "items": {}})
    assert sent(tree, CHAT)[0].parameters == {**tree["$defs"]["Node"], "$defs": tree["$defs"]}


def test_gpt_oss_gets_definitions_in_place_unless_they_never_end():
    schema = {**an_object(to={"$ref": "#/$defs/Place"}), "$defs": {"Place": an_object(city=TEXT)}}
    endless = {**schema, "$defs": {"Place": an_object(near={"$ref": "#/$defs/Place"})}}
    levels = {f"L{n}": an_object(**dict.fromkeys("ab", {"$ref": f"#/$defs/L{n + 1}"})) for n in range(40)}  # noqa: RUF024
    huge = {**an_object(top={"$ref": "#/$defs/L0"}), "$defs": {**levels, "L40": TEXT}}

    assert sent(schema, CHAT, "groq@openai/gpt-oss-120b")[0].parameters == an_object(to=an_object(city=TEXT))
    assert sent(endless, CHAT, "groq@openai/gpt-oss-120b")[0].parameters == endless
    assert sent(huge, CHAT, "groq@openai/gpt-oss-120b")[0].parameters == huge


ODATA = Request("Hi", tools=[Tool("f", None, an_object(["$filter"], **{"$filter": TEXT, "top": NUMBER}))])


def test_a_parameter_name_that_claude_refuses_is_changed_and_changed_back():
    tool, noted = sent(ODATA.tools[0].parameters, ANTHROPIC)
    renamed, _ = tool.parameters["properties"]
    call = {"type": "tool_use", "id": "c", "name": "f", "input": {renamed: "a", "top": 1}}
    reply = FORMATS[ANTHROPIC].read_reply({"content": [call]}, target_for(ANTHROPIC), ODATA)

    assert ("$" in renamed, tool.parameters["required"], noted) == (False, [renamed], {"parameter_renamed"})
    assert reply.message.tool_calls[0].arguments == {"$filter": "a", "top": 1}


def test_a_stream_gives_the_callers_parameter_names_too():
    renamed, _ = sent(ODATA.tools[0].parameters, ANTHROPIC)[0].parameters["properties"]
    text = json.dumps({renamed: "}"})
    events = [
        {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "tool_use", "id": "c", "name": "f"},
        },
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "input_json_delta", "partial_json": piece},
            }
            for piece in text
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ]
    reader = FORMATS[ANTHROPIC].read_stream(target_for(ANTHROPIC), ODATA)
    deltas = [delta for event in events for delta in reader.feed(event) if isinstance(delta, ToolCallDelta)]

    assert json.loads("".join(delta.arguments for delta in deltas)) == {"$filter": "}"}
    assert reader.finish().message.tool_calls[0].arguments == {"$filter": "}"}


@pytest.mark.parametrize("name", [ANTHROPIC, CHAT])
@pytest.mark.parametrize(
    ("part", "keyword"),
    [
        ({"type": "string", "pattern": "^(?!x)"}, "pattern"),
        ({"type": "string", "format": "binary"}, "format"),
        ({"type": "array", "items": TEXT, "uniqueItems": True}, "uniqueItems"),
    ],
)
def test_what_a_strict_mode_refuses_moves_into_the_description(name, part, keyword):
    tool, _ = sent(an_object(["a"], a=part), name, strict=True)
    kept = tool.parameters["properties"]["a"]

    assert (tool.strict, keyword in kept, keyword in kept["description"]) == (True, False, True)


@pytest.mark.parametrize("part", [{}, {"type": "array", "items": {}}, {"$ref": "#/properties/b"}])
def test_openai_cannot_enforce_a_part_without_a_type(part):
    schema = an_object(["a", "b"], a=part, b=TEXT)

    assert sent(schema, CHAT, strict=True)[1] == {"strict_dropped"}
    assert sent(schema, CHAT, "other@house-model", strict=True)[0].strict


@pytest.mark.parametrize(
    ("schema", "enforced"),
    [
        (an_object(["a"], a=TEXT), 20),
        (an_object(a=TEXT, b=TEXT, c=TEXT), 8),
        (an_object(["a"], a={"type": ["string", "null"]}), 16),
    ],
)
def test_claude_enforces_as_many_tools_as_its_limits_allow(schema, enforced):
    tools = [Tool(f"f{number}", None, schema, strict=True) for number in range(22)]
    _, back, noted = send(Request("Hi", tools=tools), ANTHROPIC)

    assert [bool(tool.strict) for tool in back.tools] == [True] * enforced + [False] * (22 - enforced)
    assert "strict_dropped" in noted


@pytest.mark.parametrize("name", [ANTHROPIC, CHAT, RESPONSES])
def test_slips_in_a_schema_are_mended_for_those_that_check_it(name):
    slips = an_object(
        a={"type": "float", "enum": None},
        b="string",
        c={"type": "object", "properties": [], "required": {}},
        d={"type": "any"},
    )
    tool, noted = sent(slips, name)

    Draft202012Validator.check_schema(json.loads(json.dumps(tool.parameters)))
    assert tool.parameters == an_object(a=NUMBER, b=TEXT, c={**an_object(), "required": []}, d={})
    assert noted == {"schema_changed"}


@pytest.mark.parametrize(
    ("name", "model_id", "refused", "taken"),
    [
        (RESPONSES, None, {"pattern": r"^\p{L}+$"}, {"pattern": r"^(?<!a)\w+$"}),
        (CHAT, None, {"pattern": "^(?<year>[0-9]+)$"}, {"pattern": "[0-9]+"}),
        (CHAT, "llamacpp@smol", {"pattern": "[a-z]+"}, {"pattern": "^[a-z]+$"}),
        (CHAT, "llamacpp@smol", {"pattern": r"^\d+$"}, {"format": "date"}),
        (CHAT, "llamacpp@smol", {"maxLength": 10_000}, {"maxLength": 100}),
        (CHAT, "xai@grok-4.6", {"minLength": 1}, {"pattern": "a"}),
        (BEDROCK, "moonshotai.kimi-k3", {"pattern": "^(?!a)"}, {"pattern": "^a"}),
    ],
)
def test_a_constraint_that_the_server_cannot_compile_moves_to_the_description(name, model_id, refused, taken):
    tool, noted = sent(an_object(a=TEXT | refused, b=TEXT | taken), name, model_id)
    first, second = tool.parameters["properties"].values()

    assert (first.keys(), json.loads(first["description"])) == ({"type", "description"}, refused)
    assert (second, noted) == (TEXT | taken, {"schema_changed"})


def test_a_replys_schema_loses_such_a_constraint_too():
    request = Request("Hi", response_schema=an_object(a={**TEXT, "pattern": "[a-z]+"}))
    schema = send(request, CHAT, "llamacpp@smol")[1].response_schema.schema

    assert schema["properties"]["a"].keys() == {"type", "description"}


def test_moonshot_gets_references_into_defs_only_and_the_meaning_stays():
    schema = an_object(
        a={"anyOf": [NUMBER, TEXT]},
        b={"$ref": "#/properties/a/anyOf/0"},
        c={"$ref": "#/definitions/Node"},
        d={"$ref": "#/$defs/Node"},
        e=True,
    ) | {"definitions": {"Node": an_object(next={"$ref": "#/definitions/Node"})}, "$defs": {"Node": TEXT}}
    text = json.dumps(sent(schema, CHAT, "moonshot@kimi-k2.6")[0].parameters)
    allows = Draft202012Validator(json.loads(text)).is_valid

    assert (text.count('"$ref": "#/$defs/'), text.count('"$ref"'), "true" in text) == (4, 4, False)
    assert allows({"b": 1, "c": {"next": {}}, "d": "x", "e": []})
    assert not any(map(allows, [{"b": "x"}, {"c": {"next": 1}}, {"d": {}}]))


def test_geminis_numbered_types_get_their_names_elsewhere():
    declaration = {"name": "f", "parameters": {"type": 6, "properties": {"a": {"type": 1}}}}
    request = read_request({"contents": "Hi", "tools": [{"functionDeclarations": [declaration]}]}, GEMINI)

    assert send(request, ANTHROPIC)[1].tools[0].parameters == an_object(a=TEXT)
    assert rendered(request, GEMINI).notes == ()


@pytest.mark.parametrize("model_id", ["xai@grok-4.6", "openrouter@x-ai/grok-4.6", "moonshot@kimi-k2.6"])
def test_other_hosts_that_refuse_alternatives_at_the_root_get_one_object(model_id):
    tool, noted = sent(EITHER, CHAT, model_id)

    assert list(tool.parameters["properties"]) == ["project", "kind", "id", "name"]
    assert tool.parameters.keys().isdisjoint({"anyOf", "allOf"})
    assert noted == {"schema_changed"}


def test_moonshot_gets_the_type_in_each_alternative():
    level = {"type": "string", "anyOf": [{"enum": ["low"]}, {"type": "string", "maxLength": 1}]}

    tool, _ = sent(an_object(level=level), CHAT, "moonshot@kimi-k2.6")

    assert tool.parameters["properties"]["level"] == {
        "anyOf": [{"type": "string", "enum": ["low"]}, {"type": "string", "maxLength": 1}]
    }


def test_earlier_calls_have_the_parameter_names_that_claude_is_shown():
    arguments = {"$filter": "new", "top": 1}
    history = [user("Go."), assistant(ToolCall("c", "f", arguments)), user(ToolResult("c", "None."))]
    request = Request(history, tools=[Tool("f", None, an_object(**{"$filter": TEXT, "top": NUMBER}))])

    _, back, _ = send(request, ANTHROPIC)

    assert list(back.messages[1].tool_calls[0].arguments) == list(back.tools[0].parameters["properties"])
    assert send(request, GEMINI)[1].messages[1].tool_calls[0].arguments == arguments


# Zod refers to a type at the place of its first use, and not in `$defs`.
REUSED = an_object(home=an_object(city=TEXT), work={"$ref": "#/properties/home"})
TREE = an_object(root=an_object(child={"$ref": "#/properties/root"}))


def test_claude_is_not_asked_to_enforce_a_schema_that_is_recursive_outside_its_definitions():
    tool, noted = sent(TREE, ANTHROPIC, strict=True)

    assert (tool.strict, tool.parameters, noted) == (False, TREE, {"strict_dropped"})
    assert sent(REUSED, ANTHROPIC, strict=True)[0].strict


def test_a_reference_to_a_property_is_inlined_like_one_to_a_definition():
    inlined = an_object(home=an_object(city=TEXT), work=an_object(city=TEXT))

    assert sent(REUSED, CHAT, "groq@openai/gpt-oss-120b")[0].parameters == inlined
    assert sent(TREE, CHAT, "groq@openai/gpt-oss-120b")[0].parameters == TREE
