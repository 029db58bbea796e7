"""The report's tables, as text and positions."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from cumulant.report.charts import Axis, figure
from cumulant.weights.balance_result import Difference
from cumulant.weights.estimates import Estimate
from cumulant.weights.result import Target
from cumulant.weights.summary import Group

# The usual limit for a standardised difference that is called balanced.
_BALANCED = 0.1


class Line(NamedTuple):
    """`gaps` are the distances from the target before and after weighting, if it has a plot."""

    name: str
    cells: Sequence[str]
    gaps: tuple[float, float] | None = None


class Block(NamedTuple):
    """Lines under one heading, which may be empty."""

    heading: str
    lines: Sequence[Line]


class Grid(NamedTuple):
    """A table. With an `axis` it has a plot as its last column, with `guides` beside 0."""

    key: str
    title: str
    caption: str
    header: Sequence[str]
    blocks: Sequence[Block]
    axis: Axis | None = None
    guides: Sequence[float] = ()


def margins(targets: Iterable[Target]) -> Grid:
    """The shares, with their distances from the targets in percentage points."""

    def line(target: Target) -> Line:
        rows = "" if target.rows is None else f"{target.rows:,}"
        cells = [rows, _percent(target.before), _wanted(target, _percent), _percent(target.after)]
        before, after = (
            100 * (share - min(max(share, target.lower), target.upper))
            for share in (target.before, target.after)
        )
        return Line(
            target.variable if target.level is None else target.level, cells, (before, after)
        )

    def heading(target: Target) -> str:
        return _within(target.group, "Other shares" if target.level is None else target.variable)

    shares = (target for target in targets if target.kind == "share")
    blocks = [Block(name, [*map(line, own)]) for name, own in groupby(shares, heading)]
    return Grid(
        "margins",
        "Margins before and after",
        "Each level's share of the total weight. The plot shows its distance from the target, in "
        "percentage points.",
        ["Level", "Rows", "Before", "Target", "After"],
        blocks,
        _axis(blocks, 1.0),
    )


def statistics(targets: Iterable[Target]) -> Grid:
    """The means and totals."""

    def line(target: Target) -> Line:
        cells = [_precise(target.before), _wanted(target, _precise), _precise(target.after)]
        return Line(f"{target.kind.capitalize()} of {target.variable}", cells)

    others = groupby((one for one in targets if one.kind != "share"), lambda one: one.group)
    blocks = [Block(group or "", [*map(line, own)]) for group, own in others]
    return Grid("statistics", "Means and totals", "", ["", "Before", "Target", "After"], blocks)


def differences(found: Iterable[Difference]) -> Grid:
    """The covariates, with their standardised differences."""

    def line(one: Difference) -> Line:
        # A mean of 0 comes out as a rounding error, which is no figure for a reader.
        noise = 1e-9 * max(abs(one.mean_before), abs(one.target))
        means = (one.mean_before, one.target, one.mean_after)
        cells = [figure(mean if abs(mean) > noise else 0) for mean in means]
        cells += [f"{round(gap, 3) + 0.0:.3f}".replace("-", "−") for gap in (one.before, one.after)]
        return Line(one.covariate, cells, (one.before, one.after))

    by_group = groupby(found, lambda one: one.group)
    blocks = [Block(f"Group {group}", [*map(line, own)]) for group, own in by_group]
    return Grid(
        "balance",
        "Balance before and after",
        "Each reweighted group's means. SMD, which the plot shows, is the difference from the "
        f"target in standard deviations. The dashed lines are at ±{_BALANCED}.",
        ["Covariate", "Before", "Target", "After", "SMD before", "SMD after"],
        blocks,
        _axis(blocks, 1.5 * _BALANCED),
        (-_BALANCED, _BALANCED),
    )


def groups(found: Iterable[Group]) -> Grid:
    lines = [
        Line(group.label, [f"{group.rows:,}", figure(group.total), figure(group.effective_size)])
        for group in found
    ]
    header = ["Group", "Rows", "Sum of weights", "Effective size"]
    return Grid("groups", "Groups", "", header, [Block("", lines)] if lines else [])


def estimates(found: Iterable[Estimate], title: str) -> Grid:
    def line(one: Estimate) -> Line:
        shown = _precise if one.level is None else _percent
        cells = [shown(one.value), shown(one.stderr), f"{shown(one.lower)} to {shown(one.upper)}"]
        return Line(_within(one.group, one.level or "") or "Mean", [*cells, f"{one.rows:,}"])

    by_variable = groupby(found, lambda one: one.variable)
    return Grid(
        "estimates",
        title,
        "The standard errors allow for the weighting.",
        ["", "Estimate", "Standard error", "95% interval", "Rows"],
        [Block(variable, [*map(line, own)]) for variable, own in by_variable],
    )


def _axis(blocks: Iterable[Block], least: float) -> Axis:
    gaps = [gap for block in blocks for line in block.lines for gap in line.gaps or ()]
    return Axis.around_zero(filter(math.isfinite, gaps), least)


def _within(group: str | None, name: str) -> str:
    return ": ".join(filter(None, [group, name]))


def _percent(share: float) -> str:
    """One decimal, or two for a share that would otherwise show as almost nothing."""
    decimals = 2 if 0 < abs(round(share, 9)) < 0.01 else 1
    return f"{round(100 * share, decimals) + 0.0:.{decimals}f}%".replace("-", "−")


def _precise(value: float) -> str:
    return figure(value, 6)


def _wanted(target: Target, shown: Callable[[float], str]) -> str:
    if target.lower == target.upper:
        return shown(target.lower) + (f" ± {shown(target.sd)}" if target.sd else "")
    if math.isinf(target.upper):
        return f"≥ {shown(target.lower)}"
    if math.isinf(target.lower):
        return f"≤ {shown(target.upper)}"
    return f"{shown(target.lower)} to {shown(target.upper)}"
