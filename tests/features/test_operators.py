import numpy as np
import pytest
from scipy import sparse

from cumulant.features.coded import Coded
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.features.stacked import side_by_side

ROWS = 200


def dense(rng):
    values = np.asfortranarray(rng.normal(size=(ROWS, 4)), dtype=np.float32)
    return Dense(values), values.astype(float)


def thin(rng):
    values = sparse.random_array((ROWS, 6), density=0.2, rng=rng)
    return Sparse(values), values.toarray()


def coded(levels):
    def build(rng):
        codes = [rng.integers(count, size=ROWS) for count in levels]
        indicators = [np.eye(count)[code] for code, count in zip(codes, levels, strict=True)]
        return Coded.of(codes, levels), np.hstack(indicators)

    return build


def stacked(rng):
    parts, matrices = zip(*(build(rng) for build in (coded([2, 3]), dense, thin)), strict=True)
    return side_by_side(parts), np.hstack(matrices)


@pytest.mark.parametrize("subset", [False, True])
@pytest.mark.parametrize(
    "build", [dense, thin, stacked, *map(coded, ([5], [2, 3, 4], [2, 9, 30, 40], [1100, 3]))]
)
def test_an_operator_acts_as_its_matrix(build, subset):
    rng = np.random.default_rng(0)
    features, matrix = build(rng)
    if subset:
        rows, columns = np.arange(1, ROWS, 3), np.arange(0, features.columns, 2)
        features, matrix = features.take(rows).select(columns), matrix[rows][:, columns]
    block, matrix = features.block(slice(5, 60)), matrix[5:60]
    theta, mass = rng.normal(size=(block.columns, 2)), rng.random(55)
    for found, expected in [
        (block.scores(theta), matrix @ theta),
        (block.scores(theta[:, 0]), matrix @ theta[:, 0]),
        (block.totals(mass), mass @ matrix),
        (block.squares(mass), mass @ matrix**2),
        (block.gram(mass), (matrix.T * mass) @ matrix),
        (block.extremes(), [matrix.min(axis=0), matrix.max(axis=0)]),
        (sparse.csr_array(block.matrix()).toarray(), matrix),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("levels", [[30, 40, 2], [1100, 3, 4]])
def test_tabulated_products_are_those_of_the_gram_matrix(levels):
    rng = np.random.default_rng(0)
    features = Coded.of([rng.integers(count, size=5000) for count in levels], levels)
    features = features.select(np.arange(1, features.columns))
    mass, vector = rng.random(5000), rng.normal(size=features.columns)
    matrix = features.matrix()
    expected = matrix.T @ (mass * (matrix @ vector))
    np.testing.assert_allclose(features.gram_product(mass)(vector), expected, atol=1e-10)
