import math
from functools import cache

import mpmath as mp
import numpy as np
from families.textbooks import SCALES, Textbook, grid
from families.textbooks.continuous import FEW, Gamma, Normal, around
from mpmath import digamma, exp, log, loggamma, matrix, pi, sqrt

ORDINARY = [[2.0, 0.6], [0.6, 1.0]]
MATRICES = (ORDINARY, [[1e-8, -2e3], [-2e3, 1e15]], [[1.0, 0.9999], [0.9999, 1.0]])
THREE = [[2.0, 0.5, 0.1], [0.5, 1.0, -0.2], [0.1, -0.2, 3.0]]


def triangle(m, off_diagonal=1):
    places = zip(*np.triu_indices(m.rows), strict=True)
    return [m[int(i), int(j)] * (1 if i == j else off_diagonal) for i, j in places]


def symmetric(rows):
    return (matrix(rows) + matrix(rows).T) / 2


def log_det(m):
    return log(mp.det(m))


def shares_near(alpha):
    """Points of the simplex around the mean. The largest share is what the others leave."""
    mean = np.divide(alpha, sum(alpha))
    wobble = np.minimum(np.power(alpha, -0.5), 2) * np.cos(np.arange(len(alpha)))
    moved = [mean * np.exp(step * wobble) for step in (0, 0.7, -3)] + [np.ones(len(alpha))]
    return [(x / x.sum()).tolist() for x in moved]


def on_the_simplex(x):
    top = x.index(max(x))
    return [1 - mp.fsum(x[:top] + x[top + 1 :]) if i == top else v for i, v in enumerate(x)]


def entropy_by_parts(page, parameters, mean_log_base=0):
    theta, mu = page.natural(**parameters), page.expectation(**parameters)
    return page.log_partition(**parameters) - mp.fdot(theta, mu) - mean_log_base


class MultivariateNormal(Textbook):
    cases = grid(mean=([0.0, 0.0], [1e-8, 0.7], [1e15, -3.0]), cov=MATRICES)
    cases += grid(mean=[[1.0, 2.0, 3.0]], cov=[THREE])

    def points(mean, cov):
        return [(mean + step * np.sqrt(np.diag(cov))).tolist() for step in (0, 0.4, -6)]

    def logpdf(x, mean, cov):
        z, cov = matrix(x) - matrix(mean), symmetric(cov)
        return -((z.T * cov**-1 * z)[0] + log_det(2 * pi * cov)) / 2

    def natural(mean, cov):
        precision = symmetric(cov) ** -1
        return [*(precision * matrix(mean)), *triangle(-precision / 2, 2)]

    def expectation(mean, cov):
        return [*mean, *triangle(symmetric(cov) + matrix(mean) * matrix(mean).T)]

    def log_partition(mean, cov):
        return -MultivariateNormal.logpdf([0] * len(mean), mean, cov)

    def entropy(mean, cov):
        return log_det(2 * pi * mp.e * symmetric(cov)) / 2


class DiagonalNormal(Textbook):
    cases = grid(mean=([0.0, 0.7], [1e15, -1e-8]), sd=([1e-8, 1e15], [0.7, 12.5]))

    def points(mean, sd):
        return [(mean + step * np.array(sd)).tolist() for step in (0, 0.4, -6)]

    def logpdf(x, mean, sd):
        return sum(map(Normal.logpdf, x, mean, sd, strict=True))

    def natural(mean, sd):
        return [*np.transpose([*map(Normal.natural, mean, sd, strict=True)]).flat]

    def expectation(mean, sd):
        return [*np.transpose([*map(Normal.expectation, mean, sd, strict=True)]).flat]

    def log_partition(mean, sd):
        return sum(map(Normal.log_partition, mean, sd, strict=True))

    def entropy(mean, sd):
        return sum(map(Normal.entropy, mean, sd, strict=True))


class IsotropicNormal(Textbook):
    cases = grid(mean=([0.0, 0.7, 2.0], [1e15, -1e-8]), sd=FEW)
    points = DiagonalNormal.points

    def logpdf(x, mean, sd):
        return DiagonalNormal.logpdf(x, mean, [sd] * len(mean))

    def natural(mean, sd):
        return [*(m / sd**2 for m in mean), -1 / (2 * sd**2)]

    def expectation(mean, sd):
        return [*mean, sum(m**2 + sd**2 for m in mean)]

    def log_partition(mean, sd):
        return DiagonalNormal.log_partition(mean, [sd] * len(mean))

    def entropy(mean, sd):
        return DiagonalNormal.entropy(mean, [sd] * len(mean))


class ComplexNormal(Textbook):
    """Picinbono (1996), Second-order complex random vectors and normal distributions."""

    cases = tuple(
        {"mean": mean, "cov": cov, "pseudo_cov": cov * share}
        for mean in (0.7 - 2j, 1e15 + 1e-8j)
        for cov in FEW
        for share in (0j, 0.3 - 0.4j, 0.9999j)
    )
    examples = grid(mean=[1 + 2j], cov=(3.0, 3.4), pseudo_cov=[1 - 0.5j])

    def points(mean, cov, pseudo_cov):
        return [mean + step * math.sqrt(cov) for step in (0, 0.4 + 1j, -6j)]

    def logpdf(x, mean, cov, pseudo_cov):
        z, det = x - mean, cov**2 - abs(pseudo_cov) ** 2
        return -(cov * abs(z) ** 2 - mp.re(mp.conj(pseudo_cov) * z**2)) / det - log(pi * sqrt(det))

    def log_partition(mean, cov, pseudo_cov):
        return -ComplexNormal.logpdf(0, mean, cov, pseudo_cov)

    def entropy(mean, cov, pseudo_cov):
        return log(pi * mp.e * sqrt(cov**2 - abs(pseudo_cov) ** 2))


class Dirichlet(Textbook):
    cases = tuple({"alpha": [a, 1.7 * b]} for a in SCALES for b in SCALES if a <= b)
    cases += tuple({"alpha": [a, 0.6 * b, 2.3 * b]} for a in FEW for b in FEW)
    cases += ({"alpha": [1e15, 1e-8, 0.7, 3.1e4]},)

    def points(alpha):
        return shares_near(alpha)

    def logpdf(x, alpha):
        logs = map(log, on_the_simplex(x))
        return mp.fdot(Dirichlet.natural(alpha), logs) - Dirichlet.log_partition(alpha)

    def natural(alpha):
        return [a - 1 for a in alpha]

    def expectation(alpha):
        return [digamma(a) - digamma(sum(alpha)) for a in alpha]

    def log_partition(alpha):
        return sum(map(loggamma, alpha)) - loggamma(sum(alpha))

    def entropy(alpha):
        return entropy_by_parts(Dirichlet, {"alpha": alpha})

    def variance(alpha):
        total = sum(alpha)
        return [a * (total - a) / (total**2 * (total + 1)) for a in alpha]


class GeneralisedDirichlet(Textbook):
    """Connor and Mosimann (1969), Concepts of independence for proportions."""

    cases = tuple({"a": [a, 2.5], "b": [1.7 * b, a]} for a in FEW for b in FEW)

    def points(a, b):
        return shares_near([a[0], a[1] * b[0] / (a[1] + b[1]), b[1] * b[0] / (a[1] + b[1])])

    def logpdf(x, a, b):
        x = on_the_simplex(x)
        powers = [b[i] - a[i + 1] - b[i + 1] for i in range(len(a) - 1)] + [b[-1] - 1]
        terms = ((a[i] - 1) * log(x[i]) + g * log(sum(x[i + 1 :])) for i, g in enumerate(powers))
        return sum(terms) - GeneralisedDirichlet.log_partition(a, b)

    def natural(a, b):
        return Dirichlet.natural(a + b)

    def expectation(a, b):
        return [*np.transpose([*map(Dirichlet.expectation, zip(a, b, strict=True))]).flat]

    def log_partition(a, b):
        return sum(map(Dirichlet.log_partition, zip(a, b, strict=True)))

    def entropy(a, b):
        left = Dirichlet.expectation([a[0], b[0]])[1]
        return entropy_by_parts(GeneralisedDirichlet, {"a": a, "b": b}, -left)


def log_multigamma(d, k):
    return d * (d - 1) * log(pi) / 4 + sum(loggamma(k - mp.mpf(j) / 2) for j in range(d))


def mean_log_det(df, scale):
    return log_det(2 * scale) + sum(digamma((df - j) / 2) for j in range(scale.rows))


def matrices_near(centre, df):
    bump = np.diag(np.diag(centre)) * min(df**-0.5, 1)
    return [(centre + step * bump).tolist() for step in (0, 0.4, 6)] + [(centre / 1e9).tolist()]


class Wishart(Textbook):
    cases = grid(df=(1 + 1e-8, 2.6, 3.1e4), scale=MATRICES) + grid(df=[1e15], scale=MATRICES[:2])
    cases += [*grid(df=FEW, scale=[[[0.7]]]), *grid(df=(2.1, 1e9), scale=[THREE])]
    examples = grid(df=(14.0, 15.0), scale=[THREE])

    def points(df, scale):
        return matrices_near(df * np.array(scale), df)

    def logpdf(x, df, scale):
        statistics = [*triangle(symmetric(x)), log_det(symmetric(x))]
        return mp.fdot(Wishart.natural(df, scale), statistics) - Wishart.log_partition(df, scale)

    def natural(df, scale):
        return [*triangle(-(symmetric(scale) ** -1) / 2, 2), (df - len(scale) - 1) / 2]

    def expectation(df, scale):
        return [*triangle(df * symmetric(scale)), mean_log_det(df, symmetric(scale))]

    def log_partition(df, scale):
        return df / 2 * log_det(2 * symmetric(scale)) + log_multigamma(len(scale), df / 2)

    def entropy(df, scale):
        return entropy_by_parts(Wishart, {"df": df, "scale": scale})


class InverseWishart(Textbook):
    cases, examples = Wishart.cases, Wishart.examples

    def points(df, scale):
        return matrices_near(np.array(scale) / df, df)

    def logpdf(x, df, scale):
        statistics = [*triangle(symmetric(x) ** -1), log_det(symmetric(x))]
        theta = InverseWishart.natural(df, scale)
        return mp.fdot(theta, statistics) - InverseWishart.log_partition(df, scale)

    def natural(df, scale):
        return [*triangle(-symmetric(scale) / 2, 2), -(df + len(scale) + 1) / 2]

    def expectation(df, scale):
        inverse = symmetric(scale) ** -1
        return [*triangle(df * inverse), -mean_log_det(df, inverse)]

    def log_partition(df, scale):
        return -df / 2 * log_det(symmetric(scale) / 2) + log_multigamma(len(scale), df / 2)

    def entropy(df, scale):
        return entropy_by_parts(InverseWishart, {"df": df, "scale": scale})


class NormalGamma(Textbook):
    cases = grid(m=(0.7, -1e15), k=FEW, shape=FEW, rate=(1e-8, 12.5))
    examples = grid(m=[1.0], k=[2.0], shape=(9.0, 10.0), rate=[4.0])

    def points(m, k, shape, rate):
        return [[m + 0.4 / math.sqrt(k * tau), tau] for tau in around(shape / rate, shape**-0.5)]

    def logpdf(x, m, k, shape, rate):
        return Normal.logpdf(x[0], m, 1 / sqrt(k * x[1])) + Gamma.logpdf(x[1], shape, rate)

    def natural(m, k, shape, rate):
        return [k * m, -k / 2, shape - 0.5, -rate - k * m**2 / 2]

    def expectation(m, k, shape, rate):
        return [m * shape / rate, 1 / k + m**2 * shape / rate, *Gamma.expectation(shape, rate)]

    def log_partition(m, k, shape, rate):
        return Gamma.log_partition(shape, rate) + log(2 * pi / k) / 2

    def entropy(m, k, shape, rate):
        mean_log = Gamma.expectation(shape, rate)[0]
        return Gamma.entropy(shape, rate) + (log(2 * pi * mp.e / k) - mean_log) / 2


class NormalInverseWishart(Textbook):
    cases = grid(m=([0.7, -2.0], [1e15, 1e-8]), k=(1e-8, 1e15), df=(1.013, 1e15), scale=[ORDINARY])
    cases += grid(m=[[0.7, -2.0]], k=[0.7], df=[12.5], scale=MATRICES)
    examples = grid(m=[[1.0, -0.5]], k=[2.0], df=(20.0, 21.0), scale=[ORDINARY])

    def points(m, k, df, scale):
        covs = InverseWishart.points(df, scale)
        return [[(m + np.sqrt(np.diag(cov) / k)).tolist(), *cov] for cov in covs]

    def logpdf(x, m, k, df, scale):
        normal = MultivariateNormal.logpdf(x[0], m, matrix(x[1:]) / k)
        return normal + InverseWishart.logpdf(x[1:], df, scale)

    def natural(m, k, df, scale):
        rate = symmetric(scale) + k * matrix(m) * matrix(m).T
        return [*(k * matrix(m)), -k / 2, *triangle(-rate / 2, 2), -(df + len(m) + 2) / 2]

    def expectation(m, k, df, scale):
        linear = df * symmetric(scale) ** -1 * matrix(m)
        return [*linear, len(m) / k + mp.fdot(m, linear), *InverseWishart.expectation(df, scale)]

    def log_partition(m, k, df, scale):
        return InverseWishart.log_partition(df, scale) + len(m) * log(2 * pi / k) / 2

    def entropy(m, k, df, scale):
        return entropy_by_parts(NormalInverseWishart, {"m": m, "k": k, "df": df, "scale": scale})


def unit(v):
    return matrix(v) / mp.norm(v)


class VonMisesFisher(Textbook):
    cases = grid(mean=([0.6, -0.8], [0.0, 0.0, 1.0], [0.25] * 16), kappa=SCALES)

    def points(mean, kappa):
        side = np.cos(np.arange(len(mean)))
        moved = [mean + step * min(kappa**-0.5, 1) * side for step in (0, 0.4, -6)]
        return [(x / np.linalg.norm(x)).tolist() for x in moved] + [[-m for m in mean]]

    def logpdf(x, mean, kappa):
        return kappa * mp.fdot(unit(mean), unit(x)) - VonMisesFisher.log_partition(mean, kappa)

    def natural(mean, kappa):
        return [*(kappa * unit(mean))]

    def expectation(mean, kappa):
        half = mp.mpf(len(mean)) / 2
        return [*(mp.besseli(half, kappa) / mp.besseli(half - 1, kappa) * unit(mean))]

    def log_partition(mean, kappa):
        half = mp.mpf(len(mean)) / 2
        return half * log(2 * pi) + log(mp.besseli(half - 1, kappa)) - (half - 1) * log(kappa)

    def entropy(mean, kappa):
        return entropy_by_parts(VonMisesFisher, {"mean": mean, "kappa": kappa})


class InverseGaussian(Textbook):
    cases = grid(mean=FEW, shape=(*SCALES, 170.0, 180.0))

    def points(mean, shape):
        return around(mean, math.sqrt(mean / shape))

    def logpdf(x, mean, shape):
        return log(shape / (2 * pi * x**3)) / 2 - shape * (x - mean) ** 2 / (2 * mean**2 * x)

    def natural(mean, shape):
        return [-shape / (2 * mean**2), -shape / 2]

    def expectation(mean, shape):
        return [mean, 1 / mean + 1 / shape]

    def log_partition(mean, shape):
        return -shape / mean - log(shape) / 2

    def entropy(mean, shape):
        mean_log = log(mean) - exp(2 * shape / mean) * mp.e1(2 * shape / mean)
        return (log(2 * pi * mp.e / shape) + 3 * mean_log) / 2


@cache
def besselk(order, x):
    return mp.besselk(order, x)


class GeneralisedInverseGaussian(Textbook):
    cases = grid(p=(-12.3, -0.7, 1e-8, 1.013), a=(1e-8, 1e15), b=FEW)
    cases += grid(p=(1e15 + 0.25, -31000.3), a=(1e-8, 0.7), b=[0.7])
    examples = grid(p=(1.3, 1.7), a=[0.7], b=[0.9])

    def points(p, a, b):
        radius = math.hypot(p, math.sqrt(a * b))
        return around((radius + p) / a if p > 0 else b / (radius - p), radius**-0.5)

    def logpdf(x, p, a, b):
        normaliser = GeneralisedInverseGaussian.log_partition(p, a, b)
        return (p - 1) * log(x) - (a * x + b / x) / 2 - normaliser

    def natural(p, a, b):
        return [p - 1, -a / 2, -b / 2]

    def expectation(p, a, b):
        step, at = mp.mpf(2) ** -100, GeneralisedInverseGaussian.log_partition
        mean_log = (at(p + step, a, b) - at(p - step, a, b)) / (2 * step)
        return [mean_log, *(exp(at(p + power, a, b) - at(p, a, b)) for power in (1, -1))]

    def log_partition(p, a, b):
        return log(2 * besselk(p, sqrt(a * b))) + p * log(b / a) / 2

    def entropy(p, a, b):
        return entropy_by_parts(GeneralisedInverseGaussian, {"p": p, "a": a, "b": b})

    def variance(p, a, b):
        at = GeneralisedInverseGaussian.log_partition
        return exp(at(p + 2, a, b) - at(p, a, b)) - exp(2 * (at(p + 1, a, b) - at(p, a, b)))
