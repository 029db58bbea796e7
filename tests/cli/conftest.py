import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from cumulant.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refusal(self, code=2):
        """The message of a failure, which must be all that was printed."""
        assert (self.code, self.out) == (code, "")
        assert self.err.startswith("error: ")
        return self.err


@pytest.fixture
def cumulant(tmp_path, monkeypatch, capsys):
    """Run a command line in a scratch folder that holds the examples."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def run(line):
        code = main(shlex.split(line))
        return Outcome(code, *capsys.readouterr())

    return run
