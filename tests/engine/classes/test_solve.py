from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import optimize, sparse, special
from threadpoolctl import threadpool_limits

import cumulant as cm
from cumulant.engine.classes import duality
from cumulant.engine.classes import solve as solving
from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.classes.solve import ASCENT, COORDINATES, NEWTON, QUASI_NEWTON
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse


@cache
def make(kind, classes, rows=300, columns=30, intercept=True, soft=False):
    """Words with Zipf's frequencies, or correlated numbers, and labels that depend on them."""
    rng = np.random.default_rng(classes)
    if kind == "sparse":
        x = sparse.random_array((rows, columns), density=min(6 / columns, 1), rng=rng, format="coo")
        words = (columns * rng.random(x.nnz) ** 3).astype(int)
        x = sparse.csr_array((np.ones(x.nnz), (x.coords[0], words)), shape=x.shape)
    else:
        x = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) + 1) / columns**0.5
    scores = x @ rng.normal(size=(columns, classes)) + rng.gumbel(size=(rows, classes))
    labels = special.softmax(scores, axis=1) if soft else scores.argmax(axis=1)
    if not soft:
        labels[:classes] = np.arange(classes)
    weights = rng.uniform(0.5, 1.5, rows)
    features = Sparse(x) if kind == "sparse" else Dense(x)
    return LogLoss(features, labels, weights / weights.sum(), classes, intercept)


def penalty_of(loss, alpha, l1_ratio=0.0):
    return Penalty(alpha * l1_ratio / len(loss.shares), alpha * (1 - l1_ratio) / len(loss.shares))


def by_scipy(loss, penalty):
    """The least objective, with θ split into its positive and negative parts."""
    x = sparse.csr_array(loss.features.matrix()).toarray()
    design = np.column_stack([x, np.ones(len(x))][: 1 + loss.intercept])
    labels = loss.labels if loss.labels.ndim == 2 else np.eye(loss.classes)[loss.labels]
    basis = np.eye(loss.classes)[int(loss.pinned) :]
    paid = (np.arange(design.shape[1]) < x.shape[1])[:, None]

    def objective(parts):
        up, down = parts.reshape(2, *loss.shape)
        theta = up - down
        logs = special.log_softmax(design @ theta @ basis, axis=1)
        value = (paid * (penalty.l1 * (up + down) + penalty.l2 * theta**2 / 2)).sum()
        slope = design.T @ ((np.exp(logs) - labels) * loss.shares[:, None]) @ basis.T
        slope += paid * penalty.l2 * theta
        slopes = np.concat([slope + paid * penalty.l1, paid * penalty.l1 - slope])
        return value - loss.shares @ (labels * logs).sum(axis=1), slopes.ravel()

    options = {"ftol": 1e-14, "gtol": 1e-10}
    start, bounds = np.zeros(2 * loss.size), optimize.Bounds(0, np.inf)
    with threadpool_limits(1):
        return optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).fun


@pytest.fixture
def only(monkeypatch):
    def choose(*methods):
        monkeypatch.setattr(solving, "methods_for", lambda loss, penalty: methods)

    return choose


@pytest.mark.parametrize("variant", [{}, {"intercept": False}, {"soft": True}], ids=str)
@pytest.mark.parametrize(
    ("method", "kind", "classes", "alpha", "l1_ratio"),
    [
        (ASCENT, "sparse", 4, 1, 0),
        (ASCENT, "sparse", 4, 0.02, 0),
        (ASCENT, "sparse", 3, 100, 0),
        (ASCENT, "sparse", 3, 1, 0.5),
        (QUASI_NEWTON, "dense", 2, 0.01, 0),
        (QUASI_NEWTON, "dense", 4, 1, 0),
        (COORDINATES, "sparse", 2, 1, 1),
        (COORDINATES, "sparse", 4, 1, 1),
        (COORDINATES, "dense", 3, 0.3, 0.5),
        (NEWTON, "sparse", 3, 1, 1),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_each_method_alone_proves_scipys_minimum(
    only, method, kind, classes, alpha, l1_ratio, variant
):
    only(method)
    loss = make(kind, classes, columns=16, **variant)
    penalty = penalty_of(loss, alpha, l1_ratio)
    proof, least = solving.solve(loss, penalty).proof, by_scipy(loss, penalty)
    assert proof.relative_gap <= 1e-6
    assert proof.loss + proof.penalty == pytest.approx(least, rel=1e-6)
    assert proof.loss + proof.penalty - proof.gap <= least + 1e-14


SHAPES = [
    ("sparse", 20, 2000, 3000, 1, 0, ASCENT, 25),
    ("sparse", 20, 2000, 3000, 0.01, 0, ASCENT, 120),
    ("sparse", 1000, 1100, 100, 1, 0, ASCENT, 50),
    ("sparse", 2, 5000, 5000, 1, 0, NEWTON, 10),
    ("sparse", 2, 5000, 5000, 1, 1, COORDINATES, 15),
    ("dense", 8, 4000, 100, 1, 0, QUASI_NEWTON, 30),
    ("dense", 3, 60, 2500, 1, 0, QUASI_NEWTON, 30),
    ("dense", 3, 60_000, 10, 1, 0, QUASI_NEWTON, 15),
]


@pytest.mark.parametrize(
    ("kind", "classes", "rows", "columns", "alpha", "l1_ratio", "method", "most"), SHAPES
)
def test_one_method_suits_each_shape_and_threads_change_no_bit(
    kind, classes, rows, columns, alpha, l1_ratio, method, most
):
    loss = make(kind, classes, rows, columns)
    with cm.threads(1):
        proof, rounds = solving.solve(loss, penalty_of(loss, alpha, l1_ratio))
    with cm.threads(3):
        again = solving.solve(loss, penalty_of(loss, alpha, l1_ratio)).proof
    assert len(rounds) == 1
    assert method.name in rounds
    assert sum(rounds.values()) <= most
    assert proof.theta.tobytes() == again.theta.tobytes()


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_few_large_columns_among_words_do_not_slow_the_ascent(only, l1_ratio):
    words, rng = make("sparse", 4, columns=60), np.random.default_rng(0)
    large = rng.lognormal(size=(300, 2)) * [30, 1e5]
    loss = replace(words, features=Sparse(sparse.hstack([words.features.matrix(), large])))
    penalty = penalty_of(loss, 1, l1_ratio)
    exact = solving.solve(loss, penalty).proof
    only(ASCENT)
    proof, rounds = solving.solve(loss, penalty)
    assert rounds[ASCENT.name] <= 60
    assert 0 <= proof.loss + proof.penalty - exact.loss - exact.penalty <= proof.gap


def test_newton_does_not_drift_along_the_sum_of_the_classes():
    loss = make("sparse", 5, 20_000, 100)
    proof, rounds = solving.solve(loss, penalty_of(loss, 1))
    assert rounds[NEWTON.name] <= 15
    np.testing.assert_allclose(proof.theta.reshape(loss.shape).sum(axis=1), 0, atol=1e-14)


def test_cliques_of_classes_do_not_slow_l_bfgs():
    rng, labels = np.random.default_rng(0), np.arange(3000) % 6
    centres = 0.1 * rng.normal(size=(6, 80)) + np.repeat(rng.normal(size=(2, 80)), 3, axis=0)
    x = (centres[labels] + rng.normal(size=(3000, 80))) @ rng.normal(size=(80, 80))
    loss = LogLoss(Dense(x), labels, np.full(3000, 1 / 3000), 6, True)
    rounds = solving.solve(loss, penalty_of(loss, 1)).rounds
    assert [*rounds] == [QUASI_NEWTON.name]
    assert rounds[QUASI_NEWTON.name] <= 60


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (4, 0), (3, 1)])
def test_a_few_rows_can_balance_the_proof_for_all(classes, l1_ratio):
    loss = make("dense", classes, columns=8)
    some = loss.take(np.arange(60), loss.shares[:60])
    penalty = penalty_of(loss, 1, l1_ratio)
    point = loss.at(solving.solve(loss, penalty).proof.theta + 1e-3 * np.sin(range(loss.size)))
    entropy, gradient = duality._balanced_by(some, point)
    np.testing.assert_allclose(gradient[-loss.shape[1] :], 0, atol=1e-15)
    least = by_scipy(loss, penalty)
    assert 0.9 * least < penalty.bound(loss, entropy, abs(gradient)) <= least


def test_a_stalled_method_gives_way_to_newton(only):
    only(ASCENT._replace(patience=0), NEWTON)
    loss = make("sparse", 4)
    proof, rounds = solving.solve(loss, penalty := penalty_of(loss, 1))
    assert [*rounds] == [ASCENT.name, NEWTON.name]
    assert proof.loss + proof.penalty == pytest.approx(by_scipy(loss, penalty), rel=1e-9)


def test_an_unproved_point_is_never_returned(only):
    only(ASCENT._replace(patience=0))
    with pytest.raises(cm.NotConverged, match="could not be proved"):
        solving.solve(loss := make("sparse", 4), penalty_of(loss, 1))


@pytest.mark.parametrize(("method", "kind"), [(ASCENT, "sparse"), (QUASI_NEWTON, "dense")])
def test_a_start_near_the_answer_saves_rounds(only, method, kind):
    only(method)
    loss = make(kind, 5, 1000, 200)
    near = solving.solve(loss, penalty_of(loss, 1.02)).proof.theta
    cold, warm = (solving.solve(loss, penalty_of(loss, 1), start) for start in (None, near))
    assert warm.rounds[method.name] < cold.rounds[method.name]


def test_a_watcher_sees_the_gap_close():
    gaps, loss = [], make("sparse", 20, 2000, 3000)
    with solving.watching(gaps.append):
        solving.solve(loss, penalty_of(loss, 1))
    assert gaps[-1] <= 1e-6 < gaps[2]
