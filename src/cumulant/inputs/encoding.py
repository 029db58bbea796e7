"""Labels of categories and groups as integer codes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.errors import BadValue, InputError
from cumulant.inputs.codes import codes_of, holds_words
from cumulant.inputs.numbers import is_missing
from cumulant.numerics.arrays import Integers

_BLOCK = 2**16
_FEW = 256


def encode(values: object, name: str) -> tuple[tuple[Any, ...], Integers]:
    """The distinct labels, sorted where they can be, and each value's place among them."""
    if (coded := _of_words(values)) is not None:
        (labels, codes), in_order = coded, False
    else:
        array = _as_array(values, name)
        codes, in_order = np.empty(array.shape, np.intp), array.dtype.kind != "O"
        labels = (_number if in_order else _number_objects)(array.reshape(-1), codes.reshape(-1))
    flat = codes.reshape(-1)
    present = np.array([not is_missing(label) for label in labels], dtype=bool)
    if not present.all():
        valid = present[codes]
        place = tuple(map(int, np.unravel_index(np.argmin(valid), valid.shape)))
        raise BadValue(name, "a label", "missing", place, int(np.sum(~valid)))
    if in_order:
        return tuple(labels), codes
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        return tuple(labels), codes
    ranks = np.argsort(order)
    for block in _blocks(len(flat)):
        flat[block] = ranks[flat[block]]
    return tuple(labels[place] for place in order), codes


def _of_words(values: Any) -> tuple[list[Any], Integers] | None:
    """The labels that occur and their codes, for text that need not become Python's strings."""
    if isinstance(values, np.ndarray):
        plain = type(values) is np.ndarray and values.dtype.kind == "U" and values.size > _FEW
        return _hashed(values) if plain else None
    if not (holds_words(values) and len(values) > _FEW):
        return None
    codes, labels = codes_of(values)
    if codes.min() < 0 or not all(isinstance(label, str) for label in labels):
        return None
    occurs = np.bincount(codes, minlength=len(labels)) > 0
    return [*compress(labels, occurs)], (occurs.cumsum() - 1).take(codes)


def _hashed(words: NDArray[Any]) -> tuple[list[Any], Integers] | None:
    """Sorting fixed-width text is slow, so this numbers its hashes. None if two of them clash."""
    flat = np.ascontiguousarray(words).reshape(-1)
    letters = flat.view(np.uint32).reshape(len(flat), -1)
    factors = np.random.default_rng(0).integers(2**63, size=letters.shape[1], dtype=np.uint64)
    codes = np.empty(len(flat), np.intp)
    count = len(_number(np.einsum("ij,j->i", letters, factors), codes))
    examples = np.empty(count, np.intp)
    examples[codes] = np.arange(len(flat))
    labels = flat[examples]
    if any((labels.take(codes[block]) != flat[block]).any() for block in _blocks(len(flat))):
        return None
    return labels.tolist(), codes.reshape(words.shape)


def _as_array(values: object, name: str) -> NDArray[Any]:
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.where(values.mask, np.array(None), np.asarray(values, dtype=object))
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be an array with rows of equal length") from None
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)  # or NumPy would turn 1 and NaN into text
    return array


def _blocks(length: int, step: int = _BLOCK) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _number_objects(items: NDArray[Any], codes: Integers) -> list[Any]:
    """Fill `codes` in the order of first occurrence, and give the labels."""
    places: defaultdict[Any, int] = defaultdict(count().__next__)
    for block in _blocks(len(items)):
        codes[block] = np.fromiter(map(places.__getitem__, items[block].tolist()), np.intp)
    return [*map(_plain, places)]


def _plain(label: Any) -> Any:
    """Python's counterpart of a NumPy scalar, but not of a time, which may be a bare integer."""
    return label.item() if isinstance(label, np.generic) and label.dtype.kind not in "Mm" else label


def _number(items: NDArray[Any], codes: Integers) -> list[Any]:
    """Fill `codes` in increasing order, and give the labels."""
    if items.dtype.kind in "iu" and len(items):
        least, most = int(items.min()), int(items.max())
        if most - least < max(len(items) // 4, 256) and most < 2**62:
            np.subtract(items, least, out=codes, dtype=np.intp, casting="unsafe")
            occurs = np.bincount(codes) > 0
            if not occurs.all():
                ranks = occurs.cumsum() - 1
                for block in _blocks(len(items)):
                    codes[block] = ranks[codes[block]]
            return [*(np.flatnonzero(occurs) + least).tolist()]
    distinct, start = items[:0], 0
    while start < len(items):
        stop = start + max(_BLOCK, 4 * len(distinct))
        distinct, start = np.union1d(distinct, items[start:stop]), stop
    for block in _blocks(len(items)):
        codes[block] = np.searchsorted(distinct, items[block])
    return [*distinct] if items.dtype.kind in "Mm" else [*distinct.tolist()]


def groups_of(by: object, length: int) -> tuple[tuple[Any, ...], Integers]:
    """`encode` for the `by` of a sample of this `length`."""
    if isinstance(by, list | Iterator):
        by = np.fromiter(by, object)  # so that a tuple is one label
    groups, codes = encode(by, "by")
    if codes.shape != (length,):
        raise InputError(f"by must have {length:,} labels, but has shape {codes.shape}")
    return groups, codes
