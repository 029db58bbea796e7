"""`ising`: fields and couplings of binary spins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.inference import Inference
from cumulant.engine.likelihood import Penalty
from cumulant.errors import Infeasible, InputError, NoMaximum
from cumulant.generative.counts import Counts
from cumulant.generative.display import coefficient_table, is_modest
from cumulant.generative.model import Model
from cumulant.generative.published import Published
from cumulant.generative.request import Method, read_smoothing
from cumulant.generative.result import JointFit
from cumulant.generative.spins import PairwiseFit, Samples, graph, pairwise_fit, site_names
from cumulant.generative.variables import Variables
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.tables import Scope, Subtable
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns
from cumulant.weights.rows import choice, positive

type Spins = tuple[int, int]
type Kind = Literal["raw", "connected", "pearson"]


@saved("ising", "joint", "spins")
@dataclass(frozen=True, eq=False, repr=False)
class IsingFit(PairwiseFit):
    """P(s) = exp(Σ fields[i]·sᵢ + Σ_{i<j} couplings[i, j]·sᵢ·sⱼ − log_partition)."""

    spins: Spins
    """The two values that the parameters are for: (0, 1) or (-1, 1)."""

    def recoded(self, spins: Sequence[int]) -> IsingFit:
        """The same model, with its parameters for spins of (0, 1) or (-1, 1)."""
        return replace(self, spins=_spins(spins))

    @cached_property
    def _pairs(self) -> Integers:
        model = self.joint._model
        return np.array(model.basis.scopes[len(model.reference) :], np.intp).reshape(-1, 2).T

    def _converted(self, values: Floats) -> Floats:
        """Parameters for 0 and 1, along the first axis, as those for the spins: x = (s + 1) / 2."""
        if self.spins == (0, 1):
            return values
        fields, couplings = np.split(values, [len(values) - self._pairs.shape[1]])
        fields, couplings = fields / 2, couplings / 4
        for sites in self._pairs:
            np.add.at(fields, sites, couplings)
        return np.concat([fields, couplings])

    def _arranged(self, values: Floats) -> tuple[Floats, Floats]:
        count, (first, second) = len(values) - self._pairs.shape[1], self._pairs
        matrix = np.zeros((count, count))
        matrix[first, second] = matrix[second, first] = values[count:]
        return values[:count].copy(), matrix

    @cached_property
    def _values(self) -> Floats:
        return self._converted(self.joint._estimates)

    @cached_property
    def multipliers(self) -> Named:
        """The fields by the names of their sites, and then the couplings as `a:b`."""
        model = self.joint._model
        return Named([*map(model.variables.name, model.basis.scopes)], self._values)

    @property
    def fields(self) -> Floats:
        """The field of each site, for these `spins`."""
        return self._arranged(self._values)[0]

    @property
    def couplings(self) -> Floats:
        """A symmetric matrix, with 0 on the diagonal. Each pair counts once in the exponent."""
        return self._arranged(self._values)[1]

    def _exact(self, what: str) -> JointFit:
        if not isinstance(self.joint, JointFit):
            raise InputError(f"a pseudolikelihood fit has no {what}")
        return self.joint

    @cached_property
    def _inference(self) -> Inference:
        covariance = self._converted(self._converted(self._exact("standard errors").covariance()).T)
        return Inference([*self.multipliers], self._values, {"classical": covariance})

    @property
    def stderr(self) -> Named:
        """Standard errors, under the names of the `multipliers`."""
        return self._inference.stderr()

    def covariance(self) -> Floats:
        """The covariance matrix of the `coefficients`."""
        return self._inference.covariance()

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Wald intervals for the `coefficients`."""
        return self._inference.intervals(level)

    @property
    def log_partition(self) -> float:
        """ln Z, for these `spins`. A pseudolikelihood fit has none."""
        low, fields = self.spins[0], self.fields
        lowest = [np.zeros(1, dtype=np.uint8)] * len(fields)
        score = low * fields.sum() + low * low * self.couplings.sum() / 2
        return float(score - self._exact("partition function").distribution._log_at(lowest)[0])

    @property
    def _has_errors(self) -> bool:
        return (
            isinstance(self.joint, JointFit) and self.joint._most_likely and is_modest(self.joint)
        )

    def _sections(self) -> list[str]:
        table = self._inference.table() if self._has_errors else coefficient_table(self.multipliers)
        return [self._heading(f"Ising model, with spins {self.spins[0]} and 1,"), table]

    def _columns(self) -> Columns:
        return self._inference.columns() if self._has_errors else super()._columns()

    def _details(self) -> dict[str, Any]:
        names = [
            "exact",
            "spins",
            "fields",
            "couplings",
            *["log_partition"] * self.exact,
            *["stderr"] * self._has_errors,
        ]
        return {name: getattr(self, name) for name in names}


def ising(
    samples: Any = None,
    *,
    weights: Any = None,
    means: Any = None,
    correlations: Any = None,
    kind: Kind | None = None,
    total: float | None = None,
    spins: Sequence[int] | None = None,
    edges: Any = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    smoothing: float = 0.0,
    method: Method = "exact",
) -> IsingFit:
    """The fields and couplings of the pairwise model of most entropy.

    `samples` has a row for each sample, of 0 and 1 or of -1 and 1, and its `weights` are
    frequencies. The parameters are for those `spins`, unless others are named. Or give the `means`
    and a matrix of `correlations` of the `spins`, from `total` samples. Its `kind` is `"raw"`
    for ⟨sᵢsⱼ⟩, `"connected"` for the covariance, or `"pearson"`.

    `edges` lists the pairs that are coupled. `alpha` and `l1_ratio` penalise the couplings.
    `smoothing` and `method` are as in `joint`.

    >>> import cumulant as cm
    >>> fit = cm.ising(means=[0, 0], correlations=[[1, 0.5], [0.5, 1]], kind="raw", spins=(-1, 1))
    >>> print(fit.couplings[0, 1].round(6), np.arctanh(0.5).round(6))
    0.549306 0.549306
    """
    data: Counts | Published
    if samples is not None:
        if any(one is not None for one in (means, correlations, kind, total)):
            raise InputError("give samples, or else `means` and `correlations`, but not both")
        variables, data = _from_samples(Samples.read(samples, weights))
        margins = graph(variables, edges)
        filled = _states_seen(data)
    else:
        if means is None or correlations is None or weights is not None:
            raise InputError(
                "give samples with any `weights`, or else both `means` and `correlations`"
            )
        if spins is None or kind is None:
            raise InputError(
                "say what the figures mean: spins=(-1, 1) or (0, 1), and kind='raw' for ⟨sᵢsⱼ⟩, "
                "'connected' for the covariance, or 'pearson'"
            )
        means = numbers.vector(means, "means")
        variables = Variables(site_names(len(means)), [[*_spins(spins)]] * len(means))
        margins = graph(variables, edges)
        tables, filled = _from_moments(variables, margins, means, correlations, kind)
        data = Published(tables, None if total is None else positive(total, "total"), [])
    spins = (
        _spins(spins) if spins is not None else (-1, 1) if variables.levels[0][0] == -1 else (0, 1)
    )
    smoothing = read_smoothing(smoothing)
    for site, (low, high) in enumerate(filled):
        if not (smoothing or (low and high)):
            raise NoMaximum(
                f"the spin {variables.names[site]} is always {variables.levels[site][bool(high)]}, "
                "so its field is infinite. Leave it out, or give `smoothing`"
            )
    l1, l2 = Penalty.of(alpha, l1_ratio).parts
    if spins != (0, 1):  # a coupling of such spins is a quarter of that of 0 and 1
        l1, l2 = l1 / 4, l2 / 16
    penalty = Penalty(l1 + l2, l1 and l1 / (l1 + l2))
    model = Model(variables, margins, [], [], [0] * len(filled), penalty, smoothing)
    return IsingFit(pairwise_fit(model, data, method), spins)


def _spins(spins: Any) -> Spins:
    for known in ((0, 1), (-1, 1)):
        if np.shape(spins) == (2,) and set(spins) == set(known):
            return known
    raise InputError(f"spins must be (0, 1) or (-1, 1), not {spins!r:.60}")


def _from_samples(samples: Samples) -> tuple[Variables, Counts]:
    values = numbers.as_real(samples.matrix, "the samples")
    low, high = -1 if samples.counting(values).min() == -1 else 0, values == 1
    numbers.require(values, samples.excused(high | (values == low)), "each spin", f"{low} or 1")
    return samples.counted([low, 1], samples.counting(high).view(np.uint8))


def _states_seen(counts: Counts) -> Any:
    """For each spin, whether it is ever down, and whether it is ever up."""
    up = np.array(counts.codes).view(np.bool_)
    return np.column_stack([~up.all(axis=1), up.any(axis=1)]).tolist()


def _from_moments(
    variables: Variables, margins: Sequence[Scope], means: Floats, correlations: Any, kind: Kind
) -> tuple[list[Subtable], list[Floats]]:
    """The margins, and the distribution of each spin."""
    low, count = -1 if variables.levels[0][0] == -1 else 0, len(means)
    numbers.require(means, (low <= means) & (means <= 1), "each mean", f"between {low} and 1")
    matrix = numbers.as_floats(correlations, "correlations")
    if matrix.shape != (count, count):
        raise InputError(
            f"correlations must have shape {(count, count)}, but has shape {matrix.shape}"
        )
    up = (means - low) / (1 - low)
    matrix = np.where(np.eye(count, dtype=np.bool_), 0, matrix)
    numbers.require_finite(matrix, "correlations")
    numbers.require(matrix, abs(matrix - matrix.T) <= 1e-9, "correlations", "symmetric")
    # The covariance of the indicators of spin up is `matrix · scale + shift`.
    scale: Any = np.full((count, count), 1 / (1 - low) ** 2)
    if choice(kind, "kind", ("raw", "connected", "pearson")) == "pearson":
        scale = np.sqrt(np.outer(up * (1 - up), up * (1 - up)))
    shift = -np.outer(means, means) * scale * (kind == "raw")
    singles, tables = [np.array([1 - one, one]) for one in up], []
    for scope in margins:
        table = singles[scope[0]]
        if len(scope) == 2:
            product = np.outer(table, singles[scope[1]])
            covariance = matrix[scope] * scale[scope] + shift[scope]
            table = product + covariance * np.array([[1, -1], [-1, 1]])
            if table.min() < -1e-14:
                ends = (
                    np.array([-product.diagonal().min(), product[::-1].diagonal().min()])
                    - shift[scope]
                )
                least, most = ends / (scale[scope] or 1)
                raise Infeasible(
                    f"given their means, the {kind} correlation of {variables.name(scope)} can "
                    f"only range from {text.number(least)} to {text.number(most)}, but is "
                    f"{text.number(matrix[scope])}.",
                    [variables.name(scope)],
                    (float(least), float(most)),
                )
        tables.append(Subtable(scope, np.where(table > 1e-15, table, 0)))
    return tables, singles
