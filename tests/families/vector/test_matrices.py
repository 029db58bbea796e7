import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.numerics import multigamma

SCALE = np.array([[2.0, 0.6], [0.6, 1.0]])
BOTH = pytest.mark.parametrize("family", [cm.Wishart, cm.InverseWishart])


@given(st.integers(1, 400), st.floats(-8, 15))
def test_the_gap_of_any_order_is_inverted(d, power):
    excess = np.float64(10**power)
    assert_allclose(
        multigamma.invert_digamma_gap(d, multigamma.digamma_gap(d, excess)), excess, 1e-11
    )


@BOTH
def test_equal_matrices_have_no_fit(family):
    with pytest.raises(cm.NoMaximum, match="all matrices are equal"):
        family.fit([SCALE / 3] * 7)


@BOTH
def test_df_must_suit_the_order(family):
    with pytest.raises(cm.InputError, match="above 1 for 2 × 2"):
        family(1, SCALE)
    with pytest.raises(cm.InputError, match="above 1 for 2 × 2"):
        family.fit([SCALE, 2 * SCALE], df=0.5)


@BOTH
def test_errors_with_df_fixed_are_those_of_the_covariance(family):
    fit = family.fit(family(5, SCALE).sample(30, rng=0), df=5)
    assert_allclose(np.asarray(fit.stderr), np.sqrt(fit.covariance().diagonal()))


@BOTH
def test_a_tight_sample_gives_a_huge_df(family):
    fit = family.fit(family(1e14, SCALE).sample(500, rng=0))
    assert abs(fit.estimates["df"] - 1e14) < 4 * fit.stderr["df"] < 2e13


def test_a_singular_matrix_is_named():
    with pytest.raises(cm.InputError, match=r"positive definite.*index 1"):
        cm.Wishart.fit([SCALE, np.ones((2, 2)), 2 * SCALE])


@pytest.mark.parametrize(
    ("member", "means"),
    [
        (cm.NormalGamma(0, 1, 3, 2), np.s_[:, 0]),
        (cm.NormalInverseWishart([0, 0], 1, 6, SCALE), np.s_[:, 0, :]),
    ],
)
@pytest.mark.parametrize("value", [0.0, 0.1, -7e9 / 3])
def test_equal_means_have_no_fit(member, means, value):
    x = member.sample(50, rng=0)
    x[means] = value
    with pytest.raises(cm.NoMaximum, match="all the means are equal"):
        member.family.fit(x)
