"""Treatment groups weighted to the means of one population, and the effects that follow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cumulant.constraints import E, joined
from cumulant.engine.problem import solve
from cumulant.engine.regression import Regression
from cumulant.engine.solution import Solution
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.features.base import Features
from cumulant.features.coded import Coded
from cumulant.features.dense import Dense
from cumulant.inputs.codes import Factor
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import each
from cumulant.weights import rows as labels
from cumulant.weights.covariates import Term
from cumulant.weights.design import Design, Sampling
from cumulant.weights.estimates import Estimate
from cumulant.weights.measures import vector
from cumulant.weights.rows import Rows, subject
from cumulant.weights.treatment import Groups
lazy from cumulant.weights import large


class Covariates:
    """The `terms` as features."""

    def __init__(self, terms: Sequence[Term]) -> None:
        factors = [(t, t.column) for t in terms if isinstance(t.column, Factor)]
        numeric = [(t, t.column) for t in terms if not isinstance(t.column, Factor)]
        self.columns = [column for _, column in numeric]
        self.factors = [(len(factor.labels), term.tolerance) for term, factor in factors]
        self.names = [f"{t.name}={labels.joined(level)}" for t, f in factors for level in f.labels]
        self.levels = len(self.names)
        self.names += [term.name for term, _ in numeric]
        slack = [term.tolerance for term, factor in factors for _ in factor.labels]
        self.tolerances = np.array(
            slack + [term.tolerance for term, _ in numeric], dtype=np.float64
        )
        self.coded = None
        if factors:
            self.coded = Coded.of(
                [f.codes for _, f in factors], [len(f.labels) for _, f in factors]
            )

    def moments(self, mass: Floats) -> tuple[Floats, Floats]:
        """The means and standard deviations under a `mass` that adds up to 1."""
        means, variances = np.empty((2, len(self.names)))
        if self.coded is not None:
            shares = means[: self.levels] = self.coded.all_totals(mass)
            variances[: self.levels] = np.where(shares < 1 - 1e-12, shares * (1 - shares), 0)
        index = np.flatnonzero(mass)
        own = mass[index]

        def work(span: slice) -> None:
            for at in range(span.start, span.stop):
                values = self.columns[at].take(index)
                # Differences from one value keep a constant or offset column exact.
                values -= (first := values[0])
                mean = own @ values
                values -= mean
                means[self.levels + at] = first + mean
                variances[self.levels + at] = own @ np.square(values, out=values)

        each(work, len(self.columns), max(100_000 // len(index), 1))
        return means, np.sqrt(variances)

    def features(self, index: Integers) -> Features:
        matrix = np.empty((len(self.columns), len(index)))

        def work(span: slice) -> None:
            for at in range(span.start, span.stop):
                self.columns[at].take(index, out=matrix[at], mode="clip")

        each(work, len(matrix), max(100_000 // len(index), 1))
        parts: list[Features] = [] if self.coded is None else [self.coded.take(index)]
        return joined([*parts, Dense(matrix.T)] if len(matrix) else parts, len(index))

    def scores(self, slopes: Floats, means: Floats) -> Floats | float:
        """`slopes·(f − means)` in each row."""
        scores: Floats | float = -float(slopes[: self.levels] @ means[: self.levels])
        if self.coded is not None:
            scores += self.coded.all_scores(slopes[: self.levels])
        for at, column in enumerate(self.columns, self.levels):
            scores += slopes[at] * (column - means[at])
        return scores


class Population:
    """The `means` of some covariates, and their `deviations`, among those to be resembled."""

    def __init__(
        self, like: Covariates, means: Floats, deviations: Floats, overall: Callable[[], Floats]
    ) -> None:
        self.names, self.levels, self.tolerances = like.names, like.levels, like.tolerances
        self.means, self.deviations = means, deviations
        if not deviations.all():  # a term that is constant here may vary in the other rows
            self.deviations = np.where(deviations > 0, deviations, overall())
        self.implied: Mask = np.zeros(len(self.names), dtype=np.bool_)
        start = 0
        for count, tolerance in like.factors:
            own = means[start : start + count]
            own /= own.sum()
            self.implied[start + own.argmax()] = tolerance == 0
            start += count

    @cached_property
    def terms(self) -> Terms:
        slack, count = self.tolerances * self.deviations, len(self.names)
        forms = ["P[{}]"] * self.levels + ["E[{}]"] * (count - self.levels)
        targets = Targets(self.means - slack, self.means + slack, np.zeros(count))
        return Terms(self.names, forms, np.ones(count), targets)


@dataclass(frozen=True, eq=False)
class Arm:
    """One group's rows at `index`, and their shares of its weight. A focal one has no solution."""

    index: Integers
    mass: Floats
    solution: Solution | None = None
    before: Floats | None = None


def weighted(
    features: Features, population: Population, index: Integers, prior: Floats | None, setting: str
) -> Arm:
    """The arm nearest its `prior` that has the population's means."""
    implied = population.implied if population.implied.any() else None
    solution = solve(features, population.terms, prior, implied, setting)
    before = features.all_totals(np.full(len(index), 1 / len(index)) if prior is None else prior)
    light = replace(solution, probabilities=np.empty(0), log_probabilities=None)
    return Arm(index, solution.probabilities, light, before)


def read_outcome(outcome: object, rows: Rows) -> tuple[str, Floats]:
    """Its name and its finite values."""
    measure = outcome if isinstance(outcome, E) else E(outcome)
    values, called = rows.pick(vector(measure, rows)), subject(measure.feature, "the outcome")
    rows.refuse(np.isnan(values), called, "filled in")
    rows.refuse(np.isinf(values), called, "finite", "infinite")
    return measure.label("y"), values


class Trend(NamedTuple):
    """An outcome's `slopes` on the `columns` that bind an arm's `solution`."""

    solution: Solution
    columns: Integers
    slopes: Floats

    @property
    def excess(self) -> float:
        """What the solver's last residuals add to the arm's mean."""
        solution = self.solution
        misses = solution.means - solution.terms.targets.pressed(solution.theta, solution.means)
        exact = np.where(solution.terms.targets.equal, solution.misses, misses)
        return float(self.slopes @ exact[self.columns])


def influence(
    covariates: Covariates,
    population: Population,
    target: Floats,
    trend: Trend | None,
    arm: Arm,
    residuals: Floats,
) -> Floats:
    """What each row adds to the error of an arm's mean.

    A row of the arm adds its residual, and one with a share of the `target` population moves the
    means that the arm must have.
    """
    found = np.zeros(len(target))
    if trend is not None:
        slopes = np.zeros(len(population.names))
        slopes[trend.columns] = trend.slopes
        found = target * covariates.scores(slopes, population.means)
    found[arm.index] += arm.mass * residuals
    return found


def effects(
    name: str,
    groups: Groups,
    counts: Sequence[int],
    means: Sequence[float],
    variances: Iterable[float],
    degrees: int,
) -> list[Estimate]:
    """Each contrast, from the rows and the means of the groups."""
    return [
        Estimate.of(
            (name, None, f"{groups.labels[a]} - {groups.labels[b]}"),
            means[a] - means[b],
            variance,
            degrees,
            counts[a] + counts[b],
        )
        for (a, b), variance in zip(groups.contrasts, variances, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Study:
    rows: Rows
    covariates: Covariates
    target: Floats
    population: Population
    arms: Sequence[Arm]
    groups: Groups
    clusters: Any
    file: object = None

    def effects(self, outcome: object) -> list[Estimate]:
        """Each contrast's difference in means, with the error that its influence function gives."""
        rows, groups = self.rows, self.groups
        if self.file is not None:
            rows = large.read_again(rows, self.file, [outcome, self.clusters])
        name, values = read_outcome(outcome, rows)
        design = Design.of(rows, Sampling(clusters=self.clusters))
        means, own = zip(*(self._mean(at, values) for at in range(len(self.arms))), strict=True)
        variances = (design.variance(own[a] - own[b]) for a, b in groups.contrasts)
        counts = [len(arm.index) for arm in self.arms]
        return effects(name, groups, counts, means, variances, design.degrees)

    def _mean(self, at: int, values: Floats) -> tuple[float, Floats]:
        """An arm's mean, and each row's influence on it."""
        arm, trend = self.arms[at], None
        mean = float((arm.mass * (own := values[arm.index])).sum())
        residuals = own - mean
        if arm.solution and (fitted := self._regressions[at]):
            slopes, residuals = fitted[1].fit(residuals)
            trend = Trend(arm.solution, fitted[0], slopes)
            mean -= trend.excess
        return mean, influence(self.covariates, self.population, self.target, trend, arm, residuals)

    @cached_property
    def _regressions(self) -> list[tuple[Integers, Regression] | None]:
        def regression(arm: Arm, solution: Solution) -> tuple[Integers, Regression]:
            columns = solution.binding(self.population.implied)
            features = self.covariates.features(arm.index)
            if len(columns) < features.columns:
                features = features.select(columns)
            means = solution.means[columns]
            return columns, Regression(features, arm.mass, means, np.zeros(len(columns)))

        return [regression(arm, arm.solution) if arm.solution else None for arm in self.arms]
