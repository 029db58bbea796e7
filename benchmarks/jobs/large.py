"""Rows that are not in memory. They take about 20 GB in the folder for temporary files."""

import atexit
import json
import subprocess
import sys
import time
from functools import partial

import numpy as np
from harness import Contest, Timed, job, loosest, scratch
lazy import dask
lazy import dask.array as da
lazy import distributed
lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from dask_glm import algorithms
lazy from dask_ml.linear_model import LogisticRegression

# Importing these at once would register their jobs under this file's name.
lazy from jobs.weights import EIGHT, survey
lazy from scipy import optimize, special

import cumulant as cm

CAP = 10**9
TRAIN = """
import json, sys, cumulant as cm
with cm.memory("250MB"):  # the default in a container of 1 GB
    model = cm.MaxentClassifier().fit(sys.argv[1], "y")
peak = 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
print(json.dumps([*model.coef_.ravel(), *model.intercept_, peak]))
"""


def write(path, tables, **options):
    tables = iter(tables)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


@job("Rake 1e8 rows from Parquet and write the weights", target=1 / 3)
def rake(scale, seed):
    table, margins = survey(1e7 * scale, EIGHT, seed)
    folder, rng = scratch(), np.random.default_rng(seed)
    arrow = pa.Table.from_pandas(table)
    write(
        folder / "in.parquet",
        (arrow.take(rng.integers(len(table), size=len(table))) for _ in range(10)),
    )

    def ours():
        fit = cm.reweight(folder / "in.parquet", margins)
        cm.write(folder / "out.parquet", {"weight": fit.weights})

    def in_memory():
        start = time.perf_counter()
        weights = cm.reweight(table, margins).weights
        return Timed(weights, 10 * (time.perf_counter() - start))

    def error(weights):
        if weights is None:
            both = [pl.scan_parquet(folder / f"{name}.parquet") for name in ("in", "out")]
            rows = pl.concat(both, how="horizontal")
        else:
            rows = pl.from_pandas(table).with_columns(weight=weights).lazy()
        misses = []
        for name, shares in margins.items():
            sums = dict(
                rows.group_by(name).agg(pl.sum("weight")).collect(engine="streaming").iter_rows()
            )
            misses += [sums[level] / sum(sums.values()) / shares[level] - 1 for level in shares]
        return np.abs(misses).max()

    return Contest(ours, {"our own in memory, per row": in_memory}, error, 1e-8)


@job("Fit Gamma to 1e9 values in Parquet files", target=1 / 3)
def family(scale, seed):
    folder, rng, sums = scratch(), np.random.default_rng(seed), np.zeros(2)
    for number in range(10):
        x = rng.gamma(3, 2, int(1e8 * scale))
        sums += x.mean() / 10, np.log(x).mean() / 10
        pq.write_table(pa.table({"x": x}), folder / f"{number}.parquet", use_dictionary=False)

    def shape_for(mean, logs):
        gap = np.log(mean) - logs
        return optimize.brentq(lambda k: np.log(k) - special.digamma(k) - gap, 1, 9, xtol=1e-14)

    shape = shape_for(*sums)

    def ours():
        return cm.Gamma.fit(folder, column="x").distribution.shape

    def with_polars():
        means = pl.scan_parquet(folder).select(a=pl.mean("x"), b=pl.col("x").log().mean())
        return shape_for(*means.collect(engine="streaming").row(0))

    return Contest(
        ours, {"polars, the sums alone": with_polars}, lambda k: abs(k / shape - 1), 1e-9
    )


def examples(rows, columns, seed, part, classes=2):
    """Correlated features, and labels from a logistic model that is the same in every part."""
    truth = np.random.default_rng(seed).normal(size=(columns, classes - 1)) / np.sqrt(columns)
    rng = np.random.default_rng([seed, part])
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    utilities = rng.gumbel(size=(rows, classes))
    utilities[:, 1:] += x @ truth - 0.5
    return x, utilities.argmax(axis=1)


def excess(parts):
    """How far the objective is above its minimum, as a share, by one exact Newton step."""

    def error(theta):
        theta = np.asarray(theta)
        ridge = np.append(np.ones(len(theta) - 1), 0)
        value, gradient, hessian = ridge @ theta**2 / 2, ridge * theta, np.diag(ridge)
        for x, y in parts():
            x = np.column_stack([x, np.ones(len(x))])
            chance = special.expit(scores := x @ theta)
            value += np.logaddexp(0, scores).sum() - scores @ y
            gradient += (chance - y) @ x
            hessian += x.T * (chance * (1 - chance)) @ x
        return gradient @ np.linalg.solve(hessian, gradient) / 2 / value

    return error


def bound_on_excess(parts):
    """The same for more classes, bounded by the gradient and the curvature of the penalty alone."""

    def error(theta):
        value, gradient = 0, 0
        for x, y in parts():
            classes = len(theta) // (x.shape[1] + 1)
            weights = np.reshape(theta[:-classes], (classes, -1))
            logs = special.log_softmax(x @ weights.T + theta[-classes:], axis=1)
            value -= logs[np.arange(len(y)), y].sum()
            gradient += (np.exp(logs) - np.eye(classes)[y]).T @ np.c_[x, np.ones(len(x))]
        gradient[:, :-1] += weights
        return np.square(gradient).sum() / (2 * value + np.square(weights).sum())

    return error


@job("Train on 4 GB of Parquet under a cap of 1 GB", target=1 / 3)
def capped(scale, seed):
    path = scratch() / "rows.parquet"

    def parts():
        return (examples(int(1e5 * scale), 50, seed, part) for part in range(100))

    tables = (
        pa.table({f"x{at}": own for at, own in enumerate(x.T)} | {"y": y}) for x, y in parts()
    )
    write(path, tables, use_dictionary=False)

    def ours():
        command = [sys.executable, "-c", TRAIN, path]
        *theta, peak = json.loads(subprocess.check_output(command))
        assert peak < CAP, f"the resident set reached {peak:,} bytes"
        return theta

    def in_memory():
        model = cm.MaxentClassifier().fit(pl.read_parquet(path), "y")
        return [*model.coef_.ravel(), *model.intercept_]

    return Contest(ours, {"our own in memory, no cap": in_memory}, excess(parts), 1e-6)


def on_cluster(workers, rows, columns, seed, classes=2, count=8):
    """A client of one-thread worker processes, and features and labels that they hold."""
    cluster = distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, dashboard_address=None, memory_limit=0
    )
    client = distributed.Client(cluster, set_as_default=False)
    atexit.register(cluster.close)
    size = int(rows / count)
    made = partial(examples, size, columns, seed, classes=classes)
    pairs = [dask.delayed(made, nout=2)(part) for part in range(count)]
    x = da.concatenate([da.from_delayed(pair[0], (size, columns), float) for pair in pairs])
    y = da.concatenate([da.from_delayed(pair[1], (size,), np.int64) for pair in pairs])
    with client.as_current():
        distributed.wait(held := client.persist([x, y]))

    def fit(model):
        with client.as_current():
            model.fit(*held)
        return [*np.ravel(model.coef_), *np.ravel(model.intercept_)]

    fit.close = cluster.close
    return fit, (excess if classes == 2 else bound_on_excess)(lambda: map(made, range(count)))


def two_against_one(*shape):
    (two, error), (one, _) = (on_cluster(count, *shape) for count in (2, 1))
    peers = {"our own on one worker": lambda: one(cm.MaxentClassifier())}
    return Contest(lambda: two(cm.MaxentClassifier()), peers, error, 1e-6)


@job("Train on two workers, dense 2e6 × 200", target=1.7)
def workers(scale, seed):
    return two_against_one(2e6 * scale, 200, seed)


@job("Train on two workers, dense 2e6 × 200, 10 classes", target=1.7)
def classes(scale, seed):
    return two_against_one(2e6 * scale, 200, seed, 10)


class Plain:
    """What the machine allows: Dask and NumPy alone, with ten products and no serial work."""

    def fit(self, x, y):
        ones = np.ones(x.shape[1])
        read = dask.delayed(lambda rows: [(rows @ ones).sum() for _ in range(10)])
        self.coef_, self.intercept_ = dask.compute(*map(read, x.to_delayed().flat)), []


@job("Dask and NumPy alone on two workers, reading the same 2e6 × 200", target=1.7)
def ceiling(scale, seed):
    (two, _), (one, _) = (on_cluster(count, 2e6 * scale, 200, seed) for count in (2, 1))
    expected, peers = one(Plain()), {"the same on one worker": lambda: one(Plain())}
    return Contest(
        lambda: two(Plain()), peers, lambda own: abs(np.subtract(own, expected)).max(), 0
    )


@job("Train on two workers, dense 4e6 × 50", target=3)
def logistic(scale, seed):
    trial, error = on_cluster(2, 4e6 * scale, 50, seed)

    # dask-glm passes `iprint`, which SciPy no longer takes.
    algorithms.fmin_l_bfgs_b = lambda *given, iprint, **more: optimize.fmin_l_bfgs_b(*given, **more)

    def call(fit, solver, tolerance):
        return fit(LogisticRegression(solver=solver, tol=tolerance, max_iter=500))

    found = {
        solver: loosest(partial(call, trial, solver), 10.0 ** np.arange(3, -7, -1), error, 1e-6)
        for solver in ("lbfgs", "newton", "admm")
    }
    # The tasks of a solver that was given up on would slow every entrant.
    trial.close()
    fit, _ = on_cluster(2, 4e6 * scale, 50, seed)
    peers = {
        f"dask-ml {solver}": own and partial(call, fit, solver, own.args[-1])
        for solver, own in found.items()
    }
    return Contest(lambda: fit(cm.MaxentClassifier()), peers, error, 1e-6)
