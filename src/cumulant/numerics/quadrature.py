"""Fixed rules for integrals of smooth functions."""

from collections.abc import Callable
from functools import cache

import numpy as np

from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals, padded

type Function = Callable[[Reals], Reals]


@cache
def _unit_rule(order: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def panels(edges: Reals, order: int = 16) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights between the `edges` on the last axis."""
    nodes, weights = _unit_rule(order)
    widths = padded(np.diff(edges))
    shape = (*edges.shape[:-1], (edges.shape[-1] - 1) * order)
    points = padded(edges[..., :-1]) + widths * nodes
    return points.reshape(shape), (widths * weights).reshape(shape)


def integral(function: Function, start: Reals, step: Reals) -> Reals:
    """∫ `function` from `start` to `start + step`, which must be short beside its singularities."""
    return step * sum(w * function(start + t * step) for t, w in zip(*_unit_rule(10), strict=True))


def bregman(curvature: Function, start: Reals, step: Reals) -> Reals:
    """f(start + step) − f(start) − f′(start) step for a short `step`, from f″ = `curvature`."""
    return step * step * integral(lambda t: (1 - t) * curvature(start + t * step), 0.0, 1.0)
