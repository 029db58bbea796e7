"""The distance from the base weights, and the bounds on how far a weight may go."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from cumulant import text
from cumulant.engine.distances import Distance, Entropy, Limits, Linear, Logit
from cumulant.engine.widening import Widening
from cumulant.errors import COUNT, ROW, Infeasible, InputError, about_rows
from cumulant.inputs.numbers import as_floats
from cumulant.numerics.arrays import Floats
from cumulant.weights.rows import Rows, choice

type Name = Literal["entropy", "linear", "logit"]
type Pair = tuple[float | None, float | None]

_FORMULAS = frozendict(
    entropy="the entropy distance Σ w ln(w/d), as in raking",
    linear="the linear distance Σ (w − d)²/d, as in regression estimation",
    logit="the logit distance",
)


class TightBounds(Infeasible):
    """The targets are possible, but not within the bounds."""

    bounds: Pair | None
    """Wider bounds that work, in the form that `reweight` takes. None if none were given."""
    weight_bounds: Pair | None
    """The same for the bounds on the weight itself."""

    def __init__(self, message: str, bounds: Pair | None = None, weight_bounds: Pair | None = None):
        super().__init__(message)
        self.bounds, self.weight_bounds = bounds, weight_bounds


@dataclass(frozen=True)
class Rule:
    """`ratio` bounds weight / base weight, and `weight` the weight. An open end is infinite."""

    distance: Name
    ratio: tuple[float, float]
    weight: tuple[float, float]

    @classmethod
    def of(cls, distance: Name, bounds: Any, weight_bounds: Any) -> Self:
        choice(distance, "distance", get_args(Name.__value__))
        rule = cls(distance, _pair(bounds, "bounds"), _pair(weight_bounds, "weight_bounds"))
        if distance == "logit" and not np.isfinite(rule.ratio).all():
            raise InputError("the logit distance needs both ends of `bounds`, such as (0.5, 3)")
        return rule

    @property
    def bounded(self) -> bool:
        return not self.ratio == self.weight == (-math.inf, math.inf)

    @property
    def plain(self) -> bool:
        """Whether this is the entropy distance with no bounds."""
        return self.distance == "entropy" and not self.bounded

    def limits(self, base: Floats, rows: Rows) -> Limits:
        """The limits on each row's ratio. `base` is above 0."""
        lower, upper = Limits(*self.ratio)
        if self.distance != "linear":
            lower = max(self.ratio[0], 0)
        if self.weight[0] > -math.inf:
            lower = np.maximum(lower, self.weight[0] / base)
        if self.weight[1] < math.inf:
            upper = np.minimum(upper, self.weight[1] / base)
        if (crossed := np.greater(lower, upper * (1 + 1e-14))).any():
            at = crossed.argmax()
            words = (
                f"No weight is within both {self._words(1, 1)} for {COUNT} of the rows. "
                f"The first is at index {ROW}, with base weight {text.number(base[at])}."
            )
            raise about_rows(Infeasible, "crossed", [words], [rows.row(at)], crossed.sum())
        return Limits(lower, upper)

    def curve(self, scale: float) -> Distance:
        """The distance, for ratios that are `scale` times those of weights to base weights."""
        if self.distance == "logit":
            return Logit(self.ratio[0] * scale, self.ratio[1] * scale)
        return Linear() if self.distance == "linear" else Entropy()

    def clip(self, weights: Floats, base: Floats) -> tuple[int, int]:
        """Undo any rounding past the bounds, and count the weights at the lower and upper ones."""
        least = np.maximum(self.ratio[0] * base, self.weight[0])
        most = np.minimum(self.ratio[1] * base, self.weight[1])
        low, high = weights <= least * (1 + 1e-13), weights >= most * (1 - 1e-13)
        np.copyto(weights, least, where=low)
        np.copyto(weights, most, where=high)
        return int(low.sum()), int(high.sum())

    def on_scale(self, ratio: float) -> str:
        """A sentence on the mean ratio, where that is what the user may have overlooked."""
        if abs(math.log(ratio)) < 0.05 or not np.isfinite(self.ratio).any():
            return ""
        return f"The targets add up to {text.number(ratio, 4)} times the base weights."

    def method(self) -> str:
        within = f", within {self._words(1, 1)}" if self.bounded else ""
        return (
            "The weights w meet every target and are as near the base weights d as possible in "
            f"{_FORMULAS[self.distance]}{within}."
        )

    def too_tight(self, places: Mapping[str, Widening], setting: str = "") -> TightBounds:
        """The error that gives the narrowest bounds that work in all `places`."""
        wider = Widening.covering(places.values())
        where = f" in {text.listing([*places])}" if any(places) else ""
        options = []
        if wider.upper is not None:
            options.append(
                f"The smallest upper bound that works gives {self._words(1, wider.upper)}."
            )
        if wider.lower is not None:
            options.append(
                f"The largest lower bound that works gives {self._words(wider.lower, 1)}."
            )
        advice = " ".join(options) or f"Both ends must give: {self._words(*wider.both)} would work."
        message = f"The targets cannot be met within {self._words(1, 1)}{where}. {advice} {setting}"
        return TightBounds(
            message.strip(),
            *(_scaled(pair, *wider.both) for pair in (self.ratio, self.weight)),
        )

    def _words(self, lower: float, upper: float) -> str:
        """The bounds, with their ends multiplied by these and rounded outwards."""
        found = []
        for pair, what in ((self.ratio, "weight / base weight"), (self.weight, "the weight")):
            if ends := _scaled(pair, lower, upper):
                least = _rounded(ends[0], -1, exact=lower == 1)
                most = _rounded(ends[1], 1, exact=upper == 1)
                span = f"the bounds ({least}, {most})"
                if None in ends:
                    span = f"the lower bound {least}" if least else f"the upper bound {most}"
                found.append(f"{span} on {what}")
        return " and ".join(found)


def _scaled(pair: tuple[float, float], lower: float, upper: float) -> Pair | None:
    least = pair[0] * lower if math.isfinite(pair[0]) else None
    most = pair[1] * upper if math.isfinite(pair[1]) else None
    return None if least is None and most is None else (least, most)


def _rounded(value: float | None, side: int, *, exact: bool) -> str:
    if not value or exact:
        return "" if value is None else text.number(value, 12)
    step = 10.0 ** (math.floor(math.log10(value)) - 3)
    steps = value / step
    # The search leaves a margin, which should not turn 4.5 into 4.501.
    return text.number(side * math.ceil(side * steps - 1e-8 * steps) * step, 12)


def _pair(given: Any, name: str) -> tuple[float, float]:
    if given is None:
        return -math.inf, math.inf
    ends = as_floats(given, name)
    if ends.shape != (2,):
        raise InputError(
            f"{name} must be a pair such as (0.5, 3) or (None, 3), but is {given!r:.60}"
        )
    lower = -math.inf if given[0] is None else float(ends[0])
    upper = math.inf if given[1] is None else float(ends[1])
    if not (lower < upper and upper > 0 and (lower >= 0 or lower == -math.inf)):
        raise InputError(
            f"{name} must have a lower end of 0 or more that is below the upper end, "
            f"but is ({given[0]}, {given[1]})"
        )
    return lower, upper
