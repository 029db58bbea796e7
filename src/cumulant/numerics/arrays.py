"""Names for the array types that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]

EPSILON = 2.0**-52
