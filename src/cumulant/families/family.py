"""The base class: what a family must state, and everything that follows from it.

A sample enters only through the mean of some *coordinates* y(x) and its *spread*, the mean Bregman
divergence of y from that mean: the variance for the normal family, ln(mean) − mean(ln) for the
gamma family. These hold the same information as the mean of s(x), without its cancellation. One
observation is a sample with spread 0, so one formula gives both density and likelihood, and the
member's own mean and spread turn it into entropy.
"""

import copyreg
import math
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MethodType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.families import summary
from cumulant.families.domains import Domain, Range
from cumulant.families.failures import Degenerate, guarded
from cumulant.inputs.numbers import as_floats, as_real, require_finite
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, joined, padded
from cumulant.numerics.quadrature import bregman
lazy from cumulant.families import density, profile, restricted, scalar, transformed
lazy from cumulant.families.result import FamilyFit

type Moments = tuple[Reals, Reals]
"""The mean of the coordinates, and their spread."""

type Filler = Callable[[Reals, Reals], bool]
"""Writes ln p(x) for unchecked x to its second argument, and says whether it could."""

type Seed = int | np.random.Generator | None


class FamilyType(ABCMeta):
    """Lets a family that a function made be pickled, as the call that made it."""

    def __repr__(cls) -> str:
        return f"<family {cls.__name__}>"


copyreg.pickle(FamilyType, lambda cls: vars(cls).get("_recipe", cls.__qualname__))


def make(name: str, base: type[Family], recipe: tuple[Any, ...], **namespace: Any) -> type[Any]:
    """A subclass of `base` that pickles as `recipe`: its maker and the maker's arguments."""
    namespace |= {"_recipe": recipe, "__module__": base.__module__}
    return FamilyType(name, (base,), namespace)


class familymethod:
    """A class method that, called on a member, sees the member's structural parameters."""

    def __init__(self, function: Callable[..., Reals]) -> None:
        self.function = guarded(function)
        self.__doc__ = function.__doc__

    def __get__(self, member: Family | None, family: type[Family]) -> Callable[..., Reals]:
        return MethodType(self.function, family if member is None else member.family)


class Family(metaclass=FamilyType):
    """An exponential family `p(x | θ) = h(x) exp(θ·s(x) − A(θ))`; an instance is a member.

    Parameters broadcast into a batch of members. Statistics lie along the last axis.
    """

    domains: ClassVar[Mapping[str, Domain]]
    """The usual parameters, in the constructor's order."""
    support: ClassVar[Domain]
    structural: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be known for the family to be exponential."""
    known: ClassVar[Mapping[str, Any]] = frozendict()
    """The structural parameters that `fixed` has set."""
    is_natural: ClassVar[bool] = False
    """Whether s(x) = x."""
    is_minimal: ClassVar[bool] = True
    """Whether no linear combination of the statistics is constant."""

    _labels: ClassVar[tuple[str, ...]]
    _unfixed: ClassVar[type[Any] | None] = None

    parameters: Mapping[str, Reals]
    """The usual parameters by name. Each is an attribute too, but `mean` is called `mu` there."""
    batch_shape: tuple[int, ...]

    def __init__(self, *values: ArrayLike, **parameters: ArrayLike) -> None:
        if values or parameters.keys() != self.domains.keys():
            parameters = self._by_name(values, parameters)
            if parameters.keys() != self.domains.keys():
                raise TypeError(f"{type(self).__name__} takes {text.listing([*self.domains])}")
        checked = {name: self._checked(name, value) for name, value in parameters.items()}
        if {*map(type, checked.values())} == {np.float64}:
            self._store(checked, ())
            return
        sizes = {name: v.shape[-1] for name, v in checked.items() if self.domains[name].ndim}
        if len(set(sizes.values())) > 1:
            found = text.listing([f"{name} has {size}" for name, size in sizes.items()])
            raise InputError(f"the parameters differ in their number of dimensions: {found}")
        self._bind(checked)

    # What a family states.

    @abstractmethod
    def _natural(self) -> Reals:
        """θ. It must accept complex parameters, which give its derivatives."""

    @classmethod
    @abstractmethod
    def _from_natural(cls, theta: Reals) -> Self: ...

    @abstractmethod
    def _log_partition(self) -> Reals: ...

    @abstractmethod
    def _fisher(self) -> Reals: ...

    @abstractmethod
    def _population(self) -> Moments:
        """The mean and spread of an endless sample from this member."""

    @abstractmethod
    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        """The mean of ln p(x) − `_offset(x)` over a sample with this mean and spread."""

    @classmethod
    @abstractmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        """The most likely member for a sample with this mean and spread."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        """Draws of the given `shape`, which ends in the batch's."""

    @abstractmethod
    def _mean(self) -> Reals: ...

    @abstractmethod
    def _variance(self) -> Reals: ...

    # What a family states where these defaults do not hold.

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return x

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The Bregman divergence of y from `centre`, where `difference` is y − centre."""
        return 0.0 * difference

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The mean divergence from `centre` of a sample with mean y and this `spread`."""
        return spread + cls._divergence(y, centre, difference)

    @classmethod
    def _spread(cls, rows: summary.Rows, y: Reals, centre: Reals, difference: Reals) -> Reals:
        """The spread of a block of `rows`."""
        return rows.average(cls._recentred(0.0, y, centre, difference))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        """The mean of s(x) over a sample with this mean and spread."""
        return padded(y)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        """A mean and spread that give these mean `statistics`."""
        return statistics[..., 0], 0.0

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        """ln h(x)."""
        return 0.0

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        """The part of ln p(x) that is free of parameters and left out of `_log_density`."""
        return 0.0

    @classmethod
    def _support(cls) -> Domain:
        return cls.support

    @classmethod
    def _read(cls, x: object) -> Reals:
        """The user's observations as an array of numbers."""
        return as_real(x, "x")

    def _write(self, x: Reals) -> Any:
        """Observations as the user knows them."""
        return x

    @classmethod
    def _suited(cls, x: object) -> type[Self]:
        """The family with the structure that can be read off the observations."""
        return cls

    @classmethod
    def _profile(cls, sample: summary.Sample) -> Mapping[str, float]:
        """The most likely structural parameters for one sample."""
        raise cls._lacking()

    def _profile_covariance(self, sample: summary.Sample) -> Reals:
        """The covariance of all the estimates, structural ones included."""
        raise self._lacking()

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self | None:
        """The most likely member with some parameters `given`, where that has a closed form."""
        return None

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        """The mean and spread of unweighted and unchecked rows, where plain sums are accurate.

        The `remainder` and `offset` of a `Summary` may follow. Only a `large` sample is worth a
        compiled kernel.
        """
        return None

    _shortcut_takes_batches: ClassVar[bool] = False
    """Whether `_shortcut` also takes a batch of samples of numbers, each along the last axis."""

    @classmethod
    def _summarised(cls, sample: summary.Sample) -> summary.Summary | None:
        """The summary of a whole unchecked sample, where the family has a better way to it."""
        return None

    def _filler(self) -> Filler | None:
        """A compiled log density of this single member, for a large contiguous x."""
        return None

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        """About how many numbers one observation of this shape becomes in a pass."""
        return math.prod(event)

    def _statistic_names(self) -> list[str]:
        return [*self._labels]

    def _event_shape(self) -> tuple[int, ...]:
        sizes = [v.shape[-1] for name, v in self.parameters.items() if self.domains[name].ndim]
        return tuple(sizes[:1]) * self.support.ndim

    def _expectation(self) -> Reals:
        return self.family._statistics(*self._population())

    def _entropy(self) -> Reals:
        return -self._log_density(*self._population())

    def _logpdf(self, x: Reals) -> Reals:
        return self._log_density(self.family._coordinates(x), 0.0) + self.family._offset(x)

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return self._expectation() - self.family._statistics(y, spread)

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        """The duality gap: the entropy should equal the sample's cross-entropy."""
        return abs(self._log_density(y, spread) - self._log_density(*self._population()))

    def _kl(self, other: Self) -> Reals:
        """The difference of cross-entropies, or a form for close members where that cancels."""
        moments = self._population()
        own, cross = self._log_density(*moments), other._log_density(*moments)
        far = own - cross
        if np.all(far > 1e-2):
            return far
        near = self._kl_near(other)
        return np.where(abs(near - far) <= 1e-13 * (1 + abs(own) + abs(cross)), near, far)

    def _kl_near(self, other: Self) -> Reals:
        start = self._natural()
        step = other._natural() - start

        def curvature(t: float) -> Reals:
            fisher = self.family._from_natural(start + t * step)._fisher()
            return np.vecdot(step, np.matvec(fisher, step))

        return bregman(curvature, 0.0, 1.0)

    def _information(self) -> Reals:
        """The Fisher information of one observation about the entries of the free parameters."""
        return symmetric.sandwich(self._jacobian(type(self)._natural).mT, self._fisher())

    def _covariance(self) -> Reals:
        """The inverse of `_information`: n times the covariance of the estimates."""
        return symmetric.inverse(self._information())

    def _errors(self) -> Reals:
        return np.sqrt(symmetric.diagonal(self._covariance()))

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        """`_covariance` from the observed information, where that is not the expected one."""
        return None

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        """A confidence interval, for an estimate that is not asymptotically normal."""
        return None

    def _dimension(self) -> int:
        """The number of parameters that the data can determine."""
        return int(self._natural().shape[-1])

    def _scipy(self) -> Any:
        raise InputError(f"scipy.stats has no counterpart of {type(self).__name__}")

    def _law(self) -> Any:
        """What supplies `cdf`, `sf`, `ppf` and `isf`."""
        return self._scipy()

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
        """The subfamily in which the named parameters have these values."""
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
        """
        ends = tuple(as_floats(support, "support").ravel().tolist())
        return transformed.transformed(cls, forward, backward, log_jacobian, ends, name)

    @classmethod
    def summarise(
        cls, x: object, weights: ArrayLike | None = None, by: object = None, axis: int = 0
    ) -> summary.Summary:
        """The sufficient statistics of a sample. They merge with `+` and have a `fit` method."""
        x = _listed(x)
        return summary.Sample.of(cls._suited(x), x, weights, by, axis).summarise()

    @classmethod
    def fit(
        cls,
        x: object,
        weights: ArrayLike | None = None,
        by: object = None,
        axis: int = 0,
        **known: Any,
    ) -> FamilyFit:
        """The maximum-likelihood fit to the observations along `axis` of x.

        Other axes give a batch of fits, and `by`, one label per observation, gives a fit per group.
        `weights` are frequencies. Parameters named in `known` are fixed, not estimated.
        """
        x = _listed(x)
        family = (cls.fixed(**known) if known else cls)._suited(x)
        sample = summary.Sample.of(family, x, weights, by, axis)
        if family.structural and family._unknown():
            return profile.fit(sample)
        return sample.summarise().fit(sample)

    # A member.

    @cached_property
    def family(self) -> type[Self]:
        """The exponential family of this member: its class, with structural parameters fixed."""
        structure = self._structure()
        return restricted.with_known(type(self), structure) if structure else type(self)

    @property
    @guarded
    def natural(self) -> Reals:
        """θ."""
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
        """Z."""
        return np.exp(self.log_partition)

    @property
    @guarded
    def fisher(self) -> Reals:
        """∇²A = Cov[s], the Fisher information about θ."""
        return self._batched(self._fisher(), 2)

    @property
    def statistic_names(self) -> list[str]:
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
        lengths = np.atleast_1d(size)
        if lengths.size and (lengths.dtype.kind not in "iu" or lengths.min() < 0):
            raise InputError(f"size must be a whole number or a tuple of them, not {size!r}")
        shape = (*lengths.tolist(), *self.batch_shape)
        return self._write(self._draw(np.random.default_rng(rng), shape))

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

    def __getitem__(self, index: Any) -> Self:
        """The members at `index` of a batch."""
        places = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)[index]
        return self._taken(places)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Family) or type(self) is not type(other):
            return NotImplemented
        mine, theirs = self._shown(), other._shown()
        return all(np.array_equal(value, theirs.get(name, ())) for name, value in mine.items())

    def __hash__(self) -> int:
        return hash((type(self), self.batch_shape))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={brief(value)}" for name, value in self._shown().items())
        return f"{type(self).__name__}({listed})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a member cannot be changed; make a new {type(self).__name__}")

    # The machinery behind both.

    @classmethod
    def _checked(cls, name: str, value: Any) -> Reals:
        domain = cls.domains[name]
        if isinstance(value, float) and isinstance(domain, Range) and domain.contains(value):
            return np.float64(value)
        value = np.array(as_floats(value, name))
        with np.errstate(all="ignore"):
            domain.require(value, name)
        return domain.tidy(value)[()]

    def _bind(self, parameters: Mapping[str, Reals]) -> None:
        batch: tuple[int, ...] = ()
        if not all(isinstance(value, np.generic) for value in parameters.values()):
            arrays = {name: np.asarray(value) for name, value in parameters.items()}
            cuts = {name: array.ndim - self.domains[name].ndim for name, array in arrays.items()}
            try:
                batch = np.broadcast_shapes(*(a.shape[: cuts[n]] for n, a in arrays.items()))
            except ValueError:
                found = text.listing([f"{name} {array.shape}" for name, array in arrays.items()])
                raise InputError(f"the shapes of {found} do not broadcast") from None
            parameters = {
                name: np.broadcast_to(array, batch + array.shape[cuts[name] :])[()]
                for name, array in arrays.items()
            }
        self._store(parameters, batch)

    def _store(self, parameters: Mapping[str, Reals], batch: tuple[int, ...]) -> None:
        state = vars(self)
        state.update(parameters, parameters=frozendict(parameters), batch_shape=batch)
        if "mean" in state:
            state["mu"] = state.pop("mean")

    @classmethod
    def _by_name(cls, values: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        """A constructor's arguments, with the positional ones given to the unknown parameters."""
        free = [name for name in cls.domains if name not in cls.known]
        if len(values) > len(free):
            raise TypeError(f"{cls.__name__} takes {text.listing(free)}")
        return dict(**dict(zip(free, values, strict=False)), **named)

    @classmethod
    def _stacked(cls, members: Sequence[Self], shape: tuple[int, ...]) -> Self:
        """One batch of the given `shape` from single members, with all that they keep."""

        def stack(values: list[Any]) -> Any:
            if isinstance(values[0], Family):
                return values[0]._stacked(values, shape)
            if not isinstance(values[0], np.ndarray | np.generic):
                return values[0]
            return np.reshape(values, shape + values[0].shape)

        kept = [name for name in cls._kept if all(name in vars(each) for each in members)]
        values = {name: stack([each.parameters[name] for each in members]) for name in cls.domains}
        return cls._unchecked(**values, **{n: stack([vars(m)[n] for m in members]) for n in kept})

    @classmethod
    def _unchecked(cls, **parameters: Reals) -> Self:
        member: Self = object.__new__(cls._unfixed or cls)
        given = {**cls.known, **parameters}
        member._bind({name: given.pop(name) for name in cls.domains})
        return member._keeping(**given)

    def _keeping(self, **exact: Any) -> Self:
        """This member, with cached attributes preset to more digits than its parameters give."""
        vars(self).update(exact)
        return self

    def _taken(self, places: Any) -> Self:
        """The members at these `places` of the flattened batch, with all that they keep."""

        def take(value: Any) -> Any:
            if isinstance(value, Family):
                return value._taken(places)
            if not isinstance(value, np.ndarray | np.generic):
                return value
            return value.reshape(-1, *value.shape[len(self.batch_shape) :])[places]

        kept = {name: take(vars(self)[name]) for name in self._kept if name in vars(self)}
        parameters = {name: take(value) for name, value in self.parameters.items()}
        return self._unchecked(**parameters)._keeping(**kept)

    _kept: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "family"}

    def _shown(self) -> Mapping[str, Any]:
        return self.parameters

    def _structure(self) -> dict[str, Any]:
        """The structural parameters, as single numbers where the whole batch shares them."""
        values = {name: self.parameters[name] for name in self.structural}
        return {n: v.flat[0] if v.size and np.all(v == v.flat[0]) else v for n, v in values.items()}

    @classmethod
    def _unknown(cls) -> list[str]:
        return [name for name in cls.structural if name not in cls.known]

    @classmethod
    def _lacking(cls) -> InputError:
        names = cls._unknown()
        call = ", ".join(f"{name}=..." for name in names)
        return InputError(
            f"{cls.__name__} needs {text.listing(names)} to be known here: "
            f"use {cls.__name__}.fixed({call})"
        )

    @classmethod
    def _given(cls, name: str) -> Any:
        if name not in cls.known:
            raise cls._lacking()
        return cls.known[name]

    @classmethod
    def _observations(cls, x: object) -> tuple[type[Self], Reals]:
        x = _listed(x)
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

    def _batched(self, values: Reals, axes: int = 0) -> Reals:
        shape = np.shape(values)
        return np.array(np.broadcast_to(values, self.batch_shape + shape[len(shape) - axes :]))

    def _broadcast(self, shape: tuple[int, ...], name: str) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(shape, self.batch_shape)
        except ValueError:
            raise InputError(
                f"{name}, of shape {shape}, does not broadcast against the batch of members, "
                f"of shape {self.batch_shape}"
            ) from None

    @classmethod
    def _free(cls) -> list[str]:
        return [name for name in cls.domains if name not in cls.structural]

    def _entries(self, names: list[str]) -> Reals:
        """The entries of the named parameters, side by side on the last axis."""
        return joined(*(self.domains[name].flatten(self.parameters[name]) for name in names))

    def _entry_names(self, name: str) -> list[str]:
        return self.domains[name].names(name, self.parameters[name])

    def _jacobian(self, function: Callable[[Self], Reals]) -> Reals:
        """The derivatives of a vector by the free parameters' entries, exact by complex steps."""
        slopes = []
        for name in self._free():
            domain = self.domains[name]
            entries = domain.flatten(self.parameters[name])
            steps = 1e-20 * np.where(entries == 0, 1e-30, abs(entries))
            for j, unit in enumerate(np.eye(entries.shape[-1])):
                moved = domain.unflatten(entries + 1j * steps * unit)
                member = self._unchecked(**{**self._structure(), **self.parameters, name: moved})
                slopes.append(function(member).imag / steps[..., j, None])
        return np.stack(slopes, axis=-1)


def _listed(x: object) -> object:
    return x if isinstance(x, np.ndarray) or not isinstance(x, Iterator) else list(x)


def brief(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):
        return repr(value)
    shown = np.array2string(
        np.asarray(value), separator=", ", threshold=24, formatter={"float_kind": text.number}
    )
    return " ".join(shown.split())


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
