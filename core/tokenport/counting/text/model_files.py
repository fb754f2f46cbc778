"""A model's own files: its vocabulary, in any of the common formats, and its chat template.

`load` is the way in. Whatever is wrong with a file is raised as it comes, and `_reading` names the file.
"""

import json
import os
import re
import struct
from binascii import a2b_base64
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from tokenport.counting.text.tokenizer import Tokenizer, total
from tokenport.counting.text.vocabularies import PATTERNS, SPLITTING, build_encoding
from tokenport.errors import InputError, InputTypeError, MissingDependencyError, TokenportError, require
from tokenport.json_values import dict_or_empty, list_or_empty, well_formed
from tokenport.messages.blocks import EMPTY

Count: TypeAlias = Callable[[str], int]
Header: TypeAlias = Mapping[str, Any]
"""A GGUF file's metadata."""

# What to look for in a folder. The first two need no optional package.
_NAMES = ("tekken.json", "*.tiktoken", "tokenizer.json", "tokenizer.model*", "*.model", "*.gguf")
# macOS's companion files, a model's image encoder, and all but the first part of a split GGUF.
_NO_VOCABULARY = re.compile(r"^\._|mmproj|-(?!00001)\d{5}-of-\d{5}\.gguf$")
_HUB_FILES = ["tokenizer*", "tekken.json", "*tiktoken*", "*chat_template*", "special_tokens_map.json"]


class ChatTemplate(NamedTuple):
    """A model's templates, with what they need from its vocabulary."""

    sources: Mapping[str, str] = EMPTY
    """By name: `default`, and perhaps `tool_use`."""
    variables: Mapping[str, Any] = EMPTY
    """Such as `bos_token`."""
    special_tokens: tuple[str, ...] = ()
    start: str = ""
    """The token that the server puts before a prompt that lacks it."""
    fault: str | None = None
    """Why it could not be loaded."""


def load(source: str | os.PathLike[str], *, offline: bool) -> tuple[Tokenizer, ChatTemplate | None, bool]:
    """The tokenizer in a file, a folder or `hf:ORG/NAME`, any template there, and whether it is a GGUF.

    A vocabulary that cannot be read raises. A template that cannot be used only has its `fault` set.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"tokenizer: expected a path, got {type(source).__name__}")
    if isinstance(source, str) and source.startswith("hf:"):
        source = _download(source, offline)
    with _reading(os.fspath(source)):
        path = Path(source).expanduser().absolute()
        found = _find(path)
        is_gguf = _start_of(found).startswith(_GGUF)
        try:
            template = _gguf_template(read_header(found)) if is_gguf else _template_in(path)
            if not template:
                return read(found), None, is_gguf
            for package in ("minijinja", "psutil"):
                require(package, install=package, extra="templates")
            # Of a folder's vocabularies, only this one knows how the special tokens are read.
            complete = path / "tokenizer.json"
            return read(complete if complete.is_file() else found, template.special_tokens), template, is_gguf
        except (MissingDependencyError, _DamagedError) as error:
            return read(found), ChatTemplate(fault=str(error)), is_gguf


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except TokenportError:
        raise
    except Exception as error:  # tokenizers raises plain `Exception`
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"tokenizer: cannot read {name!r}: {cause}") from error


def _find(path: Path) -> Path:
    """The file that holds the vocabulary."""
    if not path.is_dir():
        return path
    for name in _NAMES:
        if matches := sorted(each for each in path.glob(name) if not _NO_VOCABULARY.search(each.name)):
            return matches[-1]
    raise ValueError(f"the folder holds none of {', '.join(_NAMES)}")


@cache  # or each model that is given this name would ask the hub again
def _download(source: str, offline: bool) -> str:
    if not (found := re.fullmatch(r"hf:([\w.-]+/[\w.-]+)(?:@(\S+))?", source)):
        raise InputError(f"tokenizer: expected hf:ORG/NAME or hf:ORG/NAME@REVISION, got {source!r}")
    fetch = require("huggingface_hub", install="huggingface-hub", extra="templates").snapshot_download
    try:
        return str(fetch(found[1], revision=found[2], allow_patterns=_HUB_FILES, local_files_only=offline))
    except Exception as error:  # those of the hub, of its HTTP client and of the disk
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"tokenizer: cannot fetch {found[1]!r} from Hugging Face: {cause}") from error


# --- The vocabulary ---


def read(path: Path, special_tokens: tuple[str, ...] | None = None) -> Tokenizer:
    """Given `special_tokens`, the tokenizer reads a rendered prompt, in which each of those is one token."""
    return _tokenizer(path, path.stat().st_mtime_ns, special_tokens)


@cache
def _tokenizer(path: Path, modified: int, special_tokens: tuple[str, ...] | None) -> Tokenizer:
    """Loading a vocabulary takes up to seconds, so models share it until its file is modified."""
    count = _counter(path, special_tokens)
    return Tokenizer(path.name, partial(total, lambda piece: count(well_formed(piece))))


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4096).removeprefix(BOM_UTF8)


def _counter(path: Path, special_tokens: tuple[str, ...] | None) -> Count:
    # Names mislead: tokenizer.model is SentencePiece for Gemma, but ranks for Llama 3.
    start, in_prompt = _start_of(path), special_tokens is not None
    if start.startswith(_GGUF):
        return _hugging_face(_gguf_as_json(read_header(path)), in_prompt)
    if re.match(rb'\s*\{\s*"(config|vocab)"', start):
        count = _tekken(json.loads(path.read_bytes()))
    elif re.match(rb'\s*\{\s*"', start):
        return _hugging_face(path.read_text(encoding="utf-8-sig"), in_prompt)
    elif re.match(rb"[A-Za-z0-9+/]+=* \d+\s", start):
        ranks = parse_ranks(path.read_bytes())
        # Such a file does not say how to split a text. One of an unknown size is split as Llama 3's is.
        count = _byte_pairs(ranks, PATTERNS[SPLITTING["by_size"].get(str(len(ranks)), "llama-bpe")])
    elif re.match(rb"(?s)\n.\n", start):  # how a SentencePiece protobuf opens its first token
        count = _sentencepiece(path.read_bytes())
    else:
        formats = "a tokenizer.json, a tekken.json, a GGUF, a SentencePiece model or tiktoken ranks"
        raise ValueError(f"it is not {formats}")
    if not special_tokens:
        return count
    between = re.compile("|".join(map(re.escape, sorted(special_tokens, key=len, reverse=True)))).split
    return lambda text: sum(count(piece) + 1 for piece in between(text)) - 1


def parse_ranks(content: bytes) -> dict[bytes, int]:
    """Read tiktoken's format: on each line a token in base64, then its rank."""
    fields = content.split()
    return dict(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))


def _tekken(document: Any) -> Count:
    try:
        config = document["config"]
        size = config["default_vocab_size"] - config["default_num_special_tokens"]
        ranks = {a2b_base64(token["token_bytes"]): token["rank"] for token in document["vocab"][:size]}
        return _byte_pairs(ranks, config["pattern"])
    except KeyError as error:
        raise ValueError(f"a tekken.json needs the field {error}") from error


def _byte_pairs(ranks: dict[bytes, int], pattern: str) -> Count:
    # tiktoken panics on both faults, and on a missing byte only later, when a text holds that byte.
    if any(bytes([byte]) not in ranks for byte in range(256)):
        raise ValueError("the vocabulary lacks some single bytes")
    if len(set(ranks.values())) < len(ranks):
        raise ValueError("two tokens share a rank")
    encoder = build_encoding(ranks, pattern)
    return lambda text: len(encoder.encode_ordinary(text))


def _hugging_face(document: str, in_prompt: bool) -> Count:
    tokenizer = require("tokenizers", install="tokenizers", extra="templates").Tokenizer.from_str(document)
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        options = {"encode_special_tokens": not in_prompt, "padding": None, "truncation": None}
        encode = partial(tokenizer.compile().encode, **options)
    else:
        tokenizer.encode_special_tokens = not in_prompt
        tokenizer.no_padding()
        tokenizer.no_truncation()
        encode = tokenizer.encode
    return lambda text: len(encode(text, add_special_tokens=False))


def _sentencepiece(model: bytes) -> Count:
    processor = require("sentencepiece", install="sentencepiece").SentencePieceProcessor(model_proto=model)
    return lambda text: len(processor.encode(text))


# --- The template in a Hugging Face folder ---

_TEMPLATE_FILES = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}


class _DamagedError(Exception):
    """A file beside the vocabulary cannot be read. The vocabulary alone still gives an estimate."""


def _template_in(folder: Path) -> ChatTemplate | None:
    """Transformers has kept templates in three places over the years. The later ones here win."""
    config = _json(folder / "special_tokens_map.json") | _json(folder / "tokenizer_config.json")
    listed = _json(folder / "chat_template.json").get("chat_template") or config.get("chat_template")
    by_name = {each.get("name"): each.get("template") for each in map(dict_or_empty, list_or_empty(listed))}
    sources = {"default": listed} | by_name
    sources |= {name: text for name, file in _TEMPLATE_FILES.items() if (text := _text(folder / file))}
    usable = {str(name): source for name, source in sources.items() if source and isinstance(source, str)}
    if "default" not in usable:
        return None
    tokens = {key: _spelling(value) for key, value in config.items() if key.endswith("_token")}
    named = {key: token for key, token in tokens.items() if token is not None}
    added = list(dict_or_empty(config.get("added_tokens_decoder")).values())
    added = added or list_or_empty(_json(folder / "tokenizer.json").get("added_tokens"))
    # An empty token would match everywhere.
    return ChatTemplate(usable, named, tuple(filter(None, [*map(_spelling, added), *named.values()])))


def _spelling(token: object) -> str | None:
    """A config gives a token as its text, or as an object that holds it."""
    text = dict_or_empty(token).get("content", token)
    return text if isinstance(text, str) else None


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError as error:
        raise _DamagedError(f"{path.name} is not UTF-8") from error


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict_or_empty(json.loads(path.read_bytes())) if path.is_file() else {}
    except ValueError as error:
        raise _DamagedError(f"{path.name} is not valid JSON: {error}") from error


# --- GGUF files, laid out as ggml's docs/gguf.md says, and tokenized as llama.cpp does it ---

_GGUF = b"GGUF"
_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_MOST_HEADER_BYTES = 128 * 2**20
_SPECIAL_KINDS = (2, 3, 4)  # unknown, control and user-defined
_SPLITS, _WHOLE_WORDS = SPLITTING["gguf"]["splits"], SPLITTING["gguf"]["whole_words"]


def gguf_tokenizer(metadata: Mapping[str, Any]) -> Tokenizer:
    """Build the tokenizer that counts a whole rendered prompt as llama.cpp does.

    Each special token counts one, and so does the start token where llama.cpp would add it.

    Args:
        metadata: A GGUF file's `tokenizer.ggml.*` keys, as a server may report them.

    Returns:
        A new tokenizer. Building it takes up to a few seconds, so keep it.

    Raises:
        InputError: The vocabulary is incomplete, or of an unknown kind.
        MissingDependencyError: The `tokenizers` package is not installed.
    """
    with _reading("the GGUF metadata"):
        count, start = _hugging_face(_gguf_as_json(metadata), in_prompt=True), _start_token(metadata)
    return Tokenizer("gguf", lambda text: total(count, well_formed(start + text.removeprefix(start))))


def read_header(path: Path) -> Header:
    """The file's metadata. The `gguf` package takes a hundred times as long to read it."""
    return _header(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _header(path: Path, modified: int) -> Header:
    """Both the template and the vocabulary come from this, and a large header takes 0.3 s to read."""
    with path.open("rb") as stream:
        reader = _GgufReader(stream)
        _, version, _, keys = reader.unpack("<4sIQQ")
        if version not in (2, 3):
            raise ValueError("only little-endian GGUF files of versions 2 and 3 can be read")
        header = {reader.value(_STRING): reader.value(*reader.unpack("<I")) for _ in range(keys)}
    if "tokenizer.ggml.tokens" not in header:
        raise ValueError("it holds no vocabulary; of a model in several files, give the first")
    return header


class _GgufReader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._room = stream, _MOST_HEADER_BYTES

    def take(self, size: int) -> bytes:
        self._room -= size
        if self._room < 0:
            raise ValueError(f"its header is damaged, or over {_MOST_HEADER_BYTES >> 20} MB")
        if len(data := self._stream.read(size)) < size:
            raise ValueError("it ends within its header")
        return data

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.take(int.from_bytes(self.take(8), "little")).decode(errors="replace")
        if kind in _NUMBERS:
            return self.unpack("<" + _NUMBERS[kind])[0]
        if kind != _ARRAY:
            raise ValueError("its header is damaged")
        kind, length = self.unpack("<IQ")
        if kind in _NUMBERS:
            return self.unpack(f"<{length}{_NUMBERS[kind]}")
        return [self.value(kind) for _ in range(length)]


def _gguf_template(header: Header) -> ChatTemplate | None:
    if not (default := header.get("tokenizer.chat_template")):
        return None
    sources = {"default": default, "tool_use": header.get("tokenizer.chat_template.tool_use", "")}
    named = {f"{name}_token": _named_token(header, name) for name in ("bos", "eos")}
    variables = {**named, "enable_thinking": True}  # llama.cpp's default
    return ChatTemplate(sources, variables, _special_tokens(header), _start_token(header))


def _special_tokens(header: Header) -> tuple[str, ...]:
    kinds = zip(header["tokenizer.ggml.tokens"], header.get("tokenizer.ggml.token_type", ()), strict=False)
    return tuple(token for token, kind in kinds if token and kind in _SPECIAL_KINDS)


def _named_token(header: Header, name: str) -> str:
    """The text of the `bos` or `eos` token. Empty if there is none."""
    number = header.get(f"tokenizer.ggml.{name}_token_id")
    return "" if number is None else str(header["tokenizer.ggml.tokens"][number])


def _start_token(header: Header) -> str:
    """What llama.cpp puts before every prompt, if anything."""
    model, split = header.get("tokenizer.ggml.model"), header.get("tokenizer.ggml.pre", "")
    # Without `add_bos_token`, SentencePiece models get one, and so do the whole-word splits but GLM's.
    by_default = model == "llama" or (split in _WHOLE_WORDS and not split.startswith("glm"))
    is_added = model == "gemma4" or header.get("tokenizer.ggml.add_bos_token", by_default)
    return _named_token(header, "bos") if is_added else ""


def _gguf_as_json(header: Header) -> str:
    """The same vocabulary as a tokenizer.json."""
    model, split = header.get("tokenizer.ggml.model"), header.get("tokenizer.ggml.pre", "")
    numbers = {token: number for number, token in enumerate(header["tokenizer.ggml.tokens"])}
    listed = header.get("tokenizer.ggml.merges", ())
    # The first character of a merge may itself be a space.
    merges = [[each[: (gap := each.index(" ", 1))], each[gap + 1 :]] for each in listed]
    parts = SPLITTING["gguf"]["json"]
    if model == "gpt2" and split in _SPLITS:
        steps = [parts["split"] | {"pattern": {"Regex": PATTERNS[name]}} for name in _SPLITS[split]]
        before = {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, parts["bytes"]]}}
    elif model in ("llama", "gemma4"):
        has_prefix = header.get("tokenizer.ggml.add_space_prefix", model == "llama")
        steps = [parts["spaces"], parts["space_prefix"]] if has_prefix else [parts["spaces"]]
        before = {"normalizer": {"type": "Sequence", "normalizers": steps}}
        merges = merges or _merges_by_score(numbers, header["tokenizer.ggml.scores"])
    else:
        advice = "give the model's Hugging Face folder"
        raise ValueError(f"its kind of tokenizer ({model!r}, {split!r}) is unknown; {advice}")
    added = [parts["special"] | {"id": numbers[token], "content": token} for token in _special_tokens(header)]
    options = {"byte_fallback": model != "gpt2", "ignore_merges": split in _WHOLE_WORDS}
    bpe = {"type": "BPE", "vocab": numbers, "merges": merges, **options}
    return json.dumps({"version": "1.0", **before, "added_tokens": added, "model": bpe})


def _merges_by_score(numbers: Mapping[str, int], scores: list[float]) -> list[list[str]]:
    """SentencePiece joins any two neighbours that make a token, those with the best score first."""
    return [
        [token[:cut], token[cut:]]
        for token in sorted(numbers, key=lambda token: -scores[numbers[token]])
        for cut in range(len(token) - 1, 0, -1)
        if token[:cut] in numbers and token[cut:] in numbers
    ]
