"""The variance of the score over shards, for sandwich standard errors."""

from functools import partial
from typing import Any

import numpy as np

from cumulant.engine.inference import Kind, require_clusters, score_moments
from cumulant.engine.likelihood import Choices
from cumulant.engine.spread.choices import SpreadChoices
from cumulant.engine.spread.sums import Sum
from cumulant.features.sparse import weighted_gram
from cumulant.numerics.arrays import Floats
from cumulant.shards.base import Shards, added
from cumulant.shards.exchange import totals_by_key
from cumulant.shards.rowsets import Rowset


def meats(
    clusters: Shards[Any] | None,
    choices: SpreadChoices,
    point: Sum,
    basis: Floats | None,
    pooled: bool,
) -> list[tuple[Kind, Floats]]:
    """As `inference.meats`, where `clusters` has the keys of the cases of each shard."""
    robust = choices.shards.fold(partial(_meat, point.theta, basis, pooled), added)
    found: list[tuple[Kind, Floats]] = [("robust", robust / choices.total)]
    if clusters is not None:
        scores = choices.shards.beside(clusters).map(partial(_scores, point.theta, basis))
        count, meat = totals_by_key(scores).fold(_gram, added)
        require_clusters(count)
        found.append(("clustered", meat))
    return found


def _meat(theta: Floats, basis: Floats | None, pooled: bool, choices: Choices) -> Floats:
    return score_moments(choices, choices.cases.at(theta), basis, pooled, each=False)[0]


def _scores(theta: Floats, basis: Floats | None, pair: tuple[Choices, Any]) -> Rowset:
    choices, keys = pair
    return Rowset(
        keys, (score_moments(choices, choices.cases.at(theta), basis, True, each=True)[1],)
    )


def _gram(rowset: Rowset) -> tuple[int, Floats]:
    return rowset.rows, weighted_gram(rowset.arrays[0], np.ones(rowset.rows))
