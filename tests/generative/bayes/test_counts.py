"""Indicators, counts and levels against scikit-learn and scipy."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

import cumulant as cm
from cumulant.families import sampling
from cumulant.generative.bayes import blocks

PEERS = {cm.Bernoulli: BernoulliNB, cm.Multinomial: MultinomialNB, cm.Categorical: CategoricalNB}
FORMS = [np.asarray, np.float64, np.uint8, pd.DataFrame, sparse.csr_array, sparse.coo_matrix]
FORMS += [sparse.csc_array]


def sample(family, seed, rows=200, columns=6, classes=3):
    rng = np.random.default_rng(seed)
    y, most = np.arange(rows) % classes, 1 if family is cm.Bernoulli else 3
    x = rng.binomial(most, rng.uniform(0.1, 0.6, (classes, columns))[y])
    x[: most + 1] = np.arange(most + 1)[:, None]
    return x, y, rng.uniform(0.1, 2, rows)


@pytest.mark.parametrize("family", PEERS)
@given(st.integers(0, 2**32 - 1), st.sampled_from(FORMS), st.floats(0.01, 5), st.integers(2, 30))
@settings(max_examples=20)
def test_naive_bayes_is_scikit_learns(family, seed, form, alpha, classes):
    x, y, weights = sample(family, seed, classes=classes)
    ours = cm.GenerativeClassifier(family, alpha=alpha).fit(form(x), y, weights)
    expected = PEERS[family](alpha=alpha).fit(x, y, weights).predict_log_proba(x)
    np.testing.assert_allclose(ours.predict_log_proba(form(x)), expected, atol=1e-11)
    np.testing.assert_allclose(ours.predict_log_proba(form(x[:2])), expected[:2], atol=1e-11)


@pytest.mark.parametrize("family", PEERS)
def test_kernels_agree_with_scikit_learn_on_any_number_of_threads(family, monkeypatch):
    monkeypatch.setattr(sampling, "LARGE", 1)
    monkeypatch.setattr(blocks, "ENTRIES", 512)
    x, y, weights = sample(family, 0, 1500, 12)
    given, found = x if family is cm.Categorical else sparse.csr_array(x), []
    for count in 1, 3:
        with cm.threads(count):
            found.append(
                cm.GenerativeClassifier(family).fit(given, y, weights).predict_proba(given)
            )
    assert np.array_equal(*found)
    np.testing.assert_allclose(found[0], PEERS[family]().fit(x, y, weights).predict_proba(x))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("family", [cm.Bernoulli, cm.Poisson, cm.Categorical])
def test_a_missing_value_drops_out_of_the_fit_and_the_density(family, form):
    x, y, _ = sample(family, 1)
    x = np.where(np.random.default_rng(1).random(x.shape) < 0.2, np.nan, x)
    expected = np.log(np.bincount(y) / len(y)) + np.zeros((len(y), 1))
    for j, k in np.ndindex(6, 3):
        seen = x[(y == k) & ~np.isnan(x[:, j]), j]
        if family is cm.Poisson:
            law = stats.poisson((seen.sum() + 1) / len(seen))
        else:
            counts = np.bincount(seen.astype(int), minlength=int(np.nanmax(x)) + 1) + 1
            law = stats.rv_discrete(values=(range(len(counts)), counts / counts.sum()))
        expected[:, k] += np.nan_to_num(law.logpmf(x[:, j]))
    model = cm.GenerativeClassifier(family).fit(form(x), y)
    np.testing.assert_allclose(model.predict_joint_log_proba(form(x)), expected)
    np.testing.assert_allclose(model.member(5, 2).logpdf([0, 1]), law.logpmf([0, 1]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_multinomial_density_is_given_each_rows_total(form):
    x, y, _ = sample(cm.Multinomial, 2)
    model = cm.GenerativeClassifier(cm.Multinomial, alpha=0, priors="uniform").fit(form(x), y)
    shares = x[y == 1].sum(axis=0) / x[y == 1].sum()
    expected = stats.multinomial.logpmf(x, x.sum(axis=1), shares) - np.log(3)
    np.testing.assert_allclose(model.predict_joint_log_proba(form(x))[:, 1], expected)
    np.testing.assert_allclose(model.member(0, 1).p, shares)
    np.testing.assert_allclose(model.predict_proba(form(np.full((1, 6), np.nan))), 1 / 3)


def test_huge_poisson_counts_keep_their_digits():
    x = 10**12 + np.array([[0], [2], [10**6], [10**6 + 2]])
    model = cm.GenerativeClassifier(cm.Poisson, alpha=0).fit(x, [0, 0, 1, 1])
    with mpmath.workdps(40):
        odds = 10**12 * mpmath.log(mpmath.mpf(10**12 + 10**6 + 1) / (10**12 + 1)) - 10**6
    assert np.diff(model.predict_log_proba(x[:1])).item() == pytest.approx(float(odds), abs=1e-10)


@pytest.mark.parametrize("family", [*PEERS, cm.Poisson])
def test_without_smoothing_zeros_are_exact_and_an_impossible_row_is_named(family):
    x, y = [[1, 0], [1, 0], [0, 1], [0, 1]], [*"aabb"]
    model = cm.GenerativeClassifier(family, alpha=0).fit(x, y, [0.1, 0.2, 0.3, 0.7])
    assert model.predict_proba(x[1:3]).tolist() == [[1, 0], [0, 1]]
    assert model.score_samples([[1, 1]]) == -np.inf
    with pytest.raises(cm.InputError, match="index 1 has probability 0 in every class"):
        model.predict([[1, 0], [1, 1]])
    with pytest.raises(cm.NoMaximum, match=r"column 1 in class 'a'.*alpha above 0"):
        model.member(1, "a")


@pytest.mark.parametrize("repeats", [1, 20])
def test_an_unseen_level_is_an_error_or_missing_or_stated_beforehand(repeats):
    x, y, new = [["a"], ["a"], ["b"]], [0, 0, 1], [["a"], ["c"]] * repeats
    model = cm.GenerativeClassifier().fit(x, y)
    with pytest.raises(cm.InputError, match=r"column 0 must be a level .* is 'c' at index 1"):
        model.predict(new)
    model.set_params(unseen="missing")
    np.testing.assert_allclose(model.predict_proba(new)[1], [2 / 3, 1 / 3])
    stated = cm.GenerativeClassifier(cm.Categorical.fixed(labels=[*"cba"])).fit(x, y)
    np.testing.assert_allclose(np.exp(stated.predict_joint_log_proba(new))[1], [2 / 15, 1 / 12])


@pytest.mark.parametrize("values", [[-1, 5], [0.5, 2], [3, 10**12], [0, 7], ["x", "y"]])
def test_any_values_can_be_levels(values):
    x, y = np.array(values * 20)[:, None], [0, 1] * 20
    model = cm.GenerativeClassifier(cm.Categorical).fit(x, y)
    assert model.member(0, 0).labels == tuple(values)
    np.testing.assert_allclose(model.predict_proba(x)[0], [21 / 22, 1 / 22])


def test_truth_values_have_both_levels():
    model = cm.GenerativeClassifier().fit(np.zeros((20, 1), bool), [0] * 19 + [1])
    np.testing.assert_allclose(
        np.exp(model.predict_joint_log_proba([[True]])), [[0.95 / 21, 0.05 / 3]]
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        (cm.Bernoulli, 2, "column 1 must be 0 or 1 for Bernoulli, but is 2 at index 2"),
        (cm.Poisson, 0.5, "column 1 must be a whole number.* 0.5 at index 2"),
        (cm.Multinomial, -1, "column 1 must be finite and not negative.* at index 2"),
        (cm.Multinomial, np.inf, "column 1 must be finite"),
        (cm.Multinomial, np.nan, "index 2 lacks some of columns 0 and 1"),
        (cm.Multinomial.fixed(n=1), 3, "must sum to 1 .* at index 2"),
        (cm.Categorical.fixed(labels=[0, 1]), 3, "column 1 must be .* at index 2"),
    ],
)
def test_values_outside_the_support_are_named(family, value, message, form):
    good, bad = (form(np.array([[1, 0], [0, 1], [0, last]])) for last in (1, value))
    with pytest.raises(cm.InputError, match=message):
        cm.GenerativeClassifier(family).fit(bad, [0, 1, 1])
    with pytest.raises(cm.InputError, match=message):
        cm.GenerativeClassifier(family).fit(good, [0, 1, 1]).predict(bad)


def test_repeated_sparse_entries_are_checked_as_their_sum():
    def rows(*entries):
        return sparse.csr_array((entries, [0, 0, 1], [0, 2, 3]), (2, 2))

    model = cm.GenerativeClassifier(cm.Bernoulli, alpha=1)
    for halves in rows(0.5, 0.5, 1), rows(True, True, True):
        assert model.fit(halves, [0, 1]).member(0, 0).p == pytest.approx(2 / 3)
    for call in (model.predict, lambda x: model.fit(x, [0, 1])):
        with pytest.raises(cm.InputError, match="column 0 must be 0 or 1 for Bernoulli, but is 2"):
            call(rows(1, 1, 1))
    rates = cm.GenerativeClassifier(cm.Poisson, alpha=1).fit(rows(3, -1, 1), [0, 1])
    assert rates.member(0, 0).rate == pytest.approx(3)


@pytest.mark.parametrize("family", [cm.Bernoulli, cm.Multinomial])
def test_compressed_columns_are_not_transposed(family, monkeypatch):
    x, y, weights = sample(family, 0)
    expected = PEERS[family]().fit(x, y, weights).predict_proba(x)
    x = sparse.csc_array(x)
    monkeypatch.setattr(sparse.csc_array, "tocsr", None)
    found = cm.GenerativeClassifier(family).fit(x, y, weights).predict_proba(x)
    np.testing.assert_allclose(found, expected)
