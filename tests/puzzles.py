"""Random weighting problems that are hard to solve, and checks that share no code with the solver.

Features are drawn at unit scale, where the checks work, and are stretched and moved for the call.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import linprog

import cumulant as cm

# The ratios that the manual allows the linear distance when it has no bounds.
WIDEST = -1e6, 1e6
EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def numeric_columns(rng, rows, count):
    columns = []
    for _ in range(count):
        match rng.integers(7 if columns else 5):
            case 0:
                own = rng.normal(size=rows)
            case 1:
                own = rng.lognormal(sigma=2.5, size=rows)
            case 2:
                own = (rng.random(rows) < 0.15) * 1.0
            case 3:
                own = rng.poisson(1.5, rows) * 1.0
            case 4:
                own = rng.normal(size=rows) * (rng.random() < 0.7)
            case 5:
                own = rng.integers(-2, 3, len(columns)) @ np.array(columns)
            case _:
                own = columns[-1] + rng.normal(size=rows) * 10 ** rng.uniform(-4, -1)
        # Few binary digits, so that stretching and moving them is exact.
        columns.append(np.round(own / 2.0 ** np.ceil(np.log2(abs(own).max() or 1)) * 2**24) / 2**24)
    return columns


def coded_columns(rng, rows, count):
    columns = []
    for _ in range(count):
        levels = rng.integers(2, 7)
        own = rng.choice(levels, rows, p=rng.dirichlet(np.ones(levels)))
        own = columns[-1] // 2 if columns and rng.random() < 0.3 else own
        columns.append(np.unique(own, return_inverse=True)[1])
    return columns


def frame(rng):
    """A unit and an origin."""
    unit = 2.0 ** rng.integers(-30, 40) if rng.random() < 0.7 else 1.0
    return unit, unit * 2.0 ** rng.integers(12) * (rng.random() < 0.4)


def base_weights(rng, rows):
    return rng.lognormal(sigma=rng.choice([0, 0.5, 2, 4]), size=rows) * 10 ** rng.uniform(-3, 6)


@dataclass
class Puzzle:
    """The masses `base·ratio` add up to 1, and their means of `matrix` are within two limits."""

    matrix: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    base: np.ndarray
    distance: str = "entropy"
    bounds: tuple = (0, np.inf)

    def shortfall(self):
        """By how much the best masses within the bounds miss some target."""
        rows = len(self.base)
        sides = np.r_[self.matrix.T, -self.matrix.T]
        limits = np.r_[self.upper, -self.lower]
        finite = np.isfinite(limits)
        result = linprog(
            np.append(np.zeros(rows), 1),
            np.c_[sides[finite], -np.ones(finite.sum())],
            limits[finite],
            [np.append(np.ones(rows), 0)],
            [1],
            [
                *np.outer(self.base, self.bounds if np.isfinite(self.bounds).any() else WIDEST),
                (0, None),
            ],
            options=EXACT,
        )
        return np.inf if result.status == 2 else result.fun

    def scores(self, ratios):
        """The distance's slope, which is infinite beyond the bounds."""
        least, most = self.bounds
        inside = ratios.clip(least, most)
        with np.errstate(divide="ignore"):
            match self.distance:
                case "logit":
                    slopes = special.logit((inside - least) / (most - least))
                case "entropy":
                    slopes = np.log(inside)
                case _:
                    slopes = inside
        return np.where(ratios <= least, -np.inf, np.where(ratios >= most, np.inf, slopes))

    def confirm(self, mass):
        """The Karush–Kuhn–Tucker conditions, with multipliers from a linear program."""
        assert np.isfinite(mass).all()
        size, means, ratios = abs(mass).sum(), mass @ self.matrix, mass / self.base
        assert abs(mass.sum() - 1) < 2e-9 * size
        assert np.maximum(self.lower - means, means - self.upper).max() < 2e-9 * size
        assert self.bounds[0] * (1 - 1e-12) <= ratios.min()
        assert ratios.max() <= self.bounds[1] * (1 + 1e-12)
        blur = 1e-6 * (abs(ratios) + 1)
        limits = np.r_[self.scores(ratios + blur), -self.scores(ratios - blur)]
        features = np.c_[self.matrix, np.ones(len(mass))]
        finite = np.isfinite(limits)
        signs = [
            (None if most - mean < 1e-8 else 0, None if mean - least < 1e-8 else 0)
            for least, mean, most in zip(self.lower, means, self.upper, strict=True)
        ]
        result = linprog(
            np.append(np.zeros(features.shape[1]), 1),
            np.c_[np.r_[features, -features][finite], -np.ones(finite.sum())],
            limits[finite],
            bounds=[*signs, (None, None), (0, None)],
        )
        assert result.fun < 1e-7


def hidden_ratios(rng, matrix, least, most):
    """Ratios within the bounds: anywhere, or at or near their extreme in some direction."""
    rows, capped = len(matrix), np.isfinite(most)
    least = max(least, 0)
    inside = rng.uniform(least, most, rows) if capped else least + rng.lognormal(size=rows)
    scores = matrix @ (rng.integers(-1, 2, matrix.shape[1]) * (rng.random(matrix.shape[1]) < 0.5))
    level = rng.choice(scores) if capped else scores.max()
    edge = np.where(scores < level, least, np.where(scores > level, most, inside))
    share = rng.choice([1, 1, 10 ** rng.uniform(-9, -1), 0])
    return edge + share * (inside - edge)


def stated(rng, measure, mean, unit, origin):
    """A constraint that `mean` meets, and its limits at unit scale."""
    gap = 10 ** rng.uniform(-6, -1)
    lower, upper = [(0, 0), (0, 0), (0, np.inf), (-np.inf, 0), (-gap, gap)][rng.integers(5)]
    lower, upper = mean + lower, mean + upper
    least, most = lower * unit + origin, upper * unit + origin
    if lower == upper:
        return measure == least, lower, upper
    if np.isinf(upper - lower):
        return measure >= least if np.isinf(upper) else measure <= most, lower, upper
    return measure.between(least, most), lower, upper


def survey(seed, distances=("entropy", "linear", "logit"), margins=True):
    """A `Puzzle`, the arguments of `reweight` for it, and whether it is sure to have a solution."""
    rng = np.random.default_rng(seed)
    rows, distance = rng.choice([2, 5, 12, 40, 150]), str(rng.choice(distances))
    coded = coded_columns(rng, rows, rng.integers(4) * margins)
    numeric = numeric_columns(rng, rows, rng.integers(not coded, 5))
    matrix = np.column_stack([*(np.eye(own.max() + 1)[own] for own in coded), *numeric])
    least, most = rng.choice([0, 0.3, 0.95]), rng.choice([1.05, 3, 100])
    choices = [(least, most), (least, None), (None, most), (None, None)]
    bounds = choices[0 if distance == "logit" else rng.integers(4) if margins else 3]
    floor = -np.inf if distance == "linear" else 0
    ends = floor if bounds[0] is None else least, np.inf if bounds[1] is None else most
    base, planted = base_weights(rng, rows), rng.random() < 0.7
    hidden = base * hidden_ratios(rng, matrix, *(ends if planted else (0, np.inf)))
    total = hidden.sum()
    lower = hidden @ matrix / total
    upper, table, shares, constraints, at = lower.copy(), {"d": base}, {}, [], 0
    for number, own in enumerate(coded):
        table[f"c{number}"] = own
        shares[f"c{number}"] = dict(enumerate(lower[at : (at := at + own.max() + 1)].tolist()))
    for number, own in enumerate(numeric, at):
        unit, origin = frame(rng)
        table[f"x{number}"] = own * unit + origin
        mean = lower[number] + (0 if planted else rng.normal() * 10 ** rng.uniform(-7, 0))
        wanted, lower[number], upper[number] = stated(rng, cm.E(f"x{number}"), mean, unit, origin)
        constraints.append(wanted)
    arguments = {"table": table, "margins": shares, "constraints": constraints, "total": total}
    arguments |= {"base_weights": "d", "bounds": bounds, "distance": distance}
    # A target of 0 closes its level, whatever the bounds.
    used = ~(matrix[:, :at] @ (upper[:at] == 0)).astype(bool)
    return (
        Puzzle(matrix[used], lower, upper, base[used] / total, distance, ends),
        arguments,
        used,
        planted,
    )


def check_reweight(seed, form=dict):
    puzzle, arguments, used, planted = survey(seed)
    arguments["table"] = form(arguments["table"])
    try:
        weights = cm.reweight(**arguments).weights
    except cm.Infeasible as error:
        assert not planted
        assert puzzle.shortfall() > 0
        if isinstance(error, cm.TightBounds):
            puzzle.bounds = tuple(
                b if a is None else a for a, b in zip(error.bounds, puzzle.bounds, strict=True)
            )
            weights = cm.reweight(**arguments | {"bounds": error.bounds}).weights
        else:
            puzzle.bounds = min(puzzle.bounds[0], 0), np.inf
            assert puzzle.shortfall() > 0
            return
    weights = np.asarray(weights)
    assert not weights[~used].any()
    puzzle.confirm(weights[used] / arguments["total"])


def check_pool(seed):
    puzzle, arguments, _, planted = survey(seed, ["entropy"], margins=False)
    try:
        puzzle.confirm(cm.pool(arguments["table"], arguments["constraints"], "d").probabilities)
    except cm.Infeasible:
        assert not planted
        assert puzzle.shortfall() > 0


def check_second_moments(seed):
    """Views that a hidden distribution holds, on every moment that they rest on."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([6, 40, 300])
    x, y = (own + rng.normal(size=rows) / 64 for own in numeric_columns(rng, rows, 2))
    prior = base_weights(rng, rows)
    hidden = prior * rng.lognormal(size=rows)
    hidden /= hidden.sum()
    matrix = np.c_[x, y, x * x, y * y, x * y]
    spread = np.cov(x, y, aweights=hidden, ddof=0)
    table, views = (
        {},
        [cm.Correlation("x", "y") == spread[0, 1] / np.sqrt(spread.diagonal().prod())],
    )
    for at, (name, own) in enumerate({"x": x, "y": y}.items()):
        unit, origin = frame(rng)
        table[name] = own * unit + origin
        views.append(cm.E(name) == hidden @ own * unit + origin)
        views.append(cm.Volatility(name) == np.sqrt(spread[at, at]) * unit)
    puzzle = Puzzle(matrix, hidden @ matrix, hidden @ matrix, prior / prior.sum())
    puzzle.confirm(cm.pool(table, views, prior).probabilities)


def check_balance(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([8, 30, 150])
    coded = coded_columns(rng, rows, rng.integers(3))
    numeric = numeric_columns(rng, rows, rng.integers(not coded, 5))
    matrix = np.column_stack([*(np.eye(own.max() + 1)[own] for own in coded), *numeric])
    scores = matrix @ rng.normal(size=matrix.shape[1]) * rng.choice([0, 1, 5])
    treated = np.argsort(np.argsort(scores + rng.logistic(size=rows))) >= rng.integers(
        rows // 2, rows
    )
    table = {f"c{at}": own.astype(str) for at, own in enumerate(coded)}
    for at, own in enumerate(numeric):
        unit, origin = frame(rng)
        table[f"x{at}"] = own * unit + origin
    base, tolerance = base_weights(rng, rows), rng.choice([0, 0, 1e-6, 0.1])
    share = base * treated / base[treated].sum()
    means = share @ matrix
    varies = np.ptp(matrix[treated], axis=0) > 0
    slack = tolerance * np.where(varies, np.sqrt(share @ (matrix - means) ** 2), matrix.std(axis=0))
    prior = base[~treated] / base[~treated].sum()
    puzzle = Puzzle(matrix[~treated], means - slack, means + slack, prior)
    given = table | {"t": treated, "y": rng.normal(size=rows)}
    try:
        fit = cm.balance(given, "t", [*table], outcome="y", tolerance=tolerance, base_weights=base)
    except cm.Infeasible:
        assert puzzle.shortfall() > 0
    else:
        puzzle.confirm(fit.weights[~treated] / base[treated].sum())
        assert np.isfinite([fit.effects.value, fit.effects.stderr]).all()
