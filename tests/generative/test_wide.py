"""Counts, figures and priors that span many orders of magnitude."""

import itertools

import mpmath
import numpy as np
import pytest
from generative.tables import indicators, long_form, possible_cells, summed

import cumulant as cm
from cumulant.engine.tables import triangulation
from cumulant.generative import fitting, wide, witness

PAIRS = [(0, 1), (0, 2), (1, 2)]
ONE_WAY_OUT = [[1, 0, 0], [1, 1, 1], [1, 1, 1]]
SIGNS = (-1) ** np.indices((2, 2, 2)).sum(axis=0)


def corners(last, unit=1.0):
    """With `last` at 0 too, both corners are empty in the fit, though no margin is."""
    return np.array([0, *unit * np.array([3, 5, 7, 2, 4, 6]), last]).reshape(2, 2, 2)


def figures_of(counts, margins=PAIRS):
    return {one: summed(counts, one).squeeze() for one in margins}


def assert_face(fit, counts, margins, allowed=True):
    design = indicators(counts.shape, margins)
    face = possible_cells(1.0 * (counts > 0), design, allowed)
    assert ((fit.fitted > 0) == face).all()
    assert fit.df == face.sum() - np.linalg.matrix_rank(design[face.ravel()])


def without_interaction(counts):
    """Tables with the margins of `corners` differ by multiples of the signs."""
    small = counts[1, 1, 1]
    with mpmath.workdps(80):
        given, signs = (np.array([*map(mpmath.mpf, a.ravel().tolist())]) for a in (counts, SIGNS))
        share = mpmath.findroot(
            lambda t: signs @ [*map(mpmath.log, given + signs * t * small)],
            (1e-3, 1 - 1e-3),
            solver="anderson",
        )
        return (given + signs * share * small).astype(float).reshape(2, 2, 2)


@pytest.mark.parametrize("small", [1e-14, 1e-40])
def test_one_small_count_keeps_two_cells_filled_to_their_own_precision(small):
    fit, expected = cm.joint(corners(small), PAIRS), without_interaction(corners(small))
    np.testing.assert_allclose(fit.fitted, expected, 1e-10)
    assert (fit.df, fit.emptied, fit.undetermined) == (1, [], [])
    slope = np.log(expected[1, 0, 0] / expected[0, 0, 0])
    assert fit.coefficients["x0=1"] == pytest.approx(slope, rel=1e-10)


@pytest.mark.parametrize("sweeps", [False, True])
def test_a_boundary_among_small_counts_is_found(sweeps, monkeypatch):
    monkeypatch.setattr(fitting, "FEW", -1 if sweeps else fitting.FEW)
    counts = corners(0)
    counts[0, 0, 1], counts[0, 1, 0] = 1e-17, 1e-19
    fit = cm.joint(counts, PAIRS)
    assert_face(fit, counts, PAIRS)
    np.testing.assert_allclose(fit.fitted, counts, 1e-9)
    assert len(fit.emptied) == 2


def test_rows_on_a_tree_have_the_zeros_of_their_pattern(monkeypatch):
    monkeypatch.setattr(triangulation, "CLIQUE_COST", 0)
    rng, margins = np.random.default_rng(0), [*PAIRS, (2, 3), (3, 4)]
    counts = corners(0)[..., None, None] * np.exp(rng.normal(0, 20, (2,) * 5))
    names = [tuple("abcde"[v] for v in one) for one in margins]
    fit = cm.joint(long_form(counts), names, count="count")
    assert fit.method == "junction tree"
    assert_face(fit, counts, margins)


def test_a_model_too_large_for_the_graded_method_has_its_zeros_or_raises(monkeypatch):
    monkeypatch.setattr(wide, "MOST_GRADED", 0)
    counts = np.concat([corners(0), np.ones((2, 2, 1))], axis=2)
    counts[1, 0, 2] = 1e-20
    assert_face(cm.joint(counts, PAIRS), counts, PAIRS)
    with pytest.raises(cm.NotConverged, match="orders of magnitude"):
        cm.joint(corners(1e-20), PAIRS)


@pytest.mark.parametrize("last", [0, 1])
def test_a_wide_seed_has_the_zeros_of_an_even_one(last):
    counts, seed = corners(last), np.ones((2, 2, 2))
    seed[0, 0, 0], seed[1, 1, 1] = 1e-30, 1e-30
    face = possible_cells(counts, indicators(counts.shape, PAIRS))
    assert ((cm.joint(seed, figures_of(counts)).fitted > 0) == face).all()


@pytest.mark.parametrize("room", [witness.MOST_ENTRIES, 0])
def test_the_figures_of_rare_levels_give_each_cell_its_own_digits(room, monkeypatch):
    """A table without a three-way interaction is its own fit."""
    monkeypatch.setattr(witness, "MOST_ENTRIES", room)
    a, b, c = np.random.default_rng(0).uniform(1, 3, (3, 3, 3))
    a[0], b[:, 1] = a[0] * 1e-15, b[:, 1] * 1e-40
    counts = np.einsum("ij,jk,ik->ijk", a, b, c)
    np.testing.assert_allclose(cm.joint(None, figures_of(counts)).fitted, counts, 1e-9)


def test_a_boundary_among_faint_figures_is_found():
    """The first origin fills its only destination."""
    fit = cm.joint(ONE_WAY_OUT, {0: [1e-20, 4, 6], 1: [1e-20, 5, 5]})
    np.testing.assert_allclose(fit.fitted, [[1e-20, 0, 0], [0, 2, 2], [0, 3, 3]], 1e-9)


def test_a_faint_figure_is_named_in_a_table_too_large_to_search(monkeypatch):
    monkeypatch.setattr(witness, "MOST_ENTRIES", 0)
    with pytest.raises(cm.NotConverged, match=r"orders of magnitude.*x0=0 has a share"):
        cm.joint(ONE_WAY_OUT, {0: [1e-20, 4, 6], 1: [1e-20, 5, 5]})


def test_a_clash_among_faint_figures_is_found():
    """The first origin sends twice as much as its only destination takes."""
    with pytest.raises(cm.Infeasible, match="figures of x0=0 and x1=0"):
        cm.joint(ONE_WAY_OUT, {0: [2e-20, 4, 6], 1: [1e-20, 5, 5]})


def test_whole_figures_are_not_rounded_onto_a_boundary():
    near, on = corners(1, unit=1e14), corners(0, unit=1e14)
    fitted = cm.joint(None, figures_of(near)).fitted
    np.testing.assert_allclose(fitted, without_interaction(near), 1e-9)
    np.testing.assert_allclose(cm.joint(None, figures_of(on)).fitted, on, 1e-9)


def test_counts_where_the_prior_is_0_are_moved_by_their_sizes():
    """The margins and the empty corner leave one table, which the pattern alone would not fill."""
    prior = np.array([[0, 1e-20], [1, 1]])
    fit = cm.joint([[1, 1], [1, 5]], order=1, prior=prior)
    np.testing.assert_allclose(fit.fitted, [[0, 2], [2, 4]], 1e-9)
    with pytest.raises(cm.Infeasible):
        cm.joint([[5, 1], [1, 1]], order=1, prior=prior)


def test_ordinary_counts_are_solved_once(monkeypatch):
    monkeypatch.setattr(wide, "from_counts", None)
    counts = np.random.default_rng(0).poisson(2, (3, 3, 3)) ** 8
    assert_face(cm.joint(counts, order=2), counts, [*itertools.combinations(range(3), 2)])
