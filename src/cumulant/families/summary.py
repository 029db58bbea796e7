"""The sufficient statistics of a sample, which merge and give a fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import BadValue, InputError, NoMaximum
from cumulant.families.domains import first_false
from cumulant.families.failures import Degenerate, guarded
from cumulant.families.rows import aligned
from cumulant.numerics.elementwise import Reals, every
lazy from cumulant.families.family import Family
lazy from cumulant.families.result import FamilyFit
lazy from cumulant.families.sampling import Sample
lazy from cumulant.inputs.encoding import encode


@dataclass(frozen=True, eq=False)
class Summary:
    """All that a family needs to know of a sample, or of a batch of samples.

    `a + b` is the summary of both samples together.

    >>> import cumulant as cm
    >>> both = cm.Normal.summarise([1e9 - 1, 1e9]) + cm.Normal.summarise([1e9, 1e9 + 1])
    >>> both.fit().distribution
    Normal(mean=1000000000, sd=0.707107)
    """

    family: type[Family]
    """The family for which these statistics are sufficient."""
    count: Reals
    """The number of observations, or their total weight."""
    mean: Reals
    """The mean of the family's coordinates, which for most families are x itself."""
    spread: Reals
    """Their mean divergence from that, such as the variance for the normal family."""
    remainder: Reals = 0.0
    """The part of the mean that float64 rounds off."""
    offset: Reals = 0.0
    """The mean of the terms of the log density that are free of parameters."""
    groups: tuple[Any, ...] | None = None
    """The labels of `by`, in the order of the batch's first axis."""

    @property
    @guarded
    def statistics(self) -> Reals:
        """The mean of s(x)."""
        return self.family._statistics(self.mean, self.spread)

    @guarded
    def log_likelihood(self, member: Family) -> Reals:
        """Σ weight · ln p(x) under a `member` of the family."""
        if not self.family._includes(member):
            raise InputError(f"{member!r} is not a member of {self.family.__name__}")
        member._broadcast(np.shape(self.count), "the batch of samples")
        self._require_like(member, repr(member))
        return self.count * (member._log_density(self.mean, self.spread) + self.offset)

    def update(
        self, x: object, weights: ArrayLike | None = None, by: object = None, axis: int = 0
    ) -> Summary:
        """The summary with more observations added."""
        for name, value in self.family.known.items():
            if isinstance(value, np.ndarray) and value.ndim:
                raise InputError(
                    f"each sample of this summary has its own {name}, so it cannot take more "
                    f"observations; fit them all together, or fix one {name}"
                )
        return self + self.family.summarise(x, weights, by, axis)

    def fit(self, sample: Sample | None = None) -> FamilyFit:
        """The maximum-likelihood fit. It needs the `sample` only to plot it."""
        with np.errstate(all="ignore"):
            try:
                return FamilyFit(self.estimate(), self, sample)
            except Degenerate as error:
                raise self.no_maximum(error.cause, error.index) from None

    def estimate(self) -> Family:
        """The most likely member alone."""
        self.require_weight()
        if not (every(abs(self.mean) < np.inf) and every(abs(self.spread) < np.inf)):
            culprit = "x" if every(self.count < np.inf) else "the weights"
            raise InputError(f"the statistics of x are beyond float64; rescale {culprit}")
        try:
            return self.family._estimate(self.mean, self.spread)
        except BadValue as error:
            raise InputError(
                f"the estimate of {error.name}{self.place(error.index)} is {error.found}, "
                "beyond what float64 can hold; rescale x"
            ) from None

    def require_weight(self) -> None:
        if not every(self.count > 0):
            raise InputError(f"the weights{self.place(first_false(self.count > 0))} are all 0")

    def _require_like(self, member: Family, name: str) -> None:
        """Raise unless the observations have as many dimensions as those of `member`."""
        own = np.shape(member._population()[0])[len(member.batch_shape) :]
        if np.shape(self.mean)[np.ndim(self.count) :] != own:
            raise InputError(
                f"{name} is for observations of shape {member._event_shape()}, but x has others"
            )

    def no_maximum(self, cause: str, index: tuple[int, ...]) -> NoMaximum:
        name = self.family.__name__
        return NoMaximum(f"{name} has no maximum-likelihood fit{self.place(index)}: {cause}")

    def place(self, index: tuple[int, ...]) -> str:
        """Words for one sample of the batch."""
        inner, parts = index[: np.ndim(self.count)], []
        if self.groups is not None:
            parts.append(f"group {self.groups[inner[0]]!r}")
            inner = inner[1:]
        if inner:
            parts.append(f"the sample at index {', '.join(map(str, inner))}")
        return f" for {', '.join(parts)}" if parts else ""

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        if not _same(self.family, other.family):
            raise InputError(
                f"a summary for {self.family.__name__} cannot merge with one for "
                f"{other.family.__name__}; use one family, with any labels or n fixed"
            )
        if (self.groups is None) != (other.groups is None):
            raise InputError("a summary by groups cannot merge with one without groups")
        if self.groups is not None and other.groups is not None and self.groups != other.groups:
            groups = encode([*self.groups, *other.groups], "by")[0]
            self, other = self._regrouped(groups), other._regrouped(groups)
        if np.shape(self.mean) != np.shape(other.mean):
            shapes = f"{np.shape(self.mean)} and {np.shape(other.mean)}"
            raise InputError(f"summaries of shapes {shapes} cannot merge")
        with np.errstate(all="ignore"):
            return self._merged(other)

    def __radd__(self, zero: int) -> Self:
        return self if zero == 0 else NotImplemented

    def __repr__(self) -> str:
        count = text.number(float(np.sum(self.count)))
        return f"<summary of {count} observations for {self.family.__name__}>"

    def _merged(self, other: Summary) -> Summary:
        """Chan's update of a mean and variance, for any Bregman divergence."""
        count = self.count + other.count
        shares = [np.where(count > 0, np.divide(part.count, count), 0.5) for part in (self, other)]
        first, second = (aligned(share, self.mean) for share in shares)
        apart = (other.mean - self.mean) + (other.remainder - self.remainder)
        anchor = np.where(first >= second, self.mean, other.mean)
        shift = np.where(
            first >= second, self.remainder + second * apart, other.remainder - first * apart
        )
        mean = anchor + shift
        spread: Reals = 0.0
        for part, share, away in zip((self, other), shares, (-second, first), strict=True):
            moved = self.family._recentred(part.spread, part.mean, mean, away * apart)
            share = aligned(share, moved)
            spread = spread + np.where(share > 0, share * moved, 0.0)
        offset = shares[0] * self.offset + shares[1] * other.offset
        remainder = shift - (mean - anchor)
        return Summary(self.family, count, mean[()], spread, remainder, offset, self.groups)

    def _regrouped(self, groups: tuple[Any, ...]) -> Summary:
        places = {group: place for place, group in enumerate(self.groups or ())}
        rows = np.array([places.get(group, -1) for group in groups])
        count, mean, spread, remainder, offset = (field[rows] for field in self.fields())
        count = count * aligned(rows >= 0, count)
        return Summary(self.family, count, mean, spread, remainder, offset, groups)

    def fields(self) -> tuple[Reals, ...]:
        """The numerical fields, each with the batch's axes."""
        remainder = np.broadcast_to(self.remainder, np.shape(self.mean))
        offset = np.broadcast_to(self.offset, np.shape(self.count))
        return self.count, self.mean, self.spread, remainder, offset


def _same(first: Any, second: Any) -> bool:
    """Whether two families are one, or were made by equal calls."""
    if isinstance(first, type) and isinstance(second, type) and first is not second:
        return _same(vars(first).get("_recipe", 0), vars(second).get("_recipe", 1))
    if isinstance(first, dict) and isinstance(second, dict):
        return _same(tuple(sorted(first.items())), tuple(sorted(second.items())))
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second, strict=True))
    return first is second or np.array_equal(first, second)
