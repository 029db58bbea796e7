"""Published figures for margins: counts or shares, which may be rounded."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
lazy from decimal import Decimal

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats
from cumulant.weights.rows import joined

# However coarsely figures are rounded, a larger disagreement than this is taken for a mistake.
MOST_SHARE_ERROR = 0.02
MOST_COUNT_ERROR = 0.001
_EXACT = 1e-12


@dataclass(frozen=True, eq=False)
class Margin:
    """The `figures` wanted for the `levels` of a column, or of several columns crossed."""

    key: Hashable
    levels: list[Hashable]
    figures: Floats
    total: float
    whole: float | None
    """1 for shares, 100 for percentages and None for counts."""

    @property
    def name(self) -> str:
        return joined(self.key)


def read_margin(key: Hashable, targets: Any) -> Margin:
    """The margin that maps each level of `key` to a count, a share or text such as `48.5%`."""
    name = joined(key)
    if not hasattr(targets, "items") or not len(targets):
        raise InputError(f"the margin of {name} must map each of its levels to a target")
    if type(targets) is dict and set(map(type, targets.values())) <= {float, int}:
        plain = np.array([*targets.values()], dtype=np.float64)
        if plain.min() >= 0 and plain.max() < math.inf:
            return checked(key, [*targets], plain, False)
    levels, values = map(list, zip(*_cells(targets), strict=True))
    if len(set(levels)) < len(levels):
        repeated = next(level for level in levels if levels.count(level) > 1)
        raise InputError(f"the margin of {name} lists the level {repeated!r} more than once")
    percent = [isinstance(value, str) and value.strip().endswith("%") for value in values]
    figures = [_figure(value, name, level) for level, value in zip(levels, values, strict=True)]
    if any(percent) and not all(p or not f for p, f in zip(percent, figures, strict=True)):
        raise InputError(f"the margin of {name} mixes percentages with plain numbers")
    return checked(key, levels, np.array(figures), any(percent))


def checked(key: Hashable, levels: list[Hashable], figures: Floats, percent: bool) -> Margin:
    """The margin with these `figures`, which must add up to the whole if they are shares."""
    name, total = joined(key), math.fsum(figures.tolist())
    whole = 100 if percent else 1 if total < 2 else None
    if whole and not _agree([figures], total, whole, MOST_SHARE_ERROR):
        unit = "%" if whole == 100 else ""
        raise InputError(
            f"the shares of {name} add up to {text.number(total, 12)}{unit}, not to {whole}{unit}"
        )
    return Margin(key, levels, figures, total, whole)


def population_size(margins: Sequence[Margin], stated: float | None) -> float | None:
    """The total that the margins in counts agree on, which must be the `stated` one if any."""
    counted = [margin for margin in margins if margin.whole is None]
    if stated is None and not counted:
        return None
    size = counted[0].total if stated is None else stated
    for margin in counted:
        rounded = [margin.figures, counted[0].figures] if stated is None else [margin.figures]
        if not _agree(rounded, margin.total, size, MOST_COUNT_ERROR):
            other = f"those of {counted[0].name} to" if stated is None else "the total given is"
            raise InputError(
                f"the targets of {margin.name} add up to {text.number(margin.total, 12)}, but "
                f"{other} {text.number(size, 12)}. Margins in counts must have the same total; "
                "give shares, or percentages such as '48.5%', to leave it open"
            )
    return size


def rescaling_notes(margins: Sequence[Margin], size: float) -> list[str]:
    """A sentence for each margin whose rounded figures were scaled to fit."""
    return [
        f"The targets of {margin.name} add up to {text.number(margin.total, 12)}, "
        f"so they were scaled to {text.number(wanted, 12)}."
        for margin in margins
        if abs(margin.total - (wanted := margin.whole or size)) > _EXACT * wanted
    ]


def _cells(targets: Any) -> Iterator[tuple[Hashable, Any]]:
    """Levels and targets. Those of crossed columns may be in nested mappings or a two-way table."""
    by_columns = hasattr(targets, "columns")
    for level, value in targets.items():
        if not hasattr(value, "items") or not len(value):
            yield level, value
            continue
        for inner, figure in _cells(value):
            parts = (inner, level) if by_columns else (level, inner)
            yield sum((part if isinstance(part, tuple) else (part,) for part in parts), ()), figure


def _figure(value: Any, name: str, level: Hashable) -> float:
    try:
        figure = float(value.strip().removesuffix("%") if isinstance(value, str) else value)
    except TypeError, ValueError:
        figure = math.nan
    if not 0 <= figure < math.inf:
        shown = repr(value) if isinstance(value, str) else value
        raise InputError(
            f"the target of {name}={joined(level)} must be a number that is not negative, "
            f"but is {shown}"
        )
    return figure


def _agree(rounded: Sequence[Floats], total: float, wanted: float, most: float) -> bool:
    """Whether rounding each list of figures at its last digit explains how `total` is off."""
    error = abs(total - wanted) - _EXACT * wanted
    if error <= 1e-6 * wanted:  # single precision, or a spreadsheet's last digits
        return True
    allowed = sum(len(figures) * last_digit(figures) / 2 for figures in rounded)
    return error <= min(allowed, most * wanted)


def last_digit(figures: Floats) -> float:
    """The unit that the `figures` seem to be rounded to, such as 0.01 or 1000."""
    digits = (Decimal(repr(f)).normalize().as_tuple().exponent for f in set(figures.tolist()) if f)
    return 10.0 ** min(map(int, digits), default=0)
