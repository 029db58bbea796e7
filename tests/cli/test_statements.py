import pytest
from hypothesis import given
from hypothesis import strategies as st

from cumulant.cli.statements import Statement, parse_statement
from cumulant.errors import InputError


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("E[x] = 4.5", Statement("x", "E", 4.5, 4.5)),
        ("e(log(x))==(4+5)/2", Statement("log(x)", "E", 4.5, 4.5)),
        ("4.5 = E[ x ]", Statement("x", "E", 4.5, 4.5)),
        ("E[x] ≤ −3", Statement("x", "E", high=-3)),
        ("E[x] => 3", Statement("x", "E", low=3)),
        ("3 >= E[x] >= 2", Statement("x", "E", 2, 3)),
        ("E[x] = 7 +- 0.5", Statement("x", "E", 7, 7, 0.5)),
        ("P[x >= 5] = 20% ± 5%", Statement("x >= 5", "P", 0.2, 0.2, 0.05)),
        ("Pr[x in [1, 2]]", Statement("x in [1, 2]", "P")),
    ],
)
def test_constraints_read_as_typed(source, expected):
    assert parse_statement(source) == expected


@given(*[st.floats(allow_nan=False, allow_infinity=False)] * 2)
def test_limits_keep_every_digit(low, high):
    assert parse_statement(f"{low} <= E[x] <= {high}") == Statement("x", "E", low, high)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        *(
            (source, "Write a constraint as")
            for source in ["2*E[x] = 1", "E[x] + 1 = 2", "1 <= E[x] >= 2", "E[x] ="]
        ),
        ("E[x = 2", "closing"),
        ("E[x] < 2", "Write <= or >="),
        ("E[x] = 4,5", "comma"),
        ("E[x] = x", "'x' has no value"),
        ("E[x] = 1/0", "infinite"),
        ("E[x] <= 2 +- 1", "after '='"),
        ("E[x] = 2, E[x^2] = 5", "of its own"),
    ],
)
def test_a_bad_constraint_is_refused_with_the_fix(source, message):
    with pytest.raises(InputError, match=message):
        parse_statement(source)
