"""Every family of the catalogue can model a column or a group."""

import numpy as np
import pandas as pd
import pytest
from families.test_properties import members
from scipy import integrate, stats

import cumulant as cm
from cumulant.families import catalogue


@pytest.mark.parametrize("name", catalogue.names())
def test_each_family_is_fitted_to_each_class_and_scores_and_samples(name):
    truth = members(name)[0]
    draws, y = truth.sample(400, rng=0), np.arange(400) % 2
    x = np.column_stack([draws.real, draws.imag]) if np.iscomplexobj(draws) else draws
    x = x.reshape(400, -1)
    x = np.vstack([x, np.full(x.shape[1], None)])
    model = cm.GenerativeClassifier(truth.family, alpha=0, priors="uniform").fit(x, [*y, 0])
    expected = [truth.family.fit(draws[y == k]).distribution.logpdf(draws) for k in (0, 1)]
    found = model.predict_joint_log_proba(x) + np.log(2)
    np.testing.assert_allclose(found, [*np.transpose(expected), [0, 0]], rtol=1e-7, atol=1e-9)
    assert np.isfinite(model.score_samples(model.sample(20, rng=0)[0])).all()


def test_mixed_families_multiply_as_scipy_has_them():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    x = pd.DataFrame({"a": rng.gamma(2 + y), "b": rng.laplace(y), "c": rng.normal(y)})
    x["d"], x["e"] = rng.exponential(1 + y), rng.poisson(2 + y)
    families = {
        "a": "gamma",
        1: cm.Laplace,
        "c": cm.Normal.fixed(sd=2),
        ("d", "e"): cm.independent(e=cm.Poisson, d=cm.Exponential),
    }
    model, own = cm.GenerativeClassifier(families, alpha=0).fit(x, y), x[y == 1]
    expected = (
        stats.gamma(*stats.gamma.fit(own["a"], floc=0)).logpdf(x["a"])
        + stats.laplace(*stats.laplace.fit(own["b"])).logpdf(x["b"])
        + stats.norm(own["c"].mean(), 2).logpdf(x["c"])
        + stats.expon(0, own["d"].mean()).logpdf(x["d"])
        + stats.poisson(own["e"].mean()).logpmf(x["e"])
    )
    np.testing.assert_allclose(model.predict_joint_log_proba(x)[:, 1], expected - np.log(2))


@pytest.mark.parametrize(
    ("family", "mean"),
    [(cm.Geometric, 1 / 2), (cm.NegativeBinomial.fixed(r=3), 1 / 2), (cm.Binomial.fixed(n=4), 0.4)],
)
def test_smoothing_adds_events_to_any_count(family, mean):
    x, y = [[0], [0], [1], [3]], [0, 0, 1, 1]
    assert cm.GenerativeClassifier(family).fit(x, y).member(0, 0).mean() == pytest.approx(mean)
    with pytest.raises(cm.NoMaximum, match="column 0 in class 0"):
        cm.GenerativeClassifier(family, alpha=0).fit(x, y)


def test_missing_shares_are_integrated_out():
    x = np.random.default_rng(0).dirichlet([2, 3, 4, 5], 100)
    model = cm.GenerativeClassifier(cm.Dirichlet).fit(x, [0] * 100)
    law = stats.dirichlet(model.member(0, 0).alpha)
    expected = integrate.quad(lambda t: law.pdf([0.2, t, 0.3, 0.5 - t]), 0, 0.5)[0]
    found = model.score_samples([[0.2, None, 0.3, None], [0.2, None, 0.3, 0.1]])
    np.testing.assert_allclose(np.exp(found), [expected, law.pdf([0.2, 0.4, 0.3, 0.1])])
    with pytest.raises(cm.InputError, match="sum to 1"):
        model.predict([[0.8, None, 0.3, None]])


def test_a_partly_missing_group_without_a_marginal_is_named():
    x, y = cm.VonMisesFisher(mean=[0, 1], kappa=3).sample(20, rng=0), [0, 1] * 10
    model = cm.GenerativeClassifier(cm.VonMisesFisher).fit(x, y)
    x[7, 0] = np.nan
    for call in lambda: model.predict(x), lambda: model.fit(x, y):
        with pytest.raises(cm.InputError, match=r"index 7 lacks some of .*VonMisesFisher"):
            call()


def test_a_value_outside_every_classs_support_is_named():
    model = cm.GenerativeClassifier({1: cm.Pareto})
    model.fit([[0, 2], [1, 3], [0, 5], [1, 9]], [*"aabb"])
    assert model.predict_proba([[0, 4]]).tolist() == [[1, 0]]
    with pytest.raises(cm.InputError, match=r"probability 0 in every class.* in column 1\."):
        model.predict([[0, 1]])
    with pytest.raises(
        cm.InputError, match=r"column 1 must be .* for Pareto, but is -1 at index 1"
    ):
        model.predict([[0, None], [0, -1]])
