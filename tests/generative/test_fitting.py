"""Every method gives the answer of a linear program and a Poisson regression on all cells."""

import itertools

import numpy as np
import polars as pl
import pytest
from generative.tables import extended_fit, markov_chain, proportional_fit, summed
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_matches
from scipy import special

import cumulant as cm
from cumulant.engine import curvature
from cumulant.engine.tables import triangulation
from cumulant.generative import fitting


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rng.choice([1, 2, 2, 2, 2, 3, 3], draw(st.integers(3, 6)))
    order = rng.permutation(len(shape))
    margins = [sorted(pair) for pair in zip(order, np.roll(order, 1), strict=True)]
    margins = margins[draw(st.integers(0, 1)) :]
    margins += [sorted(rng.choice(len(shape), 3, False)) for _ in range(draw(st.integers(0, 1)))]
    counts = rng.poisson(rng.gamma(1, draw(st.sampled_from([4, 12, 300])) / shape.prod(), shape))
    counts.flat[rng.integers(counts.size)] += 1
    prior = None
    if draw(st.booleans()):
        own = [size if axis in order[:2] else 1 for axis, size in enumerate(shape)]
        prior = rng.gamma(1, 1, own) * ((rng.random(own) > 0.3) | (summed(counts, order[:2]) > 0))
    return counts.astype(float), margins, prior


def as_function(prior):
    axes = [axis for axis, size in enumerate(prior.shape) if size > 1]
    names = ", ".join(f"x{axis}" for axis in axes)
    return eval(f"lambda {names}: table[({names}{',' * bool(axes)})]", {"table": prior.squeeze()})


@pytest.mark.parametrize("sweeps", [False, True])
@pytest.mark.parametrize("tree", [False, True])
@given(problem=problems())
@settings(max_examples=30)
def test_sparse_tables_get_the_extended_estimate(problem, tree, sweeps):
    counts, margins, prior = problem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "FEW", -1 if sweeps else fitting.FEW)
        patch.setattr(triangulation, "CLIQUE_COST", 0 if tree else triangulation.CLIQUE_COST)
        fit = cm.joint(counts, margins, prior=None if prior is None else as_function(prior))
    weights = None if prior is None else np.broadcast_to(prior, counts.shape)
    expected, rank = extended_fit(counts, margins, weights)
    assert_matches(fit.fitted, expected, 1e-8)
    assert ((fit.fitted == 0) == (expected == 0)).all()
    assert (fit.rank, fit.cells) == (rank, np.count_nonzero(expected))
    np.testing.assert_allclose(fit.deviance, 2 * special.kl_div(counts, expected).sum(), 1e-8, 1e-8)
    covered = np.zeros(counts.shape, dtype=bool) if prior is None else weights == 0
    for pattern in fit.emptied:
        covered[tuple(pattern.get(f"x{axis}", slice(None)) for axis in range(counts.ndim))] = True
    assert (covered == (expected == 0)).all()
    assert str(fit)


def test_a_limit_that_no_margin_shows_is_found_on_a_long_ring():
    """Each row breaks the ring's pattern of equal neighbours in exactly one place."""
    sites = 30
    rows = np.array(
        [[(site > cut) ^ flip for site in range(sites)] for cut in range(sites) for flip in (0, 1)]
    )
    ring = [(f"column_{site}", f"column_{(site + 1) % sites}") for site in range(sites)]
    fit = cm.joint(pl.DataFrame(rows, orient="row"), ring)
    assert (fit.method, fit.cells, fit.df) == ("junction tree", 2 * sites, 0)
    assert_matches(fit.log_likelihood, -2 * sites * np.log(2 * sites), 1e-10)


@pytest.mark.parametrize(
    ("shape", "order"), [((9, 8, 7, 6, 5), 2), ((2,) * 13, 2), ((40, 3, 50), 2), ((4,) * 6, 3)]
)
def test_large_tables_agree_with_plain_proportional_fitting_on_any_threads(shape, order):
    counts = np.random.default_rng(1).poisson(np.random.default_rng(2).gamma(2, 2, shape))
    margins = [*itertools.combinations(range(len(shape)), order)]
    expected = proportional_fit(
        np.ones(shape), margins, [summed(counts, one) for one in margins], 25
    )
    fits = []
    for threads in (1, 3):
        with cm.threads(threads):
            fits.append(cm.joint(counts, order=order).fitted)
    assert_matches(fits[0], expected, 1e-9)
    assert np.array_equal(*fits)


@pytest.mark.parametrize("empty", [False, True])
def test_three_margins_may_share_a_variable_have_their_own_and_leave_one_out(empty):
    shape, margins = (9, 8, 7, 3, 2, 2), [(0, 1, 3), (1, 2, 3, 4), (0, 2, 3)]
    counts = np.random.default_rng(0).poisson(3, shape)
    counts[2, 3] *= not empty
    expected = proportional_fit(np.ones(shape), margins, [summed(counts, m) for m in margins], 25)
    assert_matches(cm.joint(counts, margins).fitted, expected, 1e-9)


def test_slow_sweeps_hand_over_to_newton_with_too_many_multipliers_for_a_hessian(monkeypatch):
    for module in (curvature, fitting):
        monkeypatch.setattr(module, "MOST_EXPLICIT", 500)
    rng = np.random.default_rng(0)
    places = rng.random((2, 400))
    seed = np.exp(-40 * abs(places[0, :, None] - places[1]))
    truth = seed * rng.gamma(2, size=(400, 1)) * rng.gamma(2, size=400)
    fit = cm.joint(seed, {0: truth.sum(axis=1), 1: truth.sum(axis=0)})
    assert_matches(fit.fitted, truth, 1e-7)


def test_a_chain_of_200_variables_has_its_transition_frequencies():
    x = markov_chain(500, 200, np.random.default_rng(0))
    rows = pl.DataFrame(x, orient="row")
    fit = cm.joint(rows, [*itertools.pairwise(rows.columns)])
    steps = [np.bincount(2 * a + b).reshape(2, 2) for a, b in itertools.pairwise(x.T)]
    moves = [step / step.sum(axis=1, keepdims=True) for step in steps]
    first = np.bincount(x[:, 0])
    log_likelihood = first @ np.log(first / 500) + (steps * np.log(moves)).sum()
    assert (fit.method, fit.df) == ("closed form", 2**200 - 400)
    assert_matches(
        [fit.log_likelihood, fit.entropy], [log_likelihood, -log_likelihood / 500], 1e-12
    )
    assert_matches(fit.deviance, -2 * log_likelihood - 1000 * np.log(500), 1e-10)
    ends = fit.distribution.marginal("column_0", "column_199").probabilities
    assert_matches(ends, np.linalg.multi_dot([np.diag(first / 500), *moves]), 1e-11)
    name = "column_7:column_8=1:1"
    assert_matches(fit.stderr[name], np.sqrt((1 / steps[7]).sum()), 1e-9)
    assert "on 1.61e+60 df" in str(fit)


@pytest.mark.parametrize("sites", [60, 210])
def test_a_ring_has_its_margins_by_transfer_matrices(sites):
    x = markov_chain(400, sites, np.random.default_rng(0), stay=0.9)
    ring = [(site, (site + 1) % sites) for site in range(sites)]
    fit = cm.ising(x, edges=ring)
    assert fit.joint.method == "junction tree"
    fields, couplings = fit.fields, fit.couplings
    transfers = [np.exp([[0, 0], [fields[a], fields[a] + couplings[a, b]]]) for a, b in ring]
    rest = np.linalg.multi_dot(transfers[1:])
    pair = transfers[0] * rest.T
    assert_matches(pair / pair.sum(), np.bincount(2 * x[:, 0] + x[:, 1]).reshape(2, 2) / 400, 1e-9)
    assert_matches(fit.log_partition, np.log(pair.sum()), 1e-10)


def test_naive_bayes_with_1000_features_is_scikit_learns():
    from sklearn.naive_bayes import CategoricalNB

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    x = rng.random((600, 1000)) < rng.uniform(0.45, 0.55, (3, 1000))[y]
    rows = pl.DataFrame(x.astype(int), orient="row").with_columns(y=y)
    law = cm.joint(rows, [(name, "y") for name in rows.columns[:-1]]).distribution
    peer = CategoricalNB(alpha=0).fit(x, y)
    assert_matches(law.predict("y", rows.head(50)), peer.predict_proba(x[:50]), 1e-9)
    evidence = rows.drop("y").row(0, named=True)
    assert_matches(law.conditional(evidence).probabilities, peer.predict_proba(x[:1])[0], 1e-9)
    few = CategoricalNB(alpha=0).fit(x[:, :80], y).predict_proba(x[:50, :80])
    assert_matches(law.predict("y", rows[:50, :80]), few, 1e-9)


def test_a_feature_and_a_penalty_work_on_a_tree_as_on_the_whole_table(monkeypatch):
    counts = np.random.default_rng(0).poisson(2, (3, 3, 2, 3, 2, 3))
    options = {"features": {"trend": lambda x0, x5: x0 * x5}, "alpha": 2, "l1_ratio": 0.5}
    chain = [*itertools.pairwise(range(6))]
    whole = cm.joint(counts, chain, **options)
    plain = cm.joint(counts, chain, features=options["features"])
    monkeypatch.setattr(triangulation, "CLIQUE_COST", 0)
    tree = cm.joint(counts, chain, **options)
    assert (whole.method, tree.method) == ("whole table", "junction tree")
    assert_matches(tree.fitted, whole.fitted, 1e-9)
    assert_matches(cm.joint(counts, chain, features=options["features"]).stderr, plain.stderr, 1e-8)
