"""Two ways to solve the Newton equations `(∇²A + softness) step = −gradient`.

Both work on a subset of free multipliers, in coordinates scaled by each feature's size. Redundant
features make the matrix singular. The gradient's part in a flat direction is then either rounding,
which is forgiven, or real, and then the step is a long stride downhill: the line search finds
where the slope ends, and if it never does the targets are impossible.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from cumulant.engine.partition import Partition, Point, Tilt
from cumulant.numerics.arrays import EPSILON, Floats, Integers, Mask

# Targets that disagree by less than this share of a feature's size count as agreeing.
AGREEMENT = 1e-12
# A stride along a flat direction gains this many nats: more than any float64 prior can hide.
STRIDE = 1e4
# The Hessian squares the features' conditioning, so it has few digits left below this.
WEAK = 1e-11
MOST_EXPLICIT = 4000

type Free = Integers | slice


class Move(NamedTuple):
    """A step, and the rounding in the gradient that it leaves alone."""

    step: Floats
    forgiven: Floats | float = 0.0


class Setting(NamedTuple):
    """What a Newton matrix depends on besides A.

    `rounding` is the error that each feature's origin brings. `damping` is added to the scaled
    diagonal. `strained` says that the problem has shown a need for the most careful method.
    `faint` says that only rows of tiny mass are left to settle.
    """

    gradient: Floats
    softness: Floats
    rounding: Floats
    damping: float = 0.0
    strained: bool = False
    faint: bool = False


class Curvature(ABC):
    """∇²A + diag(softness) at one point.

    `scale` is each feature's root mean square. `slack` is how far its target may be off by
    rounding alone: the `agreement` of its sums, plus the `rounding` of its origin.
    """

    exact: bool
    """Whether `solve` is accurate and cheap to repeat."""
    definite = False
    """Whether the last `solve` met no flat direction."""

    def __init__(self, point: Point, variance: Floats, setting: Setting) -> None:
        gradient, softness, self.rounding, self.damping, self.strained, faint = setting
        size = np.sqrt(abs(variance + point.mean * point.mean) + gradient * gradient + softness)
        self.point = point
        self.scale, self.agreement = size + (size == 0), AGREEMENT * size
        if faint and isinstance(point, Tilt):  # a root mean square would overstate their sums
            self.agreement = AGREEMENT * np.minimum(size, point.terms + abs(gradient))
        self.slack = self.agreement + self.rounding
        self.softness = softness + self.damping * size * size if self.damping else softness

    @property
    def reusable(self) -> bool:
        """Whether it can stand in for the curvature at a point close by."""
        return self.exact and not self.damping

    def product(self, vector: Floats) -> Floats:
        return self.point.product(vector) + self.softness * vector

    @abstractmethod
    def solve(self, free: Free, gradient: Floats, travelled: float = 0.0) -> Move:
        """The Newton step of the `free` multipliers, whose `gradient` is given.

        If that comes from the quadratic model, `travelled` is the scaled length of the path to it.
        """


def curvature_at(partition: Partition[Any], point: Point, setting: Setting) -> Curvature:
    """The Hessian itself where it costs no more than some dozens of products with it."""
    size = len(point.theta)
    affordable = 2 * size**3 + partition.hessian_work <= 1000 * partition.entries + 5e7
    explicit = size <= MOST_EXPLICIT and (affordable or setting.strained)
    return Explicit(point, setting) if explicit else MatrixFree(point, setting)


class Explicit(Curvature):
    """The Hessian as a matrix: inverted where that is safe, else split into eigenvectors."""

    exact = True

    def __init__(self, point: Point, setting: Setting) -> None:
        hessian = point.hessian()
        super().__init__(point, hessian.diagonal(), setting)
        hessian.flat[:: len(hessian) + 1] += self.softness
        self._matrix = hessian / self.scale / self.scale[:, None]
        self._blur = np.maximum(self.slack / self.scale, AGREEMENT)
        self._inverted: tuple[bytes, Floats | None] | None = None

    def product(self, vector: Floats) -> Floats:
        if self.strained:
            return super().product(vector)
        return np.asarray(self._matrix @ (vector * self.scale) * self.scale)

    def solve(self, free: Free, gradient: Floats, travelled: float = 0.0) -> Move:
        scale = self.scale[free]
        key = b"" if isinstance(free, slice) else free.tobytes()
        if self._inverted is None or self._inverted[0] != key:
            self._inverted = key, self._inverse(free)
        inverse = self._inverted[1]
        self.definite = inverse is not None
        if inverse is not None:
            return Move(inverse @ (gradient / scale) / -scale)
        step, forgiven = self._solve_singular(free, gradient / scale, travelled)
        return Move(step / scale, forgiven * scale)

    def _inverse(self, free: Free) -> Floats | None:
        matrix = self._matrix[free][:, free]
        if (count := len(matrix)) == 1 and (entry := matrix.item()):
            inverse, size = 1 / matrix, abs(1 / entry)
        else:
            try:
                inverse = np.linalg.inv(matrix)
            except np.linalg.LinAlgError:
                return None
            size = np.maximum.reduce(abs(inverse), None, initial=0) * count
        blur = np.maximum.reduce(self._blur, initial=0)
        return inverse if size * 100 * WEAK < 1 and size * blur * blur < 1 else None

    def _solve_singular(self, free: Free, gradient: Floats, travelled: float) -> Move:
        values, vectors = np.linalg.eigh(self._matrix[free][:, free])
        blur = self._blur[free]
        flat = values <= np.maximum(WEAK, (blur @ abs(vectors)) ** 2)
        loose = np.where(self.slack > 0, self.slack / self.scale, AGREEMENT)[free]
        loose += 100 * EPSILON * travelled
        move = _step(values, vectors, flat, gradient, loose)
        doubt = isinstance(move.forgiven, float)
        if not doubt and -gradient @ move.step < 1e-12:
            # At the end, no more than the rounding of sums is forgiven unseen.
            doubt = np.abs(move.forgiven).max(initial=0) > 2e-14
        if flat.any() and (self.strained or doubt):
            self._resolve(free, values, vectors)
            weak, flat = flat, values <= (blur @ abs(vectors)) ** 2
            self.strained |= bool((weak & ~flat).any())
            move = _step(values, vectors, flat, gradient, loose)
        self.definite = not flat.any()
        return move

    def _resolve(self, free: Free, values: Floats, vectors: Floats) -> None:
        """Measure the small eigenvalues again from the features, to the last digit of their roots.

        The error of an eigenvector leaks curvature into it from the others, most from the nearest.
        So those are measured with it, each at a length that gives it a curvature of about 1.
        """
        faint = values <= max(1e-4 * values[-1], 1e-4)
        if faint.sum() > 200:
            faint = values <= 1e4 * WEAK
        roots = np.sqrt(np.maximum(values[faint], 1e-14))
        directions = np.zeros((len(self.scale), len(roots)))
        directions[free] = vectors[:, faint] / self.scale[free, None] / roots
        inner = self.point.curvature_along(directions)
        inner += directions.T @ (self.softness[:, None] * directions)
        squares, axes = np.linalg.eigh(inner)
        rotation, singular, _ = np.linalg.svd(roots[:, None] * axes * np.sqrt(abs(squares)))
        values[faint], vectors[:, faint] = singular**2, vectors[:, faint] @ rotation


def _step(values: Floats, vectors: Floats, flat: Mask, gradient: Floats, blur: Floats) -> Move:
    """Newton's step where there is curvature. `forgiven` is an array unless a stride was needed."""
    curved = vectors[:, ~flat]
    inverse = curved / values[~flat]
    step = inverse @ (gradient @ -curved)
    # The flat eigenvectors are only as exact as the matrix, whose error acts on the step.
    blur = blur + 100 * EPSILON * math.sqrt(step @ step)
    # The least change of the targets, in units of their rounding, that reconciles them.
    null = vectors[:, flat]
    blame = np.linalg.lstsq(null.T * blur, gradient @ null)[0]
    if blame @ blame <= abs(blame).sum():
        forgiven = blame * blur
        return Move(inverse @ ((forgiven - gradient) @ curved), forgiven)
    downhill = null @ (blame / blur @ null)
    return Move(step - downhill * (STRIDE / (downhill @ gradient)))


class MatrixFree(Curvature):
    """Conjugate gradients on products with the Hessian, more exact as the gradient shrinks."""

    exact = False

    def __init__(self, point: Point, setting: Setting) -> None:
        variance = point.diagonal()
        super().__init__(point, variance, setting)
        self._diagonal = np.maximum(variance + self.softness, WEAK * self.scale**2)

    def solve(self, free: Free, gradient: Floats, travelled: float = 0.0) -> Move:
        scale, diagonal, slack = self.scale[free], self._diagonal[free], self.slack[free]
        slack = slack + 100 * EPSILON * travelled * scale
        size = float(np.linalg.norm(gradient / scale))
        forcing = min(0.1, math.sqrt(size))
        if isinstance(self.point, Tilt) and self.point.tabulated:  # products are cheaper than steps
            forcing = min(0.01, size / 10)
        enough = max(forcing * size, 1e-13)
        # Damping in proportion to the gradient bounds the stride and spares the last steps.
        damping = 1e-6 * size * scale * scale
        padded = np.zeros(len(self.scale))
        step, residual = np.zeros(len(scale)), -gradient
        direction = residual / diagonal
        energy = residual @ direction
        # Where the Hessian is an option, a long run gives way to it.
        for _ in range(200 if len(padded) <= MOST_EXPLICIT else 5000):
            if np.linalg.norm(residual / scale) <= enough:
                return Move(step)
            if (abs(residual) <= slack / 2).all():
                return Move(step, -residual)
            padded[free] = direction
            product = self.product(padded)[free] + damping * direction
            if (bend := direction @ product) <= 0:
                break
            step += energy / bend * direction
            residual = residual - energy / bend * product
            preconditioned = residual / diagonal
            energy, last = residual @ preconditioned, energy
            direction = preconditioned + energy / last * direction
        self.strained = True
        return Move(step)
