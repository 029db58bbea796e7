"""The log-normal family."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant.families.continuous.normal import Normal
from cumulant.families.domains import POSITIVE, REAL
from cumulant.families.family import Filler
from cumulant.families.transformed import Transformed
from cumulant.numerics.divergences import log_rounding
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.continuous import kernels


class LogNormal(Transformed):
    """ln x is normal with mean `meanlog` and sd `sdlog`: s(x) = (ln x, ln² x), h(x) = 1/x."""

    domains = frozendict(meanlog=REAL, sdlog=POSITIVE)
    support = POSITIVE
    _parent, _forward, _backward = Normal, np.log, np.exp
    _labels = ("ln x", "ln² x")
    meanlog: Reals
    sdlog: Reals

    def __init__(self, meanlog: ArrayLike, sdlog: ArrayLike) -> None:
        super().__init__(meanlog=meanlog, sdlog=sdlog)

    @classmethod
    def _stretch(cls, y: Reals, spread: Reals) -> Reals:
        return -y

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        return cls._if_wide(Normal._shortcut(kernels.logs(x) if large else np.log(x), large))

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        return log_rounding(x, y)

    def _filler(self) -> Filler:
        peak = self._inner._log_density(self.meanlog, 0.0)
        return lambda x, out: kernels.log_normal(x, out, self.meanlog, 1 / self.sdlog, peak)

    def _mean(self) -> Reals:
        return np.exp(self.meanlog + self.sdlog**2 / 2)

    def _variance(self) -> Reals:
        return np.exp(2 * (self.meanlog + self.sdlog**2)) * -np.expm1(-(self.sdlog**2))

    def _scipy(self) -> Any:
        return stats.lognorm(self.sdlog, scale=np.exp(self.meanlog))
