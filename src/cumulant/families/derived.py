"""Families whose members each stand on a member of another family."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cumulant.families.family import Family, Filler, Moments
from cumulant.families.rows import Rows
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals


class Derived(Family):
    """A family that is `_parent` with other parameters, and defers to it in everything.

    Unless `_inward` and `_outward` say otherwise, the parameters are the parent's under new names.
    """

    _parent: ClassVar[type[Family]]
    _kept = ("_inner",)

    def __init_subclass__(cls) -> None:
        if "_parent" in vars(cls):
            cls._shortcut_takes_batches = cls._parent._shortcut_takes_batches

    def _inward(self) -> Mapping[str, Reals]:
        """The parent's parameters. It must accept complex parameters."""
        names = zip(self._free(), self._parent._free(), strict=True)
        return {its: self.parameters[own] for own, its in names}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        """This family's free parameters, for a member of the parent."""
        names = zip(cls._free(), cls._parent._free(), strict=True)
        return {own: inner.parameters[its] for own, its in names}

    @cached_property
    def _inner(self) -> Any:
        return self._parent._unchecked(**self._inward())

    @classmethod
    def _around(cls, inner: Family) -> Self:
        if cls._unknown():
            raise cls._lacking()
        member = cls(**cls._outward(inner))
        return member._keeping(_inner=inner) if member.batch_shape == inner.batch_shape else member

    def _natural(self) -> Reals:
        return self._inner._natural()

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._around(cls._parent._from_natural(theta))

    def _log_partition(self) -> Reals:
        return self._inner._log_partition()

    def _fisher(self) -> Reals:
        return self._inner._fisher()

    def _expectation(self) -> Reals:
        return self._inner._expectation()

    @classmethod
    def _rounds(cls) -> bool:
        return cls._parent._rounds()

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        return cls._parent._rounding(x, y)

    def _population(self) -> Moments:
        moments: Moments = self._inner._population()
        return moments

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._inner._log_density(y, spread)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        return cls._around(cls._parent._estimate(y, spread))

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self | None:
        if cls._inward is not Derived._inward:
            return None
        names = dict(zip(cls._free(), cls._parent._free(), strict=True))
        inner = cls._parent._estimate_given(y, spread, {names[n]: v for n, v in given.items()})
        return None if inner is None else cls._around(inner)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return cls._parent._divergence(y, centre, difference)

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return cls._parent._recentred(spread, y, centre, difference)

    @classmethod
    def _spread(cls, rows: Rows, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return cls._parent._spread(rows, y, centre, difference)

    @classmethod
    def _averaged(cls, rows: Rows, y: Reals) -> tuple[Reals, ...] | None:
        return cls._parent._averaged(rows, y)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return cls._parent._statistics(y, spread)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return cls._parent._moments(statistics)

    def _kl(self, other: Self) -> Reals:
        return self._inner._kl(other._inner)

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return self._inner._residuals(y, spread)

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return self._inner._gap(y, spread)

    def _information(self) -> Reals:
        return symmetric.sandwich(self._slopes().mT, self._inner._information())

    def _covariance(self) -> Reals:
        return symmetric.sandwich(np.linalg.inv(self._slopes()), self._inner._covariance())

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        inner = self._inner._observed_covariance(y, spread)
        return None if inner is None else symmetric.sandwich(np.linalg.inv(self._slopes()), inner)

    def _dimension(self) -> int:
        return int(self._inner._dimension())

    def _slopes(self) -> Reals:
        """The derivatives of the parent's free parameters by this family's."""
        return self._jacobian(lambda member: member._inner._entries(member._inner._free()))


class Subfamily(Derived):
    """Some of the members of `_parent`, as a family of the same variable."""

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._parent._coordinates(x)

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return cls._parent._offset(x)

    @classmethod
    def _support(cls) -> Any:
        return cls._parent._support()

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return cls._parent._log_base(x)

    def _statistic_names(self) -> list[str]:
        return [*self._inner._statistic_names()]

    @classmethod
    def _read(cls, x: object) -> Reals:
        return cls._parent._read(x)

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        return cls._parent._shortcut(x, large)

    @classmethod
    def _summarised(cls, sample: Sample) -> Summary | None:
        summary = cls._parent._summarised(replace(sample, family=cls._parent))
        return summary and replace(summary, family=cls)

    def _filler(self) -> Filler | None:
        filler: Filler | None = self._inner._filler()
        return filler

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        return cls._parent._width(event)

    def _write(self, x: Reals) -> Any:
        return self._inner._write(x)

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._inner._event_shape())

    def _logpdf(self, x: Reals) -> Reals:
        return self._inner._logpdf(x)

    def _entropy(self) -> Reals:
        return self._inner._entropy()

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._inner._draw(rng, shape)

    def _mean(self) -> Reals:
        return self._inner._mean()

    def _variance(self) -> Reals:
        return self._inner._variance()

    def _scipy(self) -> Any:
        return self._inner._scipy()

    def _law(self) -> Any:
        return self._inner._law()
