"""Writing that cannot leave half a file."""

import os
from collections.abc import Iterable
from pathlib import Path
lazy import shutil

from cumulant.errors import InputError


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Afterwards `path` holds all of `data`, or else what it held before."""
    data = [data] if isinstance(data, bytes) else data
    try:
        if path.exists() and not path.is_file():
            # Renaming would put a file in the place of a pipe or a device.
            with path.open("wb") as file:
                file.writelines(data)
        else:
            _replace(path.resolve(), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, data: Iterable[bytes]) -> None:
    draft = path.with_name(f".cumulant-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.writelines(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
