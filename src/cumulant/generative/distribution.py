"""A distribution over the cells of a table, held as the marginals of a junction tree's cliques."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.solution import entropy_of
from cumulant.engine.tables.elimination import summed_out
from cumulant.engine.tables.tree import Tables, Tree
from cumulant.engine.tables.triangulation import MOST_AXES, MOST_CELLS, TooLarge
from cumulant.errors import InputError
from cumulant.features.coded import combine
from cumulant.generative.counts import look_up
from cumulant.generative.evidence import given, posterior, rows_of
from cumulant.generative.variables import Labelled, Variables
from cumulant.inputs.numbers import count_of
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.tables import Subtable
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns, Tabular
from cumulant.weights.rows import joined

# Rows times variables in a data frame.
MOST_ENTRIES = 2**31


@saved("joint_distribution", variables="_variables", tree="_tree", marginals="_marginals")
class JointDistribution(Tabular, Labelled):
    """P(x) over all combinations of the variables' levels. No query needs the whole table."""

    def __init__(self, variables: Variables, tree: Tree, marginals: Tables) -> None:
        self._variables, self._tree = variables, tree
        self._marginals = [np.asarray(marginal) for marginal in marginals]

    @classmethod
    def of(
        cls, variables: Variables, tree: Tree, logs: Iterable[Subtable]
    ) -> tuple[JointDistribution, float]:
        """The distribution in proportion to the exponential of the sum of `logs`, and its ln Z."""
        marginals = tree.split(tree.added(logs))
        return cls(variables, tree, marginals), tree.normalise(marginals)

    @cached_property
    def _conditionals(self) -> list[Subtable]:
        tree = self._tree
        return [
            Subtable(tree.cliques[n], tree.conditional(n, own))
            for n, own in enumerate(self._marginals)
        ]

    @cached_property
    def _logs(self) -> list[Subtable]:
        with np.errstate(divide="ignore"):
            return [Subtable(scope, np.asarray(np.log(own))) for scope, own in self._conditionals]

    @cached_property
    def probabilities(self) -> Floats:
        """The whole table, with an axis for each variable."""
        if math.prod(self.shape) > MOST_CELLS or len(self.shape) > MOST_AXES:
            raise InputError(
                f"the table of these {len(self.shape):,} variables has "
                f"{text.whole(math.prod(self.shape))} cells, and the limit is {MOST_CELLS:,}. Take "
                "a marginal of a few variables, or a sample"
            )
        everything = self._variables.everything
        table: Floats = self._conditionals[0].on(everything).view()
        for part in self._conditionals[1:]:
            table = table * part.on(everything)
        table.flags.writeable = False
        return table

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.probabilities, dtype=dtype, copy=copy)

    def table(self) -> Any:
        """A data frame with a row for each cell, and its `probability`."""
        probabilities = self.probabilities
        return self._variables.frame(self._variables.all_cells(), {"probability": probabilities})

    def marginal(self, *names: Any) -> JointDistribution:
        """The distribution of some variables, with its axes in the order given."""
        listed = len(names) == 1 and names[0] not in self._variables
        kept = self._variables.positions(names[0] if listed else names)
        try:
            tree, marginals = summed_out(self._tree, self._marginals, kept)
        except TooLarge as failure:
            raise InputError(
                f"the marginal of these {len(kept):,} variables takes a table of "
                f"{text.whole(failure.cells)} cells, and the limit is {MOST_CELLS:,}. Ask for "
                "fewer variables, or draw a sample"
            ) from None
        return JointDistribution(self._variables.select(kept), tree, marginals)

    def conditional(
        self, evidence: Mapping[Any, Any] | None = None, /, **levels: Any
    ) -> JointDistribution:
        """The distribution given a level of some variables, or a list of their possible levels.

        A variable that is given one level is no longer among those of the result.
        """
        distribution, log_probability = self._given(evidence, levels)
        if log_probability == -np.inf:
            shown = ", ".join(
                f"{name}={level!r}" for name, level in {**(evidence or {}), **levels}.items()
            )
            raise InputError(f"{shown} has probability 0, so nothing can be conditional on it")
        return distribution

    def probability(self, event: Mapping[Any, Any] | None = None, /, **levels: Any) -> float:
        """The probability that some variables have a level, or one of a list of levels."""
        return min(math.exp(self._given(event, levels)[1]), 1.0)

    def _given(self, evidence: Any, levels: Mapping[str, Any]) -> tuple[JointDistribution, float]:
        chosen = self._variables.evidence(evidence, levels)
        variables, parts, masks = given(self._variables, self._conditionals, chosen)
        tree = Tree(variables.sizes, [part.scope for part in parts], self._tree.parents)
        with np.errstate(divide="ignore"):
            logs = [np.array(np.log(part.values), order="C") for part in parts]
        for mask in masks:
            home = tree.home(mask.scope) or 0
            logs[home] += mask.on(tree.cliques[home])
        return JointDistribution(variables, tree, logs), tree.normalise(logs)

    def logpdf(self, rows: Any) -> Floats:
        """ln P of each row of a table. Variables that it has no column for are summed out."""
        present, codes = rows_of(self._variables, rows)
        return self._of_some(present)._log_at(codes)

    def _of_some(self, variables: Sequence[int]) -> JointDistribution:
        same = tuple(variables) == self._variables.everything
        return self if same else self.marginal([self._variables.names[v] for v in variables])

    def _log_at(self, codes: Sequence[Integers]) -> Floats:
        logs = np.zeros(len(codes[0]))
        for part in self._logs:
            logs += look_up(part, codes)
        return logs

    def predict(self, name: Hashable, rows: Any) -> Floats:
        """P(each level of `name` | the other variables that `rows` has), for each of those rows."""
        variable = self._variables.position(name)
        present, codes = rows_of(self._variables, rows, without=variable)
        kept = sorted([*present, variable])
        return posterior(self._of_some(kept)._logs, kept.index(variable), codes)

    def entropy(self) -> float:
        """In nats."""
        shared = (self._tree.from_clique(n, own) for n, own in enumerate(self._marginals) if n)
        cliques = math.fsum(entropy_of(own.ravel()) for own in self._marginals)
        return max(cliques - math.fsum(entropy_of(own.ravel()) for own in shared), 0.0)

    def kl(self, other: JointDistribution) -> float:
        """KL(self ‖ other) in nats. Both need the same variables and levels, in any order."""
        if not isinstance(other, JointDistribution):
            raise InputError(
                f"kl needs two normalised joint distributions, but got {type(other).__name__}"
            )
        ours, theirs = self.levels, other.levels
        for name in ours | theirs:
            if name not in ours or name not in theirs:
                raise InputError(
                    f"kl needs the same variables on both sides, but only one has {name!r}. Take "
                    "the `marginal` of those that they share"
                )
            if {*ours[name]} != {*theirs[name]}:
                raise InputError(f"kl needs the same levels on both sides, but {name!r} differs")
        return max(self._expected_log(self) - self._expected_log(other), 0.0)

    def _expected_log(self, other: JointDistribution) -> float:
        ours, names = self._variables, other.variables
        codes = [ours.codes(ours.position(name), own) for name, own in other.levels.items()]
        terms = []
        for scope, logs in (part for part in other._logs if part.scope):
            shares = self.marginal([names[variable] for variable in scope]).probabilities
            shares = shares[np.ix_(*(codes[variable] for variable in scope))]
            terms.append(shares[shares > 0] @ logs[shares > 0])
        return math.fsum(terms)

    def mutual_information(self, first: Any, second: Any, given: Any = ()) -> float:
        """I(first; second | given) in nats. Each is a variable or a list of them."""
        a, b, c = ({*self._variables.positions(names)} for names in (first, second, given))
        both, one, other, neither = (
            self._of_some(sorted(own)).entropy() for own in (a | b | c, a | c, b | c, c)
        )
        return max(one + other - both - neither, 0.0)

    def sample(self, size: int, rng: np.random.Generator | int | None = None) -> Any:
        """A data frame of independent draws. `rng` is a generator or a seed."""
        return self._variables.frame(self._draw(size, np.random.default_rng(rng)))

    def _draw(self, size: int, generator: np.random.Generator) -> list[Integers]:
        size, tree = count_of(size, "size", MOST_ENTRIES // max(len(self.shape), 1)), self._tree
        codes: dict[int, Integers] = {}
        for (clique, table), old in zip(self._conditionals, tree.separators, strict=True):
            if not (new := tuple(v for v in clique if v not in old)):
                continue
            table = table.transpose([*map(clique.index, old + new)])
            ends = np.cumsum(table.reshape(math.prod(tree.shape(old)), -1), axis=1)
            ends = np.divide(ends, ends[:, -1:], out=np.ones_like(ends), where=ends[:, -1:] > 0)
            # Row r of the conditional takes the stretch from r to r + 1 of one increasing scale.
            ends += np.arange(len(ends))[:, None]
            places = generator.random(size)
            if old:
                row = combine([codes[v] for v in old], tree.shape(old)).astype(np.float64)
                places = np.minimum(row + places, np.nextafter(row + 1, 0))
            cells = np.searchsorted(ends.ravel(), places, side="right") % ends.shape[1]
            for variable in reversed(new):
                cells, own = np.divmod(cells, tree.sizes[variable])
                codes[variable] = own.astype(np.min_scalar_type(tree.sizes[variable]))
        return [codes[variable] for variable in self._variables.everything]

    def _listed(self, total: float = 1.0) -> str:
        variables = self._variables

        def row(cell: int) -> list[str]:
            codes = np.unravel_index(cell, self.shape)
            labels = variables.pattern(variables.everything, map(int, codes)).values()
            return [*map(joined, labels), text.number(self.probabilities[codes] * total)]

        header = [*map(str, variables.names), "probability" if total == 1 else "fitted"]
        return text.table(header, math.prod(self.shape), row)

    def _columns(self) -> Columns:
        return self._variables.columns("probability", self.probabilities)

    def _paragraphs(self) -> list[str]:
        names, cells = [*map(str, self.variables)], math.prod(self.shape)
        if cells > 2**20 or len(names) > 20:
            return [f"A distribution of {text.listing(names)}, over {text.whole(cells)} cells"]
        return [self._listed()]
