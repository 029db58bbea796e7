"""The geometry of the charts, in percent of their width and height. The template draws them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cumulant import text
from cumulant.numerics.arrays import Floats
lazy from cumulant.shards.streamed import Streamed

_BARS = 30


@dataclass(frozen=True)
class Axis:
    """A scale from `first` to `last` times `step`, with a tick at each multiple."""

    first: int
    last: int
    step: float

    @classmethod
    def covering(cls, low: float, high: float, intervals: int = 5, finest: float = 0.0) -> Self:
        """About so many `intervals` of a round size.

        >>> [label for _, label in Axis.covering(0.3, 2.2).ticks]
        ['0', '0.5', '1', '1.5', '2', '2.5']
        """
        size = max(abs(low), abs(high)) or 1.0
        if high - low < 1e-4 * size:
            low, high = low - size / 2, high + size / 2
        rough = max((high - low) / intervals, finest)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
        return cls(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6), step)

    @classmethod
    def around_zero(cls, values: Iterable[float], least: float) -> Self:
        """A symmetric scale that reaches `least` or further."""
        half = cls.covering(0, max(least, *map(abs, values), 0), intervals=3)
        return cls(-half.last, half.last, half.step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (index * self.step for index in range(self.first, self.last + 1))
        return [(self.at(value), figure(value, 6)) for value in values]

    def at(self, value: float) -> float:
        return round(100 * (value / self.step - self.first) / (self.last - self.first), 2)


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    caption: str


class Histogram(NamedTuple):
    title: str
    across: Axis
    up: Axis
    bars: list[Bar]


def histogram(title: str, values: Floats | Streamed) -> Histogram:
    """The counts of `values` in bins that line up with the ticks."""
    least, most = float(values.min()), float(values.max())
    across = Axis.covering(least, most, intervals=6)
    intervals = across.last - across.first
    count = intervals * (10 if 5 * intervals < _BARS / 2 else 5)
    low, high = across.first * across.step, across.last * across.step
    # Rows at a bound, which is often an edge too, belong in the bin on its inner side.
    inset = 1e-5 * across.step
    counts, edges = np.zeros(count, np.int64), np.linspace(low, high, count + 1)
    for chunk in [values] if isinstance(values, np.ndarray) else values.chunks():
        inside = chunk.clip(least + inset, most - inset)
        counts += np.histogram(inside.clip(low, high), count, (low, high))[0]
    up = Axis.covering(0, int(counts.max()), intervals=4, finest=1)
    bars = [
        Bar(
            across.at(start),
            round(100 / count, 2),
            up.at(rows),
            f"{figure(start)} to {figure(end)}: {rows:,}",
        )
        for start, end, rows in zip(edges[:-1], edges[1:], counts.tolist(), strict=True)
        if rows
    ]
    return Histogram(title, across, up, bars)


def figure(value: float, digits: int = 4) -> str:
    """A number for a reader: with grouped digits, a true minus sign and no false precision.

    >>> figure(1234567.8), figure(-0.012345678), figure(1273.2618, 6)
    ('1,234,568', '−0.01235', '1,273.26')
    """
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        written = f"{value:,.0f}"
    else:
        written = f"{value:,.{digits}g}" if abs(value) >= 1000 else text.number(value, digits)
    return written.replace("-", "−")
