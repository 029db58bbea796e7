"""What a saved fit can hold. Each kind has a name and fields that never change in the file.

A class is free to move or to rename its attributes, since its registration maps them to the
fields. A field that is added later needs a default, and any other change a new format version.
"""

import math
import os
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cumulant.errors import InputError
lazy from cumulant.storage import archive, values

type Dump = Callable[[Any], Mapping[str, Any]]


class _Kind(NamedTuple):
    name: str
    dump: Dump
    inherited: bool


_kinds: dict[type | str, _Kind] = {}
_builders: dict[str, Callable[..., Any]] = {}


def register(
    name: str, cls: type | str, dump: Dump, build: Callable[..., Any], *, inherited: bool = False
) -> None:
    """Save a `cls` as the fields `dump(value)`, and load it as `build(**fields)`.

    A subclass may hold or do more, so it is refused unless the kind is `inherited`. The class of
    an optional package is given by its name, as in "pandas.Interval".
    """
    for other, kind in _kinds.items():
        if kind.name == name and _name(other) != _name(cls) and _builders[name] is not build:
            raise TypeError(f"{_name(cls)} and {_name(other)} cannot both be saved as {name!r}")
    _kinds[cls], _builders[name] = _Kind(name, dump, inherited), build


def _name(cls: type | str) -> str:
    return cls if isinstance(cls, str) else f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def saved[T](name: str, /, *fields: str, **renamed: str) -> Callable[[type[T]], type[T]]:
    """Register a class by its `fields`, and those `renamed`, as in `solution="_solution"`.

    A dataclass is built from them by name, and any other class by position, in that order.
    """
    attributes = {field: field for field in fields} | renamed

    def decorate(cls: type[T]) -> type[T]:
        def dump(value: T) -> dict[str, Any]:
            return {field: attrgetter(attribute)(value) for field, attribute in attributes.items()}

        def build(**found: Any) -> T:
            if unknown := found.keys() - attributes.keys():
                raise newer(f"a {name} with the field {min(unknown)!r}")
            if "__dataclass_fields__" in dir(cls):
                return cls(**{attributes[field]: item for field, item in found.items()})
            return cls(*(found[field] for field in [*attributes][: len(found)]))

        register(name, cls, dump, build)
        return cls

    return decorate


def newer(what: str) -> InputError:
    return InputError(f"it holds {what}, which this release does not know. Upgrade cumulant.")


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"the path must be text or a Path, not {type(path).__name__}")
    return Path(path)


class Saveable:
    """A result that `cumulant.load` can bring back."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this fit to one file. If that fails, the file is left as it was."""
        values.register_all()
        arrays: dict[str, NDArray[Any]] = {}
        archive.write(as_path(path), _encoded(self, arrays), arrays)


def _encoded(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """`value` as plain JSON. Its plain arrays are added to `arrays`."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [_encoded(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in archive.PLAIN_KINDS:
        name = next((name for name, held in arrays.items() if held is value), f"{len(arrays)}.npy")
        arrays[name] = value
        return {"kind": "array", "file": name}
    for cls in type(value).__mro__:
        kind = _kinds.get(cls) or _kinds.get(_name(cls))
        if kind and (kind.inherited or cls is type(value)):
            fields = {field: _encoded(item, arrays) for field, item in kind.dump(value).items()}
            return {"kind": kind.name, "fields": fields}
    if callable(value) or isinstance(value, Saveable):
        name = getattr(value, "__qualname__", f"this {type(value).__name__}")
        raise InputError(f"a file cannot hold Python code, which {name} needs")
    raise InputError(f"a file cannot hold a value of type {type(value).__name__}")


def decoded(node: Any, reader: archive.Reader) -> Any:
    """The value that was saved as `node`."""
    if isinstance(node, list):
        return [decoded(item, reader) for item in node]
    if not isinstance(node, dict):
        return node
    if (name := node["kind"]) == "array":
        return reader.array(node["file"])
    values.register_all()
    if name not in _builders:
        raise newer(f"a value of the kind {name!r:.60}")
    value = _builders[name](**{field: decoded(v, reader) for field, v in node["fields"].items()})
    # A range stands for points or levels, each of which has its own figures in the file.
    if isinstance(value, range) and value[reader.size :]:
        raise InputError(f"it holds {value!r:.60}, which has more values than the file has bytes")
    return value
