"""Several kinds of features side by side."""

from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from cumulant.features.base import Features, Frame
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import Floats, Integers


def side_by_side(parts: Sequence[Features]) -> Features:
    """One operator with the columns of all `parts`, in order."""
    return parts[0] if len(parts) == 1 else Stacked(parts)


class Stacked(Features):
    """Two or more operators on the same rows."""

    def __init__(self, parts: Sequence[Features]) -> None:
        self.parts = parts
        edges = [*accumulate((part.columns for part in parts), initial=0)]
        self.placed = [
            (part, slice(*span)) for part, span in zip(parts, pairwise(edges), strict=True)
        ]
        self.rows, self.columns = parts[0].rows, edges[-1]
        self.width = sum(part.width for part in parts)
        self.whole = any(part.whole for part in parts)

    def block(self, rows: slice) -> Self:
        return type(self)([part.block(rows) for part in self.parts])

    def take(self, rows: Integers) -> Self:
        return type(self)([part.take(rows) for part in self.parts])

    def select(self, columns: Integers) -> Features:
        own = [
            (part, columns[(span.start <= columns) & (columns < span.stop)] - span.start)
            for part, span in self.placed
        ]
        used = [(part, chosen) for part, chosen in own if len(chosen)] or own[:1]
        return side_by_side([part.select(chosen) for part, chosen in used])

    def standardised(self, targets: Floats) -> Frame:
        frames = [part.standardised(targets[span]) for part, span in self.placed]
        parts, origins, units = zip(*frames, strict=True)
        return Frame(Stacked(parts), np.concat(origins), np.concat(units))

    def moved(self, origin: Floats, unit: Floats) -> Features:
        return Stacked([part.moved(origin[span], unit[span]) for part, span in self.placed])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        return cls([own[0].joined(own) for own in zip(*(p.parts for p in parts), strict=True)])

    def scores(self, theta: Floats) -> Floats:
        (first, span), *others = self.placed
        scores = first.scores(theta[span])
        for part, span in others:
            scores += part.scores(theta[span])
        return scores

    def totals(self, mass: Floats) -> Floats:
        return np.concat([part.totals(mass) for part in self.parts])

    def squares(self, mass: Floats) -> Floats:
        return np.concat([part.squares(mass) for part in self.parts])

    def gram(self, mass: Floats) -> Floats:
        gram = np.empty((self.columns, self.columns))
        for part, span in self.placed:
            gram[span, span] = part.gram(mass)
        for (first, above), (second, below) in combinations(self.placed, 2):
            gram[above, below] = _cross(first, second, mass)
            gram[below, above] = gram[above, below].T
        return gram

    def extremes(self) -> Floats:
        return np.hstack([part.extremes() for part in self.parts])

    def matrix(self) -> Any:
        return sparse.hstack([sparse.csr_array(part.matrix()) for part in self.parts], "csr")


def _cross(first: Features, second: Features, mass: Floats) -> Floats:
    """firstᵀ diag(mass) second."""
    if isinstance(second, Dense):
        return first.totals(second.matrix() * mass[:, None])
    if isinstance(first, Dense):
        return _cross(second, first, mass).T
    return np.asarray((first.matrix().T @ second.matrix().multiply(mass[:, None])).toarray())
