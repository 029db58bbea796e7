"""A Poisson regression that gives every cell its own digits, however small it is.

In any fixed basis, the rounding of large cells swamps the equations that settle small ones. So
each Newton step is taken in a basis whose every column is 0 in all cells larger than its pivot.
"""

import math

import numpy as np

from cumulant.numerics.arrays import Floats

MOST_STEPS = 1000
# The change in any cell's logarithm at which the steps stop.
TOLERANCE = 1e-9
# What elimination leaves of 0, in columns whose entries are at most 1.
ROUNDING = 1e-11
# Below this logarithm, a share is not a normal float.
LEAST_LOG = -700.0


def graded_fit(design: Floats, shares: Floats, offset: Floats) -> Floats | None:
    """The logarithms, in `offset` plus the span of `design`, of cells with the `shares`' totals.

    The design spans the constant, and the maximum must exist. None if it is out of reach.
    """
    design = design / np.maximum(abs(design).max(axis=0), 1e-300)
    guess = np.log(np.where(shares > 0, shares, shares[shares > 0].min()))
    logs = offset + design @ np.linalg.lstsq(design, guess - offset)[0]
    logs -= logs.max()
    for _ in range(MOST_STEPS):
        basis, mass = _echelon(design, logs), np.exp(np.maximum(logs, LEAST_LOG))
        # Observed shares can cancel to far less than any one of them.
        wanted = np.array([*map(math.fsum, (basis.T * shares).tolist())])
        hessian = basis.T * mass @ basis
        slopes = (wanted - mass @ basis) / hessian.diagonal()
        step = basis @ np.linalg.solve(hessian / hessian.diagonal()[:, None], slopes)
        if not np.isfinite(size := abs(step).max()):
            return None
        # The objective cannot show what small cells gain, but a step this short always lowers it.
        logs += step / max(1, step.max() / 1.5, size / 20)
        if size < TOLERANCE:
            return np.asarray(logs)
    return None


def _echelon(design: Floats, logs: Floats) -> Floats:
    """Independent columns with the same span, by elimination from the largest cell down."""
    rest, columns = design.T.copy(), []
    while (alive := rest.any(axis=0)).any():
        cell = np.where(alive, logs, -np.inf).argmax()
        pivot = abs(rest[:, cell]).argmax()
        columns.append(column := rest[pivot].copy())
        touched = np.flatnonzero(rest[:, cell])
        reduced = rest[touched] - np.outer(rest[touched, cell] / column[cell], column)
        rest[touched] = np.where(abs(reduced) > ROUNDING, reduced, 0)
    return np.transpose(columns)
