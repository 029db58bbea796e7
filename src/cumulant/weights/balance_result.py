"""What `balance` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.solution import ConstrainedFit, Solution, entropy_of
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns, columns_of
from cumulant.weights import summary
from cumulant.weights.estimates import Estimate, Estimates
from cumulant.weights.study import Population, Study
from cumulant.weights.summary import Group
from cumulant.weights.treatment import Groups


@dataclass(frozen=True)
class Difference:
    """How far a reweighted group's mean of one term is from its target."""

    group: str
    """The group's label."""
    covariate: str
    """The term, such as `age`, `age^2` or `race=black`."""
    target: float
    """The term's mean in the target population."""
    mean_before: float
    """The group's mean under its base weights."""
    mean_after: float
    """The group's mean under its weights."""
    before: float
    """`mean_before` less `target`, in standard deviations of the target population."""
    after: float
    """The same for `mean_after`."""
    tolerance: float
    """How far from 0 `after` may be."""


saved("difference", *(field.name for field in fields(Difference)))(Difference)


@saved(
    "balance",
    solution="_solution",
    weights="weights",
    estimand="estimand",
    method="method",
    notes="notes",
    groups="groups",
    group_codes="group_codes",
    differences="differences",
    effects="effects",
)
@dataclass(frozen=True, eq=False, repr=False)
class BalanceFit(ConstrainedFit):
    """Weights that make treatment groups alike, and the effects under them."""

    weights: Floats
    """One for each row of the input, in order. Each group's add up to the same total."""
    estimand: str
    """`"ATT"`, `"ATC"` or `"ATE"`."""
    method: str
    """A paragraph for a report."""
    notes: tuple[str, ...]
    """Sentences on missing values, and on rows that have no weight."""
    groups: tuple[Group, ...]
    """The treatment groups."""
    group_codes: Integers
    """Each row's position in `groups`, or −1 for a row that was left out."""
    differences: tuple[Difference, ...]
    """One for each reweighted group and term."""
    effects: Estimates
    """The differences between the groups' weighted means of each `outcome`."""
    _study: Study | Any = None

    def effect(self, outcome: object) -> Estimates:
        """The differences between the groups' weighted means of a column, function or array."""
        if self._study is None:
            raise InputError("a saved fit does not hold the table: call `balance` on it again")
        return Estimates(tuple(self._study.effects(outcome)))

    @property
    def effective_size(self) -> float:
        """The sum of the groups' effective sizes."""
        return sum(group.effective_size for group in self.groups)

    @cached_property
    def entropy(self) -> float:
        """The entropy of the weights, scaled to add up to 1."""
        return entropy_of(self.weights / self.weights.sum())

    def _of_group(self, code: int) -> Any:
        """The weights of one group."""
        return self.weights[self.group_codes == code]

    def _sections(self) -> list[str]:
        def row(at: int) -> list[str]:
            item = self.differences[at]
            means = map(text.number, (item.target, item.mean_before, item.mean_after))
            gaps = (f"{round(gap, 3) + 0.0:.3f}" for gap in (item.before, item.after))
            return [item.covariate, item.group, *means, *gaps]

        title = f"Entropy balancing of {len(self.weights):,} rows for the {self.estimand}"
        header = ["covariate", "group", "target", "before", "after", "SMD before", "SMD after"]
        return [
            "\n".join([title, *self.notes]),
            summary.group_table(self.groups),
            text.table(header, len(self.differences), row),
            *(self.effects._paragraphs() if self.effects else []),
        ]

    def _columns(self) -> Columns:
        return columns_of(Difference, self.differences)

    def _details(self) -> dict[str, Any]:
        return {
            "rows": len(self.weights),
            "estimand": self.estimand,
            "notes": self.notes,
            "groups": [*map(asdict, self.groups)],
            "differences": [*map(asdict, self.differences)],
            "effects": [*map(asdict, self.effects)],
        } | super()._details()


def fit_fields(
    groups: Groups,
    population: Population,
    size: float,
    arms: Sequence[tuple[Solution | None, Floats | None, int, float]],
    notes: Sequence[str],
    effects: Sequence[Estimate],
) -> dict[str, Any]:
    """All that is not for each row. An arm is its solution, means before, rows and Kish size."""
    pairs = [*zip(groups.labels, arms, strict=True)]
    solved = {label: (arm[0], arm[1]) for label, arm in pairs if arm[0] and arm[1] is not None}
    emptied = [
        f"Balance leaves {solution.emptied:,} of the rows of {label} with no weight."
        for label, (solution, _) in solved.items()
        if solution.emptied
    ]
    near = "are within the tolerances of" if population.tolerances.any() else "equal"
    method = (
        f"Entropy balancing: each {'other ' * (groups.focal is not None)}group has the weights "
        "nearest its base weights, in relative entropy, under which its covariate means "
        f"{near} those of {groups.whom}. Standardised differences are in standard deviations of "
        "those rows. Standard errors allow for the estimation of the weights."
    )
    differences = (_differences(label, *own, population) for label, own in solved.items())
    return {
        "_solution": summary.joined_solutions({label: own[0] for label, own in solved.items()}),
        "estimand": groups.estimand,
        "method": method,
        "notes": (*notes, *emptied),
        "groups": tuple(Group(label, arm[2], size, arm[3]) for label, arm in pairs),
        "differences": tuple(item for own in differences for item in own),
        "effects": Estimates(tuple(effects)),
    }


def _differences(
    label: str, solution: Solution, before: Floats, population: Population
) -> Iterator[Difference]:
    means = np.array([before, solution.means])
    unit = np.where(population.deviations > 0, population.deviations, np.inf)
    gaps = (means - population.means) / unit
    figures = np.array([population.means, *means, *gaps, population.tolerances]).T.tolist()
    for name, own in zip(population.names, figures, strict=True):
        yield Difference(label, name, *own)
