"""The fit of a joint model."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from cumulant.engine.fit import Fit, Named
from cumulant.engine.inference import Inference
from cumulant.engine.ratio import LikelihoodRatio
from cumulant.engine.tables.triangulation import one_table
from cumulant.errors import InputError
from cumulant.generative import display, emptied, goodness
from cumulant.generative.basis import Columns
from cumulant.generative.counts import Counts
from cumulant.generative.distribution import MOST_ENTRIES, JointDistribution
from cumulant.generative.estimates import Estimates
from cumulant.generative.fitting import Aims, Answer
from cumulant.generative.goodness import Goodness
from cumulant.generative.information import MOST_PARAMETERS, Information
from cumulant.generative.model import Model
from cumulant.inputs.numbers import count_of
from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import Subtable, quotient
from cumulant.storage.kinds import saved
from cumulant.weights.rows import choice


@saved(
    "joint", "distribution", "notes", model="_model", aims="_aims", answer="_answer",
    counts="_counts", sampled="_sampled",
)  # fmt: skip
@dataclass(frozen=True, eq=False, repr=False)
class JointFit(Fit):
    """The distribution of most entropy with some margins, and how well it fits the data."""

    distribution: JointDistribution
    """The fitted probabilities, with their marginals, conditionals and samples."""
    notes: Sequence[str]
    """What was done to the input, such as scaling rounded margins to agree."""
    _model: Model
    _aims: Aims
    _answer: Answer
    _counts: Counts | None
    _sampled: bool
    """Whether the targets are statistics of `total` observations."""

    exact: ClassVar[bool] = True
    """Whether this is the maximum-entropy distribution itself."""

    @property
    def method(self) -> str:
        """`closed form`, `whole table` or `junction tree`."""
        return self._answer.method

    @property
    def total(self) -> float:
        """What the fitted counts add up to."""
        return self._aims.total

    @property
    def margins(self) -> list[tuple[Hashable, ...]]:
        """The margins that are matched, apart from those inside others."""
        names = self._model.variables.names
        return [tuple(names[variable] for variable in margin) for margin in self._model.margins]

    @property
    def gap(self) -> float:
        return self._answer.gap

    @cached_property
    def entropy(self) -> float:
        return self.distribution.entropy()

    @cached_property
    def residuals(self) -> Named:
        """The fitted share less its target in each cell of each margin, and so for each feature."""
        model, aims, fitted = self._model, self._aims, self.distribution
        shares = fitted._tree.margins(
            fitted._marginals, [*model.margins, *(one.scope for one in model.features)]
        )
        count = len(model.margins)
        misses = [
            (own - wanted.values).ravel() for own, wanted in zip(shares, aims.margins, strict=False)
        ]
        means = np.array(
            [
                np.vdot(own, one.values)
                for own, one in zip(shares[count:], model.features, strict=True)
            ]
        )
        names = Columns.of_margins(model.variables, model.margins)
        return Named(
            [*names, *aims.terms.keys] if model.features else names,
            np.concat([*misses, means - aims.terms.targets.nearest(means)]),
        )

    # Fitted counts.

    @cached_property
    def fitted(self) -> Floats:
        """The fitted count of each cell, with an axis for each variable."""
        return self.total * self.distribution.probabilities

    @property
    def observed(self) -> Floats:
        """The observed count of each cell, without those in structural zeros."""
        shape = self.distribution.probabilities.shape
        return np.array(
            self._data("observed counts").table(self._model.variables.everything)
        ).reshape(shape)

    def cell_residuals(
        self, kind: Literal["pearson", "deviance", "standardised"] = "pearson"
    ) -> Floats:
        """A residual for each cell. Standardised ones are Pearson's over their standard errors."""
        observed = self.observed
        if choice(kind, "kind", ("pearson", "deviance", "standardised")) == "deviance":
            return goodness.deviance_residuals(observed, self.fitted)
        residuals = goodness.pearson_residuals(observed, self.fitted)
        if kind == "standardised":
            self._require_likelihood("standardised residuals")
            whole = one_table(self.distribution.shape)
            free = (
                1 - Information(self._model, whole, [self.distribution.probabilities]).leverages()
            )
            filled = self.fitted > 0
            residuals[filled] = quotient(residuals[filled], np.sqrt(np.where(free > 1e-9, free, 0)))
        return residuals

    def table(self) -> Any:
        """A data frame of each cell's `fitted` count, with any `observed` one and `residual`."""
        figures = {"fitted": self.fitted}
        if self._counts is not None:
            figures = {"observed": self.observed, **figures, "residual": self.cell_residuals()}
        return self._model.variables.frame(self._model.variables.all_cells(), figures)

    def population(
        self, size: int | None = None, rng: np.random.Generator | int | None = None
    ) -> Any:
        """A data frame with a row for each of `size` people, by default `total`, in cell order.

        Each cell's count is its fitted one rounded up or down at random, and is right on average.
        """
        shape, cumulative = self.distribution.shape, np.cumsum(self.distribution.probabilities)
        if size is None and self.total < 2:
            raise InputError("the margins are shares, so the population needs a size")
        size = count_of(
            round(self.total) if size is None else size, "size", MOST_ENTRIES // len(shape)
        )
        ends = np.floor(
            cumulative / cumulative[-1] * size + np.random.default_rng(rng).random() * (1 - 2**-20)
        )
        repeats = np.diff(ends, prepend=0).astype(np.intp)
        return self._model.variables.frame(
            np.repeat(own, repeats) for own in self._model.variables.all_cells()
        )

    @cached_property
    def emptied(self) -> list[dict[Hashable, Hashable]]:
        """Patterns of levels that cover the cells which the margins force to probability 0."""
        return [*emptied.patterns(self._model, self.distribution)]

    # Parameters.

    @cached_property
    def _parameters(self) -> Estimates:
        return Estimates(self._model, self.distribution, self._answer, self._aims.terms.keys)

    @property
    def _estimates(self) -> Floats:
        return self._parameters.values

    @property
    def coefficients(self) -> Named:
        """The log-linear parameters, relative to the first levels, and those of the features."""
        return self._parameters.known

    @property
    def multipliers(self) -> Named:
        """The `coefficients`."""
        return self.coefficients

    @property
    def undetermined(self) -> list[str]:
        """The parameters that are left out, because they have no finite value of their own."""
        return self._parameters.undetermined

    @cached_property
    def _inference(self) -> Inference:
        self._require_likelihood("standard errors")
        return self._parameters.inference(self.total)

    def covariance(self) -> Floats:
        """The covariance matrix of the `coefficients`."""
        return self._inference.covariance()

    @cached_property
    def stderr(self) -> Named:
        """The standard error of each of the `coefficients`."""
        return self._parameters.named(np.asarray(self._inference.stderr()))

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Wald intervals for the `coefficients`."""
        return self._inference.intervals(level)

    # Goodness of fit.

    def _data(self, what: str) -> Counts:
        if self._counts is None:
            raise InputError(
                f"a fit to margins alone has no {what}: that needs the count of each cell"
            )
        return self._counts

    @property
    def _most_likely(self) -> bool:
        return self._sampled and not (self._model.penalty.alpha or self._model.smoothing)

    def _require_likelihood(self, what: str) -> None:
        if not self._sampled:
            raise InputError(
                f"there are no {what}, since the targets are not statistics of a sample of known "
                "size"
            )
        if not self._most_likely:
            raise InputError(
                f"a fit with a penalty or smoothing has no {what}: fit without them for those"
            )

    @cached_property
    def log_likelihood(self) -> float:
        """Σ count · ln probability."""
        counts, total = self._data("log-likelihood"), 0.0
        for scope, logs in self.distribution._logs:
            table = counts.table(scope)
            total += float(table[table > 0] @ logs[table > 0])
        return total

    @cached_property
    def _goodness(self) -> Goodness:
        return Goodness.of(self._data("deviance or Pearson statistic"), self.distribution)

    @property
    def deviance(self) -> float:
        """2 Σ observed · ln(observed / fitted)."""
        return self._goodness.deviance

    @property
    def pearson(self) -> float:
        """Σ (observed − fitted)² / fitted."""
        return self._goodness.pearson

    @cached_property
    def cells(self) -> int:
        """How many cells have a probability above 0."""
        return self.distribution._tree.count([own > 0 for own in self.distribution._marginals])

    @cached_property
    def rank(self) -> int:
        """The number of free parameters on those cells, the constant included."""
        self._require_likelihood("degrees of freedom")
        if self.method != "closed form":
            return self._parameters.information.rank
        # Each clique adds its filled cells, less those of its separator.
        tree, margins, rank = self.distribution._tree, set(self._model.margins), 1
        for number, own in enumerate(self.distribution._marginals):
            if tree.cliques[number] in margins:
                rank += int(np.count_nonzero(own) - np.count_nonzero(tree.from_clique(number, own)))
        return rank

    @property
    def df(self) -> int:
        """The residual degrees of freedom, `cells − rank`."""
        return self.cells - self.rank

    @property
    def p_value(self) -> float:
        """Of the deviance, by the chi-squared law, which needs a few observations in most cells."""
        return float(LikelihoodRatio.of(self.deviance, self.df).p_value)

    @property
    def aic(self) -> float:
        """2·(`rank` − 1) − 2·`log_likelihood`."""
        return 2 * (self.rank - 1 - self.log_likelihood)

    @property
    def bic(self) -> float:
        """(`rank` − 1)·ln `total` − 2·`log_likelihood`."""
        return (self.rank - 1) * math.log(self.total) - 2 * self.log_likelihood

    def test(self, other: JointFit) -> LikelihoodRatio:
        """The likelihood-ratio test between two nested models of the same data, in either order."""
        if not isinstance(other, JointFit):
            raise InputError(
                f"a test needs two exact fits of `joint`, but got {type(other).__name__}"
            )
        for fit in (self, other):
            fit._data("test")
            fit._require_likelihood("tests")
        self._model.require_comparable(other._model)
        if not self._data("test").equals(other._data("test")):
            raise InputError("a test needs two fits of the same data, but their counts differ")
        small, large = (self, other) if self._model.is_within(other._model) else (other, self)
        if not small._model.is_within(large._model):
            raise InputError(
                "neither model is nested in the other, so compare their `aic` or `bic`"
            )
        # As for the deviance, both ranks are on the cells that the smaller model leaves possible.
        rank = large.rank
        if small.cells != large.cells:
            zeros = [
                Subtable(s, np.where(own > -np.inf, 0.0, own))
                for s, own in small.distribution._logs
                if own.min() == -np.inf
            ]
            tree = large._model.tree([part.scope for part in zeros])
            even = JointDistribution.of(large._model.variables, tree, zeros)[0]
            rank = Information(large._model, tree, even._marginals).rank
        return LikelihoodRatio.of(
            2 * (large.log_likelihood - small.log_likelihood), rank - small.rank
        )

    def _sections(self) -> list[str]:
        return display.sections(self)

    def _columns(self) -> Mapping[str, Any]:
        if self._counts is None:
            return self._model.variables.columns("fitted", self.fitted)
        errors = self._most_likely and self._parameters.information.size <= MOST_PARAMETERS
        return self._inference.columns() if errors else super()._columns()

    def _details(self) -> dict[str, Any]:
        return display.details(self)

    def _common(self) -> Sequence[str]:
        return super()._common() if display.is_modest(self) else ("gap", "entropy")
