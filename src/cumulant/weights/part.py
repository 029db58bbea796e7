"""One group's request as a problem for the engine: its usable rows, features and terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from cumulant.weights.population import Margin, population_size, rescaling_notes
from cumulant.weights.requests import Request
from cumulant.weights.rows import Missing, Rows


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


def prepare(request: Request, weights: Floats | float | None, missing: Missing) -> Part:
    """`weights` are the base weights of the whole table. With None, rows share the total evenly."""
    rows, margins, setting = request.rows, request.margins, []
    everyone = np.broadcast_to(1.0 if weights is None else weights, rows.length)
    uniform = not isinstance(weights, np.ndarray)
    own_total = len(rows) * everyone[0] if uniform else rows.pick(everyone).sum()
    size = population_size(margins, request.total) or float(own_total)
    notes = rescaling_notes(margins, size)
    if request.total is None and abs(size - 100) < 1 and any(not m.whole for m in margins):
        notes.append("The targets were read as counts. For percentages, write % after each.")
    if not uniform and len(rows := rows.where(rows.pick(everyone) > 0)) < len(request.rows):
        setting.append("Rows with a base weight of 0 cannot be used.")
    _require_some(rows, "every base weight is 0")

    codes, blanks = _read(request, rows)
    for name, blank in blanks.items():
        if missing == "error" or blank.all():
            refuse_blanks(rows, blank, name)
    if blanks and missing == "exclude":
        rows = rows.where(answered := ~np.logical_or.reduce([*blanks.values()]))
        _require_some(rows, "every row lacks the value of some variable")
        notes.append(f"Rows with a missing value have a weight of 0: {(~answered).sum():,} in all.")
        setting.append("Rows with a missing value cannot be used.")
        codes, blanks = [own[answered] for own in codes], {}
    base = everyone[: len(rows)] if uniform else rows.pick(everyone)
    mass = np.broadcast_to(1 / len(rows), len(rows)) if uniform else base / base.sum()

    margins, constraints = list(margins), []
    for at, margin in enumerate(margins):
        if (blank := blanks.get(_name(margin))) is not None:
            codes[at] = np.where(blank, np.intp(len(margin.levels)), codes[at])
            margins[at] = with_missing(margin, float(mass[blank].sum()))
    for constraint in request.constraints:
        own = measures.on_rows(constraint, rows)
        if blanks and (blank := measures.blanks(constraint, rows)) is not None:
            constraints += measures.among_answers(own, blank, float(mass[blank].sum()))
        else:
            constraints.append(own)
    notes += [
        f"The {blank.sum():,} rows with no value in {name} keep their share of the weight, "
        f"{mass[blank].sum():.1%}, and its targets hold among the others."
        for name, blank in blanks.items()
    ]

    parts, terms = assemble(constraints, len(rows), lambda measure, _: measure.feature, total=size)
    if any(form.startswith("Total") for form in terms.forms):
        setting.insert(0, f"The weights add up to {text.number(size, 12)}.")
    variables = [name for margin in margins for name in [margin.name] * len(margin.levels)]
    variables += terms.names
    implied, counts = None, np.empty(0)
    if margins:
        parts.insert(0, coded := Coded.of(codes, [len(margin.levels) for margin in margins]))
        levels, implied = margin_terms(margins, size)
        implied = np.concat([implied, np.zeros(len(terms.names), dtype=np.bool_)])
        terms = Terms.joined([levels, terms])
        counts = coded.summed(lambda block, _: block.totals(np.ones(block.rows)))
        require_rows(terms, counts, " ".join(setting))
    features = joined(parts, len(rows))
    before = counts / len(rows)
    if not uniform or constraints:
        with np.errstate(all="ignore"):
            before = features.all_totals(np.ascontiguousarray(mass))
    names = [level for margin in margins for level in level_names(margin)]
    ledger = Ledger(request.label, len(request.rows), size, variables, names, counts, before)

    closed = np.zeros(features.columns, dtype=np.bool_)
    if implied is not None:
        unwanted = terms.targets.upper[: len(counts)] == 0
        implied[: len(counts)] |= unwanted
        closed[: len(counts)] = unwanted & (counts > 0)
    if closed.any():
        kept = np.flatnonzero(coded.all_scores(closed[: len(counts)].astype(np.float64)) == 0)
        notes.append(f"Targets of 0 leave {len(rows) - len(kept):,} of the rows with no weight.")
        setting.append("Rows with a level whose target is 0 cannot be used.")
        _require_some(rows := rows.at(kept), "every row has a level whose target is 0")
        features, base, codes = features.take(kept), base[kept], [own[kept] for own in codes]
    if weights is None:
        base = np.broadcast_to(size / len(rows), len(rows))
    return Part(
        request.place,
        rows,
        base,
        uniform,
        features,
        terms,
        implied,
        closed,
        () if constraints else codes,
        ledger,
        " ".join(setting),
        notes,
    )


def _name(margin: Margin) -> str:
    return f"column {margin.name!r}"


def _read(request: Request, rows: Rows) -> tuple[list[Integers], dict[str, Any]]:
    """The codes of each margin, and the rows that lack a value for each variable with any."""
    rows.read_ahead(margin.key for margin in request.margins)
    codes = [level_codes(rows, margin) for margin in request.margins]
    pairs = zip(request.margins, codes, strict=True)
    blanks = {_name(margin): own < 0 for margin, own in pairs if own.min() < 0}
    for constraint in request.constraints:
        if (blank := measures.blanks(constraint, rows)) is not None:
            name = measures.name_of(constraint, rows)
            while name in blanks and (blanks[name] != blank).any():
                name += " (again)"
            blanks[name] = blank
    return codes, blanks


def _require_some(rows: Rows, reason: str) -> None:
    if not len(rows):
        raise Infeasible(f"No row can have weight, since {reason}.")
