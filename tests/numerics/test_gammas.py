import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from cumulant.numerics import gammas

SHAPES = np.r_[np.geomspace(1e-8, 1e15, 47), np.linspace(0.15, 12, 80)]


def exact(formula):
    with mp.workdps(50):
        return np.array([float(formula(mp.mpf(k))) for k in SHAPES])


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (gammas.digamma_gap, lambda k: mp.log(k) - mp.digamma(k)),
        (gammas.trigamma_gap, lambda k: mp.psi(1, k) - 1 / k),
    ],
)
def test_gaps_keep_their_digits(function, formula):
    assert_allclose(function(SHAPES), exact(formula), rtol=1e-14)


def test_stirling_keeps_its_digits():
    expected = exact(lambda k: mp.loggamma(k) - k * mp.log(k) + k)
    assert_allclose(gammas.stirling(SHAPES), expected, rtol=1e-14, atol=1e-14)


def test_inverses_recover_the_shape():
    gaps = exact(lambda k: mp.log(k) - mp.digamma(k))
    assert_allclose(gammas.invert_digamma_gap(gaps), SHAPES, rtol=4e-15)
    assert_allclose([*map(gammas.invert_digamma_gap, gaps.tolist())], SHAPES, rtol=4e-15)
    assert_allclose(gammas.invert_digamma(exact(mp.digamma)), SHAPES, rtol=2e-14)
