"""Normal columns and groups against scikit-learn and scipy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import cumulant as cm

SEEDS = st.integers(0, 2**32 - 1)
FORMS = [
    (family, shared)
    for family in (cm.Normal, cm.IsotropicNormal, cm.MultivariateNormal)
    for shared in (False, True)
]


def sample(seed, rows=90, columns=3, classes=3, missing=0.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    mixing = np.eye(columns) + 0.3 * rng.uniform(-1, 1, (columns, columns))
    x = rng.normal(size=(rows, columns)) @ mixing + rng.normal(size=(classes, columns))[y]
    return np.where(rng.random(x.shape) < missing, np.nan, x), y


@given(SEEDS, st.integers(1, 5), st.sampled_from([1, 2, 5, 30]), st.sampled_from("CF"))
@settings(max_examples=25)
def test_the_default_is_gaussian_naive_bayes(seed, columns, classes, order):
    x, y = sample(seed, 150, columns, classes)
    x, weights = np.asarray(x, order=order), np.random.default_rng(seed).uniform(0.1, 2, len(y))
    ours, peer = cm.GenerativeClassifier(), GaussianNB(var_smoothing=0)
    for method in "predict_joint_log_proba", "predict_log_proba", "predict_proba":
        found, due = (getattr(model.fit(x, y, weights), method)(x) for model in (ours, peer))
        np.testing.assert_allclose(found, due, rtol=1e-9, atol=1e-10)
    evidence = special.logsumexp(peer.predict_joint_log_proba(x), axis=1)
    np.testing.assert_allclose(ours.score_samples(x), evidence)


@given(SEEDS)
@settings(max_examples=10)
def test_a_shared_covariance_is_scikit_learns_discriminant(seed):
    x, y = sample(seed, 100)
    ours = cm.GenerativeClassifier(cm.MultivariateNormal, shared=True).fit(x, y)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(x, y)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-11)


@pytest.mark.parametrize(("family", "shared"), FORMS)
def test_missing_values_are_scored_by_the_marginal_of_the_most_likely_normal(family, shared):
    (x, y), new = sample(0), sample(1, 24, missing=0.4)[0]
    model = cm.GenerativeClassifier(family, shared=shared).fit(x, y)
    covariances = np.array([np.cov(x[y == k].T, bias=True) for k in range(3)])
    expected = np.full((len(new), 3), np.log(1 / 3))
    for k in range(3):
        cov = covariances.mean(axis=0) if shared else covariances[k]
        forms = {cm.Normal: cov * np.eye(3), cm.IsotropicNormal: np.trace(cov) / 3 * np.eye(3)}
        law = stats.multivariate_normal(x[y == k].mean(axis=0), forms.get(family, cov))
        for i, seen in enumerate(~np.isnan(new)):
            if seen.any():
                expected[i, k] += law.marginal(np.flatnonzero(seen)).logpdf(new[i, seen])
    np.testing.assert_allclose(model.predict_joint_log_proba(new), expected)
    np.testing.assert_allclose(model.predict_proba(new), special.softmax(expected, axis=1))


def test_a_column_with_gaps_is_fitted_to_its_observed_values():
    x, y = sample(2, missing=0.3)
    model = cm.GenerativeClassifier(cm.DiagonalNormal).fit(x, y)
    for j, k in np.ndindex(3, 3):
        member = model.member(j, k)
        assert member.mu == pytest.approx(np.nanmean(x[y == k, j]))
        assert member.sd == pytest.approx(np.nanstd(x[y == k, j]))


@pytest.mark.parametrize("shared", [False, True])
def test_a_group_with_gaps_maximises_the_likelihood_of_what_was_observed(shared):
    x, y = sample(3, 80, classes=2, missing=0.25)
    model = cm.GenerativeClassifier(cm.MultivariateNormal, shared=shared).fit(x, y)
    members, upper = [model.member(0, k) for k in range(2)], np.triu_indices(3)
    patterns = [seen for seen in np.unique(~np.isnan(x), axis=0) if seen.any()]

    def likelihood(step):
        total = 0.0
        for k, member in enumerate(members):
            change = np.zeros((3, 3))
            change[upper] = step[6:12] if shared or k else step[12:]
            mean, cov = member.mu + step[3 * k : 3 * k + 3], member.cov + change + change.T
            for seen in patterns:
                rows = x[(y == k) & (np.isnan(x) != seen).all(axis=1)][:, seen]
                total += stats.multivariate_normal.logpdf(
                    rows, mean[seen], cov[seen][:, seen]
                ).sum()
        return total

    assert abs(optimize.approx_fprime(np.zeros(18), likelihood, 1e-8)).max() < 1e-3


@pytest.mark.parametrize(("family", "shared"), FORMS)
@given(SEEDS, st.sampled_from([0.0, 0.1]))
@settings(max_examples=4)
def test_an_offset_of_1e9_costs_only_the_rounding_of_the_means(family, shared, seed, missing):
    x, y = sample(seed, missing=missing)
    x = x + 1e9 - 1e9
    near, far = (
        cm.GenerativeClassifier(family, shared=shared).fit(z, y).predict_proba(z)
        for z in (x, x + 1e9)
    )
    np.testing.assert_allclose(far, near, atol=1e-6)


@pytest.mark.parametrize(("family", "shared"), FORMS)
def test_a_distant_class_costs_the_close_ones_no_digits(family, shared):
    x, y = sample(4)
    far = x + 1e9 * (y == 0)[:, None]
    model = cm.GenerativeClassifier(family, shared=shared).fit(far, y)
    laws = [model.member(j, k).to_scipy() for k in (1, 2) for j in range(3)]
    if family is cm.Normal:
        logs = np.reshape([law.logpdf(x[:, j % 3]) for j, law in enumerate(laws)], (2, 3, -1)).sum(
            1
        )
    else:
        logs = np.array([law.logpdf(x) for law in laws[::3]])
    np.testing.assert_allclose(model.predict_proba(x)[:, 1:], special.softmax(logs.T, axis=1))


def test_an_outlier_of_little_weight_costs_no_digits():
    x, weights = np.array([[1.0], [2.0], [3.0], [1e9]]), [1, 1, 1, 1e-30]
    member = cm.GenerativeClassifier().fit(x, [0] * 4, weights).member(0, 0)
    assert (member.mu, member.sd) == pytest.approx((2, (2 / 3) ** 0.5), rel=1e-11)


@pytest.mark.parametrize("family", [cm.Normal, cm.MultivariateNormal, cm.LogNormal])
@pytest.mark.parametrize("unit", [1e-20, 1.0, 1e20])
def test_a_column_constant_in_a_class_gets_a_floor_in_its_own_unit(family, unit):
    x, y = unit * np.array([[0.1], [0.1], [0.1], [1.0], [2.0], [3.0]]), [0, 0, 0, 1, 1, 1]
    model = cm.GenerativeClassifier(family).fit(x, y)
    assert model.predict(unit * np.array([[0.1], [0.11]])).tolist() == [0, 1]
    if family is not cm.LogNormal:
        assert model.member(0, 0).variance() / unit**2 == pytest.approx(1e-9 / 3)
    with pytest.raises(cm.NoMaximum, match=r"column 0 in class 0.*var_smoothing"):
        cm.GenerativeClassifier(family, var_smoothing=0).fit(x, y)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("family", [cm.Normal, cm.MultivariateNormal])
def test_a_column_constant_in_all_classes_has_no_say(family, shared):
    x, y = sample(5)
    model = cm.GenerativeClassifier(family, shared=shared)
    expected = model.fit(x, y).predict_proba(x)
    model.fit(np.insert(x, 1, 0.1, axis=1), y)
    np.testing.assert_allclose(model.predict_proba(np.insert(x, 1, 255, axis=1)), expected)


def test_a_redundant_column_changes_no_discriminant():
    x, y = sample(6)
    wider = np.column_stack([x, x[:, 0] - 2 * x[:, 1]])
    model = cm.GenerativeClassifier(cm.MultivariateNormal, shared=True)
    expected = model.fit(x, y).predict_proba(x)
    np.testing.assert_allclose(model.fit(wider, y).predict_proba(wider), expected, atol=1e-6)


def test_a_shared_log_normal_is_a_shared_normal_of_the_logarithms():
    x, y = sample(7, missing=0.1)
    logs = cm.GenerativeClassifier(shared=True).fit(x, y).predict_proba(x)
    model = cm.GenerativeClassifier(cm.LogNormal, shared=True).fit(np.exp(x), y)
    np.testing.assert_allclose(model.predict_proba(np.exp(x)), logs)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32])
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(form):
    x, y = sample(8, 12_000, 24)
    x, found = x.astype(np.float32).astype(float), []
    for count in 1, 3:
        with cm.threads(count):
            found.append(cm.GenerativeClassifier().fit(form(x), y).predict_log_proba(form(x)))
    assert np.array_equal(*found)
    expected = GaussianNB(var_smoothing=0).fit(x, y).predict_log_proba(x)
    np.testing.assert_allclose(found[0], expected, atol=1e-10)


def test_what_the_data_cannot_determine_is_named():
    x, y = sample(9)
    x[::2, 0] = x[1::2, 2] = np.nan
    with pytest.raises(cm.NoMaximum, match="columns 0 and 2 in class 0: no row has both"):
        cm.GenerativeClassifier(cm.MultivariateNormal).fit(x, y)
    x[y == 1, 1] = np.nan
    with pytest.raises(cm.NoMaximum, match="column 1 in class 1: every value is missing"):
        cm.GenerativeClassifier().fit(x, y)


@pytest.mark.parametrize(("family", "shared"), FORMS)
def test_an_infinite_value_is_named_at_prediction(family, shared):
    model = cm.GenerativeClassifier(family, shared=shared).fit(*sample(10))
    with pytest.raises(cm.InputError, match=r"column 1 must be finite.* at index 1"):
        model.predict([[0, 0, 0], [0, np.inf, 0]])


@pytest.mark.parametrize("family", [cm.Normal, cm.MultivariateNormal])
def test_whole_numbers_that_a_float_would_blur_are_refused(family):
    x = 2**60 + np.array([[1], [2], [7], [9]])
    with pytest.raises(cm.InputError, match=rf"column 0 .* Subtract {2**60 + 1}"):
        cm.GenerativeClassifier(family).fit(x, [0, 0, 1, 1])
