"""`balance`: weights that give every treatment group the same covariate means."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats, Mask
from cumulant.numerics.pool import serial_blas
from cumulant.weights import covariates as terms
from cumulant.weights.balance_result import BalanceFit, Difference
from cumulant.weights.estimates import Estimates
from cumulant.weights.measures import listed
from cumulant.weights.part import refuse_blanks
from cumulant.weights.requests import naming
from cumulant.weights.rows import POLICIES, Missing, Rows, choice, in_order, joined
from cumulant.weights.study import Arm, Population, Study, weighted
from cumulant.weights.summary import Group, effective_size, joined_solutions
from cumulant.weights.treatment import Estimand, roles


def balance(
    table: object,
    treatment: str,
    covariates: str | Sequence[str],
    estimand: Estimand = "ATT",
    *,
    treated: Hashable = None,
    control: Hashable = None,
    outcome: str | Sequence[str] | None = None,
    moments: int | Mapping[str, int] = 1,
    interactions: bool | Sequence[str | tuple[str, str]] = False,
    tolerance: float | Mapping[str, float] = 0,
    categorical: str | Sequence[str] = (),
    base_weights: object = None,
    clusters: object = None,
    missing: Missing = "error",
) -> BalanceFit:
    """Entropy balancing (Hainmueller, 2012): the most even weights that make the groups alike.

    Args:
        table: A pandas, polars or pyarrow table.
        treatment: The column of groups.
        covariates: The columns to balance: the means of numbers, and the shares of other levels.
        estimand: Whom the groups are made to resemble: the treated (`"ATT"`), the controls
            (`"ATC"`) or all rows (`"ATE"`).
        treated: The treated level, if it is not plain from labels such as 0 and 1.
        control: The level that effects are measured against.
        outcome: One or more columns, whose `effects` are estimated.
        moments: The highest power of numeric covariates to balance, for all or by column.
        interactions: Pairs of covariates whose products are balanced, or True for all pairs.
        tolerance: The standardised difference from the target to allow, for all or by column.
        categorical: Covariates that are numbers, but stand for levels.
        base_weights: Sampling weights: a column's name, or one for each row.
        clusters: The column of clusters, for the standard errors.
        missing: For rows that lack a covariate: `"error"`, `"keep"` to balance their share too,
            or `"exclude"` to give them no weight, like rows that lack the treatment or an outcome.

    >>> table = {"treat": [1, 1, 0, 0], "age": [40, 50, 30, 50], "pay": [7, 9, 2, 6]}
    >>> fit = balance(table, "treat", ["age"], outcome="pay")
    >>> fit.weights.round(6), round(fit.effects.value, 6)
    (array([1. , 1. , 0.5, 1.5]), 3.0)
    """
    choice(estimand, "estimand", get_args(Estimand.__value__))
    choice(missing, "missing", POLICIES)
    names, outcomes = (
        [*dict.fromkeys(listed(covariates))],
        [] if outcome is None else listed(outcome),
    )
    if not names:
        raise InputError("there are no covariates to balance")
    for role, taken in (("treatment", [treatment]), ("outcome", outcomes)):
        if both := [name for name in taken if isinstance(name, str) and name in names]:
            raise InputError(f"{both[0]!r} is the {role}, so it cannot be a covariate")
    rows = whole = Rows.of(table)
    given = rows.weights(base_weights, "base_weights")
    everyone = np.broadcast_to(1.0 if given is None else given, rows.length)
    if uneven := isinstance(given, np.ndarray):
        rows = rows.where(everyone > 0)

    columns = terms.read(rows, names, listed(categorical))
    rows, columns, lacking, notes = _screened(rows, columns, [treatment, *outcomes], missing)
    rows.refuse(
        (arms := in_order(rows.labels(treatment))).codes < 0, f"column {treatment!r}", "filled in"
    )
    focal, contrasts = roles(joined(treatment), arms.labels, estimand, treated, control)
    labels = [*map(joined, arms.labels)]
    base = rows.pick(everyone)
    target = base.copy() if focal is None else base * (arms.codes == focal)
    target /= (size := float(target.sum()))
    whom = "all rows" if focal is None else f"the rows with {treatment}={labels[focal]}"
    setting = (
        f"The targets are the means of {whom}, which this group overlaps too little. Allow a "
        "`tolerance`, balance fewer terms, or leave out the rows that have no counterpart."
    )

    solved: list[Arm] = []
    weights, codes = np.zeros(whole.length), np.full(whole.length, -1, dtype=np.int8)
    with serial_blas:
        chosen = terms.terms(columns, lacking, target, moments, interactions, tolerance)
        population = Population(chosen, target)
        for at, label in enumerate(labels):
            index = np.flatnonzero(arms.codes == at)
            if at == focal:
                arm, own = Arm(index, target[index]), base[index]
            else:
                prior = base[index] / base[index].sum() if uneven else None
                with naming(f"the group {treatment}={label}"):
                    arm = weighted(population, index, prior, setting)
                own = arm.mass * size
            solved.append(arm)
            weights[rows.at(index).places] = own
            if arm.solution and (emptied := arm.solution.emptied):
                notes.append(f"Balance leaves {emptied:,} of the rows of {label} with no weight.")
    codes[rows.places] = arms.codes
    weights.flags.writeable = False

    study = Study(rows, population, solved, labels, contrasts, clusters)
    pairs = [*zip(labels, solved, strict=True)]
    return BalanceFit(
        joined_solutions({label: arm.solution for label, arm in pairs if arm.solution}),
        weights,
        estimand,
        _method(whom, focal is not None, population.tolerances),
        tuple(notes),
        tuple(Group(label, len(arm.index), size, effective_size(arm.mass)) for label, arm in pairs),
        codes,
        tuple(item for label, arm in pairs for item in _differences(label, arm, population)),
        Estimates(tuple(item for name in outcomes for item in study.effects(name))),
        study,
    )


def _screened(
    rows: Rows, columns: dict[Any, terms.Column], others: list[Any], missing: Missing
) -> tuple[Rows, dict[Any, terms.Column], dict[Any, Mask], list[str]]:
    """The rows and columns that the policy leaves, where values are still lacking, and notes."""
    checked = columns
    if missing == "exclude":
        checked = columns | terms.read(rows, [n for n in others if isinstance(n, str)], ())
    lacking = {}
    for name, column in checked.items():
        if (blank := terms.blanks(column, rows, f"column {name!r}")) is not None:
            lacking[name] = blank
            if missing == "error" or blank.all():
                refuse_blanks(rows, blank, f"column {name!r}")
    if missing == "keep" or not lacking:
        notes = [
            f"The share of rows with no value of {name} is balanced too: {blank.sum():,} lack it."
            for name, blank in lacking.items()
        ]
        return rows, columns, lacking, notes
    if not (kept := ~np.logical_or.reduce([*lacking.values()])).any():
        raise InputError("every row lacks the value of some column")
    columns = {name: terms.subset(column, kept) for name, column in columns.items()}
    note = f"Rows with a missing value have a weight of 0: {(~kept).sum():,} in all."
    return rows.where(kept), columns, {}, [note]


def _differences(label: str, arm: Arm, population: Population) -> Iterator[Difference]:
    if arm.solution is not None and arm.before is not None:
        means = np.array([arm.before, arm.solution.means])
        unit = np.where(population.deviations > 0, population.deviations, np.inf)
        gaps = (means - population.means) / unit
        figures = np.array([population.means, *means, *gaps, population.tolerances]).T.tolist()
        for name, own in zip(population.names, figures, strict=True):
            yield Difference(label, name, *own)


def _method(whom: str, focal: bool, tolerances: Floats) -> str:
    near = "are within the tolerances of" if tolerances.any() else "equal"
    return (
        f"Entropy balancing: each {'other ' * focal}group has the weights nearest its base "
        f"weights, in relative entropy, under which its covariate means {near} those of {whom}. "
        "Standardised differences are in standard deviations of those rows. Standard errors allow "
        "for the estimation of the weights."
    )
