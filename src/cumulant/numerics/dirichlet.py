"""The Dirichlet distribution's formulas for α on the last axis, in forms that do not cancel.

A sample is described by its mean shares y and by `spread`, ln(mean) − mean(ln) for each share.
"""

import numpy as np

from cumulant.numerics import gammas
from cumulant.numerics.divergences import (
    balanced,
    count_divergence,
    is_largest,
    log_divergence,
    log_shares,
    others,
)
from cumulant.numerics.elementwise import Reals, every, padded, settle
from cumulant.numerics.quadrature import integral
from cumulant.numerics.symmetric import diagonal_matrix, outer


def shares(alpha: Reals) -> Reals:
    return alpha / alpha.sum(-1, keepdims=True)


def divergence(y: Reals, centre: Reals, difference: Reals) -> Reals:
    """The divergence of −ln for each share."""
    return log_divergence(y, centre, balanced(difference, centre))


def population(alpha: Reals) -> tuple[Reals, Reals]:
    """The mean shares and spread of an endless sample."""
    rest = others(alpha)
    if every(rest > alpha / 64):
        gaps = gammas.digamma_gap(np.concat([alpha, alpha.sum(-1, keepdims=True)], axis=-1))
        return shares(alpha), gaps[..., :-1] - gaps[..., -1:]
    return shares(alpha), gammas.digamma_gap_drop(alpha, rest)


def mean_logs(y: Reals, spread: Reals) -> Reals:
    return log_shares(y) - spread


def moments(logs: Reals) -> tuple[Reals, Reals]:
    """Some mean shares and spread that give these `mean_logs`."""
    y = shares(np.maximum(np.exp(logs - logs.max(-1, keepdims=True)), 1e-300))
    return y, log_shares(y) - logs


def log_beta(alpha: Reals) -> Reals:
    """Σ ln Γ(α) − ln Γ(Σα)."""
    return _remainder(alpha) + (alpha * log_shares(shares(alpha))).sum(-1)


def log_density(alpha: Reals, y: Reals, spread: Reals) -> Reals:
    """The mean of ln p(x) over a sample."""
    centre = shares(alpha)
    away = divergence(y, centre, y - centre) + spread
    return -(alpha * away + mean_logs(y, spread)).sum(-1) - _remainder(alpha)


def deficit(y: Reals, spread: Reals) -> Reals:
    """−ln of the sum of the geometric means. It is above 0 unless all the rows are equal."""
    lost = (y * np.expm1(-spread)).sum(-1)
    if every(lost > -0.5):
        return -np.log1p(lost)
    return -np.where(lost > -0.5, np.log1p(lost), np.logaddexp.reduce(mean_logs(y, spread), -1))


def estimate(y: Reals, spread: Reals) -> Reals:
    """The most likely α for a sample with a `deficit`.

    The likelihood equations give every α from the largest, and the deficit is nearly a power of
    that one: so Newton's method runs on the logarithms of those two numbers.
    """
    target, logs = deficit(y, spread), mean_logs(y, spread)
    # Minka (2000), Estimating a Dirichlet distribution, gives the sum for a tight sample.
    total = (y.shape[-1] - 1) / (2 * target)
    if every(target > 1e-3) and (plain := _plain_estimate(padded(total), logs)) is not None:
        return plain
    logs = logs - logs.max(-1, keepdims=True)

    def along(top: Reals) -> Reals:
        return gammas.invert_digamma(padded(np.log(top) - gammas.digamma_gap(top)) + logs)

    def improve(top: Reals) -> Reals:
        alpha = along(top)
        current = deficit(*population(alpha))
        slope = _coupling(alpha) * gammas.trigamma(alpha.sum(-1)) * top * gammas.trigamma(top)
        return top * (current / target) ** (current / slope)

    return along(settle(improve, total / np.exp(logs).sum(-1))[()])


def _plain_estimate(total: Reals, logs: Reals) -> Reals | None:
    """Newton's method on all of α, which is quicker where the equations do not cancel."""
    alpha = gammas.near_inverse_digamma(np.log(total) - gammas.digamma_gap(total) + logs)
    for _ in range(8):
        both = np.concat([alpha, alpha.sum(-1, keepdims=True)], axis=-1)
        digammas, slopes = np.log(both) - gammas.digamma_gap(both), 1 / gammas.trigamma(both)
        own = slopes[..., :-1]
        step = own * (digammas[..., :-1] - digammas[..., -1:] - logs)
        step += own * step.sum(-1, keepdims=True) / (slopes[..., -1:] - own.sum(-1, keepdims=True))
        change = step / alpha
        if not every(change > -1):
            break
        # The equations are nearly linear in 1/α.
        alpha = alpha / (1 + change)
        if every(abs(change) < 1e-8):
            return alpha
    return None


def fisher(alpha: Reals) -> Reals:
    """The covariance of the logarithms."""
    rest, total = others(alpha), alpha.sum(-1, keepdims=True)
    own = rest / total / alpha + _trigamma_gap_drop(alpha, rest)
    identity = np.eye(alpha.shape[-1], dtype=bool)
    return np.where(identity, padded(own), -padded(gammas.trigamma(total)))


def covariance(alpha: Reals) -> Reals:
    """The inverse of `fisher`, by the Sherman–Morrison formula."""
    own = 1 / gammas.trigamma(alpha)
    return diagonal_matrix(own) + outer(own, own / padded(_coupling(alpha)))


def variances(alpha: Reals) -> Reals:
    """The diagonal of `covariance`."""
    own = 1 / gammas.trigamma(alpha)
    return own * (1 + own / padded(_coupling(alpha)))


def kl(p: Reals, q: Reals) -> Reals:
    """KL(p ‖ q): the Bregman divergence of `log_beta`, term by term."""
    p, q = np.broadcast_arrays(p, q)
    step = q - p
    before, after, rise = (v.sum(-1, keepdims=True) for v in (p, q, step))
    scaled = p * (after / before)
    apart = np.where(abs(rise) < before / 2, step - p * (rise / before), q - scaled)
    means = count_divergence(q, scaled, balanced(apart, scaled)).sum(-1)
    largest = is_largest(p)
    minor = np.where(largest, 0.0, gammas.stirling_divergence(q, p)).sum(-1)
    return (
        means + minor + _major_divergence(*_split(p, largest), *_split(q, largest), step, largest)
    )


def _split(values: Reals, largest: Reals) -> tuple[Reals, Reals]:
    return np.where(largest, values, 0.0).sum(-1), np.where(largest, 0.0, values).sum(-1)


def _remainder(alpha: Reals) -> Reals:
    """Σ g(α) − g(Σα) for g = `stirling`."""
    largest = is_largest(alpha)
    minor = np.where(largest, 0.0, gammas.stirling(alpha)).sum(-1)
    return minor + _stirling_drop(*_split(alpha, largest))


def _stirling_drop(k: Reals, step: Reals) -> Reals:
    direct = gammas.stirling(k) - gammas.stirling(k + step)
    if every(step > k / 64):
        return direct
    return np.where(step < k / 4, integral(gammas.digamma_gap, k, step), direct)


def _trigamma_gap_drop(k: Reals, step: Reals) -> Reals:
    direct = gammas.trigamma_gap(k) - gammas.trigamma_gap(k + step)
    if every(step > k / 64):
        return direct
    # The function is rational, so a complex step gives its slope.
    near = integral(lambda t: -gammas.trigamma_gap(t + 1e-20j * t).imag / (1e-20 * t), k, step)
    return np.where((step < k / 4) & (k < 1e100), near, direct)  # beyond, k³ overflows


def _coupling(alpha: Reals) -> Reals:
    """1/ψ′(Σα) − Σ 1/ψ′(α)."""
    both = np.concat([alpha, alpha.sum(-1, keepdims=True)], axis=-1)
    gaps = gammas.trigamma_gap(both)
    reciprocals = both / (1 + both * gaps)
    shortfalls = both * gaps * reciprocals  # k − 1/ψ′(k), which tends to 1/2
    largest = is_largest(alpha)
    top, rest = _split(alpha, largest)
    large = shortfalls[..., :-1].sum(-1) - shortfalls[..., -1]
    if every(rest > 1e-2):
        return large
    own, minor = _split(reciprocals[..., :-1], largest)
    drop = rest / top / (top + rest) + _trigamma_gap_drop(top, rest)
    return np.where(rest > 1e-2, large, drop * own * reciprocals[..., -1] - minor)


def _major_divergence(
    top: Reals, rest: Reals, new_top: Reals, new_rest: Reals, step: Reals, largest: Reals
) -> Reals:
    """The Bregman divergence of g(top) − g(top + rest), whose terms cancel where rest is small."""
    total, (up, along) = top + rest, _split(step, largest)

    def curvature(t: float) -> Reals:
        k, gap = top + t * up, rest + t * along
        shared = gammas.trigamma_gap(k + gap) * along * (2 * up + along)
        return (1 - t) * (_trigamma_gap_drop(k, gap) * up * up - shared)

    slope = gammas.digamma_gap_drop(top, rest) * up - gammas.digamma_gap(total) * along
    far = _stirling_drop(new_top, new_rest) - _stirling_drop(top, rest) + slope
    short = (abs(up) < top / 4) & (abs(up + along) < total / 4)
    return np.where(short, integral(curvature, 0.0, 1.0), far) if short.any() else far
