import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cumulant as cm

x = cm.E(lambda x: x, name="x")
first = cm.E(lambda x: x[0], name="x0")


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_a_tilted_normal_is_a_shifted_normal_within_the_stated_errors():
    size = 50_000
    fit = cm.maxent(cm.Draws(normals(size, 8)), [first == 1])
    tilted, square = fit.distribution, lambda x: x[0] ** 2 + x[5]
    assert abs(fit.multipliers["x0"] - 1) < 4 * fit.stderr["x0"]
    assert abs(tilted.expect(square) - 2) < 4 * tilted.stderr(square)
    # For this tilt E[w²] = e and E[w²(x − 1)²] = 2e.
    assert fit.stderr["x0"] == pytest.approx(math.sqrt(2 * math.e / size), rel=0.15)
    assert fit.effective_size == pytest.approx(size / math.e, rel=0.05)
    assert [fit.relative_entropy, fit.log_partition] == pytest.approx([0.5, 0.5], abs=0.03)
    assert tilted.stderr(lambda x: x[0]) < 1e-12
    assert tilted.sample((4, 3), rng=0).shape == (4, 3, 8)


@pytest.mark.parametrize(
    "constraint", [first == 0.7, first >= 0.7, first.near(0.7, sd=1)], ids=repr
)
def test_errors_match_the_spread_over_repeated_draws(constraint):
    def other(x):
        return x[0] + (x[0] + x[1] > 1)

    fits = [cm.maxent(cm.Draws(normals(1500, 2, seed=seed)), constraint) for seed in range(300)]
    values = [(f.multipliers[0], f.distribution.expect(other)) for f in fits]
    errors = [(f.stderr[0], f.distribution.stderr(other)) for f in fits]
    assert_allclose(np.mean(errors, axis=0), np.std(values, axis=0), rtol=0.13)


def test_a_slack_limit_leaves_the_plain_error_of_a_mean():
    points = normals(1000)
    fit = cm.maxent(cm.Draws(points), x <= 3)
    assert fit.stderr["x"] == 0
    assert fit.distribution.stderr(points) == pytest.approx(stats.sem(points), rel=1e-3)


def test_repeats_count_as_prior_weight():
    fit = cm.maxent(cm.Draws(np.repeat([1, 2, 3], [100, 100, 200])), x == 2.5)
    listed = cm.maxent([1, 2, 3], x == 2.5, prior=[1, 1, 2])
    for method in "cdf", "sf":
        ours, theirs = (getattr(f.distribution, method)([0, 1, 2, 3]) for f in (fit, listed))
        assert_allclose(ours, theirs, atol=1e-12)
    assert fit.distribution.quantile(0.5) == 3


def test_importance_weights_reach_a_far_target():
    points = 6 + normals(20_000)
    fit = cm.maxent(cm.Draws(points), x == 6, log_prior=lambda x: -6 * x)
    assert abs(fit.multipliers["x"] - 6) < 4 * fit.stderr["x"] < 0.05


def test_a_certain_event_conditions_the_draws():
    points = normals(4000)
    fit = cm.maxent(cm.Draws(points), cm.P(lambda x: x > 1) == 1)
    kept = points[points > 1]
    assert fit.distribution.mean() == pytest.approx(kept.mean())
    assert fit.distribution.stderr(lambda x: x) == pytest.approx(stats.sem(kept), rel=1e-2)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["stderr"] == {"f0": "inf"}


def test_variances_quantiles_and_samples_state_targets():
    draws = cm.Draws(normals(5000, 2))
    views = [cm.Variance(lambda x: x[0]) == 0.5, cm.Quantile(lambda x: x[1], 0.5) == 0.3]
    tilted = cm.maxent(draws, [first == 0.2, *views]).distribution
    assert [tilted.variance()[0], tilted.expect(lambda x: x[1] <= 0.3)] == pytest.approx([0.5, 0.5])
    fit = cm.maxent(draws, first, sample=[[0.1, 9], [0.5, 9]])
    assert fit.achieved["x0"] == pytest.approx(0.3)


def test_a_saved_fit_keeps_its_errors(tmp_path):
    fit = cm.maxent(cm.Draws(normals(500, 2)), first == 0.3)
    fit.save(tmp_path / "draws.fit")
    loaded = cm.load(tmp_path / "draws.fit")
    assert loaded.to_dict() == fit.to_dict()
    assert loaded.distribution.stderr(lambda x: x[1]) == fit.distribution.stderr(lambda x: x[1])


def test_two_tilts_of_the_same_draws_have_a_divergence():
    draws = cm.Draws(normals(1000))
    fit, flat = cm.maxent(draws, x == 0.5), cm.maxent(draws)
    assert cm.kl(fit.distribution, flat.distribution) == pytest.approx(fit.relative_entropy)
    with pytest.raises(cm.InputError, match="same draws"):
        cm.kl(fit.distribution, cm.Normal(0, 1))


def test_too_few_draws_are_refused_or_reported():
    draws = cm.Draws(normals(1000))
    with pytest.raises(cm.InputError, match="too few for these targets: their effective size"):
        cm.maxent(draws, x == 2.8)
    with pytest.raises(cm.Infeasible, match="more of them"):
        cm.maxent(draws, x == 5)
    assert "errors are rough" in repr(cm.maxent(draws, x == 1.6))
    assert "errors are rough" not in repr(cm.maxent(draws, x == 0.3))


@pytest.mark.parametrize("seed", range(5))
def test_a_heavy_tail_cannot_be_tilted_upwards_but_can_downwards(seed):
    draws = cm.Draws(np.exp(normals(50_000, seed=seed)))
    with pytest.raises(cm.InputError, match="no finite total"):
        cm.maxent(draws, x == 2.2)
    assert cm.maxent(draws, x == 1).leverage < 0.01


@pytest.mark.parametrize(
    ("points", "message"),
    [([], "a row for each"), (np.zeros((3, 500)), "more draws than"), ([1, np.nan], "index 1")],
)
def test_bad_draws_are_refused(points, message):
    with pytest.raises(cm.InputError, match=message):
        cm.Draws(points)


def test_a_feature_that_is_not_finite_names_its_draw():
    with pytest.raises(cm.InputError, match="for the draw 1"):
        cm.maxent(cm.Draws(normals(100)), cm.E(np.log) == 0)
