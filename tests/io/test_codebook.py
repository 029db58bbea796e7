import math

import polars as pl
import pyreadstat
import pytest

from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.reader import read_table

SEX = {1: "Male", 2: "Female", 9: "Refused"}


@pytest.fixture
def coded(tmp_path):
    def read(codes, labels, missing=(9,)):
        path = tmp_path / "a.sav"
        options = {"variable_value_labels": {"x": labels}, "missing_ranges": {"x": [*missing]}}
        pyreadstat.write_sav(pl.DataFrame({"x": codes}), path, **options)
        return read_table(path, [Wanted("x")])

    return read


@pytest.mark.parametrize(
    ("like", "expected"),
    [
        ([], ["Male", "Female", None, "3", None]),
        (["1", "2.0"], ["1", "2.0", None, "3", None]),
        (["male ", "2", "9"], ["male ", "2", "9", "3", None]),
        (["Refused"], ["Male", "Female", "Refused", "3", None]),
    ],
)
def test_codes_are_spelled_like_the_levels_that_name_them(coded, like, expected):
    assert coded([1, 2, 9, 3, None], SEX).labels("x", like).to_list() == expected


def test_a_missing_code_is_no_number(coded):
    table = coded([1, 97, 2], {}, [{"lo": 90, "hi": 99}])
    with pytest.raises(InputError, match="is '97', a code for a missing value, on row 2 of"):
        table.numbers("x")
    assert table.numbers("x", gaps=True) == pytest.approx([1, math.nan, 2], nan_ok=True)


def test_labels_that_are_numbers_are_told_from_codes_by_the_whole_margin(coded):
    table = coded([1, 2, 3], {1: "0", 2: "1", 3: "2"})
    assert table.labels("x", ["0", "1", "2"]).to_list() == ["0", "1", "2"]
    assert table.labelled("x", ["1", "2", "3"]) == {"1": "0", "2": "1", "3": "2"}
    with pytest.raises(InputError, match="'1' of 'x' is both a code and the label of code 2"):
        table.labels("x", ["1", "2"])


def test_codes_that_share_a_label_stay_apart_unless_the_label_is_named(coded):
    table = coded([1, 2, 3], {1: "North", 2: "Other", 3: "Other"})
    assert table.labelled("x", ["1", "2", "3"]) == {"1": "North"}
    assert table.labels("x", ["North", "2", "3"]).to_list() == ["North", "2", "3"]
    assert table.labels("x", ["North", "other"]).to_list() == ["North", "other", "other"]


def test_one_code_cannot_be_named_twice(coded):
    with pytest.raises(InputError, match="'Male' and '1' of 'x' both mean code 1"):
        coded([1, 2], SEX).labels("x", ["Male", "1", "Female"])


def test_text_codes_have_labels_and_missing_values_too(coded):
    table = coded(["m", "x", ""], {"m": "Male"}, ["x"])
    assert table.labels("x").to_list() == ["Male", None, None]
