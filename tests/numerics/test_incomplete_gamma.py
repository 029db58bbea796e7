import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.numerics.incomplete_gamma import tails


def tail(shape, x):
    """The mass beyond x on the side away from the mean."""
    with mp.workdps(35):
        shape, x = mp.mpf(shape), mp.mpf(x)
        step = mp.sqrt(shape) * mp.sign(x - shape) / (1 + abs(x - shape) / mp.sqrt(shape))
        level = (shape - 1) * mp.log(x) - x - mp.loggamma(shape)

        def density(t):
            return mp.exp((shape - 1) * mp.log1p(t * step / x) - t * step)

        area = mp.quad(density, [0, 8, 50], method="gauss-legendre")
        return float(area * abs(step) * mp.exp(level))


@pytest.mark.parametrize("shape", [2.9e4, 3e4, 1e7, 1e15])
@pytest.mark.parametrize("z", [-30, -5, 0.1, 30])
def test_tails_keep_their_digits(shape, z):
    x = shape + z * shape**0.5
    found = tails(shape, x)
    assert_allclose(found[z > 0], tail(shape, x), rtol=1e-10)
    assert_allclose(sum(found), 1, rtol=1e-14)


def test_cdf_and_quantile_of_a_large_shape_use_them():
    x = 1e9 - 5 * 1e9**0.5
    level = tail(1e9, x)
    assert_allclose(cm.Gamma([1e9, 2], 1).cdf(x), [level, 1], rtol=1e-10)
    assert_allclose(cm.ChiSquared(2e9).quantile([0, level, 1]), [0, 2 * x, np.inf], rtol=1e-13)
