"""The rounds and bytes of each job on a cluster, and an estimate from them for a large one."""

import statistics
import time

import cloudpickle
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd

import cumulant as cm
from cumulant.shards.base import watching
from cumulant.shards.cluster import Remote

ROWS, PARTITIONS = 4_000_000, 8
MANY_ROWS, MANY_WORKERS, MANY_PARTITIONS = 1e10, 100, 2000
NUMBERS, LABELS = [f"x{at}" for at in range(20)], [f"v{at}" for at in range(8)]
LEVELS = 2, 3, 4, 5, 6, 10, 20, 50
MARGINS = {
    name: dict(enumerate(np.linspace(1, 2, count) / (1.5 * count)))
    for name, count in zip(LABELS, LEVELS, strict=True)
}
JOBS = {
    "Fit a gamma": lambda table: cm.Gamma.fit(table, column="pay"),
    "Rake to 100 levels": lambda table: cm.reweight(table, MARGINS),
    "Balance 20 covariates": lambda table: cm.balance(table, "y", NUMBERS),
    "Classifier, 20 features": lambda table: cm.MaxentClassifier().fit(table[[*NUMBERS, "y"]], "y"),
    "Naive Bayes, 20 features": lambda table: cm.GenerativeClassifier().fit(
        table[[*NUMBERS, "y"]], "y"
    ),
    "Choices, 10 features": lambda table: cm.conditional(table, "case", "chosen", NUMBERS[:10]),
    "Joint, 720 cells": lambda table: cm.joint(table, order=2, variables=LABELS[:5]),
}


def partition(number, rows):
    rng = np.random.default_rng(number)
    x = rng.normal(size=(rows, len(NUMBERS)))
    utility = (x[:, 0] + rng.gumbel(size=rows)).reshape(-1, 4)
    return pd.DataFrame(x, columns=NUMBERS).assign(
        **{
            name: rng.integers(count, size=rows) for name, count in zip(LABELS, LEVELS, strict=True)
        },
        pay=rng.gamma(3, size=rows),
        y=(x[:, 0] / 2 + rng.logistic(size=rows) > 1).astype(int),
        case=number * rows + np.arange(rows) // 4,
        chosen=(utility == utility.max(axis=1, keepdims=True)).ravel(),
    )


def measured(client, job, table):
    """The seconds and rounds of a job, and the sizes of what the caller sent and received."""
    sent, received, ends = [], [], []
    share, gather = Remote._shared, client.gather

    def sending(self, contents):
        sent.append(len(cloudpickle.dumps(contents)))
        return share(self, contents)

    def receiving(futures, **options):
        values = gather(futures, **options)
        received.append(len(cloudpickle.dumps(values)))
        return values

    job(table)
    Remote._shared, client.gather = sending, receiving
    start = time.perf_counter()
    with watching(lambda done, count: ends.append(done == 1)):
        job(table)
    seconds = time.perf_counter() - start
    Remote._shared, client.gather = share, gather
    return seconds, sum(ends), sent, received


def size(count):
    return f"{count / 1e3:.2g} kB" if count < 1e5 else f"{count / 1e6:.2g} MB"


def main():
    print("| Job | Rounds | Sent | Received | Most received | Per row | Per task | Estimate |")
    print("|---" * 8 + "|")
    with distributed.Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        large = dd.from_map(partition, range(PARTITIONS), rows=ROWS // PARTITIONS).persist()
        small = dd.from_map(partition, range(16), rows=400).persist()
        distributed.wait([large, small])
        for title, job in JOBS.items():
            seconds, rounds, sent, received = measured(client, job, large)
            overhead, few, _, _ = measured(client, job, small)
            per_row, per_task = seconds / ROWS, overhead / few / small.npartitions
            estimate = per_row * MANY_ROWS / MANY_WORKERS + rounds * MANY_PARTITIONS * per_task
            cells = [
                title,
                str(rounds),
                size(statistics.median(sent)),
                size(statistics.median(received) / PARTITIONS),
                size(max(received) / PARTITIONS),
                f"{per_row * 1e9:,.0f} ns",
                f"{per_task * 1e3:.0f} ms",
                f"{estimate / 60:.0f} min" if estimate > 90 else f"{estimate:.0f} s",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
