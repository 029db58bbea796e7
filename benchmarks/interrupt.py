"""How long a large fit takes to stop after Ctrl-C, at several moments of its course."""

import os
import signal
import threading
import time

import numpy as np
import polars as pl
from harness import scratch
from jobs.large import examples, on_cluster
from jobs.weights import EIGHT, survey

import cumulant as cm


def longest_delay(call, moments=6):
    start = time.perf_counter()
    call()
    whole, delays = time.perf_counter() - start, []
    for share in np.linspace(0.05, 0.6, moments):
        due = time.perf_counter() + share * whole
        threading.Timer(share * whole, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            while True:
                call()
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - due)
    return max(delays)


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, y = examples(2_000_000, 100, 0, 0)
    table, margins = survey(1e7, EIGHT, 0)
    pl.from_pandas(table).write_parquet(path := scratch() / "survey.parquet")
    fit, _ = on_cluster(2, 2e6, 100, 0)

    def in_pieces():
        with cm.memory("250MB"):
            cm.reweight(path, margins)

    calls = {
        "Train in memory, 2e6 × 100": lambda: cm.MaxentClassifier().fit(x, y),
        "Rake 1e7 rows in memory": lambda: cm.reweight(table, margins),
        "Rake 1e7 rows of a file, in pieces": in_pieces,
        "Train on two workers, 2e6 × 100": lambda: fit(cm.MaxentClassifier()),
    }
    for title, call in calls.items():
        print(f"| {title} | {longest_delay(call):.2f} s |", flush=True)


if __name__ == "__main__":
    main()
