"""Weighted means over the rows of one block, or over each group of them."""

from typing import Any

import numpy as np

from cumulant.numerics.elementwise import Reals, padded

FEW_COLUMNS = 8
"""NumPy is slow along rows as short as this, so they are laid out and summed column by column."""


class Rows:
    """`length` rows with any `weights`, and any `codes` of so many `groups`."""

    def __init__(self, length: int, weights: Reals, codes: Any, groups: int) -> None:
        self.codes = codes
        if codes is None:
            self.total: Reals = float(length) if weights is None else weights.sum()
        else:
            self.total = np.bincount(codes, weights, groups).astype(np.float64)
        self._divisor = self.total + (self.total == 0)
        self.shares = None if weights is None else weights / self.each(self._divisor)

    def average(self, values: Reals, empty: Reals = 0.0) -> Reals:
        """The means of `values`, with `empty` for a group that has no weight."""
        if self.codes is None:
            if self.shares is None:
                return values.sum(0) / self.total
            return np.einsum("i,i...", self.shares, values) + (0.0 if self.total else empty)
        if self.shares is not None:
            values = aligned(self.shares, values) * values
        means = np.zeros((len(self.total), *values.shape[1:]))
        if values[0].size > FEW_COLUMNS:
            np.add.at(means, self.codes, values)
        else:
            for index in np.ndindex(values.shape[1:]):
                means[:, *index] = np.bincount(self.codes, values[:, *index], len(means))
        if self.shares is None:
            means /= aligned(self._divisor, means)
        return np.where(aligned(self.total, means) > 0, means, empty)

    def least(self, values: Reals) -> Reals:
        values = values if np.any(self.total) else values + np.inf
        if self.codes is None:
            return values.min(0)
        least = np.full((len(self.total), *values.shape[1:]), np.inf)
        np.minimum.at(least, self.codes, values)
        return least

    def each(self, means: Reals) -> Reals:
        """For each row, the mean of its group."""
        if self.codes is None:
            return means
        if means[0].size > FEW_COLUMNS:
            return means[self.codes]
        return means.T.take(self.codes, -1).T


def aligned(leading: Reals, like: Reals) -> Reals:
    """`leading` with axes added, to broadcast along the first axes of `like`."""
    return padded(leading, np.ndim(like) - np.ndim(leading))
