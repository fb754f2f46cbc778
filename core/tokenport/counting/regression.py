"""Learns from recorded counts: constants and their spreads, and from those a whole calibration.

Two linear programmes do the learning. `scripts/learn_constants.py` uses them for the built-in families, and
`CalibrationSearch` for a user's own model. No count imports this module, as it needs SciPy.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate, pairwise, product
from statistics import fmean, median
from typing import Any, NamedTuple, TypeAlias

from tokenport.counting.calibration import FRAMINGS, PARTS, RANGE_TERMS, REFERENCES, Calibration, parts_used
from tokenport.counting.estimator import Estimator
from tokenport.counting.families.generations import ByScope, summed
from tokenport.counting.tally import Uncertainty, to_bounds
from tokenport.counting.text.vocabularies import VOCABULARIES
from tokenport.errors import InputError, require
from tokenport.messages import Request
from tokenport.messages.blocks import EMPTY

optimize = require("scipy.optimize", install="scipy", extra="calibrate")
sparse = require("scipy.sparse", install="scipy", extra="calibrate")

# --- Constants and spreads ---

# The price of moving a constant by one token, in relative error of one row. It is small enough that
# evidence wins, and grows for narrower scopes so that the widest scope that explains the rows is used.
PENALTY = 3e-4
PENALTY_GROWTH = 1.5
# Spreads are a quantile regression: a miss costs this many times what the same width does.
MISS_COST = 30

_Column: TypeAlias = tuple[str, str]
"""A scope, and the name of a constant."""
_Terms: TypeAlias = Mapping[_Column, float]


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A recorded request, reduced to what the regression needs."""

    reported: int
    """The provider's count."""
    baseline: float
    """The count with the given constants alone."""
    uses: Mapping[str, float]
    """How often each constant was used."""
    scopes: tuple[str, ...] = ()
    """From the widest to the narrowest. The request gets the sum of what is learned for each."""
    spread_scopes: tuple[str, ...] = ()
    given: Mapping[str, float] = EMPTY
    bounds: Mapping[str, Sequence[float]] = EMPTY
    plausible: Mapping[str, Sequence[float]] = EMPTY
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    """All but the spreads and the bounds of the constants."""

    def tokens(self, constants: ByScope) -> float:
        offsets = summed(constants, self.scopes)
        return self.baseline + sum(offsets.get(name, 0) * times for name, times in self.uses.items())

    def uncertainty_with(self, constants: ByScope) -> Uncertainty:
        """With how far the bounded constants are from their bounds, but still without the spreads."""
        offsets = summed(constants, self.scopes)
        values = {name: self.given.get(name, 0) + offsets.get(name, 0) for name in self.uses}
        return self.uncertainty.plus(to_bounds(self.uses, values, self.bounds))

    def _spread_needed(self, constants: ByScope) -> float:
        uncertainty, error = self.uncertainty_with(constants), self.tokens(constants) - self.reported
        unexplained = max(0, error - uncertainty.below, -error - uncertainty.above)
        return math.sqrt(max(0, unexplained**2 - uncertainty.text_error**2))


def learn_constants(observations: Sequence[Observation]) -> dict[str, dict[str, float]]:
    """Minimize the mean absolute relative error, which one odd row cannot drag far.

    The unknowns are how far each constant goes up and down, and how far each row stays too low or too high.
    """
    if not observations:
        return {}
    rows, gaps, weights = _distinct((each, each.reported - each.baseline) for each in observations)
    columns, design = _design(rows, (each.scopes for each in rows))
    depth = {scope: level for each in rows for level, scope in enumerate(each.scopes)}
    penalties = [PENALTY * PENALTY_GROWTH ** depth[scope] for scope, _ in columns]
    limits = list(_plausibility(rows, set(columns)))
    sums, identity = _matrix([terms for terms, _ in limits], columns), sparse.identity(len(rows))
    solution = _solve(
        [*penalties, *penalties, *weights, *weights],
        A_eq=sparse.hstack([design, -design, identity, -identity]),
        b_eq=gaps,
        A_ub=sparse.hstack([sums, -sums, sparse.csr_array((len(limits), 2 * len(rows)))]),
        b_ub=[most for _, most in limits],
    )
    return _by_scope(columns, solution[: len(columns)] - solution[len(columns) : 2 * len(columns)])


def learn_spreads(held_out: Sequence[tuple[Observation, ByScope]]) -> dict[str, dict[str, float]]:
    """Find the narrowest spreads that cover nearly all (observation, constants learned without it) pairs.

    The unknowns are each spread, and how far each row is left outside its range.
    """
    if not held_out:
        return {}
    rows, needed, weights = _distinct((each, each._spread_needed(constants)) for each, constants in held_out)
    columns, design = _design(rows, (each.spread_scopes for each in rows))
    widest = {name: (high - low) / 2 for name, (low, high) in rows[0].plausible.items()}
    solution = _solve(
        [*abs(design).T @ weights, *(MISS_COST * each for each in weights)],
        A_ub=-sparse.hstack([abs(design), sparse.identity(len(rows))]),
        b_ub=[-each for each in needed],
        bounds=[(0, widest.get(name)) for _, name in columns] + [(0, None)] * len(rows),
    )
    return _by_scope(columns, solution[: len(columns)])


def _distinct(targets: Iterable[tuple[Observation, float]]) -> Iterator[Sequence[Any]]:
    """The rows, their targets and their weights, with those merged that say the same.

    A request that was recorded ten times is not ten times the evidence.
    """
    rows, repeats = {}, Counter[object]()
    for each, target in targets:
        key = each.scopes, frozenset(each.uses.items()), round(target, 3), each.reported
        repeats[key] += 1
        rows[key] = each, target, repeats[key] ** 0.5 / each.reported
    return zip(*rows.values(), strict=True)


def _design(rows: Sequence[Observation], scopes: Iterable[Sequence[str]]) -> tuple[list[_Column], Any]:
    """The columns, and a matrix of how often each row uses each constant in each of its scopes."""
    uses: list[_Terms] = []
    for row, own in zip(rows, scopes, strict=True):
        uses.append({(scope, name): times for scope in own for name, times in row.uses.items()})
    columns = sorted({column for each in uses for column in each})
    return columns, _matrix(uses, columns)


def _plausibility(rows: Sequence[Observation], columns: set[_Column]) -> Iterator[tuple[_Terms, float]]:
    """Sums with the most that each may be. They keep a model's constants within their plausible ranges."""
    for each in {each.scopes: each for each in rows}.values():
        for name, (low, high) in each.plausible.items():
            if places := columns.intersection((scope, name) for scope in each.scopes):
                yield dict.fromkeys(places, 1), high - each.given.get(name, 0)
                yield dict.fromkeys(places, -1), each.given.get(name, 0) - low


def _matrix(rows: Sequence[_Terms], columns: Sequence[_Column]) -> Any:
    position = {column: index for index, column in enumerate(columns)}
    values = [value for row in rows for value in row.values()]
    places = [position[column] for row in rows for column in row]
    starts = list(accumulate(map(len, rows), initial=0))
    return sparse.csr_array((values, places, starts), shape=(len(rows), len(columns)), dtype=float)


def _solve(costs: Any, **constraints: Any) -> Any:
    result = optimize.linprog(costs, method="highs", **constraints)
    if not result.success:
        raise RuntimeError(f"the regression failed: {result.message}")
    return result.x


def _by_scope(columns: Sequence[_Column], values: Any) -> dict[str, dict[str, float]]:
    by_scope: dict[str, dict[str, float]] = {}
    for (scope, name), value in zip(columns, values, strict=True):
        if rounded := round(float(value), 3):
            by_scope.setdefault(scope, {})[name] = rounded
    return by_scope


# --- A calibration: the framing and vocabulary that best explain a model's rows, and the figures ---

FEWEST_ROWS, ADVISED_ROWS = 5, 20
_FOLDS = 5
_MOST_SEARCHED = 60
"""The rows on which candidates are compared. The winner's figures are learned from all."""
_FINALISTS = 2

# The regression pays the same for each unit by which it moves a figure. A constant's unit is one token.
_UNITS = {name: part.stiffness for name, part in PARTS.items() if part.stiffness}
_PLAUSIBLE = {
    name: [end * _UNITS.get(name, 1) for end in PARTS[name].plausible] for name in (*REFERENCES, *_UNITS)
}
_WORST_ERROR = 0.3
"""The most that one odd row counts against a candidate."""
_FARTHEST_OFFSET = 20
"""The most tokens that one constant counts against it, since a host may add a prompt of any length."""
# Among many vocabularies, one matches noisy rows by chance. So a framing paired with a vocabulary other
# than its own has its loss multiplied by the factor, and the penalty added.
_CROSSING_FACTOR, _CROSSING_PENALTY = 1.15, 0.03
# A small sample lacks the worst cases, so the range from n rows is multiplied by 1 + _MISSING_ROWS / n.
_MISSING_ROWS = 5
_LEAST_RANGE = dict.fromkeys(RANGE_TERMS, 0) | {"share": 0.01, "request": 1}


class Row(NamedTuple):
    request: Request
    """As the model's format prepared it."""
    reported: int


class Candidate(NamedTuple):
    framing: str
    vocabulary: str


class CalibrationSearch:
    """Makes a calibration from one model's distinct rows, given in the order in which they were recorded."""

    def __init__(self, rows: Sequence[Row], format: str) -> None:
        if len(rows) < FEWEST_ROWS:
            advice = f"at least {FEWEST_ROWS} are needed, and {ADVISED_ROWS} varied ones are advised"
            raise InputError(f"too few different requests to calibrate from ({len(rows)}): {advice}")
        self._rows, self._format = rows, format
        # The six searches go over the same candidates and rows. They take 3.4 times as long without this.
        self._estimator, self._observe = cache(self._unadjusted_estimator), cache(self._observation)

    def calibrate(self) -> Calibration:
        """Learned from all rows. Its range and its error come from whole searches that left some rows out."""
        held_out = list(self._held_out())
        spreads = learn_spreads([(each, {}) for each in held_out]).get("range", {})
        stretch = 1 + _MISSING_ROWS / len(self._rows)
        widths = {name: max(spreads.get(name, 0) * stretch, least) for name, least in _LEAST_RANGE.items()}
        errors = [abs(round(each.baseline) / each.reported - 1) for each in held_out]
        figures = {"median": median(errors), "mean": fmean(errors), "worst": max(errors)}
        about = {"requests": len(errors), "left_out_error": {k: round(v, 4) for k, v in figures.items()}}
        rounded = {name: round(width, 3) for name, width in widths.items() if width}
        return replace(self._learn(range(len(self._rows))), range=rounded, about=about)

    def _learn(self, indices: Sequence[int]) -> Calibration:
        """The best calibration for these rows, without a range."""
        searched = [indices[at * len(indices) // _MOST_SEARCHED] for at in range(_MOST_SEARCHED)]
        best = self._nearest(list(dict.fromkeys(searched)))
        rows = [self._observe(best, index) for index in indices]
        offsets = learn_constants(rows).get(repr(best), {})
        estimates = (self._estimator(best).estimate(self._rows[index].request) for index in indices)
        used = {name for estimate in estimates for name in parts_used(estimate)}
        shown = tuple(name for name in PARTS if name in used)
        scales = {name: round(1 + offsets.get(name, 0) / _UNITS[name], 3) for name in shown if name in _UNITS}
        calibration = Calibration(api=self._format, scales=scales, shown=shown, **best._asdict())
        costs = calibration.unadjusted_costs(name for name in shown if name in REFERENCES)
        constants = {name: round(tokens + offsets.get(name, 0), 1) for name, tokens in costs.items()}
        return replace(calibration, constants=constants)

    def _nearest(self, indices: Sequence[int]) -> Candidate:
        """Tries each framing, then each vocabulary on the best few, then each framing on the winner."""
        losses: dict[Candidate, float] = {}

        def rank(pairs: Iterable[tuple[str, str]]) -> list[Candidate]:
            new = [Candidate(*pair) for pair in pairs if pair not in losses]
            observed = {each: [self._observe(each, index) for index in indices] for each in new}
            # No two candidates share a scope, so one linear programme solves them all independently.
            constants = learn_constants([row for rows in observed.values() for row in rows])
            losses.update({each: _loss(each, rows, constants) for each, rows in observed.items()})
            return sorted(losses, key=lambda each: round(losses[each], 4))

        ranked = rank((name, FRAMINGS[name].vocabulary) for name in FRAMINGS)
        ranked = rank(product([each.framing for each in ranked[:_FINALISTS]], VOCABULARIES))
        return rank(product(FRAMINGS, [ranked[0].vocabulary]))[0]

    def _unadjusted_estimator(self, candidate: Candidate) -> Estimator:
        return Calibration(api=self._format, shown=tuple(PARTS), **candidate._asdict()).estimator()

    def _observation(self, candidate: Candidate, index: int) -> Observation:
        request, reported = self._rows[index]
        estimate = self._estimator(candidate).estimate(request)
        used, scopes = parts_used(estimate), (repr(candidate),)
        uses = {name: used[name] / _UNITS.get(name, 1) for name in used if name in _PLAUSIBLE}
        return Observation(
            reported=reported, baseline=estimate.tokens, uses=uses, scopes=scopes, plausible=_PLAUSIBLE
        )

    def _held_out(self) -> Iterator[Observation]:
        """Neighbouring rows are left out together, as the calls of one conversation resemble each other."""
        everything = range(len(self._rows))
        for start, end in pairwise(fold * len(everything) // _FOLDS for fold in range(_FOLDS + 1)):
            estimator = self._learn([*everything[:start], *everything[end:]]).estimator()
            for request, reported in self._rows[start:end]:
                estimate = estimator.estimate(request)
                uses, spread = {**parts_used(estimate), "share": estimate.tokens}, estimate.uncertainty.spread
                yield Observation(
                    reported=reported,
                    baseline=estimate.tokens,
                    uses={name: uses[name] for name in RANGE_TERMS if name in uses},
                    spread_scopes=("range",),
                    # Parts that this fold never saw have margins already. The range need cover only the rest.
                    uncertainty=estimate.uncertainty.plus(Uncertainty(below=spread, above=spread)),
                )


def _loss(candidate: Candidate, rows: Sequence[Observation], constants: ByScope) -> float:
    """The error that a candidate leaves on the rows, and the price of moving its figures that far."""
    loss = sum(min(abs(row.tokens(constants) / row.reported - 1), _WORST_ERROR) for row in rows)
    for name, offset in constants.get(repr(candidate), {}).items():
        loss += PENALTY * (abs(offset) if name in _UNITS else min(abs(offset), _FARTHEST_OFFSET))
    is_crossed = candidate.vocabulary != FRAMINGS[candidate.framing].vocabulary
    return loss * _CROSSING_FACTOR + _CROSSING_PENALTY if is_crossed else loss
