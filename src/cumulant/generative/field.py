"""A joint distribution that is known only up to its normalising constant."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.tables.triangulation import MOST_CELLS, TooLarge, cheapest_tree
from cumulant.errors import InputError
from cumulant.generative.distribution import MOST_ENTRIES, JointDistribution
from cumulant.generative.evidence import given, posterior, rows_of
from cumulant.generative.variables import Labelled, Variables
from cumulant.inputs.numbers import count_of
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import each
from cumulant.numerics.tables import Subtable
lazy from cumulant.generative import gibbs


class MarkovField(Labelled):
    """P(x) ∝ exp Σ potentials. `starts` has rows of codes where it has much of its mass."""

    def __init__(
        self, variables: Variables, potentials: Sequence[Subtable], starts: Integers
    ) -> None:
        self._variables, self._potentials, self._starts = variables, potentials, starts

    def conditional(
        self, evidence: Mapping[Any, Any] | None = None, /, **levels: Any
    ) -> MarkovField:
        """The distribution given a level of some variables, or a list of their possible levels."""
        chosen = self._variables.evidence(evidence, levels)
        variables, parts, masks = given(self._variables, self._potentials, chosen)
        starts = self._starts[:, [*map(self._variables.position, variables.names)]]
        for (variable,), logs in masks:
            if logs.max() == -np.inf:
                raise InputError(f"the evidence leaves {variables.names[variable]} no level")
            starts[logs[starts[:, variable]] == -np.inf, variable] = logs.argmax()
        return MarkovField(variables, [part for part in (*parts, *masks) if part.scope], starts)

    def predict(self, name: Hashable, rows: Any) -> Floats:
        """P(each level of `name` | all other variables), with a row for each of the `rows`."""
        variables, variable = self._variables, self._variables.position(name)
        present, codes = rows_of(variables, rows, without=variable)
        if lacking := sorted(set(variables.everything) - {variable, *present}):
            names = text.listing([repr(variables.names[one]) for one in lacking])
            raise InputError(
                "a pseudolikelihood fit predicts from all other variables, but the rows lack "
                f"{names}"
            )
        parts = [part for part in self._potentials if variable in part.scope]
        return posterior(
            [Subtable((variable,), np.zeros(self.shape[variable])), *parts], variable, codes
        )

    def normalised(self) -> JointDistribution:
        """The same distribution with exact queries, if it is small or its graph is thin."""
        try:
            tree = cheapest_tree(self.shape, [part.scope for part in self._potentials])
        except TooLarge as failure:
            raise InputError(
                f"exact sums over this distribution take {text.whole(failure.cells)} cells or "
                f"more, and the limit is {MOST_CELLS:,}. Estimate what you need from a sample"
            ) from None
        return JointDistribution.of(self._variables, tree, self._potentials)[0]

    def marginal(self, *names: Any) -> JointDistribution:
        """The distribution of some variables, if this one can be `normalised`."""
        return self.normalised().marginal(*names)

    def sample(
        self,
        size: int,
        rng: np.random.Generator | int | None = None,
        *,
        burn_in: int = 200,
        thin: int = 10,
    ) -> Any:
        """A data frame of draws by Gibbs sampling, which are only nearly independent.

        Each of many chains starts at an observed row, runs `burn_in` sweeps over the variables,
        and then gives a draw after every `thin` sweeps. The chains take turns.
        """
        count = len(self.shape)
        size = count_of(size, "size", MOST_ENTRIES // max(count, 1))
        burn_in, thin = count_of(burn_in, "burn_in", 10**9), count_of(thin, "thin", 10**9, 1)
        generator = np.random.default_rng(rng)
        starts = generator.permutation(self._starts)[:size].astype(np.int64)
        generators = generator.spawn(len(starts))
        graph = gibbs.Graph.of(self.shape, self._potentials)
        draws = np.empty((size, count), dtype=np.min_scalar_type(max(self.shape, default=0)))

        def work(chains: slice) -> None:
            for chain in range(chains.start, chains.stop):
                graph.run(
                    starts[chain], generators[chain], burn_in, thin, draws[chain :: len(starts)]
                )

        each(work, len(starts), 1)
        return self._variables.frame(draws.T)

    def __repr__(self) -> str:
        names = text.listing([*map(str, self.variables)])
        cells = text.whole(math.prod(self.shape))
        return f"A distribution of {names}, over {cells} cells, not normalised"
