"""How the sample was drawn: clusters within strata, and the variance that follows from it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from cumulant import text
from cumulant.constraints import E
from cumulant.errors import InputError
from cumulant.inputs.codes import Factor
from cumulant.inputs.numbers import require
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.weights.measures import vector
from cumulant.weights.rows import Rows, compact, joined, subject


class Units(NamedTuple):
    """Row i is in the unit `codes[i]`, or is one. A unit has a stratum and may be a named cluster.

    `fpc` has its least and its greatest value in each stratum.
    """

    codes: Integers | None
    strata: Factor
    clusters: Factor | None
    fpc: dict[Hashable, list[float]]


class Sampling(NamedTuple):
    """The arguments that say how the sample was drawn."""

    strata: Any = None
    clusters: Any = None
    fpc: Any = None

    def units(self, rows: Rows, homes: Integers | None = None) -> Units:
        """The clusters or else any `homes`, nested in strata that may reuse each other's labels."""
        strata = Factor(np.zeros(len(rows), np.intp), [None])
        strata = strata if self.strata is None else rows.complete(self.strata, "strata")
        named = None if self.clusters is None else rows.complete(self.clusters, "clusters")
        ends = {} if self.fpc is None else self._ends(rows, strata)
        if (inner := homes if named is None else named.codes) is None:
            return Units(None, strata, None, ends)
        count = int(inner.max()) + 1
        present, codes = compact(strata.codes * count + inner, len(strata.labels) * count)
        named = None if named is None else Factor(present % count, named.labels)
        return Units(codes, Factor(present // count, strata.labels), named, ends)

    def _ends(self, rows: Rows, strata: Factor) -> dict[Hashable, list[float]]:
        given = np.full(len(rows), self.fpc) if isinstance(self.fpc, Real) else self.fpc
        values = vector(E(given, "fpc"), rows)
        require(values, values > 0, subject(self.fpc, "fpc"), "above 0")
        least, most = np.full(len(strata.labels), np.inf), np.zeros(len(strata.labels))
        np.minimum.at(least, strata.codes, values)
        np.maximum.at(most, strata.codes, values)
        return dict(zip(strata.labels, np.column_stack([least, most]).tolist(), strict=True))

    def unsampled(
        self,
        labels: Sequence[Hashable],
        counts: Integers,
        fpc: Mapping[Any, list[float]],
        clustered: bool,
    ) -> Floats:
        """The share of each stratum's units that are not among the `counts` in the sample."""

        def which(broken: Mask) -> str:
            names = text.listing([repr(joined(label)) for label in compress(labels, broken)])
            return f"{names} of {subject(self.strata, 'the strata')}"

        def refuse(broken: Mask, rule: str) -> None:
            if broken.any():
                place = "" if self.strata is None else f" in {which(broken)}"
                raise InputError(f"{subject(self.fpc, 'fpc')} must be {rule}, but is not{place}")

        shares, unit = np.ones(len(labels)), "cluster" if clustered else "row"
        if self.fpc is not None:
            least, most = np.array([(min(fpc[own]), max(fpc[own])) for own in labels]).T
            refuse(least < most, "the same throughout a stratum")
            refuse((most < counts) & (most.max() > 1), f"at least the number of {unit}s sampled")
            shares = 1 - (most if most.max() <= 1 else counts / most)
        if (lonely := (counts == 1) & (shares > 0)).any():
            if self.strata is None:
                raise InputError(f"a standard error needs more than one {unit}")
            raise InputError(
                f"a standard error needs two {unit}s in each stratum, but there is one in "
                f"{which(lonely)}. Merge each with a similar stratum, or give it an `fpc` of 1 if "
                "it was certain to be sampled"
            )
        return shares


def variance_factors(counts: Integers, unsampled: Floats) -> Floats:
    """Those of each stratum's sum of squared deviations, in the variance of a total."""
    return unsampled * counts / np.maximum(counts - 1, 1)


@dataclass(frozen=True, eq=False)
class Design:
    """Row i is in cluster `clusters[i]`, or its own, and cluster c is in stratum `strata[c]`.

    `unsampled` is the share of each stratum's clusters that are not in the sample.
    """

    clusters: Integers | None
    strata: Integers
    unsampled: Floats

    @classmethod
    def of(cls, rows: Rows, sampling: Sampling, homes: Integers | None = None) -> Self:
        codes, (strata, labels), _, fpc = sampling.units(rows, homes)
        unsampled = sampling.unsampled(labels, np.bincount(strata), fpc, codes is not None)
        return cls(codes, strata, unsampled)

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
        return float((squares * variance_factors(self.counts, self.unsampled)).sum())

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
