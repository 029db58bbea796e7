"""`conditional`: P(y | x) from a table with a row for each candidate y of each case x."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cumulant.discriminative.candidates import best_rows, log_probabilities
from cumulant.discriminative.conditional_fit import ConditionalFit
from cumulant.discriminative.design import Design
from cumulant.discriminative.estimation import Estimate, estimate
from cumulant.discriminative.long_table import LongTable
from cumulant.discriminative.outcomes import Response
from cumulant.discriminative.request import Request, explained
from cumulant.discriminative.specification import Specification
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Mask
from cumulant.shards.kinds import is_large
from cumulant.storage.kinds import saved
lazy from cumulant.discriminative import spread_choices
lazy from cumulant.shards import sources
lazy from cumulant.shards.rowsets import Rowset

type Columns = str | Iterable[str]


@saved("conditional", estimate="_estimate", specification="_specification")
@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFit(ConditionalFit):
    """A conditional model of a long table. New tables need the same columns, but no outcome."""

    _specification: Specification

    def _read(self, table: object) -> tuple[LongTable, Floats]:
        specification = self._specification
        cases = LongTable.of(table, specification.case).available(specification.available)
        design = Design(specification, cases, [*self.coefficients])
        return cases, log_probabilities(design.anchored, cases.edges, np.asarray(self.coefficients))

    def _for_each_row(self, function: Callable[[Any], Any], table: object) -> Any:
        if is_large(table):
            found = sources.opened(table, sources.Columns(self._specification.columns))
            if not isinstance(found, Rowset):
                return spread_choices.for_each_row(function, found, self._specification)
            table = found.table
        return function(table)

    def _logs(self, table: object) -> Floats:
        cases, logs = self._read(table)
        return cases.scattered(logs, -np.inf)

    def _chances(self, table: object) -> Floats:
        return np.exp(self._logs(table))

    def _best(self, table: object) -> Mask:
        cases, logs = self._read(table)
        marks = np.zeros(len(logs), dtype=np.bool_)
        marks[best_rows(logs, cases.edges)] = True
        return cases.scattered(marks, False)

    def log_probabilities(self, table: object) -> Any:
        """The logarithm of `probabilities`, exact even where they are too small for a float."""
        return self._for_each_row(self._logs, table)

    def probabilities(self, table: object) -> Any:
        """For each row, the probability that it is the one chosen in its case."""
        return self._for_each_row(self._chances, table)

    def predict(self, table: object) -> Any:
        """True for the most probable row of each case: the first, if several are equal."""
        return self._for_each_row(self._best, table)


def conditional(
    table: object,
    case: Columns,
    chosen: str | None = None,
    features: Columns = (),
    *,
    alternative: str | None = None,
    constants: bool = True,
    case_features: Columns = (),
    alternative_features: Columns = (),
    reference: object = None,
    count: str | None = None,
    shares: str | None = None,
    several: Literal["exact", "independent"] | None = None,
    offset: str | None = None,
    available: str | None = None,
    weights: str | None = None,
    clusters: Columns = (),
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
) -> ChoiceFit:
    """Fit `P(row | case) ∝ exp(offset + Σ coefficient · feature)`, the conditional logit model.

    Args:
        table: A pandas, polars or pyarrow table with a row per candidate, in any order. Or a
            file, lazy frame or Dask data frame.
        case: The column, or columns, whose value the candidates of one case share.
        chosen: The column that marks the chosen row, or a level, as in `"status=ill"`.
        features: Columns with one coefficient for all candidates. A text or categorical column
            has one for each level, and `"mode=air"` is the indicator of one level.
        alternative: The column that says which alternative a row is.
        constants: Whether each alternative but the reference has a constant.
        case_features: Columns that describe the case, with a coefficient per alternative.
        alternative_features: Columns that vary within a case, with a coefficient per alternative.
        reference: The alternative without a constant, or a mapping from columns to their levels
            without a coefficient. The default is the first in sorted order.
        count: In place of `chosen`, the column of how often each row was chosen.
        shares: In place of `chosen`, a column that adds up to 1 in each case.
        several: The likelihood for cases with several `chosen` rows, which are otherwise refused.
        offset: A column whose coefficient is fixed at 1.
        available: The column that marks the rows that could be chosen.
        weights: The column of how many times each case counts.
        clusters: The column, or columns, whose value dependent cases share.
        alpha: The strength of the penalty on all coefficients but the constants.
        l1_ratio: The share of the penalty that is L1, the rest being L2.

    >>> table = {"shopper": [1, 1, 2, 2, 3, 3], "price": [1, 2] * 3, "bought": [1, 0, 1, 0, 0, 1]}
    >>> fit = conditional(table, case="shopper", chosen="bought", features=["price"])
    >>> round(fit.coefficients["price"], 6), fit.probabilities(table)[:2].round(4)
    (-0.693147, array([0.6667, 0.3333]))
    """
    penalty, response = Penalty.of(alpha, l1_ratio), Response.of(chosen, count, shares, several)
    named = {"the outcome": response.column, "alternative": alternative, "offset": offset}
    for role, name in (named | {"available": available, "weights": weights}).items():
        _require_name(name, role)
    if constants not in (True, False):
        raise InputError(f"constants must be True or False, not {constants!r:.60}")
    if not (case_columns := _listed(case, "case")):
        raise InputError("case must name the column whose value the rows of one case share")
    request = Request(
        case_columns,
        response,
        _listed(features, "features"),
        _listed(case_features, "case_features"),
        _listed(alternative_features, "alternative_features"),
        alternative,
        constants,
        _references(reference, alternative),
        offset,
        available,
        weights,
        _listed(clusters, "clusters"),
        penalty,
    )
    if is_large(table):
        if not isinstance(found := sources.opened(table, sources.Columns(request.columns)), Rowset):
            return ChoiceFit(*spread_choices.fit(found, request))
        table = found.table
    return ChoiceFit(*_fit(table, request))


def _fit(table: object, request: Request) -> tuple[Estimate, Specification]:
    cases, outcome = request.read(table)
    specification, free = request.specify(cases)
    request.check(cases, specification)
    clusters = request.cluster_codes(cases)
    design = Design(specification, cases, specification.names())
    candidates = design.anchored(outcome.anchors)
    observed = design.totals(outcome.rows, outcome.amounts)
    penalised = np.arange(len(design.names)) >= free

    def unchosen() -> list[str]:
        return request.unchosen(cases, request.chosen_alternatives(cases, outcome))

    with explained(free, candidates.features.all_extremes, unchosen):
        found = estimate(candidates, outcome, observed, request.penalty, penalised, clusters)
    return found, specification


def _require_name(name: object, role: str) -> None:
    if not isinstance(name, Hashable) or callable(name):
        raise InputError(
            f"{role} takes the name of a column, but was given a {type(name).__name__}"
        )


def _listed(names: Any, role: str) -> list[Hashable]:
    if isinstance(names, Set):
        names = sorted(names, key=str)
    if names is None:
        return []
    listed = [*names] if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        _require_name(name, role)
    return listed


def _references(reference: Any, alternative: Hashable) -> Mapping[Hashable, Hashable]:
    if reference is None or isinstance(reference, Mapping):
        return reference or {}
    if alternative is None:
        raise InputError("without alternative=, reference must map columns to their levels")
    return {alternative: reference}
