"""`kl`, for members of families and for the distributions that `maxent` gives."""

from typing import Any, cast

from cumulant.errors import InputError
from cumulant.families import family as families
from cumulant.families.domains import Range
from cumulant.families.family import Family
from cumulant.numerics.elementwise import Reals
lazy from cumulant.families.bounded.von_mises import VonMises
lazy from cumulant.supports.density import Density
lazy from cumulant.supports.distribution import FiniteDistribution
lazy from cumulant.supports.entry import maxent
lazy from cumulant.supports.member import Defined
lazy from cumulant.supports.spaces import Circle, Integers, Interval


def kl(p: Any, q: Any) -> Reals:
    """KL(p ‖ q) in nats.

    Give two members of one family, whose batches broadcast. Or let either be the `distribution` of
    a `maxent` fit, and the other any distribution on the same kind of support. Or give two
    distributions from `joint`.

    >>> import cumulant as cm
    >>> print(cm.kl(cm.Normal(mean=0, sd=1), cm.Normal(mean=2, sd=1)))
    2.0
    """
    if isinstance(p, Family) and isinstance(q, Family):
        return families.kl(p, q)
    if not isinstance(p, Family | type) and hasattr(p, "kl"):
        return cast(Reals, p.kl(q))
    if isinstance(p, Family) and isinstance(q, Density | FiniteDistribution):
        return _as_fitted(p, q).kl(q)
    raise InputError(
        "kl needs two members of one family, or the `distribution` of a fit, "
        f"but got {p!r:.60} and {q!r:.60}"
    )


def _as_fitted(member: Family, like: Density | FiniteDistribution) -> Density | FiniteDistribution:
    """With no constraints, the distribution nearest a prior is that prior."""
    support = member.family._support()
    if isinstance(member, Defined) and not member.batch_shape:
        return member._distribution
    if member.batch_shape or not isinstance(support, Range):
        raise InputError(f"kl with a maxent distribution needs one law of a number, not {member!r}")
    if labels := list[Any](getattr(member, "labels", ())):
        return maxent(labels, prior=member).distribution
    if isinstance(like.support, Circle) and isinstance(member, VonMises):
        return maxent(Circle(), prior=member).distribution
    line = (Integers if support.discrete else Interval)(support.lower, support.upper)
    return maxent(line, prior=member).distribution
