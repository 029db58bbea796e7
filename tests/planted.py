"""Random problems on supports that cannot be listed, each built backwards from its answer.

The moments of a chosen tilt come from a fixed rule that shares no code with the library. Limits
are then set so that this tilt meets the conditions for an optimum.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import oracle
from scipy import special

import cumulant as cm

# A support in units of z, where the density has all but vanished at |z| = 12.
ENDS = {"line": (-np.inf, np.inf), "half": (0, np.inf), "bounded": (-1, 1.5)}


class Planted(NamedTuple):
    support: Any
    constraints: list[Any]
    log_prior: Any
    points: np.ndarray
    logpdf: np.ndarray


class _Axis(NamedTuple):
    support: Any
    features: list[Any]
    theta: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    z: Any


def _gauss(edges, panels):
    fine = np.unique([np.linspace(a, b, panels + 1) for a, b in pairwise(edges)])
    t, weights = special.roots_sh_legendre(20)
    widths = np.diff(fine)[:, None]
    return (fine[:-1, None] + widths * t).ravel(), (widths * weights).ravel()


def _axis(rng, kind, most, panels):
    if kind == "circle":
        waves = [np.cos, np.sin, lambda x: np.cos(2 * x), lambda x: x > 1][:most]
        theta = rng.normal(size=len(waves)) * rng.choice([0.01, 1, 4])
        return _Axis(cm.Circle(), waves, theta, *_gauss([-np.pi, 1, np.pi], panels), np.sin)
    scale = 10.0 ** (rng.uniform(0.3, 0.5 * most) if kind == "integers" else rng.uniform(-9, 9))
    centre = scale * rng.choice([0, 1, 1000]) * rng.normal()
    lower, upper = ENDS[rng.choice([*ENDS])]
    kink, jump = rng.uniform(0.1, 0.9, 2)

    def z(x):
        return (x - centre) / scale

    pool = [z, lambda x: z(x) ** 3, lambda x: abs(z(x) - kink), lambda x: z(x) > jump]
    features = [pool[j] for j in rng.permutation(4)[: rng.integers(most)]]
    theta = rng.normal(size=len(features)) * rng.choice([1e-6, 0.3, 1.5])
    features, theta = [*features, lambda x: z(x) ** 4], np.append(theta, -rng.uniform(0.5, 2))
    ends = centre + scale * np.array([lower, upper])
    edges = np.array([max(lower, -12), *sorted([kink, jump]), min(upper, 12)])
    if kind == "integers":
        ends, (first, *_, last) = np.round(ends), np.round(centre + scale * edges)
        nodes = np.arange(first, last + 1)
        return _Axis(cm.Integers(*ends), features, theta, nodes, np.ones(len(nodes)), z)
    nodes, weights = _gauss(edges, panels)
    return _Axis(cm.Interval(*ends), features, theta, centre + scale * nodes, scale * weights, z)


def problem(rng, kinds):
    """On one axis for each of the `kinds`: "interval", "integers" or "circle"."""
    alone = len(kinds) == 1
    axes = [_axis(rng, kind, 5 if alone else 2, 40 if alone else 12) for kind in kinds]
    weights = np.prod(np.meshgrid(*(axis.weights for axis in axes)), axis=0).ravel()
    x = np.reshape(np.meshgrid(*(axis.nodes for axis in axes)), (len(axes), -1))
    theta = np.concat([axis.theta for axis in axes])
    if alone:
        support, features, x, z = axes[0].support, axes[0].features, x[0], axes[0].z
    else:
        support, z = cm.Product(*(axis.support for axis in axes)), lambda x: axes[0].z(x[0])
        features = [lambda x, f=f, k=k: f(x[k]) for k in (0, 1) for f in axes[k].features]
        features.append(lambda x: z(x) * axes[1].z(x[1]))
        theta = np.append(theta, rng.normal())
    log_prior = rng.choice([None, lambda x: -np.log1p(z(x) ** 2), lambda x: -(z(x) ** 2)])
    values = np.column_stack([f(x) for f in features]).astype(float)
    logs = values @ theta + (log_prior(x) if log_prior else 0)
    logs -= special.logsumexp(logs, b=weights)
    mass = weights * np.exp(logs)
    means = mass @ values
    spreads = np.sqrt(mass @ (values - means) ** 2)
    units = 10.0 ** rng.integers(-8, 9, len(theta))
    measures = [cm.E(lambda x, f=f, u=u: u * f(x)) for f, u in zip(features, units, strict=True)]
    stated = zip(measures, theta / units, means * units, spreads * units, strict=True)
    constraints = [oracle.constraint_held_by(rng, *each) for each in stated]
    if rng.random() < 0.3:  # a redundant limit that does not bind
        constraints.append(measures[-1] <= (means[-1] + spreads[-1]) * units[-1])
    picks = rng.choice(len(mass), 8, p=mass / mass.sum())
    return Planted(support, constraints, log_prior, x[..., picks].T, logs[picks])
