"""`reweight`: the weights nearest the base weights that meet population figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cumulant.engine.solution import Solution
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.bounds import Name, Pair, Rule
from cumulant.weights.calibrator import Calibrator, NeedsWidening
from cumulant.weights.measures import listed, rows_without_table
from cumulant.weights.part import prepare
from cumulant.weights.requests import Reference, Request, naming, requests
from cumulant.weights.result import WeightsFit
from cumulant.weights.rows import POLICIES, Missing, Rows, choice, subject
from cumulant.weights.summary import Group, effective_size, joined_solutions
from cumulant.weights.survey import Survey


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
    rows = rows_without_table(flat, base_weights) if table is None else Rows.of(table)
    if reference is None and reference_weights is not None:
        raise InputError("reference_weights needs a reference")
    model = None if reference is None else Reference.of(reference, reference_weights, by, missing)
    base = rows.weights(base_weights, "base_weights")
    asked = requests(rows, by, margins, constraints, total, model)
    homes = None if same_weight_within is None else _households(rows, same_weight_within, asked)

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
        remarks = [*part.notes, *_remarks(own, solution)]
        notes += [f"In {part.place}: {note}" if part.place else note for note in remarks]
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
        _method(rule, by is not None, homes is not None),
        (int(at_bounds[0]), int(at_bounds[1])),
        ledgers,
        tuple(
            Group(own.label, own.rows, own.size, effective_size(request.rows.pick(weights)))
            for request, own in zip(asked, ledgers, strict=True)
            if own.label is not None
        ),
        Survey(rows, weights, start, calibrators, homes),
    )


def _remarks(weights: Floats, solution: Solution) -> Iterable[str]:
    if solution.emptied:
        yield f"The targets leave {(weights == 0).sum():,} of the rows with a weight of 0."
    if weights.min() < 0:
        yield (
            f"The linear distance gives {(weights < 0).sum():,} of the rows a weight below 0, "
            "which a lower bound would prevent."
        )


def _households(rows: Rows, given: object, asked: Sequence[Request]) -> Integers:
    """A code for each row's household. Groups may reuse each other's numbers."""
    codes = rows.grouping(given, "same_weight_within").codes.astype(np.int64)
    rows.refuse(codes < 0, subject(given, "same_weight_within"), "filled in")
    count = int(codes.max()) + 1
    for position, request in enumerate(asked[1:], 1):
        codes[request.rows.index] += position * count
    return codes


def _method(rule: Rule, grouped: bool, shared: bool) -> str:
    sentences = [
        rule.method(),
        "Each group is weighted to its own targets." * grouped,
        "All members of a household have the same weight." * shared,
    ]
    return " ".join(filter(None, sentences))
