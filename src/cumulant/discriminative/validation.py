"""`MaxentClassifierCV`: the penalty with the best cross-validated score."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
lazy from sklearn.model_selection import check_cv

from cumulant import text
from cumulant.discriminative import training
from cumulant.discriminative.classifier import ClassWeight
from cumulant.discriminative.folds import Fold
from cumulant.discriminative.linear import LinearClassifier
from cumulant.discriminative.training import Training
from cumulant.engine.classes.problem import Classification
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import serial_blas
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import register
lazy from cumulant.shards.calls import examples_in_memory

type Scoring = Literal["log_loss", "accuracy"]

STEPS_PER_DECADE = 2
# A level path ends this many steps after its last gain, or this far below the features' say.
PATIENCE = 2
DEPTH = 1e-6
# A gain is a fall of the held-out log loss by at least this share of its first value.
GAIN = 1e-4


class MaxentClassifierCV(LinearClassifier):
    """A `MaxentClassifier` whose `alpha_` is chosen by cross-validation.

    Each fold goes from strong penalties to weak ones, and each fit starts near its answer.

    Args:
        alphas: The penalties to try. The default goes down from one that silences the features, by
            factors of √10, until the held-out log loss has stopped falling.
        l1_ratio: The share of the penalty that is L1, the rest being L2.
        cv: The number of stratified folds, or a scikit-learn splitter, or a list of splits.
        scoring: "log_loss" or "accuracy".
        fit_intercept: As in `MaxentClassifier`.
        class_weight: As in `MaxentClassifier`.
        words: As in `MaxentClassifier`.

    >>> rows, labels = [[-2], [-1], [-1], [1], [1], [2]], ["a", "a", "a", "b", "b", "b"]
    >>> MaxentClassifierCV([0.1, 1, 10], cv=3).fit(rows, labels).alpha_
    0.1
    """

    alpha_: float
    """The penalty with the best mean score. Of several that tie, it is the strongest."""
    alphas_: Floats
    """The penalties that were tried, from the strongest down."""
    log_losses_: Floats
    """The held-out log loss per unit of weight, with shape (alphas, folds)."""
    accuracies_: Floats
    """The held-out share of the weight that is classified rightly, with shape (alphas, folds)."""

    def __init__(
        self,
        alphas: Sequence[float] | None = None,
        *,
        l1_ratio: float = 0.0,
        cv: Any = 5,
        scoring: Scoring = "log_loss",
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        words: Sequence[str] | str | None = None,
    ) -> None:
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.words = words

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose `alpha_`, and fit all rows with it. `groups` is for a splitter that needs them."""
        l1_ratio = Penalty.of(1, self.l1_ratio).l1_ratio
        intercept = training.truth(self.fit_intercept, "fit_intercept")
        if self.scoring not in (known := ("log_loss", "accuracy")):
            hint = text.suggestion(self.scoring, known)
            raise InputError(f"there is no scoring {self.scoring!r}. {hint}")
        if is_large(X) or isinstance(y, str):
            roles = {"y": y, "sample_weight": sample_weight, "groups": groups}
            X, (y, sample_weight, groups) = examples_in_memory(X, roles, "cross-validation")
        data = Training.read(X, y, sample_weight, self.class_weight, self.words, True, intercept)
        with training.blaming_outliers(data.features, data.encoder):
            self._choose(data, l1_ratio, groups)
            self._adopt(data.encoder, data.classes, data.problem.fit(self.alpha_, l1_ratio))
        return self

    def _choose(self, data: Training, l1_ratio: float, groups: Any) -> None:
        folds = [Fold(data, *split) for split in self._splits(data, groups)]
        held_out = np.array([fold.weight for fold in folds])
        if not held_out.any():
            raise InputError("no fold holds out a row of a class that it is trained on")
        folds, held_out = [fold for fold in folds if fold.weight], held_out[held_out > 0]

        alphas, scores = [], []
        with serial_blas:
            path, floor = self._path(data.problem, l1_ratio)
            best, waited, gain = np.inf, 0, 0.0
            for alpha in path:
                alphas.append(alpha)
                for leader, fold in zip([None, *folds], folds, strict=False):
                    fold.advance(alpha, l1_ratio, leader)
                scores.append([fold.score() for fold in folds])
                loss = np.average([score[0] for score in scores[-1]], weights=held_out)
                gain = gain or GAIN * loss
                # The best accuracy is often at a weaker penalty than the best log loss.
                turned = loss > best + gain and self.scoring == "log_loss"
                best, waited = (loss, 0) if loss < best - gain else (best, waited + 1)
                if (turned or waited >= PATIENCE) and alpha <= floor:
                    break
        self.alphas_ = np.array(alphas)
        self.log_losses_, self.accuracies_ = np.moveaxis(np.array(scores), -1, 0)
        costs = self.log_losses_ if self.scoring == "log_loss" else -self.accuracies_
        # Of penalties that tie up to rounding, the strongest is taken.
        means = np.average(costs, axis=1, weights=held_out)
        self.alpha_ = alphas[np.argmax(means <= means.min() + 1e-12)]

    def _path(self, whole: Classification, l1_ratio: float) -> tuple[list[float], float]:
        """The penalties from the strongest down, and the one from which the path may end early."""
        if self.alphas is not None:
            alphas = numbers.vector(self.alphas, "alphas")
            numbers.require(alphas, (alphas > 0) & (alphas < np.inf), "alphas", "above 0")
            return np.unique(alphas)[::-1].tolist(), 0.0
        strong, weak = whole.telling_alphas(l1_ratio)
        ends = np.log10([strong, min(strong, weak) * DEPTH]) * STEPS_PER_DECADE
        steps = np.arange(np.ceil(ends[0]), ends[1], -1)
        return (10 ** (steps / STEPS_PER_DECADE)).tolist(), weak

    def _splits(self, data: Training, groups: Any) -> Iterator[tuple[Integers, Integers]]:
        """The rows to train on and to hold out, counted among those that have weight."""
        labels = data.outcomes.labels
        strata = labels if labels.ndim == 1 else labels.argmax(axis=1)
        if isinstance(self.cv, int | np.integer):
            if not 2 <= self.cv <= len(strata):
                raise InputError(
                    f"cv must be from 2 to the number of rows, {len(strata):,}, but is {self.cv}"
                )
            if groups is not None:
                raise InputError("groups needs a splitter that uses them, such as cv=GroupKFold()")
            turns = training.turns(strata) % self.cv
            for fold in range(self.cv):
                yield np.flatnonzero(turns != fold), np.flatnonzero(turns == fold)
            return
        places, given = np.full(data.given, -1), np.zeros(data.given, dtype=np.intp)
        places[data.rows], given[data.rows] = np.arange(len(strata)), strata
        splitter = check_cv(self.cv, given, classifier=True)
        for train, test in splitter.split(given[:, None], given, groups):
            train, test = places[train], places[test]
            yield train[train >= 0], test[test >= 0]


_PATH = ("alpha", "alphas", "log_losses", "accuracies")


def _dump(model: MaxentClassifierCV) -> dict[str, Any]:
    fields, parameters = model._fitted_fields(), model.get_params(deep=False)
    parameters["cv"] = model.log_losses_.shape[1]  # a splitter is code
    return {"parameters": parameters, **fields} | {key: getattr(model, f"{key}_") for key in _PATH}


def _build(parameters: dict[str, Any], **fields: Any) -> Any:
    model = MaxentClassifierCV(**parameters)
    model.__dict__.update({f"{key}_": fields.pop(key) for key in _PATH})
    model._restore(**fields)
    return model


register("classifier_cv", MaxentClassifierCV, _dump, _build)
