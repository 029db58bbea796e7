"""The posterior, its mode, its predictive distribution and the marginal likelihood."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import BadValue, InputError, NoMaximum
from cumulant.families.conjugacy.pairs import rule_for
from cumulant.families.conjugacy.rules import Rule, known, whole
from cumulant.families.density import leading
from cumulant.families.failures import Degenerate, guarded
from cumulant.families.family import Family, Seed
from cumulant.families.restricted import Restricted
from cumulant.families.sampling import BLOCK
from cumulant.families.summary import Summary
from cumulant.inputs.numbers import require
from cumulant.numerics import pool
from cumulant.numerics.elementwise import Reals
from cumulant.tabular import Shown
from cumulant.text import printable


def conjugate(family: type[Family], prior: Family) -> Posterior:
    """What is believed of a member of `family` before any data. `update` adds them.

    The `prior` is a member of the conjugate family, such as a gamma for a Poisson rate.

    >>> import cumulant as cm
    >>> posterior = conjugate(cm.Poisson, cm.Gamma(shape=2, rate=0.5)).update([3, 1, 4])
    >>> posterior.distribution, posterior.map
    (Gamma(shape=10, rate=3.5), Poisson(rate=2.57143))
    """
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise InputError(f"family must be a family such as cm.Poisson, not {family!r}")
    if not isinstance(prior, Family):
        raise InputError(f"prior must be a distribution such as cm.Beta(1, 1), not {prior!r}")
    family = rule_for(family, prior).family_for(family, prior)
    sizes = {
        np.shape(v)[-1] for name, v in known(family).items() if name != "labels" and np.ndim(v)
    }
    if sizes - {*prior._event_shape()[-1:]}:
        raise InputError(f"{prior!r} and {family.__name__} differ in their number of dimensions")
    return Posterior(family, prior)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Shown):
    """A `prior` and the `summary` of all the data so far. For groups, each figure is an array."""

    family: type[Family]
    """The family of the observations."""
    prior: Family
    """The distribution of `parameter` before any data."""
    summary: Summary | None = None
    """The sufficient statistics of the observations so far; None before the first."""

    def update(
        self, x: object, weights: ArrayLike | None = None, by: object = None, axis: int = 0
    ) -> Posterior:
        """The posterior after more observations, given as for `fit` or as a summary."""
        if not isinstance(x, Summary):
            summary = self.family.summarise(x, weights, by, axis)
        elif weights is None and by is None:
            summary = x
        else:
            raise InputError("a summary already holds its weights and groups")
        if not _within(summary.family, self.family):
            raise InputError(
                f"the summary is for {summary.family.__name__}, not for {self.family.__name__}"
            )
        if self.summary is not None:
            summary = self.summary + summary
        with np.errstate(all="ignore"):
            example = self.rule.member(summary.family, self.rule.centre(self.prior))
            summary._require_like(example, "the prior")
        self.prior._broadcast(np.shape(summary.count), "the batch of samples")
        return replace(self, family=summary.family, summary=summary)

    @property
    def rule(self) -> Rule:
        return rule_for(self.family, self.prior)

    @property
    def groups(self) -> tuple[Any, ...] | None:
        """The labels of `by`, in the order of the batch's first axis."""
        return None if self.summary is None else self.summary.groups

    @property
    def count(self) -> Reals:
        """The number of observations so far, or their total weight."""
        return 0.0 if self.summary is None else self.summary.count

    @property
    def parameter(self) -> str:
        """What the prior and the posterior are distributions of, such as `1 / sd²`."""
        return self.rule.parameter

    @cached_property
    def distribution(self) -> Any:
        """The posterior of `parameter`, which belongs to the prior's family."""
        if self.summary is None:
            return self.prior
        try:
            with np.errstate(all="ignore"):
                return self.rule.updated(self.prior, self.summary)
        except BadValue as error:
            raise InputError(f"the posterior {error.name} is beyond float64; rescale x") from None

    @cached_property
    def map(self) -> Any:
        """The member of the family at the posterior's mode in `parameter`."""
        try:
            with np.errstate(all="ignore"):
                return self.rule.member(self._known_family, self.rule.mode(self.distribution))
        except Degenerate as error:
            place = "" if self.summary is None else self.summary.place(error.index)
            raise NoMaximum(f"the posterior{place} has no mode: {error.cause}") from None

    @property
    def predictive(self) -> Predictive:
        """The distribution of one more observation."""
        return Predictive(self._known_family, self.distribution)

    @property
    @guarded
    def log_marginal_likelihood(self) -> Reals:
        """ln p(all observations so far, in their order), with the parameter integrated out."""
        if (summary := self.summary) is None:
            return np.zeros(self.prior.batch_shape)
        point, surprise = self.rule.log_ratio(self.prior, summary)
        member = self.rule.member(self.family, point)
        density = member._log_density(summary.mean, summary.spread) + summary.offset
        return np.where(summary.count > 0, summary.count * density + surprise, 0.0)

    @property
    def _known_family(self) -> type[Family]:
        if self.family._unknown():
            raise self.family._lacking()
        return self.family

    def _paragraphs(self) -> list[str]:
        name = whole(self.family).__name__
        if self.summary is None:
            return [f"Prior of {self.parameter} in {name}: {self.prior!r}"]
        count, evidence = text.number(float(np.sum(self.count))), self.log_marginal_likelihood
        title = f"Posterior of {self.parameter} in {name} after {count} observations"
        if not (shape := self.distribution.batch_shape):
            closing = f"log marginal likelihood {text.number(evidence)}"
            return [f"{title}: {self.distribution!r}\n{closing}"]
        grouped = self.groups is not None and shape == np.shape(self.count)

        def row(place: int) -> list[str]:
            index = np.unravel_index(place, shape)
            label = [self.groups[index[0]], *index[1:]] if grouped and self.groups else index
            shown = repr(self.distribution[index]), text.number(evidence[index])
            return [", ".join(map(printable, label)), *shown]

        header = ["group" if grouped else "sample", "posterior", "log marginal likelihood"]
        return [title, text.table(header, math.prod(shape), row)]


@dataclass(frozen=True, eq=False, repr=False)
class Predictive:
    """A member of `family` whose parameter is drawn from `belief`."""

    family: type[Family]
    """The family of the observation."""
    belief: Family
    """The posterior of its parameter."""

    @property
    def rule(self) -> Rule:
        return rule_for(self.family, self.belief)

    @guarded
    def logpdf(self, x: object) -> Reals:
        """The log density or log probability; −inf outside the support."""
        values = self.family._read(x).astype(np.float64, copy=False)
        event = self.rule.member(self.family, self.rule.centre(self.belief))._event_shape()
        points = leading(values, event)
        require(values, ~np.isnan(values), "x", "a number")
        shape = self.belief._broadcast(points, "x")
        rows = np.broadcast_to(values, shape + event).reshape(-1, *event)
        batch = self.belief.batch_shape
        places = np.broadcast_to(np.arange(math.prod(batch)).reshape(batch), shape)
        result = np.full(len(rows), -np.inf)

        def fill(block: slice) -> None:
            inside = block.start + np.flatnonzero(self.family._support().contains(rows[block]))
            if len(inside):
                belief = self.belief._taken(places.flat[inside]) if batch else self.belief
                result[inside] = self._log_evidence(belief, rows[inside])

        width = math.prod(self.belief._event_shape())
        pool.each(fill, len(rows), max(BLOCK // width, 1))
        return result.reshape(shape)

    @guarded
    def pdf(self, x: object) -> Reals:
        """The density or probability."""
        return np.exp(self.logpdf(x))

    def sample(self, size: int | tuple[int, ...] = (), rng: Seed = None) -> Any:
        """Independent draws, each under a parameter of its own."""
        generator = np.random.default_rng(rng)
        with np.errstate(all="ignore"):
            members = self.rule.member(self.family, self.belief.sample(size, generator))
        return members.sample((), generator)

    def _log_evidence(self, belief: Family, x: Reals) -> Reals:
        """The marginal likelihood of each row of x, as a sample of one."""
        y = self.family._coordinates(x)
        point, surprise = self.rule.log_ratio(belief, Summary(self.family, np.ones(len(x)), y, 0.0))
        return self.rule.member(self.family, point)._logpdf(x) + surprise

    def __repr__(self) -> str:
        return f"<{self.family.__name__} with {self.rule.parameter} from {self.belief!r}>"


def _within(inner: type[Family], outer: type[Family]) -> bool:
    """Whether `inner` is `outer`, perhaps with more of its structure known."""
    return (
        whole(inner) is whole(outer)
        and all(
            np.array_equal(value, known(inner).get(name, ()))
            for name, value in known(outer).items()
        )
        and issubclass(inner, Restricted) == issubclass(outer, Restricted)
    )
