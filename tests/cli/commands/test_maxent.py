import math
import shlex
from pathlib import Path

import pytest
from references import assert_matches, cases

FINITE = {
    name: case for name, case in cases("maxent").items() if type(case["input"]["support"]) is list
}
JAYNES = FINITE["die_mean_4.5"]


def typed(constraint):
    mean = f"E[{constraint['feature']}]"
    match constraint:
        case {"equals": target, "sd": sd}:
            return f"{mean} = {target} +- {sd}"
        case {"equals": target}:
            return f"{mean} = {target}"
        case {"at_least": low, "at_most": high}:
            return f"{low} <= {mean} <= {high}"
        case {"at_least": low}:
            return f"{mean} >= {low}"
    return f"{mean} <= {constraint['at_most']}"


def probabilities(outcome):
    assert outcome.code == 0, outcome.err
    return outcome.json["probabilities"]


@pytest.mark.parametrize("case", FINITE.values(), ids=FINITE)
def test_typed_reference_cases_give_their_answers(cumulant, case):
    given, expected = case["input"], case["expect"]
    line = ["maxent", "--json", *map(typed, given["constraints"])]
    for option in given.keys() & {"support", "prior"}:
        line += [f"--{option}", ",".join(map(str, given[option]))]
    outcome = cumulant(shlex.join(line))
    if "error" in expected:
        assert (outcome.code, outcome.json["error"]) == (1, expected["error"])
    else:
        assert_matches(probabilities(outcome), expected["probabilities"], case["rtol"])


def test_negative_numbers_are_not_taken_for_options(cumulant):
    outcome = cumulant("maxent --support -6..-1 '-2.5 <= E[x]' --json")
    assert_matches(probabilities(outcome), JAYNES["expect"]["probabilities"], JAYNES["rtol"])


def test_the_rest_of_the_probability_follows_the_prior(cumulant):
    outcome = cumulant("maxent --support red,green,blue --prior 5,1,3 'P[x = red] = 20%' --json")
    assert_matches(probabilities(outcome), [0.2, 0.2, 0.6], 1e-9)


def test_a_bare_mean_takes_its_target_from_the_sample(cumulant):
    Path("throws.csv").write_text("Face\n3\n6\n4\n5\n")
    outcome = cumulant("maxent --support 1..6 E[x] --sample throws.csv --column face --json")
    assert_matches(probabilities(outcome), JAYNES["expect"]["probabilities"], JAYNES["rtol"])


def test_a_sample_of_labels_matches_in_any_letter_case(cumulant):
    Path("cars.csv").write_text("colour\nRed\nred \nblue\nred\n")
    outcome = cumulant(
        "maxent --support red,green,blue P[x=red] --sample cars.csv --column colour --json"
    )
    assert_matches(probabilities(outcome), [0.75, 0.125, 0.125], 1e-9)


@pytest.mark.parametrize(("support", "good", "bad"), [("1..6", "3", "7"), ("a,b", "a", "c")])
def test_an_observation_outside_the_support_is_named_by_its_line(cumulant, support, good, bad):
    Path("s.csv").write_text(f"v\n{good}\n\n{bad}\n")
    outcome = cumulant(f"maxent --support {support} P[x={good}] --sample s.csv --column v")
    assert "column 'v' must be" in outcome.refusal()
    assert "on line 4 of s.csv" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("1..6 E[x]", "has no target"),
        ("1..6 'E[y] = 2'", "in the constraint 'E[y] = 2'"),
        ("1..6 --prior 1,2", "each of the 6 points"),
        ("1..6 --sample s.csv", "--column"),
        ("1..6 --priro 1/x", "no option --priro"),
        ("1..10000000" + " E[x]=2" * 11, "100,000,000"),
    ],
)
def test_bad_arguments_are_named(cumulant, arguments, message):
    assert message in cumulant(f"maxent --support {arguments}").refusal()


@pytest.mark.parametrize(
    ("line", "family", "parameters"),
    [
        ("0..inf --prior '1/factorial(x)' E[x]=1000", "Poisson", {"rate": 1000}),
        ("0..∞ --continuous E[x]=4", "Exponential", {"rate": 0.25}),
        ("-inf..inf --continuous E[x]=1 Var[x]=4", "Normal", {"mean": 1, "sd": 2}),
        ("-inf..inf --continuous E[x]=1 SD[x]=4", "Normal", {"mean": 1, "sd": 4}),
        ("-inf..inf --continuous --prior 'exp(-x^2/2)' E[x]=50", "Normal", {"mean": 50, "sd": 1}),
    ],
)
def test_textbook_problems_give_their_families(cumulant, line, family, parameters):
    result = cumulant(f"maxent --json --support {line}").json
    assert (result["family"], result["parameters"]) == (family, pytest.approx(parameters))


@pytest.mark.parametrize(
    ("line", "multipliers"),
    [
        ("0..2000 --prior '1/factorial(x)' E[x]=1000", [math.log(1000)]),
        ("0..1 --continuous 'Quantile[x, 90%] = 1/2'", [math.log(9)]),
        ("0..2*pi --continuous Median[x]=pi/2", [math.log(3)]),
        ("circle 'P[abs(x) < pi/2] = 0.8'", [math.log(4)]),
        ("'-inf..inf * 0..inf' --continuous E[x^2]=1 E[y]=4", [-0.5, -0.25]),
        ("1..3 E[x]=2 Var[x]=0.5", [0, -math.log(2)]),
    ],
)
def test_each_kind_of_support_gives_the_known_multipliers(cumulant, line, multipliers):
    found = cumulant(f"maxent --json --support {line}").json["multipliers"]
    assert [*found.values()] == pytest.approx(multipliers, abs=1e-8)


def test_a_plot_is_saved(cumulant, tmp_path):
    constraints = "'E[x] = 2' 'E[log(x)] = 0.3' 'P[x > 5] <= 0.05'"
    result = cumulant(
        f"maxent --support 0..inf --continuous {constraints} --plot o.png --json"
    ).json
    assert [*result["achieved"].values()] == pytest.approx([2, 0.3, 0.05])
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")


def test_a_sample_gives_the_targets_on_an_interval(cumulant, tmp_path):
    line = "maxent --support 0..inf --continuous E[x] --sample s.csv --column t"
    (tmp_path / "s.csv").write_text("t\n1.5\n2.5\n")
    assert cumulant(f"{line} --json").json["parameters"] == {"rate": pytest.approx(0.5)}
    (tmp_path / "s.csv").write_text("t\n1.5\n-2.5\n")
    assert "line 3" in cumulant(line).refusal()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("-inf..inf --continuous E[x]=1", 1, "no upper bound"),
        ("0..1 --continuous E[x]=2", 1, "cannot hold"),
        ("0..inf Var[x]=2", 2, "needs the mean"),
        ("0..inf Quantile[x]=2", 2, "needs its share"),
        ("0..inf E[y]=2", 2, "'y' has no value"),
        ("0..inf P[x]=0.5", 2, "needs a condition"),
        ("0..inf --prior 3-x E[x]=1", 2, "below 0"),
        ("1..6 --prior 3-x", 2, "at x = 4"),
        ("0.5..inf", 2, "must be --continuous"),
        ("inf..0", 2, "Did you mean 0..inf"),
        ("1,2,3 --continuous", 2, "needs a range"),
        ("0..1*0..1*0..1*0..1", 2, "the limit is 3"),
        ("0..inf" + " E[x]=1" * 201, 2, "is 200"),
        ("0..inf --prior " + "-" * 200 + "x", 2, "100 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_problem_on_any_support_fails_with_its_cause(cumulant, line, code, message):
    assert message in cumulant(f"maxent --support {line}".replace("r --", "r=--")).refusal(code)


def test_a_product_mixes_intervals_and_integers(cumulant):
    line = "maxent --support '0..inf * 0..1' --continuous E[x]=2 E[y]=0.25 --integers"
    # An exponential with mean 2, beside a Bernoulli.
    entropy = 1 + math.log(2) - 0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    assert cumulant(f"{line} y --json").json["entropy"] == pytest.approx(entropy, rel=1e-9)
    assert "'z', which is not the variable of a range" in cumulant(f"{line} z").refusal()
