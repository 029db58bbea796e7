import os
import re
import subprocess
import sys
from unittest.mock import Mock

import pytest

from cumulant.cli.app import COMMANDS
from cumulant.errors import NotConverged

DIE = "maxent --support 1..6 E[x]=4.5"


@pytest.mark.parametrize("line", ["fitt", "maxent", "fit a.csv --colum x", "weight a b"])
def test_a_usage_error_is_bad_input(cumulant, line):
    assert "--help" in cumulant(line).refusal(2)
    assert cumulant(f"{line} --json").json["error"] == "InputError"


def test_each_help_shows_an_example_that_runs_as_printed(cumulant, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "Weight a sample" in cumulant("--help").out
    for name in ("", *COMMANDS):
        shown = re.sub(r"\\\n", "", cumulant(f"{name} --help").out)
        (example,) = re.findall(rf"^Example: cumulant ({name}.*)\n\n", shown, re.M)
        outcome = cumulant(example)
        assert (outcome.code, outcome.err) == (0, ""), example


def test_programs_can_read_why_targets_are_impossible(cumulant):
    outcome = cumulant("maxent --support 1..6 E[x]=6.5 --json")
    assert outcome.code == 1
    assert outcome.json["reachable"] == pytest.approx([1, 6])
    assert len(outcome.json["constraints"]) == 1
    assert outcome.err == f"error: {outcome.json['message']}\n"


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(NotConverged("stuck"), 3, "error: stuck\n"), (KeyboardInterrupt(), 130, "")],
)
def test_an_unfinished_solve_ends_without_a_traceback(cumulant, monkeypatch, error, code, message):
    monkeypatch.setattr("cumulant.cli.commands.maxent.maxent", Mock(side_effect=error))
    outcome = cumulant(DIE)
    assert (outcome.code, outcome.out, outcome.err) == (code, "", message)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "cumulant", *DIE.split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_maxent_loads_no_heavy_library_and_prints_in_any_locale():
    script = (
        "import sys; from cumulant.cli import main;"
        "main(['maxent', '--support', 'caf\\xe9,tea', 'P[x = tea] = 1/4']);"
        "print({'scipy', 'numba', 'polars', 'narwhals', 'rich'} & sys.modules.keys())"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert b"0.75" in done.stdout
    assert done.stdout.endswith(b"set()\n")
