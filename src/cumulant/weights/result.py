"""What `reweight` returns."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.solution import ConstrainedFit
from cumulant.errors import InputError
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved
from cumulant.tabular import Columns, columns_of
from cumulant.weights import summary
from cumulant.weights.design import Sampling
from cumulant.weights.estimates import Estimates
from cumulant.weights.outcomes import Blanks
from cumulant.weights.part import Ledger
from cumulant.weights.replicates import Replicates, drawn, supplied
from cumulant.weights.rows import choice
from cumulant.weights.summary import Evenness, Group
from cumulant.weights.survey import Survey


@dataclass(frozen=True)
class Target:
    """One constraint, with its figure before and after weighting."""

    group: str | None
    """The label of its group in `by`, or None."""
    variable: str
    """The name of the column or feature."""
    level: str | None
    """The level of a margin, or None for any other constraint."""
    kind: Literal["share", "mean", "total"]
    """What the figures are. A margin's levels are always shares of `size`."""
    lower: float
    """The least that was asked for, or −inf."""
    upper: float
    """The most that was asked for, or inf."""
    sd: float
    """That of a soft target, and otherwise 0."""
    before: float
    """The figure under the base weights, scaled to `size`."""
    after: float
    """The figure under the weights."""
    rows: int | None
    """The rows that have the level, or None if there is no level."""
    size: float
    """The sum of the weights of its group."""

    @property
    def wanted(self) -> str:
        """The target as text: `0.5`, `>= 3`, `2 to 3` or `7 ± 0.5`."""
        return summary.wanted(self.lower, self.upper, self.sd)


@saved(
    "weights",
    solution="_solution",
    weights="weights",
    total="total",
    notes="notes",
    base_weights="base_weights",
    distance="distance",
    method="method",
    at_bounds="at_bounds",
    ledgers="_ledgers",
    groups="groups",
)
@dataclass(frozen=True, eq=False, repr=False)
class WeightsFit(ConstrainedFit):
    """Weights that meet population figures, and estimates under them."""

    weights: Floats
    """One for each row of the input, in order."""
    total: float
    """The sum of the weights."""
    notes: tuple[str, ...]
    """Sentences on targets that were reconciled, and on rows that have no weight."""
    base_weights: Floats
    """The weight that each row started from."""
    distance: str
    """`"entropy"`, `"linear"` or `"logit"`."""
    method: str
    """A paragraph for a report."""
    at_bounds: tuple[int, int]
    """The numbers of rows at a lower and at an upper bound."""
    _ledgers: Sequence[Ledger]
    groups: tuple[Group, ...]
    """The groups of `by`, if there are any."""
    _survey: Survey | None = None

    def estimate(
        self,
        what: object,
        by: object = None,
        *,
        strata: object = None,
        clusters: object = None,
        fpc: object = None,
        missing: Blanks = "error",
    ) -> Estimates:
        """A weighted mean, total or set of shares, with errors that allow for the calibration.

        Args:
            what: A column, for its mean if it holds numbers and else the share of each level. Or
                `P(column)` for shares, `E(feature)` for a mean, or `Total(feature)`.
                Or a list of these.
            by: A column, or a list of columns, whose groups each get an estimate.
            strata: The column of strata.
            clusters: The column of first-stage clusters. The default is households or rows.
            fpc: The share of each stratum's clusters that was sampled, or their number in the
                population. Without it, the clusters count as drawn with replacement.
            missing: `"exclude"` estimates among the rows that have a value.

        >>> from cumulant import reweight
        >>> table = {"sex": ["f", "f", "m", "m", "m"], "pay": [30, 50, 20, 40, 90]}
        >>> pay = reweight(table, {"sex": {"f": 0.5, "m": 0.5}}).estimate("pay")
        >>> round(pay.value, 3), round(pay.stderr, 3)
        (45.0, 10.291)
        """
        return self._estimates(what, by, Sampling(strata, clusters, fpc), missing)

    def _estimates(self, what: Any, by: Any, sampling: Sampling, missing: Blanks) -> Estimates:
        survey = self._sample(what, by, *sampling)
        design = survey.design(sampling)
        return survey.estimates(
            what, by, missing, partial(survey.linearised, design), design.degrees
        )

    def replicates(
        self,
        source: object,
        *,
        strata: object = None,
        clusters: object = None,
        fpc: object = None,
        count: int = 200,
        scale: object = None,
        rng: int | np.random.Generator | None = None,
    ) -> Replicates:
        """Replicates of the base weights, each calibrated to the same targets and bounds.

        Args:
            source: `"jackknife"`, `"bootstrap"`, or replicates of the base weights as a list of
                columns or a matrix.
            strata: As for `estimate`, like `clusters` and `fpc`.
            count: How many bootstrap replicates to draw with `rng`.
            scale: The factor of each supplied replicate's squared deviation in a variance.

        >>> from cumulant import reweight
        >>> table = {"sex": ["f", "f", "m", "m"], "pay": [30, 50, 20, 40]}
        >>> jackknife = reweight(table, {"sex": {"f": 0.5, "m": 0.5}}).replicates("jackknife")
        >>> jackknife, round(jackknife.estimate("pay").stderr, 3)
        (4 replicates of 4 weights, 8.66)
        """
        survey = self._sample(strata, clusters, fpc, () if isinstance(source, str) else source)
        if not isinstance(source, str):
            if any(given is not None for given in (strata, clusters, fpc)):
                raise InputError(
                    "supplied replicates hold the design: leave out strata, clusters and fpc"
                )
            return supplied(survey, source, scale)
        method = choice(source, "the method", ("jackknife", "bootstrap"))
        if scale is not None:
            raise InputError(f"the {method} sets its own scale")
        return drawn(survey, method, survey.design(Sampling(strata, clusters, fpc)), count, rng)

    def _sample(self, *arguments: Any) -> Survey:
        """The survey, with any columns of a file that the `arguments` name."""
        if self._survey is None:
            raise InputError("a saved fit does not hold the table: call `reweight` on it again")
        return self._survey.reading(*arguments)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """Each constraint, in the order given, with margins first."""
        terms, means = self._solution.terms, self._solution.means
        limits, found = terms.targets, list[Target]()
        for ledger in self._ledgers:
            for at, variable in enumerate(ledger.variables):
                column, is_level = len(found), at < len(ledger.levels)
                kind = "share" if is_level else _KINDS.get(terms.forms[column][0], "mean")
                factor = 1.0 if is_level else terms.factors[column]
                sd = math.sqrt(limits.softness[column])
                figures = limits.lower[column], limits.upper[column], sd, ledger.before[at]
                lower, upper, sd, before = (float(figure * factor) for figure in figures)
                level, rows = (
                    (ledger.levels[at], int(ledger.counts[at])) if is_level else (None, None)
                )
                after = float(means[column] * factor)
                names = ledger.label, variable, level
                found.append(
                    Target(*names, kind, lower, upper, sd, before, after, rows, ledger.size)
                )
        return tuple(found)

    @cached_property
    def _evenness(self) -> Evenness:
        return Evenness.of(self.total, self.weights, self.base_weights)

    def _used(self, *, ratios: bool = False) -> Any:
        """The weights that are not 0, or their ratios to the base weights."""
        return used(ratios, (self.weights, self.base_weights))

    @property
    def effective_size(self) -> float:
        """Kish's (Σw)² / Σw²."""
        return 1 / self._evenness.squares

    @property
    def design_effect(self) -> float:
        """Kish's: the rows that have weight, over the effective size."""
        return self._evenness.used / self.effective_size

    @property
    def efficiency(self) -> float:
        """The effective size as a share of the rows that have weight."""
        return 1 / self.design_effect

    @cached_property
    def spread(self) -> Named:
        """Quantiles, the mean and the coefficient of variation of the weights that are not 0."""
        return summary.spread(self._used())

    @cached_property
    def ratio_spread(self) -> Named:
        """The same for weight / base weight."""
        return summary.spread(self._used(ratios=True))

    @property
    def entropy(self) -> float:
        """The entropy of the weights, scaled to add up to 1. NaN if some are below 0."""
        return self._evenness.entropy + 0.0

    @property
    def relative_entropy(self) -> float:
        """The Kullback–Leibler divergence from the base weights. NaN if a weight is below 0."""
        return self._evenness.divergence + math.log(self._evenness.base / self.total)

    def _sections(self) -> list[str]:
        (least, most), (low, high) = self._evenness.weights, self._evenness.ratios
        lines = [
            f"Weights for {self._evenness.rows:,} rows: from {text.number(least)} to "
            f"{text.number(most)}, total {text.number(self.total)}, effective size "
            f"{text.number(self.effective_size)}",
            f"Design effect {self.design_effect:.4g}, efficiency {self.efficiency:.1%}, weight / "
            f"base weight from {low:.4g} to {high:.4g}",
        ]
        if any(self.at_bounds):
            lines.append(
                "Rows at the lower bound: {:,}; at the upper: {:,}".format(*self.at_bounds)
            )

        def row(at: int) -> list[str]:
            target, terms = self.targets[at], self._solution.terms
            name = f"{target.variable}={target.level}"
            if target.level is None:
                name = terms.forms[at].format(target.variable)
            name = name if target.group is None else f"{target.group}: {name}"
            rows = "" if target.rows is None else f"{target.rows:,}"
            return [name, rows, target.wanted, *map(text.number, (target.before, target.after))]

        sections = ["\n".join([*lines, *self.notes])]
        if self.groups:
            sections.append(summary.group_table(self.groups))
        if self.targets:
            header = ["constraint", "rows", "target", "before", "after"]
            sections.append(text.table(header, len(self.targets), row))
        return sections

    def _columns(self) -> Columns:
        return columns_of(Target, self.targets)

    def _details(self) -> dict[str, Any]:
        return {
            "rows": self._evenness.rows,
            "total": self.total,
            "min_weight": self._evenness.weights.least,
            "max_weight": self._evenness.weights.most,
            "effective_size": self.effective_size,
            "design_effect": self.design_effect,
            "spread": self.spread,
            "ratio_spread": self.ratio_spread,
            "at_bounds": self.at_bounds,
            "distance": self.distance,
            "notes": self.notes,
            "groups": [*map(asdict, self.groups)],
            "targets": [*map(asdict, self.targets)],
        } | super()._details()


def used(ratios: bool, pair: tuple[Floats, Floats]) -> Floats | None:
    """Of some weights and their base weights, the weights that are not 0, or their `ratios`."""
    weights, base = pair
    kept = weights != 0
    return None if not kept.any() else weights[kept] / base[kept] if ratios else weights[kept]


_KINDS: frozendict[str, Literal["share", "mean", "total"]] = frozendict(P="share", T="total")
