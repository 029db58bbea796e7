import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import sampling


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("large", [1, sampling.LARGE])
@pytest.mark.parametrize("weighted", [False, True])
def test_covariance_keeps_its_digits_at_a_huge_mean(large, weighted, monkeypatch):
    for constant, size in ("BLOCK", 500), ("KERNEL_BLOCK", 1500), ("LARGE", large):
        monkeypatch.setattr(sampling, constant, size)
    x = 1e9 + np.sort(normals(700, 5), axis=0) + normals(700, 5, seed=1)
    weights = np.ones(len(x)) if weighted else None
    z = np.frompyfunc(Fraction, 1, 1)(x[:, :2])
    z -= z.sum(0) / len(z)
    cov = (z.T @ z / len(z)).astype(float)
    assert_allclose(cm.MultivariateNormal.fit(x, weights).distribution.cov[:2, :2], cov, 1e-13)
    assert_allclose(
        cm.DiagonalNormal.fit(x, weights).distribution.sd[:2] ** 2, cov.diagonal(), 1e-13
    )
    assert_allclose(
        cm.IsotropicNormal.fit(x[:, :2], weights).distribution.sd ** 2, cov.trace() / 2, 1e-13
    )


@given(st.integers(0, 10**6), st.integers(2, 7), st.sampled_from([9, 300, 10_000]))
def test_a_dependent_column_is_named_in_any_units(seed, d, rows):
    rng = np.random.default_rng(seed)
    x, j = rng.normal(size=(rows, d)), rng.integers(1, d)
    x[:, j] = 3 + x[:, :j] @ rng.uniform(0.5, 2, j)
    with pytest.raises(cm.NoMaximum, match=f"column {j + 1} .* linear function of columns? 1"):
        cm.MultivariateNormal.fit(x * 10 ** rng.uniform(-20, 20, d))


def test_only_the_columns_that_take_part_are_named():
    x = normals(30, 4)
    with pytest.raises(cm.NoMaximum, match=r"column 5 .* of columns 1 and 3,"):
        cm.MultivariateNormal.fit(np.c_[x, x[:, 0] - x[:, 2]])


@pytest.mark.parametrize("family", [cm.MultivariateNormal, cm.DiagonalNormal])
def test_a_constant_column_is_named_with_its_group(family):
    x, by = normals(40, 3), np.repeat(["a", "b"], 20)
    x[20:, 1] = 0.1
    with pytest.raises(cm.NoMaximum, match=r"group 'b'.*column 2"):
        family.fit(x, by=by)


def test_nearly_dependent_columns_still_fit():
    x = normals(200, 2) @ [[1, 1], [0, 1e-5]]
    assert_allclose(cm.MultivariateNormal.fit(x).distribution.cov, np.cov(x.T, ddof=0), 1e-13)


def test_weighted_groups_of_long_rows_match_numpy():
    x, by, weights = normals(300, 7), np.arange(300) % 3, np.arange(300) % 5 / 2
    found = cm.MultivariateNormal.fit(x, weights, by).distribution.cov
    expected = [np.cov(x[by == g].T, aweights=weights[by == g], ddof=0) for g in range(3)]
    assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize("known", [{}, {"mean": np.zeros(100)}])
def test_a_fit_in_many_dimensions_prints_without_the_fisher_matrix(known):
    x = normals(500, 100)
    tracemalloc.start()
    try:
        fit = cm.MultivariateNormal.fit(x, **known)
        printed, peak = str(fit), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "cov_100_100" in printed
    assert peak < 50e6
    assert_allclose(fit.stderr["cov_1_1"], fit.estimates["cov_1_1"] * np.sqrt(2 / 500))


def test_the_circular_complex_fit_has_its_closed_form():
    z = normals(60, 2) @ [1, 2j] + 3j
    fit = cm.ComplexNormal.fit(z, pseudo_cov=0)
    assert_allclose([fit.distribution.mean(), fit.distribution.cov], [z.mean(), z.var()])
    errors = [np.sqrt(z.var() / 120)] * 2 + [z.var() / np.sqrt(60)]
    assert_allclose(np.asarray(fit.stderr), errors)
    assert fit.distribution.sample(3, rng=0).dtype == complex


def test_the_complex_fit_estimates_the_pseudo_covariance():
    z = normals(60, 2) @ [1 + 1j, 2j]
    assert_allclose(cm.ComplexNormal.fit(z).distribution.pseudo_cov, np.mean((z - z.mean()) ** 2))


def test_complex_values_on_a_line_have_no_fit():
    with pytest.raises(cm.NoMaximum, match="one line"):
        cm.ComplexNormal.fit(normals(20) * (0.3 + 1j) + 2)


def test_a_pseudo_covariance_must_be_smaller_than_the_covariance():
    with pytest.raises(cm.InputError, match="below cov"):
        cm.ComplexNormal(mean=0, cov=1, pseudo_cov=0.8 + 0.8j)
