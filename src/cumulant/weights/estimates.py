"""Estimates with their standard errors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self, overload

lazy from scipy import special

from cumulant import text
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns, Tabular, columns_of


@saved("estimate", "variable", "level", "group", "value", "stderr", "lower", "upper", "rows")
@dataclass(frozen=True)
class Estimate:
    """A weighted figure with its standard error."""

    variable: str
    """The name of the column or feature."""
    level: str | None
    """The level whose share or count this is, or None."""
    group: str | None
    """The group of `by`, the two groups of an effect, or None for all rows."""
    value: float
    """The mean, total, share or difference."""
    stderr: float
    """Its standard error."""
    lower: float
    """The lower 95% limit, from Student's t."""
    upper: float
    """The upper one."""
    rows: int
    """The rows with weight in this level and group."""

    @classmethod
    def of(
        cls,
        names: tuple[str, str | None, str | None],
        value: float,
        variance: float,
        degrees: int,
        rows: int,
    ) -> Self:
        """From its variable, level and group, and a `variance` with its `degrees` of freedom."""
        stderr = math.sqrt(variance)
        margin = stderr * float(special.stdtrit(max(degrees, 1), 0.975))
        return cls(*names, float(value), stderr, float(value - margin), float(value + margin), rows)


@saved("estimates", items="_items")
@dataclass(frozen=True, repr=False)
class Estimates(Tabular, Sequence[Estimate]):
    """Estimates by position, or by their variable, level or group: `estimates["Yes", "Female"]`."""

    _items: tuple[Estimate, ...]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self._items)

    @overload
    def __getitem__(self, key: int | str | tuple[str, ...]) -> Estimate: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Estimate]: ...
    def __getitem__(
        self, key: int | slice | str | tuple[str, ...]
    ) -> Estimate | Sequence[Estimate]:
        if not isinstance(key, str | tuple):
            return self._items[key]
        words = [*map(str, key)] if isinstance(key, tuple) else [key]
        found = [item for item in self if _named_by(item, words)]
        if len(found) != 1:
            known = [
                ", ".join(filter(None, (e.level, e.group))) or e.variable for e in found or self
            ]
            raise KeyError(
                f"{key!r} names {len(found)} estimates. The choices: {text.listing(known)}"
            )
        return found[0]

    @property
    def value(self) -> float:
        """That of the only estimate."""
        return self._only().value

    @property
    def stderr(self) -> float:
        """That of the only estimate."""
        return self._only().stderr

    def _only(self) -> Estimate:
        if len(self) != 1:
            raise AttributeError(f"there are {len(self)} estimates: pick one, as in estimates[0]")
        return self[0]

    def to_dict(self) -> dict[str, Any]:
        """The fields of each estimate, as plain values for JSON."""
        return {"estimates": [*map(asdict, self)]}

    def _columns(self) -> Columns:
        return columns_of(Estimate, self)

    def _paragraphs(self) -> list[str]:
        def row(at: int) -> list[str]:
            item = self[at]
            name = item.variable + ("" if item.level is None else f"={item.level}")
            figures = (item.value, item.stderr, item.lower, item.upper)
            label = name if item.group is None else f"{name} | {item.group}"
            return [label, *map(text.number, figures), f"{item.rows:,}"]

        return [text.table(["", "estimate", "stderr", "2.5%", "97.5%", "rows"], len(self), row)]


def _named_by(item: Estimate, words: Sequence[str]) -> bool:
    """Whether the `words` are some of the estimate's names, in their order."""
    names = iter((item.variable, item.level, item.group))
    return all(word in names for word in words)
