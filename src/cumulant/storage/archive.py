"""The container of a saved fit: an uncompressed ZIP file of `fit.json` and NumPy arrays."""

import io
import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
lazy import json
lazy import zipfile
lazy import zlib

import numpy as np
from numpy.typing import NDArray

from cumulant.errors import InputError
from cumulant.storage.atomic import write_atomically

FORMAT, VERSION = "cumulant", 1
DESCRIPTION, SEAL = "fit.json", "seal.txt"
MOST_BYTES = 32 * 10**9
MOST_DESCRIPTION_BYTES = 10**9
# Booleans, numbers, dates, durations, bytes and text: nothing that holds a Python object.
PLAIN_KINDS = "biufcMmSU"


class Reader(NamedTuple):
    """Gives each `array` of a file, read-only, by its name. The file has `size` bytes."""

    array: Callable[[str], NDArray[Any]]
    size: int


def write(path: Path, fit: object, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write `fit`, which is plain JSON, and the `arrays` that it names."""
    document = {"format": FORMAT, "version": VERSION, "fit": fit}
    description = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    _require_size(path, len(description), len(description) + sum(a.nbytes for a in arrays.values()))
    buffer = io.BytesIO()
    # A `ZipInfo` has a fixed date, so that equal fits give equal files.
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), description)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(SEAL), _seal(archive))
    write_atomically(path, buffer.getvalue())


def read[T](path: Path, build: Callable[[Any, Reader], T]) -> T:
    """`build` of the saved JSON and its arrays."""
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise _foreign(path)
            _require_size(path, 0, size := file.seek(0, io.SEEK_END))
            with zipfile.ZipFile(file) as archive:
                fit = _description(path, archive, size)
                reader = Reader(cache(lambda name: _array(archive.read(name))), size)
                return _built(path, build, fit, reader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError:
        raise
    except zipfile.BadZipFile, EOFError, KeyError, RuntimeError, ValueError:
        raise InputError(f"{path} is cut short or damaged. Copy or save it again.") from None


def _description(path: Path, archive: zipfile.ZipFile, size: int) -> Any:
    if DESCRIPTION not in archive.namelist():
        raise _foreign(path)
    members = archive.infolist()
    if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
        raise InputError(
            f"{path} has parts that are compressed or larger than the file, so it was changed "
            "after it was saved"
        )
    _require_size(path, archive.getinfo(DESCRIPTION).file_size, size)
    document = json.loads(archive.read(DESCRIPTION))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _foreign(path)
    if document["version"] != VERSION:
        raise InputError(
            f"{path} has format version {document['version']!r:.20}, and this release reads up to "
            f"version {VERSION}. Upgrade cumulant to load it."
        )
    if SEAL not in archive.namelist() or archive.read(SEAL) != _seal(archive):
        raise InputError(
            f"{path} is damaged or was changed after it was saved. Copy or save it again."
        )
    return document["fit"]


def _seal(archive: zipfile.ZipFile) -> bytes:
    """A program that edits a part renews that part's own checksum, but not this one of them all."""
    parts = sorted(f"{m.filename} {m.CRC}\n" for m in archive.infolist() if m.filename != SEAL)
    return b"%d" % zlib.crc32("".join(parts).encode())


def _built[T](path: Path, build: Callable[[Any, Reader], T], fit: Any, reader: Reader) -> T:
    try:
        return build(fit, reader)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not describe a valid fit: {error!r:.200}") from None


def _array(data: bytes) -> NDArray[Any]:
    """A view of `data`, so that no header can claim more memory than the file has."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in PLAIN_KINDS:
        raise InputError(f"it holds an array of type {dtype}, which is not plain data")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise InputError(f"an array does not have the size of its stated shape, {shape}")
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    flat = flat.astype(dtype.newbyteorder("="), copy=False)
    return flat.reshape(shape, order="F" if by_column else "C")


def _require_size(path: Path, description: int, whole: int) -> None:
    if whole > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes")
    if description > MOST_DESCRIPTION_BYTES:
        raise InputError(
            f"the names and labels in {path} take more than the limit of "
            f"{MOST_DESCRIPTION_BYTES:,} bytes"
        )


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not a fit saved by cumulant")
