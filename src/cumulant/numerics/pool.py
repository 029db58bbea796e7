"""Passes over rows: a map over blocks on one thread pool, and an ordered merge.

Where blocks begin and the order in which they merge depend on the data alone, so a result has the
same bits for any number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
lazy from concurrent.futures import Future, ThreadPoolExecutor

lazy from threadpoolctl import ThreadpoolController

from cumulant.errors import InputError

MOST_THREADS = 256

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside a `with` block.

    Outside one, the limit is the least of `OMP_NUM_THREADS`, the number of usable cores, and any
    limit on BLAS, such as one from threadpoolctl or joblib.
    """
    if not isinstance(count, int) or count < 1:
        raise InputError(f"the number of threads must be a whole number above 0, not {count!r}")
    with _limit.set(count):
        yield


def _thread_count() -> int:
    stated = os.environ.get("OMP_NUM_THREADS", "")
    default = int(stated) if stated.isdecimal() else 0
    default = min(default or os.process_cpu_count() or 1, serial_blas.allowed)
    return min(_limit.get() or default, MOST_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="cumulant")


class _SerialBlas:
    """Holds BLAS at one thread while any caller is inside.

    Its own threads would change the last bits, and stall badly when they share cores with ours.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers, self.allowed = 0, MOST_THREADS
        self.controller: ThreadpoolController | None = None

    def __enter__(self) -> None:
        with self.lock:
            if not self.callers:
                self.controller = self.controller or ThreadpoolController().select(user_api="blas")
                counts = [library.num_threads for library in self.controller.lib_controllers]
                self.allowed = min(counts, default=MOST_THREADS)
                self.limiter = self.controller.limit(limits=1)
            self.callers += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.callers -= 1
            if not self.callers:
                self.limiter.restore_original_limits()


serial_blas = _SerialBlas()


def _after_fork() -> None:
    _pool.cache_clear()
    serial_blas.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def fold[T](work: Callable[[slice], T], merge: Callable[[T, T], T], rows: int, block: int) -> T:
    """`merge` the results of `work` on each run of `block` rows, from the first to the last."""
    if rows <= block:
        return work(slice(0, rows))
    starts = range(0, rows, block)
    waiting = iter(starts)
    finished: dict[int, T] = {}
    merged: list[T] = []
    turn = 0
    lock = threading.Lock()

    def drain() -> None:
        nonlocal turn
        try:
            for start in waiting:
                part = work(slice(start, min(start + block, rows)))
                with lock:
                    finished[start] = part
                    while turn in finished:
                        part = finished.pop(turn)
                        merged[:] = [merge(merged[0], part) if merged else part]
                        turn += block
        finally:
            for _ in waiting:  # an error or Ctrl-C in one thread stops the others
                pass

    with serial_blas:
        count = min(_thread_count(), len(starts)) - 1
        helpers = [_pool().submit(copy_context().run, drain) for _ in range(count)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return merged[0]


def each(work: Callable[[slice], None], rows: int, block: int) -> None:
    """Run `work`, which writes its own rows of some output, on each run of `block` rows."""
    fold(work, lambda first, second: None, rows, block)


def in_order[T, R](work: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """`work` on each item, with up to `most` under way at once. They share the threads."""
    with serial_blas:
        count = _thread_count()
    at_once = min(count, most)

    def task(item: T) -> R:
        with threads(count // at_once):
            return work(item)

    if at_once == 1:
        yield from map(work, items)
        return
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            if len(running) == at_once:
                result = running.popleft().result()
                running.append(_pool().submit(copy_context().run, task, item))
                yield result
                del result
            else:
                running.append(_pool().submit(copy_context().run, task, item))
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
