"""Every named family: the public, complete subclasses of `Family` in four packages."""

from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module
from typing import Any
lazy import re
lazy from pathlib import Path

from cumulant import text
from cumulant.errors import InputError
lazy from cumulant.families.family import Family

_PACKAGES = [
    f"cumulant.families.{name}" for name in ("continuous", "bounded", "discrete", "vector")
]


@cache
def families() -> tuple[type[Family], ...]:
    """The whole catalogue, package by package."""
    return tuple(
        sorted(_found(), key=lambda each: (_PACKAGES.index(_package(each)), each.__name__))
    )


def names() -> list[str]:
    return [family.__name__ for family in families()]


def holds(family: Any) -> bool:
    return (
        isinstance(family, type)
        and issubclass(family, Family)
        and _package(family) in _PACKAGES
        and not (family.__name__.startswith("_") or family.__abstractmethods__)
        and getattr(import_module(family.__module__), family.__name__, None) is family
    )


def by_name(name: str) -> type[Family]:
    """The family called `name`, whatever its letter case, hyphens and spaces.

    >>> by_name("log-normal"), by_name("Lévy")
    (<family LogNormal>, <family Levy>)
    """
    wanted = _letters(name)
    if (family := _called(wanted)) is None:
        raise InputError(f"there is no family {name!r}. {text.suggestion(wanted, names())}")
    return family


@lru_cache(256)
def _called(letters: str) -> type[Family] | None:
    return next(_found(letters), None)


def _found(letters: str | None = None) -> Iterator[type[Family]]:
    """The families, or the one with these `letters`. Only files that may hold one are imported."""
    for package in _PACKAGES:
        for folder in import_module(package).__path__:
            for file in Path(folder).glob("*.py"):
                for name in re.findall(r"\nclass (\w+)", file.read_text("utf-8")):
                    if letters in (None, _letters(name)):
                        value = getattr(import_module(f"{package}.{file.stem}"), name)
                        if holds(value):
                            yield value


def _package(family: type) -> str:
    return family.__module__.rpartition(".")[0]


def _letters(name: str) -> str:
    letters = "".join(filter(str.isalnum, str(name).casefold()))
    return letters.replace("é", "e").replace("ized", "ised")
