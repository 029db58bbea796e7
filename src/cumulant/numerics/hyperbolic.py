"""The density of u ∝ exp(−α E(u) − β E(−u)), where E(u) = exp(u) − 1 − u.

This is the logarithm of a generalised inverse Gaussian variable, counted from its mode. Its
normaliser is a Bessel function K of order α − β. The trapezoid rule gives that, and its derivatives
by the order too, to rounding and for any α and β.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats
from cumulant.numerics.divergences import expm1_excess
from cumulant.numerics.elementwise import Reals, columns, falling_root
from cumulant.numerics.masses import Curve, Masses
from cumulant.numerics.quadrature import panels

LEAST_OMEGA = 1e-60
"""The least ω = 2√(αβ). Below it, exp(2u) can overflow where the density still matters."""

_DEPTH = 60.0
_ROWS = 128


def weights(p: Reals, omega: Reals) -> tuple[Reals, Reals]:
    """The α and β with α − β = p and 2√(αβ) = ω."""
    large = (abs(p) + np.hypot(p, omega)) / 2
    small = omega / large * omega / 4
    return np.where(p >= 0, large, small), np.where(p >= 0, small, large)


def log_term(u: Reals, alpha: Reals, beta: Reals) -> Reals:
    return -alpha * expm1_excess(u) - beta * expm1_excess(-u)


def span(alpha: Reals, beta: Reals) -> tuple[Reals, Reals]:
    """The ends beyond which the density is negligible, even times exp(2|u|)."""
    return -_reach(beta, alpha), _reach(alpha, beta)


def survey(
    describe: Callable[..., Sequence[Floats]],
    alpha: Reals,
    beta: Reals,
    *others: Reals,
    ends: tuple[Reals, Reals] | None = None,
) -> list[Reals]:
    """The results of `describe(masses, alpha, beta, *others)`, each in the shape of the batch."""

    def work(low: Floats, high: Floats, alpha: Floats, beta: Floats, *rest: Floats) -> Reals:
        count = math.ceil(np.max((high - low) * 2 * np.sqrt(alpha + beta + 8)))
        step = (high - low) / count
        u = step * (np.arange(count + 2) + np.floor(low / step))
        # The ends lie beyond all that `describe` may weigh, so no tail counts as cut.
        masses = Masses.of(u, np.log(step), log_term(u, alpha, beta), np.zeros((len(u), 2), bool))
        return describe(masses, alpha, beta, *rest)

    return _in_blocks(work, *(ends or span(alpha, beta)), alpha, beta, *others)


def gaps(masses: Masses) -> tuple[Floats, Floats]:
    """ln E[exp u] − E[u], and the same of −u."""
    u = masses.centred(masses.offsets)
    return np.log1p(masses.mean(expm1_excess(u))), np.log1p(masses.mean(expm1_excess(-u)))


def draw(rng: np.random.Generator, alpha: Reals, beta: Reals, shape: tuple[int, ...]) -> Floats:
    width = 1 / np.sqrt(alpha + beta + 1)
    return Curve(log_term, (alpha, beta), 0.0, -np.inf, np.inf, width).draw(rng, shape)


def log_tail(u: Reals, alpha: Reals, beta: Reals) -> Reals:
    """The logarithm of the integral of the terms from u ≥ 0 upwards."""

    def work(u: Floats, alpha: Floats, beta: Floats) -> Reals:
        slope = alpha * np.expm1(u) - beta * np.expm1(-u)
        steep, gentle = alpha * np.exp(u), beta * np.exp(-u)
        length = np.fmin(_reach(steep, gentle), _DEPTH / abs(slope))
        t, masses = panels(length * np.linspace(0, 1, 9 + math.ceil(length.max())))
        total = np.vecdot(masses, np.exp(log_term(t, steep, gentle) - slope * t))
        return [np.log(total) + log_term(u, alpha, beta)[:, 0]]

    # This far out, the tail is below the least number that float64 holds.
    return _in_blocks(work, np.minimum(u, np.log1p(1e4 / alpha) + 1), alpha, beta)[0]


def match(above: Reals, below: Reals) -> tuple[Reals, Reals]:
    """The p and ω that give these two `gaps`. ω is `LEAST_OMEGA` where it should be less.

    At each p one ω gives the sum of the gaps. Along that curve the first gap falls as p rises from
    the inverse gamma edge to the gamma edge, so two nested searches in brackets find the answer.
    """
    total = above + below
    edge = 1 + 1 / np.expm1(total)
    floor, ceiling = math.log(LEAST_OMEGA), np.log(2 / total + 2)
    log_omega = np.maximum(-np.log(np.expm1(total)), floor)
    found: list[Reals] = []

    def outer(share: Reals) -> tuple[Reals, Reals]:
        nonlocal log_omega

        def inner(t: Reals) -> tuple[Reals, Reals]:
            found[:] = survey(_gaps_and_slopes, *weights(share * edge, np.exp(t)))
            first, second, _, _, first_by_t, second_by_t = found
            return np.log((first + second) / total), (first_by_t + second_by_t) / (first + second)

        log_omega = falling_root(inner, floor, ceiling, log_omega)
        first, second, first_by_p, second_by_p, first_by_t, second_by_t = found
        # The last step in ω was not evaluated, so its effect is added to first order.
        lean = np.where(log_omega > floor + 1e-6, first_by_t / (first_by_t + second_by_t), 0.0)
        miss = first - above - lean * (first + second - total)
        return miss / above, (first_by_p - lean * (first_by_p + second_by_p)) * edge / above

    share = falling_root(outer, -1.0, 1.0, np.zeros_like(total))
    outer(share)
    return share * edge, np.where(log_omega > floor + 1e-6, np.exp(log_omega), LEAST_OMEGA)


def _gaps_and_slopes(masses: Masses, alpha: Floats, beta: Floats) -> list[Floats]:
    """The two `gaps`, their derivatives by p, and their derivatives by ln ω."""
    u, found = masses.offsets, gaps(masses)
    centred = masses.centred(u)
    effects = [
        expm1_excess(side * centred - gap[:, None])
        for side, gap in zip((1, -1), found, strict=True)
    ]
    # A change of scale leaves the gaps alone, so the lesser of α and β can carry all of ω.
    by_omega = -2 * np.where(alpha < beta, alpha * np.expm1(u), beta * np.expm1(-u))
    scores = centred, masses.centred(by_omega)
    return [*found, *(masses.mean(score * effect) for score in scores for effect in effects)]


def _reach(steep: Reals, gentle: Reals) -> Reals:
    """A u > 0 at which steep · E(u) + gentle · E(−u) − 2u has passed `_DEPTH`."""
    u = 0.0
    for _ in range(2):
        c = (_DEPTH + 2 * u) / steep
        u = np.log1p(c + np.sqrt(2 * c))
    c = (_DEPTH + 2) / np.fmax(gentle - 2, 1e-9)
    return np.fmin(u, c + np.sqrt(2 * c))


def _in_blocks(work: Callable[..., Reals], *figures: Reals) -> list[Reals]:
    """The results of `work`, which takes the `figures` as columns, in the shape of their batch."""
    table = columns(*figures)
    rows = table.reshape(-1, len(figures))
    padded_rows = rows if len(rows) else np.ones((1, len(figures)))
    blocks: list[Floats] = pool.fold(
        lambda block: [np.array(work(*padded_rows[block].T[..., None]))],
        list.__iadd__,
        len(padded_rows),
        _ROWS,
    )
    return [row[: len(rows)].reshape(table.shape[:-1])[()] for row in np.hstack(blocks)]
