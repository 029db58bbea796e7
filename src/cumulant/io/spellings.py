"""One label that was typed in several ways, such as `Female` and `FEMALE`, or `1` and `1.0`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import polars as pl


def unified(
    levels: pl.Series, counts: Callable[[], Iterable[int]], named: Collection[str]
) -> pl.Series:
    """`levels`, with each spelling of a label replaced by the one with the largest of `counts`.

    A spelling in `named` wins instead. Spellings stay apart if several of them are `named`.
    """
    keys = levels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    keys = keys.str.replace(r"^(-?\d+)\.0+$", "$1")
    if keys.n_unique() == levels.n_unique():
        return levels
    groups: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for key, level, count in zip(keys, levels, counts(), strict=True):
        if level is not None:
            groups[key][level] += count
    renamed: dict[str, str] = {}
    for key, spellings in groups.items():
        known = [spelling for spelling in spellings if spelling in named]
        if len(spellings) > 1 and len(known) < 2 and not _case_matters(key, spellings):
            chosen = known[0] if known else max(spellings, key=spellings.__getitem__)
            renamed |= dict.fromkeys(spellings, chosen)
    return levels.replace(renamed) if renamed else levels


def _case_matters(key: str, spellings: Collection[str]) -> bool:
    """Whether these look like codes, as the genotypes `Aa` and `aa` do, and not like words."""
    if 0 < sum(map(str.isalpha, key)) < 3 and key != "no":
        return True
    return any(
        word not in (word.lower(), word.upper(), word.title(), word.capitalize())
        for spelling in spellings
        for word in spelling.split()
    )
