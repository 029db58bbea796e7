"""A maximum-entropy problem on a support that is too large to list, checked at the door."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import E, assemble
from cumulant.engine.problem import Problem
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.features.dense import Dense
from cumulant.inputs.numbers import require
from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature.axis import Axis
from cumulant.quadrature.layout import laid_out
from cumulant.supports.evaluation import Caller
from cumulant.supports.priors import Prior
from cumulant.supports.restating import restated
from cumulant.supports.spaces import Line, Product, axes_of, points_of
from cumulant.supports.tilted import Stack


@dataclass(frozen=True, eq=False)
class Question:
    """`ends` are those of each axis within the prior's own support."""

    space: Line | Product
    ends: Sequence[tuple[float, float]]
    prior: Prior
    functions: Stack
    terms: Terms

    @property
    def count(self) -> int:
        return len(self.terms.names) + 1

    def inner_points(self, count: int) -> Floats:
        return inner_points(self.ends, axes_of(self.space), count)

    def layout(self, guesses: Sequence[tuple[float, float] | None] | None = None) -> list[Axis]:
        """The first panels of each axis, for mass with a guessed centre and spread."""
        lines, axes = axes_of(self.space), []
        for position, guess in enumerate(guesses or self.prior.guesses(len(lines))):
            lower, upper = self.ends[position]
            suspects = [x for x in (lower, upper) if math.isfinite(x)] + [0.0] * (lower < 0 < upper)
            edges = [x for gap in lines[position].gaps for x in gap if lower < x < upper]
            singular: tuple[float, ...] = ()
            if not lines[position].discrete:
                points = self.inner_points(len(suspects) + 4)
                points[position, 4:] = suspects
                values = self.functions(points)[:, 4:]
                finite = np.isfinite(values).all(axis=0)
                singular = tuple(x for x, good in zip(suspects, finite, strict=True) if not good)
            axis = laid_out((lower, upper), lines[position].discrete, singular, guess)
            axes.append(axis.cut_at(edges))
        return axes

    def on(self, values: Floats, log_weight: Floats, dropped: Mask | None) -> Problem | None:
        """The finite problem on points with these `values` of the functions, if any is usable."""
        log_base = values[0] + log_weight
        if not np.isfinite(log_base.sum() + values.sum()):
            log_base[~usable(values)] = -np.inf
            if log_base.max() == -np.inf:
                return None
        return Problem(Dense(values[1:].T), self.terms, log_base, dropped)

    def unknown_at(self, point: Floats) -> str:
        """Which function is not a number at `point`, in words."""
        values = self.functions(point[:, None].repeat(5, axis=1))[:, 0]
        row = int(np.argmax(abs(values)))
        name = f"the feature of {self.terms.subject(row - 1)}" if row else "the prior"
        return f"{name} is {text.number(values[row])} at {place(point)}"


def usable(values: Floats) -> Mask:
    """The points where the prior is above 0 and every function is known."""
    return np.asarray((abs(values) < 1e300).all(axis=0))


def place(point: Floats) -> str:
    numbers = ", ".join(text.number(x) for x in point)
    return f"x = {numbers}" if len(point) == 1 else f"x = ({numbers})"


def inner_points(ends: Sequence[tuple[float, float]], lines: Sequence[Line], count: int) -> Floats:
    """A few unremarkable points of the support."""
    shares = (0.381966 + 0.618034 * np.arange(count)) % 1
    rows = []
    for (lower, upper), line in zip(ends, lines, strict=True):
        low = lower if math.isfinite(lower) else min(upper, 5) - 10
        x = low + shares * (upper - low if math.isfinite(upper) else 10)
        rows.append(np.round(x) if line.discrete else x)
    return np.array(rows)


def _outside_gaps(
    log_prior: Callable[[Floats], Floats], lines: Sequence[Line], points: Floats
) -> Floats:
    inside = [line.contains(x) for line, x in zip(lines, points, strict=True) if line.gaps]
    return np.where(np.all(inside, axis=0), log_prior(points), -np.inf)


def ask(
    space: Line | Product, constraints: Any, prior: Prior, sample: Iterable[Any] | None
) -> Question:
    lines = axes_of(space)
    ends = prior.narrowed(lines)
    discrete = [line.discrete for line in lines]
    points, observed = inner_points(ends, lines, 5), None

    def caller_of(feature: object, subject: str) -> Caller:
        if not callable(feature):
            raise InputError(f"on {space}, {subject} needs a function of x, not a list of values")
        return Caller(feature, f"the feature of {subject}", discrete)

    constraints = restated(constraints, lambda f: caller_of(f, "a variance")(points))
    if sample is not None:
        seen, _, inside = points_of(space, sample, "sample")
        if not len(inside):
            raise InputError("the sample is empty")
        require(seen[0], inside, "sample", f"in {space}")
        points = np.hstack([seen, points])
        observed = (np.arange(points.shape[1]) < len(inside)) / len(inside)
    parts: list[Callable[[Floats], Floats]] = [prior.on(discrete)]
    if any(line.gaps for line in lines):
        parts[0] = partial(_outside_gaps, parts[0], lines)
    counts = [1]

    def evaluate(measure: E, subject: str) -> Floats:
        parts.append(caller := caller_of(measure.feature, subject))
        counts.append(len(values := caller(points)))
        return values[0] if len(values) == 1 else values.T

    terms = assemble(constraints, points.shape[1], evaluate, observed=observed)[1]
    return Question(space, ends, prior, Stack(parts, counts), terms)
