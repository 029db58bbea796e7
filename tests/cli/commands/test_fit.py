from pathlib import Path

import pytest
from references import assert_matches, cases

PRECIP = cases("families")["gamma_precip"]


@pytest.mark.parametrize("marks", [",.", ";,"])
def test_rainfall_gives_the_reference_gamma(cumulant, marks):
    saved = Path("examples/precip.csv").read_text().translate(str.maketrans(",.", marks))
    Path("rain.csv").write_text(saved)
    result = cumulant("fit rain.csv --column inches --family gamma --json").json
    for name in ("shape", "rate"):
        assert_matches(result["parameters"][name], PRECIP["expect"][name], PRECIP["rtol"])
        assert_matches(result["stderr"][name], PRECIP["expect"]["stderr"][name], PRECIP["rtol"])


def test_weights_count_rows(cumulant):
    Path("counts.csv").write_text("goals,games\n0,5\n1,3\n4,2\n")
    result = cumulant("fit counts.csv --column goals --family poisson --weights games --json").json
    assert_matches(result["parameters"]["rate"], 11 / 10, 1e-14)


def test_categories_stay_text(cumulant):
    Path("codes.csv").write_text("code\nNA\n007\n007\n007\n")
    lines = cumulant("fit codes.csv --column code --family categorical").out.splitlines()
    assert any("007" in line and "0.75" in line for line in lines)
    assert any("NA" in line and "0.25" in line for line in lines)


@pytest.mark.parametrize(
    ("row", "family", "column"),
    [("-1,1", "gamma", "Rain"), ("1,-1", "gamma", "n"), (",1", "categorical", "Rain")],
)
def test_a_bad_value_is_named_by_its_column_and_line(cumulant, row, family, column):
    Path("d.csv").write_text(f"Title\nRain,n\n2,1\n\n{row}\n")
    message = cumulant(f"fit d.csv --column rain --family {family} --weights n").refusal()
    assert f"column '{column}' must be" in message
    assert "on line 5 of d.csv" in message


def test_a_constant_sample_has_no_solution(cumulant):
    Path("d.csv").write_text("x\n2\n2\n")
    outcome = cumulant("fit d.csv --column x --family normal --json")
    assert (outcome.code, outcome.json["error"]) == (1, "NoMaximum")
