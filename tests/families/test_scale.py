"""Samples that are long, or narrow beside their mean."""

import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import cumulant as cm
from cumulant.numerics import pool

NARROW = np.sort(1e9 + np.random.default_rng(0).normal(size=30))
WIDE_FLOATS = pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no extended floats")


def sd(values):
    mean = mp.fsum(values) / len(values)
    return mp.sqrt(mp.fsum((value - mean) ** 2 for value in values) / len(values))


def shape(values):
    gap = mp.log(mp.fsum(values) / len(values)) - mp.fsum(map(mp.log, values)) / len(values)
    return 1 / (2 * gap) + mp.mpf(1) / 6


@WIDE_FLOATS
@pytest.mark.parametrize(
    ("family", "name", "x", "forward", "estimate"),
    [
        (cm.LogNormal, "sdlog", NARROW, mp.log, sd),
        (cm.LogitNormal, "sdlogit", NARROW / 1e10, lambda x: mp.log(x / (1 - x)), sd),
        (cm.InverseGamma, "shape", NARROW, lambda x: 1 / x, shape),
        (cm.Nakagami, "shape", NARROW, lambda x: x * x, shape),
        (
            cm.Normal.transformed(np.cbrt, lambda y: y**3, lambda x: -np.log(27 * x * x) / 3),
            "sd",
            NARROW,
            mp.cbrt,
            sd,
        ),
    ],
)
def test_transformed_families_keep_their_digits(family, name, x, forward, estimate):
    with mp.workdps(60):
        expected = float(estimate([forward(mp.mpf(value)) for value in x]))
    merged = sum(family.summarise(part) for part in np.array_split(x, 7))
    grouped = family.fit(np.tile(x, 2), by=np.arange(60) // 30)
    for fit in family.fit(x), merged.fit(), grouped:
        assert_allclose(fit.estimates[name], expected, rtol=2e-10)
    pairs = np.column_stack([x, x])
    for product in cm.independent(family), cm.independent(family, cm.Normal):
        assert_allclose(product.fit(pairs).estimates[f"{name}_1"], expected, rtol=2e-10)
    with pytest.raises(cm.NoMaximum):
        (family.summarise([x[3]] * 7) + family.summarise([x[3]] * 3, [0.1, 0.7, 3])).fit()


def test_a_transformation_that_takes_only_float64_still_fits_narrow_data():
    family = cm.Normal.transformed(
        special.ndtri,
        special.ndtr,
        lambda x: (special.ndtri(x) ** 2 + np.log(2 * np.pi)) / 2,
        (0, 1),
    )
    x = NARROW / 1e10
    assert_allclose(family.fit(x).estimates["sd"], special.ndtri(x).std(), rtol=1e-6)


@pytest.mark.parametrize(
    "member",
    [
        cm.Categorical([0.2, 0.3, 0.5], labels=[*"abc"]),
        cm.Categorical([0.2, 0.3, 0.5], labels=[2, 5, 9]),
        cm.NegativeBinomial(3, 0.4),
        cm.NegativeMultinomial(3, [0.2, 0.3, 0.5]),
        cm.Weibull(2, 3),
        cm.Pareto(2, 3),
        cm.Gamma(2, 3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("grouped", [False, True])
def test_memory_grows_only_by_the_codes_of_groups(member, grouped):
    peaks, sample = [], member.sample(20_000, rng=0)
    for copies in 14, 14, 34:
        x = np.concatenate([sample] * copies)
        weights, by = np.arange(len(x)) % 3.0, np.arange(len(x)) % 2 if grouped else None
        tracemalloc.start()
        with pool.threads(1):
            type(member).fit(x, weights, by)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 400_000 < 8 * grouped + 0.5


@pytest.mark.parametrize(
    "labels", [np.array([*"abcz"]), np.array([-3, 0, 7, 9]), np.arange(4).astype("M8[ns]")]
)
def test_long_labels_are_counted_by_weight_and_group(labels):
    rng = np.random.default_rng(0)
    places, by = rng.integers(0, 4, 70_000), rng.integers(0, 2, 70_000)
    weights = rng.random(70_000) * (places < 3)
    fit = cm.Categorical.fit(labels[places], weights, np.array(["u", "v"])[by])
    counts = np.array([np.bincount(places[by == g], weights[by == g])[:3] for g in (0, 1)])
    assert (fit.distribution.labels, fit.groups) == ((*labels[:3],), ("u", "v"))
    assert_allclose(fit.distribution.p * fit.count[:, None], counts, rtol=1e-12)


def test_control_characters_in_labels_are_escaped_in_print():
    odd = ["a\x1b[2J", "a\x1b[2J", "b\r", "b\r"]
    for result in (
        cm.Categorical.fit(odd),
        cm.Categorical.fit(odd, by=[0, 1, 0, 1]),
        cm.Poisson.fit([1, 2, 3, 4], by=odd),
        cm.conjugate(cm.Poisson, cm.Gamma(1, 1)).update([1, 2, 3, 4], by=odd),
    ):
        assert str(result).replace("\n", "").isprintable()
        assert "\\x1b" in str(result)
