import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer

import cumulant as cm
from cumulant.discriminative.encoders import learn
from cumulant.discriminative.labels import read_outcomes
from cumulant.inputs.indexed import Indexed

COLUMNS = {"size": [1.5, 2, 0, 4], "colour": ["red", "blue", "red", "green"], "new": [True] * 4}
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def learned(x, words=(), penalised=True):
    encoder, matrix = learn(x, words, penalised)
    return encoder.names, sparse.csr_array(matrix).toarray().tolist()


@pytest.mark.parametrize("frame", FRAMES)
def test_text_columns_are_categories_in_any_library(frame):
    names, matrix = learned(frame(COLUMNS))
    assert names == ["size", "colour=blue", "colour=green", "colour=red", "new"]
    assert matrix == [[1.5, 0, 0, 1, 1], [2, 1, 0, 0, 1], [0, 0, 0, 1, 1], [4, 0, 1, 0, 1]]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical([*"abc"], [*"zcab"])}),
        pl.DataFrame({"c": pl.Series([*"abc"], dtype=pl.Enum([*"zcab"]))}),
    ],
)
def test_the_reference_is_the_first_level_in_use(frame):
    assert learned(frame, penalised=False)[0] == ["c=a", "c=b"]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_row_without_weight_may_hold_anything(frame):
    columns = {"size": [None, 1.0, 2, 3, 5], "kind": [None, "a", "b", "a", "a"]}
    y, rest = [None, "x", "y", "x", "y"], frame({name: own[1:] for name, own in columns.items()})
    model = cm.MaxentClassifier().fit(frame(columns), y, [0, 1, 1, 1, 1])
    expected = cm.MaxentClassifier().fit(rest, y[1:])
    assert np.array_equal(model.coef_, expected.coef_)
    assert model.log_likelihood(frame(columns), y, [0, 1, 1, 1, 1]) == pytest.approx(
        expected.log_likelihood_
    )
    with pytest.raises(cm.InputError, match="at index 4"):
        model.fit(frame(columns | {"size": [None, 1.0, 2, 3, None]}), y, [0, 1, 1, 1, 1])


def test_rows_without_weight_bring_no_level():
    model = cm.MaxentClassifier().fit({"kind": ["a", "b", "c"]}, [0, 1, 1], [1, 0, 1])
    assert model.encoder_.names == ["kind=a", "kind=c"]


def test_numbers_held_as_objects_are_numbers():
    assert learned(pd.DataFrame({"n": [1, 2.5]}, dtype=object)) == (["n"], [[1], [2.5]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, "n/a"], "numbers alone or text alone"),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), "numbers alone or text alone"),
        ([1.5, None], "missing .* at index 1"),
        (["a", None], "missing at index 1"),
    ],
)
def test_a_column_that_is_neither_is_named(values, message):
    with pytest.raises(cm.InputError, match=f"column 'c' .*{message}"):
        learned(pd.DataFrame({"c": values}))


@pytest.mark.parametrize("frame", FRAMES)
def test_words_are_those_that_scikit_learn_finds(frame):
    texts = ["The cat, the HAT.", "Ünï 猫 x_1 don't", None, "..."]
    peer = CountVectorizer(binary=True, token_pattern=r"\w+")
    expected = peer.fit_transform([text or "" for text in texts]).toarray().tolist()
    names = [f"t:{word}" for word in peer.get_feature_names_out()]
    assert learned(frame({"t": texts}), ["t"]) == (names, expected)


def test_dictionaries_are_read_as_scikit_learn_reads_them():
    rows = [{"last": "a", "length": 4, "vowel": True}, {"last": "n", "vowel": False}, {}]
    peer = DictVectorizer(sparse=False)
    expected = peer.fit_transform(rows).tolist()
    assert learned(rows) == learned(pd.Series(rows)) == (peer.feature_names_, expected)


def test_none_and_tuples_are_levels():
    assert learned([{"tag": None}, {"tag": ("a", 1)}])[0] == ["tag=('a', 1)", "tag=None"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"a": 1}, {"a": float("nan")}], "feature a must be a finite number.* at index 1"),
        ([{"a": 1}, "b"], "a dictionary, but is 'b' at index 1"),
        ({"a": 1}, "in a list"),
        ([{}, {"a": 0}], "no feature"),
    ],
)
def test_bad_dictionaries_are_named(rows, message):
    with pytest.raises(cm.InputError, match=message):
        learned(rows)


@pytest.mark.parametrize("frame", [*FRAMES, pl.LazyFrame])
def test_a_frame_of_numbers_is_its_matrix(frame):
    matrix, y = np.array([[1, 0.5], [2, -1], [0, 3]]), [0, 1, 1]
    x = frame({"a": [1, 2, 0], "b": matrix[:, 1]})
    model, plain = cm.MaxentClassifier().fit(x, y), cm.MaxentClassifier().fit(matrix, y)
    for given in (x, matrix, frame({"b": matrix[:, 1], "a": matrix[:, 0]})):
        np.testing.assert_allclose(model.predict_proba(given), plain.predict_proba(matrix))


def test_columns_are_found_by_name():
    x = pd.DataFrame(COLUMNS)
    model = cm.MaxentClassifier().fit(x, [0, 1, 0, 1])
    shuffled = pl.DataFrame({"other": [0] * 4, **dict(reversed(COLUMNS.items()))})
    assert (model.predict_proba(shuffled) == model.predict_proba(x)).all()
    with pytest.raises(cm.InputError, match="no column 'size'"):
        model.predict(x.drop(columns="size"))
    with pytest.raises(cm.InputError, match="must be a data frame"):
        model.predict([[1, 2, 3]])


@pytest.mark.parametrize("form", [pd.DataFrame, list])
def test_a_new_level_adds_nothing_under_a_penalty(form):
    model = cm.MaxentClassifier().fit(form([{"c": level} for level in "aabb"]), [0, 0, 1, 0])
    assert model.decision_function(form([{"c": "z"}])) == model.intercept_


@pytest.mark.parametrize("form", [pd.DataFrame, list])
def test_a_new_level_is_an_error_without_a_penalty(form):
    model = cm.MaxentClassifier(0, fit_intercept=form is not list)
    model.fit(form([{"c": level} for level in "aabb"]), [0, 1, 1, 0])
    with pytest.raises(cm.InputError, match=r"c=z is new|column 'c' .* but is 'z'"):
        model.predict(form([{"c": "z"}]))


def test_indices_are_names_whatever_the_width():
    encoder, matrix = learn(Indexed(np.array([[0, 1, 0, 2.0]])), (), True)
    assert (encoder.names, matrix.toarray().tolist()) == (["1", "3"], [[1, 2]])
    assert encoder.encode([[9, 5]], "").toarray().tolist() == [[5, 0]]
    assert encoder.encode([[9, 5, 9, 6, 9]], "").toarray().tolist() == [[5, 6]]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("model", [cm.MaxentClassifier(alpha=0), cm.GenerativeClassifier(alpha=0)])
def test_a_mapping_of_columns_is_a_table(model, named):
    columns, labels = {"c": [*"uuuvvvv"]}, [*"aababbb"]
    model.fit(*((columns | {"label": labels}, "label") if named else (columns, labels)))
    shares = [[2 / 3, 1 / 3], [1 / 4, 3 / 4]]
    np.testing.assert_allclose(model.predict_proba({"c": ["u", "v"]}), shares, rtol=1e-9)


def test_labels_may_be_a_column_in_scoring_too():
    rows = pd.DataFrame({"x": [1.0, 2, 7, 9, 1], "y": [0, 0, 1, 1, 1]})
    model = cm.MaxentClassifier().fit(rows[:4], "y")
    assert model.score(rows, "y") == 4 / 5
    assert model.log_likelihood(rows[:4], "y") == pytest.approx(model.log_likelihood_)


@pytest.mark.parametrize("classes", [(-1, 1), (False, True), (0.0, 2.0), ("a", "b")])
@pytest.mark.parametrize("column", [np.array, pd.Series, pl.Series])
def test_a_long_column_of_labels_keeps_its_type(classes, column):
    y = column([classes[1], classes[0]] * 2100)
    labels, found = read_outcomes(y)
    assert [(one, type(one)) for one in found.tolist()] == [(one, type(one)) for one in classes]
    assert labels.tolist() == [1, 0] * 2100
