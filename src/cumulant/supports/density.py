"""A distribution on a support that is too large to list."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.quadrature.adaptation import Endless, Mesh, Unresolved
from cumulant.quadrature.axis import Axis
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid, TooFine
from cumulant.quadrature.refinement import FULL
from cumulant.supports.evaluation import Caller
from cumulant.supports.kinds import require_comparable
from cumulant.supports.priors import Prior
from cumulant.supports.question import Question, place
from cumulant.supports.spaces import Line, Product, points_of
from cumulant.supports.tilted import Stack, Tilted
from cumulant.tabular import Shown
lazy from cumulant.families.family import Family
lazy from cumulant.quadrature.cumulative import Cumulative
lazy from cumulant.quadrature.rejection import Sampler
lazy from cumulant.supports import naming, verdicts


class Divergent(InputError):
    """An expectation does not exist."""


@dataclass(frozen=True, eq=False, repr=False)
class Density(Shown):
    """A density, or probabilities on integers. On a product, a point lies along the last axis."""

    _question: Question
    _formula: Tilted
    _axes: Sequence[Axis]
    _entropy: float

    @property
    def support(self) -> Line | Product:
        """The interval, integers, circle or product."""
        return self._question.space

    @cached_property
    def named(self) -> Family | None:
        """The member of a named family that this is, if any."""
        return naming.recognised(self, self._question.ends[0])

    @np.errstate(all="ignore")
    def logpdf(self, x: object) -> Floats:
        """The log density or log probability; −inf outside the support."""
        points, shape, inside = points_of(self.support, x, "x")
        logs = np.full(len(inside), -np.inf)
        if inside.any():
            logs[inside] = self._log_density(points[:, inside])
        return logs.reshape(shape)[()]

    def _log_density(self, points: Floats) -> Floats:
        # One point alone could pass for a vector of coordinates.
        padded = points.repeat(5, axis=1) if points.shape[1] < 5 else points
        values = self._formula.functions(padded)[:, :: padded.shape[1] // points.shape[1]]
        logs = self._formula.log_density(values)
        if (unknown := np.isnan(logs)).any():
            # An infinite feature gives the limit; where it has overflowed, the largest rules.
            terms = np.append(1, self._formula.theta)[:, None] * values[:, unknown]
            terms[1:][self._formula.theta == 0] = 0
            limits = terms.sum(axis=0) - self._formula.theta @ self._formula.origin
            limits[np.isnan(limits) & (abs(points[:, unknown]).max(axis=0) > 1e15)] = -np.inf
            logs[unknown] = limits - self._formula.log_normaliser
            if np.isnan(logs).any():
                raise InputError(self._question.unknown_at(points[:, np.isnan(logs).argmax()]))
        return logs

    def pdf(self, x: object) -> Floats:
        """The density or probability."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X ≤ x)."""
        return self._below_and_above(x)[0]

    def sf(self, x: ArrayLike) -> Floats:
        """P(X > x), which keeps its digits far into the upper tail."""
        return self._below_and_above(x)[1]

    @np.errstate(all="ignore")
    def _below_and_above(self, x: ArrayLike) -> tuple[Floats, Floats]:
        array = as_floats(x, "x")
        require(array, ~np.isnan(array), "x", "a number")
        below, above = self._cumulative.below_and_above(array)
        return below[()], above[()]

    @np.errstate(all="ignore")
    def quantile(self, q: ArrayLike) -> Floats:
        """The least x with P(X ≤ x) ≥ q."""
        levels = as_floats(q, "q")
        require(levels, (levels >= 0) & (levels <= 1), "q", "between 0 and 1")
        x = self._cumulative.quantile(levels.ravel()).reshape(levels.shape)
        lower, upper = self._question.ends[0]
        if not self._formula.edges:
            x = np.where(levels == 0, lower, np.where(levels == 1, upper, x))
        return np.clip(x, lower, upper)[()]

    @cached_property
    def _cumulative(self) -> Cumulative:
        if len(self._axes) > 1:
            raise InputError("a product has no cdf or quantiles: use `expect` of an event")
        with serial_blas:
            return Cumulative.of(self._mesh(self._formula), self._formula)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._mesh(self._formula), self._formula)

    def _mesh(self, formula: Tilted) -> Mesh:
        return Mesh(self._axes, formula.functions, sum(formula.functions.counts), FULL)

    @np.errstate(all="ignore")
    def sample(
        self, size: int | tuple[int, ...] = (), rng: np.random.Generator | int | None = None
    ) -> Floats:
        """Independent draws, as floats even on integers. `rng` is a generator or a seed."""
        generator = np.random.default_rng(rng)
        if len(self._axes) == 1:
            return self.quantile(np.maximum(generator.random(size), 2.0**-54))
        shape = np.empty(size, dtype=np.bool_).shape
        return self._sampler.draw(math.prod(shape), generator).T.reshape(*shape, len(self._axes))

    @np.errstate(all="ignore")
    def expect(self, feature: Callable[[Any], object]) -> Floats:
        """The mean of a function of the points, to 1e-9 of its mean absolute deviation."""
        discrete = [axis.discrete for axis in self._axes]
        caller = Caller(feature, "the function", discrete)
        count = len(caller(self._question.inner_points(5)))
        means = self._integrand(caller, count).means[-count:]
        return means[0] if count == 1 else means

    def _integrand(self, function: Callable[[Floats], Floats], count: int) -> Integrand:
        """A grid that resolves the mean of `count` more functions."""
        own = self._formula.functions
        functions = Stack([*own.parts, function], [*own.counts, count])
        mesh = self._mesh(formula := replace(self._formula, functions=functions))

        def on(grid: Grid) -> Integrand:
            integrand = Integrand(formula, grid)
            if not np.isfinite(integrand.means).all():
                raise InputError("the function is not finite where the mass lies")
            return integrand

        try:
            with serial_blas:
                return mesh.settled(on)
        except Endless as end:
            if end.lost and abs(end.point).max() < 1e15:
                where = f"at {place(end.point)}, where it still counts"
                raise Divergent(f"the function has no mean: it is not finite {where}") from None
            raise Divergent("the function has no mean: its tail does not converge") from None
        except (Unresolved, TooFine) as cause:
            raise verdicts.unresolved(self._question, cause, narrowing=False) from None

    def mean(self) -> Floats:
        """E[x]. On a circle, that of the angles from −π to π."""
        return self.expect(np.transpose)

    def variance(self) -> Floats:
        """The variance of each coordinate."""
        mean = self.mean()
        return self.expect(lambda x: np.square(x.T - mean))

    def entropy(self) -> float:
        """−E[ln p(x)] in nats."""
        return self._entropy

    @np.errstate(all="ignore")
    def kl(self, other: Any) -> float:
        """KL(self ‖ other) in nats, for any distribution with `logpdf` or `logpmf`."""
        discrete = [axis.discrete for axis in self._axes]
        require_comparable(discrete, other)
        logarithm = Prior(other).on(discrete)
        try:
            cross = self._integrand(logarithm, 1).means[-1]
        except InputError:
            if self._integrand(lambda x: 1.0 * np.isnan(logarithm(x)), 1).means[-1]:
                raise
            return math.inf
        return max(-self._entropy - float(cross), 0.0)

    @np.errstate(all="ignore")
    def _paragraphs(self) -> list[str]:
        if len(self._axes) > 1:
            return [f"a density on {self.support}"]
        levels = np.array([0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99])
        x = self.quantile(levels)
        digits = 6 + int(np.nan_to_num(np.log10(abs(x[3]) / np.ptp(x)), posinf=0).clip(0, 9))
        columns = [[f"{q:.0%}" for q in levels], [text.number(v, digits) for v in x]]
        columns.append([*map(text.number, self.pdf(x))])
        header = ["quantile", "x", "probability" if self._axes[0].discrete else "density"]
        return [text.table(header, len(x), lambda row: [column[row] for column in columns])]
