"""What every set of weights reports about its groups and its evenness."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.solution import Solution
from cumulant.engine.terms import Terms
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved


@saved("weights_group", "label", "rows", "total", "effective_size")
@dataclass(frozen=True)
class Group:
    """A group's number of rows, the sum of their weights, and Kish's effective size."""

    label: str
    rows: int
    total: float
    effective_size: float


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


def spread(values: Floats) -> Named:
    """Quantiles, the mean and the coefficient of variation."""
    quantiles = np.quantile(values, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    names = ["min", "5%", "25%", "median", "75%", "95%", "max", "mean", "cv"]
    return Named(names, [*quantiles, values.mean(), (values / values.mean()).std()])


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
