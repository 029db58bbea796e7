"""Checks a grid against a finer rule that shares no node with it, and cuts panels that fail."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.axis import SIGN, Axis
from cumulant.quadrature.breaks import cuts_at_break, levelled
from cumulant.quadrature.integrand import NEGLIGIBLE, Integrand, Weighed, ceilings
from cumulant.quadrature.mesh import Functions, Grid, by_panel, lines_along, sample, summed
from cumulant.quadrature.slants import events


class Precision(NamedTuple):
    """Gauss's rule of some `order` must agree with Lobatto's of a `closed_order`.

    That is odd, so that the two cannot agree on a jump in the middle.
    """

    order: int
    closed_order: int
    tolerance: float


FULL = Precision(16, 25, 2e-11)
SKETCH = Precision(4, 7, 0.02)
# Panels that are searched for a break in one round. The others are only divided.
MOST_SEARCHES = 1000


def finer_grid(
    grid: Grid, functions: Functions, axes: Sequence[Axis], position: int, precision: Precision
) -> Grid:
    """The grid with Lobatto's rule along one axis."""
    chosen = [rules.gauss(precision.order)] * len(axes)
    chosen[position] = rules.lobatto(precision.closed_order)
    return sample(functions, len(grid.values), axes, chosen)


def line_through(grid: Grid, position: int, line: int, x: Floats) -> Floats:
    """Points on one of the lines of `by_panel`."""
    others = [nodes.x.ravel() for axis, nodes in enumerate(grid.nodes) if axis != position]
    places = np.unravel_index(line, [len(other) for other in others] or [1])
    fixed = [np.full(len(x), other[place]) for other, place in zip(others, places, strict=False)]
    return np.array([*fixed[:position], x, *fixed[position:]])


def _sums(grid: Grid, weighed: Weighed, position: int) -> Floats:
    """The mass and each deviation under it, by lines × panels along one axis."""
    shape = math.prod(grid.shape[:position]), *grid.nodes[position].x.shape, -1
    mass = np.exp(np.minimum(weighed.log_density + grid.log_weight, 10)).reshape(shape)
    deviations = weighed.deviations.reshape(-1, *mass.shape)
    sums = np.concat([mass.sum(axis=2)[None], np.einsum("fapnb,apnb->fapb", deviations, mass)])
    return sums.swapaxes(2, 3).reshape(len(sums), -1, shape[1])


class Check:
    """The errors of the active panels along one axis."""

    def __init__(
        self, integrand: Integrand, axes: Sequence[Axis], position: int, precision: Precision
    ) -> None:
        self.integrand, self.position, self.precision = integrand, position, precision
        self.axis = axes[position]
        coarse = integrand.grid
        self.grid = finer_grid(coarse, integrand.density.functions, axes, position, precision)
        self.coarse, self.fine = integrand.weighed(coarse), integrand.weighed(self.grid)
        changes = _sums(coarse, self.coarse, position) - _sums(self.grid, self.fine, position)
        self.line_errors: Floats = np.asarray(abs(changes).max(axis=0))
        self.errors: Floats = self.line_errors.sum(axis=0)
        self.across = coarse.slanted not in (None, position)
        """Whether the lines cross a slanted edge, so that only their sum is smooth."""
        if self.across:
            self.errors = np.asarray(abs(changes.sum(axis=1)).max(axis=0))

    @cached_property
    def _importance(self) -> Floats:
        nodes = self.grid.nodes
        others = [n.log_weight if p != self.position else n.log_scale for p, n in enumerate(nodes)]
        return by_panel(self.fine.importance() + summed(others), self.grid, self.position)

    @cached_property
    def profile(self) -> Floats:
        """For each node, the log of what its panel would add if all of it were like that node."""
        return np.asarray(self._importance.max(axis=0))

    def hiding(self) -> Mask:
        """The panels that may have a peak that matters between their nodes."""
        ceiling = ceilings(self.profile, rules.lobatto(self.precision.closed_order).nodes)
        unseen = ceiling > np.maximum(self.profile.max(axis=1) + 3, NEGLIGIBLE)
        return np.asarray(unseen & ~self.axis.listed)

    def finds_slant(self, axes: Sequence[Axis]) -> bool:
        """Whether some of the lines that fail have jumps or kinks, each in a place of its own."""
        errors, grid = self.line_errors.ravel(), self.integrand.grid
        lines, cells = lines_along(self.integrand.density.functions, axes, grid, self.position)
        cells = cells[errors[cells] > 1e-6 * errors.max()]
        if not len(cells):
            return False
        # Steps of the golden ratio, which cannot fall in with the rows of the grid.
        chosen = np.unique((np.arange(64) * 0.618034 % 1 * len(cells)).astype(np.intp))
        return lines.slanted(cells[chosen], events(grid.values))

    def last_known(self) -> tuple[Floats, float] | None:
        """A point where the density is lost although it matters nearby, and the log mass there."""
        if self.fine.lost is None:
            return None
        lines = len(self._importance)
        lost = by_panel(self.fine.lost, self.grid, self.position).reshape(lines, -1)
        heights = self._importance.reshape(lines, -1)
        beside = np.where(
            lost[:, 1:] | lost[:, :-1], np.fmax(heights[:, 1:], heights[:, :-1]), -np.inf
        )
        line, place = np.unravel_index(beside.argmax(), beside.shape)
        if beside[line, place] <= NEGLIGIBLE:
            return None
        x = self.grid.nodes[self.position].x.ravel()[[place + lost[line, place + 1]]]
        known = place + lost[line, place]
        sizes = by_panel(abs(self.fine.deviations).max(axis=0), self.grid, self.position)
        log_mass = heights[line, known] - np.log1p(sizes[line].flat[known])
        return line_through(self.grid, self.position, int(line), x)[:, 0], log_mass

    def cuts(self, tolerance: float) -> dict[int, Sequence[float] | Floats]:
        """Where to cut which of the active panels. Empty if the errors add up to `tolerance`."""
        cuts: dict[int, Sequence[float] | Floats] = {
            index: self.axis.evenly(index, 6) for index in np.flatnonzero(self.hiding()).tolist()
        }
        if not self.errors.sum() <= tolerance:
            failing = np.flatnonzero(~(self.errors <= tolerance / len(self.errors)))
            for rank, index in enumerate(failing[np.argsort(-self.errors[failing])].tolist()):
                even = cuts.get(
                    index, self.axis.evenly(index, 2 if self.errors[index] < 1e-3 else 4)
                )
                found = self._at_break(index) if rank < MOST_SEARCHES else []
                cuts[index] = found or [*even, *self._towards_cliff(index)]
        return cuts

    def _towards_cliff(self, index: int) -> Floats:
        """Ever closer cuts towards an edge from which the integrand falls faster than nodes see."""
        profile, (start, stop) = self.profile[index], self.axis.panels[:2, index]
        top = int(profile.argmax())
        if top not in (0, len(profile) - 1):
            return np.empty(0)
        drop = profile[top] - profile[top + 1 if top == 0 else -2]
        shares = 4.0 ** -np.arange(2, min(np.log2(max(drop, 1e-3)) / 2 + 2, 8))
        return np.asarray(start + (stop - start) * (1 - shares if top else shares))

    def _around_corner(self, index: int) -> list[float]:
        """Cuts on both sides of the node at which the sum over lines is least smooth."""
        nodes = self.grid.nodes[self.position]
        mass = by_panel(self.fine.log_density + self.grid.log_weight, self.grid, self.position)
        mass = np.exp(np.minimum(mass[:, index] - nodes.log_weight[index], 100))
        deviations = by_panel(self.fine.deviations, self.grid, self.position)[:, :, index]
        sums = np.vstack([mass.sum(axis=0), (deviations * mass).sum(axis=1)])
        corner = int(abs(sums @ rules.roughness(sums.shape[1])).max(axis=0).argmax())
        last = sums.shape[1] - 1
        corner = min(max(corner, 1), last - 1)
        places = {corner - 1, corner + 1} - {0, last}
        if abs(corner - last / 2) > last / 4:
            places.add(last // 2)
        return [float(nodes.u[index, place]) for place in places]

    def _at_break(self, index: int) -> list[float]:
        if self.across and not self.axis.discrete:
            return self._around_corner(index)
        slanted = self.integrand.grid.slanted is not None
        if self.precision is not FULL or self.axis.panels[SIGN, index] or slanted:
            return []
        integrand, position = self.integrand, self.position
        line = int(self.line_errors[:, index].argmax())
        # Unequal weights, so that the breaks of two functions cannot cancel.
        mix = np.sqrt(np.arange(2, len(integrand.means) + 2))

        def on_line(x: Floats) -> Floats:
            values = integrand.density.functions(line_through(self.grid, position, line, x))
            weighed = integrand.weighed(Grid((), values, x))
            return np.asarray(weighed.log_density + mix @ weighed.deviations)

        coarse, fine = (
            self._heights(weighed, grid, line, index, mix)
            for weighed, grid in ((self.coarse, integrand.grid), (self.fine, self.grid))
        )
        both = levelled(np.concat([coarse, fine]))
        coarse, fine = both[: len(coarse)], both[len(coarse) :]
        misfit = abs(coarse @ rules.interpolation(*self.precision[:2]) - fine)
        if misfit.max() <= 1e-4 * np.ptp(both):
            return []
        start, stop = self.axis.panels[:2, index].tolist()
        sighting = float(self.grid.nodes[position].x[index, misfit.argmax()])
        return cuts_at_break(on_line, start, stop, self.axis.discrete) or [
            sighting,
            (start + stop) / 2,
        ]

    def _heights(self, weighed: Weighed, grid: Grid, line: int, index: int, mix: Floats) -> Floats:
        logs = by_panel(weighed.log_density, grid, self.position)[line, index]
        deviations = by_panel(weighed.deviations, grid, self.position)[:, line, index]
        return np.asarray(logs + mix @ deviations)
