"""Open models' families from any host's spelling, and each host's own limits."""

import json
import subprocess
import sys

import pytest

from tests.recordings import MORE, needs_more_recordings
from tokenport import get_model
from tokenport.catalog import adapter_for, hosted_models, lookup, suggest
from tokenport.messages import Limits

SPELLINGS = {
    ("llama-3.3-70b-instruct", "llama", (3, 3)): [
        "llama-3.3-70b-versatile",
        "meta-llama/Llama-3.3-70B-Instruct-Turbo",
        "meta-llama/llama-3.3-70b-instruct:nitro:online",
        "meta-llama/Llama-3.3-70B-Instruct:fireworks-ai",
        "accounts/fireworks/models/llama-v3p3-70b-instruct",
        "us.meta.llama3-3-70b-instruct-v1:0",
        "publishers/meta/models/llama-3.3-70b-instruct-maas",
        "databricks-meta-llama-3-3-70b-instruct",
        "llama3.3:70b-instruct-q4_K_M",
        "llama3.3:70b",
        "bedrock/us-east-1/meta.llama3-3-70b-instruct-v1:0",
        "hf.co/bartowski/Llama-3.3-70B-Instruct-GGUF:IQ2_XXS",
        "RedHatAI/Llama-3.3-70B-Instruct-FP8-dynamic",
        "/models/Llama-3.3-70B-Instruct/",
        r"C:\models\Llama-3.3-70B-Instruct.Q8_0-00001-of-00002.gguf",
    ],
    ("llama-3-8b-instruct", "llama", (3, 0)): ["llama3-8b-8192", "meta-llama/Meta-Llama-3-8B-Instruct"],
    ("llama-4-scout-17b-instruct", "llama", (4, 0)): ["llama4:scout", "Llama-4-Scout-17B-16E-Instruct"],
    ("qwen3-32b", "qwen", (3, 0)): [
        "qwen-3-32b",
        "qwen.qwen3-32b-v1:0",
        "Qwen_Qwen3-32B-Q6_K.gguf",
        "qwen3:32b",
    ],
    ("qwen2.5-1.5b-instruct", "qwen", (2, 5)): ["qwen2p5-1p5b-instruct", "Qwen/Qwen2.5-1.5B-Instruct-AWQ"],
    ("qwen3.5-122b-a10b", "qwen", (3, 5)): ["databricks-qwen35-122b-a10b"],
    ("deepseek-v3.1", "deepseek", (3, 1)): ["deepseek/deepseek-chat-v3.1:free", "deepseek-v3p1"],
    ("deepseek-r1", "deepseek", (3, 0, 1)): ["us.deepseek.r1-v1:0", "deepseek-r1:latest"],
    ("mistral-large-2411", "mistral", (24, 11)): ["mistral-large@2411-001", "mistralai/mistral-large-2411"],
    ("mistral-medium-3.5", "mistral", (26, 4)): ["mistral-medium-3-5"],
    ("mistral-small3.2-24b", "mistral", (25, 6)): ["mistral-small3.2:24b"],
    ("gemma-3-4b-it", "gemma", (3, 0)): ["gemma3:4b", "google.gemma-3-4b-it", "models/gemma-3-4b-it"],
    ("glm-5.2", "glm", (5, 2)): ["zai-glm-5-2", "FW-GLM-5.2", "z-ai/glm-5.2:exacto", "zai-org/GLM-5.2-FP8"],
    ("kimi-k2.5", "kimi", (2, 5)): ["kimi-k2p5", "moonshotai.kimi-k2.5", "kimi-k2.5:cloud"],
    ("kimi-k2-thinking", "kimi", (2, 0)): ["moonshot.kimi-k2-thinking", "kimi-k2:thinking"],
    ("grok-4.20-reasoning", "grok", (4, 2)): ["grok-4-20-reasoning"],
    ("grok-4-0709", "grok", (4, 0)): ["x-ai/grok-4-0709"],
    ("gpt-oss-120b", "gpt-oss", (5, 0)): ["gpt-oss:120b-cloud", "accounts/fireworks/models/gpt-oss-120b"],
    ("claude-sonnet-4-6", "claude", (4, 6)): [
        "anthropic/claude-sonnet-4.6:nitro",
        "openrouter/anthropic/claude-sonnet-4.6",
        "databricks-claude-sonnet-4-6",
        "azure_ai/claude-sonnet-4-6",
    ],
    ("gemini-2.5-pro", "gemini", (2, 5)): ["databricks-gemini-2-5-pro", "google/gemini-2.5-pro:online"],
    ("nova-lite", "nova", (1, 0)): ["amazon/nova-lite-v1"],
}


@pytest.mark.parametrize("expected", SPELLINGS, ids=lambda expected: expected[0])
def test_every_spelling_is_one_model(expected):
    # Saved reasoning names its model by the resolved id, so that must resolve to itself.
    for spelling in (*SPELLINGS[expected], expected[0]):
        info = lookup(spelling)
        assert (info.id, info.family, info.version) == expected, spelling


def test_a_name_can_mean_another_model_on_another_host():
    assert lookup("deepseek-chat", "deepseek").version == (4, 0)
    assert lookup("deepseek/deepseek-chat", "openrouter").version == (3, 0)
    assert lookup("deepseek.v3-v1:0").version == (3, 1)


@pytest.mark.parametrize(
    "model_id",
    [
        "llama2:13b",
        "Llama-Guard-4-12B",
        "qwen-7b",
        "qwen1.5-72b",
        "llamas",
        "mistrals",
        "me/gpt-4o",
        "glm-45",
    ],
)
def test_a_look_alike_or_another_vocabulary_has_no_family(model_id):
    assert (lookup(model_id).id, lookup(model_id).family) == (model_id, None)


def test_one_model_has_each_host_s_window():
    assert lookup("deepseek-ai/DeepSeek-V3", "together").limits.input == 65_536
    assert lookup("accounts/fireworks/models/deepseek-v3", "fireworks").limits.input == 131_072
    assert lookup("deepseek-ai/DeepSeek-V3", "vllm").limits is None
    assert lookup("llama3.1", "ollama").limits is None
    assert lookup("meta/llama-3.3-70b-instruct-maas", "vertex").limits.input == 128_000


def test_a_route_keeps_the_model_s_limits_unless_it_has_its_own():
    name = "meta-llama/Llama-3.1-8B-Instruct"
    assert lookup(f"{name}:nitro", "openrouter").limits == lookup(name, "openrouter").limits is not None
    routes = [
        lookup(each, host).limits.input for host, each in hosted_models() if each.startswith(f"{name}:")
    ]
    assert len(set(routes)) > 1
    assert lookup(f"{name}:fastest", "huggingface").limits.input == min(routes)


def test_a_proxy_s_prefix_names_the_host():
    name = "llama-3.3-70b-versatile"
    assert lookup(f"groq/{name}", "other").limits == lookup(name, "groq").limits is not None


def test_a_gateway_s_window_is_not_taken_for_a_closed_model_s_input_cap():
    assert lookup("openai/gpt-5.4-mini", "openrouter").limits == lookup("gpt-5.4-mini").limits


@pytest.mark.parametrize(
    ("host", "model_id"),
    [
        ("groq", "llama-3.3-70b-versatile-2"),
        ("groq", "llama-3.3-700b-versatile"),
        ("openrouter", "qwen/qwen3-coder:mine"),
        ("openrouter", "me/qwen3-coder"),
        ("xai", "grok-4.3-mine"),
        ("azure", "gpt-4o-mine"),
    ],
)
def test_an_invented_id_has_no_limits(host, model_id):
    assert lookup(model_id, host).limits is None


def test_every_listed_id_has_limits():
    listed = list(hosted_models())
    assert len(listed) > 1000
    assert [(host, each) for host, each in listed[::7] if not lookup(each, host).limits] == []


def test_a_wrong_spelling_gets_the_host_s_own():
    assert suggest("Llama-3.3-70B-Instruct", "groq").startswith("llama-3.3-70b-")
    assert suggest("qwen3-coder", "openrouter") == "qwen/qwen3-coder"


@pytest.mark.parametrize(
    "model_id", ["me/gpt-oss-20b", "gemma3:27b", "gemma-4-31b", "grok-4.7", "databricks-gpt-5", "qwen3"]
)
def test_a_bare_id_is_sent_to_no_host_that_it_does_not_name(model_id):
    assert adapter_for(model_id) is None


def test_embedding_models_have_an_input_limit_alone():
    assert lookup("text-embedding-3-small").limits == Limits(8191)
    assert lookup("amazon.titan-embed-text-v2:0").limits == Limits(8192)
    assert lookup("mistral-embed", "mistral").limits == Limits(8192)
    assert lookup("nomic-ai/nomic-embed-text-v1.5", "fireworks").limits == Limits(8192)
    on_dashscope = lookup("text-embedding-v4", "dashscope")
    assert (on_dashscope.limits, on_dashscope.family) == (Limits(8192), "qwen")
    assert lookup("text-embedding-005", "vertex").limits == Limits(2048)


def test_openai_s_embedding_models_count_with_their_own_vocabulary():
    from tokenport import Text

    text = Text("Größenwahn, 你好世界, naïveté. " * 20)
    sizes = [get_model(name).count_part(text) for name in ("text-embedding-3-small", "gpt-4", "gpt-4o")]
    assert sizes[0] == sizes[1] != sizes[2]


def test_a_provider_s_own_model_does_not_load_the_hosts_table():
    program = """
import sys
sys.addaudithook(lambda event, arguments: event == "open" and print(arguments[0]))
from tokenport.catalog import lookup
lookup("claude-opus-5-5", "anthropic")
"""
    opened = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "families.toml" in opened
    assert "hosted_limits.json" not in opened


PLATFORMS = {"vertex-claude": "vertex", "gemini-openai": "gemini", "ollama-cloud": "ollama"}
WORDS = {
    "deepseek": ["deepseek", "mai-ds"],
    "gpt-oss": ["gpt-oss"],
    "gpt": ["gpt", "codex", "o1", "o3", "o4"],
    "llama": ["llama", "hermes"],
    "mistral": ["stral", "xtral"],
} | {name: [name] for name in ("claude", "gemini", "gemma", "glm", "grok", "kimi", "qwen")}


@needs_more_recordings
def test_each_recorded_model_has_its_family_and_took_no_more_than_its_limit():
    largest = {}
    with (MORE / "counts" / "hosted.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            key = row["host"], row["model"]
            largest[key] = max(largest.get(key, 0), row["input_tokens"])
    with_limits = 0
    for (host, model_id), tokens in largest.items():
        info = lookup(model_id, PLATFORMS.get(host, host))
        named = (family for family, words in WORDS.items() if any(word in model_id.lower() for word in words))
        assert info.family == next(named, None), model_id
        assert info.limits is None or tokens <= info.limits.input, model_id
        with_limits += info.limits is not None
    assert with_limits > 0.8 * len(largest)


@pytest.mark.parametrize(
    ("model_id", "window"),
    [
        ("ollama:llama3:8b", 8192),
        ("ollama:llama2", 4096),
        ("ollama:phi4:14b", 16_384),
        ("ollama:tinyllama", 2048),
        ("ollama:smollm2:135m", 8192),
        ("vllm:HuggingFaceTB/SmolLM3-3B", 65_536),
        ("ollama:llava:7b", 32_768),
        ("ollama:codellama:13b", 16_384),
        ("vllm:microsoft/Phi-4-mini-instruct", 131_072),
        ("vllm:microsoft/Phi-3-mini-4k-instruct", 4096),
        ("ollama:gemma3:1b", 32_768),
        ("ollama:qwen3:8b", 40_960),
        ("ollama:gpt-oss:20b", 131_072),
        ("vllm:meta-llama/Llama-3.3-70B-Instruct", 131_072),
        ("vllm:mistralai/Mixtral-8x7B-Instruct-v0.1", 32_768),
        ("llamacpp:gemma-2-9b-it-Q4_K_M.gguf", 8192),
        ("openai-chat:Qwen/Qwen2.5-7B-Instruct", 32_768),
        ("groq:codestral-2405", 128_000),  # by the hosts' lists alone
        ("ollama:my-own-model", 200_000),
    ],
)
def test_an_open_model_that_no_list_has_gets_no_more_than_its_maker_s_window(model_id, window):
    assert get_model(model_id).context_window_limit == window


def test_a_host_s_list_may_stretch_a_window_only_as_far_as_the_maker_allows():
    assert lookup("databricks-meta-llama-3-70b-instruct", "databricks").limits.input == 8192
    assert lookup("qwen3-32b", "dashscope").limits.input == 131_072


def test_the_user_s_window_is_never_lowered():
    assert get_model("ollama:llama3:8b", context_window_limit=65_536).context_window_limit == 65_536
