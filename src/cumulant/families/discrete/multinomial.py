"""The multinomial family."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from cumulant.errors import InputError
from cumulant.families.discrete.binomial import TRIALS, binomial_curve
from cumulant.families.discrete.chance import log_chance
from cumulant.families.discrete.count_vectors import CountVectors, insist_all_occur
from cumulant.families.domains import COUNT, SHARES, Simplex, Vectors
from cumulant.families.family import Moments
from cumulant.families.restricted import with_known
from cumulant.families.sampling import Sample
from cumulant.inputs.numbers import as_floats
from cumulant.numerics.divergences import balanced, count_divergence, is_largest, others
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.gammas import factorial_remainder
from cumulant.numerics.masses import Masses


class _SameTotal(Simplex):
    def condition(self, x: Reals) -> tuple[Any, str]:
        valid, rule = super().condition(x)
        return valid, f"{rule} (if totals differ, fit Categorical with the column sums as weights)"


class Multinomial(CountVectors):
    """How often each outcome occurs in `n` trials, which `fit` reads off the rows' total.

    s(x) = x, h(x) = n! / Π x!, θ = ln p, A(θ) = n ln Σ exp θ. The form is overcomplete.

    >>> Multinomial.fit([[1, 2, 2], [0, 1, 4]]).distribution
    Multinomial(n=5, p=[0.1, 0.3, 0.6])
    """

    domains = frozendict(n=TRIALS, p=SHARES)
    support = Vectors(COUNT, 2)
    structural = ("n",)
    is_minimal = False
    n: Reals

    def __init__(self, n: ArrayLike, p: ArrayLike) -> None:
        super().__init__(n=n, p=p)

    @classmethod
    def _support(cls) -> Vectors:
        return _SameTotal(COUNT, 2, cls.known["n"]) if "n" in cls.known else cls.support

    @classmethod
    def _suited(cls, x: object) -> type[Self]:
        if "n" in cls.known or not (rows := cls._read(x)).size:
            return cls
        cls.support.require_shape(rows.shape, "x")
        first = rows[(0,) * (rows.ndim - 1)].astype(np.float64)
        if not (cls.support.contains(first) and TRIALS.contains(first.sum())):
            cls.support.require(rows, "x")
            raise InputError(f"each row of x must sum to {TRIALS.rule}, not {first.sum():g}")
        return with_known(cls, {"n": first.sum()})

    @classmethod
    def _sample(cls, x: object, weights: ArrayLike | None, by: object, axis: int) -> Sample:
        """A row of weight 0 may have any total, so it must not be the one that gives n."""
        if weights is None or "n" in cls.known or as_floats(weights, "weights").all():
            return super()._sample(x, weights, by, axis)
        sample = Sample.of(cls, x, weights, None, axis)
        sample.check()
        return Sample.of(cls._suited(sample.rows[np.argmax(sample.weights)]), x, weights, by, axis)

    @classmethod
    def _allows(cls, totals: Reals) -> bool:
        return bool(np.all(totals == cls._given("n")))

    def _natural(self) -> Reals:
        return self._log_p + padded(self._shift)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._from_scores(theta)

    def _log_partition(self) -> Reals:
        return self.n * self._shift

    def _fisher(self) -> Reals:
        return padded(self.n, 2) * self._trial_covariance()

    def _trials(self) -> Reals:
        return self.n

    @classmethod
    def _log_numerator(cls, total: Reals) -> Reals:
        return special.gammaln(total + 1)

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        n = padded(cls._given("n"))
        SHARES.require(statistics / n, "expectation / n")
        return statistics, 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        mean, log_mean = self._mean(), np.log(padded(self.n)) + self._log_p
        return -count_divergence(y, mean, balanced(y - mean, mean), log_mean).sum(-1) - spread

    @classmethod
    def _offset(cls, x: Reals) -> Reals:
        return factorial_remainder(cls._given("n")) - factorial_remainder(x).sum(-1)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return count_divergence(y, centre, balanced(difference, centre)).sum(-1)

    def _entropy(self) -> Reals:
        """The commonest outcome against the rest; then the rest, as Poisson counts given a sum."""

        def describe(masses: Masses, mode: Reals, mean: Reals, log_mean: Reals) -> list[Reals]:
            x, excess = mode + masses.offsets, masses.offsets + (mode - mean)
            surprise = count_divergence(x, mean, excess, log_mean) + factorial_remainder(x)
            return [masses.entropy(), masses.mean(surprise)]

        n, largest, rest = padded(self.n), is_largest(self.p), others(self.p)
        p, q = np.where(largest, rest, self.p), np.where(largest, self.p, rest)
        log_p = np.maximum(log_chance(p, q), -1e4)
        curve = binomial_curve(n, p, q, log_p, log_chance(q, p))
        entropy, cross = curve.survey(describe, curve.anchor, n * p, np.log(n) + log_p)
        return np.where(largest, entropy, 0).sum(-1) + np.where(largest, -cross, cross).sum(-1)

    def _kl(self, other: Self) -> Reals:
        return self.n * self._trial_kl(other)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        insist_all_occur(y)
        return cls._made(y / y.sum(-1, keepdims=True))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        # NumPy subtracts shares from 1 in turn, so the small ones must come first.
        order = np.argsort(self.p, -1)
        draws = rng.multinomial(np.int64(self.n), np.take_along_axis(self.p, order, -1), shape)
        return np.take_along_axis(draws, np.broadcast_to(np.argsort(order, -1), draws.shape), -1)

    def _mean(self) -> Reals:
        return padded(self.n) * self.p

    def _variance(self) -> Reals:
        return padded(self.n) * self._trial_variance()

    def _scipy(self) -> Any:
        return stats.multinomial(self.n.astype(np.int64), self.p)
