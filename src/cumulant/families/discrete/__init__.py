"""Families of counts and labels."""

lazy from cumulant.families.discrete.bernoulli import Bernoulli, OvercompleteBernoulli
lazy from cumulant.families.discrete.binomial import Binomial
lazy from cumulant.families.discrete.categorical import Categorical, OvercompleteCategorical
lazy from cumulant.families.discrete.conway_maxwell_poisson import ConwayMaxwellPoisson
lazy from cumulant.families.discrete.geometric import Geometric
lazy from cumulant.families.discrete.log_series import LogSeries
lazy from cumulant.families.discrete.multinomial import Multinomial
lazy from cumulant.families.discrete.negative_binomial import NegativeBinomial
lazy from cumulant.families.discrete.negative_multinomial import NegativeMultinomial
lazy from cumulant.families.discrete.poisson import Poisson
lazy from cumulant.families.discrete.zeta import Zeta

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "ConwayMaxwellPoisson",
    "Geometric",
    "LogSeries",
    "Multinomial",
    "NegativeBinomial",
    "NegativeMultinomial",
    "OvercompleteBernoulli",
    "OvercompleteCategorical",
    "Poisson",
    "Zeta",
]
