import pickle

import mpmath as mp
import numpy as np
import pytest
from families.textbooks import pages
from families.textbooks.continuous import Weibull
from numpy.testing import assert_allclose

import cumulant as cm

NAMES = pytest.mark.parametrize("name", ["Weibull", "Pareto", "Laplace"])
X = np.random.default_rng(0).weibull(1.7, 24) * 5


@pytest.mark.parametrize(
    ("x", "rtol"),
    [(X, 1e-10), (X**30, 1e-10), (np.r_[1e-40, 1 + X / 1e3], 1e-10), (1e9 + X, 1e-7)],
)
def test_weibull_matches_mpmath(x, rtol):
    fit = cm.Weibull.fit(x)
    with mp.workdps(60):
        values = [mp.mpf(value) for value in x]

        def total(shape, scale):
            return sum(Weibull.logpdf(value, shape, scale) for value in values)

        def best_scale(shape):
            return (sum(value**shape for value in values) / len(x)) ** (1 / shape)

        def slope(shape):
            return mp.diff(total, (shape, best_scale(shape)), (1, 0)) * shape

        start = fit.estimates["shape"]
        shape = mp.findroot(slope, (start, start * 1.001))
        peak = shape, best_scale(shape)
        a, b, c = (mp.diff(total, peak, order, h=1e-20) for order in [(2, 0), (1, 1), (0, 2)])
        errors = [mp.sqrt(-term / (a * c - b * b)) for term in (c, a)]
        assert_allclose(fit.estimates, np.array(peak, float), rtol=1e-10)
        assert_allclose(fit.stderr, np.array(errors, float), rtol=rtol)
        assert_allclose(fit.log_likelihood, float(total(*peak)), rtol=rtol)


def test_pareto_and_laplace_have_their_closed_forms():
    assert_allclose(cm.Pareto.fit(X).estimates, [1 / np.log(X / X.min()).mean(), X.min()])
    assert_allclose(cm.Laplace.fit(X).estimates, [np.median(X), abs(X - np.median(X)).mean()])


def test_the_interval_for_the_pareto_minimum_has_its_coverage():
    fit = cm.Pareto.fit(cm.Pareto(shape=2, minimum=3).sample((5, 1500), rng=0))
    low, high = fit.intervals(0.8)["minimum"]
    assert np.mean((low < 3) & (high > 3)) == pytest.approx(0.8, abs=0.035)


@NAMES
def test_an_estimated_parameter_counts_and_a_known_one_does_not(name):
    family = getattr(cm, name)
    fit = family.fit(X)
    known = family.fit(X, **{key: fit.estimates[key] for key in family.structural})
    assert_allclose(fit.aic, known.aic + 2)
    assert (len(fit.stderr), len(known.stderr)) == (2, 1)
    assert pickle.loads(pickle.dumps(fit)).stderr == fit.stderr


@NAMES
def test_weights_count_as_repeats(name):
    family, weights = getattr(cm, name), np.argsort(np.argsort(X)) % 3
    weighted, repeated = family.fit(X, weights), family.fit(np.repeat(X, weights))
    assert_allclose(weighted.estimates, repeated.estimates, rtol=1e-12)
    assert_allclose(weighted.stderr, repeated.stderr, rtol=1e-12)


@NAMES
def test_groups_and_batches_equal_separate_fits(name):
    family = getattr(cm, name)
    singles = [family.fit(X[start::2]) for start in (0, 1)]
    for fit in family.fit(X, by=np.arange(24) % 2), family.fit(X.reshape(12, 2)):
        for figure in "estimates", "stderr", "aic", "entropy":
            expected = [np.asarray(getattr(single, figure)) for single in singles]
            assert_allclose(np.asarray(getattr(fit, figure)).T, expected, rtol=1e-12)
        assert_allclose(fit.distribution.cdf(4), [each.distribution.cdf(4) for each in singles])
        assert_allclose(
            fit.distribution.logpdf(4), [each.distribution.logpdf(4) for each in singles]
        )
        assert np.all(fit.gap < 1e-12)


@NAMES
def test_a_group_without_a_fit_is_named(name):
    with pytest.raises(cm.NoMaximum, match="group 'b'"):
        getattr(cm, name).fit([1, 2, 3, 3], by=[*"aabb"])


MEMBERS = [
    cm.Weibull(1.7, 5),
    cm.Pareto(2, 3),
    cm.Laplace(1, 2),
    cm.NegativeBinomial(2, 0.2),
    cm.NegativeMultinomial(2, [0.2, 0.5, 0.3]),
]


@pytest.mark.parametrize("member", MEMBERS, ids=repr)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_weighted_groups_over_many_blocks_equal_separate_fits(member, batch):
    rng, family = np.random.default_rng(1), type(member)
    x = member.sample((70_000, *batch), rng)
    by = np.sort(rng.choice(3, len(x), p=[0.005, 0.7, 0.295]))
    weights = rng.integers(0, 3, len(x))
    weights[-36_000:-2_000] = 0
    fit = family.fit(x, weights, by)
    for group, *index in np.ndindex(3, *batch):
        single = family.fit(np.repeat(x[by == group, *index], weights[by == group], axis=0))
        for figure in "estimates", "stderr", "log_likelihood":
            found = np.asarray(getattr(fit, figure))[..., group, *index]
            assert_allclose(found, np.asarray(getattr(single, figure)), rtol=1e-9)


@pytest.mark.parametrize("member", MEMBERS, ids=repr)
def test_many_groups_are_estimated_together(member, monkeypatch):
    family, calls = type(member), []
    estimate = family._profile
    monkeypatch.setattr(family, "_profile", lambda sample: calls.append(1) or estimate(sample))
    fit = family.fit(member.sample(20_000, rng=0), by=np.arange(20_000) % 100)
    assert (len(calls), fit.aic.shape) == (1, (100,))


@NAMES
def test_a_group_without_weight_is_named(name):
    with pytest.raises(cm.InputError, match="group 'b' are all 0"):
        getattr(cm, name).fit([1, 2, 3, 4], [1, 1, 0, 0], [*"aabb"])


def test_a_summary_with_a_shape_for_each_group_refuses_more_observations():
    summary = cm.Weibull.fit(X, by=np.arange(24) % 2).summary
    with pytest.raises(cm.InputError, match="its own shape"):
        summary.update([1.0, 2.0], by=[1, 0])


def test_other_data_can_be_plotted_against_a_minimum_for_each_group(tmp_path):
    by = np.arange(24) % 2
    figure = cm.Pareto.fit(X, by=by).plot(X[:10] / 2, by=by[:10], path=tmp_path / "fit.png")
    assert len(figure.axes) == 4


@pytest.mark.parametrize(
    ("name", "known", "x"),
    [
        ("Weibull", {"scale": 4}, X),
        ("Weibull", {"scale": 1e-9}, np.array([2.0, 2.0])),
        ("NegativeBinomial", {"p": 0.3}, np.floor(X)),
    ],
)
def test_a_structural_parameter_alone_matches_mpmath(name, known, x):
    fit = getattr(cm, name).fit(x, **known)
    [(free, found)], logpdf = fit.estimates.items(), pages()[name].logpdf

    def total(value):
        return sum(logpdf(mp.mpf(each), **known, **{free: value}) for each in x)

    with mp.workdps(40):
        peak = mp.findroot(lambda value: mp.diff(total, value), (found, found * 1.001))
        expected = [peak, (-mp.diff(total, peak, 2)) ** -0.5, 2 - 2 * total(peak)]
    assert_allclose([found, fit.stderr[free], fit.aic], np.array(expected, float), rtol=1e-10)


def test_a_location_or_minimum_alone_has_its_closed_form(tmp_path):
    by, halves = np.arange(24) // 12, X.reshape(2, 12)
    laplace = cm.Laplace.fit(X, by=by, scale=2)
    assert_allclose(laplace.estimates["location"], np.median(halves, axis=1))
    assert_allclose(laplace.stderr["location"], 2 / 12**0.5)
    cm.Pareto.fit(X, by=by, shape=2).save(tmp_path / "fit")
    # The least of 12 values is Pareto with shape 24.
    [(low, high)] = cm.load(tmp_path / "fit").intervals(0.9).values()
    assert_allclose([high, (low / high) ** 24], [halves.min(1), [0.1, 0.1]])


def test_weibull_has_no_shape_for_values_equal_to_its_scale():
    with pytest.raises(cm.NoMaximum, match="every value equals the scale"):
        cm.Weibull.fit([2, 2], scale=2)
