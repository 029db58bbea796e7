from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from cumulant.engine import likelihood
from cumulant.engine.cases import ManyCases
from cumulant.engine.estimability import Separated, Unidentified
from cumulant.engine.inference import infer, meats
from cumulant.engine.likelihood import Choices, most_likely
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.numerics import segments


def choices_of(x, sizes, picks, kind=Dense):
    edges = np.append(0, np.cumsum(sizes))
    outcome = np.zeros(len(x))
    outcome[edges[:-1] + picks] = 1 / len(sizes)
    cases = ManyCases(kind(x), edges, np.full(len(sizes), 1 / len(sizes)))
    return Choices(cases, outcome, len(sizes), [f"x{j}" for j in range(x.shape[1])])


def simulated(count, columns, seed=0, kind=Dense):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 4, columns))
    picks = (x @ rng.normal(size=columns) + rng.gumbel(size=(count, 4))).argmax(axis=1)
    return choices_of(x.reshape(-1, columns), np.full(count, 4), picks, kind)


def rows_that_can_be_ruled_out(differences):
    """By a linear program: the rows that some direction puts below their case's chosen row."""
    rows, columns = differences.shape
    result = optimize.linprog(
        np.append(np.zeros(columns), -np.ones(rows)),
        A_ub=sparse.hstack([sparse.csr_array(differences), sparse.eye_array(rows)]),
        b_ub=np.zeros(rows),
        bounds=[(None, None)] * columns + [(0, 1)] * rows,
    )
    return result.x[columns:] > 0.5


@given(st.integers(0, 2**32), st.sampled_from([Dense, Sparse]))
def test_the_verdict_is_that_of_a_rank_and_a_linear_program(seed, kind):
    rng = np.random.default_rng(seed)
    sizes, columns = rng.integers(1, 5, size=rng.integers(2, 14)), rng.integers(1, 6)
    x = rng.normal(size=(sizes.sum(), columns))
    x = np.where(rng.random(columns) < 0.6, np.round(0.6 * x), x)
    picks = rng.integers(sizes)
    differences = x - np.repeat(x[np.cumsum(sizes) - sizes + picks], sizes, axis=0)
    choices = choices_of(x * 10.0 ** rng.integers(-4, 5, size=columns), sizes, picks, kind)
    if (rank := np.linalg.matrix_rank(differences)) < columns:
        with pytest.raises(Unidentified) as caught:
            most_likely(choices)
        assert caught.value.rank == rank
    elif (out := rows_that_can_be_ruled_out(differences)).any():
        with pytest.raises(Separated) as caught:
            most_likely(choices)
        assert (caught.value.possible == ~out).all()
    else:
        assert abs(most_likely(choices).mass @ differences).max() < 1e-9


@pytest.mark.parametrize("kind", [Dense, Sparse])
def test_kernels_and_blocks_give_what_numpy_gives_at_once(monkeypatch, kind):
    def solve():
        choices = simulated(300, 3, kind=kind)
        point = most_likely(choices)
        inference = infer(choices, point, partial(meats, np.arange(300) % 7))
        shortfall = choices.cases.summit(point.theta)[1]
        return [point.theta, point.product(np.ones(3)), shortfall, *inference.covariances.values()]

    plain = solve()
    monkeypatch.setattr(segments, "LARGE", 0)
    monkeypatch.setattr("cumulant.features.base.BLOCK_ENTRIES", 500)
    for actual, expected in zip(solve(), plain, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


def test_a_warm_start_saves_passes_and_leaves_the_answer(monkeypatch):
    choices, passes = simulated(30_000, 5), []
    at = choices.cases.at
    choices.cases.at = lambda theta: passes.append(theta) or at(theta)
    warm, count = most_likely(choices).theta, len(passes)
    monkeypatch.setattr(likelihood.Choices, "sample", lambda self: None)
    np.testing.assert_allclose(warm, most_likely(choices).theta, rtol=1e-9)
    assert count <= 5 < len(passes) - count


def test_a_feature_that_the_sample_misses_is_still_estimated():
    x = np.zeros((20_000, 2, 2))
    x[:, 1, 0] = 1
    x[:3, 1] = [0, 1]
    picks = (np.arange(20_000) % 3 > 0).astype(int)
    theta = most_likely(choices_of(x.reshape(-1, 2), np.full(20_000, 2), picks)).theta
    ones = picks[3:].sum()
    np.testing.assert_allclose(theta, np.log([ones / (19_997 - ones), 2]), rtol=1e-8)


def test_nearly_dependent_features_keep_the_digits_of_their_standard_errors():
    plain = simulated(200, 2)
    mix = np.array([[1, 1], [0, 2.0**-19]])
    cases = ManyCases(
        Dense(plain.cases.features.matrix() @ mix), plain.cases.edges, plain.cases.shares
    )
    mixed = Choices(cases, plain.outcome, plain.total, plain.names)
    expected = infer(plain, most_likely(plain), partial(meats, None)).transformed(
        np.linalg.inv(mix)
    )
    actual = infer(mixed, most_likely(mixed), partial(meats, None))
    for kind in ("classical", "robust"):
        np.testing.assert_allclose(actual.stderr(kind), expected.stderr(kind), rtol=1e-8)
