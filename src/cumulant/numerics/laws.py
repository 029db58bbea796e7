"""Distribution and quantile functions in closed form, which spare a call to `scipy.stats`."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from cumulant.numerics.elementwise import Reals, patched
from cumulant.numerics.quadrature import Function


class Closed(NamedTuple):
    """P(X ≤ x), P(X > x) and their inverses."""

    cdf: Function
    sf: Function
    ppf: Function
    isf: Function


def normal(mean: Reals, sd: Reals) -> Closed:
    return Closed(
        lambda x: special.ndtr((x - mean) / sd),
        lambda x: special.ndtr((mean - x) / sd),
        lambda q: mean + sd * special.ndtri(q),
        lambda q: mean - sd * special.ndtri(q),
    )


def exponential(rate: Reals) -> Closed:
    return Closed(
        lambda x: -np.expm1(-rate * np.maximum(x, 0)),
        lambda x: np.exp(-rate * np.maximum(x, 0)),
        lambda q: -np.log1p(-q) / rate,
        lambda q: (0.0 - np.log(q)) / rate,
    )


def gamma(shape: Reals, rate: Reals) -> Closed:
    return Closed(
        lambda x: special.gammainc(shape, rate * np.maximum(x, 0)),
        lambda x: special.gammaincc(shape, rate * np.maximum(x, 0)),
        lambda q: special.gammaincinv(shape, q) / rate,
        lambda q: special.gammainccinv(shape, q) / rate,
    )


def beta(a: Reals, b: Reals) -> Closed:
    return Closed(
        lambda x: special.betainc(a, b, np.clip(x, 0, 1)),
        lambda x: special.betaincc(a, b, np.clip(x, 0, 1)),
        lambda q: special.betaincinv(a, b, q),
        lambda q: special.betainccinv(a, b, q),
    )


def image(
    law: Any, forward: Function, backward: Function, rising: bool, lower: Reals, upper: Reals
) -> Closed:
    """The law of an x from `lower` to `upper`, for which the monotone `forward(x)` has `law`."""
    tails = (law.cdf, law.sf) if rising else (law.sf, law.cdf)
    inverses = (law.ppf, law.isf) if rising else (law.isf, law.ppf)

    def tail(side: int, x: Reals) -> Reals:
        inside = np.where(x >= upper, 1.0 - side, tails[side](forward(x)))
        return np.where(x <= lower, float(side), inside)

    return Closed(
        lambda x: tail(0, x),
        lambda x: tail(1, x),
        lambda q: backward(inverses[0](q)),
        lambda q: backward(inverses[1](q)),
    )


def near_zero(law: Any, shape: Reals, scale: Reals, power: int) -> Closed:
    """The `law` of x where y = (x / scale)^power is gamma(`shape`, 1), even if y underflows.

    Near 0, P(X ≤ x) is y^shape / Γ(shape + 1) to rounding.
    """
    log_scale, log_gamma = np.log(scale), special.gammaln(shape + 1)
    least, exponent = 1e-20 ** (1 / power) * scale, power * shape

    def tail(own: Function, finish: Function, x: Reals) -> Reals:
        if not np.any(tiny := (x > 0) & (x < least)):
            return own(x)
        return np.where(tiny, finish(exponent * (np.log(x) - log_scale) - log_gamma), own(x))

    def inverse(x: Reals, log_below: Function, q: Reals) -> Reals:
        if not np.any(tiny := x < least):
            return x
        return np.where(tiny, np.exp((log_below(q) + log_gamma) / exponent + log_scale), x)

    return Closed(
        lambda x: tail(law.cdf, np.exp, x),
        lambda x: tail(law.sf, lambda t: -np.expm1(t), x),
        lambda q: inverse(law.ppf(q), np.log, q),
        lambda q: inverse(law.isf(q), lambda q: np.log1p(-q), q),
    )


def of_power(law: Any, scale: Reals, power: Reals, rising: bool = True) -> Closed:
    """The law of a positive x for which (x / scale)^power has `law`."""

    def forward(x: Reals) -> Reals:
        ratio = x / scale
        beyond = (ratio < 1e-300) | (ratio > 1e300)
        return patched(ratio**power, beyond, _scaled_power, x, scale, power)

    def backward(y: Reals) -> Reals:
        ratio = y ** (1 / power)
        beyond = (ratio < 1e-300) | (ratio > 1e300)
        return patched(scale * ratio, beyond, _scaled_root, y, scale, power)

    return image(law, forward, backward, rising, 0, np.inf)


def _scaled_power(x: Reals, scale: Reals, power: Reals) -> Reals:
    return np.exp(power * (np.log(x) - np.log(scale)))


def _scaled_root(y: Reals, scale: Reals, power: Reals) -> Reals:
    return np.exp(np.log(scale) + np.log(y) / power)
