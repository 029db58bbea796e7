"""What follows from a support, statistics and a base measure: sums or integrals for each θ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import E, assemble
from cumulant.engine.problem import solve_from_logs
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.features.dense import Dense
from cumulant.inputs.numbers import as_floats
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.quadrature import rules
from cumulant.quadrature.adaptation import Endless, Mesh, Unresolved
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid, TooFine
from cumulant.quadrature.refinement import FULL
from cumulant.supports import adaptive, verdicts
from cumulant.supports.density import Density
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.finite import log_prior_on
from cumulant.supports.points import Points
from cumulant.supports.priors import Prior
from cumulant.supports.question import ask, place, usable
from cumulant.supports.spaces import Line, Product, points_of
from cumulant.supports.tilted import Stack, Tilted

# The largest rounding error of a log density that is accepted.
MOST_NOISE = 1e-7
_FINE = 10_000
# Members of a family keep at most about this many numbers between calls.
_REMEMBERED = 2**22


@dataclass(frozen=True, eq=False)
class Tilt:
    """One member. `height` is θ·mean − A, which stays small where both terms are large."""

    mean: Floats
    height: float
    entropy: float
    distribution: Density | FiniteDistribution
    find_covariance: Callable[[], Floats]

    @cached_property
    def covariance(self) -> Floats:
        return self.find_covariance()


class Definition(ABC):
    """`at` gives the member for a tuple θ, and remembers the latest."""

    def __init__(self, terms: Terms, size: int) -> None:
        self.terms = terms
        self.at = lru_cache(min(max(_REMEMBERED // size, 4), 256))(self._at)

    def _at(self, theta: tuple[float, ...]) -> Tilt:
        with serial_blas, np.errstate(all="ignore"):
            return self._tilt(np.array(theta))

    @abstractmethod
    def values(self, x: Floats) -> Floats:
        """ln h and each statistic, along a new last axis."""

    @abstractmethod
    def examples(self) -> Iterator[Floats]:
        """The statistics, a column each, at sets of points that reach ever further."""

    @abstractmethod
    def solve(self, mean: Floats) -> Floats:
        """The θ under which the statistics have this `mean`; infinite on a boundary."""

    @abstractmethod
    def _tilt(self, theta: Floats) -> Tilt: ...

    def _aimed_at(self, mean: Floats) -> Terms:
        return replace(self.terms, targets=Targets(mean, mean, np.zeros(len(mean))))


class Listed(Definition):
    """On a list of points. Unless those are numbers, x holds their places in the list."""

    def __init__(self, support: Iterable[Any], statistics: Sequence[E], base: Prior) -> None:
        self.points = points = Points(support)
        columns = [log_prior_on(points, base)]

        def evaluate(measure: E, subject: str) -> Floats:
            name, given = f"the statistic {measure.label('s')}", measure.feature
            columns.append(
                as_floats(points.evaluate(given, name) if callable(given) else given, name)
            )
            return columns[-1]

        terms = assemble([each == 0 for each in statistics], points.size, evaluate)[1]
        self.table = np.column_stack(columns)
        self.table[self.table[:, 0] == -np.inf, 1:] = 0
        if not np.isfinite(self.table[:, 1:]).all():
            row, column = np.argwhere(~np.isfinite(self.table[:, 1:]))[0]
            raise InputError(
                f"the statistic {terms.names[column]} is "
                f"{text.number(self.table[row, column + 1])} at the point {points.name(row)}"
            )
        super().__init__(terms, 2 * points.size)

    def values(self, x: Floats) -> Floats:
        return self.table[self.points.locate(x) if self.points.numeric else x.astype(np.intp)]

    def examples(self) -> Iterator[Floats]:
        yield self.table[self.table[:, 0] > -np.inf, 1:]

    def solve(self, mean: Floats) -> Floats:
        features = Dense(self.table[:, 1:].copy())
        return solve_from_logs(features, self._aimed_at(mean), self.table[:, 0], None, "").theta

    def _tilt(self, theta: Floats) -> Tilt:
        base, statistics = self.table[:, 0], self.table[:, 1:]
        origin, logs, total = _normalised(base, statistics.T, theta)
        if not np.isfinite(total):
            raise InputError(f"θ·s is beyond the range of float64 for {_shown(theta)}")
        mass = np.exp(logs)
        shift = mass @ (statistics - origin)
        distribution = FiniteDistribution(self.points, mass, logs)
        covariance = partial(_covariance, statistics.T, mass)
        height = float(theta @ shift) - total
        return Tilt(origin + shift, height, distribution.entropy(), distribution, covariance)


class Integrated(Definition):
    """On a support that is too large to list."""

    def __init__(self, space: Line | Product, statistics: Sequence[E], base: Prior) -> None:
        with np.errstate(all="ignore"):
            self.question = ask(space, [each == 0 for each in statistics], base, None)
            self.layout = self.question.layout()
        super().__init__(self.question.terms, 1000 * len(self.layout))

    def values(self, x: Floats) -> Floats:
        space = self.question.space
        points, shape, inside = points_of(space, x, "x")
        # A few more points keep one point from passing for a vector of coordinates.
        spare = self.question.inner_points(5)
        points = np.hstack([np.where(inside, points, spare[:, :1]), spare])
        values = self.question.functions(points)[:, :-5]
        values[0, ~inside] = -np.inf
        return values.T.reshape(*shape, self.question.count)

    def examples(self) -> Iterator[Floats]:
        spare = self.question.inner_points(4 * self.question.count)
        nodes = [axis.nodes(rules.gauss(16)).x.ravel() for axis in self.layout]
        picks = np.random.default_rng(0)
        for reach in 10.0 ** np.array([1, 2, 3, 4, 6, 9, 12, 20, 50, 100]):
            pairs = zip(nodes, spare[:, 0], strict=True)
            near = [np.append(x[abs(x - centre) < reach], centre) for x, centre in pairs]
            values = self.question.functions(
                np.hstack([spare, [picks.choice(x, 2000) for x in near]])
            )
            yield values[1:, usable(values)].T

    def solve(self, mean: Floats) -> Floats:
        with serial_blas:
            return adaptive.solve(replace(self.question, terms=self._aimed_at(mean))).solution.theta

    def _mesh(self, functions: Stack, axes: Any = None) -> Mesh:
        return Mesh(axes or self.layout, functions, sum(functions.counts), FULL)

    def _tilt(self, theta: Floats) -> Tilt:
        question = self.question
        mesh = self._mesh(question.functions)

        def on(grid: Grid) -> Integrand:
            base = np.where(usable(grid.values), grid.values[0] + grid.log_weight, -np.inf)
            if base.max() == -np.inf:
                raise InputError(f"the base measure is 0 wherever it was tried on {question.space}")
            origin, _, total = _normalised(base, grid.values[1:], theta)
            if not np.isfinite(total):
                raise _outside(theta, "is beyond the range of float64")
            integrand = Integrand(Tilted(question.functions, theta, origin, total), grid)
            # A coarse grid may be noisy only because it misses the peak. A fine one chases noise.
            if max(grid.shape) > _FINE and integrand.noise > 100 * MOST_NOISE:
                raise _noisy(theta)
            return integrand

        with self._explained(partial(_outside, theta)):
            integrand = mesh.settled(on)
        if integrand.noise > MOST_NOISE:
            raise _noisy(theta)
        verdicts.require_prior_in_range(question, integrand.grid, integrand.mass > 1e-13)
        formula: Any = integrand.density
        held = integrand.mass > 0
        shift = (integrand.grid.values[1:, held] - formula.origin[:, None]) @ integrand.mass[held]
        height = float(theta @ shift) - formula.log_normaliser
        mean, entropy = formula.origin + shift, -height - float(integrand.means[0])
        density = Density(question, formula, mesh.axes, entropy)
        covariance = partial(self._covariance, formula, mesh.axes, mean)
        return Tilt(mean, height, entropy, density, covariance)

    @np.errstate(all="ignore")
    def _covariance(self, formula: Tilted, axes: Any, mean: Floats) -> Floats:
        """A rule that resolves the squares of the statistics also resolves their products."""

        def with_squares(points: Floats) -> Floats:
            values = formula.functions(points)
            return np.vstack([values, np.square(values[1:] - mean[:, None])])

        def endless(how: str) -> InputError:
            return InputError(f"for {_shown(formula.theta)}, the variance of a statistic {how}")

        functions = Stack([with_squares], [2 * len(mean) + 1])
        squared = replace(formula, functions=functions)
        with serial_blas, self._explained(endless):
            integrand = self._mesh(functions, axes).settled(partial(Integrand, squared))
        return _covariance(integrand.grid.values[1 : len(mean) + 1], integrand.mass)

    @contextmanager
    def _explained(self, endless: Callable[[str], InputError]) -> Iterator[None]:
        try:
            yield
        except Endless as end:
            far = abs(end.point).max() > 1e15
            if end.lost and not far:
                raise InputError(
                    f"{self.question.unknown_at(end.point)}, where the density still has mass"
                ) from None
            x = end.point[end.position]
            limit = np.array([np.copysign(np.inf, x) if far else round(x, 9)])
            axis = f" in coordinate {end.position}" * (len(end.point) > 1)
            raise endless(f"does not converge towards {place(limit)}{axis}") from None
        except (Unresolved, TooFine) as cause:
            raise verdicts.unresolved(self.question, cause, narrowing=False) from None


def _normalised(base: Floats, statistics: Floats, theta: Floats) -> tuple[Floats, Floats, float]:
    """The statistics at the heaviest point, the log masses, and ln Z measured from that point."""
    allowed = base > -np.inf
    origin = statistics[:, np.where(allowed, base + theta @ statistics, -np.inf).argmax()].copy()
    logs = np.where(allowed, base + theta @ (statistics - origin[:, None]), -np.inf)
    top = logs.max()
    rest = np.log(np.exp(logs - top).sum())
    return origin, (logs - top) - rest, float(top + rest)


def _covariance(statistics: Floats, mass: Floats) -> Floats:
    centred = statistics[:, mass > 0] - statistics[:, [mass.argmax()]]
    mass = mass[mass > 0]
    centred = (centred - (centred @ mass)[:, None]) * np.sqrt(mass)
    return np.asarray(centred @ centred.T)


def _shown(theta: Floats) -> str:
    return f"θ = ({', '.join(text.number(entry, 12) for entry in theta)})"


def _noisy(theta: Floats) -> InputError:
    return InputError(
        f"for {_shown(theta)}, the terms of θ·s are so large that rounding spoils the density. "
        "Centre the statistics near the mass, as in (x - 1000)**2"
    )


def _outside(theta: Floats, how: str) -> InputError:
    return InputError(f"{_shown(theta)} is outside the family: the total of h·exp(θ·s) {how}")
