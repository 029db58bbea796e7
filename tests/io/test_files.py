import pytest

from cumulant.errors import InputError
from cumulant.io import files


def test_failures_name_the_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.csv: No such file"):
        files.read_bytes(tmp_path / "absent.csv")
