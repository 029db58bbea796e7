"""From a proof that targets are impossible to a smallest set of them that clash."""

from bisect import bisect_left
from contextlib import suppress
from typing import NamedTuple

import numpy as np
lazy from scipy import optimize

from cumulant.engine.hull import Hull, Unresolved
from cumulant.engine.targets import Targets
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers

# Linear programs look at no more constraints than this.
MOST_CANDIDATES = 256
# Work, in matrix entries, for each stage: a second or two.
ALLOWANCE = 2e6


class Clash(NamedTuple):
    """`columns` cannot all meet their targets, and the last has `reach` while the others do.

    That holds for more rows too, if none of them scores more than these along the `proofs`.
    """

    columns: Integers
    reach: tuple[float, float] | None
    proofs: list[Floats]


def find_clash(features: Features, targets: Targets, rounding: Floats, proof: Floats) -> Clash:
    """No row of `features` scores as much along `proof` as the `targets` ask for."""
    least, most = extremes = features.all_extremes()
    span = most - least
    beyond = np.maximum(targets.lower - most, least - targets.upper) - rounding
    alone = np.flatnonzero(targets.hard & (beyond > 1e-15 * abs(extremes).max(axis=0)))
    if len(alone):
        axis = (np.arange(len(span)) == alone[0]).astype(np.float64)
        return Clash(alone[:1], (float(least[alone[0]]), float(most[alone[0]])), [axis, -axis])

    order = np.argsort(-abs(proof) * span, kind="stable")
    order = order[targets.hard[order]]
    needed = _shortest_proof(features, targets, proof, order)
    proofs = [proof * np.isin(np.arange(len(proof)), order[:needed])]
    lengthy = needed > 8 * MOST_CANDIDATES
    leading = MOST_CANDIDATES if lengthy else needed
    candidates = np.sort(order[: max(leading, MOST_CANDIDATES)])
    scores = features.all_scores(proof)
    pool = np.argpartition(scores, -(count := min(2 * leading + 8, len(scores))))[-count:]
    if features.rows <= 256:
        pool = np.arange(features.rows)
    hull = Hull(
        features.select(candidates), targets.select(candidates), extremes[:, candidates], pool
    )
    found: Integers | None = np.searchsorted(candidates, np.sort(order[:leading]))
    if lengthy:  # the largest terms of a long proof may clash by themselves
        found, hull.allowance = None, 2 * ALLOWANCE
        with suppress(Unresolved):
            found = hull.clash(np.arange(leading))
    if found is None:
        return Clash(np.sort(order[:needed]), None, proofs)
    found, reach = _reduce(hull, found), None
    hull.allowance = 2 * ALLOWANCE
    with suppress(Unresolved):
        reach = hull.reach(int(found[-1]), found[:-1])
    for own in hull.proofs:
        proofs.append(np.zeros(len(proof)))
        proofs[-1][candidates] = own
    return Clash(candidates[found], reach, proofs)


def _shortest_proof(features: Features, targets: Targets, proof: Floats, order: Integers) -> int:
    """How many of the constraints, taken in `order`, keep the `proof` valid."""

    def deficit(count: int) -> float:
        part = np.zeros(len(proof))
        part[order[:count]] = proof[order[:count]]
        return targets.least_score(part) - float(features.all_scores(part).max())

    enough = deficit(len(order)) / 100
    return bisect_left(range(len(order)), True, key=lambda count: deficit(count) > enough, lo=1)


def _reduce(hull: Hull, found: Integers) -> Integers:
    """Shrink the clashing set `found` until no member is spare, then seek a smaller one."""
    everything = np.arange(len(hull.span))
    with suppress(Unresolved):
        hull.allowance = 2 * ALLOWANCE
        if (shorter := hull.clash(found)) is None:  # the clash is finer than the programs see
            return found
        found = shorter
        for column in found[::-1]:
            if column in found and (shorter := hull.clash(found[found != column])) is not None:
                found = shorter

        # Every clash includes a member of each set whose removal makes the targets possible. So a
        # smallest choice that meets all such sets either clashes, or leads to another such set.
        hull.allowance = ALLOWANCE / 2
        removals = []
        choice: Integers = everything[:0]
        while len(found) > 2:
            removals.append(hull.sacrifice(everything, choice))
            choice = _smallest_cover(np.array(removals))
            if len(choice) >= len(found):
                break
            if hull.clash(choice) is not None:
                return choice
    return found


def _smallest_cover(sets: Floats) -> Integers:
    ones = np.ones(sets.shape[1])
    meets_each = optimize.LinearConstraint(sets.astype(np.float64), lb=1)
    result = optimize.milp(
        ones, integrality=ones.astype(int), constraints=meets_each, options={"node_limit": 200}
    )
    if result.x is None or result.status:
        raise Unresolved
    return np.flatnonzero(result.x > 0.5)
