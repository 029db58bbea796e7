"""The treatment groups: which one the others are made to resemble, and which are compared."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.labels import match, plain
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.requests import naming
from cumulant.weights.rows import joined

type Estimand = Literal["ATT", "ATC", "ATE"]

MOST_GROUPS = 100
_CONTROL = frozenset(map(plain, [0, False, "no", "control", "untreated", "placebo"]))
_TREATED = frozenset(map(plain, [1, True, "yes", "treated", "treatment"]))


class Groups(NamedTuple):
    """The groups of the column `name`, and their roles for an estimand.

    The `focal` group keeps its weights. Each contrast is one group's mean less another's.
    """

    name: Hashable
    labels: list[str]
    estimand: Estimand
    focal: int | None
    contrasts: list[tuple[int, int]]

    @classmethod
    def of(
        cls, name: Hashable, labels: list[Hashable], estimand: Estimand, treated: Any, control: Any
    ) -> Groups:
        found = _roles(joined(name), labels, estimand, treated, control)
        return cls(name, [*map(joined, labels)], estimand, *found)

    @property
    def whom(self) -> str:
        """Those whom every group is made to resemble."""
        if self.focal is None:
            return "all rows"
        return f"the rows with {self.name}={self.labels[self.focal]}"

    @property
    def setting(self) -> str:
        return (
            f"The targets are the means of {self.whom}, which this group overlaps too little. "
            "Allow a `tolerance`, balance fewer terms, or leave out the rows that have no "
            "counterpart."
        )

    def target(self, codes: Integers, base: Floats) -> Floats:
        """The base weights of those rows, and 0 for the others."""
        return base.copy() if self.focal is None else base * (codes == self.focal)

    def naming(self, at: int) -> AbstractContextManager[None]:
        return naming(f"the group {self.name}={self.labels[at]}")


def _roles(
    name: str, labels: list[Hashable], estimand: Estimand, treated: Hashable, control: Hashable
) -> tuple[int | None, list[tuple[int, int]]]:
    shown = text.listing([repr(joined(label)) for label in labels])
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise InputError(
            f"the treatment must have from 2 to {MOST_GROUPS} groups, but column {name!r} has "
            f"{len(labels):,}: {shown}"
        )

    def find(level: Hashable) -> int | None:
        if level is None:
            return None
        if (position := match([level], labels, f"column {name!r}")[0]) < 0:
            hint = text.suggestion(level, map(joined, labels))
            raise InputError(f"no row has the level {level!r} of {name}. {hint}")
        return position

    high, low = find(treated), find(control)
    if high is not None and high == low:
        raise InputError(f"{treated!r} cannot be both the treated group and the control")
    if len(labels) == 2:
        if high is None and low is None:
            kinds = [(plain(label) in _TREATED) - (plain(label) in _CONTROL) for label in labels]
            # Codes such as 1 and 2 say nothing, but a group called "control" does.
            named = -1 in kinds and isinstance(labels[kinds.index(-1)], str)
            if sorted(kinds) == [-1, 1] or (named and sorted(kinds) == [-1, 0]):
                low = kinds.index(-1)
        if low is not None:
            high = 1 - low
        elif high is not None:
            low = 1 - high
    focal = {"ATT": high, "ATC": low, "ATE": None}[estimand]
    if focal is None and estimand != "ATE":
        role = "treated" if estimand == "ATT" else "control"
        raise InputError(
            f"the {estimand} needs `{role}`, to say which of {shown} in {name} that is"
        )
    if low is None and high is not None:
        return focal, [(high, other) for other in range(len(labels)) if other != high]
    low = low or 0
    return focal, [(other, low) for other in range(len(labels)) if other != low]
