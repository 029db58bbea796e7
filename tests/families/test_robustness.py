"""Fits to awkward random samples are maxima, or raise an error that the sample deserves."""

import numpy as np
import pytest

import cumulant as cm
from cumulant.families import catalogue
from cumulant.families.domains import Range

TRIALS = 2
# A sample's mean statistic can lie outside the means of these families.
NOT_STEEP = cm.GeneralisedInverseGaussian, cm.TruncatedNormal


def stretched(family, rng, reach):
    """A member whose parameters are usual ones, moved far along their ranges."""
    parameters = {}
    for place, (name, domain) in enumerate(family.domains.items()):
        value = domain.example(3, 2.0 + place)
        if isinstance(domain, Range) and name not in family.structural and not domain.discrete:
            value = domain.from_line(
                domain.to_line(np.asarray(value))[0] + rng.uniform(-reach, reach)
            )
        parameters[name] = value
    return family(**parameters)


def trial(family, seed, reach=9):
    rng = np.random.default_rng(seed)
    try:
        member = stretched(family, rng, reach)
        x = member.sample(int(rng.choice([2, 5, 40, 300])), rng)
    except cm.InputError:
        return False
    weights = np.exp(rng.normal(0, rng.choice([0, 1, 6]), len(x)))
    own = member.logpdf(x)
    if not np.isfinite(own).all():  # a draw has rounded onto the edge of the support
        return False
    if x.ndim == 3 and np.linalg.cond(x[:, -3:]).max() > 1e8:  # its density has lost the digits
        return False
    try:
        fit = member.family.fit(x, weights)
    except cm.NoMaximum, cm.InputError:
        # Many distinct values under even weights leave no excuse, on a line.
        excused = x.ndim > 1 or weights.std() > 0 or len(np.unique(x)) < 100
        assert excused or family in NOT_STEEP, member
        return False
    best, slack = weights @ fit.distribution.logpdf(x), 1e-7 * (weights @ (1 + abs(own)))
    assert best >= weights @ own - slack, member
    assert fit.log_likelihood == pytest.approx(best, abs=slack), member
    assert not np.isnan(np.asarray(fit.stderr)).any(), member
    return True


@pytest.mark.parametrize("family", catalogue.families(), ids=lambda family: family.__name__)
def test_no_member_is_more_likely_than_the_fit(family):
    checked = [trial(family, seed, reach) for seed in range(TRIALS) for reach in (1, 9)]
    assert any(checked)


@pytest.mark.parametrize(("family", "seed", "reach"), [(cm.Beta, 11, 14), (cm.ChiSquared, 34, 7)])
def test_samples_at_the_ends_of_float64_are_fitted(family, seed, reach):
    assert trial(family, seed, reach)
