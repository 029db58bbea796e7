import pytest

from cumulant.io.header import Wanted
from cumulant.io.reader import read_table


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Save text or bytes as `data.csv`, and read the named columns."""
    path = tmp_path_factory.mktemp("io") / "data.csv"

    def read(content, *names, decimal=None):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, [Wanted(name, crossable=True) for name in names], decimal)

    return read
