"""Maximum entropy relative to a prior that is known only through draws from it.

The multipliers solve `Σ p·(f − target) = 0`, so their Monte Carlo error is a sandwich. Each draw's
term is divided by 1 − its leverage, as in the jackknife, or a few heavy draws would hide their own
influence.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.constraints import Constraint, E, assemble
from cumulant.engine.fit import Named
from cumulant.engine.problem import solve_from_logs
from cumulant.engine.solution import ConstrainedFit, Solution
from cumulant.errors import BadValue, InputError
from cumulant.features.dense import Dense
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Mask
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.evaluation import Caller
from cumulant.supports.points import Points
from cumulant.supports.priors import Prior
from cumulant.supports.restating import restated
from cumulant.tabular import Shown
lazy from cumulant.figures import Destination
lazy from cumulant.supports import plots

LEAST_EFFECTIVE = 20
# The leverage of one draw from which a result is refused, and from which it carries a caution.
MOST_LEVERAGE, HIGH_LEVERAGE = 0.5, 0.05


class Draws:
    """Independent draws from a prior, one to a row. Features read `x[0]`, `x[1]`, and so on.

    Draws of one number each are a vector, and features read `x`.

    >>> Draws(np.zeros((1000, 5)))
    Draws(1,000 points in 5 dimensions)
    """

    def __init__(self, points: ArrayLike) -> None:
        array = np.array(numbers.as_floats(points, "the draws"), order="F")
        if array.ndim not in (1, 2) or not array.size or len(array) <= array[0].size:
            raise InputError(
                "the draws must have a row for each draw, and more draws than dimensions, "
                f"but have shape {array.shape}"
            )
        numbers.require_finite(array, "the draws")
        self.points: Floats = array[:, 0] if array.shape[1:] == (1,) else array
        self.points.flags.writeable = False

    def __repr__(self) -> str:
        size = self.points[0].size
        return f"Draws({len(self.points):,} points in {size:,} dimension{'s' * (size > 1)})"


def _values(feature: Any, name: str, points: Floats) -> Floats:
    """A feature at each of the `points`: a vector, or a column for each of its values."""
    if isinstance(feature, str):
        raise InputError(f"{name} must be a function of the draws or its values, not text")
    if not callable(feature):
        values = numbers.as_floats(feature, name)
        if values.ndim not in (1, 2) or len(values) != len(points):
            raise InputError(
                f"{name} must have a value or a row for each of the {len(points):,} draws, "
                f"but has shape {values.shape}"
            )
        return values
    coordinates = points.reshape(len(points), -1).T
    with np.errstate(all="ignore"):
        rows = Caller(feature, name, [False] * len(coordinates))(coordinates)
    return rows[0] if len(rows) == 1 else rows.T


@dataclass(frozen=True, eq=False)
class _Influence:
    """How the `held` draws move a solution. `centred` has the features whose limits bind."""

    held: Mask
    mass: Floats
    centred: Floats
    inverse: Floats

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(self.mass * (1 + np.vecdot(self.centred @ self.inverse, self.centred)))

    def errors(self, effects: Floats) -> Floats:
        """The standard errors of figures on which each draw has these `effects`, a row each."""
        return np.asarray(np.sqrt(np.square(self.mass / (1 - self.leverage)) @ np.square(effects)))

    def unexplained(self, values: Floats) -> Floats:
        """What the constraints leave of the deviations of `values` from their means."""
        moved = values - self.mass @ values
        return moved - self.centred @ (self.inverse @ ((self.centred.T * self.mass) @ moved))


def _influence(features: Floats, solution: Solution) -> _Influence:
    targets, held = solution.terms.targets, solution.probabilities > 0
    binding = np.isfinite(solution.theta) & (targets.equal | (solution.theta != 0))
    mass = solution.probabilities[held]
    centred = np.where(binding, features[held] - solution.means, 0)
    hessian = (centred.T * mass) @ centred + np.diag(targets.softness * binding)
    # What rounding leaves of a constant feature is no variation.
    varies = hessian.diagonal() > np.square(1e-14 * solution.means)
    scale = np.divide(1, np.sqrt(hessian.diagonal()), out=np.zeros(len(varies)), where=varies)
    scales = np.outer(scale, scale)
    inverse = np.linalg.pinv(hessian * scales, rtol=1e-13, hermitian=True) * scales
    return _Influence(held, mass, centred, inverse)


@dataclass(frozen=True, eq=False, repr=False)
class WeightedDraws(Shown):
    """The tilted distribution, as `probabilities` of the `points`."""

    support: Draws
    probabilities: Floats
    _influence: _Influence

    @property
    def points(self) -> Floats:
        return self.support.points

    @cached_property
    def effective_size(self) -> float:
        """Kish's 1 / Σ p²: about how many unweighted draws these are worth."""
        return float(1 / (self.probabilities @ self.probabilities))

    def _held(self, feature: object) -> Floats:
        values, held = _values(feature, "the function", self.points), self._influence.held
        numbers.require(values, (np.isfinite(values.T) | ~held).T, "the function", "finite")
        return values[held]

    def expect(self, feature: Callable[[Any], object] | ArrayLike) -> Floats:
        """The mean of a function of the draws, or of its values."""
        return self._influence.mass @ self._held(feature)

    def stderr(self, feature: Callable[[Any], object] | ArrayLike) -> Floats:
        """The Monte Carlo error of `expect(feature)`, with that of the multipliers included."""
        return self._influence.errors(self._influence.unexplained(self._held(feature)))

    def mean(self) -> Floats:
        return self.probabilities @ self.points

    def variance(self) -> Floats:
        """The variance of each coordinate."""
        return self.probabilities @ np.square(self.points - self.mean())

    def sample(
        self, size: int | tuple[int, ...] = (), rng: np.random.Generator | int | None = None
    ) -> Floats:
        """Some of the `points`, picked with replacement. `rng` is a generator or a seed."""
        picks = np.random.default_rng(rng).choice(len(self.points), size, p=self.probabilities)
        return self.points[picks]

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x), in one dimension."""
        return self._merged.cdf(x)

    def sf(self, x: ArrayLike) -> Floats:
        """P(X > x), in one dimension."""
        return self._merged.sf(x)

    def quantile(self, q: ArrayLike) -> Floats:
        """The least draw whose `cdf` reaches q, in one dimension."""
        return self._merged.quantile(q)

    @cached_property
    def _merged(self) -> FiniteDistribution:
        if self.points.ndim > 1:
            raise InputError("draws of vectors have no cdf or quantiles: use `expect` of an event")
        distinct, places = np.unique(self.points, return_inverse=True)
        return FiniteDistribution(Points(distinct), np.bincount(places, self.probabilities))

    def pdf(self, x: object) -> NoReturn:
        raise InputError("draws do not tell the prior's density, so their tilt has none either")

    def kl(self, other: object) -> float:
        """KL(self ‖ other) in nats, for another tilt of the same draws."""
        if not isinstance(other, WeightedDraws) or not np.array_equal(self.points, other.points):
            raise InputError(
                "kl on draws needs another tilt of the same draws. "
                "The divergence from the prior is the fit's `relative_entropy`"
            )
        mass, theirs = self._influence.mass, other.probabilities[self._influence.held]
        return max(float(mass @ (np.log(mass) - np.log(theirs))), 0.0) if theirs.all() else math.inf

    def _paragraphs(self) -> list[str]:
        points = self.points.reshape(len(self.points), -1)
        figures = (self.mean(), self.stderr(points), np.sqrt(self.variance()))
        means, errors, spreads = map(np.atleast_1d, figures)

        def row(axis: int) -> list[str]:
            error = errors[axis] * (errors[axis] > 1e-12 * spreads[axis])
            name = "x" if len(means) == 1 else f"x[{axis}]"
            return [
                name,
                text.number(means[axis]),
                text.number(error, 2),
                text.number(spreads[axis]),
            ]

        return [text.table(["coordinate", "mean", "std. error", "sd"], len(means), row)]


@dataclass(frozen=True, eq=False, repr=False)
class DrawsFit(ConstrainedFit):
    """`p(x) = prior(x) · exp(Σ multiplier·feature(x) − log_partition)`, for a prior of total 1."""

    distribution: WeightedDraws
    _before: Floats | None

    @property
    def log_partition(self) -> float:
        return self._solution.log_partition

    @property
    def entropy(self) -> float:
        """The entropy relative to the prior, which is all that draws can tell."""
        return -self.relative_entropy

    @property
    def effective_size(self) -> float:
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
        columns.append(_values(measure.feature, f"the feature of {subject}", points))
        return columns[-1]

    constraints = restated(constraints, lambda feature: _values(feature, "a variance", points))
    if sample is not None:
        seen = _observations(sample, points.shape[1:])
        constraints = [_aimed(c, seen) if isinstance(c, E) else c for c in constraints]
    terms = assemble(constraints, size, evaluate)[1]
    features = np.column_stack(columns)
    log_base = np.zeros(size) if prior.flat else _log_weights(prior, points)
    log_base -= log_base.max()
    log_base -= np.log(np.exp(log_base).sum())
    setting = f"That is on the {size:,} draws: more of them, or a wider prior, may reach further."
    try:
        solution = solve_from_logs(Dense(features), terms, log_base, None, setting)
    except BadValue as error:
        raise InputError(error.describe(error.name, f" for the draw {error.index[0]}")) from None
    solution = replace(solution, relative_entropy=max(solution.relative_entropy, 0.0))
    solution.probabilities.flags.writeable = False
    tilted = WeightedDraws(draws, solution.probabilities, _influence(features, solution))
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
    if fit.leverage > HIGH_LEVERAGE and _is_heavy(fit.distribution._influence.mass):
        raise InputError(
            f"{start}: the fit rests on a few that lie far beyond the rest. {advice}. If the "
            "prior's tail is heavy, its tilt has no finite total and no number of draws will do: "
            "bound the feature, or add a constraint on one that grows faster"
        )
    if fit.leverage > MOST_LEVERAGE:
        raise InputError(f"{start}: one draw carries {fit.leverage:.0%} of the fit. {advice}")


def _is_heavy(mass: Floats) -> bool:
    """Whether the top log weights vary clearly more than those of an exponential tail.

    The excesses of that tail have a coefficient of variation of 1 ± 1/√count. Under any heavier
    one, the weights have no mean.
    """
    count = int(min(3 * math.sqrt(len(mass)), len(mass) / 5))
    top = np.log(np.partition(mass, -count - 1)[-count - 1 :])
    excess = top[1:] - top[0]
    return bool(excess.std() > (1 + 2.5 / math.sqrt(count)) * excess.mean() + 1e-9)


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
    return measure == _values(measure.feature, f"the feature of {measure}", seen).mean(axis=0)


def _log_weights(prior: Prior, points: Floats) -> Floats:
    if prior.is_distribution:
        raise InputError(
            "draws already stand for the prior. To correct them for the distribution that they "
            "came from, give the ratio of the densities as `prior`, or its logarithm as `log_prior`"
        )
    if prior.given is not None:
        weights = numbers.weights(
            _values(prior.given, "the prior", points), "the prior", len(points)
        )
        return np.log(weights, out=np.full(len(points), -np.inf), where=weights > 0)
    given = _values(prior.logarithm, "the log prior", points)
    logs = numbers.vector(given, "the log prior", len(points)).copy()
    numbers.require(logs, logs < np.inf, "the log prior", "finite or -inf")
    if logs.max() == -np.inf:
        raise InputError("the prior is 0 on all of the draws")
    return logs
