"""What `weight` and `balance` share: their output files, and messages in terms of flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import json

from cumulant.errors import Infeasible, InputError
from cumulant.io import files
from cumulant.io.table import Table
from cumulant.numerics.arrays import Floats
from cumulant.storage.atomic import write_atomically
lazy from cumulant.report.page import render

_ALIKE = (
    "bounds weight_bounds distance by missing total reference reference_weights strata clusters "
    "treated control estimand categorical tolerance moments interactions outcome count scale "
    "variables method smoothing alpha fpc"
)
_FLAGS = frozendict(
    {name: f"--{name.replace('_', '-')}" for name in _ALIKE.split()},
    base_weights="--base",
    same_weight_within="--household",
)
_NAMES = "|".join(_FLAGS)
# `name`, name='value', `name=(1, 2)` and the like, but not a level such as `missing=yes`.
_ARGUMENT = re.compile(
    rf"""`?\b({_NAMES})=('[^']*'|"[^"]*"|\([^()]*\)|\[[^][]*\])`?|`({_NAMES})=?`"""
)


@dataclass(frozen=True)
class Delivery:
    """Where the weights and the report go. Either may be None."""

    output: Path | None
    report: Path | None
    title: str | None
    overwrite: bool
    inputs: Sequence[Path]

    def check(self, sample: Table, names: Sequence[str]) -> None:
        """Raise, before the work is done, if new columns of these `names` cannot be delivered."""
        if self.output:
            sample.check_output(self.output, names, self.overwrite, self.inputs)
        if self.title is not None and not self.report:
            raise InputError("--title is the heading of a report, so it needs --report")
        if self.report:
            if self.report.suffix.lower() not in (".html", ".htm"):
                raise InputError(f"--report is a web page, so {self.report} must end in .html")
            inputs = [*sample.paths, *self.inputs]
            outputs = {"--output": self.output, "--report": self.report}
            files.check_outputs(outputs, inputs, self.overwrite)

    def finish(
        self,
        sample: Table,
        fit: Any,
        columns: Mapping[str, Floats],
        *,
        as_json: bool,
        estimates: Sequence[Any] = (),
        extras: Mapping[str, tuple[str, Any]] = frozendict(),
    ) -> None:
        """Write the files and print the result. Each of `extras` is a paragraph and its JSON."""
        page = self.report and render(
            fit, title=self.title, source=sample.path.name, estimates=estimates
        )
        notes = sample.write(self.output, columns) if self.output else []
        if self.report and page:
            write_atomically(self.report, page)
        if as_json:
            more = {key: value for key, (_, value) in extras.items()}
            if estimates:
                more["estimates"] = [row for one in estimates for row in one.to_dict()["estimates"]]
            print(json.dumps(fit.to_dict() | more | {"output_notes": notes}))
            return
        first, *others = columns
        closing = ["Add --output FILE to save the weights."]
        if self.output:
            closing = [f"Wrote {len(sample):,} weights to column {first!r} of {self.output}."]
            if others:
                closing.append(f"The replicate weights are in {others[0]!r} to {others[-1]!r}.")
        closing += [*notes, *([f"Wrote the report to {self.report}."] if self.report else [])]
        paragraphs = [fit, *estimates, *(words for words, _ in extras.values()), "\n".join(closing)]
        print(*paragraphs, sep="\n\n")


def in_flags(message: str) -> str:
    """`message` with the library's arguments as the command line spells them.

    >>> in_flags("Try bounds=(0.4, None), or missing='keep' with `by`.")
    'Try --bounds 0.4 none, or --missing keep with --by.'
    """

    def flag(match: re.Match[str]) -> str:
        if match[2] is None:
            return _FLAGS[match[3]]
        value = match[2][1:-1].replace("None", "none").replace(", ", " ").replace("'", "")
        return f"{_FLAGS[match[1]]} {value}"

    return _ARGUMENT.sub(flag, message)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Restate failures with `in_flags`."""
    try:
        yield
    except InputError as error:
        raise InputError(in_flags(str(error))) from None
    except Infeasible as error:
        error.args = (in_flags(str(error)),)
        raise
