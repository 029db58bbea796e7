"""One of several labels, in minimal and in overcomplete form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import stats

from cumulant import text
from cumulant.errors import BadValue, InputError, NoMaximum
from cumulant.families.discrete import levels
from cumulant.families.discrete.shares import Shares
from cumulant.families.domains import COUNT, SHARES, Range, first_false
from cumulant.families.failures import Degenerate, guarded
from cumulant.families.family import Family, Moments, listed
from cumulant.families.restricted import with_known
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.inputs.encoding import encode
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics.elementwise import Reals, joined, padded
from cumulant.numerics.inversion import Law
from cumulant.text import printable


class _Choice(Shares):
    """Inside, an observation is the place of its label, and its coordinates are the indicators."""

    domains = frozendict(p=SHARES)
    support = COUNT
    structural = ("labels",)
    _kept = (*Shares._kept, "labels")
    labels: tuple[Any, ...]

    def __init__(self, p: ArrayLike, labels: Sequence[Any] | None = None) -> None:
        Family.__init__(self, p=p)
        self._label(None if labels is None else self._checked("labels", labels))

    def _label(self, labels: tuple[Any, ...] | None) -> Self:
        count = self.p.shape[-1]
        if labels is not None and len(labels) != count:
            raise InputError(f"there are {len(labels):,} labels for {count:,} probabilities")
        return self._keeping(labels=labels or tuple(range(count)))

    @classmethod
    def _checked(cls, name: str, value: Any) -> Reals:
        return levels.checked(value) if name == "labels" else super()._checked(name, value)

    @classmethod
    def _made(cls, p: Reals, **exact: Any) -> Self:
        SHARES.require_shape(p.shape, "p")
        return cls._unchecked(p=p, **exact)._label(cls.known.get("labels"))

    def _structure(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def _shown(self) -> Mapping[str, Any]:
        plain = self.labels == tuple(range(len(self.labels)))
        return self.parameters if plain else {**self.parameters, "labels": self.labels}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Choice) or type(self) is not type(other):
            return NotImplemented
        return self.labels == other.labels and np.array_equal(self.p, other.p)

    __hash__ = Family.__hash__

    def _entry_names(self, name: str) -> list[str]:
        return [f"p_{label}" for label in self.labels]

    def _statistic_names(self) -> list[str]:
        return [f"x = {printable(label)}" for label in self.labels[self.is_minimal :]]

    @classmethod
    def _suited(cls, x: object) -> type[Self]:
        if "labels" in cls.known:
            levels.require_among(x, cls.known["labels"])
            return cls
        if len(labels := levels.found(x)) < 2:
            raise NoMaximum(
                f"{cls.__name__} has no maximum-likelihood fit: every value is {labels[0]!r}, "
                "so its log odds rise without bound"
            )
        return with_known(cls, {"labels": labels})

    @classmethod
    def _telling(cls, x: object) -> Any:
        codes = encode(x, "x")[1]
        return np.unique(np.unique(codes, return_index=True)[1] // (codes.size // len(codes)))

    @classmethod
    def _sample(cls, x: object, weights: ArrayLike | None, by: object, axis: int) -> Sample:
        by = listed(by)
        if (
            isinstance(axis, int)
            and axis in (0, -1)
            and (short := levels.condensed(x, weights, by))
        ):
            with suppress(BadValue):  # the longer way names its place in x
                return super()._sample(levels.without_weightless(*short[:2], 0), *short[1:], 0)
        return super()._sample(levels.without_weightless(x, weights, axis), weights, by, axis)

    @classmethod
    def _support(cls) -> Range:
        count = len(cls.known.get("labels", ())) or np.inf
        return Range("one of the labels", 0.0, count - 1, closed=True, discrete=True)

    @classmethod
    def _read(cls, x: object) -> Reals:
        return levels.places(x, cls._given("labels"))

    def _write(self, x: Reals) -> Any:
        return levels.as_array(self.labels)[np.asarray(x, dtype=np.intp)]

    @classmethod
    def _coordinates(cls, x: Reals) -> Reals:
        return (padded(x) == np.arange(len(cls._given("labels")))).astype(np.float64)

    @classmethod
    def _divergence(cls, y: Reals, centre: Reals, difference: Reals) -> Reals:
        return np.zeros(difference.shape[:-1])

    @classmethod
    def _summarised(cls, sample: Sample) -> Summary:
        counts = levels.tally(sample, len(cls._given("labels")))
        total = counts.sum(-1)
        shares = counts / padded(np.where(total > 0, total, 1.0))
        return Summary(cls, total, shares, 0.0 * total, groups=sample.groups)

    def _population(self) -> Moments:
        return self.p, 0.0

    def _log_density(self, y: Reals, spread: Reals) -> Reals:
        return np.vecdot(y, self._log_p)

    def _logpdf(self, x: Reals) -> Reals:
        return self._at(self._log_p, x)

    def _kl(self, other: Self) -> Reals:
        if self.labels != other.labels:
            raise InputError(f"kl needs members with the same labels, but got {self} and {other}")
        return self._trial_kl(other)

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        if not np.all(y > 0):
            *index, place = first_false(y > 0)
            label = cls.known.get("labels", range(y.shape[-1]))[place]
            cause = f"{label!r} never occurs, so its log odds fall without bound"
            raise Degenerate(cause, tuple(index))
        return cls._made(y)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        ends, chances = self.p.cumsum(-1)[..., :-1], rng.random(shape)
        if not self.batch_shape:
            return np.searchsorted(ends, chances, side="right")
        return sum(chances >= end for end in np.moveaxis(ends, -1, 0))

    def _at(self, table: Reals, places: Reals) -> Reals:
        """Each member's entry of `table` at its `places`."""
        places = np.clip(places, 0, table.shape[-1] - 1).astype(np.intp)
        if self.batch_shape:
            places = places + np.arange(0, table.size, table.shape[-1]).reshape(self.batch_shape)
        return table.take(places)

    @cached_property
    def _values(self) -> Reals:
        if not all(isinstance(label, Real) for label in self.labels):
            listed = text.listing([*map(repr, self.labels)])
            raise InputError(f"this needs labels that are numbers, but they are {listed}")
        return np.array(self.labels, dtype=np.float64)

    def _mean(self) -> Reals:
        return self.p @ self._values

    def _variance(self) -> Reals:
        return np.vecdot(self.p, (self._values - padded(self._mean())) ** 2)

    def _ranks(self) -> Law:
        """The law of a label's rank in increasing order."""
        below = self.p[..., np.argsort(self._values)].cumsum(-1)

        def tails(rank: Reals) -> tuple[Reals, Reals]:
            return self._at(below, rank), 1 - self._at(below, rank)

        return Law(tails, 0.0, len(self.labels) - 1.0, True, self.batch_shape)

    @guarded
    def cdf(self, x: ArrayLike) -> Reals:
        """P(X ≤ x), for labels that are numbers."""
        ordered, values = np.sort(self._values), as_floats(x, "x")
        require(values, ~np.isnan(values), "x", "a number")
        self._broadcast(values.shape, "x")
        return self._ranks().cdf(np.searchsorted(ordered, values, side="right") - 1.0)

    @guarded
    def quantile(self, q: ArrayLike) -> Reals:
        """The least label x with P(X ≤ x) ≥ q, for labels that are numbers."""
        shares = as_floats(q, "q")
        require(shares, (shares >= 0) & (shares <= 1), "q", "from 0 to 1")
        self._broadcast(shares.shape, "q")
        return self._write(np.argsort(self._values)[self._ranks().ppf(shares).astype(np.intp)])

    def _scipy(self) -> Any:
        if self.batch_shape:
            raise InputError("scipy.stats has no batch of categorical laws; convert one member")
        return stats.rv_discrete(values=(self._values, self.p))()

    def minimal(self) -> Categorical:
        """The same distribution without the indicator of the first label."""
        return Categorical._unchecked(p=self.p, _log_p=self._log_p, labels=self.labels)

    def overcomplete(self) -> OvercompleteCategorical:
        """The same distribution with an indicator for every label, and θ = ln p."""
        return OvercompleteCategorical._unchecked(p=self.p, _log_p=self._log_p, labels=self.labels)


class Categorical(_Choice):
    """One of the `labels`, by default 0, 1, ..., with probabilities `p`.

    s(x) holds the indicators of all labels but the first, θ their log odds against the first, and
    A(θ) = ln(1 + Σ exp θ). Unless `fit` is given the labels, it takes those that occur, in order.

    >>> Categorical.fit(["rain", "sun", "sun", "sun"]).distribution
    Categorical(p=[0.25, 0.75], labels=('rain', 'sun'))
    """

    def _natural(self) -> Reals:
        return self._log_p[..., 1:] - self._log_p[..., :1]

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._from_scores(joined(np.zeros(1), theta))

    def _log_partition(self) -> Reals:
        return -self._log_p[..., 0]

    def _fisher(self) -> Reals:
        return self._trial_covariance()[..., 1:, 1:]

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y[..., 1:]

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        return joined(1 - statistics.sum(-1, keepdims=True), statistics), 0.0


class OvercompleteCategorical(_Choice):
    """`Categorical` with an indicator for every label: θ = ln p, and A(θ) = ln Σ exp θ.

    Adding a number to every entry of θ changes A alone.

    >>> OvercompleteCategorical.from_natural([2.0, 2.0]).minimal()
    Categorical(p=[0.5, 0.5])
    """

    is_minimal = False

    def _natural(self) -> Reals:
        return self._log_p + padded(self._shift)

    @classmethod
    def _from_natural(cls, theta: Reals) -> Self:
        return cls._from_scores(theta)

    def _log_partition(self) -> Reals:
        return self._shift

    def _fisher(self) -> Reals:
        return self._trial_covariance()

    @classmethod
    def _statistics(cls, y: Reals, spread: Reals) -> Reals:
        return y

    @classmethod
    def _moments(cls, statistics: Reals) -> Moments:
        SHARES.require(statistics, "expectation")
        return SHARES.tidy(statistics), 0.0
