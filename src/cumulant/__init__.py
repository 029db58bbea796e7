"""Exponential families and maximum entropy."""

from cumulant.engine.fit import Fit
from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
from cumulant.numerics.pool import threads

__all__ = ["Fit", "Infeasible", "InputError", "NoMaximum", "NotConverged", "threads"]
