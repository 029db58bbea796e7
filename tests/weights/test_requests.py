import numpy as np
import pandas as pd
import pytest
from samples import TABLES

import cumulant as cm

PEOPLE = pd.DataFrame(
    {
        "wave": [2, 1, 2, 1, 1, 2],
        "sex": ["f", "f", "m", "m", "f", "m"],
        "age": [20, 30, 40, 50, 60, 70],
    }
)
EVEN = {"sex": {"f": 0.5, "m": 0.5}}
GAPS = pd.DataFrame({"sex": ["f", None, "f", "f", "m"], "age": [20, 30, None, 40, 60]})


@pytest.mark.parametrize("kind", TABLES)
def test_a_long_table_gives_margins_and_totals(kind):
    lines = [("sex", "f", 60), ("sex", "M ", 40), ("age", None, 4000)]
    long = TABLES[kind](pd.DataFrame(lines, columns=["Variable", "level", "target"]))
    expected = cm.reweight(PEOPLE, {"sex": {"f": 60, "m": 40}}, cm.Total("age") == 4000)
    assert cm.reweight(PEOPLE, long).weights == pytest.approx(expected.weights)


@pytest.mark.parametrize(
    ("margins", "total"),
    [
        ({"1": {"sex": {"f": 4, "m": 4}}, 2.0: {"sex": {"f": 3, "m": 3}}}, None),
        (EVEN, {2: 6, "1": 8}),
        (
            {
                "wave": [1, 1, 2, 2],
                "variable": ["sex"] * 4,
                "level": [*"fmfm"],
                "target": [4, 4, 3, 3],
            },
            None,
        ),
    ],
)
def test_groups_are_weighted_apart_and_rows_keep_their_order(margins, total):
    fit = cm.reweight(PEOPLE, margins, by="wave", total=total)
    assert fit.weights == pytest.approx([3, 2, 1.5, 4, 2, 1.5])
    assert [(group.rows, group.total) for group in fit.groups] == [(3, 8), (3, 6)]
    assert fit.achieved[fit.groups[0].label + ": sex=f"] in (pytest.approx(4), pytest.approx(0.5))


def test_a_group_can_have_constraints_of_its_own():
    fit = cm.reweight(PEOPLE, EVEN, {2: [cm.E("age") == 35]}, by="wave")
    assert fit.weights == pytest.approx([1.5, 0.75, 1, 1.5, 0.75, 0.5])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"margins": {1: EVEN}, "by": "wave"}, cm.InputError, "group '2' of wave has rows"),
        ({"margins": dict.fromkeys([1, 2, 3], EVEN), "by": "wave"}, cm.Infeasible, "'3'.*no rows"),
        ({"margins": {1: EVEN, 2: EVEN}}, cm.InputError, "name their column in `by`"),
        ({"constraints": cm.E("age") == 25, "by": "wave"}, cm.Infeasible, "In wave=1: E.age. = 25"),
        (
            {"constraints": cm.E([[1], [2], [np.nan], [3], [4], [5]]) == 3, "by": "wave"},
            cm.InputError,
            "index 2",
        ),
        ({"margins": ["sex"]}, cm.InputError, "reference="),
        ({"margins": ["sex"], "reference": {"Sex": ["f"]}}, cm.InputError, "in the reference"),
        ({"constraints": cm.Volatility("age") == 3}, cm.InputError, "cm.pool"),
    ],
)
def test_a_bad_request_is_named(options, error, words):
    with pytest.raises(error, match=words):
        cm.reweight(PEOPLE, **options)


def test_a_reference_sample_gives_the_targets():
    census = {"sex": ["F", "M", "M"], "age": [35, 45, 60], "w": [50, 30, 20]}
    fit = cm.reweight(PEOPLE, ["sex"], [cm.E("age")], reference=census, reference_weights="w")
    expected = cm.reweight(PEOPLE, {"sex": {"f": 50, "m": 50}}, cm.E("age") == 43)
    assert fit.weights == pytest.approx(expected.weights)
    census = {"wave": [1, 1, 1, 2, 2], "sex": [*"fmmfm"]}
    fit = cm.reweight(PEOPLE, ["sex"], reference=census, by="wave")
    assert fit.weights == pytest.approx([1.5, 0.5, 0.75, 2, 0.5, 0.75])


@pytest.mark.parametrize("kind", TABLES)
def test_missing_values_follow_the_policy(kind):
    table = TABLES[kind](GAPS)
    with pytest.raises(cm.InputError, match=r"'sex' has no value in 1 row.*missing='keep'"):
        cm.reweight(table, EVEN)
    kept = cm.reweight(table, EVEN, missing="keep")
    assert kept.weights == pytest.approx([2 / 3, 1, 2 / 3, 2 / 3, 2])
    assert kept.targets[2].level == "(missing)"
    excluded = cm.reweight(table, EVEN, cm.E("age") == 47, missing="exclude")
    assert excluded.weights == pytest.approx([0.75, 0, 0, 1.75, 2.5])
    assert "2 in all" in excluded.notes[0]


def test_a_mean_holds_among_the_rows_that_have_a_value():
    weights = cm.reweight(GAPS, EVEN, cm.E("age") == 44, missing="keep").weights
    known = GAPS["age"].notna()
    assert np.average(GAPS["age"][known], weights=weights[known]) == pytest.approx(44)
    assert weights[[1, 2, 4]] == pytest.approx([1, 1, 2])


def test_missing_values_can_have_a_target():
    weights = cm.reweight(GAPS, {"sex": {"f": 3, None: 4, "m": 5}}).weights
    assert weights == pytest.approx([1, 4, 1, 1, 5])


def test_rows_without_base_weight_need_no_values():
    weights = cm.reweight(GAPS, EVEN, cm.E("age") == 45, [1, 0, 0, 1, 2]).weights
    assert weights == pytest.approx([1, 0, 0, 1, 2])


def test_blank_text_is_missing_unless_it_has_a_target():
    table = {"sex": ["f", " ", "m", "m"]}
    assert cm.reweight(table, EVEN, missing="keep").weights == pytest.approx([1.5, 1, 0.75, 0.75])
    weights = cm.reweight(table, {"sex": {"f": 3, "": 5, "m": 2}}).weights
    assert weights == pytest.approx([3, 5, 1, 1])


@pytest.mark.parametrize("form", [dict, lambda nested: pd.DataFrame(nested).T])
def test_crossed_targets_can_be_nested(form):
    nested = form({1: {"f": 10, "m": 20}, 2: {"f": 30, "m": 40}})
    weights = cm.reweight(PEOPLE, {"wave:sex": nested}).weights
    assert weights == pytest.approx([30, 5, 20, 20, 5, 20])
