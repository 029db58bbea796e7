"""Some table that has given margins, each of their cells to its own relative precision.

All tables with the same margins have the same fit, so this one can stand in for the counts.
"""

import math
from collections.abc import Sequence

import numpy as np
lazy from scipy import optimize

from cumulant import text
from cumulant.engine.tables.triangulation import MOST_AXES, one_table
from cumulant.errors import Infeasible
from cumulant.generative.basis import Columns
from cumulant.generative.counts import Counts
from cumulant.generative.fitting import Aims, zeros_of
from cumulant.generative.model import Model
from cumulant.numerics.arrays import Floats, Mask

# Cells of the table times cells of the margins.
MOST_ENTRIES = 2**24
# The share of its own size by which a cell of a margin may miss.
TOLERANCE = 1e-10
# A count below this share of the least figure that it is part of is what rounding leaves of 0.
ROUNDING = 1e-13


def witness(model: Model, aims: Aims, whole: bool) -> Counts | None:
    """None if the table is too large. If the margins are `whole` numbers, each 1 is met too."""
    sizes, columns = model.variables.sizes, Columns.of_margins(model.variables, model.margins)
    if math.prod(sizes) * len(columns) > MOST_ENTRIES or len(sizes) > MOST_AXES:
        return None
    table = one_table(sizes)
    index = np.flatnonzero(table.added([*model.prior, *zeros_of(aims.margins)]) > -np.inf)
    numbers = columns.potentials(np.arange(len(columns), dtype=np.float64))
    members = np.zeros((len(columns), len(index)), dtype=np.bool_)
    for margin in numbers:
        members[table.added([margin])[index].astype(np.intp), np.arange(len(index))] = True

    figures = columns.means(aims.margins) * aims.total
    counts, misses = _nearest(members, figures)
    if misses.max() > TOLERANCE:
        raise _clash([columns[at] for at in np.flatnonzero(misses > misses.max() / 100).tolist()])
    if whole:
        # Whole numbers subtract exactly, and in what is left a count of 1 is no longer faint.
        bulk = np.floor(np.maximum(counts - 1e-11 * aims.total, 0))
        rest, misses = _nearest(members, figures.round() - members @ bulk)
        counts = bulk + rest if misses.max() <= TOLERANCE else counts
    cells = np.zeros(sizes)
    cells.flat[index] = counts
    return Counts(sizes, None, cells)


def _nearest(members: Mask, figures: Floats) -> tuple[Floats, Floats]:
    """The counts whose sums are nearest to the `figures`, and each one's relative miss.

    A count's unit is the least figure that it is part of, which puts every entry between 0 and 1.
    """
    units = np.where(members, figures[:, None], np.inf).min(axis=0)
    wanted = 1.0 * (figures > 0)
    matrix = members * units / np.where(wanted, figures, 1)[:, None]
    shares = optimize.nnls(matrix, wanted, maxiter=30 * len(matrix))[0] if units.size else units
    shares[shares < ROUNDING] = 0
    return shares * units, abs(matrix @ shares - wanted)


def _clash(cells: Sequence[str]) -> Infeasible:
    names = [f"P[{cell}]" for cell in cells]
    return Infeasible(f"no table has all the figures of {text.listing(cells)}.", names)
