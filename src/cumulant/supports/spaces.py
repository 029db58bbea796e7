"""Supports that are too large to list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cumulant import text
from cumulant.errors import InputError
from cumulant.inputs.numbers import as_floats, require
from cumulant.numerics.arrays import Floats, Mask

MOST_AXES = 3
LARGEST_END = 1e100


@dataclass(frozen=True, repr=False)
class Line:
    """The numbers from `lower` to `upper`, either of which may be infinite.

    A subclass may leave out `gaps`, and may map other numbers to its own with `reduced`.
    """

    lower: float = -math.inf
    """The least number, or −inf."""
    upper: float = math.inf
    """The greatest number, or inf."""
    discrete: ClassVar[bool]
    """Whether only whole numbers belong."""

    def __post_init__(self) -> None:
        name = type(self).__name__
        ends = as_floats([self.lower, self.upper], f"the ends of {name}")
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise InputError(
                f"{name} needs a lower end below its upper end, not {self.lower} and {self.upper}"
            )
        largest = 2.0**52 if self.discrete else LARGEST_END
        for field, end in zip(("lower", "upper"), ends.tolist(), strict=True):
            if math.isfinite(end) and (abs(end) > largest or (self.discrete and end % 1)):
                kind = "whole numbers" if self.discrete else "numbers"
                raise InputError(
                    f"the ends of {name} must be infinite or {kind} within ±{largest:.2g}, "
                    f"but one is {text.number(end, 17)}"
                )
            object.__setattr__(self, field, end)

    @property
    def gaps(self) -> Sequence[tuple[float, float]]:
        """The open intervals between the ends that are no part of the support."""
        return ()

    def reduced(self, x: Floats) -> Floats:
        """The points that the numbers `x` stand for."""
        return x

    def contains(self, x: Floats) -> Mask:
        """Whether each of `x` is a point of the support."""
        inside = (self.lower <= x) & (x <= self.upper) & np.isfinite(x)
        for start, stop in self.gaps:
            inside &= (x <= start) | (stop <= x)
        return np.asarray(inside & (x == np.floor(x)) if self.discrete else inside)

    def __repr__(self) -> str:
        ends = (text.number(end, 15) for end in (self.lower, self.upper))
        return f"{type(self).__name__}({', '.join(ends)})"

    def __mul__(self, other: Line | Product) -> Product:
        return Product(self, other)


class Interval(Line):
    """The real numbers from `lower` to `upper`. The default is the whole line.

    >>> Interval(0)
    Interval(0, inf)
    """

    discrete = False


class Integers(Line):
    """The whole numbers from `lower` to `upper`, both included. The default is all of them.

    >>> Integers(1, 6).contains(np.array([2, 2.5, 7]))
    array([ True, False, False])
    """

    discrete = True


class Circle(Interval):
    """Angles in radians. Features see them from −π to π, and results take any angle.

    >>> Circle().reduced(np.array([1.0, 4.0])).round(3)
    array([ 1.   , -2.283])
    """

    def __init__(self) -> None:
        super().__init__(-math.pi, math.pi)

    def __repr__(self) -> str:
        return "Circle()"

    def reduced(self, x: Floats) -> Floats:
        """The same angles, from −π to π."""
        return np.clip(x - 2 * math.pi * np.round(x / (2 * math.pi)), -math.pi, math.pi)


@dataclass(frozen=True, init=False, repr=False)
class Product:
    """Up to three supports side by side, also written `a * b`. Features read `x[0]`, `x[1]`, ...

    >>> Interval(0, 1) * Integers(0, math.inf)
    Interval(0, 1) * Integers(0, inf)
    """

    axes: tuple[Line, ...]
    """The factors, in order."""

    def __init__(self, *supports: Line | Product) -> None:
        if not all(isinstance(support, Line | Product) for support in supports):
            raise InputError("each factor of a product must be an Interval, Integers or a Circle")
        axes = tuple(axis for support in supports for axis in axes_of(support))
        if not 2 <= len(axes) <= MOST_AXES:
            raise InputError(
                f"a product has 2 to {MOST_AXES} factors, not {len(axes)}. In more dimensions, "
                "use draws from a prior as the support: `Draws(points)`"
            )
        object.__setattr__(self, "axes", axes)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.axes))

    def __mul__(self, other: Line | Product) -> Product:
        return Product(self, other)


def axes_of(space: Line | Product) -> tuple[Line, ...]:
    return space.axes if isinstance(space, Product) else (space,)


def points_of(space: Line | Product, x: object, name: str) -> tuple[Floats, tuple[int, ...], Mask]:
    """`x` with a row for each axis, the shape of its points, and which lie in the `space`."""
    array, lines = as_floats(x, name), axes_of(space)
    require(array, ~np.isnan(array), name, "a number")
    if len(lines) > 1 and array.shape[-1:] != (len(lines),):
        raise InputError(
            f"{name} must have the {len(lines)} coordinates of a point along its last axis, "
            f"but has shape {array.shape}"
        )
    pairs = zip(lines, array.reshape(-1, len(lines)).T, strict=True)
    points = np.array([line.reduced(x) for line, x in pairs])
    inside = np.all([line.contains(x) for line, x in zip(lines, points, strict=True)], axis=0)
    return points, array.shape[: array.ndim - (len(lines) > 1)], inside
