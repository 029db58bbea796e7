"""How a family reports that there is no answer."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from cumulant.errors import InputError, NoMaximum
from cumulant.families.domains import first_false
from cumulant.numerics.elementwise import Reals, every

ALL_EQUAL = "all values are equal, so the likelihood rises without bound as the spread shrinks"


class Degenerate(NoMaximum):
    """The sample at `index` of a batch has no estimate. The caller words the place."""

    def __init__(self, cause: str, index: tuple[int, ...] = ()) -> None:
        super().__init__(cause)
        self.cause, self.index = cause, index


def insist(possible: Any, cause: str) -> None:
    """Raise for the first sample of a batch whose estimate is not `possible`."""
    if not every(possible):
        raise Degenerate(cause, first_false(possible))


def insist_squares(mean: Reals, variance: Reals) -> None:
    """Refuse a sample so near 0 that the squares of its deviations underflow."""
    if not every((variance > 1e-290) | (abs(mean) > 1e-125) | ((mean == 0) & (variance <= 0))):
        raise InputError("the squares of x are too small for float64; rescale x")


def guarded[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Silence the branches that `np.where` discards, and raise if a NaN reaches the result."""

    @wraps(method)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
        with np.errstate(all="ignore"):
            result = method(*args, **kwargs)
        if not isinstance(result, np.ndarray | float):
            return result
        if not every(result == result):
            what = method.__name__.strip("_").replace("_", " ")
            raise InputError(f"the {what} is beyond the range of float64; rescale the variable")
        return result[()] if isinstance(result, np.ndarray) else result

    return wrapper
