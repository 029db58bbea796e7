"""What `ising` and `potts` share: samples as codes, the graph, and a pairwise fit's arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant import text
from cumulant.engine.fit import Fit, Named
from cumulant.errors import InputError, NoMaximum
from cumulant.generative import emptied
from cumulant.generative.counts import Counts
from cumulant.generative.exact import exact_fit
from cumulant.generative.model import Model
from cumulant.generative.pseudolikelihood import PseudolikelihoodFit, pseudolikelihood_fit
from cumulant.generative.published import Published
from cumulant.generative.reading import MOST_VARIABLES, is_array
from cumulant.generative.request import Method, read_margins
from cumulant.generative.result import JointFit
from cumulant.generative.variables import Variables, several
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Mask
from cumulant.numerics.tables import Scope
from cumulant.weights.rows import choice


class Samples(NamedTuple):
    """A row for each sample and a column for each site. `library` is that of any data frame."""

    matrix: NDArray[Any]
    weights: Floats | None
    names: list[Hashable]
    library: str

    @classmethod
    def read(cls, samples: Any, weights: Any) -> Samples:
        """For a data frame, the `weights` may be the name of a column."""
        if is_array(samples) or len(getattr(samples, "shape", ())) == 1:
            matrix = _matrix(samples)
            names, library = site_names(matrix.shape[1]), "polars"
        else:
            table = Table(samples)
            names, library = table.names, table.library
            if isinstance(weights, str):
                names, weights = [name for name in names if name != weights], table.values(weights)
            if not names:
                raise InputError("the samples have no column for a site")
            matrix = np.stack([_states(table, name) for name in names]).T
        if weights is not None:
            weights = numbers.weights(weights, "weights", len(matrix)).copy()
        return cls(matrix, weights, names, library)

    def counting(self, values: NDArray[Any]) -> NDArray[Any]:
        """The rows of `values` that have weight."""
        return values if self.weights is None or self.weights.all() else values[self.weights > 0]

    def excused(self, valid: Mask) -> Mask:
        """`valid`, and anything in a row without weight."""
        return valid if self.weights is None else valid | (self.weights == 0)[:, None]

    def counted(self, levels: Sequence[Hashable], codes: NDArray[Any]) -> tuple[Variables, Counts]:
        """From the `codes` of the rows that have weight."""
        variables = Variables(self.names, [levels] * len(self.names), self.library)
        weights = None if self.weights is None else self.counting(self.weights)
        return variables, Counts(variables.sizes, [*np.ascontiguousarray(codes.T)], weights)


def _states(table: Table, name: Hashable) -> NDArray[Any]:
    if table.is_numeric(name) and (values := table.values(name)).dtype.kind in "biu":
        return values
    codes, labels = table.factor(name)
    return np.asarray(np.array(labels)[codes])


def _matrix(samples: Any) -> NDArray[Any]:
    try:
        matrix = np.asarray(samples)
    except ValueError:
        raise InputError("the samples must be rows of equal length") from None
    if matrix.ndim == 1 and len(matrix) and all(isinstance(one, str) for one in matrix):
        matrix = np.array(matrix.tolist()) if matrix.dtype.kind != "U" else matrix
        if len(lengths := set(np.strings.str_len(matrix).tolist())) > 1:
            raise InputError(
                f"the sequences must be equally long, but have from {min(lengths):,} to "
                f"{max(lengths):,} letters"
            )
        letters = np.ascontiguousarray(matrix, f"U{max(lengths)}").view("U1")
        matrix = letters.reshape(len(matrix), -1)[:, : max(lengths)]
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            "the samples must have a row for each sample and a column for each site, but have "
            f"shape {matrix.shape}"
        )
    return matrix


def site_names(count: int) -> list[Hashable]:
    if count > MOST_VARIABLES:
        raise InputError(f"a model can have at most {MOST_VARIABLES:,} sites, not {count:,}")
    return [f"x{site}" for site in range(count)]


def graph(variables: Variables, edges: Any) -> list[Scope]:
    """The margins of a model with couplings along `edges`, or between all sites."""
    if edges is None:
        return read_margins(variables, None, 2)
    pairs = (
        edges.tolist() if isinstance(edges, np.ndarray) else several(getattr(edges, "edges", edges))
    )
    if wrong := [pair for pair in pairs if np.shape(pair) != (2,)]:
        raise InputError(
            f"`edges` must list pairs of sites, such as [(0, 1), (1, 2)], but has {wrong[0]!r:.60}"
        )
    return read_margins(variables, pairs, 1)


def pairwise_fit(
    model: Model, data: Counts | Published, method: Method
) -> JointFit | PseudolikelihoodFit:
    """The fit, which must have a value for every parameter of the levels that occur."""
    counts, published = (data, None) if isinstance(data, Counts) else (None, data)
    if choice(method, "method", ("exact", "pseudolikelihood")) == "pseudolikelihood":
        if counts is None or model.smoothing:
            raise InputError(
                "method='pseudolikelihood' needs samples, and takes `alpha` in place of `smoothing`"
            )
        return pseudolikelihood_fit(model, counts)
    fit = exact_fit(model, counts, published)
    for pattern in emptied.patterns(fit._model, fit.distribution):
        if len(pattern) > 1:
            raise NoMaximum(
                f"no finite couplings match the data, which leave {emptied.name(pattern)} no "
                "probability. Give `smoothing` or `alpha`, or use `joint`, which returns the limit"
            )
    return fit


@dataclass(frozen=True, eq=False, repr=False)
class PairwiseFit(Fit):
    """A view of a `joint` fit. That has the deviance, the criteria and the tests."""

    joint: JointFit | PseudolikelihoodFit
    """The same model as a log-linear one, with parameters relative to reference states."""

    @property
    def distribution(self) -> Any:
        """That of the `joint` fit, with a variable for each site."""
        return self.joint.distribution

    @property
    def coefficients(self) -> Named:
        """The fields and then the couplings, by name."""
        return self.multipliers

    @property
    def exact(self) -> bool:
        """Whether this is the maximum-entropy distribution itself."""
        return self.joint.exact

    @property
    def residuals(self) -> Named:
        return self.joint.residuals

    @property
    def gap(self) -> float:
        return self.joint.gap

    @property
    def entropy(self) -> float:
        return self.joint.entropy

    def _common(self) -> Sequence[str]:
        return ("gap", "entropy") if self.exact else ("gap",)

    def _heading(self, title: str) -> str:
        fit, count = self.joint, len(self.joint._model.variables.names)
        sampled = not isinstance(fit, JointFit) or fit._counts is not None
        source = f"{text.number(fit.total, 12)} samples" if sampled else "moments"
        lines = [f"{title} of {count:,} sites from {source} ({fit.method})"]
        if not self.exact:
            lines.append("This is not the exact fit: its moments are only near those of the data.")
        return "\n".join(lines)
