"""The calls in the tables of docs/other-tools.md run, and agree with those beside them."""

import contextlib
import re

import polars as pl
import pytest
from numpy.testing import assert_allclose

import cumulant as cm
from tools import DOCS, ROOT, examples

PAGE = (DOCS / "other-tools.md").read_text(encoding="utf-8")


def each_row(*headings):
    sections = [PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0] for heading in headings]
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", "".join(sections), flags=re.M)
    assert len(rows) == "".join(sections).count("\n| `")
    return pytest.mark.parametrize(("theirs", "ours"), rows, ids=[row[0] for row in rows])


@pytest.fixture(scope="module")
def names():
    defined = {}
    with contextlib.chdir(ROOT):
        exec(examples.EXAMPLE.search(PAGE)[2], defined)
    return defined


@each_row("scipy.stats")
def test_a_call_gives_what_scipy_gives(theirs, ours, names):
    theirs, ours = eval(theirs, names), eval(ours, names)
    if isinstance(ours, cm.Family):
        x = ours.sample(20, rng=0)
        theirs, ours = (getattr(theirs, "logpmf", None) or theirs.logpdf)(x), ours.logpdf(x)
    assert_allclose(ours, theirs, rtol=1e-9)


@each_row("scikit-learn")
def test_an_estimator_predicts_what_scikit_learn_predicts(theirs, ours, names):
    answers = pl.read_csv(ROOT / "examples" / "lsat.csv").to_numpy()
    x, y = answers[:, 1:], answers[:, 0]
    theirs, ours = eval(theirs, names), eval(ours, names)
    if "max_iter" in theirs.get_params():
        theirs.set_params(tol=1e-10, max_iter=10_000, random_state=0)
    expected = theirs.fit(x, y).predict_proba(x)
    assert_allclose(ours.fit(x, y).predict_proba(x), expected, atol=1e-6)


@each_row("R's survey", "R's WeightIt")
def test_the_counterpart_of_a_call_in_r_runs(theirs, ours, names):
    assert eval(ours, names) is not None
