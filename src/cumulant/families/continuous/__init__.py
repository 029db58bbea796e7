"""Families of one continuous variable."""

lazy from cumulant.families.continuous.beta import Beta, BetaPrime
lazy from cumulant.families.continuous.exponential import Exponential
lazy from cumulant.families.continuous.gamma import Gamma
lazy from cumulant.families.continuous.generalised_inverse_gaussian import (
    GeneralisedInverseGaussian,
)
lazy from cumulant.families.continuous.inverse_gaussian import InverseGaussian
lazy from cumulant.families.continuous.laplace import Laplace
lazy from cumulant.families.continuous.logit_normal import LogitNormal
lazy from cumulant.families.continuous.lognormal import LogNormal
lazy from cumulant.families.continuous.normal import Normal
lazy from cumulant.families.continuous.pareto import Pareto
lazy from cumulant.families.continuous.powers import Chi, ChiSquared, InverseGamma, Nakagami
lazy from cumulant.families.continuous.scales import HalfNormal, Levy, Maxwell, Rayleigh
lazy from cumulant.families.continuous.weibull import Weibull

__all__ = [
    "Beta",
    "BetaPrime",
    "Chi",
    "ChiSquared",
    "Exponential",
    "Gamma",
    "GeneralisedInverseGaussian",
    "HalfNormal",
    "InverseGamma",
    "InverseGaussian",
    "Laplace",
    "Levy",
    "LogNormal",
    "LogitNormal",
    "Maxwell",
    "Nakagami",
    "Normal",
    "Pareto",
    "Rayleigh",
    "Weibull",
]
