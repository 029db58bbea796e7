"""Far tails, stray values, and intervals beside an end of a parameter's range."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import cumulant as cm

Z = special.ndtri(0.975)


@pytest.mark.parametrize(
    ("member", "shape", "rate"),
    [
        (cm.Nakagami(0.01, 4), 0.01, 0.0025),
        (cm.Chi(0.5), 0.25, 0.5),
        (cm.HalfNormal(2), 0.5, 0.125),
    ],
    ids=repr,
)
def test_tails_hold_where_the_square_of_x_underflows(member, shape, rate):
    x = [1e-200, 1e-12, 1e-8, 0.5]
    below = [float(mp.gammainc(shape, 0, rate * mp.mpf(v) ** 2, regularized=True)) for v in x]
    assert_allclose(member.cdf(x), below, rtol=1e-12)
    assert_allclose(member.quantile(below), x, rtol=1e-11)


@pytest.mark.parametrize(
    ("member", "x", "below"),
    [
        (cm.Gamma(0.001, 1e-100), 1e-250, lambda x: mp.gammainc(0.001, 0, x * 1e-100, True)),
        (
            cm.InverseGamma(0.001, 1e-100),
            1e250,
            lambda x: 1 - mp.gammainc(0.001, 0, 1e-100 / x, True),
        ),
        (cm.Weibull(0.01, 1e200), 1e-200, lambda x: -mp.expm1(-((x / 1e200) ** 0.01))),
        (cm.Pareto(0.001, 1e-200), 1e200, lambda x: 1 - (1e-200 / x) ** 0.001),
    ],
)
def test_tails_hold_where_x_over_the_scale_leaves_float64(member, x, below):
    level = float(below(mp.mpf(x)))
    assert_allclose([member.cdf(x), member.quantile(level)], [level, x], rtol=1e-11)


def test_weibull_has_a_density_at_the_least_scales():
    assert_allclose(cm.Weibull(2, 1e-310).logpdf(1e-310), float(mp.log(2 / mp.mpf(1e-310)) - 1))


def test_a_first_angle_of_many_turns_leaves_the_others_their_digits():
    x = [1e17, 1, 2, 3]
    expected = mp.arg(sum(map(mp.expj, x)))
    assert_allclose(cm.VonMises.fit(x).estimates["mean"], float(expected), rtol=1e-12)


@pytest.mark.parametrize("absent", [[0, 0], [5, 5], [-1, 0.5]])
def test_a_row_of_weight_0_does_not_give_the_number_of_trials(absent):
    fit = cm.Multinomial.fit([absent, [1, 2], [2, 1]], weights=[0, 1, 1])
    assert fit.distribution == cm.Multinomial(3, [0.5, 0.5])


def test_an_interval_below_an_upper_bound_is_on_the_log_scale():
    curve = cm.curved(cm.Normal, lambda a: cm.Normal(a, 1), -1, bounds={"a": (-np.inf, 0)})
    factor = np.exp(Z * 0.5 / 2)
    assert_allclose(curve.fit([-1, -2, -2, -3]).intervals()["a"], [-2 * factor, -2 / factor], 1e-7)


@pytest.mark.parametrize("weight", [9, 1e17])
def test_the_interval_of_a_share_near_1_is_on_the_logit_scale(weight):
    expected = special.expit(np.log(weight) + np.array([-Z, Z]) * (1 + 1 / weight) ** 0.5)
    for family, x, name in [
        (cm.Categorical, [1, 0], "p_1"),
        (cm.independent(cm.Bernoulli), [[0, 1], [1, 0]], "p_2"),
        (cm.independent(cm.Poisson, cm.Bernoulli), [[3, 1], [4, 0]], "p_2"),
    ]:
        assert_allclose(family.fit(x, [weight, 1]).intervals()[name], expected, rtol=1e-12)


def test_no_interval_for_an_angle_in_a_product_is_longer_than_a_turn():
    low, high = cm.independent(cm.VonMises, cm.Normal).fit([[0, 2], [3.1, 3]]).intervals()["mean_1"]
    assert_allclose(high - low, 2 * np.pi)


@pytest.mark.parametrize("kind", [list, iter])
def test_a_ranking_takes_the_groups_that_a_fit_does(kind):
    by = kind([(0, 1), (0, 1), (1, 1), (1, 1)])
    assert cm.compare([1, 2, 3, 5], by=by, families=["poisson"]).best.groups == ((0, 1), (1, 1))


def test_parameters_whose_sums_would_overflow_are_refused():
    assert cm.Beta(1e300, 1e300).mean() == 0.5
    for make in cm.Beta, cm.Normal, lambda a, b: cm.Dirichlet([a, b]):
        with pytest.raises(cm.InputError, match=r"at most 1e\+300 in size"):
            make(1e308, 1e308)
