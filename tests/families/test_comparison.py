import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from references import assert_matches
from scipy import stats

import cumulant as cm
from cumulant.families import catalogue

X = stats.gamma(3, scale=2).rvs(200, random_state=0)
COUNTS = stats.nbinom(2, 0.3).rvs(300, random_state=0)
FEW = ["normal", "gamma", "exponential"]


def test_scores_and_shares_follow_from_scipys_fits():
    peers = {
        "Gamma": (stats.gamma(*stats.gamma.fit(X, floc=0)), 2),
        "Normal": (stats.norm(*stats.norm.fit(X)), 2),
        "Exponential": (stats.expon(*stats.expon.fit(X, floc=0)), 1),
    }
    for criterion, price in ("aic", 2), ("bic", np.log(len(X))):
        ranking = cm.compare(X, families=FEW, criterion=criterion)
        scores = np.array([price * k - 2 * law.logpdf(X).sum() for law, k in peers.values()])
        assert list(ranking) == list(peers)
        assert_matches([*ranking.scores.values()], scores, 1e-12)
        assert_matches(
            [*ranking.shares.values()], np.exp(-scores / 2) / np.exp(-scores / 2).sum(), 1e-9
        )


@pytest.mark.parametrize(
    "member",
    [
        cm.Normal(-3, 2),
        cm.LogNormal(0, 1.5),
        cm.Beta(0.6, 2),
        cm.Laplace(1e9, 1),
        cm.Pareto(2, 5),
        cm.NegativeBinomial(0.7, 0.1),
        cm.MultivariateNormal([0, 1], [[1, 0.8], [0.8, 2]]),
        cm.VonMisesFisher([0, 0.6, 0.8], 5),
        cm.Wishart(4, np.eye(2)),
    ],
    ids=lambda member: type(member).__name__,
)
def test_the_true_family_wins_and_every_family_is_accounted_for(member):
    ranking = cm.compare(member.sample(1000, rng=0))
    assert type(ranking.best.distribution) is type(member)
    assert sorted([*ranking, *ranking.left_out]) == sorted(catalogue.names())
    assert (
        json.loads(json.dumps(ranking.to_dict()))["ranking"][0]["family"] == type(member).__name__
    )


def test_densities_are_never_ranked_against_mass_functions():
    def kinds(ranking):
        return {fit.distribution.support.discrete for fit in ranking.values()}

    assert kinds(cm.compare(COUNTS)) == kinds(cm.compare(COUNTS.astype(np.float32))) == {True}
    assert kinds(cm.compare(COUNTS, kind="continuous")) == kinds(cm.compare(COUNTS - 5)) == {False}
    assert list(cm.compare(COUNTS, families=["normal"])) == ["Normal"]
    mixed = cm.compare(COUNTS, families=[cm.Normal, cm.Poisson])
    assert list(mixed) == ["Poisson"]
    assert "densities cannot be ranked against mass functions" in mixed.left_out["Normal"]


def test_shares_are_ranked_on_the_simplex_alone():
    ranking = cm.compare(cm.Dirichlet([2, 3, 4]).sample(100, rng=0))
    assert set(ranking) == {"Dirichlet", "GeneralisedDirichlet"}


def test_angles_take_part_only_by_name_and_within_one_turn():
    assert "VonMises" in cm.compare(X / 10, families=["normal", "von-mises"])
    assert "one turn" in cm.compare(X, families=["normal", "von-mises"]).left_out["VonMises"]


def test_the_table_gives_each_reason():
    printed = " ".join(repr(cm.compare(X - 1)).split())
    assert printed.startswith("Densities for 200 observations, ranked by AIC")
    assert "x must be finite and above 0, but one value is -0." in printed
    with pytest.raises(KeyError, match="left out: x must be"):
        cm.compare(X - 1)["Gamma"]


def test_weights_are_repeats_and_groups_add_up():
    weights = np.arange(len(X)) % 3
    weighted, repeated = cm.compare(X, weights), cm.compare(X.repeat(weights))
    assert list(weighted) == list(repeated)
    assert_matches([*weighted.scores.values()], [*repeated.scores.values()], 1e-10)
    grouped = cm.compare(X, by=weights, families=FEW)
    parts = [cm.compare(X[weights == group], families=FEW).scores for group in range(3)]
    assert_matches(
        [*grouped.scores.values()], [sum(p[name] for p in parts) for name in grouped], 1e-12
    )
    assert "in 3 groups" in repr(grouped)


@pytest.mark.parametrize("wrap", [list, iter, pd.Series, pl.Series, pd.DataFrame])
def test_any_container_gives_the_same_ranking(wrap):
    assert cm.compare(wrap(X), families=FEW).scores == cm.compare(X, families=FEW).scores


def test_labels_are_categorical():
    assert_matches(cm.compare(["a", "b", "b", "b"]).best.distribution.p, [0.25, 0.75], 1e-15)


def test_floats_too_large_for_a_fraction_are_not_counts():
    assert next(iter(cm.compare(X * 1e20, families=[*FEW, "poisson"]))) == "Gamma"


def test_rows_of_weight_0_have_no_say():
    ranking = cm.compare([1, 4, 2, -0.5], [1, 1, 1, 0], families=["normal", "poisson"])
    assert list(ranking) == ["Poisson"]
    assert_matches(ranking.best.log_likelihood, stats.poisson(7 / 3).logpmf([1, 4, 2]).sum(), 1e-14)


def test_fixed_and_curved_families_take_part():
    curves = [cm.curved(cm.Normal, lambda m, cv=cv: cm.Normal(m, cv * m), 1) for cv in (0.5, 2)]
    ranking = cm.compare(X, families=[*curves, cm.Gamma.fixed(shape=3)])
    assert list(ranking) == ["Gamma.fixed(shape=3)", "CurvedNormal", "CurvedNormal (2)"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1.5, np.nan]}, "x must be finite, but is missing .* at index 1"),
        ({"x": [1.5, "n/a"]}, "x must be a number"),
        ({"x": ["1.5", "n/a"]}, "x must be a number"),
        ({"x": []}, "empty"),
        ({"x": [1, 2], "weights": [1, -1]}, "weights must be"),
        ({"x": [1, 2], "by": [1]}, "by must have 2 labels"),
        ({"x": [1.5, 2], "kind": "discrete"}, "no family fits x"),
        ({"x": [1, 2], "kind": "counts"}, "kind must be"),
        ({"x": [1, 2], "families": ["poison"]}, "Did you mean 'Poisson'"),
    ],
)
def test_bad_input_is_an_error_and_not_a_reason(arguments, message):
    with pytest.raises(cm.InputError, match=message):
        cm.compare(**arguments)


def test_a_sample_that_no_family_can_fit_is_no_maximum():
    with pytest.raises(cm.NoMaximum, match="all values are equal"):
        cm.compare([2.5, 2.5], families=["normal", "gamma"])
