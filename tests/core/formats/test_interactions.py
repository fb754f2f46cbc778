"""Gemini's Interactions API, against the types of Google's SDK. No real recording of it exists here."""

import copy
import json
import random
from typing import get_args

import pytest

from tests.core.formats.helpers import GEMINI, MODELS, PDF, PNG, codes, rendered, target_for
from tests.core.formats.test_random_histories import damage, random_request
from tests.core.formats.weather import CONVERSATION, SCHEMA
from tokenport import (
    ContextManager,
    Document,
    Image,
    InputError,
    InvalidRequestError,
    Message,
    Opaque,
    ReasoningDelta,
    Request,
    TextDelta,
    Thinking,
    ToolCallDelta,
    UnavailableError,
    Usage,
    get_model,
    read_request,
    read_usage,
)
from tokenport.formats import GEMINI_INTERACTIONS as FORMAT
from tokenport.json_values import to_base64
from tokenport.reading.detection import detect

NAME, MODEL = FORMAT.name, "gemini-3.8-flash"
SIGNATURE = to_base64(b"thinking " * 100)
PLACEHOLDER = to_base64(b"skip_thought_signature_validator")
TOOL = {"type": "function", "name": "weather", "description": "The weather.", "parameters": SCHEMA}


def text(words):
    return {"type": "text", "text": words}


def says(*content, kind="user_input"):
    return {"type": kind, "content": [text(each) if isinstance(each, str) else each for each in content]}


def exchange(number=1, result="cold"):
    return [
        {"type": "thought", "signature": SIGNATURE, "summary": [text("Look it up.")]},
        {"type": "function_call", "id": f"c{number}", "name": "weather", "arguments": {"city_name": "Oslo"}},
        {"type": "function_result", "call_id": f"c{number}", "name": "weather", "result": result},
    ]


IMAGE = {"type": "image", "mime_type": "image/png", "data": to_base64(PNG)}
BODY = {
    "model": MODEL,
    "system_instruction": "Be brief.",
    "input": [
        says("Cold?", {**IMAGE, "resolution": "low"}),
        *exchange(1, {"celsius": -3}),
        *exchange(2, [text("A map:"), IMAGE]),
        says("Yes.", kind="model_output"),
        says("Use Kelvin.", kind="system_input"),
        says("And now?"),
    ],
    "tools": [TOOL, {"type": "google_search"}],
    "response_format": [
        {"type": "text", "mime_type": "application/json", "schema": SCHEMA},
        {"type": "image", "aspect_ratio": "1:1"},
    ],
    "generation_config": {
        "max_output_tokens": 500,
        "thinking_level": "low",
        "tool_choice": {"allowed_tools": {"mode": "any", "tools": ["weather"]}},
        "seed": 7,
    },
    "store": False,
}


def sent(request, model_id=MODEL):
    return rendered(request, NAME, model_id)


def model(adapter=NAME, **options):
    return get_model(f"{adapter}:{MODEL}", counting=["local"], **options)


def sdk():
    from google.genai._gaos.types import interactions

    return interactions


def as_sdk_steps(steps):
    return sdk().Interaction.model_validate({"status": "completed", "steps": steps}).steps


def test_a_body_goes_back_out_as_it_came():
    again = sent(read_request(BODY))

    assert (again.body, again.notes) == (BODY, ())


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ({"model": MODEL, "input": "Hi"}, NAME),
        ({"input": "Hi", "system_instruction": "Be brief."}, NAME),
        ({"input": "Hi", "previous_interaction_id": "v1_1"}, NAME),
        ({"input": "Hi", "agent": "deep-research"}, NAME),
        ({"input": [text("Hi"), IMAGE]}, NAME),
        ({"input": [{"role": "user", "content": [text("Hi"), IMAGE]}]}, NAME),
        ({"input": exchange()[1:2]}, NAME),
        ({"input": [says("Hi"), {"type": "next_years_step"}]}, NAME),
        ({"model": "gpt-5", "input": "Hi", "tools": [TOOL]}, "openai-responses"),
        ({"model": MODEL, "input": "Hi", "max_output_tokens": 50}, "openai-responses"),
        (
            {"input": [{"type": "function_call", "id": "fc_1", "name": "f", "arguments": "{}"}]},
            "openai-responses",
        ),
        ({"input": [{"type": "file_search_call", "id": "fs_1", "queries": []}]}, "openai-responses"),
    ],
)
def test_it_is_told_from_the_responses_api(body, name):
    assert detect(body) == name
    assert read_request(body) == read_request(body, name)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"input": [says("Hi")], "instructions": "Be brief."}, "mixed formats"),
        ({"input": [says({"type": "text", "text": 1})]}, r"input\[0\].content\[0\].text: expected str"),
        ({"input": [{"type": "user_input", "text": "Hi"}]}, r"input\[0\].content: missing"),
        ({"input": [{"type": "model_output", "text": "Hi"}]}, r"input\[0\].content: missing"),
        ({"input": "Hi", "generation_config": {"tool_choice": "often"}}, "tool_choice.mode: expected one of"),
    ],
)
def test_bad_input_names_its_place(body, message):
    with pytest.raises(InputError, match=message):
        read_request(body)


@pytest.mark.parametrize("other", MODELS)
def test_a_conversation_is_handed_over_both_ways(other):
    there = rendered(read_request(sent(CONVERSATION).body), other).body
    back = sent(read_request(there, other)).body

    assert there == rendered(CONVERSATION, other).body or PLACEHOLDER in json.dumps(there)
    kinds = ["user_input", "thought", "model_output", "function_call", "function_result"]
    assert [step["type"] for step in back["input"] if step["type"] != "thought"] == kinds[:1] + kinds[2:]
    assert back["input"][0] == says("hi", IMAGE)
    assert {"type": "thought", "signature": PLACEHOLDER} in back["input"][1:3]
    assert (back["system_instruction"], back["tools"]) == ("Be brief.", [TOOL])
    assert back["input"][-1]["call_id"] == back["input"][-2]["id"]


def test_signatures_and_a_files_settings_cross_between_googles_two_apis():
    clip = {"type": "static", "start_offset": "5s", "end_offset": "9s", "content_layers": ["frames"]}
    video = {"type": "video", "uri": "https://generativelanguage.googleapis.com/v1beta/files/a"}
    pages = {"type": "static", "page_options": {"start_page": 2}}
    pdf = {"type": "document", "mime_type": "application/pdf", "data": to_base64(PDF), "processing": pages}
    steps = [says({**video, "resolution": "high", "processing": clip}, pdf), *exchange(result={"c": -3})]

    older = rendered(read_request(steps), GEMINI, MODEL)

    asked, answered, _ = older.body["contents"]
    assert asked["parts"][0]["mediaResolution"] == {"level": "MEDIA_RESOLUTION_HIGH"}
    assert asked["parts"][0]["videoMetadata"]["contentLayers"] == ["FRAMES"]
    assert asked["parts"][1]["documentMetadata"] == {"startPage": 2}
    assert answered["parts"][1]["thoughtSignature"] == SIGNATURE
    again = sent(read_request(older.body))
    assert (again.body["input"], again.notes, older.notes) == (steps, (), ())


def test_what_it_cannot_take_is_noted():
    unsigned = [says("Hi"), {"type": "thought", "summary": [text("Hm.")], "signature": ""}, *exchange()[1:]]
    sized = Image(PNG, extras={GEMINI: {"mediaResolution": {"numTokens": 100}}})
    mixed = Request(
        [Message("user", [sized, Document(b"plain", media_type="text/plain")]), Message("system", "Stop.")],
        system=["One.", "Two."],
    )

    assert sent(read_request(unsigned)).body["input"][1] == {"type": "thought", "signature": PLACEHOLDER}
    assert codes(sent(mixed).notes) == {"field_dropped", "block_as_text", "system_as_text"}
    assert sent(mixed).body["system_instruction"] == "One.\n\nTwo."
    assert codes(model().render("Hi", tools=[{"type": "web_search"}]).notes) == {"tool_dropped"}


@pytest.mark.parametrize(
    ("thinking", "model_id", "level"),
    [
        (Thinking(enabled=False), MODEL, "low"),
        (Thinking(enabled=False), "gemini-3-flash-preview", "minimal"),
        (Thinking(budget_tokens=16_000), MODEL, "high"),
        (Thinking(effort="max"), MODEL, "high"),
        (Thinking(), MODEL, None),
    ],
)
def test_thinking_is_a_level_that_the_model_has(thinking, model_id, level):
    body = sent(Request("Hi", thinking=thinking), model_id).body

    assert body.get("generation_config", {}).get("thinking_level") == level


def test_it_counts_as_the_older_api_does_with_a_wider_range():
    body = {**BODY, "tools": [TOOL]}
    ours, older = model().count_tokens(body), model("gemini").count_tokens(body)

    assert ours.method == "local"
    assert ours == pytest.approx(older, abs=15)  # the older API has no system message
    assert ours.high - ours.low > older.high - older.low
    assert "nearest_format" in codes(ours.notes)
    low, usual = (model().count_tokens([says({**IMAGE, **each})]) for each in ({"resolution": "low"}, {}))
    assert low < 300 < 1_000 < usual


def test_a_chained_request_holds_only_the_new_steps():
    body = {"model": MODEL, "previous_interaction_id": "v1_1", "input": exchange()[2:]}
    count = model().count_tokens(body)

    assert model().render(body).body == body
    assert "server_state" in codes(count.notes)
    assert count.high > model().context_window_limit
    assert "field_dropped" in codes(rendered(read_request(body), GEMINI).notes)


@pytest.mark.parametrize("adapter", [NAME, "gemini"])
@pytest.mark.parametrize("form", [list, pytest.param(as_sdk_steps, marks=pytest.mark.slow)])
def test_a_fit_writes_steps_back_in_the_callers_form(adapter, form):
    long = " ".join(f"line {number}" for number in range(3_000))
    turns = [[says(f"Day {n}?"), *exchange(n, long), says("Cold.", kind="model_output")] for n in range(4)]
    steps = form([*(step for turn in turns for step in turn), says("Now?"), *exchange(99, [text(long)])])
    manager = ContextManager(model(adapter, context_window_limit=4_000)).conversation("oslo")

    fit = manager.fit(steps, tools=[TOOL])

    assert manager.model.count_tokens(fit.messages, tools=fit.tools).high <= 4_000
    assert type(fit.messages[-1]) is type(steps[-1])
    assert fit.messages[-2] is steps[-2]
    assert [set(tool) for tool in fit.tools] == [set(TOOL)] * 2
    if form is as_sdk_steps:  # which has paid for importing the SDK
        wire = sdk().CreateModelInteraction(model=MODEL, input=fit.messages, tools=fit.tools)
        sent = wire.model_dump(by_alias=True, exclude_none=True)
        assert read_request(sent).messages == read_request(fit.messages).messages
    call = {"type": "function_call", "id": "r", "name": fit.tools[1]["name"], "arguments": {"search": "2718"}}
    answer = manager.retrieve(form([call])[0])
    assert (answer["type"], answer["call_id"]) == ("function_result", "r")
    assert "line 2718" in answer["result"]


# Replies

USAGE = {"total_input_tokens": 100, "total_output_tokens": 5, "total_thought_tokens": 7, "total_tokens": 112}


def reply_to(body):
    return FORMAT.read_reply(body, target_for(NAME, MODEL), Request("Hi"))


def streamed(*steps):
    """Each step is its start and then its deltas."""
    reader, events = FORMAT.read_stream(target_for(NAME, MODEL), Request("Hi")), []
    for index, (start, *deltas) in enumerate(steps):
        events += [{"event_type": "step.start", "index": index, "step": start}]
        events += [{"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas]
    ending = {"id": "v1_1", "status": "completed", "usage": USAGE}
    events.append({"event_type": "interaction.completed", "interaction": ending})
    return [delta for event in events for delta in reader.feed(event)], reader.finish()


def test_a_stream_gives_the_reply_of_a_plain_call():
    thought, call, _ = exchange()
    cited = {**text("Looking."), "annotations": [{"type": "url_citation", "url": "https://example.com"}]}
    search = {"type": "google_search_call", "id": "s", "arguments": {"queries": ["Oslo"]}}
    steps = [thought, search, says(cited, IMAGE, kind="model_output"), call]

    deltas, reply = streamed(
        [
            {"type": "thought", "summary": [text("Look ")]},
            {"type": "thought_summary", "content": text("it up.")},
            {"type": "thought_signature", "signature": SIGNATURE},
        ],
        [{**search, "arguments": {}}, {"type": "google_search_call", "arguments": search["arguments"]}],
        [
            {"type": "model_output"},
            *(text("Look"), text("ing.")),
            {"type": "text_annotation_delta", "annotations": cited["annotations"]},
            IMAGE,
        ],
        [{**call, "arguments": {}}, *({"type": "arguments_delta", "arguments": each} for each in PIECES)],
    )

    assert reply.raw["steps"] == steps
    assert reply == reply_to({"status": "requires_action", "steps": [says("Hi"), *steps], "usage": USAGE})
    assert (reply.stop_reason, reply.message.content[0].tokens) == ("tool_use", 7)
    assert deltas == [
        *map(ReasoningDelta, ("Look ", "it up.")),
        *map(TextDelta, ("Look", "ing.")),
        *(ToolCallDelta(0, "c1", "weather", each) for each in ("", *PIECES)),
    ]
    assert sent(Request("Hi").append(reply.message)).body["input"][1:5] == steps


PIECES = ('{"city_name"', ': "Oslo"}')


def test_a_failed_interaction_is_an_error():
    with pytest.raises(InvalidRequestError, match="too odd"):
        reply_to({"status": "failed", "errors": [{"code": "invalid_request", "message": "too odd"}]})
    with pytest.raises(UnavailableError, match="failed"):
        reply_to({"status": "failed"})


def test_usage_includes_thinking_and_what_tools_added():
    plain = Usage(input_tokens=100, output_tokens=12, reasoning_tokens=7)
    more = {
        "total_cached_tokens": 60,
        "total_tool_use_tokens": 40,
        "input_tokens_by_modality": [{"modality": "audio", "tokens": 25}],
        "grounding_tool_count": [{"type": "google_search", "count": 2}],
    }

    assert read_usage(USAGE) == read_usage({"usage": {**USAGE, "initial_input_tokens": 100}}) == plain
    assert read_usage({**USAGE, "initial_input_tokens": 40}).summed
    usage = read_usage({"status": "completed", "usage": USAGE | more})
    assert (usage.input_tokens, usage.cache_read_tokens, usage.summed) == (140, 60, True)
    assert (usage.input_audio_tokens, usage.web_searches) == (25, 2)


# The SDK's unions. When one gains a member, decide whether it is read or kept as it came, and list it here.

SERVER_TOOLS = "code_execution file_search google_maps google_search mcp_server_tool processing retrieval "
SERVER_TOOLS += "tool_search url_context"
KEPT_STEPS = {f"{tool}_{half}" for tool in SERVER_TOOLS.split() for half in ("call", "result")}


def members(union, key="type"):
    fields = (each.model_fields[key] for each in get_args(get_args(union)[0]))
    return {field.default for field in fields} - {"UNKNOWN"}


@pytest.mark.slow
def test_every_member_of_the_sdks_unions_is_known():
    content = {"text", "image", "audio", "video", "document"}
    steps = {"user_input", "system_input", "model_output", "thought", "function_call", "function_result"}
    deltas = {"arguments_delta", "thought_summary", "thought_signature", "function_result"}
    deltas |= {"text_annotation_delta", "image_annotation_delta"}
    events = "error interaction.created interaction.completed interaction.status_update step.start step.delta"

    assert members(sdk().Step) == steps | KEPT_STEPS
    assert members(sdk().Content) == content
    assert members(sdk().FunctionResultSubcontent) == content | {"function"}
    assert members(sdk().StepDeltaData) == deltas | content | KEPT_STEPS
    assert members(sdk().InteractionSSEEvent, "event_type") == {*events.split(), "step.stop"}


@pytest.mark.parametrize("kind", sorted(KEPT_STEPS))
def test_a_step_of_googles_own_tools_is_kept_for_google_alone(kind):
    step = {"type": kind, "id" if kind.endswith("call") else "call_id": "s", "signature": SIGNATURE}
    steps = [says("Hi"), step, says("Done.", kind="model_output"), says("Thanks.")]
    request = read_request(steps)

    assert request.messages[1].content[0] == Opaque(NAME, step)
    assert sent(request).body["input"] == steps
    assert "block_dropped" in codes(rendered(request, "openai-responses").notes)


@pytest.mark.slow
def test_every_tool_and_status_of_the_sdk_is_read():
    tools = [{"type": kind} for kind in sorted(members(sdk().Tool) - {"function"})]
    statuses = get_args(get_args(sdk().InteractionStatus)[0])
    reasons = {each: reply_to({"status": each}).stop_reason for each in statuses if each != "failed"}

    assert sent(read_request({"input": [says("Hi")], "tools": tools})).body["tools"] == tools
    assert {each for each in reasons if reasons[each] == "other"} == {"cancelled", "budget_exceeded", "idle"}


@pytest.mark.slow
def test_the_sdk_reads_all_that_we_write_and_we_read_its_objects():
    wire = sdk().CreateModelInteraction.model_validate(sent(read_request(BODY)).body)

    assert "Unknown" not in repr(wire)
    assert read_request(wire) == read_request(BODY)
    assert read_usage(sdk().Interaction(status="completed", usage=USAGE)) == read_usage(USAGE)


@pytest.mark.slow
def test_any_history_is_repaired_once_and_a_damaged_body_is_read_or_refused():
    target, outcomes = target_for(NAME, MODEL), set()
    for seed in range(150):
        rng = random.Random(seed)
        prepared, _ = FORMAT.prepare(random_request(rng), target)
        assert FORMAT.prepare(prepared, target) == (prepared, ()), seed
        for body in (FORMAT.write_request(prepared, target), copy.deepcopy(BODY)):
            damage(body, rng)
            try:
                request = read_request(body, rng.choice([None, NAME]))
                outcomes.add(bool(sent(request).body and rendered(request, GEMINI).body))
            except InputError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_fit_gives_a_string_input_back_as_a_step():
    assert ContextManager(model()).fit({"model": MODEL, "input": "Hi"}).messages == [says("Hi")]
