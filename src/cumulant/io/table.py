"""The wanted columns of a file, whatever its format."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from cumulant import text
from cumulant.errors import COUNT, BadValue, InputError, about_rows
from cumulant.inputs.codes import among, enumerated
from cumulant.io import numerals, spellings
from cumulant.io.header import Row, Wanted
from cumulant.io.numerals import Evidence, Mark
from cumulant.io.source import Source
from cumulant.numerics.arrays import Floats
lazy from cumulant.io.codebook import Codebook

_MANY = 250
_NOTE = re.compile(r"(?i)(?:sources?|notes?|base|quelle|fuente)\s*:|\*+\s*\w")
_TOTALS = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|mean|average):?")


type Recipe = Callable[[Table], Any]


class NoRows(InputError):
    """A file, or a piece of one, has a header and no more."""


class Request(NamedTuple):
    """What to read. `decimal` is the user's word on numbers that can be read in two ways."""

    path: Path
    sheet: str | None
    wanted: Sequence[Wanted]
    decimal: Mark | None
    everything: bool
    observations: bool


class Table(Source):
    """Cells that become labels or numbers on request. Errors name the place in the file.

    `names` maps each name that was asked for to the columns that it stands for. An optional
    column that the file lacks is not among them.
    """

    evidence: Mapping[str, Evidence] = frozendict()
    """For a piece, what the whole of a column says of its decimal mark."""

    def __init__(self, request: Request, header: Row[Any]) -> None:
        super().__init__(request.path, header)
        self._decimal = request.decimal
        self._factors: dict[Hashable, pl.Series] = {}
        self._plains: dict[str, pl.Series | None] = {}
        self.names = {
            one.name: tuple(header.cells[self._position(part)] for part in header.parts(one))
            for one in request.wanted
            if not one.optional or header.positions(one.name)
        }
        needed = [name for parts in self.names.values() for name in parts]
        if request.everything:
            needed = [name for name in header.cells if name]
        read = self._read([*dict.fromkeys(map(self._position, needed))])
        self._columns = {column.name: column for column in read}
        if not len(self):
            raise NoRows(f"{self.path} has no rows below its header")

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())).values)

    def _usual_mark(self) -> Mark | None:
        """The decimal mark that the file as a whole speaks for, if it speaks for one."""
        return "."

    @property
    def columns(self) -> list[str]:
        """The names of the columns that were read."""
        return [*self._columns]

    def column(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        return name if name in self._columns else self._header.cells[self._position(name)]

    def labels(self, name: str, like: Collection[str] = ()) -> pl.Series:
        """A column as text; an empty cell is null, and `NA` is a label like any other.

        A code gives its value label, and one for a missing value gives null. But a code that one
        of the levels in `like` names, by itself or by its label, gives that level.
        """
        return self.factor(name, like).cast(pl.String)

    def factor(self, name: str, like: Collection[str] = (), *, exact: bool = False) -> pl.Series:
        """`labels` as a polars `Enum`, which is quicker to make and to use.

        Spellings of one word, such as `Male` and `MALE`, are merged. `exact` is for identifiers:
        it keeps them apart, as it does codes that share a value label.
        """
        if (key := (self.column(name), tuple(like), exact)) not in self._factors:
            coded = enumerated(cells := self.text(name))
            found = _categories(coded)
            levels = self.meanings(
                name, found, lambda: cells.drop_nulls().unique_counts(), like, exact=exact
            )
            same = len(found) and levels.cast(pl.String).equals(found)
            self._factors[key] = coded if same else levels.gather(coded.to_physical())
        return self._factors[key]

    def text(self, name: str, most: int | None = None) -> pl.Series:
        """A column's cells, or its first ones, as they would be written in a CSV file."""
        column = self._columns[self.column(name)]
        return (column if most is None else column.slice(0, most)).text()

    def meanings(
        self,
        name: str,
        found: pl.Series,
        counts: Callable[[], Iterable[int]],
        like: Collection[str] = (),
        *,
        exact: bool = False,
    ) -> pl.Series:
        """The level of `factor` for each distinct cell `found`, which has so many rows."""
        column, levels = self._columns[self.column(name)], _tidy(found)
        if self.is_coded(name):
            book = Codebook(column, levels.drop_nulls())
            unanswered = dict.fromkeys(_tidy(column.text().filter(column.unanswered()).unique()))
            shown = ({code: code for code in book.labels} if exact else book.labels) | unanswered
            shown |= book.meanings(like)
            levels = pl.Series([shown.get(code) for code in levels], dtype=pl.String)
        levels = levels.str.normalize("NFC")
        if not exact:
            levels = spellings.unified(levels, counts, set(like))
        return levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))

    def distinct(self, name: str, like: Collection[str] = ()) -> pl.Series:
        """The `labels` that occur."""
        return _categories(self.factor(name, like))

    def telling(self, name: str) -> pl.Series:
        """`distinct`, or of many plain numbers just enough to show what the column holds."""
        column = self._columns[self.column(name)]
        first = self.text(name, 4 * _MANY).drop_nulls().unique(maintain_order=True)
        if self.is_coded(name) or column.words is not None or len(first) < _MANY:
            return self.distinct(name)
        if self._as_plain(first) is None:
            return self.distinct(name)
        if column.values.dtype.is_float():
            return first
        if (values := self._plain(column.name)) is None:
            return self.distinct(name)
        whole = column.text().filter(values == values.floor())
        return first.append(whole.filter(whole.str.contains(numerals.IDENTIFIER)).head(1))

    def commonest(self, name: str) -> dict[str, int]:
        """The first row of each of the `labels`, from the commonest to the rarest."""
        return by_count(label_rows(self.labels(name)))

    def later(self, recipe: Callable[..., Any], *others: Any) -> Any:
        """A column for `frame`, from the table and any `others` of its kind.

        A large file gives the `recipe` each of its pieces in turn.
        """
        return recipe(self, *others)

    def later_from_numbers(self, name: str, recipe: Recipe) -> Any:
        """`later` for a `recipe` that calls `numbers`, with one decimal mark in every piece."""
        return self.later(recipe)

    def later_numbers(self, name: str, *, gaps: bool = False, advice: str = "") -> Any:
        """`numbers` as a column for `frame`. Any error ends with the `advice`."""
        return self.later_from_numbers(name, partial(_advised_numbers, name, gaps, advice))

    def later_weights(self, name: str) -> Any:
        return self.later_from_numbers(name, partial(Table.weights, name=name))

    def later_factor(self, name: str, like: Collection[str] = (), *, exact: bool = False) -> Any:
        """`factor` as a column for `frame`, with the same spellings in every piece."""
        return self.factor(name, like, exact=exact)

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """A data frame or, if that would not fit in memory, shards of one."""
        return pl.DataFrame(dict(columns))

    def is_coded(self, name: str) -> bool:
        """Whether a column's codes have labels, or some stand for no answer."""
        column = self._columns[self.column(name)]
        return bool(column.value_labels or column.missing)

    def has_value_labels(self, name: str) -> bool:
        """Whether a column holds codes that the file has labels for."""
        return bool(self._columns[self.column(name)].value_labels)

    def labelled(self, name: str, levels: Collection[str]) -> dict[str, str]:
        """The value labels of those `levels` that are codes of a column."""
        column = self._columns[self.column(name)]
        if not column.value_labels:
            return {}
        return Codebook(column, _tidy(column.text().unique()).drop_nulls()).labelled(levels)

    def numbers(self, name: str, unit: str = "", *, gaps: bool = False) -> Floats:
        """A column as finite numbers, each of which may be followed by `unit`.

        With `gaps`, a cell that is empty, says `NA` or holds a code for no answer gives NaN.
        """
        column = self._columns[self.column(name)]
        values = column.values
        if values.dtype.is_numeric() or values.dtype == pl.Boolean:
            values = values.cast(pl.Float64).fill_nan(None)
            if column.words is not None:
                values = values.fill_null(self._parsed(column.words, column.name, unit))
        elif column.name not in self.evidence and (plain := self._plain(column.name)) is not None:
            values = plain
        else:
            values = self._parsed(column.text(), column.name, unit)
        if column.missing:
            values = values.set(column.unanswered(), None)
        valid = values.is_finite().fill_null(False)
        if gaps and not valid.all():
            blank = column.unanswered() | numerals.says_missing(column.text())
            valid |= blank
        self.require(name, valid, "a number")
        return values.to_numpy()

    def weights(self, name: str) -> Floats:
        """A column of numbers that are not negative."""
        values = self.numbers(name)
        self.require(name, pl.Series(values >= 0), "0 or more")
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether a column holds quantities. One word among numbers is a slip, not a label."""
        return numerals.share_in(self.telling(name)) >= 0.5

    def require(self, name: str, valid: pl.Series, rule: str) -> None:
        """Raise at the first row that is not `valid`: "column `name` must be `rule`, but ..."."""
        if valid.all():
            return
        broken, column = (~valid).arg_true(), self._columns[self.column(name)]
        cell = _tidy(column.text()[broken[0] : broken[0] + 1])[0]
        found = "empty" if cell is None else repr(cell if len(cell) < 60 else cell[:57] + "...")
        if column.unanswered()[broken[0]]:
            found = f"{found}, a code for a missing value,"
        one = str(self._located(BadValue(name, rule, found, (broken[0],)), name))
        wordings = one, f"{one} ({COUNT} values break this rule)"
        raise about_rows(InputError, (name, rule), wordings, broken[:1].to_list(), len(broken))

    @contextmanager
    def naming_lines(self, columns: Mapping[str, str | None]) -> Iterator[None]:
        """Restate errors about an array's element by column and line.

        `columns` maps the library's name for each array to the column that it came from.
        """
        try:
            yield
        except BadValue as error:
            column = columns.get(error.name)
            if column is None or not error.index:
                raise
            raise self._located(error, column) from None

    def _check_last_row(self, cells: Iterable[str], count: Callable[[str], float]) -> None:
        """A row of totals or a footnote would pass for one more observation.

        `count` gives the number of rows that hold some text.
        """
        label, *others = [*filter(None, cells)] or [""]
        is_note = not others and self._header.width > 1 and _NOTE.match(label)
        if (is_note or _TOTALS.fullmatch(label)) and count(label) <= 1:
            kind = "a note on" if is_note else "a summary of"
            raise InputError(
                f"{self.place(len(self) - 1)} looks like {kind} the rows above it "
                f"({label[:60]!r}). Delete it, or move it up if it is data."
            )

    def _located(self, error: BadValue, name: str) -> InputError:
        place = f" on {self.place(error.index[0])}"
        return InputError(error.describe(f"column {self.column(name)!r}", place))

    def _trusted_mark(self) -> Mark | None:
        return self._decimal or self._usual_mark()

    def is_plain(self, name: str) -> bool:
        """Whether a column's numbers leave no doubt about their decimal mark."""
        column = self._columns[name]
        return column.values.dtype.is_numeric() or self._plain(name) is not None

    def own_evidence(self, name: str) -> Evidence:
        return Evidence.of(*_readings(self.text(name), ""), self._trusted_mark())

    def _plain(self, name: str) -> pl.Series | None:
        if name not in self._plains:
            self._plains[name] = self._as_plain(self.text(name))
        return self._plains[name]

    def _as_plain(self, cells: pl.Series) -> pl.Series | None:
        """`cells` as numbers, if each is empty or needs no more than a cast."""
        kind = pl.Float64 if self._trusted_mark() == "." else pl.Int64
        values = cells.cast(kind, strict=False)
        return values.cast(pl.Float64) if values.null_count() == cells.null_count() else None

    def _parsed(self, cells: pl.Series, name: str, unit: str) -> pl.Series:
        """`cells` under the decimal mark that makes numbers of most of their column."""
        mark, whole = self._trusted_mark(), self.evidence.get(name)
        if whole and whole.lead:
            return numerals.read(_tidy(cells), "." if whole.lead > 0 else ",")
        cells, point, comma = _readings(cells, unit)
        lead, grouped, broken = whole or Evidence.of(cells, point, comma, mark)
        if lead:
            return point if lead > 0 else comma
        disputed = (point != comma).arg_true()
        # Only the user's word makes thousands of 1.234 or 1,234: a wrong guess is too costly.
        if len(disputed) and grouped and not (self._decimal or broken):
            row = disputed[0]
            raise InputError(
                f"{cells[row]!r} in column {name!r} on {self.place(row)} is ambiguous. "
                f"Add --decimal . to read it as {text.number(point[row])}, "
                f"or --decimal , to read it as {text.number(comma[row])}."
            )
        return comma if mark == "," else point


def label_rows(labels: pl.Series, start: int = 0) -> pl.DataFrame:
    """The `count` and the first `row` of each `label`."""
    frame = pl.DataFrame({"label": labels.cast(pl.String)}).with_row_index().drop_nulls()
    first = pl.col("index").min().cast(pl.Int64) + start
    return frame.group_by("label").agg(count=pl.len().cast(pl.Int64), row=first)


def by_count(rows: pl.DataFrame) -> dict[str, int]:
    merged = rows.group_by("label").agg(pl.col("count").sum(), pl.col("row").min())
    return dict(merged.sort(-pl.col("count"), "row").select("label", "row").iter_rows())


def coded(cells: pl.Series, found: pl.Series) -> pl.Series:
    """The place of each cell among those `found`, or null."""
    return among(cells, found).to_physical()


def _categories(factor: pl.Series) -> pl.Series:
    return factor.dtype.categories.clone()  # type: ignore[attr-defined, no-any-return]


def _advised_numbers(name: str, gaps: bool, advice: str, table: Table) -> Floats:
    try:
        return table.numbers(name, gaps=gaps)
    except InputError as error:
        if advice:
            error.args = (f"{str(error).rstrip('.')}. {advice}",)
        raise


def _readings(cells: pl.Series, unit: str) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The cells without their `unit`, and as numbers under a point and under a comma."""
    cells = _tidy(cells)
    if unit:
        cells = cells.str.strip_suffix(unit).str.strip_chars_end()
    return cells, numerals.read(cells, "."), numerals.read(cells, ",")


def _tidy(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)
