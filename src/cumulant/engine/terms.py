"""Constraints in the user's words and units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from cumulant import text
from cumulant.engine.targets import Targets
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import saved


@saved("constraints", "names", "forms", "factors", "targets")
@dataclass(frozen=True, eq=False)
class Terms:
    """One entry per column of the features.

    `names` are the features' (`x`), `forms` say what is measured (`E[{}]`), and `factors` turn a
    mean into that measure: the sum of the weights for a total, and otherwise 1.
    """

    names: Sequence[str]
    forms: Sequence[str]
    factors: Floats
    targets: Targets

    @classmethod
    def joined(cls, parts: Sequence[Terms]) -> Terms:
        if len(parts) == 1:
            return parts[0]
        limits = [(p.factors, p.targets.lower, p.targets.upper, p.targets.softness) for p in parts]
        factors, lower, upper, softness = map(np.concat, zip(*limits, strict=True))
        names = [*chain.from_iterable(part.names for part in parts)]
        forms = [*chain.from_iterable(part.forms for part in parts)]
        return cls(names, forms, factors, Targets(lower, upper, softness))

    @cached_property
    def keys(self) -> Sequence[str]:
        """The names, with a count after any that repeats: `x`, `x (2)`."""
        seen: Counter[str] = Counter()
        keys = []
        for name in self.names:
            key = name
            while seen[key]:
                seen[name] += 1
                key = f"{name} ({seen[name]})"
            seen[key] = 1
            keys.append(key)
        return keys

    def subject(self, column: int) -> str:
        """`E[x]`."""
        return self.forms[column].format(self.names[column])

    def statement(self, column: int, digits: int = 12) -> str:
        """`E[x] = 4.5`."""
        subject, targets, factor = self.subject(column), self.targets, self.factors[column]
        lower = text.number(targets.lower[column] * factor, digits)
        upper = text.number(targets.upper[column] * factor, digits)
        sd = np.sqrt(targets.softness[column]) * factor
        give = f" ± {text.number(sd)}" if sd else ""
        if targets.equal[column]:
            return f"{subject} = {lower}{give}"
        if upper == "inf":
            return f"{subject} >= {lower}{give}"
        if lower == "-inf":
            return f"{subject} <= {upper}{give}"
        return f"{lower} <= {subject} <= {upper}{give}"
