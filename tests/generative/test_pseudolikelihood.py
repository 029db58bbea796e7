import itertools
import json

import numpy as np
import pytest
from generative.tables import data, ising_law, markov_chain
from references import assert_matches
from scipy import special, stats

import cumulant as cm


def slopes(x, fit):
    """The gradient of the log-pseudolikelihood of 0 and 1, in the fields and the couplings."""
    surprise = x - special.expit(fit.fields + x @ fit.couplings)
    return surprise.sum(axis=0), x.T @ surprise + surprise.T @ x


def test_it_is_one_logistic_regression_with_tied_coefficients():
    from sklearn.linear_model import LogisticRegression

    x = data("psych/lsat6").to_numpy()
    pairs = [*itertools.combinations(range(5), 2)]
    design = [
        np.column_stack(
            [
                np.tile(np.eye(5)[site], (len(x), 1)),
                *((site in pair) * x[:, sum(pair) - site if site in pair else 0] for pair in pairs),
            ]
        )
        for site in range(5)
    ]
    peer = LogisticRegression(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-13)
    peer.fit(np.vstack(design), x.T.ravel())
    fit = cm.joint(data("psych/lsat6"), order=2, method="pseudolikelihood")
    assert_matches(fit.coefficients, peer.coef_[0], 1e-7)
    chosen = peer.predict_log_proba(np.vstack(design))[range(x.size), x.T.ravel()]
    assert_matches(fit.log_pseudolikelihood, chosen.sum(), 1e-10)
    assert not fit.exact
    assert "not the exact fit" in str(fit)
    assert json.loads(json.dumps(fit.to_dict()))["exact"] is False


@pytest.mark.parametrize("shape", [(3, 2, 4, 3), (20, 18, 1, 2)])
def test_the_true_model_of_any_order_is_recovered_from_its_own_table(shape):
    rng = np.random.default_rng(0)
    first, second = (
        rng.normal(0, 0.5, (*shape[:3], 1)),
        rng.normal(0, 0.5, (shape[0], 1, 1, shape[3])),
    )
    table = np.exp(first + second + rng.normal(0, 0.5, (shape[1], 1, shape[3])))
    fit = cm.joint(table, [(0, 1, 2), (0, 3), (1, 3)], method="pseudolikelihood")
    assert_matches(fit.distribution.normalised().probabilities, table / table.sum(), 1e-7)


@pytest.mark.parametrize(("rows", "sites"), [(2000, 40), (30000, 14)])
def test_l1_meets_its_conditions_and_finds_the_graph(rows, sites):
    x = markov_chain(rows, sites, np.random.default_rng(0))
    alpha = 3.5 * rows**0.5
    fit = cm.ising(x, alpha=alpha, l1_ratio=1, method="pseudolikelihood")
    of_fields, of_couplings = slopes(x, fit)
    active = fit.couplings != 0
    assert abs(of_fields).max() < 1e-5
    assert_matches(of_couplings[active], alpha * np.sign(fit.couplings[active]), 1e-7)
    assert abs(of_couplings[~active & ~np.eye(sites, dtype=bool)]).max() <= alpha
    assert ((fit.couplings > 0.5) == (np.eye(sites, k=1) + np.eye(sites, k=-1) > 0)).all()


def test_gibbs_draws_follow_the_model_with_and_without_evidence():
    rng = np.random.default_rng(0)
    table = np.exp(
        rng.normal(size=(3, 2, 1)) + rng.normal(size=(2, 4)) + rng.normal(size=(3, 1, 4))
    )
    law = cm.joint(table, order=2, method="pseudolikelihood").distribution
    for own, part in [(law, table), (law.conditional(x1=1, x2=[0, 3]), table[:, 1] * [1, 0, 0, 1])]:
        draws = own.sample(20000, rng=1).to_numpy()
        counts = np.bincount(np.ravel_multi_index(draws.T, part.shape), minlength=part.size)
        filled = part.ravel() > 0
        assert stats.chisquare(counts[filled], part[part > 0] / part.sum() * 20000).pvalue > 1e-3
    with cm.threads(1):
        assert own.sample(20000, rng=1).to_numpy().tolist() == draws.tolist()
    assert_matches(law.predict("x2", {"x0": 2, "x1": 0})[0], table[2, 0] / table[2, 0].sum(), 1e-8)
    assert_matches(law.marginal("x0").probabilities, table.sum(axis=(1, 2)) / table.sum(), 1e-8)


def test_chains_give_distant_modes_their_shares():
    states, p = ising_law(np.full(8, 0.1), 0.6 * (1 - np.eye(8)), -1)
    draws = cm.ising(states, weights=p, method="pseudolikelihood").distribution.sample(2048, 0)
    assert abs(draws.to_numpy().mean() - p @ states[:, 0]) < 0.02


def test_failures_name_their_cause():
    with pytest.raises(cm.NoMaximum, match="x0:x1=1:1 never occurs"):
        cm.ising([[0, 0], [0, 1], [1, 0]], method="pseudolikelihood")
    with pytest.raises(cm.NoMaximum, match="separate"):
        cm.joint(
            np.reshape([0, 7, 4, 9, 5, 3, 8, 0], (2, 2, 2)), order=2, method="pseudolikelihood"
        )
    x = markov_chain(100, 40, np.random.default_rng(0))
    fit = cm.ising(x, alpha=1, method="pseudolikelihood")
    with pytest.raises(cm.InputError, match="no entropy"):
        fit.entropy  # noqa: B018
    with pytest.raises(cm.InputError, match="from a sample"):
        fit.distribution.marginal("x0")
    with pytest.raises(cm.InputError, match="the rows lack 'x2'"):
        fit.distribution.predict("x0", {"x1": [1]})
