"""What the terms of `balance` depend on in all the rows, gathered from shards."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, override

import numpy as np

from cumulant.errors import InputError
from cumulant.inputs.codes import Factor
from cumulant.numerics.arrays import Floats, Mask
from cumulant.weights.covariates import Column, Pair, Whole, pairs_of
from cumulant.weights.rows import MISSING, crossed, in_order, relabelled, sorted_labels


class Numbers(NamedTuple):
    """The weight and weighted sum of the known values, their count and sum, and up to three."""

    sums: Floats
    some: frozenset[float]

    @property
    def centre(self) -> float:
        weight, weighted, count, total = self.sums
        return float(weighted / weight if weight else total / count)


type Profile = dict[Any, Numbers | set[Hashable]]


def of(columns: Mapping[Any, Column], target: Floats, interactions: Any) -> Profile:
    found: Profile = {}
    filled = {}
    for key, column in columns.items():
        if isinstance(column, Factor):
            found[key] = set(in_order(column).labels)
            codes, labels = column
            filled[key] = Factor(
                np.where(codes < 0, np.intp(len(labels)), codes), [*labels, MISSING]
            )
            continue
        values, weights = column[known := column == column], target[known]
        ends = [values.min(), values.max()] if len(values) else []
        some = frozenset([*ends, *values[~np.isin(values, ends)][:1]])
        found[key] = Numbers(
            np.array([weights.sum(), weights @ values, len(values), values.sum()]), some
        )
    for a, b in pairs_of(interactions, [*columns]):
        if a in filled and b in filled:
            found[Pair(a, b)] = set(crossed([filled[a], filled[b]]).labels)
    return found


def merged(first: Profile, second: Profile) -> Profile:
    def both(key: Any, ours: Any, theirs: Any) -> Any:
        if type(ours) is not type(theirs):
            raise InputError(f"column {key!r} holds numbers in some parts and text in others")
        if isinstance(ours, set):
            return ours | theirs
        return Numbers(ours.sums + theirs.sums, frozenset(sorted(ours.some | theirs.some)[:3]))

    return {key: both(key, own, second.get(key)) for key, own in first.items()}


class Told(Whole):
    """Answers for a shard from the profile of all, in which some columns are `lacking` values."""

    def __init__(self, profile: Profile, lacking: Sequence[Hashable]) -> None:
        self.lacking = lacking
        self.numbers = {key: own for key, own in profile.items() if isinstance(own, Numbers)}
        sets = {key: own for key, own in profile.items() if isinstance(own, set)}
        self.labels = {key: sorted_labels(own) for key, own in sets.items()}
        for key, own in sets.items():
            if isinstance(key, Pair):
                ranks = [
                    {x: at for at, x in enumerate([*self.labels[one], MISSING])} for one in key
                ]
                order = {pair: [*map(dict.get, ranks, pair, strict=True)] for pair in own}  # type: ignore[call-overload]
                self.labels[key] = sorted(own, key=order.__getitem__)

    @override
    def levels(self, key: Any, column: Factor) -> Factor:
        codes, labels = relabelled(column, self.labels[key])
        return Factor(codes.astype(np.intp), labels)

    @override
    def centre(self, key: Any, column: Floats, blank: Mask | None) -> float:
        return self.numbers[key].centre

    @override
    def has_two_values(self, key: Any, column: Floats) -> bool:
        own = self.numbers[key]
        return len(own.some | ({own.centre} if key in self.lacking else set())) <= 2
