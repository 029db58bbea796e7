import numpy as np
import pandas as pd
import pytest
from references import assert_matches
from samples import CASES, TABLES, assert_rows, assert_summary, indicators, planted, solved

import cumulant as cm

SOLVED = [
    *("rake_ces11", "joint_margins", "mixed_totals", "zero_numeric_total", "nested_margins"),
    *("zero_target", "zero_forced_by_margins", "bounded_raking", "linear_distance"),
    *("logit_distance", "by_group", "households"),
]
REFUSED = [
    *("target_level_without_rows", "totals_disagree", "jointly_impossible"),
    *("nested_margins_conflict", "data_level_without_target"),
]
SMALL = {"sex": ["f", "f", "f", "m"], "age": [30, 40, 50, 60], "d": [1, 1, 2, 4]}
EVEN = {"sex": {"f": 0.5, "m": 0.5}}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", SOLVED)
def test_weights_agree_with_r(name, kind):
    fit = solved(CASES[name]["input"], TABLES[kind])
    expect, rtol = CASES[name]["expect"], CASES[name]["rtol"]
    assert_rows(fit.weights, expect, rtol)
    assert_summary(fit.weights, expect, rtol)
    assert_matches(fit.effective_size, expect["kish_size"], rtol)
    if "max_ratio" in expect:
        ratios = [fit.ratio_spread["min"], fit.ratio_spread["max"]]
        assert_matches(ratios, [expect["min_ratio"], expect["max_ratio"]], rtol)
    ends = "rows_at_lower_bound", "rows_at_upper_bound"
    assert fit.at_bounds == tuple(expect.get(end, 0) for end in ends)


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(name):
    expect = CASES[name]["expect"]
    with pytest.raises(getattr(cm, expect["error"])) as caught:
        solved(CASES[name]["input"])
    assert all(word in str(caught.value) for word in expect["must_name"])


@pytest.mark.parametrize(
    ("rows", "levels"),
    [(500, [3, 4]), (3000, [2, 5, 30, 40]), (40_000, [1500, 4]), (600_000, [2, 3, 6, 20, 50])],
)
def test_raking_agrees_with_iterative_proportional_fitting(rows, levels):
    rng = np.random.default_rng(rows)
    table = {f"v{j}": rng.integers(count, size=rows) for j, count in enumerate(levels)}
    base, hidden = rng.lognormal(size=(2, rows))
    wanted = {name: np.bincount(codes, hidden) for name, codes in table.items()}
    expected = base.copy()
    for _ in range(25):
        for name, codes in table.items():
            expected *= (wanted[name] / np.bincount(codes, expected))[codes]
    margins = {name: dict(enumerate(counts)) for name, counts in wanted.items()}
    assert_matches(cm.reweight(table, margins, base_weights=base).weights, expected, 1e-8)


@pytest.mark.parametrize(
    ("margin", "total"),
    [
        ({"f": 0.6, "m": 0.4}, 8),
        ({"m": "40%", "f": "60 %"}, 8),
        ({" F": 600, "M": 400}, 1000),
        (pd.Series({"f": 3, "m": 2}), 5),
    ],
)
def test_counts_set_the_total_and_shares_keep_it(margin, total):
    weights = cm.reweight(SMALL, {"sex": margin}, base_weights="d").weights
    assert weights == pytest.approx(total * np.array([0.15, 0.15, 0.3, 0.4]))


def test_labels_match_across_types():
    weights = cm.reweight({"code": [1.0, 2.0, 2.0]}, {"code": {"2": 4, "1": 6}}).weights
    assert weights == pytest.approx([6, 2, 2])


def test_rounded_shares_are_scaled_and_the_result_says_so():
    fit = cm.reweight({"v": [*"abc"]}, {"v": dict.fromkeys("abc", 0.333)})
    assert fit.weights == pytest.approx([1, 1, 1])
    assert "0.999" in str(fit)


def test_a_base_weight_of_zero_stays_zero():
    fit = cm.reweight(SMALL, EVEN, base_weights=[0, 1, 1, 2])
    assert fit.weights.tolist() == [0, pytest.approx(1), pytest.approx(1), pytest.approx(2)]


def test_the_table_is_not_changed_and_its_index_plays_no_part():
    table = pd.DataFrame(SMALL, index=[9, 3, 3, 0])
    before = table.copy()
    assert cm.reweight(table, EVEN, base_weights="d").weights == pytest.approx(SMALL["d"])
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        ({}, {"margins": {"Sexe": EVEN["sex"]}}, "Did you mean 'sex'"),
        ({}, {"margins": {"sex": {"f": 1, "mm": 2}}}, "'m' of sex has 1 row.*'mm'"),
        ({}, {"margins": {"sex": {"f": 0.5, "m": 0.4}}}, "add up to 0.9"),
        ({}, {"margins": {"sex": {"f": -1, "m": 5}}}, "sex=f.*not negative"),
        ({}, {"base_weights": [1, 2]}, "2 values where 4"),
        ({}, {"constraints": [cm.E("sex") == 1]}, "'sex' must be a number"),
        ({"sex": ["f", None, "f", "m"]}, {"margins": EVEN}, "'sex'.*missing at index 1"),
        ({"d": [1, 1, -2, 4]}, {"base_weights": "d"}, "'d'.*-2 at index 2"),
        ({"age": [1, np.inf, 2, 4]}, {"constraints": [cm.E("age") == 2]}, "'age'.*index 1"),
        ({"age": [1, 2, None, 4]}, {"constraints": [cm.E("age") == 2]}, "'age'.*index 2"),
        ({name: [] for name in SMALL}, {"margins": EVEN}, "no rows"),
    ],
)
def test_bad_input_is_named(change, arguments, words, kind):
    with pytest.raises(cm.InputError, match=words):
        cm.reweight(TABLES[kind](pd.DataFrame(SMALL | change)), **arguments)


def test_each_target_has_its_figure_before_and_after():
    wanted = [cm.E("age") <= 49, cm.Total("d").near(300, sd=1e9)]
    fit = cm.reweight(SMALL, {"sex": {"f": 60, "m": 40}}, wanted, "d")
    found = [(t.variable, t.level, t.kind, t.rows, t.wanted) for t in fit.targets]
    assert found == [
        ("sex", "f", "share", 3, "0.6"),
        ("sex", "m", "share", 1, "0.4"),
        ("age", None, "mean", None, "<= 49"),
        ("d", None, "total", None, "300 ± 1000000000"),
    ]
    assert [t.before for t in fit.targets] == pytest.approx([0.5, 0.5, 410 / 8, 100 * 22 / 8])
    after = [0.6, 0.4, 49, fit.weights @ SMALL["d"]]
    assert [t.after for t in fit.targets] == pytest.approx(after)
    assert fit.design_effect == pytest.approx(1 + fit.spread["cv"] ** 2)


@pytest.mark.parametrize(
    ("view", "limit", "share"),
    [
        (cm.Quantile("x", 0.5) == 2, 2, 0.5),
        (cm.Quantile("x", 0.5) <= 2, 2, 0.5),
        (cm.Quantile("x", 0.5) <= 7, 7, 0.8),
        (cm.Quantile("x", 0.5) >= 8, 7, 0.5),
        (cm.Quantile("x", 0.5).between(7, 9), 6, 0.5),
    ],
)
def test_a_quantile_sets_the_share_below_it(view, limit, share):
    weights = cm.reweight({"x": range(10)}, constraints=view, total=1).weights
    assert weights[: limit + 1].sum() == pytest.approx(share)


def test_households_have_one_weight_within_bounds_and_meet_the_margins():
    table, margins = planted(1, 600, spread=0.2)
    table["home"] = np.arange(600) // 3
    table["d"] = table.groupby("home")["d"].transform("mean")
    fit = cm.reweight(table, margins, (), "d", same_weight_within="home", bounds=(0.6, 1.4))
    matrix, targets = indicators(table, margins)
    assert_matches(fit.weights @ matrix, targets, 1e-9)
    assert (np.ptp(fit.weights.reshape(-1, 3), axis=1) == 0).all()
    assert min(fit.at_bounds) > 0


def test_a_household_starts_from_the_mean_of_its_base_weights():
    table = {"sex": [*"fffffm"], "home": [1, 1, 1, 2, 2, 3], "d": [1, 3, 0, 2, 10, 4]}
    fit = cm.reweight(table, {"sex": {"f": 32, "m": 1}}, (), "d", same_weight_within="home")
    assert fit.base_weights.tolist() == [2, 2, 0, 6, 6, 4]
    assert fit.weights == pytest.approx([4, 4, 0, 12, 12, 1])
    replicates = fit.replicates(np.c_[table["d"], [2, 6, 0, 1, 7, 4]], scale=1).weights
    assert replicates == pytest.approx(np.c_[fit.weights, [8, 8, 0, 8, 8, 1]])
    with pytest.raises(cm.InputError, match="same stratum and cluster"):
        fit.replicates("jackknife", clusters=np.arange(6))


@pytest.mark.parametrize("name", ["by_group", "bounded_raking", "zero_target"])
def test_a_saved_fit_reports_the_same(name, tmp_path):
    fit = solved(CASES[name]["input"])
    fit.save(tmp_path / "weights.fit")
    loaded = cm.load(tmp_path / "weights.fit")
    assert (loaded.to_dict(), str(loaded)) == (fit.to_dict(), str(fit))
    assert (loaded.weights == fit.weights).all()
    with pytest.raises(cm.InputError, match="does not hold the table"):
        loaded.estimate("urban")
