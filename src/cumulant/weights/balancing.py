"""`balance`: weights that give every treatment group the same covariate means."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.shards.kinds import is_large
from cumulant.weights import covariates as terms
from cumulant.weights.balance_result import BalanceFit, fit_fields
from cumulant.weights.measures import listed
from cumulant.weights.rows import POLICIES, Missing, Rows, choice
from cumulant.weights.screening import Balancing
from cumulant.weights.study import Arm, Covariates, Population, Study, weighted
from cumulant.weights.summary import effective_size
from cumulant.weights.treatment import Estimand, Groups
lazy from cumulant.shards.rowsets import Rowset
lazy from cumulant.weights import large
lazy from cumulant.weights.spread import balancing as spread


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
        table: A pandas, polars or pyarrow table, or a file, lazy frame or Dask data frame.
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
    choices = moments, interactions, tolerance
    asking = Balancing(
        treatment, names, listed(categorical), outcomes, base_weights, clusters, missing, choices
    )
    aims, file = (estimand, treated, control), None
    if is_large(table):
        source = large.Source.of(table, asking)
        if not isinstance(found := source.opened(), Rowset):
            return spread.balance(source, found, *aims)
        table, file = found.table, table
    whole = Rows.of(table)
    screened = asking.screen(whole)
    if (name := screened.tally.unanswered) is not None:
        asking.screen(whole, name)
    rows, columns, lacking, arms, base, _ = screened
    notes = asking.notes(screened.tally)
    groups = Groups.of(treatment, arms.labels, *aims)
    target = groups.target(arms.codes, base)
    target /= (size := float(target.sum()))

    solved: list[Arm] = []
    weights, codes = np.zeros(whole.length), np.full(whole.length, -1, dtype=np.int8)
    with serial_blas:
        own = Covariates(terms.terms(columns, lacking, terms.Whole(target), *choices))

        def overall() -> Floats:
            return own.moments(np.full(len(rows), 1 / len(rows)))[1]

        population = Population(own, *own.moments(target), overall)
        for at in range(len(groups.labels)):
            index = np.flatnonzero(arms.codes == at)
            if at == groups.focal:
                arm, share = Arm(index, target[index]), base[index]
            else:
                prior = base[index] / base[index].sum() if base.strides[0] else None
                with groups.naming(at):
                    arm = weighted(own.features(index), population, index, prior, groups.setting)
                share = arm.mass * size
            solved.append(arm)
            weights[rows.at(index).places] = share
    codes[rows.places] = arms.codes
    weights.flags.writeable = False

    study = Study(rows, own, target, population, solved, groups, clusters)
    effects = [item for name in outcomes for item in study.effects(name)]
    found_arms = [
        (arm.solution, arm.before, len(arm.index), effective_size(arm.mass)) for arm in solved
    ]
    fields = fit_fields(groups, population, size, found_arms, notes, effects)
    return BalanceFit(
        **fields, weights=weights, group_codes=codes, _study=replace(study, file=file)
    )
