"""The density `prior · exp(θ·f) / Z`, as a formula that holds at any point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import EPSILON, Floats


@dataclass(frozen=True, eq=False)
class Stack:
    """The log prior and the features, each of which gives one or more rows."""

    parts: Sequence[Callable[[Floats], Floats]]
    counts: Sequence[int]

    def __call__(self, points: Floats) -> Floats:
        values, row = np.empty((sum(self.counts), points.shape[1])), 0
        for part, count in zip(self.parts, self.counts, strict=True):
            values[row : (row := row + count)] = part(points)
        return values


class Edge(NamedTuple):
    """On a boundary, only points whose score along `direction` is `level` have any mass."""

    direction: Floats
    level: float
    slack: float


@dataclass(frozen=True, eq=False)
class Tilted:
    """`functions` gives the log prior, the features of `theta`, and then any others."""

    functions: Stack
    theta: Floats
    origin: Floats
    log_normaliser: float
    edges: Sequence[Edge] = field(default=())

    def log_density(self, values: Floats) -> Floats:
        moved = values[1 : len(self.theta) + 1] - self.origin[:, None]
        logs: Floats = values[0] + (self.theta @ moved - self.log_normaliser)
        if not np.isfinite(logs.sum() + values.sum()):
            logs[~(abs(values[1:]) < 1e300).all(axis=0) | (values[0] == np.inf)] = np.nan
        for direction, level, slack in reversed(self.edges):
            excess = direction @ moved - level
            rounding = slack + 16 * EPSILON * (abs(direction) @ abs(moved + self.origin[:, None]))
            # A point above the level shows that the edge is only the mesh's, which must then grow.
            logs = np.where(excess < -rounding, -np.inf, np.where(excess > rounding, 700, logs))
        logs[values[0] == -np.inf] = -np.inf
        return logs

    def noise(self, sizes: Floats) -> float:
        return EPSILON * float(sizes[0] + abs(self.theta) @ sizes[1 : len(self.theta) + 1])
