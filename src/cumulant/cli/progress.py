"""A bar on the terminal that fills as the duality gap of a fit closes."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TimeElapsedColumn

from cumulant.engine.classes.solve import TOLERANCE, watching


@contextmanager
def fitting(title: str) -> Iterator[None]:
    """Show the fits made in the `with` block, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    columns = "{task.description}", BarColumn(), "{task.fields[gap]}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(title, total=1.01, gap="")

        def show(gap: float) -> None:
            if gap < 1:
                done = math.log(max(gap, TOLERANCE)) / math.log(TOLERANCE)
                progress.update(task, completed=done, gap=f"gap {gap:.0e}")

        with watching(show):
            yield
