"""Sums and integrals over a batch of densities with one peak each, where no closed form exists.

Each rule has a bounded number of points, however wide the peak. Points are offsets from an anchor,
so a narrow peak far from 0 keeps its digits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Mask
from cumulant.numerics.divergences import expm1_excess
from cumulant.numerics.elementwise import Reals, columns, logistic
from cumulant.numerics.inversion import Law
from cumulant.numerics.quadrature import panels

type Description = Callable[..., Sequence[Floats]]
"""Takes `Masses` and columns of other figures, and gives some numbers for each row."""

_DEPTH = 50.0
_RUNGS = 2 ** (np.arange(16) / 2)
_ROWS = 256
_MOST_TERMS = 1024
_STRIDES = 128
_HEAD = 64


@dataclass(frozen=True)
class Masses:
    """Distributions on finitely many points, one to a row, that stand for densities."""

    offsets: Floats
    masses: Floats
    log_masses: Floats
    log_density: Floats
    log_total: Floats
    cut: Mask
    """Whether a negligible tail was left out, on the left and on the right."""

    @classmethod
    def of(cls, offsets: Floats, log_weights: Floats, log_terms: Floats, cut: Mask) -> Self:
        logs = np.fmax(log_terms + log_weights, -1e300)
        peak = np.arange(len(logs)), logs.argmax(1)
        top = logs[peak][:, None]
        masses = np.exp(logs - top)
        masses[peak] = 0.0
        rest = masses.sum(1, keepdims=True)
        masses[peak] = 1.0
        excess = np.log1p(rest)
        density = log_terms - top - excess
        log_total = (top + excess)[:, 0]
        return cls(offsets, masses / (1 + rest), logs - top - excess, density, log_total, cut)

    def mean(self, values: Floats) -> Floats:
        return np.asarray(np.vecdot(self.masses, values))

    def centred(self, values: Floats) -> Floats:
        return values - self.mean(values)[:, None]

    def covariances(self, *statistics: Floats) -> list[Floats]:
        """The upper triangle of the covariance matrix, row by row."""
        parts = [self.centred(statistic) for statistic in statistics]
        return [self.mean(a * b) for i, a in enumerate(parts) for b in parts[i:]]

    def entropy(self) -> Floats:
        return -self.mean(self.log_density)

    def divergence(self, tilt: Floats) -> Floats:
        """The KL to the density times exp(`tilt`), or NaN where that is not close enough.

        No term is negative, so the nearest neighbours lose no digits.
        """
        tilt = self.centred(tilt)
        logs = np.where(tilt > 40, tilt, np.log(expm1_excess(tilt)))
        excess = np.exp(self.log_masses + logs).sum(1)
        ends = columns(self.offsets.argmin(1), self.offsets.argmax(1))
        last = np.take_along_axis(self.log_density + logs, ends, 1)
        lost = np.where(self.cut, last, -np.inf).max(1) - self.log_density.max(1)
        return np.where((np.exp(lost) <= 1e-14 * excess) & (excess < 0.1), np.log1p(excess), np.nan)


@dataclass(frozen=True)
class Curve:
    """Densities on [lower, upper], proportional to exp(log_term(x − anchor, *parameters)).

    Each falls on both sides of the offset `peak`. With a `scale`, a length no greater than the
    peak's width, x is real. Without one it is whole, and `log_term` is smooth between the integers.
    All the figures broadcast into one batch.
    """

    log_term: Callable[..., Floats]
    parameters: tuple[Reals, ...]
    anchor: Reals
    lower: Reals
    upper: Reals
    scale: Reals = None
    peak: Reals = 0.0

    @np.errstate(all="ignore")
    def survey(self, describe: Description, *others: Reals) -> list[Reals]:
        """The results of `describe(masses, *others)`, each in the shape of the batch."""
        start = 2.0 if self.scale is None else self.scale
        figures = columns(self.peak, *self._room(), start, *self.parameters, *others)
        rows, split = figures.reshape(-1, figures.shape[-1]), 4 + len(self.parameters)

        def work(block: slice) -> list[Floats]:
            part, results = rows[block], []
            reach, room = self._reach(part[:, :split]), part[:, 1:3].T
            for chosen, steps, log_weights in self._rules(reach, room):
                figures = part[chosen].T[..., None]
                offsets = figures[0] + steps
                terms = self.log_term(offsets, *figures[4:split])
                masses = Masses.of(offsets, log_weights, terms, (reach < room).T[chosen])
                results.append((chosen, np.array(describe(masses, *figures[split:]))))
            order = np.argsort(np.concatenate([chosen for chosen, _ in results]))
            return [np.hstack([found for _, found in results])[:, order]]

        parts: list[Floats] = pool.fold(work, list.__iadd__, len(rows), _ROWS)
        found = np.hstack(parts)
        return [row.reshape(figures.shape[:-1])[()] for row in found]

    def log_total(self) -> Reals:
        return self.survey(lambda masses: [masses.log_total])[0]

    def entropy(self) -> Reals:
        return self.survey(lambda masses: [masses.entropy()])[0]

    def tails(self, x: Reals) -> tuple[Reals, Reals]:
        """P(X ≤ x) and P(X > x), each from a sum of its own."""
        odds = self._between(self.lower, x) - self._between(x + (self.scale is None), self.upper)
        return logistic(odds), logistic(-odds)

    def law(self) -> Law:
        shape = columns(self.anchor, self.lower, self.upper, *self.parameters).shape[:-1]
        return Law(self.tails, self.lower, self.upper, self.scale is None, shape)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Draws from a log-concave curve, by rejection from a flat top with exponential tails.

        Devroye (1986), Non-uniform random variate generation, VII.2; and (1987) for the integers.
        """
        top = self.log_term(self.peak, *self.parameters)
        height = np.exp(top - self.log_total())
        flat = 1 + height / 2 * (self.scale is None)
        figures = height, flat, top, self.peak, *self._room(), *self.parameters
        steps, waiting = np.empty(math.prod(shape)), np.arange(math.prod(shape))
        while count := len(waiting):
            height, flat, top, peak, left, right, *parameters = (
                np.broadcast_to(f, shape).flat[waiting] if np.ndim(f) else f for f in figures
            )
            place = rng.uniform(-1, 1, count) * (flat + 1)
            fall = rng.standard_exponential(count) * (abs(place) > flat)
            step = (np.clip(place, -flat, flat) + np.copysign(fall, place)) / height
            step = np.rint(step) if self.scale is None else step
            inside = np.clip(step, -left, right)
            drop = top - self.log_term(peak + inside, *parameters)
            steps[waiting] = step
            waiting = waiting[(step != inside) | (rng.standard_exponential(count) + fall < drop)]
        return np.asarray(
            np.clip(self.anchor + (self.peak + steps.reshape(shape)), self.lower, self.upper)
        )

    def _room(self) -> tuple[Reals, Reals]:
        return self.peak + (self.anchor - self.lower), (self.upper - self.anchor) - self.peak

    def _between(self, lower: Reals, upper: Reals) -> Reals:
        """`log_total` of a part, anchored at its own peak so that a short part keeps its width."""
        anchor = np.clip(self.anchor + self.peak, lower, upper)
        parameters = anchor - self.anchor, *self.parameters

        def log_term(offsets: Floats, shift: Floats, *rest: Floats) -> Floats:
            return self.log_term(shift + offsets, *rest)

        bounds = {"anchor": anchor, "lower": lower, "upper": upper, "peak": 0.0}
        return replace(self, log_term=log_term, parameters=parameters, **bounds).log_total()

    def _reach(self, rows: Floats) -> Floats:
        """How far the terms matter to the left and to the right, each side by its own measure."""
        peak, left, right, start, *parameters = rows.T[..., None]
        room, sides = np.array([left, right]), np.array([-1.0, 1.0])[:, None, None]
        reach, rungs, floor = np.full(room.shape, np.nan), _RUNGS, None
        while np.isnan(reach).any():
            steps = np.fmin(np.ceil(2 * rungs) if self.scale is None else start * rungs, room)
            terms = self.log_term(peak + sides * steps, *parameters)
            floor = terms[..., :1] - _DEPTH if floor is None else floor
            beyond = ~(terms + np.log(rungs) > floor) | (steps >= room) | np.isinf(rungs)
            reach = np.fmin(reach, np.fmin.reduce(np.where(beyond, steps, np.nan), 2)[..., None])
            reach = np.where(np.isnan(steps[..., :1]), 0.0, reach)
            rungs = rungs * 256
        return reach[..., 0]

    def _rules(self, reach: Floats, room: Floats) -> Iterator[tuple[Reals, Floats, Floats]]:
        """Some of the rows, their points as steps from the peak, and the log weights."""
        left, right = reach
        if self.scale is not None or not len(left):
            steps, weights = panels(columns(-left, -left / 2, 0.0, right / 2, right), 24)
            yield np.arange(len(left)), steps, np.log(weights)
            return
        width = np.fmin(np.fmax(left + right, 0), 1e300)
        # The sum of a smooth peak that is clear of the ends does not change with the stride.
        clear = (width > _STRIDES) & (reach < 0.8 * room).all(0)
        powers = np.ceil(np.log2(np.maximum(width + 1, 16))).astype(int)
        kinds = np.where(clear, 0, powers)
        for kind in np.unique(kinds):
            chosen = np.flatnonzero(kinds == kind)
            low, high, span = -left[chosen, None], right[chosen, None], width[chosen, None]
            if kind == 0:
                stride = span / _STRIDES
                yield chosen, low + stride * np.arange(_STRIDES + 1), np.log(stride)
            elif 2.0**kind <= _MOST_TERMS:
                steps = low + np.arange(2**kind)
                yield chosen, np.minimum(steps, high), np.where(steps > high, -np.inf, 0.0)
            else:
                yield chosen, *_long_sum(low, high, span, kind)


def _long_sum(low: Floats, high: Floats, span: Floats, doublings: int) -> tuple[Floats, Floats]:
    """A sum near each end and an integral between, on panels that grow away from the lower end."""
    near, near_weights = _end_rule()
    inner = span - 2 * _HEAD
    growing = _HEAD * (1 + inner / 16 / _HEAD) ** np.linspace(0, 1, doublings * 2 // 3 - 3)
    points, weights = panels(np.hstack([growing, _HEAD + inner * np.arange(2, 17) / 16]))
    ends = np.broadcast_to(near_weights, (len(span), len(near)))
    steps = np.hstack([low + near, low + points, high - near])
    return steps, np.log(np.hstack([ends, weights, ends]))


@cache
def _end_rule() -> tuple[Floats, Floats]:
    """A smooth window hands the sum over to an integral, exactly by Poisson's summation formula."""
    head, window = np.arange(float(_HEAD)), np.vectorize(math.erfc)
    points, weights = panels(np.arange(8.0, _HEAD + 1, 8))
    shares = np.r_[window(head / 4 - 8), weights * window(8 - points / 4)] / 2
    return np.r_[head, points], shares
