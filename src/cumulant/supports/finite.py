"""Maximum entropy on a list of points."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import E, assemble, joined
from cumulant.engine.problem import solve_from_logs
from cumulant.engine.solution import ConstrainedFit
from cumulant.errors import BadValue, InputError
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.points import Points
from cumulant.supports.priors import Prior
from cumulant.supports.restating import restated
lazy from cumulant.figures import Destination
lazy from cumulant.supports import plots


@saved("maxent", solution="_solution", distribution="distribution")
@dataclass(frozen=True, eq=False, repr=False)
class MaxentFit(ConstrainedFit):
    """`p(x) = prior(x) · exp(Σ multiplier·feature(x) − log_partition)`."""

    distribution: FiniteDistribution
    """The probability of each point."""

    @property
    def log_partition(self) -> float:
        """The logarithm of the total that the formula divides by."""
        return self._solution.log_partition

    @cached_property
    def entropy(self) -> float:
        """−E[ln p(x)] in nats."""
        return self.distribution.entropy()

    def plot(self, path: Destination = None) -> Any:
        """A matplotlib figure of the distribution, which is also saved if there is a `path`."""
        return plots.of_points(self.distribution, path)

    def _sections(self) -> list[str]:
        size, emptied = len(self.distribution.probabilities), self._solution.emptied
        title = f"Maximum entropy on {size:,} point{'s' * (size > 1)}"
        if emptied:
            title += (
                f"\nThe targets are on a boundary, which leaves {emptied:,} with probability 0."
            )
        return [title, *self._constraint_tables(), *self.distribution._paragraphs()]

    def _details(self) -> dict[str, Any]:
        return {
            "support": self.distribution.support,
            "probabilities": self.distribution.probabilities,
            "log_partition": self.log_partition,
        } | super()._details()


def fit_finite(
    support: Iterable[Any], constraints: Any, prior: Prior, sample: Iterable[Any] | None
) -> MaxentFit:
    points = Points(support)

    def evaluate(measure: E, subject: str) -> object:
        if isinstance(measure.feature, str):
            raise InputError(f"{subject} needs a function of the points or its values, not text")
        if callable(measure.feature):
            return points.evaluate(measure.feature, f"the feature of {subject}")
        return measure.feature

    constraints = restated(constraints, lambda feature: evaluate(E(feature), "a variance"))
    observed = None
    if sample is not None:
        index = points.index(sample, "sample")
        observed = np.bincount(index, minlength=points.size) / len(index)
    parts, terms = assemble(constraints, points.size, evaluate, observed=observed)
    log_base = None if prior.flat else log_prior_on(points, prior)
    everywhere = log_base is None or log_base.min() > -np.inf
    setting = "" if everywhere else "Points with a prior of 0 cannot be used."
    try:
        solution = solve_from_logs(joined(parts, points.size), terms, log_base, None, setting)
    except BadValue as error:
        place = f" at the point {points.name(error.index[0])}"
        raise InputError(error.describe(error.name, place)) from None
    distribution = FiniteDistribution(points, solution.probabilities, solution.log_probabilities)
    return MaxentFit(solution, distribution)


def log_prior_on(points: Points, prior: Prior) -> Floats:
    """The logarithm of the prior at each of the `points`."""

    def evaluate(given: object, name: str) -> object:
        if isinstance(given, Mapping):
            index = points.index(given, "each key of the prior")
            if (left := np.setdiff1d(np.arange(points.size), index)).size:
                names = [points.name(point) for point in left[:9]]
                raise InputError(f"the prior has no weight for {text.listing(names, len(names))}")
            return np.array(list(given.values()), dtype=object)[np.argsort(index)]
        return points.evaluate(given, name) if callable(given) else given

    return prior.listed(points.size, evaluate)
