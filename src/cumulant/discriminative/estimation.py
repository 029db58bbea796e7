"""From candidates and outcomes to a fitted conditional model, whichever way they were given."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from cumulant.discriminative.candidates import Candidates
from cumulant.engine.cases import ManyCases
from cumulant.engine.estimability import Unidentified, look_past_outliers, rounding_of
from cumulant.engine.fit import Named
from cumulant.engine.inference import Inference, Meats, infer, meats
from cumulant.engine.likelihood import Choices, Penalty, gap, most_likely
from cumulant.engine.partition import Point
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.numerics.pool import serial_blas
from cumulant.storage.kinds import saved
lazy from cumulant.engine.subsets import Subsets, most_likely_subsets

type Likelihood = Literal["single", "counts", "shares", "exact"]


class Outcome(NamedTuple):
    """The chosen `rows`, which lie in the cases `owners`, and their weighted `amounts`.

    Case c has the rows from `edges[c]` up to `edges[c + 1]`, and counts `weights[c]` times.
    """

    likelihood: Likelihood
    edges: Integers
    rows: Integers
    owners: Integers
    amounts: Floats
    weights: Floats

    @property
    def single(self) -> bool:
        """Whether each case has just one chosen row."""
        return len(self.rows) == len(self.weights)

    @property
    def anchors(self) -> Integers:
        """The first chosen row of each case."""
        return self.rows if self.single else self.rows[np.diff(self.owners, prepend=-1) > 0]


@saved(
    "conditional_estimate", "likelihood", "penalty", "cases", "observations", "coefficients",
    "observed", "expected", "residuals", "gap", "entropy", "log_likelihood", "null_log_likelihood",
    "inference",
)  # fmt: skip
@dataclass(frozen=True, eq=False)
class Estimate:
    """The figures of a fit. It holds nothing about single cases."""

    likelihood: Likelihood
    penalty: Penalty
    cases: int
    observations: float
    coefficients: Named
    observed: Floats
    expected: Floats
    residuals: Floats
    gap: float
    entropy: float
    log_likelihood: float
    null_log_likelihood: float
    inference: Inference | None


def estimate(
    candidates: Candidates,
    outcome: Outcome,
    observed: Floats,
    penalty: Penalty,
    penalised: Mask | bool,
    clusters: Integers | None,
) -> Estimate:
    """Fit `candidates` that are anchored at `outcome.anchors`, whose totals were `observed`."""
    names, total = candidates.names, float(outcome.weights.sum())
    l1, l2 = strengths(penalty, penalised, len(names), clusters is not None)
    exact = outcome.likelihood == "exact" and not outcome.single
    choices = as_choices(candidates, outcome, total, exact)
    with serial_blas, np.errstate(all="ignore"):
        solve = most_likely_subsets if exact else most_likely
        try:
            point = solve(choices, l1, l2, rounding_of(names, candidates.sizes))
        except Unidentified as error:
            rest, rounding = candidates.without_outliers()
            look_past_outliers(rest, l1 + l2 == 0, rounding, names, error)
            point = solve(choices, l1, l2, None)
        null = -float(outcome.weights @ choices.cases.log_sizes())
        figures = outcome.likelihood, penalty, len(outcome.weights), observed, null
        return estimated(choices, point, l1, l2, *figures, partial(meats, clusters))


def strengths(
    penalty: Penalty, penalised: Mask | bool, count: int, clustered: bool
) -> tuple[Floats, Floats]:
    """The L1 and the L2 penalty on each of `count` coefficients."""
    if clustered and penalty.alpha:
        raise InputError(
            "clusters are for standard errors, which a fit with a penalty does not have"
        )
    strength = np.zeros(count) + penalty.alpha * penalised
    return strength * penalty.l1_ratio, strength * (1 - penalty.l1_ratio)


def as_choices(candidates: Candidates, outcome: Outcome, total: float, exact: bool) -> Choices:
    """Some or all of the cases, whose weights together are `total`."""
    if not total < math.inf:
        raise InputError("the weights add up to more than a float can hold; rescale them")
    parts = candidates.features, outcome.edges, outcome.weights / total, candidates.offsets
    cases = Subsets(*parts, np.bincount(outcome.owners)) if exact else ManyCases(*parts)
    mass = np.zeros(candidates.features.rows)
    mass[outcome.rows] = outcome.amounts / total
    return Choices(cases, mass, total, candidates.names, anchored=outcome.single)


def estimated(
    choices: Any,
    point: Point,
    l1: Floats,
    l2: Floats,
    likelihood: Likelihood,
    penalty: Penalty,
    cases: int,
    observed: Floats,
    null_log_likelihood: float,
    meats: Meats,
) -> Estimate:
    """The figures at the solution for `choices` in memory or in shards."""
    total, targets = choices.total, choices.targets(l1, l2)
    with serial_blas, np.errstate(all="ignore"):
        return Estimate(
            likelihood,
            penalty,
            cases,
            total,
            Named(choices.names, point.theta),
            observed,
            expected=observed + total * (point.mean - choices.observed),
            residuals=total * targets.gradient(point.theta, point.mean, point.theta),
            gap=gap(point, targets),
            entropy=choices.entropy(point),
            log_likelihood=choices.log_likelihood(point),
            null_log_likelihood=null_log_likelihood,
            inference=None
            if penalty.alpha
            else infer(choices, point, meats, likelihood != "counts"),
        )
