"""One group's weights for many replicates, each found from the full sample's solution."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from cumulant.engine import batch
from cumulant.engine.distances import VANISHING
from cumulant.engine.nearest import Nearest, TooTight
from cumulant.engine.widening import NeedsWidening, Widening
from cumulant.errors import NotConverged
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import each
from cumulant.weights.calibrator import Calibrator
from cumulant.weights.requests import naming
from cumulant.weights.rows import compact

# The cells of all replicates that are solved for at once.
BATCH_CELLS = 250_000


class Recalibration:
    """Rows with the same ratio to their base weights are merged into `cells`, where there are such.

    They are households, or else rows with the same levels.
    """

    def __init__(self, calibrator: Calibrator) -> None:
        self.calibrator, part, features = calibrator, calibrator.part, calibrator.features
        self.cells: Integers | None = None if calibrator.homes is None else calibrator.homes.codes
        same_limits = not any(isinstance(end, np.ndarray) for end in calibrator.limits)
        if part.codes and self.cells is None and same_limits:
            cells: Integers = np.zeros(features.rows, dtype=np.intp)
            count = 1
            for codes in part.codes:
                levels = int(codes.max()) + 1
                present, cells = compact(cells * levels + codes, count * levels)
                count = len(present)
            members = np.empty(count, dtype=np.intp)
            members[cells] = np.arange(len(cells))
            self.cells, features = cells, features.take(members)
        self.problem = Nearest(features, part.terms, part.implied)

    def _merged(self, base: Floats) -> Floats:
        if self.cells is None or self.calibrator.homes is not None:
            return self.calibrator.on_units(base)
        return np.bincount(self.cells, base).astype(np.float64, copy=False)

    def run(self, bases: Sequence[Floats], weights: Floats) -> dict[str, Widening]:
        """Write the group's part of `weights`, whose rows may be the `bases` themselves.

        Returns the wider bounds that any replicates need.
        """
        tight = {}
        calibrator, rows = self.calibrator, self.calibrator.part.rows
        step = max(BATCH_CELLS // self.problem.features.rows, 1)
        for first in range(0, len(bases), step):
            span = slice(first, first + step)
            for at in self._quickly(bases[span], weights[span], first):
                with naming(self._place(at)):
                    try:
                        weights[at, rows.places] = calibrator.resolve(rows.pick(bases[at]))
                    except NeedsWidening as failure:
                        tight[self._place(at)] = failure.widening
        return tight

    def _place(self, replicate: int) -> str:
        return " of ".join(filter(None, [f"replicate {replicate}", self.calibrator.part.place]))

    def _quickly(self, bases: Sequence[Floats], weights: Floats, first: int) -> Iterator[int]:
        """Write the weights of the replicates that hold no surprise, and number the others."""
        rows, cells = self.calibrator.part.rows, self.cells
        merged = np.empty((len(bases), self.problem.features.rows))
        for at, base in enumerate(bases):
            with naming(self._place(first + at)):
                merged[at] = self._merged(rows.pick(base))
        with np.errstate(all="ignore"):
            ratios, found = self._masses(merged)
        ratios *= self.calibrator.size / (merged + (merged == 0))

        def spread(span: slice) -> None:
            for at in span.start + np.flatnonzero(found[span]):
                ratio = ratios[at] if cells is None else ratios[at].take(cells)
                if rows.index is None:
                    np.multiply(ratio, bases[at], out=weights[at])
                else:
                    weights[at, rows.index] = ratio * rows.pick(bases[at])

        each(spread, len(bases), max(400_000 // len(rows), 1))
        return (first + at for at in np.flatnonzero(~found).tolist())

    def _masses(self, merged: Floats) -> tuple[Floats, Mask]:
        calibrator, problem = self.calibrator, self.problem
        masses, found = np.zeros(merged.shape), np.zeros(len(merged), dtype=np.bool_)
        if calibrator.emptied is not None:
            return masses, found
        start, targets = problem.start(calibrator.solution), problem.targets
        small = problem.features.rows * len(start) <= batch.MOST_ENTRIES
        if small and targets.smooth and targets.hard.all():
            base = self._merged(calibrator.part.base)
            full = calibrator.partition(problem, base, calibrator.limits).at(start)
            masses, found = batch.solve_together(full, targets.lower, merged / base.sum())
        for at in np.flatnonzero(~found & merged.any(axis=1)):
            with suppress(TooTight, NotConverged):
                partition = calibrator.partition(problem, merged[at], calibrator.limits)
                masses[at], found[at] = problem.minimum(partition, start).mass, True
        if calibrator.rule.distance != "linear":
            least = VANISHING * merged / merged.sum(axis=1, keepdims=True)
            found &= (masses >= least).all(axis=1)
        return masses, found
