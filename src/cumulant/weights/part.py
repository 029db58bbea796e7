"""One group's request as a problem for the engine: its usable rows, features and terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cumulant import text
from cumulant.constraints import assemble, joined
from cumulant.engine.terms import Terms
from cumulant.errors import BadValue, Infeasible
from cumulant.features.base import Features
from cumulant.features.coded import Coded
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.storage.kinds import saved
from cumulant.weights import measures
from cumulant.weights.margins import (
    level_codes,
    level_names,
    margin_terms,
    require_rows,
    with_missing,
)
from cumulant.weights.population import population_size, rescaling_notes
from cumulant.weights.requests import Request
from cumulant.weights.rows import Missing, Rows

type Variable = tuple[int, str]
"""A position among the margins and then the constraints, and what messages call it."""


class Unanswered(BadValue):
    """A weighting variable has missing values, and no policy for them was chosen."""

    def describe(self, name: str, place: str) -> str:
        count = f"{self.count:,} row{'s' * (self.count > 1)}"
        return (
            f"{name} has no value in {count}; the first is missing{place}. Fill them in, or choose "
            "missing='keep' to leave those rows their share of the weight, or missing='exclude' "
            "to give them none"
        )


def refuse_blanks(rows: Rows, blank: Mask, name: str) -> None:
    if count := int(np.count_nonzero(blank)):
        raise Unanswered(name, "filled in", "missing", (rows.row(blank.argmax()),), count)


@saved("weights_ledger", "label", "rows", "size", "variables", "levels", "counts", "before")
class Ledger(NamedTuple):
    """What a report needs of one group. Margins come first, and only they have `levels`."""

    label: str | None
    rows: int
    size: float
    variables: list[str]
    levels: list[str]
    counts: Floats
    before: Floats


@dataclass(frozen=True, eq=False)
class Part:
    """The `rows` that can have weight. `base` is theirs.

    `codes` are those of the margins, where there is no other constraint.
    `closed` marks the levels whose rows were left out for a target of 0.
    """

    place: str
    rows: Rows
    base: Floats
    uniform: bool
    features: Features
    terms: Terms
    implied: Mask | None
    closed: Mask
    codes: Sequence[Integers]
    ledger: Ledger
    setting: str
    notes: list[str]


class Tally(NamedTuple):
    """Sums over a group's rows. `blanks` has the rows and weight that lack each variable.

    Rows are `positive` if their base weight is, and `usable` if they are not excluded after that.
    """

    rows: int
    weight: float
    positive: int
    usable: int
    usable_weight: float
    blanks: dict[Variable, tuple[int, float]]

    @property
    def unanswered(self) -> Variable | None:
        """A variable that no row has."""
        return next((key for key, own in self.blanks.items() if own[0] == self.positive), None)


class Screened(NamedTuple):
    """The usable `rows`, with their base weights, the margins' codes and any blanks left."""

    rows: Rows
    base: Floats | float
    codes: list[Integers]
    blanks: dict[Variable, Mask]
    tally: Tally


class Plan(NamedTuple):
    """What all of a group's rows decide. `shares` are the weights of those that lack a variable."""

    tally: Tally
    size: float
    shares: dict[int, float]
    notes: list[str]
    setting: list[str]


class Sums(NamedTuple):
    """The rows at each level, each feature's mean before weighting, and the rows that stay open."""

    counts: Floats
    before: Floats
    rows: int
    weight: float


@dataclass(frozen=True, eq=False)
class Built:
    """A `Part` before the sums over all its rows are known."""

    rows: Rows
    base: Floats | float
    features: Features
    terms: Terms
    implied: Mask | None
    codes: Sequence[Integers]
    variables: list[str]
    levels: list[str]
    sums: Sums


def prepare(request: Request, weights: Floats | float | None, missing: Missing) -> Part:
    """`weights` are the base weights of the whole table. With None, rows share the total evenly.

    Rows in shards go through the same steps, with their tallies and sums added up in between.
    """
    screened = screen(request, weights, missing)
    if unanswered := screened.tally.unanswered:
        screen(request, weights, missing, unanswered)
    plan = planned(request, screened.tally, missing)
    built = build(request, screened, plan)
    return settle(request, plan, built, built.sums, given=weights is not None)


def screen(
    request: Request,
    weights: Floats | float | None,
    missing: Missing,
    refused: Variable | None = None,
) -> Screened:
    """The rows that can have weight. Blanks in the variable `refused` are an error in any case."""
    rows = request.rows
    base = rows.pick(weights) if isinstance(weights, np.ndarray) else weights or 1.0
    if isinstance(base, np.ndarray) and not base.all():
        rows, base = rows.where(positive := base > 0), base[positive]
    weight, count = _weight(base, len(rows)), len(rows)
    codes, blanks = _read(request, rows) if count else ([], {})
    lacking = {}
    for key, blank in blanks.items():
        if missing == "error" or key == refused:
            refuse_blanks(rows, blank, key[1])
        own = int(blank.sum())
        lacking[key] = own, _weight(_where(base, blank), own)
    if blanks and missing == "exclude":
        rows = rows.where(answered := ~np.logical_or.reduce([*blanks.values()]))
        base, codes, blanks = _where(base, answered), [own[answered] for own in codes], {}
    left = weight if len(rows) == count else _weight(base, len(rows))
    tally = Tally(len(request.rows), weight, count, len(rows), left, lacking)
    return Screened(rows, base, codes, blanks, tally)


def planned(request: Request, tally: Tally, missing: Missing) -> Plan:
    margins, setting, shares = request.margins, [], {}
    size = population_size(margins, request.total) or float(tally.weight)
    _require_some(tally.positive, "every base weight is 0")
    notes = rescaling_notes(margins, size)
    if request.total is None and abs(size - 100) < 1 and any(not m.whole for m in margins):
        notes.append("The targets were read as counts. For percentages, write % after each.")
    if tally.positive < tally.rows:
        setting.append("Rows with a base weight of 0 cannot be used.")
    if missing == "exclude" and (excluded := tally.positive - tally.usable):
        _require_some(tally.usable, "every row lacks the value of some variable")
        notes.append(f"Rows with a missing value have a weight of 0: {excluded:,} in all.")
        setting.append("Rows with a missing value cannot be used.")
    elif missing == "keep":
        for (position, name), (count, weight) in sorted(tally.blanks.items()):
            shares[position] = share = weight / tally.usable_weight
            notes.append(
                f"The {count:,} rows with no value in {name} keep their share of the weight, "
                f"{share:.1%}, and its targets hold among the others."
            )
    return Plan(tally, size, shares, [*dict.fromkeys(notes)], setting)


def build(request: Request, screened: Screened, plan: Plan) -> Built:
    rows, base, codes = screened.rows, screened.base, [*screened.codes]
    blanks = {position: blank for (position, _), blank in screened.blanks.items()}
    margins, constraints = list(request.margins), []
    for at, margin in enumerate(margins):
        if at in plan.shares:
            codes[at] = np.where(blanks.get(at, False), np.intp(len(margin.levels)), codes[at])
            margins[at] = with_missing(margin, plan.shares[at])
    for at, constraint in enumerate(request.constraints, len(margins)):
        own = measures.on_rows(constraint, rows)
        if at in plan.shares:
            blank = blanks.get(at, np.zeros(len(rows), dtype=np.bool_))
            constraints += measures.among_answers(own, blank, plan.shares[at])
        else:
            constraints.append(own)

    parts, terms = assemble(constraints, len(rows), lambda own, _: own.feature, total=plan.size)
    variables = [name for margin in margins for name in [margin.name] * len(margin.levels)]
    variables += terms.names
    implied, counts = None, np.empty(0)
    if margins:
        parts.insert(0, coded := Coded.of(codes, [len(margin.levels) for margin in margins]))
        levels, implied = margin_terms(margins, plan.size)
        implied = np.concat([implied, np.zeros(len(terms.names), dtype=np.bool_)])
        terms = Terms.joined([levels, terms])
        counts = coded.summed(lambda block, _: block.totals(np.ones(block.rows)))
    features = joined(parts, len(rows))
    before = counts / plan.tally.usable
    if isinstance(base, np.ndarray) or constraints:
        with np.errstate(all="ignore"):
            before = features.all_totals(np.full(len(rows), base / plan.tally.usable_weight))

    if implied is not None:
        implied[: len(counts)] |= (unwanted := terms.targets.upper[: len(counts)] == 0)
        if counts[unwanted].any():
            kept = np.flatnonzero(coded.all_scores(unwanted.astype(np.float64)) == 0)
            rows, features, base = rows.at(kept), features.take(kept), _where(base, kept)
            codes = [own[kept] for own in codes]
    names = [level for margin in margins for level in level_names(margin)]
    sums = Sums(counts, before, len(rows), _weight(base, len(rows)))
    codes = [] if constraints else codes
    return Built(rows, base, features, terms, implied, codes, variables, names, sums)


def settle(request: Request, plan: Plan, built: Built, sums: Sums, *, given: bool) -> Part:
    """Unless base weights were `given`, the open rows share the total evenly."""
    terms, counts, notes, setting = built.terms, sums.counts, [*plan.notes], [*plan.setting]
    if any(form.startswith("Total") for form in terms.forms[len(counts) :]):
        setting.insert(0, f"The weights add up to {text.number(plan.size, 12)}.")
    require_rows(terms, counts, " ".join(setting))
    closed = np.zeros(built.features.columns, dtype=np.bool_)
    closed[: len(counts)] = (terms.targets.upper[: len(counts)] == 0) & (counts > 0)
    if shut := plan.tally.usable - sums.rows:
        notes.append(f"Targets of 0 leave {shut:,} of the rows with no weight.")
        setting.append("Rows with a level whose target is 0 cannot be used.")
        _require_some(sums.rows, "every row has a level whose target is 0")
    names = built.variables, built.levels
    return Part(
        request.place,
        built.rows,
        np.broadcast_to(built.base if given else plan.size / sums.rows, len(built.rows)),
        not isinstance(built.base, np.ndarray),
        built.features,
        terms,
        built.implied,
        closed,
        built.codes,
        Ledger(request.label, plan.tally.rows, plan.size, *names, counts, sums.before),
        " ".join(setting),
        notes,
    )


def _weight(base: Floats | float, count: int) -> float:
    return float(base.sum()) if isinstance(base, np.ndarray) else base * count


def _where(base: Floats | float, rows: Mask | Integers) -> Floats | float:
    return base[rows] if isinstance(base, np.ndarray) else base


def _read(request: Request, rows: Rows) -> tuple[list[Integers], dict[Variable, Mask]]:
    """The codes of each margin, and the rows that lack a value for each variable with any."""
    margins, blanks = request.margins, dict[Variable, Mask]()
    rows.read_ahead(margin.key for margin in margins)
    codes = [level_codes(rows, margin) for margin in margins]
    for at, (margin, own) in enumerate(zip(margins, codes, strict=True)):
        if own.min() < 0:
            blanks[at, f"column {margin.name!r}"] = own < 0
    for at, constraint in enumerate(request.constraints, len(margins)):
        if (blank := measures.blanks(constraint, rows)) is not None:
            blanks[at, measures.name_of(constraint, rows)] = blank
    return codes, blanks


def _require_some(rows: int, reason: str) -> None:
    if not rows:
        raise Infeasible(f"No row can have weight, since {reason}.")
