"""A sample against its fit: a histogram with the fitted curve, and a Q–Q plot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from cumulant import figures, text
from cumulant.errors import InputError
from cumulant.families.derived import Subfamily
from cumulant.families.domains import REAL_VECTOR, Domain, PositiveDefinite, Range
from cumulant.families.sampling import Sample
from cumulant.figures import FITTED, LITERAL, SAMPLE, Destination, short
from cumulant.numerics.arrays import Floats
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.bounded.von_mises import VonMises
lazy from cumulant.families.result import FamilyFit

MOST_ROWS = 12

_MOST_BARS = 40
_MOST_POINTS = 600
_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class _Row:
    """One variable of one sample. For a law of vectors, `draws` stand for its margin."""

    title: str
    name: str
    values: Floats
    weights: Floats | None
    member: Any
    draws: Floats | None = None

    def quantiles(self, levels: Reals) -> Reals:
        return np.quantile(self.values, levels, weights=self.weights, method="inverted_cdf")

    def fitted_quantiles(self, levels: Floats) -> Floats:
        if self.draws is None:
            return np.asarray(self.member.quantile(levels), dtype=np.float64)
        return np.quantile(self.draws, levels, method="inverted_cdf")

    def shares(self, edges: Floats) -> Floats:
        total = len(self.values) if self.weights is None else self.weights.sum()
        shares: Floats = np.histogram(self.values, edges, weights=self.weights)[0] / total
        return shares

    def fitted_shares(self, edges: Floats) -> Reals:
        if self.draws is None:
            return np.diff(self.member.cdf(edges))
        return np.histogram(self.draws, edges)[0] / len(self.draws)

    @property
    def discrete(self) -> bool:
        if self.draws is None:
            return bool(self.member.support.discrete)
        return bool(np.all(self.draws == np.floor(self.draws)))

    @property
    def size(self) -> float:
        """The number of observations; with fractional weights, Kish's effective number."""
        if self.weights is None:
            return len(self.values)
        if np.all(self.weights == np.floor(self.weights)):
            return min(float(self.weights.sum()), 1e12)
        shares = self.weights / self.weights.sum()
        return float(1 / (shares @ shares))


def draw(
    fit: FamilyFit,
    x: object = None,
    weights: ArrayLike | None = None,
    by: object = None,
    path: Destination = None,
    names: Sequence[str] = (),
) -> Figure:
    """See `FamilyFit.plot`. `names` label the variables."""
    with np.errstate(all="ignore"):
        sample = _own_sample(fit, weights, by) if x is None else _other_sample(fit, x, weights, by)
        rows, total = _rows(fit, sample, names)
        labelled = hasattr(_full(rows[0].member), "labels")
        figure = figures.blank(len(rows), path)
        panels = figure.subplots(len(rows), 1 if labelled else 2, squeeze=False)
        for row, axes in zip(rows, panels, strict=True):
            if labelled:
                _categories(axes[0], row)
            else:
                logarithmic = _is_wide(row)
                _histogram(axes[0], row, logarithmic)
                _quantile_plot(axes[1], row, logarithmic)
            axes[0].set_title(row.title, loc="left", fontsize=10, **LITERAL)
            axes[0].legend(frameon=False)
    heading = f"{type(fit.distribution).__name__} against {text.number(sample.count)} observations"
    if total > len(rows):
        heading += f": the first {len(rows)} of {total:,} plots"
    return figures.finished(figure, heading, path)


def _own_sample(fit: FamilyFit, weights: object, by: object) -> Sample:
    if weights is not None or by is not None:
        raise InputError("weights and by go with x: give all that you want plotted, or none")
    if fit.sample is None:
        raise InputError("this fit has only a summary of its sample: give the data, as in plot(x)")
    # The fit holds the caller's array, not a copy.
    likelihood = sum(
        Sample(member.family, rows, shares).summarise().log_likelihood(member)
        for _, member, rows, shares in _samples(fit, fit.sample)
    )
    expected = np.ravel(fit.log_likelihood)[:MOST_ROWS].sum()
    if not abs(likelihood - expected) <= 1e-6 * (abs(expected) + fit.sample.count):
        raise InputError("the data have changed since the fit: give them anew, as in plot(x)")
    return fit.sample


def _other_sample(fit: FamilyFit, x: object, weights: ArrayLike | None, by: object) -> Sample:
    axis = 0 if fit.sample is None else fit.sample.axis
    family = type(fit.distribution) if fit.profiled else fit.summary.family
    sample = Sample.of(family, x, weights, by, axis)
    sample.check()
    if sample.groups != fit.groups:
        raise InputError("by must give the same groups as it did for the fit")
    member = fit.distribution
    expected = member.batch_shape[fit.groups is not None :] + member._event_shape()
    if sample.rows.shape[1:] != expected:
        raise InputError(
            f"each observation must have shape {expected}, not {sample.rows.shape[1:]}"
        )
    return sample


def _samples(fit: FamilyFit, sample: Sample) -> Iterator[tuple[str, Any, Floats, Floats | None]]:
    """The first samples of the batch: title, fitted member, rows of weight above 0, weights."""
    batch = fit.distribution.batch_shape
    for place in range(min(math.prod(batch), MOST_ROWS)):
        index = tuple(map(int, np.unravel_index(place, batch)))
        member = fit.distribution[index] if batch else fit.distribution
        kept = np.ones(len(sample.rows), bool) if sample.weights is None else sample.weights > 0
        words = [*map(str, index)]
        if sample.groups is not None:
            kept &= sample.codes == index[0]
            words[0], index = short(sample.groups[index[0]], 30), index[1:]
        title = (f"{', '.join(words)}: " if words else "") + repr(member)
        if not kept.any():
            raise InputError(f"the weights of {', '.join(words)} are all 0")
        rows = np.asarray(sample.rows[:, *index][kept], dtype=np.float64)
        yield title, member, rows, None if sample.weights is None else sample.weights[kept]


def _rows(fit: FamilyFit, sample: Sample, names: Sequence[str]) -> tuple[list[_Row], int]:
    """The rows of the figure, and how many there would be without a limit."""
    support, rows = sample.family.support, list[_Row]()
    for title, member, values, weights in _samples(fit, sample):
        labels = [short(name, 60) for name in names] or _entries(support, values)[0]
        if isinstance(support, Range):
            if isinstance(_full(member), VonMises):
                low = member.quantile(0.0)
                values = low + (values - low) % (2 * np.pi)
            rows.append(_Row(short(title, 70), labels[0], values, weights, member))
            continue
        count = max(min(_DRAWS, 10**7 // values[0].size), 200)
        draws = _entries(support, member._draw(np.random.default_rng(0), (count,)))[1]
        for name, own, drawn in zip(labels, _entries(support, values)[1], draws, strict=True):
            rows.append(_Row(short(title, 70), name, own, weights, member, drawn))
    return rows[:MOST_ROWS], len(labels) * math.prod(fit.distribution.batch_shape)


def _entries(support: Domain, values: Floats) -> tuple[list[str], Floats]:
    """The names of an observation's distinct entries, and a row of values for each."""
    if support.ndim == 2 and not isinstance(support, PositiveDefinite):
        support, values = REAL_VECTOR, values.reshape(len(values), -1)
    return support.names("x", values), support.flatten(values).T


def _full(member: Any) -> Any:
    """A member of a fixed or curved family as one of the full family."""
    return _full(member._inner) if isinstance(member, Subfamily) else member


def _is_wide(row: _Row) -> bool:
    """Whether a linear axis would crowd most of the sample into its first bins."""
    low, middle, high = row.quantiles([0.0, 0.5, 1.0])
    return bool(low > 0 and high > 60 * middle)


def _edges(row: _Row, logarithmic: bool) -> Reals:
    """Bins by the rule of Freedman and Diaconis, without values far beyond the rest."""
    marks = row.quantiles([0, 0.01, 0.25, 0.75, 0.99, 1])
    low, first, lower, upper, last, high = np.log(marks) if logarithmic else marks
    if last > first:
        low, high = max(low, first - (last - first)), min(high, last + (last - first))
    wanted = (high - low) / (2 * (upper - lower)) * row.size ** (1 / 3) if upper > lower else 21
    count = int(np.clip(wanted, min(8, row.size + 2), 2 * _MOST_BARS))
    if logarithmic:
        edges = np.exp(np.linspace(low, high, count + 1)).clip(marks[0], marks[-1])
        edges[[0, -1]] *= 1 - 1e-12, 1 + 1e-12
    else:
        margin = 0.0 if high > low else abs(low) or 0.5
        edges = np.linspace(low - margin, high + margin, count + 1)
    if not row.discrete:
        return np.unique(edges)
    if logarithmic:
        return np.unique(np.round(np.r_[edges[:-1], edges[-1] + 1])) - 0.5
    low, high = np.floor(low), np.ceil(high)
    width = 1 if high - low < _MOST_BARS else math.ceil((high - low + 1) / count)
    return np.unique(low - 0.5 + width * np.arange((high - low) // width + 2))


def _histogram(axes: Any, row: _Row, logarithmic: bool) -> None:
    edges, discrete = _edges(row, logarithmic), row.discrete
    shares, unit = row.shares(edges), "probability" if discrete else "density"
    widths = np.diff(np.log10(edges) if logarithmic else edges)
    heights = shares / widths
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", color=SAMPLE, label="sample",
             edgecolor="white", linewidth=0.4)  # fmt: skip
    if discrete or row.draws is not None:
        places = (
            np.sqrt(edges[:-1]) * np.sqrt(edges[1:]) if logarithmic else edges[:-1] + widths / 2
        )
        fitted = row.fitted_shares(edges) / widths
        style = {"marker": "o", "markersize": 4, "linewidth": 0.8}
    else:
        places = (np.geomspace if logarithmic else np.linspace)(edges[0], edges[-1], 400)
        fitted = row.member.pdf(places) * (places * math.log(10) if logarithmic else 1)
        style = {"linewidth": 1.8}
    axes.plot(places, fitted, color=FITTED, label="fit", **style)
    # A density with a pole would flatten the bars.
    axes.set_ylim(0, 1.08 * min(max(heights.max(), fitted.max()), 2 * heights.max()))
    if logarithmic:
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(_ticks(row))
    beyond = 1 - shares.sum()
    note = f" ({100 * beyond:.2g}% of the sample lies beyond this range)" if beyond > 1e-9 else ""
    axes.set_xlabel(row.name + note, **LITERAL)
    axes.set_ylabel("probability per factor of 10" if logarithmic else unit)


def _quantile_plot(axes: Any, row: _Row, logarithmic: bool) -> None:
    size = max(round(min(row.size, math.inf if row.draws is None else len(row.draws))), 1)
    ranks = np.arange(size) if size <= _MOST_POINTS else np.linspace(0, size - 1, _MOST_POINTS // 2)
    # A large sample is thinned in the middle, and keeps the tails, where fits go wrong.
    tail = np.geomspace(1, size, _MOST_POINTS // 4) - 1
    levels = (np.unique(np.round(np.r_[ranks, tail, size - 1 - tail])) + 0.5) / size
    fitted, observed = row.fitted_quantiles(levels), row.quantiles(levels)
    shown = np.isfinite(fitted) & (fitted > 0 if logarithmic else True)
    ends = [min(fitted[shown].min(), observed[0]), max(fitted[shown].max(), observed[-1])]
    axes.plot(ends, ends, color=FITTED, linewidth=1)
    axes.plot(fitted[shown], observed[shown], "o", color="#2a5d8f", markersize=3.5, alpha=0.7)
    if logarithmic:
        axes.set(xscale="log", yscale="log")
    else:
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(_ticks(row))
    axes.set_xlabel("fitted quantile")
    axes.set_ylabel("sample quantile")


def _ticks(row: _Row) -> MaxNLocator:
    return MaxNLocator(7, steps=[1, 2, 5, 10], integer=row.discrete, min_n_ticks=1)


def _categories(axes: Any, row: _Row) -> None:
    labels = _full(row.member).labels
    codes = np.arange(len(labels), dtype=np.float64)
    shares = row.shares(np.r_[codes, len(labels)] - 0.5)
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_BARS])
    places = np.arange(len(shown))
    axes.bar(places, shares[shown], color=SAMPLE, label="sample")
    axes.plot(places, np.exp(row.member._logpdf(codes[shown])), "o", color=FITTED, label="fit")
    figures.label_bars(axes, [labels[code] for code in shown])
    note = f" (the {len(shown)} most common of {len(labels):,})" if len(shown) < len(labels) else ""
    axes.set_xlabel(row.name + note, **LITERAL)
    axes.set_ylabel("probability")
    axes.margins(y=0.25)
