"""Weighted means over the rows of one block, or over each group of them."""

from typing import Any

import numpy as np

from cumulant.numerics.elementwise import Reals, padded


class Rows:
    """`length` rows with any `weights`, and any `codes` of so many `groups`."""

    def __init__(self, length: int, weights: Reals, codes: Any, groups: int) -> None:
        self.codes = codes
        if codes is None:
            self.total: Reals = float(length) if weights is None else weights.sum()
            self.shares = None if weights is None else weights / (self.total or 1.0)
        else:
            self.total = np.bincount(codes, weights, groups).astype(np.float64)
            totals = self.total[codes]
            self.shares = (1.0 if weights is None else weights) / np.where(totals > 0, totals, 1.0)

    def average(self, values: Reals, empty: Reals = 0.0) -> Reals:
        if self.shares is None:
            return values.sum(0) / self.total
        values = aligned(self.shares, values) * values
        if self.codes is None:
            return values.sum(0) if self.total else empty + values[0]
        sums = np.zeros((len(self.total), *values.shape[1:]))
        if values[0].size > 8:
            np.add.at(sums, self.codes, values)
        else:
            for index in np.ndindex(values.shape[1:]):
                sums[:, *index] = np.bincount(self.codes, values[:, *index], len(sums))
        return np.where(aligned(self.total, sums) > 0, sums, empty)

    def least(self, values: Reals) -> Reals:
        values = values if np.any(self.total) else values + np.inf
        if self.codes is None:
            return values.min(0)
        least = np.full((len(self.total), *values.shape[1:]), np.inf)
        np.minimum.at(least, self.codes, values)
        return least

    def each(self, means: Reals) -> Reals:
        """For each row, the mean of its group."""
        return means if self.codes is None else means[self.codes]


def aligned(leading: Reals, like: Reals) -> Reals:
    """`leading` with axes added, to broadcast along the first axes of `like`."""
    return padded(leading, np.ndim(like) - np.ndim(leading))
