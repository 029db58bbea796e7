"""Our values inside a Dask graph."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dask.sizeof import sizeof

from cumulant.inputs.codes import library_of


@dataclass(frozen=True, eq=False)
class Sealed:
    """Keeps Dask from looking for tasks among the contents, and tells it their size.

    Dask takes an object that it does not know for a small one, and would move it freely.
    """

    contents: Any
    token: bytes = field(default_factory=partial(os.urandom, 16))

    def __dask_tokenize__(self) -> bytes:
        return self.token

    def __sizeof__(self) -> int:
        return _size(self.contents, set())


def _size(value: Any, seen: set[int]) -> int:
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, tuple | list | dict) and len(value) <= 1000:
        return sum(
            _size(own, seen) for own in (value.values() if isinstance(value, dict) else value)
        )
    if library_of(value) == "cumulant" and hasattr(value, "__dict__"):
        return _size(vars(value), seen)
    return int(
        value.estimated_size()
        if library_of(value) == "polars" and hasattr(value, "shape")
        else sizeof(value)
    )


def unsealed(value: Any) -> Any:
    return value.contents if isinstance(value, Sealed) else value
