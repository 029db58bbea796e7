"""Exponential families and maximum entropy."""

import typing

lazy from cumulant.constraints import E, P, Total
lazy from cumulant.discriminative.choices import conditional
lazy from cumulant.discriminative.classifier import MaxentClassifier
lazy from cumulant.discriminative.functions import conditional_from
lazy from cumulant.discriminative.validation import MaxentClassifierCV
lazy from cumulant.engine.fit import Fit
lazy from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
lazy from cumulant.families import catalogue as _catalogue
lazy from cumulant.families.bounded.continuous_bernoulli import ContinuousBernoulli
lazy from cumulant.families.bounded.truncated_exponential import TruncatedExponential
lazy from cumulant.families.bounded.truncated_normal import TruncatedNormal
lazy from cumulant.families.bounded.von_mises import VonMises
lazy from cumulant.families.comparison import compare
lazy from cumulant.families.conjugacy import conjugate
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
lazy from cumulant.families.curvature import curved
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
lazy from cumulant.families.family import Family
lazy from cumulant.families.products import independent
lazy from cumulant.families.vector.complex_normal import ComplexNormal
lazy from cumulant.families.vector.diagonal_normal import DiagonalNormal
lazy from cumulant.families.vector.dirichlet import Dirichlet
lazy from cumulant.families.vector.generalised_dirichlet import GeneralisedDirichlet
lazy from cumulant.families.vector.inverse_wishart import InverseWishart
lazy from cumulant.families.vector.isotropic_normal import IsotropicNormal
lazy from cumulant.families.vector.multivariate_normal import MultivariateNormal
lazy from cumulant.families.vector.normal_gamma import NormalGamma
lazy from cumulant.families.vector.normal_inverse_wishart import NormalInverseWishart
lazy from cumulant.families.vector.von_mises_fisher import VonMisesFisher
lazy from cumulant.families.vector.wishart import Wishart
lazy from cumulant.generative.bayes.classifier import GenerativeClassifier
lazy from cumulant.generative.entry import joint
lazy from cumulant.generative.many_states import potts
lazy from cumulant.generative.two_states import ising
lazy from cumulant.io.saved import load
lazy from cumulant.numerics.pool import threads
lazy from cumulant.report.page import write_report
lazy from cumulant.shards.budget import memory
lazy from cumulant.shards.rewriting import write
lazy from cumulant.shards.streamed import Streamed
lazy from cumulant.supports.defined import family
lazy from cumulant.supports.divergence import kl
lazy from cumulant.supports.draws import Draws
lazy from cumulant.supports.entry import maxent
lazy from cumulant.supports.restating import Variance
lazy from cumulant.supports.spaces import Circle, Integers, Interval, Product
lazy from cumulant.views import Correlation, Quantile, Ranking, Volatility
lazy from cumulant.weights.balancing import balance
lazy from cumulant.weights.bounds import TightBounds
lazy from cumulant.weights.calibration import reweight
lazy from cumulant.weights.pooling import pool

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaPrime",
    "Binomial",
    "Categorical",
    "Chi",
    "ChiSquared",
    "Circle",
    "ComplexNormal",
    "ContinuousBernoulli",
    "ConwayMaxwellPoisson",
    "Correlation",
    "DiagonalNormal",
    "Dirichlet",
    "Draws",
    "E",
    "Exponential",
    "Family",
    "Fit",
    "Gamma",
    "GeneralisedDirichlet",
    "GeneralisedInverseGaussian",
    "GenerativeClassifier",
    "Geometric",
    "HalfNormal",
    "Infeasible",
    "InputError",
    "Integers",
    "Interval",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "IsotropicNormal",
    "Laplace",
    "Levy",
    "LogNormal",
    "LogSeries",
    "LogitNormal",
    "MaxentClassifier",
    "MaxentClassifierCV",
    "Maxwell",
    "Multinomial",
    "MultivariateNormal",
    "Nakagami",
    "NegativeBinomial",
    "NegativeMultinomial",
    "NoMaximum",
    "Normal",
    "NormalGamma",
    "NormalInverseWishart",
    "NotConverged",
    "OvercompleteBernoulli",
    "OvercompleteCategorical",
    "P",
    "Pareto",
    "Poisson",
    "Product",
    "Quantile",
    "Ranking",
    "Rayleigh",
    "Streamed",
    "TightBounds",
    "Total",
    "TruncatedExponential",
    "TruncatedNormal",
    "Variance",
    "Volatility",
    "VonMises",
    "VonMisesFisher",
    "Weibull",
    "Wishart",
    "Zeta",
    "balance",
    "compare",
    "conditional",
    "conditional_from",
    "conjugate",
    "curved",
    "family",
    "independent",
    "ising",
    "joint",
    "kl",
    "load",
    "maxent",
    "memory",
    "pool",
    "potts",
    "reweight",
    "threads",
    "write",
    "write_report",
]

if not typing.TYPE_CHECKING:

    def __getattr__(name):
        """A family needs no line above to be found, though type checkers want one."""
        if name[:1].isupper() and name in _catalogue.names():
            return _catalogue.by_name(name)
        raise AttributeError(f"module 'cumulant' has no attribute {name!r}", name=name)
