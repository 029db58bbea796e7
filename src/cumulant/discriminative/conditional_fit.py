"""A fitted conditional model, whichever way its candidates were given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cumulant import text
from cumulant.discriminative.estimation import Estimate, Likelihood
from cumulant.engine.fit import Fit, Named
from cumulant.engine.inference import Inference, Kind
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats
from cumulant.tabular import Columns

_LIKELIHOODS = frozendict(
    single="one choice per case",
    counts="independent choices within a case",
    shares="shares within a case",
    exact="exact, given the number of chosen rows in each case",
)


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalFit(Fit):
    """`P(y | x) ∝ exp(Σ coefficient · feature(x, y))`.

    Methods that take a `kind` of standard error default to that of `stderr`.
    """

    _estimate: Estimate

    @property
    def coefficients(self) -> Named:
        """The estimate for each feature, by name or position."""
        return self._estimate.coefficients

    @property
    def multipliers(self) -> Named:
        """The `coefficients`."""
        return self.coefficients

    def _named(self, values: Floats) -> Named:
        return Named([*self.coefficients], values)

    @cached_property
    def observed(self) -> Named:
        """Each feature's weighted total over the chosen rows."""
        return self._named(self._estimate.observed)

    @cached_property
    def expected(self) -> Named:
        """The totals that the model expects, which without a penalty are those observed."""
        return self._named(self._estimate.expected)

    @cached_property
    def residuals(self) -> Named:
        """`expected − observed`, less the difference that the penalty calls for."""
        return self._named(self._estimate.residuals)

    @property
    def gap(self) -> float:
        """The duality gap in nats per observation."""
        return self._estimate.gap

    @property
    def entropy(self) -> float:
        """The conditional entropy: the mean, over the cases, of that of the outcome."""
        return self._estimate.entropy

    @property
    def likelihood(self) -> Likelihood:
        """Which likelihood was maximised."""
        return self._estimate.likelihood

    @property
    def cases(self) -> int:
        """How many cases were used."""
        return self._estimate.cases

    @property
    def observations(self) -> float:
        """The cases, each counted by its weight and by its number of independent choices."""
        return self._estimate.observations

    @property
    def log_likelihood(self) -> float:
        """Without the penalty, and without multinomial coefficients."""
        return self._estimate.log_likelihood

    @property
    def null_log_likelihood(self) -> float:
        """That of equal probabilities within each case."""
        return self._estimate.null_log_likelihood

    @property
    def aic(self) -> float:
        """2·coefficients − 2·`log_likelihood`, for a fit without a penalty."""
        return 2 * len(self._inference.names) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """coefficients·ln `observations` − 2·`log_likelihood`, for a fit without a penalty."""
        return math.log(self.observations) * len(self._inference.names) - 2 * self.log_likelihood

    @property
    def _inference(self) -> Inference:
        if self._estimate.inference is None:
            raise InputError("standard errors, tests, AIC and BIC need a fit with alpha=0")
        return self._estimate.inference

    @property
    def stderr_kind(self) -> Kind:
        """Clustered if the fit has clusters, robust for shares, and otherwise classical."""
        if "clustered" in self._inference.covariances:
            return "clustered"
        return "robust" if self.likelihood == "shares" else "classical"

    @cached_property
    def stderr(self) -> Named:
        """The standard errors of the kind `stderr_kind`."""
        return self._inference.stderr(self.stderr_kind)

    @cached_property
    def classical_stderr(self) -> Named:
        """The standard errors from the inverse of the information matrix."""
        return self._inference.stderr("classical")

    @cached_property
    def robust_stderr(self) -> Named:
        """The sandwich standard errors from each observation's score."""
        return self._inference.stderr("robust")

    @cached_property
    def clustered_stderr(self) -> Named:
        """The sandwich standard errors from the scores added up in each of the `clusters`."""
        return self._inference.stderr("clustered")

    def covariance(self, kind: Kind | None = None) -> Floats:
        """The covariance matrix of the coefficients."""
        return self._inference.covariance(kind or self.stderr_kind)

    def p_values(self, kind: Kind | None = None) -> Named:
        """Of the two-sided Wald test that each coefficient is 0."""
        return self._inference.p_values(kind or self.stderr_kind)

    def intervals(
        self, level: float = 0.95, kind: Kind | None = None
    ) -> dict[str, tuple[float, float]]:
        """Wald confidence intervals."""
        return self._inference.intervals(level, kind or self.stderr_kind)

    def summary(self, kind: Kind | None = None, level: float = 0.95) -> str:
        """The printed result, with standard errors of one `kind`."""
        return "\n\n".join(self._sections(kind, level))

    def _sections(self, kind: Kind | None = None, level: float = 0.95) -> list[str]:
        alpha, l1_ratio = self._estimate.penalty
        title = f"Conditional model of {self.cases:,} cases: {_LIKELIHOODS[self.likelihood]}"
        fit = (
            f"log-likelihood {text.number(self.log_likelihood, 8)}, "
            f"with equal probabilities {text.number(self.null_log_likelihood, 8)}"
        )
        if not alpha or kind:
            table = self._inference.table(kind or self.stderr_kind, level)
            return [title, table, f"{fit}, AIC {text.number(self.aic, 8)}"]
        names, columns = [*self.coefficients], (self.coefficients, self.observed, self.expected)

        def row(index: int) -> Sequence[str]:
            return [names[index], *(text.number(column[index]) for column in columns)]

        title += f"\nPenalty: alpha {text.number(alpha)}, l1_ratio {text.number(l1_ratio)}"
        return [
            title,
            text.table(["", "coefficient", "observed", "expected"], len(names), row),
            fit,
        ]

    def _columns(self) -> Columns:
        if inference := self._estimate.inference:
            return inference.columns(self.stderr_kind)
        totals = {"observed": self._estimate.observed, "expected": self._estimate.expected}
        return {**super()._columns(), **totals}

    def _details(self) -> dict[str, Any]:
        figures = ["likelihood", "cases", "observations", "coefficients", "observed", "expected"]
        figures += ["log_likelihood", "null_log_likelihood"]
        if inference := self._estimate.inference:
            figures += ["aic", "bic", "stderr_kind", "stderr"]
            figures += [f"{kind}_stderr" for kind in inference.covariances]
        return self._estimate.penalty._asdict() | {name: getattr(self, name) for name in figures}
