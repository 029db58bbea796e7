"""Telling whether a fitted density is a member of a named family."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cumulant.errors import InputError, NoMaximum, NotConverged
from cumulant.families.catalogue import by_name
from cumulant.families.family import Family
from cumulant.numerics.arrays import Floats
from cumulant.supports.spaces import Line
lazy from cumulant.supports.density import Density

# By whether the support is discrete and by its ends, with special cases before their general ones.
_CANDIDATES = frozendict(
    {
        (False, -math.inf, math.inf): "Normal Laplace",
        (False, 0, math.inf): "Exponential HalfNormal Rayleigh Maxwell Gamma LogNormal Levy "
        "InverseGamma InverseGaussian Nakagami BetaPrime GeneralisedInverseGaussian",
        (False, 0, 1): "Beta LogitNormal",
        (False, -math.pi, math.pi): "VonMises",
        (True, 0, math.inf): "Geometric Poisson",
        (True, 1, math.inf): "Zeta LogSeries",
    }
)
_LEVELS = np.array([1e-9, 1e-4, *np.linspace(0.02, 0.98, 25), 1 - 1e-4, 1 - 1e-9, 1 - 1e-14])


@np.errstate(all="ignore")
def recognised(density: Density, ends: tuple[float, float]) -> Family | None:
    """The first candidate whose density is the same from one far tail to the other."""
    if not isinstance(line := density.support, Line):
        return None
    x = np.unique(density.quantile(_LEVELS))
    x = x[np.isfinite(logs := density.logpdf(x))]
    logs = logs[np.isfinite(logs)]
    for family in _families(line.discrete, *ends, float(density.quantile(0.5))):
        with suppress(InputError, NoMaximum, NotConverged, np.linalg.LinAlgError):
            for member in _members(family, x, logs, density):
                if np.allclose(member.logpdf(x), logs, rtol=1e-6, atol=1e-6):
                    return member
    return None


def _families(discrete: bool, lower: float, upper: float, median: float) -> Iterator[type[Family]]:
    for name in _CANDIDATES.get((discrete, lower, upper), "").split():
        yield by_name(name).fixed(location=median) if name == "Laplace" else by_name(name)
    if discrete:
        return
    if lower > 0 and upper == math.inf:
        yield by_name("Pareto").fixed(minimum=lower)
    for name in ("TruncatedExponential", "TruncatedNormal"):
        with suppress(InputError):
            yield by_name(name).fixed(lower=lower, upper=upper)


def _members(family: type[Family], x: Floats, logs: Floats, density: Density) -> Iterator[Family]:
    statistics = family.statistics(x)
    centred = statistics - statistics[len(x) // 2]
    sizes = abs(centred).max(axis=0)
    rise = logs - family.log_base_measure(x)
    if family.__name__ == "Normal":  # x² has too few digits to tell a narrow peak from a line
        yield family(mean=density.mean(), sd=np.sqrt(density.variance()))
    else:
        rise -= rise[len(x) // 2]
        relative = 1 / (1 + abs(rise))
        design = centred / sizes * relative[:, None]
        yield family.from_natural(np.linalg.lstsq(design, rise * relative)[0] / sizes)
