"""Sums of a table over patterns, each of which fixes the levels of some axes and frees the rest.

This is Yates' algorithm, which for binary axes is the Walsh–Hadamard transform's relative on 0 and
1. It takes a few axes at a time, and keeps only the partial sums that some pattern needs.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each

# Neighbouring axes with at most this many cells together are one product with a small matrix.
BUNDLE_CELLS = 32
CHUNK_ENTRIES = 2**16


class Keys:
    """Packs a pattern into an integer: a field for each axis, with level + 1, or 0 if it is free.

    An axis of one level needs no field. Two bits for each binary axis is the worst case, so the
    keys of any table that fits in memory have 63 bits at most.
    """

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = shape
        self.widths = [size.bit_length() * (size > 1) for size in shape]
        self.shifts = [*accumulate(reversed(self.widths), initial=0)][-2::-1]

    def crossed(self, axes: Sequence[int], levels: Sequence[Integers]) -> Integers:
        """The keys of all combinations of the `levels` of some `axes`, the last varying fastest."""
        keys = np.zeros(1, dtype=np.int64)
        for axis, own in zip(axes, levels, strict=True):
            if self.widths[axis]:
                keys = (keys[:, None] + ((own + 1) << self.shifts[axis])).ravel()
        return keys

    def fixed(self, keys: Integers) -> Integers:
        """All the bits of each field that is not 0."""
        fields = (1 << np.array(self.widths, dtype=np.int64)) - 1 << np.array(self.shifts, np.int64)
        return np.asarray((keys[:, None] & fields != 0) @ fields)


class _Step(NamedTuple):
    """From sums with shape (before, cells, rest) to those with shape (len(kept), rest).

    `matrix` has a row for each pattern of the step's axes. Without one, the patterns are the sum
    over a single axis and then each of its levels.
    """

    before: int
    cells: int
    matrix: Floats | None
    kept: Integers

    def forward(self, state: Floats) -> Floats:
        if self.matrix is None:
            state = np.concat([state.sum(axis=1, keepdims=True), state], axis=1)
        else:
            state = _times(self.matrix, state)
        return state.reshape(-1, state.shape[2]).take(self.kept, axis=0)

    def backward(self, state: Floats) -> Floats:
        count = self.cells + 1 if self.matrix is None else len(self.matrix)
        full: Floats = np.zeros((self.before * count, state.shape[1]))
        full[self.kept] = state
        full = full.reshape(self.before, count, -1)
        return full[:, 1:] + full[:, :1] if self.matrix is None else _times(self.matrix.T, full)


def _times(matrix: Floats, state: Floats) -> Floats:
    return (state[:, :, 0] @ matrix.T)[:, :, None] if state.shape[2] == 1 else matrix @ state


class Transform:
    """The matrix of indicators of some patterns, with a row for each cell."""

    def __init__(self, layout: Keys, keys: Integers) -> None:
        self._cells = math.prod(layout.shape)
        prefixes, self._places = np.unique(keys, return_inverse=True)
        self._count = len(prefixes)
        self._steps: list[_Step] = []
        for shape in reversed(_bundles(layout.shape)):
            own = Keys(shape)
            cells, width = math.prod(shape), sum(own.widths)
            ends, starts = prefixes & (1 << width) - 1, prefixes >> width
            first = np.ones(len(starts), dtype=np.bool_)
            first[1:] = starts[1:] != starts[:-1]
            prefixes, matrix, count = starts[first], None, cells + 1
            if cells <= BUNDLE_CELLS:
                used = np.flatnonzero(np.bincount(ends))
                every = own.crossed(range(len(shape)), [np.arange(size) for size in shape])
                matrix = ((every ^ used[:, None]) & own.fixed(used)[:, None] == 0).astype(float)
                ends, count = np.searchsorted(used, ends), len(used)
            kept = (np.cumsum(first) - 1) * count + ends
            self._steps.insert(0, _Step(len(prefixes), cells, matrix, kept))

    def sums(self, table: Floats) -> Floats:
        """The sum over each pattern's cells, which are the first axis of `table`."""
        state = table
        for step in self._steps:
            state = state.reshape(step.before, step.cells, -1)
            state = _in_chunks(step.forward, state, (len(step.kept),))
        return state.reshape(-1, *table.shape[1:])[self._places]

    def spread(self, values: Floats) -> Floats:
        """For each cell, the sum of the `values` of the patterns that it fits."""
        state = np.zeros((self._count, *values.shape[1:]))
        np.add.at(state, self._places, values)
        for step in reversed(self._steps):
            state = state.reshape(len(step.kept), -1)
            state = _in_chunks(step.backward, state, (step.before, step.cells))
        return state.reshape(self._cells, *values.shape[1:])


def _in_chunks(step: Callable[[Floats], Floats], state: Floats, shape: tuple[int, ...]) -> Floats:
    """`step` on a few columns at a time, so that what it makes on the way stays in cache."""
    columns = state.shape[-1]
    chunk = max(CHUNK_ENTRIES // max(state.size // columns, math.prod(shape)), 32)
    if columns <= chunk:
        return step(state)
    out = np.empty((*shape, columns))

    def work(part: slice) -> None:
        out[..., part] = step(state[..., part])

    each(work, columns, chunk)
    return out


def _bundles(shape: Sequence[int]) -> list[list[int]]:
    bundles: list[list[int]] = [[]]
    for size in shape:
        if size > 1 and bundles[-1] and math.prod(bundles[-1]) * size > BUNDLE_CELLS:
            bundles.append([])
        if size > 1:
            bundles[-1].append(size)
    return bundles
