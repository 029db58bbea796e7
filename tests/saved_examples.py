"""A fit of each kind that can be saved, and the figures that it must keep.

Run this file to write those that `storage/version_1/` lacks. The files there are never rewritten.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from families.test_properties import members

import cumulant as cm
from cumulant.families import catalogue
from cumulant.inputs.indexed import Indexed

TRIPS = {
    "trip": [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6],
    "mode": ["bus", "car", "rail"] * 6,
    "cost": [2, 5, 3, 1, 4, 6, 3, 3, 2, 4, 2, 5, 2, 6, 3, 5, 4, 4],
    "age": np.repeat([30, 40, 50, 25, 35, 60], 3),
    "shift": np.arange(18) % 4 / 10,
    "open": [True] * 17 + [False],
    "took": [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 1, 0, 0],
}
PEOPLE = {"sex": ["f", "f", "f", "m", "m"], "age": [30, 40, 50, 60, 20]}
_choices = partial(cm.conditional, TRIPS, "trip", "took", ["cost"], alternative="mode")
TABLE = pl.DataFrame(TRIPS).select("mode", "cost")
MATRIX, RECORDS = TABLE.select("cost").to_numpy(), TABLE.to_dicts()
INDEXED = Indexed(MATRIX.astype(float))
WIDE = pl.DataFrame(TRIPS).drop("took").with_columns(a=pl.col("cost"), b=1, c=pl.col("cost") % 3)
FAMILIES = {"trip": cm.Gamma, ("cost", "age"): cm.MultivariateNormal, ("a", "b"): cm.Multinomial}
FAMILIES |= {"open": cm.Bernoulli, "c": cm.Poisson}


def _trained(model, x):
    return model.fit(x, np.array(["no", "yes"])[TRIPS["took"]])


EXAMPLES = {
    "maxent": lambda: cm.maxent(range(1, 7), [cm.E(lambda x: x, name="x") == 4.5]),
    "maxent_boundary": lambda: cm.maxent(["a", ("b", 1), 2.5], [cm.E([0, 1, 1]) >= 1]),
    "draws": lambda: cm.maxent(cm.Draws(np.arange(60.0)), cm.E(np.sqrt) == 5, np.arange(60, 120)),
    "weights": lambda: cm.reweight(PEOPLE, {"sex": {"f": 60, "m": 40}}, cm.E("age") <= 38),
    "choices": lambda: _choices(offset="shift", available="open", clusters="age"),
    "choices_penalised": lambda: _choices(case_features="age", alpha=0.5, l1_ratio=0.1),
    "balance": lambda: cm.balance(TRIPS, "took", ["cost"], outcome="age"),
    "pool": lambda: cm.pool({"gain": [-1, 1, 2]}, [cm.E("gain") == 0.5], confidence=0.8),
    "classifier": lambda: _trained(cm.MaxentClassifier(), TABLE),
    "classifier_unpenalised": lambda: _trained(cm.MaxentClassifier(alpha=0), MATRIX),
    "classifier_keys": lambda: _trained(cm.MaxentClassifier(l1_ratio=0.5), RECORDS),
    "classifier_words": lambda: _trained(cm.MaxentClassifier(words="mode"), TABLE),
    "classifier_indices": lambda: _trained(cm.MaxentClassifier(), INDEXED),
    "classifier_cv": lambda: _trained(cm.MaxentClassifierCV(cv=2), MATRIX),
    "classifier_generative": lambda: _trained(cm.GenerativeClassifier(FAMILIES), WIDE),
    "joint": lambda: cm.joint(TRIPS, ["mode:took", "open:took"]),
    "joint_features": lambda: cm.joint(
        np.arange(9).reshape(3, 3),
        order=1,
        features={"trend": lambda x0, x1: x0 * x1},
        zeros={0: 0, 1: 0},
    ),
    "joint_margins": lambda: cm.joint(None, {"a": {"x": 0.25, "y": 0.75}, "b": [0.5, 0.5]}),
    "joint_pseudolikelihood": lambda: cm.joint(
        TRIPS, ["mode:took"], method="pseudolikelihood", alpha=1
    ),
    "ising": lambda: cm.ising([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], spins=(-1, 1)),
    "potts": lambda: cm.potts(["AB", "BB", "CA"], method="pseudolikelihood", alpha=1),
    "groups": lambda: cm.Gamma.fit([1, 2, 4, 3, 9, 5], [1, 2, 1, 1, 1, 3], by=[*"aaabbb"]),
    "fixed": lambda: cm.Gamma.fit([1, 2, 4], shape=2),
    "profiled": lambda: cm.Weibull.fit([1, 2, 4, 3, 9]),
    "labelled": lambda: cm.Categorical.fit(["x", "y", "y", "z"]),
    "repeated": lambda: cm.independent(cm.Binomial.fixed(n=9)).fit([[1, 2], [3, 6]]),
    "product": lambda: cm.independent(a=cm.Normal, b=cm.Poisson).fit({"a": [1, 4], "b": [3, 6]}),
}


def _family_fit(name):
    member = members(name)[0]
    return member.family.fit(member.sample(2000, rng=1))


EXAMPLES |= {f"family_{name}": partial(_family_fit, name) for name in catalogue.names()}


def figures(name, fit):
    """What a user can get from the fit, as plain values."""
    if name.startswith("classifier"):
        inputs = {"": TABLE, "_words": TABLE, "_keys": RECORDS, "_indices": INDEXED}
        inputs["_generative"] = WIDE
        x = inputs.get(name.removeprefix("classifier"), MATRIX)
        found = {"labels": fit.predict(x).tolist(), "probabilities": fit.predict_proba(x).tolist()}
        return found | ({"stderr": dict(fit.stderr())} if "unpenalised" in name else {})
    found = fit.to_dict()
    if hasattr(fit, "log_probabilities"):
        found["probabilities"] = fit.probabilities(TRIPS).tolist()
    if hasattr(fit, "weights"):
        found["weights"] = fit.weights.tolist()
    return found


if __name__ == "__main__":
    folder = Path(__file__).parent / "storage" / "version_1"
    record = folder / "figures.json"
    known = json.loads(record.read_text(encoding="utf-8"))
    for name in EXAMPLES.keys() - known.keys():
        fit = EXAMPLES[name]()
        fit.save(folder / f"{name}.fit")
        known[name] = figures(name, fit)
        if name.startswith("family_"):
            known[name] = {key: known[name][key] for key in ("estimates", "log_likelihood")}
    lines = [f"{json.dumps(name)}: {json.dumps(known[name])}" for name in sorted(known)]
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
