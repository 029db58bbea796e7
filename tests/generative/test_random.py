"""Random problems, sparse and badly scaled, whose answers are checked by their own conditions."""

import itertools
import json

import numpy as np
import pytest
from generative.tables import SEEDS, indicators, ising_law, possible_cells, seeded, summed
from scipy import optimize, special

import cumulant as cm
from cumulant.engine.tables import triangulation
from cumulant.generative import fitting


@pytest.fixture
def rng(seed, monkeypatch):
    """Small problems take each way that large ones would."""
    if seed & 1:
        monkeypatch.setattr(fitting, "FEW", -1)
    if seed & 2:
        monkeypatch.setattr(triangulation, "CLIQUE_COST", 0)
    return np.random.default_rng(seed)


def random_table(rng, spreads=(0.3, 2, 4)):
    shape = rng.choice([1, 2, 2, 2, 3, 3, 4], rng.integers(2, 5))
    pairs = [*itertools.combinations(range(len(shape)), 2 if len(shape) > 2 else 1)]
    margins = [pair for pair in pairs if rng.random() < 0.8] or pairs
    counts = np.exp(rng.normal(0, rng.choice(spreads), shape)) * rng.choice([1e-3, 1, 1e6])
    counts *= rng.random(shape) < rng.choice([0.3, 0.6, 1])
    counts.flat[rng.integers(counts.size)] += counts.mean() or 1
    return counts, margins


def assert_most_entropy(fitted, counts, design, prior):
    """It has the statistics, every cell that they allow, and logarithms in their span."""
    filled = possible_cells(1.0 * (counts > 0), design, prior > 0)
    assert ((fitted > 0) == filled).all()
    misses = (fitted - counts).ravel() @ design
    assert (abs(misses) <= 1e-7 * counts.ravel() @ abs(design) + 1e-12 * counts.sum()).all()
    logs, own = np.log(fitted[filled] / prior[filled]), design[filled.ravel()]
    np.testing.assert_allclose(own @ np.linalg.lstsq(own, logs)[0], logs, atol=1e-6)
    return np.linalg.matrix_rank(own)


def assert_presentable(fit):
    assert "nan" not in f"{fit} {json.dumps(fit.to_dict())} {fit.to_frame().rows()}"


@seeded
def test_counts_with_a_prior_and_a_feature(rng):
    assert_fitted_with_random_options(*random_table(rng), rng)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_counts_that_span_many_orders_of_magnitude(rng):
    assert_fitted_with_random_options(*random_table(rng, (8, 12, 20)), rng)


def assert_fitted_with_random_options(counts, margins, rng):
    design, prior, options = indicators(counts.shape, margins), np.ones(counts.shape), {}
    if rng.random() < 0.5:
        prior = np.exp(rng.normal(0, rng.choice([1, 8]), counts.shape))
        options["prior"] = prior = prior * ((counts > 0) | (rng.random(counts.shape) < 0.7))
    if rng.random() < 0.4:
        feature = rng.integers(-2, 3, counts.shape)
        options["features"] = {"f": feature * rng.choice([1e-8, 1, 1e8])}
        design = np.column_stack([design, feature.ravel()])
    fit = cm.joint(counts, margins, **options)
    assert fit.rank == assert_most_entropy(fit.fitted, counts, design, prior)
    deviance = 2 * special.kl_div(counts, fit.fitted).sum()
    assert fit.deviance == pytest.approx(deviance, rel=1e-7, abs=1e-12 * counts.sum())
    assert np.isfinite(fit.cell_residuals("standardised")).all()
    assert_presentable(fit)


@seeded
def test_a_seed_is_scaled_to_margins_unless_no_table_has_them(rng):
    counts, margins = random_table(rng)
    counts = np.ceil(counts / counts.max() * 1000)
    table = np.exp(rng.normal(0, 3, counts.shape)) * (rng.random(counts.shape) < 0.85)
    table.flat[counts.argmax()] = 1
    figures = {one: summed(counts, one).reshape([counts.shape[v] for v in one]) for one in margins}
    design = indicators(counts.shape, margins)
    limits = [(0, None if cell else 0) for cell in table.flat]
    other = optimize.linprog(
        0 * table.ravel(), None, None, design.T, counts.ravel() @ design, limits
    )
    if not other.success:
        with pytest.raises(cm.Infeasible):
            cm.joint(table, figures)
        return
    fit = cm.joint(table, figures)
    assert_most_entropy(fit.fitted, other.x.round(9).reshape(table.shape), design, table)
    assert_presentable(fit)


def assert_penalised(fit, slopes, total, alpha, l1_ratio):
    """`slopes` are those of the log-likelihood in each penalised parameter of `fit`."""
    rest = slopes - alpha * (1 - l1_ratio) * fit
    miss = np.where(fit, rest - alpha * l1_ratio * np.sign(fit), abs(rest).clip(alpha * l1_ratio))
    np.testing.assert_allclose(miss, (fit == 0) * alpha * l1_ratio, atol=1e-8 * total)


def random_spins(rng):
    sites, rows = rng.integers(1, 7), rng.choice([4, 15, 60, 500])
    common = rng.normal(size=(rows, 1)) * rng.normal(0, rng.choice([0.5, 4]), sites)
    x = 1 * (rng.normal(size=(rows, sites)) + common > rng.normal(0, 0.7, sites))
    return x, np.exp(rng.normal(0, rng.choice([0, 3]), rows))


@seeded
def test_spins_have_their_moments_unless_those_lie_on_a_boundary(rng):
    x, weights = random_spins(rng)
    sites, total = x.shape[1], weights.sum()
    counts = np.zeros((2,) * sites)
    np.add.at(counts, tuple(x.T), 1)
    design = indicators(counts.shape, [*itertools.combinations(range(sites), min(sites, 2))])
    s = 2 * x - 1
    means, products = weights @ s / total, s.T * weights @ s / total
    moments = {"means": means.clip(-1, 1), "correlations": products, "kind": "raw"}
    for given in ({"samples": x, "weights": weights}, moments):
        if not possible_cells(counts, design).all():
            with pytest.raises(cm.NoMaximum):
                cm.ising(**given, spins=(-1, 1))
            continue
        fit = cm.ising(**given, spins=(-1, 1))
        states, law = ising_law(fit.fields, fit.couplings, -1)
        np.testing.assert_allclose(law @ states, means, atol=1e-9)
        np.testing.assert_allclose(states.T * law @ states, products, atol=1e-9)
        assert_presentable(fit)


@seeded
@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_penalised_spins_balance_their_slopes(rng, method):
    x, weights = random_spins(rng)
    x[:2] = [[0], [1]]
    alpha, l1_ratio = rng.choice([1e-5, 0.1, 30]), rng.choice([0, 0.5, 1])
    fit = cm.ising(x, weights=weights, alpha=alpha, l1_ratio=l1_ratio, method=method)
    if method == "exact":
        states, law = ising_law(fit.fields, fit.couplings)
        slopes = x.T * weights @ x - weights.sum() * states.T * law @ states
        own = slopes.diagonal()
    else:
        misses = (x - special.expit(fit.fields + x @ fit.couplings)).T * weights
        slopes, own = misses @ x + (misses @ x).T, misses.sum(axis=1)
    pairs = np.triu_indices(x.shape[1], 1)
    np.testing.assert_allclose(own, 0, atol=1e-8 * weights.sum())
    assert_penalised(fit.couplings[pairs], slopes[pairs], weights.sum(), alpha, l1_ratio)
    assert_presentable(fit)


@seeded
def test_potts_parameters_give_the_pair_frequencies(rng):
    sites, states, rows = rng.integers(2, 5), rng.integers(1, 4), rng.choice([3, 30, 300])
    shares = rng.dirichlet(np.full(states, rng.choice([0.3, 5])), sites)
    x = np.transpose([rng.choice(states, rows, p=own) for own in shares])
    smoothing, shape = rng.choice([0, 0, 1e-4, 2]), (states,) * sites
    counts = np.full(shape, smoothing / states**sites)
    np.add.at(counts, tuple(x.T), 1)
    pairs = [*itertools.combinations(range(sites), 2)]
    design = indicators(shape, pairs)
    occurring = np.prod([np.count_nonzero(summed(counts, [site])) for site in range(sites)])
    if possible_cells(1.0 * (counts > 0), design).sum() < occurring:
        with pytest.raises(cm.NoMaximum):
            cm.potts(x, states=range(states), smoothing=smoothing)
        return
    fit, cells = cm.potts(x, states=range(states), smoothing=smoothing), np.indices(shape)
    logs = sum(fit.fields[i, cells[i]] for i in range(sites))
    logs += sum(fit.couplings[i, j, cells[i], cells[j]] for i, j in pairs)
    misses = special.softmax(logs) - counts / counts.sum()
    np.testing.assert_allclose(misses.ravel() @ design, 0, atol=1e-9)
    assert_presentable(fit)
