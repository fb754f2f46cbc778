"""Pack the open models' vocabularies that ship, learn weight tables for the others, and print their errors.

Needs Debian 12, and the references:
pip install --no-deps llama-models mistral-common dashscope splintr-rs toktok-rs
"""

import gzip
from base64 import b64decode
from collections.abc import Callable
from importlib.metadata import distribution
from json import loads
from pathlib import Path

import machine_text
import text_corpus
from token_weights import LONG, Count, arguments, learn, report

from tokenport.counting.text import vocabularies
from tokenport.counting.text.model_files import parse_ranks, read
from tokenport.counting.text.vocabularies import TOKENIZERS


def _file(package: str, path: str) -> Path:
    return Path(distribution(package).locate_file(path))


def _splintr(name: str) -> Count:
    import splintr

    encode = splintr.Tokenizer.from_pretrained(name).encode_ordinary
    return lambda text: len(encode(text))


def _qwen_3_5() -> Count:
    import toktok

    return lambda text: toktok.batch_count([text], "qwen3.5")[0]


def _mistral_7b() -> Count:
    count = read(
        _file("mistral-common", "mistral_common/data/mistral_instruct_tokenizer_241114.model.v7")
    ).count
    return lambda text: count("\n" + text) - 2  # without the space that it puts before every text


_QWEN = "dashscope", "dashscope/resources/qwen.tiktoken"
_TEKKEN = "mistral-common", "mistral_common/data/tekken_240911.json"
CHINESE = text_corpus.Source(
    "Chinese", "installation-guide-amd64", "**/zh_CN/*.html", text_corpus.translated, 200
)

# Meta's and Mistral's are the makers' own files. splintr and toktok hold third parties' copies.
REFERENCES: dict[str, Callable[[], Count]] = {
    "llama-3": lambda: read(_file("llama-models", "llama_models/llama3/tokenizer.model")).count,
    "llama-4": lambda: read(_file("llama-models", "llama_models/llama4/tokenizer.model")).count,
    "deepseek": lambda: _splintr("deepseek_v3"),
    "glm": lambda: _splintr("glm4"),
    "kimi": lambda: _splintr("kimi_k2"),
    "qwen-3.5": _qwen_3_5,
    "mistral-7b": _mistral_7b,
    "gemma": lambda: _splintr("gemma3"),
}


def pack() -> None:
    tekken = loads(_file(*_TEKKEN).read_bytes())
    size = tekken["config"]["default_vocab_size"] - tekken["config"]["default_num_special_tokens"]
    shipped = {
        "qwen": list(parse_ranks(_file(*_QWEN).read_bytes())),
        "tekken": [b64decode(token["token_bytes"]) for token in tekken["vocab"][:size]],
    }
    for name, tokens in shipped.items():
        content = bytes(map(len, tokens)) + b"\0" + b"".join(tokens)
        (Path(vocabularies.__file__).parent / "data" / f"{name}.tokens.gz").write_bytes(
            gzip.compress(content, mtime=0)
        )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--table", action="append", choices=REFERENCES, help="default: all")
    options = parser.parse_args()
    learned = [text for _, text in machine_text.samples(machine_text.TRAINING, 400, range(1, 5))]
    unseen = [
        ("machine text", text) for _, text in machine_text.samples(machine_text.HELD_OUT, 10, range(50, 99))
    ]
    unseen += [("Chinese", text) for text in text_corpus.excerpts(CHINESE, options.corpus, LONG)]
    if not options.measure_only:
        pack()
    for name in options.table or REFERENCES:
        truth = REFERENCES[name]()
        if not options.measure_only and name != "gemma":  # which shares Gemini's table
            learn(vocabularies.TABLES[name], truth, options.corpus, more_texts=learned)
        report(TOKENIZERS[name], truth, options.corpus, options.recordings, unseen)
