"""How the commands on recorded traffic show what they found: `compare`, `audit` and `calibrate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenport.cli import drawing, output
from tokenport.cli.drawing import Cell, Lines, figure, styled
from tokenport.recordings.auditing import Audit, Figures, Verdict
from tokenport.recordings.calls import REASONS
from tokenport.recordings.report import Section
from tokenport.recordings.sources import plural

if TYPE_CHECKING:
    from tokenport.recordings.calibrating import Calibrated

_BRIEF = {
    "Input tokens": "Input",
    "Output tokens": "Output",
    "With no cache": "Uncached",
    "Overflows": "Over",
}
_SPARE = {"Uncached": 1, "Calls": 2, "First sent in": 3}
_ADVICE = {"other_host": " (name its model with -m)", "not_provider": " (-m judges a local server's)"}


def draw_section(section: Section) -> Lines:
    """One of a comparison's tables. Those that hold sentences are lists, which wrap better."""
    rows = [
        [cell if output.has_unicode() else cell.replace("±", "+-") for cell in row] for row in section.rows
    ]
    if section.key in ("losses", "notes", "assumptions"):
        return drawing.bullets(section.title, [_sentence(*row) for row in rows])
    cells = [list(map(_cell, section.columns, row)) for row in rows]
    return [styled(section.title, "bold"), *drawing.table(cells)]


def _sentence(first: str, calls: str, *rest: str) -> str:
    text = ": ".join([first, *map(output.in_flags, rest)]).removesuffix(".")
    text = text.replace(f"{first}: {first}", first, 1)  # a note may start with its model's name
    return f"{text} ({calls} call{'s' * (calls != '1')})"


def _cell(column: str, text: str) -> Cell:
    header, is_figure = _BRIEF.get(column.lstrip(">"), column.lstrip(">")), column.startswith(">")
    phrase = f"{header.lower()} {{}}" if is_figure else "{}"
    return Cell(header, text, phrase, right=is_figure, spare=_SPARE.get(header, 0))


def explain(reason: str) -> str:
    """Why an audit skipped an exchange."""
    return REASONS[reason] + _ADVICE.get(reason, "")


def draw_audit(found: Audit) -> Iterator[Lines]:
    """The longest table comes first and the result last, where a terminal leaves it in sight."""
    tables = {
        "Heuristic (kept apart)": found.heuristic,
        "By model": found.by_model,
        "By content": found.by_content,
        "By format": found.by_format,
        "By host": found.by_host,
    }
    names = min(max(map(len, (*tables, *found.by_model))), drawing.width() - 54)  # so that the tables align
    for title, groups in tables.items():
        if rows := [[Cell(title.ljust(names), name), *_errors(each)] for name, each in groups.items()]:
            yield drawing.table(rows, titled=True)
    if found.worst:
        yield drawing.table([list(_verdict(each)) for each in found.worst], titled=True)
    yield drawing.bullets("Skipped", (f"{number:,}: {explain(why)}" for why, number in found.skipped.items()))
    if overall := found.overall:
        errors = f"mean error {overall.mean_error:.2%}, median {overall.median_error:.2%}"
        result = f"{plural(overall.requests, 'request')}: {errors}, {overall.in_range:.1%} in range"
        yield [styled(result, "bold")]


def _errors(figures: Figures) -> Iterator[Cell]:
    mean = figures.mean_error
    colour = "red" if mean > 0.1 else "yellow" if mean > 0.05 else "green"
    yield figure("Requests", figures.requests, "requests: {}")
    yield figure("Mean", f"{mean:.1%}", "mean {}", style=colour)
    yield figure("Median", f"{figures.median_error:.1%}", "median {}", spare=1)
    yield figure("95th", f"{figures.p95_error:.1%}", "95th {}", spare=3)
    yield figure("Bias", f"{figures.bias:+z.1%}", "bias {}", spare=2)
    yield figure("In range", f"{figures.in_range:.1%}", "{} in range")


def _verdict(verdict: Verdict) -> Iterator[Cell]:
    yield Cell("Worst requests", verdict.place)
    yield figure("Error", f"{verdict.error:+.1%}")
    yield figure("Counted", verdict.counted, "{} counted", spare=1)
    yield figure("Recorded", verdict.recorded, "{} recorded")
    yield Cell("Model", verdict.model)
    yield Cell("Content", " ".join(verdict.content), style="dim", spare=2)


def draw_calibration(found: "Calibrated", path: str) -> Lines:
    errors = ", ".join(f"{name} {error:.1%}" for name, error in found.error.items())
    yield styled(f"Learned from {plural(found.requests, 'different request')}.")
    yield styled(f"Nearest: the framing of {found.framing}, and the vocabulary {found.vocabulary}.")
    yield styled(f"Error on requests left out: {errors}.")
    if found.unseen:
        yield styled(f"Never shown, so counted with a wider range and a note: {', '.join(found.unseen)}.")
    yield styled(f"Wrote {path}.", "bold")
