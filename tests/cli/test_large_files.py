"""Every command gives for a file in pieces, here or on a cluster, what it gives for a whole one."""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from spreading import people

import cumulant as cm
from cumulant.cli import main

TARGETS = """variable,level,target,upper,statistic
sex,f,50%,,
sex,m,50%,,
region,west,,4%,
age,,44,,mean
"""
COMMANDS = {
    "fit": "fit {} --column pay --family gamma --weights base --by sex",
    "levels": "fit {} --column region --family categorical",
    "weight": "weight {} --targets targets.csv --base base --estimate pay --output {}",
    "homes": "weight {} --targets targets.csv --household home --report page.html --output {}",
    "balance": "balance {} --treatment treated --covariates age,region --outcome pay --output {}",
    "train": "train {} --label vote --features age --features region --weights base --holdout 0",
    "predict": "predict model {} --label vote --probabilities --output {}",
    "joint": "joint {} --margins region:sex,vote --count visits --output {}",
}
ROUNDING = {"gap", "iterations", "residual", "residuals", "largest_residual", "passes"}


@pytest.fixture(params=["csv", "parquet", "cluster"])
def large(request, cumulant, monkeypatch):
    """The name of a file, and the flags under which it is read in pieces."""
    monkeypatch.setattr("cumulant.shards.budget.SHARDS_IN_BUDGET", 2)
    Path("targets.csv").write_text(TARGETS)
    people().to_csv("people.csv", index=False)
    people().to_parquet("people.parquet", row_group_size=400)
    if request.param == "cluster":
        return (
            "people.csv",
            f"--memory 70kB --scheduler {request.getfixturevalue('cluster').address}",
        )
    return f"people.{request.param}", "--memory 70kB"


def flat(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (flat(own, (*path, key)) for key, own in pairs if key not in ROUNDING)
    return {key: own for one in inner for key, own in one.items()}


def near(report):
    return {
        key: pytest.approx(own, rel=1e-9, abs=1e-9) if isinstance(own, float) else own
        for key, own in flat(report).items()
    }


@pytest.mark.parametrize(
    ("large", "name"),
    [
        *product(["csv", "parquet"], COMMANDS),
        *(("cluster", name) for name in COMMANDS if name not in ("levels", "homes")),
    ],
    indirect=["large"],
)
def test_pieces_give_the_same_result_and_output(cumulant, large, name):
    (file, flags), line = large, COMMANDS[name] + " --json"
    if name == "predict":
        cumulant(COMMANDS["train"].format(file) + " --output model")
    suffix = Path(file).suffix
    whole = cumulant(line.format(file, f"whole{suffix}"))
    pieces = cumulant(line.format(file, f"pieces{suffix}") + " " + flags)
    assert (whole.err, pieces.err) == ("", "")
    assert flat(pieces.json) == near(whole.json)
    if "--output" in line:
        read = pl.read_csv if suffix == ".csv" else pl.read_parquet
        assert_frame_equal(read(f"pieces{suffix}"), read(f"whole{suffix}"), rel_tol=1e-9)


@pytest.mark.parametrize("large", ["csv", "cluster"], indirect=True)
def test_a_share_of_each_piece_is_held_out(cumulant, large):
    report = cumulant("train {} --label vote --ignore home --json {}".format(*large)).json
    assert report["held_out"]["rows"] == pytest.approx(report["rows"] / 5, rel=0.05)
    assert report["held_out"]["accuracy"] > 0.6


@pytest.mark.parametrize("name", ["weight", "balance", "train"])
def test_a_bad_cell_is_named_by_its_line(cumulant, large, name):
    table = people().astype({"age": str})
    table.loc[1234, "age"] = "abc"
    table.to_csv("bad.csv", index=False)
    line = COMMANDS[name].format("bad.csv", "out.csv")
    whole, pieces = cumulant(line).refusal(), cumulant(f"{line} {large[1]}").refusal()
    cause = "column 'age' must be a number, but is 'abc' on line 1236 of bad.csv"
    assert cause in whole
    assert cause in pieces


@pytest.mark.parametrize("large", ["csv"], indirect=True)
def test_a_file_as_users_save_it_is_read_alike_in_pieces(cumulant, large):
    table = people().assign(
        sex=lambda own: own["sex"].where(own.index < 1400, own["sex"].str.upper())
    )
    body = table.to_csv(
        index=False, sep=";", decimal=",", lineterminator="\r\n", quoting=csv.QUOTE_ALL
    )
    Path("saved.csv").write_bytes(f"Enquête\r\n\r\n{body}\r\n".encode("cp1252"))
    clean = cumulant(COMMANDS["weight"].format("people.csv", "clean.parquet") + " --json")
    saved = cumulant(COMMANDS["weight"].format("saved.csv", "out.parquet") + " --json " + large[1])
    assert flat(saved.json) == near(clean.json)
    weights = [pl.read_parquet(f"{one}.parquet")["calibrated_weight"] for one in ("out", "clean")]
    np.testing.assert_allclose(*weights, rtol=1e-9)


@pytest.mark.parametrize(
    "line",
    [
        "fit {} --column pay --weights base",
        "weight {} --targets targets.csv --replicates bootstrap",
        "train {} --label vote --alpha auto",
    ],
)
def test_what_needs_all_rows_names_the_flag_that_allows_it(cumulant, large, line):
    assert "raise it with --memory" in cumulant(f"{line.format(large[0])} {large[1]}").refusal()


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("a;1.234", "a;5,5", (1234 + 5.5) / 2),
        ("a;1,234", "a;5.5", (1234 + 5.5) / 2),
        ("a;1,234", "a;5,5", (1.234 + 5.5) / 2),
        ("a;7", "a;1,234", "'1,234' in column 'x' on line 202 of a.csv is ambiguous"),
        ("a;1.5", "a;2,5", "is '2,5' on line 202 of a.csv (200 values"),
        ("a;1", "a;2;", "line 202 of a.csv has 3 fields"),
        ("a;1;", "a;2", "line 2 of a.csv has 3 fields"),
        ("a;1;", "a;2;;", "line 2 of a.csv has 3 fields"),
        ("a;1;", "a;2;", 1.5),
    ],
)
@pytest.mark.parametrize("memory", ["1GB", "1kB"])
def test_a_piece_is_read_as_the_whole_file_says(
    tmp_path, monkeypatch, capsys, memory, early, late, expected
):
    monkeypatch.chdir(tmp_path)
    # The first piece ends with the last early row.
    monkeypatch.setattr("cumulant.shards.files.shard_bytes", lambda: 200 * (len(early) + 1) - 1)
    Path("a.csv").write_text("c;x\n" + f"{early}\n" * 200 + f"{late}\n" * 200)
    code = main(f"fit a.csv --column x --family normal --json --memory {memory}".split())
    out, err = capsys.readouterr()
    with cm.memory(memory):
        if isinstance(expected, str):
            assert (code, expected in err) == (2, True)
            with pytest.raises(cm.InputError):
                cm.Normal.fit("a.csv", column="x")
        else:
            assert pytest.approx(expected, rel=1e-12) in flat(json.loads(out)).values()
            law = cm.Normal.fit("a.csv", column="x").distribution
            assert law.mean() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "line",
    [
        "balance a.csv --treatment t --covariates x,z",
        "train a.csv --label t --features x --features z",
    ],
)
def test_pieces_name_the_same_column_and_count_as_the_whole(cumulant, monkeypatch, line):
    monkeypatch.setattr("cumulant.shards.files.shard_bytes", lambda: 150)
    rows = [f"{n % 2};{n}{'.5' if n < 40 else ',5'};{'?' if n == 1 else n}" for n in range(70)]
    Path("a.csv").write_text("\n".join(["t;x;z", *rows]))
    whole = cumulant(line).refusal()
    assert "'40,5' on line 42 of a.csv (30 values" in whole
    assert cumulant(f"{line} --memory 1kB").refusal() == whole
