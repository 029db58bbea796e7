"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Json = Annotated[bool, Parameter(help="Print the result, or the error, as JSON.")]
Decimal = Annotated[
    Literal[".", ","] | None,
    Parameter(
        help="The decimal mark, '.' or ',', for numbers such as 1,234 that read two ways.",
        metavar="MARK",
        show_choices=False,
    ),
]
Size = Annotated[int | None, Parameter(alias="--rows")]
Base = Annotated[str | None, Parameter(alias="--base")]
Several = Annotated[tuple[str, ...], Parameter(allow_repeating=True)]
Missing = Annotated[
    Literal["error", "keep", "exclude"],
    Parameter(
        help="For rows that lack a value: stop (the default), keep them with their share of the "
        "weight, or exclude them with a weight of 0."
    ),
]
Output = Annotated[
    Path | None,
    Parameter(
        help="Where to write the file with its weights: .csv, .tsv, .xlsx, .parquet, .sav or .dta. "
        "Without it, only the summary is printed."
    ),
]
Report = Annotated[Path | None, Parameter(help="Where to write a report, as one HTML page.")]
Title = Annotated[str | None, Parameter(help="The heading of the report.")]
Overwrite = Annotated[
    bool, Parameter(help="Allow the output to replace an input file, or a column of that name.")
]
# `app` puts these two into effect.
Memory = Annotated[
    str | None,
    Parameter(
        help="How much memory the rows may take, in place of 1GB. More are read in pieces.",
        metavar="SIZE",
    ),
]
Scheduler = Annotated[
    str | None,
    Parameter(
        help="A Dask scheduler, whose workers read the file under the same path.", metavar="ADDRESS"
    ),
]
