"""The features of a joint model, for predicting each variable of a row from all the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features, Indicators
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Ties:
    """Feature `columns[i]` is 1 for the level `slots[i]` of a row that has context `contexts[i]`.

    The levels of all variables are numbered in turn, from 0 to `levels`. A feature has an entry
    for each variable that it involves. Entries are in the order of their slots.
    """

    levels: int
    slots: Integers
    contexts: Integers
    columns: Integers

    @cached_property
    def used(self) -> tuple[Integers, Integers]:
        """The slots that have entries, and each entry's place among them."""
        return np.unique(self.slots, return_inverse=True)

    @cached_property
    def edges(self) -> Integers:
        """Where the entries of each slot begin."""
        return np.searchsorted(self.slots, np.arange(self.levels + 1))


class Neighbours(Indicators):
    """A row for each level of each variable, in each row of the indicators `contexts`."""

    def __init__(self, contexts: Features, ties: Ties, columns: int) -> None:
        self.contexts, self.ties, self.columns = contexts, ties, columns
        self.rows = contexts.rows * ties.levels
        self.width = 2 + contexts.width / 16  # a product of matrices reads far faster than it adds

    def block_rows(self, output: int = 0, scratch: int = 0) -> int:
        # Each block builds a matrix of coefficients, so it must have rows enough to repay that.
        levels = self.ties.levels
        return max(2**17 // (levels * (1 + scratch)), 512 // (1 + scratch), 1) * levels

    def block(self, rows: slice) -> Self:
        own = slice(rows.start // self.ties.levels, rows.stop // self.ties.levels)
        return type(self)(self.contexts.block(own), self.ties, self.columns)

    def take(self, rows: Integers) -> Any:
        ties, contexts = self.ties, sparse.csr_array(self.contexts.matrix())
        owners, slots = np.divmod(rows, ties.levels)
        order = np.argsort(slots, kind="stable")
        places, columns = [rows[:0]], [rows[:0]]
        for slot, chosen in enumerate(
            np.split(order, np.searchsorted(slots[order], range(1, ties.levels)))
        ):
            if (entries := slice(ties.edges[slot], ties.edges[slot + 1])).start < entries.stop:
                found = contexts[owners[chosen]][:, ties.contexts[entries]].tocoo()
                places.append(chosen[found.coords[0]])
                columns.append(ties.columns[entries][found.coords[1]])
        where = np.concat(places), np.concat(columns)
        return Sparse(sparse.csr_array((np.ones(len(where[0])), where), (len(rows), self.columns)))

    def select(self, columns: Integers) -> Features:
        return Sparse(self.matrix()).select(columns)

    def scores(self, theta: Floats) -> Floats:
        ties, (used, places), rest = self.ties, self.ties.used, theta.shape[1:]
        weights = np.zeros((self.contexts.columns, len(used), *rest))
        weights[ties.contexts, places] = theta[ties.columns]
        scores = np.zeros((self.contexts.rows, ties.levels, *rest))
        products = self.contexts.scores(weights.reshape(len(weights), -1))
        scores[:, used] = products.reshape(len(scores), len(used), *rest)
        return scores.reshape(-1, *rest)

    def totals(self, mass: Floats) -> Floats:
        if mass.ndim == 2:
            return np.column_stack([self.totals(column) for column in mass.T])
        ties, (used, places) = self.ties, self.ties.used
        sums = self.contexts.totals(mass.reshape(-1, ties.levels).take(used, axis=1))
        totals = np.bincount(ties.columns, sums[ties.contexts, places], self.columns)
        return totals.astype(np.float64)

    def gram(self, mass: Floats) -> Floats:
        return Sparse(self.matrix()).gram(mass)

    def scatter(self, mass: Floats, shares: Floats, starts: Integers) -> Floats:
        """Σ mass·ddᵀ, for deviations d from the mean over each variable's levels.

        Those begin at `starts`, and in each row their mass adds up to its share.
        """
        ties, mass = self.ties, mass.reshape(-1, self.ties.levels)
        contexts = self.contexts.matrix()
        contexts = contexts if isinstance(contexts, np.ndarray) else contexts.toarray()
        scatter = np.zeros((self.columns, self.columns))
        for first, last in zip(starts, [*starts[1:], ties.levels], strict=True):
            entries = slice(ties.edges[first], ties.edges[last])
            slots, columns = ties.slots[entries], ties.columns[entries]
            values = contexts.take(ties.contexts[entries], axis=1)
            if len(slots) and slots[0] == slots[-1]:
                own = mass[:, slots[0]]
                values *= np.sqrt(abs(own - own * own / shares))[:, None]
                inner = values.T @ values
            else:
                weighted = values * mass[:, slots]
                inner = (values.T @ weighted) * (slots == slots[:, None])
                weighted /= np.sqrt(shares)[:, None]
                inner -= weighted.T @ weighted
            scatter[np.ix_(columns, columns)] += inner
        return scatter

    def matrix(self) -> Any:
        return self.take(np.arange(self.rows)).matrix()
