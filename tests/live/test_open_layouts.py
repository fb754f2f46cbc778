"""The open models' layouts against their makers' templates and renderers, which are installed, not copied."""

import copy
import json
import re
import sys
from functools import cache

import pytest

from tests.live.open_references import FOLDER, install
from tests.open_conversations import conversation
from tokenport import Model
from tokenport.counting import sandbox
from tokenport.counting.text.model_files import read
from tokenport.counting.text.vocabularies import TOKENIZERS
from tokenport.formats import FORMATS

pytestmark = pytest.mark.live

SEEDS = range(40)
LONE_CALLS = {"parallel": False, "text_with_calls": False}
SPECIAL = (
    r"""<\|[\w"]+\|?>|<\w+\|>|<｜[^｜>]+｜>|｜DSML｜|</?(?:think|tool_call|tool_response|arg_key|arg_value)>"""
    r"|<(?:bos|sop|start_of_turn|end_of_turn)>|\[gMASK]|/nothink"
)


@pytest.fixture(scope="module", autouse=True)
def references():
    sys.path.append(str(install() / "packages"))
    yield
    sys.path.remove(str(FOLDER / "packages"))


def count(model_id, body):
    model = Model(model_id, counting=["local"])
    model.format, model.platform = FORMATS["openai-chat"], "vllm"
    return int(model.count_tokens(body))


def count_prompt(prompt, vocabulary_name, plain=()):
    """`plain` are the tags of `SPECIAL` that are ordinary text in this vocabulary."""
    texts = re.split("".join(f"(?!{tag})" for tag in plain) + f"(?:{SPECIAL})", prompt)
    return sum(TOKENIZERS[vocabulary_name].count(text) + 1 for text in texts) - 1


@cache
def _template(name):
    """By Jinja2, as Transformers does it, so that the product's own sandbox is no part of the reference."""
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, ensure_ascii=False, **options: json.dumps(
        value, ensure_ascii=False, **options
    )
    return environment.from_string((FOLDER / "models" / "templates" / f"{name}.jinja").read_text("utf-8"))


def with_objects(body):
    body = copy.deepcopy(body)
    for call in (call for message in body["messages"] for call in message.get("tool_calls", ())):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return body


def render(name, body, **variables):
    return _template(name).render(
        **with_objects(body), **variables, bos_token="<bos>", add_generation_prompt=True
    )


def with_kimis_ids(body):
    """The ids that the model gives its calls, and that these templates print whatever was sent."""
    text = json.dumps(body)
    for number, call in enumerate(c for message in body["messages"] for c in message.get("tool_calls", ())):
        text = text.replace(call["id"], f"functions.{call['function']['name']}:{number}")
    return json.loads(text)


def assert_close(pairs, tokens, share):
    """Layouts render a message at a time, and know the true length of instructions that a table misjudges."""
    assert [pair for pair in pairs if abs(pair[0] - pair[1]) > tokens + share * pair[1]] == []


@pytest.mark.parametrize(
    ("model_id", "template", "vocabulary_name", "features"),
    [
        ("llama-3.3-70b-instruct", "meta-llama-Llama-3.3-70B-Instruct", "llama-3", LONE_CALLS),
        ("llama-3.2-3b-instruct", "meta-llama-Llama-3.2-3B-Instruct", "llama-3", LONE_CALLS),
        ("qwen2.5-7b-instruct", "Qwen-Qwen2.5-7B-Instruct", "qwen", {}),
        ("qwen3-32b", "Qwen-Qwen3-0.6B", "qwen", {"reasoning": True}),
        ("qwq-32b", "Qwen-QwQ-32B", "qwen", {}),
        ("qwen3-coder-480b-a35b-instruct", "Qwen3-Coder", "qwen", {}),
        ("qwen3.5-4b", "Qwen3.5-4B", "qwen-3.5", {"reasoning": True}),
        (
            "deepseek-r1-distill-qwen-32b",
            "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
            "qwen",
            {"tools": False},
        ),
        ("deepseek-v3.1", "deepseek-ai-DeepSeek-V3.1", "deepseek", {"tools": False}),
        ("deepseek-v3.2", "deepseek-ai-DeepSeek-V3.2", "deepseek", {}),
        ("gemma-3-27b-it", "google-gemma-2-2b-it", "gemma", {"tools": False, "system": False}),
        ("gemma-4-31b-it", "google-gemma-4-31B-it", "gemma", {"reasoning": True}),
        ("glm-4.6", "GLM-4.6", "glm", {"reasoning": True}),
        ("glm-4.7-flash", "GLM-4.7-Flash", "glm", {"reasoning": True}),
        ("kimi-k2-instruct", "Kimi-K2-Instruct", "kimi", {}),
        ("kimi-k2-thinking", "Kimi-K2-Thinking", "kimi", {}),
        ("kimi-k3", "Kimi-K3", "kimi", {"reasoning": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layout_counts_as_its_template_does(model_id, template, vocabulary_name, features):
    thinks = {"enable_thinking": True} if "r1" in model_id or "qwq" in model_id else {}
    bodies = [conversation(seed, **features) for seed in SEEDS]
    if model_id.startswith("kimi-k2"):
        bodies = list(map(with_kimis_ids, bodies))
    plain = ["</?tool_response>"] if "qwen2.5" in model_id else []
    pairs = [
        (count(model_id, b), count_prompt(render(template, b, **thinks), vocabulary_name, plain))
        for b in bodies
    ]
    assert_close(pairs, 2, 0.01)


@pytest.mark.parametrize("name", ["Kimi-K2-Instruct", "Kimi-K2-Thinking", "Kimi-K3", "google-gemma-4-31B-it"])
def test_a_rewritten_template_gives_the_text_that_jinja2_gives(name):
    source = (FOLDER / "models" / "templates" / f"{name}.jinja").read_text("utf-8")
    for body in (conversation(seed, reasoning=True) for seed in SEEDS):
        variables = {**with_objects(body), "bos_token": "<bos>", "add_generation_prompt": True}
        assert sandbox.render(source, variables) == render(name, body)


@pytest.mark.parametrize("thinks", [False, True])
@pytest.mark.parametrize(
    ("model_id", "template", "vocabulary_name"),
    [
        ("qwen3-32b", "Qwen-Qwen3-0.6B", "qwen"),
        ("qwen3.5-4b", "Qwen3.5-4B", "qwen-3.5"),
        ("glm-4.6", "GLM-4.6", "glm"),
        ("glm-4.7", "GLM-4.7-Flash", "glm"),
    ],
)
def test_turning_thinking_on_or_off_counts_as_in_the_template(model_id, template, vocabulary_name, thinks):
    body = {"messages": [{"role": "user", "content": "Hello"}]}
    expected = count_prompt(render(template, body, enable_thinking=thinks), vocabulary_name)
    assert count(model_id, body | {"chat_template_kwargs": {"enable_thinking": thinks}}) == expected


@pytest.mark.parametrize("effort", ["low", "high", "max"])
@pytest.mark.parametrize(
    ("model_id", "encoding"),
    [("DeepSeek-V4-Pro", "DeepseekV4Encoding"), ("DeepSeek-V4.1-Flash", "DeepseekV41Encoding")],
)
def test_deepseek_v4_counts_as_its_renderer_does(model_id, encoding, effort):
    import deepseek_recipe as recipe

    def expected(body):
        converted = recipe.ChatCompletionRequest({"model": model_id, **body}).convert(
            recipe.ConversionOptions()
        )
        return count_prompt(
            getattr(recipe, encoding)().render_conversation(converted.conversation).prompt, "deepseek"
        )

    bodies = [conversation(seed, reasoning=True) | {"reasoning_effort": effort} for seed in SEEDS]
    assert_close([(count(model_id, body), expected(body)) for body in bodies], 4, 0.01)


@pytest.mark.parametrize(
    ("model_id", "version"),
    [("mistral-nemo", 3), ("mistral-small-2503", 7), ("mistral-small-2506", 11), ("ministral-8b-2512", 13)],
)
def test_mistral_counts_exactly_as_its_renderer_does(model_id, version):
    from mistral_common.protocol.instruct.normalize import get_normalizer
    from mistral_common.protocol.instruct.request import ChatCompletionRequest
    from mistral_common.tokens.tokenizers import instruct
    from mistral_common.tokens.tokenizers.base import SpecialTokens, TokenizerVersion
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    # Only the first Tekken is in the package. Later ones have the same ranks, and more special tokens.
    tekken = json.loads((FOLDER / "packages/mistral_common/data/tekken_240911.json").read_bytes())
    special = [
        {"rank": n, "token_str": token.value, "is_control": True} for n, token in enumerate(SpecialTokens)
    ]
    version = TokenizerVersion(f"v{version}")
    tokenizer = Tekkenizer(tekken["vocab"], special, tekken["config"]["pattern"], 131_072, 1000, version)
    renderer = getattr(instruct, f"InstructTokenizer{version.value.upper()}")(tokenizer)

    def expected(body):
        request = get_normalizer(version).from_chat_completion_request(
            ChatCompletionRequest.from_openai(**body)
        )
        return len(renderer.encode_instruct(request).tokens)

    bodies = [conversation(seed, text_with_calls=version.value != "v3") for seed in SEEDS]
    assert_close([(count(model_id, body), expected(body)) for body in bodies], 0, 0)


def test_llama_3_counts_as_its_formatter_does():
    from llama_models.datatypes import RawMessage
    from llama_models.llama3.chat_format import ChatFormat
    from llama_models.llama3.tokenizer import Tokenizer

    formatter = ChatFormat(Tokenizer.get_instance())
    pairs = [
        (
            count("llama-3-8b-instruct", body),
            len(formatter.encode_dialog_prompt([RawMessage(**m) for m in body["messages"]]).tokens),
        )
        for body in (conversation(seed, tools=False) for seed in SEEDS)
    ]
    assert_close(pairs, 3, 0.02)


@pytest.mark.parametrize(
    ("name", "file"),
    [("qwen", "dashscope/resources/qwen.tiktoken"), ("tekken", "mistral_common/data/tekken_240911.json")],
)
def test_a_shipped_vocabulary_is_its_makers(name, file):
    texts = [path.read_text("utf-8") for path in sorted((FOLDER / "models").glob("*.inp"))[:1]]
    texts += [json.dumps(conversation(seed), ensure_ascii=False) for seed in SEEDS]
    makers = read(FOLDER / "packages" / file)
    assert [TOKENIZERS[name].count(text) for text in texts] == [makers.count(text) for text in texts]


@pytest.mark.parametrize(
    "name", ["llama-bpe", "llama-spm", "qwen2", "qwen35", "gemma-4", "phi-3", "gpt-2", "starcoder"]
)
def test_a_gguf_counts_llama_cpps_own_test_texts(name):
    path = FOLDER / "models" / f"ggml-vocab-{name}.gguf"
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    expected = [len(line.split()) for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    assert list(map(read(path).count, texts[: len(expected)])) == expected
