"""One table in each of the forms that are read in shards."""

import subprocess
import sys
from contextlib import contextmanager
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client

import cumulant as cm

ROWS = 1500
USUAL_FORMS = ["parquet", "csv", "cluster"]
in_every_form = pytest.mark.parametrize(
    "spread", [*USUAL_FORMS, "glob", "lazy", "dask"], indirect=True
)
on_this_machine = pytest.mark.parametrize("spread", ["parquet", "dask"], indirect=True)


def people(rows=ROWS, seed=0):
    """Sorted by region, so most partitions lack some levels. Homes are scattered among them."""
    rng = np.random.default_rng(seed)
    age, home = rng.normal(45, 12, rows), rng.integers(rows // 2, size=rows)
    sex = rng.choice(["f", "m"], rows, p=[0.6, 0.4])
    score = (age - 45) / 12 + (sex == "f") + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "region": np.sort(rng.choice(["east", "north", "west"], rows, p=[0.5, 0.45, 0.05])),
            "sex": sex,
            "age": age,
            "pay": rng.gamma(4, 10, rows) + age / 3,
            "visits": rng.poisson(3, rows),
            "home": home,
            "base": rng.uniform(0.5, 2, rows),
            "treated": (score > 1.5).astype(int),
            "vote": np.array(["left", "none", "right"])[np.digitize(score, [-0.5, 1])],
        }
    )


def partitioned(table, cuts=None):
    """A Dask frame that is cut at these rows. By default one partition is empty, and one a row."""
    size = len(table)
    cuts = [0, 1, size // 3, size // 3, size * 3 // 4 + 1] if cuts is None else [0, *sorted(cuts)]
    return dd.from_map(
        lambda span: table.iloc[slice(*span)], [*pairwise([*cuts, size])], meta=table.iloc[:0]
    )


def in_form(form, table, folder):
    if form in ("dask", "cluster"):
        return partitioned(table)
    if form == "lazy":
        return pl.from_pandas(table).lazy()
    if form == "glob":
        for number, start in enumerate(range(0, len(table), step := len(table) // 11 + 1)):
            table[start : start + step].to_parquet(folder / f"part{number}.parquet")
        return str(folder / "part*.parquet")
    if form == "csv":
        table.to_csv(folder / "table.csv", index=False)
    else:
        table.to_parquet(folder / "table.parquet", row_group_size=len(table) // 4 + 1)
    return folder / f"table.{form}"


class Cluster:
    """A `dask scheduler` on loopback, and the `dask worker` processes that were added to it."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--dashboard-address", LOOPBACK)
        self.client = Client(scheduler_file=str(self.file), set_as_default=False, timeout=60)
        self.address = self.client.scheduler.address

    def _start(self, *arguments):
        shared = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", self.file
        command = [sys.executable, "-m", "dask", *arguments, *shared]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)

    def add_workers(self, count):
        for _ in range(count):
            options = "--nthreads", "1", "--no-nanny", "--memory-limit", "0"
            self.workers.append(self._start("worker", *options, "--dashboard-address", LOOPBACK))
        self.client.wait_for_workers(sum(one.poll() is None for one in self.workers), timeout=60)

    def stop(self):
        self.client.close()
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()


LOOPBACK = "127.0.0.1:0"


@contextmanager
def cluster_in(folder, workers):
    cluster = Cluster(folder)
    try:
        cluster.add_workers(workers)
        yield cluster
    finally:
        cluster.stop()


HALVES = {"sex": {"f": 0.5, "m": 0.5}}


def raked(table):
    """For other processes, which cannot import a test."""
    with cm.memory("50kB"):
        return np.asarray(cm.reweight(table, HALVES, [cm.E("visits") == 3.1], "base").weights)
