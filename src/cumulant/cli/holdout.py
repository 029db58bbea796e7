"""A classifier's scores on some of its rows, from a fit to the others."""

from functools import partial
from typing import Any

import numpy as np

from cumulant.cli.classification import LABEL, WEIGHT, apart
from cumulant.errors import InputError, NoMaximum
from cumulant.report.scores import Scores, Tally, split
from cumulant.shards.base import Shards, added
from cumulant.shards.rowsets import Rowset


def tested(model: Any, rows: Any, labels: Any, weights: Any, share: float) -> Scores | str:
    """Scores on a share of each class's rows, or why there are none."""
    try:
        if isinstance(rows, Shards):
            tally = _over_shards(model, rows, weights, share)
        else:
            tally = _in_memory(model, rows, labels, weights, share)
    except InputError, NoMaximum:
        return "the other rows are too few to fit the model on their own"
    return "there are too few rows" if tally is None else tally.scores()


def _in_memory(model: Any, rows: Any, labels: Any, weights: Any, share: float) -> Tally | None:
    train, test = split(labels, weights, share)
    if not len(test):
        return None
    weights = np.ones(len(labels)) if weights is None else weights
    model.fit(rows[train], labels[train], weights[train])
    return Tally.of(
        model.classes_, model.predict_log_proba(rows[test]), labels[test], weights[test]
    )


def _over_shards(model: Any, shards: Shards[Rowset], weights: Any, share: float) -> Tally | None:
    """Each shard is split on its own."""
    model.fit(shards.map(partial(_side, share, 0)), LABEL, weights and WEIGHT)
    return shards.map(partial(_side, share, 1)).map(partial(_tally, model)).merged(added)


def _side(share: float, side: int, rowset: Rowset) -> Rowset | None:
    rows = split(*apart(rowset.table)[1:], share)[side]
    return rowset.take(rows) if len(rows) else None


def _tally(model: Any, rowset: Rowset) -> Tally:
    rows, labels, weights = apart(rowset.table)
    return Tally.of(model.classes_, model.predict_log_proba(rows), labels, weights)
