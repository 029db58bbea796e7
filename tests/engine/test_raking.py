import numpy as np
import pytest
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.engine.raking import raked
from cumulant.features.coded import Coded

ROWS = 20_000


def plainly_raked(codes, shares, weights):
    for _ in range(60):
        for own, goal in zip(codes, shares, strict=True):
            weights = weights * (goal / np.bincount(own, weights))[own]
    return weights


@pytest.mark.parametrize("levels", [(7,), (2, 3, 5), (4, 300, 6), (2, 3, 1100)], ids=str)
@pytest.mark.parametrize("even", [True, False])
def test_a_table_gives_the_weights_that_raking_the_rows_does(levels, even):
    rng = np.random.default_rng(len(levels))
    codes = [rng.permutation(ROWS) % count for count in levels]
    shares = [rng.dirichlet([30] * count) for count in levels]
    base = np.ones(ROWS) if even else rng.lognormal(size=ROWS)
    expected = plainly_raked(codes, shares, base)

    features = Coded.of(codes, levels)
    theta = raked(features, None if even else np.log(base), np.concat(shares))
    weights = base * np.exp(features.all_scores(theta))
    assert_allclose(weights / weights.sum(), expected, rtol=1e-11)

    table = dict(zip("abc", codes, strict=False))
    margins = {name: dict(enumerate(own)) for name, own in zip(table, shares, strict=True)}
    assert_allclose(cm.reweight(table, margins, (), base, total=1).weights, expected, rtol=1e-9)


def test_many_rows_on_a_boundary_get_exact_zeros():
    cell = np.arange(ROWS) % 3
    table = {"a": np.array([0, 0, 1])[cell], "b": np.array([0, 1, 1])[cell]}
    halves = {0: 0.5, 1: 0.5}
    weights = cm.reweight(table, {"a": halves, "b": halves}, total=1).weights
    assert not weights[cell == 1].any()
    assert_allclose(np.bincount(cell, weights), [0.5, 0, 0.5], rtol=1e-12)
    with pytest.raises(cm.Infeasible):
        cm.reweight(table, {"a": halves, "b": {0: 0.6, 1: 0.4}})
