import math
from functools import cache

import mpmath as mp
from families.textbooks import SCALES, Textbook, grid
from mpmath import besseli, cos, erfc, exp, expm1, log, pi, sin, sqrt


class VonMises(Textbook):
    cases = grid(mean=(0.0, 1e-8, -2.5), kappa=(*SCALES, 45.0))
    examples = ({"mean": 2.9, "kappa": 2.0}, {"mean": 3.0, "kappa": 2.3})

    def points(mean, kappa):
        return [mean + step * min(kappa**-0.5, 1) for step in (0, 1e-3, -0.7, 3)] + [3.0, -40.0]

    def logpdf(x, mean, kappa):
        return kappa * cos(x - mean) - VonMises.log_partition(mean, kappa)

    def natural(mean, kappa):
        return [kappa * cos(mean), kappa * sin(mean)]

    def expectation(mean, kappa):
        length = besseli(1, kappa) / besseli(0, kappa)
        return [length * cos(mean), length * sin(mean)]

    def log_partition(mean, kappa):
        return log(2 * pi * besseli(0, kappa))

    def entropy(mean, kappa):
        return VonMises.log_partition(mean, kappa) - kappa * besseli(1, kappa) / besseli(0, kappa)


def within(lower, upper, *points):
    return [min(max(x, lower), upper) for x in points]


class TruncatedExponential(Textbook):
    cases = tuple(
        {"rate": sign * rate, "lower": lower, "upper": upper}
        for sign in (1, -1)
        for rate in SCALES
        for lower, upper in ((0.0, 1.0), (-3.0, 3.0), (1e9, 1e9 + 0.5))
    )
    examples = grid(rate=(0.7, 0.9), lower=[-1.0], upper=[2.0])

    def points(rate, lower, upper):
        return within(lower, upper, lower, upper, lower + 1 / abs(rate), upper - 0.2)

    def logpdf(x, rate, lower, upper):
        return -rate * x - TruncatedExponential.log_partition(rate, lower, upper)

    def natural(rate, lower, upper):
        return [-rate]

    def expectation(rate, lower, upper):
        return [lower + 1 / rate - (upper - lower) / expm1(rate * (upper - lower))]

    def log_partition(rate, lower, upper):
        return -rate * lower + log(-expm1(-rate * (upper - lower)) / rate)

    def variance(rate, lower, upper):
        return 1 / rate**2 - ((upper - lower) / 2 / mp.sinh(rate * (upper - lower) / 2)) ** 2

    def entropy(**case):
        return -TruncatedExponential.logpdf(*TruncatedExponential.expectation(**case), **case)


class ContinuousBernoulli(Textbook):
    cases = grid(p=(1e-300, 1e-8, 0.3, 0.5 - 1e-8, 0.5 + 2.0**-50, 0.9, 1 - 2.0**-50))

    def points(p):
        return [0.0, 1e-9, 0.5, 0.8, 1.0]

    def logpdf(x, p):
        return x * log(p / (1 - p)) - ContinuousBernoulli.log_partition(p)

    def natural(p):
        return [log(p / (1 - p))]

    def expectation(p):
        return [p / (2 * p - 1) - 1 / log(p / (1 - p))]

    def log_partition(p):
        return log((2 * p - 1) / (1 - p) / log(p / (1 - p)))

    def entropy(p):
        return -ContinuousBernoulli.logpdf(*ContinuousBernoulli.expectation(p), p)


@cache
@mp.workdps(260)
def cut_normal(mean, sd, lower, upper):
    """ln of the mass that is kept, and the first two moments of (x − mean) / sd."""
    a, b = (lower - mean) / sd, (upper - mean) / sd
    near, far = (a, b) if a > 0 else (-b, -a)
    mass = (erfc(near / sqrt(2)) - erfc(far / sqrt(2))) / 2
    ends = [
        (z, exp(-z * z / 2) / sqrt(2 * pi) / mass) if mp.isfinite(z) else (0, 0) for z in (a, b)
    ]
    (a, at_a), (b, at_b) = ends
    return log(mass), at_a - at_b, 1 + a * at_a - b * at_b


class TruncatedNormal(Textbook):
    cases = tuple(
        case | {"lower": lower, "upper": upper}
        for case in grid(mean=(1e-8, 0.7, -60.0, 1e15), sd=(1e-8, 0.7, 1e15))
        for lower, upper in ((0.0, 1.0), (-2.0, math.inf), (-math.inf, 0.0))
    )
    examples = (
        {"mean": 0.3, "sd": 0.7, "lower": -1.0, "upper": 2.0},
        {"mean": 0.4, "sd": 0.75, "lower": -1.0, "upper": 2.0},
    )

    def points(mean, sd, lower, upper):
        (mode,) = within(lower, upper, mean)
        width = sd / (1 + abs(mode - mean) / sd)
        return within(lower, upper, mode, mode + width, mode - 3 * width, 0.3)

    def logpdf(x, mean, sd, lower, upper):
        log_mass = cut_normal(mean, sd, lower, upper)[0]
        return -(((x - mean) / sd) ** 2) / 2 - log(sd * sqrt(2 * pi)) - log_mass

    def natural(mean, sd, lower, upper):
        return [mean / sd**2, -1 / (2 * sd**2)]

    @mp.workdps(260)
    def expectation(mean, sd, lower, upper):
        _, first, second = cut_normal(mean, sd, lower, upper)
        return [mean + sd * first, mean**2 + 2 * mean * sd * first + sd**2 * second]

    @mp.workdps(260)
    def log_partition(**case):
        return -TruncatedNormal.logpdf(0, **case)

    @mp.workdps(260)
    def variance(mean, sd, lower, upper):
        _, first, second = cut_normal(mean, sd, lower, upper)
        return sd**2 * (second - first**2)

    def entropy(mean, sd, lower, upper):
        log_mass, _, second = cut_normal(mean, sd, lower, upper)
        return log(sd * sqrt(2 * pi)) + log_mass + second / 2
