"""The result of fitting a family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.engine.fit import Fit, Named
from cumulant.engine.ratio import LikelihoodRatio
from cumulant.errors import InputError
from cumulant.families import saving  # noqa: F401 (it registers the parts of a saved fit)
from cumulant.families.domains import Range, numbered
from cumulant.families.failures import guarded
from cumulant.families.family import Family
from cumulant.families.sampling import Sample
from cumulant.families.summary import Summary
from cumulant.numerics.elementwise import Reals, padded
from cumulant.numerics.intervals import reach
from cumulant.numerics.symmetric import diagonal
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns
from cumulant.text import printable
lazy from cumulant.families import plots
lazy from cumulant.families.curvature import likelihood_ratio


class NamedBatch(Named):
    """Numbers by name for a batch of fits: each name gives an array of the batch's shape."""

    def __init__(self, names: Sequence[str], values: Reals) -> None:
        super().__init__(names, np.moveaxis(values, -1, 0))
        self._places = Named(names, range(len(names)))

    def __getitem__(self, key: str | int) -> Reals:
        return self._values[int(self._places[key])]


@saved("family_fit", "distribution", "summary", "profiled", "joint_covariance", "given")
@dataclass(frozen=True, eq=False, repr=False)
class FamilyFit(Fit):
    """The most likely member of a family. For a batch or groups, each figure is an array.

    Every figure comes from the `summary`. `sample` refers to the data for `plot` alone, and is not
    pickled.

    >>> import cumulant as cm
    >>> fit = cm.Poisson.fit([2, 4, 3, 7])
    >>> fit.distribution, fit.stderr["rate"]
    (Poisson(rate=4), 1.0)
    """

    distribution: Family
    """The fitted member, or batch of members."""
    summary: Summary
    """The sufficient statistics of the sample."""
    sample: Sample | None = None
    profiled: tuple[str, ...] = ()
    """The structural parameters that were estimated."""
    joint_covariance: Reals = None
    """The covariance of the estimates, if some are `profiled`."""
    given: tuple[str, ...] = ()
    """The parameters that were fixed, where a structural one alone was estimated."""

    @property
    def groups(self) -> tuple[Any, ...] | None:
        """The labels of `by`, in the order of the batch's first axis."""
        return self.summary.groups

    @property
    def count(self) -> Reals:
        """The number of observations, or their total weight."""
        return self.summary.count

    @cached_property
    def estimates(self) -> Named:
        """The entries of the estimated parameters, such as `shape`, `alpha_2` or `cov_12`."""
        return _named(self._names, self.distribution._entries(self._estimated))

    @cached_property
    def stderr(self) -> Named:
        """The standard errors of `estimates`, from the observed information."""
        return _named(self._names, self._standard_errors())

    @cached_property
    def natural_stderr(self) -> Named:
        """The standard errors of the natural parameters, as `natural_1`, `natural_2` and so on."""
        if self.profiled:
            raise InputError(f"θ has standard errors only with {text.listing(self.profiled)} known")
        errors = self._natural_errors()
        return _named(numbered("natural", errors.shape[-1]), errors)

    @guarded
    def covariance(self) -> Reals:
        """The covariance matrix of `estimates`."""
        if self._special_covariance is not None:
            return self._special_covariance.copy()
        return self.distribution._covariance() / padded(self.count, 2)

    @cached_property
    def log_likelihood(self) -> Reals:
        """Σ weight · ln p(x)."""
        return _plain(self._log_likelihood())

    @cached_property
    @guarded
    def degrees_of_freedom(self) -> int:
        """The number of parameters that the data determined."""
        return self.distribution._dimension() + len(self.profiled) - len(self.given)

    @property
    def aic(self) -> Reals:
        """Akaike's criterion; lower is better."""
        return 2 * self.degrees_of_freedom - 2 * self.log_likelihood

    @property
    def bic(self) -> Reals:
        """Schwarz's criterion; lower is better."""
        return _plain(self.degrees_of_freedom * np.log(self.count) - 2 * self.log_likelihood)

    @property
    def multipliers(self) -> Named:
        """The natural parameters θ, by the names of their statistics."""
        return _named(self.distribution.statistic_names, self.distribution.natural)

    @property
    def residuals(self) -> Named:
        """The fitted E[s] less the sample's mean statistic."""
        return _named(self.distribution.statistic_names, self._residuals())

    @property
    @guarded
    def gap(self) -> Reals:
        """The duality gap in nats of the fit of θ, which is 0 at the exact solution."""
        if self.given:  # no θ is left to fit
            return _plain(np.zeros_like(self.count))
        return _plain(self.distribution._gap(self.summary.mean, self.summary.spread))

    @property
    def entropy(self) -> Reals:
        return _plain(self.distribution.entropy())

    def intervals(self, level: float = 0.95) -> frozendict[str, tuple[Reals, Reals]]:
        """Wald intervals for `estimates`, on the log or logit scale for a bounded parameter."""
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise InputError(f"level must be above 0 and below 1, such as 0.95, not {level!r}")
        return frozendict(
            (name, self._interval(place, level)) for place, name in enumerate(self._names)
        )

    def likelihood_ratio(self) -> LikelihoodRatio:
        """The test of a curved or fixed family against the full family that holds it."""
        return likelihood_ratio(self)

    def plot(
        self,
        x: object = None,
        weights: ArrayLike | None = None,
        by: object = None,
        *,
        path: str | PathLike[str] | None = None,
    ) -> Any:
        """A matplotlib figure of the sample, or of x, against the fit: a histogram and a Q–Q plot.

        It is also saved if there is a `path`, in the format that the suffix names.
        """
        return plots.draw(self, x, weights, by, path)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sample": None}

    @cached_property
    def _estimated(self) -> list[str]:
        chosen = {*self.distribution._free(), *self.profiled} - {*self.given}
        return [name for name in self.distribution.domains if name in chosen]

    @cached_property
    def _names(self) -> list[str]:
        return [name for each in self._estimated for name in self.distribution._entry_names(each)]

    @cached_property
    def _ranges(self) -> list[Range]:
        ranges = []
        for name in self._estimated:
            domain, value = self.distribution.domains[name], self.distribution.parameters[name]
            ranges += [domain] if isinstance(domain, Range) else domain.ranges(value)
        return ranges

    @guarded
    def _interval(self, place: int, level: float) -> tuple[Reals, Reals]:
        value, error, scale = self.estimates[place], self.stderr[place], self._ranges[place]
        if (name := self._names[place]) in self.profiled:
            own = self.distribution._profile_interval(self.count, level, self.given)
        else:
            own = self.distribution._interval(name, value, error, level)
        centre, slope = scale.to_line(np.asarray(value))
        margin = reach(level) * slope * error
        low, high = own or (scale.from_line(centre - margin), scale.from_line(centre + margin))
        return _plain(low), _plain(high)

    @cached_property
    def _special_covariance(self) -> Reals:
        if self.profiled:
            return self.joint_covariance
        observed = self.distribution._observed_covariance(self.summary.mean, self.summary.spread)
        return None if observed is None else observed / padded(self.count, 2)

    @guarded
    def _standard_errors(self) -> Reals:
        if self._special_covariance is not None:
            errors = np.sqrt(diagonal(self._special_covariance))
        else:
            errors = self.distribution._errors() / padded(np.sqrt(self.count))
        size = abs(self.distribution._entries(self._estimated))
        # They are the roots of variances, which overflow and underflow sooner than the estimates.
        if np.any((size > 0) & ((errors == np.inf) | ((errors < 1e-157) & (size < 1e-140)))):
            raise InputError("the standard errors are beyond float64; rescale x")
        return errors

    @guarded
    def _natural_errors(self) -> Reals:
        slopes = self.distribution._jacobian(type(self.distribution)._natural)
        return np.sqrt(np.vecdot(slopes @ self.covariance(), slopes))

    @guarded
    def _log_likelihood(self) -> Reals:
        summary = self.summary
        density = self.distribution._log_density(summary.mean, summary.spread)
        return summary.count * (density + summary.offset)

    @guarded
    def _residuals(self) -> Reals:
        return self.distribution._residuals(self.summary.mean, self.summary.spread)

    def _details(self) -> dict[str, Any]:
        groups = {} if self.groups is None else {"groups": self.groups}
        return {
            "family": type(self.distribution).__name__,
            **groups,
            "count": self.count,
            "parameters": self.distribution._shown(),
            "estimates": self.estimates,
            "stderr": self.stderr,
            "interval": self.intervals(),
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "bic": self.bic,
        }

    def _sections(self) -> list[str]:
        name = type(self.distribution).__name__
        if not self.profiled and "labels" not in self.summary.family.known:
            name = self.summary.family.__name__
        if self.given:
            values = self.distribution.parameters
            known = [f"{each} = {text.number(values[each].flat[0])}" for each in self.given]
            name += f" with {text.listing(known)}"
        if self.distribution.batch_shape:
            return self._batch_sections(name)

        def row(place: int) -> list[str]:
            entry = self._names[place]
            figures = self.estimates[entry], self.stderr[entry], *self._interval(place, 0.95)
            return [printable(entry), *map(text.number, figures)]

        header = ["parameter", "estimate", "std. error", "95% from", "to"]
        scores = {"log-likelihood": self.log_likelihood, "AIC": self.aic, "BIC": self.bic}
        return [
            f"{name} fitted to {text.number(self.count)} observation{'s' * bool(self.count != 1)}",
            text.table(header, len(self._names), row),
            ", ".join(f"{label} {text.number(score)}" for label, score in scores.items()),
        ]

    def _batch_sections(self, name: str) -> list[str]:
        shape = self.distribution.batch_shape
        figures = [("count", self.count)]
        for entry in self._names[:6]:
            figures += [
                (printable(entry), self.estimates[entry]),
                ("std. error", self.stderr[entry]),
            ]
        figures.append(("log-likelihood", self.log_likelihood))

        def row(place: int) -> list[str]:
            index = np.unravel_index(place, shape)
            label = [self.groups[index[0]], *index[1:]] if self.groups else index
            shown = ", ".join(map(printable, label))
            return [shown, *(text.number(v[index]) for _, v in figures)]

        kind = "group" if self.groups else "sample"
        header = [kind, *(label for label, _ in figures)]
        count = math.prod(shape)
        return [f"{name} fitted to each of {count:,} {kind}s", text.table(header, count, row)]

    def _paragraphs(self) -> list[str]:
        if not self.distribution.batch_shape:
            return super()._paragraphs()
        return [*self._sections(), f"largest duality gap {text.number(self.gap.max(), 2)}"]

    def _columns(self) -> Columns:
        shape, size = self.distribution.batch_shape, len(self._names)
        *places, entries = np.indices((*shape, size)).reshape(len(shape) + 1, -1)
        labels: dict[str, Any] = {f"axis_{axis}": own for axis, own in enumerate(places)}
        if self.groups is not None:
            labels = {"group": [self.groups[at] for at in labels.pop("axis_0")]} | labels
        lower, upper = np.swapaxes([*self.intervals().values()], 0, 1)
        figures = {"estimate": self.estimates, "stderr": self.stderr}
        return {
            **labels,
            "name": [self._names[at] for at in entries],
            **{
                name: np.moveaxis(np.asarray(values), 0, -1).ravel()
                for name, values in (figures | {"lower": lower, "upper": upper}).items()
            },
        }


def _named(names: Sequence[str], values: Reals) -> Named:
    return Named(names, values) if values.ndim == 1 else NamedBatch(names, values)


def _plain(values: Reals) -> Reals:
    return values if np.ndim(values) else float(values)
