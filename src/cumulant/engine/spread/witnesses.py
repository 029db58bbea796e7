"""Diagnosis of targets over shards, from a few of their rows in memory.

What a subset of the rows can reach, all can. What it cannot comes with a direction as proof, which
holds for all rows unless one of them scores more along it. Any such rows join the subset, and it
is tried again.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.boundary import Impossible
from cumulant.engine.distances import RatioSum
from cumulant.engine.problem import Problem, infeasible
from cumulant.engine.terms import Terms
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask
from cumulant.shards.base import Shards

MOST_ROUNDS = 100


class Edge(NamedTuple):
    """No witness scores above `top` along `direction`, and those on the face score `least` or more.

    The direction is for the features less `origin`, over `unit`.
    """

    origin: Floats
    unit: Floats
    direction: Floats
    top: float
    least: float

    def scores(self, features: Features) -> Floats:
        return features.moved(self.origin, self.unit).all_scores(self.direction)


def on_face(edges: Sequence[Edge], features: Features) -> Mask:
    kept = np.ones(features.rows, dtype=np.bool_)
    for edge in edges:
        kept &= edge.scores(features) >= edge.least
    return kept


class Witnesses:
    def __init__(self, shards: Shards[RatioSum], pool: Features) -> None:
        self.shards, self.pool = shards, pool

    def grow(self, edges: Sequence[Edge]) -> bool:
        """Add rows beyond each of the `edges`, of those on the faces of the earlier ones."""
        most = min(2 * self.pool.columns + 16, 20_000)
        each = max(4 * most // (self.shards.count or 1), 16)
        found = self.shards.gather(partial(_beyond, edges, min(each, most)))
        if found:
            self.pool = self.pool.joined([self.pool, *found])
        return bool(found)

    def face(self, terms: Terms, implied: Mask | None, setting: str) -> list[Edge]:
        """The edges that the targets lie on, if any. Raises `Infeasible` if they are beyond one."""
        for _ in range(MOST_ROUNDS):
            problem = Problem(self.pool, terms, None, implied)
            try:
                minimum = problem.minimum()
            except Impossible as impossible:
                if self.grow([_edge(problem, problem.all_columns(impossible.direction))]):
                    continue
                columns, reach, proofs = problem.clash(impossible.direction)
                if self.grow([_edge(problem, proof) for proof in proofs]):
                    continue
                raise infeasible(terms, columns, reach, setting) from None
            edges = list[Edge]()
            for direction in map(problem.all_columns, minimum.directions):
                edges.append(_edge(problem, direction, on_face(edges, self.pool), minimum.rows))
            if not (edges and self.grow(edges)):
                return edges
        raise NotConverged("the targets could be neither met nor proved impossible")


def _edge(
    problem: Problem, direction: Floats, among: Any = slice(None), face: Integers | None = None
) -> Edge:
    scores = problem.features.all_scores(direction)
    sizes = abs(problem.features.all_extremes()).max(axis=0)
    noise = float(abs(direction) @ (64 * EPSILON * sizes + problem.rounding / 4))
    least = -np.inf if face is None else scores[face].min() - noise - 10 * np.ptp(scores[face])
    top = scores[among].max() + noise + (0 if face is None else 10 * np.ptp(scores[face]))
    return Edge(problem.origin, problem.unit, direction, float(top), float(least))


def _beyond(edges: Sequence[Edge], most: int, rows: RatioSum) -> Features | None:
    features, among = rows.features, np.ones(rows.features.rows, dtype=np.bool_)
    found = []
    for edge in edges:
        scores = edge.scores(features)
        better = np.flatnonzero(among & (scores > edge.top))
        found.append(best_distinct(features, better, scores[better], most))
        among &= scores >= edge.least
    chosen = np.unique(np.concat(found))
    return features.joined([features.take(chosen)]) if len(chosen) else None


def best_distinct(features: Features, rows: Integers, scores: Floats, most: int) -> Integers:
    """Up to `most` of the `rows` that score highest, with no two of them equal."""
    if len(rows) <= 1:
        return rows
    mixed = features.all_scores(np.random.default_rng(0).random(features.columns))[rows]
    first = np.unique(mixed, return_index=True)[1]
    return rows[first[np.argsort(scores[first], kind="stable")[-most:]]]
