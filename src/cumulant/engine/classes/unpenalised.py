"""Classification without a penalty, as a conditional model in which each row is a case."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from cumulant import text
from cumulant.engine.cases import ManyCases, differences
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.classes.problem import Answer, Linear, centred
from cumulant.engine.estimability import Separated, Unidentified, look_past_outliers, rounding_of
from cumulant.engine.inference import Inference, Meats, infer, meats
from cumulant.engine.likelihood import Choices, most_likely
from cumulant.engine.outliers import dwarfed, ordinary_rows
from cumulant.engine.partition import Point
from cumulant.features.base import Features
from cumulant.features.crossed import Crossed
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import EPSILON, Floats, Integers

_REMEDY = "a penalty, such as alpha=1"


class _RowsAsCases(ManyCases):
    alike = True

    def case_sums(self, block: Features, edges: Integers, weights: Floats) -> Any:
        if isinstance(block, Crossed):
            return block.row_sums(weights)
        return super().case_sums(block, edges, weights)


def coefficient_names(names: Sequence[str], classes: Sequence[str], intercept: bool) -> list[str]:
    own = ["intercept"] * intercept + [*names]
    return own if len(classes) == 2 else [f"{k}: {name}" for k in classes[1:] for name in own]


def as_choices(total: float, names: Sequence[str], loss: LogLoss) -> Choices:
    """The rows of a `loss` as cases, of `total` weight, with coefficients of these `names`."""
    count, shares, labels = loss.classes, loss.shares, loss.labels
    features = _with_ones(loss.features) if loss.intercept else loss.features
    table = labels if labels.ndim == 2 else labels[:, None] == np.arange(count)
    cases = _RowsAsCases(Crossed(features, count), np.arange(len(shares) + 1) * count, shares)
    return Choices(cases, (table * shares[:, None]).ravel(), total, names)


def most_likely_classes(
    features: Features,
    labels: NDArray[Any],
    weights: Floats,
    intercept: bool,
    names: Sequence[str],
    classes: Sequence[str],
    clusters: Integers | None,
) -> tuple[Answer, Inference]:
    """The maximum-likelihood fit in which the first class scores 0, and its standard errors."""
    total = float(weights.sum())
    features, origin = centred(features) if intercept else (features, None)
    loss = LogLoss(features, labels, weights / total, len(classes), intercept)
    choices = as_choices(total, coefficient_names(names, classes, intercept), loss)
    solve: Callable[..., Point] = most_likely
    if dwarfed(features, checked_extremes(features, names)).any():
        choices, solve = _anchored(choices), _past_outliers
    return solved(choices, solve, partial(meats, clusters), loss, origin, names, classes)


def checked_extremes(features: Features, names: Sequence[str]) -> Floats:
    """Raises if a feature is too small for its coefficient's variance to be a float."""
    rounding_of(names, abs(extremes := features.all_extremes()).max(axis=0))
    return extremes


def _anchored(choices: Choices) -> Choices:
    """Measured from each row's likeliest label, so that an outlier cancels exactly."""
    cases, count = choices.cases, len(choices.cases.shares)
    anchors = cases.edges[:-1] + choices.outcome.reshape(count, -1).argmax(axis=1)
    matrix = sparse.csr_array(cases.features.matrix())
    features = Sparse(differences(matrix, cases.edges, anchors))
    return replace(choices, cases=_RowsAsCases(features, cases.edges, cases.shares))


def _past_outliers(choices: Choices, rounding: Floats) -> Point:
    try:
        return most_likely(choices, rounding=rounding)
    except Unidentified as error:
        rest = choices.cases.restricted(np.flatnonzero(ordinary_rows(choices.cases.features)))
        look_past_outliers(rest, np.ones(len(rounding), np.bool_), rounding, choices.names, error)
    return most_likely(choices, rounding=None)


def solved(
    choices: Any,
    solve: Callable[..., Point],
    meats: Meats,
    like: LogLoss,
    origin: Floats | None,
    names: Sequence[str],
    classes: Sequence[str],
) -> tuple[Answer, Inference]:
    """The same for `choices` in memory or in shards, made from losses `like` this one."""
    count, total, intercept = len(classes), choices.total, like.intercept
    origin = np.zeros(len(names)) if origin is None else origin
    if intercept:
        origin, names = np.append(0, origin), ["intercept", *names]
    try:
        point = solve(choices, rounding=np.tile(8 * EPSILON * abs(origin), count - 1))
    except Separated as error:
        raise error.reworded(_separation(error, names, intercept, classes)) from None
    except Unidentified as error:
        raise error.reworded(_redundancy(error, names, intercept)) from None

    back = sparse.lil_array((len(names), len(names)))
    back[0] = -origin
    back.setdiag(1)
    inference = infer(choices, point, meats, pooled=like.labels.ndim == 2)
    inference = inference.transformed(sparse.block_diag([back] * (count - 1), "csr"))
    matrix = inference.estimates.reshape(count - 1, -1)
    if count > 2:
        matrix = np.vstack([np.zeros(len(names)), matrix])
    linear = Linear(matrix[:, int(intercept) :].copy(), matrix[:, 0] * intercept + 0.0)
    gap = total * choices.targets(0, 0).gap(point.theta, point.mean)
    likelihood = choices.log_likelihood(point)
    return Answer(linear, likelihood, -likelihood, gap, {}, point.theta), inference


def _with_ones(features: Features) -> Features:
    ones, values = np.ones((features.rows, 1)), features.matrix()
    if isinstance(values, np.ndarray):
        return Dense(np.hstack([ones, values]))
    return Sparse(sparse.hstack([sparse.csr_array(ones), values], "csr"))


def _blamed(columns: Integers, names: Sequence[str], intercept: bool) -> list[str]:
    """The features behind the coefficients in `columns`, whichever class those belong to."""
    own = dict.fromkeys((columns % len(names)).tolist())
    return [names[column] for column in own if column or not intercept]


def _separation(
    error: Separated, names: Sequence[str], intercept: bool, classes: Sequence[str]
) -> str:
    possible = np.array([*error.left.patterns])
    mixed = possible[possible.sum(axis=1) > 1].any(axis=0)
    apart = [name for name, overlaps in zip(classes, mixed, strict=True) if not overlaps]
    whom = f"{text.listing(apart)} from the other classes"
    if not apart or len(apart) == len(classes):
        whom = f"the classes {'completely' if apart else 'in part'}"
    effect = f"{error.certain:,} of the {error.left.cases:,} rows can be predicted with certainty"
    if not error.certain:
        absent = [name for name, ok in zip(classes, possible.all(axis=0), strict=True) if not ok]
        effect = (
            f"{text.listing(absent)} can be ruled out in some rows ({error.left.touched:,} in all)"
        )
    blamed = _blamed(error.columns, names, intercept)
    return (
        f"the likelihood has no maximum: {text.listing(blamed)} "
        f"{'separates' if len(blamed) == 1 else 'separate'} {whom}, so that {effect} as the "
        f"coefficients grow without bound. Add {_REMEDY}."
    )


def _redundancy(error: Unidentified, names: Sequence[str], intercept: bool) -> str:
    blamed = _blamed(error.columns, names, intercept)
    if len(blamed) == 1:
        cause = f"{blamed[0]} is {'the same' if intercept else '0'} in every row. Drop it"
    else:
        cause = (
            f"each of {text.listing(blamed)} is constant or a combination of the others. "
            "Drop those that add nothing"
        )
    return f"some coefficients are not identified: {cause}, or add {_REMEDY}."
