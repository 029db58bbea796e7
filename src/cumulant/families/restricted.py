"""Subfamilies in which some parameters are fixed."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.density import leading
from cumulant.families.derived import Subfamily
from cumulant.families.domains import Simplex, Sphere
from cumulant.families.family import Family, Moments
from cumulant.families.member import Member, brief, make, once
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, padded
lazy from cumulant.families import scoring


def fixed(family: type[Family], values: Mapping[str, Any]) -> type[Family]:
    """See `Family.fixed`."""
    checked = {}
    for name, value in values.items():
        names = [n for n in (*family.domains, *family.structural) if n not in family.known]
        if name not in names:
            hint = text.suggestion(name, names)
            raise InputError(f"{family.__name__} has no free parameter {name!r}. {hint}")
        checked[name] = family._checked(name, value)
        if name in family.domains and np.ndim(checked[name]) != family.domains[name].ndim:
            raise InputError(f"a fixed {name} must be one value, but has shape {np.shape(value)}")
    if family._unknown() and family._profile_given.__func__ is not Family._profile_given.__func__:  # type: ignore[attr-defined]
        # Without its structural parameter the family is not exponential, and can only be fitted.
        family, checked = family._unfixed or family, {**family.known, **checked}
        if checked and checked.keys().isdisjoint(family.structural):
            return with_known(family, checked)
    if structure := {name: checked.pop(name) for name in family.structural if name in checked}:
        family = with_known(family, structure)
    if not checked:
        return family
    if issubclass(family, Restricted):
        return _remembered(_restricted, family._parent, {**family._values, **checked})
    return _remembered(_restricted, family, checked)


def with_known[F: Member](family: type[F], structure: Mapping[str, Any]) -> type[F]:
    """The family with these structural parameters. Its members belong to the unfixed class."""
    return _remembered(_with_known, family._unfixed or family, {**family.known, **structure})


def _remembered(maker: Any, family: type[Member], values: Mapping[str, Any]) -> type[Any]:
    items = sorted((name, _identity(value)) for name, value in values.items())
    return once((maker, family, *items), lambda: maker(family, dict(values)))


def _identity(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    # The labels 1 and True are equal, but must give different families.
    return value if isinstance(value, float) else (value, repr(value))


def _title(family: type[Family], values: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name}={brief(value)}" for name, value in values.items())
    return f"{family.__name__}.fixed({listed})"


def _with_known(family: type[Family], known: dict[str, Any]) -> type[Family]:
    def new(cls: type[Family], *values: Any, **named: Any) -> Family:
        return family(**cls._by_name(values, named), **known)

    recipe = with_known, (family, known)
    title = _title(family, known)
    return make(title, family, recipe, known=frozendict(known), _unfixed=family, __new__=new)


def _restricted(parent: type[Family], values: dict[str, Reals]) -> type[Family]:
    if parent._unknown():
        raise parent._lacking()
    taken = (*values, *parent.structural)
    domains = frozendict({n: d for n, d in parent.domains.items() if n not in taken})
    if not domains:
        raise InputError(
            f"that fixes every parameter of {parent.__name__}; make the member itself instead"
        )
    return make(
        _title(parent, values),
        Restricted,
        (fixed, (parent, values)),
        domains=domains,
        support=parent.support,
        is_minimal=parent.is_minimal,
        _parent=parent,
        _values=frozendict(values),
    )


class _WhetherNatural:
    """Tries s(x) = x on a few draws."""

    def __get__(self, member: object, family: type[Restricted]) -> bool:
        with np.errstate(all="ignore"):
            if (example := family._example()) is None:
                return False
            x = example._draw(np.random.default_rng(0), (3,))
            found, x = family._statistics(family._coordinates(x), 0.0), x.reshape(3, -1)
        return found.shape == x.shape and np.allclose(found, x)


class Restricted(Subfamily):
    """`_parent` with the parameters in `_values` fixed, for parameters that are not structural.

    Natural parameters that no longer vary move into the base measure with their statistics. If more
    remain than there are free parameters, they lie on a surface, as in a curved family.
    """

    _values: ClassVar[Mapping[str, Reals]]
    _surveyed: ClassVar[tuple[Any, Reals, bool]]
    is_natural: ClassVar[Any] = _WhetherNatural()

    def _inward(self) -> Mapping[str, Reals]:
        return {**self._values, **self.parameters}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        return {name: inner.parameters[name] for name in cls.domains}

    @classmethod
    def _example(cls, variant: float = 1.0) -> Self | None:
        """Some member, unless the data decide the length of a vector parameter."""
        sizes = [value.shape[-1] for value in cls._values.values() if np.ndim(value)]
        if not sizes and any(domain.ndim for domain in cls.domains.values()):
            return None
        size = max(sizes, default=1)
        # One parameter can bound another, as the order of Wishart's scale bounds its df.
        for growth in 0, 6, 24:
            values = {n: d.example(size, variant + growth) for n, d in cls.domains.items()}
            with suppress(InputError):
                cls._parent(**values, **cls._values)
                return cls._unchecked(**values)
        return None

    @classmethod
    def _geometry(cls) -> tuple[Any, Reals, bool]:
        """The natural parameters that vary, the values of the rest, and whether θ stays flat."""
        if "_surveyed" not in vars(cls):
            cls._surveyed = cls._survey()
        return cls._surveyed

    @classmethod
    def _survey(cls) -> tuple[Any, Reals, bool]:
        first, second = cls._example(), cls._example(2.0)
        if first is None or second is None:
            return slice(None), 0.0, False
        slopes = [each._jacobian(lambda moved: moved._inner._natural()) for each in (first, second)]
        both = np.hstack(slopes)
        moving = both.any(axis=1)
        both = both[moving] / abs(both[moving]).max(axis=1, keepdims=True)
        flat = np.linalg.matrix_rank(both, 1e-9) <= slopes[0].shape[1]
        return moving, np.where(moving, 0.0, first._inner._natural()), bool(flat)

    def _natural(self) -> Reals:
        return self._inner._natural()[..., self._geometry()[0]]

    def _expectation(self) -> Reals:
        return self._inner._expectation()[..., self._geometry()[0]]

    def _fisher(self) -> Reals:
        moving = self._geometry()[0]
        return self._inner._fisher()[..., moving, :][..., moving]

    def _statistic_names(self) -> list[str]:
        return [*map(str, np.array(self._inner._statistic_names())[self._geometry()[0]])]

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return cls._parent._statistics(y, spread)[..., cls._geometry()[0]]

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        still = cls._geometry()[1]
        terms = np.where(still == 0, 0.0, still * cls._parent._statistics(cls._coordinates(x), 0.0))
        return cls._parent._log_base(x) + terms.sum(-1)

    @classmethod
    def _completed(cls, part: Reals, rest: Reals) -> Reals:
        """A vector over the parent's statistics, with `part` in the places that vary."""
        if not np.ndim(rest):
            return part
        moving = cls._geometry()[0]
        if part.shape[-1] != moving.sum():
            raise ValueError
        whole = np.array(np.broadcast_to(rest, part.shape[:-1] + rest.shape))
        whole[..., moving] = part
        return whole

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        inner = cls._parent._from_natural(cls._completed(theta, cls._geometry()[1]))
        member = cls(**cls._outward(inner))
        if not np.allclose(member._natural(), theta, rtol=1e-9, atol=1e-15):
            raise InputError(f"these natural parameters are not those of {cls.__name__}")
        return member

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        # The statistics in the base measure have no bearing on the estimate, so any value serves.
        example = cls._example()
        rest = 0.0 if example is None else example._inner._expectation()
        return cls._parent._moments(cls._completed(statistics, rest))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        if (inner := cls._parent._estimate_given(y, spread, cls._values)) is not None:
            return cls._around(inner)
        if any(isinstance(domain, Simplex | Sphere) for domain in cls.domains.values()):
            raise InputError(f"{cls.__name__} cannot be fitted; state it with cm.curved")
        member: Self = scoring.estimate(cls, y, spread)
        return member

    def _point(self) -> Reals:
        return self._entries(self._free())

    def _moved(self, point: Reals) -> Self:
        """The member whose parameters have the entries in `point`."""
        ends = np.cumsum([len(self._entry_names(name)) for name in self.domains])
        parts = zip(self.domains.items(), np.split(point, ends[:-1], axis=-1), strict=True)
        return self._unchecked(**{name: domain.unflatten(part) for (name, domain), part in parts})

    def _pull(self, residuals: Reals) -> Reals:
        """The gradient of θ·`residuals` by the free parameters."""
        return np.vecmat(residuals, self._jacobian(lambda member: member._inner._natural()))

    def _covariance(self) -> Reals:
        return symmetric.inverse(self._information())

    def _errors(self) -> Reals:
        errors = self._inner._errors_given(self._values)
        return super()._errors() if errors is None else errors

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        if (stated := self._inner._covariance_given(y, spread, self._values)) is not None:
            return stated
        if self._inner._errors_given(self._values) is not None or self._geometry()[2]:
            return None
        residuals, point = self._inner._residuals(y, spread), self._point()
        steps = 1e-5 * np.minimum(np.where(point == 0, 1.0, abs(point)), self._errors())
        bend = [
            (self._moved(point + h)._pull(residuals) - self._moved(point - h)._pull(residuals))
            / padded(2 * h.sum(-1))
            for h in (steps * unit for unit in np.eye(point.shape[-1]))
        ]
        return symmetric.inverse(self._information() + np.stack(bend, axis=-1))

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        interval: Moments | None = self._inner._interval(name, value, error, level)
        return interval

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return self._inner._residuals(y, spread)[..., self._geometry()[0]]

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        """The gain in mean log-likelihood that the closed form gives, or Newton's step predicts."""
        if (best := self._parent._estimate_given(y, spread, self._values)) is not None:
            return abs(best._log_density(y, spread) - self._log_density(y, spread))
        score = self._pull(self._inner._residuals(y, spread))
        return np.vecdot(score, np.matvec(self._covariance(), score)) / 2

    def _dimension(self) -> int:
        tied = sum(isinstance(domain, Simplex | Sphere) for domain in self.domains.values())
        return int(self._point().shape[-1]) - tied

    @classmethod
    def _read(cls, x: object) -> Reals:
        values, example = cls._parent._read(x), cls._example() if cls.support.ndim else None
        if example:
            leading(values, example._event_shape())
        return values
