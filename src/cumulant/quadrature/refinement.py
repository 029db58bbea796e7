"""Checks a grid against a finer rule that shares no node with it, and cuts panels that fail."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.axis import SIGN, Axis
from cumulant.quadrature.breaks import cuts_at_break, levelled
from cumulant.quadrature.integrand import NEGLIGIBLE, Integrand, Weighed, ceilings
from cumulant.quadrature.mesh import Functions, Grid, sample, summed


class Precision(NamedTuple):
    """Gauss's rule of some `order` must agree with Lobatto's of a `closed_order`.

    That is odd, so that the two cannot agree on a jump in the middle.
    """

    order: int
    closed_order: int
    tolerance: float


FULL = Precision(16, 25, 2e-11)
SKETCH = Precision(4, 7, 0.02)


def finer_grid(
    grid: Grid, functions: Functions, axes: Sequence[Axis], position: int, precision: Precision
) -> Grid:
    """The grid with Lobatto's rule along one axis."""
    chosen = [rules.gauss(precision.order)] * len(axes)
    chosen[position] = rules.lobatto(precision.closed_order)
    return sample(functions, len(grid.values), axes, chosen)


def by_panel[T: np.generic](values: NDArray[T], grid: Grid, position: int) -> NDArray[T]:
    """`values` on a grid, with its last axis as lines × panels × nodes along one axis."""
    lead = values.shape[:-1]
    if len(grid.nodes) > 1:
        values = np.moveaxis(values.reshape(*lead, *grid.shape), len(lead) + position, -1)
    return values.reshape(*lead, -1, *grid.nodes[position].x.shape)


def line_through(grid: Grid, position: int, line: int, x: Floats) -> Floats:
    """Points on one of the lines of `by_panel`."""
    others = [nodes.x.ravel() for axis, nodes in enumerate(grid.nodes) if axis != position]
    places = np.unravel_index(line, [len(other) for other in others] or [1])
    fixed = [np.full(len(x), other[place]) for other, place in zip(others, places, strict=False)]
    return np.array([*fixed[:position], x, *fixed[position:]])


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
        sums = []
        for grid, weighed in ((coarse, self.coarse), (self.grid, self.fine)):
            mass = np.exp(np.minimum(weighed.log_density + grid.log_weight, 10))
            terms = np.concat([mass[None], weighed.deviations * mass])
            sums.append(by_panel(terms, grid, position).sum(axis=-1))
        self.line_errors: Floats = np.asarray(abs(sums[0] - sums[1]).max(axis=0))
        self.errors: Floats = self.line_errors.sum(axis=0)
        self.across = coarse.slanted not in (None, position)
        """Whether the lines cross a slanted edge, so that only their sum is smooth."""
        if self.across:
            self.errors = np.asarray(abs((sums[0] - sums[1]).sum(axis=1)).max(axis=0))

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
            for index in np.flatnonzero(~(self.errors <= tolerance / len(self.errors))).tolist():
                even = cuts.get(
                    index, self.axis.evenly(index, 2 if self.errors[index] < 1e-3 else 4)
                )
                cuts[index] = self._at_break(index) or [*even, *self._towards_cliff(index)]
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

    def _at_break(self, index: int) -> list[float]:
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
