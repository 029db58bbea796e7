"""An A that is a sum over rows is a sum over shards, each of which is a `Partition` in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from cumulant.numerics.arrays import Floats, Integers
lazy from cumulant.shards.base import Shards, added
lazy from cumulant.shards.budget import budget


@dataclass(frozen=True, eq=False)
class Spread:
    """Nothing is remembered of single rows, so each pass works their terms out again."""

    shards: Shards[Any]
    entries: float
    hessian_work: float

    def over[R](self, work: Callable[[Any], R], merge: Callable[[R, R], R]) -> R:
        return self.shards.fold(partial(_in_pieces, work, merge), merge)

    def varied(self, change: Callable[[Any], Any]) -> Self:
        return replace(self, shards=self.shards.map(change))

    def at(self, theta: Floats, *, curved: bool = False) -> Sum:
        """With `curved`, the Hessian comes in the same pass."""
        return Sum(self, theta, *self.over(partial(_figures, theta, curved), added))

    def start(self, theta: Floats) -> Sum:
        """`at`, for a point whose Hessian is sure to be wanted if it is cheap."""
        return self.at(theta, curved=len(theta) <= 500 and self.hessian_work < 200 * self.entries)


@dataclass(frozen=True, eq=False)
class Sum:
    partition: Spread
    theta: Floats
    value: float
    mean: Floats
    known_hessian: Floats | None = None

    def _summed(self, method: str, *arguments: Floats) -> Floats:
        return np.asarray(
            self.partition.over(partial(_asked, self.theta, method, arguments), added)
        )

    def hessian(self) -> Floats:
        return self._summed("hessian") if self.known_hessian is None else self.known_hessian.copy()

    def diagonal(self) -> Floats:
        known = self.known_hessian
        return self._summed("diagonal") if known is None else known.diagonal()

    def product(self, vector: Floats) -> Floats:
        return self._summed("product", vector)

    def curvature_along(self, directions: Floats) -> Floats:
        return self._summed("curvature_along", directions)


def over[R](partition: Any, work: Callable[[Any], R], merge: Callable[[R, R], R]) -> R:
    """`work` on a partition in memory, or merged over the shards of a `Spread`."""
    return partition.over(work, merge) if isinstance(partition, Spread) else work(partition)


def varied(partition: Any, change: Callable[[Any], Any]) -> Any:
    """The partition after a `change` to it, or to each of its shards."""
    return partition.varied(change) if isinstance(partition, Spread) else change(partition)


def pilot_share(rows: int, columns: int, width: float) -> float:
    """The share of the rows in a sample that finds the way for the whole, and fits in memory."""
    wanted = max(rows / 32, 100 * columns, 4096)
    return min(wanted, max(budget() / (128 * (width + 8)), 64)) / rows


def picked(rows: int, share: float) -> Integers:
    """One row at random from each of equal runs, and one at least."""
    count = min(max(round(rows * share), 1), rows)
    edges = np.arange(count + 1) * rows // count
    return np.random.default_rng(rows).integers(edges[:-1], edges[1:])


def _in_pieces[R](work: Callable[[Any], R], merge: Callable[[R, R], R], part: Any) -> R:
    return reduce(merge, map(work, part.pieces())) if hasattr(part, "pieces") else work(part)


def _figures(theta: Floats, curved: bool, part: Any) -> tuple[Any, ...]:
    point = part.at(theta)
    return (point.value, point.mean, point.hessian()) if curved else (point.value, point.mean)


def _asked(theta: Floats, method: str, arguments: tuple[Floats, ...], part: Any) -> Any:
    return getattr(part.at(theta), method)(*arguments)
