from pathlib import Path

import numpy as np
import pytest
from references import assert_matches, cases

CES11 = cases("weights")["rake_ces11"]
SAMPLE = "id,Sex,area,income\n007,f,NA,10\n008,m,NA,20\n009,m,EU,40\n"
COUNTS = "sex,f,4\nsex,m,6"


@pytest.fixture
def weight(cumulant):
    def run(targets=COUNTS, flags="--output out.csv", sample=SAMPLE):
        Path("s.csv").write_text(sample)
        Path("t.csv").write_text(f"variable,level,target\n{targets}\n")
        return cumulant(f"weight s.csv --targets t.csv {flags}")

    return run


def last_column(name):
    """The lines of a file without their last field, and that field's numbers."""
    lines = [line.rpartition(",") for line in Path(name).read_text().splitlines()]
    return [line[0] for line in lines], np.array([line[2] for line in lines[1:]], dtype=float)


def test_the_election_study_gets_the_weights_of_r(cumulant):
    inputs = "examples/ces11.csv --targets examples/ces11_targets.csv"
    outcome = cumulant(f"weight {inputs} --base weight --output w.csv")
    assert "2,231 weights to column 'calibrated_weight' of w.csv" in outcome.out
    lines, weights = last_column("w.csv")
    assert lines == Path("examples/ces11.csv").read_text().splitlines()
    expected = CES11["expect"]["weight_at_row"]
    assert_matches(weights[[*map(int, expected)]], [*expected.values()], CES11["rtol"])


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (COUNTS, [4, 3, 3]),
        ("sex,F,40%\nsex,M,60%", [1.2, 0.9, 0.9]),
        ("sex,f,0.4\nsex,m,0.6", [1.2, 0.9, 0.9]),
        ("sex:area,f:NA,1\nsex:area,m:NA,2\nsex:area,m:EU,5", [1, 2, 5]),
        (f"{COUNTS}\nincome,,180", [4, 5, 1]),
    ],
)
def test_each_kind_of_target_is_met(weight, targets, expected):
    assert weight(targets, "--output out.csv --json").json["gap"] < 1e-9
    assert_matches(last_column("out.csv")[1], expected, 1e-8)


@pytest.mark.parametrize("output", ["s.csv", "examples/../s.csv", "t.csv"])
def test_an_input_is_not_overwritten_unasked(weight, output):
    assert "--overwrite" in weight(flags=f"--output {output}").refusal()
    assert Path("s.csv").read_text() == SAMPLE
    assert COUNTS in Path("t.csv").read_text()


def test_a_column_is_overwritten_only_when_asked(weight):
    assert "--overwrite" in weight(flags="--output out.csv --name Income").refusal()
    assert weight(flags="--output s.csv --name income --overwrite").code == 0
    lines, weights = last_column("s.csv")
    assert lines == ["id,Sex,area", "007,f,NA", "008,m,NA", "009,m,EU"]
    assert_matches(weights, [4, 3, 3], 1e-8)


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"sample": SAMPLE.replace("8,m", "8,")}, 2, "on line 3 of s.csv"),
        ({"sample": SAMPLE.replace("40", "-4"), "flags": "--base income"}, 2, "line 4 of s.csv"),
        ({"targets": "sex,f,4\nsex,,6"}, 2, "line 3 of t.csv"),
        ({"targets": f"{COUNTS}\nincome,,9000"}, 1, "income"),
        ({"flags": "--output out.xlsx"}, 2, "text"),
        ({"flags": "--output absent/out.csv"}, 2, "cannot write"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_file(weight, change, code, message):
    assert message in weight(**change).refusal(code)
    assert {path.name for path in Path().iterdir()} == {"examples", "s.csv", "t.csv"}
