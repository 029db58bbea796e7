"""From a model and its targets to the cliques' marginals, by the quickest exact method."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from cumulant import text
from cumulant.engine.boundary import Impossible
from cumulant.engine.curvature import MOST_EXPLICIT
from cumulant.engine.likelihood import gap, penalised
from cumulant.engine.problem import Problem, solve_from_logs
from cumulant.engine.tables.cliques import over_cells
from cumulant.engine.tables.scaling import Scaled, scale, scale_three
from cumulant.engine.tables.tree import Tables, Tree
from cumulant.engine.tables.triangulation import one_table
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import Infeasible, NotConverged
from cumulant.generative.basis import Basis, Columns
from cumulant.generative.model import Model
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.tables import Subtable, sum_to
from cumulant.storage.kinds import saved

# Up to this many parameters, a Newton step costs no more than a few sweeps.
FEW = 400
# Up to this many cells, a clash is traced to single cells of the margins.
MOST_DIAGNOSED = 2**22


@saved("joint_aims", "margins", "terms", "total")
class Aims(NamedTuple):
    """The share wanted in each cell of each margin, the features' terms, and the count in all."""

    margins: Sequence[Subtable]
    terms: Terms
    total: float


@saved("joint_answer", "potentials", "multipliers", "gap", "method")
class Answer(NamedTuple):
    """The last parameters, and `potentials` that hold the others in some other coding."""

    potentials: Sequence[Subtable]
    multipliers: Floats
    gap: float
    method: str


def solved(
    model: Model, tree: Tree, aims: Aims, closed: bool, *, interior: bool = False
) -> tuple[Model, Tables, Answer]:
    """The model with reference levels that occur, and the cliques' marginals.

    In a `closed` form those are the margins themselves. If the answer is known to be `interior`,
    to empty a cell that the prior and the margins allow is a failure.
    """
    sparse = [margin for margin in aims.margins if not margin.values.all()]
    model = with_filled_reference(model, sparse)
    if not closed:
        return model, *_iterated(model, tree, aims, sparse, interior)
    given = dict(aims.margins)
    marginals = [
        given[own] if own in given else np.full(shape := tree.shape(own), 1 / math.prod(shape))
        for own in tree.cliques
    ]
    return model, marginals, Answer([], np.zeros(0), 0.0, "closed form")


def with_filled_reference(model: Model, margins: Sequence[Subtable]) -> Model:
    """The model with the first level that occurs in place of a reference that never does."""
    reference = [*model.reference]
    for (variable,), shares in one_way_margins(margins):
        if not shares[reference[variable]]:
            reference[variable] = int((shares > 0).argmax())
    return model if reference == model.reference else replace(model, reference=reference)


def _iterated(
    model: Model, tree: Tree, aims: Aims, sparse: Sequence[Subtable], interior: bool
) -> tuple[Tables, Answer]:
    """Proportional fitting where that is the cheaper way, and Newton's method to finish.

    An `interior` answer is likely to have tiny cells, whose digits only the first way keeps.
    """
    one_way = one_way_margins(aims.margins)
    # Under a penalty, only the main effects must match.
    base = [*model.prior, *zeros_of(one_way if model.penalty.alpha else sparse)]
    start: Sequence[Subtable] = []
    if model.is_plain and (interior or not model.has_at_most(FEW)):
        marginals, start, proof = swept(model, tree, aims, base)
        if proof is not None:
            return marginals, Answer(start, np.zeros(0), proof, method_of(tree))
        del marginals
    elif not model.prior:
        start = [Subtable(scope, np.log(np.where(own > 0, own, 1))) for scope, own in one_way]
    return _newton(model, _columns(model, one_way), tree, aims, base, start, interior)


def zeros_of(parts: Iterable[Subtable]) -> list[Subtable]:
    """A prior that rules out the cells in which any of the `parts` is 0."""
    return [Subtable(s, np.where(own > 0, 0.0, -np.inf)) for s, own in parts if not own.all()]


def swept(model: Model, tree: Tree, aims: Aims, base: Sequence[Subtable]) -> Scaled:
    """Proportional fitting from `base`, which has the prior and the margins' zeros."""
    if len(tree.cliques) == 1 and len(aims.margins) == 3 and not model.prior:
        return scale_three(tree, aims.margins)
    marginals = tree.split(tree.added(base) if base else np.ones(tree.edges[-1]))
    if (base or len(marginals) > 1) and tree.normalise(marginals) == -np.inf:
        _diagnose(model, aims)
    return scale(tree, marginals, aims.margins)


def method_of(tree: Tree) -> str:
    return "whole table" if len(tree.cliques) == 1 else "junction tree"


def one_way_margins(margins: Sequence[Subtable]) -> list[Subtable]:
    holders = {variable: margin for margin in reversed(margins) for variable in margin.scope}
    return [Subtable((v,), sum_to(shares, scope, (v,))) for v, (scope, shares) in holders.items()]


def _columns(model: Model, one_way: Sequence[Subtable]) -> Columns:
    """The Hessian needs independent columns, and conjugate gradients do better on all cells."""
    if model.penalty.alpha:
        return model.basis
    if not model.has_at_most(MOST_EXPLICIT):
        return Columns.of_margins(model.variables, model.margins)
    # A rare reference would make the other levels nearly dependent.
    reference = [*model.reference]
    for (variable,), shares in one_way:
        if shares[reference[variable]] < shares.max() / 20:
            reference[variable] = int(shares.argmax())
    same = reference == model.reference
    return model.basis if same else Basis(model.variables, model.margins, reference)


def _terms(model: Model, columns: Columns, aims: Aims, total: float = 1.0) -> Terms:
    means, count = columns.means(aims.margins), len(columns)
    forms = ["P[{}]" if total == 1 else "Total[{}]"] * count
    terms = Terms(columns, forms, np.full(count, total), Targets(means, means, np.zeros(count)))
    if model.features:
        terms = Terms.joined([terms, aims.terms])
    if model.penalty.alpha:
        l1, l2 = model.penalties(len(terms.forms)) / aims.total
        terms = replace(terms, targets=penalised(terms.targets.lower, l1, l2))
    return terms


def _allowed(tree: Tree, base: Sequence[Subtable]) -> tuple[Integers | None, Floats | None]:
    """The cells that can have mass, or None for all, and the log of the prior on them."""
    if not base:
        return None, None
    logs = tree.added(base)
    if logs.min() > -np.inf:
        return None, logs
    tree.maximise(tree.split(best := logs.copy()))
    index = np.flatnonzero(best > -np.inf)
    return index, logs[index]


def _newton(
    model: Model,
    columns: Columns,
    tree: Tree,
    aims: Aims,
    base: Sequence[Subtable],
    start: Sequence[Subtable],
    interior: bool,
) -> tuple[Tables, Answer]:
    index, logs = _allowed(tree, base)
    if index is not None and not len(index):
        _diagnose(model, aims)
    features, terms = model.design(columns, tree, index), _terms(model, columns, aims)
    problem = Problem(features, terms, logs, None, partial(over_cells, tree, index))
    try:
        minimum = problem.minimum(
            np.append(columns.coefficients(start), np.zeros(len(model.features)))
        )
    except Impossible:
        _diagnose(model, aims)
    point, cells = minimum.point, minimum.point.mass
    if minimum.rows is not None:
        if interior:
            raise NotConverged("some shares are too small to be told from 0")
        index = minimum.rows if index is None else index[minimum.rows]
    if index is not None:
        cells = np.zeros(tree.edges[-1])
        cells[index] = point.mass
    theta, potentials = problem.in_user_units(point.theta), []
    if not isinstance(columns, Basis) or columns.reference != model.reference:
        theta, potentials = theta[len(columns) :], columns.potentials(theta)
    answer = Answer(potentials, theta, gap(point, problem.targets), method_of(tree))
    return tree.split(cells), answer


def _diagnose(model: Model, aims: Aims) -> NoReturn:
    """Raise `Infeasible`, in terms of the cells that the user gave figures for."""
    setting = "The prior and the structural zeros rule out some cells." if model.has_zeros else ""
    whole = one_table(model.variables.sizes)
    if whole.edges[-1] > MOST_DIAGNOSED:
        names = [*map(model.variables.name, model.margins), *aims.terms.names]
        raise Infeasible(
            f"no table has all the margins {text.listing(names)}. {setting}".strip(), names
        )
    index, logs = _allowed(whole, model.prior)
    if index is not None and not len(index):
        raise Infeasible("the prior and the structural zeros rule out every cell.")
    columns = Columns.of_margins(model.variables, model.margins)
    terms = _terms(
        replace(model, penalty=model.penalty._replace(alpha=0.0)), columns, aims, aims.total
    )
    solve_from_logs(model.design(columns, whole, index), terms, logs, None, setting)
    raise NotConverged(
        "the margins are within rounding of being impossible. Give them with more digits"
    )
