import numpy as np
import pytest
from numpy.testing import assert_allclose

import cumulant as cm


def test_statistics_of_fixed_natural_parameters_move_into_the_base_measure():
    member = cm.Normal.fixed(sd=2)(mean=3)
    assert member.statistic_names == ["x"]
    assert member.is_natural
    assert not cm.Normal.fixed(mean=0).is_natural
    assert_allclose(member.natural, [0.75])
    assert_allclose(member.log_base_measure(4), -2)


def test_a_known_mean_keeps_its_digits():
    fit = cm.Normal.fit(1e9 + np.array([-1, 3, 1, 2]), mean=1e9)
    assert_allclose([fit.estimates["sd"], fit.stderr["sd"]], [3.75**0.5, (3.75 / 8) ** 0.5], 1e-12)
    assert fit.degrees_of_freedom == 1


def test_beta_with_one_shape_of_1_has_its_closed_form():
    x = np.array([0.1, 0.5, 0.7, 0.95])
    assert_allclose(cm.Beta.fit(x, b=1).estimates["a"], -1 / np.log(x).mean(), rtol=1e-12)
    assert_allclose(cm.Beta.fit([0.3], b=1).estimates["a"], -1 / np.log(0.3), rtol=1e-12)


def test_fixing_in_steps_equals_fixing_at_once():
    stepwise = cm.TruncatedNormal.fixed(lower=0, upper=1).fixed(sd=2)
    assert stepwise is cm.TruncatedNormal.fixed(lower=0, upper=1, sd=2)


def test_a_fixed_structural_parameter_gives_members_of_the_family():
    assert cm.Weibull.fixed(shape=2)(3) == cm.Weibull(shape=2, scale=3)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: cm.Gamma(3, 2), "rate"),
        (lambda: cm.Gamma(3, 2), "shape"),
        (lambda: cm.LogNormal(1, 2), "meanlog"),
        (lambda: cm.Nakagami(3, 2), "spread"),
        (lambda: cm.Nakagami(3, 2), "shape"),
        (lambda: cm.BetaPrime(3, 2), "a"),
        (lambda: cm.VonMises(1, 2), "kappa"),
        (lambda: cm.VonMises(1, 2), "mean"),
        (lambda: cm.InverseGaussian(1, 2), "mean"),
    ],
)
def test_fit_is_at_the_peak_and_its_error_is_the_curvature_there(make, name):
    member = make()
    x, known = member.sample(30, rng=0), {name: member.parameters[name]}
    fit = type(member).fit(x, **known)
    [(free, value)], [error] = fit.estimates.items(), fit.stderr.values()
    moved = type(member)(**known, **{free: value + 1e-3 * error * np.array([-1, 0, 1])})
    left, peak, right = moved.logpdf(x[:, None]).sum(axis=0)
    assert_allclose(fit.log_likelihood, peak, rtol=1e-12)
    assert_allclose([peak - left, peak - right], 0.5e-6, rtol=1e-3)
    assert_allclose(2 * peak - left - right, 1e-6, rtol=1e-5)


def test_a_subfamily_without_a_maximum_says_so():
    class Numerical(cm.Nakagami):
        _estimate_given = classmethod(lambda *arguments: None)

    for family in cm.Nakagami, Numerical:
        with pytest.raises(cm.NoMaximum):
            family.fit([2, 2], spread=4)


def test_a_fixed_parameter_may_bound_the_free_one():
    family = cm.Wishart.fixed(scale=np.eye(4))
    assert_allclose(family.from_expectation(family(df=6).expectation).df, 6)


@pytest.mark.parametrize(
    "make", [lambda: cm.Gamma.fixed(shape=2), lambda: cm.MultivariateNormal.fixed(mean=[0, 1])]
)
def test_equal_values_give_one_family_however_many_others_are_made(make):
    first = make()
    for shape in range(3, 400):
        cm.Gamma.fixed(shape=shape)
    assert make() is first


def test_a_known_covariance_leaves_the_mean():
    x = np.random.default_rng(0).normal(size=(20, 2))
    fit = cm.MultivariateNormal.fit(x, cov=[[4, 1], [1, 9]])
    assert_allclose(fit.estimates, x.mean(axis=0))
    assert_allclose(fit.covariance(), np.array([[4, 1], [1, 9]]) / 20)


def test_natural_parameters_off_the_subfamily_are_refused():
    with pytest.raises(cm.InputError, match="not those of"):
        cm.Normal.fixed(mean=1).from_natural([5, -1])


def test_groups_without_a_closed_form_climb_together():
    rng = np.random.default_rng(0)
    x, by = rng.beta(rng.uniform(0.1, 30, 40), 1, (5, 40)).ravel(), np.arange(200) % 40
    x[by == 7] = 0.3  # which has no full fit to start from
    expected = -5 / np.bincount(by, np.log(x))
    assert_allclose(cm.Beta.fit(x, by=by, b=1).estimates["a"], expected, rtol=1e-12)


def test_the_group_without_a_maximum_is_named():
    with pytest.raises(cm.NoMaximum, match="group 'b'"):
        cm.TruncatedNormal.fit([0.1, 0.2, 0.9, 1], by=[*"aabb"], lower=0, upper=1, mean=0)
