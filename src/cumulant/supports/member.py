"""A member of a family that is defined by its support, statistics and base measure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import Infeasible, InputError, NoMaximum
from cumulant.families.domains import Range, Tuples
from cumulant.families.failures import Degenerate
from cumulant.families.family import Family, Moments
from cumulant.inputs.numbers import as_real
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals, columns
from cumulant.numerics.inversion import Law
from cumulant.supports.definitions import Definition, Listed, Tilt
from cumulant.supports.density import Density, Divergent
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.points import Points


class Defined(Family):
    """A member of a family that `family` made. Its coordinates are the statistics themselves."""

    _definition: ClassVar[Definition]

    def __init__(self, *values: ArrayLike, **parameters: ArrayLike) -> None:
        super().__init__(*values, **parameters)
        _ = self._centre  # a θ outside the family is refused here

    def _each(self, figure: Callable[[Tilt], ArrayLike], axes: tuple[int, ...] = ()) -> Reals:
        rows = self._natural().reshape(-1, len(self._labels)).tolist()
        figures = [figure(self._definition.at(tuple(row))) for row in rows]
        return np.array(figures, dtype=np.float64).reshape(self.batch_shape + axes)[()]

    @cached_property
    def _centre(self) -> Moments:
        """The mean statistic, and θ·mean − A."""
        both = self._each(lambda tilt: [*tilt.mean, tilt.height], (len(self._labels) + 1,))
        return both[..., :-1], both[..., -1]

    @property
    def _distribution(self) -> Density | FiniteDistribution:
        """A single member in the form that `maxent` gives."""
        return self._definition.at(tuple(self._natural().tolist())).distribution

    def _natural(self) -> Reals:
        return columns(*(self.parameters[name] for name in self.domains))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls(**dict(zip(cls.domains, np.moveaxis(theta, -1, 0), strict=True)))

    def _log_partition(self) -> Reals:
        return np.vecdot(self._natural(), self._centre[0]) - self._centre[1]

    def _fisher(self) -> Reals:
        return self._each(lambda tilt: tilt.covariance, (len(self._labels),) * 2)

    def _information(self) -> Reals:
        return self._fisher()

    def _population(self) -> Moments:
        return self._centre[0], 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return np.vecdot(self._natural(), y - self._centre[0]) + self._centre[1]

    def _logpdf(self, x: Reals) -> Reals:
        inside = np.expand_dims(self.support.contains(x), (-1,) * self.support.ndim)
        values = self._definition.values(np.where(inside, x, 0.0))
        logs = values[..., 0] + self._log_density(values[..., 1:], 0.0)
        # Where a statistic overflows, the density of any member has long since vanished.
        return np.where((values[..., 0] == -np.inf) | np.isinf(values).any(axis=-1), -np.inf, logs)

    def _entropy(self) -> Reals:
        return self._each(lambda tilt: tilt.entropy)

    def _kl(self, other: Self) -> Reals:
        far = self._centre[1] - other._log_density(*self._population())
        if np.all(far > 1e-3):
            return far
        near = self._kl_near(other)
        return np.where(abs(near - far) <= 1e-11 * (1 + abs(self._centre[1])), near, far)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._known(x, slice(1, None))

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return cls._definition.values(x)[..., 0]

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return cls._known(x, slice(1))[..., 0]

    @classmethod
    def _known(cls, x: Reals, part: slice) -> Floats:
        """A `part` of ln h and the statistics, at observations for which those must be finite."""
        values = cls._definition.values(np.asarray(x))[..., part]
        if not np.isfinite(values).all():
            *index, column = np.argwhere(~np.isfinite(values))[0]
            names = ["the logarithm of the base measure"]
            names += [f"the statistic {label}" for label in cls._labels]
            raise InputError(
                f"{names[part][column]} is {text.number(values[*index, column])} at "
                f"x = {cls._written(x[*index])}, so no member of {cls.__name__} gives that value"
            )
        return values

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return statistics, 0.0

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        return len(cls._labels) + 1

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        if y.shape[-1] != len(cls._labels):
            raise ValueError("there must be a mean for each statistic")
        theta = [cls._matching(y[index], index) for index in np.ndindex(y.shape[:-1])]
        return cls._from_natural(np.reshape(theta, y.shape))

    @classmethod
    def _matching(cls, mean: Floats, index: tuple[int, ...]) -> Floats:
        edge = "the mean of the statistics is on the edge of the values that it can take"
        try:
            theta = cls._definition.solve(mean)
        except Infeasible:
            raise Degenerate(edge, index) from None
        except NoMaximum as error:
            beyond = "no member has this mean of the statistics, so θ runs to the family's edge"
            raise Degenerate(edge if error.supremum == -math.inf else beyond, index) from None
        if not np.isfinite(theta).all():
            raise Degenerate(edge, index)
        # The solver answers for the moments. A Newton step gives θ as many digits.
        tilt = cls._definition.at(tuple(theta.tolist()))
        step = symmetric.inverse(tilt.covariance) @ (mean - tilt.mean)
        return theta + step if (abs(step) > 1e-12 * abs(theta)).any() else theta

    @classmethod
    def _labelled(cls) -> Points | None:
        listed = cls._definition
        return listed.points if isinstance(listed, Listed) and not listed.points.numeric else None

    @classmethod
    def _read(cls, x: object) -> Reals:
        if (points := cls._labelled()) is None:
            return as_real(x, "x")
        places = points.locate(x)
        return places if (places >= 0).all() else points.index(x if places.ndim else [x], "x")

    @classmethod
    def _written(cls, x: Reals) -> Any:
        points = cls._labelled()
        return x if points is None else points.values[np.asarray(x, dtype=np.intp)]

    def _write(self, x: Reals) -> Any:
        return self._written(x)

    def _event_shape(self) -> tuple[int, ...]:
        return (len(self.support.parts),) if isinstance(self.support, Tuples) else ()

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        size, event = shape[: len(shape) - len(self.batch_shape)], self._event_shape()
        count, points = math.prod(size), self._labelled()

        def draw(tilt: Tilt) -> Any:
            drawn = tilt.distribution.sample(count, rng)
            return drawn if points is None else points.locate(drawn)

        x = np.moveaxis(self._each(draw, (count, *event)), len(self.batch_shape), 0)
        ranges: Any = getattr(self.support, "parts", [self.support])
        lower, upper = np.transpose([(each.lower, each.upper) for each in ranges])
        return np.clip(x, lower, upper).reshape(shape + event)

    def _mean(self) -> Reals:
        def mean(tilt: Tilt) -> Any:
            try:
                return tilt.distribution.mean()
            except Divergent:
                ends = self.support
                if not isinstance(ends, Range) or (ends.lower, ends.upper) == (-np.inf, np.inf):
                    raise
                return np.inf if ends.upper == np.inf else -np.inf

        return self._each(mean, self._event_shape())

    def _variance(self) -> Reals:
        def variance(tilt: Tilt) -> Any:
            try:
                return tilt.distribution.variance()
            except Divergent:
                if self._event_shape():
                    raise
                return np.inf

        return self._each(variance, self._event_shape())

    def _law(self) -> Any:
        return _Law(self)


@dataclass(frozen=True)
class _Law:
    member: Defined

    def _apply(self, method: Callable[[Any, Floats], Any], x: Reals) -> Floats:
        batch, theta = self.member.batch_shape, self.member._natural()
        owners, x = np.broadcast_arrays(np.arange(math.prod(batch)).reshape(batch), x)
        result = np.empty(x.shape)
        for owner, row in enumerate(theta.reshape(-1, theta.shape[-1]).tolist()):
            own = owners == owner
            result[own] = method(self.member._definition.at(tuple(row)).distribution, x[own])
        return result

    def cdf(self, x: Reals) -> Floats:
        return self._apply(lambda law, x: law.cdf(x), x)

    def sf(self, x: Reals) -> Floats:
        return self._apply(lambda law, x: law.sf(x), x)

    def ppf(self, q: Reals) -> Floats:
        return self._apply(lambda law, q: law.quantile(q), q)

    def isf(self, q: Reals) -> Floats:
        ends = self.member.support
        assert isinstance(ends, Range)
        law = Law(
            lambda x: (self.cdf(x), self.sf(x)), -np.inf, np.inf, False, self.member.batch_shape
        )
        return np.asarray(np.clip(law.isf(q), ends.lower, ends.upper))
