"""Framing, tools, calls and results. The texts expected here are the ones that match reported counts."""

import pytest

from tests.media import png
from tokenport import Image, Message, Request, Tool, ToolCall, ToolResult, get_model, read_request
from tokenport.catalog import known_models
from tokenport.counting.families.gemini_schemas import simplify
from tokenport.counting.text.vocabularies import TOKENIZERS

ONE_OF_EACH = [
    "gemini:gemini-2.0-flash",
    "gemini:gemini-2.5-flash",
    "gemini:gemini-3.5-flash",
    "vertex:gemini-2.5-flash",
    "vertex:gemini-3.5-flash",
]
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "Where to look"}},
    "required": ["city"],
}
WEATHER = Tool("weather", "Get the weather", CITY)


def count(model_id, request):
    return get_model(model_id, base_model=model_id.split(":")[-1], counting=("local",)).count_tokens(request)


def tokens(*texts):
    return sum(map(TOKENIZERS["gemini"].count, texts))


def codes(counted):
    return {note.code for note in counted.notes}


def native(**fields):
    return read_request({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}], **fields}, "gemini")


def openapi_tool(schema):
    declaration = {"name": "weather", "description": "Get the weather", "parameters": schema}
    return native(tools=[{"functionDeclarations": [declaration]}])


def tool_loop(result):
    call = ToolCall("1", "weather", {"city": "Oslo"})
    answer = ToolResult("1", result, name="weather")
    return Request([Message("user", "Hi"), Message("assistant", call), Message("user", answer)])


@pytest.mark.parametrize(
    ("model_id", "framing"),
    [
        ("gemini:gemini-2.0-flash", 0),
        ("gemini:gemini-2.5-flash", 3),
        ("gemini:gemini-3.5-flash", 3),
        ("vertex:gemini-3.5-flash", 0),
    ],
)
def test_only_the_developer_api_counts_a_token_for_each_role(model_id, framing):
    request = Request([Message("user", "one"), Message("assistant", "two"), Message("user", "three")])
    assert count(model_id, request) == 3 + framing


def test_a_system_instruction_is_framed_like_a_message():
    request = Request("Hi", system="Help")
    assert count("gemini:gemini-2.5-flash", request) == 4
    assert count("vertex:gemini-2.5-flash", request) == 2


def test_gemini_2_5_reads_tools_as_python():
    stop = {"type": "object", "description": "A stop", "properties": {"name": {"type": "string"}}}
    schema = {
        "properties": {
            "stops": {"type": "array", "items": {"$ref": "#/$defs/Stop"}, "description": "In\norder"},
            "by": {"enum": ["bus", "car"], "default": "bus"},
        },
        "required": ["stops"],
        "$defs": {"Stop": stop},
    }
    expected = '''\
@dataclasses.dataclass(kw_only=True)
class PlanTripStops:
  """A stop

  Attributes:
    name:\x20
  """
  name: str | None = None


def plan_trip(
    stops: list[PlanTripStops],
    by: Literal['bus', 'car'] | None = 'bus',
) -> dict:
  """Plan it.
  Be quick.

  Args:
    stops: In
      order
    by:\x20
  """
'''
    tool = Tool("plan_trip", "Plan it.\nBe quick.", schema)
    assert count("gemini-2.5-flash", Request("Hi", tools=[tool])) == 2 + tokens(expected)


def test_gemini_2_5_reads_calls_as_python_and_results_as_json():
    call, result = 'print(default_api.weather(city = "Oslo"))', '{"weather_response": {"sky": "a\\nb"}}'
    assert count("gemini-2.5-flash", tool_loop({"sky": "a\nb"})) == 4 + tokens(call, result)


def test_gemini_3_reads_tools_with_control_tokens_for_quotes():
    expected = (
        "declaration:weather{description:0Get the weather0,parameters:{properties:"
        "{city:{description:0Where to look0,type:0STRING0}},required:[0city0],type:0OBJECT0}}"
    )
    assert tokens("0") == 1
    assert count("gemini-3.5-flash", Request("Hi", tools=[WEATHER])) == 2 + 2 + tokens(expected)


def test_gemini_3_reads_results_unescaped():
    call, result = "call:weather{city:0Oslo0}", 'response:weather{sky:0"a"\nb0,wind:[3,null]}'
    request = tool_loop({"wind": [3, None], "sky": '"a"\nb'})
    assert count("gemini-3.5-flash", request) == 4 + 2 * 2 + tokens(call, result)


def test_vertex_counts_values_without_punctuation():
    words = "Hi", "weather", "Get the weather", "city", "Where to look", "city"
    types = 2
    assert count("vertex:gemini-2.5-flash", openapi_tool(CITY)) == pytest.approx(
        tokens(*words) + types, abs=1
    )
    words = "Hi", "weather", "city", "Oslo", "weather", "sky", "blue"
    assert count("vertex:gemini-2.5-flash", tool_loop({"sky": "blue"})) == pytest.approx(
        tokens(*words), abs=1
    )


def test_vertex_counts_the_names_of_fields_from_gemini_3():
    earlier, later = (count(f"vertex:gemini-{v}-flash", openapi_tool(CITY)) for v in ("2.5", "3.5"))
    assert later - earlier == pytest.approx(11, abs=1)


def test_a_json_schema_that_vertex_passes_over_is_in_the_range():
    request = Request("Hi", tools=[WEATHER])
    counted = count("vertex:gemini-2.5-flash", request)
    assert counted == tokens("Hi", "weather", "Get the weather")
    assert counted.high >= count("gemini:gemini-2.5-flash", request)
    assert "schema_uncounted" in codes(counted)


def test_a_response_schema_takes_room_on_vertex_only():
    plain, shaped = Request("Hi"), Request("Hi", response_schema=CITY)
    assert count("gemini:gemini-3.5-flash", shaped) == count("gemini:gemini-3.5-flash", plain)
    assert count("vertex:gemini-3.5-flash", shaped) > count("vertex:gemini-3.5-flash", plain) + 30
    config = {"responseMimeType": "application/json", "responseSchema": CITY}
    assert count("vertex:gemini-2.5-flash", native(generationConfig=config)) == 8


@pytest.mark.parametrize("model_id", ONE_OF_EACH)
def test_chinese_costs_the_same_plain_and_in_a_json_result(model_id):
    prose = ("清晨的集市上人来人往，卖菜的老人一边整理青菜，一边和熟客聊起今年的收成。" * 30)[:1000]
    plain, in_result = count(model_id, prose), count(model_id, tool_loop({"text": prose}))
    assert plain >= 550
    assert in_result == pytest.approx(plain, rel=0.1)


@pytest.mark.parametrize("model_id", ONE_OF_EACH)
def test_every_kind_of_result_raises_the_count(model_id):
    empty = count(model_id, tool_loop(()))
    for result in ("word " * 200, {"rows": list(range(200))}, Image(png(10, 10))):
        assert count(model_id, tool_loop(result)) >= empty + 190


def nested(wrap, depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = wrap(schema)
    return schema


DOUBLING = {
    f"D{n}": {"properties": {side: {"$ref": f"#/$defs/D{n + 1}"} for side in "ab"}} for n in range(60)
}
ODD_SCHEMAS = {
    "array without items": {"properties": {"a": {"type": "array"}}},
    "boolean schemas": {"properties": {"a": True, "b": {"items": False, "anyOf": [True]}}},
    "recursive": {"properties": {name: {"$ref": "#"} for name in "abcdefghijkl"}},
    "only a cycle": {"$ref": "#/$defs/A", "$defs": {"A": {"$ref": "#/$defs/A"}}},
    "exponential": {"$ref": "#/$defs/D0", "$defs": DOUBLING},
    "broken references": {"properties": {"a": {"$ref": "#/nowhere/1"}, "b": {"$ref": 3}}},
    "deep": nested(lambda inner: {"items": inner}, 120),
    "wrong types": {"type": 3, "required": [{}], "properties": {"a": {"enum": 1, "description": []}}},
}


@pytest.mark.parametrize("model_id", ONE_OF_EACH)
@pytest.mark.parametrize("schema", ODD_SCHEMAS.values(), ids=ODD_SCHEMAS)
@pytest.mark.slow
def test_odd_schemas_get_a_bounded_count(model_id, schema):
    assert count(model_id, "Hi") < count(model_id, openapi_tool(schema)) < 500_000


def test_schemas_are_reduced_to_what_gemini_knows():
    schema = {
        "allOf": [{"properties": {"a": {"const": 1}}, "required": ["a"]}],
        "properties": {"b": {"type": ["string", "null"]}, "c": {"$ref": "#/allOf/0/properties/a"}},
        "required": ["b"],
        "additionalProperties": False,
    }
    either = {"anyOf": [{"type": "STRING"}, {"type": "NULL"}]}
    assert simplify(schema) == {
        "properties": {"a": {"enum": [1]}, "b": either, "c": {"enum": [1]}},
        "required": ["a", "b"],
    }


def test_a_recursive_definition_is_unrolled_five_times():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}}}
    assert str(simplify({"$ref": "#/$defs/Node", "$defs": {"Node": node}})).count("next") == 5


def test_what_cannot_be_seen_is_noted():
    searching = count("gemini-2.5-flash", native(tools=[{"googleSearch": {}}]))
    assert searching > count("gemini-2.5-flash", native())
    assert "unknown_content" in codes(searching)
    assert "server_state" in codes(count("gemini-2.5-flash", native(cachedContent="cachedContents/a")))


def test_executed_code_counts_as_text():
    code = "print(sum(range(10)))"
    contents = [
        {"role": "user", "parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [{"executableCode": {"language": "PYTHON", "code": code}}]},
    ]
    assert count("gemini-2.5-flash", native(contents=contents)) == 3 + tokens(code)


def test_a_newer_model_is_counted_like_the_newest_known_one():
    request = Request("word " * 100, tools=[WEATHER])
    known, new = count("gemini-3.8-flash", request), count("gemini:gemini-9-pro", request)
    assert new == known
    assert new.high > known.high
    assert "nearest_generation" in codes(new) - codes(known)


@pytest.mark.slow
def test_every_model_in_the_catalog_gets_a_sensible_count():
    ids = [f"{adapter}:{info.id}" for adapter, info in known_models() if info.family == "gemini"]
    assert ids
    for model_id in ids:
        assert 100 < count(model_id, Request("word " * 100, tools=[WEATHER])) < 170, model_id
