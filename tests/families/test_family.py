import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import cumulant as cm

X = [0.8, 2.5, 1.1, 3.9]
GAMMA = cm.Gamma(shape=2, rate=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cm.Gamma.fit([]), "x is empty"),
        (lambda: cm.Gamma.fit(2.0), "one number per observation"),
        (lambda: cm.Gamma.fit([1, 0, 2]), "above 0, but is 0 at index 1"),
        (lambda: cm.Gamma.fit([-1, -3, -2]), "is -1 at index 0"),
        (lambda: cm.Gamma.fit([[-1, 1], [-3, 2]]), "is -1 at index 0, 0"),
        (lambda: cm.Gamma.fit([[1, 2, 3], [1, 2, -3]], axis=1), "at index 1, 2"),
        (lambda: cm.Nakagami.fit([1, -2, 3]), "is -2 at index 1"),
        (lambda: cm.HalfNormal.fit([1, -2, 3]), "is -2 at index 1"),
        (lambda: cm.BetaPrime.fit([-4, -2, -3]), "is -4 at index 0"),
        (lambda: cm.Beta.fit([0.2, 1, 0.4]), "below 1, but is 1 at index 1"),
        (lambda: cm.Pareto.fit([3, 1, 9], minimum=2), "at least 2, but is 1 at index 1"),
        (lambda: cm.Gamma.fit([1, None, 2]), "missing .* at index 1"),
        (lambda: cm.Gamma.fit([1, "two"]), "a number, but is 'two'"),
        (lambda: cm.Gamma.fit(X, [1, 2]), "weights has 2 values where 4"),
        (lambda: cm.Gamma.fit(X, [0, 0, 0, 0]), "all are 0"),
        (lambda: cm.Gamma.fit(X, [1, 1, 0, 0], by=[*"aabb"]), "weights for group 'b' are all 0"),
        (lambda: cm.Gamma.fit(X, by=["a", "b"]), "by must have 4 labels"),
        (lambda: cm.Gamma.fit(X, by=["a", "a", None, "b"]), "missing at index 2"),
        (lambda: cm.Gamma.fit(X, by=np.ma.masked_equal([1, 1, 2, 1], 2)), "missing at index 2"),
        (lambda: cm.Gamma.fit(X, axis=1), "axis must be"),
        (lambda: cm.Gamma.fit(X, shap=2), "Did you mean 'shape'"),
        (lambda: cm.Gamma.fit(X, shape=2, rate=1), "every parameter"),
        (lambda: cm.Gamma.fit(X, shape=[1, 2]), "one value"),
        (lambda: cm.Gamma.fit(X).intervals(95), "such as 0.95"),
        (lambda: cm.Normal.fit([1e200, -1e200]), "rescale x"),
        (lambda: cm.Normal.fit([1e-170, 3e-170]), "rescale x"),
        (lambda: cm.Chi.fit([1e-160, 1, 2]), "rescale x"),
        (lambda: cm.Gamma.fit(X, [1e308] * 4), "rescale the weights"),
        (lambda: cm.Gamma(shape=[1, -1], rate=1), "shape must be .* at index 1"),
        (lambda: cm.Gamma(shape=[1, 2], rate=[1, 2, 3]), "do not broadcast"),
        (lambda: cm.Gamma.from_natural([1, 1]), "no Gamma has this natural"),
        (lambda: cm.Gamma.from_natural([1, -1, 1]), "one entry for each statistic"),
        (lambda: cm.Beta.from_expectation([-1, -2, -3]), "one entry for each statistic"),
        (lambda: cm.Gamma.from_expectation([1, 1]), "beyond the edge"),
        (lambda: cm.Beta.from_expectation([-0.1, -0.1]), "beyond the edge"),
        (lambda: cm.Weibull.statistics(X), r"Weibull.fixed\(shape=...\)"),
        (lambda: cm.Weibull.summarise(X), r"Weibull.fixed\(shape=...\)"),
        (lambda: GAMMA.logpdf([1, np.nan]), "at index 1"),
        (lambda: GAMMA.quantile(1.5), "from 0 to 1"),
        (lambda: GAMMA.sample(-1), "size must be"),
        (lambda: cm.kl(GAMMA, cm.Normal(0, 1)), "one family"),
        (lambda: cm.kl(cm.Weibull(1, 1), cm.Weibull(2, 1)), "same shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cm.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "name",
    [
        "Normal",
        "Gamma",
        "Beta",
        "BetaPrime",
        "InverseGamma",
        "Nakagami",
        "LogNormal",
        "LogitNormal",
        "Weibull",
        "Pareto",
        "Laplace",
    ],
)
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 1, 7)])
def test_equal_values_have_no_fit(name, weights):
    with pytest.raises(cm.NoMaximum, match="equal"):
        getattr(cm, name).fit([0.1] * 7, weights)


def test_the_one_sample_without_a_fit_is_named():
    with pytest.raises(cm.NoMaximum, match="group 'b'"):
        cm.Gamma.fit([1, 2, 3, 3], by=[*"aabb"])
    with pytest.raises(cm.NoMaximum, match="index 1"):
        cm.Gamma.fit([[1, 2], [3, 3]], axis=1)


@pytest.mark.parametrize("form", [tuple, iter, pd.Series, pl.Series, np.float32, np.ma.array])
def test_any_container_gives_the_same_fit(form):
    x = [0.5, 2.25, 1.0, 7.0]
    assert cm.Gamma.fit(form(x)).distribution == cm.Gamma.fit(x).distribution


def test_groups_may_be_dates_or_tuples():
    days = np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]")
    assert cm.Gamma.fit(X, by=days.repeat(2)).groups == tuple(days)
    assert cm.Gamma.fit(X, by=zip("aabb", [1] * 4, strict=True)).groups == (("a", 1), ("b", 1))


@pytest.mark.parametrize("share", [2.0**-30, 2.0**-8, 0.6])
def test_the_kl_that_a_new_family_inherits_keeps_its_digits(share):
    other = cm.Gamma(2 * (1 - share), 3)
    assert_allclose(cm.Family._kl(GAMMA, other), cm.kl(GAMMA, other), rtol=1e-10)


@pytest.mark.parametrize("name", ["Gamma", "Zeta", "Weibull"])
def test_a_row_of_weight_0_may_lie_outside_the_support(name):
    family = getattr(cm, name)
    expected = family.fit([1, 2, 3], [5, 2, 1]).estimates
    assert_allclose(family.fit([0, 1, 2, 3], [0, 5, 2, 1]).estimates, expected)
    with pytest.raises(cm.InputError, match=r"is -1 at index 1$"):
        family.fit([0, -1, 2, 3], [0, 5, 2, 1])


@pytest.mark.parametrize("make", [lambda: cm.Beta(2, 0.003), lambda: cm.Gamma(0.003, 2)])
def test_draws_lie_in_the_support(make):
    assert np.all(make().logpdf(make().sample(300, rng=0)) > -np.inf)


def test_a_fit_whose_natural_parameter_overflows_prints():
    fit = cm.Weibull.fit(cm.Weibull(2e4, 0.3).sample(300, rng=5))
    assert "shape" in repr(fit)
    assert fit.to_dict()["multipliers"] == {"x^shape": "-inf"}


def test_odd_labels_do_not_break_the_table():
    assert "'a\\nb'" in repr(cm.Gamma.fit(X, by=["a\nb", "a\nb", "c", "c"]))


def test_a_member_cannot_change():
    shapes = np.array([1.0, 2.0])
    member = cm.Gamma(shapes, 1)
    shapes[0] = 5
    assert member.shape[0] == 1
    with pytest.raises(AttributeError):
        member.rate = 2
    with pytest.raises(ValueError, match="read-only"):
        member.shape[0] = 3


def test_density_is_zero_outside_the_support():
    assert np.all(GAMMA.logpdf([-1, 0, np.inf]) == -np.inf)
    assert cm.LogitNormal(0, 1).cdf([-1, 0, 1, 2]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("name", ["Gamma", "Exponential", "InverseGamma", "Weibull", "Laplace"])
def test_relative_errors_do_not_depend_on_the_unit(name, unit):
    def relative(x):
        fit = getattr(cm, name).fit(x)
        return np.asarray(fit.stderr) / np.asarray(fit.estimates)

    try:
        found = relative(np.array(X) * unit)
    except cm.InputError as refusal:
        found = refusal
    assert "rescale" in str(found) or np.allclose(found, relative(X), rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    ("make", "points"),
    [
        (lambda: cm.Bernoulli(0.3), np.arange(2)),
        (lambda: cm.Binomial(12, 0.3), np.arange(13)),
        (lambda: cm.Poisson(4), np.arange(80)),
        (lambda: cm.Normal(1, 2), np.linspace(-30, 30, 601)),
        (lambda: cm.Gamma(9, 2), np.linspace(0.01, 40, 4000)),
        (lambda: cm.Beta(7, 9), np.linspace(0.001, 0.999, 999)),
    ],
)
def test_maximum_entropy_at_the_moments_of_a_sample_is_maximum_likelihood(make, points):
    member = make()
    x = member.sample(200, rng=0)
    moments = cm.E(member.statistics(points)) == member.statistics(x).mean(axis=0)
    most_entropy = cm.maxent(points, [moments], prior=np.exp(member.log_base_measure(points)))
    most_likely = member.family.fit(x)
    assert_allclose(most_entropy.multipliers, most_likely.multipliers, rtol=1e-7)
    masses = most_likely.distribution.pdf(points) * (points[1] - points[0])
    assert_allclose(most_entropy.distribution.probabilities, masses, atol=1e-9)
