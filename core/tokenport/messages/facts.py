"""What is known about a model, such as its limits and traits, and about the size of a request on it."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, NoReturn, Self, TypeAlias

from tokenport.errors import check_count
from tokenport.messages.blocks import Checked, FrozenDict, set_fields

LimitSource: TypeAlias = Literal["override", "provider", "catalog", "default"]
Positive: TypeAlias = Annotated[int, partial(check_count, minimum=1)]


@dataclass(frozen=True)
class Limits(Checked):
    """A model's limits, in tokens.

    Raises:
        InputError: A limit is not a whole number above zero.
    """

    input: Positive
    """The most input that the model takes."""
    _: KW_ONLY
    total: Positive | None = None
    """The window that input and output share. `None` if output takes no room from the input."""
    output: Positive | None = None
    """The most that the model writes in one reply, if known."""
    source: LimitSource = "catalog"
    """Where the figures come from: `override`, `provider`, `catalog` or `default`."""

    def room_for_input(self, output_tokens: int = 0) -> int:
        """The most input that still leaves room for this much output.

        Args:
            output_tokens: The room to leave for the reply.

        Returns:
            A number of tokens, which is negative if the output alone is over the window.
        """
        return self.input if self.total is None else min(self.input, self.total - output_tokens)


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How a model differs from others that speak its format. The defaults suit an unknown model."""

    thinking: Literal["none", "budget", "adaptive", "effort"] | None = None
    """How thinking is asked for: not at all, by a token budget, by Claude's adaptive mode, or by a level."""
    reasoning_kept: Literal["never", "current_turn", "all_turns"] = "current_turn"
    """Which returned reasoning takes room in the context."""
    reasoning_bound_to_prefix: bool = False
    """Reasoning is refused once anything before it has changed."""
    signed_tool_calls: bool = False
    """Each step's first tool call in the current turn needs a signature."""
    forced_tool_choice: bool = True
    """A tool choice may require a call."""
    media_in_tool_results: bool = False
    """A tool's result may hold images and documents."""
    cache_points: bool = False
    """The model takes explicit cache points."""
    system_messages: bool = False
    """The model takes system messages in mid-conversation, in a format where not every model does."""
    may_start_with_assistant: bool = False
    """The first message may be the assistant's, in a format where not every model allows that."""
    may_end_with_assistant: bool = True
    """The last message may be the assistant's, for the model to continue."""
    thinking_types: tuple[str, ...] | None = None
    """Which of `adaptive`, `enabled`, `disabled` and `between_tools` it takes, if the provider has said."""
    efforts: tuple[str, ...] | None = None
    """The levels of thinking that it takes, the lowest first, if the provider has said."""
    enforces_schemas: bool | None = None
    """Whether it can enforce a schema, if the provider has said."""


@dataclass(frozen=True)
class Retirement:
    """The end of a model's service on one platform."""

    date: datetime.date | None
    """The day on which it ends or ended, if that is known."""
    _: KW_ONLY
    retired: bool = False
    """Whether it has ended, as of the catalog's own date or by the provider's word. No clock is read."""
    replacement: str | None = None
    """The id that the platform recommends in its place."""


@dataclass(frozen=True)
class ModelInfo:
    """A model, whichever way its id was spelled."""

    id: str
    """The resolved id, such as `claude-sonnet-4-5`: the same on every platform and for every alias."""
    _: KW_ONLY
    limits: Limits | None = None
    """`None` if the catalog does not know the model."""
    family: str | None = None
    """Such as `claude`, `gpt`, `gemini` or `llama`, known even for a new model of the family."""
    version: tuple[int, ...] = ()
    """Such as `(4, 5)`. Empty if the id holds none."""
    traits: Traits = Traits()
    """The rules that it sets for a request."""
    retirement: Retirement | None = None
    """`None` if the platform has announced no end of service."""
    rerouted_from: str | None = None
    """The id that was asked for, if the platform answers it with this model. All else describes this one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """The model that a request is rendered or counted for. It hashes by identity, to serve as a memo key."""

    model_id: str
    """As it goes on the wire."""
    info: ModelInfo
    """What is known about the model."""
    format: str
    """The name of the request's format, such as `openai-chat`."""
    platform: str
    """Who serves it: `anthropic`, `bedrock`, `openai`, `gemini` (the Developer API), `vertex` or another."""
    resolve: Callable[[str], str] = field(default=str, repr=False)
    """Turns any spelling of a model's id into its resolved id."""


Method: TypeAlias = Literal["native", "local", "heuristic", "projected"]


@dataclass(frozen=True)
class Note:
    """Something that a count could not know, or that a rendering lost."""

    code: str
    """Stable, for programs."""
    message: str
    """For people. Its wording may change."""

    def __str__(self) -> str:
        return self.message


class TokenCount(int):
    """An `int` with its method, its range and its parts. Arithmetic on it gives a plain `int`."""

    method: Method
    """How it was made: `native`, `local`, `heuristic` or `projected`."""
    low: int
    """The least that the real count is expected to be."""
    high: int
    """The most that the real count is expected to be. `Model.fits` goes by this."""
    breakdown: Mapping[str, int]
    """`system`, `tools`, `messages` and `framing`, which sum to the count."""
    notes: tuple[Note, ...]
    """What the count could not know, and why a better method was not used."""

    def __new__(
        cls,
        tokens: int,
        *,
        method: Method,
        low: int | None = None,
        high: int | None = None,
        breakdown: Mapping[str, float] | None = None,
        notes: Iterable[Note] = (),
    ) -> Self:
        """The breakdown is scaled to sum to `tokens`, and the range is widened to include it."""
        count = super().__new__(cls, tokens)
        total = int(tokens)
        set_fields(
            count,
            method=method,
            low=total if low is None else max(0, min(low, total)),
            high=total if high is None else max(high, total),
            breakdown=_apportion(total, breakdown or {}),
            notes=tuple(dict.fromkeys(notes)),
        )
        return count

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a TokenCount is frozen")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(TokenCount, **vars(self)), (int(self),)

    def __str__(self) -> str:
        return str(int(self))

    def __repr__(self) -> str:
        return f"TokenCount({int(self)}, method={self.method!r}, low={self.low}, high={self.high})"


def _apportion(total: int, weights: Mapping[str, float]) -> Mapping[str, int]:
    """Share out `total` by the largest-remainder method."""
    parts = {name: max(0, weights.get(name, 0)) for name in ("system", "tools", "messages", "framing")}
    whole = sum(parts.values())
    if not whole:
        return FrozenDict(dict.fromkeys(parts, 0) | {"framing": total})
    exact = {name: weight * total / whole for name, weight in parts.items()}
    shares = {name: int(share) for name, share in exact.items()}
    by_remainder = sorted(parts, key=lambda name: shares[name] - exact[name])
    for name in by_remainder[: total - sum(shares.values())]:
        shares[name] += 1
    return FrozenDict(shares)
