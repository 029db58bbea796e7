import pytest


@pytest.mark.parametrize(
    ("cells", "like", "expected"),
    [
        ("FEMALE/Female/Ｆｅｍａｌｅ/Female", [], "Female/Female/Female/Female"),
        ("New  york/New York/New York/no/No/No", [], "New York/New York/New York/No/No/No"),
        ("1/1.0/1/1.1/1.10/01", [], "1/1/1/1.1/1.10/01"),
        ("MALE/MALE/Male", ["Male"], "Male/Male/Male"),
        ("Polish/polish", ["Polish", "polish"], "Polish/polish"),
        ("AA/Aa/aa/AaBb/aabb", [], "AA/Aa/aa/AaBb/aabb"),
    ],
)
def test_spellings_of_a_word_are_one_label_but_codes_stay_apart(table, cells, like, expected):
    read = table("x\n" + cells.replace("/", "\n"), "x")
    assert read.labels("x", like).to_list() == expected.split("/")


def test_identifiers_are_never_merged(table):
    assert table("x\nabc\nABC\n", "x").factor("x", exact=True).to_list() == ["abc", "ABC"]
