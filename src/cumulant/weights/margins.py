"""Margins as features: the level of each row, matched by label."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cumulant import text
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import Infeasible, InputError
from cumulant.inputs.labels import match
from cumulant.inputs.numbers import is_missing
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.weights.population import Margin
from cumulant.weights.rows import MISSING, Rows, joined


class NoTarget(InputError):
    """A level has rows, and its margin does not list it."""


def level_codes(rows: Rows, margin: Margin) -> Integers:
    """The position of each row's level among the margin's, or −1 where it is missing.

    A level of None is that of the missing values. Blank text is missing unless it has a target.
    """
    codes, labels = rows.labels(margin.key)
    positions, blank = _positions(margin, labels, len(rows.columns(margin.key) or ()))
    if -1 in positions:
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        _require_targets(margin, labels, counts, positions)
        positions = [blank if at < 0 else at for at in positions]
    if blank < 0 and positions == list(range(len(positions))):
        return codes
    kind = np.min_scalar_type(-len(margin.levels) - 1)
    return np.array([*positions, blank], dtype=kind).take(codes)


def require_targets(margin: Margin, counts: Mapping[Hashable, int]) -> None:
    """Raise if any of some labels, which have so many rows, is no level of the margin."""
    labels = [*counts]
    crossed = len(labels[0]) if isinstance(labels[0], tuple) else 0
    _require_targets(
        margin, labels, np.array([*counts.values()]), _positions(margin, labels, crossed)[0]
    )


def _positions(margin: Margin, labels: Sequence[Hashable], crossed: int) -> tuple[list[int], int]:
    """That of each label among the levels, and that of the level for missing values, or −1."""
    levels = margin.levels
    if not crossed and set(map(type, levels)) == {str}:
        return match(labels, levels, f"column {margin.name!r}"), -1
    if crossed:
        levels = [_parts(level, crossed, margin.name) for level in levels]
    others = (at for at, level in enumerate(levels) if not isinstance(level, str))
    blank = next((at for at in others if is_missing(levels[at])), -1)
    if blank >= 0:
        levels = [*levels[:blank], MISSING, *levels[blank + 1 :]]
    return match(labels, levels, f"column {margin.name!r}"), blank


def with_missing(margin: Margin, share: float) -> Margin:
    """The margin with a last level that keeps a `share` for the missing values."""
    figures = np.append(margin.figures * (1 - share), margin.total * share)
    return replace(margin, levels=[*margin.levels, None], figures=figures)


def level_names(margin: Margin) -> list[str]:
    return [
        level if type(level) is str else MISSING if is_missing(level) else joined(level)
        for level in margin.levels
    ]


def margin_terms(margins: Sequence[Margin], size: float) -> tuple[Terms, Mask]:
    """The margins' terms, and the largest level of each, which the others imply."""
    shares = np.concat([margin.figures / margin.total for margin in margins])
    factors, implied = np.empty(len(shares)), np.zeros(len(shares), dtype=np.bool_)
    names: list[str] = []
    forms: list[str] = []
    for margin in margins:
        start, name = len(forms), margin.name
        names += [f"{name}={level}" for level in level_names(margin)]
        forms += ["P[{}]" if margin.whole else "Total[{}]"] * len(margin.levels)
        factors[start : len(forms)] = 1 if margin.whole else size
        implied[start + margin.figures.argmax()] = True
    return Terms(names, forms, factors, Targets(shares, shares, np.zeros(len(names)))), implied


def require_rows(terms: Terms, counts: Floats, setting: str) -> None:
    """Raise if a level has a target and no rows. The first `counts` of `terms` are levels."""
    empty = np.flatnonzero((counts == 0) & (terms.targets.lower[: len(counts)] > 0))
    if len(empty):
        statements = [terms.statement(column) for column in empty.tolist()]
        which, its = ("those levels", "each") if len(empty) > 1 else ("that level", "it")
        raise Infeasible(
            f"{text.listing(statements)} cannot hold, since no row has {which}. Merge {its} with "
            f"another level, in the table and in the targets. {setting}".strip(),
            statements[:1],
            (0.0, 0.0),
        )


def _is_blank(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_blank, label))
    return isinstance(label, str) and not label.strip()


def _parts(level: Hashable, count: int, name: str) -> Hashable:
    if is_missing(level):
        return None
    parts = level if isinstance(level, tuple) else tuple(str(level).split(":"))
    if len(parts) != count:
        raise InputError(
            f"the level {level!r} of {name} must have {count} parts, in a tuple or joined by ':'"
        )
    return parts


def _require_targets(
    margin: Margin, labels: Sequence[Hashable], counts: Integers, positions: Sequence[int]
) -> None:
    unmatched = np.flatnonzero((np.array(positions) < 0) & (counts > 0))
    if not (unknown := [at for at in unmatched.tolist() if not _is_blank(labels[at])]):
        return
    label, count = joined(labels[unknown[0]]), counts[unknown[0]]
    taken = {position for position, rows in zip(positions, counts, strict=True) if rows}
    spare = [
        level
        for at, level in enumerate(level_names(margin))
        if at not in taken and margin.figures[at] and level != MISSING
    ]
    hint = "Give it a target, or 0 to leave its rows without weight."
    if spare:
        hint = f"Some targets have no rows. {text.suggestion(label, spare)}"
    others = f" (nor have {len(unknown) - 1:,} more of its levels)" if len(unknown) > 1 else ""
    raise NoTarget(
        f"the level {label!r} of {margin.name} has {count:,} row{'s' * int(count > 1)} "
        f"but no target{others}. {hint}"
    )
