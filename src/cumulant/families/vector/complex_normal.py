"""The normal family on the complex plane."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cumulant.errors import InputError
from cumulant.families.derived import Derived
from cumulant.families.domains import POSITIVE, REAL, Range, Tuples, Vectors, first_false
from cumulant.families.failures import Degenerate
from cumulant.families.vector.multivariate_normal import MultivariateNormal
from cumulant.inputs.numbers import as_real, require
from cumulant.numerics.elementwise import Reals, columns, every, matrix

_STEPPED = np.dtype([("real", complex), ("imag", complex)])
"""A complex number whose two parts have each taken a complex step, for derivatives."""


class _Plane(Vectors):
    """Complex numbers, each with two entries."""

    ndim = 0

    def read(self, value: object, name: str) -> Reals:
        return self.unflatten(_pairs(value, name))

    def contains(self, x: Reals) -> Any:
        return np.isfinite(x)

    def require(self, x: Reals, name: str) -> None:
        REAL.require(np.maximum(abs(x.real), abs(x.imag)), name)

    def example(self, size: int, variant: float = 1.0) -> Reals:
        return np.complex128(variant, 1) / 9

    def flatten(self, x: Reals) -> Reals:
        return columns(x["real"], x["imag"]) if x.dtype == _STEPPED else columns(x.real, x.imag)

    def unflatten(self, entries: Reals) -> Reals:
        stepped = np.iscomplexobj(entries)
        entries = np.ascontiguousarray(entries, dtype=complex if stepped else float)
        return entries.view(_STEPPED if stepped else complex)[..., 0]

    def names(self, name: str, x: Reals) -> list[str]:
        return [f"{name}_real", f"{name}_imag"]

    def ranges(self, x: Reals) -> list[Range]:
        return [REAL, REAL]


_PLANE = _Plane(REAL)


class ComplexNormal(Derived):
    """Complex z with `cov` = E|z − mean|² and `pseudo_cov` = E(z − mean)², which is 0 if circular.

    It is the normal family of (Re z, Im z), with that family's statistics and base measure.

    >>> ComplexNormal(mean=1 + 2j, cov=2).natural.tolist()
    [1.0, 2.0, -0.5, -0.0, -0.5]
    """

    domains = frozendict(mean=_PLANE, cov=POSITIVE, pseudo_cov=_PLANE)
    support = Tuples(REAL, parts=(REAL, REAL))
    _parent = MultivariateNormal
    _labels = ("Re x", "Im x", "(Re x)²", "Re x Im x", "(Im x)²")
    mu: Reals
    cov: Reals
    pseudo_cov: Reals

    def __init__(self, mean: ArrayLike, cov: ArrayLike, pseudo_cov: ArrayLike = 0.0) -> None:
        super().__init__(mean=mean, cov=cov, pseudo_cov=pseudo_cov)
        size = np.asarray(abs(self.pseudo_cov))
        require(size, size < self.cov, "|pseudo_cov|", "below cov")

    def _inward(self) -> Mapping[str, Reals]:
        along, across = np.moveaxis(_PLANE.flatten(self.pseudo_cov), -1, 0)
        cov = matrix([[self.cov + along, across], [across, self.cov - along]]) / 2
        return {"mean": _PLANE.flatten(self.mu), "cov": cov}

    @classmethod
    def _outward(cls, inner: Any) -> Mapping[str, Reals]:
        if inner.mu.shape[-1] != 2:
            raise ValueError
        cov, pseudo_cov = _complex_moments(inner.cov)
        return {"mean": _PLANE.unflatten(inner.mu), "cov": cov, "pseudo_cov": pseudo_cov}

    @classmethod
    def _estimate(cls, y: Reals, spread: Reals) -> Self:
        cov, pseudo_cov = _complex_moments(spread)
        if not every(round_ := abs(pseudo_cov) < cov * (1 - 1e-14)):
            index = first_false(round_)
            cause = "lie on one line in the complex plane" if cov[index] else "are equal"
            raise Degenerate(f"all values {cause}, so the likelihood has no bound", index)
        return super()._estimate(y, spread)

    @classmethod
    def _estimate_given(cls, y: Reals, spread: Reals, given: Mapping[str, Reals]) -> Self:
        """The best mean is the sample's, whatever the covariance."""
        if "mean" in given:
            centre = _PLANE.flatten(given["mean"])
            y, spread = centre, cls._recentred(spread, y, centre, y - centre)
        if "pseudo_cov" in given and "cov" in given:
            return cls(_PLANE.unflatten(y), given["cov"], given["pseudo_cov"])
        if "cov" in given or given.get("pseudo_cov", 0):
            raise InputError(
                "ComplexNormal can be fitted with cov and pseudo_cov both fixed, or with "
                "pseudo_cov fixed at 0; for any other constraint, use cm.curved"
            )
        if "pseudo_cov" in given:
            half = _complex_moments(spread)[0] / 2
            spread = matrix([[half, 0.0], [0.0, half]])
        return cls._estimate(y, spread)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Reals:
        return self._inner._draw(rng, shape)

    def _mean(self) -> Reals:
        return self.mu

    def _variance(self) -> Reals:
        return self.cov

    def _event_shape(self) -> tuple[int, ...]:
        return (2,)

    def _write(self, x: Reals) -> Any:
        return _PLANE.unflatten(x)

    @classmethod
    def _read(cls, x: object) -> Reals:
        return _pairs(x, "x")

    @classmethod
    def _shortcut(cls, x: Reals, large: bool) -> tuple[Reals, ...] | None:
        return cls._parent._shortcut(x, large)


def _pairs(values: Any, name: str) -> Reals:
    """Real and imaginary parts along a new last axis, without a copy where that can be."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(complex), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be an array with rows of equal length") from None
    if array.dtype.kind == "c":
        return array[..., None].view(array.real.dtype)
    if array.dtype.kind != "O":
        return columns(as_real(values, name), 0)
    parts = np.frompyfunc(lambda z: (z.real, z.imag) if isinstance(z, complex) else (z, 0), 1, 2)
    return columns(*(as_real(part, name) for part in parts(array)))


def _complex_moments(cov: Reals) -> tuple[Reals, Reals]:
    first, second = cov[..., 0, 0], cov[..., 1, 1]
    return first + second, first - second + 2j * cov[..., 0, 1]
