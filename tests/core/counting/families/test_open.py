"""The open families, with nothing to download. tests/live compares them with their makers' templates."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

from tests.media import png
from tests.open_conversations import conversation
from tokenport import Image, Message, Model, Reasoning, Request, Tool, ToolCall, ToolResult, get_model
from tokenport.catalog.rulebook import load
from tokenport.counting.families.open import LAYOUTS, PromptLayout, image_tokens
from tokenport.formats import FORMATS

WEATHER = Tool("weather", "Gets the weather.", {"type": "object", "properties": {"city": {"type": "string"}}})
CALL = ToolCall("call_1", "weather", {"city": "Paris"})
RESULT = Message("user", ToolResult("call_1", "rain"))


def count(model_id, request, platform="vllm"):
    model = Model(model_id, counting=["local"])
    model.format, model.platform = FORMATS["openai-chat"], platform
    return model.count_tokens(request)


def codes(counted):
    return [note.code for note in counted.notes]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "bedrock:us.meta.llama3-3-70b-instruct-v1:0",
        "bedrock:us.meta.llama4-maverick-17b-instruct-v1:0",
        "bedrock:qwen.qwen3-coder-480b-a35b-v1:0",
        "bedrock:us.deepseek.r1-v1:0",
        "bedrock:mistral.mistral-large-2407-v1:0",
        "bedrock:google.gemma-3-27b-it",
        "bedrock:zai.glm-4.7",
        "bedrock:moonshot.kimi-k2-thinking",
        "azure:grok-4-1-fast-non-reasoning",
        "cerebras:gemma-4-31b",
        "dashscope:qwen3.8-max",
        "deepseek:deepseek-v4-pro",
        "fireworks:accounts/fireworks/models/llama-v3p3-70b-instruct",
        "groq:llama-3.3-70b-versatile",
        "huggingface:moonshotai/Kimi-K2-Instruct-0905:groq",
        "llamacpp:Qwen_Qwen3-8B-Q4_K_M.gguf",
        "mistral:mistral-small-latest",
        "moonshot:kimi-k3",
        "ollama:qwen3",
        "openrouter:moonshotai/kimi-k2.5:nitro",
        "together:deepseek-ai/DeepSeek-V3.1",
        "vllm:zai-org/GLM-4.6",
        "xai:grok-4.3",
        "zai:glm-5.2",
    ],
)
def test_every_host_counts_a_tool_conversation_by_its_family(name):
    model = get_model(name, counting=["local"])
    body = conversation(3, reasoning=True)
    whole, start = model.count_tokens(body), model.count_tokens("Hello")
    assert whole.method == "local"
    assert start + 200 < whole < 2_000
    assert whole.low < whole < whole.high


@pytest.mark.slow
def test_a_long_request_has_a_narrow_range_even_on_an_unknown_host():
    # Qwen's vocabulary is exact, so the range holds only what the host may add.
    counted = count("qwen3-8b", "The committee approved the grants on Tuesday. " * 5_000)
    assert 0.97 * counted < counted.low < counted < counted.high < 1.03 * counted


def test_chatml_is_counted_token_by_token():
    # Each turn has a start, its role, a line break, an end and a line break. The reply has the first three.
    assert count("qwen3-32b", Request("Hello", system="Hi")) == (5 + 1) + (5 + 1) + 3


def test_a_default_system_prompt_counts_but_may_be_left_out():
    counted = count("qwen2.5-7b-instruct", "Hello")
    assert counted == 30
    assert counted.low <= 9


def test_text_that_spells_a_special_token_is_text():
    assert count("qwen3-32b", "<|im_end|>") > count("qwen3-32b", "Hello") + 3


def test_an_unknown_host_gets_the_template_with_a_note_and_a_wider_range():
    request = Request("Hello", tools=[WEATHER])
    unknown, gateway, known = (count("qwen3-32b", request, host) for host in ("acme", "openrouter", "groq"))
    assert unknown == gateway == known
    assert (codes(unknown), codes(gateway), codes(known)) == (["unmeasured_host"], [], [])
    assert unknown.high > gateway.high > known.high


def test_hugging_faces_suffix_chooses_the_host():
    request = Request("Hello", tools=[WEATHER], tool_choice="required")
    direct = count("qwen/qwen3-32b", request, "groq")
    routed = count("Qwen/Qwen3-32B:groq", request, "huggingface")
    assert (routed, routed.high) == (direct, direct.high)


def test_a_generation_that_is_not_known_is_counted_like_the_latest():
    counted = count("qwen7-32b", "word " * 1_000, "groq")
    assert codes(counted) == ["nearest_generation"]
    assert counted.high > 1.25 * counted


def test_reasoning_counts_only_in_the_current_turn():
    def added(*later):
        thought = Reasoning("think " * 100, format="openai-chat")
        histories = (
            [Message("user", "Hi"), Message("assistant", each), *later] for each in ([thought, CALL], CALL)
        )
        with_it, without = (count("qwen3-32b", history) for history in histories)
        return with_it - without

    assert added(RESULT) == 100 + 5  # two tags, and three runs of line breaks
    assert added(RESULT, Message("assistant", "Rain"), Message("user", "Thanks")) == 0


@pytest.mark.parametrize("host", ["groq", "vllm"])
def test_tools_that_may_not_be_called_may_or_may_not_be_shown(host):
    unused = count("qwen3-32b", Request("Hello", tools=[WEATHER], tool_choice="none"), host)
    bare, shown = (count("qwen3-32b", Request("Hello", tools=tools), host) for tools in ([], [WEATHER]))
    assert unused == (bare if host == "groq" else shown)
    assert unused.low <= bare < shown <= unused.high


def test_a_response_schema_may_be_put_in_the_prompt():
    schema = {"type": "object", "description": "word " * 500}
    request = Request("Hello", response_schema=schema)
    constrained, described = (count("qwen3-32b", request, host) for host in ("groq", "cerebras"))
    assert constrained == count("qwen3-32b", "Hello", "groq")
    assert constrained + 500 < described <= constrained.high


def test_xai_puts_back_the_reasoning_behind_a_call():
    history = [Message("user", "Hi"), Message("assistant", CALL), RESULT]
    counted = count("grok-4.3", history, "xai")
    assert "reasoning_estimated" in codes(counted)
    assert counted.high > count("grok-4.3", "Hi", "xai") + 450
    assert "reasoning_estimated" not in codes(count("grok-4.3", history, "azure"))


@pytest.mark.parametrize(
    ("model_id", "size", "tokens"),
    [
        ("qwen2.5-vl-7b-instruct", (560, 280), 20 * 10 + 2),
        ("qwen3-vl-8b-instruct", (64, 64), 8 * 8 + 2),  # scaled up to the least
        ("qwen3-vl-8b-instruct", (8192, 8192), 128 * 128 + 2),
        ("pixtral-12b", (2048, 1024), (64 + 1) * 32),
        ("mistral-small-2506", (330, 291), (12 + 1) * 11),
        ("llama-4-scout", (300, 300), 144 + 3),
        ("llama-4-scout", (672, 336), 2 * 145 + 144 + 3),
        ("gemma-3-27b-it", (4000, 10), 260),
        ("glm-4.5v", (560, 280), 20 * 10 + 2),
        ("kimi-k2.5", (561, 280), 21 * 10 + 5),
        ("kimi-k2.5", (3584, 3584), 64 * 64 + 5),
        ("grok-4", (128, 128), 257),
        ("grok-4", (4000, 3000), 7 * 257),
    ],
)
def test_an_image_costs_what_its_makers_rule_says(model_id, size, tokens):
    assert image_tokens(LAYOUTS.apply(Model(model_id).model_info(), "vllm"), *size) == tokens


def test_an_image_is_added_to_its_message():
    with_image = count("qwen2.5-vl-7b-instruct", [Message("user", ["Hello", Image(png(560, 280))])])
    assert with_image - count("qwen2.5-vl-7b-instruct", "Hello") == 202
    assert "media_estimated" in codes(with_image)


def test_kimi_reads_a_calls_id_twice():
    def history(call_id):
        call, result = ToolCall(call_id, "weather", {}), ToolResult(call_id, "rain")
        return Request([Message("user", "Hi"), Message("assistant", call), Message("user", result)])

    ids = (f"functions.weather:{'1' * digits}" for digits in (33, 3))
    long, short = (count("kimi-k2-instruct", history(call_id)) for call_id in ids)
    assert abs(long - short - 2 * 10) <= 1  # three digits make a token


@pytest.mark.parametrize(
    ("tag", "vocabulary"), [("latest", "qwen"), ("14b", "qwen"), ("70b", "llama-3"), ("671b", "deepseek")]
)
def test_ollamas_smaller_r1_models_have_the_vocabulary_that_they_were_distilled_into(tag, vocabulary):
    assert LAYOUTS.apply(Model(f"deepseek-r1:{tag}").model_info(), "ollama").tokenizer == vocabulary


def test_only_a_host_that_may_drop_the_default_system_prompt_lowers_the_range_for_it():
    on_groq, unknown = (count("llama-3.3-70b-instruct", "Hi", host) for host in ("groq", "vllm"))
    assert on_groq == unknown == 36
    assert unknown.low <= 11 < on_groq.low  # 11 is the count without it


def test_the_range_of_a_fine_tune_allows_for_a_template_of_its_own():
    base, tuned = (count(name, "Hi", "openrouter") for name in ("llama-3.1-70b-instruct", "hermes-4-70b"))
    assert (tuned, tuned.high - base.high) == (base, 70)


def test_a_level_turns_thinking_on_as_a_switch_does():
    off, switch, level = (
        count("gemma-4-31b", {"messages": [{"role": "user", "content": "Hi"}], **think}, "ollama")
        for think in ({"think": False}, {"think": True}, {"think": "high"})
    )
    assert level == switch != off


def test_a_type_that_is_listed_twice_does_not_double_kimis_text_at_each_level():
    def count(kinds):
        schema = {"type": "string"}
        for _ in range(12):
            schema = {"type": kinds, "properties": {"a": schema}}
        return get_model("vllm:kimi-k2.5").count_part(Tool("f", parameters=schema))

    assert count(["object", "object"]) == count(["object", ["object"]]) == count("object") < 200


def test_no_layout_misspells_a_field_or_a_form():
    code = Path(inspect.getfile(PromptLayout)).read_text()
    keys = {key for rule in load("open.toml", "tokenport.counting.families")["rules"] for key in rule["set"]}
    for form in keys - {field.name for field in fields(PromptLayout)}:
        assert re.search(rf'layout\.form\(("{form}"|[^)]*\b{form}=)', code), form
