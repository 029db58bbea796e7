"""Random problems, judged by linear programs and optimality conditions of the tests' own."""

from itertools import combinations

import numpy as np
import oracle
import pytest
from scipy import optimize, sparse, special

import cumulant as cm
from cumulant.constraints import Constraint
from cumulant.engine import curvature, newton


def assert_solved_or_refuted(features, lower, upper, prior, given=None, tolerance=1e-8):
    usable = features[prior > 0]
    given = given or (features, lower, upper)
    if not oracle.possible(usable, lower, upper):
        with pytest.raises(cm.Infeasible):
            oracle.solve(*given, prior)
        return
    p = oracle.solve(*given, prior).distribution.probabilities
    assert not p[prior == 0].any()
    p = p[prior > 0]
    assert (p > 0).tolist() == oracle.rows_with_mass(usable, lower, upper).tolist()
    oracle.assert_optimal(p, usable, lower, upper, prior[prior > 0], tolerance)


@pytest.mark.parametrize("seed", range(90))
def test_the_answer_is_optimal_with_exact_zeros_or_there_is_none(seed):
    assert_solved_or_refuted(*oracle.random_problem(np.random.default_rng(seed)))


@pytest.mark.parametrize("seed", range(200, 240))
def test_scale_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    *clean, prior = oracle.random_problem(rng)
    scale = 10.0 ** rng.integers(-9, 10, len(clean[1]))
    assert_solved_or_refuted(*clean, prior, [part * scale for part in clean])


@pytest.mark.parametrize("seed", range(300, 340))
def test_an_offset_costs_only_the_digits_that_the_targets_lose(seed):
    *clean, prior = oracle.random_problem(np.random.default_rng(seed))
    assert_solved_or_refuted(*clean, prior, [part + 1e9 for part in clean], tolerance=1e-5)


@pytest.mark.parametrize("seed", range(400, 440))
def test_sparse_features_without_a_hessian_give_the_same_answers(seed, monkeypatch):
    def matrix_free(partition, point, setting):
        return (curvature.Explicit if setting.strained else curvature.MatrixFree)(point, setting)

    monkeypatch.setattr(newton, "curvature_at", matrix_free)
    features, lower, upper, prior = oracle.random_problem(np.random.default_rng(seed))
    given = sparse.csr_array(features), lower, upper
    assert_solved_or_refuted(features, lower, upper, prior, given)


@pytest.mark.parametrize("seed", [*range(100, 115), 607, 1151])
def test_a_planted_answer_is_found_as_well_as_its_conditioning_allows(seed):
    features, targets, prior, planted = oracle.planted_problem(np.random.default_rng(seed))
    found = oracle.solve(features, targets, targets, prior).distribution.probabilities
    assert abs(found - planted).sum() <= 1e-8 + 1e-14 * oracle.condition(features, planted)


@pytest.mark.parametrize("seed", range(30))
def test_a_clash_is_as_small_as_any_and_its_range_is_right(seed):
    rng = np.random.default_rng(seed)
    features = rng.integers(0, 5, size=(8, 6)).astype(float)
    targets = features.mean(axis=0) + rng.normal(scale=0.7, size=6)

    def possible(columns):
        return oracle.possible(features[:, columns], targets[columns], targets[columns])

    if possible(list(range(6))):
        assert oracle.solve(features, targets, targets).gap < 1e-8
        return
    with pytest.raises(cm.Infeasible) as caught:
        oracle.solve(features, targets, targets)
    *others, last = named = [int(statement[3]) for statement in caught.value.constraints]
    assert not possible(named)
    assert all(possible(list(fewer)) for fewer in combinations(range(6), len(others)))
    reach = oracle.reach(features[:, others], targets[others], targets[others], features[:, last])
    assert caught.value.reachable == pytest.approx(reach, abs=1e-7)


@pytest.mark.parametrize("seed", [69, 79, 140, 153, 174, 196, 213])
def test_a_prior_that_spans_hundreds_of_digits_hides_no_face(seed):
    rng = np.random.default_rng(seed)
    features, lower, upper, prior = oracle.random_problem(rng)
    prior *= 10.0 ** -rng.choice([0, 0, 25, 60, 200], len(prior))
    rows = np.flatnonzero(prior)
    ours = oracle.solve(features, lower, upper, prior).distribution
    possible = oracle.rows_with_mass(features[rows], lower, upper)
    assert np.isfinite(ours.logpdf(rows)).tolist() == possible.tolist()
    oracle.assert_optimal(ours.probabilities[rows], features[rows], lower, upper, prior[rows])


@pytest.mark.parametrize("degree", [11, 14, 16])
def test_raw_powers_lose_only_what_rounding_their_targets_does(degree):
    x = np.linspace(0, 1, 200)
    planted = special.softmax(np.polynomial.legendre.legval(2 * x - 1, np.full(degree + 1, 0.3)))
    features = x[:, None] ** np.arange(1, degree + 1)
    targets = (planted.astype(np.longdouble) @ features).astype(float)
    found = oracle.solve(features, targets, targets).distribution.probabilities
    assert abs(found - planted).sum() <= 1e-15 * oracle.condition(features, planted)


@pytest.mark.parametrize("seed", [*range(9), 33, 76, 100, 120, 135])
def test_soft_targets_may_conflict_by_any_number_of_their_sd(seed):
    constraints, prior, planted = oracle.conflicting_problem(np.random.default_rng(seed))
    fit = cm.maxent(range(len(prior)), constraints, prior)
    assert fit.distribution.probabilities == pytest.approx(planted, abs=1e-9)
    assert fit.relative_entropy == pytest.approx(special.rel_entr(planted, prior).sum(), abs=1e-8)


@pytest.mark.parametrize("support", [range(1, 7), cm.Interval(0), cm.Integers(0)], ids=repr)
def test_sharp_soft_targets_on_one_feature_meet_at_their_weighted_mean(support):
    x = cm.E(lambda x: x)
    fit = cm.maxent(support, [x.near(3, sd=1e-8), x.near(4, sd=2e-8)])
    assert fit.distribution.mean() == pytest.approx(3.2, rel=1e-9)
    assert np.asarray(fit.multipliers) == pytest.approx([-0.2e16, 0.2e16], rel=1e-9)
    assert fit.entropy == pytest.approx(cm.maxent(support, x == 3.2).entropy, rel=1e-9)


@pytest.mark.parametrize("seed", [*range(20), 873, 1507])
def test_a_planted_answer_is_found_under_any_kind_of_constraint_and_scale(seed):
    constraints, log_prior, planted = oracle.relaxed_problem(np.random.default_rng(seed))
    fit = cm.maxent(range(len(planted)), constraints, log_prior=log_prior)
    assert abs(fit.distribution.probabilities - planted).sum() < 1e-7


@pytest.mark.parametrize("share", [1e-20, 1e-60, 1e-200, 1e-300])
def test_a_tiny_share_is_met_to_its_own_digits(share):
    x = np.random.default_rng(0).normal(size=21)
    level = np.arange(21) % 3
    margins, mean = {"level": {0: 0.4, 1: 0.6, 2: share}}, cm.E("x") == 0.1
    raked = cm.reweight({"level": level, "x": x}, margins, mean, total=1).weights
    events = cm.P(level[:, None] == [1, 2]) == [0.6, share]
    dense = cm.maxent(range(21), [events, cm.E(x) == 0.1]).distribution.probabilities
    for p in raked, dense:
        assert np.bincount(level, p) == pytest.approx([0.4, 0.6, share], rel=1e-7, abs=0)
        assert p @ x == pytest.approx(0.1, rel=1e-9)


def test_a_soft_limit_costs_only_on_its_far_side():
    x = cm.E(lambda x: x, name="x")
    limits = [Constraint(x, -np.inf, limit, sd=0.5) for limit in (2, 5)]
    tight, slack = (cm.maxent(range(1, 7), limit) for limit in limits)
    assert tight.achieved[0] - 2 == pytest.approx(-0.25 * tight.multipliers[0])
    assert slack.multipliers[0] == 0
    assert "E[x] <= 2 ± 0.5" in repr(tight)


def test_soft_targets_minimise_the_penalised_dual():
    rng = np.random.default_rng(0)
    features, targets, sd = rng.normal(size=(40, 3)), np.array([5, -0.2, 0.4]), [0.3, 0.01, 2]

    def gradient(theta):
        return special.softmax(features @ theta) @ features - targets + np.square(sd) * theta

    expected = optimize.root(gradient, np.zeros(3), method="lm", tol=1e-14).x
    fit = cm.maxent(range(40), [cm.E(features).near(targets, sd)])
    assert np.asarray(fit.multipliers) == pytest.approx(expected, rel=1e-8)


def test_dense_and_sparse_features_go_side_by_side():
    rng = np.random.default_rng(1)
    dense, thin = rng.normal(size=(300, 3)), sparse.random_array((300, 5), density=0.2, rng=rng)
    theta = rng.normal(size=8)
    p = special.softmax(dense @ theta[:3] + thin @ theta[3:])
    fit = cm.maxent(range(300), [cm.E(dense) == p @ dense, cm.E(thin) == p @ thin])
    assert np.asarray(fit.multipliers) == pytest.approx(theta, rel=1e-8)


@pytest.mark.parametrize("width", [0, 0.05])
def test_fifty_thousand_constraints_are_met(width):
    rng = np.random.default_rng(2)
    rows, columns = 150_000, 50_000
    where = np.repeat(np.arange(rows), 3), rng.integers(columns, size=3 * rows)
    features = sparse.csr_array((rng.uniform(0.5, 1.5, 3 * rows), where), shape=(rows, columns))
    targets = special.softmax(features @ rng.normal(scale=0.3, size=columns)) @ features
    lower, upper = targets * (1 - width), targets * (1 + width)
    fit = cm.maxent(range(rows), [cm.E(features).between(lower, upper)])
    theta, p = np.asarray(fit.multipliers), fit.distribution.probabilities
    assert np.allclose(p, special.softmax(features @ theta), rtol=1e-9, atol=0)
    mean = p @ features
    wanted = np.where(theta > 0, lower, np.where(theta < 0, upper, np.clip(mean, lower, upper)))
    assert np.allclose(mean, wanted, rtol=1e-6, atol=0)


@pytest.fixture(scope="module")
def tall():
    return np.random.default_rng(3).normal(size=(400_000, 6))


def test_any_number_of_threads_gives_the_same_bits(tall):
    answers = []
    for count in (1, 2, 5):
        with cm.threads(count):
            fit = cm.maxent(range(len(tall)), [cm.E(tall) == np.linspace(-0.3, 0.3, 6)])
        answers.append(fit.distribution.probabilities.tobytes())
    assert len(set(answers)) == 1


def test_a_clash_among_many_rows_names_its_two_constraints(tall):
    x = tall[:, 0]
    constraints = [cm.E(tall[:, 1:]) == 0, cm.E(x, name="x") == 1, cm.E(x * x, name="xx") == 0.9]
    with pytest.raises(cm.Infeasible) as caught:
        cm.maxent(range(len(x)), constraints)
    assert caught.value.constraints == ("E[x] = 1", "E[xx] = 0.9")
    below, above, ends = x[x < 1].max(), x[x > 1].min(), (x.min(), x.max())
    chords = below + above - below * above, sum(ends) - np.prod(ends)
    assert caught.value.reachable == pytest.approx(chords, rel=1e-7)


def test_a_face_among_many_rows_has_exact_zeros(tall):
    first, both = tall[:, 0] > 0, (tall[:, 0] > 0) & (tall[:, 1] > 0)
    constraints = [cm.P(first) == 0.3, cm.P(both) == 0.3, cm.E(tall[:, 2]) == 0.1]
    p = cm.maxent(range(len(tall)), constraints).distribution.probabilities
    assert np.array_equal(p == 0, first & ~both)


@pytest.mark.parametrize("size", [1e15, 1e20, 1e60, 1e200])
@pytest.mark.parametrize("columns", [1, 3])
def test_an_enormous_value_does_not_hide_a_missed_target(size, columns):
    features = np.random.default_rng(columns).normal(size=(50, columns))
    features[:2] = size * abs(features[:2])
    theta = -np.linspace(0.4, 1, columns)
    fit = cm.maxent(range(50), [cm.E(features) == special.softmax(features @ theta) @ features])
    assert np.asarray(fit.multipliers) == pytest.approx(theta, rel=1e-8)
