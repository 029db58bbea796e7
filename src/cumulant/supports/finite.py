"""`maxent`: the distribution of most entropy on a finite support."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, assemble, joined
from cumulant.engine.problem import solve
from cumulant.engine.solution import ConstrainedFit
from cumulant.errors import BadValue, InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.points import Points


@saved("maxent", solution="_solution", distribution="distribution")
@dataclass(frozen=True, eq=False, repr=False)
class MaxentFit(ConstrainedFit):
    """`p(x) = prior(x) · exp(Σ multiplier·feature(x) − log_partition)`."""

    distribution: FiniteDistribution

    @property
    def log_partition(self) -> float:
        return self._solution.log_partition

    @cached_property
    def entropy(self) -> float:
        return self.distribution.entropy()

    def _sections(self) -> list[str]:
        size, emptied = len(self.distribution.probabilities), self._solution.emptied
        title = f"Maximum entropy on {size:,} point{'s' * (size > 1)}"
        if emptied:
            title += (
                f"\nThe targets are on a boundary, which leaves {emptied:,} with probability 0."
            )
        return [title, *self._constraint_tables(), repr(self.distribution)]

    def _details(self) -> dict[str, Any]:
        return {
            "support": self.distribution.support,
            "probabilities": self.distribution.probabilities,
            "log_partition": self.log_partition,
        } | super()._details()


def maxent(
    support: Iterable[Any],
    constraints: Constraint | E | Iterable[Constraint | E] = (),
    prior: object = None,
    *,
    sample: Iterable[Any] | None = None,
) -> MaxentFit:
    """The distribution on `support` that meets the `constraints` and has the most entropy.

    Args:
        support: Distinct numbers or labels.
        constraints: Such as `E(f) == 4.5`, `E(f) <= 2`, `E(f).between(2, 3)` or
            `E(f).near(7, sd=0.5)`. A bare `E(f)` takes its target from `sample`.
        prior: A prior or base measure to stay near: a weight for each point, a mapping from
            points to weights, or a function. It may have zeros and need not add up to 1.
        sample: Observed points of the support.

    >>> fit = maxent(range(1, 7), [E(lambda x: x, name="x") == 4.5])
    >>> fit.distribution.probabilities.round(4)
    array([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    >>> round(fit.multipliers["x"], 6)
    0.371049
    """
    points = Points(support)

    def evaluate(measure: E, subject: str) -> object:
        if isinstance(measure.feature, str):
            raise InputError(f"{subject} needs a function of the points or its values, not text")
        if callable(measure.feature):
            return points.evaluate(measure.feature, f"the feature of {subject}")
        return measure.feature

    observed = None
    if sample is not None:
        index = points.index(sample, "sample")
        observed = np.bincount(index, minlength=points.size) / len(index)
    parts, terms = assemble(constraints, points.size, evaluate, observed=observed)
    base = None if prior is None else _prior(prior, points)
    setting = "" if base is None or base.all() else "Points with a prior of 0 cannot be used."
    try:
        solution = solve(joined(parts, points.size), terms, base, setting=setting)
    except BadValue as error:
        place = f" at the point {points.name(error.index[0])}"
        raise InputError(error.describe(error.name, place)) from None
    distribution = FiniteDistribution(points, solution.probabilities, solution.log_probabilities)
    return MaxentFit(solution, distribution)


def _prior(prior: object, points: Points) -> Floats:
    if isinstance(prior, Mapping):
        index = points.index(prior, "each key of the prior")
        if (left := np.setdiff1d(np.arange(points.size), index)).size:
            names = [points.name(point) for point in left[:9]]
            raise InputError(f"the prior has no weight for {text.listing(names, len(names))}")
        prior = np.array(list(prior.values()), dtype=object)[np.argsort(index)]
    elif callable(prior):
        prior = points.evaluate(prior, "the prior")
    return numbers.weights(prior, "the prior", points.size)
