"""Checks of a maximum-entropy answer that share no code with the library."""

import numpy as np
from scipy import optimize, sparse, special

import cumulant as cm


def _limits(features, lower, upper):
    sides, limits = np.vstack([features.T, -features.T]), np.concat([upper, -lower])
    return sides[np.isfinite(limits)], limits[np.isfinite(limits)]


def reach(features, lower, upper, feature):
    """The range of a mean under the limits, or None if they cannot hold."""
    sides, limits = _limits(features, lower, upper)
    ones = np.ones((1, len(features)))
    ends = [optimize.linprog(sign * feature, sides, limits, ones, [1]) for sign in (1, -1)]
    return None if ends[0].status == 2 else (ends[0].fun, -ends[1].fun)


def possible(features, lower, upper):
    return reach(features, lower, upper, np.zeros(len(features))) is not None


def rows_with_mass(features, lower, upper):
    """The rows to which some distribution within the limits gives mass."""
    rows = len(features)
    sides, limits = _limits(features, lower, upper)
    cone = sides - limits[:, None]
    # Masses s + r with s at most 1: in a cone, s reaches 1 wherever mass is possible.
    bounds = [(0, 1)] * rows + [(0, None)] * rows
    costs = np.repeat([-1, 0], rows)
    result = optimize.linprog(costs, np.hstack([cone, cone]), 0 * limits, bounds=bounds)
    return result.x[:rows] > 0.5


def assert_optimal(p, features, lower, upper, prior, tolerance=1e-8):
    """The limits hold, and ln(p / prior) is a combination of those that bind, with their signs."""
    span = np.maximum(np.ptp(features, axis=0), 1e-300)
    mean = p @ features
    assert abs(p.sum() - 1) < 1e-12
    slack = tolerance * span + 1e-13 * abs(mean)
    assert np.all((lower - mean <= slack) & (mean - upper <= slack))
    held = p > 1e-290
    at_lower, at_upper = mean - lower <= slack, upper - mean <= slack
    scaled = np.where(span > 1e-300, (features[held] - mean) / span, 0)
    ones = np.ones((held.sum(), 1))
    design = np.hstack([scaled[:, at_lower], -scaled[:, at_upper], ones, -ones])
    logs = np.log(p[held] / prior[held])
    error = optimize.nnls(design, logs, maxiter=100 * design.shape[1])[1]
    assert error <= 100 * tolerance * (1 + np.linalg.norm(logs))


def random_problem(rng, rows=None, columns=None):
    """Small whole-number features, with limits that are inside, on a face or outside."""
    rows, columns = rows or rng.integers(2, 40), columns or rng.integers(1, 9)
    features = rng.integers(0, rng.choice([2, 3, 10]), size=(rows, columns)).astype(float)
    if rng.random() < 0.4:
        mix = rng.integers(-2, 3, size=(columns, rng.integers(1, 3)))
        features = np.hstack([features, features @ mix + 1])
    columns = features.shape[1]
    prior = np.exp(rng.normal(scale=rng.choice([0, 1, 5]), size=rows))
    if rng.random() < 0.3:
        prior[1:][rng.random(rows - 1) < 0.3] = 0
    counts = rng.integers(1, rng.choice([2, 5, 200]), size=rows) * (prior > 0)
    kind = rng.choice(["inside", "face", "few", "moved"])
    if kind == "face":
        scores = features @ (rng.integers(-1, 2, size=columns) * (rng.random(columns) < 0.5))
        counts *= scores == scores[prior > 0].max()
    elif kind == "few":
        counts[1:] *= rng.random(rows - 1) < 0.15
    target = counts @ features / counts.sum()
    if kind == "moved":
        target += rng.normal(scale=rng.choice([0.01, 0.3]), size=columns) * np.ptp(features, axis=0)
    lower, upper = target.copy(), target.copy()
    if rng.random() < 0.6:
        lower -= rng.choice([0, 0, 0.125, np.inf], size=columns)
        upper += rng.choice([0, 0, 0.125, np.inf], size=columns)
    return features, lower, upper, prior


def solve(features, lower, upper, prior=None):
    constraint = cm.E(features, name=[f"c{j}" for j in range(len(lower))]).between(lower, upper)
    return cm.maxent(range(features.shape[0]), [constraint], prior)


def planted_problem(rng):
    """Real features, a prior, and a tilt of it, which is the answer for its own means."""
    rows, columns = rng.choice([20, 200, 2000]), rng.integers(1, 13)
    kind = rng.choice(["normal", "heavy", "correlated", "powers", "years"])
    features = rng.normal(size=(rows, columns))
    if kind == "heavy":
        features = np.exp(2 * features)
    elif kind == "correlated":
        features = (features[:, :1] + 1e-3 * features) * np.logspace(-4, 4, columns)
    elif kind == "powers":
        features = np.linspace(0, 1, rows)[:, None] ** np.arange(1, columns + 1)
    elif kind == "years":
        features = np.linspace(1900, 2020, rows)[:, None] ** np.arange(1, min(columns, 3) + 1)
    basis = np.linalg.qr(features - features.mean(axis=0))[0]
    scores = basis @ rng.normal(size=basis.shape[1])
    prior = np.exp(rng.normal(scale=rng.choice([0, 1, 5]), size=rows))
    scores *= rng.choice([0.3, 1, 3, 10]) / scores.std()
    p = np.exp(scores - scores.max()).astype(np.longdouble) * prior
    if rng.random() < 0.25:  # a face: the rows on which one more feature is at its least
        above = np.maximum(rng.normal(size=rows), 0)
        p[above > 0] = 0
        mixed = above + rng.integers(2) * features[:, 0] / features[:, 0].std()
        features = np.column_stack([features, mixed])
    p /= p.sum()
    return features, (p @ features).astype(float), prior, p.astype(float)


def condition(features, p):
    """By how much a relative change of the means can move the distribution."""
    mean = p @ features
    deviations = (features - mean) * np.sqrt(p)[:, None]
    size = np.maximum(abs(mean), np.linalg.norm(deviations, axis=0)) + 1e-300
    singular = np.linalg.svd(deviations / size, compute_uv=False)
    return 1 / singular[singular > 1e-14].min(initial=1)


def constraint_held_by(rng, measure, theta, mean, spread):
    """A constraint of any kind whose multiplier is `theta` where the feature has this `mean`."""
    sd = spread * 10.0 ** rng.uniform(-9, 1)
    other = mean + np.sign(theta) * rng.choice([np.inf, spread, 1e-9 * spread])
    kinds = [
        measure == mean,
        measure.near(mean + sd * sd * theta, sd),
        measure.between(min(mean, other), max(mean, other)),
    ]
    return kinds[rng.integers(3)]


def relaxed_problem(rng):
    """Features of any size, dense or sparse, with constraints that a known tilt holds."""
    rows, columns, kind = rng.choice([5, 30, 500]), rng.integers(1, 9), rng.integers(4)
    shape = rows, columns
    normal, heavy = rng.normal(size=shape), np.exp(3 * rng.normal(size=shape))
    thin = rng.random(shape) * (rng.random(shape) < 0.2)
    features = [normal, heavy, thin, rng.integers(2, size=shape) * 1.0][kind]
    features += (kind != 2) * rng.choice([0, 1e3]) * rng.normal(size=columns)
    features *= 10.0 ** rng.integers(-30, 30, columns)
    spreads = np.where(np.ptp(features, axis=0), features.std(axis=0), abs(features[0]) + 1)
    theta = rng.normal(size=columns) / spreads * rng.choice([1e-5, 0.3, 2])
    log_prior = rng.normal(size=rows) * rng.choice([0, 1, 10])
    p = special.softmax((features - features.mean(axis=0)) @ theta + log_prior)
    means = (p.astype(np.longdouble) @ features).astype(float)
    given = [sparse.csr_array(each[:, None]) if kind == 2 else each for each in features.T]
    stated = zip(map(cm.E, given), theta, means, spreads, strict=True)
    return [constraint_held_by(rng, *each) for each in stated], log_prior, p


def conflicting_problem(rng):
    """Soft targets far outside a face of whole-number features, and the answer on that face."""
    rows, columns = rng.integers(4, 40), rng.integers(1, 6)
    features = rng.integers(0, rng.choice([2, 4]), size=(rows, columns)).astype(float)
    features = np.hstack([features, features @ rng.integers(-1, 2, size=(columns, 1)) + 1])
    prior = np.exp(rng.normal(scale=rng.choice([0, 2]), size=rows))
    theta = rng.normal(size=columns + 1) / 2
    normal = rng.integers(-1, 2, size=columns + 1) * (rng.random(columns + 1) < 0.7)
    scores = features @ normal
    p = prior * np.exp(features @ theta) * (scores == scores.max())
    p /= p.sum()
    least = 10.0 ** rng.choice([-4, -6, -8, -12, -30])
    sd = np.where(normal, least * rng.uniform(1, 3, columns + 1), rng.choice([0.1, 1e-5, least]))
    pull = theta + normal / least**2 * rng.choice([1, 1e-3])
    constraints = []
    for values, mean, own, multiplier in zip(features.T, p @ features, sd, pull, strict=True):
        soft = cm.E(values).near(mean + own * own * multiplier, own)
        limit = cm.E(values) >= mean if multiplier > 0 else cm.E(values) <= mean
        constraints.append([soft, soft, soft, limit, cm.E(values) == mean][rng.integers(5)])
    return constraints, prior, p
