import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from cumulant.engine.classes.duality import Penalty, balanced, candidate
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.classes.solve import solve
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse


@st.composite
def problems(draw):
    """A loss, its design and labels as plain matrices, and a generator for more numbers."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    classes, intercept = draw(st.sampled_from([2, 3, 5, 25])), draw(st.booleans())
    rows = classes + draw(st.integers(0, 20))
    x = rng.normal(size=(rows, 3)) * (rng.random((rows, 3)) < 0.7)
    labels = np.arange(rows) % classes
    table = np.eye(classes)[labels]
    if draw(st.booleans()):
        labels = table = rng.dirichlet(np.ones(classes), rows)
    features = Sparse(sparse.csr_array(x)) if draw(st.booleans()) else Dense(x)
    loss = LogLoss(features, labels, rng.dirichlet(np.full(rows, 3.0)), classes, intercept)
    return loss, np.column_stack([x, np.ones(rows)][: 1 + intercept]), table, rng


@given(problems())
def test_derivatives_are_those_of_the_expanded_features(problem):
    loss, design, labels, rng = problem
    expanded = np.einsum("ij,kl->ikjl", design, np.eye(loss.classes)[:, int(loss.pinned) :])
    expanded = expanded.reshape(len(design), loss.classes, -1)
    theta, vectors = rng.normal(size=loss.size), rng.normal(size=(loss.size, 2))
    logs = special.log_softmax(expanded @ theta, axis=1)
    masses = np.exp(logs) * loss.shares[:, None]
    deviations = expanded - np.einsum("ik,ikj->ij", np.exp(logs), expanded)[:, None]
    hessian = np.einsum("ik,ikj,ikl->jl", masses, deviations, deviations, optimize=True)

    point = loss.at(theta)
    assert point.value == pytest.approx(-loss.shares @ (labels * logs).sum(axis=1), rel=1e-13)
    for actual, expected in [
        (point.mean, np.einsum("ik,ikj->j", masses - labels * loss.shares[:, None], expanded)),
        (point.hessian(), hessian),
        (point.diagonal(), hessian.diagonal()),
        (point.product(vectors[:, 0]), hessian @ vectors[:, 0]),
        (point.curvature_along(vectors), vectors.T @ hessian @ vectors),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-13)


def test_a_loss_near_zero_keeps_its_digits():
    loss = LogLoss(Dense(np.array([[-1.0], [1.0]])), np.arange(2), np.full(2, 0.5), 2, False)
    point = loss.at(np.array([50.0]))
    assert point.value == pytest.approx(float(mpmath.log1p(mpmath.exp(-50))), rel=1e-14, abs=0)
    assert point.mean[0] == pytest.approx(float(-1 / (1 + mpmath.exp(50))), rel=1e-14, abs=0)


@given(problems(), st.sampled_from([0, 0.5, 1]), st.sampled_from([1e-4, 1e-2, 1]))
def test_the_gap_is_never_less_than_the_distance_to_a_lower_point(problem, l1_ratio, distance):
    loss, _, _, rng = problem
    penalty = Penalty(0.02 * l1_ratio, 0.02 * (1 - l1_ratio))
    best = solve(loss, penalty).proof
    theta = best.theta + distance * rng.normal(size=loss.size)
    proof = candidate(loss.at(theta), penalty).prove()
    assert proof.loss + proof.penalty - proof.gap <= best.loss + best.penalty + 1e-14


@given(problems())
def test_balanced_probabilities_have_the_observed_class_totals(problem):
    loss, _, _, rng = problem
    point = loss.at(loss.start() + 0.03 * rng.normal(size=loss.size))
    entropy, gradient = balanced(loss, point.probabilities)
    assert 0 < entropy <= np.log(loss.classes)
    np.testing.assert_allclose(gradient.reshape(loss.shape)[3:], 0, atol=1e-15)
