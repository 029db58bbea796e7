"""An estimate for models that are too large to normalise: each variable given all the others."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from cumulant import text
from cumulant.engine.fit import Fit, Named
from cumulant.engine.likelihood import Choices, gap, most_likely
from cumulant.engine.tables.conditionals import Conditionals
from cumulant.errors import InputError, NoMaximum
from cumulant.generative.contexts import conditional_features
from cumulant.generative.counts import Counts
from cumulant.generative.display import coefficient_table
from cumulant.generative.field import MarkovField
from cumulant.generative.model import Model
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved

# Distinct rows times the levels of all variables. A fit holds a few arrays of that size.
MOST_LEVELS = 2**27
MOST_PARAMETERS = 2**23
# So many observed rows are kept, for chains to start from.
STARTS = 256


@saved(
    "joint_pseudolikelihood", "total", "log_pseudolikelihood", model="_model",
    estimates="_estimates", misses="_misses", gap="_gap", starts="_starts",
)  # fmt: skip
@dataclass(frozen=True, eq=False, repr=False)
class PseudolikelihoodFit(Fit):
    """The maximum of Σ ln P(a variable | the others), over variables and rows."""

    total: float
    """The number of observations."""
    log_pseudolikelihood: float
    """Σ count · ln P(a variable | the others), without the penalty."""
    _model: Model
    _estimates: Floats
    _misses: Floats
    _gap: float
    _starts: Integers

    exact: ClassVar[bool] = False
    """This is not the maximum-entropy distribution: its margins are near the data's, not equal."""
    method: ClassVar[str] = "pseudolikelihood"
    """How the model was fitted."""

    @cached_property
    def distribution(self) -> MarkovField:
        """The fitted distribution, which is known only up to its normalising constant."""
        potentials = self._model.basis.potentials(self._estimates)
        used = [part for part in potentials if part.values.any()]
        return MarkovField(self._model.variables, used, self._starts)

    @cached_property
    def coefficients(self) -> Named:
        """The log-linear parameters, each relative to the first levels."""
        return Named(self._model.basis, self._estimates)

    @property
    def multipliers(self) -> Named:
        """The `coefficients`."""
        return self.coefficients

    @cached_property
    def residuals(self) -> Named:
        """The slope of the penalised pseudolikelihood in each parameter, per row and variable."""
        return Named(self._model.basis, self._misses)

    @property
    def gap(self) -> float:
        """The duality gap of the pseudolikelihood, per row and variable."""
        return self._gap

    @property
    def entropy(self) -> float:
        """Raises `InputError`, since the distribution is not normalised."""
        raise InputError(
            "a pseudolikelihood fit is not normalised, so it has no entropy. If its graph is thin, "
            "`fit.distribution.normalised()` has one"
        )

    def _common(self) -> Sequence[str]:
        return "multipliers", "residuals", "gap"

    def _sections(self) -> list[str]:
        model = self._model
        lines = [
            f"Joint model of {text.listing([*map(str, model.variables.names)])} from "
            f"{text.number(self.total, 12)} observations (pseudolikelihood)",
            "This is not the exact fit: its margins are near those of the data, not equal to them.",
            *model.describe_shrinkage(),
        ]
        zeros = int((self._estimates == 0).sum())
        closing = f"log-pseudolikelihood {text.number(self.log_pseudolikelihood, 7)}"
        closing += f"; {zeros:,} of {len(self._estimates):,} parameters are 0" * bool(zeros)
        return ["\n".join(lines), coefficient_table(self.coefficients), closing]

    def _details(self) -> dict[str, Any]:
        names = ("exact", "method", "total", "log_pseudolikelihood", "coefficients")
        return {"levels": self.distribution.levels} | {name: getattr(self, name) for name in names}


def pseudolikelihood_fit(model: Model, counts: Counts) -> PseudolikelihoodFit:
    """Levels that never occur are left out."""
    model, codes, weights = _observed(model, counts.distinct)
    sizes, basis = model.variables.sizes, model.basis
    *starts, levels = accumulate(sizes, initial=0)
    if len(weights) * levels > MOST_LEVELS or len(basis) > MOST_PARAMETERS:
        raise InputError(
            f"the pseudolikelihood has {len(basis):,} parameters, and {len(weights):,} distinct "
            f"rows of {levels:,} levels. The limits are {MOST_PARAMETERS:,} parameters, and "
            f"{MOST_LEVELS:,} for rows times levels"
        )
    if not len(basis):
        raise InputError("the model has no parameters, as none of its variables has two levels")
    if not model.penalty.alpha:
        _require_filled(model, Counts(sizes, codes, weights))
    features = conditional_features(basis, codes, starts)
    total = counts.total * len(sizes)
    edges = np.append(np.arange(len(weights))[:, None] * levels + starts, features.rows)
    shares, outcome = np.repeat(weights / total, len(sizes)), np.zeros(features.rows)
    outcome[edges[:-1] + np.transpose(codes).ravel()] = shares
    choices = Choices(Conditionals(features, edges, shares), outcome, total, basis)
    l1, l2 = model.penalties(len(basis))
    point = most_likely(choices, l1, l2, None if model.penalty.alpha else 0.0)
    targets = choices.targets(l1, l2)
    misses = targets.gradient(point.theta, point.mean, point.theta)
    # Evenly spaced along the rows' weights, so that each mode has its share of the chains.
    kept = np.searchsorted(np.cumsum(weights), (np.arange(STARTS) + 0.5) * counts.total / STARTS)
    first = np.transpose([own[kept] for own in codes])
    return PseudolikelihoodFit(
        counts.total,
        choices.log_likelihood(point),
        model,
        point.theta,
        misses,
        gap(point, targets),
        first,
    )


def _observed(model: Model, rows: Counts) -> tuple[Model, list[Integers], Floats]:
    levels: list[Sequence[Hashable]] = []
    codes, reference = [], []
    for own, labels, first in zip(
        rows.codes or (), model.variables.levels, model.reference, strict=True
    ):
        present = np.flatnonzero(np.bincount(own))
        levels.append([labels[code] for code in present.tolist()])
        codes.append(np.searchsorted(present, own).astype(own.dtype))
        reference.append(int(np.searchsorted(present, first)) if first in present else 0)
    variables = replace(model.variables, levels=levels)
    return replace(model, variables=variables, reference=reference), codes, np.asarray(rows.weights)


def _require_filled(model: Model, counts: Counts) -> None:
    for margin in model.margins[:5000]:  # more are refused for having no penalty
        if not (table := counts.table(margin)).all():
            cell = model.variables.cell(
                margin, map(int, np.unravel_index(table.argmin(), table.shape))
            )
            raise NoMaximum(
                f"the pseudolikelihood has no maximum, because {cell} never occurs. Add a penalty, "
                "such as alpha=1."
            )
