import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cumulant as cm

x = cm.E(lambda x: x, name="x")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "plot.svg"


def test_a_density_is_drawn_beside_its_cdf(path):
    figure = cm.maxent(cm.Interval(0, math.inf), x == 2).plot(path)
    for axes, law in zip(figure.axes, (stats.expon.pdf, stats.expon.cdf), strict=True):
        points, heights = axes.lines[0].get_data()
        assert_allclose(heights, law(points, scale=2), atol=1e-9)
        assert points[0] == 0
    assert "Exponential(rate=0.5)" in path.read_text()


def test_a_power_law_gets_a_logarithmic_axis(path):
    figure = cm.maxent(cm.Interval(1, math.inf), cm.E(np.log) == 2).plot(path)
    assert figure.axes[0].get_xscale() == "log"


@pytest.mark.parametrize("support", [[3, 1, 2], ["$c", "a", "b"]])
def test_bars_have_the_probabilities(support, path):
    figure = cm.maxent(support, prior=[5, 2, 3]).plot(path)
    assert_allclose(sorted(bar.get_height() for bar in figure.axes[0].patches), [0.2, 0.3, 0.5])


def test_a_product_is_a_map_with_the_first_axis_across(path):
    square = cm.Interval(0, 1) * cm.Integers(1, 3)
    (cells,) = cm.maxent(square, prior=lambda x: x[1]).plot(path).axes[0].collections
    assert_allclose(cells.get_array()[:, 7], np.array([1, 2, 3]) / 6)


def test_draws_get_a_panel_for_each_coordinate(path):
    draws = cm.Draws(np.random.default_rng(0).normal(size=(2000, 3)))
    figure = cm.maxent(draws, cm.E(lambda x: x[1]) == 1).plot(path)
    heights, edges, _ = figure.axes[1].patches[1].get_data()
    assert len(figure.axes) == 3
    assert heights * np.diff(edges) @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(1, abs=0.05)


def test_what_cannot_be_drawn_is_refused(tmp_path):
    unit = cm.Integers(0, 1)
    with pytest.raises(cm.InputError, match="one or two dimensions"):
        cm.maxent(unit * unit * unit).plot(tmp_path / "cube.png")
    with pytest.raises(cm.InputError, match=r"\.png"):
        cm.maxent(range(3)).plot(tmp_path / "plot.txt")
    assert not [*tmp_path.iterdir()]
