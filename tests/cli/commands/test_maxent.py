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
