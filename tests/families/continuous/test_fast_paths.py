"""Plain sums and compiled kernels against the careful paths, which the accuracy suite checks."""

import numpy as np
import pytest
from families.textbooks import continuous, pages
from numpy.testing import assert_allclose

from cumulant.families import catalogue, sampling

NAMES = [name for name, page in pages().items() if page.__module__ == continuous.__name__]


@pytest.mark.parametrize("name", NAMES)
def test_compiled_density_agrees_at_hard_points_and_outside_the_support(name, monkeypatch):
    page = pages()[name]
    members = [(catalogue.by_name(name)(**case), page.points(**case)) for case in page.cases]
    checks = [(m, x, m.logpdf(x)) for m, points in members for x in [*points, -3.0, 0.0, np.inf]]
    monkeypatch.setattr(sampling, "LARGE", 1)
    for member, x, expected in checks:
        assert_allclose(member.logpdf(np.full(19, x)), expected, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("large", [1, sampling.LARGE])
@pytest.mark.parametrize("width", [30, 1, 0.03, 1e-5])
@pytest.mark.parametrize("name", NAMES)
def test_plain_sums_agree_with_careful_ones(name, width, large, monkeypatch):
    family = catalogue.by_name(name)
    x = 0.9 * np.exp(-width * np.random.default_rng(0).exponential(size=1100))
    monkeypatch.setattr(sampling, "LARGE", large)
    weights, by = np.ones(len(x)), np.zeros(len(x), int)
    quick = family.fit(x), family.fit(x, weights), family.fit(x, by=by)
    monkeypatch.setattr(family, "_averaged", lambda rows, y: None)
    careful = family.fit(x, weights)
    for fit in quick:
        assert_allclose(np.ravel(fit.estimates), careful.estimates, rtol=1e-10)
        assert_allclose(fit.log_likelihood, careful.log_likelihood, rtol=1e-10)
