"""`conditional`: P(y | x) from a table with a row for each candidate y of each case x."""

from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cumulant import text
from cumulant.discriminative.candidates import best_rows, log_probabilities
from cumulant.discriminative.conditional_fit import ConditionalFit, estimate
from cumulant.discriminative.design import Design
from cumulant.discriminative.long_table import LongTable, identifiers
from cumulant.discriminative.outcomes import Response
from cumulant.discriminative.specification import Specification, Term, Vocabulary
from cumulant.engine.estimability import Separated, Unidentified
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.storage.kinds import saved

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

    def log_probabilities(self, table: object) -> Floats:
        """The logarithm of `probabilities`, exact even where they are too small for a float."""
        cases, logs = self._read(table)
        return cases.scattered(logs, -np.inf)

    def probabilities(self, table: object) -> Floats:
        """For each row, the probability that it is the one chosen in its case."""
        return np.exp(self.log_probabilities(table))

    def predict(self, table: object) -> Mask:
        """True for the most probable row of each case: the first, if several are equal."""
        cases, logs = self._read(table)
        marks = np.zeros(len(logs), dtype=np.bool_)
        marks[best_rows(logs, cases.edges)] = True
        return cases.scattered(marks, False)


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
    counts: str | None = None,
    shares: str | None = None,
    several: Literal["exact", "independent"] | None = None,
    offset: str | None = None,
    available: str | None = None,
    weights: str | None = None,
    cluster: Columns = (),
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
) -> ChoiceFit:
    """Fit `P(row | case) ∝ exp(offset + Σ coefficient · feature)`, the conditional logit model.

    Args:
        table: A pandas, polars or pyarrow table with a row per candidate, in any order.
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
        counts: In place of `chosen`, the column of how often each row was chosen.
        shares: In place of `chosen`, a column that adds up to 1 in each case.
        several: The likelihood for cases with several `chosen` rows, which are otherwise refused.
        offset: A column whose coefficient is fixed at 1.
        available: The column that marks the rows that could be chosen.
        weights: The column of how many times each case counts.
        cluster: The column, or columns, whose value dependent cases share.
        alpha: The strength of the penalty on all coefficients but the constants.
        l1_ratio: The share of the penalty that is L1, the rest being L2.

    >>> table = {"shopper": [1, 1, 2, 2, 3, 3], "price": [1, 2] * 3, "bought": [1, 0, 1, 0, 0, 1]}
    >>> fit = conditional(table, case="shopper", chosen="bought", features=["price"])
    >>> round(fit.coefficients["price"], 6), fit.probabilities(table)[:2].round(4)
    (-0.693147, array([0.6667, 0.3333]))
    """
    penalty, response = Penalty.of(alpha, l1_ratio), Response.of(chosen, counts, shares, several)
    named = {"the outcome": response.column, "alternative": alternative, "offset": offset}
    for role, name in (named | {"available": available, "weights": weights}).items():
        _require_name(name, role)
    if constants not in (True, False):
        raise InputError(f"constants must be True or False, not {constants!r:.60}")
    if not (case_columns := _listed(case, "case")):
        raise InputError("case must name the column whose value the rows of one case share")
    whole = LongTable.of(table, case_columns)
    cases, outcome = response.read(whole, whole.available(available), weights)

    vocabulary = Vocabulary(cases, _references(reference, alternative), penalty.alpha > 0)
    of_case = [*map(vocabulary.term, _listed(case_features, "case_features"))]
    of_rows = [*map(vocabulary.term, _listed(alternative_features, "alternative_features"))]
    terms = [*map(vocabulary.term, _listed(features, "features"))]
    if alternative is None and (of_case or of_rows):
        raise InputError("a coefficient per alternative needs their column: give alternative=")
    for term in of_case:
        _require_constant(cases, term)
        terms.append(term.times(vocabulary.contrasts(alternative)))
    terms += [term.times(vocabulary.every_level(alternative)) for term in of_rows]
    free = 0
    if alternative is not None and constants:
        terms.insert(0, Term(None, (vocabulary.but_reference(alternative),)))
        free = terms[0].width
    factors = {factor.column for term in terms for factor in term.factors}
    if unused := vocabulary.references.keys() - factors:
        raise InputError(f"reference names {unused.pop()!r}, whose levels are not in the model")

    clusters = None
    if cluster_columns := _listed(cluster, "cluster"):
        ids = cases.gathered(identifiers(cases.table, cluster_columns))
        ids = cases.per_case(ids, cluster, "A case must lie within one cluster.")
        clusters = np.unique(ids, return_inverse=True)[1]
    specification = Specification(case_columns, terms, offset, available)
    design = Design(specification, cases, specification.names())
    candidates = design.anchored(outcome.anchors)
    observed = design.totals(outcome.rows, outcome.amounts)
    penalised = np.arange(len(design.names)) >= free
    try:
        found = estimate(candidates, outcome, observed, penalty, penalised, clusters)
    except Unidentified as error:
        if not candidates.features.all_extremes()[:, error.columns].any(axis=0).all():
            error.reworded(f"{error} A column that describes the case can go in case_features.")
        raise
    except Separated as error:
        if free and (unchosen := _never_chosen(cases, alternative, outcome.rows)):
            error.reworded(
                f"the likelihood has no maximum: no case chose {text.listing(unchosen)}, so the "
                "constants grow without bound, even with a penalty. Drop those rows, or give "
                "constants=False."
            )
        raise
    return ChoiceFit(found, specification)


def _never_chosen(cases: LongTable, alternative: Hashable, chosen: Integers) -> list[str]:
    codes, labels = cases.factor(alternative)
    unchosen = np.setdiff1d(cases.gathered(codes), cases.gathered(codes, chosen))
    return [f"{alternative}={labels[code]}" for code in unchosen]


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


def _require_constant(cases: LongTable, term: Term) -> None:
    remedy = "A column that varies within a case belongs in features or alternative_features."
    if term.column is not None:
        cases.per_case(cases.numbers(term.column), term.column, remedy)
    for factor in term.factors:
        cases.per_case(cases.gathered(factor.codes(cases)), factor.column, remedy)
