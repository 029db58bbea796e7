"""The exact conditional likelihood of cases that each choose a given number of their rows.

A sums over all subsets of that size, by the recursion of Gail, Lubin and Rubinstein (1981). Read
backwards it is a walk that takes or leaves each row in turn, and the Hessian is the sum of the
variances of those steps, in which nothing cancels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from cumulant import text
from cumulant.engine.cases import ManyCases
from cumulant.engine.curvature import MOST_EXPLICIT
from cumulant.engine.estimability import Separated, advice
from cumulant.engine.likelihood import Choices, most_likely, settled
from cumulant.engine.partition import Tilt
from cumulant.errors import InputError
from cumulant.features.base import Features
from cumulant.features.dense import Dense
from cumulant.features.sparse import Sparse, weighted_gram
from cumulant.numerics.arrays import Floats, Integers
from cumulant.numerics.pool import serial_blas
from cumulant.numerics.segments import rows_of

# Of a chosen row and a row of the same case.
MOST_PAIRS = 100_000_000
_BATCH_ENTRIES = 2**22


class _Walk(NamedTuple):
    """Some `cases`, padded to one length: `rows[i, c]` is −1 past the end of case c.

    With j rows left to choose from row i down, row i is taken with probability `takes[i, j, c]`.
    The walk comes there with probability `visits[i, j, c]`. The first j stands for 1.
    """

    cases: Integers
    rows: Integers
    log_sums: Floats
    takes: Floats
    visits: Floats


@dataclass(frozen=True, eq=False)
class _Point(Tilt):
    """A row's mass is its case's share times its probability of being among the chosen."""

    partition: Subsets

    @cached_property
    def _hessian(self) -> Floats:
        return self.curvature_along(np.eye(len(self.theta)))

    def hessian(self) -> Floats:
        return self._hessian.copy()

    def diagonal(self) -> Floats:
        return self._hessian.diagonal()

    def product(self, vector: Floats) -> Floats:
        return self._hessian @ vector

    def curvature_along(self, directions: Floats) -> Floats:
        subsets, size = self.partition, directions.shape[1]
        curvature = np.zeros((size, size))
        for walk in subsets.walks(self.theta):
            shares = subsets.shares[walk.cases]
            block = subsets.features.take(walk.rows.ravel()).block(slice(0, walk.rows.size))
            scores = block.scores(directions).reshape(*walk.rows.shape, size)
            means = np.zeros((walk.takes.shape[1] + 1, len(shares), size))
            for score, takes, visits in zip(scores, walk.takes, walk.visits, strict=True):
                taken = score + means[:-1]
                gains = taken - means[1:]
                variances = shares * visits * takes * (1 - takes)
                curvature += weighted_gram(gains.reshape(-1, size), variances.ravel())
                # Adding a share of the gain would cancel, after a row with an enormous value.
                means[1:] *= 1 - takes[..., None]
                means[1:] += takes[..., None] * taken
        return curvature


class Subsets(ManyCases):
    """A(θ) = Σ_c share_c · ln Σ exp(Σ log_base + θ·Σ f) over the sets of `picks[c]` rows of c."""

    def __init__(
        self,
        features: Features,
        edges: Integers,
        shares: Floats,
        log_base: Floats | None,
        picks: Integers,
    ) -> None:
        super().__init__(features, edges, shares, log_base)
        self.picks, self.sizes = picks, np.diff(edges)

    def log_sizes(self) -> Floats:
        left = self.sizes - self.picks
        return np.asarray(-special.betaln(self.picks + 1, left + 1) - np.log1p(self.sizes))

    @cached_property
    def _batches(self) -> list[Integers]:
        """Cases that are alike enough in size for padding to cost little."""
        classes = 1024 * np.frexp(self.sizes**2.0)[1] + np.frexp(self.picks)[1]
        batches: list[Integers] = []
        for alike in (np.flatnonzero(classes == value) for value in np.unique(classes)):
            size, picks = int(self.sizes[alike].max()), int(self.picks[alike].max())
            step = max(_BATCH_ENTRIES // (size * (picks + self.features.columns)), 1)
            batches += [alike[start : start + step] for start in range(0, len(alike), step)]
        return batches

    def walks(self, theta: Floats) -> Iterator[_Walk]:
        scores = self.features.all_scores(theta) + (0 if self.log_base is None else self.log_base)
        scores = np.append(scores, -np.inf)
        for cases in self._batches:
            sizes, picks, each = self.sizes[cases], self.picks[cases], np.arange(len(cases))
            places = np.arange(sizes.max())[:, None]
            rows = np.where(places < sizes, self.edges[cases] + places, -1)
            logs = np.full((picks.max() + 1, len(cases)), -np.inf)
            logs[0] = 0
            takes = np.zeros((len(rows), picks.max(), len(cases)))
            for score, take in zip(scores[rows], takes, strict=True):
                taken = logs[:-1] + score
                logs[1:] = np.logaddexp(logs[1:], taken)
                np.exp(taken - logs[1:], out=take, where=taken > -np.inf)
            visits = np.zeros(takes.shape)
            visits[-1, picks - 1, each] = 1
            for row in range(len(rows) - 1, 0, -1):
                visits[row - 1] = visits[row] * (1 - takes[row])
                visits[row - 1, :-1] += (visits[row] * takes[row])[1:]
            yield _Walk(cases, rows, logs[picks, each], takes, visits)

    def at(self, theta: Floats) -> Tilt:
        padded, value = np.empty(self.features.rows + 1), 0.0
        for walk in self.walks(theta):
            shares = self.shares[walk.cases]
            padded[walk.rows] = shares * np.einsum("ijc,ijc->ic", walk.visits, walk.takes)
            value += float(shares @ walk.log_sums)
        mass = padded[:-1]
        return _Point(self, theta, value, self.features.all_totals(mass), mass, float(mass.min()))


def most_likely_subsets(choices: Choices, l1: Floats, l2: Floats, rounding: Floats | None) -> Tilt:
    """`most_likely` for `Subsets` in which each case chooses some of its rows, but not all."""

    def rivals() -> Floats:
        return most_likely(one_against_the_rest(choices), l1, l2, rounding).theta

    return from_rivals(choices, l1, l2, rivals)  # type: ignore[no-any-return]


def from_rivals(choices: Any, l1: Floats, l2: Floats, rivals: Callable[[], Floats]) -> Any:
    """The same, from the solution of `one_against_the_rest`, which `rivals` finds."""
    if len(choices.names) > MOST_EXPLICIT:
        raise InputError(f"the exact likelihood takes at most {MOST_EXPLICIT:,} coefficients")
    try:
        start = rivals()
    except Separated as error:
        raise error.reworded(
            f"the likelihood has no maximum: by {text.listing(error.features)}, no chosen row "
            f"ranks below an unchosen row of its case. {advice(l1 + l2 == 0)}"
        ) from None
    with serial_blas, np.errstate(all="ignore"):
        return settled(choices.cases, choices.targets(l1, l2), choices.cases.at(start))


def one_against_the_rest(choices: Choices, count: float | None = None) -> Choices:
    """A case for each chosen row, with the unchosen rows beside it.

    It is flat or rises for ever in just the directions in which the exact likelihood does. `count`
    is the mean number of rows chosen in a case, if these are only some of the cases.
    """
    cases, chosen = choices.cases, np.flatnonzero(choices.outcome)
    others = np.flatnonzero(choices.outcome == 0)
    other_edges = np.searchsorted(others, cases.edges)
    owners = np.searchsorted(cases.edges, chosen, side="right") - 1
    edges = np.append(0, np.cumsum(np.diff(other_edges)[owners] + 1))
    if edges[-1] > MOST_PAIRS:
        raise InputError(
            f"the exact likelihood takes at most {MOST_PAIRS:,} pairs of a chosen and an unchosen "
            f"row of one case, but there are {edges[-1] - len(chosen):,}. With cases this large, "
            "a logistic regression with a constant for each case gives nearly the same estimates"
        )
    rows = np.insert(
        others[rows_of(other_edges, owners)], edges[:-1] - np.arange(len(chosen)), chosen
    )
    shares = choices.outcome[chosen] / (count := count or float(choices.outcome.sum()))
    outcome = np.zeros(len(rows))
    outcome[edges[:-1]] = shares
    # Measured from the chosen row, the least likely rows still show in the gradient.
    anchors = np.repeat(chosen, np.diff(edges))
    log_base = None if cases.log_base is None else cases.log_base[rows] - cases.log_base[anchors]
    matrix = cases.features.block(slice(0, cases.features.rows)).matrix()
    differences = matrix[rows]
    differences -= matrix[anchors]
    features = Dense(differences) if isinstance(matrix, np.ndarray) else Sparse(differences)
    rivals = ManyCases(features, edges, shares, log_base)
    return Choices(rivals, outcome, choices.total * count, choices.names, anchored=True)
