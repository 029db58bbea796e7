"""Workers that die, Ctrl-C, full disks, and callers that are threads or processes."""

import multiprocessing
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask.array as da
import distributed
import joblib
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spreading import HALVES, on_this_machine, partitioned, people, raked
from threadpoolctl import threadpool_limits

import cumulant as cm
from cumulant.shards.base import watching

PEOPLE = people()

# Fits one after another, so that a signal is sure to arrive during one.
ENDLESS = """
import sys
import numpy as np, cumulant as cm
x = np.random.default_rng(0).normal(size=(200_000, 40))
y = (x[:, :10] + np.random.default_rng(1).gumbel(size=(len(x), 10))).argmax(axis=1)
if sys.argv[1] == "mapped":
    np.save("x.npy", x)
    x = np.load("x.npy", "r")
elif sys.argv[1] != "memory":
    import dask.array, distributed
    client, x = distributed.Client(sys.argv[1]), dask.array.from_array(x, (20_000, 40))
with cm.memory("30MB"):
    print("started", flush=True)
    try:
        while True:
            cm.MaxentClassifier().fit(x, y)
    except KeyboardInterrupt:
        print("stopped", flush=True)
"""
KILLED = """
import os, signal, numpy as np, cumulant as cm, dask.array as da
def fatal(block):
    if len(block) and block[0] > 500_000:
        os.kill(os.getpid(), signal.SIGKILL)
    return block
cm.write("out.csv", {"x": da.arange(1e6, chunks=100_000).map_blocks(fatal, meta=np.empty(0))})
"""


def test_a_worker_that_is_killed_changes_nothing(cluster):
    passes = []

    def kill_in_the_fourth_pass(done, count):
        passes.append(done)
        if done == 1 and passes.count(1) == 4:
            victim.kill()

    with cluster.client.as_current():
        table = partitioned(PEOPLE, range(250, 1500, 250))
        calm = cm.reweight(table, HALVES, same_weight_within="home").weights.compute()
        victim = cluster.workers[-1]
        cluster.add_workers(1)
        with watching(kill_in_the_fourth_pass):
            fit = cm.reweight(table, HALVES, same_weight_within="home")
        assert victim.wait(10) == -signal.SIGKILL
        assert_array_equal(fit.weights.compute(), calm)


@pytest.mark.parametrize("place", ["memory", "mapped", "cluster"])
def test_ctrl_c_stops_a_fit(place, tmp_path, request):
    where = request.getfixturevalue("cluster").address if place == "cluster" else place
    command = [sys.executable, "-W", "ignore", "-c", ENDLESS, where]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdout=pipe, stderr=pipe, text=True) as child:
        assert child.stdout.readline() == "started\n"
        time.sleep(1.5)
        child.send_signal(signal.SIGINT)
        out, errors = child.communicate(timeout=30)
    assert out == "stopped\n"
    assert "never retrieved" not in errors


@contextmanager
def room_for(size):
    """Writes fail beyond this size of file, as they do on a full disk."""
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_old_output_whole(name, tmp_path):
    (path := tmp_path / name).write_text("old")
    weights = cm.reweight(partitioned(PEOPLE), HALVES, base_weights="base").weights
    with room_for(5000), pytest.raises(cm.InputError, match=f"cannot write .*{name}"):
        cm.write(path, {"weight": weights})
    assert [(own.name, own.read_text()) for own in tmp_path.iterdir()] == [(name, "old")]


def test_a_full_scratch_disk_is_named(tmp_path):
    people(100_000).to_parquet(tmp_path / "people.parquet", row_group_size=5000)
    with cm.memory("1MB"), room_for(5000), pytest.raises(cm.InputError, match="TMPDIR"):
        cm.reweight(tmp_path / "people.parquet", HALVES, base_weights="base")


def test_a_kill_during_writing_leaves_the_old_output_whole(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == -9
    assert (tmp_path / "out.csv").read_text() == "old"


@on_this_machine
def test_threads_get_the_same_bits(spread):
    table = spread(PEOPLE)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(raked, table) for _ in range(3)]
        for call in calls:
            assert_array_equal(call.result(60), raked(table))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "joblib"])
def test_processes_get_the_same_weights(method, tmp_path):
    PEOPLE.to_parquet(path := tmp_path / "people.parquet", row_group_size=100)
    tables = [PEOPLE, PEOPLE.to_dict("list"), path]
    expected = [raked(table) for table in (*tables, pl.from_pandas(PEOPLE).lazy())]
    if method == "joblib":
        found = joblib.Parallel(2, timeout=60)(map(joblib.delayed(raked), tables))
    else:
        with multiprocessing.get_context(method).Pool(1) as pool:
            found = pool.map_async(raked, tables).get(60)
    for weights, own in zip(found, expected, strict=False):
        assert_allclose(weights, own, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_refuses_what_would_hang(tmp_path):
    PEOPLE.to_csv(path := tmp_path / "people.csv")
    raked(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        call = pool.apply_async(raked, [path])
        with pytest.raises(cm.InputError, match="forked after using it"):
            call.get(60)


@pytest.mark.parametrize("limit", [lambda: cm.threads(1), lambda: threadpool_limits(1)])
def test_a_limit_of_one_thread_keeps_all_work_in_the_caller(limit, tmp_path):
    PEOPLE.to_parquet(path := tmp_path / "people.parquet", row_group_size=100)
    seen = set()

    def age(table):
        seen.add(threading.get_ident())
        return np.asarray(table["age"])

    with limit(), cm.memory("50kB"):
        cm.reweight(path, constraints=[cm.E(age) == 44])
    assert seen == {threading.get_ident()}


def test_rows_stay_on_their_workers(cluster):
    def moved():
        sent = cluster.client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(sent.values())

    with cluster.client.as_current():
        x = da.random.default_rng(0).normal(size=(400_000, 30), chunks=(50_000, 30))
        x, y = cluster.client.persist([x, x[:, 0] + da.sin(1000 * x[:, 1]) > 0])
        distributed.wait([x, y])
        before = moved()
        cm.MaxentClassifier().fit(x, y)
        # The sample for the start is a 32nd, and an idle worker may take over a partition.
        assert moved() - before < x.nbytes / 3
