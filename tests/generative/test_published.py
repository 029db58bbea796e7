import numpy as np
import pandas as pd
import pytest
from generative.tables import data, long_form, proportional_fit
from references import assert_matches
from scipy import optimize

import cumulant as cm

UCB = data("datasets/UCBAdmissions")
PAIRS = [("Admit", "Gender"), ("Admit", "Dept"), ("Gender", "Dept")]
SERIES = {pair: UCB.groupby([*pair]).Freq.sum() for pair in PAIRS}
LONG = pd.DataFrame(
    [
        (":".join(pair), ":".join(cell), count)
        for pair, own in SERIES.items()
        for cell, count in own.items()
    ],
    columns=["variable", "level", "target"],
)


@pytest.mark.parametrize(
    ("margins", "more"),
    [
        (SERIES, {}),
        ({pair: own.to_dict() for pair, own in SERIES.items()}, {}),
        ({pair: own.unstack() for pair, own in SERIES.items()}, {}),
        ({pair: own / 4526 for pair, own in SERIES.items()}, {"total": 4526}),
        (
            {pair[::-1]: own.unstack().to_numpy().T for pair, own in SERIES.items()},
            {"levels": {name: sorted(set(UCB[name])) for name in [*UCB][:3]}},
        ),
        (LONG, {}),
    ],
)
def test_margins_alone_give_the_fit_to_the_table(margins, more):
    fit = cm.joint(None, margins, **more)
    assert_matches(fit.fitted[0, 1, 0], 529.2699189011, 1e-9)
    assert_matches(fit.stderr, cm.joint(UCB, order=2, count="Freq").stderr, 1e-8)
    assert "529.27" in str(fit)
    with pytest.raises(cm.InputError, match="margins alone has no deviance"):
        fit.deviance  # noqa: B018


def test_a_seed_keeps_its_odds_ratios_and_its_other_variables():
    seed = np.random.default_rng(0).poisson(3, (3, 4, 2))
    rows, columns = np.array([50.0, 30, 20]), np.array([10.0, 0, 60, 30])
    expected = proportional_fit(seed, [[0], [1]], [rows, columns])
    assert_matches(cm.joint(seed, {0: rows, 1: columns}).fitted, expected, 1e-9)
    margins = {"a": dict(enumerate(rows)), "b": {str(k): f"{v}%" for k, v in enumerate(columns)}}
    assert_matches(cm.joint(long_form(seed), margins, count="count").fitted, expected, 1e-9)
    shares = cm.joint(seed, {0: rows / 100, 1: columns / 100})
    assert_matches(shares.fitted, expected * seed.sum() / 100, 1e-9)


def test_a_mean_cost_gives_wilsons_gravity_model():
    out, into = np.array([400.0, 460, 400, 702]), np.array([260.0, 400, 500, 802])
    cost = np.array([[3.0, 11, 18, 22], [12, 3, 13, 19], [15.5, 13, 5, 7], [24, 18, 8, 5]])

    def trips(beta):
        return proportional_fit(np.exp(-beta * cost), [[0], [1]], [out, into])

    beta = optimize.brentq(lambda beta: (trips(beta) * cost).sum() / 1962 - 9, 0, 1, xtol=1e-14)
    margins = {"origin": out, "destination": into}
    for constraint in (cm.E(cost, "cost") == 9, cm.Total(cost, "cost") <= 9 * 1962):
        fit = cm.joint(None, margins, constraints=[constraint])
        assert_matches(fit.fitted, trips(beta), 1e-9)
        assert_matches(fit.coefficients["cost"], -beta, 1e-9)
    with pytest.raises(cm.Infeasible, match=r"E\[cost\] = 2 cannot hold"):
        cm.joint(None, margins, constraints=[cm.E(cost, "cost") == 2])


def test_margins_that_differ_by_rounding_are_reconciled_and_the_fit_says_so():
    first = {("f", "young"): 24.9, ("f", "old"): 26.2, ("m", "young"): 25.3, ("m", "old"): 23.6}
    second = {("f", "east"): 30.6, ("f", "west"): 20.6, ("m", "east"): 28.1, ("m", "west"): 20.7}
    fit = cm.joint(
        None,
        {
            ("sex", "age"): {k: f"{v}%" for k, v in first.items()},
            ("sex", "region"): {k: f"{v}%" for k, v in second.items()},
        },
    )
    assert_matches(fit.fitted[0, 0, 0], 0.249 * 30.6 / 51.2, 1e-14)
    assert "sex:region were scaled to agree on sex" in str(fit)


def test_margins_that_disagree_show_both_totals():
    changed = SERIES["Gender", "Dept"].copy()
    changed["Male", "A"] -= 100
    changed["Male", "B"] += 100
    with pytest.raises(cm.Infeasible, match=r"Admit:Dept and of Gender:Dept.*Dept=[AB] .* and to"):
        cm.joint(None, SERIES | {("Gender", "Dept"): changed})
    with pytest.raises(cm.InputError, match="add up to 90, but those of a to 100"):
        cm.joint(None, {"a": [40, 60], "b": [45, 45]})


def test_consistent_margins_that_no_table_has_are_traced_to_cells():
    alike, unlike = np.array([[45, 5], [5, 45]]), np.array([[5, 45], [45, 5]])
    with pytest.raises(cm.Infeasible, match="cannot hold together") as caught:
        cm.joint(None, {"a:b": alike, "b:c": alike, "a:c": unlike})
    assert len(caught.value.constraints) == 3
    ring = {f"s{site}:s{site + 1}": [[499, 1], [1, 499]] for site in range(30)}
    with pytest.raises(cm.Infeasible, match="no table has all the margins s0:s1"):
        cm.joint(None, ring | {"s0:s30": 10 * unlike})


@pytest.mark.parametrize("size", [3, 300])
def test_a_seed_that_cannot_reach_the_margins_is_explained(size):
    rows = np.full(size, 10.0)
    columns = rows + 5 * (np.arange(size) == 0) - 5 * (np.arange(size) == 1)
    with pytest.raises(
        cm.Infeasible, match=r"Total\[x0=[01]\] = 10 and Total\[x1=[01]\].*rule out"
    ):
        cm.joint(np.eye(size), {0: rows, 1: columns})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: cm.joint(None, {"a": {"x": 5, "y": 5}, "a:b": {"x:1": 4, "z:1": 6}}),
            "level 'z' of a",
        ),
        (
            lambda: cm.joint(None, {"a": {"x": 5, "y": 5}, "a:b": {"x:1": 10}}),
            "no target for the level 'y'",
        ),
        (lambda: cm.joint(None, {"a:b": {"x": 5}}), "must have 2 parts"),
        (lambda: cm.joint(UCB, {"Dept": {"A": 5, "B": 5}}, count="Freq"), "no level 'C'"),
        (lambda: cm.joint(UCB, {"Gender": [5, 5]}, count="Freq"), "order of the levels of Gender"),
        (lambda: cm.joint(np.ones((2, 3)), {0: [1, 2, 3]}), r"shape \(3,\)"),
        (lambda: cm.joint(None, {"a": [0.5, 0.5]}, smoothing=1), "give `total`"),
        (lambda: cm.joint(None, {"a": [5, 5]}, features=[lambda a: a]), "no data"),
    ],
)
def test_bad_margins_name_their_cause(call, cause):
    with pytest.raises(cm.InputError, match=cause):
        call()
