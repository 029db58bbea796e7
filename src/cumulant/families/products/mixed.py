"""Vectors whose entries are independent, each from a family of its own."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from cumulant.errors import BadValue, InputError, NoMaximum
from cumulant.families.domains import REAL, Tuples
from cumulant.families.failures import Degenerate
from cumulant.families.family import Family, Moments, make
from cumulant.families.products.columns import (
    in_column,
    layout,
    require_known,
    shortcuts,
    subscripted,
)
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, columns, joined
lazy from cumulant.inputs.table import Table


@lru_cache(256)
def mixed(parts: tuple[Any, ...], names: tuple[str, ...]) -> type[Mixed]:
    """See `independent`. Without `names` the parts are numbered."""
    labels = names or tuple(str(j + 1) for j in range(len(parts)))
    aliases = tuple(
        {
            n: f"{label}_{n}" if names else f"{n}_{label}"
            for n in part.domains
            if n not in part.known
        }
        for part, label in zip(parts, labels, strict=True)
    )
    domains = {
        alias: part.domains[name]
        for part, own in zip(parts, aliases, strict=True)
        for name, alias in own.items()
    }
    if len(domains) < sum(map(len, aliases)):
        raise InputError("two parameters of the product would have one name; rename a part")
    titles = tuple(map(repr, names)) or tuple(f"{label} (counting from 1)" for label in labels)
    listed = (f"{names[j]}={p.__name__}" if names else p.__name__ for j, p in enumerate(parts))
    return make(
        f"independent({', '.join(listed)})",
        Mixed,
        (mixed, (parts, names)),
        domains=frozendict(domains),
        support=_Columns(REAL, parts=tuple(part._support() for part in parts), titles=titles),
        is_natural=all(part.is_natural for part in parts),
        is_minimal=all(part.is_minimal for part in parts),
        _parts=parts,
        _names=names,
        _aliases=aliases,
        _kept=tuple(f"_part_{j}" for j in range(len(parts))),
    )


@dataclass(frozen=True)
class _Columns(Tuples):
    titles: tuple[str, ...] = ()

    def require(self, x: Reals, name: str) -> None:
        self.require_shape(np.shape(x), name)
        for j, (part, title) in enumerate(zip(self.parts, self.titles, strict=True)):
            part.require(x[..., j], f"column {title} of {name}")


class Mixed(Family):
    """One of `_parts` for each entry. Their coordinates, spreads and statistics lie end to end."""

    support: ClassVar[_Columns]
    _parts: ClassVar[tuple[Any, ...]]
    _names: ClassVar[tuple[str, ...]]
    _aliases: ClassVar[tuple[Mapping[str, str], ...]]
    """For each part, the names that its parameters have here."""

    def __init__(self, *values: Any, **named: Any) -> None:
        given = self._arguments(values, named)
        for part in self._parts:
            require_known(part)
        self._bind({name: self._checked(name, given[name]) for name in self.domains})
        self._keep([part(**self._own(j)) for j, part in enumerate(self._parts)])

    @classmethod
    def _around(cls, members: Iterable[Family]) -> Self:
        members = [*members]
        pairs = zip(members, cls._aliases, strict=True)
        values = {alias: m.parameters[name] for m, own in pairs for name, alias in own.items()}
        return cls._unchecked(**values)._keep(members)

    def _keep(self, members: Sequence[Family]) -> Self:
        """A part may hold more digits than its parameters show."""

        def spread_out(member: Family) -> Family:
            places = np.arange(math.prod(member.batch_shape)).reshape(member.batch_shape)
            whole = member.batch_shape == self.batch_shape
            return member if whole else member._taken(np.broadcast_to(places, self.batch_shape))

        return self._keeping(**dict(zip(self._kept, map(spread_out, members), strict=True)))

    def _own(self, j: int) -> dict[str, Reals]:
        return {name: self.parameters[alias] for name, alias in self._aliases[j].items()}

    @cached_property
    def _members(self) -> list[Any]:
        kept = (vars(self).get(name) for name in self._kept)
        return [
            self._parts[j]._unchecked(**self._own(j)) if m is None else m
            for j, m in enumerate(kept)
        ]

    @classmethod
    def _shapes(cls, kind: str) -> list[tuple[int, ...]]:
        return [getattr(layout(part), kind) for part in cls._parts]

    @classmethod
    def _packed(cls, kind: str, values: Iterable[Reals]) -> Reals:
        flat = []
        for value, shape in zip(values, cls._shapes(kind), strict=True):
            whole = np.broadcast_shapes(np.shape(value), shape)
            batch = whole[: len(whole) - len(shape)]
            flat.append(np.broadcast_to(value, whole).reshape(*batch, math.prod(shape)))
        return joined(*flat)

    @classmethod
    def _unpacked(cls, kind: str, values: Reals) -> list[Reals]:
        shapes = cls._shapes(kind)
        if not np.ndim(values):
            return [values] * len(shapes)
        pieces = np.split(
            values, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int), -1
        )
        return [
            p.reshape(p.shape[:-1] + shape)[()] for p, shape in zip(pieces, shapes, strict=True)
        ]

    @classmethod
    def _samples(cls, owners: Iterable[Any], y: Reals, spread: Reals) -> Iterable[Any]:
        """Each part or member, with its share of the mean and spread."""
        return zip(owners, cls._unpacked("mean", y), cls._unpacked("spread", spread), strict=True)

    @classmethod
    def _moments_of(cls, each: Iterable[Moments]) -> Moments:
        means, spreads = zip(*each, strict=True)
        return cls._packed("mean", means), cls._packed("spread", spreads)

    def _natural(self) -> Reals:
        return joined(*(member._natural() for member in self._members))

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        pieces = zip(cls._parts, cls._unpacked("statistics", theta), strict=True)
        return cls._around(part._from_natural(piece) for part, piece in pieces)

    def _log_partition(self) -> Reals:
        return sum(member._log_partition() for member in self._members)

    def _fisher(self) -> Reals:
        return symmetric.block_diagonal(*(member._fisher() for member in self._members))

    def _expectation(self) -> Reals:
        return joined(*(member._expectation() for member in self._members))

    def _population(self) -> Moments:
        return self._moments_of(member._population() for member in self._members)

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return sum(m._log_density(*own) for m, *own in self._samples(self._members, y, spread))

    def _logpdf(self, x: Reals) -> Reals:
        return sum(member._logpdf(x[..., j]) for j, member in enumerate(self._members))

    def _entropy(self) -> Reals:
        return sum(member._entropy() for member in self._members)

    def _kl(self, other: Self) -> Reals:
        return sum(p._kl(q) for p, q in zip(self._members, other._members, strict=True))

    def _gap(self, y: Reals, spread: Reals) -> Reals:
        return sum(m._gap(*own) for m, *own in self._samples(self._members, y, spread))

    def _residuals(self, y: Reals, spread: Reals) -> Reals:
        return joined(*(m._residuals(*own) for m, *own in self._samples(self._members, y, spread)))

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        return cls._estimate_given(y, spread, {})

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        members = []
        for j, (part, *own) in enumerate(cls._samples(cls._parts, y, spread)):
            fixed = {
                name: given[alias] for name, alias in cls._aliases[j].items() if alias in given
            }
            try:
                if len(fixed) == len(cls._aliases[j]):
                    members.append(part(**fixed))
                elif fixed:
                    members.append(part(**fixed, **part.fixed(**fixed)._estimate(*own).parameters))
                else:
                    members.append(part._estimate(*own))
            except Degenerate as error:
                raise Degenerate(in_column(cls.support.titles[j], error), error.index) from None
        return cls._around(members)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return columns(*(member._draw(rng, shape) for member in self._members))

    def _mean(self) -> Reals:
        return columns(*(member._mean() for member in self._members))

    def _variance(self) -> Reals:
        return columns(*(member._variance() for member in self._members))

    def _information(self) -> Reals:
        return symmetric.block_diagonal(*(member._information() for member in self._members))

    def _covariance(self) -> Reals:
        return symmetric.block_diagonal(*(member._covariance() for member in self._members))

    def _observed_covariance(self, y: Reals, spread: Reals) -> Reals | None:
        found = [
            m._observed_covariance(*own) for m, *own in self._samples(self._members, y, spread)
        ]
        if all(block is None for block in found):
            return None
        blocks = zip(self._members, found, strict=True)
        return symmetric.block_diagonal(*(m._covariance() if b is None else b for m, b in blocks))

    def _errors(self) -> Reals:
        return joined(*(member._errors() for member in self._members))

    def _dimension(self) -> int:
        return sum(member._dimension() for member in self._members)

    def _statistic_names(self) -> list[str]:
        return [
            subscripted(name, self._names[j] if self._names else str(j + 1))
            for j, member in enumerate(self._members)
            for name in member._statistic_names()
        ]

    def _entries_of_parts(self) -> Iterator[tuple[str, str, Family, str]]:
        """For each entry: its parameter and name here, its part, and its name there."""
        for member, aliases in zip(self._members, self._aliases, strict=True):
            for own, alias in aliases.items():
                for entry in member._entry_names(own):
                    yield alias, alias + entry.removeprefix(own), member, entry

    def _entry_names(self, name: str) -> list[str]:
        return [entry for alias, entry, *_ in self._entries_of_parts() if alias == name]

    def _interval(self, name: str, value: Reals, error: Reals, level: float) -> Moments | None:
        part, own = next(found[2:] for found in self._entries_of_parts() if found[1] == name)
        return part._interval(own, value, error, level)

    def _event_shape(self) -> tuple[int, ...]:
        return (len(self._parts),)

    def _write(self, x: Reals) -> Any:
        each = [np.asarray(member._write(x[..., j])) for j, member in enumerate(self._members)]
        numeric = all(column.dtype.kind in "biuf" for column in each)
        return np.stack(each if numeric else [column.astype(object) for column in each], axis=-1)

    @classmethod
    def _columns(cls, x: object) -> list[Any] | None:
        """Each part's column as the user gave it, unless x is a plain array of numbers."""
        if cls._names and (isinstance(x, Mapping) or hasattr(x, "columns")):
            table = Table(x)
            return [table._column(name) for name in cls._names]
        if not any("labels" in part.structural for part in cls._parts):
            return None
        cells = np.asarray(x, dtype=object)
        cls.support.require_shape(cells.shape, "x")
        return [*np.moveaxis(cells, -1, 0)]

    @classmethod
    def _each_column(cls, method: str, given: list[Any]) -> Iterator[Any]:
        for part, title, column in zip(cls._parts, cls.support.titles, given, strict=True):
            try:
                yield getattr(part, method)(column)
            except BadValue as error:
                raise BadValue(f"column {title} of x", *error.args[1:]) from None
            except NoMaximum as error:
                raise NoMaximum(f"in column {title}, {error}") from None

    @classmethod
    def _suited(cls, x: object) -> Any:
        given = cls._columns(x)
        return mixed((*cls._each_column("_suited", given),), cls._names) if given else cls

    @classmethod
    def _telling(cls, x: object) -> Any:
        given = cls._columns(x)
        return np.unique(np.concat([[0], *(cls._each_column("_telling", given) if given else ())]))

    @classmethod
    def _read(cls, x: object) -> Reals:
        given = cls._columns(x)
        return columns(*cls._each_column("_read", given)) if given else super()._read(x)

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return cls._packed(
            "mean", (part._coordinates(x[..., j]) for j, part in enumerate(cls._parts))
        )

    @classmethod
    def _rounds(cls) -> bool:
        return any(part._rounds() for part in cls._parts)

    @classmethod
    def _rounding(cls, x: Reals, y: Reals) -> Reals:
        each = enumerate(zip(cls._parts, cls._unpacked("mean", y), strict=True))
        lost = (p._rounding(x[..., j], own) if p._rounds() else 0 * own for j, (p, own) in each)
        return cls._packed("mean", lost)

    @classmethod
    def _recentred(cls, spread: Reals, y: Reals, centre: Reals, difference: Reals) -> Reals:
        means = (cls._unpacked("mean", values) for values in (y, centre, difference))
        each = zip(cls._parts, cls._unpacked("spread", spread), *means, strict=True)
        return cls._packed("spread", (part._recentred(*own) for part, *own in each))

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return joined(*(p._statistics(*own) for p, *own in cls._samples(cls._parts, y, spread)))

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        pieces = zip(cls._parts, cls._unpacked("statistics", statistics), strict=True)
        return cls._moments_of(part._moments(piece) for part, piece in pieces)

    @classmethod
    def _log_base(cls, x: Reals) -> Reals:
        return sum(part._log_base(x[..., j]) for j, part in enumerate(cls._parts))

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return sum(part._offset(x[..., j]) for j, part in enumerate(cls._parts))

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        if not (found := shortcuts([*cls._parts], x, large)):
            return None
        return (
            *map(cls._packed, ("mean", "spread", "mean"), found[:3], strict=True),
            sum(found[3]),
        )

    @classmethod
    def _width(cls, event: tuple[int, ...]) -> int:
        """The parts take their turns, so each column may fill a block."""
        return min(len(cls._parts), 8)
