from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import cumulant as cm


@pytest.fixture
def model(cumulant):
    Path("old.csv").write_text("y,x,c\na,1,u\nb,2,v\na,0,u\nb,3,u\n")
    assert cumulant("train old.csv --label y --output m").code == 0
    return cm.load("m")


def test_the_output_is_the_input_with_the_predictions(cumulant, model):
    Path("new.csv").write_text("id;c;x\n007;u;-0,5\n008;new;9\n")
    assert "Wrote 2" in cumulant("predict m new.csv --output out.csv --probabilities").out
    out = pd.read_csv("out.csv", sep=";", decimal=",", dtype={"id": str})
    assert [*out] == ["id", "c", "x", "predicted", "probability", "P(a)", "P(b)"]
    assert (out["id"].tolist(), out["predicted"].tolist()) == (["007", "008"], ["a", "b"])
    np.testing.assert_allclose(out[["P(a)", "P(b)"]], model.predict_proba(out), rtol=1e-14)
    assert (out["probability"] == out[["P(a)", "P(b)"]].max(axis=1)).all()


def test_without_an_output_the_predictions_are_printed(cumulant, model):
    lines = cumulant("predict m old.csv").out.splitlines()
    assert [line.split(",")[0] for line in lines] == ["predicted", *"abab"]


def test_an_unseen_label_is_wrong_and_out_of_the_log_loss(cumulant, model):
    Path("new.csv").write_text("y,x,c\na,0,u\nb,5,v\nb,0,u\nz,1,u\n")
    report = cumulant("predict m new.csv --label y --json").json
    loss = pytest.approx(log_loss([*"abb"], report["probabilities"][:3]))
    assert report["scores"] == {"rows": 4, "accuracy": 0.5, "log_loss": loss, "unseen": 1}
    assert "never saw the label of 1 row" in cumulant("predict m new.csv --label y").out


def test_svmlight_indices_keep_their_meaning_from_file_to_file(cumulant):
    Path("old.svm").write_text("+1 1:1\n-1 2:1\n+1 1:1 3:1\n-1 2:2\n")
    Path("new.svm").write_text("-1 0:5 2:1 99:5\n1 1:1\n")
    assert cumulant("train old.svm --output m").code == 0
    report = cumulant("predict m new.svm --json").json
    assert (report["predicted"], report["scores"]["accuracy"]) == ([-1, 1], 1)
    assert cumulant("predict m new.svm --output out.tsv").code == 0
    assert pd.read_csv("out.tsv", sep="\t")["predicted"].tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("x\n1\n", "", "no column 'c', which the model names"),
        ("x,c\n1,u\nmany,u\n", "", "'many' on line 3"),
        ("x,c\n1,u\n", "--output m", "m is an input"),
        ("x,c,predicted\n1,u,a\n", "--output out.csv", "already has a column 'predicted'"),
    ],
)
def test_bad_input_is_named(cumulant, model, content, flags, message):
    Path("new.csv").write_text(content)
    assert message in cumulant(f"predict m new.csv {flags}").refusal()


def test_a_model_that_cannot_read_files_is_refused(cumulant):
    cm.MaxentClassifier().fit([[0], [1]], [0, 1]).save("matrix")
    assert "neither named columns" in cumulant("predict matrix examples/precip.csv").refusal()
    cm.maxent(range(3), [cm.E(np.arange(3)) == 1]).save("die")
    assert "not a classifier" in cumulant("predict die examples/precip.csv").refusal()


@pytest.mark.parametrize("flags", ["", "--memory 1kB"])
def test_a_generative_classifier_takes_gaps_and_levels_of_any_type(cumulant, flags):
    old = pd.DataFrame({"x": [0, 2, 4, 6], "code": [1, 1, 1, 2], "on": [True, False, True, True]})
    cm.GenerativeClassifier({"code": cm.Categorical}).fit(old, [*"aabb"]).save("bayes")
    Path("new.csv").write_text("on,code,x\n" + "TRUE,2.0,2.5\nfalse,,NA\n,1,\n" * 8)
    outcome = cumulant(f"predict bayes new.csv --probabilities --output out.csv {flags}")
    assert outcome.err == ""
    # By Bayes' rule, from normals at 1 and 5 with sd 1, and counts with 1 added.
    odds = np.array([np.exp(2) * (1 / 2) * (2 / 3), 2, 3 / 2] * 8)
    np.testing.assert_allclose(pd.read_csv("out.csv")["P(a)"], odds / (1 + odds), rtol=1e-12)
    Path("new.csv").write_text("on,code,x\n" + "true,1,0\n" * 20 + "true,7,0\n")
    assert "'7' on line 22" in cumulant(f"predict bayes new.csv {flags}").refusal()


@pytest.mark.parametrize("flags", ["", "--memory 1kB"])
def test_unseen_levels_are_named_and_counted(cumulant, model, flags):
    Path("new.csv").write_text("x,c\n" + "1.000000000000,u\n1, U \n1,u.\n1,u.\n1,w\n" * 5)
    line = f"predict m new.csv {flags}"
    report = cumulant(f"{line} --output out.csv --probabilities --json").json
    assert report["unseen_levels"] == {"c": {"u.": 10, "w": 5}}
    chances = pd.read_csv("out.csv")["P(b)"]
    assert chances[0] == chances[1]
    odds = np.exp(model.intercept_[0] + model.coefficients("b")["x"])
    assert chances[2] == pytest.approx(odds / (1 + odds), rel=1e-12)
    words = "never saw, in 15 rows: 'u.' (10 rows) and 'w' (5 rows)"
    assert words in cumulant(f"{line} --output out.csv").out
    assert words in cumulant(line).err
