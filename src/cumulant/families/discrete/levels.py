"""The labels of a categorical variable, and the places of observations among them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.families.discrete.counts import tallied
from cumulant.families.discrete.window import Window
from cumulant.families.domains import REAL, first_false
from cumulant.families.sampling import BLOCK, KERNEL_BLOCK, Sample
from cumulant.inputs.codes import holds_words, is_column
from cumulant.inputs.encoding import encode, groups_of
from cumulant.inputs.numbers import as_floats
from cumulant.inputs.numbers import weights as checked_weights
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals, padded

type Labels = tuple[Any, ...]

_LONG = 2**12


def checked(labels: object) -> Labels:
    """The user's `labels`, in the user's order."""
    distinct, codes = encode(labels, "labels")
    if codes.ndim != 1 or len(codes) < 2:
        raise InputError(f"labels must be a list of two or more labels, not {labels!r}")
    ordered = tuple(distinct[code] for code in codes)
    if len(distinct) < len(ordered):
        raise InputError(f"labels has {Counter(ordered).most_common(1)[0][0]!r} more than once")
    return ordered


def as_array(labels: Labels) -> Any:
    alike = len({isinstance(label, str) for label in labels}) == 1
    return np.array(labels, dtype=None if alike else object)


def found(x: object) -> Labels:
    """The labels that occur in x."""
    if short := condensed(x):
        x = short[0]
    if not (labels := encode(x, "x")[0]):
        raise InputError("x is empty")
    return labels


def without_weightless(x: object, weights: object, axis: int) -> object:
    """x with a counted observation in place of each of weight 0, so that those add no labels."""
    if weights is None or (given := as_floats(weights, "weights")).ndim != 1 or given.all():
        return x
    labels, codes = encode(x := [*x] if isinstance(x, Iterator) else x, "x")
    if not (axis in range(-codes.ndim, codes.ndim) and codes.shape[axis] == len(given)):
        return x
    rows = np.where(given == 0, np.argmax(given), np.arange(len(given)))
    return as_array(labels)[codes.take(rows, axis)]


def condensed(
    x: object, weights: object = None, by: object = None
) -> tuple[Any, Floats, Any] | None:
    """A long vector as its distinct values in each group, with their weights and groups.

    It takes one pass and little memory. None where that does not pay, or where x has a fault.
    """
    numbers = _numbers(x)
    if numbers is not None and weights is by is None and (window := Window.over(numbers, REAL)):
        with np.errstate(all="ignore"):
            values, counts, _ = window.tally()
        return (values.astype(numbers.dtype), counts, None) if np.all(abs(values) < 2**53) else None
    items: Any = x
    is_vector = isinstance(x, list | tuple) or is_column(x) or getattr(x, "ndim", 0) == 1
    if not is_vector or len(items) < _LONG:
        return None
    given = None if weights is None else checked_weights(weights, "weights", len(items))
    groups, codes = ((None,), None) if by is None else groups_of(by, len(items))
    seen: defaultdict[Any, Reals] = defaultdict(float)
    step = max(BLOCK, 4 * len(groups))
    for start in range(0, len(items), step):
        block = slice(start, start + step)
        try:
            labels, cells = encode(getattr(items, "iloc", items)[block], "x")
        except InputError:
            return None
        if cells.ndim > 1 or max(len(labels), len(seen)) * len(groups) > len(items) / 4:
            return None
        if codes is not None:
            cells = cells * len(groups) + codes[block]
        part = np.bincount(
            cells, None if given is None else given[block], len(labels) * len(groups)
        )
        for label, row in zip(labels, part.reshape(len(labels), -1), strict=True):
            seen[label] += row
    values = np.fromiter(seen, object).repeat(len(groups))
    owners = None if by is None else np.tile(np.fromiter(groups, object), len(seen))
    return values, np.concatenate([*seen.values()]), owners


def places(x: object, labels: Labels) -> Reals:
    """The place of each value among the `labels`, or −1."""
    lookup = {label: place for place, label in enumerate(labels)}

    def look_up(values: object) -> Reals:
        distinct, codes = encode(values, "x")
        return np.array([lookup.get(label, -1) for label in distinct], dtype=np.float64)[codes]

    numbers = _numbers(x)
    if numbers is None or not (window := Window.over(numbers.reshape(-1), REAL)):
        return np.asarray(look_up(x))
    if labels == tuple(range(len(labels))):
        return numbers
    with np.errstate(all="ignore"):
        result = window.apply(lambda some: look_up(x if np.isnan(some).any() else some))
    return result.reshape(numbers.shape)


def require_among(x: object, labels: Labels) -> None:
    if not set(found(x)) <= set(labels):
        distinct, codes = encode(x, "x")
        valid = np.array([label in labels for label in distinct])[codes]
        index, rule = first_false(valid), f"one of {text.listing([*map(repr, labels)])}"
        raise BadValue("x", rule, repr(distinct[codes[index]]), index, int(np.sum(~valid)))


def tally(sample: Sample, count: int) -> Floats:
    """The weight of each of `count` places, on a last axis after those of the groups and batch."""
    sample = tallied(sample)
    batch = sample.rows.shape[1:]
    shape = (*([] if sample.groups is None else [len(sample.groups)]), *batch, count)
    width, cells = math.prod(batch), math.prod(shape)

    def work(block: slice) -> Floats:
        index = sample.rows[block].astype(np.intp).reshape(-1, width) + count * np.arange(width)
        if sample.codes is not None:
            index += padded(sample.codes[block]) * (count * width)
        weights = None if sample.weights is None else sample.weights[block].repeat(width)
        return np.bincount(index.ravel(), weights, cells).astype(np.float64)

    step = max(KERNEL_BLOCK, cells) // width + 1
    return pool.fold(work, lambda a, b: a + b, len(sample.rows), step).reshape(shape)


def _numbers(x: object) -> Any:
    """x as a NumPy array, if it is some kind of array of numbers."""
    if isinstance(x, np.ma.MaskedArray) or not hasattr(x, "__array__") or holds_words(x):
        return None
    array = np.asarray(x)
    return array if array.dtype.kind in "biuf" else None
