import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import cumulant as cm

GIG = cm.GeneralisedInverseGaussian


@settings(max_examples=30)
@given(st.floats(-30, 30), st.floats(-3, 4), st.floats(-8, 15))
def test_the_mean_statistic_is_matched(p, log_omega, log_scale):
    omega, scale = 10**log_omega, 10**log_scale
    expectation = GIG(p, omega / scale, omega * scale).expectation
    found = GIG.from_expectation(expectation).expectation
    assert_allclose(found[1:], expectation[1:], 1e-11)
    assert found[0] == pytest.approx(expectation[0], abs=1e-11)


@pytest.mark.parametrize(("power", "limit"), [(1, "Gamma"), (-1, "InverseGamma")])
def test_a_maximum_on_the_edge_names_the_limit(power, limit):
    with pytest.raises(cm.NoMaximum, match=f"becomes {limit};"):
        GIG.fit(np.linspace(1, 2, 30) ** power)


@pytest.mark.parametrize("shape", [1e-8, 0.7, 10.0, 1e12])
@pytest.mark.parametrize("general", [False, True])
def test_cdf_and_quantile_are_the_inverse_gaussians_at_order_minus_a_half(shape, general):
    member = GIG(-0.5, shape, shape) if general else cm.InverseGaussian(1, shape)
    levels = np.array([1e-100, 1e-6, 0.3, 0.9])
    x = member.quantile(levels)
    with mp.workdps(60):
        roots = [(mp.sqrt(shape / mp.mpf(v)), mp.mpf(v)) for v in x]
        expected = [
            mp.ncdf(r * (v - 1)) + mp.exp(2 * shape) * mp.ncdf(-r * (v + 1)) for r, v in roots
        ]
    # At 21 standard deviations, one rounding of x moves the tail by 21 √shape · 2⁻⁵³ of itself.
    assert_allclose(member.cdf(x), np.array(expected, dtype=float), 1e-11 + 21 * shape**0.5 / 2**53)
    assert_allclose(member.cdf(x), levels, 1e-8)


@pytest.mark.parametrize(
    "member",
    [GIG(0, 1e-30, 1e-8), GIG(-1e-3, 1e-8, 1), GIG(1e12, 1, 1), GIG(3, 1e15, 1e15)],
    ids=repr,
)
def test_draws_at_extreme_parameters_follow_the_cdf(member):
    assert stats.kstest(member.sample(600, rng=0), member.cdf).pvalue > 1e-3


@pytest.mark.parametrize("shape", [1e-15, 1e15])
def test_inverse_gaussian_draws_keep_their_digits(shape):
    x = cm.InverseGaussian(1, shape).sample(2000, rng=0)
    assert stats.kstest(shape * (x - 1) ** 2 / x, stats.chi2(1).cdf).pvalue > 1e-3
