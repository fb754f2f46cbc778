"""Every figure in the SDKs' usage types is kept by `Usage`, or is known not to change the price."""

import pickle
import typing
from dataclasses import replace

import pytest

from tokenport import UnsupportedError, Usage, get_model, read_usage
from tokenport.json_values import merged, nested

pydantic = pytest.importorskip("pydantic")
pytest.importorskip("genai_prices")

A_TOTAL, THE_REST, AS_TEXT = "a sum of the others", "what the other parts leave", "billed as text is"
CLAUDE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
    "cache_creation.ephemeral_1h_input_tokens": "cache_write_1h_tokens",
    "cache_creation.ephemeral_5m_input_tokens": THE_REST,
    "output_tokens_details.thinking_tokens": "reasoning_tokens",
    "server_tool_use.web_search_requests": "web_searches",
    "server_tool_use.web_fetch_requests": "has no fee",
    "service_tier": "service_tier",
    "speed": "speed",
    "inference_geo": "inference_geo",
}
CLASSIFIED = {
    "anthropic.types:Usage": CLAUDE,
    "anthropic.types.beta:BetaUsage": CLAUDE
    | {"iterations": "the parts of a sum", "fallback_credit": "says why the figures are what they are"},
    "openai.types:CompletionUsage": {
        "prompt_tokens": "input_tokens",
        "completion_tokens": "output_tokens",
        "total_tokens": A_TOTAL,
        "prompt_tokens_details.cached_tokens": "cache_read_tokens",
        "prompt_tokens_details.cache_write_tokens": "cache_write_tokens",
        "prompt_tokens_details.audio_tokens": "input_audio_tokens",
        "prompt_tokens_details.image_tokens": AS_TEXT,
        "prompt_tokens_details.text_tokens": THE_REST,
        "completion_tokens_details.reasoning_tokens": "reasoning_tokens",
        "completion_tokens_details.audio_tokens": "output_audio_tokens",
        "completion_tokens_details.text_tokens": THE_REST,
        "completion_tokens_details.accepted_prediction_tokens": AS_TEXT,
        "completion_tokens_details.rejected_prediction_tokens": AS_TEXT,
    },
    "openai.types.responses:ResponseUsage": {
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "total_tokens": A_TOTAL,
        "input_tokens_details.cached_tokens": "cache_read_tokens",
        "input_tokens_details.cache_write_tokens": "cache_write_tokens",
        "input_tokens_details.cache_write_tokens_details.ttl_12h_tokens": "cache_write_12h_tokens",
        "input_tokens_details.cache_write_tokens_details.ttl_30m_tokens": THE_REST,
        "output_tokens_details.reasoning_tokens": "reasoning_tokens",
    },
    "google.genai.types:GenerateContentResponseUsageMetadata": {
        "prompt_token_count": "input_tokens",
        "candidates_token_count": "output_tokens",
        "total_token_count": A_TOTAL,
        "cached_content_token_count": "cache_read_tokens",
        "thoughts_token_count": "reasoning_tokens",
        "tool_use_prompt_token_count": "input_tokens",
        "traffic_type": "service_tier",
        "service_tier": "service_tier",
        "prompt_tokens_details": "has the sound, which a test below reads",
        "cache_tokens_details": "has the sound, which a test below reads",
        "candidates_tokens_details": "has the sound and images, which a test below reads",
        "tool_use_prompt_tokens_details": AS_TEXT,
    },
}
WORDS = {"service_tier": "flex", "speed": "fast", "inference_geo": "us"}


def figures_of(model, known, prefix=""):
    model.model_rebuild()
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        inner = [each for each in kinds if isinstance(each, type) and issubclass(each, pydantic.BaseModel)]
        if inner and prefix + name not in known:
            yield from figures_of(inner[0], known, f"{prefix}{name}.")
        else:
            yield prefix + name


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIED)
def test_each_figure_of_an_sdks_usage_is_classified_and_read(name):
    module, _, kind = name.partition(":")
    known = CLASSIFIED[name]
    assert set(figures_of(getattr(pytest.importorskip(module), kind), known)) == set(known)
    least = {path: 0 for path, field in known.items() if field in ("input_tokens", "output_tokens", A_TOTAL)}
    for path, field in known.items():
        if hasattr(Usage, field):
            value = WORDS.get(field, 7)
            assert getattr(read_usage(merged(least, nested(path, value))), field) == value, path


def test_each_figure_of_bedrocks_usage_is_read():
    service = pytest.importorskip("botocore.session").get_session().get_service_model("bedrock-runtime")
    details = [{"ttl": "1h", "inputTokens": 3}, {"ttl": "5m", "inputTokens": 1}]
    raw = {"inputTokens": 1, "outputTokens": 2, "totalTokens": 15, "cacheDetails": details}
    raw |= {"cacheReadInputTokens": 8, "cacheWriteInputTokens": 4}
    assert set(service.shape_for("TokenUsage").members) == set(raw)
    assert set(service.shape_for("CacheTTL").enum) == {"5m", "1h"}
    assert read_usage({"usage": raw, "serviceTier": {"type": "flex"}}) == Usage(
        input_tokens=13,
        output_tokens=2,
        cache_read_tokens=8,
        cache_write_tokens=4,
        cache_write_1h_tokens=3,
        service_tier="flex",
    )


def test_geminis_modalities_are_read():
    def of(**sizes):
        return [{"modality": modality, "tokenCount": tokens} for modality, tokens in sizes.items()]

    raw = {"promptTokenCount": 90, "promptTokensDetails": of(TEXT=40, AUDIO=50), "trafficType": "ON_DEMAND"}
    usage = read_usage(
        raw | {"cacheTokensDetails": of(AUDIO=20), "candidatesTokensDetails": of(AUDIO=3, IMAGE=4)}
    )
    sound = {"input_audio_tokens": 50, "cache_audio_read_tokens": 20, "output_audio_tokens": 3}
    assert usage == Usage(input_tokens=90, output_image_tokens=4, **sound)


def test_langchains_cache_writes_are_read_by_lifetime():
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 1, "ephemeral_1h_input_tokens": 6}
    usage = read_usage({"input_tokens": 9, "output_tokens": 1, "input_token_details": details})
    assert (usage.cache_write_tokens, usage.cache_write_1h_tokens) == (7, 6)


def test_a_figure_that_is_written_as_a_float_is_kept():
    writes = {"cache_creation_input_tokens": 7.0, "cache_creation": {"ephemeral_1h_input_tokens": 6.0}}
    usage = read_usage({"input_tokens": 9.0, "output_tokens": 1.0, **writes})
    assert (usage.cache_write_tokens, usage.cache_write_1h_tokens) == (7, 6)


def cost(name, **figures):
    return get_model(name, counting=["heuristic"]).estimate_cost(Usage(**figures))


WRITES = {"input_tokens": 100_000, "cache_write_tokens": 100_000}


@pytest.mark.parametrize(
    ("name", "figures", "times_plain"),
    [
        ("claude-opus-5", WRITES, 1.25),
        ("claude-opus-5", WRITES | {"cache_write_1h_tokens": 100_000}, 2),
        ("openrouter:anthropic/claude-sonnet-5.5:nitro", WRITES | {"cache_write_1h_tokens": 100_000}, 2),
        ("gpt-6.1-sol", WRITES | {"cache_write_12h_tokens": 100_000}, 2.5),
        ("claude-opus-5", {"speed": "fast"}, 2),
        ("claude-opus-5", {"inference_geo": "us"}, 1.1),
        ("claude-opus-5", {"service_tier": "batch"}, 0.5),
        ("claude-opus-5", {"web_searches": 50}, 2),
        ("gpt-5.4", {"service_tier": "flex"}, 0.5),
    ],
)
def test_each_figure_has_its_own_rate(name, figures, times_plain):
    plain = cost(name, input_tokens=100_000)
    assert cost(name, **{"input_tokens": 100_000} | figures) == pytest.approx(plain * times_plain)


@pytest.mark.parametrize("prompt", [10_000, 300_000])
@pytest.mark.parametrize(
    ("name", "provider", "others"),
    [
        ("gemini-2.5-flash", "google", {"input_audio_tokens": 900, "cache_audio_read_tokens": 200}),
        ("gemini-2.5-pro", "google", {}),
        ("gemini-2.5-flash-image", "google", {"output_image_tokens": 60}),
        ("claude-sonnet-4-5", "anthropic", {"cache_write_tokens": 70, "cache_write_1h_tokens": 30}),
        ("gpt-5.4", "openai", {"web_searches": 3}),
    ],
)
def test_the_arithmetic_is_that_of_the_price_table(name, provider, others, prompt):
    from genai_prices import Usage as Figures
    from genai_prices import calc_price

    figures = {"input_tokens": prompt, "cache_read_tokens": 500, "output_tokens": 100, **others}
    expected = calc_price(Figures(**figures), name, provider_id=provider).total_price
    assert cost(name, **figures) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("cerebras:qwen-3-coder-480b", {}),  # listed, without prices
        ("huggingface:openai/gpt-oss-120b", {}),
        ("claude-opus-5", {"service_tier": "priority"}),
        ("gpt-4o", {"cache_write_tokens": 5, "cache_write_1h_tokens": 5}),
    ],
)
def test_an_unknown_price_is_never_zero_or_another_services(name, figures):
    with pytest.raises(UnsupportedError, match="no price"):
        cost(name, input_tokens=10, **figures)


def test_hugging_face_is_priced_by_the_provider_in_the_id():
    assert cost("huggingface:openai/gpt-oss-120b:groq", input_tokens=10) > 0


def test_a_sum_is_priced_call_by_call_or_refused():
    model, calls = get_model("gpt-5.4"), [Usage(input_tokens=size) for size in (200_000, 200_000, 300_000)]
    expected = sum(map(model.estimate_cost, calls))
    assert model.estimate_cost(pickle.loads(pickle.dumps(sum(calls)))) == pytest.approx(expected)
    with pytest.raises(UnsupportedError, match="how long each prompt"):
        model.estimate_cost(replace(sum(calls), output_tokens=1))


def test_a_compaction_and_an_advisor_are_billed_though_the_overall_figures_leave_them_out():
    figures = {"input_tokens": 1_000, "output_tokens": 0}
    steps = [
        {"type": "compaction"},
        {"type": "advisor_message", "model": "claude-opus-5"},
        {"type": "message"},
    ]
    usage = read_usage(figures | {"iterations": [figures | step for step in steps]})
    assert (usage.input_tokens, usage.summed) == (3_000, True)
    assert get_model("claude-haiku-4-5").estimate_cost(usage) == pytest.approx(0.001 + 0.005 + 0.001)
