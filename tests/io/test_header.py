import pytest

from cumulant.errors import InputError


def test_an_unknown_column_gets_the_nearest_name(table):
    with pytest.raises(InputError, match=r"no column 'inchs'\. Did you mean 'inches'"):
        table("Rain\nrow;inches\n1;2,5\n", "inchs")


def test_an_exact_name_wins_over_another_letter_case(table):
    assert table("x,X\n1,2\n", "X").numbers("X").tolist() == [2]


def test_a_level_named_like_its_column_is_data(table):
    read = table(",urban\n0,urban\n1,rural\n", "urban")
    assert read.labels("urban").to_list() == ["urban", "rural"]


@pytest.mark.parametrize("title", ["Colour", "Colour,,", "Cars, colour"])
def test_a_title_that_holds_the_name_is_not_the_header(table, title):
    read = table(f"{title}\ncolour,make,year\nred,a,1\n", "colour")
    assert read.labels("colour").to_list() == ["red"]


def test_a_colon_crosses_columns_unless_a_column_has_that_name(table):
    read = table("A,b,Q1: age\n1,2,3\n", "a : b", "Q1: age")
    assert read.names == {"a : b": ("A", "b"), "Q1: age": ("Q1: age",)}


@pytest.mark.parametrize("name", ["*", "^a.*$", "index", "fields"])
def test_any_text_can_name_a_column(table, name):
    assert table(f'ab,{name}\n1,"2,5"\n', name).numbers(name).tolist() == [2.5]


@pytest.mark.parametrize("above", ["a note\n", "\n"])
def test_a_header_too_far_down_is_refused_with_the_limit(table, above):
    assert table(above * 199 + "x\n1\n", "x").numbers("x").tolist() == [1]
    with pytest.raises(InputError, match="must be among the first 200 rows"):
        table(above * 200 + "x\n1\n", "x")
