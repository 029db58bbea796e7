"""What `conditional` is asked: how to read a long table, and which terms its columns make."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from cumulant import text
from cumulant.discriminative.estimation import Outcome
from cumulant.discriminative.long_table import LongTable, identifiers
from cumulant.discriminative.outcomes import Response
from cumulant.discriminative.specification import Specification, Term, Vocabulary
from cumulant.engine.estimability import Separated, Unidentified
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Request:
    case: Sequence[Hashable]
    response: Response
    features: Sequence[Hashable]
    case_features: Sequence[Hashable]
    alternative_features: Sequence[Hashable]
    alternative: Hashable
    constants: bool
    references: Mapping[Hashable, Hashable]
    offset: Hashable
    available: Hashable
    weights: Hashable
    clusters: Sequence[Hashable]
    penalty: Penalty

    @property
    def columns(self) -> list[Hashable]:
        single = self.response.column, self.alternative, self.offset, self.available, self.weights
        terms = *self.features, *self.case_features, *self.alternative_features
        return [name for name in (*self.case, *single, *terms, *self.clusters) if name is not None]

    def read(self, table: object) -> tuple[LongTable, Outcome]:
        whole = LongTable.of(table, self.case)
        return self.response.read(whole, whole.available(self.available), self.weights)

    def specify(self, cases: LongTable) -> tuple[Specification, int]:
        """The terms for the levels that the `cases` have, and the number of constants."""
        vocabulary = Vocabulary(cases, self.references, self.penalty.alpha > 0)
        of_case, of_rows, terms = (
            [*map(vocabulary.term, names)]
            for names in (self.case_features, self.alternative_features, self.features)
        )
        if (alternative := self.alternative) is None and (of_case or of_rows):
            raise InputError("a coefficient per alternative needs their column: give alternative=")
        terms += [term.times(vocabulary.contrasts(alternative)) for term in of_case]
        terms += [term.times(vocabulary.every_level(alternative)) for term in of_rows]
        free = 0
        if alternative is not None and self.constants:
            terms.insert(0, Term(None, (vocabulary.but_reference(alternative),)))
            free = terms[0].width
        factors = {factor.column for term in terms for factor in term.factors}
        if unused := self.references.keys() - factors:
            raise InputError(f"reference names {unused.pop()!r}, whose levels are not in the model")
        return Specification(self.case, terms, self.offset, self.available), free

    def check(self, cases: LongTable, specification: Specification) -> None:
        """Raise if one of the `case_features` varies within a case."""
        remedy = "A column that varies within a case belongs in features or alternative_features."
        end = len(specification.terms) - len(self.alternative_features)
        for term in specification.terms[end - len(self.case_features) : end]:
            if term.column is not None:
                cases.per_case(cases.numbers(term.column), term.column, remedy)
            for factor in term.factors[:-1]:
                cases.per_case(cases.gathered(factor.codes(cases)), factor.column, remedy)

    def cluster_codes(self, cases: LongTable) -> Integers | None:
        """A code for each case."""
        if not self.clusters:
            return None
        ids = cases.gathered(identifiers(cases.table, self.clusters))
        name = self.clusters[0] if len(self.clusters) == 1 else self.clusters
        ids = cases.per_case(ids, name, "A case must lie within one cluster.")
        return np.unique(ids, return_inverse=True)[1]

    def chosen_alternatives(self, cases: LongTable, outcome: Outcome) -> list[Hashable]:
        codes, labels = cases.factor(self.alternative)
        return [labels[code] for code in np.unique(cases.gathered(codes, outcome.rows))]

    def unchosen(self, cases: LongTable, chosen: Iterable[Hashable]) -> list[str]:
        codes, labels = cases.factor(self.alternative)
        taken = set(chosen)
        present = (labels[code] for code in np.unique(cases.gathered(codes)))
        return [f"{self.alternative}={label}" for label in present if label not in taken]


@contextmanager
def explained(
    free: int, extremes: Callable[[], Floats], unchosen: Callable[[], list[str]]
) -> Iterator[None]:
    """Add to a failure what a long table shows of its cause. `free` counts the constants."""
    try:
        yield
    except Unidentified as error:
        if not extremes()[:, error.columns].any(axis=0).all():
            error.reworded(f"{error} A column that describes the case can go in case_features.")
        raise
    except Separated as error:
        if free and (never := unchosen()):
            error.reworded(
                f"the likelihood has no maximum: no case chose {text.listing(never)}, so the "
                "constants grow without bound, even with a penalty. Drop those rows, or give "
                "constants=False."
            )
        raise
