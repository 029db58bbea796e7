"""Results that print as text, display as tables in a notebook, and convert to data frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any, Literal
lazy from html import escape

from cumulant import text
from cumulant.errors import InputError

type Library = Literal["polars", "pandas", "pyarrow"]
type Columns = Mapping[str, Any]

_MAKERS = frozendict(polars="DataFrame", pandas="DataFrame", pyarrow="table")


class Shown(ABC):
    """A result made of paragraphs and tables."""

    @abstractmethod
    def _paragraphs(self) -> list[str]:
        """Plain text, and what `text.table` returns."""

    def __repr__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _repr_html_(self) -> str:
        # The classes keep Jupyter's MathJax from reading two dollar signs as a formula.
        body = "".join(map(_html, self._paragraphs()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Tabular(Shown):
    """A result that has a main table."""

    @abstractmethod
    def _columns(self) -> Columns:
        """Lists or arrays of one length."""

    def to_frame(self, library: Library = "polars") -> Any:
        """The main table, whole and unrounded, as a polars, pandas or pyarrow data frame."""
        if library not in _MAKERS:
            raise InputError(
                f"there is no library {library!r}. {text.suggestion(library, _MAKERS)}"
            )
        return getattr(import_module(library), _MAKERS[library])(dict(self._columns()))


def columns_of(kind: Any, records: Iterable[Any]) -> Columns:
    """A column for each field of the dataclass `kind`."""
    rows = [*records]
    return {field.name: [getattr(row, field.name) for row in rows] for field in fields(kind)}


def _html(paragraph: str) -> str:
    if not isinstance(paragraph, text.Table):
        return f'<p style="white-space: pre-wrap">{escape(paragraph)}</p>'

    def line(cells: Iterable[str], tag: str) -> str:
        first, *rest = map(escape, cells)
        others = "".join(f'<{tag} style="text-align: right">{cell}</{tag}>' for cell in rest)
        return f'<tr><th style="text-align: left">{first}</th>{others}</tr>'

    header, *body = paragraph.lines
    rows = "".join(line(cells, "td") for cells in body)
    return f"<table><thead>{line(header, 'th')}</thead><tbody>{rows}</tbody></table>"
