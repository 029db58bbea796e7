"""A classifier's training data, checked at the door."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.utils import column_or_1d

from cumulant import text
from cumulant.discriminative import encoders
from cumulant.engine.classes.problem import Answer, Classification
from cumulant.engine.classes.unpenalised import most_likely_classes
from cumulant.engine.inference import Inference
from cumulant.engine.outliers import require_no_outlier
from cumulant.errors import BadValue, InputError, NotConverged
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers

MOST_CLASSES = 10_000
# Of coefficients, and of rows × classes. Each takes 8 bytes, and the solvers keep several copies.
MOST_NUMBERS = 10**9
LARGEST_VALUE = 1e50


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


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that have a weight above 0. `rows` are their places among all `given` rows."""

    encoder: encoders.Encoder
    features: Features
    outcomes: Outcomes
    weights: Floats
    rows: Integers | slice
    given: int
    intercept: bool
    clusters: Integers | None

    @classmethod
    def read(
        cls,
        x: Any,
        y: Any,
        weights: Any,
        class_weight: Any,
        words: Any,
        penalised: bool,
        intercept: bool,
        clusters: Any = None,
    ) -> Training:
        outcomes = read_outcomes(y)
        given = len(outcomes.labels)
        if encoders.is_frame(x := encoders.framed(x)):
            x = Table(x).native  # which is no longer lazy
        elif not encoders.is_dictionaries(x):
            x = encoders.as_matrix(x)
        require_rows(x.shape[0] if hasattr(x, "shape") else len(x), given)
        weights = read_weights(weights, given)
        if class_weight is not None:
            factors = class_factors(outcomes.classes, outcomes.totals(weights), class_weight)
            outcomes, weights = with_factors(outcomes, weights, factors)
        rows = None if weights.all() else np.flatnonzero(weights)
        encoder, matrix = encoders.learn(x, listed_words(words), rows, penalised)
        kept = slice(None) if rows is None else rows
        outcomes = outcomes.take(kept, weights[kept])
        require_size(outcomes.classes, *matrix.shape)
        features = as_features(matrix)
        require_values(features, encoder, rows)
        if clusters is not None:
            codes = distinct(np.asarray(clusters, dtype=object), "clusters").labels
            if len(codes) != given:
                raise InputError(f"clusters has {len(codes):,} values where {given:,} are needed")
            clusters = np.unique(codes[kept], return_inverse=True)[1]
        return cls(encoder, features, outcomes, weights[kept], kept, given, intercept, clusters)

    @property
    def classes(self) -> NDArray[Any]:
        return self.outcomes.classes

    @cached_property
    def problem(self) -> Classification:
        rows = self.features, self.outcomes.labels, self.weights
        return Classification(*rows, len(self.classes), self.intercept)

    def most_likely(self, classes: Sequence[str]) -> tuple[Answer, Inference]:
        rows = self.features, self.outcomes.labels, self.weights
        return most_likely_classes(
            *rows, self.intercept, self.encoder.names, classes, self.clusters
        )


@contextmanager
def blaming_outliers(features: Features, encoder: encoders.Encoder) -> Iterator[None]:
    try:
        yield
    except NotConverged:
        require_no_outlier(features, encoder.names)
        raise


def listed_words(words: Any) -> list[str]:
    return [words] if isinstance(words, str) else [*(() if words is None else words)]


def as_features(matrix: Any) -> Features:
    """An operator, which is dense if the matrix is small or mostly full."""
    if not isinstance(matrix, np.ndarray):
        if matrix.shape[0] * matrix.shape[1] > max(3 * matrix.nnz, 2**14):
            return Sparse(matrix)
        matrix = matrix.toarray()
    return Dense(matrix)


def require_values(features: Features, encoder: encoders.Encoder, rows: Integers | None) -> None:
    """Raise at the first value that is missing, infinite or too large to square."""
    values = features.values if isinstance(features, Dense) else features.matrix().data
    if values.dtype.kind != "f":
        return
    with np.errstate(all="ignore"):
        flat = values.ravel("K") if values.flags.forc else None
        squares = np.einsum("ij,ij->", values, values) if flat is None else flat @ flat
    if float(squares) <= LARGEST_VALUE**2:
        return
    broken = ~(abs(values) <= np.float64(LARGEST_VALUE))
    if not broken.any():
        return
    first = int(np.argmax(broken))
    if values.ndim == 2:
        row, column = divmod(first, features.columns)
    else:
        matrix = features.matrix()
        row, column = int(np.searchsorted(matrix.indptr, first, "right")) - 1, matrix.indices[first]
    value = float(values.flat[first])
    raise BadValue(
        f"feature {encoder.names[column]} of X",
        f"at most {LARGEST_VALUE:g} in size" if np.isfinite(value) else "finite",
        "missing (NaN)" if np.isnan(value) else text.number(value),
        (int(row if rows is None else rows[row]),),
        int(broken.sum()),
    )


def require_rows(in_x: int, in_y: int) -> None:
    if in_x != in_y:
        raise InputError(f"X and y have inconsistent numbers of samples: {in_x:,} and {in_y:,}")


def read_weights(weights: Any, rows: int) -> Floats:
    if weights is None:
        return np.ones(rows)
    values = numbers.as_floats(weights, "sample_weight")
    if not values.any() and values.size:
        raise InputError("sample_weight must have a weight above zero, but all are zero")
    return numbers.weights(values if values.ndim else np.full(rows, values), "sample_weight", rows)


def read_outcomes(y: Any) -> Outcomes:
    """A label for each row, or a row of probabilities whose columns are the classes."""
    if y is None:
        raise InputError("the classifier requires y to be passed, but the target y is None")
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
            return Outcomes(labels, read_outcomes(np.array([*classes])).classes)
        return Outcomes(labels, classes.astype(values.dtype))
    if values.dtype.kind == "f":
        numbers.require_finite(values, "y")
        if (fractional := values != np.round(values)).any():
            raise InputError(
                f"Unknown label type: continuous. y must hold classes, but has the value "
                f"{values[fractional][0]}. Give soft labels as a matrix with a column per class"
            )
    if values.dtype.kind in "biu" and values.size and 0 <= values.min() <= values.max() < 2**16:
        codes = values.astype(np.intp, copy=False)  # counting spares the sort
        present = np.bincount(codes) > 0
        labels = codes if present.all() else (np.cumsum(present) - 1)[codes]
        return Outcomes(labels, np.flatnonzero(present).astype(values.dtype))
    classes, labels = np.unique(values, return_inverse=True)
    return Outcomes(labels, classes)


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


def turns(strata: Integers) -> Integers:
    """Each row's place in a queue that holds the strata in turn, each in a fixed random order."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    return np.argsort(shuffled[np.argsort(strata[shuffled], kind="stable")])


def truth(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def _probabilities(values: Any) -> Floats:
    table = numbers.as_floats(values, "y")
    numbers.require(table, (table >= 0) & (table <= 1), "y", "a probability")
    sums = table.sum(axis=1)
    numbers.require(sums, abs(sums - 1) <= 1e-5, "the sum of a row of soft labels in y", "1")
    return np.asarray(table / sums[:, None])


def class_factors(classes: NDArray[Any], totals: Floats, class_weight: Any) -> Floats:
    """What `class_weight` makes of each of the `classes`, whose rows have these `totals`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        known = classes.tolist()
        # A fold of the data may lack a class, but then every class that it has is named.
        if (unknown := class_weight.keys() - known) and set(known) - class_weight.keys():
            label = min(unknown, key=str)
            hint = text.suggestion(label, known)
            raise InputError(f"class_weight names {label!r}, which is not a class in y. {hint}")
        given = [class_weight.get(label, 1.0) for label in known]
        return numbers.weights(given, "class_weight", len(known))
    if isinstance(class_weight, str) and class_weight == "balanced":
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.zeros(len(totals)), where=totals > 0)
    raise InputError(
        f"class_weight must be None, 'balanced' or a dictionary, not {class_weight!r:.60}"
    )


def with_factors(outcomes: Outcomes, weights: Floats, factors: Floats) -> tuple[Outcomes, Floats]:
    """The same problem with each class's factor moved into the rows' weights."""
    labels, classes = outcomes
    if labels.ndim == 1:
        return outcomes, weights * factors[labels]
    sums = (masses := labels * factors).sum(axis=1)
    return Outcomes(masses / np.where(sums > 0, sums, 1)[:, None], classes), weights * sums


def require_size(classes: NDArray[Any], rows: int, columns: int) -> None:
    if len(classes) < 2:
        found = f"one class, {classes.tolist()[0]!r}" if len(classes) else "none"
        raise InputError(f"y needs two or more classes with weight above 0, but has {found}")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    for count, what in ((rows, "rows"), (columns, "features")):
        if count * len(classes) > MOST_NUMBERS:
            raise InputError(
                f"{count:,} {what} × {len(classes):,} classes is above the limit of "
                f"{MOST_NUMBERS:,}"
            )
