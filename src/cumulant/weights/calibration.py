"""`reweight`: the weights nearest the base weights that meet population figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cumulant.engine.solution import Solution
from cumulant.engine.widening import NeedsWidening
from cumulant.errors import InputError
from cumulant.shards.kinds import is_dask, is_large
from cumulant.weights.bounds import Name, Pair, Rule
from cumulant.weights.calibrator import Calibrator
from cumulant.weights.measures import arrays_in, listed, rows_without_table
from cumulant.weights.part import prepare
from cumulant.weights.requests import Asking, Reference, naming, placed
from cumulant.weights.result import WeightsFit
from cumulant.weights.rows import POLICIES, Missing, Rows, choice
from cumulant.weights.summary import Group, effective_size, joined_solutions, odd_counts, remarks
from cumulant.weights.survey import Survey
lazy from cumulant.shards.rowsets import Rowset
lazy from cumulant.weights import large
lazy from cumulant.weights.spread import calibration as spread


def reweight(
    table: object,
    margins: Any = None,
    constraints: Any = (),
    base_weights: object = None,
    *,
    total: float | Mapping[Any, float] | None = None,
    bounds: Pair | None = None,
    weight_bounds: Pair | None = None,
    distance: Name = "entropy",
    by: object = None,
    same_weight_within: object = None,
    missing: Missing = "error",
    reference: object = None,
    reference_weights: object = None,
) -> WeightsFit:
    """The weights w that meet the targets with the least `Σ w ln(w/d)`, for base weights d.

    Args:
        table: A pandas, polars or pyarrow table, or None if every feature is given as an array.
            Or a file, lazy frame or Dask data frame, whose rows need not fit in memory.
        margins: For each column, a mapping from its levels to counts or shares. A tuple of
            columns, or `"a:b"`, crosses them. Or a table with the columns variable, level and
            target. With a `reference`, a list of columns.
        constraints: Such as `Total("income") == 7.1e11`, `E("age") <= 50` or
            `Quantile("income", 0.5) == 42_000`.
        base_weights: A column's name, a weight for each row, or one number. By default they are
            equal, and add up to what the weights will.
        total: What the weights add up to. The default is the total of the margins in counts or,
            if there are none, of the base weights, or else the number of rows.
        bounds: The least and the greatest weight / base weight. Either may be None.
        weight_bounds: The same for the weight itself.
        distance: `"entropy"`, `"linear"` or `"logit"`, which needs `bounds`.
        by: A column whose groups are weighted apart. `margins`, `constraints` and `total` may then
            each be a mapping from the groups to their own.
        same_weight_within: A column, such as a household's number, whose rows share a weight.
            They start from the mean of their base weights.
        missing: For rows that lack the value of a weighting variable: `"error"`, `"keep"` to
            leave them their share of the weight, or `"exclude"` to give them none.
        reference: A table that gives the targets of `margins`, and of any bare `E(feature)`.
        reference_weights: Its weights, whose sum is then the default `total`.

    >>> table = {"sex": ["f", "f", "f", "m"], "age": [30, 40, 50, 60]}
    >>> reweight(table, {"sex": {"f": 0.6, "m": 0.4}}).weights.round(6)
    array([0.8, 0.8, 0.8, 1.6])
    """
    rule = Rule.of(distance, bounds, weight_bounds)
    choice(missing, "missing", POLICIES)
    flat = []
    if not isinstance(constraints, Mapping):
        flat = constraints = listed(constraints)
    if reference is None and reference_weights is not None:
        raise InputError("reference_weights needs a reference")
    model, file = None, None
    if reference is not None:
        if is_large(reference):
            reference = large.reference(reference, margins, constraints, by, reference_weights)
        model = Reference.of(reference, reference_weights, by, missing)
    asking = Asking(
        margins, constraints, base_weights, total, by, same_weight_within, missing, model
    )
    if is_large(table) or (table is None and any(map(is_dask, arrays_in(flat, base_weights)))):
        source = large.Source.of(table, asking)
        if not isinstance(found := source.opened(), Rowset):
            return spread.reweight(source, found, rule)
        table, file = found.table, table
    rows = rows_without_table(flat, base_weights) if table is None else Rows.of(table)
    base, asked, homes = asking.read(rows)

    calibrators, notes, tight = [], [], {}
    solutions: dict[Any, Solution] = {}
    weights, start, at_bounds = np.zeros(rows.length), np.zeros(rows.length), np.zeros(2, np.intp)
    for request in asked:
        try:
            with naming(request.place):
                part = prepare(request, base, missing)
                calibrators.append(calibrator := Calibrator(part, rule, homes))
                own, solution = calibrator.solve()
        except NeedsWidening as failure:
            tight[request.place] = failure
            continue
        if rule.bounded:
            at_bounds += rule.clip(own, part.base)
        if part.rows.index is None:
            weights, start = own, part.base
        else:
            weights[part.rows.index] = own
            start[request.rows.places] = part.base[0]
        solutions[request.label] = solution
        odd = odd_counts(own)
        notes += placed(part.place, [*part.notes, *remarks(solution.emptied > 0, *odd)])
    if tight:
        wider = {place: failure.widening for place, failure in tight.items()}
        raise rule.too_tight(wider, next(iter(tight.values())).setting)

    if base is not None:
        start = np.broadcast_to(np.array(base), rows.length)
    weights.flags.writeable = False
    ledgers = [calibrator.part.ledger for calibrator in calibrators]
    return WeightsFit(
        solutions[None] if by is None else joined_solutions(solutions),
        weights,
        sum(ledger.size for ledger in ledgers),
        tuple(notes),
        start,
        distance,
        asking.method(rule),
        (int(at_bounds[0]), int(at_bounds[1])),
        ledgers,
        tuple(
            Group(own.label, own.rows, own.size, effective_size(request.rows.pick(weights)))
            for request, own in zip(asked, ledgers, strict=True)
            if own.label is not None
        ),
        Survey(rows, weights, start, calibrators, homes, file),
    )
