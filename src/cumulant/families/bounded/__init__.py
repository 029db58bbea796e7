"""Families on the circle, and families cut off at known ends."""

lazy from cumulant.families.bounded.continuous_bernoulli import ContinuousBernoulli
lazy from cumulant.families.bounded.truncated_exponential import TruncatedExponential
lazy from cumulant.families.bounded.truncated_normal import TruncatedNormal
lazy from cumulant.families.bounded.von_mises import VonMises

__all__ = ["ContinuousBernoulli", "TruncatedExponential", "TruncatedNormal", "VonMises"]
