"""The page of limits agrees with the code, and input past a limit is refused in little memory."""

import ast
import re
import tracemalloc
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import cumulant as cm
from cumulant.io.source import write_columns
from cumulant.io.svmlight import read_svmlight

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\|.*\| ([\d,e]+) \| `([\w.]+)\.(\w+)` \|$", PAGE, re.M)


def test_each_figure_is_that_of_its_constant():
    assert len(ROWS) == len(re.findall(r"\.[A-Z_]+` \|$", PAGE, re.M))
    stated = {(module, name): float(figure.replace(",", "")) for figure, module, name in ROWS}
    assert stated == {key: getattr(import_module(f"cumulant.{key[0]}"), key[1]) for key in stated}


def test_each_limit_that_an_error_quotes_is_listed():
    root, listed = Path(cm.__file__).parent, {(module, name) for _, module, name in ROWS}
    for path in root.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        if own := set(re.findall(r"^(MOST_\w+) =", source, re.M)):
            errors = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise))
            quoted = re.findall(r"\{(MOST_\w+)", " ".join(map(ast.unparse, errors)))
            assert {(module, name) for name in own.intersection(quoted)} <= listed


def far_index(index):
    Path("a.svm").write_text(f"1 {index}:1\n")
    read_svmlight(Path("a.svm"))


def long_description():
    """A file with a hole in the place of its description, which takes no room on disk."""
    with Path("a.fit").open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("fit.json", b"")
        member = archive.getinfo("fit.json")
        member.file_size = member.compress_size = 10**9 + 1
        archive.start_dir += member.file_size
    cm.load("a.fit")


def choices(size):
    table = {"case": [1, 1, 2, 2], "y": [1, 0, 0, 1], "x": [size, 2 * size, size, 2 * size]}
    cm.conditional(table, "case", "y", ["x"])


def clique(count):
    names = tuple(map(str, range(count)))
    cm.joint({name: ["a", "b"] for name in names}, [names])


def written(name, columns):
    write_columns(Path(name), columns)


LINE = cm.Interval(0, 1)
PAST = {
    "end": (lambda: cm.Interval(0, 1.1e100), r"1e\+?100"),
    "factors": (lambda: LINE * LINE * LINE * LINE, "2 to 3 factors"),
    "large feature": (lambda: choices(1e120), r"1e\+?120"),
    "small feature": (lambda: choices(1e-121), "1e-120"),
    "classifier": (lambda: cm.MaxentClassifier().fit([[1.1e50], [0]], [0, 1]), r"1e\+?50"),
    "normal": (
        lambda: cm.GenerativeClassifier().fit([[1.1e100], [0.5], [0.7]], [0, 0, 1]),
        r"1e\+?100",
    ),
    "clique": (lambda: clique(61), "61 variables"),
    "sheet rows": (lambda: written("a.xlsx", {"x": np.zeros(2**20)}), "holds 1,048,576"),
    "sheet text": (lambda: written("a.xlsx", {"x": ["a" * 32_768]}), "32,767 characters"),
    "SPSS text": (lambda: written("a.sav", {"x": ["é" * 16_384]}), "32,767 bytes"),
    "index": (lambda: far_index(2**62 + 1), "index above the limit"),
    "index past 64 bits": (lambda: far_index(2**70), "index above the limit"),
    "description": (long_description, "names and labels .* 1,000,000,000 bytes"),
}


@pytest.mark.parametrize("name", PAST)
def test_input_just_past_a_limit_is_refused_in_little_memory(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, message = PAST[name]
    with pytest.raises(cm.InputError, match=message):
        call()
    tracemalloc.start()  # now that the imports are done
    try:
        with pytest.raises(cm.InputError):
            call()
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
