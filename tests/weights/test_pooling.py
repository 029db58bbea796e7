import numpy as np
import pytest
from references import assert_matches
from samples import CASES, assert_rows, assert_summary, dataset

import cumulant as cm


@pytest.fixture(scope="module")
def returns():
    prices = dataset("datasets/EuStockMarkets")[["DAX", "SMI", "CAC", "FTSE"]]
    return 100 * np.log(prices).diff().dropna()


def pooled(returns, given):
    views = []
    for name, sign, value in given["views"]:
        measure = cm.E(returns[name.removesuffix("^2")] ** (1 + name.endswith("^2")), name=name)
        views.append({"==": measure == value, ">=": measure >= value, "<=": measure <= value}[sign])
    return cm.pool(None, views)


def moments(returns, fit):
    mean = fit.probabilities @ returns.to_numpy()
    covariance = np.cov(returns.T, aweights=fit.probabilities, bias=True)
    sd = np.sqrt(covariance.diagonal())
    return mean, sd, covariance / sd / sd[:, None]


def test_views_on_scenarios_agree_with_the_reference(returns):
    case = CASES["pooling_inequalities"]
    fit, expect, rtol = pooled(returns, case["input"]), case["expect"], case["rtol"]
    assert_rows(fit.probabilities, expect, rtol)
    assert_summary(fit.probabilities, expect, rtol)
    assert_matches(fit.multipliers, expect["multipliers"], rtol)
    assert_matches([view.posterior for view in fit.views], expect["view_means"], rtol)
    assert_matches(fit.relative_entropy, expect["relative_entropy"], rtol)


def test_clashing_views_give_the_least_that_would_work(returns):
    case = CASES["pooling_impossible_views"]
    with pytest.raises(cm.Infeasible) as caught:
        pooled(returns, case["input"])
    assert len(caught.value.constraints) == 2
    least = case["expect"]["least_workable_second_view"]
    assert_matches(caught.value.reachable[0], least, case["rtol"])


@pytest.mark.parametrize("as_matrix", [False, True])
def test_every_kind_of_view_holds_at_once(returns, as_matrix):
    views = [
        cm.E(returns[["DAX"]] if as_matrix else "DAX") == -0.05,
        cm.Volatility("DAX") == 1.3,
        cm.Volatility("SMI") >= 1.2,
        cm.Correlation("DAX", "SMI") == 0.85,
        cm.Correlation("CAC", "FTSE") <= 0.5,
        cm.Quantile("FTSE", 0.05) == -1.8,
        cm.Ranking("CAC", "SMI", "DAX"),
    ]
    fit = cm.pool(returns, views)
    mean, sd, correlation = moments(returns, fit)
    tail = fit.probabilities @ (returns["FTSE"] <= -1.8)
    found = [mean[0], sd[0], sd[1], correlation[0, 1], correlation[2, 3], tail]
    assert_matches(found, [-0.05, 1.3, 1.2, 0.85, 0.5, 0.05], 1e-8)
    assert mean[2] + 1e-10 >= mean[1] >= mean[0] - 1e-10
    assert_matches([view.posterior for view in fit.views[-4:]], found[1:5], 1e-8)


def test_a_view_on_volatility_alone_leaves_the_mean(returns):
    mean, sd, _ = moments(returns, cm.pool(returns, cm.Volatility("DAX") <= 0.8))
    assert_matches([mean[0], sd[0]], [returns["DAX"].mean(), 0.8], 1e-9)


def test_confidence_mixes_the_solution_with_the_prior(returns, tmp_path):
    prior = 0.999 ** np.arange(len(returns))[::-1]
    sure, half = (cm.pool(returns, cm.E("DAX") == 0, prior, confidence=c) for c in (1, 0.5))
    assert_matches(half.probabilities, (sure.probabilities + prior / prior.sum()) / 2, 1e-12)
    assert_matches(half.views[0].posterior, np.average(returns["DAX"], weights=prior) / 2, 1e-8)
    half.save(tmp_path / "pool.fit")
    assert cm.load(tmp_path / "pool.fit").to_dict() == half.to_dict()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: cm.pool(r, [], confidence=80), "from 0 to 1"),
        (lambda r: cm.Correlation("a", "b") == 80, "from -1 to 1"),
        (lambda r: cm.Quantile("a", 95), "between 0 and 1"),
        (lambda r: cm.Volatility("a") < 1, "strict"),
        (lambda r: cm.pool(r.assign(k=1), cm.Correlation("k", "DAX") == 0), "does not vary"),
        (lambda r: cm.pool(r.shift(), cm.E("DAX") == 0), "DAX.*index 0"),
    ],
)
def test_a_bad_view_is_named(returns, call, words):
    with pytest.raises(cm.InputError, match=words):
        call(returns)
