"""The tables of `docs/performance.md`, and the chart that is drawn from them."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
PAGE, CHART = DOCS / "performance.md", DOCS / "performance.svg"
HEADER = "Job | cumulant | Fastest peer | Ratio | Target | Errors | Extra MB | First call"
TOP = f"| {HEADER} |\n{'|---' * (HEADER.count('|') + 1)}|\n"
_NO_PEER = "our own", "the same"

# A heading, the file in `jobs/` that it is for, and the rows of its table.
_SECTION = re.compile(r"^###? (.+)\n\n<!-- (\w+) -->\n\n(?:\|.*\n){2}((?:\|.*\n)*)", re.M)


def record(module: str, row: str) -> None:
    """Put `row` in the place of the one with the same title, or else at the end of its table."""
    page = PAGE.read_text(encoding="utf-8")
    section = next(found for found in _SECTION.finditer(page) if found[2] == module)
    rows = {_cells(line)[0]: line for line in [*section[3].splitlines(), row]}
    table = "".join(f"{line}\n" for line in rows.values())
    PAGE.write_text(page[: section.start(3)] + table + page[section.end(3) :], encoding="utf-8")


def draw() -> None:
    """A dot for each job that has a peer, at its ratio."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    sections = _SECTION.findall(PAGE.read_text(encoding="utf-8"))
    sections = [section for section in sections if section[1] != "sweep"]
    for height, (_, _, table) in enumerate(sections):
        rows = [row for row in map(_cells, table.splitlines()) if not row[2].startswith(_NO_PEER)]
        ratios = [_value(cells[3]) for cells in rows]
        colours = ["#1b6ca8" if ratio >= 1 else "#c8553d" for ratio in ratios]
        axes.scatter(ratios, [height] * len(ratios), c=colours, alpha=0.65, linewidths=0, zorder=2)
    axes.axvline(1, color="0.3", linewidth=1)
    axes.set(xscale="log", xlabel="The fastest peer's time over ours; a dot for each job")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(sections)), [title for title, _, _ in sections])
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    with rc_context({"svg.hashsalt": "cumulant", "svg.fonttype": "none"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def duration(seconds: float) -> str:
    unit, size = next(u for u in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= u[1] * 0.9995)
    return f"{seconds / (size or 1e-6):.3g} {unit}"


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip("|").split("|")]


def _value(ratio: str) -> float:
    return 1 / float(ratio[2:]) if ratio.startswith("1/") else float(ratio.removesuffix("×"))
