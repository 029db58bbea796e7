"""polars waits for ever in a forked process, for threads that only its parent has."""

import os
import sys
import threading
from functools import cache

lazy import polars as pl

from cumulant.errors import InputError

_PATIENCE = 1.0
# This module may be first imported after the fork.
_inherited = "polars" in sys.modules and bool(
    (processes := sys.modules.get("multiprocessing")) and processes.parent_process()
)


def _after_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules
    polars_is_stuck.cache_clear()


@cache
def polars_is_stuck() -> bool:
    if not _inherited:
        return False
    probe = threading.Thread(target=pl.LazyFrame({"a": [1]}).sum().collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE)
    return probe.is_alive()


def require_polars(what: str) -> None:
    if polars_is_stuck():
        raise InputError(
            f"{what} needs polars, which cannot run in a process that was forked after using it. "
            "Start processes with the method 'forkserver' or 'spawn', as Python does by default"
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
