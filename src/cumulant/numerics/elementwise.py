"""Arithmetic that serves one number and a batch of them alike."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cumulant.errors import NotConverged

type Reals = Any
"""A float, or an array of floats."""

_FEW = 1024


def every(mask: Any) -> bool:
    """`mask.all()`, without its microsecond of overhead on a single truth value."""
    return bool(mask.all() if isinstance(mask, np.ndarray) else mask)


def patched(values: Reals, mask: Any, formula: Callable[..., Reals], *arguments: Reals) -> Reals:
    """`np.where(mask, formula(*arguments), values)`, without the work that this would discard.

    It may overwrite `values`, which must have the shape of the result.
    """
    if not (count := np.count_nonzero(mask)):
        return values
    if np.size(values) < _FEW or count > values.size / 2 or np.shape(mask) != values.shape:
        other = formula(*arguments)
        whole = count == np.size(values) and np.shape(other) == np.shape(values)
        return other if whole else np.where(mask, other, values)[()]
    places = np.flatnonzero(mask)
    chosen = (np.broadcast_to(each, values.shape).take(places) for each in arguments)
    values.put(places, formula(*chosen))
    return values


def columns(*parts: Reals) -> Reals:
    """The `parts`, broadcast and set side by side on a new last axis."""
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def joined(*parts: Reals, axis: int = -1) -> Reals:
    """The `parts` concatenated along the negative `axis`, and broadcast along those before it."""
    batch = np.broadcast_shapes(*(part.shape[:axis] for part in parts))
    return np.concatenate([np.broadcast_to(p, batch + p.shape[axis:]) for p in parts], axis=axis)


def matrix(rows: Sequence[Sequence[Reals]]) -> Reals:
    """A batch of matrices from its entries."""
    flat = columns(*(entry for row in rows for entry in row))
    return flat.reshape((*flat.shape[:-1], len(rows), len(rows[0])))


def padded(values: Reals, axes: int = 1) -> Reals:
    """`values` with `axes` more axes of length 1 at the end."""
    return np.asarray(values)[..., *(None,) * axes][()]


def logistic(t: Reals) -> Reals:
    """1 / (1 + exp(−t)), down to the least number that float64 holds."""
    return np.exp(np.minimum(t, 0)) / (1 + np.exp(-abs(t)))


def polynomial(x: Reals, coefficients: Sequence[float]) -> Reals:
    """Horner's rule, with the highest power's coefficient first."""
    if len(coefficients) == 1:
        return coefficients[0]
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total *= x
        total += coefficient
    return total


def settle(improve: Callable[[Reals], Reals], start: Reals) -> Reals:
    """Iterate a Newton map. It doubles the digits, so a step that keeps 8 ends at full accuracy."""
    for _ in range(200):
        previous, start = start, improve(start)
        if every(abs(start - previous) <= 1e-8 * abs(start)):
            return start
    raise NotConverged("the likelihood equations could not be solved in float64")


def falling_root(
    function: Callable[[Reals], tuple[Reals, Reals]], low: Reals, high: Reals, x: Reals
) -> Reals:
    """Newton's method in a bracket, for a falling `function` that gives its value and slope."""
    done = np.False_
    for _ in range(200):
        miss, slope = function(x)
        low, high = np.where(miss > 0, x, low), np.where(miss > 0, high, x)
        step = -miss / slope
        inside = (low <= x + step) & (x + step <= high)
        done = done | (abs(miss) < 1e-15) | (high - low < 1e-13)
        x = np.where(done, x, np.where(inside, x + step, (low + high) / 2))[()]
        done = done | (inside & (abs(step) < 1e-9))
        if every(done):
            return x
    raise NotConverged("the likelihood equations could not be solved in float64")
