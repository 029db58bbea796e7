"""Looking between and beyond the nodes for points where a function is higher than on any node."""

from collections.abc import Callable
from functools import cache

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.quadrature import rules
from cumulant.quadrature.adaptation import Mesh, Unresolved
from cumulant.quadrature.axis import ANCHOR, ARM, RANK, SIGN
from cumulant.quadrature.integrand import ceilings
from cumulant.quadrature.mesh import Grid, by_panel
from cumulant.quadrature.refinement import finer_grid, line_through

type Score = Callable[[Floats], Floats]
"""From the values of the mesh's functions to one number for each point, or −inf."""


def seek(mesh: Mesh, grid: Grid, score: Score, level: float) -> bool:
    """Refine or extend the mesh where `score` may exceed `level`, and say whether it can."""
    found, stuck = False, None
    for position, axis in enumerate(active := mesh.active):
        fine = finer_grid(grid, mesh.functions, active, position, mesh.precision)
        heights = by_panel(score(fine.values), fine, position).max(axis=0)
        tops = ceilings(heights, rules.lobatto(mesh.precision.closed_order).nodes)
        leads = np.flatnonzero((tops > level) & ~axis.listed)
        leads = leads[np.argsort(-tops[leads])[:16]].tolist()
        best = fine.nodes[position].u[np.arange(len(axis)), heights.argmax(axis=1)]
        if leads and mesh.cut(position, {p: [*axis.evenly(p, 6), best[p]] for p in leads}):
            found = True
        elif leads:
            stuck = Unresolved(position, float(fine.nodes[position].x[leads[0], 0]))
    # Far points come second: they would stand in for mass that belongs between the nodes.
    if found or (mesh.asleep and _seek_beyond(mesh, score, level)):
        return True
    if stuck:
        raise stuck
    return any(_scan(mesh, grid, score, level, p) for p in range(len(mesh.axes)))


def zoomed(mesh: Mesh, grid: Grid, levels: Floats) -> Grid:
    """The grid after cuts wherever a feature leaps from below its level to far above it.

    The mass may lie between those two nodes, on a scale that the mesh does not yet have.
    """
    for _ in range(16):
        cut = False
        for position, axis in enumerate(mesh.active):
            misses = by_panel(grid.values[1:] - levels[:, None], grid, position)
            misses = misses.reshape(*misses.shape[:2], -1)
            left, right = misses[..., :-1], misses[..., 1:]
            near = np.minimum(abs(left), abs(right)) + abs(levels)[:, None, None]
            leaps = (left * right < 0) & (abs(left - right) > 30 * near)
            places = np.flatnonzero(leaps.any(axis=(0, 1)))
            panels = np.union1d(places, places + 1)[:64] // grid.nodes[position].x.shape[1]
            cut |= mesh.cut(position, {p: axis.evenly(p, 6) for p in panels.tolist()})
        if not cut:
            break
        grid = mesh.grid()
    return grid


def _seek_beyond(mesh: Mesh, score: Score, level: float) -> bool:
    found = False
    for position, heights in enumerate(mesh.beyond(lambda grid: score(grid.values))):
        axis = mesh.axes[position]
        arms, ranks = axis.panels[[ARM, RANK]][:, ~axis.awake][:, heights > level]
        for arm in set(arms.tolist()):
            # A far point can serve the score alone, so go near before going far.
            found |= mesh.wake(position, arm, min(ranks[arms == arm].min(), 2))
    return found


@cache
def _round_numbers() -> Floats:
    """Those with four digits or fewer, which is where people put the ends of narrow events.

    Beyond them come points a few per cent apart, on the slopes of any distant peak, and nearer
    to 0 come some for events on a tiny scale.
    """
    digits = np.arange(1000.0, 10_000)
    sizes = [digits / 10.0**k for k in range(9, 0, -1)] + [digits * 10.0**k for k in range(7)]
    positive = np.concat(
        [np.geomspace(1e-100, 1e-6, 1000, endpoint=False), *sizes, np.geomspace(1e10, 1e100, 5000)]
    )
    return np.concat([-positive[::-1], [0], positive])


def _scan(mesh: Mesh, grid: Grid, score: Score, level: float, position: int) -> bool:
    """A dense search along one axis, on the line through the best node."""
    axis, nodes = mesh.axes[position], grid.nodes[position]
    edges = axis.position(axis.panels[:2].T)
    x = np.union1d(_round_numbers(), np.linspace(nodes.x.min(), nodes.x.max(), 20_001))
    x = np.unique(np.floor(x)) if axis.discrete else x
    x = x[(edges[0, 0] < x) & (x < edges[-1, 1])]
    line = int(by_panel(score(grid.values), grid, position).max(axis=(1, 2)).argmax())
    heights = score(mesh.functions(line_through(grid, position, line, x)))
    if not heights.max(initial=-np.inf) > level:
        return False
    best = int(heights.argmax())
    panel = int(np.searchsorted(edges[:, 1], x[best], side="right"))
    if not axis.awake[panel]:
        return mesh.wake(position, *axis.panels[[ARM, RANK], panel].tolist())
    lower = np.flatnonzero(heights <= level)
    around = [*lower[lower < best][-1:], best, *lower[lower > best][:1]]
    anchor, sign = axis.panels[[ANCHOR, SIGN], panel]
    cuts = np.log(abs(x[around] - anchor)) if sign else x[around]
    if not mesh.cut(position, {int(axis.awake[:panel].sum()): cuts}):
        return False
    # The nodes of a vastly wider panel next door would miss the mass that spills into it.
    steps = np.ptp(x[around]) * 1e6 ** np.arange(1, 18)
    steps = steps[steps < np.ptp(edges[panel])]
    ladder = x[best] + np.concat([-steps, steps])
    mesh.cut_at(position, ladder[(x[0] < ladder) & (ladder < x[-1])].tolist())
    return True
