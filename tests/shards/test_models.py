"""Classifiers, conditional models and joint models over shards give what they give in memory."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from spreading import in_every_form, people

import cumulant as cm

PEOPLE = people()[["region", "sex", "age", "pay", "base", "vote"]]
CLASSIFIERS = {
    "ridge": cm.MaxentClassifier(),
    "lasso": cm.MaxentClassifier(alpha=5, l1_ratio=1, class_weight="balanced"),
    "free": cm.MaxentClassifier(alpha=0),
    "bayes": cm.GenerativeClassifier({"pay": cm.Gamma}),
    "shared": cm.GenerativeClassifier({("age", "pay"): cm.MultivariateNormal}, shared=True),
}


def trips(cases=500):
    """The rows of a case are far apart."""
    rng = np.random.default_rng(1)
    cost, time = rng.normal(size=(2, cases, 3))
    utility = [0, 0.5, -0.5] - cost + time / 2 + rng.gumbel(size=(cases, 3))
    columns = {
        "case": np.arange(cases).repeat(3),
        "mode": np.tile(["bus", "car", "rail"], cases),
        "cost": cost.ravel(),
        "time": time.ravel(),
        "income": rng.normal(size=cases).repeat(3),
        "town": rng.integers(20, size=cases).repeat(3),
        "chosen": (utility == utility.max(axis=1, keepdims=True)).ravel().astype(int),
        "two": (utility > utility.min(axis=1, keepdims=True)).ravel().astype(int),
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=0, ignore_index=True)


TRIPS = trips()
MODELS = {
    "choice": {"chosen": "chosen", "case_features": ["income"], "clusters": "town"},
    "penalised": {"chosen": "chosen", "alpha": 3, "l1_ratio": 0.5},
    "subsets": {"chosen": "two", "several": "exact"},
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_equal_those_in_memory(spread, name):
    x, table = PEOPLE.drop(columns=["vote", "base"]), spread(PEOPLE)
    whole = clone(CLASSIFIERS[name]).fit(x, PEOPLE["vote"], PEOPLE["base"])
    model = clone(whole).fit(table, "vote", "base")
    assert_array_equal(model.classes_, whole.classes_)
    chances = model.predict_proba(table)
    assert not isinstance(chances, np.ndarray)
    assert_allclose(np.asarray(chances), whole.predict_proba(x), atol=1e-9)
    assert_array_equal(np.asarray(model.predict(table)), whole.predict(x))
    if name == "free":
        ours, theirs = (dict(one.stderr("robust")) for one in (model, whole))
        assert ours == pytest.approx(theirs, rel=1e-9)


@pytest.mark.parametrize("kind", ["dask", "mapped"])
def test_a_classifier_takes_large_arrays(kind, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 40))
    y = (x[:, :5] + rng.gumbel(size=(3000, 5))).argmax(axis=1)
    np.save(tmp_path / "x.npy", x)
    large = da.from_array(x, (700, 30)) if kind == "dask" else np.load(tmp_path / "x.npy", "r")
    whole = cm.MaxentClassifier().fit(x, y)
    with cm.memory("900kB"):
        model = cm.MaxentClassifier().fit(large, y)
        chances = np.asarray(model.predict_proba(large))
    assert_allclose(model.coef_, whole.coef_, atol=1e-9, rtol=0)
    assert_allclose(chances, model.predict_proba(x), atol=1e-14)


@pytest.mark.parametrize(
    ("shape", "classes", "l1_ratio"), [((100_000, 70), 2, 0), ((30_000, 12), 4, 0.5)], ids=str
)
def test_a_tall_classifier_has_the_coefficients_of_one_in_memory(shape, classes, l1_ratio):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = (x[:, :classes] + rng.gumbel(size=(len(x), classes))).argmax(axis=1)
    whole = cm.MaxentClassifier(l1_ratio=l1_ratio).fit(x, y)
    model = clone(whole).fit(da.from_array(x, (17_000, -1)), y)
    assert_allclose(model.coef_, whole.coef_, atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", MODELS)
def test_conditional_models_equal_those_in_memory(spread, name):
    table, shared = spread(TRIPS), {"features": ["cost", "time"], "alternative": "mode"}
    whole, fit = (cm.conditional(one, "case", **shared, **MODELS[name]) for one in (TRIPS, table))
    assert dict(fit.coefficients) == pytest.approx(dict(whole.coefficients), abs=1e-9)
    assert fit.log_likelihood == pytest.approx(whole.log_likelihood, rel=1e-9)
    if name == "choice":
        ours, theirs = (dict(one.clustered_stderr) for one in (fit, whole))
        assert ours == pytest.approx(theirs, rel=1e-9)
        assert_allclose(np.asarray(fit.probabilities(table)), whole.probabilities(TRIPS), atol=1e-9)


@pytest.mark.parametrize("spread", ["dask"], indirect=True)
def test_a_sentinel_that_hides_a_slope_is_refused(spread):
    table = PEOPLE[["age", "pay", "vote"]].astype({"pay": float})
    table.loc[7, ["pay", "vote"]] = 1e30, "none"
    with pytest.raises(cm.InputError, match=r"pay has values near 1e\+30"):
        cm.MaxentClassifier(0).fit(spread(table), "vote")


@in_every_form
def test_separation_is_named_as_in_memory(spread):
    table = TRIPS.assign(coupon=TRIPS["chosen"] * (TRIPS["case"] % 250 == 7))
    with pytest.raises(cm.NoMaximum) as whole:
        cm.conditional(table, "case", "chosen", ["cost", "coupon"])
    with pytest.raises(cm.NoMaximum) as found:
        cm.conditional(spread(table), "case", "chosen", ["cost", "coupon"])
    assert str(found.value) == str(whole.value)


@in_every_form
def test_joint_models_equal_those_in_memory(spread):
    margins = [("region", "sex"), ("sex", "vote")]
    whole, fit = (cm.joint(table, margins, count="base") for table in (PEOPLE, spread(PEOPLE)))
    assert dict(fit.coefficients) == pytest.approx(dict(whole.coefficients), abs=1e-9)
    assert (fit.deviance, fit.df) == pytest.approx((whole.deviance, whole.df), rel=1e-9)
