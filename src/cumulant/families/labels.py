"""Labels of categories and groups as integer codes."""

from typing import Any

import numpy as np

from cumulant.errors import BadValue, InputError
from cumulant.families.domains import first_false
from cumulant.inputs.numbers import is_missing
from cumulant.numerics.arrays import Integers


def encode(values: object, name: str) -> tuple[tuple[Any, ...], Integers]:
    """The distinct labels, sorted where they can be, and each value's place among them."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.where(values.mask, np.array(None), np.asarray(values, dtype=object))
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be an array with rows of equal length") from None
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # or NumPy would turn 1 and NaN into text
    if array.dtype.kind == "O":
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(item, len(places)) for item in array.flat], np.intp)
        labels = [item.item() if isinstance(item, np.generic) else item for item in places]
    else:
        distinct, codes = np.unique(array, return_inverse=True)
        labels = [*distinct] if array.dtype.kind in "Mm" else distinct.tolist()
    codes = codes.reshape(array.shape)
    present = np.array([not is_missing(label) for label in labels], dtype=bool)
    if not present.all():
        valid = present[codes]
        raise BadValue(name, "a label", "missing", first_false(valid), int(np.sum(~valid)))
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        return tuple(labels), codes
    return tuple(labels[place] for place in order), np.argsort(order)[codes]
