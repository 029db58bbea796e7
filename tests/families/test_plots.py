from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from references import assert_matches
from scipy import stats

import cumulant as cm

X = stats.gamma(3, scale=2).rvs(40, random_state=0)


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def bars(axes):
    """Left edges, widths and heights."""
    return np.array([(bar.get_x(), bar.get_width(), bar.get_height()) for bar in axes.patches]).T


def test_the_curve_and_the_quantiles_are_scipys():
    histogram, quantiles = cm.Gamma.fit(X).plot().axes
    peer = stats.gamma(*stats.gamma.fit(X, floc=0))
    places, curve = histogram.lines[0].get_data()
    assert_matches(curve, peer.pdf(places), 1e-9)
    _, widths, heights = bars(histogram)
    assert_matches(widths @ heights, 1, 1e-12)
    expected = [peer.ppf((np.arange(40) + 0.5) / 40), np.sort(X)]
    assert_matches(quantiles.lines[1].get_data(), expected, 1e-9)


def test_counts_get_a_bar_for_each_value():
    histogram, _ = cm.Poisson.fit([0, 1, 3, 9], weights=[2, 5, 1, 0]).plot().axes
    left, _, heights = bars(histogram)
    assert_matches([left + 0.5, heights], [[0, 1, 2, 3], [2 / 8, 5 / 8, 0, 1 / 8]], 1e-12)
    assert_matches(histogram.lines[0].get_ydata(), stats.poisson(1).pmf(range(4)), 1e-12)


def test_weights_draw_as_repeats():
    weights = np.arange(40) % 3
    weighted, repeated = cm.Gamma.fit(X, weights).plot(), cm.Gamma.fit(X.repeat(weights)).plot()
    assert_matches(bars(weighted.axes[0]), bars(repeated.axes[0]), 1e-12)
    assert_matches(*(each.axes[1].lines[1].get_data() for each in (weighted, repeated)), 1e-10)


def test_a_large_sample_is_thinned_but_keeps_its_extremes():
    x = cm.LogNormal(0, 2).sample(200_000, rng=0)
    histogram, quantiles = cm.LogNormal.fit(x).plot().axes
    shown = quantiles.lines[1].get_ydata()
    assert (len(shown) <= 600, shown[0], shown[-1]) == (True, x.min(), x.max())
    assert histogram.get_xscale() == quantiles.get_yscale() == "log"
    places, curve = histogram.lines[0].get_data()
    assert_matches(np.trapezoid(curve, np.log10(places)), 1, 1e-3)


def test_each_group_is_drawn_against_its_own_fit():
    by = np.arange(40) % 2
    figure = cm.Normal.fit(X + 100 * by, by=by).plot()
    for group in 0, 1:
        fitted, observed = figure.axes[2 * group + 1].lines[1].get_data()
        assert_matches(observed, np.sort(X[by == group]) + 100 * group, 1e-15)
        assert_matches(fitted.mean(), observed.mean(), 1e-12)


def test_rows_beyond_the_limit_are_counted_in_the_title():
    figure = cm.IsotropicNormal.fit(np.resize(X, (3, 13))).plot()
    assert "the first 12 of 13 plots" in figure.get_suptitle()


@pytest.mark.parametrize(
    ("member", "rows"),
    [(cm.Wishart(4, np.eye(2)), 3), (cm.NormalInverseWishart([0], 1, 4, [[1]]), 2)],
)
def test_each_distinct_entry_of_a_matrix_gets_a_row(member, rows):
    x = member.sample(30, rng=0)
    figure = type(member).fit(x).plot()
    assert len(figure.axes) == 2 * rows
    assert_matches(figure.axes[-1].lines[1].get_ydata(), np.sort(x[:, -1, -1]), 1e-15)


def test_a_sample_at_the_limit_of_float64_is_not_taken_for_a_changed_one():
    observed = cm.Normal.fit(1e15 + X).plot().axes[1].lines[1].get_ydata()
    assert_matches(observed, np.sort(1e15 + X), 0)


def test_angles_are_drawn_within_the_turn_of_the_fit():
    angles = cm.VonMises(3.1, 20).sample(300, rng=0) + 2 * np.pi * (np.arange(300) % 3)
    fitted, observed = cm.VonMises.fit(angles).plot().axes[1].lines[1].get_data()
    assert np.median(abs(fitted - observed)) < 0.05


def test_labels_stay_text_in_the_saved_file(tmp_path):
    labels = ["$5 to $10", r"$\frac$", "<b>&</b>"]
    cm.Categorical.fit(labels * 2, by=["$a$"] * 3 + ["b"] * 3).plot(path=tmp_path / "plot.svg")
    texts = [node.text for node in ElementTree.parse(tmp_path / "plot.svg").iter() if node.text]
    assert set(labels) <= set(texts)
    assert any(line.startswith("$a$: ") for line in texts)
    assert [path.name for path in tmp_path.iterdir()] == ["plot.svg"]
    assert not pyplot.get_fignums()


def test_other_data_can_be_drawn_against_a_fit_without_a_sample():
    fit = cm.Gamma.summarise(X).fit()
    assert_matches(fit.plot(X[:9]).axes[1].lines[1].get_ydata(), np.sort(X[:9]), 0)
    with pytest.raises(cm.InputError, match="give the data"):
        fit.plot()


def test_data_that_changed_after_the_fit_are_refused():
    x = X.copy()
    fit = cm.Gamma.fit(x)
    x *= 2
    with pytest.raises(cm.InputError, match="have changed"):
        fit.plot()


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "must end in"), ("no/a.svg", "cannot write")]
)
def test_a_bad_path_is_refused(tmp_path, name, message):
    with pytest.raises(cm.InputError, match=message):
        cm.Gamma.fit(X).plot(path=tmp_path / name)
    assert not list(tmp_path.iterdir())
