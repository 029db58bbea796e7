"""Some of the rows of a table, whose columns are each read once for all who share it."""

import copy
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs import numbers
from cumulant.inputs.codes import Factor
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import each

type Missing = Literal["error", "keep", "exclude"]
POLICIES = get_args(Missing.__value__)
MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows at `index`, or all, of a table of `length` rows. Arrays can stand in for it."""

    source: Table | None
    length: int
    index: Integers | None = None
    _factors: dict[Hashable, Factor] = field(default_factory=dict)
    partial: bool = False
    """Whether the table is one shard of a larger one."""

    @classmethod
    def of(cls, table: object) -> Self:
        # Results read the table later, when the caller may have sorted theirs in place.
        source = Table(copy.copy(table))
        return cls(source, source.rows)

    def __len__(self) -> int:
        return self.length if self.index is None else len(self.index)

    def table(self, wanted_by: str) -> Table:
        if self.source is None:
            raise InputError(f"{wanted_by} needs a table with named columns")
        return self.source

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else self.at(np.flatnonzero(kept))

    def at(self, positions: Integers) -> Self:
        return replace(self, index=positions if self.index is None else self.index[positions])

    @property
    def places(self) -> Integers | slice:
        """Where these rows are in an array over the whole table."""
        return slice(None) if self.index is None else self.index

    def pick[T: np.generic](self, column: NDArray[T]) -> NDArray[T]:
        """These rows of an array over the whole table."""
        return column if self.index is None else column.take(self.index, axis=0)

    def row(self, position: int | np.integer[Any]) -> int:
        """The place in the whole table of one of these rows."""
        return int(position if self.index is None else self.index[position])

    def refuse(self, broken: Mask, name: str, rule: str, found: str = "missing") -> None:
        """Raise if any row is `broken`."""
        if count := int(np.count_nonzero(broken)):
            raise BadValue(name, rule, found, (self.row(broken.argmax()),), count)

    def columns(self, key: Hashable) -> Sequence[Hashable] | None:
        """The columns that a key such as `("a", "b")` or `"a:b"` crosses; None for a plain name."""
        if key in (self.source or self.table(f"the column {joined(key)}")).names:
            return None
        return key if isinstance(key, tuple) else str(key).split(":") if ":" in str(key) else None

    def labels(self, key: Hashable) -> Factor:
        """A column, or several crossed, with the code −1 where a label is missing."""
        if key not in self._factors:
            if (columns := self.columns(key)) is not None:
                return crossed([self.labels(column) for column in columns])
            codes, labels = self.table(joined(key)).codes(key)
            narrow = codes.astype(np.min_scalar_type(-len(labels) - 1), copy=False)
            self._factors[key] = Factor(narrow, labels)
        codes, labels = self._factors[key]
        return Factor(self.pick(codes), labels)

    def read_ahead(self, keys: Iterable[Hashable]) -> None:
        """Code the columns of `keys` side by side, since hashing text is much of the work."""
        if self.source is not None and self.length >= 100_000:
            wanted = {name for key in keys for name in self.columns(key) or [key]}
            names = [name for name in self.source.names if name in wanted - self._factors.keys()]

            def work(span: slice) -> None:
                for name in names[span]:
                    replace(self, index=None).labels(name)

            each(work, len(names), 1)

    def grouping(self, given: Any, role: str) -> Factor:
        """Labels from a column, a list of columns, or a list with a label for each row."""
        if isinstance(given, str) or not isinstance(given, Iterable):
            return self.labels(given)
        if isinstance(given, list | tuple) and 0 < len(given) != self.length:
            return self.labels(tuple(given)) if len(given) > 1 else self.labels(given[0])
        if (factor := _factor(given, role)) is None or len(factor.codes) != self.length:
            raise InputError(
                f"{role} must name a column or have a label for each of the {self.length:,} rows"
            )
        return Factor(self.pick(factor.codes), factor.labels)

    def complete(self, given: Any, role: str) -> Factor:
        """A `grouping` with no label missing and none unused, in the order of the labels."""
        factor = self.grouping(given, role)
        self.refuse(factor.codes < 0, subject(given, role), "filled in")
        return in_order(factor)

    def weights(self, given: object, role: str) -> Floats | float | None:
        """Weights for the whole table from a column's name, an array or one number."""
        if not isinstance(given, Iterable):
            return None if given is None else positive(given, role)
        values = self.table(role).numbers(given) if isinstance(given, str) else given
        values = numbers.vector(values, name := subject(given, role), self.length)
        return values if self.partial and not values.any() else numbers.weights_of(values, name)

    def bare(self) -> Self:
        """Without the table."""
        return type(self)(None, self.length, self.index)

    def split(self, factor: Factor) -> list[Self]:
        """The rows of each label."""
        small = factor.codes.astype(np.min_scalar_type(len(factor.labels)))  # sorts by radix
        ends = np.bincount(small, minlength=len(factor.labels)).cumsum()
        return [self.at(part) for part in np.split(np.argsort(small, kind="stable"), ends[:-1])]


def _factor(labels: Any, role: str) -> Factor | None:
    """A series, array or list as a factor, or None if it is not one label after another."""
    if hasattr(labels, "to_frame"):
        return Table(labels.to_frame(name=role)).codes(role)
    array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if array.ndim != 1 or not len(array):
        return None
    if array.dtype != object:
        return Table({role: array}).codes(role)
    seen: dict[Hashable, int] = {}
    codes = [-1 if numbers.is_missing(item) else seen.setdefault(item, len(seen)) for item in array]
    return Factor(np.array(codes), [*seen])


def joined(parts: Hashable) -> str:
    """A label as text: `a:b` for crossed ones, and `1` for a whole number held as a float."""
    if type(parts) is str:
        return parts
    if isinstance(parts, tuple):
        return ":".join(map(joined, parts))
    return str(int(parts)) if isinstance(parts, float) and parts.is_integer() else str(parts)


def subject(given: object, role: str) -> str:
    """What errors call an argument that may name a column."""
    return f"column {given!r}" if isinstance(given, str) else role


def positive(value: object, name: str) -> float:
    array = numbers.as_floats(value, name)
    if array.ndim:
        raise InputError(f"{name} must be one number, but has shape {array.shape}")
    numbers.require(array, (array > 0) & (array < math.inf), name, "finite and above 0")
    return float(array)


def choice[T](value: T, name: str, choices: Sequence[str]) -> T:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r:.60}. {text.suggestion(value, choices)}")
    return value


def crossed(factors: Sequence[Factor]) -> Factor:
    """The combinations of labels that occur. One with a part missing is missing."""
    codes: Integers = np.zeros(len(factors[0].codes), dtype=np.int64)
    labels: list[tuple[Hashable, ...]] = [()]
    for more, names in factors:
        count = len(names)
        codes = np.where((codes < 0) | (more < 0), -1, codes * count + more)
        present, codes = compact(codes, len(labels) * count)
        labels = [(*labels[cell // count], names[cell % count]) for cell in present.tolist()]
    return Factor(codes, list(labels))


def compact(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """The codes below `count` that occur, and each row's position among them. −1 stays −1."""
    if count <= 4 * len(codes):
        used = np.zeros(count + 1, dtype=np.bool_)
        used[codes] = True
        return np.flatnonzero(used[:-1]), np.append(np.cumsum(used[:-1]) - 1, -1)[codes]
    present, positions = np.unique(codes, return_inverse=True)
    return (present[1:], positions - 1) if present[0] < 0 else (present, positions)


def in_order(factor: Factor) -> Factor:
    """The labels that occur, sorted if they can be, so that no order depends on the library."""
    present = compact(factor.codes, len(factor.labels))[0].tolist()
    labels: list[Any] = factor.labels
    try:
        present.sort(key=labels.__getitem__)
    except TypeError:
        present.sort(key=lambda code: joined(labels[code]))
    positions = np.full(len(labels) + 1, -1)
    positions[present] = np.arange(len(present))
    return Factor(positions[factor.codes], [labels[code] for code in present])


def sorted_labels(labels: Iterable[Hashable]) -> list[Hashable]:
    """The distinct ones, as `in_order` would have them."""
    distinct = [*dict.fromkeys(labels)]
    return in_order(Factor(np.arange(len(distinct)), distinct)).labels if distinct else []


def relabelled(factor: Factor, labels: list[Hashable]) -> Factor:
    """The factor with codes for other `labels`, which include those that occur in it."""
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([*(places.get(label, -1) for label in factor.labels), -1])
    return Factor(codes.astype(np.min_scalar_type(-len(labels) - 1))[factor.codes], labels)
