"""The array types that every layer uses, and their product."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]

EPSILON = 2.0**-52


def contracted(first: Any, second: NDArray[Any]) -> Any:
    """`first @ second` for a sum over many rows, in a way that lets other threads run.

    `@` keeps the interpreter lock if its result is small. `dot` does not, but copies strided input.
    """
    compact = isinstance(first, np.ndarray) and first.flags.forc and second.flags.forc
    return np.dot(first, second) if compact else first @ second
