"""Both tails of the gamma law, also at the large shapes where scipy cuts its series short."""

import numpy as np
lazy from scipy import special

from cumulant.numerics.divergences import log_divergence
from cumulant.numerics.elementwise import Reals, polynomial

LARGE_SHAPE = 3e4

# The first three coefficients of Temme's uniform expansion, as series in η.
_TERMS = (
    (-571 / 261273600, 1 / 25515, -139 / 777600, 1 / 2835, 1 / 864, -2 / 135, 1 / 12, -1 / 3),
    (1 / 4860, -77 / 77760, 1 / 378, -1 / 288, -1 / 540),
    (-139 / 51840, 25 / 6048),
)


def tails(shape: Reals, x: Reals) -> tuple[Reals, Reals]:
    """P(X ≤ x) and P(X > x) at rate 1."""
    # Beyond these ends, a tail is 0 in float64 for every large shape.
    near = np.clip(x, shape / 2, shape * 2)
    eta = np.copysign(np.sqrt(2 * log_divergence(near, shape, near - shape)), near - shape)
    series = sum(polynomial(eta, term) / shape**n for n, term in enumerate(_TERMS))
    z = eta * np.sqrt(shape / 2)
    correction = np.exp(-z * z) / np.sqrt(2 * np.pi * shape) * series
    large, modest = shape >= LARGE_SHAPE, np.minimum(shape, LARGE_SHAPE)
    return (
        np.where(large, special.erfc(-z) / 2 - correction, special.gammainc(modest, x)),
        np.where(large, special.erfc(z) / 2 + correction, special.gammaincc(modest, x)),
    )
