"""Truncates and splits text by tokens, for `Model.truncate_text` and `split_text`. `measure` sizes a text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any, Literal, TypeAlias

from tokenport.errors import InputError

Keep: TypeAlias = Literal["head", "tail", "ends"]
Measure: TypeAlias = Callable[[str], int]

_GAP = "\n[…]\n"
_LONGEST_CHARACTER = 64
# Where to split, best first: after a paragraph, a line, a sentence, a clause without spaces, or a word.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\r?\n(?:[ \t]*+\r?\n)+|[\f\u2029]",
        r"\r\n?|[\n\u2028]",
        r"""(?<=[.!?…।؟])["'”’)\]]{0,3}\s+|(?<=[。！？])[」』”）]{0,3}(?![。！？」』”）])""",
        r"[^\S\xa0\u202f]+|(?<=[，、；])",
    )
)


def truncate(text: str, max_tokens: int, keep: Keep, measure: Measure) -> str:
    def head(tokens: int) -> str:
        length = _longest(len(text), tokens, lambda n: measure(text[: _whole_characters(text, n, -1)]))
        return text[: _whole_characters(text, length, -1)]

    def with_tail(start: str, available: int) -> str:
        def joined(length: int) -> str:
            return start + text[_whole_characters(text, len(text) - length, +1) :]

        return joined(_longest(available, max_tokens, lambda length: measure(joined(length))))

    if keep == "tail":
        return with_tail("", len(text))
    longest = head(max_tokens)
    if keep == "head" or len(longest) == len(text):
        return longest
    start = head((max_tokens - measure(_GAP)) // 2)
    if not start or measure(start + _GAP) > max_tokens:
        return longest
    return with_tail(start + _GAP, len(text) - len(start))


def split(text: str, max_tokens: int, overlap: int, measure: Measure) -> Iterator[str]:
    start = done = 0
    while done < len(text):
        end = _end_of_piece(text, start, done, max_tokens, measure)
        if end > done:
            yield (piece := text[start:end])
            start, done = end - _overlapping(piece, overlap, measure), end
        elif start < done:  # the overlap left no room for anything new
            start = done
        else:
            raise InputError(f"max_tokens: {max_tokens} is too few for the character {text[done]!r}")


def _end_of_piece(text: str, start: int, done: int, max_tokens: int, measure: Measure) -> int:
    """The best place after `done` to end a piece that begins at `start`, or `done` if there is none."""
    search = _LengthSearch(
        len(text) - start, max_tokens, lambda length: measure(text[start : start + length])
    )
    if search.all_fits:
        return len(text)
    beyond = start + search.too_long
    # A piece should hold something new besides white space.
    first = beyond - len(text[done:beyond].lstrip()) + 1
    for pattern in _BREAKS:
        # If the white space after a paragraph does not fit, it can start the next piece.
        places = [place for found in pattern.finditer(text, first, beyond + 4) for place in found.span()]
        lengths = [place - start for place in places if _whole_characters(text, place, -1) == place]
        if length := search.longest_of(lengths):
            return start + length
    limit = start + search.longest_of(range(done - start + 1, beyond - start))
    for end in range(limit, done, -1):
        if _whole_characters(text, end, -1) == end and measure(text[start:end]) <= max_tokens:
            return end
    # One character of several code points is larger than a whole piece.
    return limit if start == done else done


def _overlapping(piece: str, tokens: int, measure: Measure) -> int:
    """How many characters of this piece the next one repeats. They begin with a word, where there is one."""
    if not tokens:
        return 0
    shared = truncate(piece[1:], tokens, "tail", measure)
    word = _BREAKS[-1].search(piece, len(piece) - len(shared) - 1)
    if word and word.end() < len(piece) and measure(piece[word.end() :]) <= tokens:
        return len(piece) - word.end()
    return len(shared)


class _LengthSearch:
    """Looks for the longest length within `max_tokens`, and measures nothing much longer than that.

    It interpolates, since it has no token offsets to start from. With the doubling steps of
    the search in `counting.text`, truncating takes half as long again, and splitting unbroken text up to nine
    times as long.
    """

    def __init__(self, available: int, max_tokens: int, size_of: Callable[[int], int]) -> None:
        self._max_tokens, self._size_of = max_tokens, cache(size_of)
        length = min(available, 4 * max_tokens + 4)
        while (size := self._size_of(length)) <= max_tokens and length < available:
            length = min(available, 1 + int(length * min(4, 1.25 * (max_tokens + 1) / (size + 1))))
        self.all_fits, self.too_long = size <= max_tokens, length

    def longest_of(self, lengths: Sequence[int]) -> int:
        """The last of these ascending lengths that fits, or 0. Whatever it returns was measured."""
        fitting = 0
        for step in count(1):
            first, end = bisect_right(lengths, fitting), bisect_left(lengths, self.too_long)
            if first >= end:
                break
            low, high = self._size_of(fitting) if fitting else 0, self._size_of(self.too_long)
            # Interpolating takes few steps on even text. Every fourth step halves, for uneven text.
            share = (self._max_tokens + 0.5 - low) / (high - low) if step % 4 else 0.5
            guess = fitting + share * (self.too_long - fitting)
            length = lengths[max(first, bisect_right(lengths, guess, first, end) - 1)]
            if self._size_of(length) <= self._max_tokens:
                fitting = length
            else:
                self.too_long = length
        return fitting


def _longest(available: int, max_tokens: int, size_of: Callable[[int], int]) -> int:
    search = _LengthSearch(available, max_tokens, size_of)
    return available if search.all_fits else search.longest_of(range(available))


@cache  # it is asked for at each place that a cut tries, and `regex` is slow to import
def _character_pattern() -> Any:
    import regex

    return regex.compile(r"\X")


def _whole_characters(text: str, position: int, direction: int) -> int:
    """The nearest place in that direction that is not inside an emoji, an accented letter or the like."""
    for place in range(position, position + direction * _LONGEST_CHARACTER, direction):
        if not 0 < place < len(text):
            return place
        cluster = _character_pattern().match(text, place - 1, place + 1)
        if cluster and cluster.end() == place:
            return place
    return position
