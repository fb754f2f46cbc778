"""Learns a family's constants with each project left out in turn, by the package's own linear programmes."""

from collections import defaultdict
from dataclasses import dataclass

from scripts.constants.observations import Observation
from tokenport.counting.regression import learn_constants, learn_spreads, spread_needed

# How far a constant may be off on a generation of models that was never recorded using it, as a share.
UNRECORDED_SHARE = 0.25


@dataclass(frozen=True)
class Prediction:
    observation: Observation
    tokens: int
    low: int
    high: int

    @property
    def truth(self):
        return self.observation.sample.input_tokens

    @property
    def error(self):
        return abs(self.tokens - self.truth) / self.truth


def learn(observations):
    """Return the constants from all projects, and the spreads from leaving each out in turn."""
    folds = _Folds(observations)
    return folds.constants(), folds.spreads()


def predict_left_out(observations, *, ranges=True, judged=None):
    """Predict each project's rows from constants and spreads that never saw that project.

    `judged` holds the same rows counted another way, to be predicted in place of those that are learned from.
    """
    folds = _Folds(observations)
    predictions = []
    for project, rows in _Folds(judged or observations).by_project.items():
        constants, spreads = folds.constants(project), folds.spreads(project) if ranges else {}
        predictions += [predict(each, constants, spreads) for each in rows]
    return predictions


def predict(observation, constants, spreads):
    return Prediction(observation, *observation.count(constants, spreads))


class _Folds:
    def __init__(self, observations):
        self.by_project = defaultdict(list)
        for each in observations:
            self.by_project[each.project].append(each)
        self._constants = {}

    def constants(self, *left_out):
        key = frozenset(left_out)
        if key not in self._constants:
            kept = [each for project, rows in self.by_project.items() if project not in key for each in rows]
            evidence = [each for each in kept if each.is_evidence]
            self._constants[key] = learn_constants(evidence, list(_plausibility(evidence)))
        return self._constants[key]

    def spreads(self, *left_out):
        held_out = [
            (each, self.constants(project, *left_out))
            for project, rows in self.by_project.items()
            if project not in left_out
            for each in rows
            if each.is_evidence
        ]
        spreads = _spreads_of(held_out)
        for scope, name, spread in _unrecorded([each for each, _ in held_out], self.constants(*left_out)):
            by_name = spreads.setdefault(scope, {})
            by_name[name] = max(by_name.get(name, 0), spread)
        return spreads


def _plausibility(observations):
    """Sums with the most that each may be. They keep a model's constants within their plausible ranges."""
    unknowns = {unknown for each in observations for unknown in each.terms(each.scopes)}
    for each in {each.scopes: each for each in observations}.values():
        for name, (low, high) in each.plausible.items():
            if places := unknowns.intersection((scope, name) for scope in each.scopes):
                yield dict.fromkeys(places, 1), high - each.given.get(name, 0)
                yield dict.fromkeys(places, -1), each.given.get(name, 0) - low


def _spreads_of(held_out):
    """From pairs of an observation and the constants that were learned without it."""
    if not held_out:
        return {}
    needs = []
    for each, constants in held_out:
        error = each.tokens(constants) - each.reported
        needs.append((each, each.spread_scopes, spread_needed(error, each.uncertainty_with(constants))))
    widest = {name: (high - low) / 2 for name, (low, high) in held_out[0][0].plausible.items()}
    return learn_spreads(needs, widest)


def _unrecorded(observations, constants):
    """Yield a spread for each learned constant that a generation only inherits from its family."""
    generations, recorded = {}, set()
    for each in observations:
        if len(each.scopes) > 1 and (generation := each.scopes[1]) in each.spread_scopes:
            generations[generation] = each
            recorded.update((generation, name) for name in each.uses)
    for generation, each in generations.items():
        for name, offset in constants.get(each.scopes[0], {}).items():
            if (generation, name) not in recorded:
                yield generation, name, round(UNRECORDED_SHARE * abs(offset), 3)
