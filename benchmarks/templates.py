"""Recounting a long history in a model's own chat template: python -m benchmarks.templates [PATH...]

Each path is what `tokenizer=` takes. The default is Qwen's vocabulary with a ChatML template.
The figure is CPU time, with that of the worker process in which the template runs.
"""

import json
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.counting import history, rng
from benchmarks.workload import table, text
from tokenport import Tool, get_model
from tokenport.counting.text.vocabularies import tiktoken_file

TEMPLATE = Path(__file__).parents[1] / "scripts" / "llama_server" / "chat_template.jinja"
TOOLS = [Tool("read", "Reads a page", {"type": "object", "properties": {"n": {"type": "integer"}}})]


def chatml_folder(folder):
    (folder / "qwen.tiktoken").write_bytes(tiktoken_file("qwen"))
    shutil.copy(TEMPLATE, folder / "chat_template.jinja")
    special = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(special))
    return folder


def cpu_seconds():
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(True))


def recount_milliseconds(tokenizer):
    """The mean over twenty new messages, after a thousand of about 250 tokens each."""
    model = get_model("llamacpp:local", tokenizer=tokenizer, counting=["local"])
    messages = history([text(rng, 1_000) for _ in range(1_020)])
    print(*model.count_tokens(messages[:1_000], tools=TOOLS).notes, sep="\n", end="")
    start = cpu_seconds()
    for end in range(1_001, len(messages) + 1):
        model.count_tokens(messages[:end], tools=TOOLS)
    return 1e3 * (cpu_seconds() - start) / 20


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        paths = {path[-36:]: path for path in sys.argv[1:]} or {"ChatML": chatml_folder(Path(scratch))}
        figures = [recount_milliseconds(path) for path in paths.values()]
    sys.exit(not table(paths, [("Milliseconds to count again in a model's own chat template", 50, figures)]))
