"""Why a conditional model may have no estimate: its maximum is not unique, or is not attained."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy import linalg

from cumulant import text
from cumulant.engine.cases import ManyCases
from cumulant.engine.curvature import MOST_EXPLICIT
from cumulant.engine.partition import Point, Tilt
from cumulant.errors import InputError, NoMaximum, NotConverged
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask
lazy from cumulant.engine.spread.sums import Spread, varied

# A combination of features that varies by less than this share of their size counts as constant.
FLAT = 1e-7
# An eigenvalue of the scaled Hessian below this has lost half of its digits.
_WEAK = 1e-6
# The root of a variance that is about to underflow.
_FAINT = 1e-153
# Beyond this factor from 1, a feature's square or its coefficient's variance leaves float64.
WIDEST_SCALE = 1e120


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


class Exclusions(NamedTuple):
    """Of so many `cases`, the number with one row left of several, with fewer, and with several.

    `patterns` has the distinct ways in which rows are left, for cases that are all of one size.
    """

    cases: int
    certain: int
    touched: int
    doubtful: int
    patterns: frozenset[tuple[bool, ...]]

    @classmethod
    def of(cls, cases: ManyCases, possible: Mask) -> Self:
        sizes, left = np.diff(cases.edges), np.add.reduceat(possible, cases.edges[:-1], dtype=int)
        counts = (left == 1) & (sizes > 1), left < sizes, left > 1
        rows = np.unique(possible.reshape(len(sizes), -1), axis=0) if cases.alike else possible[:0]
        patterns = frozenset(map(tuple, rows.tolist()))
        return cls(len(sizes), *(int(own.sum()) for own in counts), patterns)  # type: ignore[call-arg, arg-type]

    def merged(self, other: Self) -> Self:
        return type(self)(*np.add(self[:4], other[:4]).tolist(), self.patterns | other.patterns)  # type: ignore[call-arg]


class Separated(_Blame, NoMaximum):
    """Ever larger coefficients rule out some rows. Cases in memory give the `possible` ones."""

    left: Exclusions
    possible: Mask

    @property
    def certain(self) -> int:
        """The number of cases that can be predicted with certainty."""
        return self.left.certain


class Spectrum(NamedTuple):
    """The Hessian's eigenvalues and eigenvectors, in units of the features' `scale`."""

    values: Floats
    vectors: Floats
    scale: Floats

    @classmethod
    def at(cls, point: Point) -> Self:
        hessian = point.hessian()
        scale = np.sqrt(abs(hessian.diagonal() + point.mean * point.mean))
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        if (weak := values < _WEAK).any():
            inner = point.curvature_along(vectors[:, weak] / scale[:, None])
            values[weak], rotation = np.linalg.eigh(inner)
            vectors[:, weak] = vectors[:, weak] @ rotation
        return cls(values, vectors, scale)


def rounding_of(names: Sequence[str], sizes: Floats) -> Floats:
    """The error in features of these `sizes`. Raises if one is too large or small to be fitted."""
    valid = (sizes == 0) | ((sizes > 1 / WIDEST_SCALE) & (sizes < WIDEST_SCALE))
    if not valid.all():
        raise InputError(
            f"the values of {names[int(np.argmin(valid))]} must have a size between "
            f"{1 / WIDEST_SCALE:g} and {WIDEST_SCALE:g}; rescale them"
        )
    return 4 * EPSILON * sizes


def require_identified(
    cases: ManyCases | Spread,
    sample: ManyCases | None,
    free: Mask,
    rounding: Floats,
    names: Sequence[str],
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


def look_past_outliers(
    rest: ManyCases, free: Mask, rounding: Floats, names: Sequence[str], error: Unidentified
) -> None:
    """Raise unless the `rest` of the rows identify the coefficients, as all rows then do."""
    try:
        require_identified(rest, None, free, rounding, names)
    except Unidentified as other:
        raise (other if other.rank > error.rank else error) from None


def _even(columns: Integers, cases: ManyCases) -> ManyCases:
    """Weights and offsets are left out: they can hide a difference, but not make one."""
    features = cases.features
    if len(columns) < features.columns:
        features = features.select(columns)
    return type(cases)(features, cases.edges, np.full(len(cases.shares), cases.shares.mean()))


def _constant(cases: Any, columns: Integers, rounding: Floats) -> Floats:
    """Rows that span the combinations of the scaled `columns` that no case tells apart."""
    even = varied(cases, partial(_even, columns))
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
        if (slope * abs(cases.changes(point, direction)) > allowed).any():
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
    left: Exclusions,
    extremes: Floats,
    directions: Sequence[Floats],
    free: Mask,
    names: Sequence[str],
) -> Separated:
    """The error for a likelihood that rises for ever along `directions`."""
    least, most = extremes
    columns: dict[int, None] = {}
    for direction in directions:
        strength = abs(direction) * (most - least)
        order = np.argsort(-strength, kind="stable")
        columns |= dict.fromkeys(order[strength[order] > 1e-8 * strength.max()].tolist())
    effect = f"{left.certain:,} of the {left.cases:,} cases can be predicted with certainty"
    if not left.certain:
        effect = f"some candidates in {left.touched:,} of the {left.cases:,} cases can be ruled out"
    verb, grow = ("separates", "its coefficient grows")
    if len(columns) > 1:
        verb, grow = ("separate", "their coefficients grow")
    error = Separated(
        f"the likelihood has no maximum: {text.listing([names[column] for column in columns])} "
        f"{verb} the outcomes {'in part' if left.doubtful else 'completely'}, so that "
        f"{effect} as {grow} without bound. {advice(free)}"
    )
    error.left = left
    return error.blaming(np.array([*columns]), names)
