import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from cumulant.numerics.masses import Curve
from cumulant.numerics.matching import exponent, match_moments


def bells(sd, lower=-np.inf, upper=np.inf, scale=None):
    return Curve(lambda d, sd: -((d / sd) ** 2) / 2, (sd,), 0.0, lower, upper, scale)


def test_sums_of_any_width_share_one_batch():
    rates = np.geomspace(30, 1e-15, 300)
    curve = Curve(lambda d, rate: -rate * d, (rates,), 0.0, 0.0, np.inf)
    log_total, mean = curve.survey(lambda m: [m.log_total, m.mean(m.offsets)])
    assert_allclose(log_total, [float(mp.log1p(1 / mp.expm1(r))) for r in rates], rtol=1e-13)
    assert_allclose(mean, 1 / np.expm1(rates), rtol=1e-13)


@pytest.mark.parametrize("sd", [0.3, 4.0, 70.0, 900.0, 2e4])
def test_a_sum_with_hard_ends_is_the_sum_of_its_terms(sd):
    lower, upper = -int(1.3 * sd), int(2.1 * sd)
    expected = special.logsumexp(-((np.arange(lower, upper + 1) / sd) ** 2) / 2)
    assert_allclose(bells(sd, lower, upper).log_total(), expected, rtol=1e-13)


def test_a_rule_stays_small_however_wide_the_peak():
    sizes = bells(np.geomspace(1, 1e100, 50), 0.0).survey(
        lambda m: [np.full(len(m.offsets), m.offsets.shape[1])]
    )
    assert sizes[0].max() < 5000


def test_both_tails_keep_their_digits():
    x = np.array([-37.0, -6.0, 0.0, 0.3, 9.0])
    law = bells(1.0, scale=1e-6).law()
    assert_allclose(law.cdf(x), special.ndtr(x), rtol=1e-12)
    assert_allclose(law.sf(x), special.ndtr(-x), rtol=1e-12)
    assert_allclose(law.ppf(special.ndtr(x[:4])), x[:4], rtol=1e-12, atol=1e-15)
    assert_allclose(law.isf(special.ndtr(x[:4])), -x[:4], rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("scale", [None, 1.0])
def test_draws_follow_the_curve(scale):
    curve = bells(1.7, -1.0, 4.0, scale)
    draws, points = curve.draw(np.random.default_rng(0), (40_000,)), np.arange(-1.0, 5)
    masses = stats.norm.pdf(points / 1.7)
    whole = masses.cumsum() / masses.sum()
    expected = stats.truncnorm(-1 / 1.7, 4 / 1.7, 0, 1.7).cdf(points) if scale else whole
    assert_allclose((draws[:, None] <= points).mean(0), expected, atol=0.01)


def test_matching_recovers_natural_parameters_of_a_batch():
    def statistics(x, mean, square):
        return [x - mean, x * x - square]

    def curve(a, b, *data):
        scale, peak = (-2 * b) ** -0.5, -a / (2 * b)
        return Curve(exponent(statistics, 2), (a, b, *data), 0.0, -np.inf, np.inf, scale, peak)

    mean, variance = np.array([0.5, -3.0, 2.0]), np.array([1e-3, 1.0, 1e6])
    theta = match_moments(curve, statistics, (0.0, -0.5), mean, mean**2 + variance)
    assert_allclose(theta, [mean / variance, -0.5 / variance], rtol=1e-10)
