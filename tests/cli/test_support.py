import numpy as np
import pytest

from cumulant.cli.support import parse_log_prior, parse_support
from cumulant.errors import InputError


@pytest.mark.parametrize(
    ("source", "points"),
    [
        ("1..3", [1, 2, 3]),
        ("-3 .. -2", [-3, -2]),
        ("{0.5, 1/4, 1e3, 1..2}", [0.5, 0.25, 1000, 1, 2]),
        ("1, 2, 3+", ["1", "2", "3+"]),
        ('red, "green, dark", NA', ["red", "green, dark", "NA"]),
    ],
)
def test_supports_read_as_typed(source, points):
    assert list(parse_support(source).points) == points


@pytest.mark.parametrize(
    ("source", "message"),
    [
        *((typo, "not a finite set") for typo in ["1-6", "1 2 3", "0..inf,3", "0.5..2", "1,...,6"]),
        ("6..1", r"Did you mean 1\.\.6"),
        ("1,,2", "missing"),
        ("", "missing"),
        ("1..10000000000", "limit is 10,000,000"),
        ("1.." + "9" * 30, "limit is 10,000,000"),
    ],
)
def test_a_mistyped_support_is_not_taken_for_labels(source, message):
    with pytest.raises(InputError, match=message):
        parse_support(source)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x = red", "red"),
        ("x == 'RED'", "red"),
        ("x = red or blue", "red or blue"),
        ("x = x or x = 18-24", "x/18-24"),
        ("(x = A+) or (x = don't)", "A+/don't"),
        ("x in {red, 18-24}", "red/18-24"),
        ("x not in (red, x, A+) and x != don't", "red or blue/18-24"),
    ],
)
def test_any_label_can_be_tested_without_quotes(condition, expected):
    support = parse_support("red, red or blue, x, 18-24, A+, don't")
    chosen = zip(support.points, support.event(condition), strict=True)
    assert [point for point, holds in chosen if holds] == expected.split("/")


@pytest.mark.parametrize(
    ("support", "condition", "message"),
    [
        ("red,green", "x = gren", "Did you mean 'green'"),
        ("red,green", "x > red", "can only be tested"),
        ("1..3", "2", "needs a condition"),
    ],
)
def test_a_bad_condition_is_refused(support, condition, message):
    with pytest.raises(InputError, match=message):
        parse_support(support).event(condition)


@pytest.mark.parametrize("source", ["1, 1/2, 25%", "1/x", "1/max(x, 1)"])
def test_a_prior_is_a_list_or_a_formula(source):
    logs = parse_log_prior(source, parse_support("1,2,4"))
    assert np.exp(logs) == pytest.approx([1, 0.5, 0.25], rel=1e-15)
