import base64
import copy
import dataclasses
import enum
import json
import pickle
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.media import png
from tokenport import (
    Image,
    InputError,
    Limits,
    Message,
    Note,
    RateLimitError,
    Reasoning,
    Request,
    ResponseSchema,
    Text,
    TokenCount,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)


def test_data_shares_nothing_with_its_caller_and_refuses_changes():
    arguments = {"cities": ["Oslo"]}
    call = ToolCall("a", "weather", arguments)
    arguments["cities"].append("Lima")

    assert json.dumps(call.arguments) == '{"cities": ["Oslo"]}'
    with pytest.raises(TypeError, match="frozen"):
        call.arguments["cities"].append("Lima")
    with pytest.raises(dataclasses.FrozenInstanceError):
        call.name = "other"


def test_a_request_hashes_copies_and_pickles():
    request = Request(
        [Message("assistant", ToolCall("a", "f", {"x": [1]}))], tools=[Tool("f", parameters={"a": {}})]
    )
    assert len({request, copy.deepcopy(request), pickle.loads(pickle.dumps(request))}) == 1


PNG = png(3, 2)


@pytest.mark.parametrize(
    "data",
    [
        bytearray(PNG),
        base64.b64encode(PNG).decode(),
        base64.encodebytes(PNG).decode(),
        base64.urlsafe_b64encode(PNG).decode().rstrip("="),
        "data:image/png;base64," + base64.b64encode(PNG).decode(),
    ],
    ids=["bytes", "base64", "wrapped", "url-safe", "data URL"],
)
def test_media_is_the_same_however_it_is_spelled(data):
    assert Image(data) == Image(PNG, media_type="image/png")


def test_a_repr_leaves_out_the_bytes():
    assert repr(Image(PNG)) == f"Image(data=<{len(PNG)} bytes>, media_type='image/png')"


def test_a_subclass_may_add_fields_of_any_type():
    @dataclasses.dataclass(frozen=True)
    class Tagged(Text):
        tags: "set[str]"

    assert Tagged("a", {"b"}).tags == {"b"}
    with pytest.raises(InputError, match="text: expected str"):
        Tagged(5, set())


def test_a_subclass_may_have_slots():
    tagged = dataclasses.make_dataclass("Tagged", ["tag"], bases=(Text,), frozen=True, slots=True)
    assert Message("user", tagged("a", "b")).text == "a"


def test_a_pydantic_model_is_a_schema():
    class Place(BaseModel):
        city: str

    assert Tool("f", parameters=Place).parameters == Place.model_json_schema()
    assert Request(response_schema=Place).response_schema.schema == Place.model_json_schema()


def self_containing():
    schema = {}
    schema["items"] = schema
    return schema


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: Message("robot", "hi"), "Message.role: expected one of user, assistant, system"),
        (lambda: Message("user", ["hi", 3]), r"Message.content\[1\]: expected .* got int"),
        (lambda: Message("user", None), "Message.content: .* got NoneType"),
        (lambda: Request([{"role": "user"}]), r"Request.messages\[0\]: expected Message, got dict"),
        (lambda: Text(b"hi"), "Text.text: expected str, got bytes"),
        (lambda: ToolCall("a", "f", {"at": object()}), "ToolCall.arguments: expected JSON data, got object"),
        (lambda: ToolResult("a", 3), "ToolResult.content"),
        (lambda: Tool("f", parameters=self_containing()), "Tool.parameters: JSON is nested more than 128"),
        (lambda: Image("photos/cat.png"), "Image.data: not valid base64"),
        (lambda: Image(), "exactly one of data, url and file_id"),
        (lambda: Tool("f", strict="yes"), "Tool.strict: expected bool, got str"),
        (lambda: Limits(0), "Limits.input: must be at least 1"),
        (lambda: Usage(input_tokens=-1), "Usage.input_tokens"),
    ],
)
def test_bad_data_names_the_place_and_the_cause(build, complaint):
    with pytest.raises(InputError, match=complaint):
        build()


@given(st.integers(0, 10**7), st.lists(st.floats(-5, 1e6), min_size=4, max_size=4))
def test_a_breakdown_always_sums_to_its_count(tokens, weights):
    breakdown = dict(zip(["system", "tools", "messages", "framing"], weights, strict=True))
    count = TokenCount(tokens, method="native", breakdown=breakdown)
    assert sum(count.breakdown.values()) == tokens
    assert min(count.breakdown.values()) >= 0


def test_a_count_behaves_as_an_int_and_survives_pickling():
    count = TokenCount(1_200, method="local", low=1_100, high=1_300, notes=[Note("a", "b")])
    assert (f"{count}", f"{count:,}", json.dumps(count), count + 1) == ("1200", "1,200", "1200", 1_201)
    assert vars(pickle.loads(pickle.dumps(count))) == vars(count)


def test_an_error_keeps_its_figures_across_processes():
    error = pickle.loads(pickle.dumps(RateLimitError("slow down", status=429, retry_after=3)))
    assert (str(error), error.status, error.retry_after) == ("slow down", 429, 3)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"type": "json_object"}, ResponseSchema()),
        ({"type": "json_schema", "schema": {"type": "array"}}, ResponseSchema({"type": "array"})),
        (
            {
                "type": "json_schema",
                "json_schema": {"name": "n", "schema": {"type": "array"}, "strict": True},
            },
            ResponseSchema({"type": "array"}, name="n", strict=True),
        ),
    ],
)
def test_a_providers_wrapper_is_not_taken_for_the_response_schema(given, expected):
    assert Request(response_schema=given).response_schema == expected


@pytest.mark.parametrize(("given", "flag"), [(None, False), (0, False), (1, True), (np.True_, True)])
def test_a_flag_may_come_from_a_database_an_array_or_a_missing_key(given, flag):
    assert Reasoning(redacted=given).redacted is flag
    assert Usage(summed=given).summed is flag
    for strict in Tool("f", strict=given).strict, ResponseSchema(strict=given).strict:
        assert strict is (None if given is None else flag)


def test_a_field_takes_whatever_stands_for_its_type():
    class Word(enum.StrEnum):
        USER = "user"

    assert Message(Word.USER, iter([Word.USER])) == Message("user", "user")
    assert ToolCall("a", "f", MappingProxyType({"x": (1,)})).arguments == {"x": [1]}
    assert type(Reasoning(tokens=np.int64(5)).tokens) is int
