"""The examples of the manual run, and print what the manual says that they print."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from cumulant.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block of code, and the block of text that may follow it as its output.
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
# Rounding errors differ between machines.
ROUNDING = re.compile(r"-?[\d.]+e-(?:09|[1-9]\d+)\b")


def lines(text):
    return [ROUNDING.sub("0", line).split() for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.replace("\\\n", " ").splitlines():
            if language == "sh" and line.startswith("cumulant "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
        printed = capsys.readouterr().out
        assert not shown or lines(printed) == lines(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
