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


def test_without_a_family_the_families_are_ranked(cumulant):
    result = cumulant("fit examples/precip.csv --column inches --json").json
    scores = [entry["aic"] for entry in result["ranking"]]
    assert scores == sorted(scores)
    (gamma,) = (entry for entry in result["ranking"] if entry["family"] == "Gamma")
    assert_matches(gamma["log_likelihood"], PRECIP["expect"]["log_likelihood"], PRECIP["rtol"])
    assert "cannot be ranked" in result["left_out"]["Poisson"]


def test_several_families_are_ranked_by_the_chosen_kind_and_criterion(cumulant):
    Path("d.csv").write_text("x\n1\n2\n4\n")
    line = "fit d.csv --column x --family poisson --family normal"
    assert "Best: Poisson" in cumulant(line).out
    printed = cumulant(f"{line} --kind continuous --criterion bic").out
    assert "Best: Normal" in printed
    assert "ranked by BIC" in printed


def test_words_are_labels_but_a_word_among_numbers_is_a_slip(cumulant):
    assert "Best: Categorical" in cumulant("fit examples/ces11.csv --column province").out
    Path("d.csv").write_text("x\n1.5\nn/a\n4\n")
    assert "'n/a' on line 3 of d.csv" in cumulant("fit d.csv --column x").refusal()


def test_each_group_gets_a_fit(cumulant):
    Path("d.csv").write_text("x,site\n1,NA\n5,007\n3,NA\n")
    result = cumulant("fit d.csv --column x --family poisson --by site --json").json
    assert (result["groups"], result["estimates"]["rate"]) == (["007", "NA"], [5, 2])
    Path("d.csv").write_text("x,site\n1,a\n5,\n")
    assert "column 'site'" in cumulant("fit d.csv --column x --by site").refusal()


def test_known_parameters_are_not_estimated(cumulant):
    Path("d.csv").write_text("x,y\n1,0\n3,2\n")
    result = cumulant("fit d.csv --column x --family binomial --known n=8 --json").json
    assert result["estimates"] == {"p": 0.25}
    assert "needs --known n=" in cumulant("fit d.csv --column x --family binomial").refusal()
    line = "fit d.csv --column x --column y --family multivariate-normal --json --known"
    assert cumulant(f"{line} mean=0,0").json["estimates"] == {"cov_11": 5, "cov_12": 3, "cov_22": 2}
    assert cumulant(f"{line} cov=1,0,0,1").json["estimates"] == {"mean_1": 2, "mean_2": 1}


@pytest.mark.parametrize(
    ("row", "what"), [("1,0", "column 'b' must be"), ("0.5,0.6", "the row of columns 'a', 'b'")]
)
def test_a_bad_vector_is_named_by_its_line(cumulant, row, what):
    Path("d.csv").write_text(f"a,b\n0.5,0.5\n{row}\n")
    message = cumulant("fit d.csv --column a --column b --family dirichlet").refusal()
    assert what in message
    assert "on line 3 of d.csv" in message


def test_the_plot_is_saved_and_json_stays_clean(cumulant):
    outcome = cumulant("fit examples/precip.csv --column inches --family gamma --plot a.svg --json")
    assert outcome.json["family"] == "Gamma"
    assert ">inches</text>" in Path("a.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--family gama", "Did you mean 'Gamma'"),
        ("--known shape=2", "exactly one --family"),
        ("--family gamma --known shape", "as in n=10"),
        ("--family gamma --known shape=2,5", "one number"),
        ("--family gamma --known shap=2", "Did you mean 'shape'"),
        ("--family gamma --known shape=-2", "shape must be finite and above 0"),
        ("--family gamma --column row", "for one column"),
        ("--family wishart", "from Python"),
        ("--family gamma --criterion bic", "for ranking"),
        ("--plot examples/precip.csv", "must end in"),
        ("--by site", "no column 'site', which --by names"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(cumulant, flags, message):
    assert message in cumulant(f"fit examples/precip.csv --column inches {flags}").refusal()
