import numpy as np
import pytest
from numpy.testing import assert_allclose

import cumulant as cm

POLE = np.array([0.6, 0.0, 0.8])


@pytest.mark.parametrize("d", [2, 3, 300])
@pytest.mark.parametrize("kappa", [0.0, 20.0, 1e15])
def test_draws_lie_as_far_from_the_mean_as_they_should(d, kappa):
    member = cm.VonMisesFisher(np.full(d, d**-0.5), kappa)
    drops = np.sum((member.sample(2000, rng=0) - member.mu) ** 2, axis=1) / 2
    expected = (d - 1) / 2e15 if kappa == 1e15 else 1 - member.mean() @ member.mu
    assert abs(drops.mean() - expected) < 4 * drops.std() / np.sqrt(2000)


def test_one_direction_has_no_fit_even_with_rounding():
    x = np.linspace(1, 9, 40)[:, None] * [0.3, -0.7, 0.2]
    with pytest.raises(cm.NoMaximum, match="directions are equal"):
        cm.VonMisesFisher.fit(x / np.linalg.norm(x, axis=1, keepdims=True))


def test_balanced_vectors_have_no_mean_but_the_uniform_member_exists():
    with pytest.raises(cm.NoMaximum, match="sum to 0"):
        cm.VonMisesFisher.fit(np.r_[np.eye(3), -np.eye(3)])
    assert_allclose(cm.VonMisesFisher.from_expectation([0, 0, 0]).pdf(POLE), 1 / (4 * np.pi))


def test_with_kappa_fixed_the_mean_varies_only_along_the_sphere():
    x = cm.VonMisesFisher(POLE, 5).sample(80, rng=0)
    fit = cm.VonMisesFisher.fit(x, kappa=2)
    length = np.linalg.norm(x.sum(0))
    mean = x.sum(0) / length
    assert_allclose(fit.covariance(), (np.eye(3) - np.outer(mean, mean)) / (2 * length))
    assert_allclose(np.asarray(fit.stderr), np.sqrt(fit.covariance().diagonal()))


def test_a_fixed_mean_that_points_away_gives_kappa_0():
    fit = cm.VonMisesFisher.fit(cm.VonMisesFisher(POLE, 5).sample(75, rng=0), mean=-POLE)
    assert fit.estimates["kappa"] == 0
    assert_allclose(fit.intervals()["kappa"], [0, 1.959964 * np.sqrt(3 / 75)], 1e-6)
