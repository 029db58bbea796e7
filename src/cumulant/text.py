"""Numbers, lists and tables as plain text, for results and error messages."""

from collections.abc import Callable, Iterable, Sequence
lazy import difflib
lazy from decimal import Decimal

MOST_ROWS = 60


def number(value: float, digits: int = 6) -> str:
    """`value` to `digits` significant digits, with whole counts written out in full."""
    if 10**digits <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def whole(count: int) -> str:
    """A count in full, or to three digits if it is very large.

    >>> whole(12345), whole(2**2000)
    ('12,345', '1.15e+602')
    """
    return f"{count:,}" if abs(count) < 10**15 else f"{Decimal(count):.3g}"


def printable(label: object) -> str:
    """A label for a terminal, with any control characters escaped."""
    return words if (words := str(label)).isprintable() else repr(words)


def listing(items: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, cut short after `most` items."""
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists the known names."""
    names = {str(other).casefold(): repr(other) for other in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"Did you mean {names[nearest[0]]}?"
    return f"The choices are {listing(list(names.values()), most=12) or 'none'}."


class Table(str):
    """A table as text, which keeps its cells for other displays."""

    lines: Sequence[Sequence[str]]


def table(header: Sequence[str], count: int, row: Callable[[int], Sequence[str]]) -> Table:
    """Aligned columns of `row(0)` to `row(count - 1)`; a long table shows its two ends."""
    if count > MOST_ROWS:
        ends = 10
        gap = [f"... {count - 2 * ends:,} more"] + [""] * (len(header) - 1)
        body = [*map(row, range(ends)), gap, *map(row, range(count - ends, count))]
    else:
        body = [*map(row, range(count))]
    first, *rest = (max(map(len, column)) for column in zip(header, *body, strict=True))
    found = Table(
        "\n".join(
            "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], rest, strict=True)]).rstrip()
            for line in [header, *body]
        )
    )
    found.lines = [header, *body]
    return found
