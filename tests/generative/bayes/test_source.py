"""Every container of the same values gives the same model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import TABLES, dataset
from scipy import stats

import cumulant as cm

FORMS = TABLES | {
    "nullable": lambda table: table.convert_dtypes(),
    "objects": lambda table: table.astype(object),
    "array": lambda table: table.to_numpy(),
    "lists": lambda table: table.to_numpy().tolist(),
    "lazy": lambda table: pl.from_pandas(table).lazy(),
}


def penguins():
    table = dataset("palmerpenguins/penguins")
    return table.drop(columns=["rownames", "species"]), table["species"]


@pytest.mark.parametrize("form", FORMS)
def test_the_container_makes_no_difference(form):
    x, y = penguins()
    x = x.assign(heavy=x["body_mass_g"] > 4000)
    expected = cm.GenerativeClassifier().fit(x, y).predict_joint_log_proba(x)
    model = cm.GenerativeClassifier().fit(FORMS[form](x), y)
    np.testing.assert_allclose(model.predict_joint_log_proba(FORMS[form](x)), expected)
    np.testing.assert_allclose(model.predict_joint_log_proba(FORMS[form](x[3:4])), expected[3:4])
    kinds = [type(model.member(j, "Adelie")).__name__[0] for j in range(x.shape[1])]
    assert "".join(kinds) == "CNNNNCNC"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_columns_are_found_by_name_and_may_be_wholly_missing(frame):
    x, y = penguins()
    model = cm.GenerativeClassifier().fit(x[["sex", "year", "body_mass_g"]], y)
    row = frame({"body_mass_g": [4100], "extra": ["?"], "year": [None], "sex": [None]})
    alone = cm.GenerativeClassifier().fit(x[["body_mass_g"]], y)
    np.testing.assert_allclose(model.predict_proba(row), alone.predict_proba([[4100]]))
    with pytest.raises(cm.InputError, match="no column 'year'"):
        model.predict(frame({"body_mass_g": [4100], "sex": ["male"]}))


@pytest.mark.parametrize(
    "column",
    [
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda labels: pd.Series(labels, dtype="category"),
        lambda labels: pd.Series(labels, dtype=object),
    ],
)
@pytest.mark.parametrize("labels", [("b", "a"), (7, -2), (True, False), (3.0, 1.0)])
def test_long_and_short_columns_of_labels_give_the_same_classes(column, labels):
    short, long = (
        cm.GenerativeClassifier().fit(np.tile([[0], [1]], (n, 1)), column([*labels] * n))
        for n in (2, 2100)
    )
    assert long.classes_.tolist() == sorted(labels)
    assert long.classes_.dtype == short.classes_.dtype
    assert long.predict([[0], [1]]).tolist() == [*labels]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1.0], [np.inf], [2.0]], "column 0 must be finite or missing, but is inf at index 1"),
        ([[1.0], [1e200], [2.0]], "at most 1e.100 in size"),
        ([[1e-200], [3e-200], [2e-200]], "too small for float64"),
        ([[1.0], ["n/a"], [2.0]], "mixes numbers with text"),
        (pd.DataFrame({"a": ["x", 1, 2]}), "column 'a' mixes"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=3)}), "column 'day' has"),
        ([[1], [2, 3], [4]], "equal length"),
        (pd.Series([1, 2, 3]), "not a series"),
        ([{"a": 1}] * 3, "not a list of dictionaries"),
        ([[1], [2]], "inconsistent numbers"),
    ],
)
def test_bad_values_are_named(x, message):
    with pytest.raises(cm.InputError, match=message):
        cm.GenerativeClassifier().fit(x, [0, 0, 1])


def test_a_mapping_of_columns_may_hold_the_labels_and_weights():
    table = {"x": [1.0, 3, 10, 14], "label": [*"aabb"], "weight": [1, 1, 3, 1]}
    model = cm.GenerativeClassifier().fit(table, "label", "weight")
    assert model.feature_names_in_.tolist() == ["x"]
    logs = stats.norm.logpdf(table["x"], [2, 2, 11, 11], np.sqrt([1, 1, 3, 3]))
    expected = (logs + np.log([1 / 3, 1 / 3, 2 / 3, 2 / 3])) @ table["weight"]
    assert model.log_likelihood(table, "label", "weight") == pytest.approx(expected)
    assert model.score(table, "label") == 1


@pytest.mark.parametrize("form", [pl.DataFrame, pl.LazyFrame])
def test_only_rows_with_weight_are_checked(form):
    x, y, weights = np.tile([1.0, 2, 3, 6], 15), np.tile(["a", "b"], 30), np.ones(60)
    x[[2, 3]], weights[[2, 3]], weights[10:45] = np.inf, 0, 0
    table = {"x": x, "label": y, "weight": weights}
    model = cm.GenerativeClassifier().fit({"x": [-1.0, 1, -1, 1]}, [*"aabb"])
    expected = (stats.norm.logpdf(x[weights > 0]) + np.log(0.5)).sum()
    with cm.memory("3kB"):
        assert model.log_likelihood(form({"x": x}), y, weights) == pytest.approx(expected)
        x[[52, 53]], weights[[51, 52]] = np.inf, 0
        with pytest.raises(cm.InputError, match="inf at index 53"):
            cm.GenerativeClassifier().fit(form(table), "label", "weight")
        with pytest.raises(cm.InputError, match="inf at index 53"):
            model.log_likelihood(form({"x": x}), y, weights)
