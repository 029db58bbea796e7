"""Formulas in `x` as people type them. They are parsed and walked, never run as code."""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats

MOST_CHARACTERS = 1000
MOST_DEPTH = 100
LARGEST_EXACT = 2**53

_SYMBOLS = str.maketrans(
    {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*", "·": "*", "π": "pi", "²": "^2", "³": "^3"}
)
_TO_PYTHON = {
    r"\^": "**",
    r"(?<![<>=!])=(?!=)": "==",
    r"&&?": " and ",
    r"\|\|": " or ",
    # A per cent sign has no operand after it, and a remainder has one.
    r"(?<![\w.])([\d.]+)\s*%(?!\s*(?!and\b|or\b)[\w(.])": r"(\1/100)",
    r"\s+": " ",
}


def _factorial(n: Floats) -> Floats:
    known = np.array([*(float(math.factorial(k)) for k in range(171)), np.inf])
    valid = (n >= 0) & (n == np.floor(n))
    return np.where(valid, known[np.where(valid, np.minimum(n, 171), 0).astype(int)], np.nan)


def _log_factorial(n: Floats) -> Floats:
    valid = (n >= 0) & (n == np.floor(n))
    logs = np.frompyfunc(math.lgamma, 1, 1)(np.where(valid, np.minimum(n, 1e305), 0) + 1)
    return np.where(valid, np.asarray(logs, dtype=np.float64), np.nan)


def _remainder(left: Floats, right: Floats) -> Floats:
    # Beyond 2^53 the last digits of a whole number are lost, and with them its remainder.
    return np.where(np.abs(left) <= LARGEST_EXACT, np.mod(left, right), np.nan)


def _order(left: Floats, right: Floats) -> Floats:
    """The sign of `left - right`, where fractions that differ only by rounding are equal."""
    difference = left - right
    whole = (left == np.floor(left)) & (right == np.floor(right))
    rounding = np.abs(difference) <= 1e-14 * np.minimum(np.abs(left), np.abs(right))
    return np.where(rounding & ~whole, 0.0, np.sign(difference))


_CONSTANTS = {"pi": math.pi, "e": math.e}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "cos": np.cos,
    "exp": np.exp,
    "factorial": _factorial,
    "floor": np.floor,
    "ln": np.log,
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "max": np.maximum,
    "min": np.minimum,
    "sign": np.sign,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
# Truth values are 0, 1 or NaN, so that a comparison with an undefined value stays undefined.
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: _remainder,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: lambda value: 1 - _truth(value),
    ast.And: lambda left, right: np.where(left == 0, 0.0, _truth(left) * _truth(right)),
    ast.Or: lambda left, right: np.where(left == 0, _truth(right), _truth(left)),
}
_ORDERS: dict[type[ast.AST], tuple[int, ...]] = {
    ast.Eq: (0,),
    ast.NotEq: (-1, 1),
    ast.Lt: (-1,),
    ast.LtE: (-1, 0),
    ast.Gt: (1,),
    ast.GtE: (0, 1),
}


def plain_symbols(source: str) -> str:
    """`source` with ASCII in place of typographic signs such as ≤ and ²."""
    return source.translate(_SYMBOLS)


def check_size(source: str) -> None:
    """Refuse a text that is too long or too deeply bracketed to parse safely."""
    if len(source) > MOST_CHARACTERS:
        raise InputError(f"it has {len(source):,} characters, and the limit is {MOST_CHARACTERS:,}")
    steps = ((character in "([{") - (character in ")]}") for character in source)
    _check_depth(max(accumulate(steps), default=0))


def parse(source: str) -> ast.expr:
    """The syntax tree of a formula."""
    check_size(source)
    python = plain_symbols(source)
    for pattern, replacement in _TO_PYTHON.items():
        python = re.sub(pattern, replacement, python)
    if "|" in python:
        raise InputError("'|' has several meanings: write abs(x), or join conditions with 'or'")
    try:
        # Python would drop everything after a '#' as a comment.
        with warnings.catch_warnings(action="error"):
            return ast.parse(python.replace("#", "?").strip(), mode="eval").body
    except SyntaxError, ValueError:
        hint = " Write a product as 2*x." if re.search(r"[\d)]\s*[a-z(]", source) else ""
        raise InputError(f"{source.strip()!r} is not a formula.{hint}") from None


def is_condition(tree: ast.expr) -> bool:
    """Whether a formula is true or false, as opposed to a quantity."""
    match tree:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
    return False


def evaluate(tree: ast.expr, variables: Mapping[str, Floats]) -> Floats:
    """The value of a formula in floats, so that no power can take long. NaN where undefined.

    >>> evaluate(parse("x^2 * (x > 1)"), {"x": np.array([1.0, 2.0, 3.0])})
    array([0., 4., 9.])
    """
    with np.errstate(all="ignore"):
        return np.asarray(_value(tree, _CONSTANTS | dict(variables), 1), dtype=np.float64)


def logarithm(tree: ast.expr, variables: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The sign of a formula and the logarithm of its size, where floats cannot hold the size too.

    >>> logarithm(parse("1/factorial(x)"), {"x": np.array([1000.0])})
    (array([1.]), array([-5912.12817849]))
    """
    with np.errstate(all="ignore"):
        wide = _wide(tree, _CONSTANTS | dict(variables), 1)
    return np.asarray(wide.sign), np.asarray(wide.log)


def constant(source: str) -> float:
    """The value of a formula without `x`.

    >>> constant("9/2"), constant("20%")
    (4.5, 0.2)
    """
    value = float(evaluate(parse(source), {}))
    if not math.isfinite(value):
        raise InputError(f"{source.strip()} is {why_not_finite(value)}")
    return value


def why_not_finite(value: float) -> str:
    """What to tell the user about a NaN or an infinity that a formula gave."""
    if math.isnan(value):
        return "undefined, or too large to work out"
    return "infinite or beyond the limit of ±1.8e308"


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"it is nested more deeply than the limit of {MOST_DEPTH} levels")


def _truth(value: Floats) -> Floats:
    return np.abs(np.sign(value))


def _value(tree: ast.expr, names: Mapping[str, Any], depth: int) -> Any:
    _check_depth(depth)

    def value(node: ast.expr) -> Any:
        return _value(node, names, depth + 1)

    # A comparison uses an operand several times, which nesting would make exponential.
    known = cache(value)

    def compare(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Any:
        match operator, right:
            case ast.NotIn(), _:
                return 1 - compare(left, ast.In(), right)
            case ast.In(), ast.Set(items) | ast.List(items) | ast.Tuple(items) if items:
                return reduce(_OPERATORS[ast.Or], (compare(left, ast.Eq(), one) for one in items))
            case _ if type(operator) in _ORDERS:
                order = _order(known(left), known(right))
                return np.where(np.isnan(order), np.nan, np.isin(order, _ORDERS[type(operator)]))
        raise InputError("compare with =, !=, <, <=, >, >=, or as in 'x in {1, 2}'")

    match tree:
        case ast.Constant(int(number) | float(number)):
            return np.float64(str(number) if number > LARGEST_EXACT else number)
        case ast.Name(name) if name in names:
            return np.float64(names[name])
        case ast.Name(name):
            raise InputError(f"{name!r} has no value here. {text.suggestion(name, names)}")
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            return _OPERATORS[type(unary)](value(operand))
        case ast.BinOp(left, binary, right) if type(binary) in _OPERATORS:
            return _OPERATORS[type(binary)](value(left), value(right))
        case ast.BoolOp(junction, operands):
            return reduce(_OPERATORS[type(junction)], map(value, operands))
        case ast.Compare(first, operators, others):
            links = zip(operators, pairwise([first, *others]), strict=True)
            return reduce(_OPERATORS[ast.And], (compare(a, how, b) for how, (a, b) in links))
        case ast.Call(ast.Name("log" | "ln"), [argument], []) if _soon_overflows(argument):
            wide = _wide(argument, names, depth + 1)
            return np.where(wide.sign < 0, np.nan, wide.log)
        case ast.Call(ast.Name(name), arguments, []):
            if name not in _FUNCTIONS:
                hint = text.suggestion(name, _FUNCTIONS)
                raise InputError(f"there is no function {name!r}. {hint}")
            needed = getattr(_FUNCTIONS[name], "nin", 1)
            if len(arguments) != needed:
                raise InputError(f"{name} takes {'one value' if needed == 1 else 'two values'}")
            return _FUNCTIONS[name](*map(value, arguments))
        case ast.Tuple():
            raise InputError("a comma is out of place. Write numbers as 4.5 and 1000.")
    raise InputError("a formula holds only numbers, x, arithmetic, comparisons and functions")


def _soon_overflows(tree: ast.expr) -> bool:
    return any(getattr(node, "id", None) in ("exp", "factorial") for node in ast.walk(tree))


class _Wide(NamedTuple):
    """A number as a float, and as `sign · exp(log)`, which has a far greater range."""

    value: Any
    sign: Any
    log: Any


def _plain(value: Any) -> _Wide:
    return _Wide(value, np.sign(value), np.log(np.abs(value)))


def _widened(value: Any, sign: Any, log: Any) -> _Wide:
    """`value` is kept for its last digits, unless a part of it has left the range of floats."""
    rough = sign * np.exp(log)
    return _Wide(np.where(abs(value - rough) < 1e-9 * abs(rough), value, rough), sign, log)


def _wide(tree: ast.expr, names: Mapping[str, Any], depth: int) -> _Wide:
    _check_depth(depth)
    match tree:
        case ast.UnaryOp(ast.USub(), operand):
            return _negated(_wide(operand, names, depth + 1))
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            a, b = _wide(left, names, depth + 1), _wide(right, names, depth + 1)
            return _sum(a, b if isinstance(operator, ast.Add) else _negated(b))
        case ast.BinOp(left, ast.Mult(), right):
            a, b = _wide(left, names, depth + 1), _wide(right, names, depth + 1)
            return _widened(a.value * b.value, a.sign * b.sign, a.log + b.log)
        case ast.BinOp(left, ast.Div(), right):
            a, b = _wide(left, names, depth + 1), _wide(right, names, depth + 1)
            return _widened(a.value / b.value, a.sign * np.copysign(1, b.sign), a.log - b.log)
        case ast.BinOp(left, ast.Pow(), right):
            return _power(_wide(left, names, depth + 1), _value(right, names, depth + 1))
        case ast.Call(ast.Name("sqrt"), [argument], []):
            return _power(_wide(argument, names, depth + 1), 0.5)
        case ast.Call(ast.Name("exp"), [argument], []):
            power = _value(argument, names, depth + 1)
            return _Wide(np.exp(power), np.ones_like(power), power)
        case ast.Call(ast.Name("factorial"), [argument], []):
            n = _value(argument, names, depth + 1)
            return _Wide(_factorial(n), np.ones_like(n), _log_factorial(n))
    return _plain(_value(tree, names, depth))


def _negated(a: _Wide) -> _Wide:
    return _Wide(-a.value, -a.sign, a.log)


def _power(base: _Wide, power: Any) -> _Wide:
    sign = np.where(base.sign < 0, np.power(-1.0, power), np.abs(base.sign) ** np.abs(power))
    log = np.where(np.isnan(sign), np.nan, np.where(power == 0, 0.0, power * base.log))
    return _widened(base.value**power, np.where(log == np.inf, 1.0, sign), log)


def _sum(a: _Wide, b: _Wide) -> _Wide:
    """In floats where they hold the terms, so that a difference of 0 is exact."""
    top = np.maximum(a.log, b.log)
    scaled = a.sign * np.exp(a.log - top) + b.sign * np.exp(b.log - top)
    far = _widened(a.value + b.value, np.sign(scaled), top + np.log(abs(scaled)))
    near = (abs(top) < 600) | np.isinf(top)
    pairs = zip(_plain(a.value + b.value), far, strict=True)
    return _Wide(*(np.where(near, inside, beyond) for inside, beyond in pairs))
