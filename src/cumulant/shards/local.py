"""Shards on this machine, a few of which are at work at a time."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, override

from cumulant.numerics.pool import in_order
from cumulant.shards.base import Failed, Numbering, Shards, attempt, paired
from cumulant.shards.store import Packed, Store

MOST_AT_ONCE = 4

type Loader = Callable[[], Any]


class Local[T](Shards[T]):
    """`loaders` yields a function for each shard, and can be gone through more than once."""

    def __init__(self, loaders: Iterable[Loader], numbering: Numbering | None = None) -> None:
        self.loaders = loaders
        if numbering is not None:
            self.numbering = numbering

    @property
    def count(self) -> int | None:  # type: ignore[override]
        return len(self.loaders) if isinstance(self.loaders, Sequence) else None

    def _derived(self, change: Callable[..., Loader], *more: Iterable[Any]) -> Local[Any]:
        loaders: Iterable[Loader] = Stream(lambda: map(change, self.loaders, *more, strict=True))
        known = self.count is not None
        return Local([*loaders] if known else loaders, vars(self).get("numbering"))

    @override
    def map[U](self, work: Callable[[T], U | None]) -> Shards[U]:
        return self._derived(lambda load: partial(attempt, (operator.call, work), load))

    @override
    def kept(self) -> Shards[T]:
        store = Store()
        if self.count is not None:
            return self._derived(lambda load: _Once(load, store))
        packed = self._derived(lambda load: lambda: Packed(loaded(load), store))
        return Local([*packed.values()], vars(self).get("numbering"))  # type: ignore[list-item]

    @override
    def beside[U](self, other: Shards[U] | Sequence[U]) -> Shards[tuple[T, U]]:
        if isinstance(other, Local):
            return self._derived(
                lambda ours, theirs: lambda: paired(loaded(ours), loaded(theirs)), other.loaders
            )
        return self._derived(lambda load, item: lambda: paired(loaded(load), item), other)

    @override
    def dealt[U](
        self, deal: Callable[[T], dict[int, U]], count: int, join: Callable[[list[U]], T]
    ) -> Shards[T]:
        store, hands = Store(), [list[Packed]() for _ in range(count)]
        for pieces in self.map(lambda one: {k: Packed(v, store) for k, v in deal(one).items()}):
            for place, piece in pieces.items():
                hands[place].append(piece)

        def joined(hand: list[Packed]) -> T | None:
            return join([piece() for piece in hand]) if hand else None

        return Local([partial(joined, hand) for hand in hands])

    @override
    def outcomes(self) -> Iterator[T | Failed | None]:
        return in_order(loaded, self.loaders, MOST_AT_ONCE)

    @override
    def only(self, shard: int) -> T | None:
        if not isinstance(self.loaders, Sequence):
            return super().only(shard)
        value = loaded(self.loaders[shard])
        return super().only(shard) if isinstance(value, Failed) else value


class Stream:
    """Loaders that can be had only one after another, from the first."""

    def __init__(self, start: Callable[[], Iterator[Loader]]) -> None:
        self.start = start

    def __iter__(self) -> Iterator[Loader]:
        return self.start()


class _Once:
    def __init__(self, load: Loader, store: Store) -> None:
        self.load, self.store = load, store

    def __call__(self) -> Any:
        if not isinstance(self.load, Packed):
            if isinstance(value := loaded(self.load), Failed):
                return value
            self.load = Packed(value, self.store)
        return self.load()


def loaded(load: Loader) -> Any:
    return attempt((operator.call,), load)
