"""Pictures of a maximum-entropy distribution."""

from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from cumulant import figures
from cumulant.errors import InputError
from cumulant.figures import FITTED, LITERAL, SAMPLE, Destination
from cumulant.numerics.arrays import Floats
from cumulant.quadrature.mesh import crossed
from cumulant.supports.distribution import FiniteDistribution
from cumulant.supports.spaces import axes_of
lazy from cumulant.supports.density import Density
lazy from cumulant.supports.draws import WeightedDraws
lazy from cumulant.supports.outline import outline

MOST_PANELS = 12

_MOST_LABELS = 40
_MOST_BARS = 120
_MOST_POINTS = 4000


def of_points(distribution: FiniteDistribution, path: Destination) -> Figure:
    """Probabilities beside the cdf for numbers, and bars for labels."""
    x, mass = distribution.support, distribution.probabilities
    figure = figures.blank(1, path)
    if x.ndim == 1 and x.dtype.kind in "iuf":
        if len(x) > _MOST_BARS:
            low, high = distribution.quantile([1e-4, 1 - 1e-4])
            x = x[(low <= x) & (x <= high)]
        x = np.sort(x)
        x = x[np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(np.intp)]
        _curves(figure, distribution, x.astype(np.float64), discrete=True, logarithmic=False)
    else:
        axes = figure.subplots()
        shown = np.sort(np.argsort(-mass, kind="stable")[:_MOST_LABELS])
        axes.bar(np.arange(len(shown)), mass[shown], color=SAMPLE)
        figures.label_bars(axes, x[shown].tolist())
        axes.set_xlabel("x" + f" (the {len(shown)} most probable)" * (len(shown) < len(x)))
        axes.set_ylabel("probability")
    size = len(mass)
    return figures.finished(figure, f"Maximum entropy on {size:,} point{'s' * (size > 1)}", path)


def of_density(density: Density, path: Destination) -> Figure:
    """The density beside the cdf, or on two axes a map."""
    lines = axes_of(density.support)
    if len(lines) > 2:
        raise InputError("a plot shows one or two dimensions: plot columns of `sample` instead")
    heading = f"Maximum entropy on {density.support}"
    figure = figures.blank(len(lines), path)
    if len(lines) == 2:
        _map(figure, density)
    else:
        ((x, logarithmic),) = outline(density, 1000)
        _curves(figure, density, x, lines[0].discrete, logarithmic)
        heading += "" if density.named is None else f": {density.named}"
    return figures.finished(figure, heading, path)


def of_draws(tilted: WeightedDraws, before: Floats | None, path: Destination) -> Figure:
    """For each coordinate, histograms of the draws with the weights `before` and after."""
    columns = tilted.points.reshape(len(tilted.points), -1).T
    shown = columns[:MOST_PANELS]
    across = min(len(shown), 2 if len(shown) < 5 else 3)
    down = -(-len(shown) // across)
    figure = figures.blank(down, path)
    for place, x in enumerate(shown):
        axes = figure.add_subplot(down, across, place + 1)
        both = (before, tilted.probabilities)
        ends = [np.quantile(x, [0.001, 0.999], weights=w, method="inverted_cdf") for w in both]
        low, high = float(np.min(ends)), float(np.max(ends))
        if high - low < _MOST_BARS and (x == np.floor(x)).all():
            edges = np.arange(low - 0.5, high + 1)
        else:
            count = int(np.clip(2 * tilted.effective_size ** (1 / 3), 8, 60))
            edges = np.histogram_bin_edges(x, count, (low, high))
        prior = np.histogram(x, edges, weights=before)[0] / (len(x) if before is None else 1)
        after = np.histogram(x, edges, weights=tilted.probabilities)[0]
        axes.stairs(prior / np.diff(edges), edges, fill=True, color=SAMPLE, label="prior")
        axes.stairs(after / np.diff(edges), edges, color=FITTED, linewidth=1.8, label="tilted")
        axes.set(xlabel="x" if len(columns) == 1 else f"x[{place}]", ylabel="density")
    figure.axes[0].legend(frameon=False)
    heading = f"Maximum entropy on {len(tilted.points):,} draws"
    if len(columns) > len(shown):
        heading += f": the first {len(shown)} of {len(columns):,} coordinates"
    return figures.finished(figure, heading, path)


def _curves(figure: Figure, law: Any, x: Floats, discrete: bool, logarithmic: bool) -> None:
    left, right = figure.subplots(1, 2)
    heights, unit = law.pdf(x), "probability" if discrete else "density"
    if logarithmic and not discrete:
        heights, unit = heights * x * np.log(10), "probability per factor of 10"
    if discrete and len(x) <= _MOST_BARS and not logarithmic:
        gap = np.diff(x).min() if len(x) > 1 else 1
        left.bar(x, heights, max(0.85 * gap, np.ptp(x) / 250), color=SAMPLE)
    else:
        heights = np.where(np.isfinite(heights), heights, np.nan)
        left.fill_between(x, heights, color=SAMPLE, alpha=0.5, linewidth=0)
        left.plot(x, heights, color=FITTED, linewidth=1.8)
    left.set_ylim(bottom=0)
    style = "steps-post" if discrete else "default"
    right.plot(x, law.cdf(x), color=FITTED, linewidth=1.8, drawstyle=style)
    right.set_ylim(0, 1.03)
    for axes, label in (left, unit), (right, "cumulative probability"):
        axes.set(xlabel="x", ylabel=label)
        _scale(axes, "x", x, logarithmic)


def _map(figure: Figure, density: Density) -> None:
    (x, wide), (y, tall) = outline(density, 200)
    heights = density.pdf(crossed([x, y]).T).reshape(len(x), len(y)).T
    # A pole along an edge would leave the rest in one colour.
    finite = heights[np.isfinite(heights)]
    top = min(finite.max(), 2 * np.quantile(finite[finite > 0], 0.995))
    axes = figure.subplots()
    cells = axes.pcolormesh(
        x, y, heights.clip(max=top), cmap="Blues", vmin=0, shading="nearest", rasterized=True
    )
    discrete = all(line.discrete for line in axes_of(density.support))
    figure.colorbar(cells, label="probability" if discrete else "density")
    axes.set_xlabel("x[0]", **LITERAL)
    axes.set_ylabel("x[1]", **LITERAL)
    _scale(axes, "x", x, wide)
    _scale(axes, "y", y, tall)


def _scale(axes: Any, name: str, x: Floats, logarithmic: bool) -> None:
    if logarithmic:
        axes.set(**{f"{name}scale": "log"})
    else:
        whole = bool((x == np.floor(x)).all())
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1)
        getattr(axes, f"{name}axis").set_major_locator(ticks)
