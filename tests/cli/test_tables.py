import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats


def read(path, delimiter=","):
    return np.genfromtxt(path, delimiter=delimiter, names=True, dtype=None)


def test_the_table_holds_the_density_and_the_cdf(cumulant):
    assert not cumulant("maxent --support 0..inf --continuous E[x]=2 --table t.csv --size 50").code
    table = read("t.csv")
    assert len(table) == 50
    assert_allclose(table["density"], stats.expon.pdf(table["x"], scale=2), rtol=1e-9)
    assert_allclose(table["cdf"], stats.expon.cdf(table["x"], scale=2), atol=1e-9)


def test_the_table_of_a_product_has_a_column_for_each_axis(cumulant):
    assert not cumulant("maxent --support '0..1 * 1..3' --prior y --table t.tsv").code
    table = read("t.tsv", "\t")
    assert table["x"].tolist() == [0, 0, 0, 1, 1, 1]
    assert_allclose(table["probability"], table["y"] / 12)


def test_the_table_of_labels_lists_them_all(cumulant):
    assert not cumulant("maxent --support a,b,c --prior 1,1,2 --table t.csv --size 2").code
    assert read("t.csv")["x"].tolist() == ["a", "b", "c"]
    assert_allclose(read("t.csv")["probability"], [0.25, 0.25, 0.5])


def test_draws_follow_the_distribution_and_the_seed(cumulant):
    for name in "ab":
        cumulant(f"maxent --support 0..inf E[x]=3 --draws {name}.csv --size 4000 --seed 1")
    x = read("a.csv")["x"]
    assert (x.dtype.kind, x.tolist()) == ("i", read("b.csv")["x"].tolist())
    assert abs(x.mean() - 3) < 4 * math.sqrt(12 / 4000)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--table t.json", "the output can be .csv"),
        ("--plot t.csv", ".png"),
        ("--draws t.csv --size 10000001", "10,000,000"),
        ("--draws t.csv --table t.csv", "the same file"),
        ("--table no/t.csv", "no folder"),
        ("--draws t.csv --seed=-1", "0 or more"),
        ("--sample examples/ces11.csv --column id --table examples/ces11.csv", "is an input"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_first(cumulant, flags, message):
    assert message in cumulant(f"maxent --support 1..6 E[x]=9 {flags}").refusal()


def test_a_table_is_written_in_the_format_of_its_suffix(cumulant):
    assert not cumulant("maxent --support a,b --prior 1,3 --table t.parquet").code
    table = pl.read_parquet("t.parquet")
    assert table.rows() == [("a", pytest.approx(0.25)), ("b", pytest.approx(0.75))]
