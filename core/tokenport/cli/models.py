"""`tokenport models`: the limits of the catalog's and the adapters' models that match a query."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokenport.catalog import adapter_for, hosted_models, known_models, lookup, provenance, suggest
from tokenport.cli import drawing
from tokenport.cli.drawing import Cell, figure, round_size, styled
from tokenport.cli.output import tell, write_json
from tokenport.errors import InputError, PluginError
from tokenport.messages import Limits, ModelInfo
from tokenport.model import counter_of
from tokenport.model.listings import DEFAULT_LIMITS
from tokenport.registry import adapter_names, get_model, is_taken, load_adapter, split_name

_Models = dict[str, tuple[ModelInfo, Limits]]
"""By the name to give to `-m` or `get_model`."""


def run(query: str, *, as_json: bool) -> None:
    exact = _resolve(query)
    if not (found := exact | dict(sorted(_search(query).items())) | exact):  # the exact one first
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


def _resolve(query: str) -> _Models:
    """The model that the query names in full, in whatever spelling, if there is one."""
    ids = query, lookup(query).id  # the second is for a gateway's spelling
    with_adapters = (f"{adapter}:{each}" for each in ids if (adapter := adapter_for(each)))
    name = query if split_name(query)[0] else next(with_adapters, "")
    if not name.partition(":")[2].strip() or (model := get_model(name)).limits.source == "default":
        return {}
    return {name: (counter_of(model).target.info, model.limits)}


def _search(query: str) -> _Models:
    """The matching models of the catalog and of the installed adapters' own, which win."""
    own, found = {}, {}
    for adapter in adapter_names():
        try:
            own[adapter] = load_adapter(adapter).catalog
        except PluginError as error:
            tell("warning", str(error))
    taken = set(filter(is_taken, own))  # a plug-in that replaces a host's adapter has its own ids and limits
    names = [(adapter, info.id) for adapter, info in known_models()]
    names += [(host, model_id) for host, model_id in hosted_models() if host not in taken]
    names += [(adapter, model_id) for adapter in own for model_id in own[adapter]]
    for adapter, model_id in names:
        if adapter in own and _matches(query, name := f"{adapter}:{model_id}"):
            platform = adapter.removesuffix("-chat")
            known = own[adapter].get(model_id) or lookup(model_id, platform, reroute=True)
            info = known if isinstance(known, ModelInfo) else replace(lookup(model_id), limits=known)
            if info.limits:
                found[name] = info, info.limits
    return found


def _matches(query: str, name: str) -> bool:
    """Every word is in the name. `4.5` finds `4-5`, as providers write versions both ways."""
    name = re.sub(r"[._]", "-", name.lower())
    return all(word in name for word in re.sub(r"[._]", "-", query.lower()).split())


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
