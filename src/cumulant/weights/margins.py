"""Margins as features: the level of each row, matched by label."""

from collections.abc import Hashable, Sequence

import numpy as np

from cumulant import text
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.inputs.labels import match
from cumulant.inputs.table import Factor, Table
from cumulant.numerics.arrays import Integers, Mask
from cumulant.weights.population import Margin, joined


def level_codes(table: Table, margin: Margin) -> Integers:
    """The position of each row's level among the margin's."""
    key, levels = margin.key, margin.levels
    columns = key if isinstance(key, tuple) else str(key).split(":")
    if key in table.names or (len(columns) == 1 and not isinstance(key, tuple)):
        codes, labels = table.factor(key)
    else:
        codes, labels = _crossed([table.factor(column) for column in columns])
        levels = [_parts(level, len(columns), margin.name) for level in levels]
    positions = match(labels, levels, f"column {margin.name!r}")
    if -1 in positions:
        _require_targets(margin, Factor(codes, labels), positions)
    if positions == list(range(len(positions))):
        return codes
    return np.array(positions, dtype=np.min_scalar_type(-len(levels))).take(codes)


def margin_terms(margins: Sequence[Margin], size: float) -> tuple[Terms, Mask]:
    """The margins' terms, and the largest level of each, which the others imply."""
    names = [f"{margin.name}={joined(level)}" for margin in margins for level in margin.levels]
    shares = np.concat([margin.figures / margin.total for margin in margins])
    factors, implied = np.empty(len(names)), np.zeros(len(names), dtype=np.bool_)
    forms: list[str] = []
    for margin in margins:
        start = len(forms)
        forms += ["P[{}]" if margin.whole else "Total[{}]"] * len(margin.levels)
        factors[start : len(forms)] = 1 if margin.whole else size
        implied[start + margin.figures.argmax()] = True
    return Terms(names, forms, factors, Targets(shares, shares, np.zeros(len(names)))), implied


def _crossed(factors: Sequence[Factor]) -> Factor:
    """The combinations of labels that occur."""
    codes = np.zeros(len(factors[0].codes), dtype=np.int64)
    labels: list[tuple[Hashable, ...]] = [()]
    for more, names in factors:
        count = len(names)
        codes = codes * count + more
        if len(labels) * count <= len(codes):
            used = np.bincount(codes) > 0
            present, codes = np.flatnonzero(used), (np.cumsum(used) - 1)[codes]
        else:
            present, codes = np.unique(codes, return_inverse=True)
        labels = [(*labels[cell // count], names[cell % count]) for cell in present.tolist()]
    return Factor(codes, list(labels))


def _parts(level: Hashable, count: int, name: str) -> tuple[Hashable, ...]:
    parts = level if isinstance(level, tuple) else tuple(str(level).split(":"))
    if len(parts) != count:
        raise InputError(
            f"the level {level!r} of {name} must have {count} parts, in a tuple or joined by ':'"
        )
    return parts


def _require_targets(margin: Margin, factor: Factor, positions: Sequence[int]) -> None:
    counts = np.bincount(factor.codes, minlength=len(positions))
    unknown = np.flatnonzero((np.array(positions) < 0) & (counts > 0))
    if not len(unknown):
        return
    label, count = joined(factor.labels[unknown[0]]), counts[unknown[0]]
    taken = {position for position, rows in zip(positions, counts, strict=True) if rows}
    spare = [joined(level) for at, level in enumerate(margin.levels) if at not in taken]
    hint = "Give it a target, or 0 to leave its rows without weight."
    if spare:
        hint = f"Some targets have no rows. {text.suggestion(label, spare)}"
    others = f" (nor have {len(unknown) - 1:,} more of its levels)" if len(unknown) > 1 else ""
    raise InputError(
        f"the level {label!r} of {margin.name} has {count:,} row{'s' * int(count > 1)} "
        f"but no target{others}. {hint}"
    )
