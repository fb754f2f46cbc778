"""Recorded requests, reduced to what the regression needs: how often each constant was used, and the rest."""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from tokenport import InputError, Model
from tokenport.counting import regression
from tokenport.counting.families.generations import LearnedFamily, figures_of, given_constants, summed
from tokenport.counting.tally import Uncertainty, to_bounds
from tokenport.formats import FORMATS
from tokenport.json_values import value_at
from tokenport.model import counter_of
from tokenport.recordings.calls import OFFLINE, RecordedCall, read_row


@dataclass(frozen=True, kw_only=True)
class Observation(regression.Observation):
    """With what only a built-in family has: given figures, their bounds, and other scopes for spreads."""

    spread_scopes: tuple[str, ...]
    given: Mapping[str, float]
    bounds: Mapping[str, Sequence[float]]
    plausible: Mapping[str, Sequence[float]]
    uncertainty: Uncertainty
    """All but the spreads and the bounds of the constants."""
    sample: RecordedCall
    tags: tuple[str, ...]
    family: str
    data_name: str
    """The name of the data file that holds the family's constants."""
    resolved_id: str
    is_evidence: bool

    @property
    def project(self):
        return value_at(self.sample.row, "source.repo") or ""

    def uncertainty_with(self, constants):
        """With how far the bounded constants are from their bounds, but still without the spreads."""
        offsets = summed(constants, self.scopes)
        values = {name: self.given.get(name, 0) + offsets.get(name, 0) for name in self.uses}
        return self.uncertainty.plus(to_bounds(self.uses, values, self.bounds))

    def count(self, constants, spreads):
        """The count, with its `low` and `high`."""
        widths = summed(spreads, self.spread_scopes)
        spread = sum(widths.get(name, 0) * abs(times) for name, times in self.uses.items())
        return self.uncertainty_with(constants)._replace(spread=spread).around(self.tokens(constants))


def rows_in(folders):
    for path in sorted(path for folder in folders for path in folder.glob("counts/*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def counted_rows(folders, families=(), *, precise=True):
    """Yield each row of a family that has learned constants, with its sample and its model's counter.

    `families` holds the names of families or of their data files. Left out, it means all.
    """
    for row in rows_in(folders):
        try:
            sample = read_row(row)
        except InputError as error:
            print(f"row {row.get('id')} is left out: {error}", file=sys.stderr)
            continue
        counter = _counter(sample.format, sample.platform, sample.model_id, sample.base_model, precise)
        family = counter.estimator.family
        if isinstance(family, LearnedFamily) and (
            not families or {family.name, family.data_name} & set(families)
        ):
            yield row, sample, counter


def observe(folders, families=(), *, precise=True):
    for row, sample, counter in counted_rows(folders, families, precise=precise):
        found = observation(sample, counter, tuple(row.get("tags", ())))
        yield replace(found, is_evidence=False) if _is_misspelt(row) else found


def _is_misspelt(row):
    """Chat Completions with Anthropic's tool choice: tokenport mends it, but a host may drop the tools."""
    choice = row["request"].get("tool_choice")
    return row["api"] == "openai-chat" and isinstance(choice, dict) and choice.get("type") == "tool"


@cache
def _counter(format_name, platform, model_id, base_model, precise):
    model = Model(model_id, base_model=base_model, counting=OFFLINE)
    model.format, model.platform = FORMATS[format_name], platform
    counter = counter_of(model)
    if counter.family and not precise:
        counter.tokenizer = replace(counter.family.profile(counter.target).tokenizer, precise=None)
    return counter


def observation(sample, counter, tags=()):
    family, profile = counter.estimator.family, counter.estimator.profile
    estimate = counter.estimate(sample.request)
    generation = family.generation(counter.target)
    data = figures_of(family.data_name)
    given = given_constants(data, generation.scopes)
    uses = Counter()
    for cost in estimate.costs:
        uses.update(cost.constants)
    learned = sum(
        (profile.constants.get(name, 0) - given.get(name, 0)) * times for name, times in uses.items()
    )
    bounded, uncertainty = to_bounds(uses, profile.constants, profile.bounds), estimate.uncertainty
    return Observation(
        sample=sample,
        reported=sample.input_tokens,
        tags=tags,
        family=family.name,
        data_name=family.data_name,
        resolved_id=counter.target.info.id,
        scopes=tuple(scope for scope in generation.scopes if scope not in data.get("exact_scopes", ())),
        spread_scopes=generation.spread_scopes or generation.scopes[:2],
        is_evidence=generation.is_evidence,
        uses=dict(uses),
        given=given,
        bounds=dict(profile.bounds),
        plausible=data.get("plausible", {}),
        baseline=estimate.tokens - learned,
        uncertainty=uncertainty._replace(
            below=uncertainty.below - bounded.below, above=uncertainty.above - bounded.above, spread=0
        ),
    )
