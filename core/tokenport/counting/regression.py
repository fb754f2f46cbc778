"""Learns from recorded counts: constants and their spreads, and from those a whole calibration.

Two linear programmes do the learning. `CalibrationSearch` uses them for a user's own model, and
`scripts/learn_constants.py` for the built-in families. No count imports this module, as it needs SciPy.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise, product
from statistics import fmean, median
from typing import Any, NamedTuple, TypeAlias

from tokenport.counting.calibration import FRAMINGS, PARTS, RANGE_TERMS, SCALES, Calibration, parts_used
from tokenport.counting.estimator import Estimate, Estimator
from tokenport.counting.families.generations import ByScope, summed
from tokenport.counting.tally import Uncertainty
from tokenport.counting.text.vocabularies import VOCABULARIES
from tokenport.errors import InputError, require
from tokenport.messages import Request

optimize = require("scipy.optimize", install="scipy", extra="calibrate")
sparse = require("scipy.sparse", install="scipy", extra="calibrate")

# --- Constants and spreads ---

# The price of moving a constant by one token, in relative error of one row. It is small enough that
# evidence wins, and grows for narrower scopes so that the widest scope that explains the rows is used.
_PENALTY, _PENALTY_GROWTH = 3e-4, 1.5
# Spreads are a quantile regression: a miss costs this many times what the same width does.
_MISS_COST = 30

Unknown: TypeAlias = tuple[str, str]
"""A figure to learn: its scope, and the name of its constant."""
Terms: TypeAlias = Mapping[Unknown, float]
"""A sum of unknowns, as how many times each is taken."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A recorded request, reduced to what the regression needs."""

    reported: int
    """The provider's count."""
    baseline: float
    """Our count before anything is learned."""
    uses: Mapping[str, float]
    """How often each constant was used."""
    scopes: tuple[str, ...]
    """From the widest to the narrowest. The request gets the sum of what is learned for each."""

    def tokens(self, constants: ByScope) -> float:
        offsets = summed(constants, self.scopes)
        return self.baseline + sum(offsets.get(name, 0) * times for name, times in self.uses.items())

    def terms(self, scopes: Iterable[str]) -> Terms:
        return {(scope, name): times for scope in scopes for name, times in self.uses.items()}


_Wanted: TypeAlias = tuple[Observation, Sequence[str], float]
"""A row, some scopes, and the tokens that its figures in those scopes should add up to."""


def learn_constants(rows: Sequence[Observation], limits: Sequence[tuple[Terms, float]] = ()) -> ByScope:
    """Minimize the mean absolute relative error, which one odd row cannot drag far.

    Each of the `limits` is a sum with the most that it may be. The programme's variables are how far each
    unknown goes up and down, and how far each row stays too low or too high.
    """
    if not rows:
        return {}
    terms, gaps, weights = _distinct((row, row.scopes, row.reported - row.baseline) for row in rows)
    unknowns = sorted(set().union(*terms))
    depth = {scope: level for row in rows for level, scope in enumerate(row.scopes)}
    penalties = [_PENALTY * _PENALTY_GROWTH ** depth[scope] for scope, _ in unknowns]
    design, identity = _matrix(terms, unknowns), sparse.identity(len(terms))
    limited = _matrix([each for each, _ in limits], unknowns)
    solution = _solve(
        [*penalties, *penalties, *weights, *weights],
        A_eq=sparse.hstack([design, -design, identity, -identity]),
        b_eq=gaps,
        A_ub=sparse.hstack([limited, -limited, sparse.csr_array((len(limits), 2 * len(terms)))]),
        b_ub=[most for _, most in limits],
    )
    return _by_scope(unknowns, solution[: len(unknowns)] - solution[len(unknowns) : 2 * len(unknowns)])


def learn_spreads(needs: Iterable[_Wanted], widest: Mapping[str, float]) -> ByScope:
    """Find the narrowest spreads that give nearly every row the spread that it needs.

    `widest` limits the spreads of some constants. The programme's variables are each spread, and how far each
    row is left outside its range.
    """
    terms, needed, weights = _distinct(needs)
    unknowns = sorted(set().union(*terms))
    design = abs(_matrix(terms, unknowns))
    solution = _solve(
        [*design.T @ weights, *(_MISS_COST * each for each in weights)],
        A_ub=-sparse.hstack([design, sparse.identity(len(terms))]),
        b_ub=[-each for each in needed],
        bounds=[(0, widest.get(name)) for _, name in unknowns] + [(0, None)] * len(terms),
    )
    return _by_scope(unknowns, solution[: len(unknowns)])


def spread_needed(error: float, uncertainty: Uncertainty) -> float:
    """The spread that a range needs, beside this uncertainty, to hold a count that is `error` too high."""
    unexplained = max(0, error - uncertainty.below, -error - uncertainty.above)
    return math.sqrt(max(0, unexplained**2 - uncertainty.text_error**2))


def _distinct(wanted: Iterable[_Wanted]) -> Iterator[Sequence[Any]]:
    """The rows' terms, their tokens and their weights, with those merged that say the same.

    A request that was recorded ten times is not ten times the evidence.
    """
    rows, repeats = {}, Counter[object]()
    for row, scopes, tokens in wanted:
        key = row.scopes, frozenset(row.uses.items()), round(tokens, 3), row.reported
        repeats[key] += 1
        rows[key] = row.terms(scopes), tokens, repeats[key] ** 0.5 / row.reported
    return zip(*rows.values(), strict=True)


def _matrix(rows: Sequence[Terms], unknowns: Sequence[Unknown]) -> Any:
    column_of = {unknown: index for index, unknown in enumerate(unknowns)}
    values = [value for row in rows for value in row.values()]
    columns = [column_of[unknown] for row in rows for unknown in row]
    starts = list(accumulate(map(len, rows), initial=0))
    return sparse.csr_array((values, columns, starts), shape=(len(rows), len(unknowns)), dtype=float)


def _solve(costs: Any, **constraints: Any) -> Any:
    result = optimize.linprog(costs, method="highs", **constraints)
    if not result.success:
        raise RuntimeError(f"the regression failed: {result.message}")
    return result.x


def _by_scope(unknowns: Sequence[Unknown], values: Any) -> ByScope:
    by_scope: dict[str, dict[str, float]] = {}
    for (scope, name), value in zip(unknowns, values, strict=True):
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
_UNITS = {name: part.stiffness or 1 for name, part in PARTS.items() if any(part.plausible)}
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
        errors = [abs(round(estimate.tokens) / reported - 1) for estimate, reported in held_out]
        figures = {"median": median(errors), "mean": fmean(errors), "worst": max(errors)}
        about = {"requests": len(errors), "left_out_error": {k: round(v, 4) for k, v in figures.items()}}
        return replace(self._learn(range(len(self._rows))), range=_range_covering(held_out), about=about)

    def _held_out(self) -> Iterator[tuple[Estimate, int]]:
        """Each row's estimate by a calibration that never saw it, with its reported size.

        Neighbouring rows are left out together, as the calls of one conversation resemble each other.
        """
        everything = range(len(self._rows))
        for start, end in pairwise(fold * len(everything) // _FOLDS for fold in range(_FOLDS + 1)):
            estimator = self._learn([*everything[:start], *everything[end:]]).estimator()
            yield from ((estimator.estimate(request), size) for request, size in self._rows[start:end])

    def _learn(self, indices: Sequence[int]) -> Calibration:
        """The best calibration for these rows, without a range."""
        # Candidates are compared on evenly spaced rows.
        searched = [indices[at * len(indices) // _MOST_SEARCHED] for at in range(_MOST_SEARCHED)]
        best = self._nearest(list(dict.fromkeys(searched)))
        moved = _learn_plausibly([self._observe(best, index) for index in indices]).get(repr(best), {})
        estimates = (self._estimator(best).estimate(self._rows[index].request) for index in indices)
        used = {name for estimate in estimates for name in parts_used(estimate)}
        shown = tuple(name for name in PARTS if name in used)
        offsets = {name: moved.get(name, 0) / _UNITS[name] for name in shown if name in _UNITS}
        scales = {name: round(1 + offsets[name], 3) for name in offsets if name in SCALES}
        calibration = Calibration(api=self._format, scales=scales, shown=shown, **best._asdict())
        costs = calibration.unadjusted_costs(name for name in offsets if name not in SCALES)
        constants = {name: round(tokens + offsets[name], 1) for name, tokens in costs.items()}
        return replace(calibration, constants=constants)

    def _nearest(self, indices: Sequence[int]) -> Candidate:
        """Tries each framing, then each vocabulary on the best few, then each framing on the winner."""
        losses: dict[Candidate, float] = {}

        def rank(pairs: Iterable[tuple[str, str]]) -> list[Candidate]:
            new = [Candidate(*pair) for pair in pairs if pair not in losses]
            observed = {each: [self._observe(each, index) for index in indices] for each in new}
            # No two candidates share a scope, so one linear programme solves them all independently.
            constants = _learn_plausibly([row for rows in observed.values() for row in rows])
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
        uses = {name: times / _UNITS[name] for name, times in parts_used(estimate).items() if name in _UNITS}
        return Observation(reported=reported, baseline=estimate.tokens, uses=uses, scopes=(repr(candidate),))


def _learn_plausibly(rows: Sequence[Observation]) -> ByScope:
    """How many units to move each candidate's figures by, within what is plausible for each part."""
    limits: list[tuple[Terms, float]] = []
    for scope, name in sorted({unknown for row in rows for unknown in row.terms(row.scopes)}):
        least, most = (end * _UNITS[name] for end in PARTS[name].plausible)
        limits += [({(scope, name): 1}, most), ({(scope, name): -1}, -least)]
    return learn_constants(rows, limits)


def _loss(candidate: Candidate, rows: Sequence[Observation], constants: ByScope) -> float:
    """The error that a candidate leaves on the rows, and the price of moving its figures that far."""
    loss = sum(min(abs(row.tokens(constants) / row.reported - 1), _WORST_ERROR) for row in rows)
    for name, offset in constants.get(repr(candidate), {}).items():
        loss += _PENALTY * (abs(offset) if name in SCALES else min(abs(offset), _FARTHEST_OFFSET))
    is_crossed = candidate.vocabulary != FRAMINGS[candidate.framing].vocabulary
    return loss * _CROSSING_FACTOR + _CROSSING_PENALTY if is_crossed else loss


def _range_covering(held_out: Sequence[tuple[Estimate, int]]) -> dict[str, float]:
    """A calibration's `range`, from estimates of rows that were left out and their reported sizes."""
    needs = []
    for estimate, reported in held_out:
        used, spread = {**parts_used(estimate), "share": estimate.tokens}, estimate.uncertainty.spread
        uses = {name: used[name] for name in RANGE_TERMS if name in used}
        row = Observation(reported=reported, baseline=estimate.tokens, uses=uses, scopes=("range",))
        # Parts that a fold never saw have margins already. The range need cover only the rest.
        covered = estimate.uncertainty.plus(Uncertainty(below=spread, above=spread))
        needs.append((row, row.scopes, spread_needed(estimate.tokens - reported, covered)))
    spreads, stretch = learn_spreads(needs, {}).get("range", {}), 1 + _MISSING_ROWS / len(held_out)
    widths = {name: max(spreads.get(name, 0) * stretch, least) for name, least in _LEAST_RANGE.items()}
    return {name: round(width, 3) for name, width in widths.items() if width}
