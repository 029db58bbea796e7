"""KL where the parameters move together, or entry by entry, which the accuracy suite leaves out."""

import mpmath as mp
import numpy as np
import pytest
from families.test_accuracy import PAGES, flat, miss

import cumulant as cm

NAMES = ["Dirichlet", "MultivariateNormal", "Wishart", "InverseWishart", "NormalInverseWishart"]
NAMES += ["VonMisesFisher", "GeneralisedInverseGaussian"]


def shaken(value, share, rng):
    value = np.array(value)
    if value.ndim < 2:
        return value * np.exp(share * rng.normal(size=value.shape))
    units = np.exp(share * rng.normal(size=len(value)))
    return value * np.outer(units, units)


@pytest.mark.parametrize("name", NAMES)
def test_kl_keeps_its_digits_in_any_direction(name):
    page, family, rng, misses = PAGES[name], getattr(cm, name), np.random.default_rng(0), []

    def kl(p, q):
        step = flat(page.natural(**q)) - flat(page.natural(**p))
        rise = page.log_partition(**q) - page.log_partition(**p)
        return rise - step @ flat(page.expectation(**p))

    for case in page.cases:
        for share in 1e-10, 1e-3, 1.0:
            other = {key: shaken(value, share, rng) for key, value in case.items()}
            if "df" in other:
                other["df"] = case["df"] + abs(other["df"] - case["df"])
            if name == "VonMisesFisher":
                other["mean"] /= np.linalg.norm(other["mean"])
            other = {key: value.tolist() for key, value in other.items()}
            with mp.workdps(90):
                misses += miss(cm.kl(family(**case), family(**other)), kl, {"p": case, "q": other})
    assert not misses, "\n".join(misses)
