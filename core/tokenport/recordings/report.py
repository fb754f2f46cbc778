"""The figures of a comparison, and their layout as tables, Markdown or one HTML page.

The sentences are in `report.toml`, and the markup in `report.md.jinja` and `report.html.jinja`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tokenport.catalog.rulebook import load
from tokenport.errors import printable
from tokenport.recordings.sources import plural

WORDS = load("report.toml", __package__)
_MOST_ROWS, _MOST_TOOL_LAYERS, _MOST_POINTS = 10, 5, 400


@dataclass(frozen=True)
class Finding:
    """Something that holds for some of the calls."""

    code: str
    """Stable, for programs."""
    calls: int
    """How many it holds for."""
    message: str
    """For people."""


@dataclass
class Totals:
    """All the calls, as recorded or on one model. A cost is in US dollars, and `None` if it is unknown."""

    model: str
    """The name that was given, or `as recorded`."""
    calls: int = 0
    """How many calls were billed."""
    input_tokens: int = 0
    """With those that are read from the cache or written to it."""
    input_low: int = 0
    """The bottom of their range."""
    input_high: int = 0
    """The top."""
    output_tokens: int = 0
    """With reasoning."""
    output_low: int = 0
    """The bottom of their range."""
    output_high: int = 0
    """The top."""
    cache_read_tokens: int = 0
    """The input that `cost_usd` takes to be read from the cache."""
    cost_usd: float | None = 0.0
    """Input and output, under the provider's prompt cache."""
    cached_cost_usd: float | None = 0.0
    """The same, with cache points added to the requests whose sender could have placed some and did not."""
    uncached_cost_usd: float | None = 0.0
    """The same, with no cache."""
    change: float | None = None
    """Of `cost_usd` from the recorded cost: -0.25 is a quarter less."""
    overflows: int = 0
    """Calls that may not fit, by the top of their range. As recorded: those that were refused as too long."""
    fullest: float = 0
    """The largest share of the window that a call takes."""
    unknown_calls: int = 0
    """Calls of which the server held or added a part. It is sized from their usage, if they report any."""
    losses: list[Finding] = field(default_factory=list)
    """What the model would not get, or would refuse."""
    notes: list[Finding] = field(default_factory=list)
    """Harmless changes, and what the figures could not know."""
    fitted: "Totals | None" = None
    """The same after a manager's fits, if that was asked for."""

    def _add(self, input: Sequence[int], output: Sequence[int], read: int, *costs: float | None) -> None:
        """A size is its likeliest, lowest and highest figure. The costs are in the order of their fields."""
        names = [f"{side}_{figure}" for side in ("input", "output") for figure in ("tokens", "low", "high")]
        names += ["cost_usd", "cached_cost_usd", "uncached_cost_usd", "cache_read_tokens", "calls"]
        for name, more in zip(names, [*input, *output, *costs, read, 1], strict=True):
            so_far = getattr(self, name)
            setattr(self, name, None if so_far is None or more is None else so_far + more)


@dataclass(frozen=True)
class Miss:
    """A recorded call that read much less from the cache than it could have."""

    place: str
    cause: str
    """A key of `causes` in report.toml."""
    detail: str
    read_tokens: int
    reusable_tokens: int
    cost_usd: float | None
    """What it cost more than a hit."""


@dataclass
class ConversationSizes:
    """A conversation, call by call, in the recorded model's tokens."""

    place: str
    """Of its first call."""
    model: str
    window: int
    input_tokens: list[int] = field(default_factory=list)
    parts: dict[str, list[int]] = field(default_factory=dict)
    """How those divide, by a key of `parts` in report.toml, or `result:` and a tool's name."""
    fullest: dict[str, float] = field(default_factory=dict)
    """The most of each compared model's window that it takes."""

    def add(self, tokens: int, sizes: Mapping[str, float]) -> None:
        """The parts are counted offline, so all but what the log lacks is scaled to the reported total."""
        lacked = min(tokens, sizes.get("unlogged", 0))
        scale = (tokens - lacked) / (sum(sizes.values()) - sizes.get("unlogged", 0) or 1)
        for name in sizes:
            if sizes[name] and name not in self.parts:
                self.parts[name] = [0] * len(self.input_tokens)
        for name, series in self.parts.items():
            series.append(round(lacked if name == "unlogged" else sizes.get(name, 0) * scale))
        self.input_tokens.append(tokens)


@dataclass(frozen=True)
class LargeResult:
    tool: str
    call: str
    """The start of the call's arguments."""
    tokens: int
    place: str
    """Of the first request that held it."""


@dataclass
class UnusedTool:
    name: str
    calls: int = 0
    """How many requests offered it."""
    tokens: int = 0
    """What its definition took in all of them."""


class Section(NamedTuple):
    """A section of the report. Its text is plain, so each way of showing it must do its own escaping."""

    key: str
    title: str
    lead: str
    columns: list[str]
    """The header of a column of figures starts with `>`."""
    rows: list[list[str]]


@dataclass(kw_only=True)
class Comparison:
    """What `compare` found. `dataclasses.asdict` gives the JSON of `tokenport compare --json`."""

    recorded: Totals
    """What was really spent, at list prices."""
    models: list[Totals]
    """The same calls on each model."""
    recorded_models: dict[str, int] = field(default_factory=dict)
    """How many calls each recorded model answered."""
    cache_misses: list[Miss] = field(default_factory=list)
    """Each with its `place`, `cause`, `detail`, `read_tokens`, `reusable_tokens` and `cost_usd`."""
    conversations: list[ConversationSizes] = field(default_factory=list)
    """Those of three calls or more, the one with the most input first."""
    largest_results: list[LargeResult] = field(default_factory=list)
    """The ten largest results of tools."""
    unused_tools: list[UnusedTool] = field(default_factory=list)
    """The tools that were offered and never called."""
    assumptions: list[Finding] = field(default_factory=list)
    """What the figures had to assume."""
    skipped: list[Finding] = field(default_factory=list)
    """What the figures leave out."""

    def markdown(self) -> str:
        """Write the report for a pull request.

        Returns:
            GitHub's Markdown, in which text from the logs is escaped.
        """
        return _render("report.md.jinja", self, autoescape=False, finalize=_as_markdown)

    def html(self) -> str:
        """Write the report as a page, with a chart of each long conversation.

        Returns:
            One HTML document, which has no script and loads nothing.
        """
        return _render("report.html.jinja", self, autoescape=True, finalize=_printable)


def label(text: str, most: int = 60) -> str:
    """One short line, without what looks like a key. Reports are passed around, and prompts hold secrets."""
    from tokenport.recordings.scrub import scrub_json  # which `count` need not load

    line = " ".join(scrub_json(text[:2_000]).split())
    line = re.sub(r"(?<!\S)(?:/[^/ ]+)+(?=/[^/ ]+/[^/ ])", "...", line)  # a long path is known by its end
    return line if len(line) <= most else f"{line[: most - 3]}..."


def dollars(cost: float | None, *, fine: bool = False) -> str:
    """With more places for smaller sums. `fine` gives four to all below a dollar, as suits one request."""
    if cost is None:
        return "unknown"
    below_a_dollar = 4 if fine or cost < 0.01 else 3
    places = 2 if cost >= 1 else below_a_dollar
    return "<$0.0001" if 0 < cost < 0.00005 else f"${cost:,.{places}f}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:,.1%}"


def _short(place: str) -> str:
    """Without its folders, which would crowd a table and may name the user."""
    return Path(place).name


# Tables


def _rows_of(found: Comparison) -> Iterator[tuple[str, Totals]]:
    """The rows of the main table, each with its name."""
    for totals in (found.recorded, *found.models):
        yield totals.model, totals
        if totals.fitted:
            yield f"{totals.model}, fitted", totals.fitted


def tables(found: Comparison) -> Iterator[Section]:
    """Those that have rows, without the columns that have no cell."""
    causes: dict[str, list[Miss]] = defaultdict(list)
    dearest = sorted(found.cache_misses, key=lambda miss: (-(miss.cost_usd or 0), -miss.reusable_tokens))
    for miss in dearest:
        causes[WORDS["causes"][miss.cause]].append(miss)
    unused, others = found.unused_tools[:_MOST_ROWS], found.unused_tools[_MOST_ROWS:]
    if others:
        unused.append(UnusedTool(plural(len(others), "other"), 0, sum(each.tokens for each in others)))
    by_key = {
        "models": [[name, *_figures(totals)] for name, totals in _rows_of(found)],
        "losses": [[each.model, f"{n.calls:,}", n.message] for each in found.models for n in each.losses],
        "causes": [[cause, f"{len(misses):,}", *_missed(misses)] for cause, misses in causes.items()],
        "misses": [[_short(miss.place), *_missed([miss]), miss.detail] for miss in dearest[:_MOST_ROWS]],
        "results": [[r.tool, f"{r.tokens:,}", r.call, _short(r.place)] for r in found.largest_results],
        "unused": [[each.name, f"{each.calls:,}" * bool(each.calls), f"{each.tokens:,}"] for each in unused],
        "notes": [[each.model, f"{n.calls:,}", n.message] for each in found.models for n in each.notes],
        "assumptions": [[each.message, f"{each.calls:,}"] for each in found.assumptions],
        "skipped": [[each.message, f"{each.calls:,}"] for each in found.skipped],
    }
    for key in filter(by_key.get, by_key):
        words, rows = WORDS["tables"][key], by_key[key]
        shown = [index for index, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
        columns, *cells = ([row[index] for index in shown] for row in (words["columns"], *rows))
        yield Section(key, words["title"], words.get("lead", ""), columns, cells)


def _figures(totals: Totals) -> Iterator[str]:
    yield f"{totals.calls:,}"
    yield _ranged(totals.input_tokens, totals.input_low, totals.input_high)
    yield _ranged(totals.output_tokens, totals.output_low, totals.output_high)
    yield (cost := dollars(totals.cost_usd))
    yield "" if totals.change is None else f"{totals.change:+z,.0%}"
    yield "" if dollars(totals.cached_cost_usd) == cost else dollars(totals.cached_cost_usd)
    yield dollars(totals.uncached_cost_usd)
    yield f"{totals.overflows:,}" + (f" ({totals.unknown_calls:,} unknown)" if totals.unknown_calls else "")
    yield percent(totals.fullest)


def _ranged(tokens: int, low: int, high: int) -> str:
    doubt = max(tokens - low, high - tokens) / (tokens or 1)
    return f"{tokens:,} ±{max(doubt, 0.001):.{1 if doubt < 0.095 else 0}%}" if doubt else f"{tokens:,}"


def _missed(misses: Sequence[Miss]) -> list[str]:
    costs = [miss.cost_usd for miss in misses]
    tokens = sum(miss.reusable_tokens - miss.read_tokens for miss in misses)
    return [f"{tokens:,}", dollars(None if None in costs else sum(filter(None, costs)))]


# Markdown and HTML


def _render(name: str, found: Comparison, **options: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader(__package__, "")
    templates = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True, **options)
    templates.globals.update(dollars=dollars, percent=percent, plural=plural, layers=_layers, short=_short)
    by_key = {table.key: table for table in tables(found)}
    return templates.get_template(name).render(found=found, tables=by_key, rows=list(_rows_of(found)))


def is_page(path: Path) -> bool:
    """Whether `Comparison.html` wrote a file, so that a later run may replace it."""
    with path.open("rb") as file:
        return b'<meta name="generator" content="tokenport compare">' in file.read(1_000)


def _printable(value: Any) -> Any:
    """Numbers, and markup that is already safe, pass through as they are."""
    return printable(value) if type(value) is str else value


def _as_markdown(value: Any) -> str:
    text = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", _printable(str(value)))
    # GitHub makes a link of an address, a mention or an issue's number even if it is escaped.
    return re.sub(r"(?i)@|(?<!\w)#|:(?=//|\w+:)|www(?=\.)", r"\g<0>&#8288;", text)


def _layers(growth: ConversationSizes) -> Iterator[dict[str, Any]]:
    """A stacked chart, from the bottom up. The tools whose results take the least room share one layer.

    A layer's `tokens` are those at the conversation's peak, and its `outline` is an SVG polygon's points.
    """
    results = Counter({key: max(sizes) for key, sizes in growth.parts.items() if key.startswith("result:")})
    named = [name for name, _ in results.most_common(_MOST_TOOL_LAYERS)]
    groups = [(WORDS["parts"][name], name, [name]) for name in ("unlogged", "unseen", "system", "tool")]
    groups += [(f"{name.partition(':')[2]} results", f"result{n}", [name]) for n, name in enumerate(named)]
    groups += [(WORDS["parts"]["results"], "results", [name for name in results if name not in named])]
    groups += [(WORDS["parts"]["rest"], "rest", ["message", "call", "reasoning"])]

    calls, peak = len(growth.input_tokens), growth.input_tokens.index(max(growth.input_tokens))
    floor = dict.fromkeys(sorted({*range(0, calls, 1 + calls // _MOST_POINTS), peak, calls - 1}), 0)
    for name, style, keys in groups:
        if series := [growth.parts[key] for key in keys if key in growth.parts]:
            top = {call: below + sum(each[call] for each in series) for call, below in floor.items()}
            outline = " ".join(f"{x},{-y}" for x, y in (*top.items(), *reversed(floor.items())))
            yield {"name": name, "style": style, "tokens": top[peak] - floor[peak], "outline": outline}
            floor = top
