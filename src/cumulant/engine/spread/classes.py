"""Penalised classification over shards. A pilot sample stands in where the way is only sought."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, override

import numpy as np

from cumulant.engine.classes import unpenalised
from cumulant.engine.classes.duality import Penalty
from cumulant.engine.classes.loss import LogLoss, Prediction, Reals
from cumulant.engine.classes.problem import Answer, Classification, centred
from cumulant.engine.classes.samples import sample_rows
from cumulant.engine.classes.solve import NEWTON, QUASI_NEWTON, SMALL_WORK, Method, Solved, solve
from cumulant.engine.inference import Inference
from cumulant.engine.spread.choices import SpreadChoices, most_likely
from cumulant.engine.spread.inference import meats
from cumulant.engine.spread.sums import Spread, Sum, pilot_share
from cumulant.errors import NotConverged
from cumulant.features.dense import Dense
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.shards.base import Shards, added

# More than this in the pilot would save no pass over the shards.
ROWS_PER_WEIGHT = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class SpreadLoss(LogLoss):
    """The loss of all `shards`. Its own features, labels and shares are the pilot's."""

    shards: Shards[LogLoss]
    rows: int
    totals_by_class: Floats
    own_shares: Floats
    latest: list[Any] = field(default_factory=list)

    @cached_property
    @override
    def pilot(self) -> LogLoss:
        parts = self.features, self.labels, self.shares, self.classes, self.intercept
        return LogLoss(*parts, self.level_rows)

    @property
    @override
    def witnesses(self) -> LogLoss:
        return replace(self.pilot, shares=self.own_shares)

    @property
    @override
    def entries(self) -> float:
        return self.pilot.entries * self.rows / self.features.rows

    @property
    @override
    def hessian_work(self) -> float:
        return self.pilot.hessian_work * self.rows / self.features.rows

    @cached_property
    @override
    def class_shares(self) -> Floats:
        return self.totals_by_class

    @cached_property
    def whole(self) -> Spread:
        shards = self.shards.map(partial(replace, level_rows=self.level_rows))
        return Spread(shards, self.entries, self.hessian_work)

    @override
    def take(self, rows: Any, shares: Floats) -> Any:
        return self.pilot.take(rows, shares)

    @override
    def value(self, theta: Floats) -> float:
        return self.at(theta).value

    @override
    def rounded_at(self, theta: Floats, dtype: Any) -> Prediction:
        if not (self.latest and np.array_equal(self.latest[0].theta, theta)):
            first = not self.latest and methods_for(self, Penalty(0, 0)) == [NEWTON]
            self.latest[:] = [self.whole.start(theta) if first else self.whole.at(theta)]
        return _Prediction(self, self.latest[0])


class _Prediction(Prediction):
    loss: SpreadLoss
    total: Sum

    def __init__(self, loss: SpreadLoss, total: Sum) -> None:
        vars(self).update(
            loss=loss, theta=total.theta, value=total.value, mean=total.mean, total=total
        )

    @cached_property
    @override
    def probabilities(self) -> Reals:
        """The pilot's, which serve the preconditioners. The workers would wait while it is made."""
        return self.loss.pilot.at(self.theta).probabilities

    @override
    def hessian(self) -> Floats:
        return self.total.hessian()

    @override
    def diagonal(self) -> Floats:
        return self.total.diagonal()

    @override
    def product(self, vector: Floats) -> Floats:
        return self.total.product(vector)

    @override
    def curvature_along(self, directions: Floats) -> Floats:
        return self.total.curvature_along(directions)

    @override
    def over(self, work: Any) -> Any:
        return self.total.partition.over(partial(_at, self.theta, work), added)


def _at(theta: Floats, work: Any, loss: LogLoss) -> Any:
    return work(loss, loss.at(theta).probabilities)


def methods_for(loss: SpreadLoss, penalty: Penalty) -> list[Method]:
    """Each pass is dear, and only Newton's and L-BFGS need nothing remembered of single rows."""
    few = loss.hessian_work + float(loss.size) ** 3 <= max(10 * loss.entries, SMALL_WORK)
    return (
        [NEWTON]
        if few or penalty.l1 or not isinstance(loss.features, Dense)
        else [QUASI_NEWTON, NEWTON]
    )


class SpreadClassification(Classification):
    """The shares of the `shards` are the weights of all `rows`, with these `totals` by class."""

    def __init__(self, shards: Shards[LogLoss], rows: int, totals: Floats) -> None:
        self.total, self.used = float(totals.sum()), slice(None)
        parts, own = zip(*shards.gather(partial(_sampled, rows, totals / self.total)), strict=True)
        like, self.columns = parts[0], parts[0].features.columns
        features = like.features.joined([part.features for part in parts])
        features, self.origin = centred(features) if like.intercept else (features, None)
        weights = np.concat([part.shares for part in parts])
        self.loss: SpreadLoss = SpreadLoss(
            features,
            np.concat([part.labels for part in parts]),
            weights / weights.sum(),
            like.classes,
            like.intercept,
            shards=shards.map(partial(_framed, self.origin, self.total)),
            rows=rows,
            own_shares=np.concat(own) / self.total,
            totals_by_class=totals / self.total,
        )

    @override
    def _solve(self, penalty: Penalty, start: Floats | None) -> Solved:
        loss = self.loss
        with serial_blas, np.errstate(all="ignore"), suppress(NotConverged):
            if start is None and loss.pilot.class_shares.all():
                # A sample needs more holding back than the whole does.
                firmer = max(
                    loss.rows / loss.features.rows * min(loss.size / loss.features.rows, 1), 1
                )
                own = Penalty(penalty.l1 * firmer, penalty.l2 * firmer)
                start = solve(loss.pilot, own, rough=True).proof.theta
        return solve(loss, penalty, start, methods_for(loss, penalty))

    def most_likely(
        self, names: Sequence[str], classes: Sequence[str], clusters: Shards[Any] | None
    ) -> tuple[Answer, Inference]:
        """As `most_likely_classes`."""
        loss = self.loss
        unpenalised.checked_extremes(loss.features, names)
        every = unpenalised.coefficient_names(names, classes, loss.intercept)
        shards = loss.shards.map(partial(unpenalised.as_choices, self.total, every))
        choices = SpreadChoices.of(
            shards, loss.rows, len(every), loss.features.width * loss.classes
        )
        own = partial(meats, clusters)
        return unpenalised.solved(choices, most_likely, own, loss, self.origin, names, classes)


def _sampled(count: int, class_shares: Floats, loss: LogLoss) -> tuple[LogLoss, Floats]:
    """This shard's part of a sample of `count` rows, and their own weights.

    Rare classes are favoured.
    """
    share = pilot_share(count, loss.size // 2, loss.features.width + loss.classes)
    share = min(share, max(ROWS_PER_WEIGHT * loss.size, 2**14) / count)
    rarity = 1 + 1 / (class_shares * loss.classes)
    importance = loss.labels @ rarity if loss.labels.ndim == 2 else rarity[loss.labels]
    rows, masses = sample_rows(importance * loss.shares, max(round(share * len(importance)), 2))
    some = loss.take(rows, masses / importance[rows])
    return replace(some, features=some.features.joined([some.features])), loss.shares[rows]


def _framed(origin: Floats | None, total: float, loss: LogLoss) -> LogLoss:
    features = (
        loss.features if origin is None else loss.features.moved(origin, np.ones(len(origin)))
    )
    return replace(loss, features=features, shares=loss.shares / total)
