"""`balance` over shards."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, override

import numpy as np

from cumulant.engine.distances import Entropy, Limits, RatioSum
from cumulant.engine.regression import Observed, Slopes, regression
from cumulant.engine.solution import Solution, entropy_of
from cumulant.engine.spread.weights import Weighing, nearest
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers
from cumulant.shards.base import Shards, added
from cumulant.shards.rowsets import Rowset
from cumulant.shards.streamed import Streamed, delivered
from cumulant.weights import covariates, large
from cumulant.weights.balance_result import BalanceFit, fit_fields
from cumulant.weights.design import Sampling, Units
from cumulant.weights.estimates import Estimate
from cumulant.weights.rows import Rows, relabelled, sorted_labels
from cumulant.weights.screening import Balancing, Screened, Tally
from cumulant.weights.spread import profiles, variances
from cumulant.weights.spread.calibration import Unsaved
from cumulant.weights.study import (
    Arm,
    Covariates,
    Population,
    Trend,
    effects,
    influence,
    read_outcome,
)
from cumulant.weights.treatment import Estimand, Groups


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpreadBalanceFit(Unsaved, BalanceFit):
    """A `BalanceFit` whose `weights` and `group_codes` are streamed, or are Dask arrays."""

    _pairs: Shards[Any]

    @override
    def _of_group(self, code: int) -> Streamed:
        return Streamed(self._pairs.map(partial(_of_group, code)))


class _Setup(NamedTuple):
    """All that a shard needs to make the same terms as every other."""

    asking: Balancing
    labels: list[Hashable]
    groups: Groups
    lacking: list[Hashable]
    whole: covariates.Whole | None = None


class _Held(NamedTuple):
    """`arms` has the positions among the `rows`, and the features, of each group that is here."""

    rows: Rows
    codes: Integers
    base: Floats
    arms: dict[int, tuple[Integers, Features]]


class _Answers(NamedTuple):
    """Each group's weights add up to `size`, and its base weights to its entry of `totals`."""

    size: float
    totals: Sequence[float]
    weighings: dict[int, Weighing]

    def mass(self, at: int, held: _Held) -> Floats:
        """The shares of a group's weight."""
        rows: Any = _ratios(at, self.totals[at], held)
        return self.weighings[at].mass(rows) if at in self.weighings else rows.base


def balance(
    source: large.Source[Balancing],
    shards: Shards[Rowset],
    estimand: Estimand,
    treated: Any,
    control: Any,
) -> SpreadBalanceFit:
    asking = source.asking
    screened = shards.map(partial(_screened, asking, None)).kept()
    tally, arms = screened.fold(_tally, added)
    if (name := tally.unanswered) is not None:
        shards.gather(partial(_screened, asking, name))
    notes, labels = asking.notes(tally), sorted_labels(arms)
    groups = Groups.of(asking.treatment, labels, estimand, treated, control)
    counts, totals = zip(*(arms[label] for label in labels), strict=True)
    size = sum(totals) if groups.focal is None else totals[groups.focal]
    setup = _Setup(asking, labels, groups, [*tally.lacking] if asking.missing == "keep" else [])
    setup = setup._replace(
        whole=profiles.Told(screened.fold(partial(_profile, setup), profiles.merged), setup.lacking)
    )
    like, focal, overall = screened.fold(partial(_moments, setup), _merged_moments)
    population = Population(like, focal.means, focal.deviations, lambda: overall.deviations)
    held = screened.map(partial(_hold, setup)).kept()

    answers, solutions = _Answers(size, totals, {}), dict[int, Solution]()
    implied = population.implied if population.implied.any() else None
    features = like.features(np.zeros(1, np.intp))
    for at in range(len(labels)):
        if at != groups.focal:
            with groups.naming(at):
                rows = held.map(partial(_ratios, at, totals[at]))
                solutions[at], answers.weighings[at] = nearest(
                    rows, features, counts[at], population.terms, implied, groups.setting, False
                )
    sums = held.fold(partial(_figures, answers), added)
    study = _Study(source, held, setup, population, answers, solutions, counts)
    estimates = [item for outcome in asking.outcomes for item in study.effects(outcome)]
    found = [
        (solutions.get(at), sums[at][0], count, 1 / sums[at][1]) for at, count in enumerate(counts)
    ]
    pairs = held.map(partial(_pair, answers))
    fit = SpreadBalanceFit(
        **fit_fields(groups, population, size, found, notes, estimates),
        weights=delivered(pairs.map(itemgetter(0))),
        group_codes=delivered(pairs.map(itemgetter(1))),
        _study=study,
        _pairs=pairs,
    )
    vars(fit)["entropy"] = float(np.mean([own[2] for own in sums.values()]) + np.log(len(sums)))
    return fit


def _screened(asking: Balancing, refused: Hashable, rowset: Rowset) -> Screened:
    asking, rows = large.filled(asking, rowset)
    found = asking.screen(rows, refused)
    return found._replace(rows=found.rows.bare())


def _tally(shard: Screened) -> tuple[Tally, dict[Hashable, tuple[int, float]]]:
    codes, labels = shard.arms
    sums = zip(np.bincount(codes).tolist(), np.bincount(codes, shard.base).tolist(), strict=True)
    return shard.tally, dict(zip(labels, sums, strict=True))


def _target(setup: _Setup, shard: Screened) -> Floats:
    return setup.groups.target(relabelled(shard.arms, setup.labels).codes, shard.base)


def _profile(setup: _Setup, shard: Screened) -> profiles.Profile | None:
    if not len(shard.rows):
        return None
    return profiles.of(shard.columns, _target(setup, shard), setup.asking.choices[1])


def _covariates(setup: _Setup, shard: Screened, rows: slice = slice(None)) -> Covariates:
    none = np.zeros(len(shard.rows), dtype=np.bool_)
    lacking = {name: shard.lacking.get(name, none)[rows] for name in setup.lacking}
    columns = {name: covariates.subset(column, rows) for name, column in shard.columns.items()}
    assert setup.whole is not None
    return Covariates(covariates.terms(columns, lacking, setup.whole, *setup.asking.choices))


class _Moments(NamedTuple):
    weight: float
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, own: Covariates, weights: Floats) -> _Moments:
        weight, zeros = float(weights.sum()), np.zeros(len(own.names))
        return cls(weight, *(own.moments(weights / weight) if weight else (zeros, zeros)))

    def merged(self, other: _Moments) -> _Moments:
        if not (self.weight and other.weight):
            return self if self.weight else other
        share, apart = (
            other.weight / (weight := self.weight + other.weight),
            other.means - self.means,
        )
        within = (1 - share) * self.deviations**2 + share * other.deviations**2
        # Shares of 1 differ by rounding alone.
        apart[(within == 0) & (abs(apart) < 1e-12 * abs(self.means))] = 0
        return _Moments(
            weight, self.means + share * apart, np.sqrt(within + share * (1 - share) * apart**2)
        )


def _moments(setup: _Setup, shard: Screened) -> tuple[Covariates, _Moments, _Moments] | None:
    """The terms of one row, and the moments in the target population and in all rows."""
    if not len(shard.rows):
        return None
    own, like = _covariates(setup, shard), _covariates(setup, shard, slice(1))
    return like, _Moments.of(own, _target(setup, shard)), _Moments.of(own, np.ones(len(shard.rows)))


def _merged_moments(first: Any, second: Any) -> Any:
    return first[0], first[1].merged(second[1]), first[2].merged(second[2])


def _hold(setup: _Setup, shard: Screened, own: Covariates | None = None) -> _Held:
    codes, arms = relabelled(shard.arms, setup.labels).codes, dict[int, Any]()
    if len(codes):
        own = own or _covariates(setup, shard)
        places = {at: np.flatnonzero(codes == at) for at in np.unique(codes).tolist()}
        arms = {at: (index, own.features(index)) for at, index in places.items()}
    return _Held(shard.rows, codes, shard.base, arms)


def _ratios(at: int, total: float, held: _Held) -> RatioSum | None:
    if at not in held.arms:
        return None
    index, features = held.arms[at]
    return RatioSum(features, held.base[index] / total, Entropy(), Limits(0.0))


def _figures(answers: _Answers, held: _Held) -> dict[int, tuple[Floats, float, float]]:
    """For each group, the means before weighting, and the squares and entropy of its shares."""
    found = {}
    for at, (index, features) in held.arms.items():
        mass, before = (
            answers.mass(at, held),
            features.all_totals(held.base[index] / answers.totals[at]),
        )
        found[at] = before, float(np.square(mass).sum()), entropy_of(mass)
    return found


def _pair(answers: _Answers, held: _Held) -> tuple[Floats, Integers]:
    weights, codes = np.zeros(held.rows.length), np.full(held.rows.length, -1, dtype=np.int8)
    codes[held.rows.places] = held.codes
    for at, (index, _) in held.arms.items():
        own = answers.mass(at, held) * answers.size if at in answers.weighings else held.base[index]
        weights[held.rows.at(index).places] = own
    return weights, codes


def _of_group(code: int, pair: tuple[Floats, Integers]) -> Floats | None:
    return own if len(own := pair[0][pair[1] == code]) else None


class _Measured(NamedTuple):
    held: _Held
    covariates: Covariates
    name: str
    values: Floats
    units: Units


@dataclass(frozen=True, eq=False)
class _Study:
    """`Study`, over shards."""

    source: large.Source[Balancing]
    held: Shards[_Held]
    setup: _Setup
    population: Population
    answers: _Answers
    solutions: dict[int, Solution]
    counts: Sequence[int]

    def effects(self, outcome: object) -> list[Estimate]:
        large.require_names([outcome], len(Streamed(self.held)))
        answers, groups, population = self.answers, self.setup.groups, self.population
        shards = self.source.shards(outcome).map(partial(_measured, self.setup, outcome)).kept()
        (name, *_), means, whole = shards.fold(partial(_means, answers), added)
        fits, exact = {}, [means[at] / whole[at] for at in range(len(means))]
        for at, solution in self.solutions.items():
            columns, weighing = solution.binding(population.implied), answers.weighings[at]
            rows = shards.map(partial(_observed, answers, at, columns, means[at])).kept()
            frame = weighing.origin[columns], weighing.unit[columns]
            fitted = regression(rows, *frame, np.zeros(len(columns)), 1)
            trend = Trend(solution, columns, fitted.coefficients[:-1, 0] / fitted.unit)
            fits[at], exact[at] = (trend, fitted), exact[at] - trend.excess
        totals = shards.map(partial(_influence, groups, answers, population, means, fits))
        sampling = Sampling(clusters=self.setup.asking.clusters)
        spreads = variances.variances(totals, sampling, {}, sampling.clusters is not None)
        return effects(name, groups, self.counts, exact, *spreads)


def _measured(setup: _Setup, outcome: object, rowset: Rowset) -> _Measured | None:
    asking, rows = large.filled(setup.asking, rowset)
    if not len((shard := asking.screen(rows)).rows):
        return None
    own, units = _covariates(setup, shard), Sampling(clusters=asking.clusters).units(shard.rows)
    held = _hold(setup, shard._replace(rows=shard.rows.bare()), own)
    return _Measured(held, own, *read_outcome(outcome, shard.rows), units)


def _means(answers: _Answers, shard: _Measured) -> tuple[list[str], Any, Any]:
    """The outcome's name, and for each group its weighted sum and that of the shares."""
    arms = shard.held.arms
    masses = {at: answers.mass(at, shard.held) for at in arms}
    sums = {at: mass @ shard.values[arms[at][0]] for at, mass in masses.items()}
    return [shard.name], sums, {at: mass.sum() for at, mass in masses.items()}


def _observed(
    answers: _Answers, at: int, columns: Integers, mean: float, shard: _Measured
) -> Observed | None:
    if at not in shard.held.arms:
        return None
    index, features = shard.held.arms[at]
    return Observed(
        features.select(columns), answers.mass(at, shard.held), shard.values[index, None] - mean
    )


def _influence(
    groups: Groups,
    answers: _Answers,
    population: Population,
    means: dict[int, float],
    fits: dict[int, tuple[Trend, Slopes]],
    shard: _Measured,
) -> Rowset:
    held = shard.held
    target, influences = groups.target(held.codes, held.base) / answers.size, []
    for at in range(len(means)):
        trend, slopes = fits.get(at, (None, None))
        arm, residuals = Arm(np.empty(0, np.intp), np.empty(0)), np.empty(0)
        if at in held.arms:
            index, features = held.arms[at]
            arm, residuals = Arm(index, answers.mass(at, held)), shard.values[index] - means[at]
            if trend and slopes:
                residuals -= slopes.fitted(features.select(trend.columns))[:, 0]
        influences.append(influence(shard.covariates, population, target, trend, arm, residuals))
    contrasts = [influences[a] - influences[b] for a, b in groups.contrasts]
    return variances.totals(shard.units, np.column_stack(contrasts))
