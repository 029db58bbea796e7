"""`family`: a whole exponential family from its support, statistics and base measure."""

import math
import uuid
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cumulant import text
from cumulant.constraints import Constraint, E
from cumulant.errors import InputError
from cumulant.families.domains import REAL, Domain, Range, Tuples, numbered
from cumulant.families.family import make
from cumulant.numerics.arrays import Floats, Mask
from cumulant.numerics.elementwise import Reals
from cumulant.supports.definitions import Definition, Integrated, Listed
from cumulant.supports.member import Defined
from cumulant.supports.points import Points
from cumulant.supports.priors import Prior
from cumulant.supports.question import usable
from cumulant.supports.spaces import Circle, Line, Product, axes_of

MOST_STATISTICS = 100

# A family that comes back from another process must be the class that was sent.
_MADE: weakref.WeakValueDictionary[str, type[Any]] = weakref.WeakValueDictionary()


def family(
    support: Line | Product | Iterable[Any],
    statistics: object,
    base_measure: object = None,
    *,
    log_base_measure: object = None,
    name: str = "Defined",
) -> type[Any]:
    """The family `p(x | θ) = h(x) exp(θ·s(x) − A(θ))`, with parameters `theta_1`, `theta_2`, ...

    Args:
        support: Distinct numbers or labels; an `Interval`, `Integers` or `Circle`; or a product.
        statistics: A function of x, a list of them, or a mapping from names to them.
        base_measure: h, in any form that `maxent` takes for a prior. The default is 1.
        log_base_measure: ln h, for an h that is too small or large for floats.
        name: What results call the family.

    >>> import cumulant as cm
    >>> Gamma = cm.family(cm.Interval(0, math.inf), {"ln x": np.log, "x": lambda x: x})
    >>> print(Gamma(2, -0.5).mean().round(9))
    6.0
    """
    if base_measure is not None and log_base_measure is not None:
        raise InputError("give the base measure or its logarithm, not both")
    if not isinstance(support, Line | Product):
        support = Points(support).values
    base = Prior(base_measure, log_base_measure)
    return _family(uuid.uuid4().hex, support, _measures(statistics), base, name)


def _measures(statistics: Any) -> list[E]:
    if isinstance(statistics, Mapping):
        measures = [E(feature, str(name)) for name, feature in statistics.items()]
    else:
        listed = statistics if isinstance(statistics, list | tuple) else [statistics]
        measures = [each if isinstance(each, E) else E(each) for each in listed]
    if not measures or any(isinstance(m.feature, Constraint | str | int | float) for m in measures):
        raise InputError(
            "statistics must be one or more functions of x, such as [np.log, lambda x: x], "
            f"not {statistics!r:.60}"
        )
    return [
        E(each.feature, each.name or each.label(f"s_{place}"))
        for place, each in enumerate(measures, 1)
    ]


def _family(token: str, support: Any, statistics: list[E], base: Prior, name: str) -> type[Any]:
    if (known := _MADE.get(token)) is not None:
        return known
    kind = Integrated if isinstance(support, Line | Product) else Listed
    definition = kind(support, statistics, base)
    labels = tuple(definition.terms.keys)
    if len(labels) > MOST_STATISTICS:
        raise InputError(f"a family can have {MOST_STATISTICS} statistics, not {len(labels):,}")
    with np.errstate(all="ignore"):
        _require_minimal(definition)
        domain = _domain(definition)
    made = _MADE[token] = make(
        name,
        Defined,
        (_family, (token, support, statistics, base, name)),
        domains=frozendict.fromkeys(numbered("theta", len(labels)), REAL),
        support=domain,
        _labels=labels,
        _definition=definition,
    )
    if (points := made._labelled()) is not None:
        made.labels = tuple(points.values.tolist())
    return made


def _require_minimal(definition: Definition) -> None:
    """Refuse a statistic that follows from the others, since no data could determine θ."""
    dependent = np.ones(len(definition.terms.keys), np.bool_)
    # On an endless support, a statistic that never varies may be an event between the examples.
    seen = np.full(len(dependent), isinstance(definition, Listed))
    for values in definition.examples():
        moved = values - values[:1]
        varied = moved.any(axis=0)
        seen |= varied
        dependent[varied] &= _dependent(moved[:, varied])
        if not (dependent & seen).any():
            return
    raise InputError(
        f"the statistic {definition.terms.keys[(dependent & seen).argmax()]} is constant, or a "
        "constant plus multiples of those before it, so θ is not determined. Leave it out"
    )


def _dependent(matrix: Floats) -> Mask:
    """Which columns are sums of multiples of those before them."""
    for axis in 0, 1, 0:
        sizes = abs(matrix).max(axis=axis, keepdims=True, initial=0)
        matrix = matrix / np.where(sizes > 0, sizes, 1)
    rest = np.zeros(matrix.shape[1])
    rest[: len(matrix)] = abs(np.linalg.qr(matrix, mode="r").diagonal())
    return np.asarray(rest <= 1e-13 * np.linalg.norm(matrix, axis=0))


@dataclass(frozen=True)
class _Among(Range):
    points: Points = field(kw_only=True)

    def contains(self, x: Reals) -> Any:
        return self.points.locate(x) >= 0


def _domain(definition: Definition) -> Domain:
    if isinstance(definition, Listed):
        points, rule = definition.points, "a point of the support"
        if not points.numeric:
            return Range(rule, 0.0, points.size - 1.0, closed=True, discrete=True)
        least, most = float(points.values.min()), float(points.values.max())
        return _Among(rule, least, most, closed=True, discrete=True, points=points)
    assert isinstance(definition, Integrated)
    question, ranges = definition.question, []
    for axis, line in enumerate(axes_of(question.space)):
        ends, rule = list(question.ends[axis]), f"in {line}"
        for side, end in enumerate(ends):
            probes = question.inner_points(5)
            probes[axis] = end
            may_be_open = math.isfinite(end) and not line.discrete
            if may_be_open and not usable(question.functions(probes)).any():
                ends[side] = math.nextafter(end, ends[1 - side])
                rule += f", {('above', 'below')[side]} {text.number(end, 15)}"
        closed = Range(rule, ends[0], ends[1], closed=True, discrete=line.discrete)
        ranges.append(REAL if isinstance(line, Circle) else closed)
    return ranges[0] if len(ranges) == 1 else Tuples(REAL, parts=tuple(ranges))
