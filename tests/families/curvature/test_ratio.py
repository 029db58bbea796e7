import numpy as np
import pytest
from references import assert_matches
from scipy import stats

import cumulant as cm

X = np.array([-2.9, 0.6, -1.4, -3.8, 1.1, -0.2, -2.3, -1.7])


@pytest.mark.parametrize("counts", [[212, 371, 137], [0, 12, 88], [40, 0, 60]])
def test_hardy_weinberg_gives_the_g_test_even_with_an_empty_cell(counts):
    def cells(theta):
        return np.array([theta**2, 2 * theta * (1 - theta), (1 - theta) ** 2])

    family = cm.curved(cm.Categorical, lambda theta: cm.Categorical(cells(theta)), 0.5)
    test = family.fit([0, 1, 2], weights=counts).likelihood_ratio()
    expected = sum(counts) * cells((counts[0] + counts[1] / 2) / sum(counts))
    peer = stats.power_divergence(counts, expected, ddof=1, lambda_="log-likelihood")
    assert test.df == 1
    assert_matches([test.statistic, test.p_value], peer, 1e-9)


def test_a_fixed_mean_gives_the_statistic_of_the_t_test_for_each_group():
    x, by = np.r_[X, X + 1.325 + 1e-6], [0] * 8 + [1] * 8
    t = stats.ttest_1samp(x.reshape(2, 8), 0, axis=1).statistic
    test = cm.Normal.fit(x, by=by, mean=0).likelihood_ratio()
    assert_matches(test.statistic, 8 * np.log1p(t**2 / 7), 1e-8)
    assert_matches(test.p_value, stats.chi2(1).sf(8 * np.log1p(t**2 / 7)), 1e-8)


def test_a_test_needs_a_larger_family_with_a_maximum():
    with pytest.raises(cm.InputError, match="full exponential family"):
        cm.Normal.fit(X).likelihood_ratio()
    with pytest.raises(cm.InputError, match="nothing to test"):
        cm.curved(cm.Exponential, lambda rate: -rate, 1).fit([1, 2]).likelihood_ratio()
    with pytest.raises(cm.NoMaximum, match="all values are equal"):
        cm.Normal.fit([1, 1], sd=1).likelihood_ratio()
