"""Counting many texts at once, and taking the start or the end of one.

tokenizer.py says what a `Tokenizer` is, vocabularies.py has those that ship, and model_files.py reads a
user's own.
"""

import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TypeAlias

from tokenport.counting.text.tokenizer import Tokenizer, once, pieces, total
from tokenport.counting.text.vocabularies import O200K, TOKENIZERS, encoding, tiktoken_file
from tokenport.json_values import well_formed
from tokenport.messages.caches import BoundedCache

# --- Counting many texts: each distinct text only once, and a large batch on several threads ---

_CHARACTERS_PER_THREAD = 50_000
_MAX_THREADS = 8

Counted: TypeAlias = tuple[int, float, float]
"""A text's tokens, and its `Uncertainty.text_bias` and `Uncertainty.text_variance`."""

# Halves the time to count 1,000 new messages that hold known texts. It is keyed by a text's hash and length,
# so that it keeps no text alive.
_counted: BoundedCache[tuple[Tokenizer, int, int], Counted] = BoundedCache(50_000)


def count_texts(tokenizer: Tokenizer, texts: Iterable[str]) -> dict[str, Counted]:
    known = {text: _counted.get((tokenizer, hash(text), len(text))) for text in texts}
    counted = {text: each for text, each in known.items() if each}
    missing = [text for text in known if text not in counted]
    for text, tokens in zip(missing, _count_all(tokenizer, missing), strict=True):
        error = tokens * tokenizer.error(text) if tokenizer.error else 0
        bias = tokens * tokenizer.bias(text) if tokenizer.bias else error
        counted[text] = tokens, bias, max(0, error**2 - bias**2)
        _counted.put((tokenizer, hash(text), len(text)), counted[text])
    return counted


def _count_all(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterable[int]:
    count = fastest_count(tokenizer, characters := sum(map(len, texts)))
    wanted = min(len(texts), characters // _CHARACTERS_PER_THREAD, _MAX_THREADS)
    if wanted < 2 or count != tokenizer.count or (threads := min(wanted, _usable_cores())) < 2:
        return map(count, texts)
    # tiktoken releases the GIL. Several runs for each thread even out texts of unequal length.
    run_length = max(1, len(texts) // (threads * 8))
    runs = [texts[start : start + run_length] for start in range(0, len(texts), run_length)]
    with ThreadPoolExecutor(threads, thread_name_prefix="tokenport-count") as pool:
        counts = pool.map(lambda run: list(map(count, run)), runs)
        return [tokens for run in counts for tokens in run]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# --- gigatoken, from the extra `fast` ---
#
# It gives tiktoken's counts for GPT about ten times faster, but takes half a second to load.

WORTH_LOADING = 6_000_000
"""Characters. tiktoken counts about this many in the time that gigatoken takes to load."""

# The two engines know different versions of Unicode, so they may disagree on what is a letter. Text stays
# with tiktoken if it has a character outside these blocks, which have long been settled.
_SETTLED = (
    r"[\0-\u024f\u0300-\u052f\u05d0-\u05ea\u0600-\u06ff\u0900-\u097f\u0e01-\u0e5b\u1e00-\u1fff"
    r"\u2000-\u2bff\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7a3\ufe0f\ufeff-\ufffd\U0001f300-\U0001faff]*+"
)

_characters_so_far: Counter[str] = Counter()


def fastest_count(tokenizer: Tokenizer, characters: int) -> Callable[[str], int]:
    """The quickest way to count this much more text. The choice never changes a count."""
    if tokenizer not in (TOKENIZERS["o200k"], TOKENIZERS["cl100k"]):
        return tokenizer.count
    _characters_so_far[tokenizer.name] += characters
    return _gigatoken(tokenizer) if _characters_so_far[tokenizer.name] >= WORTH_LOADING else tokenizer.count


@once
def _gigatoken(tokenizer: Tokenizer) -> Callable[[str], int]:
    if not find_spec("gigatoken"):
        return tokenizer.count
    import gigatoken

    with TemporaryDirectory() as folder:  # it reads a table only from a file
        (path := Path(folder, "table")).write_bytes(tiktoken_file(tokenizer.name))
        engine = gigatoken.Tokenizer.from_tiktoken(path, pretokenizer=tokenizer.name.removesuffix("_base"))
    settled, in_use = re.compile(_SETTLED), Lock()

    def count(piece: str) -> int:
        # The engine serves one thread at a time. Others do not wait: after a fork it may never be free.
        if not (piece.isascii() or settled.fullmatch(piece)) or not in_use.acquire(blocking=False):
            return tokenizer.count(piece)
        try:
            return len(engine.encode(piece))
        finally:
            in_use.release()

    return lambda text: total(count, text)


# --- The start or end of a text, measured in o200k tokens ---

# Tokens read past the cut, so that those near it are the ones that the whole text has there.
_MARGIN = 16


def head(text: str, tokens: int) -> str:
    """The longest start of `text` within `tokens` tokens. Lone surrogates become U+FFFD."""
    return _excerpt(text, tokens, lambda size: slice(size))


def tail(text: str, tokens: int) -> str:
    """The longest end of `text` within `tokens` tokens. Lone surrogates become U+FFFD."""
    return _excerpt(text, tokens, lambda size: slice(-size, None) if size else slice(0))


def _excerpt(text: str, tokens: int, edge: Callable[[int], slice]) -> str:
    if tokens <= 0:
        return ""
    encoder = encoding(O200K)
    size = 5 * (tokens + _MARGIN)
    while True:
        window = well_formed(text[edge(size)])
        ids = [token for piece in pieces(window) for token in encoder.encode_ordinary(piece)]
        if size >= len(text) or len(ids) > tokens + _MARGIN:
            break
        size *= 2
    if len(ids) <= tokens:
        return window

    def overflows(length: int) -> bool:
        return length >= len(window) or O200K.count(window[edge(length)]) > tokens

    # Cut out of its context, a text can split differently, so the tokens only say where to look.
    guess = len(encoder.decode(ids[edge(tokens)], errors="ignore"))
    return window[edge(_last_before(overflows, near=guess))]


def _last_before(overflows: Callable[[int], bool], near: int) -> int:
    """The length just before the text overflows, found in steps that double from `near`."""
    low, step = near, 1
    while overflows(low):
        low, step = max(0, low - step), step * 2
    while not overflows(low + step):
        low, step = low + step, step * 2
    return low + bisect_right(range(low + 1, low + step), False, key=overflows)
