"""`joint`: from the user's arguments to a fitted model."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E
from cumulant.engine.likelihood import Penalty
from cumulant.engine.tables.triangulation import maximal
from cumulant.errors import InputError
from cumulant.generative import published, reading
from cumulant.generative.counts import Counts
from cumulant.generative.exact import exact_fit
from cumulant.generative.functions import Functions, arguments
from cumulant.generative.model import Model
from cumulant.generative.published import Figures
from cumulant.generative.variables import Variables, several
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.tables import Scope, Subtable
from cumulant.shards.kinds import is_large
from cumulant.weights.rows import choice, positive
lazy from cumulant.generative import collapsing
lazy from cumulant.generative.pseudolikelihood import pseudolikelihood_fit
lazy from cumulant.shards import sources
lazy from cumulant.shards.rowsets import Rowset

MOST_MARGINS = 200_000

type Method = Literal["exact", "pseudolikelihood"]


def joint(
    table: Any = None,
    margins: Any = None,
    *,
    order: int | None = None,
    count: Any = None,
    variables: Sequence[Hashable] | None = None,
    levels: Mapping[Any, Any] | None = None,
    features: Any = None,
    constraints: Any = (),
    prior: Any = None,
    zeros: Any = None,
    total: float | None = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    smoothing: float = 0.0,
    method: Method = "exact",
) -> Any:
    """The joint distribution of most entropy that has some margins and feature means.

    `table` is a data frame with a row for each observation, or with their number in the column
    `count`, or an array of counts whose axes `levels` names, or a file, lazy frame or Dask data
    frame. `margins` lists the sets of variables whose margins to match, and `order` adds all sets
    of that size. Or `margins` maps each set to its published figures, and then any `table` is the
    seed to be scaled.

    `features` maps names to functions of some variables, whose means are matched too, and
    `constraints` state targets for such means. The `prior` is a function of a cell, and `zeros` are
    cells that cannot occur. `alpha` and `l1_ratio` penalise interactions and features, and
    `smoothing` adds that many imaginary observations.

    Returns a `JointFit`, or a `PseudolikelihoodFit` for that `method`.

    >>> import cumulant as cm
    >>> fit = cm.joint([[10, 20], [30, 40]], order=1)
    >>> print(fit.fitted.round(6).tolist(), round(fit.pearson, 4), fit.df)
    [[12.0, 18.0], [28.0, 42.0]] 0.7937 1
    """
    choice(method, "method", ("exact", "pseudolikelihood"))
    penalty, smoothing = Penalty.of(alpha, l1_ratio), read_smoothing(smoothing)
    stated, measures = reading.stated_levels(levels), _measures(features, constraints)
    source, functions = None, [prior, zeros, *(_measure(one).feature for one in measures)]
    if large := is_large(table) and not isinstance(table, np.ndarray):
        table, count, variables = _from_large(
            table, count, variables, margins, order, functions, stated
        )
    if table is not None and not reading.is_array(table):
        source, count = reading.as_table(table, count)
    elif count is not None:
        raise InputError("`count` is a column of a data frame, but the table is not one")

    figures: list[Figures] = []
    if published.has_figures(margins):
        if order is not None:
            raise InputError(
                "`order` takes its margins from the table, so it cannot go with figures"
            )
        figures = published.read_figures(margins, source.names if source else stated)
    elif table is None:
        raise InputError(
            "without a table, `margins` must give figures, such as {'sex': {'f': 51, 'm': 49}}"
        )
    elif margins is None and order is None and not measures:
        raise InputError("say what to match: `margins`, such as [('a', 'b'), ('c',)], or `order`")
    elif total is not None:
        raise InputError("`total` is for margins that are given as figures. A table has its own")

    counts: Counts | None
    if source is not None:
        names = _columns(source, count, variables, figures or margins, order, functions)
        if figures:
            stated = _seed_levels(figures, stated)
        known, counts = reading.from_table(source, names, count, stated)
    elif variables is not None:
        raise InputError(
            "`variables` picks columns of a data frame. `levels` names an array's axes"
        )
    elif table is not None:
        known, counts = reading.from_array(table, stated)
        if len(known.names) == 2 and levels is None and (order or 0) >= 2:
            raise InputError(
                f"an array is a table of counts, and order={order} would only repeat one with two "
                "axes. If its rows are observations, give a data frame, or use `ising` or `potts`"
            )
    else:
        stated = published.levels_of(figures, stated)
        known, counts = Variables([*stated], [*stated.values()]), None

    if source is not None and not large:  # levels may be given for columns that are not used
        Variables(source.names, []).positions([*stated])
    tabulator = Functions(known, source, counts)
    allowed = tabulator.allowed(zeros)
    logs = [] if prior is None else [_log_prior(tabulator, prior)]
    logs += [Subtable(scope, np.where(mask, 0.0, -np.inf)) for scope, mask in allowed]
    wanted, notes = None, []
    if figures:
        if counts is not None:
            logs.append(tabulator.seed(counts))
        wanted = published.reconcile(
            figures, known, None if total is None else positive(total, "total")
        )
        if wanted.total is None and counts is not None:
            wanted = wanted._replace(total=counts.total)
        scopes, counts = [margin.scope for margin in wanted.margins], None
    else:
        scopes = read_margins(known, margins, order)
        if counts is not None and allowed:
            before, counts = counts.total, counts.within(allowed)
            if not counts.total:
                raise InputError("every observation is in a structural zero")
            if before > counts.total * (1 + 1e-12):
                notes = [
                    f"{text.number(before - counts.total, 10)} observations in structural zeros "
                    "are left out."
                ]

    model = Model(known, scopes, logs, [], [0] * len(known.names), penalty, smoothing)
    if method == "exact":
        return exact_fit(model, counts, wanted, tabulator.features(measures, logs), notes)
    if counts is None or logs or measures or smoothing:
        raise InputError(
            "method='pseudolikelihood' matches margins of observed rows. It takes a penalty, but "
            "no figures, features, constraints, prior, zeros or smoothing"
        )
    return pseudolikelihood_fit(model, counts)


def _from_large(
    table: Any,
    count: Any,
    variables: Any,
    margins: Any,
    order: Any,
    functions: list[Any],
    stated: reading.Levels,
) -> tuple[Any, Any, Any]:
    """A table in memory that has the same counts, and its `count` and `variables`."""
    figures = published.has_figures(margins)
    hints = [] if figures or margins is None else [n for own in _listed(margins, ()) for n in own]
    hints += [one for one in (count, *functions, *several(variables or ())) if isinstance(one, str)]
    beside = {"count": None if isinstance(count, str) else count}
    first = sources.first_rows(table, sources.Columns(optional=hints, everything=True))
    head = Table(first)
    sets = published.read_figures(margins, head.names) if figures else margins
    names = _columns(head, count, variables, sets, order, functions)
    others = [
        one for one in functions if isinstance(one, str) and one in head.names and one not in names
    ]
    needed = [*names, *others, *[count] * isinstance(count, str)]
    if isinstance(found := sources.opened(table, sources.Columns(needed), beside), Rowset):
        return collapsing.as_polars(found.table), count, names
    levels = {name: stated[name] for name in names if name in stated}
    return collapsing.collapsed(found, names, [*{*others}], count, levels), collapsing.COUNT, names


def read_smoothing(smoothing: Any) -> float:
    return 0.0 if np.ndim(smoothing) == 0 and smoothing == 0 else positive(smoothing, "smoothing")


def read_margins(variables: Variables, margins: Any, order: Any) -> list[Scope]:
    """The scopes of the `margins`, and of all margins of `order` variables."""
    scopes = [tuple(sorted(variables.positions(names))) for names in _listed(margins, variables)]
    if order is not None:
        count = len(variables.names)
        order = min(numbers.count_of(order, "order", reading.MOST_VARIABLES, 1), count)
        if math.comb(count, order) > MOST_MARGINS:
            raise InputError(
                f"order={order} on {count:,} variables makes {text.whole(math.comb(count, order))} "
                f"margins, and the limit is {MOST_MARGINS:,}. List those that matter in `margins`"
            )
        scopes += combinations(range(count), order)
    return maximal(scope for scope in scopes if scope)


def _listed(margins: Any, known: Any) -> list[list[Any]]:
    """The names in each margin, which is one name, several, or several joined by `:`."""

    def names(margin: Any) -> list[Any]:
        if isinstance(margin, Hashable) and margin in known:
            return [margin]
        return (
            [part.strip() for part in margin.split(":")]
            if isinstance(margin, str)
            else several(margin)
        )

    return [] if margins is None else [*map(names, several(margins))]


def _measures(features: Any, constraints: Any) -> list[Constraint | E]:
    if isinstance(features, Mapping):
        found = [E(function, str(name)) for name, function in features.items()]
    else:
        own = [] if features is None else features if isinstance(features, list) else [features]
        found = [one if isinstance(one, E) else E(one) for one in own]
    stated = several(constraints)
    for one in stated:
        if not isinstance(one, Constraint | E):
            raise InputError(
                f"{one!r:.60} is not a constraint: write one as `cm.E(feature) == target`"
            )
    return [*found, *stated]


def _measure(one: Constraint | E) -> E:
    return one.measure if isinstance(one, Constraint) else one


def _columns(
    table: Table, count: Any, variables: Any, margins: Any, order: Any, functions: Sequence[Any]
) -> list[Hashable]:
    """The variables: those listed, or else those that the model names, or else all it can use."""
    seeded = isinstance(margins, list) and any(isinstance(one, Figures) for one in margins)
    sets = [one.names for one in margins] if seeded else _listed(margins, table.names)
    named = {name: None for names in sets for name in names if isinstance(name, Hashable)}
    every = Variables(table.names, [()] * len(table.names))
    for name in named:
        if name not in every:
            raise InputError(f"there is no column {name!r}. {text.suggestion(name, table.names)}")
    if variables is not None:
        return [table.names[position] for position in every.positions(variables)]
    used = [one for one in (count, *functions) if not callable(one) and one in every]
    for function in functions:
        for one in function if isinstance(function, list) else [function]:
            named |= dict.fromkeys(one if isinstance(one, Mapping) else arguments(one) or ())
    if count in every and count in named:
        raise InputError(f"column {count!r} holds the counts, so it cannot be a variable too")
    everything = seeded or order is not None or margins is None
    names = [name for name in table.names if name in named or (everything and name not in used)]
    if count is None:
        spare = (name for name in table.names if name not in named and name not in used)
        reading.require_count(spare, table.is_numeric)
    return names


def _seed_levels(figures: Sequence[Figures], stated: reading.Levels) -> reading.Levels:
    labelled = published.levels_of([one for one in figures if one.labels is not None], stated)
    for one in figures:
        if unnamed := [name for name in one.names if name not in labelled]:
            raise InputError(
                f"the margin of {one.margin.name} is an array, so give the order of the levels of "
                f"{unnamed[0]} in `levels`, or map each level to its figure"
            )
    return labelled


def _log_prior(tabulator: Functions, prior: Any) -> Subtable:
    part = tabulator.tabulate(prior, "the prior", absent=0.0)
    tabulator.require(
        part, np.isfinite(part.values) & (part.values >= 0), "the prior", "finite and not negative"
    )
    with np.errstate(divide="ignore"):
        return Subtable(part.scope, np.asarray(np.log(part.values)))
