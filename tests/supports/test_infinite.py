import math
import pickle
from itertools import pairwise

import mpmath
import numpy as np
import planted
import pytest
from references import assert_matches, cases
from scipy import integrate, special, stats

import cumulant as cm

INF = math.inf
LINE, HALF, UNIT, COUNTS = cm.Interval(), cm.Interval(0), cm.Interval(0, 1), cm.Integers(0)
FEATURES = {f"x**{k}": lambda x, k=k: x**k for k in range(2, 11)} | {
    "x": lambda x: x,
    "log(x)": np.log,
    "log(1 - x)": lambda x: np.log(1 - x),
    "(x - 1e6)**2": lambda x: (x - 1e6) ** 2,
    "abs(x - 1)": lambda x: abs(x - 1),
    "cos(x)": np.cos,
    "sin(x)": np.sin,
    "x[0]": lambda x: x[0],
    "x[1]": lambda x: x[1],
    "x[0]*x[1]": lambda x: x[0] * x[1],
}
X, X2, X3, X4, X5, LOG = (
    cm.E(FEATURES[name], name=name) for name in ("x", "x**2", "x**3", "x**4", "x**5", "log(x)")
)
CASES = {n: c for n, c in cases("maxent").items() if isinstance(c["input"]["support"], dict)}
psi = special.digamma


def solved(given):
    ((kind, ends),) = given["support"].items()
    if kind == "box":
        support = cm.Product(*(cm.Interval(*pair) for pair in ends))
    else:
        support = {"integers": cm.Integers, "interval": cm.Interval}[kind](*map(float, ends))
    constraints = [
        cm.E(FEATURES[c["feature"]]).between(
            c.get("equals", c.get("at_least", -INF)), c.get("equals", c.get("at_most", INF))
        )
        for c in given["constraints"]
    ]
    prior = (lambda x: 1 / math.factorial(x)) if "base_measure" in given else None
    return cm.maxent(support, constraints, prior)


@pytest.mark.parametrize("name", CASES)
def test_reference_cases_hold(name):
    given, expect, rtol = (CASES[name][key] for key in ("input", "expect", "rtol"))
    if "error" in expect:
        with pytest.raises(getattr(cm, expect["error"])) as caught:
            solved(given)
        if expect["error"] == "NoMaximum":
            supremum = expect.get("entropy_supremum", INF)
            assert pickle.loads(pickle.dumps(caught.value)).supremum == pytest.approx(
                supremum, rtol
            )
        return
    fit = solved(given)
    found = {
        "multipliers": fit.multipliers,
        "log_partition": fit.log_partition,
        "feature_means": fit.achieved,
        "entropy": fit.entropy,
        "relative_entropy": fit.relative_entropy,
    }
    for key, expected in expect.items():
        assert_matches(found.get(key, fit.distribution.pdf(given["at"])), expected, rtol)


def beta(a, b):
    other = cm.E(FEATURES["log(1 - x)"]) == psi(b) - psi(a + b)
    return UNIT, [psi(a) - psi(a + b) == LOG, other], None, stats.beta(a, b), "Beta"


def gamma(shape, scale):
    constraints = [psi(shape) + math.log(scale) == LOG, shape * scale == X]
    return HALF, constraints, None, stats.gamma(shape, scale=scale), "Gamma"


def normal(mean, sd):
    constraints = [mean == X, cm.Variance(lambda y: y) == sd * sd]
    return LINE, constraints, None, stats.norm(mean, sd), "Normal"


def student(df):
    feature = cm.E(lambda x: np.log(1 + x * x / df))
    return LINE, [feature == psi((df + 1) / 2) - psi(df / 2)], None, stats.t(df), None


KNOWN = {
    "singular at both ends": beta(0.5, 0.5),
    "mass closer to an end than floats go": beta(0.05, 0.02),
    "mass below the smallest float": gamma(0.01, 1),
    "tiny scale": gamma(2, 1e-9),
    "huge scale": gamma(0.3, 1e60),
    "narrow peak far out": normal(1e6, 0.01),
    "narrow peak far left": normal(-3e9, 5),
    "wide peak": normal(0, 1e20),
    "cauchy": student(1),
    "heavier than cauchy": student(0.3),
    "power law": (
        cm.Interval(2),
        [math.log(2) + 2 == LOG],
        None,
        stats.pareto(0.5, 0, 2),
        "Pareto",
    ),
    "kink": (
        *(LINE, [cm.E(lambda x: abs(x - 1234.567)) == 0.003], None),
        *(stats.laplace(1234.567, 0.003), "Laplace"),
    ),
    "feature that overflows": (
        *(LINE, [np.euler_gamma == X, cm.E(lambda x: math.exp(-x)) == 1], None),
        *(stats.gumbel_r(), None),
    ),
    "base measure": (
        *(HALF, [LOG == 1, cm.E(lambda x: np.log(x) ** 2) == 10], lambda x: 1 / x),
        *(stats.lognorm(3, scale=math.e), "LogNormal"),
    ),
    "narrow prior": (
        *(LINE, [X == 1e6 + 0.0625], stats.norm(1e6, 0.01)),
        *(stats.norm(1e6 + 0.0625, 0.01), "Normal"),
    ),
    "far from the prior": (LINE, [X == 40], stats.Normal(), stats.norm(40), "Normal"),
    "prior on part": (LINE, [X == 7], stats.gamma(0.5), stats.gamma(0.5, scale=14), "Gamma"),
    "wide interval": (cm.Interval(0, 1e12), [X == 1], None, stats.expon(), "TruncatedExponential"),
    "slack limits": (LINE, [X >= 1, X2 <= 5, X4 <= 1000], None, stats.norm(1, 2), "Normal"),
    "implied moments": (LINE, [X == 1, X2 == 2, X3 == 4, X4 == 10], None, stats.norm(1), "Normal"),
    "event of probability 0": (
        *(HALF, [cm.P(lambda x: x > 5.3) == 0], None),
        *(stats.uniform(0, 5.3), None),
    ),
    "many integers": (COUNTS, [X == 1e9 - 1], None, stats.geom(1e-9, -1), "Geometric"),
    "far integers": (COUNTS, [X == 1000], stats.poisson(3), stats.poisson(1000), "Poisson"),
    "two integers": (cm.Integers(), [X == 0.5, X2 == 0.5], None, stats.bernoulli(0.5), None),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_distributions_are_found_and_named(name):
    support, constraints, prior, known, family = KNOWN[name]
    fit = cm.maxent(support, constraints, prior)
    ours, levels = fit.distribution, np.array([0.002, 0.1, 0.28, 0.9, 0.999])
    logpdf = getattr(known, "logpdf", None) or known.logpmf
    levels = levels[np.isfinite(logpdf(known.ppf(levels)))]
    x = known.ppf(levels)
    assert ours.logpdf(x) == pytest.approx(logpdf(x), abs=1e-8)
    assert ours.cdf(x) == pytest.approx(known.cdf(x), abs=1e-9)
    assert ours.quantile(levels) == pytest.approx(x, rel=1e-7, abs=1e-300)
    assert fit.entropy == pytest.approx(known.entropy(), abs=1e-8)
    assert type(ours.named).__name__ == (family or "NoneType")
    assert family is None or family in str(fit)


@pytest.mark.parametrize("seed", range(12))
def test_theta_is_recovered_from_moments_that_scipy_integrates(seed):
    rng = np.random.default_rng(seed)
    centre, scale = rng.normal() * 10.0 ** rng.integers(-2, 4), 10.0 ** rng.uniform(-2, 2)
    kink, jump = rng.uniform(-0.9, 0.9, 2)
    pool = [lambda z: z, lambda z: z**3, np.sin, lambda z: abs(z - kink), lambda z: z > jump]
    chosen = [pool[j] for j in rng.permutation(5)[:3]] + [lambda z: -(z**4)]
    theta = np.append(rng.normal(size=3), rng.uniform(0.5, 2))
    lower, upper = rng.choice([-INF, -1]), rng.choice([INF, 1.5])

    def integral(feature):
        def integrand(z):
            return feature(z) * math.exp(theta @ [f(z) for f in chosen])

        edges = sorted([max(lower, -12), kink, jump, min(upper, 12)])
        return sum(
            integrate.quad(integrand, *e, epsabs=1e-13, epsrel=1e-13)[0] for e in pairwise(edges)
        )

    total = integral(lambda z: 1)
    constraints = [
        cm.E(lambda x, f=f: f((x - centre) / scale)) == integral(f) / total for f in chosen
    ]
    fit = cm.maxent(cm.Interval(centre + scale * lower, centre + scale * upper), constraints)
    assert np.asarray(fit.multipliers) == pytest.approx(theta, abs=1e-6)
    assert fit.log_partition == pytest.approx(math.log(total * scale), abs=1e-6)


KINDS = [("interval",)] * 2 + [("integers",), ("circle",), ("interval",), ("integers",)]
KINDS += [("interval", "interval"), ("circle", "integers"), ("interval", "integers")]


@pytest.mark.parametrize("seed", [*range(6), *range(9, 15), 7, 22, 49, 54, 132, 207, 306])
def test_a_planted_answer_is_found_under_any_kind_of_constraint(seed):
    problem = planted.problem(np.random.default_rng(seed), KINDS[seed % len(KINDS)])
    fit = cm.maxent(problem.support, problem.constraints, log_prior=problem.log_prior)
    assert fit.distribution.logpdf(problem.points) == pytest.approx(problem.logpdf, abs=1e-7)


@pytest.mark.parametrize(
    ("support", "event", "share"),
    [
        (UNIT * UNIT, lambda x: x[0] > x[1], 0.5),
        (UNIT * UNIT, lambda x: x[0] * x[1] < 0.2, 0.2 - 0.2 * math.log(0.2)),
        (UNIT * UNIT, lambda x: np.hypot(x[0] - 0.47, x[1] - 0.501) < 0.1, 0.01 * math.pi),
        (UNIT * cm.Integers(0, 10), lambda x: 11 * x[0] < x[1] + 0.3, 5.3 / 11),
        (UNIT * UNIT * UNIT, lambda x: x[0] + x[1] > 2 * x[2], 0.5),
        (UNIT * UNIT * UNIT, lambda x: x[0] > x[1], 0.5),
        # The corners are (0.1, 0.2), (0.9, 0.3) and (0.4, 0.8).
        (
            UNIT * UNIT,
            lambda x: (8 * x[1] > x[0] + 1.5) & (x[1] < 2 * x[0]) & (x[0] + x[1] < 1.2),
            0.225,
        ),
    ],
)
def test_an_event_may_cross_a_product_at_a_slant(support, event, share):
    fit = cm.maxent(support, cm.P(event) == 0.7)
    assert fit.multipliers[0] == pytest.approx(special.logit(0.7) - special.logit(share), abs=1e-9)
    assert event(fit.distribution.sample(20_000, rng=0).T).mean() == pytest.approx(0.7, abs=0.012)


def gap(x):
    return abs(x[0] - x[1])


@pytest.mark.parametrize(("axes", "rate"), [(2, 3), (2, 100), (3, -2)])
def test_a_mean_absolute_difference_agrees_with_mpmath(axes, rate):
    """The gap d between two uniform numbers has the density 2(1 − d)."""
    total, first = (
        mpmath.quad(lambda d, k=k: d**k * 2 * (1 - d) * mpmath.exp(-rate * d), [0, 0.1, 1])
        for k in (0, 1)
    )
    fit = cm.maxent(cm.Product(*[UNIT] * axes), cm.E(gap) == float(first / total))
    assert fit.multipliers[0] == pytest.approx(-rate, rel=1e-9)
    assert fit.log_partition == pytest.approx(math.log(total), abs=1e-9)
    drawn = gap(fit.distribution.sample(20_000, rng=0).T).mean()
    assert drawn == pytest.approx(float(first / total), rel=0.03)


def test_a_slanted_kink_may_reach_to_infinity():
    """The lesser number and the gap are exponential, with means 3/4 and 1/2."""
    fit = cm.maxent(HALF * HALF, [cm.E(np.transpose) == [1, 1], cm.E(gap) == 0.5])
    assert np.asarray(fit.multipliers) == pytest.approx([-2 / 3, -2 / 3, -4 / 3], rel=1e-9)


@pytest.mark.parametrize(
    ("function", "mean"),
    [
        (lambda x: abs(x[0] - x[1] - 0.3), 0.3 + 0.7**3 / 3),
        (lambda x: max(abs(x[0] - 0.5), abs(x[1] - 0.5)), 1 / 3),
        (lambda x: np.where(x[0] > x[1], x[0], -1), -1 / 6),
        (lambda x: np.maximum(0.3 - np.hypot(x[0] - 0.47, x[1] - 0.52), 0), math.pi * 0.3**3 / 3),
    ],
)
def test_any_function_may_break_at_a_slant(function, mean):
    uniform = cm.maxent(UNIT * UNIT).distribution
    assert uniform.expect(function) == pytest.approx(mean, abs=1e-10)


def test_a_slant_that_cannot_be_followed_is_refused():
    with pytest.raises(cm.NotConverged, match="slanted jump or kink"):
        cm.maxent(UNIT * UNIT * UNIT, cm.P(lambda x: x.sum(axis=0) < 1) == 0.5)


def test_the_work_of_a_mesh_is_bounded(monkeypatch):
    monkeypatch.setattr("cumulant.quadrature.adaptation.MOST_NODES", 2000)
    with pytest.raises(cm.NotConverged, match="oscillates"):
        cm.maxent(UNIT, cm.E(lambda x: np.sin(1e9 * x)) == 0.1)
    monkeypatch.setattr("cumulant.supports.evaluation.MOST_CALLS", 20)
    with pytest.raises(cm.InputError, match="takes no array"):
        cm.maxent(UNIT, cm.E(math.sin) == 0.1)


def test_a_product_reaches_every_integer():
    chance = cm.E(lambda x: x[1] == 11) == 0.5
    fit = cm.maxent(UNIT * cm.Integers(0, 15), [chance, cm.E(lambda x: (x[1] - 11) ** 2) == 0.5])
    assert fit.distribution.pdf([[0.5, k] for k in (9, 10, 11)]) == pytest.approx([0, 0.25, 0.5])


def test_a_prior_and_an_expectation_may_have_slanted_edges():
    triangle = cm.maxent(UNIT * UNIT, [], prior=lambda x: x[0] + x[1] < 1)
    assert triangle.entropy == pytest.approx(math.log(0.5), abs=1e-9)
    waits = cm.maxent(HALF * HALF, cm.E(np.transpose) == [1, 3]).distribution
    assert waits.expect(lambda x: x[0] > x[1]) == pytest.approx(0.25, abs=1e-9)


class Split(cm.Interval):
    gaps = ((1, 2.5), (3, 400))


def test_a_support_may_have_gaps():
    starts, stops = np.array([0, 2.5, 400]), np.array([1, 3, 401])
    total = (np.exp(-starts / 100) - np.exp(-stops / 100)).sum() * 100
    firsts = [(x + 100) * np.exp(-x / 100) * 100 for x in (starts, stops)]
    ours = cm.maxent(Split(0, 401), (firsts[0] - firsts[1]).sum() / total == X).distribution
    assert ours.pdf([0.5, 2, 400.5]) == pytest.approx(np.exp([-0.005, -INF, -4.005]) / total, 1e-8)
    assert Split(0, 401).contains(ours.sample(200, rng=0)).all()
    member = cm.family(Split(0, 401), lambda x: x)(-0.01)
    assert member.logpdf([0.5, 2]) == pytest.approx([-0.005 - math.log(total), -INF])


def test_both_of_two_distant_narrow_modes_are_found():
    nearest = cm.E(lambda x: np.minimum((x - 3) ** 2, (x - 5000.5) ** 2))
    ours = cm.maxent(LINE, [nearest == 1e-4]).distribution
    assert ours.cdf([100, 5000.51]) == pytest.approx([0.5, 0.5 + stats.norm.cdf(1) / 2], abs=1e-9)


def test_a_small_far_mode_that_carries_the_kurtosis_is_found():
    targets = [0, 1, 0.05, 4]
    fit = cm.maxent(LINE, [m == t for m, t in zip([X, X2, X3, X4], targets, strict=True)])
    x = np.linspace(-400, 400, 400_001)
    powers = x[:, None] ** np.arange(1, 5)
    assert special.softmax(powers @ np.asarray(fit.multipliers)) @ powers == pytest.approx(
        targets, abs=1e-8
    )


def test_rounding_in_a_far_mode_does_not_stop_the_mesh_from_settling():
    targets = [1, 1.5, 2.9, 50, 1e4]
    fit = cm.maxent(HALF, cm.E(lambda x: (x[:, None] / 1e6) ** np.arange(1, 6)) == targets)
    nodes, weights = special.roots_sh_legendre(20)
    powers = (np.arange(3000)[:, None] + nodes).reshape(-1, 1) / 10
    powers = powers ** np.arange(1, 6)
    mass = special.softmax(powers @ np.asarray(fit.multipliers) + np.log(np.tile(weights, 3000)))
    assert mass @ powers == pytest.approx(targets, rel=1e-8)


def test_twenty_moments_in_an_orthogonal_basis_solve():
    theta = np.random.default_rng(0).normal(size=20) * 3 / np.arange(1, 21)

    def basis(x):
        return np.polynomial.legendre.legvander(2 * x - 1, 20)[:, 1:]

    nodes, weights = special.roots_sh_legendre(400)
    targets = special.softmax(basis(nodes) @ theta + np.log(weights)) @ basis(nodes)
    fit = cm.maxent(UNIT, [cm.E(basis) == targets])
    assert np.asarray(fit.multipliers) == pytest.approx(theta, abs=1e-7)


def test_quantiles_alone_give_a_step_density():
    views = [cm.Quantile(lambda x: x, 0.1) == 3.3, cm.Quantile(lambda x: x, 0.9) == 47.1]
    ours = cm.maxent(cm.Interval(0, 100), views).distribution
    assert ours.pdf([1, 20, 70]) == pytest.approx([0.1 / 3.3, 0.8 / 43.8, 0.1 / 52.9], rel=1e-9)


def test_a_narrow_event_is_not_missed():
    fit = cm.maxent(cm.Interval(0, 1000), [cm.P(lambda x: (x > 4.999) & (x < 5.001)) == 0.5])
    assert fit.distribution.pdf([5, 6]) == pytest.approx([250, 0.5 / 999.998], rel=1e-9)


@pytest.mark.parametrize("support", [HALF, LINE])
def test_an_event_on_a_tiny_scale_is_found(support):
    """With the rate 2, and a factor of 1000 beyond 5, in units of 1e-30."""
    sides, inner, outer = 1 + (support is LINE), -math.expm1(-10), 1000 * math.exp(-10)
    mean = (0.5 + 999 * 5.5 * math.exp(-10)) / (inner + outer)
    beyond = cm.P(lambda x: abs(x) > 5e-30) == outer / (inner + outer)
    fit = cm.maxent(support, [cm.E(abs) == mean * 1e-30, beyond])
    assert np.asarray(fit.multipliers) == pytest.approx([-2e30, math.log(1000)], rel=1e-8)
    assert fit.log_partition == pytest.approx(math.log(sides * (inner + outer) * 0.5e-30), abs=1e-8)


@pytest.mark.parametrize("event", [lambda x: x % 2 == 0, lambda x: x == 7777, lambda x: x > 23_456])
def test_sums_over_integers_agree_with_listing_them(event):
    constraints = [X == 5000, cm.P(event) == 0.1]
    listed, summed = (cm.maxent(s, constraints) for s in (range(10**6), COUNTS))
    assert np.asarray(summed.multipliers) == pytest.approx(np.asarray(listed.multipliers), rel=1e-8)
    x = [0, 17, 7776, 7777, 23_456.5, 40_000]
    assert summed.distribution.cdf(x) == pytest.approx(listed.distribution.cdf(x), abs=1e-9)


def test_angles_wrap_around_the_circle():
    length = special.ive(1, 400) / special.ive(0, 400)
    ours = cm.maxent(cm.Circle(), [cm.E(np.cos) == -length, cm.E(np.sin) == 0]).distribution
    angles = np.array([3.1, 3.2, -9.4])
    assert ours.logpdf(angles) == pytest.approx(stats.vonmises.logpdf(angles, 400, np.pi), abs=1e-7)


def test_a_sample_gives_the_maximum_likelihood_fit():
    sample = np.random.default_rng(0).gamma(3, 2, 200)
    shape, _, scale = stats.gamma.fit(sample, floc=0)
    fit = cm.maxent(HALF, [LOG, X], sample=sample)
    assert np.asarray(fit.multipliers) == pytest.approx([shape - 1, -1 / scale], rel=1e-8)


def test_the_result_is_a_full_distribution():
    ours, known = cm.maxent(*gamma(2.5, 3)[:2]).distribution, stats.gamma(2.5, scale=3)
    assert (ours.mean(), ours.variance()) == pytest.approx(known.stats(), rel=1e-9)
    assert ours.expect(np.sqrt) == pytest.approx(math.sqrt(3) * special.poch(2.5, 0.5), rel=1e-9)
    assert ours.expect(lambda x: x > 31.7) == pytest.approx(known.sf(31.7), rel=1e-8)
    assert ours.sf(600) == pytest.approx(known.sf(600), rel=1e-7, abs=0)
    assert ours.quantile([0, 1e-30, 1]) == pytest.approx(known.ppf([0, 1e-30, 1]), rel=1e-7, abs=0)
    assert (ours.pdf([-1, 0, INF]).tolist(), ours.cdf([-1, INF]).tolist()) == ([0] * 3, [0, 1])
    assert stats.kstest(ours.sample(5000, rng=0), known.cdf).pvalue > 0.001
    divergence = -known.entropy() + math.log(5) + known.mean() / 5
    assert ours.kl(stats.expon(scale=5)) == pytest.approx(divergence, rel=1e-9)
    assert ours.kl(stats.uniform(0, 20)) == INF


def test_an_expectation_that_does_not_exist_is_refused():
    with pytest.raises(cm.InputError, match="no mean"):
        cm.maxent(*student(1)[:2]).distribution.mean()


def test_three_axes_give_the_product_of_their_tilts():
    rates = np.array([1.0, -2, 3])
    means = 1 / rates - 1 / np.expm1(rates)
    fit = cm.maxent(UNIT * UNIT * UNIT, cm.E(np.transpose) == means)
    assert np.asarray(fit.multipliers) == pytest.approx(-rates, rel=1e-8)


def test_moments_on_a_product_give_the_multivariate_normal():
    size, mean, cov = 2, np.array([100, 0]), np.array([[1, 0.008], [0.008, 1e-4]])
    i, j = np.triu_indices(size)
    products = cm.E(lambda x: (x.T - mean)[:, i] * (x.T - mean)[:, j]) == cov[i, j]
    ours = cm.maxent(
        cm.Product(*[LINE] * size), [cm.E(np.transpose) == mean, products]
    ).distribution
    known = stats.multivariate_normal(mean, cov)
    points = known.rvs(4, random_state=0)
    assert ours.logpdf(points) == pytest.approx(known.logpdf(points), abs=1e-8)
    distances = -2 * (known.logpdf(ours.sample(4000, rng=0)) - known.logpdf(mean))
    assert stats.kstest(distances, stats.chi2(size).cdf).pvalue > 0.001


def test_a_product_of_a_half_line_and_counts_agrees_with_mpmath():
    def moment(power, count):
        """Σ_k ∫ x^power k^count · x^−0.4 exp(−x − 0.5 k − 0.2 x k) dx."""
        terms = (k**count * math.exp(-k / 2) / (1 + k / 5) ** (0.6 + power) for k in range(200))
        return float(mpmath.gamma(0.6 + power)) * math.fsum(terms)

    total = moment(0, 0)
    constraints = [
        cm.E(lambda x, p=p, c=c: x[0] ** p * x[1] ** c) == moment(p, c) / total
        for p, c in [(1, 0), (0, 1), (1, 1)]
    ]
    fit = cm.maxent(HALF * COUNTS, constraints, log_prior=lambda x: -0.4 * np.log(x[0]))
    assert np.asarray(fit.multipliers) == pytest.approx([-1, -0.5, -0.2], rel=1e-8)
    draws = fit.distribution.sample(20_000, rng=0)
    assert draws.mean(axis=0) == pytest.approx([moment(1, 0) / total, moment(0, 1) / total], 0.05)


@pytest.mark.parametrize(
    ("support", "constraints", "prior", "words"),
    [
        (LINE, [], None, "no upper bound"),
        (HALF, [LOG == 1], None, "no upper bound"),
        (HALF, [cm.P(lambda x: x > 5) == 1e-6], None, "no upper bound"),
        (LINE * LINE, [cm.E(lambda x: x[0] ** 2) == 1], None, r"x\[1\] nears"),
        (LINE, [X == 0, X2 == 1, X3 == 0, X4 == 2, X5 == 1], None, r"supplies E\[x\*\*5\] = 1"),
        (COUNTS, [X == 2, X2 == 12], None, r"limit has E\[x\*\*2\] = 10"),
        (LINE, [X == 5], stats.lognorm(1), "vanishing mass"),
        (LINE, [X == 1, X2 == 1], None, "single points"),
        (UNIT, [X == 1], None, "single points"),
        (UNIT, [X == 0.3, X2 == 0.3], None, "single points"),
    ],
)
def test_no_maximum_is_explained(support, constraints, prior, words):
    with pytest.raises(cm.NoMaximum, match=words):
        cm.maxent(support, constraints, prior)


@pytest.mark.parametrize(
    ("support", "constraints", "reachable"),
    [
        (UNIT, [X == 2], (0, 1)),
        (HALF, [X == -1], (0, INF)),
        (UNIT, [X == 0.3, X4 <= 0.9, X2 == 0.05], (0.09, 0.3)),
        (COUNTS, [X == 0.5, X2 == 0.375], (0.5, INF)),
        (LINE, [X == 100, X2 == 1], None),
    ],
)
def test_impossible_moments_get_their_range_or_none(support, constraints, reachable):
    with pytest.raises(cm.Infeasible) as caught:
        cm.maxent(support, constraints)
    assert caught.value.reachable == (reachable and pytest.approx(reachable, abs=1e-6))


@pytest.mark.parametrize(
    ("support", "constraints", "prior", "words"),
    [
        (LINE, [LOG == 0], None, r"E\[log\(x\)\] is nan at x = -"),
        (COUNTS, [LOG == 1], None, "is -inf at x = 0"),
        (COUNTS, [X == 160], lambda x: 1 / special.factorial(x), "log_prior"),
        (COUNTS, [X == 200], lambda x: 1 / math.factorial(x), "log_prior"),
        (UNIT, [cm.E([1, 2]) == 1], None, "needs a function"),
        (UNIT, [X == 0.5], [1, 2], "function or a distribution"),
        (UNIT, [X == 0.5], lambda x: x - 0.5, "below 0"),
        (UNIT, [X == 0.5], stats.poisson(1), "discrete"),
        (UNIT, [X == 0.5], stats.uniform(2, 1), "0 everywhere"),
        (LINE, [cm.Variance(lambda x: x) == 1], None, "needs the mean"),
    ],
)
def test_bad_input_is_named(support, constraints, prior, words):
    with pytest.raises(cm.InputError, match=words):
        cm.maxent(support, constraints, prior)


@pytest.mark.parametrize(
    "build",
    [
        lambda: cm.Interval(1, 1),
        lambda: cm.Interval(0, np.nan),
        lambda: cm.Integers(0.5, 3),
        lambda: UNIT * UNIT * UNIT * UNIT,
        lambda: cm.Product(UNIT, range(3)),
    ],
)
def test_a_bad_support_is_refused(build):
    with pytest.raises(cm.InputError):
        build()
