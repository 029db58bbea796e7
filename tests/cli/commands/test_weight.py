from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from references import assert_matches, cases

CES11 = cases("weights")["rake_ces11"]
SAMPLE = "id,Sex,area,income\n007,f,NA,10\n008,m,NA,20\n009,m,EU,40\n"
COUNTS = "sex,f,4\nsex,m,6"


@pytest.fixture
def weight(cumulant):
    def run(targets=COUNTS, flags="--output out.csv", sample=SAMPLE, more=""):
        Path("s.csv").write_text(sample)
        Path("t.csv").write_text(f"variable,level,target{more}\n{targets}\n")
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
        ({"flags": "--output out.xls"}, 2, "can be .csv"),
        ({"flags": "--output out.csv --report absent/r.html"}, 2, "no folder absent"),
        ({"sample": SAMPLE.replace("20", "NA"), "targets": "income,,9"}, 2, "--missing keep"),
        ({"flags": "--title x"}, 2, "needs --report"),
        ({"flags": "--report s.csv"}, 2, "must end in .html"),
        ({"flags": "--bounds 0.9 1.1 --base income"}, 1, "bounds"),
        ({"flags": "--bounds 0,5 2"}, 2, "takes two numbers"),
        ({"flags": "--distance logit"}, 2, "--bounds"),
        ({"flags": "--strata area"}, 2, "use --by"),
        ({"flags": "--match sex"}, 2, "--reference"),
        ({"flags": "--output o.csv --replicates bootstrap --count 9999"}, 2, "too many"),
        ({"sample": SAMPLE.replace("8,m", "8,")}, 2, "--missing keep"),
        ({"targets": "sex,f,1\nSex,f,2"}, 2, "'f' of 'Sex' has two targets, on line 2"),
        ({"targets": "sex:area,,5"}, 2, "needs a level"),
        ({"targets": "sex:area,f,5"}, 2, "must have 2 parts"),
        ({"targets": "sex:aera,f:a,1"}, 2, "which line 2 of t.csv names. Did you mean 'area'"),
        ({"targets": "area,EUU,,1%", "more": ",lower"}, 2, "Did you mean 'EU'"),
        ({"targets": "sex,f,48.5,1", "more": ",sd"}, 2, "Add --total"),
        ({"flags": "--output absent/out.csv"}, 2, "cannot write"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_file(weight, change, code, message):
    assert message in weight(**change).refusal(code)
    assert {path.name for path in Path().iterdir()} == {"examples", "s.csv", "t.csv"}


def weights_of(outcome, name="out.csv"):
    assert outcome.code == 0, outcome.err
    return pl.read_csv(name)["calibrated_weight"].to_numpy()


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("income,,18,mean", [4, 5, 1]),
        ("income,,,mean,,18", [4, 5, 1]),
        ("income,,,total,100,400", [4, 3, 3]),
        ("income,,20,p90", [4, 5, 1]),
        ("area,EU,,,50%", [4, 1, 5]),
        ("area,eu,,,,0.1", [4, 5, 1]),
        ("area,EU,,,5,6", [4, 1, 5]),
    ],
)
def test_means_quantiles_and_limits_are_met(weight, row, expected):
    outcome = weight(f"{COUNTS}\n{row}", more=",statistic,lower,upper")
    assert_matches(weights_of(outcome), expected, 1e-7)


def test_a_soft_target_balances_entropy_against_its_miss(weight):
    share = weights_of(weight("sex,f,60%,50%", more=",sd"))[0] / 3
    # The optimum of KL + (p − 0.6)² / (2 · 0.5²), from a base share of 1/3.
    assert np.log(2 * share / (1 - share)) == pytest.approx((0.6 - share) / 0.25)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--base income", [4, 2, 4]),
        ("--base income --weight-bounds 2.5 none", [4, 2.5, 3.5]),
        ("--base income --bounds none 0.5 --distance linear", [4, 2, 4]),
    ],
)
def test_bounds_hold_with_the_margins(weight, flags, expected):
    assert_matches(weights_of(weight(flags=f"--output out.csv {flags}")), expected, 1e-7)


@pytest.mark.parametrize("column", ["Wave", "group"])
def test_groups_get_their_own_targets_and_the_shared_ones(weight, column):
    sample = "wave,sex,x\n1,f,0\n1,m,0\n1,m,1\n2,f,0\n2,f,1\n2,m,0\n"
    targets = "sex,f,4,1\nsex,m,6,1\nsex,f,5,2.0\nsex,m,2,2.0\nx,,1"
    outcome = weight(targets, "--output out.csv --by wave", sample, f",{column}")
    assert_matches(weights_of(outcome), [4, 5, 1, 4, 1, 2], 1e-8)
    assert "--by" in weight(targets, "", sample, f",{column}").refusal()


def test_a_household_shares_one_weight(weight):
    sample = "home,sex\n007,f\n007,m\n7,m\n"
    outcome = weight(flags="--output out.csv --household home", sample=sample)
    assert_matches(weights_of(outcome), [4, 4, 2], 1e-8)


@pytest.mark.parametrize(
    ("targets", "flags", "expected"),
    [
        ("sex,f,25%\nsex,m,75%", "--missing keep", [2, 4, 6]),
        ("sex,f,25%\nsex,m,75%", "--missing exclude", [3, 0, 9]),
        ("sex,f,25%\nsex,m,25%\nsex,(missing),50%", "", [3, 6, 3]),
        ("x,,1.75,mean", "--missing exclude", [3, 0, 9]),
        ("x,,1.75,mean", "--missing keep", [2, 4, 6]),
        ("sex,m,,,75%", "--missing keep", [2, 4, 6]),
    ],
)
def test_missing_values_follow_the_policy(weight, targets, flags, expected):
    sample = "id,sex,x\n1,f,1\n2,,NA\n3,m,2\n"
    outcome = weight(targets, f"--output out.csv --total 12 {flags}", sample, ",statistic,lower")
    assert_matches(weights_of(outcome), expected, 1e-7)


@pytest.fixture
def coded(cumulant):
    frame = pl.DataFrame({"sex": [2, 1, 1, 9], "area": [1, 1, 2, 2], "w": [4, 2, 4, 0]})
    labels = {"sex": {1: "Male", 2: "Female", 9: "Refused"}, "area": {1: "In: town", 2: "Out"}}
    pyreadstat.write_sav(frame, "s.sav", variable_value_labels=labels, missing_ranges={"sex": [9]})


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("sex,2,4\nsex,1,6", [4, 3, 3, 0]),
        ("sex,female,4\nsex,Male,6", [4, 3, 3, 0]),
        ("sex,2,4\nsex,Male,6\nsex,Refused,5", [4, 3, 3, 5]),
        ("sex:area,2:1,1\nsex:area,1:1,2\nsex:area,1:Out,3\nsex,Male,5\nsex,2,1", [1, 2, 3, 0]),
    ],
)
def test_targets_name_the_codes_or_the_labels(cumulant, coded, targets, expected):
    Path("t.csv").write_text(f"variable,level,target\n{targets}\n")
    outcome = cumulant("weight s.sav --targets t.csv --missing exclude --output out.csv")
    assert_matches(weights_of(outcome), expected, 1e-8)
    assert "=Female" in outcome.out


def test_a_reference_gives_shares_means_and_the_total(cumulant):
    Path("s.csv").write_text(SAMPLE)
    Path("r.csv").write_text("SEX;income;w\nF;15;4\nM;20;6\n")
    flags = "--match sex --match-mean income --reference-weights w --output out.csv"
    assert_matches(weights_of(cumulant(f"weight s.csv --reference r.csv {flags}")), [4, 5, 1], 1e-8)


@pytest.mark.parametrize("levels", [("2", "1"), ("Female", "Male")])
def test_either_sample_may_have_the_labels_for_the_others_codes(cumulant, coded, levels):
    Path("p.csv").write_text("sex,w\n{},1\n{},3\n".format(*levels))
    flags = "--match sex --reference-weights w --missing exclude --output out.csv"
    assert_matches(weights_of(cumulant(f"weight p.csv --reference s.sav {flags}")), [4, 6], 1e-8)
    outcome = cumulant(f"weight s.sav --reference p.csv {flags}")
    assert_matches(weights_of(outcome), [1, 1.5, 1.5, 0], 1e-8)


STRATIFIED = (
    "sex,psu,y,d,rep1,rep2\nf,1,1,1,2,1\nf,2,2,1,1,3\nf,3,6,1,1,0\nm,1,0,1,1,1\nm,2,0,1,1,1\n"
)


def test_jackknife_replicates_are_calibrated_and_give_the_standard_error(weight):
    flags = "--output out.csv --replicates jackknife --clusters psu --estimate y --json"
    result = weight(flags=flags, sample=STRATIFIED).json
    written = pl.read_csv("out.csv").select("^calibrated_weight_.*$").to_numpy().T
    assert_matches(written, [[0, 2, 2, 0, 6], [2, 0, 2, 6, 0], [2, 2, 0, 3, 3]], 1e-8)
    assert result["replicate_scales"] == pytest.approx([2 / 3] * 3)
    deviations = np.array([1.6, 1.4, 0.6]) - 1.2
    assert result["estimates"][0]["stderr"] == pytest.approx(
        np.sqrt(2 / 3 * deviations @ deviations)
    )


def test_supplied_replicates_are_found_by_a_pattern(weight):
    outcome = weight(flags="--output out.csv --base d --replicate-columns REP*", sample=STRATIFIED)
    assert "'calibrated_weight_1' to 'calibrated_weight_2'" in outcome.out
    written = pl.read_csv("out.csv").select("^calibrated_weight_.*$").to_numpy().T
    assert_matches(written, [[2, 1, 1, 3, 3], [1, 3, 0, 3, 3]], 1e-8)


def test_the_bootstrap_is_the_same_for_one_seed(cumulant):
    line = "weight examples/ces11.csv --targets examples/ces11_targets.csv --replicates bootstrap"
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert (
            "for replicates 1 to 3"
            in cumulant(f"{line} --count 3 --seed {seed} --output {name}").out
        )
    assert Path("a").read_text() == Path("b").read_text() != Path("c").read_text()


@pytest.mark.parametrize("fpc", ["size", "16", "0.25", "size --replicates jackknife"])
def test_the_finite_population_correction_is_a_column_or_a_number(cumulant, fpc):
    Path("s.csv").write_text("all,y,size\na,1,16\na,2,16\na,4,16\na,9,16\n")
    Path("t.csv").write_text("variable,level,target\nall,a,16\n")
    report = cumulant(f"weight s.csv --targets t.csv --estimate y --fpc {fpc} --json").json
    # (1 − n/N) s²/n for a simple random sample
    assert report["estimates"][0]["stderr"] == pytest.approx((0.75 * 38 / 3 / 4) ** 0.5, rel=1e-12)


@pytest.mark.parametrize(
    ("cell", "cause"), [("17", "the same throughout a stratum"), ("", "on line 2 of s.csv")]
)
def test_a_bad_population_size_is_named_by_its_column(cumulant, cell, cause):
    Path("s.csv").write_text(f"all,y,size\na,1,{cell}\na,2,16\na,4,16\n")
    Path("t.csv").write_text("variable,level,target\nall,a,16\n")
    message = cumulant("weight s.csv --targets t.csv --estimate y --fpc size").refusal()
    assert "column 'size' must be" in message
    assert cause in message
