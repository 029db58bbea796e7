"""Family fits over shards give what they give in memory."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from spreading import in_every_form, people

import cumulant as cm

PEOPLE = people()
FITS = {
    "gamma": (cm.Gamma, "pay", {}),
    "weighted": (cm.Normal, "age", {"weights": "base"}),
    "grouped": (cm.Poisson, "visits", {"by": "region"}),
    "labels": (cm.Categorical, "region", {"weights": "base"}),
    "median": (cm.Laplace, "age", {"by": "sex"}),
    "least": (cm.Pareto, "pay", {}),
    "profile": (cm.Weibull, "pay", {}),
    "vectors": (cm.MultivariateNormal, ["age", "pay"], {}),
}


def assert_same(fit, whole):
    assert_allclose(fit.distribution.natural, whole.distribution.natural, rtol=1e-9)
    assert_allclose(fit.log_likelihood, whole.log_likelihood, rtol=1e-9)
    for name, stderr in whole.stderr.items():
        assert_allclose(fit.stderr[name], stderr, rtol=1e-7)


@pytest.mark.parametrize("name", FITS)
def test_fits_equal_those_in_memory(spread, name):
    family, column, roles = FITS[name]
    arrays = {role: PEOPLE[own].to_numpy() for role, own in roles.items()}
    whole = family.fit(PEOPLE[column].to_numpy(), **arrays)
    assert_same(family.fit(spread(PEOPLE), column=column, **roles), whole)


@in_every_form
def test_a_value_off_the_support_is_named_by_its_row(spread):
    table = PEOPLE.copy()
    table.loc[[900, 1300], "pay"] = -2
    with pytest.raises(cm.InputError) as whole:
        cm.Gamma.fit(table["pay"].to_numpy())
    with pytest.raises(cm.InputError) as found:
        cm.Gamma.fit(spread(table), column="pay")
    assert str(found.value) == str(whole.value)


def test_dask_arrays_may_be_chunked_differently():
    x, weights = PEOPLE["pay"].to_numpy(), PEOPLE["base"].to_numpy()
    fit = cm.Gamma.fit(da.from_array(x, 400), da.from_array(weights, 650))
    assert_same(fit, cm.Gamma.fit(x, weights))


def test_a_mapped_array_is_read_in_runs(tmp_path):
    np.save(tmp_path / "x.npy", x := PEOPLE[["age", "pay"]].to_numpy())
    with cm.memory("20kB"):
        fit = cm.MultivariateNormal.fit(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert_same(fit, cm.MultivariateNormal.fit(x))
