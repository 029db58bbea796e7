"""A maximum-entropy distribution as columns: its density, or draws from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cumulant.cli.support import VARIABLES
from cumulant.quadrature.mesh import crossed
from cumulant.supports.density import Density
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.outline import outline
from cumulant.supports.spaces import Line, axes_of

type Columns = Mapping[str, Any]


def tabulated(law: Density | FiniteDistribution, rows: int) -> Columns:
    """Every point of a finite support, or up to `rows` points over the bulk of another."""
    if isinstance(law, FiniteDistribution):
        numeric = law.support.dtype.kind in "iuf"
        cumulative = {"cdf": law.cdf(law.support)} if numeric else {}
        return {"x": law.support, "probability": law.probabilities} | cumulative
    lines = axes_of(law.support)
    count = max(int(rows ** (1 / len(lines)) + 1e-6), 2)
    points = crossed([x for x, _ in outline(law, count)])
    height = "probability" if all(line.discrete for line in lines) else "density"
    if len(lines) > 1:
        return _coordinates(lines, points) | {height: law.pdf(points.T)}
    return _coordinates(lines, points) | {height: law.pdf(points[0]), "cdf": law.cdf(points[0])}


def drawn(law: Density | FiniteDistribution, rows: int, seed: int | None) -> Columns:
    x = law.sample(rows, seed)
    if isinstance(law, FiniteDistribution):
        return {"x": x}
    return _coordinates(axes_of(law.support), x.reshape(rows, -1).T)


def _coordinates(lines: tuple[Line, ...], points: Any) -> dict[str, Any]:
    return {
        name: x.astype(np.int64) if line.discrete and abs(x).max() < 2**63 else x
        for name, line, x in zip(VARIABLES, lines, points, strict=False)
    }
