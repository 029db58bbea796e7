"""A distribution on a finite support."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cumulant import text
from cumulant.engine.solution import entropy_of
from cumulant.errors import InputError
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.supports.points import Points
from cumulant.supports.priors import log_function
from cumulant.tabular import Columns, Tabular
lazy from cumulant.supports.kinds import require_comparable


@saved("finite", support="_points", probabilities="probabilities", log_probabilities="_logs")
@dataclass(frozen=True, eq=False, repr=False)
class FiniteDistribution(Tabular):
    """A distribution on a list of points."""

    _points: Points
    probabilities: Floats
    """One for each point of `support`."""
    _logs: Floats | None = None

    def __post_init__(self) -> None:
        self.probabilities.flags.writeable = False

    @property
    def support(self) -> NDArray[Any]:
        """The points, in the order in which they were given."""
        return self._points.values

    def pdf(self, x: object) -> Floats:
        """The probability of each of `x`: 0 outside the support."""
        return self._look_up(self.probabilities, x, 0.0)

    def logpdf(self, x: object) -> Floats:
        """The logarithm of `pdf`, exact even where a probability is too small for a float."""
        if self._logs is not None:
            return self._look_up(self._logs, x, -np.inf)
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def _look_up(self, values: Floats, x: object, outside: float) -> Floats:
        index = self._points.locate(x)
        if self._points.numeric and (index < 0).any():
            _numbers(x)
        return np.where(index < 0, outside, values[index])[()]

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of a point at or below each of `x`."""
        points, cumulative = self._cumulative
        return np.append(0, cumulative)[np.searchsorted(points, _numbers(x), side="right")]

    def sf(self, x: ArrayLike) -> Floats:
        """The probability of a point above each of `x`, which keeps its digits in the tail."""
        index = np.searchsorted(self._cumulative[0], _numbers(x), side="right")
        return self._above[index]

    @cached_property
    def _above(self) -> Floats:
        mass = self.probabilities[self._points.order]
        above = np.cumsum(mass[mass > 0][::-1])[::-1]
        return np.append(above / above[0], 0)

    def quantile(self, q: ArrayLike) -> NDArray[Any]:
        """The least point whose `cdf` reaches each of `q`."""
        levels = as_floats(q, "q")
        require(levels, (levels >= 0) & (levels <= 1), "q", "between 0 and 1")
        points, cumulative = self._cumulative
        # A sum such as 1/6 + 1/6 + 1/6 may fall a rounding error short of the level that it equals.
        index = np.searchsorted(cumulative, levels * (1 - 1e-13))
        return points[np.where(levels == 1, -1, index)]

    @cached_property
    def _cumulative(self) -> tuple[NDArray[Any], Floats]:
        self._require_numbers("cdf or quantiles")
        order = self._points.order
        order = order[self.probabilities[order] > 0]
        cumulative = np.cumsum(self.probabilities[order])
        return self.support[order], cumulative / cumulative[-1]

    def expect(self, feature: Callable[[Any], object]) -> Floats:
        """The mean of a vectorised function of the points."""
        values = as_floats(self._points.evaluate(feature, "the feature"), "the feature")
        held = self.probabilities > 0
        require(values, (~np.isnan(values.T) | ~held).T, "the feature", "a number")
        return self.probabilities[held] @ values[held]

    def mean(self) -> float:
        """E[x], where the points are numbers."""
        self._require_numbers("mean")
        return float(self.probabilities @ self.support)

    def variance(self) -> float:
        """The variance, where the points are numbers."""
        return float(self.probabilities @ np.square(self.support - self.mean()))

    def entropy(self) -> float:
        """−Σ p ln p, in nats."""
        return entropy_of(self.probabilities)

    def kl(self, other: Any) -> float:
        """KL(self ‖ other) in nats, for any discrete distribution with `logpdf` or `logpmf`."""
        require_comparable([True], other)
        held = self.probabilities > 0
        mass, logarithm = self.probabilities[held], log_function(other, True)
        assert logarithm is not None
        with np.errstate(all="ignore"):
            theirs = as_floats(logarithm(self.support[held]), "the other log probability")
        if theirs.shape != mass.shape or np.isnan(theirs).any():
            raise InputError("kl needs one distribution that gives each point a probability")
        return max(float(mass @ (np.log(mass) - theirs)), 0.0)

    def sample(
        self, size: int | tuple[int, ...] = (), rng: np.random.Generator | int | None = None
    ) -> NDArray[Any]:
        """Independent draws. `rng` is a generator or a seed."""
        index = np.random.default_rng(rng).choice(self._points.size, size, p=self.probabilities)
        return self.support[index]

    def _require_numbers(self, what: str) -> None:
        if not self._points.numeric:
            raise InputError(f"the support is not a list of numbers, so it has no {what}")

    def _columns(self) -> Columns:
        points = self.support.reshape(self._points.size, -1).T
        names = ["x"] if len(points) == 1 else [f"x[{axis}]" for axis in range(len(points))]
        columns = [own.tolist() if own.dtype == object else own for own in points]
        return {**dict(zip(names, columns, strict=True)), "probability": self.probabilities}

    def _paragraphs(self) -> list[str]:
        def row(index: int) -> list[str]:
            return [self._points.name(index), text.number(self.probabilities[index])]

        return [text.table(["x", "probability"], self._points.size, row)]


def _numbers(x: object) -> Floats:
    array = as_floats(x, "x")
    require(array, ~np.isnan(array), "x", "a number")
    return array
