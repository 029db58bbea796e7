"""What the families between two known ends share."""

from typing import ClassVar

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.domains import Range, first_false, shown
from cumulant.families.family import Family, Filler
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.continuous import kernels


class Truncated(Family):
    """A family on the closed interval from `lower` to `upper`."""

    structural: ClassVar[tuple[str, ...]] = ("lower", "upper")
    _shortcut_takes_batches = True
    lower: Reals
    upper: Reals

    @classmethod
    def _support(cls) -> Range:
        lower, upper = cls.known.get("lower", -np.inf), cls.known.get("upper", np.inf)
        require_order(lower, upper)
        rule = f"from {shown(lower, 'lower')} to {shown(upper, 'upper')}"
        return Range(rule, lower, upper, closed=True)

    @classmethod
    def _ends(cls) -> tuple[Reals, Reals]:
        ends = cls._given("lower"), cls._given("upper")
        require_order(*ends)
        return ends

    def _peaked(self, mode: Reals, steepness: Reals, sd: Reals) -> Filler:
        """The compiled log density, which falls by steepness · d + (d / sd)² / 2 from the mode."""
        support, peak = self.family._support(), self._log_density(mode, 0.0)
        figures = [*map(float, (mode, steepness, 0.5**0.5 / sd, peak))]
        return lambda x, out: support.holds(x) and kernels.peaked(x, out, *figures)


def require_order(lower: Reals, upper: Reals) -> None:
    if not np.all(valid := lower < upper):
        found = [text.number(end[first_false(valid)]) for end in np.broadcast_arrays(lower, upper)]
        raise InputError(f"lower must be below upper, but they are {text.listing(found)}")
