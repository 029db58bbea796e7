"""Build the manual's site in build/site. Any warning, such as a broken link, fails the build.

The pages in docs/ are plain Markdown. What only Sphinx reads is added to a copy of them.
"""

import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

from tools import DOCS, ROOT, reference

SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"
OUTSIDE = ("CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md")


def toctree(pages: list[str], *options: str) -> str:
    return "\n".join(["\n```{toctree}", *options, "", *pages, "```\n"])


def navigation(index: str) -> str:
    """A part of the sidebar for each section of the index, with the pages of its table."""
    parts = []
    for section in index.split("\n## ")[1:]:
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, flags=re.M)
        pages = [f"{title} <{page}>" for title, page in rows]
        parts += [toctree(pages, ":hidden:", f":caption: {section.splitlines()[0]}")]
    return "".join(parts)


def edit(path: Path, pattern: str, replacement: str) -> None:
    text = re.sub(pattern, replacement, path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")


def stage() -> None:
    shutil.copytree(DOCS, SOURCE)
    for page in SOURCE.glob("*.md"):
        edit(page, r"\]\(\.\./", "](")
    for name in OUTSIDE:
        (SOURCE / name).parent.mkdir(exist_ok=True)
        edit((ROOT / name).copy(SOURCE / name), r"\]\(docs/", "](")

    index = SOURCE / "index.md"
    edit(index, r"\Z", navigation(index.read_text(encoding="utf-8")))

    generated = reference.pages()
    for name, text in generated.items():
        (SOURCE / name).write_text(text, encoding="utf-8")
    edit(SOURCE / "api.md", r"`cm\.(\w+)`", r"{any}`cm.\1 <cumulant.\1>`")
    edit(SOURCE / "api.md", r"`([A-Z]\w+)`", r"{any}`\1`")
    edit(SOURCE / "api.md", "<!-- contents -->", toctree([*generated], ":maxdepth: 1"))


if __name__ == "__main__":
    for folder in (SOURCE, SITE):
        shutil.rmtree(folder, ignore_errors=True)
    stage()
    options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "tools" / "sphinx"]
    options += ["--doctree-dir", SOURCE / ".doctrees"]
    if status := build_main([*map(str, [*options, SOURCE, SITE])]):
        sys.exit(status)
    print(f"Open {(SITE / 'index.html').as_uri()}")
