"""Maximum entropy on a mesh that follows the solution: solve on its nodes, check, and adapt."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cumulant.engine.boundary import Impossible
from cumulant.engine.minimum import Minimum, Pulled
from cumulant.engine.problem import Problem
from cumulant.engine.solution import Solution
from cumulant.engine.targets import Targets
from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged
from cumulant.numerics.arrays import Floats, Mask
from cumulant.quadrature.adaptation import Endless, Mesh, Tail, Unresolved
from cumulant.quadrature.axis import SIGN, Axis
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid, TooFine, by_panel, summed
from cumulant.quadrature.refinement import FULL, SKETCH
from cumulant.quadrature.search import seek, zoomed
from cumulant.supports import verdicts
from cumulant.supports.question import Question, usable
from cumulant.supports.tilted import Edge, Tilted

MOST_ROUNDS = 150
MOST_FAILURES = 2
MOST_RESCALINGS = 2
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
        # A product has no nodes to spare, so first find its mass.
        axes = run.sketched() if len(question.ends) > 1 else question.layout()
        return run.on(Mesh(axes, question.functions, question.count, FULL))
    except Endless as end:
        raise verdicts.endless(question, end) from None
    except (Unresolved, TooFine) as cause:
        raise verdicts.unresolved(question, cause, run.narrowing) from None


def _bulk(mass: Floats, grid: Grid, position: int) -> tuple[float, float]:
    """The centre and spread of the mass along one axis."""
    mass = by_panel(mass / mass.sum(), grid, position).sum(axis=0).ravel()
    x = grid.nodes[position].x.ravel()
    low, centre, high = np.interp([0.16, 0.5, 0.84], np.cumsum(mass) - mass / 2, x).tolist()
    return centre, (high - low) / 2


def _spans(grid: Grid) -> Floats:
    return np.array([np.ptp(nodes.x) for nodes in grid.nodes])


class _Run:
    def __init__(self, question: Question, dropped: Mask | None) -> None:
        self.question, self.dropped = question, dropped
        self.theta: Floats | None = None
        self.tried: set[bytes] = set()
        self.conflicting = False
        """Whether nodes that reach the soft targets were sought in vain."""
        self.failures = self.rescalings = 0
        self.escaping = self.narrowing = False
        """Whether, in the last round, mass ran off to an end or closed in on single points."""

    def sketched(self) -> list[Axis]:
        """Panels around the mass of a rough solution."""
        question = self.question
        mesh = Mesh(question.layout(), question.functions, question.count, SKETCH)
        try:
            rough = self.on(mesh).integrand
        except Infeasible, NoMaximum:
            if not any(axis.discrete for axis in mesh.axes):
                raise
            return mesh.axes  # the rough rule skips integers, so its verdict proves nothing
        except TooFine:  # the full rule can follow a slanted ridge, which the rough one cannot
            return question.layout()
        return question.layout([_bulk(rough.mass, rough.grid, p) for p in range(len(mesh.axes))])

    def on(self, mesh: Mesh) -> Answer:
        question, polished = self.question, False
        for rounds in range(MOST_ROUNDS):
            grid = mesh.grid()
            if not rounds:
                self._require_numbers(mesh, grid)
            elif self.theta is None and self._is_far_too_wide(grid):
                self.rescalings += 1
                self._start_again(mesh, grid)
                continue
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
                if mesh.precision is not FULL or not _misses(answer, self._kept).any():
                    return answer
                if polished:
                    break
                # The solver's unit is the sd, which for a rare event is far above the mean
                # deviation. From a start this near, its one step gains several more digits.
                self.theta, polished = answer.density.theta * (1 + 1e-8), True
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
            if self._seek_soft_targets(mesh, grid):
                return None
            minimum = self._minimum(problem)
        except Impossible as impossible:
            found, best = self._seek(mesh, grid, problem, impossible.direction)
            if found:
                return None
            verdicts.require_prior_in_range(question, grid, best)
            direction = problem.in_user_units(impossible.direction)
            raise verdicts.refuted(question, mesh, direction, self.dropped) from None
        except NotConverged:
            self.failures += 1
            spans = _spans(grid)
            if self.failures <= MOST_FAILURES:
                self._start_again(mesh, grid)
            # Mass that was closing in on points would only do so again on a mesh of the same size.
            futile = self.narrowing and (_spans(mesh.grid()) > spans / 2).all()
            if self.failures > MOST_FAILURES or futile:
                raise verdicts.unresolved(question, None, self.narrowing) from None
            return None
        density = _tilted(question, problem, minimum)
        self.theta = density.theta
        return Answer(problem.solution(minimum), density, Integrand(density, grid), mesh)

    def _minimum(self, problem: Problem) -> Minimum:
        if self.theta is not None:
            with suppress(NotConverged):
                return problem.minimum(self.theta)
        return problem.minimum()

    @property
    def _aims(self) -> Floats:
        """A limit of each target."""
        targets = self.question.terms.targets
        return np.nan_to_num(
            np.where(targets.upper < np.inf, targets.upper, targets.lower), neginf=0
        )

    def _is_far_too_wide(self, grid: Grid) -> bool:
        """Whether some feature dwarfs its target on most nodes, so that the solver would toil."""
        if self.rescalings == MOST_RESCALINGS:
            return False
        sizes, aims = abs(grid.values[1:, usable(grid.values)]), abs(self._aims)
        dwarfing = (sizes > 1e12 * aims[:, None]).sum(axis=1)
        return bool((dwarfing[aims > 0] > sizes.shape[1] / 2).any())

    def _start_again(self, mesh: Mesh, grid: Grid) -> None:
        """Lay out the mesh around the nodes whose features are nearest the targets.

        On a mesh of far too large a scale, enormous values of tiny mass defeat the solver.
        """
        aims = self._aims
        grid = zoomed(mesh, grid, aims)
        near = usable(grid.values)
        distances = abs(grid.values[1:, near] - aims[:, None])
        usual = np.quantile(distances, 0.02, axis=1, method="lower") + abs(aims)
        worst = (distances[usual > 0] / usual[usual > 0, None]).max(axis=0, initial=0)
        near[near.copy()] = worst <= 30 * max(worst.min(), 1)
        mass = np.where(near, np.exp(grid.log_weight), 0)
        guesses = [_bulk(mass, grid, p) for p in range(len(mesh.axes))]
        mesh.restart(self.question.layout(guesses))
        self.theta, self.conflicting = None, False

    def _seek_soft_targets(self, mesh: Mesh, grid: Grid) -> bool:
        """Add nodes if the present ones miss soft targets by far, which would crush the mass."""
        terms = self.question.terms
        if self.theta is not None or self.conflicting or (targets := terms.targets).hard.all():
            return False
        room = 3 * np.sqrt(targets.softness)
        limits = Targets(targets.lower - room, targets.upper + room, 0 * room)
        firm = replace(self.question, terms=replace(terms, targets=limits))
        problem = firm.on(grid.values, grid.log_weight, self.dropped)
        assert problem is not None
        try:
            problem.minimum()
        except Impossible as impossible:
            self.conflicting = True
            with suppress(Unresolved):
                self.conflicting = not self._seek(mesh, grid, problem, impossible.direction)[0]
            return not self.conflicting
        except NotConverged:
            if self.failures < MOST_FAILURES:
                raise
        return False

    def _seek(self, mesh: Mesh, grid: Grid, problem: Problem, proof: Floats) -> tuple[bool, Mask]:
        """Whether nodes could be added that score more along `proof`, and the best until then."""
        self.theta = None
        direction = problem.in_user_units(proof)
        origin = problem.origin

        def score(values: Floats) -> Floats:
            scores = direction @ (values[1:] - origin[:, None])
            return np.where(usable(values) & ~np.isnan(scores), scores, -np.inf)

        scores = score(grid.values)
        top = float(scores.max())
        wanted = problem.targets.least_score(problem.all_columns(proof))
        self.narrowing = wanted - top < 1e-9 * float(abs(direction) @ abs(origin)) + 1e-250
        return seek(mesh, grid, score, (top + wanted) / 2), scores >= top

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
    theta, value = point.theta, point.value
    if isinstance(point, Pulled) and point.lift.any():  # otherwise the pull changes no density
        theta, value, _ = minimum.figures()
    return Tilted(question.functions, problem.in_user_units(theta), problem.origin, value, edges)
