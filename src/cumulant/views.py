"""Statistics that are not expectations, but whose targets can be restated as such."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

from cumulant.constraints import E
from cumulant.errors import InputError
from cumulant.inputs.numbers import as_floats


class SquaredDeviation(E):
    """The expectation that a variance becomes once the mean is fixed."""

    form = "Var[{}]"


class Statistic:
    """A function of the distribution of some features. Compare it with a number to make a view."""

    __array_ufunc__ = None
    least, most = -math.inf, math.inf

    def __init__(self, *measures: E) -> None:
        self.measures = measures

    def __eq__(self, target: float) -> View:  # type: ignore[override]
        return self.between(target, target)

    def __le__(self, limit: float) -> View:
        return View(self, -math.inf, self._checked(limit))

    def __ge__(self, limit: float) -> View:
        return View(self, self._checked(limit), math.inf)

    def __lt__(self, limit: object) -> NoReturn:
        raise InputError("a view compares with ==, <= or >=: a strict limit has no optimum")

    __gt__ = __ne__ = __lt__

    def between(self, lower: float, upper: float) -> View:
        """At least `lower` and at most `upper`."""
        view = View(self, self._checked(lower), self._checked(upper))
        if view.lower > view.upper:
            raise InputError(f"the lower limit of {self} must be at most the upper one")
        return view

    def _checked(self, value: object) -> float:
        array = as_floats(value, f"the target of {self}")
        if array.ndim or not (math.isfinite(array) and self.least <= array <= self.most):
            limits = f" from {self.least:g} to {self.most:g}" if self.least > -math.inf else ""
            raise InputError(f"the target of {self} must be one number{limits}, but is {value}")
        return float(array)

    @property
    def label(self) -> str:
        """What it is of, as results and errors name it."""
        return ", ".join(measure.label("f") for measure in self.measures)

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{self.label}]"


class Quantile(Statistic):
    """The value below which a share `q` of the weight lies.

    `Quantile(x, q) == v` asks for `P(x <= v) = q`. With `<=` it asks for `P(x <= v) >= q`, and
    with `>=` for `P(x < v) <= q`.

    >>> Quantile("income", 0.5) == 42_000
    Quantile[income, 0.5] == 42000.0
    """

    def __init__(self, feature: object, q: float, name: str | None = None) -> None:
        super().__init__(E(feature, name))
        array = as_floats(q, "the share of a quantile")
        if array.ndim or not 0 < array < 1:
            raise InputError(f"the share of a quantile must be between 0 and 1, but is {q}")
        self.feature, self.q = feature, float(array)

    @property
    def label(self) -> str:
        """The feature's name and the share, as results and errors give them."""
        return f"{super().label}, {self.q:g}"


class Volatility(Statistic):
    """The standard deviation of a feature, for `pool`.

    >>> Volatility("return") <= 0.2
    -inf <= Volatility[return] <= 0.2
    """

    least = 0.0

    def __init__(self, feature: object, name: str | None = None) -> None:
        super().__init__(E(feature, name))


class Correlation(Statistic):
    """The correlation of two features, for `pool`.

    >>> Correlation("stocks", "bonds") == 0.3
    Correlation[stocks, bonds] == 0.3
    """

    least, most = -1.0, 1.0

    def __init__(self, first: object, second: object) -> None:
        super().__init__(E(first), E(second))


class Ranking:
    """The view that the means of the features are in this order, the highest first.

    >>> Ranking("stocks", "bonds", "cash")
    E[stocks] >= E[bonds] >= E[cash]
    """

    def __init__(self, *features: object) -> None:
        if len(features) < 2:
            raise InputError("a ranking needs two or more features, as in Ranking('a', 'b')")
        self.measures = tuple(map(E, features))
        self.pairs = list(pairwise(self.measures))

    def __repr__(self) -> str:
        return " >= ".join(map(repr, self.measures))


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """Limits on a `statistic`."""

    statistic: Statistic
    lower: float
    """Its least value, or −inf."""
    upper: float
    """Its greatest value, or inf."""

    def __bool__(self) -> NoReturn:
        raise InputError("Python cannot chain views: write `.between(lower, upper)`")

    def __repr__(self) -> str:
        if self.lower == self.upper:
            return f"{self.statistic} == {self.lower}"
        return f"{self.lower} <= {self.statistic} <= {self.upper}"
