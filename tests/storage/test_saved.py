import io
import json
import math
import re
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_examples import EXAMPLES, figures

import cumulant as cm
from cumulant.io import saved as loading
from cumulant.storage import archive
from cumulant.storage.kinds import Saveable, saved

VERSION_1 = Path(__file__).parent / "version_1"
HOMES = loading._HOMES
THEN = json.loads((VERSION_1 / "figures.json").read_text(encoding="utf-8"))


@saved("box", "content")
@dataclass
class Box(Saveable):
    content: object


@pytest.fixture(scope="module")
def through_a_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "box.fit"

    def convey(content):
        Box(content).save(path)
        return cm.load(path).content

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "_HOMES", HOMES | {"box": "cumulant"})
        yield convey


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "die.fit"
    EXAMPLES["maxent"]().save(path)
    return path


def rewrite(path, change, compression=zipfile.ZIP_STORED, seal="renewed"):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    kept = members.pop(archive.SEAL)
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, change(name, data))
        if seal != "dropped":
            new.writestr(archive.SEAL, kept if seal == "kept" else archive._seal(new))


def flattened(value, place=""):
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flattened(item, f"{place}/{key}").items()}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_fit_gives_every_figure_to_the_last_bit(name, tmp_path):
    fit = EXAMPLES[name]()
    fit.save(str(tmp_path / "a.fit"))
    loaded = cm.load(tmp_path / "a.fit")
    assert type(loaded) is type(fit)
    assert figures(name, loaded) == figures(name, fit)
    assert repr(loaded) == repr(fit)


@pytest.mark.parametrize("name", EXAMPLES)
def test_files_of_version_1_still_mean_what_they_did(name):
    now, then = flattened(figures(name, cm.load(VERSION_1 / f"{name}.fit"))), flattened(THEN[name])
    if name.startswith("joint"):
        then = {key.replace("parameters", "coefficients"): value for key, value in then.items()}
    for key, value in then.items():
        assert now[key] == (pytest.approx(value, 1e-9, 1e-9) if type(value) is float else value)


def test_each_kind_of_fit_loads_where_nothing_else_was_imported():
    script = """if True:
        import os, sys, cumulant, sklearn.model_selection
        for path in sys.argv[1:]:
            if not os.fork():
                cumulant.load(path)
                os._exit(0)
            assert not os.wait()[1]
    """
    names = [
        name.replace("conditional", "choices").replace("family_fit", "product") for name in HOMES
    ]
    subprocess.run(
        [sys.executable, "-c", script, *(VERSION_1 / f"{n}.fit" for n in names)], check=True
    )


def test_the_manual_lists_every_kind_and_field_in_those_files():
    page = (VERSION_1.parents[2] / "docs" / "saving.md").read_text(encoding="utf-8")
    rows = [set(re.findall(r"`(\w+)`", line)) for line in page.splitlines() if line.startswith("|")]

    def check(node):
        if "fields" in node and "kind" in node:
            assert any({node["kind"], *node["fields"]} <= row for row in rows), node["kind"]
        return node

    for path in VERSION_1.glob("*.fit"):
        with zipfile.ZipFile(path) as file:
            json.loads(file.read("fit.json"), object_hook=check)


def test_two_classes_cannot_share_a_kind():
    with pytest.raises(TypeError, match="cannot both be saved as 'box'"):
        saved("box")(type("Crate", (), {}))


def test_equal_fits_give_equal_files_that_numpy_can_open(path, tmp_path):
    EXAMPLES["maxent"]().save(tmp_path / "again.fit")
    assert path.read_bytes() == (tmp_path / "again.fit").read_bytes()
    with np.load(path, allow_pickle=False) as file:
        node = json.loads(file["fit.json"])["fit"]["fields"]["distribution"]["fields"]
        assert file[node["probabilities"]["file"]] @ range(1, 7) == pytest.approx(4.5)


_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()


@given(
    st.recursive(
        _LEAVES,
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(_LEAVES, inner),
        max_leaves=8,
    )
)
def test_nested_values_keep_their_types(through_a_file, value):
    assert repr(through_a_file(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        [date(2020, 1, 2), datetime(2020, 1, 2, 3, tzinfo=UTC), time(4), timedelta(-1, 2, 3)],
        [Decimal("1.10"), Fraction(1, 3), range(2, 9, 3), 1 - 2j, frozendict(kind="array")],
        [np.float64(math.inf), np.float32(0.1), np.uint8(3), np.True_, np.datetime64(5, "ns")],
        [np.array(["é", ""]), np.arange(6.0).reshape(2, 3).T, np.empty((0, 2)), np.array(1j)],
        [np.array([(1, "a"), None], dtype=object), np.array(["2020-01"], dtype="datetime64[M]")],
    ],
)
def test_labels_and_arrays_keep_their_types(through_a_file, value):
    assert repr(through_a_file(value)) == repr(value)


@pytest.mark.parametrize(
    "label",
    [
        pd.Interval(0.5, 2.0, closed="left"),
        pd.Interval(pd.Timestamp("2020-01-01"), pd.Timestamp("2020-02-01")),
        pd.Interval(pd.Timedelta(days=1), pd.Timedelta(days=2)),
        pd.Period("2020Q3"),
        pd.Timestamp(1),
        pd.Timestamp(1001, tz="Europe/Paris"),
        pd.Timedelta(-1001),
    ],
)
def test_labels_that_only_pandas_has_come_back_equal(through_a_file, label):
    assert {through_a_file(label)} == {label}


def test_a_model_of_binned_numbers_predicts_after_loading(tmp_path):
    bins = pd.cut([1, 5] * 3, [0, 2, 9])
    table = pd.DataFrame({"case": [1, 1, 2, 2, 3, 3], "bin": bins, "y": [1, 0, 1, 0, 0, 1]})
    cm.conditional(table, "case", "y", "bin").save(tmp_path / "bins.fit")
    assert cm.load(tmp_path / "bins.fit").probabilities(table) == pytest.approx([2 / 3, 1 / 3] * 3)


def test_a_label_that_needs_pandas_says_so(through_a_file, monkeypatch):
    label = pd.Interval(0, 1)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(cm.InputError, match="Interval as a label, so install pandas"):
        through_a_file(label)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cm.conditional_from(["a", "b", "c"], [1, 1, 0], [lambda x, y: y]), "Python code"),
        (
            lambda: cm.Normal.transformed(np.log, np.exp, lambda x: -np.log(x), (0, math.inf)).fit(
                [1, 2]
            ),
            "Python code",
        ),
        (lambda: type("Poisson", (cm.Poisson,), {}).fit([1, 2]), "Python code"),
        (lambda: cm.maxent([object(), object()]), "value of type object"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(path, make, message):
    fit, before = make(), path.read_bytes()
    with pytest.raises(cm.InputError, match=message):
        fit.save(path)
    assert path.read_bytes() == before


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(2, len(whole), 41), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(cm.InputError, match=r"die\.fit is cut short or damaged"):
            cm.load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, expected = path.read_bytes(), repr(cm.load(path))
    for place in range(0, len(whole), 23):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            found = repr(cm.load(path))
        except cm.InputError:
            continue
        assert found == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":1', b'"version":2', "format version 2.*Upgrade"),
        (b'"kind":"maxent"', b'"kind":"future"', "kind 'future'.*Upgrade"),
        (b'"kind":"range"', b'"kind":"pathlib.Path"', "kind 'pathlib.Path'.*Upgrade"),
        (b'"gap"', b'"slack"', "field 'slack'.*Upgrade"),
        (b'"format":"cumulant"', b'"format":"other"', "not a fit saved by cumulant"),
        (b'"0.npy"', b'"absent.npy"', "does not describe a valid fit"),
        (b'"fit":', b'"fit":' + b"[" * 200_000, "damaged"),
        (b'"stop":7', b'"stop":7000000000000', "more values than the file has bytes"),
        (b"'<f8'", b"'|O' ", "not plain data"),
        (b"(6,), }" + b" " * 12, b"(6000000000000,), }", "stated shape"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_newer_or_altered_file_is_refused_by_its_cause(path, old, new, message):
    rewrite(path, lambda name, data: data.replace(old, new))
    with pytest.raises(cm.InputError, match=message):
        cm.load(path)


@pytest.mark.parametrize("part", ["fit.json", "0.npy"])
@pytest.mark.parametrize("seal", ["kept", "dropped"])
def test_an_edit_is_noticed_though_the_archive_is_sound(path, part, seal):
    rewrite(path, lambda name, data: data, seal="kept")
    assert cm.load(path).distribution.mean() == pytest.approx(4.5)
    rewrite(path, lambda name, data: data + b" " * (name == part), seal=seal)
    with pytest.raises(cm.InputError, match="was changed after it was saved"):
        cm.load(path)


def test_other_files_are_refused(tmp_path):
    arrays = io.BytesIO()
    np.savez(arrays, x=np.ones(3))
    for data in (b"", b"a,b\n1,2\n", b"\x80\x05N.", arrays.getvalue()):
        (tmp_path / "other").write_bytes(data)
        with pytest.raises(cm.InputError, match="other is not a fit saved by cumulant"):
            cm.load(tmp_path / "other")
    for absent in (tmp_path / "absent", tmp_path):
        with pytest.raises(cm.InputError, match="cannot read"):
            cm.load(absent)


def test_a_file_cannot_unpack_to_more_than_its_size(path):
    rewrite(path, lambda name, data: data, zipfile.ZIP_DEFLATED)
    with pytest.raises(cm.InputError, match="compressed"):
        cm.load(path)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_DESCRIPTION_BYTES"])
def test_what_is_too_large_to_load_is_not_saved_either(path, monkeypatch, limit):
    fit = cm.load(path)
    monkeypatch.setattr(archive, limit, 100)
    for call in (cm.load, fit.save):
        with pytest.raises(cm.InputError, match="limit of 100 bytes"):
            call(path)
