"""Maximum entropy on intervals. An error is the worst miss of a moment, in standard deviations.

PyMaxEnt is not on PyPI. The peer is written here, in its manner: the solver of scipy's `fsolve`
over one call of `quad` for each moment that it and its Jacobian need.
"""

import itertools
from functools import partial

import numpy as np
from harness import Contest, job
from numpy.polynomial import legendre, polynomial
from scipy import integrate, linalg, optimize

import cumulant as cm

UNIT = cm.Interval(0, 1)


def rule(order):
    nodes, weights = legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def two_humps(x, seed):
    centre = 0.3 + np.random.default_rng(seed).uniform(-0.02, 0.02)
    return np.exp(-((x - centre) ** 2) / 0.03) + 0.6 * np.exp(-((x - 0.75) ** 2) / 0.02)


def moments_of(features, mass):
    """The targets under `mass`, and the error of another mass on the same nodes."""
    mass = mass / mass.sum()
    targets = mass @ features
    spreads = np.sqrt(mass @ np.square(features - targets))

    def error(other):
        return max(abs((other @ features - targets) / spreads).max(), abs(other.sum() - 1))

    return targets, error


def fsolve_over_quad(targets):
    orders, wanted = np.arange(2 * len(targets) + 1), np.append(1, targets)

    def density(x, theta):
        return np.exp(polynomial.polyval(x, theta))

    def equations(theta):
        def integrand(x, order):
            return x**order * density(x, theta)

        moments = np.array([integrate.quad(integrand, 0, 1, (order,))[0] for order in orders])
        jacobian = linalg.hankel(moments[: len(wanted)], moments[len(targets) :])
        return jacobian[0] - wanted, jacobian

    theta = optimize.root(equations, np.zeros(len(wanted)), jac=True, method="hybr").x
    return partial(density, theta=theta)


def powers(count, seed):
    def columns(x):
        return polynomial.polyvander(x, count)[:, 1:]

    x, weights = rule(400)
    targets, error = moments_of(columns(x), weights * two_humps(x, seed))
    return Contest(
        lambda: cm.maxent(UNIT, cm.E(columns) == targets).distribution.pdf,
        {"scipy `fsolve` over `quad`": partial(fsolve_over_quad, targets)},
        lambda density: error(weights * density(x)),
        1e-9,
    )


@job("Four moments on an interval", target=20)
def four(scale, seed):
    return powers(4, seed)


@job("Ten moments on an interval", target=20)
def ten(scale, seed):
    return powers(10, seed)


@job("14 moments on a square, against four on an interval", target=1 / 50)
def square(scale, seed):
    orders = [(j, k) for j in range(5) for k in range(5 - j)][1:]

    def columns(x):
        across, up = (polynomial.polyvander(row, 4).T for row in x)
        return np.array([across[j] * up[k] for j, k in orders]).T

    nodes, weights = rule(100)
    points = np.array([*itertools.product(nodes, nodes)])
    weights, (x, y) = np.outer(weights, weights).ravel(), points.T
    mass = weights * two_humps(x, seed) * np.exp(-8 * (y - x) ** 2)
    targets, error = moments_of(columns(points.T), mass)
    line = powers(4, seed)

    def ours():
        return cm.maxent(UNIT * UNIT, cm.E(columns) == targets).distribution

    def either(answer):
        return line.error(answer) if callable(answer) else error(weights * answer.pdf(points))

    return Contest(ours, {"our own on the interval": line.ours}, either, 1e-9)
