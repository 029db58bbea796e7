"""Constraints as people type them: `E[x] = 4.5`, `2 <= E[x] <= 3`, `P[x > 4] = 30% +- 5%`."""

import re
from dataclasses import dataclass
from itertools import accumulate

from cumulant.errors import InputError
from cumulant.io import expressions

_OPENING = re.compile(r"(?<!\w)(E|Pr?|Var|Variance|SD|Median|Quantile)\s*([\[(])", re.IGNORECASE)
_RELATION = r"(==|<=|>=|=<|=>|=|<|>)"
_PLUS_MINUS = r"\+-|\+/-|±"
_FORMS = (
    "Write a constraint as 'E[x^2] = 20', '2 <= E[x] <= 3', 'E[x] = 7 +- 0.5', "
    "'P[x >= 5] = 30%', 'Var[x] = 2' or 'Quantile[x, 90%] = 5', in quotes."
)


@dataclass(frozen=True)
class Statement:
    """Limits on a `measure` of `formula`: E, P, Var or Quantile, which has a `share`.

    A soft target has an `sd`.
    """

    formula: str
    measure: str
    low: float | None = None
    high: float | None = None
    sd: float | None = None
    share: float | None = None


def parse_statement(source: str) -> Statement:
    """One constraint. A bare `E[x]` has no limits.

    >>> parse_statement("1/2 >= P[x = 6]")
    Statement(formula='x = 6', measure='P', low=None, high=0.5, sd=None, share=None)
    """
    expressions.check_size(source)
    opening = _OPENING.search(source)
    if not opening:
        raise InputError(_FORMS)
    closing = _closing(source, opening.end() - 1)
    formula = source[opening.end() : closing].strip()
    before = expressions.plain_symbols(source[: opening.start()]).strip()
    after = expressions.plain_symbols(source[closing + 1 :]).strip()
    if _OPENING.search(after):
        raise InputError("give each E[...] or P[...] as a constraint of its own, in its own quotes")
    left = re.fullmatch(rf"([^<>=]+){_RELATION}", before)
    right = re.fullmatch(rf"{_RELATION}([^<>=]+)", after)
    if (before and not left) or (after and not right):
        raise InputError(_FORMS)
    relations = [(right[1], right[2])] if right else []
    if left:
        relations.append((left[2].translate(str.maketrans("<>", "><")), left[1]))

    limits: dict[str, float] = {}
    for relation, target in relations:
        found = _limits(relation, target)
        if limits.keys() & found.keys():
            raise InputError(_FORMS)
        limits |= found
    return _stated(opening[1].upper(), formula, limits)


def _stated(word: str, formula: str, limits: dict[str, float]) -> Statement:
    if word in ("E", "P", "PR"):
        return Statement(formula, word[0], **limits)
    if "sd" in limits or not limits:
        raise InputError("a variance or quantile needs a target or limits, and takes no '+-'")
    if word == "SD":
        if min(limits.values()) < 0:
            raise InputError("a standard deviation cannot be below 0")
        limits = {side: limit * limit for side, limit in limits.items()}
    if word in ("SD", "VAR", "VARIANCE"):
        return Statement(formula, "Var", **limits)
    if word == "MEDIAN":
        return Statement(formula, "Quantile", **limits, share=0.5)
    if not (parts := re.fullmatch(r"(.+),([^,()]+)", formula)):
        raise InputError("a quantile needs its share, as in Quantile[x, 0.9]")
    return Statement(parts[1].strip(), "Quantile", **limits, share=expressions.constant(parts[2]))


def _closing(source: str, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    opens, closes = ("[", "]") if source[start] == "[" else ("(", ")")
    depths = [*accumulate((sign == opens) - (sign == closes) for sign in source[start:])]
    if 0 not in depths:
        raise InputError(f"a closing {closes!r} is missing")
    return start + depths.index(0)


def _limits(relation: str, target: str) -> dict[str, float]:
    """What `mean relation target` says about `low`, `high` and `sd`."""
    if "=" not in relation:
        raise InputError("a strict limit can leave no best distribution. Write <= or >=.")
    sides = ["high"] if "<" in relation else ["low"] if ">" in relation else ["low", "high"]
    centre, *spread = re.split(_PLUS_MINUS, target, maxsplit=1)
    limits = dict.fromkeys(sides, expressions.constant(centre))
    if spread:
        if len(sides) == 1:
            raise InputError("only a target after '=' can have '+-'")
        limits["sd"] = expressions.constant(spread[0])
    return limits
