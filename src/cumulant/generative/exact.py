"""The exact fit: choose a tree, take the targets from the data, and solve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cumulant.constraints import Constraint, E, assemble
from cumulant.engine.tables.tree import Tables, Tree
from cumulant.engine.targets import Targets
from cumulant.engine.terms import Terms
from cumulant.errors import InputError
from cumulant.generative import wide
from cumulant.generative.counts import Counts
from cumulant.generative.distribution import JointDistribution
from cumulant.generative.fitting import Aims, solved
from cumulant.generative.model import Model
from cumulant.generative.published import Published
from cumulant.generative.result import JointFit
from cumulant.numerics.arrays import Floats
from cumulant.numerics.pool import serial_blas
from cumulant.numerics.tables import Subtable

type Feature = tuple[Constraint | E, Subtable]

_NO_TERMS = Terms([], [], np.zeros(0), Targets(np.zeros(0), np.zeros(0), np.zeros(0)))


def exact_fit(
    model: Model,
    counts: Counts | None,
    published: Published | None,
    features: Sequence[Feature] = (),
    notes: Sequence[str] = (),
) -> JointFit:
    """The fit to `counts`, or else to `published` margins. A bare `E` is matched to the counts."""
    model = replace(model, features=[values for _, values in features])
    closed = model.closed_form()
    tree = closed or model.tree()
    total = counts.total if counts else published.total if published else None
    if total is None and (model.penalty.alpha or model.smoothing):
        raise InputError(
            "a penalty or smoothing is weighed against the size of the sample, so give `total`"
        )
    matched = all(isinstance(measure, E) for measure, _ in features)
    sampled = total is not None and matched
    if published:
        notes = [*notes, *published.notes]

    def fit_evenly(pattern: Counts) -> wide.Solved:
        even, own = _aims(model, tree, pattern, None, features, pattern.total)
        return solved(wide.levelled(even), tree, own, False)

    with serial_blas:
        centred, aims = _aims(model, tree, counts, published, features, total or 1.0)
        observed = counts if matched and not (model.penalty.alpha or model.smoothing) else None
        if closed or not wide.is_wide(model, aims, observed):
            model, marginals, answer = solved(centred, tree, aims, bool(closed))
        elif observed:
            model, marginals, answer = wide.from_counts(centred, tree, aims, observed, fit_evenly)
        elif counts and matched and not model.penalty.alpha:
            model, marginals, answer = wide.from_smoothed(centred, tree, aims)
        else:
            model, marginals, answer = wide.from_figures(centred, tree, aims, fit_evenly)
    distribution = JointDistribution(model.variables, tree, marginals)
    return JointFit(distribution, [*notes], model, aims, answer, counts, sampled)


def _aims(
    model: Model,
    tree: Tree,
    counts: Counts | None,
    published: Published | None,
    features: Sequence[Feature],
    total: float,
) -> tuple[Model, Aims]:
    """The model with its features centred, and its targets."""
    shares: Sequence[Floats | None]
    if published:
        shares = [*(margin.values for margin in published.margins), *[None] * len(features)]
    scopes = [*model.margins, *(values.scope for values in model.features)]
    if counts:
        tables = (counts.table(clique) for clique in tree.cliques)
        shares = [own / total for own in tree.margins(tables, scopes)]
    if model.smoothing:
        imagined = tree.margins(_prior(model, tree), scopes)
        weight = model.smoothing / (total + model.smoothing)
        pairs = zip(shares, imagined, strict=True)
        shares = [None if own is None else own + weight * (more - own) for own, more in pairs]
    margins = [Subtable(s, np.asarray(own)) for s, own in zip(model.margins, shares, strict=False)]
    centred, terms = _terms(features, shares[len(margins) :], total)
    return replace(model, features=centred), Aims(margins, terms, total)


def _prior(model: Model, tree: Tree) -> Tables:
    distribution, log_total = JointDistribution.of(model.variables, tree, model.prior)
    if log_total == -np.inf:
        raise InputError("the prior and the structural zeros rule out every cell")
    return distribution._marginals


def _terms(
    features: Sequence[Feature], shares: Sequence[Floats | None], total: float
) -> tuple[list[Subtable], Terms]:
    """The features and their targets. One that is matched is centred, which spares its digits."""
    centred, parts = [], [_NO_TERMS]
    for position, ((one, (scope, values)), own) in enumerate(zip(features, shares, strict=True)):
        measure = one if isinstance(one, E) else one.measure
        name = measure.label(f"f{position}")
        if not isinstance(one, E):
            one = replace(one, measure=type(measure)(None, name))
        elif own is None:
            raise InputError(
                f"the feature {name} has no data to take its mean from: give `cm.E(feature) == "
                "target` in `constraints`"
            )
        else:
            values = values - values.ravel()[own.argmax()]
            one = E(None, name) == np.vdot(own, values)
        centred.append(Subtable(scope, np.asarray(values)))
        parts.append(assemble([one], values.size, lambda *_, cells=values: cells.ravel(), total)[1])
    return centred, Terms.joined(parts)
