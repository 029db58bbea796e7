"""`MaxentClassifier`: multinomial logistic regression with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from cumulant import text
from cumulant.discriminative import training
from cumulant.discriminative.linear import LinearClassifier
from cumulant.discriminative.training import Training
from cumulant.engine.classes.problem import Classification
from cumulant.engine.classes.unpenalised import most_likely_classes
from cumulant.engine.fit import Named
from cumulant.engine.inference import Inference, Kind
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.numerics.arrays import Integers
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import register
lazy from cumulant.discriminative.spread_training import SpreadTraining
lazy from cumulant.shards.calls import examples
lazy from cumulant.shards.rowsets import Rowset

type ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


class MaxentClassifier(LinearClassifier):
    """Minimises `Σ weight · −ln P(label | x) + alpha·(l1_ratio·Σ|w| + (1 − l1_ratio)·Σw²/2)`.

    A fit is proved to be within 1e-6 of that minimum, relatively, or it raises. The columns need
    no scaling, and there is no solver or iteration limit to choose.

    Args:
        alpha: The strength of the penalty, as in scikit-learn, or 1/C. With 0 the fit is the
            maximum of the likelihood, and has standard errors.
        l1_ratio: The share of the penalty that is L1, the rest being L2.
        fit_intercept: Whether each class has an intercept, which is never penalised.
        class_weight: A weight for each class, or "balanced" to give all the same total weight.
        words: The columns of a data frame that are bags of words.

    >>> rows = [{"ends": "s", "short": True}, {"ends": "s"}, {"ends": "y"}, {"ends": "y"}]
    >>> model = MaxentClassifier().fit(rows, ["noun", "noun", "adverb", "adverb"])
    >>> model.predict([{"ends": "y", "short": True}]).tolist()
    ['adverb']
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        words: Sequence[str] | str | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.words = words

    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Fit the model.

        Args:
            X: A dense or sparse matrix (rows, features), a data frame, or a list of dictionaries.
                Or a file, a lazy frame, or a Dask data frame or array.
            y: Each row's label, or a matrix (rows, classes) of probabilities. Or the name of a
                column of X, and then the weights and clusters can be names too.
            sample_weight: How many times each row counts.
            clusters: A label for each row, which dependent rows share. It needs `alpha=0`.
        """
        alpha, l1_ratio = Penalty.of(self.alpha, self.l1_ratio)
        intercept = training.truth(self.fit_intercept, "fit_intercept")
        if alpha and clusters is not None:
            raise InputError("clusters are for standard errors, which need alpha=0")
        if is_large(X) or isinstance(y, str):
            found = examples(X, {"y": y, "sample_weight": sample_weight, "clusters": clusters})
            if not isinstance(found, Rowset):
                return self._fit_shards(found, alpha, l1_ratio, intercept, clusters is not None)
            X, (y, sample_weight, clusters) = found
        data = Training.read(X, y, sample_weight, self.class_weight, self.words, alpha > 0)
        labels, classes = data.outcomes
        rows, inference = (data.features, labels, data.weights), None
        if alpha:
            answer = Classification(*rows, len(classes), intercept).fit(alpha, l1_ratio)
        else:
            names = data.encoder.names, [*map(str, classes.tolist())]
            codes = None if clusters is None else _cluster_codes(clusters, data)
            answer, inference = most_likely_classes(*rows, intercept, *names, codes)
        self._adopt(data.encoder, classes, answer)
        self.inference_: Inference | None = inference
        return self

    def _fit_shards(
        self, shards: Any, alpha: float, l1_ratio: float, intercept: bool, clustered: bool
    ) -> Self:
        data = SpreadTraining.read(shards, self.class_weight, self.words, alpha > 0, intercept)
        if alpha:
            answer, inference = data.problem.fit(alpha, l1_ratio), None
        else:
            names = data.encoder.names, [*map(str, data.classes.tolist())]
            answer, inference = data.problem.most_likely(
                *names, data.clusters if clustered else None
            )
        self._adopt(data.encoder, data.classes, answer)
        self.inference_ = inference
        return self

    def _inference(self) -> Inference:
        check_is_fitted(self)
        if self.inference_ is None:
            raise InputError("standard errors need a fit without a penalty: set alpha=0")
        return self.inference_

    def stderr(self, kind: Kind = "classical") -> Named:
        """The "classical", "robust" or "clustered" standard errors of a fit with `alpha=0`."""
        return self._inference().stderr(kind)

    def summary(self, kind: Kind = "classical") -> str:
        """The coefficients of a fit with `alpha=0`, with standard errors, tests and intervals."""
        table = self._inference().table(kind)
        likelihood = text.number(self.log_likelihood_, 9)
        return f"Log-odds against {self.classes_[0]}\n\n{table}\n\nlog-likelihood {likelihood}"


def _cluster_codes(clusters: Any, data: Training) -> Integers:
    groups = training.distinct(np.asarray(clusters, dtype=object), "clusters").labels
    if len(groups) != data.given:
        raise InputError(f"clusters has {len(groups):,} values where {data.given:,} are needed")
    return np.unique(groups[data.rows], return_inverse=True)[1]


def _dump(model: MaxentClassifier) -> dict[str, Any]:
    fields = model._fitted_fields()
    return {"parameters": model.get_params(), "inference": model.inference_, **fields}


def _build(parameters: dict[str, Any], inference: Inference | None, **fields: Any) -> Any:
    model = MaxentClassifier(**parameters)
    model._restore(**fields)
    model.inference_ = inference
    return model


register("classifier", MaxentClassifier, _dump, _build)
