"""Exponential families and maximum entropy."""

lazy from cumulant.constraints import E, P, Total
lazy from cumulant.discriminative.choices import conditional
lazy from cumulant.discriminative.classifier import MaxentClassifier
lazy from cumulant.discriminative.functions import conditional_from
lazy from cumulant.discriminative.validation import MaxentClassifierCV
lazy from cumulant.engine.fit import Fit
lazy from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
lazy from cumulant.families.bounded import (
    ContinuousBernoulli,
    TruncatedExponential,
    TruncatedNormal,
    VonMises,
)
lazy from cumulant.families.comparison import compare
lazy from cumulant.families.conjugacy import conjugate
lazy from cumulant.families.continuous import (
    Beta,
    BetaPrime,
    Chi,
    ChiSquared,
    Exponential,
    Gamma,
    GeneralisedInverseGaussian,
    HalfNormal,
    InverseGamma,
    InverseGaussian,
    Laplace,
    Levy,
    LogitNormal,
    LogNormal,
    Maxwell,
    Nakagami,
    Normal,
    Pareto,
    Rayleigh,
    Weibull,
)
lazy from cumulant.families.curvature import curved
lazy from cumulant.families.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    ConwayMaxwellPoisson,
    Geometric,
    LogSeries,
    Multinomial,
    NegativeBinomial,
    NegativeMultinomial,
    OvercompleteBernoulli,
    OvercompleteCategorical,
    Poisson,
    Zeta,
)
lazy from cumulant.families.family import Family
lazy from cumulant.families.products import independent
lazy from cumulant.families.vector import (
    ComplexNormal,
    DiagonalNormal,
    Dirichlet,
    GeneralisedDirichlet,
    InverseWishart,
    IsotropicNormal,
    MultivariateNormal,
    NormalGamma,
    NormalInverseWishart,
    VonMisesFisher,
    Wishart,
)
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
