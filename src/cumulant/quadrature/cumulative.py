"""The distribution function of a density on one axis, as a polynomial on each panel."""

from typing import Self

import numpy as np
from numpy.polynomial import legendre

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each
from cumulant.quadrature import rules
from cumulant.quadrature.adaptation import Mesh
from cumulant.quadrature.axis import ARM, RANK, Axis
from cumulant.quadrature.integrand import Density
from cumulant.quadrature.mesh import Grid

ORDER = 16
# Tails keep their relative accuracy down to this log probability.
DEEPEST = -700.0
# On each panel, the log density varies by no more than this.
STEEPEST = 5.0


class Cumulative:
    """Panels as in `Axis`. Each has a Legendre series for its mass up to a place t."""

    def __init__(self, panels: Floats, series: Floats, discrete: bool) -> None:
        self.start, self.stop, self.anchor, self.sign = panels[:4]
        self.discrete = discrete
        self.series: Floats = series / series.sum()
        self.slopes: Floats = np.asarray(legendre.legder(self.series, scl=2), float)
        self.mass = self.series.sum(axis=0)
        self.before = np.concat([[0], np.cumsum(self.mass)[:-1]])
        self.after = np.concat([np.cumsum(self.mass[::-1])[-2::-1], [0]])
        self.left = self._position(np.arange(len(self.mass)), np.zeros(1))

    @classmethod
    def of(cls, mesh: Mesh, density: Density) -> Self:
        """From a `mesh` that resolves the `density`, and which is refined further."""

        def heights(grid: Grid) -> Floats:
            logs = np.nan_to_num(density.log_density(grid.values), nan=-np.inf, neginf=-np.inf)
            return np.asarray(logs + grid.nodes[0].log_scale.ravel())

        def shaped(grid: Grid) -> Floats:
            return heights(grid).reshape(-1, ORDER)

        axis = mesh.active[0]
        mesh.cut(0, {p: axis.evenly(p, 4) for p in np.flatnonzero(~axis.listed).tolist()})
        if mesh.asleep:
            sleeping = mesh.axes[0].panels[:, ~mesh.axes[0].awake]
            arms, ranks = sleeping[[ARM, RANK]][:, mesh.beyond(heights)[0] > DEEPEST]
            for arm in set(arms.tolist()):
                mesh.wake(0, arm, ranks[arms == arm].max())
        for _ in range(8):
            axis, logs = mesh.active[0], shaped(grid := mesh.grid())
            rise = np.nan_to_num(np.ptp(logs, axis=1)) / STEEPEST
            steep = np.flatnonzero((rise > 1) & (logs.max(axis=1) > DEEPEST) & ~axis.listed)
            cuts = {p: axis.evenly(p, int(min(rise[p], 15)) + 1) for p in steep.tolist()}
            if not mesh.cut(0, cuts):
                break
        return cls(*_series(axis, grid, np.exp(logs)), axis.discrete)

    def _position(self, panel: Integers, t: Floats) -> Floats:
        start, sign = self.start[panel], self.sign[panel]
        u = start + t * (self.stop[panel] - start)
        return np.asarray(np.where(sign, self.anchor[panel] + sign * np.exp(u), u))

    def below_and_above(self, x: Floats) -> tuple[Floats, Floats]:
        """P(X ≤ x) and P(X > x)."""
        x = np.floor(x) + 1 if self.discrete else x
        panel = np.maximum(np.searchsorted(self.left, x, side="right") - 1, 0)
        start, mass = self.start[panel], self.mass[panel]
        u = np.where(self.sign[panel], np.log(abs(x - self.anchor[panel])), x)
        t = np.clip((u - start) / (self.stop[panel] - start), 0, 1)
        part = np.clip(_values(self.series, panel, t), 0, mass) * (x > self.left[0])
        part = np.where(t == 1, mass, part * (t > 0))
        below, above = self.before[panel] + part, self.after[panel] + (mass - part)
        return np.where(below < 0.5, below, 1 - above), np.where(below < 0.5, 1 - below, above)

    def quantile(self, levels: Floats) -> Floats:
        """The least x with P(X ≤ x) at each of `levels`, a vector of numbers between 0 and 1."""
        x = np.empty(len(levels))

        def work(rows: slice) -> None:
            x[rows] = self._quantile(levels[rows])

        each(work, len(levels), 8192)
        return x

    def _quantile(self, levels: Floats) -> Floats:
        # A sum such as 1/6 + 1/6 + 1/6 may fall a rounding error short of the level that it equals.
        lenience = 1e-12 * self.discrete
        left, low, high = levels <= 0.5, levels * (1 - lenience), (1 - levels) * (1 + lenience)
        panel = np.where(
            left, np.searchsorted(self.before, low) - 1, np.searchsorted(-self.after, -high)
        ).clip(0, len(self.mass) - 1)
        mass = self.mass[panel]
        wanted = np.where(left, low - self.before[panel], mass - (high - self.after[panel]))
        least, most = np.zeros(len(levels)), np.ones(len(levels))
        t: Floats = np.clip(wanted / mass, 0, 1)
        for _ in range(60):
            excess = _values(self.series, panel, t) - wanted
            least, most = np.where(excess < 0, t, least), np.where(excess < 0, most, t)
            step = excess / _values(self.slopes, panel, t)
            inside = (least <= t - step) & (t - step <= most)
            t = np.where(inside, t - step, (least + most) / 2)
            if not ((abs(step) > 1e-8) & (most - least > 1e-15)).any():
                break
        x = self._position(panel, t)
        return np.maximum(np.ceil(x) - 1, np.floor(self.left[panel])) if self.discrete else x


def _values(series: Floats, panel: Integers, t: Floats) -> Floats:
    return np.asarray(legendre.legval(2 * t - 1, series[:, panel], tensor=False))


def _series(axis: Axis, grid: Grid, densities: Floats) -> tuple[Floats, Floats]:
    """Panels, with one for each integer that was listed, and their cumulative polynomials."""
    sampled, (nodes,) = ~axis.listed, grid.nodes
    panels = axis.panels[:4, sampled]
    start, stop, _, sign = panels[:, :, None]
    cell = np.where(sign == 0, axis.discrete / (stop - start), 0)
    t = (nodes.u[sampled] - start) / (stop - start) + cell / 2
    fitted = np.linalg.solve(rules.polynomials(t, ORDER), densities[sampled][..., None])
    series = (fitted.mT @ rules.accumulation(ORDER, cell[:, 0]))[:, 0].T

    counted = axis.listed[:, None] & (nodes.log_weight == 0)
    x = nodes.x[counted]
    straight = np.zeros((ORDER + 1, len(x)))
    straight[:2] = densities[counted] / 2
    order = np.argsort(np.concat([np.flatnonzero(sampled), counted.nonzero()[0]]), kind="stable")
    singles = np.array([x, x + 1, 0 * x, 0 * x])
    return np.hstack([panels, singles])[:, order], np.hstack([series, straight])[:, order]
