"""Matching the labels in a table with those in the targets."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
lazy from decimal import Decimal, InvalidOperation

from cumulant import text
from cumulant.errors import InputError


def plain(label: object) -> Hashable:
    """What is left of a label without its type, letter case and stray spaces.

    >>> plain(1) == plain(1.0) == plain(" 1 "), plain("New  York") == plain("new york")
    (True, True)
    """
    if isinstance(label, tuple):
        return tuple(map(plain, label))
    words = unicodedata.normalize("NFC", " ".join(str(label).split()).casefold())
    try:
        number = Decimal(words)
    except InvalidOperation:
        return words
    return number if number.is_finite() and "_" not in words else words


def match(labels: Sequence[Hashable], levels: Sequence[Hashable], owner: str) -> list[int]:
    """For each of `labels`, the position of the level that it means, or −1 if there is none."""
    exact = {level: position for position, level in enumerate(levels)}
    found = [exact.get(label, -1) for label in labels]
    if -1 not in found:
        return found
    alike = defaultdict(list)
    for position, level in enumerate(levels):
        alike[plain(level)].append(position)
    for index, label in enumerate(labels):
        if found[index] < 0 and (positions := alike.get(plain(label))):
            if len(positions) > 1:
                choices = text.listing([repr(levels[position]) for position in positions])
                raise InputError(f"{label!r} in {owner} could mean any of the levels {choices}")
            found[index] = positions[0]
    return found
