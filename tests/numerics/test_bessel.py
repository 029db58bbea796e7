import mpmath as mp
import numpy as np
import pytest

from cumulant.numerics import bessel

ORDERS = [0, 0.5, 1, 4, 24.5, 39, 41, 383]
POINTS = np.array([1e-8, 1e-3, 0.5, 2.1, 5, 9, 13, 17, 22, 30, 39.9, 40.1, 700, 1e6, 1e15])


def log_mean(order, x):
    return mp.log(mp.hyp0f1(order + 1, mp.mpf(x) ** 2 / 4))


def ratio(order, x):
    return mp.besseli(order + 1, x) / mp.besseli(order, x)


@pytest.mark.parametrize("order", ORDERS)
def test_ratio_and_logarithm_match_mpmath(order):
    with mp.workdps(70):
        rows = []
        for x in map(mp.mpf, POINTS):
            r, log = ratio(order, x), log_mean(order, x)
            rows.append([r, 1 - r, 1 - r * r - (2 * order + 1) * r / x, r / x, log, log - x])
    expected = np.array(rows, dtype=float).T
    logs = bessel.log_mean(order, POINTS), bessel.log_scaled_mean(order, POINTS)
    np.testing.assert_allclose([*bessel.ratio(order, POINTS), *logs], expected, rtol=1e-13)
    np.testing.assert_allclose(bessel.invert_ratio(order, *expected[:2]), POINTS, rtol=1e-13)


@pytest.mark.parametrize("order", [0, 1.5, 383])
@pytest.mark.parametrize("factor", [1 + 1e-9, 0.8, 1.3, 1e-3, 50])
def test_divergence_keeps_its_digits_for_close_and_distant_points(order, factor):
    centres = POINTS[[0, 2, 4, 7, 12, 14]]
    with mp.workdps(70):
        expected = [
            float(log_mean(order, x) - log_mean(order, c) - ratio(order, c) * (mp.mpf(x) - c))
            for x, c in zip(centres * factor, centres, strict=True)
        ]
    actual = bessel.divergence(order, centres * factor, centres)
    np.testing.assert_allclose(actual, expected, rtol=1e-11)


def test_zero_is_the_uniform_law():
    assert bessel.ratio(1, 0.0) == (0, 1, 0.25, 0.25)
    assert bessel.log_mean(1, 0.0) == bessel.invert_ratio(1, 0.0, 1.0) == 0
