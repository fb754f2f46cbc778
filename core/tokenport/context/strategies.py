"""Offload strategies: what to take out of a history, when, and what to leave in its place."""

import copy
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn, Self, TypeAlias, get_args

from tokenport import errors
from tokenport.context.selection import Selector, ToolAim, What
from tokenport.context.shortening import Summarizer, preview
from tokenport.errors import InputError, InputTypeError, check_choice, check_count, check_items, check_type
from tokenport.json_values import present
from tokenport.model import Model

# Cutting to well below the trigger leaves the prefix, and so the prompt cache, alone for many turns.
_DEFAULT_TARGET_SHARE = 0.6
USERS_SHARE = 0.25
"""The share of the window in which the defaults keep the user's own words until nothing else can go."""
_BASE_ATTRIBUTES = ("_selector", "_max_tokens", "_conditions")


Scope: TypeAlias = Literal["block", "messages"]


class Conditions(NamedTuple):
    """When a strategy acts. See `Offload.when`, before which they are all unset."""

    threshold: int | None = None
    utilization: float | None = None
    target: float = 0
    preserve_recent: float = 0
    scope: Scope | None = None
    preserve_prompts: float | None = None
    payback: float | None = None


class Offload(ABC):
    """A strategy. To write your own, subclass this, name its `method` and override `shorten`.

    The manager does the rest: choosing, storing, marking, and keeping the history valid.

    Example:
        >>> from tokenport import ContextManager, Message, Offload, ToolResult
        >>> from tokenport.testing import FakeModel
        >>> class ErrorLines(Offload):
        ...     method = "errors"
        ...     def shorten(self, text, max_tokens):
        ...         return "\\n".join(line for line in text.splitlines() if "ERROR" in line)
        >>> manager = ContextManager(FakeModel(), [ErrorLines("tool_results").when(threshold=100)])
        >>> log = ToolResult("call_1", "all is well\\n" * 500 + "ERROR: disk full")
        >>> print(manager.fit_message(Message("user", log)).content[0].content[0].text)
        [offloaded (errors): 501 lines, reference ...]
        ERROR: disk full
    """

    method = "custom"
    """The name that markers and actions give this strategy."""

    def __init__(
        self,
        what: What = "everything",
        *,
        tools: Iterable[str] | None = None,
        exclude_tools: Iterable[str] = (),
        max_tokens: int = 750,
    ) -> None:
        """Aim a strategy. It acts once `when` has given it conditions.

        Args:
            what: The kind of content to take out.
            tools: Take only these tools' results. An empty list matches nothing.
            exclude_tools: Spare these tools' results.
            max_tokens: The most that `shorten` may leave.

        Raises:
            InputError: `what` is unknown, or has nothing to do with `tools`.
        """
        check_choice(what, get_args(What), "what")
        if tools is not None and what not in get_args(ToolAim):
            raise InputError(f"tools: it chooses among calls and results, so it cannot go with {what!r}")
        chosen = None if tools is None else frozenset(check_items(tools, (str,), "tools"))
        excluded = frozenset(check_items(exclude_tools, (str,), "exclude_tools"))
        self._selector = Selector(what, chosen, excluded)
        self._max_tokens = check_count(max_tokens, "max_tokens")
        self._conditions = Conditions()

    @abstractmethod
    def shorten(self, text: str, max_tokens: int) -> str:
        """Say what stays in place of a text. If this raises, the text stays, and the fit reports it.

        Args:
            text: The content that is being taken out, as plain text.
            max_tokens: The room for the result. A longer one is cut to its two ends.

        Returns:
            The text to show under the marker's header.
        """

    def settings(self) -> Mapping[str, object]:
        """Say what, besides its aim and conditions, makes this strategy write other text than another would.

        Remembered cuts are reused only under equal settings. By default these are the attributes that your
        subclass sets. Override this if one of them changes from run to run, or before you rename one.

        Returns:
            Plain values by name. Any other object counts by the name of its class.
        """
        return {name: value for name, value in vars(self).items() if name not in _BASE_ATTRIBUTES}

    @staticmethod
    def truncate(
        what: What = "everything",
        *,
        tools: Iterable[str] | None = None,
        exclude_tools: Iterable[str] = (),
        preview_tokens: int = 750,
    ) -> "Offload":
        """Make a strategy that leaves a preview: a log's errors, JSON's shape, code's outline, prose's ends.

        Args:
            what: The kind of content to take out.
            tools: Take only these tools' results.
            exclude_tools: Spare these tools' results.
            preview_tokens: The most that the preview takes.

        Returns:
            A strategy to call `when` on.
        """
        check_count(preview_tokens, "preview_tokens", minimum=1)
        return _Truncate(what, tools=tools, exclude_tools=exclude_tools, max_tokens=preview_tokens)

    @staticmethod
    def summarize(
        what: What = "everything",
        *,
        model: Model | None = None,
        tools: Iterable[str] | None = None,
        exclude_tools: Iterable[str] = (),
        summary_tokens: int = 1_000,
        instructions: str | None = None,
    ) -> "Offload":
        """Make a strategy that leaves a summary.

        Args:
            what: The kind of content to take out.
            model: The summarizer. By default it is the manager's `summarizer`, or else the manager's model.
            tools: Take only these tools' results.
            exclude_tools: Spare these tools' results.
            summary_tokens: The longest summary.
            instructions: What the summary should keep, in place of tokenport's own words on that.

        Returns:
            A strategy to call `when` on.
        """
        if isinstance(what, Model):
            raise InputTypeError("what: expected what to summarize; give the summarizer as model=")
        check_count(summary_tokens, "summary_tokens", minimum=1)
        strategy = Summarize(what, tools=tools, exclude_tools=exclude_tools, max_tokens=summary_tokens)
        strategy.instructions = errors.check_optional(instructions, str, "instructions")
        return strategy if model is None else strategy.by(model)

    @staticmethod
    def drop(
        what: What = "everything", *, tools: Iterable[str] | None = None, exclude_tools: Iterable[str] = ()
    ) -> "Offload":
        """Make a strategy that leaves only a marker. For whole messages, it lists the calls made in them.

        Args:
            what: The kind of content to take out.
            tools: Take only these tools' results.
            exclude_tools: Spare these tools' results.

        Returns:
            A strategy to call `when` on.
        """
        return _Drop(what, tools=tools, exclude_tools=exclude_tools, max_tokens=0)

    @staticmethod
    def last_resort(*, exclude_tools: Iterable[str] = ()) -> "Offload":
        """Make the strategy that ends the defaults. It acts only on a request that would otherwise not fit.

        It goes only as far as needed, in this order: smaller previews, recent results, calls' large
        arguments, media, long texts, the previews themselves, and whole messages.

        Args:
            exclude_tools: Spare these tools' calls and results.

        Returns:
            A strategy to append to your own. It takes no `when`.
        """
        return LastResort(exclude_tools=exclude_tools, max_tokens=0)

    @staticmethod
    def preset(name: "Preset" = "default", *, summarizer: Model | None = None) -> "list[Offload]":
        """Make the strategies that a preset's name stands for, as a list to change and give to a manager.

        Args:
            name: `"default"` cuts only huge results and what the window demands. `"economy"` also clears
                old results when that lowers the bill.
            summarizer: With one, turns that must go are summarized.

        Returns:
            The strategies, in order.
        """
        check_choice(name, get_args(Preset), "strategies")
        shorten = partial(Offload.truncate, preview_tokens=150)
        turns = Offload.summarize(model=summarizer) if summarizer else Offload.drop()
        full: dict[str, Any] = {"utilization": 0.9, "target": 0.47}
        in_place = {**full, "scope": "block"}
        savings = [Offload.drop("tool_use").when(threshold=300, preserve_recent=24, payback=4)]
        long_texts = [
            shorten("assistant_text").when(**in_place, threshold=200),
            shorten("user_text").when(**in_place, threshold=500, preserve_prompts=USERS_SHARE),
        ]
        return [
            Offload.truncate("tool_results", preview_tokens=6_000).when(threshold=12_000),
            *(savings if name == "economy" else []),
            # Once the window is full, each of these acts only if those before it were not enough. Small
            # results go after large ones: for their size, they hold more of what the agent uses later.
            shorten("tool_use").when(**in_place, threshold=700),
            Offload.drop("media").when(**in_place),
            shorten("tool_use").when(**in_place, threshold=250, preserve_recent=4),
            turns.when(**full, preserve_recent=4, preserve_prompts=1),
            *([] if summarizer else long_texts),  # a summarizer should read them whole
            turns.when(**full, preserve_recent=4, preserve_prompts=USERS_SHARE),
            Offload.last_resort(),
        ]

    def when(
        self,
        *,
        threshold: int | None = None,
        utilization: float | None = None,
        preserve_recent: float = 0,
        target: float | None = None,
        scope: Scope = "messages",
        preserve_prompts: float | None = None,
        payback: float | None = None,
    ) -> Self:
        """Say when the strategy acts.

        Args:
            threshold: Alone, act on each block above this many tokens. With `utilization`, act only on
                messages that hold such a block.
            utilization: Act on whole messages, oldest first, once the window is this full.
            preserve_recent: Spare this many of the newest matching messages or, below 1, this share.
            target: The utilization at which to stop. By default it is 60% of `utilization`.
            scope: With `"block"`, `utilization` shrinks the oldest blocks above `threshold` where they stand,
                and no message goes. If that gets less than halfway to `target`, whole messages follow.
            preserve_prompts: With `utilization`, spare the user's messages and the replies that finished
                their turns, newest first, as far as they fit this share of the window.
            payback: With `threshold` alone, wait until the blocks have cost this many times as much in
                cache reads as it costs to write the prompt cache again without them. A block counts once it
                has cost as much to keep as it would to read back.

        Returns:
            A copy of the strategy with these conditions.

        Raises:
            InputError: Neither `threshold` nor `utilization` is set, or a figure is out of range.
        """
        if threshold is None and utilization is None:
            raise InputError(
                "when(): set threshold= for large blocks, utilization= for old messages, or both"
            )
        if threshold is not None:
            check_count(threshold, "threshold")
        check_choice(scope, get_args(Scope), "scope")
        if _check_number(preserve_recent, "preserve_recent") % 1 and (preserve_recent > 1 or payback):
            expected = "a whole count" if payback else "a whole count or a share below 1"
            raise InputError(f"preserve_recent: expected {expected}, got {preserve_recent}")
        trigger = 0 if utilization is None else _check_number(utilization, "utilization")
        if target is None:
            target = min(trigger, 1) * _DEFAULT_TARGET_SHARE
        elif utilization is None or _check_number(target, "target") > trigger:
            raise InputError("target: it is where a pass stops, so it needs a utilization= at least as high")
        share = preserve_prompts
        if share is not None and (_check_number(share, "preserve_prompts") > 1 or utilization is None):
            raise InputError("preserve_prompts: it is a share of the window up to 1, and needs utilization=")
        if payback is not None and (not _check_number(payback, "payback") or utilization is not None):
            raise InputError("payback: it must be above 0, and cannot go with a utilization=")
        # The default scope is left unset, as the checkpoints' keys of release 0.2 have it.
        own_scope = scope if scope == "block" else None
        strategy = copy.copy(self)
        strategy._conditions = Conditions(
            threshold, utilization, target, preserve_recent, own_scope, preserve_prompts, payback
        )
        return strategy

    def __repr__(self) -> str:
        maker = f"Offload.{self.method}" if type(self).__module__ == __name__ else type(self).__name__
        return f"{maker}({self._selector.what!r})"


class _Truncate(Offload):
    method = "truncate"

    def shorten(self, text: str, max_tokens: int) -> str:
        return preview(text, max_tokens)


class _Drop(Offload):
    method = "drop"

    def shorten(self, text: str, max_tokens: int) -> str:
        return ""


class LastResort(_Drop):
    method = "last_resort"
    TARGET = 0.85
    """A stage that must act goes down to this share of the room, which leaves some for a retrieved page."""

    def stages(self) -> list[tuple[str, Offload]]:
        """Its strategies in order, each with the words that a note gives it."""
        drop = partial(Offload.drop, exclude_tools=self._selector.exclude_tools)
        shorten = partial(Offload.truncate, exclude_tools=self._selector.exclude_tools)
        messages = partial(drop().when, utilization=1, target=self.TARGET)
        return [
            ("previews", shorten(preview_tokens=150).when(threshold=150)),
            ("recent results", shorten("tool_results").when(threshold=1_500)),
            ("recent results", shorten("tool_results", preview_tokens=150).when(threshold=150)),
            ("calls' arguments", shorten("tool_arguments", preview_tokens=150).when(threshold=250)),
            ("media", drop("media").when(threshold=0)),
            ("long texts", shorten().when(threshold=1_500)),
            ("long texts", shorten(preview_tokens=150).when(threshold=150)),
            ("the previews themselves", drop().when(threshold=50)),
            # First the agent's own steps, then the user's finished turns, and last the first answer.
            *(("whole messages", messages(preserve_prompts=share)) for share in (1, 0, None)),
        ]

    def when(self, **conditions: object) -> NoReturn:
        raise InputError("when(): the last resort takes no conditions; it acts when a request does not fit")


class Summarize(Offload):
    method = "summarize"
    model: Model | None = None
    instructions: str | None = None

    def settings(self) -> Mapping[str, object]:
        return {"model": self.model, **({"instructions": self.instructions} if self.instructions else {})}

    def by(self, model: Model) -> Self:
        strategy = copy.copy(self)
        strategy.model = check_type(model, Model, "model")
        return strategy

    def shorten(self, text: str, max_tokens: int) -> str:
        summarizer = Summarizer(check_type(self.model, Model, "model"), max_tokens, self.instructions)
        return summarizer.of_excerpt(text)


def _check_number(value: object, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputTypeError(f"{place}: expected a number, got {type(value).__name__}")
    if not (math.isfinite(value) and value >= 0):
        raise InputError(f"{place}: must be finite and not negative, got {value}")
    return value


# A manager's list of strategies


Preset: TypeAlias = Literal["default", "economy"]
Strategies: TypeAlias = Iterable[Offload] | Preset | None


class Pipeline:
    """A manager's strategies, checked and in order."""

    def __init__(self, strategies: Strategies, model: Model, summarizer: Model | None) -> None:
        given = "default" if strategies is None else strategies
        given = Offload.preset(given, summarizer=summarizer) if isinstance(given, str) else given
        self.strategies: list[Offload] = []
        self.last_resort: LastResort | None = None
        for index, strategy in enumerate(check_items(given, (Offload,), "strategies")):
            if isinstance(strategy, LastResort):
                self.last_resort = strategy
            elif strategy._conditions == Conditions():
                remedy = "add .when(threshold=...) or .when(utilization=...)"
                raise InputError(f"strategies[{index}]: {remedy} to {strategy!r}")
            elif isinstance(strategy, Summarize) and strategy.model is None:
                self.strategies.append(strategy.by(summarizer or model))
            else:
                self.strategies.append(strategy)
        triggers = (strategy._conditions.utilization for strategy in self.strategies)
        self.lowest_trigger = min((each for each in triggers if each is not None), default=1)
        # The first item told the defaults of release 0.2 from a user's own list.
        self.description = repr([False, *map(_describe, filter(None, [*self.strategies, self.last_resort]))])
        """The strategies as a checkpoint's key spells them."""


# Stores hold keys made from these spellings, so they must never change, whatever the attributes are called.
_OF_0_2 = ("threshold", "utilization", "target", "preserve_recent")


def descriptions_of_0_2(summarizer: Model | None) -> list[str]:
    """Release 0.2's defaults. It filed no claims, so its records are found only through its checkpoints."""
    results = Offload.truncate("tool_results", preview_tokens=750).when(threshold=1_500)
    old = [Offload.drop()]
    if summarizer:
        old.append(Offload.summarize(model=summarizer, summary_tokens=1_000))
    lists = ([results, each.when(utilization=0.85, preserve_recent=4), Offload.last_resort()] for each in old)
    return [repr([True, *map(_describe, each)]) for each in lists]


def _describe(strategy: Offload) -> object:
    aim, when, kind = strategy._selector, strategy._conditions, type(strategy)
    # The later conditions are spelled only where they are set.
    conditions = present(**when._asdict()) | {name: getattr(when, name) for name in _OF_0_2}
    settings = {
        **kind.settings(strategy),  # by its class, since the strategy may have an attribute of that name
        "_selector": {"what": aim.what, "tools": aim.tools, "exclude_tools": aim.exclude_tools},
        "_max_tokens": strategy._max_tokens,
        "_conditions": None if when == Conditions() else conditions,
    }
    return strategy.method, None if kind.__module__ == __name__ else kind.__qualname__, _plain(settings)


def _plain(value: object, depth: int = 4) -> object:
    """The value, as far as it reads the same in every process. Other objects count by their name."""
    if isinstance(value, str | int | float | Enum | None):
        return value
    if isinstance(value, Model):
        return value.model_id
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if depth and isinstance(value, tuple | list):
        return [_plain(item, depth - 1) for item in value]
    if depth and isinstance(value, set | frozenset):
        return sorted(repr(_plain(item, depth - 1)) for item in value)
    if depth and (isinstance(value, Mapping) or is_dataclass(value)):
        items = value.items() if isinstance(value, Mapping) else getattr(value, "__dict__", {}).items()
        return sorted(repr((_plain(key, 0), _plain(item, depth - 1))) for key, item in items)
    return getattr(value, "__qualname__", type(value).__qualname__)
