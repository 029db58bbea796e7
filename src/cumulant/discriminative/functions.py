"""`conditional_from`: P(y | x) with features that are Python functions of x and y."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from cumulant import text
from cumulant.discriminative.candidates import Candidates, best_rows, log_probabilities
from cumulant.discriminative.conditional_fit import ConditionalFit
from cumulant.discriminative.estimation import Outcome, estimate
from cumulant.engine.likelihood import Penalty
from cumulant.errors import BadValue, InputError
from cumulant.inputs import numbers
from cumulant.numerics.arrays import Floats, Integers

type Feature = Callable[[Any, Any], Any]
type Labels = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]


class _Evaluated(NamedTuple):
    """The `labels` of each case, and a row of the `matrix` for each of those."""

    labels: list[Sequence[Hashable]]
    matrix: Any
    edges: Integers


@dataclass(frozen=True, eq=False)
class _Functions:
    """The user's functions, and the column of each feature that they have given so far."""

    features: Feature
    labels: Callable[[Any], Sequence[Hashable]]
    columns: dict[Hashable, int]

    def evaluate(
        self, cases: Mapping[int, Any], unseen: Callable[[Hashable], int | None]
    ) -> _Evaluated:
        """One call for each candidate. `unseen` gives a new feature its column, or None."""
        known, labels = self.columns, []
        entries, columns, starts = array("d"), array("q"), array("q", [0])
        for index, x in cases.items():
            label = None
            try:
                labels.append(self.labels(x))
                for label in labels[-1]:
                    for key, value in _items(self.features(x, label)):
                        if isinstance(value, str):
                            key, value = f"{_name(key)}={value}", 1
                        elif type(value) not in (bool, int) and not _is_finite(value):
                            rule = f"the feature {_name(key)} must be a finite number or text"
                            raise InputError(f"{rule}, but is {value!r:.60}")
                        if not value:
                            continue
                        if (column := known[key] if key in known else unseen(key)) is not None:
                            columns.append(column)
                            entries.append(value)
                    starts.append(len(entries))
            except Exception as error:
                place = f"x[{index}]" + ("" if label is None else f" with the label {label!r}")
                if isinstance(error, InputError):
                    raise InputError(f"at {place}, {error}") from None
                error.add_note(f"This happened at {place}.")
                raise
        compressed = np.array(entries), np.array(columns), np.array(starts)
        matrix = sparse.csr_array(compressed, shape=(len(starts) - 1, len(known)))
        matrix.sum_duplicates()
        return _Evaluated(labels, matrix, np.cumsum([0, *map(len, labels)]))

    def add(self, key: Hashable) -> int:
        return self.columns.setdefault(key, len(self.columns))

    def names(self) -> list[str]:
        names = [*map(_name, self.columns)]
        counts = Counter(names)
        pairs = zip(names, self.columns, strict=True)
        return [name if counts[name] == 1 else repr(key) for name, key in pairs]


@dataclass(frozen=True, eq=False, repr=False)
class FunctionFit(ConditionalFit):
    """A conditional model with feature functions. Each method takes a list of new cases."""

    _functions: _Functions

    def _read(self, x: Iterable[Any]) -> tuple[list[Sequence[Hashable]], Integers, Floats]:
        def unseen(key: Hashable) -> None:
            if not self._estimate.penalty.alpha:
                raise InputError(
                    f"the feature {_name(key)} is one that the fit did not see and has no "
                    "coefficient for. With a penalty, such as alpha=1, its coefficient is 0"
                )

        labels, matrix, edges = self._functions.evaluate(dict(enumerate(_cases(x, "x"))), unseen)
        anchored = partial(Candidates.from_sparse, (), lambda: matrix, edges)
        return labels, edges, log_probabilities(anchored, edges, np.asarray(self.coefficients))

    def _by_label(
        self, x: Iterable[Any], form: Callable[[Floats], Floats]
    ) -> list[dict[Any, float]]:
        labels, edges, logs = self._read(x)
        values, spans = form(logs).tolist(), zip(labels, pairwise(edges), strict=True)
        return [dict(zip(own, values[start:stop], strict=True)) for own, (start, stop) in spans]

    def log_probabilities(self, x: Iterable[Any]) -> list[dict[Any, float]]:
        """The logarithm of `probabilities`, exact even where they are too small for a float."""
        return self._by_label(x, np.asarray)

    def probabilities(self, x: Iterable[Any]) -> list[dict[Any, float]]:
        """For each case, the probability of each of its labels."""
        return self._by_label(x, np.exp)

    def predict(self, x: Iterable[Any]) -> list[Any]:
        """The most probable label of each case: the first, if several are equal."""
        labels, edges, logs = self._read(x)
        places = best_rows(logs, edges) - edges[:-1]
        return [own[place] for own, place in zip(labels, places, strict=True)]


def conditional_from(
    x: Iterable[Any],
    y: Iterable[Hashable],
    features: Feature | Iterable[Feature] | Mapping[str, Feature],
    labels: Labels | None = None,
    *,
    weights: object = None,
    clusters: Iterable[Hashable] | None = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
) -> FunctionFit:
    """Fit `P(y | x) ∝ exp(Σ coefficient · f(x, y))`, calling each f once for each candidate.

    Args:
        x: The cases, which may be any objects.
        y: The observed label of each case.
        features: Functions `f(x, y)` that return numbers, in a list or by name, or one function
            that returns a dictionary of the features that are not 0, where text is a level.
        labels: The possible labels, or a function that lists those of one case. The default is
            the distinct values of `y`.
        weights: How many times each case counts.
        clusters: A label for each case, which dependent cases share.
        alpha: The strength of the penalty.
        l1_ratio: The share of the penalty that is L1, the rest being L2.

    >>> def plural(word, tag):
    ...     return word.endswith("s") and tag == "noun"
    >>> words, tags = ["cats", "dogs", "runs", "go"], ["noun", "noun", "verb", "verb"]
    >>> fit = conditional_from(words, tags, [plural])
    >>> round(fit.probabilities(["hens"])[0]["noun"], 6)
    0.666667
    """
    penalty, cases = Penalty.of(alpha, l1_ratio), _cases(x, "x")
    observed = _labels(y, "y", len(cases))
    weight = (
        np.ones(len(cases)) if weights is None else numbers.weights(weights, "weights", len(cases))
    )
    used = np.flatnonzero(weight)
    if labels is None:
        labels = dict.fromkeys(observed[index] for index in used).keys()
    function, keys = _one_function(features)
    functions = _Functions(function, _lister(labels), {key: at for at, key in enumerate(keys)})
    own, matrix, edges = functions.evaluate({i: cases[i] for i in used.tolist()}, functions.add)
    if not functions.columns:
        raise InputError("every feature is 0 for every case and label")

    rows = edges[:-1].copy()
    for case, index in enumerate(used):
        if observed[index] not in own[case]:
            raise InputError(
                f"y[{index}] is {observed[index]!r}, which is not among the labels of its case. "
                f"{text.suggestion(observed[index], own[case])}"
            )
        rows[case] += own[case].index(observed[index])
    numbered = None
    if clusters is not None:
        codes: dict[Hashable, int] = {}
        groups = _labels(clusters, "clusters", len(cases))
        numbered = np.array([codes.setdefault(groups[index], len(codes)) for index in used])
    weight = weight[used]
    outcome = Outcome("single", edges, rows, np.arange(len(rows)), weight, weight)
    candidates = Candidates.from_sparse(functions.names(), lambda: matrix, edges, rows)
    found = estimate(candidates, outcome, weight @ matrix[rows], penalty, True, numbered)
    return FunctionFit(found, functions)


def _cases(values: Any, name: str) -> list[Any]:
    if (
        isinstance(values, str | Mapping | Set)
        or not isinstance(values, Iterable)
        or hasattr(values, "columns")
    ):
        raise InputError(
            f"{name} must be a list with an item per case, not a {type(values).__name__}"
        )
    if not (listed := values.to_pylist() if hasattr(values, "to_pylist") else [*values]):
        raise InputError(f"{name} is empty")
    return listed


def _labels(values: Any, name: str, count: int) -> list[Hashable]:
    listed = [v.item() if isinstance(v, np.generic) else v for v in _cases(values, name)]
    if len(listed) != count:
        raise InputError(f"{name} has {len(listed):,} values where {count:,} are needed")
    with suppress(TypeError):  # the distinct ones are far fewer, if all can be hashed
        if not any(map(numbers.is_missing, set(listed))):
            return listed
    for index, label in enumerate(listed):
        if not isinstance(label, Hashable) or numbers.is_missing(label):
            raise BadValue(name, "a label, such as text or a tuple", f"{label!r:.60}", (index,))
    return listed


def _lister(labels: Labels) -> Callable[[Any], Sequence[Hashable]]:
    if callable(labels):
        return lambda x: _distinct(labels(x))
    fixed = _distinct(labels)
    return lambda x: fixed


def _distinct(labels: Any) -> Sequence[Hashable]:
    if isinstance(labels, set | frozenset):  # whose order changes from run to run
        labels = sorted(labels, key=repr)
    elif isinstance(labels, Set | Mapping):
        labels = [*labels]
    listed = _cases(labels, "labels")
    listed = _labels(listed, "labels", len(listed))
    if len(set(listed)) < len(listed):
        raise InputError(f"labels lists {Counter(listed).most_common(1)[0][0]!r} more than once")
    return listed


def _one_function(features: Any) -> tuple[Feature, list[Hashable]]:
    """A function that returns a dictionary, and the keys that are known beforehand."""
    if callable(features):
        return features, []
    if not isinstance(features, Mapping):
        listed = _cases(features, "features")
        names = [getattr(function, "__name__", "<lambda>") for function in listed]
        counts = Counter([*names, "<lambda>"])
        features = {
            name if counts[name] == 1 else f"f{index}": function
            for index, (name, function) in enumerate(zip(names, listed, strict=True))
        }
        if len(features) < len(listed):
            raise InputError("the features' names clash: give them in a mapping from names")
    named = [*features.items()]
    for name, function in named:
        if not callable(function):
            raise InputError(f"the feature {name} must be a function f(x, y), not {function!r:.60}")

    def feature_functions(x: Any, y: Any) -> dict[Hashable, Any]:
        values = {name: function(x, y) for name, function in named}
        for name, value in values.items():
            if isinstance(value, str):
                raise InputError(f"the feature {name} must be a number, but is {value!r:.60}")
        return values

    return feature_functions, [*features]


def _items(found: Any) -> Iterable[tuple[Hashable, Any]]:
    if not isinstance(found, (dict, Mapping)):
        raise InputError(
            f"features must return a dictionary, but returned {found!r:.60}. Give functions that "
            "return one number each in a list"
        )
    return found.items()


def _is_finite(value: object) -> bool:
    return isinstance(value, (float, Real, np.bool_)) and math.isfinite(value)


def _name(key: Hashable) -> str:
    return ":".join(map(_name, key)) if isinstance(key, tuple) else str(key)
