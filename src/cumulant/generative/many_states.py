"""`potts`: fields and couplings of sites that share a set of states."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.likelihood import Penalty
from cumulant.errors import BadValue, Infeasible, InputError
from cumulant.generative.basis import Columns
from cumulant.generative.counts import Counts
from cumulant.generative.model import Model
from cumulant.generative.published import Published
from cumulant.generative.reading import stated_levels
from cumulant.generative.request import Method, read_smoothing
from cumulant.generative.result import JointFit
from cumulant.generative.spins import PairwiseFit, Samples, graph, pairwise_fit, site_names
from cumulant.generative.variables import Variables
from cumulant.inputs import numbers
from cumulant.inputs.encoding import encode
from cumulant.numerics.arrays import Floats
from cumulant.numerics.tables import Scope, Subtable
from cumulant.storage.kinds import saved
from cumulant.weights.rows import positive

MOST_STATES = 256


@saved("potts", "joint", "states")
@dataclass(frozen=True, eq=False, repr=False)
class PottsFit(PairwiseFit):
    """P(s) ∝ exp(Σ fields[i, sᵢ] + Σ_{i<j} couplings[i, j, sᵢ, sⱼ]), in the zero-sum gauge.

    A state that a site never has gets a field of −inf and couplings of 0.
    """

    states: Sequence[Hashable]
    """The states, in the order of their axes in `fields` and `couplings`."""

    @cached_property
    def _gauged(self) -> tuple[Floats, dict[Scope, Floats]]:
        model, count = self.joint._model, len(self.states)
        sites = model.variables.everything
        shared = Variables([""], [self.states])
        # The codes of the states that occur at each site, among its own levels and among all.
        own = [np.arange(size) for size in model.variables.sizes]
        if isinstance(self.joint, JointFit):
            fitted = self.joint.distribution
            own = [
                *map(np.flatnonzero, fitted._tree.margins(fitted._marginals, [(v,) for v in sites]))
            ]
        places = [np.array(shared.codes(0, model.variables.levels[v]))[own[v]] for v in sites]
        fields, couplings = np.zeros((len(sites), count)), dict[Scope, Floats]()
        for scope, values in model.basis.potentials(self.joint._estimates):
            values = values[np.ix_(*(own[site] for site in scope))]
            for axis, site in enumerate(scope):
                fields[site, places[site]] += (
                    values.mean(axis=1 - axis) if len(scope) == 2 else values
                )
            if len(scope) == 2:
                values = values - values.mean(axis=0)
                values -= values.mean(axis=1, keepdims=True)
                couplings[scope] = np.zeros((count, count))
                couplings[scope][np.ix_(*(places[site] for site in scope))] = values
        gauged = np.full(fields.shape, -np.inf)
        for site, present in enumerate(places):
            gauged[site, present] = fields[site, present] - fields[site, present].mean()
        return gauged, couplings

    @property
    def fields(self) -> Floats:
        """With shape (sites, states)."""
        return self._gauged[0].copy()

    @property
    def couplings(self) -> Floats:
        """With shape (sites, sites, states, states). Each pair counts once in the exponent."""
        (sites, states), blocks = self._gauged[0].shape, self._gauged[1]
        couplings = np.zeros((sites, sites, states, states))
        for (first, second), block in blocks.items():
            couplings[first, second], couplings[second, first] = block, block.T
        return couplings

    @property
    def strengths(self) -> Floats:
        """The Frobenius norm of each pair's couplings, as a symmetric matrix."""
        strengths = np.zeros((len(self._gauged[0]),) * 2)
        for pair, block in self._gauged[1].items():
            strengths[pair] = strengths[pair[::-1]] = np.linalg.norm(block)
        return strengths

    @cached_property
    def multipliers(self) -> Named:
        """The fields and then the couplings, by site and state."""
        (fields, couplings), names = self._gauged, self.joint._model.variables.names
        variables = Variables(names, [self.states] * len(names))
        columns = Columns.of_margins(variables, [*((v,) for v in variables.everything), *couplings])
        return Named(columns, np.concat([fields, *couplings.values()], axis=None))

    def _sections(self) -> list[str]:
        strengths, variables = self.strengths, self.joint._model.variables
        pairs = sorted(self._gauged[1], key=lambda pair: -strengths[pair])[:10]
        table = text.table(
            ["strongest pairs", "strength"],
            len(pairs),
            lambda at: [variables.name(pairs[at]), text.number(strengths[pairs[at]])],
        )
        return [self._heading(f"Potts model, with {len(self.states):,} states,"), table]

    def _details(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("exact", "states", "fields", "couplings")}


def potts(
    samples: Any = None,
    *,
    weights: Any = None,
    frequencies: Any = None,
    total: float | None = None,
    states: Sequence[Hashable] | None = None,
    edges: Any = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    smoothing: float = 0.0,
    method: Method = "exact",
) -> PottsFit:
    """The fields and couplings of the pairwise model of most entropy.

    `samples` has a row of states for each sample, or is a list of aligned strings, which count
    `weights` times. Or give the pairs' `frequencies`, with shape (sites, sites, states, states),
    from `total` samples. `edges` lists the pairs that are coupled. `alpha` and `l1_ratio` penalise
    the couplings relative to each site's commonest state. `smoothing` and `method` are as in
    `joint`.

    >>> import cumulant as cm
    >>> fit = cm.potts(["AA", "AB", "BA", "BB"], weights=[4, 1, 1, 4])
    >>> print(fit.couplings[0, 1].round(4).tolist())
    [[0.6931, -0.6931], [-0.6931, 0.6931]]
    """
    if not isinstance(states, Iterable | None):
        raise InputError(f"states must list the states, such as 'ACGT', but is {states!r:.60}")
    labels = None if states is None else stated_levels({"each site": [*states]})["each site"]
    data: Counts | Published
    if (samples is None) == (frequencies is None) or (
        total if frequencies is None else weights
    ) is not None:
        raise InputError("give samples with any `weights`, or else `frequencies` with any `total`")
    if samples is not None:
        variables, data = _from_samples(Samples.read(samples, weights), labels)
        margins = graph(variables, edges)
        singles = [data.table((site,)) for site in variables.everything]
    else:
        table = numbers.as_floats(frequencies, "frequencies")
        sites, count = (table.shape[0], table.shape[-1]) if table.ndim else (0, 0)
        if table.shape != (sites, sites, *[len(labels or range(count))] * 2) or sites < 2:
            raise InputError(
                "frequencies must have shape (sites, sites, states, states), but has shape "
                f"{table.shape}"
            )
        variables = Variables(site_names(sites), [labels or [*range(count)]] * sites)
        margins = graph(variables, edges)
        tables, singles = _from_frequencies(variables, margins, table)
        data = Published(tables, None if total is None else positive(total, "total"), [])
    commonest = [int(own.argmax()) for own in singles]
    penalty = Penalty.of(alpha, l1_ratio)
    model = Model(variables, margins, [], [], commonest, penalty, read_smoothing(smoothing))
    return PottsFit(pairwise_fit(model, data, method), variables.levels[0])


def _from_samples(samples: Samples, states: list[Hashable] | None) -> tuple[Variables, Counts]:
    if (kind := samples.matrix.dtype.kind) in "fO":
        is_missing: Any = np.isnan if kind == "f" else np.vectorize(numbers.is_missing, [bool])
        filled = samples.excused(~is_missing(samples.matrix))
        if not filled.all():
            index = tuple(np.argwhere(~filled)[0].tolist())
            raise BadValue("each state", "filled in", "missing", index)
    matrix = samples.counting(samples.matrix)
    found, codes = encode(matrix.astype(str) if matrix.dtype == object else matrix, "the states")
    states = states or [*found]
    if len(states) > MOST_STATES:
        raise InputError(
            f"a Potts model can have at most {MOST_STATES} states, not {len(states):,}"
        )
    known = np.array(Variables(["a site"], [states]).codes(0, found), dtype=np.uint8)
    return samples.counted(states, known[codes])


def _from_frequencies(
    variables: Variables, margins: Sequence[Scope], table: Floats
) -> tuple[list[Subtable], list[Floats]]:
    """The margins, and the distribution of each site. Only pairs with i < j are read."""

    def pair(first: int, second: int) -> Floats:
        if first > second:
            return pair(second, first).T
        own = numbers.weights_of(table[first, second], f"frequencies[{first}, {second}]")
        return np.asarray(own / own.sum())

    partners = {site: int(site == 0) for site in variables.everything}
    partners |= {a: b for scope in margins if len(scope) == 2 for a, b in (scope, scope[::-1])}
    singles = [pair(site, partner).sum(axis=1) for site, partner in partners.items()]
    tables = [
        Subtable(scope, pair(*scope) if len(scope) == 2 else singles[scope[0]]) for scope in margins
    ]
    for scope, shares in (one for one in tables if len(one.scope) == 2):
        for site, own in zip(scope, (shares.sum(axis=1), shares.sum(axis=0)), strict=True):
            if (miss := abs(own - singles[site]).max()) > 1e-12:
                names = [variables.name(one) for one in (scope, (site, partners[site]))]
                raise Infeasible(
                    f"the frequencies of {names[0]} and of {names[1]} disagree on "
                    f"{variables.names[site]} by {text.number(miss, 2)}. If that is rounding, "
                    "`joint` can reconcile them.",
                    names,
                )
    return tables, singles
