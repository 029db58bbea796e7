"""Every result displays as tables in a notebook, and converts to a data frame."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cumulant as cm

EXAMPLES = Path(__file__).parents[1] / "examples"
MARKUP = "<b>$x$ & y</b>"
TABLE = {"a": [MARKUP, MARKUP, "z", "z", "z"], "b": [0, 1, 0, 1, 1], "x": [1.0, 2, 2, 4, 3]}
SPINS = np.random.default_rng(0).integers(2, size=(200, 3))


def weights():
    return cm.reweight(TABLE, {"a": {MARKUP: 0.5, "z": 0.5}})


def choices(**options):
    table = pl.read_csv(EXAMPLES / "travel.csv")
    return cm.conditional(table, case="individual", chosen="choice", features=["wait"], **options)


RESULTS = {
    "points": lambda: cm.maxent(range(1, 7), [cm.E(lambda x: x) == 4.5]),
    "labels": lambda: cm.maxent([MARKUP, "z"], []).distribution,
    "pairs": lambda: cm.maxent([(0, 1), (1, 1), (2, 0)], []).distribution,
    "interval": lambda: cm.maxent(cm.Interval(0, 1), [cm.E(lambda x: x) == 0.3]),
    "draws": lambda: cm.maxent(cm.Draws(np.linspace(0, 1, 99)), [cm.E(lambda x: x) == 0.4]),
    "family": lambda: cm.Gamma.fit(TABLE["x"]),
    "groups": lambda: cm.Normal.fit(TABLE["x"], by=TABLE["a"]),
    "batch": lambda: cm.Poisson.fit(SPINS),
    "comparison": lambda: cm.compare(TABLE["x"], families=[cm.Gamma, cm.Normal]),
    "weights": weights,
    "estimates": lambda: weights().estimate("x", by="a"),
    "balance": lambda: cm.balance(TABLE, treatment="b", covariates=["a"]),
    "pooling": lambda: cm.pool(TABLE, [cm.E("x") == 2.5]),
    "choices": choices,
    "penalised": lambda: choices(alpha=1),
    "joint": lambda: cm.joint(TABLE, margins=[("a", "b")]),
    "ising": lambda: cm.ising(SPINS),
    "potts": lambda: cm.potts(SPINS),
    "pseudolikelihood": lambda: cm.ising(SPINS, method="pseudolikelihood"),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_notebook_shows_the_printed_words_in_tables_and_markup_stays_text(name):
    result = RESULTS[name]()
    html = result._repr_html_()
    assert "<table>" in html
    assert "<b>" not in html
    assert unescape(re.sub("<[^>]*>", " ", html)).split() == repr(result).split()


@pytest.mark.parametrize("name", RESULTS)
def test_each_library_gets_the_same_frame(name):
    result = RESULTS[name]()
    frame = result.to_frame()
    assert frame.height > 0
    assert pl.from_arrow(result.to_frame("pyarrow")).to_dicts() == frame.to_dicts()
    assert result.to_frame("pandas").shape == frame.shape


def test_a_frame_of_groups_has_a_row_for_each_group_and_parameter():
    frame = RESULTS["groups"]().to_frame()
    assert frame.select("group", "name").rows() == [
        (group, name) for group in (MARKUP, "z") for name in ("mean", "sd")
    ]
    expected = [*stats.norm.fit([1, 2]), *stats.norm.fit([2, 4, 3])]
    assert frame["estimate"].to_list() == pytest.approx(expected)
    assert frame["stderr"][2] == pytest.approx(expected[3] / 3**0.5)
    assert frame["upper"][2] == pytest.approx(3 + stats.norm.ppf(0.975) * expected[3] / 3**0.5)


def test_a_frame_is_whole_where_the_print_is_cut():
    frame = cm.maxent(range(500), []).distribution.to_frame()
    assert frame["x"].to_list() == [*range(500)]
    assert frame["probability"].to_list() == pytest.approx([1 / 500] * 500)


def test_an_unknown_library_is_named():
    with pytest.raises(cm.InputError, match="Did you mean 'pandas'"):
        weights().to_frame("panda")
