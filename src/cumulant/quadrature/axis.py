"""One coordinate, cut into panels that each carry a copy of a rule.

Near an infinite or singular end, a panel's own coordinate is u = ln |x − anchor|, in which a power
law is smooth. Such panels go on where floats can no longer tell x from the end: a sample of mass
there is *remote*, and `mesh` extrapolates functions to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.quadrature import rules

# The rows of `Axis.panels`. A panel runs from START to STOP of its own coordinate as x rises. That
# is x itself where SIGN is 0, and otherwise x = ANCHOR + SIGN·exp(u). A panel with a RANK above 0
# sleeps until its ARM needs to reach that far. REMOTE is the u at which its arm's floats end.
START, STOP, ANCHOR, SIGN, ARM, RANK, REMOTE = range(7)

# A panel of integers is summed term by term, or is wide enough for rounded nodes.
MOST_LISTED, LEAST_SAMPLED = 16, 512
# No panel is narrower than this share of x, so that its nodes stay distinct.
FINEST = 2.0**-40


class Nodes(NamedTuple):
    """Each panel's nodes in a row. `log_scale` is the log weight without the rule's own part."""

    x: Floats
    u: Floats
    log_weight: Floats
    log_scale: Floats


@dataclass(frozen=True, eq=False)
class Axis:
    """A column of `panels` for each panel, from left to right. One of integers omits its STOP.

    If it is `slanted`, each line of a product along it moves its nodes to follow jumps and kinks.
    """

    panels: Floats
    discrete: bool
    slanted: bool = False

    def __len__(self) -> int:
        return len(self.panels[START])

    def only(self, chosen: Mask | Integers) -> Self:
        return type(self)(self.panels[:, chosen], self.discrete, self.slanted)

    @cached_property
    def awake(self) -> Mask:
        return np.asarray(self.panels[RANK] == 0)

    @cached_property
    def active(self) -> Self:
        return self if self.awake.all() else self.only(self.awake)

    @cached_property
    def listed(self) -> Mask:
        """The panels whose rule is exact."""
        start, stop, _, sign = self.panels[:4]
        return np.asarray((sign == 0) & (stop - start <= MOST_LISTED) & self.discrete)

    def position(self, u: Floats) -> Floats:
        """x for a row of own coordinates in each panel."""
        anchor, sign = self.panels[ANCHOR:ARM, :, None]
        return np.where(sign, anchor + sign * np.exp(np.minimum(u, 700)), u) if sign.any() else u

    def nodes(self, rule: rules.Rule) -> Nodes:
        start, stop, anchor, sign, _, _, remote = self.panels[:, :, None]
        width, logarithmic = stop - start, sign != 0
        t, weights = rule
        if t[0] == 0:  # just inside, where a jump at the edge has already happened
            inset = 1e-14 + 2**-51 * np.maximum(abs(start), abs(stop)) / abs(width)
            t = np.minimum(np.maximum(t, inset), 1 - inset)
        u = start + width * t
        x = self.position(u)
        moved = 2.0**-52 * abs(x[:, :1]) > 1e-14 * abs(width)
        cell = np.zeros(len(self))
        if logarithmic.any():
            near = 2.0**-52 * abs(anchor) > 1e-14 * np.exp(np.minimum(start, stop))
            moved = np.where(logarithmic, near & (remote == 0), moved)
            u = np.where(logarithmic & moved, np.log(abs(x - anchor)), u)
        if self.discrete:
            x = np.floor(x)
            u, moved = np.where(logarithmic, u, x), ~logarithmic & ~self.listed[:, None]
            cell = 1 / width[:, 0]
        if len(t.T) > 1 and (rows := np.flatnonzero(moved)).size:
            weights = np.tile(weights, (len(self), 1))
            actual = ((u - start) / width)[rows] + cell[rows, None] / 2
            weights[rows] = rules.weights_at(actual, cell[rows])
        log_scale = np.log(abs(width)) + logarithmic * u
        log_weight = log_scale + np.log(weights)
        if self.discrete and (rows := np.flatnonzero(self.listed)).size:
            offsets = np.arange(x.shape[1])
            u[rows] = x[rows] = np.minimum(start[rows] + offsets, stop[rows] - 1)
            log_weight[rows] = np.where(offsets < width[rows], 0, -np.inf)
            log_scale[rows] = 0
        return Nodes(x, u, log_weight, log_scale)

    def woken(self, ranks: Mapping[float, float]) -> Self:
        """This axis with each arm reaching further by so many ranks."""
        panels = self.panels.copy()
        for arm, count in ranks.items():
            panels[RANK, panels[ARM] == arm] -= count
        np.maximum(panels[RANK], 0, out=panels[RANK])
        return replace(self, panels=panels)

    def split(self, cuts: Mapping[int, Sequence[float] | Floats]) -> Self:
        """This axis with some panels cut at values of their own coordinate, where floats allow."""
        columns, done = [], 0
        for index in sorted(cuts):
            columns += [self.panels[:, done:index], self._pieces(index, np.array(cuts[index]))]
            done = index + 1
        return replace(self, panels=np.hstack([*columns, self.panels[:, done:]]))

    def cut_at(self, points: Sequence[float]) -> Self:
        """This axis with an edge at each of the `points`."""
        axis = self
        for x in points:
            index = int(np.searchsorted(axis.position(axis.panels[:2].T)[:, 1], x))
            anchor, sign = axis.panels[[ANCHOR, SIGN], index]
            axis = axis.split({index: [np.log(abs(x - anchor)) if sign else x]})
        return axis

    def evenly(self, index: int, pieces: int) -> Floats:
        """The cuts that divide a panel into equal pieces."""
        start, stop = self.panels[:2, index]
        return np.asarray(start + (stop - start) / pieces * np.arange(1, pieces))

    def _pieces(self, index: int, cuts: Floats) -> Floats:
        panel = self.panels[:, index].copy()
        start, stop, anchor, sign = panel[:4].tolist()
        least = 1e-290
        if sign and not panel[REMOTE]:
            distance = np.exp(min(start, stop))
            least = FINEST * max(abs(anchor) / distance, 1)
            if abs(stop - start) <= 2 and distance > 1e-3 * abs(anchor):
                # Short panels are better off in x, which resolves narrow peaks and jumps.
                (start, stop), cuts = (anchor + sign * np.exp(u) for u in (panel[:2], cuts))
                panel[ANCHOR] = panel[SIGN] = sign = least = 0
        if whole := self.discrete and not sign:
            start, stop, cuts = np.ceil(start), np.ceil(stop), np.ceil(cuts)
        heading, edges = np.sign(stop - start), [start]
        for cut in sorted(cuts.tolist(), reverse=heading < 0):
            room = 1 if whole and abs(cut) < 2**52 else max(least, FINEST * abs(cut), 1e-290)
            if min((cut - edges[-1]) * heading, (stop - cut) * heading) >= room:
                edges.append(cut)
        return between(np.array([*edges, stop]), panel, self.discrete)


def between(edges: Floats, model: Floats, discrete: bool) -> Floats:
    """Panels like `model` between the `edges`."""
    if discrete and not model[SIGN]:
        runs = [
            np.arange(start, stop, MOST_LISTED) if stop - start < LEAST_SAMPLED else [start]
            for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        ]
        edges = np.concat([*runs, edges[-1:]])
    panels = np.empty((len(model), len(edges) - 1))
    panels[:] = model[:, None]
    panels[START], panels[STOP] = edges[:-1], edges[1:]
    return panels
