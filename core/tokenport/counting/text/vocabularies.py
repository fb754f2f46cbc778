"""Every tokenizer that ships, by name: the real vocabulary where its licence allows, or else an estimate.

The real ones are byte-pair tables, which tiktoken runs. Most estimates are weight tables: the text is encoded
with o200k, and each o200k token is worth a learned number of the other vocabulary's tokens.
"""

import gzip
import json
import re
import sys
from base64 import b64encode
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from itertools import accumulate, pairwise
from math import sqrt
from operator import itemgetter
from string import Template
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from tokenport.catalog.rulebook import load
from tokenport.counting.text.tokenizer import Tokenizer, once, total

if TYPE_CHECKING:
    from tiktoken import Encoding

SPLITTING = load("vocabularies.toml", "tokenport.counting.text")
PATTERNS = {
    name: Template(pattern).safe_substitute(SPLITTING["pieces"])
    for name, pattern in SPLITTING["patterns"].items()
}


def _packaged(name: str) -> bytes:
    return gzip.decompress((files(__package__) / "data" / name).read_bytes())


# --- Byte-pair vocabularies ---


class Vocabulary(NamedTuple):
    table: str
    """The name of its file in the data folder."""
    pattern: str
    """Splits a text into the runs within which bytes merge."""

    def count(self, text: str) -> int:
        return total(lambda piece: len(encoding(self).encode_ordinary(piece)), text)


O200K = Vocabulary("o200k_base", PATTERNS["gpt-4o"])
CL100K = Vocabulary("cl100k_base", PATTERNS["cl100k"])


@once
def encoding(vocabulary: Vocabulary) -> "Encoding":
    return build_encoding(ranks(vocabulary.table), vocabulary.pattern)


def build_encoding(token_ranks: dict[bytes, int], pattern: str) -> "Encoding":
    from tiktoken import Encoding

    # Without special tokens, text that spells one counts as the text that it is.
    return Encoding("tokenport", pat_str=pattern, mergeable_ranks=token_ranks, special_tokens={})


@once
def ranks(table: str) -> dict[bytes, int]:
    """Its file holds a byte for each token's length, a zero, and then the tokens, in the order of rank."""
    lengths, _, tokens = _packaged(f"{table}.tokens.gz").partition(b"\0")
    spans = pairwise(accumulate(lengths, initial=0))
    return {tokens[start:end]: rank for rank, (start, end) in enumerate(spans)}


def tiktoken_file(table: str) -> bytes:
    """A shipped table in tiktoken's own format, which takes twice the space."""
    return b"".join(b"%b %d\n" % (b64encode(token), rank) for token, rank in ranks(table).items())


# --- Weight tables, and how far they may be off on a given text ---

# Weights are whole numbers of these parts of a token, so that a sum is the same everywhere.
PARTS = 16

_SCRIPT_STARTS = "\u0370\u0530\u2000\u2e80\ud800"
_SCRIPTS = ("Latin", "Greek and Cyrillic", "other", "Latin", "CJK", "other")

_MACHINE_TEXT = [(re.compile(each["pattern"]), each["error"]) for each in SPLITTING["machine_text"]]
_USUAL_SHARE, _LARGEST_BIAS = 0.02, 0.25
_SLICE = 64
# A text is repetitive if the distinct words in a passage from its middle add up to few characters.
_PASSAGE, _FEW_DISTINCT = 1024, 192
# Assumed: a word alone is this much further off than as much ordinary text, whose gaps are counted well.
_WORD_NOISE = 1.5
_WORD = re.compile(r"[^\W\d_]+")
_ONLY_LETTERS = re.sub(b"[^A-Za-z]", b" ", bytes(range(256)))


class Weighted(NamedTuple):
    """An estimate by a weight table."""

    file: str
    vocabulary: Vocabulary
    """o200k, but split where the target splits, so that a token's worth depends little on its neighbours."""

    def tokenizer(self, name: str) -> Tokenizer:
        return Tokenizer(name, self.count, error=self.error, bias=self.bias)

    def count(self, text: str) -> int:
        return max(1, (total(self._weigh, text) + PARTS // 2) // PARTS) if text else 0

    def error(self, text: str) -> float:
        bias, noise = _table(self.file)[0][script(text)]
        return sqrt(bias**2 + noise**2 / max(1, len(text)))

    def bias(self, text: str) -> float:
        bias, noise = _table(self.file)[0][script(text)]
        return bias + min(_machine_text_bias(text) + _repetition_bias(text, noise), _LARGEST_BIAS)

    def _weigh(self, piece: str) -> int:
        ids, (_, weights) = encoding(self.vocabulary).encode_ordinary(piece), _table(self.file)
        # itemgetter holds the GIL for half as long as a loop, but gives no tuple for a single id.
        return sum(itemgetter(*ids)(weights)) if len(ids) > 1 else weights[ids[0]]


def _weighted(name: str, pattern: str) -> Weighted:
    return Weighted(f"{name}.weights.gz", O200K._replace(pattern=PATTERNS[pattern]))


@once
def _table(file: str) -> tuple[dict[str, list[float]], bytes]:
    """Each script's error that length does not remove and its error that averages out, and the weights.

    The file has a line of JSON with the format's version and those errors, then a byte for each o200k token.
    """
    header, _, weights = _packaged(file).partition(b"\n")
    return json.loads(header)["errors"], weights


def _repetition_bias(text: str, noise: float) -> float:
    """A text that repeats a few words is as far off as those words alone, however long it is."""
    if len(text) < _PASSAGE:
        return 0
    start = (len(text) - _PASSAGE) // 2
    passage = text[start : start + _PASSAGE]
    # On ASCII, `translate` finds the same words in a third of the time.
    words = passage.encode().translate(_ONLY_LETTERS).split() if passage.isascii() else _WORD.findall(passage)
    if not 0 < sum(map(len, set(words))) <= _FEW_DISTINCT:
        return 0
    # Every repeat of a word has the same error, so a word's share of the passage counts squared.
    squares = sum(repeats**2 * len(word) for word, repeats in Counter(words).items())
    return _WORD_NOISE * noise * sqrt(squares) / sum(map(len, words))


def _machine_text_bias(text: str) -> float:
    """Judged by evenly spaced slices, which make up a sixteenth of a long text."""
    step = max(_SLICE, min(len(text) // 4, 16 * _SLICE), len(text) // 256)
    sample = "".join(text[start : start + _SLICE] for start in range(0, len(text), step))
    found = sum(error * len(pattern.findall(sample)) for pattern, error in _MACHINE_TEXT)
    return max(0, found / max(_SLICE, len(sample)) - _USUAL_SHARE)


def script(text: str) -> str:
    """The group of scripts that a text is in, judged by a few of its characters. Symbols go with Latin."""
    if text.isascii():
        return "Latin"
    sample = sorted(text[:: len(text) // 32 + 1])
    return _SCRIPTS[bisect(_SCRIPT_STARTS, sample[len(sample) * 3 // 4])]


# --- Claude: ctok's reconstruction, and a fast estimate of it ---

_OLDER, _NEWER = _weighted("claude-3.0", "claude"), _weighted("claude-4.7", "claude")
CLAUDE_TABLES = {"3.0": _OLDER, "4.7": _NEWER, "4.8": _NEWER}
_HAS_CTOK = sys.version_info >= (3, 12) and find_spec("ctok") is not None

# Up to this many line breaks at a text's end are free: they merge with those that close the message.
_FREE_NEWLINES = 28

# ctok is slowest on a run of one character. Past a few of these blocks, each costs what the last one did.
_BLOCK = 1024


def _claude(generation: str) -> Tokenizer:
    """Counts what a text adds to a message that it fills.

    "3.0" is Claude 3 to 4.6. "4.8" and later have the vocabulary of "4.7", but open a message differently.
    """
    precise = Tokenizer(f"ctok-{generation}", partial(_count_precisely, generation)) if _HAS_CTOK else None
    table, count = CLAUDE_TABLES[generation], partial(_estimate_claude, generation)
    return Tokenizer(f"claude-{generation}", count, error=table.error, bias=table.bias, precise=precise)


def _estimate_claude(generation: str, text: str) -> int:
    return CLAUDE_TABLES[generation].count(in_message(generation, text)) if text else 0


def in_message(generation: str, text: str) -> str:
    """The text with its edges as Claude reads them.

    A first word costs what it would after a space. Before 4.8, so does whatever else comes first.
    """
    starts_with_word = text[:1].isalpha() and script(text[:1]) != "CJK"
    space = " " if starts_with_word or (generation != "4.8" and not text.startswith(" ")) else ""
    end = text[-_FREE_NEWLINES:]
    return space + text[: len(text) - len(end) + len(end.rstrip("\n"))]


def _count_precisely(generation: str, text: str) -> int:
    count, skipped = _ctok(generation), 0

    def shorten(run: re.Match[str]) -> str:
        nonlocal skipped
        if (blocks := len(run[0]) // _BLOCK - 1) < 3:
            return run[0]
        skipped += blocks * (count(run[1] * 2 * _BLOCK) - count(run[1] * _BLOCK))
        return run[0][blocks * _BLOCK :]

    shortened = re.sub(r"(?s)(.)\1{63,}+", shorten, text)
    return count(shortened) + skipped if text else 0


@once
def _ctok(generation: str) -> Callable[[str], int]:
    from ctok import token_count

    frame = token_count("a", generation) - 1
    return lambda text: int(token_count(text, generation) - frame)


# --- Amazon Nova ---

# Nova's reported counts follow o200k's, except in these: it has fewer whole words in capitals, takes digits
# one by one, never joins a hyphen to the next word, and mostly joins Markdown's bold mark to its neighbour.
_CAPITALS_PER_EXTRA_TOKEN = 14
_SAVED_PER_BOLD_MARK = 0.85


def _count_nova(text: str) -> int:
    return O200K.count(text) + total(_nova_difference, text)


def _nova_difference(text: str) -> int:
    capitals = sum(map(len, re.findall("[A-Z][A-Z]+", text)))
    digits = sum(len(number) - (len(number) + 2) // 3 for number in re.findall("[0-9]{2,}", text))
    hyphens, bold_marks = len(re.findall(r"\w-[a-z]", text)), 2 * len(re.findall(r"\*\*\w[^*\n]*\*\*", text))
    return capitals // _CAPITALS_PER_EXTRA_TOKEN + digits + hyphens - int(bold_marks * _SAVED_PER_BOLD_MARK)


# --- Open models ---

SHIPPED = {"qwen": Vocabulary("qwen", PATTERNS["qwen2"]), "tekken": Vocabulary("tekken", PATTERNS["tekken"])}
TABLES = {name: _weighted(name, pattern) for name, pattern in SPLITTING["weight_tables"].items()}


def _count_qwen(text: str) -> int:
    return SHIPPED["qwen"].count(normalize("NFC", text))  # as Qwen's own tokenizer does


def _assumed_error(in_latin: float, elsewhere: float, text: str) -> float:
    """Amazon and xAI publish no vocabulary, and only English was recorded for their models.

    The figures are assumed from how far the open vocabularies lie from o200k.
    """
    return in_latin if script(text) == "Latin" else elsewhere


# Families' rules and users' calibration files hold these names. Nothing is loaded until a text is counted.
TOKENIZERS = {
    "o200k": Tokenizer(O200K.table, O200K.count),  # GPT-4o and later, and gpt-oss
    "cl100k": Tokenizer(CL100K.table, CL100K.count),  # GPT-4 and GPT-3.5
    "nova": Tokenizer("nova", _count_nova, error=partial(_assumed_error, 0.15, 0.5)),
    **{f"claude-{generation}": _claude(generation) for generation in CLAUDE_TABLES},
    "qwen": Tokenizer("qwen", _count_qwen),
    "tekken": Tokenizer("tekken", SHIPPED["tekken"].count),
    **{name: table.tokenizer(name) for name, table in TABLES.items()},
}
VOCABULARIES = list(TOKENIZERS)
"""Those that count differently from each other. The two that follow only repeat one of them."""
TOKENIZERS["gemini"] = TABLES["gemma"].tokenizer("gemini")
TOKENIZERS["grok"] = Tokenizer("grok", O200K.count, error=partial(_assumed_error, 0.12, 0.4))
