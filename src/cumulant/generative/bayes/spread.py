"""A Bayes classifier's rows in shards, each of which is a `Task` with the classes of all."""

from functools import partial
from typing import Any

import numpy as np

from cumulant.discriminative.spread_training import Labels, places_among
from cumulant.discriminative.weighted import weights_in
from cumulant.generative.bayes import source
from cumulant.generative.bayes.classes import Classes, outcomes_of
from cumulant.generative.bayes.part import Task
from cumulant.generative.bayes.source import Layout
from cumulant.shards.base import Shards
from cumulant.shards.rowsets import Rowset


def task_of(shards: Shards[Rowset], settings: tuple[bool, float, float]) -> Task:
    """Each shard has its labels and weights as its arrays."""
    shards = shards.steady()
    layout, found = shards.fold(_survey, _merged)
    labels, totals = found.in_order()
    present = totals > 0
    classes = Classes(labels[present], np.empty(0, np.intp), None, totals[present])
    whole = Task(source.Matrix(np.empty((0, layout.count)), layout), classes, *settings)
    return whole._replace(shards=shards.map(partial(_task, whole)).kept())


def _survey(rowset: Rowset) -> tuple[Layout, Labels]:
    weights = weights_in(rowset.arrays[1], rowset.rows)
    return source.read(rowset.table).layout, Labels.of(outcomes_of(*rowset.arrays), weights)


def _merged(first: Any, second: Any) -> Any:
    return first[0], first[1].merged(second[1])


def _task(whole: Task, rowset: Rowset) -> Task:
    labels, (y, given) = whole.classes.labels, rowset.arrays
    codes = places_among(outcomes_of(y, given), labels).astype(np.intp)
    weights = None if given is None else weights_in(given, rowset.rows)
    totals = np.bincount(codes, weights, len(labels)).astype(np.float64)
    own = source.read(rowset.table, whole.source.layout)
    return whole._replace(source=own, classes=Classes(labels, codes, weights, totals))
