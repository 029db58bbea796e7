"""What every family offers, whatever its formulas."""

import math
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import BadValue, InputError
from cumulant.families.failures import Degenerate, guarded
from cumulant.families.formulas import Filler, Formulas, Moments
from cumulant.families.member import make
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.inputs.numbers import as_floats, require_finite
from cumulant.numerics.elementwise import Reals
from cumulant.shards.kinds import is_large
lazy from cumulant.families import density, draws, profile, restricted, scalar, spread, transformed
lazy from cumulant.families.result import FamilyFit
lazy from cumulant.shards.rowsets import Rowset

__all__ = ["Family", "Filler", "Moments", "Seed", "kl", "listed", "make"]

type Seed = int | np.random.Generator | None


class familymethod:
    """A class method that, called on a member, sees the member's structural parameters."""

    def __init__(self, function: Callable[..., Reals]) -> None:
        self.function = guarded(function)
        self.__doc__ = function.__doc__

    def __get__(self, member: Family | None, family: type[Family]) -> Callable[..., Reals]:
        return MethodType(self.function, family if member is None else member.family)


class Family(Formulas):
    """An exponential family `p(x | θ) = h(x) exp(θ·s(x) − A(θ))`; an instance is a member.

    Parameters broadcast into a batch of members. Statistics lie along the last axis.
    """

    # The family.

    @familymethod
    def statistics(cls: Any, x: object) -> Reals:
        """s(x), along a new last axis."""
        family, x = cls._observations(x)
        return family._statistics(family._coordinates(x), 0.0)

    @familymethod
    def log_base_measure(cls: Any, x: object) -> Reals:
        """ln h(x)."""
        family, x = cls._observations(x)
        return family._log_base(x) + np.zeros(x.shape[: x.ndim - family.support.ndim])

    @classmethod
    def from_natural(cls, natural: ArrayLike) -> Self:
        """The member with natural parameters θ."""
        return cls._converted(cls._from_natural, natural, "natural")

    @classmethod
    def from_expectation(cls, expectation: ArrayLike) -> Self:
        """The member with mean parameters E[s]."""
        return cls._converted(lambda t: cls._estimate(*cls._moments(t)), expectation, "expectation")

    @classmethod
    def fixed(cls, **values: Any) -> type[Any]:
        """The subfamily in which the named parameters have these values.

        >>> import cumulant as cm
        >>> cm.Normal.fixed(sd=2).fit([1, 5]).distribution
        Normal.fixed(sd=2)(mean=3)
        """
        return restricted.fixed(cls, values)

    @classmethod
    def transformed(
        cls,
        forward: Callable[[Reals], Reals],
        backward: Callable[[Reals], Reals],
        log_jacobian: Callable[[Reals], Reals],
        support: tuple[float, float] = (-math.inf, math.inf),
        name: str | None = None,
    ) -> type[Family]:
        """The family of x for which `forward(x)` belongs to this continuous scalar family.

        `backward` is the inverse of `forward`, `log_jacobian(x)` is ln |forward′(x)|, and x lies
        between the ends of `support`.

        >>> import cumulant as cm
        >>> Log = cm.Exponential.transformed(np.exp, np.log, lambda x: x, name="LogExponential")
        >>> Log.fit(np.log([1, 3])).distribution
        LogExponential(rate=0.5)
        """
        ends = tuple(as_floats(support, "support").ravel().tolist())
        return transformed.transformed(cls, forward, backward, log_jacobian, ends, name)

    @classmethod
    def summarise(
        cls,
        x: object,
        weights: ArrayLike | None = None,
        by: object = None,
        axis: int = 0,
        *,
        column: Any = None,
    ) -> Summary:
        """The sufficient statistics of a sample. They merge with `+` and have a `fit` method."""
        return cls._any_sample(x, weights, by, axis, column).summarise()

    @classmethod
    def fit(
        cls,
        x: object,
        weights: ArrayLike | None = None,
        by: object = None,
        axis: int = 0,
        *,
        column: Any = None,
        **known: Any,
    ) -> FamilyFit:
        """The maximum-likelihood fit to the observations along `axis` of x.

        Other axes give a batch of fits, and `by`, one label per observation, gives a fit per group.
        `weights` are frequencies. Parameters named in `known` are fixed, not estimated.

        x can also be a table, a file, a lazy frame or a Dask collection. Then `column` names the
        observations, and `weights` and `by` can name columns too.

        >>> import cumulant as cm
        >>> cm.Poisson.fit([1, 4, 2, 6], weights=[2, 1, 1, 1], by=["a", "a", "b", "b"]).distribution
        Poisson(rate=[2, 4])
        """
        sample = (cls.fixed(**known) if known else cls)._any_sample(x, weights, by, axis, column)
        if cls.structural and sample.family._unknown():
            return profile.fit(sample)
        return sample.summarise().fit(sample if sample.in_memory else None)

    # A member.

    @property
    @guarded
    def natural(self) -> Reals:
        """The natural parameters θ."""
        return self._batched(self._natural(), 1)

    @property
    @guarded
    def expectation(self) -> Reals:
        """∇A = E[s], the mean parameters."""
        return self._batched(self._expectation(), 1)

    @property
    @guarded
    def log_partition(self) -> Reals:
        """A = ln Z."""
        return self._batched(self._log_partition())

    @property
    @guarded
    def partition(self) -> Reals:
        """The partition function Z, which normalises the density."""
        return np.exp(self.log_partition)

    @property
    @guarded
    def fisher(self) -> Reals:
        """∇²A = Cov[s], the Fisher information about θ."""
        return self._batched(self._fisher(), 2)

    @property
    def statistic_names(self) -> list[str]:
        """A name for each entry of s(x)."""
        return self._statistic_names()

    def logpdf(self, x: object) -> Reals:
        """The log density or log probability; −inf outside the support."""
        return density.logpdf(self, x)

    @guarded
    def pdf(self, x: object) -> Reals:
        """The density or probability."""
        return np.exp(self.logpdf(x))

    @guarded
    def entropy(self) -> Reals:
        """−E[ln p(x)] in nats."""
        return self._batched(self._entropy())

    @guarded
    def mean(self) -> Reals:
        """E[x]; inf where it diverges."""
        return np.array(self._mean())

    @guarded
    def variance(self) -> Reals:
        """The variance of each entry of x; inf where it diverges."""
        return np.array(self._variance())

    @guarded
    def sample(self, size: int | tuple[int, ...] = (), rng: Seed = None) -> Any:
        """Independent draws, of shape `size + batch_shape` + the shape of one observation."""
        return self._write(draws.draw(self, size, np.random.default_rng(rng)))

    @guarded
    def cdf(self, x: ArrayLike) -> Reals:
        """P(X ≤ x), for a scalar family."""
        return scalar.cdf(self, x)

    @guarded
    def quantile(self, q: ArrayLike) -> Reals:
        """The least x with P(X ≤ x) ≥ q, for a scalar family."""
        return scalar.quantile(self, q)

    @guarded
    def to_scipy(self) -> Any:
        """The same distribution as a frozen one of `scipy.stats`."""
        return self._scipy()

    @classmethod
    def _sample(cls, x: object, weights: ArrayLike | None, by: object, axis: int) -> Sample:
        return Sample.of(cls._suited(x), x, weights, by, axis)

    @classmethod
    def _any_sample(cls, x: object, weights: Any, by: object, axis: int, column: Any) -> Sample:
        # A mapped array is read in place along any axis.
        large = is_large(x) and not (axis and isinstance(x, np.ndarray))
        if large or column is not None:
            if axis:
                raise InputError("the observations in a table or a Dask array lie along axis 0")
            if not isinstance(found := spread.observations(cls, x, column, weights, by), Rowset):
                return spread.sample_of(cls, found)
            x, (weights, by) = found
        return cls._sample(listed(x), weights, by, axis)

    @classmethod
    def _observations(cls, x: object) -> tuple[type[Self], Reals]:
        x = listed(x)
        family = cls._suited(x)
        values = family._read(x).astype(np.float64)
        family._support().require(values, "x")
        return family, values

    @classmethod
    @guarded
    def _converted(cls, convert: Callable[[Reals], Self], values: ArrayLike, name: str) -> Self:
        array = np.array(as_floats(values, name), ndmin=1)
        require_finite(array, name)
        try:
            member = convert(array)
            needed = len(member._statistic_names())
        except BadValue as error:
            raise InputError(f"no {cls.__name__} has this {name}: {error}") from None
        except Degenerate as error:
            place = f" at index {', '.join(map(str, error.index))}" if error.index else ""
            raise InputError(
                f"no {cls.__name__} has the {name}{place}: it is on or beyond the edge of the "
                "values that the mean statistic can take"
            ) from None
        except InputError:
            raise
        except IndexError, ValueError:  # the entries do not split into this family's parts
            needed = -1
        if needed != array.shape[-1]:
            raise InputError(
                f"{name} must have one entry for each statistic of {cls.__name__} along its last "
                f"axis, but has shape {array.shape}"
            )
        return member


def listed(x: object) -> object:
    return x if isinstance(x, np.ndarray) or not isinstance(x, Iterator) else list(x)


@guarded
def kl(p: Family, q: Family) -> Reals:
    """KL(p ‖ q) in nats, for two members of one exponential family. Batches broadcast.

    >>> import cumulant as cm
    >>> print(cm.kl(cm.Normal(mean=0, sd=1), cm.Normal(mean=2, sd=1)))
    2.0
    """
    if not isinstance(p, Family) or type(p) is not type(q):
        raise InputError(f"kl needs two members of one family, but got {p!r} and {q!r}")
    if p._event_shape() != q._event_shape() or p.statistic_names != q.statistic_names:
        raise InputError(f"kl needs members on one space, but got {p!r} and {q!r}")
    shape = p._broadcast(q.batch_shape, "q")
    for name in p.parameters.keys() & set(p.structural):
        if np.any(p.parameters[name] != q.parameters[name]):
            raise InputError(f"kl needs members with the same {name}, but got {p!r} and {q!r}")
    return np.maximum(np.broadcast_to(p._kl(q), shape), 0.0)
