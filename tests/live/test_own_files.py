"""Offline counts from a model's own files, against the real llama.cpp server and Hugging Face."""

import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from huggingface_hub import hf_hub_download

from scripts.llama_server import install, server
from scripts.llama_server.__main__ import DEFAULT_FOLDER
from tests.gguf_files import write_gguf
from tests.live import open_references
from tests.open_conversations import conversation
from tokenport import get_model
from tokenport.counting.text.model_files import read_header

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def installed():
    return install.install(Path(os.environ.get("TOKENPORT_LLAMA_DIR") or DEFAULT_FOLDER))


def as_gguf(folder, model, template):
    """The served model's vocabulary, with the template that the server is given."""
    prefix = "tokenizer.ggml."
    fields = {
        key.removeprefix(prefix): list(value) if isinstance(value, tuple) else value
        for key, value in read_header(model).items()
        if key.startswith(prefix)
    }
    return write_gguf(folder / "model.gguf", **fields, chat_template=template.read_text("utf-8"))


def as_folder(folder, model, template):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(hf_hub_download(install.MODEL, name), folder / name)
    shutil.copy(template, folder / "chat_template.jinja")
    return folder


def test_the_offline_count_equals_the_reported_usage(installed, tmp_path):
    template = server.OPTIONS["--chat-template-file"]
    served = get_model("llamacpp:smol", base_url=os.environ["TOKENPORT_LLAMA_URL"])
    files = [save(tmp_path, installed[1], template) for save in (as_gguf, as_folder)]
    offline = [get_model("llamacpp:smol", tokenizer=each, counting=["local"]) for each in files]
    for seed in range(1, 6):
        body = conversation(seed) | {"max_tokens": 1}
        usage = served.generate(body).usage.input_tokens
        counts = [model.count_tokens(body) for model in offline]
        assert [(each.low, int(each), each.high, each.notes) for each in counts] == [
            (usage, usage, usage, ())
        ] * 2


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("Qwen-Qwen3-0.6B", {"reasoning": True}),
        ("Qwen3.5-4B", {"reasoning": True}),
        ("Qwen3-Coder", {}),
        ("GLM-4.7-Flash", {"reasoning": True}),
        ("meta-llama-Llama-3.2-3B-Instruct", {"parallel": False}),
        ("mistralai-Ministral-3-14B-Reasoning-2512", {}),
        ("deepseek-ai-DeepSeek-V4", {"reasoning": True}),
        # After a call that has text beside it, the server opens a reply that this template does not.
        ("google-gemma-4-31B-it", {"reasoning": True, "text_with_calls": False}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_makers_template_counts_as_the_server_counts_it(installed, tmp_path, name, features):
    template = open_references.install() / "models" / "templates" / f"{name}.jinja"
    offline = get_model(
        "llamacpp:smol", tokenizer=as_gguf(tmp_path, installed[1], template), counting=["local"]
    )
    bodies = [conversation(seed, **features) for seed in range(20)]
    with mock.patch.dict(server.OPTIONS, {"--chat-template-file": template}), server.serve(*installed) as url:
        served = get_model("llamacpp:smol", base_url=url, counting=["native"], count_timeout=60)
        expected = [int(served.count_tokens(body)) for body in bodies]
    assert [int(offline.count_tokens(body)) for body in bodies] == expected


def test_a_model_on_the_hub_is_fetched_without_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    model = get_model("llamacpp:smol", tokenizer=f"hf:{install.MODEL}", counting=["local"])
    count = model.count_tokens("Hello")
    assert (count.low, count.high, count.notes) == (31, 31, ())
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("*/snapshots/**/*.*")) < 5_000_000
    # This model's template drops tools.
    assert [note.code for note in model.count_tokens(conversation(1)).notes] == ["template_incomplete"]
