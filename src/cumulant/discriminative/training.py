"""A classifier's training data, checked at the door."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.discriminative import encoders
from cumulant.discriminative.labels import Outcomes, distinct, read_outcomes
from cumulant.discriminative.weighted import among, read_weights, rows_of, with_weight
from cumulant.engine.classes.problem import Answer, Classification
from cumulant.engine.classes.unpenalised import most_likely_classes
from cumulant.engine.inference import Inference
from cumulant.engine.outliers import require_no_outlier
from cumulant.errors import BadValue, InputError, NotConverged
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers

MOST_CLASSES = 10_000
# Of coefficients, and of rows × classes. Each takes 8 bytes, and the solvers keep several copies.
MOST_NUMBERS = 10**9
LARGEST_VALUE = 1e50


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
        outcomes = read_outcomes(y, weights)
        given = len(outcomes.labels)
        x, count = encoders.with_count(x)
        require_rows(count, given)
        weights = read_weights(weights, given)
        if class_weight is not None:
            factors = class_factors(outcomes.classes, outcomes.totals(weights), class_weight)
            outcomes, weights = with_factors(outcomes, weights, factors)
        if clusters is not None:
            clusters = np.asarray(clusters, dtype=object)
            if (count := len(np.atleast_1d(clusters))) != given:
                raise InputError(f"clusters has {count:,} values where {given:,} are needed")
        rows = with_weight(weights)
        kept = slice(None) if rows is None else rows
        outcomes = outcomes.take(kept, weights[kept])
        with among(rows):
            encoder, matrix = encoders.learn(rows_of(x, rows), listed_words(words), penalised)
            require_size(outcomes.classes, *matrix.shape)
            require_values(features := as_features(matrix), encoder)
            clusters = None if clusters is None else distinct(clusters[kept], "clusters").labels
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


def require_values(features: Features, encoder: encoders.Encoder) -> None:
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
        (int(row),),
        int(broken.sum()),
    )


def require_rows(in_x: int, in_y: int) -> None:
    if in_x != in_y:
        raise InputError(f"X and y have inconsistent numbers of samples: {in_x:,} and {in_y:,}")


def turns(strata: Integers) -> Integers:
    """Each row's place in a queue that holds the strata in turn, each in a fixed random order."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    return np.argsort(shuffled[np.argsort(strata[shuffled], kind="stable")])


def truth(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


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
