import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import cumulant as cm

WEATHER = ["sun", "rain", "sun", "fog", "sun", "rain", "sun", "sun"]


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize("wrap", [list, tuple, iter, np.array, pl.Series])
def test_text_labels_come_back_in_order_with_their_shares(wrap, repeats):
    fit = cm.Categorical.fit(wrap(WEATHER * repeats))
    assert fit.distribution.labels == ("fog", "rain", "sun")
    assert dict(fit.estimates) == {"p_fog": 0.125, "p_rain": 0.25, "p_sun": 0.625}
    assert_allclose(fit.stderr["p_rain"], (0.25 * 0.75 / 8 / repeats) ** 0.5)
    assert_allclose(fit.distribution.pdf(["sun", "snow"]), [0.625, 0])
    assert set(fit.distribution.sample(200, rng=0)) == set(WEATHER)


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize("labels", [(0, 1, 2), (-4, 7, 30), (0.5, 1.0, 1e9), (1, 2, 2**60 + 1)])
def test_number_labels_keep_their_values(labels, repeats):
    x = np.array(labels)[[0, 1, 1, 2] * repeats]
    member = cm.Categorical.fit(x).distribution
    assert member.labels == labels
    assert_allclose(member.pdf(x)[:4], [0.25, 0.5, 0.5, 0.25])
    assert_allclose([member.mean(), member.variance()], [x.mean(), x.var()])
    assert member.quantile([0, 0.25, 0.26, 1]).tolist() == [labels[0], *labels]
    assert member.cdf(labels[1] + 0.25) == 0.75


def test_given_labels_keep_their_order():
    member = cm.Categorical.fit([1, 5, 5, 3], labels=[5, 1, 3]).distribution
    assert member.p.tolist() == [0.5, 0.25, 0.25]
    assert member.cdf([0, 1, 4, 5]).tolist() == [0, 0.25, 0.5, 1]


def test_many_labels_need_no_matrix():
    fit = cm.Categorical.fit(np.arange(100_000) % 50_000)
    assert_allclose(fit.log_likelihood, -100_000 * np.log(50_000))
    assert_allclose(fit.stderr["p_7"], (2e-5 * (1 - 2e-5) / 1e5) ** 0.5)


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(
    ("x", "words"),
    [
        (["a", "b", "c"], "one of 'a' and 'b', but is 'c' at index 2"),
        (["a", "b", None], "missing at index 2"),
    ],
)
def test_a_stray_label_is_named(x, words, repeats):
    with pytest.raises(cm.InputError, match=words):
        cm.Categorical.fit(x * repeats, labels=["a", "b"])


def test_a_label_that_never_occurs_has_no_maximum():
    with pytest.raises(cm.NoMaximum, match="group 'south': 'fog' never occurs"):
        cm.Categorical.fit(WEATHER, by=["north"] * 4 + ["south"] * 4)
    with pytest.raises(cm.NoMaximum, match="every value is 'sun'"):
        cm.Categorical.fit(["sun", "sun"])


@pytest.mark.parametrize(
    ("labels", "words"), [("ab", "two or more"), (["a", "a"], "more than once"), ("abc", "list")]
)
def test_bad_labels_are_refused(labels, words):
    with pytest.raises(cm.InputError, match=words):
        cm.Categorical([0.5, 0.5], labels)


def test_text_has_no_mean():
    with pytest.raises(cm.InputError, match="labels that are numbers"):
        cm.Categorical.fit(WEATHER).distribution.mean()


@pytest.mark.parametrize(
    "minimal",
    [
        cm.Bernoulli.from_natural(800.0),
        cm.Categorical.fixed(labels=[*"abc"]).from_natural([-900, 2]),
    ],
)
def test_both_forms_convert_without_loss(minimal):
    overcomplete = minimal.overcomplete()
    assert not overcomplete.is_minimal
    assert overcomplete.log_partition == 0
    assert_allclose(np.exp(overcomplete.natural), overcomplete.expectation)
    assert overcomplete.minimal() == minimal
    shifted = overcomplete.family.from_natural(overcomplete.natural + 3)
    assert_allclose(shifted.minimal().natural, minimal.natural)
    assert_allclose(shifted.log_partition, 3)


def test_overcomplete_bernoulli_puts_x_first():
    member = cm.Bernoulli(0.3).overcomplete()
    assert member.statistics([1, 0]).tolist() == [[1, 0], [0, 1]]
    assert_allclose(member.natural, np.log([0.3, 0.7]))


def test_a_row_of_weight_zero_adds_no_label():
    x, weights, expected = [*"cab"], [0, 1, 3], cm.Categorical([0.25, 0.75], [*"ab"])
    assert cm.Categorical.fit(iter(x), weights).distribution == expected
    assert cm.Categorical.summarise(x, weights).fit().distribution == expected
    with pytest.raises(cm.NoMaximum, match="'c' never occurs"):
        cm.Categorical.fit(x, weights, labels=x)
