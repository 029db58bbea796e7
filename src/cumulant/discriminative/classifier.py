"""`MaxentClassifier`: multinomial logistic regression with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from sklearn.utils.validation import check_is_fitted

from cumulant import text
from cumulant.discriminative import training
from cumulant.discriminative.linear import LinearClassifier
from cumulant.discriminative.training import Training
from cumulant.engine.fit import Named
from cumulant.engine.inference import Inference, Kind
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import register
from cumulant.tabular import Columns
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
            X: A dense or sparse matrix (rows, features), a data frame, a mapping of columns, or a
                list of dictionaries. Or a file, a lazy frame, or a Dask data frame or array.
            y: Each row's label, or a matrix (rows, classes) of probabilities. Or the name of a
                column of X, and then the weights and clusters can be names too.
            sample_weight: How many times each row counts.
            clusters: A label for each row, which dependent rows share. It needs `alpha=0`.
        """
        alpha, l1_ratio = Penalty.of(self.alpha, self.l1_ratio)
        intercept = training.truth(self.fit_intercept, "fit_intercept")
        if alpha and clusters is not None:
            raise InputError("clusters are for standard errors, which need alpha=0")
        data = self._read(X, y, sample_weight, clusters, alpha > 0, intercept)
        if alpha:
            with training.blaming_outliers(data.features, data.encoder):
                answer, inference = data.problem.fit(alpha, l1_ratio), None
        else:
            answer, inference = data.most_likely([*map(str, data.classes.tolist())])
        self._adopt(data.encoder, data.classes, answer)
        self.inference_: Inference | None = inference
        return self

    def _read(
        self, x: Any, y: Any, weights: Any, clusters: Any, penalised: bool, intercept: bool
    ) -> Training | SpreadTraining:
        settings = self.class_weight, self.words, penalised, intercept
        if is_large(x) or isinstance(y, str):
            found = examples(x, {"y": y, "sample_weight": weights, "clusters": clusters})
            if not isinstance(found, Rowset):
                return SpreadTraining.read(found, *settings, clustered=clusters is not None)
            x, (y, weights, clusters) = found
        return Training.read(x, y, weights, *settings, clusters)

    def _inference(self) -> Inference:
        check_is_fitted(self)
        if self.inference_ is None:
            raise InputError("standard errors need a fit without a penalty: set alpha=0")
        return self.inference_

    def stderr(self, kind: Kind = "classical") -> Named:
        """The "classical", "robust" or "clustered" standard errors of a fit with `alpha=0`."""
        return self._inference().stderr(kind)

    def covariance(self, kind: Kind = "classical") -> Floats:
        """The covariance matrix of the coefficients that `stderr` names."""
        return self._inference().covariance(kind)

    def intervals(
        self, level: float = 0.95, kind: Kind = "classical"
    ) -> dict[str, tuple[float, float]]:
        """Wald confidence intervals of a fit with `alpha=0`."""
        return self._inference().intervals(level, kind)

    def _columns(self) -> Columns:
        columns = super()._columns()
        if self.inference_ is None:
            return columns
        # The first class is the reference, whose coefficients are not estimated.
        tests, count = self.inference_.columns(), len(self.inference_.names)
        return {"class": columns["class"][-count:], **tests, "name": columns["name"][-count:]}

    def summary(self, kind: Kind = "classical") -> str:
        """The coefficients of a fit with `alpha=0`, with standard errors, tests and intervals."""
        table = self._inference().table(kind)
        likelihood = text.number(self.log_likelihood_, 9)
        return f"Log-odds against {self.classes_[0]}\n\n{table}\n\nlog-likelihood {likelihood}"


def _dump(model: MaxentClassifier) -> dict[str, Any]:
    fields = model._fitted_fields()
    return {"parameters": model.get_params(), "inference": model.inference_, **fields}


def _build(parameters: dict[str, Any], inference: Inference | None, **fields: Any) -> Any:
    model = MaxentClassifier(**parameters)
    model._restore(**fields)
    model.inference_ = inference
    return model


register("classifier", MaxentClassifier, _dump, _build)
