"""Every named family. Listing the names or asking for one family imports no other."""

from types import ModuleType

from cumulant import text
from cumulant.errors import InputError
from cumulant.families import bounded, continuous, discrete, vector
lazy from cumulant.families.family import Family

_HOMES: frozendict[str, ModuleType] = frozendict(
    (name, package)
    for package in (continuous, bounded, discrete, vector)
    for name in package.__all__
)

NAMES = tuple(_HOMES)


def families() -> list[type[Family]]:
    """The whole catalogue."""
    return [by_name(name) for name in NAMES]


def by_name(name: str) -> type[Family]:
    """The family called `name`, whatever its letter case, hyphens and spaces.

    >>> by_name("log-normal"), by_name("Lévy")
    (<family LogNormal>, <family Levy>)
    """
    wanted = _letters(name)
    for known, package in _HOMES.items():
        if _letters(known) == wanted:
            family: type[Family] = getattr(package, known)
            return family
    raise InputError(f"there is no family {name!r}. {text.suggestion(wanted, NAMES)}")


def _letters(name: str) -> str:
    letters = "".join(filter(str.isalnum, str(name).casefold()))
    return letters.replace("é", "e").replace("ized", "ised")
