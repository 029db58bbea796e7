"""Draws from a density on a box, by rejection under a bound on the cell around each node."""

import numpy as np

from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.adaptation import Mesh
from cumulant.quadrature.axis import REMOTE, SIGN, Axis
from cumulant.quadrature.integrand import Density
from cumulant.quadrature.mesh import by_panel, summed

# How far the log density may peak above the nodes around it, on a mesh that resolves it.
HEADROOM = 0.25
MOST_TRIALS = 2**18


class Sampler:
    def __init__(self, mesh: Mesh, density: Density) -> None:
        self.density, self.axes, grid = density, mesh.active, mesh.grid()
        self.shape, self.weights = grid.shape, rules.gauss(mesh.precision.order).weights
        logs = np.nan_to_num(density.log_density(grid.values), nan=-np.inf, neginf=-np.inf)
        pairs = list(zip(self.axes, grid.nodes, strict=True))
        stretches = [abs(axis.panels[SIGN, :, None]) * nodes.u for axis, nodes in pairs]
        # Densities are by each panel's own coordinate, in which trials are uniform.
        self.heights = logs + summed(stretches)
        bounds = self.heights.reshape(self.shape)
        if (slanted := grid.slanted) is not None:
            # Nodes have left their cells, but not their panels.
            tops = by_panel(logs, grid, slanted).max(axis=-1, keepdims=True)
            others = [*self.shape[:slanted], *self.shape[slanted + 1 :], -1]
            tops = np.moveaxis(tops.repeat(len(self.weights), axis=-1).reshape(others), -1, slanted)
            bounds = tops + summed(stretches).reshape(self.shape)
        for position, (axis, stretch) in enumerate(zip(self.axes, stretches, strict=True)):
            bounds = _with_neighbours(bounds, position, axis, stretch)
        self.bounds = bounds.ravel() + HEADROOM
        sizes = [
            np.where(axis.listed[:, None], nodes.log_weight, nodes.log_scale + np.log(self.weights))
            - stretch
            for (axis, nodes), stretch in zip(pairs, stretches, strict=True)
        ]
        self.cumulative = np.cumsum(np.exp(self.bounds + summed(sizes)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points with a row for each axis."""
        batches, left = [np.empty((len(self.axes), 0))], count
        while left:
            points, kept = self._trials(min(int(left * self.cumulative[-1]) + 32, MOST_TRIALS), rng)
            batches.append(points[:, kept][:, :left])
            left -= batches[-1].shape[1]
        return np.hstack(batches)

    def _trials(self, count: int, rng: np.random.Generator) -> tuple[Floats, Mask]:
        cells = np.searchsorted(self.cumulative, rng.random(count) * self.cumulative[-1], "right")
        points, logs = np.empty((len(self.axes), count)), np.zeros(count)
        remote = np.zeros(count, dtype=np.bool_)
        for x, axis, place in zip(
            points, self.axes, np.unravel_index(cells, self.shape), strict=True
        ):
            panel, node = np.divmod(place, len(self.weights))
            start, stop, anchor, sign = axis.panels[:4, panel]
            t = np.cumsum(self.weights)[node] - self.weights[node] * rng.random(count)
            u = np.where(axis.listed[panel], start + node, start + t * (stop - start))
            x[:] = np.where(sign, anchor + sign * np.exp(u), u)
            x[:] = np.floor(x) if axis.discrete else x
            logs += abs(sign) * u
            remote |= axis.panels[REMOTE, panel] != 0
        logs += self.density.log_density(self.density.functions(points))
        logs[remote] = self.heights[cells[remote]]
        return points, np.log(rng.random(count)) < logs - self.bounds[cells]


def _with_neighbours(heights: Floats, position: int, axis: Axis, stretch: Floats) -> Floats:
    """The greatest of each height and those beside it, where trials can stray from the node."""
    lines = np.moveaxis(heights, position, -1)
    bounds = lines.copy()
    strays = np.repeat(~axis.listed, stretch.shape[1])
    signs = np.repeat(axis.panels[SIGN], stretch.shape[1])
    # Across a change of coordinate, a neighbour's height is converted to this panel's.
    change = np.where(signs[1:] != signs[:-1], np.diff(stretch.ravel()), 0)
    np.maximum(bounds[..., 1:], lines[..., :-1] + change, out=bounds[..., 1:], where=strays[1:])
    np.maximum(bounds[..., :-1], lines[..., 1:] - change, out=bounds[..., :-1], where=strays[:-1])
    return np.moveaxis(bounds, -1, position)
