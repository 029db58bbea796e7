"""The estimator: scikit-learn's conventions, the reference cases, priors, sampling and saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from references import assert_matches, cases
from samples import TABLES, dataset
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import cumulant as cm

CASES = cases("joint")
SIZES = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm")
MIXED = {SIZES: cm.MultivariateNormal, "body_mass_g": cm.Gamma}


def penguins():
    table = dataset("palmerpenguins/penguins")
    return table.drop(columns=["rownames", "species"]), table["species"]


def iris():
    table = dataset("datasets/iris")
    return table.iloc[:, 1:5].to_numpy(), table["Species"].to_numpy()


@parametrize_with_checks(
    [cm.GenerativeClassifier(), cm.GenerativeClassifier(cm.MultivariateNormal, shared=True)]
)
def test_scikit_learns_conventions_hold(estimator, check):
    check(estimator)


@pytest.mark.parametrize("library", TABLES)
def test_class_by_feature_margins_give_naive_bayes(library):
    case = CASES["naive_bayes"]
    table, expect = dataset(case["input"]["data"]), case["expect"]
    x, y, counts = TABLES[library](table[["Class", "Sex", "Age"]]), table["Survived"], table["Freq"]
    model = cm.GenerativeClassifier(alpha=0).fit(x, y, counts)
    cells = (table["Class"] + ":" + table["Sex"] + ":" + table["Age"]).tolist()
    survival = [expect["survived_given_class_sex_age"][cell] for cell in cells]
    assert_matches(model.predict_proba(x)[:, 1], survival, case["rtol"])
    assert_matches(model.log_likelihood(x, y, counts), expect["log_likelihood"], case["rtol"])
    fitted = counts.sum() * np.exp(model.predict_joint_log_proba(x))
    for name, count in expect["fitted"].items():
        cell, _, label = name.rpartition(":")
        assert_matches(fitted[cells.index(cell), int(label == "Yes")], count, case["rtol"])


def test_shared_second_moments_give_linear_discriminant_analysis():
    case = CASES["linear_discriminant"]
    (x, y), expect, rtol = (part[20:140] for part in iris()), case["expect"], case["rtol"]
    model = cm.GenerativeClassifier(cm.MultivariateNormal, shared=True).fit(x, y)
    assert model.classes_.tolist() == expect["classes"]
    assert_matches(model.class_prior_, expect["priors"], rtol)
    for label, mean in zip(expect["classes"], expect["means"], strict=True):
        assert_matches(model.member(0, label).mu, mean, rtol)
        assert_matches(model.member((0, 1, 2, 3), label).cov, expect["covariance"], rtol)
    assert_matches(model.log_likelihood(x, y), expect["log_likelihood"], rtol)
    for row, posterior in expect["posterior_at_row"].items():
        assert_matches(model.predict_proba(x)[int(row) - 20], posterior, rtol)
    assert (np.flatnonzero(model.predict(x) != y) + 20).tolist() == expect["misclassified_rows"]


def test_a_grid_search_over_families_runs_in_a_pipeline():
    grid = {"families": [None, cm.MultivariateNormal, {(0, 1): "multivariate normal"}]}
    grid = {f"generativeclassifier__{name}": values for name, values in grid.items()}
    pipeline = make_pipeline(StandardScaler(), cm.GenerativeClassifier())
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*iris())
    assert search.best_score_ > 0.95


def test_clones_pickles_and_files_predict_the_same_bits(tmp_path):
    x, y = penguins()
    x = x.assign(big=x["body_mass_g"] > 4000, age=x["year"] - 2007, a=1, b=x["year"] % 3)
    families = MIXED | {"big": cm.Bernoulli, "age": cm.Poisson, ("a", "b"): cm.Multinomial}
    priors = pd.Series({"Adelie": 0.5, "Gentoo": 0.25, "Chinstrap": 0.25})
    model = cm.GenerativeClassifier(families, priors=priors).fit(x, y)
    model.save(tmp_path / "model")
    loaded = cm.load(tmp_path / "model")
    for other in clone(model).fit(x, y), pickle.loads(pickle.dumps(model)), loaded:
        assert np.array_equal(other.predict_joint_log_proba(x), model.predict_joint_log_proba(x))
        assert other.sample(5, rng=0)[0].equals(model.sample(5, rng=0)[0])
        assert other.families == families
        assert other.feature_names_in_.tolist() == [*x.columns]


def test_a_family_made_of_code_is_not_saved(tmp_path):
    family = cm.Gamma.transformed(np.exp, np.log, lambda x: x)
    with pytest.raises(cm.InputError, match="cannot hold Python code"):
        cm.GenerativeClassifier(family).fit(*iris()).save(tmp_path / "model")


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (None, [0.6, 0.4]),
        ("uniform", [0.5, 0.5]),
        ([0.1, 0.9], [0.1, 0.9]),
        ({"b": 0.2, "a": 0.6, "absent": 0.2}, [0.75, 0.25]),
        ([0, 1], [0, 1]),
    ],
)
def test_a_row_with_nothing_observed_gets_the_priors(priors, expected):
    model = cm.GenerativeClassifier(priors=priors).fit([[1], [2], [4], [3], [5]], [*"aaabb"])
    np.testing.assert_allclose(model.predict_proba([[None]]), [expected])
    assert model.score_samples([[np.nan]]) == pytest.approx(0)


def test_weights_count_rows():
    x, y = penguins()
    weights = np.random.default_rng(0).integers(0, 3, len(y)) * (y != "Chinstrap").to_numpy()
    rows = np.arange(len(y)).repeat(weights)
    weighted = cm.GenerativeClassifier(MIXED).fit(x, y, weights)
    repeated = cm.GenerativeClassifier(MIXED).fit(x.iloc[rows], y.iloc[rows])
    assert weighted.classes_.tolist() == ["Adelie", "Gentoo"]
    np.testing.assert_allclose(weighted.score_samples(x), repeated.score_samples(x))
    assert weighted.log_likelihood(x, y, weights) == pytest.approx(
        repeated.log_likelihood(x.iloc[rows], y.iloc[rows])
    )
    assert weighted.log_likelihood(x, y) == -np.inf


@pytest.mark.parametrize("library", TABLES)
def test_samples_come_in_the_fitted_table_and_follow_the_data(library):
    x, y = penguins()
    model = cm.GenerativeClassifier(MIXED, alpha=0).fit(TABLES[library](x), y)
    drawn, labels = model.sample(4000, rng=0)
    assert type(drawn) is type(TABLES[library](x))
    assert len(model.predict(drawn)) == 4000
    drawn = pd.DataFrame({name: np.asarray(drawn[name]) for name in x.columns})
    shares = y.value_counts(normalize=True).sort_index()
    assert stats.chisquare(np.unique(labels, return_counts=True)[1], 4000 * shares).pvalue > 1e-3
    new, old = drawn[labels == "Gentoo"], x[y == "Gentoo"]
    assert {*new["island"]} == {"Biscoe"}
    numbers = [*SIZES, "body_mass_g"]
    np.testing.assert_allclose(new[numbers].mean(), old[numbers].mean(), rtol=0.01)
    np.testing.assert_allclose(new[[*SIZES]].corr(), old[[*SIZES]].corr(), atol=0.06)
    assert {*model.sample(9, label="Adelie")[1]} == {"Adelie"}
    assert len(model.sample(0)[0]) == 0


@pytest.mark.parametrize("family", [cm.Multinomial, cm.Poisson, cm.Bernoulli, cm.Categorical])
def test_sparse_rows_give_sparse_samples_with_their_means(family):
    x = np.array([[1, 0, 1], [1, 1, 0], [0, 1, 1], [0, 1, 1]])
    model = cm.GenerativeClassifier(family, alpha=0).fit(sparse.csr_array(x), [0, 0, 1, 1])
    drawn = model.sample(3000, rng=0, label=0)[0]
    assert sparse.issparse(drawn)
    np.testing.assert_allclose(drawn.mean(axis=0), [1, 0.5, 0.5], atol=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"families": {"bill_lenght_mm": cm.Gamma}}, "Did you mean 'bill_length_mm'"),
        ({"families": {9: cm.Gamma}}, "no column at position 9"),
        ({"families": {1: cm.Gamma, SIZES: cm.Normal}}, "'bill_length_mm' more than once"),
        ({"families": {(): cm.Normal}}, "at least one column"),
        ({"families": cm.Normal(0, 1)}, "must be a family"),
        ({"families": {"year": cm.Dirichlet}}, "Dirichlet cannot take column 'year'"),
        ({"families": {"sex": cm.Normal}}, "column 'sex' must be a number"),
        ({"families": {"year": cm.Beta}}, "'year' must be above 0 and below 1 for Beta.* 2007"),
        ({"families": {"year": cm.Binomial}}, r"'year' in class 'Adelie'.*fixed\(n="),
        ({"families": cm.Categorical, "shared": True}, "no column has a normal family"),
        ({"shared": "yes"}, "shared must be True or False"),
        ({"alpha": -1}, "alpha must be"),
        ({"var_smoothing": np.nan}, "var_smoothing must be"),
        ({"unseen": "skip"}, "unseen must be"),
        ({"priors": [0.5, 0.5]}, "2 values where 3"),
        ({"priors": [0.5, 0.5, 0.5]}, "sum to 1"),
        ({"priors": {"Adelie": 1}}, "no probability for the class 'Chinstrap'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(cm.InputError, match=message):
        cm.GenerativeClassifier(**settings).fit(*penguins())


def test_bad_requests_are_named():
    model = cm.GenerativeClassifier().fit(*penguins())
    with pytest.raises(cm.InputError, match="Did you mean 'Gentoo'"):
        model.sample(1, label="gento")
    with pytest.raises(cm.InputError, match="whole number"):
        model.sample(2.5)
    with pytest.raises(cm.InputError, match="not a group"):
        model.member(SIZES, "Gentoo")


@pytest.mark.parametrize("rows", [3, 1000])
def test_the_first_of_equally_likely_classes_is_predicted(rows):
    model = cm.GenerativeClassifier().fit([[0], [2], [5], [7], [5], [7]], [*"aabbcc"])
    assert model.predict(np.tile([[1], [6]], (rows, 1))).tolist() == [*"ab"] * rows
