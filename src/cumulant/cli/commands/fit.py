"""`cumulant fit`."""

from pathlib import Path

from cumulant.cli import output
from cumulant.cli.options import Decimal, Json
lazy from cumulant.families import Categorical, by_name
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table


def run(
    file: Path,
    /,
    *,
    column: str,
    family: str,
    weights: str | None = None,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Fit a named family to a column by maximum likelihood.

    Example: cumulant fit rain.csv --column inches --family gamma

    Parameters
    ----------
    file
        A CSV file with a header.
    column
        The column of observations.
    family
        The family's name, such as normal, gamma, poisson or categorical.
    weights
        A column that says how many times each row counts.
    """
    chosen = by_name(family)
    table = read_table(
        file, [Wanted(name) for name in (column, weights) if name is not None], decimal
    )
    x = table.labels(column).to_list() if chosen is Categorical else table.numbers(column)
    counts = None if weights is None else table.numbers(weights)
    with table.naming_lines({"x": column, "weights": weights}):
        output.show(chosen.fit(x, weights=counts), json)
