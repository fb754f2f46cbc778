"""How `tokenport count` shows its results: as lines of JSON, or as a table with charts and notes below it.

The charts show what fills a request, where a folder's tokens are, and how a recorded conversation grows.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import PurePath
from typing import NamedTuple

from rich.text import Text

from tokenport.catalog import lookup
from tokenport.cli import drawing, output
from tokenport.cli.drawing import Bar, Cell, Lines, figure, styled
from tokenport.model.counter import has_unseen_part
from tokenport.recordings.calls import Input, RecordedCall
from tokenport.recordings.report import dollars, percent
from tokenport.recordings.sources import Source, plural
from tokenport.recordings.windows import Counted, Result, message_labels, parts_by_size

_LARGEST_PARTS, _LARGEST_TOOLS_ALONE, _LARGEST_FILES = 5, 25, 10
_MOST_FILES = 12
"""A folder with more is summed up by model, where a smaller one has a row for each file."""
_MOST_WORDINGS = 10
"""Of notes with one code. A folder that is summed up shows only the first."""
_MOST_CONVERSATIONS, _MOST_TURNS = 10, 30
"""Of a longer conversation, this many evenly spaced turns are drawn."""
_NEARLY_FULL = 0.8
_COLOURS = {"system": "magenta", "tools": "yellow", "messages": "cyan", "framing": "blue"}

# Widths, in the terminal's cells
_LONGEST_PART, _LONGEST_PATH = 34, 60
_TURN_BAR, _SHORTEST_TURN, _LONGEST_TURN, _BESIDE_TURN = 12, 22, 40, 46


def write_lines(counted: Counted, with_breakdown: bool) -> None:
    """A line of JSON for each input and model. docs/cli.md explains the keys."""
    for found, result in ((found, result) for found, results in counted for result in results):
        line = {
            "input": found.place,
            "model": result.name,
            "input_tokens": int(result.count),
            "method": result.count.method,
            "low": result.count.low,
            "high": result.count.high,
            "context_window_limit": result.limits.input,
            "limit_source": result.limits.source,
            "utilization": result.utilization,
            "output_tokens": result.output_tokens,
            "fits": result.fits,
            "input_cost_usd": result.cost,
            "breakdown": result.count.breakdown,
            "notes": [{"code": note.code, "message": output.in_flags(note.message)} for note in result.notes],
        }
        if found.batch_line:
            line["custom_id"] = found.batch_line.id
        if isinstance(found, RecordedCall):
            line |= {"conversation": found.turn[0], "turn": found.turn[1], "reported_tokens": result.reported}
        for kind, parts in parts_by_size(found.request, [result]).items() if with_breakdown else ():
            largest = parts if found.kind == "tools" else parts[:_LARGEST_PARTS]
            line[f"largest_{kind}"] = [part._asdict() | {"tokens": part.tokens[0]} for part in largest]
        output.write_json(line)


# The table


class _Sum:
    """The figures of one row of the table, over any number of requests."""

    def __init__(self) -> None:
        self.requests = self.tokens = self.low = self.high = self.misfits = 0
        self.cost: float | None = 0
        self.methods: dict[str, None] = {}
        self.fullest: Result

    def add(self, result: Result) -> None:
        if not self.requests or result.utilization > self.fullest.utilization:
            self.fullest = result
        self.requests += 1
        self.tokens += result.count
        self.low += result.count.low
        self.high += result.count.high
        self.misfits += not result.fits
        self.cost = None if self.cost is None or result.cost is None else self.cost + result.cost
        self.methods[result.count.method] = None

    def cells(self, is_batch: bool, is_summed_up: bool) -> Iterator[Cell]:
        """A folder that is summed up has its number of files in a sentence, and so needs no column for it."""
        with_requests, limits = is_batch and not is_summed_up, self.fullest.limits
        yield figure("Requests", self.requests if with_requests else "")
        yield figure("Tokens", self.tokens, style="bold")

        doubt = 100 * max(self.tokens - self.low, self.high - self.tokens) / max(self.tokens, 1)
        rounded_up = math.ceil(doubt * 10) / 10 if doubt <= 9.9 else math.ceil(doubt)
        full, brief = (f"{self.low:,}–{self.high:,}", f"±{rounded_up}%") if doubt else ("", "")
        yield figure("Range", full, brief=brief, spare=2)
        yield Cell("Method", "+".join(self.methods), style="yellow" if "heuristic" in self.methods else "")

        full, brief = f"{limits.input:,}", drawing.round_size(limits.input) or f"{limits.input:,}"
        if limits.source == "default":
            full, brief = f"{full} assumed", f"{brief}?"
        yield figure("Window", full, brief)
        used = _gauge(self.fullest.utilization, not self.misfits, 10 if drawing.width() >= 100 else 5)
        yield Cell("Fullest" if is_batch or is_summed_up else "Used", used)
        yield figure("Cost", "" if self.cost is None else dollars(self.cost, fine=True), spare=1)
        yield figure("Over", (with_requests and self.misfits) or "", style="bold red")


def _gauge(share: float, fits: bool, cells: int) -> Text:
    """The share of a window that is used, as a bar on a track, so that the room left shows too."""
    colour = "red" if not fits else "yellow" if share >= _NEARLY_FULL else "green"
    whole, half = divmod(max(int(min(share, 1) * cells * 2), share > 0), 2)
    gauge = styled("━" * whole + "╸" * half, colour) + styled("─" * (cells - whole - half), "dim")
    return gauge + styled(f" {percent(share):>5}", "" if fits else "bold red")


def _short_names(results: Iterable[Result]) -> dict[str, str]:
    """The resolved id for each model's name, unless two names are one model on two platforms."""
    ids = {result.name: lookup(result.model.model_id).id for result in results}
    return {name: id if list(ids.values()).count(id) == 1 else name for name, id in ids.items()}


class _File(NamedTuple):
    source: Source
    sums: dict[str, _Sum]
    """By the model's name."""
    is_text: bool
    """It was counted as the content of one message, and not as requests."""


class Report:
    """Takes the results file by file, and then shows them. It keeps no request, so it takes little memory."""

    def __init__(self, with_breakdown: bool, *, compares: bool) -> None:
        """With `compares`, each request has several models, so a sum over the models would mean nothing."""
        self._with_breakdown, self._compares = with_breakdown, compares
        self._inputs, self._total = 0, _Sum()
        self._by_model: dict[str, _Sum] = defaultdict(_Sum)
        self._files: list[_File] = []
        self._growths: list[Lines] = []
        self._breakdowns: list[tuple[str, int, Lines]] = []
        """Of each file's largest request: a title, its size and its chart."""
        self._notes: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
        """For each code and each of its wordings, how many requests it is about on each model."""

    def add_file(self, source: Source, counted: Counted) -> None:
        """A request that does not fit is named at once, unless it has been named for passing a limit."""
        sums, conversations, largest = defaultdict[str, _Sum](_Sum), defaultdict(list), None
        for found, results in counted:
            self._inputs += 1
            if not largest or results[0].count > largest[1][0].count:
                largest = found, results
            for result in results:
                for each in (sums[result.name], self._by_model[result.name], self._total):
                    each.add(result)
                for note in result.notes:
                    self._notes[note.code].setdefault(note.message, Counter())[result.name] += 1
                if isinstance(found, RecordedCall) and (self._with_breakdown or not source.in_folder):
                    newest = "".join(message_labels(found.request.messages[-2:])[-1:])
                    turn = _Turn(found.position, newest, result, found.flaw == "error")
                    conversations[found.turn[0], result.name].append(turn)
                if not (result.fits or result.failure):
                    output.write(output.literal(f"{found.place}: {result.name}: {result.misfit()}"))
        if not largest:
            return
        found, results = largest
        self._files.append(_File(source, sums, found.kind == "content"))
        self._growths += _draw_conversations(source.name, list(conversations.values()))
        if self._with_breakdown or (found.kind == "tools" and not source.in_folder):
            title = f"{found.place}, the largest request in its file" if found.position else found.place
            bars, names = list(_part_bars(found, results)), list(_short_names(results).values())
            chart = drawing.chart(bars, names, _LONGEST_PART) if bars else []
            self._breakdowns.append((title, results[0].count, chart))

    def show(self, errors: int) -> None:
        if not self._files:
            return
        walked = [file for file in self._files if file.source.in_folder]
        is_summed_up = len(walked) > _MOST_FILES
        short = _short_names(each.fullest for each in self._by_model.values())
        table = [*self._table(short, is_summed_up), *self._together(walked, short)]
        sections = [table, self._largest_files(walked, short, is_summed_up), *self._growths]
        largest = sorted(self._breakdowns, key=lambda each: -each[1])[:_LARGEST_PARTS]
        for title, _, chart in largest if is_summed_up else self._breakdowns:
            sections.append([styled(title, "bold"), *chart] if self._inputs > 1 else chart)
        if errors:
            sections.append([styled(f"The figures leave out {plural(errors, 'bad input')}.", "red")])
        if self._total.misfits:  # which were named above
            output.write("")
        notes = self._note_lines(1 if is_summed_up else _MOST_WORDINGS)
        drawing.show(*sections, drawing.bullets("Notes", notes, "dim"))

    def _table(self, short: Mapping[str, str], is_summed_up: bool) -> Lines:
        """A row for each model. A few files are listed: a row each on one model, a group each on several."""
        lists_files = len(self._files) > 1 and not is_summed_up
        title = next(iter(short)) if lists_files and len(short) == 1 else ""
        groups = [(file.source.name, file.sums) for file in self._files] if lists_files else []
        if self._compares or not lists_files:
            groups.append(("Total", self._by_model))
        rows, indent, is_batch = [], "  " * lists_files, self._inputs > len(self._files)
        for heading, sums in groups:
            if lists_files and not title:
                rows.append([Cell("Model", heading, style="bold")])
            for name, each in sums.items():
                model = Cell("Model", indent + name, brief=indent + short[name])
                rows.append([Cell(title, heading) if title else model, *each.cells(is_batch, is_summed_up)])
        if len(rows) > 1 and not self._compares:
            rows.append([Cell("Model", "Total", style="bold"), *self._total.cells(is_batch, is_summed_up)])
        return drawing.table(rows, titled=bool(title))

    def _together(self, walked: Sequence[_File], short: Mapping[str, str]) -> Lines:
        """Whether a folder of text would fit as a whole."""
        texts = [file for file in walked if file.is_text]
        if texts and len(self._files) > 1:
            used = {name: each.tokens / each.fullest.limits.input for name, each in self._by_model.items()}
            shares = ", and ".join(f"{percent(used[name])} of the window of {short[name]}" for name in used)
            yield styled(f"Together, the {len(self._files):,} files take {shares}.")
            if others := len(walked) - len(texts):
                hold = "holds requests, and counts" if others == 1 else "hold requests, and count"
                yield styled(f"Of those, {others:,} {hold} as such; --text takes every file as text.", "dim")

    def _largest_files(self, walked: Sequence[_File], short: Mapping[str, str], is_summed_up: bool) -> Lines:
        """Unless the table says it all. Where one folder was named, the paths start inside it."""
        sizes, folders = {}, {file.source.folder or "" for file in walked}
        for source, sums, _ in walked:
            path = PurePath(source.name).relative_to(*folders) if len(folders) == 1 else PurePath(source.name)
            tokens = [each.tokens for each in sums.values()]
            sizes[path] = tokens if self._compares else [sum(tokens)]
        if len(sizes) > 1 and (is_summed_up or any(path.parent.name for path in sizes)):
            names = list(short.values()) if self._compares else [""]
            yield from drawing.chart(_file_bars(sizes), names, _LONGEST_PATH, paths=True)

    def _note_lines(self, most: int) -> Iterator[str]:
        """Each note, with its models and its number of requests where those are not plain."""
        for wordings in self._notes.values():
            for number, (text, names) in enumerate(islice(wordings.items(), most), 1):
                line, fewest, requests = output.in_flags(text), min(names.values()), max(names.values())
                names_itself = all(self._by_model[name].fullest.model.model_id in text for name in names)
                if len(names) < len(self._by_model) and not names_itself:
                    whose = ", ".join(names) if len(names) <= 2 else f"{len(names)} models"
                    line = f"{whose}: {line}"
                if requests > 1:
                    span = f"{fewest:,} to {requests:,}" if fewest < requests else f"{requests:,}"
                    line += f" ({span} requests{' on each model' if len(names) > 1 else ''})"
                if number == most < len(wordings):
                    line += f" (and {plural(len(wordings) - most, 'other note')} like it)"
                yield line


# What fills a request, and where a folder's tokens are


def _sums(sizes: Iterable[Sequence[int]]) -> list[int]:
    """The total on each model."""
    return [sum(column) for column in zip(*sizes, strict=True)]


def _largest(bars: list[Bar], most: int, colour: str, style: str = "") -> list[Bar]:
    """The first bars, and the sum of the others in this colour and style. One alone is not summed up."""
    if len(others := bars[most:]) <= 1:
        return bars
    label = styled(f"  {plural(len(others), 'other')}", "dim")
    return [*bars[:most], Bar(label, _sums(bar.tokens for bar in others), colour, style)]


def _part_bars(found: Input, results: Sequence[Result]) -> Iterator[Bar]:
    parts, tools_alone = parts_by_size(found.request, results), found.kind == "tools"
    for kind in ["tools"] if tools_alone else _COLOURS:
        if not any(tokens := [result.count.breakdown[kind] for result in results]):
            continue
        yield Bar(styled(kind, "bold"), tokens, _COLOURS[kind], "bold")
        bars, colour = [], f"dim {_COLOURS[kind]}"
        for part in parts.get(kind, []):
            number = styled(f"#{part.number} " if kind == "messages" else "", "dim")
            bars.append(Bar(Text.assemble("  ", number, styled(part.label)), part.tokens, colour))
        yield from _largest(bars, _LARGEST_TOOLS_ALONE if tools_alone else _LARGEST_PARTS, colour)
        if kind == "tools" and bars:  # some providers add instructions on how to call tools
            written = _sums(bar.tokens for bar in bars)
            added = [max(0, whole - own) for whole, own in zip(tokens, written, strict=True)]
            if max(added) > max(tokens) / 20:
                yield Bar(styled("  added by the provider", "dim"), added, colour)


def _file_bars(files: Mapping[PurePath, Sequence[int]]) -> list[Bar]:
    """The largest folders as a tree, and the largest files. A folder with only another in it shares a bar."""
    inside = defaultdict(list)
    for path, tokens in files.items():
        for folder in path.parents:
            inside[folder].append(tokens)
    hollow = {each.parent for each in inside if each.name and len(inside[each]) == len(inside[each.parent])}
    sizes = {folder: _sums(inside[folder]) for folder in inside if folder.name and folder not in hollow}
    largest = sorted(sizes, key=lambda folder: (-sizes[folder][0], len(folder.parts)))[:_LARGEST_FILES]

    def under(parent: PurePath | None, depth: int) -> Iterator[Bar]:
        for folder in largest:
            if next((each for each in folder.parents if each in largest), None) == parent:
                name = folder.relative_to(parent) if parent else folder
                yield Bar(styled(f"{'  ' * depth}{name}/"), sizes[folder], "blue")
                yield from under(folder, depth + 1)

    tree = [Bar(styled("Largest folders", "bold")), *under(None, 1)] if largest else []
    by_size = sorted(files, key=lambda path: -files[path][0])
    bars = [Bar(styled(f"  {path}"), files[path], "cyan") for path in by_size]
    return [*tree, Bar(styled("Largest files", "bold")), *_largest(bars, _LARGEST_FILES, "", "dim")]


# How a recorded conversation grows


class _Turn(NamedTuple):
    position: str
    newest: str
    """What the request ends with."""
    result: Result
    failed: bool


def _draw_conversations(file: str, conversations: Sequence[Sequence[_Turn]]) -> Iterator[Lines]:
    """A section for each of a file's longest conversations, and one for the calls that stand alone."""
    longer = [turns for turns in conversations if len(turns) > 1]
    longest = sorted(longer, key=len, reverse=True)[:_MOST_CONVERSATIONS]
    if others := len(longer) - len(longest):
        yield [styled(f"{file}: {plural(others, 'shorter conversation')} not drawn", "dim")]
    for turns in filter(longest.__contains__, longer):
        last = turns[-1].result
        title = f"{file}: {plural(len(turns), 'turn')} on {last.name}, whose window is {last.limits.input:,}"
        title += f"; {_MOST_TURNS} are shown" if len(turns) > _MOST_TURNS else ""
        yield [styled(title, "bold"), *_turn_table(turns, alone=False), *_outlook(turns)]
    if alone := [turns[0] for turns in conversations if len(turns) == 1]:
        title = f"{file}: {'other calls' if longer else 'calls'}"
        title += f", {_MOST_TURNS} of {len(alone):,}" if len(alone) > _MOST_TURNS else ""
        yield [styled(title, "bold"), *_turn_table(alone, alone=True)]


def _turn_table(turns: Sequence[_Turn], *, alone: bool) -> Lines:
    if len(turns) > _MOST_TURNS:
        turns = [turns[step * (len(turns) - 1) // (_MOST_TURNS - 1)] for step in range(_MOST_TURNS)]
    digits, largest = max(len(turn.position) for turn in turns), max(turn.result.count for turn in turns) or 1
    rows, room = [], drawing.width()
    labels = min(_LONGEST_TURN, max(_SHORTEST_TURN, room - _BESIDE_TURN - (16 if alone else 0)))
    for before, (position, newest, result, failed) in zip([None, *turns], turns, strict=False):
        label = Text.assemble(styled(f"{position:<{digits}} ", "dim"), styled(newest))
        row = [Cell("Call", drawing.shortened(label, labels))]
        tokens = styled(f"{result.count:,}".rjust(len(f"{largest:,}")), "bold")
        if alone:
            row.append(Cell("Model", result.name, brief=result.model.model_info().id))
            row.append(figure("Tokens", tokens))
        else:  # the gauge hardly moves while the window is far off, so a bar shows the growth
            bar = drawing.bar(result.count / largest, _TURN_BAR, "cyan")
            row.append(Cell("Tokens", tokens + " " + bar, brief=tokens))
            row.append(figure("Change", before and f"{result.count - before.result.count:+,}", spare=1))
        reported = result.reported or (styled("failed", "red") if failed else "")
        used = _gauge(result.utilization, result.fits, 20 if room >= 120 else 10 if room >= 70 else 5)
        rows.append([*row, figure("Reported", reported, spare=2), Cell("Used", used)])
    return drawing.table(rows)


def _outlook(turns: Sequence[_Turn]) -> Lines:
    """How many more turns fit. A count falls when the history is trimmed, so only rises set the pace."""
    last, counts = turns[-1].result, [turn.result.count for turn in turns]
    rises = [after - before for before, after in pairwise(counts) if after > before]
    if rises and last.fits and not any(has_unseen_part(count.notes) for count in counts):
        pace = round(sum(rises) / len(rises))
        left = plural((last.limits.room_for_input(last.output_tokens) - last.count.high) // pace, "more turn")
        yield styled(f"At {plural(pace, 'token')} a turn, there is room for {left}.", "dim")
