"""A file's columns in the form that a saved classifier was fitted to."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from cumulant import text
from cumulant.cli.classification import feature_columns
from cumulant.discriminative.column_terms import Category, Number, Term
from cumulant.discriminative.linear import LinearClassifier
from cumulant.errors import InputError
from cumulant.inputs.labels import match
from cumulant.io.table import Table, coded
lazy from cumulant.generative.bayes.levels import Levels

# The number of rows, by column and level.
type Unseen = dict[str, dict[str, int]]


def columns_for(classifier: Any, table: Table) -> dict[str, Any]:
    """The columns for `table.frame`. A generative classifier takes missing values too."""
    if isinstance(classifier, LinearClassifier):
        terms = classifier.encoder_.terms  # type: ignore[union-attr]
        return feature_columns(table, {str(term.column): _levels(term) for term in terms})
    model, columns = classifier._fitted(), {}
    for part in model.parts:
        for place, name in enumerate(map(model.layout.name, part.columns)):
            if isinstance(part, Levels):
                seen = part.levels[place]
                recipe = partial(_as_seen, name, _series(name, seen), classifier.unseen == "error")
                columns[name] = table.later(recipe, table.later_factor(name, [*map(str, seen)]))
            else:
                columns[name] = table.later_numbers(name, gaps=True)
    return columns


def unseen_levels(classifier: Any, rows: Any) -> Unseen:
    """The levels in `rows` that a linear classifier has no coefficient for."""
    found: Unseen = {}
    for term in getattr(getattr(classifier, "encoder_", None), "terms", ()):
        if isinstance(term, Category):
            labels, counts = rows[name := str(term.column)].rename("level").value_counts()
            places = match(labels.to_list(), term.levels, f"column {name!r}")
            if new := {a: b for a, b, at in zip(labels, counts, places, strict=True) if at < 0}:
                found[name] = new
    return found


def _levels(term: Term) -> list[str] | None:
    if isinstance(term, Number):
        return None
    return [*map(str, term.levels)] if isinstance(term, Category) else []


def _series(name: str, levels: list[Hashable]) -> pl.Series:
    with suppress(TypeError, ValueError, OverflowError):
        if (series := pl.Series(levels)).to_list() == levels:
            return series
    raise InputError(
        f"the model's levels of column {name!r} are not of one plain type, so a file cannot be "
        "matched to them. Use it from Python, through cumulant.load."
    )


def _as_seen(
    name: str, levels: pl.Series, strict: bool, table: Table, labels: pl.Series
) -> pl.Series:
    """The model's own `levels`, which need not be text, in place of the file's `labels`."""
    found = labels.drop_nulls().unique().cast(pl.String)
    places = match(found.to_list(), levels.to_list(), f"column {name!r}")
    known = pl.Series([None if place < 0 else place for place in places], dtype=pl.UInt32)
    meant = levels.gather(known).gather(coded(labels.cast(pl.String), found))
    if strict:
        rule = f"empty or a level that the fit saw ({text.listing([*map(str, levels)])})"
        table.require(name, meant.is_not_null() | labels.is_null(), rule)
    return meant
