"""A frozen distribution of `scipy.stats`, for a law that scipy does not have."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy import stats

from cumulant.errors import InputError
from cumulant.numerics.elementwise import Reals


def frozen(
    logpdf: Callable[[Reals], Reals],
    law: Any,
    draw: Callable[[np.random.Generator, tuple[int, ...]], Reals],
    lower: Reals,
    upper: Reals,
    whole: bool,
) -> Any:
    """One distribution on the real or `whole` numbers. `law` has `cdf`, `sf`, `ppf` and `isf`."""
    if np.ndim(logpdf(lower)):
        raise InputError("scipy.stats has no batch of these laws; convert one member at a time")

    def rvs(self: object, size: tuple[int, ...] = (), random_state: Any = None) -> Reals:
        return np.errstate(all="ignore")(draw)(
            np.random.default_rng([*random_state.bytes(16)]), size
        )

    density = "pmf" if whole else "pdf"
    methods = {f"_{name}": getattr(law, name) for name in ("cdf", "sf", "ppf", "isf")}
    methods |= {f"_log{density}": logpdf, f"_{density}": lambda x: np.exp(logpdf(x))}

    def bound(function: Callable[[Reals], Reals]) -> Any:
        """scipy reads the shape parameters off the signature, which must have none."""
        return lambda self, x: np.errstate(all="ignore")(function)(x)

    namespace = {name: bound(function) for name, function in methods.items()}
    namespace["_rvs"] = rvs
    base = stats.rv_discrete if whole else stats.rv_continuous
    return type("law", (base,), namespace)(a=float(lower), b=float(upper))()
