import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import sampling
from cumulant.numerics import dirichlet


@given(st.lists(st.floats(-8, 15), min_size=2, max_size=6))
def test_an_endless_sample_gives_back_its_alpha(powers):
    alpha = 10 ** np.array(powers)
    with np.errstate(all="ignore"):
        assert_allclose(dirichlet.estimate(*dirichlet.population(alpha)), alpha, 1e-10)


@pytest.mark.parametrize("alpha", [[0.02, 0.01, 0.05], [1e12, 3e12, 2e12], [0.05, 1e13, 2.0]])
def test_a_hard_sample_solves_the_likelihood_equations(alpha):
    x = cm.Dirichlet(alpha).sample(12, rng=3)
    found = cm.Dirichlet.fit(x).distribution.alpha
    with mp.workdps(60):
        rows = [mp.matrix(row) / mp.fsum(row) for row in x.tolist()]
        logs = [mp.fsum(mp.log(row[i]) for row in rows) / len(rows) for i in range(3)]

        def scores(*t):
            a = [*map(mp.exp, t)]
            return [mp.digamma(a[i]) - mp.digamma(sum(a)) - logs[i] for i in range(3)]

        expected = [float(mp.exp(t)) for t in mp.findroot(scores, np.log(found).tolist())]
    assert_allclose(found, expected, 1e-9)


@pytest.mark.parametrize("alpha", [0.01, 0.7, 40.0])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_kernel_agrees_with_the_careful_pass(alpha, dtype, monkeypatch):
    x = np.maximum(cm.Dirichlet(np.full(5, alpha)).sample(3001, rng=0), 1e-35).astype(dtype)
    expected = cm.Dirichlet.fit(x, np.ones(len(x))).distribution.alpha
    monkeypatch.setattr(sampling, "LARGE", 1)
    assert_allclose(cm.Dirichlet.fit(x).distribution.alpha, expected, 1e-11)


@pytest.mark.parametrize("large", [1, sampling.LARGE])
@pytest.mark.parametrize("row", [[0.0, 0.5, 0.5], [-0.1, 0.6, 0.5], [0.2, 0.2, 0.61]])
def test_rows_off_the_simplex_are_named(row, large, monkeypatch):
    x = cm.Dirichlet([1, 2, 3]).sample(200, rng=0)
    x[[5, 69]] = row
    monkeypatch.setattr(sampling, "LARGE", large)
    with pytest.raises(cm.InputError, match="index 5"):
        cm.Dirichlet.fit(x)


@pytest.mark.parametrize(
    "member", [cm.Dirichlet([1e-8, 1e-4, 1e-3]), cm.GeneralisedDirichlet([1e-4, 2], [1e-5, 1e-3])]
)
def test_draws_at_tiny_parameters_stay_in_the_support(member):
    x = member.sample(4000, rng=0)
    assert np.isfinite(member.logpdf(x)).all()
    assert_allclose(x.mean(0), member.mean(), atol=0.025)


def test_the_generalised_family_holds_the_dirichlet():
    plain, general = cm.Dirichlet([1.5, 2, 3, 4]), cm.GeneralisedDirichlet([1.5, 2, 3], [9, 7, 4])
    x = plain.sample(5, rng=0)
    assert_allclose(general.logpdf(x), plain.logpdf(x))
    assert_allclose(general.variance(), plain.variance())
    assert_allclose(general.entropy(), plain.entropy())


def test_a_share_that_always_takes_the_same_part_is_named():
    first = np.linspace(0.1, 0.9, 20)[:, None]
    with pytest.raises(cm.NoMaximum, match="column 2"):
        cm.GeneralisedDirichlet.fit(np.c_[first, (1 - first) * [0.3, 0.7]])
