"""Fits whose counts or prior span so many orders of magnitude that small shares look like 0.

Which cells keep some probability depends only on which counts and prior weights are positive
(the facial set). So those cells are found with all of them set to 1, and the fit is held to them.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cumulant import text
from cumulant.engine.tables.graded import graded_fit
from cumulant.engine.tables.tree import Tables, Tree
from cumulant.engine.tables.triangulation import MOST_AXES, one_table
from cumulant.errors import Infeasible, NotConverged
from cumulant.generative.counts import Counts
from cumulant.generative.fitting import (
    Aims,
    Answer,
    method_of,
    one_way_margins,
    solved,
    swept,
    with_filled_reference,
    zeros_of,
)
from cumulant.generative.model import Model
from cumulant.generative.witness import witness
from cumulant.numerics.arrays import EPSILON, Floats, Mask
from cumulant.numerics.tables import Subtable

# The solver alone is trusted with a least share, over the prior's range, down to this.
NARROW = 1e-10
# A smaller share in a margin is lost in the rounding of the others.
LEAST_FIGURE = 1e-11
# Cells times squared parameters, up to which the graded method is used.
MOST_GRADED = 2**24

type Solved = tuple[Model, Tables, Answer]
type Face = Sequence[Mask]
"""For each clique, the cells that have some probability."""
type Evenly = Callable[[Counts], Solved]
"""Fits other counts, with the prior's zeros alone."""


def is_wide(model: Model, aims: Aims, counts: Counts | None) -> bool:
    """Whether the prior and the `counts`, or without those the margins, span a wide range."""
    span = 0.0
    for _, logs in model.prior:
        if (most := logs.max()) > -np.inf:
            least = logs.min()
            span += most - (least if least > -np.inf else logs[logs > -np.inf].min())
    if span >= -math.log(NARROW):
        return True
    limit = NARROW * math.exp(span)
    if counts is None:
        small = any(_has_below(margin.values, limit) for margin in aims.margins)
        return small or _counts_too_finely(aims)
    if counts.weights is None:
        return limit * counts.total > 1
    return _has_below(counts.weights, limit * counts.total)


def _has_below(values: Floats, limit: float) -> bool:
    return bool(values.min() < limit and values[values < limit].any())


def from_counts(model: Model, tree: Tree, aims: Aims, counts: Counts, fit_evenly: Evenly) -> Solved:
    """The most likely fit."""
    cells = counts.distinct
    allowed = [Subtable(scope, logs > -np.inf) for scope, logs in model.prior]
    if not np.asarray(cells.within(allowed).weights).all():
        # Counts where the prior is 0 must move to other cells, and then their sizes matter.
        return from_figures(model, tree, aims, fit_evenly)
    face = _evident(model, tree, [])
    if len(np.asarray(cells.weights)) < tree.count(face):
        face = _filled(fit_evenly(replace(cells, weights=None)))
    size = math.prod(tree.sizes)
    most = math.isqrt(MOST_GRADED // size) - len(model.features)
    if most <= 0 or len(tree.sizes) > MOST_AXES or not model.has_at_most(most):
        return _on_face(model, tree, aims, face)
    with suppress(NotConverged):
        fit = _on_face(model, tree, aims, face)
        if not any(_has_below(own, NARROW) for own in fit[1]):
            return fit
    graded = _graded(with_filled_reference(model, aims.margins), tree, face, counts)
    return graded or _on_face(model, tree, aims, face)


def from_smoothed(model: Model, tree: Tree, aims: Aims) -> Solved:
    """Imaginary observations fill every cell that the prior allows."""
    return _on_face(model, tree, aims, _evident(model, tree, []))


def from_figures(model: Model, tree: Tree, aims: Aims, fit_evenly: Evenly) -> Solved:
    """The fit to targets with no pattern of counts behind them."""
    if model.penalty.alpha and not model.has_zeros:  # only the main effects must match
        return _on_face(model, tree, aims, _evident(model, tree, one_way_margins(aims.margins)))
    try:
        return _on_own_face(model, tree, aims)
    except NotConverged:
        if not model.is_plain or not (counts := witness(model, aims, _counts_too_finely(aims))):
            raise
    return from_counts(model, tree, aims, counts, fit_evenly)


def _on_own_face(model: Model, tree: Tree, aims: Aims) -> Solved:
    """The fit to figures, if they show which cells they leave empty."""
    even, evident = levelled(model), _evident(model, tree, aims.margins)
    # Margins that have a closed form empty no cells but their own.
    if not model.has_zeros and even.closed_form():
        return _on_face(model, tree, aims, evident)
    if faint := [margin for margin in aims.margins if _has_below(margin.values, LEAST_FIGURE)]:
        # Nor do those on which proportional fitting settles, as it crawls towards a boundary.
        base = [*even.prior, *zeros_of(aims.margins)]
        if model.is_plain and swept(even, tree, aims, base).gap is not None:
            return _on_face(model, tree, aims, evident)
        scope, shares = faint[0]
        cell = np.unravel_index(np.where(shares > 0, shares, 1).argmin(), shares.shape)
        raise NotConverged(
            f"the margins span too many orders of magnitude to tell which cells they leave "
            f"empty: {model.variables.cell(scope, map(int, cell))} has a share of "
            f"{text.number(shares[cell], 3)}, and the least is {LEAST_FIGURE:g}. Set such "
            "figures to 0, merge their levels, or fit the counts themselves"
        )
    fit = solved(even, tree, aims, False)
    emptied = tree.count(face := _filled(fit)) < tree.count(evident)
    if emptied and not model.penalty.alpha and _counts_too_finely(aims):
        raise NotConverged(
            "the margins leave some cells empty or nearly so, and in a total of "
            f"{text.number(aims.total, 3)} a count of 1 cannot be told from 0. Give the "
            "figures as shares to take those cells as empty, or fit the counts themselves"
        )
    return _on_face(model, tree, aims, face) if model.prior else fit


def _counts_too_finely(aims: Aims) -> bool:
    """Whether the margins are whole numbers, of whose total 1 is too small a share."""
    figures = (margin.values * aims.total for margin in aims.margins)
    return aims.total * LEAST_FIGURE > 1 and all(
        np.allclose(own, own.round(), 8 * EPSILON, 0) for own in figures
    )


def levelled(model: Model) -> Model:
    """The model with a prior that is even wherever it is not 0."""
    return replace(model, prior=zeros_of(Subtable(s, own > -np.inf) for s, own in model.prior))


def _filled(fit: Solved) -> Face:
    return [own > 0 for own in fit[1]]


def _evident(model: Model, tree: Tree, margins: Sequence[Subtable]) -> Face:
    """The cells that the prior and the `margins` allow."""
    if not (zeros := [*levelled(model).prior, *zeros_of(margins)]):
        return [np.broadcast_to(True, tree.shape(clique)) for clique in tree.cliques]
    logs = tree.split(tree.added(zeros))
    tree.maximise(logs)
    return [own > -np.inf for own in logs]


def _outside(tree: Tree, face: Face) -> list[Subtable]:
    """A prior that rules out all other cells."""
    return zeros_of(map(Subtable, tree.cliques, face, strict=True))


def _on_face(model: Model, tree: Tree, aims: Aims, face: Face) -> Solved:
    """The fit that fills exactly the cells of the `face`."""
    prior = [*model.prior, *_outside(tree, face)]
    try:
        held, marginals, answer = solved(
            replace(model, prior=prior), tree, aims, False, interior=True
        )
    except NotConverged, Infeasible:  # the face is known to be feasible
        raise NotConverged(
            "the counts, figures or prior span too many orders of magnitude for the smallest "
            "cells to be told from 0. Set the smallest to 0, or merge their levels"
        ) from None
    return replace(held, prior=model.prior), _kept_positive(marginals, face), answer


def _kept_positive(marginals: Tables, face: Face) -> Tables:
    """A share that underflows is not an exact zero. The `marginals` are changed in place."""
    least = np.finfo(np.float64).smallest_normal
    pairs = zip(map(np.asarray, marginals), face, strict=True)
    return [np.maximum(own, least, out=own, where=kept) for own, kept in pairs]


def _graded(model: Model, tree: Tree, face: Face, counts: Counts) -> Solved | None:
    whole, everything = one_table(tree.sizes), model.variables.everything
    index = np.flatnonzero(whole.added(_outside(tree, face)) == 0)
    design = np.ones((len(index), 1 + len(model.basis) + len(model.features)))
    columns = model.basis.features(whole).take(index)
    for number, unit in enumerate(np.eye(len(model.basis)), 1):
        design[:, number] = columns.all_scores(unit)
    for number, feature in enumerate(model.features, 1 + len(model.basis)):
        design[:, number] = whole.added([feature])[index]
    observed, offset = counts.table(everything).ravel()[index], whole.added(model.prior)[index]
    # Dividing by a power of 2 keeps sums that cancel exactly.
    fraction, exponent = math.frexp(counts.total)
    with np.errstate(all="ignore"):
        logs = graded_fit(design, np.ldexp(observed, -exponent), offset)
    if logs is None:
        return None
    units = np.maximum(abs(design).max(axis=0), 1e-300)
    theta = (np.linalg.lstsq(design / units, logs - offset)[0] / units)[1:]
    cells = np.zeros(whole.edges[-1])
    cells[index] = np.exp(logs) / fraction
    gap = abs(theta) @ abs((cells[index] - observed / counts.total) @ design[:, 1:])
    marginals = whole.margins(whole.split(cells), tree.cliques)
    return model, _kept_positive(marginals, face), Answer([], theta, float(gap), method_of(tree))
