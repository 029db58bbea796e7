"""Weighted samples of the rows, which stand in for all of them while a solver finds its way."""

from itertools import islice

import numpy as np

from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.newton import descend
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each

ROWS_PER_WEIGHT = 50


def is_tall(loss: LogLoss) -> bool:
    """Whether a small part of the rows is enough to estimate θ."""
    return (
        isinstance(loss.features, Dense) and loss.features.rows >= 4 * ROWS_PER_WEIGHT * loss.size
    )


def miniature(loss: LogLoss) -> LogLoss:
    """A sample of a tall problem. It favours rare classes, rare levels and outliers."""
    features = loss.features
    some = features.block(slice(None, None, features.rows // 4096 + 1)).matrix()
    centre, spread = some.mean(axis=0), some.var(axis=0)
    # A column that seems constant is of a rare level.
    precision = 1 / np.where(spread > 0, spread, 1 / len(some))
    importance = np.empty(features.rows)

    def work(rows: slice) -> None:
        deviations = features.block(rows).matrix() - centre
        importance[rows] = np.square(deviations, out=deviations) @ precision

    each(work, features.rows, features.block_rows() // 4 + 1)
    importance = importance / (loss.shares @ importance + 1e-300) + 0.25
    rarity = 0.25 / (loss.class_shares * loss.classes)
    importance += loss.labels @ rarity if loss.labels.ndim == 2 else rarity[loss.labels]
    count = max(features.rows // 20, ROWS_PER_WEIGHT * loss.size)
    rows, masses = sample_rows(importance * loss.shares, count)
    shares = masses / importance[rows]
    return loss.take(rows, shares / shares.sum())


def rough_minimum(sample: LogLoss, penalty: Penalty, theta: Floats) -> Floats:
    """Newton's answer on a sample, to within the error of sampling, or else `theta`."""
    steps = descend(sample, penalty.targets(sample), np.zeros(sample.size), sample.at(theta))
    for iterate in islice(steps, 20):
        if iterate.decrement**2 < 0.003 * iterate.point.value:
            return iterate.point.theta + iterate.move.step
    return theta


def sample_rows(mass: Floats, count: int) -> tuple[Integers, Floats]:
    """About `count` rows, drawn in proportion to `mass`, and the mass that each stands for."""
    mass = mass.astype(np.float64) + 1e-300
    if count >= len(mass):
        return np.arange(len(mass)), mass
    cut = mass.sum() / count
    for _ in range(3):  # rows above the cut are certain, which leaves more draws for the others
        cut = np.minimum(mass, cut).sum() / count
    chances = np.minimum(mass / cut, 1)
    # One draw from each run of rows, which is steadier than independent draws.
    running = np.cumsum(chances * (chances < 1))
    draws = np.arange(int(running[-1]))
    marks = draws + np.random.default_rng(0).random(len(draws))
    hits = np.bincount(np.searchsorted(running, marks), minlength=len(mass)) + (chances == 1)
    chosen = np.flatnonzero(hits)
    return chosen, hits[chosen] * mass[chosen] / chances[chosen]
