"""`reweight` and `balance` over shards give what they give in memory."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from spreading import ROWS, in_every_form, in_form, on_this_machine, partitioned, people

import cumulant as cm

PEOPLE = people()
MARGINS = {"sex": {"f": 0.5, "m": 0.5}, "region": {"east": 0.4, "north": 0.4, "west": 0.2}}
REQUESTS = {
    "raking": {"margins": MARGINS},
    "bounds": {"margins": MARGINS, "base_weights": "base", "bounds": (0.7, 6.5)},
    "logit": {"margins": MARGINS, "bounds": (0.3, 6), "distance": "logit", "total": 1e6},
    "linear": {"margins": MARGINS, "constraints": [cm.E("age") == 40], "distance": "linear"},
    "limits": {
        "constraints": [cm.E("age") <= 43, cm.E("pay") >= 10, cm.Quantile("pay", 0.5) == 50]
    },
    "groups": {"margins": {"sex": MARGINS["sex"]}, "by": "region", "base_weights": "base"},
    "homes": {"margins": MARGINS, "base_weights": "base", "same_weight_within": "home"},
    "closed": {"margins": {"region": {"east": 0.5, "north": 0.5, "west": 0}}},
    "boundary": {"constraints": [cm.E("visits") == 0, cm.E("age") == 44]},
}
FAULTS = {
    "no target": {"margins": {"region": {"east": 0.5, "north": 0.5}}},
    "no rows": {"margins": {"sex": {"f": 0.5, "m": 0.4, "x": 0.1}}},
    "beyond reach": {"constraints": [cm.E("age") == 200]},
    "clash": {"constraints": [cm.E("age") >= 70, cm.E("pay") >= 150]},
    "no weight": {"margins": MARGINS, "base_weights": np.zeros(ROWS)},
    "no column": {"margins": {"sax": {"f": 0.5, "m": 0.5}}},
}
STUDIES = {
    "ATT": {},
    "ATE": {"estimand": "ATE", "base_weights": "base", "moments": {"age": 2}},
    "loose": {"tolerance": 0.05, "interactions": [("age", "sex")], "clusters": "home"},
}


def in_turn(cases):
    """Each case from both kinds of file, and every other one on the cluster."""
    pairs = [(form, name) for form in ("parquet", "csv") for name in cases]
    pairs += [("cluster", name) for name in [*cases][::2]]
    return pytest.mark.parametrize(("spread", "name"), pairs, indirect=["spread"])


def figures(estimates):
    return [(one.value, one.stderr) for one in estimates]


@in_turn(REQUESTS)
def test_weights_equal_those_in_memory(spread, name):
    whole, fit = (cm.reweight(table, **REQUESTS[name]) for table in (PEOPLE, spread(PEOPLE)))
    assert not isinstance(fit.weights, np.ndarray)
    assert_allclose(np.asarray(fit.weights), whole.weights, rtol=1e-9)
    assert fit.notes == whole.notes
    assert str(fit).splitlines()[:3] == str(whole).splitlines()[:3]
    assert fit.entropy == pytest.approx(whole.entropy, rel=1e-9, nan_ok=True)


@pytest.mark.parametrize("name", ["bounds", "homes", "groups"])
@on_this_machine
def test_estimates_equal_those_in_memory(spread, name):
    whole, fit = (cm.reweight(table, **REQUESTS[name]) for table in (PEOPLE, spread(PEOPLE)))
    for what, design in [
        ("pay", {"by": "sex", "fpc": 0.2}),
        ("vote", {"strata": "region", "clusters": "home"}),
    ]:
        ours, theirs = fit.estimate(what, **design), whole.estimate(what, **design)
        assert_allclose(figures(ours), figures(theirs), rtol=1e-9)


@settings(max_examples=6)
@given(st.lists(st.integers(0, ROWS), max_size=5))
def test_any_partitioning_gives_the_same_weights(cuts):
    fit = cm.reweight(partitioned(PEOPLE, cuts), **REQUESTS["homes"])
    assert_allclose(fit.weights.compute(), cm.reweight(PEOPLE, **REQUESTS["homes"]).weights, 1e-9)


@in_turn(FAULTS)
def test_errors_name_the_same_cause(spread, name):
    with pytest.raises((cm.InputError, cm.Infeasible)) as whole:
        cm.reweight(PEOPLE, **FAULTS[name])
    with pytest.raises(type(whole.value)) as found:
        cm.reweight(spread(PEOPLE), **FAULTS[name])
    assert str(found.value) == str(whole.value)


@on_this_machine
def test_bounds_that_are_too_tight_come_with_some_that_work(spread):
    with pytest.raises(cm.TightBounds) as found:
        cm.reweight(spread(PEOPLE), MARGINS, bounds=(0.9, 1.1))
    assert cm.reweight(PEOPLE, MARGINS, bounds=found.value.bounds).gap < 1e-9


@in_every_form
def test_a_bad_value_is_named_by_its_row_in_the_whole_table(spread):
    table = PEOPLE.copy()
    table.loc[[1200, 1400], "base"] = -1
    with pytest.raises(cm.InputError) as whole:
        cm.reweight(table, MARGINS, base_weights="base")
    with pytest.raises(cm.InputError) as found:
        cm.reweight(spread(table), MARGINS, base_weights="base")
    assert str(found.value) == str(whole.value)


@pytest.mark.parametrize("missing", ["keep", "exclude"])
@in_every_form
def test_missing_values_are_treated_as_in_memory(spread, missing):
    table = PEOPLE.assign(sex=PEOPLE["sex"].where(PEOPLE.index % 700 > 30))
    whole, fit = (cm.reweight(one, MARGINS, missing=missing) for one in (table, spread(table)))
    assert_allclose(np.asarray(fit.weights), whole.weights, rtol=1e-9)
    assert fit.notes == whole.notes


@in_turn(STUDIES)
def test_balance_equals_that_in_memory(spread, name):
    whole, fit = (
        cm.balance(table, "treated", ["age", "sex", "region"], outcome="pay", **STUDIES[name])
        for table in (PEOPLE, spread(PEOPLE))
    )
    assert not isinstance(fit.weights, np.ndarray)
    assert_allclose(np.asarray(fit.weights), whole.weights, rtol=1e-9)
    assert_allclose(figures(fit.effects), figures(whole.effects), rtol=1e-9)
    assert str(fit).splitlines()[:3] == str(whole).splitlines()[:3]


@pytest.mark.parametrize("spread", ["dask", "cluster"], indirect=True)
def test_weights_can_be_a_column_of_the_dask_frame(spread):
    table = spread(PEOPLE)
    weighted = table.assign(weight=cm.reweight(table, MARGINS).weights).compute()
    assert_allclose(weighted["weight"], cm.reweight(PEOPLE, MARGINS).weights, rtol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda table: cm.reweight(table, MARGINS).estimate([*PEOPLE["pay"]]),
        lambda table: cm.reweight(table, MARGINS).estimate("pay", strata=[*PEOPLE["sex"]]),
        lambda table: cm.reweight(table, constraints=cm.Quantile(PEOPLE["age"], 0.5) == 44),
        lambda table: cm.balance(table, "treated", "age").effect([*PEOPLE["pay"]]),
    ],
)
def test_values_that_cannot_be_cut_into_pieces_ask_for_a_column(call, tmp_path):
    with pytest.raises(cm.InputError, match="name a column in place of each array"):
        call(partitioned(PEOPLE, [700]))
    assert str(call(in_form("parquet", PEOPLE, tmp_path))) == str(call(PEOPLE))


def test_a_function_must_treat_each_row_on_its_own():
    table, wanted = partitioned(PEOPLE, [700]), cm.E(lambda t: t["age"] ** 2) == 2000
    expected = cm.reweight(PEOPLE, constraints=wanted).weights
    assert_allclose(cm.reweight(table, constraints=wanted).weights, expected, rtol=1e-9)
    with pytest.raises(cm.InputError, match="depends on other rows"):
        cm.reweight(table, constraints=cm.E(lambda t: t["age"] - t["age"].mean()) == 1)


@pytest.mark.parametrize("fpc", [np.arange(ROWS) // 700 + 5000, np.full(ROWS, 100)])
def test_a_bad_fpc_is_named_as_in_memory(fpc):
    messages = set()
    for table in (whole := PEOPLE.assign(f=fpc), partitioned(whole, [700, 1400])):
        with pytest.raises(cm.InputError, match=r"'f' must be .* 'north' of column") as found:
            cm.reweight(table, MARGINS).estimate("pay", strata="region", fpc="f")
        messages.add(str(found.value))
    assert len(messages) == 1


@pytest.mark.parametrize("spread", ["csv"], indirect=True)
def test_spellings_are_merged_across_pieces_however_many_levels_there_are(spread, monkeypatch):
    monkeypatch.setattr("cumulant.shards.census.MOST_IN_PIECE", 20)
    homes = PEOPLE["home"].map("house {}".format)
    path = spread(PEOPLE.assign(home=homes.where(PEOPLE.index < 900, homes.str.upper())))
    ours, theirs = (cm.reweight(one, **REQUESTS["homes"]).weights for one in (path, PEOPLE))
    assert_allclose(np.asarray(ours), theirs, rtol=1e-9)


@pytest.mark.parametrize("spread", ["csv"], indirect=True)
def test_a_late_leading_zero_tells_households_apart(spread, monkeypatch):
    monkeypatch.setattr("cumulant.shards.census.MOST_IN_PIECE", 20)
    table = PEOPLE.assign(home=[*map(str, PEOPLE["home"][:-1]), f"0{PEOPLE['home'][0]}"])
    apart = PEOPLE.assign(home=[*PEOPLE["home"][:-1], -1])
    ours, theirs = (cm.reweight(one, **REQUESTS["homes"]).weights for one in (spread(table), apart))
    assert_allclose(np.asarray(ours), theirs, rtol=1e-9)


@pytest.mark.parametrize("spread", ["csv"], indirect=True)
def test_one_decimal_mark_holds_in_all_pieces(spread, tmp_path):
    path, early = tmp_path / "pay.csv", PEOPLE.index < 1000
    PEOPLE.assign(x=np.where(early, "1.500", "2.500,0")).to_csv(path, sep=";", index=False)
    weights = np.asarray(cm.reweight(path, constraints=cm.E("x") == 2000).weights)
    assert_allclose(weights, np.where(early, 0.75, 1.5), rtol=1e-9)


@pytest.mark.parametrize("beside", ["file", "frame", "nothing"])
def test_the_columns_of_a_matrix_replace_no_other(beside, tmp_path):
    table = pd.DataFrame({"p_2": [5, 6]})
    table.to_csv(tmp_path / "in.csv", index=False)
    columns = {"p": np.eye(2)} | ({"p_2": [5, 6]} if beside == "nothing" else {})
    with pytest.raises(cm.InputError, match="'p_2'; choose another name"):
        cm.write(
            tmp_path / "out.csv", columns, {"file": tmp_path / "in.csv", "frame": table}.get(beside)
        )
