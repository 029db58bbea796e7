"""Shards, wherever they are, and the errors that their rows cause."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import accumulate, islice
from typing import Any

import numpy as np

from cumulant.errors import Infeasible, InputError, NoMaximum, Placed
from cumulant.numerics.pool import serial_blas

type Watcher = Callable[[int, int | None], None]

watcher: ContextVar[Watcher | None] = ContextVar("shards", default=None)


@contextmanager
def watching(show: Watcher) -> Iterator[None]:
    """Tell `show` how many shards each pass has done, and of how many if that is known."""
    with watcher.set(show):
        yield


@dataclass(frozen=True)
class Failed:
    """Stands in for a shard's value, so that the pass can go on to find errors like it."""

    error: Exception


def attempt(works: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    """`value` after each of `works` in turn. None is a shard with no rows, which they skip."""
    try:
        with serial_blas, np.errstate(all="ignore"):
            for work in works:
                if value is None or isinstance(value, Failed):
                    break
                value = work(value)
    except (InputError, Infeasible, NoMaximum) as error:
        return Failed(error.with_traceback(None))
    return value


def paired(first: Any, second: Any) -> Any:
    """Two values of one shard as a pair, unless either has failed or the first is empty."""
    if isinstance(second, Failed):
        return second
    return first if first is None or isinstance(first, Failed) else (first, second)


class Numbering:
    """Where the rows of each shard are in the whole table. It is worked out only if needed."""

    from_dask = False
    large = False
    """Whether the rows are known not to fit in memory."""

    def __init__(self, lengths: Callable[[], Sequence[int]]) -> None:
        self._lengths = lengths

    @cached_property
    def lengths(self) -> Sequence[int]:
        return self._lengths()

    @cached_property
    def starts(self) -> list[int]:
        """The first row of each shard, and then the number of rows."""
        return [*accumulate(self.lengths, initial=0)]

    def row(self, shard: int, position: int) -> int:
        return position + self.starts[shard] if shard else position


class Shards[T](ABC):
    """A value for each run of rows, made when it is needed.

    Work may run in another process, so it is a function of a module, or a `partial` of one.
    """

    numbering: Numbering
    count: int | None
    """None for a stream that has not yet been read to its end."""
    remote = False

    @abstractmethod
    def map[U](self, work: Callable[[T], U | None]) -> Shards[U]: ...

    @abstractmethod
    def kept(self) -> Shards[T]:
        """The same values, each made only once."""

    @abstractmethod
    def beside[U](self, other: Shards[U] | Sequence[U]) -> Shards[tuple[T, U]]:
        """Each value with its counterpart."""

    @abstractmethod
    def dealt[U](
        self, deal: Callable[[T], dict[int, U]], count: int, join: Callable[[list[U]], T]
    ) -> Shards[T]:
        """`count` new shards, each joined from the pieces that `deal` assigns to it, in order."""

    @abstractmethod
    def outcomes(self) -> Iterator[T | Failed | None]: ...

    def steady(self) -> Shards[T]:
        """The same, with the same values in every pass. Only a query might give others."""
        return self.kept() if self.count is None or self.remote else self

    def only(self, shard: int) -> T | None:
        """One shard's value."""
        return next(islice(self.values(), shard, None))

    def values(self) -> Iterator[T | None]:
        """One pass, with a value for every shard."""
        outcomes, show = enumerate(self.outcomes()), watcher.get()
        for shard, outcome in outcomes:
            if isinstance(outcome, Failed):
                raise self._cause(shard, outcome.error, outcomes)
            if show:
                show(shard + 1, self.count)
            yield outcome

    def __iter__(self) -> Iterator[T]:
        return (value for value in self.values() if value is not None)

    def merged(self, merge: Callable[[T, T], T]) -> T | None:
        """The values merged in order, or None if there is none."""
        values = iter(self)
        return None if (first := next(values, None)) is None else reduce(merge, values, first)

    def fold[R](self, work: Callable[[T], R | None], merge: Callable[[R, R], R]) -> R:
        """One pass: `work` on each shard, merged in order."""
        if (result := self.map(work).merged(merge)) is None:
            raise InputError("the table has no rows")
        return result

    def gather[R](self, work: Callable[[T], R | None]) -> list[R]:
        return [*self.map(work)]

    def numbered(self, length: Callable[[T], int]) -> Shards[T]:
        """The same, as the source that rows are numbered by."""
        old = vars(self).get("numbering")
        self.numbering = Numbering(partial(lengths_of, self.map(length)))
        if old is not None:
            self.numbering.from_dask, self.numbering.large = old.from_dask, old.large
        return self

    def _cause(self, shard: int, error: Exception, rest: Iterator[tuple[int, Any]]) -> Exception:
        """The error as it would be in memory: at its first row, and counted over all.

        Of errors that have a `rank`, such as their column's place, memory meets the lowest first.
        """
        if vars(error).get("rank"):
            failed = [(at, one) for at, one in rest if isinstance(one, Failed)]
            failed.insert(0, (shard, Failed(error)))
            shard, lowest = min(failed, key=lambda pair: vars(pair[1].error).get("rank", np.inf))
            error, rest = lowest.error, (pair for pair in failed if pair[0] > shard)
        if (first := Placed.of(error)) is None:
            return error
        alike, others = [(shard, first)], 0
        for later, outcome in rest if first.count else ():
            found = Placed.of(outcome.error) if isinstance(outcome, Failed) else None
            if found and found.rule == first.rule:
                alike.append((later, found))
            others += outcome is not None
        # An error that every shard repeats is about an argument, and not about a row.
        if others and [str(found.error) for _, found in alike] == [str(error)] * (others + 1):
            return error
        placed = [([self.numbering.row(at, row) for row in one.rows], one) for at, one in alike]
        rows, first = min(placed, key=lambda pair: pair[0])
        return first.retold(rows, sum(found.count for _, found in alike))


def lengths_of(shards: Shards[int]) -> list[int]:
    return [length or 0 for length in shards.values()]


def added(first: Any, second: Any) -> Any:
    """The sum of two numbers or arrays, or of two like tuples or mappings of those."""
    if isinstance(first, dict):
        return first | {k: added(first[k], v) if k in first else v for k, v in second.items()}
    if isinstance(first, tuple):
        sums = map(added, first, second, strict=True)
        return type(first)(*sums) if hasattr(first, "_fields") else tuple(sums)
    return first + second
