"""Tables and bar charts that suit the terminal's width and alphabet."""

import math
import os
import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

from rich.cells import set_cell_size
from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tokenport.cli.output import has_unicode, is_terminal, literal, write

Lines: TypeAlias = Iterable[RenderableType]

# Widths, in the terminal's cells
_GAP, _UNBOUNDED, _NARROWEST_FOLD = 2, 10_000, 22
_SHORTEST_LABEL, _SHORTEST_BAR, _LONGEST_BAR = 20, 5, 40

_EIGHTHS = " ▏▎▍▌▋▊▉"
_IN_ASCII = str.maketrans("█▏▎▍▌▋▊▉━╸─–", "#########+.-") | {ord("±"): "+-", ord("…"): "..."}


def show(*sections: Lines) -> None:
    """Write the sections to standard output, with a blank line between them. Empty ones are left out."""
    console = _console()
    with console.capture() as captured:
        for lines in filter(None, map(list, sections)):
            console.print(*lines, "", sep="\n")
    write("\n".join(line.rstrip(" ") for line in captured.get().rstrip().splitlines()))


def width() -> int:
    return _console().width


def _console() -> Console:
    # A pipe or a file has no width, and a line that is not wrapped can be searched.
    bounded = is_terminal() or os.environ.get("COLUMNS", "").isdecimal()
    return Console(markup=False, emoji=False, highlight=False, width=None if bounded else _UNBOUNDED)


def styled(text: str, style: str = "") -> Text:
    """All text comes through here, so that none can steer the terminal, or has a sign that it lacks."""
    return Text.assemble((literal(text if has_unicode() else text.translate(_IN_ASCII)), style))


def bullets(title: str, items: Iterable[str], style: str = "") -> Lines:
    grid = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for item in items:
        grid.add_row(styled("-", "dim"), styled(item, style))
    return [styled(title, "bold"), grid] if grid.rows else []


def shortened(text: Text, room: int, *, keep_end: bool = False) -> Text:
    """With `keep_end`, the cut is at the start, after any indent, as suits a path."""
    if text.cell_len <= room:
        return text
    mark, text, name = styled("…").plain, text.copy(), text.plain.lstrip(" ")
    if keep_end:
        start = text.plain.removesuffix(name) + mark
        return Text(start + set_cell_size(name[::-1], max(0, room - len(start)))[::-1])
    text.truncate(max(0, room - len(mark)), overflow="crop")
    return text + mark


# Tables


class Cell(NamedTuple):
    """A value in a table, with what the table needs to know of its column."""

    header: str
    value: Text | str | int | None
    brief: Text | str | None = None
    """A second spelling, for a table that is short of room."""
    style: str = ""
    right: bool = False
    spare: int = 0
    """Above zero, a narrow table may leave the column out. The highest goes first."""

    def text(self, *, brief: bool = False) -> Text:
        value = self.brief if brief and self.brief is not None else self.value
        value = f"{value:,}" if isinstance(value, int) else value or ""
        return styled(value, self.style) if isinstance(value, str) else value


figure = partial(Cell, right=True)


def round_size(tokens: int | None) -> str | None:
    """A limit's brief spelling, such as `200k`. A small one needs none."""
    if tokens is None or tokens < 100_000:
        return None
    return f"{tokens / 1e6:.3g}M" if tokens >= 999_500 else f"{tokens / 1e3:.0f}k"


def table(rows: Sequence[Sequence[Cell]], *, titled: bool = False) -> Lines:
    """Aligned columns, without those that have no value. If `titled`, the first header is the table's title.

    If it is too wide, cells take their brief spelling, spare columns go, and the first column folds. If that
    is not enough, each row is a paragraph. A row may stop short, as a heading does after its first cell.
    """
    columns, room = max(rows, key=len), width()
    headers = [styled(each.header, "bold" if titled and not n else "dim") for n, each in enumerate(columns)]
    cells = list(zip_longest(*rows, fillvalue=Cell("", "")))
    # Start from the brief spellings, drop columns until they fit, and then spell out each that has room.
    shown = {n: [headers[n], *(cell.text(brief=True) for cell in each)] for n, each in enumerate(cells)}
    for n in sorted(shown, key=lambda n: (any(shown[n][1:]), -columns[n].spare)):  # the empty ones first
        if not any(shown[n][1:]) or (columns[n].spare and _width_of(shown.values()) > room):
            del shown[n]
    for n in shown:
        wider = shown | {n: [headers[n], *(cell.text() for cell in cells[n])]}
        shown = wider if _width_of(wider.values()) <= room else shown
    excess = max(0, _width_of(shown.values()) - room)
    first = _width_of([shown[0]]) - excess
    if excess and first < _NARROWEST_FOLD:
        return headers[:titled] + [line for row in rows for line in _paragraph(row)]
    others = [Column(justify="right" if columns[n].right else "left", no_wrap=True) for n in shown if n]
    grid = Table.grid(Column(width=first, overflow="fold"), *others, padding=(0, _GAP))
    for row in zip(*shown.values(), strict=True):
        grid.add_row(*row)
    return [grid]


def _width_of(columns: Iterable[Sequence[Text]]) -> int:
    return sum(max(cell.cell_len for cell in cells) + _GAP for cells in columns) - _GAP


def _paragraph(row: Sequence[Cell]) -> Lines:
    """The first cell, and below it each of the others after its header."""
    label, cells = row[0].text(), filter(Cell.text, row[1:])
    phrases = [
        Text.assemble((f"{cell.header.lower()} ", "dim"), cell.text(), overflow="fold") for cell in cells
    ]
    indent = _GAP + len(label) - len(label.plain.lstrip())
    return label, Padding.indent(Columns(phrases, padding=(0, _GAP)), indent)


# Bars


class Bar(NamedTuple):
    """A line of a bar chart."""

    label: Text
    tokens: Sequence[int] = ()
    """On each model. A heading has none."""
    colour: str = ""
    """A line without one shows only its figures, and does not set the scale."""
    style: str = ""
    """Of the figures."""


def bar(share: float, cells: int, style: str) -> Text:
    """A bar that takes `share` of `cells`. Anything above nothing shows."""
    whole, part = divmod(max(round(min(share, 1) * cells * 8), share > 0), 8)
    return styled("█" * whole + _EIGHTHS[part].strip(), style)


def chart(rows: Sequence[Bar], names: Sequence[str], longest_label: int, *, paths: bool = False) -> Lines:
    """A column of bars for each named model, all on one scale. Those that do not fit beside go below."""
    scale = max(max(row.tokens) for row in rows if row.colour) or 1
    digits = max(len(f"{tokens:,}") for row in rows for tokens in row.tokens)

    # The models are shared out evenly over as few grids as can hold them. Labels then get the room that
    # short bars leave, and the bars whatever the labels do not need.
    room, narrowest = width(), _GAP + digits + 1 + _SHORTEST_BAR
    across = math.ceil(len(names) / math.ceil(len(names) / max(1, (room - _SHORTEST_LABEL) // narrowest)))
    spare = room - across * narrowest
    labels = max(spare - across * _SHORTEST_BAR, min(spare, _SHORTEST_LABEL + 4), _SHORTEST_LABEL // 2)
    labels = min(labels, longest_label, max(row.label.cell_len for row in rows))
    longest_bar = max(_LONGEST_BAR // across, 2 * _SHORTEST_BAR + 1)
    cells = max(1, min((room - labels) // across - _GAP - digits - 1, longest_bar))

    for start in range(0, len(names), across):
        shown, column = slice(start, start + across), digits + 1 + cells
        columns = [Column(width=column, overflow="fold", vertical="bottom") for _ in names[shown]]
        grid = Table.grid(Column(width=labels, no_wrap=True), *columns, padding=(0, _GAP))
        if any(names):
            grid.add_row("", *(Text(textwrap.fill(literal(name), column), "dim") for name in names[shown]))
        for row in rows:
            label = shortened(row.label, labels, keep_end=paths and bool(row.colour))
            figures = (styled(f"{tokens:>{digits},} ", row.style) for tokens in row.tokens[shown])
            bars = (bar(tokens / scale * bool(row.colour), cells, row.colour) for tokens in row.tokens[shown])
            grid.add_row(label, *map(Text.assemble, figures, bars))
        yield from ("", grid) if start else (grid,)
