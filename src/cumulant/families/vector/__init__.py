"""Families of vectors and matrices."""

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

__all__ = [
    "ComplexNormal",
    "DiagonalNormal",
    "Dirichlet",
    "GeneralisedDirichlet",
    "InverseWishart",
    "IsotropicNormal",
    "MultivariateNormal",
    "NormalGamma",
    "NormalInverseWishart",
    "VonMisesFisher",
    "Wishart",
]
