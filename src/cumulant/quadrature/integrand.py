"""What a mesh has to resolve: a density, and some functions under it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature.mesh import Functions, Grid

# The logarithm of a share of any integral that is too small to matter.
NEGLIGIBLE = -29.0


class Density(Protocol):
    """A density that adds up to about 1, and is worked out from the values of some functions."""

    @property
    def functions(self) -> Functions: ...

    def log_density(self, values: Floats) -> Floats:
        """NaN where it cannot be worked out."""

    def noise(self, sizes: Floats) -> float:
        """The rounding error of the log density, where the functions have these sizes."""


class Weighed(NamedTuple):
    """The log density on a grid, and each function in units of its spread from its mean.

    Where the density is `lost`, or is 0, the functions count as 0.
    """

    log_density: Floats
    deviations: Floats
    lost: Mask | None

    def importance(self) -> Floats:
        """The logarithm of the largest of the integrands."""
        sizes = np.maximum(self.deviations.max(axis=0), -self.deviations.min(axis=0))
        return np.asarray(self.log_density + np.log1p(sizes))


@dataclass(frozen=True, eq=False)
class Integrand:
    """A density on the `grid` that was used to fit it."""

    density: Density
    grid: Grid

    @cached_property
    def _cleaned(self) -> tuple[Floats, Floats, Mask | None]:
        return self._clean(self.grid.values)

    def _clean(self, values: Floats) -> tuple[Floats, Floats, Mask | None]:
        logs = self.density.log_density(values)
        if np.isfinite(logs.sum()):
            return logs, values, None
        lost = np.isnan(logs)
        logs[lost] = -np.inf
        return logs, np.where(logs == -np.inf, 0, values), lost if lost.any() else None

    @cached_property
    def mass(self) -> Floats:
        mass = np.exp(np.minimum(self._cleaned[0] + self.grid.log_weight, 100))
        return np.asarray(mass / mass.sum())

    @cached_property
    def means(self) -> Floats:
        return self._cleaned[1] @ self.mass

    @cached_property
    def spreads(self) -> Floats:
        """Mean absolute deviations, which exist where variances do not, or else rounding."""
        spreads = abs(self._cleaned[1] - self.means[:, None]) @ self.mass + 1e-5 * abs(self.means)
        return np.asarray(spreads + (spreads == 0))

    @cached_property
    def noise(self) -> float:
        return self.density.noise(abs(self.means) + self.spreads)

    @cached_property
    def far_noise(self) -> float:
        """The rounding error of the means, which a small far mode can raise well above `noise`."""
        importance = self.mass * abs(self._own.deviations).max(axis=0)
        return self.density.noise(abs(self._cleaned[1]) @ importance)

    def weighed(self, grid: Grid) -> Weighed:
        return self._own if grid is self.grid else self._weighed(*self._clean(grid.values))

    @cached_property
    def _own(self) -> Weighed:
        return self._weighed(*self._cleaned)

    def _weighed(self, logs: Floats, values: Floats, lost: Mask | None) -> Weighed:
        deviations = values - self.means[:, None]
        deviations /= self.spreads[:, None]
        return Weighed(logs, np.clip(deviations, -1e300, 1e300, out=deviations), lost)


def ceilings(heights: Floats, t: Floats, alone: bool = True) -> Floats:
    """For panels with a row of `heights` at the places t, a bound on concave peaks between them.

    Unless the panels are `alone`, the heights are taken to go on rising beyond the outer ends.
    """
    gaps = np.diff(t)
    slopes = np.diff(heights) / gaps
    slopes[~np.isfinite(slopes)] = 0
    rising, falling = slopes > 0, slopes < 0
    first = falling[:, :1] & np.append(alone, rising[:-1, -1])[:, None]
    last = rising[:, -1:] & np.append(falling[1:, 0], alone)[:, None]
    summits = np.hstack([first, rising[:, :-1] & ~rising[:, 1:], last])
    # Each chord, continued over the next gap, lies above a concave function.
    bounds = np.full(slopes.shape, np.inf)
    bounds[:, 1:] = heights[:, 1:-1] + np.maximum(slopes[:, :-1], 0) * gaps[1:]
    leftward = heights[:, 1:-1] - np.minimum(slopes[:, 1:], 0) * gaps[:-1]
    np.minimum(bounds[:, :-1], leftward, out=bounds[:, :-1])
    beside = summits[:, 1:] | summits[:, :-1]
    hidden = bounds.max(axis=1, where=beside, initial=-np.inf)
    return np.asarray(np.maximum(heights.max(axis=1), hidden))
