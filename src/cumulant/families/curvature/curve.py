"""A family whose natural parameters are a function of fewer parameters."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.curvature.climbing import Peak, jacobian
from cumulant.families.curvature.search import highest
from cumulant.families.derived import Subfamily
from cumulant.families.domains import REAL, Domain, Range, Vectors
from cumulant.families.failures import Degenerate
from cumulant.families.family import Family, Moments, make
from cumulant.inputs.numbers import as_floats, require_finite
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals

MOST_PARAMETERS = 30

type Bounds = Mapping[str, tuple[float, float]]


def curved(
    family: type[Family],
    eta: Callable[..., Any],
    start: ArrayLike | Mapping[str, ArrayLike],
    bounds: Bounds | None = None,
) -> type[Any]:
    """The members of `family` that `eta` reaches, as a family with the parameters of `eta`.

    `eta` returns natural parameters, or else a member of `family`. Values for which it gives no
    member are outside the curve, as are those beyond `bounds`, which maps names to open intervals.
    `start` is any point of the curve: a value for each parameter, in order or by name.

    >>> import cumulant as cm
    >>> Curve = cm.curved(cm.Normal, lambda theta: [1 / theta, -0.5 / theta**2], start=1)
    >>> Curve.fit([-2.9, 0.6, -1.4, -3.8, 1.1, -0.2, -2.3, -1.7]).distribution
    CurvedNormal(theta=-1.52014)
    """
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise InputError(f"family must be a family such as cm.Normal, not {family!r}")
    values = _named(eta, start)
    domains = _domains(values, bounds or {})
    for name, domain in domains.items():
        domain.require(values[name], f"the start of {name}")
    if not family._unknown() or isinstance(_first_result(family, eta, values), Family):
        family = _first_member(family, eta, values).family
    curve = Curve(family, eta, frozendict(values), frozendict(bounds or {}), frozendict(domains))
    return make(
        f"Curved{(family._unfixed or family).__name__}",
        Curved,
        (curved, (family, eta, values, dict(curve.bounds))),
        domains=curve.domains,
        support=family.support,
        is_natural=family.is_natural,
        is_minimal=family.is_minimal,
        _parent=family,
        _curve=curve,
    )


@dataclass(frozen=True, eq=False)
class Curve:
    """The user's map, with its parameters laid side by side as one point."""

    family: type[Family]
    eta: Callable[..., Any]
    start: Mapping[str, Reals]
    bounds: Bounds
    domains: Mapping[str, Domain]

    @cached_property
    def first(self) -> Floats:
        return np.hstack([*self.start.values()])

    @cached_property
    def _places(self) -> list[int | slice]:
        """Where each parameter lies in a point."""
        ends = accumulate(value.size for value in self.start.values())
        pairs = zip(self.start.values(), ends, strict=True)
        return [slice(end - value.size, end) if value.ndim else end - 1 for value, end in pairs]

    def split(self, points: Floats) -> dict[str, Reals]:
        """The parameters by name, from points along the last axis."""
        pairs = zip(self.domains, self._places, strict=True)
        return {name: points[..., place][()] for name, place in pairs}

    def member(self, point: Sequence[float]) -> Family | None:
        """The member of the full family at `point`; None off the curve."""
        values = self.split(np.array(point))
        for name, domain in self.domains.items():
            if not domain.contains(values[name]):
                return None
        try:
            member = _member(self.family, self.eta(*values.values()))
        except ValueError, ArithmeticError:
            return None
        _require_within(member, self.family)
        return member

    def describe(self, point: Floats) -> str:
        values = self.split(point)
        names = [entry for name, v in values.items() for entry in self.domains[name].names(name, v)]
        return text.listing([f"{n} = {text.number(v)}" for n, v in zip(names, point, strict=True)])


class Curved(Subfamily):
    """A point of a curve."""

    _curve: ClassVar[Curve]
    _kept = (*Subfamily._kept, "_axes", "_peak_covariance", "_gain")  # type: ignore[assignment]
    _axes: Reals = None
    _peak_covariance: Reals = None
    _gain: Reals = 0.0

    def __init__(self, *values: ArrayLike, **parameters: ArrayLike) -> None:
        given = self._arguments(values, parameters)
        self._bind({name: self._checked(name, given[name]) for name in self.domains})
        self._keeping(_inner=self._inner)

    @property
    def full(self) -> Any:
        """The same distribution as a member of the full family."""
        return self._inner

    @cached_property
    def _inner(self) -> Any:
        curve, points = self._curve, self._entries([*self.domains])
        if curve.family._unknown():
            raise curve.family._lacking()
        if points.shape[-1] != len(curve.first):
            raise InputError(
                f"each parameter of {type(self).__name__} needs the shape of its start"
            )
        members = []
        for point in points.reshape(-1, points.shape[-1]):
            with np.errstate(all="ignore"):
                member = curve.member(point)
            if member is None:
                raise InputError(f"eta gives no {curve.family.__name__} at {curve.describe(point)}")
            members.append(member)
        return curve.family._stacked(members, self.batch_shape) if self.batch_shape else members[0]

    @classmethod
    def fixed(cls, **values: Any) -> type[Any]:
        """The curve with some of its own parameters, or the full family's structure, known."""
        curve = cls._curve
        own = {name: cls._checked(name, values[name]) for name in values if name in cls.domains}
        rest = {name: value for name, value in values.items() if name not in own}
        if strangers := [name for name in rest if name not in curve.family.structural]:
            hint = text.suggestion(strangers[0], [*cls.domains, *curve.family.structural])
            raise InputError(f"{cls.__name__} has no parameter {strangers[0]!r}. {hint}")
        start = {name: value for name, value in curve.start.items() if name not in own}
        if not start:
            raise InputError(
                f"with every parameter of {cls.__name__} fixed, nothing is left to fit"
            )
        bounds = {name: ends for name, ends in curve.bounds.items() if name in start}
        eta = _Pinned(curve.eta, tuple(cls.domains), own) if own else curve.eta
        return curved(curve.family.fixed(**rest) if rest else curve.family, eta, start, bounds)

    @classmethod
    def _telling(cls, x: object) -> Any:
        return cls._curve.family._telling(x)

    @classmethod
    def _suited(cls, x: object) -> type[Self]:
        curve = cls._curve
        family = curve.family._suited(x)
        if family._unknown():
            raise family._lacking()
        return (
            cls if family is curve.family else curved(family, curve.eta, curve.start, curve.bounds)
        )

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        raise InputError(f"{cls.__name__} is curved: give its own parameters, not natural ones")

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        raise InputError(f"{cls.__name__} is curved: give its own parameters, not an expectation")

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        curve = cls._curve
        one = _first_member(curve.family, curve.eta, curve.start)
        batch = np.shape(y)[: np.ndim(y) - np.ndim(one._population()[0])]
        if np.shape(y)[len(batch) :] != np.shape(one._population()[0]):
            raise InputError(f"x has another number of dimensions than {one!r}, which eta gives")
        # The first scan visits the same points for every sample of a batch.
        member = lru_cache(4096)(curve.member)

        def height(y: Reals, spread: Reals, point: tuple[float, ...]) -> float:
            found = member(point)
            value = math.nan if found is None else float(found._log_density(y, spread))
            return value if math.isfinite(value) else -math.inf

        spreads = np.broadcast_to(spread, batch) if np.ndim(spread) == 0 else spread
        peaks = []
        for index in np.ndindex(batch):
            best = highest(partial(height, np.asarray(y)[index], spreads[index]), curve.first)
            if not isinstance(best, Peak):
                raise Degenerate(
                    f"the likelihood is highest towards {curve.describe(best.point)}, where it has "
                    "no smooth peak: that is an edge of the curve, or the data do not determine "
                    "every parameter",
                    index,
                )
            peaks.append(best)
        points, axes, covariance, gain = (
            _batched([getattr(peak, field) for peak in peaks], batch)
            for field in ("point", "axes", "covariance", "gain")
        )
        fitted = cls._unchecked(**curve.split(points))
        return fitted._keeping(_axes=axes, _peak_covariance=covariance, _gain=gain)

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals:
        return self._peak_covariance

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        """A curve has no dual problem, so this is the gain that Newton's last step predicted."""
        return self._gain

    def _jacobian(self, function: Callable[[Self], Reals]) -> Reals:
        """By real differences, since `eta` need not accept complex numbers."""

        def at(points: Floats) -> Reals:
            return function(self._unchecked(**self._curve.split(points)))

        return jacobian(at, self._entries([*self.domains]), self._axes)

    def _dimension(self) -> int:
        return len(self._curve.first)

    def _bind(self, parameters: Mapping[str, Reals]) -> None:
        super()._bind(parameters)
        for name in parameters:
            if hasattr(Curved, name):  # a parameter called `variance` must not hide the method
                vars(self).pop(name, None)


@dataclass(frozen=True, eq=False)
class _Pinned:
    """`eta` as a function of the parameters that are not `known`."""

    eta: Callable[..., Any]
    names: tuple[str, ...]
    known: Mapping[str, Reals]

    def __call__(self, *values: Reals) -> Any:
        free = iter(values)
        return self.eta(*(self.known[n] if n in self.known else next(free) for n in self.names))


def _named(eta: Callable[..., Any], start: Any) -> dict[str, Reals]:
    """The start of each parameter, in the order of eta's arguments."""
    if not callable(eta):
        raise InputError(f"eta must be a function of the curve's parameters, not {eta!r}")
    arguments = [
        each
        for each in inspect.signature(eta).parameters.values()
        if each.kind < each.VAR_POSITIONAL and each.default is each.empty
    ]
    names = [each.name for each in arguments] or ["theta"]
    if isinstance(start, Mapping):
        if len(start) != len(names) and arguments:
            raise InputError(f"start must name {text.listing(names)}, the arguments of eta")
        given = {name: start[name] for name in (names if {*names} == {*start} else start)}
        if len(names) > 1 and [*given] != names:
            raise InputError(f"start must name {text.listing(names)}, the arguments of eta")
    elif len(names) == 1:
        given = {names[0]: start}
    elif isinstance(start, Sequence | np.ndarray) and len(start) == len(names):
        given = dict(zip(names, start, strict=True))
    else:
        raise InputError(f"start must have a value for each of {text.listing(names)}")
    values = {name: np.array(as_floats(value, "start"))[()] for name, value in given.items()}
    for name, value in values.items():
        if value.ndim > 1 or not value.size:
            raise InputError(f"the start of {name} must be a number or a list of numbers")
        require_finite(np.asarray(value), f"the start of {name}")
    if (count := sum(value.size for value in values.values())) > MOST_PARAMETERS:
        raise InputError(f"a curve can have {MOST_PARAMETERS} parameters, but this has {count:,}")
    return values


def _domains(start: Mapping[str, Reals], bounds: Bounds) -> dict[str, Domain]:
    ranges = dict.fromkeys(start, REAL)
    for name, ends in bounds.items():
        if name not in start:
            raise InputError(f"eta has no parameter {name!r}. {text.suggestion(name, start)}")
        limits = as_floats(ends, f"the bounds of {name}")
        if limits.shape != (2,) or not limits[0] < limits[1]:
            raise InputError(f"the bounds of {name} must rise, like (0, math.inf), not {ends!r}")
        lower, upper = limits.tolist()
        ranges[name] = Range(f"above {lower:g} and below {upper:g}", lower, upper)
    return {name: Vectors(each) if start[name].ndim else each for name, each in ranges.items()}


def _member(family: type[Family], result: Any) -> Family:
    if isinstance(result, Family):
        return result
    natural = np.array(result, dtype=np.float64, ndmin=1)
    if not all(map(math.isfinite, natural.flat)):
        raise ValueError
    return family._from_natural(natural)


@contextmanager
def _at_start(family: type[Family]) -> Iterator[None]:
    """Elsewhere a failure of eta marks the edge of the curve, but here the user must hear of it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ValueError, ArithmeticError) as error:
        raise InputError(f"eta gives no {family.__name__} at the start: {error}") from error


def _first_result(family: type[Family], eta: Callable[..., Any], start: Mapping[str, Reals]) -> Any:
    with _at_start(family):
        return eta(*(value.copy() for value in start.values()))


def _first_member(
    family: type[Family], eta: Callable[..., Any], start: Mapping[str, Reals]
) -> Family:
    result = _first_result(family, eta, start)
    with _at_start(family):
        member = result if isinstance(result, Family) else family.from_natural(result)
    _require_within(member, family)
    return member


def _require_within(member: Family, family: type[Family]) -> None:
    if member.batch_shape:
        raise InputError(f"eta must give one member, not a batch of shape {member.batch_shape}")
    if not family._includes(member):
        raise InputError(f"eta gives {member!r}, which is not a member of {family.__name__}")


def _batched(values: Sequence[Reals], batch: tuple[int, ...]) -> Reals:
    return np.reshape(values, batch + np.shape(values[0]))[()]
