"""The ways in which a call can fail."""

from collections.abc import Sequence


class InputError(ValueError):
    """The input is malformed. The message names the place."""


class BadValue(InputError):
    """One element breaks a rule. The parts stay apart so that a command can name a file's line."""

    def __init__(
        self, name: str, rule: str, found: str, index: tuple[int, ...], count: int = 1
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
