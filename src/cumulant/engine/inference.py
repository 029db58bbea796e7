"""Standard errors and Wald tests for a conditional model without a penalty."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self
lazy from statistics import NormalDist

import numpy as np
lazy from scipy import sparse

from cumulant import text
from cumulant.engine.estimability import Spectrum
from cumulant.engine.fit import Named
from cumulant.engine.likelihood import Choices
from cumulant.engine.partition import Point, Tilt
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.sparse import weighted_gram
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.members import members_of
from cumulant.numerics.pool import serial_blas
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns

type Kind = Literal["classical", "robust", "clustered"]
type Meats = Callable[[Any, Any, Floats | None, bool], list[tuple[Kind, Floats]]]


@saved("inference", "names", "estimates", "covariances")
@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """Estimates, and their covariance matrix of each kind."""

    names: Sequence[str]
    estimates: Floats
    covariances: Mapping[str, Floats]

    @property
    def coefficients(self) -> Named:
        return Named(self.names, self.estimates)

    def transformed(self, matrix: Any) -> Self:
        """The same for the coefficients `matrix @ θ`."""
        moved = {kind: matrix @ (matrix @ inner).T for kind, inner in self.covariances.items()}
        return type(self)(self.names, matrix @ self.estimates, moved)

    def covariance(self, kind: Kind = "classical") -> Floats:
        if kind in self.covariances:
            return self.covariances[kind].copy()
        if kind == "clustered":
            raise InputError("clustered standard errors need a fit that was given its clusters")
        known = text.suggestion(kind, self.covariances)
        raise InputError(f"there are no {kind!r} standard errors. {known}")

    def stderr(self, kind: Kind = "classical") -> Named:
        return Named(self.names, np.sqrt(np.maximum(self.covariance(kind).diagonal(), 0)))

    def _z(self, kind: Kind) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.estimates / np.asarray(self.stderr(kind)))

    def p_values(self, kind: Kind = "classical") -> Named:
        """Of the two-sided Wald test that each coefficient is 0."""
        return Named(self.names, [math.erfc(abs(z) / math.sqrt(2)) for z in self._z(kind)])

    def intervals(
        self, level: float = 0.95, kind: Kind = "classical"
    ) -> dict[str, tuple[float, float]]:
        """Wald confidence intervals."""
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.95, but is {level!r}")
        reach = -NormalDist().inv_cdf((1 - level) / 2) * np.asarray(self.stderr(kind))
        ends = zip(
            (self.estimates - reach).tolist(), (self.estimates + reach).tolist(), strict=True
        )
        return dict(zip(self.names, ends, strict=True))

    def columns(self, kind: Kind = "classical") -> Columns:
        """The figures of `table`, with 95% limits."""
        lower, upper = np.reshape([*self.intervals(0.95, kind).values()], (-1, 2)).T
        return {
            "name": [*self.names],
            "estimate": self.estimates,
            "stderr": np.asarray(self.stderr(kind)),
            "z": self._z(kind),
            "p_value": np.asarray(self.p_values(kind)),
            "lower": lower,
            "upper": upper,
        }

    def table(self, kind: Kind = "classical", level: float = 0.95) -> str:
        """A line for each coefficient, with its standard error, test and interval."""
        stderr, z, p = self.stderr(kind), self._z(kind), self.p_values(kind)
        intervals = self.intervals(level, kind)

        def row(column: int) -> list[str]:
            name = self.names[column]
            figures = [text.number(self.estimates[column]), text.number(stderr[column])]
            tests = [f"{z[column]:.2f}", text.number(p[column], 2) if p[column] else "<1e-300"]
            return [name, *figures, *tests, *(text.number(end, 4) for end in intervals[name])]

        error = "stderr" if kind == "classical" else f"{kind} stderr"
        ends = [f"{text.number(50 + side * level)}%" for side in (-50, 50)]
        return text.table(["", "coefficient", error, "z", "p", *ends], len(self.names), row)


def infer(choices: Any, point: Point, meats: Meats, pooled: bool = False) -> Inference:
    """The inverse information H⁻¹ at `point`, and sandwiches `H⁻¹ (Σ score·scoreᵀ) H⁻¹`.

    Weights are frequencies, and no sandwich has a small-sample factor. Each choice in a case is an
    observation with its own score, unless the case's outcome is `pooled` into one.
    """
    with serial_blas:
        values, vectors, scale = Spectrum.at(point)
        root = vectors / np.sqrt(values) / scale[:, None]
        # Products of nearly dependent features lose digits, and those of whitened ones do not.
        whitened = values.min(initial=1) < 1e-5
        outer = root if whitened else root @ root.T
        inverse = root @ root.T
        if whitened:
            outer = root @ np.linalg.inv(point.curvature_along(root))
            inverse = outer @ root.T
        covariances = {"classical": inverse / choices.total}
        for kind, meat in meats(choices, point, root if whitened else None, pooled):
            covariances[kind] = outer @ meat @ outer.T
    symmetric = {kind: (matrix + matrix.T) / 2 for kind, matrix in covariances.items()}
    return Inference(choices.names, point.theta, symmetric)


def require_clusters(count: int) -> None:
    if count < 2:
        raise InputError("clustered standard errors need at least two clusters, but there is one")


def meats(
    clusters: Integers | None, choices: Choices, point: Tilt, basis: Floats | None, pooled: bool
) -> list[tuple[Kind, Floats]]:
    """The variance of the mean score, for the features as they are or times a `basis`.

    `clusters` has a code from 0 up for each case.
    """
    meat, scores = score_moments(choices, point, basis, pooled, each=clusters is not None)
    found: list[tuple[Kind, Floats]] = [("robust", meat / choices.total)]
    if clusters is not None:
        members = members_of(clusters)
        require_clusters(members.shape[0])
        sums = members @ scores
        found.append(("clustered", weighted_gram(sums, np.ones(sums.shape[0]))))
    return found


def score_moments(
    choices: Choices, point: Tilt, basis: Floats | None, pooled: bool, *, each: bool
) -> tuple[Floats, Any]:
    """Σ score·scoreᵀ / share over the cases, and if asked the score of `each`."""
    cases = choices.cases

    def work(block: Features, rows: slice) -> tuple[Floats, list[Any]]:
        edges, shares = cases.within(rows)
        outcome = choices.outcome[rows]
        if basis is not None:
            block = Dense(block.scores(basis))
        scores = cases.case_sums(block, edges, outcome - point.mass[rows])
        meat = weighted_gram(scores, 1 / shares)
        if not pooled and np.count_nonzero(outcome) > len(shares):
            means = cases.case_sums(block, edges, outcome)
            meat += block.gram(outcome) - weighted_gram(means, 1 / shares)
        return meat, [scores] * each

    size = len(choices.names)
    block = cases.features.block_rows(size**2, 0 if basis is None else size)
    meat, parts = cases.fold(work, lambda a, b: (a[0] + b[0], a[1] + b[1]), block)
    if not each:
        return meat, None
    dense = isinstance(parts[0], np.ndarray)
    return meat, np.vstack(parts) if dense else sparse.vstack(parts, "csr")
