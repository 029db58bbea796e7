import numpy as np
import pytest
from numpy.testing import assert_allclose

import cumulant as cm

POSITIVE = (0, np.inf)


def minus_log(x):
    return -np.log(x)


def inverse_gamma():
    return cm.Gamma.transformed(np.reciprocal, np.reciprocal, lambda x: -2 * np.log(x), POSITIVE)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: cm.Normal.transformed(np.log, np.exp, minus_log, POSITIVE)(1, 0.5), cm.LogNormal),
        (lambda: inverse_gamma()(6, 2), cm.InverseGamma),
    ],
)
def test_a_transformed_family_equals_its_named_form(make, named):
    member = make()
    known = named(*member.parameters.values())
    x = known.sample(50, rng=0)
    for method, arguments in {
        "logpdf": [x],
        "cdf": [[-1, 0, *x]],
        "quantile": [[0.1, 0.8]],
        "mean": [],
        "variance": [],
        "entropy": [],
    }.items():
        assert_allclose(
            getattr(member, method)(*arguments), getattr(known, method)(*arguments), 1e-9
        )
    assert_allclose(member.family.fit(x).aic, named.fit(x).aic, rtol=1e-12)


def test_a_moment_that_diverges_is_refused():
    with pytest.raises(cm.NotConverged, match="mean"):
        inverse_gamma()(0.9, 1).mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.log, np.expm1, minus_log), "inverse"),
        ((np.log, np.exp, np.log, POSITIVE), "log_jacobian"),
        ((np.log, np.exp, minus_log), "range of backward"),
        ((np.log, np.exp, minus_log, (1, 0)), "lower and a higher"),
    ],
)
def test_functions_that_do_not_fit_together_are_refused(arguments, message):
    with pytest.raises(cm.InputError, match=message), np.errstate(all="ignore"):
        cm.Normal.transformed(*arguments)
