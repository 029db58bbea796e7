"""What a call asks for: margins, features and smoothing, and the columns that they need."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E
from cumulant.engine.tables.triangulation import maximal
from cumulant.errors import InputError
from cumulant.generative import reading
from cumulant.generative.functions import arguments
from cumulant.generative.published import Figures
from cumulant.generative.variables import Variables, several
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.tables import Scope
from cumulant.weights.rows import positive

MOST_MARGINS = 200_000

type Method = Literal["exact", "pseudolikelihood"]


def read_smoothing(smoothing: Any) -> float:
    return 0.0 if np.ndim(smoothing) == 0 and smoothing == 0 else positive(smoothing, "smoothing")


def read_margins(variables: Variables, margins: Any, order: Any) -> list[Scope]:
    """The scopes of the `margins`, and of all margins of `order` variables."""
    scopes = [tuple(sorted(variables.positions(names))) for names in listed(margins, variables)]
    if order is not None:
        count = len(variables.names)
        order = min(numbers.count_of(order, "order", reading.MOST_VARIABLES, 1), count)
        if math.comb(count, order) > MOST_MARGINS:
            raise InputError(
                f"order={order} on {count:,} variables makes {text.whole(math.comb(count, order))} "
                f"margins, and the limit is {MOST_MARGINS:,}. List those that matter in `margins`"
            )
        scopes += combinations(range(count), order)
    return maximal(filter(None, scopes))


def listed(margins: Any, known: Any) -> list[list[Any]]:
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


def read_measures(features: Any, constraints: Any) -> list[Constraint | E]:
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


def measure_of(one: Constraint | E) -> E:
    return one.measure if isinstance(one, Constraint) else one


def used_columns(
    table: Table, count: Any, variables: Any, margins: Any, order: Any, functions: Sequence[Any]
) -> list[Hashable]:
    """The variables: those listed, or else those that the model names, or else all it can use."""
    seeded = isinstance(margins, list) and any(isinstance(one, Figures) for one in margins)
    sets = [one.names for one in margins] if seeded else listed(margins, table.names)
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
