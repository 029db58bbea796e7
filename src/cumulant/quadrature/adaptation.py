"""A mesh that grows and refines until it resolves an integrand, which may change meanwhile."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cumulant.errors import NotConverged
from cumulant.numerics.arrays import Floats
from cumulant.quadrature import rules
from cumulant.quadrature.axis import ARM, RANK, SIGN, Axis
from cumulant.quadrature.integrand import NEGLIGIBLE, Integrand, ceilings
from cumulant.quadrature.mesh import Functions, Grid, TooFine, by_panel, sample, summed
from cumulant.quadrature.refinement import FULL, Check, Precision

MOST_ROUNDS = 100
MANY_PANELS = 256
MOST_PANELS = 100_000
# Nodes in all the rounds of one mesh, which bound its time. Those that follow a slant cost more.
MOST_NODES = 15_000_000
MOST_SLANTED_NODES = 2_000_000


class Endless(Exception):
    """An integral has not settled where the functions stop being known, at or beyond `point`.

    `lost` says that they stop there, and otherwise the axis at `position` does.
    """

    def __init__(self, position: int, point: Floats, lost: bool, mass: float) -> None:
        self.position, self.point, self.lost, self.mass = position, point, lost, mass


class Unresolved(Exception):
    """Panels near `x` on the axis at `position` are too coarse, and cannot be cut."""

    def __init__(self, position: int, x: float) -> None:
        self.position, self.x = position, x


class Tail(NamedTuple):
    """An arm that matters for so many more `ranks`. It is `rising` if no end of that is in sight.

    `mass` is the probability of the last active panel, and `edge` is where that ends.
    """

    position: int
    arm: float
    ranks: float
    rising: bool
    mass: float
    edge: float


class Mesh:
    """The panels of every axis, for `count` functions."""

    def __init__(
        self, axes: Sequence[Axis], functions: Functions, count: int, precision: Precision
    ) -> None:
        self.axes, self.functions, self.count = list(axes), functions, count
        self.precision = precision
        self._scouts: Grid | None = None
        self._spent = 0.0

    def restart(self, axes: Sequence[Axis]) -> None:
        self.axes, self._scouts = list(axes), None

    @property
    def active(self) -> list[Axis]:
        return [axis.active for axis in self.axes]

    def grid(self, rule: rules.Rule | None = None) -> Grid:
        """The functions at the nodes of the active panels."""
        chosen = [rule or rules.gauss(self.precision.order)] * len(self.axes)
        most = MOST_SLANTED_NODES if self.slanted else MOST_NODES
        self._spent += math.prod(len(axis) * len(chosen[0].nodes) for axis in self.active) / most
        if self._spent > 1:
            raise TooFine(self.axes)
        return sample(self.functions, self.count, self.active, chosen)

    @property
    def slanted(self) -> bool:
        return any(axis.slanted for axis in self.axes)

    def checks(self, integrand: Integrand) -> list[Check]:
        active = self.active
        return [Check(integrand, active, p, self.precision) for p in range(len(active))]

    @property
    def asleep(self) -> bool:
        """Whether any panel is."""
        return any(axis.active is not axis for axis in self.axes)

    def scouts(self) -> Grid:
        """The functions on the sleeping panels. With several axes that takes a coarser rule."""
        if len(self.axes) > 1:
            axes = [replace(axis, slanted=False) for axis in self.axes]
            return sample(self.functions, self.count, axes, [rules.gauss(1)] * len(axes))
        if self._scouts is None:
            sleeping = self.axes[0].only(~self.axes[0].awake)
            self._scouts = sample(self.functions, self.count, [sleeping], [rules.lobatto(17)])
        return self._scouts

    def beyond(self, heights: Callable[[Grid], Floats]) -> list[Floats]:
        """For each axis, how high `heights` may be on each panel that sleeps."""
        scouts = self.scouts()
        found = np.nan_to_num(heights(scouts), nan=-np.inf, posinf=1e300, neginf=-np.inf)
        tops = [by_panel(found, scouts, p).max(axis=0) for p in range(len(self.axes))]
        if len(tops) > 1:
            return [top[~axis.awake, 0] for top, axis in zip(tops, self.axes, strict=True)]
        sleeping, bounds = self.axes[0].only(~self.axes[0].awake), tops[0].max(axis=1)
        for arm in set(sleeping.panels[ARM].tolist()):
            if (own := (sleeping.panels[ARM] == arm) & ~sleeping.listed).any():
                bounds[own] = ceilings(tops[0][own], rules.lobatto(17).nodes, alone=False)
        return [bounds]

    def tails(self, integrand: Integrand, checks: Sequence[Check]) -> list[Tail]:
        """The arms that have to reach further."""
        if not self.asleep:
            return []

        def importance(grid: Grid) -> Floats:
            return integrand.weighed(grid).importance() + summed([n.log_scale for n in grid.nodes])

        found = []
        for position, heights in enumerate(self.beyond(importance)):
            axis, check = self.axes[position], checks[position]
            sleeping = np.flatnonzero(~axis.awake)
            arms, ranks = axis.panels[[ARM, RANK]][:, sleeping]
            for arm in set(arms.tolist()):
                own = arms == arm
                first, last = sleeping[own][[0, -1]]
                rightward = bool(axis.panels[RANK, first] == 1 and first and axis.awake[first - 1])
                panel = int(axis.awake[: first if rightward else last].sum()) - rightward
                at_edge = check.profile[panel, -rightward] > NEGLIGIBLE
                needed = ranks[own & (heights > NEGLIGIBLE)].max(initial=at_edge)
                if needed:
                    masses = by_panel(integrand.mass, integrand.grid, position)
                    edge = float(check.grid.nodes[position].x[panel, -rightward])
                    mass, rising = float(masses[:, panel].sum()), heights[own].max() > 5
                    found.append(Tail(position, arm, needed, bool(rising), mass, edge))
        return found

    def wake(self, position: int, arm: float, ranks: float) -> bool:
        """Let an arm reach further. Its last rank always sleeps, as a witness."""
        axis = self.axes[position]
        ranks = min(ranks, axis.panels[RANK, axis.panels[ARM] == arm].max() - 1)
        self.axes[position], self._scouts = axis.woken({arm: ranks}), None
        return ranks > 0

    def cut(self, position: int, cuts: Mapping[int, Sequence[float] | Floats]) -> bool:
        """Cut some active panels, and say whether any could be."""
        axis = self.axes[position]
        index = np.flatnonzero(axis.awake).tolist()
        self.axes[position] = axis.split({index[panel]: at for panel, at in cuts.items()})
        return len(axis) < len(self.axes[position]) <= MOST_PANELS

    def cut_at(self, position: int, points: Sequence[float]) -> None:
        """Put an edge at each of the `points`."""
        self.axes[position], self._scouts = self.axes[position].cut_at(points), None

    def settled(self, integrand_on: Callable[[Grid], Integrand]) -> Integrand:
        """Adapt until a known integrand is resolved. It may be normalised anew on each grid."""
        for _ in range(MOST_ROUNDS):
            integrand = integrand_on(self.grid())
            checks = self.checks(integrand)
            if not self.adapt(integrand, checks, self.tails(integrand, checks)):
                return integrand
        raise NotConverged("the integral does not settle as its rule is refined")

    def _follows_slant(self, checks: Sequence[Check], tolerance: float) -> bool:
        """Whether an axis has just been found to cross slanted breaks, and is to follow them."""
        if len(checks) == 1 or self.precision is not FULL or self.slanted:
            return False
        for position, check in reversed([*enumerate(checks)]):
            failing = check.errors.sum() > tolerance and not check.axis.discrete
            if failing and check.finds_slant(self.active):
                self.axes[position] = replace(self.axes[position], slanted=True)
                return True
        return False

    def adapt(self, integrand: Integrand, checks: Sequence[Check], tails: Sequence[Tail]) -> bool:
        """Change the panels that fail their checks, and say whether there were any."""
        tolerance = self.precision.tolerance + min(integrand.noise, 1e-4)
        if max(map(len, self.axes)) > MANY_PANELS:  # the cuts may be chasing rounding errors
            tolerance += min(integrand.far_noise, 5e-10)
        # Until the tails are in, the integrand is still far from its final shape.
        loose = max(tolerance, 1e-3) if any(tail.rising for tail in tails) else tolerance
        if self._follows_slant(checks, loose):
            return True
        stuck, changed = None, bool(tails)
        for position, check in enumerate(checks):
            # Sums over lines are rough until each line has found its edges.
            inner = checks[integrand.grid.slanted or 0]
            if check.across and inner.errors.sum() > max(check.errors.sum() / 10, 25 * loose):
                continue
            cuts = check.cuts(loose)
            if len(checks) > 1 and any(tail.rising for tail in tails):
                cuts = {p: at for p, at in cuts.items() if not check.axis.panels[SIGN, p]}
            if cuts:
                if self.cut(position, cuts):
                    changed = True
                elif len(self.axes[position]) > MOST_PANELS:
                    raise TooFine(self.axes)
                elif check.errors.sum() > 25 * tolerance:
                    x = check.grid.nodes[position].x[check.errors.argmax()]
                    stuck = Unresolved(position, float(np.median(x)))
        # One axis at a time, or a product would grow too large before any reached its end.
        heaviest = max(tails, key=lambda tail: tail.rising * tail.mass, default=None)
        for tail in tails:
            if heaviest and tail.rising and heaviest.mass and tail.position != heaviest.position:
                continue
            ranks = min(tail.ranks, 1 + (abs(tail.edge) > 1e4)) if tail.rising else tail.ranks
            if not self.wake(tail.position, tail.arm, ranks):
                raise Endless(tail.position, np.full(len(checks), tail.edge), False, tail.mass)
        if not changed:
            for position, check in enumerate(checks):
                if known := check.last_known():
                    raise Endless(position, known[0], True, float(np.exp(min(known[1], 0))))
            if stuck:
                raise stuck
        return changed
