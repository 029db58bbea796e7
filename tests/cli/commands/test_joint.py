from pathlib import Path

import polars as pl
import pytest
from references import assert_matches, cases

import cumulant as cm

CASES = cases("joint")
TITANIC = "joint examples/titanic.csv --count Freq"


def test_the_summary_and_the_fitted_counts_are_those_of_the_reference(cumulant):
    expect = CASES["titanic_all_pairs"]["expect"]
    printed = cumulant(f"{TITANIC} --order 2 --output fitted.csv --save titanic.fit").out
    assert "116.588 on 10 df" in printed
    assert "Class:Age=Crew:Child" in printed
    fitted = {":".join(row[:4]): row[5] for row in pl.read_csv("fitted.csv").iter_rows()}
    assert_matches([fitted[cell] for cell in expect["fitted"]], [*expect["fitted"].values()], 1e-8)
    assert cm.load("titanic.fit").df == 10


def test_a_messy_file_gives_the_same_parameters(cumulant):
    header, *rows = Path("examples/admissions.csv").read_text().splitlines()
    rows = [row.upper() if at % 5 == 0 else row for at, row in enumerate(reversed(rows))]
    Path("messy.csv").write_text(
        "\r\n".join(["Admissions", "", header, *rows, ""]).replace(",", ";")
    )
    flags = "--count freq --margins admit:dept,gender:dept --json"
    clean, messy = (
        cumulant(f"joint {name} {flags}").json for name in ("examples/admissions.csv", "messy.csv")
    )
    assert_matches(
        messy["deviance"], CASES["ucb_conditional_independence"]["expect"]["deviance"], 1e-8
    )
    assert messy["coefficients"] == clean["coefficients"]


def test_a_diagonal_of_zeros_gives_quasi_independence(cumulant):
    from generative.tables import data

    data("datasets/occupationalStatus").to_csv("mobility.csv", index=False)
    found = cumulant(
        "joint mobility.csv --count Freq --order 1 --zeros origin=destination --json"
    ).json
    assert_matches([found["deviance"], found["df"]], [446.8403414016, 41], 1e-8)
    assert (
        cumulant(f"{TITANIC} --order 2 --zeros class=crew,age=child --json").json["emptied"] == []
    )


def test_a_population_from_margins_has_them_to_within_rounding(cumulant):
    cumulant("joint --targets examples/town_margins.csv --population people.parquet --seed 1")
    people = pl.read_parquet("people.parquet")
    for variable, level, target in pl.read_csv("examples/town_margins.csv").iter_rows():
        cell = dict(zip(variable.split(":"), level.split(":"), strict=True))
        assert abs(len(people.filter(**cell)) - target) < 2


def test_a_file_with_targets_is_a_seed(cumulant):
    Path("seed.csv").write_text("Sex,Age,n\nf,young,1\nf,old,2\nm,young,2\nm,old,1\n")
    Path("targets.csv").write_text(
        "variable,level,target\nsex,F,50%\nsex,M,50%\nage,young,50%\nage,old,50%\n"
    )
    cumulant("joint seed.csv --count n --targets targets.csv --total 60 --output out.csv")
    assert_matches(pl.read_csv("out.csv")["fitted"], [10, 20, 20, 10], 1e-9)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_draws_are_repeatable(cumulant, method):
    for name in ("a.csv", "b.csv"):
        cumulant(f"joint examples/lsat.csv --order 2 --method {method} --draws {name} --seed 3")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert abs(pl.read_csv("a.csv")["Q3"].mean() - 0.553) < 0.06


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("joint examples/titanic.csv --order 2", "give --count Freq"),
        ("joint examples/titanic.csv", "--margins or --order"),
        (f"{TITANIC} --margins Class:Sx", "Did you mean 'Sex'"),
        (f"{TITANIC} --order 1 --zeros Class=4th", "no level '4th'"),
        (f"{TITANIC} --order 1 --zeros Deck=A", "not a variable"),
        (f"{TITANIC} --order 1 --output examples/titanic.csv", "is an input"),
        (f"{TITANIC} --order 1 --output a.csv --draws a.csv", "the same file"),
        (f"{TITANIC} --order 1 --method pseudolikelihood --output a.csv", "only write --draws"),
        ("joint --targets examples/ces11_limits.csv", "exact target"),
    ],
)
def test_refusals_name_their_cause(cumulant, line, cause):
    assert cause in cumulant(line).refusal()
