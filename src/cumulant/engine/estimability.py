"""Why a conditional model may have no estimate: its maximum is not unique, or is not attained."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import linalg

from cumulant import text
from cumulant.engine.cases import ManyCases
from cumulant.engine.curvature import MOST_EXPLICIT
from cumulant.engine.partition import Tilt
from cumulant.errors import InputError, NoMaximum, NotConverged
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask

# A combination of features that varies by less than this share of their size counts as constant.
FLAT = 1e-7
# An eigenvalue of the scaled Hessian below this has lost half of its digits.
_WEAK = 1e-6
# The root of a variance that is about to underflow.
_FAINT = 1e-153


class _Blame(Exception):
    """`features` are the names of the `columns` that are at fault."""

    features: tuple[str, ...]
    columns: Integers

    def blaming(self, columns: Integers, names: Sequence[str]) -> Self:
        self.columns, self.features = columns, tuple(names[column] for column in columns)
        return self

    def reworded(self, message: str) -> Self:
        self.args = (message,)
        return self


class Unidentified(_Blame, InputError):
    """The data determine only `rank` combinations of the coefficients that have no penalty."""

    rank: int


class Separated(_Blame, NoMaximum):
    """Ever larger coefficients leave only the `possible` rows, and one in `certain` cases."""

    possible: Mask
    certain: int


class Spectrum(NamedTuple):
    """The Hessian's eigenvalues and eigenvectors, in units of the features' `scale`."""

    values: Floats
    vectors: Floats
    scale: Floats

    @classmethod
    def at(cls, point: Tilt) -> Self:
        hessian = point.hessian()
        scale = np.sqrt(abs(hessian.diagonal() + point.mean * point.mean))
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        if (weak := values < _WEAK).any():
            inner = point.curvature_along(vectors[:, weak] / scale[:, None])
            values[weak], rotation = np.linalg.eigh(inner)
            vectors[:, weak] = vectors[:, weak] @ rotation
        return cls(values, vectors, scale)


def require_identified(
    cases: ManyCases, sample: ManyCases | None, free: Mask, rounding: Floats, names: Sequence[str]
) -> None:
    """Raise if some combination of the `free` features is constant within every case."""
    columns = np.flatnonzero(free)
    if len(columns) > MOST_EXPLICIT:
        raise InputError(
            f"a fit can have at most {MOST_EXPLICIT:,} coefficients without a penalty, but this "
            f"one has {len(columns):,}. Add a penalty, such as alpha=1"
        )
    if not len(columns) or (sample and not len(_constant(sample, columns, rounding))):
        return
    if not len(flat := _constant(cases, columns, rounding)):
        return
    groups = [columns[members] for members in _smallest_groups(flat)]
    alone = [names[group[0]] for group in groups if len(group) == 1]
    sets = [text.listing([names[column] for column in group]) for group in groups if len(group) > 1]
    causes = [
        f"{listed} cannot be told apart, as a combination of them is constant within every "
        "case, so drop one of them"
        for listed in sets[:3]
    ]
    if len(sets) > 3:
        causes.append(f"the same holds for {len(sets) - 3:,} more sets")
    if alone:
        verb, them = ("does", "it") if len(alone) == 1 else ("do", "them")
        causes.insert(0, f"{text.listing(alone)} {verb} not vary within any case, so drop {them}")
    remedy = " A penalty, such as alpha=1, would also give an answer." if free.all() else ""
    error = Unidentified(f"some coefficients are not identified: {'; '.join(causes)}.{remedy}")
    error.rank = len(columns) - len(groups)
    raise error.blaming(np.unique(np.concat(groups)), names)


def _constant(cases: ManyCases, columns: Integers, rounding: Floats) -> Floats:
    """Rows that span the combinations of the scaled `columns` that no case tells apart."""
    features = cases.features
    if len(columns) < features.columns:
        features = features.select(columns)
    # Weights and offsets are left out: they can hide a difference, but not make one.
    even = type(cases)(features, cases.edges, np.full(len(cases.shares), 1 / len(cases.shares)))
    values, vectors, scale = Spectrum.at(even.at(np.zeros(len(columns))))
    blur = rounding[columns] / scale
    lost = (blur >= 1) | (np.square(vectors) @ values <= FLAT**2)
    if lost.any() and not lost.all():
        inner = _constant(cases, columns[~lost], rounding)
        flat = np.zeros((len(inner), len(columns)))
        flat[:, ~lost] = inner
        return np.vstack([np.eye(len(columns))[lost], flat])
    return vectors.T[lost.all() | (values <= np.maximum(FLAT, blur @ abs(vectors)) ** 2)]


def _smallest_groups(flat: Floats) -> list[Integers]:
    """The columns in each row of a reduced echelon form, none of which can be left out."""
    pivots = linalg.qr(flat, mode="r", pivoting=True)[1][: len(flat)]
    flat = np.linalg.solve(flat[:, pivots], flat)
    groups = [np.flatnonzero(abs(row) > 1e-6 * abs(row).max()) for row in flat]
    return sorted(groups, key=lambda group: group[-1])


def require_determined(
    cases: ManyCases, point: Tilt, observed: Floats, names: Sequence[str]
) -> None:
    """Raise if the maximum at `point` rests on probabilities that are lost in rounding."""
    values, vectors, scale = Spectrum.at(point)
    loose, weak = scale < _FAINT, values < _WEAK
    for value, vector in zip(values[weak], vectors.T[weak], strict=True):
        direction = vector / scale
        slope = abs(direction @ (point.mean - observed)) + EPSILON
        # The step that is left, `slope / value`, must not show in any row's log-probability.
        allowed = 1e-6 * value * (1 + cases.summit(point.theta)[1])
        if (slope * cases.summit(direction)[1] > allowed).any():
            loose |= abs(vector) > 1e-3 * abs(vector).max()
    if blamed := [name for name, flag in zip(names, loose, strict=True) if flag]:
        raise NotConverged(
            "the outcomes are all but separated: only probabilities that are too small for double "
            f"precision determine {text.listing(blamed)}. "
            "Add a penalty, such as alpha=1."
        )


def advice(free: Mask) -> str:
    """What would give a maximum, when the `free` coefficients have no penalty yet."""
    if free.all():
        return "Add a penalty, such as alpha=1."
    return "The penalty does not reach constants: drop the alternatives that they belong to."


def separated(
    cases: ManyCases, rows: Integers, directions: Sequence[Floats], free: Mask, names: Sequence[str]
) -> Separated:
    """The error for a likelihood that rises for ever along `directions`, towards `rows` alone."""
    least, most = cases.features.all_extremes()
    columns: dict[int, None] = {}
    for direction in directions:
        strength = abs(direction) * (most - least)
        order = np.argsort(-strength, kind="stable")
        columns |= dict.fromkeys(order[strength[order] > 1e-8 * strength.max()].tolist())
    sizes, left = np.diff(cases.edges), np.diff(np.searchsorted(rows, cases.edges))
    certain, touched = int(np.sum((left == 1) & (sizes > 1))), int(np.sum(left < sizes))
    effect = f"{certain:,} of the {len(sizes):,} cases can be predicted with certainty"
    if not certain:
        effect = f"some candidates in {touched:,} of the {len(sizes):,} cases can be ruled out"
    verb, grow = ("separates", "its coefficient grows")
    if len(columns) > 1:
        verb, grow = ("separate", "their coefficients grow")
    error = Separated(
        f"the likelihood has no maximum: {text.listing([names[column] for column in columns])} "
        f"{verb} the outcomes {'completely' if (left == 1).all() else 'in part'}, so that "
        f"{effect} as {grow} without bound. {advice(free)}"
    )
    error.certain, error.possible = certain, np.zeros(cases.features.rows, dtype=np.bool_)
    error.possible[rows] = True
    return error.blaming(np.array([*columns]), names)
