"""Normal columns that are independent given the class, all fitted and scored together."""

import operator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.discriminative.column_terms import require_exact
from cumulant.families.continuous.normal import Normal
from cumulant.families.family import Family
from cumulant.generative.bayes import blocks, spreads
from cumulant.generative.bayes.part import Numbers, Query, Scorer, Task, missing_in, with_numbers
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Integers, contracted
from cumulant.numerics.gammas import LOG_2PI
from cumulant.storage.kinds import saved
lazy from cumulant.families.vector.isotropic_normal import IsotropicNormal

FAR = 1e4
"""Expanding a square about a point this many variances away loses four digits."""

_MOST_PASSES = 4


def moments(task: Task, columns: Integers) -> tuple[Floats, Floats, Floats]:
    """The weight, mean and variance of the observed values, each as (classes, columns).

    Sums are taken about a row of each class, which is exact for a constant column. Where that row
    is far out, they are taken again about the mean.
    """
    over = task.held(partial(with_numbers, columns))
    pivot = over(_examples, _first_known)
    pivot[~np.isfinite(pivot)] = 0.0
    for _ in range(_MOST_PASSES):
        counts, total, squares = over(partial(_sums, columns, pivot), np.add)
        task.require_observed(counts, columns)
        shift = total / counts
        variances = np.maximum(squares / counts - shift * shift, 0.0)
        pivot += shift
        if (shift * shift <= FAR * variances).all():
            break
    if (huge := abs(pivot).max(axis=0) >= 2**53).any():
        task.over(partial(_require_exact, columns[huge]), lambda *_: None)
    return counts, pivot, variances


def _require_exact(columns: Integers, task: Task) -> None:
    for column in columns[:, None]:
        values = blocks.dense(task.source.numbers(column), slice(None))
        require_exact(values, task.source.layout.title(column))


def _examples(numbers: Numbers) -> Floats:
    rows = numbers.classes.examples()
    return np.where(
        rows[:, None] < 0, np.nan, blocks.dense(numbers.matrix, rows).astype(np.float64)
    )


def _first_known(first: Floats, second: Floats) -> Floats:
    return np.where(np.isfinite(first), first, second)


def _sums(columns: Integers, pivot: Floats, numbers: Numbers) -> Floats:
    matrix, classes, layout = numbers

    def sums(rows: slice) -> Floats:
        x, codes = blocks.dense(matrix, rows), classes.codes[rows]
        by_column = x.strides[0] < x.strides[1]
        z = pivot.T.take(codes, axis=1).T if by_column else pivot.take(codes, axis=0)
        np.subtract(x, z, out=z)
        weights, found = classes.indicators(rows), np.empty((3, *pivot.shape))
        found[0], found[1] = weights.sum(axis=1)[:, None], contracted(weights, z)
        if not abs(found[1]).max() < 1e100:
            missing = missing_in(x, rows.start, columns, layout)
            z[missing] = 0.0
            found[0], found[1] = weights @ (~missing).astype(np.float64), weights @ z
        found[2] = contracted(weights, np.square(z, out=z))
        if not found[2].max() < np.inf:
            missing_in(x, rows.start, columns, layout)
        return found

    step = max(blocks.step(len(columns), min(len(classes), 24)), 4 * len(classes))
    return pool.fold(sums, operator.add, matrix.shape[0], step)


class _Expansion(NamedTuple):
    """θ and −A for z = x − `centre`, as (columns, classes), with 0 for the `far` columns.

    `telling` is `quadratic` without the columns in which it is the same for every class.
    """

    centre: Floats
    linear: Floats
    quadratic: Floats
    telling: Floats | None
    constants: Floats
    constant: Floats
    far: Integers


@saved("bayes_normals", "columns", "means", "variances", "grouped")
@dataclass(frozen=True, eq=False)
class Normals:
    """`means` and `variances` are (classes, columns). Columns that are `grouped` are isotropic."""

    columns: Integers
    means: Floats
    variances: Floats
    grouped: bool

    @classmethod
    def fit(cls, task: Task, columns: Integers) -> Normals:
        counts, means, variances = moments(task, columns)
        variances = spreads.settled_variances(task, columns, counts, means, variances)
        return cls(columns, means, variances, False)

    @classmethod
    def fit_isotropic(cls, task: Task, columns: Integers) -> Normals:
        counts, means, variances = moments(task, columns)
        total = counts.sum(axis=1, keepdims=True)
        common = spreads.pooled(counts.T, variances.T)[:, None]
        sizes = np.linalg.norm(means, axis=1, keepdims=True)
        common = spreads.settled_variances(task, columns[:1], total, sizes, common)
        return cls(columns, means, common.repeat(len(columns), axis=1), True)

    @cached_property
    def _expansion(self) -> _Expansion:
        means, precisions = self.means, 1 / self.variances
        # The narrowest class has most to lose from a distant centre.
        centre = means[0] + spreads.pooled(precisions, means - means[0])
        apart = means - centre
        squares = apart * apart * precisions
        near = squares.max(axis=0) <= FAR
        constants = -(np.where(near, squares, 0.0) + LOG_2PI + np.log(self.variances)) / 2
        quadratic = precisions * near / -2
        telling = quadratic * (precisions != precisions[0]).any(axis=0)
        return _Expansion(
            centre,
            (apart * precisions * near).T,
            quadratic.T,
            telling.T if telling.any() else None,
            constants.T,
            constants.sum(axis=1),
            np.flatnonzero(~near),
        )

    def scorer(self, query: Query) -> Scorer:
        matrix, form = query.source.numbers(self.columns), self._expansion
        quadratic = form.quadratic if query.normalised else form.telling

        def scores(rows: slice) -> Floats:
            x, constant = blocks.dense(matrix, rows), form.constant
            z = np.subtract(x, form.centre, dtype=np.float64)
            found = blocks.product(z, form.linear)
            if not abs(found.sum()) < 1e100:
                missing = missing_in(x, rows.start, self.columns, query.source.layout)
                z[missing] = 0.0
                found = blocks.product(z, form.linear)
                constant = blocks.product((~missing).astype(np.float64), form.constants)
            if quadratic is not None:
                found += blocks.product(np.square(z, out=z), quadratic)
            if len(form.far):
                found -= self._half_squares(x[:, form.far], form.far)
            found += constant
            return found

        return Scorer(scores, len(self.columns))

    def _half_squares(self, x: Any, places: Integers) -> Floats:
        pairs = zip(self.means[:, places], self.variances[:, places], strict=True)
        return np.array([np.nansum((x - mean) ** 2 / (2 * v), axis=1) for mean, v in pairs]).T

    def member(self, place: int, k: int) -> Family:
        sd = np.sqrt(self.variances[k, place])
        if self.grouped:
            return IsotropicNormal(self.means[k], sd)
        return Normal(self.means[k, place], sd)

    def draw(self, k: int, count: int, rng: np.random.Generator) -> Floats:
        return rng.normal(self.means[k], np.sqrt(self.variances[k]), (count, len(self.columns)))
