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
    with_filled_reference,
)
from cumulant.generative.model import Model
from cumulant.numerics.arrays import EPSILON, Floats
from cumulant.numerics.tables import Subtable

# The solver alone is trusted with a least share, over the prior's range, down to this.
NARROW = 1e-10
# A smaller share in a margin is lost in the rounding of the others.
LEAST_FIGURE = 1e-11
# Cells times squared parameters, up to which the graded method is used.
MOST_GRADED = 2**24

type Solved = tuple[Model, Tables, Answer]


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


def from_counts(
    model: Model, tree: Tree, aims: Aims, counts: Counts, fit_evenly: Callable[[Counts], Solved]
) -> Solved:
    """The most likely fit. `fit_evenly` fits other counts, with the prior's zeros alone."""
    cells = counts.distinct
    allowed = [Subtable(scope, logs > -np.inf) for scope, logs in model.prior]
    if not np.asarray(cells.within(allowed).weights).all():
        # Counts where the prior is 0 must move to other cells, and then their sizes matter.
        return from_figures(model, tree, aims)
    face = _evident(model, tree, [])
    if len(np.asarray(cells.weights)) < tree.count([own > 0 for own in face]):
        face = fit_evenly(replace(cells, weights=None))[1]
    size = math.prod(tree.sizes)
    most = math.isqrt(MOST_GRADED // size) - len(model.features)
    if most <= 0 or len(tree.sizes) > MOST_AXES or not model.has_at_most(most):
        return _on_face(model, tree, aims, face)
    with suppress(NotConverged):
        fit = _on_face(model, tree, aims, face)
        if not any(_has_below(own, NARROW) for own in fit[1]):
            return fit
    graded = _graded(with_filled_reference(model, aims), tree, face, counts)
    return graded or _on_face(model, tree, aims, face)


def from_smoothed(model: Model, tree: Tree, aims: Aims) -> Solved:
    """Imaginary observations fill every cell that the prior allows."""
    return _on_face(model, tree, aims, _evident(model, tree, []))


def from_figures(model: Model, tree: Tree, aims: Aims) -> Solved:
    """The fit to targets with no pattern of counts behind them."""
    positive = all(part.values.min() > -np.inf for part in model.prior)
    if positive and model.penalty.alpha:  # only the main effects must match
        return _on_face(model, tree, aims, _evident(model, tree, one_way_margins(aims.margins)))
    # Margins that have a closed form empty no cells but their own.
    if positive and replace(model, prior=[]).closed_form():
        return _on_face(model, tree, aims, _evident(model, tree, aims.margins))
    for scope, shares in aims.margins:
        if _has_below(shares, LEAST_FIGURE):
            cell = np.unravel_index(np.where(shares > 0, shares, 1).argmin(), shares.shape)
            raise NotConverged(
                f"the margins span too many orders of magnitude to tell which cells they leave "
                f"empty: {model.variables.cell(scope, map(int, cell))} has a share of "
                f"{text.number(shares[cell], 3)}, and the least is {LEAST_FIGURE:g}. Set such "
                "figures to 0, merge their levels, or fit the counts themselves"
            )
    even = solved(levelled(model), tree, aims, False)
    if not model.penalty.alpha and _counts_too_finely(aims):
        filled, evident = (
            [own > 0 for own in one] for one in (even[1], _evident(model, tree, aims.margins))
        )
        if tree.count(filled) < tree.count(evident):
            raise NotConverged(
                "the margins leave some cells empty or nearly so, and in a total of "
                f"{text.number(aims.total, 3)} a count of 1 cannot be told from 0. Give the "
                "figures as shares to take those cells as empty, or fit the counts themselves"
            )
    return _on_face(model, tree, aims, even[1]) if model.prior else even


def _counts_too_finely(aims: Aims) -> bool:
    """Whether the margins are whole numbers, of whose total 1 is too small a share."""
    figures = (margin.values * aims.total for margin in aims.margins)
    return aims.total * LEAST_FIGURE > 1 and all(
        np.allclose(own, own.round(), 8 * EPSILON, 0) for own in figures
    )


def levelled(model: Model) -> Model:
    """The model with a prior that is even wherever it is not 0."""
    return replace(model, prior=_zeros([Subtable(s, own > -np.inf) for s, own in model.prior]))


def _zeros(parts: Sequence[Subtable]) -> list[Subtable]:
    """A prior that rules out the cells in which any of the `parts` is 0."""
    return [Subtable(s, np.where(own > 0, 0.0, -np.inf)) for s, own in parts if not own.all()]


def _evident(model: Model, tree: Tree, margins: Sequence[Subtable]) -> Tables:
    """1 in the cliques' cells that the prior and the `margins` allow, and 0 in the others."""
    logs = tree.split(tree.added([*levelled(model).prior, *_zeros(margins)]))
    tree.maximise(logs)
    return [np.asarray(own > -np.inf, dtype=np.float64) for own in logs]


def _on_face(model: Model, tree: Tree, aims: Aims, face: Tables) -> Solved:
    """The fit that fills exactly the cells in which the `face` is positive."""
    zeros = _zeros([*map(Subtable, tree.cliques, face, strict=True)])
    try:
        held, marginals, answer = solved(
            replace(model, prior=[*model.prior, *zeros]), tree, aims, False, interior=True
        )
    except NotConverged, Infeasible:  # the face is known to be feasible
        raise NotConverged(
            "the counts, figures or prior span too many orders of magnitude for the smallest "
            "cells to be told from 0. Set the smallest to 0, or merge their levels"
        ) from None
    return replace(held, prior=model.prior), _kept_positive(marginals, face), answer


def _kept_positive(marginals: Tables, face: Tables) -> Tables:
    """A share that underflows is not an exact zero."""
    least = np.finfo(np.float64).smallest_normal
    pairs = zip(marginals, face, strict=True)
    return [np.where(kept > 0, np.maximum(own, least), 0.0) for own, kept in pairs]


def _graded(model: Model, tree: Tree, face: Tables, counts: Counts) -> Solved | None:
    whole, everything = one_table(tree.sizes), model.variables.everything
    index = np.flatnonzero(
        whole.added(_zeros([*map(Subtable, tree.cliques, face, strict=True)])) == 0
    )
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
