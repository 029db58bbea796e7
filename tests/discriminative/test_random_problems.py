"""Awkward random problems get an answer that meets the KKT conditions, or the right error.

Each starts from small whole numbers, on which rank and separation can be decided exactly. Its
columns are then moved and scaled without rounding.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special

import cumulant as cm

TWISTS = [
    "plain",
    "scaled",
    "extreme",
    "offset",
    "twin",
    "near twin",
    "constant",
    "rare",
    "outlier",
]


class Problem(NamedTuple):
    """`plain` and `x` have the shape (cases, candidates, coefficients)."""

    plain: np.ndarray
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    l1: np.ndarray
    l2: np.ndarray


def draw(rng, shape):
    """Whole numbers, the features made from them, and the name of what was done to those."""
    twist, columns = rng.choice(TWISTS), shape[-1]
    plain = rng.integers(-4, 5, shape) * (rng.random(shape) < rng.choice([0.3, 1])) * 1.0
    if twist == "twin":
        plain[..., -1] = plain[..., :-1] @ rng.integers(-1, 2, columns - 1)
    if twist == "constant":
        plain[..., -1] = rng.integers(3)
    if twist == "rare":
        plain[..., -1] = rng.random(shape[:-1]) < 2 / shape[0]
    x = plain.copy()
    if twist == "near twin":
        x[..., -1] = x[..., 0] + x[..., -1] * 2.0 ** -rng.integers(5, 16)
    if twist == "scaled":
        x *= 2.0 ** rng.integers(-30, 30, columns)
    if twist == "extreme":
        x *= 2.0 ** rng.integers(-160, 160, columns)
    if twist == "offset":
        x += 2.0 ** rng.integers(10, 36, columns)
    if twist == "outlier":
        x[..., 0].flat[rng.integers(x[..., 0].size, size=2)] = 10.0 ** rng.choice([4, 9, 30])
        plain = x
    return plain, x, twist


def settings(rng, cases):
    weights = [np.ones(cases), rng.integers(1, 4, cases), 10 ** rng.uniform(-3, 3, cases)]
    alpha = rng.choice([0, 0, 1e-6, 1e-2, 1, 100])
    return weights[rng.integers(3)] * 1.0, alpha, rng.choice([0, 0.5, 1])


def chosen(rng, scores):
    noise = rng.choice([0.01, 1, 10]) * rng.gumbel(size=scores.shape)
    return (np.clip(scores, -50, 50) + noise).argmax(axis=1)


def classification(rng):
    """A problem, and the call that returns its coefficients."""
    rows, columns, classes = rng.choice([6, 25, 120]), rng.integers(2, 6), rng.integers(2, 5)
    plain, x, twist = draw(rng, (rows, columns))
    y = chosen(rng, plain @ rng.normal(size=(columns, classes)))
    y[:classes] = range(classes)
    (weights, alpha, ratio), intercept = settings(rng, rows), bool(rng.integers(4))
    # Without an intercept an offset is no mere change of coordinates.
    intercept |= twist == "offset"
    form = rng.choice([np.asarray, sparse.csr_array, pd.DataFrame])
    given = form(x)
    if form is pd.DataFrame and intercept:
        codes = rng.permutation(rows) % 3
        given = given.rename(columns=str).assign(level=np.array([*"abc"])[codes])
        plain, x = (np.hstack([own, np.eye(3)[codes, int(not alpha) :]]) for own in (plain, x))
    free = np.eye(classes)[:, int(classes == 2 or not alpha) :]

    def crossed(values):
        values = np.hstack([values, np.ones((rows, int(intercept)))])
        return np.einsum("kf,ij->ikfj", free, values).reshape(rows, classes, -1)

    def fit():
        model = cm.MaxentClassifier(alpha, l1_ratio=ratio, fit_intercept=intercept)
        model.fit(given, y, weights)
        table = np.hstack([model.coef_, model.intercept_[:, None][:, : int(intercept)]])
        return table[-free.shape[1] :].ravel()

    strength = np.tile([alpha] * x.shape[1] + [0] * intercept, free.shape[1])
    penalties = strength * ratio, strength * (1 - ratio)
    return Problem(crossed(plain), crossed(x), y, weights, *penalties), fit, twist


def choice(rng):
    cases, size, columns = rng.choice([4, 20, 100]), rng.integers(2, 6), rng.integers(2, 6)
    plain, x, twist = draw(rng, (cases, size, columns))
    y = chosen(rng, plain @ rng.normal(size=columns))
    (weights, alpha, ratio), names = settings(rng, cases), [*"abcde"[:columns]]
    table = dict(zip(names, x.reshape(-1, columns).T, strict=True)) | {
        "case": np.arange(cases).repeat(size),
        "chosen": (y[:, None] == np.arange(size)).ravel(),
        "weight": weights.repeat(size),
    }
    as_table, penalty = rng.integers(3), {"alpha": alpha, "l1_ratio": ratio}

    def fit():
        if as_table:
            found = cm.conditional(table, "case", "chosen", names, weights="weight", **penalty)
        else:
            features = {name: lambda row, k, j=j: row[k, j] for j, name in enumerate(names)}
            found = cm.conditional_from(x, y, features, range(size), weights=weights, **penalty)
        assert alpha or np.isfinite(found.robust_stderr).all()
        return np.asarray(found.coefficients)

    strength = np.full(columns, alpha)
    return Problem(plain, x, y, weights, strength * ratio, strength * (1 - ratio)), fit, twist


@pytest.mark.parametrize("seed", range(6))
def test_a_penalty_holds_separated_columns_of_any_size(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, 2, 4)) * 10.0 ** rng.choice([25, 30, 100], 4)
    y, ratio = rng.integers(2, size=3), rng.choice([0.5, 1])
    features = {name: lambda row, k, j=j: row[k, j] for j, name in enumerate("abcd")}
    fit = cm.conditional_from(x, y, features, range(2), alpha=1, l1_ratio=ratio)
    theta, rows = np.asarray(fit.coefficients), differences(x, y)
    terms = special.softmax(rows @ theta, axis=1)[..., None] * rows
    slope = terms.sum(axis=(0, 1)) + (1 - ratio) * theta
    miss = np.where(theta == 0, abs(slope) - ratio, abs(slope + ratio * np.sign(theta)))
    assert (miss <= 1e-6 * abs(terms).sum(axis=(0, 1))).all()


def differences(x, y):
    return x - x[np.arange(len(y)), y][:, None]


def expected_error(problem):
    """By the rank of the features without a penalty, and by a linear program for separation."""
    if (problem.l1 + problem.l2).any():
        return None
    rows = differences(problem.plain, problem.y).reshape(-1, len(problem.l1))
    rows /= np.maximum(abs(rows).max(axis=1, keepdims=True), 1)
    if np.linalg.matrix_rank(rows) < rows.shape[1]:
        return cm.InputError
    best = optimize.linprog(rows.sum(axis=0), rows, np.zeros(len(rows)), bounds=(-1, 1))
    return cm.NoMaximum if best.fun < -1e-6 else None


def assert_minimum(problem, theta):
    """Each slope is 0 to within 1e-6 of its terms, and of what the rounding of θ does to them."""
    _, x, y, weights, l1, l2 = problem
    rows = differences(x, y)
    chances = special.softmax(rows @ theta, axis=1)
    slope = np.einsum("i,ik,ikj->j", weights, chances, rows) + l2 * theta
    miss = np.where(theta == 0, abs(slope) - l1, abs(slope + l1 * np.sign(theta)))
    blur = 1e-6 + 1e-15 * (abs(rows) @ abs(theta)).max(axis=1)
    terms = np.einsum("i,ik,ikj->j", weights * np.minimum(blur, 1e-3), chances, abs(rows))
    # Nor does a slope count that is lost beside its column's usual size, or moves no score.
    usual = [np.median(own[own > 0]) if own.any() else 0 for own in abs(rows).T]
    idle = 1e-9 * l2 / np.maximum(abs(rows).max(axis=(0, 1)), 1e-200)
    assert (miss <= terms + 1e-6 * l1 + 1e-10 * weights.sum() * np.array(usual) + idle).all()


def check(problem, fit):
    try:
        found = fit()
    except (cm.InputError, cm.NoMaximum) as error:
        found = error
    if "cannot fit both" in str(found):
        assert np.isin(abs(problem.x), [1e9, 1e30]).any()
    elif expected := expected_error(problem):
        assert isinstance(found, expected)
    else:
        assert isinstance(found, np.ndarray)
        assert_minimum(problem, found)


@pytest.mark.parametrize("kind", [classification, choice])
@pytest.mark.parametrize("seed", range(40))
def test_each_call_is_confirmed_or_refused_for_the_right_reason(kind, seed):
    check(*kind(np.random.default_rng(seed))[:2])


@pytest.mark.parametrize(
    ("kind", "seed"),
    [(classification, seed) for seed in (7, 63, 118, 147, 445, 455, 506, 728)] + [(choice, 78)],
)
def test_outliers_and_separation_that_rounding_hides_are_seen_through(kind, seed):
    check(*kind(np.random.default_rng(seed))[:2])
