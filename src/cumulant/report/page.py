"""`write_report`: the result of `reweight` or `balance` as a page that can go to a client."""

from collections.abc import Iterable
from importlib.metadata import version
from itertools import chain
from os import PathLike
from typing import Any

import jinja2

from cumulant.errors import InputError
from cumulant.report import tables
from cumulant.report.charts import figure, histogram
from cumulant.storage.atomic import write_atomically
from cumulant.storage.kinds import as_path
from cumulant.weights.balance_result import BalanceFit
from cumulant.weights.estimates import Estimate, Estimates
from cumulant.weights.result import WeightsFit


def write_report(
    fit: WeightsFit | BalanceFit,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    estimates: Estimates | Iterable[Estimates] = (),
) -> None:
    """Write one HTML page with the targets before and after, the weights' spread and the method.

    The page loads nothing, runs no script, and holds no row of the data.

    Args:
        fit: The result of `reweight` or `balance`.
        path: The file to write.
        title: The heading, such as the study's name.
        estimates: Results of `fit.estimate` or `fit.effect` to show.

    >>> import cumulant as cm, pathlib, tempfile
    >>> fit = cm.reweight({"sex": ["f", "m", "m"]}, {"sex": {"f": 0.5, "m": 0.5}})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(fit, path := pathlib.Path(folder, "report.html"), title="Wave 1")
    ...     "Wave 1" in path.read_text(encoding="utf-8")
    True
    """
    page = render(fit, title=title, estimates=estimates)
    write_atomically(as_path(path), page)


def render(
    fit: WeightsFit | BalanceFit,
    *,
    title: str | None = None,
    source: str | None = None,
    estimates: Estimates | Iterable[Estimates] = (),
) -> bytes:
    """The page. `source` is the name of the file that was weighted."""
    shown = [*(estimates if isinstance(estimates, Estimates) else chain.from_iterable(estimates))]
    match fit:
        case WeightsFit():
            content = _of_weights(fit, shown)
        case BalanceFit():
            content = _of_balance(fit, shown)
        case _:
            raise InputError(
                f"a report needs the result of `reweight` or `balance`, not {type(fit).__name__}"
            )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cumulant.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    content |= {
        "title": title or content["title"],
        "source": source,
        "version": version("cumulant"),
    }
    page = environment.get_template("page.html").render(content, method=fit.method, notes=fit.notes)
    # A file's name can hold bytes that are no text.
    return page.encode(errors="replace")


def _of_weights(fit: WeightsFit, estimates: list[Estimate]) -> dict[str, Any]:
    charts, even = [histogram("Weight", fit._used())], fit._evenness
    spreads = {"Weight": fit.spread}
    if even.bases.least < even.bases.most:
        ratio = "Weight ÷ base weight"
        charts.append(histogram(ratio, fit._used(ratios=True)))
        spreads[ratio] = fit.ratio_spread
    points = {"min": "Least", "5%": "5%", "median": "Median", "mean": "Mean", "95%": "95%"}
    points["max"] = "Greatest"
    lines = [
        tables.Line(name, [figure(one[key]) for key in points]) for name, one in spreads.items()
    ]
    remarks = [
        f"{count:,} {'row is' if count == 1 else 'rows are'} {where}."
        for count, where in zip(
            (*fit.at_bounds, even.rows - even.used),
            ("at the lower bound", "at the upper bound", "not shown, with a weight of 0"),
            strict=True,
        )
        if count
    ]
    return {
        "title": "Weighting report",
        "figures": {
            "Rows": f"{even.rows:,}",
            "Effective size": figure(fit.effective_size),
            "Design effect": f"{fit.design_effect:.2f}",
            "Efficiency": f"{fit.efficiency:.1%}",
            "Sum of weights": figure(fit.total, 6),
        },
        "grids": [
            tables.groups(fit.groups),
            tables.margins(fit.targets),
            tables.statistics(fit.targets),
            tables.estimates(estimates, "Estimates"),
        ],
        "charts": charts,
        "spread": tables.Grid("spread", "", "", ["", *points.values()], [tables.Block("", lines)]),
        "remarks": remarks,
        "terms": "The design effect is the number of rows with a weight over the effective size, "
        "and the efficiency is its inverse. “Before” is under the base weights.",
    }


def _of_balance(fit: BalanceFit, estimates: list[Estimate]) -> dict[str, Any]:
    reweighted = {one.group for one in fit.differences}
    before, after = (
        max((abs(getattr(one, when)) for one in fit.differences), default=0.0)
        for when in ("before", "after")
    )
    return {
        "title": "Balance report",
        "figures": {
            "Rows": f"{len(fit.weights):,}",
            "Estimand": fit.estimand,
            "Effective size": figure(fit.effective_size),
            "Largest SMD before": f"{before:.3f}",
            "Largest SMD after": f"{after:.3f}",
        },
        "grids": [
            tables.groups(fit.groups),
            tables.differences(fit.differences),
            tables.estimates([*fit.effects, *estimates], "Effects"),
        ],
        "charts": [
            histogram(f"Weight in group {group.label}", fit._of_group(code))
            for code, group in enumerate(fit.groups)
            if group.label in reweighted
        ],
        "spread": None,
        "remarks": [],
        "terms": "An effect is the difference between two groups' weighted means. It is causal "
        "only if the covariates hold all that sways both the treatment and the outcome.",
    }
