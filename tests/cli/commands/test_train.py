import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cumulant as cm

SURVEY = "train examples/ces11.csv --label abortion"
MESSAGES = (
    "kind,text\n" + "spam,WIN a prize\nham,see you soon\nspam,win cash\nham,lunch soon?\n" * 5
)


def test_the_saved_model_is_scikit_learns_fit_to_all_rows(cumulant):
    report = cumulant(
        f"{SURVEY} --ignore id --ignore population --weights weight --alpha 900 --output m --json"
    ).json
    table = pd.read_csv("examples/ces11.csv")
    x = pd.get_dummies(table.drop(columns=["id", "population", "weight", "abortion"]))
    peer = LogisticRegression(alpha=900, solver="newton-cholesky", tol=1e-11)
    peer.fit(x, table["abortion"], table["weight"])
    np.testing.assert_allclose(cm.load("m").predict_proba(table), peer.predict_proba(x), rtol=1e-7)
    assert (report["rows"], report["features"], report["classes"]) == (2231, 24, ["No", "Yes"])
    assert report["held_out"]["rows"] == 2231 // 5


def test_held_out_rows_are_not_learned_from(cumulant):
    Path("ids.csv").write_text("y,name\n" + "".join(f"{'ab'[i % 2]},n{i}\n" for i in range(100)))
    held = cumulant("train ids.csv --label y --alpha 0.01 --json").json["held_out"]
    assert held == {"rows": 20, "accuracy": 0.5, "log_loss": pytest.approx(np.log(2)), "unseen": 0}


@pytest.mark.parametrize("alpha", ["1", "auto"])
def test_words_are_features_on_request(cumulant, alpha):
    Path("m.csv").write_text(MESSAGES)
    out = cumulant(f"train m.csv --label kind --words text --alpha {alpha}").out
    assert "spam: text:win" in out
    assert "Held out: accuracy 100.00%" in out


def test_no_penalty_gives_standard_errors(cumulant):
    report = cumulant(f"{SURVEY} --features gender --alpha 0 --holdout 0 --json").json
    table = pd.read_csv("examples/ces11.csv")
    (a, b), (c, d) = counts = pd.crosstab(table["gender"], table["abortion"]).to_numpy()
    assert report["coefficients"]["gender=Male"] == pytest.approx(np.log(a * d / b / c), rel=1e-9)
    assert report["stderr"]["gender=Male"] == pytest.approx(np.sqrt((1 / counts).sum()), rel=1e-9)
    assert report["held_out"] is None


def test_numbers_are_categories_on_request(cumulant):
    flags = "--features gender --categories population --holdout 0 --json"
    assert cumulant(f"{SURVEY} {flags}").json["features"] == 2 + 10


def test_labels_that_look_alike_are_kept_apart_on_request(cumulant):
    Path("d.csv").write_text("y,x\na,1\nA,2\n")
    assert cumulant("train d.csv --label y --categories y --json").json["classes"] == ["A", "a"]


def test_a_spreadsheets_local_form_gives_the_same_fit(cumulant):
    clean = "y,x,c\na,1.5,é\nb,2.25,\na,0.5,é\nb,1,z\n"
    Path("clean.csv").write_text(clean, encoding="utf-8")
    local = "Results\n\n" + clean.replace(",", ";").replace(".", ",")
    Path("local.csv").write_text(local, encoding="utf-16", newline="\r\n")
    one, other = (
        cumulant(f"train {name}.csv --label y --json").json for name in ("clean", "local")
    )
    assert one == other
    assert one["features"] == 4


def test_separation_is_no_solution(cumulant):
    Path("d.csv").write_text("dose,y\n1,no\n2,no\n3,yes\n")
    assert "dose separates" in cumulant("train d.csv --label y --alpha 0").refusal(1)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("y,x\na,1\nb,NA\na,2\n", "--label y", "'NA' on line 3 of d.csv. Name a column in --categ"),
        ("y,x\na,1\nb,2\na,3\nA.,4\n", "--label y", "'A.' on line 5 of d.csv looks like another"),
        ("y,x\na,$1\nb,$2\na,$3\nb,$4\na,$5\n", "--label y", "must be a number, but is '$1'"),
        ("y,x\na,1\n,2\n", "--label y", "must be a label, but is empty on line 3"),
        ("y,x,w\na,1,1\nb,2,-1\n", "--label y --weights w", "is -1 on line 3"),
        ("y,x\na,1\nb,2\n", "--label y --features y", "both --label and --features"),
        ("y,x\na,1\nb,2\n", "--label y --ignore x", "no column to predict from"),
        ("y,x\na,1\nb,2\n", "--label y --words z", "no column 'z', which --words names"),
        ("y,x\na,1\nb,2\n", "--label y --alpha some", "a number or auto"),
        ("y,x\na,1\nb,2\n", "--label y --holdout 1", "below 1"),
        ("y,x\na,1\nb,2\n", "--label y --output d.csv", "is an input"),
        ("y,x\na,1\nb,2\n", "", "name the column to predict: --label"),
    ],
)
def test_bad_input_is_named(cumulant, content, flags, message):
    Path("d.csv").write_text(content)
    assert message in cumulant(f"train d.csv {flags}").refusal()


def test_progress_shows_on_a_terminal_alone(cumulant, monkeypatch):
    Path("m.csv").write_text(MESSAGES)
    assert not cumulant("train m.csv --label kind").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "Fitting" in cumulant("train m.csv --label kind").err
