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
def _display() -> Progress:
    """One for all bars, since a second would vanish as soon as the first did."""
    columns = "{task.description}", BarColumn(), "{task.fields[remark]}", TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float | None, str], None]]:
    """Show a bar, and give a function of the share done, if known, and a remark."""
    display = _display()
    task = display.add_task(title, total=None, remark="")

    def show(done: float | None, remark: str) -> None:
        display.update(task, total=None if done is None else 1.01, completed=done, remark=remark)

    try:
        display.start()
        yield show
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()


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
