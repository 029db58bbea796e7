"""`joint`: from the user's arguments to a fitted model."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.likelihood import Penalty
from cumulant.errors import InputError
from cumulant.generative import published, reading
from cumulant.generative.counts import Counts
from cumulant.generative.exact import exact_fit
from cumulant.generative.functions import Functions
from cumulant.generative.model import Model
from cumulant.generative.published import Figures
from cumulant.generative.request import (
    Method,
    measure_of,
    read_margins,
    read_measures,
    read_smoothing,
    used_columns,
)
from cumulant.generative.variables import Variables
from cumulant.numerics.tables import Subtable
from cumulant.shards.kinds import is_large
from cumulant.weights.rows import choice, positive
lazy from cumulant.generative import collapsing
lazy from cumulant.generative.pseudolikelihood import pseudolikelihood_fit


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
    seed to be scaled, and `total` is what shares are scaled to.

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
    stated, measures = reading.stated_levels(levels), read_measures(features, constraints)
    source, functions = None, [prior, zeros, *(measure_of(one).feature for one in measures)]
    if large := is_large(table) and not isinstance(table, np.ndarray):
        table, count, variables = collapsing.in_memory(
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
        names = used_columns(source, count, variables, figures or margins, order, functions)
        if figures:
            stated = published.seed_levels(figures, stated)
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
    logs = [] if prior is None else [tabulator.log_prior(prior)]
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
