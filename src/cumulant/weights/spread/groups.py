"""What each shard does for `reweight`: the steps of `prepare`, and then the weights of its rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.distances import RatioSum
from cumulant.engine.spread.weights import Weighing
from cumulant.features.base import Features
from cumulant.numerics.arrays import Floats, Integers
from cumulant.shards.exchange import keys_of
from cumulant.shards.rowsets import Rowset
from cumulant.weights import large, part
from cumulant.weights.bounds import Rule
from cumulant.weights.households import Households
from cumulant.weights.part import Built, Plan, Screened, Sums, Tally, Variable
from cumulant.weights.requests import Asking, Request, naming
from cumulant.weights.rows import Rows
from cumulant.weights.summary import Evenness, odd_counts


class Read(NamedTuple):
    """A shard without its table. Only groups that have rows in it are among the `groups`."""

    length: int
    base: Floats | float | None
    homes: Integers | None
    groups: dict[int, tuple[Request, Screened]]


class Members(NamedTuple):
    """The `rows` that can have weight, of `everyone` in a group. `features` are of any `homes`."""

    everyone: Rows
    rows: Rows
    base: Floats | float
    features: Features | None
    homes: Households | None


class Held(NamedTuple):
    """A shard as it stays until its weights are written. `found` is for the plan alone."""

    length: int
    base: Floats | float | None
    groups: dict[int, Members]
    found: dict[int, tuple[Built, Sums, int]]


class Scale(NamedTuple):
    """A group's weights add up to `size`, and its base weights to `total`.

    `each` is the base weight of every row if none was given.
    """

    rule: Rule
    size: float
    total: float
    each: float | None

    def base(self, members: Members) -> Floats:
        return np.broadcast_to(self.each or members.base, len(members.rows))

    def ratios(self, members: Members) -> RatioSum | None:
        if members.features is None:
            return None
        base, homes, scale = self.base(members), members.homes, self.total / self.size
        limits = self.rule.limits(base, members.rows)
        if homes is not None:
            base, limits = homes.sums(base), homes.limits(limits)
        return RatioSum(
            members.features, base / self.total, self.rule.curve(scale), limits.scaled(scale, scale)
        )


type Answers = Sequence[tuple[Scale, Weighing]]


def group_labels(asking: Asking, rowset: Rowset) -> list[Hashable]:
    asking, rows = large.filled(asking, rowset)
    return rows.complete(asking.by, "by").labels


def household_keys(asking: Asking, rowset: Rowset) -> list[Any]:
    asking, rows = large.filled(asking, rowset)
    given = asking.same_weight_within
    if not isinstance(given, str | list | tuple):
        return [np.asarray(given)]
    names = [given] if isinstance(given, str) else given
    return [
        keys_of(rows.table("a household"), one)
        for name in names
        for one in rows.columns(name) or [name]
    ]


def read(asking: Asking, labels: Any, refused: tuple[int, Variable] | None, rowset: Rowset) -> Read:
    asking, rows = large.filled(asking, rowset)
    base, asked, homes = asking.read(rows, labels)
    groups = {}
    for at, request in enumerate(asked):
        if len(request.rows):
            with naming(request.place):
                own = refused[1] if refused and refused[0] == at else None
                screened = part.screen(request, base, asking.missing, own)
            groups[at] = (
                request._replace(rows=request.rows.bare()),
                screened._replace(rows=screened.rows.bare()),
            )
    return Read(rows.length, base, homes, groups)


def tallies(shard: Read) -> dict[int, Tally]:
    return {at: screened.tally for at, (_, screened) in shard.groups.items()}


def outlines(shard: Read) -> dict[int, Request]:
    """The requests without anything that is for each row."""
    return {
        at: own._replace(rows=Rows(None, 0), constraints=[])
        for at, (own, _) in shard.groups.items()
    }


def label_counts(asking: Asking, labels: Any, rowset: Rowset) -> dict[Any, Any]:
    """For each group and margin, that margin in a list and the rows of each label."""
    asking, rows = large.filled(asking, rowset)
    base, asked, _ = asking.read(rows, labels)
    found = {}
    for at, request in enumerate(asked):
        own = request.rows
        if isinstance(base, np.ndarray):
            own = own.where(own.pick(base) > 0)
        for position, margin in enumerate(request.margins if len(own) else ()):
            codes, names = own.labels(margin.key)
            counts = np.bincount(codes[codes >= 0], minlength=len(names)).tolist()
            found[at, position] = [(request.place, margin)], dict(zip(names, counts, strict=True))
    return found


def hold(plans: Sequence[Plan], shard: Read) -> Held:
    groups, found = {}, {}
    for at, (request, screened) in shard.groups.items():
        groups[at] = Members(request.rows, screened.rows, screened.base, None, None)
        if not len(screened.rows):
            continue
        with naming(request.place):
            built = part.build(request, screened, plans[at])
            features, homes, rows = built.features, None, built.rows
            if shard.homes is not None and len(rows):
                homes = Households.of(rows, shard.homes)
                features = homes.features(features)
        groups[at] = Members(request.rows, rows, built.base, features if len(rows) else None, homes)
        like = features.joined([features.take(np.arange(min(len(rows), 8)))])
        base = built.base[:0] if isinstance(built.base, np.ndarray) else built.base
        outline = replace(built, rows=Rows(None, 0), base=base, features=like, codes=[])
        found[at] = outline, built.sums, features.rows
    return Held(shard.length, shard.base, groups, found)


def found_in(shard: Held) -> dict[int, tuple[Built, Sums, int]]:
    return shard.found


def ratios(at: int, scale: Scale, shard: Held) -> RatioSum | None:
    return scale.ratios(shard.groups[at]) if at in shard.groups else None


class Weighed(NamedTuple):
    """`counts` has for each group its rows at either bound, at 0 and below 0."""

    weights: Floats
    base: Floats
    counts: dict[int, Integers]


def weigh(answers: Answers, shard: Held) -> Weighed:
    weights, counts = np.zeros(shard.length), {}
    start = (
        np.zeros(shard.length) if shard.base is None else np.broadcast_to(shard.base, shard.length)
    )
    for at, members in shard.groups.items():
        scale, weighing = answers[at]
        if scale.each:
            start[members.everyone.places] = scale.each
        if (rows := scale.ratios(members)) is None:
            continue
        own = weighing.mass(rows)
        own *= scale.size
        own = own if members.homes is None else members.homes.shared(own)
        bounds = scale.rule.clip(own, scale.base(members)) if scale.rule.bounded else (0, 0)
        counts[at] = np.array([*bounds, *odd_counts(own)])
        weights[members.rows.places] = own
    return Weighed(weights, start, counts)


def figures(answers: Answers, total: float, shard: Held) -> tuple[Evenness, dict[int, Floats]]:
    """Those of all the weights, and for each group its `counts` and squared shares."""
    weights, base, counts = weigh(answers, shard)
    even, found = Evenness.of(total, weights, base), {}
    for at, own in counts.items():
        squares = even.squares
        if len(answers) > 1:
            squares = np.square(shard.groups[at].rows.pick(weights) / answers[at][0].size).sum()
        found[at] = np.append(own, squares)
    return even, found


def pair(answers: Answers, shard: Held) -> tuple[Floats, Floats]:
    return weigh(answers, shard)[:2]
