"""A classifier's rows in shards: one pass learns the features and classes, and one codes them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.discriminative import encoders, training
from cumulant.discriminative.column_terms import Category, Number, Term, Words, states_order
from cumulant.discriminative.encoders import Columns, Encoder, Positions
from cumulant.discriminative.labels import Outcomes, distinct, read_outcomes
from cumulant.discriminative.weighted import among, rows_of, weights_in, with_weight
from cumulant.engine.classes.loss import LogLoss
from cumulant.engine.classes.problem import Answer
from cumulant.engine.inference import Inference
from cumulant.engine.spread.classes import SpreadClassification
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats, Integers
from cumulant.shards.base import Shards, added
from cumulant.shards.exchange import labelled
from cumulant.shards.rowsets import Rowset


class Labels(NamedTuple):
    """The weight of each label. `soft` ones are in the order of their columns."""

    totals: dict[Hashable, float]
    dtype: np.dtype[Any]
    soft: bool

    @classmethod
    def of(cls, outcomes: Outcomes, weights: Floats) -> Labels:
        totals = zip(outcomes.classes.tolist(), outcomes.totals(weights).tolist(), strict=True)
        return cls(dict(totals), outcomes.classes.dtype, outcomes.labels.ndim == 2)

    def merged(self, other: Labels) -> Labels:
        dtype = np.result_type(self.dtype, other.dtype)
        return Labels(added(self.totals, other.totals), dtype, self.soft)

    def in_order(self) -> tuple[NDArray[Any], Floats]:
        """The classes as a fit in memory has them, and their weights."""
        if not any(self.totals.values()):
            raise InputError("sample_weight must have a weight above zero, but all are zero")
        labels: Any = [*self.totals]
        if not self.soft:
            labels = distinct(np.fromiter(labels, object), "y").classes.tolist()
        return np.array(labels, self.dtype), np.array([self.totals[label] for label in labels])


def places_among(outcomes: Outcomes, classes: NDArray[Any]) -> NDArray[Any]:
    """The labels as codes for `classes`, or their columns of them. Other classes get the code 0."""
    if outcomes.labels.ndim == 2:
        return outcomes.labels[:, np.isin(outcomes.classes, classes)]
    known = {label: place for place, label in enumerate(classes.tolist())}
    places = np.array([known.get(label, 0) for label in outcomes.classes.tolist()])
    return np.take(places.astype(np.min_scalar_type(-len(classes))), outcomes.labels)


class _Survey(NamedTuple):
    """`orders` has the levels that a column's type lists."""

    encoder: Encoder | None
    orders: dict[Hashable, list[Hashable]]
    labels: Labels
    rows: int


@dataclass(frozen=True, eq=False)
class SpreadTraining:
    encoder: Encoder
    classes: NDArray[Any]
    problem: SpreadClassification
    clusters: Shards[Any] | None

    @classmethod
    def read(
        cls,
        shards: Shards[Rowset],
        class_weight: Any,
        words: Any,
        penalised: bool,
        intercept: bool,
        *,
        clustered: bool,
    ) -> SpreadTraining:
        """Each shard has its labels, weights and clusters as its arrays."""
        shards, words = shards.steady(), training.listed_words(words)
        encoder, orders, labels, rows = shards.fold(
            partial(_survey, class_weight, words, penalised), _merged
        )
        classes, totals = labels.in_order()
        factors = training.class_factors(classes, totals, class_weight)
        by_label = dict(zip(classes.tolist(), factors.tolist(), strict=True))
        present = (totals := totals * factors) > 0
        classes, totals = classes[present], totals[present]
        training.require_size(classes, 1, len(encoder.names) if encoder else 1)
        if isinstance(encoder, Columns):
            encoder = Columns([_ordered(term, orders) for term in encoder.terms])
        assert encoder is not None
        coded = shards.map(partial(_coded, encoder, by_label, classes, intercept)).kept()
        problem = SpreadClassification(coded.map(_loss), rows, totals)
        return cls(encoder, classes, problem, coded.map(_clusters) if clustered else None)

    @property
    def features(self) -> Features:
        """Those of a sample of the rows."""
        return self.problem.loss.features

    def most_likely(self, classes: Sequence[str]) -> tuple[Answer, Inference]:
        return self.problem.most_likely(self.encoder.names, classes, self.clusters)


def _weighted(
    factors: Mapping[Any, Any], rowset: Rowset
) -> tuple[Outcomes, Floats, Integers | None]:
    """The outcomes and weights of all rows, and the rows that have weight unless all do."""
    outcomes = read_outcomes(*rowset.arrays[:2])
    weights = weights_in(rowset.arrays[1], rowset.rows)
    own = numbers.as_floats(
        [factors.get(label, 1) for label in outcomes.classes.tolist()], "class_weight"
    )
    if (own != 1).any():
        outcomes, weights = training.with_factors(outcomes, weights, own)
    return outcomes, weights, with_weight(weights)


def _survey(class_weight: Any, words: Sequence[str], penalised: bool, rowset: Rowset) -> _Survey:
    outcomes, weights, rows = _weighted({}, rowset)
    labels = Labels.of(outcomes, weights)
    if isinstance(class_weight, Mapping):
        rows = _weighted(class_weight, rowset)[2]
    if not (count := rowset.rows if rows is None else len(rows)):
        return _Survey(None, {}, labels, 0)
    with among(rows):
        if not encoders.is_frame(x := rows_of(rowset.table, rows)):
            return _Survey(encoders.learn(x, words, penalised)[0], {}, labels, count)
        columns = encoders.learn_columns(table := Table(x), words, penalised)
    ordered = [
        t.column for t in columns.terms if isinstance(t, Category) and states_order(table, t.column)
    ]
    return _Survey(columns, {name: table.codes(name).labels for name in ordered}, labels, count)


def _merged(first: _Survey, second: _Survey) -> _Survey:
    encoder, orders = first.encoder or second.encoder, first.orders or second.orders
    if isinstance(first.encoder, Columns) and isinstance(second.encoder, Columns):
        encoder = Columns(
            [*map(_merged_terms, first.encoder.terms, second.encoder.terms, strict=True)]
        )
        orders = {name: own for name, own in first.orders.items() if second.orders.get(name) == own}
    elif isinstance(first.encoder, Positions) and second.encoder not in (None, first.encoder):
        raise InputError("the parts of X have different numbers of features")
    return _Survey(encoder, orders, first.labels.merged(second.labels), first.rows + second.rows)


def _merged_terms(first: Term, second: Term) -> Term:
    match first, second:
        case Category(), Category():
            return replace(first, levels=[*dict.fromkeys([*first.levels, *second.levels])])
        case Words(), Words():
            return replace(first, vocabulary=[*{*first.vocabulary, *second.vocabulary}])
        case Number(), Number():
            return first
    raise InputError(f"column {first.column!r} holds numbers in some parts of X and text in others")


def _ordered(term: Term, orders: Mapping[Hashable, list[Hashable]]) -> Term:
    if isinstance(term, Category):
        present: Any = set(term.levels)
        stated = [level for level in orders.get(term.column, ()) if level in present]
        return replace(term, levels=stated or sorted(present))
    return replace(term, vocabulary=sorted(term.vocabulary)) if isinstance(term, Words) else term


def _coded(
    encoder: Encoder,
    factors: Mapping[Any, float],
    classes: NDArray[Any],
    intercept: bool,
    rowset: Rowset,
) -> tuple[LogLoss, Any] | None:
    outcomes, weights, rows = _weighted(factors, rowset)
    if not weights.any():
        return None
    kept = slice(None) if rows is None else rows
    with among(rows):
        matrix = encoder.encode(rows_of(rowset.table, rows), "")
        features = Dense(matrix) if isinstance(matrix, np.ndarray) else Sparse(matrix)
        training.require_values(features, encoder)
        labels = places_among(outcomes, classes)[kept]
        loss = LogLoss(features, labels, weights[kept], len(classes), intercept)
        if (clusters := rowset.arrays[2]) is None:
            return loss, None
        groups = distinct(np.asarray(clusters, dtype=object)[kept], "clusters")
    return loss, labelled([groups.classes])[groups.labels]


def _loss(pair: tuple[LogLoss, Any]) -> LogLoss:
    return pair[0]


def _clusters(pair: tuple[LogLoss, Any]) -> Any:
    return pair[1]
