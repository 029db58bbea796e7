import pytest

from cumulant.errors import InputError
from cumulant.io.targets import read_targets


@pytest.fixture
def read(tmp_path):
    def read(rows, by=None):
        path = tmp_path / "targets.csv"
        path.write_text(f"variable;level;target;statistic;lower;upper;SD;wave\n{rows}\n")
        return read_targets(path, by=by)

    return read


def test_figures_are_read_with_their_percent_signs(read):
    rows = read("sex;f;48,5 %;;;;1%\nregion;NA;1.200\nregion;None;;;0;5%\npay;;-7,5e3")
    assert [(r.level, r.value, r.lower, r.upper, r.sd, r.percent) for r in rows] == [
        ("f", 48.5, None, None, 1, True),
        ("NA", 1200, None, None, None, False),
        ("None", None, 0, 5, None, True),
        (None, -7500, None, None, None, False),
    ]


def test_a_row_without_a_level_has_a_statistic(read):
    rows = read("x;;1\nx;;1;Mean\nx;;1;median\nx;;1;p2,5")
    assert [row.statistic for row in rows] == ["total", "mean", 0.5, 0.025]


def test_groups_are_read_only_when_asked_for(read):
    rows = "x;;1;;;;;2024\nx;;2"
    assert [row.group for row in read(rows, by="Wave")] == ["2024", None]
    assert [row.group for row in read(rows)] == [None, None]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("sex;f;1\n;m;2", "'variable' must be the name of a column, but is empty on line 3"),
        ("sex;f;-1", "must be 0 or more, but is '-1' on line 2"),
        ("sex;f;", "'target' must be a number, but is empty on line 2"),
        ("sex;f;half", "'target' must be a number, but is 'half' on line 2"),
        ("sex;f;101%;;;;2%", "line 2 .* a share above 100%"),
        ("pay;;5%", "must be a total"),
        ("pay;;5;;4", "line 2 .* or else limits"),
        ("pay;;;;4;3", "lower limit on line 2 .* 4, is above the upper one, 3"),
        ("pay;;5;;;;-1", "'SD' must be 0 or more"),
        ("pay;;5;median;;;1", "no sd"),
        ("pay;;5;mode", "must be total, mean, median or a percentile"),
        ("sex;f;5;mean", "has a level"),
        ("sex;f;48%;;;;2", "mixes percentages with plain numbers"),
    ],
)
def test_a_faulty_row_is_named(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


def test_a_last_row_that_starts_with_mean_is_a_target(tmp_path):
    (path := tmp_path / "t.csv").write_text("statistic,target,level,variable\nmean,47,,age\n")
    assert read_targets(path)[0].statistic == "mean"
