import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_matches, cases
from scipy import stats

import cumulant as cm

CASES = cases("families")
X = np.array(CASES["curved_normal_two_maxima"]["input"]["x"])


def equal_mean_and_sd(theta):
    return [1 / theta, -0.5 / theta**2]


def hardy_weinberg(theta):
    return np.log([theta**2, 2 * theta * (1 - theta), (1 - theta) ** 2])


def linkage(theta):
    return np.log([2 + theta, 1 - theta, 1 - theta, theta])


def cells(eta, counts, start=0.5, **options):
    family = cm.OvercompleteCategorical.fixed(labels=range(len(counts)))
    return cm.curved(family, eta, start, **options).fit(range(len(counts)), weights=counts)


def best_theta(x):
    """The better root of θ² + θ mean(x) − mean(x²) = 0, the likelihood equation of N(θ, θ²)."""
    mean, squares = np.mean(x), np.mean(np.square(x))
    return 2 * squares / (mean + math.copysign(math.sqrt(mean**2 + 4 * squares), mean))


def assert_reference(fit, name, scale=1.0):
    expect, rtol = CASES[name]["expect"], CASES[name]["rtol"]
    assert_matches(fit.estimates["theta"] / scale, expect["theta"], rtol)
    assert_matches(fit.stderr["theta"] / scale, expect["stderr"]["theta"], rtol)
    assert_matches(fit.log_likelihood + fit.count * math.log(scale), expect["log_likelihood"], rtol)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e40])
@pytest.mark.parametrize("start", [2.84513745271632, 1e-20, -1e50])
def test_the_higher_of_two_peaks_is_found_from_any_start_at_any_scale(scale, start):
    fit = cm.curved(cm.Normal, equal_mean_and_sd, start).fit(X * scale)
    assert_reference(fit, "curved_normal_two_maxima", scale)


@pytest.mark.parametrize("start", [1e-9, 0.5, 0.999999])
@pytest.mark.parametrize(
    ("name", "eta"), [("hardy_weinberg", hardy_weinberg), ("genetic_linkage", linkage)]
)
def test_cell_probabilities_match_the_reference(name, eta, start):
    assert_reference(cells(eta, CASES[name]["input"]["counts"], start), name)


def test_a_multinomial_reads_its_total_from_the_data():
    def eta(theta):
        return cm.Multinomial(n=720, p=np.exp(hardy_weinberg(theta))).natural

    fit = cm.curved(cm.Multinomial, eta, 0.5).fit([[212, 371, 137]])
    assert_matches(fit.estimates["theta"], 795 / 1440, 1e-10)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 30), st.floats(-3, 3), st.integers(-30, 30))
def test_any_sample_gets_the_better_root(seed, size, mean, power):
    x = np.random.default_rng(seed).normal(mean, 1, size) * 10.0**power
    fit = cm.curved(cm.Normal, lambda theta: cm.Normal(theta, abs(theta)), 1).fit(x)
    assert_matches(fit.estimates["theta"], best_theta(x), 1e-9)


def test_a_rare_allele_keeps_its_digits():
    fit = cells(hardy_weinberg, [0, 3, 10**9])
    theta = 3 / (2 * (10**9 + 3))
    assert_matches(fit.estimates["theta"], theta, 1e-8)
    assert_matches(fit.stderr["theta"], math.sqrt(theta * (1 - theta) / (2 * (10**9 + 3))), 1e-7)


def test_a_narrow_peak_far_from_the_start_is_found():
    x = 1e9 + np.array([-1.5, 0.25, 0.5, 2.75])
    fit = cm.curved(cm.Normal, lambda mean: cm.Normal(mean, 1e-9 * mean), 1).fit(x)
    assert abs(fit.estimates["mean"] - (1e9 + 0.5)) < 1e-6
    assert_matches(fit.stderr["mean"], 0.5, 1e-6)


@pytest.mark.parametrize(("cross", "square"), [(0.02, 0.2), (-0.02, 0.2), (0.99999, 1.0)])
def test_a_correlation_is_the_best_root_of_its_cubic(cross, square):
    u, v = math.sqrt(square + cross), math.sqrt(square - cross)
    x = [[u, u], [-u, -u], [v, -v], [-v, v]]
    family = cm.curved(
        cm.MultivariateNormal, lambda r: cm.MultivariateNormal([0, 0], [[1, r], [r, 1]]), 0
    )
    roots = np.roots([1, -cross, 2 * square - 1, -cross])
    roots = roots[abs(roots.imag) < 1e-9].real
    best = max(roots, key=lambda r: stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(x).sum())
    assert_matches(family.fit(x).estimates["r"], best, 1e-9)


@pytest.mark.parametrize(("spreads", "offset", "scale"), [((1, 0.5), 1e6, 1), ((0.5, 1), 0, 1e-12)])
def test_a_common_mean_sides_with_the_tighter_sample(spreads, offset, scale):
    """There is a peak near each sample's mean, and no axis leads from one to the other."""
    means = np.array([0.0, 100.0])
    x = offset + scale * (means + np.outer([-1, 1], spreads))
    family = cm.curved(
        cm.DiagonalNormal, lambda mean, a, b: cm.DiagonalNormal([mean, mean], [a, b]), (0, 1, 1)
    )

    def score(mean):
        return sum(
            (m - mean) / (s**2 + (m - mean) ** 2) for m, s in zip(means, spreads, strict=True)
        )

    expected = float(
        mpmath.findroot(score, (means[np.argmin(spreads)], 1e-3 + means[np.argmin(spreads)]))
    )
    assert abs((family.fit(x).estimates["mean"] - offset) / scale - expected) < 1e-8


def test_two_allele_frequencies_match_mpmath():
    counts = [725, 258, 72, 1073]

    def blood_groups(p, q):
        r = 1 - p - q
        return [p * (p + 2 * r), q * (q + 2 * r), 2 * p * q, r * r]

    def likelihood(p, q):
        return sum(n * mpmath.log(cell) for n, cell in zip(counts, blood_groups(p, q), strict=True))

    fit = cells(lambda p, q: np.log(blood_groups(p, q)), counts, {"q": 0.01, "p": 0.9})
    with mpmath.workdps(30):
        scores = [lambda *at, d=d: mpmath.diff(likelihood, at, d) for d in [(1, 0), (0, 1)]]
        peak = [*mpmath.findroot(scores, (0.2, 0.08))]
        bends = [
            [mpmath.diff(likelihood, peak, (2 - i - j, i + j)) for j in (0, 1)] for i in (0, 1)
        ]
    assert_matches(fit.estimates, np.array(peak, float), 1e-9)
    assert_matches(fit.covariance(), -np.linalg.inv(np.array(bends, float)), 1e-8)


def test_a_curve_of_full_dimension_gives_the_full_fit():
    x = cm.Gamma(3, 2e-7).sample(50, rng=0)
    fit = cm.curved(cm.Gamma, lambda v: [v[0] - 1, -v[1]], [1, 1]).fit(x)
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert list(fit.estimates) == ["v_1", "v_2"]
    assert_matches(fit.estimates, [shape, 1 / scale], 1e-9)


def test_of_equal_peaks_the_nearest_to_the_start_is_chosen():
    def circle(angle):
        return cm.IsotropicNormal([2 * math.cos(angle), 2 * math.sin(angle)], 1)

    fit = cm.curved(cm.IsotropicNormal, circle, 20).fit([[1, 1]])
    assert_matches(fit.estimates["angle"], math.pi / 4 + 6 * math.pi, 1e-10)


def test_the_right_one_of_many_turns_of_a_spiral_is_found():
    def spiral(t):
        return cm.IsotropicNormal([t * math.cos(t), t * math.sin(t)], 1)

    fit = cm.curved(cm.IsotropicNormal, spiral, 1).fit([spiral(200).mean()])
    assert_matches([fit.estimates["t"], fit.stderr["t"]], [200, (1 + 200**2) ** -0.5], 1e-9)


def test_cancellation_inside_eta_does_not_hide_the_peak():
    times = 1e6 + np.linspace(0, 1e4, 12)
    y = times / 2 - 5e5 + np.random.default_rng(0).normal(size=12)
    line = cm.curved(cm.IsotropicNormal, lambda a, b: cm.IsotropicNormal(a + b * times, 1), (0, 0))
    peer = stats.linregress(times, y)
    assert_matches(line.fit([y]).estimates, [peer.intercept, peer.slope], 1e-10)


def test_bounds_choose_the_branch_and_hold_the_interval():
    family = cm.curved(cm.Normal, equal_mean_and_sd, 1, bounds={"theta": (0, math.inf)})
    fit = family.fit(X)
    expected = CASES["curved_normal_two_maxima"]["expect"]["wrong_local_maximum"]
    assert_matches(fit.estimates["theta"], expected, 1e-9)
    assert fit.intervals(0.999999)["theta"][0] > 0


def test_groups_batches_and_weights_each_get_their_own_peak():
    family = cm.curved(cm.Normal, equal_mean_and_sd, 1)
    both, expected = np.c_[X, -1e5 * X], [best_theta(X), -1e5 * best_theta(X)]
    assert_matches(family.fit(both).estimates["theta"], expected, 1e-9)
    grouped = family.fit(both.ravel(), by=["a", "b"] * len(X))
    assert_matches(grouped.distribution.mean(), expected, 1e-9)
    assert_matches(grouped.distribution[1].full.sd, expected[1], 1e-9)
    weights = np.arange(len(X))
    assert_matches(family.fit(X, weights).estimates["theta"], best_theta(X.repeat(weights)), 1e-9)
    merged = family.summarise(X[:3]) + family.summarise(X[3:])
    assert_reference(merged.fit(), "curved_normal_two_maxima")


def test_a_parameter_of_the_curve_can_be_known():
    family = cm.curved(cm.Normal, lambda mean, cv: cm.Normal(mean, cv * abs(mean)), (1, 0.5))
    assert_matches(family.fit(X, cv=1).estimates["mean"], best_theta(X), 1e-9)


def test_a_member_is_the_distribution_that_eta_names():
    member = cm.curved(cm.Normal, lambda variance: cm.Normal(1, variance**0.5), 1)(variance=4)
    peer = stats.norm(1, 2)
    assert_matches(member.logpdf(X), peer.logpdf(X), 1e-14)
    assert_matches([member.cdf(0), member.entropy()], [peer.cdf(0), peer.entropy()], 1e-14)
    assert (member.variance(), member.parameters["variance"]) == (4, 4)


def test_natural_parameters_get_errors_by_the_delta_method():
    expect = CASES["curved_normal_two_maxima"]["expect"]
    slopes = abs(expect["theta"]) ** np.array([-2, -3])
    fit = cm.curved(cm.Normal, equal_mean_and_sd, 1).fit(np.c_[X, -X])
    expected = np.outer(slopes, [expect["stderr"]["theta"]] * 2)
    assert_matches([*fit.natural_stderr.values()], expected, 1e-8)


def test_a_curve_has_no_member_for_most_expectations():
    with pytest.raises(cm.InputError, match="is curved"):
        cm.curved(cm.Normal, equal_mean_and_sd, 1).from_expectation([1, 5])


def test_a_fit_survives_pickling():
    fit = pickle.loads(pickle.dumps(cm.curved(cm.Normal, equal_mean_and_sd, 1).fit(X)))
    assert_reference(fit, "curved_normal_two_maxima")


@pytest.mark.parametrize(
    "fit",
    [
        lambda: cells(hardy_weinberg, [10, 0, 0]),
        lambda: cells(linkage, [10, 30, 30, 0]),
        lambda: cells(lambda t: hardy_weinberg(1 / (1 + np.exp(-t))), [0, 0, 7]),
        lambda: cm.curved(cm.Normal, equal_mean_and_sd, 1).fit([0, 0]),
        lambda: cm.curved(cm.Normal, lambda a, b: cm.Normal(a + b, 1), (1, 1)).fit(X),
        lambda: cm.curved(cm.Normal, lambda a, b: cm.Normal(a * b, 1), (1, 1)).fit(X),
        lambda: cm.curved(cm.Normal, lambda a: cm.Normal(0, 1), 1).fit(X),
        lambda: cm.curved(cm.Normal, lambda a: cm.Normal(a, 1), 1, {"a": (0, 5)}).fit(X),
    ],
)
def test_an_edge_or_a_ridge_is_no_maximum(fit):
    with pytest.raises(cm.NoMaximum, match="no smooth peak"):
        fit()


def test_the_group_without_a_maximum_is_named():
    with pytest.raises(cm.NoMaximum, match="group 'flat'"):
        cm.curved(cm.Normal, equal_mean_and_sd, 1).fit([1, 2, 0], by=["a", "a", "flat"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((equal_mean_and_sd, 0), "no Normal at the start"),
        ((lambda t: [t], 1), "one entry for each statistic"),
        ((lambda a, b: [a, b], 1), "a value for each of a and b"),
        ((lambda a, b: [a, b], {"a": 1, "c": -1}), "must name a and b"),
        ((lambda t: cm.Gamma(t, 1), 1), "not a member of Normal"),
        ((equal_mean_and_sd, 1, {"t": (0, 1)}), "no parameter 't'"),
        ((equal_mean_and_sd, 3, {"theta": (0, 1)}), "start of theta must be above 0 and below 1"),
        ((lambda v: v[:2], [-1] * 31), "30 parameters"),
    ],
)
def test_a_faulty_curve_is_refused_with_its_cause(arguments, message):
    with pytest.raises(cm.InputError, match=message):
        cm.curved(cm.Normal, *arguments)
