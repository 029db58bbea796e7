"""Curved exponential families, and the test of a subfamily against the full family."""

from cumulant.families.curvature.curve import curved
from cumulant.families.curvature.ratio import likelihood_ratio

__all__ = ["curved", "likelihood_ratio"]
