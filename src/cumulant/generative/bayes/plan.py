"""From the `families` that the user states to the fitted parts of a model."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import InputError, Placed
from cumulant.families import catalogue
from cumulant.families.continuous.normal import Normal
from cumulant.families.discrete.bernoulli import Bernoulli, OvercompleteBernoulli
from cumulant.families.discrete.categorical import Categorical, OvercompleteCategorical
from cumulant.families.discrete.multinomial import Multinomial
from cumulant.families.discrete.poisson import Poisson
from cumulant.families.family import Family
from cumulant.families.products.mixed import Mixed
from cumulant.families.products.repeated import Repeated
from cumulant.families.vector.isotropic_normal import IsotropicNormal
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.generative.bayes.correlated import Correlated
from cumulant.generative.bayes.counts import Bag, Indicators, Rates
from cumulant.generative.bayes.levels import Levels
from cumulant.generative.bayes.members import Members, event_shape, is_normal_inside
from cumulant.generative.bayes.normals import Normals
from cumulant.generative.bayes.part import Part, Task
from cumulant.generative.bayes.source import Content, Layout
from cumulant.numerics.arrays import Integers

type Assignment = tuple[type[Family], Integers]

_DEFAULTS: Mapping[Content, type[Family]] = frozendict(
    {Content.NUMBERS: Normal, Content.LABELS: Categorical, Content.INDICATORS: Bernoulli}
)


class Finder:
    """Turns a name, a position or a tuple of them into positions. A name goes before a position."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.layout.names or ())}

    def __call__(self, key: Any) -> Integers:
        several = isinstance(key, list | range) or (
            isinstance(key, tuple) and key not in self._places
        )
        if several and not len(key):
            raise InputError("a group must have at least one column")
        return np.array([*map(self._position, key if several else [key])])

    def _position(self, key: Any) -> int:
        count, names = self.layout.count, self.layout.names
        if key in self._places:
            return self._places[key]
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            if -count <= key < count:
                return int(key) % count
            raise InputError(f"there is no column at position {key}: X has {count:,} columns")
        hint = text.suggestion(key, names) if names else "X has no names, so give a position."
        raise InputError(f"there is no column {key!r}. {hint}")


def fitted_parts(families: Any, task: Task) -> list[Part]:
    """Rows without weight may hold anything. They are copied out only if they are in the way."""
    try:
        return _all_parts(families, task)
    except InputError:
        if not task.over(_is_partly_weightless, max):
            raise
    shards = None if task.shards is None else task.shards.map(_weighty)
    try:
        return _all_parts(families, (_weighty(task) or task)._replace(shards=shards))
    except InputError as error:
        if not (placed := Placed.of(error)):
            raise
        rows = [_among_all(task, row) for row in placed.rows]
        raise placed.retold(rows, placed.count) from None


def _among_all(task: Task, row: int) -> int:
    """The index of a row that was counted among those with weight, from the start of its shard."""
    start, own = 0, task
    if task.shards is not None:
        starts = task.shards.numbering.starts
        shard = bisect_right(starts, row) - 1
        start, own = starts[shard], task.shards.only(shard)
    return start + int(np.flatnonzero(np.asarray(own.classes.weights))[row - start])


def _is_partly_weightless(task: Task) -> bool:
    return task.classes.weights is not None and not task.classes.weights.all()


def _weighty(task: Task) -> Task | None:
    codes, weights = task.classes.codes, task.classes.weights
    if weights is None or not len(rows := np.flatnonzero(weights)):
        return None
    classes = replace(task.classes, codes=codes[rows], weights=weights[rows])
    return task._replace(source=task.source.take(rows), classes=classes)


def _all_parts(families: Any, task: Task) -> list[Part]:
    """Columns of one scalar family are fitted together, so that they share one pass."""
    alike: defaultdict[type[Family], list[Integers]] = defaultdict(list)
    assignments = []
    for family, columns in _assignments(families, task):
        if family.support.ndim:
            assignments.append((family, columns))
        else:
            alike[family].append(columns)
    assignments += [(family, np.sort(np.concatenate(some))) for family, some in alike.items()]
    if task.shared and not any(_can_share(family) for family, _ in assignments):
        raise InputError(
            "shared=True gives the classes one variance or covariance, but no column has a normal "
            "family whose variance is free"
        )
    return [part for assignment in assignments for part in _parts(task, *assignment)]


def _can_share(family: type[Family]) -> bool:
    return family in (MultivariateNormal, IsotropicNormal) or is_normal_inside(family)


def _parts(task: Task, family: type[Family], columns: Integers) -> list[Part]:
    plain = family._unfixed or family
    if plain is Normal:
        return [Normals.fit(task, columns)]
    if plain is IsotropicNormal:
        return [Normals.fit_isotropic(task, columns)]
    if plain is MultivariateNormal:
        return [Correlated.fit(task, columns)]
    if plain in (Categorical, OvercompleteCategorical):
        return [Levels.fit(task, columns, family)]
    if plain in (Bernoulli, OvercompleteBernoulli):
        return [Indicators.fit(task, columns, family)]
    if plain is Poisson:
        return [Rates.fit(task, columns, family)]
    if plain is Multinomial:
        return [Bag.fit(task, columns, family)]
    groups = [columns] if family.support.ndim else [*columns[:, None]]
    return [Members.fit(task, group, family) for group in groups]


def _assignments(families: Any, task: Task) -> list[Assignment]:
    layout, stated = task.source.layout, []
    if isinstance(families, Mapping):
        find = Finder(layout)
        stated = [(_family(family), find(key)) for key, family in families.items()]
    elif families is not None:
        stated = [(_family(families), np.arange(layout.count))]
    uses = np.zeros(layout.count, np.intp)
    for _, columns in stated:
        np.add.at(uses, columns, 1)
    if uses.max() > 1:
        raise InputError(f"families names {layout.title(np.flatnonzero(uses > 1))} more than once")
    found = [piece for assignment in stated for piece in _factors(*assignment, layout)]
    if len(rest := np.flatnonzero(uses == 0)):
        contents = task.over(partial(_contents, rest), lambda a, b: np.maximum(a, b))
        found += [
            (_DEFAULTS[kind], rest[contents == kind]) for kind in sorted({*contents.tolist()})
        ]
    return found


def _contents(columns: Integers, task: Task) -> Integers:
    return task.source.contents(columns)


def _family(stated: Any) -> type[Family]:
    if isinstance(stated, str):
        return catalogue.by_name(stated)
    if isinstance(stated, type) and issubclass(stated, Family) and hasattr(stated, "support"):
        return stated
    raise InputError(
        "families must be a family, such as cm.Gamma, or a dictionary from columns to families, "
        f"but has {stated!r:.60}"
    )


def _factors(family: type[Family], columns: Integers, layout: Layout) -> Iterator[Assignment]:
    """A product of independent families comes apart, so that each column can be missing alone."""
    if event_shape(family, len(columns)) is None:
        support: Any = family.support
        raise InputError(
            f"{family.__name__} cannot take {layout.title(columns)}: an observation must be one "
            f"of the {support.layout().partition(' along')[0]}"
        )
    if issubclass(family, Repeated):
        yield family._parent, columns
    elif issubclass(family, Mixed):
        names = [*map(layout.name, columns)]
        if family._names and layout.names is not None:
            if {*family._names} != {*names}:
                raise InputError(f"{family.__name__} does not name {layout.title(columns)}")
            columns = columns[[*map(names.index, family._names)]]
        yield from zip(family._parts, columns[:, None], strict=True)
    else:
        yield family, columns
