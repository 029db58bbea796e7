"""A classifier's y: a label for each row, or its probability of each class."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.utils import column_or_1d

from cumulant import text
from cumulant.discriminative.weighted import among, rows_of
from cumulant.errors import BadValue, InputError
from cumulant.inputs import numbers
from cumulant.inputs.encoding import encode
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.shards.calls import examples
lazy from cumulant.shards.rowsets import Rowset, length

_LONG = 2**12


class Outcomes(NamedTuple):
    """Each row's position in `classes`, or its probability of each."""

    labels: NDArray[Any]
    classes: NDArray[Any]

    def totals(self, weights: Floats) -> Floats:
        if self.labels.ndim == 2:
            return np.asarray(np.einsum("i,ik->k", weights, self.labels))
        return np.bincount(self.labels, weights, len(self.classes)).astype(np.float64)

    def take(self, rows: Integers | slice, weights: Floats) -> Outcomes:
        """Some rows, with their `weights`, and only the classes that occur in them."""
        labels = self.labels[rows]
        present = Outcomes(labels, self.classes).totals(weights) > 0
        if present.all():
            return Outcomes(labels, self.classes)
        labels = labels[:, present] if labels.ndim == 2 else (np.cumsum(present) - 1)[labels]
        return Outcomes(labels, self.classes[present])


def apart(x: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The rows, labels and weights, of which the last two may name columns of a table in memory."""
    if not isinstance(y, str):
        return x, y, weights
    if not isinstance(found := examples(x, {"y": y, "sample_weight": weights}), Rowset):
        raise InputError("scoring needs the labels in memory: give y as an array, or fewer rows")
    return found.table, found.arrays[0], found.arrays[1]


def read_outcomes(y: Any, weights: Any = None) -> Outcomes:
    """A label for each row, or a row of probabilities whose columns are the classes.

    A row whose weight is 0 may hold anything, and then gets the label of another.
    """
    if y is None:
        raise InputError("the classifier requires y to be passed, but the target y is None")
    try:
        return _of_long_column(y) or _of_array(y)
    except InputError:
        if np.shape(weights) != (length(y),):
            raise
        if not len(rows := np.flatnonzero(numbers.as_floats(weights, "sample_weight"))):
            raise
    with among(rows):
        some, classes = read_outcomes(rows_of(y, rows))
    labels = some[:1].repeat(length(y), axis=0)
    labels[rows] = some
    return Outcomes(labels, classes)


def _of_long_column(y: Any) -> Outcomes | None:
    """The usual types, with no sort and no Python object for each row."""
    if not hasattr(y, "dtype") or len(getattr(y, "shape", ())) != 1 or y.shape[0] <= _LONG:
        return None
    if hasattr(y, "to_frame") and (kind := np.asarray(y.head(1)).dtype.kind) in "OU":
        codes, labels = Table(y.rename("y").to_frame()).factor("y")
        used = np.flatnonzero(np.bincount(codes))
        ranks = np.zeros(len(labels), np.intp)
        ranks[used], classes = _of_array(np.fromiter(labels, object)[used])
        return Outcomes(ranks[codes], classes.astype(str) if kind == "U" else classes)
    values = whole = np.asarray(y)
    if counted := _counted(values):
        return counted
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            whole = values.astype(np.int64)
    if whole.dtype.kind not in "iuU" or not (whole is values or (whole == values).all()):
        return None
    found, places = encode(whole, "y")
    return Outcomes(places, np.array(found, values.dtype))


def _of_array(y: Any) -> Outcomes:
    if hasattr(y, "toarray"):
        y = y.toarray()
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        names = getattr(y, "column_names", getattr(y, "columns", range(values.shape[1])))
        return Outcomes(_probabilities(values), np.array([*names]))
    if values.ndim != 1 or values.dtype.kind == "c":
        values = column_or_1d(values, warn=True)
    if values.dtype.kind == "O" or (values.dtype.kind == "U" and isinstance(y, list | tuple)):
        labels, classes = distinct(
            values if values.dtype.kind == "O" else np.ravel(np.array(y, object)), "y"
        )
        if all(isinstance(label, int | float | np.number) for label in classes):
            return Outcomes(labels, _of_array(np.array([*classes])).classes)
        return Outcomes(labels, classes.astype(values.dtype))
    if values.dtype.kind == "f":
        numbers.require_finite(values, "y")
        if (fractional := values != np.round(values)).any():
            raise InputError(
                f"Unknown label type: continuous. y must hold classes, but has the value "
                f"{values[fractional][0]}. Give soft labels as a matrix with a column per class"
            )
    if counted := _counted(values):
        return counted
    classes, labels = np.unique(values, return_inverse=True)
    return Outcomes(labels, classes)


def _counted(values: NDArray[Any]) -> Outcomes | None:
    """Small whole numbers need no sort."""
    if values.dtype.kind not in "biu" or not values.size:
        return None
    if not 0 <= values.min() <= values.max() < 2**16:
        return None
    codes = values.astype(np.intp, copy=False)
    present = np.bincount(codes) > 0
    labels = codes if present.all() else (np.cumsum(present) - 1)[codes]
    return Outcomes(labels, np.flatnonzero(present).astype(values.dtype))


def distinct(values: NDArray[Any], name: str) -> Outcomes:
    """The sorted labels among Python objects, and each object's place among them."""
    if values.ndim != 1:
        raise InputError(f"{name} must have one label for each row, but has shape {values.shape}")
    found: dict[Any, int] = {}
    codes = np.array([found.setdefault(label, len(found)) for label in values], dtype=np.intp)
    for label, code in found.items():
        if numbers.is_missing(label):
            raise BadValue(name, "a label", f"missing ({label})", (int(np.argmax(codes == code)),))
    try:
        classes = sorted(found)
    except TypeError:
        kinds = text.listing(sorted({type(label).__name__ for label in found}))
        raise InputError(f"the labels in {name} must be of one type, not {kinds}") from None
    ranks = np.argsort([found[label] for label in classes])
    return Outcomes(ranks[codes], np.fromiter(classes, object, len(classes)))


def _probabilities(values: Any) -> Floats:
    table = numbers.as_floats(values, "y")
    numbers.require(table, (table >= 0) & (table <= 1), "y", "a probability")
    sums = table.sum(axis=1)
    numbers.require(sums, abs(sums - 1) <= 1e-5, "the sum of a row of soft labels in y", "1")
    return np.asarray(table / sums[:, None])
