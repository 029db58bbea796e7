"""`cumulant joint`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

lazy import polars as pl

from cumulant.cli.options import Decimal, Json, Memory, Scheduler, Several
from cumulant.errors import InputError
lazy from cumulant.cli import output as printing
lazy from cumulant.cli.cells import Cells, figures_of
lazy from cumulant.cli.delivery import naming_flags
lazy from cumulant.generative.entry import joint
lazy from cumulant.io import files, formats
lazy from cumulant.io.dataset import Column, Dataset
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.targets import read_targets, wanted_columns
lazy from cumulant.shards.files import open_table
lazy from cumulant.storage.atomic import write_atomically

MOST_ROWS = 2**25


def run(
    file: Path | None = None,
    /,
    *,
    margins: Several = (),
    order: int | None = None,
    count: str | None = None,
    variables: Several = (),
    targets: Path | None = None,
    total: float | None = None,
    features: Several = (),
    prior: str | None = None,
    zeros: Several = (),
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    smoothing: float = 0.0,
    method: Literal["exact", "pseudolikelihood"] = "exact",
    output: Path | None = None,
    draws: Path | None = None,
    population: Path | None = None,
    rows: int | None = None,
    seed: int | None = None,
    save: Path | None = None,
    overwrite: bool = False,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Fit the joint distribution of some categorical columns, or of published margins.

    Example: cumulant joint admissions.csv --count Freq --margins Admit:Dept,Gender:Dept

    Parameters
    ----------
    file
        A table with one observation a row, or with their number in --count. With --targets, it is
        the seed to be scaled, and can be left out.
    margins
        The margins to match, such as a:b,b:c,d.
    order
        Match every margin of this many variables.
    count
        The column of counts.
    variables
        The columns to use, with commas between. The default is those in --margins, or with --order
        or --targets all of them.
    targets
        A file of margins, with the columns variable, level and target.
    total
        What the fitted counts add up to, where the targets are shares.
    features
        Numeric columns with a value for each cell, whose means to match.
    prior
        A column that the counts are in proportion to, such as an exposure.
    zeros
        Cells that cannot occur, such as Class=Crew,Age=Child or origin=destination. It can be
        repeated.
    alpha
        The strength of a penalty on interactions.
    l1_ratio
        The share of that penalty which is L1.
    smoothing
        A number of imaginary observations to spread over the table.
    method
        exact (the default), or pseudolikelihood for models that are too large for that.
    output
        Where to write each cell's fitted count: .csv, .tsv, .xlsx, .parquet, .sav or .dta.
    draws
        Where to write random draws from the model.
    population
        Where to write a row for each person, with every fitted count rounded up or down.
    rows
        The size of --draws and --population. The default is the total of the counts.
    seed
        Makes --draws and --population repeatable.
    save
        Where to save the fit, for cumulant.load.
    overwrite
        Allow an output to replace an input file.
    """
    if targets is None and (file is None or not (margins or order is not None or features)):
        raise InputError("give a file with --margins or --order, or give --targets")
    if targets is not None and (margins or order is not None):
        raise InputError("--targets has the margins, so it cannot go with --margins or --order")
    if file is None and (count or variables or features or prior):
        raise InputError(
            "--count, --variables, --features and --prior name columns, so they need a file"
        )
    if method != "exact" and (output or population):
        raise InputError(
            "a pseudolikelihood fit has no fitted counts, so it can only write --draws"
        )
    if (rows is not None or seed is not None) and not (draws or population):
        raise InputError("--rows and --seed are for --draws or --population")
    if not (1 <= (1 if rows is None else rows) <= MOST_ROWS and (seed or 0) >= 0):
        raise InputError(f"--rows must be from 1 to {MOST_ROWS:,}, and --seed 0 or more")
    outputs = {"--output": output, "--draws": draws, "--population": population, "--save": save}
    _check(outputs, [path for path in (file, targets) if path], overwrite)

    aims = read_targets(targets, decimal) if targets else []
    sets = [margin.strip() for listed in margins for margin in listed.split(",") if margin.strip()]
    table = None
    if file:
        wanted = [
            Wanted(name, flag) for flag, name in (("--count", count), ("--prior", prior)) if name
        ]
        wanted += [Wanted(name, "--margins", crossable=True) for name in sets] + wanted_columns(
            aims
        )
        lists = {"--variables": variables, "--features": features}
        wanted += [Wanted(one, flag, listed=True) for flag, given in lists.items() for one in given]
        table = open_table(file, wanted, decimal, everything=True)
    cells = Cells(table, count, prior, features)
    figures = figures_of(aims, table)
    crossed = [table.names[margin] for margin in sets] if table else []
    with naming_flags():
        cells.choose(variables, crossed, figures)
    with naming_flags(), cells.naming_lines():
        fit = joint(
            cells.frame,
            figures or crossed or None,
            order=order,
            count=cells.count,
            variables=cells.variables,
            features=cells.features,
            prior=cells.prior,
            zeros=cells.zeros(zeros),
            total=total,
            alpha=alpha,
            l1_ratio=l1_ratio,
            smoothing=smoothing,
            method=method,
        )
        frames = _frames(fit, output, draws, population, rows, seed)
    written = {
        path: formats.of_name(path).module.write(_dataset(frame), path)
        for path, frame in frames.items()
    }
    for path, (data, _) in written.items():
        write_atomically(path, [data] if isinstance(data, bytes) else data)
    if save:
        fit.save(save)
    printing.show(fit, json)
    closing = [f"Wrote {len(frame):,} rows to {path}." for path, frame in frames.items()]
    closing += [note for _, notes in written.values() for note in notes]
    if not json and (closing := closing + [f"Saved the fit to {save}."] * bool(save)):
        print("", *closing, sep="\n")


def _check(outputs: dict[str, Path | None], inputs: Sequence[Path], overwrite: bool) -> None:
    earlier: dict[str, Path] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        files.check_destination(path, flag, inputs, overwrite)
        if flag != "--save":
            formats.of_name(path)
        for other in (other for other in earlier if files.is_same_file(earlier[other], path)):
            raise InputError(f"{other} and {flag} name the same file")
        earlier[flag] = path


def _frames(
    fit: Any,
    output: Path | None,
    draws: Path | None,
    population: Path | None,
    rows: int | None,
    seed: int | None,
) -> dict[Path, pl.DataFrame]:
    size = rows or round(fit.total)
    if (draws or population) and not rows and not 2 <= size <= MOST_ROWS:
        raise InputError(
            f"the counts add up to {size:,}, so give a number of --rows up to {MOST_ROWS:,}"
        )
    frames = {output: fit.table()} if output else {}
    frames |= {draws: fit.distribution.sample(size, seed)} if draws else {}
    return frames | ({population: fit.population(size, seed)} if population else {})


def _dataset(frame: pl.DataFrame) -> Dataset:
    return Dataset([Column(own.name, own) for own in frame.cast({pl.Enum: pl.String})])
