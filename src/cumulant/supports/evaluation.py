"""Calling users' functions on the points of a support that is too large to list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant.errors import InputError
from cumulant.inputs.numbers import as_real
from cumulant.numerics.arrays import Floats

# Larger whole numbers are passed as floats, or `math.factorial` would never return.
MOST_EXACT = 2000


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
            vectorised = np.shape(result)[:1] == (size,)
        except TypeError, ValueError, AttributeError, IndexError:
            vectorised = False
        values = as_real(result, self.name) if vectorised else self._one_by_one(points)
        return np.asarray(values.reshape(size, -1).T, dtype=np.float64)

    def _one_by_one(self, points: Floats) -> Floats:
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
