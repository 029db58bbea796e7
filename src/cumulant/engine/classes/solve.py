"""Penalised classification: choose solvers from the problem's shape, and run them to a proof."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cumulant.engine.classes.ascent import Sizes, ascend
from cumulant.engine.classes.coordinates import descend_coordinates
from cumulant.engine.classes.duality import Candidate, Penalty, Proof, candidate
from cumulant.engine.classes.loss import LogLoss, Prediction, Reals
from cumulant.engine.classes.quasi_newton import quasi_newton
from cumulant.engine.classes.samples import is_tall, miniature, rough_minimum
from cumulant.engine.curvature import AGREEMENT
from cumulant.engine.likelihood import FAINT
from cumulant.engine.newton import MOST_STEPS, Iterate, descend
from cumulant.engine.outliers import OUTLIER, some_rows, usual_sizes
from cumulant.errors import NotConverged
from cumulant.features.base import Features
from cumulant.features.sparse import Sparse
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas

# The relative duality gap at which a point is the answer.
TOLERANCE = 1e-6
# Up to this many multiplications a Newton step, a problem is solved to the last digits.
SMALL_WORK = 3e7
# Up to this many entries, a pass costs less than drawing a sample or proving a rough answer.
FEW_ENTRIES = 3e5
# Beyond this, the rows' probabilities need more digits than float32 has.
MOST_STIFFNESS = 1e6

type Solver = Callable[[LogLoss, Penalty, Floats], Iterator[Candidate]]

_watcher: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)


class Method(NamedTuple):
    """A solver, which has stalled once `patience` rounds have not halved the gap."""

    name: str
    solver: Solver
    patience: int


class Solved(NamedTuple):
    """The answer, and how many rounds each method took on the way."""

    proof: Proof
    rounds: dict[str, int]


@contextmanager
def watching(watcher: Callable[[float], None]) -> Iterator[None]:
    """Tell `watcher` about the relative gap after each round of any fit in the `with` block."""
    with _watcher.set(watcher):
        yield


def solve(
    loss: LogLoss, penalty: Penalty, start: Floats | None = None, methods: Iterable[Method] = ()
) -> Solved:
    """The minimum of `loss + penalty`."""
    if not loss.pinned:
        loss = replace(loss, level_rows=int(loss.intercept) if penalty.l1 else loss.shape[0])
    with serial_blas, np.errstate(all="ignore"):
        theta = loss.start() if start is None else start
        return run(methods or methods_for(loss, penalty), loss, penalty, theta)


def quickest_for(loss: LogLoss, penalty: Penalty) -> list[Method]:
    """`methods_for` a fit whose last digits do not matter."""
    methods = methods_for(loss, penalty)
    rough = NEWTON._replace(solver=partial(newton, small_work=0))
    return [rough] if methods == [NEWTON] and loss.entries > FEW_ENTRIES else methods


def methods_for(loss: LogLoss, penalty: Penalty) -> list[Method]:
    """The solvers to try, in order. The last is always Newton's."""
    if _newton_work(loss) <= SMALL_WORK:
        return [NEWTON]
    few = _newton_work(loss) <= 100 * loss.entries
    many_sparse = isinstance(loss.features, Sparse) and loss.classes > 2
    if many_sparse and penalty.l2 and Sizes.of(loss).stiffness(loss, penalty.l2) <= MOST_STIFFNESS:
        return [ASCENT, COORDINATES, NEWTON] if penalty.l1 else [ASCENT, NEWTON]
    if few and (penalty.l1 or not is_tall(loss)):
        return [NEWTON]
    if penalty.l1:
        return [COORDINATES, NEWTON]
    return [NEWTON] if isinstance(loss.features, Sparse) else [QUASI_NEWTON, NEWTON]


def run(methods: Iterable[Method], loss: LogLoss, penalty: Penalty, theta: Floats) -> Solved:
    """Run each method from the best point so far, until one proves its answer."""
    rounds, watcher, first = {}, _watcher.get(), theta
    for method in methods:
        mark, waited, trigger, offer = math.inf, 0, TOLERANCE, None
        for number, offer in enumerate(_until_overflow(method.solver(loss, penalty, theta)), 1):
            rounds[method.name] = number
            guess = offer.gap / max(offer.objective, 1e-300)
            if watcher:
                watcher(guess)
            if guess <= trigger:
                proof = offer.prove()
                if proof.relative_gap <= TOLERANCE:
                    return Solved(proof, rounds)
                shortfall = min(max(TOLERANCE / proof.relative_gap, 0.1), 0.7)
                trigger = max(guess, trigger / 10) * shortfall
            mark, waited = (offer.gap, 0) if offer.gap < mark / 2 else (mark, waited + 1)
            if waited > method.patience:
                break
        if offer is not None:
            proof = offer.prove()
            if proof.relative_gap <= TOLERANCE:
                return Solved(proof, rounds)
            if proof.loss + proof.penalty < loss.value(first) + penalty.value(loss, first):
                theta = first = proof.theta
    raise NotConverged(FAINT)


def _until_overflow(offers: Iterator[Candidate]) -> Iterator[Candidate]:
    """A curvature that is no longer finite is a stall like any other."""
    with suppress(np.linalg.LinAlgError):
        yield from offers


def newton(
    loss: LogLoss, penalty: Penalty, theta: Floats, small_work: float = SMALL_WORK
) -> Iterator[Candidate]:
    """The engine's own steps. A small problem claims no gap until its last digits are right."""
    targets, small = penalty.targets(loss), _newton_work(loss) <= small_work
    if (not small or loss.entries > FEW_ENTRIES) and is_tall(loss) and loss.is_cold(theta):
        theta = rough_minimum(miniature(loss), penalty, theta)
    last = math.inf
    for iterate in descend(loss, targets, np.zeros(loss.size), loss.at(theta)):
        offer = partial(_offer, iterate, penalty)
        distance = iterate.decrement / math.sqrt(iterate.point.value + 1e-300)
        settled = not small or distance <= 1e-10 or last / 2 <= distance <= 1e-6
        yield offer() if settled else Candidate(math.inf, 1.0, partial(_proof, offer))
        last = distance


def _offer(iterate: Iterate[Prediction], penalty: Penalty) -> Candidate:
    """An outlier of tiny probability inflates the solver's slack, but not the gradient's terms."""
    point, slack = iterate.point, iterate.curvature.slack
    offer = candidate(point, penalty, slack)
    if candidate(point, penalty).gap <= 1.1 * offer.gap + TOLERANCE * offer.objective / 10:
        return offer
    loss = point.loss
    usual = np.append(usual_sizes(some_rows(loss.features)), 1)[: loss.shape[0], None]
    terms = point.over(_terms)[0] + OUTLIER * usual
    return candidate(point, penalty, np.minimum(slack, AGREEMENT * terms.ravel()))


def _terms(loss: LogLoss, probabilities: Reals) -> tuple[Floats]:
    """The sum of the sizes of the terms of the gradient."""

    def work(block: Features, rows: slice) -> tuple[Floats]:
        sizes = type(block)(abs(block.matrix()))  # type: ignore[call-arg]
        return (loss.totals(sizes, abs(loss.residuals(probabilities[rows], rows))),)

    return loss.summed(work)


def _proof(offer: Callable[[], Candidate]) -> Proof:
    return offer().prove()


def _newton_work(loss: LogLoss) -> float:
    return loss.hessian_work + float(loss.size) ** 3


NEWTON = Method("Newton", newton, MOST_STEPS)
ASCENT = Method("coordinate ascent", ascend, 120)
QUASI_NEWTON = Method("L-BFGS", quasi_newton, 60)
COORDINATES = Method("coordinate descent", descend_coordinates, 25)
