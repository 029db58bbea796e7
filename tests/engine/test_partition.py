import numpy as np
import pytest
from scipy import special

from cumulant.engine.partition import OneCase
from cumulant.features.dense import Dense


@pytest.mark.parametrize("rows", [7, 300_000])
def test_the_derivatives_of_a_are_the_mean_and_covariance(rows):
    rng = np.random.default_rng(rows)
    features, log_base, theta = rng.normal(size=(rows, 3)), rng.normal(size=rows), [0.5, -1, 0.2]
    partition = OneCase(Dense(features), log_base)
    point = partition.at(np.array(theta))
    p = special.softmax(features @ theta + log_base)
    covariance = np.cov(features.T, aweights=p, bias=True)
    assert point.value == pytest.approx(special.logsumexp(features @ theta + log_base))
    assert point.mean == pytest.approx(p @ features)
    assert point.hessian() == pytest.approx(covariance)
    assert point.diagonal() == pytest.approx(covariance.diagonal())
    assert point.curvature_along(np.eye(3)) == pytest.approx(covariance)
    for unit in np.eye(3):
        above, below = partition.at(theta + 1e-5 * unit), partition.at(theta - 1e-5 * unit)
        assert (above.value - below.value) / 2e-5 == pytest.approx(point.mean @ unit, abs=1e-8)
        assert (above.mean - below.mean) / 2e-5 == pytest.approx(point.product(unit), abs=1e-8)
