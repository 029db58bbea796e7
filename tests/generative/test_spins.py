import itertools
import json

import numpy as np
import pandas as pd
import pytest
from generative.tables import data, ising_law
from hypothesis import given
from hypothesis import strategies as st
from references import assert_matches, cases

import cumulant as cm


@pytest.mark.parametrize(("key", "spins"), [("zero_one", (0, 1)), ("plus_minus_one", (-1, 1))])
def test_reference_ising_model_in_both_conventions(key, spins):
    expect, answers = cases("joint")["ising_lsat"]["expect"][key], data("psych/lsat6")
    own = cm.ising(answers.replace({0: spins[0]}))
    for fit in (own, cm.ising(answers, spins=spins), cm.ising(answers > 0).recoded(spins)):
        assert fit.spins == spins
        assert [*fit.multipliers] == [*expect["parameters"]]
        assert_matches(fit.multipliers, [*expect["parameters"].values()], 1e-8)
        assert_matches(fit.stderr, [*expect["stderr"].values()], 1e-8)
        assert_matches(fit.log_partition, expect["log_partition"], 1e-8)
        assert fit.couplings[3, 1] == fit.multipliers["Q2:Q4"]
    assert json.dumps(own.to_dict())
    assert "Q4:Q5" in str(own)


def parameters(count, seed, scale=0.4):
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.normal(0, scale, (count, count)), 1)
    return rng.normal(0, scale, count), couplings + couplings.T


@given(
    st.integers(2, 9),
    st.integers(0, 999),
    st.sampled_from([0, -1]),
    st.sampled_from(["raw", "connected", "pearson"]),
)
def test_moments_give_back_the_parameters_that_made_them(count, seed, low, kind):
    fields, couplings = parameters(count, seed)
    states, p = ising_law(fields, couplings, low)
    means, matrix = p @ states, states.T @ (states * p[:, None])
    if kind != "raw":
        matrix = matrix - np.outer(means, means)
    if kind == "pearson":
        matrix = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    fit = cm.ising(means=means, correlations=matrix, kind=kind, spins=(low, 1))
    np.testing.assert_allclose(fit.fields, fields, atol=1e-7)
    np.testing.assert_allclose(fit.couplings, couplings, atol=1e-7)


def test_seventeen_spins_are_solved_in_chunks():
    fields, couplings = parameters(17, 0, 0.15)
    states, p = ising_law(fields, couplings, -1)
    np.testing.assert_allclose(cm.ising(states, weights=p).couplings, couplings, atol=1e-9)


@pytest.mark.parametrize("low", [0, -1])
def test_the_penalty_is_on_the_couplings_as_they_are_reported(low):
    states, p = ising_law(*parameters(4, 2), low)
    fit = cm.ising(states, weights=200 * p, alpha=3 - 9 * low, l1_ratio=0.6)
    _, fitted = ising_law(fit.fields, fit.couplings, low)
    slopes = 200 * states.T @ (states * (p - fitted)[:, None])
    active = fit.couplings != 0
    expected = (3 - 9 * low) * (0.6 * np.sign(fit.couplings) + 0.4 * fit.couplings)
    assert 0 < active.sum() < 12
    assert_matches(slopes[active], expected[active], 1e-7)
    assert abs(slopes[~active]).max() <= (3 - 9 * low) * 0.6


def test_potts_parameters_come_back_in_the_zero_sum_gauge():
    rng = np.random.default_rng(0)
    fields, couplings = rng.normal(size=(4, 3)), np.zeros((4, 4, 3, 3))
    fields -= fields.mean(axis=1, keepdims=True)
    states = np.array([*itertools.product(range(3), repeat=4)])
    energy = fields[range(4), states].sum(axis=1)
    for a, b in itertools.combinations(range(4), 2):
        block = (np.eye(3) - 1 / 3) @ rng.normal(0, 0.5, (3, 3)) @ (np.eye(3) - 1 / 3)
        couplings[a, b], couplings[b, a] = block, block.T
        energy += block[states[:, a], states[:, b]]
    p, ones = np.exp(energy) / np.exp(energy).sum(), np.eye(3)[states]
    words = ["".join("ACG"[state] for state in row) for row in states]
    for fit in (
        cm.potts(words, weights=p),
        cm.potts(states, weights=p, method="pseudolikelihood"),
        cm.potts(frequencies=np.einsum("n,nia,njb->ijab", p, ones, ones), states="ACG"),
    ):
        np.testing.assert_allclose(fit.fields, fields, atol=1e-8)
        np.testing.assert_allclose(fit.couplings, couplings, atol=1e-8)
        np.testing.assert_allclose(fit.strengths, np.linalg.norm(couplings, axis=(2, 3)), atol=1e-8)
        assert "strongest pairs" in str(fit)
    assert fit.multipliers["x1:x3=C:G"] == fit.couplings[1, 3, 1, 2]


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_a_state_that_a_site_never_has_gets_a_field_of_minus_infinity(method):
    fit = cm.potts(["BA", "BB", "CA", "CB"], weights=[4, 1, 1, 4], method=method)
    np.testing.assert_allclose(fit.fields, [[-np.inf, 0, 0], [0, 0, -np.inf]], atol=1e-9)
    assert_matches(
        fit.couplings[0, 1], np.log(2) * np.array([[0, 0, 0], [1, -1, 0], [-1, 1, 0]]), 1e-9
    )


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: cm.ising([[0, 0], [0, 1], [1, 0]]), cm.NoMaximum, "x0:x1=1:1 no probability"),
        (lambda: cm.ising([[0, 1], [1, 1]]), cm.NoMaximum, "x1 is always 1"),
        (lambda: cm.ising([[0, 1], [2, 1]]), cm.InputError, "0 or 1, but is 2 at index 1, 0"),
        (lambda: cm.ising([[0, 1], [-1, 1]]), cm.InputError, "-1 or 1"),
        (lambda: cm.ising([[0, 1], [1, 0]], edges=np.eye(3)), cm.InputError, "pairs of sites"),
        (lambda: cm.ising(means=[0, 0], correlations=np.eye(2)), cm.InputError, "kind='raw'"),
        (
            lambda: cm.ising(means=[0.8, -0.8], correlations=np.eye(2), kind="raw", spins=(-1, 1)),
            cm.Infeasible,
            r"range from -1 to -0\.6, but is 0",
        ),
        (
            lambda: cm.ising(
                means=[0] * 3, correlations=np.full((3, 3), -0.5), kind="raw", spins=(-1, 1)
            ),
            cm.Infeasible,
            "cannot hold together",
        ),
        (lambda: cm.potts(["AB", "ABC"]), cm.InputError, "equally long"),
        (lambda: cm.potts([[1.0, np.nan]]), cm.InputError, "missing at index 0, 1"),
        (lambda: cm.potts(["AB"], states="AC"), cm.InputError, "no level 'B'"),
    ],
)
def test_failures_name_their_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_weights_may_be_a_column_and_rows_without_any_may_hold_anything():
    rows = {"a": [0, 0, 1, 1, -1], "b": [0, 1, 0, 1, 7], "n": [4, 1, 2, 3, 0]}
    fit = cm.ising(rows, weights="n")
    stderr = np.sqrt(1 / 4 + 1 + 1 / 2 + 1 / 3)  # Woolf's, for a log odds ratio
    assert_matches([fit.coefficients["a:b"], fit.covariance()[2, 2]], [np.log(6), stderr**2], 1e-12)
    assert_matches(fit.intervals(0.95)["a:b"][1], np.log(6) + 1.959963984540054 * stderr, 1e-12)
    sequences = pd.Series(["AA", "AB", "BA", "BB", "??"])
    assert_matches(cm.potts(sequences, weights=rows["n"]).strengths[0, 1], np.log(6) / 2, 1e-12)
