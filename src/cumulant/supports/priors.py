"""A prior or base measure that is given as a function or as a distribution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.supports.evaluation import Caller
from cumulant.supports.spaces import Line


def log_function(distribution: Any, discrete: bool) -> Callable[[Any], Any] | None:
    """The log density or log probability of a scipy distribution or of a family's member."""
    # scipy's newer classes have both methods, whichever kind they are.
    if hasattr(distribution, "logpmf") and hasattr(distribution, "logpdf"):
        massive = discrete and np.isfinite(distribution.logpmf(distribution.median()))
        return distribution.logpmf if massive else distribution.logpdf  # type: ignore[no-any-return]
    if hasattr(distribution, "logpmf") and not discrete:
        raise InputError("the prior is a discrete distribution, but the support is continuous")
    return getattr(distribution, "logpmf", None) or getattr(distribution, "logpdf", None)


@dataclass(frozen=True, eq=False)
class Prior:
    """At most one of a `given` density or distribution and a `logarithm`."""

    given: Any = None
    logarithm: Any = None

    @property
    def flat(self) -> bool:
        return self.given is None and self.logarithm is None

    @property
    def is_distribution(self) -> bool:
        return hasattr(self.given, "logpdf") or hasattr(self.given, "logpmf")

    @property
    def may_underflow(self) -> bool:
        return self.given is not None and not self.is_distribution

    def on(self, discrete: Sequence[bool]) -> Callable[[Floats], Floats]:
        """The log prior at points with a row for each axis."""
        if self.flat:
            return _nothing
        if self.is_distribution:
            function: Any = log_function(self.given, all(discrete))
            return Caller(
                function if len(discrete) == 1 else _ByRows(function), "the prior", discrete
            )
        function = self.logarithm if self.given is None else self.given
        if not callable(function):
            raise InputError("on this support the prior must be a function or a distribution")
        caller = Caller(function, "the prior", discrete)
        return caller if self.given is None else _Logarithm(caller)

    def listed(self, size: int, evaluate: Callable[[Any, str], object]) -> Floats:
        """The log prior on `size` points, at which `evaluate(given, name)` gives any values."""
        if self.flat:
            return np.zeros(size)
        if self.may_underflow:
            weights = numbers.weights(evaluate(self.given, "the prior"), "the prior", size)
            return np.log(weights, out=np.full(size, -np.inf), where=weights > 0)
        given = log_function(self.given, True) if self.is_distribution else self.logarithm
        logs = numbers.vector(evaluate(given, "the log prior"), "the log prior", size)
        numbers.require(logs, logs < np.inf, "the log prior", "finite or -inf")
        if logs.max() == -np.inf:
            raise InputError("the prior is 0 on all of the support")
        return logs

    def narrowed(self, lines: Sequence[Line]) -> list[tuple[float, float]]:
        """The ends of each line, moved in to those of the prior's own support."""
        ends = [(line.lower, line.upper) for line in lines]
        if (
            len(lines) > 1
            or not self.is_distribution
            or not callable(getattr(self.given, "support", None))
        ):
            return ends
        least, most = map(float, self.given.support())
        if lines[0].discrete:
            least, most = float(np.ceil(least)), float(np.floor(most))
        lower, upper = max(ends[0][0], least), min(ends[0][1], most)
        if not lower < upper + lines[0].discrete:
            raise InputError(f"the prior is 0 everywhere on {lines[0]}")
        return [(lower, upper)]

    def guesses(self, axes: int) -> list[tuple[float, float] | None]:
        """The centre and spread of the prior, if it can tell them."""
        names = ("ppf", "icdf", "quantile") if axes == 1 else ()
        for name in (name for name in names if hasattr(self.given, name)):
            low, centre, high = map(float, getattr(self.given, name)(np.array([0.16, 0.5, 0.84])))
            if math.isfinite(high - low) and high > low:
                return [(centre, (high - low) / 2)]
        return [None] * axes


def _nothing(points: Floats) -> Floats:
    return np.zeros(1)


@dataclass(frozen=True)
class _ByRows:
    function: Callable[[Any], Any]

    def __call__(self, x: Any) -> Any:
        return self.function(np.transpose(x))


@dataclass(frozen=True)
class _Logarithm:
    caller: Caller

    def __call__(self, points: Floats) -> Floats:
        values = self.caller(points)
        if (values < 0).any():
            at = int(np.nanargmin(values))
            place = ", ".join(text.number(x) for x in points[:, at])
            raise InputError(f"the prior is {text.number(values.flat[at])} at {place}, below 0")
        return np.log(values)
