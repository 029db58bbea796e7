"""Exponential families and maximum entropy."""

lazy from cumulant.constraints import E, Total
lazy from cumulant.engine.fit import Fit
lazy from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
lazy from cumulant.numerics.pool import threads
lazy from cumulant.supports.finite import maxent
lazy from cumulant.weights.calibration import reweight

__all__ = [
    "E",
    "Fit",
    "Infeasible",
    "InputError",
    "NoMaximum",
    "NotConverged",
    "Total",
    "maxent",
    "reweight",
    "threads",
]
