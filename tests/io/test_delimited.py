import csv
import io
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cumulant as cm
from cumulant.errors import InputError
from cumulant.io import records

CLEAN = "city,inches\nQuébec,47.5\nMontréal,39\nTrois-Rivières,44.25\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("47.5", '"47,5"').replace("44.25", '"44,25"'),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "letter case": CLEAN.replace("city,inches", "City , INCHES"),
    "spaces": CLEAN.replace(",", ", "),
    "space before a quote": CLEAN.replace(",47.5", ', "47.5"'),
    "title": 'Rain "per year, 1975\n\n' + CLEAN,
    "title that holds the names": "city,inches\n\n" + CLEAN.replace("\n", ",note\n"),
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", '\n\n , \n"",""\n'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "short rows": CLEAN.replace("inches", "inches,note"),
}


def added(table, name, values):
    table.write(path := table.path.with_stem("out"), {name: np.array(values)})
    return path.read_bytes()


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_cells(table, content):
    read = table(content, "city", "inches")
    assert read.labels("city").to_list() == ["Québec", "Montréal", "Trois-Rivières"]
    assert read.numbers("inches").tolist() == [47.5, 39, 44.25]


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_an_added_column_reads_back_beside_the_others(table, content):
    weights = [1 / 3, 2e-9, 1e22]
    written = added(table(content, "city", "inches"), "w", weights)
    read = table(written, "city", "inches", "w")
    assert read.numbers("w").tolist() == weights
    assert read.numbers("inches").tolist() == [47.5, 39, 44.25]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_output_repeats_every_byte_of_the_input(table, encoding):
    lines = [
        ("Enquête été", ""),
        ("id;note;x", ";w"),
        ('007;"a ""b""; c\nd";1,5', ";0,5"),
        ("", ""),
        ('12345678901234567890;5" tall;NA', ";2,0"),
        ('"";  ;1e3', ";0,1"),
    ]
    source = "".join(f"{line}\r\n" for line, _ in lines).encode(encoding)
    expected = "".join(f"{line}{added}\r\n" for line, added in lines).encode(encoding)
    assert added(table(source, "id"), "w", [0.5, 2, 0.1]) == expected


def test_a_column_is_replaced_in_its_place(table):
    written = added(table('a,W,b\n"x,y",1,"2"\nz\n', "a"), "w", [0.5, 3])
    assert written == b'a,w,b\n"x,y",0.5,"2"\nz,3.0,\n'


@settings(max_examples=40)
@given(
    rows=st.lists(
        st.lists(st.text('ab ,;"\t\n|7', max_size=6), min_size=2, max_size=2), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_agree_with_the_csv_module(table, rows, separator, quoting):
    rows = [["left", "right", "d"], *([*row, "0.5"] for row in rows)]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    read = table(file.getvalue(), "left", "right")
    assert read.labels("right").to_list() == [row[1].strip() or None for row in rows[1:]]

    written = added(read, "w;,", [0.25] * len(read)).decode()
    expected = [[*rows[0], "w;,"], *([*row, "0.25"] for row in rows[1:])]
    assert list(csv.reader(io.StringIO(written, newline=""), delimiter=separator)) == expected


def test_a_comma_in_a_lone_column_belongs_to_the_value(table):
    read = table("x\n1,5\n2,25\n", "x")
    assert read.numbers("x").tolist() == [1.5, 2.25]
    assert added(read, "w", [0.5, 1]) == b"x;w\n1,5;0,5\n2,25;1,0\n"


def test_an_accent_late_in_a_long_file_is_read(table):
    read = table("a,b\n" + "1,plain\n" * 50_000 + "2,Québec\n", "b")
    assert read.labels("b")[-1] == "Québec"


def test_lines_are_counted_as_an_editor_counts_them(table):
    with pytest.raises(InputError, match=r"'x' must be a number, but is 'n/a' on line 7 of .*data"):
        table('Title\n\nnote,x\n"two\r\nlines",1\n\nthird,n/a\n', "x").numbers("x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,x\n,\n", "no rows below its header"),
        ("a,x\n1,2\n3,4,5\n", "line 3 .* has 3 fields, but the header has 2"),
        ("a,x\n1,2,5\n3,4,5\n", "line 2 .* has 3 fields"),
        ("a,x,note\n1,2,\n3,4,5,\n", "line 3 .* has 4 fields"),
        ("x,a,x\n1,2,3\n", "columns 1 and 3 .* both called 'x'"),
        ("a,x\nb,1\n\nSource: census\n", "line 4 .* a note"),
        ("a,x\nb,1\nc,2\nTotal,3\n", "line 4 .* summary"),
        (b"PK\x03\x04\x14\0\0\0\x08\0" + bytes(range(256)), "as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content, "x")


def test_a_long_output_has_one_byte_order_mark(table):
    read = table(("x\n" + "a\n" * 70_000).encode("utf-16"), "x")
    assert added(read, "w", [0.5] * 70_000) == ("x,w\n" + "a,0.5\n" * 70_000).encode("utf-16")


@settings(max_examples=60)
@given(
    lines=st.lists(
        st.lists(
            st.sampled_from(["a", "", " b", '""', '"c,""d"', "é", "#"]), min_size=3, max_size=3
        ).map(",".join)
        | st.sampled_from(["", " ", ",", ",,", "\xa0, ,", ",,,,", '"', 'a,b"c,d', "a\rb,c,d", "a"]),
        max_size=5,
    ),
    end=st.sampled_from(["\n", "\r\n"]),
    last=st.booleans(),
)
def test_a_plain_grid_is_cut_as_any_other_text_is(table, lines, end, last):
    content = end.join(["Title", "x,y,z", "1,2,3", *lines]) + end * last

    def outcome():
        try:
            read = table(content, "z", "x")
        except InputError as error:
            return str(error)
        return (
            read.labels("x").to_list(),
            read.labels("z").to_list(),
            added(read, "w", [3.0 ** (40 * (n % 3 - 1)) for n in range(len(read))]),
        )

    with mock.patch("cumulant.io.records._line_end", return_value=None):
        expected = outcome()
    assert outcome() == expected


def test_a_start_like_that_of_compressed_data_is_text(table):
    assert table("x^2,y\n4,2\n", "x^2").numbers("x^2").tolist() == [4]


def test_a_level_that_first_appears_late_is_read(table):
    read = table("x\n" + "a\n" * 20_000 + " a \nb\n", "x")
    assert read.labels("x").tail(3).to_list() == ["a", "a", "b"]


def test_a_row_with_256_fields_too_many_is_refused(table):
    with pytest.raises(InputError, match=r"line 3 .* has 258 fields"):
        table("x,y\n1,2\n" + "3," * 257 + "4\n", "x")


def test_a_joint_model_of_a_file_is_not_stopped_by_a_column_that_it_does_not_use(tmp_path):
    (path := tmp_path / "a.csv").write_text("Cars\na;price\nx;1.234\n;\ny;2.345\nx;3.456\n")
    assert cm.joint(path, [("a",)]).fitted.tolist() == pytest.approx([2, 1])
    path.write_text("a,Freq\nx,3\ny,4\n")
    with pytest.raises(InputError, match="'Freq' looks like the number of times"):
        cm.joint(path, [("a",)])


def test_the_first_rows_are_cut_as_the_others_are():
    rng = np.random.default_rng(0)
    content = "".join(rng.choice([*'a ,,""', "\n", "\r\n", "\r", '","'], 5000))
    said = records.unquoted(pl.element()).str.strip_chars()
    cut = records.split(content, ",").select(records.fields(pl.col("record"), ",").list.eval(said))
    found = [records.cells(record, ",") for record in records.each(content, ",")]
    assert found == cut.to_series().to_list()
