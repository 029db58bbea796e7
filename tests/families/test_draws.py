import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cumulant as cm

MANY = 150_000


def test_many_draws_follow_the_law_and_are_the_same_for_any_number_of_threads():
    member = cm.Gamma(2.5, 3)
    with cm.threads(1):
        alone = member.sample(MANY, rng=4)
    with cm.threads(3):
        assert_array_equal(member.sample((3, MANY // 3), rng=4).ravel(), alone)
    assert len(np.unique(alone)) == MANY
    assert stats.kstest(alone, stats.gamma(2.5, scale=1 / 3).cdf).pvalue > 1e-3


def test_one_generator_gives_new_draws_at_each_call():
    rng, member = np.random.default_rng(0), cm.Normal(0, 1)
    assert not np.intersect1d(member.sample(MANY, rng), member.sample(MANY, rng)).size


@pytest.mark.parametrize(
    ("member", "law"),
    [
        (cm.Poisson(4.5), stats.poisson(4.5)),
        (cm.Poisson(900), stats.poisson(900)),
        (cm.Poisson(3e5), stats.poisson(3e5)),
        (cm.Beta(2, 3), stats.beta(2, 3)),
        (cm.Levy(2), stats.levy(scale=2)),
    ],
)
def test_many_quantiles_and_tails_agree_with_scipy(member, law):
    q = np.random.default_rng(1).random(40_000 if law.median() < 1e3 else 50)
    x = member.quantile(q)
    assert_allclose(x, law.ppf(q), rtol=1e-9)
    assert_allclose(member.cdf(x), law.cdf(x), rtol=1e-9)
