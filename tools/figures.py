"""Redraw docs/figures from the examples of all pages, or of those named as arguments."""

import re
import sys
import tempfile
from pathlib import Path

import matplotlib

from tools import DOCS, examples

FOLDER = DOCS / "figures"
# Text stays text, which is smaller than its outlines. The salt fixes the otherwise random ids.
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "cumulant"}


def compact(svg: str) -> str:
    """The same picture without its date and indentation, and to a hundredth of a point."""

    def rounded(attribute: re.Match[str]) -> str:
        short = re.sub(r"\d+\.\d{3,}", lambda number: f"{float(number[0]):.2f}", attribute[0])
        return " " + " ".join(short.split())

    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r' (?:d|x|y)="[^"]*"', rounded, svg)
    return re.sub(r"\n\s+<", "\n<", svg)


def redraw(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS)
        list(examples.run(page, Path(folder)))
        for name in examples.figures(page):
            svg = compact(Path(folder, name).read_text(encoding="utf-8"))
            size = (FOLDER / name).write_text(svg, encoding="utf-8", newline="\n")
            print(f"{page.name}: {name}, {size / 1000:.0f} kB")


if __name__ == "__main__":
    matplotlib.use("agg")
    for page in [DOCS / Path(name).name for name in sys.argv[1:]] or examples.PAGES:
        if examples.figures(page):
            redraw(page)
