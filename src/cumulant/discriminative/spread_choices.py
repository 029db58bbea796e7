"""A long table in shards. Its cases are first made whole, and are then read as in memory."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals as nw

from cumulant.discriminative.design import Design
from cumulant.discriminative.estimation import Estimate, as_choices, estimated, strengths
from cumulant.discriminative.long_table import LongTable, level_named
from cumulant.discriminative.outcomes import NoCases
from cumulant.discriminative.request import Request, explained
from cumulant.discriminative.specification import Specification
from cumulant.engine.estimability import rounding_of
from cumulant.engine.likelihood import Choices
from cumulant.engine.spread import choices as engine
from cumulant.engine.spread.choices import SpreadChoices
from cumulant.engine.spread.inference import meats
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats
from cumulant.shards.base import Shards, added
from cumulant.shards.calls import first_rows
from cumulant.shards.exchange import columns_named, labelled, regrouped
from cumulant.shards.rowsets import Rowset, names_in, stacked, taken
from cumulant.shards.streamed import delivered


class _Survey(NamedTuple):
    """`examples` are rows that have every level, and `chosen` the alternatives that were."""

    examples: list[Any]
    chosen: list[Hashable]
    cases: int
    positions: int
    total: float
    several: int


class _Coded(NamedTuple):
    choices: Choices
    clusters: Any
    sums: tuple[Floats, Floats, float]
    """The observed totals, those of the features' sizes, and the null log-likelihood."""


def fit(shards: Shards[Rowset], request: Request) -> tuple[Estimate, Specification]:
    shards = _with_flags(shards, [request.response.column, request.available])
    shards = regrouped(shards, partial(columns_named, request.case)).shards
    if (survey := shards.map(partial(_survey, request)).merged(added)) is None:
        request.read(next(iter(shards)).table)  # which says what no case has
    assert survey is not None
    examples = Table(stacked(survey.examples))
    seen = LongTable(examples, request.case, None, np.array([0, examples.rows]))
    specification, free = request.specify(seen)
    names, exact = (
        specification.names(),
        request.response.likelihood == "exact" and survey.several > 0,
    )
    coded = shards.map(partial(_coded, request, specification, survey.total, exact)).kept()
    observed, sizes, null = coded.fold(_sums, added)
    width = len(specification.terms) * survey.positions / survey.cases
    choices = SpreadChoices.of(coded.map(_choices), survey.cases, len(names), width)
    penalty, rounding = request.penalty, rounding_of(names, sizes / survey.positions)
    l1, l2 = strengths(penalty, np.arange(len(names)) >= free, len(names), bool(request.clusters))

    with explained(free, choices.reach, lambda: request.unchosen(seen, survey.chosen)):
        solve = engine.most_likely_subsets if exact else engine.most_likely
        point = solve(choices, l1, l2, rounding)
    clusters = coded.map(_clusters) if request.clusters else None
    figures = request.response.likelihood, penalty, survey.cases, observed, null
    return estimated(choices, point, l1, l2, *figures, partial(meats, clusters)), specification


def for_each_row(
    function: Callable[[Any], Any], shards: Shards[Rowset], specification: Specification
) -> Any:
    """`function` of tables of whole cases, in the order of the rows."""
    shards = _with_flags(shards, [specification.available])
    whole = regrouped(shards, partial(columns_named, specification.case))
    return delivered(whole.restored(whole.shards.map(partial(_of_table, function))))


def _of_table(function: Callable[[Any], Any], rowset: Rowset) -> Any:
    return function(rowset.table)


def _with_flags(shards: Shards[Rowset], names: list[Any]) -> Shards[Rowset]:
    """With a column for each name such as `status=ill`, whose level a shard may lack."""
    for name in names:
        if (
            isinstance(name, str)
            and "=" in name
            and (some := shards.gather(partial(_levels, name)))
        ):
            shards = shards.map(partial(_flagged, name, level_named(Table(stacked(some)), name)))
    return shards


def _columns_in(name: Any, table: Table) -> list[Hashable]:
    """The column whose level a name such as `mode=air` may mean."""
    return [
        one for one in table.names if name not in table.names and str(name).startswith(f"{one}=")
    ]


def _levels(name: str, rowset: Rowset) -> Any:
    table = Table(rowset.table)
    columns = _columns_in(name, table)
    return taken(rowset.table, first_rows(table, columns)) if columns else None


def _flagged(name: str, named: Any, rowset: Rowset) -> Rowset:
    codes, labels = Table(rowset.table).factor(named[0])
    frame = nw.from_native(rowset.table, eager_only=True)
    marks = np.array([label == named[1] for label in labels])[codes]
    return Rowset(
        frame.with_columns(nw.new_series(name, marks, backend=frame.implementation)).to_native()
    )


def _survey(request: Request, rowset: Rowset) -> _Survey | None:
    with suppress(NoCases):
        cases, outcome = request.read(rowset.table)
        table, rows = cases.table, cases.gathered(np.arange(cases.table.rows))
        named = [*request.features, *request.case_features, *request.alternative_features]
        coded = [
            name for name in named if name in names_in(rowset.table) and not table.is_numeric(name)
        ]
        coded += [column for name in named for column in _columns_in(name, table)]
        chosen = []
        if request.alternative is not None:
            coded.append(request.alternative)
            chosen = request.chosen_alternatives(cases, outcome)
        for name in coded:
            cases.factor(name)  # which names the row of a missing label
        examples = taken(rowset.table, first_rows(table, coded, rows))
        total = float(outcome.weights.sum())
        return _Survey(
            [examples], chosen, cases.count, cases.positions, total, int(not outcome.single)
        )
    return None


def _coded(
    request: Request, specification: Specification, total: float, exact: bool, rowset: Rowset
) -> _Coded | None:
    with suppress(NoCases):
        cases, outcome = request.read(rowset.table)
        request.check(cases, specification)
        design = Design(specification, cases, specification.names())
        candidates, clusters = design.anchored(outcome.anchors), None
        choices = as_choices(candidates, outcome, total, exact)
        if request.clusters:
            request.cluster_codes(cases)
            firsts = cases.gathered(np.arange(cases.table.rows), cases.edges[:-1])
            clusters = labelled([own[firsts] for own in columns_named(request.clusters, rowset)])
        null = -float(outcome.weights @ choices.cases.log_sizes())
        sums = (
            design.totals(outcome.rows, outcome.amounts),
            candidates.sizes * cases.positions,
            null,
        )
        return _Coded(choices, clusters, sums)
    return None


def _sums(coded: _Coded) -> tuple[Floats, Floats, float]:
    return coded.sums


def _choices(coded: _Coded) -> Choices:
    return coded.choices


def _clusters(coded: _Coded) -> Any:
    return coded.clusters
