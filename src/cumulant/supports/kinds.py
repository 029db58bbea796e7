"""Telling probabilities from densities, which a divergence must not mix."""

from collections.abc import Sequence
from typing import Any

from cumulant.errors import InputError
from cumulant.supports.priors import log_function
from cumulant.supports.spaces import Line, Product, axes_of


def require_comparable(discrete: Sequence[bool], other: Any) -> None:
    """Raise unless `other` is a distribution that is `discrete` along the same axes."""
    if not hasattr(other, "logpdf") and not hasattr(other, "logpmf"):
        raise InputError(f"kl needs a distribution with a logpdf or logpmf, not {other!r:.60}")
    support = getattr(other, "support", None)
    if isinstance(support, Line | Product):
        same = [line.discrete for line in axes_of(support)] == [*discrete]
    elif hasattr(support, "discrete"):
        same = support.discrete == all(discrete)  # type: ignore[union-attr]
    else:
        function: Any = log_function(other, True)
        listed = hasattr(other, "probabilities") or function == getattr(other, "logpmf", None)
        same = listed == all(discrete)
    if not same:
        raise InputError(
            "kl needs two distributions on one kind of support: both discrete or both continuous, "
            "in as many dimensions"
        )
