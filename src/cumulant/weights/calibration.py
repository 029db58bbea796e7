"""`reweight`: the weights nearest the base weights that meet population figures."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E, assemble, joined
from cumulant.engine.problem import solve
from cumulant.engine.solution import ConstrainedFit, entropy_of
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.features.coded import Coded
from cumulant.inputs import numbers
from cumulant.inputs.table import Table
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.weights.margins import level_codes, margin_terms
from cumulant.weights.population import population_size, read_margin, rescaling_notes


@saved("weights", solution="_solution", weights="weights", total="total", notes="notes")
@dataclass(frozen=True, eq=False, repr=False)
class WeightsFit(ConstrainedFit):
    """`weights` has one entry per row of the input, in order, and adds up to `total`."""

    weights: Floats
    total: float
    notes: tuple[str, ...]

    @cached_property
    def effective_size(self) -> float:
        """Kish's (Σw)² / Σw²."""
        return 1 / float(np.square(self.weights / self.total).sum())

    @cached_property
    def entropy(self) -> float:
        """The entropy of the weights, scaled to add up to 1."""
        return entropy_of(self.weights / self.total)

    def _sections(self) -> list[str]:
        least, most = text.number(self.weights.min()), text.number(self.weights.max())
        summary = (
            f"Weights for {len(self.weights):,} rows: from {least} to {most}, "
            f"total {text.number(self.total)}, effective size {text.number(self.effective_size)}"
        )
        return ["\n".join([summary, *self.notes]), *self._constraint_tables()]

    def _details(self) -> dict[str, Any]:
        return {
            "rows": len(self.weights),
            "total": self.total,
            "min_weight": self.weights.min(),
            "max_weight": self.weights.max(),
            "effective_size": self.effective_size,
            "notes": self.notes,
        } | super()._details()


def reweight(
    table: object,
    margins: Mapping[Any, Any] | None = None,
    constraints: Constraint | Iterable[Constraint] = (),
    base_weights: object = None,
    *,
    total: float | None = None,
) -> WeightsFit:
    """The weights w that meet the targets with the least `Σ w ln(w/d)`, for base weights d.

    Args:
        table: A pandas, polars or pyarrow table, or None if every feature is given as an array.
        margins: For each column, a mapping from its levels to counts or shares. A tuple of
            columns, or `"a:b"`, crosses them.
        constraints: Such as `Total("income") == 7.1e11` or `E("age") <= 50`.
        base_weights: A column's name, a weight for each row, or one number. The default is 1.
        total: What the weights add up to. The default is the total of the margins in counts or,
            if there are none, of the base weights.

    >>> table = {"sex": ["f", "f", "f", "m"], "age": [30, 40, 50, 60]}
    >>> reweight(table, {"sex": {"f": 0.6, "m": 0.4}}).weights.round(6)
    array([0.8, 0.8, 0.8, 1.6])
    """
    data = None if table is None else Table(table)
    if not isinstance(margins, Mapping | None):
        raise InputError("the margins must be a mapping, such as {'sex': {'f': 0.5, 'm': 0.5}}")
    figures = [read_margin(key, targets) for key, targets in (margins or {}).items()]
    listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    rows = data.rows if data else _rows_without_table(listed, base_weights)

    def columns(wanted_by: str) -> Table:
        if data is None:
            raise InputError(f"{wanted_by} needs a table, but the table is None")
        return data

    def evaluate(measure: E, subject: str) -> object:
        if isinstance(measure.feature, str):
            return columns(subject).numbers(measure.feature)
        if callable(measure.feature):
            return measure.feature(columns(subject).native)
        return measure.feature

    base, base_total = None, float(rows)
    if isinstance(base_weights, str):
        column = columns("base_weights").numbers(base_weights)
        base = numbers.weights(column, f"column {base_weights!r}", rows)
    elif isinstance(base_weights, Iterable):
        base = numbers.weights(base_weights, "base_weights", rows)
    elif base_weights is not None:
        base_total *= _positive(base_weights, "base_weights")
    if base is not None:
        base = base / (base_total := _positive(base.sum(), "the sum of the base weights"))
    stated = None if total is None else _positive(total, "total")
    size = population_size(figures, stated) or base_total

    parts, terms = assemble(listed, rows, evaluate, total=size)
    setting = []
    if any(form.startswith("Total") for form in terms.forms):
        setting.append(f"The weights add up to {text.number(size, 12)}.")
    if base is not None and not base.all():
        setting.append("Rows with a base weight of 0 cannot be used.")
    implied = None
    if figures:
        codes = [level_codes(columns(f"the margin of {m.name}"), m) for m in figures]
        parts.insert(0, Coded.of(codes, [len(margin.levels) for margin in figures]))
        levels, implied = margin_terms(figures, size)
        implied = np.concat([implied, np.zeros(len(terms.names), dtype=np.bool_)])
        terms = Terms.joined([levels, terms])
    solution = solve(joined(parts, rows), terms, base, implied, " ".join(setting))

    notes = rescaling_notes(figures, size)
    if solution.emptied:
        notes.append(f"The targets leave {solution.emptied:,} of the rows with a weight of 0.")
    weights = solution.probabilities * size
    weights.flags.writeable = False
    return WeightsFit(solution, weights, size, tuple(notes))


def _positive(value: object, name: str) -> float:
    array = numbers.as_floats(value, name)
    if array.ndim:
        raise InputError(f"{name} must be one number, but has shape {array.shape}")
    numbers.require(array, (array > 0) & (array < math.inf), name, "finite and above 0")
    return float(array)


def _rows_without_table(constraints: list[Constraint], base_weights: Any) -> int:
    features = [c.measure.feature for c in constraints if isinstance(c, Constraint)]
    for given in (base_weights, *features):
        if hasattr(given, "shape") and given.shape:
            return int(given.shape[0])
        if isinstance(given, list | tuple):
            return len(given)
    raise InputError("without a table, give the features or the base weights as arrays")
