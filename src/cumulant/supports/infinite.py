"""Maximum entropy on intervals, integers and their products."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant.engine.solution import ConstrainedFit
from cumulant.numerics.pool import serial_blas
from cumulant.supports import adaptive
from cumulant.supports.density import Density
from cumulant.supports.priors import Prior
from cumulant.supports.question import ask
from cumulant.supports.spaces import Line, Product
lazy from cumulant.figures import Destination
lazy from cumulant.supports import plots


@dataclass(frozen=True, eq=False, repr=False)
class DensityFit(ConstrainedFit):
    """`p(x) = prior(x) · exp(Σ multiplier·feature(x) − log_partition)`."""

    distribution: Density
    """The density, or the probabilities on integers."""

    @property
    def log_partition(self) -> float:
        """The logarithm of the total that the formula divides by."""
        return self._solution.log_partition

    @property
    def entropy(self) -> float:
        """−E[ln p(x)] in nats."""
        return self.distribution.entropy()

    def plot(self, path: Destination = None) -> Any:
        """A matplotlib figure of the distribution, which is also saved if there is a `path`."""
        return plots.of_density(self.distribution, path)

    def _sections(self) -> list[str]:
        distribution = self.distribution
        title = f"Maximum entropy on {distribution.support}"
        if distribution.named is not None:
            title += f"\nThis is {distribution.named}."
        if self._solution.emptied:
            title += "\nThe targets are on a boundary, which leaves part of it with probability 0."
        quantiles = distribution._paragraphs() if isinstance(distribution.support, Line) else []
        return [title, *self._constraint_tables(), *quantiles]

    def _details(self) -> dict[str, Any]:
        named = self.distribution.named
        return {
            "support": self.distribution.support,
            "family": None if named is None else type(named).__name__,
            "parameters": None if named is None else named.parameters,
            "log_partition": self.log_partition,
        } | super()._details()


def fit_density(
    space: Line | Product, constraints: Any, prior: Prior, sample: Iterable[Any] | None
) -> DensityFit:
    with serial_blas, np.errstate(all="ignore"):
        question = ask(space, constraints, prior, sample)
        answer = adaptive.solve(question)
        density = Density(question, answer.density, answer.mesh.axes, answer.entropy)
    return DensityFit(answer.solution, density)
