import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import cumulant as cm
from cumulant.cli import main
from cumulant.report.charts import histogram

# These keep Chromium from making connections of its own. Playwright gives it a new profile.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LEVEL = "<b>&"
LALONDE = Path(__file__).parents[2] / "examples" / "lalonde.csv"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser):
    """Open a file, and check afterwards that it asked for nothing else and gave no complaint."""
    page, events, addresses = browser.new_page(offline=True), [], []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_file(path):
        addresses.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert events == addresses


def rows(page, table):
    lines = page.locator(f"#{table} tbody tr").all()
    return [[*filter(None, line.locator("th, td").all_inner_texts())] for line in lines]


def centre(shape):
    box = shape.bounding_box()
    return box["x"] + box["width"] / 2


def test_a_client_sees_the_margins_and_markup_as_text(tmp_path, opened):
    sample, targets, report = (tmp_path / name for name in ("a&amp;b.csv", "t.csv", "r.html"))
    sample.write_text(f"<i>kind\n{LEVEL}\nplain\nplain\nplain\n")
    targets.write_text(f"variable,level,target\n<i>kind,{LEVEL},40%\n<i>kind,plain,60%\n")
    assert main(["weight", str(sample), "--targets", str(targets), "--report", str(report)]) == 0
    page = opened(report)
    assert page.title() == "Weighting report: a&amp;b.csv"
    assert rows(page, "margins") == [
        ["<i>kind"],
        [LEVEL, "1", "25.0%", "40.0%", "40.0%"],
        ["plain", "3", "75.0%", "60.0%", "60.0%"],
    ]
    assert page.locator("b, i, script").count() == 0
    assert "raking" in page.locator("#method").inner_text()

    for shape, tick in (("before", "−15"), ("after", "0")):
        label = page.locator("#margins thead").get_by_text(tick, exact=True)
        dot = page.locator(f"#margins .{shape}").first
        assert centre(dot) == pytest.approx(centre(label), abs=1.5)
    tall, short = (bar.bounding_box()["height"] for bar in page.locator("figure rect").all())
    assert tall == pytest.approx(3 * short, rel=0.01)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_balance_report_has_the_plot_and_the_effect(tmp_path, opened):
    flags = "--treatment treat --covariates age,educ,race,married,nodegree,re74,re75 --outcome re78"
    report = tmp_path / "r.html"
    assert main(["balance", str(LALONDE), *flags.split(), "--report", str(report)]) == 0
    page = opened(report)
    assert ["age", "28.03", "25.82", "25.82", "0.310", "0.000"] in rows(page, "balance")
    assert page.locator("#balance .before").count() == 9
    assert rows(page, "estimates")[1][1] == "1,273.26"


def test_python_writes_groups_limits_and_estimates(tmp_path):
    table = {"wave": [1, 1, 1, 2, 2], "sex": [*"fmmfm"], "age": [20, 30, 60, 20, 30]}
    fit = cm.reweight(table, {"sex": {"f": 0.5, "m": 0.5}}, cm.E("age") <= 30, by="wave")
    for estimates in (fit.estimate("age"), [fit.estimate("age")]):
        cm.write_report(fit, tmp_path / "r.html", title=LEVEL, estimates=estimates)
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        for part in ("<h1>&lt;b&gt;&amp;</h1>", "2: sex", "Mean of age", "≤ 30", "<td>28</td>"):
            assert part in page


def test_only_weights_have_a_report(tmp_path):
    with pytest.raises(cm.InputError, match="`reweight` or `balance`"):
        cm.write_report(cm.maxent(range(3), []), tmp_path / "r.html")


@pytest.mark.parametrize(
    "values", [[1, 1], [0, 0], [0.5, 2.6], [-3, 1e9], [1e-9, 3e-9], [1, 1 + 1e-15]]
)
def test_a_histogram_shows_every_row_within_its_frame(values):
    bars = histogram("", np.array(values, dtype=float)).bars
    assert sum(int(bar.caption.rpartition(" ")[2]) for bar in bars) == 2
    assert all(0 <= bar.left <= 100.01 - bar.width and 0 < bar.height <= 100 for bar in bars)


def test_rows_at_a_bound_are_drawn_inside_it():
    captions = [bar.caption for bar in histogram("", np.array([0.5, 2.6])).bars]
    assert captions == ["0.5 to 0.6: 1", "2.5 to 2.6: 1"]
