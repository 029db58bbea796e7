"""How the sample was drawn: clusters within strata, and the variance that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cumulant import text
from cumulant.constraints import E
from cumulant.errors import InputError
from cumulant.inputs.numbers import require
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.measures import vector
from cumulant.weights.rows import Rows, compact, joined, subject


@dataclass(frozen=True, eq=False)
class Design:
    """Row i is in cluster `clusters[i]`, or its own, and cluster c is in stratum `strata[c]`.

    `unsampled` is the share of each stratum's clusters that are not in the sample.
    """

    clusters: Integers | None
    strata: Integers
    unsampled: Floats

    @classmethod
    def of(cls, rows: Rows, strata: Any, clusters: Any, fpc: object = None) -> Self:
        """Clusters are nested in strata, which may reuse each other's labels for them."""
        layers: Integers = np.zeros(len(rows), dtype=np.intp)
        labels: list[Any] = [None]
        if strata is not None:
            layers, labels = rows.complete(strata, "strata")
        units, own = None, layers
        if clusters is not None:
            codes, names = rows.complete(clusters, "clusters")
            present, units = compact(layers * len(names) + codes, len(labels) * len(names))
            own = present // len(names)
        counts = np.bincount(own)
        unsampled = np.ones(len(labels)) if fpc is None else _unsampled(rows, fpc, layers, counts)
        require_pairs(counts, unsampled, labels, strata, clusters is not None)
        return cls(units, own, unsampled)

    @cached_property
    def counts(self) -> Integers:
        """The clusters in each stratum."""
        return np.bincount(self.strata)

    @property
    def degrees(self) -> int:
        return len(self.strata) - len(self.counts)

    def variance(self, influence: Floats) -> float:
        """That of a total to which each row adds its `influence`."""
        sums = influence if self.clusters is None else np.bincount(self.clusters, influence)
        deviations = sums - (np.bincount(self.strata, sums) / self.counts)[self.strata]
        squares = np.bincount(self.strata, deviations * deviations)
        return float(
            (squares * self.unsampled * self.counts / np.maximum(self.counts - 1, 1)).sum()
        )

    def _by_row(self, values: Floats) -> Floats:
        return values if self.clusters is None else values[self.clusters]

    def jackknife(self) -> tuple[Iterator[Floats], Floats]:
        """Multiples of the base weights that leave out each cluster in turn, and their scales."""
        left_out = np.flatnonzero(self.unsampled[self.strata] > 0)
        counts = self.counts[layers := self.strata[left_out]]

        def multiples(cluster: int, count: int) -> Floats:
            values = np.where(self.strata == self.strata[cluster], count / (count - 1), 1.0)
            values[cluster] = 0
            return self._by_row(values)

        scale = self.unsampled[layers] * (counts - 1) / counts
        return map(multiples, left_out.tolist(), counts.tolist(), strict=True), scale

    def bootstrap(self, count: int, rng: np.random.Generator) -> tuple[Iterator[Floats], Floats]:
        """The same for draws of all but one of each stratum's clusters (Rao and Wu, 1988)."""
        order, counts = np.argsort(self.strata, kind="stable"), self.counts
        first, size = (
            np.repeat(values, counts - 1) for values in (counts.cumsum() - counts, counts)
        )
        spread = np.sqrt(self.unsampled)[self.strata]
        step = spread * (counts / np.maximum(counts - 1, 1))[self.strata]

        def multiples(_: int) -> Floats:
            drawn = order[first + (rng.random(len(size)) * size).astype(np.intp)]
            return self._by_row(1 - spread + step * np.bincount(drawn, minlength=len(order)))

        return map(multiples, range(count)), np.full(count, 1 / count)


def _unsampled(rows: Rows, fpc: object, strata: Integers, counts: Integers) -> Floats:
    name = subject(fpc, "fpc")
    given = np.full(len(rows), fpc) if isinstance(fpc, int | float) else fpc
    values = vector(E(given, "fpc"), rows)
    require(values, values > 0, name, "above 0")
    each = np.empty(len(counts))
    each[strata] = values
    require(values, values == each[strata], name, "the same throughout a stratum")
    if each.max() <= 1:
        return 1 - each
    require(values, values >= counts[strata], name, "at least the number of clusters sampled")
    return 1 - counts / each


def require_pairs(
    counts: Integers, unsampled: Floats, labels: list[Any], strata: Any, clustered: bool
) -> None:
    """Raise if a stratum that was sampled has only one cluster."""
    if len(lonely := np.flatnonzero((counts == 1) & (unsampled > 0))):
        unit = "cluster" if clustered else "row"
        if strata is None:
            raise InputError(f"a standard error needs more than one {unit}")
        which = text.listing([repr(joined(labels[at])) for at in lonely])
        raise InputError(
            f"a standard error needs two {unit}s in each stratum, but there is one in {which} "
            f"of {subject(strata, 'the strata')}. Merge each with a similar stratum, or give "
            "it an `fpc` of 1 if it was certain to be sampled"
        )
