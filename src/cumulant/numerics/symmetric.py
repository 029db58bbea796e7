"""Batches of symmetric matrices, and their upper triangles as vectors."""

import math
from typing import Any

import numpy as np

from cumulant.numerics.divergences import log1p_shortfall
from cumulant.numerics.elementwise import Reals, joined, padded


def outer(u: Reals, v: Reals) -> Reals:
    return u[..., :, None] * v[..., None, :]


def diagonal(m: Reals) -> Reals:
    return np.diagonal(m, axis1=-2, axis2=-1)


def diagonal_matrix(v: Reals) -> Reals:
    return np.where(np.eye(v.shape[-1], dtype=bool), padded(v), 0.0)


def block_diagonal(*blocks: Reals) -> Reals:
    sizes = [block.shape[-1] for block in blocks]
    rows = []
    for block, end in zip(blocks, np.cumsum(sizes), strict=True):
        margins = (end - block.shape[-1], sum(sizes) - end)
        rows.append(np.pad(block, [(0, 0)] * (block.ndim - 1) + [margins]))
    return joined(*rows, axis=-2)


def sandwich(bread: Reals, m: Reals) -> Reals:
    return bread @ m @ bread.mT


def triangle(m: Reals) -> Reals:
    """The upper triangle, row by row."""
    return m[(..., *np.triu_indices(m.shape[-1]))]


def order(length: int) -> int:
    """The order of the matrix whose triangle has `length` entries."""
    return (math.isqrt(8 * length + 1) - 1) // 2


def from_triangle(v: Reals) -> Reals:
    d = order(v.shape[-1])
    i, j = np.triu_indices(d)
    m = np.empty((*v.shape[:-1], d, d), dtype=v.dtype)
    m[..., i, j] = m[..., j, i] = v
    return m


def trace_form(m: Reals) -> Reals:
    """The vector θ for which θ·triangle(X) = tr(m X)."""
    return triangle(m * (2 - np.eye(m.shape[-1])))


def from_trace_form(v: Reals) -> Reals:
    m = from_triangle(v)
    return m / (2 - np.eye(m.shape[-1]))


def product_covariance(m: Reals) -> Reals:
    """The covariance of triangle(z zᵀ) for z normal with mean 0 and covariance m (Isserlis)."""
    i, j = np.triu_indices(m.shape[-1])
    a, b = i[:, None], j[:, None]
    return m[..., a, i] * m[..., b, j] + m[..., a, j] * m[..., b, i]


def _correlation(m: Reals) -> tuple[Reals, Reals]:
    scale = np.sqrt(abs(diagonal(m)))
    scale = np.where(scale > 0, scale, 1.0)
    return m / padded(scale) / scale[..., None, :], scale


def is_positive_definite(m: Reals, margin: float = 0.0) -> Any:
    """Whether the eigenvalues exceed `margin` once the diagonal is scaled to 1."""
    scaled = np.nan_to_num(_correlation(m)[0], posinf=0.0, neginf=0.0)
    symmetric = (abs(scaled - scaled.mT) < 1e-6).all(axis=(-2, -1))
    floor = margin + 4e-16 * (m.shape[-1] - 1)
    return symmetric & (np.linalg.eigvalsh(scaled)[..., 0] > floor)


def inverse(m: Reals) -> Reals:
    """The inverse, whose accuracy does not depend on the units of the rows. NaN if singular."""
    scaled, scale = _correlation(m)
    singular = padded(np.linalg.slogdet(scaled).sign == 0, 2)
    result = np.linalg.inv(np.where(singular, np.eye(m.shape[-1]), scaled))
    result = np.where(singular, np.nan, result + result.mT) / 2
    return result / padded(scale) / scale[..., None, :]


def log_det(m: Reals) -> Reals:
    return np.linalg.slogdet(m).logabsdet


def whitener(m: Reals) -> Reals:
    """The W with W m Wᵀ = I."""
    scaled, scale = _correlation(m)
    return np.linalg.inv(np.linalg.cholesky(scaled)) / scale[..., None, :]


def log_det_divergence(y: Reals, centre: Reals, difference: Reals) -> Reals:
    """The Bregman divergence of −ln det: tr(c⁻¹y) − d − ln det(c⁻¹y)."""
    u = np.linalg.eigvalsh(sandwich(whitener(centre), difference))
    far = u.sum(-1) - (log_det(y) - log_det(centre))
    return np.where(abs(u).max(-1) < 0.9, log1p_shortfall(u).sum(-1), far)
