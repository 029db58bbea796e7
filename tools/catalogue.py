"""Rewrite the tables of families in docs/families.md from the classes."""

import inspect
import math
import re

import cumulant as cm
from cumulant.families import catalogue, domains
from tools import DOCS

PAGE = DOCS / "families.md"
TABLE = re.compile(r"(<!-- generated: (\w+) -->\n\n)(?:\|.*\n)*")
HEADER = "| Family | Parameters | x | s(x) |\n|---|---|---|---|\n"

SHAPES = {
    domains.Simplex: "shares that sum to 1",
    domains.Sphere: "a unit vector",
    domains.PositiveDefinite: "a positive definite matrix",
    domains.Vectors: "a vector",
}
# A class's `support` does not say what x means, or how it depends on the parameters.
MEANINGS = {
    cm.Binomial: "0 to n",
    cm.Categorical: "a label",
    cm.ComplexNormal: "a complex number",
    cm.Geometric: "failures before a success",
    cm.Multinomial: "counts that sum to n",
    cm.NegativeBinomial: "failures before success number r",
    cm.NegativeMultinomial: "counts before `p[0]` has occurred r times",
    cm.NormalGamma: "a mean and a precision",
    cm.NormalInverseWishart: "the row μ on top of Σ",
    cm.OvercompleteCategorical: "a label",
    cm.Pareto: "≥ minimum",
    cm.TruncatedExponential: "[lower, upper]",
    cm.TruncatedNormal: "[lower, upper]",
    cm.VonMises: "an angle in radians",
}


def kind(family: type[cm.Family]) -> str:
    if family.support.discrete:
        return "discrete"
    return "continuous" if isinstance(family.support, domains.Range) else "vector"


def parameters(family: type[cm.Family]) -> str:
    estimated = family._profile.__func__ is not cm.Family._profile.__func__
    mark = "†" if estimated else ""
    stated = [*inspect.signature(family).parameters]
    names = stated if {*family.domains} <= {*stated} else family.domains
    return ", ".join(f"**{name}**{mark}" if name in family.structural else name for name in names)


def observations(family: type[cm.Family]) -> str:
    support = family.support
    if family in MEANINGS:
        return MEANINGS[family]
    if not isinstance(support, domains.Range):
        return next(words for shape, words in SHAPES.items() if isinstance(support, shape))
    lower, upper = support.lower, support.upper
    if support.discrete:
        return f"{lower:g}, {lower + 1:g}, ..." if upper == math.inf else support.rule
    if upper < math.inf:
        return f"[{lower:g}, {upper:g}]" if support.closed else f"({lower:g}, {upper:g})"
    return "real" if lower == -math.inf else f"{'≥' if support.closed else '>'} {lower:g}"


def statistics(family: type[cm.Family]) -> str:
    """Where their number depends on the size of the parameters, those of a small member."""
    if hasattr(family, "_labels"):
        return ", ".join(family._labels)
    size = 3 if family.support.discrete else 2
    values = {name: domain.example(size, 6.0) for name, domain in family.domains.items()}
    return ", ".join(family(**values).statistic_names)


def row(family: type[cm.Family]) -> str:
    cells = f"`{family.__name__}`", parameters(family), observations(family), statistics(family)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def rewritten(page: str) -> str:
    """The page with each marked table as the classes now give it."""
    families = sorted(catalogue.families(), key=lambda family: family.__name__)

    def table(found: re.Match[str]) -> str:
        rows = [row(family) for family in families if kind(family) == found[2]]
        return found[1] + HEADER + "".join(rows)

    return TABLE.sub(table, page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
