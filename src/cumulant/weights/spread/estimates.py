"""Weighted estimates over shards, with the linearised variances that `Survey` gives in memory."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.regression import Observed, Slopes, regression
from cumulant.engine.solution import Solution
from cumulant.engine.spread.witnesses import on_face
from cumulant.numerics.arrays import Floats, Integers
from cumulant.shards.base import Shards, added
from cumulant.shards.rowsets import Rowset
from cumulant.weights import large
from cumulant.weights.design import Sampling, Units
from cumulant.weights.estimates import Estimate, Estimates
from cumulant.weights.measures import each_outcome
from cumulant.weights.outcomes import Blanks, Outcome
from cumulant.weights.part import Plan
from cumulant.weights.requests import Asking
from cumulant.weights.rows import sorted_labels
from cumulant.weights.spread import groups
from cumulant.weights.spread.groups import Answers, Held
from cumulant.weights.spread.variances import totals, variances

_CELLS_AT_ONCE = 8


class _Shard(NamedTuple):
    held: Held
    weights: Floats
    outcome: Outcome
    units: Units


class _Cells(NamedTuple):
    """Some of the `cells` of an outcome, with the sizes and figures of all."""

    cells: Sequence[int]
    sizes: Floats
    figures: Floats

    def derivatives(self, shard: _Shard) -> Floats:
        return np.column_stack([*shard.outcome.linearised(self.sizes, self.figures, self.cells)])


@dataclass(frozen=True, eq=False)
class Estimation:
    """`rows` reads the table again, with the columns that its arguments name."""

    rows: Callable[..., Shards[Rowset]]
    asking: Asking
    labels: Any
    plans: Sequence[Plan]
    answers: Answers
    solutions: Sequence[Solution]
    binding: Sequence[Integers]

    def estimates(self, what: Any, by: Any, sampling: Sampling, missing: Blanks) -> Estimates:
        found: list[Estimate] = []
        setup = self.asking, self.labels, self.plans, self.answers
        for one in each_outcome(what):
            read = partial(_read, *setup, (one, by, missing), sampling)
            shards = self.rows(one, by, *sampling).map(read).kept()
            levels, names = map(sorted_labels, shards.fold(_labels, added))
            shards = shards.map(partial(_among, levels, names))
            likes, sums, sizes, counts, fpc = shards.fold(_sums, added)
            figures, spreads = likes[0].ratios(sums, sizes), []
            clustered = sampling.clusters is not None or self.asking.same_weight_within is not None
            for cells in batched(range(len(figures)), _CELLS_AT_ONCE, strict=False):
                own = self._totals(shards, _Cells(cells, sizes, figures))
                spread, degrees = variances(own, sampling, fpc, clustered)
                spreads.append(spread)
            found += likes[0].estimates(figures, np.concat(spreads), degrees, counts)
        return Estimates(tuple(found))

    def _totals(self, shards: Shards[_Shard], cells: _Cells) -> Shards[Rowset]:
        fits = []
        for at, (solution, columns) in enumerate(zip(self.solutions, self.binding, strict=True)):
            rows = shards.map(partial(_observed, self.answers, at, columns, cells)).kept()
            weighing, softness = self.answers[at][1], solution.terms.targets.softness[columns]
            frame = weighing.origin[columns], weighing.unit[columns]
            fits.append((columns, regression(rows, *frame, softness, len(cells.cells))))
        return shards.map(partial(_influence, fits, cells))


def _read(
    asking: Asking,
    labels: Any,
    plans: Any,
    answers: Answers,
    wanted: Any,
    sampling: Sampling,
    rowset: Rowset,
) -> _Shard:
    read = groups.read(asking, labels, None, rowset)
    held, rows = groups.hold(plans, read), large.filled(asking, rowset)[1]
    weights, (what, by, missing) = groups.weigh(answers, held).weights, wanted
    outcome = Outcome.of(what, by, rows, weights != 0, missing)
    return _Shard(held._replace(found={}), weights, outcome, sampling.units(rows, read.homes))


def _labels(shard: _Shard) -> tuple[list[Hashable], list[Hashable]]:
    return shard.outcome.labels


def _among(levels: list[Hashable], names: list[Hashable], shard: _Shard) -> _Shard:
    return shard._replace(outcome=shard.outcome.among(levels, names))


def _sums(shard: _Shard) -> tuple[list[Outcome], Floats, Floats, Floats, Any]:
    outcome, weights = shard.outcome, shard.weights
    like = replace(outcome, cells=outcome.cells[:0], values=None)
    return (
        [like],
        outcome.totals(weights),
        outcome.sizes(weights),
        outcome.sums(None),
        shard.units.fpc,
    )


def _on_units(members: groups.Members, values: Floats) -> Floats:
    own, homes = members.rows.pick(values), members.homes
    return (
        own if homes is None else np.column_stack([*map(homes.sums, own.T)]) / homes.sizes[:, None]
    )


def _observed(
    answers: Answers, at: int, columns: Integers, cells: _Cells, shard: _Shard
) -> Observed | None:
    scale, weighing = answers[at]
    if (rows := groups.ratios(at, scale, shard.held)) is None:
        return None
    values = _on_units(shard.held.groups[at], cells.derivatives(shard))
    return Observed(
        rows.features.select(columns), rows.base * on_face(weighing.edges, rows.features), values
    )


def _influence(fits: Sequence[tuple[Integers, Slopes]], cells: _Cells, shard: _Shard) -> Rowset:
    derivatives = cells.derivatives(shard)
    residuals = np.zeros(derivatives.shape)
    for at, members in shard.held.groups.items():
        if members.features is not None:
            fitted = fits[at][1].fitted(members.features.select(fits[at][0]))
            fitted = fitted if members.homes is None else fitted[members.homes.codes]
            residuals[members.rows.places] = members.rows.pick(derivatives) - fitted
    return totals(shard.units, residuals * shard.weights[:, None])
