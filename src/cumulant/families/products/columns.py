"""What both kinds of product need of a scalar family and its column."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cumulant.families.failures import Degenerate
from cumulant.families.family import Family
from cumulant.numerics.elementwise import Reals

_SHORTEST_SHORTCUT = 1024


class Layout(NamedTuple):
    """The shapes of the coordinates, spread and statistics of one observation."""

    mean: tuple[int, ...]
    spread: tuple[int, ...]
    statistics: tuple[int, ...]


def require_known(family: type[Family]) -> None:
    if family._unknown():
        raise family._lacking()


@lru_cache(256)
def layout(family: type[Family]) -> Layout:
    require_known(family)
    support = family._support()
    x = support.example(1)
    y = family._coordinates(np.float64(math.floor(x) if support.discrete else x))
    with np.errstate(all="ignore"):
        spread, statistics = family._recentred(0.0, y, y, y - y), family._statistics(y, 0.0)
    return Layout(np.shape(y), np.shape(spread), np.shape(statistics))


def shortcuts(
    families: list[type[Family]], x: Reals, large: bool
) -> list[tuple[Reals, ...]] | None:
    """The means, spreads, remainders and offsets of the columns, if each has a `_shortcut`."""
    if len(x) < _SHORTEST_SHORTCUT:
        return None
    found = []
    for family, column in zip(families, x.T, strict=True):
        if not (moments := family._shortcut(np.ascontiguousarray(column), large)):
            return None
        found.append(completed(moments))
    return [*zip(*found, strict=True)]


def completed(moments: tuple[Reals, ...]) -> tuple[Reals, ...]:
    """The result of a `_shortcut`, with zeros for a remainder or offset that it leaves out."""
    return (*moments, *(np.zeros_like(moments[0]), 0.0)[len(moments) - 2 :])


def in_column(name: str, error: Degenerate) -> str:
    return f"in column {name}, {error.cause}"


def subscripted(statistic: str, column: str) -> str:
    """The name of a statistic of x, as one of a `column` of x."""
    renamed, count = re.subn(r"(?<![a-z_])x(?![a-z_])", lambda _: f"x_{column}", statistic)
    return renamed if count else f"{statistic} of x_{column}"
