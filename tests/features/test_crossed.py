import numpy as np
import pytest
from scipy import sparse

from cumulant.features.crossed import Crossed
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse


def dense(matrix):
    return sparse.csr_array(matrix).toarray()


@pytest.mark.parametrize("kind", [Dense, Sparse])
@pytest.mark.parametrize("classes", [2, 4])
def test_products_are_those_of_the_expanded_matrix(kind, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, 3))
    features = Crossed(kind(x), classes)
    full = np.einsum("ij,kl->iklj", x, np.eye(classes)[:, 1:]).reshape(5 * classes, -1)
    mass, theta = rng.random((len(full), 2)), rng.normal(size=(full.shape[1], 2))
    weighted, some = full * mass[:, :1], np.array([0, 1, 3, 7])
    for actual, expected in [
        (dense(features.matrix()), full),
        (features.scores(theta), full @ theta),
        (features.all_scores(theta[:, 0]), full @ theta[:, 0]),
        (features.totals(mass), full.T @ mass),
        (features.squares(mass[:, 0]), (weighted * full).sum(axis=0)),
        (features.gram(mass[:, 0]), weighted.T @ full),
        (dense(features.row_sums(mass[:, 0])), weighted.reshape(5, classes, -1).sum(axis=1)),
        (features.extremes(), [full.min(axis=0), full.max(axis=0)]),
        (dense(features.take(some).matrix()), full[some]),
        (dense(features.take(np.arange(classes)).matrix()), full[:classes]),
        (dense(features.select(np.array([0, 2])).matrix()), full[:, [0, 2]]),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-14)
