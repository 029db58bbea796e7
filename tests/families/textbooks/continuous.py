import math

from families.textbooks import SCALES, Textbook, grid
from mpmath import beta, digamma, euler, exp, gamma, inf, log, log1p, loggamma, mpf, pi, sqrt

FEW = (1e-8, 0.7, 1e15)
STEPS = (-2.5, -1e-3, 0.0, 0.4, 6.0)


def around(centre, width):
    """Positive points near `centre` on the scale of the relative `width`, and far from it."""
    return [centre * math.exp(step * min(width, 3)) for step in STEPS] + [centre / 1e9, centre * 50]


class Normal(Textbook):
    cases = grid(mean=(0.0, -1e-8, 0.7, 1e15), sd=SCALES)

    def points(mean, sd):
        return [mean + step * sd for step in STEPS]

    def logpdf(x, mean, sd):
        return -((x - mean) ** 2) / (2 * sd**2) - log(sd * sqrt(2 * pi))

    def natural(mean, sd):
        return [mean / sd**2, -1 / (2 * sd**2)]

    def expectation(mean, sd):
        return [mean, mean**2 + sd**2]

    def log_partition(mean, sd):
        return mean**2 / (2 * sd**2) + log(sd * sqrt(2 * pi))

    def entropy(mean, sd):
        return log(sd * sqrt(2 * pi)) + 0.5


class Exponential(Textbook):
    cases = grid(rate=SCALES)

    def points(rate):
        return [0.0, *around(1 / rate, 1)]

    def logpdf(x, rate):
        return log(rate) - rate * x

    def natural(rate):
        return [-rate]

    def expectation(rate):
        return [1 / rate]

    def log_partition(rate):
        return -log(rate)

    def entropy(rate):
        return 1 - log(rate)


class Gamma(Textbook):
    cases = grid(shape=SCALES, rate=FEW)

    def points(shape, rate):
        return around(shape / rate, shape**-0.5)

    def logpdf(x, shape, rate):
        return shape * log(rate) + (shape - 1) * log(x) - rate * x - loggamma(shape)

    def natural(shape, rate):
        return [shape - 1, -rate]

    def expectation(shape, rate):
        return [digamma(shape) - log(rate), shape / rate]

    def log_partition(shape, rate):
        return loggamma(shape) - shape * log(rate)

    def entropy(shape, rate):
        return shape - log(rate) + loggamma(shape) + (1 - shape) * digamma(shape)


class InverseGamma(Textbook):
    cases = grid(shape=SCALES, scale=FEW)
    examples = grid(shape=(7.0, 7.5), scale=[2.0])

    def points(shape, scale):
        return [1e-310, 1e300, *around(scale / shape, shape**-0.5)]

    def logpdf(x, shape, scale):
        return shape * log(scale) - (shape + 1) * log(x) - scale / x - loggamma(shape)

    def natural(shape, scale):
        return Gamma.natural(shape, scale)

    def expectation(shape, scale):
        return Gamma.expectation(shape, scale)

    def log_partition(shape, scale):
        return Gamma.log_partition(shape, scale)

    def entropy(shape, scale):
        return shape + log(scale) + loggamma(shape) - (1 + shape) * digamma(shape)

    def mean(shape, scale):
        return scale / (shape - 1) if shape > 1 else inf

    def variance(shape, scale):
        return scale**2 / (shape - 1) ** 2 / (shape - 2) if shape > 2 else inf


class Nakagami(Textbook):
    cases = grid(shape=SCALES, spread=FEW)

    def points(shape, spread):
        return [1e-170, 1e-160, 1e170, *around(spread**0.5, shape**-0.5)]

    def logpdf(x, shape, spread):
        power = shape * log(shape / spread) + (2 * shape - 1) * log(x)
        return log(2) + power - shape * x**2 / spread - loggamma(shape)

    def natural(shape, spread):
        return Gamma.natural(shape, shape / spread)

    def expectation(shape, spread):
        return Gamma.expectation(shape, shape / spread)

    def log_partition(shape, spread):
        return Gamma.log_partition(shape, shape / spread)

    def entropy(shape, spread):
        return (
            loggamma(shape) - (shape - 0.5) * digamma(shape) + shape + log(spread / shape / 4) / 2
        )

    def mean(shape, spread):
        return gamma(shape + 0.5) / gamma(shape) * sqrt(spread / shape)

    def variance(shape, spread):
        return spread - Nakagami.mean(shape, spread) ** 2


class ChiSquared(Textbook):
    cases = grid(df=SCALES)

    def points(df):
        return around(df, df**-0.5)

    def logpdf(x, df):
        return Gamma.logpdf(x, df / 2, 0.5)

    def natural(df):
        return [df / 2 - 1]

    def expectation(df):
        return [digamma(df / 2) + log(2)]

    def log_partition(df):
        return loggamma(df / 2) + df / 2 * log(2)

    def entropy(df):
        return Gamma.entropy(df / 2, 0.5)


class Chi(ChiSquared):
    def points(df):
        return around(df**0.5, df**-0.5)

    def logpdf(x, df):
        return (df - 1) * log(x) - x**2 / 2 - (df / 2 - 1) * log(2) - loggamma(df / 2)

    def entropy(df):
        return loggamma(df / 2) + (df - log(2) - (df - 1) * digamma(df / 2)) / 2

    def mean(df):
        return Nakagami.mean(df / 2, df)

    def variance(df):
        return Nakagami.variance(df / 2, df)


class HalfNormal(Textbook):
    cases = grid(scale=SCALES)

    def points(scale):
        return [0.0, 1e-200, *around(scale, 1)]

    def logpdf(x, scale):
        return log(2) + Normal.logpdf(x, 0, scale)

    def natural(scale):
        return [-1 / (2 * scale**2)]

    def expectation(scale):
        return [scale**2]

    def log_partition(scale):
        return log(scale)

    def entropy(scale):
        return log(pi * scale**2 / 2) / 2 + 0.5


class Rayleigh(HalfNormal):
    def points(scale):
        return [1e-200, *around(scale, 1)]

    def logpdf(x, scale):
        return log(x / scale**2) - x**2 / (2 * scale**2)

    def expectation(scale):
        return [2 * scale**2]

    def log_partition(scale):
        return 2 * log(scale)

    def entropy(scale):
        return 1 + log(scale / sqrt(2)) + euler / 2


class Maxwell(Rayleigh):
    def logpdf(x, scale):
        return log(sqrt(2 / pi) * x**2 / scale**3) - x**2 / (2 * scale**2)

    def expectation(scale):
        return [3 * scale**2]

    def log_partition(scale):
        return 3 * log(scale)

    def entropy(scale):
        return log(scale * sqrt(2 * pi)) + euler - 0.5


class Levy(Rayleigh):
    def logpdf(x, scale):
        return log(scale / (2 * pi)) / 2 - scale / (2 * x) - 1.5 * log(x)

    def natural(scale):
        return [-scale / 2]

    def expectation(scale):
        return [1 / scale]

    def log_partition(scale):
        return -log(scale) / 2

    def entropy(scale):
        return (1 + 3 * euler + log(16 * pi * scale**2)) / 2


class LogNormal(Textbook):
    cases = grid(meanlog=(0.0, -1e-8, 0.7, 34.0), sdlog=(1e-8, 0.7, 12.5, 1e15))
    examples = grid(meanlog=(0.5, 0.6), sdlog=[0.5])

    def points(meanlog, sdlog):
        return around(math.exp(meanlog), sdlog)

    def logpdf(x, meanlog, sdlog):
        return Normal.logpdf(log(x), meanlog, sdlog) - log(x)

    def natural(meanlog, sdlog):
        return Normal.natural(meanlog, sdlog)

    def expectation(meanlog, sdlog):
        return Normal.expectation(meanlog, sdlog)

    def log_partition(meanlog, sdlog):
        return Normal.log_partition(meanlog, sdlog)

    def entropy(meanlog, sdlog):
        return meanlog + Normal.entropy(meanlog, sdlog)

    def variance(meanlog, sdlog):
        return (exp(sdlog**2) - 1) * exp(2 * meanlog + sdlog**2)


def normal_average(function, mean, sd):
    """By the trapezium rule, which converges geometrically, or from the limit of a wide normal."""
    if sd > 1e12:
        far = 10 * sd
        rise, fall = function(far) - function(far + 1), function(-far) - function(-far - 1)
        return (function(far) + function(-far)) / 2 + (rise + fall) * (5 - 1 / sqrt(2 * pi)) * sd
    step = 0.5 / max(sd, 1)
    points = [step * j for j in range(-int(10 / step), int(10 / step) + 1)]
    return step * sum(function(mean + sd * z) * exp(-z * z / 2) for z in points) / sqrt(2 * pi)


class LogitNormal(Textbook):
    cases = grid(meanlogit=(1e-8, -0.7, 20.0), sdlogit=(1e-8, 0.7, 6.5, 1e15))

    def points(meanlogit, sdlogit):
        return [1 / (1 + 1 / odds) for odds in around(math.exp(meanlogit), min(sdlogit, 1))]

    def logpdf(x, meanlogit, sdlogit):
        return Normal.logpdf(log(x / (1 - x)), meanlogit, sdlogit) - log(x * (1 - x))

    def entropy(meanlogit, sdlogit):
        slope = normal_average(lambda y: -abs(y) - 2 * log1p(exp(-abs(y))), meanlogit, sdlogit)
        return Normal.entropy(meanlogit, sdlogit) + slope

    def mean(meanlogit, sdlogit):
        return normal_average(lambda y: 1 / (1 + exp(-y)), meanlogit, sdlogit)

    def variance(meanlogit, sdlogit):
        mean = LogitNormal.mean(meanlogit, sdlogit)
        return normal_average(lambda y: (1 / (1 + exp(-y)) - mean) ** 2, meanlogit, sdlogit)


class Beta(Textbook):
    cases = grid(a=SCALES, b=(1e-8, 0.7, 3.1e4, 1e15))

    def points(a, b):
        return [x for odds in BetaPrime.points(a, b) if (x := odds / (1 + odds)) < 1]

    def logpdf(x, a, b):
        return (a - 1) * log(x) + (b - 1) * log1p(-x) - log(beta(a, b))

    def natural(a, b):
        return [a - 1, b - 1]

    def expectation(a, b):
        return [digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)]

    def log_partition(a, b):
        return log(beta(a, b))

    def entropy(a, b):
        first, second = Beta.expectation(a, b)
        return log(beta(a, b)) - (a - 1) * first - (b - 1) * second


class BetaPrime(Beta):
    examples = grid(a=(3.0, 3.4), b=[8.0])

    def points(a, b):
        return around(a / b, min(a, b) ** -0.5)

    def logpdf(x, a, b):
        return (a - 1) * log(x) - (a + b) * log1p(x) - log(beta(a, b))

    def entropy(a, b):
        return Beta.entropy(a, b) - 2 * Beta.expectation(a, b)[1]

    def variance(a, b):
        return a * (a + b - 1) / (b - 2) / (b - 1) ** 2 if b > 2 else inf


class Weibull(Textbook):
    cases = (
        *grid(shape=SCALES[:4], scale=FEW),
        *grid(shape=(3.1e4, 1e15), scale=[1.0]),
    )

    def points(shape, scale):
        return around(scale, 1 / shape)[: 6 if shape > 100 else None]

    def logpdf(x, shape, scale):
        return log(shape / scale) + (shape - 1) * log(x / scale) - (x / scale) ** shape

    def natural(shape, scale):
        return [-(scale**-shape)]

    def expectation(shape, scale):
        return [scale**shape]

    def log_partition(shape, scale):
        return shape * log(scale)

    def entropy(shape, scale):
        return euler * (1 - 1 / shape) + log(scale / shape) + 1

    def mean(shape, scale):
        return scale * gamma(1 + 1 / shape)

    def variance(shape, scale):
        return scale**2 * (gamma(1 + 2 / shape) - gamma(1 + 1 / shape) ** 2)


class Pareto(Textbook):
    cases = grid(shape=SCALES, minimum=FEW)
    examples = grid(shape=(7.0, 8.0), minimum=[2.0])

    def points(shape, minimum):
        return [x for x in around(minimum, 1 / shape) if x >= minimum]

    def logpdf(x, shape, minimum):
        return log(shape) + shape * log(minimum) - (shape + 1) * log(x)

    def natural(shape, minimum):
        return [-shape]

    def expectation(shape, minimum):
        return [1 / shape]

    def log_partition(shape, minimum):
        return -log(shape)

    def entropy(shape, minimum):
        return log(minimum / shape) + 1 + 1 / shape

    def variance(shape, minimum):
        return minimum**2 * shape / (shape - 1) ** 2 / (shape - 2) if shape > 2 else inf


class Laplace(Textbook):
    cases = grid(location=(0.0, -0.7, 1e15), scale=SCALES)

    def points(location, scale):
        return Normal.points(location, scale)

    def logpdf(x, location, scale):
        return -abs(x - location) / scale - log(2 * scale)

    def natural(location, scale):
        return [-1 / scale]

    def expectation(location, scale):
        return [scale]

    def log_partition(location, scale):
        return log(scale)

    def entropy(location, scale):
        return log(2 * scale) + mpf(1)
