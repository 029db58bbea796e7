"""The negative multinomial family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.families.discrete import dispersion
from cumulant.families.discrete.chance import NEGATIVE, log_chance
from cumulant.families.discrete.count_vectors import CountVectors, insist_all_occur
from cumulant.families.discrete.negative_binomial import NegativeBinomial
from cumulant.families.discrete.poisson import draw_poisson
from cumulant.families.domains import COUNT, POSITIVE, SHARES, Vectors
from cumulant.families.restricted import with_known
from cumulant.families.sampling import BLOCK, KERNEL_BLOCK, Sample
from cumulant.numerics import pool, symmetric
from cumulant.numerics.divergences import balanced, count_divergence, is_largest
from cumulant.numerics.elementwise import Reals, joined, padded
from cumulant.numerics.gammas import digamma_gap, factorial_remainder, stirling
from cumulant.numerics.masses import Masses


class NegativeMultinomial(CountVectors):
    """How often each other outcome occurs before the first outcome has occurred `r` times.

    `p` covers all outcomes, so it has one entry more than x. s(x) = x, θ = ln p[1:],
    h(x) = Γ(r + Σ x) / (Γ(r) Π x!), A(θ) = −r ln(1 − Σ exp θ). `fit` estimates r if not given.

    >>> NegativeMultinomial.fit([[1, 4], [5, 6]], r=2).distribution
    NegativeMultinomial(r=2, p=[0.2, 0.3, 0.5])
    """

    domains = frozendict(r=POSITIVE, p=SHARES)
    support = Vectors(COUNT)
    structural = ("r",)
    r: Reals

    def __init__(self, r: ArrayLike, p: ArrayLike) -> None:
        super().__init__(r=r, p=p)

    def _event_shape(self) -> tuple[int, ...]:
        return (self.p.shape[-1] - 1,)

    def _entry_names(self, name: str) -> list[str]:
        """Counted from 0, so that p_j goes with x_j."""
        return [f"p_{j}" for j in range(self.p.shape[-1])] if name == "p" else [name]

    def _natural(self) -> Reals:
        return self._log_p[..., 1:]

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        shares, largest = np.exp(theta), is_largest(theta)
        stop = -np.sum(np.where(largest, np.expm1(theta), shares), -1, keepdims=True)
        go = shares.sum(-1, keepdims=True)
        NEGATIVE.require(-stop[..., 0], "Σ exp θ − 1")
        return cls._made(joined(stop, shares), _log_p=joined(log_chance(stop, go), theta))

    def _log_partition(self) -> Reals:
        return -self.r * self._log_p[..., 0]

    def _fisher(self) -> Reals:
        mean = self._mean()
        return symmetric.diagonal_matrix(mean) + symmetric.outer(mean, mean / padded(self.r))

    def _trials(self) -> Reals:
        return self.r / self.p[..., 0]

    @classmethod
    def _log_numerator(cls, total: Reals) -> Reals:
        r = cls._given("r")
        powers = total * (np.log(r + total) - 1) + r * np.log1p(total / r)
        return (stirling(r + total) - stirling(r)) + powers

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        counts = joined(padded(self.r), y)
        total = counts.sum(-1, keepdims=True)
        excess = balanced(counts - total * self.p, self.p)
        return -count_divergence(counts, None, excess, np.log(total) + self._log_p).sum(-1) - spread

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        r = cls._given("r")
        return (stirling(r + x.sum(-1)) - stirling(r)) - factorial_remainder(x).sum(-1)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        r = padded(cls._given("r"))
        counts, p = joined(r, y), joined(r, centre)
        p = p / p.sum(-1, keepdims=True)
        excess = joined(np.zeros(1), difference) - difference.sum(-1, keepdims=True) * p
        expected = counts.sum(-1, keepdims=True) * p
        return count_divergence(counts, expected, balanced(excess, p)).sum(-1)

    def _entropy(self) -> Reals:
        """That of the total, and that of Poisson counts given their sum and their gamma mixer."""

        def describe(masses: Masses, mode: Reals, r: Reals, p: Reals, q: Reals) -> list[Reals]:
            x = mode + masses.offsets
            excess = (masses.offsets + (mode - r * q / p)) * p
            surprise = count_divergence(x, (r + x) * q, excess) + x * digamma_gap(r + x)
            return [masses.entropy(), masses.mean(surprise + factorial_remainder(x))]

        go = np.maximum(joined(self.p[..., 1:].sum(-1, keepdims=True), self.p[..., 1:]), 1e-300)
        margins = with_known(NegativeBinomial, {"r": padded(self.r)})
        each = margins._from_odds(self.p[..., :1], go)
        curve = each._curve()
        entropy, inner = curve.survey(describe, curve.anchor, each.r, each.p, each._q)
        return entropy[..., 0] + (inner[..., 1:].sum(-1) - inner[..., 0])

    def _kl(self, other: Self) -> Reals:
        return self._trials() * self._trial_kl(other)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist_all_occur(y)
        counts = joined(padded(cls._given("r")), y)
        return cls._made(counts / counts.sum(-1, keepdims=True))

    @classmethod
    def _profile(cls, sample: Sample) -> Mapping[str, Reals]:
        return {"r": dispersion.estimate(_totals(sample), "the rows' totals")}

    def _profile_covariance(self, sample: Sample) -> Reals:
        stop, go = self.p[..., :1] / padded(self.r), self.p[..., 1:]
        slopes = joined(np.ones(1), stop * go.sum(-1, keepdims=True), -stop * go)
        own = padded(dispersion.variance_of_r(_totals(sample), self.r), 2)
        covariance = own * symmetric.outer(slopes, slopes)
        covariance[..., 1:, 1:] += self._covariance()
        return covariance

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        rates = padded(rng.standard_gamma(self.r, shape)) * (self.p[..., 1:] / self.p[..., :1])
        return draw_poisson(rng, rates, rates.shape)

    def _mean(self) -> Reals:
        return padded(self._trials()) * self.p[..., 1:]

    def _variance(self) -> Reals:
        return self._mean() * (1 + self.p[..., 1:] / self.p[..., :1])


def _totals(sample: Sample) -> Sample:
    """The rows' totals hold all that the sample says of r. Where that pays, this tallies them."""
    rows, groups = sample.rows, len(sample.groups or [None])
    width = int(rows.max()) * rows.shape[-1] + 1
    if not sample.in_memory or rows.ndim > 2 or width * groups > min(len(rows) // 2, KERNEL_BLOCK):
        return sample

    def tally(block: slice) -> Reals:
        cells = rows[block].sum(-1, dtype=np.intp)
        if sample.codes is not None:
            cells += width * sample.codes[block]
        weights = None if sample.weights is None else sample.weights[block]
        return np.bincount(cells, weights, width * groups).astype(np.float64)

    counts = pool.fold(tally, np.add, len(rows), max(BLOCK, width * groups))
    seen = np.flatnonzero(counts)
    totals, codes = seen % width, None if sample.codes is None else seen // width
    return replace(sample, family=NegativeBinomial, rows=totals, weights=counts[seen], codes=codes)
