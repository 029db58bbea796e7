"""Which priors are conjugate to which families."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.families import catalogue
from cumulant.families.conjugacy import rules
from cumulant.families.conjugacy.rules import Exponents, Rule, distance, known, whole
from cumulant.families.family import Family
from cumulant.families.restricted import Restricted
from cumulant.families.summary import Summary
from cumulant.numerics.elementwise import Reals


def _trials(sample: Summary) -> tuple[Reals, Reals]:
    return sample.mean, np.maximum(-distance(sample, known(sample.family)["n"]), 0.0)


def _waits(sample: Summary) -> tuple[Reals, Reals]:
    """The successes that end each wait, and the failures before them."""
    return known(sample.family).get("r", 1.0), distance(sample, sample.family.support.lower)  # type: ignore[union-attr]


def _scaled(sample: Summary) -> tuple[Reals, Reals]:
    """For θ proportional to φ and A(θ) = −α ln |θ|, both exponents follow from the member φ = 1."""
    unit = sample.family(1.0)
    (theta,), ((fisher,),) = unit._natural(), unit._fisher()
    return theta * theta * fisher, -theta * sample.statistics[..., 0]


def _about_mean(sample: Summary) -> tuple[Reals, Reals]:
    """Half the mean divergence from the known mean; from the statistics it would cancel."""
    (mean,) = known(sample.family).values()
    apart = distance(sample, mean)
    return 0.5, sample.family._recentred(sample.spread, sample.mean, mean, apart) / 2


def _gammas(
    name: str, power: float | Callable[[Any], float], exponents: Exponents = _scaled
) -> list[Rule]:
    """A gamma prior on `name` to this `power`, and an inverse gamma prior on its reciprocal."""
    if callable(power):
        words, of = (f"1 / {name}^shape", f"{name}^shape"), power
    else:
        raised = name + "²" * (abs(power) == 2)
        words, of = (raised, f"1 / {raised}")[:: 1 if power > 0 else -1], lambda family: power  # type: ignore[assignment]
    return [
        rules.GammaRule(words[0], name, of, exponents),
        rules.InverseGammaRule(words[1], name, of, exponents),
    ]


def _normals(family: str, mean: str, sd: str) -> dict[tuple[str, ...], list[Rule]]:
    return {
        (family,): [rules.NormalGammaRule(f"({mean}, 1 / {sd}²)")],
        (family, sd): [rules.NormalRule(mean)],
        (family, mean): _gammas(sd, -2, _about_mean),
    }


_SUCCESSES: list[Rule] = [rules.BetaRule("p", _trials)]
_SHARES: list[Rule] = [rules.DirichletRule("p", lambda sample: sample.mean)]

PAIRS: dict[tuple[str, ...], list[Rule]] = {
    ("Bernoulli",): _SUCCESSES,
    ("OvercompleteBernoulli",): _SUCCESSES,
    ("Binomial", "n"): _SUCCESSES,
    ("Geometric",): [rules.BetaRule("p", _waits)],
    ("NegativeBinomial", "r"): [rules.BetaRule("p", _waits)],
    ("Categorical",): _SHARES,
    ("OvercompleteCategorical",): _SHARES,
    ("Multinomial",): _SHARES,
    ("Poisson",): _gammas("rate", 1, lambda sample: (sample.mean, 1.0)),
    ("Exponential",): _gammas("rate", 1),
    ("Gamma", "shape"): _gammas("rate", 1),
    ("InverseGamma", "shape"): _gammas("scale", 1),
    ("Nakagami", "shape"): _gammas("spread", -1),
    ("Pareto", "minimum"): _gammas("shape", 1),
    ("Laplace", "location"): _gammas("scale", -1),
    ("Weibull", "shape"): _gammas("scale", lambda family: -family.known["shape"]),
    ("Levy",): _gammas("scale", 1),
    ("HalfNormal",): _gammas("scale", -2),
    ("Rayleigh",): _gammas("scale", -2),
    ("Maxwell",): _gammas("scale", -2),
    ("InverseGaussian", "mean"): _gammas("shape", 1, _about_mean),
    **_normals("Normal", "mean", "sd"),
    **_normals("LogNormal", "meanlog", "sdlog"),
    **_normals("LogitNormal", "meanlogit", "sdlogit"),
    ("MultivariateNormal",): [rules.NormalInverseWishartRule("(mean, cov)")],
    ("MultivariateNormal", "cov"): [rules.MultivariateNormalRule("mean")],
    ("MultivariateNormal", "mean"): [rules.WishartRule("cov⁻¹"), rules.InverseWishartRule("cov")],
}
"""The rules for each family, followed by the parameter that must be known."""


def rule_for(family: type[Family], prior: Family) -> Rule:
    """The rule for this pair; otherwise an error that lists the family's pairs."""
    restricted = issubclass(family, Restricted)
    name, fixed = whole(family).__name__, known(family)
    offers = []
    for (listed, *needed), choices in PAIRS.items():
        if listed != name or catalogue.by_name(name) is not whole(family):
            continue
        for rule in choices:
            given = fixed.keys() == {*needed} if restricted else fixed.keys() >= {*needed}
            if given and type(prior) is catalogue.by_name(rule.prior_name):
                return rule
            call = "".join(f".fixed({parameter}=...)" for parameter in needed)
            offers.append(f"{rule.prior_name} on {rule.parameter} for {name}{call}")
    advice = (
        f"The pairs are {text.listing(offers)}" if offers else f"{name} has no conjugate prior here"
    )
    raise InputError(f"{type(prior).__name__} is not conjugate to {family.__name__}. {advice}.")
