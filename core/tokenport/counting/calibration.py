"""A user's calibration of one model: its file, and the family that counts by it.

A calibration borrows the framing of a built-in model and one of the shipped vocabularies, and adjusts what
some parts of a request cost. regression.py makes one from recorded requests.

No figure refers to a built-in constant. A part's constant is what it adds to a fixed, tiny request, so a
count measures what the built-in framing charges for the same part today, and adds the difference.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from tokenport.catalog import lookup
from tokenport.catalog.rulebook import load
from tokenport.counting.estimator import Estimate, Estimator
from tokenport.counting.families import family_of
from tokenport.counting.family import Family, Profile, WrapperFamily
from tokenport.counting.reasoning import asks_to_think
from tokenport.counting.tally import Tally
from tokenport.counting.text.vocabularies import TOKENIZERS, VOCABULARIES, script
from tokenport.errors import InputError, InputTypeError
from tokenport.formats.fields import Fields
from tokenport.json_values import compact_json
from tokenport.messages import Block, Json, Media, Note, Reasoning, Target, ToolCall, ToolResult
from tokenport.messages.blocks import kind_of
from tokenport.messages.request import Message, Request, ResponseSchema, Thinking, Tool

# --- The parts that a calibration has figures for ---


_DATA = load("calibration.toml", "tokenport.counting")


class CalibratedPart(NamedTuple):
    """Something that a request may hold, such as a system prompt. `calibration.toml` lists them."""

    phrase: str
    """Its name in notes and reports."""
    unseen_margin: float
    """How far each use may be off, in tokens, if no row showed one. Assumed from how the families differ."""
    plausible: Sequence[float] = (0, 0)
    """How far learning may take it below and above the built-in framing."""
    stiffness: int = 0
    """For a scale: doubling it takes as much evidence as moving a constant by this many tokens."""
    borrows: str = ""
    """The scale to take in its place, if no row showed it."""
    has_range: bool = False
    """Each use of it may add to a calibration's range."""


PARTS = {name: CalibratedPart(**fields) for name, fields in _DATA["parts"].items()}
SCALES = tuple(name for name, part in PARTS.items() if part.stiffness)
MEDIA = ("image", "document", "audio", "video")

_USER, _REPLY = Message("user", "a"), Message("assistant", "a")
_TOOLS = [Tool(name, "a", {"type": "object", "properties": {"a": {"type": "string"}}}) for name in "fg"]
_SCHEMA = {"type": "object", "description": "a", "properties": {"a": {"type": "string"}}}
_LONGER_SCHEMA = {**_SCHEMA, "description": "a" + " the" * 250}


def _calling(times: int) -> Request:
    calls = [ToolCall(f"call0000{number}", "f", {"a": "a"}) for number in range(times)]
    results = [ToolResult(call.id, "a", name="f") for call in calls]
    return Request([_USER, Message("assistant", calls), Message("user", results)], tools=_TOOLS[:1])


PLAIN = Request("a")
_EXCHANGE, _ONE_TOOL = Request([_USER, _REPLY, _USER]), Request("a", tools=_TOOLS[:1])

REFERENCES: dict[str, tuple[Request, Request | None]] = {
    "request": (PLAIN, None),
    "system": (Request("a", system="a"), PLAIN),
    "exchange": (_EXCHANGE, PLAIN),
    "prefill": (Request([_USER, _REPLY]), _EXCHANGE),
    "tools": (_ONE_TOOL, PLAIN),
    "further_tool": (Request("a", tools=_TOOLS), _ONE_TOOL),
    "forced_tool": (Request("a", tools=_TOOLS[:1], tool_choice="required"), _ONE_TOOL),
    "unused_tools": (Request("a", tools=_TOOLS[:1], tool_choice="none"), _ONE_TOOL),
    "tool_call": (_calling(1), Request(_EXCHANGE.messages, tools=_TOOLS[:1])),
    "parallel_call": (_calling(2), _calling(1)),
    "schema": (Request("a", response_schema=_SCHEMA), PLAIN),
    "schema_kilobyte": (Request("a", response_schema=_LONGER_SCHEMA), Request("a", response_schema=_SCHEMA)),
    "json_mode": (Request("a", response_schema=ResponseSchema()), PLAIN),
    "thinking": (Request("a", thinking=Thinking()), PLAIN),
    "no_thinking": (Request("a", thinking=Thinking(enabled=False)), PLAIN),
}
"""For each constant, a request with the part and one without. Stored files rely on these never changing."""


# --- The framings and vocabularies that it can borrow ---


class Framing(NamedTuple):
    model: str
    vocabulary: str
    """The model's own, which a search tries first."""
    platform: str = "other"

    def target(self, format: str) -> Target:
        info = lookup(self.model, self.platform)
        return Target(model_id=self.model, info=info, format=format, platform=self.platform)


FRAMINGS = {name: Framing(**fields) for name, fields in _DATA["framings"].items()}


# --- The file: `tokenport-calibration`, version 1. docs/calibrating.md explains its fields ---

FORMAT, VERSION = "tokenport-calibration", 1
RANGE_TERMS = ("share", *(name for name, part in PARTS.items() if part.has_range))

_MAX_BYTES = 100_000
_LARGEST_FIGURE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Calibration:
    api: str
    """The format of the requests that it was learned from."""
    framing: str
    vocabulary: str
    constants: Mapping[str, float] = field(default_factory=dict)
    """The tokens of each part in `REFERENCES`. One that is left out costs what the framing says."""
    scales: Mapping[str, float] = field(default_factory=dict)
    range: Mapping[str, float] = field(default_factory=dict)
    """How far a count may be off: a share of it, and tokens for each use of some parts."""
    shown: tuple[str, ...] = ()
    """The parts that the rows held."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """For people. No count reads it."""

    def document(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, "about": self.about, **vars(self)}

    def scale(self, name: str) -> float:
        return self.scales.get(name, self.scales.get(PARTS[name].borrows, 1))

    def estimator(self) -> Estimator:
        family = CalibratedFamily(self, self.api)
        return Estimator(family, family.target)

    def unadjusted_costs(self, names: Iterable[str]) -> dict[str, float]:
        """What these parts cost by today's built-in framing, under this vocabulary and these scales."""
        estimator = replace(self, constants={}).estimator()
        estimator.is_quick = True  # only some Python versions have ctok, and a file must mean the same on all
        costs = {}
        for name in names:
            with_it, without = (estimator.estimate(each).tokens if each else 0 for each in REFERENCES[name])
            costs[name] = with_it - without
        return costs


def read_calibration(path: str | os.PathLike[str]) -> Calibration:
    """Raises `InputError` for anything but a whole calibration that this release knows."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"calibration: expected the path of a file, got {type(path).__name__}")
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"not a calibration: it is larger than {_MAX_BYTES // 1_000} kB")
        return parse_calibration(json.loads(data))
    except OSError as error:
        cause = error.strerror
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = f"not valid JSON: {error}"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"calibration: {os.fspath(path)}: {cause}")


def parse_calibration(document: Any) -> Calibration:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'not a calibration: it lacks "format": "{FORMAT}". `tokenport calibrate` makes one')
    fields = Fields(document)
    fields.discard("format")
    if (version := fields.having("version").count("version")) != VERSION:
        advice = "; upgrade tokenport" if version and version > VERSION else ""
        raise InputError(f"it has version {version}, and this tokenport reads {VERSION}{advice}")
    calibration = Calibration(
        api=fields.need("api", str),
        framing=_known(fields.need("framing", str), FRAMINGS, "framing"),
        vocabulary=_known(fields.need("vocabulary", str), VOCABULARIES, "vocabulary"),
        constants=_figures(fields, "constants", REFERENCES, least=-_LARGEST_FIGURE),
        scales=_figures(fields, "scales", SCALES, least=0),
        range=_figures(fields, "range", RANGE_TERMS, least=0),
        shown=tuple(_known(name, PARTS, "shown") for name in fields.need("shown", list)),
        about=fields.take("about", dict) or {},
    )
    for name in fields.rest():
        _known(name, calibration.document(), "field")
    return calibration


def _figures(fields: Fields, key: str, names: Collection[str], *, least: int) -> dict[str, float]:
    figures: dict[str, float] = fields.need(key, dict)
    for name, value in figures.items():
        _known(name, names, key)
        if type(value) not in (int, float) or not least <= value <= _LARGEST_FIGURE:
            wanted = f"a number from {least:,} to {_LARGEST_FIGURE:,}"
            raise InputError(f"{key}.{name}: expected {wanted}, got {value!r:.40}")
    return figures


def _known(name: object, names: Collection[str], place: str) -> str:
    if isinstance(name, str) and name in names:
        return name
    near = get_close_matches(str(name), names, n=1)
    advice = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(f"{place}: {name!r:.40} is unknown.{advice} If a later tokenport wrote it, upgrade")


# --- Counting by a calibration ---

T = TypeVar("T")

_PREFIX = "calibrated "  # keeps the parts apart from the framing's own constants
_LONG_TEXT_CHARACTERS = 1_000
_CHARACTERS_PER_TOKEN = 4  # for margins alone
# Assumed, as shares: how far a file's price may be off where the rows contradict the framing's rule for it,
# and how far a count may be off through another API than the rows'.
_SCALED_MEDIA_MARGIN, _OTHER_API_MARGIN = 0.5, 0.1


class CalibratedFamily(WrapperFamily):
    """A built-in family with a calibration's figures on top. `format` is that of the model to count for."""

    name = "calibration"

    def __init__(self, calibration: Calibration, format: str) -> None:
        self._calibration = calibration
        self.target = FRAMINGS[calibration.framing].target(format)
        """The model whose framing it borrows."""
        super().__init__(cast(Family, family_of(self.target.info)))

    def profile(self, target: Target) -> Profile:
        calibration, built_in = self._calibration, self.wrapped.profile(self.target)
        stored = calibration.constants
        unadjusted = replace(calibration, api=self.target.format).unadjusted_costs(stored) if stored else {}
        constants = {name: stored[name] - tokens for name, tokens in unadjusted.items()}
        constants |= {name: calibration.scale(name) - 1 for name in SCALES}

        spreads = dict(calibration.range)
        for name in filter(constants.get, MEDIA):
            spreads[name] = max(spreads.get(name, 0), _SCALED_MEDIA_MARGIN * calibration.scales[name])
        spreads |= {name: part.unseen_margin for name, part in PARTS.items() if name not in calibration.shown}
        doubt, notes = spreads.pop("share", 0), []
        if self.target.format != calibration.api:
            doubt += _OTHER_API_MARGIN
            message = f"the calibration was made through another API, {calibration.api}"
            notes = [Note("not_calibrated", message)]
        return replace(
            built_in,
            tokenizer=TOKENIZERS[calibration.vocabulary],
            constants={**built_in.constants, **{_PREFIX + name: each for name, each in constants.items()}},
            spreads={_PREFIX + name: each for name, each in spreads.items()},
            doubt=doubt,
            notes=tuple(notes),
        )

    def setting(self, request: Request, target: Target) -> Hashable:
        return self.wrapped.setting(request, self.target)

    def tally_system(self, tally: Tally, request: Request) -> None:
        self._borrow(tally, self.wrapped.tally_system, request)
        self._list(tally, tally.frame, system=bool(request.system))

    def tally_tools(self, tally: Tally, request: Request) -> None:
        mode = request.tool_choice and request.tool_choice.mode
        scale = "unused_tool_text" if mode == "none" else "tool_text"
        self._borrow(tally, self.wrapped.tally_tools, request, scale)
        if request.tools:
            self._list(tally, tally.add, tools=1, further_tool=len(request.tools) - 1)
            self._list(tally, tally.add, forced_tool=mode == "required", unused_tools=mode == "none")
            # The learned range replaces the framing's margin for how hosts declare tools. A note means that
            # the margin may have another cause, so it then stays.
            if not tally.notes:
                tally.below = tally.above = 0

    def tally_framing(self, tally: Tally, request: Request) -> None:
        self._borrow(tally, self.wrapped.tally_framing, request)
        # The rows showed what this host adds to every request, so the framing's margin for that is removed.
        plain = Tally(self.target, self.setting(PLAIN, self.target))
        self.wrapped.tally_framing(plain, PLAIN)
        tally.below, tally.above = max(0, tally.below - plain.below), max(0, tally.above - plain.above)
        is_prefilled = bool(request.messages) and request.messages[-1].role == "assistant"
        thinks, wanted = asks_to_think(request), request.response_schema
        self._list(tally, tally.frame, request=1, prefill=is_prefilled)
        self._list(tally, tally.frame, thinking=thinks is True, no_thinking=thinks is False)
        if wanted and wanted.schema is not None:
            # The constant `schema` includes the size of the reference's.
            beyond = len(compact_json(wanted.schema)) - len(compact_json(_SCHEMA))
            self._list(tally, tally.frame, schema=1, schema_kilobyte=beyond / 1_000)
        elif wanted:
            self._list(tally, tally.frame, json_mode=1)

    def tally_message(self, tally: Tally, message: Message) -> None:
        self._borrow(tally, self.wrapped.tally_message, message)
        self._tally_blocks(tally, message.content)
        self._list(tally, tally.frame, exchange=message.role == "assistant")
        if calls := len(message.tool_calls):
            self._list(tally, tally.frame, tool_call=1, parallel_call=calls - 1)

    def tally_block(self, tally: Tally, block: Block | Json) -> None:
        self._borrow(tally, self.wrapped.tally_block, block)
        self._tally_blocks(tally, [block])

    def tally_text(self, tally: Tally, text: str) -> None:
        self._borrow(tally, self.wrapped.tally_text, text)

    def tally_tool(self, tally: Tally, tool: Tool) -> None:
        self._borrow(tally, self.wrapped.tally_tool, tool, scale="tool_text")
        self._list(tally, tally.add, further_tool=1)

    def _borrow(self, tally: Tally, write: Callable[[Tally, T], None], part: T, scale: str = "text") -> None:
        """List a part as the borrowed framing does, and put each of its texts under a scale."""

        def scale_of(text: str) -> str:
            name = scale if script(text) == "Latin" else "non_latin_text"
            constant = self._use(tally, name)
            if name == "text" and len(text) >= _LONG_TEXT_CHARACTERS:
                tally.add(self._use(tally, "long_text"), len(text) / _CHARACTERS_PER_TOKEN)
            return constant

        tally.target = self.target
        write(tally, part)
        tally.scale_texts(scale_of)

    def _tally_blocks(self, tally: Tally, blocks: Iterable[Block | Json]) -> None:
        for block in blocks:
            if isinstance(block, ToolResult):
                self._tally_blocks(tally, block.content)
            elif isinstance(block, Reasoning):
                size = len(block.text or block.signature or "") / _CHARACTERS_PER_TOKEN
                self._list(tally, tally.add, reasoning=block.tokens or size)
            elif isinstance(block, Media):
                alone = Tally(self.target, tally.setting)
                self.wrapped.tally_block(alone, block)
                tally.add(self._use(tally, kind_of(block)), max(1, alone.known_tokens))

    def _list(self, tally: Tally, add: Callable[[str, float], None], **uses: float) -> None:
        """List how often each part is used, with `tally.add` as content or with `tally.frame` as framing."""
        for name in filter(uses.get, uses):
            add(self._use(tally, name), uses[name])

    def _use(self, tally: Tally, name: str) -> str:
        """The constant for a part, after a note if none of the calibration's rows held that part."""
        if name not in self._calibration.shown:
            message = f"the calibration never saw {PARTS[name].phrase}, so the range is wider"
            tally.note("not_calibrated", message)
        return _PREFIX + name


def parts_used(estimate: Estimate) -> dict[str, float]:
    """How often a request that was counted by a calibration used each part."""
    uses = Counter[str]()
    for cost in estimate.costs:
        uses.update(cost.constants)
    return {name.removeprefix(_PREFIX): times for name, times in uses.items() if name.startswith(_PREFIX)}
