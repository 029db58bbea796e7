"""Levels that name either the codes or the value labels of a column."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from cumulant.errors import InputError
from cumulant.inputs.labels import plain
from cumulant.io.dataset import Column, code_text


class Codebook:
    """The codes of a column, as text, and the label of each. A code without one is its own."""

    def __init__(self, column: Column, codes: Iterable[str]) -> None:
        self._name = column.name
        labels = {code_text(code): label.strip() for code, label in column.value_labels.items()}
        self.labels = {code: labels.get(code) or code for code in [*codes, *labels]}
        self._by_code, self._by_label = defaultdict(list), defaultdict(list)
        for code, label in self.labels.items():
            self._by_code[plain(code)].append(code)
            self._by_label[plain(label)].append(code)

    def meanings(self, levels: Iterable[str]) -> dict[str, str]:
        """For each code that one of `levels` names, that level.

        Labels can be numbers, as where code 1 stands for `0` children. So the levels are all
        taken in the one sense that fits more of them.
        """
        keys = {level: plain(level) for level in levels}
        senses = sorted((self._by_label, self._by_code), key=lambda s: -_fits(s, keys.values()))
        first, second = senses
        undecided = _fits(first, keys.values()) == _fits(second, keys.values())
        meanings: dict[str, str] = {}
        for level, key in keys.items():
            if undecided and key in first and key in second and first[key] != second[key]:
                raise InputError(
                    f"the level {level!r} of {self._name!r} is both a code and the label of code "
                    f"{self._by_label[key][0]}. Give a target for every level, all as codes or all "
                    "as labels, or change the labels."
                )
            for code in first.get(key) or second.get(key) or []:
                if plain(meanings.setdefault(code, level)) != key:
                    raise InputError(
                        f"the levels {meanings[code]!r} and {level!r} of {self._name!r} both mean "
                        f"code {code}"
                    )
        return meanings

    def labelled(self, levels: Iterable[str]) -> dict[str, str]:
        """The labels of those `levels` that are codes, unless the labels would lose something."""
        meanings = self.meanings(levels)
        renamed = {
            level: self.labels[code]
            for code, level in meanings.items()
            if self._by_label[plain(self.labels[code])] == [code]
        }
        after = [renamed.get(level, level) for level in meanings.values()]
        try:
            safe = self.meanings(after) == dict(zip(meanings, after, strict=True))
        except InputError:
            safe = False
        return renamed if safe else {}


def _fits(sense: dict[Hashable, list[str]], keys: Iterable[Hashable]) -> int:
    return sum(key in sense for key in keys)
