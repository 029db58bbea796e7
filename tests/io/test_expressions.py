import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cumulant.cli.support import parse_support
from cumulant.errors import InputError
from cumulant.io import expressions
from cumulant.io.expressions import constant


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x^2 + 1", [2, 5, 10]),
        ("-x² × 2", [-2, -8, -18]),
        ("2^x^2", [2, 16, 512]),
        ("x^-1", [1, 1 / 2, 1 / 3]),
        ("x % 2", [1, 0, 1]),
        ("7 % x", [0, 1, 1]),
        ("x * 50%", [0.5, 1, 1.5]),
        ("1", [1, 1, 1]),
        ("max(x - 2, 0) + min(x, 2)", [1, 2, 3]),
        ("factorial(x)", [1, 2, 6]),
        ("1 < x ≤ 2", [0, 1, 0]),
        ("x > 1 & x < 3", [0, 1, 0]),
        ("x = 1 or not x != 3", [1, 0, 1]),
        ("x not in {1, 3}", [0, 1, 0]),
        ("x * 0.1 = 0.3", [0, 0, 1]),
        ("x + 1e15 = 1e15 + 2", [0, 1, 0]),
        ("x > 2 and log(x - 2) >= 0", [0, 0, 1]),
    ],
)
def test_formulas_mean_what_they_do_on_paper(formula, expected):
    assert parse_support("1..3").feature(formula).tolist() == expected


@pytest.mark.parametrize("name", ["cos", "exp", "ln", "log", "log10", "sin", "sqrt", "tan", "tanh"])
def test_functions_agree_with_mpmath(name):
    assert constant(f"{name}(pi / e)") == pytest.approx(
        float(getattr(mpmath, name)(mpmath.pi / mpmath.e)), rel=1e-14
    )


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=8))
def test_polynomials_agree_with_numpy(coefficients):
    formula = " ".join(f"{value:+}*x^{power}" for power, value in enumerate(coefficients))
    expected = np.polynomial.Polynomial(coefficients)(np.arange(-4, 5))
    assert parse_support("-4..4").feature(formula).tolist() == expected.tolist()


@given(st.lists(st.sampled_from([*"x19.e+-*/^%()[]{},<=>'\\#\0 ", " in ", "not ", "max", "log"])))
def test_any_text_gives_a_number_or_an_input_error(pieces):
    try:
        values = parse_support("1..3").feature("".join(pieces))
    except InputError:
        return
    assert [math.isfinite(value) for value in values] == [True] * 3


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x" + "+1" * 600, "limit is 1,000"),
        ("(" * 300 + "x" + ")" * 300, "limit of 100 levels"),
        ("-" * 900 + "x", "limit of 100 levels"),
        ("9^9^9^9", r"limit of ±1\.8e308"),
        ("9" * 400, r"limit of ±1\.8e308"),
        ("log(x - 1)", "at x = 1, .* infinite"),
        ("sqrt(2 - x) > 0", "at x = 3, .* undefined"),
        ("3^(20*x) % 2", "at x = 2, .* too large"),
        ("__import__('os')", "no function '__import__'"),
        ("x.real", "holds only numbers"),
        ("[x for x in (1, 2)]", "holds only numbers"),
        ("lgo(x)", "Did you mean 'log'"),
        ("log(x, 2)", "takes one value"),
        ("y", "'y' has no value"),
        ("2x", r"2\*x"),
        ("x # 2", "not a formula"),
        ("x > 2 | x > 1", "several meanings"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, message):
    with pytest.raises(InputError, match=message):
        parse_support("1..3").feature(formula)


def test_nested_comparisons_take_linear_work():
    formula = "x"
    for _ in range(50):
        formula = f"(0 < {formula} < 2)"
    assert parse_support("1..3").feature(formula).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "source",
    [
        "2*3 - x", "-x^3/(x - 7)", "(x - 2)^2", "0^x", "x^-1", "sqrt(x - 1)", "1/(x - 2)",
        "(x > 2)*exp(x) + 1/factorial(x)", "(-x)^0.5", "abs(x - 3)", "factorial(x - 1)",
    ],
)  # fmt: skip
def test_the_logarithm_of_a_formula_agrees_with_its_value(source):
    tree, x = expressions.parse(source), {"x": np.arange(7.0)}
    sign, logs = expressions.logarithm(tree, x)
    np.testing.assert_allclose(sign * np.exp(logs), expressions.evaluate(tree, x), rtol=1e-14)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1000^x/factorial(x)", 1000 * math.log(1000) - math.lgamma(1001)),
        ("3*exp(-x^2) - exp(-x^2)", math.log(2) - 1e6),
        ("1/(1 + exp(x))", -1000),
        ("exp(x)/exp(x - 1) + 1", math.log(1 + math.e)),
        ("log(factorial(x))", math.log(math.lgamma(1001))),
    ],
)
def test_the_logarithm_of_a_formula_holds_beyond_the_range_of_floats(source, expected):
    sign, log = expressions.logarithm(expressions.parse(source), {"x": np.array(1000.0)})
    assert (sign, log) == (1, pytest.approx(expected, rel=1e-12))
