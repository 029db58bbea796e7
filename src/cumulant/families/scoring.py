"""Fisher scoring, for a family whose fixed parameters leave no closed form for the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cumulant.errors import InputError, NoMaximum, NotConverged
from cumulant.families.failures import insist
from cumulant.numerics.arrays import Integers, Mask
from cumulant.numerics.ascent import ascend
from cumulant.numerics.elementwise import Reals, padded
lazy from cumulant.families.restricted import Restricted


def estimate(family: type[Restricted], y: Reals, spread: Reals) -> Any:
    """The most likely members for a batch of samples, which all climb at once."""
    batch = family._parent._statistics(y, spread).shape[:-1]
    if family._example() is None:  # only the full fit can give a start, so let it say what fails
        family._parent._estimate(y, spread)
    spread = spread if np.ndim(spread) else np.broadcast_to(spread, batch)
    y, spread = (np.reshape(v, (-1, *np.shape(v)[len(batch) :])) for v in (y, spread))
    peaks, found = _climb(family, y, spread)
    cause = "the likelihood keeps rising towards an edge of the free parameters' range"
    insist(found.reshape(batch), cause)
    return peaks._taken(np.arange(len(y)).reshape(batch))


def _climb(family: type[Restricted], y: Reals, spread: Reals) -> tuple[Restricted, Mask]:
    """Climb for a list of samples, from the better of the full fit and a plain guess.

    It also tells which samples have reached a peak.
    """

    def full_fit(y: Reals, spread: Reals) -> Any:
        return family._unchecked(**family._outward(family._parent._estimate(y, spread)))

    guess, rows = family._example() or full_fit(y[0], spread[0]), np.arange(len(y))

    def height(points: Reals, y: Reals, spread: Reals) -> Reals:
        moved = guess._moved(points)
        family._parent(**moved._inward())  # which raises outside the domain
        return moved._log_density(y, spread)

    def objective(points: Reals, rows: Integers) -> Reals:
        return _unless_refused(height, -np.inf, points, y[rows], spread[rows])

    def slopes(points: Reals, rows: Integers) -> tuple[Reals, Reals]:
        own = slice(None) if len(rows) > 1 else 0  # one member is quicker than a batch of one
        member = guess._moved(points[own])
        residuals = member._inner._residuals(y[rows[own]], spread[rows[own]])
        return np.atleast_2d(-member._pull(residuals)), member._information()

    plain = np.tile(guess._point(), (len(y), 1))
    fitted = _unless_refused(lambda *own: full_fit(*own)._point(), plain[0], y, spread)
    better = objective(fitted, rows) >= np.fmax(objective(plain, rows), -np.inf)
    points, found = ascend(objective, slopes, np.where(padded(better), fitted, plain))
    points[~found] = plain[0]
    peaks, top = guess._moved(points), objective(points, rows)
    # Far out on an endless rise, the slope rounds to 0 too.
    for step in np.unstack(peaks._covariance() / padded(peaks._errors()) / 10, axis=-2):
        found &= (objective(points + step, rows) <= top) & (objective(points - step, rows) <= top)
    return peaks, found


def _unless_refused(function: Callable[..., Reals], otherwise: Reals, *rows: Reals) -> Reals:
    """`function` of a batch, with `otherwise` for each row that it refuses, found by halving."""
    half = len(rows[0]) // 2
    try:
        return function(*rows) if half else np.array([function(*(each[0] for each in rows))])
    except InputError, NoMaximum, NotConverged:
        if not half:
            return np.array([otherwise])
    halves = [each[:half] for each in rows], [each[half:] for each in rows]
    return np.concat([_unless_refused(function, otherwise, *part) for part in halves])
