"""Wald intervals."""

lazy from statistics import NormalDist

from cumulant.numerics.elementwise import Reals, logistic


def reach(level: float) -> float:
    """How many standard errors an interval at this `level` has on each side."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def logit_interval(log_odds: Reals, error: Reals, level: float) -> tuple[Reals, Reals]:
    """The interval for a probability, from its `log_odds` and their standard `error`."""
    margin = reach(level) * error
    return logistic(log_odds - margin), logistic(log_odds + margin)
