import math
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import cumulant as cm

HALF_LINE = cm.Interval(0, math.inf)
Gamma = cm.family(HALF_LINE, {"ln x": np.log, "x": np.positive}, name="MyGamma")
Beta = cm.family(cm.Interval(0, 1), [np.log, lambda x: np.log1p(-x)])
Poisson = cm.family(
    cm.Integers(0, math.inf), np.positive, log_base_measure=lambda x: -special.gammaln(x + 1)
)
VonMises = cm.family(cm.Circle(), [np.cos, np.sin])
Normal = cm.family(cm.Interval(), [np.positive, np.square])
Binomial = cm.family(range(11), np.positive, lambda x: special.comb(10, x))


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9 * np.max(np.abs(expected)) / 1e3)


@pytest.mark.parametrize(
    ("family", "known"),
    [
        (Gamma, cm.Gamma(2, 3)),
        (Gamma, cm.Gamma(0.05, 1e-6)),
        (Gamma, cm.Gamma(5000, 1e8)),
        (Beta, cm.Beta(0.3, 0.4)),
        (Beta, cm.Beta(900, 5)),
        (Poisson, cm.Poisson(0.3)),
        (Poisson, cm.Poisson(1000)),
        (VonMises, cm.VonMises(1, 2)),
        (VonMises, cm.VonMises(3.1, 500)),
        (Normal, cm.Normal(-100, 1)),
        (Binomial, cm.Binomial(n=10, p=0.2)),
    ],
    ids=repr,
)
def test_a_rebuilt_family_agrees_with_its_closed_forms(family, known):
    member, x = family.from_natural(known.natural), known.sample(200, rng=0)
    for figure in "log_partition", "expectation", "fisher":
        close(getattr(member, figure), getattr(known, figure))
    close(member.entropy(), known.entropy())
    close(member.pdf(x), known.pdf(x))
    if family is not VonMises:
        close([member.mean(), member.variance()], [known.mean(), known.variance()])
        close(member.cdf(x), known.cdf(x))
        close(member.quantile([0.01, 0.6]), known.quantile([0.01, 0.6]))
    ours, theirs = family.fit(x), known.family.fit(x)
    close(ours.distribution.natural, theirs.distribution.natural)
    close(np.asarray(ours.stderr), np.asarray(theirs.natural_stderr))
    close(ours.log_likelihood, theirs.log_likelihood)
    close(cm.kl(member, ours.distribution), cm.kl(known, theirs.distribution))


def test_a_family_without_a_closed_form_agrees_with_mpmath():
    member = cm.family(cm.Interval(), [np.positive, np.square, lambda x: x**4])(0.3, 2, -0.5)

    def moment(power):
        integrand = lambda x: x**power * mpmath.exp(0.3 * x + 2 * x**2 - x**4 / 2)  # noqa: E731
        return float(mpmath.quad(integrand, [-8, -2, 0, 2, 8]))

    close(member.log_partition, math.log(moment(0)))
    close(member.expectation, [moment(k) / moment(0) for k in (1, 2, 4)])
    close(member.fisher[2, 2], moment(8) / moment(0) - (moment(4) / moment(0)) ** 2)


@pytest.mark.parametrize(
    ("family", "theta", "message"),
    [
        (Gamma, (1, 0), "outside the family.* x = inf"),
        (Gamma, (1, 1e-9), "outside the family.* x = inf"),
        (Gamma, (-1, -1), "outside the family.* x = 0"),
        (Beta, (1, -1.5), "outside the family.* x = 1"),
        (Normal, (1, 0), "outside the family.* x = inf"),
        (Normal, (1e10, -5000), "Centre the statistics"),
        (Normal, (1, 2, 3), "one entry for each statistic"),
    ],
)
def test_a_theta_without_a_member_is_refused_with_the_cause(family, theta, message):
    with pytest.raises(cm.InputError, match=message):
        family.from_natural(theta)


@pytest.mark.parametrize(
    ("family", "x"),
    [(Gamma, [2.0, 2.0]), (Poisson, [0, 0]), (Binomial, [10, 10])],
)
def test_a_sample_on_the_edge_has_no_fit(family, x):
    with pytest.raises(cm.NoMaximum, match="on the edge"):
        family.fit(x)


def test_a_mean_that_no_member_has_gives_no_fit():
    with pytest.raises(cm.NoMaximum, match="no member has this mean"):
        cm.family(HALF_LINE, [np.positive, np.square]).fit([0.1, 0.1, 0.2, 0.1, 9])


def test_an_end_belongs_to_the_support_where_the_functions_are_finite():
    Power = cm.family(cm.Interval(0, 1), np.log)
    close(Power.fit([0.5, 1.0]).estimates["theta_1"], 2 / math.log(2) - 1)
    assert Power(2).logpdf([0, -1, 2]).tolist() == [-np.inf] * 3
    with pytest.raises(cm.InputError, match="above 0, but is 0 at index 1"):
        Power.fit([0.5, 0.0])


def test_an_observation_that_the_base_measure_rules_out_is_named():
    Holed = cm.family(range(4), np.positive, [1, 1, 0, 1])
    assert Holed(0.0).pdf([1, 2]).tolist() == pytest.approx([1 / 3, 0])
    with pytest.raises(cm.InputError, match="base measure is -inf at x = 2"):
        Holed.fit([0, 2, 3])


def test_a_base_measure_may_be_a_distribution_and_may_not_underflow():
    close(cm.family(cm.Interval(), np.positive, stats.norm(5, 2))(0.5).log_partition, 3)
    with pytest.raises(cm.InputError, match="too small for a float"):
        cm.family(cm.Integers(0, math.inf), np.positive, lambda x: 1 / special.factorial(x))(7)


def test_moments_that_diverge_are_infinite():
    Pareto = cm.family(cm.Interval(1, math.inf), np.log)
    assert Pareto([-1.5, -2.5]).mean().tolist() == pytest.approx([np.inf, 3], rel=1e-9)
    assert Pareto(-2.5).variance() == np.inf


def test_labels_are_fitted_drawn_and_scored():
    Colour = cm.family(["r", "g", "b"], {"r": lambda x: x == "r", "g": lambda x: x == "g"})
    member = Colour.fit([*"rrgbgg"]).distribution
    close(member.pdf(["r", "g", "b"]), [2 / 6, 3 / 6, 1 / 6])
    assert set(member.sample(99, rng=0)) == {"r", "g", "b"}
    with pytest.raises(cm.InputError, match="'y' at index 1"):
        Colour.fit(["r", "y"])


def test_a_product_gives_a_family_of_vectors():
    Pair = cm.family(cm.Interval() * HALF_LINE, [lambda x: x[0] ** 2, lambda x: x[1]])
    x = Pair(-0.5, -2).sample(300, rng=0)
    fitted = Pair.fit(x).distribution
    close(fitted.natural, [-0.5 / np.mean(x[:, 0] ** 2), -1 / x[:, 1].mean()])
    close(Pair(-0.5, -2).logpdf([0, 1]), stats.norm.logpdf(0) + math.log(2) - 2)
    assert Pair(-0.5, -2).logpdf([0, -1]) == -np.inf


def test_angles_wrap_around_the_circle():
    close(VonMises(1, 2).logpdf([0.5 + 2 * np.pi]), VonMises(1, 2).logpdf([0.5]))


def test_curves_and_fixed_parameters_agree_with_the_catalogue():
    x = cm.Beta(3, 2).sample(100, rng=0)
    ours, theirs = (
        cm.curved(family, lambda t: [2 * t, t], 1, {"t": (0, 50)}).fit(x)
        for family in (Beta, cm.Beta)
    )
    assert ours.estimates["t"] == pytest.approx(theirs.estimates["t"], rel=1e-8)
    assert ours.stderr["t"] == pytest.approx(theirs.stderr["t"], rel=1e-6)
    close(Beta.fixed(theta_2=0).fit(x).estimates["theta_1"], -1 / np.log(x).mean() - 1)


def test_a_falling_transformation_keeps_its_far_tail():
    Inverse = Gamma.transformed(np.reciprocal, np.reciprocal, lambda x: -2 * np.log(x), (0, np.inf))
    close(Inverse(2, -1).quantile(1e-30), stats.invgamma(3).ppf(1e-30))


def test_a_family_keeps_its_identity_through_pickling():
    assert pickle.loads(pickle.dumps(Gamma)) is Gamma
    assert repr(Gamma(1, -2)) == "MyGamma(theta_1=1, theta_2=-2)"
    assert Gamma(1, -2).statistic_names == ["ln x", "x"]


@pytest.mark.parametrize(
    ("support", "statistics", "message"),
    [
        (cm.Interval(), [np.positive, lambda x: 2 * x + 1], "s_2 is constant, or"),
        (range(2), [np.positive, np.square], "square is constant, or"),
        (range(3), np.log, "log is -inf at the point 0"),
        (cm.Interval(), [], "one or more functions"),
        (cm.Interval(), cm.E(np.log) == 1, "one or more functions"),
    ],
)
def test_a_bad_definition_is_refused(support, statistics, message):
    with pytest.raises(cm.InputError, match=message):
        cm.family(support, statistics)


@pytest.mark.parametrize("kink", [100, 1e7])
def test_a_statistic_that_bends_only_far_out_is_not_taken_for_a_multiple(kink):
    member = cm.family(HALF_LINE, [np.positive, lambda x: abs(x - kink)])(-1 / kink, 0)
    close(member.expectation, [kink, 2 * kink / math.e])


def test_a_member_compares_with_a_maxent_distribution_on_its_support():
    flat = cm.maxent(cm.Circle()).distribution
    close(cm.kl(VonMises(2, 0), flat), math.log(2 * math.pi) - cm.VonMises(0, 2).entropy())


def test_a_fit_to_labels_is_plotted_by_name(tmp_path):
    fit = cm.family([*"abc"], lambda x: x == "a").fit([*"abca"])
    (axes,) = fit.plot(path=tmp_path / "fit.png").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == [*"abc"]
    close(axes.lines[0].get_ydata(), [0.5, 0.25, 0.25])
