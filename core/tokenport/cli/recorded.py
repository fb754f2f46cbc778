"""How the commands on recorded traffic show what they found: `compare`, `audit` and `calibrate`."""

from collections.abc import Iterator

from tokenport import recordings  # which loads each part only when it is used
from tokenport.cli import drawing, output
from tokenport.cli.drawing import Cell, Lines, figure, styled
from tokenport.recordings.calls import REASONS
from tokenport.recordings.report import WORDS, Section
from tokenport.recordings.sources import plural

_TERMINAL = WORDS["terminal"]
_ADVICE = {"other_host": " (name its model with -m)", "not_provider": " (-m judges a local server's)"}


def draw_section(section: Section) -> Lines:
    """One of a comparison's tables."""
    if section.key in _TERMINAL["lists"]:
        return drawing.bullets(section.title, [_sentence(*row) for row in section.rows])
    cells = [list(map(_cell, section.columns, row)) for row in section.rows]
    return [styled(section.title, "bold"), *drawing.table(cells)]


def _sentence(first: str, calls: str, *rest: str) -> str:
    text = ": ".join([first, *map(output.in_flags, rest)]).removesuffix(".")
    text = text.replace(f"{first}: {first}", first, 1)  # a note may start with its model's name
    return f"{text} ({calls} call{'s' * (calls != '1')})"


def _cell(column: str, text: str) -> Cell:
    name, is_figure = column.lstrip(">"), column.startswith(">")
    header = _TERMINAL["headers"].get(name, name)
    return Cell(header, text, right=is_figure, spare=_TERMINAL["spare"].get(header, 0))


def explain(reason: str) -> str:
    """Why an audit skipped an exchange."""
    return REASONS[reason] + _ADVICE.get(reason, "")


def draw_audit(found: "recordings.Audit") -> Iterator[Lines]:
    """The longest table comes first and the result last, where a terminal leaves it in sight."""
    tables = {"Heuristic (kept apart)": found.heuristic}
    tables |= {f"By {key}": getattr(found, f"by_{key}") for key in ("model", "content", "format", "host")}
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


def _errors(figures: "recordings.Figures") -> Iterator[Cell]:
    mean = figures.mean_error
    colour = "red" if mean > 0.1 else "yellow" if mean > 0.05 else "green"
    yield figure("Requests", figures.requests)
    yield figure("Mean", f"{mean:.1%}", style=colour)
    yield figure("Median", f"{figures.median_error:.1%}", spare=1)
    yield figure("95th", f"{figures.p95_error:.1%}", spare=3)
    yield figure("Bias", f"{figures.bias:+z.1%}", spare=2)
    yield figure("In range", f"{figures.in_range:.1%}")


def _verdict(verdict: "recordings.Verdict") -> Iterator[Cell]:
    yield Cell("Worst requests", verdict.place)
    yield figure("Error", f"{verdict.error:+.1%}")
    yield figure("Counted", verdict.counted, spare=1)
    yield figure("Recorded", verdict.recorded)
    yield Cell("Model", verdict.model)
    yield Cell("Content", " ".join(verdict.content), style="dim", spare=2)


def draw_calibration(found: "recordings.Calibrated", path: str) -> Lines:
    errors = ", ".join(f"{name} {error:.1%}" for name, error in found.error.items())
    yield styled(f"Learned from {plural(found.requests, 'different request')}.")
    yield styled(f"Nearest: the framing of {found.framing}, and the vocabulary {found.vocabulary}.")
    yield styled(f"Error on requests left out: {errors}.")
    if found.unseen:
        yield styled(f"Never shown, so counted with a wider range and a note: {', '.join(found.unseen)}.")
    yield styled(f"Wrote {path}.", "bold")
