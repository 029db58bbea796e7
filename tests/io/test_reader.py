import numpy as np
import polars as pl
import pytest

from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.reader import read_table


def whole(tmp_path, content, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode(encoding))
    return read_table(path, [Wanted("y")], everything=True)


def test_everything_is_each_named_column_in_order(tmp_path):
    assert whole(tmp_path, ",b,y,a\n1,2,3,4\n").columns == ["b", "y", "a"]


def test_a_column_is_numeric_by_half_of_its_distinct_values_under_either_mark(tmp_path):
    table = whole(tmp_path, "y;a;b;c\nx;1,5;0;\nx;2;0;\nz;;NA;\n")
    assert [table.is_numeric(name) for name in "yabc"] == [False, True, True, False]


def test_several_columns_of_text_and_numbers_are_added_or_replaced(tmp_path):
    table = whole(tmp_path, "y;a\nx;1,5\nz;2\n")
    columns = {"label": pl.Series(["a.b", "c;d"]), "a": np.array([0.5, 1]), "p": np.ones(2)}
    expected = b'y;a;label;p\nx;0,5;a.b;1,0\nz;1,0;"c;d";1,0\n'
    table.write(tmp_path / "out.csv", columns)
    assert (tmp_path / "out.csv").read_bytes() == expected


def test_text_that_the_encoding_lacks_is_refused(tmp_path):
    table = whole(tmp_path, "y\ncafé crème\nété à Noël\n", "cp1252")
    with pytest.raises(InputError, match="cannot spell '猫'"):
        table.write(tmp_path / "out.csv", {"label": pl.Series(["猫", "a"])})
