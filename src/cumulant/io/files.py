"""Text from disk, with failures in the user's terms."""

from pathlib import Path

lazy import chardet

from cumulant.errors import InputError

# polars holds a file's text as one string, whose length has 32 bits.
MOST_BYTES = 4 * 10**9


def read_text(path: Path) -> tuple[str, str]:
    """The text of a file, with its line ends as they are, and the encoding that restores it."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, compat_names=False)
    if found["encoding"] is None:
        raise InputError(f"{path} is not a text file ({found['mime_type']}). Save it as CSV.")
    encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        raise InputError(f"{path} has broken text at byte {error.start:,}") from None


def is_same_file(one: Path, other: Path) -> bool:
    """Whether both exist and are one file, by whatever links."""
    return one.exists() and other.exists() and one.samefile(other)
