"""Separation by a linear program, for when rounding keeps Newton's steps from showing it."""

from typing import Any

import numpy as np
lazy from scipy import optimize, sparse

from cumulant.engine.boundary import Face
from cumulant.engine.cases import ManyCases, differences
from cumulant.engine.outliers import usual_sizes
from cumulant.numerics.arrays import Floats, Mask

MOST_ENTRIES = 500_000


def separating_face(cases: ManyCases, outcome: Floats, free: Mask) -> Face | None:
    """A direction of the `free` coefficients along which only rows that were not chosen lose.

    It rules out as many rows as any can: the program maximises Σ min(loss, 1).
    """
    if cases.entries > MOST_ENTRIES or not free.any():
        return None
    matrix = sparse.csr_array(cases.features.matrix())[:, np.flatnonzero(free)]
    chosen = np.flatnonzero(outcome)
    anchors = chosen[np.searchsorted(chosen, cases.edges[:-1])]
    rows = differences(matrix, cases.edges, anchors)
    units = usual_sizes(rows)
    units[units == 0] = 1
    rows = rows.multiply(1 / units)
    rows = rows.multiply(1 / np.maximum(abs(rows).max(axis=1).toarray(), 1)[:, None]).tocsr()
    count, size = len(outcome) - len(chosen), len(units)
    linprog: Any = optimize.linprog  # whose stubs lack sparse matrices
    found = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        sparse.hstack([rows[outcome == 0], sparse.eye_array(count)]),
        np.zeros(count),
        sparse.hstack([rows[chosen], sparse.csr_array((len(chosen), count))]),
        np.zeros(len(chosen)),
        [(None, None)] * size + [(0, 1)] * count,
    )
    if not found.success:
        return None
    direction = np.zeros(len(free))
    direction[free] = (own := found.x[:size]) / units
    # The program's own tolerance would pass a slight overlap.
    scores, noise = rows @ own, 1e-12 * (abs(rows) @ abs(own))
    lost = (scores < -0.5) & (outcome == 0)
    proved = lost.any() and (abs(scores) <= noise)[~lost].all()
    return Face(direction, np.flatnonzero(~lost)) if proved else None
