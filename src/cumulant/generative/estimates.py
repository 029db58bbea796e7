"""The parameters of an exact fit, by name. On a boundary, only some have a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cumulant.engine.fit import Named
from cumulant.engine.inference import Inference
from cumulant.errors import NoMaximum
from cumulant.generative.distribution import JointDistribution
from cumulant.generative.fitting import Answer
from cumulant.generative.information import Information
from cumulant.generative.model import Model
from cumulant.numerics.arrays import Floats, Mask
from cumulant.numerics.tables import Subtable


class Parameters(Named):
    """Figures of the parameters that have a value. Asking for one of the `others` says why not."""

    others: Sequence[str] = ()

    def __getitem__(self, key: str | int) -> float:
        if isinstance(key, str) and key not in self and key in self.others:
            raise NoMaximum(
                f"{key} has no finite estimate of its own: the fit has cells of probability 0, or "
                "the feature repeats others. `smoothing` or a penalty would give it one"
            )
        return super().__getitem__(key)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Those of the model's basis, and then of the `features` with these names."""

    model: Model
    fitted: JointDistribution
    answer: Answer
    features: Sequence[str]

    @cached_property
    def information(self) -> Information:
        return Information(self.model, self.fitted._tree, self.fitted._marginals)

    @cached_property
    def values(self) -> Floats:
        """One way of writing the distribution on the cells that have mass."""
        potentials, last = self.answer.potentials, self.answer.multipliers
        if self.answer.method == "closed form":
            margins = {*self.model.margins}
            logs = (part for part in self.fitted._logs if part.scope in margins)
            potentials = [Subtable(scope, np.where(own > -np.inf, own, 0)) for scope, own in logs]
        if len(last) == self.information.size:
            return last
        first = self.model.basis.coefficients(potentials)
        return np.append(first[: self.information.size - len(last)], last)

    @cached_property
    def _determined(self) -> Mask:
        """A penalty settles every parameter but those of a level that never occurs."""
        if not self.model.penalty.alpha:
            return self.information.determined
        fitted, basis = self.fitted, self.model.basis
        determined = np.ones(len(self.values), dtype=np.bool_)
        mains = [term for term in basis.scopes if len(term) == 1]
        for number, shares in enumerate(fitted._tree.margins(fitted._marginals, mains)):
            filled = shares[basis.levels[mains[number][0]]] > 0
            filled &= shares[basis.reference[mains[number][0]]] > 0
            determined[basis.edges[number] : basis.edges[number + 1]] = filled
        return determined

    def _names(self, chosen: Mask) -> Sequence[str]:
        names = [*self.model.basis, *self.features] if self.features else self.model.basis
        return names if chosen.all() else [names[at] for at in np.flatnonzero(chosen).tolist()]

    @cached_property
    def undetermined(self) -> list[str]:
        return [*self._names(~self._determined)]

    def named(self, figures: Floats) -> Parameters:
        """`figures` has a value for each parameter that is determined."""
        named = Parameters(self._names(self._determined), figures)
        named.others = self.undetermined
        return named

    @cached_property
    def known(self) -> Parameters:
        return self.named(self.values[self._determined])

    def inference(self, total: float) -> Inference:
        """For a sample of `total` observations."""
        root = self.information.root[self._determined]
        return Inference(
            [*self.known], np.asarray(self.known), {"classical": root @ root.T / total}
        )
