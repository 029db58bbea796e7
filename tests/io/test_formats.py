"""Files are made and checked with other libraries than those that the reader uses for them."""

import datetime
import decimal
import io
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import cumulant as cm
from cumulant.errors import InputError
from cumulant.io.header import Wanted
from cumulant.io.reader import read_table

SUFFIXES = ["csv", "tsv", "xlsx", "parquet", "sav", "dta"]
COLUMNS = {
    "id": ["007", "12345678901234567890", "1e5"],
    "region": ["NA", "None", 'Québec, "Est"'],
    "note": ["=1+1", "猫", "a\tb"],
    "age": [18, 45, 99],
    "pay": [0.1, 1e-12, -1234.5],
}
WEIGHTS = [0.1 + 0.2, 1 / 3, 2e-9]


def saved(path):
    frame = pd.DataFrame(COLUMNS)
    match path.suffix:
        case ".csv" | ".tsv":
            frame.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
        case ".xlsx":
            options = {"options": {"strings_to_formulas": False}}
            frame.to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=options)
        case ".parquet":
            frame.to_parquet(path)
        case ".sav":
            pyreadstat.write_sav(frame, path)
        case ".dta":
            frame.to_stata(path, write_index=False, version=118)
    return path


def loaded(path):
    match path.suffix:
        case ".csv" | ".tsv":
            separator = "," if path.suffix == ".csv" else "\t"
            options = {"keep_default_na": False}
            return pd.read_csv(path, sep=separator, dtype={"id": str}, **options)
        case ".xlsx":
            return pd.read_excel(path, dtype=object, keep_default_na=False, engine="openpyxl")
        case ".parquet":
            return pd.read_parquet(path)
        case ".sav":
            return pyreadstat.read_sav(path)[0]
        case ".dta":
            return pd.read_stata(path)


def converted(source, name, column="w"):
    table = read_table(source, [], everything=True)
    notes = table.write(path := source.with_name(name), {column: np.array(WEIGHTS[: len(table)])})
    return path, notes


@pytest.mark.parametrize(("source", "target"), [*itertools.product(SUFFIXES, repeat=2)])
def test_every_column_survives_every_pair_of_formats(tmp_path, source, target):
    path, notes = converted(saved(tmp_path / f"in.{source}"), f"out.{target}")
    assert loaded(path).to_dict("list") == COLUMNS | {"w": WEIGHTS}
    assert not notes


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_same_labels_and_numbers_under_any_name(tmp_path, suffix):
    path = saved(tmp_path / f"in.{suffix}").rename(tmp_path / "export.xls")
    table = read_table(path, [Wanted("REGION"), Wanted("age"), Wanted("pay")])
    assert table.labels("region").to_list() == COLUMNS["region"]
    assert table.labels("age").to_list() == ["18", "45", "99"]
    assert table.numbers("pay").tolist() == COLUMNS["pay"]
    with pytest.raises(InputError, match=r"'region' must be a number, but is 'NA' on (line|row)"):
        table.numbers("region")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_column_is_replaced_in_its_place(tmp_path, suffix):
    path, _ = converted(saved(tmp_path / f"in.{suffix}"), f"out.{suffix}", "note")
    assert list(loaded(path).to_dict("list").items()) == [*(COLUMNS | {"note": WEIGHTS}).items()]


@pytest.mark.parametrize("suffix", SUFFIXES[2:])
def test_a_file_that_was_cut_short_is_refused(tmp_path, suffix):
    path = saved(tmp_path / f"in.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"cannot read .*in.{suffix} as"):
        read_table(path, [Wanted("age")])


def test_stata_files_without_a_signature_are_read(tmp_path):
    pd.DataFrame({"x": [1.5, 2]}).to_stata(path := tmp_path / "old.dta", version=114)
    assert read_table(path, [Wanted("x")]).numbers("x").tolist() == [1.5, 2]


@pytest.fixture
def spss(tmp_path):
    frame = pl.DataFrame(
        {
            "sex": [1, 2, 9],
            "pay": [None, -1.0, 5.25],
            "code": ["a", "x", ""],
            "day": [datetime.date(2024, 2, 29), None, datetime.date(1899, 1, 1)],
        }
    )
    pyreadstat.write_sav(
        frame.with_columns(pl.col("code").str.pad_end(20)),
        path := tmp_path / "in.sav",
        file_label="Wave 1",
        note=["Fieldwork in May"],
        column_labels={"sex": "Sex of respondent"},
        variable_value_labels={"sex": {1: "Mâle", 2: "Female", 9: "Refused"}, "code": {"a": "A"}},
        missing_ranges={"sex": [9], "pay": [{"lo": -np.inf, "hi": 0}, 99], "code": ["x"]},
        variable_format={"pay": "DOLLAR9.2", "day": "EDATE10"},
        variable_measure={"sex": "nominal"},
        variable_display_width={"sex": 3},
    )
    return path


@pytest.mark.parametrize("name", ["out.sav", "out.zsav"])
def test_spss_keeps_its_dictionary(spss, name):
    path, _ = converted(spss, name)
    options = {"user_missing": True, "output_format": "dict"}
    (before, old), (after, new) = (pyreadstat.read_sav(one, **options) for one in (spss, path))
    assert after == before | {"w": WEIGHTS}
    assert (new.file_label, new.notes) == (old.file_label, old.notes)
    for part in [
        "column_names_to_labels",
        "variable_value_labels",
        "missing_ranges",
        "original_variable_types",
        "variable_measure",
        "variable_display_width",
        "variable_storage_width",
    ]:
        assert {k: v for k, v in getattr(new, part).items() if k != "w"} == getattr(old, part)
    assert new.original_variable_types["code"] == "A20"


def test_missing_codes_of_spss_stay_missing_in_stata(spss):
    path, notes = converted(spss, "out.dta")
    cells, metadata = pyreadstat.read_dta(path, user_missing=True, output_format="dict")
    assert (cells["sex"], cells["pay"]) == ([1, 2, "a"], [None, "a", 5.25])
    assert metadata.variable_value_labels["sex"] == {1: "Mâle", 2: "Female", "a": "Refused (9)"}
    assert cells["day"][0] == datetime.date(2024, 2, 29)
    assert "'code' lost" in notes[0]


def test_a_format_without_labels_gets_the_codes_and_a_note(spss):
    path, notes = converted(spss, "out.csv")
    assert path.read_text().splitlines()[1:3] == [
        "1,,a,2024-02-29,0.30000000000000004",
        "2,-1,x,,0.3333333333333333",
    ]
    assert "codes of 'sex', 'pay' and 'code'" in notes[0]


@pytest.fixture
def stata(tmp_path):
    frame = pd.DataFrame(
        {"q": [1, "a", None], "r": [2, 1, 1], "t": ["x" * 3000, "", "y"]}, dtype=object
    )
    pyreadstat.write_dta(
        frame,
        path := tmp_path / "in.dta",
        column_labels={"q": "Question"},
        variable_value_labels={"q": {1: "Yes", "a": "Refused", "b": "Unsure"}, "r": {"c": "Away"}},
        missing_user_values={"q": ["a", "b"], "r": ["c"]},
        variable_format={"r": "%tm"},
    )
    return path


def test_stata_keeps_its_labels_and_extended_missing_values(stata):
    assert read_table(stata, [Wanted("q")]).labels("q").to_list() == ["Yes", None, None]
    assert read_table(stata, [Wanted("q")]).labels("q", [".a"]).to_list() == ["Yes", ".a", None]
    path, _ = converted(stata, "out.dta")
    options = {"user_missing": True, "output_format": "dict"}
    (before, old), (after, new) = (pyreadstat.read_dta(one, **options) for one in (stata, path))
    assert after == before | {"w": WEIGHTS}
    assert new.variable_value_labels == old.variable_value_labels
    assert (new.column_labels[0], new.original_variable_types["r"]) == ("Question", "%tm")


def test_extended_missing_values_of_stata_stay_missing_in_spss(stata):
    path, _ = converted(stata, "out.sav")
    cells, metadata = pyreadstat.read_sav(path, user_missing=True, output_format="dict")
    assert cells["q"] == [1, 901, None]
    assert metadata.missing_ranges["q"] == [{"lo": 901, "hi": 926}]
    assert metadata.variable_value_labels["q"] == {1: "Yes", 901: "Refused", 902: "Unsure"}


@pytest.fixture
def typed(tmp_path):
    frame = pl.DataFrame(
        {
            "long": [2**53 + 1, None],
            "money": [decimal.Decimal("12.50"), decimal.Decimal("-0.01")],
            "flag": [True, None],
            "kind": pl.Series(["b", None], dtype=pl.Categorical),
            "when": [datetime.datetime(2024, 5, 1, 12, 30), None],
            "zoned": [datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC), None],
            "empty": [None, None],
        }
    )
    frame.write_parquet(path := tmp_path / "in.parquet")
    return path


def test_parquet_keeps_its_types(typed):
    path, _ = converted(typed, "out.parquet")
    before, after = pl.read_parquet(typed), pl.read_parquet(path).drop("w")
    assert (after.schema, after.rows()) == (before.schema, before.rows())


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta"])
def test_what_a_double_would_round_becomes_text(typed, suffix):
    first = loaded(converted(typed, f"out.{suffix}")[0]).iloc[0].tolist()
    when = datetime.datetime(2024, 5, 1, 12, 30)
    flag = "True" if suffix == "dta" else True
    assert first[:6] == ["9007199254740993", 12.5, flag, "b", when, "2024-05-01 00:00:00+00:00"]


def test_parquet_keeps_its_metadata(tmp_path):
    pl.DataFrame({"x": [1]}).write_parquet(path := tmp_path / "in.parquet", metadata={"wave": "1"})
    assert pl.read_parquet_metadata(converted(path, "out.parquet")[0])["wave"] == "1"


def test_a_type_that_only_parquet_has_is_named(tmp_path):
    pl.DataFrame({"x": [1], "tags": [[1, 2]]}).write_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(InputError, match=r"'tags' has the type List.* only Parquet"):
        converted(path, "out.csv")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_names_that_a_format_forbids_become_labels(tmp_path, suffix):
    names = ["", "Q1: age?", "2024", "with", "x" * 70, "x" * 71, "Q1_age"]
    (source := tmp_path / "in.csv").write_text(f"{','.join(names)}\n1,2,3,4,5,6,7\n")
    path, notes = converted(source, f"out.{suffix}")
    read = pyreadstat.read_sav if suffix == "sav" else pyreadstat.read_dta
    frame, metadata = read(io.BytesIO(path.read_bytes()))
    assert frame.iloc[0].tolist()[:7] == [1, 2, 3, 4, 5, 6, 7]
    assert metadata.column_labels[1:6] == names[1:6]
    assert frame["Q1_age"].tolist() == [7]
    assert "'2024' is v_2024" in notes[0]


def test_text_becomes_numbers_only_where_nothing_is_lost(tmp_path):
    (source := tmp_path / "in.csv").write_text("a;b;c;d\n1,5;1.234;1,1;+49\n;5;1,10;12\n")
    frame = pl.read_parquet(converted(source, "out.parquet")[0]).drop("w")
    assert frame.rows() == [(1.5, "1.234", "1,1", "+49"), (None, "5", "1,10", "12")]


def test_a_code_page_is_named_when_its_text_is_converted(tmp_path):
    (source := tmp_path / "in.csv").write_bytes("x\ncafé crème\nété à Noël\n".encode("cp1252"))
    path, notes = converted(source, "out.parquet")
    assert pl.read_parquet(path)["x"].to_list() == ["café crème", "été à Noël"]
    assert "cp1252" in notes[0]


def test_a_duration_of_more_than_a_day_is_not_taken_for_a_time_of_day(tmp_path):
    frame = pl.DataFrame({"start": [3600.0, 60.0], "length": [90_000.0, 60.0]})
    formats = dict.fromkeys(frame.columns, "TIME8")
    pyreadstat.write_sav(frame, source := tmp_path / "in.sav", variable_format=formats)
    written = pl.read_csv(converted(source, "out.csv")[0]).drop("w")
    assert written.rows() == [("01:00:00", 90_000), ("00:01:00", 60)]


def test_a_library_call_takes_no_unlabelled_missing_code_for_a_number(tmp_path):
    frame = pl.DataFrame({"age": [20.0, 30, 99]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", missing_ranges={"age": [99]})
    with pytest.raises(InputError, match="missing"):
        cm.Normal.fit(path, column="age")
