"""`pool`: the probabilities of scenarios that are nearest the prior and hold some views."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, assemble, joined
from cumulant.engine.problem import solve
from cumulant.engine.solution import ConstrainedFit, Solution, entropy_of
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns, columns_of
from cumulant.views import Correlation, SquaredDeviation, View, Volatility
from cumulant.weights.measures import expectations, listed, rows_without_table, vector
from cumulant.weights.rows import Rows
from cumulant.weights.summary import wanted


@saved("pool_view", "name", "wanted", "prior", "posterior")
@dataclass(frozen=True)
class Figure:
    """What a view asks for, and how its statistic has moved."""

    name: str
    """The statistic, such as `E[gain]`."""
    wanted: str
    """Its target as text, such as `>= 3`."""
    prior: float
    """Its value under the prior."""
    posterior: float
    """Its value under the result."""


@saved(
    "pool",
    solution="_solution",
    probabilities="probabilities",
    prior="prior",
    confidence="confidence",
    views="views",
)
@dataclass(frozen=True, eq=False, repr=False)
class PoolFit(ConstrainedFit):
    """Probabilities of scenarios that hold some views. The multipliers are for full confidence."""

    probabilities: Floats
    """One for each scenario, in order."""
    prior: Floats
    """The same before the views, scaled to add up to 1."""
    confidence: float
    """The share of `probabilities` that comes from the views. The rest is the prior."""
    views: tuple[Figure, ...]
    """Each view, with volatilities and correlations last."""

    @cached_property
    def entropy(self) -> float:
        """−Σ p ln p of `probabilities`, in nats."""
        return entropy_of(self.probabilities)

    @property
    def effective_scenarios(self) -> float:
        """The exponential of the entropy."""
        return math.exp(self.entropy)

    @cached_property
    def relative_entropy(self) -> float:
        """The Kullback–Leibler divergence of `probabilities` from the prior."""
        used = self.probabilities > 0
        own = self.probabilities[used]
        return float((own * np.log(own / self.prior[used])).sum())

    def _sections(self) -> list[str]:
        def row(at: int) -> list[str]:
            view = self.views[at]
            return [view.name, view.wanted, text.number(view.prior), text.number(view.posterior)]

        return [
            f"Entropy pooling of {len(self.prior):,} scenarios at confidence {self.confidence:g}: "
            f"{text.number(self.effective_scenarios)} are effective",
            text.table(["view", "target", "prior", "posterior"], len(self.views), row),
        ]

    def _columns(self) -> Columns:
        return columns_of(Figure, self.views)

    def _details(self) -> dict[str, Any]:
        return {
            "scenarios": len(self.prior),
            "confidence": self.confidence,
            "effective_scenarios": self.effective_scenarios,
            "views": [*map(asdict, self.views)],
        } | super()._details()


def pool(scenarios: object, views: Any, prior: object = None, *, confidence: float = 1) -> PoolFit:
    """Entropy pooling (Meucci, 2008): the probabilities nearest `prior` that hold the `views`.

    Args:
        scenarios: A table with a row for each scenario, or None or a matrix if each feature
            is an array.
        views: Constraints on `E` or `P`, and `Volatility`, `Correlation`, `Quantile` or `Ranking`.
        prior: A column's name or a weight for each scenario. The default is equal ones.
        confidence: From 0 to 1. The result mixes that much of the solution with the prior.

    >>> pool({"gain": [-1, 1]}, [E("gain") == 0.5], confidence=0.8).probabilities.round(6)
    array([0.3, 0.7])
    """
    share = numbers.as_floats(confidence, "confidence")
    if share.ndim or not 0 <= share <= 1:
        raise InputError(f"confidence must be one number from 0 to 1, but is {confidence}")
    views = listed(views)
    if scenarios is None or isinstance(scenarios, np.ndarray):
        rows = rows_without_table(views, prior if scenarios is None else scenarios)
    else:
        rows = Rows.of(scenarios)
    given = rows.weights(prior, "the prior")
    base = given / given.sum() if isinstance(given, np.ndarray) else None
    later = [
        v for v in views if isinstance(getattr(v, "statistic", None), Volatility | Correlation)
    ]
    direct = [view for view in views if not any(view is other for other in later)]

    stages = _Stages(rows, base, direct)
    features, terms = joined(stages.parts, len(rows)), stages.terms
    for kind in (Volatility, Correlation):
        stages.add([view for view in later if isinstance(view.statistic, kind)])
    solution = stages.solved()

    start, found = stages.prior, solution.probabilities
    if share < 1:
        found = share * found + (1 - share) * start
    found.flags.writeable = False
    before, limits = features.all_totals(start), terms.targets
    after = share * solution.means[: len(before)] + (1 - share) * before
    asked = map(wanted, limits.lower, limits.upper, np.sqrt(limits.softness), strict=True)
    names = map(terms.subject, range(len(before)))
    figures = [*map(Figure, names, asked, before.tolist(), after.tolist(), strict=True)]
    for view in later:
        columns = [stages.column(measure) for measure in view.statistic.measures]
        ends = (_statistic(columns, mass) for mass in (start, found))
        figures.append(Figure(repr(view.statistic), wanted(view.lower, view.upper), *ends))
    light = replace(solution, probabilities=np.empty(0), log_probabilities=None)
    return PoolFit(light, found, start, float(share), tuple(figures))


class _Correlation(E):
    form = "Correlation[{}]"


class _Stages:
    """Views on second moments are linear only once the lower moments are fixed.

    Those that no view fixes are held where the views of lower order leave them.
    """

    def __init__(self, rows: Rows, base: Floats | None, direct: Sequence[Any]) -> None:
        self.rows, self.base = rows, base
        self.prior = np.full(len(rows), 1 / len(rows)) if base is None else base
        self.parts, self.terms = self._assembled(expectations(direct, rows))
        self.columns: dict[Hashable, Floats] = {}
        self.variances: dict[Hashable, float] = {}
        self.means = {
            _key(view.measure): float(np.asarray(view.lower).item())
            for view in direct
            if isinstance(view, Constraint) and view.lower is view.upper
            if np.size(view.lower) == 1 and not np.any(view.sd)
        }

    def _assembled(self, constraints: list[Constraint]) -> tuple[list[Features], Terms]:
        return assemble(constraints, len(self.rows), lambda measure, _: measure.feature)

    def column(self, measure: E) -> Floats:
        if (key := _key(measure)) not in self.columns:
            self.columns[key] = vector(measure, self.rows)
            numbers.require_finite(self.columns[key], f"the feature of {measure}")
        return self.columns[key]

    def solved(self) -> Solution:
        setting = "" if self.prior.all() else "Scenarios with a prior of 0 cannot be used."
        if any(name.endswith(" (held)") for name in self.terms.names):
            setting += " What is held is where the other views leave it: give it a view to move it."
        return solve(
            joined(self.parts, len(self.rows)), self.terms, self.base, None, setting.strip()
        )

    def add(self, views: Sequence[View]) -> None:
        """Add views of one kind, and hold the moments that they rest on."""
        if not views:
            return
        second = isinstance(views[0].statistic, Correlation)
        measures = {_key(m): m for view in views for m in view.statistic.measures}
        new = self._held(measures, second)
        for view in views:
            keys = [*map(_key, view.statistic.measures)]
            first, *other = (self.column(measures[key]) - self.means[key] for key in keys)
            if second:
                unit = math.sqrt(self.variances[keys[0]]) * math.sqrt(self.variances[keys[1]])
                if not unit:
                    raise InputError(
                        f"{view.statistic} is undefined, since a feature does not vary"
                    )
                measure = _Correlation(first * other[0] / unit, view.statistic.label)
                new.append(measure.between(view.lower, view.upper))
            else:
                lower = view.lower**2 if view.lower >= 0 else -math.inf
                new.append(
                    SquaredDeviation(first**2, view.statistic.label).between(lower, view.upper**2)
                )
                if view.lower == view.upper:
                    self.variances[keys[0]] = lower
        parts, terms = self._assembled(new)
        self.parts, self.terms = [*self.parts, *parts], Terms.joined([self.terms, terms])

    def _held(self, measures: dict[Hashable, E], variances: bool) -> list[Constraint]:
        known = self.means.keys() & self.variances.keys() if variances else self.means.keys()
        if measures.keys() <= known:
            return []
        mass = self._settle() if self.parts else self.prior
        held = []
        for key, measure in measures.items():
            values, name = self.column(measure), f"{measure.label('f')} (held)"
            if key not in self.means:
                self.means[key] = _mean(values, mass)
                held.append(E(values, name) == self.means[key])
            if variances and key not in self.variances:
                squares = (values - self.means[key]) ** 2
                self.variances[key] = _mean(squares, mass)
                held.append(SquaredDeviation(squares, name) == self.variances[key])
        return held

    def _settle(self) -> Floats:
        """Solve, and move the limits by the residuals, so that nothing held clashes with them."""
        solution, old = self.solved(), self.terms.targets
        shift = solution.misses * old.hard
        self.terms = replace(
            self.terms, targets=Targets(old.lower + shift, old.upper + shift, old.softness)
        )
        return solution.probabilities


def _key(measure: E) -> Hashable:
    return measure.feature if isinstance(measure.feature, str) else id(measure.feature)


def _mean(values: Floats, mass: Floats) -> float:
    return float(values[0] + ((values - values[0]) * mass).sum())


def _statistic(columns: Sequence[Floats], mass: Floats) -> float:
    """The volatility of one column, or the correlation of two."""
    first, *other = (values - _mean(values, mass) for values in columns)
    spread = math.sqrt(_mean(first**2, mass))
    if not other:
        return spread
    return _mean(first * other[0], mass) / (spread * math.sqrt(_mean(other[0] ** 2, mass)))
