"""Quantiles and variances, restated as limits on expectations."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, P
from cumulant.errors import InputError
from cumulant.views import Quantile, SquaredDeviation, Statistic, View


class Variance(Statistic):
    """The variance of a feature whose mean another constraint fixes.

    >>> from cumulant import Interval, maxent
    >>> maxent(Interval(), [E(lambda x: x) == 5, Variance(lambda x: x) == 4]).distribution.named
    Normal(mean=5, sd=2)
    """

    least = 0.0

    def __init__(self, feature: object, name: str | None = None) -> None:
        super().__init__(E(feature, name))


type Stated = Constraint | E | View


def restated(
    constraints: Stated | Iterable[Stated], evaluate: Callable[[object], object]
) -> list[Any]:
    """The `constraints` without views. `evaluate` gives a feature's values at some points."""
    single = isinstance(constraints, str) or not isinstance(constraints, Iterable)
    listed: list[Any] = [constraints] if single else list(constraints)  # type: ignore[arg-type]
    return [
        part
        for given in listed
        for part in (_view(given, listed, evaluate) if isinstance(given, View) else [given])
    ]


def _view(view: View, others: list[Any], evaluate: Callable[[object], object]) -> list[Constraint]:
    statistic, (measure, *_) = view.statistic, view.statistic.measures
    feature, label = measure.feature, measure.label("x")
    if isinstance(statistic, Variance):
        mean = _given_mean(measure, others, evaluate)
        square = SquaredDeviation(_derived(feature, _squared_distance, mean), name=label)
        return [square.between(view.lower, view.upper)]
    if not isinstance(statistic, Quantile):
        raise InputError(f"maxent takes no view on {statistic}: use E, P, Quantile or Variance")

    def share(sign: str, value: float) -> P:
        event = _derived(feature, np.less if sign == "<" else np.less_equal, value)
        return P(event, name=f"{label} {sign} {text.number(value, 15)}")

    if view.lower == view.upper:
        return [share("<=", view.lower) == statistic.q]
    floor = [share("<", view.lower) <= statistic.q] if view.lower > -np.inf else []
    return floor + ([share("<=", view.upper) >= statistic.q] if view.upper < np.inf else [])


def _given_mean(measure: E, others: list[Any], evaluate: Callable[[object], object]) -> float:
    values: Any = evaluate(measure.feature)
    for other in others:
        if isinstance(other, Constraint) and np.size(other.lower) == 1 and not np.any(other.sd):
            theirs: Any = evaluate(other.measure.feature)
            if np.all(other.lower == other.upper) and np.array_equal(
                values, theirs, equal_nan=True
            ):
                return float(np.ravel(other.lower)[0])
    label = measure.label("x")
    raise InputError(
        f"Variance[{label}] needs the mean beside it, as in E({label}) == 0. "
        "To leave the mean free, constrain the mean of a square"
    )


def _squared_distance(values: Any, centre: float) -> Any:
    return np.square(values - centre)


@dataclass(frozen=True)
class _Composed:
    feature: Callable[[Any], Any]
    operation: Callable[[Any, float], Any]
    value: float

    def __call__(self, x: Any) -> Any:
        return self.operation(self.feature(x), self.value)


def _derived(feature: Any, operation: Callable[[Any, float], Any], value: float) -> object:
    if callable(feature):
        return _Composed(feature, operation, value)
    return operation(np.asarray(feature), value)
