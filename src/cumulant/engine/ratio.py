"""The likelihood-ratio test between nested models."""

from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy import special

from cumulant import text
from cumulant.numerics.elementwise import Reals


class LikelihoodRatio(NamedTuple):
    """Twice the log-likelihood that the larger model gains, against χ² on `df` degrees of freedom.

    A small `p_value` speaks against the smaller one. For a batch or groups, the figures are arrays.
    """

    statistic: Reals
    """Twice the gain in log-likelihood."""
    df: int
    """How many more free parameters the larger model has."""
    p_value: Reals
    """The chance of so large a gain if the smaller model holds."""

    @classmethod
    def of(cls, statistic: Reals, df: int) -> Self:
        gain = np.maximum(statistic, 0.0)
        tail = special.chdtrc(float(min(df, 10**300)), gain) if df else 1.0 * np.isfinite(gain)
        return cls(gain, df, tail) if gain.ndim else cls(float(gain), df, float(tail))

    def __repr__(self) -> str:
        tail = f"p = {_shown(self.p_value, 3)}" if np.any(self.p_value) else "p < 1e-300"
        return f"{_shown(self.statistic, 6)} on {text.whole(self.df)} df, {tail}"


def _shown(values: Reals, digits: int) -> str:
    formatter: Any = {"float_kind": lambda value: text.number(value, digits)}
    return np.array2string(np.asarray(values), separator=", ", threshold=24, formatter=formatter)
