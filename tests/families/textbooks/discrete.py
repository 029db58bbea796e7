import itertools
import math
from functools import cache

import mpmath as mp
from families.textbooks import SCALES, Textbook, grid
from mpmath import exp, fsum, inf, log, log1p, loggamma, mpf, sqrt, zeta

CHANCES = (1e-15, 1e-8, 0.013, 0.5, 0.5 + 1e-9, 0.7, 1 - 1e-8, 1 - 2.0**-50)
SHARES = ([0.25, 0.125, 0.625], [2.0**-50, 1 - 2.0**-50 - 2.0**-27, 2.0**-27])


def total(terms, mean, sd, last=inf):
    """The sums over x = 0, 1, ..., `last` of the entries of `terms(x)`, which have one peak."""
    low, high = max(mp.floor(mean - 15 * sd - 40), 0), min(mean + 15 * sd + 40, last)
    if sd > 6 and low > 0 and high < last:  # a smooth bell, whose sum is the same at any stride
        points = [mean + j * sd / 2 for j in range(-30, 31)]
        return [fsum(column) * sd / 2 for column in zip(*map(terms, points), strict=True)]
    rows = []
    while (x := low + len(rows)) <= min(last, low + 400):
        rows.append(terms(x))
        if x > high and abs(rows[-1][0]) < 1e-60:
            break
    sums = [fsum(column) for column in zip(*rows, strict=True)]
    if x <= low + 400 or x > last:
        return sums
    # A long, smooth tail: Gregory's formula, with the integral taken over ln x.
    start, edges = x, mp.linspace(log(x), log(mean + 100 * (sd + sd**2 / mean)), 25)
    rule = mp.calculus.quadrature.GaussLegendre(mp.mp).calc_nodes(4, mp.mp.prec)
    weighted = [
        (exp((a + b + (b - a) * t) / 2), w * (b - a) / 2)
        for a, b in itertools.pairwise(edges)
        for t, w in rule
    ]
    weighted = [(x, x * w) for x, w in weighted]
    for order, c in enumerate(mp.taylor(lambda t: t / log1p(t), 0, 7, singular=True)[1:]):
        signs = [(-1) ** (order - j) * math.comb(order, j) for j in range(order + 1)]
        weighted += [(start + j, c * sign) for j, sign in enumerate(signs)]
    rows = [[w * term for term in terms(x)] for x, w in weighted]
    return [fsum(column) for column in zip(sums, *rows, strict=True)]


def entropy_of(page, last=inf, first=0, **case):
    def terms(x):
        value = page.logpdf(x + first, **case)
        return [-value * exp(value)]

    return total(terms, page.mean(**case) - first, sqrt(page.variance(**case)), last)[0]


def near(mean, variance, last=math.inf, first=0):
    points = [math.floor(mean + step * math.sqrt(variance)) for step in (-3, 0, 0.5, 7)]
    return sorted(
        {int(float(min(max(x, first), last))) for x in (*points, 0, 1, 2, 50 * points[1])}
    )


def shannon(p):
    return -fsum(share * log(share) for share in p)


class Poisson(Textbook):
    cases = grid(rate=(*SCALES, 90.0, 400.0))

    def points(rate):
        return near(rate, rate)

    def logpdf(x, rate):
        return x * log(rate) - rate - loggamma(x + 1)

    def natural(rate):
        return [log(rate)]

    def expectation(rate):
        return [rate]

    def log_partition(rate):
        return rate

    mean = variance = log_partition

    def entropy(rate):
        return entropy_of(Poisson, rate=rate)


class Binomial(Textbook):
    cases = grid(n=(2, 37, 10**5, 10**15), p=(1e-15, 1e-8, 0.013, 0.5, 0.7, 1 - 2.0**-50))
    examples = grid(n=[12], p=(0.3, 0.35))

    def points(n, p):
        return [*near(n * p, n * p * (1 - p), n), n - 1, n]

    def logpdf(x, n, p):
        ways = loggamma(n + 1) - loggamma(x + 1) - loggamma(n - x + 1)
        return ways + x * log(p) + (n - x) * log1p(-p)

    def natural(n, p):
        return [log(p / (1 - p))]

    def expectation(n, p):
        return [n * p]

    def log_partition(n, p):
        return -n * log1p(-p)

    def mean(n, p):
        return n * p

    def variance(n, p):
        return n * p * (1 - p)

    def entropy(n, p):
        return entropy_of(Binomial, n, n=n, p=p)


class Bernoulli(Textbook):
    cases = grid(p=CHANCES)

    def points(p):
        return [0, 1]

    def logpdf(x, p):
        return log(p if x else 1 - p)

    def natural(p):
        return [log(p / (1 - p))]

    def expectation(p):
        return [p]

    def log_partition(p):
        return -log1p(-p)

    def variance(p):
        return p * (1 - p)

    def entropy(p):
        return shannon([p, 1 - p])


class OvercompleteBernoulli(Bernoulli):
    def natural(p):
        return [log(p), log1p(-p)]

    def expectation(p):
        return [p, 1 - p]

    def log_partition(p):
        return mpf(0)


class Categorical(Textbook):
    cases = grid(p=SHARES)
    examples = grid(p=([0.2, 0.3, 0.5], [0.23, 0.3, 0.47]))

    def points(p):
        return range(len(p))

    def logpdf(x, p):
        return log(p[x])

    def natural(p):
        return [log(share / p[0]) for share in p[1:]]

    def expectation(p):
        return p[1:]

    def log_partition(p):
        return -log(p[0])

    entropy = shannon


class OvercompleteCategorical(Categorical):
    def natural(p):
        return [log(share) for share in p]

    def expectation(p):
        return p

    def log_partition(p):
        return mpf(0)


class NegativeBinomial(Textbook):
    cases = (
        *grid(r=(1e-8, 2.5, 1e15), p=(1e-8, 0.7, 1 - 1e-8)),
        {"r": 0.3, "p": 1e-15},
        {"r": 3e4, "p": 0.013},
    )
    examples = grid(r=[2.5], p=(0.3, 0.33))

    def points(r, p):
        return near(r * (1 - p) / p, r * (1 - p) / p**2)

    def logpdf(x, r, p):
        return loggamma(r + x) - loggamma(r) - loggamma(x + 1) + r * log(p) + x * log1p(-p)

    def natural(r, p):
        return [log1p(-p)]

    def expectation(r, p):
        return [r * (1 - p) / p]

    def log_partition(r, p):
        return -r * log(p)

    def mean(r, p):
        return r * (1 - p) / p

    def variance(r, p):
        return r * (1 - p) / p**2

    def entropy(r, p):
        return entropy_of(NegativeBinomial, r=r, p=p)


class Geometric(Textbook):
    cases = grid(p=CHANCES)

    def points(p):
        return near(1 / p, 1 / p**2)

    def logpdf(x, p):
        return log(p) + x * log1p(-p)

    def natural(p):
        return [log1p(-p)]

    def expectation(p):
        return [(1 - p) / p]

    def log_partition(p):
        return -log(p)

    def entropy(p):
        return shannon([p, 1 - p]) / p


class LogSeries(Textbook):
    cases = grid(p=CHANCES)

    def points(p):
        return near(1 / (1 - p), 1, first=1)

    def logpdf(x, p):
        return x * log(p) - log(x) - log(-log1p(-p))

    def natural(p):
        return [log(p)]

    def expectation(p):
        return [LogSeries.mean(p)]

    def log_partition(p):
        return log(-log1p(-p))

    def mean(p):
        return -p / ((1 - p) * log1p(-p))

    def variance(p):
        return -p * (p + log1p(-p)) / ((1 - p) * log1p(-p)) ** 2

    def entropy(p):
        return entropy_of(LogSeries, first=1, p=p)


class Zeta(Textbook):
    cases = grid(exponent=(1 + 1e-8, 1.013, 2.0, 3.0 + 1e-8, 4.7, 12.5, 90.0))
    examples = grid(exponent=(2.3, 2.45))

    def points(exponent):
        return [1, 2, 17, 10**15]

    def logpdf(x, exponent):
        return -exponent * log(x) - log(zeta(exponent))

    def natural(exponent):
        return [-exponent]

    def expectation(exponent):
        return [-zeta(exponent, derivative=1) / zeta(exponent)]

    def log_partition(exponent):
        return log(zeta(exponent))

    def entropy(exponent):
        return exponent * Zeta.expectation(exponent)[0] + log(zeta(exponent))

    def mean(exponent):
        return zeta(exponent - 1) / zeta(exponent) if exponent > 2 else inf

    def variance(exponent):
        return (
            zeta(exponent - 2) / zeta(exponent) - Zeta.mean(exponent) ** 2 if exponent > 3 else inf
        )


@cache
def com_sums(rate, nu):
    """ln Z, E[x], E[x²] and E[ln x!]."""
    centre = mp.floor(rate ** (1 / nu))
    top = centre * log(rate) - nu * loggamma(centre + 1)

    def terms(x):
        factorial = loggamma(x + 1)
        term = exp(x * log(rate) - nu * factorial - top)
        return [term, term * x, term * x * x, term * factorial]

    mean = centre + 1 / (nu + max(1 - rate, 0))
    z, *sums = total(terms, mean, sqrt(mean / max(nu, 1 / mean)))
    return top + log(z), *(each / z for each in sums)


class ConwayMaxwellPoisson(Textbook):
    cases = (
        *grid(rate=(1e-8, 0.3), nu=(1e-8, 0.7, 12.5)),
        *grid(rate=(12.5, 1e15), nu=(0.7, 1.0, 12.5, 1e15)),
    )
    examples = ({"rate": 3.0, "nu": 0.7}, {"rate": 3.4, "nu": 0.75})

    def points(rate, nu):
        return near(rate ** (1 / nu), rate ** (1 / nu) / nu)

    def logpdf(x, rate, nu):
        return x * log(rate) - nu * loggamma(x + 1) - com_sums(rate, nu)[0]

    def natural(rate, nu):
        return [log(rate), -nu]

    def expectation(rate, nu):
        return com_sums(rate, nu)[1::2]

    def log_partition(rate, nu):
        return com_sums(rate, nu)[0]

    def variance(rate, nu):
        return com_sums(rate, nu)[2] - com_sums(rate, nu)[1] ** 2

    def entropy(rate, nu):
        log_z, mean, _, factorial = com_sums(rate, nu)
        return log_z - mean * log(rate) + nu * factorial


def mean_log_gamma(page, shift, last=inf, **case):
    """E[ln Γ(x + shift)]."""

    def terms(x):
        mass = exp(page.logpdf(x, **case))
        return [mass, mass * loggamma(x + shift)]

    return total(terms, page.mean(**case), sqrt(page.variance(**case)), last)[1]


class Multinomial(Textbook):
    cases = grid(n=(1, 37, 10**15), p=SHARES)
    examples = grid(n=[9], p=([0.2, 0.3, 0.5], [0.23, 0.3, 0.47]))

    def points(n, p):
        first, third = round(n * p[0]), round(n * p[2] * (1 - 1e-8))
        return [[first, n - first - third, third], [0, n, 0], [n - 1, 0, 1]]

    def logpdf(x, n, p):
        return loggamma(n + 1) + fsum(
            k * log(s) - loggamma(k + 1) for k, s in zip(x, p, strict=True)
        )

    def natural(n, p):
        return [log(share) for share in p]

    def expectation(n, p):
        return [n * share for share in p]

    def variance(n, p):
        return [n * share * (1 - share) for share in p]

    def entropy(n, p):
        factorials = fsum(mean_log_gamma(Binomial, 1, n, n=n, p=share) for share in p)
        return n * shannon(p) - loggamma(n + 1) + factorials


class NegativeMultinomial(Textbook):
    cases = (
        *grid(r=(1e-8, 2.5, 1e15), p=SHARES[:1]),
        {"r": 1e15, "p": SHARES[1][1:] + SHARES[1][:1]},
    )
    examples = grid(r=[2.5], p=([0.3, 0.2, 0.5], [0.32, 0.22, 0.46]))

    def points(r, p):
        return [[0, 0], [3, 1], [round(r * share / p[0] * (1 + 1e-8)) for share in p[1:]]]

    def logpdf(x, r, p):
        parts = fsum(k * log(s) - loggamma(k + 1) for k, s in zip(x, p[1:], strict=True))
        return loggamma(r + sum(x)) - loggamma(r) + r * log(p[0]) + parts

    def natural(r, p):
        return [log(share) for share in p[1:]]

    def expectation(r, p):
        return [r * share / p[0] for share in p[1:]]

    def log_partition(r, p):
        return -r * log(p[0])

    def entropy(r, p):
        margins = [mean_log_gamma(NegativeBinomial, 1, r=r, p=p[0] / (p[0] + s)) for s in p[1:]]
        ways = mean_log_gamma(NegativeBinomial, r, r=r, p=p[0]) - loggamma(r) - fsum(margins)
        return r / p[0] * shannon(p) - ways
