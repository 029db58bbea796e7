"""Solves one group's problem: for its base weights or others, and for residuals."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from cumulant.engine.distances import VANISHING, Limits, RatioSum
from cumulant.engine.nearest import Nearest, TooTight
from cumulant.engine.problem import solve
from cumulant.engine.regression import Regression
from cumulant.engine.solution import Solution
from cumulant.engine.widening import NeedsWidening, can_be_negative, widen
from cumulant.errors import BadValue, Infeasible, NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import serial_blas
from cumulant.weights.bounds import Rule
from cumulant.weights.households import Households
from cumulant.weights.margins import require_rows
from cumulant.weights.part import Part


class Calibrator:
    """The solver's rows are units: households if there are any, and otherwise the part's rows."""

    def __init__(self, part: Part, rule: Rule, households: Integers | None) -> None:
        self.part, self.rule, self.size = part, rule, part.ledger.size
        self.features, self.limits = part.features, rule.limits(part.base, part.rows)
        self.homes = None if households is None else Households.of(part.rows, households)
        if self.homes is not None:
            self.features = self.homes.features(part.features)
            self.limits = self.homes.limits(self.limits)

    def on_units(self, base: Floats) -> Floats:
        return base if self.homes is None else self.homes.base(base)

    def _on_rows(self, mass: Floats) -> Floats:
        mass *= self.size
        return mass if self.homes is None else self.homes.shared(mass)

    def solve(self) -> tuple[Floats, Solution]:
        """The weights of the part's rows, and the solution without its probabilities."""
        part = self.part
        with self._solving():
            if self.rule.plain and part.uniform and self.homes is None:
                found = solve(self.features, part.terms, None, part.implied, part.setting)
                found = replace(found, log_partition=found.log_partition - math.log(len(part.rows)))
            else:
                found = self._solution(self.on_units(part.base))
        self.emptied = found.probabilities == 0 if found.emptied else None
        self.solution = replace(
            found,
            theta=np.where(part.closed, -np.inf, found.theta),
            probabilities=np.empty(0),
            log_probabilities=None,
        )
        return self._on_rows(found.probabilities), self.solution

    @contextmanager
    def _solving(self) -> Iterator[None]:
        try:
            with serial_blas, np.errstate(all="ignore"):
                yield
        except BadValue as error:
            unit = error.index[0]
            row = self.part.rows.row(unit if self.homes is None else self.homes.members[unit])
            raise BadValue(error.name, error.rule, error.found, (row,)) from None

    def _unbounded(self, base: Floats) -> Solution:
        part = self.part
        return solve(self.features, part.terms, base / base.sum(), part.implied, part.setting)

    def partition(self, problem: Nearest, base: Floats, limits: Limits) -> RatioSum:
        scale = (total := float(base.sum())) / self.size
        distance = self.rule.curve(scale)
        return RatioSum(problem.features, base / total, distance, limits.scaled(scale, scale))

    def _solution(self, base: Floats) -> Solution:
        if self.rule.plain:
            return self._unbounded(base)
        found = self._within_bounds(base, base.all())
        open_below = self.rule.distance != "linear" and not np.any(self.limits.lower)
        vanishing = open_below and (found.probabilities < VANISHING * base / base.sum()).any()
        if vanishing and (limit := self._unbounded(base)).emptied:
            found = self._within_bounds(base * (limit.probabilities > 0), everyone=False)
            found = replace(found, emptied=limit.emptied)
        return found

    def _within_bounds(self, base: Floats, everyone: bool | np.bool_) -> Solution:
        part = self.part
        kept = slice(None) if everyone else np.flatnonzero(base)
        features = self.features if isinstance(kept, slice) else self.features.take(kept)
        problem = Nearest(features, part.terms, part.implied)
        partition = self.partition(problem, base[kept], self.limits.of(kept))
        try:
            found = problem.solution(problem.minimum(partition))
        except (TooTight, NotConverged) as failure:
            if not can_be_negative(problem, partition):
                self._unbounded(base)  # names the targets that clash, if no bounds would do
            if isinstance(failure, NotConverged) or not self.rule.bounded:
                raise NotConverged(str(failure)) from None
            setting = self.rule.on_scale(self.size / base.sum())
            raise NeedsWidening(widen(problem, partition, failure), setting) from None
        if everyone:
            return found
        mass = np.zeros(len(base))
        mass[kept] = found.probabilities
        return replace(found, probabilities=mass)

    def resolve(self, replicate: Floats) -> Floats:
        """The weights of the part's rows for other base weights."""
        part = self.part
        counts = part.features.all_totals(np.sign(replicate))[: len(part.ledger.levels)]
        require_rows(part.terms, counts, "The replicate leaves out all rows that have it.")
        if not replicate.any():
            raise Infeasible("No row can have weight, since every base weight is 0.")
        with self._solving():
            return self._on_rows(self._solution(self.on_units(replicate)).probabilities)

    @cached_property
    def _regression(self) -> Regression:
        solution, features = self.solution, self.features
        targets, columns = solution.terms.targets, solution.binding(self.part.implied)
        mass = self.on_units(self.part.base)
        if self.emptied is not None:
            mass = mass * ~self.emptied
        chosen: Features = features.select(columns)
        return Regression(
            chosen, mass / mass.sum(), solution.means[columns], targets.softness[columns]
        )

    def residuals(self, values: Floats) -> Floats:
        """What the targets that bind leave unexplained of `values`, on the part's rows."""
        if (homes := self.homes) is None:
            return self._regression.fit(values)[1]
        means = homes.sums(values) / homes.sizes
        return values - (means - self._regression.fit(means)[1])[homes.codes]
