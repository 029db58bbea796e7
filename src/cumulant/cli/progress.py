"""Bars on the terminal: for passes over a large file, and for the duality gap of a fit."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TimeElapsedColumn

lazy from cumulant.engine.classes import solve
lazy from cumulant.shards import base


@cache
def _console() -> Console:
    return Console(stderr=True)


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float | None, str], None]]:
    """A function of the share done, if known, and a remark. Its first call shows the bar."""
    columns = title, BarColumn(), "{task.description}", TimeElapsedColumn()
    progress = Progress(*columns, console=_console(), transient=True, redirect_stdout=False)
    task = progress.add_task("", total=None)

    def show(done: float | None, remark: str) -> None:
        total = None if done is None else 1.01
        progress.update(task, total=total, completed=done, description=remark)
        progress.start()

    try:
        yield show
    finally:
        if progress.live.is_started:
            progress.stop()


@contextmanager
def fitting(title: str) -> Iterator[None]:
    """Show the fits made in the `with` block, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return

    def show(gap: float) -> None:
        if gap < 1:
            bar(math.log(max(gap, solve.TOLERANCE)) / math.log(solve.TOLERANCE), f"gap {gap:.0e}")

    with _bar(title) as bar, solve.watching(show):
        bar(0, "")
        yield


@contextmanager
def passes() -> Iterator[None]:
    """Show each pass over pieces of a file, and take the bar away whenever one ends."""
    if not sys.stderr.isatty():
        yield
        return
    number, current = 0, ExitStack()
    bar: Callable[[float | None, str], None] | None = None

    def show(done: int, count: int | None) -> None:
        nonlocal number, bar
        if done == count:
            current.close()
            bar = None
            return
        if bar is None or done == 1:
            number += 1
            bar = bar or current.enter_context(_bar("Reading"))
        bar(count and done / count, f"pass {number}")

    with current, base.watching(show):
        yield
