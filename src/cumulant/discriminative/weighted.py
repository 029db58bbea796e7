"""`sample_weight`. A row of weight 0 is left out, whatever it holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from cumulant.errors import InputError, Placed
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.shards.rowsets import taken


def read_weights(weights: Any, rows: int) -> Floats:
    if weights is None:
        return np.ones(rows)
    values = numbers.as_floats(weights, "sample_weight")
    if not values.any() and values.size:
        raise InputError("sample_weight must have a weight above zero, but all are zero")
    return numbers.weights(values if values.ndim else np.full(rows, values), "sample_weight", rows)


def weights_in(given: Any, rows: int) -> Floats:
    """Unlike those of a whole table, a shard's may all be 0."""
    if given is not None and not numbers.as_floats(given, "sample_weight").any():
        return np.zeros(rows)
    return read_weights(given, rows)


def with_weight(weights: Floats) -> Integers | None:
    """The rows that have weight, or None if all do."""
    return None if weights.all() else np.flatnonzero(weights)


def rows_of(values: Any, rows: Integers | None) -> Any:
    """Some rows of a list, an array or a table, or with None all of them."""
    if rows is None:
        return values
    return [values[row] for row in rows] if isinstance(values, Sequence) else taken(values, rows)


@contextmanager
def among(rows: Integers | None) -> Iterator[None]:
    """An error in a part with these `rows` names its row by its place in the whole."""
    try:
        yield
    except InputError as error:
        if rows is None or not (placed := Placed.of(error)):
            raise
        raise placed.retold(rows[[*placed.rows]].tolist(), placed.count) from None
