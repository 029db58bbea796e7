"""Options that mean the same in every command."""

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
