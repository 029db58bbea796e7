"""Calling users' functions on the points of a support that is too large to list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant.errors import InputError
from cumulant.inputs.numbers import as_floats
from cumulant.numerics.arrays import Floats

# Larger whole numbers are passed as floats, or `math.factorial` would never return.
MOST_EXACT = 2000
# Points in one batch for a function that takes no array.
MOST_CALLS = 10_000_000


@dataclass(frozen=True)
class Caller:
    """`function` as a map from points, with a row for each axis, to a row for each of its values.

    A function that takes no array is called point by point, and is NaN or infinite where it fails.
    """

    function: Callable[[Any], object]
    name: str
    discrete: Sequence[bool]

    def __call__(self, points: Floats) -> Floats:
        size = points.shape[1]
        try:
            result: Any = self.function((points[0] if len(points) == 1 else points).copy())
            shape = np.shape(result)
        except TypeError, ValueError, AttributeError, IndexError:
            shape = ()
        if shape == (size, size):  # the points could be along either axis
            return self(points[:, [*range(size), 0]])[:, :size]
        if len(shape) == 2 and shape[1] == size:
            return as_floats(result, self.name)
        values = as_floats(result, self.name) if shape[:1] == (size,) else self._one_by_one(points)
        return values.reshape(size, -1).T

    def _one_by_one(self, points: Floats) -> Floats:
        if points.shape[1] > MOST_CALLS:
            raise InputError(
                f"{self.name} takes no array, and is needed at {points.shape[1]:,} points; the "
                f"limit is {MOST_CALLS:,}. Write it with NumPy's functions"
            )
        results: list[Any] = []
        failure, shape = None, None
        for point in points.T.tolist():
            whole = zip(point, self.discrete, strict=True)
            exact = [int(x) if discrete and abs(x) <= MOST_EXACT else x for x, discrete in whole]
            try:
                value: Any = self.function(exact[0] if len(exact) == 1 else exact)
                results.append(np.array(value, dtype=np.float64))
                shape = results[-1].shape
            except OverflowError, ZeroDivisionError:
                results.append(np.inf)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                results.append(np.nan)
                failure = failure or (exact, error)
        if shape is None and failure and max(map(abs, failure[0])) < 100:
            place = ", ".join(f"{x:g}" for x in failure[0])
            raise InputError(f"{self.name} fails at {place}: {failure[1]!r}") from failure[1]
        return np.array([np.broadcast_to(result, shape or ()) for result in results])
