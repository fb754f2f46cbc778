"""What a family lists for one part of a request (`Tally`), and how far a count may be off."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokenport.counting.text.tokenizer import utf8_length
from tokenport.json_values import compact_json
from tokenport.messages import Note, Target


@dataclass(slots=True)
class Tally:
    """What one part of a request is made of: texts, named constants and known figures.

    A `Family` only lists these. tokenport creates the tallies, and later tokenizes all their texts at once.
    """

    target: Target
    """The model that the request is counted for."""
    setting: Any = None
    """What `Family.setting` returned for the request."""
    current_turn: bool = True
    """For a message: whether it comes at or after the latest user prompt."""

    known_tokens: float = 0
    """The sum of the content that was listed with `tokens`."""
    below: float = 0
    """How far the ranges that were listed let the count fall. A family that knows better may set it."""
    above: float = 0
    """How far they let it rise, likewise."""
    notes: list[Note] = field(default_factory=list)
    """The notes that were added."""

    # The rest of what was listed, which only the estimator reads.
    _texts: list[tuple[str, str | None]] = field(default_factory=list)
    _content_constants: dict[str, float] = field(default_factory=dict)
    _framing_constants: dict[str, float] = field(default_factory=dict)
    _known_framing: float = 0
    _alternatives: Sequence["Tally"] = ()  # the same part under each of `Family.other_settings`

    def text(self, text: str | None, *, scale: str | None = None) -> None:
        """List text that the model reads.

        Args:
            text: It is tokenized on its own. `None` and empty text cost nothing.
            scale: The name of a constant to add once for each of the text's tokens.
        """
        if text:
            self._texts.append((text, scale))

    def json(self, value: Any) -> None:
        """List a value that the model reads as compact JSON.

        Args:
            value: Any JSON value.
        """
        self.text(compact_json(value))

    def add(self, constant: str, times: float = 1) -> None:
        """List one of the profile's constants as part of the content.

        Args:
            constant: A key of `Profile.constants`.
            times: How often it applies. A `bool` makes it conditional.
        """
        if times:
            self._content_constants[constant] = self._content_constants.get(constant, 0) + times

    def frame(self, constant: str, times: float = 1) -> None:
        """List one of the profile's constants as framing, which the breakdown shows apart.

        Args:
            constant: A key of `Profile.constants`.
            times: How often it applies. A `bool` makes it conditional.
        """
        if times:
            self._framing_constants[constant] = self._framing_constants.get(constant, 0) + times

    def tokens(
        self, tokens: float, *, low: float | None = None, high: float | None = None, framing: bool = False
    ) -> None:
        """List a figure that a rule gives, such as the price of an image.

        Args:
            tokens: The likeliest figure.
            low: The least that it may be. Left out, it is no less than `tokens`.
            high: The most that it may be. Left out, it is no more than `tokens`.
            framing: Whether the breakdown shows it as framing.
        """
        self.known_tokens += 0 if framing else tokens
        self._known_framing += tokens if framing else 0
        self.below += 0 if low is None else max(0, tokens - low)
        self.above += 0 if high is None else max(0, high - tokens)

    def widen(self, either_way: float = 0, *, below: float = 0, above: float = 0) -> None:
        """Widen the range, and leave the count as it is.

        Args:
            either_way: Tokens by which `low` falls and `high` rises.
            below: Further tokens by which `low` falls.
            above: Further tokens by which `high` rises.
        """
        self.below += either_way + below
        self.above += either_way + above

    def note(self, code: str, message: str) -> None:
        """Add a note to the count, for something that could not be priced exactly.

        Args:
            code: A short, stable name that programs can test for.
            message: The explanation for a person.
        """
        self.notes.append(Note(code, message))

    def scale_texts(self, scale_of: Callable[[str], str]) -> None:
        """Give a scale to each text that was listed without one.

        Args:
            scale_of: Called with every text. It returns the name of a constant, as `text` takes it.
        """
        scales = [scale_of(text) for text, _ in self._texts]
        self._texts = [(text, own or scale) for (text, own), scale in zip(self._texts, scales, strict=True)]

    @property
    def text_bytes(self) -> int:
        """The size in UTF-8 of the texts that were listed."""
        return sum(utf8_length(text) for text, _ in self._texts)


class Uncertainty(NamedTuple):
    """All in tokens, except the variance."""

    below: float = 0
    """How much less the count may be by the ranges that rules give, as for a PDF."""
    above: float = 0
    """How much more, likewise."""
    text_bias: float = 0
    """The tokenizer's error that texts of one kind share."""
    text_variance: float = 0
    """The square of its chance error, which mostly cancels between texts."""
    spread: float = 0
    """The error of the family's constants."""

    def plus(self, other: "Uncertainty") -> "Uncertainty":
        return Uncertainty(*map(operator.add, self, other))

    def beyond(self, other: "Uncertainty") -> "Uncertainty":
        """The uncertainty of the difference between two counts, whose shared parts cancel."""
        return Uncertainty(*map(abs, map(operator.sub, self, other)))

    def covering(self, other: "Uncertainty", offset: float) -> "Uncertainty":
        """Widened to hold the range of another count of the same thing, which is `offset` higher."""
        below, above = max(self.below, other.below - offset), max(self.above, other.above + offset)
        return self._replace(below=below, above=above)

    @property
    def text_error(self) -> float:
        return math.sqrt(self.text_bias**2 + self.text_variance)

    def around(self, tokens: float) -> tuple[int, int, int]:
        """A count, rounded, with its `low` and `high`."""
        error = math.hypot(self.text_error, self.spread) - 1e-6
        low, high = math.floor(tokens - self.below - error), math.ceil(tokens + self.above + error)
        return max(0, round(tokens)), max(0, low), high


def to_bounds(
    uses: Mapping[str, float], values: Mapping[str, float], bounds: Mapping[str, Sequence[float]]
) -> Uncertainty:
    """How far a count falls with each bounded constant at its least, and rises with each at its most."""
    below = above = 0.0
    for name in uses.keys() & bounds.keys():
        (least, most), value = bounds[name], values.get(name, 0)
        below += uses[name] * max(0, value - least)
        above += uses[name] * max(0, most - value)
    return Uncertainty(below, above)
