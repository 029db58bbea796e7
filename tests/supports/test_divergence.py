import math

import numpy as np
import pytest
from scipy import stats

import cumulant as cm

x = cm.E(lambda x: x, name="x")


@pytest.fixture(scope="module")
def exponential():
    return cm.maxent(cm.Interval(0, math.inf), x == 2).distribution


@pytest.fixture(scope="module")
def binomial():
    return cm.maxent(range(11), x == 3, prior=stats.binom(10, 0.5)).distribution


def test_a_density_and_a_member_compare_in_either_order(exponential):
    same, other = cm.Gamma(1, 0.5), cm.Gamma(3, 2)
    assert cm.kl(exponential, other) == pytest.approx(cm.kl(same, other), rel=1e-9)
    assert cm.kl(other, exponential) == pytest.approx(cm.kl(other, same), rel=1e-9)
    assert cm.kl(cm.Normal(1, 1), exponential) == math.inf


def test_a_finite_distribution_compares_with_any_discrete_one(binomial):
    same, other = cm.Binomial(n=10, p=0.3), cm.Binomial(n=10, p=0.6)
    listed = cm.maxent(range(10, -1, -1), prior=other).distribution
    for q in other, listed, stats.binom(10, 0.6), stats.Binomial(n=10, p=0.6):
        assert cm.kl(binomial, q) == pytest.approx(cm.kl(same, other), rel=1e-9)
    assert cm.kl(other, binomial) == pytest.approx(cm.kl(other, same), rel=1e-9)
    assert binomial.kl(cm.maxent(range(5)).distribution) == math.inf


def test_labels_compare_by_name():
    p = cm.maxent(["a", "b"], prior=[1, 3]).distribution
    q = cm.maxent(["b", "c", "a"], prior=[1, 1, 2]).distribution
    assert cm.kl(p, q) == pytest.approx(0.25 * math.log(0.5) + 0.75 * math.log(3))


def test_probabilities_are_not_compared_with_densities(exponential, binomial):
    counts = cm.maxent(cm.Integers(0, math.inf), x == 2).distribution
    pairs = [(binomial, exponential), (exponential, binomial), (counts, cm.Normal(0, 1))]
    for p, q in [*pairs, (binomial, stats.norm()), (binomial, stats.Normal())]:
        with pytest.raises(cm.InputError, match="one kind of support"):
            cm.kl(p, q)


def test_a_fit_is_not_taken_for_its_distribution():
    with pytest.raises(cm.InputError, match="`distribution`"):
        cm.kl(cm.maxent(range(3)), cm.Poisson(1))


def test_the_finite_upper_tail_keeps_its_digits():
    law = stats.binom(60, 0.1)
    distribution = cm.maxent(range(60, -1, -1), prior=law).distribution
    points = np.array([-1, 0, 5.5, 50, 60, 99])
    assert distribution.sf(points) == pytest.approx(law.sf(points), rel=1e-11, abs=0)
