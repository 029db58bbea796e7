"""Why a problem on an infinite support has no answer, and what would help."""

import math
from dataclasses import replace

import numpy as np
lazy from scipy import optimize

from cumulant import text
from cumulant.engine.problem import Reach, infeasible
from cumulant.engine.targets import Targets
from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.quadrature import rules
from cumulant.quadrature.adaptation import Endless, Mesh, Unresolved
from cumulant.quadrature.axis import ARM, RANK
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid, TooFine
from cumulant.supports.question import Question, place, usable
lazy from cumulant.supports.adaptive import Answer


class NotAttained(NoMaximum):
    """Distributions that meet the constraints come ever closer to `limit`, which does not."""

    limit: Answer

    def __reduce__(self) -> tuple[type[NoMaximum], tuple[str, float | None]]:
        return NoMaximum, (str(self), self.supremum)


def _coordinate(question: Question, position: int) -> str:
    return "x" if len(question.ends) == 1 else f"x[{position}]"


def endless(question: Question, end: Endless) -> Exception:
    name, x = _coordinate(question, end.position), float(end.point[end.position])
    if end.lost and abs(x) < 1e15:
        return InputError(
            f"{question.unknown_at(end.point)}, where the distribution still has mass. Bound the "
            "support, or write the function in a form that holds there"
        )
    if end.mass < 1e-20:
        return NotConverged(
            f"the mean of a feature does not settle as {name} nears {text.number(x, 2)}, although "
            "the probabilities do. Bound the support, or leave out a limit that cannot bind"
        )
    side = text.number(math.copysign(math.inf, x) if abs(x) > 1e15 else round(x, 9))
    entropy = "entropy" if question.prior.flat else "entropy relative to the prior"
    return NoMaximum(
        f"the {entropy} has no upper bound: nothing stops the mass from spreading as {name} "
        f"nears {side}. Bound the support, limit the spread with a constraint on E[{name}^2] or "
        f"E[abs({name})], or give a prior that adds up to 1",
        math.inf,
    )


def far_points(mesh: Mesh, integrand: Integrand) -> Floats:
    """Each function, in units of its spread, at the usable points beyond the active panels."""
    values = mesh.scouts().values
    spreads = np.append(1, integrand.spreads[1:])
    far = (values[:, usable(values)] - integrand.means[:, None]) / spreads[:, None]
    return np.asarray(far[:, usable(far)])


def supplied_from_afar(question: Question, limit: Answer, wanted: Mask) -> bool:
    """Whether masses too small to count, far enough out, can make up for the `wanted` misses."""
    integrand, targets = limit.integrand, question.terms.targets
    far = far_points(limit.mesh, integrand)[np.append(True, wanted)]
    sizes = abs(far[1:]).max(axis=0)
    columns = far[:, sizes > 1e12] / sizes[sizes > 1e12]
    if not columns.size:
        return False
    needed = np.append(0, (-limit.solution.misses / integrand.spreads[1:])[wanted])
    # A one-sided limit also lets its mean go the other way.
    open_side = np.isneginf(targets.lower).astype(float) - np.isposinf(targets.upper)
    slack = np.diag(np.append(0, open_side[wanted]))
    columns = np.unique(np.hstack([columns, slack]).round(30), axis=1)
    left = optimize.nnls(columns, needed, maxiter=100 * sum(columns.shape))[1]
    return bool(left <= 1e-7 * np.linalg.norm(needed) + 2e-9)


def not_attained(question: Question, limit: Answer, missed: Mask) -> NotAttained:
    terms, columns = question.terms, np.flatnonzero(missed).tolist()
    supremum = -limit.solution.relative_entropy
    entropy = "entropy" if question.prior.flat else "entropy relative to the prior"
    statements = text.listing([terms.statement(column) for column in columns])
    means = [f"{terms.subject(c)} = {text.number(limit.solution.means[c])}" for c in columns]
    error = NotAttained(
        f"no distribution has the most {entropy}: it comes ever closer to "
        f"{text.number(supremum, 12)}, as a vanishing mass far out supplies {statements}, but the "
        f"limit has {text.listing(means)}. Bound the support, or add a constraint on a feature "
        "that grows faster, such as the next even moment",
        supremum,
    )
    error.limit = limit
    return error


def point_masses(question: Question) -> NoMaximum:
    return NoMaximum(
        f"the targets lie on the edge of what is possible on {question.space}, to within rounding: "
        "only masses on single points meet them, and those have no density. Move a target inwards "
        "or, if the spread is tiny beside the mean, state it with `Variance`",
        -math.inf,
    )


def unresolved(
    question: Question, cause: Unresolved | TooFine | None, narrowing: bool
) -> Exception:
    if isinstance(cause, TooFine) and cause.slanted:
        return NotConverged(
            "a function has a slanted jump or kink that the integrals cannot follow within their "
            "limits. Its slope may be infinite there, the mass may crowd along it or, in three "
            "dimensions, it may fold back or meet an edge of the support at a slant. Change the "
            "variables so that it runs along an axis, or use draws from a prior"
        )
    if isinstance(cause, TooFine):
        return NotConverged(
            "the integrals need a finer mesh than the limits allow. A function that oscillates "
            "quickly or has very many jumps is the usual cause, as is a narrow ridge across a "
            "product: change the variables, or use draws from a prior"
        )
    if narrowing:
        return point_masses(question)
    if cause is None:
        return NotConverged(
            "the targets could be neither met nor proved impossible in double precision. Use "
            "centred features that grow at distinct rates, or bound the support"
        )
    return NotConverged(
        f"the density changes too quickly near {_coordinate(question, cause.position)} = "
        f"{text.number(cause.x, 15)} for 64-bit numbers. Make that point the origin of x"
    )


def require_prior_in_range(question: Question, grid: Grid, needed: Mask) -> None:
    """A prior that underflows would cut the support short without a word."""
    if question.prior.may_underflow and (tiny := needed & (grid.values[0] < -690)).any():
        raise InputError(
            f"the prior is too small for a float at {place(grid.point(int(tiny.argmax())))}, where "
            "the targets need it. Give its logarithm, as `log_prior`"
        )


def refuted(question: Question, mesh: Mesh, direction: Floats, dropped: Mask | None) -> Infeasible:
    """The error for targets that ask for more along `direction` than any point gives."""
    terms, setting = question.terms, f"The support is {question.space}."
    if dropped is not None:
        lower, upper = np.where(
            dropped, [[-np.inf], [np.inf]], [terms.targets.lower, terms.targets.upper]
        )
        targets = Targets(lower, upper, terms.targets.softness)
        question = replace(question, terms=replace(terms, targets=targets))
    columns, reach = _clash(question, mesh, direction)
    if mesh.asleep:  # trust only what stays the same on a wider mesh
        for position, axis in enumerate(mesh.axes):
            for arm in set(axis.panels[ARM, axis.panels[RANK] > 0].tolist()):
                mesh.wake(position, arm, 3)
        wider, further = _clash(question, mesh, direction)
        reach = _settled(reach, further) if np.array_equal(columns, wider) else None
        target = terms.targets.select(columns[-1:])
        if reach is None or (target.lower[0] <= reach[1] and reach[0] <= target.upper[0]):
            columns, reach = np.flatnonzero(direction), None
    return infeasible(terms, columns, reach, setting, digits=6)


def _clash(question: Question, mesh: Mesh, direction: Floats) -> tuple[Integers, Reach]:
    dense = Mesh(
        [replace(a, slanted=False) for a in mesh.active], mesh.functions, mesh.count, mesh.precision
    )
    for position, axis in enumerate(dense.axes):
        pieces = max(round(30_000 ** (1 / len(dense.axes)) / 16 / len(axis)), 1)
        dense.cut(position, {panel: axis.evenly(panel, pieces) for panel in range(len(axis))})
    grid = dense.grid(rules.lobatto(17))
    problem = question.on(grid.values, np.zeros(grid.values.shape[1]), None)
    assert problem is not None
    columns, reach, _ = problem.clash(direction * problem.unit)
    if reach is None:
        return columns, None
    # The points stop just short of the ends, and pass just beside any peak.
    digits = 7 - math.floor(math.log10(max(abs(reach[0]), abs(reach[1]), 1e-300)))
    return columns, (round(reach[0], digits), round(reach[1], digits))


def _settled(near: Reach, far: Reach) -> Reach:
    """The range, if each end has either stopped moving or is on its way to infinity."""
    if near is None or far is None:
        return None
    ends = []
    for before, after in zip(near, far, strict=True):
        if abs(after - before) <= 1e-4 * abs(before) + 1e-7 * max(map(abs, far)):
            ends.append(before)
        elif abs(after) > 5 * abs(before):
            ends.append(math.copysign(math.inf, after))
        else:
            return None
    return ends[0], ends[1]
