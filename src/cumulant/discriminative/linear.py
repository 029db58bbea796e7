"""What a fitted classifier can do, however its penalty was chosen."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from cumulant import tabular, text
from cumulant.discriminative import encoders, training
from cumulant.discriminative.encoders import Columns, Encoder
from cumulant.discriminative.labels import apart, read_outcomes
from cumulant.discriminative.weighted import among, read_weights, rows_of, with_weight
from cumulant.engine.classes.problem import Answer
from cumulant.engine.fit import Named
from cumulant.errors import InputError
from cumulant.features.base import BLOCK_ENTRIES
from cumulant.inputs.labels import match
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each, serial_blas
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import Saveable
lazy from cumulant.shards import sources
lazy from cumulant.shards.calls import for_each_row

# Below this many multiplications BLAS starts no threads, so it need not be held back.
_TINY = 2**13
FEW_CLASSES = 24


class Totals(NamedTuple):
    """Each feature's total in one class: over its rows, and as the model expects it."""

    observed: Named
    """The weighted totals over the rows of the class."""
    expected: Named
    """The weighted totals over all rows, each times its probability of the class."""


@dataclass(frozen=True)
class _Table(tabular.Tabular):
    """An estimator prints as scikit-learn's do, so it is not `Tabular` itself."""

    columns: tabular.Columns

    def _columns(self) -> tabular.Columns:
        return self.columns

    def _paragraphs(self) -> list[str]:
        return []


class LinearClassifier(ClassifierMixin, BaseEstimator, Saveable):  # type: ignore[misc]
    """`P(class k | x) ∝ exp(intercept_[k] + coef_[k]·x)`."""

    classes_: NDArray[Any]
    """The labels, in sorted order, or in that of the columns of soft labels."""
    coef_: Floats
    """With shape (classes, features). Two classes share one row, the log-odds of the second."""
    intercept_: Floats
    """One for each row of `coef_`."""
    log_likelihood_: float
    """Σ weight · ln P(label | row) over the training rows."""
    objective_: float
    """The penalty less `log_likelihood_`."""
    gap_: float
    """The duality gap: no coefficients have an objective below `objective_ − gap_`."""
    rounds_: dict[str, int]
    """The steps or epochs of each solver that ran."""
    n_features_in_: int
    """The number of columns of X."""
    feature_names_in_: NDArray[Any]
    """Their names, if X was a table and all are text."""
    _encoder: Encoder

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _adopt(self, encoder: Encoder, classes: NDArray[Any], answer: Answer) -> None:
        self._describe_input(encoder)
        self.classes_, (self.coef_, self.intercept_) = classes, answer.linear
        self.log_likelihood_, self.objective_ = answer.log_likelihood, answer.objective
        self.gap_, self.rounds_ = answer.gap, answer.rounds

    def _describe_input(self, encoder: Encoder) -> None:
        self._encoder, self.n_features_in_ = encoder, encoder.count
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(encoder, Columns) and all(type(t.column) is str for t in encoder.terms):
            self.feature_names_in_ = np.array([term.column for term in encoder.terms], object)

    @property
    def encoder_(self) -> Encoder:
        """How X becomes features. Its `names` are those of the columns of `coef_`."""
        if "_encoder" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._encoder

    def _by_blocks(self, matrix: Any, form: Callable[[Floats], Any]) -> Any:
        """`form` of the scores of all classes, a block of rows at a time."""
        count, classes = matrix.shape[0], len(self.classes_)
        dense = isinstance(matrix, np.ndarray)
        tiny = count * (matrix.shape[1] if dense else 1) * classes <= _TINY
        # Compressed columns cost more to cut into rows than to multiply by a few classes.
        if tiny or (not dense and matrix.format == "csc" and classes <= FEW_CLASSES):
            return form(self._scores(matrix, matrix))
        matrix = matrix if dense else matrix.tocsr()
        width = matrix.shape[1] if dense else matrix.nnz / count
        step = max(int(BLOCK_ENTRIES / (width + 2 * classes)), 64)
        with serial_blas:
            first = form(self._scores(matrix[:1], matrix))
            out = np.empty((count, *first.shape[1:]), first.dtype)

            def work(rows: slice) -> None:
                out[rows] = form(self._scores(matrix[rows], matrix))

            each(work, count, step)
        return out

    def _scores(self, block: Any, whole: Any) -> Floats:
        """A row per row and a column per class, laid out so that sums over classes are quick."""
        classes, free = len(self.classes_), len(self.coef_)
        scores = np.empty((block.shape[0], classes), order="F" if classes < FEW_CLASSES else "C")
        scores[:, : classes - free], own = 0, scores[:, classes - free :]
        with np.errstate(all="ignore"):
            if isinstance(block, np.ndarray):
                np.add(np.matmul(block, self.coef_.T, out=own), self.intercept_, out=own)
            else:
                np.add(block @ self.coef_.T, self.intercept_, out=own)
            finite = abs(scores.sum()) < np.inf
        if not finite:
            training.require_values(training.as_features(whole), self._encoder)
        return scores

    def _needed(self) -> sources.Columns:
        encoder = self.encoder_
        if isinstance(encoder, Columns):
            return sources.Columns([term.column for term in encoder.terms])
        return sources.Columns(everything=True)

    def _weighted(self, x: Any, weights: Any) -> tuple[Any, Floats, Integers | None]:
        """The matrix of the rows that have weight, every row's weight, and which rows those are."""
        if is_large(x) and not isinstance(x, np.ndarray):
            x = sources.in_memory(x, self._needed(), "this figure")
        x, count = encoders.with_count(x)
        weights = read_weights(weights, count)
        with among(rows := with_weight(weights)):
            return self.encoder_.encode(rows_of(x, rows), type(self).__name__), weights, rows

    def _for_each_row(self, form: Callable[[Floats], Any], x: Any) -> Any:
        if is_large(x):
            return for_each_row(partial(self._for_each_row, form), x, self._needed())
        return self._by_blocks(self.encoder_.encode(x, type(self).__name__), form)

    def decision_function(self, X: Any) -> Any:
        """Each class's score, or for two classes the log-odds of the second."""
        return self._for_each_row(_telling, X)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._for_each_row(self._likeliest, X)

    def _likeliest(self, scores: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def predict_proba(self, X: Any) -> Any:
        """Each row's probabilities, in the order of `classes_`."""
        return self._for_each_row(_softmax, X)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, exact even where that is too small for a float."""
        return self._for_each_row(log_softmax, X)

    def entropy(self, X: Any, sample_weight: Any = None) -> float:
        """The conditional entropy in nats: the mean entropy of the rows' probabilities."""

        def of_rows(scores: Floats) -> Floats:
            logs = log_softmax(scores)
            return np.asarray(-(np.exp(logs) * logs).sum(axis=1))

        matrix, weights, rows = self._weighted(X, sample_weight)
        with among(rows):
            entropies = self._by_blocks(matrix, of_rows)
        return float(np.average(entropies, weights=rows_of(weights, rows)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the weight whose label is the one predicted."""
        return float(super().score(*apart(X, y, sample_weight)))

    def log_likelihood(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Σ weight · ln P(label | row). A label that the fit never saw makes it −inf."""
        X, y, sample_weight = apart(X, y, sample_weight)
        matrix, weights, rows = self._weighted(X, sample_weight)
        with among(rows):
            logs = self._by_blocks(matrix, log_softmax)
        observed, unknown = self._observed(y, weights)
        return -np.inf if unknown else float(observed.multiply(logs).sum())

    def feature_totals(self, X: Any, y: Any, sample_weight: Any = None) -> dict[Any, Totals]:
        """For each class, the observed and the expected total of each feature."""
        X, y, sample_weight = apart(X, y, sample_weight)
        matrix, weights, rows = self._weighted(X, sample_weight)
        with among(rows):
            expected = self._by_blocks(matrix, _softmax)
        observed, unknown = self._observed(y, weights)
        if unknown:
            raise InputError(f"y has the label {unknown[0]!r}, which the fit never saw")
        expected *= observed.sum(axis=1)[:, None]
        with serial_blas:
            pairs = zip(observed.toarray().T @ matrix, expected.T @ matrix, strict=True)
        names = self._encoder.names
        return {
            label: Totals(Named(names, seen), Named(names, due))
            for label, (seen, due) in zip(self.classes_.tolist(), pairs, strict=True)
        }

    def _observed(self, y: Any, weights: Floats) -> tuple[Any, list[Hashable]]:
        """For the rows that have weight, that in each class, and their labels that are no class."""
        labels, classes = read_outcomes(y, weights)
        training.require_rows(len(weights), len(labels))
        labels, weights, names = labels[weights > 0], weights[weights > 0], classes.tolist()
        if labels.ndim == 2:
            rows, columns = np.nonzero(labels)
            masses = labels[rows, columns] * weights[rows]
        else:
            rows, columns, masses = np.arange(len(labels)), labels, weights
        places = np.array(match(names, self.classes_.tolist(), "y"))[columns]
        known, shape = places >= 0, (len(labels), len(self.classes_))
        observed = sparse.csr_array((masses[known], (rows[known], places[known])), shape=shape)
        return observed, [names[column] for column in np.unique(columns[~known])]

    def coefficients(self, label: Hashable) -> Named:
        """One class's weight for each feature. Of two classes, the first has weights of 0."""
        names, classes = self.encoder_.names, self.classes_.tolist()
        if label not in classes:
            raise InputError(f"there is no class {label!r}. {text.suggestion(label, classes)}")
        row = classes.index(label) - (len(classes) == 2)
        return Named(names, self.coef_[row] if row >= 0 else np.zeros(len(names)))

    def to_frame(self, library: tabular.Library = "polars") -> Any:
        """A row for each coefficient of each class, as a polars, pandas or pyarrow data frame."""
        return _Table(self._columns()).to_frame(library)

    def _columns(self) -> tabular.Columns:
        names, table = self.encoder_.names, self.coef_
        if self.fit_intercept:
            names, table = ["intercept", *names], np.column_stack([self.intercept_, table])
        classes = self.classes_[-len(table) :].repeat(len(names)).tolist()
        return {"class": classes, "name": [*names] * len(table), "estimate": table.flatten()}

    def strongest_features(self, count: int = 10) -> dict[Any, Named]:
        """For each class, up to `count` features that speak most for it against the average class.

        The figure is the class's weight less the mean weight of the other classes.
        """
        names, classes = self.encoder_.names, len(self.classes_)
        if not isinstance(count, int | np.integer) or count < 0:
            raise InputError(f"count must be a whole number, 0 or more, not {count!r}")
        total, strongest = self.coef_.sum(axis=0), {}
        for k, label in enumerate(self.classes_.tolist()):
            own = self.coef_[k] if classes > 2 else k * total
            lead = own - (total - own) / (classes - 1)
            best = np.flatnonzero(lead > 0)
            best = best[np.argsort(-lead[best], kind="stable")[:count]]
            strongest[label] = Named([names[column] for column in best.tolist()], lead[best])
        return strongest

    def _fitted_fields(self) -> dict[str, Any]:
        fields = {"encoder": self.encoder_}
        return fields | {field: getattr(self, name) for field, name in _FIELDS.items()}

    def _restore(self, encoder: Encoder, **fields: Any) -> None:
        self._describe_input(encoder)
        for field, name in _FIELDS.items():
            setattr(self, name, fields[field])
        free = len(self.classes_) - (len(self.classes_) == 2)
        if self.coef_.shape != (free, len(encoder.names)) or self.intercept_.shape != (free,):
            raise InputError("its coefficients do not match its classes and features")


_FIELDS = frozendict(
    classes="classes_",
    coefficients="coef_",
    intercepts="intercept_",
    log_likelihood="log_likelihood_",
    objective="objective_",
    gap="gap_",
    rounds="rounds_",
)


def _telling(scores: Floats) -> Floats:
    return scores[:, 1] if scores.shape[1] == 2 else scores


def _softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def log_softmax(scores: Floats) -> Floats:
    """The scores, overwritten with the logarithms of their probabilities."""
    scores -= scores.max(axis=1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores
