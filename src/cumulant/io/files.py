"""Bytes and text from disk, with failures in the user's terms."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

lazy import chardet

from cumulant.errors import InputError

# polars holds a file's text as one string, whose length has 32 bits.
MOST_BYTES = 4 * 10**9


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The file and the sheet that `book.xlsx#Wave 2` names."""
    for cut in (place for place, letter in enumerate(path.name) if letter == "#" and place):
        file = path.parent / path.name[:cut]
        if file.is_file() and not path.exists():
            return file, path.name[cut + 1 :]
    return path, None


def read_bytes(path: Path) -> bytes:
    """All of a file."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def as_utf8(path: Path, data: bytes) -> tuple[bytes, str]:
    """A text file in UTF-8, with its line ends as they are, and the encoding that restores it."""
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, compat_names=False)
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            f"{path} is not a text file ({found['mime_type']}). "
            "Save it as CSV, Excel, Parquet, SPSS or Stata."
        )
    encoding = "utf-8" if encoding == "ascii" else encoding
    return recoded(path, data, encoding), encoding


def recoded(path: Path, data: bytes, encoding: str) -> bytes:
    """`data`, which is in this `encoding`, in UTF-8."""
    try:
        content = data.decode(encoding)
    except UnicodeDecodeError as error:
        near = data[max(error.start - 20, 0) : error.end + 20].decode(encoding, "replace")
        raise InputError(f"{path} has broken text, which is not {encoding}: {near!r}") from None
    return data if encoding == "utf-8" else content.encode()


def _is_same_file(one: Path, other: Path) -> bool:
    """Whether both name one file, by whatever links, and whichever of its sheets."""
    one, other = split_sheet(one)[0], split_sheet(other)[0]
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def check_outputs(
    outputs: Mapping[str, Path | None], inputs: Iterable[Path | None], overwrite: bool | None = None
) -> None:
    """Raise, before any work is done, if the path of some flag cannot or should not be written.

    `overwrite` is None for a command that has no such flag.
    """
    paths, sources = {flag: path for flag, path in outputs.items() if path}, [*filter(None, inputs)]
    for flag, path in paths.items():
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if split_sheet(path)[1] is not None:
            raise InputError(f"cannot write {path}: {flag} names a whole file, without #sheet")
        if not overwrite and any(_is_same_file(path, source) for source in sources):
            other_way = "" if overwrite is None else ", or add --overwrite"
            raise InputError(f"{path} is an input. Choose another {flag}{other_way}.")
    for first, second in combinations(paths, 2):
        if _is_same_file(paths[first], paths[second]):
            raise InputError(f"{first} and {second} name the same file, {paths[first]}")
