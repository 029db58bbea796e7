"""Cheap stand-ins for the inverse Hessian of dense features, built from samples of the rows."""

from collections.abc import Callable, Iterator

import numpy as np

from cumulant.engine.classes.loss import LogLoss, Prediction, Reals
from cumulant.engine.classes.samples import sample_rows
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import each

type Preconditioner = Callable[[Floats], Floats]

ROWS_PER_FEATURE = 4
MOST_ROWS_SHARED = 2048
# At most this share of the confusion of a clique's classes is with other classes.
CLIQUE_LEAK = 0.3
MOST_CLASSES_IN_CLIQUES = 64


def blocks_are_affordable(loss: LogLoss) -> bool:
    """Whether `by_class` takes no more than half the features' room, or little anyway."""
    side, free = loss.shape
    return side * side * free <= max(loss.features.rows * side, 2**24)


def cost_in_passes(loss: LogLoss) -> float:
    """About how many steps could be had for the price of `by_class` or `shared`."""
    side, free = loss.shape
    order = min(side, loss.features.rows, MOST_ROWS_SHARED)
    # Thin products run at a fraction of the speed of square ones.
    work = free * side**3 if blocks_are_affordable(loss) else 2 * order**2 * side
    return work / ((loss.features.rows + 4 * side) * side * (free + 5))


def whole(point: Prediction, softness: Floats) -> Preconditioner:
    """The inverse of the Hessian, for a `point` of a sample."""
    hessian = point.hessian() + np.diag(softness)
    units = (hessian.diagonal() + 1e-300) ** -0.5
    inverse = np.linalg.inv(hessian * units * units[:, None] + 1e-12 * np.eye(len(units)))
    return lambda gradient: inverse @ (gradient * units) * units


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, by halves: products are several times faster than LAPACK."""
    if (half := len(matrix) // 2) < 48:
        return np.linalg.inv(matrix)
    first = _inverse(matrix[:half, :half])
    solved = first @ matrix[:half, half:]
    second = _inverse(matrix[half:, half:] - matrix[half:, :half] @ solved)
    corner = solved @ -second
    return np.block([[first - corner @ solved.T, corner], [corner.T, second]])


def by_class(point: Prediction, l2: float) -> Preconditioner:
    """The sum of the inverses of some blocks of the Hessian, each from the rows that matter to it.

    A block is for moving one class's weights, or those of a clique together. The classes of a
    clique are confused mostly with each other, so their own blocks far overstate its curvature.
    """
    loss = point.loss
    side, groups = loss.shape[0], np.eye(loss.classes)[int(loss.pinned) :]
    if 3 < loss.classes <= MOST_CLASSES_IN_CLIQUES:
        groups = np.vstack([groups, *_cliques(point)])
    directions = groups[:, 1:] if loss.pinned else groups - groups.mean(axis=1, keepdims=True)
    inverses = np.empty((len(groups), side, side), np.float32)
    means, units = np.empty((2, len(groups), side))

    def work(run: slice) -> None:
        k = run.start
        inside = point.probabilities[:, groups[k] > 0].sum(axis=1)
        mass = loss.shares * inside * np.maximum(1 - inside, 1e-7)
        rows, means[k] = _centred_sample(loss, mass, max(ROWS_PER_FEATURE * side, 2000))
        gram = rows.T @ rows
        del rows
        gram = gram.astype(np.float64)
        diagonal = np.einsum("ii->i", gram)
        # The rounding of the products must not make it indefinite.
        diagonal += l2 * (directions[k] @ directions[k]) + 1e-6 * diagonal
        if loss.intercept:
            diagonal[-1] = mass.sum() + 1e-300
        units[k] = diagonal**-0.5
        gram *= units[k]
        gram *= units[k, :, None]
        inverses[k] = _inverse(gram)

    each(work, len(groups), 1)

    def precondition(gradient: Floats) -> Floats:
        parts = directions @ gradient.reshape(loss.shape).T
        scaled = (parts - means * parts[:, -1:]) * units
        steps = np.matvec(inverses, scaled.astype(np.float32)) * units
        steps[:, -1] -= np.vecdot(means, steps)
        return np.asarray(steps.T @ directions).ravel()

    return precondition


def _cliques(point: Prediction) -> Iterator[Floats]:
    """Indicators of sets of classes that share little probability with the others."""
    weighted = point.probabilities * np.sqrt(point.loss.shares)[:, None]
    links = weighted.T @ weighted + 1e-300
    np.fill_diagonal(links, 0)
    members, volumes = np.eye(len(links)), links.sum(axis=1)
    # Merge the most closely linked sets, until three are left: any two of those mirror the third.
    while len(members) > 3:
        between = members @ links @ members.T
        np.fill_diagonal(between, 0)
        cuts = between.sum(axis=1)
        pair = [
            *np.unravel_index(np.argmax(between / np.sqrt(np.outer(cuts, cuts))), between.shape)
        ]
        merged = members[pair].sum(axis=0)
        members = np.vstack([np.delete(members, pair, axis=0), merged])
        if merged @ links @ (1 - merged) < CLIQUE_LEAK * min(
            merged @ volumes, (1 - merged) @ volumes
        ):
            yield merged


def shared(point: Prediction, l2: float) -> Preconditioner:
    """One covariance of the features for all classes, in proportion to each class's variance."""
    loss = point.loss
    side = loss.shape[0]
    masses = point.variances(slice(None))
    totals = masses.sum(axis=0, dtype=np.float64) + 1e-300
    count = max(ROWS_PER_FEATURE * side, 2000) if side <= MOST_ROWS_SHARED else MOST_ROWS_SHARED
    sample, mean = _centred_sample(loss, masses.sum(axis=1) / totals.sum(), count)
    rows = sample[:, : loss.features.columns].astype(np.float64)
    if len(rows) >= rows.shape[1]:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        rest = 0.0
    else:
        values, vectors = np.linalg.eigh(rows @ rows.T)
        kept = values > 1e-10 * values[-1]
        values, vectors = values[kept], rows.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        rest = values.min(initial=0) if len(rows) < loss.features.rows else 0.0
    beyond = 1 / (rest * totals + l2) if vectors.shape[1] < len(vectors) else 0.0
    within = 1 / (np.maximum(values, 1e-12 * values.max(initial=0))[:, None] * totals + l2) - beyond

    def precondition(gradient: Floats) -> Floats:
        matrix = _levelled(loss, gradient.reshape(loss.shape))
        weights = (matrix - mean[:, None] * matrix[-1])[: len(vectors)]
        step = matrix / totals
        step[: len(vectors)] = vectors @ (within * (vectors.T @ weights)) + beyond * weights
        step[-1] -= mean @ step
        return _levelled(loss, step).ravel()

    return precondition


def _levelled(loss: LogLoss, matrix: Floats) -> Floats:
    """With rows that add up to 0, as those of the answer do."""
    return matrix if loss.pinned else matrix - matrix.mean(axis=1, keepdims=True)


def _centred_sample(loss: LogLoss, mass: Floats, count: int) -> tuple[Reals, Floats]:
    """Rows whose Gram matrix is about the scatter under `mass`, and the mean that they are about.

    An intercept's column is 0. Without an intercept nothing is centred.
    """
    chosen, weights = sample_rows(mass, count)
    rows, mean = np.zeros((len(chosen), loss.shape[0]), np.float32), np.zeros(loss.shape[0])
    columns = loss.features.columns
    for start in range(0, len(chosen), 128):
        run = slice(start, start + 128)
        rows[run, :columns] = loss.features.take(chosen[run]).matrix()
    if loss.intercept:
        mean[:] = (weights / weights.sum()).astype(np.float32) @ rows
        rows -= mean.astype(np.float32)
    rows *= np.sqrt(weights).astype(np.float32)[:, None]
    return rows, mean
