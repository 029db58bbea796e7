"""Values that are kept between passes: in memory while there is room, and then on disk.

A value is held as its arrays and a recipe to put them together, so nothing that a pass caches on it
stays behind. The file on disk has no name, and goes with the last of its values.
"""

import io
import mmap
import pickle
import tempfile
import threading
import weakref
from types import FunctionType
from typing import IO, Any

from cumulant.io.spool import no_scratch_room
from cumulant.shards.budget import budget
from cumulant.shards.kinds import is_mapped

_ALIGNMENT = 64
_held: weakref.WeakSet[Packed] = weakref.WeakSet()


class _Packer(pickle.Pickler):
    """Leaves code, and arrays that are views of a file, where they are."""

    def __init__(self, file: IO[bytes], buffers: list[pickle.PickleBuffer]) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffers.append)
        self.shared: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        if not (isinstance(value, type | FunctionType) or is_mapped(value)):
            return None
        self.shared.append(value)
        return len(self.shared) - 1


class Packed:
    """One kept value. Calling it gives the value, whose arrays cannot be changed."""

    def __init__(self, value: Any, store: Store) -> None:
        recipe, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        (packer := _Packer(recipe, buffers)).dump(value)
        self._shared = packer.shared
        # The recipe holds the data too where a library offers no buffers, as polars does not.
        views = [memoryview(recipe.getvalue()), *(buffer.raw().toreadonly() for buffer in buffers)]
        self.size, self._store = sum(view.nbytes for view in views), store
        self._views: list[memoryview] | None = None
        with store.lock:
            if self.size < mmap.PAGESIZE or self.size + _in_memory() <= store.room:
                self._views = views
                _held.add(self)
            else:
                self._start, self._spans = store.append(views)

    def __call__(self) -> Any:
        if (views := self._views) is None:
            whole = self._store.mapped(self._start, self._spans[-1].stop)
            views = [whole[span] for span in self._spans]
        unpacker = pickle.Unpickler(io.BytesIO(views[0]), buffers=views[1:])
        unpacker.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        return unpacker.load()


def _in_memory() -> int:
    return sum(packed.size for packed in _held.copy())


class Store:
    """The file for one set of values."""

    def __init__(self) -> None:
        self.lock, self.room = threading.Lock(), budget() // 2
        self._file: IO[bytes] | None = None

    def append(self, views: list[memoryview]) -> tuple[int, list[slice]]:
        """Write the `views`, and say where they start and where each is from there."""
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="cumulant-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = _rounded(self._file.seek(0, io.SEEK_END), mmap.ALLOCATIONGRANULARITY)
            spans, end = [], 0
            for view in views:
                spans.append(slice(end, end + view.nbytes))
                self._file.seek(start + end)
                end, rest = _rounded(end + view.nbytes, _ALIGNMENT), view
                while rest.nbytes:
                    rest = rest[self._file.write(rest) :]
            self._file.truncate(start + end)
        except OSError as error:
            raise no_scratch_room(error) from None
        return start, spans

    def mapped(self, start: int, size: int) -> memoryview:
        assert self._file is not None
        return memoryview(
            mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        )


def _rounded(size: int, unit: int) -> int:
    return -(-size // unit) * unit
