"""Rows from anywhere in a large Parquet row group, which can be decoded only from its start."""

import os
import tempfile
import threading
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from cumulant.errors import InputError

_MOST_OPEN = 4


def no_scratch_room(error: OSError) -> InputError:
    return InputError(
        f"cannot keep the rows in {tempfile.gettempdir()}: {error.strerror}. Name a folder with "
        "more room in the variable TMPDIR"
    )


class Spools:
    """The row groups of one file that were read last."""

    def __init__(self) -> None:
        self._lock, self._spool = threading.Lock(), lru_cache(_MOST_OPEN)(_Spool)

    def __reduce__(self) -> Any:
        return _of_worker, ()

    def read(
        self, path: Path, group: int, step: int, columns: Sequence[str] | None, rows: range
    ) -> pa.Table:
        """These `rows` of a row `group`, which is decoded `step` rows at a time."""
        status = path.stat()
        version = status.st_size, status.st_mtime_ns, os.getpid()
        with self._lock:
            spool = self._spool(path, version, group, step, columns and tuple(columns))
        return spool.read(rows)


@cache
def _of_worker() -> Spools:
    """Pieces come to a worker one by one, and must find what the earlier ones decoded."""
    return Spools()


class _Spool:
    """Each batch is decoded once, when it is first needed, into a file that has no name."""

    def __init__(
        self, path: Path, version: object, group: int, step: int, columns: Sequence[str] | None
    ) -> None:
        self._decode = partial(_batches, path, group, step, columns)
        self._batches = self._decode()
        self._lock, self._rows, self._offsets = threading.Lock(), [0], [0]
        self._file = tempfile.TemporaryFile(prefix="cumulant-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def read(self, rows: range) -> pa.Table:
        with self._lock:
            while self._rows[-1] < rows.stop:
                try:
                    self._append(next(self._batches))
                except BaseException:  # The next reader needs the batch that was lost.
                    self._batches = islice(self._decode(), len(self._rows) - 1, None)
                    raise
            first = bisect_right(self._rows, rows.start) - 1
            self._file.seek(self._offsets[first])
            parts = [
                self._file.read(self._offsets[at + 1] - self._offsets[at])
                for at in range(first, bisect_left(self._rows, rows.stop))
            ]
        table = pa.concat_tables(pa.ipc.open_stream(part).read_all() for part in parts)
        return table.slice(rows.start - self._rows[first], len(rows))

    def _append(self, batch: pa.RecordBatch) -> None:
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        try:
            self._file.seek(self._offsets[-1])
            with pa.ipc.new_stream(self._file, batch.schema, options=options) as stream:
                stream.write_batch(batch)
            self._file.flush()
        except OSError as error:
            raise no_scratch_room(error) from None
        self._offsets.append(self._file.tell())
        self._rows.append(self._rows[-1] + len(batch))


def _batches(
    path: Path, group: int, step: int, columns: Sequence[str] | None
) -> Iterator[pa.RecordBatch]:
    # Without a buffer's size, pyarrow would load each column of the group whole.
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        yield from file.iter_batches(step, [group], columns, use_threads=False)
