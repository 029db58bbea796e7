import datetime
import re
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter

from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.reader import read_table


@pytest.fixture
def book(tmp_path):
    """A cover, then a table from B3 with an empty row, a formula and a chart."""
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write("A1", "Fieldwork")
        sheet, bold = book.add_worksheet("Wave 1"), book.add_format({"bold": True})
        sheet.merge_range("B1:D1", "Respondents", bold)
        sheet.write_row("B3", ["id", "x", "twice"], bold)
        sheet.write_row("B4", ["007", 1e-12])
        sheet.write_row("B6", [8, "1.234,5"])
        sheet.write_formula("D4", "=2*C4", None, 2e-12)
        sheet.write_formula("D6", "=NA()", None, "#N/A")
        sheet.write_blank("E4", None, bold)
        sheet.write_blank("G4", None, bold)
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "='Wave 1'!$C$4:$C$6"})
        sheet.insert_chart("H8", chart)
    return path


def simple(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_table_is_found_and_each_cell_keeps_its_type(book):
    table = read_table(book, [Wanted("id"), Wanted("x"), Wanted("twice")])
    assert table.labels("id").to_list() == ["007", "8"]
    assert table.numbers("x").tolist() == [1e-12, 1234.5]
    with pytest.raises(InputError, match="is '#N/A' on row 6 of sheet 'Wave 1' in"):
        table.numbers("twice")


def test_new_cells_change_nothing_else(book):
    out = book.with_stem("out")
    new = {"<w>": np.array([0.1 + 0.2, 2]), "t": pl.Series(["=A1", "007"])}
    read_table(book, [Wanted("x")]).write(out, new)
    before, after = parts(book), parts(out)
    assert [name for name in before if before[name] != after[name]] == ["xl/worksheets/sheet2.xml"]
    loaded = openpyxl.load_workbook(out, data_only=True)["Wave 1"]
    assert [row[1:6] for row in loaded.iter_rows(min_row=3, values_only=True)] == [
        ("id", "x", "twice", "<w>", "t"),
        ("007", 1e-12, 2e-12, 0.1 + 0.2, "=A1"),
        (None,) * 5,
        (8, "1.234,5", "#N/A", 2, "007"),
    ]
    assert loaded["B3"].font.bold
    assert openpyxl.load_workbook(out)["Wave 1"]["D4"].value == "=2*C4"


def test_cells_without_references_keep_their_places(tmp_path):
    path = simple(tmp_path / "a.xlsx", Data=[["x", "y"], [1, None], [3, 4]])
    content = parts(path)
    name = "xl/worksheets/sheet2.xml"
    content[name] = re.sub(rb' r="\w+"', b"", content[name])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    read_table(path, [Wanted("x")]).write(path, {"w": np.array([5.0, 6])})
    rows = [*openpyxl.load_workbook(path)["Data"].values]
    assert rows == [("x", "y", "w"), (1, None, 5), (3, 4, 6)]


def test_a_formula_is_not_replaced(book):
    with pytest.raises(InputError, match=r"cell D4 of .* holds a formula"):
        read_table(book, [Wanted("x")]).write(book.with_stem("out"), {"twice": np.ones(2)})


def test_one_of_several_fitting_sheets_must_be_named(tmp_path):
    path = simple(tmp_path / "a#1.xlsx", One=[["x"], [1]], Two=[["x"], [2]])
    with pytest.raises(InputError, match=r"'One' and 'Two' .* as in '.*a#1.xlsx#One'"):
        read_table(path, [Wanted("x")])
    table = read_table(tmp_path / "a#1.xlsx#two", [Wanted("x")])
    assert table.numbers("x").tolist() == [2]
    with pytest.raises(InputError, match="is an input"):
        table.check_output(path, ["w"], overwrite=False)
    with pytest.raises(InputError, match=r"no sheet 'Twoo'\. Did you mean 'Two'"):
        read_table(tmp_path / "a#1.xlsx#Twoo", [Wanted("x")])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "is empty"),
        ([["x"]], "no rows below its header"),
        ([["xx", "y"], [1, 2]], "no column 'x'. Did you mean 'xx'"),
        ([["a", "x"], ["b", 1], ["Total", 1]], "row 3 .* summary"),
        ([["x"], [1.234], ["1.234"]], "'1.234' in column 'x' on row 3 .* ambiguous"),
        ([["x"], [datetime.date(2024, 3, 1)]], "must be a number, but is '2024-03-01'"),
    ],
)
def test_a_faulty_sheet_is_refused_with_its_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(simple(tmp_path / "a.xlsx", Data=rows), [Wanted("x")]).numbers("x")


def test_too_many_rows_for_a_sheet_are_refused(tmp_path):
    pl.DataFrame({"x": np.zeros(2**20)}).write_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match="1,048,577 rows, and a sheet holds 1,048,576"):
        read_table(path, [Wanted("x")]).write(tmp_path / "a.xlsx", {"w": np.ones(2**20)})


@pytest.mark.parametrize("declared", [True, False])
def test_a_stray_cell_far_from_the_table_is_named_as_the_cause(tmp_path, declared):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1])
        sheet.write("ALL30001", 1)
    content = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data if declared else re.sub(rb"<dimension .*?>", b"", data))
    with pytest.raises(InputError, match=r"reaches to ALL30001, .* 30,001,000 cells.* stray cell"):
        read_table(path, [Wanted("x")])


def test_too_many_columns_for_a_sheet_are_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column("XFD1", ["x", 1])
    with pytest.raises(InputError, match="16,385 columns, and a sheet holds 16,384"):
        read_table(path, [Wanted("x")]).write(tmp_path / "out.xlsx", {"w": np.ones(1)})


def test_a_far_cell_that_only_has_a_style_is_no_part_of_the_table(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read_table(path, [Wanted("x")]).numbers("x").tolist() == [1]
