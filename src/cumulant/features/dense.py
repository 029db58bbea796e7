"""Features held in a NumPy array, which is read in place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cumulant.features.base import BLOCK_ENTRIES, Features, Frame, safe_units
from cumulant.numerics.arrays import Floats, Integers, contracted

# Up to this many entries, a rearranged copy is kept. Beyond it each block is rearranged when read.
COPY_ENTRIES = 2 * BLOCK_ENTRIES
_NARROW = 6


@dataclass(eq=False)
class Dense(Features):
    """`(values[index][:, chosen] − origin) / unit`, for `values` of any real type and layout."""

    values: NDArray[Any]
    index: Integers | None = None
    chosen: Integers | None = None
    origin: Floats | None = None
    unit: Floats | None = None

    def __post_init__(self) -> None:
        self.rows = len(self.values if self.index is None else self.index)
        self.columns = self.values.shape[1] if self.chosen is None else len(self.chosen)
        self.width = self.columns

    def _read(self, rows: slice) -> Floats:
        if self.index is None:
            values = self.values[rows]
        elif self.values.flags.c_contiguous:  # `take` is the quicker, but would copy other layouts
            values = self.values.take(self.index[rows], axis=0)
        else:
            values = self.values[self.index[rows]]
        if self.chosen is not None:
            values = values[:, self.chosen]
        if self.origin is not None:
            values = values - self.origin
        if self.unit is not None:
            values = values / self.unit
        return values.astype(np.float64, copy=False)

    def _settled(self) -> Self:
        small = self.rows * self.columns <= COPY_ENTRIES
        return type(self)(self._read(slice(None))) if small else self

    def block(self, rows: slice) -> Self:
        return type(self)(self._read(rows))

    def take(self, rows: Integers) -> Self:
        return replace(self, index=rows if self.index is None else self.index[rows])._settled()

    def select(self, columns: Integers) -> Self:
        return replace(
            self,
            chosen=columns if self.chosen is None else self.chosen[columns],
            origin=None if self.origin is None else self.origin[columns],
            unit=None if self.unit is None else self.unit[columns],
        )._settled()

    def standardised(self, targets: Floats) -> Frame:
        sample = self._read(slice(None, None, self.rows // 256 + 1))
        least, most = sample.min(axis=0), sample.max(axis=0)
        # A target far outside the data would wipe out the digits that tell the rows apart.
        span = most - least
        origin = np.minimum(np.maximum(targets, least - span), most + span)
        unit = safe_units(span + abs(origin))
        large = self.rows * self.columns > COPY_ENTRIES
        if large and (unit == 1).all() and (abs(origin) <= span).all():
            return Frame(self, np.zeros(self.columns), unit)
        moved = Dense(self.values, self.index, self.chosen, origin, unit)
        return Frame(moved._settled(), origin, unit)

    def moved(self, origin: Floats, unit: Floats) -> Features:
        shift, scale = origin if origin.any() else None, unit if (unit != 1).any() else None
        return Dense(self.values, self.index, self.chosen, shift, scale)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Features:
        return cls(np.concat([part.matrix() for part in parts]))

    def scores(self, theta: Floats) -> Floats:
        scores: Floats = self.values @ theta
        return scores

    def totals(self, mass: Floats) -> Floats:
        totals: Floats = contracted(self.values.T, mass)
        return totals

    def squares(self, mass: Floats) -> Floats:
        return np.asarray(contracted(np.square(self.values).T, mass))

    def gram(self, mass: Floats) -> Floats:
        if self.columns <= _NARROW:  # NumPy's inner loop then runs along the rows
            narrow: Floats = contracted(np.multiply(self.values.T, mass, order="C"), self.values)
            return (narrow + narrow.T) / 2
        weighted: Floats = self.values * np.sqrt(mass)[:, None]
        return np.asarray(contracted(weighted.T, weighted))

    def extremes(self) -> Floats:
        return np.array([self.values.min(axis=0), self.values.max(axis=0)])

    def matrix(self) -> Floats:
        return self._read(slice(None))
