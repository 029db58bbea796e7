"""Maximum entropy relative to a prior that is known only through draws from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, assemble
from cumulant.engine.fit import Named
from cumulant.engine.problem import solve_from_logs
from cumulant.engine.solution import ConstrainedFit
from cumulant.errors import BadValue, InputError
from cumulant.features.dense import Dense
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.supports.draws import Draws, WeightedDraws, values_on
from cumulant.supports.influence import influence_on, is_heavy
from cumulant.supports.priors import Prior
from cumulant.supports.restating import restated
from cumulant.tabular import Columns
lazy from cumulant.figures import Destination
lazy from cumulant.supports import plots

LEAST_EFFECTIVE = 20
# The leverage of one draw from which a result is refused, and from which it carries a caution.
MOST_LEVERAGE, HIGH_LEVERAGE = 0.5, 0.05


@saved("draws", solution="_solution", distribution="distribution", before="_before")
@dataclass(frozen=True, eq=False, repr=False)
class DrawsFit(ConstrainedFit):
    """`p(x) = prior(x) · exp(Σ multiplier·feature(x) − log_partition)`, for a prior of total 1."""

    distribution: WeightedDraws
    """The draws, with a probability on each."""
    _before: Floats | None

    @property
    def log_partition(self) -> float:
        """The logarithm of the total that the formula divides by."""
        return self._solution.log_partition

    @property
    def entropy(self) -> float:
        """The entropy relative to the prior, which is all that draws can tell."""
        return -self.relative_entropy

    @property
    def effective_size(self) -> float:
        """Kish's 1 / Σ p²: about how many unweighted draws these are worth."""
        return self.distribution.effective_size

    @property
    def leverage(self) -> float:
        """The largest share of the fit that rests on one draw. Errors hold while it is small."""
        return float(self.distribution._influence.leverage.max())

    @cached_property
    def stderr(self) -> Named:
        """The Monte Carlo errors of the `multipliers`: 0 for a slack limit, inf on a boundary."""
        influence = self.distribution._influence
        errors = influence.errors(influence.centred @ influence.inverse)
        return self._named(np.where(np.isfinite(self._solution.theta), errors, np.inf))

    def plot(self, path: Destination = None) -> Any:
        """A matplotlib figure of each coordinate before and after, saved if there is a `path`."""
        return plots.of_draws(self.distribution, self._before, path)

    def _sections(self) -> list[str]:
        title = (
            f"Maximum entropy relative to {len(self.distribution.points):,} draws from a prior, "
            f"with an effective size of {self.effective_size:,.0f}"
        )
        if self._solution.emptied:
            title += f"\nThe targets leave {self._solution.emptied:,} with probability 0."
        if self.leverage > HIGH_LEVERAGE:
            title += (
                f"\nOne draw carries {self.leverage:.0%} of the fit, so the errors are rough. "
                "Use more draws."
            )

        def row(column: int) -> list[str]:
            figures = map(text.number, (self.achieved[column], self.multipliers[column]))
            statement = self._solution.terms.statement(column, 6)
            return [statement, *figures, text.number(self.stderr[column], 2)]

        header = ["constraint", "achieved", "multiplier", "std. error"]
        tables = [text.table(header, len(self.stderr), row)] if self.stderr else []
        return [title, *tables, *self.distribution._paragraphs()]

    def _columns(self) -> Columns:
        return {**super()._columns(), "stderr": np.asarray(self.stderr)}

    def _details(self) -> dict[str, Any]:
        return {
            "draws": len(self.distribution.points),
            "effective_size": self.effective_size,
            "leverage": self.leverage,
            "stderr": self.stderr,
            "log_partition": self.log_partition,
        } | super()._details()


def fit_draws(
    draws: Draws, constraints: Any, prior: Prior, sample: Iterable[Any] | None
) -> DrawsFit:
    """A `prior` gives the draws importance weights."""
    points, size = draws.points, len(draws.points)
    columns = [np.empty((size, 0))]

    def evaluate(measure: E, subject: str) -> Floats:
        columns.append(values_on(measure.feature, f"the feature of {subject}", points))
        return columns[-1]

    constraints = restated(constraints, lambda feature: values_on(feature, "a variance", points))
    if sample is not None:
        seen = _observations(sample, points.shape[1:])
        constraints = [_aimed(c, seen) if isinstance(c, E) else c for c in constraints]
    terms = assemble(constraints, size, evaluate)[1]
    features = np.column_stack(columns)
    if prior.is_distribution:
        raise InputError(
            "draws already stand for the prior. To correct them for the distribution that they "
            "came from, give the ratio of the densities as `prior`, or its logarithm as `log_prior`"
        )
    log_base = prior.listed(size, lambda given, name: values_on(given, name, points))
    log_base = log_base - log_base.max()
    log_base -= np.log(np.exp(log_base).sum())
    setting = f"That is on the {size:,} draws: more of them, or a wider prior, may reach further."
    try:
        solution = solve_from_logs(Dense(features), terms, log_base, None, setting)
    except BadValue as error:
        raise InputError(error.describe(error.name, f" for the draw {error.index[0]}")) from None
    solution = replace(solution, relative_entropy=max(solution.relative_entropy, 0.0))
    solution.probabilities.flags.writeable = False
    tilted = WeightedDraws(draws, solution.probabilities, influence_on(features, solution))
    fit = DrawsFit(solution, tilted, None if prior.flat else np.exp(log_base))
    _require_enough(fit)
    return fit


def _require_enough(fit: DrawsFit) -> None:
    start = f"the {len(fit.distribution.points):,} draws are too few for these targets"
    advice = "Use more draws, or draw from a distribution nearer the targets and weight by `prior`"
    if fit.effective_size < LEAST_EFFECTIVE * (1 - 1e-12):
        raise InputError(
            f"{start}: their effective size is {fit.effective_size:.3g}, and the least is "
            f"{LEAST_EFFECTIVE}. {advice}"
        )
    if fit.leverage > HIGH_LEVERAGE and is_heavy(fit.distribution._influence.mass):
        raise InputError(
            f"{start}: the fit rests on a few that lie far beyond the rest. {advice}. If the "
            "prior's tail is heavy, its tilt has no finite total and no number of draws will do: "
            "bound the feature, or add a constraint on one that grows faster"
        )
    if fit.leverage > MOST_LEVERAGE:
        raise InputError(f"{start}: one draw carries {fit.leverage:.0%} of the fit. {advice}")


def _observations(sample: Any, event: tuple[int, ...]) -> Floats:
    seen = numbers.as_floats(sample if hasattr(sample, "__array__") else [*sample], "sample")
    if not seen.size or not seen.ndim or seen.shape[1:] != event:
        raise InputError(f"sample must have rows like the draws, but has shape {seen.shape}")
    numbers.require_finite(seen, "sample")
    # With as many rows as coordinates, a vector of coordinates could pass for a row of values.
    return seen.repeat(2, axis=0) if event == (len(seen),) else seen


def _aimed(measure: E, seen: Floats) -> Constraint:
    if not callable(measure.feature):
        raise InputError(f"to take its target from the sample, {measure} needs a function")
    return measure == values_on(measure.feature, f"the feature of {measure}", seen).mean(axis=0)
