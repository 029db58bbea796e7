"""Vectors of any length whose entries are independent, and all from one family."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from cumulant.errors import InputError
from cumulant.families.derived import Derived
from cumulant.families.domains import Range, Vectors
from cumulant.families.failures import Degenerate
from cumulant.families.family import Family, Moments, make
from cumulant.families.products.columns import completed, in_column, layout, shortcuts, subscripted
from cumulant.numerics.elementwise import Reals, padded


@lru_cache(256)
def repeated(part: type[Family]) -> type[Repeated]:
    """See `independent`."""
    if not all(isinstance(part.domains[name], Range) for name in part.domains.keys() - part.known):
        raise InputError(
            f"{part.__name__} has a vector parameter, so independent needs it once for each column"
        )
    return make(f"independent({part.__name__})", Repeated, (repeated, (part,)), _parent=part)


class Repeated(Derived):
    """A batch of members of `_parent`, whose last axis runs over the entries of one observation.

    Statistics and parameters come kind by kind: x for every entry, then x² for every entry.
    """

    _parent: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        part = cls._parent
        free = {n: Vectors(domain) for n, domain in part.domains.items() if n not in part.known}
        cls.domains, cls.support = frozendict(free), Vectors(part._support())
        cls.is_natural, cls.is_minimal = part.is_natural, part.is_minimal

    def __init__(self, *values: Any, **named: Any) -> None:
        """A single number serves every entry."""
        given = self._arguments(values, named)
        length = next((np.shape(value)[-1:] for value in given.values() if np.ndim(value)), ())
        super().__init__(
            **{
                n: given[n] if np.ndim(given[n]) else np.full(length, given[n])
                for n in self.domains
            }
        )
        self._keeping(_inner=self._parent(**self.parameters))

    @classmethod
    def _around(cls, inner: Family) -> Self:
        if not inner.batch_shape:
            raise InputError(f"independent needs more members than {inner!r}, or a batch of them")
        return cls._unchecked(
            **{name: inner.parameters[name] for name in cls.domains}, _inner=inner
        )

    def _inward(self) -> Mapping[str, Reals]:
        return self.parameters

    @cached_property
    def _length(self) -> int:
        return int(self._inner.batch_shape[-1])

    def _taken(self, places: Any) -> Self:
        return self._around(
            self._inner._taken(padded(places) * self._length + np.arange(self._length))
        )

    def _summed(self, values: Reals) -> Reals:
        return (values + np.zeros(self._length)).sum(-1)

    def _natural(self) -> Reals:
        return side_by_side(self._inner._batched(self._inner._natural(), 1))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return super()._from_natural(split_evenly(theta, *layout(cls._parent).statistics))

    def _log_partition(self) -> Reals:
        return self._summed(self._inner._log_partition())

    def _fisher(self) -> Reals:
        return interleaved(self._inner._batched(self._inner._fisher(), 2))

    def _expectation(self) -> Reals:
        return side_by_side(self._inner._batched(self._inner._expectation(), 1))

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return self._summed(self._inner._log_density(y, spread))

    def _logpdf(self, x: Reals) -> Reals:
        return self._summed(self._inner._logpdf(x))

    def _entropy(self) -> Reals:
        return self._summed(self._inner._entropy())

    def _kl(self, other: Self) -> Reals:
        return self._summed(self._inner._kl(other._inner))

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return self._summed(self._inner._gap(y, spread))

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return side_by_side(self._inner._residuals(y, spread))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        with _naming_the_column():
            return super()._estimate(y, spread)

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self | None:
        with _naming_the_column():
            inner = cls._parent._estimate_given(y, spread, given)
        return None if inner is None else cls._around(inner)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._inner._draw(rng, (*shape, self._length))

    def _mean(self) -> Reals:
        return self._inner._batched(self._inner._mean())

    def _variance(self) -> Reals:
        return self._inner._batched(self._inner._variance())

    def _information(self) -> Reals:
        return interleaved(self._inner._batched(self._inner._information(), 2))

    def _covariance(self) -> Reals:
        return interleaved(self._inner._batched(self._inner._covariance(), 2))

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        blocks = self._inner._observed_covariance(y, spread)
        return None if blocks is None else interleaved(blocks)

    def _errors(self) -> Reals:
        return side_by_side(self._inner._batched(self._inner._errors(), 1))

    def _errors_given(self, given: Collection[str]) -> Reals | None:
        errors = self._inner._errors_given(given)
        return None if errors is None else side_by_side(self._inner._batched(errors, 1))

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        own, _, column = name.rpartition("_")
        places = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)
        part: Family = self._inner._taken(places * self._length + int(column) - 1)
        return part._interval(own, value, error, level)

    def _dimension(self) -> int:
        return self._length * super()._dimension()

    def _statistic_names(self) -> list[str]:
        names = self._inner._statistic_names()
        return [subscripted(name, str(j + 1)) for name in names for j in range(self._length)]

    def _write(self, x: Reals) -> Any:
        return self._inner._write(x)

    @classmethod
    def _read(cls, x: object) -> Reals:
        return cls._parent._read(x)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._parent._coordinates(x)

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return side_by_side(cls._parent._statistics(y, spread))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return super()._moments(split_evenly(statistics, *layout(cls._parent).statistics))

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return np.broadcast_to(cls._parent._log_base(x), x.shape).sum(-1)

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        offset = cls._parent._offset(x)
        return offset.sum(-1) if np.ndim(offset) else offset * x.shape[-1]

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if cls._parent._shortcut_takes_batches:
            if not (moments := cls._parent._shortcut(np.ascontiguousarray(x.T), large)):
                return None
            *fields, offset = completed(moments)
            return (*fields, np.broadcast_to(offset, x.shape[-1]).sum())
        found = shortcuts([cls._parent] * x.shape[-1], x, large)
        return (*map(np.array, found[:3]), sum(found[3])) if found else None


@contextmanager
def _naming_the_column() -> Iterator[None]:
    try:
        yield
    except Degenerate as error:
        *index, j = error.index
        raise Degenerate(in_column(f"{j + 1} (counting from 1)", error), tuple(index)) from None


def side_by_side(values: Reals) -> Reals:
    """(entry, kind) on the last two axes as one axis, kind by kind."""
    return values.mT.reshape(*values.shape[:-2], values.shape[-2] * values.shape[-1])


def split_evenly(values: Reals, kinds: int) -> Reals:
    """The inverse of `side_by_side`."""
    return values.reshape(*values.shape[:-1], kinds, -1).mT


def interleaved(blocks: Reals) -> Reals:
    """One matrix, ordered as by `side_by_side`, from a (kind, kind) block for each entry."""
    *batch, entries, kinds, _ = blocks.shape
    whole, each = np.zeros((*batch, kinds, entries, kinds, entries)), np.arange(entries)
    whole[..., each, :, each] = np.moveaxis(blocks, -3, 0)
    return whole.reshape(*batch, kinds * entries, kinds * entries)
