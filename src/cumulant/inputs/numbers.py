"""Arrays of numbers, with errors that name the place."""

from collections.abc import Iterator, ValuesView
from numbers import Real
from types import NoneType
from typing import Any
lazy from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.numerics.arrays import Floats, Mask


def as_floats(values: object, name: str) -> Floats:
    """`values` as a float64 array, without a copy where it is one. NaN passes: see `require`."""
    return as_real(values, name).astype(np.float64, copy=False)


def as_real(values: object, name: str) -> NDArray[Any]:
    """`values` as an array of booleans, integers or floats. Missing values become NaN."""
    if isinstance(values, Iterator | ValuesView):
        values = list(values)
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    if (array := _from_mixed_columns(values)) is not None:
        return array
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be an array with rows of equal length") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "Mm":
        raise InputError(f"{name} must hold numbers, not dates or durations")
    items = np.asarray(values, dtype=object)
    if {*map(type, items.ravel().tolist())} <= {bool, int, float, NoneType}:
        return items.astype(np.float64)
    converted = np.empty(items.shape)
    for index, item in np.ndenumerate(items):
        if not isinstance(item, (float, int, Real, Decimal, np.bool_)):
            if not is_missing(item):
                raise BadValue(name, "a number", repr(item), index)
            item = np.nan
        converted[index] = item
    return converted


def _from_mixed_columns(values: Any) -> Floats | None:
    """A pandas frame of numbers of several kinds, which NumPy would read as Python objects."""
    if type(values).__name__ != "DataFrame" or not hasattr(values, "iloc"):
        return None
    kinds = {*values.dtypes}
    if any(kind.kind not in "biuf" for kind in kinds) or all(
        isinstance(kind, np.dtype) and kind.kind != "b" for kind in kinds
    ):
        return None
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def is_missing(item: object) -> bool:
    """Whether `item` is None, NaN, or pandas' NA or NaT."""
    try:
        return item is None or bool(item != item)
    except TypeError:  # NA has no truth value
        return True


def vector(values: object, name: str, length: int | None = None) -> Floats:
    """`values` as a non-empty float64 vector, of the given `length` if there is one."""
    array = as_floats(values, name)
    if array.ndim != 1:
        raise InputError(f"{name} must be a list of numbers, but has shape {array.shape}")
    if length is not None and len(array) != length:
        raise InputError(f"{name} has {len(array):,} values where {length:,} are needed")
    if not len(array):
        raise InputError(f"{name} is empty")
    return array


def require(array: NDArray[Any], valid: Mask, name: str, rule: str) -> None:
    """Raise at the first element that is not `valid`: "`name` must be `rule`, but ..."."""
    if not valid.all():
        index = tuple(map(int, np.unravel_index(np.argmin(valid), valid.shape)))
        value = float(array[index])
        found = "missing (NaN)" if np.isnan(value) else text.number(value, 15)
        raise BadValue(name, rule, found, index, valid.size - int(valid.sum()))


def require_finite(array: NDArray[Any], name: str) -> None:
    """Raise at the first NaN or infinity."""
    require(array, np.isfinite(array), name, "finite")


def weights(values: object, name: str, length: int) -> Floats:
    """`length` finite weights, none negative and not all 0."""
    return weights_of(vector(values, name, length), name)


def weights_of(array: Floats, name: str) -> Floats:
    """`array`, which must be finite, nowhere negative and not all 0."""
    least, most = array.min(), array.max()
    if not 0 <= least <= most < np.inf:
        require(array, np.isfinite(array) & (array >= 0), name, "finite and not negative")
    if most == 0:
        raise InputError(f"{name} must have a value above 0, but all are 0")
    return array


def count_of(value: object, name: str, most: int, least: int = 0) -> int:
    """A whole number from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not least <= value <= most
    ):
        raise InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r:.60}"
        )
    return int(value)
