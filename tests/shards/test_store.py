import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cumulant as cm
from cumulant.shards.store import Packed, Store


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_tables_beyond_the_budget_go_to_disk_and_come_back(make):
    table = make({"x": np.arange(10_000), "word": ["a", "b"] * 5000})
    with cm.memory("20kB"):
        packed = Packed(table, Store())
    assert packed.size >= 80_000
    assert packed._views is None
    assert packed().equals(table)
