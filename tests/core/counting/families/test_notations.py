"""How JSON Schema is written out for a GPT model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenport.counting.families.notations import declare, declare_in_harmony, pruned
from tokenport.messages import Tool

STRING = {"type": "string"}
POINT = {"title": "Point", "type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}
KEYWORDS = (
    *("type", "properties", "required", "items", "prefixItems", "additionalProperties", "enum", "const"),
    *("anyOf", "oneOf", "allOf", "$ref", "$defs", "title", "description", "examples", "default", "pattern"),
)
JUNK = st.recursive(
    st.sampled_from([None, True, False, 1, "", "object", "array", "string", "#", "#/$defs", "#/anyOf/0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=5),
    max_leaves=20,
)


def with_field(schema, **definitions):
    return declare("f", None, {"type": "object", "properties": {"a": schema}, "$defs": definitions})


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        (STRING, "{ a?: string }"),
        (True, "{ a?: any }"),
        (False, "{ a?: never }"),
        ({"type": "array"}, "{ a?: any[] }"),
        ({"type": ["array", "null"], "items": STRING}, "{ a?: string[] | null }"),
        ({"items": {"enum": ["é", 1]}}, '{ a?: ("é" | 1)[] }'),
        ({"prefixItems": [STRING, {"const": 2}]}, "{ a?: [item0?: string, item1?: 2] }"),
        ({"type": "object", "additionalProperties": STRING}, "{ a?: { [key: string]: string } }"),
        ({"anyOf": [STRING, {"type": "null"}]}, "{ a?: string | null }"),
        (
            {**STRING, "title": "A", "description": "One\n\n  two"},
            "{\n// A\n//\n// One\n// two\na?: string,\n}",
        ),
        ({**STRING, "default": "x", "maxLength": 3}, '{\na?: string, // default: "x", maxLength: 3\n}'),
        ({**STRING, "examples": ["x", "y"]}, '{\n// Examples:\n// - "x"\n// - "y"\na?: string,\n}'),
        ({"oneOf": [{**STRING, "pattern": "^a"}, True]}, "{\na?:\n | string // pattern: /^a/\n | any\n,\n}"),
        ({"$ref": "#/$defs/Point"}, "{\n// Point\na?: { x: number },\n}"),
        ({"allOf": [{"$ref": "#/$defs/Point"}], "title": "Here"}, "{\n// Here\na?: { x: number },\n}"),
        ({"items": {"$ref": "#/$defs/Point"}}, "{\na?: Array<\n// Point\n{ x: number }\n>,\n}"),
        ({"$ref": "#"}, '{\na?: any, // $ref: "#"\n}'),
        ({"$ref": "#/nowhere"}, '{\na?: any, // $ref: "#/nowhere"\n}'),
    ],
)
def test_a_schema_is_written_as_typescript(schema, written):
    assert with_field(schema, Point=POINT).text == f"type f = (_: {written}) => any;\n\n"


@pytest.mark.parametrize("parameters", [None, {}, {"type": "object", "properties": {}, "title": "Arguments"}])
def test_a_tool_without_fields_takes_no_argument(parameters):
    assert declare("f", "Do it.", parameters).text == "// Do it.\ntype f = () => any;\n\n"


def test_a_recursive_definition_is_written_once():
    node = {"properties": {"label": STRING, "next": {"$ref": "#/$defs/Node"}}}
    assert with_field({"$ref": "#/$defs/Node"}, Node=node).text.count("label") == 1


def test_definitions_that_multiply_stay_bounded():
    definitions = {
        f"d{level}": {"properties": {name: {"$ref": f"#/$defs/d{level + 1}"} for name in "abcde"}}
        for level in range(60)
    }
    declared = with_field({"$ref": "#/$defs/d0"}, **definitions)
    assert 0 < declared.uncertain_characters < len(declared.text) < 200_000


def test_the_bottom_of_a_very_deep_schema_is_still_shown():
    schema = {"description": "needle"}
    for _ in range(60):
        schema = {"type": "object", "properties": {"a": schema}}
    assert "needle" in declare("f", None, schema).text
    assert "needle" in declare_in_harmony(Tool("f", None, schema))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(JUNK)
@pytest.mark.slow
def test_any_json_can_stand_for_a_schema(junk):
    parameters = {"type": "object", "properties": {"field": junk}, "$defs": junk}
    assert "field?:" in declare("f", None, parameters).text
    assert "field?:" in declare_in_harmony(Tool("f", None, parameters))
    assert pruned(pruned(parameters)) == pruned(parameters)
