"""What is asked of each group of rows, from mappings, a long table or a reference sample."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, Total
from cumulant.errors import BadValue, Infeasible, InputError, NotConverged
from cumulant.inputs.codes import Factor
from cumulant.inputs.labels import match, plain
from cumulant.inputs.numbers import is_missing
from cumulant.numerics.arrays import Floats, Integers
from cumulant.weights.bounds import Rule
from cumulant.weights.households import evened
from cumulant.weights.measures import expectations, listed, vector
from cumulant.weights.population import Margin, read_margin
from cumulant.weights.rows import Missing, Rows, in_order, joined, positive, relabelled, subject

LONG_COLUMNS = ("variable", "level", "target")


class Request(NamedTuple):
    """The targets for some `rows`. `place` names their group in messages, as `wave=2`."""

    label: str | None
    place: str
    rows: Rows
    margins: list[Margin]
    constraints: list[Constraint]
    total: float | None


class Asking(NamedTuple):
    """The arguments of `reweight` that are read against the rows."""

    margins: Any
    constraints: Any
    base_weights: Any
    total: Any
    by: Any
    same_weight_within: Any
    missing: Missing
    reference: Reference | None

    def read(
        self, rows: Rows, labels: list[Hashable] | None = None
    ) -> tuple[Floats | float | None, list[Request], Integers | None]:
        """The base weights, the requests, and a code for each row's household."""
        base = rows.weights(self.base_weights, "base_weights")
        asked = requests(
            rows, self.by, self.margins, self.constraints, self.total, self.reference, labels
        )
        if (given := self.same_weight_within) is None:
            return base, asked, None
        codes = rows.grouping(given, "same_weight_within").codes.astype(np.int64)
        rows.refuse(codes < 0, subject(given, "same_weight_within"), "filled in")
        count = int(codes.max()) + 1
        for position, request in enumerate(asked[1:], 1):  # groups may reuse each other's numbers
            codes[request.rows.index] += position * count
        return evened(base, codes) if isinstance(base, np.ndarray) else base, asked, codes

    def method(self, rule: Rule) -> str:
        sentences = [
            rule.method(),
            "Each group is weighted to its own targets." * (self.by is not None),
            "All members of a household have the same weight, and d is their mean base weight."
            * (self.same_weight_within is not None),
        ]
        return " ".join(filter(None, sentences))


def placed(place: str, notes: Iterable[str]) -> list[str]:
    return [f"In {place}: {note}" if place else note for note in notes]


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Begin the message of any failure with its `place`, if there is one."""
    try:
        yield
    except (InputError, Infeasible, NotConverged) as error:
        if place and not isinstance(error, BadValue):
            error.args = (f"In {place}: {error}",)
        raise


def requests(
    rows: Rows,
    by: Any,
    margins: Any,
    constraints: Any,
    total: Any,
    reference: Reference | None,
    labels: list[Hashable] | None = None,
) -> list[Request]:
    """One request for each group of `by`, or else one for all `rows`.

    If these are only some of the rows, `labels` has the groups of all, and some may have none here.
    """
    totals: Any = ()
    if reference is not None:
        margins = _reference_keys(margins)
    elif is_long(margins):
        margins, totals = from_long(margins, by)
    elif not isinstance(margins := {} if margins is None else margins, Mapping):
        raise InputError(
            "the margins must be a mapping, such as {'sex': {'f': 0.5, 'm': 0.5}}, a table with "
            "the columns variable, level and target, or a list of columns with `reference=`"
        )
    nested = isinstance(margins, Mapping) and any(
        _is_group(*item, rows) for item in margins.items()
    )
    given = {"margins": margins, "totals": totals, "constraints": constraints, "total": total}
    apart = {name: value for name, value in given.items() if isinstance(value, Mapping)}
    if not nested and not isinstance(totals, Mapping):
        apart.pop("margins", None)
    if by is None and apart:
        raise InputError(f"`{min(apart)}` is given for each group, so name their column in `by`")
    shared = None
    if reference is None and "constraints" not in apart:
        shared = expectations(listed(constraints), rows)

    def request(label: Hashable, place: str, part: Rows) -> Request:
        own = given | {name: values.get(label, ()) for name, values in apart.items()}
        stated = None if own["total"] is None else positive(own["total"], "total")
        wanted = listed(own["constraints"]) if shared is None else []
        if reference is None:
            figures = [read_margin(*margin) for margin in dict(own["margins"]).items()]
        else:
            figures, wanted, stated = reference.targets(label, margins, wanted, stated)
        found = [*(shared or ()), *expectations([*wanted, *own["totals"]], rows)]
        return Request(None if by is None else joined(label), place, part, figures, found, stated)

    if by is None:
        return [request(None, "", rows)]
    groups = rows.complete(by, "by")
    groups, name = groups if labels is None else relabelled(groups, labels), _name(by)
    if reference is not None:
        groups = _merged(groups, reference.groups, name, "the reference")
    elif "margins" in apart:
        groups = _merged(groups, [*margins], name, "the margins")
    for key in apart.keys() & {"constraints", "total"}:
        keys = _keys_of(groups.labels, [*apart[key]], name, f"`{key}`", optional=key != "total")
        pairs = zip(groups.labels, keys, strict=True)
        apart[key] = {label: apart[key][own] for label, own in pairs if own is not None}
    found = []
    for label, part in zip(groups.labels, rows.split(groups), strict=True):
        with naming(place := f"{name}={joined(label)}"):
            found.append(request(label, place, part))
    return found


def _name(by: Any) -> str:
    names = by if isinstance(by, list | tuple) and len(by) <= 8 else [by]
    return ":".join(names) if all(isinstance(name, str) for name in names) else "group"


def _keys_of(
    labels: Sequence[Hashable], keys: list[Hashable], name: str, owner: str, *, optional: bool
) -> list[Hashable]:
    """The key that each group's label means, or None. Every key must be meant."""
    crossed = isinstance(labels[0], tuple)
    parts = [tuple(key.split(":")) if crossed and isinstance(key, str) else key for key in keys]
    positions = match(labels, parts, f"column {name!r}")
    if -1 in positions and not optional:
        label = joined(labels[positions.index(-1)])
        raise InputError(
            f"the group {label!r} of {name} has rows, but is not in {owner}. "
            + text.suggestion(label, map(joined, keys))
        )
    if spare := set(range(len(keys))).difference(positions):
        label = joined(keys[min(spare)])
        raise Infeasible(f"The group {label!r} of {name} is in {owner}, but has no rows.")
    return [None if at < 0 else keys[at] for at in positions]


def _merged(groups: Factor, keys: list[Hashable], name: str, owner: str) -> Factor:
    """The `groups` under the spelling and in the order of `keys`."""
    positions = {key: at for at, key in enumerate(keys)}
    meant = _keys_of(groups.labels, keys, name, owner, optional=False)
    return Factor(np.array([positions[key] for key in meant])[groups.codes], keys)


def _is_group(key: Hashable, value: Any, rows: Rows) -> bool:
    """Whether this is a group with its margins, and not crossed columns with nested targets."""
    kinds = set(map(type, value.values())) if isinstance(value, Mapping) else ()
    if not any(hasattr(kind, "items") for kind in kinds):
        return False
    return not set(rows.columns(key) or [None]) <= set(rows.table("a margin").names)


def is_long(margins: Any) -> bool:
    if isinstance(margins, Mapping):
        return set(LONG_COLUMNS) <= margins.keys() and not hasattr(margins["target"], "items")
    return hasattr(margins, "columns")


def from_long(table: Any, by: Any) -> tuple[Any, Any]:
    """Margins, and totals from the rows without a level: by group if the table has that column."""
    rows = Rows.of(table)
    names = {plain(name): name for name in rows.table("margins").names}
    if lacking := [name for name in LONG_COLUMNS if name not in names]:
        raise InputError(
            f"the table of margins has no column {text.listing([*map(repr, lacking)])}"
        )

    def cells(key: Any) -> list[Any]:
        codes, labels = rows.grouping(key, "by")
        return [labels[code] if code >= 0 else None for code in codes.tolist()]

    keys = by if isinstance(by, list | tuple) else [by]
    grouped = all(isinstance(key, str) and plain(key) in names for key in keys)
    groups = [None] * len(rows)
    if grouped:
        own = tuple(names[plain(key)] for key in keys)
        groups = cells(own if len(own) > 1 else own[0])
    margins: dict[Any, dict[Any, dict[Any, Any]]] = defaultdict(dict)
    totals: dict[Any, list[Constraint]] = defaultdict(list)
    lines = zip(groups, *(cells(names[name]) for name in LONG_COLUMNS), strict=True)
    for index, (group, variable, level, target) in enumerate(lines):
        if variable is None or target is None or (grouped and group is None):
            raise InputError(f"the table of margins has an empty cell at index {index}")
        own_margins = margins[group]
        if is_missing(level) or level == "":
            totals[group].append(Total(variable) == _total(target, variable))
        elif level in (margin := own_margins.setdefault(variable, {})):
            raise InputError(f"the margin of {variable} lists the level {level!r} more than once")
        else:
            margin[level] = target
    return (dict(margins), dict(totals)) if grouped else (margins[None], totals[None])


def _total(target: Any, variable: str) -> float:
    try:
        return float(target)
    except ValueError:
        raise InputError(
            f"the row of {variable} has no level, so its target must be a total, not {target!r}"
        ) from None


def _reference_keys(margins: Any) -> list[Hashable]:
    if isinstance(margins, Mapping) or hasattr(margins, "columns"):
        raise InputError("with a reference, the margins must be a list of columns")
    return [] if margins is None else listed(margins)


@dataclass(frozen=True, eq=False)
class Reference:
    """A sample whose weighted figures are the targets, with its rows for each group."""

    parts: dict[Hashable, Rows]
    weights: Floats
    weighted: bool
    missing: Missing

    @classmethod
    def of(cls, table: object, weights: object, by: Any, missing: Missing) -> Reference:
        with _in_reference():
            rows = Rows.of(table)
            found = rows.weights(weights, "reference_weights")
            mass = np.broadcast_to(1.0 if found is None else found, len(rows))
            rows = rows.where(mass > 0)
            parts: dict[Hashable, Rows] = {None: rows}
            if by is not None:
                groups = rows.complete(by, "by")
                parts = dict(zip(groups.labels, rows.split(groups), strict=True))
        return cls(parts, mass, found is not None, missing)

    @property
    def groups(self) -> list[Hashable]:
        return [*self.parts]

    def targets(
        self, group: Hashable, keys: Iterable[Hashable], wanted: list[Any], total: float | None
    ) -> tuple[list[Margin], list[Any], float | None]:
        """The margins of `keys`, the `wanted` constraints with bare ones filled, and the total."""
        rows = self.parts[group]
        mass = rows.pick(self.weights)
        if total is None and self.weighted:
            total = float(mass.sum())
        with _in_reference():
            margins = [self._margin(key, rows, mass) for key in keys]
            filled = [self._filled(c, rows, mass, total) if isinstance(c, E) else c for c in wanted]
        return margins, filled, total

    def _answered(self, blank: Any, rows: Rows, name: str) -> Any:
        if self.missing == "error" or blank.all():
            rows.refuse(blank, name, "filled in")
        return ~blank

    def _margin(self, key: Hashable, rows: Rows, mass: Floats) -> Margin:
        codes, labels = in_order(rows.labels(key))
        answered = self._answered(codes < 0, rows, subject(key, joined(key)))
        sums = np.bincount(codes[answered], mass[answered])
        return Margin(key, labels, sums / sums.sum(), 1.0, 1)

    def _filled(self, measure: E, rows: Rows, mass: Floats, total: float | None) -> Constraint:
        if not (isinstance(measure.feature, str) or callable(measure.feature)):
            raise InputError(f"{measure} needs a target, or a column's name or a function")
        values = rows.pick(vector(measure, rows))
        answered = self._answered(np.isnan(values), rows, subject(measure.feature, repr(measure)))
        mean = float(np.average(values[answered], weights=mass[answered]))
        if not isinstance(measure, Total):
            return measure == mean
        if total is None:
            raise InputError(f"{measure} needs `reference_weights` or `total`; or use its mean")
        return measure == mean * total


@contextmanager
def _in_reference() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in the reference, {error}") from None
