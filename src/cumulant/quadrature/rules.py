"""Rules on [0, 1], and their weights when the nodes cannot sit where they should."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from cumulant.numerics.arrays import Floats, Integers


class Rule(NamedTuple):
    nodes: Floats
    weights: Floats


@cache
def gauss(order: int) -> Rule:
    nodes, weights = legendre.leggauss(order)
    return Rule((nodes + 1) / 2, weights / 2)


def gausses(orders: Integers) -> Rule:
    """Gauss's rules of many `orders`, end to end."""
    every = np.hstack([gauss(order) for order in range(1, orders.max(initial=1) + 1)])
    shifts = orders * (orders - 1) // 2 - (orders.cumsum() - orders)
    return Rule(*every[:, np.arange(orders.sum()) + shifts.repeat(orders)])


@cache
def lobatto(order: int) -> Rule:
    """Its nodes include both ends, so no jump can hide outside them."""
    last = legendre.Legendre.basis(order - 1)
    inner = np.sort(last.deriv().roots().real)
    inner -= last.deriv()(inner) / last.deriv(2)(inner)
    nodes = np.concat([[-1], inner, [1]])
    return Rule((nodes + 1) / 2, 1 / (order * (order - 1) * last(nodes) ** 2))


def polynomials(t: Floats, order: int) -> Floats:
    """The first `order` Legendre polynomials of [0, 1], along a new last axis."""
    return np.asarray(legendre.legvander(2 * t - 1, order - 1))


@cache
def interpolation(order: int, closed_order: int) -> Floats:
    """The matrix that takes values at Gauss's nodes to their polynomial's at Lobatto's."""
    return coefficients(order) @ polynomials(lobatto(closed_order).nodes, order).T


@cache
def coefficients(order: int) -> Floats:
    """The matrix that takes values at Gauss's nodes to Legendre coefficients."""
    nodes, weights = gauss(order)
    return polynomials(nodes, order) * weights[:, None] * (2 * np.arange(order) + 1)


@cache
def last_coefficients(closed_order: int) -> Floats:
    """The same from Lobatto's nodes to the last two coefficients, which are 0 if all is smooth."""
    return np.linalg.inv(polynomials(lobatto(closed_order).nodes, closed_order))[-2:].T


@cache
def roughness(closed_order: int) -> Floats:
    """The matrix that takes values at Lobatto's nodes to a residual, which peaks at a kink."""
    nodes, weights = lobatto(closed_order)
    basis = polynomials(nodes, closed_order // 2)
    smooth = (basis * weights[:, None] * (2 * np.arange(basis.shape[1]) + 1)) @ basis.T
    return np.asarray((np.eye(closed_order) - smooth) * weights**0.25)


@cache
def _antiderivatives(order: int) -> Floats:
    """The terms of the Euler–Maclaurin formula for midpoints, as maps of Legendre coefficients."""
    terms = np.zeros((5, order, order + 1))
    for degree, unit in enumerate(np.eye(order)):
        terms[0, degree] = legendre.legint(unit, scl=0.5)
        for k, factor in enumerate((-1 / 24, 7 / 5760, -31 / 967680, 127 / 154828800), 1):
            derivative = legendre.legder(unit, 2 * k - 1, scl=2)
            terms[k, degree, : len(derivative)] = factor * derivative
    terms[..., 0] -= terms @ (-1.0) ** np.arange(order + 1)
    return terms


def accumulation(order: int, cell: Floats) -> Floats:
    """For each `cell` size, the map from a polynomial to its sum over cells from 0 up to t.

    Each cell counts with its size and the value at its middle, so a size of 0 gives the integral.
    """
    return np.tensordot(cell[:, None] ** np.arange(0, 10, 2), _antiderivatives(order), 1)


def weights_at(t: Floats, cell: Floats) -> Floats:
    """For each row of nodes, the weights that sum polynomials exactly over cells of that size."""
    order = t.shape[1]
    moments = accumulation(order, cell).sum(axis=2, keepdims=True)
    return np.linalg.solve(polynomials(t, order).mT, moments)[..., 0]
