"""`tokenport models`: the limits of the catalog's and the adapters' models that match a query."""

from collections.abc import Iterator
from functools import partial

from tokenport.catalog import provenance, suggest
from tokenport.cli import drawing
from tokenport.cli.drawing import Cell, figure, round_size, styled
from tokenport.cli.output import tell, write_json
from tokenport.errors import InputError
from tokenport.messages import Limits, ModelInfo
from tokenport.model.listings import DEFAULT_LIMITS
from tokenport.registry import model_named, models_matching, split_name


def run(query: str, *, as_json: bool) -> None:
    exact, matching = model_named(query), models_matching(query, partial(tell, "warning"))
    if not (found := exact | dict(sorted(matching.items())) | exact):  # the exact one first
        raise InputError(_not_found(query))
    if as_json:
        for name, (info, limits) in found.items():
            write_json(_as_json(name, info, limits))
        return
    rows = [[Cell("Model", name, style="bold" * (name in exact)), *_cells(*found[name])] for name in found]
    footer = [styled(f"Catalog: {provenance()}.", "dim")]
    for name, (info, _) in exact.items():
        if status := _status(info).value:
            footer.insert(0, styled(f"{query}: {status}."))
        elif not name.endswith(f":{info.id}"):
            footer.insert(0, styled(f"{query} is {info.id}."))
    drawing.show(drawing.table(rows), footer)


def _not_found(query: str) -> str:
    prefix, model_id = split_name(query)
    if nearest := suggest(model_id, prefix):
        return f"no model matches {query!r}: did you mean {f'{prefix}:{nearest}' if prefix else nearest!r}?"
    assumed = f"for a model that the catalog lacks, count assumes a window of {DEFAULT_LIMITS.input:,}"
    return f"no model matches {query!r}; {assumed} unless you give --context-window-limit or --base-model"


def _status(info: ModelInfo) -> Cell:
    if info.rerouted_from:
        return Cell("Status", f"served by {info.id}", brief="rerouted")
    if not (end := info.retirement):
        return Cell("Status", "")
    when = f"{'retired' if end.retired else 'retires'} {end.date or ''}".strip()
    status = f"{when}, use {end.replacement}" if end.replacement else when
    return Cell("Status", status, brief="retired" if end.retired else "")


def _cells(info: ModelInfo, limits: Limits) -> Iterator[Cell]:
    yield figure("Input", limits.input, round_size(limits.input))
    yield figure("Total", limits.total, round_size(limits.total), spare=1)
    yield figure("Output", limits.output, round_size(limits.output), spare=2)
    yield Cell("Source", limits.source, style="dim", spare=3)
    yield _status(info)


def _as_json(name: str, info: ModelInfo, limits: Limits) -> dict[str, object]:
    end = info.retirement
    return {
        "model": name,
        "resolved_id": info.id,
        "family": info.family,
        "context_window_limit": limits.input,
        "total_limit": limits.total,
        "output_limit": limits.output,
        "limit_source": limits.source,
        "retired": bool(end and end.retired),
        "retirement_date": str(end.date) if end and end.date else None,
        "replacement": end and end.replacement,
        "rerouted_from": info.rerouted_from,
    }
