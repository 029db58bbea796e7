import numpy as np
import pandas as pd
import polars as pl
import pytest
from references import assert_matches
from samples import CASES, assert_rows, assert_summary, indicators, planted, solved, table_of

import cumulant as cm

ROWS = np.arange(2231)


@pytest.fixture(scope="module")
def fit():
    return solved(CASES["stderr_strata"]["input"])


@pytest.mark.parametrize(
    ("name", "design"),
    [("stderr_strata", {"strata": "province"}), ("stderr_clusters", {"clusters": ROWS % 60})],
)
def test_standard_errors_agree_with_r(fit, name, design):
    expect = CASES[name]["expect"]
    for found in (
        fit.estimate("abortion", **design)["Yes"],
        fit.estimate(cm.P(lambda table: table["abortion"] == "Yes"), **design),
    ):
        assert_matches([found.value, found.stderr], [expect["share"], expect["stderr"]], 1e-8)


def test_the_jackknife_agrees_with_r(fit):
    expect = CASES["jackknife"]["expect"]
    matrix = (ROWS[:, None] % 20 != np.arange(20)) * fit.base_weights[:, None] * 20 / 19
    for replicates in (
        fit.replicates("jackknife", clusters=ROWS % 20),
        fit.replicates(matrix, scale=19 / 20),
    ):
        assert_rows(replicates.weights[:, 0], expect["replicate_0"], 1e-8)
        assert_summary(replicates.weights[:, 0], expect["replicate_0"], 1e-8)
        assert_matches(replicates.estimate("abortion")["Yes"].stderr, expect["stderr"], 1e-8)
        yes = table_of(CASES["jackknife"]["input"])["abortion"].to_numpy() == "Yes"
        assert_matches(yes @ replicates.weights / fit.total, expect["replicate_shares"], 1e-8)


def test_totals_subgroups_and_households_agree_with_r():
    """The figures are from R's survey 4.5: `calibrate`, `svymean`, `svytotal` and `svyby`."""
    table = table_of(CASES["stderr_strata"]["input"]).assign(x=ROWS % 17, home=ROWS // 3)
    margins = {"gender": {"Female": 12.5e6, "Male": 11.5e6}, "urban": {"rural": 5e6, "urban": 19e6}}
    fit = cm.reweight(table, margins, base_weights="weight")
    design = {"strata": "province", "clusters": ROWS % 4, "fpc": 10}
    shared = table.groupby("home")["weight"].transform("mean")
    households = cm.reweight(table, margins, base_weights=shared, same_weight_within="home")
    means = [8.033078287913, 7.640430392027]
    for found, values, errors in [
        (fit.estimate("x", **design), [7.960756744324], [0.06735904733404]),
        (fit.estimate(cm.Total("x"), **design), [191058161.8638], [1616617.136017]),
        (fit.estimate("x", "abortion", **design), means, [0.05680560269052, 0.1827653386157]),
        (
            fit.estimate(cm.Total("x"), "abortion", **design),
            [157283308.0822, 33774853.78154],
            [2164481.311637, 1404684.234817],
        ),
        (
            fit.estimate(cm.Total("abortion"), **design),
            [19579456.64726, 4420543.35274],
            [210570.0548814] * 2,
        ),
        (
            fit.replicates("jackknife", **design).estimate("x", "abortion"),
            means,
            [0.05669865990062, 0.184704597091],
        ),
        (households.estimate("x"), [7.994413429749], [0.1637164967542]),
    ]:
        assert_matches([(e.value, e.stderr) for e in found], np.c_[values, errors], 1e-8)
    mean = fit.estimate("x", **design)[0]
    assert_matches([mean.lower, mean.upper], [7.823191217271, 8.098322271377], 1e-8)


def test_a_calibrated_figure_has_no_sampling_error(fit):
    for found in fit.estimate(cm.Total("education"), strata="province"):
        assert found.stderr < 1e-9 * found.value


@pytest.mark.parametrize("levels", [(2, 3, 5), (400, 3)])
def test_residuals_are_those_of_least_squares(levels):
    table, margins = planted(0, 1600, levels)
    fit = cm.reweight(table, margins, (), "d")
    matrix, root = indicators(table, margins)[0], table["d"].to_numpy()[:, None] ** 0.5
    x = table["x"].to_numpy()
    residuals = x - matrix @ np.linalg.lstsq(matrix * root, x * root[:, 0])[0]
    expected = (residuals * fit.weights).std(ddof=1) * len(x) ** 0.5
    assert_matches(fit.estimate(cm.Total("x")).stderr, expected, 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"constraints": [cm.E("x") >= 51]},
        {"bounds": (0.4, 1.9)},
        {"distance": "logit", "bounds": (0.2, 3)},
        {"distance": "linear"},
        {"by": "half"},
        {"same_weight_within": "pair"},
    ],
)
def test_each_replicate_is_what_a_fresh_call_gives(options):
    table, margins = planted(2, 400, spread=0.2)
    table = table.assign(half=table.index // 200, pair=table.index // 2)
    table["d"] = table.groupby("pair")["d"].transform("mean") * (2 if "by" in options else 1)
    counts = np.random.default_rng(0).poisson(2, size=(200, 3)).repeat(2, axis=0)
    table[["r0", "r1", "r2"]] = table[["d"]].to_numpy() * counts / 2
    replicates = cm.reweight(table, margins, base_weights="d", **options).replicates(
        ["r0", "r1", "r2"], scale=1
    )
    for at in range(3):
        fresh = cm.reweight(table, margins, base_weights=f"r{at}", **options)
        assert_matches(replicates.weights[:, at], fresh.weights, 1e-8)


def test_the_bootstrap_is_seeded_and_near_the_linearised_error(fit):
    design = {"strata": "province", "clusters": ROWS // 3, "fpc": 0.5}
    first, again = (fit.replicates("bootstrap", count=n, rng=1, **design) for n in (300, 2))
    assert_matches(first.weights[:, :2], again.weights, 1e-9)
    linear = fit.estimate("abortion", "gender", **design)
    assert_matches(
        [e.stderr for e in first.estimate("abortion", "gender")], [e.stderr for e in linear], 0.12
    )


def test_a_replicate_that_loses_a_level_is_named():
    fit = cm.reweight({"v": [*"aaab"]}, {"v": {"a": 0.5, "b": 0.5}})
    with pytest.raises(cm.Infeasible, match=r"In replicate 3: .*v=b"):
        fit.replicates("jackknife")


def test_estimates_do_not_change_with_the_callers_table():
    table, margins = planted(0)
    fit = cm.reweight(table, margins)
    expected = np.average(table["x"], weights=fit.weights)
    table.loc[:, "x"] = 0.0
    assert_matches(fit.estimate("x").value, expected, 1e-12)


def test_missing_answers_are_refused_or_left_out():
    fit = cm.reweight({"y": [1, None, 3, 8], "s": [1, 1, 1, 2]}, base_weights=[1, 5, 2, 1])
    with pytest.raises(cm.InputError, match=r"'y' has no value in 1 of the rows.*index 1"):
        fit.estimate("y")
    found = fit.estimate("y", missing="exclude")[0]
    assert (found.value, found.rows) == (pytest.approx(15 / 4), 3)
    with pytest.raises(cm.InputError, match="there is one in '2' of column 's'"):
        fit.estimate("s", strata="s")


@pytest.mark.parametrize("form", [pd.Series, pl.Series, list, np.array, pd.Categorical])
def test_subgroups_can_be_given_as_labels(form):
    fit = cm.reweight({"x": [1, 2, 3, 5], "y": [0, 1, 1, 1]}, base_weights=[1, 1, 3, 1])
    found = fit.estimate(["x", cm.Total("y")], by=form(["b", "a", "b", "a"]))
    expected = [("a", 3.5), ("b", 2.5), ("a", 2), ("b", 3)]
    assert [(e.group, round(e.value, 12)) for e in found] == expected


def test_the_bounds_offered_work_for_every_replicate():
    table, margins = planted(0, spread=0.2)

    def replicates(bounds):
        fit = cm.reweight(table, margins, (), "d", bounds=bounds)
        return fit.replicates("bootstrap", count=8, rng=0)

    with pytest.raises(cm.TightBounds, match=r"replicate \d.* replicate \d") as caught:
        replicates((0.1, 1.25))
    matrix, targets = indicators(table, margins)
    assert_matches(replicates(caught.value.bounds).weights.T @ matrix, [targets] * 8, 1e-8)
