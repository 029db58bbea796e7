"""How much memory the rows of a file may take."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
lazy import resource

from cumulant.errors import InputError

USUAL, LEAST = 10**9, 1000
# Several shards are at work at once, each in a few forms, and half the budget is for those kept.
SHARDS_IN_BUDGET = 64
LARGEST_SHARD = 2**25

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.I)
_budget: ContextVar[int | None] = ContextVar("memory", default=None)


@contextmanager
def memory(size: int | str) -> Iterator[None]:
    """Give the rows of files and lazy frames about `size` of memory inside a `with` block.

    `size` is in bytes, or text such as `"4GB"`. Rows that need more are read in pieces. Outside a
    block the budget is 1 GB, or a quarter of the memory that the process may use if that is less.

    >>> with memory("4GB"):
    ...     budget()
    4000000000
    """
    amount: float = size if isinstance(size, int | float) else 0
    if isinstance(size, str) and (found := _SIZE.fullmatch(size)):
        power = " kmgt".index((found[2] or " ").lower())
        amount = float(found[1]) * (1024 if found[3] else 1000) ** power
    if not LEAST <= amount < 1e30:
        raise InputError(f"the memory must be a size from 1kB up, such as 4GB, not {size!r:.60}")
    with _budget.set(int(amount)):
        yield


def budget() -> int:
    return _budget.get() or _default()


def shard_bytes() -> int:
    return min(budget() // SHARDS_IN_BUDGET, LARGEST_SHARD)


def too_large(what: str) -> InputError:
    return InputError(
        f"{what} needs the rows in memory, but they are on a cluster or take more than the budget "
        f"of {budget() / 1e6:,g} MB. Use fewer rows, or raise it with `cm.memory`"
    )


@cache
def _default() -> int:
    limits = [4 * USUAL]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(ImportError):
        own = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        limits += [limit for limit in own if limit > 0]
    return min(limits) // 4
