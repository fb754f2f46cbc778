import base64
import json

import pytest

from tests.media import pdf, png
from tokenport import (
    Document,
    Image,
    Message,
    Model,
    Opaque,
    Reasoning,
    Request,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    read_request,
)
from tokenport.catalog import known_models
from tokenport.counting.reasoning import sealed_bytes
from tokenport.formats import FORMATS

ANTHROPIC, BEDROCK = "anthropic-messages", "bedrock-converse"
SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-8"
PAGE = "The committee met on Tuesday to review the harbour plan, and agreed to publish it in spring. " * 30
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = Tool("weather", "Gets the weather.", CITY)
CITED = {ANTHROPIC: {"citations": {"enabled": True}}}


def count(request, model_id=SONNET, format_name=ANTHROPIC):
    model = Model(model_id, counting=("local",))
    model.format, model.platform = FORMATS[format_name], format_name.partition("-")[0]
    return model.count_tokens(request)


def asking(*blocks, **options):
    return Request([Message("user", ["Hello", *blocks])], **options)


def added(request, *model):
    return count(request, *model) - count(asking(), *model)


def codes(tokens):
    return {note.code for note in tokens.notes}


def tool_loop(*, thought=(), result="sunny", arguments=None, tools=(WEATHER,)):
    call = ToolCall("call_1", "weather", arguments or {"city": "Oslo"})
    turns = [Message("assistant", [*thought, call]), Message("user", ToolResult("call_1", result))]
    return asking(tools=tools).append(*turns)


def field(number, payload):
    size, length = len(payload), bytearray()
    while size > 0x7F:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def signature_of(thought_bytes):
    envelope = field(1, bytes(70)) + field(2, bytes(12)) + field(5, bytes(thought_bytes + 16))
    return base64.b64encode(field(2, envelope) + b"\x18\x01").decode()


def thinking(text, signature, **options):
    return [Reasoning(text, signature=signature, format=ANTHROPIC, **options)]


@pytest.mark.parametrize(("model_id", "frame"), [(SONNET, 7), ("claude-opus-4-7", 11), (OPUS, 6)])
def test_each_generation_frames_a_prompt_in_its_own_way(model_id, frame):
    assert count("a", model_id) == frame + 1


def test_the_newer_tokenizer_counts_clearly_more():
    assert count(PAGE, "claude-opus-4-7") > 1.2 * count(PAGE, SONNET)


@pytest.mark.slow
def test_every_catalogued_model_gets_a_sensible_count_in_both_formats():
    for model_id in {info.id for _, info in known_models() if info.family == "claude"}:
        direct, bedrock = (count(tool_loop(), model_id, name) for name in (ANTHROPIC, BEDROCK))
        assert 250 < direct < 900, model_id
        assert direct == bedrock, model_id
        assert "nearest_generation" not in codes(direct), model_id


@pytest.mark.parametrize(
    ("model_id", "like"), [("claude-opus-9", "claude-opus-5-6"), ("claude-haiku-4-7", "claude-opus-4-7")]
)
def test_a_new_model_is_counted_like_the_nearest_and_says_so(model_id, like):
    tokens = count(PAGE, model_id)
    assert tokens == count(PAGE, like)
    assert "nearest_generation" in codes(tokens)
    assert tokens.high > 1.25 * tokens


def test_neighbouring_texts_run_together():
    assert count(Request([Message("user", ["inter", "national"])])) == count("international")


def test_chinese_costs_the_same_in_a_json_result():
    prose = "今天的会议讨论了港口的新计划，委员会同意在春天公布结果。" * 36
    plain, nested = (count(tool_loop(result=r)) - count(tool_loop()) for r in (prose, {"text": prose}))
    assert plain >= 550
    assert nested == pytest.approx(plain, rel=0.1)


@pytest.mark.parametrize(
    ("model_id", "auto", "forced"),
    [("claude-sonnet-4", 313, 315), (SONNET, 496, 588), ("claude-opus-4-7", 675, 804), (OPUS, 290, 410)],
)
def test_the_tool_preamble_is_the_documented_one(model_id, auto, forced):
    one, two = (
        added(asking(tools=tools), model_id)
        for tools in ([WEATHER], [WEATHER, Tool("climate", "Gets the weather.", CITY)])
    )
    assert 2 * one - two == pytest.approx(auto, abs=4)
    required = added(asking(tools=[WEATHER], tool_choice=ToolChoice("required")), model_id)
    assert required - one == pytest.approx(forced - auto, abs=1)


def test_a_tool_description_beyond_ascii_is_read_as_escapes():
    description = "查询城市的天气" * 10
    assert added(asking(tools=[Tool("weather", description, CITY)])) - added(asking(tools=[WEATHER])) > 3 * 70


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array"},
        {"$ref": "#/$defs/node", "$defs": {"node": {"properties": {"next": {"$ref": "#/$defs/node"}}}}},
        {"$defs": {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}},
        {"properties": {"any": True, "none": False}, "required": 7, "enum": [None, 1.5]},
    ],
)
def test_any_schema_costs_about_its_own_json(schema):
    parameters = {"type": "object", "properties": {"value": schema}}
    tokens = added(asking(tools=[Tool("f", None, parameters)])) - 496
    assert len(json.dumps(schema)) / 5 < tokens < len(json.dumps(schema)) + 40


def test_a_response_schema_is_read_indented():
    fields = {f"f{n}": {"type": "string"} for n in range(50)}
    schema = {"type": "object", "properties": fields, "additionalProperties": False}
    indented = count(json.dumps(schema, indent=2)) - 7
    assert added(asking(response_schema=schema)) == pytest.approx(81 + indented, abs=3)


def test_a_string_argument_is_not_escaped():
    code = 'print("a")\n' * 200
    tokens = count(tool_loop(arguments={"city": code})) - count(tool_loop())
    assert tokens == pytest.approx(count(code), rel=0.03)


def test_parallel_results_are_each_wrapped():
    def calls(number):
        ids = [f"call_{n}" for n in range(number)]
        request = asking(tools=[WEATHER]).append(
            Message("assistant", [ToolCall(each, "weather") for each in ids]),
            Message("user", [ToolResult(each, "sunny") for each in ids]),
        )
        return count(request)

    assert (calls(2) - calls(1)) - (calls(3) - calls(2)) == pytest.approx(24, abs=2)


def test_a_deferred_tool_is_free_until_a_result_refers_to_it():
    deferred = Tool("manual", PAGE, CITY, extras={ANTHROPIC: {"defer_loading": True}})
    reference = Opaque(ANTHROPIC, {"type": "tool_reference", "tool_name": "manual"})
    assert count(tool_loop(tools=[WEATHER, deferred])) == pytest.approx(count(tool_loop()), abs=6)
    loaded = count(tool_loop(tools=[WEATHER, deferred], result=reference))
    assert loaded - count(tool_loop()) == pytest.approx(count(PAGE), abs=60)


@pytest.mark.parametrize(
    ("kind", "tokens"), [("bash_20250124", 245), ("text_editor_20250728", 700), ("teleport_20270101", 1_500)]
)
def test_built_in_tools_are_never_free(kind, tokens):
    request = asking(tools=[Opaque(ANTHROPIC, {"type": kind, "name": "tool"})])
    assert added(request) == pytest.approx(496 + tokens, abs=2)
    assert "built_in_tool" in codes(count(request))


def test_built_in_tools_passed_through_converse_count_too():
    fields = {"additionalModelRequestFields": {"tools": [{"type": "bash_20250124", "name": "bash"}]}}
    assert added(asking(extras={BEDROCK: fields}), SONNET, BEDROCK) == pytest.approx(496 + 245, abs=2)


def test_asking_for_thinking_adds_a_prompt():
    assert added(asking(thinking=Thinking(budget_tokens=2_000))) == 29
    assert added(asking(thinking=Thinking(enabled=False))) == 0


def test_whole_thinking_costs_its_text():
    tokens = count(tool_loop(thought=thinking(PAGE, signature_of(len(PAGE)))))
    assert tokens - count(tool_loop()) == pytest.approx(count(PAGE), abs=3)
    assert "reasoning_estimated" not in codes(tokens)


@pytest.mark.parametrize("summary", ["", "A short summary."])
@pytest.mark.parametrize(
    ("model_id", "expected"), [(SONNET, 1_120), ("claude-opus-4-7", 1_520), (OPUS, 1_400)]
)
def test_hidden_thinking_is_estimated_from_what_the_signature_seals(summary, model_id, expected):
    tokens = count(tool_loop(thought=thinking(summary, signature_of(4_000))), model_id)
    assert tokens - count(tool_loop(), model_id) == pytest.approx(expected, abs=15)
    assert "reasoning_estimated" in codes(tokens)


def test_thinking_that_its_signature_shows_to_be_whole_is_counted_rather_than_taken_from_usage():
    whole = signature_of(len(PAGE))
    reported = count(tool_loop(thought=thinking(PAGE, whole, tokens=9_000)))
    assert reported == count(tool_loop(thought=thinking(PAGE, whole)))


@pytest.mark.parametrize("keep", ["all", {"type": "all"}, {"type": "thinking_turns", "value": 3}])
def test_context_editing_can_keep_the_thinking_of_earlier_turns(keep):
    reply = Message("assistant", [*thinking(PAGE, signature_of(len(PAGE))), "Hello"])
    messages = [Message("user", "Hi"), reply, Message("user", "More")]
    editing = {"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": keep}]}}
    kept = count(Request(messages, extras={ANTHROPIC: editing}))
    assert kept - count(Request(messages)) == pytest.approx(count(PAGE), abs=10)


def test_a_signature_is_not_priced_as_text():
    tokens = count(
        tool_loop(thought=thinking("I should look the weather up before I answer this.", "Ab3+" * 1_500))
    )
    assert tokens - count(tool_loop()) < 25
    assert tokens.high - tokens > 1_000


def test_reported_reasoning_usage_wins():
    tokens = count(tool_loop(thought=thinking("Short.", signature_of(40_000), tokens=300)))
    assert tokens - count(tool_loop()) == pytest.approx(300, abs=10)


@pytest.mark.parametrize(("model_id", "kept"), [(SONNET, False), ("claude-sonnet-4-6", True), (OPUS, True)])
def test_only_newer_models_keep_the_thinking_of_earlier_turns(model_id, kept):
    def conversation(*thought):
        return asking().append(Message("assistant", [*thought, Text("Hi")]), Message("user", "Go on"))

    tokens = count(conversation(*thinking(PAGE, signature_of(len(PAGE)))), model_id) - count(
        conversation(), model_id
    )
    assert tokens > 500 if kept else tokens == 0


@pytest.mark.parametrize("signature", ["", "é", "not base64", "EgA=", "Ev//////////////", "AAAA" * 1_000])
def test_a_signature_of_another_make_seals_nothing_known(signature):
    assert sealed_bytes(signature) is None


@pytest.mark.parametrize(
    ("model_id", "size", "patches"),
    [
        (SONNET, (1000, 1000), 1_296),
        (SONNET, (1920, 1080), 1_560),
        (SONNET, (1080, 1920), 1_560),
        (SONNET, (8000, 1), 56),
        (SONNET, (1, 1), 1),
        (OPUS, (1920, 1080), 2_691),
        (OPUS, (3840, 2160), 4_784),
    ],
)
def test_an_image_costs_its_patches_after_shrinking(model_id, size, patches):
    assert added(asking(Image(png(*size))), model_id) == patches + 3


def test_an_image_costs_the_same_whatever_its_bytes_and_nearly_so_in_a_result():
    small, large = Image(png(1000, 1000)), Image(png(1000, 1000, noise=True))
    assert count(asking(small)) == count(asking(large))
    assert count(tool_loop(result=large)) - count(tool_loop()) == pytest.approx(1_296, abs=20)


def test_a_remote_image_ranges_up_to_the_largest():
    tokens = count(asking(Image(url="https://example.invalid/a.png")), OPUS)
    assert tokens.low < 100 < 1_000 < tokens < 4_784 < tokens.high
    assert "media_remote" in codes(tokens)


def test_a_pdf_costs_a_picture_of_each_page_and_its_text():
    request = asking(Document(pdf(["Hello"] * 3, padding=4_000_000)))
    assert added(request) == pytest.approx(3 * 1_550, abs=60)
    assert "media_estimated" in codes(count(request))
    assert added(asking(Document(pdf([PAGE] * 3)))) - added(request) == pytest.approx(
        3 * count(PAGE), rel=0.05
    )


def test_a_sampled_pdf_is_charged_for_every_page():
    short, long = (added(asking(Document(pdf([PAGE[:400]] * pages)))) for pages in (10, 100))
    assert long == pytest.approx(10 * short, rel=0.01)


def test_a_pdf_that_converse_may_read_as_text_alone_ranges_over_both():
    request = asking(Document(pdf(["Hello"] * 3), name="plan"))
    for model_id in ("claude-3-7-sonnet", SONNET):
        tokens = count(request, model_id, BEDROCK)
        assert tokens.low < 100
        assert 4_600 < tokens.high < 5_200


def test_the_range_grows_with_each_call():
    def width(steps):
        tokens = count(asking(tools=[WEATHER]).append(*[each for n in range(steps) for each in step(n)]))
        return tokens.high - tokens.low

    assert width(50) > width(1) + 100


def step(number, *thought):
    call = ToolCall(f"call_{number}", "weather", {"city": "Oslo"})
    return Message("assistant", [*thought, call]), Message("user", ToolResult(call.id, "sunny"))


def test_thinking_between_calls_has_longer_tags_than_thinking_before_them():
    thought, start = thinking("Hmm", signature_of(3)), asking(tools=[WEATHER])
    never, once, twice = (
        count(start.append(*step(0, *first), *step(1, *second)))
        for first, second in (((), ()), (thought, ()), (thought, thought))
    )
    assert twice - never == pytest.approx(2 * (once - never + 7), abs=1)


def test_an_empty_result_costs_the_remark_that_the_provider_puts_there():
    assert count(tool_loop(result="")) - count(tool_loop(result="ok")) == pytest.approx(14, abs=2)


def test_the_citations_prompt_is_added_once_however_many_messages_cite():
    def conversation(extras):
        source = Message("user", ["Hello", Document(b"One fact", media_type="text/plain", extras=extras)])
        return Request([source]), Request([source, Message("assistant", "Yes"), source])

    once, twice = (
        count(cited) - count(plain)
        for cited, plain in zip(conversation(CITED), conversation({}), strict=True)
    )
    assert once == pytest.approx(500, abs=20)
    assert twice == pytest.approx(once, abs=1)


def test_a_search_result_counts_alike_in_both_formats():
    source = {"source": "atlas", "title": "Harbour", "citations": {"enabled": True}}
    direct = Opaque(
        ANTHROPIC, {"type": "search_result", **source, "content": [{"type": "text", "text": PAGE}]}
    )
    bedrock = Opaque(BEDROCK, {"searchResult": {**source, "content": [{"text": PAGE}]}})
    tokens = count(tool_loop(result=direct))
    assert tokens == count(tool_loop(result=bedrock), SONNET, BEDROCK)
    assert tokens - count(tool_loop()) == pytest.approx(count(PAGE) + 560, abs=30)


def test_web_search_results_are_priced_by_what_they_encrypt():
    pages = [{"type": "web_search_result", "encrypted_content": "QUJD" * 4_000}]
    found = Opaque(ANTHROPIC, {"type": "web_search_tool_result", "tool_use_id": "s", "content": pages})
    call = Opaque(ANTHROPIC, {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}})
    tokens = added(asking().append(Message("assistant", [call, found]), Message("user", "Go on")))
    assert tokens == pytest.approx(3_000, abs=200)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "hologram", "beam": "wide"},
        {"type": "search_result", "content": 7, "title": []},
        {"type": "document", "source": {"type": "content", "content": [None, {"type": "image"}]}},
        {"type": "tool_addition", "tool": {"type": "tool_reference"}},
        {"type": "server_tool_use", "name": 3, "input": []},
    ],
)
def test_odd_blocks_are_never_free(block):
    assert added(asking(Opaque(ANTHROPIC, block))) > 5


def test_settings_that_let_the_provider_change_the_prompt_get_a_note():
    body = {"messages": [{"role": "user", "content": "Hello"}], "context_management": {"edits": [{}]}}
    assert "server_state" in codes(count(read_request(body, ANTHROPIC)))


def test_a_users_own_kind_of_reasoning_shows_interleaved_thinking_too():
    class Thought(Reasoning):
        pass

    def history(kind):
        thought = kind("Hm.", signature="c2ln", tokens=90, model=SONNET, format=ANTHROPIC)
        messages = [Message("user", "Go.")]
        for call in (ToolCall("call_1", "weather"), ToolCall("call_2", "weather")):
            messages += [Message("assistant", [thought, call]), Message("user", ToolResult(call.id, "rain"))]
        return Request(messages, tools=[WEATHER], thinking=Thinking(budget_tokens=2_000))

    assert count(history(Thought)) == count(history(Reasoning))
