"""The logit-normal family."""

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.continuous.normal import Normal
from cumulant.families.domains import POSITIVE, REAL, UNIT
from cumulant.families.family import Filler
from cumulant.families.transformed import Transformed
from cumulant.numerics.elementwise import Reals, joined, logistic, padded
from cumulant.numerics.gammas import LOG_2PI
from cumulant.numerics.quadrature import panels
lazy from cumulant.families.continuous import kernels

_EDGES = np.arange(-40.0, 41.0, 2.0)


class LogitNormal(Transformed):
    """The log odds ln(x / (1 − x)) are normal with mean `meanlogit` and sd `sdlogit`."""

    domains = frozendict(meanlogit=REAL, sdlogit=POSITIVE)
    support = UNIT
    _parent, _backward = Normal, staticmethod(logistic)
    _labels = ("logit x", "logit² x")
    meanlogit: Reals
    sdlogit: Reals

    def __init__(self, meanlogit: ArrayLike, sdlogit: ArrayLike) -> None:
        super().__init__(meanlogit=meanlogit, sdlogit=sdlogit)

    @staticmethod
    def _forward(x: Reals) -> Reals:
        return np.copysign(np.log1p(abs(2 * x - 1) / np.minimum(x, 1 - x)), x - 0.5)

    @classmethod
    def _log_jacobian(cls, x: Reals) -> Reals:
        return -np.log(x * (1 - x))

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if not large:
            return super()._shortcut(x, large)
        up, down = kernels.logs(x), kernels.logs(1 - x)
        moments = cls._if_wide(Normal._shortcut(up - down, large))
        return moments and (*moments, -up.mean(-1) - down.mean(-1))

    def _filler(self) -> Filler:
        peak = self._inner._log_density(self.meanlogit, 0.0)
        return lambda x, out: kernels.logit_normal(x, out, self.meanlogit, 1 / self.sdlogit, peak)

    def _rule(self) -> tuple[Reals, Reals, Reals]:
        """A centre at or below 0, and steps from it with their weights, for the law of ∓ the logit.

        The panels follow both the normal density and the bend of the logistic curve.
        """
        centre, sd = padded(-abs(self.meanlogit)), padded(self.sdlogit)
        z, weights = panels(np.sort(joined(_EDGES, np.clip((_EDGES - centre) / sd, -40, 40))))
        return centre, sd * z, weights * np.exp(-(z * z + LOG_2PI) / 2)

    def _mean_log_jacobian(self) -> Reals:
        centre, steps, weights = self._rule()
        size = abs(centre + steps)
        return np.vecdot(weights, size + 2 * np.log1p(np.exp(-size)))

    def _mean(self) -> Reals:
        centre, steps, weights = self._rule()
        lesser = np.vecdot(weights, self._backward(centre + steps))
        return np.where(self.meanlogit > 0, 1 - lesser, lesser)

    def _variance(self) -> Reals:
        centre, steps, weights = self._rule()
        middle = self._backward(centre)
        near = np.expm1(steps) * middle * self._backward(-centre - steps)
        apart = np.where(abs(steps) < 1, near, self._backward(centre + steps) - middle)
        return np.vecdot(weights, (apart - padded(np.vecdot(weights, apart))) ** 2)
