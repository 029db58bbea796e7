"""Shards on the workers of a Dask cluster.

Every value comes from a task, and none is scattered, so the scheduler can make again whatever a
worker takes with it when it dies.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import batched, islice
from typing import Any, override

import dask
import distributed

from cumulant.numerics.pool import threads
from cumulant.shards.base import Failed, Numbering, Shards, Watcher, attempt, paired, watcher
from cumulant.shards.sealed import Sealed, unsealed

# How many results one task merges, and how many the caller receives.
FAN_IN = 16


def _run(works: Sealed, value: Any) -> Sealed:
    with threads(1):  # a worker's own threads each take a shard
        return Sealed(attempt(works.contents, unsealed(value)))


def _opened(sealed: Sealed) -> Sealed:
    return sealed


def _pair(first: Sealed, second: Sealed) -> Sealed:
    return Sealed(paired(first.contents, second.contents))


def _piece(pieces: Sealed, place: int) -> Sealed:
    return Sealed(pieces.contents[place])


def _joined(works: Sealed, hand: list[Sealed]) -> Sealed:
    return _run(works, [piece.contents for piece in hand] or None)


def _merge(merge: Sealed, values: list[Any]) -> Any:
    values = [value for value in map(unsealed, values) if value is not None]
    failures = (value for value in values if isinstance(value, Failed))
    return next(failures, None) or attempt(
        [lambda all: reduce(merge.contents, all)], values or None
    )


@dataclass(eq=False)
class Remote[T](Shards[T]):
    """`works` are still to be done to `parts`: futures, delayed values or `Sealed` ones."""

    client: Any
    parts: Sequence[Any]
    numbering: Numbering
    works: tuple[Callable[[Any], Any], ...] = ()
    remote = True

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.parts)

    @override
    def map[U](self, work: Callable[[T], U | None]) -> Shards[U]:
        return replace(self, works=(*self.works, work))  # type: ignore[return-value]

    def _shared(self, contents: Any) -> Any:
        """A future, so that the contents leave this process once and not once for each task."""
        return self.client.submit(_opened, Sealed(contents), pure=False)

    def _started(self, parts: Sequence[Any], works: Any = None) -> list[Any]:
        works = works or self._shared(self.works)
        if not any(map(dask.is_dask_collection, parts)):
            return [*self.client.map(_run, [works] * len(parts), parts, pure=False)]
        return [*self.client.compute([dask.delayed(_run)(works, part) for part in parts])]

    def _gathered(self, futures: list[Any], show: Watcher | None = None) -> Any:
        # Ctrl-C during a wait in `gather` leaves tasks of Dask's behind, which then log errors.
        for done, future in enumerate(futures, 1):
            if not future.done():
                future.exception()
            if show:
                show(done, len(futures))
        return self.client.gather(futures)

    def futures(self) -> list[Any]:
        settled = not self.works and all(isinstance(p, distributed.Future) for p in self.parts)
        return [*self.parts] if settled else self._started(self.parts)

    @override
    def kept(self) -> Shards[T]:
        return replace(self, parts=self.futures(), works=())

    def delayed(self) -> list[Any]:
        """The values as tasks that have not begun."""
        works = dask.delayed(Sealed(self.works), traverse=False)
        return [dask.delayed(_run)(works, part) for part in self.parts]

    @override
    def beside[U](self, other: Shards[U] | Sequence[U]) -> Shards[tuple[T, U]]:
        others = other.delayed() if isinstance(other, Remote) else [*map(Sealed, other)]
        pairs = [*map(dask.delayed(_pair), self.delayed(), others, strict=True)]
        return Remote(self.client, pairs, self.numbering)

    @override
    def dealt[U](
        self, deal: Callable[[T], dict[int, U]], count: int, join: Callable[[list[U]], T]
    ) -> Shards[T]:
        pieces: Any = self.map(deal).kept()
        hands = [list[Any]() for _ in range(count)]
        for part, places in zip(pieces.parts, pieces.map(list).values(), strict=True):
            for place in places or ():
                hands[place].append(self.client.submit(_piece, part, place, pure=False))
        works = self._shared((join,))
        joined = [self.client.submit(_joined, works, hand, pure=False) for hand in hands]
        return Remote(self.client, joined, self.numbering)

    @override
    def outcomes(self) -> Iterator[T | Failed | None]:
        # Results may be large, so only enough are on their way to keep the workers busy.
        ahead, works = 2 * max(sum(self.client.nthreads().values()), 4), self._shared(self.works)
        batches = (
            self._started(batch, works) for batch in batched(self.parts, ahead, strict=False)
        )
        running = deque(islice(batches, 1))
        while running:
            running.extend(islice(batches, 1))
            yield from map(unsealed, self._gathered(running.popleft()))

    @override
    def only(self, shard: int) -> T | None:
        value = self._started(self.parts[shard : shard + 1])[0].result().contents
        return super().only(shard) if isinstance(value, Failed) else value

    @override
    def merged(self, merge: Callable[[T, T], T]) -> T | None:
        futures, sealed = self.futures(), Sealed(merge)
        while len(futures) > FAN_IN:
            runs = batched(futures, FAN_IN, strict=False)
            futures = [self.client.submit(_merge, sealed, [*run], pure=False) for run in runs]
        result = _merge(sealed, self._gathered(futures, watcher.get()))
        return super().merged(merge) if isinstance(result, Failed) else result
