"""Labels give the same codes from every kind of column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cumulant as cm
from cumulant.inputs import codes
from cumulant.inputs.encoding import encode
from cumulant.inputs.numbers import as_real

KINDS = {
    "list": list,
    "numpy": np.array,
    "objects": lambda words: np.array(words, object),
    "pandas": pd.Series,
    "pandas category": lambda words: pd.Series(
        pd.Categorical(words, ["unused", *{*words} - {None}])
    ),
    "polars": pl.Series,
    "polars categorical": lambda words: pl.Series(words, dtype=pl.Categorical),
    "pyarrow": pa.array,
    "pyarrow chunks": lambda words: pa.chunked_array([words[:700], [], words[700:]]),
    "pyarrow dictionary": lambda words: pa.array(words).dictionary_encode(),
}
# Some labels first appear far down.
WORDS = [*np.random.default_rng(0).choice(["b", "", "é x", "ab"], 9000).tolist(), "late", "a"]


@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_sorted_and_codes_lead_to_them(kind, monkeypatch):
    monkeypatch.setattr(codes, "_SHARE", 2000)
    labels, found = encode(KINDS[kind](WORDS), "x")
    expected, places = np.unique(WORDS, return_inverse=True)
    assert labels == tuple(expected)
    assert found.tolist() == places.tolist()
    shares = cm.Categorical.fit(KINDS[kind](WORDS)).distribution.p
    assert shares == pytest.approx(np.bincount(places) / len(WORDS))


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"numpy"}))
def test_a_missing_label_is_named_by_its_place(kind):
    with pytest.raises(cm.InputError, match="missing at index 9002"):
        encode(KINDS[kind]([*WORDS, None]), "x")


def test_a_frame_of_several_kinds_of_number_is_read_with_nan_for_gaps():
    frame = pd.DataFrame({"a": [True, False], "b": pd.array([3, None]), "c": [0.5, 2]})
    np.testing.assert_array_equal(as_real(frame, "x"), [[1, 3, 0.5], [0, np.nan, 2]])
