"""What a `Tokenizer` is, and what all tokenizers share: cutting a long text, and loading on first use."""

import os
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from itertools import groupby
from threading import Condition, Lock, get_ident
from typing import TypeVar


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """Counts the tokens of a text, and says how far that count may be off."""

    name: str
    """For messages and reports."""
    count: Callable[[str], int]
    """The tokens in a text, without framing. It is thread-safe, and takes any `str` without raising."""
    _: KW_ONLY
    error: Callable[[str], float] | None = None
    """The relative error that `count` stays within on 95% of texts like this one. `None` if it is exact."""
    bias: Callable[[str], float] | None = None
    """The part of `error` that does not average out over many texts. `None` if none of it does.
    Where it is larger than `error`, it is the whole error."""
    precise: "Tokenizer | None" = None
    """A slow, more exact counter of the same vocabulary, used for the start of a request."""


# --- Cutting a long text into pieces that are tokenized one at a time ---
#
# Memory then follows the size of a piece, and no run of white space is long enough to make tiktoken panic.

# A multiple of three and of 128, so that a cut inside a run of digits or of one character is between tokens.
PIECE = 3 * 2**14

# No token spans these places: before a space that follows a non-space, and where a word or number ends.
_BETWEEN_TOKENS = r'\S(?= )|[^\W_](?=[\n\r\t",.:;/\\，。、])|[a-zA-Z](?=[0-9])'


def total(count: Callable[[str], int], text: str) -> int:
    """The sum of `count` over the pieces. A long run of one character, the slowest text, is counted once."""
    if len(text) <= 2 * PIECE:
        return count(text)
    return sum(count(piece) * sum(1 for _ in repeats) for piece, repeats in groupby(pieces(text)))


def pieces(text: str) -> Iterator[str]:
    """The text in order. Only an unbroken run of tens of thousands of characters is cut by force."""
    start = 0
    while len(text) - start > 2 * PIECE:
        gap = re.compile(_BETWEEN_TOKENS).search(text, start + PIECE, start + 2 * PIECE)
        end = gap.end() if gap else start + 2 * PIECE
        yield text[start:end]
        start = end
    yield text[start:]


def utf8_length(text: str) -> int:
    """Measured piece by piece, so that a long text is not copied whole. A lone surrogate is one byte."""
    return len(text) if text.isascii() else total(lambda piece: len(piece.encode(errors="replace")), text)


# --- Loading what is slow to load: on first use, and once ---

Key = TypeVar("Key", bound=Hashable)
Loaded = TypeVar("Loaded")

_LONGEST_WAIT_SECONDS = 30
_loading_threads: list[int] = []
_changed = Condition(Lock())


@contextmanager
def before_any_fork() -> Iterator[None]:
    """Makes `os.fork` in another thread wait until this work is done.

    Tokenizers and families are imported on first use. A process that is forked in the middle of such an
    import inherits its lock, and would hang at its own first count.
    """
    with _changed:
        _loading_threads.append(thread := get_ident())
    try:
        yield
    finally:
        with _changed:
            _loading_threads.remove(thread)
            _changed.notify_all()


def _wait_for_loading() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_loading_threads) <= {get_ident()}, _LONGEST_WAIT_SECONDS)


def _forget_other_threads() -> None:
    _loading_threads[:] = [thread for thread in _loading_threads if thread == get_ident()]
    _changed.release()


if hasattr(os, "register_at_fork"):
    # tiktoken imports this, which takes locks of its own and of `logging` at a fork. A handler that is
    # registered later runs earlier, so the wait is over before those locks are taken.
    import concurrent.futures.thread  # noqa: F401

    os.register_at_fork(
        before=_wait_for_loading, after_in_parent=_changed.release, after_in_child=_forget_other_threads
    )


def once(load: Callable[[Key], Loaded]) -> Callable[[Key], Loaded]:
    """Like `functools.cache`, but threads that race to the first call wait for one of them."""
    loaded: dict[Key, Loaded] = {}
    # A forked process takes a lock of its own, or it could wait for a thread that only its parent has.
    locks: dict[int, Lock] = {}

    @wraps(load)
    def get(key: Key) -> Loaded:
        if key not in loaded:
            with before_any_fork(), locks.setdefault(os.getpid(), Lock()):
                if key not in loaded:
                    loaded[key] = load(key)
        return loaded[key]

    return get
