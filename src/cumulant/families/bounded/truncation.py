"""What the families between two known ends share."""

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.families.domains import Range, first_false, shown
from cumulant.families.family import Family
from cumulant.numerics.elementwise import Reals


class Truncated(Family):
    """A family on the closed interval from `lower` to `upper`."""

    structural: tuple[str, ...] = ("lower", "upper")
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


def require_order(lower: Reals, upper: Reals) -> None:
    if not np.all(valid := lower < upper):
        found = [text.number(end[first_false(valid)]) for end in np.broadcast_arrays(lower, upper)]
        raise InputError(f"lower must be below upper, but they are {text.listing(found)}")
