"""A finite support: distinct numbers, labels or rows of numbers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs.numbers import is_missing, require_finite
from cumulant.numerics.arrays import EPSILON, Integers
from cumulant.storage.kinds import saved

MOST_POINTS = 100_000_000
_EXACT_INTEGERS = 2**53


@saved("points", values="_source")
class Points:
    """The points of a support, in the order given."""

    def __init__(self, support: object) -> None:
        self._source = _checked(support)
        self.size = len(self._source)

    @cached_property
    def values(self) -> NDArray[Any]:
        source = self._source
        values = (
            np.arange(source.start, source.stop, source.step) if type(source) is range else source
        )
        values = np.asarray(values)
        values.flags.writeable = False
        return values

    @property
    def numeric(self) -> bool:
        """Whether each point is one number."""
        return self.values.dtype.kind in "biuf" and self.values.ndim == 1

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.values, kind="stable")

    def name(self, index: int) -> str:
        value = self.values[index : index + 1].tolist()[0]
        return text.number(value, 15) if isinstance(value, float) else str(value)

    def evaluate(self, function: Callable[[Any], object], name: str) -> object:
        """`function` of all points at once or, where it does not take an array, of each in turn."""
        values = self.values
        with np.errstate(all="ignore"):
            if values.dtype != object:
                # Floats, because powers of NumPy's integers overflow without a word.
                points = values.astype(np.float64) if values.dtype.kind in "iuf" else values.copy()
                try:
                    result: Any = function(points)
                    # A square result could have the points along either axis.
                    if np.shape(result)[:1] == (self.size,) != np.shape(result)[1:]:
                        return result
                except TypeError, ValueError, AttributeError, IndexError:
                    pass
            results = []
            try:
                for point in values.tolist() if values.ndim == 1 else values:
                    results.append(function(point))  # noqa: PERF401
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                place = self.name(len(results))
                raise InputError(f"{name} fails at the point {place}: {error!r}") from error
            return results

    def locate(self, x: object) -> Integers:
        """The index of each of `x` in the support, or −1 where it is not there."""
        values = self.values
        if self.numeric and (array := np.asarray(x)).dtype.kind in "biuf":
            place = np.searchsorted(values, array, sorter=self.order)
            above, below = (self.order.take(place - k, mode="clip") for k in (0, 1))
            with np.errstate(invalid="ignore"):
                distances = [
                    abs(values[side].astype(np.float64) - array) for side in (above, below)
                ]
                # 0.3 means the point 3 × 0.1, which is the next float.
                nearest = np.minimum(*distances)
                near = (nearest <= 4 * EPSILON * np.fabs(array)) & (nearest < 1e-6)
            return np.where(near, np.where(distances[0] <= distances[1], above, below), -1)
        one = isinstance(x, str | bytes) or not isinstance(x, Iterable)
        if values.ndim == 2:
            rows = np.asarray(x)
            one, x = rows.ndim == 1, (_hashable(rows) if rows.ndim == 2 else tuple(rows.tolist()))
        elif isinstance(x, tuple):
            one = x in self._positions
        if one:
            return np.array(self._positions.get(x, -1))
        items: Any = x.to_pylist() if hasattr(x, "to_pylist") else x
        keys = (tuple(item) if isinstance(item, list | np.ndarray) else item for item in items)
        return np.array([self._positions.get(key, -1) for key in keys], dtype=np.intp)

    def index(self, x: Any, name: str) -> Integers:
        """`locate` for a collection that must lie in the support."""
        x = x if hasattr(x, "__array__") else list(x) if isinstance(x, Iterable) else [x]
        found = self.locate(x)
        if found.ndim != 1 or not len(found):
            raise InputError(f"{name} must be a list of one or more points of the support")
        if (outside := np.flatnonzero(found < 0)).size:
            item = list(x)[outside[0]]
            shown = repr(item.item() if isinstance(item, np.generic) else item)
            raise BadValue(name, "in the support", shown, (int(outside[0]),), len(outside))
        return found

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {point: index for index, point in enumerate(_hashable(self.values))}


def _hashable(values: NDArray[Any]) -> list[Any]:
    return list(values.tolist()) if values.ndim == 1 else [*map(tuple, values.tolist())]


def _checked(support: object) -> range | NDArray[Any]:
    if isinstance(support, str | bytes | Mapping | Set) or not isinstance(support, Iterable):
        raise InputError(
            "the support must list its points in order, as `range(1, 7)` or `['a', 'b']` do, "
            f"but is {support!r:.60}"
        )
    points: Any = support
    if not isinstance(points, range) and not hasattr(points, "__array__"):
        points = list(islice(points, MOST_POINTS + 1))
    if not len(points[:1]):
        raise InputError("the support is empty")
    if len(points[MOST_POINTS : MOST_POINTS + 1]):
        raise InputError(f"the support has more than {MOST_POINTS:,} points, which is the limit")
    if isinstance(points, range):
        if max(abs(points[0]), abs(points[-1])) <= _EXACT_INTEGERS:
            return points
        points = list(points)
    values = _as_array(points)
    if values.dtype.kind == "f":
        require_finite(values, "the support")
    if values.ndim == 1 and values.dtype != object:
        ordered = values if (values[1:] > values[:-1]).all() else np.sort(values)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]][:1].tolist()
    else:
        repeated = [point for point, count in Counter(_hashable(values)).items() if count > 1]
    if repeated:
        raise InputError(
            f"the support lists {repeated[0]!r} more than once. List each point once, and give "
            "more weight to some through the prior"
        )
    return values


def _as_array(points: Any) -> NDArray[Any]:
    """A copy of `points` in which none has changed its type or value."""
    if not isinstance(points, list):
        array = np.array(points)
        if array.ndim > 2:
            raise InputError(f"the support must be a list or a matrix, not of shape {array.shape}")
        huge = (
            array.dtype.kind in "iu" and max(int(array.max()), -int(array.min())) > _EXACT_INTEGERS
        )
        if array.dtype != object and not huge:
            return array
        points = _hashable(array)
    kinds = set(map(type, points))
    if all(issubclass(kind, str) for kind in kinds) or (
        all(issubclass(kind, Real | np.bool_) for kind in kinds)
        and not any(isinstance(p, int) and abs(p) > _EXACT_INTEGERS for p in points)
    ):
        return np.array(points)
    labels = [tuple(p) if isinstance(p, list | np.ndarray) else p for p in points]
    for index, label in enumerate(labels):
        if is_missing(label):
            raise BadValue("the support", "a number or a label", "missing", (index,))
    return np.fromiter(labels, dtype=object)
