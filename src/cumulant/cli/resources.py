"""What `--memory` and `--scheduler` do, in every command that has them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cumulant.errors import InputError
lazy from cumulant.cli import progress
lazy from cumulant.shards import budget, placing


@contextmanager
def using(memory: str | None, scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if memory is not None:
            stack.enter_context(budget.memory(memory))
        if scheduler is not None:
            stack.enter_context(placing.on_scheduler(scheduler))
        stack.enter_context(progress.passes())
        try:
            yield
        except InputError as error:
            error.args = (str(error).replace("`cm.memory`", "--memory"),)
            raise
