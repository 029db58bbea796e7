"""`cumulant maxent`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cumulant.cli import output
from cumulant.cli.options import Decimal, Json
from cumulant.errors import InputError
lazy from cumulant.cli.statements import parse_statement
lazy from cumulant.cli.support import Labels, Numbers, parse_prior, parse_support
lazy from cumulant.constraints import Constraint, E, P
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.supports.entry import maxent

MOST_VALUES = 100_000_000

_SIGNED = Parameter(allow_leading_hyphen=True)


def run(
    *constraints: Annotated[str, _SIGNED],
    support: Annotated[str, _SIGNED],
    prior: Annotated[str | None, _SIGNED] = None,
    sample: Path | None = None,
    column: str | None = None,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Find the distribution of most entropy that meets some constraints.

    Example: cumulant maxent --support 1..6 "E[x] = 4.5"

    Parameters
    ----------
    constraints
        Each in quotes: "E[x^2] = 20", "2 <= E[x] <= 3", "E[x] = 7 +- 0.5", "P[x = red] = 20%".
    support
        The values of x: whole numbers (1..6), numbers (0.5,1,2) or labels (red,green,blue).
    prior
        The distribution to stay close to: a weight for each value (1,1,2) or a formula (1/x).
    sample
        A CSV file of observations. A bare "E[x]" takes its target from them.
    column
        The column of the sample that holds x.
    """
    if (sample is None) != (column is None):
        raise InputError("--sample and --column go together: a file, and its column that holds x")
    with _reading("--support", support):
        space = parse_support(support)
    if len(space.points) * len(constraints) > MOST_VALUES:
        raise InputError(
            f"{len(constraints):,} constraints on {len(space.points):,} points are too many: "
            f"the limit for their product is {MOST_VALUES:,}"
        )
    stated = [_constraint(source, space, has_sample=bool(sample)) for source in constraints]
    with _reading("--prior", prior or ""):
        weights = None if prior is None else parse_prior(prior, space)

    if sample is None or column is None:
        fit = maxent(space.points, stated, prior=weights)
    else:
        table = read_table(sample, [Wanted(column)], decimal)
        observed = space.observations(table, column)
        with table.naming_lines({"sample": column}):
            fit = maxent(space.points, stated, prior=weights, sample=observed)
    output.show(fit, json)


def _constraint(source: str, space: Numbers | Labels, has_sample: bool) -> Constraint | E:
    if source.startswith("--"):
        raise InputError(f"there is no option {source}. See 'cumulant maxent --help'.")
    with _reading("the constraint", source):
        statement = parse_statement(source)
        formula = statement.formula
        measure, evaluate = (P, space.event) if statement.probability else (E, space.feature)
        mean = measure(evaluate(formula), name=formula)
        match statement.low, statement.high, statement.sd:
            case float(target), _, float(sd):
                return mean.near(target, sd=sd)
            case float(low), float(high), _:
                return mean == low if low == high else mean.between(low, high)
            case float(low), _, _:
                return mean >= low
            case _, float(high), _:
                return mean <= high
        if not has_sample:
            raise InputError("it has no target. Add one, or take it from --sample and --column.")
        return mean


@contextmanager
def _reading(what: str, source: str) -> Iterator[None]:
    """Say which argument an error is about."""
    try:
        yield
    except InputError as error:
        shown = source if len(source) <= 60 else source[:57] + "..."
        raise InputError(f"in {what} {shown!r}: {error}") from None
