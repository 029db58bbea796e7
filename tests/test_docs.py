"""The examples of the manual run, and print and draw what the manual shows."""

import re

import pytest

import cumulant as cm
from tools import DOCS, ROOT, catalogue, examples

# Rounding errors differ between machines.
ROUNDING = re.compile(r"-?[\d.]+e-(?:09|[1-9]\d+)\b")

each_page = pytest.mark.parametrize("page", examples.PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def lines(text):
    return [ROUNDING.sub("0", line).split() for line in text.splitlines() if line.strip()]


@each_page
def test_examples_run_and_print_and_draw_what_is_shown(page, tmp_path):
    for printed, shown in examples.run(page, tmp_path):
        assert not shown or lines(printed) == lines(shown)
    assert [name for name in examples.figures(page) if not (tmp_path / name).exists()] == []


@each_page
def test_no_example_escapes_by_its_indentation_or_language(page):
    fences = re.findall(r"^.*```\w.*$", read(page), flags=re.M)
    assert set(fences) <= {"```python", "```sh", "```text", "```csv"}


@each_page
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", read(page))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_each_figure_belongs_to_one_page():
    shown = [name for page in examples.PAGES for name in set(examples.figures(page))]
    assert sorted(shown) == sorted(path.name for path in (DOCS / "figures").iterdir())


def test_the_index_lists_every_page():
    listed = re.findall(r"^\| \[.+?\]\((\w[\w-]*\.md)\)", read(DOCS / "index.md"), flags=re.M)
    assert {*listed, "index.md"} == {page.name for page in DOCS.glob("*.md")}


def test_the_make_targets_that_the_pages_name_exist():
    pages = "".join(map(read, [*examples.PAGES, ROOT / "CONTRIBUTING.md"]))
    named = re.findall(r"(?:^|`)make ([a-z-]+)(?=`| +#| +[A-Z]+=|$)", pages, flags=re.M)
    assert set(named) <= set(re.findall(r"^([a-z-]+):", read(ROOT / "Makefile"), flags=re.M))


def test_the_tables_of_families_are_current():
    page = read(catalogue.PAGE)
    assert page == catalogue.rewritten(page), "run `make catalogue`"


def test_every_public_name_is_in_the_reference_or_the_catalogue():
    listed = re.findall(r"`cm\.(\w+)`", read(DOCS / "api.md"))
    listed += re.findall(r"^\| `([A-Z]\w+)` \|", read(catalogue.PAGE), flags=re.M)
    assert set(cm.__all__) - set(listed) == set()
