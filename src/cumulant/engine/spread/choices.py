"""The most likely coefficients of a conditional model whose cases are in shards.

If some of the cases have a maximum, all do. If they are separated along a direction, so are all,
unless one has a row that outscores its chosen ones. Such cases join the sample, and it is
tried again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cumulant.engine.cases import ManyCases
from cumulant.engine.estimability import Exclusions, Unidentified, require_identified, separated
from cumulant.engine.likelihood import (
    OVERFLOW,
    Choices,
    Limit,
    maximum_or_limit,
    penalised,
    settled,
    warm_start,
)
from cumulant.engine.outliers import OUTLIER, require_no_outlier, some_rows, usual_sizes
from cumulant.engine.spread.sums import Spread, Sum, picked, pilot_share
from cumulant.engine.starts import is_finite
from cumulant.engine.targets import Targets
from cumulant.errors import InputError, NotConverged
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import serial_blas
from cumulant.numerics.segments import rows_of
from cumulant.shards.base import Shards, added
lazy from cumulant.engine import subsets

MOST_ROUNDS = 100
_MOST_ADDED = 256


@dataclass(frozen=True, eq=False)
class SpreadChoices:
    """`count` cases, whose shares add up to 1 over all `shards`. `pilot` is a sample of them."""

    shards: Shards[Choices]
    pilot: Choices
    count: int
    observed: Floats

    @classmethod
    def of(cls, shards: Shards[Choices], count: int, columns: int, width: float) -> SpreadChoices:
        """`width` is about the number of entries that a case has."""
        found = shards.gather(partial(_sampled, pilot_share(count, columns, width)))
        pilot = _joined([some for some, _ in found])
        return cls(shards, pilot, count, sum(observed for _, observed in found))  # type: ignore[arg-type]

    @property
    def names(self) -> Sequence[str]:
        return self.pilot.names

    @property
    def total(self) -> float:
        return self.pilot.total

    @cached_property
    def cases(self) -> Spread:
        own, growth = self.pilot.cases, self.count / len(self.pilot.cases.shares)
        return Spread(self.shards.map(_cases), own.entries * growth, own.hessian_work * growth)

    def reach(self) -> Floats:
        """How far each feature goes below and above 0, with shape (2, features)."""
        return self.cases.over(_reach, np.maximum)

    def targets(self, l1: Floats | float, l2: Floats | float) -> Targets:
        return penalised(self.observed, l1 / self.total, l2 / self.total)

    def _offsets(self, point: Sum) -> tuple[float, float]:
        if self.pilot.cases.log_base is None:
            return 0.0, 0.0
        observed, expected = self.shards.fold(partial(_offsets, point.theta), added)
        return observed, expected

    def log_likelihood(self, point: Sum) -> float:
        mean = point.theta @ self.observed + self._offsets(point)[0] - point.value
        return min(self.total * float(mean), 0.0)

    def entropy(self, point: Sum) -> float:
        return max(float(point.value - point.theta @ point.mean - self._offsets(point)[1]), 0.0)


def most_likely(
    choices: SpreadChoices,
    l1: Floats | float = 0.0,
    l2: Floats | float = 0.0,
    rounding: Floats | float = 0.0,
) -> Sum:
    """As `likelihood.most_likely`."""
    zeros, pilot = np.zeros(len(choices.names)), choices.pilot
    free, targets = zeros + l1 + l2 == 0, choices.targets(l1, l2)
    pool = pilot

    def diagnose(step: Floats) -> None:
        nonlocal pool
        pool = _require_overlap(choices, pool, step, l1, l2, free)

    with serial_blas, np.errstate(all="ignore"):
        try:
            require_identified(choices.cases, pilot.cases, free, zeros + rounding, choices.names)
            start = choices.cases.start
            point = warm_start(start, targets, pilot, l1, l2) or start(zeros)
            if not is_finite(point):
                raise InputError(OVERFLOW)
            point = settled(choices.cases, targets, point, diagnose if free.any() else None)
        except Unidentified, NotConverged:
            require_no_outlier(pilot.cases.features, choices.names, choices.reach())
            raise
        # Beside an outlier, a slope that is far from 0 can pass for rounding.
        slopes = abs(targets.gradient(point.theta, point.mean, point.theta))
        usual = usual_sizes(some_rows(pilot.cases.features))
        if ((usual > 0) & (slopes > 1e-6 * usual)).any():
            require_no_outlier(pilot.cases.features, choices.names, choices.reach())
    return point


def most_likely_subsets(choices: SpreadChoices, l1: Floats, l2: Floats, rounding: Floats) -> Any:
    """As `subsets.most_likely_subsets`."""

    def rivals() -> Floats:
        mean, count = choices.shards.fold(_picks, added)
        shards = choices.shards.map(partial(subsets.one_against_the_rest, count=mean)).kept()
        width = choices.cases.entries / choices.count
        return most_likely(SpreadChoices.of(shards, count, len(l1), width), l1, l2, rounding).theta

    return subsets.from_rivals(choices, l1, l2, rivals)


def _picks(choices: Choices) -> tuple[float, int]:
    return float(choices.outcome.sum()), int(np.count_nonzero(choices.outcome))


def _require_overlap(
    choices: SpreadChoices, pool: Choices, step: Floats, l1: Any, l2: Any, free: Mask
) -> Choices:
    """Raise if the cases are separated. Otherwise, the cases that were found to show it."""
    found = choices.shards.gather(partial(_most_moved, step))
    for _ in range(MOST_ROUNDS):
        pool = _joined([pool, *found])
        try:
            limit = maximum_or_limit(pool, pool.targets(l1, l2), None)
        except NotConverged, InputError:
            return pool
        if not isinstance(limit, Limit):
            return pool
        extremes = (features := pool.cases.features).all_extremes()
        sizes = np.minimum(abs(extremes).max(axis=0), OUTLIER * usual_sizes(features.matrix()))
        edges = [(own, 1e-9 * float(abs(own) @ sizes)) for own in limit.directions]
        if not (found := choices.shards.gather(partial(_objecting, edges))):
            left = choices.shards.fold(partial(_exclusions, edges), Exclusions.merged)
            raise separated(left, extremes, limit.directions, free, choices.names)
    return pool


def _cases(choices: Choices) -> ManyCases:
    return choices.cases


def _reach(cases: ManyCases) -> Floats:
    return abs(cases.features.all_extremes())


def _some(choices: Choices, cases: Integers) -> Choices:
    own, rows = choices.cases, rows_of(choices.cases.edges, cases)
    features = own.features.take(rows)
    edges = np.append(0, np.cumsum(np.diff(own.edges)[cases]))
    log_base = None if own.log_base is None else own.log_base[rows]
    kind = type(own) if own.alike else ManyCases
    some = kind(features.joined([features]), edges, own.shares[cases], log_base)
    return replace(choices, cases=some, outcome=choices.outcome[rows])


def _sampled(share: float, choices: Choices) -> tuple[Choices, Floats]:
    return _some(choices, picked(len(choices.cases.shares), share)), choices.observed


def _joined(parts: Sequence[Choices]) -> Choices:
    """The cases of all `parts`, each with the same share."""
    cases = [part.cases for part in parts]
    sizes = np.concat([np.diff(own.edges) for own in cases])
    shares = np.concat([own.shares for own in cases])
    outcome = np.concat([part.outcome for part in parts]) / np.repeat(shares * len(sizes), sizes)
    bases: list[Any] = [own.log_base for own in cases]
    whole = type(cases[0])(
        cases[0].features.joined([own.features for own in cases]),
        np.append(0, np.cumsum(sizes)),
        np.full(len(sizes), 1 / len(sizes)),
        None if bases[0] is None else np.concat(bases),
    )
    return Choices(whole, outcome, parts[0].total, parts[0].names, all(p.anchored for p in parts))


def _offsets(theta: Floats, choices: Choices) -> tuple[float, float]:
    log_base: Any = choices.cases.log_base
    return choices.outcome @ log_base, choices.cases.at(theta).mass @ log_base


def _worst(choices: Choices, faults: Floats) -> Choices | None:
    """The cases with the largest `faults` above 0 in their rows: first those that all differ."""
    worst = np.maximum.reduceat(faults, choices.cases.edges[:-1])
    order = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst > 0)]
    distinct = np.sort(np.unique(-worst[order], return_index=True)[1])
    chosen = np.union1d(order[distinct[:_MOST_ADDED]], order[:_MOST_ADDED])
    return _some(choices, chosen) if len(chosen) else None


def _most_moved(step: Floats, choices: Choices) -> Choices | None:
    return _worst(choices, choices.cases.summit(step)[1] - 0.01)


def _possible(edges: Sequence[tuple[Floats, float]], cases: ManyCases) -> tuple[Mask, Floats]:
    """The rows that score most along each direction in turn, and how far the others fall short."""
    possible, faults = np.ones(cases.features.rows, dtype=np.bool_), np.zeros(cases.features.rows)
    for direction, noise in edges:
        scores = np.where(possible, cases.features.all_scores(direction), -np.inf)
        tops = np.repeat(np.maximum.reduceat(scores, cases.edges[:-1]), np.diff(cases.edges))
        below = possible & (tops - scores > noise)
        faults[below], possible = (tops - scores)[below], possible & ~below
    return possible, faults


def _objecting(edges: Sequence[tuple[Floats, float]], choices: Choices) -> Choices | None:
    return _worst(choices, _possible(edges, choices.cases)[1] * (choices.outcome > 0))


def _exclusions(edges: Sequence[tuple[Floats, float]], choices: Choices) -> Exclusions:
    return Exclusions.of(choices.cases, _possible(edges, choices.cases)[0])
