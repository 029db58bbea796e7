"""Constraints as users write them, such as `E(f) == 4.5`, and their features and targets."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.inputs.numbers import as_floats, as_real, require
from cumulant.numerics.arrays import Floats
lazy from cumulant.features.sparse import Sparse
lazy from cumulant.features.stacked import side_by_side


class E:
    """The expectation of a feature. Compare it with a target to make a constraint.

    The feature is a vectorised function, a column's name, or its values: a vector, or a dense or
    sparse matrix with one column per feature. `name` labels it in results and errors.

    >>> E(np.log) == 0.3
    E[log] == 0.3
    >>> E("age").between(40, 45)
    40 <= E[age] <= 45
    """

    form: ClassVar[str] = "E[{}]"
    """How it is written in results and errors, with `{}` for its label."""
    __array_ufunc__ = None  # so that `array == E(...)` comes here, and not to NumPy
    __pandas_priority__ = 5000

    def __init__(self, feature: object, name: str | Sequence[str] | None = None) -> None:
        self.feature, self.name = feature, name

    def __eq__(self, target: ArrayLike) -> Constraint:  # type: ignore[override]
        return Constraint(self, target, target)

    def __le__(self, limit: ArrayLike) -> Constraint:
        return Constraint(self, -math.inf, limit)

    def __ge__(self, limit: ArrayLike) -> Constraint:
        return Constraint(self, limit, math.inf)

    def __lt__(self, limit: object) -> NoReturn:
        raise InputError("a constraint compares with ==, <= or >=: a strict limit has no optimum")

    __gt__ = __ne__ = __lt__

    def between(self, lower: ArrayLike, upper: ArrayLike) -> Constraint:
        """At least `lower` and at most `upper`."""
        return Constraint(self, lower, upper)

    def near(self, target: ArrayLike, sd: ArrayLike) -> Constraint:
        """A soft target: missing it by d costs `d² / (2·sd²)` nats of entropy."""
        return Constraint(self, target, target, sd)

    def label(self, default: str) -> str:
        """The name given, or else the feature's own, or else `default`."""
        feature = self.feature
        own = (getattr(feature, "__name__", None), getattr(feature, "name", None))
        names = (name for name in (self.name, feature, *own) if isinstance(name, str))
        return next((name for name in names if name not in ("", "<lambda>")), default)

    def __repr__(self) -> str:
        return self.form.format(self.label("f"))


class P(E):
    """The probability of an event, which is a feature that is true or false.

    >>> P(lambda x: x > 4, name="high") == 0.5
    P[high] == 0.5
    """

    form = "P[{}]"


class Total(E):
    """The weighted sum of a column, for `reweight`.

    >>> Total("income") == 710_000
    Total[income] == 710000
    """

    form = "Total[{}]"


@dataclass(frozen=True, eq=False, repr=False)
class Constraint:
    """Limits on a `measure`. With an `sd` above 0 they are soft."""

    measure: E
    """The `E`, `P` or `Total` that is limited."""
    lower: ArrayLike
    """Its least value or −inf: one number, or one for each column of the feature."""
    upper: ArrayLike
    """Its greatest value or inf, likewise."""
    sd: ArrayLike = 0.0
    """Passing a limit by d costs `d² / (2·sd²)` nats. At 0 the limits are hard."""

    def __bool__(self) -> NoReturn:
        raise InputError("Python cannot chain constraints: write `E(f).between(lower, upper)`")

    def __repr__(self) -> str:
        give = f" ± {self.sd!s}" if np.any(self.sd) else ""
        if self.lower is self.upper:
            return f"{self.measure} == {self.lower!s}{give}"
        return f"{self.lower!s} <= {self.measure} <= {self.upper!s}{give}"


def assemble(
    constraints: Constraint | E | Iterable[Constraint | E],
    rows: int,
    evaluate: Callable[[E, str], object],
    total: float | None = None,
    observed: Floats | None = None,
) -> tuple[list[Features], Terms]:
    """The features of `constraints` on `rows` points, to go side by side, and their terms.

    `evaluate(measure, subject)` gives a feature's values. `total` is the sum of the weights, and a
    bare `E(f)` takes its target from the distribution `observed`.
    """
    if isinstance(constraints, str | E) or not isinstance(constraints, Iterable):
        constraints = [constraints]
    pieces: list[NDArray[Any] | Features] = []
    names: list[str] = []
    forms: list[str] = []
    limits = [np.empty((0, 4))]
    for position, constraint in enumerate(constraints):
        measure = constraint.measure if isinstance(constraint, Constraint) else constraint
        if not isinstance(measure, E):
            raise InputError(
                f"the constraint at index {position} is {measure!r:.60}; "
                "write one as `cm.E(feature) == target`"
            )
        label = measure.label(f"f{position}")
        subject = measure.form.format(label)
        factor = total if isinstance(measure, Total) else 1.0
        if factor is None:
            raise InputError(f"{subject} needs weights to sum; a distribution has only E[{label}]")
        values = evaluate(measure, subject)
        pieces.append(piece := _piece(values, measure, subject, rows))
        own = _names(measure, label, values, piece)
        names += own
        forms += [measure.form] * len(own)
        if not isinstance(constraint, Constraint):
            constraint = measure == _observed_mean(piece, observed, subject)
        limits.append(_limits(constraint, subject, len(own), factor))
    lower, upper, sd, factors = np.concat(limits).T
    targets = Targets(lower / factors, upper / factors, np.square(sd / factors))
    return _stacked(pieces), Terms(names, forms, factors, targets)


def joined(parts: Sequence[Features], rows: int) -> Features:
    """One operator for all `parts`, of which there may be none."""
    if len(parts) > 1:
        return side_by_side(parts)
    return parts[0] if parts else Dense(np.empty((rows, 0)))


def _piece(values: Any, measure: E, subject: str, rows: int) -> NDArray[Any] | Features:
    """A matrix as an operator; a vector as it is, to be stacked with its neighbours."""
    name = f"the feature of {subject}"
    sparse = sys.modules.get("scipy.sparse")
    is_sparse = sparse is not None and sparse.issparse(values)
    if not is_sparse:
        values = as_real(values, name)
    elif values.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not complex ones")
    if values.ndim not in (1, 2) or values.shape[0] != rows or 0 in values.shape:
        raise InputError(
            f"{name} must have a value or a row for each of the {rows:,} points, "
            f"but has shape {values.shape}"
        )
    if isinstance(measure, P) and values.dtype != bool:
        entries = values.tocsr().data if is_sparse else values
        require(
            entries, (entries == 0) | (entries == 1), f"the event of {subject}", "true or false"
        )
    if is_sparse:
        return Sparse(values.reshape(rows, -1))
    vector: NDArray[Any] = values
    return vector if values.ndim == 1 else Dense(values)


def _stacked(pieces: Sequence[NDArray[Any] | Features]) -> list[Features]:
    parts: list[Any] = []
    for operators, run in groupby(pieces, lambda piece: isinstance(piece, Features)):
        members = list(run)
        parts += members if operators else [Dense(np.array(members, dtype=np.float64).T)]
    return parts


def _names(measure: E, label: str, values: object, piece: object) -> list[str]:
    count = piece.columns if isinstance(piece, Features) else 1
    given = measure.name
    if given is None and hasattr(values, "columns"):
        given = getattr(values, "column_names", values.columns)
    if given is None or isinstance(given, str):
        return [f"{label}[{j}]" for j in range(count)] if count > 1 else [label]
    if len(given) != count:
        raise InputError(f"{len(given):,} names were given for the {count:,} columns of {label}")
    return [*map(str, given)]


def _observed_mean(piece: NDArray[Any] | Features, observed: Floats | None, subject: str) -> Floats:
    if observed is None:
        raise InputError(f"{subject} has no target: write `== value` after it")
    seen = np.flatnonzero(observed)
    with np.errstate(all="ignore"):
        features = _stacked([piece])[0].take(seen)
        # Summing differences from the first row keeps a constant or offset feature exact.
        first = features.take(np.zeros(1, np.intp)).all_totals(np.ones(1))
        moved, origin, unit = features.standardised(first)
        mean = moved.all_totals(observed[seen]) * unit + origin
    require(mean, np.isfinite(mean), f"{subject} in the sample", "finite")
    return mean


def _limits(constraint: Constraint, subject: str, count: int, factor: float) -> Floats:
    """Lower limit, upper limit, sd and factor: a row for each of `count` columns."""
    limits = np.empty((count, 4))
    limits[:, 3] = factor
    given = {"target": constraint.lower, "limit": constraint.upper, "sd": constraint.sd}
    for j, (word, value) in enumerate(given.items()):
        array = as_floats(value, f"the {word} of {subject}")
        if array.size != 1 and array.shape != (count,):
            raise InputError(
                f"the {word} of {subject} has shape {array.shape}, "
                f"but the feature has {count:,} column{'s' * (count > 1)}"
            )
        limits[:, j] = array.ravel()
    lower, upper, sd, _ = limits.T
    if not (
        (lower <= upper) & (lower < np.inf) & (upper > -np.inf) & (sd >= 0) & (sd < 1e150)
    ).all():
        shown = 0 if count == 1 else slice(None)
        lower, upper, sd = (column[shown, ...] for column in (lower, upper, sd))
        require(lower, lower < np.inf, f"the target of {subject}", "finite")
        require(upper, upper > -np.inf, f"the target of {subject}", "finite")
        require(lower, lower <= upper, f"the lower limit of {subject}", "at most the upper one")
        usable = (sd >= 0) & (sd < 1e150)
        require(sd, usable, f"the sd of {subject}", "not negative and below 1e150")
    return limits
