"""The page of limits agrees with the code."""

import ast
import re
from importlib import import_module
from pathlib import Path

import cumulant

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\|.*\| ([\d,e]+) \| `([\w.]+)\.(\w+)` \|$", PAGE, re.M)


def test_each_figure_is_that_of_its_constant():
    assert len(ROWS) == len(re.findall(r"\.[A-Z_]+` \|$", PAGE, re.M))
    stated = {(module, name): float(figure.replace(",", "")) for figure, module, name in ROWS}
    assert stated == {key: getattr(import_module(f"cumulant.{key[0]}"), key[1]) for key in stated}


def test_each_limit_that_an_error_quotes_is_listed():
    root, listed = Path(cumulant.__file__).parent, {(module, name) for _, module, name in ROWS}
    for path in root.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        if own := set(re.findall(r"^(MOST_\w+) =", source, re.M)):
            errors = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise))
            quoted = re.findall(r"\{(MOST_\w+)", " ".join(map(ast.unparse, errors)))
            assert {(module, name) for name in own.intersection(quoted)} <= listed
