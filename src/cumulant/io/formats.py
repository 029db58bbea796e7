"""Which format a file is in, and which a name asks for."""

from enum import Enum
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cumulant.errors import InputError


class Format(Enum):
    """Each value names the module that has the format's `read` and `write`."""

    TEXT = "delimited"
    EXCEL = "workbook"
    PARQUET = "parquet"
    SPSS = "spss"
    STATA = "stata"

    @property
    def module(self) -> ModuleType:
        return import_module(f"cumulant.io.{self.value}")


_SIGNATURES = frozendict(
    {
        (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): Format.EXCEL,
        (b"PAR1\x15", b"PAR1\x00"): Format.PARQUET,
        (b"$FL2", b"$FL3"): Format.SPSS,
        (b"<stata_dta>",): Format.STATA,
    }
)
_SUFFIXES = frozendict(
    {
        ".xlsx": Format.EXCEL,
        ".parquet": Format.PARQUET,
        ".pq": Format.PARQUET,
        ".sav": Format.SPSS,
        ".zsav": Format.SPSS,
        ".dta": Format.STATA,
    }
)
_NOT_WRITTEN = (
    ".arrow .bz2 .feather .gz .htm .html .json .ods .pdf .por .rdata .rds .sas7bdat .xls .xlsb "
    ".xlsm .xpt .xz .zip .zst"
)


def of_content(path: Path, data: bytes) -> Format:
    """The format by the first bytes, since exports often have the wrong suffix."""
    for signatures, found in _SIGNATURES.items():
        if data.startswith(signatures):
            return found
    # Files from before Stata 13 have no signature.
    named = _SUFFIXES.get(path.suffix.lower(), Format.TEXT)
    return named if named is not Format.EXCEL and b"\0" in data[:1024] else Format.TEXT


def of_name(path: Path) -> Format:
    """The format in which to write `path`."""
    suffix = path.suffix.lower()
    if suffix in _NOT_WRITTEN.split():
        raise InputError(
            f"cannot write {path}: the output can be .csv, .tsv, .xlsx, .parquet, .sav or .dta"
        )
    return _SUFFIXES.get(suffix, Format.TEXT)
