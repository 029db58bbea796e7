import numpy as np
import pytest
from references import assert_matches
from samples import CASES, indicators, planted, solved
from scipy.optimize import linprog

import cumulant as cm
from cumulant.engine.distances import RatioSum

SLOPES = {
    "entropy": np.log,
    "linear": lambda g: g,
    "logit": lambda g: np.log((g - 0.3) / (2.5 - g)),
}


def narrowest(table, margins, bounds, side):
    """By one linear program over all rows, the least upper (1) or greatest lower (−1) bound."""
    matrix, targets = indicators(table, margins)
    rows = len(table)
    result = linprog(
        np.append(np.zeros(rows), side),
        side * np.c_[np.eye(rows), -np.ones(rows)],
        np.zeros(rows),
        np.c_[matrix.T * table["d"].to_numpy(), np.zeros(len(targets))],
        targets,
        [bounds] * rows + [(0, None)],
    )
    return None if result.status else abs(result.fun)


@pytest.mark.parametrize("distance", SLOPES)
@pytest.mark.parametrize("seed", range(4))
def test_bounded_weights_meet_the_conditions_for_a_minimum(seed, distance):
    table, margins = planted(seed, spread=0.3)
    options = {"bounds": (0.3, 2.5), "weight_bounds": (0.3, 2.4), "distance": distance}
    fit = cm.reweight(table, margins, cm.E("x") >= 51, "d", **options)
    matrix, targets = indicators(table, margins)
    weights, base, x = fit.weights, table["d"].to_numpy(), table["x"].to_numpy()
    assert_matches(weights @ matrix, targets, 1e-9)
    assert weights @ x / weights.sum() >= 51 - 1e-8
    least, most = np.maximum(0.3 * base, 0.3), np.minimum(2.5 * base, 2.4)
    assert ((least <= weights) & (weights <= most)).all()
    low, high = weights == least, weights == most
    assert fit.at_bounds == (low.sum(), high.sum()) != (0, 0)
    # The distance's slope is linear in the features, and bounded rows would go further out.
    matrix, slope, free = np.c_[matrix, x], SLOPES[distance](weights / base), ~low & ~high
    multipliers = np.linalg.lstsq(matrix[free], slope[free])[0]
    excess = matrix @ multipliers - slope
    assert abs(excess[free]).max() < 1e-8
    assert (excess[low] < 0).all()
    assert (excess[high] > 0).all()
    assert multipliers[-1] > -1e-9


def test_tight_bounds_give_the_smallest_upper_bound():
    case = CASES["bounds_too_tight"]
    with pytest.raises(cm.Infeasible, match=r"smallest upper bound.*\(0.5, 4.5\)") as caught:
        solved(case["input"])
    assert_matches(caught.value.bounds, [0.5, case["expect"]["smallest_upper_bound"]], case["rtol"])


@pytest.mark.parametrize("bounds", [(0.2, 1.2), (0.85, 6), (0.9, 1.1)])
@pytest.mark.parametrize("seed", range(3))
def test_the_bounds_offered_work_and_are_the_narrowest(seed, bounds):
    table, margins = planted(seed, 60)
    with pytest.raises(cm.TightBounds) as caught:
        cm.reweight(table, margins, (), "d", bounds=bounds)
    lower, upper = caught.value.bounds
    assert_matches(cm.reweight(table, margins, (), "d", bounds=(lower, upper)).gap, 0, 1e-8)
    if upper == bounds[1]:
        assert_matches(lower, narrowest(table, margins, (0, upper), -1), 1e-7)
    else:
        assert_matches(upper, narrowest(table, margins, (lower, None), 1), 1e-7)
    if lower != bounds[0]:
        assert narrowest(table, margins, (bounds[0], None), 1) is None


def test_tight_bounds_on_many_rows_take_few_passes(monkeypatch):
    table, margins = planted(0, 100_000, (2, 3, 6, 20))
    rows, at = [], RatioSum.at
    monkeypatch.setattr(RatioSum, "at", lambda s, theta: rows.append(len(s.base)) or at(s, theta))
    with pytest.raises(cm.TightBounds) as caught:
        cm.reweight(table, margins, (), "d", bounds=(0.1, 1.3))
    assert sum(rows) < 60 * len(table)
    fit = cm.reweight(table, margins, (), "d", bounds=caught.value.bounds)
    matrix, targets = indicators(table, margins)
    assert_matches(fit.weights @ matrix, targets, 1e-9)


def test_the_bounds_offered_cover_every_group():
    table = {"wave": [1, 1, 2, 2], "sex": ["f", "m", "f", "m"]}
    margins = {1: {"sex": {"f": 0.7, "m": 0.3}}, 2: {"sex": {"f": 0.1, "m": 0.9}}}
    with pytest.raises(cm.TightBounds, match="wave=1 and wave=2") as caught:
        cm.reweight(table, margins, by="wave", weight_bounds=(None, 1.2))
    assert caught.value.weight_bounds == (None, pytest.approx(1.8))


@pytest.mark.parametrize("options", [{"bounds": (0.5, 3)}, {"distance": "linear"}])
def test_clashing_margins_are_not_blamed_on_the_bounds(options):
    with pytest.raises(cm.Infeasible, match=r"region.*town.*cannot hold together"):
        solved(CASES["nested_margins_conflict"]["input"] | options)


@pytest.mark.parametrize(
    ("name", "bounds"), [("zero_target", (0.5, 3)), ("zero_forced_by_margins", (None, 3))]
)
def test_zeros_stay_exact_under_bounds(name, bounds):
    given = CASES[name]["input"]
    assert_matches(solved(given | {"bounds": bounds}).weights, solved(given).weights, 1e-9)
    assert not solved(given | {"bounds": bounds}).weights.all()


def test_without_base_weights_the_bounds_are_about_the_mean_weight():
    fit = cm.reweight({"v": [*"aab"]}, {"v": {"a": 1500, "b": 1500}}, bounds=(0.7, 1.6))
    assert (fit.weights / fit.base_weights).tolist() == pytest.approx([0.75, 0.75, 1.5])


def test_negative_linear_weights_are_pointed_out():
    fit = cm.reweight({"x": [0, 1, 2]}, constraints=cm.E("x") == 1.9, distance="linear")
    assert fit.weights == pytest.approx([-0.35, 1, 2.35])
    assert "1 of the rows a weight below 0" in str(fit)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"bounds": 3}, cm.InputError, "must be a pair"),
        ({"bounds": (3, 0.5)}, cm.InputError, "below the upper end"),
        ({"bounds": (np.nan, 2)}, cm.InputError, "below the upper end"),
        ({"distance": "logit"}, cm.InputError, "needs both ends"),
        ({"distance": "lineer"}, cm.InputError, "Did you mean 'linear'"),
        ({"bounds": (0.5, 2), "weight_bounds": (90, 900)}, cm.Infeasible, "No weight is within"),
        ({"bounds": (0.5, 2), "total": 5000}, cm.TightBounds, "100 times the base weights"),
    ],
)
def test_bad_bounds_are_named(options, error, words):
    with pytest.raises(error, match=words):
        cm.reweight({"x": range(5)}, constraints=cm.E("x") == 2.1, base_weights=10, **options)


@pytest.mark.parametrize("distance", SLOPES)
def test_bounds_at_the_very_edge_work(distance):
    given = CASES["bounds_too_tight"]["input"] | {"bounds": (0.5, 4.5), "distance": distance}
    assert_matches(solved(given).ratio_spread["max"], 4.5, 1e-8)


def test_bounds_hold_with_thousands_of_levels():
    table, margins = planted(0, 30_000, (2000, 3, 4), spread=0.2)
    fit = cm.reweight(table, margins, (), "d", bounds=(0.6, 1.6))
    for name, margin in margins.items():
        assert_matches(np.bincount(table[name], fit.weights), [*margin.values()], 1e-8)
    assert min(fit.at_bounds) > 0
