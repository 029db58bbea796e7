import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cumulant as cm
from cumulant.families import sampling

MEMBERS = [
    cm.Poisson(3.5),
    cm.Poisson(2e3),
    cm.Bernoulli(0.3),
    cm.Binomial(40, 0.9),
    cm.Geometric(0.1),
    cm.NegativeBinomial(0.7, 0.05),
    cm.LogSeries(0.9),
    cm.Zeta(2.2),
]


@pytest.fixture(params=[1, sampling.LARGE], ids=["compiled", "numpy"])
def _large(request, monkeypatch):
    monkeypatch.setattr(sampling, "LARGE", request.param)
    monkeypatch.setattr(sampling, "KERNEL_BLOCK", 4096)


@pytest.mark.usefixtures("_large")
@pytest.mark.parametrize("member", MEMBERS, ids=repr)
def test_tallies_and_tables_agree_with_scipy(member):
    x = member.sample(12_000, rng=0)
    x[1] = min(50 * x.max(), member.family._support().upper)
    assert_allclose(member.logpdf(x), member.to_scipy().logpmf(x), rtol=1e-10)
    weights, groups = np.arange(len(x)) % 3, np.arange(len(x)) // 6000
    for given in None, weights:
        fit = member.family.fit(x.astype(float), given)
        terms = fit.distribution.to_scipy().logpmf(x)
        assert_allclose(fit.log_likelihood, terms.sum() if given is None else terms @ given)
        mean = np.average(member.statistics(x), axis=0, weights=given)
        assert_allclose(fit.distribution.expectation, mean, rtol=1e-12)
    for fit in member.family.fit(x, by=groups), member.family.fit(x.reshape(2, -1), axis=1):
        expected = fit.distribution.to_scipy().logpmf(x.reshape(2, -1).T).sum(0)
        assert_allclose(fit.log_likelihood, expected, rtol=1e-11)


def test_a_batch_of_small_counts_has_the_likelihood_of_each_sample():
    for member in MEMBERS[2:7]:
        x = member.sample((200, 60), rng=0)
        fit = member.family.fit(x)
        expected = fit.distribution.to_scipy().logpmf(x).sum(0)
        assert_allclose(fit.log_likelihood, expected, rtol=1e-12)
        assert_allclose(fit.distribution.mean(), x.mean(0), rtol=1e-12)


@pytest.mark.usefixtures("_large")
@pytest.mark.parametrize("bad", [-1, 2.5, 11, 1e300, np.inf, np.nan])
def test_a_bad_value_in_a_long_sample_is_named_by_its_own_index(bad):
    member = cm.Binomial(10, 0.4)
    x = member.sample(9000, rng=0).astype(float)
    x[7001] = bad
    for weights in None, np.full(len(x), 0.5):
        with pytest.raises(cm.InputError, match=r"from 0 to 10, but is .* at index 7001"):
            member.family.fit(x, weights)
    if np.isnan(bad):
        with pytest.raises(cm.InputError, match="index 7001"):
            member.logpdf(x)
    else:
        assert np.flatnonzero(np.isinf(member.logpdf(x))).tolist() == [7001]


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int8, np.float16, np.float32, ">i4"])
def test_any_type_of_number_serves(kind):
    x = (np.arange(4000) % 4 == 1).astype(kind)
    assert cm.Bernoulli.fit(x).distribution.p == 0.25
    assert_allclose(cm.Bernoulli(0.25).pdf(x)[:2], [0.75, 0.25])


@pytest.mark.parametrize(
    ("family", "x", "cause"),
    [
        (cm.Binomial.fixed(n=4), [4, 4], "every value is 4"),
        (cm.OvercompleteBernoulli, [0, 0], "every value is 0"),
        (cm.Geometric, [0, 0], "every value is 0"),
        (cm.NegativeBinomial, [0, 0], "every value is 0"),
        (cm.NegativeBinomial, [0, 2], "towards Poisson"),
        (cm.NegativeBinomial, [3, 4, 5], "towards Poisson"),
        (cm.LogSeries, [1, 1], "every value is 1"),
        (cm.Zeta, [1, 1], "every value is 1"),
        (cm.ConwayMaxwellPoisson, [0, 0], "every value is 0"),
        (cm.ConwayMaxwellPoisson, [7, 7, 7], "one count or two adjacent"),
        (cm.ConwayMaxwellPoisson, [0, 1, 0], "one count or two adjacent"),
        (cm.ConwayMaxwellPoisson, [0, 0, 0, 1, 40], "try NegativeBinomial"),
        (cm.Multinomial, [[1, 0, 2], [2, 0, 1]], "index 1 is always 0"),
        (cm.NegativeMultinomial.fixed(r=2), [[1, 0], [2, 0]], "index 1 is always 0"),
        (cm.NegativeMultinomial, [[1, 2], [2, 1]], "totals is not above the mean"),
    ],
)
def test_a_sample_without_a_maximum_says_why(family, x, cause):
    with pytest.raises(cm.NoMaximum, match=cause):
        family.fit(x)


def test_parts_without_a_maximum_merge_into_a_whole_with_one():
    for family in cm.Poisson, cm.Binomial.fixed(n=4), cm.ConwayMaxwellPoisson:
        merged = sum(family.summarise(part) for part in ([0, 0], [0], [4, 4], [2, 3])).fit()
        assert_allclose(merged.log_likelihood, family.fit([0, 0, 0, 4, 4, 2, 3]).log_likelihood)


@pytest.mark.parametrize(
    ("values", "weights"),
    [
        ([0, 1, 2, 3, 4, 5], [447, 132, 42, 21, 3, 2]),
        ([0, 1, 2], [1_000_001, 1000, 1_000_000 / 1998]),
        ([0, 2], [1e5, 1e5 - 1]),
        ([0, 3e12], [1e4, 1]),
        ([1e9 - 5e4, 1e9, 1e9 + 6e4], [1, 1, 1]),
    ],
)
@mp.workdps(60)
def test_estimated_r_and_its_errors_match_mpmath(values, weights):
    def log_likelihood(r, p):
        return sum(
            w * (mp.loggamma(r + x) - mp.loggamma(r) + r * mp.log(p) + x * mp.log1p(-p))
            for x, w in zip(values, weights, strict=True)
        )

    fit, mean = cm.NegativeBinomial.fit(values, weights), mp.fdot(values, weights) / sum(weights)
    start = mp.mpf(fit.distribution.r)
    r = mp.findroot(
        lambda r: r**3 * mp.diff(lambda s: log_likelihood(s, s / (s + mean)), r),
        (start, start * 1.001),
    )
    point = r, r / (r + mean)
    hessian = mp.matrix(
        [[mp.diff(log_likelihood, point, (2 - i - j, i + j)) for i in (0, 1)] for j in (0, 1)]
    )
    assert_allclose(np.asarray(fit.estimates), np.array(point, float), rtol=1e-9)
    assert_allclose(fit.covariance(), np.array((-(hessian**-1)).tolist(), float), rtol=1e-8)


def test_a_negative_multinomial_of_one_count_is_negative_binomial():
    x = cm.NegativeBinomial(2.0, 0.3).sample(300, rng=0)
    vector, scalar = cm.NegativeMultinomial.fit(x[:, None]), cm.NegativeBinomial.fit(x)
    assert_allclose(vector.covariance()[:2, :2], scalar.covariance(), rtol=1e-10)
    assert_allclose([vector.log_likelihood, vector.aic], [scalar.log_likelihood, scalar.aic])


@pytest.mark.parametrize(
    "member", [cm.Multinomial(30, [0.1, 0.3, 0.6]), cm.NegativeMultinomial(1.5, [0.2, 0.3, 0.5])]
)
@pytest.mark.usefixtures("_large")
def test_tabled_rows_agree_with_rows_taken_in_small_parts(member):
    x = member.sample(6000, rng=0)
    parts = np.split(x, 6)
    assert_allclose(member.logpdf(x), np.concatenate([*map(member.logpdf, parts)]), rtol=1e-12)
    merged = sum(map(member.family.summarise, parts)).fit()
    assert_allclose(member.family.fit(x).log_likelihood, merged.log_likelihood, rtol=1e-13)


def test_multinomial_rows_must_share_their_total():
    x = np.tile([1, 2, 3], (5000, 1))
    x[4000, 0] = 2
    with pytest.raises(cm.InputError, match=r"sums to 6 .*Categorical.* \[2, 2, 3\] at index 4000"):
        cm.Multinomial.fit(x)


@mp.workdps(40)
def test_far_tails_match_mpmath():
    expected = {
        (cm.Poisson(1e6), 992_000): mp.gammainc(992_001, 1e6, regularized=True),
        (cm.Binomial(10**15, 3e-15), 1): 1 - mp.betainc(2, 10**15 - 1, 0, 3e-15, True),
        (cm.NegativeBinomial(1e6, 0.9999), 30): mp.betainc(1e6, 31, 0, 0.9999, True),
        (cm.Zeta(1 + 2.0**-30), 1e15): 1
        - mp.zeta(1 + 2.0**-30, 10**15 + 1) / mp.zeta(1 + 2.0**-30),
        (cm.ConwayMaxwellPoisson(4e4, 1.0), 39_000): mp.gammainc(39_001, 4e4, regularized=True),
    }
    for (member, x), value in expected.items():
        assert_allclose(member.cdf(x), float(value), rtol=1e-11)


@pytest.mark.parametrize("member", [*MEMBERS, cm.ConwayMaxwellPoisson(3, 0.4)], ids=repr)
def test_quantile_returns_each_point_from_its_cdf(member):
    points, support = np.unique(member.sample(30, rng=0)), member.family._support()
    assert member.quantile(member.cdf(points)).tolist() == points.tolist()
    assert member.quantile([0, 1]).tolist() == [support.lower, support.upper]
    assert member.cdf([-np.inf, -1, np.inf]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "member",
    [
        cm.Poisson(1e15),
        cm.Poisson(1e25),
        cm.Binomial(10**15, 0.3),
        cm.NegativeBinomial(0.5, 1e-20),
        cm.LogSeries.from_natural(-1e-30),
        cm.Zeta(1.02),
        cm.ConwayMaxwellPoisson(1e7, 0.5),
    ],
    ids=repr,
)
def test_draws_reach_huge_counts_in_the_right_shares(member):
    x = member.sample(20_000, rng=0)
    points = np.quantile(x, [0.02, 0.3, 0.7, 0.98], method="lower")
    assert_allclose((x[:, None] <= points).mean(0), member.cdf(points), atol=0.012)


@pytest.mark.parametrize(
    ("values", "weights"),
    [([0, 1, 2], [1e9, 1e5, 1]), ([4, 5, 6], [1e8, 3e8, 1]), ([1e9 - 3e5, 1e9 + 3e5], [1, 1])],
)
def test_com_poisson_matches_the_moments_of_a_lopsided_sample(values, weights):
    fit = cm.ConwayMaxwellPoisson.fit(values, weights)
    assert_allclose(fit.distribution._population(), [fit.summary.mean, fit.summary.spread], 1e-9)


def test_com_poisson_with_nu_fixed_at_one_is_poisson():
    x = stats.poisson(4).rvs(50, random_state=0)
    assert_allclose(cm.ConwayMaxwellPoisson.fit(x, nu=1).estimates["rate"], x.mean(), rtol=1e-10)


def test_com_poisson_beyond_float64_is_refused():
    with pytest.raises(cm.InputError, match="below 1e250"):
        cm.ConwayMaxwellPoisson(2.0, 1e-8)
    with pytest.raises(cm.InputError, match="rate"):
        cm.ConwayMaxwellPoisson.fit([999, 1000, 1001])


def test_a_p_that_rounds_to_one_keeps_its_errors():
    fit = cm.LogSeries.fit([1, 10**18])
    assert_allclose(fit.intervals()["p"], 1, rtol=1e-14)
    assert_allclose(fit.natural_stderr["natural_1"], (2 * fit.distribution.variance()) ** -0.5)
    member = cm.OvercompleteBernoulli.from_expectation([1, 1e-30])
    assert_allclose(member.natural, [-1e-30, np.log(1e-30)])


@pytest.mark.parametrize("odds", [1e12, 1e25])
@pytest.mark.parametrize(
    ("family", "n"),
    [(cm.Bernoulli, 1), (cm.Binomial.fixed(n=10), 10), (cm.Binomial.fixed(n=1e15), 10**15)],
)
@mp.workdps(80)
def test_rare_failures_keep_their_digits(family, n, odds):
    fit, q = family.fit([n - 1, n], [1, odds]), 1 / (n * (mp.mpf(odds) + 1))
    assert_allclose(fit.distribution.natural, [float(mp.log(1 / q - 1))], rtol=1e-13)
    expected = mp.log(n * q) + (1 / q - 1) * mp.log1p(-q)
    assert_allclose(fit.log_likelihood, float(expected), rtol=1e-12)
    merged = family.summarise([n - 1]) + family.summarise([n], [odds])
    assert_allclose(merged.fit().distribution.natural, fit.distribution.natural, rtol=1e-13)
    assert_allclose(merged.fit().log_likelihood, float(expected), rtol=1e-12)


def test_different_numbers_of_trials_point_to_bernoulli():
    with pytest.raises(cm.InputError, match=r"Bernoulli\.fit"):
        cm.Binomial.fit([1, 2, 3], n=[5, 6, 7])
