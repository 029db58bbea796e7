"""`cumulant fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

lazy import numpy as np

from cumulant.cli import output
from cumulant.cli.options import Decimal, Json, Memory, Scheduler, Several
from cumulant.errors import BadValue, InputError
lazy from cumulant.families import plots, spread
lazy from cumulant.families.catalogue import by_name
lazy from cumulant.families.comparison import compare, is_numeral
lazy from cumulant.families.family import Family
lazy from cumulant.figures import file_format
lazy from cumulant.io.files import check_outputs
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.table import Table
lazy from cumulant.shards.base import Shards
lazy from cumulant.shards.budget import too_large
lazy from cumulant.shards.files import open_table


def run(
    file: Path,
    /,
    *,
    column: Several,
    family: Several = (),
    known: Several = (),
    weights: str | None = None,
    by: str | None = None,
    kind: Literal["discrete", "continuous"] | None = None,
    criterion: Literal["aic", "bic"] | None = None,
    plot: Path | None = None,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Fit a family to a column by maximum likelihood, or rank the families that suit it.

    Example: cumulant fit examples/precip.csv --column inches --family gamma

    Parameters
    ----------
    file
        A CSV, Excel, Parquet, SPSS or Stata file with one observation a row.
    column
        The column of observations. Repeat the flag for a family of vectors.
    family
        The family's name, such as normal, gamma, poisson or categorical. Without it, all that suit
        the data are ranked. Repeat the flag to rank a few.
    known
        A parameter that is not to be estimated, as in n=10 or mean=0,0. It can be repeated.
    weights
        A column that says how many times each row counts.
    by
        A column of labels. Each group gets a fit of its own.
    kind
        Whether to rank mass functions or densities. Without it, counts are taken as discrete.
    criterion
        What to rank by, in place of aic.
    plot
        Where to save a histogram and a Q–Q plot of the fit, as .png, .svg or .pdf.
    """
    families = [by_name(name) for name in family]
    if len(families) == 1:
        if kind or criterion:
            raise InputError("--kind and --criterion are for ranking: drop them, or --family")
        families = [_with_known(families[0], known, len(column))]
    elif known:
        raise InputError("--known needs exactly one --family")
    if plot:
        file_format(plot)
        check_outputs({"--plot": plot}, [file])

    flags = [*(("--column", name) for name in column), ("--weights", weights), ("--by", by)]
    table = open_table(file, [Wanted(name, flag) for flag, name in flags if name], decimal)
    x, counts, groups = _observations(table, column, families, weights, by)
    if isinstance(x, Shards) and (plot or len(families) != 1):
        raise too_large("--plot" if plot else "a ranking of families")
    result: output.Result
    with table.naming_lines({"weights": weights, "by": by}):
        try:
            if len(families) == 1:
                best = families[0].fit(x, counts, groups)
                result = best
            else:
                options: dict[str, Any] = {"kind": kind, "criterion": criterion or "aic"}
                ranking = compare(x, counts, groups, families=families or None, **options)
                result, best = ranking, ranking.best
        except BadValue as error:
            raise _located(error, table, column) from None
        except InputError as error:
            if len(families) > 1 or not families or error.args != families[0]._lacking().args:
                raise
            needed = " ".join(f"--known {name}=..." for name in families[0]._unknown())
            raise InputError(f"{families[0].__name__} needs {needed}") from None
    if plot:
        plots.draw(best, path=plot, names=[table.column(name) for name in column])
    output.show(result, json)
    if plot and not json:
        print(f"\nWrote the plot to {plot}.")


def _with_known(family: type[Family], statements: Sequence[str], columns: int) -> type[Family]:
    """`family` with the parameters of `--known` fixed, if it takes this many columns."""
    name, axes = family.__name__, family.support.ndim
    if axes == 0 and columns > 1:
        raise InputError(f"{name} is for one column, but --column is given {columns} times")
    if axes > 1 or name in ("ComplexNormal", "NormalInverseWishart"):
        raise InputError(f"a table cannot hold observations of {name}; fit it from Python")
    values: dict[str, Any] = {}
    for statement in statements:
        parameter, equals, written = (part.strip() for part in statement.partition("="))
        if not equals or parameter in values:
            raise InputError(f"--known takes each parameter once, as in n=10, not {statement!r}")
        entries = [entry.strip() for entry in written.split(",")]
        if parameter == "labels":
            values[parameter] = entries
            continue
        try:
            numbers = np.array([float(entry) for entry in entries])
        except ValueError:
            raise InputError(f"--known {parameter} must be a number, not {written!r}") from None
        axes = family.domains[parameter].ndim if parameter in family.domains else 0
        if len(numbers) != columns**axes:
            wanted = (
                f"{columns**axes} numbers with commas between" if axes else "one number, like 2.5"
            )
            raise InputError(f"--known {parameter} must be {wanted}, not {written!r}")
        values[parameter] = numbers.reshape((columns,) * axes)
    return family.fixed(**values) if values else family


def _observations(
    table: Table,
    columns: Sequence[str],
    families: Sequence[type[Family]],
    weights: str | None,
    by: str | None,
) -> tuple[Any, Any, Any]:
    """The values, their weights and their groups. Or shards that hold all three."""
    vectors = len(columns) > 1 or any(family.support.ndim for family in families)
    if vectors:
        are_labels = False
    elif families:
        are_labels = all("labels" in family.structural for family in families)
    else:
        # One word among numbers is a slip to report, and must not turn the numbers into labels.
        are_labels = not any(map(is_numeral, table.telling(columns[0])))
    read = table.later_factor if are_labels else table.later_numbers
    own = {str(at): read(name) for at, name in enumerate(columns)}
    chosen = [*own] if vectors else "0"
    if weights is not None:
        own["weights"] = table.later_numbers(weights)
    if by is not None:
        own["by"] = table.later_factor(by)
    roles = (role if role in own else None for role in ("weights", "by"))
    found = spread.observations(None, table.frame(own), chosen, *roles)
    return (found, None, None) if isinstance(found, Shards) else (found.table, *found.arrays)


def _located(error: BadValue, table: Table, columns: Sequence[str]) -> InputError:
    """An error about a value of x, in terms of the file."""
    if error.name != "x" or not error.index:
        return error
    row, *entry = error.index
    names = [repr(table.column(name)) for name in ([columns[entry[0]]] if entry else columns)]
    what = f"column {names[0]}" if len(names) == 1 else f"the row of columns {', '.join(names)}"
    return InputError(error.describe(what, f" on {table.place(row)}"))
