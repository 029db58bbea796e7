"""What `balance` returns."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

from cumulant import text
from cumulant.engine.solution import ConstrainedFit, entropy_of
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved
from cumulant.weights import summary
from cumulant.weights.estimates import Estimates
from cumulant.weights.study import Study
from cumulant.weights.summary import Group


@dataclass(frozen=True)
class Difference:
    """A reweighted group's mean of one term, and the `target` mean.

    `before` and `after` are their differences, in standard deviations of the target population.
    """

    group: str
    covariate: str
    target: float
    mean_before: float
    mean_after: float
    before: float
    after: float
    tolerance: float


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
    """`weights` has one entry per row of the input, and each group's add up to the same total.

    `group_codes` is each row's position in `groups`, or −1 for a row that was left out.
    """

    weights: Floats
    estimand: str
    method: str
    notes: tuple[str, ...]
    groups: tuple[Group, ...]
    group_codes: Integers
    differences: tuple[Difference, ...]
    effects: Estimates
    _study: Study | None = None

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
            *([repr(self.effects)] if self.effects else []),
        ]

    def _details(self) -> dict[str, Any]:
        return {
            "rows": len(self.weights),
            "estimand": self.estimand,
            "notes": self.notes,
            "groups": [*map(asdict, self.groups)],
            "differences": [*map(asdict, self.differences)],
            "effects": [*map(asdict, self.effects)],
        } | super()._details()
