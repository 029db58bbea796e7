"""A member's parameters: how they are checked, broadcast into a batch, indexed and shown."""

import copyreg
import math
from abc import ABCMeta
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.domains import Domain, Range
from cumulant.inputs.numbers import require
from cumulant.numerics.elementwise import Reals, every, joined
lazy from cumulant.families import restricted

# Sums and differences of parameters must not overflow.
LARGEST_PARAMETER = 1e300


class FamilyType(ABCMeta):
    """Lets a family that a function made be pickled, as the call that made it."""

    def __repr__(cls) -> str:
        return f"<family {cls.__name__}>"


copyreg.pickle(FamilyType, lambda cls: vars(cls).get("_recipe", cls.__qualname__))


def make(name: str, base: type[Member], recipe: tuple[Any, ...], **namespace: Any) -> type[Any]:
    """A subclass of `base` that pickles as `recipe`: its maker and the maker's arguments."""
    namespace |= {"_recipe": recipe, "__module__": base.__module__}
    return FamilyType(name, (base,), namespace)


_ALIVE: WeakValueDictionary[Hashable, type[Any]] = WeakValueDictionary()
_RECENT: deque[type[Any]] = deque(maxlen=64)  # spares a loop from making its family again


def once(key: Hashable, maker: Callable[[], type[Any]]) -> type[Any]:
    """The one family with this `key`, for as long as anything refers to it."""
    if (family := _ALIVE.get(key)) is None:
        family = _ALIVE.setdefault(key, maker())
        _RECENT.append(family)
    return family


class Member(metaclass=FamilyType):
    """Immutable parameters by name, which broadcast into a batch."""

    domains: ClassVar[Mapping[str, Domain]]
    """The usual parameters, in the constructor's order."""
    support: ClassVar[Domain]
    """The set in which an observation lies."""
    structural: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be known for the family to be exponential."""
    known: ClassVar[Mapping[str, Any]] = frozendict()
    """The structural parameters that `fixed` has set. While one is unknown, the others too."""
    _unfixed: ClassVar[type[Any] | None] = None
    _kept: ClassVar[tuple[str, ...]] = ()
    """The cached attributes that hold more digits than the parameters."""

    parameters: Mapping[str, Reals]
    """The usual parameters by name. Each is an attribute too, but `mean` is called `mu` there."""
    batch_shape: tuple[int, ...]
    """The shape to which the parameters broadcast; () for one member."""

    def __init__(self, *values: ArrayLike, **parameters: ArrayLike) -> None:
        if values or parameters.keys() != self.domains.keys():
            parameters = self._arguments(values, parameters)
        checked = {name: self._checked(name, value) for name, value in parameters.items()}
        if {*map(type, checked.values())} == {np.float64}:
            self._store(checked, ())
            return
        sizes = {name: v.shape[-1] for name, v in checked.items() if self.domains[name].ndim}
        if len(set(sizes.values())) > 1:
            found = text.listing([f"{name} has {size}" for name, size in sizes.items()])
            raise InputError(f"the parameters differ in their number of dimensions: {found}")
        self._bind(checked)

    @cached_property
    def family(self) -> type[Self]:
        """The exponential family of this member: its class, with structural parameters fixed."""
        structure = self._structure()
        return restricted.with_known(type(self), structure) if structure else type(self)

    def __getitem__(self, index: Any) -> Self:
        """The members at `index` of a batch."""
        places = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)[index]
        return self._taken(places)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Member) or type(self) is not type(other):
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

    def _event_shape(self) -> tuple[int, ...]:
        sizes = [v.shape[-1] for name, v in self.parameters.items() if self.domains[name].ndim]
        return tuple(sizes[:1]) * self.support.ndim

    @classmethod
    def _checked(cls, name: str, value: Any) -> Reals:
        domain = cls.domains[name]
        modest = isinstance(value, float) and abs(value) <= LARGEST_PARAMETER
        if modest and isinstance(domain, Range) and domain.contains(value):
            return np.float64(value)
        value = np.array(domain.read(value, name))
        with np.errstate(all="ignore"):
            domain.require(value, name)
        if value.dtype.kind == "f" and not every(fits := abs(value) <= LARGEST_PARAMETER):
            require(value, fits | np.isinf(value), name, f"at most {LARGEST_PARAMETER:g} in size")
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
    def _arguments(cls, values: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        """`_by_name`, where each parameter must be given."""
        if (given := cls._by_name(values, named)).keys() != cls.domains.keys():
            raise TypeError(f"{cls.__name__} takes {text.listing([*cls.domains])}")
        return given

    @classmethod
    def _stacked(cls, members: Sequence[Self], shape: tuple[int, ...]) -> Self:
        """One batch of the given `shape` from single members, with all that they keep."""

        def stack(values: list[Any]) -> Any:
            if isinstance(values[0], Member):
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
            if isinstance(value, Member):
                return value._taken(places)
            if not isinstance(value, np.ndarray | np.generic):
                return value
            return value.reshape(-1, *value.shape[len(self.batch_shape) :])[places]

        kept = {name: take(vars(self)[name]) for name in self._kept if name in vars(self)}
        parameters = {name: take(value) for name, value in self.parameters.items()}
        return self._unchecked(**parameters)._keeping(**kept)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "family"}

    def _shown(self) -> Mapping[str, Any]:
        return self.parameters

    def _structure(self) -> dict[str, Any]:
        """The structural parameters, as single numbers where the whole batch shares them."""
        values = {name: self.parameters[name] for name in self.structural}
        return {n: v.flat[0] if v.size and np.all(v == v.flat[0]) else v for n, v in values.items()}

    @classmethod
    def _includes(cls, member: object) -> bool:
        """Whether `member` belongs to this family, with the same known parameters."""
        return isinstance(member, cls._unfixed or cls) and all(
            np.array_equal(value, getattr(member, name)) for name, value in cls.known.items()
        )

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


def brief(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):
        return repr(value)
    formatter: Any = {"float_kind": text.number}
    shown = np.array2string(np.asarray(value), separator=", ", threshold=24, formatter=formatter)
    return " ".join(shown.split())
