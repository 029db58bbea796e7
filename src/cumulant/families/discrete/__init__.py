"""Families of counts and labels."""

lazy from cumulant.families.discrete.bernoulli import Bernoulli, OvercompleteBernoulli
lazy from cumulant.families.discrete.binomial import Binomial
lazy from cumulant.families.discrete.categorical import Categorical, OvercompleteCategorical
lazy from cumulant.families.discrete.poisson import Poisson

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "OvercompleteBernoulli",
    "OvercompleteCategorical",
    "Poisson",
]
