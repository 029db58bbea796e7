import io

from cumulant.cli import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_bar_outlasts_one_that_began_before_it(monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    progress._display.cache_clear()
    (reading := progress._bar("Reading")).__enter__()
    with progress.fitting("Fitting"):
        reading.__exit__(None, None, None)
        start = screen.tell()
        progress._display().refresh()
        assert "Fitting" in screen.getvalue()[start:]
        assert "Reading" not in screen.getvalue()[start:]
    assert not progress._display().live.is_started
