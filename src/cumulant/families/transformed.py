"""Families of x for which a monotone function of x belongs to a known family."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from cumulant.errors import InputError, NotConverged
from cumulant.families.derived import Derived
from cumulant.families.domains import Range, between
from cumulant.families.family import Family
from cumulant.families.member import make, once
from cumulant.families.rows import Rows
from cumulant.families.sampling import NARROW
from cumulant.numerics import laws
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.frozen import frozen
from cumulant.numerics.quadrature import Function


class Transformed(Derived):
    """The family of x for which `_forward(x)` belongs to `_parent`.

    ln |`_forward`′(x)| is the sum of `_stretch`, whose mean follows from a sample's mean and spread
    and so costs no pass, and `_log_jacobian`, which may be any function of x.
    """

    _forward: ClassVar[Callable[..., Reals]]
    _backward: ClassVar[Callable[..., Reals]]
    _rising: ClassVar[bool] = True

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return 0.0

    @classmethod
    def _log_jacobian(cls, x: Reals) -> Reals:
        return 0.0

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._parent._coordinates(cls._forward(x))

    @classmethod
    def _rounds(cls) -> bool:
        return not cls.structural

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        try:
            return (cls._coordinates(x.astype(np.longdouble)) - y).astype(np.float64)
        except TypeError:  # a user's function may take nothing wider than float64
            return 0 * y

    @classmethod
    def _if_wide(cls, moments: tuple[Reals, ...] | None) -> tuple[Reals, ...] | None:
        """The parent's shortcut, unless the rounding of `_forward` tells on its spread."""
        if not moments:
            return None
        mean, spread, step = moments[0], moments[1], NARROW * moments[0]
        narrow = np.any(spread < cls._parent._divergence(mean + step, mean, step))
        return None if narrow else moments

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        inner = cls._parent._log_base(cls._forward(x))
        return inner + cls._stretch(cls._coordinates(x), 0.0) + cls._log_jacobian(x)

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return cls._parent._offset(cls._forward(x)) + cls._log_jacobian(x)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if not cls._support().holds(x):
            return None
        if not (inner := cls._if_wide(cls._parent._shortcut(cls._forward(x), large))):
            return None
        mean, spread, remainder, offset = (*inner, 0.0, 0.0)[:4]
        jacobian = cls._log_jacobian(x)
        return (
            mean,
            spread,
            remainder,
            offset + (jacobian.mean(-1) if np.ndim(jacobian) else jacobian),
        )

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> tuple[Reals, ...] | None:
        return cls._if_wide(cls._parent._averaged(rows, y))

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._inner._log_density(y, spread) + self.family._stretch(y, spread)

    def _logpdf(self, x: Reals) -> Reals:
        family = self.family
        image = family._forward(x)
        stretch = family._stretch(self._parent._coordinates(image), 0.0)
        return self._inner._logpdf(image) + (stretch + family._log_jacobian(x))

    def _entropy(self) -> Reals:
        stretch = self.family._stretch(*self._population())
        return self._inner._entropy() - stretch - self._mean_log_jacobian()

    def _mean_log_jacobian(self) -> Reals:
        return 0.0

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self.family._backward(self._inner._draw(rng, shape))

    def _scipy(self) -> Any:
        support: Any = self.family._support()
        return frozen(self.logpdf, self._law(), self._draw, support.lower, support.upper, False)

    def _law(self) -> Any:
        family: Any = self.family
        ends = family.support.lower, family.support.upper
        law = self._inner._law()
        return laws.image(law, family._forward, family._backward, family._rising, *ends)


class _Custom(Transformed):
    """A transformation that the user gave, whose moments come from quadrature."""

    def _mean(self) -> Reals:
        return self._average(lambda x: x, "mean")

    def _variance(self) -> Reals:
        mean = self._mean()
        return self._average(lambda x: (x - mean) ** 2, "variance")

    def _mean_log_jacobian(self) -> Reals:
        return self._average(self._log_jacobian, "entropy")

    def _statistic_names(self) -> list[str]:
        return [f"{name} of the transformed x" for name in self._inner._statistic_names()]

    def _average(self, function: Function, what: str) -> Reals:
        """E[function(x)], by the tanh–sinh rule over the quantiles."""
        t = padded(np.arange(-320, 321) / 64, len(self.batch_shape))
        tail = 1 / (1 + np.exp(np.pi * np.sinh(abs(t))))
        weights = np.pi / 64 * np.cosh(t) * tail * (1 - tail)
        law = self._law()
        terms = weights * function(np.where(t < 0, law.ppf(tail), law.isf(tail)))
        # Far quantiles can round onto an end of the support, where the function has no value.
        terms = np.where(np.isfinite(terms) | (tail > 1e-13), terms, 0.0)
        total, size = terms.sum(0), abs(terms).sum(0)
        error = abs(2 * terms[::2].sum(0) - total) + abs(terms[0]) + abs(terms[-1])
        if not np.all((error <= 1e-9 * size) & (size < np.inf)):
            raise NotConverged(f"the integral for the {what} of {self!r} does not converge")
        return total


def transformed(
    parent: type[Family],
    forward: Function,
    backward: Function,
    log_jacobian: Function,
    ends: tuple[float, ...],
    name: str | None,
) -> type[Family]:
    """See `Family.transformed`."""
    if not isinstance(parent.support, Range) or parent.support.discrete:
        raise InputError(f"{parent.__name__} is not a family of one continuous variable")
    if parent._unknown():
        raise parent._lacking()
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise InputError(f"support must be a lower and a higher end, not {ends!r}")
    support = between(*ends)
    with np.errstate(all="ignore"):
        rising = _check(parent._support(), support, forward, backward, log_jacobian)
    arguments = parent, forward, backward, log_jacobian, ends, name
    family = make(
        name or f"Transformed{parent.__name__}",
        _Custom,
        (transformed, arguments),
        domains=frozendict({n: d for n, d in parent.domains.items() if n not in parent.structural}),
        support=support,
        is_minimal=parent.is_minimal,
        _parent=parent,
        _rising=rising,
        _forward=staticmethod(forward),
        _backward=staticmethod(backward),
        _log_jacobian=staticmethod(log_jacobian),
    )
    return once(arguments, lambda: family)


def _check(
    source: Any, support: Range, forward: Function, backward: Function, log_jacobian: Function
) -> bool:
    """Try the functions at a few points, since a slip gives a wrong density. True if they rise."""
    y = source.from_line(np.linspace(-1.1, 1.3, 7))
    x = backward(y)
    if not support.contains(x).all():
        raise InputError("backward gives values outside support; state the ends of x in support")
    if not np.allclose(forward(x), y, rtol=1e-6):
        raise InputError("backward must be the inverse of forward")
    step = 1e-4 * np.diff(y).min()
    slopes = (backward(y + step) - backward(y - step)) / (2 * step)
    if not np.allclose(log_jacobian(x), -np.log(abs(slopes)), rtol=0, atol=1e-2):
        raise InputError("log_jacobian(x) must be the logarithm of |forward′(x)|")
    rising = bool(slopes[0] > 0)
    reached = backward(np.array([source.lower, source.upper]))[:: 1 if rising else -1]
    if not (np.isclose(reached, [support.lower, support.upper]) | np.isnan(reached)).all():
        raise InputError(f"support must be the range of backward, {tuple(reached.tolist())}")
    return rising
