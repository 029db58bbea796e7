"""Maximum entropy on a mesh that follows the solution: solve on its nodes, check, and adapt."""

from typing import NamedTuple

import numpy as np

from cumulant.engine.boundary import Impossible
from cumulant.engine.minimum import Minimum
from cumulant.engine.problem import Problem
from cumulant.engine.solution import Solution
from cumulant.errors import InputError, NoMaximum, NotConverged
from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature.adaptation import Endless, Mesh, Tail, Unresolved
from cumulant.quadrature.axis import SIGN
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid, TooFine, summed
from cumulant.quadrature.refinement import FULL, SKETCH, by_panel
from cumulant.quadrature.search import seek
from cumulant.supports import verdicts
from cumulant.supports.question import Question, usable
from cumulant.supports.tilted import Edge, Tilted

MOST_ROUNDS = 150
# Moments hold to this share of their mean absolute deviation.
ACCURACY = 1e-9


class Answer(NamedTuple):
    solution: Solution
    density: Tilted
    integrand: Integrand
    mesh: Mesh

    @property
    def entropy(self) -> float:
        return -self.solution.relative_entropy - float(self.integrand.means[0])


def solve(question: Question, dropped: Mask | None = None) -> Answer:
    """The answer, verified on a finer rule. The `dropped` constraints are only measured."""
    run = _Run(question, dropped)
    try:
        guesses = None
        if len(question.ends) > 1:  # a product has no nodes to spare, so first find its mass
            sketch = run.on(Mesh(question.layout(), question.functions, question.count, SKETCH))
            guesses = [_bulk(sketch.integrand, axis) for axis in range(len(question.ends))]
        return run.on(Mesh(question.layout(guesses), question.functions, question.count, FULL))
    except Endless as end:
        raise verdicts.endless(question, end) from None
    except (Unresolved, TooFine) as cause:
        raise verdicts.unresolved(question, cause, run.narrowing) from None


def _bulk(integrand: Integrand, position: int) -> tuple[float, float]:
    """The centre and spread of the mass along one axis."""
    mass = by_panel(integrand.mass, integrand.grid, position).sum(axis=0).ravel()
    x = integrand.grid.nodes[position].x.ravel()
    low, centre, high = np.interp([0.16, 0.5, 0.84], np.cumsum(mass) - mass / 2, x).tolist()
    return centre, (high - low) / 2


class _Run:
    def __init__(self, question: Question, dropped: Mask | None) -> None:
        self.question, self.dropped = question, dropped
        self.theta: Floats | None = None
        self.tried: set[bytes] = set()
        self.escaping = self.narrowing = False
        """Whether, in the last round, mass ran off to an end or closed in on single points."""

    def on(self, mesh: Mesh) -> Answer:
        question = self.question
        for rounds in range(MOST_ROUNDS):
            grid = mesh.grid()
            if not rounds:
                self._require_numbers(mesh, grid)
            if (answer := self._solved(mesh, grid)) is None:
                continue
            integrand = answer.integrand
            if integrand.noise > 1e-3:
                raise verdicts.unresolved(question, None, not self.escaping)
            checks = mesh.checks(integrand)
            tails = mesh.tails(integrand, checks)
            self.escaping = any(tail.rising for tail in tails) and not answer.density.edges
            self.narrowing = not self.escaping and (
                integrand.noise > 1e-6 or bool(answer.density.edges)
            )
            if relaxed := self._without_escaping_constraints(answer, tails):
                return relaxed
            if not mesh.adapt(integrand, checks, tails):
                verdicts.require_prior_in_range(question, grid, integrand.mass > 1e-13)
                if mesh.precision is FULL and _misses(answer, self._kept).any():
                    break
                return answer
        raise verdicts.unresolved(question, None, self.narrowing)

    @property
    def _kept(self) -> Mask:
        hard = self.question.terms.targets.hard
        return hard if self.dropped is None else hard & ~self.dropped

    def _require_numbers(self, mesh: Mesh, grid: Grid) -> None:
        """A formula may fail far out, where nothing depends on it, but not near the middle."""
        if np.isfinite(grid.values.sum()):
            return
        bad = np.isnan(grid.values).any(axis=0)
        if all(axis.discrete for axis in mesh.axes):
            bad |= (grid.values[1:] == -np.inf).any(axis=0)
        pairs = zip(mesh.active, grid.nodes, strict=True)
        far = summed([abs(axis.panels[SIGN]).repeat(nodes.x.shape[1]) for axis, nodes in pairs])
        bad &= (far == 0) & (grid.values[0] != -np.inf)
        if bad.any():
            raise InputError(self.question.unknown_at(grid.point(int(bad.argmax()))))

    def _solved(self, mesh: Mesh, grid: Grid) -> Answer | None:
        """The solution on the nodes. None if they cannot meet the targets, and have changed."""
        question = self.question
        problem = question.on(grid.values, grid.log_weight, self.dropped)
        if problem is None:
            if seek(mesh, grid, lambda values: np.where(usable(values), 0, -np.inf), -1):
                return None
            raise InputError(f"the prior is 0 wherever it was tried on {question.space}")
        try:
            minimum = self._minimum(problem)
        except Impossible as impossible:
            self.theta = None
            self._seek_means(mesh, grid, problem, impossible.direction)
            return None
        density = _tilted(question, problem, minimum)
        self.theta = density.theta
        return Answer(problem.solution(minimum), density, Integrand(density, grid), mesh)

    def _minimum(self, problem: Problem) -> Minimum:
        try:
            return problem.minimum(self.theta)
        except NotConverged:
            if self.theta is None:
                raise verdicts.unresolved(self.question, None, self.narrowing) from None
            self.theta = None
            return self._minimum(problem)

    def _seek_means(self, mesh: Mesh, grid: Grid, problem: Problem, proof: Floats) -> None:
        """Add nodes that score more along `proof` than the present ones, or raise."""
        question, direction = self.question, problem.in_user_units(proof)
        origin = problem.origin

        def score(values: Floats) -> Floats:
            scores = direction @ (values[1:] - origin[:, None])
            return np.where(usable(values) & ~np.isnan(scores), scores, -np.inf)

        scores = score(grid.values)
        top = float(scores.max())
        wanted = question.terms.targets.in_frame(origin, np.ones(len(origin))).least_score(
            direction
        )
        self.narrowing = wanted - top < 1e-9 * float(abs(direction) @ abs(origin)) + 1e-250
        if not seek(mesh, grid, score, (top + wanted) / 2):
            verdicts.require_prior_in_range(question, grid, scores >= top)
            raise verdicts.refuted(question, mesh, direction, self.dropped)

    def _without_escaping_constraints(self, answer: Answer, tails: list[Tail]) -> Answer | None:
        """The answer in which the fastest-growing features play no part, if that is the best.

        Their multipliers are then 0. If it misses their targets by what a vanishing mass far out
        can supply, its entropy is the supremum, and no distribution attains it.
        """
        rising = [tail for tail in tails if tail.rising]
        if not rising or max(tail.mass for tail in rising) > 0.05 or answer.density.edges:
            return None
        far = verdicts.far_points(answer.mesh, answer.integrand)
        free = np.zeros(far.shape[0] - 1, np.bool_) if self.dropped is None else self.dropped
        sizes = abs(far[1:][~free])
        sizes = sizes[:, sizes.max(axis=0, initial=0) > max(np.sqrt(sizes.max(initial=0)), 1e9)]
        dropped = free.copy()
        dropped[~free] = (sizes > 1e-3 * sizes.max(axis=0, initial=0)).any(axis=1)
        if (dropped == free).all() or dropped.tobytes() in self.tried:
            return None
        self.tried.add(dropped.tobytes())
        try:
            relaxed = solve(self.question, dropped)
        except verdicts.NotAttained as inner:
            relaxed = inner.limit
        except NoMaximum, NotConverged, InputError:
            return None
        misses = _misses(relaxed, ~free & (dropped | self.question.terms.targets.hard))
        if not misses.any():
            return relaxed
        if verdicts.supplied_from_afar(self.question, relaxed, ~free):
            raise verdicts.not_attained(self.question, relaxed, misses)
        return None


def _misses(answer: Answer, wanted: Mask) -> Mask:
    integrand = answer.integrand
    allowed = (ACCURACY / 2 + integrand.noise) * integrand.spreads[1:]
    return wanted & (abs(answer.solution.misses) > allowed)


def _tilted(question: Question, problem: Problem, minimum: Minimum) -> Tilted:
    point, edges = minimum.point, []
    for direction in minimum.directions:
        scores = point.partition.features.all_scores(direction)
        edges.append(Edge(problem.in_user_units(direction), scores.max(), 10 * np.ptp(scores)))
    theta = problem.in_user_units(point.theta)
    return Tilted(question.functions, theta, problem.origin, point.value, edges)
