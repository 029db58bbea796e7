"""`cumulant weight`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter
lazy import numpy as np
lazy import polars as pl

from cumulant import text
from cumulant.cli.options import (
    Base,
    Decimal,
    Json,
    Memory,
    Missing,
    Output,
    Overwrite,
    Report,
    Scheduler,
    Several,
    Title,
)
from cumulant.errors import InputError
lazy from cumulant.cli.aims import Aims
lazy from cumulant.cli.delivery import Delivery, naming_flags
lazy from cumulant.cli.gathered import Gathered
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.io.targets import read_targets, wanted_columns
lazy from cumulant.shards.budget import too_large
lazy from cumulant.shards.files import open_table
lazy from cumulant.weights.calibration import reweight

MOST_REPLICATES = 5_000
MOST_WEIGHTS = 200_000_000

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_TARGETS, _METHOD, _ERRORS, _OUTPUT = (
    Parameter(group=Group.create_ordered(title))
    for title in ("Targets", "Method", "Standard errors", "Output")
)
_Pair = Annotated[
    tuple[str, str] | None, _METHOD, Parameter(metavar="LOW HIGH", allow_leading_hyphen=True)
]


def run(
    file: Path,
    /,
    *,
    targets: Annotated[Path | None, _TARGETS] = None,
    reference: Annotated[Path | None, _TARGETS] = None,
    match: Annotated[Several, _TARGETS] = (),
    match_mean: Annotated[Several, _TARGETS] = (),
    reference_weights: Annotated[str | None, _TARGETS] = None,
    total: Annotated[float | None, _TARGETS] = None,
    by: Annotated[str | None, _TARGETS] = None,
    base_weights: Annotated[Base, _METHOD] = None,
    bounds: _Pair = None,
    weight_bounds: _Pair = None,
    distance: Annotated[Literal["entropy", "linear", "logit"], _METHOD] = "entropy",
    household: Annotated[str | None, _METHOD] = None,
    missing: Annotated[Missing, _METHOD] = "error",
    estimate: Annotated[Several, _ERRORS] = (),
    estimate_by: Annotated[str | None, _ERRORS] = None,
    strata: Annotated[str | None, _ERRORS] = None,
    clusters: Annotated[str | None, _ERRORS] = None,
    fpc: Annotated[str | None, _ERRORS] = None,
    replicates: Annotated[Literal["jackknife", "bootstrap"] | None, _ERRORS] = None,
    replicate_columns: Annotated[Several, _ERRORS] = (),
    count: Annotated[int | None, _ERRORS] = None,
    seed: Annotated[int | None, _ERRORS] = None,
    scale: Annotated[float | None, _ERRORS] = None,
    output: Annotated[Output, _OUTPUT] = None,
    name: Annotated[str, _OUTPUT] = "calibrated_weight",
    report: Annotated[Report, _OUTPUT] = None,
    title: Annotated[Title, _OUTPUT] = None,
    overwrite: Annotated[Overwrite, _OUTPUT] = False,
    decimal: Annotated[Decimal, _TARGETS] = None,
    memory: Annotated[Memory, _METHOD] = None,
    scheduler: Annotated[Scheduler, _METHOD] = None,
    json: Annotated[Json, _OUTPUT] = False,
) -> None:
    """Weight a sample so that it matches population figures.

    Example: cumulant weight examples/ces11.csv --base weight \\
        --targets examples/ces11_targets.csv --output weighted.csv

    Parameters
    ----------
    file
        A CSV, Excel, Parquet, SPSS or Stata file with one respondent a row.
    targets
        A table with the columns variable, level and target, and if needed statistic, lower, upper
        and sd.
    reference
        A sample that gives the targets of --match and --match-mean.
    match
        A column, or a:b for two crossed, that gets the reference's shares. It can be repeated.
    match_mean
        A numeric column whose mean is to be the reference's. It can be repeated.
    reference_weights
        The reference's column of weights, whose sum the new weights then have.
    total
        What the weights add up to, in each group. The default is the total of the margins in
        counts, or else of the base weights.
    by
        A column whose groups are weighted apart. The targets can have a column of that name.
    base_weights
        The column of design weights. Without it, all rows start equal.
    bounds
        The least and the greatest ratio of a weight to its base weight. Either can be none.
    weight_bounds
        The least and the greatest weight. Either can be none.
    distance
        How to measure the change of the weights. entropy, the default, is raking.
    household
        A column whose rows share one weight.
    estimate
        A column whose mean or shares to estimate, with standard errors. It can be repeated.
    estimate_by
        A column of subgroups for the estimates.
    strata
        The column of sampling strata.
    clusters
        The column of primary sampling units.
    fpc
        The share of each stratum's clusters that was sampled, or their number in the population:
        a column, or one number for all.
    replicates
        Make replicate weights, and calibrate each.
    replicate_columns
        Replicate base weights to calibrate: a column, or a pattern such as 'rep*'. It can be
        repeated.
    count
        The number of bootstrap replicates, in place of 200.
    seed
        The seed of the bootstrap, in place of 0.
    scale
        The factor on the sum of squared deviations of --replicate-columns.
    name
        The name of the column of weights, in place of calibrated_weight.
    """
    is_bootstrap, matched = replicates == "bootstrap", bool(match or match_mean)
    _require(
        (True, targets or reference, "give the figures to match, in --targets or --reference"),
        (reference, matched, "--reference needs the columns to match, in --match or --match-mean"),
        (matched or reference_weights, reference, "name the sample to match in --reference"),
        (replicates, not replicate_columns, "give --replicates or --replicate-columns, not both"),
        (
            (count, seed) != (None, None),
            is_bootstrap,
            "--count and --seed need --replicates bootstrap",
        ),
        (seed, (seed or 0) >= 0, "--seed must be 0 or more"),
        (scale is not None, replicate_columns, "--scale needs --replicate-columns"),
        (
            replicate_columns,
            base_weights,
            "--replicate-columns needs the full sample's weights in --base",
        ),
        (
            replicate_columns and estimate,
            scale,
            "standard errors from --replicate-columns need --scale",
        ),
        (estimate_by, estimate, "--estimate-by needs --estimate"),
        (
            strata or clusters or fpc,
            replicates or (estimate and not replicate_columns),
            "--strata, --clusters and --fpc are for --estimate or --replicates, and do not change "
            "the weights. To weight groups apart, use --by.",
        ),
    )
    rows = read_targets(targets, decimal, by) if targets else []
    shared = [Wanted(column, "--match", crossable=True) for column in match]
    shared += _wanted({"--match-mean": match_mean, "--by": [by]})
    own = {"--base": [base_weights], "--household": [household], "--strata": [strata]}
    own |= {"--clusters": [clusters], "--estimate-by": [estimate_by], "--estimate": [*estimate]}
    own["--fpc"] = [fpc_column := None if fpc is None or _NUMBER.fullmatch(fpc) else fpc]
    patterns = [Wanted(one, "--replicate-columns", pattern=True) for one in replicate_columns]
    sample = open_table(file, [*wanted_columns(rows), *shared, *_wanted(own), *patterns], decimal)
    delivery = Delivery(
        output, report, title, overwrite, [path for path in (targets, reference) if path]
    )
    delivery.check(sample, [name])

    aims = Aims(gathered := Gathered(sample, gaps=missing != "error"))
    has_total = total is not None or reference_weights is not None
    with naming_flags():
        margins, constraints = aims.from_targets(rows, by, has_total=has_total)
    model: dict[str, Any] = {}
    if reference:
        if isinstance(constraints, dict) or margins:
            raise InputError(
                "beside --reference, --targets can hold limits, soft targets and figures for "
                "numeric columns, but no exact margins and no groups"
            )
        wanted = [*shared, *_wanted({"--reference-weights": [reference_weights]})]
        other = read_table(reference, wanted, decimal)
        with naming_flags():
            margins, means, model["reference"] = aims.from_reference(other, match, match_mean, by)
        constraints += means
        if reference_weights is not None:
            model["reference_weights"] = other.weights(reference_weights)
    groups, subgroups = gathered.labels(by), gathered.labels(estimate_by)
    homes = gathered.labels(household, exact=True)
    design: dict[str, Any] = {
        "strata": gathered.labels(strata),
        "clusters": gathered.labels(clusters, exact=True),
        "fpc": gathered.numbers(fpc_column) if fpc_column else float(fpc) if fpc else None,
    }
    estimated = [*map(gathered.outcome, estimate)]
    supplied = [*dict.fromkeys(c for one in replicate_columns for c in sample.names[one])]
    base_weights = base_weights and gathered.weights(base_weights)
    supplied = [*map(gathered.weights, supplied)]
    with gathered.naming_lines():
        frame = sample.frame(gathered.columns)
    if (replicates or supplied) and not isinstance(frame, pl.DataFrame):
        raise too_large("a set of replicates")
    if output and replicates:
        units = [frame[one] for one in (design["strata"], design["clusters"] or homes) if one]
        jackknives = (
            pl.DataFrame({str(at): one for at, one in enumerate(units)}).n_unique()
            if clusters or household
            else len(sample)
        )
        _check_size((count or 200) if is_bootstrap else jackknives, len(sample))

    columns, extras = {}, {}
    with naming_flags(), gathered.naming_lines():
        fit = reweight(
            frame,
            margins,
            constraints,
            base_weights,
            total=total,
            bounds=_limits(bounds, "--bounds"),
            weight_bounds=_limits(weight_bounds, "--weight-bounds"),
            distance=distance,
            by=groups,
            same_weight_within=homes,
            missing=missing,
            **model,
        )
        columns[name] = fit.weights
        policy: Any = "error" if missing == "error" else "exclude"
        if replicates or supplied:
            if replicates:
                drawn = {"count": 200 if count is None else count, "rng": seed or 0}
                made = fit.replicates(replicates, **design, **(drawn if is_bootstrap else {}))
            else:
                matrix = frame[supplied].to_numpy()
                made = fit.replicates(matrix, scale=1.0 if scale is None else scale)
            columns |= {f"{name}_{at}": one for at, one in enumerate(made.weights.T, 1)}
            delivery.check(sample, [*columns])
            if replicates or scale is not None:
                extras["replicate_scales"] = _variance_rule(made.scale), made.scale.tolist()
            estimates = [made.estimate(one, subgroups, missing=policy) for one in estimated]
        else:
            estimates = [
                fit.estimate(one, subgroups, **design, missing=policy) for one in estimated
            ]
    delivery.finish(sample, fit, columns, as_json=json, estimates=estimates, extras=extras)


def _require(*rules: tuple[object, object, str]) -> None:
    """Each rule is a condition, what must hold under it, and the message if that does not."""
    for condition, needed, message in rules:
        if condition and not needed:
            raise InputError(message)


def _check_size(replicates: int, rows: int) -> None:
    if replicates > MOST_REPLICATES or replicates * rows > MOST_WEIGHTS:
        raise InputError(
            f"{replicates:,} replicates of {rows:,} rows are too many for a file: the limits are "
            f"{MOST_REPLICATES:,} replicates and {MOST_WEIGHTS:,} weights. Give the jackknife "
            "--clusters, or use --replicates bootstrap with a smaller --count."
        )


def _wanted(flags: Mapping[str, Sequence[str | None]]) -> list[Wanted]:
    return [
        Wanted(name, flag) for flag, names in flags.items() for name in names if name is not None
    ]


def _limits(pair: tuple[str, str] | None, flag: str) -> tuple[float | None, float | None] | None:
    if pair is None:
        return None
    try:
        low, high = (None if one.lower() == "none" else float(one) for one in pair)
    except ValueError:
        raise InputError(
            f"{flag} takes two numbers or none, as in {flag} 0.3 3, not {' '.join(pair)!r}"
        ) from None
    return low, high


def _variance_rule(scales: Any) -> str:
    """How other programs are to use the replicates."""
    starts = np.flatnonzero(np.diff(scales, prepend=np.nan) != 0)
    factors = [
        f"{text.number(scales[start], 10)} for replicates {start + 1} to {end}"
        for start, end in zip(starts, [*starts[1:], len(scales)], strict=True)
    ]
    return (
        "A variance is the sum, over the replicates, of a factor times the squared deviation of "
        f"the estimate.\nThe factor is {text.listing(factors)}."
    )
