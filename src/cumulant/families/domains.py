"""The sets in which observations and parameters lie."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cumulant import text
from cumulant.errors import BadValue, InputError
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics import symmetric
from cumulant.numerics.elementwise import Reals, every, padded

TOLERANCE = 1e-6
"""How far a sum or a length may be from 1, so that float32 data pass."""


@dataclass(frozen=True)
class Range:
    """An interval of real or whole numbers; `closed` says whether its finite ends belong to it."""

    rule: str
    lower: Reals = -math.inf
    upper: Reals = math.inf
    closed: bool = False
    discrete: bool = False
    ndim = 0
    read = staticmethod(as_floats)

    def contains(self, x: Reals) -> Any:
        if not self.closed:
            return (x > self.lower) & (x < self.upper)
        inside = (x >= self.lower) & (x <= self.upper) & np.isfinite(x)
        return inside & (x == np.floor(x)) if self.discrete else inside

    def holds(self, x: Reals) -> bool:
        """Whether every value of the array x belongs."""
        if self.discrete or np.ndim(self.lower) or np.ndim(self.upper) or not x.size:
            return every(self.contains(x))
        return bool(self.contains(x.min()) and self.contains(x.max()))

    def require(self, x: Reals, name: str) -> None:
        valid = self.contains(x)
        if not every(valid):
            require(np.broadcast_to(x, np.shape(valid)), np.asarray(valid), name, self.rule)

    def tidy(self, x: Reals) -> Reals:
        return x

    def example(self, size: int, variant: Reals = 1.0) -> Reals:
        """Some point of the set; each `variant` above 0 gives another."""
        return self.from_line(variant / 3)

    def to_line(self, x: Reals) -> tuple[Reals, Reals]:
        """The image of x under the usual map of the interval onto the real line, and its slope."""
        above, below = x - self.lower, self.upper - x
        if self.lower == -math.inf:
            return (x, 1.0) if self.upper == math.inf else (-np.log(below), 1 / below)
        if self.upper == math.inf:
            return np.log(above), 1 / above
        return np.log(above / below), 1 / above + 1 / below

    def from_line(self, t: Reals) -> Reals:
        if np.all(self.lower == -math.inf):
            return t if np.all(self.upper == math.inf) else self.upper - np.exp(-t)
        if np.all(self.upper == math.inf):
            return self.lower + np.exp(t)
        return self.lower + (self.upper - self.lower) / (1 + np.exp(-t))

    def flatten(self, x: Reals) -> Reals:
        return padded(x)

    def unflatten(self, entries: Reals) -> Reals:
        return entries[..., 0]

    def names(self, name: str, x: Reals) -> list[str]:
        return [name]


@dataclass(frozen=True)
class Vectors:
    """Vectors of at least `shortest` entries, each in `entry`."""

    entry: Range
    shortest: int = 1
    ndim = 1
    read = staticmethod(as_floats)

    @property
    def discrete(self) -> bool:
        return self.entry.discrete

    def condition(self, x: Reals) -> tuple[Any, str]:
        """Which of the points meet the rule that ties their entries together, and that rule."""
        return True, ""

    def describe(self, point: Reals) -> str:
        return "[" + ", ".join(text.number(entry) for entry in point.ravel()[:12]) + "]"

    def fits(self, shape: tuple[int, ...]) -> bool:
        return shape[-1] >= self.shortest

    def require_shape(self, shape: tuple[int, ...], name: str) -> None:
        if len(shape) < self.ndim or not self.fits(shape):
            raise InputError(f"{name} must hold {self.layout()}, but has shape {shape}")

    def layout(self) -> str:
        return f"vectors of {self.shortest} or more entries along its last axis"

    def contains(self, x: Reals) -> Any:
        return self.entry.contains(x).all(axis=(-1, -2)[: self.ndim]) & self.condition(x)[0]

    def holds(self, x: Reals) -> bool:
        return self.entry.holds(x) and every(self.condition(x)[0])

    def require(self, x: Reals, name: str) -> None:
        self.require_shape(np.shape(x), name)
        self.entry.require(x, name)
        valid, rule = self.condition(x)
        if not every(valid):
            index = first_false(valid)
            found = self.describe(
                np.broadcast_to(x, np.shape(valid) + x.shape[-self.ndim :])[index]
            )
            raise BadValue(name, rule, found, index, int(np.sum(~valid)))

    def tidy(self, x: Reals) -> Reals:
        """x without the rounding that the rule tolerates."""
        return x

    def example(self, size: int, variant: Reals = 1.0) -> Reals:
        return self.tidy(self.entry.example(1, variant + np.arange(size) / size))

    def flatten(self, x: Reals) -> Reals:
        return x

    def unflatten(self, entries: Reals) -> Reals:
        return entries

    def names(self, name: str, x: Reals) -> list[str]:
        return numbered(name, x.shape[-1])

    def ranges(self, x: Reals) -> list[Range]:
        """The range of each flattened entry."""
        return [self.entry] * int(x.shape[-1])


@dataclass(frozen=True)
class Tuples(Vectors):
    """Vectors whose entries lie in `parts`, one range each."""

    parts: tuple[Range, ...] = ()

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts)

    def fits(self, shape: tuple[int, ...]) -> bool:
        return shape[-1] == len(self.parts)

    def layout(self) -> str:
        return f"vectors of {len(self.parts)} entries along its last axis"

    def condition(self, x: Reals) -> tuple[Any, str]:
        valid = np.all([part.contains(x[..., j]) for j, part in enumerate(self.parts)], axis=0)
        return valid, "in turn " + "; ".join(part.rule for part in self.parts)

    def example(self, size: int, variant: Reals = 1.0) -> Reals:
        return np.array([part.example(1, variant) for part in self.parts])


@dataclass(frozen=True)
class Simplex(Vectors):
    """Vectors that sum to `total`."""

    total: Reals = 1.0

    def condition(self, x: Reals) -> tuple[Any, str]:
        valid = abs(np.einsum("...i->...", x) - self.total) <= TOLERANCE
        total = "n" if np.ndim(self.total) else text.number(self.total, 15)
        return valid, f"a vector that sums to {total}"

    def tidy(self, x: Reals) -> Reals:
        total = x.sum(-1, keepdims=True)
        return np.where(abs(total - 1) < 1e-15, x, x / total)

    def ranges(self, x: Reals) -> list[Range]:
        return [UNIT] * int(x.shape[-1])


class Sphere(Vectors):
    """Vectors of length 1."""

    def condition(self, x: Reals) -> tuple[Any, str]:
        return abs(np.sqrt(np.einsum("...i,...i", x, x)) - 1) <= TOLERANCE, "a vector of length 1"

    def tidy(self, x: Reals) -> Reals:
        length = np.linalg.norm(x, axis=-1, keepdims=True)
        return np.where(abs(length - 1) < 1e-15, x, x / length)


class PositiveDefinite(Vectors):
    """Symmetric positive definite matrices."""

    ndim = 2

    def fits(self, shape: tuple[int, ...]) -> bool:
        return shape[-1] == shape[-2] > 0

    def layout(self) -> str:
        return "square matrices along its last two axes"

    def condition(self, x: Reals) -> tuple[Any, str]:
        return symmetric.is_positive_definite(x), "a symmetric positive definite matrix"

    def tidy(self, x: Reals) -> Reals:
        return (x + x.mT) / 2

    def example(self, size: int, variant: Reals = 1.0) -> Reals:
        return np.eye(size) + variant / 3

    def flatten(self, x: Reals) -> Reals:
        return symmetric.triangle(x)

    def unflatten(self, entries: Reals) -> Reals:
        return symmetric.from_triangle(entries)

    def names(self, name: str, x: Reals) -> list[str]:
        return paired(name, x.shape[-1])

    def ranges(self, x: Reals) -> list[Range]:
        return [POSITIVE if i == j else REAL for i, j in pairs(x.shape[-1])]


type Domain = Range | Vectors


def first_false(valid: Any) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmin(valid), np.shape(valid))))


def numbered(name: str, count: int) -> list[str]:
    return [f"{name}_{i}" for i in range(1, count + 1)]


def pairs(count: int) -> list[tuple[int, int]]:
    """The places of an upper triangle, counted from 1."""
    return [*itertools.combinations_with_replacement(range(1, count + 1), 2)]


def paired(name: str, count: int) -> list[str]:
    return [f"{name}_{i}{'_' if count > 9 else ''}{j}" for i, j in pairs(count)]


def shown(value: Reals, otherwise: str) -> str:
    """A number for a message, or the words `otherwise` where each member has its own."""
    return otherwise if np.ndim(value) else text.number(value, 15)


def between(lower: float, upper: float) -> Range:
    """The open interval between two numbers, either of which may be infinite."""
    above = "finite" if lower == -math.inf else f"above {text.number(lower, 15)}"
    below = "finite" if upper == math.inf else f"below {text.number(upper, 15)}"
    return Range(" and ".join(dict.fromkeys([above, below])), lower, upper)


REAL = Range("finite")
POSITIVE = Range("finite and above 0", 0.0)
NOT_NEGATIVE = Range("finite and not negative", 0.0, closed=True)
UNIT = Range("above 0 and below 1", 0.0, 1.0)
COUNT = Range("a whole number, 0 or more", 0.0, closed=True, discrete=True)
POSITIVE_COUNT = Range("a whole number, 1 or more", 1.0, closed=True, discrete=True)
REAL_VECTOR = Vectors(REAL)
SHARES = Simplex(POSITIVE, 2)
SPHERE = Sphere(REAL, 2)
POSITIVE_DEFINITE = PositiveDefinite(REAL)
