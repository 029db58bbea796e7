"""Gibbs sampling from a sum of potentials."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.compiled import kernel
from cumulant.numerics.tables import Subtable

# A kernel cannot be interrupted, so each call does about this many additions.
_WORK = 10**7


class Graph(NamedTuple):
    """All potentials end to end in `values`, and the `links` between them and their variables.

    The links of variable v run from `edges[v]` to `edges[v + 1]`. Each is a potential's number,
    and the stride of v in it.
    """

    sizes: Integers
    values: Floats
    offsets: Integers
    edges: Integers
    links: Integers

    @classmethod
    def of(cls, sizes: Sequence[int], potentials: Sequence[Subtable]) -> Graph:
        own: list[list[tuple[int, int]]] = [[] for _ in sizes]
        for number, (scope, values) in enumerate(potentials):
            for axis, variable in enumerate(scope):
                own[variable].append((number, math.prod(values.shape[axis + 1 :])))
        return cls(
            np.array(sizes, dtype=np.int64),
            np.concat([np.zeros(0), *(part.values.ravel() for part in potentials)]),
            np.array(
                [*accumulate((part.values.size for part in potentials), initial=0)][:-1], np.int64
            ),
            np.array([*accumulate(map(len, own), initial=0)]),
            np.array([link for links in own for link in links], dtype=np.int64).reshape(-1, 2),
        )

    def run(
        self,
        state: Integers,
        generator: np.random.Generator,
        burn_in: int,
        thin: int,
        draws: Integers,
    ) -> None:
        """Fill the rows of `draws` from one chain."""
        places = self.offsets.copy()
        np.add.at(
            places, self.links[:, 0], self.links[:, 1] * np.repeat(state, np.diff(self.edges))
        )
        most = max(_WORK // int((np.diff(self.edges) + 10) @ self.sizes + 1), 1)
        done, needed = 0, burn_in + thin * len(draws)
        while done < needed:
            chances = generator.random((min(most, needed - done), len(state)))
            states = _sweeps(
                self.sizes, self.values, self.edges, self.links, places, state, chances
            )
            rows, rest = np.divmod(np.arange(done + 1, done + 1 + len(states)) - burn_in, thin)
            due = (rest == 0) & (rows > 0)
            draws[rows[due] - 1] = states[due]
            done += len(states)


@kernel
def _sweeps(
    sizes: Integers,
    values: Floats,
    edges: Integers,
    links: Integers,
    places: Integers,
    state: Integers,
    chances: Floats,
) -> Integers:
    """`places` has the cell of each potential that the `state` is in. Both move on."""
    states = np.empty(chances.shape, dtype=np.int64)
    weights = np.empty(sizes.max() if len(sizes) else 0)
    for sweep in range(len(chances)):
        for variable in range(len(sizes)):
            old, size, peak = state[variable], sizes[variable], -np.inf
            for level in range(size):
                score = 0.0
                for link in range(edges[variable], edges[variable + 1]):
                    score += values[places[links[link, 0]] + (level - old) * links[link, 1]]
                weights[level], peak = score, max(peak, score)
            total = 0.0
            for level in range(size):
                total += math.exp(weights[level] - peak)
                weights[level] = total
            new = 0
            while weights[new] <= chances[sweep, variable] * total and weights[new] < total:
                new += 1
            if new != old:
                state[variable] = new
                for link in range(edges[variable], edges[variable + 1]):
                    places[links[link, 0]] += (new - old) * links[link, 1]
        states[sweep] = state
    return states
