"""`GenerativeClassifier`: Bayes' rule with scikit-learn's conventions."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from cumulant import text
from cumulant.discriminative import training
from cumulant.discriminative.labels import apart
from cumulant.discriminative.weighted import among, weights_in
from cumulant.errors import InputError, NoMaximum
from cumulant.families.family import Family, Seed
from cumulant.generative.bayes import plan, source
from cumulant.generative.bayes.classes import Classes
from cumulant.generative.bayes.model import Model
from cumulant.generative.bayes.part import Query, Task
from cumulant.inputs import numbers
from cumulant.inputs.labels import match
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import Saveable, register
lazy from cumulant.generative.bayes import spread
lazy from cumulant.shards.calls import examples, for_each_row
lazy from cumulant.shards.rowsets import Rowset
lazy from cumulant.shards.sources import Columns, shards_of

type Stated = type[Family] | str
type Priors = ArrayLike | Mapping[Any, float] | Literal["uniform"] | None


class GenerativeClassifier(ClassifierMixin, BaseEstimator, Saveable):  # type: ignore[misc]
    """`P(class | x) ∝ P(class) · Π p(column or group | class)`, each factor from its own family.

    A missing value is integrated out, in fitting and in prediction.

    Args:
        families: One family for all columns, or a mapping from a column's name or position, or a
            tuple of them, to a family. A vector family takes its columns as one group. Other
            columns are `Normal` if they hold numbers, and otherwise `Categorical`.
        shared: Whether the classes share the variance or covariance of each normal family.
        alpha: What is added to each class's count of every level, and total of every count.
        var_smoothing: The least variance of a normal column in a class, as a share of the
            column's mean variance within classes.
        priors: The classes' probabilities, in order or by label, or "uniform". The default is
            their shares of the rows.
        unseen: Whether a level that the fit never saw is an "error" or counts as "missing".

    >>> rows = [["red", 1.0], ["red", 1.4], ["green", 5.0], ["red", 6.0]]
    >>> model = GenerativeClassifier().fit(rows, ["cherry", "cherry", "apple", "apple"])
    >>> model.predict([["red", 5.2], ["red", None]]).tolist()
    ['apple', 'cherry']
    >>> model.member(1, "apple")
    Normal(mean=5.5, sd=0.5)
    """

    classes_: NDArray[Any]
    """The labels, in sorted order."""
    class_count_: Floats
    """The weight of each class."""
    class_prior_: Floats
    """The probability of each class before a row is seen."""
    n_features_in_: int
    """The number of columns of X."""
    feature_names_in_: NDArray[Any]
    """Their names, if X was a table and all are text."""

    def __init__(
        self,
        families: Stated | Mapping[Any, Stated] | None = None,
        *,
        shared: bool = False,
        alpha: float = 1.0,
        var_smoothing: float = 1e-9,
        priors: Priors = None,
        unseen: Literal["error", "missing"] = "error",
    ) -> None:
        self.families = families
        self.shared = shared
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.priors = priors
        self.unseen = unseen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each family to each class by maximum likelihood.

        Args:
            X: A dense or sparse matrix (rows, features), a data frame or a mapping of columns. Or a
                file, a lazy frame, or a Dask data frame or array.
            y: Each row's label, or the name of a column of X. The weights can then be one too.
            sample_weight: How many times each row counts.
        """
        self._is_strict()
        shared, alpha = training.truth(self.shared, "shared"), _amount(self.alpha, "alpha")
        floor = _amount(self.var_smoothing, "var_smoothing")
        task = _task(X, y, sample_weight, (shared, alpha, floor))
        priors = _priors(self.priors, classes := task.classes)
        with np.errstate(all="ignore"), serial_blas:
            parts = plan.fitted_parts(self.families, task)
        return self._adopt(Model(task.source.layout, priors, parts), classes.labels, classes.totals)

    def _adopt(self, model: Model, classes: NDArray[Any], counts: Floats) -> Self:
        self._model, self.n_features_in_ = model, model.layout.count
        self.classes_, self.class_count_, self.class_prior_ = classes, counts, model.priors
        self.__dict__.pop("feature_names_in_", None)
        if (names := model.layout.names) and all(type(name) is str for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _fitted(self) -> Model:
        if "_model" not in vars(self):
            raise NotFittedError("this GenerativeClassifier is not fitted yet: call fit first")
        return self._model

    def _is_strict(self) -> bool:
        if not isinstance(self.unseen, str) or self.unseen not in ("error", "missing"):
            raise InputError(f"unseen must be 'error' or 'missing', not {self.unseen!r:.60}")
        return self.unseen == "error"

    def _scored(self, form: Callable[[Floats, Floats], Any], normalised: bool, x: Any) -> Any:
        model = self._fitted()
        if is_large(x):
            needed = Columns(model.layout.names or (), everything=model.layout.names is None)
            return for_each_row(partial(self._scored, form, normalised), x, needed)
        return model.scored(
            Query(source.read(x, model.layout), normalised, self._is_strict()), form
        )

    def _labels(self, scores: Floats, best: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_.take(_likeliest(scores, best)))

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._scored(self._labels, False, X)

    def predict_proba(self, X: Any) -> Any:
        """P(class | row), in the order of `classes_`."""
        return self._scored(_posterior, False, X)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, exact even where that is too small for a float."""
        return self._scored(_log_posterior, False, X)

    def predict_joint_log_proba(self, X: Any) -> Any:
        """ln p(class, row) for each row and class, with every normalising term."""
        return self._scored(_as_they_are, True, X)

    def score_samples(self, X: Any) -> Any:
        """ln p(row), summed over the classes. It is low for a row unlike those of any class."""
        return self._scored(_log_evidence, True, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the weight whose label is the one predicted."""
        return float(super().score(*apart(X, y, sample_weight)))

    def log_likelihood(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Σ weight · ln p(label, row). A label that the fit never saw makes it −inf."""
        X, y, sample_weight = apart(X, y, sample_weight)
        try:
            logs = np.asarray(self.predict_joint_log_proba(X))
        except InputError:
            if sample_weight is None:
                raise
            logs = self._logs_where_weighted(X, sample_weight)
        given = Classes.read(y, sample_weight, len(logs))
        places = np.array(match(given.labels.tolist(), self.classes_.tolist(), "y"))
        if places.min() < 0:
            return -np.inf
        own = logs[np.arange(len(logs)), places[given.codes]]
        weights = np.ones(len(own)) if given.weights is None else given.weights
        return float((own[weights > 0] * weights[weights > 0]).sum())

    def _logs_where_weighted(self, x: Any, weights: Any) -> Floats:
        """ln p(class, row) for the rows that have weight, and 0 for others, whatever they hold."""
        if not is_large(x):
            return self._weighted_logs(Rowset(x, (weights,)))
        names = self._fitted().layout.names
        needed = Columns(names or (), everything=names is None)
        shards = shards_of(x, needed, {"sample_weight": weights})
        return np.concat(shards.gather(self._weighted_logs))

    def _weighted_logs(self, rowset: Rowset) -> Floats:
        model = self._fitted()
        data = source.read(rowset.table, model.layout)
        logs = np.zeros((data.rows, len(model.priors)))
        if len(rows := np.flatnonzero(weights_in(rowset.arrays[0], data.rows))):
            with among(rows):
                query = Query(data.take(rows), True, self._is_strict())
                logs[rows] = model.scored(query, _as_they_are)
        return logs

    def sample(self, size: int = 1, rng: Seed = None, label: Hashable = None) -> tuple[Any, Any]:
        """New rows, in a table like the one that was fitted, and their labels.

        The labels are drawn from the priors, unless one `label` is given.
        """
        model, generator = self._fitted(), np.random.default_rng(rng)
        size = numbers.count_of(size, "size", 2**31)
        if label is None:
            codes = generator.choice(len(model.priors), size, p=model.priors)
        else:
            codes = np.full(size, self._place(label))
        return model.draw(codes, generator), self.classes_[codes]

    def member(self, column: Any, label: Hashable) -> Family:
        """The fitted law of a column in one class. For a column in a group, it is the group's."""
        model, k = self._fitted(), self._place(label)
        wanted = plan.Finder(model.layout)(column)
        part = next(part for part in model.parts if wanted[0] in part.columns)
        if len(wanted) > 1 and not (part.grouped and np.array_equal(wanted, part.columns)):
            raise InputError(
                f"{model.layout.title(wanted)} are not a group in that order; ask for one of them"
            )
        try:
            return part.member(int(np.argmax(part.columns == wanted[0])), k)
        except NoMaximum as error:
            place = f"{model.layout.title(wanted)} in class {label!r}"
            raise NoMaximum(f"the law of {place} is on its family's edge: {error}") from None

    def _place(self, label: Hashable) -> int:
        if label not in (classes := self.classes_.tolist()):
            raise InputError(f"there is no class {label!r}. {text.suggestion(label, classes)}")
        return int(classes.index(label))


def _task(x: Any, y: Any, weights: Any, settings: tuple[bool, float, float]) -> Task:
    if is_large(x) or isinstance(y, str):
        if not isinstance(found := examples(x, {"y": y, "sample_weight": weights}), Rowset):
            return spread.task_of(found, settings)
        x, (y, weights) = found
    data = source.read(x)
    return Task(data, Classes.read(y, weights, data.rows), *settings)


def _as_they_are(scores: Floats, best: Floats) -> Floats:
    return scores


def _amount(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a finite number, 0 or more, not {value!r:.60}")
    return float(value)


def _priors(stated: Any, classes: Classes) -> Floats:
    if stated is None:
        return np.asarray(classes.totals / classes.totals.sum())
    if isinstance(stated, str):
        if stated != "uniform":
            raise InputError(f"priors must be probabilities or 'uniform', not {stated!r:.60}")
        return np.full(len(classes), 1 / len(classes))
    if hasattr(stated, "keys"):
        stated, labels = dict(stated), classes.labels.tolist()
        if lacking := [repr(label) for label in labels if label not in stated]:
            raise InputError(f"priors has no probability for the class {text.listing(lacking)}")
        total = numbers.weights([*stated.values()], "priors", len(stated)).sum()
        # A fold of the data may lack a class, which leaves the others their proportions.
        priors = numbers.weights([stated[label] for label in labels], "priors", len(classes))
    else:
        total = (priors := numbers.weights(stated, "priors", len(classes))).sum()
    if abs(total - 1) > 1e-6:
        raise InputError(f"priors must sum to 1, but sum to {text.number(total, 9)}")
    return np.asarray(priors / priors.sum())


def _likeliest(scores: Floats, best: Floats) -> Any:
    """`argmax` over the classes, which NumPy would take one short row at a time."""
    count, classes = scores.shape
    if count < 512 or classes > 255:
        return scores.argmax(axis=1)
    ranks = np.arange(classes, 0, -1, dtype=np.uint8)
    return classes - ((scores == best[:, None]).view(np.uint8) * ranks).max(axis=1)


def _posterior(scores: Floats, best: Floats) -> Floats:
    scores -= best[:, None]
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _log_posterior(scores: Floats, best: Floats) -> Floats:
    scores -= best[:, None]
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores


def _log_evidence(scores: Floats, best: Floats) -> Floats:
    scores -= np.where(best > -np.inf, best, 0.0)[:, None]
    return np.asarray(best + np.log(np.exp(scores).sum(axis=1)))


def _dump(classifier: GenerativeClassifier) -> dict[str, Any]:
    model, parameters = classifier._fitted(), classifier.get_params()
    if hasattr(parameters["priors"], "keys"):
        parameters["priors"] = dict(parameters["priors"])
    classes, counts = classifier.classes_, classifier.class_count_
    return {"parameters": parameters, "model": model, "classes": classes, "counts": counts}


def _build(parameters: dict[str, Any], model: Model, classes: Any, counts: Floats) -> Any:
    columns = np.sort(np.concatenate([part.columns for part in model.parts]))
    covered = len(columns) == model.layout.count and (columns == np.arange(len(columns))).all()
    if not covered or len(classes) != len(model.priors):
        raise InputError("its parts do not match its classes and columns")
    return GenerativeClassifier(**parameters)._adopt(model, classes, counts)


register("classifier_generative", GenerativeClassifier, _dump, _build)
