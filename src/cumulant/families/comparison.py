"""Rank the families that suit a sample."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal
lazy import textwrap

import numpy as np
from numpy.typing import ArrayLike

from cumulant import text
from cumulant.errors import BadValue, InputError, NoMaximum, NotConverged
from cumulant.families import catalogue
from cumulant.families.domains import COUNT, SHARES, SPHERE, Simplex, Sphere
from cumulant.families.family import Family, listed
from cumulant.families.result import FamilyFit
from cumulant.inputs import numbers
from cumulant.inputs.encoding import encode, groups_of
from cumulant.numerics.arrays import Floats
from cumulant.shards.kinds import is_large
from cumulant.tabular import Columns, Tabular
lazy from cumulant.families import spread
lazy from cumulant.families.bounded.von_mises import VonMises
lazy from cumulant.families.discrete.categorical import Categorical
lazy from cumulant.shards.budget import too_large
lazy from cumulant.shards.rowsets import Rowset

type Kind = Literal["discrete", "continuous"]
type Criterion = Literal["aic", "bic"]

# Likelihoods can be compared only where they are taken with respect to one measure.
MASSES, DENSITIES = "mass functions", "densities"
ON_SIMPLEX, ON_SPHERE = "densities on the simplex", "densities on the sphere"

_ONLY_BY_NAME = {
    "VonMises": "it is for angles; name it in families if x holds radians",
    "Categorical": "it is for labels, and would take its support from the sample",
    "OvercompleteBernoulli": "it has the same members as Bernoulli",
    "OvercompleteCategorical": "it has the same members as Categorical",
    "ComplexNormal": "it is for complex numbers",
    "NormalInverseWishart": "it is for pairs of a mean and a covariance matrix",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular, Mapping[str, FamilyFit]):
    """Fits by the name of their family, best first. `left_out` gives the others' reasons.

    With groups, each family is fitted to each group, and ranked by its total score.
    """

    fits: Mapping[str, FamilyFit]
    """The fits, best first."""
    left_out: Mapping[str, str]
    """The reason against each family that has no fit."""
    criterion: Criterion
    """What the fits are ranked by: `"aic"` or `"bic"`."""
    measure: str
    """What the likelihoods are, such as `"densities"` or `"mass functions"`."""

    @property
    def best(self) -> FamilyFit:
        """The fit with the lowest score."""
        return next(iter(self.fits.values()))

    @property
    def scores(self) -> dict[str, float]:
        """Each family's AIC or BIC."""
        return {name: _total(fit, self.criterion) for name, fit in self.items()}

    @property
    def shares(self) -> dict[str, float]:
        """Akaike's weights: exp(−score / 2), scaled to sum to 1."""
        scores = np.array([*self.scores.values()])
        evidence = np.exp((scores[0] - scores) / 2)
        return dict(zip(self, (evidence / evidence.sum()).tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for `json.dumps`."""
        shares = self.shares
        ranking = [
            {
                "family": name,
                "estimates": {key: np.asarray(v).tolist() for key, v in fit.estimates.items()},
                "degrees_of_freedom": _parameters(fit),
                **{figure: _total(fit, figure) for figure in ("log_likelihood", "aic", "bic")},
                "share": shares[name],
            }
            for name, fit in self.items()
        ]
        groups = {} if self.best.groups is None else {"groups": self.best.to_dict()["groups"]}
        return {
            "criterion": self.criterion,
            "measure": self.measure,
            "count": _total(self.best, "count"),
            **groups,
            "ranking": ranking,
            "left_out": dict(self.left_out),
        }

    def __getitem__(self, name: str) -> FamilyFit:
        if name not in self.fits:
            reason = self.left_out.get(name)
            hint = f"It was left out: {reason}" if reason else text.suggestion(name, self.fits)
            raise KeyError(f"there is no fit of {name!r}. {hint}")
        return self.fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def _columns(self) -> Columns:
        ranking = self.to_dict()["ranking"]
        return {name: [row[name] for row in ranking] for name in ranking[0] if name != "estimates"}

    def _paragraphs(self) -> list[str]:
        criterion, groups = self.criterion.upper(), self.best.groups
        title = f"{self.measure.capitalize()} for {text.number(_total(self.best, 'count'))} "
        title += "observations" + (f" in {len(groups):,} groups" if groups else "")
        scores, shares, names = self.scores, self.shares, [*self]

        def row(place: int) -> list[str]:
            name, fit = names[place], self[names[place]]
            behind = scores[name] - scores[names[0]]
            figures = (_total(fit, "log_likelihood"), scores[name], behind)
            shown = [f"{v:.2f}" if abs(v) < 1e12 else text.number(v) for v in figures]
            return [name, str(_parameters(fit)), *shown, f"{shares[name]:.3f}"]

        header = ["family", "parameters", "log-likelihood", criterion, "behind", "share"]
        sections = [f"{title}, ranked by {criterion}", text.table(header, len(names), row)]
        if not groups:
            sections.append(f"Best: {self.best.distribution!r}")
        if self.left_out:
            sections.append(f"Left out:\n{_reasons(self.left_out)}")
        return sections


def compare(
    x: object,
    weights: ArrayLike | None = None,
    by: object = None,
    *,
    families: Iterable[type[Family] | str] | None = None,
    kind: Kind | None = None,
    criterion: Criterion = "aic",
    column: Any = None,
) -> Comparison:
    """Fit every family whose support suits x, or the given `families`, and rank the fits.

    Counts are compared under mass functions and other numbers under densities, unless `kind` says
    which. The two are never ranked together, since their likelihoods have different units.
    The `criterion` is `"aic"` or `"bic"`. `weights`, `by` and `column` are as in `Family.fit`.

    >>> list(compare([0, 0, 1, 0, 7, 2, 0, 12, 1, 0], families=["poisson", "geometric"]))
    ['Geometric', 'Poisson']
    """
    if kind not in (None, "discrete", "continuous"):
        raise InputError(f"kind must be 'discrete' or 'continuous', not {kind!r}")
    if criterion not in ("aic", "bic"):
        raise InputError(f"criterion must be 'aic' or 'bic', not {criterion!r}")
    if column is not None or (is_large(x) and not isinstance(x, np.ndarray)):
        if not isinstance(found := spread.observations(None, x, column, weights, by), Rowset):
            raise too_large("a ranking of families")
        x, (weights, by) = found
    x = listed(x)
    named = None if families is None else _by_title(families)
    for_labels = named and all("labels" in family.structural for family in named.values())
    values = None if for_labels else _numbers(x)
    if weights is not None:
        weights = numbers.weights(weights, "weights", len(x))  # type: ignore[arg-type]
    if values is None:
        measure, left_out = MASSES, dict[str, str]()
        candidates = named or {"Categorical": Categorical}
    else:
        x = values
        counted = values if weights is None else values[np.greater(weights, 0)]
        measure = _measure_for(counted, kind, named)
        candidates, left_out = _candidates(counted, measure, named)
    if by is not None:
        groups_of(by := listed(by), len(x))  # type: ignore[arg-type]

    fits, unbounded = {}, False
    for name, family in candidates.items():
        try:
            fit = family.fit(x, weights, by)
            if not np.isfinite(_total(fit, criterion)):
                raise InputError("its likelihood is beyond the range of float64")
            fits[name] = fit
        except BadValue as error:
            left_out[name] = f"{error.name} must be {error.rule}, but one value is {error.found}"
        except (InputError, NoMaximum, NotConverged) as error:
            unbounded |= isinstance(error, NoMaximum)
            left_out[name] = str(error).removeprefix(f"{family.__name__} ").removeprefix("has ")
            if error.args == family._lacking().args:
                left_out[name] = f"{text.listing(family._unknown())} must be known"
    if not fits:
        tried = {name: left_out[name] for name in candidates} or left_out
        raise (NoMaximum if unbounded else InputError)(f"no family fits x:\n{_reasons(tried)}")
    ranked = sorted(fits, key=lambda name: _total(fits[name], criterion))
    return Comparison(
        frozendict({name: fits[name] for name in ranked}), frozendict(left_out), criterion, measure
    )


def _by_title(families: Iterable[type[Family] | str]) -> dict[str, type[Family]]:
    titled: dict[str, type[Family]] = {}
    for given in [families] if isinstance(families, str | type) else families:
        family = catalogue.by_name(given) if isinstance(given, str) else given
        if not (isinstance(family, type) and issubclass(family, Family)):
            raise InputError(f"families must hold families such as cm.Gamma, not {given!r}")
        if family not in titled.values():
            # Two curves in one family have one name.
            taken = family.__name__ in titled
            titled[f"{family.__name__} ({len(titled) + 1})" if taken else family.__name__] = family
    if not titled:
        raise InputError("families is empty")
    return titled


def _numbers(x: object) -> Floats | None:
    """x as finite numbers; None if it holds labels alone."""
    try:
        values = numbers.as_floats(x, "x")
    except BadValue:
        labels = encode(x, "x")[0]
        # Numbers that were read as text are a slip, and must not be ranked as labels.
        if all(isinstance(each, str) for each in labels) and not any(map(is_numeral, labels)):
            return None
        raise
    if not values.ndim or not values.size:
        raise InputError("x must hold a list of observations, but is empty or a single number")
    numbers.require_finite(values, "x")
    return values[:, 0] if values.shape[1:] == (1,) else values


def is_numeral(label: str) -> bool:
    """Whether a text is a number, under either decimal mark."""
    return re.fullmatch(r"\s*[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*", label) is not None


def _measure(family: type[Family]) -> str:
    support = family.support
    if support.discrete:
        return MASSES
    if isinstance(support, Simplex):
        return ON_SIMPLEX
    return ON_SPHERE if isinstance(support, Sphere) else DENSITIES


def _measure_for(x: Floats, kind: Kind | None, named: Mapping[str, type[Family]] | None) -> str:
    """The measure that `kind` asks for, that all the named families share, or that x suggests."""
    if kind == "discrete":
        return MASSES
    suggested = []
    # From 2^53 on, every float is whole.
    if kind is None and x.ndim < 3 and COUNT.contains(x).all() and x.max() < 2**53:
        suggested.append(MASSES)
    if x.ndim == 2:
        if SHARES.condition(x)[0].all():
            suggested.append(ON_SIMPLEX)
        if SPHERE.condition(x)[0].all():
            suggested.append(ON_SPHERE)
    suggested.append(DENSITIES)
    offered = [_measure(family) for family in (named or {}).values()]
    offered = [measure for measure in offered if kind is None or measure != MASSES]
    return next((each for each in [*suggested, *offered] if each in offered), suggested[0])


def _candidates(
    x: Floats, measure: str, named: Mapping[str, type[Family]] | None
) -> tuple[dict[str, type[Family]], dict[str, str]]:
    """The families to fit, and the reasons against the rest."""
    candidates, left_out = {}, {}
    for name, family in (named or _by_title(catalogue.families())).items():
        if family.support.ndim != x.ndim - 1:
            each = ("a single number", "a vector", "a matrix")[family.support.ndim]
            left_out[name] = f"each observation must be {each}"
        elif (own := _measure(family)) != measure:
            left_out[name] = f"{own} cannot be ranked against {measure}"
            if (own, measure) == (DENSITIES, MASSES):
                left_out[name] += "; x holds counts, unless kind is 'continuous'"
        elif named is None and name in _ONLY_BY_NAME:
            left_out[name] = _ONLY_BY_NAME[name]
        elif issubclass(family, VonMises) and np.ptp(x) > 2 * np.pi:
            left_out[name] = "x spans more than one turn, over which its density sums to above 1"
        else:
            candidates[name] = family
    return candidates, left_out


def _total(fit: FamilyFit, figure: str) -> float:
    return float(np.sum(getattr(fit, figure)))


def _parameters(fit: FamilyFit) -> int:
    return fit.degrees_of_freedom * int(np.size(fit.count))


def _reasons(left_out: Mapping[str, str]) -> str:
    alike = defaultdict(list)
    for name, reason in left_out.items():
        alike[reason].append(name)
    return "\n".join(
        textwrap.fill(
            f"{', '.join(names)}: {reason}", 100, initial_indent="- ", subsequent_indent="  "
        )
        for reason, names in alike.items()
    )
