"""Mutated input gives a result or an InputError. FUZZ=100 makes the campaign that much longer."""

import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

import cumulant as cm
from cumulant.cli.commands.maxent import _constraint
from cumulant.cli.support import parse_log_prior, parse_support
from cumulant.io.svmlight import read_svmlight
from cumulant.storage import archive

SCALE = int(os.environ.get("FUZZ", "1"))
TOKENS = [
    *"()[]{},.;:'\"\\#%^*/+-=<>!&|~@ \t\n\r\0x_e0159²π−∞٣①İß\ufeff\udcffé",
    *["..", "inf", "nan", "1e308", "1e-400", "True", "None", "1j", "0x1f", "1_0", "1/0"],
    *["log(", "exp(", "max(", "E[", "+-", "circle", "qid:"],
    *[" in ", " not ", " or ", "9" * 30, "9" * 400, "1" * 5000, "-" * 300, "x^" * 200, "1+" * 450],
]
SUPPORTS = ["1..6", "0..inf", "red,green,'a b',x", "{-3..3, 2e1, 1/3}", "circle", "0..1 * 0..inf"]
CONSTRAINTS = [
    "2 <= E[max(x, 1)^2 % 2] <= 3",
    "E[log(factorial(x))] = 7 +- 0.5",
    "P[x in {1, 2} or x > 3] = 30%",
    "P[x not in (red, green) and x != x] >= 1/5",
    "SD[x] <= 1.5",
    "Quantile[x, 90%] = 5",
]
PRIORS = ["1,1,2,1,1,1", "1/factorial(x)", "exp(-x^2) * sqrt(x) + 1"]
SAMPLE = "sex,area,age\n" + "".join(f"{'fm'[n % 2]},{'ru'[n % 3 // 2]},{n}\n" for n in range(12))
MARGINS = "variable,level,target\nsex:area,f:r,10\nsex:area,m:r,12\nsex:area,f:u,4\nsex:area,m:u,3"
LIMITS = (
    "variable,level,target,statistic,lower,upper,sd\nsex,f,51%,,,,\nsex,m,49%,,,,\n"
    "age,,6,mean,,,\nage,,5,p50,,,\narea,r,,,50%,70%,\narea,u,40%,,,,2%"
)
CELLS = ",0,-1,1e308,1e-320,1e200,1e308%,0%,100%,(missing),inf,median,p0,total,age,sex:sex,:,m"
VALUES = [
    *[None, True, -1, 0, 10**12, 10**30, 1e308, "", "x", [], [[]], [10**9, 10**9], {}],
    {"kind": "array", "file": "1.npy"},
    {"kind": "float", "fields": {"text": "nan"}},
    {"kind": "range", "fields": {"start": 0, "stop": 10**15, "step": 1}},
    {"kind": "fraction", "fields": {"numerator": "1e999999999", "denominator": None}},
]


@pytest.fixture
def rng():
    return Random(0)


def mutated(source, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        start, other = (rng.randrange(len(source) + 1) for _ in range(2))
        new = rng.choice([*rng.sample(TOKENS, 2), "", source[other : other + rng.randrange(9)]])
        source = source[:start] + new + source[start + rng.choice([0, 0, 1, 1, 2, 5]) :]
    return source


def test_supports_constraints_and_priors(rng):
    spaces = [*map(parse_support, SUPPORTS)]
    for _ in range(200 * SCALE):
        with suppress(cm.InputError):
            parse_support(mutated(rng.choice(SUPPORTS), rng), continuous=rng.random() < 0.3)
        with suppress(cm.InputError):
            _constraint(mutated(rng.choice(CONSTRAINTS), rng), rng.choice(spaces), False)
        with suppress(cm.InputError):
            parse_log_prior(mutated(rng.choice(PRIORS), rng), rng.choice(spaces))


def test_svmlight_files(rng, tmp_path):
    for _ in range(60 * SCALE):
        content = mutated("+1 1:0.5 3:1e1 # c\n-1 qid:2 2:1\n1 0:3\n", rng)
        (tmp_path / "a.svm").write_bytes(content.encode(errors="surrogateescape"))
        with suppress(cm.InputError):
            read_svmlight(tmp_path / "a.svm")


@pytest.mark.parametrize(
    ("command", "source"),
    [("weight sample.csv", LIMITS), ("weight sample.csv", MARGINS), ("joint", MARGINS)],
    ids=["limits", "margins", "joint"],
)
def test_targets_files(rng, cumulant, command, source):
    Path("sample.csv").write_text(SAMPLE)
    for number in range(6 * SCALE):
        rows = [line.split(",") for line in source.splitlines()]
        row = rng.choice(rows[1:])
        row[rng.randrange(len(row))] = rng.choice(CELLS.split(","))
        content = "\n".join(map(",".join, rows)) if number % 2 else mutated(source, rng)
        Path("targets.csv").write_bytes(content.encode(errors="surrogateescape"))
        assert cumulant(f"{command} --targets targets.csv").code in (0, 1, 2), content


def places(node):
    """Each container in a saved description, with a key of it."""
    keys = node if isinstance(node, dict) else range(len(node))[:3]
    for key in keys:
        if key not in ("kind", "fields"):
            yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_saved_fits_that_were_edited_and_sealed_again(rng, tmp_path):
    paths = sorted((Path(__file__).parents[1] / "storage" / "version_1").glob("*.fit"))
    for _ in range(150 * SCALE):
        with zipfile.ZipFile(rng.choice(paths)) as old:
            parts = {name: old.read(name) for name in old.namelist() if name != archive.SEAL}
        document = json.loads(parts["fit.json"])
        node, key = rng.choice([*places(document["fit"])])
        node[key] = rng.choice(VALUES)
        with zipfile.ZipFile(tmp_path / "a.fit", "w") as new:
            for name, data in (parts | {"fit.json": json.dumps(document)}).items():
                new.writestr(name, data)
            new.writestr(archive.SEAL, archive._seal(new))
        with suppress(cm.InputError):
            cm.load(tmp_path / "a.fit")
