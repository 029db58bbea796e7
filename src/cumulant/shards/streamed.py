"""A result with an entry for each row, for more rows than memory holds."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
lazy import dask
lazy import dask.array as da

from cumulant.errors import Placed
from cumulant.numerics import selection
from cumulant.numerics.arrays import Floats
from cumulant.shards.base import Failed, Shards, added
from cumulant.shards.local import Local, loaded
lazy from cumulant.shards.sealed import Sealed


class Streamed:
    """Values in the order of the input's rows. They are worked out anew whenever they are read.

    `cm.write` saves them, `chunks` goes through them, and `np.asarray` holds them all in memory.

    >>> import cumulant as cm, polars as pl
    >>> people = pl.LazyFrame({"sex": ["f", "m", "m", "m"] * 250})
    >>> with cm.memory("20kB"):
    ...     weights = cm.reweight(people, {"sex": {"f": 500, "m": 500}}).weights
    >>> weights, round(float(weights.max()), 6)
    (<streamed values for 1,000 rows>, 2.0)
    """

    def __init__(self, shards: Shards[Any]) -> None:
        self._shards = shards

    def chunks(self) -> Iterator[NDArray[Any]]:
        """Arrays that together hold the values."""
        return iter(self._shards)

    def __len__(self) -> int:
        return self._shards.numbering.starts[-1]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.concat([*self.chunks()], dtype=dtype)

    @cached_property
    def _empty(self) -> NDArray[Any]:
        shards = self._shards.map(_none_of)
        first = next(at for at, length in enumerate(shards.numbering.lengths) if length)
        return np.asarray(shards.only(first))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values."""
        return self._empty.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows, and then the shape of one row's value."""
        return len(self), *self._empty.shape[1:]

    def _reduced(self, function: np.ufunc) -> Any:
        return self._shards.fold(partial(function.reduce, axis=None), function)

    def sum(self) -> Any:
        """The sum of all values, from one pass over the rows."""
        return self._reduced(np.add)

    def min(self) -> Any:
        """The least value, from one pass over the rows."""
        return self._reduced(np.minimum)

    def max(self) -> Any:
        """The greatest value, from one pass over the rows."""
        return self._reduced(np.maximum)

    def map(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Streamed:
        """The result of a function that treats each row on its own."""
        return Streamed(self._shards.map(function))

    def described(self, levels: Sequence[float]) -> tuple[Floats, float, float]:
        """The exact quantiles as NumPy interpolates them, the mean and the standard deviation."""
        count, total = self._shards.fold(_count_and_sum, added)
        squares = self._shards.fold(partial(_squares, total / count), added)
        places = np.array(levels) * (count - 1)
        ranks = np.concat([np.floor(places), np.ceil(places)])[:, None] + 0.5

        def passes(tally: Callable[..., Floats]) -> Floats:
            return self._shards.fold(partial(tally, weights=None, samples=None), np.add)

        below, above = selection.by_passes(passes, ranks).reshape(2, -1)
        return below + (above - below) * (places % 1), total / count, (squares / count) ** 0.5

    def __repr__(self) -> str:
        return f"<streamed values for {len(self):,} rows>"


def delivered(shards: Shards[Any]) -> Any:
    """`Streamed` values or, for the rows of a Dask collection, a Dask array with its partitions."""
    streamed, numbering = Streamed(shards), shards.numbering
    if not numbering.from_dask:
        return streamed
    empty = streamed._empty
    if isinstance(shards, Local):
        parts = [dask.delayed(_loaded)(Sealed(load)) for load in shards.loaders]
    else:
        parts = [part.contents for part in shards.delayed()]  # type: ignore[attr-defined]
    chunks = [
        da.from_delayed(
            dask.delayed(_checked)(part, start, empty), (length, *empty.shape[1:]), meta=empty
        )
        for part, start, length in zip(parts, numbering.starts, numbering.lengths, strict=False)
    ]
    return da.concatenate(chunks) if all(numbering.lengths) else _with_empty(chunks, empty)


def _with_empty(chunks: list[Any], empty: NDArray[Any]) -> Any:
    """Dask's own `concatenate` drops empty chunks, which a data frame's partitions must match."""
    name, rest = f"cumulant-{dask.base.tokenize([one.name for one in chunks])}", empty.shape[1:]
    zeros = (0,) * len(rest)
    layer = {(name, at, *zeros): (one.name, 0, *zeros) for at, one in enumerate(chunks)}
    graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, layer, chunks)
    return da.Array(graph, name, (tuple(map(len, chunks)), *((n,) for n in rest)), meta=empty)


def _count_and_sum(values: Floats) -> tuple[int, float]:
    return len(values), float(values.sum())


def _squares(mean: float, values: Floats) -> float:
    return float(np.square(values - mean).sum())


def _loaded(load: Sealed) -> Any:
    return loaded(load.contents)


def _none_of(values: NDArray[Any]) -> NDArray[Any]:
    return values[:0].copy()


def _checked(value: Any, start: int, empty: NDArray[Any]) -> Any:
    if isinstance(value, Failed):
        placed = Placed.of(value.error)
        raise placed.retold([start + row for row in placed.rows], 0) if placed else value.error
    return empty if value is None else value
