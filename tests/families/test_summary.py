import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import sampling


@given(st.lists(st.lists(st.integers(-999, 999), min_size=1, max_size=6), min_size=1, max_size=6))
def test_merging_keeps_its_digits_at_a_mean_of_1e9(parts):
    parts = [1e9 + np.array(part) / 300 for part in [*parts, [0, 1]]]
    values = [Fraction(value) for value in np.concatenate(parts)]
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / len(values)
    member = sum(map(cm.Normal.summarise, parts)).fit().distribution
    assert_allclose([member.mu, member.sd**2], [float(mean), float(variance)], rtol=1e-12)


def test_groups_merge_by_label():
    x, by = np.array([1, 2, 4, 7, 9, 3.5, 8]), np.array([*"aabbccb"])
    merged = cm.Gamma.summarise(x[4:], by=by[4:]).update(x[:4], by=by[:4]).fit()
    assert merged.groups == ("a", "b", "c")
    assert_allclose(merged.estimates, cm.Gamma.fit(x, by=by).estimates, rtol=1e-12)


@pytest.mark.parametrize(
    "other",
    [
        lambda: cm.Normal.summarise([1, 2]),
        lambda: cm.Gamma.summarise([1, 2], by=[0, 1]),
        lambda: cm.Gamma.summarise([[1, 2], [3, 4]]),
    ],
)
def test_unlike_summaries_do_not_merge(other):
    with pytest.raises(cm.InputError, match="cannot merge"):
        cm.Gamma.summarise([1, 2]) + other()


def test_a_summary_scores_any_member():
    x, member = [0.4, 2, 7], cm.Rayleigh(2)
    assert_allclose(cm.Rayleigh.summarise(x).log_likelihood(member), member.logpdf(x).sum())


@pytest.mark.parametrize("name", ["Gamma", "Beta", "Normal", "Rayleigh"])
@pytest.mark.parametrize("shape", [(40, 3, 2), (3, 40, 2), (300, 2)])
@pytest.mark.parametrize("block", [64, sampling.BLOCK])
def test_any_layout_of_a_batch_gives_the_separate_fits(name, shape, block, monkeypatch):
    family, x = getattr(cm, name), np.random.default_rng(0).beta(2, 3, shape)
    x[:, 0] = 0.5 + x[:, 0] / 1e3  # too tight for plain sums
    monkeypatch.setattr(sampling, "BLOCK", block)
    last = (-1,) * (len(shape) - 1)
    for data, index in (x, last), (x, (0,) * len(last)), (x[:, 1:], last):
        expected = family.fit(data[:, *index]).estimates
        assert_allclose(np.asarray(family.fit(data).estimates)[:, *index], expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["Gamma", "Weibull", "Laplace"])
def test_results_have_the_same_bits_for_any_number_of_threads(name):
    x, fits = np.random.default_rng(0).gamma(2, size=150_000), []
    for count in 1, 3:
        with cm.threads(count):
            fits.append(getattr(cm, name).fit(x).distribution)
    assert fits[0] == fits[1]


@pytest.mark.parametrize(
    ("name", "weighted"), [("Gamma", True), ("Beta", False), ("Laplace", False)]
)
def test_memory_does_not_grow_with_the_sample(name, weighted):
    x, peaks = np.random.default_rng(0).random(1_200_000, dtype=np.float32) / 2 + 0.1, []
    weights = np.ones(len(x))
    for size in 300_000, len(x):
        tracemalloc.start()
        with cm.threads(1):
            getattr(cm, name).fit(x[:size], weights[:size] if weighted else None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 600_000


@pytest.mark.parametrize("member", [cm.Dirichlet([1, 2, 3]), cm.Dirichlet(np.ones((3, 2)))])
def test_a_summary_refuses_to_score_a_member_of_another_shape(member):
    with pytest.raises(cm.InputError, match="shape"):
        cm.Dirichlet.summarise([[0.5, 0.5], [0.3, 0.7]], by=[0, 1]).log_likelihood(member)


@pytest.mark.parametrize("name", ["Gamma", "Beta", "Normal", "LogNormal"])
def test_groups_that_some_blocks_lack_give_the_separate_fits(name, monkeypatch):
    family, (x, weights) = getattr(cm, name), np.random.default_rng(0).random((2, 3, 70))
    monkeypatch.setattr(sampling, "BLOCK", 32)
    fit = family.fit(x.ravel(), weights.ravel(), by=np.arange(210) // 70)
    expected = [family.fit(*own).estimates for own in zip(x, weights, strict=True)]
    assert_allclose(np.transpose(fit.estimates), expected, rtol=1e-11)
