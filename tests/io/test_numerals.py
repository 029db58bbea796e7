import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cumulant.errors import InputError


def column(cells, separator="\t", other="a"):
    return "".join(
        f'{first}{separator}"{cell}"\n'
        for first, cell in [("other", "x"), *((other, cell) for cell in cells)]
    )


@settings(max_examples=30)
@given(
    values=st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ".,", " ,", "\u00a0,", "\u202f.", "'.", "’."]),
)
def test_grouped_digits_read_as_their_number(table, values, marks):
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    assert table(column(cells), "x").numbers("x").tolist() == [round(value, 2) for value in values]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (column(["1.234", "5"], ","), [1.234, 5]),
        (column(["1,234", "1,234,567"]), [1234, 1234567]),
        (column(["1,234", "0,987"]), [1.234, 0.987]),
        (column(["1.234", "5,5"], ";"), [1234, 5.5]),
        (column(["1,234"], ";", other="0,5"), [1.234]),
        (column(["1.234"], ";", other="0.5"), [1.234]),
        (column(["−2", "１２", "1,5E3", "TRUE", "false"]), [-2, 12, 1500, 1, 0]),
    ],
)
def test_the_file_settles_its_decimal_mark_where_it_can(table, content, expected):
    assert table(content, "x").numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        (column(["7", "1,234"], ","), 1234, 1.234),
        (column(["7", "1,234"], ";"), 1234, 1.234),
        (column(["7", "1.234"], ";"), 1.234, 1234),
        (column(["7", "1.234"], other="0,5"), 1.234, 1234),
    ],
)
def test_a_number_that_reads_two_ways_needs_the_users_word(table, content, point, comma):
    with pytest.raises(InputError, match=r"'1.234' in column 'x' on line 3 .*--decimal"):
        table(content, "x").numbers("x")
    assert table(content, "x", decimal=".").numbers("x").tolist() == [7, point]
    assert table(content, "x", decimal=",").numbers("x").tolist() == [7, comma]


@pytest.mark.parametrize(
    "cell", ["", "NA", "nan", "inf", "1e999", "2,5", "1 2", "1.2.3", "5%", "-"]
)
def test_a_cell_that_is_no_number_is_named(table, cell):
    with pytest.raises(InputError, match=r"column 'x' must be a number, but is .* on line 4 of"):
        table(column(["0.5", "1.5", cell]), "x").numbers("x")
