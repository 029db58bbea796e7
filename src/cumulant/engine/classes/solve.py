"""Penalised classification: choose solvers from the problem's shape, and run them to a proof."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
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
# Up to this many multiplications a Newton step, no other method is worth trying.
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
    loss: LogLoss,
    penalty: Penalty,
    start: Floats | None = None,
    methods: Sequence[Method] = (),
    *,
    rough: bool = False,
) -> Solved:
    """The minimum of `loss + penalty`, to the last digits if it is narrow and not to be `rough`."""
    loss = penalty.levelled(loss)
    exact = loss.narrow and not (rough and loss.entries > FEW_ENTRIES)
    with serial_blas, np.errstate(all="ignore"):
        theta = loss.start() if start is None else start
        return run(methods or methods_for(loss, penalty), loss, penalty, theta, exact)


def methods_for(loss: LogLoss, penalty: Penalty) -> list[Method]:
    """The solvers to try, in order. The last is always Newton's."""
    sparse = isinstance(loss.features, Sparse)
    if loss.narrow and (sparse or penalty.l1 or _newton_work(loss) <= SMALL_WORK):
        return [NEWTON]
    few = _newton_work(loss) <= 100 * loss.entries
    many_sparse = sparse and loss.classes > 2
    if many_sparse and penalty.l2 and Sizes.of(loss).stiffness(loss, penalty.l2) <= MOST_STIFFNESS:
        return [ASCENT, COORDINATES, NEWTON] if penalty.l1 else [ASCENT, NEWTON]
    if few and (penalty.l1 or not is_tall(loss)):
        return [NEWTON]
    if penalty.l1:
        return [COORDINATES, NEWTON]
    return [NEWTON] if sparse else [QUASI_NEWTON, NEWTON]


def run(
    methods: Iterable[Method], loss: LogLoss, penalty: Penalty, theta: Floats, exact: bool
) -> Solved:
    """Run each method from the best point so far, until one proves its answer.

    An `exact` answer is settled too, if any method can settle it.
    """
    rounds, best, proved = dict[str, int](), theta, None
    for method in methods:
        offers = _until_overflow(method.solver(loss, penalty, best))
        if (ending := _ending(offers, method.patience, exact)) is None:
            continue
        proof, settled, rounds[method.name] = ending
        if proof.relative_gap <= TOLERANCE:
            proved, best = Solved(proof, rounds), proof.theta
            if settled or not exact:
                break
        elif proof.loss + proof.penalty < loss.value(best) + penalty.value(loss, best):
            best = proof.theta
    if proved is None:
        raise NotConverged(FAINT)
    return proved


def _ending(
    offers: Iterator[Candidate], patience: int, exact: bool
) -> tuple[Proof, bool, int] | None:
    """The proof of the first offer that will do, or else of the last; its `settled`; its number."""
    watcher, mark, waited, trigger, number = _watcher.get(), math.inf, 0, TOLERANCE, 0
    for number, offer in enumerate(offers, 1):
        guess = offer.gap / max(offer.objective, 1e-300)
        if watcher:
            watcher(guess)
        if guess <= trigger and (offer.settled or not exact):
            proof = offer.prove()
            if proof.relative_gap <= TOLERANCE:
                return proof, offer.settled, number
            shortfall = min(max(TOLERANCE / proof.relative_gap, 0.1), 0.7)
            trigger = max(guess, trigger / 10) * shortfall
        mark, waited = (offer.gap, 0) if offer.gap < mark / 2 else (mark, waited + 1)
        if waited > patience:
            break
    return (offer.prove(), offer.settled, number) if number else None


def _until_overflow(offers: Iterator[Candidate]) -> Iterator[Candidate]:
    """A curvature that is no longer finite is a stall like any other."""
    with suppress(np.linalg.LinAlgError):
        yield from offers


def newton(loss: LogLoss, penalty: Penalty, theta: Floats) -> Iterator[Candidate]:
    """The engine's own steps."""
    if loss.entries > FEW_ENTRIES and is_tall(loss) and loss.is_cold(theta):
        theta = rough_minimum(miniature(loss), penalty, theta)
    last = math.inf
    for iterate in descend(loss, penalty.targets(loss), np.zeros(loss.size), loss.at(theta)):
        offer, value = partial(_offer, iterate, penalty), iterate.point.value
        distance = iterate.decrement / math.sqrt(value + 1e-300)
        if loss.narrow and distance > 0.01:  # no proof is near, and a better guess takes time
            yield Candidate(iterate.decrement**2, value, partial(_proof, offer), False)
        else:
            yield offer()._replace(settled=distance <= 1e-10 or last / 2 <= distance <= 1e-6)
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
