import pytest

from cumulant.errors import InputError
from cumulant.io.reader import read_table
from cumulant.io.targets import margins_and_totals, read_targets, wanted_columns


@pytest.fixture
def arranged(tmp_path):
    def arrange(rows):
        sample, targets = tmp_path / "sample.csv", tmp_path / "targets.csv"
        sample.write_text("Sex,region,income\nf,NA,1\n")
        targets.write_text(f"variable;level;target\n{rows}\n")
        read = read_targets(targets)
        return margins_and_totals(read, read_table(sample, wanted_columns(read)))

    return arrange


def test_rows_become_shares_counts_crossings_and_totals(arranged):
    rows = "sex;f;48,5 %\nSEX;m;51,5%\nregion;NA;1.200\nsex:Region;f:NA;3\nincome;;-7,5e3"
    margins = {
        "Sex": {"f": "48.5%", "m": "51.5%"},
        "region": {"NA": 1200},
        "Sex:region": {"f:NA": 3},
    }
    assert arranged(rows) == (margins, {"income": -7500})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("sex;f;1\nSex;f;2", "level 'f' of 'Sex' has two targets, on line 2 .* line 3"),
        ("income;;1\nincome;;2", "the total of 'income' has two targets"),
        ("sex;f;1\n;m;2", "'variable' must be the name of a column, but is empty on line 3"),
        ("sex;f;-1", "must be 0 or more, but is '-1' on line 2"),
        ("income;;5%", "must be a total"),
        ("sex:region;;5", "line 2 .* needs a level"),
        ("sex;f;1\nsex:regoin;f:a;1", "no column 'regoin', which line 3 .* Did you mean 'region'"),
    ],
)
def test_a_faulty_row_is_named(arranged, rows, message):
    with pytest.raises(InputError, match=message):
        arranged(rows)
