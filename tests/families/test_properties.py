"""What holds for every exponential family, checked over the whole catalogue."""

import itertools
import json
import pickle
from functools import cache

import numpy as np
import pytest
from families.textbooks import Textbook, pages
from numpy.testing import assert_allclose

import cumulant as cm
from cumulant.families import catalogue, sampling
from cumulant.numerics.quadrature import panels

MADE = {
    "Gamma.fixed(shape)": lambda: cm.Gamma.fixed(shape=2.5),
    "Normal.fixed(sd)": lambda: cm.Normal.fixed(sd=2.0),
    "Beta.fixed(a)": lambda: cm.Beta.fixed(a=2.0),
    "independent": lambda: cm.independent(cm.Gamma, cm.Normal, cm.Poisson),
    "independent(Beta)": lambda: cm.independent(cm.Beta),
    "Gamma.transformed": lambda: cm.Gamma.transformed(np.exp, np.log, np.positive),
}

# A support, statistics, a base measure and two values of θ.
DEFINED = {
    "family(Interval)": (cm.Interval(0, np.inf), [np.log, np.sqrt], None, [2, -3], [2.3, -3.5]),
    "family(Integers)": (cm.Integers(0, np.inf), np.square, np.sqrt, [-0.1], [-0.12]),
    "family(points)": (range(9), [np.positive, np.sin], np.cosh, [-1, 0.5], [-0.9, 0.3]),
}

pytestmark = pytest.mark.parametrize("name", [*catalogue.names(), *MADE, *DEFINED])


@cache
def members(name):
    if name in DEFINED:
        return [*map(cm.family(*DEFINED[name][:3]).from_natural, DEFINED[name][3:])]
    family = MADE[name]() if name in MADE else catalogue.by_name(name)
    if examples := pages().get(name, Textbook).examples:
        return [family(**parameters) for parameters in examples]
    made_up = [
        {
            key: domain.example(3, (2.0 if key in family.structural else variant) + place)
            for place, (key, domain) in enumerate(family.domains.items())
        }
        for variant in (2.0, 2.4)
    ]
    return [family(**parameters) for parameters in made_up]


@pytest.fixture
def p(name):
    return members(name)[0]


@pytest.fixture
def q(name):
    return members(name)[1]


@cache
def draws(name, count):
    x = np.asarray(members(name)[0].sample(count, rng=1))
    x.flags.writeable = False
    return x


@pytest.fixture
def x(name):
    return draws(name, 240)


@pytest.fixture
def many(name):
    return draws(name, 8000)


def close(actual, expected, tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_same_fit(actual, expected):
    close(np.asarray(actual.estimates), np.asarray(expected.estimates))
    close(np.asarray(actual.stderr), np.asarray(expected.stderr), 1e-8)
    close(actual.log_likelihood, expected.log_likelihood)


def assert_mean_is(values, expected):
    error = values.std(axis=0) / np.sqrt(len(values))
    assert np.all(abs(values.mean(axis=0) - expected) <= 5 * error + 1e-12)


def gradient(p, quantity):
    steps = 1e-5 / np.sqrt(np.diag(p.fisher))
    moves = np.diag(steps)
    up, down = (quantity(p.family.from_natural(p.natural + sign * moves)) for sign in (1, -1))
    return (up - down).T / (2 * steps)


def is_scalar(p):
    return p.support.ndim == 0


def test_gradient_of_log_partition_is_the_expectation(p):
    close(gradient(p, lambda member: member.log_partition), p.expectation, 1e-7)
    close(p.partition, np.exp(p.log_partition))


def test_gradient_of_the_expectation_is_the_fisher_information(p):
    close(gradient(p, lambda member: member.expectation), p.fisher, 1e-6)


def test_density_has_the_exponential_form(p, x):
    form = p.log_base_measure(x) + p.statistics(x) @ p.natural - p.log_partition
    close(p.logpdf(x), form)
    close(p.pdf(x), np.exp(form))
    assert len(p.statistic_names) == len(p.natural)


def test_natural_and_minimal_are_stated_truly(p, x):
    values = np.linalg.eigvalsh(p.fisher)
    assert p.is_minimal == (values[0] > 1e-12 * values[-1])
    if p.is_natural and p.support.ndim != 2:
        close(p.statistics(x), x.reshape(len(x), -1))


def test_conversions_return_to_the_member(p, x):
    for back in p.family.from_natural(p.natural), p.family.from_expectation(p.expectation):
        assert type(back) is type(p)
        close(back.logpdf(x), p.logpdf(x))


def test_draws_have_the_stated_moments_and_entropy(p, many):
    statistics = p.statistics(many)
    assert_mean_is(statistics, p.expectation)
    centred = statistics - p.expectation
    assert_mean_is(centred[:, :, None] * centred[:, None, :], p.fisher)
    assert_mean_is(-p.logpdf(many), p.entropy())
    if np.all(np.isfinite(p.variance())):
        assert_mean_is(many, p.mean())
        assert_mean_is(abs(many - p.mean()) ** 2, p.variance())


def test_density_is_normalised_and_integrates_to_the_cdf(p, q, many):
    assert_mean_is(np.exp(q.logpdf(many) - p.logpdf(many)), 1.0)
    if not is_scalar(p):
        return
    if p.support.discrete:
        points = np.arange(p.quantile(0.99) + 1)
        close(p.cdf(points), np.cumsum(p.pdf(points)))
        return
    tail = np.geomspace(1e-9, 0.5, 60)
    levels = np.r_[tail, 1 - tail[-2::-1]]
    nodes, weights = panels(p.quantile(levels))
    close(np.cumsum(weights * p.pdf(nodes))[15::16], levels[1:] - levels[0], 1e-8)


def test_quantile_inverts_the_cdf(p):
    if not is_scalar(p):
        with pytest.raises(cm.InputError, match="cdf"):
            p.quantile(0.5)
        return
    levels = np.array([0.013, 0.31, 0.52, 0.97])
    points = p.quantile(levels)
    if p.support.discrete:
        assert np.all(p.cdf(points) >= levels)
        assert np.all(p.cdf(points) - p.pdf(points) < levels)
    else:
        close(p.cdf(points), levels)


def test_kl_is_the_bregman_divergence_of_the_log_partition(p, q):
    bregman = q.log_partition - p.log_partition - (q.natural - p.natural) @ p.expectation
    assert bregman > 1e-6
    close(cm.kl(p, q), bregman)
    assert cm.kl(p, p) == pytest.approx(0, abs=1e-25)


def test_fit_matches_the_mean_statistic(p, x):
    fit = p.family.fit(x)
    close(fit.distribution.expectation, p.statistics(x).mean(axis=0))
    close(fit.log_likelihood, fit.distribution.logpdf(x).sum())
    close(np.asarray(fit.residuals), np.zeros(len(p.natural)))
    assert fit.gap < 1e-9
    assert fit.degrees_of_freedom == np.linalg.matrix_rank(p.fisher, rtol=1e-12)
    close(fit.aic, 2 * fit.degrees_of_freedom - 2 * fit.log_likelihood)


def test_covariance_is_the_inverse_information_by_the_delta_method(p, x):
    fit = p.family.fit(x)
    member = fit.distribution
    slopes = gradient(member, lambda moved: moved._entries(moved._free()))
    expected = slopes @ np.linalg.pinv(member.fisher, rtol=1e-12) @ slopes.T / len(x)
    close(fit.covariance() / expected.max(), expected / expected.max(), 1e-6)
    close(np.asarray(fit.stderr), np.sqrt(np.diag(fit.covariance())))
    for entry, (low, high) in fit.intervals().items():
        assert low < fit.estimates[entry] < high


def test_summaries_merge_into_the_fit_of_all_the_data(p, x):
    parts = [p.family.summarise(part) for part in np.split(x, [1, 90])]
    assert_same_fit(sum(parts).fit(), p.family.fit(x))
    assert_same_fit((parts[2] + parts[0]).update(x[1:90]).fit(), p.family.fit(x))


def test_weights_count_as_repeats(p, x):
    weights = np.arange(len(x)) % 4
    assert_same_fit(p.family.fit(x, weights), p.family.fit(np.repeat(x, weights, axis=0)))


def test_groups_and_batches_equal_separate_fits(p, x):
    halves = [x[::2], x[1::2]]
    singles = [p.family.fit(half) for half in halves]
    grouped = p.family.fit(x, by=["a", "b"] * (len(x) // 2))
    assert grouped.groups == ("a", "b")
    batches = p.family.fit(np.stack(halves), axis=1), p.family.fit(np.stack(halves, axis=1))
    for fit, (place, single) in itertools.product([grouped, *batches], enumerate(singles)):
        close(fit.distribution[place].logpdf(x), single.distribution.logpdf(x))
        close(np.asarray(fit.stderr)[:, place], np.asarray(single.stderr), 1e-8)
        close(fit.log_likelihood[place], single.log_likelihood)
    assert "each of 2 groups" in repr(grouped)


def test_a_batch_of_members_acts_as_each_of_them(p, q, x):
    both = p.family.from_natural([p.natural, q.natural])
    assert both.batch_shape == (2,)
    for quantity in "natural", "expectation", "log_partition", "fisher":
        close(getattr(both, quantity), np.array([getattr(p, quantity), getattr(q, quantity)]))
    for method in "entropy", "mean", "variance":
        close(getattr(both, method)(), np.array([getattr(p, method)(), getattr(q, method)()]))
    close(both.logpdf(x[:, None]), np.stack([p.logpdf(x), q.logpdf(x)], axis=1))
    close(cm.kl(both, q), np.array([cm.kl(p, q), 0.0]))
    assert np.shape(both.sample(5, rng=0)) == (5, 2, *x.shape[1:])


def test_paths_for_large_inputs_agree_with_those_for_small(p, x, monkeypatch):
    batch = x.reshape(2, -1, *x.shape[1:])
    single, batched, density = p.family.fit(x), p.family.fit(batch, axis=1), p.logpdf(x)
    for constant, size in ("BLOCK", 64), ("KERNEL_BLOCK", 100), ("LARGE", 1):
        monkeypatch.setattr(sampling, constant, size)
    assert_same_fit(p.family.fit(x), single)
    assert_same_fit(p.family.fit(batch, axis=1), batched)
    close(p.logpdf(x), density, 1e-12)


@pytest.mark.parametrize("large", [1, sampling.LARGE])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_named(p, x, bad, large, monkeypatch):
    monkeypatch.setattr(sampling, "LARGE", large)
    spoilt = x.astype(np.result_type(x, float))
    spoilt[7] = bad
    with pytest.raises(cm.InputError, match="index 7"):
        p.family.fit(spoilt)


def test_scipy_agrees(p, x):
    try:
        law = p.to_scipy()
    except cm.InputError:
        pytest.skip("scipy lacks this family")
    density = law.logpmf if p.support.discrete else law.logpdf
    close(np.array([density(point) for point in x[:8]]).ravel(), p.logpdf(x[:8]))


def test_members_summaries_and_fits_survive_pickling(p, x):
    fit = p.family.fit(x)
    member, statistics, copy = pickle.loads(pickle.dumps((p, fit.summary, fit)))
    assert member == p
    assert_same_fit(copy, fit)
    assert (statistics + fit.summary).count == 2 * len(x)


def test_results_print_and_convert_to_json(p, x):
    fit = p.family.fit(x)
    assert repr(p).startswith(f"{type(p).__name__}(")
    assert all(entry in repr(fit) for entry in fit.estimates)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["aic"] == fit.aic
