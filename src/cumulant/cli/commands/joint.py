"""`cumulant joint`."""

from pathlib import Path
from typing import Any, Literal

lazy import polars as pl

from cumulant.cli.options import Decimal, Json, Memory, Scheduler, Several, Size
from cumulant.errors import InputError
lazy from cumulant.cli import output as printing
lazy from cumulant.cli.cells import Cells, figures_of
lazy from cumulant.cli.delivery import naming_flags
lazy from cumulant.generative.entry import joint
lazy from cumulant.io import files, formats
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.source import write_columns
lazy from cumulant.io.targets import read_targets, wanted_columns
lazy from cumulant.shards.files import open_table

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
    size: Size = None,
    seed: int | None = None,
    save: Path | None = None,
    overwrite: bool = False,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Fit the joint distribution of some categorical columns, or of published margins.

    Example: cumulant joint examples/admissions.csv --count Freq \\
        --margins Admit:Dept,Gender:Dept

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
    size
        The rows of --draws and --population. The default is the total of the counts.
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
    if (size is not None or seed is not None) and not (draws or population):
        raise InputError("--size and --seed are for --draws or --population")
    if not (1 <= (1 if size is None else size) <= MOST_ROWS and (seed or 0) >= 0):
        raise InputError(f"--size must be from 1 to {MOST_ROWS:,}, and --seed 0 or more")
    outputs = {"--output": output, "--draws": draws, "--population": population, "--save": save}
    files.check_outputs(outputs, [file, targets], overwrite)
    for path in filter(None, (output, draws, population)):
        formats.of_name(path)

    aims = read_targets(targets, decimal) if targets else []
    sets = [margin.strip() for listed in margins for margin in listed.split(",") if margin.strip()]
    table = None
    if file:
        wanted = [
            Wanted(name, flag) for flag, name in (("--count", count), ("--prior", prior)) if name
        ]
        wanted += [Wanted(name, "--margins", crossable=True) for name in sets]
        wanted += wanted_columns(aims)
        lists = {"--variables": variables, "--features": features}
        wanted += [Wanted(one, flag, listed=True) for flag, given in lists.items() for one in given]
        table = open_table(file, wanted, decimal, everything=True)
        files.check_outputs(outputs, table.paths, overwrite)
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
        frames = _frames(fit, output, draws, population, size, seed)
    notes = [note for path, frame in frames.items() for note in write_columns(path, frame)]
    if save:
        fit.save(save)
    printing.show(fit, json)
    closing = [f"Wrote {len(frame):,} rows to {path}." for path, frame in frames.items()]
    closing += [*notes, *([f"Saved the fit to {save}."] if save else [])]
    if closing and not json:
        print("", *closing, sep="\n")


def _frames(
    fit: Any,
    output: Path | None,
    draws: Path | None,
    population: Path | None,
    size: int | None,
    seed: int | None,
) -> dict[Path, pl.DataFrame]:
    if (draws or population) and not size and not 2 <= (size := round(fit.total)) <= MOST_ROWS:
        raise InputError(f"the counts add up to {size:,}, so give a --size up to {MOST_ROWS:,}")
    frames = {output: fit.table()} if output else {}
    frames |= {draws: fit.distribution.sample(size, seed)} if draws else {}
    return frames | ({population: fit.population(size, seed)} if population else {})
