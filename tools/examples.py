"""The examples and figures of the manual's pages, for the tests and for `make figures`."""

import contextlib
import io
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from cumulant.cli import main
from tools import DOCS, ROOT

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
# A block of code, and the block of text that may follow it as its output.
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


def figures(page: Path) -> list[str]:
    """The files of docs/figures that a page's own examples must make. The README borrows its."""
    return re.findall(r"\]\(figures/([^)]+)\)", page.read_text(encoding="utf-8"))


def run(page: Path, folder: Path) -> Iterator[tuple[str, str]]:
    """Run a page's examples in an empty folder. Yield what each printed, and what the page says."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        language, code, shown = example.groups("")
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                # The blank lines give a traceback the page's line numbers.
                above = "\n" * text.count("\n", 0, example.start(2))
                exec(compile(above + code, page, "exec"), names)
            else:
                _run_commands(code)
        yield printed.getvalue(), shown


def _run_commands(code: str) -> None:
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("cumulant ") and (status := main(shlex.split(line, comments=True)[1:])):
            raise RuntimeError(f"exit code {status} from: {line}")
