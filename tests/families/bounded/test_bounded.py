import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import sampling
from cumulant.families.bounded import kernels


def test_compiled_sine_and_cosine_match_numpy():
    x = np.r_[np.linspace(-100, 100, 4001), np.geomspace(1e-100, 1, 50)]
    means = np.empty((2, len(x)))
    kernels.circular_means(np.stack([0 * x, x], axis=1), means)
    assert np.all(abs(2 * means - [np.sin(x), 2 * np.sin(x / 2) ** 2]) <= 6e-16 * abs(x))


@pytest.mark.parametrize("turns", [0, 3, 1000])
@pytest.mark.parametrize("kappa", [0.0, 2.0, 1e4])
def test_compiled_von_mises_agrees_on_any_turn(kappa, turns, monkeypatch):
    member = cm.VonMises(3.1, kappa)
    x = member.sample(500, rng=0) + 2 * np.pi * turns * (np.arange(500) % 2)
    fit, density = cm.VonMises.fit(x), member.logpdf(x)
    monkeypatch.setattr(sampling, "LARGE", 1)
    assert_allclose(np.asarray(cm.VonMises.fit(x).estimates), np.asarray(fit.estimates), 1e-10)
    assert_allclose(member.logpdf(x), density, 1e-10)


def test_angles_whole_turns_apart_are_equal():
    with pytest.raises(cm.NoMaximum, match="all angles are equal"):
        cm.VonMises.fit(np.radians([10, 370, -350]))


def test_balanced_angles_fit_the_uniform_law():
    for x in [0, 0, np.pi, -np.pi], np.radians([0, 120, 240]):
        fit = cm.VonMises.fit(x)
        assert fit.distribution.kappa < 1e-15
        assert_allclose(fit.log_likelihood, -len(x) * np.log(2 * np.pi))
        assert_allclose(np.ptp(fit.intervals()["mean"]), 2 * np.pi)
        assert fit.intervals()["kappa"][0] == 0


def test_von_mises_with_one_parameter_given_solves_for_the_other():
    x = cm.VonMises(1.0, 3.0).sample(50, rng=0)
    kappa = cm.VonMises.fit(x, mean=0.8).estimates["kappa"]
    assert_allclose(float(mp.besseli(1, kappa) / mp.besseli(0, kappa)), np.cos(x - 0.8).mean())
    assert_allclose(
        np.sin(x - cm.VonMises.fit(x, kappa=9.0).estimates["mean"]).sum(), 0, atol=1e-13
    )
    with pytest.raises(cm.NoMaximum, match="point away"):
        cm.VonMises.fit(x, mean=4.0)


@pytest.mark.parametrize(
    ("member", "log_density", "lower", "x"),
    [
        (cm.VonMises(0, 60), lambda t: 60 * mp.cos(t), -mp.pi, -1.0),
        (cm.TruncatedNormal(0, 1, 60, 61), lambda t: -t * t / 2, 60, 60.001),
        (cm.TruncatedNormal(0.5, 1e15, 0, 1), lambda t: 0, 0, 1e-20),
        (cm.TruncatedExponential(-90, 0, 1), lambda t: 90 * t, 0, 0.1),
        (cm.TruncatedExponential(0, -1, 3), lambda t: 0, -1, 0.5),
        (cm.ContinuousBernoulli(0.5 + 1e-9), lambda t: 4e-9 * t, 0, 0.25),
    ],
)
@mp.workdps(30)
def test_cdf_and_quantile_match_mpmath(member, log_density, lower, x):
    def mass(upper):
        return mp.quad(lambda t: mp.exp(log_density(t) - top), mp.linspace(lower, upper, 9))

    top = log_density(mp.mpf(x))
    expected = float(mass(x) / mass(member.quantile(1.0)))
    assert_allclose(member.cdf(x), expected, rtol=1e-11)
    assert_allclose(member.quantile(expected), x, rtol=1e-11)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(-6, 7), st.floats(0.2, 30), st.sampled_from([1.0, 9.0, np.inf]))
def test_truncated_normal_returns_from_its_moments(mean, sd, upper):
    member = cm.TruncatedNormal(mean, sd, 0.0, upper)
    assert cm.kl(member, member.family.from_expectation(member.expectation)) < 1e-24


def test_truncated_normal_keeps_its_digits_far_from_zero():
    x = np.array([0.25, 0.5, 1.0, 1.5, 1.75, 4.0])
    near, far = cm.TruncatedNormal.fit(x, lower=0), cm.TruncatedNormal.fit(x + 1e9, lower=1e9)
    assert far.distribution.upper == np.inf
    assert_allclose(far.distribution.sd, near.distribution.sd, rtol=1e-12)
    assert_allclose(np.asarray(far.stderr), np.asarray(near.stderr), rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "x", "cause"),
    [
        (cm.TruncatedNormal.fixed(lower=0, upper=1), [0.05, 0.95], "as dispersed as"),
        (cm.TruncatedNormal.fixed(upper=0), [0.0, -2.0], "as dispersed as"),
        (cm.TruncatedNormal.fixed(lower=0), [0.3, 0.3], "all values are equal"),
        (cm.TruncatedExponential.fixed(lower=0.1, upper=0.7), [0.7] * 7, "at one end"),
        (cm.ContinuousBernoulli, [0.0, 0.0], "at one end"),
    ],
)
def test_a_sample_without_a_maximum_says_why(family, x, cause):
    with pytest.raises(cm.NoMaximum, match=cause):
        family.fit(x)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cm.TruncatedNormal(0, 1, 2, 1), "lower must be below upper"),
        (lambda: cm.TruncatedNormal.fit([1.0, 2.0], lower=3, upper=0), "lower must be below"),
        (lambda: cm.TruncatedNormal.fit([1.0, 2.0]), "needs lower and upper"),
        (lambda: cm.TruncatedNormal.fit([1.0, 5.0], lower=0, upper=3), "from 0 to 3, but is 5"),
        (lambda: cm.TruncatedExponential(1, 0, np.inf), "upper must be finite"),
    ],
)
def test_bad_ends_are_refused(call, words):
    with pytest.raises(cm.InputError, match=words):
        call()


def test_a_p_that_rounds_to_one_keeps_its_errors():
    x = [0.99, 0.98]
    fit, twin = cm.ContinuousBernoulli.fit(x), cm.TruncatedExponential.fit(x, lower=0, upper=1)
    assert_allclose(fit.natural_stderr["natural_1"], twin.stderr["rate"])
    assert_allclose(fit.intervals()["p"][0], 1 / (1 + np.exp(twin.intervals()["rate"][1])))
    with pytest.raises(cm.InputError, match="use TruncatedExponential"):
        cm.ContinuousBernoulli.fit([1e-4, 2e-4]).intervals()


def test_a_huge_sd_only_shifts_the_entropy():
    assert_allclose(
        cm.TruncatedNormal(0, 1e200, 0).entropy(), np.log(1e200 * np.sqrt(np.pi * np.e / 2))
    )


@pytest.mark.parametrize("member", [cm.ContinuousBernoulli(0.9), cm.ConwayMaxwellPoisson(3, 0.7)])
def test_a_law_that_scipy_lacks_still_converts(member):
    law = member.to_scipy()
    assert_allclose([law.mean(), law.entropy()], [member.mean(), member.entropy()], rtol=1e-7)
    assert_allclose(law.rvs(4000, random_state=0).mean(), member.mean(), rtol=0.03)
    assert law.ppf(0.3) == member.quantile(0.3)
