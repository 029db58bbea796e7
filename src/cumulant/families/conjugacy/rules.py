"""How each kind of prior takes in a sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from cumulant.errors import InputError
from cumulant.families.failures import insist
from cumulant.families.family import Family
from cumulant.families.restricted import Restricted
from cumulant.families.summary import Summary
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import EPSILON
from cumulant.numerics.elementwise import Reals, columns, joined, padded

type Exponents = Callable[[Summary], tuple[Reals, Reals]]
"""The two exponents of the parameter in the likelihood of one average observation."""

_TINY, _HUGE = 1e-300, 1e300


@dataclass(frozen=True)
class Rule(ABC):
    """A conjugate pair. A *point* is a value of `parameter`, as the prior's variable."""

    prior_name: ClassVar[str]
    parameter: str

    @abstractmethod
    def updated(self, prior: Any, sample: Summary) -> Any:
        """The posterior."""

    @abstractmethod
    def member(self, family: Any, point: Reals) -> Any:
        """The member of the family at a point, which may have rounded onto an edge."""

    @abstractmethod
    def mode(self, belief: Any) -> Reals: ...

    def centre(self, belief: Any) -> Reals:
        """Some inner point at which the density of `belief` is high."""
        return belief._mean()

    def family_for(self, family: type[Family], prior: Any) -> type[Family]:
        """The family with the structure that the prior implies."""
        return family

    def log_ratio(self, prior: Any, sample: Summary) -> tuple[Reals, Reals]:
        """A point, and ln(prior / posterior) there: with the log-likelihood, ln p(sample).

        Bayes' rule makes that sum the ratio of the two normalisers at any point. At the posterior's
        centre no term is larger than the sum, while the normalisers themselves grow as n ln n.
        """
        posterior = self.updated(prior, sample)
        point = self.centre(posterior)
        return point, prior._logpdf(point) - posterior._logpdf(point)


@dataclass(frozen=True)
class BetaRule(Rule):
    """A likelihood p^α (1 − p)^β."""

    prior_name = "Beta"
    exponents: Exponents

    def updated(self, prior: Any, sample: Summary) -> Any:
        alpha, beta = self.exponents(sample)
        return type(prior)(prior.a + sample.count * alpha, prior.b + sample.count * beta)

    def member(self, family: Any, point: Reals) -> Any:
        return family(p=np.clip(point, _TINY, 1 - EPSILON / 2))

    def centre(self, belief: Any) -> Reals:
        return np.clip(belief._mean(), _TINY, 1 - EPSILON / 2)

    def mode(self, belief: Any) -> Reals:
        cause = "its density is highest at p = 0 or 1, unless a and b are both above 1"
        insist((belief.a > 1) & (belief.b > 1), cause)
        return (belief.a - 1) / ((belief.a - 1) + (belief.b - 1))


@dataclass(frozen=True)
class DirichletRule(Rule):
    """A likelihood Π p^counts."""

    prior_name = "Dirichlet"
    counts: Callable[[Summary], Reals]

    def updated(self, prior: Any, sample: Summary) -> Any:
        return type(prior)(prior.alpha + padded(sample.count) * self.counts(sample))

    def member(self, family: Any, point: Reals) -> Any:
        return family(p=np.maximum(point, _TINY))

    def mode(self, belief: Any) -> Reals:
        cause = "its density is highest where a share is 0, unless every alpha is above 1"
        insist((belief.alpha > 1).all(-1), cause)
        return (belief.alpha - 1) / (belief.alpha - 1).sum(-1, keepdims=True)

    def family_for(self, family: type[Family], prior: Any) -> type[Family]:
        size = prior.alpha.shape[-1]
        if "labels" in family._unknown():
            # Labels read off the data would leave open which entry of alpha is whose.
            return family.fixed(labels=range(size))
        if len(labels := family.known.get("labels", range(size))) != size:
            raise InputError(f"the prior has {size} entries for {len(labels)} labels")
        return family


@dataclass(frozen=True)
class GammaRule(Rule):
    """A likelihood φ^α exp(−β φ), where φ is the family's parameter `name` to some `power`."""

    prior_name = "Gamma"
    name: str
    power: Callable[[Any], float]
    exponents: Exponents

    def updated(self, prior: Any, sample: Summary) -> Any:
        alpha, beta = self.exponents(sample)
        shape, rate = prior.parameters.values()
        return type(prior)(shape + sample.count * alpha, rate + sample.count * beta)

    def member(self, family: Any, point: Reals) -> Any:
        value = np.clip(point, _TINY, _HUGE) ** (1 / self.power(family))
        return family(**{self.name: np.clip(value, _TINY, _HUGE)})

    def mode(self, belief: Any) -> Reals:
        insist(belief.shape > 1, "its density is highest at 0, unless the shape is above 1")
        return (belief.shape - 1) / belief.rate


class InverseGammaRule(GammaRule):
    """The same likelihood, with the prior on 1 / φ."""

    prior_name = "InverseGamma"

    def member(self, family: Any, point: Reals) -> Any:
        return super().member(family, 1 / point)

    def centre(self, belief: Any) -> Reals:
        return belief.scale / belief.shape

    def mode(self, belief: Any) -> Reals:
        return belief.scale / (belief.shape + 1)


@dataclass(frozen=True)
class WishartRule(Rule):
    """The precision matrix of a normal vector whose mean is known."""

    prior_name = "Wishart"

    def updated(self, prior: Any, sample: Summary) -> Any:
        inverse = symmetric.inverse(prior.scale) + self._scatter(sample)
        return type(prior)(prior.df + sample.count, symmetric.inverse(inverse))

    def member(self, family: Any, point: Reals) -> Any:
        return family(cov=symmetric.inverse(point))

    def mode(self, belief: Any) -> Reals:
        spare = belief.df - (belief.scale.shape[-1] + 1)
        insist(spare > 0, "its density is highest at a singular matrix, unless df is above d + 1")
        return padded(spare, 2) * belief.scale

    def _scatter(self, sample: Summary) -> Reals:
        apart = distance(sample, known(sample.family)["mean"])
        return padded(sample.count, 2) * (sample.spread + symmetric.outer(apart, apart))


class InverseWishartRule(WishartRule):
    """The covariance matrix of a normal vector whose mean is known."""

    prior_name = "InverseWishart"

    def updated(self, prior: Any, sample: Summary) -> Any:
        return type(prior)(prior.df + sample.count, prior.scale + self._scatter(sample))

    def member(self, family: Any, point: Reals) -> Any:
        return family(cov=point)

    def centre(self, belief: Any) -> Reals:
        return self.mode(belief)

    def mode(self, belief: Any) -> Reals:
        return belief.scale / padded(belief.df + belief.scale.shape[-1] + 1, 2)


class LocationRule(Rule):
    """A prior whose first parameter is a location."""

    def log_ratio(self, prior: Any, sample: Summary) -> tuple[Reals, Reals]:
        # A posterior mean of 1e9 ± 1e-5 keeps its digits only as a distance from the prior mean.
        name, location = next(iter(prior.parameters.items()))
        moved = prior._unchecked(**{**prior.parameters, name: 0 * location})
        posterior = self.updated(
            moved, replace(sample, mean=distance(sample, location), remainder=0)
        )
        origin = self.centre(prior) - self.centre(moved)
        point = origin + self.centre(posterior)
        return point, moved._logpdf(point - origin) - posterior._logpdf(point - origin)


class NormalRule(LocationRule):
    """The mean of a normal variable whose standard deviation is known."""

    prior_name = "Normal"

    def updated(self, prior: Any, sample: Summary) -> Any:
        (sd,) = known(sample.family).values()
        strength = (sd / prior.sd) ** 2
        mean = _blend(prior.mu, strength, sample, sample.count)
        return type(prior)(mean, sd / np.sqrt(strength + sample.count))

    def member(self, family: Any, point: Reals) -> Any:
        return family(point)

    def mode(self, belief: Any) -> Reals:
        return belief.mu


class MultivariateNormalRule(NormalRule):
    """The mean of a normal vector whose covariance is known."""

    prior_name = "MultivariateNormal"

    def updated(self, prior: Any, sample: Summary) -> Any:
        gained = padded(sample.count, 2) * symmetric.inverse(known(sample.family)["cov"])
        own = symmetric.inverse(prior.cov)
        cov, apart = symmetric.inverse(own + gained), distance(sample, prior.mu)
        forward, back = np.matvec(cov @ gained, apart), np.matvec(cov @ own, apart)
        mean = np.where(abs(forward) < abs(back), prior.mu + forward, sample.mean - back)
        return type(prior)(mean, cov)


class NormalGammaRule(LocationRule):
    """The mean and precision of a normal variable."""

    prior_name = "NormalGamma"

    def updated(self, prior: Any, sample: Summary) -> Any:
        (mean, strength, shape, rate), n = prior.parameters.values(), sample.count
        squares = sample.spread + strength / (strength + n) * distance(sample, mean) ** 2
        mean = _blend(mean, strength, sample, n)
        return type(prior)(mean, strength + n, shape + n / 2, rate + n * squares / 2)

    def member(self, family: Any, point: Reals) -> Any:
        return family(
            np.clip(point[..., 0], -_HUGE, _HUGE), np.maximum(point[..., 1], _TINY) ** -0.5
        )

    def centre(self, belief: Any) -> Reals:
        return columns(belief.m, belief.shape / belief.rate)

    def mode(self, belief: Any) -> Reals:
        mean, _, shape, rate = belief.parameters.values()
        insist(shape > 0.5, "its density is highest at precision 0, unless the shape is above 1/2")
        return columns(mean, (shape - 0.5) / rate)


class NormalInverseWishartRule(LocationRule):
    """The mean and covariance of a normal vector."""

    prior_name = "NormalInverseWishart"

    def updated(self, prior: Any, sample: Summary) -> Any:
        (mean, strength, df, scale), n = prior.parameters.values(), sample.count
        apart, share = distance(sample, mean), padded(strength / (strength + n), 2)
        scatter = padded(n, 2) * (sample.spread + share * symmetric.outer(apart, apart))
        mean = _blend(mean, padded(strength), sample, padded(n))
        return type(prior)(mean, strength + n, df + n, scale + scatter)

    def member(self, family: Any, point: Reals) -> Any:
        return family(point[..., 0, :], point[..., 1:, :])

    def centre(self, belief: Any) -> Reals:
        return self.mode(belief)

    def mode(self, belief: Any) -> Reals:
        cov = belief.scale / padded(belief.df + belief.m.shape[-1] + 2, 2)
        return joined(belief.m[..., None, :], cov, axis=-2)


def whole(family: type[Family]) -> type[Family]:
    """The family before any of its parameters were fixed."""
    family = family._parent if issubclass(family, Restricted) else family
    return family._unfixed or family


def known(family: Any) -> dict[str, Reals]:
    """Every parameter that has been fixed, structural or not."""
    if issubclass(family, Restricted):
        return {**family._parent.known, **family._values}
    return dict(family.known)


def distance(sample: Summary, origin: Reals) -> Reals:
    """The sample's mean less `origin`, with the digits that the mean alone has lost."""
    return (sample.mean - origin) + sample.remainder


def _blend(mean: Reals, strength: Reals, sample: Summary, count: Reals) -> Reals:
    """The weighted mean of the prior's and the sample's, as a small step from the heavier."""
    step = distance(sample, mean) / (strength + count)
    from_sample = sample.mean + (sample.remainder - strength * step)
    return np.where(count > strength, from_sample, mean + count * step)
