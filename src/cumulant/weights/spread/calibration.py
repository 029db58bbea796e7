"""`reweight` over shards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NoReturn, override

import numpy as np

from cumulant.engine.solution import Solution
from cumulant.engine.spread.weights import nearest
from cumulant.engine.widening import NeedsWidening
from cumulant.errors import InputError
from cumulant.inputs.numbers import weights_of
from cumulant.shards.base import Shards, added
from cumulant.shards.budget import too_large
from cumulant.shards.exchange import Regrouped, regrouped
from cumulant.shards.rowsets import Rowset
from cumulant.shards.streamed import Streamed, delivered
from cumulant.weights import large, part
from cumulant.weights.bounds import Rule
from cumulant.weights.design import Sampling
from cumulant.weights.estimates import Estimates
from cumulant.weights.margins import NoTarget, require_targets
from cumulant.weights.outcomes import Blanks
from cumulant.weights.part import Part, Plan
from cumulant.weights.requests import Asking, Request, naming, placed
from cumulant.weights.result import WeightsFit, used
from cumulant.weights.rows import sorted_labels, subject
from cumulant.weights.spread import groups
from cumulant.weights.spread.groups import Answers, Held, Scale
from cumulant.weights.summary import Group, joined_solutions, remarks
lazy from cumulant.weights.spread.estimates import Estimation


class Unsaved:
    """For results whose weights are not in memory."""

    def save(self, path: Any) -> NoReturn:
        raise InputError("a saved fit holds its weights, and these are too many: use `cm.write`")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpreadWeightsFit(Unsaved, WeightsFit):
    """A `WeightsFit` whose `weights` and `base_weights` are streamed, or are Dask arrays."""

    _pairs: Shards[Any]
    _estimation: Callable[[], Estimation]

    @override
    def _used(self, *, ratios: bool = False) -> Streamed:
        return Streamed(self._pairs.map(partial(used, ratios)))

    @override
    def _estimates(self, what: Any, by: Any, sampling: Sampling, missing: Blanks) -> Estimates:
        large.require_names([what, by, *sampling], self._evenness.rows)
        return self._estimation().estimates(what, by, sampling, missing)

    @override
    def _sample(self, *arguments: Any) -> NoReturn:
        raise too_large("a set of replicates")


def reweight(source: large.Source[Asking], shards: Shards[Rowset], rule: Rule) -> SpreadWeightsFit:
    asking, labels = source.asking, None
    large.require_names([asking.constraints])
    shards, moved = _in_households(asking, shards)
    if asking.by is not None:
        labels = sorted_labels(shards.fold(partial(groups.group_labels, asking), added))
    asked, plans, held = _prepared(asking, labels, shards)
    found = held.fold(groups.found_in, _merged_found)

    parts, answers, solutions, tight = list[Part](), [], dict[Any, Solution](), {}
    for at, (request, plan) in enumerate(zip(asked, plans, strict=True)):
        built, sums, units = found[at]
        with naming(request.place):
            given = asking.base_weights is not None
            parts.append(own := part.settle(request, plan, built, sums, given=given))
            total, each = (sums.weight, None) if given else (plan.size, plan.size / sums.rows)
            scale = Scale(rule, plan.size, total, each)
            rows = held.map(partial(groups.ratios, at, scale))
            try:
                solution, weighing = nearest(
                    rows, own.features, units, own.terms, own.implied, own.setting, rule.bounded
                )
            except NeedsWidening as failure:
                tight[request.place] = failure.widening, rule.on_scale(plan.size / total)
                continue
        answers.append((scale, weighing))
        solutions[request.label] = replace(
            solution, theta=np.where(own.closed, -np.inf, solution.theta)
        )
    if tight:
        wider = {place: widening for place, (widening, _) in tight.items()}
        raise rule.too_tight(wider, next(iter(tight.values()))[1])

    def estimation() -> Estimation:
        def rows(*arguments: Any) -> Shards[Rowset]:
            return _in_households(asking, source.shards(*arguments))[0]

        binding = [own.binding(p.implied) for own, p in zip(solutions.values(), parts, strict=True)]
        return Estimation(rows, asking, labels, plans, answers, [*solutions.values()], binding)

    return _result(asking, rule, parts, solutions, answers, held, moved, estimation)


def _in_households(
    asking: Asking, shards: Shards[Rowset]
) -> tuple[Shards[Rowset], Regrouped | None]:
    if asking.same_weight_within is None:
        return shards, None
    moved = regrouped(shards, partial(groups.household_keys, asking))
    return moved.shards, moved


def _prepared(
    asking: Asking, labels: Any, shards: Shards[Rowset]
) -> tuple[list[Request], list[Plan], Shards[Held]]:
    read = shards.map(partial(groups.read, asking, labels, None)).kept()
    try:
        tallies, outlines = read.fold(_tallies, _merged_tallies)
    except NoTarget:  # the advice depends on which levels the other shards have
        counts = shards.fold(partial(groups.label_counts, asking, labels), added)
        for _, (((place, margin), *_), own) in sorted(counts.items(), key=itemgetter(0)):
            with naming(place):
                require_targets(margin, own)
        raise
    if not any(tally.positive for tally in tallies.values()):
        weights_of(np.zeros(1), subject(asking.base_weights, "base_weights"))
    asked, plans = [outlines[at] for at in range(len(outlines))], []
    for at, request in enumerate(asked):
        if unanswered := tallies[at].unanswered:
            shards.gather(partial(groups.read, asking, labels, (at, unanswered)))
        with naming(request.place):
            plans.append(part.planned(request, tallies[at], asking.missing))
    return asked, plans, read.map(partial(groups.hold, plans)).kept()


def _tallies(shard: groups.Read) -> tuple[Any, Any]:
    return groups.tallies(shard), groups.outlines(shard)


def _merged_tallies(first: Any, second: Any) -> Any:
    return added(first[0], second[0]), second[1] | first[1]


def _merged_found(first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
    def merged(ours: Any, theirs: Any) -> Any:
        return (ours if ours[2] else theirs)[0], *added(ours[1:], theirs[1:])

    return first | {
        at: merged(first[at], own) if at in first else own for at, own in second.items()
    }


def _result(
    asking: Asking,
    rule: Rule,
    parts: Sequence[Part],
    solutions: dict[Any, Solution],
    answers: Answers,
    held: Shards[Held],
    moved: Regrouped | None,
    estimation: Any,
) -> SpreadWeightsFit:
    ledgers = [own.ledger for own in parts]
    total = sum(ledger.size for ledger in ledgers)
    even, counts = held.fold(partial(groups.figures, answers, total), _merged_figures)
    notes, summaries = [], []
    for at, (own, solution) in enumerate(zip(parts, solutions.values(), strict=True)):
        odd = remarks(solution.emptied > 0, *map(int, counts[at][2:4]))
        notes += placed(own.place, [*own.notes, *odd])
        if (label := own.ledger.label) is not None:
            summaries.append(
                Group(label, own.ledger.rows, own.ledger.size, float(1 / counts[at][4]))
            )
    pairs = held.map(partial(groups.pair, answers))
    if moved is not None:
        pairs = moved.restored(pairs.map(np.column_stack)).map(_columns)
    lower, upper = np.sum([*counts.values()], axis=0)[:2]
    fit = SpreadWeightsFit(
        solutions[None] if asking.by is None else joined_solutions(solutions),
        delivered(pairs.map(itemgetter(0))),
        total,
        tuple(notes),
        delivered(pairs.map(itemgetter(1))),
        rule.distance,
        asking.method(rule),
        (int(lower), int(upper)),
        ledgers,
        tuple(summaries),
        _pairs=pairs,
        _estimation=estimation,
    )
    vars(fit)["_evenness"] = even
    return fit


def _merged_figures(first: Any, second: Any) -> Any:
    return first[0].merged(second[0]), added(first[1], second[1])


def _columns(matrix: Any) -> Any:
    return tuple(matrix.T)
