"""`cumulant maxent`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cumulant.cli import output
from cumulant.cli.options import Decimal, Json, Several, Size
from cumulant.errors import InputError
lazy from cumulant.cli import tables
lazy from cumulant.cli.statements import Statement, parse_statement
lazy from cumulant.cli.support import Space, Unlisted, parse_log_prior, parse_support
lazy from cumulant.constraints import E, P
lazy from cumulant.figures import file_format
lazy from cumulant.io import formats
lazy from cumulant.io.files import check_outputs
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.io.source import write_columns
lazy from cumulant.supports.entry import maxent
lazy from cumulant.supports.restating import Stated, Variance
lazy from cumulant.views import Quantile, Statistic

MOST_VALUES = 100_000_000
MOST_CONSTRAINTS = 200
MOST_ROWS = 10_000_000

_SIGNED = Parameter(allow_leading_hyphen=True)


def run(
    *constraints: Annotated[str, _SIGNED],
    support: Annotated[str, _SIGNED],
    continuous: bool = False,
    integers: Several = (),
    prior: Annotated[str | None, _SIGNED] = None,
    sample: Path | None = None,
    column: str | None = None,
    decimal: Decimal = None,
    plot: Path | None = None,
    table: Path | None = None,
    draws: Path | None = None,
    size: Size = None,
    seed: int | None = None,
    overwrite: bool = False,
    json: Json = False,
) -> None:
    """Find the distribution of most entropy that meets some constraints.

    Example: cumulant maxent --support 1..6 "E[x] = 4.5"

    Parameters
    ----------
    constraints
        Each in quotes: "E[x^2] = 20", "2 <= E[x] <= 3", "E[x] = 7 +- 0.5", "P[x = red] = 20%",
        "Var[x] = 2", "Quantile[x, 0.9] = 5".
    support
        The values of x: whole numbers (1..6, 0..inf), numbers (0.5,1,2), labels (red,green,blue),
        circle, or a product for x, y and z ("0..1 * 0..inf").
    continuous
        Make each range an interval of real numbers.
    integers
        The variables of a product, such as y, that stay whole numbers under --continuous.
    prior
        The distribution to stay close to: a weight for each value (1,1,2) or a formula (1/x).
    sample
        A table of observations. A bare "E[x]" takes its target from them.
    column
        The column of the sample that holds x.
    plot
        Where to save a picture of the distribution: .png, .svg or .pdf.
    table
        Where to write the density and the cdf: .csv, .tsv, .xlsx, .parquet, .sav or .dta.
    draws
        Where to write random draws from the distribution.
    size
        The number of draws, and the most rows in the table of a support that is not listed, in
        place of 1,000.
    seed
        Makes the draws repeatable.
    overwrite
        Allow an output to replace the sample.
    """
    if (sample is None) != (column is None):
        raise InputError("--sample and --column go together: a file, and its column that holds x")
    if seed is not None and seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    if plot or table or draws:
        check_outputs({"--plot": plot, "--table": table, "--draws": draws}, [sample], overwrite)
    if plot:
        file_format(plot)
    for path in filter(None, (table, draws)):
        formats.of_name(path)
    if not 2 <= (size := 1000 if size is None else size) <= MOST_ROWS:
        raise InputError(f"--size must be from 2 to {MOST_ROWS:,}, not {size:,}")
    with _reading("--support", support):
        space = parse_support(support, continuous, integers)
    _check_size(space, len(constraints))
    stated = [_constraint(source, space, has_sample=bool(sample)) for source in constraints]
    with _reading("--prior", prior or ""):
        logs = None if prior is None else parse_log_prior(prior, space)

    fit: Any
    if sample is None or column is None:
        fit = maxent(space.points, stated, log_prior=logs)
    else:
        file = read_table(sample, [Wanted(column)], decimal)
        observed = space.observations(file, column)
        with file.naming_lines({"sample": column}):
            fit = maxent(space.points, stated, log_prior=logs, sample=observed)
    if plot:
        fit.plot(plot)
    if table:
        write_columns(table, tables.tabulated(fit.distribution, size))
    if draws:
        write_columns(draws, tables.drawn(fit.distribution, size, seed))
    output.show(fit, json)


def _check_size(space: Space, count: int) -> None:
    if isinstance(space, Unlisted):
        if count > MOST_CONSTRAINTS:
            raise InputError(
                f"{count:,} constraints are too many: "
                f"the limit on this support is {MOST_CONSTRAINTS}"
            )
    elif len(space.points) * count > MOST_VALUES:
        raise InputError(
            f"{count:,} constraints on {len(space.points):,} points are too many: "
            f"the limit for their product is {MOST_VALUES:,}"
        )


def _constraint(source: str, space: Space, has_sample: bool) -> Stated:
    if source.startswith("--"):
        raise InputError(f"there is no option {source}. See 'cumulant maxent --help'.")
    with _reading("the constraint", source):
        statement = parse_statement(source)
        measure = _measure(statement, space)
        match statement.low, statement.high, statement.sd:
            case float(target), _, float(sd) if isinstance(measure, E):
                return measure.near(target, sd=sd)
            case float(low), float(high), _:
                return measure == low if low == high else measure.between(low, high)
            case float(low), _, _:
                return measure >= low
            case _, float(high), _:
                return measure <= high
        if not has_sample or not isinstance(measure, E):
            raise InputError("it has no target. Add one, or take it from --sample and --column.")
        return measure


def _measure(statement: Statement, space: Space) -> E | Statistic:
    formula = statement.formula
    if statement.measure == "P":
        return P(space.event(formula), name=formula)
    if statement.share is not None:
        return Quantile(space.feature(formula), statement.share, name=formula)
    return (E if statement.measure == "E" else Variance)(space.feature(formula), name=formula)


@contextmanager
def _reading(what: str, source: str) -> Iterator[None]:
    """Say which argument an error is about."""
    try:
        yield
    except InputError as error:
        shown = source if len(source) <= 60 else source[:57] + "..."
        raise InputError(f"in {what} {shown!r}: {error}") from None
