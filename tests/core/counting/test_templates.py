"""`tokenizer=` with a chat template. The vocabulary has a token for each byte, so counts can be read off."""

import base64
import json
import pickle
import struct
import sys
from types import SimpleNamespace

import pytest

from tests.gguf_files import write_gguf
from tokenport import (
    Image,
    InputError,
    Message,
    Reasoning,
    Request,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
    get_model,
)
from tokenport.counting.sandbox import TemplateLimitError
from tokenport.counting.text.model_files import gguf_tokenizer

CHATML = """{% for tool in tools %}{{ tool.function | tojson }}{% endfor %}
{% for m in messages %}<s>{{ m.role }}:{{ m.content }}
{%- for call in m.tool_calls %}{{ call.function.arguments | tojson }}{% endfor %}</s>{% endfor %}"""
PLAIN = "{% for m in messages %}<s>{{ m.role }}:{{ m.content }}</s>{% endfor %}"
TOOL = Tool("weather", "Gets <the> weather", {"type": "object"})
HISTORY = [
    Message("user", "Hi"),
    Message("assistant", ToolCall("call_1", "weather", {"city": "Köln"})),
    Message("user", ToolResult("call_1", "rain")),
]


def folder(path, template=CHATML, **config):
    ranks = "".join(f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
    (path / "tiktoken.model").write_text(ranks)
    config = {"chat_template": template, "bos_token": {"content": "<s>"}, "eos_token": "</s>", **config}
    (path / "tokenizer_config.json").write_text(json.dumps(config))
    return path


VOCABULARY = {
    "model": "llama",
    "tokens": ["<s>", "</s>", "H", "i", "Hi", *(f"<0x{byte:02X}>" for byte in range(256))],
    "token_type": [3, 3, 1, 1, 1, *[6] * 256],
    "scores": [0.0] * 261,
    "add_space_prefix": False,
    "bos_token_id": 0,
}


def model_of(tokenizer, name="llamacpp:mine"):
    return get_model(name, tokenizer=tokenizer, counting=["local"])


def exactly(count):
    assert (count.low, count.high, count.notes) == (count, count, ())
    return count


def codes(count):
    return [note.code for note in count.notes]


def test_the_count_is_that_of_the_rendered_prompt(tmp_path):
    tools = '{"name": "weather", "description": "Gets <the> weather", "parameters": {"type": "object"}}'
    texts = f'{tools}system:Be briefuser:Hiassistant:{{"city": "Köln"}}tool:rain'
    count = model_of(folder(tmp_path)).count_tokens(HISTORY, tools=[TOOL], system="Be brief")
    assert exactly(count) == len(texts.encode()) + 8
    assert sum(count.breakdown.values()) == count


def test_it_wins_over_a_known_familys_layout_and_survives_pickling(tmp_path):
    model = model_of(folder(tmp_path), "llamacpp:qwen3-32b")
    assert exactly(model.count_tokens("Hi")) == 9
    assert pickle.loads(pickle.dumps(model)).count_tokens("Hi") == 9


def test_a_long_prompt_is_never_cut_within_a_special_token(tmp_path):
    model = model_of(folder(tmp_path, "{{ messages[0].content }}<a<s>>", pad_token="<a<s>>"))
    sizes = range(190, 210)
    assert [model.count_tokens("x" * size) for size in sizes] == [size + 1 for size in sizes]


def test_an_empty_token_in_the_config_is_no_special_token(tmp_path):
    assert exactly(model_of(folder(tmp_path, pad_token="")).count_tokens("Hi")) == 9


def test_parts_keep_their_sizes(tmp_path):
    assert 400 <= model_of(folder(tmp_path)).count_part(Message("user", "word" * 100)) <= 410


def test_a_template_file_wins_over_the_config_and_tools_choose_their_own(tmp_path):
    folder(tmp_path, [{"name": "default", "template": "old"}, {"name": "tool_use", "template": CHATML}])
    (tmp_path / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf{{ messages[-1].content }}\r\n")
    assert exactly(model_of(tmp_path).count_tokens("Hi")) == 2
    assert exactly(model_of(tmp_path).count_tokens("Hi", tools=[TOOL])) > 90


def test_the_template_gets_thinking_and_the_servers_own_options(tmp_path):
    template = "{{ messages[0].content }}{{ 'T' if enable_thinking }}{{ extra }}"
    model = model_of(folder(tmp_path, template))
    assert model.count_tokens(Request("Hi", thinking=Thinking(effort="high"))) == 3
    body = {"messages": [{"role": "user", "content": "Hi"}], "chat_template_kwargs": {"extra": "abc"}}
    assert model.count_tokens(body) == 5
    thought = Message("assistant", [Reasoning("hmm", format="openai-chat"), *HISTORY[1].content])
    model = model_of(folder(tmp_path, CHATML + "{{ messages[1].reasoning_content }}"))
    assert model.count_tokens([HISTORY[0], thought, HISTORY[2]]) == model.count_tokens(HISTORY) + 3


def test_the_template_gets_the_tool_choice_and_the_response_schema(tmp_path):
    model = model_of(
        folder(tmp_path, CHATML + "{{ tool_choice }}{{ response_format | tojson if response_format }}")
    )
    plain = model.count_tokens("Hi", tools=[TOOL])
    assert model.count_tokens("Hi", tools=[TOOL], tool_choice="required") == plain + len("required")
    shown = '{"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}'
    assert model.count_tokens("Hi", tools=[TOOL], response_schema={"type": "object"}) == plain + len(shown)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"  \n"])
def test_a_file_of_ranks_may_end_its_lines_in_any_way(tmp_path, ending):
    ranks = folder(tmp_path) / "tiktoken.model"
    ranks.write_bytes(ranks.read_bytes().replace(b"\n", ending))
    assert exactly(model_of(tmp_path).count_tokens("Hi")) == 9


def test_transformers_own_tags_and_functions_work(tmp_path):
    template = "{%- generation -%} {{ messages[0].content }} {%- endgeneration %}{{ strftime_now('%Y') }}"
    assert model_of(folder(tmp_path, template)).count_tokens("Hi") == 6


def test_a_template_may_keep_a_queue_in_a_namespace(tmp_path):
    template = """{%- set queue = namespace(texts=[]) -%}
    {%- for m in messages -%} {%- set _ = queue.texts.append(m.content) -%} {%- endfor -%}
    {%- set first = queue.texts.pop(0) -%} {{ first * 2 }}{{ queue.texts | join }}"""
    messages = [Message("user", "Hello"), Message("assistant", "Hi"), Message("user", "?")]
    assert exactly(model_of(folder(tmp_path, template)).count_tokens(messages)) == len("HelloHelloHi?")


def test_an_image_is_added_to_the_prompt(tmp_path):
    count = model_of(folder(tmp_path)).count_tokens([Message("user", ["Hi", Image(url="https://x.test/a")])])
    assert count > 500
    assert codes(count) == ["media_remote"]


def test_a_host_with_its_own_template_widens_the_range(tmp_path):
    count = model_of(folder(tmp_path), "bedrock:qwen.qwen3-32b-v1:0").count_tokens("Hi")
    assert (count, codes(count)) == (9, ["template_of_host"])
    assert count.high > 50


@pytest.mark.parametrize(
    ("request_", "ignored", "shown"),
    [(Request("Hi", tools=[TOOL]), "tools", 9), (Request(HISTORY), "tool calls", 9 + 12 + 11)],
)
def test_what_a_template_ignores_is_noted_and_counted(tmp_path, request_, ignored, shown):
    model = model_of(folder(tmp_path, "x" * 1_000 + PLAIN))
    assert exactly(model.count_tokens("Hi")) == 1_009
    count = model.count_tokens(request_)
    assert codes(count) == ["template_incomplete"]
    assert ignored in count.notes[0].message
    assert 500 < count.low <= 1_000 + shown < count - 30


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% for %}", "syntax error"),
        ("{% include 'tokenizer_config.json' %}", "not found"),
        ("{{ messages.append(1) }}", "failed"),
        ("{{ messages.copy().extend(messages) }}", "failed"),
        ("{{ raise_exception.__globals__.json.codecs.open('x') }}", "undefined"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "limit"),
        ("{{ 'a' * 10000000000 }}", "limit"),
        (
            "{% set n = namespace(all=[]) %}"
            "{% for a in range(9999) %}{% set _ = n.all.append(a) %}{% endfor %}",
            "limit",
        ),
        (
            "{% set n = namespace(s='\"') %}{% for _ in range(60) %}{% set n.s = n.s | tojson %}{% endfor %}",
            "limit",
        ),
    ],
)
def test_a_template_that_fails_gives_an_estimate(tmp_path, template, cause):
    count = model_of(folder(tmp_path, template)).count_tokens("word " * 20)
    assert codes(count) == ["template_refused"]
    assert cause in count.notes[0].message
    assert 100 < count < count.high


def test_a_template_cannot_change_the_callers_messages_or_a_later_count(tmp_path):
    model = model_of(folder(tmp_path, PLAIN + "{% set _ = messages[0].update(content='') %}"))
    messages = [Message("user", "Hi")]
    assert [model.count_tokens(messages) for _ in range(2)] == [9, 9]


def test_a_template_that_crashes_on_any_request_is_run_only_once(tmp_path, monkeypatch):
    runs = []

    def crash(*job):
        runs.append(job)
        raise TemplateLimitError("it crashed")

    monkeypatch.setattr("tokenport.counting.templates.render", crash)
    model = model_of(folder(tmp_path))
    assert codes(model.count_tokens("Hi")) == codes(model.count_tokens("Hello")) == ["template_refused"]
    assert len(runs) == 1


def test_half_a_surrogate_pair_counts_as_the_replacement_character(tmp_path):
    model = model_of(folder(tmp_path))
    assert exactly(model.count_tokens("\ud800", system="\udc00")) == model.count_tokens("abc", system="abc")


def test_a_folder_still_counts_without_minijinja_or_with_a_damaged_config(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "minijinja", None)
        without_package = model_of(folder(tmp_path)).count_tokens("Hi")
    (tmp_path / "tokenizer_config.json").write_text("{")
    damaged = model_of(tmp_path).count_tokens("Hi")
    assert codes(without_package) == codes(damaged) == ["template_unread"]
    assert "pip install minijinja" in without_package.notes[0].message
    assert "tokenizer_config.json is not valid JSON" in damaged.notes[0].message
    assert without_package == damaged == 11


@pytest.mark.parametrize("name", ["llamacpp:mine", "bedrock:meta.llama3-3-70b-instruct-v1:0"])
def test_a_bare_file_has_the_plain_framing_whatever_lies_beside_it(tmp_path, name):
    count = model_of(folder(tmp_path) / "tiktoken.model", name).count_tokens("Hi")
    assert (count, codes(count)) == (11, ["generic_framing"])


@pytest.mark.parametrize(("template", "tokens"), [(PLAIN, 8), ("{{ messages[0].content }}", 2)])
def test_a_gguf_has_its_start_token_once(tmp_path, template, tokens):
    path = write_gguf(tmp_path / "model.gguf", **VOCABULARY, chat_template=template)
    assert (
        exactly(model_of(path).count_tokens("Hi")) == exactly(model_of(tmp_path).count_tokens("Hi")) == tokens
    )


def test_a_folder_of_a_split_gguf_is_read_from_its_first_part(tmp_path):
    write_gguf(tmp_path / "big-00001-of-00002.gguf", **VOCABULARY, chat_template=PLAIN)
    for name in ("big-00002-of-00002.gguf", "mmproj-big.gguf"):
        write_gguf(tmp_path / name, model="none")
    assert exactly(model_of(tmp_path).count_tokens("Hi")) == 8


def test_a_servers_metadata_gives_the_same_tokenizer():
    tokenizer = gguf_tokenizer({f"tokenizer.ggml.{key}": value for key, value in VOCABULARY.items()})
    assert [tokenizer.count(text) for text in ("Hi</s>", "<s>Hi</s>", "é")] == [3, 3, 3]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:300], "ends within its header"),
        (lambda data: data[:4] + struct.pack(">I", 3) + data[8:], "little-endian"),
        (lambda data: data[:24] + b"\xff" * 8 + data[32:], "header is damaged"),
        (lambda data: data.replace(b"ggml.tokens", b"ggml.others"), "holds no vocabulary"),
        (lambda data: data.replace(b"llama", b"novel"), "'novel'.* is unknown"),
    ],
)
def test_a_bad_gguf_is_refused_with_the_cause(tmp_path, damage, cause):
    path = write_gguf(tmp_path / "model.gguf", **VOCABULARY)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        model_of(path)


def test_only_an_hf_name_is_fetched_and_only_once(tmp_path, monkeypatch):
    calls = []

    def snapshot_download(name, **options):
        calls.append((name, options["revision"], options["local_files_only"]))
        return folder(tmp_path)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(snapshot_download=snapshot_download))
    monkeypatch.setenv("TOKENPORT_OFFLINE", "1")
    with pytest.raises(InputError, match="No such file"):
        model_of("acme/small")
    with pytest.raises(InputError, match="expected hf:ORG/NAME"):
        model_of("hf:small")
    assert exactly(model_of("hf:acme/small@v2").count_tokens("Hi")) == 9
    assert calls == [("acme/small", "v2", True)]
