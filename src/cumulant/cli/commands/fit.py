"""`cumulant fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
lazy import numpy as np

from cumulant.cli import output
from cumulant.cli.options import Decimal, Json
from cumulant.errors import BadValue, InputError
lazy from cumulant.families import plots
lazy from cumulant.families.catalogue import by_name
lazy from cumulant.families.comparison import compare, is_numeral
lazy from cumulant.families.family import Family
lazy from cumulant.figures import file_format
lazy from cumulant.io.files import is_same_file
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.io.table import Table

Several = Annotated[tuple[str, ...], Parameter(allow_repeating=True)]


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
    json: Json = False,
) -> None:
    """Fit a family to a column by maximum likelihood, or rank the families that suit it.

    Example: cumulant fit rain.csv --column inches --family gamma

    Parameters
    ----------
    file
        A CSV file with a header.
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
        if is_same_file(plot, file):
            raise InputError(f"{plot} is the input. Choose another --plot.")

    flags = [*(("--column", name) for name in column), ("--weights", weights), ("--by", by)]
    table = read_table(file, [Wanted(name, flag) for flag, name in flags if name], decimal)
    x = _observations(table, column, families)
    counts = None if weights is None else table.numbers(weights)
    groups = None if by is None else table.labels(by).to_list()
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


def _observations(table: Table, columns: Sequence[str], families: Sequence[type[Family]]) -> Any:
    if len(columns) > 1 or any(family.support.ndim for family in families):
        return np.column_stack([table.numbers(name) for name in columns])
    labels = table.labels(columns[0])
    if families:
        are_labels = all("labels" in family.structural for family in families)
    else:
        # One word among numbers is a slip to report, and must not turn the numbers into labels.
        are_labels = not any(map(is_numeral, labels.drop_nulls().unique(maintain_order=True)))
    return labels.to_list() if are_labels else table.numbers(columns[0])


def _located(error: BadValue, table: Table, columns: Sequence[str]) -> InputError:
    """An error about a value of x, in terms of the file."""
    if error.name != "x" or not error.index:
        return error
    row, *entry = error.index
    names = [repr(table.column(name)) for name in ([columns[entry[0]]] if entry else columns)]
    what = f"column {names[0]}" if len(names) == 1 else f"the row of columns {', '.join(names)}"
    return InputError(error.describe(what, f" on {table.place(row)}"))
