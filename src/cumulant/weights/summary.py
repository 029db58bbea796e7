"""What every set of weights reports about its groups and its evenness."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.solution import Solution
from cumulant.engine.terms import Terms
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
lazy from cumulant.shards.streamed import Streamed


@saved("weights_group", "label", "rows", "total", "effective_size")
@dataclass(frozen=True)
class Group:
    """The size of a group of rows."""

    label: str
    """Its level, as text."""
    rows: int
    """The number of its rows."""
    total: float
    """The sum of their weights."""
    effective_size: float
    """Kish's (Σw)² / Σw²."""


def joined_solutions(groups: Mapping[str, Solution]) -> Solution:
    """One solution with the terms of all groups, named after their group if there are several."""
    solutions = [*groups.values()]
    if len(solutions) == 1:
        return solutions[0]
    terms = [
        replace(own.terms, names=[f"{label}: {name}" for name in own.terms.names])
        for label, own in groups.items()
    ]
    return replace(
        solutions[0],
        terms=Terms.joined(terms),
        theta=np.concat([own.theta for own in solutions]),
        means=np.concat([own.means for own in solutions]),
        misses=np.concat([own.misses for own in solutions]),
        gap=max(own.gap for own in solutions),
        relative_entropy=sum(own.relative_entropy for own in solutions),
        emptied=sum(own.emptied for own in solutions),
    )


def effective_size(weights: Floats) -> float:
    """Kish's (Σw)² / Σw²."""
    return float(1 / np.square(weights / weights.sum()).sum())


class Range(NamedTuple):
    least: float
    most: float

    @classmethod
    def of(cls, values: Floats) -> Range:
        return cls(float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))

    def merged(self, other: Range) -> Range:
        return Range(min(self.least, other.least), max(self.most, other.most))


class Evenness(NamedTuple):
    """Sums over the rows, and ranges. `ratios` and `bases` are of the rows that are `used`."""

    rows: int
    used: int
    base: float
    squares: float
    entropy: float
    divergence: float
    weights: Range
    ratios: Range
    bases: Range

    @classmethod
    def of(cls, total: float, weights: Floats, base: Floats) -> Evenness:
        """The sums are of the weights over their `total`, and the logarithms need none below 0."""
        shares, used = weights / total, slice(None) if weights.all() else weights != 0
        own, ratios = shares[used], weights[used] / base[used]
        with np.errstate(invalid="ignore"):
            logs = -np.einsum("i,i", own, np.log(own)), np.einsum("i,i", own, np.log(ratios))
        sums = map(float, (base.sum(), np.einsum("i,i", own, own), *logs))
        return cls._make(
            [len(weights), len(own), *sums, *map(Range.of, (weights, ratios, base[used]))]
        )

    def merged(self, other: Evenness) -> Evenness:
        pairs: Any = zip(self, other, strict=True)
        return Evenness._make(a.merged(b) if isinstance(a, Range) else a + b for a, b in pairs)


def spread(values: Floats | Streamed) -> Named:
    """Quantiles, the mean and the coefficient of variation."""
    levels = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
    names = ["min", "5%", "25%", "median", "75%", "95%", "max", "mean", "cv"]
    if not isinstance(values, np.ndarray):
        quantiles, mean, deviation = values.described(levels)
        return Named(names, [*quantiles, mean, deviation / abs(mean)])
    return Named(
        names, [*np.quantile(values, levels), values.mean(), (values / values.mean()).std()]
    )


def odd_counts(weights: Floats) -> tuple[int, int]:
    """How many are 0, and how many are below 0."""
    return (int(np.sum(weights == 0)), int(np.sum(weights < 0))) if weights.min() <= 0 else (0, 0)


def remarks(emptied: bool, zeros: int, negative: int) -> list[str]:
    """Notes on one group's weights, of which so many are 0 and below 0."""
    notes = [f"The targets leave {zeros:,} of the rows with a weight of 0."] * emptied
    below = (
        f"The linear distance gives {negative:,} of the rows a weight below 0, which a lower "
        "bound would prevent."
    )
    return notes + [below] * bool(negative)


def group_table(groups: tuple[Group, ...]) -> str:
    def row(at: int) -> list[str]:
        group = groups[at]
        figures = map(text.number, (group.total, group.effective_size))
        return [group.label, f"{group.rows:,}", *figures]

    return text.table(["group", "rows", "total", "effective size"], len(groups), row)


def wanted(lower: float, upper: float, sd: float = 0.0) -> str:
    """Limits as text: `0.5`, `>= 3`, `2 to 3` or `7 ± 0.5`."""
    least, most = text.number(lower), text.number(upper)
    if lower == upper:
        return f"{least} ± {text.number(sd)}" if sd else least
    if math.isinf(lower) or math.isinf(upper):
        return f">= {least}" if math.isinf(upper) else f"<= {most}"
    return f"{least} to {most}"
