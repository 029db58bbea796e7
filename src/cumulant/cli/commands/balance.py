"""`cumulant balance`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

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
lazy from cumulant.cli.delivery import Delivery, naming_flags
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.table import Table
lazy from cumulant.shards.files import open_table
lazy from cumulant.weights.balancing import balance


def run(
    file: Path,
    /,
    *,
    treatment: str,
    covariates: Several,
    categorical: Several = (),
    outcome: Several = (),
    estimand: Literal["ATT", "ATC", "ATE", "att", "atc", "ate"] = "ATT",
    treated: str | None = None,
    control: str | None = None,
    moments: Several = (),
    interactions: Several = (),
    tolerance: Several = (),
    base_weights: Base = None,
    clusters: str | None = None,
    missing: Missing = "error",
    output: Output = None,
    name: str = "balancing_weight",
    report: Report = None,
    title: Title = None,
    overwrite: Overwrite = False,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Weight treatment groups so that their covariates have the same means.

    Example: cumulant balance examples/lalonde.csv --treatment treat \\
        --covariates age,race --outcome re78

    Parameters
    ----------
    file
        A CSV, Excel, Parquet, SPSS or Stata file with one unit a row.
    treatment
        The column of groups.
    covariates
        The columns to balance, with commas between. Text and labelled codes are categories.
    categorical
        Covariates whose numbers are codes for categories.
    outcome
        Columns on which to estimate the effect.
    estimand
        Whose means all groups get: the treated's (ATT, the default), the controls' or everyone's.
    treated
        The treated group, unless it is 1, true, yes or treated.
    control
        The group that effects are measured against.
    moments
        The highest power to balance: 2 for every numeric covariate, or age=2 for one.
    interactions
        Products to balance, such as age:race, or all for every pair.
    tolerance
        The standardised difference to allow: 0.05 for every covariate, or age=0.05 for one.
    base_weights
        The column of sampling weights.
    clusters
        A column of clusters, for the standard error of the effect.
    name
        The name of the column of weights, in place of balancing_weight.
    """
    if clusters is not None and not outcome:
        raise InputError("--clusters is for the standard error of an effect, so it needs --outcome")
    lists = {"--covariates": covariates, "--categorical": categorical, "--outcome": outcome}
    single = {"--treatment": treatment, "--base": base_weights, "--clusters": clusters}
    wanted = [Wanted(column, flag) for flag, column in single.items() if column is not None]
    wanted += [Wanted(one, flag, listed=True) for flag, given in lists.items() for one in given]
    sample = open_table(file, wanted, decimal)
    delivery = Delivery(output, report, title, overwrite, [])
    delivery.check(sample, [name])

    balanced, coded, outcomes = (
        [*dict.fromkeys(column for one in given for column in sample.names[one])]
        for given in lists.values()
    )
    if spare := [column for column in coded if column not in balanced]:
        raise InputError(f"--categorical names {spare[0]!r}, which is not among the --covariates")
    treatment = sample.column(treatment)
    levels = sample.labelled(treatment, [one for one in (treated, control) if one is not None])
    treated, control = (levels.get(one or "", one) for one in (treated, control))
    if treated is None and control is None:
        # Labels hide that the codes are 0 and 1.
        usual = sample.labelled(treatment, ["0", "1"])
        if {*usual.values()} == {*sample.distinct(treatment)} and len(usual) == 2:
            treated, control = usual["1"], usual["0"]
    columns = {}
    for column in dict.fromkeys([*balanced, *outcomes]):
        if column in outcomes:
            columns[column] = sample.later_numbers(column, gaps=True)
        elif column in coded or not sample.is_numeric(column):
            columns[column] = sample.later_factor(column)
        else:
            advice = "If its values are categories, name it in --categorical."
            columns[column] = sample.later_numbers(column, gaps=True, advice=advice)
    columns[treatment] = sample.later_factor(treatment, [one for one in (treated, control) if one])
    # A covariate can mark the clusters too, and then keeps its own type.
    clusters = clusters and sample.column(clusters)
    if clusters and clusters not in columns:
        columns[clusters] = sample.later_factor(clusters, exact=True)
    if base := base_weights:
        base_weights = f"{sample.column(base)} as weights"
        columns[base_weights] = sample.later_weights(base)

    with naming_flags(), sample.naming_lines({f"column {key!r}": key for key in columns}):
        fit = balance(
            sample.frame(columns),
            treatment,
            balanced,
            estimand.upper(),  # type: ignore[arg-type]
            treated=treated,
            control=control,
            outcome=outcomes or None,
            moments=_settings(moments, "--moments", int, 1, balanced, sample),
            interactions=_interactions(interactions, balanced, sample),
            tolerance=_settings(tolerance, "--tolerance", float, 0.0, balanced, sample),
            categorical=coded,
            base_weights=base_weights,
            clusters=clusters,
            missing=missing,
        )
    delivery.finish(sample, fit, {name: fit.weights}, as_json=json)


def _among(name: str, flag: str, covariates: Sequence[str], sample: Table) -> str:
    column = sample.column(name.strip()) if sample.has_column(name.strip()) else None
    if column is None or column not in covariates:
        raise InputError(f"{flag} names {name!r}, which is not among the --covariates")
    return column


def _settings[T](
    given: Sequence[str],
    flag: str,
    kind: Callable[[str], T],
    default: T,
    covariates: Sequence[str],
    sample: Table,
) -> Any:
    """One value for all covariates, or a mapping if any is given as `name=value`."""
    own = {}
    for statement in given:
        name, _, written = statement.rpartition("=")
        try:
            value = kind(written)
        except ValueError:
            example = f"{flag} {kind('2') if kind is int else 0.05}"
            raise InputError(
                f"{flag} takes a number or column=number, as in {example}, not {statement!r}"
            ) from None
        if name:
            own[_among(name, flag, covariates, sample)] = value
        else:
            default = value
    if not own:
        return default
    return dict.fromkeys(covariates, default) | own


def _interactions(given: Sequence[str], covariates: Sequence[str], sample: Table) -> Any:
    if [*given] == ["all"]:
        return True
    products = [product for statement in given for product in statement.split(",")]
    if lone := [product for product in products if product.count(":") != 1]:
        raise InputError(f"--interactions takes pairs such as age:race, or all, not {lone[0]!r}")
    pairs = [
        tuple(_among(name, "--interactions", covariates, sample) for name in product.split(":"))
        for product in products
    ]
    return pairs or False
