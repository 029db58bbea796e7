"""Which arguments may be too large for memory. Every call asks, so this imports next to nothing."""

from os import PathLike
from typing import Any
lazy import mmap

import numpy as np

lazy from cumulant.shards.base import Shards
lazy from cumulant.shards.budget import budget


def is_large(table: object) -> bool:
    """Whether this is a path, a lazy frame, a Dask collection, or a large memory-mapped array."""
    kind = type(table)
    if kind is np.ndarray or kind is np.memmap:
        return is_large_array(table)  # type: ignore[arg-type]
    if isinstance(table, str | PathLike) or kind.__name__ == "LazyFrame" or is_dask(table):
        return True
    return kind.__module__.startswith("cumulant.shards") and isinstance(table, Shards)


def is_large_array(array: np.ndarray) -> bool:
    return (
        array.base is not None
        and array.nbytes > 1000
        and is_mapped(array)
        and (array.nbytes > budget())
    )


def is_mapped(value: Any) -> bool:
    """Whether `value` is a view of a memory-mapped array."""
    while isinstance(value, np.ndarray):
        if isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap):
            return True
        value = value.base
    return False


def is_dask(table: object) -> bool:
    return hasattr(type(table), "__dask_graph__")
