"""Queries on a junction tree agree with sums over the whole table."""

import numpy as np
import pandas as pd
import pytest
from generative.tables import long_form, proportional_fit, summed
from hypothesis import given
from hypothesis import strategies as st
from references import assert_matches
from scipy import special, stats

import cumulant as cm


@st.composite
def laws(draw):
    """A decomposable model with some empty cells, its table, and its axes in a random order."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rng.integers(1, 4, draw(st.integers(3, 7)))
    order = rng.permutation(len(shape)).tolist()
    margins = [order[:1]]
    for variable in order[1:]:
        old = [one for one in margins[rng.integers(len(margins))] if rng.random() < 0.7]
        margins.append(sorted([*old, variable]))
    counts = rng.poisson(30 / shape.prod(), shape) + (np.arange(shape.prod()) == 0).reshape(shape)
    table = proportional_fit(np.ones(shape), margins, [summed(counts, one) for one in margins], 1)
    fit = cm.joint(counts, margins)
    assert fit.method == "closed form"
    return fit.distribution, table / table.sum(), rng.permutation(len(shape)).tolist()


def entropy(table, axes):
    return stats.entropy(summed(table, axes).ravel())


@given(laws(), st.integers(0, 7))
def test_marginals_entropy_and_information(problem, count):
    law, table, order = problem
    kept = order[:count]
    marginal = law.marginal(*(f"x{axis}" for axis in kept))
    assert_matches(marginal.probabilities, np.einsum(table, range(table.ndim), kept), 1e-12)
    np.testing.assert_allclose(marginal.entropy(), entropy(table, kept), atol=1e-12)
    if kept:
        assert_matches(
            marginal.marginal(f"x{kept[-1]}").probabilities, summed(table, kept[-1:]).ravel(), 1e-12
        )
    a, b, *c = order[:4]
    expected = (
        entropy(table, [a, *c])
        + entropy(table, [b, *c])
        - entropy(table, order[:4])
        - entropy(table, c)
    )
    np.testing.assert_allclose(law.mutual_information(a, b, c), expected, atol=1e-12)


@given(laws(), st.integers(0, 7))
def test_conditionals_on_levels_and_on_sets_of_them(problem, count):
    law, table, order = problem
    narrowed, *fixed = order[: count + 1]
    evidence = {f"x{axis}": 0 for axis in fixed} | {f"x{narrowed}": {0, table.shape[narrowed] - 1}}
    table = table.copy()
    np.moveaxis(table, narrowed, 0)[1:-1] = 0
    part = table[tuple(0 if axis in fixed else slice(None) for axis in range(table.ndim))]
    assert_matches(law.probability(evidence), part.sum(), 1e-12)
    conditional = law.conditional(**evidence)
    assert_matches(conditional.probabilities, part / part.sum(), 1e-12)
    np.testing.assert_allclose(conditional.entropy(), stats.entropy(part.ravel()), atol=1e-12)
    assert len(conditional.sample(3, 0)) == 3


@given(laws())
def test_samples_and_their_log_probabilities(problem):
    law, table, order = problem
    draws = law.sample(4000, rng=0)
    cells = tuple(draws.to_numpy().T)
    assert_matches(np.exp(law.logpdf(draws)), table[cells], 1e-12)
    counts = np.bincount(np.ravel_multi_index(cells, table.shape), minlength=table.size)
    tails = stats.binom(4000, table.ravel().clip(0, 1))
    assert np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min() > 1e-7
    a, b = order[:2]
    pair = np.einsum(table, range(table.ndim), [a, b])[cells[a]]
    assert_matches(
        law.predict(f"x{b}", draws[[f"x{a}"]]), pair / pair.sum(axis=1, keepdims=True), 1e-12
    )


LAW = cm.joint(
    pd.DataFrame({"a": [*"xxy"], "b": [1, 2, 2], "c": [0, 1, 1]}), ["a:b", "b:c"]
).distribution


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: LAW.conditional(a="y", b=1), "a='y', b=1 has probability 0"),
        (lambda: LAW.conditional(a="z"), "a has no level 'z'"),
        (lambda: LAW.conditional("a"), "as in {'a': 'x'}"),
        (lambda: LAW.marginal("d"), "no variable 'd'"),
        (lambda: LAW.predict("c", {"a": ["x", "y"], "b": [1, 1]}), "index 1 has probability 0"),
        (lambda: LAW.predict("c", {"A": ["x"], "b": [1]}), "spelled 'a'"),
        (lambda: LAW.logpdf({"d": [1]}), "none of the columns"),
        (lambda: LAW.sample(-1), "size must be a whole number"),
    ],
)
def test_bad_queries_name_their_cause(call, cause):
    with pytest.raises(cm.InputError, match=cause):
        call()


def test_labels_match_across_types_and_case():
    assert_matches(LAW.probability(a="X", b="2"), 1 / 3, 1e-15)
    assert LAW.logpdf({"a": "y", "b": 1.0}).tolist() == [-np.inf]


def test_kl_is_the_sum_over_cells_whatever_the_trees_and_the_order():
    counts = np.random.default_rng(0).poisson(3, (2, 3, 4, 2)) + 1.0
    rows, turned = long_form(counts), {"b": [2, 0, 1]}
    p = cm.joint(rows, ["a:b", "b:c", "c:d"], count="count").distribution
    q = cm.joint(rows[[*"dcba", "count"]], ["a:d", "b:d", "a:c"], count="count", levels=turned)
    q_cells = q.distribution.probabilities.T[:, [1, 2, 0]]
    assert_matches(
        cm.kl(p, q.distribution), special.rel_entr(p.probabilities, q_cells).sum(), 1e-11
    )
    assert cm.kl(p, p) == 0
    assert cm.kl(p, p.conditional(b=[0, 1])) == np.inf
    assert_matches(
        cm.kl(p.conditional(b=[0]), p), -np.log(counts[:, 0].sum() / counts.sum()), 1e-12
    )
    with pytest.raises(cm.InputError, match="only one has 'd'"):
        cm.kl(p, p.marginal(*"abc"))


@pytest.mark.parametrize("library", ["polars", "pandas", "pyarrow"])
def test_frames_of_a_fit_to_margins_and_of_its_distribution_list_the_cells(library):
    fit = cm.joint(None, {"a": {"x": 2, "y": 6}, "b": [4, 4]})
    for result, name, unit in (fit, "fitted", 1), (fit.distribution, "probability", 8):
        frame = result.to_frame(library)
        assert [np.asarray(frame[own]).tolist() for own in "ab"] == [[*"xxyy"], [0, 1, 0, 1]]
        assert_matches(np.asarray(frame[name]) * unit, [1, 1, 3, 3], 1e-14)
