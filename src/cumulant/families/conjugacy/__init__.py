"""Bayesian inference with conjugate priors."""

from cumulant.families.conjugacy.posterior import Posterior, Predictive, conjugate

__all__ = ["Posterior", "Predictive", "conjugate"]
