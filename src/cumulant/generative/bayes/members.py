"""A column or group of any family, by the family's own fit and density in each class."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from cumulant.errors import BadValue, InputError, NoMaximum, NotConverged
from cumulant.families import saving  # noqa: F401 (it registers the parts of a saved model)
from cumulant.families.continuous.normal import Normal
from cumulant.families.derived import Derived, Subfamily
from cumulant.families.domains import TOLERANCE
from cumulant.families.family import Family
from cumulant.generative.bayes import blocks, spreads
from cumulant.generative.bayes.part import Query, Scorer, Task, partly_missing
from cumulant.generative.bayes.source import Layout
from cumulant.numerics import symmetric
from cumulant.numerics.arrays import Floats, Integers, Mask
from cumulant.storage.kinds import saved
lazy from cumulant.families.vector.complex_normal import ComplexNormal
lazy from cumulant.families.vector.dirichlet import Dirichlet
lazy from cumulant.shards.rowsets import Rowset

type _Samples = list[tuple[Any, Floats | None]]


def is_normal_inside(family: type[Family]) -> bool:
    """Whether the family is a whole normal family of some function of x, as `LogNormal` is."""
    while issubclass(family, Derived) and not issubclass(family, Subfamily):
        if family.support.ndim:
            return family is ComplexNormal
        family = family._parent
    return family is Normal


def event_shape(family: type[Family], width: int) -> tuple[int, ...] | None:
    """The shape of the observation that `width` columns make, if the family has one."""
    support: Any = family.support
    if not support.ndim:
        return ()
    matrices = [(width // d, d) for d in range(1, width + 1) if width % d == 0]
    return next(filter(support.fits, [(width,)] if support.ndim == 1 else matrices), None)


@saved("bayes_members", "columns", "family", "members")
@dataclass(frozen=True, eq=False)
class Members:
    """One of `members` for each class. A matrix takes the columns row by row."""

    columns: Integers
    family: type[Family]
    members: list[Family]

    @property
    def grouped(self) -> bool:
        return self.family.support.ndim > 0

    @classmethod
    def fit(cls, task: Task, columns: Integers, family: type[Family]) -> Members:
        read = cls(columns, family, [])._samples
        samples: _Samples
        if task.shards is None:
            samples = read(task)
            counts = _lengths(samples)
        else:
            shards = task.shards.map(read).kept()
            counts = shards.fold(_lengths, np.add)
            samples = [(shards.map(partial(_of_class, k)), None) for k in range(len(counts))]
        task.require_observed(counts[:, None], columns)
        fits = _normal_fits if is_normal_inside(family) else _fits
        return cls(columns, family, fits(task, columns, family, samples))

    def _samples(self, task: Task) -> _Samples:
        """Each class's rows that are not missing, with their weights."""
        columns, weights, layout = self.columns, task.classes.weights, task.source.layout
        x = blocks.dense(task.source.numbers(columns), slice(None)).astype(np.float64, copy=False)
        whole, partly = _presence(x)
        if partly.any():
            raise partly_missing(
                f"a fit of {self.family.__name__}", columns, int(partly.argmax()), layout
            )
        return [
            (
                self._observations(x[rows], rows, layout) if len(rows) else x[:0],
                None if weights is None else weights[rows],
            )
            for rows in (own[whole[own]] for own in task.classes.rows)
        ]

    def _observations(self, x: Floats, rows: Integers, layout: Layout) -> Any:
        """Whole rows as the family takes them, checked against its support."""
        values = x.reshape(len(x), *event_shape(self.family, len(self.columns)) or ())
        given = values @ [1, 1j] if self._is_complex else values
        try:
            self.family._support().require(self.family._read(given), "x")
        except BadValue as error:
            row, *entry = error.index
            rule, one = f"{error.rule} for {self.family.__name__}", len(entry) == 1
            title = layout.title(self.columns[entry] if one else self.columns)
            found = error.found if self.grouped else f"{x[row, 0]:.15g}"
            raise BadValue(title, rule, found, (int(rows[row]),)) from None
        except InputError as error:
            raise InputError(f"{layout.title(self.columns)}: {error}") from None
        return given

    @property
    def _is_complex(self) -> bool:
        inner = self.family._parent if issubclass(self.family, Subfamily) else self.family
        return self.grouped and inner is ComplexNormal

    def scorer(self, query: Query) -> Scorer:
        matrix, layout = query.source.numbers(self.columns), query.source.layout

        def scores(rows: slice) -> Floats:
            x = blocks.dense(matrix, rows).astype(np.float64, copy=False)
            whole, partly = map(np.flatnonzero, _presence(x))
            found = np.zeros((len(self.members), len(x)))
            if len(whole):
                kept = slice(None) if len(whole) == len(x) else whole
                values = self._observations(x[kept], rows.start + whole, layout)
                found[:, kept] = [member.logpdf(values) for member in self.members]
            if len(partly):
                found[:, partly] = self._marginal(x[partly], rows.start + partly, layout)
            return found.T

        return Scorer(scores, 4 * len(self.columns))

    def _marginal(self, x: Floats, rows: Integers, layout: Layout) -> Floats:
        """The observed shares of a Dirichlet vector and the sum of the rest are Dirichlet too."""
        if self.family is not Dirichlet:
            raise partly_missing(self.family.__name__, self.columns, int(rows[0]), layout)
        missing = np.isnan(x)
        shares, rest = np.where(missing, 1.0, x), 1 - np.nansum(x, axis=1)
        if not (valid := (shares > 0).all(axis=1) & (rest > 0)).all():
            row, title = int(np.argmin(valid)), layout.title(self.columns)
            rule = f"shares above 0 that sum to 1 within {TOLERANCE:g}, with the missing ones"
            raise BadValue(title, rule, str(x[row].tolist()), (int(rows[row]),))
        alpha = np.array([member.parameters["alpha"] for member in self.members])
        lumped = alpha @ missing.T
        powers = (alpha - 1) @ np.log(shares).T + (lumped - 1) * np.log(rest)
        below = special.gammaln(alpha) @ ~missing.T + special.gammaln(lumped)
        return np.asarray(powers + special.gammaln(alpha.sum(axis=1, keepdims=True)) - below)

    def member(self, place: int, k: int) -> Family:
        return self.members[k]

    def draw(self, k: int, count: int, rng: np.random.Generator) -> NDArray[Any]:
        draws = np.asarray(self.members[k].sample(count, rng))
        if self._is_complex:
            return np.column_stack([draws.real, draws.imag])
        return draws.reshape(count, len(self.columns))


def _lengths(samples: _Samples) -> Any:
    return np.array([len(x) for x, _ in samples])


def _of_class(k: int, samples: _Samples) -> Rowset | None:
    x, weights = samples[k]
    return Rowset(x, (weights, None)) if len(x) else None


def _presence(x: Floats) -> tuple[Mask, Mask]:
    """Which rows have every value, and which have only some."""
    gaps = np.isnan(x).sum(axis=1)
    return gaps == 0, (gaps > 0) & (gaps < x.shape[1])


@contextmanager
def _naming(task: Task, columns: Integers, k: int) -> Iterator[None]:
    try:
        yield
    except NoMaximum as error:
        raise task.no_maximum(columns, k, str(error)) from None
    except (InputError, NotConverged) as error:
        kind = NotConverged if isinstance(error, NotConverged) else InputError
        place = f"{task.source.layout.title(columns)} in {task.classes.title(k)}"
        raise kind(f"{place}: {error}") from None


def _fits(task: Task, columns: Integers, family: type[Family], samples: _Samples) -> list[Family]:
    members = []
    for k, (x, weights) in enumerate(samples):
        with _naming(task, columns, k):
            if task.alpha and _counts_from_zero(family):
                members.append(_smoothed(family, x, weights, task.alpha))
            else:
                members.append(family.fit(x, weights).distribution)
    return members


def _counts_from_zero(family: type[Family]) -> bool:
    support: Any = family._support()
    entry = getattr(support, "entry", support)
    return bool(support.discrete and family.is_natural and entry.lower == 0)


def _smoothed(family: type[Family], x: Any, weights: Floats | None, alpha: float) -> Family:
    """The fit with `alpha` more events, and as many more failures if the trials are limited."""
    if family._unknown():
        family = family.fit(x, weights).distribution.family
    summary = family.summarise(x, weights)
    trials = getattr(family._support(), "upper", np.inf)
    events = summary.count * summary.statistics + alpha
    return family.from_expectation(events / (summary.count + 2 * alpha / trials))


def _normal_fits(
    task: Task, columns: Integers, family: type[Family], samples: _Samples
) -> list[Family]:
    summaries = [family.summarise(*sample) for sample in samples]
    counts = np.array([[summary.count] for summary in summaries])
    means = np.array([summary.mean for summary in summaries])
    spread = np.array([summary.spread for summary in summaries])
    if family.support.ndim:
        unit = spreads.units(counts, means, symmetric.diagonal(spread))
        settled = spreads.settled_covariances(task, columns, counts[:, 0], spread, unit)
    else:
        settled = spreads.settled_variances(task, columns, counts, means[:, None], spread[:, None])
        settled = settled[:, 0]
    return [*map(family._estimate, means, np.broadcast_to(settled, spread.shape), strict=True)]
