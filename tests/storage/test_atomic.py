import os

import pytest

from cumulant.errors import InputError
from cumulant.storage.atomic import write_atomically


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, [b"new"])
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_a_replaced_file_keeps_its_permissions_and_symbolic_links(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, [b"new"])
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, [b"new"])
        assert reader.read() == b"new"


def test_failures_name_the_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*out\.csv: No such file"):
        write_atomically(tmp_path / "absent" / "out.csv", [])
