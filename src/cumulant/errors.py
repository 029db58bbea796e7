"""The ways in which a call can fail."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

# Where a message from `about_rows` has the index of a row, and a count. No user's text holds them.
ROW, COUNT = "\ufdd0", "\ufdd1"


class InputError(ValueError):
    """The input is malformed. The message names the place."""


class BadValue(InputError):
    """One element breaks a rule. The parts stay apart so that a command can name a file's line.

    `count` is the number of elements that break it, or 0 if they were not counted.
    """

    def __init__(
        self, name: str, rule: str, found: str, index: tuple[int, ...], count: int = 0
    ) -> None:
        super().__init__(name, rule, found, index, count)
        self.name, self.rule, self.found, self.index, self.count = name, rule, found, index, count

    def describe(self, name: str, place: str) -> str:
        """The message, with other words for the array and for the place in it."""
        others = f" ({self.count:,} values break this rule)" if self.count > 1 else ""
        return f"{name} must be {self.rule}, but is {self.found}{place}{others}"

    def __str__(self) -> str:
        place = f" at index {', '.join(map(str, self.index))}" if self.index else ""
        return self.describe(self.name, place)


class Infeasible(ValueError):
    """No distribution meets the targets.

    `constraints` names a smallest set of constraints that clash. `reachable` is the range that
    the last of them can take while the others hold, in the units of its target.
    """

    def __init__(
        self,
        message: str,
        constraints: Sequence[str] = (),
        reachable: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(message)
        self.constraints = tuple(constraints)
        self.reachable = reachable


class NoMaximum(ValueError):
    """The optimum is approached, but nothing attains it.

    For `maxent`, `supremum` is the entropy that is approached, relative to the prior if any.
    """

    def __init__(self, message: str, supremum: float | None = None) -> None:
        super().__init__(message)
        self.supremum = supremum


class NotConverged(RuntimeError):
    """The solver could neither prove an answer nor prove that there is none."""


def about_rows[E: Exception](
    kind: type[E], rule: Hashable, wordings: Sequence[str], rows: Sequence[int], count: int = 0
) -> E:
    """An error that can be retold for a larger table. A second wording is for a count above 1."""
    error = kind(_worded(wordings, rows, count))
    vars(error)["placing"] = rule, wordings, [*map(int, rows)], int(count)
    return error


def _worded(wordings: Sequence[str], rows: Sequence[int], count: int) -> str:
    words = wordings[-1 if count > 1 else 0].replace(COUNT, f"{count:,}")
    for row in rows:
        words = words.replace(ROW, str(row), 1)
    return words


class Placed(NamedTuple):
    """An error at some `rows`, which is one of `count` breaches of its `rule`."""

    error: Exception
    rule: object
    rows: Sequence[int]
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, error: Exception) -> Placed | None:
        if isinstance(error, BadValue) and error.index:
            return cls(error, (type(error), error.name, error.rule), error.index[:1], error.count)
        placing: Any = vars(error).get("placing")
        return placing and cls(error, placing[0], *placing[2:])

    def retold(self, rows: Sequence[int], count: int) -> Exception:
        if isinstance(error := self.error, BadValue):
            return type(error)(
                error.name, error.rule, error.found, (*rows, *error.index[1:]), count
            )
        rule, wordings, *old = vars(error)["placing"]
        error.args = (str(error).replace(_worded(wordings, *old), _worded(wordings, rows, count)),)
        vars(error)["placing"] = rule, wordings, rows, count
        return error
