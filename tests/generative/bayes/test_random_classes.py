"""Random classifiers of small, badly scaled samples with gaps, against SciPy's densities."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from generative.tables import seeded
from scipy import special, stats

import cumulant as cm

DRAWS = {
    cm.Normal: lambda rng, n: rng.normal(rng.choice([0, 1e4]), 1, n) * 10.0 ** rng.integers(-9, 9),
    cm.Gamma: lambda rng, n: rng.gamma(rng.choice([0.2, 1e3]), 10.0 ** rng.integers(-9, 9), n),
    cm.Poisson: lambda rng, n: rng.poisson(rng.choice([0.05, 3, 1e6]), n),
    cm.Bernoulli: lambda rng, n: rng.random(n) < rng.choice([0.02, 0.5, 1]),
    cm.Categorical: lambda rng, n: rng.integers(rng.integers(1, 6), size=n),
}


def log_densities(family, new, x, weights):
    """Under the fit to one class's observed values, with the default smoothing."""
    total, mean = weights.sum(), np.average(x, weights=weights)
    if family is cm.Normal:
        return stats.norm.logpdf(new, mean, np.average((x - mean) ** 2, weights=weights) ** 0.5)
    if family is cm.Gamma:
        shape, _, scale = stats.gamma.fit(x.repeat(weights), floc=0)
        return stats.gamma.logpdf(new, shape, scale=scale)
    if family is cm.Poisson:
        return stats.poisson.logpmf(new, mean + 1 / total)
    levels = 2 if family is cm.Bernoulli else len(np.unique(new))
    return np.log(((new[:, None] == x) @ weights + 1) / (total + levels))


@seeded
def test_independent_columns_of_any_families(seed):
    rng = np.random.default_rng(seed)
    classes, families = rng.integers(1, 4), rng.choice([*DRAWS], rng.integers(1, 5))
    y = np.arange(classes * rng.choice([3, 8, 40])) % classes
    x = np.column_stack([DRAWS[family](rng, len(y)) for family in families]).astype(float)
    weights = rng.integers(1, 4, len(y))
    x[3 * classes :][rng.random(x.shape)[3 * classes :] < rng.choice([0, 0.5])] = np.nan
    expected = np.tile(np.log(np.bincount(y, weights) / weights.sum()), (len(y), 1))
    for j, k in np.ndindex(len(families), classes):
        seen, column = ~np.isnan(x[:, j]), x[:, j]
        own = seen & (y == k)
        expected[seen, k] += log_densities(families[j], column[seen], column[own], weights[own])
    form = [np.asarray, pd.DataFrame, lambda x: pl.DataFrame(x, orient="row")][seed % 3]
    spoiled = np.vstack([np.full(len(families), rng.choice([-0.5, np.inf])), x])
    model = cm.GenerativeClassifier(dict(enumerate(families)))
    model.fit(form(spoiled), [None, *y], [0, *weights])
    np.testing.assert_allclose(model.predict_joint_log_proba(form(x)), expected, 1e-7, 1e-7)
    np.testing.assert_allclose(model.predict_proba(x), special.softmax(expected, 1), atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_bad_value_is_named_by_its_place_among_all_rows(form):
    with pytest.raises(cm.InputError, match="but is 5 at index 2"):
        cm.GenerativeClassifier(cm.Bernoulli).fit(form([[7], [1], [5]]), [0, 0, 0], [0, 1, 1])


def test_labels_and_weights_may_be_columns_in_scoring_too():
    rows = pl.DataFrame({"x": [1.0, 2, 7, 9], "y": [0, 0, 1, 1]})
    model = cm.GenerativeClassifier().fit(rows, "y")
    logs = stats.norm.logpdf([1, 2, 7, 9], [1.5, 1.5, 8, 8], [0.5, 0.5, 1, 1]) + np.log(0.5)
    assert model.score(rows, "y") == 1
    assert model.log_likelihood(rows, "y") == pytest.approx(logs.sum())


def gains(x, mean, cov, floor):
    """The most that the slopes in the mean and in a covariance above the `floor` promise."""
    factor, slope, pull = np.linalg.cholesky(cov), 0, 0
    for row in x[~np.isnan(x).all(axis=1)]:
        seen = ~np.isnan(row)
        inverse = np.linalg.pinv(factor[seen])
        u = inverse @ (row - mean)[seen]
        pull, slope = pull + u, slope + np.outer(u, u) - inverse @ factor[seen]
    inverse = np.linalg.inv(factor)
    room = np.eye(len(cov)) - inverse * floor @ inverse.T
    return np.array([abs(pull).max(), np.linalg.eigvalsh(slope)[-1], abs(slope @ room).max()])


@seeded
def test_a_group_with_many_gaps_reaches_a_maximum(seed):
    rng = np.random.default_rng(seed)
    width, rows = rng.integers(2, 6), rng.choice([40, 150])
    x = rng.normal(size=(rows, width)) @ (np.eye(width) + rng.normal(0, 0.4, (width, width)))
    x = (x + rng.normal(0, 100, width)) * 10.0 ** rng.integers(-6, 6, width)
    x[rng.random(x.shape) < rng.choice([0.4, 0.7])] = np.nan
    model, seen = cm.GenerativeClassifier(cm.MultivariateNormal), ~np.isnan(x)
    if not (seen.T @ seen).all():
        with pytest.raises(cm.NoMaximum):
            model.fit(x, [0] * rows)
        return
    law, sd = model.fit(x, [0] * rows).member(0, 0), np.nanstd(x, axis=0)
    assert (gains(x / sd, law.mu / sd, law.cov / np.outer(sd, sd), 1e-9) < 1e-5 * rows).all()
