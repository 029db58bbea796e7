import numpy as np
import pandas as pd
import pytest
from references import assert_matches
from samples import CASES, TABLES, assert_rows, assert_summary, dataset, table_of

import cumulant as cm

COVARIATES = CASES["balance_att"]["input"]["covariates"]


@pytest.fixture(scope="module")
def lalonde():
    return dataset("MatchIt/lalonde")


def trial(seed=0, rows=90):
    rng = np.random.default_rng(seed)
    arm, x = np.arange(rows) % 3, rng.normal(size=rows)
    kind = rng.permutation(np.array([*"uv"]).repeat(rows // 2))
    table = pd.DataFrame({"arm": np.array([*"abc"])[arm], "x": x + arm / 4, "kind": kind})
    return table.assign(y=x**2 + x + arm + rng.normal(size=rows), d=rng.uniform(1, 2, rows))


def means(fit, values):
    return np.bincount(fit.group_codes, fit.weights * values) / np.bincount(
        fit.group_codes, fit.weights
    )


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", ["balance_att", "balance_att_second_moments", "balance_ate"])
def test_weights_and_effects_agree_with_r(name, kind):
    given, expect = CASES[name]["input"], CASES[name]["expect"]
    table, moments = table_of(given), dict.fromkeys(given.get("squared", ()), 2)
    fit = cm.balance(
        TABLES[kind](table), "treat", COVARIATES, given["estimand"], outcome="re78", moments=moments
    )
    assert_matches(fit.effects.value, expect["effect"], 1e-8)
    assert_rows(fit.weights, expect, 1e-8)
    for group, name in zip(fit.groups, ("control", "treated"), strict=True):
        assert_summary(fit.weights[table["treat"] == int(group.label)], expect[name], 1e-8)
        assert_matches(group.effective_size, expect[name]["kish_size"], 1e-8)


def test_a_lack_of_overlap_names_the_covariate_and_its_reach():
    given, expect = CASES["balance_no_overlap"]["input"], CASES["balance_no_overlap"]["expect"]
    with pytest.raises(cm.Infeasible, match=rf"E\[age\] = {expect['treated_mean']:g} ") as caught:
        cm.balance(table_of(given), "treat", given["covariates"])
    assert_matches(caught.value.reachable[1], expect["largest_control"], 1e-8)


def test_the_atc_is_the_att_with_the_groups_swapped(lalonde):
    options = {"covariates": ["age", "educ", "married"], "outcome": "re78"}
    atc = cm.balance(lalonde, "treat", estimand="ATC", **options)
    att = cm.balance(lalonde, "treat", treated="0", **options)
    assert_matches(atc.weights, att.weights, 1e-12)
    assert_matches(
        [atc.effects.value, atc.effects.stderr], [-att.effects.value, att.effects.stderr], 1e-10
    )


@pytest.mark.parametrize(
    ("options", "contrasts"),
    [
        ({"estimand": "ATE"}, ["b - a", "c - a"]),
        ({"treated": "b"}, ["b - a", "b - c"]),
        ({"estimand": "ATC", "control": "c"}, ["a - c", "b - c"]),
    ],
)
def test_the_standard_error_is_that_of_the_infinitesimal_jackknife(options, contrasts):
    table = trial(rows=48)

    def effects(base):
        return cm.balance(
            table, "arm", ["x", "kind"], outcome="y", base_weights=base, **options
        ).effects

    base = table["d"].to_numpy()
    found, nudged = effects(base), map(effects, base * (1 + 1e-5 * np.eye(len(base))))
    slopes = (
        np.array(
            [[b.value - a.value for a, b in zip(found, other, strict=True)] for other in nudged]
        )
        / 1e-5
    )
    assert [effect.group for effect in found] == contrasts
    assert_matches([e.stderr for e in found], slopes.std(axis=0, ddof=1) * len(base) ** 0.5, 1e-4)


def test_copies_of_a_row_in_one_cluster_add_no_precision():
    table = trial().assign(id=range(90))
    once = cm.balance(table, "arm", "x", "ATE", outcome="y").effects[0]
    twice = cm.balance(pd.concat([table] * 2), "arm", "x", "ATE", outcome="y", clusters="id")
    assert_matches(twice.effects[0].stderr, once.stderr, 1e-8)


def test_moments_and_interactions_are_balanced_in_every_group():
    table = trial(1, 300).assign(year=lambda t: 2000 + t.index % 7, code=lambda t: t.index % 4)
    names = ["x", "year", "kind", "code"]
    fit = cm.balance(table, "arm", names, "ATE", moments=3, interactions=True, categorical="code")
    x, year, u, two = table["x"], table["year"] - 2000, table["kind"] == "u", table["code"] == 2
    for values in (x**3, year**3, x * year, x * u, u & two, year * two):
        assert_matches(means(fit, values), [values.mean()] * 3, 1e-8)


def test_tolerances_bound_the_standardised_differences(lalonde):
    fit = cm.balance(lalonde, "treat", COVARIATES, tolerance=0.05, outcome="re78")
    treated, control = (lalonde["re74"][lalonde["treat"] == arm] for arm in (1, 0))
    row = next(item for item in fit.differences if item.covariate == "re74")
    assert_matches(row.before, (control.mean() - treated.mean()) / treated.std(ddof=0), 1e-10)
    assert_matches(row.mean_after, means(fit, lalonde["re74"])[0], 1e-10)
    assert_matches(max(abs(item.after) for item in fit.differences), 0.05, 1e-8)
    assert fit.groups[0].effective_size > CASES["balance_att"]["expect"]["control"]["kish_size"]


def test_a_level_that_no_treated_row_has_gets_no_weight():
    fit = cm.balance({"t": ["yes", "yes", "no", "no", "no"], "k": [*"ababc"]}, "t", "k")
    assert fit.weights.tolist() == [1, 1, pytest.approx(1), pytest.approx(1), 0]


def test_missing_covariates_follow_the_policy():
    table = trial()
    table.loc[:7, "x"] = np.nan
    table.loc[6:11, "kind"] = None
    arguments = "arm", ["x", "kind"], "ATE"
    with pytest.raises(cm.InputError, match="'x' has no value in 8 rows"):
        cm.balance(table, *arguments)
    excluded = cm.balance(table, *arguments, missing="exclude", outcome="y")
    rest = cm.balance(table[12:], *arguments, outcome="y")
    assert_matches(excluded.weights, [0] * 12 + [*rest.weights], 1e-10)
    assert excluded.effects == rest.effects
    kept = cm.balance(table, *arguments, missing="keep")
    for values in (table["x"].isna(), table["x"].fillna(0), table["kind"].isna()):
        assert_matches(means(kept, values), [values.mean()] * 3, 1e-8)


def test_a_saved_fit_reports_the_same(lalonde, tmp_path):
    fit = cm.balance(lalonde, "treat", COVARIATES, "ATE", outcome="re78")
    fit.save(tmp_path / "balance.fit")
    loaded = cm.load(tmp_path / "balance.fit")
    assert (loaded.to_dict(), str(loaded)) == (fit.to_dict(), str(fit))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"treat": lambda t: t["treat"] + 1}, {}, "needs `treated`.*'1' and '2'"),
        ({"treat": 1}, {}, "from 2 to 100 groups"),
        ({}, {"treated": "drug"}, "no row has the level 'drug'"),
        ({}, {"estimand": "ATO"}, "estimand cannot be"),
        ({}, {"moments": {"agee": 2}}, "Did you mean 'age'"),
        ({}, {"tolerance": -1}, "tolerance of age"),
        ({}, {"outcome": "age"}, "is the outcome"),
        ({"re78": lambda t: t["re78"].shift()}, {"outcome": "re78"}, "'re78'.*missing at index 0"),
    ],
)
def test_bad_input_is_named(lalonde, change, options, words):
    with pytest.raises(cm.InputError, match=words):
        cm.balance(lalonde.assign(**change), "treat", COVARIATES, **options)
