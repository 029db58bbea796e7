"""`cumulant weight`."""

from pathlib import Path

lazy import polars as pl

from cumulant.cli.options import Decimal, Json
from cumulant.cli.output import show
from cumulant.errors import InputError
from cumulant.storage.atomic import write_atomically
lazy from cumulant.constraints import Total
lazy from cumulant.io import files
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.io.table import Table
lazy from cumulant.io.targets import margins_and_totals, read_targets, wanted_columns
lazy from cumulant.weights.calibration import reweight


def run(
    file: Path,
    /,
    *,
    targets: Path,
    base: str | None = None,
    output: Path | None = None,
    name: str = "calibrated_weight",
    overwrite: bool = False,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Weight a sample so that it matches population figures.

    Example: cumulant weight sample.csv --targets targets.csv --output weighted.csv

    Parameters
    ----------
    file
        A CSV file with one respondent a row.
    targets
        A CSV file with the columns variable, level and target.
    base
        The column of design weights. Without it, all rows start equal.
    output
        Where to write the sample with its weights. Without it, only the summary is printed.
    name
        The name of the column of weights, in place of calibrated_weight.
    overwrite
        Allow the output to replace an input file, or a column of that name.
    """
    rows = read_targets(targets, decimal)
    numeric = [] if base is None else [base]
    sample = read_table(file, [*wanted_columns(rows), *map(Wanted, numeric)], decimal)
    if output:
        sample.check_output(output, [name], overwrite, [targets])

    margins, totals = margins_and_totals(rows, sample)
    used = [column for parts in sample.names.values() for column in parts]
    columns = {column: sample.labels(column) for column in used}
    for column in map(sample.column, [*numeric, *totals]):
        columns[column] = pl.Series(sample.numbers(column))
    with sample.naming_lines({f"column {column!r}": column for column in columns}):
        fit = reweight(
            pl.DataFrame(columns),
            margins=margins,
            constraints=[Total(column) == total for column, total in totals.items()],
            base_weights=None if base is None else sample.column(base),
        )

    if output:
        sample.write(output, {name: fit.weights})
    show(fit, json)
    if not json:
        written = f"Wrote {len(sample):,} weights to column {name!r} of {output}."
        print(f"\n{written if output else 'Add --output FILE to save the weights.'}")


def _refuse_to_overwrite(sample: Table, targets: Path, output: Path, name: str) -> None:
    if any(files.is_same_file(output, source) for source in (sample.path, targets)):
        raise InputError(f"{output} is an input. Choose another --output, or add --overwrite.")
    if sample.has_column(name):
        raise InputError(
            f"{sample.path} already has a column {name!r}. "
            "Choose another --name, or add --overwrite to replace the column in the output."
        )
