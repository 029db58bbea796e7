"""`maxent`, which passes a problem to the method that suits its support."""

from collections.abc import Iterable
from typing import Any, overload

from cumulant.errors import InputError
from cumulant.supports.draws import Draws
from cumulant.supports.finite import MaxentFit, fit_finite
from cumulant.supports.importance import DrawsFit, fit_draws
from cumulant.supports.priors import Prior
from cumulant.supports.restating import Stated
from cumulant.supports.spaces import Line, Product
lazy from cumulant.supports.infinite import DensityFit, fit_density


@overload
def maxent(
    support: Line | Product,
    constraints: Stated | Iterable[Stated] = (),
    prior: object = None,
    *,
    log_prior: object = None,
    sample: Iterable[Any] | None = None,
) -> DensityFit: ...
@overload
def maxent(
    support: Draws,
    constraints: Stated | Iterable[Stated] = (),
    prior: object = None,
    *,
    log_prior: object = None,
    sample: Iterable[Any] | None = None,
) -> DrawsFit: ...
@overload
def maxent(
    support: Iterable[Any],
    constraints: Stated | Iterable[Stated] = (),
    prior: object = None,
    *,
    log_prior: object = None,
    sample: Iterable[Any] | None = None,
) -> MaxentFit: ...
def maxent(
    support: Line | Product | Draws | Iterable[Any],
    constraints: Stated | Iterable[Stated] = (),
    prior: object = None,
    *,
    log_prior: object = None,
    sample: Iterable[Any] | None = None,
) -> DensityFit | DrawsFit | MaxentFit:
    """The distribution on `support` that meets the `constraints` and has the most entropy.

    Args:
        support: Distinct numbers or labels; an `Interval`, `Integers` or `Circle`; a product;
            or `Draws` from a prior.
        constraints: Such as `E(f) == 4.5`, `E(f) <= 2`, `E(f).between(2, 3)`,
            `E(f).near(7, sd=0.5)`, `P(event) == 0.1`, `Quantile(f, 0.9) == 5` or
            `Variance(f) == 2`. A bare `E(f)` takes its target from `sample`.
        prior: A prior or base measure to stay near: a function, a distribution or, on a list of
            points, their weights. It may have zeros and need not add up to 1.
        log_prior: The logarithm of the prior, for one that is too small or large for floats.
        sample: Observed points of the support.

    >>> import cumulant as cm
    >>> x = cm.E(lambda x: x, name="x")
    >>> maxent(range(1, 7), [x == 4.5]).distribution.probabilities.round(4)
    array([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    >>> maxent(cm.Interval(0, float("inf")), [x == 2.5]).distribution.named
    Exponential(rate=0.4)
    """
    if prior is not None and log_prior is not None:
        raise InputError("give the prior or its logarithm, not both")
    if isinstance(support, Line | Product):
        return fit_density(support, constraints, Prior(prior, log_prior), sample)
    if isinstance(support, Draws):
        return fit_draws(support, constraints, Prior(prior, log_prior), sample)
    return fit_finite(support, constraints, Prior(prior, log_prior), sample)
