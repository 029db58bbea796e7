import pickle

import numpy as np
import polars as pl
import pytest
from families.test_properties import members
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import catalogue

SCALAR = [name for name in catalogue.names() if not catalogue.by_name(name).support.ndim]
TABLE = {
    "eye": ["blue", "brown", "brown", "green"],
    "unused": ["a", "b", "c", "d"],
    "height": [171.0, 165.5, 180.2, 158.9],
}


def assert_fits_column_by_column(product, parts, x, weights):
    fit = product.fit(x, weights)
    singles = [part.fit(column, weights) for part, column in zip(parts, x.T, strict=True)]
    for figures in "estimates", "stderr":
        expected = np.concat([np.asarray(getattr(single, figures)) for single in singles])
        assert_allclose(np.sort(np.asarray(getattr(fit, figures))), np.sort(expected), 1e-8)
    assert_allclose(fit.aic, sum(single.aic for single in singles), 1e-10)
    assert fit.gap < 1e-9
    assert_allclose(fit.distribution.logpdf(x).sum(), fit.log_likelihood, 1e-10)
    back = product.from_expectation(product.statistics(x).mean(0))
    assert_allclose(product.from_natural(back.natural).logpdf(x), fit.distribution.logpdf(x), 1e-7)


@pytest.mark.parametrize("name", SCALAR)
@pytest.mark.parametrize("weights", [None, np.ones(1100)], ids=["plain", "weighted"])
def test_any_scalar_family_can_be_a_part(name, weights):
    p, other = members(name)[0], cm.Gamma(2, 3)
    member = cm.independent(other, p)
    assert_allclose(member.entropy(), other.entropy() + p.entropy())
    x = member.sample(1100, rng=0)
    assert_fits_column_by_column(member.family, [cm.Gamma, p.family], x, weights)
    if "Categorical" not in name:
        x = p.sample((1100, 3), rng=0)
        assert_fits_column_by_column(cm.independent(p.family), [p.family] * 3, x, weights)


def test_named_parts_read_a_table_by_name():
    fit = cm.independent(height=cm.Normal, eye=cm.Categorical).fit(pl.DataFrame(TABLE))
    assert fit.estimates["eye_p_brown"] == 0.5
    assert fit.estimates["height_sd"] == pytest.approx(np.std(TABLE["height"]))
    member = pickle.loads(pickle.dumps(fit.distribution))
    assert set(member.sample(40, rng=0)[:, 1]) == set(TABLE["eye"])
    assert member.logpdf([171.0, "blue"]) == member.logpdf(TABLE)[0]


@pytest.mark.parametrize(
    ("height", "error", "message"),
    [
        ([1, 1, 1, 1], cm.NoMaximum, "column 'height', all values are equal"),
        ([1, 2, -3, 4], cm.InputError, "column 'height' .* -3 at index 2"),
        ([*"1234"], cm.InputError, "column 'height' .* a number"),
    ],
)
def test_the_column_at_fault_is_named(height, error, message):
    with pytest.raises(error, match=message):
        cm.independent(eye=cm.Categorical, height=cm.Gamma).fit(TABLE | {"height": height})


def test_parts_keep_the_digits_that_their_parameters_lack():
    sure = cm.Bernoulli.from_natural([[45.0], [50.0]])
    assert_allclose(cm.independent(sure).logpdf([0, 0]), -95)
    assert_allclose(cm.independent(sure, cm.Bernoulli(p=0.5))[1].logpdf([0, 1]), -50 - np.log(2))


def test_parameters_of_a_product_can_be_fixed():
    x = cm.independent(cm.Normal(0, 1), cm.Gamma(2, 3)).sample(50, rng=0)
    fit = cm.independent(cm.Normal, cm.Gamma).fit(x, mean_1=0, shape_2=2)
    expected = [np.sqrt(np.mean(x[:, 0] ** 2)), 2 / x[:, 1].mean()]
    assert_allclose(np.asarray(fit.estimates), expected)
    assert_allclose(np.asarray(fit.stderr), np.array(expected) / 10)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ((), "one or more"),
        ((cm.Weibull, cm.Gamma), r"Weibull\.fixed"),
        ((cm.Dirichlet, cm.Gamma), "one real number"),
        ((cm.Normal(0, 1), cm.Gamma), "only members"),
        ((cm.Normal(0, 1),), "a batch"),
        ((cm.Categorical,), "once for each column"),
    ],
)
def test_unsuitable_parts_are_refused(parts, message):
    with pytest.raises(cm.InputError, match=message):
        cm.independent(*parts)
