from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest

COVARIATES = "age,educ,race,married,nodegree,re74,re75"
LALONDE = "balance examples/lalonde.csv --treatment treat"


def means(path, values):
    """The weighted means of an expression among the controls and the treated."""
    weight = pl.col("balancing_weight")
    groups = pl.read_csv(path).group_by("treat").agg(mean=(values * weight).sum() / weight.sum())
    return groups.sort("treat")["mean"].to_list()


def test_the_effect_of_job_training_is_that_of_r(cumulant):
    outcome = cumulant(f"{LALONDE} --covariates {COVARIATES} --outcome re78 --output b.csv --json")
    assert outcome.json["effects"][0]["value"] == pytest.approx(1273.26, abs=0.005)
    assert np.diff(means("b.csv", pl.col("re78"))) == pytest.approx([1273.26], abs=0.005)
    lines = [line.rpartition(",")[0] for line in Path("b.csv").read_text().splitlines()]
    assert lines == Path("examples/lalonde.csv").read_text().splitlines()


@pytest.mark.parametrize(
    ("flags", "term"),
    [
        ("--moments 2", pl.col("educ") ** 2),
        ("--moments AGE=3", pl.col("age") ** 3),
        ("--interactions age:educ", pl.col("age") * pl.col("educ")),
        ("--interactions all --estimand ate", pl.col("age") * pl.col("married")),
        ("--categorical married --base educ", pl.col("married")),
    ],
)
def test_each_kind_of_term_is_balanced(cumulant, flags, term):
    outcome = cumulant(
        f"{LALONDE} --covariates age,educ --covariates married {flags} --output b.csv"
    )
    assert outcome.code == 0, outcome.err
    control, treated = means("b.csv", term)
    assert control == pytest.approx(treated, rel=1e-8)


def test_a_tolerance_can_differ_by_covariate(cumulant):
    flags = "--covariates married,re74 --tolerance 0.1 --tolerance re74=0 --json"
    found = {
        row["covariate"]: row["after"] for row in cumulant(f"{LALONDE} {flags}").json["differences"]
    }
    assert found == pytest.approx({"married": 0.1, "re74": 0}, abs=1e-8)


@pytest.mark.parametrize("flags", ["", "--treated 1", "--treated trained", "--control Waiting"])
def test_labelled_codes_are_categories_and_groups(cumulant, flags):
    frame = pl.DataFrame({"arm": [1, 1, 1, 0, 0, 0, 0], "area": [1, 2, 3, 1, 2, 2, 3]})
    labels = {"arm": {0: "Waiting", 1: "Trained"}, "area": {1: "N", 2: "S", 3: "W"}}
    pyreadstat.write_dta(frame.cast(pl.Int32), "s.dta", variable_value_labels=labels)
    outcome = cumulant(f"balance s.dta --treatment arm --covariates area {flags} --output b.csv")
    assert outcome.code == 0, outcome.err
    weights = pl.read_csv("b.csv")["balancing_weight"].to_list()
    assert weights == pytest.approx([1, 1, 1, 1, 0.5, 0.5, 1])


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (
            "--treatment t --covariates gap",
            2,
            "on line 3 of s.csv. Fill them in, or choose --missing",
        ),
        ("--treatment t --covariates kids", 2, "'3+' on line 5 of s.csv. If its values"),
        ("--treatment arm --covariates x", 2, "needs --treated"),
        ("--treatment t --covariates x,xx", 2, "no column 'xx', which --covariates names"),
        ("--treatment t --covariates x --moments gap=2", 2, "not among the --covariates"),
        ("--treatment t --covariates x --moments two", 2, "takes a number"),
        ("--treatment t --covariates x --interactions x", 2, "takes pairs"),
        ("--treatment t --covariates x --output s.csv", 2, "--overwrite"),
        ("--treatment t --covariates x", 1, "--tolerance"),
    ],
)
def test_a_failure_names_its_cause(cumulant, flags, code, message):
    Path("s.csv").write_text("t,arm,x,gap,kids\n0,a,1,1,0\n0,a,2,NA,1\n1,b,8,3,2\n1,b,9,2,3+\n")
    assert message in cumulant(f"balance s.csv {flags}").refusal(code)
